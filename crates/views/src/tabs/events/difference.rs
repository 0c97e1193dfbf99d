//! Two cores, or two revisions of one, side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use pmu::{Midr, Table};
use report::{Body, Cell, Control, Link, Panel, TableBuilder, format, parameter};

use super::about::properties;
use super::subject::Subject;
use crate::params::Params;

/// A name, with what each table says of it.
type Rows = Vec<(String, Vec<Option<String>>)>;

/// Those that differ, and the number of the others.
fn differences(
    tables: &[Rc<Table>],
    entries: fn(&Table) -> Vec<(String, String)>,
) -> (Rows, usize) {
    let mut all = BTreeMap::<String, Vec<Option<String>>>::new();
    for (at, table) in tables.iter().enumerate() {
        for (name, value) in entries(table) {
            all.entry(name).or_insert_with(|| vec![None; tables.len()])[at] = Some(value);
        }
    }
    let total = all.len();
    let rows: Rows = all
        .into_iter()
        .filter(|(_, values)| values.iter().any(|value| *value != values[0]))
        .collect();
    let same = total - rows.len();
    (rows, same)
}

fn panel(
    params: &Params,
    tables: &[Rc<Table>],
    (id, title): (&str, &str),
    noun: &str,
    rows: &Rows,
    same: usize,
) -> Panel {
    let mut builder = TableBuilder::new(rows.len()).code(noun, |row| &*rows[row].0);
    for (at, table) in tables.iter().enumerate() {
        builder = builder.code(&table.title(), move |row| {
            let text = rows[row].1[at].as_deref();
            text.map(|text| {
                if text.len() > 40 {
                    Cell::from(text).noted(report::Tone::Plain, text)
                } else {
                    text.into()
                }
            })
        });
    }
    let body = match rows.is_empty() {
        true => Body::Text("None.".to_owned()),
        false => params.table(
            id,
            &if same > 0 {
                builder.searchable()
            } else {
                builder
            },
        ),
    };
    Panel::new(id, title, body).note(if same > 0 {
        format!("The other {} are the same.", format::count(same as u64))
    } else {
        String::new()
    })
}

pub fn panels(subject: &Subject, other: Midr) -> Vec<Panel> {
    let params = subject.params;
    let mut tables: Vec<Rc<Table>> = subject
        .tables
        .iter()
        .chain(engine::readings::tables(subject.engine, Some(other)).iter())
        .cloned()
        .collect();
    let mut titles = BTreeSet::new();
    tables.retain(|table| titles.insert(table.title()));
    let stop = Control::button("Stop comparing", Link::to(parameter::VERSUS, ""));
    if tables.len() == 1 {
        let text = format!("Both have the same table, that of {}.", tables[0].title());
        return vec![Panel::new("core-differences", "Differences", Body::Text(text)).control(stop)];
    }
    let property = |(at, (name, _)): (usize, (&str, _))| {
        (
            name.to_owned(),
            tables
                .iter()
                .map(|table| properties(&table.core)[at].1.clone())
                .collect(),
        )
    };
    let designs: Rows = properties(&tables[0].core)
        .into_iter()
        .enumerate()
        .map(property)
        .collect();
    let (metrics, same_metrics) = differences(&tables, |table| {
        table
            .metrics
            .iter()
            .map(|metric| (metric.name.clone(), metric.text.clone()))
            .collect()
    });
    let (events, same_events) = differences(&tables, |table| {
        table
            .events
            .iter()
            .map(|event| {
                (
                    format!("{:#06x}", event.code),
                    table.input_name(pmu::Input::Event(event.code)),
                )
            })
            .collect()
    });
    let panel = |id, title, noun, rows, same| panel(params, &tables, (id, title), noun, rows, same);
    vec![
        panel("core-differences", "Designs", "Property", &designs, 0).control(stop),
        panel(
            "metric-differences",
            "Metrics that differ",
            "Metric",
            &metrics,
            same_metrics,
        ),
        panel(
            "event-differences",
            "Events that differ",
            "Code",
            &events,
            same_events,
        ),
    ]
}
