//! `auxscope compare`, and queries and exports of many runs.

use serde_json::Value;
use synth::spe::{EXAMPLE_BINARY, Format, Workload};

use crate::folder::Folder;

fn write(folder: &Folder, name: &str, bytes: impl AsRef<[u8]>) {
    std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
    std::fs::write(folder.path(name), bytes).unwrap();
}

fn json(folder: &Folder, line: &str) -> Value {
    serde_json::from_str(&folder.ok(line)).unwrap()
}

/// Five dumps a side. The new ones take a tenth more cycles.
fn dumps() -> Folder {
    let folder = Folder::new();
    for (side, cycles) in [("old", 1000), ("new", 1100)] {
        for run in 0..5 {
            let text = format!(
                "{}000000,,cycles:u,4,100.00,,\n2000000000,,instructions:u,4,100.00,,\n",
                cycles + 5 * run
            );
            write(&folder, &format!("{side}/{run}.csv"), text);
        }
    }
    write(&folder, "new/notes.txt", "Nothing to see.\n");
    write(&folder, "new/0.csv.old", "1,,cycles:u,4,100.00,,\n");
    folder
}

/// `seeds` are those of the runs in a folder, each of which is a host too.
fn captures(folder: &Folder, name: &str, seeds: std::ops::Range<u64>) {
    write(folder, &format!("{name}/kernels"), EXAMPLE_BINARY);
    for seed in seeds {
        let format = Format {
            seed,
            ..Format::default()
        };
        let capture = synth::spe::generate(&Workload::example(), &format)
            .unwrap()
            .0;
        write(folder, &format!("{name}/{seed}/perf.data"), capture);
    }
}

#[test]
fn a_gate_fails_only_past_its_limit_in_the_worse_direction() {
    let folder = dumps();
    for (options, status) in [
        ("old new", 0),
        ("old new --fail-over cycles=5", 3),
        ("old new --fail-over CYCLES=5%", 3),
        ("old new --fail-over cycles=15", 0),
        ("new old --fail-over cycles=5", 0),
        ("new old --fail-over cycles=-5", 3),
        ("old new --fail-over ipc=5", 3),
        ("new old --fail-over ipc=5", 0),
        ("old new --fail-over instructions=0", 0),
        ("old old --fail-over cycles=0", 0),
        ("old/0.csv new/0.csv --fail-over cycles=10", 0),
        ("old/0.csv new/0.csv --fail-over cycles=9.9", 3),
        (
            "old new --fail-over cycles=5 | true; exit ${PIPESTATUS[0]}",
            3,
        ),
    ] {
        let ran = folder.run(&format!("auxscope compare {options}"));
        assert_eq!(ran.status, Some(status), "{options}: {}", ran.err);
    }
    let report = json(
        &folder,
        "auxscope compare old new --json --fail-over cycles=15",
    );
    let gate = &report["gates"][0];
    assert_eq!(
        (&gate["old"], &gate["new"]),
        (&1.01e9.into(), &1.11e9.into())
    );
    assert_eq!(
        (&gate["verdict"], &gate["noise_from"]),
        (&"worse".into(), &"runs".into())
    );
    assert_eq!(report["new"]["runs"].as_array().unwrap().len(), 5);
    assert!(
        folder
            .ok("auxscope compare old/0.csv new/0.csv")
            .contains("do not show their noise")
    );
}

#[test]
fn a_gate_that_cannot_be_judged_is_no_pass() {
    let folder = dumps();
    write(&folder, "kernel.csv", "5,,cycles:k,4,100.00,,\n");
    write(&folder, "brief.csv", "5,,cycles:u,4,1.00,,\n");
    write(
        &folder,
        "lacking.csv",
        "<not supported>,,cycles:u,0,100.00,,\n7,,instructions:u,4,100.00,,\n",
    );
    captures(&folder, "spe", 1..2);
    folder.ok("mkdir empty; head -c 1000000 spe/1/perf.data >cut.data");
    for (options, status, says) in [
        ("old empty", 1, "no capture or dump in empty"),
        ("old missing", 1, "cannot read missing"),
        ("old spe", 2, "nothing in common"),
        ("old new --fail-over cycle=5", 2, "neither side has cycle"),
        ("old new --fail-over cycles", 2, "NAME=PERCENT"),
        ("old new --fail-over cycles=nan", 2, "a percentage"),
        (
            "old lacking.csv --fail-over cycles=5",
            2,
            "lacking.csv has no cycles:u",
        ),
        ("old kernel.csv --fail-over cycles=5", 2, "could be"),
        ("old brief.csv --fail-over cycles=5", 2, "too briefly"),
        ("spe spe --fail-over records@saxpi=5", 2, "function saxpi"),
        ("spe spe --fail-over taken=5", 2, "no worse direction"),
        ("spe cut.data --fail-over operations=5", 2, "lost data"),
    ] {
        let ran = folder.run(&format!("auxscope compare {options}"));
        assert_eq!((ran.status, &*ran.out), (Some(status), ""), "{options}");
        assert!(ran.err.contains(says), "{options}: {}", ran.err);
    }
}

