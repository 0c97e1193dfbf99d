//! From a trace's sums to its measures, as tables and as series.

use std::collections::BTreeMap;
use std::rc::Rc;

use units::{Bins, Span};

use super::activity::overlaps;
use super::selected::{Calls, group_of, passes};
use super::sums::Sum;
use crate::dimension::{Dimension, Subject};
use crate::groups::{Groups, Keys};
use crate::measure::{self, Measure};
use crate::table::{RowKeys, Series, Table, Value};

/// An IPC over fewer cycles than this is a guess.
const FEW_CYCLES: u64 = 1000;

/// What the measures of one group are made of.
#[derive(Clone, Copy)]
struct Figures {
    sum: Sum,
    /// All that passes.
    all: Sum,
    is_fine: bool,
    branches: Option<u64>,
}

type Formula = fn(&Figures) -> Value;
/// Whether a trace has the data for a measure.
type Test = fn(&Calls) -> bool;

/// The first that a trace has ranks its groups.
const MEASURES: &[(Measure, Test, Formula)] = &[
    (
        measure::INSTRUCTIONS,
        |it| it.has_flow(),
        |it| Value::Count(it.sum.own.instructions),
    ),
    (
        measure::SELF_TIME,
        |it| it.is_timed(),
        |it| it.of_functions(Value::Duration(it.sum.own.time)),
    ),
    (
        measure::SHARE,
        |_| true,
        |it| match it.is_fine {
            true => Value::Portion(it.sum.own.instructions, it.all.own.instructions),
            false => Value::Portion(it.sum.own.time, it.all.own.time),
        },
    ),
    (
        measure::CALLS,
        |it| it.has_flow(),
        |it| it.of_functions(Value::Count(it.sum.calls)),
    ),
    (
        measure::TOTAL_TIME,
        |it| it.is_timed() && it.has_flow(),
        |it| it.of_functions(Value::Duration(it.sum.total.time)),
    ),
    (
        measure::TOTAL_INSTRUCTIONS,
        |it| it.has_flow(),
        |it| it.of_functions(Value::Count(it.sum.total.instructions)),
    ),
    (
        measure::CYCLES,
        |it| it.has_cycles() && it.has_flow(),
        |it| it.of_functions(Value::Count(it.sum.own.cycles)),
    ),
    (
        measure::IPC,
        |it| it.has_cycles() && it.has_flow(),
        |it| match (it.sum.own.instructions, it.sum.own.cycles) {
            (0, _) | (_, 0) => Value::Absent,
            (instructions, cycles) => Value::Real {
                value: instructions as f64 / cycles as f64,
                is_guess: cycles < FEW_CYCLES,
            },
        },
    ),
    (
        measure::BRANCH_DENSITY,
        |_| true,
        |it| it.branches.map_or(Value::Absent, Value::Count),
    ),
];

impl Figures {
    /// A value that a piece of a function does not have.
    fn of_functions(&self, value: Value) -> Value {
        if self.is_fine { Value::Absent } else { value }
    }
}

