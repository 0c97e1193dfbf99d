//! From a sample's registers and stack copy to its callers, on x86-64 and AArch64.
//!
//! Tables belong to a module and are asked by stated address, so a process costs nothing here.

mod code;
mod registers;
mod row;
mod tables;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use addr2line::gimli::{CfaRule, RegisterRule};

use crate::elf::{Arch, Elf};
pub use code::strip_signature;
use registers::Stack;
pub use registers::{End, Registers};
use row::Row;
use tables::{Entry, Scratch, Table};

/// A copy of 64 KiB, the largest, holds no more frames than this.
const MOST_FRAMES: usize = 8192;
const CACHE_BITS: u32 = 16;
/// A function that has no tables and is longer than this is not searched for its prologue.
const LONGEST_LEAF: u64 = 16 << 10;

/// The unwind tables of one module; see [`Module::unwind_tables`](crate::Module::unwind_tables).
pub struct UnwindTables {
    /// Unique, and never zero.
    id: u64,
    binary: Option<Arc<Elf>>,
    debug: Option<Arc<Elf>>,
    /// Each of [`Self::table`]'s is read when those before it first fail.
    tables: [std::sync::OnceLock<Option<Table>>; 3],
}

/// What lies at a runtime address of the sampled process.
#[derive(Clone, Copy)]
pub enum Code<'a> {
    /// A file, with the load bias of its mapping.
    File(&'a UnwindTables, u64),
    /// A file that is not at hand.
    Missing,
    /// Executable memory without a file, such as a JIT's. It is crossed by the frame pointer.
    Generated,
    /// Nothing executable.
    Unmapped,
}

/// One frame of an unwound stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Caller {
    /// A runtime address.
    pub address: u64,
    /// Whether the thread was interrupted there, by the sample or a signal. Otherwise it is a return address.
    pub is_exact: bool,
}

impl Caller {
    /// An address inside the call instruction, which is the one to name.
    pub fn site(self) -> u64 {
        self.address.wrapping_sub(u64::from(!self.is_exact))
    }
}

/// How to leave a frame.
#[derive(Clone)]
enum Rule {
    /// By framehop, with this table.
    Plain(u8),
    Row {
        table: u8,
        row: Box<Row>,
        is_signal: bool,
    },
    Signal,
    /// By the link register alone.
    Frameless,
    FramePointer,
    Stop(End),
}

