//! Stacks, totals and the views of them.

use std::collections::BTreeMap;

use report::{Detail, Flame, Look, Query};
use synth::pt::{Kind, Timing};

use super::*;
use crate::support::{body, column, json, rows, view};

fn flame(session: &Session, fragment: &str) -> Flame {
    match body(session, &format!("tab=calls&{fragment}"), "pt-flame") {
        Body::Flame(flame) => flame,
        other => panic!("{other:?}"),
    }
}

/// Each call's thread, depth, start, end and function.
fn exported(session: &Session, fragment: &str) -> Vec<(u64, u32, u64, u64, String)> {
    let call = |row: BTreeMap<String, String>| {
        let [tid, depth, start, length] =
            ["tid", "depth", "start_ns", "duration_ns"].map(|it| row[it].parse::<u64>().unwrap());
        (
            tid,
            depth as u32,
            start,
            start + length,
            row["function"].clone(),
        )
    };
    let rows = crate::export::csv(session, report::export::Export::Calls, fragment);
    rows.into_iter().map(call).collect()
}

/// The listed depth less the true one, by function.
fn offsets(made: &Made, thread: usize) -> BTreeMap<String, Vec<i32>> {
    let mut offsets = BTreeMap::<String, Vec<i32>>::new();
    for (row, (step, _)) in listed(&made.open(), &thread_filter(thread))
        .iter()
        .zip(&made.truth[thread])
    {
        let own = offsets
            .entry(row.location.split('+').next().unwrap().to_owned())
            .or_default();
        own.extend(Some(row.depth - step.depth).filter(|offset| !own.contains(offset)));
    }
    offsets
}

#[test]
fn stacks_follow_a_thread_that_migrates() {
    let made = make(
        Program::Server32,
        3,
        0,
        Format {
            cpus: 2,
            quantum: 700,
            ..Format::default()
        },
    );
    let offsets = offsets(&made, 1);
    assert!(
        offsets.len() > 12
            && offsets
                .values()
                .all(|offset| *offset == offsets["main"] && offset.len() == 1),
        "{offsets:?}"
    );
}

#[test]
fn stacks_survive_tail_calls_stubs_longjmp_exceptions_and_a_deep_start() {
    let offsets = offsets(
        &make(
            Program::Dynamic,
            1,
            0,
            Format {
                quantum: 5000,
                ..Format::default()
            },
        ),
        0,
    );
    assert_eq!(offsets["main"].len(), 1, "{offsets:?}");
    for name in [
        "begin_deep",
        "fibonacci",
        "compare",
        "library_apply",
        "jump_from",
        "catch_jump",
        "on_signal",
        "probe",
    ] {
        assert_eq!(offsets[name], offsets["main"], "{name} in {offsets:?}");
    }
}

#[test]
fn a_stripped_program_has_the_same_functions_without_their_names() {
    let made = make(Program::Server32, 1, 0, Format::default());
    let stripped = made.path.with_extension("stripped");
    let mut strip = std::process::Command::new("strip");
    assert!(
        strip
            .arg(&made.run.binaries[0].0)
            .arg("-o")
            .arg(&stripped)
            .status()
            .unwrap()
            .success()
    );
    let bare = support::open(&[
        ("perf.data", &made.bytes),
        ("server32", &std::fs::read(stripped).unwrap()),
    ]);
    let [named, bare] = [made.open(), bare].map(|session| json(&session, "")["functions"].clone());
    for rank in 0..10 {
        assert!(
            bare[rank]["name"]
                .as_str()
                .unwrap()
                .starts_with("server32+0x")
        );
        for key in ["calls", "instructions", "total_instructions"] {
            assert_eq!(bare[rank][key], named[rank][key].as_u64().unwrap());
        }
    }
}

