//! A tab's panels: one widget for each kind of body.

mod arrows;
mod columns;
pub mod controls;
mod table;
mod text;

use std::mem::discriminant;
use std::sync::Arc;

use leptos::html::Section;
use leptos::prelude::*;
use report::{Body, Panel, Width};
pub use text::{code, copy_button, findings};

use crate::app::App;
use crate::browser::keyed;
use crate::picture::flame::FlamePicture;
use crate::picture::heatmap::HeatmapPicture;
use crate::picture::{self, Live};
use crate::share::export;

pub fn panels(app: App) -> AnyView {
    keyed(
        app.part(|page| page.panels.clone()),
        |panel| (panel.id.clone(), discriminant(&panel.body)),
        move |content| panel(app, content),
    )
}

/// The body of a panel, which keeps its kind for as long as it is shown.
macro_rules! body {
    ($panel:ident, $kind:ident) => {
        Memo::new(move |_| match &$panel.read().body {
            Body::$kind(body) => body.clone(),
            _ => Default::default(),
        })
    };
}

fn flame(app: App, flame: Memo<report::Flame>) -> Live {
    let focus = RwSignal::new(None);
    let flame = Memo::new(move |_| Arc::new(flame.get()));
    Effect::watch(move || flame.track(), move |_, _, _| focus.set(None), false);
    picture::live(move || {
        let flame = flame.get();
        let (span, selection) = if flame.timed {
            (app.zoom(), app.selection())
        } else {
            (focus.get().unwrap_or(flame.span), None)
        };
        FlamePicture {
            flame,
            unit: app.axis().unit,
            span,
            selection,
            focus,
        }
    })
}

fn panel(app: App, panel: Memo<Panel>) -> AnyView {
    let first = panel.get_untracked();
    let (id, node) = (first.id, NodeRef::<Section>::new());
    let title = move || panel.read().title.clone();
    let count = app.part(|page| page.panels.len());
    // A panel never outgrows the window, and leaves room for the next when there are several.
    let most = Memo::new(move |_| {
        let has_note = !panel.read().note.is_empty();
        let has_next = count.get() > 1 && panel.read().width == Width::Full;
        let around = if has_note { 88.0 } else { 70.0 } + if has_next { 40.0 } else { 0.0 };
        let room = (app.room.get().1 - around).max(240.0);
        if count.get() > 3 {
            room.min(480.0)
        } else {
            room
        }
    });
    let download = |label: &'static str, save: Box<dyn Fn() + Send>| {
        let name = move || format!("Save {} as {label}", title());
        view! { <button class="quiet" aria-label=name on:click=move |_| save()>{label}</button> }
            .into_any()
    };
    let png = |picture: Live| {
        let id = id.clone();
        download(
            "PNG",
            Box::new(move || {
                let width = node
                    .get_untracked()
                    .map_or(0, |node| node.client_width())
                    .max(640);
                picture::save_png(
                    app,
                    &*picture.get_untracked(),
                    &untrack(title),
                    width.into(),
                    app.file_name(&id, "png"),
                );
            }),
        )
    };
    let drawn = |picture: Live| {
        (
            picture::canvas(app, first.title.clone(), picture, most.into()).0,
            Some(png(picture)),
        )
    };
    let (body, action) = match first.body {
        Body::Table(_) => (
            table::table(
                app,
                id.clone(),
                first.title.clone(),
                body!(panel, Table),
                most,
            ),
            Some(download(
                "CSV",
                Box::new(move || export::table(app, &panel.read_untracked().id)),
            )),
        ),
        Body::Heatmap(_) => {
            let map = body!(panel, Heatmap);
            drawn(picture::live(move || {
                HeatmapPicture::new(map.get(), app.axis().unit, &app.theme.read())
            }))
        }
        Body::Histogram(_) => {
            let histogram = body!(panel, Histogram);
            drawn(picture::live(move || histogram.get()))
        }
        Body::Flame(_) => drawn(flame(app, body!(panel, Flame))),
        Body::Bars(_) => {
            let bars = body!(panel, Bars);
            (
                (move || text::bars(app, bars.get())).into_any(),
                Some(png(picture::live(move || bars.get()))),
            )
        }
        Body::Findings(_) => (
            (move || text::body(app, panel.get().body)).into_any(),
            Some(download(
                "Markdown",
                Box::new(move || export::findings(app, &panel.read_untracked())),
            )),
        ),
        _ => ((move || text::body(app, panel.get().body)).into_any(), None),
    };
    let class = move || match panel.read().width {
        Width::Full => "panel",
        Width::TwoThirds => "panel two-thirds",
        Width::Half => "panel half",
        Width::Third => "panel third",
    };
    let note = move || {
        Some(panel.read().note.clone())
            .filter(|note| !note.is_empty())
            .map(|note| view! { <p class="note">{text::sentence(&note)}</p> })
    };
    view! {
        <section class=class data-panel=id node_ref=node>
            <header>
                {move || Some(title()).filter(|title| !title.is_empty()).map(|title| view! { <h2>{title}</h2> })}
                {controls::controls(app, Memo::new(move |_| panel.read().controls.clone()))}
                {action}
            </header>
            {note}
            {body}
        </section>
    }
    .into_any()
}