impl UnwindTables {
    pub(crate) fn new(binary: Option<Arc<Elf>>, debug: Option<Arc<Elf>>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            binary,
            debug,
            tables: Default::default(),
        }
    }

    fn table(&self, index: usize) -> Option<&Table> {
        let (file, name) = [
            (&self.binary, ".eh_frame"),
            (&self.binary, ".debug_frame"),
            (&self.debug, ".debug_frame"),
        ][index];
        self.tables[index]
            .get_or_init(|| Table::read(file.as_ref()?, name))
            .as_ref()
    }

    pub(crate) fn frame_address(&self, address: u64) -> Option<(u8, i64)> {
        let (mut tables, mut scratch) = (
            (0..self.tables.len()).filter_map(|it| self.table(it)),
            Scratch::default(),
        );
        match tables
            .find_map(|it| it.entry(address, &mut scratch).ok()?)?
            .row
            .cfa
        {
            CfaRule::RegisterAndOffset { register, offset } => {
                Some((register.0.try_into().ok()?, offset))
            }
            CfaRule::Expression(_) => None,
        }
    }

    /// For a frame at a stated address.
    fn rule(&self, arch: Arch, frame: Caller, scratch: &mut Scratch) -> Rule {
        if self
            .binary
            .iter()
            .chain(&self.debug)
            .any(|file| file.arch() != arch)
        {
            return Rule::Stop(End::NoBinary);
        }
        let (mut found, mut is_damaged) = (None, false);
        for (index, table) in
            (0..self.tables.len()).filter_map(|index| Some((index, self.table(index)?)))
        {
            match table.entry(frame.site(), scratch) {
                Ok(Some(entry)) => {
                    found = Some((index as u8, entry));
                    break;
                }
                Ok(None) => is_damaged |= table.is_damaged,
                Err(_) => is_damaged = true,
            }
        }
        // The code is read only where no ordinary function has it.
        let is_ordinary = |(_, entry): &(u8, Entry)| !entry.is_signal && frame.address < entry.end;
        if !found.as_ref().is_some_and(is_ordinary) && self.returns_from_signal(arch, frame) {
            return Rule::Signal;
        }
        if let Some((
            table,
            Entry {
                row,
                is_plain,
                is_signal,
                ..
            },
        )) = found
        {
            return match row.return_address {
                Some(RegisterRule::Undefined) => Rule::Stop(End::Complete),
                // framehop would read the entry again, which pays only for addresses that come often.
                _ if is_plain && !is_signal && !frame.is_exact => Rule::Plain(table),
                _ => Rule::Row {
                    table,
                    row: Box::new(row),
                    is_signal,
                },
            };
        }
        match () {
            () if is_damaged => Rule::Stop(End::BadTables),
            // A debug file lacks `.eh_frame`.
            () if self.binary.is_none() => Rule::Stop(End::NoBinary),
            () if self.is_entry(frame.site()) => Rule::Stop(End::Complete),
            () if arch == Arch::Aarch64
                && frame.is_exact
                && self.is_frameless(frame.address) == Some(true) =>
            {
                Rule::Frameless
            }
            () => Rule::FramePointer,
        }
    }

    fn returns_from_signal(&self, arch: Arch, frame: Caller) -> bool {
        let starts_at = |address| {
            let code = self.binary.as_ref().and_then(|file| file.peek(address, 16));
            code.is_some_and(|code| code::returns_from_signal(arch, &code))
        };
        let first_length = if arch == Arch::Aarch64 { 4 } else { 7 };
        starts_at(frame.address)
            || frame.is_exact && starts_at(frame.address.wrapping_sub(first_length))
    }

    /// Whether an address lies in the few instructions that start a program. The dynamic linker has no tables for them.
    fn is_entry(&self, address: u64) -> bool {
        const LENGTH: u64 = 64;
        let is_entry = |file: &Arc<Elf>| {
            file.entry != 0
                && file.function_bounds(file.entry).is_none()
                && address.wrapping_sub(file.entry) < LENGTH
        };
        self.binary.as_ref().is_some_and(is_entry)
    }

    fn is_frameless(&self, address: u64) -> Option<bool> {
        let mut files = self.debug.iter().chain(&self.binary);
        let function = files.find_map(|file| file.symbols().functions.at(address))?;
        let length =
            Some(function.end - function.start).filter(|&length| length <= LONGEST_LEAF)?;
        let code = self
            .binary
            .as_ref()?
            .code(function.start)?
            .get(..length as usize)?;
        Some(code::is_frameless(
            code,
            (address - function.start) as usize,
        ))
    }
}

/// Unwinds the samples of any number of processes. It remembers the rules of recent addresses, so keep it.
pub struct Unwinder {
    /// The tables' id with a bit for [`Caller::is_exact`], a stated address, and its rule.
    recent: Vec<(u64, u64, Rule)>,
    scratch: Scratch,
}

impl Default for Unwinder {
    fn default() -> Self {
        Self {
            recent: vec![(0, 0, Rule::FramePointer); 1 << CACHE_BITS],
            scratch: Scratch::default(),
        }
    }
}

