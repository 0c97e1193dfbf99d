//! Finds the cache lines that threads contend for.
//!
//! Two passes pick the lines that are written or missed most, and list their accesses. A third counts those by
//! instruction, and by thread and bytes, which tells whether they are contended and how. If a binary then gives the sizes
//! of the accesses, it is made again with those. No table is by instruction and thread at once, which on a server has a
//! row for each access.

use std::cmp::Reverse;
use std::rc::Rc;

use model::{CACHE_LINE, Clock, Row, SampledOp};
use rustc_hash::{FxHashMap, FxHashSet};
use spe::{Operation, Predicate};
use units::order;

use super::access::{Actor, BySource};
use super::hits::{Hits, hits};
use super::line::{Access, Counts, Line};
use super::users::Users;
use crate::cache::Cached;
use crate::dimension::{DATA, PID, PROCESS};
use crate::filter::Filter;
use crate::groups::NONE;
use crate::samples::aggregate::Aggregate;
use crate::samples::keyed::{Keyed, Merge, adding_on_threads};
use crate::samples::selected::Samples;

/// The contended lines, those whose loads waited longest first.
#[derive(Default)]
pub struct Contended(pub Vec<Line>);

impl Cached for Contended {
    fn heap_size(&self) -> usize {
        let lines = self.0.iter();
        lines
            .map(|line| size_of::<Line>() + size_of_val(&*line.instructions))
            .sum()
    }
}

/// A line is judged by all of its accesses, so only the filters on time, process and whole lines apply.
fn widened(filter: &Filter) -> Filter {
    const LAST: u64 = CACHE_LINE - 1;
    let mut wide = filter.only(|it| [PROCESS, PID, DATA].contains(&it));
    wide.words.clear();
    if let Some(data) = wide.conditions.get_mut(&DATA) {
        let test = data.on_numbers();
        let touched = |range: Option<std::ops::RangeInclusive<u64>>| {
            range.map_or(NONE.to_owned(), |it| {
                format!("{}-{}", it.start() & !LAST, it.end() | LAST)
            })
        };
        let covered = |range: std::ops::RangeInclusive<u64>| {
            let first = range.start().checked_next_multiple_of(CACHE_LINE)?;
            let last = range.end().checked_sub(LAST)? | LAST;
            (first < last).then(|| format!("{first}-{last}"))
        };
        data.included = test.included.into_iter().map(touched).collect();
        data.excluded = test
            .excluded
            .into_iter()
            .flatten()
            .filter_map(covered)
            .collect();
    }
    wide
}

/// One access, with what its run and its operation tell.
struct Seen<'a> {
    row: Row<'a>,
    instruction: u32,
    offset: u8,
    /// Where the record tells it.
    size: Option<u8>,
    actor: Actor,
    cpu: Option<u32>,
    counts: Counts,
}

struct Scan<'a> {
    samples: Samples<'a>,
    counts: BySource<Counts>,
    hits: Rc<Hits>,
    /// For each operation, the size of its access if the record tells.
    vector_bytes: Vec<Option<u8>>,
    is_weighted: bool,
}

fn vector_bytes(op: &SampledOp) -> Option<u8> {
    let whole = op
        .operation
        .filter(|it| !it.is_gather_scatter() && op.predicate != Some(Predicate::Partial));
    Some((whole.and_then(Operation::vector_bits)? / 8).min(CACHE_LINE as u32) as u8)
}

impl<'a> Scan<'a> {
    async fn new(samples: &Samples<'a>) -> Self {
        let samples = samples.under(widened(&samples.filter));
        let counts = BySource::new(&samples, |source, op| Counts::of(&source, op));
        Self {
            hits: hits(&samples, &counts).await,
            counts,
            vector_bytes: samples.profile.ops.iter().map(vector_bytes).collect(),
            is_weighted: samples.profile.is_weighted(),
            samples,
        }
    }

    /// A pass over the accesses to the lines whose places are `wanted`. `add` also gets that place.
    fn pass<P: Merge + Default>(
        &self,
        wanted: impl Fn(usize) -> bool + Sync,
        add: impl Fn(&mut P, usize, Seen) + Sync,
    ) -> impl Aggregate<Output = P> {
        let (profile, of_site) = (self.samples.profile, &self.samples.code.of_site[..]);
        let (counts, hits) = (&self.counts, &*self.hits);
        let (vector_bytes, is_weighted) = (&self.vector_bytes, self.is_weighted);
        adding_on_threads(move |sums: &mut P, rows| {
            for (context, hits) in hits.among(profile, rows) {
                let (actor, cpu) = (Actor::of(profile, context), profile.contexts[context].cpu);
                let counts = counts.of(context);
                for hit in hits.filter(|it| wanted(it.line())) {
                    let row = rows.chunk.row(hit.row.into());
                    let seen = Seen {
                        row,
                        instruction: of_site[row.site()],
                        offset: hit.offset(),
                        size: vector_bytes[row.op()],
                        actor,
                        cpu,
                        counts: counts[row.op()].timed(row, is_weighted),
                    };
                    add(sums, hit.line(), seen);
                }
            }
        })
    }

