//! A contended cache line, and how true sharing is told from false.

use std::ops::Range;

use model::{CACHE_LINE, DataSource, Row, SampledOp};
use spe::{Class, Field, events};
use units::FEW_SAMPLES;

use super::access::{Actor, Process, touches_memory};
use crate::samples::keyed::Merge;

const LINE: usize = CACHE_LINE as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineKey {
    /// None for the kernel.
    pub process: Option<Process>,
    /// That of its first byte.
    pub address: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub loads: u64,
    pub stores: u64,
    /// Stores, and atomics that return a value.
    pub writes: u64,
    pub misses: u64,
    pub from_peers: u64,
    /// Misses of which it is not known whether a peer served them.
    pub unclear: u64,
    /// Misses that have a latency.
    pub timed_misses: u64,
    /// Summed over the loads that missed.
    pub miss_latency: u64,
    /// The same as [`Tally::cycles`](crate::Tally::cycles) counts it.
    pub miss_cycles: u64,
}

impl Counts {
    /// What one record adds, apart from its latency.
    pub(super) fn of(source: &DataSource, op: &SampledOp) -> Self {
        let is_peer = source.is_peer(op);
        let (is_load, is_store) = (op.is(Class::Load), op.is(Class::Store));
        let is_atomic = op.is_atomic();
        let flags = [
            is_load,
            is_store,
            is_store || is_atomic,
            is_load && (is_peer || op.has(events::L1D_REFILL)),
            is_load && is_peer,
            is_load && source.may_be_peer(op),
        ];
        let [loads, stores, writes, misses, from_peers, unclear] =
            flags.map(|flag| u64::from(flag && touches_memory(op)));
        Self {
            loads,
            stores,
            writes,
            misses,
            from_peers,
            unclear,
            timed_misses: misses * u64::from(op.fields.has(Field::TotalLatency)),
            miss_latency: 0,
            miss_cycles: 0,
        }
    }

    /// With the latency of a record.
    #[inline]
    pub(super) fn timed(self, row: Row, is_weighted: bool) -> Self {
        let miss_latency = self.misses * row.latency();
        Self {
            miss_latency,
            miss_cycles: miss_latency.saturating_mul(if is_weighted { row.weight() } else { 1 }),
            ..self
        }
    }

    pub fn accesses(&self) -> u64 {
        self.loads + self.stores
    }

    /// The least number of loads from peers. `None` if the records that could tell do not.
    pub fn known_from_peers(&self) -> Option<u64> {
        Some(self.from_peers).filter(|&count| count > 0 || self.unclear == 0)
    }

    /// `None` if there are misses, and none has a latency.
    pub fn known_miss_latency(&self) -> Option<u64> {
        (self.timed_misses > 0 || self.misses == 0).then_some(self.miss_latency)
    }
}

impl Merge for Counts {
    fn merge(&mut self, other: Self) {
        self.loads += other.loads;
        self.stores += other.stores;
        self.writes += other.writes;
        self.misses += other.misses;
        self.from_peers += other.from_peers;
        self.unclear += other.unclear;
        self.timed_misses += other.timed_misses;
        self.miss_latency += other.miss_latency;
        self.miss_cycles = self.miss_cycles.saturating_add(other.miss_cycles);
    }
}

/// What one instruction of one thread did at one offset.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub actor: Actor,
    pub offset: u8,
    /// In bytes, where the binary or the record tells.
    pub size: Option<u8>,
    pub instruction: u32,
    pub counts: Counts,
}

/// Some bytes of a line that one thread used, in 50 bits. Those of one thread sort together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ByteUse(pub u64);

impl ByteUse {
    #[inline(always)]
    pub fn new(actor: Actor, offset: u8, size: u8) -> Self {
        let actor = match actor {
            Actor::Thread(thread) => thread.into(),
            Actor::Cpu(None) => 1 << 32,
            Actor::Cpu(Some(cpu)) => 2 << 32 | u64::from(cpu),
        };
        Self(actor << 16 | u64::from(offset) << 8 | u64::from(size))
    }

    pub fn actor(self) -> u64 {
        self.0 >> 16
    }

    pub fn offset(self) -> u8 {
        (self.0 >> 8) as u8
    }

    fn bytes(self) -> Range<usize> {
        let first = usize::from(self.offset());
        first..(first + usize::from(self.0 as u8)).min(LINE)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Threads use different bytes.
    False,
    /// Threads use bytes that others write.
    True,
    Both,
    NoWrites,
    TooFew,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        [
            "false sharing",
            "true sharing",
            "true and false sharing",
            "no write sampled",
            "too few samples",
        ][self as usize]
    }
}

