//! From an address to a name, a source line and an instruction. Bytes in, and no I/O but through a [`Storage`].
//!
//! Files go into a [`Library`]. [`Library::find`] picks those that describe one mapped [`Module`].
//!
//! Three kinds of number appear. A *runtime* address is what the hardware saw. An *offset* is a position in the
//! mapped file. A *stated* address is what the file's symbols and DWARF use; it is the runtime address minus the
//! load bias. Every `address` parameter is a stated one.

#![deny(missing_docs)]

mod demangle;
mod disassembly;
mod dwarf;
mod elf;
mod embedded;
mod frame;
mod jitdump;
mod kind;
mod library;
mod lists;
mod module;
mod placement;
mod redaction;
mod sources;
mod split;
mod table;
mod types;
mod unwind;

pub use demangle::{demangle, signature};
pub use disassembly::{Effect, Flow, Instruction, Register, RegisterSet, Sum, Value, disassemble};
pub use elf::{Arch, Elf, Segment, Storage};
pub use embedded::Embedded;
pub use frame::Frame;
pub use jitdump::{JitDump, jitdump_pid};
pub use kind::Kind;
pub use library::{Found, Library, Match, Wanted, recognise};
pub use module::{Module, TextStart};
pub use placement::KernelPlace;
pub use redaction::{Hidden, Redaction};
pub use sources::{Compiled, Source, Version};
pub use table::Symbol;
pub use types::{Local, Location, Part, Type, TypeId};
pub use unwind::{Caller, Code, End, Registers, UnwindTables, Unwinder, strip_signature};

/// Why a file is of no use. The caller puts the file's name in front.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The ELF header or the program headers cannot be read.
    #[error("this ELF file is cut off or damaged ({0}); copy it again")]
    Damaged(String),
    /// A [`Storage`] failed.
    #[error("{0}")]
    Unreadable(String),
    /// A binary of another operating system.
    #[error("this is a {0} file, and only ELF binaries are read")]
    Foreign(&'static str),
    /// The kernel hid its addresses from the reader.
    #[error(
        "every address in this kallsyms is zero; copy it as root: sudo cat /proc/kallsyms > kallsyms"
    )]
    HiddenAddresses,
    /// The name is the only thing that ties a perf map to a process.
    #[error(
        "a perf map must be named perf-PID.map, since nothing else says which process it describes"
    )]
    UnnamedPerfMap,
    /// A jitdump without a whole header.
    #[error("this jitdump is cut off; copy it again")]
    CutJitDump,
    /// None of the kinds in [`Kind`].
    #[error("this is not an ELF file, a kallsyms, a perf map or a source file")]
    Unrecognised,
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// The last component of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// A build id as `file` and `perf buildid-list` print it.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
