//! Where the pipeline's slots, or failing that its cycles, went.

use engine::readings::{EventSet, Outcome, is_percent};
use engine::{Readings, Selection};
use report::{Bar, Bars, Body, Heatmap, Hue, Measure, Panel, Reading, Series, Width, format};

use super::printed::own_name;
use super::series;
use super::tables::titled;
use crate::params::Params;

/// The first level, each share with the names that vendors give it.
pub const SLOTS: [(&str, &[&str]); 4] = [
    ("Retiring", &["retiring", "retired_fraction"]),
    (
        "Bad speculation",
        &["bad_speculation", "slots_lost_misspeculation_fraction"],
    ),
    ("Front-end bound", &["frontend_bound"]),
    ("Back-end bound", &["backend_bound"]),
];
pub const STALLS: [(&str, &[&str]); 2] = [
    ("Front-end stalled", &["frontend_stalled_cycles"]),
    ("Back-end stalled", &["backend_stalled_cycles"]),
];

/// The first of these metrics that has a value, as a percentage. HiSilicon's are fractions.
pub fn percent(
    readings: &Readings,
    set: &EventSet,
    names: &[&'static str],
) -> Option<(&'static str, f64, Outcome)> {
    names.iter().find_map(|&name| {
        let (value, outcome) = readings.named(set, name)?;
        let scale = if is_percent(&set.table.metric(name)?.unit) {
            1.0
        } else {
            100.0
        };
        Some((name, value * scale, outcome))
    })
}

/// Whether shares that should partition the slots plainly do not.
pub fn is_implausible(readings: &Readings, set: &EventSet) -> bool {
    let shares: Vec<f64> = SLOTS
        .iter()
        .filter_map(|(_, names)| Some(percent(readings, set, names)?.1))
        .collect();
    shares.iter().any(|share| !(-5.0..=105.0).contains(share))
        || shares.len() == 4 && (shares.iter().sum::<f64>() - 100.0).abs() > 10.0
}

/// A share's colour, by the names of its metric. Stalls have the colour of their end of the pipeline, and the rest none.
fn hue(names: &[&str]) -> Hue {
    let hues = [
        Hue::Blue,
        Hue::Orange,
        Hue::Pink,
        Hue::Green,
        Hue::Pink,
        Hue::Green,
    ];
    let mut shares = SLOTS.iter().chain(&STALLS).zip(hues);
    shares
        .find(|(share, _)| share.1 == names)
        .map_or(Hue::Grey, |(_, hue)| hue)
}

/// The colour of a metric of the first level.
pub fn hue_of(metric: &str) -> Option<Hue> {
    let mut shares = SLOTS.iter().chain(&STALLS);
    shares.find(|it| it.1.contains(&metric)).map(|it| hue(it.1))
}

fn bar(label: &str, names: &[&str], percent: f64) -> Bar {
    Bar {
        hue: Some(hue(names)),
        label: label.to_owned(),
        value: percent.max(0.0),
        text: format::percent(percent / 100.0),
        ..Bar::default()
    }
}

fn picture(readings: &Readings, set: &EventSet, index: usize) -> Option<Panel> {
    let shares = |levels: &[(&str, &[&'static str])]| -> Vec<(Bar, bool)> {
        let share = |(label, names): &(&str, &[&'static str])| {
            let (name, percent, outcome) = percent(readings, set, names)?;
            Some((
                Bar {
                    link: series::link(readings, name),
                    ..bar(label, names, percent)
                },
                outcome.is_guess(),
            ))
        };
        levels.iter().filter_map(share).collect()
    };
    let (slots, stalls) = (shares(&SLOTS), shares(&STALLS));
    let (shares, is_slots, rest, mut note) = match (slots.len(), stalls.len()) {
        (4, _) => (
            slots,
            true,
            None,
            "Shares of the core's issue slots.".to_owned(),
        ),
        (0, 0) => return None,
        (_, 2) | (0, _) if set.leads => {
            let rest = if stalls.len() == 2 {
                "Not stalled"
            } else {
                "The rest"
            };
            (
                stalls,
                false,
                Some(rest),
                "Shares of all cycles.".to_owned(),
            )
        }
        (_, 2) | (0, _) => return None,
        _ => (
            slots,
            true,
            Some("Not measured"),
            "Shares of the core's issue slots. The dump lacks the events for the rest.".to_owned(),
        ),
    };
    let is_guess = shares.iter().any(|share| share.1);
    let mut items: Vec<Bar> = shares.into_iter().map(|share| share.0).collect();
    let left = 100.0 - items.iter().map(|bar| bar.value).sum::<f64>();
    match rest {
        Some(rest) if left >= 0.0 => {
            items.insert(if is_slots { items.len() } else { 0 }, bar(rest, &[], left))
        }
        Some(_) => note += " They overlap: together they exceed 100%.",
        None if is_implausible(readings, set) => {
            note += " They do not add up: check the core, and count the events in one group."
        }
        None => {}
    }
    if is_guess {
        note += " An event ran so briefly that they are rough estimates.";
    }
    let (title, label) = match is_slots {
        true => ("Top-down", &set.label),
        false => ("Stalled cycles", &set.family),
    };
    Some(
        Panel::new(
            &format!("topdown-{index}"),
            titled(title, label),
            Body::Bars(Bars {
                stacked: true,
                items,
            }),
        )
        .note(note),
    )
}

/// The first level as perf or topdown-tool printed it, if it did so just once.
fn printed(readings: &Readings) -> Option<Panel> {
    let share = |(label, names): &(&str, &[&str])| {
        let events = &readings.counts.dump.events;
        let mut found =
            (readings.printed()).filter(|it| own_name(&events[it.metric as usize]) == names[0]);
        found
            .next()
            .filter(|_| found.next().is_none())
            .map(|it| bar(label, names, it.value))
    };
    let items = SLOTS.iter().map(share).collect::<Option<_>>()?;
    Some(
        Panel::new(
            "topdown-0",
            "Top-down",
            Body::Bars(Bars {
                stacked: true,
                items,
            }),
        )
        .note("Shares of the issue slots, as the tool printed them."),
    )
}

pub fn pictures(readings: &Readings) -> Vec<Panel> {
    let sets = readings.useful_sets().enumerate();
    let mut panels: Vec<_> = sets
        .filter_map(|(index, set)| picture(readings, set, index))
        .collect();
    if panels.is_empty() {
        panels.extend(printed(readings));
    }
    let width = if panels.len() > 1 {
        Width::Half
    } else {
        Width::Full
    };
    panels.into_iter().map(|panel| panel.width(width)).collect()
}

/// For each event set that has all of the first level, that level stacked over time.
pub async fn over_time(readings: &Readings<'_>, params: &Params) -> Vec<Panel> {
    let mut panels = Vec::new();
    if readings.axis().is_none() || readings.intervals.len() < 2 {
        return panels;
    }
    let bins = series::heatmap_bins(readings, params.detail.heatmap_columns);
    for (index, set) in readings.useful_sets().enumerate() {
        let share = |&(label, names): &(&'static str, &[&str])| {
            let metric = names.iter().find_map(|name| set.find(name))?;
            let metric = &set.table.metrics[metric];
            let quantity = readings.metric(&metric.name)?;
            // Revisions that agree on a formula share the variant of the first.
            let is_own = |label: &String| *label == set.label || *label == set.family;
            let variant = quantity.variants.iter().position(|it| is_own(&it.0))?;
            let scale = if is_percent(&metric.unit) { 1.0 } else { 100.0 };
            Some((label, quantity.measure(variant), scale, hue(names)))
        };
        let all = |level: &[_]| level.iter().map(share).collect::<Option<Vec<_>>>();
        let Some(shares) = all(&SLOTS).or_else(|| all(&STALLS).filter(|_| set.leads)) else {
            continue;
        };
        let measures = Vec::from_iter(shares.iter().map(|it| it.1.clone()));
        let grid = readings.over_time(None, &[0], bins, &measures).await;
        let row = |(sums, (label, _, scale, hue)): (engine::Series, &(&str, _, f64, Hue))| Series {
            hue: Some(*hue),
            name: (*label).to_owned(),
            sums: sums.sums.iter().map(|it| it * scale).collect(),
            counts: sums.counts.iter().map(|&it| it.min(1) as u32).collect(),
            guesses: sums.guesses,
            ..Series::default()
        };
        let map = Heatmap {
            measure: Measure::new("Share", Reading::Level, "%", ""),
            bins,
            rows: grid.into_iter().flatten().zip(&shares).map(row).collect(),
            ..Heatmap::default()
        };
        let title = titled("Over time", &set.label);
        panels.push(Panel::new(
            &format!("topdown-time-{index}"),
            title,
            Body::Heatmap(map),
        ));
    }
    panels
}
