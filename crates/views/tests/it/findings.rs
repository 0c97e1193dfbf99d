//! Which sentences the Overview opens with.

mod emulated;
mod rules;

use report::{Body, Finding};
use synth::spe::{Format, Size, Workload, generate};
use views::Session;

use crate::support::*;

fn findings(session: &Session, fragment: &str) -> Vec<Finding> {
    match page(session, fragment).panels.swap_remove(0).body {
        Body::Findings(findings) => findings,
        _ => Vec::new(),
    }
}

fn assert_planted_faults(session: &Session) {
    let found = findings(session, "");
    assert!(found.len() <= 5);
    for (function, fault) in [
        ("scale_short_rows", "Loop tails"),
        ("patch_outliers", "empty"),
        ("chase", "DRAM"),
        ("count_hits", "False sharing"),
    ] {
        assert!(
            found
                .iter()
                .any(|it| it.text.contains(function) && it.text.contains(fault)),
            "{function}: {found:#?}"
        );
    }
    assert!(!found.iter().any(|it| it.text.contains("saxpy")));
}

#[test]
fn the_planted_faults_are_found() {
    for seed in 1..4 {
        assert_planted_faults(&open_with_binary(
            &example(&Format {
                seed,
                ..Format::default()
            })
            .0,
        ));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_planted_faults_are_found_in_the_corpus() {
    let folder = corpus().join("spe/sve-kernels");
    let read = |name: &str| std::fs::read(folder.join(name)).unwrap();
    for name in ["v1.perf.data", "v2-switch-packed-pipe.perf.data"] {
        assert_planted_faults(&open(&[(name, &read(name)), ("kernels", &read("kernels"))]));
    }
}

#[test]
fn a_finding_links_to_its_line() {
    let session = open_with_binary(&example(&Format::default()).0);
    let finding = findings(&session, "")
        .into_iter()
        .find(|it| it.text.contains("patch_outliers"))
        .unwrap();
    let source = rows(&session, &follow("", &finding.link), "source", 0, 100);
    let marked = source.rows.iter().find(|row| row.marked).unwrap();
    assert_eq!(marked.cells[1].text().trim(), "y[i] = fix[i] + x[i];");
    assert!(
        finding
            .evidence
            .contains(&format!("kernels.c:{},", marked.cells[0].text()))
    );
}

#[test]
fn without_symbols_a_finding_names_an_offset() {
    let session = open(&[("perf.data", &example(&Format::default()).0)]);
    let found = findings(&session, "");
    let finding = found.iter().find(|it| it.text.contains("DRAM")).unwrap();
    assert!(finding.text.contains("kernels+0xa00"), "{found:#?}");
    assert_eq!(
        texts(&session, &follow("", &finding.link), "hot", ["Instruction"]),
        [["kernels+0xa00"]]
    );
}

#[test]
fn healthy_code_has_none() {
    let session = open_with_binary(&example(&Format::default()).0);
    assert_eq!(findings(&session, "function=saxpy"), []);
}

#[test]
#[ignore = "needs ../shared"]
fn a_real_healthy_capture_has_none() {
    let capture = std::fs::read(corpus().join("spe/server-3cpu.perf.data")).unwrap();
    assert_eq!(findings(&open(&[("perf.data", &capture)]), ""), []);
}

#[test]
fn a_few_samples_or_a_filter_on_the_outcome_prove_nothing() {
    let workload = Workload::scattered(&Size {
        pcs: 50,
        ..Size::new(200)
    });
    assert_eq!(
        findings(
            &open(&[(
                "perf.data",
                &generate(&workload, &Format::default()).unwrap().0
            )]),
            ""
        ),
        []
    );
    let session = open_with_binary(&example(&Format::default()).0);
    assert_eq!(findings(&session, "function=saxpy&sve=partial"), []);
}

#[test]
fn an_unknown_core_is_not_said_to_wait_on_dram() {
    let session = open_with_binary(
        &example(&Format {
            midr: vec![0x410f_fff0],
            ..Format::default()
        })
        .0,
    );
    let texts: Vec<_> = findings(&session, "")
        .into_iter()
        .map(|it| it.text)
        .collect();
    assert!(
        texts.contains(&"A load in chase misses the last-level cache.".to_owned()),
        "{texts:?}"
    );
    assert!(
        texts
            .iter()
            .any(|text| text.starts_with("False sharing in count_hits")),
        "{texts:?}"
    );
    assert!(!texts.iter().any(|text| text.contains("DRAM")));
}

#[test]
fn many_collisions_come_first() {
    let first = |every| {
        let format = Format {
            collide_every: Some(every),
            ..Format::default()
        };
        findings(&open_with_binary(&example(&format).0), "")
            .remove(0)
            .text
    };
    assert!(first(2).contains("collided"));
    assert!(!first(20).contains("collided"));
}

fn evidence(session: &Session, fragment: &str, fault: &str) -> String {
    let found = findings(session, fragment);
    let finding = found.iter().find(|it| it.text.contains(fault));
    finding
        .unwrap_or_else(|| panic!("{found:#?}"))
        .evidence
        .clone()
}

#[test]
fn a_share_is_of_the_whole_that_it_names() {
    let session = open_with_binary(&example(&Format::default()).0);
    for (filter, fault) in [
        ("function=chase", "DRAM"),
        ("function=patch_outliers", "empty"),
    ] {
        assert_eq!(
            evidence(&session, filter, fault),
            evidence(&session, "", fault)
        );
    }
    let end = page(&session, "").summary.axis.unwrap().len;
    let time = format!("time=0-{}", end / 4 * 3);
    let latency = |filter: &str| {
        let report = json(&session, &format!("{time}&{filter}"));
        report["spe"]["total_latency"].as_u64().unwrap()
    };
    let share = report::format::share(latency("function=chase&source=14"), latency(""));
    let said = evidence(&session, &format!("{time}&function=chase"), "DRAM");
    assert!(
        said.contains(&format!("{share} of the selection's latency")),
        "{said}"
    );
}

/// `count_hits` has its contended load 32 bytes after that of `chase`.
#[test]
fn without_symbols_a_slow_load_keeps_its_own_figures() {
    for (midr, fault) in [("", "DRAM"), ("midr=0x410ffff0", "last-level")] {
        let capture = example(&Format::default()).0;
        let [named, bare] = [open_with_binary(&capture), open(&[("perf.data", &capture)])]
            .map(|session| evidence(&session, midr, fault));
        // The binary adds the field and the pattern after the figures.
        let facts = named
            .split_once(", ")
            .unwrap()
            .1
            .split_once(" It reads n->next. ");
        let expected = format!("At kernels+0xa00, {} ", facts.unwrap().0);
        assert!(bare.starts_with(&expected), "{bare}");
    }
}
