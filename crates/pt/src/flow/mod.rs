//! From the packets of one stream to timed steps.

mod apx;
mod code;
mod machine;
mod recorder;
mod walker;

pub use code::{Block, Code, Transfer};
pub use machine::{Function, Gap, GapCount, Machine, Pace, Place, Role, Timer, Turn};
pub(crate) use recorder::{Action, Step, Steps};
pub(crate) use walker::World;

use crate::reader::Common;
use crate::{FupRole, Packet, Reader, Settings, Stream};
use walker::{State, Walker};

/// Bytes in a batch of steps, at least.
const BATCH: u64 = 512;

/// Decodes one stream in batches, each of one thread. Where a batch ends has no effect on its steps' times.
#[derive(Clone, Debug)]
pub(crate) struct Decoder {
    number: usize,
    pace: Pace,
    reader: Reader,
    walker: Walker,
    /// The owner of the last batch, and of the next if that is another.
    turn: Turn,
    next_turn: Option<Turn>,
    /// A TIP.PGE that waits for the next turn.
    enable: Option<u64>,
    /// The rest of a TNT in which the last batch ended.
    outcomes: (u64, u8),
    /// An asynchronous event that waits for its target, and whether it is an abort.
    source: Option<(u64, bool)>,
    /// Inside a PSB+, the address in its FUP.
    status: Option<Option<u64>>,
    /// Whether a CYC has given the time of the next packet about flow.
    clocked: bool,
    /// The offset from which the batch may end.
    goal: u64,
    /// The offset at which steps get a time even without a timing packet, so that not too many wait.
    deadline: u64,
    /// The offset and ticks of the next PSB+ with a TSC, as last looked for.
    stamp: (u64, u64),
    pub done: bool,
}

impl Decoder {
    pub fn new(number: usize, stream: &Stream, settings: Settings, pace: Pace) -> Self {
        let reader = Reader::new(stream, settings);
        let (ticks, unseen_per_branch) = match pace {
            Pace::Clock => (reader.ticks(), 5),
            Pace::Bytes => (reader.offset(), 5),
            Pace::Instructions => (0, 0),
        };
        Self {
            number,
            pace,
            reader,
            walker: Walker::new(ticks, unseen_per_branch),
            turn: Turn::default(),
            next_turn: None,
            enable: None,
            outcomes: (0, 0),
            source: None,
            status: None,
            clocked: false,
            goal: 0,
            deadline: 0,
            stamp: (0, 0),
            done: false,
        }
    }

    pub fn offset(&self) -> u64 {
        self.reader.offset()
    }

    /// The ticks that the last batch reached.
    pub fn ticks(&self) -> u64 {
        self.walker.recorder.ticks()
    }

    /// The owner of the next batch, unless that is the first.
    pub fn next_thread(&self) -> Option<u32> {
        (self.deadline != 0).then(|| self.next_turn.unwrap_or(self.turn).thread)
    }

    /// The owner and the steps of the last batch.
    pub fn batch(&mut self) -> (Turn, &mut Steps) {
        (self.turn, &mut self.walker.recorder.batch)
    }

    pub fn clear(&mut self) {
        self.walker.recorder.clear();
    }

    /// Whether the stream has said how long its cycles take.
    #[inline(always)]
    fn counts_cycles(&self) -> bool {
        self.pace == Pace::Clock
            && self.reader.clock.converts_cycles()
            && self.reader.clock.cycles != 0
    }

    #[inline(always)]
    fn anchor_at(&mut self, ticks: u64, exact: bool) {
        self.walker
            .recorder
            .anchor(ticks, self.reader.clock.cycles, exact);
        self.clocked = false;
        self.deadline = self.reader.offset()
            + match self.pace {
                Pace::Clock => 1 << 16,
                Pace::Instructions => BATCH,
                Pace::Bytes => 8,
            };
    }

    #[inline(always)]
    fn anchor(&mut self) {
        match self.pace {
            Pace::Clock => self.anchor_at(self.reader.ticks(), self.counts_cycles()),
            Pace::Instructions => self.anchor_at(self.walker.recorder.instructions, true),
            Pace::Bytes => self.anchor_at(self.reader.offset(), true),
        }
    }

