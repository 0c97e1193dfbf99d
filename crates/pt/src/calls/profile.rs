//! Totals: a call tree for each thread, the durations of each function's calls, and how often each block ran.

use std::ops::Range;

use rustc_hash::FxHashMap;
use units::order;

use super::cost::{Cost, slot};
use super::parts::Parts;
use crate::Gap;

const MOST_NODES: usize = 1 << 21;
/// How many blocks [`Profile::visits`] holds at most.
const MOST_VISITS: usize = 1 << 15;
const WAYS: usize = 4;
const NONE: u32 = u32::MAX;

/// A function under a chain of callers. One that calls itself stays in the same node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Node {
    /// The function; `None` for the root of a thread.
    pub function: Option<u32>,
    /// The calls whose start was seen.
    pub calls: u64,
    /// The cost of its own instructions.
    pub own: Cost,
    /// Whether it called itself.
    pub recurses: bool,
    parent: u32,
}

/// A node met on a walk of the tree.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    /// The number of its node, as [`Profile::parts`] has it.
    pub id: u32,
    /// The thread.
    pub thread: u32,
    /// 0 for the thread's root.
    pub depth: u32,
    /// The node.
    pub node: Node,
    /// Its cost with that of everything under it.
    pub total: Cost,
}

/// The calls of a function that took about equally long.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bucket {
    /// How many there were.
    pub calls: u64,
    /// When the slowest ran.
    pub slowest: Range<u64>,
    /// The thread of the slowest.
    pub thread: u32,
    /// The one that ran longest. It is another than the slowest if that one waited.
    pub busiest: BusyCall,
}

/// A call, and how much of its duration it ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BusyCall {
    /// From its start to its end.
    pub time: Range<u64>,
    /// The thread.
    pub thread: u32,
    /// Its duration without interrupts, system calls and the time during which tracing was off.
    pub running: u64,
}

impl Bucket {
    /// Notes a call that may be the slowest or the busiest.
    #[cold]
    fn rank(&mut self, call: BusyCall) {
        let length = |time: &Range<u64>| time.end - time.start;
        if self.calls == 0 || length(&call.time) > length(&self.slowest) {
            (self.slowest, self.thread) = (call.time.clone(), call.thread);
        }
        if self.calls == 0 || call.running > self.busiest.running {
            self.busiest = call;
        }
    }

    /// The index in [`Profile::durations`] of a duration. There are four buckets to an octave.
    #[inline(always)]
    pub fn of(duration: u64) -> usize {
        let shift = (duration | 4).ilog2() - 2;
        (4 * u64::from(shift) + (duration >> shift)) as usize
    }

    /// The shortest duration in the bucket at an index of [`Profile::durations`].
    pub fn least(index: usize) -> u64 {
        let shift = (index / 4).saturating_sub(1);
        ((index - 4 * shift) as u64).saturating_mul(1 << shift)
    }
}

/// One run of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Visit {
    /// The index in [`Code::blocks`](crate::Code::blocks).
    pub block: u32,
    /// The thread.
    pub thread: u32,
    /// Its runtime address.
    pub address: u64,
    /// The depth of its function's callees, in the terms of [`Slice::depth`](crate::Slice::depth).
    pub depth: i32,
    /// When it ended.
    pub time: u64,
}

/// The totals of a trace or of a [`Window`](crate::Window).
#[derive(Debug, Default)]
pub struct Profile {
    /// How often each of [`Code::blocks`](crate::Code::blocks) ran, or was reached if it has no code. It may be shorter.
    pub counts: Vec<u64>,
    /// For a window, its first blocks in order.
    pub visits: Vec<Visit>,
    /// For [`Pass::branches`](crate::Pass::branches), how often flow went from one block to another.
    pub branches: FxHashMap<[u32; 2], u64>,
    /// For a window with a [`Split`](crate::Split).
    pub parts: Parts,
    pub(crate) window: Range<u64>,
    nodes: Vec<Node>,
    roots: Vec<u32>,
    children: FxHashMap<(u32, u32), u32>,
    /// For each function, some parents and nodes that it was last looked up with, by the parent's low bits.
    recent: Vec<[(u32, u32); WAYS]>,
    durations: Vec<Vec<Bucket>>,
}

