//! A tab's panels: one widget for each kind of body.

mod arrows;
mod columns;
pub mod controls;
mod listing;
mod room;
mod scroll;
mod syntax;
mod table;
mod text;

use std::mem::discriminant;
use std::sync::Arc;

use leptos::html::{Div, Section};
use leptos::prelude::*;
use report::{Body, Panel, Width, parameter};
use room::Room;
pub use table::plain_table;
pub use text::{bars, body, code, copy_button, findings, sentence};

use crate::app::App;
use crate::browser::keyed;
use crate::export;
use crate::picture::flame::{FlamePicture, path_hashes};
use crate::picture::heatmap::{HeatmapPicture, StackPicture};
use crate::picture::{self, Live};

/// Some panels in rows, which fill `node` and scroll in it if they must.
pub fn panels(app: App, panels: Memo<Vec<Panel>>, node: NodeRef<Div>) -> AnyView {
    let room = Room::new(node, panels);
    let each = keyed(
        panels,
        |panel| (panel.id.clone(), discriminant(&panel.body)),
        move |content| panel(app, content, room),
    );
    view! { <div class="rows" node_ref=room.content>{each}</div> }.into_any()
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
    let flame = Memo::new(move |_| Arc::new(flame.get()));
    let hashes = Memo::new(move |_| Arc::new(path_hashes(&flame.read())));
    picture::live(move || {
        let (flame, hashes, view) = (flame.get(), hashes.get(), app.view.get());
        let zoomed = hashes
            .iter()
            .position(|&hash| Some(hash.into()) == view.hex(parameter::FLAME_ZOOM));
        let (span, selection, idle) = match zoomed {
            _ if flame.timed => (app.zoom(), app.selection(), app.idle.get()),
            Some(at) => (flame.tracks[0].frames[at].span, None, Vec::new()),
            None => (flame.span, None, Vec::new()),
        };
        FlamePicture {
            flame,
            hashes,
            unit: app.axis().unit,
            span,
            selection,
            idle,
            subject: app.subject.get(),
            search: view.get(parameter::SEARCH).unwrap_or_default().to_owned(),
        }
    })
}

/// What a panel can be saved as.
#[derive(Clone, Copy)]
enum Download {
    Csv,
    Markdown,
    Png(Live),
}

fn widget(app: App, panel: Memo<Panel>, most: Memo<f64>) -> (AnyView, Option<Download>) {
    let Panel {
        id, title, body, ..
    } = panel.get_untracked();
    let drawn = |picture: Live| {
        let (canvas, _) = picture::canvas(app, title.clone(), picture, most.into());
        (canvas, Some(Download::Png(picture)))
    };
    let text = move || text::body(app, panel.get().body);
    match body {
        Body::Table(_) => (
            table::table(app, id, title, body!(panel, Table), most),
            Some(Download::Csv),
        ),
        // The first top-down level is shares of one whole.
        Body::Heatmap(_) if id.starts_with("topdown-") => {
            let map = body!(panel, Heatmap);
            drawn(picture::live(move || StackPicture {
                map: map.get(),
                unit: app.axis().unit,
            }))
        }
        Body::Heatmap(_) => {
            let map = body!(panel, Heatmap);
            drawn(picture::live(move || {
                HeatmapPicture::new(
                    map.get(),
                    app.axis().unit,
                    &app.theme.read(),
                    app.subject.get(),
                    most.get(),
                )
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
                (move || text::bars(app, bars.get(), App::choose)).into_any(),
                Some(Download::Png(picture::live(move || bars.get()))),
            )
        }
        Body::Findings(_) if !title.is_empty() => (text.into_any(), Some(Download::Markdown)),
        _ => (text.into_any(), None),
    }
}

fn download_button(
    app: App,
    panel: Memo<Panel>,
    node: NodeRef<Section>,
    download: Download,
) -> AnyView {
    let label = match download {
        Download::Csv => "CSV",
        Download::Markdown => "Markdown",
        Download::Png(_) => "PNG",
    };
    let save = move |_| {
        let panel = panel.read_untracked();
        match download {
            Download::Csv => export::table(app, &panel.id),
            Download::Markdown => export::findings(app, &panel),
            Download::Png(picture) => {
                let width = node.get_untracked().map_or(0, |node| node.client_width());
                let (picture, name) = (picture.get_untracked(), app.file_name(&panel.id, "png"));
                picture::save_png(app, &*picture, &panel.title, width.max(640).into(), name);
            }
        }
    };
    let name = move || format!("Save {} as {label}", panel.read().title);
    view! { <button class="quiet" aria-label=name on:click=save>{label}</button> }.into_any()
}

fn panel(app: App, panel: Memo<Panel>, room: Room) -> AnyView {
    let (id, node) = (panel.read_untracked().id.clone(), NodeRef::<Section>::new());
    let title = move || panel.read().title.clone();
    let place = NodeRef::<Div>::new();
    let (body, download) = widget(app, panel, room.most_height(app, panel, place));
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
                {note}
                {controls::controls(app, Memo::new(move |_| panel.read().controls.clone()))}
                {download.map(|download| download_button(app, panel, node, download))}
            </header>
            <div class="body" node_ref=place>{body}</div>
        </section>
    }
    .into_any()
}
