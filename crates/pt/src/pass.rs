//! Decodes all streams together, in order of time, so that a thread's stack follows it from CPU to CPU.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use crate::calls::{Batch, Observers, Stack, slot};
use crate::flow::{Decoder, World};
use crate::{
    Chart, Code, Cost, GapCount, Machine, Pace, Profile, Settings, Slice, Stream, Turn, Window,
};

/// How far a stream may run ahead of the others within one turn, in units of time.
const LEAD: u64 = 1 << 16;
/// Checkpoints lie at least this many bytes of trace apart, and take at most a sixteenth of the trace's size.
const CHECKPOINT_BYTES: u64 = 1 << 15;

/// A stream's decoder, and its totals at the last step.
#[derive(Clone, Debug)]
struct Cursor {
    decoder: Decoder,
    counted: Cost,
}

/// All that a pass needs to go on.
#[derive(Clone, Debug, Default)]
struct State {
    cursors: Vec<Cursor>,
    stacks: Vec<Arc<Stack>>,
    /// No step so far is later than this.
    frontier: u64,
}

/// What lets a window be decoded without the trace before it.
#[derive(Debug)]
pub struct Index {
    pace: Pace,
    checkpoints: Vec<State>,
    /// Each thread's stack at its end.
    ends: Vec<Arc<Stack>>,
    /// With [`Pace::Instructions`], each stream's offsets and the instructions before them.
    milestones: Vec<Vec<(u64, u64)>>,
    /// The calls of the whole trace.
    pub chart: Chart,
    /// How often flow was lost.
    pub gaps: GapCount,
    /// The time of the last step.
    pub end: u64,
}

impl Index {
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

/// Cuts calls to the time that their threads spent in some contexts.
#[derive(Debug)]
struct Stays {
    contexts: Vec<bool>,
    /// Whether each thread was last in one of them.
    is_here: Vec<bool>,
    /// [`Index::ends`]
    ends: Vec<Arc<Stack>>,
}

impl Stays {
    /// A thread is about to go on in a context. If it leaves, its calls so far are reported and `to` loses its chart.
    fn follow(&mut self, context: u32, stack: &mut Stack, to: &mut Observers) {
        let (thread, is_here) = (to.thread as usize, has(&self.contexts, context));
        let was_here = std::mem::replace(slot(&mut self.is_here, thread, false), is_here);
        if is_here && !was_here {
            stack.forget_past();
        } else if was_here && !is_here {
            let callers = self.ends.get(thread).map_or(&[][..], |end| &end.callers);
            stack.clone().close_under(to, callers, stack.time);
        }
        to.chart.take_if(|_| !is_here);
    }
}

/// What a pass works on.
pub struct Trace<'a> {
    /// The same streams for every pass.
    pub streams: &'a [Stream],
    /// The blocks met so far.
    pub code: &'a mut Code,
    /// What ran where.
    pub machine: &'a mut dyn Machine,
}

/// A decoding in progress. Call [`advance`](Self::advance) until it is done, then the `finish` that fits how it began.
#[derive(Debug)]
pub struct Pass {
    pace: Pace,
    state: State,
    /// The unfinished streams by the time that they have reached.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    horizon: u64,
    window: Option<Window>,
    profile: Option<Profile>,
    chart: Option<Chart>,
    gaps: GapCount,
    /// Only a pass for calls in some of the contexts has this.
    stays: Option<Stays>,
    /// Only a pass over the whole trace keeps these two.
    checkpoints: Vec<State>,
    milestones: Vec<Vec<(u64, u64)>>,
    /// Room for those of a batch's steps.
    times: Vec<u64>,
    /// Bytes decoded, and their number at which the next checkpoint is due.
    decoded: u64,
    due: u64,
}

impl Pass {
    fn new(pace: Pace, state: State, horizon: u64) -> Self {
        Self {
            pace,
            // Streams find their times on their first turn.
            queue: (0..state.cursors.len())
                .map(|stream| Reverse((0, stream)))
                .collect(),
            state,
            horizon,
            window: None,
            profile: None,
            chart: None,
            gaps: GapCount::default(),
            stays: None,
            checkpoints: Vec::new(),
            milestones: Vec::new(),
            times: Vec::new(),
            decoded: 0,
            due: u64::MAX,
        }
    }

    /// The first pass, over everything. It needs a [`Code`] that no other pass has used.
    pub fn whole(streams: &[Stream], settings: Settings, pace: Pace) -> Self {
        let cursor = |(number, stream)| Cursor {
            decoder: Decoder::new(number, stream, settings, pace),
            counted: Cost::default(),
        };
        let state = State {
            cursors: streams.iter().enumerate().map(cursor).collect(),
            ..State::default()
        };
        let bytes: u64 = streams.iter().map(Stream::size).sum();
        Self {
            profile: Some(Profile::new(0..u64::MAX)),
            chart: Some(Chart::new(
                0..u64::MAX,
                0,
                (bytes / 256).clamp(1 << 16, 1 << 20) as usize,
            )),
            milestones: vec![Vec::new(); streams.len()],
            due: 0,
            ..Self::new(pace, state, u64::MAX)
        }
    }

