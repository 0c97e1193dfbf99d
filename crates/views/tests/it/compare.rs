//! Two captures side by side.

use report::{Body, Role, Tone};
use synth::spe::{EXAMPLE_BINARY, Format};
use views::Session;

use crate::support::*;

/// The example against another run of it. The baseline borrows the binary, by its build id.
fn two_runs() -> Session {
    let mut session = open(&[
        ("perf.data", &example(&Format::default()).0),
        ("kernels", EXAMPLE_BINARY),
    ]);
    let other = example(&Format {
        seed: 2,
        ..Format::default()
    })
    .0;
    assert_eq!(
        drop_files(&mut session, Role::Baseline, &[("old.data", &other)]).refusals,
        [""; 0]
    );
    session
}

#[test]
fn two_runs_of_one_program_differ_by_noise() {
    let table = rows(&two_runs(), "tab=compare", "compare-rows", 0, 100);
    assert_eq!(table.total, 8);
    let changes = table
        .columns
        .iter()
        .filter(|it| it.title.starts_with('Δ'))
        .flat_map(|it| column(&table, &it.title));
    let changes: Vec<_> = changes.filter(|cell| cell.value().is_some()).collect();
    assert!(changes.len() > 40);
    assert!(
        changes
            .iter()
            .filter(|cell| cell.tone() != Tone::Faint)
            .count()
            <= 1
    );
}

#[test]
fn a_real_difference_stands_out() {
    // CPU 3 alone chases pointers, and a filter on the CPU does not apply to the baseline.
    let (session, view) = (two_runs(), "tab=compare&cpu=3");
    let report = json(&session, view);
    let changes = report["function_changes"].as_array().unwrap();
    let chase = changes.iter().find(|it| it["name"] == "chase").unwrap();
    assert_eq!(chase["share"]["within_noise"], false);
    assert_eq!(chase["mean_latency"]["within_noise"], true);
    let share = chase["records"].as_f64().unwrap() / report["spe"]["records"].as_f64().unwrap();
    assert_eq!(chase["share"]["value"], share);
    assert!(chase["events"].is_null());
    assert!(
        matches!(body(&session, view, "compare-caveats"), Body::Findings(it) if it[0].text.contains("this capture alone"))
    );
}

#[test]
fn symbols_on_one_side_alone_are_pointed_out() {
    let capture = example(&Format::default()).0;
    let mut session = open_with_binary(&capture);
    drop_files(&mut session, Role::Baseline, &[("old.data", &capture)]);
    assert!(
        matches!(body(&session, "tab=compare", "compare-caveats"), Body::Findings(it) if it[0].text.starts_with("Only one side has symbols"))
    );
}

#[test]
fn lists_and_exclusions_carry_over_to_the_baseline() {
    let names = |view: &str| {
        let mut rows = texts(&two_runs(), view, "compare-rows", ["Function"]).concat();
        rows.sort();
        rows
    };
    assert_eq!(
        names("tab=compare&function=saxpy,chase"),
        ["chase", "saxpy"]
    );
    let mut others = names("tab=compare");
    others.retain(|name| name != "chase");
    assert_eq!(names("tab=compare&function!=chase"), others);
}

#[test]
fn real_changes_come_first_and_open_both_listings() {
    let session = two_runs();
    assert!(matches!(
        body(&session, "tab=compare", "compare-changed"),
        Body::Text(_)
    ));
    let changed = rows(&session, "tab=compare&cpu=3", "compare-changed", 0, 100);
    let chase = changed
        .rows
        .iter()
        .find(|it| it.cells[0].text() == "chase")
        .unwrap();
    let view = follow("tab=compare", &chase.link);
    let [before, after] = ["compare-before", "compare-after"]
        .map(|id| texts(&session, &view, id, ["Instruction", "Records"]));
    assert!(
        before.len() > 3
            && before
                .iter()
                .map(|it| &it[0])
                .eq(after.iter().map(|it| &it[0]))
    );
    assert_ne!(before, after);
}

#[test]
fn namesakes_are_told_apart_and_unlike_cores_are_said_first() {
    let mut session = open(&[("new/perf.data", &example(&Format::default()).0)]);
    let other = example(&Format {
        midr: vec![0x410f_d4f1],
        packed: true,
        ..Format::default()
    })
    .0;
    drop_files(&mut session, Role::Baseline, &[("old/perf.data", &other)]);
    let page = page(&session, "tab=compare");
    assert!(
        page.panels
            .iter()
            .any(|it| it.note.starts_with("From perf.data of "))
    );
    assert!(
        matches!(&page.panels[0].body, Body::Findings(it) if it[0].text.starts_with("The cores differ: Neoverse V2"))
    );
}
