//! The details pane, the palette's search, folds and the layout. All captures are synthetic.

use report::{Answer, Bar, Body, Details, Folds, Layout, Match, Query, Verb, format};
use views::Session;

use crate::support::{self, answer, follow, json, page, texts, view};

fn session() -> Session {
    support::open_with_binary(&support::example(&Default::default()).0)
}

fn details(session: &Session, fragment: &str) -> Details {
    match answer(
        session,
        &Query::Details {
            view: view(fragment),
        },
    ) {
        Answer::Details(details) => details,
        other => panic!("{other:?}"),
    }
}

fn search(session: &Session, text: &str) -> Vec<Match> {
    match answer(
        session,
        &Query::Search {
            view: view(""),
            text: text.to_owned(),
        },
    ) {
        Answer::Search(found) => found,
        other => panic!("{other:?}"),
    }
}

fn body<'d>(details: &'d Details, id: &str) -> &'d Body {
    let found = details.panels.iter().find(|it| it.id == id);
    &found
        .unwrap_or_else(|| panic!("no {id} in {details:?}"))
        .body
}

fn bars<'d>(details: &'d Details, id: &str) -> &'d [Bar] {
    match body(details, id) {
        Body::Bars(bars) => &bars.items,
        other => panic!("{other:?}"),
    }
}

/// That of the selection, and that of all.
fn figure(details: &Details, name: &str) -> [String; 2] {
    let Body::Table(table) = body(details, "figures") else {
        panic!("{details:?}");
    };
    let row = table.rows.iter().find(|row| row.cells[0].text() == name);
    [1, 2].map(|at| row.unwrap().cells[at].text())
}

fn records(session: &Session, fragment: &str) -> u64 {
    json(session, fragment)["spe"]["records"].as_u64().unwrap()
}

/// The view that the first action with this verb leads to.
fn after(session: &Session, fragment: &str, verb: Verb) -> String {
    let actions = details(session, fragment).actions;
    follow(
        fragment,
        &actions.iter().find(|it| it.verb == verb).unwrap().link,
    )
}

#[test]
fn a_function_is_explained_by_its_own_records() {
    let (capture, truth) = support::example(&Default::default());
    let (session, truth) = (
        support::open_with_binary(&capture),
        serde_json::json!(truth),
    );
    let details = details(&session, "select.function=chase");
    let counts = |key: &str| {
        [&truth["by_function"]["chase"], &truth["totals"]]
            .map(|it| format::count(it[key].as_u64().unwrap()))
    };
    assert_eq!(details.title, "chase");
    assert_eq!(figure(&details, "Records"), counts("records"));
    assert_eq!(
        figure(&details, "Total latency, cycles"),
        counts("total_latency")
    );
    let sum = |bars: &[Bar]| bars.iter().map(|it| it.value as u64).sum::<u64>();
    assert_eq!(
        sum(bars(&details, "line")),
        records(&session, "function=chase")
    );
    assert_eq!(
        sum(bars(&details, "source")),
        records(&session, "function=chase&op=load")
    );
    assert!(bars(&details, "line")[0].label.starts_with("kernels.c:"));
    assert!(matches!(body(&details, "latency"), Body::Histogram(_)));
}

#[test]
fn a_selection_is_only_what_also_passes_the_filters() {
    let session = session();
    for (fragment, same) in [
        ("latency=100-&select.latency=91-107", "latency=100-107"),
        ("latency!=9&select.latency=8-10", "latency=8,10"),
        ("cpu!=1&select.cpu=0-2", "cpu=0,2"),
        (
            "time=20000000-60000000&select.time=50000000-70000000&select.function=saxpy",
            "time=50000000-60000000&function=saxpy",
        ),
    ] {
        let wanted = records(&session, same);
        assert!(wanted > 0);
        assert_eq!(
            figure(&details(&session, fragment), "Records")[0],
            format::count(wanted),
            "{fragment}"
        );
        assert_eq!(
            records(&session, &after(&session, fragment, Verb::Filter)),
            wanted,
            "{fragment}"
        );
    }
    for fragment in [
        "cpu=1&select.cpu=2",
        "latency=1-5&select.latency=9",
        "select.cgroup=a",
        "select.typo=1",
        "cpu=x&select.op=load",
    ] {
        let details = details(&session, fragment);
        assert!(matches!(body(&details, "nothing"), Body::Text(_)) && details.actions.is_empty());
    }
}

