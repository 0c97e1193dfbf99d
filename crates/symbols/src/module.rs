//! The files that describe one mapped object, seen as one.

use std::sync::{Arc, Mutex, OnceLock};

use crate::disassembly::{Effect, Register};
use crate::dwarf::Dwarf;
use crate::elf::{Arch, Elf};
use crate::frame::Frame;
use crate::jitdump::JitDump;
use crate::redaction::Redaction;
use crate::sources::Compiled;
use crate::table::{Symbol, Symbols};
use crate::types::{self, Local, Reading, Scopes, Type, TypeId};
use crate::unwind::UnwindTables;

/// How perf names the kernel's mapping. The name of an anchor symbol follows.
pub(crate) const KERNEL: &str = "[kernel.kallsyms]";

/// The stated address of a file's first executable segment, and that segment's offset if it was recorded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TextStart {
    /// simpleperf's `min_vaddr`.
    pub address: u64,
    /// Older versions, and files other than ELF, have none.
    pub offset: Option<u64>,
}

impl TextStart {
    pub(crate) fn bias(self, start: u64, offset: u64) -> u64 {
        match self.offset {
            Some(own) => start
                .wrapping_sub(offset)
                .wrapping_add(own)
                .wrapping_sub(self.address),
            None if self.address == 0 => start.wrapping_sub(offset),
            None => start.wrapping_sub(self.address),
        }
    }
}

/// A binary with its debug file, or a symbol list. It caches DWARF, so keep it.
#[derive(Default)]
pub struct Module {
    pub(crate) binary: Option<Arc<Elf>>,
    pub(crate) debug: Option<Arc<Elf>>,
    pub(crate) supplement: Option<Arc<Elf>>,
    /// The `.dwo` and `.dwp` files that may be its own, with their paths.
    pub(crate) split: Vec<(String, Arc<Elf>)>,
    pub(crate) jit: Option<Arc<JitDump>>,
    /// kallsyms, a perf map or embedded symbols. Without `text`, its stated addresses are runtime addresses.
    pub(crate) list: Option<Arc<Symbols>>,
    pub(crate) text: Option<TextStart>,
    pub(crate) redaction: Arc<Redaction>,
    dwarf: OnceLock<Option<Mutex<Dwarf>>>,
    dwarf_error: OnceLock<String>,
    unwind_tables: OnceLock<UnwindTables>,
}

impl Module {
    /// The same files, whose text comes through `redaction`.
    pub(crate) fn redacted(&self, redaction: &Arc<Redaction>) -> Arc<Self> {
        Arc::new(Self {
            binary: self.binary.clone(),
            debug: self.debug.clone(),
            supplement: self.supplement.clone(),
            split: self.split.clone(),
            jit: self.jit.clone(),
            list: self.list.clone(),
            text: self.text,
            redaction: redaction.clone(),
            dwarf: OnceLock::new(),
            dwarf_error: OnceLock::new(),
            unwind_tables: OnceLock::new(),
        })
    }

    fn shown<'a>(&'a self, symbol: Symbol<'a>) -> Symbol<'a> {
        Symbol {
            redaction: Some(&self.redaction),
            ..symbol
        }
    }

    fn files(&self) -> impl Iterator<Item = &Arc<Elf>> {
        self.debug.iter().chain(&self.binary)
    }

    fn tables(&self) -> impl Iterator<Item = &Symbols> {
        self.list
            .as_deref()
            .into_iter()
            .chain(self.files().map(|file| file.symbols()))
            .chain(self.mini_symbols())
    }

    /// Inflated only when no file has a full symbol table, and the exported symbols have not answered.
    fn mini_symbols(&self) -> impl Iterator<Item = &Symbols> {
        let is_needed = |_: &_| !self.files().any(|file| file.has_symtab());
        self.binary
            .iter()
            .filter(is_needed)
            .filter_map(|file| file.mini_symbols())
    }

    /// What an [`Unwinder`](crate::Unwinder) needs. Sections are indexed when a stack first enters them.
    /// `None` for a symbol list alone.
    pub fn unwind_tables(&self) -> Option<&UnwindTables> {
        self.elf()?;
        Some(
            self.unwind_tables
                .get_or_init(|| UnwindTables::new(self.binary.clone(), self.debug.clone())),
        )
    }

    /// Present if this is a JIT's dump, whose stated addresses depend on the time and have no bias.
    pub fn jitdump(&self) -> Option<&JitDump> {
        self.jit.as_deref()
    }

    /// The file that gives the layout: the binary, or else its debug file. With kallsyms, a kcore copy.
    pub fn elf(&self) -> Option<&Arc<Elf>> {
        self.files().last()
    }

    /// The instruction set, unless this is a symbol list alone.
    pub fn arch(&self) -> Option<Arch> {
        (self.elf().map(|file| file.arch())).or(self.jitdump().map(|dump| dump.arch))
    }

