//! Each tab's answers over the examples, under a spread of filters. All inputs are synthetic.
//!
//! After a change that is meant, run the tests with `INSTA_UPDATE=always` and read the difference.

use std::fmt::Write;

use report::{Answer, Detail, Page, Query, Role};
use views::Session;

use crate::support::{self, view};

const DETAIL: Detail = Detail {
    pixels: 80,
    rows: 4,
    heatmap_rows: 4,
    heatmap_columns: 6,
    is_lazy: false,
};

struct Example {
    name: &'static str,
    open: fn() -> Session,
    views: &'static [&'static str],
}

const SPE: Example = Example {
    name: "spe",
    open: || {
        let (capture, _) = support::example(&Default::default());
        let mut session = support::open_with_binary(&capture);
        support::drop_files(&mut session, Role::Baseline, &[("before.data", &capture)]);
        session
    },
    views: &[
        "",
        "cpu=1&op=load",
        "function=saxpy&time=1000000-9000000&by=line",
        "sve=not-full&thread=4101&by=cpu&rows=thread",
    ],
};

const SAMPLES: Example = Example {
    name: "samples",
    open: || {
        let capture = include_bytes!("../fixtures/stacks.perf.data");
        support::open(&[
            ("perf.data", capture),
            ("kernels", synth::spe::EXAMPLE_BINARY),
        ])
    },
    views: &["", "mode=user&by=thread"],
};

/// What `synth pt-example` wrote with GCC 12. Another compiler would give other figures.
const TRACE: Example = Example {
    name: "trace",
    open: || {
        support::open(&[
            (
                "perf.data.gz",
                include_bytes!("../fixtures/server.perf.data.gz"),
            ),
            ("server.gz", include_bytes!("../fixtures/server.gz")),
        ])
    },
    views: &[
        "",
        "cpu=1&time=100000-200000",
        "thread=4101&function=parse_number",
    ],
};

const DUMP: Example = Example {
    name: "dump",
    open: || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("solver.csv");
        synth::dump::save(
            &synth::dump::Size {
                cpus: 4,
                intervals: 12,
            },
            &path,
        )
        .unwrap();
        let dump = std::fs::read(path).unwrap();
        let mut session = support::open(&[("solver.csv", &dump)]);
        support::drop_files(&mut session, Role::Baseline, &[("before.csv", &dump)]);
        session
    },
    views: &["", "cpu=2&time=1000000000-2000000000"],
};

fn page(session: &Session, fragment: &str, tab: &str) -> Page {
    let view = view(fragment).with("tab", tab);
    match support::answer(
        session,
        &Query::Page {
            view,
            detail: DETAIL,
        },
    ) {
        Answer::Page(page) => page,
        other => panic!("{other:?}"),
    }
}

/// The text of each tab and of the timeline under one view.
fn answers(session: &Session, fragment: &str) -> Vec<(String, String)> {
    let summary = page(session, fragment, "").summary;
    let mut frame = String::new();
    for chip in &summary.chips {
        writeln!(frame, "chip: {}", chip.label).unwrap();
    }
    for problem in &summary.problems {
        writeln!(frame, "problem: {}", problem.message).unwrap();
    }
    for track in support::timeline(session, fragment, 8)
        .tracks
        .iter()
        .take(6)
    {
        let (measure, series) = (&track.measure, &track.series);
        let values = (0..series.sums.len()).map(|bin| {
            measure
                .value(series, bin)
                .map_or("-".to_owned(), report::format::number)
        });
        writeln!(
            frame,
            "{}, {}: {}",
            series.name,
            measure.name,
            Vec::from_iter(values).join(" ")
        )
        .unwrap();
    }
    let tabs = summary.tabs.into_iter().map(|tab| {
        let text = report::plain_text(&page(session, fragment, &tab.id).panels);
        (tab.id, text)
    });
    [("timeline".to_owned(), frame)]
        .into_iter()
        .chain(tabs)
        .collect()
}

/// Also checks that a session which has answered other views answers as a fresh one does.
fn check(example: &Example) {
    let (warm, mut texts) = (
        (example.open)(),
        std::collections::BTreeMap::<_, String>::new(),
    );
    for fragment in example.views {
        let fresh = answers(&(example.open)(), fragment);
        assert_eq!(answers(&warm, fragment), fresh, "{fragment}");
        for (tab, text) in fresh {
            let all = texts.entry(tab).or_default();
            let text = if all.contains(&text) {
                "As above.\n\n"
            } else {
                &text
            };
            write!(all, "#{fragment}\n{text}").unwrap();
        }
    }
    for (tab, text) in texts {
        insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false, snapshot_path => "../snapshots"}, {
            insta::assert_snapshot!(format!("{}-{tab}", example.name), text);
        });
    }
}

#[test]
fn spe() {
    check(&SPE);
}

#[test]
fn samples() {
    check(&SAMPLES);
}

#[test]
fn trace() {
    check(&TRACE);
}

#[test]
fn dump() {
    check(&DUMP);
}
