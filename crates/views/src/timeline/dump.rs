//! A dump's tracks: one for each metric and event, or one for each group of any dimension.

use engine::dimension::CPU;
use engine::readings::Quantity;
use engine::{Dimension, Readings, Selection};
use report::{Input, Series, Track, parameter};

use super::dump_colours::{self, Split};
use super::tracks::Tracks;
use crate::dump::series;
use crate::params::Params;

/// A dump of no more readings of an event has a track for each place at first, if it can colour them.
const FEW_READINGS: usize = 1 << 16;

/// The dimension whose groups have a track each, unless the view is of sums.
async fn divided_by(
    tracks: &mut Tracks,
    readings: &Readings<'_>,
    params: &Params,
) -> Option<Dimension> {
    let (by_choice, by) = series::row_choice(readings, params, parameter::TRACKS);
    let by = by.filter(|_| readings.contexts().len() > 1)?;
    let mut layout = params.declared_choice(parameter::COUNTER_TRACKS, |_| true);
    let is_short = readings.contexts().len() * readings.intervals.len() <= FEW_READINGS;
    // Without a capture above them, naming the tracks is enough.
    if tracks.timeline.track_count == 0
        && params.view.get(parameter::COUNTER_TRACKS).is_none()
        && (params.view.get(parameter::TRACKS) == Some(by.id)
            || by == CPU && is_short && Split::of(readings, params, Some(by)).await.is_some())
    {
        "place".clone_into(&mut layout.value);
    }
    if let Input::Choice(options) = &mut layout.input {
        by.title.clone_into(&mut options[1].1);
    }
    let is_divided = layout.value == "place";
    tracks.offer(layout);
    if let Some(choice) = by_choice.filter(|_| is_divided) {
        tracks.offer(choice);
    }
    is_divided.then_some(by)
}

fn track(quantity: &Quantity, series: Series) -> Track {
    Track {
        measure: series::scale(quantity),
        series: Series {
            hue: dump_colours::hue(&quantity.id),
            ..series
        },
        ..Track::default()
    }
}

/// A track for each group, of the quantity that the view names, or else of the `split`.
async fn add_places(
    tracks: &mut Tracks,
    readings: &Readings<'_>,
    params: &Params,
    by: Dimension,
    split: Option<Split<'_>>,
) {
    let quantities = series::quantities(readings);
    let (mut plot, quantity) = series::plot_choice(params, parameter::PLOT.label, &quantities);
    if let (Some(split), Input::Choice(options)) = (&split, &mut plot.input) {
        options.insert(0, (String::new(), split.title.to_owned()));
    }
    let split = split.filter(|_| params.view.get(parameter::PLOT) != Some(&plot.value));
    if split.is_some() {
        plot.value.clear();
    }
    let Some(quantity) = split.as_ref().map(|it| &it.height).or(quantity) else {
        return;
    };
    tracks.offer(plot);
    let lines = series::lines(readings, quantity, Some(by)).await;
    let lines = &lines[tracks.claim(lines.len())];
    let rows = series::rows(readings, quantity, Some(by), lines, tracks.timeline.bins).await;
    match &split {
        Some(split) => {
            let rows = lines.iter().map(|it| it.group).zip(rows).collect();
            split.add(readings, params, Some(by), rows, tracks).await;
        }
        None => (tracks.timeline.tracks).extend(rows.into_iter().map(|row| track(quantity, row))),
    }
}

/// `readings` cover the whole run.
pub async fn add(tracks: &mut Tracks, readings: &Readings<'_>, params: &Params) {
    if tracks.timeline.overview.is_empty()
        && let Some(event) = readings.main_event()
    {
        let mut strip = readings
            .over_time(
                None,
                &[0],
                tracks.timeline.overview_bins,
                &[event.measure(0)],
            )
            .await;
        tracks.timeline.overview = strip.remove(0).remove(0).sums;
    }
    let by = divided_by(tracks, readings, params).await;
    // The legend may be a capture's.
    let split = Split::of(readings, params, by).await;
    let split = split.filter(|_| tracks.timeline.legend.is_empty());
    if let Some(by) = by {
        return add_places(tracks, readings, params, by, split).await;
    }
    let (quantities, bins) = (series::quantities(readings), tracks.timeline.bins);
    if let Some(split) = split {
        let height = [split.height.measure(0)];
        let sums = readings
            .over_time(None, &[0], bins, &height)
            .await
            .remove(0)
            .remove(0);
        let row = Series {
            name: split.title.to_owned(),
            ..series::summed(readings, &split.height, 0, sums)
        };
        let rows = vec![(0, row); tracks.claim(1).len()];
        split.add(readings, params, None, rows, tracks).await;
    }
    let variants: Vec<_> = quantities
        .iter()
        .flat_map(|it| (0..it.variants.len()).map(move |at| (it, at)))
        .collect();
    let variants = &variants[tracks.claim(variants.len())];
    let measures: Vec<_> = variants.iter().map(|(it, at)| it.measure(*at)).collect();
    let all = readings
        .over_time(None, &[0], bins, &measures)
        .await
        .remove(0);
    for (&(quantity, at), sums) in variants.iter().zip(all) {
        tracks.timeline.tracks.push(track(
            quantity,
            series::summed(readings, quantity, at, sums),
        ));
    }
}