#[test]
fn runs_of_one_workload_differ_by_noise_and_unlike_cores_are_said_first() {
    let folder = Folder::new();
    captures(&folder, "old", 1..4);
    captures(&folder, "new", 4..7);
    let report = json(
        &folder,
        "auxscope compare old new --json --fail-over l1_miss@chase=0 --fail-over operations=0",
    );
    let functions = report["functions"].as_array().unwrap();
    assert!(
        functions.len() >= 6 && functions.iter().all(|it| it["verdict"] == "within-noise"),
        "{functions:#?}"
    );
    assert_eq!(report["caveats"].to_string(), "[]");
    let other = Format {
        midr: vec![0x410f_d4f1],
        ..Format::default()
    };
    write(
        &folder,
        "v2.data",
        synth::spe::generate(&Workload::example(), &other)
            .unwrap()
            .0,
    );
    let text = folder.ok("auxscope compare old/1 v2.data");
    assert!(text.find("The cores differ: Neoverse V1").unwrap() < text.find("Whole runs").unwrap());
}

/// `new/bench` does six times the work in `slower`.
fn benchmarks() -> Folder {
    let folder = Folder::new();
    let source = "#define SPIN(name, n) __attribute__((noinline)) void name(void) { for (volatile long i = 0; i < n; i++); }
        SPIN(steady, 5000000) SPIN(slower, WORK) int main(void) { steady(); slower(); }";
    write(&folder, "bench.c", source);
    folder.ok("mkdir old new; cc -DWORK=5000000 bench.c -o old/bench; cc -DWORK=30000000 bench.c -o new/bench");
    folder
}

#[test]
fn the_recipe_of_the_docs_catches_a_slower_program() {
    let page = include_str!("../../../../docs/compare.md");
    let recipe = page
        .split("```")
        .nth(1)
        .unwrap()
        .strip_prefix("sh")
        .unwrap();
    let folder = benchmarks();
    let ran = folder.run(recipe);
    assert_eq!(ran.status, Some(3), "{}", ran.err);
    let comment = folder.ok("cat comment.md");
    assert!(
        comment.starts_with("Failed 1 of 1 gate.") && comment.contains("| FAILED |"),
        "{comment}"
    );
    assert!(comment.contains("(<https://example.org/auxscope/#"));
    folder.ok("auxscope compare new old --fail-over task-clock=5");
}

#[test]
fn samples_name_the_function_that_got_slower() {
    let folder = benchmarks();
    folder.ok("for run in 1 2 3 4 5; do for side in old new; do auxscope record -e cpu-clock -o $side/$run.data -- $side/bench; done; done");
    let ran = folder.run("auxscope compare old new --json --fail-over cpu-clock@slower=20");
    assert_eq!(ran.status, Some(3), "{}", ran.err);
    let first = &serde_json::from_str::<Value>(&ran.out).unwrap()["functions"][0];
    assert_eq!(
        (&first["name"], &first["verdict"]),
        (&"slower".into(), &"worse".into())
    );

    // Each run has its code at another address.
    let rows = |line: &str| json(&folder, line)["rows"].as_array().unwrap().clone();
    let merged = rows("auxscope query --json old --by pc --measure records --set function=slower");
    let total = |rows: &[Value]| {
        rows.iter()
            .map(|it| it["records"].as_u64().unwrap())
            .sum::<u64>()
    };
    let each = rows("auxscope query --json old --by run --measure records --set function=slower");
    assert_eq!((each.len(), total(&each)), (5, total(&merged)));
    assert!(
        merged.len() < 12 && merged[0]["pc"].as_str().unwrap().starts_with("slower+0x"),
        "{merged:?}"
    );
    let builds = rows("auxscope query --json old new --by function --set function=slower");
    assert!(
        builds.len() == 2
            && builds[0]["function"]
                .as_str()
                .unwrap()
                .starts_with("slower ["),
        "{builds:?}"
    );
}

