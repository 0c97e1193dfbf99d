//! A trace on the timeline: branch density, when tracing was on, losses, events and frequency. None of these needs the code.

use engine::calls::Activity;
use engine::dimension::{CPU, Subject, THREAD, TIME};
use engine::{Calls, Dimension, Filter, Selection, measure};
use pt::Packet;
use report::{Band, Bins, Link, Mark, Measure, Reading, Series, Span, TimeUnit, Track, parameter};

use super::trace_colours::{self, Drawn};
use super::tracks::Tracks;
use crate::filters;
use crate::params::Params;
use crate::trace::stream_name;

fn bands(bins: Bins, flags: &[bool], lost: bool, tip: &str) -> Vec<Band> {
    let (mut bands, mut first) = (Vec::new(), 0);
    for run in flags.chunk_by(bool::eq) {
        let span = Span(bins.span_of(first).0, bins.span_of(first + run.len() - 1).1);
        bands.extend(run[0].then(|| Band {
            span,
            lost,
            tip: tip.to_owned(),
            wait: None,
        }));
        first += run.len();
    }
    bands
}

fn density(trace: &Calls, bins: Bins, row: &Activity, name: String, link: Link) -> Track {
    let mark = |&(at, packet): &(u64, Packet)| Mark {
        at,
        tip: format!("{}: {}", packet.name(), packet.payload()),
    };
    // Packets do not say which code they are of.
    let detail = trace.passing_functions().map_or("", |_| "all code");
    Track {
        measure: Measure::new(
            measure::BRANCH_DENSITY.title(),
            Reading::Total,
            "branches",
            "",
        ),
        series: Series {
            name,
            link,
            detail: detail.to_owned(),
            // Rounded, since a part of a branch means nothing.
            sums: row.branches.iter().map(|it| it.round()).collect(),
            counts: row.branches.iter().map(|&it| (it >= 0.5).into()).collect(),
            ..Series::default()
        },
        marks: row.events.iter().map(mark).collect(),
        bands: [
            bands(bins, &row.on, false, "Tracing is on"),
            bands(bins, &row.lost, true, "Trace is lost here"),
        ]
        .concat(),
        ..Track::default()
    }
}

fn frequency(row: &Activity, name: String) -> Track {
    let ratios = || row.ratio.iter();
    Track {
        measure: Measure::new("Frequency", Reading::Level, "MHz", ""),
        series: Series {
            name,
            detail: "frequency".to_owned(),
            sums: ratios()
                .map(|&(sum, time)| (100.0 * sum / time.max(1.0)).round())
                .collect(),
            counts: ratios().map(|&(_, time)| (time > 0.0).into()).collect(),
            ..Series::default()
        },
        ..Track::default()
    }
}

/// A trace that names neither its CPU nor its thread has one track. Gives the group of each.
fn add_densities(trace: &Calls, by: Option<Dimension>, tracks: &mut Tracks) -> Vec<u64> {
    let bins = tracks.timeline.bins;
    let Some(by) = by else {
        let claimed = tracks.claim(1);
        let only = claimed.clone().map(|_| {
            density(
                trace,
                bins,
                &trace.activity_of_all(bins),
                stream_name(trace, 0),
                Link::default(),
            )
        });
        tracks.timeline.tracks.extend(only);
        return vec![0; claimed.len()];
    };
    let (groups, active) = (trace.groups_or_absent(by), trace.active_groups(by));
    let wanted = &active[tracks.claim(active.len())];
    for (row, &number) in trace
        .activity_of_groups(by, wanted, bins)
        .iter()
        .zip(wanted)
    {
        let group = groups.group(number);
        let link = filters::link(by, &group);
        tracks
            .timeline
            .tracks
            .push(density(trace, bins, row, group.label, link));
    }
    wanted.to_vec()
}

/// Any other measure decodes the view's part of the trace again.
async fn add_decoded(
    trace: &Calls<'_>,
    params: &Params,
    by: Dimension,
    height: &engine::Measure,
    tracks: &mut Tracks,
) -> Vec<u64> {
    let (mut params, first) = (params.clone(), tracks.timeline.tracks.len());
    params.view = params
        .view
        .with(parameter::TRACKS, by.id)
        .with(parameter::HEIGHT, height.id());
    let added = tracks.add_groups(trace, &params).await;
    if [measure::SELF_TIME, measure::TOTAL_TIME].contains(height) {
        let unit = if trace.axis.unit == TimeUnit::Ticks {
            "ticks"
        } else {
            "ns"
        };
        tracks.timeline.tracks[first..]
            .iter_mut()
            .for_each(|track| track.measure.unit = unit.to_owned());
    }
    added.map(|it| it.groups).unwrap_or_default()
}

pub async fn add(trace: &Calls<'_>, params: &Params, subject: Option<Filter>, tracks: &mut Tracks) {
    let strip = trace
        .under(Filter::default())
        .activity_of_all(tracks.timeline.overview_bins);
    tracks.timeline.overview = strip.branches.iter().map(|it| it.round()).collect();

    // The selection is drawn over the tracks, so it does not narrow them.
    let trace = &trace.under(trace.filter.during(None));
    let mut heights = trace.measures();
    heights.retain(|it| ![measure::SHARE, measure::BRANCH_DENSITY].contains(it));
    let can_show =
        |it: Dimension| it != TIME && (it.subject == Subject::Context || !heights.is_empty());
    let (mut by_choice, by) = params.dimension(parameter::TRACKS, trace, &[CPU, THREAD], can_show);
    let is_named = |it: Dimension| params.view.get(parameter::TRACKS) == Some(it.id);
    let by = by.filter(|&it| it.subject == Subject::Context || is_named(it));
    if let (None, report::Input::Choice(options)) = (
        trace.groups(CPU).or(trace.groups(THREAD)),
        &mut by_choice.input,
    ) {
        options.insert(0, (String::new(), "Nothing".to_owned()));
        by_choice.value = by.map_or("", |it| it.id).to_owned();
    }
    match by.map(|it| it.subject) {
        None => heights = vec![measure::BRANCH_DENSITY],
        Some(Subject::Context) => heights.insert(0, measure::BRANCH_DENSITY),
        Some(Subject::CodePart) => heights.truncate(1),
        Some(_) => {}
    }
    let (height_choice, height) = params.measure(parameter::HEIGHT, heights);
    tracks.offer(by_choice);
    tracks.offer(height_choice);
    let height = height.unwrap_or(measure::BRANCH_DENSITY);
    let first = tracks.timeline.tracks.len();
    let groups = match by.filter(|_| height != measure::BRANCH_DENSITY) {
        Some(by) => add_decoded(trace, params, by, &height, tracks).await,
        None => add_densities(trace, by, tracks),
    };
    let places = first..tracks.timeline.tracks.len();
    let drawn = Drawn {
        by,
        groups,
        height,
        places,
    };
    trace_colours::add(trace, params, subject, &drawn, tracks).await;

    let mut clocked = trace.streams();
    clocked.retain(|&stream| trace.surveys[stream].count(Packet::Cbr(0)) > 0);
    let wanted = &clocked[tracks.claim(clocked.len())];
    for (row, &stream) in trace
        .activity_of_streams(wanted, tracks.timeline.bins)
        .iter()
        .zip(wanted)
    {
        tracks
            .timeline
            .tracks
            .push(frequency(row, stream_name(trace, stream)));
    }
}
