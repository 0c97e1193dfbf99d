//! What Hot spots adds for a trace: its modules, and the addresses that flow came to. Neither needs the code.

use engine::dimension::{FUNCTION, MODULE};
use engine::{Calls, Selection, Value, measure};
use report::{Cell, Link, Panel, TableBuilder, parameter};

use crate::cells;
use crate::params::Params;
use crate::trace::basis;

async fn modules(trace: &Calls<'_>, params: &Params) -> Panel {
    let measures = [measure::SHARE, measure::SELF_TIME, measure::INSTRUCTIONS];
    let table = &*trace.table(&[MODULE], &measures).await;
    let rows = table.top(0, usize::MAX);
    let mut builder = cells::named(trace, table, MODULE, &rows);
    for (at, measure) in measures
        .iter()
        .enumerate()
        .filter(|it| table.total(it.0) != Value::Absent)
    {
        let rows = &rows;
        builder = cells::measure_column(builder, trace, measure, move |row| {
            table.value(rows[row], at)
        });
    }
    let note = format!(
        "Of the {}. Without its code, a module gets the time up to the next address in the trace.",
        basis(trace)
    );
    Panel::new(
        "pt-modules",
        "Modules",
        params.table("pt-modules", &builder),
    )
    .note(note)
}

pub async fn panels(trace: &Calls<'_>, params: &Params) -> Vec<Panel> {
    let mut panels = Vec::new();
    // Without code, the table above is already by module.
    if trace.has_flow() {
        panels.push(modules(trace, params).await);
    }
    let targets = trace.targets().await;
    let all: u64 = targets.iter().map(|it| it.instructions).sum();
    let followed = |row: usize| Some(targets[row].instructions).filter(|&count| count > 0);
    let mut builder = TableBuilder::new(targets.len())
        .code("Target", |row| &*targets[row].location)
        .text("Module", |row| {
            trace.module_of(targets[row].function).to_owned()
        })
        .number("Reached", "times", |row| targets[row].count)
        .sorted()
        .searchable();
    let mut note = "The addresses in the trace: where indirect branches, interrupts and some returns went. Direct branches leave none.";
    if trace.has_flow() {
        note = "Each run of instructions up to a branch. In missing code, only the addresses that the trace holds.";
        builder = builder
            .number("Instructions", "", followed)
            .sorted()
            .number("Share", "", |row| {
                followed(row).map(|count| Cell::Portion(count, all))
            })
            .help("Of the instructions")
            .link(|row| {
                followed(row).map_or(Link::default(), |_| {
                    Link::to(parameter::TAB, "code")
                        .and(FUNCTION.key, &trace.function(targets[row].function).key)
                })
            });
    }
    panels.push(
        Panel::new(
            "pt-targets",
            "Branch targets",
            params.table("pt-targets", &builder),
        )
        .note(note),
    );
    panels
}
