//! A thread's call stack, kept sane through tail calls, unwinding, gaps, and returns from before the trace.

use super::{Chart, Cost, Profile, Slice, Watch, WholeCall};
use crate::flow::{Action, Step};
use crate::{Gap, Role};

/// How many frames are searched for the one that flow comes back to.
const SEARCH: usize = 1024;
/// A deeper stack is taken for the residue of unseen returns, and is begun anew.
const DEEPEST: usize = 1 << 17;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Call,
    FarCall,
    /// The call was not seen, so `return_to` is a guess or 0.
    Unseen,
}

/// `start` and `before` lie apart, or one load would fetch both from a [`Stack`] and stall on their two stores.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Frame {
    function: u32,
    /// Its place in the tree of the present pass.
    node: u32,
    start: u64,
    /// [`Stack::away`] at its start.
    away: u64,
    return_to: u64,
    /// The thread's instructions before it.
    before: u64,
    origin: Origin,
    /// Whether `start` is when it was called.
    entered: bool,
    /// Whether flow in it is unknown.
    gap: bool,
}

/// Where a stack reports to.
#[derive(Default)]
pub(crate) struct Observers<'a> {
    pub thread: u32,
    pub profile: Option<&'a mut Profile>,
    pub chart: Option<&'a mut Chart>,
    pub watch: Option<&'a mut Watch>,
    /// Whether the profile and the watch count this batch.
    pub counted: bool,
}

