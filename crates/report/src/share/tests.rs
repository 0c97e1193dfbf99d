//! Released reports, and reports that a stranger or a chat program has been at.

use serde_json::{Value, json};

use super::{Error, Replay, envelope, file, limits};
use crate::{Answer, Detail, Query, View};

/// Links and files of every released version, each with a figure that it shows. Never change or remove one.
const RELEASED: [(&str, &str); 4] = [
    (include_str!("../../fixtures/v1-spe.url"), "48,466"),
    (include_str!("../../fixtures/v1-pt.url"), "2,004,228"),
    (include_str!("../../fixtures/v1-dump.url"), "9,592,592,592"),
    (include_str!("../../fixtures/v1-spe.html"), "ld1w"),
];

fn sealed(fixture: &str) -> String {
    if file::recognise(fixture) {
        return file::contents(fixture).to_owned();
    }
    let view = View::from_fragment(fixture.split_once('#').unwrap().1).unwrap();
    view.get("report").unwrap().trim().to_owned()
}

/// Whether `now` has all that `released` has. It may have more.
fn has_all(now: &Value, released: &Value) -> bool {
    match (now, released) {
        (Value::Object(now), Value::Object(released)) => released
            .iter()
            .all(|(key, value)| now.get(key).is_some_and(|now| has_all(now, value))),
        (Value::Array(now), Value::Array(released)) => {
            now.len() == released.len() && now.iter().zip(released).all(|(a, b)| has_all(a, b))
        }
        (Value::Number(now), Value::Number(released)) => now.as_f64() == released.as_f64(),
        _ => now == released,
    }
}

#[test]
fn every_released_report_opens_whole() {
    for (fixture, figure) in RELEASED {
        let text = sealed(fixture);
        let replay = Replay::from_file(&text).unwrap();
        let released = serde_json::from_slice(&envelope::open(&text, 1 << 25).unwrap()).unwrap();
        assert!(has_all(&json!(replay.report), &released), "{figure}");

        let (report, mut shown) = (&replay.report, String::new());
        for page in &report.pages {
            let view = report.view.follow(&page.link).with("tab", &page.tab);
            let detail = Detail::screen(1280);
            let Some(Answer::Page(page)) = replay.answer(&Query::Page { view, detail }) else {
                panic!("{} does not open", page.tab);
            };
            shown += &crate::plain_text(&page.panels);
        }
        assert!(shown.contains(figure), "{figure}");
    }
}

fn refusal(text: &str) -> Error {
    Replay::from_link(text).err().expect("it opened")
}

#[test]
fn a_link_cut_anywhere_says_so() {
    let text = sealed(RELEASED[0].0);
    for end in 0..text.len() {
        assert!(matches!(refusal(&text[..end]), Error::CutShort { .. }));
    }
    let message = refusal(&text[..text.len() - 1200]).to_string();
    assert!(message.contains("cut short by 1,200 characters"));
}

#[test]
fn a_wrapped_or_punctuated_link_opens() {
    let text = sealed(RELEASED[0].0);
    let lines: Vec<_> = text.as_bytes().chunks(72).collect();
    let wrapped = String::from_utf8(lines.join(&b"\r\n "[..])).unwrap();
    for changed in [wrapped, format!("{text})."), format!("{text}…")] {
        let opened = Replay::from_link(&changed).unwrap();
        assert_eq!(opened.report, Replay::from_link(&text).unwrap().report);
    }
}

#[test]
fn a_changed_character_never_gives_other_figures() {
    let text = sealed(RELEASED[0].0);
    for at in 0..text.len() {
        for other in ["7", "é"].into_iter().filter(|&it| it != &text[at..=at]) {
            refusal(&[&text[..at], other, &text[at + 1..]].concat());
        }
    }
}

#[test]
fn a_newer_version_is_named() {
    assert_eq!(refusal("2.anything"), Error::Newer(2));
    assert!(
        View::from_fragment("v=2&tab=hot")
            .unwrap_err()
            .contains("newer")
    );
}

#[test]
fn sizes_and_counts_are_capped() {
    let spaces = envelope::seal(&vec![b' '; limits::LINK.bytes + 1]);
    assert!(spaces.len() < 10_000);
    assert_eq!(refusal(&spaces), Error::TooLarge("bytes"));

    let with = |body: Value| {
        let page = json!({"tab": "t", "panels": [{"id": "p", "title": "", "body": body}]});
        let report = json!({"view": {"tab": "t"}, "pages": [page]});
        Replay::from_link(&envelope::seal(report.to_string().as_bytes())).err()
    };
    let many = |count: usize| vec![json!({}); count];
    let bins = json!({"start": 0, "step": 1, "count": u32::MAX});
    assert_eq!(with(json!({"Table": {"rows": many(100)}})), None);
    for (body, what) in [
        (json!({"Table": {"rows": many(30_000)}}), "rows"),
        (json!({"Table": {"rows": many(300_000)}}), "items"),
        (json!({"Table": {"columns": many(300)}}), "columns"),
        (json!({"Tiles": many(2000)}), "facts"),
        (json!({"Heatmap": {"bins": bins}}), "bins"),
    ] {
        assert_eq!(with(body), Some(Error::TooLarge(what)));
    }
    assert_eq!(refusal(&envelope::seal(b"{}")), Error::Damaged);
    assert_eq!(refusal(&envelope::seal(&[b'['; 100_000])), Error::Damaged);
}
