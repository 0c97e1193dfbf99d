//! The tables of events, metrics and cores.

use engine::readings::rank;
use pmu::{Basis, Input, Metric, Plan};
use report::{Body, Cell, Control, Link, Panel, TableBuilder, Tone, format, order, parameter};

use super::about::properties;
use super::subject::Subject;
use crate::dump::command::{Events, counters_of};
use crate::dump::tables::count_cell;

/// The lists of metrics that have a button.
const PRESETS: [(&str, &str); 5] = [
    ("topdown", "Top-down"),
    ("cache", "Caches"),
    ("tlb", "TLBs"),
    ("branch", "Branches"),
    ("sve", "SVE"),
];

pub fn events(subject: &Subject) -> Panel {
    let table = &subject.tables[0];
    let sets = subject
        .measured
        .iter()
        .flat_map(|(readings, sets)| sets.iter().map(move |set| (*readings, *set)));
    let sets: Vec<_> = sets.filter(|(_, set)| !set.counters.is_empty()).collect();
    // The table's search knows perf's names and raw codes, which no column has.
    let mut params = subject.params.clone();
    let query = subject.params.view.get(parameter::SEARCH);
    params.view.set(parameter::SEARCH, "");
    let mut events = query.map_or_else(|| table.events.iter().collect(), |it| table.search(it));
    if query.is_none() {
        order::sort_by_key(&mut events, |event| {
            !sets
                .iter()
                .any(|it| it.1.counters.contains_key(&event.code))
        });
    }
    let events = &events;
    let mut builder = TableBuilder::new(events.len())
        .code("Code", |row| format!("{:#06x}", events[row].code))
        .only_if(table.basis != Basis::Generic)
        .code("Mnemonic", |row| match table.basis {
            Basis::Generic => Some(table.input_name(Input::Event(events[row].code))),
            _ => Some(events[row].mnemonic.clone()).filter(|name| !name.is_empty()),
        });
    for &(readings, set) in &sets {
        let title = if sets.len() > 1 {
            &set.family
        } else {
            "Measured"
        };
        builder = builder.number(title, "", move |row| {
            readings
                .total_of(set, events[row].code)
                .map(|total| count_cell(&total))
        });
    }
    let builder = builder
        .text("Description", |row| &*events[row].description)
        .searchable();
    let bare = events
        .iter()
        .filter(|event| event.description.is_empty())
        .count();
    let mut note = format!(
        "{}{}.",
        format::counted(events.len() as u64, "event"),
        if sets.is_empty() || query.is_some() {
            ""
        } else {
            ", the measured ones first"
        }
    );
    if bare > 0 && table.basis == Basis::Core {
        note += &format!(" Drop the vendor's JSON for descriptions of the core's own {bare}.");
    }
    Panel::new("events", "Events", params.table("events", &builder)).note(note)
}

pub fn metrics(subject: &Subject) -> Vec<Panel> {
    let (params, tables) = (subject.params, &subject.tables);
    let table = &tables[0];
    let mut metrics: Vec<&Metric> = table.metrics.iter().collect();
    order::sort_by_key(&mut metrics, |metric| rank(metric));
    let metrics = &metrics;
    let words = params
        .view
        .get(parameter::PICK)
        .unwrap_or("topdown")
        .split(',');
    let chosen: Vec<&Metric> = words
        .flat_map(|word| {
            table.metric(word).map_or_else(
                || table.select(word).unwrap_or_default(),
                |metric| vec![metric],
            )
        })
        .collect();
    let is_picked = |metric: &Metric| chosen.iter().any(|other| other.name == metric.name);
    let picked: Vec<&Metric> = metrics
        .iter()
        .copied()
        .filter(|metric| is_picked(metric))
        .collect();
    let pick = |keep: &dyn Fn(&Metric) -> bool| {
        let names: Vec<_> = metrics
            .iter()
            .filter(|metric| keep(metric))
            .map(|metric| &*metric.name)
            .collect();
        Link::to(
            parameter::PICK,
            if names.is_empty() {
                "none".to_owned()
            } else {
                names.join(",")
            },
        )
    };
    let formula = |row: usize| {
        let versions: Vec<_> = tables
            .iter()
            .filter_map(|table| {
                Some((
                    table.revisions.as_deref()?,
                    &*table.metric(&metrics[row].name)?.text,
                ))
            })
            .collect();
        match versions
            .iter()
            .all(|version| version.1 == metrics[row].text)
        {
            true => Cell::from(&*metrics[row].text),
            false => {
                let versions: Vec<_> = versions
                    .iter()
                    .map(|(revisions, text)| format!("{revisions}: {text}"))
                    .collect();
                Cell::from(versions.join("; ")).noted(Tone::Warning, versions.join("\n"))
            }
        }
    };
    let builder = TableBuilder::new(metrics.len())
        .text("Collect", |row| Cell::Check(is_picked(metrics[row])))
        .code("Metric", |row| &*metrics[row].name)
        .text("Group", |row| rank(metrics[row]).1.replace('_', " "))
        .text("Meaning", |row| &*metrics[row].description)
        .code("Formula", formula)
        .link(|row| pick(&|metric| is_picked(metric) != (metric.name == metrics[row].name)))
        .searchable();
    let mut list = Panel::new(
        "metric-list",
        "Metrics",
        params.table("metric-list", &builder),
    )
    .note("Tick the metrics to collect.");
    for (word, title) in PRESETS {
        if let Ok(more) = table.select(word) {
            let link = pick(&|metric| {
                is_picked(metric) || more.iter().any(|other| other.name == metric.name)
            });
            list.controls
                .push(Control::button(format!("+ {title}"), link));
        }
    }
    list.controls
        .push(Control::button("None", pick(&|_| false)));
    vec![command(subject, &picked), list]
}

