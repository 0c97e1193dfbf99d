//! Sums of the records that pass, by site, kind, lane and latency. One pass makes them all.
//!
//! The sums of each stretch of a long capture are kept. Where most of a stretch passes a filter, the pass visits
//! only its other records, and takes them away. So a selection of any length costs about one stretch.

use std::iter::Sum;
use std::ops::{Range, Sub};
use std::rc::Rc;

use super::row_set::RowSet;
use super::scope::SLICE;
use super::site_tallies::SiteTallies;
use super::{Rows, Scope, Tally, Work};
use crate::store::{CHUNK_ROWS, Chunk, EVERY_ROW, Kind, Profile, Unpacked};

/// SPE's counters have at most 16 bits. Longer latencies of ordinary samples share the last entry.
const LATENCIES: usize = 1 << 16;

/// A stretch has at least so many records for each site, which keeps its sums to 3 bytes a record.
const RECORDS_EACH_SITE: usize = 21;
const MOST_STRETCHES: usize = 16;

pub struct Totals {
    pub records: u64,
    pub latency: u64,
    pub weight: u64,
    pub by_site: Rc<Vec<Tally>>,
    pub by_kind: Vec<u64>,
    pub by_lane: Vec<u64>,
    /// Entry 0 includes the records that have no latency.
    by_latency: Vec<u32>,
}

impl Totals {
    /// How many records are of a kind that passes `test`.
    pub fn count(&self, kinds: &[Kind], test: impl Fn(&Kind) -> bool) -> u64 {
        kinds
            .iter()
            .zip(&self.by_kind)
            .filter(|(kind, _)| test(kind))
            .map(|(_, count)| count)
            .sum()
    }

    /// The number of records with each total latency.
    pub fn latencies(&self, kinds: &[Kind]) -> Vec<u64> {
        let mut counts: Vec<u64> = self.by_latency.iter().map(|&count| count.into()).collect();
        counts[0] -= self.count(kinds, |kind| !kind.fields.has(spe::Field::TotalLatency));
        counts
    }
}

/// [`Totals`] in the making.
struct Sums {
    by_site: SiteTallies,
    by_kind: Vec<u64>,
    by_lane: Vec<u64>,
    by_latency: Vec<u32>,
}

impl Sums {
    fn new(profile: &Profile, kinds: Rc<Vec<Tally>>) -> Self {
        Self {
            by_site: SiteTallies::new(profile, kinds),
            by_kind: vec![0; profile.kinds.len()],
            by_lane: vec![0; profile.lanes.len()],
            by_latency: vec![0; LATENCIES],
        }
    }

    #[inline(never)]
    fn add(&mut self, rows: Rows, scratch: &mut [Unpacked; 3]) {
        let (by_kind, by_latency) = (&mut self.by_kind[..], &mut self.by_latency[..LATENCIES]);
        self.by_site.add(rows, scratch, |kind, latency| {
            by_kind[kind as usize] += 1;
            by_latency[(latency as usize).min(LATENCIES - 1)] += 1;
        });
        for (lane, run) in rows.runs() {
            self.by_lane[lane] += run.indexes.len() as u64;
        }
    }

    /// Makes these the sums of the other records of some stretches.
    fn take_from(&mut self, stretches: &[Rc<Totals>]) {
        fn rest<'a, T>(part: &mut [T], wholes: impl Iterator<Item = &'a [T]>)
        where
            T: Copy + Sub<Output = T> + Sum<&'a T> + 'a,
        {
            let wholes: Vec<_> = wholes.collect();
            for (i, part) in part.iter_mut().enumerate() {
                *part = wholes.iter().map(|whole| &whole[i]).sum::<T>() - *part;
            }
        }
        let all = || stretches.iter();
        rest(self.by_site.so_far(), all().map(|it| &it.by_site[..]));
        rest(&mut self.by_kind, all().map(|it| &it.by_kind[..]));
        rest(&mut self.by_lane, all().map(|it| &it.by_lane[..]));
        rest(&mut self.by_latency, all().map(|it| &it.by_latency[..]));
    }

    fn finish(mut self) -> Totals {
        let by_site = std::mem::take(self.by_site.so_far());
        let all: Tally = by_site.iter().sum();
        Totals {
            records: self.by_kind.iter().sum(),
            latency: all.latency,
            weight: all.weight,
            by_site: by_site.into(),
            by_kind: self.by_kind,
            by_lane: self.by_lane,
            by_latency: self.by_latency,
        }
    }
}

/// A slice of the work. The ranges are of chunks.
enum Step {
    AddFailing(Range<usize>),
    TakeFrom(Vec<Rc<Totals>>),
    AddPassing(Range<usize>),
}

fn slices(chunks: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = chunks.end;
    (chunks.step_by(SLICE)).map(move |start| start..end.min(start + SLICE))
}

