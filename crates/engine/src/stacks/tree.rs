//! Call chains merged by name.

use std::cmp::Reverse;
use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use units::Span;

/// Samples, and the sum of their periods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub samples: u64,
    pub weight: u64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.weight = self.weight.saturating_add(other.weight);
    }
}

pub(super) const ROOT: u32 = 0;

#[derive(Default)]
struct Node {
    parent: u32,
    label: u32,
    own: Amount,
    total: Amount,
    /// [`ROOT`] for none.
    first_child: u32,
    next_sibling: u32,
}

/// A node comes after its parent. The root has no label.
pub struct Tree {
    nodes: Vec<Node>,
    /// By parent and label. Most nodes have one child, and the first is not listed.
    ids: FxHashMap<(u32, u32), u32>,
}

impl Default for Tree {
    fn default() -> Self {
        Self {
            nodes: vec![Node::default()],
            ids: FxHashMap::default(),
        }
    }
}

/// A box of a flame graph.
#[derive(Debug, PartialEq, Eq)]
pub struct Placed {
    pub label: u32,
    pub depth: u16,
    pub span: Span,
    pub amount: Amount,
    /// The part of it that was sampled in this very frame.
    pub own: Amount,
    /// The place of the box above it.
    pub parent: Option<usize>,
}

/// A box is a set of nodes with one label, each with what it brings.
type Members = Vec<(u32, Amount)>;

fn sum(amounts: impl IntoIterator<Item = Amount>) -> Amount {
    let mut sum = Amount::default();
    amounts.into_iter().for_each(|amount| sum += amount);
    sum
}

impl Tree {
    pub(super) fn child(&mut self, parent: u32, label: u32) -> u32 {
        let (new, first) = (
            self.nodes.len() as u32,
            self.nodes[parent as usize].first_child,
        );
        let id = match first {
            ROOT => {
                self.nodes[parent as usize].first_child = new;
                new
            }
            _ if self.nodes[first as usize].label == label => first,
            _ => *self.ids.entry((parent, label)).or_insert(new),
        };
        if id == new {
            self.nodes.push(Node {
                parent,
                label,
                ..Node::default()
            });
        }
        id
    }

    /// Those that have samples, once it is finished.
    fn children(&self, node: u32) -> impl Iterator<Item = u32> {
        let some = |id: u32| (id != ROOT).then_some(id);
        std::iter::successors(some(self.nodes[node as usize].first_child), move |&id| {
            some(self.nodes[id as usize].next_sibling)
        })
    }

    pub(super) fn label(&self, node: u32) -> Option<u32> {
        (node != ROOT).then(|| self.nodes[node as usize].label)
    }

    pub(super) fn add(&mut self, node: u32, amount: Amount) {
        self.nodes[node as usize].own += amount;
    }

    /// Must follow the last `add`.
    pub(super) fn finish(&mut self) {
        self.ids = FxHashMap::default();
        self.nodes.shrink_to_fit();
        self.nodes.iter_mut().for_each(|it| it.first_child = ROOT);
        for id in (1..self.nodes.len()).rev() {
            let node = &mut self.nodes[id];
            node.total += node.own;
            let (parent, total) = (node.parent as usize, node.total);
            if total.samples > 0 {
                self.nodes[parent].total += total;
                self.nodes[id].next_sibling =
                    std::mem::replace(&mut self.nodes[parent].first_child, id as u32);
            }
        }
    }

    pub(super) fn heap_size(&self) -> usize {
        size_of_val(&*self.nodes)
    }

    pub fn total(&self) -> Amount {
        self.nodes[0].total
    }

    /// The samples that end in each label.
    pub fn own(&self) -> FxHashMap<u32, Amount> {
        let mut own = FxHashMap::<u32, Amount>::default();
        for node in self.nodes.iter().filter(|node| node.own.samples > 0) {
            *own.entry(node.label).or_default() += node.own;
        }
        own
    }

    /// Sums the samples by the keys of the calls on their chain. A sample counts once for a key, however often
    /// recursion repeats it. `key` gets the labels of caller and callee.
    pub fn totals(&self, key: impl Fn(Option<u32>, u32) -> Option<u32>) -> FxHashMap<u32, Amount> {
        // By key: the sum, and how many of the calls on the way down have it.
        let mut sums = Vec::<(Amount, u32)>::new();
        let (mut path, mut next) = (Vec::<(u32, Option<u32>)>::new(), self.nodes[0].first_child);
        loop {
            if next != ROOT {
                let node = &self.nodes[next as usize];
                let key = key(self.label(node.parent), node.label);
                if let Some(key) = key {
                    sums.resize(sums.len().max(key as usize + 1), Default::default());
                    let (sum, open) = &mut sums[key as usize];
                    if *open == 0 {
                        *sum += node.total;
                    }
                    *open += 1;
                }
                path.push((node.next_sibling, key));
                next = node.first_child;
            } else if let Some((sibling, key)) = path.pop() {
                key.into_iter().for_each(|key| sums[key as usize].1 -= 1);
                next = sibling;
            } else {
                let sums = (0..).zip(sums).map(|(key, (sum, _))| (key, sum));
                return sums.filter(|it| it.1.samples > 0).collect();
            }
        }
    }

