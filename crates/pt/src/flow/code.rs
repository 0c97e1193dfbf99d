//! Basic blocks, each decoded once and linked to its successors, and the paths that runs of TNT bits take through them.

use iced_x86::{Code as Op, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, Register};
use rustc_hash::FxHashMap;

use super::{Action, apx};
use crate::{Machine, Role};

pub(crate) const UNLINKED: u32 = u32::MAX;
/// The outcomes of one run at most: a whole short TNT.
pub(crate) const RUN_BITS: u8 = 6;
/// A block gets a table of runs at this count.
const HOT: u64 = 64;
const KEYS: usize = 2 << RUN_BITS;
/// With a cache line to spare, or the same key of every table would fall in the same sets of the host's cache.
const RUNS_PER_TABLE: usize = KEYS + 64 / size_of::<Run>();
const MOST_RUNS: usize = RUNS_PER_TABLE << 15;
const MOST_INSTRUCTIONS: u16 = 1024;
/// Past this many blocks, addresses without code are no longer told apart.
const MOST_MISSING: usize = 1 << 21;
/// How many blocks in a row that need no packet a run may pass.
const MOST_DIRECT: usize = 8;
const RECENT: usize = 1 << 12;

/// How a block ends. Those up to `Call` need no packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum End {
    /// With no branch.
    Fall,
    MovCr3,
    Jump,
    Call,
    Conditional,
    Return,
    IndirectJump,
    /// VMLAUNCH or VMRESUME.
    VmEntry,
    /// An indirect jump after the stack pointer was loaded, as `longjmp` and an unwinder end.
    LongJump,
    IndirectCall,
    FarCall,
    FarReturn,
    /// An empty block: its bytes are no instruction.
    Undecodable,
    /// An empty block: there are no bytes.
    Missing,
}

/// How flow goes from one block to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// With no branch, or one that was not taken.
    FallThrough,
    /// By a jump or a call.
    Taken,
    /// By a return.
    Return,
}

/// Instructions that run in a row, within one function. Blocks may overlap.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// Its stated address.
    pub start: u64,
    pub(crate) target: u64,
    /// How often it ran outside of runs, or was reached if it is missing.
    pub(crate) count: u64,
    /// The block after it, and the one at `target`.
    pub(crate) next: [u32; 2],
    /// Where its table starts in [`Code::runs`], or 0.
    pub(crate) runs: u32,
    /// The image.
    pub image: u32,
    /// The function.
    pub function: u32,
    /// Its length in bytes, which is 0 for an address without code.
    pub bytes: u16,
    /// Its length in instructions.
    pub instructions: u16,
    /// Where its last instruction starts in it.
    last: u16,
    /// 16, 32 or 64.
    pub width: u8,
    pub(crate) end: End,
    pub(crate) role: Role,
}

impl Block {
    /// Takes in instructions from `bytes` up to a branch, or until it has `room` bytes.
    fn fill(&mut self, bytes: &[u8], room: u64) {
        let (width, mut loads_stack) = (self.width.into(), false);
        let decoder_at = |offset: u16| {
            let (bytes, ip) = (
                &bytes[offset.into()..],
                self.start.wrapping_add(offset.into()),
            );
            Decoder::with_ip(width, bytes, ip, DecoderOptions::NO_INVALID_CHECK)
        };
        let mut decoder = decoder_at(0);
        self.end = End::Undecodable;
        while self.instructions < MOST_INSTRUCTIONS
            && (self.bytes == 0 || u64::from(self.bytes) < room)
        {
            let (mut instruction, at) = (decoder.decode(), self.bytes);
            if instruction.code() != Op::INVALID {
                self.bytes += instruction.len() as u16;
                loads_stack |= instruction.mnemonic() == Mnemonic::Mov
                    && matches!(instruction.op0_register(), Register::RSP | Register::ESP);
            } else if width == 64
                && let Some((stand_in, len)) = apx::decode(&bytes[self.bytes.into()..])
            {
                self.bytes += len as u16;
                (instruction, decoder) = (stand_in, decoder_at(self.bytes));
            } else {
                return;
            }
            self.instructions += 1;
            (self.end, self.last) = (End::Fall, at);
            if let Some(end) = classify(&instruction) {
                let is_long = end == End::IndirectJump && loads_stack;
                self.end = if is_long { End::LongJump } else { end };
                return self.target = instruction.near_branch_target();
            }
        }
    }