impl Scope<'_> {
    pub fn totals(&self) -> Work<Rc<Totals>> {
        let key = self.key("totals");
        if let Some(done) = self.cx.memo.get(&key) {
            return Ok(done);
        }
        let (chunks, len) = (&self.profile.chunks, self.stretch_len());
        let stretches = self.unfiltered().stretch_totals()?;
        let counts = self.counts()?;
        if self.count()? == self.profile.records {
            if let [only] = &stretches[..] {
                return Ok(only.clone());
            } else if self.is_filtered() {
                return self.unfiltered().totals();
            }
        }
        let (mut steps, mut wholes, mut last_steps) = (Vec::new(), Vec::new(), Vec::new());
        for (number, whole) in stretches.iter().enumerate() {
            let numbers = number * len..chunks.len().min((number + 1) * len);
            let passing: u64 = counts[numbers.clone()]
                .iter()
                .map(|&it| u64::from(it))
                .sum();
            // Sums of periods can saturate, and then nothing can be taken from them.
            if passing > whole.records / 2 && (self.profile.is_spe || passing == whole.records) {
                steps.extend(slices(numbers).map(Step::AddFailing));
                wholes.push(whole.clone());
            } else {
                last_steps.extend(slices(numbers).map(Step::AddPassing));
            }
        }
        steps.extend((!wholes.is_empty()).then_some(Step::TakeFrom(wholes)));
        steps.append(&mut last_steps);

        let (passed, mut buffer, mut scratch) =
            (self.passed(), [0; CHUNK_ROWS + 8], [[0; CHUNK_ROWS]; 3]);
        let step = |sums: &mut Sums, step: usize| {
            match steps.get(step) {
                Some(Step::TakeFrom(wholes)) => sums.take_from(wholes),
                Some(step @ (Step::AddFailing(numbers) | Step::AddPassing(numbers))) => {
                    for (number, chunk) in numbers.clone().zip(&chunks[numbers.clone()]) {
                        let rows = match (step, passed.rows(number, chunk)) {
                            (Step::AddFailing(_), rows) => rows.complement(chunk.len()),
                            (_, rows) => rows,
                        };
                        if let Some(rows) = Rows::of(chunk, &rows, &mut buffer) {
                            sums.add(rows, &mut scratch);
                        }
                    }
                }
                None => return true,
            }
            false
        };
        self.cx
            .resumed_then(&key, || self.no_sums(), step, Sums::finish)
    }

    fn no_sums(&self) -> Sums {
        Sums::new(self.profile, self.tally_of_kinds())
    }

    /// The chunks in a stretch.
    fn stretch_len(&self) -> usize {
        let for_sites =
            (self.profile.sites.len() + LATENCIES / 16) * RECORDS_EACH_SITE / CHUNK_ROWS;
        for_sites.max(self.profile.chunks.len().div_ceil(MOST_STRETCHES))
    }

    fn stretch_totals(&self) -> Work<Rc<Vec<Rc<Totals>>>> {
        type State = (Vec<Rc<Totals>>, Option<Sums>, usize);
        let (len, chunks) = (self.stretch_len(), self.profile.chunks.len());
        let mut scratch = [[0; CHUNK_ROWS]; 3];
        let add = |(done, open, seen): &mut State, chunk: &Chunk, _: RowSet| {
            let rows = Rows {
                chunk,
                indexes: &EVERY_ROW[..chunk.len()],
            };
            open.get_or_insert_with(|| self.no_sums())
                .add(rows, &mut scratch);
            *seen += 1;
            let full = open.take_if(|_| seen.is_multiple_of(len) || *seen == chunks);
            done.extend(full.map(|sums| Rc::new(sums.finish())));
        };
        self.fold_sets("stretch totals", State::default, add, |state| state.0)
    }

    /// How many records pass in each chunk.
    fn counts(&self) -> Work<Rc<Vec<u16>>> {
        let add = |counts: &mut Vec<u16>, _: &Chunk, rows: RowSet| counts.push(rows.len() as u16);
        self.fold_sets("counts", Vec::new, add, |counts| counts)
    }

    /// How many records pass.
    pub fn count(&self) -> Work<u64> {
        Ok(self.counts()?.iter().map(|&count| u64::from(count)).sum())
    }

    /// For each lane, whether any of its records pass.
    pub fn lanes_in_use(&self) -> Work<Rc<Vec<bool>>> {
        let mut buffer = [0; CHUNK_ROWS + 8];
        let add = |used: &mut Vec<bool>, chunk: &Chunk, rows: RowSet| {
            if chunk.runs().any(|run| !used[chunk.row(run.start).lane()])
                && let Some(rows) = Rows::of(chunk, &rows, &mut buffer)
            {
                rows.runs().for_each(|(lane, _)| used[lane] = true);
            }
        };
        let start = || vec![false; self.profile.lanes.len()];
        self.fold_sets("lanes in use", start, add, |used| used)
    }
}