impl Profile {
    pub(crate) fn new(window: Range<u64>) -> Self {
        Self {
            window,
            ..Self::default()
        }
    }

    fn add_node(&mut self, parent: u32, function: Option<u32>) -> u32 {
        self.nodes.push(Node {
            function,
            parent,
            ..Node::default()
        });
        self.nodes.len() as u32 - 1
    }

    fn root(&mut self, thread: u32) -> u32 {
        if *slot(&mut self.roots, thread as usize, NONE) == NONE {
            self.roots[thread as usize] = self.add_node(NONE, None);
        }
        self.roots[thread as usize]
    }

    #[inline(always)]
    pub(crate) fn child(&mut self, thread: u32, parent: Option<u32>, function: u32) -> u32 {
        let parent = parent.unwrap_or_else(|| self.root(thread));
        match slot(&mut self.recent, function as usize, [(NONE, NONE); WAYS])
            [parent as usize % WAYS]
        {
            (known, node) if known == parent => node,
            _ => self.find_child(thread, parent, function),
        }
    }

    fn find_child(&mut self, thread: u32, parent: u32, function: u32) -> u32 {
        let node = match self.children.get(&(parent, function)) {
            _ if self.nodes[parent as usize].function == Some(function) => parent,
            Some(&node) => node,
            None if self.nodes.len() < MOST_NODES => self.adopt(parent, function),
            None => {
                let root = self.root(thread);
                let rest = self.adopt(root, Gap::TreeFull as u32);
                self.adopt(rest, function)
            }
        };
        self.nodes[node as usize].recurses |= node == parent;
        self.recent[function as usize][parent as usize % WAYS] = (parent, node);
        node
    }

    fn adopt(&mut self, parent: u32, function: u32) -> u32 {
        self.children
            .get(&(parent, function))
            .copied()
            .unwrap_or_else(|| {
                let node = self.add_node(parent, Some(function));
                self.children.insert((parent, function), node);
                node
            })
    }

    /// Puts all that a thread has done so far under a caller: its root becomes that function, and gets a new root.
    pub(crate) fn reveal(&mut self, thread: u32, function: u32) -> u32 {
        let (node, root) = (self.root(thread), self.add_node(NONE, None));
        self.nodes[node as usize].function = Some(function);
        self.nodes[node as usize].parent = root;
        self.children.insert((root, function), node);
        self.roots[thread as usize] = root;
        node
    }

    #[inline(always)]
    pub(crate) fn charge(&mut self, node: u32, cost: Cost) {
        self.nodes[node as usize].own += cost;
    }

    #[inline(always)]
    pub(crate) fn call(&mut self, node: u32, time: u64) {
        self.nodes[node as usize].calls += u64::from(self.window.contains(&time));
    }

    #[inline(always)]
    pub(crate) fn time_call(&mut self, function: u32, thread: u32, time: Range<u64>, away: u64) {
        let Range { start, end } = time;
        if start >= self.window.start && end <= self.window.end {
            let buckets = slot(&mut self.durations, function as usize, Vec::new());
            let bucket = slot(buckets, Bucket::of(end - start), Bucket::default());
            // The busiest ran no longer than the slowest took.
            if bucket.calls == 0 || end - start > bucket.busiest.running {
                let running = (end - start).saturating_sub(away);
                bucket.rank(BusyCall {
                    time,
                    thread,
                    running,
                });
            }
            bucket.calls += 1;
        }
    }

    pub(crate) fn visit(&mut self, visit: Visit) {
        *slot(&mut self.counts, visit.block as usize, 0) += 1;
        if !self.is_full() {
            self.visits.push(visit);
        }
    }

    /// The calls of a node so far.
    pub(crate) fn calls(&self, node: u32) -> u64 {
        self.nodes[node as usize].calls
    }

