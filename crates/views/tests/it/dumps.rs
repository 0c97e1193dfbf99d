//! Counter dumps, from the file to metrics, tracks and findings.

mod studies;

use report::{Body, Cell, Role, Table, Tone};
use serde_json::Value;
use views::Session;

use crate::support::{
    body, column, corpus, diagnostics, drop_files, example, json, open, page, refusal, timeline,
};

/// Invented counts, for which an N2 is 17.5% front-end bound up to r0p2 and 37.5% from r0p3.
pub const N2: &str = "1000000000,,cycles,4,100.00,,
3500000000,,stall_slot,4,100.00,,
1900000000,,r3e,4,100.00,,
1600000000,,armv8_pmuv3_0/event=0x3d/,4,100.00,,
2250000000,,OP_RETIRED,4,100.00,,
2500000000,,op_spec,4,100.00,,
5000000,,branch-misses,4,100.00,,
";

pub fn dump(text: &str) -> Session {
    open(&[("stat.txt", text.as_bytes())])
}

pub fn cpuinfo(parts: &[(u32, u32)]) -> String {
    let block = |(cpu, (part, revision)): (usize, &(u32, u32))| {
        format!(
            "processor\t: {cpu}\nCPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: {part:#x}\nCPU revision\t: {revision}\n\n"
        )
    };
    parts.iter().enumerate().map(block).collect()
}

/// A metric's entries in the report, to six decimals.
pub fn metric(report: &Value, name: &str) -> Vec<Option<f64>> {
    let all = report["metrics"].as_array().unwrap().iter();
    all.filter(|it| it["name"] == name)
        .map(|it| {
            it["value"]
                .as_f64()
                .map(|value| (value * 1e6).round() / 1e6)
        })
        .collect()
}

pub fn table(session: &Session, fragment: &str, id: &str) -> Table {
    match body(session, fragment, id) {
        Body::Table(table) => table,
        other => panic!("{other:?}"),
    }
}

/// The cell in a column of the row that begins with `name`.
pub fn cell(table: &Table, name: &str, title: &str) -> Cell {
    let row = table
        .rows
        .iter()
        .position(|row| row.cells[0].text() == name);
    column(table, title)[row.unwrap_or_else(|| panic!("no row {name} in {table:?}"))].clone()
}

fn shown(session: &Session, fragment: &str, name: &str) -> Cell {
    cell(
        &table(session, &format!("tab=counters&{fragment}"), "metrics"),
        name,
        "Value",
    )
}

fn warnings(session: &Session, fragment: &str) -> String {
    diagnostics(&json(session, fragment), "warning").join("\n")
}

#[test]
fn the_revision_picks_the_formulas() {
    let session = dump(N2);
    for (midr, want) in [
        ("0x410fd490", 17.5),
        ("n2 r0p2", 17.5),
        ("0x410fd493", 37.5),
        ("Neoverse N2 r1p0", 37.5),
    ] {
        let fragment = format!("midr={midr}");
        assert_eq!(
            metric(&json(&session, &fragment), "frontend_bound"),
            [Some(want)],
            "{midr}"
        );
        assert_eq!(warnings(&session, &fragment), "");
    }
}

#[test]
fn an_unknown_revision_gives_both_results() {
    let session = dump(N2);
    assert_eq!(
        metric(&json(&session, "midr=n2"), "frontend_bound"),
        [Some(17.5), Some(37.5)]
    );
    assert!(
        warnings(&session, "midr=n2")
            .contains("it changes bad_speculation, frontend_bound, retiring.")
    );
    let metrics = table(&session, "tab=counters&midr=n2", "metrics");
    assert_eq!(
        cell(&metrics, "frontend_bound", "r0p0–r0p2").text(),
        "17.5%"
    );
    assert_eq!(
        cell(&metrics, "frontend_bound", "r0p3 and later").text(),
        "37.5%"
    );
    // Only r0p3 is front-end bound, so nothing is claimed until the revision is known.
    assert_eq!(json(&session, "midr=n2")["findings"], serde_json::json!([]));
    assert!(
        json(&session, "midr=n2+r0p3")["findings"][0]["text"]
            .as_str()
            .unwrap()
            .contains("front-end bound: 37.5%")
    );
}

