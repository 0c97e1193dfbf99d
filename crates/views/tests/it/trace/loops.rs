//! A trace's loops and findings, against the steps that it was made from.

use std::collections::BTreeMap;

use synth::pt::{Format, Program, Timing};

use super::make;
use crate::support::json;

#[test]
fn trip_counts_are_exact() {
    let made = make(Program::Server, 1, 0, Format::default());
    let (report, session) = (json(&made.open(), ""), made.open());
    let mut counts = BTreeMap::<u64, u64>::new();
    (made.addresses(0).into_iter()).for_each(|it| *counts.entry(it).or_default() += 1);
    let steps = Vec::from_iter(made.truth[0].iter().map(|it| it.0));
    let mut checked = 0;
    for it in report["loops"].as_array().unwrap() {
        let name = it["name"].as_str().unwrap();
        let view = format!("tab=hot&by=instruction&loop={}", name.replace('+', "%2B"));
        let listed = crate::support::texts(&session, &view, "hot", ["Instruction", "Address"]);
        let address = |row: &[String; 2]| u64::from_str_radix(&row[1][2..], 16).unwrap();
        let header = address(listed.iter().find(|row| row[0] == name).unwrap());
        let is_outer = |other: &serde_json::Value| {
            other["function"] == it["function"] && other["depth"].as_u64() > it["depth"].as_u64()
        };
        if report["loops"].as_array().unwrap().iter().any(is_outer) {
            continue;
        }
        let body = Vec::from_iter(listed.iter().map(address));
        // A step that comes back from a callee is no entry.
        let enters = |pair: &&[synth::pt::Step]| {
            pair[1].address == header
                && !body.contains(&pair[0].address)
                && pair[0].depth <= pair[1].depth
        };
        let trips = counts[&header] as f64 / steps.windows(2).filter(enters).count() as f64;
        match it["trips"]["mean"].as_f64() {
            Some(mean) => {
                assert!((mean - trips).abs() < 1e-9, "{it}: {trips}");
                checked += 1;
            }
            None => assert!(
                it["trips"]["low"].as_f64().unwrap() <= trips,
                "{it}: {trips}"
            ),
        }
    }
    assert!(checked >= 3, "{:#}", report["loops"]);
}

#[test]
fn the_hottest_function_and_a_slow_call_are_findings_only_where_they_stand_out() {
    let timed = || Format {
        timing: Timing::Cyc,
        ..Format::default()
    };
    let findings = |program| json(&make(program, 1, 0, timed()).open(), "")["findings"].clone();
    let found = findings(Program::Server);
    let hottest = found
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["text"].as_str().unwrap().contains("itself takes"));
    assert_eq!(hottest.unwrap()["worth"]["of"], "time");
    assert!(found.to_string().contains("One call of"));
    // Each of its calls does the same work.
    let even = json(
        &make(Program::Server, 1, 0, timed()).open(),
        "function=checksum",
    );
    assert_eq!(even["findings"].to_string(), "[]");
}