    /// The size of each instruction's accesses, where the binary tells.
    fn sizes(&self, instructions: impl Iterator<Item = u32>) -> FxHashMap<u32, u8> {
        let code = &self.samples.code;
        let size = |id: u32| {
            Some((
                id,
                code.decoded(&code.instructions[id as usize])?
                    .access_bytes?,
            ))
        };
        FxHashSet::from_iter(instructions)
            .into_iter()
            .filter_map(size)
            .collect()
    }

    /// `sizes` is empty, or has all that are known for the contended lines.
    async fn judged(&self, sizes: &FxHashMap<u32, u8>) -> Rc<Contended> {
        let keys = &self.hits.lines;
        let add = |all: &mut Vec<Users>, line: usize, seen: Seen| {
            if all.is_empty() {
                all.resize_with(keys.len(), Users::default);
            }
            let (users, size) = (
                &mut all[line],
                seen.size.or_else(|| sizes.get(&seen.instruction).copied()),
            );
            users.add(
                seen.actor,
                (seen.offset, size.unwrap_or(1)),
                seen.counts.writes > 0,
                seen.row.time(),
            );
            users.add_cpu((seen.cpu, true));
            users.instructions.add(seen.instruction, seen.counts);
        };
        // Without timestamps, the axis is the order of the file, which says nothing about who ran together.
        let is_timed = self.samples.profile.clock != Clock::Order;
        let finish = |all: Vec<Users>| {
            let lines = all.into_iter().zip(keys);
            let mut lines =
                Vec::from_iter(lines.filter_map(|(users, &key)| users.line(key, is_timed)));
            order::sort_by_key(&mut lines, |it| {
                (
                    Reverse((it.counts.miss_latency, it.counts.accesses())),
                    it.key,
                )
            });
            Contended(lines)
        };
        self.samples
            .fold(sizes.is_empty(), || self.pass(|_| true, add).then(finish))
            .await
    }
}

struct Verdicts(Rc<Contended>);

impl Cached for Verdicts {
    fn heap_size(&self) -> usize {
        self.0.heap_size()
    }
}

async fn search(samples: &Samples<'_>) -> Rc<Contended> {
    let profile = samples.profile;
    let mut actors = (0..profile.contexts.len()).map(|context| Actor::of(profile, context));
    if actors
        .next()
        .is_none_or(|first| actors.all(|actor| actor == first))
    {
        return Rc::default();
    }
    let scan = Scan::new(samples).await;
    if scan.hits.lines.is_empty() {
        return Rc::default();
    }
    let found = scan.judged(&FxHashMap::default()).await;
    match scan.sizes(found.0.iter().flat_map(|line| &line.instructions).copied()) {
        sizes if sizes.is_empty() => found,
        sizes => scan.judged(&sizes).await,
    }
}

pub async fn contended(samples: &Samples<'_>) -> Rc<Contended> {
    let key = samples.under(widened(&samples.filter)).key(());
    let make = async { Verdicts(search(samples).await) };
    samples.engine.awaited(key, make).await.0.clone()
}

impl Merge for Access {
    fn merge(&mut self, later: Self) {
        self.counts.merge(later.counts);
    }
}

/// The accesses to one line, by offset, thread and instruction.
pub async fn accesses(samples: &Samples<'_>, line: &Line) -> Vec<Access> {
    let scan = Scan::new(samples).await;
    let place = scan.hits.lines.iter().position(|&it| it == line.key);
    let add = |found: &mut Keyed<_, Access>, _, seen: Seen| {
        let Seen {
            actor,
            offset,
            size,
            instruction,
            counts,
            ..
        } = seen;
        found.add(
            (offset, actor, instruction),
            Access {
                actor,
                offset,
                size,
                instruction,
                counts,
            },
        );
    };
    let found = scan
        .samples
        .fold(line.key, || scan.pass(|it| Some(it) == place, add));
    let (found, sizes) = (found.await, scan.sizes(line.instructions.iter().copied()));
    let sized = |(_, it): &(_, Access)| Access {
        size: it.size.or_else(|| sizes.get(&it.instruction).copied()),
        ..*it
    };
    let mut accesses: Vec<Access> = found.entries.iter().map(sized).collect();
    let offset = |id: u32| samples.code.offset(&samples.code.instructions[id as usize]);
    accesses
        .sort_unstable_by_key(|it| (it.offset, it.actor, offset(it.instruction), it.instruction));
    accesses
}
