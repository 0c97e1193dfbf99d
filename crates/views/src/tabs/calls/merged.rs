//! A trace's calls, merged by their stacks.

use engine::Calls;
use engine::dimension::FUNCTION;
use report::{Panel, Width};

use super::graph::Stacks;
use crate::lazy::{Lazy, pending};
use crate::params::Params;
use crate::trace::basis;

async fn of_stacks(
    trace: &Calls<'_>,
    params: &Params,
    make: impl Fn(&Stacks) -> Vec<Panel>,
) -> Vec<Panel> {
    make(&Stacks {
        params,
        calls: &*trace.call_tree().await,
        by: FUNCTION,
        unit: Some(trace.axis.unit),
    })
}

/// They wait until they are shown, since the flame chart's page is made again at each zoom.
pub fn add<'a>(panels: &mut Lazy<'a>, trace: &'a Calls<'_>, params: &'a Params) {
    let flame = move |stacks: &Stacks| {
        let paths = (trace.passing_functions()).map_or(
            "",
            |_| " These are the paths through the functions that the filters pick.",
        );
        let note = format!(
            "Shares of the {} of all threads.{paths} A click selects, and a double click zooms.",
            basis(&trace.in_all_code())
        );
        vec![stacks.flame(None).note(note)]
    };
    panels.later(
        [pending("pt-stacks-flame", "Flame graph")],
        of_stacks(trace, params, flame),
    );
    let inverted = of_stacks(trace, params, |it| vec![it.tree(true)]);
    panels.later([pending("pt-stacks-inverted", "Inverted tree")], inverted);
    let pair = of_stacks(trace, params, |it| {
        it.callers_and_callees()
            .map_or(Vec::new(), |it| it.0.into())
    });
    let stand_ins = [
        ("pt-stacks-totals", "Total and self"),
        ("pt-stacks-neighbours", ""),
    ];
    panels.later(
        stand_ins.map(|(id, title)| pending(id, title).width(Width::Half)),
        pair,
    );
}
