//! Records in any order, with no sorted copy.
//!
//! A few evenly spaced records divide the order into buckets. One pass counts what passes the filter in each, and a
//! window sorts only the buckets that it touches.

use std::hash::Hash;
use std::ops::Range;
use std::rc::Rc;

use model::{Profile, Row};
use units::Span;

use super::aggregate::Aggregate;
use super::pass::SLICE;
use super::plain::add_to;
use super::rows::{Rows, chunk_number};
use super::selected::Samples;
use crate::cache::{Cached, pause};

const MOST_BUCKETS: usize = 4096;
/// Outside the order of time a window costs a whole pass, so it sorts one of so many pages for its neighbours to use.
const PAGES: usize = 128;
/// A [`Cursor`] gives at least so many records at a time, until the last.
const PIECE: u64 = 1 << 14;

/// A record's chunk, and its row there.
pub(super) type Place = (u32, u16);
/// The key, the time and the place. No two records have the same.
type Rank = (u64, u64, Place);

struct Order<'a, K> {
    profile: &'a Profile,
    key: K,
    is_by_time: bool,
}

impl<K: Fn(Row) -> u64> Order<'_, K> {
    #[inline(always)]
    fn ranks(&self, rows: Rows, mut visit: impl FnMut(Rank)) {
        let number = chunk_number(self.profile, rows.chunk);
        for (row, &index) in rows.iter().zip(rows.indexes) {
            visit(((self.key)(row), row.time(), (number, index)));
        }
    }

    /// The first rank of each bucket but the first.
    fn edges(&self) -> Vec<Rank> {
        let (chunks, mut edges) = (&self.profile.chunks, Vec::new());
        let spaced = chunks.iter().step_by(chunks.len() / MOST_BUCKETS + 1);
        for (number, chunk) in spaced.enumerate().filter(|it| it.1.len > 0) {
            // The row varies, or chunks that cover the same time would give edges close together.
            let indexes = &[(number * 2531 % chunk.len) as u16];
            self.ranks(Rows { chunk, indexes }, |rank| edges.push(rank));
        }
        edges.sort_unstable();
        edges
    }
}

struct Buckets {
    edges: Vec<Rank>,
    /// The position of each bucket's first record, and then the number of all.
    starts: Vec<u64>,
}

impl Cached for Buckets {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.edges) + size_of_val(&*self.starts)
    }
}

impl Buckets {
    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Those that hold some positions, which must exist.
    fn holding(&self, positions: &Range<u64>) -> Range<usize> {
        let first = self.starts.partition_point(|&it| it <= positions.start) - 1;
        first..self.starts.partition_point(|&it| it < positions.end)
    }
}

fn ranks_of(edges: &[Rank], buckets: Range<usize>) -> Range<Rank> {
    let first = buckets.start.checked_sub(1).map(|before| edges[before]);
    let last = (u64::MAX, u64::MAX, (u32::MAX, u16::MAX));
    first.unwrap_or_default()..*edges.get(buckets.end - 1).unwrap_or(&last)
}

struct Counting<'a, K>(&'a Order<'a, K>, Vec<Rank>);

impl<K: Fn(Row) -> u64> Aggregate for Counting<'_, K> {
    type Partial = Vec<u64>;
    type Output = Buckets;

    fn start(&self) -> Vec<u64> {
        vec![0; self.1.len() + 1]
    }

    fn add(&self, counts: &mut Vec<u64>, rows: Rows) {
        let (Self(order, edges), mut bucket) = (self, 0);
        let mut ranks = ranks_of(edges, 0..1);
        order.ranks(rows, |rank| {
            if !ranks.contains(&rank) {
                bucket = edges.partition_point(|edge| *edge <= rank);
                ranks = ranks_of(edges, bucket..bucket + 1);
            }
            counts[bucket] += 1;
        });
    }

    fn merge(&self, counts: &mut Vec<u64>, later: Vec<u64>) {
        add_to(counts, later);
    }

    fn finish(&self, counts: Vec<u64>) -> Buckets {
        let mut starts = vec![0];
        for count in counts {
            starts.push(starts[starts.len() - 1] + count);
        }
        let edges = self.1.clone();
        Buckets { edges, starts }
    }
}

struct Sorted(Vec<Place>);

impl Cached for Sorted {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

struct Sorting<'a, K>(&'a Order<'a, K>, Range<Rank>);

impl<K: Fn(Row) -> u64> Aggregate for Sorting<'_, K> {
    type Partial = Vec<Rank>;
    type Output = Sorted;

    fn start(&self) -> Vec<Rank> {
        Vec::new()
    }

    fn add(&self, found: &mut Vec<Rank>, rows: Rows) {
        self.0.ranks(rows, |rank| {
            if self.1.contains(&rank) {
                found.push(rank);
            }
        });
    }