#[test]
fn exclusions_add_up_and_code_opens_the_hottest_place() {
    let session = session();
    let excluded = after(
        &session,
        "function!=saxpy&select.function=chase",
        Verb::Exclude,
    );
    assert_eq!(
        records(&session, &excluded),
        records(&session, "") - records(&session, "function=saxpy,chase")
    );
    let code = view(&after(&session, "select.source=DRAM", Verb::Code));
    assert_eq!(
        (code.get("tab"), code.get("source")),
        (Some("code"), Some("DRAM"))
    );
    let hottest = &texts(
        &session,
        "tab=hot&source=DRAM&by=instruction",
        "hot",
        ["Instruction"],
    )[0][0];
    assert_eq!(code.get("function"), hottest.split('+').next());
}

#[test]
fn selecting_changes_no_page() {
    let session = session();
    assert_eq!(
        page(&session, "tab=hot&select.function=chase"),
        page(&session, "tab=hot")
    );
}

fn trace() -> Session {
    support::open(&[
        (
            "perf.data.gz",
            include_bytes!("../fixtures/server.perf.data.gz"),
        ),
        ("server.gz", include_bytes!("../fixtures/server.gz")),
    ])
}

#[test]
fn a_traced_function_has_its_instructions_and_callers() {
    let session = trace();
    let (details, report) = (
        details(&session, "select.function=parse_number"),
        json(&session, ""),
    );
    let own = report["functions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == "parse_number");
    let counts = [&own.unwrap()["instructions"], &report["pt"]["instructions"]];
    assert_eq!(
        figure(&details, "Instructions"),
        counts.map(|it| format::count(it.as_u64().unwrap()))
    );
    let called: f64 = bars(&details, "callers").iter().map(|it| it.value).sum();
    assert_eq!(
        format::duration(called as u64, report::TimeUnit::Nanoseconds),
        figure(&details, "Total time")[0]
    );
}

#[test]
fn a_ratio_of_a_dump_is_a_percentage_in_every_table() {
    let dump = b"CPU0,1000,,branches,9,100.00,,\nCPU1,3000,,branches,9,100.00,,\nCPU0,50,,branch-misses,9,100.00,,\nCPU1,30,,branch-misses,9,100.00,,\n";
    let session = support::open(&[("counts.csv", dump)]);
    let selected = details(&session, "select.cpu=0");
    assert_eq!(figure(&selected, "branch_miss_ratio"), ["5.0%", "2.0%"]);
    for (tab, id) in [("tab=hot", "hot"), ("tab=counters", "places")] {
        let table = support::rows(&session, tab, id, 0, 2);
        let cells = support::column(&table, "branch_miss_ratio");
        assert!(cells.iter().any(|it| it.text() == "5.0%"), "{id}");
    }
}

#[test]
fn a_selection_s_latencies_are_split_by_data_source() {
    let selected = details(&session(), "select.function=chase");
    let Body::Histogram(histogram) = body(&selected, "latency") else {
        panic!("no histogram");
    };
    let dram = histogram.legend.iter().position(|it| it.name == "DRAM");
    let loads: u64 = histogram
        .bars
        .iter()
        .map(|it| it.parts[dram.unwrap()])
        .sum();
    let source = bars(&selected, "source")
        .iter()
        .find(|it| it.label == "DRAM");
    assert_eq!(loads as f64, source.unwrap().value);
}

#[test]
fn a_cpu_of_a_dump_has_its_own_metrics() {
    let dump = b"CPU0,1000,,cycles,9,100.00,,\nCPU1,3000,,cycles,9,100.00,,\nCPU0,2000,,instructions,9,100.00,,\nCPU1,1000,,instructions,9,100.00,,\n";
    let session = support::open(&[("counts.csv", dump)]);
    assert_eq!(
        figure(&details(&session, "select.cpu=0"), "ipc"),
        ["2.00", "0.750"]
    );
    let found = &search(&session, "IPC")[0];
    let fragment = follow("", &found.link);
    assert_eq!(
        texts(&session, &fragment, "metrics", ["Metric"])[0],
        ["ipc"]
    );
}

#[test]
fn a_search_finds_the_best_name_first() {
    let session = session();
    let first = |text: &str| search(&session, text).remove(0);
    assert_eq!(
        first("").name,
        texts(&session, "tab=hot", "hot", ["Function"])[0][0]
    );
    assert_eq!(
        follow("", &first("OUTLIERS patch").link),
        "v=1&function=patch_outliers"
    );
    assert_eq!(first("worker-2").kind, "Thread");
    assert_eq!(first("sve_pred_full_spec").name, "SVE_PRED_FULL_SPEC");
    assert_eq!(search(&session, "no such thing at all"), []);
}

#[test]
fn folds_hold_under_another_order_and_filter() {
    let (session, tree) = (session(), "tab=hot&then=cpu");
    let rows = |fragment: &str| support::rows(&session, fragment, "hot", 0, u32::MAX).rows;
    let (all, roots) = (rows(tree), rows("tab=hot").len());
    assert!(all.iter().all(|row| row.fold.is_some() == (row.depth == 0)));
    assert_eq!(
        rows(&follow(tree, &Folds::every(true).link("hot"))).len(),
        roots
    );
    let only_first = Folds::every(true).toggled(all[0].fold.unwrap()).link("hot");
    let fragment = follow(&format!("{tree}&cpu=1-2&sort.hot=Records"), &only_first);
    let shown = rows(&fragment);
    let children = Vec::from_iter((0..shown.len()).filter(|&at| shown[at].depth == 1));
    assert_eq!(children.len(), 2);
    assert_eq!(shown[children[0] - 1].cells[0], all[0].cells[0]);
    assert_eq!(
        rows(&format!("{fragment}&q=chase")),
        rows(&format!("{tree}&cpu=1-2&sort.hot=Records&q=chase"))
    );
}

#[test]
fn every_panel_has_one_place_and_contention_comes_first() {
    for session in [session(), trace()] {
        for tab in page(&session, "").summary.tabs {
            let panels = page(&session, &format!("tab={}", tab.id)).panels;
            let Layout { sub_tabs, asides } = Layout::of(&tab.id, &panels);
            let mut placed =
                Vec::from_iter(sub_tabs.into_iter().flat_map(|it| it.panels).chain(asides));
            placed.sort_unstable();
            assert_eq!(placed, Vec::from_iter(0..panels.len()), "{}", tab.id);
        }
    }
    let session = session();
    let first = |fragment: &str| {
        Layout::of("memory", &page(&session, fragment).panels)
            .sub_tabs
            .remove(0)
            .id
    };
    assert_eq!(first("tab=memory"), "contended");
    assert_eq!(first("tab=memory&time=0-20000000"), "sources");
}

#[test]
fn on_a_dump_that_counted_nothing_the_diagnosis_is_the_page() {
    let dump = |count: &str| {
        format!("1.50,msec,task-clock,1500000,100.00,,\n{count},,cycles,0,100.00,,\n")
    };
    let first = |count: &str| {
        let panels = page(
            &support::open(&[("counts.csv", dump(count).as_bytes())]),
            "",
        )
        .panels;
        panels[Layout::of("overview", &panels).sub_tabs[0].panels[0]].clone()
    };
    let Body::Findings(found) = first("<not supported>").body else {
        panic!("no diagnosis");
    };
    assert_eq!(found[0].text, "No hardware event could be opened.");
    assert!(found[1].evidence.contains("hypervisor"), "{found:?}");
    assert_eq!([first("0").id, first("<not counted>").id], ["diagnosis"; 2]);
    assert_ne!(first("1000").id, "diagnosis");
}
