//! A function's instructions as text, each with its place in the source.

use std::ops::Range;

use rustc_hash::FxHashMap;
use symbols::{Arch, Compiled, Flow, Frame, Instruction, Module, disassemble};

use crate::dictionary::Dictionary;

/// No more of one function is disassembled.
pub const LONGEST_FUNCTION: u64 = 1 << 20;

pub struct Listed {
    /// Its text names the symbol that it refers to.
    pub instruction: Instruction,
    stack: u32,
}

/// Instructions in order of their stated addresses.
#[derive(Default)]
pub struct Listing {
    pub rows: Vec<Listed>,
    stacks: Dictionary<Vec<Frame>>,
    /// For each of [`Self::paths`].
    pub compiled: FxHashMap<String, Compiled>,
}

/// The instructions in a range of stated addresses; none if the code is not at hand.
pub fn decode(symbols: &Module, range: Range<u64>) -> impl Iterator<Item = Instruction> {
    let decoded =
        code(symbols, &range).and_then(|(arch, code)| disassemble(arch, code, range.start));
    decoded.into_iter().flatten()
}

/// The same as an [outline](Arch::outline).
pub(super) fn outline(symbols: &Module, range: Range<u64>) -> Vec<Instruction> {
    let decoded = code(symbols, &range).and_then(|(arch, code)| arch.outline(code, range.start));
    decoded.into_iter().flatten().collect()
}

fn code<'a>(symbols: &'a Module, range: &Range<u64>) -> Option<(Arch, &'a [u8])> {
    let len = range.end.saturating_sub(range.start).min(LONGEST_FUNCTION) as usize;
    let code = symbols.code(range.start)?;
    Some((symbols.arch()?, &code[..len.min(code.len())]))
}

/// The instruction that starts at a stated address.
pub fn decode_one(symbols: &Module, address: u64) -> Option<Instruction> {
    decode(symbols, address..address.saturating_add(15)).next()
}

/// `memcpy@plt`, or `+0x20` within the function that starts at `home`.
fn target_name(symbols: &Module, instruction: &Instruction, home: u64) -> Option<String> {
    // `adrp` gives a page, and whatever starts there is a coincidence.
    let target = instruction
        .target
        .filter(|_| !instruction.text.starts_with("adrp"))?;
    let symbol = symbols
        .function(target)
        .or_else(|| symbols.variable(target))?;
    Some(match target - symbol.start {
        offset if symbol.start == home => format!("+{offset:#x}"),
        0 => symbol.name().into_owned(),
        offset => format!("{}+{offset:#x}", symbol.name()),
    })
}

impl Listing {
    /// A whole function. Empty if its code is not at hand.
    pub fn new(symbols: &Module, range: Range<u64>) -> Self {
        let mut listing = Self::default();
        for instruction in decode(symbols, range.clone()) {
            listing.push(Some(symbols), instruction, range.start);
        }
        listing
    }

    /// Single instructions, for code whose bounds or bytes are unknown. Those that cannot be decoded have no text.
    pub fn of_addresses(symbols: Option<&Module>, addresses: impl Iterator<Item = u64>) -> Self {
        let mut listing = Self::default();
        for address in addresses {
            let decoded = symbols.and_then(|symbols| decode_one(symbols, address));
            let instruction = decoded.unwrap_or(Instruction {
                address,
                size: 1,
                text: String::new(),
                flow: Flow::Next,
                target: None,
                element_bits: None,
                access_bytes: None,
            });
            listing.push(symbols, instruction, u64::MAX);
        }
        listing
    }

    fn push(&mut self, symbols: Option<&Module>, mut instruction: Instruction, home: u64) {
        if let Some(name) = symbols.and_then(|symbols| target_name(symbols, &instruction, home)) {
            instruction.text += &format!(" <{name}>");
        }
        let frames = symbols.map(|symbols| symbols.frames(instruction.address));
        let paths = frames
            .iter()
            .flatten()
            .filter_map(|frame| frame.file.as_ref());
        for (path, symbols) in paths.filter_map(|path| Some((path, symbols?))) {
            if !self.compiled.contains_key(path) {
                self.compiled
                    .insert(path.clone(), symbols.compiled(instruction.address, path));
            }
        }
        let stack = self.stacks.id(frames.unwrap_or_default());
        self.rows.push(Listed { instruction, stack });
    }

    /// A row's inline stack, innermost first.
    pub fn frames(&self, row: usize) -> &[Frame] {
        &self.stacks.values[self.rows[row].stack as usize]
    }

    /// The path of every file that a row comes from, with repeats.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let frames = self.stacks.values.iter().flatten();
        frames.filter_map(|frame| frame.line.and(frame.file.as_deref()))
    }

    /// The row that holds an address.
    pub fn row_at(&self, address: u64) -> Option<usize> {
        let after = self
            .rows
            .partition_point(|row| row.instruction.address <= address);
        let found = &self.rows[after.checked_sub(1)?].instruction;
        (address - found.address < found.size.into()).then_some(after - 1)
    }

    /// The jumps from row to row.
    pub fn arrows(&self) -> Vec<(u32, u32)> {
        let arrow = |(from, row): (usize, &Listed)| {
            let jumps = matches!(row.instruction.flow, Flow::Jump | Flow::Conditional);
            let to = self.row_at(row.instruction.target.filter(|_| jumps)?)?;
            Some((from as u32, to as u32))
        };
        self.rows.iter().enumerate().filter_map(arrow).collect()
    }
}
