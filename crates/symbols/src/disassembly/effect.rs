//! What an instruction does to the general registers, as far as addresses go.

use crate::Arch;

/// A general register, by DWARF's number.
pub type Register = u8;

/// A bit for each [`Register`].
pub type RegisterSet = u32;

/// `base + index * scale + offset`. Without registers it is a constant, or a stated address.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Sum {
    /// A register that counts once.
    pub base: Option<Register>,
    /// A register with its scale.
    pub index: Option<(Register, i64)>,
    /// The constant.
    pub offset: i64,
}

impl Sum {
    pub(super) fn constant(offset: i64) -> Self {
        Self {
            offset,
            ..Self::default()
        }
    }

    pub(super) fn plus(base: Register, offset: i64) -> Self {
        Self {
            base: Some(base),
            ..Self::constant(offset)
        }
    }

    pub(super) fn times(index: Register, scale: i64) -> Self {
        Self {
            index: Some((index, scale)),
            ..Self::default()
        }
    }

    /// Those that it reads.
    pub fn registers(self) -> RegisterSet {
        let both = self.base.into_iter().chain(self.index.map(|it| it.0));
        both.fold(0, |all, it| all | 1 << it)
    }
}

/// What is written somewhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value {
    /// Exactly this.
    Sum(Sum),
    /// A sum of these registers whose factors or constant are not known, as with `madd` or `incw`.
    Linear(RegisterSet),
    /// What lies at [`Effect::address`], plus or minus a register.
    Accumulated(Register),
    /// What lies so many bytes past [`Effect::address`], plus a constant.
    Loaded(i64, i64),
    /// Some other function of these registers, and perhaps of what lies at [`Effect::address`].
    Other(RegisterSet, bool),
    /// Anything, as after a call.
    Unknown,
}

/// What one instruction accesses and writes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Effect {
    /// The address of its memory operand, in terms of the registers before it runs.
    pub address: Option<Sum>,
    /// Whether an unknown amount adds to that: a vector of offsets, or a multiple of the vector length.
    pub is_displaced: bool,
    /// Whether each lane has an address of its own.
    pub is_gather: bool,
    /// The registers that it writes.
    pub writes: Vec<(Register, Value)>,
    /// What it stores, each so many bytes past the address.
    pub stores: Vec<(i64, Value)>,
}

impl Effect {
    /// That of a call, given the registers that a function need not preserve.
    pub(super) fn call(scratch: impl Iterator<Item = Register>) -> Self {
        Self {
            writes: scratch.map(|it| (it, Value::Unknown)).collect(),
            ..Self::default()
        }
    }
}

impl Arch {
    /// The stack pointer and the frame pointer, if [`Self::effect`] knows this instruction set.
    pub fn stack_registers(self) -> Option<[Register; 2]> {
        match self {
            Self::Aarch64 => Some([31, 29]),
            Self::X86_64 => Some([7, 6]),
            _ => None,
        }
    }
}
