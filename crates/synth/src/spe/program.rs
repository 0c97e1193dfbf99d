//! A statistical model of code: what a sample of each instruction tends to look like.

use std::rc::Rc;

use super::encode::{Operation, Sampled, SveState, event};
use crate::Rng;

/// Values of the Data Source packet in the Neoverse encoding.
pub const L1: u8 = 0;
pub const L2: u8 = 8;
pub const PEER_CORE: u8 = 9;
const SYSTEM_CACHE: u8 = 11;
pub const DRAM: u8 = 14;

#[derive(Clone, Copy, Debug)]
pub enum Vector {
    Scalar,
    Unpredicated,
    /// Percentages; the rest is full.
    Predicated {
        partial: u8,
        empty: u8,
    },
}

/// Where an access goes. Arrays are a base and a size.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// Sweeps an array over time, with the prefetcher's help.
    Stream(u64, u64),
    /// Anywhere in an array; this percentage misses the level 1 cache.
    Random(u64, u64, u8),
    /// The thread's own word of a cache line that all threads write.
    SharedLine(u64),
    /// The same in any of so many lines.
    SharedLines(u64, u64),
}

#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    Integer(Vector),
    Float(Vector),
    Load(Vector, Access),
    Gather(Vector, Access),
    Store(Vector, Access),
    /// Back to the loop's start, with the percentages not taken and mispredicted.
    Branch(u8, u8),
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub address: u64,
    pub size: u64,
    /// The offset of `body`, the loop in which all samples fall.
    pub loop_offset: u64,
    pub body: Rc<[Instruction]>,
    /// The bytes from one instruction of the body to the next.
    pub stride: u64,
    /// Time between samples, in percent of the usual; stalled code is sampled less often.
    pub pace: u64,
}

impl Function {
    pub fn pc(&self, index: usize) -> u64 {
        self.address + self.loop_offset + self.stride * index as u64
    }

    /// Samples one instruction for the thread with this index, at a time in ticks.
    pub fn sample(&self, index: usize, thread: usize, ticks: u64, rng: &mut Rng) -> Sampled {
        let issue_latency = 1 + (rng.below(4) * rng.below(4)) as u16;
        let mut sampled = Sampled {
            pc: self.pc(index),
            vector_bits: 256,
            events: event::RETIRED,
            issue_latency,
            ..Sampled::default()
        };
        let instruction = self.body[index];
        sampled.fp_or_gather =
            matches!(instruction, Instruction::Float(_) | Instruction::Gather(..));
        let execution = match instruction {
            Instruction::Integer(vector) | Instruction::Float(vector) => {
                sampled.sve = vector.sample(rng);
                if sampled.fp_or_gather { 4 } else { 1 }
            }
            Instruction::Branch(not_taken, mispredicted) => {
                let (not_taken, mispredicted) = (
                    rng.percent(not_taken.into()),
                    rng.percent(mispredicted.into()),
                );
                sampled.operation = Operation::Branch;
                sampled.address = if not_taken {
                    sampled.pc + 4
                } else {
                    self.pc(0)
                };
                sampled.events |= (u32::from(not_taken) * event::NOT_TAKEN)
                    | (u32::from(mispredicted) * event::MISPREDICTED);
                if mispredicted { 13 } else { 1 }
            }
            Instruction::Store(vector, access) => {
                (sampled.operation, sampled.sve) = (Operation::Store, vector.sample(rng));
                access.translate(&mut sampled, thread, ticks, rng);
                2
            }
            Instruction::Load(vector, access) | Instruction::Gather(vector, access) => {
                (sampled.operation, sampled.sve) = (Operation::Load, vector.sample(rng));
                access.translate(&mut sampled, thread, ticks, rng);
                let source = if sampled.sve == Some(SveState::Empty) {
                    L1
                } else {
                    access.source(rng)
                };
                let refill = event::L1D_REFILL;
                let (events, cycles) = match source {
                    L1 => (0, 4),
                    L2 => (refill, 11),
                    PEER_CORE => (refill | event::LLC_ACCESS, 70),
                    SYSTEM_CACHE => (refill | event::LLC_ACCESS, 60),
                    _ => (refill | event::LLC_ACCESS | event::LLC_MISS, 240),
                };
                sampled.events |= event::L1D_ACCESS | events;
                sampled.data_source = Some(source);
                cycles
                    + rng.below(cycles) * rng.below(cycles) / cycles
                    + 8 * u64::from(sampled.fp_or_gather)
            }
        };
        sampled.latency = issue_latency + sampled.translation_latency + execution as u16;
        sampled
    }
}

impl Vector {
    fn sample(self, rng: &mut Rng) -> Option<SveState> {
        match self {
            Self::Scalar => None,
            Self::Unpredicated => Some(SveState::Unpredicated),
            Self::Predicated { partial, empty } => Some(match rng.below(100) as u8 {
                draw if draw < partial => SveState::Partial,
                draw if draw < partial + empty => SveState::Empty,
                _ => SveState::Full,
            }),
        }
    }
}

impl Access {
    fn translate(self, sampled: &mut Sampled, thread: usize, ticks: u64, rng: &mut Rng) {
        let walk;
        (sampled.address, walk) = match self {
            Self::Stream(base, size) => (
                base + (ticks * 32 + thread as u64 * size / 4) % size / 32 * 32,
                false,
            ),
            Self::Random(base, size, misses) => (
                base + rng.below(size / 8) * 8,
                rng.percent(u64::from(misses) / 3),
            ),
            Self::SharedLine(line) => (line + thread as u64 % 8 * 8, false),
            Self::SharedLines(first, lines) => {
                (first + rng.below(lines) * 64 + thread as u64 % 8 * 8, false)
            }
        };
        sampled.events |= event::TLB_ACCESS | (u32::from(walk) * event::TLB_WALK);
        sampled.translation_latency = if walk { 20 + rng.below(60) as u16 } else { 1 };
    }

    fn source(self, rng: &mut Rng) -> u8 {
        let mut among = |misses: u8, sources: &[u8]| match rng.percent(misses.into()) {
            true => sources[rng.below(sources.len() as u64) as usize],
            false => L1,
        };
        match self {
            Self::Stream(..) => among(6, &[L2, L2, L2, L2, SYSTEM_CACHE]),
            Self::Random(_, size, misses) if size >= 1 << 28 => {
                among(misses, &[DRAM, DRAM, DRAM, DRAM, SYSTEM_CACHE])
            }
            Self::Random(_, _, misses) => {
                among(misses, &[L2, L2, L2, SYSTEM_CACHE, SYSTEM_CACHE, DRAM])
            }
            Self::SharedLine(_) | Self::SharedLines(..) => among(75, &[PEER_CORE]),
        }
    }
}
