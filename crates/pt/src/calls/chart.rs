//! Calls on the time axis, within a budget. Neighbours that are too short to tell apart merge into crowds.

use std::hint::select_unpredictable;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cost::slot;

/// Calls further than this from a thread's first are not charted.
const DEEPEST: i32 = 200;
/// A crowd is at most this many times as long as the resolution, so that phases of a program stay visible.
const CROWD: u64 = 8;

/// A call, or a crowd of short calls at one depth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slice {
    /// The thread.
    pub thread: u32,
    /// 0 for the thread's first function, and below 0 for the callers that it was found to have.
    pub depth: i32,
    /// The function. For a crowd, the one with most of its time, if any has.
    pub function: u32,
    /// The calls in it.
    pub calls: u32,
    /// When the first starts.
    pub start: u64,
    /// When the last ends.
    pub end: u64,
    /// The instructions that were followed in it, with those of its callees.
    pub instructions: u64,
    /// Whether it is one call that was seen from start to end.
    pub whole: bool,
    /// The lead of `function` in a majority vote by time.
    lead: u64,
}

impl Slice {
    #[inline(always)]
    pub(crate) fn call(
        thread: u32,
        depth: i32,
        function: u32,
        Range { start, end }: Range<u64>,
        instructions: u64,
        whole: bool,
    ) -> Self {
        Self {
            thread,
            depth,
            function,
            calls: 1,
            start,
            end,
            instructions,
            whole,
            lead: end - start,
        }
    }

    /// Whether it is a call that no chart of this resolution merges.
    #[inline(always)]
    pub fn stands_alone(&self, resolution: u64) -> bool {
        self.calls == 1 && self.end - self.start >= resolution
    }

    /// Takes in the next slice of the same thread and depth, if both are small and near.
    #[inline(always)]
    fn absorb(&mut self, next: &Self, resolution: u64) -> bool {
        let near = next.start.wrapping_sub(self.end) < resolution
            && next.end - self.start <= resolution.saturating_mul(CROWD);
        if !near
            || self.calls == 0
            || self.stands_alone(resolution)
            || next.stands_alone(resolution)
        {
            return false;
        }
        let (same, overtaken) = (self.function == next.function, self.lead < next.lead);
        let (most, least) = (self.lead.max(next.lead), self.lead.min(next.lead));
        self.function = select_unpredictable(overtaken, next.function, self.function);
        self.lead = select_unpredictable(same, most + least, most - least);
        self.instructions += next.instructions;
        (self.end, self.calls, self.whole) =
            (next.end, self.calls.saturating_add(next.calls), false);
        true
    }
}

/// The calls that touch a window.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    window: Range<u64>,
    resolution: u64,
    budget: usize,
    slices: Vec<Slice>,
    /// For each thread and depth, the slice that may yet grow.
    open: Vec<Vec<Slice>>,
    /// The same calls at lower resolutions, the finest first.
    coarser: Vec<Chart>,
    /// Whether it keeps every call, however deep, in the order in which they end.
    is_list: bool,
    picks: Option<Picks>,
}

/// Makes a list's [`Slice::instructions`] those of some instructions only, without the callees'.
#[derive(Clone, Debug)]
struct Picks {
    /// How many each block has.
    in_block: Vec<u16>,
    /// How many the open call of each thread and depth has run.
    run: FxHashMap<(u32, i32), u64>,
}

impl Chart {
    /// The resolution coarsens as far as is needed to keep to about `budget` slices.
    pub(crate) fn new(window: Range<u64>, resolution: u64, budget: usize) -> Self {
        Self {
            window,
            resolution,
            budget,
            ..Self::default()
        }
    }

    /// A chart that merges nothing, to be drained as it fills.
    pub(crate) fn list(window: Range<u64>, picks: Option<Vec<u16>>) -> Self {
        Self {
            is_list: true,
            picks: picks.map(|in_block| Picks {
                in_block,
                run: FxHashMap::default(),
            }),
            ..Self::new(window, 0, usize::MAX)
        }
    }

    /// Calls at least this long are each a slice of their own.
    pub fn resolution(&self) -> u64 {
        self.resolution
    }

    /// By thread, depth and time.
    pub fn slices(&self) -> &[Slice] {
        &self.slices
    }

    /// A block of the open call at a depth has ended. It counts as it does for a [`Window`](crate::Window).
    pub(crate) fn visit(&mut self, thread: u32, depth: i32, block: u32, end: u64) {
        if let Some(Picks { in_block, run }) = &mut self.picks
            && let Some(&count @ 1..) = in_block.get(block as usize)
            && (end > self.window.start || self.window.start == 0)
            && end <= self.window.end
        {
            *run.entry((thread, depth)).or_default() += u64::from(count);
        }
    }