    /// The members of all boxes under one, or else at the top, in the order of their labels.
    fn below(&self, is_inverted: bool, members: Option<&[(u32, Amount)]>) -> Members {
        let (node, root) = (|id: u32| &self.nodes[id as usize], [(ROOT, self.total())]);
        let mut below: Members = match (is_inverted, members) {
            (true, None) => (1..self.nodes.len() as u32)
                .map(|id| (id, node(id).own))
                .filter(|it| it.1.samples > 0)
                .collect(),
            (true, Some(members)) => members
                .iter()
                .map(|&(id, amount)| (node(id).parent, amount))
                .filter(|it| it.0 != ROOT)
                .collect(),
            (false, _) => members
                .unwrap_or(&root)
                .iter()
                .flat_map(|it| self.children(it.0))
                .map(|id| (id, node(id).total))
                .collect(),
        };
        below.sort_by_key(|member| node(member.0).label);
        below
    }

    /// At most `most` boxes that weigh at least `least`, row by row, the heaviest on the left. Inverted, the sampled
    /// functions are at the top and their callers below.
    pub fn flame(&self, is_inverted: bool, least: u64, most: usize) -> Vec<Placed> {
        let node = |id: u32| &self.nodes[id as usize];
        let (mut placed, mut pending) = (
            Vec::new(),
            std::collections::VecDeque::from([(self.below(is_inverted, None), 0, 0_u16, None)]),
        );
        while let Some((members, mut start, depth, parent)) = pending.pop_front() {
            let boxes = members.chunk_by(|a, b| node(a.0).label == node(b.0).label);
            let mut boxes: Vec<_> = boxes
                .map(|members| (sum(members.iter().map(|it| it.1)), members))
                .collect();
            boxes.sort_by_key(|(amount, _)| Reverse(amount.weight));
            for (amount, members) in boxes
                .into_iter()
                .take_while(|(amount, _)| amount.weight >= least)
            {
                if placed.len() == most {
                    return placed;
                }
                let span = Span(start, start.saturating_add(amount.weight));
                let sampled = members.iter().filter(|_| !is_inverted || depth == 0);
                pending.push_back((
                    self.below(is_inverted, Some(members)),
                    start,
                    depth.saturating_add(1),
                    Some(placed.len()),
                ));
                placed.push(Placed {
                    label: node(members[0].0).label,
                    depth,
                    span,
                    amount,
                    own: sum(sampled.map(|it| node(it.0).own)),
                    parent,
                });
                start = span.1;
            }
        }
        placed
    }

    /// What this tree has in each box of another's [flame graph](Self::flame). `label` gives its label for the other's.
    pub fn amounts_in(
        &self,
        is_inverted: bool,
        placed: &[Placed],
        label: impl Fn(u32) -> Option<u32>,
    ) -> Vec<Amount> {
        let (mut members, mut amounts) = (Vec::<Members>::new(), Vec::new());
        for siblings in placed.chunk_by(|a, b| a.parent == b.parent) {
            let above = siblings[0]
                .parent
                .map(|at| std::mem::take(&mut members[at]));
            let below = self.below(is_inverted, above.as_deref());
            let before =
                |label: u32| below.partition_point(|it| self.nodes[it.0 as usize].label < label);
            for placed in siblings {
                let own = &below
                    [label(placed.label).map_or(0..0, |label| before(label)..before(label + 1))];
                amounts.push(sum(own.iter().map(|it| it.1)));
                members.push(own.to_vec());
            }
        }
        amounts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each chain is labels from the outermost, and a weight.
    fn tree(chains: &[(&[u32], u64)]) -> Tree {
        let mut tree = Tree::default();
        for &(labels, weight) in chains {
            let leaf = labels
                .iter()
                .fold(ROOT, |node, &label| tree.child(node, label));
            tree.add(leaf, Amount { samples: 1, weight });
        }
        tree.finish();
        tree
    }

    #[test]
    fn recursion_counts_a_sample_once() {
        let tree = tree(&[(&[1, 2, 2, 2, 3], 10), (&[1, 2], 5), (&[1, 3], 1)]);
        let weights = |sums: FxHashMap<u32, Amount>| {
            [1, 2, 3].map(|label| sums.get(&label).map_or(0, |it| it.weight))
        };
        assert_eq!(weights(tree.totals(|_, callee| Some(callee))), [16, 15, 11]);
        assert_eq!(weights(tree.own()), [0, 5, 11]);
        assert_eq!(
            weights(tree.totals(|caller, callee| caller.filter(|_| callee == 2))),
            [15, 10, 0]
        );
    }

    #[test]
    fn a_baseline_is_matched_by_the_whole_path() {
        let (main, baseline) = (
            tree(&[(&[1, 2, 3], 10), (&[1, 3], 4)]),
            tree(&[(&[1, 3], 7), (&[1, 4, 3], 2)]),
        );
        let weights = |is_inverted| {
            let amounts = baseline.amounts_in(is_inverted, &main.flame(is_inverted, 1, 100), Some);
            Vec::from_iter(amounts.iter().map(|it| it.weight))
        };
        assert_eq!(weights(false), [9, 0, 7, 0]);
        assert_eq!(weights(true), [9, 0, 7, 0]);
    }

    #[test]
    fn an_inverted_graph_merges_what_was_sampled() {
        let tree = tree(&[(&[1, 2, 3], 10), (&[1, 2], 5), (&[1, 3], 1)]);
        let boxes = |is_inverted| {
            let placed = tree.flame(is_inverted, 2, 100).into_iter();
            placed
                .map(|it| (it.depth, it.label, it.span.0, it.span.1))
                .collect::<Vec<_>>()
        };
        assert_eq!(boxes(false), [(0, 1, 0, 16), (1, 2, 0, 15), (2, 3, 0, 10)]);
        assert_eq!(
            boxes(true),
            [
                (0, 3, 0, 11),
                (0, 2, 11, 16),
                (1, 2, 0, 10),
                (1, 1, 11, 16),
                (2, 1, 0, 10)
            ]
        );
    }
}