#[test]
fn totals_are_the_true_counts() {
    let made = make(
        Program::Server,
        2,
        300_000,
        Format {
            cpus: 2,
            quantum: 40_000,
            timing: Timing::Cyc,
            ..Format::default()
        },
    );
    let mut library = symbols::Library::default();
    let (path, binary) = &made.run.binaries[0];
    library.add(path, binary.clone()).unwrap();
    let module = library.module_of(path, library.elves().next().unwrap().1);
    let name = |step: &Step| module.function(step.address).unwrap().mangled;
    let (mut instructions, mut by_address, mut hashes) =
        (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new(), 0);
    for steps in &made.truth {
        for (step, _) in steps {
            *instructions.entry(name(step)).or_default() += 1;
            *by_address.entry(step.address).or_default() += u64::from(name(step) == "quicksort");
        }
        hashes += steps
            .windows(2)
            .filter(|pair| pair[0].0.kind == Kind::Call && name(&pair[1].0) == "hash")
            .count();
    }
    let session = made.open();
    let report = json(&session, "");
    let functions = report["functions"].as_array().unwrap();
    let found = functions.iter().map(|function| {
        (
            function["name"].as_str().unwrap(),
            function["instructions"].as_u64().unwrap(),
        )
    });
    assert_eq!(found.collect::<BTreeMap<_, _>>(), instructions);
    assert_eq!(
        functions
            .iter()
            .find(|function| function["name"] == "hash")
            .unwrap()["calls"],
        hashes
    );

    let code = rows(&session, "tab=code&function=quicksort", "assembly", 0, 1000);
    let counts = column(&code, "Executed")
        .into_iter()
        .filter_map(|cell| cell.value())
        .map(|count| count as u64);
    let some = |count: &u64| *count > 0;
    assert_eq!(
        counts.filter(some).collect::<Vec<_>>(),
        by_address.into_values().filter(some).collect::<Vec<_>>()
    );

    let count = |fragment: &str| {
        json(&session, fragment)["pt"]["instructions"]
            .as_u64()
            .unwrap()
    };
    let (middle, end) = (whole(&session).1 / 3, whole(&session).1);
    assert_eq!(
        count(&format!("time=0-{middle}")) + count(&format!("time={middle}-{end}")),
        made.instructions()
    );
    assert_eq!(count("cpu=0") + count("cpu=1"), made.instructions());
    assert_eq!(count(&thread_filter(1)), made.truth[1].len() as u64);
}

#[test]
fn a_window_of_a_long_trace_has_the_calls_of_the_whole() {
    let made = make(
        Program::Server,
        2,
        2_500_000,
        Format {
            cpus: 2,
            quantum: 300_000,
            ..Format::default()
        },
    );
    let session = made.open();
    let span = Span(whole(&session).1 / 2, whole(&session).1 / 2 + 400);
    let walk = |fragment: &str| {
        let mut calls = exported(&session, fragment);
        calls.retain(|call| call.2 < span.1 && call.3 > span.0 && call.2 < call.3);
        calls
            .iter_mut()
            .for_each(|call| (call.2, call.3) = (call.2.max(span.0), call.3.min(span.1)));
        calls.sort();
        calls
    };
    let all = walk("");
    assert!(all.len() > 20, "{all:?}");
    assert!(walk(&format!("time={span}")) == all);

    let zoomed = flame(&session, &format!("zoom={span}"));
    for (_, depth, start, end, name) in all.iter().filter(|call| call.3 - call.2 > 1) {
        let mut frames = zoomed.tracks.iter().flat_map(|track| &track.frames);
        let is_it = |frame: &report::Frame| {
            u32::from(frame.depth) == *depth
                && frame.name == *name
                && frame.span.within(span) == Some(Span(*start, *end))
        };
        assert!(frames.any(is_it), "{name} at {start}");
    }
    let frames: usize = flame(&session, "")
        .tracks
        .iter()
        .map(|track| track.frames.len())
        .sum();
    assert!(frames < 5000, "{frames}");
}

#[test]
fn the_histogram_leads_to_the_slowest_call() {
    let session = make(
        Program::Server,
        1,
        0,
        Format {
            timing: Timing::Cyc,
            ..Format::default()
        },
    )
    .open();
    let calls = exported(&session, "function=cache_insert");
    let lengths: Vec<u64> = calls.iter().map(|call| call.3 - call.2).collect();
    let chosen = view("tab=calls&function=cache_insert");
    let Body::Histogram(histogram) = body(&session, &chosen.to_fragment(), "pt-durations") else {
        panic!()
    };
    assert_eq!(
        histogram.bars.iter().map(|bar| bar.value).sum::<f64>(),
        lengths.len() as f64
    );
    let jumped = chosen
        .follow(&histogram.bars.last().unwrap().link)
        .to_fragment();
    let frames = flame(&session, &jumped).tracks.remove(0).frames;
    let marked: Vec<_> = frames
        .iter()
        .filter(|frame| frame.look == Look::Marked)
        .map(|frame| frame.span.len())
        .collect();
    assert_eq!(marked, [*lengths.iter().max().unwrap()]);
    let list = rows(&session, &jumped, "pt-instructions", 0, 200);
    assert!(
        column(&list, "Location")
            .iter()
            .any(|cell| cell.text() == "cache_grow")
    );
}

