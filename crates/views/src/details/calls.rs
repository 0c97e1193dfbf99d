//! Where the selected function stands in the call tree.

use engine::dimension::{FUNCTION, INLINED};
use engine::stacks::Amount;
use engine::{Data, Selection};
use report::{Fact, Link, Panel, format};

use super::breakdowns::{bars, share};
use super::subject::Subject;
use crate::sources::Sources;

#[derive(Default)]
pub struct Place {
    /// Its share with that of all it calls.
    pub total: Option<Fact>,
    /// Its callers and its callees.
    pub panels: Vec<Panel>,
}

/// Among all that passes the filters. `None` without stacks, or unless a function is selected.
pub async fn place(
    sources: &Sources<'_>,
    subject: &Subject,
    whole: &dyn Selection,
) -> Option<Place> {
    let (by, name) = [INLINED, FUNCTION]
        .into_iter()
        .find_map(|by| Some((by, subject.value(by)?)))?;
    let (tree, unit) = match whole.source().data {
        Data::Calls if by == FUNCTION => {
            let trace = sources.calls.as_ref().filter(|it| it.has_flow())?;
            (trace.call_tree().await, Some(trace.axis.unit))
        }
        Data::Samples(_) => {
            let samples = sources
                .samples
                .as_ref()
                .filter(|it| it.profile.has_stacks())?;
            (samples.call_tree(by).await, None)
        }
        _ => return None,
    };
    let frame = tree
        .find(&format!("{name} (inlined)"))
        .or_else(|| tree.find(name))?;
    let is_alone = subject.parts.len() == 1;
    let panel = |id: &str, title: &str, others: Vec<(u32, Amount)>, rest: &str| {
        let bar = |(label, amount): (u32, Amount)| {
            let (name, link) = (
                tree.name(label),
                crate::filters::frame_link(by, tree.name(label)),
            );
            share(name, amount.weight, frame.total.weight, link)
        };
        let others = others.into_iter().filter(|it| it.0 != frame.label);
        let mut items = Vec::from_iter(others.map(bar));
        if !items.is_empty() && !rest.is_empty() {
            items.push(share(
                rest,
                frame.own.weight,
                frame.total.weight,
                Link::default(),
            ));
        }
        let title = match is_alone {
            true => title.to_owned(),
            false => format!("{title} of all of {name}"),
        };
        bars(id, &title, items, frame.total.weight)
    };
    let panels = [
        panel("callers", "Callers", tree.callers(frame.label), ""),
        panel(
            "callees",
            "Callees",
            tree.callees(frame.label),
            "its own code",
        ),
    ];
    let total = Fact {
        detail: match unit {
            Some(unit) => format::duration(frame.total.weight, unit),
            None => format::counted(frame.total.samples, "sample"),
        },
        ..Fact::new(
            "With its callees",
            format::share(frame.total.weight, tree.tree.total().weight),
        )
    };
    Some(Place {
        total: is_alone.then_some(total),
        panels: panels.into_iter().flatten().collect(),
    })
}
