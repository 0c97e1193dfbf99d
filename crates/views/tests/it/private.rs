//! A marker is planted in each kind of text of the inputs, and looked for in the inflated reports.

use report::share::{Form, Included, LINK, Order, Replay};
use report::{Body, Cell, Role};
use synth::spe::{EXAMPLE_BINARY, EXAMPLE_SOURCE, Format, Workload};
use views::Session;

use crate::share::{link, order, replay, words};
use crate::support::{self, open};

type Tick = fn(Included) -> bool;

/// Each kind's marker, with the tick that lets it into a report.
const MARKERS: [(&str, Tick); 6] = [
    ("DIRMARK", |it| it.directories),
    ("HOSTMARK", |it| it.host),
    ("COMMANDMARK", |it| it.commands),
    ("SOURCEMARK", |it| it.source && it.symbols),
    ("SYMBOLMARK", |it| it.symbols),
    ("QUOTEMARK", |_| false),
];

const NOTHING: Included = Included {
    host: false,
    commands: false,
    directories: false,
    symbols: false,
    source: false,
};

const EVERYTHING: Included = Included {
    host: true,
    commands: true,
    directories: true,
    symbols: true,
    source: true,
};

/// Replaces every `text` with a marker of the same length.
pub fn planted(bytes: &[u8], text: &str, marker: &str) -> Vec<u8> {
    let mut planted = bytes.to_vec();
    for (at, window) in bytes.windows(text.len()).enumerate() {
        if window == text.as_bytes() {
            planted[at..at + text.len()].copy_from_slice(marker.as_bytes());
        }
    }
    assert!(planted != bytes, "no {text}");
    planted
}

fn shared(session: &mut Session, form: Form, fragment: &str, included: Included) -> Replay {
    let order = order(form, fragment);
    replay(session, Order { included, ..order })
}

/// Checks that no report holds a marker without its tick, and that the `expected` ones are there with it.
pub fn assert_only_what_is_ticked(session: &mut Session, fragments: &[&str], expected: &[&str]) {
    let all_but_directories = Included {
        directories: false,
        ..EVERYTHING
    };
    for included in [
        Included::default(),
        NOTHING,
        all_but_directories,
        EVERYTHING,
    ] {
        let mut text = words(&shared(session, Form::File, fragments[0], included));
        if included == Included::default() {
            text += &words(&shared(session, link(LINK), fragments[0], included));
            for fragment in &fragments[1..] {
                text += &words(&shared(session, Form::File, fragment, included));
            }
        }
        for (marker, is_ticked) in MARKERS {
            let around = |at: usize| &text[text.floor_char_boundary(at.saturating_sub(80))..at];
            match text.find(marker) {
                Some(at) => assert!(is_ticked(included), "{}{marker}, {included:?}", around(at)),
                None => assert!(
                    !is_ticked(included) || !expected.contains(&marker),
                    "no {marker} with {included:?}"
                ),
            }
        }
    }
}

fn capture() -> Vec<u8> {
    let bytes = support::example(&Format::default()).0;
    let mut bytes = planted(&bytes, "/opt/example", "/opt/DIRMARK");
    // The host's name is the header's first string.
    let host = bytes
        .windows(10)
        .position(|it| it == b"\0synthetic")
        .unwrap();
    bytes[host + 1..][..9].copy_from_slice(b"HOSTMARK0");
    bytes
}

#[test]
fn names_of_generated_code_keep_no_directory() {
    let forms = [
        "py::SYMBOLMARK#:/home/DIRMARK/new DIRMARK/job.py",
        "py::SYMBOLMARK#:DIRMARK/job.py",
        "JS:*SYMBOLMARK# file:///srv/DIRMARK/app.mjs:3:9",
        "JS:~SYMBOLMARK# C:\\DIRMARK\\app.js:1",
    ];
    let (plain, mut map) = (Workload::example().symbol_map(), String::new());
    let mut names = Vec::new();
    for (number, line) in plain.lines().enumerate() {
        names.push(forms[number % 4].replace('#', &number.to_string()));
        map += &format!("{} {}\n", line.rsplit_once(' ').unwrap().0, names[number]);
    }
    let mut session = open(&[
        ("DIRMARK/perf.data", &capture()),
        ("DIRMARK/perf-4100.map", (map + "DIRMARK\n").as_bytes()),
    ]);
    let filter = format!("tab=hot&function={}", names[0]);
    let fragments = ["tab=hot", &filter, "tab=hot&q=/DIRMARK&module=/DIRMARK/a"];
    assert_only_what_is_ticked(
        &mut session,
        &fragments,
        &["DIRMARK", "HOSTMARK", "SYMBOLMARK"],
    );
    assert_filter_stays(&mut session, &filter, Included::default());
}