    /// The load bias of a mapping, from the fields of its MMAP record: stated = runtime − bias, wrapping.
    /// The bias of an object's code also holds for its data. `None` if the file has nothing at that offset.
    pub fn bias(&self, path: &str, start: u64, len: u64, offset: u64) -> Option<u64> {
        if let Some(anchor) = path.strip_prefix(KERNEL) {
            // The offset field holds the anchor's runtime address, which undoes KASLR.
            let anchor = if anchor.is_empty() { "_text" } else { anchor };
            return match self.tables().find_map(|symbols| symbols.anchor(anchor)) {
                Some(stated) if offset != 0 => Some(offset.wrapping_sub(stated)),
                _ => self.list.as_ref().map(|_| 0),
            };
        }
        if self.list.is_some() {
            return Some(self.text.map_or(0, |text| text.bias(start, offset)));
        }
        let file = self.elf()?;
        if file.is_relocatable() {
            return Some(start);
        }
        // A mapping starts on a page boundary, so it may begin in the tail of the segment before.
        let end = offset.saturating_add(len);
        let overlap = |from: u64, size: u64| {
            end.min(from.saturating_add(size))
                .saturating_sub(offset.max(from))
        };
        let mapped = file
            .segments()
            .iter()
            .filter(|segment| overlap(segment.offset, segment.file_size) > 0);
        let segment = mapped.max_by_key(|segment| {
            (
                segment.executable,
                overlap(segment.offset, segment.file_size),
            )
        })?;
        Some(
            start
                .wrapping_sub(offset)
                .wrapping_add(segment.offset)
                .wrapping_sub(segment.address),
        )
    }

    /// The stated address of an offset in a program or library. The kernel and lists need [`Self::bias`].
    pub fn address_of_offset(&self, offset: u64) -> Option<u64> {
        self.elf()?.address_of_offset(offset)
    }

    /// The bytes from a stated address to the end of its segment.
    pub fn code(&self, address: u64) -> Option<&[u8]> {
        match &self.jit {
            Some(dump) => dump.code(address..self.function(address)?.end),
            None => self.binary.as_ref()?.code(address),
        }
    }

