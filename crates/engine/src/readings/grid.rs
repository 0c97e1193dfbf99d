//! A dump's events and metrics in each bin of time.

use std::cell::{LazyCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use units::Bins;

use super::quantity::{Meaning, Variant, round_rate};
use super::selected::Readings;
use super::sums::Sums;

use crate::cache::Cached;
use crate::dimension::{CGROUP, Dimension};
use crate::groups::{Groups, Keys};
use crate::measure::Measure;
use crate::selection::Selection;
use crate::table::{Series, Value};

/// About so many cells are added up between two pauses.
pub(super) const SLICE: usize = 1 << 13;

/// By group, then measure.
pub(super) struct Grid(pub Vec<Vec<Series>>);

impl Cached for Grid {
    fn heap_size(&self) -> usize {
        self.0
            .iter()
            .flatten()
            .map(|it| 2 * size_of_val(&*it.sums))
            .sum()
    }
}

#[derive(Clone, Copy)]
struct Level {
    /// An event is a rate, since intervals differ in length.
    value: f64,
    is_guess: bool,
    /// For a metric, the largest count that it rests on.
    count: u64,
}

/// Of each group and measure.
type Levels = Rc<[Option<Level>]>;

/// Those of the last range of intervals that began at each, with its end, since a pan needs them again. It is empty if
/// they would take too much room.
struct Known {
    by_interval: Vec<RefCell<Option<(usize, Levels)>>>,
    width: usize,
}

impl Cached for Known {
    fn heap_size(&self) -> usize {
        self.by_interval.len() * self.width * size_of::<Level>()
    }
}

const MOST_KNOWN: usize = 1 << 19;

impl Readings<'_> {
    pub(super) fn meanings(&self, measures: &[Measure]) -> Vec<Meaning<'_>> {
        let names = self.names();
        let meaning = |it: &Measure| {
            names
                .get(it.id())
                .filter(|_| it.definition().is_none())
                .cloned()
        };
        measures
            .iter()
            .map(|it| meaning(it).unwrap_or_default())
            .collect()
    }

    /// Whether each context takes part. Where cgroups are told apart, all of them can.
    pub(super) fn taking_part(&self, by: &[Dimension]) -> &[bool] {
        match by.contains(&CGROUP) {
            true => &self.passing.passes,
            false => &self.passing.is_summed,
        }
    }

    /// An interval cannot be split, and belongs to the step of time that holds its middle.
    pub(super) fn group_of(&self, groups: &Groups, context: usize, interval: usize) -> u64 {
        match &groups.keys {
            Keys::Context(of_context) => of_context[context].into(),
            Keys::Field(_, step) => {
                let span = self.span(&(interval..interval + 1));
                span.0.midpoint(span.1) / step * step
            }
            _ => unreachable!("a dump has no code and no operations"),
        }
    }

    fn level(&self, meaning: &Meaning, sums: &Sums, seconds: Option<f64>) -> Option<Level> {
        let value = self.value(meaning, sums, seconds);
        let (level, counts) = match *meaning.variants.first()? {
            Variant::Metric(set, metric) => (
                value.number()?,
                self.evaluate(set, metric, sums, seconds).inputs,
            ),
            Variant::Counter(..) => (round_rate(value.number()? / seconds?), Vec::new()),
        };
        level.is_finite().then(|| Level {
            value: level,
            is_guess: matches!(value, Value::Real { is_guess: true, .. }),
            count: counts.into_iter().fold(1.0, f64::max) as u64,
        })
    }

    pub(super) async fn grid(
        &self,
        by: Option<Dimension>,
        wanted: &[u64],
        bins: Bins,
        measures: &[Measure],
    ) -> Rc<Grid> {
        let (meanings, takes_part) = (
            LazyCell::new(|| self.meanings(measures)),
            self.taking_part(by.as_slice()),
        );
        let groups = by.map(|it| self.groups_or_absent(it));
        let position: FxHashMap<u64, usize> = wanted.iter().copied().zip(0..).collect();
        let levels = |intervals: &Range<usize>| -> Levels {
            let sums = match &groups {
                None => vec![Sums::merged(&self.by_interval()[intervals.clone()]); wanted.len()],
                Some(groups) => self.fold(intervals, wanted.len(), |cell, context| {
                    let group = self.group_of(groups, context, cell.interval as usize);
                    position
                        .get(&group)
                        .copied()
                        .filter(|_| takes_part[context])
                }),
            };
            let seconds = self.seconds_of(intervals);
            let of_group = |sums| meanings.iter().map(move |it| self.level(it, sums, seconds));
            sums.iter().flat_map(of_group).collect()
        };
        let key = (self.query(by.as_slice(), measures), wanted.to_vec());
        let known = self.engine.cached(key.clone(), || {
            let (len, width) = (self.intervals.end, wanted.len() * measures.len());
            let len = if len.saturating_mul(width) <= MOST_KNOWN {
                len
            } else {
                0
            };
            Known {
                by_interval: vec![RefCell::default(); len],
                width,
            }
        });
        let start = || {
            (
                0,
                vec![vec![Series::default(); measures.len()]; wanted.len()],
            )
        };
        let step = |(done, grid): &mut (usize, Vec<Vec<Series>>)| {
            let (mut last, mut work) = (None::<(Range<usize>, Levels)>, 0);
            while *done < bins.len() && work < SLICE {
                let covered = self.intervals_in(bins.span_of(*done));
                let clamp = |at: usize| at.clamp(self.intervals.start, self.intervals.end);
                let intervals = clamp(covered.start)..clamp(covered.end);
                last.take_if(|last| last.0 != intervals);
                let (_, own) = last.get_or_insert_with(|| {
                    work += intervals.len() * by.map_or(1, |_| takes_part.len());
                    let mut slot = known
                        .by_interval
                        .get(intervals.start)
                        .map(RefCell::borrow_mut);
                    let own = match slot.as_deref_mut() {
                        Some(Some((end, own))) if *end == intervals.end => own.clone(),
                        Some(slot) => slot.insert((intervals.end, levels(&intervals))).1.clone(),
                        None => levels(&intervals),
                    };
                    (intervals, own)
                });
                for (series, level) in grid.iter_mut().flatten().zip(own.iter()) {
                    series.sums.push(level.map_or(0.0, |it| it.value));
                    series.counts.push(level.map_or(0, |it| it.count));
                    series
                        .guesses
                        .extend(level.filter(|it| it.is_guess).map(|_| *done as u32));
                }
                *done += 1;
            }
            *done == bins.len()
        };
        self.engine
            .resumed((key, bins), start, step, |(_, grid)| Grid(grid))
            .await
    }
}
