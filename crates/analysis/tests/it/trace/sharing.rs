//! Reports and exports of a trace.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use analysis::Session;
use report::export::Export;
use report::share::{Form, Included, LINK, Order};

use crate::share::{assert_same_figures, link, order, replay, words};
use crate::{export, support};

fn example() -> Session {
    static FILES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
        let folder = super::folder().join("sharing");
        synth::pt::save_example(&folder).unwrap();
        ["perf.data", "server"].map(|name| std::fs::read(folder.join(name)).unwrap())
    });
    support::open(&[("perf.data", &FILES[0]), ("server", &FILES[1])])
}

#[test]
fn a_link_holds_the_calls_with_or_without_their_names() {
    let mut session = example();
    let named = replay(&mut session, order(link(LINK), "tab=calls"));
    assert_same_figures(&session, &named);
    assert!(words(&named).contains("pt-flame"));

    let included = Included {
        symbols: false,
        ..Included::default()
    };
    let report = support::json(&session, "");
    let hottest = report["functions"][0]["name"].as_str().unwrap();
    assert!(words(&named).contains(&format!("\"{hottest}\"")));
    let order = order(Form::File, &format!("tab=calls&function={hottest}"));
    let nameless = replay(&mut session, Order { included, ..order });
    assert!(
        nameless
            .report
            .view
            .get("function")
            .unwrap()
            .starts_with("sym_")
    );
    let text = words(&nameless);
    for function in report["functions"].as_array().unwrap() {
        let name = function["name"].as_str().unwrap();
        assert!(
            !name.contains('_') && name != hottest || !text.contains(name),
            "{name}"
        );
    }
}

#[test]
fn every_call_is_exported_with_its_time() {
    let session = example();
    // A function's self time is that of its calls, less that of the calls that they make.
    let (mut calls, mut own) = (Vec::new(), BTreeMap::<String, u64>::new());
    session.each_call(&support::view(""), &mut |call| {
        calls.push((
            call.tid,
            call.start,
            call.depth,
            call.end,
            call.function.to_owned(),
        ));
    });
    calls.sort();
    let count = calls.len();
    calls.retain(|call| call.1 < call.3);
    let mut open = BTreeMap::new();
    for (tid, start, depth, end, function) in &calls {
        *own.entry(function.clone()).or_default() += end - start;
        open.insert((tid, *depth), (end, function));
        let mut callers = open.range((tid, 0)..(tid, *depth)).rev();
        if let Some((_, (_, caller))) = callers.find(|(_, (until, _))| *until >= end) {
            *own.get_mut(*caller).unwrap() -= end - start;
        }
    }
    own.retain(|_, time| *time > 0);
    assert!(count > 10_000);

    assert_eq!(export::csv(&session, Export::Calls, "").len(), count);
    let trace = export::json(&session, Export::Perfetto, "");
    let events = trace["traceEvents"].as_array().unwrap().iter();
    assert_eq!(events.filter(|event| event["ph"] == "X").count(), count);
    assert_eq!(
        export::self_weights(&export::json(&session, Export::Firefox, "")),
        own
    );
}
