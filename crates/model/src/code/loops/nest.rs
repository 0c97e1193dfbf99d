//! Loops and their nesting, as Havlak defines them: a header, and the blocks below it in a depth-first walk that lead
//! back to it. So a cycle with several entries is a loop too.

use symbols::Instruction;

use super::assembly::is_indirect_jump;
use super::body::{Governor, governor};
use super::graph::{Edge, Graph};
use super::recovery;
use crate::code::instruction::Function;
use crate::code::listing::{decode, outline};

/// The search stops once it has visited each block so many times on average, which no compiled nest comes near.
const MOST_VISITS: usize = 256;

pub struct Loop {
    /// The block that each iteration starts with.
    pub header: usize,
    /// In order, with those of the loops inside it.
    pub blocks: Vec<usize>,
    pub parent: Option<usize>,
    pub depth: u16,
    pub is_innermost: bool,
}

impl Loop {
    pub fn holds(&self, block: usize) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }
}

pub struct Nest {
    pub graph: Graph,
    /// Each comes after those around it.
    pub loops: Vec<Loop>,
    /// The innermost loop of each block.
    innermost: Vec<Option<usize>>,
}

impl Nest {
    /// `None` unless the function's bounds are known. It has no loops if its code is not at hand.
    pub fn of(function: &Function) -> Option<Self> {
        let (symbols, range) = function.symbol.as_ref()?;
        let instructions = decode(symbols, range.clone()).collect();
        Some(Self::new(recovery::graph(symbols, instructions)))
    }

    /// The same loops, sooner. Most instructions may have no text.
    pub(crate) fn in_outline(function: &Function) -> Option<Self> {
        let (symbols, range) = function.symbol.as_ref()?;
        match outline(symbols, range.clone()) {
            // A jump table is found by the instructions that lead to it.
            instructions if instructions.iter().any(is_indirect_jump) => Self::of(function),
            instructions => Some(Self::new(recovery::graph(symbols, instructions))),
        }
    }

    fn new(graph: Graph) -> Self {
        // Code that the start does not lead to, such as an exception's handler, is walked afterwards.
        let count = graph.blocks.len();
        let (mut order, mut is_seen) = (Vec::new(), vec![false; count]);
        for root in 0..count {
            graph.walk(root, &mut is_seen, |block, below| {
                order.push((block, below))
            });
        }
        let mut ranks = vec![0; count];
        (order.iter().enumerate()).for_each(|(rank, it)| ranks[it.0] = rank);
        let mut nest = Self {
            innermost: vec![None; count],
            loops: Vec::new(),
            graph,
        };
        let (mut marks, mut visits) = (vec![usize::MAX; count], 0);
        for &(header, below) in order.iter().rev() {
            let is_below =
                |&block: &usize| (ranks[header] - below..=ranks[header]).contains(&ranks[block]);
            let mut open = Vec::from_iter(nest.graph.sources(header).filter(is_below));
            if open.is_empty() || visits > MOST_VISITS * count {
                continue;
            }
            let mut blocks = vec![header];
            marks[header] = header;
            while let Some(block) = open.pop() {
                if std::mem::replace(&mut marks[block], header) != header {
                    blocks.push(block);
                    open.extend(nest.graph.sources(block).filter(is_below));
                }
            }
            visits += blocks.len();
            nest.add(header, blocks);
        }
        nest
    }

    fn add(&mut self, header: usize, mut blocks: Vec<usize>) {
        let parent = self.innermost[header];
        if let Some(parent) = parent {
            self.loops[parent].is_innermost = false;
        }
        blocks.sort_unstable();
        (blocks.iter()).for_each(|&block| self.innermost[block] = Some(self.loops.len()));
        self.loops.push(Loop {
            header,
            blocks,
            parent,
            depth: parent.map_or(0, |it| self.loops[it].depth.saturating_add(1)),
            is_innermost: true,
        });
    }

    /// The innermost loop around the instruction at a stated address.
    pub fn loop_at(&self, address: u64) -> Option<&Loop> {
        Some(&self.loops[self.innermost[self.graph.block_at(address)?]?])
    }

    /// The stated address of a loop's header.
    pub fn address(&self, of: &Loop) -> u64 {
        self.graph.code(of.header)[0].address
    }

