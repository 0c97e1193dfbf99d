//! The Hot spots tab: any measures by any dimension, and under each group by a second one.

use engine::dimension::{FUNCTION, INSTRUCTION, MODULE, TIME};
use engine::{Data, Dimension, Measure, Selection, Table, Value, measure};
use report::{Control, Input, Panel, TableBuilder, format, parameter};

use super::capture::missing_symbols;
use super::targets;
use crate::cells::{self, measure_column, row_link};
use crate::params::Params;
use crate::sources::Sources;
use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "hot",
    title: "Hot spots",
    sections: &[
        Section::Files(
            |sources| sources.all().into_iter().any(has_groups),
            |sources, params| Box::pin(panels(sources, params)),
        ),
        Section::Samples(
            |_| true,
            |samples, params| Box::pin(missing_symbols(samples, params)),
        ),
    ],
};

/// Without a choice, those of these that have data are the columns.
const USUAL: &[Measure] = &[
    measure::RECORDS,
    measure::SHARE,
    measure::SELF_TIME,
    measure::TOTAL_TIME,
    measure::INSTRUCTIONS,
    measure::CALLS,
    measure::IPC,
    measure::TOTAL_LATENCY,
    measure::MEAN_LATENCY,
    measure::L1_MISS,
    measure::LLC_MISS,
    measure::TLB_WALK,
    measure::MISPREDICT,
    measure::SVE,
    measure::FULL,
    measure::PARTIAL,
    measure::EMPTY,
];
/// A dump has none of the usual ones, and gets its first so many.
const FIRST_NAMED: usize = 8;

fn has_groups(selection: &dyn Selection) -> bool {
    selection.dimensions().iter().any(|&it| it != TIME)
}

/// The measures that the view names, or else the usual ones, and the control that picks them.
fn columns(selection: &dyn Selection, params: &Params) -> (Control, Vec<Measure>, bool) {
    let offered = selection.measures();
    let names: Vec<&str> =
        engine::list_items(params.view.get(parameter::COLUMNS).unwrap_or_default()).collect();
    let mut chosen: Vec<Measure> = names
        .iter()
        .filter_map(|name| selection.measure(name))
        .collect();
    let is_chosen = !chosen.is_empty();
    if !is_chosen {
        chosen = USUAL
            .iter()
            .filter(|it| offered.contains(it))
            .cloned()
            .collect();
        chosen.extend(
            offered
                .iter()
                .filter(|it| it.definition().is_none())
                .take(FIRST_NAMED)
                .cloned(),
        );
    }
    let control = Control {
        key: parameter::COLUMNS.name.to_owned(),
        label: parameter::COLUMNS.label.to_owned(),
        value: chosen.iter().map(Measure::id).collect::<Vec<_>>().join(","),
        input: Input::Several(
            offered
                .iter()
                .map(|it| (it.id().to_owned(), cells::title(selection, it).to_owned()))
                .collect(),
        ),
    };
    (control, chosen, is_chosen)
}

/// Each row of `outer` followed by its rows of `inner`, as whether it is an inner one and its row there.
fn nested(outer: &Table, inner: &Table) -> Vec<(bool, u32)> {
    let mut children = (0..inner.len()).peekable();
    let mut rows = Vec::with_capacity(outer.len() + children.len());
    for parent in 0..outer.len() {
        rows.push((false, parent as u32));
        let belongs = |child: &usize| inner.key(*child, 0) == outer.key(parent, 0);
        rows.extend(
            std::iter::from_fn(|| children.next_if(belongs)).map(|child| (true, child as u32)),
        );
    }
    rows
}

/// The first source has the table `hot`. Samples that share their file with a trace keep it, below the trace's.
async fn panels(sources: &Sources<'_>, params: &Params) -> Vec<Panel> {
    let mut panels = Vec::new();
    if let Some(calls) = &sources.calls {
        let name = match sources.samples {
            Some(_) => ("pt-hot", "Hot spots of the trace"),
            None => (TAB.id, TAB.title),
        };
        panels.extend(panel(calls, params, name).await);
        panels.extend(targets::panels(calls, params).await);
    }
    let is_due = |it: &&dyn Selection| match it.source().data {
        Data::Calls => false,
        Data::Samples(_) => has_groups(*it),
        Data::Readings(_) => sources.calls.is_none() && has_groups(*it),
    };
    if let Some(selection) = sources.all().into_iter().find(is_due) {
        panels.extend(panel(selection, params, (TAB.id, TAB.title)).await);
    }
    panels
}

