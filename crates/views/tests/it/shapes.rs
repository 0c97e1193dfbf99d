//! Captures shaped like servers', against their ground truth.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use report::{Role, format};
use serde_json::{Value, json};
use synth::spe::{Format, Scale, Shape, Truth, Workload, generate};
use views::Session;

use crate::support::{diagnostics, json, open, texts};

/// The capture, its symbols and its truth.
fn shaped(shape: Shape, records: u64, pcs: u32) -> (Vec<u8>, String, Truth) {
    let workload = Workload::shaped(
        shape,
        &Scale {
            records,
            threads: None,
            pcs: Some(pcs),
        },
    );
    let (bytes, truth) = generate(&workload, &Format::default()).unwrap();
    (bytes, workload.symbol_map(), truth)
}

fn records_by_function(report: &Value) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for function in report["functions"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["records"] != 0)
    {
        let name = function["name"].as_str().unwrap().to_owned();
        *counts.entry(name).or_default() += function["records"].as_u64().unwrap();
    }
    counts
}

fn true_functions(truth: &Truth) -> BTreeMap<String, u64> {
    truth
        .by_function
        .iter()
        .map(|(name, it)| (name.clone(), it.records))
        .collect()
}

#[test]
fn every_shape_has_its_true_threads_addresses_and_functions() {
    use Shape::*;
    for shape in [Contended, Jit, SparseJit, Churn, Prefork] {
        let (bytes, map, truth) = shaped(shape, 20_000, 3000);
        let report = json(
            &open(&[("perf.data", &bytes), ("perf-4100.map", map.as_bytes())]),
            "",
        );
        let by_tid = BTreeMap::from_iter(truth.by_tid.iter().map(|(tid, it)| (tid, it.records)));
        assert_eq!(report["spe"]["by_tid"], json!(by_tid), "{shape:?}");
        let mut by_pc = BTreeMap::<_, u64>::new();
        truth
            .records
            .iter()
            .for_each(|it| *by_pc.entry(it.pc).or_default() += 1);
        let mut by_pc = Vec::from_iter(by_pc);
        by_pc.sort_by_key(|&(_, records)| Reverse(records));
        let top = by_pc[..100]
            .iter()
            .map(|(pc, records)| json!({"pc": pc, "records": records}));
        assert_eq!(report["spe"]["top_pcs"], Value::from_iter(top), "{shape:?}");
        // The list of symbols has the addresses of a process that only starts the others.
        if shape != Churn {
            assert_eq!(
                records_by_function(&report),
                true_functions(&truth),
                "{shape:?}"
            );
        }
    }
}

#[test]
fn processes_share_sites_and_an_address_of_any_picks_the_instruction() {
    let (bytes, _, truth) = shaped(Shape::Churn, 20_000, 200);
    let session = open(&[("perf.data", &bytes)]);
    let sites = &session.recording(Role::Main).unwrap().profiles[0].sites;
    assert_eq!(sites.len(), truth.by_pc.len());
    // A process moves its code by whole pages, and all of the code is smaller than one.
    let last = truth.records.last().unwrap().pc.0;
    let alike = truth
        .records
        .iter()
        .filter(|it| it.pc.0 % 4096 == last % 4096);
    let picked = json(&session, &format!("pc={last:#x}"));
    assert_eq!(picked["spe"]["records"], alike.count());
}

#[test]
fn a_file_without_symbols_is_named_by_the_list_of_any_process_that_ran_it() {
    let (bytes, _, truth) = shaped(Shape::Churn, 4000, 50);
    let last = truth.records.last().unwrap();
    let map = format!("{:x} 100 only", last.pc.0 & !0xff);
    let name = format!("perf-{}.map", last.tid);
    let report = json(&open(&[("perf.data", &bytes), (&name, map.as_bytes())]), "");
    assert_eq!(
        records_by_function(&report),
        [("only".to_owned(), 4000)].into()
    );
}