    /// `saxpy+0x1c`, after its header.
    pub fn name(&self, function: &Function, of: &Loop) -> String {
        let offset = self.address(of) - self.graph.instructions[0].address;
        format!("{}+{offset:#x}", function.key)
    }

    /// Those of [`Graph::instructions`] that a loop holds.
    pub fn rows(&self, of: &Loop) -> impl Iterator<Item = usize> + Clone {
        (of.blocks.iter()).flat_map(|&block| self.graph.blocks[block].clone())
    }

    pub fn body(&self, of: &Loop) -> impl Iterator<Item = &Instruction> + Clone {
        self.rows(of).map(|row| &self.graph.instructions[row])
    }

    pub fn back_edges(&self, of: &Loop) -> impl Iterator<Item = usize> {
        let edges = self.graph.incoming[of.header].iter().copied();
        edges.filter(|&edge| of.holds(self.graph.edges[edge].from))
    }

    /// Calls also enter a loop that starts its function.
    pub fn entries(&self, of: &Loop) -> impl Iterator<Item = usize> {
        let edges = of.blocks.iter().flat_map(|&it| &self.graph.incoming[it]);
        (edges.copied()).filter(|&edge| !of.holds(self.graph.edges[edge].from))
    }

    /// What set the predicate of the instruction in a row. In a loop, that may be its iteration before.
    pub fn governor(&self, row: usize) -> Option<Governor> {
        let code = &self.graph.instructions;
        let around = Vec::from_iter(
            self.loop_at(code[row].address)
                .into_iter()
                .flat_map(|it| self.rows(it)),
        );
        let (before, after) = around.split_at(around.partition_point(|&it| it < row));
        let earlier = (before.iter().rev())
            .chain(after.iter().rev())
            .copied()
            .chain((0..row).rev());
        governor(&code[row], earlier.map(|it| &code[it]))
    }

    pub fn exits(&self, of: &Loop) -> impl Iterator<Item = usize> {
        let leaves = |edge: Edge| edge.to.is_none_or(|to| !of.holds(to));
        let edges = of.blocks.iter().flat_map(|&it| &self.graph.outgoing[it]);
        (edges.copied()).filter(move |&edge| leaves(self.graph.edges[edge]))
    }
}

#[cfg(test)]
mod tests {
    use symbols::{Arch, disassemble};

    use super::*;

    /// The header, depth and instructions of each loop.
    fn loops(code: &[u8]) -> Vec<(u64, u16, usize)> {
        let instructions = disassemble(Arch::X86_64, code, 0).unwrap().collect();
        let nest = Nest::new(recovery::graph(&symbols::Module::default(), instructions));
        let describe = |it: &Loop| (nest.address(it), it.depth, nest.rows(it).count());
        nest.loops.iter().map(describe).collect()
    }

    #[test]
    fn loops_nest() {
        // 0: nop; 1: nop; 2: jne 1; 4: jne 0; 6: ret
        let code = [0x90, 0x90, 0x75, 0xfd, 0x75, 0xfa, 0xc3];
        assert_eq!(loops(&code), [(0, 0, 4), (1, 1, 2)]);
    }

    #[test]
    fn a_loop_that_is_entered_at_its_test_has_that_as_its_header() {
        // 0: jmp 3; 2: nop; 3: jne 2; 5: ret
        assert_eq!(loops(&[0xeb, 1, 0x90, 0x75, 0xfd, 0xc3]), [(3, 0, 2)]);
    }

    #[test]
    fn a_jump_back_to_a_shared_return_is_no_loop() {
        // 0: jne 3; 2: ret; 3: jmp 2
        assert_eq!(loops(&[0x75, 1, 0xc3, 0xeb, 0xfd]), []);
        assert_eq!(loops(&[]), []);
    }

    #[test]
    fn a_cycle_with_two_entries_is_a_loop() {
        // 0: jne 3; 2: nop; 3: jne 2; 5: ret
        assert_eq!(loops(&[0x75, 1, 0x90, 0x75, 0xfd, 0xc3]), [(3, 0, 2)]);
    }

    #[test]
    fn the_cases_of_a_switch_are_in_the_loop_around_it() {
        // 0: jmp *%rax; 2: jmp 0; 4: jmp 0; 6: ret
        let code = [0xff, 0xe0, 0xeb, 0xfc, 0xeb, 0xfa, 0xc3];
        assert_eq!(loops(&code), [(0, 0, 3)]);
    }
}
