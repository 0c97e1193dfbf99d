//! A trace's calls as the same tree that stacks make.

use std::rc::Rc;

use super::call_tree::CallTree;
use super::tree::{Amount, ROOT, Tree};
use crate::calls::Calls;

impl Calls<'_> {
    /// The calls of all threads that pass, merged by function and weighed by time. A label is a function's number.
    ///
    /// A filter on code keeps the paths through that code. Each path is one sample.
    pub async fn call_tree(&self) -> Rc<CallTree> {
        let make = async {
            let (totals, passing) = (self.totals().await, self.passing_functions());
            let is_picked = |function: u32| {
                (passing.as_ref()).is_none_or(|all| all.get(function as usize) == Some(&true))
            };
            let (mut tree, mut path, mut labels) = (Tree::default(), Vec::new(), 0);
            for branch in &totals.tree {
                path.truncate(branch.depth as usize);
                let (mut node, mut is_inside) = path.last().copied().unwrap_or((ROOT, false));
                if let Some(function) = branch.node.function {
                    node = tree.child(node, function);
                    is_inside |= is_picked(function);
                    labels = labels.max(function + 1);
                    if let (true, weight @ 1..) = (is_inside, branch.node.own.time) {
                        tree.add(node, Amount { samples: 1, weight });
                    }
                }
                path.push((node, is_inside));
            }
            let names = (0..labels).map(|function| self.function(function).key.clone());
            CallTree::of(tree, names.collect(), 0)
        };
        let key = (self.source.clone(), self.filter.clone());
        self.engine.awaited(key, make).await
    }
}
