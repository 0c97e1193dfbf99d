//! The Compare tab: what changed since the baseline.

mod dump;
mod figures;
mod listings;
mod samples;
mod sets;
mod trace;

use report::Role;

use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "compare",
    title: "Compare",
    sections: &[
        dump::SECTION,
        trace::SECTION,
        Section::Samples(
            |samples| samples.engine.dataset(Role::Baseline).has_data(),
            |samples, params| Box::pin(samples::panels(samples, params)),
        ),
        sets::SECTION,
    ],
};
