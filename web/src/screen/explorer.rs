//! An open capture: the timeline, the tabs, and the two panes.

use leptos::html::Div;
use leptos::prelude::*;
use report::{Body, Chip, Link, Page, SubTab, Tab, Tone, format, parameter};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, KeyboardEvent, PointerEvent};

use super::commands::Screen;
use super::timeline;
use crate::app::App;
use crate::browser::{self, px};
use crate::panel;

const LEAST_PANE: f64 = 260.0;

pub fn explorer(screen: Screen) -> AnyView {
    let (
        Screen {
            app,
            panes,
            details,
            ..
        },
        node,
    ) = (screen, NodeRef::<Div>::new());
    let (tab, has_axis) = (
        app.part(|page| page.tab.clone()),
        app.part(|page| page.summary.axis.is_some()),
    );
    // The panels that a click opens begin at the top.
    let first_panel =
        Memo::new(move |_| (tab.get(), panes.main.read().first().map(|it| it.id.clone())));
    Effect::new(move || {
        first_panel.track();
        node.get_untracked().inspect(|node| node.set_scroll_top(0));
    });
    let top = move || match has_axis.get() {
        true => timeline::timeline(app, chips(screen)),
        false => view! { <div class="toolbar">{chips(screen)}</div> }.into_any(),
    };
    let panels = move || {
        tab.track();
        untrack(|| panel::panels(app, panes.main, node))
    };
    let chosen_width = RwSignal::new(None::<f64>);
    let width = Memo::new(move |_| {
        let usual = (app.width.get() * 0.23).clamp(312.0, 420.0);
        chosen_width
            .get()
            .unwrap_or(usual)
            .min(app.width.get() - 2.0 * LEAST_PANE)
            .max(LEAST_PANE)
            .round()
    });
    view! {
        <main class="explorer">
            {top}
            <div class="tabs">
                {tabs(app, tab)}
                {search(screen)}
                <button class="quiet toggle" aria-label="Details pane" data-tip="Show or hide the details pane (I)" hidden=move || !details.is_offered() aria-pressed=move || details.is_open().to_string() on:click=move |_| details.toggle()>
                    <svg viewBox="0 0 16 16" aria-hidden="true"><path d="M2 3h12v10H2zM10 3v10" /></svg>
                </button>
            </div>
            <div class="panes" id="panels" role="tabpanel" aria-labelledby=move || format!("tab-{}", tab.get()) style=("--side", move || px(width.get()))>
                <div class="pane">
                    {sub_tabs(screen)}
                    <div class="panels" class:alone=move || panes.main.read().len() == 1 role="region" aria-label="Main pane" tabindex="0" node_ref=node>{panels}</div>
                </div>
                {move || details.is_open().then(|| splitter(app, width, chosen_width))}
                {details.view()}
            </div>
        </main>
    }
    .into_any()
}

/// The line between the panes, which sets the details' width.
fn splitter(app: App, width: Memo<f64>, chosen: RwSignal<Option<f64>>) -> AnyView {
    let on_press = |event: PointerEvent| {
        event.prevent_default();
        _ = event_target::<Element>(&event).set_pointer_capture(event.pointer_id());
    };
    let on_drag = move |event: PointerEvent| {
        if event_target::<Element>(&event).has_pointer_capture(event.pointer_id()) {
            chosen.set(Some(app.width.get() - f64::from(event.client_x())));
        }
    };
    let on_key = move |event: KeyboardEvent| match event.key().as_str() {
        "ArrowLeft" => chosen.set(Some(width.get() + 24.0)),
        "ArrowRight" => chosen.set(Some(width.get() - 24.0)),
        _ => {}
    };
    view! {
        <div
            class="splitter upright"
            role="separator"
            tabindex="0"
            aria-orientation="vertical"
            aria-label="Width of the details"
            aria-valuenow=move || (100.0 * width.get() / app.width.get()).round()
            on:pointerdown=on_press
            on:pointermove=on_drag
            on:dblclick=move |_| chosen.set(None)
            on:keydown=on_key
        />
    }
    .into_any()
}

