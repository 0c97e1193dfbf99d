//! The data behind pictures. Each is the size of the screen, not of the capture.

use serde::{Deserialize, Serialize};
use units::Bins;

use crate::{Control, FEW_SAMPLES, Link, Span, format, is_default};

/// How a bin's sum and count make its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reading {
    /// The sum. The count is the number of samples in it.
    #[default]
    Total,
    /// The sum over the count.
    Mean,
    /// The sum over the count, as a percentage.
    Share,
    /// The sum, where the count is not 0: a value that rests on no samples, such as a counter's metric or a frequency.
    Level,
}

/// What a [`Series`] measures.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measure {
    pub name: String,
    pub reading: Reading,
    /// The unit of the value, such as `cycles`.
    #[serde(skip_serializing_if = "is_default")]
    pub unit: String,
    /// What the counts count, such as `loads`.
    #[serde(skip_serializing_if = "is_default")]
    pub samples: String,
    /// The names of [`Series::parts`].
    #[serde(skip_serializing_if = "is_default")]
    pub parts: Vec<String>,
}

impl Measure {
    pub fn new(name: &str, reading: Reading, unit: &str, samples: &str) -> Self {
        Self {
            name: name.to_owned(),
            reading,
            unit: unit.to_owned(),
            samples: samples.to_owned(),
            parts: Vec::new(),
        }
    }

    /// A bin's value; `None` where nothing was measured.
    pub fn value(&self, series: &Series, bin: usize) -> Option<f64> {
        let (sum, count) = (*series.sums.get(bin)?, f64::from(*series.counts.get(bin)?));
        let value = match self.reading {
            Reading::Total | Reading::Level => sum,
            Reading::Mean => sum / count,
            Reading::Share => 100.0 * sum / count,
        };
        (count > 0.0).then_some(value)
    }

    pub fn is_uncertain(&self, series: &Series, bin: usize) -> bool {
        series.guesses.binary_search(&(bin as u32)).is_ok()
            || matches!(self.reading, Reading::Mean | Reading::Share)
                && series
                    .counts
                    .get(bin)
                    .is_some_and(|&count| u64::from(count) < FEW_SAMPLES)
    }

    /// The top of a scale that holds every value of `series`.
    pub fn most<'a>(&self, series: impl IntoIterator<Item = &'a Series>) -> f64 {
        series
            .into_iter()
            .flat_map(|series| (0..series.sums.len()).filter_map(|bin| self.value(series, bin)))
            .fold(0.0, f64::max)
    }

    /// Like [`Self::most`], but a percentage gets a round top, so that a quarter does not look like all.
    pub fn top<'a>(&self, series: impl IntoIterator<Item = &'a Series>) -> f64 {
        let most = self.most(series);
        match self.reading == Reading::Share || self.unit == "%" {
            true => [1.0, 2.0, 5.0, 10.0, 25.0]
                .into_iter()
                .find(|&top| most > 0.0 && most <= top)
                .unwrap_or(most.max(100.0)),
            false => most,
        }
    }

    /// A value with its unit.
    pub fn label(&self, value: f64) -> String {
        match self.reading {
            Reading::Share => format::percent(value / 100.0),
            _ if self.unit == "%" => format::percent(value / 100.0),
            _ if value == 1.0 && self.unit == self.samples => format::number(value),
            _ => format!("{} {}", format::number(value), self.unit)
                .trim_end()
                .to_owned(),
        }
    }

    /// The lines of a bin's tooltip.
    pub fn describe(&self, series: &Series, bin: usize) -> Vec<String> {
        let Some(value) = self.value(series, bin) else {
            return vec![if self.samples.is_empty() {
                "no value".to_owned()
            } else {
                format!("no {}", self.samples)
            }];
        };
        let mut lines = vec![format!("{}: {}", self.name, self.label(value))];
        let count = format::count(series.counts[bin].into());
        match self.reading {
            Reading::Share => lines.push(format!(
                "{} of {count} {}",
                format::number(series.sums[bin]),
                self.samples
            )),
            Reading::Mean | Reading::Total
                if !self.samples.is_empty() && self.samples != self.unit =>
            {
                lines.push(format!("from {count} {}", self.samples))
            }
            _ => {}
        }
        lines.extend(
            series
                .events
                .get(bin)
                .map(|&events| format!("from about {} events", format::short(events.into()))),
        );
        let parts = self
            .parts
            .iter()
            .zip(&series.parts)
            .filter_map(|(name, part)| {
                Some(format!(
                    "{name} {}",
                    format::count((*part.get(bin)?).into())
                ))
            });
        lines.extend(Some(parts.collect::<Vec<_>>().join(" · ")).filter(|line| !line.is_empty()));
        lines.extend(self.is_uncertain(series, bin).then(|| match self.reading {
            Reading::Level => "counted too briefly to be sure".to_owned(),
            _ => "too few samples to be sure".to_owned(),
        }));
        lines
    }
}

