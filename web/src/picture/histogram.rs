//! Vertical bars, drawn by plotters.

use plotters::prelude::{ChartBuilder, Color, IntoDrawingArea, IntoFont, RGBColor, Rectangle};
use plotters_canvas::CanvasBackend;
use report::{Bar, Histogram, Hue, format};

use super::paint::{Painter, Rect, rect};
use super::{Hit, Picture, Port};
use crate::theme::Colour;

const LEFT: f64 = 46.0;
const BELOW: f64 = 38.0;
const ABOVE: f64 = 22.0;
const RIGHT: f64 = 12.0;
const LEGEND: f64 = 18.0;

fn below(histogram: &Histogram) -> f64 {
    BELOW
        + if histogram.legend.is_empty() {
            0.0
        } else {
            LEGEND
        }
}

fn plot(histogram: &Histogram, port: Port) -> Rect {
    rect(
        LEFT,
        ABOVE,
        port.width - LEFT - RIGHT,
        port.height - ABOVE - below(histogram),
    )
}

/// A bar's colours from the bottom up, each with the part of its height at which it begins and ends.
fn layers(histogram: &Histogram, bar: &Bar) -> Vec<(Hue, f64, f64)> {
    let (mut layers, mut top) = (Vec::new(), 0.0);
    for (category, &part) in histogram
        .legend
        .iter()
        .zip(&bar.parts)
        .filter(|it| *it.1 > 0)
    {
        let end = f64::min(top + part as f64 / bar.value, 1.0);
        layers.push((category.hue, std::mem::replace(&mut top, end), end));
    }
    let rest = if histogram.legend.is_empty() {
        Hue::Blue
    } else {
        Hue::Grey
    };
    layers.extend((top < 0.999).then_some((rest, top, 1.0)));
    layers
}

fn plot_bars(histogram: &Histogram, painter: &Painter, port: Port) -> Option<()> {
    let (theme, bars, plot) = (painter.theme, &histogram.bars, plot(histogram, port));
    let device = |length: f64| (length * theme.ratio).round() as i32;
    let rgb = |Colour([red, green, blue])| RGBColor(red, green, blue);
    // A logarithmic axis counts decades, from below 1 so that a single sample shows.
    let (floor, height): (f64, fn(f64) -> f64) = if histogram.logarithmic {
        (-0.3, f64::log10)
    } else {
        (0.0, |value| value)
    };
    let most = bars.iter().map(|bar| height(bar.value)).fold(1.0, f64::max);
    let root = CanvasBackend::with_canvas_object(painter.canvas.clone())?.into_drawing_area();
    let mut chart = ChartBuilder::on(&root)
        .margin_top(device(ABOVE))
        .margin_right(device(RIGHT))
        .x_label_area_size(device(below(histogram)))
        .y_label_area_size(device(LEFT))
        .build_cartesian_2d(0..bars.len() as i32, floor..most * 1.04)
        .ok()?;
    let is_whole = bars.iter().all(|bar| bar.value.fract() == 0.0);
    let label = |&value: &f64| match value {
        _ if is_whole && (value - value.round()).abs() > 1e-6 => String::new(),
        _ if histogram.logarithmic => format::short(10_f64.powf(value.round())),
        _ => format::short(value),
    };
    let lines = (plot.height / 22.0).clamp(2.0, 6.0);
    chart
        .configure_mesh()
        .disable_x_mesh()
        .y_max_light_lines(0)
        .bold_line_style(rgb(theme.line).stroke_width(1))
        .axis_style(rgb(theme.line).stroke_width(1))
        .set_all_tick_mark_size(device(4.0))
        .label_style(
            (theme.sans.as_str(), 11.0 * theme.ratio)
                .into_font()
                .color(&rgb(theme.dim)),
        )
        // The edges are labelled apart. Asked for no labels at all, plotters never finds a step.
        .x_labels(1)
        .x_label_formatter(&|_| String::new())
        .y_labels(if histogram.logarithmic {
            lines.min(most + 2.0)
        } else {
            lines
        } as usize)
        .y_label_formatter(&label)
        .draw()
        .ok()?;
    let layered = |(index, bar): (i32, &Bar)| {
        // A bar of a few among millions still shows.
        let length = (height(bar.value) - floor).max(most / plot.height);
        layers(histogram, bar)
            .into_iter()
            .map(move |(hue, from, to)| {
                let corners = [
                    (index, floor + length * from),
                    (index + 1, floor + length * to),
                ];
                let mut layer = Rectangle::new(corners, rgb(theme.hue(hue)).filled());
                layer.set_margin(0, 0, 0, device(1.0) as u32);
                layer
            })
    };
    let bars = (0..).zip(bars).filter(|(_, bar)| bar.value > 0.0);
    chart.draw_series(bars.flat_map(layered)).ok().map(drop)
}

