//! The timeline's tracks: the pinned ones, and under them all, which scroll.

use std::sync::Arc;

use report::{Axis, Link, Measure, Span, Timeline, Track, format, parameter};

use super::paint::{Painter, Rect, rect};
use super::time::{GUTTER, PANEL_INSET, RULER, Scale};
use super::track::{Drawing, LEAST_FOR_BARS, round_scale};
use super::{Hit, Picture, Port};
use crate::app::App;

pub(super) const MARGIN: f64 = 12.0;
/// The least height of a track that has its name beside it, and of one that has its scale under that.
pub const ONE_LINE: f64 = 14.0;
const TWO_LINES: f64 = 28.0;
pub const PINNED: f64 = 30.0;
const MOST_PINNED: usize = 8;
/// Where the pin stands, at the end of a name.
const PIN: f64 = 20.0;

pub(super) fn scale(span: Span, port: Port) -> Scale {
    Scale::new(span, GUTTER, (port.width - GUTTER - PANEL_INSET).max(1.0))
}

/// An answer and the view to draw it in. While the next answer is on its way, the last one is stretched to fit.
#[derive(Default)]
pub struct Scene {
    pub timeline: Arc<Timeline>,
    pub axis: Axis,
    pub zoom: Span,
    pub selection: Option<Span>,
    pub subject: Link,
    /// The names of the pinned tracks.
    pub pins: Vec<String>,
}

impl Scene {
    pub fn pinned(&self) -> impl Iterator<Item = &Track> {
        let track = |name: &String| {
            self.timeline
                .tracks
                .iter()
                .find(|it| it.series.name == *name)
        };
        self.pins.iter().take(MOST_PINNED).filter_map(track)
    }

    /// Pins a track, or unpins it. With too many, the oldest pin goes.
    fn toggle_pin(&self, track: &Track) -> Link {
        let (name, mut pins) = (
            &*track.series.name,
            Vec::from_iter(self.pins.iter().map(String::as_str)),
        );
        pins.retain(|pin| *pin != name);
        pins.extend((pins.len() == self.pins.len()).then_some(name));
        Link::to(
            parameter::PIN,
            pins[pins.len().saturating_sub(MOST_PINNED)..].join("\n"),
        )
    }
}

pub struct Tracks {
    pub scene: Scene,
    /// The height of one.
    pub row: f64,
    /// Whether to say what a full track stands for.
    pub has_scale: bool,
}

/// The height of each track, when there is `room` for all. With a `pixel` of the device, they shrink until all are in view.
pub fn row_height(timeline: &Timeline, room: f64, pixel: Option<f64>) -> f64 {
    let each = room / f64::from(timeline.track_count);
    match pixel {
        Some(pixel) if each < ONE_LINE && can_shrink(timeline) => {
            (each / pixel).floor().max(1.0) * pixel
        }
        _ if has_several_measures(timeline) && !can_shrink(timeline) => {
            each.clamp(TWO_LINES, 56.0).floor()
        }
        _ => each.clamp(ONE_LINE, 56.0).floor(),
    }
}

/// Whether all tracks are at hand, and most are of one kind, so that they mean something without their names.
pub fn can_shrink(timeline: &Timeline) -> bool {
    let (tracks, kinds) = (
        &timeline.tracks,
        timeline
            .tracks
            .chunk_by(|a, b| a.measure == b.measure)
            .count(),
    );
    tracks.len() == timeline.track_count as usize && (kinds == 1 || tracks.len() >= 16 * kinds)
}

fn has_several_measures(timeline: &Timeline) -> bool {
    timeline
        .tracks
        .windows(2)
        .any(|pair| pair[0].measure != pair[1].measure)
}

fn label(y: f64, height: f64) -> Rect {
    rect(MARGIN, y, GUTTER - MARGIN - PIN, height)
}

impl Tracks {
    fn scale_in(&self, port: Port) -> Scale {
        scale(self.scene.zoom, port).folding(&self.scene.timeline.idle)
    }

    /// Where the tracks that scroll begin.
    fn head(&self) -> f64 {
        RULER + self.scene.pinned().count() as f64 * PINNED
    }

    fn pinned(&self, port: Port) -> impl Iterator<Item = (&Track, Rect)> {
        let area = move |index: usize| {
            rect(
                GUTTER,
                RULER + index as f64 * PINNED,
                self.scale_in(port).width,
                PINNED,
            )
        };
        self.scene
            .pinned()
            .enumerate()
            .map(move |(index, track)| (track, area(index)))
    }

