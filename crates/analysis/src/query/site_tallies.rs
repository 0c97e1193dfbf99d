//! A tally for each site, in the making.

use std::rc::Rc;

use super::{Rows, Tally};
use crate::store::{Profile, Unpacked};

/// The tally of at most 255 SPE records in a quarter of the room: a byte for each count, then 32 bits of latency.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Narrow([u64; 2]);

impl Narrow {
    fn of(kind: &Tally) -> Self {
        let word = |counts: &[u32]| {
            (counts.iter().rev()).fold(0, |word, &count| word << 8 | u64::from(count))
        };
        Self([word(&kind.counts[..8]), word(&kind.counts[8..])])
    }

    #[inline(never)]
    fn spill(&mut self, wide: &mut Tally) {
        let Self(words) = std::mem::take(self);
        *wide += &Tally {
            counts: std::array::from_fn(|i| (words[i / 8] >> (i % 8 * 8) & 0xff) as u32),
            latency: words[1] >> 32,
            weight: words[0] & 0xff,
        };
    }
}

/// With many sites a pass waits on memory, so SPE records go to narrow tallies first.
pub struct SiteTallies {
    wide: Vec<Tally>,
    wide_kinds: Rc<Vec<Tally>>,
    /// Empty for ordinary samples.
    narrow: Vec<Narrow>,
    narrow_kinds: Vec<Narrow>,
}

impl SiteTallies {
    /// `kinds` is [`Tally::of`] each of the profile's kinds.
    pub fn new(profile: &Profile, kinds: Rc<Vec<Tally>>) -> Self {
        let len = profile.sites.len();
        Self {
            wide: vec![Tally::default(); len],
            narrow: vec![Narrow::default(); if profile.is_spe { len } else { 0 }],
            narrow_kinds: kinds.iter().map(Narrow::of).collect(),
            wide_kinds: kinds,
        }
    }

    /// `also` is given each record's kind and latency.
    #[inline(always)]
    pub fn add(&mut self, rows: Rows, scratch: &mut [Unpacked; 3], mut also: impl FnMut(u32, u32)) {
        let (narrow, wide, kinds) = (
            &mut self.narrow[..],
            &mut self.wide[..],
            &self.narrow_kinds[..],
        );
        if narrow.is_empty() {
            return rows.iter().for_each(|row| {
                wide[row.site()].add(row, &self.wide_kinds);
                also(row.kind() as u32, row.latency() as u32);
            });
        }
        rows.for_each(
            scratch,
            #[inline(always)]
            |[site, kind, latency]| {
                let (sum, Narrow([low, high])) = (&mut narrow[site as usize], kinds[kind as usize]);
                // SPE's counters have at most 16 bits.
                *sum = Narrow([sum.0[0] + low, sum.0[1] + (high | u64::from(latency) << 32)]);
                if sum.0[0] as u8 == u8::MAX {
                    sum.spill(&mut wide[site as usize]);
                }
                also(kind, latency);
            },
        );
    }

    pub fn so_far(&mut self) -> &mut Vec<Tally> {
        for (narrow, wide) in self.narrow.iter_mut().zip(&mut self.wide) {
            if narrow.0[0] != 0 {
                narrow.spill(wide);
            }
        }
        &mut self.wide
    }
}
