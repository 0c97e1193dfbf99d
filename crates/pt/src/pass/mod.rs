//! Decodes all streams together, in order of time, so that a thread's stack follows it from CPU to CPU.

mod follower;
mod index;
mod ledger;
#[cfg_attr(target_family = "wasm", path = "serial.rs")]
mod pipeline;

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use crate::calls::{Observers, Watch};
use crate::flow::Decoder;
use crate::{Chart, Dissection, Pace, Profile, Settings, Slice, Stream, Survey, WholeCall, Window};
use follower::Follower;
pub use follower::Trace;
use index::Checkpoint;
pub use index::Index;
use ledger::{Ledger, Stays};

/// A decoding in progress. Call [`advance`](Self::advance) until it is done, then the `finish` that fits how it began.
#[derive(Debug)]
pub struct Pass {
    follower: Follower,
    ledger: Ledger,
    /// The times that it passes, unless that is the whole trace.
    span: Option<Range<u64>>,
}

impl Pass {
    /// The first pass, over everything. It needs a [`Code`](crate::Code) that no other pass has used.
    pub fn whole(streams: &[Stream], settings: Settings, pace: Pace) -> Self {
        let decoder = |(number, stream)| Decoder::new(number, stream, settings, pace);
        let decoders = streams.iter().enumerate().map(decoder).collect();
        let mut follower = Follower::new(pace, decoders, u64::MAX);
        (follower.milestones, follower.due) = (vec![Vec::new(); streams.len()], 0);
        let bytes: u64 = streams.iter().map(Stream::size).sum();
        let budget = (bytes / 256).clamp(1 << 16, 1 << 20) as usize;
        let mut ledger = Ledger::default();
        ledger.profile = Some(Profile::new(0..u64::MAX));
        ledger.chart = Some(Chart::new(0..u64::MAX, 0, budget));
        Self {
            follower,
            ledger,
            span: None,
        }
    }

    fn resume(index: &Index, start: u64, horizon: u64) -> Self {
        let Checkpoint { decoders, books } = index.before(start).cloned().unwrap_or_default();
        Self {
            span: Some(books.frontier..horizon.min(index.end)),
            follower: Follower::new(index.pace, decoders, horizon),
            ledger: Ledger::new(books),
        }
    }

    /// A pass for the totals of a window.
    pub fn profile(index: &Index, window: Window) -> Self {
        let Range { start, end } = window.time;
        let (mut pass, mut profile) = (Self::resume(index, start, end), Profile::new(start..end));
        for (thread, stack) in pass.ledger.books.stacks.iter_mut().enumerate() {
            Arc::make_mut(stack).replant(thread as u32, &mut profile);
        }
        // Each block near an edge must fall on the right side.
        pass.follower.detailed = match window.blocks {
            true => vec![start..=end],
            false => vec![start..=start, end..=end],
        };
        (pass.ledger.profile, pass.ledger.window) = (Some(profile), Some(window));
        pass
    }

    /// Like [`Self::profile`] for a window with blocks, and it also fills [`Profile::branches`].
    pub fn branches(index: &Index, window: Window) -> Self {
        let mut pass = Self::profile(index, window);
        pass.follower.branches = true;
        pass
    }

    /// A pass for the calls in a window, at a finer resolution than [`Index::chart`] has, and in about `budget` slices at most.
    pub fn chart(index: &Index, window: Range<u64>, resolution: u64, budget: usize) -> Self {
        // The crowds of the whole chart stand for calls that start and end within this margin.
        let margin = index.chart.resolution();
        let mut pass = Self::resume(index, window.start, window.end.saturating_add(margin));
        pass.ledger.chart = Some(Chart::new(window, resolution, budget));
        pass
    }

    /// A pass for every single call in a window. They are taken with [`Self::take_calls`] as it goes.
    /// With `contexts`, a call has a slice for each stay of its thread in those that are true.
    /// With `picks`, which says how many of each block's instructions count, a slice has only its own of those.
    pub fn calls(
        index: &Index,
        window: Range<u64>,
        contexts: Option<Vec<bool>>,
        picks: Option<Vec<u16>>,
    ) -> Self {
        let mut pass = Self::resume(index, window.start, window.end);
        pass.follower.detailed = Vec::from_iter(picks.as_ref().map(|_| window.start..=window.end));
        pass.ledger.chart = Some(Chart::list(window, picks));
        pass.ledger.stays = contexts.map(|contexts| Stays {
            contexts,
            is_here: Vec::new(),
            ends: index.ends.clone(),
        });
        pass
    }

    /// A pass for the calls of a function that [`Profile::durations`] counts in a window. They are taken with
    /// [`Self::take_whole_calls`] as it goes.
    pub fn whole_calls(index: &Index, window: Window, function: u32) -> Self {
        let mut pass = Self::resume(index, window.time.start, window.time.end);
        let calls = Vec::new();
        (pass.ledger.watch, pass.ledger.window) = (Some(Watch { function, calls }), Some(window));
        pass
    }

    /// Those that have ended since it was last asked.
    pub fn take_whole_calls(&mut self) -> impl Iterator<Item = WholeCall> {
        let Ledger { watch, window, .. } = &mut self.ledger;
        let time = window.as_ref().map_or(0..0, |it| it.time.clone());
        let ended = watch.iter_mut().flat_map(|it| it.calls.drain(..));
        ended.filter(move |call| time.start <= call.time.start && call.time.end <= time.end)
    }

