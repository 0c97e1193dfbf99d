//! Follows the code as the packets direct. It never walks further than a packet proves, since an interrupt may be next.

use std::hint::select_unpredictable;

use super::code::{End, RUN_BITS, UNLINKED};
use super::recorder::{Action, Recorder};
use crate::{Code, Gap, GapCount, Machine, Role};

/// What a walk needs besides its own state.
pub(crate) struct World<'a> {
    pub code: &'a mut Code,
    pub machine: &'a mut dyn Machine,
    pub gaps: &'a mut GapCount,
    /// Whether every block is a step.
    pub detailed: bool,
    /// Whether the way from each block to the next is one too. Runs skip them unless `detailed`.
    pub branches: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Off,
    /// `block` is about to run.
    On,
    /// Tracing is on, but nothing can be followed until a packet has an address. This function stands for the gap.
    Lost(u32),
}

/// A return address, and the block there or [`UNLINKED`].
type Return = (u64, u32);

/// The return addresses that the hardware keeps for compression.
#[derive(Clone, Debug)]
struct Returns {
    /// A ring of 64, and a place for what is not pushed.
    entries: [Return; 65],
    top: u8,
    len: u8,
    /// Whether calls and returns may have gone unseen.
    doubtful: bool,
}

impl Returns {
    /// Pushes, pops or does neither, without a branch. There must be something to pop.
    #[inline(always)]
    fn change(&mut self, pushes: bool, pops: bool, entry: Return) {
        let change = u8::from(pushes).wrapping_sub(pops.into());
        self.top = self.top.wrapping_add(change);
        self.len = self.len.wrapping_add(change).min(64);
        self.entries[select_unpredictable(pushes, usize::from(self.top & 63), 64)] = entry;
    }

    #[inline(always)]
    fn push(&mut self, entry: Return) {
        self.change(true, false, entry);
    }

