//! Files that version 0.1 wrote. Every later version opens them whole, so they are never rewritten.
//!
//! The diagnosis and the dump are from QEMU's Neoverse N1. The bundle has cpu-clock samples of the
//! program whose source it holds.

use std::process::Command;

use serde_json::{Value, json};

fn report(name: &str) -> Value {
    let path = format!("{}/tests/cli/stored/{name}", env!("CARGO_MANIFEST_DIR"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_auxscope"));
    let output = command.args(["report", "--json", &path]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_stored_bundle_names_its_function() {
    let report = report("bundle.tar.gz");
    let function = &report["functions"][0];
    assert_eq!(
        json!([function["name"], function["records"], report["diagnostics"]]),
        json!(["spin", 18, []])
    );
}

#[test]
fn a_stored_dump_has_its_core_and_every_row() {
    let report = report("counters.csv");
    let (machine, rows) = (&report["machine"], &report["counters"]["row_count"]);
    assert_eq!(
        json!([machine["core"], machine["revision"], rows]),
        json!(["neoverse-n1", "r4p1", 20])
    );
}

#[test]
fn a_stored_diagnosis_keeps_every_key() {
    let stored: Value = serde_json::from_str(include_str!("stored/doctor.json")).unwrap();
    let read = report("doctor.json");
    for (key, value) in stored.as_object().unwrap() {
        assert_eq!(read["doctor"][key], *value, "{key}");
    }
}
