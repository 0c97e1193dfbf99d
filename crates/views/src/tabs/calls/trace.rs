//! A trace in the Calls tab: the flame chart, one function's durations, the functions and the call tree.

use engine::calls::{Distribution, FEW_CALLS, Totals};
use engine::dimension::FUNCTION;
use engine::{Calls, Selection, Value, measure};
use pt::{Branch, Cost};
use report::{Body, Cell, Control, Link, Panel, TableBuilder, Tone, format, parameter};

use super::{flame, listing};
use crate::cells;
use crate::params::Params;
use crate::trace::{
    ChosenCall, basis, duration, duration_cell, histogram, only_function, thread_link,
};

/// An IPC over fewer cycles than this is faint.
const FEW_CYCLES: u64 = 1000;

pub async fn panels(trace: &Calls<'_>, params: &Params) -> Vec<Panel> {
    let mut panels = vec![flame::panel(trace, params).await];
    if trace.has_flow() {
        let totals = trace.totals().await;
        panels.extend(only_function(trace).map(|function| durations(trace, &totals, function)));
        panels.extend(listing::instructions(trace, params).await);
        panels.push(functions(trace, params).await);
        panels.push(tree(trace, params, &totals).await);
    }
    panels
}

fn link(key: &str) -> Link {
    Link::to(FUNCTION.key, key).and(parameter::CALL, "")
}

fn ipc(cost: Cost) -> Cell {
    let ipc = cost.instructions as f64 / cost.cycles as f64;
    let cell = Cell::number(ipc);
    match cost.cycles {
        _ if cost.instructions == 0 || cost.cycles == 0 => Cell::Absent,
        ..FEW_CYCLES => cell.noted(
            Tone::Faint,
            format!("over only {}", format::counted(cost.cycles, "cycle")),
        ),
        _ => cell,
    }
}

/// Adds the columns that the table and the tree share. `costs` gives a row's calls, own cost and total cost.
fn with_costs<'a>(
    builder: TableBuilder<'a>,
    trace: &'a Calls,
    has_time: bool,
    costs: impl Fn(usize) -> (u64, Cost, Cost) + Copy + 'a,
) -> TableBuilder<'a> {
    let some = |count: u64| (count > 0).then_some(count);
    builder
        .number("Calls", "", move |row| some(costs(row).0))
        .help("Those whose start was seen")
        .number("Self time", "", move |row| {
            duration_cell(trace, costs(row).1.time)
        })
        .help("Interpolated between timing packets")
        .only_if(has_time && trace.is_timed())
        .number("Total time", "", move |row| {
            duration_cell(trace, costs(row).2.time)
        })
        .help("With its callees, while tracing was on")
        .only_if(has_time && trace.is_timed())
        .number("Self instructions", "", move |row| {
            some(costs(row).1.instructions)
        })
        .number("Total instructions", "", move |row| {
            some(costs(row).2.instructions)
        })
        .number("IPC", "", move |row| ipc(costs(row).1))
        .help("Its own instructions for each cycle. A CYC packet spans several branches, so a very short function shares in its neighbours' cycles")
        .only_if(has_time && trace.has_cycles())
}

async fn functions(trace: &Calls<'_>, params: &Params) -> Panel {
    use measure::{CALLS, CYCLES, INSTRUCTIONS, SELF_TIME, SHARE, TOTAL_INSTRUCTIONS, TOTAL_TIME};
    let measures = [
        SHARE,
        CALLS,
        INSTRUCTIONS,
        SELF_TIME,
        CYCLES,
        TOTAL_INSTRUCTIONS,
        TOTAL_TIME,
    ];
    let table = trace.table(&[FUNCTION], &measures).await;
    let costs = |row: usize| {
        let [
            calls,
            instructions,
            time,
            cycles,
            all_instructions,
            all_time,
        ] = [1, 2, 3, 4, 5, 6].map(|at| table.value(row, at).amount());
        (
            calls,
            Cost {
                instructions,
                time,
                cycles,
            },
            Cost {
                instructions: all_instructions,
                time: all_time,
                cycles: 0,
            },
        )
    };
    let function = |row: usize| table.key(row, 0) as u32;
    let builder = TableBuilder::new(table.len())
        .text("Function", |row| &*trace.function(function(row)).key)
        .text("Module", |row| trace.module_of(function(row)))
        .number("Self share", "", |row| {
            cells::cell(table.value(row, 0), trace.axis.unit)
        })
        .sorted()
        .searchable()
        .link(|row| link(&trace.function(function(row)).key));
    let builder = with_costs(builder, trace, table.total(1) != Value::Absent, costs);
    let note = format!(
        "Shares are of the {}. Filter to a function, and the flame chart has the durations of its calls.",
        basis(trace)
    );
    Panel::new(
        "pt-functions",
        "Functions",
        params.table("pt-functions", &builder),
    )
    .note(note)
}

