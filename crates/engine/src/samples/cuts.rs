//! Where a chunk's records pass from one bin of time to the next.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use model::{Chunk, EVERY_ROW, Profile};
use units::Bins;

use super::rows::{Rows, chunk_number};
use crate::cache::Cached;

/// Those of a chunk are kept only if it has so many records for each.
const RECORDS_EACH: usize = 16;

/// Rows that have one context and lie in one bin.
#[derive(Clone)]
struct Cut {
    rows: Range<u16>,
    bin: u32,
}

/// Those of each chunk that a pass has met. A pass under another filter then reads no times.
pub(super) struct Cuts {
    pub bins: Bins,
    /// Empty if none is to be kept.
    kept: Vec<OnceLock<Vec<Cut>>>,
    records: u64,
}

impl Cached for Cuts {
    fn heap_size(&self) -> usize {
        self.records as usize / RECORDS_EACH * size_of::<Cut>()
    }
}

impl Cuts {
    pub fn kept(profile: &Profile, bins: Bins) -> Self {
        let kept = vec![OnceLock::new(); profile.chunks.len()];
        Self {
            bins,
            kept,
            records: profile.records,
        }
    }

    pub fn passing(bins: Bins) -> Self {
        Self {
            bins,
            kept: Vec::new(),
            records: 0,
        }
    }

    fn find(&self, chunk: &Chunk) -> Vec<Cut> {
        let (bins, times, mut cuts) = (self.bins, chunk.times(), Vec::new());
        if chunk.span().len() / bins.step.max(1) > 16 {
            chunk.prefetch_times();
        }
        for run in chunk.runs() {
            // Times never fall in a run, so a search finds where each bin ends.
            let end = |from: usize, time: u64| {
                let (rows, mut reach) = (&EVERY_ROW[from..run.end], 64);
                let is_before = |row: &u16| times((*row).into()) < time;
                while rows.get(reach).is_some_and(is_before) {
                    reach *= 4;
                }
                from + rows[..reach.min(rows.len())].partition_point(is_before)
            };
            let mut start = match bins.start {
                0 => run.start,
                time => end(run.start, time),
            };
            while start < run.end
                && let Some(bin) = bins.index(times(start))
            {
                let next = end(start + 1, bins.span_of(bin).1);
                cuts.push(Cut {
                    rows: start as u16..next as u16,
                    bin: bin as u32,
                });
                start = next;
            }
        }
        cuts
    }

    fn of(&self, profile: &Profile, chunk: &Chunk) -> Cow<'_, [Cut]> {
        let kept = self.kept.get(chunk_number(profile, chunk) as usize);
        if let Some(cuts) = kept.and_then(OnceLock::get) {
            return cuts.into();
        }
        let cuts = self.find(chunk);
        match kept.filter(|_| cuts.len() * RECORDS_EACH <= chunk.len()) {
            Some(kept) => kept.get_or_init(|| cuts).into(),
            None => cuts.into(),
        }
    }

    /// Visits the records that have one context and one bin, by their places among `rows`.
    #[inline(always)]
    pub fn each(&self, profile: &Profile, rows: Rows, mut visit: impl FnMut(usize, Range<usize>)) {
        let (mut place, indexes) = (0, rows.indexes);
        let mut place_of = |row: u16| {
            let rest = &indexes[place..];
            let most =
                usize::from(row.saturating_sub(*rest.first().unwrap_or(&row))).min(rest.len());
            // Mostly every row passes, or none.
            place += match most == 0 || rest[most - 1] < row {
                true => most,
                false => rest[..most].partition_point(|&it| it < row),
            };
            place
        };
        for cut in self.of(profile, rows.chunk).iter() {
            let places = place_of(cut.rows.start)..place_of(cut.rows.end);
            if !places.is_empty() {
                visit(cut.bin as usize, places);
            }
        }
    }
}