fn chips(screen: Screen) -> AnyView {
    let app = screen.app;
    let chips = app.part(|page| page.summary.chips.clone());
    let chip = move |Chip { key, label }| {
        let name = format!("Remove filter {label}");
        view! { <button class="chip" aria-label=name on:click=move |_| app.follow(&Link::to(&key, ""))><span>{label}</span></button> }
    };
    view! {
        <div class="chips" role="group" aria-label="Filters">
            {move || chips.get().into_iter().map(chip).collect_view()}
            {move || (chips.read().len() > 1).then(|| view! { <button class="quiet" on:click=move |_| screen.clear_filters()>"Clear all"</button> })}
        </div>
    }
    .into_any()
}

fn tabs(app: App, current: Memo<String>) -> AnyView {
    let tabs = app.part(|page| page.summary.tabs.clone());
    let tab = move |Tab { id, title }| {
        let (target, name) = (id.clone(), format!("tab-{id}"));
        let is_current = Memo::new(move |_| current.read() == id);
        view! {
            <button
                role="tab"
                id=name
                aria-controls="panels"
                aria-selected=move || is_current.get().to_string()
                tabindex=move || if is_current.get() { 0 } else { -1 }
                on:click=move |_| app.open_tab(&target)
            >
                {title}
            </button>
        }
    };
    let on_key = |event: KeyboardEvent| {
        let tab = browser::target_within(&event, "[role=tab]");
        let next = match event.key().as_str() {
            "ArrowLeft" => tab.and_then(|tab| tab.previous_element_sibling()),
            "ArrowRight" => tab.and_then(|tab| tab.next_element_sibling()),
            _ => None,
        };
        if let Some(next) = next.map(JsCast::unchecked_into::<HtmlElement>) {
            _ = next.focus();
            next.click();
        }
    };
    view! { <div role="tablist" on:keydown=on_key>{move || tabs.get().into_iter().map(tab).collect_view()}</div> }.into_any()
}

/// The rows of a sub-tab that begins with a table, and whether a verdict in any of them warns.
fn row_count(page: &Page, sub_tab: &SubTab) -> Option<(u32, bool)> {
    let Body::Table(table) = &page.panels.iter().find(|it| it.id == sub_tab.id)?.body else {
        return None;
    };
    let warns = table
        .rows
        .iter()
        .flat_map(|row| &row.cells)
        .any(|cell| cell.tone() == Tone::Warning && cell.value().is_none());
    let is_counted = sub_tab.title.starts_with(|it: char| it.is_ascii_digit());
    (sub_tab.panels.len() == 1 && !is_counted && !table.is_pending || warns)
        .then_some((table.total, warns))
}

fn sub_tabs(Screen { app, panes, .. }: Screen) -> AnyView {
    let button = move |sub_tab: SubTab| {
        let (title, sub_tab) = (sub_tab.title.clone(), StoredValue::new(sub_tab));
        let is_current = move || {
            panes
                .sub_tab
                .read()
                .as_ref()
                .is_some_and(|it| it.id == sub_tab.read_value().id)
        };
        let count = move || {
            let (count, warns) = row_count(&app.shown.get()?.page, &sub_tab.read_value())?;
            Some(view! { " " <small class:warning=warns>{format::count(count.into())}</small> })
        };
        let ids = move || {
            let shown = app.shown.get()?;
            let panels = sub_tab
                .get_value()
                .panels
                .into_iter()
                .filter_map(|at| shown.page.panels.get(at));
            Some(Vec::from_iter(panels.map(|it| &*it.id)).join(" "))
        };
        let show = move |_| app.follow(&Link::to(parameter::PANEL, sub_tab.get_value().id));
        view! { <button data-panels=ids aria-current=move || is_current().then_some("true") on:click=show>{title}{count}</button> }
    };
    let all = Memo::new(move |_| panes.layout.read().sub_tabs.clone());
    let buttons = move || {
        (all.read().len() > 1).then(|| view! { <nav class="sub-tabs" aria-label="Panels">{all.get().into_iter().map(button).collect_view()}</nav> })
    };
    buttons.into_any()
}

fn search(Screen { app, panes, .. }: Screen) -> AnyView {
    let text = Memo::new(move |_| {
        app.view
            .read()
            .get(parameter::SEARCH)
            .unwrap_or_default()
            .to_owned()
    });
    view! {
        <input
            type="search"
            aria-label="Search"
            placeholder="Search  /"
            spellcheck="false"
            hidden=move || !panes.is_searchable() && text.read().is_empty()
            prop:value=move || text.get()
            on:input=move |event| app.drift(&Link::to(parameter::SEARCH, event_target_value(&event)))
        />
    }
    .into_any()
}
