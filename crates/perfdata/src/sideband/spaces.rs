//! Address spaces over time.
//!
//! perf records no unmapping, so an address belongs to the latest mapping that covers it. A space with few mappings
//! just lists them. A larger one has a segment tree over their bounds, whose nodes list the mappings that cover them
//! in order of time. A forked space points at its parent as it then was, and copies nothing.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::mapping::{KERNEL_PID, MappedFile, Mapping};

/// How far up a chain of forks, each with mappings of its own, a search goes.
const MOST_GENERATIONS: usize = 256;
/// A space with more mappings than this gets a tree.
const MOST_LISTED: usize = 48;

/// The answer of [`Sideband::mapping_at`](crate::Sideband::mapping_at).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MappingAt<'a> {
    pub mapping: Option<&'a Mapping>,
    /// Times at which the same process and address get the same answer.
    pub valid: RangeInclusive<u64>,
    /// Addresses that get the same answer at all of those times.
    pub extent: RangeInclusive<u64>,
}

/// The values around one that no change divides from it.
struct Around {
    value: u64,
    first: u64,
    last: u64,
}

impl Around {
    fn new(value: u64) -> Self {
        Self {
            value,
            first: 0,
            last: u64::MAX,
        }
    }

    /// Something is otherwise from `change` on.
    #[inline]
    fn narrow(&mut self, change: u64) {
        let is_past = change <= self.value;
        self.first = self.first.max(if is_past { change } else { 0 });
        self.last = self.last.min(if is_past { u64::MAX } else { change - 1 });
    }
}

#[derive(Clone, Default)]
struct Space {
    /// The space that this was forked from, and the first mapping id that came too late for it.
    parent: Option<(u32, u32)>,
    /// The ids of its own mappings. With a tree, they are those of each node in turn.
    own: Vec<u32>,
    tree: Option<Box<Tree>>,
}

#[derive(Clone)]
struct Tree {
    bounds: Vec<u64>,
    /// Where each node's mappings start in `own`. Leaf `bounds.len() + i` starts at `bounds[i]`.
    starts: Vec<u32>,
}

#[derive(Default)]
pub struct Spaces {
    /// In order of time.
    pub mappings: Vec<Mapping>,
    /// How many of them have been given to their space.
    mapped: u32,
    spaces: Vec<Space>,
    /// Each pid's spaces, with the time at which each began.
    history: FxHashMap<u32, Vec<(u64, u32)>>,
}

impl Spaces {
    /// Until it is sorted, a mapping's id is its place in the file.
    pub fn sort(&mut self) {
        self.mappings.shrink_to_fit();
        self.mappings
            .sort_unstable_by_key(|mapping| (mapping.time, mapping.id));
    }

    fn current(&self, pid: u32) -> Option<u32> {
        Some(self.history.get(&pid)?.last()?.1)
    }

    /// Starts a space by fork or exec. Calls of this and `map_before` come in order of time.
    pub fn begin(&mut self, pid: u32, time: u64, parent: Option<u32>) -> u32 {
        let parent = parent.and_then(|pid| self.current(pid)).and_then(|index| {
            // Skipping parents that mapped nothing keeps chains of forks short.
            let space = &self.spaces[index as usize];
            if space.own.is_empty() {
                space.parent
            } else {
                Some((index, self.mapped))
            }
        });
        let index = self.spaces.len() as u32;
        self.spaces.push(Space {
            parent,
            ..Space::default()
        });
        let history = self
            .history
            .entry(pid)
            .or_insert_with(|| Vec::with_capacity(2));
        history.push((time, index));
        index
    }

    /// Gives their spaces the mappings that come before a time and a place in the file.
    pub fn map_before(&mut self, limit: (u64, u32)) {
        while let Some(mapping) = self
            .mappings
            .get_mut(self.mapped as usize)
            .filter(|it| (it.time, it.id) < limit)
        {
            mapping.id = self.mapped;
            let pid = mapping.pid.unwrap_or(KERNEL_PID);
            let index = self
                .current(pid)
                .unwrap_or_else(|| self.begin(pid, 0, None));
            self.spaces[index as usize].own.push(self.mapped);
            self.mapped += 1;
        }
    }

    pub fn index(&mut self) {
        self.map_before((u64::MAX, u32::MAX));
        let large = self
            .spaces
            .iter_mut()
            .filter(|space| space.own.len() > MOST_LISTED);
        large.for_each(|space| space.index(&self.mappings));
    }

