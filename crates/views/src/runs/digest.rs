//! What a comparison needs of one run.

use std::collections::BTreeMap;

use engine::compare::{Estimate, Spread};
use engine::dimension::FUNCTION;
use engine::readings::{Variant, seconds_in};
use engine::{Data, Measure, Readings, Samples, Selection, Source, Value, measure};
use pmu::EventName;
use report::{Diagnostic, Severity, TimeUnit, order};

use super::gate::Gate;
use crate::diagnostics;
use crate::dump::{reported_runs, wants_more};
use crate::params::Params;
use crate::setup::{Aspect, Setup};
use crate::sources::Sources;

/// One event, metric or measure.
#[derive(Clone, Default)]
pub(super) struct Figure {
    /// Of the whole run. Absent where it means something only for a function.
    pub whole: Option<Estimate>,
    /// By name. Kept only for the run's cost, and for what a gate asks about.
    pub functions: BTreeMap<String, Estimate>,
    pub unit: String,
    /// Figures compare only where this is the same.
    pub basis: String,
    /// Whether a function that did not run has 0 of it.
    pub is_sum: bool,
    pub wants_more: Option<bool>,
    /// Whether it was counted for too little of the time to be trusted.
    pub is_guess: bool,
}

#[derive(Clone, Default)]
pub struct Digest {
    pub(super) name: String,
    pub(super) host: Option<String>,
    pub(super) setup: Setup,
    pub(super) figures: BTreeMap<String, Figure>,
    /// The figure that functions are ranked by.
    pub(super) cost: Option<String>,
    pub(super) diagnostics: Vec<Diagnostic>,
    /// Whether a part of its capture is missing, so that its sums are too low.
    pub(super) is_incomplete: bool,
}

/// A measure of a capture, under the name that a gate knows it by.
struct Named<'a> {
    name: String,
    selection: &'a dyn Selection,
    samples: Option<&'a Samples<'a>>,
    measure: Measure,
    /// What a unit of the measure stands for.
    factor: f64,
    basis: String,
    is_of_whole: bool,
}

/// One for a capture, and one for each repeat in a dump.
pub async fn digests(
    sources: &Sources<'_>,
    params: &Params,
    name: &str,
    gates: &[Gate],
) -> Vec<Digest> {
    let mut diagnostics = diagnostics::all(sources, params).await;
    diagnostics.retain(|it| it.severity > Severity::Info);
    let mut digest = Digest {
        name: name.to_owned(),
        host: sources.machine.run.host.clone().map(|it| it.1),
        setup: Setup::new(sources.main, &sources.machine, sources.samples.as_ref()),
        is_incomplete: sources.main.recording.is_some()
            && diagnostics
                .iter()
                .any(|it| it.severity == Severity::DataLoss),
        diagnostics,
        ..Digest::default()
    };
    add_capture(&mut digest, sources, params, gates).await;
    let Some(readings) = &sources.readings else {
        return vec![digest];
    };
    // Passes count different events, and make one run together.
    let is_one =
        readings.combined().is_some_and(|it| it.passes.len() > 1) || !digest.figures.is_empty();
    let runs = match is_one {
        true => vec![readings.clone()],
        false => reported_runs(readings, params).collect(),
    };
    runs.iter()
        .map(|run| with_counts(digest.clone(), run))
        .collect()
}

async fn add_capture(digest: &mut Digest, sources: &Sources<'_>, params: &Params, gates: &[Gate]) {
    let count = sources
        .main
        .recording
        .as_ref()
        .map_or(0, |it| it.profiles.len());
    let events = Vec::from_iter((0..count).filter_map(|index| {
        let source = Source {
            data: Data::Samples(index),
            ..sources.samples.as_ref()?.source.clone()
        };
        Samples::new(sources.engine, source, params.filter.clone())
    }));
    let mut all = Vec::from_iter(
        sources
            .calls
            .iter()
            .filter(|it| it.has_flow())
            .flat_map(|it| of_trace(it)),
    );
    let mut names = Vec::from_iter(all.first().map(|_| "Intel PT".to_owned()));
    names.extend(events.iter().map(|it| it.profile.event_name()));
    all.extend(of_samples(sources.samples.as_ref(), &events, &digest.setup));
    digest
        .setup
        .0
        .extend((!names.is_empty()).then(|| (Aspect::Events, names.join(", "))));
    digest.cost = all.first().map(|it| it.name.clone());
    for it in all {
        let is_gated = |gate: &Gate| {
            gate.of_function()
                .is_some_and(|(name, _)| super::gate::is_name_of(name, &it.name))
        };
        let by_function = digest.cost.as_ref() == Some(&it.name) || gates.iter().any(is_gated);
        if !digest.figures.contains_key(&it.name) {
            digest
                .figures
                .insert(it.name.clone(), it.figure(by_function).await);
        }
    }
}

