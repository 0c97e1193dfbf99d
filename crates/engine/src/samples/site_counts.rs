//! The fast path for a ranking of code by its records alone. A byte for each site stays in the cache, where a tally
//! does not.

use model::Profile;

use super::aggregate::Aggregate;
use super::rows::Rows;
use super::segments::Summed;
use super::sums::Sums;
use super::tallies::Tallies;
use crate::cache::Cached;

/// Of SPE records.
pub(super) struct Counting<'a>(pub &'a Profile);

pub(super) struct SiteCounts {
    pub sums: Sums,
    /// The low byte of each site's count.
    low: Vec<u8>,
    /// The rest of it.
    high: Vec<u32>,
}

impl SiteCounts {
    /// They hold nothing but the records.
    pub fn tallies(&self) -> Tallies {
        let count = |(&low, &high): (&u8, &u32)| u64::from(high) << 8 | u64::from(low);
        Tallies::of_records(self.low.iter().zip(&self.high).map(count))
    }
}

impl Cached for SiteCounts {
    fn heap_size(&self) -> usize {
        self.sums.heap_size() + 5 * self.low.len()
    }
}

#[inline(never)]
fn count(low: &mut [u8], high: &mut [u32], sites: &[u32]) {
    for &site in sites {
        let low = &mut low[site as usize];
        *low = low.wrapping_add(1);
        if *low == 0 {
            high[site as usize] += 1;
        }
    }
}

impl Aggregate for Counting<'_> {
    type Partial = SiteCounts;
    type Output = SiteCounts;

    fn start(&self) -> SiteCounts {
        SiteCounts {
            sums: Sums::empty(self.0),
            low: vec![0; self.0.sites.len()],
            high: vec![0; self.0.sites.len()],
        }
    }

    fn add(&self, counts: &mut SiteCounts, rows: Rows) {
        rows.with_columns(|columns| {
            count(&mut counts.low, &mut counts.high, columns.sites);
            counts.sums.count_rows(rows, columns.ops, columns.latencies);
        });
    }

    fn adder(&self) -> Option<impl Fn(&mut SiteCounts, Rows) + Sync> {
        Some(|partial: &mut SiteCounts, rows: Rows| self.add(partial, rows))
    }

    fn merge(&self, counts: &mut SiteCounts, later: SiteCounts) {
        counts.sums.add_sums(&later.sums);
        for (site, (low, high)) in later.low.into_iter().zip(later.high).enumerate() {
            let carry;
            (counts.low[site], carry) = counts.low[site].overflowing_add(low);
            counts.high[site] += high + u32::from(carry);
        }
    }

    fn finish(&self, counts: SiteCounts) -> SiteCounts {
        counts
    }
}