/// A colour of the palette, which is safe for colour-blind eyes. The order is that of the style sheet's series.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hue {
    Blue,
    Orange,
    Pink,
    Green,
    Purple,
    Red,
    Sky,
    #[default]
    Grey,
}

/// An entry of a legend.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Category {
    pub name: String,
    pub hue: Hue,
    #[serde(skip_serializing_if = "is_default")]
    pub link: Link,
}

/// How a heatmap's values become colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ramp {
    /// From nothing to the most in view, which is neither good nor bad.
    #[default]
    Amount,
    /// From 0% to 100% whatever is in view, and more is worse.
    Waste,
    /// The same, but less is worse.
    Use,
}

/// One row of bins. Sums must be finite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Series {
    pub name: String,
    /// Shown dimmed after the name.
    #[serde(skip_serializing_if = "is_default")]
    pub detail: String,
    #[serde(skip_serializing_if = "is_default")]
    pub link: Link,
    pub sums: Vec<f64>,
    pub counts: Vec<u32>,
    /// Further counts for each bin, for the tooltip.
    #[serde(skip_serializing_if = "is_default")]
    pub parts: Vec<Vec<u32>>,
    /// The bins, in order, whose counts were scaled up from a very short time.
    #[serde(skip_serializing_if = "is_default")]
    pub guesses: Vec<u32>,
    /// How many events each bin of a counter's metric rests on.
    #[serde(skip_serializing_if = "is_default")]
    pub events: Vec<f32>,
    /// Its colour in a stack, or as a track.
    #[serde(skip_serializing_if = "is_default")]
    pub hue: Option<Hue>,
    /// In a heatmap, how many rows it lies under.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u8,
    /// In a heatmap, whether the rows under it are shown, and the link that changes that. A report does not store it.
    #[serde(skip_serializing_if = "is_default")]
    pub fold: Option<(bool, Link)>,
    /// In a heatmap, what it is ranked by; see [`Heatmap::cost`].
    #[serde(skip_serializing_if = "is_default")]
    pub cost: u64,
}

/// A single record or event on a track.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub at: u64,
    /// The tooltip's lines.
    pub tip: String,
}