/// Its cost comes first.
fn of_trace<'a>(trace: &'a engine::Calls<'a>) -> Vec<Named<'a>> {
    let unit = trace.facets().axis.unwrap_or_default().unit;
    let mut measures = trace.measures();
    measures.retain(|it| *it != measure::BRANCH_DENSITY);
    order::sort_by_key(&mut measures, |it| {
        (*it != measure::SELF_TIME, *it != measure::INSTRUCTIONS)
    });
    let named = |measure: Measure| Named {
        name: measure.column().to_owned(),
        selection: trace,
        samples: None,
        factor: 1.0,
        basis: match [measure::SELF_TIME, measure::TOTAL_TIME].contains(&measure)
            && unit != TimeUnit::Nanoseconds
        {
            true => "a trace without a clock".to_owned(),
            false => "a trace".to_owned(),
        },
        is_of_whole: ![
            measure::SHARE,
            measure::TOTAL_TIME,
            measure::TOTAL_INSTRUCTIONS,
        ]
        .contains(&measure),
        measure,
    };
    measures.into_iter().map(named).collect()
}

/// The count of each event, the shown one first, and then the measures of that one.
fn of_samples<'a>(
    shown: Option<&'a Samples<'a>>,
    events: &'a [Samples<'a>],
    setup: &Setup,
) -> Vec<Named<'a>> {
    let Some(shown) = shown else {
        return Vec::new();
    };
    let aspect = |aspect| setup.0.get(&aspect).map_or("not known", String::as_str);
    let named = |samples: &'a Samples<'a>, measure: Measure| Named {
        name: measure.column().to_owned(),
        selection: samples,
        samples: Some(samples),
        factor: 1.0,
        basis: format!(
            "samples of {} ({})",
            samples.profile.event_name(),
            aspect(Aspect::Filters)
        ),
        is_of_whole: ![measure::SHARE, measure::LATENCY_SHARE].contains(&measure),
        measure,
    };
    let event = |samples: &'a Samples<'a>| {
        Some(Named {
            name: samples.profile.event_name(),
            factor: samples.events_each()?,
            ..named(samples, measure::PERIOD)
        })
    };
    let of_shown = shown.measures().into_iter().map(|measure| {
        let mut it = named(shown, measure);
        if it.measure != measure::PERIOD && !it.is_ratio() {
            it.basis += &format!(" at {}", aspect(Aspect::Period));
        }
        it
    });
    let others = events
        .iter()
        .filter(|it| it.source != shown.source)
        .filter_map(event);
    event(shown)
        .into_iter()
        .chain(of_shown)
        .chain(others)
        .collect()
}

impl Named<'_> {
    fn is_ratio(&self) -> bool {
        use measure::Formula::{Total, TotalOfSome};
        (self.measure.definition()).is_some_and(|it| !matches!(it.formula, Total | TotalOfSome))
    }

    fn estimate(&self, value: Value, spread: Option<&Spread>) -> Option<Estimate> {
        let sampling = spread.map(|it| it.sampling(&self.measure, value));
        Some(Estimate {
            value: value.number()? * self.factor,
            error: sampling.map(|it| it.0 * self.factor),
            repeats: None,
            samples: sampling.map(|it| it.1),
        })
    }

    async fn figure(&self, by_function: bool) -> Figure {
        let measures = std::slice::from_ref(&self.measure);
        let by: &[_] = if by_function || self.samples.is_none() {
            &[FUNCTION]
        } else {
            &[]
        };
        let table = self.selection.table(by, measures).await;
        let spreads = match self.samples {
            Some(samples) => Some(samples.spreads(FUNCTION).await),
            None => None,
        };
        // A key depends on which namesakes a capture happened to run, so overloads are summed.
        let mut values = BTreeMap::<&str, Value>::new();
        let code = self.selection.facets().code.filter(|_| by_function);
        for (row, code) in (0..table.len()).map_while(|row| Some((row, code?))) {
            let sum = values
                .entry(&code.functions[table.key(row, 0) as usize].name)
                .or_default();
            *sum = sum.plus(table.value(row, 0)).unwrap_or_default();
        }
        let of_function = |(name, value): (&str, Value)| {
            Some((
                name.to_owned(),
                self.estimate(value, spreads.as_ref().and_then(|it| it.by_name.get(name)))?,
            ))
        };
        let (total, definition) = (table.total(0), self.measure.definition());
        let unit = match total {
            Value::Duration(_)
                if self
                    .selection
                    .facets()
                    .axis
                    .is_some_and(|it| it.unit == TimeUnit::Nanoseconds) =>
            {
                "ns"
            }
            Value::Share(..)
            | Value::Portion(..)
            | Value::Bounds { .. }
            | Value::Weighted { is_share: true, .. } => "%",
            _ if self.measure == measure::PERIOD && EventName::parse(&self.name).is_clock() => "ns",
            _ => definition.map_or("", |it| it.unit),
        };
        let is_any = |measures: &[Measure]| measures.contains(&self.measure);
        Figure {
            whole: self
                .estimate(total, spreads.as_ref().map(|it| &it.all))
                .filter(|_| self.is_of_whole),
            functions: values.into_iter().filter_map(of_function).collect(),
            unit: unit.to_owned(),
            basis: self.basis.clone(),
            is_sum: !self.is_ratio() || matches!(total, Value::Portion(..)),
            wants_more: match is_any(&[measure::TAKEN, measure::PREDICATED, measure::UNPREDICATED])
            {
                true => None,
                false => Some(is_any(&[
                    measure::SVE,
                    measure::FULL,
                    measure::LANE_USE,
                    measure::IPC,
                ])),
            },
            is_guess: false,
        }
    }
}

