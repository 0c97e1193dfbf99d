//! What flow does to the call stack, and when.
//!
//! Instructions have no time of their own. Steps wait until the next timing packet, and are then spread over the
//! time since the last one, in proportion to the instructions between them.

use crate::{Gap, Role};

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
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub action: Action,
    pub role: Role,
    pub function: u32,
    pub address: u64,
    /// These three count from the start of the stream. Until it is anchored, `ticks` holds the progress.
    pub instructions: u64,
    pub ticks: u64,
    pub cycles: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Tape {
    pub steps: Vec<Step>,
    /// The steps that have their time.
    anchored: usize,
    pub instructions: u64,
    /// A guess at the instructions in gaps. Progress is the sum of the two.
    pub unseen: u64,
    /// The last anchor.
    progress: u64,
    pub ticks: u64,
    cycles: u64,
    /// The number of steps up to the last pause that waits for its time.
    paused_after: Option<usize>,
    ticks_per_instruction: f64,
}

impl Tape {
    pub fn new(ticks: u64) -> Self {
        Self {
            steps: Vec::new(),
            anchored: 0,
            instructions: 0,
            unseen: 0,
            progress: 0,
            ticks,
            cycles: 0,
            paused_after: None,
            ticks_per_instruction: 1.0,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, action: Action, function: u32, role: Role, address: u64) {
        let (instructions, ticks) = (self.instructions, self.instructions + self.unseen);
        self.steps.push(Step {
            action,
            role,
            function,
            address,
            instructions,
            ticks,
            cycles: 0,
        });
        if action == Action::Pause {
            self.paused_after = Some(self.steps.len());
        }
    }

    /// Adds a step at the last anchor, when no step waits.
    pub fn mark(&mut self, action: Action) {
        let (instructions, ticks, cycles) = (self.instructions, self.ticks, self.cycles);
        self.steps.push(Step {
            action,
            role: Role::Unnamed,
            function: Gap::Off as u32,
            address: 0,
            instructions,
            ticks,
            cycles,
        });
    }

    /// Whether no step and no instruction waits for its time.
    pub fn is_anchored(&self) -> bool {
        self.anchored == self.steps.len() && self.progress == self.instructions + self.unseen
    }

    pub fn clear(&mut self) {
        self.steps.clear();
        self.anchored = 0;
    }

    /// The ticks by now, had the pace stayed as it was.
    pub fn extrapolate(&self) -> u64 {
        let progress = self.instructions + self.unseen - self.progress;
        self.ticks
            .saturating_add((progress as f64 * self.ticks_per_instruction) as u64)
    }

    /// Says that flow reached this point at `ticks`. Unless that is `exact`, it is only known to be no later: if
    /// tracing was off in between, the instructions get their usual time and the pause gets the rest.
    #[inline(always)]
    pub fn anchor(&mut self, ticks: u64, cycles: u64, exact: bool) {
        let (progress, ticks) = (self.instructions + self.unseen, ticks.max(self.ticks));
        if !exact || self.anchored < self.steps.len() {
            self.spread(progress, ticks, cycles, exact);
        }
        (self.progress, self.ticks, self.cycles) = (progress, ticks, cycles);
    }

    fn spread(&mut self, progress: u64, ticks: u64, cycles: u64, exact: bool) {
        let scale = |amount: u64, rate: f64| (amount as i64 as f64 * rate) as i64 as u64;
        let made = (progress - self.progress) as i64 as f64;
        let mut rate = (ticks - self.ticks) as i64 as f64 / made.max(1.0);
        let cycle_rate = cycles.wrapping_sub(self.cycles) as i64 as f64 / made.max(1.0);
        let pause = self.paused_after.take().filter(|_| !exact);
        if pause.is_some() {
            rate = rate.min(self.ticks_per_instruction);
        } else if !exact && made > 0.0 {
            self.ticks_per_instruction += (rate.min(4.0) - self.ticks_per_instruction) / 8.0;
        }
        let pause = pause.unwrap_or(usize::MAX);
        for (index, step) in self.steps.iter_mut().enumerate().skip(self.anchored) {
            let done = step.ticks - self.progress;
            step.cycles = self.cycles.wrapping_add(scale(done, cycle_rate));
            step.ticks = match index < pause {
                true => self.ticks.saturating_add(scale(done, rate)).min(ticks),
                false => ticks.saturating_sub(scale(progress - step.ticks, rate)),
            };
        }
        self.anchored = self.steps.len();
    }
}
