//! From a builder to a profile.

use std::mem::take;
use std::sync::Arc;

use model::{Chunk, Clock, Mode, Packed, Profile, set_times};
use perfdata::Sideband;
use spe::Field;
use units::{Axis, TimeUnit};

use super::namespace;
use super::resolve::{Resolver, Tables};
use super::store::Builder;

/// Tables that take less than this are sure to fit in what the worker holds back.
const SMALL_TABLES: usize = 16 << 20;

/// Whether what is made of tables of so many bytes can still be allocated. That is a few lists, and about half of it.
fn has_room_beside(tables: usize) -> bool {
    let block = |_| {
        let mut block = Vec::<u8>::new();
        block.try_reserve_exact(tables / 6).ok()?;
        Some(std::hint::black_box(block))
    };
    tables < SMALL_TABLES || (0..3).map(block).collect::<Option<Vec<_>>>().is_some()
}

impl Builder {
    /// `clock` is what the timestamps count, if there are any. The axis begins at the first record.
    ///
    /// The tables take their bytes from `spare`. Where that runs out, the last records make room.
    pub fn finish(
        &mut self,
        name: String,
        event: Option<usize>,
        is_spe: bool,
        clock: Clock,
        sideband: &Sideband,
        spare: &mut usize,
    ) -> Profile {
        let ops = self.ops();
        let clock = if ops.iter().any(|op| op.fields.has(Field::Timestamp)) {
            clock
        } else {
            Clock::Order
        };
        let unit = clock.unit();
        let mut guests: Vec<bool> = ops.iter().map(|op| op.mode == Mode::Guest).collect();
        if !guests.contains(&true) {
            guests.clear();
        }
        let (mut origins, frames) = (
            take(&mut self.origins).into_values(),
            take(&mut self.frames).into_values(),
        );
        self.recent = Default::default();
        self.set_times(clock);
        let timed = unit == TimeUnit::Nanoseconds;
        namespace::translate(&mut origins, &self.chunks, sideband, timed);
        let branches = take(&mut self.branches).finish();
        let mut tables = self.resolve(
            Resolver::new(sideband, origins, frames, branches, guests, timed),
            spare,
        );
        let (mut chunks, branches) = (
            take(&mut self.chunks),
            Arc::<[_]>::from(take(&mut tables.branches)),
        );
        for stacks in chunks.iter_mut().filter_map(|it| it.branches.as_mut()) {
            stacks.table = branches.clone();
        }
        let origin = chunks.iter().map(|chunk| chunk.span().0).min().unwrap_or(0);
        chunks
            .iter_mut()
            .for_each(|chunk| chunk.scale.start -= origin);
        let len = chunks.iter().map(|chunk| chunk.span().1).max().unwrap_or(0);
        Profile {
            name,
            is_spe,
            event,
            is_combined: false,
            is_joined: false,
            records: chunks.iter().map(|chunk| chunk.len as u64).sum(),
            axis: Axis { unit, len },
            clock,
            origin,
            chunks,
            ops,
            threads: tables.tasks(),
            sites: tables.take_sites(),
            contexts: tables.contexts,
            frames: tables.frames,
            stack_ends: Vec::new(),
            generated: Default::default(),
        }
    }

    /// Leaves out all chunks but the first `len`, and returns the bytes that they took.
    fn keep_first(&mut self, len: usize) -> usize {
        let lost = &self.chunks[len..];
        self.left_out += lost.iter().map(|chunk| chunk.len as u64).sum::<u64>();
        self.chunks
            .drain(len..)
            .map(|chunk| chunk.heap_size())
            .sum()
    }

    fn set_times(&mut self, clock: Clock) {
        // Chunks from before the first timestamp have no time of their own.
        let first_time = self
            .chunks
            .iter()
            .map(|chunk| chunk.time.least())
            .find(|&time| time != 0);
        let mut before = 0;
        let mut set = |chunk: &mut Chunk| {
            if let (0, Some(time)) = (chunk.time.most(), first_time) {
                chunk.time = Packed::new(&[time])?;
            }
            before += chunk.len as u64;
            set_times(chunk, clock, before - chunk.len as u64)
        };
        if let Some(failed) = self.chunks.iter_mut().position(|chunk| set(chunk).is_err()) {
            self.keep_first(failed);
        }
    }

    /// Resolves as many chunks as there is memory for.
    fn resolve<'a>(&mut self, mut resolver: Resolver<'a>, spare: &mut usize) -> Tables<'a> {
        // Those of the tables before each chunk that is done, and after the last.
        let (mut lengths, total) = (vec![resolver.lengths()], self.chunks.len());
        while let done = lengths.len() - 1
            && let Some(chunk) = self.chunks.get_mut(done)
        {
            let before = chunk.heap_size();
            resolver.expect(done, total);
            if resolver.resolve(chunk).is_err() {
                *spare = spare
                    .saturating_add(self.keep_first(done + (self.chunks.len() - done) * 3 / 4));
                continue;
            }
            *spare = spare
                .saturating_add(before)
                .saturating_sub(chunk.heap_size());
            lengths.push(resolver.lengths());
            while resolver.bytes() > *spare && self.chunks.len() > done + 1 {
                *spare = spare.saturating_add(self.keep_first(self.chunks.len() - 1));
            }
        }
        *spare = spare.saturating_sub(resolver.bytes());
        let mut tables = resolver.finish();
        loop {
            let len = self.chunks.len();
            tables.truncate(lengths[len]);
            if len <= 1 || has_room_beside(lengths[len].bytes()) {
                return tables;
            }
            self.keep_first(len * 7 / 8);
        }
    }
}