    /// Adds those of a later recording, which `time` puts after all so far. At `end`, none of its processes is left.
    pub fn append(
        &mut self,
        later: &Self,
        files: &[Arc<MappedFile>],
        time: impl Fn(u64) -> u64,
        end: u64,
    ) {
        let (first_mapping, first_space) = (self.mappings.len() as u32, self.spaces.len() as u32);
        self.mappings
            .extend(later.mappings.iter().map(|it| Mapping {
                id: first_mapping + it.id,
                time: time(it.time),
                file: files[it.file.id as usize].clone(),
                ..*it
            }));
        self.spaces.extend(later.spaces.iter().map(|it| Space {
            parent: (it.parent).map(|(space, limit)| (first_space + space, first_mapping + limit)),
            own: it.own.iter().map(|id| first_mapping + id).collect(),
            tree: it.tree.clone(),
        }));
        let empty = self.spaces.len() as u32;
        self.spaces.push(Space::default());
        for (&pid, spaces) in &later.history {
            let moved = spaces
                .iter()
                .map(|&(from, space)| (time(from), first_space + space));
            self.history
                .entry(pid)
                .or_default()
                .extend(moved.chain([(end, empty)]));
        }
    }

    pub fn find(&self, pid: Option<u32>, address: u64, time: u64) -> MappingAt<'_> {
        let (mut address, mut time) = (Around::new(address), Around::new(time));
        let mut search = |pid| self.search(pid, &mut address, &mut time);
        let mapping = pid.and_then(&mut search).or_else(|| search(KERNEL_PID));
        MappingAt {
            mapping,
            valid: time.first..=time.last,
            extent: address.first..=address.last,
        }
    }

    fn search(&self, pid: u32, address: &mut Around, time: &mut Around) -> Option<&Mapping> {
        let history = self.history.get(&pid)?;
        let (past, future) =
            history.split_at(history.partition_point(|space| space.0 <= time.value));
        (past.last().into_iter().chain(future.first())).for_each(|space| time.narrow(space.0));
        let mut space = &self.spaces[past.last()?.1 as usize];

        let made = |id: u32| self.mappings[id as usize].time;
        let (mut found, next) = space.around(&self.mappings, address, |id| made(id) <= time.value);
        found
            .into_iter()
            .chain(next)
            .for_each(|id| time.narrow(made(id)));
        for _ in 0..MOST_GENERATIONS {
            let (None, Some((parent, limit))) = (found, space.parent) else {
                break;
            };
            space = &self.spaces[parent as usize];
            found = space.around(&self.mappings, address, |id| id < limit).0;
        }
        Some(&self.mappings[found? as usize])
    }
}

impl Space {
    fn index(&mut self, mappings: &[Mapping]) {
        let own = self.own.iter().map(|&id| &mappings[id as usize]);
        let mut bounds =
            Vec::from_iter(own.clone().flat_map(|mapping| [mapping.start, mapping.end]));
        bounds.sort_unstable();
        bounds.dedup();
        bounds.shrink_to_fit();
        let leaf = |address| bounds.len() + bounds.partition_point(|&bound| bound < address);
        let mut cover = Vec::new();
        for mapping in own {
            let (mut low, mut high) = (leaf(mapping.start), leaf(mapping.end));
            while low < high {
                cover.extend((low % 2 == 1).then_some((low as u32, mapping.id)));
                cover.extend((high % 2 == 1).then_some((high as u32 - 1, mapping.id)));
                (low, high) = (low.div_ceil(2), high / 2);
            }
        }
        cover.sort_unstable();
        let mut starts = vec![0; 2 * bounds.len() + 1];
        cover
            .iter()
            .for_each(|&(node, _)| starts[node as usize + 1] += 1);
        (1..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        self.own = cover.iter().map(|&(_, id)| id).collect();
        self.tree = Some(Box::new(Tree { bounds, starts }));
    }

    /// Of the mappings that cover an address, the last whose id `is_past` and the one after.
    fn around(
        &self,
        mappings: &[Mapping],
        address: &mut Around,
        is_past: impl Fn(u32) -> bool,
    ) -> (Option<u32>, Option<u32>) {
        let (mut before, mut after) = (None, None::<u32>);
        let Some(Tree { bounds, starts }) = self.tree.as_deref() else {
            for &id in &self.own {
                let Mapping { start, end, .. } = mappings[id as usize];
                address.narrow(start);
                address.narrow(end);
                match address.value.wrapping_sub(start) < end - start {
                    true if is_past(id) => before = Some(id),
                    true => after = after.or(Some(id)),
                    false => {}
                }
            }
            return (before, after);
        };
        let (below, above) =
            bounds.split_at(bounds.partition_point(|&bound| bound <= address.value));
        (below.last().into_iter().chain(above.first())).for_each(|&bound| address.narrow(bound));
        let mut node = below
            .len()
            .checked_sub(1)
            .map_or(0, |slot| bounds.len() + slot);
        while node > 0 {
            let ids = &self.own[starts[node] as usize..starts[node + 1] as usize];
            let (past, future) = ids.split_at(ids.partition_point(|&id| is_past(id)));
            before = before.max(past.last().copied());
            after = after.into_iter().chain(future.first().copied()).min();
            node /= 2;
        }
        (before, after)
    }
}
