//! The cache lines that are written or missed most, found in bounded memory.
//!
//! This is Misra and Gries' count of frequent items, once for each bucket of a hash table: a line that finds its bucket
//! full takes one from every count there. So no line is lost that has over a fifth of its bucket's accesses.

use std::cmp::Reverse;

use model::{CACHE_LINE, Profile, is_kernel};

use super::access::{Actor, BySource, Process, owner};
use super::line::{Counts, LineKey};
use crate::cache::Cached;
use crate::samples::aggregate::Aggregate;
use crate::samples::rows::Rows;

/// With so many, a fifth of a bucket is about 1 in 160,000 of the writes and misses.
const MOST_BUCKETS: u64 = 1 << 15;
pub(super) const MOST_LINES: usize = 1024;
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Several threads used the line.
const SHARED: u32 = 1 << 31;
/// It was written, or came from a peer.
const MOVES: u32 = 1 << 30;
const CONTEXT: u32 = MOVES - 1;

#[derive(Clone, Copy, Default)]
struct Candidate {
    /// The line's address, mixed with its process's [`salt`].
    mark: u64,
    /// 0 in an empty place.
    count: u32,
    /// The context that first used it, with [`SHARED`] and [`MOVES`].
    users: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Bucket([Candidate; 4]);

/// It leaves the bit that tells the kernel's addresses.
fn salt(process: Option<Process>) -> u64 {
    let number = |it: Process| u64::from(it.earlier) << 33 | u64::from(it.pid) << 1 | 1;
    process.map_or(0, number).wrapping_mul(GOLDEN) >> 1
}

pub(super) struct Busiest {
    /// Those that moved between threads, the busiest first.
    pub lines: Vec<LineKey>,
    /// The count of the busiest one that is left out, or 0.
    pub next_count: u64,
}

impl Cached for Busiest {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.lines)
    }
}

pub(super) struct Finding<'a> {
    profile: &'a Profile,
    counts: &'a BySource<Counts>,
    wanted: Vec<bool>,
}

impl<'a> Finding<'a> {
    pub fn new(profile: &'a Profile, counts: &'a BySource<Counts>) -> Self {
        Self {
            profile,
            counts,
            wanted: counts.on_any_core(|it| it.writes + it.misses > 0),
        }
    }

    #[inline(always)]
    fn count(&self, buckets: &mut [Bucket], more: Candidate) {
        let hash = (more.mark ^ more.mark >> 32).wrapping_mul(GOLDEN) >> 40;
        let Bucket(bucket) = &mut buckets[hash as usize & (buckets.len() - 1)];
        if let Some(known) = bucket
            .iter_mut()
            .find(|it| it.mark == more.mark && it.count > 0)
        {
            let actor = |it: &Candidate| Actor::of(self.profile, (it.users & CONTEXT) as usize);
            if known.users & SHARED == 0 && actor(known) != actor(&more) {
                known.users |= SHARED;
            }
            known.users |= more.users & !CONTEXT;
            known.count = known.count.saturating_add(more.count);
            return;
        }
        // The least count and its place, found without a branch.
        let ranks = (0..)
            .zip(&*bucket)
            .map(|(at, it)| u64::from(it.count) << 2 | at);
        let least = ranks.min().unwrap_or(0);
        let paid = more.count.min((least >> 2) as u32);
        bucket.iter_mut().for_each(|it| it.count -= paid);
        let place = &mut bucket[least as usize % 4];
        if place.count == 0 {
            *place = Candidate {
                count: more.count - paid,
                ..more
            };
        }
    }
}

impl Aggregate for Finding<'_> {
    type Partial = Vec<Bucket>;
    type Output = Busiest;

    const IS_CAPPED: bool = true;

    fn start(&self) -> Vec<Bucket> {
        let len = self.profile.records.min(MOST_BUCKETS).next_power_of_two();
        vec![Bucket::default(); len as usize]
    }

    fn add(&self, buckets: &mut Vec<Bucket>, rows: Rows) {
        // Apart from the reading, the look-ups wait for memory side by side.
        let mut seen = Vec::with_capacity(rows.indexes.len());
        rows.of_ops(&self.wanted, |rows| {
            for (context, run) in rows.runs() {
                let (salt, counts) = (
                    salt(Process::of(self.profile, context)),
                    self.counts.of(context),
                );
                seen.extend(run.accesses().map(|(row, address)| {
                    let counts = &counts[row.op()];
                    Candidate {
                        mark: (address & !(CACHE_LINE - 1))
                            ^ if is_kernel(address) { 0 } else { salt },
                        count: (counts.writes | counts.misses) as u32,
                        users: context as u32
                            | (MOVES * (counts.writes | counts.from_peers) as u32),
                    }
                }));
            }
        });
        for more in seen.into_iter().filter(|it| it.count > 0) {
            self.count(buckets, more);
        }
    }

    fn adder(&self) -> Option<impl Fn(&mut Vec<Bucket>, Rows) + Sync> {
        Some(|buckets: &mut Vec<Bucket>, rows: Rows| self.add(buckets, rows))
    }

    fn merge(&self, buckets: &mut Vec<Bucket>, later: Vec<Bucket>) {
        for more in later.iter().flat_map(|it| it.0).filter(|it| it.count > 0) {
            self.count(buckets, more);
        }
    }

    fn finish(&self, buckets: Vec<Bucket>) -> Busiest {
        let rank = |it: Candidate| {
            let running = Process::of(self.profile, (it.users & CONTEXT) as usize);
            let process = owner(running, it.mark);
            let address = it.mark ^ salt(process);
            (Reverse(it.count), LineKey { process, address })
        };
        let is_moving = |it: &Candidate| it.users & !CONTEXT == SHARED | MOVES && it.count > 0;
        let mut ranks = Vec::from_iter(
            buckets
                .iter()
                .flat_map(|it| it.0)
                .filter(is_moving)
                .map(rank),
        );
        ranks.sort_unstable();
        Busiest {
            lines: ranks.iter().take(MOST_LINES).map(|it| it.1).collect(),
            next_count: ranks.get(MOST_LINES).map_or(0, |it| it.0.0.into()),
        }
    }
}
