//! The jump tables of GCC and LLVM.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use symbols::{Flow, Instruction, Module};

use super::assembly::{mnemonic, operands, register};
use super::graph::{Destinations, Graph};

const MOST_CASES: u64 = 4096;
/// So many instructions before a jump are searched for its bounds check, and so many blocks for a register's value.
const GUARD_REACH: usize = 24;
const VALUE_REACH: usize = 4096;

/// A case lies at `base + (entry << shift)`.
struct Table {
    address: u64,
    entry_bytes: usize,
    is_signed: bool,
    base: u64,
    shift: u32,
}

/// For each of the indirect jumps in these rows whose table is found.
pub(super) fn cases(symbols: &Module, graph: &Graph, rows: &[usize]) -> Destinations {
    let table = |row| match mnemonic(&graph.instructions[row]) {
        "br" => a64_table(graph, row),
        _ => x86_table(graph, row),
    };
    let tables = Vec::from_iter(rows.iter().filter_map(|&row| Some((row, table(row)?))));
    let starts = FxHashSet::from_iter(tables.iter().map(|it| it.1.address));
    let read = |(row, table): &(usize, Table)| {
        // Past the end of a table of narrow entries, any bytes look like cases.
        let bound = bound(graph, *row);
        let count = bound.or((table.entry_bytes >= 4).then_some(MOST_CASES))?;
        let entries = symbols.code(table.address)?.chunks_exact(table.entry_bytes);
        let is_own = |index: u64| {
            index == 0
                || !starts.contains(&table.address.wrapping_add(index * table.entry_bytes as u64))
        };
        let cases = (0..count.min(MOST_CASES))
            .take_while(|&it| is_own(it))
            .zip(entries)
            .map(|it| table.case(it.1));
        let is_code = |at: &u64| graph.row_at(*at).is_some();
        let mut cases = Vec::from_iter(cases.take_while(|at| bound.is_some() || is_code(at)));
        cases.sort_unstable();
        cases.dedup();
        cases.iter().any(is_code).then_some((*row, cases))
    };
    tables.iter().filter_map(read).collect()
}

impl Table {
    fn case(&self, entry: &[u8]) -> u64 {
        let is_negative = self.is_signed && entry[entry.len() - 1] >= 0x80;
        let mut bytes = [if is_negative { 0xff } else { 0 }; 8];
        bytes[..entry.len()].copy_from_slice(entry);
        self.base
            .wrapping_add(u64::from_le_bytes(bytes) << self.shift)
    }
}

/// `#0x10`, `#2` or `$0xf`
fn number(operand: &str) -> Option<u64> {
    let digits = operand.strip_prefix(['#', '$'])?;
    match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    }
}

/// The number of entries, from the comparison or mask that comes last before a jump.
fn bound(graph: &Graph, row: usize) -> Option<u64> {
    let blocks = std::iter::successors(Some(graph.block_of(row)), |&block| {
        graph.sources(block).next()
    });
    let before = blocks.flat_map(|block| graph.code(block).iter().rev());
    let mut is_guarded = false;
    for it in before.take(GUARD_REACH) {
        match mnemonic(it) {
            "ja" | "jbe" | "b.hi" | "b.ls" if !is_guarded => is_guarded = true,
            _ if it.flow == Flow::Conditional => return None,
            name if name.starts_with(if is_guarded { "cmp" } else { "and" }) => {
                return operands(it).find_map(number)?.checked_add(1);
            }
            _ => {}
        }
    }
    None
}

/// The nearest row that passes a test, on any path to another.
fn nearest_before(graph: &Graph, row: usize, test: impl Fn(&Instruction) -> bool) -> Option<usize> {
    let (first, mut seen) = (graph.block_of(row), FxHashSet::default());
    let mut open = VecDeque::from([(first, row)]);
    while let Some((block, end)) = open.pop_front().filter(|_| seen.len() < VALUE_REACH) {
        if let Some(found) =
            (graph.blocks[block].start..end).rfind(|&it| test(&graph.instructions[it]))
        {
            return Some(found);
        }
        let sources = graph.sources(block).filter(|&it| seen.insert(it));
        open.extend(sources.map(|it| (it, graph.blocks[it].end)));
    }
    None
}

