//! Bodies that are made of text and plain elements.

use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;
use report::{Bar, Bars, Body, Fact, Finding, Link, Severity};

use crate::app::App;
use crate::browser;

/// A sentence, with what stands between backticks set as code.
pub fn sentence(text: &str) -> AnyView {
    if !text.matches('`').count().is_multiple_of(2) {
        return text.to_owned().into_any();
    }
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => part.to_owned().into_any(),
        _ => view! { <code>{part.to_owned()}</code> }.into_any(),
    };
    text.split('`')
        .enumerate()
        .map(part)
        .collect_view()
        .into_any()
}

pub fn body(app: App, body: Body) -> AnyView {
    match body {
        Body::Text(text) => text
            .lines()
            .map(|line| view! { <p class="prose">{sentence(line)}</p> })
            .collect_view()
            .into_any(),
        Body::Code(text) => code(text),
        Body::Tiles(list) => facts("tiles", list),
        Body::Facts(list) => facts("facts", list),
        Body::Findings(list) => findings(app, list),
        _ => ().into_any(),
    }
}

pub fn copy_button(text: impl Fn() -> String + 'static) -> AnyView {
    let label = RwSignal::new("Copy");
    let copy = move |_| {
        let text = text();
        spawn_local(async move {
            label.try_set(if browser::copy(&text).await {
                "Copied"
            } else {
                "Copy by hand"
            });
            set_timeout(move || _ = label.try_set("Copy"), Duration::from_secs(2));
        });
    };
    view! { <button class="copy" on:click=copy>{label}</button> }.into_any()
}

pub fn code(text: String) -> AnyView {
    let shown = text.clone();
    view! { <div class="code"><pre>{shown}</pre>{copy_button(move || text.clone())}</div> }
        .into_any()
}

fn facts(class: &'static str, facts: Vec<Fact>) -> AnyView {
    let fact = |fact: Fact| {
        let detail = (!fact.detail.is_empty())
            .then(|| view! { <dd class="detail">{sentence(&fact.detail)}</dd> });
        view! { <div><dt>{fact.label}</dt><dd class="value">{fact.value}</dd>{detail}</div> }
    };
    view! { <dl class=class>{facts.into_iter().map(fact).collect_view()}</dl> }.into_any()
}

pub fn findings(app: App, findings: Vec<Finding>) -> AnyView {
    let finding = |Finding {
                       severity,
                       text,
                       evidence,
                       worth,
                       link,
                   }| {
        let (class, name) = match severity {
            Severity::Info => ("severity", "Note"),
            Severity::Warning => ("severity warning", "Warning"),
            Severity::DataLoss => ("severity danger", "Data loss"),
        };
        let evidence =
            (!evidence.is_empty()).then(|| view! { <p class="evidence">{sentence(&evidence)}</p> });
        let worth = worth.map(|it| view! { " " <span class="worth" tabindex="0" data-tip=it.reasoning.clone()>{it.text()}</span> });
        let show = (!link.is_empty())
            .then(|| view! { <button on:click=move |_| app.follow(&link)>"Show"</button> });
        view! { <li><span class=class>{name}</span><div><p>{sentence(&text)}{worth}</p>{evidence}</div>{show}</li> }
    };
    view! { <ul class="findings">{findings.into_iter().map(finding).collect_view()}</ul> }
        .into_any()
}

/// What a click does with a link.
type Choose = fn(App, &Link);

/// A button when there is a link to follow.
fn bar_row(app: App, link: Link, content: AnyView, choose: Choose) -> AnyView {
    match link.is_empty() {
        true => view! { <div class="bar">{content}</div> }.into_any(),
        false => {
            let link = StoredValue::new(link);
            let on_click = move |event: web_sys::MouseEvent| match event.detail() {
                2 => app.follow(&link.get_value()),
                _ => choose(app, &link.get_value()),
            };
            view! { <button class="bar" aria-current=move || app.is_selected(&link.read_value()).then_some("true") on:click=on_click>{content}</button> }
                .into_any()
        }
    }
}

fn colour(index: usize, bar: &Bar) -> String {
    format!(
        "var(--series-{})",
        bar.hue.map_or(index % 8, |hue| hue as usize)
    )
}

pub fn bars(app: App, Bars { stacked, items, .. }: Bars, choose: Choose) -> AnyView {
    let total = items
        .iter()
        .map(|bar| bar.value)
        .sum::<f64>()
        .max(f64::MIN_POSITIVE);
    let fill = |index: usize, bar: &Bar| {
        let link = bar.link.clone();
        (bar.value > 0.0).then(|| {
            view! {
                <span
                    style:width=format!("{}%", 100.0 * bar.value / total)
                    style:background=colour(index, bar)
                    data-tip=format!("{}\n{}", bar.label, bar.text)
                    on:click=move |_| if stacked { choose(app, &link) }
                />
            }
        })
    };
    let stack = stacked.then(|| view! { <div class="stack">{items.iter().enumerate().map(|(index, bar)| fill(index, bar)).collect_view()}</div> });
    let row = |(index, bar): (usize, &Bar)| {
        let key =
            stacked.then(|| view! { <span class="key" style:background=colour(index, bar) /> });
        let track = (!stacked).then(|| view! { <span class="track">{fill(0, bar)}</span> });
        // A count and its share each have a column.
        let (figure, share) = bar.text.rsplit_once(" · ").unwrap_or(("", &bar.text));
        let content = view! { {key} <span class="label">{bar.label.clone()}</span> {track} <span class="figure">{figure.to_owned()}</span> <span class="share">{share.to_owned()}</span> };
        bar_row(app, bar.link.clone(), content.into_any(), choose)
    };
    view! { {stack} <div class="bars" class:stacked=stacked>{items.iter().enumerate().map(row).collect_view()}</div> }.into_any()
}
