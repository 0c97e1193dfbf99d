//! Everything that is drawn on a canvas. A [`Picture`] says what is where; [`canvas`] gives it scrolling, hover, keys and drags.

pub mod bars;
pub mod flame;
pub mod heatmap;
pub mod histogram;
mod paint;
pub mod time;
pub mod tracks;

use std::sync::Arc;

use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use paint::{Painter, Rect, rect};
pub use paint::{Theme, text_width};
use report::Link;
use time::Scale;
use wasm_bindgen::prelude::*;
use web_sys::{Blob, HtmlCanvasElement, KeyboardEvent, MouseEvent, PointerEvent, WheelEvent};

use crate::app::{App, Tip};
use crate::browser::{self, px};

/// The visible part of a picture. Coordinates count from its corner.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Port {
    pub width: f64,
    pub height: f64,
    /// How far the picture is scrolled.
    pub top: f64,
}

impl Port {
    /// The rows of `height` that show, of `count`.
    pub fn rows(self, height: f64, count: usize) -> std::ops::Range<usize> {
        ((self.top / height) as usize).min(count)
            ..(((self.top + self.height) / height).ceil() as usize).min(count)
    }
}

/// What lies under a point.
#[derive(Clone, Default, PartialEq)]
pub struct Hit {
    area: Rect,
    tip: String,
    link: Link,
}

pub trait Picture: Send + Sync {
    fn height(&self) -> f64;

    fn draw(&self, painter: &Painter, port: Port);

    fn hit(&self, _port: Port, _x: f64, _y: f64) -> Option<Hit> {
        None
    }

    /// The names of its rows, for those who cannot see it.
    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Where it shows the shared time axis, which the wheel then zooms and a drag selects on.
    fn scale(&self, _port: Port) -> Option<Scale> {
        None
    }

    /// Whether the wheel zooms without Ctrl, which a picture that scrolls with the page must not do.
    fn owns_wheel(&self) -> bool {
        false
    }

    /// Called on the picture as it was when the drag began.
    fn drag(&self, app: App, port: Port, from: f64, to: f64, done: bool) {
        if let Some(scale) = self.scale(port) {
            scale.select(app, from, to, done);
        }
    }

    fn click(&self, app: App, port: Port, x: f64, y: f64, _shift: bool) {
        if let Some(hit) = self.hit(port, x, y) {
            app.follow(&hit.link);
        }
    }
}

pub type Live = Memo<Arc<dyn Picture>>;

/// A picture that is made again whenever something that it read changes.
pub fn live<P: Picture + 'static>(make: impl Fn() -> P + Send + Sync + 'static) -> Live {
    Memo::new_with_compare(move |_| Arc::new(make()) as Arc<dyn Picture>, |_, _| true)
}

/// Downloads the whole picture under its title, at twice the density.
pub fn save_png(app: App, picture: &dyn Picture, title: &str, width: f64, name: String) {
    const HEADING: f64 = 28.0;
    let theme = app.theme.get_untracked().with_ratio(2.0);
    let port = Port {
        width,
        height: picture.height().min(8000.0),
        top: 0.0,
    };
    let (body, sheet): (HtmlCanvasElement, HtmlCanvasElement) =
        (browser::create("canvas"), browser::create("canvas"));
    picture.draw(&Painter::new(&body, &theme, width, port.height), port);
    let painter = Painter::new(&sheet, &theme, width + 16.0, port.height + HEADING + 8.0);
    painter.fitted(title, rect(8.0, 0.0, width, HEADING), theme.ink);
    painter.paste(&body, rect(8.0, HEADING, width, port.height));
    let save = Closure::once_into_js(move |blob: Option<Blob>| match blob {
        Some(blob) => browser::save(&name, &blob),
        None => app.fail("The picture is too large for this browser to save."),
    });
    _ = sheet.to_blob(save.unchecked_ref());
}

#[derive(Clone)]
struct Press {
    picture: Arc<dyn Picture>,
    x: f64,
    is_drag: bool,
}

/// The nearest other thing from `point` in a direction.
fn neighbour(
    picture: &dyn Picture,
    port: Port,
    point: (f64, f64),
    step: (f64, f64),
) -> Option<(f64, f64)> {
    let here = picture.hit(port, point.0, point.1).map(|hit| hit.area);
    let (bounds, along) = (rect(0.0, 0.0, port.width, port.height), |count: u32| {
        (
            point.0 + step.0 * f64::from(count),
            point.1 + step.1 * f64::from(count),
        )
    });
    (1..)
        .map(along)
        .take_while(|&(x, y)| bounds.contains(x, y))
        .find(|&(x, y)| {
            picture
                .hit(port, x, y)
                .is_some_and(|hit| Some(hit.area) != here)
        })
}

