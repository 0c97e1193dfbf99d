//! A tree of the samples that pass a filter, with each frame's totals.

use std::cmp::Reverse;
use std::rc::Rc;

use model::{Code, Profile, is_kernel};

use super::labels::Labeller;
use super::leaves::{ByLeaf, Leaves};
use super::tree::{Amount, ROOT, Tree};
use crate::cache::Cached;
use crate::dimension::Dimension;
use crate::samples::Samples;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameTotal {
    pub label: u32,
    /// In it or in anything that it calls. Recursion counts a sample once.
    pub total: Amount,
    pub own: Amount,
}

pub struct CallTree {
    pub tree: Tree,
    /// By label. Names match across captures, where labels do not.
    pub names: Vec<String>,
    /// Those that have samples, in the order of their labels.
    pub frames: Vec<FrameTotal>,
    /// The samples that have no caller.
    pub unchained: u64,
}

impl Cached for CallTree {
    fn heap_size(&self) -> usize {
        let names = self.names.iter().map(|it| size_of::<String>() + it.len());
        self.tree.heap_size() + size_of_val(&*self.frames) + names.sum::<usize>()
    }
}

impl Samples<'_> {
    /// `by` says what a frame is: a function, an inlined one, a file, a line or a module.
    pub async fn call_tree(&self, by: Dimension) -> Rc<CallTree> {
        let make = async {
            let leaves = self.fold((), || ByLeaf).await;
            CallTree::new(self.profile, &self.code, by, &leaves)
        };
        self.engine.awaited(self.key(by), make).await
    }
}

/// Adds the chains above some leaves. Gives the node from which each of the profile's frames was called.
fn add_callers(
    profile: &Profile,
    leaves: &Leaves,
    labeller: &mut Labeller,
    tree: &mut Tree,
) -> Vec<u32> {
    let (frames, mut is_used) = (&profile.frames, vec![false; profile.frames.len()]);
    for frame in leaves.0.iter().filter_map(|((frame, _), _)| *frame) {
        is_used[frame as usize] = true;
    }
    // A frame comes after its caller.
    for (id, frame) in frames.iter().enumerate().rev() {
        if let (true, Some(caller)) = (is_used[id], frame.caller) {
            is_used[caller as usize] = true;
        }
    }
    let in_kernel = |site: u32| profile.sites.pc(site as usize).is_some_and(is_kernel);
    let mut callers = vec![ROOT; frames.len()];
    for (id, frame) in frames.iter().enumerate() {
        if let (true, Some(caller)) = (is_used[id], frame.caller) {
            // Where the kernel was entered, the chain has the interrupted instruction itself.
            let site = frames[caller as usize].site;
            let is_return = in_kernel(site) == in_kernel(frame.site);
            callers[id] = labeller.extend(tree, callers[caller as usize], site, is_return);
        }
    }
    callers
}

impl CallTree {
    fn new(profile: &Profile, code: &Code, by: Dimension, leaves: &Leaves) -> Self {
        let (mut tree, mut labeller, mut unchained) = (Tree::default(), Labeller::new(code, by), 0);
        let callers = add_callers(profile, leaves, &mut labeller, &mut tree);
        for &((frame, site), amount) in &leaves.0 {
            let mut node = frame.map_or(ROOT, |frame| callers[frame as usize]);
            // A chain mostly ends at the sample itself, but a precise sample can lie in another function.
            let function = |site: u32| code.at(site as usize).function;
            let end = frame.map(|frame| profile.frames[frame as usize].site);
            if let Some(end) = end.filter(|&end| function(end) != function(site)) {
                node = labeller.extend(&mut tree, node, end, false);
            }
            unchained += if node == ROOT { amount.samples } else { 0 };
            let leaf = labeller.extend(&mut tree, node, site, false);
            tree.add(leaf, amount);
        }
        Self::of(tree, labeller.names(), unchained)
    }

    pub(super) fn of(mut tree: Tree, names: Vec<String>, unchained: u64) -> Self {
        tree.finish();
        let (own, totals) = (tree.own(), tree.totals(|_, callee| Some(callee)));

        let frame = |(label, total)| FrameTotal {
            label,
            total,
            own: own.get(&label).copied().unwrap_or_default(),
        };
        let mut frames: Vec<_> = totals.into_iter().map(frame).collect();
        frames.sort_unstable_by_key(|frame| frame.label);
        Self {
            tree,
            names,
            frames,
            unchained,
        }
    }

    pub fn name(&self, label: u32) -> &str {
        &self.names[label as usize]
    }

    pub fn find(&self, name: &str) -> Option<FrameTotal> {
        self.frames
            .iter()
            .copied()
            .find(|it| self.name(it.label) == name)
    }

    /// The frame with the most weight of its own.
    pub fn heaviest(&self) -> Option<FrameTotal> {
        self.frames
            .iter()
            .copied()
            .max_by_key(|it| (it.own.weight, Reverse(it.label)))
    }

    /// The labels that call this one, the heaviest first.
    pub fn callers(&self, label: u32) -> Vec<(u32, Amount)> {
        heaviest_first(
            self.tree
                .totals(|caller, callee| caller.filter(|_| callee == label)),
        )
    }

    /// The labels that this one calls, the heaviest first.
    pub fn callees(&self, label: u32) -> Vec<(u32, Amount)> {
        heaviest_first(
            self.tree
                .totals(|caller, callee| (caller == Some(label)).then_some(callee)),
        )
    }
}

fn heaviest_first(sums: impl IntoIterator<Item = (u32, Amount)>) -> Vec<(u32, Amount)> {
    let mut sums = Vec::from_iter(sums);
    sums.sort_unstable_by_key(|&(label, amount)| (Reverse(amount.weight), label));
    sums
}
