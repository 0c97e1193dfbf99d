//! The functions by how much their calls' durations vary. It needs no pass of its own.

use engine::Calls;
use engine::calls::{CALLS_FOR_P99, Distribution, FEW_CALLS, Totals};
use engine::dimension::FUNCTION;
use report::{Body, Cell, Link, Panel, TableBuilder, Tone, parameter};

use crate::params::Params;
use crate::trace::{duration, duration_cell};

pub fn with_enough_calls<'a>(
    trace: &'a Calls,
    totals: &'a Totals,
) -> impl Iterator<Item = (u32, Distribution<'a>)> {
    let all = 0..trace.flow.outline.functions.len() as u32;
    let all = all.map(|function| (function, Distribution(totals.profile.durations(function))));
    all.filter(|(function, it)| it.calls() >= FEW_CALLS && !trace.is_gap(*function))
}

pub async fn panel(trace: &Calls<'_>, params: &Params) -> Panel {
    let (totals, passing) = (trace.totals().await, trace.passing_functions());
    let passes = |function: u32| passing.as_ref().is_none_or(|all| all[function as usize]);
    let rows = Vec::from_iter(with_enough_calls(trace, &totals).filter(|it| passes(it.0)));
    if rows.is_empty() {
        let text =
            format!("No function has {FEW_CALLS} calls here that were seen from start to end.");
        return Panel::new("slow-functions", "Functions", Body::Text(text));
    }
    let grain = trace.grain();
    let recursive = totals.recursive(trace.flow.outline.functions.len());
    let percentile = |row: usize, percent: u64| {
        let (least, most) = rows[row].1.bounds(percent)?.into_inner();
        let sign = if least == most { "" } else { "≤ " };
        let cell = Cell::Labelled(most as f64, format!("{sign}{}", duration(trace, most)));
        Some(match grain.is_some_and(|grain| most >= grain) {
            true if least == most => cell,
            true => cell.noted(Tone::Plain, format!("at least {}", duration(trace, least))),
            false => cell.noted(
                Tone::Faint,
                "Interpolated: timing packets may lie further apart",
            ),
        })
    };
    let key = |row: usize| &*trace.function(rows[row].0).key;
    let builder = TableBuilder::new(rows.len())
        .text("Function", key)
        .text("Module", |row| trace.module_of(rows[row].0))
        .number("Calls", "", |row| rows[row].1.calls())
        .help("Those seen from start to end")
        .number("p50", "", |row| percentile(row, 50))
        .number("p99", "", |row| percentile(row, 99).filter(|_| rows[row].1.calls() >= CALLS_FOR_P99))
        .help("It takes 100 calls")
        .number("Slowest", "", |row| percentile(row, 100))
        .number("Over the median", "", |row| match recursive[rows[row].0 as usize] {
            true => Cell::Absent.noted(Tone::Plain, "It is recursive, so its calls overlap"),
            false => duration_cell(trace, rows[row].1.excess()),
        })
        .help("At least so much time would go if no call took longer than the median. Callers share in their callees'")
        .sorted()
        .searchable()
        .link(|row| Link::to(FUNCTION.key, key(row)).and(parameter::CALL, ""));
    let note = format!(
        "Those with {FEW_CALLS} calls or more. Durations include time that was not traced. Filter to a function for its exact percentiles, and what makes its slow calls slow."
    );
    Panel::new(
        "slow-functions",
        "Functions",
        params.table("slow-functions", &builder),
    )
    .note(note)
}
