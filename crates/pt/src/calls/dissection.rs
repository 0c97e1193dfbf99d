//! Sums up what ran in some single calls of one function.

use rustc_hash::FxHashSet;

use super::{Batch, Cost, Observers, Profile, Stack, WholeCall, slot};
use crate::Branch;
use crate::flow::Action;

/// The tree has two threads. This one has the wanted calls, whoever made them.
const WANTED: u32 = 1;
/// This one has what a step enters as it ends one of them.
const OTHER: u32 = 0;

/// What ran in some calls of one function, with their callees.
#[derive(Debug)]
pub struct Dissection {
    function: u32,
    /// By thread, frame and first instruction.
    wanted: FxHashSet<(u32, usize, u64)>,
    /// The frame and first instruction of the wanted call that each thread is in.
    open: Vec<Option<(usize, u64)>>,
    profile: Profile,
    other: u32,
}

impl Dissection {
    /// One of no calls yet.
    pub fn new(function: u32) -> Self {
        let mut profile = Profile::new(0..u64::MAX);
        Self {
            function,
            wanted: FxHashSet::default(),
            open: Vec::new(),
            other: profile.child(OTHER, None, function),
            profile,
        }
    }

    pub(crate) fn want(&mut self, calls: &[WholeCall]) {
        let key = |call: &WholeCall| (call.thread, call.frame, call.instructions.start);
        (self.wanted, self.open) = (calls.iter().map(key).collect(), Vec::new());
    }

    /// `counted` holds the stream's totals at its last step.
    pub(crate) fn book(&mut self, batch: Batch, stack: &mut Stack, counted: &mut Cost) {
        let (thread, function) = (batch.turn.thread, self.function);
        let open = slot(&mut self.open, thread as usize, None);
        for (step, &time) in batch.steps.iter().zip(batch.times) {
            let cost = stack.pass_to(step, time, counted);
            let mut profile = open.map(|_| &mut self.profile);
            if let Some(profile) = &mut profile {
                if let Some(node) = stack.running() {
                    profile.charge(node, cost);
                }
                if step.action == Action::Block {
                    *slot(&mut profile.counts, step.function as usize, 0) += 1;
                }
            }
            let mut to = Observers {
                thread: OTHER,
                profile,
                counted: true,
                ..Observers::default()
            };
            stack.apply(&mut to, step, counted.time);
            open.take_if(|&mut (frame, first)| stack.call_at(frame) != Some((function, first)));
            let (top, now) = (stack.height().wrapping_sub(1), stack.instructions);
            if open.is_none()
                && stack.call_at(top) == Some((function, now))
                && self.wanted.remove(&(thread, top, now))
            {
                let node = self.profile.child(WANTED, None, function);
                self.profile.call(node, stack.time);
                stack.graft(self.other, node);
                *open = Some((top, now));
            }
        }
    }

    /// Parents before their children. The function is the first, at depth 1.
    pub fn tree(&self) -> Vec<Branch> {
        let mut tree = self.profile.tree();
        tree.retain(|branch| branch.thread == WANTED && branch.depth > 0);
        tree
    }

    /// How often each block ran, as in [`Profile::counts`].
    pub fn into_counts(self) -> Vec<u64> {
        self.profile.counts
    }
}