#[test]
fn a_query_of_several_captures_is_the_sum_of_theirs() {
    let folder = Folder::new();
    captures(&folder, "all", 1..3);
    let query = |files: &str| {
        let line = format!(
            "auxscope query --json {files} --by function --measure records,total_latency,share"
        );
        let rows = json(&folder, &line)["rows"].as_array().unwrap().clone();
        let all = rows
            .iter()
            .map(|it| it["records"].as_f64().unwrap())
            .sum::<f64>();
        let row = rows.iter().find(|it| it["function"] == "chase").unwrap();
        let [records, latency, share] =
            ["records", "total_latency", "share"].map(|it| row[it].as_f64().unwrap());
        assert!((share - 100.0 * records / all).abs() < 1e-9);
        [records, latency]
    };
    let [first, second] = ["all/1 all/kernels", "all/2 all/kernels"].map(query);
    assert_eq!(query("all"), [first[0] + second[0], first[1] + second[1]]);
    assert_eq!(
        folder.ok("auxscope query --csv all --by host,run --rows 0"),
        "host,run,records\n"
    );
    folder.ok("auxscope record -e cpu-clock -o all/clock.data -- ./workload 20; true");
    assert!(
        folder
            .run("auxscope query all --by function")
            .err
            .contains("only like captures add up")
    );
}

#[test]
fn a_data_set_is_whole_or_absent() {
    let folder = Folder::new();
    captures(&folder, "all", 1..3);
    folder.ok("auxscope export all --as parquet -o fleet");
    assert_eq!(
        folder.ok("cd fleet; find * -type f | sort"),
        "spe/host=synthetic/run-0.parquet\nspe/host=synthetic/run-1.parquet\n"
    );
    assert!(
        folder
            .run("auxscope export all --as parquet -o fleet")
            .err
            .contains("exists")
    );
    let before = folder.ok("mkfifo stuck; ls -A");
    // The export waits at the pipe, after it has written two files.
    let interrupted = "auxscope export all stuck --as parquet -o other &
        until compgen -G '.auxscope-*/spe/*/run-1.parquet'; do sleep 0.1; done; kill $!; wait $!";
    assert_eq!(folder.run(interrupted).status, Some(143));
    assert_eq!(folder.ok("ls -A"), before);
}

#[test]
fn a_report_of_several_captures_is_the_sum_of_theirs() {
    let folder = Folder::new();
    captures(&folder, "all", 1..4);
    let figures = |files: &str| {
        let report = json(&folder, &format!("auxscope report --json {files}"));
        let chase = report["functions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == "chase");
        let spe = &report["spe"];
        [
            &spe["records"],
            &spe["sve"]["partial"],
            &spe["by_cpu"]["1"],
            &chase.unwrap()["total_latency"],
        ]
        .map(|it| it.as_u64().unwrap())
    };
    let each = [1, 2, 3].map(|run| figures(&format!("all/{run} all/kernels")));
    let sums = [0, 1, 2, 3].map(|at| each.iter().map(|it| it[at]).sum::<u64>());
    assert_eq!(figures("all"), sums);
    assert_eq!(figures("all --set tab=hot"), sums);
    // Neither perf's backup nor a capture among the binaries is a further run.
    folder.ok("cp all/2/perf.data all/1/perf.data.old");
    assert_eq!(
        figures("all/1/perf.data all/1/perf.data.old all/kernels"),
        each[0]
    );
    assert_eq!(figures("all/1/perf.data all"), each[0]);
    assert!(
        folder
            .ok("auxscope report all")
            .contains("No run stands out.")
    );

    folder.ok("auxscope record -e cpu-clock -o all/clock.data -- ./workload 20; true");
    assert_eq!(figures("all"), sums);
    assert!(
        folder
            .run("auxscope report all")
            .err
            .contains("clock.data: It is left out")
    );
}