    /// A pass that adds one of [`Index::legs`] to a dissection. None of its calls may lie inside another.
    pub fn dissect(index: &Index, leg: &[WholeCall], mut dissection: Dissection) -> Self {
        let mut detailed = Vec::<RangeInclusive<u64>>::new();
        for Range { start, end } in leg.iter().map(|call| call.time.clone()) {
            let touching = detailed.pop_if(|last| start <= *last.end());
            detailed.push(touching.map_or(start..=end, |it| *it.start()..=end.max(*it.end())));
        }
        let start = detailed.first().map_or(0, |it| *it.start());
        let mut pass = Self::resume(index, start, detailed.last().map_or(0, |it| *it.end()));
        dissection.want(leg);
        pass.follower.detailed_threads = BTreeSet::from_iter(leg.iter().map(|call| call.thread))
            .into_iter()
            .collect();
        (pass.follower.detailed, pass.ledger.dissection) = (detailed, Some(dissection));
        pass
    }

    /// The outcome of [`Self::dissect`].
    pub fn finish_dissection(self) -> Option<Dissection> {
        self.ledger.dissection
    }

    /// The calls that have ended. Those of one thread come in the order of their ends, callees before callers.
    pub fn take_calls(&mut self) -> impl Iterator<Item = Slice> {
        self.ledger.chart.iter_mut().flat_map(Chart::drain)
    }

    /// The last calls of [`Self::calls`]. Those that outlast the pass end where it did.
    pub fn finish_calls(self, index: &Index) -> Vec<Slice> {
        let (mut chart, stays) = (
            self.ledger.chart.unwrap_or_default(),
            self.ledger.stays.as_ref(),
        );
        for (thread, (stack, end)) in self
            .ledger
            .books
            .stacks
            .into_iter()
            .zip(&index.ends)
            .enumerate()
        {
            let to = &mut Observers {
                thread: thread as u32,
                chart: Some(&mut chart),
                ..Observers::default()
            };
            if stays.is_none_or(|stays| stays.is_here.get(thread) == Some(&true)) {
                let time = self.follower.horizon.min(end.time);
                Arc::unwrap_or_clone(stack).close_under(to, &end.callers, time);
            }
        }
        chart.drain().collect()
    }

    /// Whether a pass for a window's totals has met more blocks than it lists.
    pub fn is_full(&self) -> bool {
        self.ledger.profile.as_ref().is_some_and(Profile::is_full)
    }

    /// The bytes of trace decoded so far.
    pub fn decoded(&self) -> u64 {
        self.follower.decoded
    }

    /// How far it has come, from 0 to 1.
    pub fn progress(&self, streams: &[Stream]) -> f32 {
        let (done, all) = match &self.span {
            None => (self.decoded(), streams.iter().map(Stream::size).sum()),
            Some(span) => (
                self.follower.reached().saturating_sub(span.start),
                span.end.saturating_sub(span.start),
            ),
        };
        done.min(all) as f32 / all.max(1) as f32
    }

    /// Decodes about `bytes` more, and says whether that was the end.
    pub fn advance(&mut self, trace: &mut Trace, bytes: u64) -> bool {
        let timer = match self.follower.pace {
            Pace::Clock => trace.machine.timer(),
            Pace::Instructions | Pace::Bytes => Box::new(|_: &mut [u64]| {}),
        };
        pipeline::run(&*timer, &mut self.ledger, |to| {
            self.follower.advance(trace, bytes, to)
        })
    }

    /// Like [`Self::advance`]. Threads that have time take the streams' surveys about as far.
    /// They wait for each other at the end, so with threads it goes further.
    pub fn advance_beside(
        &mut self,
        surveys: &mut [Survey],
        trace: &mut Trace,
        bytes: u64,
    ) -> bool {
        if pipeline::threads() == 1 {
            return self.advance(trace, bytes);
        }
        let bytes = bytes.saturating_mul(8);
        pipeline::surveying(surveys, trace.streams, bytes, || self.advance(trace, bytes))
    }

    /// The outcome of [`Self::whole`].
    pub fn finish_whole(self, trace: &mut Trace) -> (Index, Profile) {
        let Self {
            follower,
            mut ledger,
            ..
        } = self;
        let mut chart = ledger.close(|_, _| true);
        chart.summarise(ledger.books.frontier);
        let mut profile = ledger.profile.unwrap_or_default();
        profile.counts = trace.code.take_counts(trace.machine);
        let index = Index {
            pace: follower.pace,
            checkpoints: ledger.checkpoints,
            ends: ledger.books.stacks,
            milestones: follower.milestones,
            chart,
            gaps: follower.gaps,
            end: ledger.books.frontier,
        };
        (index, profile)
    }

    /// The outcome of [`Self::profile`].
    pub fn finish_profile(self, index: &Index) -> Profile {
        let mut profile = self.ledger.profile.unwrap_or_default();
        for (thread, (stack, end)) in self.ledger.books.stacks.iter().zip(&index.ends).enumerate() {
            for &caller in end.callers.iter().skip(stack.callers.len()) {
                profile.reveal(thread as u32, caller);
            }
        }
        profile.visits.sort_by_key(|visit| visit.time);
        profile
    }

    /// The outcome of [`Self::chart`].
    pub fn finish_chart(mut self, index: &Index) -> Chart {
        let mut chart = self.ledger.close(|thread, stack| {
            index
                .ends
                .get(thread)
                .is_some_and(|end| end.time == stack.time)
        });
        chart.complete(&index.chart);
        chart
    }
}
