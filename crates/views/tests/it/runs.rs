//! Several captures that are open together.

use report::share::{Form, Order};
use report::{Body, Role};
use synth::spe::{EXAMPLE_BINARY, Format, Size, Workload, generate};
use views::Session;

use crate::share::{order, replay, words};
use crate::support::*;

fn run(seed: u64) -> Vec<u8> {
    example(&Format {
        seed,
        ..Format::default()
    })
    .0
}

/// Of another program.
fn other(records: u64, seed: u64) -> Vec<u8> {
    let workload = Workload::scattered(&Size {
        pcs: 50,
        ..Size::new(records)
    });
    generate(
        &workload,
        &Format {
            seed,
            ..Format::default()
        },
    )
    .unwrap()
    .0
}

fn add(session: &mut Session, role: Role, runs: &[Vec<u8>]) {
    let names = Vec::from_iter((0..runs.len()).map(|it| format!("DIRMARK{it}/perf.data")));
    let mut files = Vec::from_iter(
        names
            .iter()
            .zip(runs)
            .map(|(name, bytes)| (&**name, &bytes[..])),
    );
    files.extend((role == Role::Main).then_some(("kernels", EXAMPLE_BINARY)));
    assert_eq!(drop_files(session, role, &files).refusals, [""; 0]);
}

fn opened(runs: &[Vec<u8>]) -> Session {
    let mut session = Session::of_runs();
    add(&mut session, Role::Main, runs);
    session
}

fn verdict(session: &Session) -> String {
    let panels = page(session, "tab=runs").panels;
    panels.into_iter().find(|it| it.id == "runs").unwrap().note
}

#[test]
fn the_odd_run_is_named_and_like_ones_have_none() {
    let runs = [run(1), run(2), other(2000, 1), run(3)];
    let session = opened(&runs);
    assert!(verdict(&session).starts_with("Run 2: DIRMARK2/perf.data is the odd one"));
    let odd = rows(&session, "tab=runs", "runs", 0, 1).rows.remove(0);
    let report = json(&session, &follow("", &odd.link));
    assert_eq!(report["spe"]["records"], 2000);
    assert!(diagnostics(&report, "warning")[0].starts_with("This is one of 4 runs (2: "));

    let like = opened(&[run(1), run(2), run(3)]);
    assert!(verdict(&like).starts_with("No run stands out."));
    let records = |run| {
        json(&like, &format!("capture={run}&function=chase"))["spe"]["records"]
            .as_u64()
            .unwrap()
    };
    let together = rows(&like, "tab=runs&function=chase", "all-runs", 0, 9);
    let operations = column(&together, "operations")[0].value().unwrap();
    assert_eq!(
        operations,
        65536.0 * (0..3).map(records).sum::<u64>() as f64
    );
}

#[test]
fn sets_compare_by_the_spread_of_their_runs() {
    let mut session = opened(&[run(1), run(2), run(3)]);
    add(&mut session, Role::Baseline, &[run(4), run(5), run(6)]);
    assert!(
        matches!(body(&session, "tab=compare", "changed-functions"), Body::Text(it) if it.starts_with("No change"))
    );
    let mut session = opened(&[1, 2, 3].map(|seed| other(3000, seed)));
    add(
        &mut session,
        Role::Baseline,
        &[4, 5, 6].map(|seed| other(2000, seed)),
    );
    let figures = texts(
        &session,
        "tab=compare",
        "changed-figures",
        ["Figure", "Change"],
    );
    assert!(
        figures.contains(&["operations", "+50.0%"].map(str::to_owned)),
        "{figures:?}"
    );
}

#[test]
fn hosts_keep_their_lists_and_names_to_themselves() {
    let mut session = opened(&['1', '2'].map(|host| on_host(other(100, 1), host)));
    let notices = drop_files(
        &mut session,
        Role::Main,
        &[("perf-4100.map", b"400000 100 first\n")],
    )
    .notices;
    assert!(notices.concat().contains("several hosts"), "{notices:?}");
    assert_eq!(
        texts(&session, "tab=runs", "runs", ["Host"]),
        [["HOSTMARK1"], ["HOSTMARK2"]]
    );
    let shared: Order = order(Form::File, "tab=runs&capture=1");
    let text = words(&replay(&mut session, shared));
    assert!(text.contains("host 1"));
    assert_eq!(text.find("MARK").map(|at| &text[at - 80..at]), None);
}
