//! Slow against typical: the callees, waits and iterations that make the difference.

use engine::Calls;
use engine::calls::{Cause, Cohort, Contrast, Means, Part};
use engine::dimension::FUNCTION;
use engine::loops::extra_iterations;
use model::ThreadState;
use report::{Cell, Link, Panel, TableBuilder, Tone, format, parameter};

use crate::params::Params;
use crate::trace::duration;

fn name(trace: &Calls, cause: Cause) -> String {
    match cause {
        Cause::Function(function) => trace.function(function).key.clone(),
        Cause::OwnCode(_) => "[its own code]".to_owned(),
        Cause::OtherCallees(count) => format!("[{count} other callees]"),
        Cause::Waiting(ThreadState::Preempted) => "[off the CPU: preempted]".to_owned(),
        Cause::Waiting(ThreadState::Sleeping) => "[off the CPU: sleeping]".to_owned(),
        Cause::Waiting(_) => "[off the CPU]".to_owned(),
        Cause::NotTraced => "[not traced]".to_owned(),
    }
}

fn time(trace: &Calls, mean: f64) -> String {
    duration(trace, mean.abs().round() as u64)
}

/// A mean of few calls may be a fraction.
fn mean(value: f64) -> String {
    format::fixed(
        value,
        if value.fract() == 0.0 || value >= 100.0 {
            0
        } else if value < 1.0 {
            2
        } else {
            1
        },
    )
}

fn mean_cell(value: f64) -> Cell {
    Cell::Labelled(value, mean(value))
}

/// `100 of the 4,210 calls that took 3 µs to 4 µs`
fn describe(trace: &Calls, cohort: &Cohort) -> String {
    let [least, most] =
        [cohort.durations.start(), cohort.durations.end()].map(|&it| duration(trace, it));
    let took = if least == most {
        most
    } else {
        format!("{least} to {most}")
    };
    match (cohort.calls.len() as u64, cohort.of) {
        (1, 1) => format!("one call of {took}"),
        (drawn, all) if drawn == all => format!("the {} calls of {took}", format::count(all)),
        (drawn, all) => format!(
            "{drawn} drawn from the {} calls of {took}",
            format::count(all)
        ),
    }
}

fn verdict(trace: &Calls, contrast: &Contrast) -> Option<String> {
    let (whole, culprit) = (
        contrast.parts[0].extra(),
        &contrast.parts[contrast.culprit()?],
    );
    let place = match culprit.cause {
        Cause::OwnCode(function) => format!("in the own code of {}", trace.function(function).key),
        Cause::Function(function) => format!("in {}", trace.function(function).key),
        Cause::OtherCallees(_) => return None,
        Cause::Waiting(ThreadState::Preempted) => "off the CPU, preempted".to_owned(),
        Cause::Waiting(ThreadState::Sleeping) => "off the CPU, sleeping".to_owned(),
        Cause::Waiting(_) => "off the CPU".to_owned(),
        Cause::NotTraced => "while tracing was off".to_owned(),
    };
    Some(format!(
        "A slow call takes {} longer, and {} more is spent {place}. ",
        time(trace, whole),
        time(trace, culprit.extra())
    ))
}

pub fn panel(
    trace: &Calls,
    params: &Params,
    title: &str,
    cohorts: [&Cohort; 2],
    contrast: &Contrast,
) -> Panel {
    let (parts, culprit) = (&contrast.parts, contrast.culprit());
    let time_of = |side: usize| {
        move |row: usize| {
            let mean = parts[row].means[side].time;
            Cell::Labelled(mean, time(trace, mean))
        }
    };
    let extra = |row: usize| {
        let extra = parts[row].extra();
        let (sign, tone) = match extra.round() {
            0.0 => ("", Tone::Plain),
            ..0.0 => ("−", Tone::Better),
            _ => ("+", Tone::Worse),
        };
        Cell::Labelled(extra, format!("{sign}{}", time(trace, extra))).noted(tone, "")
    };
    let both = |is_known: fn(&Calls, &Part) -> bool, figure: fn(&Means) -> f64| {
        move |row: usize| {
            let [typical, slow] = parts[row].means.each_ref().map(figure);
            let text = format!("{} → {}", mean(typical), mean(slow));
            (is_known(trace, &parts[row]) && typical + slow > 0.0)
                .then_some(Cell::Labelled(slow - typical, text))
        }
    };
    let is_code = |trace: &Calls, part: &Part| match part.cause {
        Cause::Function(function) | Cause::OwnCode(function) => !trace.is_gap(function),
        cause => matches!(cause, Cause::OtherCallees(_)),
    };
    let untraced = match trace.sideband().has_switches() {
        true => "In the kernel, or outside an address filter",
        false => {
            "In the kernel, outside an address filter or off the CPU: no context switches were recorded"
        }
    };
    let builder = TableBuilder::new(parts.len())
        .text("Where", |row| match (parts[row].cause, Cell::Text(name(trace, parts[row].cause))) {
            (Cause::NotTraced, cell) => cell.noted(Tone::Plain, untraced),
            (_, cell) => cell,
        })
        .number("Typical", "", time_of(0))
        .number("Slow", "", time_of(1))
        .number("Difference", "", extra)
        .number("Times", "", both(|_, part| part.depth > 0, |it| it.count))
        .help("How often it is called, or the thread leaves its CPU: in a typical call, and in a slow one")
        .number("Instructions", "", both(is_code, |it| it.instructions))
        .help("With its callees: in a typical call, and in a slow one. The same instructions in more time are stalls")
        .depth(|row| parts[row].depth.min(u16::MAX.into()) as u16)
        .marked(|row| Some(row) == culprit)
        .link(|row| match parts[row].cause {
            Cause::Function(it) | Cause::OwnCode(it) => Link::to(FUNCTION.key, &trace.function(it).key).and(parameter::CALL, ""),
            _ => Link::default(),
        });
    let note = format!(
        "{}Typical is the mean of {}, and slow of {}.",
        verdict(trace, contrast).unwrap_or_default(),
        describe(trace, cohorts[0]),
        describe(trace, cohorts[1]),
    );
    Panel::new(
        "slow-causes",
        format!("{title} against typical"),
        params.table("slow-causes", &builder),
    )
    .note(note)
}

pub fn loops(trace: &Calls, params: &Params, contrast: &Contrast) -> Option<Panel> {
    let rows = &extra_iterations(trace, contrast);
    let line = |row: usize| {
        let (path, line) = rows[row].of.line()?;
        Some(format!("{}:{line}", symbols::file_name(&path)))
    };
    let builder = TableBuilder::new(rows.len())
        .text("Loop", |row| rows[row].of.name())
        .text("Line", line)
        .only_if((0..rows.len()).any(|row| line(row).is_some()))
        .number("Typical", "iterations", |row| {
            mean_cell(rows[row].iterations[0])
        })
        .number("Slow", "iterations", |row| {
            mean_cell(rows[row].iterations[1])
        })
        .number("Extra instructions", "", |row| {
            let [typical, slow] = rows[row].instructions;
            Cell::Change((slow - typical).round())
        })
        .help("With the loops inside it, and without its callees")
        .link(|row| {
            Link::to(FUNCTION.key, &trace.function(rows[row].function).key).and(parameter::CALL, "")
        });
    let note = "Counted over all of a loop's runs within one call, those in callees too.";
    (!rows.is_empty()).then(|| {
        Panel::new(
            "slow-loops",
            "Extra iterations",
            params.table("slow-loops", &builder),
        )
        .note(note)
    })
}