    fn resume(index: &Index, start: u64, horizon: u64) -> Self {
        let at = index
            .checkpoints
            .partition_point(|state| state.frontier < start)
            .saturating_sub(1);
        Self::new(
            index.pace,
            index.checkpoints.get(at).cloned().unwrap_or_default(),
            horizon,
        )
    }

    /// A pass for the totals of a window.
    pub fn profile(index: &Index, window: Window) -> Self {
        let mut pass = Self::resume(index, window.time.start, window.time.end);
        let mut profile = Profile::new(window.time.clone());
        for (thread, stack) in pass.state.stacks.iter_mut().enumerate() {
            Arc::make_mut(stack).replant(thread as u32, &mut profile);
        }
        Self {
            profile: Some(profile),
            window: Some(window),
            ..pass
        }
    }

    /// A pass for the calls in a window, at a finer resolution than [`Index::chart`] has, and in about `budget` slices at most.
    pub fn chart(index: &Index, window: Range<u64>, resolution: u64, budget: usize) -> Self {
        // The crowds of the whole chart stand for calls that start and end within this margin.
        let margin = index.chart.resolution();
        let pass = Self::resume(index, window.start, window.end.saturating_add(margin));
        Self {
            chart: Some(Chart::new(window, resolution, budget)),
            ..pass
        }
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
        Self {
            chart: Some(Chart::list(window.clone(), picks)),
            stays: contexts.map(|contexts| Stays {
                contexts,
                is_here: Vec::new(),
                ends: index.ends.clone(),
            }),
            ..Self::resume(index, window.start, window.end)
        }
    }

    /// The calls that have ended. Those of one thread come in the order of their ends, callees before callers.
    pub fn take_calls(&mut self) -> impl Iterator<Item = Slice> {
        self.chart.iter_mut().flat_map(Chart::drain)
    }

    /// The last calls of [`Self::calls`]. Those that outlast the pass end where it did.
    pub fn finish_calls(self, index: &Index) -> Vec<Slice> {
        let (mut chart, stays) = (self.chart.unwrap_or_default(), self.stays.as_ref());
        for (thread, (stack, end)) in self.state.stacks.into_iter().zip(&index.ends).enumerate() {
            let to = &mut Observers {
                thread: thread as u32,
                profile: None,
                chart: Some(&mut chart),
                counted: false,
            };
            if stays.is_none_or(|stays| stays.is_here.get(thread) == Some(&true)) {
                let time = self.horizon.min(end.time);
                Arc::unwrap_or_clone(stack).close_under(to, &end.callers, time);
            }
        }
        chart.drain().collect()
    }

    /// Whether a pass for a window's totals has met more blocks than it lists.
    pub fn is_full(&self) -> bool {
        self.profile.as_ref().is_some_and(Profile::is_full)
    }

    /// The bytes of trace decoded so far.
    pub fn decoded(&self) -> u64 {
        self.decoded
    }

    /// Decodes about `bytes` more, and says whether that was the end.
    pub fn advance(&mut self, trace: &mut Trace, bytes: u64) -> bool {
        let goal = self.decoded.saturating_add(bytes);
        while let Some(Reverse((queued, stream))) = self.queue.pop() {
            if self.decoded >= self.due {
                self.checkpoint();
            }
            let decoder = &self.state.cursors[stream].decoder;
            let reached = time(self.pace, trace.machine, decoder.ticks());
            if decoder.done || reached > self.horizon {
                continue;
            }
            if reached <= queued {
                self.decode(trace, stream);
            }
            self.queue.push(Reverse((
                time(
                    self.pace,
                    trace.machine,
                    self.state.cursors[stream].decoder.ticks(),
                ),
                stream,
            )));
            if self.decoded >= goal {
                return false;
            }
        }
        true
    }

    fn checkpoint(&mut self) {
        let changed = self
            .state
            .stacks
            .iter()
            .filter(|stack| Arc::strong_count(stack) == 1);
        let size = size_of_val(&self.state.cursors[..])
            + size_of_val(&self.state.stacks[..])
            + changed.map(|stack| stack.bytes()).sum::<usize>();
        self.due = self.decoded + CHECKPOINT_BYTES.max(16 * size as u64);
        self.checkpoints.push(self.state.clone());
    }

