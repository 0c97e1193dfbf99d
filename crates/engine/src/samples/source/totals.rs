//! The samples that have a function or a module anywhere on their stack.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::cache::Cached;
use crate::dimension::{Dimension, Subject};
use crate::groups::Keys;
use crate::measure::{Definition, Formula, Measure};
use crate::query::Query;
use crate::samples::aggregate::Aggregate;
use crate::samples::keys::Grouper;
use crate::samples::rows::Rows;
use crate::samples::selected::Samples;
use crate::table::{Table, Value};
use crate::tally::Tally;

/// It is no sum over records, so it is given only when asked for by name.
pub(super) const TOTAL_RECORDS: Measure = Measure::Defined(&Definition {
    id: "total-records",
    column: "total_records",
    title: "Total records",
    unit: "",
    help: "Samples with the function or module anywhere on their stack, counted once each",
    nouns: "",
    formula: Formula::Total,
    terms: &[],
});

/// By combination of groups, in order.
struct Totals(Vec<(Box<[u64]>, u64)>);

impl Cached for Totals {
    fn heap_size(&self) -> usize {
        self.0
            .iter()
            .map(|it| size_of_val(it) + size_of_val(&*it.0))
            .sum()
    }
}

struct OnStack<'a> {
    samples: &'a Samples<'a>,
    by: Vec<Grouper<'a>>,
}

impl Aggregate for OnStack<'_> {
    type Partial = FxHashMap<Box<[u64]>, u64>;
    type Output = Totals;

    fn start(&self) -> Self::Partial {
        FxHashMap::default()
    }

    fn add(&self, totals: &mut Self::Partial, rows: Rows) {
        let (profile, code) = (self.samples.profile, &self.samples.code);
        let (mut key, mut instructions) = (vec![0; self.by.len()], Vec::new());
        let of_code = |by: &Grouper, instruction: u32| match &by.groups.keys {
            Keys::Instruction(groups) => Some(u64::from(groups[instruction as usize])),
            _ => None,
        };
        for (context, run) in rows.runs() {
            for row in run.iter() {
                instructions.clear();
                instructions.extend(
                    profile
                        .chain(row.stack())
                        .chain([row.site()])
                        .map(|site| code.of_site[site]),
                );
                // Recursion counts a sample once.
                let groups =
                    |instruction: u32| self.by.iter().map(move |by| of_code(by, instruction));
                instructions.sort_unstable_by(|&a, &b| groups(a).cmp(groups(b)));
                instructions.dedup_by(|a, b| groups(*a).eq(groups(*b)));
                for &instruction in &instructions {
                    for (group, by) in key.iter_mut().zip(&self.by) {
                        *group = of_code(by, instruction)
                            .unwrap_or_else(|| by.key().group(row, context));
                    }
                    match totals.get_mut(&key[..]) {
                        Some(total) => *total += 1,
                        None => _ = totals.insert(key[..].into(), 1),
                    }
                }
            }
        }
    }

    fn merge(&self, totals: &mut Self::Partial, later: Self::Partial) {
        for (key, total) in later {
            *totals.entry(key).or_default() += total;
        }
    }

    fn finish(&self, totals: Self::Partial) -> Totals {
        let mut totals = Vec::from_iter(totals);
        totals.sort_unstable();
        Totals(totals)
    }
}

impl Samples<'_> {
    pub(super) async fn whole_table(&self, query: Query) -> Rc<Table> {
        let own = self.make_table(query.clone()).await;
        // A return address gives the line after the call, and only the innermost of the functions inlined there.
        let is_told = query.by.iter().all(|it| it.subject != Subject::CodePart);
        if !is_told || !query.measures.contains(&TOTAL_RECORDS) {
            return own;
        }
        let whole = self.with_totals(own, &query.by, &query.measures);
        self.engine
            .awaited((query.clone(), TOTAL_RECORDS), whole)
            .await
    }

    /// Fills in the total of a table, and adds the rows of the groups that only call.
    async fn with_totals(&self, own: Rc<Table>, by: &[Dimension], measures: &[Measure]) -> Table {
        let on_stack = || OnStack {
            samples: self,
            by: by.iter().map(|&by| Grouper::new(self, Some(by))).collect(),
        };
        let (totals, all) = (
            self.fold(by.to_vec(), on_stack).await,
            self.sums().await.all,
        );
        let (width, measures) = (by.len(), measures.to_vec());
        // Both are in the order of their groups, and every row of the table has a total.
        let mut own_rows = (0..own.len).peekable();
        let own_row = |(key, _): &(Box<[u64]>, u64)| {
            own_rows.next_if(|row| (0..width).all(|by| own.key(*row, by) == key[by]))
        };
        let rows: Vec<Option<usize>> = totals.0.iter().map(own_row).collect();
        let overall = |(at, measure): (usize, &Measure)| match *measure == TOTAL_RECORDS {
            true => Value::Count(all.records()),
            false => own.totals[at],
        };
        Table {
            groups: own.groups.clone(),
            len: rows.len(),
            keys: totals.0.iter().flat_map(|it| &it.0).copied().collect(),
            totals: measures.iter().enumerate().map(overall).collect(),
            bytes: own.heap_size() + totals.heap_size() + size_of_val(&*rows),
            quick: None,
            values: Box::new(move |row, measure| match rows[row] {
                _ if measures[measure] == TOTAL_RECORDS => Value::Count(totals.0[row].1),
                Some(row) => own.value(row, measure),
                None => measures[measure].of_tally(&Tally::default(), &all),
            }),
        }
    }
}
