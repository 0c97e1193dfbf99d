//! Drawing on a canvas in CSS pixels, sharply at any density, in the style sheet's colours.

use std::sync::Arc;

use leptos::prelude::*;
use wasm_bindgen::Clamped;
use wasm_bindgen::prelude::*;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

use crate::browser;

#[derive(Clone, Copy, PartialEq)]
pub struct Colour(pub [u8; 3]);

impl Colour {
    fn parse(hex: &str) -> Self {
        let [_, red, green, blue] = u32::from_str_radix(hex.trim_start_matches('#'), 16)
            .unwrap_or_default()
            .to_be_bytes();
        Self([red, green, blue])
    }

    /// This colour moved `part` of the way to `other`.
    pub fn mix(self, other: Self, part: f64) -> Self {
        Self(std::array::from_fn(|i| {
            (f64::from(self.0[i]) * (1.0 - part) + f64::from(other.0[i]) * part).round() as u8
        }))
    }

    /// Black or white, whichever reads better on this colour.
    pub fn ink(self) -> Self {
        let [red, green, blue] = self.0.map(f64::from);
        Self(if 0.3 * red + 0.59 * green + 0.11 * blue > 125.0 {
            [0; 3]
        } else {
            [255; 3]
        })
    }

    fn css(self) -> String {
        format!("#{:02x}{:02x}{:02x}", self.0[0], self.0[1], self.0[2])
    }
}

#[derive(Clone, PartialEq)]
pub struct Theme {
    pub surface: Colour,
    pub line: Colour,
    pub ink: Colour,
    pub dim: Colour,
    pub accent: Colour,
    pub danger: Colour,
    palette: Vec<Colour>,
    ramp: Vec<Colour>,
    pub sans: String,
    pub mono: String,
    /// Device pixels to a CSS pixel.
    pub ratio: f64,
}

impl Theme {
    fn read() -> Arc<Self> {
        let style = window().get_computed_style(&browser::body()).ok().flatten();
        let text = |name: &str| {
            style
                .as_ref()
                .and_then(|style| style.get_property_value(name).ok())
                .unwrap_or_default()
        };
        let colour = |name: &str| Colour::parse(text(name).trim());
        Arc::new(Self {
            surface: colour("--surface"),
            line: colour("--line"),
            ink: colour("--ink"),
            dim: colour("--dim"),
            accent: colour("--accent"),
            danger: colour("--danger"),
            palette: (0..8)
                .map(|index| colour(&format!("--series-{index}")))
                .collect(),
            ramp: text("--ramp")
                .trim()
                .split(' ')
                .map(Colour::parse)
                .collect(),
            sans: text("--sans"),
            mono: text("--mono"),
            ratio: window().device_pixel_ratio(),
        })
    }

    /// The theme, following the system's colour scheme and the screen's density.
    pub fn watch() -> RwSignal<Arc<Self>> {
        let theme = RwSignal::new(Self::read());
        let update = Closure::<dyn Fn()>::new(move || {
            let new = Self::read();
            if new != theme.get_untracked() {
                theme.set(new);
            }
        })
        .into_js_value();
        _ = window().add_event_listener_with_callback("resize", update.unchecked_ref());
        if let Ok(Some(scheme)) = window().match_media("(prefers-color-scheme: dark)") {
            scheme.set_onchange(Some(update.unchecked_ref()));
        }
        theme
    }

    /// The font of pictures.
    pub fn font(&self) -> String {
        format!("11px {}", self.sans)
    }

    pub fn with_ratio(&self, ratio: f64) -> Self {
        Self {
            ratio,
            ..self.clone()
        }
    }

    pub fn series(&self, index: usize) -> Colour {
        self.palette[index % self.palette.len()]
    }

    /// The colour of a cell without a value.
    pub fn blank(&self) -> Colour {
        self.surface.mix(self.line, 0.35)
    }

    /// The heatmap's colour at `level`, from 0 to 1.
    pub fn heat(&self, level: f64) -> Colour {
        let at = level.clamp(0.0, 1.0) * (self.ramp.len() - 1) as f64;
        self.ramp[at as usize].mix(self.ramp[at.ceil() as usize], at.fract())
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

pub fn rect(x: f64, y: f64, width: f64, height: f64) -> Rect {
    Rect {
        x,
        y,
        width,
        height,
    }
}

impl Rect {
    pub fn right(self) -> f64 {
        self.x + self.width
    }

    pub fn bottom(self) -> f64 {
        self.y + self.height
    }

    pub fn middle(self) -> f64 {
        self.y + self.height / 2.0
    }

    pub fn contains(self, x: f64, y: f64) -> bool {
        (self.x..self.right()).contains(&x) && (self.y..self.bottom()).contains(&y)
    }

    pub fn inset(self, x: f64, y: f64) -> Self {
        rect(
            self.x + x,
            self.y + y,
            self.width - 2.0 * x,
            self.height - 2.0 * y,
        )
    }
}

fn context(canvas: &HtmlCanvasElement) -> CanvasRenderingContext2d {
    canvas
        .get_context("2d")
        .ok()
        .flatten()
        .expect("a canvas draws in two dimensions")
        .unchecked_into()
}

/// The width of `text` in a CSS `font`.
pub fn text_width(text: &str, font: &str) -> f64 {
    thread_local!(static RULER: CanvasRenderingContext2d = context(&browser::create("canvas")));
    RULER.with(|ruler| {
        ruler.set_font(font);
        ruler
            .measure_text(text)
            .map_or(0.0, |metrics| metrics.width())
    })
}

pub struct Painter<'a> {
    pub canvas: &'a HtmlCanvasElement,
    pub theme: &'a Theme,
    context: CanvasRenderingContext2d,
}

impl<'a> Painter<'a> {
    /// Sizes and clears the canvas.
    pub fn new(canvas: &'a HtmlCanvasElement, theme: &'a Theme, width: f64, height: f64) -> Self {
        canvas.set_width((width * theme.ratio).round() as u32);
        canvas.set_height((height * theme.ratio).round() as u32);
        let painter = Self {
            canvas,
            theme,
            context: context(canvas),
        };
        _ = painter.context.scale(theme.ratio, theme.ratio);
        painter.context.set_font(&theme.font());
        painter.context.set_text_baseline("middle");
        painter.fill(rect(0.0, 0.0, width, height), theme.surface);
        painter
    }

