//! Findings and loops against compiled kernels that ran under QEMU.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use perfdata::attr::{branch, sample::BRANCH_STACK};
use perfdata::{Branch, Branches, CpuMode, Mmap, Record, Sample, Thread};
use serde_json::Value;
use synth::spe::emulated::{self, BINARY, Options, Program, Run, SOURCE, TWINS};
use views::Session;

use crate::recorded::{CODE, Capture, PID, at, event, sample};
use crate::support::*;

const LENGTHS: [u32; 3] = [128, 256, 512];

/// Each log is made once.
pub fn run(kernel: &str, bits: u32) -> &'static Run {
    static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
        Program::install(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("emulated")).unwrap()
    });
    static RUNS: LazyLock<BTreeMap<(String, u32), OnceLock<Run>>> = LazyLock::new(|| {
        let slots =
            |kernel: &'static str| LENGTHS.map(|bits| ((kernel.to_owned(), bits), OnceLock::new()));
        kernels().flat_map(slots).collect()
    });
    RUNS[&(kernel.to_owned(), bits)].get_or_init(|| PROGRAM.run(kernel, bits).unwrap())
}

fn kernels() -> impl Iterator<Item = &'static str> {
    TWINS.into_iter().flat_map(|(fault, twin)| [fault, twin])
}

fn with_program(capture: &[u8]) -> Session {
    open(&[
        ("perf.data", capture),
        ("faults", BINARY),
        ("faults.c", SOURCE.as_bytes()),
    ])
}

pub fn sampled(kernel: &str, bits: u32, records: u64) -> Session {
    with_program(&emulated::capture(&[(run(kernel, bits), records)], 1).unwrap())
}

fn list(session: &Session, fragment: &str, key: &str) -> Vec<Value> {
    json(session, fragment)[key].as_array().unwrap().clone()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value}"))
}

#[test]
fn each_fault_gets_its_finding_and_each_twin_none() {
    let expected = [
        "Loop tails dominate short_rows",
        "An SVE predicate in rare_condition is mostly empty",
        "A condition leaves the SVE predicates in mixed_condition partial",
        "A hot loop in scalar_loop is scalar",
        "Branches in random_branch are often mispredicted",
        "A load in pointer_chase waits on DRAM",
        "A load in page_stride waits on page table walks",
    ];
    for ((fault, twin), text) in TWINS.into_iter().zip(expected) {
        for bits in LENGTHS {
            let found = list(&sampled(fault, bits, 5000), "", "findings");
            assert!(
                found[0]["text"].as_str().unwrap().starts_with(text),
                "{bits}: {found:#?}"
            );
            assert_eq!(found.len(), 1, "{found:#?}");
            let found = list(&sampled(twin, bits, 5000), "", "findings");
            assert!(found.is_empty(), "{bits}: {found:#?}");
        }
    }
}

#[test]
fn a_fix_saves_no_more_operations_than_its_worth() {
    for (fault, twin) in &TWINS[..3] {
        for bits in LENGTHS {
            let worth = &list(&sampled(fault, bits, 5000), "", "findings")[0]["worth"];
            let [before, after] = [fault, twin].map(|it| run(it, bits).truth.instructions as f64);
            assert_eq!(worth["of"], "operations");
            assert!(
                100.0 * (1.0 - after / before) <= number(&worth["at_most_percent"]),
                "{fault} at {bits}: {worth}"
            );
        }
    }
}

#[test]
fn trip_counts_are_within_a_tenth() {
    for kernel in kernels() {
        let is_scalar = TWINS[3..].iter().any(|it| it.0 == kernel);
        for &bits in if is_scalar { &LENGTHS[..1] } else { &LENGTHS } {
            let truth = &run(kernel, bits).truth;
            // About 900 exits are sampled, so that a tenth is three standard errors.
            let rarest = truth.loops.iter().map(|it| it.entries).min().unwrap();
            let session = sampled(kernel, bits, 900 * truth.instructions / rarest);
            let table = rows(&session, "tab=loops", "loops", 0, 10);
            for expected in &truth.loops {
                let name = format!("{kernel}+{:#x}", expected.offset);
                let row = column(&table, "Loop")
                    .iter()
                    .position(|it| it.text() == name)
                    .unwrap();
                let mean = column(&table, "Trips")[row].value().unwrap();
                assert!(
                    (mean / expected.trips() - 1.0).abs() < 0.1,
                    "{name} at {bits}: {mean} for {expected:?}"
                );
                let range = column(&table, "Trip range")[row].text();
                let (low, high) = range.split_once('–').unwrap();
                assert!(
                    (low.parse().unwrap()..=high.parse().unwrap()).contains(&expected.trips()),
                    "{name}: {range}"
                );
                let arithmetic = column(&table, "Arithmetic")[row].text();
                assert_eq!(arithmetic, if is_scalar { "scalar" } else { "SVE" });
            }
        }
    }
}

