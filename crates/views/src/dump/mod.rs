//! What the tabs, findings and tracks of a counter dump share.

pub mod command;
pub mod guide;
pub mod passes;
pub mod places;
pub mod printed;
pub mod series;
pub mod tables;
pub mod topdown;

use engine::{Filter, Readings};
use report::parameter;

use crate::params::Params;

/// The runs that the JSON and the CSV cover: all, unless the view narrows anything. Then it is the run that the
/// view names, or else the first.
pub fn reported_runs<'a>(
    readings: &Readings<'a>,
    params: &Params,
) -> impl Iterator<Item = Readings<'a>> {
    let is_narrowed = readings.is_narrowed() || params.view.get(parameter::RUN).is_some();
    let all = (0..readings.counts.dump.runs.len()).filter(move |_| !is_narrowed);
    let one = is_narrowed.then(|| match readings.combined() {
        Some(_) => readings.other_run(0, &readings.filter),
        None => readings.clone(),
    });
    all.map(|number| readings.other_run(number, &Filter::default()))
        .chain(one)
}

/// Whether more of a metric is better, where that is plain.
pub fn wants_more(name: &str) -> Option<bool> {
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