async fn panel(
    selection: &dyn Selection,
    params: &Params,
    (id, title): (&str, &str),
) -> Option<Panel> {
    let usual = match selection.source().data {
        Data::Calls => [FUNCTION, MODULE],
        _ => [FUNCTION, INSTRUCTION],
    };
    let (by_choice, by) = params.dimension(parameter::BY, selection, &usual, |_| true);
    let by = by?;
    let (mut then_choice, then) = params.dimension(parameter::THEN, selection, &[], |it| it != by);
    let then = then.filter(|it| params.view.get(parameter::THEN) == Some(it.id));
    if let Input::Choice(options) = &mut then_choice.input {
        options.insert(0, (String::new(), "Nothing".to_owned()));
        then_choice.value = then.map_or("", |it| it.id).to_owned();
    }
    let (column_choice, measures, is_chosen) = columns(selection, params);
    let both: Vec<Dimension> = [by].into_iter().chain(then).collect();
    let outer = selection.table(&both[..1], &measures).await;
    let inner = selection.table(&both, &measures).await;
    let rows = then.map(|_| nested(&outer, &inner));
    let depth = |row: usize| rows.as_ref().map_or(0, |rows| usize::from(rows[row].0));
    let place = |row: usize| {
        let own = rows.as_ref().map_or(row, |rows| rows[row].1 as usize);
        ([&*outer, &*inner][depth(row)], own)
    };
    let group = |row: usize| place(row).0.group(place(row).1, depth(row));
    let joined = |title: fn(Dimension) -> &'static str| {
        let titles: Vec<_> = both
            .iter()
            .map(|&it| title(it))
            .filter(|it| !it.is_empty())
            .collect();
        titles.join(" / ")
    };
    let mut builder = TableBuilder::new(rows.as_ref().map_or(outer.len(), Vec::len))
        .text(&joined(|it| it.title), |row| cells::label(group(row)))
        .sorted()
        .code(&joined(|it| it.detail_title), |row| group(row).detail)
        .only_if(both.iter().any(|it| !it.detail_title.is_empty()))
        .link(|row| row_link(selection, place(row).0, place(row).1, &both[..=depth(row)]))
        .searchable();
    if then.is_some() {
        builder = builder.depth(|row| depth(row) as u16);
    }
    let ranking = measures
        .iter()
        .position(|it| *it == measure::SHARE)
        .unwrap_or(0);
    for (at, measure) in measures.iter().enumerate() {
        let is_blank = match outer.total(at) {
            Value::Share(0, _) => *measure == measure::SVE,
            _ if *measure == measure::SHARE => false,
            total => total == Value::Absent && measure.definition().is_some(),
        };
        if is_chosen || !is_blank {
            builder = match then {
                None => cells::table_column(builder, selection, (&outer, at), measure),
                _ => measure_column(builder, selection, measure, move |row| {
                    place(row).0.value(place(row).1, at)
                }),
            };
            builder = if at == ranking && by != TIME {
                builder.sorted()
            } else {
                builder
            };
        }
    }
    let body = params.table(id, &builder);
    let panel = Panel::new(id, title, body).note(note(selection, outer.len()).await);
    Some(
        panel
            .control(by_choice)
            .control(then_choice)
            .control(column_choice),
    )
}

async fn note(selection: &dyn Selection, rows: usize) -> String {
    let rows = format::counted(rows as u64, "row");
    match (selection.source().data, selection.facets().profile) {
        (Data::Samples(_), Some(profile)) => {
            let records = selection
                .table(&[], &[measure::RECORDS])
                .await
                .total(0)
                .amount();
            format!(
                "{} in {rows}. Faint figures rest on too few to be sure.",
                format::counted(records, profile.noun())
            )
        }
        _ => format!("{rows}."),
    }
}
