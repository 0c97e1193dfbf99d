//! One run of a dump, under a filter.

use std::ops::Range;
use std::rc::Rc;

use counters::{Event, Place, Printed, Row, Run};
use model::counts::Combined;
use model::{Cell, Cells, Counts, Profile};
use units::{Axis, Span, TimeUnit};

use super::event_set::{EventSet, Outcome};
use super::index::{Passing, RunIndex};
use super::sums::{Mean, Sums, Total, Totals};
use super::topology::Topology;
use crate::engine::Engine;
use crate::filter::Filter;
use crate::query::{Data, Source};

/// Tells apart the cached lists of sums.
#[derive(PartialEq, Eq, Hash)]
enum Each {
    Place,
    Interval,
}

/// A place is addressed by its context: its position among the run's places.
#[derive(Clone)]
pub struct Readings<'a> {
    pub engine: &'a Engine,
    pub source: Source,
    pub filter: Filter,
    pub counts: &'a Counts,
    pub run: &'a Run,
    /// The run's place in the dump, or [`Counts::COMBINED`].
    pub number: usize,
    pub topology: Rc<Topology>,
    /// The selected intervals. A run without any has one.
    pub intervals: Range<usize>,
    pub(super) cells: &'a Cells,
    pub(super) index: Rc<RunIndex>,
    pub(super) passing: Rc<Passing>,
}

impl<'a> Readings<'a> {
    /// `None` if the source is not open.
    pub fn new(engine: &'a Engine, source: Source, filter: Filter) -> Option<Self> {
        let Data::Readings(number) = source.data else {
            return None;
        };
        let counts = engine.dataset(source.role).counts.as_deref()?;
        let (run, cells) = counts.run(number)?;
        let topology = engine.cached((source.role, source.assumptions.clone()), || {
            Topology::new(
                engine,
                counts,
                engine.machine(source.role, &source.assumptions),
            )
        });
        let index = engine.cached(source.clone(), || {
            RunIndex::new(engine, &source.assumptions, &topology, counts, number)
        });
        let passing = engine.cached((source.clone(), filter.during(None)), || {
            Passing::new(&index, &topology.machine, &filter)
        });
        let mut readings = Self {
            engine,
            source,
            filter,
            counts,
            run,
            number,
            topology,
            intervals: 0..run.intervals.len().max(1),
            cells,
            index,
            passing,
        };
        if let (Some(span), Some(_)) = (readings.filter.time, readings.axis()) {
            readings.intervals = readings.intervals_in(span);
        }
        Some(readings)
    }

    /// One of the dump's runs under any filter but of time. There may be thousands, so their indexes are not kept.
    pub fn other_run(&self, number: usize, filter: &Filter) -> Self {
        let index = match number == self.number {
            true => self.index.clone(),
            false => Rc::new(RunIndex::new(
                self.engine,
                &self.source.assumptions,
                &self.topology,
                self.counts,
                number,
            )),
        };
        let (run, filter) = (&self.counts.dump.runs[number], filter.during(None));
        Self {
            source: Source {
                data: Data::Readings(number),
                ..self.source.clone()
            },
            run,
            number,
            topology: self.topology.clone(),
            intervals: 0..run.intervals.len().max(1),
            cells: &self.counts.cells[number],
            passing: Rc::new(Passing::new(&index, &self.topology.machine, &filter)),
            filter,
            index,
            ..*self
        }
    }