#[test]
fn no_core_is_assumed() {
    let session = dump(N2);
    assert_eq!(metric(&json(&session, ""), "frontend_bound"), []);
    assert!(warnings(&session, "").contains("does not say which core"));
    assert!(warnings(&session, "midr=0x410ffff0").contains("no event table for Arm part 0xfff"));
    assert!(warnings(&session, "midr=pentium").contains("is not a known Arm core or product"));
    // On x86 these codes are other events.
    let raw = dump("100,,r11,4,100.00,,\n200,,r8,4,100.00,,\n");
    assert_eq!(metric(&json(&raw, ""), "ipc"), []);
    assert!(warnings(&raw, "").contains("r11, r8"));
    assert_eq!(metric(&json(&raw, "midr=v1"), "ipc"), [Some(2.0)]);
}

#[test]
fn cpuinfo_names_the_core_wherever_it_is_put() {
    let info = cpuinfo(&[(0xd49, 3), (0xd49, 3)]);
    let mut later = dump(N2);
    assert!(!drop_files(&mut later, Role::Main, &[("cpuinfo", info.as_bytes())]).replaced);
    let pasted = report::View::default().with("midr", &info).to_fragment();
    for report in [
        json(&later, ""),
        json(&dump(&format!("{N2}{info}")), ""),
        json(&dump(N2), &pasted),
    ] {
        assert_eq!(report["machine"]["revision"], "r0p3");
        assert_eq!(metric(&report, "frontend_bound"), [Some(37.5)]);
    }
}

#[test]
fn clusters_are_not_summed() {
    let by_pmu = dump(
        " Performance counter stats for 'a':\n\n 1,000 armv8_cortex_a55/cycles/ (2.00%)\n 4,000 armv8_cortex_a76/cycles/ (98.00%)\n 500 armv8_cortex_a55/instructions/ (2.00%)\n 8,000 armv8_cortex_a76/instructions/ (98.00%)\n",
    );
    let metrics = table(&by_pmu, "tab=counters", "metrics");
    assert_eq!(cell(&metrics, "ipc", "Cortex-A76").text(), "2.00");
    let little = cell(&metrics, "ipc", "Cortex-A55");
    assert_eq!(
        (little.text(), little.tone()),
        ("≈ 0.500".to_owned(), Tone::Warning)
    );

    let rows = "CPU0,100,,cycles,4,100.00,,\nCPU1,100,,cycles,4,100.00,,\nCPU0,50,,instructions,4,100.00,,\nCPU1,300,,instructions,4,100.00,,\n";
    assert_eq!(metric(&json(&dump(rows), ""), "ipc"), [Some(1.75)]);
    let mixed = json(&dump(&(cpuinfo(&[(0xd05, 0), (0xd0b, 0)]) + rows)), "");
    assert_eq!(metric(&mixed, "ipc"), [Some(0.5), Some(3.0)]);
    assert_eq!(mixed["machine"]["clusters"][1]["core"], "cortex-a76");
}

#[test]
fn modes_and_cgroups_are_not_mixed() {
    let modes = dump(
        "100,,cycles:u,4,100.00,,\n300,,instructions:k,4,100.00,,\n200,,instructions:u,4,100.00,,\n",
    );
    assert_eq!(metric(&json(&modes, ""), "ipc"), [Some(2.0)]);
    let cgroups = dump(
        "100,,cycles,a,4,100.00,,\n100,,instructions,a,4,100.00,,\n10,,cycles,a/b,4,100.00,,\n30,,instructions,a/b,4,100.00,,\n",
    );
    assert_eq!(metric(&json(&cgroups, ""), "ipc"), [Some(1.0), Some(3.0)]);
    assert_eq!(shown(&cgroups, "cgroup=a/b", "ipc").text(), "3.00");
}

#[test]
fn a_formula_keeps_to_one_group() {
    let session = dump(
        "100,,cycles,4,40.00,,\n7,,branches,4,40.00,,\n200,,cycles,4,60.00,,\n400,,instructions,4,60.00,,\n",
    );
    assert_eq!(metric(&json(&session, ""), "ipc"), [Some(2.0)]);
}

