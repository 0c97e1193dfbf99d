//! The durations of a function's calls, slow against typical, and two traces side by side.

use std::collections::BTreeMap;

use report::export::Export;
use report::{Input, Role, Table};
use synth::pt::Timing;

use super::*;
use crate::support::{body, column, follow, json, page, rows};

#[derive(Clone, Debug)]
struct Call {
    function: String,
    tid: u64,
    start: u64,
    duration: u64,
    instructions: u64,
}

fn calls(session: &Session, filter: &str) -> Vec<Call> {
    let call = |row: BTreeMap<String, String>| {
        let number = |column: &str| row[column].parse().unwrap_or(0);
        Call {
            function: row["function"].clone(),
            tid: number("tid"),
            start: number("start_ns"),
            duration: number("duration_ns"),
            instructions: number("instructions"),
        }
    };
    crate::export::csv(session, Export::Calls, filter)
        .into_iter()
        .map(call)
        .collect()
}

fn with_cycles(cpus: u32, quantum: u64) -> Format {
    Format {
        timing: Timing::Cyc,
        cpus,
        quantum,
        ..Format::default()
    }
}

/// The view that a button of a panel leads to.
fn press(session: &Session, fragment: &str, label: &str) -> Option<String> {
    let panels = page(session, fragment).panels;
    let control = panels
        .iter()
        .flat_map(|it| &it.controls)
        .find(|it| it.label == label)?;
    let Input::Button(link) = &control.input else {
        panic!("{label}")
    };
    Some(follow(fragment, link))
}

fn chosen_span(fragment: &str) -> Span {
    let view = support::view(fragment);
    let (start, end) = view
        .get("call")
        .unwrap()
        .split_once(':')
        .unwrap()
        .1
        .split_once('-')
        .unwrap();
    Span(start.parse().unwrap(), end.parse().unwrap())
}

/// The table of causes, whose times must add up at each depth.
fn causes(session: &Session, fragment: &str) -> Table {
    let table = rows(session, fragment, "slow-causes", 0, 1000);
    for side in ["Typical", "Slow"] {
        let times = Vec::from_iter(column(&table, side).iter().map(|it| it.value().unwrap()));
        for (at, row) in table.rows.iter().enumerate() {
            let inside = (at + 1..times.len()).take_while(|&it| table.rows[it].depth > row.depth);
            let parts = inside.filter(|&it| table.rows[it].depth == row.depth + 1);
            let sum = parts.map(|it| times[it]).reduce(|a, b| a + b);
            assert!(
                sum.is_none_or(|sum| (sum - times[at]).abs() < 1e-3),
                "{fragment}: {table:?}"
            );
        }
    }
    table
}

fn figure(table: &Table, name: &str, title: &str) -> report::Cell {
    let row = table.rows.iter().position(|it| it.cells[0].text() == name);
    column(table, title)[row.unwrap_or_else(|| panic!("{name}: {table:?}"))].clone()
}

fn culprit(table: &Table) -> String {
    table.rows.iter().find(|it| it.marked).unwrap().cells[0].text()
}

#[test]
fn percentiles_are_those_of_the_calls_and_each_is_a_click_away() {
    let session = make(Program::Server, 3, 150_000, with_cycles(2, 20_000)).open();
    let (all, listed) = (
        calls(&session, ""),
        rows(&session, "tab=slow", "slow-functions", 0, 100),
    );
    let has_excess = |name: &str| figure(&listed, name, "Over the median").value().is_some();
    assert_eq!(
        ["hash", "format_number", "parse_operand"].map(has_excess),
        [true, false, false]
    );
    for function in ["hash", "cache_insert", "format_number", "parse_number"] {
        let own = all.iter().filter(|it| it.function == function);
        let mut durations = Vec::from_iter(own.map(|it| it.duration));
        durations.sort_unstable();
        let fragment = format!("tab=slow&function={function}");
        for (percent, title, label) in [
            (50, "p50", "p50"),
            (99, "p99", "p99"),
            (100, "Slowest", "slowest"),
        ] {
            let truth = durations[(durations.len() * percent).div_ceil(100) - 1];
            let shown = press(&session, &fragment, &format!("Show {label}")).unwrap();
            assert_eq!(chosen_span(&shown).len(), truth, "{function} {title}");
            assert!(matches!(
                body(&session, &shown, "pt-instructions"),
                Body::Table(_)
            ));
            let bound = figure(&listed, function, title).value().unwrap();
            assert!(
                (truth as f64..=truth as f64 * 1.25).contains(&bound),
                "{function} {title}"
            );
        }
        let table = causes(&session, &fragment);
        let [typical, slow] =
            ["Typical", "Slow"].map(|it| figure(&table, function, it).value().unwrap());
        assert!((typical / durations[durations.len() / 2] as f64 - 1.0).abs() < 0.25);
        assert!(slow >= durations[durations.len() * 98 / 100] as f64);
    }
}

