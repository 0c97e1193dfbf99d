//! Some groups' sums in each bin of time.

use std::ops::Range;
use std::rc::Rc;

use model::{CHUNK_ROWS, Profile};
use rustc_hash::FxHashMap;
use units::{Bins, Span};

use super::aggregate::Aggregate;
use super::cuts::Cuts;
use super::keys::{Grouper, Key, translate};
use super::lanes::Lanes;
use super::plain::add_to;
use super::rows::Rows;
use super::selected::Samples;
use super::split::{self, Parts, Split};
use super::terms::Terms;
use crate::cache::Cached;
use crate::dimension::Dimension;
use crate::measure::Measure;
use crate::table::Series;

/// The most bins in each level of summary. The first is quick to make, and serves the whole axis on a wide screen.
const SUMMARY_BINS: [u64; 2] = [2048, 32_768];
/// A summary is made only if it has at least so many records for each of its sums.
const RECORDS_EACH_SUM: u64 = 16;
/// Stands for a group that has no row.
const HIDDEN: u32 = u32::MAX;

/// By row, then bin, then part, then term. A last cell takes the records that are not in view.
struct Grid(Vec<u64>);

impl Cached for Grid {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

struct Binning<'a> {
    profile: &'a Profile,
    cuts: &'a Cuts,
    by: Key<'a>,
    terms: &'a Terms,
    /// For several terms, where they fit.
    lanes: Option<Lanes>,
    bins: Bins,
    /// With their number. Without it there is one part.
    split: Option<(&'a Parts, usize)>,
    rows: usize,
    /// The row of each listed group, or of each group of a field that has one.
    listed: Vec<u32>,
    unlisted: FxHashMap<u64, u32>,
}

impl<'a> Binning<'a> {
    fn new(
        profile: &'a Profile,
        by: Key<'a>,
        terms: &'a Terms,
        cuts: &'a Cuts,
        groups: &[u64],
    ) -> Self {
        let (mut listed, mut unlisted) = (vec![HIDDEN; by.len], FxHashMap::default());
        for (row, &group) in (0..).zip(groups) {
            match usize::try_from(group)
                .ok()
                .and_then(|group| listed.get_mut(group))
            {
                Some(place) => *place = row,
                None => drop(unlisted.insert(group, row)),
            }
        }
        Self {
            profile,
            cuts,
            by,
            terms,
            lanes: terms.lanes().filter(|_| profile.is_spe && terms.len() > 1),
            bins: cuts.bins,
            split: None,
            rows: groups.len(),
            listed,
            unlisted,
        }
    }

    fn parts(&self) -> usize {
        self.split.map_or(1, |it| it.1)
    }

    fn cells(&self) -> usize {
        self.rows * self.bins.len() * self.parts()
    }

    /// Adds records whose context tells their row.
    fn add_runs(&self, sums: &mut [u64], rows: Rows) {
        let (mut parts, mut cells, width) = ([0; CHUNK_ROWS], None, self.parts());
        let (mut has_parts, mut words) = (false, None);
        self.cuts.each(self.profile, rows, |bin, places| {
            let first = rows.chunk.row(rows.indexes[places.start].into());
            let row = self.listed[self.by.group(first, first.context()) as usize];
            if row == HIDDEN {
                return;
            }
            let at = (row as usize * self.bins.len() + bin) * width;
            let shared = self
                .split
                .map_or(Some(0), |it| it.0.of_context(first.context()));
            if let Some((split, _)) = self
                .split
                .filter(|_| !has_parts && (shared.is_none() || self.terms.len() > 1))
            {
                split.fill(rows, &mut parts);
                has_parts = true;
            }
            if let Some(lanes) = &self.lanes {
                let words = &words.get_or_insert_with(|| lanes.words(rows))[places.clone()];
                let cell = |part: u8| (at + usize::from(part)) * self.terms.len();
                return match shared {
                    Some(part) => lanes.add(&mut sums[cell(part)..], words.iter().sum()),
                    None => lanes.add_parts(&mut sums[cell(0)..], words, &parts[places]),
                };
            }
            match (self.terms.len(), shared) {
                (1, Some(part)) => sums[at + usize::from(part)] += places.len() as u64,
                (1, None) => split::count(&mut sums[at..][..width], &parts[places]),
                _ => {
                    let cells =
                        cells.get_or_insert_with(|| vec![self.cells() as u32; rows.indexes.len()]);
                    let own = cells[places.clone()].iter_mut().zip(&parts[places]);
                    own.for_each(|(cell, &part)| *cell = at as u32 + u32::from(part));
                }
            }
        });
        if let Some(cells) = cells {
            self.terms.add_cells(sums, &cells, rows);
        }
    }

