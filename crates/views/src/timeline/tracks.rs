//! A track for each group of any dimension, as high as any measure.

use std::ops::Range;

use engine::dimension::{CPU, MODULE, RUN, Subject, THREAD, TIME};
use engine::measure::Formula;
use engine::{Dimension, Measure, Selection};
use report::{Category, Control, Timeline, Track, order, parameter};

use crate::params::Params;
use crate::{cells, series};

/// The timeline being made. Its `bins` and `overview_bins` are set.
pub struct Tracks {
    pub timeline: Timeline,
    pub(super) wanted: Range<usize>,
    /// The first source chooses it, since all share one legend.
    pub(super) palette: Option<Palette>,
}

/// What the legend's entries stand for.
pub(super) struct Palette {
    pub by: Option<Dimension>,
    /// For each, the value of a filter that picks it.
    pub values: Vec<String>,
}

/// The tracks that a source has just added, which are the timeline's last.
pub struct Added {
    pub by: Dimension,
    pub height: Measure,
    /// The group of each.
    pub groups: Vec<u64>,
}

impl Tracks {
    /// Announces so many more tracks, and returns which of them to push now.
    pub fn claim(&mut self, count: usize) -> Range<usize> {
        let before = self.timeline.track_count as usize;
        self.timeline.track_count += count as u32;
        let local = |track: usize| track.saturating_sub(before).min(count);
        local(self.wanted.start)..local(self.wanted.end)
    }

    /// Two sources in one file share the first one's control.
    pub fn offer(&mut self, control: Control) {
        if self
            .timeline
            .controls
            .iter()
            .all(|other| other.key != control.key)
        {
            self.timeline.controls.push(control);
        }
    }

    pub fn set_palette(&mut self, by: Option<Dimension>, entries: Vec<(Category, String)>) {
        let values;
        (self.timeline.legend, values) = entries.into_iter().unzip();
        self.palette = Some(Palette { by, values });
    }

    /// The first source's first measure fills the strip.
    pub async fn set_overview(&mut self, everything: &dyn Selection) {
        if self.timeline.overview.is_empty() {
            let measures = everything.measures();
            let strip = everything
                .over_time(None, &[0], self.timeline.overview_bins, &measures[..1])
                .await;
            self.timeline.overview = strip
                .into_iter()
                .flatten()
                .flat_map(|series| series.sums)
                .collect();
        }
    }

    pub async fn add_groups(
        &mut self,
        selection: &dyn Selection,
        params: &Params,
    ) -> Option<Added> {
        let (by_choice, by) = params.dimension(
            parameter::TRACKS,
            selection,
            &[RUN, CPU, THREAD, MODULE],
            |it| it != TIME,
        );
        let (measures, by) = (selection.measures(), by?);
        let has_height = |it: &&Measure| {
            it.definition()
                .is_none_or(|it| !matches!(it.formula, Formula::Portion | Formula::LaneUse))
        };
        let mut heights = Vec::from_iter(measures.iter().filter(has_height).cloned());
        if params.view.get(parameter::TAB) == Some("memory") {
            order::sort_by_key(&mut heights, |it| *it != engine::measure::TOTAL_LATENCY);
        }
        let option = |it: Measure| {
            let (id, title) = (it.id().to_owned(), cells::title(selection, &it).to_owned());
            (it, id, title)
        };
        let (height_choice, height) =
            params.choose(parameter::HEIGHT, heights.into_iter().map(option));
        let height = height?;
        self.offer(by_choice);
        self.offer(height_choice);

        // CPUs and threads keep their order. Of anything else there can be thousands, so the largest come first.
        let counted = if selection.facets().profile.is_some() && by.subject == Subject::Context {
            &[]
        } else {
            &measures[..1]
        };
        let table = selection.table(&[by], counted).await;
        let wanted = self.claim(table.len());
        let rows = match by.subject {
            Subject::Context => wanted.collect(),
            _ => table.top(0, wanted.end).split_off(wanted.start),
        };
        let groups: Vec<u64> = rows.iter().map(|&row| table.key(row, 0)).collect();
        let all = selection
            .over_time(
                Some(by),
                &groups,
                self.timeline.bins,
                std::slice::from_ref(&height),
            )
            .await;
        let track = |(&row, sums): (&usize, engine::Series)| Track {
            measure: series::scale(selection, &height),
            series: series::named(by, table.group(row, 0), sums),
            ..Track::default()
        };
        self.timeline
            .tracks
            .extend(rows.iter().zip(all.into_iter().flatten()).map(track));
        Some(Added { by, height, groups })
    }
}
