//! A64, from the tables. The Rust disassemblers either lack SVE or leave its operands out.

use super::table::ROWS;
use super::template::Printer;
use super::{Flow, Instruction};

pub(super) fn instructions(
    code: &[u8],
    start: u64,
    is_whole: bool,
) -> impl Iterator<Item = Instruction> {
    let words = code
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| u32::from_le_bytes(bytes));
    words.zip(0..).map(move |(word, index)| {
        let address = start.wrapping_add(4 * index);
        // The class of branches, exceptions and hints, and `udf`.
        match is_whole || word >> 26 & 0b111 == 0b101 || word >> 16 == 0 {
            true => decode(word, address),
            false => Instruction {
                address,
                size: 4,
                text: String::new(),
                flow: Flow::Next,
                target: None,
                element_bits: None,
                access_bytes: None,
            },
        }
    })
}

fn decode(word: u32, address: u64) -> Instruction {
    let mut rows = ROWS.iter().filter(|row| word & row.mask == row.value);
    let (text, target) = match rows.find_map(|row| Printer::print(row, word, address)) {
        Some(printed) => (printed.text, printed.target),
        None => (format!(".inst {word:#010x}"), None),
    };
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
    let flow = match mnemonic {
        "b" | "b.al" | "b.nv" | "br" | "braa" | "brab" | "braaz" | "brabz" => Flow::Jump,
        "bl" | "blr" | "blraa" | "blrab" | "blraaz" | "blrabz" => Flow::Call,
        "ret" | "retaa" | "retab" | "eret" | "eretaa" | "eretab" => Flow::Return,
        "cbz" | "cbnz" | "tbz" | "tbnz" => Flow::Conditional,
        _ if mnemonic.starts_with("b.") || mnemonic.starts_with("bc.") => Flow::Conditional,
        _ => Flow::Next,
    };
    let is_sve = word >> 25 & 0xf == 0b0010;
    let element_bits = if is_sve {
        element_bits(mnemonic, operands)
    } else {
        None
    };
    Instruction {
        address,
        size: 4,
        text,
        flow,
        target,
        element_bits,
        access_bytes: access_bytes(word),
    }
}

/// The first vector or predicate operand has the lane size, except in conversions, whose lanes fit the wider type.
fn element_bits(mnemonic: &str, operands: &str) -> Option<u16> {
    let mut sizes = operands
        .split('.')
        .skip(1)
        .filter_map(|suffix| Some(8 << "bhsdq".find(suffix.chars().next()?)?));
    if mnemonic.contains("cvt") {
        sizes.max()
    } else {
        sizes.next()
    }
}

/// From the size fields of the load and store classes (Arm ARM, C4.1, "Loads and Stores").
fn access_bytes(word: u32) -> Option<u8> {
    let bit = |at: u32| word >> at & 1;
    let (size, vector) = (word >> 30, bit(26) == 1);
    let power = match word >> 24 & 0b11_1011 {
        // Exclusive and ordered, with their pairs.
        0b00_1000 if !vector && bit(21) == 1 && bit(23) == 0 => 3 + bit(30),
        0b00_1000 if !vector => size,
        // Pairs.
        0b10_1000 | 0b10_1001 if vector => 3 + size,
        0b10_1000 | 0b10_1001 => 3 + bit(31),
        // One register, and atomics.
        0b11_1000 | 0b11_1001 if vector => size + 4 * bit(23),
        0b11_1000 | 0b11_1001 => size,
        _ => return None,
    };
    Some(1 << power)
}
