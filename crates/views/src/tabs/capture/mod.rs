//! The Capture tab: the file, its machine, how it was recorded, and what is wrong with it.

mod dump;
mod modules;
mod recording;
mod trace;

pub use modules::{missing_files, missing_symbols};
use report::{Body, Finding, Panel};

use crate::diagnostics;
use crate::params::Params;
use crate::sources::Sources;
use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "capture",
    title: "Capture",
    sections: &[
        Section::Files(
            |sources| sources.main.recording.is_some() || sources.main.counts.is_some(),
            |sources, params| Box::pin(diagnosed(sources, params)),
        ),
        Section::Files(
            |sources| sources.main.recording.is_some(),
            |sources, _| Box::pin(async { recording::facts(sources) }),
        ),
        Section::Calls(
            |_| true,
            |trace, params| Box::pin(async { trace::panels(trace, params) }),
        ),
        dump::SECTION,
        Section::Files(
            |sources| sources.main.recording.iter().any(|it| !it.is_joined()),
            |sources, params| {
                Box::pin(async { Vec::from_iter(recording::events(sources, params)) })
            },
        ),
        Section::Samples(
            |_| true,
            |samples, params| Box::pin(modules::all(samples, params)),
        ),
    ],
};

async fn diagnosed(sources: &Sources<'_>, params: &Params) -> Vec<Panel> {
    let all = diagnostics::all(sources, params).await;
    let body = match all.is_empty() {
        true => Body::Text("Nothing is missing or damaged.".to_owned()),
        false => Body::Findings(all.into_iter().map(Finding::from).collect()),
    };
    vec![Panel::new("diagnostics", "Diagnostics", body)]
}