/// Two CPUs and three seconds. The IPC is the second's number, doubled on CPU 1, whose last reading of instructions is missing.
fn intervals() -> Session {
    let mut text = String::new();
    for second in 1..=3 {
        for cpu in 0..2 {
            let instructions = if (second, cpu) == (3, 1) {
                "<not counted>".to_owned()
            } else {
                (100 * second * (cpu + 1)).to_string()
            };
            text += &format!(
                "{second}.000000000,CPU{cpu},100,,cycles,9,100.00,,\n{second}.000000000,CPU{cpu},{instructions},,instructions,9,100.00,,\n"
            );
        }
    }
    dump(&text)
}

#[test]
fn a_selection_recomputes_the_metrics() {
    let session = intervals();
    let whole = shown(&session, "", "ipc");
    assert_eq!(
        whole.value(),
        Some(1200.0 / 500.0),
        "cycles without their instructions must not count"
    );
    assert!(whole.tip().contains("Leaves out 1 reading"));
    for (fragment, want) in [
        ("time=0-1000000000", 1.5),
        ("time=1200000000-1300000000", 3.0),
        ("time=100000000-2100000000&cpu=1", 3.0),
        ("cpu=0", 2.0),
    ] {
        assert_eq!(
            shown(&session, fragment, "ipc").value(),
            Some(want),
            "{fragment}"
        );
    }
    assert_eq!(shown(&session, "cpu=7", "ipc").value(), None);
}

#[test]
fn intervals_make_tracks_and_a_heatmap() {
    let session = intervals();
    let Body::Heatmap(map) = body(&session, "tab=counters&plot=ipc", "counter-heatmap") else {
        panic!()
    };
    let values = |row: usize| {
        (0..map.bins.len())
            .map(|bin| map.measure.value(&map.rows[row], bin))
            .collect::<Vec<_>>()
    };
    assert_eq!(values(0), [Some(1.0), Some(2.0), Some(3.0)]);
    assert_eq!(values(1), [Some(2.0), Some(4.0), None]);

    let tracks = timeline(&session, "", 300);
    let names: Vec<_> = tracks
        .tracks
        .iter()
        .map(|track| &*track.series.name)
        .collect();
    assert_eq!(names, ["ipc", "cycles", "instructions"]);
    let middle = tracks.bins.index(1_500_000_000).unwrap();
    assert_eq!(
        tracks
            .tracks
            .iter()
            .map(|track| track.series.sums[middle])
            .collect::<Vec<_>>(),
        [3.0, 200.0, 600.0]
    );
    assert_eq!(
        timeline(&session, "counter-tracks=place", 300).tracks[1]
            .series
            .sums[middle],
        4.0
    );
}

#[test]
fn tracks_are_coloured_by_top_down_category() {
    let mut text = String::new();
    for (end, cpu, backend) in [(1, 0, 100), (1, 1, 700), (2, 0, 100), (2, 1, 700)] {
        let events = [
            "slots",
            "topdown-retiring",
            "topdown-bad-spec",
            "topdown-fe-bound",
            "topdown-be-bound",
        ];
        for (event, count) in events.iter().zip([1000, 800 - backend, 50, 150, backend]) {
            text += &format!("{end}.000000000,CPU{cpu},{count},,{event},4,100.00,,\n");
        }
    }
    let session = dump(&text);
    let first = |fragment: &str| {
        let timeline = timeline(&session, fragment, 300);
        let track = |it: &report::Track| {
            let shares = Vec::from_iter(it.shares.iter().map(|it| it[0]));
            let leader = (it.leaders.first()).map(|&it| &timeline.legend[usize::from(it) - 1].name);
            format!(
                "{} {shares:?} {}",
                it.series.name,
                leader.map_or("", |it| it)
            )
        };
        Vec::from_iter(timeline.tracks.iter().take(2).map(track))
    };
    assert_eq!(
        first(""),
        [
            "CPU 0 [70, 5, 15, 10] Retiring",
            "CPU 1 [10, 5, 15, 70] Back-end bound"
        ]
    );
    assert!(first("counter-tracks=all")[0].starts_with("Top-down [40, 5, 15, 40]"));
    assert_eq!(first("plot=retiring"), ["CPU 0 [] ", "CPU 1 [] "]);
}

