//! Who used one cache line, and whether they contended for it.

use units::Span;

use super::access::Actor;
use super::line::{ByteUse, Counts, Line, LineKey, judge};
use crate::samples::keyed::{Keyed, Merge};

/// Without loads from a peer's cache, a line needs so many accesses by threads that were there at the same time.
const LEAST_ACCESSES: u64 = 8;
/// So many accesses wait before they are sorted into the rest.
const LONG_LOG: usize = 1 << 14;

/// When and how often one thread used some bytes.
#[derive(Clone, Copy)]
struct Presence {
    /// Both ends are included.
    span: Span,
    /// The writes, and the accesses.
    counts: [u64; 2],
}

impl Merge for Presence {
    fn merge(&mut self, later: Self) {
        self.span = Span(self.span.0.min(later.span.0), self.span.1.max(later.span.1));
        self.counts.merge(later.counts);
    }
}

#[derive(Default)]
pub(super) struct Users {
    pub instructions: Keyed<u32, Counts>,
    uses: Vec<(ByteUse, Presence)>,
    /// Later accesses: the use with a last bit for a write, and the time. A server has nearly as many uses as
    /// accesses, and a table of them would miss the cache at each.
    log: Vec<(u64, u64)>,
    /// The CPU of the first access, and whether all had it.
    cpu: Option<(Option<u32>, bool)>,
}

impl Users {
    #[inline(always)]
    pub fn add(&mut self, actor: Actor, (offset, size): (u8, u8), is_write: bool, time: u64) {
        self.log.push((
            ByteUse::new(actor, offset, size).0 << 1 | u64::from(is_write),
            time,
        ));
        if self.log.len() > LONG_LOG.max(self.uses.len()) {
            self.settle();
        }
    }

    #[inline(always)]
    pub fn add_cpu(&mut self, (cpu, is_only): (Option<u32>, bool)) {
        let known = self.cpu.get_or_insert((cpu, true));
        known.1 &= is_only && known.0 == cpu;
    }

    /// Moves the log into `uses`.
    #[inline(never)]
    fn settle(&mut self) {
        self.log.sort_unstable_by_key(|it| it.0);
        let entry = |(key, time): (u64, u64)| {
            (
                ByteUse(key >> 1),
                Presence {
                    span: Span(time, time),
                    counts: [key & 1, 1],
                },
            )
        };
        self.uses.extend(self.log.drain(..).map(entry));
        // It merges the sorted parts.
        self.uses.sort_by_key(|it| it.0);
        self.uses.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            if is_same {
                kept.1.merge(next.1);
            }
            is_same
        });
    }

    /// `None` unless it is contended.
    pub fn line(mut self, key: LineKey, is_timed: bool) -> Option<Line> {
        let mut counts = Counts::default();
        self.instructions
            .entries
            .iter()
            .for_each(|it| counts.merge(it.1));
        let is_busy = counts.writes > 0
            && counts.accesses() >= LEAST_ACCESSES
            && (counts.misses > 0 || counts.loads == 0);
        if matches!(self.cpu, Some((Some(_), true))) || !(counts.from_peers > 1 || is_busy) {
            return None;
        }
        self.settle();
        let span = |uses: &[(ByteUse, Presence)]| {
            let mut all = uses[0].1;
            uses.iter().for_each(|it| all.merge(it.1));
            all.span
        };
        let mut spans = Vec::from_iter(
            self.uses
                .chunk_by(|a, b| a.0.actor() == b.0.actor())
                .map(span),
        );
        spans.sort_unstable_by_key(|span| span.0);
        let overlap = spans
            .windows(2)
            .any(|pair| !is_timed || pair[1].0 <= pair[0].1);
        let instructions = &self.instructions.entries;
        let worst =
            (instructions.iter()).max_by_key(|(id, it)| (it.miss_cycles, it.accesses(), *id))?;
        overlap.then(|| Line {
            key,
            counts,
            actors: spans.len(),
            verdict: judge(&Vec::from_iter(
                self.uses.iter().map(|it| (it.0, it.1.counts)),
            )),
            time: spans[0].0,
            offsets: self.uses.iter().fold(0, |all, it| all | 1 << it.0.offset()),
            worst_instruction: worst.0 as usize,
            instructions: instructions.iter().map(|it| it.0).collect(),
        })
    }
}

/// By the line's place among those chosen.
impl Merge for Vec<Users> {
    fn merge(&mut self, later: Self) {
        self.resize_with(self.len().max(later.len()), Users::default);
        for (users, later) in self.iter_mut().zip(later) {
            users.instructions.merge(later.instructions);
            users.uses.extend(later.uses);
            users.log.extend(later.log);
            later.cpu.into_iter().for_each(|cpu| users.add_cpu(cpu));
        }
    }
}