impl Calls<'_> {
    pub(super) fn own_measures(&self) -> Vec<Measure> {
        MEASURES
            .iter()
            .filter(|it| it.1(self))
            .map(|it| it.0.clone())
            .collect()
    }

    fn formula(&self, measure: &Measure) -> Formula {
        let found = MEASURES.iter().find(|it| it.0 == *measure && it.1(self));
        found.map_or(|_| Value::Absent, |it| it.2)
    }

    /// Keyed as [`Calls::sums`] are. `None` where code matters, since packets do not say in which code they lie.
    fn branches(&self, by: &[Dimension], bins: Option<Bins>) -> Option<BTreeMap<Vec<u64>, f64>> {
        let groups: Vec<_> = by.iter().map(|&it| self.own_groups(it)).collect();
        let is_of_code = |(by, groups): (&Dimension, &Option<Rc<Groups>>)| {
            groups.is_some() && by.subject != Subject::Context
        };
        if self.passing().functions.is_some() || by.iter().zip(&groups).any(is_of_code) {
            return None;
        }
        let step = self.time_step(by).unwrap_or(self.axis.len).max(1);
        let steps = Bins {
            start: 0,
            step,
            count: self.axis.len.div_ceil(step) as u32,
        };
        let (grid, mut rows) = (bins.unwrap_or(steps), BTreeMap::new());
        let (passing, bounds) = (self.passing(), self.span().within(grid.span()));
        for (stream, bounds) in self.streams().into_iter().zip(bounds.into_iter().cycle()) {
            self.scan(stream, bounds, grid.step, |context, span, tally, share| {
                let is_wanted = |_: &Span| passes(&passing.contexts, context);
                for (bin, overlap) in span
                    .within(bounds)
                    .filter(is_wanted)
                    .into_iter()
                    .flat_map(|it| overlaps(it, grid))
                {
                    let start = grid.span_of(bin).0;
                    let group = |groups: &Option<Rc<Groups>>| match groups {
                        Some(groups) if matches!(groups.keys, Keys::Field(..)) => start,
                        Some(groups) => group_of(groups, context).into(),
                        None => 0,
                    };
                    let key = groups
                        .iter()
                        .map(group)
                        .chain(bins.map(|_| start))
                        .collect();
                    *rows.entry(key).or_default() +=
                        tally.branches as f64 * share * overlap as f64 / span.len() as f64;
                }
            });
        }
        rows.retain(|_, branches| *branches >= 0.5);
        Some(rows)
    }

    /// The figures of each row, and those of all rows together.
    async fn figures(
        &self,
        by: &[Dimension],
        bins: Option<Bins>,
        measures: &[Measure],
    ) -> (BTreeMap<Vec<u64>, Figures>, Figures) {
        let sums = self.sums(by, bins).await;
        let all = self
            .sums(&[], None)
            .await
            .rows
            .values()
            .next()
            .copied()
            .unwrap_or_default();
        let branches = measures
            .contains(&measure::BRANCH_DENSITY)
            .then(|| self.branches(by, bins))
            .flatten();
        let figures = |sum: Sum| Figures {
            sum,
            all,
            is_fine: sums.is_fine,
            branches: branches.as_ref().map(|_| 0),
        };
        let mut rows: BTreeMap<_, _> = sums
            .rows
            .iter()
            .map(|(key, &sum)| (key.clone(), figures(sum)))
            .collect();
        for (key, count) in branches.iter().flatten() {
            rows.entry(key.clone())
                .or_insert(figures(Sum::default()))
                .branches = Some(count.round() as u64);
        }
        let mut whole = figures(all);
        whole.branches = branches
            .as_ref()
            .map(|it| it.values().sum::<f64>().round() as u64);
        whole.sum.own.cycles *= u64::from(!sums.is_fine);
        (rows, whole)
    }

    pub(super) async fn make_table(
        &self,
        by: &[Dimension],
        groups: Vec<Rc<Groups>>,
        measures: &[Measure],
    ) -> Table {
        let (rows, whole) = self.figures(by, None, measures).await;
        let formulas: Vec<Formula> = measures.iter().map(|it| self.formula(it)).collect();
        let keys = rows.keys().flatten().copied().collect();
        let rows: Vec<Figures> = rows.into_values().collect();
        Table {
            groups,
            len: rows.len(),
            keys: RowKeys::Listed(keys),
            quick: None,
            totals: formulas.iter().map(|formula| formula(&whole)).collect(),
            bytes: size_of_val(&*rows),
            values: Box::new(move |row, measure| formulas[measure](&rows[row])),
        }
    }

    pub(super) async fn series(
        &self,
        by: Option<Dimension>,
        groups: &[u64],
        bins: Bins,
        measures: &[Measure],
    ) -> Vec<Vec<Series>> {
        let (rows, _) = self.figures(by.as_slice(), Some(bins), measures).await;
        let series = |group: u64, measure: &Measure| {
            let (formula, mut series) = (self.formula(measure), Series::default());
            for bin in 0..bins.len() {
                let key =
                    Vec::from_iter(by.map(|_| group).into_iter().chain([bins.span_of(bin).0]));
                let (sum, count) = match rows.get(&key).map(|it| (formula(it), it.sum.own)) {
                    None | Some((Value::Absent, _)) => (0, 0),
                    Some((Value::Real { is_guess, .. }, own)) => {
                        series.guesses.extend(is_guess.then_some(bin as u32));
                        (own.instructions, own.cycles)
                    }
                    Some((value, _)) => (value.amount(), 1),
                };
                series.sums.push(sum as f64);
                series.counts.push(count);
            }
            series
        };
        let of_group = |&group: &u64| measures.iter().map(|it| series(group, it)).collect();
        groups.iter().map(of_group).collect()
    }
}