    /// Adds records that each tell their own row.
    fn add_each(&self, sums: &mut [u64], all: Rows) {
        let (mut own, mut indexes, mut len) = ([0; CHUNK_ROWS], [0; CHUNK_ROWS], 0);
        if self.listed.is_empty() {
            let row_of = |record| self.unlisted.get(&self.by.group(record, 0)).copied();
            (own.iter_mut().zip(all.iter()))
                .for_each(|(row, it)| *row = row_of(it).unwrap_or(HIDDEN));
        } else {
            translate(self.by.fill(all, &mut own), &self.listed);
        }
        for (place, &index) in all.indexes.iter().enumerate() {
            (indexes[len], own[len]) = (index, own[place]);
            len += usize::from(own[len] != HIDDEN);
        }
        if len == 0 {
            return;
        }
        let (rows, mut parts) = (
            Rows {
                indexes: &indexes[..len],
                ..all
            },
            [0; CHUNK_ROWS],
        );
        if let Some((split, _)) = self.split {
            split.fill(rows, &mut parts);
        }
        let (mut cells, width) = (vec![self.cells() as u32; len], self.parts() as u32);
        self.cuts.each(self.profile, rows, |bin, places| {
            for place in places {
                cells[place] =
                    (own[place] * self.bins.count + bin as u32) * width + u32::from(parts[place]);
            }
        });
        self.terms.add_cells(sums, &cells, rows);
    }
}

impl Aggregate for Binning<'_> {
    type Partial = Grid;
    type Output = Grid;

    fn start(&self) -> Grid {
        Grid(vec![0; (self.cells() + 1) * self.terms.len()])
    }

    fn add(&self, Grid(sums): &mut Grid, rows: Rows) {
        match self.by.is_by_context() {
            true => self.add_runs(sums, rows),
            false => self.add_each(sums, rows),
        }
    }

    fn adder(&self) -> Option<impl Fn(&mut Grid, Rows) + Sync> {
        Some(|partial: &mut Grid, rows: Rows| self.add(partial, rows))
    }

    fn merge(&self, grid: &mut Grid, later: Grid) {
        add_to(&mut grid.0, later.0);
    }

    fn finish(&self, grid: Grid) -> Grid {
        grid
    }

    fn span(&self) -> Option<Span> {
        Some(self.bins.span())
    }
}

impl Samples<'_> {
    /// A summary of all groups serves every zoom down to its own step. A window finer than that holds few records.
    fn summary_bins(&self, groups: usize, terms: usize, wanted: Bins) -> Option<Bins> {
        let worthwhile =
            (self.profile.records / RECORDS_EACH_SUM).checked_div((groups * terms) as u64)?;
        let levels = SUMMARY_BINS
            .map(|most| Bins::aligned(self.profile.axis.whole(), most.min(worthwhile) as u32));
        let nests = |level: &Bins| {
            wanted.step.is_multiple_of(level.step) && wanted.start.is_multiple_of(level.step)
        };
        levels.into_iter().find(nests).filter(|_| worthwhile > 0)
    }

    /// Like [`Selection::over_time`](crate::Selection::over_time), for each group and then each part of its records.
    pub async fn split_over_time(
        &self,
        by: Option<Dimension>,
        groups: &[u64],
        bins: Bins,
        measures: &[Measure],
        split: Option<&Split>,
    ) -> Vec<Vec<Vec<Series>>> {
        let samples = self.simplified();
        let (grouper, terms) = (Grouper::new(&samples, by), Terms::new(self, measures).await);
        let parts = split.map_or(1, Split::parts);
        let summary = self.summary_bins(grouper.groups.len, terms.len() * parts, bins);
        let (fine, rows) = match summary {
            Some(fine) => (fine, (0..grouper.groups.len as u64).collect()),
            None => (bins, groups.to_vec()),
        };
        // Those of a pan or a zoom are not asked for again.
        let cuts = match fine.start == 0 && fine.span().1 >= self.profile.axis.len {
            true => self.derived(fine, || Cuts::kept(self.profile, fine)),
            false => Rc::new(Cuts::passing(fine)),
        };
        let compiled = split.map(|split| Parts::of(self, split));
        let binning = || Binning {
            split: compiled.as_deref().map(|it| (it, parts)),
            ..Binning::new(self.profile, grouper.key(), &terms, &cuts, &rows)
        };
        let parameters = (by, rows.clone(), fine, measures.to_vec(), split.cloned());
        let grid = samples.fold(parameters, binning).await;
        let edge = |time: u64| {
            (time.saturating_sub(fine.start) / fine.step.max(1)).min(fine.count.into()) as usize
        };
        let within = Vec::from_iter(
            (0..bins.len())
                .map(|bin| bins.span_of(bin))
                .map(|it| edge(it.0)..edge(it.1)),
        );
        let width = parts * terms.len();
        let of_group = |(place, &group): (usize, &u64)| {
            let row = summary.map_or(place, |_| group as usize);
            let own = &grid.0[row * fine.len() * width..];
            let sums = |at: usize| {
                let sum = |cells: &Range<usize>| {
                    cells
                        .clone()
                        .fold(0, |sum, cell| own[cell * width + at].saturating_add(sum))
                };
                within.iter().map(sum).collect()
            };
            let of_part = |part: usize| {
                let series = |measure| {
                    terms
                        .layout
                        .series(measure, bins.len(), |term| sums(part * terms.len() + term))
                };
                (0..measures.len()).map(series).collect()
            };
            (0..parts).map(of_part).collect()
        };
        groups.iter().enumerate().map(of_group).collect()
    }
}
