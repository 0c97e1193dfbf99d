//! A whole page: what surrounds every tab, and the panels of the one that is shown.

use report::{Body, Chip, Diagnostic, Page, Panel, Severity, Summary, Table, View, parameter};

use crate::check::{Misread, misreads};
use crate::params::Params;
use crate::sources::Sources;
use crate::tab::Tab;
use crate::{diagnostics, summary, tabs};

pub fn tab_ids() -> Vec<&'static str> {
    tabs::ALL.iter().map(|tab| tab.id).collect()
}

/// The parameters of a view that are not understood.
pub fn check(view: &View) -> Vec<Misread> {
    misreads(view, &tab_ids())
}

fn offered<'a>(sources: &'a Sources<'a>, params: &'a Params) -> impl Iterator<Item = &'static Tab> {
    (tabs::ALL.iter()).filter(|tab| {
        tab.sections
            .iter()
            .any(|it| it.panels(sources, params).is_some())
    })
}

/// The tab that the view names, or else the first.
async fn shown_tab(sources: &Sources<'_>, params: &Params) -> (String, Vec<Panel>) {
    let named =
        offered(sources, params).find(|tab| Some(tab.id) == params.view.get(parameter::TAB));
    let Some(tab) = named.or_else(|| offered(sources, params).next()) else {
        return Default::default();
    };
    let mut panels = Vec::new();
    // Figures would pass for filtered ones.
    if let Some(misread) = check(&params.view).into_iter().find(|it| it.may_filter) {
        let text = format!(
            "{}\nCorrect it in the address, or remove its chip.",
            misread.message
        );
        panels.push(Panel::new(
            "misread",
            "This view is not understood",
            Body::Text(text),
        ));
    } else {
        for work in tab
            .sections
            .iter()
            .filter_map(|it| it.panels(sources, params))
        {
            panels.extend(work.await);
        }
    }
    (tab.id.to_owned(), panels)
}

pub async fn page(sources: &Sources<'_>, params: &Params) -> Page {
    let tab = |tab: &Tab| report::Tab {
        id: tab.id.to_owned(),
        title: tab.title.to_owned(),
    };
    // A fault in a binary comes to light when a tab first needs that part.
    let shown = shown_tab(sources, params).await;
    let mut summary = Summary {
        problems: diagnostics::all(sources, params).await,
        tabs: offered(sources, params).map(tab).collect(),
        ..summary::summary(sources, params)
    };
    summary.problems.retain(|it| it.severity > Severity::Info);
    for Misread { key, message, .. } in check(&params.view) {
        summary.chips.retain(|chip| chip.key != key);
        summary.chips.push(Chip {
            label: format!("{key} (not understood)"),
            key,
        });
        summary.problems.insert(0, Diagnostic::warning(message));
    }
    let (tab, panels) = shown;
    Page {
        summary,
        tab,
        panels,
    }
}

/// The window of [`Params::window`].
pub async fn rows(sources: &Sources<'_>, params: &Params) -> Table {
    let (_, panels) = shown_tab(sources, params).await;
    let wanted = |panel: &Panel| {
        params
            .window
            .as_ref()
            .is_some_and(|(id, _)| *id == panel.id)
    };
    match panels.into_iter().find(wanted).map(|panel| panel.body) {
        Some(Body::Table(table)) => table,
        _ => Table::default(),
    }
}
