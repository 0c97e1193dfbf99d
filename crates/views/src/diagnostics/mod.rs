//! What is missing, damaged or may mislead.

mod cores;
pub mod dump;
mod files;
mod runs;
mod samples;
mod stacks;
mod trace;

use report::{Diagnostic, order};

use crate::chips;
use crate::params::Params;
use crate::sources::Sources;

/// The worst first.
pub async fn all(sources: &Sources<'_>, params: &Params) -> Vec<Diagnostic> {
    let mut all = chips::diagnostics(sources, params);
    all.extend(runs::all(sources, params));
    all.extend(sources.calls.iter().flat_map(trace::all));
    all.extend(sources.samples.as_ref().and_then(samples::of_axis));
    all.extend(stacks::all(sources.samples.as_ref()).await);
    all.extend(dump::all(sources));
    all.extend(cores::all(sources, params));
    all.extend(files::of_baseline(sources));
    all.extend(files::of_capture(sources));
    order::sort_by_key(&mut all, |diagnostic| {
        std::cmp::Reverse(diagnostic.severity)
    });
    all
}
