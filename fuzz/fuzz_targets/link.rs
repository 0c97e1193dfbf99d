//! URL fragments, report links and report files. Input that begins with `{` is a report's JSON, and is sealed first,
//! since no mutation would pass the checksum.
#![no_main]

use base64::Engine;
use report::share::Replay;
use report::{Answer, Detail, Query, View};

/// One stored deflate block.
fn seal(json: &[u8]) -> Option<String> {
    let [low, high] = u16::try_from(json.len()).ok()?.to_le_bytes();
    let deflated = [&[1, low, high, !low, !high], json].concat();
    let encoded = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(&deflated);
    let check = crc32fast::hash(&deflated);
    Some(format!("1.{}.{encoded}{check:08x}", encoded.len() + 8))
}

fn browse(replay: &Replay) {
    let (report, detail) = (&replay.report, Detail::screen(1200));
    for stored in &report.pages {
        let view = report.view.follow(&stored.link).with("tab", &stored.tab);
        replay.step(&report.view, &view);
        replay.answer(&Query::Timeline {
            view: view.clone(),
            bins: 100,
            first_track: 0,
            tracks: 10,
        });
        let query = Query::Page {
            view: view.with("q", "a"),
            detail,
        };
        if let Some(Answer::Page(page)) = replay.answer(&query) {
            report::plain_text(&page.panels);
        }
        for panel in &stored.panels {
            let (view, panel) = (view.clone(), panel.id.clone());
            replay.answer(&Query::Rows {
                view,
                detail,
                panel,
                first: 2,
                count: 50,
            });
        }
    }
    if let Some(axis) = report.summary.axis {
        let span = report.view.zoom(axis.whole());
        report::format::ticks(span, 10, axis.unit);
        report::format::span(span, axis.unit);
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if text.starts_with('{') {
        if let Some(Ok(replay)) = seal(text.as_bytes()).map(|link| Replay::from_link(&link)) {
            browse(&replay);
        }
        return;
    }
    if let Ok(view) = View::from_fragment(text) {
        _ = View::from_fragment(&view.to_fragment());
        view.get("report").map(Replay::from_link);
    }
    Replay::from_file(text).iter().for_each(browse);
});
