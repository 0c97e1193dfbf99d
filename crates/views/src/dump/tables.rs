//! A dump's tables.

use std::collections::{BTreeMap, BTreeSet};

use engine::Readings;
use engine::readings::{Bridge, EventSet, Outcome, Total, event_id, rank, round_rate};
use model::{Counts, State};
use pmu::{Basis, Input};
use report::{Cell, Control, Link, Panel, TableBuilder, Tone, format, order, parameter};

use super::{passes, series};
use crate::cells::metric_figure;
use crate::params::Params;

/// A title, with the event set that it is about where there are several.
pub fn titled(title: &str, label: &str) -> String {
    match label {
        "" => title.to_owned(),
        _ => format!("{title} · {label}"),
    }
}

/// The options do not name the commands, which a shared report leaves out.
pub fn run_choice(
    readings: &Readings,
    params: &Params,
    parameter: parameter::Parameter,
) -> Option<Control> {
    let runs = readings.counts.dump.runs.len();
    let options = (0..runs).map(|run| (run.to_string(), (run + 1).to_string()));
    let all = (readings.counts.combined.as_ref())
        .map(|it| (String::new(), format!("All {}", it.runs().len())));
    let value = match readings.number {
        Counts::COMBINED => String::new(),
        number => number.to_string(),
    };
    (runs > 1).then(|| Control {
        value,
        ..params.choice(parameter, all.into_iter().chain(options))
    })
}

/// A metric's value, with its formula and inputs on hover.
pub fn metric_cell(set: &EventSet, metric: usize, outcome: &Outcome) -> Cell {
    let ((pass, bridges), metric) = (set.passes(metric), &set.table.metrics[metric]);
    let input = |(&input, &value): (&Input, &f64)| {
        let unit = if matches!(input, Input::Duration | Input::CpuTime) {
            " s"
        } else {
            ""
        };
        format!(
            "{} = {}{unit}",
            set.table.input_name(input),
            format::number(value)
        )
    };
    let mut lines = vec![metric.text.clone()];
    lines.extend(
        metric
            .formula
            .inputs()
            .iter()
            .zip(&outcome.inputs)
            .map(input),
    );
    lines.extend(
        outcome
            .error
            .map(|error| format!("Standard error: {}", format::number(error))),
    );
    if let Some(percent) = outcome.running_percent.filter(|&percent| percent < 100.0) {
        lines.push(format!(
            "Estimated: an input was counted for {} of the time.",
            format::percent(percent / 100.0)
        ));
    }
    if outcome.left_out > 0 {
        lines.push(format!(
            "Leaves out {} in which an input was not counted.",
            format::counted(outcome.left_out.into(), "reading")
        ));
    }
    let bridge = |it: &Bridge| {
        let (from, to) = (it.pass + 1, pass + 1);
        match it.scaled_by() {
            Some(event) => format!("Counts of pass {from} are scaled to pass {to} by {event}."),
            None => format!(
                "Passes {to} and {from} share no event, so their counts are taken as they are."
            ),
        }
    };
    lines.extend(bridges.iter().map(bridge));
    match outcome.value {
        Some(value) if outcome.is_guess() => {
            Cell::Labelled(value, format!("≈ {}", metric_figure(metric, value).text()))
                .noted(Tone::Warning, lines.join("\n"))
        }
        Some(value) if !bridges.is_empty() => {
            let is_scaled = bridges.iter().all(|it| it.scaled_by().is_some());
            let tone = if is_scaled {
                Tone::Plain
            } else {
                Tone::Warning
            };
            Cell::Labelled(value, format!("† {}", metric_figure(metric, value).text()))
                .noted(tone, lines.join("\n"))
        }
        Some(value) => metric_figure(metric, value).noted(Tone::Plain, lines.join("\n")),
        None if outcome.inputs.is_empty() => {
            Cell::Absent.noted(Tone::Plain, "Its events were not all counted here.")
        }
        None => Cell::Absent.noted(
            Tone::Plain,
            lines.join("\n") + "\nNo value: the formula divides by zero.",
        ),
    }
}

fn guess(value: f64) -> Cell {
    Cell::Labelled(value, format!("≈ {}", format::number(value)))
}

pub fn count_cell(total: &Total) -> Cell {
    let amount = total.amount;
    match total.state() {
        State::NotSupported => {
            Cell::from("not supported").noted(Tone::Warning, "The event could not be opened.")
        }
        State::NotCounted => Cell::from("not counted")
            .noted(Tone::Faint, "The event was opened and never got a counter."),
        State::Counted if total.is_guess() => guess(amount).noted(
            Tone::Warning,
            "Scaled up from so short a time that it is little more than a guess.",
        ),
        State::Counted if amount.fract() == 0.0 && (0.0..u64::MAX as f64).contains(&amount) => {
            Cell::Count(amount as u64)
        }
        State::Counted if total.range.is_some() => Cell::number(round_rate(amount)),
        State::Counted => Cell::number(amount),
    }
}