#[test]
fn call_chains_have_their_true_totals() {
    let (mut file, size) = (
        std::io::Cursor::new(Vec::new()),
        synth::chains::Size {
            records: 6000,
            paths: None,
        },
    );
    let truth = synth::chains::write(&size, &mut file).unwrap();
    let map = synth::chains::symbol_map();
    let session = open(&[
        ("perf.data", file.get_ref()),
        ("perf-4100.map", map.as_bytes()),
    ]);
    let own = truth.by_function.iter().filter(|(_, it)| it.own > 0);
    let own = BTreeMap::from_iter(own.map(|(name, it)| (name.clone(), it.own)));
    assert_eq!(records_by_function(&json(&session, "")), own);
    let profile = &session.recording(Role::Main).unwrap().profiles[0];
    let rows = profile
        .chunks
        .iter()
        .flat_map(|chunk| (0..chunk.len).map(|row| chunk.row(row)));
    assert_eq!(
        rows.map(|row| profile.chain(row.stack()).count() as u64)
            .sum::<u64>(),
        truth.frames
    );
}

#[test]
fn short_of_memory_for_its_tables_it_keeps_the_start_and_counts_the_rest() {
    let kept = |shape| {
        let (bytes, map, _) = shaped(
            shape,
            60_000,
            if shape == Shape::Jit { 500_000 } else { 100 },
        );
        let mut session = Session::default();
        session.begin(Role::Main);
        session.limit_memory(3 << 20);
        for (path, bytes) in [("perf.data", &bytes[..]), ("perf-4100.map", map.as_bytes())] {
            session.open(path, None);
            bytes
                .chunks(1 << 16)
                .for_each(|piece| assert!(session.push(piece)));
        }
        assert!(session.finish().has_data);
        let report = json(&session, "");
        let kept = report["spe"]["records"].as_u64().unwrap();
        assert_eq!(records_by_function(&report).values().sum::<u64>(), kept);
        assert!(!texts(&session, "tab=hot", "hot", ["Function"]).is_empty());
        (kept, diagnostics(&report, "data-loss"))
    };
    assert_eq!(kept(Shape::FewPcs), (60_000, Vec::new()));
    let (kept, losses) = kept(Shape::Jit);
    assert!((20_000..45_000).contains(&kept), "{kept}");
    assert!(losses[0].contains(&format!(
        "the last {} records",
        format::count(60_000 - kept)
    )));
}

#[test]
fn a_sub_tab_has_the_same_panels_when_only_it_is_worked_out() {
    use report::{Answer, Body, Detail, Layout, Query};
    for shape in [Shape::Plain, Shape::Contended] {
        let session = open(&[("perf.data", &shaped(shape, 20_000, 3000).0)]);
        for tab in ["memory", "branches"] {
            let whole = crate::support::page(&session, &format!("tab={tab}&cpu=1-"));
            let layout = Layout::of(tab, &whole.panels);
            assert!(layout.sub_tabs.len() > 1);
            for id in layout.sub_tabs.iter().map(|it| &*it.id).chain(["unknown"]) {
                let query = Query::Page {
                    view: crate::support::view(&format!("tab={tab}&cpu=1-&panel={id}")),
                    detail: Detail {
                        is_lazy: true,
                        ..Detail::screen(1200)
                    },
                };
                let Answer::Page(lazy) = crate::support::answer(&session, &query) else {
                    panic!("no page")
                };
                let shown = |page: &report::Page| {
                    let layout = Layout::of(tab, &page.panels);
                    let own = &layout.shown(&page.panels, Some(id)).unwrap().panels;
                    let titles = Vec::from_iter(layout.sub_tabs.iter().map(|it| it.title.clone()));
                    (
                        titles,
                        Vec::from_iter(own.iter().map(|&at| page.panels[at].clone())),
                    )
                };
                assert_eq!(shown(&lazy), shown(&whole), "{shape:?} {id}");
                let is_pending =
                    |it: &report::Panel| matches!(&it.body, Body::Table(table) if table.is_pending);
                assert!(lazy.panels.iter().any(is_pending) && !whole.panels.iter().any(is_pending));
            }
        }
    }
}

#[test]
fn the_targets_of_the_branches_in_view_are_those_of_the_whole_flow() {
    let session = open(&[("perf.data", &shaped(Shape::Plain, 20_000, 3000).0)]);
    let window = |count| crate::support::rows(&session, "tab=branches", "branches", 10, count).rows;
    let (few, all) = (window(40), window(5000));
    assert!(
        few.iter()
            .any(|row| !row.cells.last().unwrap().text().is_empty())
    );
    assert_eq!(few, all[..40]);
}
