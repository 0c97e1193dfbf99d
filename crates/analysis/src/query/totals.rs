//! Counts of the records that pass, by kind, lane and latency.

use std::rc::Rc;

use super::{Scope, Work};
use crate::store::Kind;

/// SPE's counters have at most 16 bits. Longer latencies of ordinary samples share the last entry.
const LATENCIES: usize = 1 << 16;

pub struct Totals {
    pub records: u64,
    pub latency: u64,
    pub weight: u64,
    pub by_kind: Vec<u64>,
    pub by_lane: Vec<u64>,
    /// Entry 0 includes the records that have no latency.
    by_latency: Vec<u32>,
}

impl Totals {
    /// How many records are of a kind that passes `test`.
    pub fn count(&self, kinds: &[Kind], test: impl Fn(&Kind) -> bool) -> u64 {
        kinds
            .iter()
            .zip(&self.by_kind)
            .filter(|(kind, _)| test(kind))
            .map(|(_, count)| count)
            .sum()
    }

    /// The number of records with each total latency.
    pub fn latencies(&self, kinds: &[Kind]) -> Vec<u64> {
        let mut counts: Vec<u64> = self.by_latency.iter().map(|&count| count.into()).collect();
        counts[0] -= self.count(kinds, |kind| !kind.fields.has(spe::Field::TotalLatency));
        counts
    }
}

impl Scope<'_> {
    pub fn totals(&self) -> Work<Rc<Totals>> {
        let start = || Totals {
            records: 0,
            latency: 0,
            weight: 0,
            by_kind: vec![0; self.profile.kinds.len()],
            by_lane: vec![0; self.profile.lanes.len()],
            by_latency: vec![0; LATENCIES],
        };
        self.fold("totals", start, |totals, rows| {
            let (count, mut latency) = (rows.indexes.len() as u64, 0);
            let (by_kind, by_latency) =
                (&mut totals.by_kind[..], &mut totals.by_latency[..LATENCIES]);
            let (kinds, latencies) = (rows.chunk.kind.view(), rows.chunk.latency.view());
            for &row in rows.indexes {
                let cycles = latencies.get(row.into());
                by_kind[kinds.get(row.into()) as usize] += 1;
                by_latency[cycles.min(LATENCIES as u64 - 1) as usize] += 1;
                latency += cycles;
            }
            match rows.chunk.only_lane() {
                Some(lane) => totals.by_lane[lane] += count,
                None => rows.iter().for_each(|row| totals.by_lane[row.lane()] += 1),
            }
            totals.weight = match self.profile.is_spe {
                true => totals.weight + count,
                false => rows
                    .iter()
                    .fold(totals.weight, |sum, row| sum.saturating_add(row.weight())),
            };
            totals.records += count;
            totals.latency += latency;
        })
    }
}
