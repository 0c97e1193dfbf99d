//! The functions of the baseline's trace and of the capture's, matched by name. Each pair has the baseline first.

use std::collections::BTreeMap;

use units::{Role, order};

use super::selected::Calls;
use crate::dimension::FUNCTION;
use crate::measure::{CALLS, INSTRUCTIONS, SELF_TIME, TOTAL_TIME};
use crate::query::Source;
use crate::selection::Selection;
use crate::table::Value;

/// A figure is `None` unless both traces have it, in one unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ran {
    pub calls: Option<[u64; 2]>,
    pub instructions: Option<[u64; 2]>,
    pub self_time: Option<[u64; 2]>,
    pub total_time: Option<[u64; 2]>,
}

pub struct MatchedFunction {
    pub name: String,
    /// A gap has only time.
    pub ran: Ran,
}

pub struct TraceComparison {
    /// The largest change of self time first, or else of instructions.
    pub rows: Vec<MatchedFunction>,
    pub all: Ran,
}

impl Calls<'_> {
    /// The baseline's trace, under those filters that mean the same there.
    pub async fn baseline(&self) -> Option<Self> {
        let source = Source {
            role: Role::Baseline,
            ..self.source.clone()
        };
        let filter = self.filter.only(|it| it.is_portable()).during(None);
        Calls::new(self.engine, source, filter).await
    }

    pub async fn compared_with(&self, baseline: &Self) -> TraceComparison {
        let measures = [CALLS, INSTRUCTIONS, SELF_TIME, TOTAL_TIME];
        let has_time = self.axis.unit == baseline.axis.unit;
        let (mut is_known, mut all) = ([true, true, has_time, has_time], [[0; 2]; 4]);
        let mut by_name = BTreeMap::<String, (bool, [[u64; 2]; 4])>::new();
        for (side, trace) in [baseline, self].into_iter().enumerate() {
            let table = trace.table(&[FUNCTION], &measures).await;
            for (measure, is_known) in is_known.iter_mut().enumerate() {
                *is_known &= table.total(measure) != Value::Absent;
                all[measure][side] = table.total(measure).amount();
            }
            for row in 0..table.len() {
                // A key depends on which namesakes a trace happened to run, so overloads are summed.
                let function = table.key(row, 0) as u32;
                let (is_gap, sums) = by_name
                    .entry(trace.function(function).name.clone())
                    .or_default();
                *is_gap |= trace.is_gap(function);
                for (measure, sum) in sums.iter_mut().enumerate() {
                    sum[side] = sum[side].saturating_add(table.value(row, measure).amount());
                }
            }
        }
        let ran = |sums: [[u64; 2]; 4], is_gap: bool| {
            let known = |measure: usize| is_known[measure].then_some(sums[measure]);
            Ran {
                calls: known(0).filter(|_| !is_gap),
                instructions: known(1).filter(|_| !is_gap),
                self_time: known(2),
                total_time: known(3),
            }
        };
        let matched = |(name, (is_gap, sums))| MatchedFunction {
            name,
            ran: ran(sums, is_gap),
        };
        let mut rows = Vec::from_iter(by_name.into_iter().map(matched));
        let size = |pair: Option<[u64; 2]>| pair.map(|[before, after]| before.abs_diff(after));
        order::sort_by_key(&mut rows, |it| {
            std::cmp::Reverse((size(it.ran.self_time), size(it.ran.instructions)))
        });
        TraceComparison {
            rows,
            all: ran(all, false),
        }
    }
}
