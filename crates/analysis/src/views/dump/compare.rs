//! A dump against its baseline.

use std::collections::BTreeMap;

use pmu::EventName;
use report::{Body, Cell, Fact, Panel, Sheet, TimeUnit, Tone, format};

use super::sheets::{available, count_cell, is_low, metric_cell, resolved};
use super::{is_percent, readings, run_choice, titled};
use crate::counts::{Study, Total};
use crate::views::events::picker;

/// A difference of fewer standard errors than this is within noise.
const SIGNIFICANT: f64 = 2.0;

/// One side's figure.
#[derive(Clone, Default)]
struct Figure {
    cell: Cell,
    value: Option<f64>,
    error: Option<f64>,
    is_guess: bool,
}

struct Pair {
    name: String,
    unit: String,
    before: Figure,
    after: Figure,
    /// Whether more is better, where that is plain.
    wants_more: Option<bool>,
}

impl Pair {
    /// Known only when both sides were repeated.
    fn is_noise(&self) -> Option<bool> {
        let noise = self.before.error?.hypot(self.after.error?);
        Some((self.after.value? - self.before.value?).abs() <= SIGNIFICANT * noise)
    }

    fn is_guess(&self) -> bool {
        self.before.is_guess || self.after.is_guess
    }

    fn verdict(&self) -> &'static str {
        match self.is_noise() {
            _ if self.is_guess() => "too briefly counted",
            Some(true) => "within noise",
            Some(false) => "beyond noise",
            None => "",
        }
    }

    /// Shares change by points, the rest by percent of the baseline.
    fn change(&self) -> Option<Cell> {
        let (before, after) = (self.before.value?, self.after.value?);
        let (change, unit) = match is_percent(&self.unit) {
            true => (after - before, " points"),
            false if before == after => (0.0, "%"),
            false => (100.0 * (after - before) / before.abs(), "%"),
        };
        let tone = match self.wants_more {
            _ if self.is_guess() || self.is_noise() == Some(true) || change.abs() < 0.05 => {
                Tone::Faint
            }
            Some(more) if more == (change > 0.0) => Tone::Better,
            Some(_) => Tone::Worse,
            None => Tone::Plain,
        };
        let text = format!(
            "{}{}{unit}",
            if change > 0.0 { "+" } else { "" },
            format::fixed(change, 1)
        );
        change
            .is_finite()
            .then(|| Cell::Labelled(change, text).noted(tone, self.verdict()))
    }
}

fn wants_more(name: &str) -> Option<bool> {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match name {
        "ipc" | "retiring" | "retired_fraction" | "fp_gflops" | "sve_predicate_full_percentage" => {
            Some(true)
        }
        "frontend_bound" | "backend_bound" | "bad_speculation" => Some(false),
        _ => has(&[
            "mpki",
            "miss_ratio",
            "walk_ratio",
            "misprediction",
            "stalled_cycles",
            "predicate_empty",
        ])
        .then_some(false),
    }
}

fn table(study: &Study, id: &str, noun: &str, pairs: &[Pair]) -> Body {
    let sheet = Sheet::new(pairs.len())
        .code(noun, |row| &*pairs[row].name)
        .number("Baseline", "", |row| pairs[row].before.cell.clone())
        .number("This run", "", |row| pairs[row].after.cell.clone())
        .number("Change", "", |row| pairs[row].change())
        .text("Noise", |row| pairs[row].verdict())
        .help("Within noise: under two standard errors of the difference")
        .only_if(pairs.iter().any(|pair| !pair.verdict().is_empty()))
        .text("Unit", |row| &*pairs[row].unit)
        .searchable();
    study.cx.table(id, &sheet)
}

fn metrics(study: &Study, baseline: &Study) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for metric in available(study) {
        let figures = |study: &Study| -> Vec<(String, String, Figure)> {
            let figure = |(label, lens, metric): (&str, &crate::counts::Lens, usize)| {
                let outcome = study.outcome(lens, metric);
                let figure = Figure {
                    cell: metric_cell(lens, metric, &outcome),
                    value: outcome.value,
                    error: outcome.error,
                    is_guess: outcome.is_guess(),
                };
                (label.to_owned(), lens.scope.clone(), figure)
            };
            readings(study, &metric.name)
                .into_iter()
                .map(figure)
                .collect()
        };
        let (befores, afters) = (figures(baseline), figures(study));
        for (label, scope, after) in &afters {
            // Where the two sides divide alike, like meets like. Otherwise every reading meets every other.
            let has_twin = befores.iter().any(|before| before.0 == *label);
            for (other, other_scope, before) in befores
                .iter()
                .filter(|before| !has_twin || before.0 == *label)
            {
                let mut name = titled(
                    &titled(&metric.name, label),
                    if has_twin { "" } else { other },
                );
                if scope != other_scope {
                    name += " (counted in different modes)";
                }
                pairs.push(Pair {
                    name,
                    unit: metric.unit.clone(),
                    before: before.clone(),
                    after: after.clone(),
                    wants_more: wants_more(&metric.name),
                });
            }
        }
    }
    pairs
}