#[test]
fn branch_stacks_give_trip_counts_too() {
    for (kernel, bits) in [
        ("short_rows", 128),
        ("random_branch", 128),
        ("skipped_condition", 256),
    ] {
        let cycles = event("cycles", BRANCH_STACK, |it| {
            it.branch_sample_type = branch::ANY
        });
        let (run, mut capture) = (run(kernel, bits), Capture::new(vec![cycles]));
        capture.add(Record::Mmap(Mmap {
            id: at(0, PID),
            cpumode: CpuMode::User,
            thread: Thread { pid: PID, tid: PID },
            start: CODE,
            length: 0x1000,
            pgoff: 0,
            executable: true,
            build_id: None,
            path: "/faults".into(),
        }));
        let taken = |(from, to)| Branch {
            from,
            to,
            ..Branch::default()
        };
        let (all, mut rng) = (
            Vec::from_iter(run.taken_branches().map(taken)),
            synth::Rng(1),
        );
        for time in 1..5000 {
            let first = rng.below(all.len() as u64) as usize;
            let (stack, mut buffer) = (
                Vec::from_iter((first..first + 16).rev().map(|at| all[at % all.len()])),
                Vec::new(),
            );
            let branches = Branches::new(&stack, 0, branch::ANY, &mut buffer);
            capture.add(Record::Sample(Sample {
                branches,
                ..sample(0, time, PID, stack[0].to - CODE)
            }));
        }
        let loops = list(&with_program(&capture.bytes()), "", "loops");
        let found = loops.iter().rfind(|it| it["function"] == kernel).unwrap();
        let expected = run.truth.loops.last().unwrap();
        assert!(
            (number(&found["trips"]["mean"]) / expected.trips() - 1.0).abs() < 0.1,
            "{found}"
        );
    }
}

#[test]
fn true_lane_use_lies_in_the_range_at_every_length() {
    let truth = |kernel, bits| run(kernel, bits).truth.loops.last().unwrap().lane_use;
    let mut projections = 0;
    for kernel in kernels().filter(|it| truth(it, 128).is_some()) {
        for bits in LENGTHS {
            let loops = list(&sampled(kernel, bits, 5000), "", "loops");
            let lanes = &loops.last().unwrap()["lanes"];
            let others = lanes["percent_at_bits"].as_object().unwrap();
            projections += others.len();
            let others = others
                .iter()
                .map(|(bits, range)| (bits.parse().unwrap(), range));
            for (at, range) in others.chain([(bits, &lanes["percent"])]) {
                let used = 100.0 * truth(kernel, at).unwrap();
                let range = number(&range[0])..=number(&range[1]);
                assert!(
                    range.contains(&used),
                    "{kernel}, {bits} to {at}: {used} in {range:?}"
                );
            }
        }
    }
    // The tenth SVE kernel branches around some of its work.
    assert_eq!(projections, 9 * 3 * 3);
}

#[test]
fn the_tab_nests_loops_and_names_what_wastes_lanes() {
    let shown = |kernel| {
        texts(
            &sampled(kernel, 256, 5000),
            "tab=loops",
            "loops",
            ["Loop", "Wasted by"],
        )
    };
    assert_eq!(
        shown("short_rows"),
        [["short_rows+0x30", "–"], ["short_rows+0x38", "tails"]]
    );
    assert_eq!(
        shown("mixed_condition"),
        [["mixed_condition+0x18", "a condition"]]
    );
    assert_eq!(shown("vector_loop"), [["vector_loop+0x20", "–"]]);
}

#[test]
fn a_few_samples_say_nothing_and_a_few_exits_only_a_least() {
    assert!(list(&sampled("scalar_loop", 256, 20), "", "loops").is_empty());
    assert_eq!(
        list(&sampled("scalar_loop", 256, 100), "", "loops")[0]["trips"],
        Value::Null
    );
    let trips = &list(&sampled("scalar_loop", 256, 1000), "", "loops")[0]["trips"];
    assert_eq!(trips["mean"], Value::Null);
    assert!((2.0..=64.0).contains(&number(&trips["low"])), "{trips}");
}

#[test]
fn a_loop_is_a_dimension_and_filters_within_it_leave_its_trips_alone() {
    let session = sampled("short_rows", 128, 5000);
    let names = texts(&session, "tab=hot&by=loop", "hot", ["Loop"]);
    assert_eq!(
        names,
        [["short_rows+0x38"], ["short_rows+0x30"], ["[no loop]"]]
    );
    let inner = list(&session, "", "loops")[1].clone();
    let records = number(&json(&session, "loop=short_rows%2B0x38")["spe"]["records"]);
    assert!((records / 50.0 - number(&inner["percent"])).abs() < 1e-9);
    assert_eq!(
        list(&session, "op=load", "loops")[1]["trips"],
        inner["trips"]
    );
}

#[test]
fn a_scalar_loop_is_no_finding_on_a_core_without_sve() {
    let session = sampled("scalar_loop", 256, 5000);
    assert_eq!(list(&session, "midr=v2", "findings").len(), 1);
    assert!(list(&session, "midr=n1", "findings").is_empty());
}

#[test]
fn the_example_is_what_the_emulator_gives_and_says_so() {
    let (options, mut stored) = (Options::default(), Vec::new());
    let packed = include_bytes!("../../../../synth/emulated/example.perf.data.gz");
    flate2::read::GzDecoder::new(&packed[..])
        .read_to_end(&mut stored)
        .unwrap();
    let runs = Vec::from_iter(
        options
            .kernels
            .iter()
            .map(|it| (run(it, options.bits), options.records)),
    );
    let session = with_program(&stored);
    let report = json(&session, "");
    assert_eq!(
        report,
        json(&with_program(&emulated::capture(&runs, 1).unwrap()), "")
    );
    assert!(
        page(&session, "")
            .summary
            .badges
            .contains(&"emulated".to_owned())
    );
    assert!(
        diagnostics(&report, "info")
            .iter()
            .any(|it| it.contains("modelled"))
    );
    let found = report["findings"].as_array().unwrap();
    assert_eq!(found.len(), 4);
    assert!(
        found
            .iter()
            .map(|it| -number(&it["worth"]["at_most_percent"]))
            .is_sorted()
    );
}
