//! The timeline over the tabs, with its toolbar.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use report::parameter::{self, FLAME_ZOOM, FOLD, PANEL, PIN, SEARCH, SORT};
use report::{Answer, Category, Query, Timeline, Track};
use web_sys::{Element, KeyboardEvent, PointerEvent};

use crate::abridge::abridged;
use crate::app::App;
use crate::panel::controls::narrow_controls;
use crate::picture::strip::Strip;
use crate::picture::time::{self, GUTTER, RULER};
use crate::picture::tracks::{ONE_LINE, PINNED, Scene, Tracks, can_shrink, row_height};
use crate::picture::{self, Port};

/// Tracks are asked for in whole groups of this many, so that their shared scale holds still while they scroll.
const GROUP: usize = 32;
/// Up to so many tracks are all at hand, so that they can be in view at once, grouped and pinned.
const ALL_AT_ONCE: u32 = 512;
/// As many as the highest picture has room for.
const SAVED_TRACKS: u32 = 384;

/// Keeps the tracks around those on screen in `answer`. Returns the query, with the edition that it is about.
fn keep_answered(
    app: App,
    port: Memo<Port>,
    row: Memo<f64>,
    answer: RwSignal<Arc<Timeline>>,
) -> Memo<Option<(u32, Query)>> {
    let count = Memo::new(move |_| answer.read().track_count);
    let query = Memo::new(move |_| {
        let port = port.get();
        let rows = match count.get() {
            count @ ..=ALL_AT_ONCE => 0..count as usize,
            _ => port.rows(row.get(), usize::MAX),
        };
        let pixels_each_bin = if rows.len() > 4 * GROUP { 4 } else { 2 };
        let first = rows.start / GROUP * GROUP;
        let query = Query::Timeline {
            view: app.question().only(|key| {
                !matches!(
                    parameter::find(key),
                    Some(SEARCH | SORT | FOLD | PANEL | FLAME_ZOOM)
                )
            }),
            bins: ((port.width - GUTTER).max(128.0) as u32 / 64) * 64 / pixels_each_bin,
            first_track: first as u32,
            tracks: (rows.end.max(first + 1).next_multiple_of(GROUP) - first) as u32,
        };
        (port.width > 0.0).then_some((app.edition.get(), query))
    });
    Effect::new(move || {
        let Some((_, query)) = query.get() else {
            return;
        };
        spawn_local(async move {
            if let Some(Answer::Timeline(timeline)) = app.ask(query).await {
                answer.try_set(Arc::new(timeline));
            }
        });
    });
    query
}

/// Only the tracks near the screen are at hand, so a picture asks for them all.
fn save_png(app: App, mut query: Query, scene: Scene, row: f64, width: f64) {
    if let Query::Timeline {
        first_track,
        tracks,
        ..
    } = &mut query
    {
        (*first_track, *tracks) = (0, SAVED_TRACKS);
    }
    spawn_local(async move {
        if let Some(Answer::Timeline(timeline)) = app.ask(query).await {
            let timeline = Arc::new(timeline);
            let picture = Tracks {
                scene: Scene { timeline, ..scene },
                row,
                has_scale: true,
            };
            let name = app.file_name("timeline", "png");
            picture::save_png(app, &picture, "Timeline", width, name);
        }
    });
}

/// The line under the tracks, which sets the `most` height that they may have.
fn splitter(most: RwSignal<Option<f64>>, port: Memo<Port>, window_height: f64) -> AnyView {
    let resize = move |by: f64| {
        most.set(Some(
            (port.get_untracked().height + by).clamp(RULER + 22.0, window_height * 0.7),
        ))
    };
    let on_press = |event: PointerEvent| {
        _ = event_target::<Element>(&event).set_pointer_capture(event.pointer_id());
    };
    let on_drag = move |event: PointerEvent| {
        let handle: Element = event_target(&event);
        if handle.has_pointer_capture(event.pointer_id()) {
            resize(f64::from(event.client_y()) - handle.get_bounding_client_rect().y());
        }
    };
    let on_key = move |event: KeyboardEvent| match event.key().as_str() {
        "ArrowUp" => resize(-22.0),
        "ArrowDown" => resize(22.0),
        _ => {}
    };
    view! {
        <div
            class="splitter"
            role="separator"
            tabindex="0"
            aria-label="Height of the timeline"
            aria-valuenow=move || (100.0 * port.get().height / window_height).round()
            on:pointerdown=on_press
            on:pointermove=on_drag
            on:keydown=on_key
        />
    }
    .into_any()
}

/// Whether a track has a visible part that the legend does not list.
fn has_rest(track: &Track) -> bool {
    let listed = |bin: usize| {
        track
            .shares
            .iter()
            .filter_map(|it| it.get(bin))
            .map(|&it| u32::from(it))
            .sum::<u32>()
    };
    let bins = track.leaders.iter().zip(&track.series.sums).enumerate();
    bins.filter(|(_, (_, sum))| **sum > 0.0)
        .any(|(bin, (&leader, _))| leader == 0 || !track.shares.is_empty() && listed(bin) < 90)
}

