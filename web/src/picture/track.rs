//! One track's bars, bands and marks.

use report::{Hue, Measure, Reading, TimeUnit, Timeline, Track, Wait, format};

use super::paint::{Painter, Rect, rect};
use super::time::Scale;
use crate::theme::{Colour, Theme};

/// A lower track shows its values by the strength of its colour.
pub const LEAST_FOR_BARS: f64 = 9.0;

/// A round top for a scale that holds `most` in a bin of `step`, and the scale in words. A total is given as a rate.
pub fn round_scale(measure: &Measure, most: f64, step: u64, unit: TimeUnit) -> (f64, String) {
    let words = |top: f64, per: &str| {
        let number = match top {
            1000.0..100_000.0 => format::number(top),
            _ => format::short(top),
        };
        format!("0–{number} {}", measure.unit).trim_end().to_owned() + per
    };
    match measure.reading {
        _ if most <= 0.0 => (1.0, String::new()),
        _ if measure.reading == Reading::Share || measure.unit == "%" => {
            (most, format!("0–{}%", format::short(most)))
        }
        Reading::Total => {
            // The first power of 1,000 that a bin fits in.
            let length = 1000_u64.pow(
                (step
                    .saturating_sub(1)
                    .checked_ilog10()
                    .map_or(0, |it| it / 3 + 1))
                .min(3),
            );
            let rate = format::round_up(most / step.max(1) as f64 * length as f64);
            let per = format::instant(length, length, unit);
            (
                rate * step as f64 / length as f64,
                words(
                    rate,
                    &format!(
                        " per {}",
                        if per == "1 ticks" {
                            "tick"
                        } else {
                            per.trim_start_matches("1 ")
                        }
                    ),
                ),
            )
        }
        _ => (format::round_up(most), words(format::round_up(most), "")),
    }
}

fn leader(leaders: &[u8], bin: usize) -> u8 {
    leaders.get(bin).copied().unwrap_or(0)
}

/// The bottom `part` of a bar.
fn lower(bar: Rect, part: f64) -> Rect {
    let height = bar.height * part;
    rect(bar.x, bar.bottom() - height, bar.width, height)
}

pub struct Drawing<'a> {
    pub timeline: &'a Timeline,
    pub track: &'a Track,
    pub scale: Scale,
    pub area: Rect,
    /// The value of a full bar.
    pub most: f64,
}

