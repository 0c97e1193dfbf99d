//! Chooses how a table is made: rolled up from the sums if they hold it, and else by the plain fold.

use std::rc::Rc;

use super::aggregate::Aggregate;
use super::keys::Grouper;
use super::plain::{Plain, add_to};
use super::selected::Samples;
use super::tallies::{Reader, Tallies};
use super::terms::Terms;
use crate::dimension::Dimension;
use crate::groups::Keys;
use crate::measure::{Formula, Measure, Term};
use crate::query::Query;
use crate::table::{Amounts, Occupied, RowKeys, Table};
use crate::tally::{Count, Tally};

struct OfTallies {
    tallies: Rc<Tallies>,
    rows: Rc<Occupied>,
    /// By measure.
    readers: Vec<Reader>,
}

impl Amounts for OfTallies {
    fn get(&self, row: usize, measure: usize) -> u64 {
        self.tallies
            .read(self.rows.group(row), self.readers[measure])
    }

    fn top(&self, measure: usize, most: usize) -> Vec<usize> {
        let groups = self.tallies.top(self.readers[measure], most);
        groups.into_iter().map(|it| self.rows.row(it)).collect()
    }
}

impl Samples<'_> {
    async fn plain(&self, by: &[Dimension], measures: &[Measure]) -> Plain<'_> {
        Plain {
            by: by.iter().map(|&by| Grouper::new(self, Some(by))).collect(),
            terms: Terms::new(self, measures).await,
        }
    }

    /// The table without any fast path, folded in parts of so many chunks. The fast paths are tested against it.
    pub async fn plain_table(
        &self,
        by: &[Dimension],
        measures: &[Measure],
        chunks_each: usize,
    ) -> Table {
        let chunks = self.profile.chunks.len();
        let parts = (0..chunks)
            .step_by(chunks_each)
            .map(|start| start..chunks.min(start + chunks_each));
        self.fold_in_parts(&self.plain(by, measures).await, parts)
    }

    pub(super) async fn make_table(&self, query: Query) -> Rc<Table> {
        if let Some(table) = self.engine.kept(&query) {
            return table;
        }
        let (by, measures) = (&query.by[..], &query.measures[..]);
        let plain = self.plain(by, measures).await;
        let mut terms = measures
            .iter()
            .filter_map(Measure::definition)
            .flat_map(|it| it.terms);
        let is_tallied = terms.all(|term| match term {
            // Without the instructions, no lane's size is known.
            Term::LaneMargin => !self.code.has_machine_code(),
            _ => term.of_tally(&Tally::default()).is_some(),
        });
        let is_counted = self.profile.ops.is_empty() || plain.terms.of_op(0, 0).is_some();
        let keys: Vec<&Keys> = plain.by.iter().map(|by| &by.groups.keys).collect();
        let is_by_op = |keys: &&Keys| matches!(keys, Keys::Op(tables) if tables.iter().all(|it| *it == tables[0]));
        let table = match &keys[..] {
            [Keys::Instruction(_) | Keys::EachInstruction] if is_tallied => {
                self.of_tallies(by[0], &plain, measures).await
            }
            [] if is_tallied => self.of_all(measures).await,
            _ if is_counted && keys.iter().all(is_by_op) => self.of_counts(&plain, true).await,
            _ if plain.terms.len() == 1 && plain.by.iter().all(|by| by.key().is_by_context()) => {
                self.of_counts(&plain, false).await
            }
            _ => return self.fold_as(query, || plain).await,
        };
        self.engine.keep(query, table)
    }

    async fn of_all(&self, measures: &[Measure]) -> Table {
        let all = self.sums().await.all;
        let totals = Vec::from_iter(measures.iter().map(|it| it.of_tally(&all, &all)));
        let values = totals.clone();
        Table {
            groups: Vec::new(),
            len: usize::from(all.records() > 0),
            keys: RowKeys::Listed(Vec::new()),
            quick: None,
            bytes: 2 * size_of_val(&*totals),
            totals,
            values: Box::new(move |_, measure| values[measure]),
        }
    }

    async fn of_tallies(&self, by: Dimension, plain: &Plain<'_>, measures: &[Measure]) -> Table {
        let mut terms = measures
            .iter()
            .filter_map(Measure::definition)
            .flat_map(|it| it.terms);
        let only_records =
            terms.all(|it| matches!(it, Term::Weight | Term::Counts([Count::Records])));
        let (tallies, all, measures) = (
            self.rolled_up(by, only_records).await,
            self.sums().await.all,
            measures.to_vec(),
        );
        let rows = (self.engine).cached(self.simplified().key(by), || {
            Occupied(tallies.some_occupied())
        });
        let first_term = |it: &Measure| {
            let it = it
                .definition()
                .filter(|it| it.formula != Formula::LaneUse)?;
            it.terms.first().copied()
        };
        let readers = Vec::from_iter(
            measures
                .iter()
                .map(|it| Reader::new(first_term(it).unwrap_or(Term::Counts(&[])))),
        );
        let quick = OfTallies {
            tallies: tallies.clone(),
            rows: rows.clone(),
            readers,
        };
        Table {
            groups: vec![plain.by[0].groups.clone()],
            len: rows.0.as_ref().map_or(tallies.len(), Vec::len),
            keys: RowKeys::Narrow(rows.clone()),
            totals: measures
                .iter()
                .map(|measure| measure.of_tally(&all, &all))
                .collect(),
            bytes: crate::cache::Cached::heap_size(&*tallies),
            quick: (!all.is_weighted()).then(|| Box::new(quick) as _),
            values: Box::new(move |row, measure| {
                measures[measure].of_tally(&tallies.get(rows.group(row)), &all)
            }),
        }
    }

    /// From the counts by operation, or by context.
    async fn of_counts(&self, plain: &Plain<'_>, is_by_op: bool) -> Table {
        let (sums, filler, mut cells) = (self.sums().await, plain.filler(), plain.start());
        let mut key = vec![0; plain.by.len()];
        let counts = if is_by_op {
            &sums.by_op
        } else {
            &sums.by_context
        };
        for (entry, &records) in counts
            .iter()
            .enumerate()
            .filter(|(_, records)| **records > 0)
        {
            let group = |by: &Grouper| match &by.groups.keys {
                Keys::Op(tables) => tables[0][entry].into(),
                Keys::Context(groups) => groups[entry].into(),
                _ => unreachable!("the counts are only by operation and by context"),
            };
            (key.iter_mut().zip(&plain.by)).for_each(|(key, by)| *key = group(by));
            let cell = filler.cell(&mut cells, &key);
            match is_by_op {
                true => add_to(
                    cell,
                    plain.terms.of_op(entry, records).into_iter().flatten(),
                ),
                false => cell[0] += records,
            }
        }
        plain.finish(cells)
    }
}