    /// The function or PLT stub that holds an address.
    pub fn function(&self, address: u64) -> Option<Symbol<'_>> {
        self.tables()
            .find_map(|symbols| symbols.functions.at(address))
            .map(|symbol| self.shown(symbol))
    }

    /// [`Self::function`], and the addresses around this one for which it gives the same.
    pub fn function_around(&self, address: u64) -> (Option<Symbol<'_>>, std::ops::Range<u64>) {
        let mut same = 0..u64::MAX;
        let symbol = self.tables().find_map(|symbols| {
            let around = symbols.functions.around(address);
            same = same.start.max(around.start)..same.end.min(around.end);
            symbols.functions.at(address)
        });
        (symbol.map(|symbol| self.shown(symbol)), same)
    }

    /// Every function, once each.
    pub fn functions(&self) -> impl Iterator<Item = Symbol<'_>> {
        let all = self.tables().enumerate().flat_map(|(index, symbols)| {
            symbols.functions.iter().map(move |symbol| (index, symbol))
        });
        let shadowed = |index, start| {
            self.tables()
                .take(index)
                .any(|symbols| symbols.functions.at(start).is_some())
        };
        all.filter(move |(index, symbol)| !shadowed(*index, symbol.start))
            .map(|(_, symbol)| self.shown(symbol))
    }

    /// The variable that holds an address.
    pub fn variable(&self, address: u64) -> Option<Symbol<'_>> {
        self.tables()
            .find_map(|symbols| symbols.data.at(address))
            .map(|symbol| self.shown(symbol))
    }

    /// The stated addresses from the first variable to the last.
    pub fn variable_range(&self) -> Option<std::ops::Range<u64>> {
        let all = self.tables().flat_map(|symbols| symbols.data.iter());
        all.map(|symbol| symbol.start..symbol.end)
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// Whether its names come from a list, not from an ELF file.
    pub fn is_list(&self) -> bool {
        self.list.is_some()
    }

    /// Whether its machine code is at hand.
    pub fn has_code(&self) -> bool {
        self.binary.is_some() || self.jit.is_some()
    }

    /// Whether only exported functions can be named.
    pub fn is_stripped(&self) -> bool {
        self.list.is_none()
            && !self.files().any(|file| file.has_symtab())
            && self.mini_symbols().next().is_none()
    }

    /// Whether there is DWARF. Asking parses none of it.
    pub fn has_lines(&self) -> bool {
        self.files().any(|file| file.has_dwarf()) || self.jitdump().is_some_and(JitDump::has_lines)
    }

    /// The size of its DWARF, which hints at how long the first question about it takes.
    pub fn dwarf_file_size(&self) -> usize {
        self.files()
            .find(|file| file.has_dwarf())
            .map_or(0, |file| file.dwarf_size().try_into().unwrap_or(usize::MAX))
    }

    /// The innermost file and line. Cheaper than [`Self::frames`], since it reads line tables only.
    pub fn line(&self, address: u64) -> Option<(String, u32)> {
        let (path, line) = match &self.jit {
            Some(dump) => dump.line(address)?,
            None => self.ask(address, Dwarf::line)??,
        };
        Some((self.redaction.source_path(&path), line))
    }

    /// The inline stack, innermost first; the last frame is the function itself. Empty without DWARF.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let generated = self
            .jitdump()
            .and_then(|dump| dump.line(address))
            .map(|(file, line)| {
                let symbol = self
                    .list
                    .as_ref()
                    .and_then(|list| list.functions.at(address));
                Frame {
                    function: symbol.map(|it| it.name().into_owned()),
                    file: Some(file),
                    line: Some(line),
                }
            });
        let frames = self
            .ask(address, Dwarf::frames)
            .into_iter()
            .flatten()
            .chain(generated);
        frames.map(|frame| self.redaction.frame(frame)).collect()
    }

    /// What is known of the version of a source file that the code at an address was compiled from.
    pub fn compiled(&self, address: u64, path: &str) -> Compiled {
        let all = self.ask(address, Dwarf::checksums).into_iter().flatten();
        let namesakes = all.filter(|(name, _)| name == crate::file_name(path));
        let mut checksums: Vec<_> = namesakes.map(|(_, checksum)| checksum).collect();
        // The GNU assembler writes zeros for a file that it was given no checksum for.
        if checksums.contains(&[0; 16]) {
            checksums.clear();
        }
        // It also writes a checksum as a little-endian number, where LLVM keeps the bytes in order.
        let reversed = |checksum: &[u8; 16]| u128::from_be_bytes(*checksum).to_le_bytes();
        checksums.extend(checksums.iter().map(reversed).collect::<Vec<_>>());
        let built = self.files().filter_map(|file| file.modified).min();
        Compiled { checksums, built }
    }

    /// What the instruction at an address does to registers and memory.
    pub fn effect(&self, address: u64) -> Option<Effect> {
        self.arch()?.effect(self.code(address)?, address)
    }

    /// The variables of the function at an address, and of those inlined in it.
    pub fn locals(&self, address: u64) -> Vec<Local> {
        self.read_types(address, types::locals).unwrap_or_default()
    }

    /// The global variable that holds `data`, with its type as the code at `address` knows it.
    pub fn global(&self, address: u64, data: u64) -> Option<(Symbol<'_>, Arc<Type>)> {
        let symbol = self.variable(data)?;
        let id = self.read_types(address, |reading, scopes| {
            types::global(reading, scopes, symbol)
        })?;
        Some((symbol, self.type_of(id)?))
    }

    /// `id` must come from this module.
    pub fn type_of(&self, id: TypeId) -> Option<Arc<Type>> {
        self.read_types(id.home, |reading, _| reading.type_of(id))
    }

    /// A text that has the names of types, fields or local variables, as it may be shown.
    pub fn shown_name(&self, name: String) -> String {
        self.redaction.symbol(name.into()).into_owned()
    }

    /// The register and offset that give the caller's stack pointer, as the unwind tables have them at an address.
    pub fn frame_address(&self, address: u64) -> Option<(Register, i64)> {
        self.unwind_tables()?.frame_address(address)
    }

    fn read_types<T>(
        &self,
        address: u64,
        question: impl FnOnce(&mut Reading, &mut Scopes) -> Option<T>,
    ) -> Option<T> {
        self.ask(address, |dwarf, address| Ok(dwarf.read(address, question)))?
    }

    /// The first fault met in the DWARF so far.
    pub fn dwarf_error(&self) -> Option<&str> {
        self.dwarf_error.get().map(String::as_str)
    }

    fn ask<T>(
        &self,
        address: u64,
        question: impl FnOnce(&Dwarf, u64) -> addr2line::gimli::Result<T>,
    ) -> Option<T> {
        let note = |error| drop(self.dwarf_error.set(error));
        let dwarf = self.dwarf.get_or_init(|| {
            let file = self.files().find(|file| file.has_dwarf())?;
            Dwarf::load(file.clone(), self.supplement.clone(), &self.split)
                .map(Mutex::new)
                .map_err(note)
                .ok()
        });
        // addr2line looks up `address..address + 1`.
        address.checked_add(1)?;
        question(&*dwarf.as_ref()?.lock().ok()?, address)
            .map_err(|error| note(error.to_string()))
            .ok()
    }
}
