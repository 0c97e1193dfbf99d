//! The Branches tab: which branches were mispredicted, how often they were taken, and where to.

mod edges;
mod records;
mod stacks;

use engine::measure::is_taken;
use engine::samples::branches::{flow, has_branches};
use engine::{Count, Samples};
use report::{Body, Panel};
use spe::Field;

use crate::lazy::{Lazy, pending};
use crate::params::Params;
use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "branches",
    title: "Branches",
    sections: &[Section::Samples(has_branches, |samples, params| {
        Box::pin(panels(samples, params))
    })],
};

async fn panels(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let text = Body::Text("No branch passes the filters.".to_owned());
    let (nothing, mut panels) = (vec![Panel::new("no-branches", "", text)], Lazy::default());
    if samples.profile.is_spe {
        let sums = samples.sums().await;
        if sums.all[Count::Branches] == 0 {
            return nothing;
        }
        panels.now([records::figures(samples).await]);
        let stand_in = pending("branches", records::TITLE);
        panels.later([stand_in], records::sites(samples, params));
        if sums.count(samples.profile, |op| {
            is_taken(op) && op.fields.has(Field::BranchTarget)
        }) > 0
        {
            panels.later(
                [pending("targets", edges::TITLE)],
                records::targets(samples, params),
            );
        }
    } else {
        let flow = flow(samples).await;
        if flow.edges.is_empty() {
            return nothing;
        }
        panels.now([stacks::figures(samples, &flow)]);
        panels.now(stacks::sites(samples, params, &flow));
        panels.now(edges::targets(samples, params, &flow));
        panels.now(stacks::fall_throughs(samples, params, &flow));
    }
    panels.finish(TAB.id, params).await
}
