//! A trace's calls, merged by their stacks.

use engine::Calls;
use engine::dimension::FUNCTION;
use report::Panel;

use super::graph::Stacks;
use crate::params::Params;
use crate::trace::basis;

pub async fn panels(trace: &Calls<'_>, params: &Params) -> Vec<Panel> {
    let stacks = Stacks {
        params,
        calls: &*trace.call_tree().await,
        by: FUNCTION,
        unit: Some(trace.axis.unit),
    };
    let Some((pair, _)) = stacks.callers_and_callees() else {
        return Vec::new();
    };
    let paths = (trace.passing_functions()).map_or(
        "",
        |_| " These are the paths through the functions that the filters pick.",
    );
    let note = format!(
        "All threads together. A box is as wide as its share of the {}.{paths} A click selects, and a double click zooms.",
        basis(&trace.in_all_code())
    );
    let mut panels = vec![stacks.flame(None).note(note), stacks.tree(true)];
    panels.extend(pair);
    panels
}