#[test]
fn tracks_hold_every_branch() {
    let session = make(
        Program::Server,
        3,
        0,
        Format {
            cpus: 2,
            quantum: 20_000,
            ..Format::default()
        },
    )
    .open_with(|_| false);
    let report = json(&session, "");
    let branches = |stream: &serde_json::Value| {
        stream["tnt_bits"].as_f64().unwrap() + stream["packets"]["tip"].as_f64().unwrap()
    };
    let all: f64 = report["pt"]["streams"]
        .as_array()
        .unwrap()
        .iter()
        .map(branches)
        .sum();
    for (fragment, names) in [
        ("", ["CPU 0", "CPU 1"]),
        ("tracks=thread", ["server (4100)", "server (4101)"]),
    ] {
        let tracks = support::timeline(&session, fragment, 200).tracks;
        assert_eq!([&tracks[0].series.name, &tracks[1].series.name], names);
        let (frequencies, densities): (Vec<_>, Vec<_>) =
            tracks.iter().partition(|track| track.measure.unit == "MHz");
        let sum: f64 = densities.iter().flat_map(|track| &track.series.sums).sum();
        assert!((sum - all).abs() < 100.0, "{sum} of {all}");
        assert!(
            frequencies
                .iter()
                .flat_map(|track| &track.series.sums)
                .all(|mhz| [0.0, 2600.0, 3000.0, 3400.0].contains(mhz))
        );
        assert_eq!(frequencies.len(), 2);
    }
}

#[test]
fn work_that_yields_gives_the_same_answer() {
    let made = make(
        Program::Server,
        1,
        3_000_000,
        Format {
            timing: Timing::Cyc,
            ..Format::default()
        },
    );
    let (session, fragment) = (made.open(), "tab=calls&time=1000-600000&zoom=5000-6000");
    let query = Query::Page {
        view: view(fragment),
        detail: Detail::screen(1200),
    };
    let mut task = session.ask(&query);
    let mut answers = std::iter::repeat_with(|| task.advance(&|| false));
    assert!(answers.next().unwrap().is_none());
    let answer = answers.flatten().next().unwrap();
    assert_eq!(
        answer,
        report::Answer::Page(support::page(&made.open(), fragment))
    );
}

#[test]
fn a_call_is_not_slow_because_its_thread_was_preempted() {
    let blamed = |threads, quantum, kernel| {
        let format = Format {
            timing: Timing::Cyc,
            quantum,
            kernel,
            noretcomp: true,
            ..Format::default()
        };
        let report = json(&make(Program::Server, threads, 0, format).open(), "");
        let findings = report["findings"].as_array().unwrap().iter();
        let mut texts = findings.map(|finding| finding["text"].as_str().unwrap());
        let text = texts.find_map(|text| text.strip_prefix("One call of "));
        text.unwrap().split(' ').next().unwrap().to_owned()
    };
    let alone = blamed(1, 2_000_000, false);
    assert_eq!(alone, "cache_insert");
    assert_eq!(blamed(3, 5000, false), alone);
    assert_eq!(blamed(3, 5000, true), alone);
}

#[test]
fn the_merged_stacks_agree_with_each_function_s_totals() {
    let session = make(Program::Server, 2, 20_000, Format::default()).open();
    let by_name = |id: &str, title: &str| {
        let table = rows(&session, "tab=calls", id, 0, u32::MAX);
        let cells = column(&table, "Function")
            .into_iter()
            .zip(column(&table, title));
        let all = cells.map(|(name, cell)| (name.text(), cell.value().unwrap_or(0.0) as u64));
        BTreeMap::from_iter(all.filter(|it| it.1 > 0))
    };
    let totals = by_name("pt-functions", "Total time");
    assert_eq!(by_name("pt-stacks-totals", "Time"), totals);
    let Body::Flame(inverted) = body(&session, "tab=calls&top=sampled", "pt-stacks-flame") else {
        panic!("no flame graph");
    };
    let own = by_name("pt-functions", "Self time");
    let tops = inverted.tracks[0].frames.iter().filter(|it| it.depth == 0);
    assert!(tops.clone().count() > 5);
    tops.for_each(|frame| assert_eq!(frame.span.len(), own[&frame.name]));

    let view = view("select.function=handle_request");
    let report::Answer::Details(details) = support::answer(&session, &Query::Details { view })
    else {
        panic!("no details");
    };
    let Body::Tiles(shares) = &details.panels[0].body else {
        panic!("no shares");
    };
    let share = report::format::share(totals["handle_request"], own.values().sum());
    assert_eq!(
        (&*shares[0].label, &shares[0].value),
        ("With its callees", &share)
    );
}