/// Shows `picture`, which scrolls when it is higher than `most`. Returns the view and the visible part.
pub fn canvas(app: App, label: String, picture: Live, most: Signal<f64>) -> (AnyView, Memo<Port>) {
    let (scroller, node) = (NodeRef::<Div>::new(), NodeRef::<Canvas>::new());
    let (size, top) = (browser::size_of(scroller), RwSignal::new(0.0));
    let whole = Memo::new(move |_| picture.read().height().ceil());
    let port = Memo::new(move |_| {
        let height = whole.get().min(most.get().floor());
        Port {
            width: size.get().0,
            height,
            top: f64::min(top.get(), whole.get() - height),
        }
    });
    let point = RwSignal::new(None::<(f64, f64)>);
    let hit = Memo::new(move |_| {
        point
            .get()
            .and_then(|(x, y)| picture.read().hit(port.get(), x, y))
    });
    let press = StoredValue::new(None::<Press>);
    let corner = move || {
        node.get_untracked()
            .map(|node| node.get_bounding_client_rect())
            .map_or((0.0, 0.0), |area| (area.x(), area.y()))
    };
    let local = move |event: &MouseEvent| {
        (
            f64::from(event.client_x()) - corner().0,
            f64::from(event.client_y()) - corner().1,
        )
    };
    let scale_at = move |x: f64| {
        picture
            .read_untracked()
            .scale(port.get_untracked())
            .filter(|scale| x >= scale.left)
    };

    Effect::new(move || {
        let (port, theme) = (port.get(), app.theme.get());
        if let Some(node) = node.get().filter(|_| port.width > 0.0) {
            picture
                .get()
                .draw(&Painter::new(&node, &theme, port.width, port.height), port);
        }
    });
    Effect::new(move |had_tip: Option<bool>| {
        let tip = hit.get().zip(point.get()).map(|(hit, (x, y))| Tip {
            x: x + corner().0,
            y: y + corner().1,
            text: hit.tip,
        });
        let has_tip = tip.is_some();
        if has_tip || had_tip == Some(true) {
            app.tip.set(tip);
        }
        has_tip
    });

    let on_down = move |event: PointerEvent| {
        if event.button() == 0 {
            node.get_untracked()
                .map(|node| node.set_pointer_capture(event.pointer_id()));
            press.set_value(Some(Press {
                picture: picture.get_untracked(),
                x: local(&event).0,
                is_drag: false,
            }));
        }
    };
    let on_move = move |event: PointerEvent| {
        let (x, y) = local(&event);
        app.pointer
            .set_value(scale_at(x).map(|scale| scale.time(x)));
        let drag = press.get_value().filter(|press| {
            press.is_drag || ((x - press.x).abs() > 3.0 && scale_at(press.x).is_some())
        });
        point.set(drag.is_none().then_some((x, y)));
        if let Some(drag) = drag {
            drag.picture
                .drag(app, port.get_untracked(), drag.x, x, false);
            press.set_value(Some(Press {
                is_drag: true,
                ..drag
            }));
        }
    };
    let on_up = move |event: PointerEvent| {
        let ((x, y), ended) = (local(&event), press.write_value().take());
        point.set(None);
        match ended {
            Some(press) if press.is_drag => {
                press
                    .picture
                    .drag(app, port.get_untracked(), press.x, x, true)
            }
            Some(press) => press
                .picture
                .click(app, port.get_untracked(), x, y, event.shift_key()),
            None => {}
        }
    };
    let leave = move || {
        point.try_set(None);
        app.pointer.set_value(None);
    };
    let on_wheel = move |event: WheelEvent| {
        let x = local(&event).0;
        let Some(scale) = scale_at(x) else { return };
        let unit = if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL {
            1.0
        } else {
            32.0
        };
        let (across, down) = (event.delta_x() * unit, event.delta_y() * unit);
        if across.abs() > down.abs() || event.shift_key() {
            time::pan(app, (across + down) / scale.width);
        } else if event.ctrl_key() || picture.read_untracked().owns_wheel() {
            app.pointer.set_value(Some(scale.time(x)));
            time::zoom(app, (down / 300.0).clamp(-1.0, 1.0).exp());
        } else {
            return;
        }
        event.prevent_default();
    };
    let on_key = move |event: KeyboardEvent| {
        let (picture, port) = (picture.get_untracked(), port.get_untracked());
        let step = match (event.key().as_str(), point.get_untracked()) {
            ("ArrowLeft", _) => (-2.0, 0.0),
            ("ArrowRight", _) => (2.0, 0.0),
            ("ArrowUp", _) => (0.0, -2.0),
            ("ArrowDown", _) => (0.0, 2.0),
            ("Enter", Some((x, y))) => return picture.click(app, port, x, y, event.shift_key()),
            _ => return,
        };
        let next = match point.get_untracked() {
            Some(point) => neighbour(&*picture, port, point, step),
            None => (1..8).find_map(|eighth| {
                neighbour(
                    &*picture,
                    port,
                    (port.width * f64::from(eighth) / 8.0, 0.0),
                    (0.0, 2.0),
                )
            }),
        };
        // At the edge, the key is left to scroll.
        if next.is_some() {
            point.set(next);
            event.prevent_default();
        }
    };
    let outline = move || {
        hit.get().map(|Hit { area, .. }| {
            view! { <div class="hit" style:left=px(area.x) style:top=px(area.y) style:width=px(area.width.max(2.0)) style:height=px(area.height) /> }
        })
    };
    let names = Memo::new(move |_| picture.read().names().join("\n"));
    let view = view! {
        <div
            class="picture"
            node_ref=scroller
            tabindex="0"
            role="img"
            aria-label=label
            style:height=move || px(port.get().height)
            on:scroll=move |event| top.set(f64::from(event_target::<web_sys::Element>(&event).scroll_top()))
            on:keydown=on_key
            on:blur=move |_| leave()
        >
            <div style:height=move || px(whole.get())>
                <div class="port" style:height=move || px(port.get().height)>
                    <canvas
                        node_ref=node
                        class:linked=move || hit.read().as_ref().is_some_and(|hit| !hit.link.is_empty())
                        on:pointerdown=on_down
                        on:pointermove=on_move
                        on:pointerup=on_up
                        on:pointercancel=move |_| {
                            press.set_value(None);
                            app.dragged.set(None);
                        }
                        on:pointerleave=move |_| leave()
                        on:wheel=on_wheel
                    >
                        {names}
                    </canvas>
                    {outline}
                </div>
            </div>
        </div>
    };
    (view.into_any(), port)
}
