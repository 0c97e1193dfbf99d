//! A dump's readings as a [`Selection`].

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use units::Bins;

use super::grid::SLICE;
use super::selected::Readings;
use super::sums::Sums;
use crate::dimension::{self, Dimension};
use crate::engine::Engine;
use crate::filter::Filter;
use crate::groups::{Facets, Groups, Keys};
use crate::measure::Measure;
use crate::query::Source;
use crate::selection::{Selection, Work};
use crate::table::{Series, Table, Value};

impl Readings<'_> {
    /// The selected intervals, in stretches that lie in one group each.
    fn periods(&self, groups: &[Rc<Groups>]) -> Vec<Range<usize>> {
        let Some(time) = groups.iter().find(|it| matches!(it.keys, Keys::Field(..))) else {
            return vec![self.intervals.clone()];
        };
        let all = Vec::from_iter(self.intervals.clone());
        let periods = all.chunk_by(|&a, &b| self.group_of(time, 0, a) == self.group_of(time, 0, b));
        periods.map(|it| it[0]..it[0] + it.len()).collect()
    }

    async fn make_table(&self, by: &[Dimension], measures: &[Measure]) -> Rc<Table> {
        if let Some(table) = self.engine.kept(&self.query(by, measures)) {
            return table;
        }
        let groups: Vec<_> = by.iter().map(|&it| self.groups_or_absent(it)).collect();
        let (meanings, takes_part) = (self.meanings(measures), self.taking_part(by));
        let values = |sums: &Sums, seconds| -> Vec<Value> {
            meanings
                .iter()
                .map(|it| self.value(it, sums, seconds))
                .collect()
        };
        let (periods, width) = (self.periods(&groups), measures.len());
        let step = |(done, rows): &mut (usize, BTreeMap<Vec<u64>, Vec<Value>>)| {
            for period in periods[*done..]
                .iter()
                .take(SLICE / takes_part.len().max(1) + 1)
            {
                let each = match *period == self.intervals {
                    true => self.by_context(),
                    false => Rc::new(self.fold(period, takes_part.len(), |_, it| {
                        takes_part[it].then_some(it)
                    })),
                };
                let mut merged = BTreeMap::<Vec<u64>, Sums>::new();
                for (context, sums) in each.iter().enumerate() {
                    if takes_part[context] && !sums.is_empty() {
                        let key = groups
                            .iter()
                            .map(|it| self.group_of(it, context, period.start));
                        merged.entry(key.collect()).or_default().merge(sums);
                    }
                }
                let seconds = self.seconds_of(period);
                rows.extend(
                    merged
                        .into_iter()
                        .map(|(key, sums)| (key, values(&sums, seconds))),
                );
                *done += 1;
            }
            *done == periods.len()
        };
        let finish = |(_, rows): (usize, BTreeMap<Vec<u64>, Vec<Value>>)| {
            let all: Vec<Value> = rows.values().flatten().copied().collect();
            Table {
                groups: groups.clone(),
                len: rows.len(),
                keys: rows.into_keys().flatten().collect(),
                totals: values(&self.sums(), self.seconds()),
                bytes: size_of_val(&*all),
                quick: None,
                values: Box::new(move |row, measure| all[row * width + measure]),
            }
        };
        self.engine
            .resumed(self.query(by, measures), Default::default, step, finish)
            .await
    }
}

impl Selection for Readings<'_> {
    fn scope(&self) -> (&Engine, &Source, &Filter) {
        (self.engine, &self.source, &self.filter)
    }

    fn facets(&self) -> Facets<'_> {
        self.index.facets(&self.topology.machine, self.axis())
    }

    fn measures(&self) -> Vec<Measure> {
        self.offered()
    }

    fn measure(&self, name: &str) -> Option<Measure> {
        self.names()
            .contains_key(name)
            .then(|| Measure::Named(name.into()))
    }

    /// A dimension with one group tells nothing apart, and neither does any without counters.
    fn dimensions(&self) -> Vec<Dimension> {
        let divides = |it: &Dimension| {
            it.is_offered
                .is_none_or(|is_offered| is_offered(&self.facets()))
                && self.groups(it).is_some_and(|groups| groups.len != 1)
        };
        dimension::all()
            .filter(|it| !self.run.counters.is_empty() && divides(it))
            .collect()
    }

    fn table<'s>(&'s self, by: &'s [Dimension], measures: &'s [Measure]) -> Work<'s, Rc<Table>> {
        Box::pin(self.make_table(by, measures))
    }

    fn over_time<'s>(
        &'s self,
        by: Option<Dimension>,
        groups: &'s [u64],
        bins: Bins,
        measures: &'s [Measure],
    ) -> Work<'s, Vec<Vec<Series>>> {
        Box::pin(async move { self.grid(by, groups, bins, measures).await.0.clone() })
    }
}