    /// The stated address of its last instruction.
    pub fn last_address(&self) -> u64 {
        self.start.wrapping_add(self.last.into())
    }

    /// Whether flow comes back to the instruction after it, if all goes well.
    pub fn is_call(&self) -> bool {
        matches!(self.end, End::Call | End::IndirectCall | End::FarCall)
    }

    /// How flow went from it to another.
    pub fn transfer(&self, to: &Self) -> Transfer {
        match self.end {
            End::Fall | End::MovCr3 => Transfer::FallThrough,
            End::Conditional if (to.image, to.start) == (self.image, self.successor(0)) => {
                Transfer::FallThrough
            }
            End::Return | End::FarReturn => Transfer::Return,
            _ => Transfer::Taken,
        }
    }

    /// The stated address of `next[side]`.
    #[inline(always)]
    pub(crate) fn successor(&self, side: usize) -> u64 {
        if side == 0 {
            self.start.wrapping_add(self.bytes.into())
        } else {
            self.target
        }
    }
}

/// Where some outcomes lead from a block, up to and with the first branch that leaves its function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    /// At its maximum, it is added to the blocks before it is used again.
    pub hits: u32,
    /// The block that it leads to, unless it ends in a return.
    pub end: u32,
    /// The block after its call.
    pub back: u32,
    /// 0 if it leads nowhere.
    pub instructions: u16,
    /// The key of the outcomes that it leaves; 0 until it is worked out.
    pub rest: u8,
    /// How it leaves the function: a call, jump or return; else [`Action::Tick`].
    pub action: Action,
}

impl Run {
    const UNKNOWN: Self = Self {
        hits: 0,
        end: 0,
        back: 0,
        instructions: 0,
        rest: 0,
        action: Action::Tick,
    };
}

#[derive(Clone, Copy, Default)]
struct Recent {
    address: u64,
    /// The process and width; never 0.
    space: u64,
    valid: (u64, u64),
    bias: u64,
    block: u32,
}

/// The blocks met so far. It serves every pass with the same [`Machine`].
pub struct Code {
    pub(crate) blocks: Vec<Block>,
    /// For each hot block, a table by outcomes with their stop bit. The first is empty, and serves the others.
    pub(crate) runs: Vec<Run>,
    /// By image, stated address, width, and the length of a block that was cut short.
    ids: FxHashMap<(u32, u64, u8, u16), u32>,
    recent: Box<[Recent; RECENT]>,
}

impl Default for Code {
    fn default() -> Self {
        Self {
            blocks: Vec::new(),
            runs: vec![Run::UNKNOWN; RUNS_PER_TABLE],
            ids: FxHashMap::default(),
            recent: vec![Recent::default(); RECENT]
                .try_into()
                .unwrap_or_else(|_| unreachable!()),
        }
    }
}