    /// Its passes, if it stands for several runs.
    pub fn combined(&self) -> Option<&'a Combined> {
        (self.counts.combined.as_ref()).filter(|_| self.number == Counts::COMBINED)
    }

    pub fn event_sets(&self) -> &[EventSet] {
        &self.index.event_sets
    }

    /// The event sets that give some metric.
    pub fn useful_sets(&self) -> impl Iterator<Item = &EventSet> {
        (self.event_sets().iter()).filter(|set| set.available().next().is_some())
    }

    /// The run's cgroups, in order of appearance.
    pub fn cgroups(&self) -> &[Option<String>] {
        &self.index.cgroups
    }

    /// Those that are added up. None of them lies within another.
    pub fn summed_cgroups(&self) -> &[Option<String>] {
        &self.passing.cgroups
    }

    pub fn event(&self, counter: u32) -> &'a Event {
        &self.counts.dump.events[self.run.counters[counter as usize].event as usize]
    }

    pub fn place(&self, context: usize) -> &Place {
        &self.index.places[context]
    }

    /// The contexts that pass the filter, in every cgroup.
    pub fn contexts(&self) -> Vec<usize> {
        (0..self.index.places.len())
            .filter(|&it| self.passing.passes[it])
            .collect()
    }

    /// Whether the filter has a condition that this run can apply.
    pub fn is_narrowed(&self) -> bool {
        self.passing.is_narrowed || self.filter.time.is_some() && self.axis().is_some()
    }

    fn passes(&self, interval: u32, place: u32) -> bool {
        self.intervals.contains(&(interval as usize))
            && self.passing.passes[self.index.context(place)]
    }

    /// The readings that pass the filter, in every cgroup. Runs that are combined have theirs each.
    pub fn rows(&self) -> impl Iterator<Item = &'a Row> {
        debug_assert!(self.combined().is_none());
        (self.counts.dump.rows(self.run).iter()).filter(|row| self.passes(row.interval, row.place))
    }

    /// The same of the metrics that the tool printed.
    pub fn printed(&self) -> impl Iterator<Item = &'a Printed> {
        (self.run.printed.iter()).filter(|it| self.passes(it.interval, it.place))
    }

    /// Whether a capture holds the timeline, with an axis that may count something other than time.
    pub fn is_crowded_out(&self) -> bool {
        let is_untimed = |profile: &Profile| profile.axis.unit != TimeUnit::Nanoseconds;
        let recording = self.engine.dataset(self.source.role).recording.as_ref();
        recording.is_some_and(|it| it.trace.is_some() || it.profiles.iter().any(is_untimed))
    }

    pub fn axis(&self) -> Option<Axis> {
        let &len = self
            .run
            .intervals
            .last()
            .filter(|&&end| end > 0 && !self.is_crowded_out())?;
        Some(Axis {
            unit: TimeUnit::Nanoseconds,
            len,
        })
    }

    /// When some intervals begin and end.
    pub fn span(&self, intervals: &Range<usize>) -> Span {
        let edge = |at: usize| {
            at.checked_sub(1)
                .and_then(|last| self.run.intervals.get(last))
                .copied()
                .unwrap_or(0)
        };
        Span(edge(intervals.start), edge(intervals.end))
    }

    /// An interval cannot be split. These are the ones with their middle in `span`, or else the one that holds its middle.
    pub fn intervals_in(&self, span: Span) -> Range<usize> {
        let ends = &self.run.intervals;
        let first_from = |time: u64| {
            let at = ends.partition_point(|&end| end <= time);
            at + usize::from(
                at < ends.len() && self.span(&(at..at + 1)).0.midpoint(ends[at]) < time,
            )
        };
        let inside = first_from(span.0)..first_from(span.1);
        if !inside.is_empty() {
            return inside;
        }
        let at = ends.partition_point(|&end| end <= span.0.midpoint(span.1));
        at..ends.len().min(at + 1)
    }

    pub fn seconds_of(&self, intervals: &Range<usize>) -> Option<f64> {
        match self.axis() {
            Some(_) => Some(self.span(intervals).len() as f64 / 1e9),
            None => self.index.seconds,
        }
    }

    pub fn seconds(&self) -> Option<f64> {
        self.seconds_of(&self.intervals)
    }

    /// For how long one pass ran. A single run is pass 0.
    pub fn seconds_of_pass(&self, pass: u32) -> Option<f64> {
        match self.combined() {
            Some(_) => self.index.pass_seconds[pass as usize],
            None => self.seconds(),
        }
    }

    pub fn pass_of(&self, counter: u32) -> u32 {
        self.run.counters[counter as usize].pass
    }

    /// The same over the whole run.
    pub fn unselected(&self) -> Self {
        Self {
            filter: self.filter.during(None),
            intervals: 0..self.run.intervals.len().max(1),
            ..self.clone()
        }
    }

    fn key(&self) -> (Source, Filter) {
        (self.source.clone(), self.filter.clone())
    }

    /// Adds each cell of some intervals to one of `len` sums, or to none. `target` also gets the cell's context.
    pub(super) fn fold(
        &self,
        intervals: &Range<usize>,
        len: usize,
        target: impl Fn(&Cell, usize) -> Option<usize>,
    ) -> Vec<Sums> {
        let (mut all, rows) = (vec![Sums::default(); len], self.counts.dump.rows(self.run));
        for cell in self.cells.during(intervals) {
            if let Some(at) = target(cell, self.index.context(cell.place)) {
                all[at].add(
                    self.cells,
                    *cell,
                    self.topology.cluster_of[cell.place as usize],
                    rows,
                );
            }
        }
        all
    }

    /// For each context. That of one which does not pass is empty.
    pub fn by_context(&self) -> Rc<Vec<Sums>> {
        self.engine.cached((Each::Place, self.key()), || {
            self.fold(&self.intervals, self.index.places.len(), |_, context| {
                self.passing.passes[context].then_some(context)
            })
        })
    }

    /// For each cgroup that passes, in the order of their names.
    pub fn by_cgroup(&self) -> Vec<(&Option<String>, Sums)> {
        let mut cgroups: Vec<_> = self
            .contexts()
            .into_iter()
            .map(|it| &self.place(it).cgroup)
            .collect();
        cgroups.sort_unstable();
        cgroups.dedup();
        let sums = self.fold(&self.intervals, cgroups.len(), |_, context| {
            cgroups
                .binary_search(&&self.place(context).cgroup)
                .ok()
                .filter(|_| self.passing.passes[context])
        });
        cgroups.into_iter().zip(sums).collect()
    }

    /// For each interval of the run, selected or not.
    pub(super) fn by_interval(&self) -> Rc<Vec<Sums>> {
        let whole = self.unselected();
        self.engine.cached((Each::Interval, whole.key()), || {
            self.fold(&whole.intervals, whole.intervals.len(), |cell, context| {
                self.passing.is_summed[context].then_some(cell.interval as usize)
            })
        })
    }

    /// Everything that is selected.
    pub fn sums(&self) -> Rc<Sums> {
        self.engine.cached(self.key(), || {
            Sums::merged(&self.by_interval()[self.intervals.clone()])
        })
    }

    pub fn evaluate(
        &self,
        set: &EventSet,
        metric: usize,
        sums: &Sums,
        seconds: Option<f64>,
    ) -> Outcome {
        set.evaluate(metric, self.cells, sums, seconds)
    }

    /// A metric at the place and in the interval for which the tool printed one.
    pub fn beside(&self, printed: &Printed, set: &EventSet, metric: usize) -> Outcome {
        let interval = printed.interval as usize..printed.interval as usize + 1;
        let sums = self.fold(&interval, 1, |cell, _| {
            (cell.place == printed.place).then_some(0)
        });
        self.evaluate(set, metric, &sums[0], self.seconds_of(&interval))
    }

    /// A metric over the selection.
    pub fn outcome(&self, set: &EventSet, metric: usize) -> Outcome {
        self.evaluate(set, metric, &self.sums(), self.seconds())
    }

    /// The same by name, if it has a value.
    pub fn named(&self, set: &EventSet, name: &str) -> Option<(f64, Outcome)> {
        let outcome = self.outcome(set, set.find(name)?);
        Some((outcome.value?, outcome))
    }

    pub fn total(&self, sums: &Sums, counter: u32, cluster: u32) -> Total {
        let mut mean = Mean::default();
        for (shape, part) in sums.of_cluster(cluster) {
            let shape = &self.cells.shapes[shape];
            if let Some(at) = shape.position(counter) {
                mean.add(shape.run, &part[at]);
            }
        }
        mean.total()
    }

    /// The selection's totals, by counter and cluster.
    pub fn totals(&self) -> Rc<Totals> {
        self.engine
            .cached(self.key(), || self.sums().by_counter(self.cells))
    }

    /// The total of an event that a set knows, from the first of its counters that counted.
    pub fn total_of(&self, set: &EventSet, code: u32) -> Option<Total> {
        let totals = self.totals();
        let all = || {
            set.counters
                .get(&code)
                .into_iter()
                .flatten()
                .filter_map(|&(counter, _)| totals.get(&(counter, set.cluster)))
        };
        all()
            .find(|total| total.counted > 0)
            .or(all().next())
            .copied()
    }
}
