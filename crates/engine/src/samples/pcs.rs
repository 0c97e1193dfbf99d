//! The busiest runtime addresses, in whichever process.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::keyed::{Merge, adding};
use super::selected::Samples;

#[derive(Default)]
struct Pcs(Vec<u64>);

impl Merge for Pcs {
    fn merge(&mut self, mut later: Self) {
        self.0.append(&mut later.0);
    }

    fn heap_size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

/// The first `count` by most records and then by least address. No address comes twice in `all`.
fn busiest(all: impl Iterator<Item = (u64, u64)>, count: usize) -> Vec<(u64, u64)> {
    let mut best = BinaryHeap::new();
    for entry in all.map(|(pc, records)| (Reverse(records), pc)) {
        if best.len() < count {
            best.push(entry);
        } else if let Some(mut worst) = best.peek_mut().filter(|worst| entry < **worst) {
            *worst = entry;
        }
    }
    best.into_sorted_vec()
        .into_iter()
        .map(|(records, pc)| (pc, records.0))
        .collect()
}

impl Samples<'_> {
    /// So many addresses with their records, the busiest first.
    pub async fn busiest_pcs(&self, count: usize) -> Vec<(u64, u64)> {
        let profile = self.profile;
        if profile.sites.has_slides() {
            let collect = adding(|pcs: &mut Pcs, rows| {
                pcs.0.extend(rows.iter().filter_map(|row| profile.pc(row)))
            });
            let mut pcs = self
                .fold_in_parts(&collect, std::iter::once(0..profile.chunks.len()))
                .0;
            pcs.sort_unstable();
            return busiest(
                pcs.chunk_by(u64::eq)
                    .map(|equal| (equal[0], equal.len() as u64)),
                count,
            );
        }
        let tallies = &self.site_tallies().await;
        let counted = |site| Some((profile.sites.pc(site)?, tallies.get(site).records()));
        let mut pcs = Vec::from_iter(tallies.occupied().filter_map(counted));
        pcs.sort_unstable_by_key(|&(pc, _)| pc);
        let sum = |equal: &[(u64, u64)]| (equal[0].0, equal.iter().map(|it| it.1).sum());
        busiest(pcs.chunk_by(|a, b| a.0 == b.0).map(sum), count)
    }
}