pub fn metrics<'s>(readings: &'s Readings, params: &Params) -> Option<Panel> {
    let (metrics, sets) = (
        readings.metrics(),
        readings.useful_sets().collect::<Vec<_>>(),
    );
    let metrics = &metrics;
    let mut builder = TableBuilder::new(metrics.len()).code("Metric", |row| {
        Cell::from(&*metrics[row].name).noted(Tone::Plain, &metrics[row].text)
    });
    // Sets of one label have different metrics, as a core and the mesh do.
    let mut labels = BTreeSet::new();
    for first in sets.iter().filter(|set| labels.insert(&set.label)) {
        let own = Vec::from_iter(sets.iter().copied().filter(|set| set.label == first.label));
        let outcome = move |row: usize| {
            let find = |&set: &&'s EventSet| Some((set, set.find(&metrics[row].name)?));
            let (set, metric) = own.iter().find_map(find)?;
            Some((set, metric, readings.outcome(set, metric)))
        };
        let has_error =
            (0..metrics.len()).any(|row| outcome(row).is_some_and(|it| it.2.error.is_some()));
        let error = outcome.clone();
        builder = builder
            .number(first.label_or("Value"), "", move |row| {
                outcome(row).map(|(set, metric, outcome)| metric_cell(set, metric, &outcome))
            })
            .number(&titled("±", &first.label), "", move |row| {
                error(row)?.2.error.map(Cell::number)
            })
            .help("The standard error of the mean of the repeats")
            .only_if(has_error);
    }
    let builder = builder
        .text("Unit", |row| &*metrics[row].unit)
        .text("Group", |row| rank(metrics[row]).1.replace('_', " "))
        .text("Meaning", |row| &*metrics[row].description)
        .link(|row| series::link(readings, &metrics[row].name))
        .searchable();
    let tables = order::distinct(sets.iter().map(|set| set.table.title()));
    let mut note = format!(
        "Formulas: {}. Point at a value for its formula and inputs.",
        Vec::from_iter(tables).join("; ")
    );
    if sets.iter().any(|set| set.modifiers == "u")
        && sets
            .iter()
            .all(|set| set.counters.is_empty() || set.modifiers == "u")
    {
        note += " Only user mode was counted.";
    }
    let crosses = |set: &&EventSet| set.available().any(|it| !set.passes(it).1.is_empty());
    if sets.iter().any(crosses) {
        note += passes::LEGEND;
    }
    (!metrics.is_empty())
        .then(|| Panel::new("metrics", "Metrics", params.table("metrics", &builder)).note(note))
}

/// The event of the core's table that each counter counts, by counter and cluster.
pub fn resolved<'s>(readings: &'s Readings) -> BTreeMap<(u32, u32), (&'s EventSet, u32)> {
    let mut found = BTreeMap::new();
    for set in readings.event_sets().iter().filter(|set| set.leads) {
        for (&code, counters) in &set.counters {
            found.extend(
                counters
                    .iter()
                    .map(|&(counter, _)| ((counter, set.cluster), (set, code))),
            );
        }
    }
    found
}

