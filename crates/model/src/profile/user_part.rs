//! What a sample says about its callers in user mode, besides its call chain.

use rustc_hash::FxHashMap;
use symbols::End;

use super::copies::Copies;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UserPart {
    None,
    /// AArch64's link register.
    Link(u64),
    /// A number in [`UserParts::copies`].
    Copy(u32),
    /// A key of [`UserParts::deferred`].
    Deferred(u32),
}

impl UserPart {
    /// Its value in a column. Instructions are aligned, so a link register leaves two bits free.
    pub fn pack(self) -> u64 {
        match self {
            Self::None => 0,
            Self::Link(address) => address & !3,
            Self::Copy(number) => u64::from(number) << 2 | 1,
            Self::Deferred(number) => u64::from(number) << 2 | 2,
        }
    }

    pub(crate) fn unpack(value: u64) -> Self {
        match value & 3 {
            _ if value == 0 => Self::None,
            0 => Self::Link(value),
            1 => Self::Copy((value >> 2) as u32),
            _ => Self::Deferred((value >> 2) as u32),
        }
    }
}

/// Those of all of a recording's events.
#[derive(Default)]
pub struct UserParts {
    pub copies: Copies,
    /// The chains that the kernel took when a thread left it, each as an index in `chains`.
    pub deferred: FxHashMap<u32, u32>,
    /// Innermost first.
    pub chains: Vec<std::rc::Rc<[u64]>>,
}

/// Where and why the unwinding of a stack copy stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackEnd {
    pub end: End,
    /// The index in [`Modules::all`](crate::Modules::all) of the outermost frame's module, or 0 where that is not the cause.
    pub module: u32,
}