    /// The tracks that scroll and are in view, each with its area.
    fn placed(&self, port: Port) -> impl Iterator<Item = (&Track, Rect)> {
        let (timeline, width, head) =
            (&self.scene.timeline, self.scale_in(port).width, self.head());
        let y = move |index: usize| {
            head + (f64::from(timeline.first_track) + index as f64) * self.row - port.top
        };
        let all = timeline
            .tracks
            .iter()
            .enumerate()
            .map(move |(index, track)| (track, rect(GUTTER, y(index), width, self.row)));
        all.filter(move |(_, area)| area.bottom() > head && area.y < port.height)
    }

    fn track_at(&self, port: Port, y: f64) -> Option<(&Track, Rect)> {
        let mut all = self.pinned(port).chain(self.placed(port));
        all.find(|(_, area)| y >= RULER && area.contains(area.x, y))
    }

    /// For each measure, the value of a full track, and that in words.
    fn scales(&self) -> Vec<(&Measure, f64, String)> {
        let (timeline, mut scales) = (&self.scene.timeline, Vec::<(&Measure, _, _)>::new());
        for Track { measure, .. } in &timeline.tracks {
            if scales.iter().all(|it| it.0 != measure) {
                let peers = timeline.tracks.iter().filter(|it| it.measure == *measure);
                let most = measure.top(peers.map(|peer| &peer.series));
                let (most, words) =
                    round_scale(measure, most, timeline.bins.step, self.scene.axis.unit);
                scales.push((measure, most, words));
            }
        }
        scales
    }

    fn is_selected(&self, track: &Track) -> bool {
        let own = track.series.link.subject().0;
        !own.is_empty() && own.iter().all(|pair| self.scene.subject.0.contains(pair))
    }

    /// `scale` is given where tracks differ in theirs.
    fn draw_name(&self, painter: &Painter, track: &Track, area: Rect, scale: Option<&str>) {
        let (theme, series) = (painter.theme, &track.series);
        let detail = if series.detail.is_empty() {
            &track.group
        } else {
            &series.detail
        };
        match scale.filter(|_| area.height >= TWO_LINES) {
            Some(scale) => {
                painter.name(&series.name, detail, label(area.middle() - 13.0, 13.0));
                painter.fitted(scale, label(area.middle() - 1.0, 13.0), theme.dim);
            }
            None => painter.name(&series.name, detail, label(area.y, area.height)),
        }
        if self.has_scale && can_pin(&self.scene.timeline) {
            let (x, y) = (GUTTER - PIN / 2.0, area.middle().round());
            let ink = if self.scene.pins.contains(&series.name) {
                theme.accent
            } else {
                theme.surface.mix(theme.dim, 0.45)
            };
            painter.fill_all(
                [
                    rect(x - 2.0, y - 5.0, 5.0, 5.0),
                    rect(x - 3.0, y, 7.0, 1.0),
                    rect(x, y, 1.0, 5.0),
                ],
                ink,
            );
        }
        painter.fill(
            rect(0.0, area.bottom() - 1.0, area.right(), 1.0),
            theme.surface.mix(theme.line, 0.6),
        );
    }

    /// Thin tracks are one image, and are named in runs that have room for a line of text.
    fn draw_thin(&self, painter: &Painter, drawings: &[Drawing]) {
        let (theme, bins, Some(first)) =
            (painter.theme, self.scene.timeline.bins, drawings.first())
        else {
            return;
        };
        if self.row < LEAST_FOR_BARS {
            let (scale, bin) = (first.scale, |time: u64| {
                (time.saturating_sub(bins.start) / bins.step.max(1)).min(bins.count.into()) as usize
            });
            let column = |x: f64| match (scale.time(x), scale.time(x + 1.0)) {
                (_, end) if end < bins.start => 0..0,
                (start, end) => bin(start)..bin(end).max(bin(start) + 1),
            };
            let columns =
                Vec::from_iter((0..scale.width as u32).map(|x| column(scale.left + f64::from(x))));
            let mut pixels = Vec::with_capacity(columns.len() * drawings.len());
            let alike = Vec::from_iter(columns.chunk_by(PartialEq::eq));
            for drawing in drawings {
                for run in &alike {
                    pixels.resize(
                        pixels.len() + run.len(),
                        drawing.pixel(theme, run[0].clone()),
                    );
                }
            }
            painter.image(
                Rect {
                    height: drawings.len() as f64 * self.row,
                    ..first.area
                },
                columns.len(),
                pixels.into_iter(),
            );
            let seam = |it: &Drawing| rect(it.area.x, it.area.bottom() - 1.0, it.area.width, 1.0);
            painter.fill_all(
                drawings.iter().filter(|_| self.row >= 5.0).map(seam),
                theme.surface,
            );
        }
        let every = ((ONE_LINE / self.row).ceil() as usize).next_power_of_two();
        for group in drawings.chunk_by(|a, b| {
            (&a.track.group, &a.track.measure) == (&b.track.group, &b.track.measure)
        }) {
            for run in group.chunks(every) {
                let (track, y, height) = (run[0].track, run[0].area.y, run.len() as f64 * self.row);
                let detail = if y == group[0].area.y {
                    &*track.group
                } else {
                    ""
                };
                painter.fill(
                    rect(MARGIN, y, GUTTER - MARGIN - 2.0, 1.0),
                    theme.surface.mix(theme.line, 0.6),
                );
                if height >= 11.0 {
                    painter.name(
                        &track.series.name,
                        detail,
                        label(y + 1.0, height.min(ONE_LINE)),
                    );
                }
            }
            painter.fill(rect(0.0, group[0].area.y, GUTTER, 1.0), theme.dim);
        }
    }

