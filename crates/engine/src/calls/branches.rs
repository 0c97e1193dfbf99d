//! The edges of a trace's control flow, with how often each was followed.

use pt::{Block, Pass, Profile, Transfer};
use rustc_hash::FxHashMap;

use super::flow::SLICE;
use super::selected::{Calls, passes};
use crate::cache::Cached;

/// A module of the outline, and the address that its binary states, if that is at hand.
pub type Address = (u32, Option<u64>);

/// The same pair of addresses may come several times.
#[derive(Default)]
pub struct Branches {
    /// From each branch that was taken to its target.
    pub taken: Vec<([Address; 2], u64)>,
    /// From an instruction to a later one of its function, which flow reached with no branch but calls that returned.
    pub fall_throughs: Vec<([Address; 2], u64)>,
}

struct Counted(Profile);

impl Cached for Counted {
    fn heap_size(&self) -> usize {
        self.0.heap_size()
    }
}

impl Calls<'_> {
    /// The filters on code apply to the last instruction before each branch.
    pub async fn followed_branches(&self) -> Branches {
        let (index, window) = (&self.flow.index, self.window(true));
        let counted = self.engine.resumed(
            (self.source.clone(), window.clone()),
            || Pass::branches(index, window.clone()),
            |pass| self.advance(pass, SLICE / 8),
            |pass| Counted(pass.finish_profile(index)),
        );
        let Counted(profile) = &*counted.await;
        let (passing, mut all) = (self.passing(), Branches::default());
        let blocks = self.blocks();
        let is_picked = |id: usize| {
            let last = || self.instructions().of_block(id).last();
            passes(&passing.functions, blocks[id].function)
                && (passing.instructions.as_ref())
                    .is_none_or(|marks| last().is_some_and(|&it| marks[it as usize]))
        };
        let address = |block: &Block, at: u64| {
            let (module, symbols) = self.ask(|machine| machine.symbols(block.image, at));
            (module, symbols.map(|it| it.1))
        };
        let last = |block: &Block| address(block, block.last_address());

        // What no jump, call or fall-through explains came back from a call, also from one into missing code.
        let mut unexplained = FxHashMap::<_, u64>::default();
        let ran = || blocks.iter().zip(profile.counts.iter().copied());
        for (block, count) in ran() {
            *unexplained
                .entry((block.image, block.start, block.function))
                .or_default() += count;
        }
        for (&ends, &count) in &profile.branches {
            let [from, to] = ends.map(|id| &blocks[id as usize]);
            let (transfer, key) = (from.transfer(to), (to.image, to.start, to.function));
            if let Some(left) = unexplained
                .get_mut(&key)
                .filter(|_| transfer != Transfer::Return)
            {
                *left = left.saturating_sub(count);
            }
            let edge = ([last(from), address(to, to.start)], count);
            match transfer {
                _ if !is_picked(ends[0] as usize) => {}
                Transfer::FallThrough if from.function != to.function => {}
                Transfer::FallThrough => all.fall_throughs.push(edge),
                Transfer::Taken | Transfer::Return => all.taken.push(edge),
            }
        }
        for (id, (block, count)) in ran().enumerate() {
            if count == 0 || !is_picked(id) {
                continue;
            }
            if block.instructions > 1 {
                let ends = [address(block, block.start), last(block)];
                all.fall_throughs.push((ends, count));
            }
            let after = block.start.wrapping_add(block.bytes.into());
            if let Some(left @ 1..) = unexplained.get_mut(&(block.image, after, block.function))
                && block.is_call()
            {
                let returns = count.min(*left);
                *left -= returns;
                all.fall_throughs
                    .push(([last(block), address(block, after)], returns));
            }
        }
        all
    }
}
