//! A flame chart for each thread, on the shared time axis.

use std::cmp::Reverse;

use engine::Calls;
use engine::dimension::FUNCTION;
use pt::{Gap, Slice};
use report::{Body, Flame, FlameTrack, Frame, Link, Look, Panel, Span, format, order, parameter};

use crate::idle;
use crate::params::Params;
use crate::trace::{ChosenCall, duration};

/// Calls narrower than this many pixels merge.
const NARROWEST: u64 = 3;
const MOST_TRACKS: usize = 24;

/// `passing` says which functions pass the filter.
fn frame(
    trace: &Calls,
    passing: Option<&[bool]>,
    slice: &Slice,
    outermost: i32,
    chosen: Option<ChosenCall>,
) -> Frame {
    let (function, span) = (trace.function(slice.function), Span(slice.start, slice.end));
    let (call, length) = (
        ChosenCall {
            thread: slice.thread,
            span,
        },
        duration(trace, span.len()),
    );
    let instructions = match trace.is_timed() && slice.instructions > 0 {
        true => format!(" · {}", format::counted(slice.instructions, "instruction")),
        false => String::new(),
    };
    let (look, tip, link) = match slice.calls {
        2.. => (
            Look::Crowd,
            format!(
                "and others: {} short calls in {length}\nClick to zoom in",
                format::count(slice.calls.into())
            ),
            Link::default(),
        ),
        _ if slice.function == Gap::Off as u32 => (
            Look::Gap,
            format!("{length} in the kernel, off the CPU or outside a filter"),
            Link::default(),
        ),
        _ if trace.is_gap(slice.function) => (
            Look::Gap,
            format!("{length} of unknown flow"),
            Link::default(),
        ),
        _ => {
            let is_chosen = chosen == Some(call)
                && passing.is_none_or(|all| all.get(slice.function as usize) == Some(&true));
            let bound = if slice.whole {
                ""
            } else {
                "\nIts start or end was not seen"
            };
            let tip = format!(
                "{length}{instructions}\n{}{bound}",
                trace.module_of(slice.function)
            );
            (
                if is_chosen { Look::Marked } else { Look::Plain },
                tip,
                call.link().and(FUNCTION.key, &function.key),
            )
        }
    };
    let (name, look) = match trace.is_gap(slice.function) {
        // With no code at all, the modules are all that there is to tell apart.
        true if slice.function >= Gap::COUNT && !trace.has_flow() => (
            trace.module_of(slice.function),
            if slice.calls > 1 {
                Look::Crowd
            } else {
                Look::Plain
            },
        ),
        true => (&*function.name, Look::Gap),
        false => (&*function.name, look),
    };
    // A call within one tick of the axis still gets a width.
    let span = Span(span.0, span.1.max(span.0 + 1));
    Frame {
        span,
        depth: (slice.depth - outermost) as u16,
        name: name.to_owned(),
        tip,
        link,
        look,
        change: None,
    }
}

pub async fn panel(trace: &Calls<'_>, params: &Params) -> Panel {
    let (span, detail) = (params.view.zoom(trace.axis.whole()), params.detail);
    let mut idle = idle::stretches(Some(trace), None).await;
    idle.retain(|_| idle::is_folded(params));
    let busy = span.len() / idle::magnification(&idle, span);
    let chart = trace
        .chart(
            span,
            busy.saturating_mul(NARROWEST) / u64::from(detail.pixels.max(1)),
        )
        .await;
    let (threads, chosen, passing) = (
        trace.threads(),
        ChosenCall::of(trace, params),
        trace.passing_functions(),
    );
    let thread = |slices: &[Slice]| &threads[slices[0].thread as usize];
    let is_waiting = |slice: &Slice| {
        slice.function == Gap::Off as u32 && slice.start <= span.0 && slice.end >= span.1
    };
    let wanted = trace.passing_threads();
    let is_wanted = |slices: &&[Slice]| wanted.get(slices[0].thread as usize) == Some(&true);
    let mut tracks: Vec<&[Slice]> = chart
        .slices()
        .chunk_by(|a, b| a.thread == b.thread)
        .filter(is_wanted)
        .collect();
    let (all, most) = (tracks.len(), MOST_TRACKS.min(detail.rows as usize));
    let is_chosen = |slices: &[Slice]| chosen.is_some_and(|call| call.thread == slices[0].thread);
    order::sort_by_key(&mut tracks, |slices| {
        (!is_chosen(slices), Reverse(slices.len()))
    });
    tracks.truncate(most);
    // The order stays put during a zoom, except that a thread which only waits makes way.
    let first: Option<u32> = params.view.parse(parameter::FIRST_THREAD);
    order::sort_by_key(&mut tracks, |slices| {
        (
            first != Some(slices[0].thread),
            slices.iter().any(is_waiting),
            thread(slices).tid,
        )
    });
    let track = |slices: &[Slice]| {
        let frames = slices
            .iter()
            .map(|slice| frame(trace, passing.as_deref(), slice, slices[0].depth, chosen));
        FlameTrack {
            name: thread(slices).label(),
            frames: frames.collect(),
        }
    };
    let flame = Flame {
        timed: true,
        span,
        tracks: tracks.into_iter().map(track).collect(),
        ..Flame::default()
    };
    let mut note = match (trace.has_flow(), trace.is_timed()) {
        (false, _) => "Without the code there are no calls, only the module of each address in the trace.",
        (true, true) => "Click a call for its instructions, or Shift-click to zoom to it. Times between timing packets are interpolated.",
        (true, false) => "Click a call for its instructions, or Shift-click to zoom to it.",
    }
    .to_owned();
    if passing.is_some() {
        note += " The chart keeps the calls around the code that the filters pick.";
    }
    if all > most {
        note += &format!(" These are the {most} busiest of {all} threads; filter for another.");
    }
    let body = if all == 0 {
        Body::Text("Nothing was traced here.".to_owned())
    } else {
        Body::Flame(flame)
    };
    Panel::new("pt-flame", "Flame chart", body).note(note)
}