    #[inline(never)]
    fn add_to_list(&mut self, mut slice: Slice) {
        if let Some(picks) = &mut self.picks {
            slice.instructions = picks.run.remove(&(slice.thread, slice.depth)).unwrap_or(0);
        }
        self.slices.push(slice);
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, slice: Slice) {
        if slice.end < self.window.start || slice.start >= self.window.end {
            return;
        }
        if self.is_list | (slice.depth.abs() > DEEPEST) {
            if self.is_list {
                self.add_to_list(slice);
            }
            return;
        }
        let depths = slot(&mut self.open, slice.thread as usize, Vec::new());
        // Depths 0, -1, 1, -2 and so on, since few threads go far either way.
        let open = slot(
            depths,
            (slice.depth << 1 ^ slice.depth >> 31) as usize,
            Slice::default(),
        );
        if !open.absorb(&slice, self.resolution) {
            let closed = std::mem::replace(open, slice);
            if closed.calls != 0 {
                self.slices.push(closed);
                if self.slices.len() >= self.budget {
                    self.coarsen();
                }
            }
        }
    }

    fn sort(&mut self) {
        self.slices
            .sort_by_key(|slice| (slice.thread, slice.depth, slice.start, slice.end));
    }

    /// Merges sorted slices at the present resolution.
    fn merge(&mut self) {
        let resolution = self.resolution;
        self.slices.dedup_by(|next, kept| {
            (kept.thread, kept.depth) == (next.thread, next.depth) && kept.absorb(next, resolution)
        });
    }

    #[cold]
    fn coarsen(&mut self) {
        self.sort();
        let times = self
            .slices
            .iter()
            .fold((u64::MAX, 0), |(start, end), slice| {
                (slice.start.min(start), slice.end.max(end))
            });
        while self.slices.len() > self.budget / 2 && self.resolution <= (times.1 - times.0) / 64 {
            self.resolution = (self.resolution * 2).max(1);
            self.merge();
        }
        // So many threads and depths cannot be merged.
        self.budget = self.budget.max(self.slices.len() * 3 / 2);
    }

    /// Gives up the slices that are complete.
    pub(crate) fn drain(&mut self) -> std::vec::Drain<'_, Slice> {
        self.slices.drain(..)
    }

    pub(crate) fn finish(&mut self) {
        let open = std::mem::take(&mut self.open);
        self.slices
            .extend(open.into_iter().flatten().filter(|slice| slice.calls != 0));
        self.sort();
    }

    /// The slices that touch a window. They are found by searching each row, since a chart may have millions.
    fn touching(&self, window: Range<u64>) -> impl Iterator<Item = &Slice> {
        let mut rest = &self.slices[..];
        let rows = std::iter::from_fn(move || {
            let (first, row) = (rest.first()?, |slice: &Slice| (slice.thread, slice.depth));
            rest.split_off(..rest.partition_point(|slice| row(slice) == row(first)))
        });
        rows.flat_map(move |row| {
            let row = &row[..row.partition_point(|slice| slice.start < window.end)];
            &row[row.partition_point(|slice| slice.end < window.start)..]
        })
    }

    /// The part that touches `window`, at a resolution that is no finer than this chart's.
    #[must_use]
    pub fn view(&self, window: Range<u64>, resolution: u64) -> Self {
        let source = self
            .coarser
            .iter()
            .rfind(|chart| chart.resolution <= resolution)
            .unwrap_or(self);
        let mut view = Self {
            slices: source.touching(window.clone()).copied().collect(),
            ..Self::new(window, resolution.max(self.resolution), self.budget)
        };
        view.merge();
        view
    }

    /// Makes the coarser copies that keep the cost of a [`Self::view`] to the size of its answer.
    pub(crate) fn summarise(&mut self, end: u64) {
        let mut resolution = self.resolution.max(1);
        while resolution < end / 256 {
            resolution *= 2;
            let mut chart = self.view(self.window.clone(), resolution);
            if chart.slices.len() * 3 <= self.coarser.last().unwrap_or(self).slices.len() {
                chart.slices.shrink_to_fit();
                self.coarser.push(chart);
            }
        }
    }

    /// A pass over a window does not see long calls end, so they are taken from the chart of the whole trace.
    pub(crate) fn complete(&mut self, whole: &Self) {
        if self.resolution >= whole.resolution {
            return *self = whole.view(self.window.clone(), whole.resolution);
        }
        let long = |slice: &Slice| slice.stands_alone(whole.resolution);
        self.slices.retain(|slice| !long(slice));
        self.slices.extend(
            whole
                .touching(self.window.clone())
                .filter(|slice| long(slice)),
        );
        self.sort();
    }
}
