//! Long stretches of a capture in which nothing was recorded.

use engine::{Calls, Filter, Samples, Selection};
use report::{Bins, Span, format, parameter};

use crate::params::Params;

const BINS: u32 = 512;
/// A stretch is long if it takes at least one in so many of the axis.
const LONG: usize = 5;
/// A heatmap may leave out one record in so many.
const STRAYS: u64 = 100;

/// In order. A trace and samples that share an axis must both be idle.
pub async fn stretches(calls: Option<&Calls<'_>>, samples: Option<&Samples<'_>>) -> Vec<Span> {
    let len = calls
        .map(|it| it.axis.len)
        .max(samples.map(|it| it.profile.axis.len));
    let bins = Bins::aligned(Span(0, len.unwrap_or(0).max(1)), BINS);
    let mut is_idle = vec![len.is_some(); bins.len()];
    if let Some(calls) = calls {
        let activity = calls.under(Filter::default()).activity_of_all(bins);
        for (bin, is_idle) in is_idle.iter_mut().enumerate() {
            *is_idle &= activity.branches[bin] == 0.0 && !activity.on[bin] && !activity.lost[bin];
        }
    }
    if let Some(samples) = samples.map(Samples::unfiltered) {
        let grid = samples
            .over_time(None, &[0], bins, &samples.measures()[..1])
            .await;
        (is_idle.iter_mut().zip(&grid[0][0].counts))
            .for_each(|(is_idle, &count)| *is_idle &= count == 0);
    }
    let mut first = 0;
    let long = |run: &[bool]| {
        first += run.len();
        let span = Span(bins.span_of(first - run.len()).0, bins.span_of(first - 1).1);
        (run[0] && run.len() * LONG >= bins.len() && run.len() < bins.len()).then_some(span)
    };
    is_idle.chunk_by(bool::eq).filter_map(long).collect()
}

pub fn is_folded(params: &Params) -> bool {
    params.declared_choice(parameter::IDLE, |_| true).value == "fold"
}

/// How many times finer a picture of `span` must be, once its idle stretches take no room.
pub fn magnification(idle: &[Span], span: Span) -> u64 {
    let folded: u64 = idle
        .iter()
        .filter_map(|it| it.within(span))
        .map(Span::len)
        .sum();
    span.len().checked_div(span.len() - folded).unwrap_or(1)
}

/// The span of a heatmap, which cannot fold, with a sentence on what that leaves out.
///
/// It is the selection, or else the part between idle stretches that has nearly all records, or else the whole axis.
pub async fn heatmap_span(samples: &Samples<'_>, params: &Params) -> (Span, String) {
    let (axis, mut idle) = (samples.profile.axis, Vec::new());
    if samples.filter.time.is_none() && is_folded(params) {
        idle = stretches(None, Some(samples)).await;
    }
    let starts = [0].into_iter().chain(idle.iter().map(|it| it.1));
    let parts = starts.zip(idle.iter().map(|it| it.0).chain([axis.len]));
    let all = samples.sums().await.all.records();
    for (start, end) in parts.filter(|(start, end)| !idle.is_empty() && start < end) {
        let part = samples.under(samples.filter.during(Some(Span(start, end))));
        let others = all - part.sums().await.all.records();
        if others * STRAYS <= all && all > 0 {
            let (span, others) = (
                format::span(Span(start, end), axis.unit),
                format::counted(others, samples.profile.noun()),
            );
            return (
                Span(start, end),
                format!(" It shows {span}; the rest is idle but for {others}."),
            );
        }
    }
    (params.selected(axis), String::new())
}