#[test]
fn a_call_is_taken_apart_to_the_instruction_and_the_nanosecond() {
    let session = make(Program::Server, 2, 150_000, with_cycles(2, 5000)).open();
    let all = calls(&session, "");
    // These recurse through each other, call through pointers, and make system calls.
    for function in ["parse_operand", "quicksort", "handle_request"] {
        let fragment = format!("tab=slow&function={function}");
        let Body::Histogram(histogram) = body(&session, &fragment, "slow-durations") else {
            panic!()
        };
        for bar in histogram
            .bars
            .iter()
            .rev()
            .filter(|it| it.value > 0.0)
            .step_by(4)
            .take(4)
        {
            let chosen = follow(&fragment, &bar.link);
            let (span, table) = (chosen_span(&chosen), causes(&session, &chosen));
            let is_it = |it: &&Call| {
                it.function == function && (it.start, it.duration) == (span.0, span.len())
            };
            let call = all.iter().rfind(is_it).unwrap();
            assert_eq!(
                figure(&table, function, "Slow").value(),
                Some(call.duration as f64)
            );
            let instructions = format!("→ {}", report::format::count(call.instructions));
            assert!(
                figure(&table, function, "Instructions")
                    .text()
                    .ends_with(&instructions),
                "{call:?} {table:?}"
            );
            let is_pause = |it: &&Call| {
                it.function == "[not traced]"
                    && it.tid == call.tid
                    && (span.0..span.1).contains(&it.start)
            };
            let is_off = |row: &&report::Row| {
                ["[not traced]", "[off the"]
                    .iter()
                    .any(|it| row.cells[0].text().starts_with(it))
            };
            assert_eq!(
                table
                    .rows
                    .iter()
                    .filter(is_off)
                    .map(|it| it.cells[2].value().unwrap() as u64)
                    .sum::<u64>(),
                all.iter()
                    .filter(is_pause)
                    .map(|it| it.duration)
                    .sum::<u64>()
            );
        }
    }
}

#[test]
fn a_callee_and_its_iterations_are_named() {
    let session = make(Program::Server, 1, 0, with_cycles(1, 2_000_000)).open();
    let fragment = press(
        &session,
        "tab=slow&function=cache_insert",
        "Explain the slowest",
    )
    .unwrap();
    let table = causes(&session, &fragment);
    assert_eq!(figure(&table, "cache_grow", "Times").text(), "0 → 1");
    assert_eq!(culprit(&table), "cache_grow");
    assert!(
        table
            .rows
            .iter()
            .all(|it| !it.cells[0].text().contains("off the CPU"))
    );

    // The cache doubles from 16 places, and both loops of cache_grow go over the old ones.
    let grown = calls(&session, "function=cache_grow").len() as u32;
    let loops = rows(&session, &fragment, "slow-loops", 0, 100);
    let own = loops.rows.iter().zip(
        column(&loops, "Typical")
            .into_iter()
            .zip(column(&loops, "Slow")),
    );
    let own = own.filter(|(row, _)| row.cells[0].text().contains("cache_grow"));
    let size = f64::from(16 << (grown - 1));
    assert_eq!(
        Vec::from_iter(
            own.map(|(_, (typical, slow))| [typical, slow].map(|it| it.value().unwrap()))
        ),
        [[0.0, size]; 2]
    );
}

#[test]
fn a_preempted_call_is_shown_as_that() {
    let session = make(Program::Server, 2, 100_000, with_cycles(1, 3000)).open();
    // Too few are preempted to show in p99, so the slowest is taken.
    let fragment = "tab=slow&function=hash";
    let table = causes(&session, fragment);
    assert_eq!(culprit(&table), "[off the CPU: preempted]");
    assert_eq!(
        figure(&table, "[off the CPU: preempted]", "Times").text(),
        "0 → 1"
    );
    assert_eq!(figure(&table, "hash", "Instructions").value(), Some(0.0));
    assert!(
        page(&session, fragment)
            .panels
            .iter()
            .all(|it| it.id != "slow-loops")
    );
}

