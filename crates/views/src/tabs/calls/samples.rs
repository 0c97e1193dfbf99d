//! Samples with call chains in the Calls tab.

use engine::Samples;
use engine::dimension::{FUNCTION, INLINED};
use report::{Body, Cell, Control, Link, Panel, TableBuilder, format, parameter};

use super::graph::Stacks;
use crate::params::Params;
use crate::stack_ends;

pub async fn panels(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let (choice, by) =
        params.dimension(parameter::FRAMES, samples, &[INLINED], |it| it.names_code());
    let by = by.unwrap_or(FUNCTION);
    let calls = &*samples.call_tree(by).await;
    let stacks = Stacks {
        params,
        calls,
        by,
        unit: None,
    };
    let Some(([totals, mut neighbours], name)) = stacks.callers_and_callees() else {
        let text = "No sample passes the filters.".to_owned();
        return vec![Panel::new("stacks-none", "", Body::Text(text))];
    };
    if (samples.code.functions.iter()).any(|it| it.key == name && it.symbol.is_some()) {
        let link = Link::to(parameter::TAB, "code").and(FUNCTION.key, name);
        neighbours = neighbours.control(Control::button("Open code", link));
    }
    let mut panels = vec![
        flame(samples, &stacks).await.control(choice),
        totals,
        neighbours,
    ];
    panels.extend([false, true].map(|is_inverted| stacks.tree(is_inverted)));
    panels.extend(ends(samples, params).await);
    panels
}

async fn flame(samples: &Samples<'_>, stacks: &Stacks<'_>) -> Panel {
    let (all, unchained) = (stacks.calls.tree.total().samples, stacks.calls.unchained);
    let mut note = format!(
        "{}. A box is as wide as its share of {}. A click selects, and a double click zooms.",
        format::counted(all, "sample"),
        samples.profile.name
    );
    let mut before = None;
    if let Some(baseline) = samples.baseline().filter(|it| it.profile.has_stacks()) {
        before = Some(baseline.call_tree(stacks.by).await);
        note += " What only the baseline ran has no box.";
    }
    if samples.profile.stack_ends.is_empty() && unchained * 4 > all {
        note += &format!(
            " {} of the samples have no caller: build with -fno-omit-frame-pointer.",
            format::share(unchained, all)
        );
    }
    stacks.flame(before.as_deref()).note(note)
}

async fn ends(samples: &Samples<'_>, params: &Params) -> Option<Panel> {
    let ends = Some(samples.stack_ends().await).filter(|it| !it.0.is_empty())?;
    let (rows, all, modules) = (&ends.0, ends.samples(), &samples.code.modules);
    let builder = TableBuilder::new(rows.len())
        .text("End", |row| stack_ends::cause(rows[row].0.end))
        .text("In", |row| {
            stack_ends::module(modules, rows[row].0).unwrap_or_default()
        })
        .number("Samples", "", |row| rows[row].1)
        .sorted()
        .number("Share", "", |row| Cell::Portion(rows[row].1, all))
        .text("What to do", |row| {
            stack_ends::remedy(modules, rows[row].0).unwrap_or_default()
        });
    let table = params.table("stacks-ends", &builder);
    let note = "Of the samples with a stack copy. A stack that ends early lacks its outer callers, and stands apart in the flame graph.";
    Some(Panel::new("stacks-ends", "Where stacks end", table).note(note))
}
