//! The histogram of latencies.

use std::rc::Rc;

use engine::Samples;
use engine::dimension::{DATA_SOURCE, LATENCY};
use engine::samples::{Split, memory};
use report::{Bar, Body, Category, Histogram, Link, Panel, format};

use crate::hues;

/// So many records are read again to tell where their loads were served.
const MOST_SPLIT: u64 = 1 << 19;

/// The total latency of all that passes. Loads have the colour of their data source, if the records are few.
pub async fn latency_panel(id: &str, title: &str, samples: &Samples<'_>) -> Panel {
    let (profile, sums) = (samples.profile, samples.sums().await);
    let counts = sums.latencies(profile);
    if sums.all.records() > MOST_SPLIT || profile.is_weighted() {
        return split_latency_panel(id, title, &counts, &[], profile.nouns());
    }
    let by_level = ByLevel::new(samples, 0).await;
    split_latency_panel(id, title, &counts, &by_level.parts(), profile.nouns())
}

/// The latencies of loads, with those of one stage split by where they were served.
pub struct ByLevel {
    levels: Vec<Category>,
    pub stages: Rc<memory::Stages>,
}

impl ByLevel {
    pub async fn new(samples: &Samples<'_>, stage: usize) -> Self {
        let (levels, values) = hues::levels(samples).await.into_iter().unzip();
        let split = Split {
            by: DATA_SOURCE,
            values,
        };
        let stages = samples
            .fold((stage, split.clone()), || {
                memory::stages(samples, stage, &split)
            })
            .await;
        Self { levels, stages }
    }

    /// The counts of each level that has any.
    pub fn parts(&self) -> Vec<(Category, &[u64])> {
        let all = self
            .levels
            .iter()
            .zip(&self.stages.parts)
            .filter(|it| !it.1.is_empty());
        all.map(|(level, counts)| (level.clone(), &counts[..]))
            .collect()
    }
}

/// A histogram of counts by latency, in bins that widen with the latency. Each bar is split among some `parts` of the
/// counts, and a click filters by total latency.
pub fn split_latency_panel(
    id: &str,
    title: &str,
    counts: &[u64],
    parts: &[(Category, &[u64])],
    nouns: &str,
) -> Panel {
    let sum = |counts: &[u64]| counts.iter().fold(0, |all, it| it.saturating_add(all));
    let total = sum(counts);
    let (first, last) = (
        counts.iter().position(|&count| count > 0).unwrap_or(0),
        counts.iter().rposition(|&count| count > 0),
    );
    let (mut bars, mut ends, mut low) = (Vec::new(), Vec::new(), 0_usize);
    while last.is_some_and(|last| low <= last) {
        // Four bins for each power of two. Their widths grow evenly, or a step in width would look like a peak.
        let mut edges = (0..).map(|quarter| (f64::from(quarter) / 4.0).exp2().round() as usize);
        let end = edges.find(|&edge| edge > low).unwrap_or(usize::MAX);
        let is_open = end >= counts.len();
        let range = if is_open {
            format!("{low}-")
        } else if end == low + 1 {
            low.to_string()
        } else {
            format!("{low}-{}", end - 1)
        };
        let count = sum(&counts[low..end.min(counts.len())]);
        if end > first {
            let words = if is_open {
                format!("{low} or more")
            } else {
                range.replace('-', "–")
            };
            let text = format!(
                "{words} cycles: {} {nouns} · {}",
                format::count(count),
                format::share(count, total)
            );
            bars.push(Bar {
                label: low.to_string(),
                value: count as f64,
                text,
                link: Link::to(LATENCY.key, range),
                parts: parts
                    .iter()
                    .map(|it| sum(it.1.get(low..end.min(it.1.len())).unwrap_or_default()))
                    .collect(),
                hue: None,
            });
            ends.push(end);
        }
        low = end;
    }
    let percentile = |percent| percentile(counts, total, percent);
    let mark = |percent| {
        let cycles = percentile(percent);
        (
            ends.partition_point(|&end| end as u64 <= cycles) as u32,
            format!("p{percent}: {}", format::count(cycles)),
        )
    };
    let marks = [50, 99]
        .into_iter()
        .filter(|_| total > 0)
        .map(mark)
        .collect();
    let mut note = match total {
        0 => String::new(),
        _ => format!(
            "Median {} cycles, 90th percentile {}, 99th {}. Bins widen with the latency.",
            format::count(percentile(50)),
            format::count(percentile(90)),
            format::count(percentile(99))
        ),
    };
    if let Some(limit @ (0xfff | 0xffff)) = last {
        note += &format!(
            " The counter stops at {}, so that means at least so long.",
            format::count(limit as u64)
        );
    }
    Panel::new(
        id,
        title,
        Body::Histogram(Histogram {
            x_title: "cycles".to_owned(),
            y_title: nouns.to_owned(),
            bars,
            legend: parts.iter().map(|it| it.0.clone()).collect(),
            marks,
            logarithmic: true,
        }),
    )
    .note(note)
}

fn percentile(counts: &[u64], total: u64, percent: u128) -> u64 {
    let mut seen = 0;
    let at = counts.iter().position(|&count| {
        seen += u128::from(count);
        seen * 100 >= u128::from(total) * percent
    });
    at.unwrap_or(0) as u64
}