    fn merge(&self, found: &mut Vec<Rank>, later: Vec<Rank>) {
        found.extend(later);
    }

    fn finish(&self, mut found: Vec<Rank>) -> Sorted {
        found.sort_unstable();
        Sorted(found.iter().map(|rank| rank.2).collect())
    }

    fn span(&self) -> Option<Span> {
        let span = Span(self.1.start.1, self.1.end.1.saturating_add(1));
        self.0.is_by_time.then_some(span)
    }
}

/// The key of the order of time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ByTime;

impl<'a> Samples<'a> {
    fn time_order(&self) -> Order<'a, impl Fn(Row) -> u64 + use<>> {
        Order {
            profile: self.profile,
            key: |_: Row| 0,
            is_by_time: true,
        }
    }

    async fn buckets(
        &self,
        id: impl Clone + Eq + Hash + 'static,
        order: &Order<'_, impl Fn(Row) -> u64>,
    ) -> Rc<Buckets> {
        self.fold(id, || Counting(order, order.edges())).await
    }

    pub(super) fn row_at(&self, (chunk, index): Place) -> Row<'a> {
        self.profile.chunks[chunk as usize].row(index.into())
    }

    fn rows_at(&self, places: &[Place]) -> Vec<Row<'a>> {
        places.iter().map(|&place| self.row_at(place)).collect()
    }

    async fn window(
        &self,
        id: impl Clone + Eq + Hash + 'static,
        order: Order<'_, impl Fn(Row) -> u64>,
        positions: Range<usize>,
    ) -> (Vec<Row<'a>>, u64) {
        let buckets = self.buckets(id.clone(), &order).await;
        let total = buckets.starts[buckets.len()];
        let positions = positions.start as u64..total.min(positions.end as u64);
        if positions.is_empty() {
            return (Vec::new(), total);
        }
        let page = match order.is_by_time {
            true => 1,
            false => buckets.len().div_ceil(PAGES),
        };
        let Range { start, end } = buckets.holding(&positions);
        let held = start - start % page..end.next_multiple_of(page).min(buckets.len());
        let sorting = || Sorting(&order, ranks_of(&buckets.edges, held.clone()));
        let sorted = self.fold((id, held.clone()), sorting).await;
        let local = |position: u64| (position - buckets.starts[held.start]) as usize;
        let places = &sorted.0[local(positions.start)..local(positions.end)];
        (self.rows_at(places), total)
    }

    /// The records at some positions, earliest first, and how many pass in all. Those of equal time keep the file's order.
    pub async fn earliest_first(&self, positions: Range<usize>) -> (Vec<Row<'a>>, u64) {
        self.window(ByTime, self.time_order(), positions).await
    }

    /// The same in the order of a key, which `id` names in the cache. Records without one come last, and equal ones earliest first.
    pub async fn sorted_by(
        &self,
        id: impl Clone + Eq + Hash + 'static,
        key: impl Fn(Row) -> Option<u64>,
        is_descending: bool,
        positions: Range<usize>,
    ) -> (Vec<Row<'a>>, u64) {
        let order = Order {
            profile: self.profile,
            key: |row: Row| match key(row) {
                Some(key) if is_descending => (u64::MAX - 1).saturating_sub(key),
                Some(key) => key.min(u64::MAX - 1),
                None => u64::MAX,
            },
            is_by_time: false,
        };
        self.window((id, is_descending), order, positions).await
    }
}

/// A place in the records that pass, in order of time. What it has read is not kept.
#[derive(Default)]
pub struct Cursor {
    done: u64,
}

impl Cursor {
    /// The next few thousand records, or `None` after the last.
    pub async fn next<'a>(&mut self, samples: &Samples<'a>) -> Option<Vec<Row<'a>>> {
        let order = samples.time_order();
        let buckets = samples.buckets(ByTime, &order).await;
        let wanted = self.done..buckets.starts[buckets.len()].min(self.done + PIECE);
        if wanted.is_empty() {
            return None;
        }
        let held = buckets.holding(&wanted);
        let sorting = Sorting(&order, ranks_of(&buckets.edges, held.clone()));
        let (mut found, mut read) = (sorting.start(), 0);
        for (number, chunk) in samples.profile.chunks.iter().enumerate() {
            if sorting
                .span()
                .and_then(|it| chunk.span().within(it))
                .is_some()
            {
                samples.add_chunks(&sorting, &mut found, number..number + 1);
                read += 1;
                if read % SLICE == 0 {
                    pause().await;
                }
            }
        }
        self.done = buckets.starts[held.end];
        Some(samples.rows_at(&sorting.finish(found).0))
    }
}