    /// It means nothing if `len` is 0.
    #[inline(always)]
    fn top(&self) -> Return {
        self.entries[usize::from(self.top & 63)]
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Return> {
        let entry = (self.len > 0).then(|| self.top())?;
        self.change(false, true, entry);
        Some(entry)
    }

    /// Flow that comes back from a gap exactly where it left is in the same frame. Any other is not known to be.
    fn resume(&mut self, address: u64) {
        if std::mem::take(&mut self.doubtful) && self.pop().is_none_or(|entry| entry.0 != address) {
            self.len = 0;
        }
    }
}

/// The first few of the low `count` outcomes, under a stop bit.
#[inline(always)]
fn key(bits: u64, count: u8) -> usize {
    let taken = count.min(RUN_BITS);
    ((bits >> (count - taken)) as usize & ((1 << taken) - 1)) | 1 << taken
}

/// Notices a loop of blocks that need no packet, by Brent's method.
#[derive(Default)]
struct LoopGuard {
    steps: u32,
    seen: u32,
}

impl LoopGuard {
    #[inline(always)]
    fn loops(&mut self, block: u32) -> bool {
        let again = self.steps != 0 && block == self.seen;
        self.steps += 1;
        if self.steps & (self.steps - 1) == 0 {
            self.seen = block;
        }
        again
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Walker {
    pub state: State,
    pub recorder: Recorder,
    /// Where and when addresses are looked up.
    pub process: u32,
    pub time: u64,
    pub width: u8,
    /// What a TNT bit in a gap counts as, in instructions.
    unseen_per_branch: u64,
    block: u32,
    bias: u64,
    returns: Returns,
    /// Outcomes of branches after an indirect one whose TIP was deferred.
    deferred: (u64, u8),
}

impl Walker {
    pub fn new(ticks: u64, unseen_per_branch: u64) -> Self {
        Self {
            state: State::Off,
            recorder: Recorder::new(ticks),
            process: 0,
            time: u64::MAX,
            width: 64,
            unseen_per_branch,
            block: 0,
            bias: 0,
            returns: Returns {
                entries: [(0, UNLINKED); 65],
                top: 0,
                len: 0,
                doubtful: false,
            },
            deferred: (0, 0),
        }
    }

    /// Counts a block, and returns the runtime address after it.
    #[inline(always)]
    fn execute(&mut self, world: &mut World, id: u32) -> u64 {
        let block = &mut world.code.blocks[id as usize];
        block.count += 1;
        self.recorder.instructions += u64::from(block.instructions);
        if world.detailed {
            self.recorder.push(
                Action::Block,
                id,
                block.role,
                block.start.wrapping_add(self.bias),
            );
        }
        block.successor(0).wrapping_add(self.bias)
    }

    #[inline(always)]
    fn locate(&mut self, world: &mut World, address: u64) {
        (self.block, self.bias) =
            world
                .code
                .at(world.machine, self.process, address, self.width, self.time);
    }

    /// Flow has come from a block to the current one.
    #[inline(always)]
    fn note_branch(&mut self, world: &World, from: u32) {
        if world.branches {
            (self.recorder).push(Action::Branch, from, Role::Unnamed, self.block.into());
        }
    }

    /// Records how flow came from function `from` to the current block.
    #[inline(always)]
    fn arrive(&mut self, world: &mut World, from: u32, action: Action, address: u64) {
        let block = &world.code.blocks[self.block as usize];
        if block.function != from || !matches!(action, Action::Jump | Action::Leap | Action::Unwind)
        {
            self.recorder
                .push(action, block.function, block.role, address);
        }
        if block.end == End::Missing {
            self.miss(world, action, address);
        }
    }

    #[cold]
    fn miss(&mut self, world: &mut World, action: Action, address: u64) {
        world.gaps.missing_code += u64::from(self.state == State::On);
        if action == Action::FarCall && self.state == State::On {
            self.returns.push((address, UNLINKED));
        }
        self.execute(world, self.block);
        self.lose(world.code.blocks[self.block as usize].function);
    }

    /// Begins a gap, or goes on with one for another reason.
    pub fn lose(&mut self, function: u32) {
        if self.state != State::Lost(function) {
            self.recorder.push(Action::Gap, function, Role::Unnamed, 0);
        }
        (self.state, self.deferred, self.returns.doubtful) = (State::Lost(function), (0, 0), true);
    }

    #[cold]
    pub fn mismatch(&mut self, world: &mut World) {
        world.gaps.mismatches += 1;
        self.forget();
        self.lose(Gap::Mismatch as u32);
    }

    pub fn forget(&mut self) {
        self.returns.len = 0;
    }

    /// Stops tracing; it may come back at `address`.
    pub fn pause(&mut self, reason: Gap, address: u64) {
        if self.state != State::Off || reason != Gap::Off {
            self.recorder
                .push(Action::Pause, reason as u32, Role::Unnamed, address);
            self.recorder.pause();
        }
        (self.state, self.deferred) = (State::Off, (0, 0));
    }

    /// Tells a thread that takes over the stream where flow is.
    pub fn hand_over(&mut self, world: &World) {
        match self.state {
            State::Off => {}
            State::Lost(function) => self.recorder.push(Action::Gap, function, Role::Unnamed, 0),
            State::On => {
                let block = &world.code.blocks[self.block as usize];
                self.recorder.push(
                    Action::Resume,
                    block.function,
                    Role::Inside,
                    block.start.wrapping_add(self.bias),
                );
            }
        }
    }

    /// Starts at an address, when flow is off or lost.
    pub fn land(&mut self, world: &mut World, address: u64) {
        self.recorder.unseen += self.unseen_per_branch;
        self.locate(world, address);
        let block = &world.code.blocks[self.block as usize];
        if block.end == End::Missing {
            return self.miss(world, Action::Resume, address);
        }
        self.recorder
            .push(Action::Resume, block.function, block.role, address);
        self.returns.resume(address);
        self.state = State::On;
    }

    /// Runs the current block, and goes to one of its two successors.
    #[inline(always)]
    fn branch(&mut self, world: &mut World, side: usize) {
        let id = self.block;
        let after = self.execute(world, id);
        let block = &world.code.blocks[id as usize];
        let (function, call) = (block.function, block.end == End::Call);
        self.block = block.next[side];
        if self.block == UNLINKED {
            self.link(world, id, side);
        }
        if call {
            self.call(world, id, after);
        }
        self.note_branch(world, id);
        self.arrive(
            world,
            function,
            if call { Action::Call } else { Action::Jump },
            after,
        );
    }

    /// Notes where a block's call returns to.
    #[inline(always)]
    fn call(&mut self, world: &mut World, id: u32, after: u64) {
        let back = match world.code.blocks[id as usize].next[0] {
            UNLINKED => world.code.link(world.machine, id, 0).unwrap_or(UNLINKED),
            back => back,
        };
        self.returns.push((after, back));
    }

    /// In another process, the same return addresses may hold other code.
    pub fn unlink_returns(&mut self) {
        self.returns
            .entries
            .iter_mut()
            .for_each(|entry| entry.1 = UNLINKED);
    }

    #[cold]
    fn link(&mut self, world: &mut World, id: u32, side: usize) {
        match world.code.link(world.machine, id, side) {
            Some(next) => self.block = next,
            None => self.locate(
                world,
                world.code.blocks[id as usize]
                    .successor(side)
                    .wrapping_add(self.bias),
            ),
        }
    }

    /// Walks to the next block that needs a packet or that `stop` accepts, and says how it ends.
    #[inline(always)]
    fn coast(
        &mut self,
        world: &mut World,
        stop: impl Fn(&super::Block, u64, &mut dyn Machine) -> bool,
    ) -> Option<End> {
        let mut guard = LoopGuard::default();
        while self.state == State::On {
            let block = &world.code.blocks[self.block as usize];
            if block.end > End::Call || stop(block, self.bias, world.machine) {
                return Some(block.end);
            }
            let side = usize::from(block.end >= End::Jump);
            match guard.loops(self.block) {
                true => self.mismatch(world),
                false => self.branch(world, side),
            }
        }
        None
    }

    /// Takes as many of a key's outcomes as the tables of runs know, and returns the key of the rest.
    /// What a run does is as good as random to the host, so it is done without branching.
    #[inline(always)]
    fn run(&mut self, code: &mut Code, mut key: usize) -> usize {
        let (blocks, runs) = (&code.blocks[..], &mut code.runs[..]);
        let mut table = blocks[self.block as usize].runs as usize;
        while key != 1 {
            let entry = &mut runs[table + key];
            let (run, (address, back)) = (*entry, self.returns.top());
            let (calls, returns) = (run.action == Action::Call, run.action == Action::Return);
            if (run.instructions == 0)
                | (run.hits == u32::MAX)
                | returns & ((self.returns.len == 0) | (back == UNLINKED))
            {
                break;
            }
            (entry.hits, key) = (run.hits + 1, run.rest.into());
            self.recorder.instructions += u64::from(run.instructions);
            self.block = select_unpredictable(returns, back, run.end);
            let block = &blocks[self.block as usize];
            let after = blocks[run.back as usize].start.wrapping_add(self.bias);
            self.returns.change(calls, returns, (after, run.back));
            self.bias = select_unpredictable(returns, address.wrapping_sub(block.start), self.bias);
            let address = select_unpredictable(returns, address, after);
            self.recorder.push_if(
                run.action != Action::Tick,
                run.action,
                block.function,
                block.role,
                address,
            );
            table = block.runs as usize;
        }
        key
    }

    /// Takes the low `count` bits as outcomes.
    #[inline(always)]
    pub fn tnt(&mut self, world: &mut World, bits: u64, mut count: u8) {
        if self.state == State::On && self.deferred.1 == 0 && !world.detailed && count <= RUN_BITS {
            count = self.run(world.code, key(bits, count)).ilog2() as u8;
            if count == 0 {
                return;
            }
        }
        self.step(world, bits, count);
    }

    /// The same where the tables do not help yet. It fills them as blocks get hot.
    #[inline(never)]
    fn step(&mut self, world: &mut World, bits: u64, mut count: u8) {
        if self.state == State::Off || self.deferred.1 != 0 {
            self.mismatch(world);
        }
        while count > 0 && self.state == State::On {
            if !world.detailed {
                let first = key(bits, count);
                let rest = self.run(world.code, first);
                count -= (first.ilog2() - rest.ilog2()) as u8;
                // In a long TNT, more outcomes now fit in a key.
                if count == 0
                    || key(bits, count) != rest
                    || world.code.learn(world.machine, self.block, rest)
                {
                    continue;
                }
            }
            let taken = (bits >> (count - 1) & 1) as usize;
            match self.coast(world, |_, _, _| false) {
                Some(End::Conditional) => self.branch(world, taken),
                Some(End::Return) if taken == 1 => self.compressed_return(world),
                Some(End::Return | End::Undecodable) => self.mismatch(world),
                Some(_) => return self.deferred = (bits, count),
                None => {}
            }
            count -= 1;
        }
        self.recorder.unseen += self.unseen_per_branch * u64::from(count);
    }

    /// If the first outcome of a packet waits for a TIP, so do the other `count`.
    #[inline(always)]
    pub fn defers(&mut self, bits: u64, count: u8) -> bool {
        if self.deferred.1 != 0 {
            self.deferred = (bits, count + 1);
        }
        self.deferred.1 != 0
    }

    #[inline(always)]
    fn compressed_return(&mut self, world: &mut World) {
        let id = self.block;
        self.execute(world, id);
        if let Some((address, back)) = self.returns.pop() {
            match world.code.blocks.get(back as usize) {
                Some(block) => (self.block, self.bias) = (back, address.wrapping_sub(block.start)),
                None => self.locate(world, address),
            }
            self.note_branch(world, id);
            self.arrive(world, 0, Action::Return, address);
        } else {
            world.gaps.unknown_returns += 1;
            self.recorder.push(Action::Exit, 0, Role::Unnamed, 0);
            self.lose(Gap::UnknownReturn as u32);
        }
    }

    /// The target of the next indirect branch, far transfer or uncompressed return.
    pub fn tip(&mut self, world: &mut World, target: u64) {
        let action = match self.coast(world, |_, _, _| false) {
            Some(End::IndirectJump | End::VmEntry) => Action::Leap,
            Some(End::LongJump) => Action::Unwind,
            Some(End::IndirectCall) => Action::Call,
            Some(End::Return) => Action::Return,
            Some(End::FarCall) => Action::FarCall,
            Some(End::FarReturn) => Action::FarReturn,
            end => {
                if end.is_some() {
                    self.mismatch(world);
                }
                return self.land(world, target);
            }
        };
        let from = world.code.blocks[self.block as usize].function;
        let (id, after) = (self.block, self.execute(world, self.block));
        match action {
            Action::Call => self.call(world, self.block, after),
            Action::Return => _ = self.returns.pop(),
            _ => {}
        }
        self.locate(world, target);
        self.note_branch(world, id);
        self.arrive(
            world,
            from,
            action,
            if matches!(action, Action::Call | Action::FarCall) {
                after
            } else {
                target
            },
        );
        if let (bits, count @ 1..) = std::mem::take(&mut self.deferred) {
            self.tnt(world, bits, count);
        }
    }

    /// Walks up to the instruction at `address`, which does not run. False if the code does not lead there.
    pub fn reach(&mut self, world: &mut World, address: u64) -> bool {
        let into =
            |block: &super::Block, bias: u64| address.wrapping_sub(bias).wrapping_sub(block.start);
        if self
            .coast(world, |block, bias, _| {
                into(block, bias) < block.bytes.into()
            })
            .is_none()
        {
            return true;
        }
        let block = world.code.blocks[self.block as usize];
        match into(&block, self.bias) {
            0 => self.deferred.1 == 0,
            bytes if bytes < block.bytes.into() => {
                let head = world.code.block(
                    world.machine,
                    block.image,
                    block.start,
                    block.width,
                    bytes as u16,
                );
                let on_boundary = u64::from(world.code.blocks[head as usize].bytes) == bytes;
                if on_boundary {
                    self.block = head;
                    self.branch(world, 0);
                }
                on_boundary
            }
            _ => false,
        }
    }

    /// An interrupt, or an `aborted` transaction, that took flow from where it has been walked to.
    pub fn interrupt(&mut self, world: &mut World, from: u64, target: u64, aborted: bool) {
        if self.state != State::On {
            return self.land(world, target);
        }
        let function = world.code.blocks[self.block as usize].function;
        self.locate(world, target);
        self.arrive(
            world,
            function,
            if aborted {
                Action::Leap
            } else {
                Action::FarCall
            },
            from,
        );
    }

    pub fn is_at_vm_entry(&self, world: &World) -> bool {
        let block = || &world.code.blocks[self.block as usize];
        self.state == State::On && block().end == End::VmEntry && block().instructions == 1
    }

    /// Tracing ends at the next branch that needs a packet, or at the direct one that goes to `target`.
    pub fn disable(&mut self, world: &mut World, target: Option<u64>) {
        let (process, time) = (self.process, self.time);
        let leaves = |block: &super::Block, bias: u64, machine: &mut dyn Machine| match block.end {
            End::Jump | End::Call => {
                let [from, to] = [block.start, block.target].map(|it| it.wrapping_add(bias));
                // SKL014: a direct branch out of a filter may have no target in its TIP.PGD.
                target.map_or_else(
                    || machine.leaves_filter(process, from, to, time),
                    |it| it == to,
                )
            }
            end => end == End::MovCr3 && target.is_none(),
        };
        let end = self.coast(world, leaves);
        let after = end.map_or(0, |_| self.execute(world, self.block));
        if end == Some(End::Return) {
            self.returns.pop();
            self.recorder.push(Action::Exit, 0, Role::Unnamed, 0);
        }
        self.pause(Gap::Off, after);
    }
}
