//! The samples of the baseline and of the capture, matched by name. Each pair has the baseline first.

use std::collections::BTreeMap;
use std::rc::Rc;

use units::{FEW_SAMPLES, Role, order};

use super::noise::{Change, Moments};
use super::squares::{Squaring, add_pair};
use crate::cache::Cached;
use crate::dimension::{Dimension, FUNCTION};
use crate::measure::{self, Measure};
use crate::query::{Data, Source};
use crate::samples::Samples;
use crate::selection::Selection;
use crate::table::Value;
use crate::tally::{Count, Tally};

/// Besides its cost, a row has changed if one of these has.
const RATES: [Measure; 7] = [
    measure::MEAN_LATENCY,
    measure::L1_MISS,
    measure::LLC_MISS,
    measure::TLB_WALK,
    measure::MISPREDICT,
    measure::SVE,
    measure::FULL,
];

/// A tally, with what its variances need.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    pub tally: Tally,
    /// Of the weights, and of the latencies.
    squares: [f64; 2],
}

impl Spread {
    fn add(&mut self, tally: Tally, squares: [f64; 2]) {
        self.tally += tally;
        add_pair(&mut self.squares, squares);
    }

    /// The standard error that sampling gives a measure's value for these records, and the samples that it rests on.
    pub fn sampling(&self, measure: &Measure, value: Value) -> (f64, u64) {
        let is_of_latency = [
            measure::TOTAL_LATENCY,
            measure::LATENCY_SHARE,
            measure::MEAN_LATENCY,
        ]
        .contains(measure);
        let sums = if is_of_latency {
            self.latencies()
        } else {
            self.weights()
        };
        let (number, relative) = (
            value.number().unwrap_or(0.0),
            sums.squares.sqrt() / sums.sum.max(1.0),
        );
        // Two more samples, one each way, keep a rate of 0 from looking certain.
        let of_rate = |samples: u64| {
            let rate = (number / 100.0 * samples as f64 + 1.0) / (samples as f64 + 2.0);
            (
                100.0 * (rate * (1.0 - rate) / (samples as f64 + 2.0)).sqrt(),
                samples,
            )
        };
        match value {
            Value::Count(count) if !is_of_latency && *measure != measure::PERIOD => {
                (number.sqrt(), count)
            }
            Value::Share(_, samples)
            | Value::Bounds { samples, .. }
            | Value::Weighted {
                samples,
                is_share: true,
                ..
            } => of_rate(samples),
            Value::Mean(..) | Value::Weighted { .. } => (
                number * (relative.powi(2) - 1.0 / sums.count as f64).max(0.0).sqrt(),
                sums.count,
            ),
            _ => (number * relative, sums.count),
        }
    }

    fn weights(&self) -> Moments {
        Moments {
            count: self.tally.records(),
            sum: self.tally.weight as f64,
            squares: self.squares[0],
        }
    }

    fn latencies(&self) -> Moments {
        Moments {
            count: self.tally[Count::WithLatency],
            sum: self.tally.latency as f64,
            squares: self.squares[1],
        }
    }
}

/// One profile's, by the names of some groups.
#[derive(Default)]
pub struct Spreads {
    pub by_name: BTreeMap<String, Spread>,
    pub all: Spread,
}

impl Cached for Spreads {
    fn heap_size(&self) -> usize {
        self.by_name
            .keys()
            .map(|name| name.len() + 2 * size_of::<Spread>())
            .sum()
    }
}

pub struct Matched {
    pub name: String,
    pub sums: [Spread; 2],
}

pub struct Comparison {
    /// Those that [changed](Self::changed) first, and then by the size of the change in cost.
    pub rows: Vec<Matched>,
    /// How many rows changed by more than noise, allowing for the number of rows.
    pub changed: usize,
    pub all: [Spread; 2],
    /// The events that a unit of weight stands for, where that is known.
    periods: Option<[f64; 2]>,
}

impl Cached for Comparison {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.rows) + self.rows.iter().map(|row| row.name.len()).sum::<usize>()
    }
}

/// An event's name without modifiers such as `:u` or `:pp`.
fn bare(name: &str) -> &str {
    match name.rsplit_once(':') {
        Some((event, modifiers)) if modifiers.chars().all(|it| "ukhpPGH".contains(it)) => event,
        _ => name,
    }
}