/// The rows of a tree that cost at least `least`. With some functions, only the paths that lead to them or come from them.
fn pruned(tree: &[Branch], least: u64, is_picked: impl Fn(&Branch) -> bool) -> Vec<usize> {
    // The present path, and how much of it has been kept.
    let (mut rows, mut path, mut kept, mut inside) = (Vec::new(), Vec::new(), 0, None);
    for (index, branch) in tree
        .iter()
        .enumerate()
        .filter(|(_, branch)| branch.total.time >= least)
    {
        path.truncate(branch.depth as usize);
        kept = kept.min(path.len());
        path.push(index);
        inside = inside.filter(|&depth| depth < branch.depth);
        if is_picked(branch) {
            inside = inside.or(Some(branch.depth));
        }
        if inside.is_some() {
            rows.extend(&path[kept..]);
            kept = path.len();
        }
    }
    rows
}

async fn tree(trace: &Calls<'_>, params: &Params, totals: &Totals) -> Panel {
    let (threads, passing) = (trace.threads(), trace.passing_functions());
    let is_picked = |branch: &Branch| {
        let both = passing.as_ref().zip(branch.node.function);
        both.is_some_and(|(all, function)| all.get(function as usize) == Some(&true))
    };
    let choice = params.declared_choice(parameter::TREE, |_| true);
    let whole = match passing {
        Some(_) => trace.time_under_picked().await,
        None => totals.all.time,
    };
    let least = choice.value.parse().map_or(0, |parts: u64| whole / parts);
    let rows = pruned(&totals.tree, least, |it| passing.is_none() || is_picked(it));
    let branch = |row: usize| &totals.tree[rows[row]];
    let function = |row: usize| branch(row).node.function.map(|id| &*trace.function(id).key);
    let thread = |row: usize| &threads[branch(row).thread as usize];
    let builder = TableBuilder::new(rows.len())
        .text("Function", |row| {
            function(row).map_or_else(|| thread(row).label(), str::to_owned)
        })
        .number("Total share", "", |row| {
            Cell::Portion(branch(row).total.time, totals.all.time)
        })
        .depth(|row| branch(row).depth.min(u16::MAX.into()) as u16)
        .marked(|row| is_picked(branch(row)))
        .link(|row| match function(row) {
            Some(key) => link(key),
            None => thread_link(thread(row)),
        });
    let builder = with_costs(builder, trace, true, |row| {
        (
            branch(row).node.calls,
            branch(row).node.own,
            branch(row).total,
        )
    });
    let paths = match passing {
        Some(_) => {
            "The paths through the code that the filters pick, with whole functions and shares of all code. "
        }
        None => "",
    };
    let panel = Panel::new("pt-tree", "Call tree", params.table("pt-tree", &builder));
    panel
        .note(format!(
            "{paths}A function that calls itself stays in one row."
        ))
        .control(choice)
}

fn durations(trace: &Calls, totals: &Totals, function: u32) -> Panel {
    let (distribution, title) = (
        Distribution(totals.profile.durations(function)),
        format!("Calls of {}", trace.function(function).key),
    );
    let (Some(slowest), Some(median)) = (distribution.0.last(), distribution.bounds(50)) else {
        return Panel::new(
            "pt-durations",
            title,
            Body::Text("No call of it was seen from start to end here.".to_owned()),
        );
    };
    let (slowest, calls) = (ChosenCall::slowest(slowest), distribution.calls());
    let histogram = histogram(trace, distribution, ChosenCall::reveal, |it| {
        format!("p{it}")
    });
    let note = format!(
        "{} seen from start to end, with any time that was not traced. Half took {} or less, the slowest {}. Click a bar for its slowest call.",
        format::counted(calls, "call"),
        duration(trace, *median.end()),
        duration(trace, slowest.span.len()),
    );
    let panel = Panel::new("pt-durations", title, Body::Histogram(histogram))
        .note(note)
        .control(Control::button("Slowest call", slowest.reveal()))
        .control(Control::button("Code", Link::to(parameter::TAB, "code")));
    match trace.is_timed() && calls >= FEW_CALLS {
        true => panel.control(Control::button(
            "Why slow",
            Link::to(parameter::TAB, "slow"),
        )),
        false => panel,
    }
}
