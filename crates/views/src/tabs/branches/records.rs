//! SPE's branch records, which are samples of all branches, taken or not.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::rc::Rc;

use engine::dimension::{INSTRUCTION, OP};
use engine::measure::{BRANCHES, MISPREDICT, MISPREDICTS, TAKEN, is_taken};
use engine::samples::branches::{flow, flow_from};
use engine::{Count, Samples, Selection};
use model::SampledOp;
use report::{Body, Cell, Fact, Panel, format, parameter};
use rustc_hash::FxHashMap;
use spe::{Class, events};

use super::edges::{self, Exits, exits};
use crate::cells;
use crate::hues;
use crate::params::Params;

/// An edge takes about 300 bytes, and a JIT can have millions.
const MOST_BRANCHES: usize = 1 << 16;

pub const TITLE: &str = "Branches by mispredicts";

pub async fn figures(samples: &Samples<'_>) -> Panel {
    let sums = samples.sums().await;
    let (all, branches) = (sums.all, sums.all[Count::Branches]);
    let share = |title: &str, test: &dyn Fn(&SampledOp) -> bool| {
        let part = sums.count(samples.profile, |op| op.is(Class::Branch) && test(op));
        Fact::new(title, format::share(part, branches)).detail(format!(
            "{} of {} branches",
            format::count(part),
            format::count(branches)
        ))
    };
    let tiles = vec![
        Fact::new("Branches", format::count(branches)).detail(format!(
            "{} of the records",
            format::share(branches, all.records())
        )),
        share("Mispredicted", &|op| op.has(events::MISPREDICTED)),
        share("Taken", &is_taken),
        share("Conditional", &|op| {
            op.operation
                .is_some_and(spe::Operation::is_conditional_branch)
        }),
        share("Indirect", &|op| {
            op.operation.is_some_and(spe::Operation::is_indirect_branch)
        }),
    ];
    Panel::new("branch-figures", "", Body::Tiles(tiles))
}

pub async fn sites(samples: &Samples<'_>, params: &Params) -> Option<Panel> {
    let samples = &samples.under(samples.filter.with(OP, Class::Branch.name()));
    let (choice, by) = params.dimension(parameter::BRANCHES_BY, samples, &[INSTRUCTION], |it| {
        it != OP
    });
    let by = by?;
    let table = samples.table(&[by], &[BRANCHES, MISPREDICTS, TAKEN]).await;
    let mut rows = Vec::from_iter(0..table.len());
    rows.sort_by_cached_key(|&row| Reverse(table.amount(row, 0)));
    let [branches, mispredicts, taken] = [0, 1, 2].map(|at| {
        let (table, rows) = (&table, &rows);
        move |row: usize| table.amount(rows[row], at)
    });
    // Where branches went is looked up only for the rows in view, unless the order depends on it.
    let (own_flow, known) = (OnceCell::new(), OnceCell::new());
    let instruction = |row: usize| table.key(rows[row], 0) as u32;
    let of_row = |row: usize| -> Option<&Exits> { FxHashMap::get(known.get()?, &instruction(row)) };
    let builder = cells::named(samples, &table, by, &rows)
        .number(BRANCHES.title(), "", branches)
        .number(MISPREDICTS.title(), "", mispredicts)
        .ranked_by(|count| engine::top((0..rows.len()).map(mispredicts), count))
        .sorted()
        .number("Share", "", |row| {
            Cell::Portion(mispredicts(row), table.total(1).amount())
        })
        .help("Of all mispredicts")
        .number(MISPREDICT.title(), "", |row| {
            Cell::Share(mispredicts(row), branches(row))
        })
        .shaded(hues::of_rate(&MISPREDICT))
        .help("Of the row's branches")
        .number(TAKEN.title(), "", |row| {
            Cell::Share(taken(row), branches(row))
        })
        .shaded(hues::of_rate(&TAKEN))
        .text("Kind", |row| of_row(row)?.kind(samples))
        .only_if(by == INSTRUCTION)
        .text("Target", |row| of_row(row)?.target(samples))
        .help("Where it went when it was taken")
        .only_if(by == INSTRUCTION);
    if by == INSTRUCTION {
        let found = match params.rows_in_view("branches", &builder) {
            Some(rows) => Rc::new(
                flow_from(
                    samples,
                    Some(&Vec::from_iter(rows.into_iter().map(instruction))),
                )
                .await,
            ),
            None => flow(samples).await,
        };
        known.get_or_init(|| exits(own_flow.get_or_init(|| found)));
    }
    let body = params.table("branches", &builder);
    Some(Panel::new("branches", TITLE, body).control(choice))
}

/// Those of the branches with the most records.
pub async fn targets(samples: &Samples<'_>, params: &Params) -> Option<Panel> {
    let table = samples.table(&[INSTRUCTION], &[BRANCHES]).await;
    let all = (0..table.len())
        .filter(|&row| table.amount(row, 0) > 0)
        .count();
    if all <= MOST_BRANCHES {
        return edges::targets(samples, params, &*flow(samples).await);
    }
    let busiest = table.top(0, MOST_BRANCHES).into_iter();
    let busiest = Vec::from_iter(busiest.map(|row| table.key(row, 0) as u32));
    let mut panel = edges::targets(samples, params, &flow_from(samples, Some(&busiest)).await)?;
    panel.note += &format!(
        " These are the {} most sampled of {} branches; a filter on the code reaches the others.",
        format::count(MOST_BRANCHES as u64),
        format::count(all as u64),
    );
    Some(panel)
}
