//! The addresses of each load and store: their range, and how they follow one another.

use std::cmp::Reverse;
use std::rc::Rc;

use model::{CACHE_LINE, Walk, gcd};
use units::FEW_SAMPLES;

use super::access::{Actor, Process, owner, touches_memory};
use crate::cache::Cached;
use crate::samples::keyed::{Merge, adding_ops};
use crate::samples::selected::Samples;

/// Only so many instructions are followed, the busiest, so that their table stays in the cache.
pub const MOST_FOLLOWED: usize = 10_000;
/// With so many steps, chance doubles their divisor once in a thousand times.
const LEAST_STEPS: u64 = 10;

/// The addresses of one instruction. A step leads from one of its samples to the next, if one thread has both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trail {
    pub accesses: u64,
    /// The lowest address and the highest, in `process`.
    pub range: (u64, u64),
    /// Of several, the one with the lowest id. None for the kernel.
    pub process: Option<Process>,
    pub has_other_processes: bool,
    pub steps: u64,
    pub ups: u64,
    pub downs: u64,
    /// Of all steps.
    pub divisor: u64,
    first: Option<(Actor, u64)>,
    last: Option<(Actor, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    OneAddress,
    /// The stride is a multiple of [`Trail::divisor`].
    Stride,
    Scattered,
    Chase,
}

impl Pattern {
    pub fn name(self) -> &'static str {
        ["one address", "stride", "scattered", "chasing pointers"][self as usize]
    }
}

impl Trail {
    #[inline]
    fn of(process: Option<Process>, actor: Actor, address: u64) -> Self {
        Self {
            accesses: 1,
            range: (address, address),
            process,
            first: Some((actor, address)),
            last: Some((actor, address)),
            ..Self::default()
        }
    }

    #[inline(always)]
    fn append(&mut self, later: Self) {
        let (Some((actor, from)), Some((next, to))) = (self.last, later.first) else {
            return *self = if self.accesses == 0 { later } else { *self };
        };
        if actor == next {
            self.steps += 1;
            self.ups += u64::from(to > from);
            self.downs += u64::from(to < from);
            self.divisor = gcd(self.divisor, to.abs_diff(from));
        }
        if later.steps > 0 {
            self.steps += later.steps;
            self.ups += later.ups;
            self.downs += later.downs;
            self.divisor = gcd(self.divisor, later.divisor);
        }
        self.has_other_processes |= later.has_other_processes || later.process != self.process;
        if later.process == self.process {
            self.range = (
                self.range.0.min(later.range.0),
                self.range.1.max(later.range.1),
            );
        } else if later.process < self.process {
            (self.process, self.range) = (later.process, later.range);
        }
        (self.accesses, self.last) = (self.accesses + later.accesses, later.last);
    }

    /// Whether nine in ten steps go one way. In no order, half of them would.
    pub fn is_ordered(&self) -> bool {
        let moves = self.ups + self.downs;
        moves >= LEAST_STEPS && self.ups.max(self.downs) * 10 >= moves * 9
    }

    /// `walk` is what the code shows. `None` if the samples are too few.
    pub fn pattern(&self, walk: Option<Walk>) -> Option<Pattern> {
        let moves = self.ups + self.downs;
        Some(match walk {
            _ if self.range.0 == self.range.1 && !self.has_other_processes => Pattern::OneAddress,
            _ if self.steps >= LEAST_STEPS && moves == 0 => Pattern::OneAddress,
            Some(Walk::Chases) => Pattern::Chase,
            _ if moves < LEAST_STEPS => return None,
            Some(Walk::Steps(_)) => Pattern::Stride,
            _ if self.is_ordered() => Pattern::Stride,
            // An allocator aligns to a line at most, unless it is asked to.
            None if self.divisor > CACHE_LINE => Pattern::Stride,
            _ => Pattern::Scattered,
        })
    }
}

/// By the instruction's place among those followed.
impl Merge for Vec<Trail> {
    fn merge(&mut self, later: Self) {
        self.resize(self.len().max(later.len()), Trail::default());
        (self.iter_mut().zip(later)).for_each(|(trail, later)| trail.append(later));
    }

    fn heap_size(&self) -> usize {
        size_of_val(&**self)
    }
}

pub struct Trails {
    /// Each instruction that has enough accesses.
    pub all: Vec<(usize, Trail)>,
    /// Whether more than [`MOST_FOLLOWED`] may have.
    pub is_cut: bool,
}

impl Cached for Trails {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.all)
    }
}

/// The accesses of each site.
#[derive(Default)]
struct BySite(Vec<u32>);

impl Merge for BySite {
    fn merge(&mut self, later: Self) {
        self.0.resize(self.0.len().max(later.0.len()), 0);
        (self.0.iter_mut().zip(later.0)).for_each(|(sum, more)| *sum = sum.saturating_add(more));
    }

