//! Machine code as text, in the syntax of GNU objdump.

mod aarch64;
mod aarch64_effect;
mod effect;
mod instruction;
mod table;
mod template;
mod x86;
mod x86_effect;

use crate::Arch;
pub use effect::{Effect, Register, RegisterSet, Sum, Value};
pub use instruction::{Flow, Instruction};

type Instructions<'a> = Box<dyn Iterator<Item = Instruction> + 'a>;

/// Decodes `code`, which starts at `address`. `None` for an instruction set other than AArch64 and x86.
pub fn disassemble(arch: Arch, code: &[u8], address: u64) -> Option<Instructions<'_>> {
    arch.decode(code, address, true)
}

impl Arch {
    /// Like [`disassemble`], and several times as fast: only branches, traps and padding are sure to be described.
    pub fn outline(self, code: &[u8], address: u64) -> Option<Instructions<'_>> {
        self.decode(code, address, false)
    }

    /// That of the first instruction of `code`. `None` unless this is AArch64 or x86-64.
    pub fn effect(self, code: &[u8], address: u64) -> Option<Effect> {
        match self {
            Self::Aarch64 => Some(aarch64_effect::effect(
                &self.decode(code, address, true)?.next()?,
            )),
            Self::X86_64 => Some(x86_effect::effect(code, address)),
            _ => None,
        }
    }

    fn decode(self, code: &[u8], address: u64, is_whole: bool) -> Option<Instructions<'_>> {
        match self {
            Self::Aarch64 => Some(Box::new(aarch64::instructions(code, address, is_whole))),
            Self::X86_64 => Some(Box::new(x86::instructions(64, code, address, is_whole))),
            Self::X86 => Some(Box::new(x86::instructions(32, code, address, is_whole))),
            Self::Arm | Self::Other(_) => None,
        }
    }
}