    /// Decodes a batch and applies its steps.
    fn decode(&mut self, trace: &mut Trace, stream: usize) {
        let until = self
            .queue
            .peek()
            .map_or(u64::MAX, |next| next.0.0.saturating_add(LEAD))
            .min(self.horizon);
        let Cursor { decoder, counted } = &mut self.state.cursors[stream];
        let mut world = World {
            code: trace.code,
            machine: trace.machine,
            gaps: &mut self.gaps,
            detailed: false,
        };
        let (offset, start) = (
            decoder.offset(),
            time(self.pace, world.machine, decoder.ticks()),
        );
        world.detailed = self
            .window
            .as_ref()
            .is_some_and(|window| window.blocks && start >= window.time.start)
            || self.chart.as_ref().is_some_and(Chart::has_picks);
        let before = self
            .window
            .as_ref()
            .filter(|_| !world.detailed)
            .map(|window| (&window.time, decoder.clone()));
        decoder.advance(&trace.streams[stream], &mut world, until);
        // A batch on an edge of the window is decoded again, so that each of its blocks falls on the right side.
        if let Some((window, before)) = before {
            let times = start..=time(self.pace, world.machine, decoder.ticks());
            if times.contains(&window.start) || times.contains(&window.end) {
                (*decoder, world.detailed) = (before, true);
                decoder.advance(&trace.streams[stream], &mut world, until);
            }
        }
        self.decoded += decoder.offset() - offset;
        if let Some(milestones) = self
            .milestones
            .get_mut(stream)
            .filter(|_| self.pace == Pace::Instructions)
        {
            milestones.push((decoder.offset(), decoder.ticks()));
        }

        let (
            Turn {
                thread, context, ..
            },
            steps,
        ) = decoder.batch();
        if steps.is_empty() {
            return;
        }
        let contexts = self.window.as_ref().and_then(|it| it.contexts.as_ref());
        let wanted = contexts.is_none_or(|contexts| has(contexts, context));
        let mut to = Observers {
            thread,
            profile: self.profile.as_mut(),
            chart: self.chart.as_mut(),
            counted: wanted,
        };
        if thread as usize >= self.state.stacks.len() {
            slot(&mut self.state.stacks, thread as usize, Arc::default());
        }
        let stack = Arc::make_mut(&mut self.state.stacks[thread as usize]);
        self.times.clear();
        self.times.extend(steps.iter().map(|step| step.ticks));
        if self.pace == Pace::Clock {
            trace.machine.times(&mut self.times);
        }
        stack.stream = stream;
        if let Some(stays) = &mut self.stays {
            stays.follow(context, stack, &mut to);
        }
        let batch = Batch {
            context,
            steps,
            times: &self.times,
        };
        batch.book(stack, counted, &mut to, self.window.as_ref());
        self.state.frontier = self.state.frontier.max(stack.time);
        decoder.clear();
    }

    /// Ends the calls of the threads that `is_over` accepts, and completes the chart.
    fn close(&mut self, is_over: impl Fn(usize, &Stack) -> bool) -> Chart {
        let mut chart = self.chart.take().unwrap_or_default();
        for (thread, stack) in self
            .state
            .stacks
            .iter_mut()
            .enumerate()
            .filter(|(thread, stack)| is_over(*thread, stack))
        {
            Arc::make_mut(stack).close(&mut Observers {
                thread: thread as u32,
                profile: None,
                chart: Some(&mut chart),
                counted: false,
            });
        }
        chart.finish();
        chart
    }

    /// The outcome of [`Self::whole`].
    pub fn finish_whole(mut self, trace: &mut Trace) -> (Index, Profile) {
        let mut chart = self.close(|_, _| true);
        chart.summarise(self.state.frontier);
        let mut profile = self.profile.unwrap_or_default();
        profile.counts = trace.code.take_counts(trace.machine);
        let Self {
            pace,
            checkpoints,
            milestones,
            gaps,
            state,
            ..
        } = self;
        (
            Index {
                pace,
                checkpoints,
                ends: state.stacks,
                milestones,
                chart,
                gaps,
                end: state.frontier,
            },
            profile,
        )
    }

    /// The outcome of [`Self::profile`].
    pub fn finish_profile(self, index: &Index) -> Profile {
        let mut profile = self.profile.unwrap_or_default();
        for (thread, (stack, end)) in self.state.stacks.iter().zip(&index.ends).enumerate() {
            for &caller in end.callers.iter().skip(stack.callers.len()) {
                profile.reveal(thread as u32, caller);
            }
        }
        profile.visits.sort_by_key(|visit| visit.time);
        profile
    }

    /// The outcome of [`Self::chart`].
    pub fn finish_chart(mut self, index: &Index) -> Chart {
        let mut chart = self.close(|thread, stack| {
            index
                .ends
                .get(thread)
                .is_some_and(|end| end.time == stack.time)
        });
        chart.complete(&index.chart);
        chart
    }
}

fn has(contexts: &[bool], context: u32) -> bool {
    contexts.get(context as usize) == Some(&true)
}

#[inline(always)]
fn time(pace: Pace, machine: &dyn Machine, ticks: u64) -> u64 {
    if pace == Pace::Clock {
        machine.time(ticks)
    } else {
        ticks
    }
}
