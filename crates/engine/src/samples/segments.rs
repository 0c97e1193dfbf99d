//! Sums that are kept for each segment of a long capture. A filter that passes all of a segment takes its sums, so a
//! selection of any length costs about one segment.

use std::rc::Rc;

use model::{CHUNK_ROWS, Profile};

use super::aggregate::Aggregate;
use super::pass::{Pass, SLICE};
use super::rows::{Rows, chunk_number};
use super::selected::Samples;
use super::tallies::Narrow;
use crate::cache::{Cached, pause};
use crate::tally::Tally;

/// A segment has at least so many records for each entry, which keeps its sums to 2 bytes a record.
const RECORDS_EACH_ENTRY: usize = 8;
const MOST_SEGMENTS: usize = 16;

/// A table of sums over some chunks.
pub(super) trait Summed: Cached + Send + Sync {
    /// About how large it is, in entries of 16 bytes.
    fn entries(profile: &Profile) -> usize;

    fn empty(profile: &Profile) -> Self;

    /// `ops` has what each operation adds.
    fn add_records(&mut self, rows: Rows, ops: &[Narrow]);

    fn add_sums(&mut self, other: &Self);
}

/// In chunks.
fn segment_len<S: Summed>(profile: &Profile) -> usize {
    let least = S::entries(profile).div_ceil(CHUNK_ROWS / RECORDS_EACH_ENTRY);
    least
        .max(profile.chunks.len().div_ceil(MOST_SEGMENTS))
        .max(1)
}

struct Summing<'a, S> {
    profile: &'a Profile,
    ops: Vec<Narrow>,
    /// For each segment, its sums if they are taken in place of its rows.
    taken: Vec<Option<&'a S>>,
    segment_len: usize,
}

impl<'a, S: Summed> Summing<'a, S> {
    fn new(profile: &'a Profile, taken: Vec<Option<&'a S>>) -> Self {
        let ops = profile.ops.iter().map(|op| Narrow::of(&Tally::of(op)));
        Self {
            profile,
            taken,
            segment_len: segment_len::<S>(profile),
            ops: ops.collect(),
        }
    }
}

impl<S: Summed> Aggregate for Summing<'_, S> {
    type Partial = S;
    type Output = S;

    fn start(&self) -> S {
        S::empty(self.profile)
    }

    fn add(&self, sums: &mut S, rows: Rows) {
        let segment = chunk_number(self.profile, rows.chunk) as usize / self.segment_len;
        if self.taken.get(segment).is_none_or(Option::is_none) {
            sums.add_records(rows, &self.ops);
        }
    }

    fn adder(&self) -> Option<impl Fn(&mut S, Rows) + Sync> {
        Some(|partial: &mut S, rows: Rows| self.add(partial, rows))
    }

    fn merge(&self, sums: &mut S, later: S) {
        sums.add_sums(&later);
    }

    fn finish(&self, mut sums: S) -> S {
        self.taken.iter().flatten().for_each(|it| sums.add_sums(it));
        sums
    }
}

/// The sums of every record in each segment. Empty if the capture is too short to divide.
struct Segments<S>(Vec<S>);

impl<S: Summed> Cached for Segments<S> {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        self.0.iter().map(S::heap_size).sum()
    }
}

impl Samples<'_> {
    async fn segments<S: Summed>(&self) -> Rc<Segments<S>> {
        let (profile, whole, len) = (
            self.profile,
            self.unfiltered(),
            segment_len::<S>(self.profile),
        );
        let summing = std::cell::LazyCell::new(|| Summing::new(profile, Vec::new()));
        let step = |(pass, done): &mut (Pass<S>, Vec<S>)| {
            profile.chunks.len() < 2 * len || whole.step(pass, &*summing, |part| done.push(part))
        };
        let (key, start) = ((self.source.role, self.source.data), || {
            (Pass::new(profile, len), Vec::new())
        });
        self.engine
            .resumed(key, start, step, |(_, done)| Segments(done))
            .await
    }

    /// Sums the records that pass, and keeps what `finish` makes of that.
    pub(super) async fn summed<S: Summed, T: Cached>(&self, finish: impl Fn(S) -> T) -> Rc<T> {
        let (segments, filter, profile) =
            (self.segments::<S>().await, self.row_filter(), self.profile);
        let (mut taken, len) = (
            Vec::from_iter(segments.0.iter().map(Some)),
            segment_len::<S>(profile),
        );
        for (number, chunk) in profile.chunks.iter().enumerate() {
            if let Some(sums @ Some(_)) = taken.get_mut(number / len) {
                *sums = sums.filter(|_| filter.rows(profile, number).len() == chunk.len());
                if number % SLICE == SLICE - 1 {
                    pause().await;
                }
            }
        }
        self.fold((), || Summing::new(profile, taken).then(finish))
            .await
    }
}
