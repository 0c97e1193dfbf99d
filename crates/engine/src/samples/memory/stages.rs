//! How long loads took, in all and in each stage.

use model::{CHUNK_ROWS, INSTRUCTION_LATENCY, SampledOp};
use spe::{Class, Field};

use crate::samples::aggregate::Aggregate;
use crate::samples::keyed::{Merge, adding_ops};
use crate::samples::plain::add_to;
use crate::samples::rows::{Rows, values};
use crate::samples::selected::Samples;
use crate::samples::split::{Parts, Split};

/// SPE's counters have at most 16 bits. Longer latencies of ordinary samples share the last entry.
const LATENCIES: usize = 1 << 16;
/// Stands for a latency that a record lacks.
const UNTIMED: u32 = u32::MAX;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Distribution {
    /// By latency, up to the longest. In a weighted profile, a sample counts by its period here and in `weight` and `sum`.
    pub counts: Vec<u64>,
    pub samples: u64,
    pub weight: u64,
    pub sum: u64,
}

/// Adds each weight to the entry of its latency.
#[inline(never)]
fn count(counts: &mut Vec<u64>, latencies: &[u32], weights: impl Iterator<Item = u64>) {
    let ends = latencies.iter().map(|it| it.wrapping_add(1));
    let len = counts
        .len()
        .max((ends.max().unwrap_or(0) as usize).min(LATENCIES));
    // A last entry takes those without a latency, so that nothing branches on them.
    counts.resize(len + 1, 0);
    for (&cycles, weight) in latencies.iter().zip(weights) {
        let at = (cycles as usize).min(len.wrapping_sub((cycles != UNTIMED).into()));
        counts[at] = counts[at].saturating_add(weight);
    }
    counts.pop();
}

impl Distribution {
    fn add(&mut self, latencies: &[u32], weights: Option<&[u64]>) {
        let timed = latencies.iter().filter(|&&it| it != UNTIMED).count() as u64;
        self.samples += timed;
        let Some(weights) = weights else {
            count(&mut self.counts, latencies, std::iter::repeat(1));
            let cycles = latencies
                .iter()
                .map(|&it| if it == UNTIMED { 0 } else { it });
            self.weight += timed;
            self.sum = self.sum.saturating_add(cycles.map(u64::from).sum());
            return;
        };
        count(&mut self.counts, latencies, weights.iter().copied());
        for (&cycles, &weight) in latencies.iter().zip(weights).filter(|it| *it.0 != UNTIMED) {
            self.weight = self.weight.saturating_add(weight);
            self.sum = self
                .sum
                .saturating_add(weight.saturating_mul(cycles.into()));
        }
    }

    /// The least latency that so many thousandths of the loads do not exceed.
    pub fn percentile(&self, thousandths: u64) -> u64 {
        let mut seen = 0;
        let cycles = self.counts.iter().position(|&count| {
            seen += u128::from(count);
            seen * 1000 >= u128::from(self.weight) * u128::from(thousandths)
        });
        cycles.unwrap_or(0) as u64
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Stages {
    /// The total, issue, translation, execution and instruction latency.
    pub all: [Distribution; 5],
    /// The [`Distribution::counts`] of one stage in each part of a split.
    pub parts: [Vec<u64>; Split::MOST + 1],
}

fn add_counts(counts: &mut Vec<u64>, more: Vec<u64>) {
    counts.resize(counts.len().max(more.len()), 0);
    add_to(counts, more);
}

impl Merge for Stages {
    fn merge(&mut self, later: Self) {
        for (stage, later) in self.all.iter_mut().zip(later.all) {
            add_counts(&mut stage.counts, later.counts);
            stage.samples += later.samples;
            stage.weight = stage.weight.saturating_add(later.weight);
            stage.sum = stage.sum.saturating_add(later.sum);
        }
        (self.parts.iter_mut().zip(later.parts)).for_each(|(own, later)| add_counts(own, later));
    }

    fn heap_size(&self) -> usize {
        let all = self.all.iter().map(|it| &it.counts).chain(&self.parts);
        all.map(|counts| size_of_val(&**counts)).sum()
    }
}

/// Empty if no row of the chunk has it.
fn latencies(rows: Rows, field: Field) -> Vec<u32> {
    let Some((_, column)) = rows.chunk.others.iter().find(|it| it.0 == field) else {
        return Vec::new();
    };
    let cycles = |&index: &u16| column.get(index.into()).map_or(UNTIMED, |it| it as u32);
    rows.indexes.iter().map(cycles).collect()
}

/// Those of loads, or of samples that tell only a latency. `split` divides the stage at the place `shown`.
pub fn stages(
    samples: &Samples,
    shown: usize,
    split: &Split,
) -> impl Aggregate<Output = Stages> + use<> {
    let (profile, parts) = (samples.profile, Parts::new(samples, split));
    let (is_spe, is_weighted) = (profile.is_spe, profile.is_weighted());
    let is_classless = !is_spe && !profile.has_accesses();
    let is_timed_load =
        |op: &SampledOp| op.fields.has(Field::TotalLatency) && (op.is(Class::Load) || is_classless);
    let wanted: Vec<bool> = profile.ops.iter().map(is_timed_load).collect();
    adding_ops(wanted, move |stages: &mut Stages, rows| {
        let (mut totals, mut own) = ([0; CHUNK_ROWS], [0; CHUNK_ROWS]);
        let totals = values(&rows.chunk.latency, rows.indexes, &mut totals);
        let totals = Vec::from_iter(totals.iter().map(|&it| it.min(UNTIMED - 1)));
        let [issue, translation] =
            [Field::IssueLatency, Field::TranslationLatency].map(|it| latencies(rows, it));
        let execution = |(at, (&issue, &total)): (usize, (&u32, &u32))| {
            let translation = translation.get(at).filter(|&&it| it != UNTIMED);
            match issue {
                UNTIMED => UNTIMED,
                _ => total
                    .saturating_sub(issue)
                    .saturating_sub(translation.copied().unwrap_or(0)),
            }
        };
        let execution = Vec::from_iter(issue.iter().zip(&totals).enumerate().map(execution));
        let instruction = if is_spe {
            Vec::new()
        } else {
            latencies(rows, INSTRUCTION_LATENCY)
        };
        let columns = [totals, issue, translation, execution, instruction];
        let weights = is_weighted.then(|| Vec::from_iter(rows.iter().map(|row| row.weight())));
        for (stage, column) in stages.all.iter_mut().zip(&columns) {
            stage.add(column, weights.as_deref());
        }
        let each = columns[shown]
            .iter()
            .zip(parts.fill(rows, &mut own))
            .zip(rows.iter());
        for ((&cycles, &part), row) in each.filter(|it| *it.0.0 != UNTIMED) {
            let (counts, at) = (
                &mut stages.parts[usize::from(part)],
                (cycles as usize).min(LATENCIES - 1),
            );
            if at >= counts.len() {
                counts.resize(at + 1, 0);
            }
            counts[at] = counts[at].saturating_add(if is_weighted { row.weight() } else { 1 });
        }
    })
}
