//! The totals of each export of a trace are those of the page.

use std::collections::{BTreeMap, BTreeSet};

use report::export::Export;
use serde_json::Value;
use synth::pt::Timing;

use super::*;
use crate::export;

/// Self time by function.
type Times = BTreeMap<String, u64>;

fn traced(mut times: Times) -> Times {
    times.retain(|name, time| *time > 0 && name != "[not traced]" && name != "[lost trace]");
    times
}

fn of_page(session: &Session, filter: &str) -> Times {
    let table = support::rows(
        session,
        &format!("tab=calls&{filter}"),
        "pt-functions",
        0,
        u32::MAX,
    );
    let [names, times] = ["Function", "Self time"].map(|title| support::column(&table, title));
    let rows = names.iter().zip(times);
    traced(
        rows.map(|(name, time)| (name.text(), time.value().unwrap_or(0.0) as u64))
            .collect(),
    )
}

/// A row's time less that of the rows one deeper, which come before it.
fn of_csv(rows: &[BTreeMap<String, String>]) -> Times {
    let (mut times, mut inner) = (Times::new(), BTreeMap::<_, u64>::new());
    for row in rows {
        let [depth, length] = ["depth", "duration_ns"].map(|it| row[it].parse::<u64>().unwrap());
        let place = |depth| (&row["tid"], &row["cpu"], depth);
        let callees = inner.remove(&place(depth + 1)).unwrap_or(0);
        *times.entry(row["function"].clone()).or_default() += length - callees;
        *inner.entry(place(depth)).or_default() += length;
    }
    traced(times)
}

/// Reads the events as a viewer does. Also gives each slice's name and depth.
fn of_perfetto(trace: &Value) -> (Times, Vec<(String, String)>) {
    let time = |event: &Value| (event["ts"].as_f64().unwrap() * 1e3).round() as u64;
    let mut events: Vec<_> = trace["traceEvents"].as_array().unwrap().iter().collect();
    events.retain(|event| event["ph"] != "M");
    events.sort_by_key(|event| (event["tid"].as_u64(), time(event)));
    let (mut times, mut slices, mut open, mut now) =
        (Times::new(), Vec::new(), Vec::<&str>::new(), 0);
    for event in events {
        if let Some(&top) = open.last() {
            *times.entry(top.to_owned()).or_default() += time(event) - now;
        }
        now = time(event);
        match event["ph"].as_str().unwrap() {
            "B" => open.push(event["name"].as_str().unwrap()),
            _ => slices.push((open.pop().unwrap().to_owned(), open.len().to_string())),
        }
    }
    assert_eq!(open, [""; 0]);
    (traced(times), slices)
}

#[track_caller]
pub fn assert_exports_equal_page(session: &Session, filter: &str) {
    let page = of_page(session, filter);
    assert!(!page.is_empty(), "{filter}");
    let rows = export::csv(session, Export::Calls, filter);
    assert_eq!(of_csv(&rows), page, "CSV, {filter}");

    let (times, mut slices) = of_perfetto(&export::json(session, Export::Perfetto, filter));
    assert_eq!(times, page, "Perfetto, {filter}");
    let call = |row: &BTreeMap<_, String>| (row["function"].clone(), row["depth"].clone());
    let mut calls: Vec<_> = rows.iter().map(call).collect();
    slices.sort();
    calls.sort();
    assert!(slices == calls, "nesting, {filter}");

    let profile = export::json(session, Export::Firefox, filter);
    assert_eq!(profile["threads"][0]["samples"]["weightType"], "tracing-ms");
    assert_eq!(export::self_weights(&profile), page, "Firefox, {filter}");
}

#[test]
fn totals_are_those_of_the_page_under_each_filter() {
    let busy = Format {
        cpus: 2,
        quantum: 1500,
        ..Format::default()
    };
    let mut has_instants = false;
    for format in [
        busy,
        Format {
            timing: Timing::Cyc,
            overflow: 40,
            ..busy
        },
        Format {
            kernel: true,
            ..busy
        },
    ] {
        let session = make(Program::Server32, 3, 9000, format).open();
        let end = whole(&session).1;
        let time = format!("time={}-{}", end / 3, end / 3 * 2);
        for filter in [
            "",
            &time,
            &thread_filter(1),
            "cpu=1",
            "cpu=0-1&thread!=4101",
            &format!("cpu=0&{time}"),
        ] {
            assert_exports_equal_page(&session, filter);
        }
        let rows = export::csv(&session, Export::Calls, "");
        has_instants |= rows.iter().any(|row| row["duration_ns"] == "0");
        let off = rows.iter().find(|row| row["function"] == "[not traced]");
        assert_eq!(off.unwrap()["instructions"], "");
    }
    assert!(has_instants);
}

