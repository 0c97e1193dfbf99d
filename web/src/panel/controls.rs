//! Controls, each of which edits one parameter of the view.

use std::sync::atomic::{AtomicU32, Ordering};

use leptos::ev;
use leptos::html::Details;
use leptos::prelude::*;
use report::{Control, Input, Link};
use web_sys::{ClipboardEvent, KeyboardEvent};

use super::text::sentence;
use crate::app::App;
use crate::browser::{self, keyed};

pub fn controls(app: App, controls: Memo<Vec<Control>>) -> AnyView {
    with_buttons_of(36, app, controls)
}

/// For a row that has little room.
pub fn narrow_controls(app: App, controls: Memo<Vec<Control>>) -> AnyView {
    with_buttons_of(10, app, controls)
}

/// A choice is a row of buttons if its options have no more `letters`.
fn with_buttons_of(letters: usize, app: App, controls: Memo<Vec<Control>>) -> AnyView {
    let each = move |control: Memo<Control>| {
        // A new value alone changes no element, so the focus stays.
        let (input, value) = (
            Memo::new(move |_| control.read().input.clone()),
            Memo::new(move |_| control.read().value.clone()),
        );
        let Control { key, label, .. } = control.get_untracked();
        let key = StoredValue::new(key);
        let set = move |value: &str| app.follow(&Link::to(key.get_value(), value));
        (move || match (input.get(), label.clone()) {
            (Input::Button(link), label) => {
                view! { <button on:click=move |_| app.follow(&link)>{label}</button> }.into_any()
            }
            (Input::Choice(options), label) => choice(label, options, letters, value, set),
            (Input::Several(options), label) => several(label, options, value, set),
            (
                Input::Text {
                    placeholder,
                    suggestions,
                    refused,
                },
                label,
            ) => text(label, placeholder, suggestions, refused, value, set),
        })
        .into_any()
    };
    let is_choice = |control: &Control| !matches!(&control.input, Input::Choice(options) | Input::Several(options) if options.len() < 2);
    let controls = Memo::new(move |_| Vec::from_iter(controls.get().into_iter().filter(is_choice)));
    view! { <div class="controls">{keyed(controls, |control| (control.key.clone(), control.label.clone()), each)}</div> }.into_any()
}

/// A few short options lie side by side; more make a list.
fn choice(
    label: String,
    options: Vec<(String, String)>,
    letters: usize,
    value: Memo<String>,
    set: impl Fn(&str) + Copy + 'static,
) -> AnyView {
    let name = label.clone();
    let input = if options.len() <= 4
        && options.iter().map(|(_, text)| text.len()).sum::<usize>() <= letters
    {
        let button = |(option, text): (String, String)| {
            let chosen = option.clone();
            view! { <button aria-pressed=move || (value.read() == option).to_string() on:click=move |_| set(&chosen)>{text}</button> }
        };
        view! { <div class="segments" role="group" aria-label=name>{options.into_iter().map(button).collect_view()}</div> }.into_any()
    } else {
        let option = |(option, text): (String, String)| {
            let chosen = option.clone();
            view! { <option value=chosen prop:selected=move || value.read() == option>{text}</option> }
        };
        view! { <select aria-label=name on:change=move |event| set(&event_target_value(&event))>{options.into_iter().map(option).collect_view()}</select> }.into_any()
    };
    view! { <div class="control"><span>{label}</span>{input}</div> }.into_any()
}

/// A list of tick boxes that opens under its label. The last tick cannot be taken away.
fn several(
    label: String,
    options: Vec<(String, String)>,
    value: Memo<String>,
    set: impl Fn(&str) + Copy + 'static,
) -> AnyView {
    let option = |(option, text): (String, String)| {
        let option = StoredValue::new(option);
        let is_ticked = move || value.read().split(',').any(|it| it == option.get_value());
        let toggle = move |_| {
            let (value, option) = (value.get_untracked(), option.get_value());
            let mut all: Vec<&str> = value.split(',').filter(|it| *it != option).collect();
            all.extend((all.len() == value.split(',').count()).then_some(&*option));
            set(&all.join(","));
        };
        let is_last = move || value.read() == option.get_value();
        view! { <label><input type="checkbox" prop:checked=is_ticked disabled=is_last on:change=toggle />{text}</label> }
    };
    let name = label.clone();
    let (node, ticks) = (NodeRef::<Details>::new(), move || {
        value.read().split(',').count()
    });
    let close = move || {
        node.get_untracked()
            .map(|node| node.remove_attribute("open"))
    };
    let outside = window_event_listener(ev::pointerdown, move |event| {
        if browser::target_within(&event, ".several").is_none() {
            close();
        }
    });
    on_cleanup(move || outside.remove());
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Escape"
            && node
                .get_untracked()
                .is_some_and(|node| node.has_attribute("open"))
        {
            event.stop_propagation();
            close();
            browser::focus(".several summary");
        }
    };
    view! { <details class="several" node_ref=node on:keydown=on_key><summary>{label} " " <small>{ticks}</small></summary><div role="group" aria-label=name>{options.into_iter().map(option).collect_view()}</div></details> }.into_any()
}

fn is_cpuinfo(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim_start);
    let is_reading =
        |line: &str| line.starts_with(|it: char| it.is_ascii_digit() || "<{".contains(it));
    lines
        .clone()
        .any(|line| line.starts_with("CPU part") || line.starts_with("processor"))
        && !lines.any(is_reading)
}

fn text(
    label: String,
    placeholder: String,
    suggestions: Vec<String>,
    refused: Option<(String, String)>,
    value: Memo<String>,
    set: impl Fn(&str) + Copy + 'static,
) -> AnyView {
    static LISTS: AtomicU32 = AtomicU32::new(0);
    let list = format!("suggestions-{}", LISTS.fetch_add(1, Ordering::Relaxed));
    // A one-line field would run its lines together. Other text of several lines is a dump, which the page opens.
    let on_paste = move |event: ClipboardEvent| {
        if let Some(text) = event
            .clipboard_data()
            .and_then(|data| data.get_data("text/plain").ok())
            .filter(|text| is_cpuinfo(text))
        {
            event.prevent_default();
            set(&text);
        }
    };
    let (name, id, size) = (
        label.clone(),
        list.clone(),
        placeholder.chars().count().clamp(10, 32),
    );
    let (typed, reason) = refused.unzip();
    let reason_id = reason.as_ref().map(|_| format!("{list}-refused"));
    view! {
        <div class="control">
            <span>{label}</span>
            <input
                type="text"
                aria-label=name
                list=list
                size=size
                spellcheck="false"
                placeholder=placeholder
                aria-invalid=reason.is_some().then_some("true")
                aria-describedby=reason_id.clone()
                prop:value=move || typed.clone().unwrap_or_else(|| value.get())
                on:change=move |event| set(event_target_value(&event).trim())
                on:paste=on_paste
            />
            <datalist id=id>{suggestions.into_iter().map(|text| view! { <option value=text /> }).collect_view()}</datalist>
            {reason.map(|text| view! { <p class="refused" role="alert" id=reason_id>{sentence(&text)}</p> })}
        </div>
    }
    .into_any()
}
