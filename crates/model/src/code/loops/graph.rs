//! A function's basic blocks, and the edges between them.

use std::collections::BTreeMap;
use std::ops::Range;

use symbols::{Flow, Instruction};

use super::assembly::{is_padding, is_trap};

/// By row, where a branch or call leads when the instruction does not tell: the cases of a jump table, the places
/// where a cold part comes back, or nowhere for a call that never returns.
pub(super) type Destinations = BTreeMap<usize, Vec<u64>>;

/// How control leaves a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Taken,
    NotTaken,
    /// The block ends in no branch.
    Falls,
    /// To one of several places, by a jump table or through a cold part.
    Indirect,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: usize,
    /// `None` if it leaves the function.
    pub to: Option<usize>,
    pub way: Way,
}

#[derive(Default)]
pub struct Graph {
    /// In order of their addresses.
    pub instructions: Vec<Instruction>,
    /// The rows of `instructions` in each block. The function starts with the first.
    pub blocks: Vec<Range<usize>>,
    /// Those that fall come last, in the order of their blocks.
    pub edges: Vec<Edge>,
    /// For each block, indexes of `edges`.
    pub incoming: Vec<Vec<usize>>,
    pub outgoing: Vec<Vec<usize>>,
}

impl Graph {
    pub(super) fn new(instructions: Vec<Instruction>, known: &Destinations) -> Self {
        let mut graph = Self {
            instructions,
            ..Self::default()
        };
        graph.blocks = graph.cut(known);
        graph.incoming = vec![Vec::new(); graph.blocks.len()];
        graph.outgoing = graph.incoming.clone();
        let mut falls = Vec::new();
        for block in 0..graph.blocks.len() {
            let next = Some(block + 1).filter(|&next| next < graph.blocks.len());
            let last = graph.last(block);
            let (flow, stops, target) = (last.flow, is_trap(last), last.target);
            let listed = known.get(&(graph.blocks[block].end - 1));
            let targets = match flow {
                Flow::Jump | Flow::Conditional => listed.map_or(target.as_slice(), Vec::as_slice),
                _ => &[],
            };
            let way = if targets.len() == 1 {
                Way::Taken
            } else {
                Way::Indirect
            };
            for &target in targets {
                graph.join(block, graph.block_at(target), way);
            }
            match flow {
                Flow::Conditional => graph.join(block, next, Way::NotTaken),
                Flow::Next | Flow::Call if !stops && listed.is_none() => falls.push((block, next)),
                _ => {}
            }
        }
        for (block, next) in falls {
            if block == 0 || !graph.is_unused_padding(block) {
                graph.join(block, next, Way::Falls);
            }
        }
        graph
    }

    /// Padding after a jump is a block of its own, since it never runs and the code after it may.
    fn cut(&self, known: &Destinations) -> Vec<Range<usize>> {
        let (mut starts, mut is_dead) = (vec![0, self.instructions.len()], false);
        for (row, it) in self.instructions.iter().enumerate() {
            if is_dead && !is_padding(it) {
                starts.push(row);
                is_dead = false;
            }
            let is_branch = !matches!(it.flow, Flow::Next | Flow::Call);
            if is_branch || is_trap(it) || known.contains_key(&row) {
                is_dead = it.flow != Flow::Conditional;
                starts.push(row + 1);
                starts.extend(
                    it.target
                        .filter(|_| is_branch)
                        .and_then(|at| self.row_at(at)),
                );
            }
        }
        starts.extend(known.values().flatten().filter_map(|&at| self.row_at(at)));
        starts.sort_unstable();
        starts.dedup();
        starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    fn join(&mut self, from: usize, to: Option<usize>, way: Way) {
        self.outgoing[from].push(self.edges.len());
        if let Some(to) = to {
            self.incoming[to].push(self.edges.len());
        }
        self.edges.push(Edge { from, to, way });
    }

    pub(super) fn is_unused_padding(&self, block: usize) -> bool {
        self.incoming[block].is_empty() && self.code(block).iter().all(is_padding)
    }

    pub(crate) fn sources(&self, block: usize) -> impl Iterator<Item = usize> {
        self.incoming[block]
            .iter()
            .map(|&edge| self.edges[edge].from)
    }

    pub(crate) fn block_of(&self, row: usize) -> usize {
        self.blocks.partition_point(|block| block.end <= row)
    }

    pub fn code(&self, block: usize) -> &[Instruction] {
        &self.instructions[self.blocks[block].clone()]
    }

    pub fn last(&self, block: usize) -> &Instruction {
        &self.instructions[self.blocks[block].end - 1]
    }

    /// That of the instruction which starts at an address.
    pub fn row_at(&self, address: u64) -> Option<usize> {
        (self
            .instructions
            .binary_search_by_key(&address, |it| it.address))
        .ok()
    }

    pub fn block_at(&self, address: u64) -> Option<usize> {
        Some(self.block_of(self.row_at(address)?))
    }

    /// Walks depth first from a block through those not yet seen. Each is visited after all that it is the first to
    /// reach, with how many those are.
    pub(super) fn walk(
        &self,
        root: usize,
        is_seen: &mut [bool],
        mut visit: impl FnMut(usize, usize),
    ) {
        let mut path = Vec::from_iter((!is_seen[root]).then_some((root, 0, 0)));
        let mut visited = 0;
        while let Some((block, done, first)) = path.pop() {
            is_seen[block] = true;
            match self.outgoing[block].get(done) {
                Some(&edge) => {
                    let to = self.edges[edge].to.filter(|&to| !is_seen[to]);
                    path.push((block, done + 1, first));
                    path.extend(to.map(|to| (to, 0, visited)));
                }
                None => {
                    visit(block, visited - first);
                    visited += 1;
                }
            }
        }
    }
}
