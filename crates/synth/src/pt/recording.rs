//! The instructions that a program really ran.

use std::ops::Range;

/// What an instruction means to the trace hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Not a branch, or a direct jump.
    Plain,
    Conditional,
    Call,
    IndirectCall,
    IndirectJump,
    Return,
    SystemCall,
}

/// One instruction. A repeated string instruction is one.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub address: u64,
    pub kind: Kind,
    /// For a call or conditional branch, the address of the instruction after it.
    pub after: u64,
    /// The return addresses on the stack, less those that were there at the start, as the stack pointer tells.
    pub depth: i32,
}

/// An executable mapping of a file.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub addresses: Range<u64>,
    pub offset: u64,
    pub path: String,
}

/// A run from the program's `int3` to its exit.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub steps: Vec<Step>,
    /// Steps that end where they begin, and so can be repeated.
    pub cycle: Range<usize>,
    pub mappings: Vec<Mapping>,
    /// 32 or 64.
    pub width: u8,
}

impl Recording {
    /// The steps with the cycle repeated, until there are at least `instructions`.
    pub fn replay(&self, instructions: u64) -> impl Iterator<Item = &Step> {
        let lacking = instructions.saturating_sub(self.steps.len() as u64);
        let repeats = lacking.div_ceil(self.cycle.len().max(1) as u64) as usize;
        let (head, tail) = self.steps.split_at(self.cycle.end);
        head.iter()
            .chain(std::iter::repeat_n(&self.steps[self.cycle.clone()], repeats).flatten())
            .chain(tail)
    }
}