/// How an instruction ends a block, if it does (Intel SDM volume 3, "COFI Type for Branch Instructions").
fn classify(instruction: &Instruction) -> Option<End> {
    use Mnemonic::*;
    let op = instruction.code();
    Some(match (instruction.flow_control(), instruction.mnemonic()) {
        (FlowControl::Next, Mov) if instruction.op0_register() == Register::CR3 => End::MovCr3,
        (FlowControl::Next | FlowControl::Exception | FlowControl::XbeginXabortXend, _)
        | (_, Into) => return None,
        (FlowControl::ConditionalBranch, _) => End::Conditional,
        (FlowControl::UnconditionalBranch, _) if op.is_jmp_short_or_near() => End::Jump,
        (FlowControl::UnconditionalBranch | FlowControl::IndirectBranch, _) => End::IndirectJump,
        (_, Vmlaunch | Vmresume) => End::VmEntry,
        // Such a call only fetches its own address, and the hardware does not count it as one.
        _ if op.is_call_near() && instruction.near_branch_target() == instruction.next_ip() => {
            return None;
        }
        _ if op.is_call_near() => End::Call,
        _ if op.is_call_near_indirect() => End::IndirectCall,
        (_, Ret) => End::Return,
        (FlowControl::Return, _) => End::FarReturn,
        _ => End::FarCall,
    })
}