    /// The rows that are selected, and the selected time on them, or else on all.
    fn draw_subject(&self, painter: &Painter, port: Port) {
        let time = self
            .scene
            .subject
            .0
            .iter()
            .find(|(key, _)| key == parameter::TIME.name);
        let rows = self
            .pinned(port)
            .chain(self.placed(port))
            .filter(|it| self.is_selected(it.0));
        let mut rows = Vec::from_iter(rows.map(|it| it.1));
        for row in &rows {
            painter.tint(
                rect(0.0, row.y, GUTTER, row.height),
                painter.theme.accent,
                if row.height < ONE_LINE { 1.0 } else { 0.16 },
            );
        }
        if let Some(span) = time.and_then(|(_, span)| span.parse().ok()) {
            rows.extend(
                rows.is_empty()
                    .then(|| rect(0.0, RULER + 1.0, 0.0, port.height - RULER - 2.0)),
            );
            let areas = rows
                .iter()
                .filter_map(|row| self.scale_in(port).area(span, row.y, row.height));
            areas.for_each(|area| painter.selected(area));
        }
    }

    fn describe(&self, track: &Track, bin: usize) -> Vec<String> {
        let (legend, mut lines) = (
            &self.scene.timeline.legend,
            track.measure.describe(&track.series, bin),
        );
        let shares = legend
            .iter()
            .zip(&track.shares)
            .filter_map(|(it, shares)| Some((it, *shares.get(bin).filter(|&&it| it > 0)?)));
        lines.extend(shares.map(|(category, percent)| format!("{percent}% {}", category.name)));
        let leader = track.leaders.get(bin).filter(|_| track.shares.is_empty());
        lines.extend(
            leader
                .and_then(|&it| legend.get(usize::from(it).checked_sub(1)?))
                .map(|it| format!("largest part: {}", it.name)),
        );
        let selected = track.selected.get(bin).filter(|&&it| it > 0);
        lines.extend(selected.map(|percent| format!("{percent}% is selected")));
        lines
    }
}

/// A pinned track must be at hand wherever the others have scrolled to.
fn can_pin(timeline: &Timeline) -> bool {
    timeline.tracks.len() == timeline.track_count as usize && timeline.track_count > 1
}

impl Picture for Tracks {
    fn height(&self) -> f64 {
        self.head() + f64::from(self.scene.timeline.track_count) * self.row
    }

    fn draw(&self, painter: &Painter, port: Port) {
        let (scene, theme, scale, scales) = (
            &self.scene,
            painter.theme,
            self.scale_in(port),
            self.scales(),
        );
        scale.ruler(painter, scene.axis.unit, port.height);
        painter.fill(rect(0.0, RULER - 1.0, port.width, 1.0), theme.line);
        if let ([(.., words)], true) = (&scales[..], self.has_scale) {
            painter.fitted(words, rect(MARGIN, 0.0, GUTTER - MARGIN, RULER), theme.dim);
        }
        let own = |track: &Track| scales.iter().find(|it| *it.0 == track.measure);
        let drawing = |(track, area)| Drawing {
            timeline: &scene.timeline,
            track,
            scale,
            area,
            most: own(track).map_or(1.0, |it| it.1),
        };
        let draw = |drawing: &Drawing| {
            if drawing.area.height >= ONE_LINE {
                let words = own(drawing.track)
                    .filter(|_| scales.len() > 1)
                    .map(|it| &*it.2);
                self.draw_name(painter, drawing.track, drawing.area, words);
            }
            drawing.draw(painter);
        };
        self.pinned(port).map(drawing).for_each(|it| draw(&it));
        painter.clipped(rect(0.0, self.head(), port.width, port.height), || {
            let drawings = Vec::from_iter(self.placed(port).map(drawing));
            if self.row < ONE_LINE {
                self.draw_thin(painter, &drawings);
            }
            drawings.iter().for_each(draw);
        });
        painter.fill_all(
            (self.head() > RULER).then(|| rect(0.0, self.head() - 1.0, port.width, 1.0)),
            theme.dim,
        );
        scale.mark_idle(painter, scene.axis.unit, port.height);
        painter.clipped(rect(0.0, RULER, port.width, port.height), || {
            self.draw_subject(painter, port)
        });
        scale.selection(painter, scene.selection, scene.axis.unit, port.height);
    }

