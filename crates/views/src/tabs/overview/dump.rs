//! A dump's part of the Overview.

use engine::Readings;
use engine::readings::is_percent;
use report::{Body, Fact, Panel, TimeUnit, format};

use crate::diagnostics::dump::diagnosis;
use crate::dump::{printed, tables, topdown};
use crate::params::Params;
use crate::sources::Sources;
use crate::tab::Section;
use crate::tabs::counters::core_pickers;

/// The metrics that head the Overview, where the dump has them.
const HEADLINES: [(&str, &str); 14] = [
    ("ipc", "Instructions per cycle"),
    ("frequency", "Frequency"),
    ("cpus_utilized", "CPUs utilized"),
    ("branch_misprediction_ratio", "Mispredicts"),
    ("branch_miss_ratio", "Branch misses"),
    ("l1d_cache_miss_ratio", "L1D misses"),
    ("l2_cache_miss_ratio", "L2 misses"),
    ("cache_miss_ratio", "Cache misses"),
    ("sve_predicate_full_percentage", "Full predicates"),
    ("fp_gflops", "Floating point"),
    ("slc_miss_rate", "System cache misses"),
    ("memory_traffic", "Memory traffic"),
    ("memory_read_bandwidth", "Memory reads"),
    ("memory_write_bandwidth", "Memory writes"),
];

pub const SECTION: Section = Section::Files(
    |sources| sources.readings.is_some(),
    |sources, params| Box::pin(async { panels(sources, params) }),
);

/// Beside samples, only the figures.
fn panels(sources: &Sources, params: &Params) -> Vec<Panel> {
    let mut panels = Vec::from_iter(sources.readings.as_ref().and_then(figures));
    if let (Some(readings), None) = (&sources.readings, &sources.samples) {
        let found = Some(diagnosis(readings)).filter(|all| !all.is_empty());
        panels
            .extend(found.map(|all| {
                Panel::new("diagnosis", "The PMU counted nothing", Body::Findings(all))
            }));
        panels.extend(core_pickers(readings, params));
        panels.extend(topdown::pictures(readings));
        panels.extend(printed::table(readings, params));
        panels.extend(tables::counts(readings, params));
    }
    panels
}

fn figures(readings: &Readings) -> Option<Panel> {
    let mut tiles = Vec::new();
    if let Some(seconds) = readings.seconds() {
        let is_whole = readings.intervals.len() >= readings.run.intervals.len();
        let detail = match (readings.axis(), readings.run.repeats) {
            (Some(_), _) => format::counted(readings.intervals.len() as u64, "interval"),
            (None, Some(repeats)) => format!("mean of {}", format::counted(repeats.into(), "run")),
            (None, None) => (readings.combined()).map_or(String::new(), |all| {
                format!(
                    "mean of {}",
                    format::counted(all.runs().len() as u64, "run")
                )
            }),
        };
        let length = format::duration((seconds * 1e9) as u64, TimeUnit::Nanoseconds);
        tiles.push(
            Fact::new(if is_whole { "Counted for" } else { "Selection" }, length).detail(detail),
        );
    }
    for (name, title) in HEADLINES {
        for (label, set, metric) in readings.variants(name) {
            let (outcome, unit) = (
                readings.outcome(set, metric),
                &*set.table.metrics[metric].unit,
            );
            let (value, unit) = match outcome.value {
                None => continue,
                Some(value) if is_percent(unit) => (
                    format::percent(value / 100.0),
                    match name.starts_with("sve") {
                        true => "of predicated operations",
                        false => "of accesses",
                    }
                    .to_owned(),
                ),
                Some(value) if name.ends_with("ratio") => (
                    format::percent(value),
                    if name.starts_with("branch") {
                        "of branches"
                    } else {
                        "of accesses"
                    }
                    .to_owned(),
                ),
                Some(value) if unit.starts_with(['G', 'M']) => {
                    (format!("{} {unit}", format::number(value)), String::new())
                }
                Some(value) => (
                    crate::cells::metric_figure(&set.table.metrics[metric], value).text(),
                    String::new(),
                ),
            };
            let details = [
                unit.as_str(),
                label,
                if set.passes(metric).1.is_empty() {
                    ""
                } else {
                    "across passes"
                },
                if outcome.is_guess() {
                    "a rough estimate"
                } else {
                    ""
                },
            ];
            let details: Vec<_> = details
                .into_iter()
                .filter(|detail| !detail.is_empty())
                .collect();
            tiles.push(Fact::new(title, value).detail(details.join(" · ")));
        }
    }
    (!tiles.is_empty()).then(|| Panel::new("counter-figures", "", Body::Tiles(tiles)))
}
