//! Runs that open as one.

use std::collections::BTreeMap;

use report::Role;
use report::export::Export;
use report::share::Form;
use serde_json::Value;
use synth::spe::{EXAMPLE_BINARY, Format, Scale, Shape, Workload, generate};
use views::Session;

use crate::export;
use crate::share::{order, replay, words};
use crate::support::*;

const AMPERE_ONE: u64 = 0xc00f_ac30;

fn opened(runs: &[&[u8]], others: &[(&str, &[u8])]) -> Session {
    let names = Vec::from_iter((0..runs.len()).map(|it| format!("{it}/perf.data")));
    let files = names.iter().map(String::as_str).zip(runs.iter().copied());
    let mut session = Session::of_runs();
    drop_files(
        &mut session,
        Role::Main,
        &Vec::from_iter(files.chain(others.iter().copied())),
    );
    session
}

/// What a report says without addresses, times or the numbers of threads.
fn portable(session: &Session, fragment: &str) -> BTreeMap<&'static str, Value> {
    let report = json(session, fragment);
    let without = |value: &Value, keys: &[&str]| {
        let mut value = value.clone();
        keys.iter()
            .for_each(|key| drop(value.as_object_mut().map(|it| it.remove(*key))));
        value
    };
    let sorted = |list: &Value, keys: &[&str]| {
        let items = list.as_array().into_iter().flatten();
        let mut all = Vec::from_iter(items.map(|it| without(it, keys).to_string()));
        all.sort();
        Value::from(all)
    };
    let places = [
        "top_pcs",
        "first_ns",
        "last_ns",
        "first_ticks",
        "last_ticks",
    ];
    BTreeMap::from([
        ("spe", without(&report["spe"], &places)),
        ("events", sorted(&report["samples"]["by_event"], &[])),
        ("functions", sorted(&report["functions"], &[])),
        ("sources", report["memory"]["sources"].clone()),
        (
            "branches",
            report["branches"]["records"].as_u64().unwrap_or(0).into(),
        ),
        ("stack_ends", report["stack_ends"].clone()),
        ("thread_states", sorted(&report["thread_states"], &[])),
    ])
}

fn counts(session: &Session, fragment: &str, by: &str) -> BTreeMap<String, u64> {
    let grouped = session.query(&view(fragment), &[by.to_owned()], &["records".to_owned()]);
    let rows = serde_json::to_value(grouped.unwrap()).unwrap()["rows"].clone();
    let mut all = BTreeMap::new();
    for row in rows.as_array().unwrap() {
        *all.entry(row[by].to_string()).or_default() += row["records"].as_u64().unwrap();
    }
    all
}

#[test]
fn each_run_is_the_same_among_the_others_as_alone() {
    let formats = [
        Format::default(),
        Format {
            seed: 2,
            switches: true,
            truncate_every: Some(3),
            ..Format::default()
        },
        Format {
            seed: 3,
            midr: vec![AMPERE_ONE],
            ..Format::default()
        },
    ];
    let untimed = [1, 2].map(|seed| Format {
        seed,
        no_timestamps: true,
        ..Format::default()
    });
    for formats in [&formats[..], &untimed] {
        let runs = Vec::from_iter(formats.iter().map(|it| example(it).0));
        let session = opened(
            &Vec::from_iter(runs.iter().map(Vec::as_slice)),
            &[("kernels", EXAMPLE_BINARY)],
        );
        for run in 0..runs.len() {
            let [among, alone] = ["runs", "capture"].map(|key| format!("{key}={run}"));
            assert_eq!(
                portable(&session, &among),
                portable(&session, &alone),
                "{run}"
            );
            let regions = |view: &str| {
                texts(
                    &session,
                    &format!("tab=memory&{view}"),
                    "pages",
                    ["Region", "Mapping", "Accesses", "Walks"],
                )
            };
            assert!(regions(&among) == regions(&alone) && !regions(&alone).is_empty());
        }
        for by in ["function", "line", "cpu", "core", "class", "tid"] {
            let mut sums = BTreeMap::<String, u64>::new();
            for (key, count) in
                (0..runs.len()).flat_map(|run| counts(&session, &format!("capture={run}"), by))
            {
                *sums.entry(key).or_default() += count;
            }
            assert_eq!(counts(&session, "", by), sums, "{by}");
        }
        assert_eq!(counts(&session, "", "run").len(), runs.len());
        let threads =
            |view| rows(&session, &format!("tab=hot&by=thread&{view}"), "hot", 0, 1).total;
        assert_eq!(threads(""), threads("capture=0") * runs.len() as u32);
    }
}

