//! The edges that a function's instructions do not state, from the rest of its binary.

use std::collections::BTreeMap;
use std::ops::Range;

use symbols::{Flow, Instruction, Module};

use super::assembly::{is_indirect_jump, is_padding};
use super::graph::{Destinations, Graph, Way};
use super::jump_table;
use crate::code::listing::outline;

/// A table's address may be set in a case of another. Switches are followed this deep.
const ROUNDS: usize = 4;
/// No longer function is read to see whether it returns.
const LONGEST_CALLEE: u64 = 1024;
const NEVER_RETURN: [&str; 16] = [
    "abort",
    "exit",
    "_exit",
    "_Exit",
    "longjmp",
    "siglongjmp",
    "__longjmp_chk",
    "pthread_exit",
    "__assert_fail",
    "__stack_chk_fail",
    "__chk_fail",
    "__cxa_throw",
    "__cxa_rethrow",
    "_Unwind_Resume",
    "_ZSt9terminatev",
    "panic",
];

pub(super) fn graph(symbols: &Module, instructions: Vec<Instruction>) -> Graph {
    let plain = Graph::new(instructions, &Destinations::new());
    let mut known = dead_ends(symbols, &plain, |row| {
        // Only a call that padding or another path's code follows could make a false edge.
        is_padding(&plain.instructions[row + 1]) || plain.blocks[plain.block_of(row)].end == row + 1
    });
    known.extend(cold_detours(symbols, &plain));
    let rebuilt = |graph: Graph, known: &_| Graph::new(graph.instructions, known);
    let mut graph = if known.is_empty() {
        plain
    } else {
        rebuilt(plain, &known)
    };
    let mut unread = Vec::from_iter(
        (0..graph.instructions.len()).filter(|&row| is_indirect_jump(&graph.instructions[row])),
    );
    for _ in 0..ROUNDS {
        let found = jump_table::cases(symbols, &graph, &unread);
        if found.is_empty() {
            break;
        }
        unread.retain(|row| !found.contains_key(row));
        known.extend(found);
        graph = rebuilt(graph, &known);
    }
    // With only one jump left to lead there, code that nothing else leads to is among its cases.
    if let [row] = unread[..] {
        let is_orphan =
            |&block: &usize| graph.incoming[block].is_empty() && !graph.is_unused_padding(block);
        let orphans = (1..graph.blocks.len()).filter(is_orphan);
        known.insert(row, orphans.map(|it| graph.code(it)[0].address).collect());
        graph = rebuilt(graph, &known);
    }
    graph
}

/// Those of the suspected calls that never return.
fn dead_ends(symbols: &Module, graph: &Graph, is_suspect: impl Fn(usize) -> bool) -> Destinations {
    let mut verdicts = BTreeMap::new();
    let mut is_dead_end = |&row: &usize| {
        let call = &graph.instructions[row];
        call.flow == Flow::Call
            && is_suspect(row)
            && call.target.is_some_and(|at| {
                *verdicts
                    .entry(at)
                    .or_insert_with(|| never_returns(symbols, at))
            })
    };
    let rows = 0..graph.instructions.len().saturating_sub(1);
    rows.filter(|row| is_dead_end(row))
        .map(|row| (row, Vec::new()))
        .collect()
}

fn never_returns(symbols: &Module, address: u64) -> bool {
    let Some(callee) = symbols.function(address) else {
        return false;
    };
    let (name, range) = (
        callee.mangled.trim_end_matches("@plt"),
        callee.start..callee.end,
    );
    let stays = |it: &Instruction| match it.flow {
        Flow::Next | Flow::Call => true,
        Flow::Jump | Flow::Conditional => it.target.is_some_and(|it| range.contains(&it)),
        Flow::Return => false,
    };
    let ends_in_call = |code: Vec<Instruction>| {
        code.iter().all(stays)
            && code
                .iter()
                .rfind(|it| !is_padding(it))
                .is_some_and(|it| it.flow == Flow::Call)
    };
    NEVER_RETURN.contains(&name)
        || name.starts_with("_ZSt") && name.contains("__throw_")
        || range.end - range.start <= LONGEST_CALLEE
            && ends_in_call(outline(symbols, range.clone()))
}

/// The jumps to a part that the compiler moved away, such as `f.cold`, with the places where that comes back.
fn cold_detours(symbols: &Module, graph: &Graph) -> Destinations {
    let mut parts = BTreeMap::new();
    let part = |range: Range<u64>| {
        let plain = Graph::new(outline(symbols, range), &Destinations::new());
        let known = dead_ends(symbols, &plain, |_| true);
        Graph::new(plain.instructions, &known)
    };
    let leaving = graph
        .edges
        .iter()
        .filter(|it| it.to.is_none() && it.way == Way::Taken);
    let detour = |from: usize| {
        let target = graph.last(from).target?;
        let symbol = symbols
            .function(target)
            .filter(|it| it.mangled.contains(".cold"))?;
        let cold = &*parts
            .entry(symbol.start)
            .or_insert_with(|| part(symbol.start..symbol.end));
        // Several paths share the part, and one can start within a block.
        let (mut back, mut is_seen) = (Vec::new(), vec![false; cold.blocks.len()]);
        cold.walk(cold.block_at(target)?, &mut is_seen, |block, _| {
            let last = cold.last(block);
            let jumps = matches!(last.flow, Flow::Jump | Flow::Conditional);
            back.extend(
                last.target
                    .filter(|&it| jumps && graph.row_at(it).is_some()),
            );
        });
        back.sort_unstable();
        back.dedup();
        (!back.is_empty()).then(|| (graph.blocks[from].end - 1, back))
    };
    leaving.map(|it| it.from).filter_map(detour).collect()
}
