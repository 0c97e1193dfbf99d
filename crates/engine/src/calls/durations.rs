//! How long the calls of a function take.
//!
//! The totals have them in buckets. One more pass finds the exact percentiles, and calls that stand for the typical
//! and for the slow ones.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use pt::{Bucket, Packet, Pass, WholeCall};
use units::Span;

use super::flow::SLICE;
use super::selected::Calls;
use crate::cache::Cached;

/// With fewer calls, none is typical.
pub const FEW_CALLS: u64 = 20;
/// With fewer, the 99th percentile is only the slowest.
pub const CALLS_FOR_P99: u64 = 100;
/// The slow calls are drawn before it is known where they begin, so many more are drawn than are kept.
const DRAWN: usize = 1 << 13;
/// The calls that stand for others are at most so many, and once there are [`LEAST_KEPT`], of so many instructions.
const MOST_KEPT: usize = 100;
const MOST_INSTRUCTIONS: u64 = 20_000_000;
const LEAST_KEPT: usize = 3;

/// A function's calls by their duration, in buckets.
#[derive(Clone, Copy)]
pub struct Distribution<'a>(pub &'a [Bucket]);

impl Distribution<'_> {
    pub fn calls(self) -> u64 {
        self.0.iter().map(|bucket| bucket.calls).sum()
    }

    /// The bucket of a percentile, and the percentile's rank in that bucket, from 1.
    fn locate(self, percent: u64) -> Option<(usize, u64)> {
        let mut rank = (self.calls() * percent).div_ceil(100).max(1);
        let at = self.0.iter().position(|bucket| {
            let is_here = rank <= bucket.calls;
            rank -= if is_here { 0 } else { bucket.calls };
            is_here
        });
        Some((at?, rank))
    }

    /// The bucket that holds a percentile.
    pub fn bucket(self, percent: u64) -> Option<usize> {
        Some(self.locate(percent)?.0)
    }

    /// The durations between which a percentile lies.
    pub fn bounds(self, percent: u64) -> Option<RangeInclusive<u64>> {
        let (at, rank) = self.locate(percent)?;
        let Bucket { slowest, calls, .. } = &self.0[at];
        let most = slowest.end - slowest.start;
        Some(
            if rank == *calls {
                most
            } else {
                Bucket::least(at)
            }..=most,
        )
    }

    /// At least so much time would go if no call took longer than the median, unless calls lie inside each other.
    pub fn excess(self) -> u64 {
        let median = self.bounds(50).map_or(0, |it| *it.end());
        let of_bucket = |(at, bucket): (usize, &Bucket)| {
            let over = |duration: u64| duration.saturating_sub(median);
            let others = bucket
                .calls
                .saturating_sub(1)
                .saturating_mul(over(Bucket::least(at)));
            others.saturating_add(over(bucket.slowest.end - bucket.slowest.start))
        };
        self.0
            .iter()
            .enumerate()
            .map(of_bucket)
            .fold(0, u64::saturating_add)
    }
}

/// Calls that stand for more.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cohort {
    /// None lies inside another.
    pub calls: Vec<WholeCall>,
    /// How many they stand for, and how long those took.
    pub of: u64,
    pub durations: RangeInclusive<u64>,
}

impl Cohort {
    /// `drawn` is in random order.
    fn new(
        drawn: impl Iterator<Item = WholeCall>,
        of: u64,
        durations: RangeInclusive<u64>,
    ) -> Self {
        let (mut calls, mut instructions) = (Vec::<WholeCall>::new(), 0);
        for call in drawn {
            if calls.len() == MOST_KEPT
                || calls.len() >= LEAST_KEPT && instructions >= MOST_INSTRUCTIONS
            {
                break;
            }
            let (own, thread) = (&call.instructions, call.thread);
            let overlaps = |it: &WholeCall| {
                it.thread == thread
                    && it.instructions.start < own.end
                    && own.start < it.instructions.end
            };
            if !calls.iter().any(overlaps) {
                instructions += own.end - own.start;
                calls.push(call);
            }
        }
        Self {
            calls,
            of,
            durations,
        }
    }

    pub fn only(call: WholeCall) -> Self {
        let duration = call.duration();
        Self::new([call].into_iter(), 1, duration..=duration)
    }
}

pub struct Durations {
    pub calls: u64,
    /// Calls that took just as long as these percentiles.
    pub p50: WholeCall,
    pub p99: WholeCall,
    pub slowest: WholeCall,
    /// Those in the median's bucket that are not among the slow ones.
    pub typical: Cohort,
    /// Those that took at least as long as `p99`.
    pub slow: Cohort,
}

struct Kept(Option<Rc<Durations>>);

impl Cached for Kept {
    fn heap_size(&self) -> usize {
        2 * MOST_KEPT * size_of::<WholeCall>()
    }
}

/// The calls with the least hashes, which are a fair draw, and the same in whatever order they come.
#[derive(Default)]
struct Draw(BTreeMap<u64, WholeCall>);

