//! The fast path: one pass that tallies the records by site, and counts them by operation, context and latency.
//!
//! The sums of each segment of a long capture are kept. A filter that passes all of a segment takes its sums, so a
//! selection of any length costs about one segment.

use std::collections::BTreeMap;
use std::rc::Rc;

use model::{CHUNK_ROWS, Context, Profile, SampledOp};

use super::aggregate::Aggregate;
use super::pass::{Pass, SLICE};
use super::rows::{Rows, chunk_number};
use super::selected::Samples;
use super::tallies::{Narrow, Tallies};
use crate::cache::{Cached, pause};
use crate::dimension::Dimension;
use crate::tally::Tally;

/// A segment has at least so many records for each site, which keeps its sums to 2 bytes a record.
const RECORDS_EACH_SITE: usize = 8;
const MOST_SEGMENTS: usize = 16;
/// SPE's counters have at most 16 bits. Longer latencies of ordinary samples share the last entry.
const MOST_LATENCY: u64 = 0xffff;

pub struct Sums {
    pub(super) by_site: Rc<Tallies>,
    pub(super) by_op: Vec<u64>,
    pub(super) by_context: Vec<u64>,
    /// Entry 0 includes the records that have no latency.
    pub(super) by_latency: Vec<u64>,
    pub all: Tally,
}

impl Sums {
    /// How many records are of an operation that passes `test`.
    pub fn count(&self, profile: &Profile, test: impl Fn(&SampledOp) -> bool) -> u64 {
        let ops = profile.ops.iter().zip(&self.by_op);
        ops.filter(|(op, _)| test(op)).map(|(_, count)| count).sum()
    }

    /// How many records have each key. Operations without one are left out.
    pub fn counts_by<K: Ord>(
        &self,
        profile: &Profile,
        key: impl Fn(&SampledOp) -> Option<K>,
    ) -> BTreeMap<K, u64> {
        let mut counts = BTreeMap::new();
        for (op, &count) in profile.ops.iter().zip(&self.by_op) {
            if let Some(key) = key(op).filter(|_| count > 0) {
                *counts.entry(key).or_default() += count;
            }
        }
        counts
    }

    pub fn contexts_in_use(&self, profile: &Profile) -> impl Iterator<Item = Context> {
        let contexts = profile.contexts.iter().zip(&self.by_context);
        contexts.filter_map(|(&context, &count)| (count > 0).then_some(context))
    }

    /// The number of records with each total latency.
    pub fn latencies(&self, profile: &Profile) -> Vec<u64> {
        let mut counts = self.by_latency.clone();
        counts[0] -= self.count(profile, |op| !op.fields.has(spe::Field::TotalLatency));
        counts
    }
}

impl Cached for Sums {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        self.by_site.heap_size()
            + 8 * (self.by_op.len() + self.by_context.len() + self.by_latency.len())
    }
}

/// The [`Sums`] of some chunks.
struct Part {
    by_site: Tallies,
    by_op: Vec<u64>,
    by_context: Vec<u64>,
    by_latency: Vec<u64>,
}

impl Part {
    fn add(&mut self, other: &Self) {
        self.by_site.add_all(&other.by_site, |site| site as u32);
        let own = [&mut self.by_op, &mut self.by_context, &mut self.by_latency];
        for (sums, more) in
            own.into_iter()
                .zip([&other.by_op, &other.by_context, &other.by_latency])
        {
            sums.iter_mut()
                .zip(more)
                .for_each(|(sum, more)| *sum += more);
        }
    }

    /// The counts of SPE records tell it without a look at each site.
    fn total(&self, profile: &Profile) -> Tally {
        if !profile.is_spe {
            return self.by_site.total();
        }
        let of_op = |(op, &records): (&SampledOp, &u64)| Tally {
            counts: Tally::of(op).counts.map(|flag| flag * records),
            weight: records,
            ..Tally::default()
        };
        Tally {
            latency: (0..)
                .zip(&self.by_latency)
                .map(|(cycles, records)| cycles * records)
                .sum(),
            ..profile.ops.iter().zip(&self.by_op).map(of_op).sum()
        }
    }
}

struct Summing<'a> {
    profile: &'a Profile,
    ops: Vec<Narrow>,
    /// For each segment, its sums if they are taken in place of its rows.
    taken: Vec<Option<&'a Part>>,
    segment_len: usize,
}

impl<'a> Summing<'a> {
    fn new(profile: &'a Profile, taken: Vec<Option<&'a Part>>) -> Self {
        Self {
            profile,
            taken,
            segment_len: segment_len(profile),
            ops: profile
                .ops
                .iter()
                .map(|op| Narrow::of(&Tally::of(op)))
                .collect(),
        }
    }
}

#[inline(never)]
fn count_pairs(by_op: &mut [u64], by_latency: &mut [u64], ops: &[u32], latencies: &[u32]) {
    let last = by_latency.len() - 1;
    let mut count = |(&op, &latency): (&u32, &u32)| {
        by_op[op as usize] += 1;
        by_latency[(latency as usize).min(last)] += 1;
    };
    // Browsers do not unroll loops.
    let ((ops, last_ops), (latencies, last_latencies)) =
        (ops.as_chunks::<4>(), latencies.as_chunks::<4>());
    for (ops, latencies) in ops.iter().zip(latencies) {
        ops.iter().zip(latencies).for_each(&mut count);
    }
    last_ops.iter().zip(last_latencies).for_each(count);
}