pub struct Line {
    pub key: LineKey,
    pub counts: Counts,
    pub actors: usize,
    pub verdict: Verdict,
    /// When it was first sampled.
    pub time: u64,
    /// A bit for each offset at which an access began.
    pub(super) offsets: u64,
    /// Those that used it.
    pub instructions: Vec<u32>,
    /// The one that waited longest, or else ran most.
    pub worst_instruction: usize,
}

impl Line {
    /// Those at which an access began, in order.
    pub fn offsets(&self) -> impl Iterator<Item = u8> {
        (0..LINE as u8).filter(|offset| self.offsets >> offset & 1 == 1)
    }
}

/// For each byte, and last for the whole line: the writes, and the accesses.
fn by_byte(uses: &[(ByteUse, [u64; 2])]) -> [[u64; 2]; LINE + 1] {
    let mut sums = [[0; 2]; _];
    for &(used, counts) in uses {
        used.bytes()
            .chain([LINE])
            .for_each(|byte| sums[byte].merge(counts));
    }
    sums
}

/// An access is truly shared if other threads write its bytes, and falsely if they write only other bytes.
/// Each use comes with its numbers of writes and of accesses, and those of a thread come together.
pub(super) fn judge(uses: &[(ByteUse, [u64; 2])]) -> Verdict {
    let (all, mut truly, mut falsely) = (by_byte(uses), 0, 0);
    for uses in uses.chunk_by(|a, b| a.0.actor() == b.0.actor()) {
        let own = by_byte(uses);
        let by_others = |byte: usize| all[byte][0] - own[byte][0];
        // A stray write, as when one thread sets up the others' slots, does not make sharing true.
        let is_shared = |byte: usize| {
            by_others(byte) * 50 >= own[byte][1] || by_others(byte) * 20 >= by_others(LINE)
        };
        for (used, [_, accesses]) in uses {
            match used
                .bytes()
                .any(|byte| by_others(byte) > 0 && is_shared(byte))
            {
                true => truly += accesses,
                false if by_others(LINE) > 0 => falsely += accesses,
                false => {}
            }
        }
    }
    match truly + falsely {
        _ if all[LINE][0] == 0 => Verdict::NoWrites,
        ..FEW_SAMPLES => Verdict::TooFew,
        judged if truly * 10 <= judged => Verdict::False,
        judged if falsely * 10 <= judged => Verdict::True,
        _ => Verdict::Both,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each access is a thread, an offset, a size, and numbers of loads and stores.
    fn verdict(accesses: &[(u32, u8, u8, u64, u64)]) -> Verdict {
        let access = |&(thread, offset, size, loads, stores): &(u32, u8, u8, u64, u64)| {
            (
                ByteUse::new(Actor::Thread(thread), offset, size),
                [stores, loads + stores],
            )
        };
        judge(&Vec::from_iter(accesses.iter().map(access)))
    }

    #[test]
    fn sharing_is_true_where_bytes_overlap() {
        assert_eq!(
            verdict(&[(1, 0, 8, 50, 50), (2, 8, 8, 50, 50)]),
            Verdict::False
        );
        assert_eq!(
            verdict(&[(1, 0, 8, 50, 50), (2, 0, 8, 50, 50)]),
            Verdict::True
        );
        assert_eq!(
            verdict(&[(1, 8, 8, 0, 50), (2, 0, 16, 50, 0)]),
            Verdict::True
        );
        assert_eq!(
            verdict(&[(1, 8, 8, 0, 50), (2, 0, 8, 50, 0)]),
            Verdict::False
        );
        assert_eq!(
            verdict(&[(1, 0, 8, 50, 50), (2, 0, 8, 50, 50), (3, 32, 8, 90, 0)]),
            Verdict::Both
        );
    }

    #[test]
    fn a_thread_that_sets_up_and_sums_the_slots_leaves_it_false() {
        assert_eq!(
            verdict(&[(1, 0, 8, 500, 500), (2, 8, 8, 500, 500), (0, 0, 16, 2, 1)]),
            Verdict::False
        );
    }

    #[test]
    fn little_evidence_gives_no_verdict() {
        assert_eq!(
            verdict(&[(1, 0, 8, 2, 2), (2, 8, 8, 2, 2)]),
            Verdict::TooFew
        );
        assert_eq!(
            verdict(&[(1, 0, 8, 50, 0), (2, 8, 8, 50, 0)]),
            Verdict::NoWrites
        );
    }
}