    /// The rectangle on whole device pixels, and at least one.
    fn snap(&self, area: Rect) -> Rect {
        let round = |length: f64| (length * self.theme.ratio).round() / self.theme.ratio;
        let (x, y, least) = (round(area.x), round(area.y), 1.0 / self.theme.ratio);
        rect(
            x,
            y,
            (round(area.right()) - x).max(least),
            (round(area.bottom()) - y).max(least),
        )
    }

    pub fn fill(&self, area: Rect, colour: Colour) {
        self.fill_all([area], colour);
    }

    pub fn fill_all(&self, areas: impl IntoIterator<Item = Rect>, colour: Colour) {
        self.context.set_fill_style_str(&colour.css());
        for area in areas.into_iter().map(|area| self.snap(area)) {
            self.context
                .fill_rect(area.x, area.y, area.width, area.height);
        }
    }

    pub fn tint(&self, area: Rect, colour: Colour, alpha: f64) {
        self.context.set_global_alpha(alpha);
        self.fill(area, colour);
        self.context.set_global_alpha(1.0);
    }

    pub fn hatch(&self, area: Rect, colour: Colour) {
        self.clipped(area, || {
            self.tint(area, colour, 0.15);
            self.context.begin_path();
            for step in 0..((area.width + area.height) / 6.0) as u32 + 1 {
                let x = area.x + f64::from(step) * 6.0;
                self.context.move_to(x, area.y);
                self.context.line_to(x - area.height, area.bottom());
            }
            self.context.set_stroke_style_str(&colour.css());
            self.context.stroke();
        });
    }

    pub fn clipped(&self, area: Rect, draw: impl FnOnce()) {
        self.context.save();
        self.context.begin_path();
        self.context.rect(area.x, area.y, area.width, area.height);
        self.context.clip();
        draw();
        self.context.restore();
    }

    /// Runs a library that draws in device pixels.
    pub fn unscaled(&self, draw: impl FnOnce()) {
        self.context.save();
        _ = self.context.reset_transform();
        draw();
        self.context.restore();
    }

    /// Stretches an image of `columns` pixels a row over `area`, without smoothing.
    pub fn image(&self, area: Rect, columns: usize, pixels: impl Iterator<Item = Colour>) {
        let bytes: Vec<u8> = pixels
            .flat_map(|Colour([red, green, blue])| [red, green, blue, 255])
            .collect();
        let Ok(image) = ImageData::new_with_u8_clamped_array(Clamped(&bytes), columns as u32)
        else {
            return;
        };
        let source: HtmlCanvasElement = browser::create("canvas");
        source.set_width(image.width());
        source.set_height(image.height());
        _ = context(&source).put_image_data(&image, 0.0, 0.0);
        self.context.set_image_smoothing_enabled(false);
        self.paste(&source, area);
    }

    pub fn paste(&self, source: &HtmlCanvasElement, area: Rect) {
        let area = self.snap(area);
        _ = self
            .context
            .draw_image_with_html_canvas_element_and_dw_and_dh(
                source,
                area.x,
                area.y,
                area.width,
                area.height,
            );
    }

    pub fn width_of(&self, text: &str) -> f64 {
        self.context
            .measure_text(text)
            .map_or(0.0, |metrics| metrics.width())
    }

    /// Writes from `x` on the line through `y`, and returns where the text ends.
    pub fn text(&self, text: &str, x: f64, y: f64, colour: Colour) -> f64 {
        self.context.set_fill_style_str(&colour.css());
        _ = self.context.fill_text(text, x, y + 0.5);
        x + self.width_of(text)
    }

    /// Writes as much as fits in `area`, and returns where the text ends.
    pub fn fitted(&self, text: &str, area: Rect, colour: Colour) -> f64 {
        // No glyph is narrower than two pixels, which bounds the work on a very long name.
        let mut text: String = text.chars().take((area.width / 2.0) as usize + 2).collect();
        if self.width_of(&text) > area.width {
            let ends: Vec<_> = text.char_indices().map(|(at, _)| at).collect();
            let fitting = ends
                .partition_point(|&end| self.width_of(&format!("{}…", &text[..end])) <= area.width);
            if fitting < 3 {
                return area.x;
            }
            text.replace_range(ends[fitting - 1].., "…");
        }
        self.text(&text, area.x, area.middle(), colour)
    }

    /// A row's name, with its detail dimmed after it.
    pub fn name(&self, name: &str, detail: &str, area: Rect) {
        let end = self.fitted(name, area, self.theme.ink) + 6.0;
        self.fitted(
            detail,
            rect(end, area.y, area.right() - end, area.height),
            self.theme.dim,
        );
    }
}