/// A stretch of a track.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Band {
    pub span: Span,
    /// Lost data is hatched; any other band, such as "tracing on", is a faint background.
    pub lost: bool,
    pub tip: String,
    /// On a thread's track, why it had no CPU.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait: Option<Wait>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Wait {
    Preempted,
    Sleeping,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Track {
    /// Tracks of an equal measure share a scale.
    pub measure: Measure,
    pub series: Series,
    #[serde(skip_serializing_if = "is_default")]
    pub marks: Vec<Mark>,
    #[serde(skip_serializing_if = "is_default")]
    pub bands: Vec<Band>,
    /// The cluster, NUMA node or socket of a CPU.
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    /// For each bin, the largest of [`Timeline::legend`], counted from 1; 0 for none of them.
    #[serde(skip_serializing_if = "is_default")]
    pub leaders: Vec<u8>,
    /// For each of the legend and then each bin, its percentage of the bin. Only tracks that are drawn tall have them.
    #[serde(skip_serializing_if = "is_default")]
    pub shares: Vec<Vec<u8>>,
    /// For each bin, the percentage of it that is the view's subject. A report does not store it.
    #[serde(skip_serializing_if = "is_default")]
    pub selected: Vec<u8>,
    /// The leaders and the shares within that part.
    #[serde(skip_serializing_if = "is_default")]
    pub selected_leaders: Vec<u8>,
    #[serde(skip_serializing_if = "is_default")]
    pub selected_shares: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeline {
    /// The activity of the whole capture, in equal bins over the whole axis.
    pub overview: Vec<f64>,
    pub overview_bins: Bins,
    pub controls: Vec<Control>,
    pub bins: Bins,
    /// The tracks that were asked for, beginning with number `first_track` of `track_count`.
    pub tracks: Vec<Track>,
    pub first_track: u32,
    pub track_count: u32,
    /// What the colours of its tracks stand for.
    #[serde(skip_serializing_if = "is_default")]
    pub legend: Vec<Category>,
    /// Long stretches in which nothing was recorded, in order. They are drawn narrow.
    #[serde(skip_serializing_if = "is_default")]
    pub idle: Vec<Span>,
}

/// Rows by time. A click on a cell follows its row's link and selects its bin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heatmap {
    pub measure: Measure,
    pub bins: Bins,
    pub rows: Vec<Series>,
    /// A logarithmic colour scale, for counts that span decades.
    #[serde(skip_serializing_if = "is_default")]
    pub logarithmic: bool,
    /// Which end of the scale is the bad one.
    #[serde(skip_serializing_if = "is_default")]
    pub ramp: Ramp,
    /// Whether the order of its rows is their meaning, as with CPUs. They then shrink until all are in view.
    #[serde(skip_serializing_if = "is_default")]
    pub is_ordered: bool,
    /// What the rows' costs count, and the cost of all rows, shown or not.
    #[serde(skip_serializing_if = "is_default")]
    pub cost: Option<(String, u64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bar {
    pub label: String,
    /// Finite, and not negative.
    pub value: f64,
    /// The value in words, with its unit or share.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub link: Link,
    /// Without one, a bar of a stack takes the palette's next.
    #[serde(skip_serializing_if = "is_default")]
    pub hue: Option<Hue>,
    /// In a histogram, how much of it each of the legend is.
    #[serde(skip_serializing_if = "is_default")]
    pub parts: Vec<u64>,
}

impl Bar {
    /// `count` of `total`, with its share.
    pub fn share(label: impl Into<String>, count: u64, total: u64, link: Link) -> Self {
        Self {
            label: label.into(),
            value: count as f64,
            text: format!("{} · {}", format::count(count), format::share(count, total)),
            link,
            ..Self::default()
        }
    }
}

/// Horizontal bars, each against the sum of all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bars {
    /// One bar made of all items, in the palette's order, with a legend.
    #[serde(skip_serializing_if = "is_default")]
    pub stacked: bool,
    pub items: Vec<Bar>,
}

/// Vertical bars. A bar's label is its lower edge; its text describes it on hover.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Histogram {
    pub x_title: String,
    pub y_title: String,
    pub bars: Vec<Bar>,
    /// What the bars are split by.
    #[serde(skip_serializing_if = "is_default")]
    pub legend: Vec<Category>,
    /// Percentiles: the bar that holds each, and its label.
    #[serde(skip_serializing_if = "is_default")]
    pub marks: Vec<(u32, String)>,
    /// Whether the heights are logarithmic, so that a rare, slow tail shows.
    #[serde(skip_serializing_if = "is_default")]
    pub logarithmic: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub span: Span,
    pub depth: u16,
    /// Also picks the colour. A frame without a name is drawn as a gap.
    pub name: String,
    /// The tooltip's further lines.
    #[serde(skip_serializing_if = "is_default")]
    pub tip: String,
    #[serde(skip_serializing_if = "is_default")]
    pub link: Link,
    #[serde(skip_serializing_if = "is_default")]
    pub look: Look,
    /// Against a baseline, how its share changed, from -100 (gone) to 100 (new). It is 0 within sampling noise.
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<i8>,
}

/// How a [`Frame`] is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Look {
    #[default]
    Plain,
    /// The one that the view names.
    Marked,
    /// Several calls that are too short to tell apart.
    Crowd,
    /// Time in which it is not known what ran.
    Gap,
}

/// One thread's calls, or all of a flame graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FlameTrack {
    pub name: String,
    pub frames: Vec<Frame>,
}

/// A flame graph, or flame charts. The roots are at the top.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flame {
    /// Whether frames lie on the shared time axis. The page is then asked for again at each zoom.
    pub timed: bool,
    /// The range that fills the width.
    pub span: Span,
    #[serde(rename = "lanes")]
    pub tracks: Vec<FlameTrack>,
    /// What the frames that match the view's search add up to. A report does not store it.
    #[serde(skip_serializing_if = "is_default")]
    pub found: String,
}