#[test]
fn source_text_and_the_folders_of_a_drop_need_their_ticks() {
    let source = EXAMPLE_SOURCE.replace('\n', " // SOURCEMARK\n");
    let mut other_build = EXAMPLE_BINARY.to_vec();
    // `e_machine` becomes x86-64, and the note's name no longer announces a build id.
    other_build[18] = 62;
    let other_build = planted(&other_build, "GNU\0", "UNG\0");
    let mut session = open(&[
        ("DIRMARK/perf.data", &capture()),
        ("my DIRMARK/out/kernels", EXAMPLE_BINARY),
        ("my DIRMARK/kernels.c", source.as_bytes()),
        ("/DIRMARK/libc.so.6", &other_build),
        ("DIRMARK/stray", &other_build),
    ]);
    support::drop_files(
        &mut session,
        Role::Baseline,
        &[("DIRMARK/old.data", &capture())],
    );
    let fragments = [
        "tab=code",
        "tab=compare&by=line",
        "tab=code&src=/DIRMARK/kernels.c",
    ];
    assert_only_what_is_ticked(&mut session, &fragments, &["DIRMARK", "SOURCEMARK"]);
}

#[test]
fn lines_of_a_dump_are_never_quoted() {
    let dump = " Performance counter stats for '/DIRMARK/COMMANDMARK':\n\n\
        1,000,000      cycles\n900,000      instructions\n12,34,5x      QUOTEMARK\n1,2,3      ”QUOTEMARK“\n\n\
        1.000000000 seconds time elapsed\n\n1234,,QUOTEMARK,10,100.00,,\n";
    let mut session = open(&[("DIRMARK/stat.txt", dump.as_bytes())]);
    let live = support::json(&session, "")["diagnostics"].to_string();
    assert!(live.contains("QUOTEMARK"), "{live}");
    let fragments = ["tab=capture", "tab=events&midr=QUOTEMARK"];
    assert_only_what_is_ticked(&mut session, &fragments, &["COMMANDMARK", "DIRMARK"]);
    assert_eq!(support::json(&session, "")["diagnostics"].to_string(), live);
}

/// Checks that a report's Hot spots have the live chips and figures, whatever their names.
pub fn assert_filter_stays(session: &mut Session, fragment: &str, included: Included) {
    let figures = |panels: &[report::Panel]| {
        let table = panels.iter().find_map(|panel| match &panel.body {
            Body::Table(table) => Some(table),
            _ => None,
        });
        let cells = table.unwrap().rows.iter().flat_map(|row| &row.cells);
        let mut counts: Vec<_> = cells
            .filter(|it| matches!(it, Cell::Count(_)))
            .map(Cell::text)
            .collect();
        counts.sort();
        counts
    };
    let live = support::page(session, fragment);
    let report = shared(session, Form::File, fragment, included).report;
    let page = report.pages.iter().find(|page| page.tab == live.tab);
    assert!(!figures(&live.panels).is_empty(), "{fragment}");
    assert_eq!(
        figures(&page.unwrap().panels),
        figures(&live.panels),
        "{fragment}"
    );
    assert_eq!(
        report.summary.chips.len(),
        live.summary.chips.len(),
        "{fragment}"
    );
}

#[test]
fn a_report_without_symbols_keeps_every_filter() {
    let mut session = support::open_with_binary(&capture());
    for by in ["function", "inlined", "file", "line", "loop", "instruction"] {
        let table = support::rows(&session, &format!("tab=hot&by={by}"), "hot", 0, 1);
        let fragment = support::follow("", &table.rows[0].link.clone().and("tab", "hot"));
        assert!(!support::page(&session, &fragment).summary.chips.is_empty());
        assert_filter_stays(&mut session, &fragment, NOTHING);
    }
}

#[test]
fn a_loop_is_named_only_with_symbols() {
    let binary = planted(EXAMPLE_BINARY, "patch_outliers", "SYMBOLMARK_abc");
    let mut session = open(&[("perf.data", &capture()), ("kernels", &binary)]);
    let filter = "loop=SYMBOLMARK_abc%2B0x28&loop!=SYMBOLMARK%2B0xSYMBOLMARK&tab=loops";
    let text = words(&shared(&mut session, link(LINK), filter, NOTHING));
    assert!(text.contains("+0x28") && !text.contains("SYMBOLMARK"));
}
