//! How the address of an access changes from one trip of a loop to the next.

use symbols::{Sum, Value};

use super::flow::{Addressing, Holder, holders};
use crate::code::loops::Loop;

/// An address that depends on more values than this is not followed.
const MOST_NODES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// It moves by the same amount each time, which is known where it is a constant.
    Steps(Option<i64>),
    /// It comes from a load that gives its own next address, as `p = p->next` does.
    Chases,
    /// It comes from another load that moves, as in `a[b[i]]`.
    Indirect,
    /// It changes in some other way, as a hash does.
    Computed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Linear,
    Load,
    Other,
    /// It may differ each time, whatever went before.
    Unknown,
}

/// A value that is made in the loop.
struct Node {
    row: usize,
    value: Value,
    kind: Kind,
    /// A bit for each node that it is made from.
    inputs: u64,
}

/// All that an address is made from within a loop.
struct Slice(Vec<Node>);

impl Slice {
    fn each(&self, set: u64) -> impl Iterator<Item = (u64, &Node)> {
        let bits = (0..self.0.len()).map(|index| 1 << index);
        bits.zip(&self.0).filter(move |it| set & it.0 != 0)
    }

    /// A set with all that it is made from, but not what lies behind the nodes in `ends`.
    fn reach(&self, mut set: u64, ends: u64) -> u64 {
        loop {
            let wider = self
                .each(set & !ends)
                .fold(set, |all, it| all | it.1.inputs);
            if std::mem::replace(&mut set, wider) == wider {
                return set;
            }
        }
    }

    fn those(&self, test: impl Fn(u64, &Node) -> bool) -> u64 {
        let passing = self.each(u64::MAX).filter(|&(bit, node)| test(bit, node));
        passing.fold(0, |all, it| all | it.0)
    }

    /// `None` if the address is the same on every trip.
    fn walk(&self, roots: u64) -> Option<Walk> {
        let of_kind = |kind| self.those(|_, node| node.kind == kind);
        let cyclic = |ends| self.those(|bit, node| self.reach(node.inputs, ends) & bit != 0);
        let sources = cyclic(0) | of_kind(Kind::Unknown);
        let moving = self.those(|bit, _| self.reach(bit, 0) & sources != 0);
        let loads = of_kind(Kind::Load);
        let near = self.reach(roots, loads) & moving;
        // A parser that adds each item's length to its position runs ahead all the same.
        let advances = near & of_kind(Kind::Linear) & cyclic(!of_kind(Kind::Linear)) != 0;
        Some(match () {
            () if near == 0 => return None,
            () if near & loads & sources != 0 && !advances => Walk::Chases,
            () if near & loads & !sources != 0 => Walk::Indirect,
            () if near & !of_kind(Kind::Linear) != 0 => Walk::Computed,
            () => Walk::Steps(None),
        })
    }
}

impl Addressing {
    /// For the access at a stated address, in the innermost loop that moves it. `None` if none does, or if that cannot be told.
    pub fn walk(&self, address: u64) -> Option<Walk> {
        let row = self.nest.graph.row_at(address)?;
        let (effect, innermost) = (self.effect(row), self.nest.loop_at(address));
        let sum = effect.address?;
        if effect.is_gather {
            return Some(Walk::Computed);
        }
        for around in std::iter::successors(innermost, |it| Some(&self.nest.loops[it.parent?])) {
            let mut slice = Slice(Vec::new());
            let roots =
                self.add_inputs(&mut slice, row, holders(sum.registers()).collect(), around)?;
            match slice.walk(roots) {
                Some(Walk::Steps(_)) => {
                    return Some(Walk::Steps(self.step_of_sum(row, sum, around, 0)));
                }
                Some(walk) => return Some(walk),
                None => {}
            }
        }
        None
    }

    /// Adds the definitions of what a row reads, and gives their set.
    fn add_inputs(
        &self,
        slice: &mut Slice,
        row: usize,
        read: Vec<Holder>,
        around: &Loop,
    ) -> Option<u64> {
        let mut set = 0;
        for holder in read {
            for (row, value) in self.definitions(row, holder, Some(around))?.found {
                let known = slice
                    .0
                    .iter()
                    .position(|it| (it.row, it.value) == (row, value));
                let index = Some(known.unwrap_or(slice.0.len())).filter(|&it| it < MOST_NODES)?;
                set |= 1 << index;
                if known.is_none() {
                    let (kind, read) = self.origin(row, value);
                    slice.0.push(Node {
                        row,
                        value,
                        kind,
                        inputs: 0,
                    });
                    slice.0[index].inputs = self.add_inputs(slice, row, read, around)?;
                }
            }
        }
        Some(set)
    }

    fn origin(&self, row: usize, value: Value) -> (Kind, Vec<Holder>) {
        let address = self.effect(row).address.map_or(0, Sum::registers);
        let (kind, registers, slot) = match value {
            Value::Sum(sum) => (Kind::Linear, sum.registers(), None),
            Value::Linear(registers) => (Kind::Linear, registers, None),
            Value::Loaded(past, _) => match self.slot(row, past) {
                None => (Kind::Load, address, None),
                slot => (Kind::Linear, 0, slot),
            },
            Value::Other(registers, reads_memory) => (
                Kind::Other,
                registers,
                self.slot(row, 0).filter(|_| reads_memory),
            ),
            Value::Accumulated(register) => (Kind::Linear, 1 << register, self.slot(row, 0)),
            Value::Unknown => (Kind::Unknown, 0, None),
        };
        (kind, holders(registers).chain(slot).collect())
    }

    fn step_of_sum(&self, row: usize, sum: Sum, around: &Loop, depth: u8) -> Option<i64> {
        let mut terms = sum.base.map(|it| (it, 1)).into_iter().chain(sum.index);
        terms.try_fold(0_i64, |all, (register, scale)| {
            let step = self.step(row, Holder::Register(register), around, depth)?;
            all.checked_add(step.checked_mul(scale)?)
        })
    }

    /// What a trip adds to a holder, where one chain of instructions does that.
    fn step(&self, row: usize, holder: Holder, around: &Loop, depth: u8) -> Option<i64> {
        let (mut chain, mut added, mut at) = (Vec::new(), 0_i64, (row, holder));
        while chain.len() + usize::from(depth) < 8 {
            let (row, value) = match self.definitions(at.0, at.1, Some(around))?.found[..] {
                [] => return Some(0),
                [only] => only,
                _ => return None,
            };
            if let Some((_, before)) = chain.iter().find(|it: &&(usize, i64)| it.0 == row) {
                return added.checked_sub(*before);
            }
            chain.push((row, added));
            match (self.copied(row, value), value) {
                (Some((from, constant)), _) => {
                    (at, added) = ((row, from), added.checked_add(constant)?)
                }
                (None, Value::Sum(sum)) => return self.step_of_sum(row, sum, around, depth + 2),
                // The address of any such load stays the same.
                (None, Value::Loaded(..)) => return Some(0),
                _ => return None,
            }
        }
        None
    }
}
