//! What ran in each bin of a track, or why it was slow, and how much of it is selected.

use std::ops::Range;

use engine::dimension::{DATA_SOURCE, PREDICATE};
use engine::samples::Split;
use engine::{Dimension, Filter, Group, Selection};
use report::{Category, Track, parameter};

use super::tracks::{Palette, Tracks};
use crate::params::Params;
use crate::{filters, hues};

/// Of more tracks than this, only the pinned ones are tall enough for a stack of colours.
const MOST_STACKED: u32 = 32;

/// By track and then bin, a fraction of the bin. Empty stands for none of any.
pub type Parts = Vec<Vec<f64>>;

/// Some amounts as parts of those of the whole tracks.
pub fn fractions(mut amounts: Parts, wholes: &Parts) -> Parts {
    for (own, whole) in amounts.iter_mut().flatten().zip(wholes.iter().flatten()) {
        *own = if *whole > 0.0 { *own / whole } else { 0.0 };
    }
    amounts
}

/// The first of `offered` is the default.
pub fn choose(
    offered: Vec<Option<Dimension>>,
    params: &Params,
    tracks: &mut Tracks,
) -> Option<Dimension> {
    let option = |by: Option<Dimension>| {
        let (id, title) = by.map_or(("none", "Nothing"), |it| (it.id, it.title));
        (by, id.to_owned(), title.to_owned())
    };
    let (control, chosen) = params.choose(parameter::TRACK_COLOUR, offered.into_iter().map(option));
    tracks.offer(control);
    chosen.flatten()
}

/// The groups that get a colour, by a measure.
pub async fn largest(
    selection: &dyn Selection,
    by: Dimension,
    measure: engine::Measure,
) -> Vec<Group> {
    let (by, measure) = ([by], [measure]);
    let table = selection.table(&by, &measure).await;
    let groups = table.top(0, hues::IN_TURN.len()).into_iter();
    Vec::from_iter(groups.map(|row| table.group(row, 0)))
}

/// Colours for the groups that are `shown`, each with the value of a filter that picks it.
///
/// Those that are `usual` without any filter keep their colours.
pub fn in_turn(by: Dimension, usual: &[Group], shown: &[Group]) -> Vec<(Category, String)> {
    let [usual, shown] =
        [usual, shown].map(|all| Vec::from_iter(all.iter().filter(|it| !it.is_absent)));
    let is_free = |&place: &usize| usual.get(place).is_none_or(|group| !shown.contains(group));
    let mut free = (0..hues::IN_TURN.len()).filter(is_free);
    let category = |group: &&Group| {
        let place = usual
            .iter()
            .position(|it| it == group)
            .or_else(|| free.next())?;
        let (name, hue, link) = (
            group.label.clone(),
            hues::IN_TURN[place],
            filters::link(by, group),
        );
        Some((Category { name, hue, link }, group.key.clone()))
    };
    shown.iter().filter_map(category).collect()
}

/// Whether a track is drawn with a stack of colours.
pub fn is_tall(track: &Track, track_count: u32, params: &Params) -> bool {
    let pinned = params.view.get(parameter::PIN).unwrap_or_default();
    track_count <= MOST_STACKED || pinned.lines().any(|name| name == track.series.name)
}

/// A track's [`leaders`](Track::leaders) and [`shares`](Track::shares). `part` takes an entry of the legend and a bin.
///
/// An entry leads only if it is more than what the legend does not list, times `rest`.
pub fn stack(
    entries: usize,
    bins: usize,
    rest: f64,
    is_tall: bool,
    part: impl Fn(usize, usize) -> f64,
) -> (Vec<u8>, Vec<Vec<u8>>) {
    let leader = |bin: usize| {
        let parts = (0..entries).map(|entry| part(entry, bin)).zip(1..);
        let least = rest * (1.0 - parts.clone().map(|it| it.0).sum::<f64>());
        let largest = parts.min_by(|a, b| b.0.total_cmp(&a.0));
        largest
            .filter(|it| it.0 > least.max(0.0))
            .map_or(0, |it| it.1)
    };
    let percentages =
        |entry| Vec::from_iter((0..bins).map(|bin| (100.0 * part(entry, bin)).round() as u8));
    (
        (0..bins).map(leader).collect(),
        (0..entries).filter(|_| is_tall).map(percentages).collect(),
    )
}

/// Colours some tracks by the timeline's palette, and marks the part that passes `subject`.
///
/// `parts` says how much of each track passes a filter, which is no wider than the selection's. With a split, it says
/// so for each of the split's values.
pub async fn paint(
    selection: &dyn Selection,
    params: &Params,
    subject: Option<Filter>,
    own: Range<usize>,
    tracks: &mut Tracks,
    parts: impl AsyncFn(&Filter, Option<&Split>) -> Vec<Parts>,
) {
    let palette = tracks.palette.as_ref().and_then(|Palette { by, values }| {
        let by = by.filter(|&by| selection.groups(by).is_some() && !values.is_empty())?;
        Some(Split {
            by,
            values: values.clone(),
        })
    });
    let by_entry = async |filter: &Filter| match &palette {
        Some(split) => parts(filter, Some(split)).await,
        None => Vec::new(),
    };
    // Beside a predicate or a data source, the rest is only what has none.
    let rest = match &palette {
        Some(split) if [PREDICATE, DATA_SOURCE].contains(&split.by) => 0.0,
        _ => 0.25,
    };
    let whole = by_entry(selection.filter()).await;
    let mut selected = None;
    if let Some(subject) = subject.filter(|it| it != selection.filter()) {
        let all = parts(&subject, None).await.remove(0);
        selected = Some((all, by_entry(&subject).await));
    }
    let timeline = &mut tracks.timeline;
    let (bins, entries, count) = (timeline.bins.len(), whole.len(), timeline.track_count);
    for (at, track) in timeline.tracks[own].iter_mut().enumerate() {
        let is_tall = is_tall(track, count, params);
        let part = |parts: &Parts, bin: usize| parts.get(at).map_or(0.0, |it| it[bin]);
        if entries > 0 {
            let part = |entry: usize, bin| part(&whole[entry], bin);
            (track.leaders, track.shares) = stack(entries, bins, rest, is_tall, part);
        }
        if let Some((all, by_entry)) = &selected {
            track.selected = Vec::from_iter(all[at].iter().map(|it| (100.0 * it).ceil() as u8));
            let part = |entry: usize, bin: usize| {
                part(&by_entry[entry], bin) / all[at][bin].max(f64::MIN_POSITIVE)
            };
            (track.selected_leaders, track.selected_shares) =
                stack(entries, bins, rest, is_tall, part);
        }
    }
}
