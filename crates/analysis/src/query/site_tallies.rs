//! A tally for each site, in the making.
//!
//! With many sites a pass waits on memory. So an SPE record adds to eight bytes of its site, and to eight more only if
//! it shows something uncommon. Those hold 255 records, and are then spilled into the site's [`Tally`].

use std::rc::Rc;

use super::{Count, Rows, Tally};
use crate::store::{Profile, Unpacked};

/// A byte each. The remaining three hold the latency, since SPE's counters have at most 16 bits.
const COMMON: [Count; 5] = [
    Count::Records,
    Count::Loads,
    Count::Branches,
    Count::Full,
    Count::Unpredicated,
];
const LATENCY_SHIFT: usize = 8 * COMMON.len();
/// A byte each. The last byte counts the records that have no latency.
const UNCOMMON: [Count; 6] = [
    Count::L1Refills,
    Count::LlcMisses,
    Count::TlbWalks,
    Count::Mispredicts,
    Count::Partial,
    Count::Empty,
];
const UNTIMED_SHIFT: usize = 56;

fn narrow(tally: &Tally) -> (u64, u64) {
    let bytes = |counts: &[Count]| {
        (counts.iter().rev()).fold(0, |word, &count| word << 8 | tally.get(count))
    };
    let untimed = tally.records() - tally.get(Count::WithLatency);
    (bytes(&COMMON), bytes(&UNCOMMON) | untimed << UNTIMED_SHIFT)
}

#[inline(never)]
fn spill(common: &mut u64, uncommon: &mut u64, tally: &mut Tally) {
    let (common, uncommon) = (std::mem::take(common), std::mem::take(uncommon));
    let mut part = Tally::default();
    for (counts, word) in [(&COMMON[..], common), (&UNCOMMON[..], uncommon)] {
        for (&count, byte) in counts.iter().zip(word.to_le_bytes()) {
            part[count] = byte.into();
        }
    }
    part[Count::WithLatency] = part[Count::Records] - (uncommon >> UNTIMED_SHIFT) as u32;
    (part.latency, part.weight) = (common >> LATENCY_SHIFT, part.records());
    *tally += &part;
}

pub struct SiteTallies {
    tallies: Vec<Tally>,
    kinds: Rc<Vec<Tally>>,
    /// These are empty for ordinary samples.
    common: Vec<u64>,
    uncommon: Vec<u64>,
    narrow_kinds: Vec<(u64, u64)>,
}

impl SiteTallies {
    /// `kinds` is [`Tally::of`] each of the profile's kinds.
    pub fn new(profile: &Profile, kinds: Rc<Vec<Tally>>) -> Self {
        let narrow_sites = if profile.is_spe {
            profile.sites.len()
        } else {
            0
        };
        Self {
            tallies: vec![Tally::default(); profile.sites.len()],
            common: vec![0; narrow_sites],
            uncommon: vec![0; narrow_sites],
            narrow_kinds: kinds.iter().map(narrow).collect(),
            kinds,
        }
    }

    /// `also` is given each record's kind and latency.
    #[inline(always)]
    pub fn add(&mut self, rows: Rows, scratch: &mut [Unpacked; 3], mut also: impl FnMut(u32, u32)) {
        let (tallies, kinds) = (&mut self.tallies[..], &self.narrow_kinds[..]);
        let (common, uncommon) = (&mut self.common[..], &mut self.uncommon[..]);
        if common.is_empty() {
            return rows.iter().for_each(|row| {
                tallies[row.site()].add(row, &self.kinds);
                also(row.kind() as u32, row.latency() as u32);
            });
        }
        let columns = [&rows.chunk.site, &rows.chunk.kind, &rows.chunk.latency];
        rows.for_each(
            columns,
            scratch,
            #[inline(always)]
            |[site, kind, latency]| {
                let (site, (usual, rare)) = (site as usize, kinds[kind as usize]);
                let sum = common[site] + (usual | u64::from(latency) << LATENCY_SHIFT);
                common[site] = sum;
                // Adding nothing to the first site is cheaper than a branch.
                uncommon[site & usize::from(rare != 0).wrapping_neg()] += rare;
                if sum as u8 == u8::MAX {
                    spill(&mut common[site], &mut uncommon[site], &mut tallies[site]);
                }
                also(kind, latency);
            },
        );
    }

    pub fn so_far(&mut self) -> &mut Vec<Tally> {
        let narrow = self.common.iter_mut().zip(&mut self.uncommon);
        for ((common, uncommon), tally) in narrow.zip(&mut self.tallies) {
            if *common != 0 {
                spill(common, uncommon, tally);
            }
        }
        &mut self.tallies
    }
}
