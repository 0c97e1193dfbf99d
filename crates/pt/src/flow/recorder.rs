//! What flow does to the call stack, and when.
//!
//! Instructions have no time of their own. Steps wait until the next timing packet, and are then spread over the
//! time since the last one, in proportion to the instructions between them.

use crate::{Gap, Role, Timer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// `address` is where it will return to.
    Call,
    /// An interrupt or system call; `address` is where it will return to.
    FarCall,
    /// A direct jump into another function.
    Jump,
    /// An indirect jump into another function, or an aborted transaction.
    Leap,
    /// An indirect jump that also loads the stack pointer.
    Unwind,
    Return,
    FarReturn,
    /// A return to an unknown place.
    Exit,
    /// Flow is known again, or tracing is on again.
    Resume,
    /// Flow is not known. `function` says why, and `address` where it may come back.
    Gap,
    /// Tracing is off. `function` says why, and `address` where it may come back.
    Pause,
    /// Nothing but the passing of time.
    Tick,
    /// Block number `function` ran at the runtime `address`.
    Block,
    /// Flow went from block number `function` to block number `address`.
    Branch,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub action: Action,
    pub role: Role,
    pub function: u32,
    pub address: u64,
    /// These three count from the start of the stream.
    pub instructions: u64,
    progress: u64,
    /// Until [`Steps::date`], the index of the anchor before it.
    pub cycles: u64,
}

/// A point of the flow whose time is known.
#[derive(Clone, Copy, Debug, Default)]
struct Anchor {
    progress: u64,
    ticks: u64,
    cycles: u64,
}

/// The steps of a batch, with all that is needed to date them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Steps {
    pub steps: Vec<Step>,
    anchors: Vec<Anchor>,
    /// One for each step, once they are dated.
    pub times: Vec<u64>,
}

#[cfg(not(target_family = "wasm"))]
impl Steps {
    /// The numbers of its steps and anchors.
    pub fn end(&self) -> (usize, usize) {
        (self.steps.len(), self.anchors.len())
    }

    /// Copies what lies between two [ends](Self::end) of another.
    pub fn append(&mut self, other: &Self, part: std::ops::Range<(usize, usize)>) {
        self.steps
            .extend_from_slice(&other.steps[part.start.0..part.end.0]);
        self.anchors
            .extend_from_slice(&other.anchors[part.start.1..part.end.1]);
    }
}

impl Steps {
    pub fn clear(&mut self) {
        self.steps.clear();
        self.anchors.clear();
    }

