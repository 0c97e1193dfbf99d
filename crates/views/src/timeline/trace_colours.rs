//! The colours of a trace's tracks. Packets say which thread ran; for the code, the view is decoded again.

use std::ops::Range;

use engine::dimension::{FUNCTION, MODULE, Subject, THREAD};
use engine::samples::Split;
use engine::{Calls, Dimension, Filter, Measure, Selection, measure};
use report::{Bins, order};

use super::colours::{self, Parts};
use super::tracks::Tracks;
use crate::hues;
use crate::params::Params;

/// So many bytes of trace are decoded again without being asked for.
const QUICK: u64 = 2 << 20;

/// The tracks that show a trace's activity.
pub struct Drawn {
    /// Without one, all is in one track.
    pub by: Option<Dimension>,
    pub groups: Vec<u64>,
    pub height: Measure,
    pub places: Range<usize>,
}

fn is_of_context(by: Dimension) -> bool {
    by.subject == Subject::Context
}

async fn choose(trace: &Calls<'_>, params: &Params, tracks: &mut Tracks) {
    let (mut offered, available) = (vec![FUNCTION, MODULE, THREAD], trace.dimensions());
    offered.retain(|it| available.contains(it));
    let mut offered = Vec::from_iter(offered.into_iter().map(Some).chain([None]));
    if trace.capture.size() > QUICK {
        order::sort_by_key(&mut offered, |it| it.is_some_and(|it| !is_of_context(it)));
    }
    let by = colours::choose(offered, params, tracks);
    let largest = async |trace: &Calls<'_>, by: Dimension| match is_of_context(by) {
        true => trace.busiest(by, hues::IN_TURN.len()),
        false => colours::largest(trace, by, measure::SHARE).await,
    };
    let categories = match by {
        Some(by) => {
            let usual = largest(&trace.under(Filter::default()), by).await;
            colours::in_turn(by, &usual, &largest(trace, by).await)
        }
        None => Vec::new(),
    };
    tracks.set_palette(by, categories);
}

/// By the height where that adds up over the code, and else by time. Pieces of functions have only instructions.
async fn decoded(whole: &Calls<'_>, filter: &Filter, drawn: &Drawn, bins: Bins) -> Parts {
    use measure::{CALLS, CYCLES, INSTRUCTIONS, SHARE};
    let part = whole.under(filter.clone());
    let measure = [match &drawn.height {
        _ if part.picks_instructions() => INSTRUCTIONS,
        height if [INSTRUCTIONS, CALLS, CYCLES].contains(height) => height.clone(),
        _ => SHARE,
    }];
    let sums = async |trace: &Calls<'_>| {
        let grid = trace.over_time(drawn.by, &drawn.groups, bins, &measure);
        Vec::from_iter(grid.await.into_iter().flatten().map(|it| it.sums))
    };
    colours::fractions(sums(&part).await, &sums(whole).await)
}

/// `subject` is the filter that picks what is selected.
pub async fn add(
    trace: &Calls<'_>,
    params: &Params,
    subject: Option<Filter>,
    drawn: &Drawn,
    tracks: &mut Tracks,
) {
    choose(trace, params, tracks).await;
    let (bins, is_density) = (
        tracks.timeline.bins,
        drawn.height == measure::BRANCH_DENSITY,
    );
    let by = tracks.palette.as_ref().and_then(|it| it.by);
    let is_decoded = !is_density || by.is_some_and(|it| !is_of_context(it));
    let in_view = u128::from(trace.capture.size()) * u128::from(bins.span().len());
    let is_quick = in_view <= u128::from(QUICK) * u128::from(trace.axis.len);
    // Branches are those of all code.
    let whole = if is_density {
        &trace.in_all_code()
    } else {
        trace
    };
    let code = |filter: &Filter| filter.only(|it| !is_of_context(it));
    let subject = subject.map(|it| it.during(None)).and_then(|it| match () {
        () if !trace.under(it.clone()).unapplied().is_empty() => None,
        () if is_decoded => Some(it),
        () if code(&it) == code(&trace.filter) => Some(it.only(is_of_context)),
        () => is_quick.then_some(it),
    });
    let each = async |filters: &[Filter]| -> Vec<Parts> {
        if is_density && !filters.is_empty() && filters.iter().all(|it| code(it).is_empty()) {
            let filters = [std::slice::from_ref(&whole.filter), filters].concat();
            let mut all = whole.branches_under(&filters, drawn.by, &drawn.groups, bins);
            let parts = all.split_off(1).into_iter();
            return parts.map(|it| colours::fractions(it, &all[0])).collect();
        }
        let mut all = Vec::new();
        for filter in filters {
            all.push(decoded(whole, filter, drawn, bins).await);
        }
        all
    };
    let (coloured, own) = (if is_decoded { trace } else { whole }, drawn.places.clone());
    let parts = async |filter: &Filter, split: Option<&Split>| {
        let Some(Split { by, values }) = split else {
            return each(std::slice::from_ref(filter)).await;
        };
        let groups = coloured.groups_or_absent(by);
        let filters = Vec::from_iter(values.iter().map(|it| filter.narrowed(by, &groups, it)));
        let mut found = each(&Vec::from_iter(filters.iter().flatten().cloned()))
            .await
            .into_iter();
        let parts = filters
            .iter()
            .map(|it| it.as_ref().and_then(|_| found.next()));
        parts.map(Option::unwrap_or_default).collect()
    };
    colours::paint(coloured, params, subject, own, tracks, parts).await;
}