    /// About how many bytes it holds.
    pub fn heap_size(&self) -> usize {
        let buckets = self.durations.iter().map(|it| size_of_val(&**it));
        size_of_val(&*self.counts)
            + size_of_val(&*self.visits)
            + 2 * size_of_val(&*self.nodes)
            + self.branches.capacity() * size_of::<([u32; 2], u64)>()
            + buckets.sum::<usize>()
            + self.parts.heap_size()
    }

    /// Whether [`Self::visits`] has no room for more.
    pub fn is_full(&self) -> bool {
        self.visits.len() >= MOST_VISITS
    }

    /// The calls of a function that were seen from start to end, by duration. The last bucket is not empty.
    /// A duration includes the time during which tracing was off.
    pub fn durations(&self, function: u32) -> &[Bucket] {
        self.durations
            .get(function as usize)
            .map_or(&[], Vec::as_slice)
    }

    /// Every node under which something happened, parents before their children and the costliest first.
    pub fn tree(&self) -> Vec<Branch> {
        let mut children = vec![Vec::new(); self.nodes.len()];
        for (index, node) in self
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| node.parent != NONE)
        {
            children[node.parent as usize].push(index as u32);
        }
        let roots = self
            .roots
            .iter()
            .enumerate()
            .filter(|&(_, &root)| root != NONE);
        let mut order: Vec<u32> = roots.clone().map(|(_, &root)| root).collect();
        for at in 0..self.nodes.len() {
            order.extend(&children[order[at] as usize]);
        }
        let mut totals: Vec<_> = self
            .nodes
            .iter()
            .map(|node| (node.own, node.calls))
            .collect();
        for &index in order.iter().rev() {
            let (cost, calls) = totals[index as usize];
            if let Some(parent) = totals.get_mut(self.nodes[index as usize].parent as usize) {
                parent.0 += cost;
                parent.1 += calls;
            }
        }
        let weight = |&(_, _, node): &(u32, u32, u32)| {
            (
                totals[node as usize].0.time,
                totals[node as usize].0.instructions,
            )
        };
        let mut waiting: Vec<_> = roots
            .map(|(thread, &root)| (thread as u32, 0, root))
            .collect();
        order::sort_by_key(&mut waiting, weight);
        let mut branches = Vec::new();
        while let Some((thread, depth, index)) = waiting.pop() {
            if totals[index as usize] != Default::default() {
                branches.push(Branch {
                    id: index,
                    thread,
                    depth,
                    node: self.nodes[index as usize],
                    total: totals[index as usize].0,
                });
                let first = waiting.len();
                waiting.extend(
                    children[index as usize]
                        .iter()
                        .map(|&child| (thread, depth + 1, child)),
                );
                order::sort_by_key(&mut waiting[first..], weight);
            }
        }
        branches
    }
}

/// A function's share of a tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FunctionTotal {
    /// The function.
    pub function: u32,
    /// The calls whose start was seen.
    pub calls: u64,
    /// The cost of its own instructions.
    pub own: Cost,
    /// That with the cost of its callees, counted once under recursion.
    pub total: Cost,
}

/// Sums [`Profile::tree`] by function, in the order of their numbers.
pub fn function_totals(tree: &[Branch]) -> Vec<FunctionTotal> {
    let (mut totals, mut path) = (
        Vec::<(Option<FunctionTotal>, u32)>::new(),
        Vec::<u32>::new(),
    );
    for branch in tree {
        for left in path.drain((branch.depth as usize).saturating_sub(1)..) {
            totals[left as usize].1 -= 1;
        }
        let Some(function) = branch.node.function else {
            continue;
        };
        let (sums, active) = slot(&mut totals, function as usize, (None, 0));
        let sums = sums.get_or_insert(FunctionTotal {
            function,
            ..FunctionTotal::default()
        });
        sums.calls += branch.node.calls;
        sums.own += branch.node.own;
        if *active == 0 {
            sums.total += branch.total;
        }
        *active += 1;
        path.push(function);
    }
    totals.into_iter().filter_map(|(sums, _)| sums).collect()
}
