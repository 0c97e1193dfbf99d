//! The first half of a pass: the streams' steps, in order of time. It depends on nothing that the second half does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use super::index::spacing;
use crate::flow::{Decoder, Steps, World};
use crate::{Code, GapCount, Machine, Pace, Stream, Turn};

/// How far a stream may run ahead of the others within one turn, in units of time.
const LEAD: u64 = 1 << 16;

/// What a pass works on.
pub struct Trace<'a> {
    /// The same streams for every pass.
    pub streams: &'a [Stream],
    /// The blocks met so far.
    pub code: &'a mut Code,
    /// What ran where.
    pub machine: &'a mut dyn Machine,
}

/// What takes a [`Follower`]'s steps.
pub(super) trait Sink {
    /// The steps are not yet dated.
    fn batch(&mut self, stream: usize, turn: Turn, steps: &mut Steps);

    /// Offers a place for a checkpoint, after so many bytes.
    fn checkpoint(&mut self, decoders: Vec<Decoder>, decoded: u64);
}

#[derive(Debug)]
pub(super) struct Follower {
    pub pace: Pace,
    decoders: Vec<Decoder>,
    /// The unfinished streams by the time that they have reached.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    pub horizon: u64,
    /// Times, in order and apart. In a batch that touches any of them, each block is a step.
    pub detailed: Vec<RangeInclusive<u64>>,
    /// If there are any, only the batches of these threads are detailed.
    pub detailed_threads: Vec<u32>,
    /// Whether each branch is a step too.
    pub branches: bool,
    pub gaps: GapCount,
    /// Only a pass over the whole trace has these.
    pub milestones: Vec<Vec<(u64, u64)>>,
    /// Bytes decoded, and their number at which the next checkpoint is offered.
    pub decoded: u64,
    pub due: u64,
}

impl Follower {
    pub fn new(pace: Pace, decoders: Vec<Decoder>, horizon: u64) -> Self {
        Self {
            pace,
            // Streams find their times on their first turn.
            queue: (0..decoders.len()).map(|it| Reverse((0, it))).collect(),
            decoders,
            horizon,
            detailed: Vec::new(),
            detailed_threads: Vec::new(),
            branches: false,
            gaps: GapCount::default(),
            milestones: Vec::new(),
            decoded: 0,
            due: u64::MAX,
        }
    }

    /// The time of the stream that is furthest behind.
    pub fn reached(&self) -> u64 {
        self.queue.peek().map_or(self.horizon, |next| next.0.0)
    }

    /// Decodes about `bytes` more, and says whether that was the end.
    pub fn advance(&mut self, trace: &mut Trace, bytes: u64, to: &mut dyn Sink) -> bool {
        let goal = self.decoded.saturating_add(bytes);
        while let Some(Reverse((queued, stream))) = self.queue.pop() {
            if self.decoded >= self.due {
                self.due = self.decoded + spacing(size_of_val(&self.decoders[..]));
                to.checkpoint(self.decoders.clone(), self.decoded);
            }
            let reached = time(self.pace, trace.machine, &self.decoders[stream]);
            if self.decoders[stream].done || reached > self.horizon {
                continue;
            }
            if reached <= queued {
                self.decode(trace, stream, reached);
                self.deliver(stream, to);
            }
            let reached = time(self.pace, trace.machine, &self.decoders[stream]);
            self.queue.push(Reverse((reached, stream)));
            if self.decoded >= goal {
                return false;
            }
        }
        true
    }

    /// Decodes a batch of a stream that has reached `start`.
    fn decode(&mut self, trace: &mut Trace, stream: usize, start: u64) {
        let until = self.reached().saturating_add(LEAD).min(self.horizon);
        let ahead = self.detailed.partition_point(|it| *it.end() < start);
        let (threads, next) = (&self.detailed_threads, self.decoders[stream].next_thread());
        let is_wanted =
            threads.is_empty() || next.is_none_or(|it| threads.binary_search(&it).is_ok());
        let detailed_from = self
            .detailed
            .get(ahead)
            .filter(|_| is_wanted)
            .map(|it| *it.start());
        let mut world = World {
            code: trace.code,
            machine: trace.machine,
            gaps: &mut self.gaps,
            detailed: detailed_from.is_some_and(|from| from <= start),
            branches: self.branches,
        };
        let (decoder, bytes) = (&mut self.decoders[stream], &trace.streams[stream]);
        let offset = decoder.offset();
        let before = (detailed_from.filter(|_| !world.detailed)).map(|it| (it, decoder.clone()));
        decoder.advance(bytes, &mut world, until);
        // Only now is it known where the batch ends.
        if let Some((from, before)) = before
            && from <= time(self.pace, world.machine, decoder)
        {
            (*decoder, world.detailed) = (before, true);
            decoder.advance(bytes, &mut world, until);
        }
        self.decoded += decoder.offset() - offset;
        if let (Some(milestones), Pace::Instructions) = (self.milestones.get_mut(stream), self.pace)
        {
            milestones.push((decoder.offset(), decoder.ticks()));
        }
    }

    fn deliver(&mut self, stream: usize, to: &mut dyn Sink) {
        let (turn, steps) = self.decoders[stream].batch();
        if !steps.steps.is_empty() {
            to.batch(stream, turn, steps);
        }
        self.decoders[stream].clear();
    }
}

/// The time that a decoder has reached.
fn time(pace: Pace, machine: &dyn Machine, decoder: &Decoder) -> u64 {
    match pace {
        Pace::Clock => machine.time(decoder.ticks()),
        _ => decoder.ticks(),
    }
}