impl Code {
    /// Every block; the numbers in a [`Profile`](crate::Profile) are indices here.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The block at a runtime address, and its bias.
    #[inline(always)]
    pub(crate) fn at(
        &mut self,
        machine: &mut dyn Machine,
        process: u32,
        address: u64,
        width: u8,
        time: u64,
    ) -> (u32, u64) {
        let space = u64::from(process) << 8 | u64::from(width);
        let slot = ((address ^ space << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> (64 - RECENT.ilog2())) as usize;
        let recent = &self.recent[slot];
        if recent.address != address
            || recent.space != space
            || time < recent.valid.0
            || time > recent.valid.1
        {
            let place = machine.locate(process, address, time);
            let block = self.block(
                machine,
                place.image,
                address.wrapping_sub(place.bias),
                width,
                0,
            );
            self.recent[slot] = Recent {
                address,
                space,
                valid: place.valid.into_inner(),
                bias: place.bias,
                block,
            };
        }
        (self.recent[slot].block, self.recent[slot].bias)
    }

    /// The block at a stated address. Unless `most` is 0, it ends once it has that many bytes.
    #[inline(never)]
    pub(crate) fn block(
        &mut self,
        machine: &mut dyn Machine,
        image: u32,
        start: u64,
        width: u8,
        most: u16,
    ) -> u32 {
        if let Some(&id) = self.ids.get(&(image, start, width, most)) {
            return id;
        }
        if self.blocks.len() >= MOST_MISSING && start != 0 && machine.code(image, start).is_none() {
            return self.block(machine, image, 0, width, 0);
        }
        let function = machine.function(image, start);
        let mut block = Block {
            start,
            target: 0,
            count: 0,
            next: [UNLINKED; 2],
            runs: 0,
            image,
            function: function.id,
            bytes: 0,
            instructions: 0,
            last: 0,
            width,
            end: End::Missing,
            role: function.role,
        };
        if let Some(bytes) = machine.code(image, start) {
            let room = if most == 0 {
                function.end.wrapping_sub(start)
            } else {
                most.into()
            };
            block.fill(bytes, room);
        }
        let id = self.blocks.len() as u32;
        self.blocks.push(block);
        self.ids.insert((image, start, width, most), id);
        id
    }

    /// A block's successor, unless it lies outside the image.
    #[inline(never)]
    pub(crate) fn link(&mut self, machine: &mut dyn Machine, id: u32, side: usize) -> Option<u32> {
        let block = self.blocks[id as usize];
        if block.next[side] == UNLINKED {
            machine.code(block.image, block.successor(side))?;
            self.blocks[id as usize].next[side] =
                self.block(machine, block.image, block.successor(side), block.width, 0);
        }
        Some(self.blocks[id as usize].next[side])
    }

    /// Whether a block that needs a packet soon follows. An endless loop must be left to the walker, which notices it.
    fn needs_packet_soon(&mut self, machine: &mut dyn Machine, mut id: u32) -> bool {
        for _ in 0..MOST_DIRECT {
            let end = self.blocks[id as usize].end;
            match (end <= End::Call).then(|| self.link(machine, id, (end >= End::Jump).into())) {
                Some(Some(next)) => id = next,
                _ => return true,
            }
        }
        false
    }

    /// Follows the outcomes under the stop bit of `key`, and tells `each` the blocks of the run.
    fn trace(
        &mut self,
        machine: &mut dyn Machine,
        first: u32,
        key: usize,
        mut each: impl FnMut(&mut Block),
    ) -> Run {
        let mut run = Run {
            rest: key as u8,
            ..Run::UNKNOWN
        };
        // Blocks count only while an outcome remains for a branch after them, since an interrupt may come first.
        let (mut id, mut left) = (first, key.ilog2());
        let (mut waiting, mut waits) = ([0; MOST_DIRECT], 0);
        while left > 0 && waits < MOST_DIRECT && run.action == Action::Tick {
            let (block, taken) = (self.blocks[id as usize], key >> (left - 1) & 1);
            let next = match block.end {
                End::Fall => self.link(machine, id, 0),
                End::Jump | End::Call => self.link(machine, id, 1),
                End::Conditional => self.link(machine, id, taken),
                End::Return if taken == 1 => Some(id),
                _ => None,
            };
            let Some(next) = next else { break };
            let action = match block.end {
                End::Return => Action::Return,
                End::Call => Action::Call,
                _ if self.blocks[next as usize].function != block.function => Action::Jump,
                _ => Action::Tick,
            };
            let takes = block.end > End::Call;
            if !takes && action != Action::Tick && !self.needs_packet_soon(machine, next) {
                break;
            }
            if action == Action::Call {
                let Some(back) = self.link(machine, id, 0) else {
                    break;
                };
                run.back = back;
            }
            (waiting[waits], waits, id) = (id, waits + 1, next);
            if takes || action != Action::Tick {
                for &passed in &waiting[..std::mem::take(&mut waits)] {
                    run.instructions += self.blocks[passed as usize].instructions;
                    each(&mut self.blocks[passed as usize]);
                }
                (run.end, run.action) = (next, action);
                left -= u32::from(takes);
                run.rest = key as u8 & ((1 << left) - 1) | 1 << left;
            }
        }
        run
    }

    /// Works out an entry of a hot block's table, and says whether that is new. Tables are given while there is room.
    #[inline(always)]
    pub(crate) fn learn(&mut self, machine: &mut dyn Machine, id: u32, key: usize) -> bool {
        let block = &mut self.blocks[id as usize];
        if block.runs == 0 {
            if block.count < HOT || block.end > End::Return || self.runs.len() >= MOST_RUNS {
                return false;
            }
            block.runs = self.runs.len() as u32;
            self.runs
                .resize(self.runs.len() + RUNS_PER_TABLE, Run::UNKNOWN);
        }
        let at = block.runs as usize + key;
        let is_new = self.runs[at].rest == Run::UNKNOWN.rest || self.runs[at].hits == u32::MAX;
        if is_new {
            self.settle(machine, id, key);
        }
        is_new
    }

    /// Makes an entry anew, and adds its hits to its blocks.
    #[inline(never)]
    fn settle(&mut self, machine: &mut dyn Machine, id: u32, key: usize) {
        let at = self.blocks[id as usize].runs as usize + key;
        let hits = u64::from(self.runs[at].hits);
        self.runs[at] = self.trace(machine, id, key, |block| block.count += hits);
    }

    /// How often each block ran since this was last asked.
    pub(crate) fn take_counts(&mut self, machine: &mut dyn Machine) -> Vec<u64> {
        for id in 0..self.blocks.len() {
            let table = self.blocks[id].runs as usize;
            for key in (2..KEYS).take_while(|_| table != 0) {
                if self.runs[table + key].hits != 0 {
                    self.settle(machine, id as u32, key);
                }
            }
        }
        self.blocks
            .iter_mut()
            .map(|block| std::mem::take(&mut block.count))
            .collect()
    }
}