impl Aggregate for Summing<'_> {
    type Partial = Part;
    type Output = Sums;

    fn start(&self) -> Part {
        let profile = self.profile;
        let longest = profile
            .chunks
            .iter()
            .map(|chunk| chunk.latency.most())
            .max();
        Part {
            by_site: Tallies::new(profile.sites.len(), profile),
            by_op: vec![0; profile.ops.len()],
            by_context: vec![0; profile.contexts.len()],
            by_latency: vec![0; longest.unwrap_or(0).min(MOST_LATENCY) as usize + 1],
        }
    }

    fn add(&self, sums: &mut Part, rows: Rows) {
        let segment = chunk_number(self.profile, rows.chunk) as usize / self.segment_len;
        if let Some(Some(_)) = self.taken.get(segment) {
            return;
        }
        rows.with_columns(|columns| {
            sums.by_site.add_rows(rows, columns, &self.ops);
            count_pairs(
                &mut sums.by_op,
                &mut sums.by_latency,
                columns.ops,
                columns.latencies,
            );
        });
        for (context, run) in rows.runs() {
            sums.by_context[context] += run.indexes.len() as u64;
        }
    }

    fn adder(&self) -> Option<impl Fn(&mut Part, Rows) + Sync> {
        Some(|partial: &mut Part, rows: Rows| self.add(partial, rows))
    }

    fn merge(&self, sums: &mut Part, later: Part) {
        sums.add(&later);
    }

    fn finish(&self, mut sums: Part) -> Sums {
        self.taken.iter().flatten().for_each(|it| sums.add(it));
        Sums {
            all: sums.total(self.profile),
            by_site: Rc::new(sums.by_site),
            by_op: sums.by_op,
            by_context: sums.by_context,
            by_latency: sums.by_latency,
        }
    }
}

/// In chunks.
fn segment_len(profile: &Profile) -> usize {
    let entries = profile.sites.len() + profile.contexts.len() + MOST_LATENCY as usize / 2;
    (entries / (CHUNK_ROWS / RECORDS_EACH_SITE)).max(profile.chunks.len().div_ceil(MOST_SEGMENTS))
}

/// The sums of every record in each segment. Empty if the capture is too short to divide.
struct Segments(Vec<Part>);

impl Cached for Segments {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        let counts = |it: &Part| it.by_op.len() + it.by_context.len() + it.by_latency.len();
        self.0
            .iter()
            .map(|it| it.by_site.heap_size() + 8 * counts(it))
            .sum()
    }
}

impl Samples<'_> {
    async fn segments(&self) -> Rc<Segments> {
        let (profile, whole, len) = (self.profile, self.unfiltered(), segment_len(self.profile));
        let summing = std::cell::LazyCell::new(|| Summing::new(profile, Vec::new()));
        let step = |(pass, done): &mut (Pass<Part>, Vec<Part>)| {
            profile.chunks.len() < 2 * len || whole.step(pass, &*summing, |part| done.push(part))
        };
        let (key, start) = ((self.source.role, self.source.data), || {
            (Pass::new(profile, len), Vec::new())
        });
        self.engine
            .resumed(key, start, step, |(_, done)| Segments(done))
            .await
    }

    pub async fn sums(&self) -> Rc<Sums> {
        self.simplified().own_sums().await
    }

    async fn own_sums(&self) -> Rc<Sums> {
        if let Some(sums) = self.engine.kept(&self.key(())) {
            return sums;
        }
        let (segments, filter, profile) = (self.segments().await, self.row_filter(), self.profile);
        let (mut taken, len) = (
            Vec::from_iter(segments.0.iter().map(Some)),
            segment_len(profile),
        );
        for (number, chunk) in profile.chunks.iter().enumerate() {
            if let Some(sums @ Some(_)) = taken.get_mut(number / len) {
                *sums = sums.filter(|_| filter.rows(profile, number).len() == chunk.len());
                if number % SLICE == SLICE - 1 {
                    pause().await;
                }
            }
        }
        self.fold((), || Summing::new(profile, taken)).await
    }

    /// A tally for each group of a dimension that divides the code, by the group's number.
    pub async fn tallies(&self, by: Dimension) -> Rc<Tallies> {
        let (sums, of_site) = (self.sums().await, &self.code.of_site);
        let groups = self.own_groups(by).filter(|groups| groups.is_of_code());
        let groups = groups.expect("samples have every dimension of the code");
        if by == crate::dimension::INSTRUCTION && groups.len == of_site.len() {
            // Instructions are numbered in the order of their first site.
            return sums.by_site.clone();
        }
        if let Some(only) = groups.only {
            let make = || Tallies::of_one(groups.len, only, sums.all, self.profile);
            return self.engine.cached(self.key(by), make);
        }
        let start = || (Tallies::new(groups.len, self.profile), 0);
        let step = |(tallies, done): &mut (Tallies, usize)| {
            let sites = *done..of_site.len().min(*done + SLICE * CHUNK_ROWS);
            *done = sites.end;
            tallies.add_some(&sums.by_site, sites, |site| {
                groups.of_instruction(of_site[site])
            });
            *done == of_site.len()
        };
        self.engine
            .resumed(self.simplified().key(by), start, step, |(tallies, _)| {
                tallies
            })
            .await
    }
}
