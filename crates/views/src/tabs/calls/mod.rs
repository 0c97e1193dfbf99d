//! The Calls tab: who called what.

mod beside_spe;
mod flame;
mod graph;
mod listing;
mod merged;
mod samples;
mod trace;

use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "calls",
    title: "Calls",
    sections: &[
        Section::Calls(
            |_| true,
            |trace, params| Box::pin(trace::panels(trace, params)),
        ),
        Section::Calls(
            |trace| trace.has_flow(),
            |trace, params| Box::pin(merged::panels(trace, params)),
        ),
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