pub fn counts(readings: &Readings, params: &Params) -> Option<Panel> {
    let (totals, resolved) = (readings.totals(), resolved(readings));
    if readings.run.counters.is_empty() {
        return None;
    }
    let rows: Vec<_> = totals.iter().collect();
    let (event, total) = (
        |row: usize| readings.event(rows[row].0.0),
        |row: usize| rows[row].1,
    );
    let any = |test: &dyn Fn(usize) -> bool| (0..rows.len()).any(test);
    let known = |row: usize| resolved.get(rows[row].0);
    let on_core = |row: usize| {
        let &(set, code) = known(row).filter(|(set, _)| set.table.basis != Basis::Generic)?;
        Some(match set.table.event(code) {
            Some(event) => format!("{code:#06x} {}", event.mnemonic),
            None => format!("{code:#06x} (not in the table)"),
        })
    };
    let meaning = |row: usize| {
        known(row)
            .and_then(|&(set, code)| set.table.event(code))
            .map_or("", |event| &event.description)
    };
    let running = |row: usize| {
        let percent = total(row).running_percent()?;
        let tone = if total(row).is_guess() {
            Tone::Warning
        } else {
            Tone::Plain
        };
        Some(Cell::Portion((percent * 1e4) as u64, 1_000_000).noted(tone, ""))
    };
    let spread = |row: usize| {
        let percent =
            100.0 * total(row).error()? / total(row).value().filter(|&amount| amount > 0.0)?;
        let cell = Cell::Labelled(percent, format!("{}%", format::fixed(percent, 2)));
        Some(
            match total(row).range.map(|it| [it.0, it.1].map(format::number)) {
                Some([least, most]) => cell.noted(Tone::Plain, format!("From {least} to {most}")),
                None => cell,
            },
        )
    };
    let gaps = |row: usize| {
        Some(u64::from(total(row).not_counted)).filter(|&gaps| gaps > 0 && total(row).counted > 0)
    };
    let cluster = |row: usize| readings.cluster_name(rows[row].0.1);
    let rate = |row: usize| {
        Some(Cell::number(round_rate(
            total(row).value()? / readings.seconds_of_pass(readings.pass_of(rows[row].0.0))?,
        )))
    };
    let builder = TableBuilder::new(rows.len())
        .code("Event", |row| &*event(row).name)
        .number("Pass", "", |row| {
            u64::from(readings.pass_of(rows[row].0.0)) + 1
        })
        .only_if(readings.combined().is_some_and(|it| it.passes.len() > 1))
        .text("Cluster", cluster)
        .only_if(any(&|row| rows[row].0.1 > 0))
        .number("Count", "", |row| count_cell(total(row)))
        .text("Unit", |row| &*event(row).unit)
        .only_if(any(&|row| !event(row).unit.is_empty()))
        .number("Per second", "", rate)
        .help("Of wall-clock time")
        .only_if(readings.seconds().is_some())
        .number("Running", "", running)
        .help("The share of the time for which the event had a counter; the mean of its readings")
        .only_if(any(&|row| {
            total(row)
                .running_percent()
                .is_some_and(|percent| percent < 100.0)
        }))
        .number("±", "", spread)
        .help("The standard error of the mean of the repeats")
        .only_if(any(&|row| spread(row).is_some()))
        .number("Not counted", "", gaps)
        .help("Readings in which the event never had a counter, as when the task did not run")
        .only_if(any(&|row| gaps(row).is_some()))
        .code("On this core", on_core)
        .only_if(any(&|row| on_core(row).is_some()))
        .text("Meaning", meaning)
        .only_if(any(&|row| !meaning(row).is_empty()))
        .link(|row| series::link(readings, &event_id(&event(row).name)))
        .searchable();
    let is_scaled = any(&|row| {
        total(row)
            .running_percent()
            .is_some_and(|percent| percent < 100.0)
    });
    let note = match is_scaled && readings.run.format != counters::Format::Simpleperf {
        _ if rows.is_empty() => "No reading passes the filters.",
        true => {
            "Events that did not run all the time are scaled up, so their counts are estimates."
        }
        false => "",
    };
    Some(Panel::new("counts", "Counts", params.table("counts", &builder)).note(note))
}

pub fn missing(readings: &Readings, params: &Params) -> Option<Panel> {
    let sets = &readings.event_sets();
    let counts_events = sets.iter().any(|set| !set.counters.is_empty());
    let leaders = sets
        .iter()
        .filter(|set| set.leads && (!set.counters.is_empty() || !counts_events));
    let mut rows: Vec<_> = leaders
        .flat_map(|set| {
            set.missing()
                .map(move |(metric, lacks)| (set, metric, lacks))
        })
        .collect();
    rows.retain(|(_, metric, _)| {
        metric.formula.events().next().is_some() || readings.variants(&metric.name).is_empty()
    });
    order::sort_by_key(&mut rows, |&(_, metric, lacks)| (lacks.len(), rank(metric)));
    let needs = |row: usize| {
        let (set, _, lacks) = rows[row];
        let name = |&input: &Input| {
            let tried = if let Input::Event(code) = input {
                set.counters.get(&code)
            } else {
                None
            };
            let why = match tried.map(|counters| counters[0].1) {
                Some(State::NotSupported) => " (not supported)",
                Some(_) => " (not counted)",
                None if input == Input::CpuTime && set.pmu.is_some() => " (for each CPU)",
                None => "",
            };
            set.table.input_name(input) + why
        };
        lacks.iter().map(name).collect::<Vec<_>>().join(", ")
    };
    let builder = TableBuilder::new(rows.len())
        .code("Metric", |row| {
            Cell::from(&*rows[row].1.name).noted(Tone::Plain, &rows[row].1.text)
        })
        .text("For", |row| &*rows[row].0.family)
        .only_if(rows.iter().any(|row| !row.0.family.is_empty()))
        .code("Lacks", needs)
        .text("Meaning", |row| &*rows[row].1.description)
        .link(|row| {
            Link::to(parameter::TAB, "events")
                .and(parameter::LIST, "metrics")
                .and(parameter::PICK, &rows[row].1.name)
        })
        .searchable();
    let mut panel = Panel::new(
        "missing",
        "Metrics that need more events",
        params.table("missing", &builder),
    )
    .note("A click gives the command that collects one.");
    for (input, key) in [
        (Input::Slots, parameter::SLOTS),
        (Input::SveBits, parameter::SVE_BITS),
    ] {
        let value = params.view.get(key).unwrap_or_default().to_owned();
        if !value.is_empty() || rows.iter().any(|row| row.2 == [input]) {
            let input = report::Input::Text {
                placeholder: "not known".to_owned(),
                suggestions: Vec::new(),
                refused: None,
            };
            panel.controls.push(Control {
                key: key.name.to_owned(),
                label: key.label.to_owned(),
                value,
                input,
            });
        }
    }
    (!rows.is_empty()).then_some(panel)
}