#[test]
fn absent_is_not_zero() {
    let session = dump(
        "0,,cycles,4,100.00,,\n5,,instructions,4,100.00,,\n<not counted>,,branches,0,0.00,,\n<not supported>,,branch-misses,0,100.00,,\n",
    );
    assert_eq!(metric(&json(&session, ""), "ipc"), [None]);
    assert!(shown(&session, "", "ipc").tip().contains("divides by zero"));
    let counts = table(&session, "tab=counters", "counts");
    assert_eq!(
        column(&counts, "Count")
            .iter()
            .map(|cell| cell.text())
            .collect::<Vec<_>>(),
        ["0", "5", "not counted", "not supported"]
    );
    let lacks = cell(
        &table(&session, "tab=counters", "missing"),
        "branch_miss_ratio",
        "Lacks",
    );
    assert_eq!(
        lacks.text(),
        "branch-misses (not supported), branches (not counted)"
    );
}

#[test]
fn clocks_in_any_unit_give_the_frequency() {
    for clock in [
        "500.00,msec,task-clock",
        "500000000,,task-clock",
        "500.123456,,task-clock",
    ] {
        let report = json(
            &dump(&format!(
                "{clock},4,100.00,,\n1500000000,,cycles,4,100.00,,\n"
            )),
            "",
        );
        assert!(
            (metric(&report, "frequency")[0].unwrap() - 3.0).abs() < 0.001,
            "{clock}"
        );
    }
}

#[test]
fn floating_point_scales_with_the_vector_length() {
    let session = dump(
        "100,,r80c0,4,100.00,,\n7,,r80c1,4,100.00,,\n240,,r1b4,4,100.00,,\n0,,r1b5,4,100.00,,\n10,,r1a4,4,100.00,,\n10,,r1a5,4,100.00,,\n",
    );
    for (core, want) in [("v2", 107.0), ("v1", 207.0), ("a64fx", 407.0)] {
        assert_eq!(
            metric(&json(&session, &format!("midr={core}")), "fp_ops"),
            [Some(want)]
        );
    }
    assert_eq!(
        metric(&json(&session, "midr=a64fx"), "sve_active_lanes_percentage"),
        [Some(75.0)]
    );
    assert_eq!(page(&session, "tab=sve&midr=a64fx").tab, "sve");
}

#[test]
fn symptoms_bring_up_their_quirks() {
    for (rows, core, want) in [
        (
            "9,,cycles,4,100.00,,\n<not supported>,,cycles:u,0,100.00,,\n",
            "",
            "cannot tell user from kernel",
        ),
        (
            "<not supported>,,cycles:u,0,100.00,,\n",
            "a9",
            "cannot tell user from kernel",
        ),
        (
            "<not supported>,,cycles:u,0,100.00,,\n3,,page-faults,4,100.00,,\n",
            "",
            "virtual machine may have no PMU",
        ),
        (
            "0,,cycles,4,100.00,,\n0,,instructions,4,100.00,,\n",
            "a9",
            "ERR006259",
        ),
        ("0,,cycles,4,100.00,,\n", "a7", "secure-reg-access"),
        ("9,,cycles,4,1.00,,\n", "", "More events than counters"),
    ] {
        let found = warnings(&dump(rows), &format!("midr={core}"));
        assert!(found.contains(want), "{rows}: {found}");
    }
    assert_eq!(
        warnings(
            &dump("9,,cycles,4,100.00,,\n0,,branch-misses,4,100.00,,\n"),
            ""
        ),
        ""
    );
}

#[test]
fn findings_need_enough_counts() {
    let findings = |scale: u64, stalled: u64| {
        let session = dump(&format!(
            "{},,cycles,4,100.00,,\n{},,stalled-cycles-backend,4,100.00,,\n",
            100 * scale,
            stalled * scale
        ));
        json(&session, "")["findings"].to_string()
    };
    assert!(findings(1_000_000, 70).contains("back-end bound: 70.0%"));
    assert_eq!([findings(1_000, 70), findings(1_000_000, 20)], ["[]", "[]"]);
}

