//! The timeline: a strip of the whole capture, and a window on the tracks of every source.

mod colours;
mod dump;
mod dump_colours;
mod sample_colours;
mod samples;
mod states;
mod topology;
mod trace;
mod trace_colours;
mod tracks;

use std::ops::Range;

use report::message::Preview;
use report::{Bins, Measure, Reading, Series, Timeline, Track, parameter};

use crate::details::Subject;
use crate::idle;
use crate::params::Params;
use crate::sources::Sources;
pub use tracks::Tracks;

pub const MOST_BINS: u32 = 8192;
/// Folding idle time makes the bins finer, up to about so many in all tracks.
const MOST_CELLS: u64 = 1 << 17;

pub async fn timeline(
    sources: &Sources<'_>,
    params: &Params,
    bins: u32,
    wanted: Range<usize>,
) -> Timeline {
    let (whole, bins) = (
        sources.axis().unwrap_or_default().whole(),
        bins.min(MOST_BINS),
    );
    let readings = sources.readings.as_ref().filter(|it| it.axis().is_some());
    let mut idle = match readings {
        Some(_) => Vec::new(),
        None => idle::stretches(sources.calls.as_ref(), sources.samples.as_ref()).await,
    };
    let choice = (!idle.is_empty()).then(|| params.declared_choice(parameter::IDLE, |_| true));
    idle.retain(|_| idle::is_folded(params));
    let (zoom, contexts) = (
        params.view.zoom(whole),
        sources
            .all()
            .iter()
            .map(|it| it.facets().contexts.len())
            .sum::<usize>(),
    );
    let finest = (MOST_CELLS / contexts.min(wanted.len()).max(1) as u64).min(MOST_BINS.into());
    let fine = u64::from(bins)
        .saturating_mul(idle::magnification(&idle, zoom))
        .min(finest);
    let timeline = Timeline {
        idle,
        overview_bins: Bins::aligned(whole, bins.min(512)),
        bins: Bins::aligned(zoom, bins.max(fine as u32)),
        first_track: wanted.start as u32,
        ..Timeline::default()
    };
    let mut tracks = Tracks {
        timeline,
        wanted,
        palette: None,
    };
    let subject = Subject::of(sources, params).and_then(|it| it.filter);
    if let Some(calls) = &sources.calls {
        trace::add(calls, params, subject.clone(), &mut tracks).await;
    }
    if let Some(samples) = &sources.samples {
        samples::add(samples, params, subject, &mut tracks).await;
    }
    if let Some(readings) = readings {
        dump::add(&mut tracks, &readings.unselected(), params).await;
    }
    tracks.timeline.controls.extend(choice);
    if tracks.timeline.tracks.len() == tracks.timeline.track_count as usize {
        topology::group(sources, &mut tracks.timeline.tracks);
    }
    tracks.timeline
}

/// The first picture of a capture that is still being read.
pub fn preview(
    ingest::Preview {
        caption,
        axis,
        bins,
        cpus,
    }: ingest::Preview,
) -> Preview {
    let track = |(cpu, counts): (Option<u32>, Vec<u32>)| Track {
        measure: Measure::new("Activity", Reading::Total, "", ""),
        series: Series {
            name: cpu.map_or("all CPUs".to_owned(), |cpu| format!("CPU {cpu}")),
            sums: counts.iter().map(|&count| count.into()).collect(),
            counts,
            ..Series::default()
        },
        ..Track::default()
    };
    let tracks: Vec<Track> = cpus.into_iter().map(track).collect();
    Preview {
        caption,
        axis,
        timeline: Timeline {
            bins,
            track_count: tracks.len() as u32,
            tracks,
            ..Timeline::default()
        },
    }
}
