//! The Calls tab: who called what.

mod beside_spe;
mod flame;
mod graph;
mod listing;
mod merged;
mod samples;
mod trace;

use engine::Calls;
use report::Panel;

use crate::lazy::Lazy;
use crate::params::Params;
use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "calls",
    title: "Calls",
    sections: &[
        Section::Calls(|_| true, |trace, params| Box::pin(of_trace(trace, params))),
        Section::Samples(
            |samples| samples.profile.has_stacks(),
            |samples, params| Box::pin(samples::panels(samples, params)),
        ),
        Section::Samples(
            |samples| beside_spe::stack_profile(samples).is_some(),
            |samples, params| Box::pin(beside_spe::panels(samples, params)),
        ),
    ],
};

async fn of_trace(trace: &Calls<'_>, params: &Params) -> Vec<Panel> {
    let mut panels = Lazy::default();
    panels.now(trace::panels(trace, params).await);
    if trace.has_flow() {
        merged::add(&mut panels, trace, params);
    }
    panels.finish(TAB.id, params).await
}