#[test]
fn a_comparison_marks_what_is_within_noise() {
    let run = |cycles: u64, instructions: u64, misses: u64| {
        format!(
            "{cycles},,cycles,1.00%,4,100.00,,\n{instructions},,instructions,0.00%,4,100.00,,\n{misses},,branch-misses,1.00%,4,100.00,,\n"
        )
    };
    let mut session = dump(&run(2020, 4000, 80));
    drop_files(
        &mut session,
        Role::Baseline,
        &[("before.csv", run(1000, 2000, 20).as_bytes())],
    );
    let metrics = table(&session, "tab=compare", "metric-changes");
    assert_eq!(cell(&metrics, "ipc", "Noise").text(), "within noise");
    let worse = cell(&metrics, "branch_miss_mpki", "Change");
    assert_eq!(
        (worse.text(), worse.tone()),
        ("+100.0%".to_owned(), Tone::Worse)
    );
    let change = |fragment: &str| {
        cell(
            &table(&session, fragment, "count-changes"),
            "cycles",
            "Change",
        )
        .text()
    };
    assert_eq!(
        [
            change("tab=compare&per=instructions"),
            change("tab=compare")
        ],
        ["+1.0%", "+102.0%"]
    );
}

#[test]
fn a_folder_may_hold_other_text() {
    let (capture, _) = example(&Default::default());
    let readme = format!("If you see Permission denied, use sudo. For example:\n\n{N2}");
    let files: [(&str, &[u8]); 4] = [
        ("a/README.md", readme.as_bytes()),
        ("a/LICENSE", b"Free."),
        ("a/perf.data", &capture),
        ("a/log.txt", b"perf_event_open: Permission denied\n"),
    ];
    let mut session = Session::default();
    let opened = drop_files(&mut session, Role::Main, &files);
    assert_eq!((opened.refusals.len(), opened.notices.len()), (0, 1));
    assert!(json(&session, "")["counters"].is_null());

    let both = json(
        &open(&[
            files[0],
            ("a/stat.csv", b"1,,cycles,4,100.00,,\n"),
            files[2],
        ]),
        "",
    );
    assert!(both["counters"]["row_count"] == 1 && both["spe"]["records"].is_u64());
    assert!(refusal("log.txt", files[3].1).contains("perf_event_paranoid"));
}

#[test]
fn counts_are_found_after_any_amount_of_output() {
    let text = "the program talks\r\n".repeat(10_000) + N2;
    let utf16: Vec<u8> = "\u{feff}"
        .encode_utf16()
        .chain(text.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [text.as_bytes(), &utf16] {
        assert_eq!(
            json(&open(&[("log", bytes)]), "")["counters"],
            json(&dump(N2), "")["counters"]
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn n1_metrics_equal_those_of_windowsperf() {
    let bytes = std::fs::read(corpus().join("counters/arm-n1-wperf-stat.json")).unwrap();
    let (session, file) = (
        open(&[("wperf.json", &bytes)]),
        serde_json::from_slice::<Value>(&bytes).unwrap(),
    );
    let theirs = file["core"]["ts_metric"]["Telemetry_Solution_Metrics"]
        .as_array()
        .unwrap();
    assert!(theirs.len() >= 70);
    for it in theirs {
        let text = |key: &str| it[key].as_str().unwrap();
        let ours = shown(
            &session,
            &format!("cpu={}", text("core")),
            text("metric_name"),
        );
        // Where nothing was counted, WindowsPerf makes 0 / 0 a zero.
        let Some(ours) = ours.value() else {
            assert!(
                text("value") == "0.000" && ours.tip().contains("INST_SPEC = 0\n"),
                "{it}"
            );
            continue;
        };
        assert!(
            (ours - text("value").parse::<f64>().unwrap()).abs() < 0.00051,
            "{it}: {ours}"
        );
    }
}

#[test]
fn a_dump_stays_off_an_axis_that_is_not_time() {
    // A PC packet and an End packet.
    let raw = [0xb0, 0, 0x10, 0x40, 0, 0, 0, 0, 0x80, 0x01].repeat(50);
    let mut session = Session::default();
    session.begin(Role::Main);
    session.force_format("spe-raw");
    for (path, bytes) in [
        ("raw", &raw[..]),
        (
            "stat.csv",
            b"1.000000000,7,,cycles,9,100.00,,\n2.000000000,8,,cycles,9,100.00,,\n",
        ),
    ] {
        session.open(path, None);
        session.push(bytes);
    }
    session.finish();
    assert!(warnings(&session, "").contains("cannot share this capture's axis"));
    assert_eq!(
        cell(
            &table(&session, "tab=counters&time=0-10", "counts"),
            "cycles",
            "Count"
        )
        .text(),
        "15"
    );
}