    /// Anchors where no packet gives the time: by bytes on the way to the next TSC, else at the usual pace.
    #[cold]
    fn estimate(&mut self, stream: &Stream) {
        if self.pace != Pace::Clock || self.deadline == 0 {
            return self.anchor();
        }
        if self.stamp.0 <= self.offset() {
            self.stamp = self.reader.next_stamp(stream).unwrap_or((u64::MAX, 0));
        }
        let (recorder, since) = (&self.walker.recorder, self.deadline - (1 << 16));
        let share = (self.offset() - since) as f64 / (self.stamp.0 - since).max(1) as f64;
        let ticks = match self.stamp.0 {
            u64::MAX => recorder.extrapolate(),
            _ => recorder.ticks().saturating_add(
                (self.stamp.1.saturating_sub(recorder.ticks()) as f64 * share) as u64,
            ),
        };
        self.anchor_at(ticks, false);
    }

    /// Reads the clock for lookups, and says whether another turn has begun.
    fn turns(&mut self, world: &mut World, ask: bool) -> bool {
        if self.pace == Pace::Clock {
            self.walker.time = world.machine.time(self.reader.ticks());
        }
        if ask || self.walker.time >= self.turn.until {
            let turn = world.machine.turn(
                self.number,
                self.walker.time,
                self.walker.state != State::Off,
            );
            self.next_turn = Some(turn).filter(|&turn| turn != self.turn);
        }
        self.next_turn.is_some()
    }

    /// Decodes the next batch. It ends soon after the time `until`, or before a new turn.
    pub fn advance(&mut self, stream: &Stream, world: &mut World, until: u64) {
        if self.deadline == 0 {
            self.turns(world, true);
            self.anchor();
        }
        if let Some(turn) = self.next_turn.take() {
            let other = turn.thread != self.turn.thread;
            if turn.process != self.turn.process {
                self.walker.unlink_returns();
            }
            (self.turn, self.walker.process) = (turn, turn.process);
            if other {
                self.walker.hand_over(world);
            }
        }
        if let Some(address) = self.enable.take() {
            self.walker.land(world, address);
        }
        let mismatches = world.gaps.mismatches;
        if let (bits, count @ 1..) = std::mem::take(&mut self.outcomes) {
            self.walker.tnt(world, bits, count);
        }
        self.decode(stream, world, until);
        if world.gaps.mismatches != mismatches {
            world
                .gaps
                .first_mismatch
                .get_or_insert((self.number, self.offset()));
        }
        if self.walker.state != State::Off {
            let leaves = self.done
                || self
                    .next_turn
                    .is_some_and(|turn| turn.thread != self.turn.thread);
            self.walker
                .recorder
                .mark(if leaves { Action::Pause } else { Action::Tick });
        }
        self.walker.recorder.seal();
    }

    /// Returns only when every step has an anchor after it.
    fn decode(&mut self, stream: &Stream, world: &mut World, until: u64) {
        self.goal = self.offset() + BATCH;
        let mut segment = self.reader.segment(stream);
        loop {
            let ends = match self.reader.common(segment) {
                Some(Common::Pad) => continue,
                Some(Common::Tnt(bits, count)) => self.tnt(world, bits, count),
                Some(Common::Cyc) => {
                    self.clocked = self.counts_cycles();
                    false
                }
                Some(Common::Tip(target)) => self.tip(world, target),
                None => {
                    let ends = self.any(stream, world, until);
                    segment = self.reader.segment(stream);
                    ends
                }
            };
            if ends {
                return;
            }
            if self.offset() >= self.deadline {
                self.estimate(stream);
                if self.offset() >= self.goal {
                    return;
                }
            }
        }
    }

    /// Takes the next packet, whatever it is. Like the other handlers, it says whether the batch ends there.
    #[inline(never)]
    fn any(&mut self, stream: &Stream, world: &mut World, until: u64) -> bool {
        let Some(packet) = self.reader.next(stream) else {
            self.done = true;
            self.estimate(stream);
            return true;
        };
        match packet {
            Packet::Tnt {
                bits,
                count: count @ 1..,
            } => return self.tnt(world, bits, count),
            Packet::Tip(Some(target)) => return self.tip(world, target),
            Packet::TipPge(Some(address)) => return self.enable(world, address),
            Packet::Mtc(_) | Packet::Tsc(_) if self.pace == Pace::Clock => {
                return self.tick(world, matches!(packet, Packet::Mtc(_)), until);
            }
            Packet::TipPgd(target) => match self.source.take() {
                // SKD022: a VM entry that stops tracing has a FUP, though it runs.
                Some((from, _)) if !self.walker.is_at_vm_entry(world) => {
                    self.walker.pause(Gap::Off, from)
                }
                _ => self.walker.disable(world, target),
            },
            Packet::Fup(Some(address), role) => self.fup(world, address, role),
            Packet::Tip(None) | Packet::TipPge(None) => self.walker.mismatch(world),
            _ => {
                self.note(world, packet);
                return false;
            }
        }
        self.clock_in()
    }

