//! What the pass over the whole trace leaves for later ones.

use std::sync::Arc;

use units::order;

use crate::calls::Stack;
use crate::flow::Decoder;
use crate::{Chart, Cost, GapCount, Pace, WholeCall};

/// Checkpoints lie at least this many bytes of trace apart.
const CHECKPOINT_BYTES: u64 = 1 << 15;

/// The bytes of trace that pay for a checkpoint, so that all take at most a sixteenth of the trace's size.
pub(super) fn spacing(checkpoint_size: usize) -> u64 {
    CHECKPOINT_BYTES.max(16 * checkpoint_size as u64)
}

/// Where the threads are.
#[derive(Clone, Debug, Default)]
pub(super) struct Books {
    /// Each stream's totals at its last step.
    pub counted: Vec<Cost>,
    pub stacks: Vec<Arc<Stack>>,
    /// No step so far is later than this.
    pub frontier: u64,
}

/// All that a pass needs to go on.
#[derive(Clone, Debug, Default)]
pub(super) struct Checkpoint {
    /// One for each stream.
    pub decoders: Vec<Decoder>,
    pub books: Books,
}

/// What lets a window be decoded without the trace before it.
#[derive(Debug)]
pub struct Index {
    pub(super) pace: Pace,
    pub(super) checkpoints: Vec<Checkpoint>,
    /// Each thread's stack at its end.
    pub(super) ends: Vec<Arc<Stack>>,
    /// With [`Pace::Instructions`], each stream's offsets and the instructions before them.
    pub(super) milestones: Vec<Vec<(u64, u64)>>,
    /// The calls of the whole trace.
    pub chart: Chart,
    /// How often flow was lost.
    pub gaps: GapCount,
    /// The time of the last step.
    pub end: u64,
}

impl Index {
    /// The last checkpoint that lies wholly before a time, or else the first.
    pub(super) fn before(&self, time: u64) -> Option<&Checkpoint> {
        let after = (self.checkpoints).partition_point(|it| it.books.frontier < time);
        self.checkpoints.get(after.saturating_sub(1))
    }

    /// Sorts calls into groups between which a pass can skip to a checkpoint.
    pub fn legs(&self, mut calls: Vec<WholeCall>) -> Vec<Vec<WholeCall>> {
        order::sort_by_key(&mut calls, |call| call.time.start);
        let (mut legs, mut end) = (Vec::<Vec<WholeCall>>::new(), 0);
        for call in calls {
            let from = self
                .before(call.time.start)
                .map_or(0, |it| it.books.frontier);
            let is_near = from <= end;
            end = end.max(call.time.end);
            match legs.last_mut().filter(|_| is_near) {
                Some(leg) => leg.push(call),
                None => legs.push(vec![call]),
            }
        }
        legs
    }

    /// The depth of a thread's outermost function, which is 0 or less.
    pub fn outermost(&self, thread: u32) -> i32 {
        let end = self.ends.get(thread as usize);
        end.map_or(0, |stack| -(stack.callers.len() as i32))
    }

    /// The stream that a thread was last seen on.
    pub fn last_stream(&self, thread: u32) -> usize {
        self.ends.get(thread as usize).map_or(0, |end| end.stream)
    }

    /// With [`Pace::Instructions`], about how many instructions lie before an offset of a stream.
    pub fn instructions_before(&self, stream: usize, offset: u64) -> u64 {
        let milestones = self.milestones.get(stream).map_or(&[][..], Vec::as_slice);
        let (before, after) =
            milestones.split_at(milestones.partition_point(|milestone| milestone.0 <= offset));
        let from = before.last().copied().unwrap_or_default();
        after.first().map_or(from.1, |to| {
            from.1 + (to.1 - from.1) * (offset - from.0) / (to.0 - from.0)
        })
    }
}
