//! What is missing, damaged or may mislead.

mod cores;
pub mod dump;
mod files;
mod samples;
mod stacks;
mod trace;

use report::{Diagnostic, parameter};

use crate::params::Params;
use crate::sources::Sources;
use crate::{chips, origin};

/// The tabs that are about all of several runs need no word on it.
fn of_runs(sources: &Sources, params: &Params) -> Option<Diagnostic> {
    let run = origin::shown_run(sources.main)
        .filter(|_| !matches!(params.view.get(parameter::TAB), Some("runs" | "compare")))?;
    let (name, count) = (origin::run_name(sources.main, run), sources.main.runs.len());
    Some(Diagnostic::warning(format!(
        "This is one of {count} runs ({name}). The Runs tab has them all."
    )))
}

/// The worst first.
pub async fn all(sources: &Sources<'_>, params: &Params) -> Vec<Diagnostic> {
    let mut all = chips::diagnostics(sources, params);
    all.extend(of_runs(sources, params));
    all.extend(sources.calls.iter().flat_map(trace::all));
    all.extend(sources.samples.as_ref().and_then(samples::of_axis));
    all.extend(stacks::all(sources.samples.as_ref()).await);
    all.extend(dump::all(sources));
    all.extend(cores::all(sources, params));
    all.extend(files::of_baseline(sources));
    all.extend(files::of_capture(sources));
    all.sort_by_key(|diagnostic| std::cmp::Reverse(diagnostic.severity));
    all
}