    fn hit(&self, port: Port, x: f64, y: f64) -> Option<Hit> {
        let ((track, row), scale, unit) = (
            self.track_at(port, y)?,
            self.scale_in(port),
            self.scene.axis.unit,
        );
        let name = [&*track.series.name, &track.series.detail, &track.group]
            .join(" ")
            .trim_end()
            .to_owned();
        let pin = if can_pin(&self.scene.timeline) {
            PIN
        } else {
            0.0
        };
        if x < GUTTER - pin {
            let (area, link) = (
                Rect {
                    x: 0.0,
                    width: GUTTER - pin,
                    ..row
                },
                track.series.link.clone(),
            );
            return Some(Hit {
                area,
                tip: name,
                link,
            });
        } else if x < GUTTER {
            let verb = if self.scene.pins.contains(&track.series.name) {
                "Unpin"
            } else {
                "Pin"
            };
            let area = Rect {
                x: GUTTER - pin,
                width: pin,
                ..row
            };
            return Some(Hit {
                area,
                tip: format!("{verb} {name}"),
                link: self.scene.toggle_pin(track),
            });
        }
        let hit = |area: Rect, text: &str| {
            Some(Hit {
                area,
                tip: format!("{name}\n{text}"),
                link: Link::default(),
            })
        };
        let distance = |at: u64| (scale.x(at) - x).abs();
        let near = track.marks.iter().filter(|mark| distance(mark.at) <= 3.0);
        if let Some(mark) = near.min_by(|a, b| distance(a.at).total_cmp(&distance(b.at))) {
            let area = Rect {
                x: scale.x(mark.at) - 3.0,
                width: 7.0,
                ..row
            };
            return hit(
                area,
                &format!("{}\n{}", format::instant(mark.at, 1, unit), mark.tip),
            );
        }
        let bins = self.scene.timeline.bins;
        let bin = bins.index(scale.time(x))?;
        let mut lines = vec![format::span(bins.span_of(bin), unit)];
        lines.extend(self.describe(track, bin));
        let bands = track
            .bands
            .iter()
            .filter(|band| (scale.x(band.span.0) - 1.0..scale.x(band.span.1) + 3.0).contains(&x));
        lines.extend(bands.take(3).map(|band| band.tip.clone()));
        lines.extend(
            (row.height < ONE_LINE && pin > 0.0)
                .then(|| "Click to pin it at full height".to_owned()),
        );
        hit(
            scale.area(bins.span_of(bin), row.y, row.height)?,
            &lines.join("\n"),
        )
    }

    fn names(&self) -> Vec<String> {
        let pinned = self
            .scene
            .pinned()
            .map(|track| format!("{} (pinned)", track.series.name));
        pinned
            .chain(
                self.scene
                    .timeline
                    .tracks
                    .iter()
                    .map(|track| track.series.name.clone()),
            )
            .collect()
    }

    fn scale(&self, port: Port) -> Option<Scale> {
        Some(self.scale_in(port))
    }

    fn owns_wheel(&self) -> bool {
        true
    }

    /// A click on a thin track pins it, as does one with Shift on any.
    fn click(&self, app: App, port: Port, x: f64, y: f64, shift: bool) {
        match (self.track_at(port, y), self.hit(port, x, y)) {
            (Some((track, row)), _)
                if can_pin(&self.scene.timeline)
                    && (shift || row.height < ONE_LINE && x >= GUTTER) =>
            {
                app.follow(&self.scene.toggle_pin(track))
            }
            (_, Some(hit)) => app.choose(&hit.link),
            _ => {}
        }
    }
}
