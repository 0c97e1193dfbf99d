//! The passes and repeats that are shown as one run, and whether they were alike.

use std::collections::BTreeMap;

use engine::Readings;
use pmu::{EventName, Input};
use report::{Cell, Diagnostic, Link, Panel, TableBuilder, format, order, parameter};

use crate::params::Params;

/// Explains the mark on a value.
pub const LEGEND: &str = " † takes its inputs from several passes.";
/// Runs are alike while no event that they share is more than so many times as frequent in one as in another.
const ALIKE: f64 = 1.05;
/// Fewer events than this differ by chance.
const LEAST_COUNT: f64 = 1e6;

/// An event of the core that several runs counted.
pub struct Shared {
    pub name: String,
    /// Its mean in each pass that has it.
    by_pass: BTreeMap<u32, f64>,
    /// In any run.
    pub least: f64,
    pub most: f64,
}

impl Shared {
    pub fn is_alike(&self) -> bool {
        self.most <= ALIKE * self.least
    }
}

/// Where the runs share cycles or instructions, those. Rarer events vary even among runs that are alike.
pub fn shared(readings: &Readings) -> Vec<Shared> {
    let (totals, mut found) = (readings.totals(), Vec::new());
    for set in readings.event_sets().iter().filter(|set| set.leads) {
        let of_work = ["instructions", "cycles"].map(|it| set.table.resolve(&EventName::parse(it)));
        for (&code, counters) in &set.counters {
            let (mut by_pass, mut counts) = (BTreeMap::new(), Vec::new());
            for &(counter, _) in counters {
                let total = totals.get(&(counter, set.cluster));
                if let Some(total) = total.filter(|it| it.counted > 0 && !it.is_guess())
                    && !by_pass.contains_key(&readings.pass_of(counter))
                {
                    by_pass.insert(readings.pass_of(counter), total.amount);
                    counts.extend(
                        total
                            .range
                            .map_or(vec![total.amount], |it| vec![it.0, it.1]),
                    );
                }
            }
            let shared = Shared {
                name: match &*set.family {
                    "" => set.table.input_name(Input::Event(code)),
                    family => format!("{} ({family})", set.table.input_name(Input::Event(code))),
                },
                by_pass,
                least: counts.iter().copied().fold(f64::MAX, f64::min),
                most: counts.iter().copied().fold(0.0, f64::max),
            };
            let is_work = of_work.contains(&Some(code));
            if counts.len() > 1 && (is_work || shared.most >= LEAST_COUNT) {
                found.push((is_work, shared));
            }
        }
    }
    let has_work = found.iter().any(|it| it.0);
    let kept = found.into_iter().filter(|it| it.0 || !has_work);
    kept.map(|it| it.1).collect()
}

pub fn diagnostics(readings: &Readings) -> Vec<Diagnostic> {
    let (runs, mut found) = (readings.counts.dump.runs.len(), Vec::new());
    let Some(combined) = readings.combined() else {
        if runs > 1 && readings.counts.combined.is_none() {
            found.push(Diagnostic::info(
                "The runs measure different commands, so they are not combined. Each is shown alone.",
            ));
        }
        return found;
    };
    let left_out = runs - combined.runs().len();
    if left_out > 0 {
        found.push(Diagnostic::warning(format!(
            "Left out of the combined figures: {} of another command than the first. Choose a run to see it.",
            format::counted(left_out as u64, "run")
        )));
    }
    let unlike = shared(readings).into_iter().filter(|it| !it.is_alike());
    if let Some(worst) = unlike.max_by(|a, b| (a.most / a.least).total_cmp(&(b.most / b.least))) {
        found.push(Diagnostic::warning(format!(
            "The runs were not alike: {} ranges from {} to {}. A mean of them, or a metric across passes, may mislead. Choose one run, or use Compare if they measure different things.",
            worst.name,
            format::number(worst.least),
            format::number(worst.most)
        )));
    }
    found
}

pub fn table(readings: &Readings, params: &Params) -> Option<Panel> {
    let (passes, dump) = (&readings.combined()?.passes, &readings.counts.dump);
    let first = |row: usize| &dump.runs[passes[row].runs[0]];
    let files = |row: usize| {
        let all = order::distinct(passes[row].runs.iter().map(|&it| &*dump.runs[it].file));
        Vec::from_iter(all).join(", ")
    };
    let events = |row: usize| {
        let counters = first(row).counters.iter();
        Vec::from_iter(counters.map(|it| &*dump.events[it.event as usize].name)).join(", ")
    };
    let mut builder = TableBuilder::new(passes.len())
        .number("Pass", "", |row| row as u64 + 1)
        .text("File", files)
        .number("Runs", "", |row| passes[row].runs.len() as u64)
        .number("Time", "s", |row| {
            readings.seconds_of_pass(row as u32).map(Cell::number)
        })
        .only_if(readings.seconds().is_some());
    for Shared { name, by_pass, .. } in shared(readings) {
        let count = move |row: usize| Some(Cell::number(by_pass.get(&(row as u32))?.round()));
        builder = builder.number(&name, "", count);
    }
    let builder = builder
        .code("Events", events)
        .link(|row| Link::to(parameter::RUN, passes[row].runs[0]));
    let note = "Runs of the same events are repeats, and their counts are a mean. A row leads to its first run alone, with any intervals.";
    Some(Panel::new("passes", "Passes", params.table("passes", &builder)).note(note))
}
