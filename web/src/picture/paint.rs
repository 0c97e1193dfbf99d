//! Drawing on a canvas in CSS pixels, sharply at any density, in the style sheet's colours.

use wasm_bindgen::Clamped;
use wasm_bindgen::prelude::*;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

use crate::abridge::abridged;
use crate::browser;
use crate::theme::{Colour, Theme};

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
        let pixels =
            Vec::from_iter(pixels.map(|Colour([red, green, blue])| [red, green, blue, 255]));
        let bytes = pixels.as_flattened();
        let Ok(image) = ImageData::new_with_u8_clamped_array(Clamped(bytes), columns as u32) else {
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

    /// Like [`Self::fitted`], but a function's name first loses the parts that tell least.
    pub fn symbol(&self, name: &str, area: Rect, colour: Colour) -> f64 {
        let fits =
            |name: &str| name.len() as f64 * 2.0 <= area.width && self.width_of(name) <= area.width;
        self.fitted(&abridged(name, fits), area, colour)
    }

    /// Writes a text that ends at `right`.
    pub fn text_before(&self, text: &str, right: f64, y: f64, colour: Colour) {
        self.text(text, right - self.width_of(text), y, colour);
    }

    /// A line along the inside of `area`.
    pub fn outline(&self, area: Rect, colour: Colour, width: f64) {
        let across = [area.y, area.bottom() - width].map(|y| rect(area.x, y, area.width, width));
        let down = [area.x, area.right() - width].map(|x| rect(x, area.y, width, area.height));
        self.fill_all(across.into_iter().chain(down), colour);
    }

    /// The mark of what is selected, which shows on any colour.
    pub fn selected(&self, area: Rect) {
        let area = area.inset(-1.0, -1.0);
        if area.width.min(area.height) > 8.0 {
            self.outline(area, self.theme.surface, 3.0);
        }
        self.outline(
            area,
            self.theme.ink,
            if area.height > 8.0 { 2.0 } else { 1.0 },
        );
    }

    /// A small triangle about a point, which points down or else right.
    pub fn twisty(&self, x: f64, y: f64, is_open: bool) {
        self.context.begin_path();
        for (along, across) in [(-2.0, -4.0), (3.0, 0.0), (-2.0, 4.0)] {
            let (right, down) = if is_open {
                (across, along)
            } else {
                (along, across)
            };
            self.context.line_to(x + right, y + down);
        }
        self.context.set_fill_style_str(&self.theme.dim.css());
        self.context.fill();
    }

    /// An entry of a legend from `x`. Returns where the next may begin.
    pub fn key(&self, name: &str, colour: Colour, x: f64, y: f64) -> f64 {
        self.fill(rect(x, y - 4.0, 9.0, 9.0), colour);
        self.text(name, x + 13.0, y, self.theme.dim) + 12.0
    }

    /// A row's name, with its detail dimmed after it.
    pub fn name(&self, name: &str, detail: &str, area: Rect) {
        let end = self.symbol(name, area, self.theme.ink) + 6.0;
        self.fitted(
            detail,
            rect(end, area.y, area.right() - end, area.height),
            self.theme.dim,
        );
    }
}
