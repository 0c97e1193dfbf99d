//! What stands above the figures: whatever affects them, and what a report says of itself.

use leptos::prelude::*;
use report::share::Report;
use report::{Body, Control, Diagnostic, Finding, Input, Panel, Severity, format};

use super::commands::{Dialog, Screen};
use crate::app::App;
use crate::{panel, stored};

/// The others are a click away.
const MOST_BANNERS: usize = 2;

/// Whether it is the error that a text box has.
fn is_at_box(problem: &Diagnostic, controls: &[Control]) -> bool {
    controls.iter().any(|it| matches!(&it.input, Input::Text { refused: Some((_, reason)), .. } if *reason == problem.message))
}

/// Whether a panel on show already says it.
fn is_said(problem: &Diagnostic, panel: &Panel) -> bool {
    match &panel.body {
        _ if is_at_box(problem, &panel.controls) => true,
        Body::Text(text) => text.contains(&problem.message),
        Body::Findings(all) => all.iter().any(|it| problem.message.starts_with(&it.text)),
        _ => false,
    }
}

/// A banner for each of the worst problems, until it is dismissed or other files are opened.
pub fn problems(screen: Screen) -> AnyView {
    let (app, dismissed) = (screen.app, RwSignal::new(Vec::new()));
    Effect::new(move || {
        app.edition.track();
        dismissed.set(Vec::new());
    });
    let all = app.part(|page| {
        let problems = page.summary.problems.iter();
        Vec::from_iter(
            problems
                .filter(|it| !is_at_box(it, &page.summary.controls))
                .cloned(),
        )
    });
    let shown = Memo::new(move |_| {
        let is_new = |it: &Diagnostic| {
            !dismissed.read().contains(it)
                && !(screen.panes.main.read().iter())
                    .chain(screen.panes.asides.read().iter())
                    .any(|panel| is_said(it, panel))
        };
        Vec::from_iter(all.get().into_iter().filter(is_new))
    });
    let banner = move |(at, problem): (usize, Diagnostic)| {
        let (what, rest) = problem.message.split_at(
            problem
                .message
                .find(". ")
                .map_or(problem.message.len(), |end| end + 1),
        );
        let more = shown.read().len().saturating_sub(MOST_BANNERS);
        let label = match (at + 1 == MOST_BANNERS, more) {
            (true, 1..) => format!("{} more ›", format::count(more as u64)),
            _ => "Read all ›".to_owned(),
        };
        let (is_loss, what, rest) = (
            problem.severity == Severity::DataLoss,
            panel::sentence(what),
            panel::sentence(rest),
        );
        view! {
            <div class="problem" class:danger=is_loss>
                <svg viewBox="0 0 16 16" role="img" aria-label=if is_loss { "Data loss" } else { "Warning" }><path d="M8 2l6.5 11.5h-13zM8 6.5v3.2M8 11.5v.1" /></svg>
                <p><strong>{what}</strong>{rest}</p>
                <button class="quiet" on:click=move |_| screen.show(Dialog::Problems)>{label}</button>
                <button class="quiet" aria-label="Dismiss" on:click=move |_| dismissed.write().push(problem.clone())>"×"</button>
            </div>
        }
    };
    let banners = move || {
        shown
            .get()
            .into_iter()
            .take(MOST_BANNERS)
            .enumerate()
            .map(banner)
            .collect_view()
    };
    view! { <section class="banners" aria-label="What affects the figures" hidden=move || shown.read().is_empty()>{banners}</section> }.into_any()
}

fn findings(report: &Report) -> Option<Vec<Finding>> {
    let overview = report
        .pages
        .iter()
        .find(|page| page.tab == "overview" && page.link.is_empty())?;
    overview.panels.iter().find_map(|panel| match &panel.body {
        Body::Findings(findings) => Some(findings.clone()),
        _ => None,
    })
}

/// The lines above a report: that it is a summary, and what its sender wrote.
pub fn report(app: App) -> AnyView {
    let tab = app.part(|page| page.tab.clone());
    // A phone shows few tabs at once, so the findings come to the reader.
    let found = move || {
        let found = findings(&app.report()?.report)
            .filter(|_| app.is_narrow() && *tab.read() != "overview")?;
        let short = |it: Finding| Finding {
            evidence: String::new(),
            link: Default::default(),
            ..it
        };
        Some(panel::findings(app, found.into_iter().map(short).collect()))
    };
    let banner = move || {
        let replay = app.report()?;
        let report = &replay.report;
        let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        let name = report
            .summary
            .files
            .first()
            .map_or("the capture", String::as_str);
        let advice = match stored::is_embedded() {
            true => format!("To select and filter, open {name} in the auxscope viewer."),
            false => format!("Drop {name} here to select and filter."),
        };
        let left_out = given(&report.left_out.join(", ")).map(|list| format!(" Left out: {list}."));
        Some(view! {
            <section class="report" aria-label="Shared report">
                {given(&report.title).map(|title| view! { <h2>{title}</h2> })}
                {given(&report.note).map(|note| view! { <p class="remark" tabindex="0">{note}</p> })}
                {found}
                <p class="note">
                    <span class="badge">"Summary"</span>
                    " This is a summary with exact totals, not the capture. " {advice} {left_out}
                </p>
            </section>
        })
    };
    banner.into_any()
}