impl Drawing<'_> {
    /// The colour of the legend's entry, counted from 1, or else of the rest.
    fn colour(&self, theme: &Theme, entry: u8) -> Colour {
        let (legend, track) = (&self.timeline.legend, self.track);
        let category = legend.get(usize::from(entry).wrapping_sub(1));
        match category.map(|it| it.hue).or(track.series.hue) {
            Some(hue) => theme.hue(hue),
            None if legend.is_empty() => theme.hue(Hue::Blue),
            None if track.leaders.is_empty() => theme.hue(Hue::Grey),
            None => theme.surface.mix(theme.hue(Hue::Grey), 0.6),
        }
    }

    /// What is selected stands out even if the legend does not list it.
    fn lit_colour(&self, theme: &Theme, entry: u8) -> Colour {
        match entry {
            0 if !self.timeline.legend.is_empty() => theme.ink,
            _ => self.colour(theme, entry),
        }
    }

    fn selected(&self, bin: usize) -> Option<f64> {
        self.track
            .selected
            .get(bin)
            .map(|&percent| f64::from(percent.min(100)) / 100.0)
    }

    /// The colour of a bin of a thin track, at a point of the axis.
    pub fn pixel(&self, theme: &Theme, bins: std::ops::Range<usize>) -> Colour {
        let (track, value) = (self.track, |bin| {
            Some((bin, self.track.measure.value(&self.track.series, bin)?))
        });
        let Some((bin, value)) = bins
            .filter_map(value)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|it| it.1 > 0.0)
        else {
            return theme.surface;
        };
        let doubt = if track.measure.is_uncertain(&track.series, bin) {
            0.5
        } else {
            1.0
        };
        // A colour that barely leads is paler.
        let leading = track
            .shares
            .get(usize::from(leader(&track.leaders, bin)).wrapping_sub(1));
        let part = leading
            .and_then(|it| it.get(bin))
            .map_or(1.0, |&it| f64::from(it) / 100.0);
        let strength = 0.25 + 0.75 * (value / self.most).min(1.0).sqrt() * doubt * part;
        match self.selected(bin) {
            None => theme
                .surface
                .mix(self.colour(theme, leader(&track.leaders, bin)), strength),
            Some(0.0) => theme.surface.mix(theme.dim, 0.12 * strength),
            Some(part) => theme.surface.mix(
                self.lit_colour(theme, leader(&track.selected_leaders, bin)),
                0.45 + 0.55 * (part * value / self.most).min(1.0).sqrt(),
            ),
        }
    }

    fn bands(&self, lost: bool, wait: Option<Wait>) -> impl Iterator<Item = Rect> {
        let own = self
            .track
            .bands
            .iter()
            .filter(move |band| (band.lost, band.wait) == (lost, wait));
        own.filter_map(|band| self.scale.area(band.span, self.area.y, self.area.height))
    }

    fn draw_bars(&self, painter: &Painter) {
        let (theme, track, area) = (painter.theme, self.track, self.area);
        let bar = |bin: usize| {
            let value = track.measure.value(&track.series, bin)?;
            // A few among many still show.
            let height =
                (value / self.most * (area.height - 3.0)).max(if value > 0.0 { 2.0 } else { 1.0 });
            let bar = self.scale.area(
                self.timeline.bins.span_of(bin),
                area.bottom() - 1.0 - height,
                height,
            )?;
            Some((
                bin,
                Rect {
                    width: bar.width.max(1.0),
                    ..bar
                },
            ))
        };
        let bars = Vec::from_iter((0..track.series.sums.len()).filter_map(bar));
        if track.measure.reading == Reading::Level && track.leaders.is_empty() {
            let sure = bars.iter().filter(|it| self.is_sure(it.0)).map(|it| it.1);
            let colour = self.colour(theme, 0);
            painter.fill_all(sure.clone(), theme.surface.mix(colour, 0.22));
            let line = |bar: Rect| Rect {
                height: bar.height.min(2.0),
                ..bar
            };
            return painter.fill_all(sure.map(line), colour);
        }
        self.draw_stacks(painter, &bars, false);
        let lit = |&(bin, bar): &(usize, Rect)| {
            let part = self.selected(bin).filter(|&it| it > 0.0)?;
            Some((bin, lower(bar, part.max(1.0 / bar.height))))
        };
        self.draw_stacks(painter, &Vec::from_iter(bars.iter().filter_map(lit)), true);
    }

    fn is_sure(&self, bin: usize) -> bool {
        !self.track.measure.is_uncertain(&self.track.series, bin)
    }

    /// Fills the bars of some bins with their colours. What is selected `is_lit`, and then the rest fades.
    fn draw_stacks(&self, painter: &Painter, bars: &[(usize, Rect)], is_lit: bool) {
        let (theme, track) = (painter.theme, self.track);
        let (leaders, shares) = match is_lit {
            true => (&track.selected_leaders, &track.selected_shares),
            false => (&track.leaders, &track.shares),
        };
        let share =
            |bin: usize, all: &Vec<u8>| all.get(bin).map_or(0.0, |&it| f64::from(it) / 100.0);
        // Each colour is drawn from the bottom to its top, over those that lie higher.
        let top = |bin: usize, entry: u8| match shares.get(..entry.into()) {
            Some([]) => 1.0,
            Some([.., own]) if share(bin, own) == 0.0 => 0.0,
            Some(lower) => lower.iter().map(|it| share(bin, it)).sum::<f64>().min(1.0),
            None => u8::from(leader(leaders, bin) == entry).into(),
        };
        let strength = if is_lit || track.selected.is_empty() {
            1.0
        } else {
            0.2
        };
        for entry in [0]
            .into_iter()
            .chain((1..=self.timeline.legend.len() as u8).rev())
        {
            let colour = match is_lit && leaders.iter().all(|&it| it == 0) {
                true => self.lit_colour(theme, entry),
                false => self.colour(theme, entry),
            };
            for (is_sure, strength) in [(true, strength), (false, strength * 0.45)] {
                let own = bars.iter().filter(|it| self.is_sure(it.0) == is_sure);
                let own = own.map(|&(bin, bar)| lower(bar, top(bin, entry)));
                painter.fill_all(
                    own.filter(|it| it.height * theme.ratio > 0.5),
                    theme.surface.mix(colour, strength),
                );
            }
        }
    }

    /// All but the colours of a thin track, which are drawn for all tracks at once.
    pub fn draw(&self, painter: &Painter) {
        let (theme, area, scale) = (painter.theme, self.area, self.scale);
        if area.height >= LEAST_FOR_BARS {
            painter.fill_all(
                self.bands(false, None),
                theme.surface.mix(theme.hue(Hue::Grey), 0.14),
            );
            // Waits differ by their shape, since the colours say what ran.
            for (wait, height, colour) in [
                (Wait::Preempted, 6.0, theme.dim),
                (Wait::Sleeping, 1.0, theme.dim),
            ] {
                let y = (area.y + (area.height - height) / 2.0).round();
                painter.fill_all(
                    self.bands(false, Some(wait))
                        .map(|band| Rect { y, height, ..band }),
                    colour,
                );
            }
            self.draw_bars(painter);
            let marks = self
                .track
                .marks
                .iter()
                .filter(|mark| (scale.span.0..=scale.span.1).contains(&mark.at));
            let pin = |x: f64| {
                [
                    rect(x - 2.0, area.y + 2.0, 5.0, 3.0),
                    rect(x, area.y + 5.0, 1.0, 4.0),
                ]
            };
            painter.fill_all(marks.flat_map(|mark| pin(scale.x(mark.at))), theme.ink);
        }
        for band in self.bands(true, None).map(|band| Rect {
            width: band.width.max(3.0),
            ..band
        }) {
            match area.height >= LEAST_FOR_BARS {
                true => painter.hatch(band, theme.danger),
                false => painter.fill(band, theme.ink),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_is_scaled_to_a_round_rate() {
        let records = Measure::new("Records", Reading::Total, "records", "records");
        let (top, words) = round_scale(&records, 47.0, 16_384, TimeUnit::Nanoseconds);
        assert_eq!((top, &*words), (49.152, "0–3,000 records per ms"));
    }
}
