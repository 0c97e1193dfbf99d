//! What the tests share.

use std::path::PathBuf;

use report::{Answer, Body, Detail, Opened, Page, Query, Role, Table, Timeline, View};
use serde_json::Value;
use synth::spe::{Format, Truth, Workload};
use views::Session;

/// Drops the files, each pushed in pieces of these sizes in turn.
pub fn drop_in_pieces(
    session: &mut Session,
    role: Role,
    files: &[(&str, &[u8])],
    sizes: &[usize],
) -> Opened {
    session.begin(role);
    for &(path, mut rest) in files {
        session.open(path, Some(rest.len() as u64));
        for &size in sizes.iter().cycle() {
            let (piece, after) = rest.split_at(size.min(rest.len()));
            rest = after;
            if !session.push(piece) || rest.is_empty() {
                break;
            }
        }
    }
    session.finish()
}

pub fn drop_files(session: &mut Session, role: Role, files: &[(&str, &[u8])]) -> Opened {
    drop_in_pieces(session, role, files, &[1 << 20])
}

/// A session that has taken these files without refusing any.
pub fn open(files: &[(&str, &[u8])]) -> Session {
    let mut session = Session::default();
    let opened = drop_files(&mut session, Role::Main, files);
    assert_eq!(opened.refusals, [""; 0]);
    session
}

/// Why a file that gives no data was refused.
pub fn refusal(path: &str, bytes: &[u8]) -> String {
    let opened = drop_files(&mut Session::default(), Role::Main, &[(path, bytes)]);
    assert!(!opened.has_data);
    opened.refusals.join("\n")
}

/// `fragment` is a view as the URL has it: `tab=hot&op=load`.
pub fn view(fragment: &str) -> View {
    View::from_fragment(fragment).unwrap()
}

pub fn json(session: &Session, fragment: &str) -> Value {
    serde_json::json!(session.report(&view(fragment)))
}

pub fn page(session: &Session, fragment: &str) -> Page {
    let (view, detail) = (view(fragment), Detail::screen(1200));
    match session.ask(&Query::Page { view, detail }).finish() {
        Answer::Page(page) => page,
        other => panic!("{other:?}"),
    }
}

/// The body of the panel with this id.
pub fn body(session: &Session, fragment: &str, id: &str) -> Body {
    let panels = page(session, fragment).panels;
    let found = panels.iter().find(|panel| panel.id == id);
    let ids = || panels.iter().map(|panel| &panel.id).collect::<Vec<_>>();
    found
        .unwrap_or_else(|| panic!("no panel {id} among {:?}", ids()))
        .body
        .clone()
}

/// Some rows of the table in the panel with this id.
pub fn rows(session: &Session, fragment: &str, id: &str, first: u32, count: u32) -> Table {
    let query = Query::Rows {
        view: view(fragment),
        detail: Detail::screen(1200),
        panel: id.to_owned(),
        first,
        count,
    };
    match session.ask(&query).finish() {
        Answer::Rows(table) => table,
        other => panic!("{other:?}"),
    }
}

/// The cells of the column with this title.
pub fn column<'a>(table: &'a Table, title: &str) -> Vec<&'a report::Cell> {
    let at = table.columns.iter().position(|it| it.title == title);
    let at = at.unwrap_or_else(|| panic!("no column {title} among {:?}", table.columns));
    table.rows.iter().map(|row| &row.cells[at]).collect()
}

pub fn timeline(session: &Session, fragment: &str, bins: u32) -> Timeline {
    let query = Query::Timeline {
        view: view(fragment),
        bins,
        first_track: 0,
        tracks: 1000,
    };
    match session.ask(&query).finish() {
        Answer::Timeline(timeline) => timeline,
        other => panic!("{other:?}"),
    }
}

/// The messages of one severity: `info`, `warning` or `data-loss`.
pub fn diagnostics(report: &Value, severity: &str) -> Vec<String> {
    let all = report["diagnostics"].as_array().unwrap().iter();
    all.filter(|it| it["severity"] == severity)
        .map(|it| it["message"].as_str().unwrap().to_owned())
        .collect()
}

/// The example capture of SVE kernels.
pub fn example(format: &Format) -> (Vec<u8>, Truth) {
    synth::spe::generate(&Workload::example(), format).unwrap()
}

/// The folder of real captures beside the checkout. A test that reads it is `#[ignore = "needs ../shared"]`.
pub fn corpus() -> PathBuf {
    let path = PathBuf::from(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../../shared/corpus"
    ));
    assert!(path.is_dir(), "{path:?} is missing");
    path
}

/// A capture of the example workload, with the files that name its code.
pub fn open_with_binary(capture: &[u8]) -> Session {
    open(&[
        ("perf.data", capture),
        ("kernels", synth::spe::EXAMPLE_BINARY),
        ("kernels.c", synth::spe::EXAMPLE_SOURCE.as_bytes()),
        ("perf-4100.map", Workload::example().symbol_map().as_bytes()),
    ])
}

/// Every row of a table, as the text of these columns.
pub fn texts<const N: usize>(
    session: &Session,
    fragment: &str,
    id: &str,
    titles: [&str; N],
) -> Vec<[String; N]> {
    let table = rows(session, fragment, id, 0, u32::MAX);
    let columns = titles.map(|title| column(&table, title));
    (0..table.rows.len())
        .map(|row| columns.each_ref().map(|cells| cells[row].text()))
        .collect()
}

/// The view that a link leads to from another.
pub fn follow(fragment: &str, link: &report::Link) -> String {
    view(fragment).follow(link).to_fragment()
}

pub fn answer(session: &Session, query: &Query) -> Answer {
    session.ask(query).finish()
}

/// For a test of the passes themselves.
pub fn engine_of(capture: &[u8]) -> engine::Engine {
    let (mut batch, mut dataset) = (ingest::Batch::default(), model::Dataset::default());
    let mut file = ingest::Incoming::new("perf.data", None, 0);
    batch.memory_limit = usize::MAX;
    file.push(capture, &mut batch);
    file.close(&mut batch);
    assert!(ingest::take(&mut dataset, &mut batch, &mut Vec::new()));
    engine::Engine::new(dataset, model::Dataset::default())
}

pub fn all_samples(engine: &engine::Engine) -> engine::Samples<'_> {
    let source = engine::Source {
        role: Role::Main,
        data: engine::Data::Samples(0),
        assumptions: Default::default(),
    };
    engine::Samples::new(engine, source, Default::default()).unwrap()
}

/// A generated capture, as if recorded on `HOSTMARK` and one more character.
pub fn on_host(mut capture: Vec<u8>, host: char) -> Vec<u8> {
    // The host's name is the header's first string.
    let at = capture.windows(10).position(|it| it == b"\0synthetic");
    capture[at.unwrap() + 1..][..9].copy_from_slice(format!("HOSTMARK{host}").as_bytes());
    capture
}
