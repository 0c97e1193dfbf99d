//! A dump's tracks that say why it was slow: its cycles by top-down category, or its SVE operations by predicate.

use engine::readings::Quantity;
use engine::{Dimension, Measure, Readings, Selection};
use report::{Category, Hue, Series, Track, parameter};
use spe::Predicate;

use super::colours;
use super::tracks::Tracks;
use crate::dump::{series, topdown};
use crate::hues;
use crate::params::Params;

const PREDICATES: [(Predicate, &str); 3] = [
    (Predicate::Full, "sve_predicate_full_percentage"),
    (Predicate::Partial, "sve_predicate_partial_percentage"),
    (Predicate::Empty, "sve_predicate_empty_percentage"),
];

/// An event, and the metrics that say what it was made of.
pub struct Split<'s> {
    pub title: &'static str,
    pub height: Quantity<'s>,
    shares: Vec<(Category, Quantity<'s>)>,
}

/// The colour of a metric that has its own.
pub fn hue(metric: &str) -> Option<Hue> {
    let predicate = PREDICATES.iter().find(|it| it.1 == metric);
    predicate
        .map(|it| hues::of_predicate(it.0))
        .or_else(|| topdown::hue_of(metric))
}

impl<'s> Split<'s> {
    /// `height` has the words of which the event's name may hold one.
    fn new(
        readings: &'s Readings,
        title: &'static str,
        height: &[&str],
        shares: &[(&str, &[&str])],
    ) -> Option<Self> {
        let share = |&(label, names): &(&str, &[&str])| {
            let metric = names.iter().find_map(|name| readings.metric(name))?;
            let category = Category {
                name: label.to_owned(),
                hue: hue(&metric.name)?,
                link: series::link(readings, &metric.id),
            };
            Some((category, metric))
        };
        let shares = shares.iter().map(share).collect::<Option<_>>()?;
        let is_height = |event: &Quantity| {
            let name = event.name.to_lowercase();
            height.iter().any(|word| name.contains(word)) && !name.contains("stall")
        };
        let height = readings.events().into_iter().find(is_height);
        Some(Self {
            title,
            height: height.or_else(|| readings.main_event())?,
            shares,
        })
    }

    /// The one that suits the tab, of those whose shares are each one number in several groups of `by`, or in all.
    pub async fn of(
        readings: &'s Readings<'_>,
        params: &Params,
        by: Option<Dimension>,
    ) -> Option<Self> {
        let predicates = PREDICATES.each_ref();
        let predicates = predicates.map(|it| (it.0.name(), std::slice::from_ref(&it.1)));
        let mut all = [
            Self::new(readings, "Top-down", &["cycle", "slots"], &topdown::SLOTS),
            Self::new(readings, "Stalls", &["cycle"], &topdown::STALLS),
            Self::new(readings, "Predicates", &["sve_pred_spec"], &predicates),
        ];
        if params.view.get(parameter::TAB) == Some("sve") {
            all.rotate_right(1);
        }
        for split in all.into_iter().flatten() {
            let measures = split.measures();
            let table = readings.table(by.as_slice(), &measures).await;
            let is_whole =
                |row| (0..measures.len()).all(|at| table.value(row, at).number().is_some());
            let whole = (0..table.len()).filter(|&row| is_whole(row)).count();
            if whole > 1 || whole == 1 && by.is_none() && split.height.variants.len() == 1 {
                return Some(split);
            }
        }
        None
    }

    fn measures(&self) -> Vec<Measure> {
        let measure = |it: &(_, Quantity)| Measure::Named((&*it.1.id).into());
        self.shares.iter().map(measure).collect()
    }

    /// Adds the legend, and a track for each of some rows of the event, each with its group.
    pub async fn add(
        &self,
        readings: &Readings<'_>,
        params: &Params,
        by: Option<Dimension>,
        rows: Vec<(u64, Series)>,
        tracks: &mut Tracks,
    ) {
        let timeline = &mut tracks.timeline;
        timeline.legend = self.shares.iter().map(|it| it.0.clone()).collect();
        let mut groups = Vec::from_iter(rows.iter().map(|it| it.0));
        groups.sort_unstable();
        groups.dedup();
        let (bins, measures) = (timeline.bins, self.measures());
        let grid = readings.over_time(by, &groups, bins, &measures).await;
        let mut measure = series::scale(&self.height);
        measure.unit.insert_str(0, &self.height.name);
        for (group, series) in rows {
            let mut track = Track {
                measure: measure.clone(),
                series,
                ..Track::default()
            };
            let own = &grid[groups.partition_point(|&it| it < group)];
            // HiSilicon's shares are fractions.
            let whole = |entry: usize| {
                if self.shares[entry].1.unit == "%" {
                    100.0
                } else {
                    1.0
                }
            };
            let part =
                |entry: usize, bin: usize| (own[entry].sums[bin] / whole(entry)).clamp(0.0, 1.0);
            let is_tall = colours::is_tall(&track, timeline.track_count, params) || by.is_none();
            (track.leaders, track.shares) =
                colours::stack(own.len(), bins.len(), 1.0, is_tall, part);
            let guesses = &mut track.series.guesses;
            guesses.extend(own.iter().flat_map(|it| &it.guesses));
            guesses.sort_unstable();
            guesses.dedup();
            timeline.tracks.push(track);
        }
    }
}