impl Observers<'_> {
    /// A copy for a call that is not inlined, so that the original can stay in registers.
    #[inline(always)]
    fn lend(&mut self) -> Observers<'_> {
        Observers {
            profile: self.profile.as_deref_mut(),
            chart: self.chart.as_deref_mut(),
            watch: self.watch.as_deref_mut(),
            ..*self
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stack {
    frames: Vec<Frame>,
    /// The callers of the first function, innermost first, as returns have revealed them.
    /// The first function is at depth 0, so each of these is one further below 0.
    pub callers: Vec<u32>,
    /// Whether the stack was begun anew, after which no more callers are taken.
    restarted: bool,
    /// The frames at the bottom that may have returned and been called again in a gap.
    doubtful: usize,
    /// Why tracing is off, and where it may come back.
    paused: Option<(u32, u64)>,
    born: Option<u64>,
    /// The time so far during which tracing was off, or that interrupts and system calls took.
    away: u64,
    /// The stream of the last step.
    pub stream: usize,
    /// The time of the last step.
    pub time: u64,
    /// The thread's instructions so far.
    pub instructions: u64,
}

impl Stack {
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.frames[..]) + size_of_val(&self.callers[..])
    }

    /// The node that time is spent in, unless tracing is off.
    #[inline(always)]
    pub fn running(&self) -> Option<u32> {
        match (self.paused, &self.frames[..]) {
            (None, [.., top]) => Some(top.node),
            _ => None,
        }
    }

    /// Finds the frames their places in another tree.
    pub fn replant(&mut self, thread: u32, profile: &mut Profile) {
        let mut parent = None;
        for frame in &mut self.frames {
            frame.node = profile.child(thread, parent, frame.function);
            parent = Some(frame.node);
        }
    }

    /// Gives the top frame a node of another tree, and all frames under it one other.
    pub fn graft(&mut self, under: u32, top: u32) {
        if let Some((last, others)) = self.frames.split_last_mut() {
            others.iter_mut().for_each(|frame| frame.node = under);
            last.node = top;
        }
    }

    /// The number of frames.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.frames.len()
    }

    /// The function of a frame, and the thread's instructions before it.
    #[inline(always)]
    pub fn call_at(&self, frame: usize) -> Option<(u32, u64)> {
        self.frames.get(frame).map(|it| (it.function, it.before))
    }

    /// Counts the instructions up to a step, and says what they cost. `counted` moves on from the stream's totals at
    /// its last step, with the time at which to [apply](Self::apply) this one.
    #[inline(always)]
    pub fn pass_to(&mut self, step: &Step, time: u64, counted: &mut Cost) -> Cost {
        let now = Cost {
            instructions: step.instructions,
            time: time.max(self.time),
            cycles: step.cycles,
        };
        let cost = Cost {
            instructions: now.instructions - counted.instructions,
            time: now.time - self.time,
            cycles: now.cycles.saturating_sub(counted.cycles),
        };
        *counted = now;
        self.instructions += cost.instructions;
        cost
    }

    #[inline(always)]
    pub fn depth(&self) -> i32 {
        self.frames.len() as i32 - self.callers.len() as i32
    }

    #[inline(always)]
    fn push(
        &mut self,
        to: &mut Observers,
        function: u32,
        entered: bool,
        origin: Origin,
        return_to: u64,
    ) {
        if self.frames.len() >= DEEPEST {
            self.restart(&mut to.lend());
        }
        let parent = self.frames.last().map(|frame| frame.node);
        let mut node = 0;
        if let Some(profile) = &mut to.profile {
            node = profile.child(to.thread, parent, function);
            if entered && to.counted {
                profile.call(node, self.time);
            }
        }
        self.frames.push(Frame {
            function,
            node,
            return_to,
            start: self.time,
            away: self.away,
            before: self.instructions,
            origin,
            entered,
            gap: false,
        });
    }

    /// Ends the top frame. `seen` says that it really ends now.
    #[inline(always)]
    fn pop(&mut self, to: &mut Observers, seen: bool) -> Option<Frame> {
        let frame = self.frames.pop()?;
        let whole = seen && frame.entered && self.frames.len() >= self.doubtful;
        self.doubtful = self.doubtful.min(self.frames.len());
        if let Some(profile) = to.profile.as_mut().filter(|_| whole && to.counted) {
            let away = self.away - frame.away;
            profile.time_call(frame.function, to.thread, frame.start..self.time, away);
        }
        if let Some(watch) = &mut to.watch
            && watch.function == frame.function
            && whole
            && to.counted
        {
            watch.calls.push(WholeCall {
                thread: to.thread,
                time: frame.start..self.time,
                instructions: frame.before..self.instructions,
                frame: self.frames.len(),
            });
        }
        if frame.origin == Origin::FarCall {
            self.away = frame.away + (self.time - frame.start);
        }
        if let Some(chart) = &mut to.chart {
            chart.add(Slice::call(
                to.thread,
                self.depth(),
                frame.function,
                frame.start..self.time,
                self.instructions - frame.before,
                whole,
            ));
        }
        Some(frame)
    }

    fn unwind(&mut self, to: &mut Observers, len: usize, seen: bool) {
        while self.frames.len() > len {
            self.pop(to, seen);
        }
    }

    #[cold]
    fn restart(&mut self, to: &mut Observers) {
        self.unwind(to, 0, false);
        self.restarted = true;
    }

    /// Ends every frame, since the thread is seen no more.
    pub fn close(&mut self, to: &mut Observers) {
        self.unwind(to, 0, false);
    }

    /// Ends a pause and every frame at `time`, and also those of `callers` that only later returns would reveal.
    pub fn close_under(mut self, to: &mut Observers, callers: &[u32], time: u64) {
        if self.born.is_none() {
            return;
        }
        if time > self.time {
            let since = std::mem::replace(&mut self.time, time);
            self.wake(to, since);
        }
        self.close(to);
        self.restarted = false;
        for &caller in callers.iter().skip(self.callers.len()) {
            self.reveal(to, caller);
            self.close(to);
        }
    }

    /// Makes every frame begin now, so that what it did before is left out of its slice.
    pub fn forget_past(&mut self) {
        self.born = self.born.and(Some(self.time));
        (self.instructions, self.away) = (0, 0);
        for frame in &mut self.frames {
            (frame.start, frame.before, frame.away) = (self.time, 0, 0);
        }
    }

    /// The index of the innermost frame that passes `test`, among the `most` innermost.
    fn find(&self, most: usize, test: impl Fn(&Frame) -> bool) -> Option<usize> {
        let from = self.frames.len().saturating_sub(most);
        Some(from + self.frames[from..].iter().rposition(test)?)
    }

    /// The frame that a step lands in. Code without names is many functions, so only the top frame can be it.
    fn find_function(&self, step: &Step) -> Option<usize> {
        self.find(
            if step.role == Role::Unnamed {
                1
            } else {
                SEARCH
            },
            |frame| frame.function == step.function,
        )
    }

    /// A tail call, or a jump into the middle of another function.
    fn replace(&mut self, to: &mut Observers, step: &Step) {
        if step.role == Role::Start {
            self.restart(to);
        }
        let entered = step.role != Role::Inside;
        let (origin, return_to) = self
            .pop(to, entered)
            .map_or((Origin::Unseen, 0), |old| (old.origin, old.return_to));
        self.push(to, step.function, entered, origin, return_to);
    }

    /// A return to another place than the one that the top frame was called from.
    fn stray_return(&mut self, to: &mut Observers, step: &Step) {
        let top = self.pop(to, true);
        let called = top.is_some_and(|top| top.origin != Origin::Unseen);
        if let Some(index) = self.find(SEARCH, |frame| frame.return_to == step.address) {
            self.unwind(to, index, true);
            self.settle(to, step);
        } else if called && step.role == Role::Entry {
            // A retpoline: the return address was overwritten to make a jump.
            self.replace(to, step);
        } else if let Some(index) = self.find_function(step) {
            self.unwind(to, index + 1, called);
        } else if called {
            // Another stack, as after swapcontext.
            self.restart(to);
            self.push(to, step.function, false, Origin::Unseen, 0);
        } else if self.frames.is_empty() {
            self.settle(to, step);
        } else {
            self.push(
                to,
                step.function,
                false,
                Origin::Unseen,
                top.map_or(0, |top| top.return_to),
            );
        }
    }

    /// After a return: if no frame is left, the function returned to has been running since before the trace.
    #[inline(always)]
    fn settle(&mut self, to: &mut Observers, step: &Step) {
        if self.frames.is_empty() {
            self.reveal(&mut to.lend(), step.function);
        }
    }

    #[cold]
    fn reveal(&mut self, to: &mut Observers, function: u32) {
        if self.restarted || self.callers.len() >= DEEPEST {
            return self.push(to, function, false, Origin::Unseen, 0);
        }
        self.callers.push(function);
        let node = to
            .profile
            .as_mut()
            .map_or(0, |profile| profile.reveal(to.thread, function));
        let start = self.born.unwrap_or(self.time);
        self.frames.push(Frame {
            function,
            node,
            return_to: 0,
            start,
            away: 0,
            before: 0,
            origin: Origin::Unseen,
            entered: false,
            gap: false,
        });
    }

    fn far_return(&mut self, to: &mut Observers, step: &Step) {
        match self.find(SEARCH, |frame| frame.origin == Origin::FarCall) {
            Some(index) => {
                let left_at = self.frames[index].return_to;
                self.unwind(to, index, true);
                self.resume(to, step, left_at);
            }
            None => self.stray_return(to, step),
        }
    }

    /// Flow appears at an address, having last been seen at `left_at`.
    fn resume(&mut self, to: &mut Observers, step: &Step, left_at: u64) {
        let after_gap = self.frames.last().is_some_and(|top| top.gap);
        // Whether this is where flow left the top frame, which even at its first instruction is no new call.
        let mut returned = !after_gap && step.address == left_at;
        if step.role == Role::Start && !returned {
            self.restart(to);
        } else if !returned
            && let Some(index) = self.find(SEARCH, |frame| frame.return_to == step.address)
        {
            // A match further down means that returns were missed.
            let exact = index + 1 == self.frames.len();
            self.unwind(to, index, exact);
            if after_gap && !exact {
                self.doubtful = index;
            }
            returned = true;
        } else if after_gap {
            self.leave_gap(to, step);
        }
        match self
            .find_function(step)
            .filter(|_| returned || step.role != Role::Entry)
        {
            Some(index) => self.unwind(to, index + 1, false),
            None => self.push(
                to,
                step.function,
                step.role == Role::Entry,
                Origin::Unseen,
                left_at,
            ),
        }
    }

    /// Drops the frames that must have ended in a gap, so that unseen returns do not pile them up.
    fn leave_gap(&mut self, to: &mut Observers, step: &Step) {
        self.doubtful = self.frames.len();
        // Missing code may be the caller, as qsort is of a comparison.
        if step.role != Role::Entry
            || self
                .frames
                .last()
                .is_some_and(|top| top.function < Gap::COUNT)
        {
            self.pop(to, false);
        }
        let same = |frame: &Frame| frame.function == step.function;
        let len = match step.role {
            Role::Entry => self.find(SEARCH, same),
            Role::Unnamed => Some(
                self.frames.len() + 1
                    - self
                        .frames
                        .iter()
                        .rev()
                        .take_while(|frame| same(frame))
                        .count(),
            ),
            Role::Inside | Role::Part | Role::Start => None,
        };
        self.unwind(to, len.unwrap_or(usize::MAX), false);
    }

    fn gap(&mut self, to: &mut Observers, function: u32) {
        match self.frames.last() {
            Some(top) if top.function == function => {}
            // A callback has returned to the missing code that called it.
            Some(top) if top.gap && function == Gap::UnknownReturn as u32 => {}
            Some(top) if top.gap => {
                let (origin, return_to) = (top.origin, top.return_to);
                self.pop(to, false);
                self.push(to, function, false, origin, return_to);
            }
            _ => self.push(to, function, false, Origin::Unseen, 0),
        }
        if let Some(top) = self.frames.last_mut() {
            top.gap = true;
        }
    }

    /// Ends a pause that began at `since`, and says where flow was last seen.
    fn wake(&mut self, to: &mut Observers, since: u64) -> u64 {
        self.born.get_or_insert(self.time);
        let Some((reason, left_at)) = self.paused.take() else {
            return 0;
        };
        if reason != Gap::Off as u32 {
            // Anything may have happened, so the old frames end where they were last seen.
            let now = std::mem::replace(&mut self.time, since);
            self.restart(to);
            self.time = now;
        }
        self.away += self.time - since;
        let depth = self.depth();
        if let Some(chart) = &mut to.chart {
            chart.add(Slice::call(
                to.thread,
                depth,
                reason,
                since..self.time,
                0,
                true,
            ));
        }
        left_at
    }

    /// `time` is no earlier than that of the step before.
    #[inline(always)]
    pub fn apply(&mut self, to: &mut Observers, step: &Step, time: u64) {
        let since = std::mem::replace(&mut self.time, time);
        match step.action {
            Action::Call => self.push(to, step.function, true, Origin::Call, step.address),
            Action::Return
                if self
                    .frames
                    .last()
                    .is_some_and(|top| top.return_to == step.address) =>
            {
                self.pop(to, true);
                self.settle(to, step);
            }
            Action::Tick | Action::Block | Action::Branch => {}
            _ => self.apply_rare(&mut to.lend(), step, since),
        }
    }

    #[inline(never)]
    fn apply_rare(&mut self, to: &mut Observers, step: &Step, since: u64) {
        match step.action {
            Action::FarCall => self.push(to, step.function, true, Origin::FarCall, step.address),
            Action::Return => self.stray_return(to, step),
            Action::FarReturn => self.far_return(to, step),
            // longjmp, an exception on its way to a handler, or the way into and out of a function's cold part.
            Action::Leap | Action::Unwind | Action::Jump
                if matches!(step.role, Role::Inside | Role::Part) =>
            {
                let most = match (step.action, step.role) {
                    (Action::Leap | Action::Unwind, _) => usize::MAX,
                    (_, Role::Inside) => 2,
                    _ => 0,
                };
                match self.find(most, |frame| frame.function == step.function) {
                    Some(index) => self.unwind(to, index + 1, true),
                    // The part stands on its function's frame, whose call goes on.
                    None if step.role == Role::Part => {
                        self.push(to, step.function, true, Origin::Call, 0)
                    }
                    // Its frame is older than any that the trace has shown.
                    None if step.action == Action::Unwind => {
                        self.unwind(to, 0, true);
                        self.settle(to, step);
                    }
                    None => self.replace(to, step),
                }
            }
            Action::Leap | Action::Unwind | Action::Jump => self.replace(to, step),
            Action::Exit => _ = self.pop(to, true),
            Action::Resume => {
                let left_at = self.wake(to, since);
                self.resume(to, step, left_at);
            }
            Action::Gap => {
                self.wake(to, since);
                self.gap(to, step.function);
            }
            // It is the first pause that says since when tracing is off.
            Action::Pause if self.paused.is_some() => {
                (self.time, self.paused) = (since, Some((step.function, 0)))
            }
            Action::Pause => self.paused = Some((step.function, step.address)),
            Action::Call | Action::Tick | Action::Block | Action::Branch => {}
        }
    }
}
