//! The fast path for totals: one pass counts the records by operation, context and latency.

use std::collections::BTreeMap;

use model::{CHUNK_ROWS, Context, Profile, SampledOp};

use super::rows::{Rows, values};
use super::segments::Summed;
use super::tallies::Narrow;
use crate::cache::Cached;
use crate::tally::Tally;

/// SPE's counters have at most 16 bits. Longer latencies of ordinary samples share the last entry.
const MOST_LATENCY: u64 = 0xffff;

#[derive(Clone)]
pub struct Sums {
    pub(super) by_op: Vec<u64>,
    pub(super) by_context: Vec<u64>,
    /// Entry 0 includes the records that have no latency.
    pub(super) by_latency: Vec<u64>,
    pub all: Tally,
}

impl Sums {
    /// How many records are of an operation that passes `test`.
    pub fn count(&self, profile: &Profile, test: impl Fn(&SampledOp) -> bool) -> u64 {
        let ops = profile.ops.iter().zip(&self.by_op);
        ops.filter(|(op, _)| test(op)).map(|(_, count)| count).sum()
    }

    /// How many records have each key. Operations without one are left out.
    pub fn counts_by<K: Ord>(
        &self,
        profile: &Profile,
        key: impl Fn(&SampledOp) -> Option<K>,
    ) -> BTreeMap<K, u64> {
        let mut counts = BTreeMap::new();
        for (op, &count) in profile.ops.iter().zip(&self.by_op) {
            if let Some(key) = key(op).filter(|_| count > 0) {
                *counts.entry(key).or_default() += count;
            }
        }
        counts
    }

    pub fn contexts_in_use(&self, profile: &Profile) -> impl Iterator<Item = Context> {
        let contexts = profile.contexts.iter().zip(&self.by_context);
        contexts.filter_map(|(&context, &count)| (count > 0).then_some(context))
    }

    /// The number of records with each total latency.
    pub fn latencies(&self, profile: &Profile) -> Vec<u64> {
        let mut counts = self.by_latency.clone();
        counts[0] -= self.count(profile, |op| !op.fields.has(spe::Field::TotalLatency));
        counts
    }
}

impl Cached for Sums {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        8 * (self.by_op.len() + self.by_context.len() + self.by_latency.len())
    }
}

#[inline(never)]
fn count_pairs(by_op: &mut [u64], by_latency: &mut [u64], ops: &[u32], latencies: &[u32]) {
    let last = by_latency.len() - 1;
    let mut count = |(&op, &latency): (&u32, &u32)| {
        by_op[op as usize] += 1;
        by_latency[(latency as usize).min(last)] += 1;
    };
    // Browsers do not unroll loops.
    let ((ops, last_ops), (latencies, last_latencies)) =
        (ops.as_chunks::<4>(), latencies.as_chunks::<4>());
    for (ops, latencies) in ops.iter().zip(latencies) {
        ops.iter().zip(latencies).for_each(&mut count);
    }
    last_ops.iter().zip(last_latencies).for_each(count);
}

/// How many are told apart.
fn latencies(profile: &Profile) -> usize {
    let longest = profile.chunks.iter().map(|it| it.latency.most()).max();
    longest.unwrap_or(0).min(MOST_LATENCY) as usize + 1
}

impl Summed for Sums {
    fn entries(profile: &Profile) -> usize {
        (profile.contexts.len() + latencies(profile)) / 2
    }

    fn empty(profile: &Profile) -> Self {
        Self {
            by_op: vec![0; profile.ops.len()],
            by_context: vec![0; profile.contexts.len()],
            by_latency: vec![0; latencies(profile)],
            all: Tally::default(),
        }
    }

    fn add_records(&mut self, rows: Rows, _: &[Narrow]) {
        let (mut ops, mut latencies) = ([0; CHUNK_ROWS], [0; CHUNK_ROWS]);
        self.count_rows(
            rows,
            values(&rows.chunk.op, rows.indexes, &mut ops),
            values(&rows.chunk.latency, rows.indexes, &mut latencies),
        );
    }

    fn add_sums(&mut self, other: &Self) {
        let own = [&mut self.by_op, &mut self.by_context, &mut self.by_latency];
        for (sums, more) in
            own.into_iter()
                .zip([&other.by_op, &other.by_context, &other.by_latency])
        {
            sums.iter_mut()
                .zip(more)
                .for_each(|(sum, more)| *sum += more);
        }
    }
}

impl Sums {
    pub(super) fn count_rows(&mut self, rows: Rows, ops: &[u32], latencies: &[u32]) {
        count_pairs(&mut self.by_op, &mut self.by_latency, ops, latencies);
        for (context, run) in rows.runs() {
            self.by_context[context] += run.indexes.len() as u64;
        }
    }

    /// That of SPE records, which the counts tell without a look at each site.
    pub(super) fn total(&self, profile: &Profile) -> Tally {
        let of_op = |(op, &records): (&SampledOp, &u64)| Tally {
            counts: Tally::of(op).counts.map(|flag| flag * records),
            weight: records,
            ..Tally::default()
        };
        Tally {
            latency: (0..)
                .zip(&self.by_latency)
                .map(|(cycles, records)| cycles * records)
                .sum(),
            ..profile.ops.iter().zip(&self.by_op).map(of_op).sum()
        }
    }
}