impl Unwinder {
    /// Replaces `frames` with the user-mode stack, innermost first, starting with the sampled instruction.
    /// `stack` is the copy that starts at the stack pointer, and `locate` answers for the sample's process and time.
    pub fn unwind<'a>(
        &mut self,
        mut now: Registers,
        stack: &[u8],
        mut locate: impl FnMut(u64) -> Code<'a>,
        frames: &mut Vec<Caller>,
    ) -> End {
        let stack = Stack {
            start: now.sp,
            bytes: stack,
        };
        let mut frame = Caller {
            address: now.pc,
            is_exact: true,
        };
        let mut code = locate(now.pc);
        frames.clear();
        loop {
            frames.push(frame);
            let (mut next, is_exact, doubt) = match self.step(code, frame, &now, stack) {
                Ok(step) => step,
                Err(end) => return end,
            };
            // Only an interrupted frame can be empty, and a handler may run on another stack.
            let advances = is_exact || next.sp > now.sp || frame.is_exact && next.sp == now.sp;
            if next.pc == 0 {
                return End::Complete;
            } else if !advances || frames.len() == MOST_FRAMES {
                return doubt;
            }
            frame = Caller {
                address: next.pc,
                is_exact,
            };
            code = locate(frame.site());
            if matches!(code, Code::Unmapped) && now.arch == Arch::Aarch64 {
                frame.address =
                    strip_signature(next.pc, |at| !matches!(locate(at), Code::Unmapped));
                code = locate(frame.site());
            }
            if matches!(code, Code::Unmapped) {
                return doubt;
            }
            // A call overwrites the link register.
            (next.pc, next.lr) = (frame.address, if is_exact { next.lr } else { 0 });
            now = next;
        }
    }

    /// Whether the link register holds the return address of an AArch64 thread that was interrupted at this
    /// stated address. A chain of frame pointers then lacks that caller. False where that cannot be told.
    pub fn is_leaf(&mut self, tables: &UnwindTables, address: u64) -> bool {
        match self
            .rule(
                tables,
                Arch::Aarch64,
                Caller {
                    address,
                    is_exact: true,
                },
            )
            .0
        {
            Rule::Row { row, .. } => row.keeps_link_register(),
            rule => matches!(rule, Rule::Frameless),
        }
    }

    fn rule(&mut self, tables: &UnwindTables, arch: Arch, frame: Caller) -> (&Rule, &mut Scratch) {
        let id = tables.id << 1 | u64::from(frame.is_exact);
        let hash = (frame.address ^ id << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &mut self.recent[(hash >> (64 - CACHE_BITS)) as usize];
        if (slot.0, slot.1) != (id, frame.address) {
            *slot = (
                id,
                frame.address,
                tables.rule(arch, frame, &mut self.scratch),
            );
        }
        (&slot.2, &mut self.scratch)
    }

    /// The next frame's registers, whether it was interrupted, and what is to blame if they make no sense.
    fn step(
        &mut self,
        code: Code,
        frame: Caller,
        now: &Registers,
        stack: Stack,
    ) -> Result<(Registers, bool, End), End> {
        let by_frame_pointer = || Ok((follow_frame_pointer(now, stack)?, false, End::NoTables));
        let (tables, bias) = match code {
            Code::File(tables, bias) => (tables, bias),
            Code::Missing => return Err(End::NoBinary),
            Code::Generated | Code::Unmapped => return by_frame_pointer(),
        };
        let frame = Caller {
            address: frame.address.wrapping_sub(bias),
            ..frame
        };
        let table = |index: u8| tables.table(index.into()).ok_or(End::BadTables);
        let (rule, scratch) = self.rule(tables, now.arch, frame);
        let (next, is_exact) = match rule {
            Rule::Plain(index) => (
                table(*index)?.hop(frame.site(), now, stack, scratch)?,
                false,
            ),
            Rule::Row {
                table: index,
                row,
                is_signal,
            } => (row.apply(table(*index)?.bytes(), now, stack)?, *is_signal),
            Rule::Signal => (code::before_signal(now, stack)?, true),
            Rule::Frameless => (Registers { pc: now.lr, ..*now }, false),
            Rule::FramePointer => return by_frame_pointer(),
            Rule::Stop(end) => return Err(*end),
        };
        Ok((next, is_exact, End::BadTables))
    }
}

fn follow_frame_pointer(now: &Registers, stack: Stack) -> Result<Registers, End> {
    /// Further above the stack pointer than this, the register holds something else.
    const LARGEST_FRAME: u64 = 1 << 20;
    if now.fp.wrapping_sub(now.sp) > LARGEST_FRAME || !now.fp.is_multiple_of(8) {
        return Err(End::NoTables);
    }
    let pc = Some(stack.read(now.fp, 8)?)
        .filter(|&pc| pc != 0)
        .ok_or(End::NoTables)?;
    Ok(Registers {
        pc,
        fp: stack.read(now.fp, 0)?,
        sp: now.fp.wrapping_add(16),
        ..*now
    })
}
