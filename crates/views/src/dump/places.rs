//! A dump's table by CPU, thread or the like.

use engine::dimension::{AGGREGATE, CGROUP, CPU, THREAD};
use engine::readings::{Quantity, Sums, Variant};
use engine::{Dimension, Readings};
use model::{name_in, place_name};
use pmu::EventName;
use report::{Cell, Link, Panel, Role, TableBuilder};

use super::series;
use super::tables::{count_cell, metric_cell, titled};
use crate::params::Params;

/// It has a column for no more metrics and events than this.
const MOST_COLUMNS: usize = 24;

/// The finest dimension that the places which pass have, besides the cgroup.
fn finest(readings: &Readings) -> Option<Dimension> {
    let contexts = readings.contexts();
    let any =
        |test: fn(&counters::Place) -> bool| contexts.iter().any(|&it| test(readings.place(it)));
    match () {
        () if any(|place| place.thread.is_some()) => Some(THREAD),
        () if any(|place| place.cpu.is_some()) => Some(CPU),
        () => any(|place| place.aggregate.is_some()).then_some(AGGREGATE),
    }
}

/// Narrows the view to one place.
fn place_link(place: &counters::Place, has_cgroups: bool) -> Link {
    let cgroup = || place.cgroup.clone().unwrap_or("none".to_owned());
    let values = [
        (CPU, place.cpu.map(|cpu| cpu.to_string())),
        (THREAD, place.thread.as_ref().map(|it| it.1.to_string())),
        (AGGREGATE, place.aggregate.clone()),
        (CGROUP, has_cgroups.then(cgroup)),
    ];
    Link(
        values
            .into_iter()
            .filter_map(|(by, value)| Some((by.key.to_owned(), value?)))
            .collect(),
    )
}

struct Column<'q> {
    title: String,
    quantity: &'q Quantity<'q>,
    /// No place has more than one of them.
    variants: Vec<Variant<'q>>,
}

/// Where each place is of one kind of core, the kinds share their columns.
fn columns<'q>(
    readings: &Readings,
    quantities: &'q [Quantity<'q>],
    merges: bool,
) -> Vec<Column<'q>> {
    let mut all: Vec<Column> = Vec::new();
    for quantity in quantities {
        for (label, variant) in &quantity.variants {
            let title = match *variant {
                _ if !merges => titled(&quantity.name, label),
                Variant::Metric(set, _) => {
                    let modes = quantity.variants.iter().any(|other| {
                        matches!(other.1, Variant::Metric(other, _) if other.modifiers != set.modifiers)
                    });
                    let revisions = set
                        .table
                        .revisions
                        .as_deref()
                        .filter(|_| *label != set.family);
                    let name = match modes && !set.modifiers.is_empty() {
                        true => format!("{}:{}", quantity.name, set.modifiers),
                        false => quantity.name.clone(),
                    };
                    titled(&name, revisions.unwrap_or(""))
                }
                Variant::Counter(counter, _) => {
                    match EventName::parse(&readings.event(counter).name) {
                        name if name.core_pmu().is_none() => quantity.name.clone(),
                        name if name.scope.is_empty() => name.body.to_owned(),
                        name => format!("{}:{}", name.body, name.scope),
                    }
                }
            };
            let is_same = |it: &&mut Column| {
                merges && it.title == title && it.quantity.is_event() == quantity.is_event()
            };
            if let Some(column) = all.iter_mut().find(is_same) {
                column.variants.push(*variant);
            } else if all.len() < MOST_COLUMNS {
                all.push(Column {
                    title,
                    quantity,
                    variants: vec![*variant],
                });
            }
        }
    }
    all
}

/// The cell of the first variant that has a value, or else of the first that was read.
fn cell(readings: &Readings, variants: &[Variant], sums: &Sums) -> Cell {
    let cell = |variant: &Variant| match *variant {
        Variant::Metric(set, metric) => {
            let outcome = readings.evaluate(set, metric, sums, readings.seconds());
            Some(metric_cell(set, metric, &outcome))
        }
        Variant::Counter(counter, cluster) => {
            let total = readings.total(sums, counter, cluster);
            (!total.is_empty()).then(|| count_cell(&total))
        }
    };
    let cells = variants.iter().filter_map(cell);
    cells
        .min_by_key(|it| it.value().is_none())
        .unwrap_or_default()
}

/// The kind of core that a CPU is, as the machine says, or else the PMU that counted on it.
fn cluster(readings: &Readings, cpu: Option<u32>, sums: &Sums) -> Option<String> {
    let machine = &readings.topology.machine;
    let pmu = || {
        let counters = 0..readings.run.counters.len() as u32;
        let mut counted = counters.filter(|&it| readings.total(sums, it, 0).counted > 0);
        counted.find_map(|it| EventName::parse(&readings.event(it).name).core_pmu())
    };
    match machine.midr(cpu).or_else(|| machine.of_pmu(pmu()?)) {
        Some(midr) => Some(name_in(&readings.engine.dataset(Role::Main).catalog, midr)),
        None => pmu().map(str::to_owned),
    }
}

pub fn places(readings: &Readings, params: &Params) -> Option<Panel> {
    let mut quantities = series::quantities(readings);
    // Leave room for the counts themselves.
    let metrics = quantities.partition_point(|quantity| !quantity.is_event());
    quantities.drain(metrics.min(MOST_COLUMNS / 3)..metrics);
    by_place(readings, params, "places", &quantities)
}

pub fn by_place(
    readings: &Readings,
    params: &Params,
    id: &str,
    quantities: &[Quantity],
) -> Option<Panel> {
    let (places, sums) = (readings.contexts(), readings.by_context());
    let (places, sums) = (&places, &sums);
    if places.len() < 2 {
        return None;
    }
    let place = |row: usize| readings.place(places[row]);
    let by = finest(readings).unwrap_or(CGROUP);
    let link = |row: usize| place_link(place(row), readings.cgroups().len() > 1);
    let name = |row: usize| match place(row).cpu.filter(|_| place(row).thread.is_none()) {
        Some(cpu) => Cell::Labelled(cpu.into(), place_name(place(row))),
        None => place_name(place(row)).into(),
    };
    let has_clusters =
        readings.topology.splits_by_pmu && (0..places.len()).all(|row| place(row).cpu.is_some());
    let mut builder = TableBuilder::new(places.len())
        .text(by.title, name)
        .only_if(by != CGROUP)
        .text("Cgroup", |row| place(row).cgroup.as_deref())
        .only_if(readings.cgroups().len() > 1)
        .sorted()
        .text("Cluster", |row| {
            cluster(readings, place(row).cpu, &sums[places[row]])
        })
        .only_if(has_clusters)
        .link(link);
    for Column {
        title,
        quantity,
        variants,
    } in columns(readings, quantities, has_clusters)
    {
        let cell = move |row: usize| cell(readings, &variants, &sums[places[row]]);
        builder = builder.number(&title, "", cell).help(&quantity.help);
    }
    let title = match by == CPU {
        true => "By CPU".to_owned(),
        false => format!("By {}", by.title.to_lowercase()),
    };
    Some(Panel::new(id, title, params.table(id, &builder)))
}