fn with_counts(mut digest: Digest, run: &Readings) -> Digest {
    let passes = run.combined().map(|it| {
        it.passes
            .iter()
            .map(|pass| pass.runs.len() as u32)
            .min()
            .unwrap_or(1)
    });
    let repeats = passes
        .filter(|&it| it > 1)
        .or(run.run.repeats)
        .filter(|&it| it > 1);
    let estimate = |value: Option<f64>, error: Option<f64>, factor: f64| {
        Some(Estimate {
            value: value? * factor,
            error: error.map(|it| it * factor),
            repeats,
            samples: None,
        })
    };
    let metrics = run
        .metrics()
        .into_iter()
        .filter_map(|it| run.metric(&it.name));
    let (totals, mut events) = (run.totals(), Vec::new());
    for quantity in metrics.chain(run.events()) {
        for (at, &(_, variant)) in quantity.variants.iter().enumerate() {
            let figure = match variant {
                Variant::Metric(set, metric) => {
                    let outcome = run.outcome(set, metric);
                    Figure {
                        whole: estimate(outcome.value, outcome.error, 1.0),
                        unit: quantity.unit.clone(),
                        basis: format!("counts with the modifiers “{}”", set.modifiers),
                        wants_more: wants_more(&quantity.name),
                        is_guess: outcome.is_guess(),
                        ..Figure::default()
                    }
                }
                Variant::Counter(counter, cluster) => {
                    let (event, total) = (
                        run.event(counter),
                        totals.get(&(counter, cluster)).copied().unwrap_or_default(),
                    );
                    let seconds = seconds_in(&event.unit, total.amount.fract() == 0.0)
                        .filter(|_| EventName::parse(&event.name).is_clock());
                    let unit = seconds.map_or(&*event.unit, |_| "msec");
                    events.push(event.name.clone());
                    Figure {
                        whole: estimate(
                            total.value(),
                            total.error(),
                            seconds.map_or(1.0, |it| it * 1e3),
                        ),
                        unit: unit.to_owned(),
                        basis: format!("counts {unit}").trim().to_owned(),
                        wants_more: Some(false),
                        is_guess: total.is_guess(),
                        ..Figure::default()
                    }
                }
            };
            let name = quantity
                .measure(at)
                .id()
                .replacen(&quantity.id, &quantity.name, 1);
            if figure.whole.is_some() {
                digest.figures.entry(name).or_insert(figure);
            }
        }
    }
    if let Some(whole) = estimate(
        run.run.elapsed.filter(|_| run.filter.time.is_none()),
        None,
        1.0,
    ) {
        let figure = Figure {
            whole: Some(whole),
            unit: "s".to_owned(),
            wants_more: Some(false),
            ..Figure::default()
        };
        digest.figures.entry("elapsed".to_owned()).or_insert(figure);
    }
    events.sort_unstable();
    events.dedup();
    digest
        .setup
        .0
        .entry(Aspect::Events)
        .or_insert(events.join(", "));
    digest
}
