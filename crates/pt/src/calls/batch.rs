//! Applies a batch of steps to its thread's stack, and charges what lies between them.

use std::ops::Range;

use super::{Chart, Cost, Observers, Profile, Split, Stack, Visit};
use crate::Turn;
use crate::flow::{Action, Step};

/// A part of the trace to sum up.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// A block counts if it ends after the start and no later than the end.
    pub time: Range<u64>,
    /// Whether each [context](crate::Turn::context) counts. `None` is all of them.
    pub contexts: Option<Vec<bool>>,
    /// Whether to fill [`Profile::counts`] and [`Profile::visits`], which takes several times as long.
    pub blocks: bool,
    /// How to fill [`Profile::parts`], if at all.
    pub split: Option<Split>,
}

/// Steps of one stream and one thread.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub turn: Turn,
    pub steps: &'a [Step],
    /// One for each step.
    pub times: &'a [u64],
}

impl Batch<'_> {
    /// `counted` holds the stream's totals at its last step.
    pub fn book(
        self,
        stack: &mut Stack,
        counted: &mut Cost,
        to: &mut Observers,
        window: Option<&Window>,
    ) {
        *counted = match (&mut to.profile, &mut to.chart, window) {
            (Some(profile), Some(chart), None) => {
                self.book_whole(stack, *counted, to.thread, profile, chart)
            }
            _ => self.book_any(stack, *counted, to, window),
        };
    }

    /// A copy for the first pass, from which the compiler drops all that is optional.
    #[inline(never)]
    fn book_whole(
        self,
        stack: &mut Stack,
        counted: Cost,
        thread: u32,
        profile: &mut Profile,
        chart: &mut Chart,
    ) -> Cost {
        let to = &mut Observers {
            thread,
            profile: Some(profile),
            chart: Some(chart),
            watch: None,
            counted: true,
        };
        self.book_any(stack, counted, to, None)
    }

    #[inline(always)]
    fn book_any(
        self,
        stack: &mut Stack,
        mut counted: Cost,
        to: &mut Observers,
        window: Option<&Window>,
    ) -> Cost {
        let split = window.and_then(|window| window.split);
        for (step, &time) in self.steps.iter().zip(self.times) {
            let mut cost = stack.pass_to(step, time, &mut counted);
            let now = counted;
            if let Some(profile) = to.profile.as_mut().filter(|_| to.counted) {
                if let Some(Window { time, blocks, .. }) = window {
                    let inside = (now.time > time.start || time.start == 0) && now.time <= time.end;
                    let overlap = now
                        .time
                        .min(time.end)
                        .saturating_sub(stack.time.max(time.start));
                    cost = Cost {
                        time: overlap,
                        ..if inside { cost } else { Cost::default() }
                    };
                    if inside && *blocks && step.action == Action::Block {
                        profile.visit(Visit {
                            block: step.function,
                            thread: to.thread,
                            address: step.address,
                            depth: stack.depth(),
                            time: now.time,
                        });
                        if let Some(split) = split {
                            profile
                                .parts
                                .visit(split, self.turn.context, step.function, now.time);
                        }
                    }
                    if inside && step.action == Action::Branch {
                        let ends = [step.function, step.address as u32];
                        *profile.branches.entry(ends).or_default() += 1;
                    }
                    if let Some((split, node)) = split.zip(stack.running()) {
                        profile.parts.charge(
                            split,
                            self.turn.context,
                            node,
                            cost,
                            now.time.min(time.end),
                        );
                    }
                }
                if let Some(node) = stack.running() {
                    profile.charge(node, cost);
                }
            }
            if let (None, Some(chart), Action::Block) = (&to.profile, &mut to.chart, step.action) {
                chart.visit(to.thread, stack.depth() - 1, step.function, now.time);
            }
            stack.apply(to, step, now.time);
            // A step enters one function at most, which is then the one that runs.
            if let (Some(split), Some(profile)) = (split, &mut to.profile)
                && let Some(node) = stack.running()
            {
                let calls = profile.calls(node);
                profile
                    .parts
                    .call(split, self.turn.context, node, calls, now.time);
            }
        }
        counted
    }
}