impl Draw {
    fn add(&mut self, call: &WholeCall) {
        // A library's hasher would draw other calls in the page, whose words have 32 bits.
        let mix = |it: u64| (it ^ it >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let Range { start, end } = call.instructions;
        let hash = [call.thread.into(), start, end, 0]
            .into_iter()
            .fold(0, |hash, it| mix(hash ^ it));
        if self.0.len() < DRAWN || self.0.last_key_value().is_some_and(|last| hash < *last.0) {
            self.0.insert(hash, call.clone());
            if self.0.len() > DRAWN {
                self.0.pop_last();
            }
        }
    }
}

/// Finds a percentile in its bucket. Few of a bucket's durations can occur in a trace, or it would last too long.
struct Percentile {
    bucket: usize,
    rank: u64,
    /// How many took each duration, and the first of them.
    seen: BTreeMap<u64, (u64, WholeCall)>,
}

impl Percentile {
    fn new(distribution: Distribution, percent: u64) -> Self {
        let (bucket, rank) = distribution.locate(percent).unwrap_or_default();
        let seen = BTreeMap::new();
        Self { bucket, rank, seen }
    }

    fn add(&mut self, bucket: usize, call: &WholeCall) {
        if bucket == self.bucket {
            self.seen
                .entry(call.duration())
                .or_insert_with(|| (0, call.clone()))
                .0 += 1;
        }
    }

    fn call(&self) -> Option<WholeCall> {
        let mut passed = 0;
        let mut each = self.seen.values();
        let found = each.find(|(count, _)| {
            passed += count;
            passed >= self.rank
        });
        Some(found?.1.clone())
    }

    fn count(&self, durations: &RangeInclusive<u64>) -> u64 {
        self.seen.range(durations.clone()).map(|it| it.1.0).sum()
    }
}

struct Gathering {
    pass: Pass,
    calls: u64,
    p50: Percentile,
    p99: Percentile,
    /// The calls in the buckets after that of `p99`.
    beyond: u64,
    slowest: Option<WholeCall>,
    typical: Draw,
    slow: Draw,
}

impl Gathering {
    fn take_calls(&mut self) {
        for call in self.pass.take_whole_calls() {
            let bucket = Bucket::of(call.duration());
            self.p50.add(bucket, &call);
            self.p99.add(bucket, &call);
            self.calls += 1;
            self.beyond += u64::from(bucket > self.p99.bucket);
            if bucket == self.p50.bucket {
                self.typical.add(&call);
            }
            if bucket >= self.p99.bucket {
                self.slow.add(&call);
                if self
                    .slowest
                    .as_ref()
                    .is_none_or(|it| it.duration() < call.duration())
                {
                    self.slowest = Some(call);
                }
            }
        }
    }

    fn finish(self) -> Option<Durations> {
        let (p50, p99, slowest) = (self.p50.call()?, self.p99.call()?, self.slowest?);
        let below_slow = p99.duration().saturating_sub(1).max(p50.duration());
        let mut usual = self.p50.seen.range(..=below_slow).map(|it| *it.0);
        let least = usual.next()?;
        let (usual, slow) = (
            least..=usual.next_back().unwrap_or(least),
            p99.duration()..=slowest.duration(),
        );
        let cohort = |draw: Draw, of: u64, durations: RangeInclusive<u64>| {
            let drawn = draw
                .0
                .into_values()
                .filter(|it| durations.contains(&it.duration()));
            Cohort::new(drawn, of, durations.clone())
        };
        Some(Durations {
            calls: self.calls,
            typical: cohort(self.typical, self.p50.count(&usual), usual),
            slow: cohort(self.slow, self.p99.count(&slow) + self.beyond, slow),
            p50,
            p99,
            slowest,
        })
    }
}

struct Found(Vec<WholeCall>);

impl Cached for Found {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

impl Calls<'_> {
    /// The time between two timing packets, over which instructions are spread evenly. `None` where it is unbounded.
    pub fn grain(&self) -> Option<u64> {
        let has_mtc = self.count(Packet::Mtc(0)) > 0;
        match self.settings.mtc_ticks().filter(|_| has_mtc) {
            _ if self.has_cycles() || !self.is_timed() => Some(0),
            ticks => Some(self.timebase.length(ticks?)),
        }
    }

    /// Of the calls in the filter's time and contexts. `None` if they are too few.
    pub async fn durations(&self, function: u32) -> Option<Rc<Durations>> {
        let (totals, window) = (self.totals().await, self.window(false));
        let distribution = Distribution(totals.profile.durations(function));
        if distribution.calls() < FEW_CALLS {
            return None;
        }
        let start = || Gathering {
            pass: Pass::whole_calls(&self.flow.index, window.clone(), function),
            calls: 0,
            p50: Percentile::new(distribution, 50),
            p99: Percentile::new(distribution, 99),
            beyond: 0,
            slowest: None,
            typical: Draw::default(),
            slow: Draw::default(),
        };
        let step = |it: &mut Gathering| {
            let is_done = self.advance(&mut it.pass, SLICE);
            it.take_calls();
            is_done
        };
        let key = (self.source.clone(), window.clone(), function);
        let kept = self
            .engine
            .resumed(key, start, step, |it| Kept(it.finish().map(Rc::new)));
        kept.await.0.clone()
    }

    /// A thread's call of a function that took just this span, whatever the filter. Of several, it is the outermost.
    pub async fn whole_call(&self, function: u32, thread: u32, span: Span) -> Option<WholeCall> {
        let window = self.window_of_thread(thread, span.0..span.1);
        let start = || {
            (
                Pass::whole_calls(&self.flow.index, window.clone(), function),
                Vec::new(),
            )
        };
        let step = |(pass, found): &mut (Pass, Vec<WholeCall>)| {
            let is_done = self.advance(pass, SLICE);
            found.extend(pass.take_whole_calls().filter(|it| it.time == window.time));
            is_done
        };
        let key = (self.source.clone(), window.clone(), function);
        let found = self.engine.resumed(key, start, step, |it| Found(it.1));
        found.await.0.last().cloned()
    }
}