fn command(subject: &Subject, picked: &[&Metric]) -> Panel {
    let (params, table) = (subject.params, &subject.tables[0]);
    if picked.is_empty() {
        return Panel::new(
            "command",
            "Command",
            Body::Text(
                "Tick metrics below for the perf stat command that collects them.".to_owned(),
            ),
        );
    }
    let most = counters_of(table);
    let options = [most]
        .into_iter()
        .chain((1..=most.max(8)).filter(|&count| count != most));
    let mut counters = params.choice(
        parameter::COUNTERS,
        options.map(|count| (count.to_string(), count.to_string())),
    );
    if let report::Input::Choice(options) = &mut counters.input {
        order::sort_by_key(options, |option| option.0.parse::<usize>().ok());
    }
    let plan = Plan::new(table, picked, counters.value.parse().unwrap_or(most));
    let mut note = format!(
        "{} in {}",
        format::counted(picked.len() as u64, "metric"),
        format::counted(plan.groups.len() as u64, "group")
    );
    note += if plan.groups.len() > 1 {
        ", which take turns."
    } else {
        "."
    };
    if !plan.split.is_empty() {
        note += &format!(" Too large for one group: {}.", plan.split.join(", "));
    }
    note += " Choose fewer counters if a group is never counted: a watchdog or hypervisor may hold some.";
    let events = Events::new(
        subject.engine,
        subject.machine,
        subject.measured.as_ref().map(|it| it.0),
        (table, picked),
        params
            .view
            .get(parameter::COUNTERS)
            .and(counters.value.parse().ok()),
    );
    note += events.caveat();
    // With those lines appended, the dump names its own core.
    let command = format!(
        "perf stat -x, -o counts.csv -e '{}' -- ./program",
        events.list
    );
    let command = if table.basis == Basis::Generic {
        command
    } else {
        command + "; grep -E '^(processor|CPU)' /proc/cpuinfo >> counts.csv"
    };
    Panel::new("command", "Command", Body::Code(command))
        .note(note)
        .control(counters)
}

pub fn cores(subject: &Subject) -> Panel {
    let all = subject.catalog.cores();
    let mut cores: Vec<_> = all.iter().collect();
    cores.dedup_by_key(|core| core.midr());
    let cores = &cores;
    let mut builder = TableBuilder::new(cores.len())
        .text("Core", |row| &*cores[row].name)
        .text("Maker", |row| cores[row].midr().implementer_name())
        .code("Implementer, part", |row| {
            format!("{:#04x} {:#05x}", cores[row].implementer, cores[row].part)
        });
    for (at, (title, _)) in properties(&subject.tables[0].core).into_iter().enumerate() {
        builder = builder.text(title, move |row| properties(cores[row])[at].1.clone());
    }
    let builder = builder
        .link(|row| {
            Link::to(parameter::MIDR, &cores[row].id)
                .and(parameter::LIST, "events")
                .and(parameter::SEARCH, "")
        })
        .marked(|row| subject.midr.is_some() && cores[row].id == subject.tables[0].core.id)
        .searchable();
    Panel::new("cores", "Cores", subject.params.table("cores", &builder))
        .note("A click chooses one.")
}