    fn heap_size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

/// The instructions with enough accesses, the busiest first.
async fn busiest(samples: &Samples<'_>, wanted: Vec<bool>) -> Vec<usize> {
    let (code, sites) = (&samples.code, samples.profile.sites.len());
    let count = adding_ops(wanted, |BySite(counts), rows| {
        counts.resize(sites, 0);
        rows.iter()
            .for_each(|row| counts[row.site()] = counts[row.site()].saturating_add(1));
    });
    let mut accesses = vec![0_u32; code.instructions.len()];
    for (&id, &count) in code.of_site.iter().zip(&samples.fold((), || count).await.0) {
        accesses[id as usize] = accesses[id as usize].saturating_add(count);
    }
    let is_followed = |&id: &usize| {
        u64::from(accesses[id]) >= FEW_SAMPLES && code.instructions[id].pc().is_some()
    };
    let mut ids = Vec::from_iter((0..accesses.len()).filter(is_followed));
    ids.sort_by_key(|&id| Reverse(accesses[id]));
    ids
}

async fn follow(samples: &Samples<'_>) -> Trails {
    let (profile, code) = (samples.profile, &samples.code);
    let wanted = Vec::from_iter(profile.ops.iter().map(touches_memory));
    let mut ids = busiest(samples, wanted.clone()).await;
    let is_cut = ids.len() > MOST_FOLLOWED;
    ids.truncate(MOST_FOLLOWED);
    let mut places = vec![u16::MAX; code.instructions.len()];
    (ids.iter().zip(0..)).for_each(|(&id, place)| places[id] = place);
    let of_site = Vec::from_iter(code.of_site.iter().map(|&id| places[id as usize]));
    let pass = adding_ops(wanted, |trails: &mut Vec<Trail>, rows| {
        trails.resize(ids.len(), Trail::default());
        for (context, run) in rows.runs() {
            let (running, actor) = (Process::of(profile, context), Actor::of(profile, context));
            for (row, address) in run.accesses() {
                if let Some(trail) = trails.get_mut(usize::from(of_site[row.site()])) {
                    trail.append(Trail::of(owner(running, address), actor, address));
                }
            }
        }
    });
    let trails = samples.fold((), || pass).await;
    let all = ids.iter().copied().zip(trails.iter().copied()).collect();
    Trails { all, is_cut }
}

pub async fn trails(samples: &Samples<'_>) -> Rc<Trails> {
    samples
        .engine
        .awaited(samples.key(()), follow(samples))
        .await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each access is a thread and an address. Threads 0 and 1 are of one process.
    fn trail(accesses: &[(u32, u64)]) -> Trail {
        let mut trail = Trail::default();
        for &(thread, address) in accesses {
            let process = Some(Process {
                pid: thread / 2,
                earlier: 0,
            });
            trail.append(Trail::of(process, Actor::Thread(thread), address));
        }
        trail
    }

    fn of_one_thread(address: impl Fn(u64) -> u64) -> Trail {
        trail(&Vec::from_iter((0..40).map(|at| (0, address(at)))))
    }

    #[test]
    fn samples_alone_tell_an_order_or_a_large_divisor() {
        let sweep = of_one_thread(|at| 24 * (at * 7 + at % 3));
        assert_eq!(
            (sweep.pattern(None), sweep.divisor),
            (Some(Pattern::Stride), 24)
        );
        let columns = of_one_thread(|at| 8 + at * 17 % 31 * 4096);
        assert_eq!(
            (columns.pattern(None), columns.divisor),
            (Some(Pattern::Stride), 4096)
        );
        assert_eq!(
            columns.pattern(Some(Walk::Indirect)),
            Some(Pattern::Scattered)
        );
        let shuffled = of_one_thread(|at| at * 17 % 31 * 8);
        assert_eq!(shuffled.pattern(None), Some(Pattern::Scattered));
        assert_eq!(
            shuffled.pattern(Some(Walk::Steps(None))),
            Some(Pattern::Stride)
        );
    }

    #[test]
    fn threads_with_an_address_each_make_no_stride() {
        let own = |at: u32| (at / 20, u64::from(at / 20) << 23);
        let own = trail(&Vec::from_iter((0..40).map(own)));
        assert_eq!(own.pattern(None), Some(Pattern::OneAddress));
        let in_turns = trail(&Vec::from_iter(
            (0..40).map(|at| (at % 2, u64::from(at) * 8)),
        ));
        assert_eq!(in_turns.pattern(None), None);
    }

    proptest! {
        #[test]
        fn it_is_the_same_wherever_the_pass_is_cut(accesses in prop::collection::vec((0..4_u32, 0..40_u64), 0..30), cut in 0..30_usize) {
            let accesses = Vec::from_iter(accesses.into_iter().map(|(thread, at)| (thread, at * 12)));
            let (before, after) = accesses.split_at(cut.min(accesses.len()));
            let mut merged = trail(before);
            merged.append(trail(after));
            prop_assert_eq!(merged, trail(&accesses));
        }
    }
}
