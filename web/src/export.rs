//! Downloads of tables, records, traces and findings.

use leptos::prelude::*;
use leptos::task::spawn_local;
use report::export::{Export, findings_markdown, table_csv};
use report::message::{Reply, Request};
use report::parameter::FOLD;
use report::{Answer, Body, Panel, Query, View};
use wasm_bindgen::{JsCast, JsValue};

use crate::app::App;
use crate::browser;

/// A button's label, and the end of the file's name.
pub fn describe(export: &Export) -> (&'static str, &str, &'static str) {
    match export {
        Export::Table(id) => ("Table as CSV", id, "csv"),
        Export::Records => ("Records as CSV", "records", "csv"),
        Export::Calls => ("Calls as CSV", "calls", "csv"),
        Export::Counters => ("Counts as CSV", "counters", "csv"),
        Export::Perfetto => ("For Perfetto", "trace", "json"),
        Export::Firefox => ("For Firefox Profiler", "profile", "json"),
        Export::Bolt => ("For BOLT", "bolt", "txt"),
    }
}

fn unfolded(app: App) -> View {
    untrack(|| app.question()).only(|key| FOLD.member(key).is_none())
}

/// Has the worker write what passes the filters, with progress and Cancel as for a load.
pub fn save(app: App, export: Export) {
    let (_, part, extension) = describe(&export);
    let name = app.file_name(part, extension);
    let request = Request::Export(export, unfolded(app));
    let job = app.jobs.begin();
    spawn_local(async move {
        match app.engine.call(&request, &JsValue::UNDEFINED).await {
            (Reply::Exported, blob) => browser::save(&name, blob.unchecked_ref()),
            (Reply::Failed(reason), _) => app.fail(reason),
            _ => {}
        }
        drop(job);
    });
}

/// Every row of a table, in its order on screen.
pub fn table(app: App, id: &str) {
    let Some(replay) = untrack(|| app.report()) else {
        let export = if id == "records" {
            Export::Records
        } else {
            Export::Table(id.to_owned())
        };
        return save(app, export);
    };
    let query = Query::Rows {
        view: unfolded(app),
        detail: report::Detail::screen(0),
        panel: id.to_owned(),
        first: 0,
        count: u32::MAX,
    };
    if let Some(Answer::Rows(table)) = replay.answer(&query) {
        let blob = browser::text_blob(&String::from_utf8_lossy(&table_csv(&table)));
        browser::save(&app.file_name(id, "csv"), &blob);
    }
}

pub fn findings(app: App, panel: &Panel) {
    if let (Some(shown), Body::Findings(findings)) = (app.shown.get_untracked(), &panel.body) {
        let text = findings_markdown(&panel.title, &shown.page.summary, findings);
        browser::save(&app.file_name(&panel.id, "md"), &browser::text_blob(&text));
    }
}
