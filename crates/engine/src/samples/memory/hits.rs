//! Which records touch the busiest lines, so that a pass under a new filter reads no addresses.

use std::rc::Rc;

use model::{CACHE_LINE, Profile};
use rustc_hash::FxHashMap;
use units::FEW_SAMPLES;

use super::access::{BySource, Process, owner};
use super::candidates::{Busiest, Finding, MOST_LINES};
use super::line::{Counts, LineKey};
use crate::cache::Cached;
use crate::samples::aggregate::Aggregate;
use crate::samples::keyed::{Merge, adding_ops};
use crate::samples::rows::{Rows, chunk_number};
use crate::samples::selected::Samples;

/// A part of the capture with at least one in so many of its records takes the lines of the whole.
const LARGE_PART: u64 = 8;
/// It searches for itself if the whole leaves out a line with over one in so many of the part's records.
const BUSY_LINE: u64 = 4096;

/// An access to one of the lines.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub row: u16,
    /// The place of its first byte, were the lines laid end to end.
    byte: u16,
}

const _: () = assert!(MOST_LINES as u64 * CACHE_LINE <= 1 << u16::BITS);

impl Hit {
    /// The index in [`Hits::lines`].
    pub fn line(self) -> usize {
        usize::from(self.byte) / CACHE_LINE as usize
    }

    pub fn offset(self) -> u8 {
        (u64::from(self.byte) % CACHE_LINE) as u8
    }
}

/// By the number of their chunk, in order.
#[derive(Default)]
struct ByChunk(Vec<(u32, Box<[Hit]>)>);

impl Merge for ByChunk {
    fn merge(&mut self, later: Self) {
        self.0.extend(later.0);
    }
}

#[derive(Default)]
pub(super) struct Hits {
    pub lines: Vec<LineKey>,
    /// See [`Busiest::next_count`].
    next_count: u64,
    by_chunk: ByChunk,
}

impl Cached for Hits {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        self.by_chunk.0.iter().map(|it| size_of_val(&*it.1)).sum()
    }
}

impl Hits {
    /// Those among some rows, by run, each with its context.
    pub fn among<'a>(
        &'a self,
        profile: &'a Profile,
        rows: Rows<'a, 'a>,
    ) -> impl Iterator<Item = (usize, impl Iterator<Item = Hit>)> {
        let (all, number) = (&self.by_chunk.0, chunk_number(profile, rows.chunk));
        let found = all.binary_search_by_key(&number, |it| it.0);
        let mut rest = found.map_or(&[][..], |at| &all[at].1);
        rows.runs().map(move |(context, Rows { indexes, .. })| {
            let (first, last) = (indexes[0], indexes[indexes.len() - 1]);
            let own;
            rest = &rest[rest.partition_point(|it| it.row < first)..];
            (own, rest) = rest.split_at(rest.partition_point(|it| it.row <= last));
            let is_whole = usize::from(last - first) + 1 == indexes.len();
            let passes = move |it: &Hit| is_whole || indexes.binary_search(&it.row).is_ok();
            (context, own.iter().copied().filter(passes))
        })
    }
}

fn listing<'a>(
    profile: &'a Profile,
    counts: &BySource<Counts>,
    Busiest { lines, next_count }: &'a Busiest,
) -> impl Aggregate<Output = Hits> + use<'a> {
    let places: FxHashMap<LineKey, u64> = lines.iter().copied().zip(0..).collect();
    // This turns away most other accesses, without hashing.
    let (mut may_be_chosen, slot) = (vec![false; 1 << 16], |address: u64| {
        (address / CACHE_LINE) as u16 as usize
    });
    lines
        .iter()
        .for_each(|it| may_be_chosen[slot(it.address)] = true);
    let add = move |all: &mut ByChunk, rows: Rows| {
        let (mut hits, payload) = (Vec::new(), rows.payloads(spe::Field::DataVirtual));
        for (context, run) in rows.runs() {
            let running = Process::of(profile, context);
            hits.extend(run.indexes.iter().filter_map(|&row| {
                let address = payload(row)
                    .map(spe::data_address)
                    .filter(|&it| may_be_chosen[slot(it)])?;
                let key = LineKey {
                    process: owner(running, address),
                    address: address & !(CACHE_LINE - 1),
                };
                let byte = (places.get(&key)? * CACHE_LINE + address % CACHE_LINE) as u16;
                Some(Hit { row, byte })
            }));
        }
        all.0
            .push((chunk_number(profile, rows.chunk), hits[..].into()));
    };
    adding_ops(counts.on_any_core(|it| it.accesses() > 0), add).then(|by_chunk| Hits {
        lines: lines.clone(),
        next_count: *next_count,
        by_chunk,
    })
}

async fn search(samples: &Samples<'_>, counts: &BySource<Counts>) -> Rc<Hits> {
    let profile = samples.profile;
    if let Some(kept) = samples.engine.kept(&samples.key(())) {
        return kept;
    }
    let busiest = samples.fold((), || Finding::new(profile, counts)).await;
    match busiest.lines.is_empty() {
        true => samples.engine.keep(samples.key(()), Hits::default()),
        false => {
            samples
                .fold((), || listing(profile, counts, &busiest))
                .await
        }
    }
}

/// They include all that pass the filter, on the lines that move most between threads under it.
pub(super) async fn hits(samples: &Samples<'_>, counts: &BySource<Counts>) -> Rc<Hits> {
    let records = samples.sums().await.all.records();
    if records >= samples.profile.records / LARGE_PART {
        let whole = search(&samples.unfiltered(), counts).await;
        if whole.next_count < FEW_SAMPLES.max(records / BUSY_LINE) {
            return whole;
        }
    }
    search(samples, counts).await
}
