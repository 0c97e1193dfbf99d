//! The Code tab: one function's source beside its instructions.

mod annotated;
mod flow;
mod samples;
mod trace;

use report::Panel;

use crate::params::Params;
use crate::sources::Sources;
use crate::tab::{Section, Tab};
pub use annotated::Extent;
pub use samples::panels as of_samples;
pub use trace::annotate as of_trace;

pub const TAB: Tab = Tab {
    id: "code",
    title: "Code",
    sections: &[Section::Files(
        |sources| {
            sources.calls.iter().any(|it| it.has_flow())
                || sources.samples.iter().any(samples::has_code)
        },
        |sources, params| Box::pin(panels(sources, params)),
    )],
};

/// One source lists the function: the trace, unless the view asks for the samples.
async fn panels(sources: &Sources<'_>, params: &Params) -> Vec<Panel> {
    let calls = sources.calls.as_ref().filter(|it| it.has_flow());
    let sampled = sources.samples.as_ref().filter(|it| samples::has_code(it));
    let mut panels = Vec::new();
    if let Some(calls) = calls {
        panels.extend(trace::panels(calls, params, sampled.is_some()).await);
    }
    if let Some(sampled) = sampled.filter(|_| calls.is_none() || trace::shows_samples(params)) {
        panels.extend(samples::panels(sampled, params, Extent::Whole).await);
    }
    panels
}
