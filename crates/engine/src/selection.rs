//! What every source can do.

use std::rc::Rc;

use units::Bins;

use crate::dimension::{self, Dimension};
use crate::engine::Engine;
use crate::filter::Filter;
use crate::groups::{Facets, Groups};
use crate::measure::Measure;
use crate::query::{Query, Source};
use crate::table::{Series, Table};

/// Work that pauses between its slices, where an `async fn` cannot stand.
pub type Work<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + 'a>>;

/// The rows of one source that pass a filter.
pub trait Selection {
    /// What it selects from, and by.
    fn scope(&self) -> (&Engine, &Source, &Filter);

    fn engine(&self) -> &Engine {
        self.scope().0
    }

    fn source(&self) -> &Source {
        self.scope().1
    }

    fn filter(&self) -> &Filter {
        self.scope().2
    }

    fn facets(&self) -> Facets<'_>;

    /// Those that it has data for. The first says how much a group is, and ranks the groups.
    fn measures(&self) -> Vec<Measure>;

    /// The measure that has this name in a query's output or in a view, if it has data for it.
    fn measure(&self, name: &str) -> Option<Measure> {
        self.measures()
            .into_iter()
            .find(|it| it.column() == name || it.id() == name)
    }

    fn table<'s>(&'s self, by: &'s [Dimension], measures: &'s [Measure]) -> Work<'s, Rc<Table>>;

    /// For each of some groups of a dimension, a series for each measure. Without a dimension, all rows are group 0.
    fn over_time<'s>(
        &'s self,
        by: Option<Dimension>,
        groups: &'s [u64],
        bins: Bins,
        measures: &'s [Measure],
    ) -> Work<'s, Vec<Vec<Series>>>;

    /// The question that [`Selection::table`] answers, which is the key of its answer.
    fn query(&self, by: &[Dimension], measures: &[Measure]) -> Query {
        Query {
            source: self.source().clone(),
            filter: self.filter().clone(),
            by: by.to_vec(),
            measures: measures.to_vec(),
        }
    }

    /// `None` if the source lacks the dimension.
    fn groups(&self, dimension: Dimension) -> Option<Rc<Groups>> {
        self.engine()
            .groups(self.source(), dimension, &self.facets())
    }

    /// Like [`Selection::groups`], but a dimension that the source lacks has one group, which is absent.
    fn groups_or_absent(&self, dimension: Dimension) -> Rc<Groups> {
        (self.groups(dimension))
            .unwrap_or_else(|| Rc::new(Groups::absent(&self.facets(), "not recorded")))
    }

    /// The dimensions that are worth offering. Asking reads no debug information.
    fn dimensions(&self) -> Vec<Dimension> {
        let is_offered = |dimension: &Dimension| match dimension.is_offered {
            Some(is_offered) => is_offered(&self.facets()),
            None => self.groups(dimension).is_some(),
        };
        dimension::all().filter(is_offered).collect()
    }

    /// The filter's dimensions that the source lacks. Their conditions narrow nothing, and a view must say so.
    fn unapplied(&self) -> Vec<Dimension> {
        let filtered = self.filter().conditions.keys().copied();
        let time = self.filter().time.map(|_| dimension::TIME);
        time.into_iter()
            .chain(filtered)
            .filter(|&it| self.groups(it).is_none())
            .collect()
    }
}