/// Each counter's name and total, under a key that is the same however the event was spelled.
fn events(study: &Study) -> Vec<(String, String, String, Total)> {
    let (totals, resolved) = (study.totals(), resolved(study));
    let mut seen = std::collections::BTreeSet::new();
    let event = |(key, total): (&(u32, u32), &Total)| {
        let event = study.event(key.0);
        let (id, family) = match resolved.get(key) {
            Some(&(lens, code)) => (
                format!(
                    "{} {} {}",
                    lens.table.input_name(pmu::Input::Event(code)),
                    lens.scope,
                    lens.family
                ),
                &*lens.family,
            ),
            None => (
                format!("{} {} {}", event.name.to_lowercase(), event.unit, key.1),
                "",
            ),
        };
        let name = titled(&event.name, if key.1 > 0 { family } else { "" });
        seen.insert(id.clone())
            .then(|| (id, name, event.unit.clone(), *total))
    };
    totals.iter().filter_map(event).collect()
}

/// The instructions of the whole run, unless clusters or modes divide them.
fn instructions(study: &Study) -> Option<f64> {
    let lenses = study.model().lenses.iter().filter(|lens| lens.leads);
    let mut totals = lenses.filter_map(|lens| {
        study
            .total_of(lens, lens.table.resolve(&EventName::parse("instructions"))?)?
            .value()
    });
    totals
        .next()
        .filter(|&count| count > 0.0 && totals.next().is_none())
}

pub fn panels(study: &Study, baseline: &Study) -> Vec<Panel> {
    let cx = study.cx;
    let both = |divisor: &dyn Fn(&Study) -> Option<f64>| {
        divisor(baseline)
            .zip(divisor(study))
            .filter(|&(a, b)| a > 0.0 && b > 0.0)
    };
    let scales = [
        (
            "instructions",
            "1,000 instructions",
            both(&|study| Some(instructions(study)? / 1000.0)),
        ),
        ("second", "Second", both(&|study| study.seconds())),
        ("run", "Run", Some((1.0, 1.0))),
    ];
    let per = cx.choice(
        "per",
        "Per",
        scales
            .iter()
            .filter(|scale| scale.2.is_some())
            .map(|scale| (scale.0, scale.1)),
    );
    let (scale, divisors) = scales
        .iter()
        .find_map(|scale| Some((scale.1, scale.2.filter(|_| scale.0 == per.value)?)))
        .unwrap_or(("Run", (1.0, 1.0)));
    let figure = |total: &Total, divisor: f64| {
        let value = total.value().map(|amount| amount / divisor);
        let cell = match value {
            Some(value) if per.value != "run" => Cell::number(value).noted(
                count_cell(total).tone(),
                format!("{} in all", format::number(total.amount)),
            ),
            _ => count_cell(total),
        };
        Figure {
            cell,
            value,
            error: total.error().map(|error| error / divisor),
            is_guess: is_low(total),
        }
    };
    let befores: BTreeMap<_, _> = events(baseline)
        .into_iter()
        .map(|(id, .., total)| (id, total))
        .collect();
    let pair = |(id, name, unit, total): (String, String, String, Total)| Pair {
        name,
        unit: format!("{unit} per {}", scale.to_lowercase())
            .trim()
            .to_owned(),
        before: befores
            .get(&id)
            .map(|total| figure(total, divisors.0))
            .unwrap_or_default(),
        after: figure(&total, divisors.1),
        wants_more: None,
    };
    let counts: Vec<_> = events(study).into_iter().map(pair).collect();
    let metrics = metrics(study, baseline);

    let mut tiles = vec![
        Fact::new("Baseline", &baseline.counts.name).detail("all of its run, whatever is selected"),
    ];
    let change =
        |(before, after): (f64, f64)| format!("{:+.1}% against", 100.0 * (after - before) / before);
    if let Some(pair) = both(&|study| study.seconds()) {
        let length = |seconds: f64| format::duration((seconds * 1e9) as u64, TimeUnit::Nanoseconds);
        tiles.push(Fact::new("Counted for", length(pair.1)).detail(format!(
            "{} {}",
            change(pair),
            length(pair.0)
        )));
    }
    if let Some(pair) = both(&instructions) {
        tiles.push(
            Fact::new("Instructions", format::number(pair.1)).detail(format!(
                "{} {}",
                change(pair),
                format::number(pair.0)
            )),
        );
    }
    let mut head = Panel::new(
        "dump-baseline",
        "Counters against the baseline",
        Body::Tiles(tiles),
    );
    head.controls.push(picker(
        cx,
        "baseline-midr",
        "Baseline's core",
        baseline.setting.machine.midr(None),
    ));
    head.controls
        .extend(run_choice(baseline, "baseline-run", "Baseline's run"));
    let mut notes = Vec::new();
    if baseline.setting.machine.is_borrowed() {
        notes.push("The baseline does not name its core, and is taken to be from the same one.");
    }
    if counts
        .iter()
        .chain(&metrics)
        .all(|pair| pair.is_noise().is_none())
    {
        notes.push("Single runs do not show their noise. Count both with perf stat -r 5 to see which changes exceed it.");
    }
    let mut panels = vec![head.note(notes.join(" "))];
    panels.extend((!metrics.is_empty()).then(|| {
        Panel::new(
            "metric-changes",
            "Metrics",
            table(study, "metric-changes", "Metric", &metrics),
        )
    }));
    panels.push(
        Panel::new(
            "count-changes",
            "Counts",
            table(study, "count-changes", "Event", &counts),
        )
        .control(per),
    );
    panels
}
