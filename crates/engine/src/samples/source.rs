//! Samples as one of the engine's sources.

mod totals;

use std::rc::Rc;

use units::Bins;

use super::selected::Samples;
use super::terms::counts;
use crate::dimension::Dimension;
use crate::engine::Engine;
use crate::filter::Filter;
use crate::groups::Facets;
use crate::measure::{self, Measure};
use crate::query::Source;
use crate::selection::{Selection, Work};
use crate::table::{Series, Table};

impl Selection for Samples<'_> {
    fn scope(&self) -> (&Engine, &Source, &Filter) {
        (self.engine, &self.source, &self.filter)
    }

    fn facets(&self) -> Facets<'_> {
        self.own_facets()
    }

    fn measures(&self) -> Vec<Measure> {
        let occurs = |term| {
            self.profile
                .ops
                .iter()
                .any(|op| counts(term, op) != Some(false))
        };
        let has_data =
            |measure: &&Measure| match measure.definition().map_or(&[][..], |it| it.terms) {
                // A rate of 0 is news, but a count of something that this event never reports is not.
                [_, among, ..]
                    if !matches!(among, measure::Term::Counts([crate::tally::Count::Records])) =>
                {
                    occurs(*among)
                }
                [sum, ..] => occurs(*sum),
                [] => false,
            };
        let first = if self.profile.is_spe {
            measure::RECORDS
        } else {
            measure::PERIOD
        };
        let others = measure::ALL
            .iter()
            .filter(has_data)
            .filter(|&it| *it != first && *it != measure::PERIOD);
        [first.clone()].into_iter().chain(others.cloned()).collect()
    }

    fn measure(&self, name: &str) -> Option<Measure> {
        let total = self.profile.has_stacks().then_some(totals::TOTAL_RECORDS);
        (self.measures().into_iter().chain(total)).find(|it| it.column() == name || it.id() == name)
    }

    fn table<'s>(&'s self, by: &'s [Dimension], measures: &'s [Measure]) -> Work<'s, Rc<Table>> {
        Box::pin(self.whole_table(self.query(by, measures)))
    }

    fn over_time<'s>(
        &'s self,
        by: Option<Dimension>,
        groups: &'s [u64],
        bins: Bins,
        measures: &'s [Measure],
    ) -> Work<'s, Vec<Vec<Series>>> {
        Box::pin(async move {
            let all = self.split_over_time(by, groups, bins, measures, None).await;
            all.into_iter().flatten().collect()
        })
    }
}