/// Labels the bars' lower edges where there is room. Bins that double are labelled at the powers of two.
fn draw_edges(histogram: &Histogram, painter: &Painter, plot: Rect) {
    let (mut free, step) = (0.0, plot.width / histogram.bars.len() as f64);
    let is_round = |bar: &Bar| bar.label.parse().is_ok_and(u64::is_power_of_two);
    let only_round =
        histogram.logarithmic && histogram.bars.iter().filter(|bar| is_round(bar)).count() > 1;
    for (index, bar) in histogram
        .bars
        .iter()
        .enumerate()
        .filter(|(_, bar)| !only_round || is_round(bar))
    {
        let label = bar
            .label
            .parse()
            .map_or_else(|_| bar.label.clone(), format::count);
        let (x, half) = (plot.x + index as f64 * step, painter.width_of(&label) / 2.0);
        if x - half >= free && x + half <= plot.right() + RIGHT {
            painter.fill(rect(x, plot.bottom(), 1.0, 4.0), painter.theme.line);
            free = painter.text(&label, x - half, plot.bottom() + 11.0, painter.theme.dim) + 9.0;
        }
    }
}

/// The last mark first, since the tail's label needs the room on the right.
fn draw_marks(histogram: &Histogram, painter: &Painter, plot: Rect, left: f64) {
    let (mut right, ink) = (plot.right() + RIGHT, painter.theme.ink);
    for (bar, label) in histogram.marks.iter().rev() {
        let x = plot.x + (f64::from(*bar) + 0.5) * plot.width / histogram.bars.len() as f64;
        let dashes = (0..(plot.height as u32 + 6) / 5)
            .map(|dash| rect(x, plot.y - 6.0 + 5.0 * f64::from(dash), 1.0, 3.0));
        painter.fill_all(dashes, ink);
        let width = painter.width_of(label);
        let start = (x - width / 2.0).max(left).min(right - width);
        painter.fill(
            rect(start - 4.0, 0.0, width + 4.0, 15.0),
            painter.theme.surface,
        );
        painter.text(label, start, 8.0, ink);
        right = start - 8.0;
    }
}

impl Picture for Histogram {
    fn height(&self) -> f64 {
        162.0 + below(self)
    }

    fn draw(&self, painter: &Painter, port: Port) {
        let (theme, plot) = (painter.theme, plot(self, port));
        let left = painter.text(&self.y_title, 0.0, 8.0, theme.dim) + 8.0;
        if !self.bars.is_empty() && plot.width > 0.0 && plot.height > 0.0 {
            painter.unscaled(|| _ = plot_bars(self, painter, port));
            draw_edges(self, painter, plot);
            draw_marks(self, painter, plot, left);
        }
        let notes = [
            " (both scales are logarithmic; colours are shares of a bar)",
            " (both scales are logarithmic)",
        ];
        let notes = notes
            .iter()
            .skip(self.legend.is_empty().into())
            .filter(|_| self.logarithmic);
        let mut titles = notes.map(|note| format!("{}{note}", self.x_title));
        let title = titles
            .find(|it| painter.width_of(it) <= port.width)
            .unwrap_or(self.x_title.clone());
        let x = (LEFT + (plot.width - painter.width_of(&title)) / 2.0).max(0.0);
        painter.fitted(
            &title,
            rect(x, plot.bottom() + 22.0, port.width - x, 16.0),
            theme.dim,
        );
        let has_rest = |bar: &Bar| {
            layers(self, bar)
                .last()
                .is_some_and(|it| it.0 == Hue::Grey && bar.value > 0.0)
        };
        let rest = self
            .bars
            .iter()
            .any(has_rest)
            .then_some(("other", Hue::Grey));
        let keys = self.legend.iter().map(|it| (&*it.name, it.hue)).chain(rest);
        let width: f64 = keys.clone().map(|it| painter.width_of(it.0) + 25.0).sum();
        keys.fold(LEFT.min(port.width - width).max(0.0), |x, (name, hue)| {
            painter.key(name, theme.hue(hue), x, port.height - 8.0)
        });
    }

    fn hit(&self, port: Port, x: f64, y: f64) -> Option<Hit> {
        let plot = Some(plot(self, port)).filter(|plot| plot.contains(x, y))?;
        let width = plot.width / self.bars.len() as f64;
        let index = ((x - plot.x) / width) as usize;
        let bar = self.bars.get(index)?;
        let mut tip = if bar.text.is_empty() {
            format!("{}: {}", bar.label, format::number(bar.value))
        } else {
            bar.text.clone()
        };
        for (category, &part) in self.legend.iter().zip(&bar.parts).filter(|it| *it.1 > 0) {
            tip += &format!("\n{}: {}", category.name, format::count(part));
        }
        Some(Hit {
            area: Rect {
                x: plot.x + index as f64 * width,
                width,
                ..plot
            },
            tip,
            link: bar.link.clone(),
        })
    }
}