    /// Gives the steps their times and cycles.
    pub fn date(&mut self, timer: &Timer) {
        let anchors = &self.anchors[..];
        self.times.clear();
        self.times.extend(self.steps.iter_mut().map(|step| {
            let at = step.cycles as usize;
            let (from, to) = (anchors[at], anchors[at + 1]);
            // With 24 bits of fraction.
            let share =
                ((step.progress - from.progress) << 24) / (to.progress - from.progress).max(1);
            let wholes = [to.ticks - from.ticks, to.cycles.wrapping_sub(from.cycles)];
            let [ticks, cycles] = if (wholes[0] | wholes[1]) >> 32 == 0 {
                wholes.map(|whole| (whole * share) >> 24)
            } else {
                wholes.map(|whole| ((u128::from(whole) * u128::from(share)) >> 24) as u64)
            };
            step.cycles = from.cycles.wrapping_add(cycles);
            from.ticks + ticks
        }));
        timer(&mut self.times);
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Recorder {
    /// Until it is sealed, its anchors are those before `last`.
    pub batch: Steps,
    last: Anchor,
    pub instructions: u64,
    /// A guess at the instructions in gaps. Progress is the sum of the two.
    pub unseen: u64,
    /// The number of steps and the progress at the last pause that waits for its time.
    pause: Option<(usize, u64)>,
    ticks_per_instruction: f64,
}

fn scale(amount: u64, rate: f64) -> u64 {
    (amount as f64 * rate) as u64
}

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Recorder {
    pub fn new(ticks: u64) -> Self {
        Self {
            batch: Steps::default(),
            last: Anchor {
                ticks,
                ..Anchor::default()
            },
            instructions: 0,
            unseen: 0,
            pause: None,
            ticks_per_instruction: 1.0,
        }
    }

    /// Those of the last anchor.
    pub fn ticks(&self) -> u64 {
        self.last.ticks
    }

    #[inline(always)]
    fn progress(&self) -> u64 {
        self.instructions + self.unseen
    }

    /// Adds a step if it is `wanted`, without a branch that the host could mispredict.
    #[inline(always)]
    pub fn push_if(
        &mut self,
        wanted: bool,
        action: Action,
        function: u32,
        role: Role,
        address: u64,
    ) {
        let (len, instructions) = (self.batch.steps.len(), self.instructions);
        let (progress, cycles) = (self.progress(), self.batch.anchors.len() as u64);
        self.batch.steps.push(Step {
            action,
            role,
            function,
            address,
            instructions,
            progress,
            cycles,
        });
        self.batch.steps.truncate(len + usize::from(wanted));
    }

    #[inline(always)]
    pub fn push(&mut self, action: Action, function: u32, role: Role, address: u64) {
        self.push_if(true, action, function, role, address);
    }

    /// Says that tracing is off here, for a time that no packet has given.
    pub fn pause(&mut self) {
        self.pause = Some((self.batch.steps.len(), self.progress()));
    }

    /// Adds a step at the last anchor.
    pub fn mark(&mut self, action: Action) {
        self.batch.steps.push(Step {
            action,
            role: Role::Unnamed,
            function: Gap::Off as u32,
            address: 0,
            instructions: self.instructions,
            progress: self.last.progress,
            cycles: self.batch.anchors.len() as u64,
        });
    }

    pub fn clear(&mut self) {
        self.batch.clear();
        self.pause = self.pause.map(|(_, progress)| (0, progress));
    }

    /// The ticks by now, had the pace stayed as it was.
    pub fn extrapolate(&self) -> u64 {
        let made = self.progress() - self.last.progress;
        self.last
            .ticks
            .saturating_add(scale(made, self.ticks_per_instruction))
    }

    /// Says that flow reached this point at `ticks`. Unless that is `exact`, it is only known to be no later.
    #[inline(always)]
    pub fn anchor(&mut self, ticks: u64, cycles: u64, exact: bool) {
        let next = Anchor {
            progress: self.progress(),
            ticks: ticks.max(self.last.ticks),
            cycles,
        };
        if !exact {
            self.approach(next);
        }
        self.batch
            .anchors
            .push(std::mem::replace(&mut self.last, next));
        self.pause = None;
    }

    /// If tracing was off on the way to an anchor, the instructions get their usual time and the pause gets the rest.
    fn approach(&mut self, next: Anchor) {
        let (last, made) = (self.last, next.progress - self.last.progress);
        let rate = ratio(next.ticks - last.ticks, made);
        let Some((steps, progress)) = self.pause else {
            if made > 0 {
                self.ticks_per_instruction += (rate.min(4.0) - self.ticks_per_instruction) / 8.0;
            }
            return;
        };
        let (rate, done) = (
            rate.min(self.ticks_per_instruction),
            progress - last.progress,
        );
        let cycles = scale(next.cycles.wrapping_sub(last.cycles), ratio(done, made));
        let cycles = last.cycles.wrapping_add(cycles);
        let stop = last.ticks.saturating_add(scale(done, rate)).min(next.ticks);
        let start = next
            .ticks
            .saturating_sub(scale(made - done, rate))
            .max(stop);
        for ticks in [stop, start] {
            self.batch.anchors.push(std::mem::replace(
                &mut self.last,
                Anchor {
                    progress,
                    ticks,
                    cycles,
                },
            ));
        }
        self.batch.steps[steps..]
            .iter_mut()
            .for_each(|step| step.cycles += 2);
    }

    /// Ends a batch. Each of its steps must have an anchor after it.
    pub fn seal(&mut self) {
        self.batch.anchors.extend([self.last; 2]);
    }
}