/// What the colours stand for. A click selects one.
fn legend(app: App, answer: RwSignal<Arc<Timeline>>) -> AnyView {
    let legend = Memo::new(move |_| answer.read().legend.clone());
    let key = move |Category { name, hue, link }| {
        let (link, short) = (
            StoredValue::new(link),
            abridged(&name, |it| it.len() <= 28).into_owned(),
        );
        view! {
            <button data-tip=name aria-current=move || app.is_selected(&link.read_value()).then_some("true") on:click=move |_| app.choose(&link.get_value())>
                <i style:background=format!("var(--series-{})", hue as usize) />
                {short}
            </button>
        }
    };
    let has_rest = Memo::new(move |_| answer.read().tracks.iter().any(has_rest));
    let rest = move || has_rest.get().then(|| view! { <span><i />"other"</span> });
    let has_waits = Memo::new(move |_| {
        let tracks = &answer.read().tracks;
        tracks
            .iter()
            .flat_map(|it| &it.bands)
            .any(|it| it.wait.is_some())
    });
    view! { <div class="legend" role="group" aria-label="Colours">{move || legend.get().into_iter().map(key).collect_view()}{rest}<span class="wait" hidden=move || !has_waits.get()><i />"preempted"</span><span class="wait thin" hidden=move || !has_waits.get()><i />"sleeping"</span></div> }.into_any()
}

/// The most height that the tracks may have, and the height of each. Unless the user has `chosen` one, it grows to show all.
fn heights(
    scene: &Scene,
    chosen: Option<f64>,
    window_height: f64,
    pixel: Option<f64>,
) -> (f64, f64) {
    let (timeline, head) = (
        &scene.timeline,
        RULER + scene.pinned().count() as f64 * PINNED,
    );
    let count = f64::from(timeline.track_count);
    let needed = match pixel {
        _ if !can_shrink(timeline) => 0.0,
        Some(_) if count * ONE_LINE <= window_height * 0.2 => count * ONE_LINE,
        Some(pixel) => count * pixel,
        None => count * ONE_LINE,
    };
    let usual = 28.0 * (window_height / 200.0).round();
    let most = chosen.map_or(
        head + needed.min(window_height * 0.36).max(usual).ceil(),
        |it| it.max(head + ONE_LINE),
    );
    (most, row_height(timeline, most - head, pixel))
}

pub fn timeline(app: App, chips: AnyView) -> AnyView {
    let answer = RwSignal::new(Arc::new(Timeline::default()));
    let axis = app.part(|page| page.summary.axis.unwrap_or_default());
    let scene = move || Scene {
        timeline: answer.get(),
        axis: axis.get(),
        zoom: app.zoom(),
        selection: app.selection(),
        subject: app.subject.get(),
        pins: app
            .view
            .read()
            .get(PIN)
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect(),
    };
    let idle = Memo::new(move |_| answer.read().idle.clone());
    Effect::new(move || app.idle.set(idle.get()));
    let window_height = window()
        .inner_height()
        .ok()
        .and_then(|height| height.as_f64())
        .unwrap_or(720.0);
    let (chosen, is_expanded) = (RwSignal::new(None), RwSignal::new(false));
    let heights = Memo::new(move |_| {
        let pixel = (!is_expanded.get()).then(|| 1.0 / app.theme.read().ratio);
        heights(&scene(), chosen.get(), window_height, pixel)
    });
    let (most, row) = (
        Memo::new(move |_| heights.get().0),
        Memo::new(move |_| heights.get().1),
    );
    let can_expand = move || row.get() < ONE_LINE || is_expanded.get();
    let tracks = picture::live(move || Tracks {
        scene: scene(),
        row: row.get(),
        has_scale: true,
    });
    let (strip, _) = picture::canvas(
        app,
        "Whole capture".to_owned(),
        picture::live(move || Strip(scene())),
        f64::MAX.into(),
    );
    let (canvas, port) = picture::canvas(app, "Timeline".to_owned(), tracks, most.into());

    let query = keep_answered(app, port, row, answer);

    let scrolled = move || {
        let (count, port, row) = (answer.read().track_count, port.get(), row.get());
        let hidden = ((tracks.read().height() - port.height) / row).round();
        let first = (port.top / row).round();
        let text = format!(
            "{}–{} of {count} tracks",
            first + 1.0,
            first + f64::from(count) - hidden
        );
        (hidden > 0.0).then(|| view! { <span class="note" data-tip="Scroll over the names for more, or drag the line above">{text}</span> })
    };
    let save = move |_| {
        if let Some((_, query)) = query.get_untracked() {
            save_png(
                app,
                query,
                untrack(scene),
                row.get_untracked(),
                port.get_untracked().width,
            );
        }
    };
    view! {
        <section class="timeline" aria-label="Time">
            {strip}
            {canvas}
            {splitter(chosen, port, window_height)}
            <div class="toolbar">
                {chips}
                {legend(app, answer)}
                {scrolled}
                <button hidden=move || !can_expand() aria-pressed=move || is_expanded.get().to_string() data-tip="Give each track its name and its bars" on:click=move |_| is_expanded.update(|it| *it = !*it)>"Expand"</button>
                {narrow_controls(app, Memo::new(move |_| answer.read().controls.clone()))}
                <div class="segments">
                    <button aria-label="Zoom out" data-tip="Zoom out (S)" on:click=move |_| time::zoom(app, 2.0)>"−"</button>
                    <button aria-label="Zoom in" data-tip="Zoom in (W)" on:click=move |_| time::zoom(app, 0.5)>"+"</button>
                    <button data-tip="Fit the selection, or everything (F)" on:click=move |_| time::fit(app)>"Fit"</button>
                </div>
                <button class="quiet" aria-label="Save the timeline as PNG" on:click=save>"PNG"</button>
            </div>
        </section>
    }
    .into_any()
}