impl Samples<'_> {
    /// The baseline's samples of the same event, under those filters that mean the same there.
    pub fn baseline(&self) -> Option<Self> {
        let recording = self.engine.dataset(Role::Baseline).recording.as_ref()?;
        let (names, wanted) = (
            || recording.profiles.iter().map(|it| &*it.name),
            &*self.profile.name,
        );
        let index = (names().position(|name| name == wanted))
            .or_else(|| names().position(|name| bare(name) == bare(wanted)))?;
        let source = Source {
            role: Role::Baseline,
            data: Data::Samples(index),
            ..self.source.clone()
        };
        Samples::new(
            self.engine,
            source,
            self.filter.only(|it| it.is_portable()).during(None),
        )
    }

    /// `by` must [name code](crate::dimension::Definition::names_code).
    pub async fn compared_with(&self, baseline: &Self, by: Dimension) -> Rc<Comparison> {
        let key = (baseline.key(()), self.key(by));
        self.engine
            .awaited(key, Comparison::new([baseline, self], by))
            .await
    }

    /// `by` must name code.
    pub async fn spreads(&self, by: Dimension) -> Rc<Spreads> {
        let make = async {
            let (code, sites) = (&self.code, self.profile.sites.len());
            let by_site = self.fold((), || Squaring { sites }).await;
            let (tallies, groups) = (self.tallies(by).await, self.groups_or_absent(by));
            let (mut squares, mut spreads) = (vec![[0.0; 2]; tallies.len()], Spreads::default());
            for (&instruction, &more) in code.of_site.iter().zip(&by_site.0) {
                add_pair(
                    &mut squares[groups.of_instruction(instruction) as usize],
                    more,
                );
            }
            for group in tallies.occupied() {
                // A key depends on which namesakes a capture happened to sample, so overloads are summed.
                let name = match by == FUNCTION {
                    true => code.functions[group].name.clone(),
                    false => groups.group(group as u64).key,
                };
                spreads
                    .by_name
                    .entry(name)
                    .or_default()
                    .add(tallies.get(group), squares[group]);
                spreads.all.add(tallies.get(group), squares[group]);
            }
            spreads
        };
        self.engine.awaited(self.key(by), make).await
    }

    /// The events that a unit of weight stands for. An SPE record stands for a period's operations.
    pub fn events_each(&self) -> Option<f64> {
        if !self.profile.is_spe {
            return Some(1.0);
        }
        let asked = self.recording.event(self.profile)?.attr.sample_period;
        (asked > 0).then(|| self.recording.spe_period(asked) as f64)
    }
}

impl Comparison {
    async fn new(pair: [&Samples<'_>; 2], by: Dimension) -> Self {
        let sides = [pair[0].spreads(by).await, pair[1].spreads(by).await];
        let (mut by_name, all) = (
            BTreeMap::<String, [Spread; 2]>::new(),
            sides.each_ref().map(|it| it.all),
        );
        for (at, side) in sides.iter().enumerate() {
            for (name, spread) in &side.by_name {
                by_name.entry(name.clone()).or_default()[at] = *spread;
            }
        }
        // A part of one run is not the same work as the whole of another.
        let is_whole = pair[0].filter == pair[1].filter;
        let periods = pair[0].events_each().zip(pair[1].events_each());
        let mut comparison = Self {
            rows: Vec::new(),
            changed: 0,
            all,
            periods: periods.filter(|_| is_whole).map(<[f64; 2]>::from),
        };
        let is_tested =
            |sums: &&[Spread; 2]| sums[0].tally.records() + sums[1].tally.records() >= FEW_SAMPLES;
        let tests = by_name.values().filter(is_tested).count();
        let rank = |(name, sums): (String, [Spread; 2])| {
            let cost = comparison
                .change(&measure::PERIOD, &sums)
                .or_else(|| comparison.change(&measure::SHARE, &sums));
            let rates = RATES.iter().filter_map(|it| comparison.change(it, &sums));
            let is_real = cost.is_some_and(|it| !it.among(tests).is_noise())
                || rates
                    .into_iter()
                    .any(|it| !it.among(tests * RATES.len()).is_noise());
            (
                is_real,
                cost.map_or(0.0, |it| it.difference().abs()),
                Matched { name, sums },
            )
        };
        let mut ranked = Vec::from_iter(by_name.into_iter().map(rank));
        order::sort_by(&mut ranked, |a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        comparison.changed = ranked.partition_point(|it| it.0);
        comparison.rows = ranked.into_iter().map(|it| it.2).collect();
        comparison
    }

    /// `None` for a measure that neither capture has.
    pub fn overall(&self, measure: &Measure) -> Option<Change> {
        self.change(measure, &self.all)
            .filter(|change| change.before + change.after > 0.0)
    }

    /// Of the share, the event count, the mean latency or any rate. `None` where a capture has nothing to measure it on.
    pub fn change(&self, measure: &Measure, sums: &[Spread; 2]) -> Option<Change> {
        if *measure == measure::SHARE {
            Change::of_weighted_shares(
                [0, 1].map(|at| (sums[at].weights(), self.all[at].weights())),
            )
        } else if *measure == measure::PERIOD {
            let periods = self.periods?;
            Some(Change::of_totals(
                [0, 1].map(|at| (sums[at].weights(), periods[at])),
            ))
        } else if *measure == measure::MEAN_LATENCY {
            Change::of_means(sums.map(|it| it.latencies()))
        } else if *measure == measure::SVE && self.all.iter().all(|it| it.tally.sve() == 0) {
            None
        } else {
            let rate = |it: Spread| measure.of_tally(&it.tally, &it.tally).as_counts();
            Change::of_rates(sums.map(|it| rate(it).unwrap_or_default()))
        }
    }
}
