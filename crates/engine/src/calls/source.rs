//! A trace as one of the engine's sources.

use std::rc::Rc;

use units::Bins;

use super::selected::Calls;
use crate::dimension::{self, Dimension, Subject};
use crate::engine::Engine;
use crate::filter::Filter;
use crate::groups::{Facets, Groups};
use crate::measure::Measure;
use crate::query::Source;
use crate::selection::{Selection, Work};
use crate::table::{Series, Table};

impl Selection for Calls<'_> {
    fn scope(&self) -> (&Engine, &Source, &Filter) {
        (self.engine, &self.source, &self.filter)
    }

    /// Its code is only as fine as the functions.
    fn facets(&self) -> Facets<'_> {
        self.own_facets()
    }

    fn groups(&self, dimension: Dimension) -> Option<Rc<Groups>> {
        self.own_groups(dimension)
    }

    fn dimensions(&self) -> Vec<Dimension> {
        let is_offered = |dimension: &Dimension| match dimension.is_offered {
            _ if dimension.subject == Subject::CodePart && !self.has_flow() => false,
            _ if *dimension == dimension::FUNCTION => self.has_flow(),
            Some(is_offered) => is_offered(&self.facets()),
            None => self.groups(dimension).is_some(),
        };
        dimension::all().filter(is_offered).collect()
    }

    fn measures(&self) -> Vec<Measure> {
        self.own_measures()
    }

    fn table<'s>(&'s self, by: &'s [Dimension], measures: &'s [Measure]) -> Work<'s, Rc<Table>> {
        let groups = by.iter().map(|&it| self.groups_or_absent(it)).collect();
        Box::pin(self.engine.awaited(
            self.query(by, measures),
            self.make_table(by, groups, measures),
        ))
    }

    fn over_time<'s>(
        &'s self,
        by: Option<Dimension>,
        groups: &'s [u64],
        bins: Bins,
        measures: &'s [Measure],
    ) -> Work<'s, Vec<Vec<Series>>> {
        Box::pin(self.series(by, groups, bins, measures))
    }
}