#[test]
fn files_match_by_offset_and_generated_code_never_by_address() {
    let made = |shape, seed| {
        let scale = Scale {
            records: 4000,
            pcs: Some(64),
            ..Scale::default()
        };
        generate(
            &Workload::shaped(shape, &scale),
            &Format {
                seed,
                ..Format::default()
            },
        )
        .unwrap()
        .0
    };
    let instructions = |shape| {
        let session = opened(&[&made(shape, 1), &made(shape, 2)], &[]);
        ["", "capture=0"].map(|view| {
            rows(
                &session,
                &format!("tab=hot&by=instruction&{view}"),
                "hot",
                0,
                1,
            )
            .total
        })
    };
    // Each process of this shape has the program at an address of its own.
    let ([both, first], [generated, own]) = (instructions(Shape::Churn), instructions(Shape::Jit));
    assert_eq!((both, generated), (first, 2 * own));
}

#[test]
fn hosts_filter_and_stay_out_of_reports() {
    let on = |host, seed| {
        on_host(
            example(&Format {
                seed,
                ..Format::default()
            })
            .0,
            host,
        )
    };
    let mut session = opened(&[&on('a', 1), &on('b', 2), &on('a', 3)], &[]);
    let records = |view: &str| json(&session, view)["spe"]["records"].as_u64().unwrap();
    assert_eq!(
        records("host=HOSTMARKa"),
        records("capture=0") + records("capture=2")
    );
    assert_eq!(records("host!=HOSTMARKa"), records("capture=1"));
    let csv = export::csv(&session, Export::Records, "runs=1");
    assert_eq!(csv.len() as u64, records("capture=1"));
    assert_eq!([&*csv[0]["run"], &csv[0]["host"]], ["1", "HOSTMARKb"]);
    let count = report::format::count(records("capture=1"));
    let text = words(&replay(
        &mut session,
        order(Form::File, "tab=hot&by=host&host=HOSTMARKb"),
    ));
    assert!(text.contains("host 1") && text.contains(&count));
    assert_eq!(text.find("MARK").map(|at| &text[at - 80..at]), None);
}

/// Each is joined to itself, and to the last other file that has its event.
#[test]
#[ignore = "needs ../shared"]
fn real_captures_are_the_same_among_others_as_alone() {
    let read = |path: std::path::PathBuf| {
        (
            path.file_name().unwrap().to_str().unwrap().to_owned(),
            std::fs::read(path).unwrap(),
        )
    };
    let folders =
        ["perfdata", "spe", "../cases/samples", "../cases/query"].map(|it| corpus().join(it));
    let mut paths = Vec::from_iter(
        folders
            .iter()
            .flat_map(|it| it.read_dir().unwrap())
            .map(|it| it.unwrap().path()),
    );
    paths.retain(|it| it.to_str().unwrap().ends_with(".perf.data"));
    paths.sort();
    let (files, program) = (
        Vec::from_iter(paths.into_iter().map(read)),
        read(corpus().join("../cases/programs/spin")),
    );
    let (mut earlier, mut pairs) = (BTreeMap::<String, &[u8]>::new(), 0);
    for (name, bytes) in &files {
        let alone = open(&[("perf.data", bytes)]);
        let recording = alone.recording(Role::Main).unwrap();
        let kind = Vec::from_iter(
            recording
                .profiles
                .iter()
                .map(|it| (it.name.clone(), it.axis.unit)),
        );
        // Symbols that a capture carries are not those of another.
        let features = &recording.header.features;
        let is_plain = features.symbol_files.is_empty() && recording.sideband.ksymbols().is_empty();
        let other = is_plain
            .then(|| earlier.insert(format!("{kind:?} {:?}", features.arch), bytes))
            .flatten();
        for first in other
            .into_iter()
            .chain([&bytes[..]])
            .filter(|_| !kind.is_empty())
        {
            let session = opened(&[first, bytes], &[(&program.0, &program.1)]);
            if page(&session, "").summary.files[0] == "2 runs" {
                let [mut among, mut alone] =
                    ["runs=1", "capture=1"].map(|it| portable(&session, it));
                // Among others, its modules may have namesakes, and theirs may have names.
                for it in [&mut among, &mut alone]
                    .into_iter()
                    .filter(|_| first != &bytes[..])
                {
                    it.retain(|key, _| *key != "functions");
                }
                assert_eq!(among, alone, "{name}");
                pairs += 1;
            }
        }
    }
    assert!(pairs > 30, "{pairs}");
}