#[test]
fn a_filter_on_the_code_narrows_the_exports_as_it_does_the_page() {
    let format = Format {
        cpus: 2,
        quantum: 1500,
        ..Format::default()
    };
    let session = make(Program::Server32, 2, 9000, format).open();
    for filter in ["function=hash", "function=hash&cpu=1"] {
        let (page, report) = (of_page(&session, filter), support::json(&session, filter));
        assert_eq!(Vec::from_iter(page.keys()), ["hash"]);
        let profile = export::json(&session, Export::Firefox, filter);
        assert_eq!(export::self_weights(&profile), page);
        let rows = export::csv(&session, Export::Calls, filter);
        let instructions = rows
            .iter()
            .map(|row| row["instructions"].parse::<u64>().unwrap());
        assert_eq!(
            report["functions"][0]["total_instructions"],
            instructions.sum::<u64>()
        );
        assert_eq!(
            report["pt"]["instructions"],
            report["functions"][0]["instructions"]
        );
        let (_, slices) = of_perfetto(&export::json(&session, Export::Perfetto, filter));
        assert_eq!(slices.len(), rows.len());
    }
    let filter = "function!=hash";
    let profile = export::json(&session, Export::Firefox, filter);
    assert_eq!(export::self_weights(&profile), of_page(&session, filter));
}

#[test]
fn under_a_line_or_an_instruction_the_exports_hold_only_that_code() {
    let format = Format {
        cpus: 2,
        quantum: 1500,
        ..Format::default()
    };
    let made = make(Program::Server, 2, 9000, format);
    let session = made.open();
    let (path, binary) = &made.run.binaries[0];
    let mut library = symbols::Library::default();
    library.add(path, binary.clone()).unwrap();
    let module = library.module_of(path, library.elves().next().unwrap().1);
    // Few calls of cache_insert make the cache grow.
    let name = |step: &Step| module.function(step.address).unwrap().mangled;
    let steps = &made.run.recording.steps;
    let grows = steps.iter().position(|it| name(it) == "cache_grow");
    let address = steps[grows.unwrap() - 1].address;
    let (pc, line) = (format!("pc={address:#x}"), module.line(address).unwrap().1);
    let all = made.truth.iter().flatten();
    let times = all.filter(|it| it.0.address == address).count();
    assert_eq!(export::csv(&session, Export::Calls, &pc).len(), times);
    assert!(export::csv(&session, Export::Calls, "function=cache_insert").len() > 10 * times);

    let end = whole(&session).1;
    for filter in [
        pc,
        format!("line=server.c:{line}"),
        "file=bare.h&cpu=1".to_owned(),
        format!("line!=server.c:{line}&time={}-{}", end / 3, end / 2),
    ] {
        let sum = |each: &mut dyn Iterator<Item = (&str, u64)>| {
            let mut sums = BTreeMap::<String, u64>::new();
            each.for_each(|(name, count)| *sums.entry(name.to_owned()).or_default() += count);
            sums
        };
        let report = support::json(&session, &filter);
        let functions = report["functions"].as_array().unwrap().iter();
        let page = sum(&mut functions.map(|it| {
            (
                it["name"].as_str().unwrap(),
                it["instructions"].as_u64().unwrap(),
            )
        }));
        assert!(!page.is_empty(), "{filter}");
        let rows = export::csv(&session, Export::Calls, &filter);
        let csv = sum(&mut rows
            .iter()
            .map(|it| (&*it["function"], it["instructions"].parse().unwrap())));
        assert_eq!(csv, page, "CSV, {filter}");
        let trace = export::json(&session, Export::Perfetto, &filter);
        let events = trace["traceEvents"].as_array().unwrap().iter();
        let slices = sum(&mut events
            .filter_map(|it| Some((it["name"].as_str()?, it["args"]["instructions"].as_u64()?))));
        assert_eq!(slices, page, "Perfetto, {filter}");
        let profile = export::json(&session, Export::Firefox, &filter);
        assert_eq!(export::self_weights(&profile), page, "Firefox, {filter}");
    }
}

#[test]
fn each_cpus_idle_task_is_a_thread_of_its_own() {
    let session = system::idle_cpus();
    assert_exports_equal_page(&session, "");
    let trace = export::json(&session, Export::Perfetto, "");
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let named = events.filter(|event| event["name"] == "thread_name");
    let tids: BTreeSet<_> = named.map(|event| event["tid"].as_u64()).collect();
    assert_eq!(tids.len(), 2);
    let profile = export::json(&session, Export::Firefox, "");
    assert_eq!(profile["threads"].as_array().unwrap().len(), 2);
}