/// The row that sets a register before another row, with its operands.
fn a64_writer<'a>(graph: &'a Graph, row: usize, name: &str) -> Option<(usize, Vec<&'a str>)> {
    let general = |operand| register(operand, &['x', 'w']);
    let wanted = general(name)?;
    let found = nearest_before(graph, row, |it| {
        let only_reads = ["st", "cm", "ccm", "tst"]
            .iter()
            .any(|start| mnemonic(it).starts_with(start));
        it.flow == Flow::Next
            && !only_reads
            && operands(it).next().and_then(|it| register(it, &['x', 'w'])) == Some(wanted)
    })?;
    Some((found, operands(&graph.instructions[found]).collect()))
}

/// The address that `adr`, or `adrp` and `add`, leave in a register.
fn a64_address(graph: &Graph, row: usize, name: &str) -> Option<u64> {
    let stated = |(row, operands): (usize, Vec<&str>)| match (
        mnemonic(&graph.instructions[row]),
        &operands[..],
    ) {
        ("adr" | "adrp", [_, address]) => u64::from_str_radix(address.strip_prefix("0x")?, 16).ok(),
        _ => None,
    };
    let (row, operands) = a64_writer(graph, row, name)?;
    match (mnemonic(&graph.instructions[row]), &operands[..]) {
        ("add", [_, page, offset]) => {
            stated(a64_writer(graph, row, page)?)?.checked_add(number(offset)?)
        }
        _ => stated((row, operands)),
    }
}

/// `ldrh w0, [TABLE, w0, uxtw #1]; adr x1, BASE; add x0, x1, w0, sxth #2; br x0`
fn a64_table(graph: &Graph, row: usize) -> Option<Table> {
    let (add, sum) = a64_writer(graph, row, operands(&graph.instructions[row]).next()?)?;
    let ("add", [_, base, entry, extension @ ..]) = (mnemonic(&graph.instructions[add]), &sum[..])
    else {
        return None;
    };
    let (load, loaded) = a64_writer(graph, add, entry)?;
    let name = mnemonic(&graph.instructions[load]).strip_prefix("ldr")?;
    Some(Table {
        address: a64_address(graph, load, loaded.get(1)?)?,
        entry_bytes: graph.instructions[load]
            .access_bytes
            .filter(|&it| it <= 4)?
            .into(),
        is_signed: name.starts_with('s') || extension.iter().any(|it| it.starts_with("sxt")),
        base: a64_address(graph, add, base)?,
        shift: extension
            .last()
            .and_then(|it| number(it))
            .unwrap_or(0)
            .min(4) as u32,
    })
}

/// `jmp *TABLE(,%rax,8)`, or `lea TABLE(%rip),%rdx; movslq (%rdx,%rax,4),%rax; add %rdx,%rax; jmp *%rax`
fn x86_table(graph: &Graph, row: usize) -> Option<Table> {
    let operand = graph.instructions[row].text.split_once('*')?.1;
    if let Some((address, index)) = operand.split_once("(,") {
        return Some(Table {
            address: u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?,
            entry_bytes: if index.ends_with("8)") { 8 } else { 4 },
            is_signed: false,
            base: 0,
            shift: 0,
        });
    }
    let writer = |row, name: &str| {
        let writes = |it: &Instruction| {
            operands(it).last() == Some(name) && !matches!(mnemonic(it), "push" | "cmp" | "test")
        };
        nearest_before(graph, row, writes)
    };
    let is = |row: usize, name| Some(&graph.instructions[row]).filter(|it| mnemonic(it) == name);
    let add = writer(row, operand)?;
    let address =
        operands(is(add, "add")?).find_map(|name| is(writer(add, name)?, "lea")?.target)?;
    Some(Table {
        address,
        entry_bytes: 4,
        is_signed: true,
        base: address,
        shift: 0,
    })
}
