//! One event's profiles of several runs. Their tables are put end to end, so most columns only get another base.

use std::collections::TryReserveError;
use std::sync::Arc;

use units::{Axis, TimeUnit};

use super::slot::Slot;
use super::tasks::{Renumbering, mark_shared_ids};
use crate::profile::{Branch, Chunk, Clock, Context, Frame, Packed, Profile, StackEnd, UserPart};

pub struct Joined {
    all: Profile,
    branches: Vec<Branch>,
}

/// A column in which 0 stands for none.
fn rewritten(
    column: &Packed,
    len: usize,
    value: impl Fn(u64) -> u64,
) -> Result<Packed, TryReserveError> {
    let rows = 0..if column.most() == 0 { 0 } else { len };
    let values = rows
        .map(|row| column.get(row))
        .map(|it| if it == 0 { 0 } else { value(it) });
    Packed::new(&Vec::from_iter(values))
}

impl Joined {
    /// With no records yet.
    pub fn like(first: &Profile) -> Self {
        let all = Profile {
            name: first.name.clone(),
            is_joined: true,
            records: 0,
            axis: Axis {
                len: 0,
                ..first.axis
            },
            clock: match first.axis.unit {
                TimeUnit::Nanoseconds => Clock::Nanoseconds,
                _ => first.clock,
            },
            origin: 0,
            chunks: Vec::new(),
            ops: Vec::new(),
            sites: Default::default(),
            contexts: Vec::new(),
            threads: Vec::new(),
            frames: Vec::new(),
            stack_ends: Vec::new(),
            generated: Default::default(),
            ..*first
        };
        Self {
            all,
            branches: Vec::new(),
        }
    }

    /// The tables must not have `run`'s entries yet.
    fn moved(&self, chunk: &Chunk, run: &Profile, slot: Slot) -> Result<Chunk, TryReserveError> {
        let all = &self.all;
        // Of what a completed profile had, only the numbers of its stack copies still mean something.
        let copy = |packed: u64| match UserPart::unpack(packed) {
            UserPart::Copy(number) if !run.stack_ends.is_empty() => {
                UserPart::Copy(all.stack_ends.len() as u32 + number).pack()
            }
            _ => 0,
        };
        let mut moved = Chunk {
            site: chunk.site.plus(all.sites.len() as u32),
            op: chunk.op.plus(all.ops.len() as u32),
            context: chunk.context.plus(all.contexts.len() as u32),
            alias: rewritten(&chunk.alias, chunk.len, |it| {
                it + all.sites.aliases.len() as u64
            })?,
            stack: rewritten(&chunk.stack, chunk.len, |it| it + all.frames.len() as u64)?,
            user_part: rewritten(&chunk.user_part, chunk.len, copy)?,
            ..chunk.clone()
        };
        moved.scale.start = moved.scale.start.saturating_add(slot.start_of(run));
        if let Some(stacks) = &mut moved.branches {
            stacks.branches = stacks.branches.plus(self.branches.len() as u32);
        }
        Ok(moved)
    }

    /// `run` is complete. `modules` has the number that each of its modules has among all.
    pub fn add(
        &mut self,
        run: &Profile,
        slot: Slot,
        renumbering: &Renumbering,
        modules: &[u32],
    ) -> Result<(), TryReserveError> {
        for chunk in &run.chunks {
            let chunk = self.moved(chunk, run, slot)?;
            self.all.chunks.push(chunk);
        }
        let all = &mut self.all;
        let [site, frame, thread] =
            [all.sites.len(), all.frames.len(), all.threads.len()].map(|it| it as u32);
        let table = run
            .chunks
            .iter()
            .find_map(|it| Some(&it.branches.as_ref()?.table));
        let branches = table.into_iter().flat_map(|it| it.iter());
        self.branches
            .extend(branches.map(|it| it.with_ends(site + it.from, site + it.to)));
        all.frames.extend(run.frames.iter().map(|it| Frame {
            caller: it.caller.map(|it| frame + it),
            site: site + it.site,
        }));
        all.contexts.extend(run.contexts.iter().map(|&it| Context {
            thread: thread + it.thread,
            ..it
        }));
        let end = |it: StackEnd| StackEnd {
            module: modules[it.module as usize],
            ..it
        };
        all.stack_ends
            .extend(run.stack_ends.iter().map(|it| it.map(end)));
        all.generated.extend(
            run.generated
                .iter()
                .map(|(own, &address)| (site + own, address)),
        );
        all.sites.append(&run.sites, slot.run, slot.first_mapping);
        all.ops.extend_from_slice(&run.ops);
        renumbering.append(&mut all.threads, &run.threads, slot.run);
        (all.records, all.axis.len) = (all.records + run.records, slot.span.1);
        Ok(())
    }

    pub fn finish(Self { mut all, branches }: Self) -> Profile {
        let table = Arc::<[_]>::from(branches);
        for stacks in all.chunks.iter_mut().filter_map(|it| it.branches.as_mut()) {
            stacks.table = table.clone();
        }
        mark_shared_ids(&mut all.threads);
        all
    }
}
