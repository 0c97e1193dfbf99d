//! How often each run of instructions, and each instruction of a function, was reached.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::selected::{Calls, passes};
use crate::cache::Cached;

/// An address that flow came to.
pub struct Target {
    pub location: String,
    pub function: u32,
    pub count: u64,
    /// Those that pass, from here up to the next branch.
    pub instructions: u64,
}

impl Cached for Vec<Target> {
    fn heap_size(&self) -> usize {
        self.iter()
            .map(|it| size_of::<Target>() + it.location.len())
            .sum()
    }
}

impl Calls<'_> {
    /// How many instructions of each block pass, if the filter is finer than functions.
    pub(super) fn picks(&self) -> Option<Vec<u16>> {
        let passing = self.passing();
        let (marks, instructions) = (passing.instructions.as_ref()?, self.instructions());
        let count = |block: usize| {
            let own = instructions.of_block(block).iter();
            own.filter(|&&it| marks[it as usize]).count() as u16
        };
        Some((0..self.blocks().len()).map(count).collect())
    }

    /// Blocks that an interrupt cut short, and those of a patched kernel, share their start with others.
    pub async fn targets(&self) -> Rc<Vec<Target>> {
        let totals = self.totals_of(self.window(true)).await;
        self.engine
            .cached((self.source.clone(), self.filter.clone()), || {
                let (passing, mut places, mut targets) =
                    (self.passing(), FxHashMap::default(), Vec::new());
                let picks = self.picks();
                for (id, (block, &count)) in
                    self.blocks().iter().zip(&totals.profile.counts).enumerate()
                {
                    let each = u64::from(picks.as_ref().map_or(block.instructions, |it| it[id]));
                    if count == 0
                        || !passes(&passing.functions, block.function)
                        || each == 0 && picks.is_some()
                    {
                        continue;
                    }
                    let at = *places
                        .entry((block.function, block.start))
                        .or_insert_with(|| {
                            let location =
                                self.ask(|machine| machine.location(block.image, block.start));
                            targets.push(Target {
                                location,
                                function: block.function,
                                count: 0,
                                instructions: 0,
                            });
                            targets.len() - 1
                        });
                    targets[at].count += count;
                    targets[at].instructions += count * each;
                }
                targets
            })
    }

    /// How often each instruction of a function ran in the filter's time and contexts, by its address in the terms of
    /// the symbols that come with them.
    pub async fn executed(
        &self,
        function: u32,
    ) -> (Option<Arc<symbols::Module>>, BTreeMap<u64, u64>) {
        let totals = self.totals_of(self.window(true)).await;
        self.executed_in(&totals.profile.counts, function)
    }

    /// The same, where `runs` says how often each block ran.
    pub(crate) fn executed_in(
        &self,
        runs: &[u64],
        function: u32,
    ) -> (Option<Arc<symbols::Module>>, BTreeMap<u64, u64>) {
        let (blocks, mut symbols, mut counts) = (self.blocks(), None, BTreeMap::<u64, u64>::new());
        let is_own =
            |(block, count): &(&pt::Block, &u64)| block.function == function && **count > 0;
        for (block, count) in blocks.iter().zip(runs).filter(is_own) {
            // The kernel's blocks have runtime addresses, which its symbols may not.
            let found = self
                .ask(|machine| machine.symbols(block.image, block.start))
                .1;
            let shift = found
                .as_ref()
                .map_or(0, |found| found.1.wrapping_sub(block.start));
            symbols = symbols.or(found.map(|found| found.0));
            for instruction in self.ask(|machine| machine.disassemble(block)) {
                *counts
                    .entry(instruction.address.wrapping_add(shift))
                    .or_default() += count;
            }
        }
        (symbols, counts)
    }
}