#[test]
fn too_few_calls_have_no_figures() {
    let session = make(Program::Server, 1, 0, with_cycles(1, 2_000_000)).open();
    let ids = |fragment: &str| {
        Vec::from_iter(page(&session, fragment).panels.into_iter().map(|it| it.id))
    };
    assert_eq!(ids("tab=slow&function=cache_grow"), ["slow-none"]);
    let listed = rows(&session, "tab=slow", "slow-functions", 0, 100);
    assert!(
        listed
            .rows
            .iter()
            .all(|it| it.cells[0].text() != "cache_grow")
    );
    // There are 24 requests.
    assert_eq!(
        figure(&listed, "handle_request", "p99"),
        report::Cell::Absent
    );
    assert_eq!(
        press(&session, "tab=slow&function=handle_request", "Show p99"),
        None
    );

    let untimed = Format {
        timing: Timing::None,
        ..Format::default()
    };
    let tabs = page(&make(Program::Server, 1, 0, untimed).open(), "")
        .summary
        .tabs;
    assert!(tabs.iter().all(|it| it.id != "slow"));
}

#[test]
fn two_traces_compare_by_function() {
    let old = make(
        Program::Server,
        1,
        0,
        Format {
            overflow: 30,
            quantum: 5000,
            ..Format::default()
        },
    );
    let new = make(Program::Server, 2, 200_000, with_cycles(2, 9000));
    let mut session = new.open();
    // The baseline borrows the binary.
    support::drop_files(&mut session, Role::Baseline, &[("old.data", &old.bytes)]);
    let alone = [&old, &new].map(|it| json(&it.open(), "")["functions"].clone());
    for (id, functions) in ["compare-before", "compare-after"].into_iter().zip(&alone) {
        let listing = rows(&session, "tab=compare&function=hash", id, 0, 500);
        let executed = support::column(&listing, "Executed")
            .into_iter()
            .filter_map(|it| it.value());
        let hash = functions
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == "hash");
        assert_eq!(hash.unwrap()["instructions"], executed.sum::<f64>() as u64);
    }
    let (report, table) = (
        json(&session, ""),
        rows(&session, "tab=compare", "compare-functions", 0, 100),
    );
    let changes = report["pt"]["function_changes"].as_array().unwrap();
    for function in alone[1].as_array().unwrap() {
        let name = function["name"].as_str().unwrap();
        let before = alone[0]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name);
        let change = changes.iter().find(|it| it["name"] == name).unwrap();
        for (key, title) in [
            ("calls", "Δ Calls"),
            ("instructions", "Δ Instructions"),
            ("self_ns", "Δ Self time"),
            ("total_ns", "Δ Total time"),
        ] {
            let [before, after] =
                [before, Some(function)].map(|it| it.map_or(0, |it| it[key].as_i64().unwrap()));
            assert_eq!(
                change[key],
                serde_json::json!({"baseline": before, "value": after}),
                "{name} {key}"
            );
            assert_eq!(
                figure(&table, name, title).value(),
                Some((after - before) as f64)
            );
        }
    }
    let sum = |side: &str| {
        changes
            .iter()
            .filter_map(|it| it["instructions"][side].as_u64())
            .sum::<u64>()
    };
    assert_eq!(
        [sum("baseline"), sum("value")],
        [old.instructions(), new.instructions()]
    );
    assert_eq!(
        figure(&table, "[overflow]", "Δ Instructions"),
        report::Cell::Absent
    );
    let Body::Findings(caveats) = body(&session, "tab=compare&cpu=1", "compare-trace-caveats")
    else {
        panic!()
    };
    assert!(
        caveats[0].text.starts_with("The baseline has gaps")
            && caveats[1].text.starts_with("Filters on")
    );
    assert_eq!(
        rows(
            &session,
            "tab=compare&function=hash",
            "compare-functions",
            0,
            9
        )
        .total,
        1
    );
}

#[test]
fn a_fix_shows_between_two_builds() {
    let [old, new] =
        [Program::Server, Program::SizedServer].map(|it| make(it, 1, 0, with_cycles(1, 2_000_000)));
    let (mut session, (path, binary)) = (new.open(), &old.run.binaries[0]);
    support::drop_files(&mut session, Role::Baseline, &[("old.data", &old.bytes)]);
    let Body::Text(why) = body(&session, "tab=compare", "compare-no-trace") else {
        panic!()
    };
    assert!(why.starts_with("No code of the baseline"));
    support::drop_files(&mut session, Role::Baseline, &[(path, binary)]);
    let table = rows(&session, "tab=compare", "compare-functions", 0, 100);
    let grown = calls(&old.open(), "function=cache_grow").len() as f64;
    assert_eq!(
        ["Calls", "Δ Calls"].map(|it| figure(&table, "cache_grow", it).value()),
        [Some(0.0), Some(-grown)]
    );
    assert_eq!(
        figure(&table, "quicksort", "Δ Instructions").value(),
        Some(0.0)
    );
    assert!(
        page(&session, "tab=compare")
            .panels
            .iter()
            .all(|it| it.id != "compare-trace-caveats")
    );
}