    /// Gives the flow so far the time of the CYC before its last packet, if there was one.
    #[inline(always)]
    fn clock_in(&mut self) -> bool {
        let clocked = self.clocked;
        if clocked {
            self.anchor_at(self.reader.ticks(), self.counts_cycles());
        }
        clocked && self.offset() >= self.goal
    }

    #[inline(always)]
    fn tnt(&mut self, world: &mut World, bits: u64, mut count: u8) -> bool {
        self.source = None;
        if self.clocked {
            // A CYC gives the time of the first branch.
            count -= 1;
            self.walker.tnt(world, bits >> count, 1);
            let ends = self.clock_in();
            if self.walker.defers(bits, count) {
                return false;
            }
            if ends {
                self.outcomes = (bits, count);
                return true;
            }
        }
        self.walker.tnt(world, bits, count);
        false
    }

    #[inline(always)]
    fn tip(&mut self, world: &mut World, target: u64) -> bool {
        match self.source.take() {
            Some((from, aborted)) => self.walker.interrupt(world, from, target, aborted),
            None => self.walker.tip(world, target),
        }
        self.clock_in()
    }

    fn enable(&mut self, world: &mut World, address: u64) -> bool {
        self.source = None;
        self.walker.pause(Gap::Off, 0);
        if self.turns(world, true) {
            self.enable = Some(address);
            self.anchor();
            return true;
        }
        self.clock_in();
        self.walker.land(world, address);
        false
    }

    /// An MTC or a TSC.
    fn tick(&mut self, world: &mut World, is_mtc: bool, until: u64) -> bool {
        let (turns, is_off) = (self.turns(world, false), self.walker.state == State::Off);
        if self.walker.time > until {
            self.goal = 0;
        }
        // With CYC, the next branch gets a better time.
        let waits_for_cyc = self.counts_cycles() && !is_off;
        if !turns && (waits_for_cyc || self.reader.ticks() <= self.ticks()) {
            return false;
        }
        self.anchor();
        // A TSC comes just as tracing is armed, but an MTC at any time in a pause.
        if is_off && is_mtc {
            self.walker.recorder.pause();
        }
        turns || self.offset() >= self.goal
    }

    fn fup(&mut self, world: &mut World, address: u64, role: FupRole) {
        match (role, &mut self.status) {
            (FupRole::Stale, _) => {}
            // MODE.Exec and TSC may yet follow.
            (_, Some(status)) => *status = Some(address),
            (FupRole::Status, _) => self.confirm(world, address),
            (FupRole::Event, _) if matches!(self.walker.state, State::Lost(_)) => {
                self.walker.land(world, address)
            }
            (FupRole::Event, _) => {}
            (FupRole::Interrupt, _) => {
                self.confirm(world, address);
                self.source = Some((address, false));
            }
            (FupRole::Abort, _) => {
                // BDM64: the branch before an abort may have the wrong target.
                if !self.walker.reach(world, address) || self.walker.state != State::On {
                    self.walker.land(world, address);
                }
                self.source = Some((address, true));
            }
        }
    }

    /// Flow is at this address.
    fn confirm(&mut self, world: &mut World, address: u64) {
        if !self.walker.reach(world, address) {
            self.walker.mismatch(world);
        }
        if self.walker.state != State::On {
            self.walker.land(world, address);
        }
    }

    fn note(&mut self, world: &mut World, packet: Packet) {
        match packet {
            Packet::Cyc(_) => self.clocked = self.counts_cycles(),
            Packet::ModeExec(width) => self.walker.width = width,
            Packet::Psb => self.status = Some(None),
            Packet::PsbEnd => match self.status.take() {
                Some(Some(address)) => self.confirm(world, address),
                Some(None) => self.walker.pause(Gap::Off, 0),
                None => {}
            },
            Packet::Ovf | Packet::Invalid | Packet::Lost => {
                (self.source, self.status) = (None, None);
                self.walker.forget();
                match packet {
                    Packet::Ovf => self.walker.lose(Gap::Overflow as u32),
                    _ => self.walker.pause(Gap::Lost, 0),
                }
            }
            _ => {}
        }
    }
}
