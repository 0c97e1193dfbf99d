//! Opening files, from the user or from where the URL says.

use js_sys::Array;
use leptos::prelude::*;
use leptos::task::spawn_local;
use report::message::{Progress, Reply, Request};
use report::share::{Error, Replay};
use report::{Opened, Role, View, parameter};
use wasm_bindgen::JsValue;
use web_sys::{DataTransfer, Url};

use crate::app::App;
use crate::files::Files;
use crate::state::{Draft, State, TAB_WITHOUT_FILE, is_origin};
use crate::{browser, examples, stored};

thread_local! {
    /// How often the user has cancelled. The worker cannot stop the listing of a folder.
    static CANCELS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) };
}

/// Follows the URL's origin parameters, and survives the worker.
pub fn watch(app: App) {
    let origin = Memo::new(move |_| app.view.read().only(is_origin));
    Effect::new(move || {
        let origin = origin.get();
        if origin != app.origin.get_value() {
            close(app);
            app.messages.set(Vec::new());
            app.origin.set_value(origin.clone());
            untrack(|| open_origin(app, &origin));
        }
        app.engine.start();
    });
    Effect::new(move || {
        let Some(reason) = app.engine.death.get() else {
            return;
        };
        let reason = reason.trim_end_matches('.');
        let (drops, was_loading) = (app.drops.get_value(), untrack(|| app.jobs.are_running()));
        // A report needs no decoder.
        if untrack(|| app.is_summary()) {
            if was_loading {
                app.fail(format!("The decoder stopped ({reason})."));
            }
            return;
        }
        close(app);
        if was_loading && !drops.is_empty() {
            app.fail(format!("The decoder stopped on the last file ({reason}). What was open before it has been read again."));
            app.drops.set_value(drops.clone());
            drops
                .into_iter()
                .for_each(|(role, files)| load(app, role, files, Cause::Again));
        } else {
            app.fail(format!("The decoder stopped ({reason}). The file may be too large for this browser's memory. You can open another."));
        }
    });
}

/// Forgets all that is open.
pub fn close(app: App) {
    if untrack(|| app.has_data() || app.jobs.are_running()) {
        app.engine.stop();
    }
    app.draft.set(Draft::default());
    app.left_tabs.write_value().clear();
    app.drops.set_value(Vec::new());
    app.enter(State::Empty);
}

/// Forgets all that is open, and where it came from.
pub fn leave(app: App) {
    close(app);
    app.end_gesture();
    app.identity.set_value(String::new());
    app.origin.set_value(View::default());
    app.show(View::default());
}

fn open_origin(app: App, origin: &View) {
    if let Some(report) = origin.get(parameter::REPORT) {
        stored::show(app, Replay::from_link(report));
    } else if let Some(urls) = origin.get(parameter::URL) {
        let parse = |url| {
            Url::new_with_base(url, &browser::address())
                .ok()
                .filter(|url| matches!(&*url.protocol(), "http:" | "https:"))
        };
        let Some(urls) = urls.lines().map(parse).collect::<Option<Vec<_>>>() else {
            return app.fail("The link's url is not an http or https address.");
        };
        let is_allowed = |url: &Url| {
            Ok(url.origin()) == location().origin()
                || consents()
                    .and_then(|store| store.get_item(&url.href()).ok()?)
                    .is_some()
        };
        let hrefs = urls.iter().map(Url::href).collect();
        if urls.iter().all(is_allowed) {
            fetch(app, hrefs)
        } else {
            app.state.set(State::AwaitingConsent(hrefs))
        }
    } else if let Some(id) = origin.get(parameter::EXAMPLE).map(str::to_owned) {
        let job = app.jobs.begin();
        spawn_local(async move {
            let examples = examples::list().await.unwrap_or_default();
            match examples.iter().find(|example| example.id == id) {
                Some(example) => load(app, Role::Main, example.files(), Cause::Address),
                None => app.fail("This copy of auxscope has no such example."),
            }
            drop(job);
        });
    }
}

/// The URLs that the user has agreed to fetch in this tab, so that a reload does not ask again.
fn consents() -> Option<web_sys::Storage> {
    window().session_storage().ok()?
}

/// Fetches hosted captures that need no consent, or have just been given it.
pub fn fetch(app: App, urls: Vec<String>) {
    app.state.set(State::Empty);
    let file = |url: String| {
        consents().map(|store| store.set_item(&url, "allowed"));
        let path = Url::new(&url).map(|url| url.pathname()).unwrap_or_default();
        (
            js_sys::decode_uri_component(&path)
                .map_or(path, String::from)
                .trim_start_matches('/')
                .to_owned(),
            url,
        )
    };
    load(
        app,
        Role::Main,
        Files::hosted(urls.into_iter().map(file)),
        Cause::Address,
    );
}

/// Opens a drop, once its folders have been listed.
pub fn open_dropped(app: App, role: Role, transfer: &DataTransfer) {
    let (job, cancels) = (app.jobs.begin(), CANCELS.get());
    let files = Files::dropped(transfer, move |found| {
        app.engine.progress.set(Progress {
            label: format!(
                "Listing the folder: {}",
                report::format::counted(found as u64, "file")
            ),
            ..Progress::default()
        });
        CANCELS.get() == cancels
    });
    spawn_local(async move {
        if let Some(files) = files.await {
            app.engine.progress.set(Progress::default());
            open(app, role, files);
        }
        drop(job);
    });
}

/// Opens what the user dropped, picked or pasted.
pub fn open(app: App, role: Role, files: Files) {
    app.messages.set(Vec::new());
    for path in &files.unreadable {
        app.fail(format!("{path}: the browser could not open it."));
    }
    if let ([blob], Role::Main) = (&files.blobs[..], role) {
        let blob = blob.clone();
        let job = app.jobs.begin();
        spawn_local(async move {
            match stored::is_report_file(&blob).await {
                true => open_report(app, stored::read_file(&blob).await),
                false => load(app, role, files, Cause::User),
            }
            drop(job);
        });
    } else if !files.sources.is_empty() {
        load(app, role, files, Cause::User);
    } else if files.unreadable.is_empty() {
        app.fail("There was no file in that.");
    }
}

/// What is open stays unless the report is sound.
fn open_report(app: App, replay: Result<Replay, Error>) {
    if replay.is_ok() {
        leave(app);
    }
    stored::show(app, replay);
}

pub fn close_baseline(app: App) {
    drop(
        app.engine
            .call(&Request::CloseBaseline, &JsValue::UNDEFINED),
    );
    app.drops
        .update_value(|drops| drops.retain(|(role, _)| *role == Role::Main));
    app.edition.update(|edition| *edition += 1);
}

/// Makes the baseline the main files, and those the baseline.
pub fn swap(app: App) {
    let request = Request::Swap(untrack(|| app.question()));
    let reply = app.engine.call(&request, &JsValue::UNDEFINED);
    spawn_local(async move {
        let Reply::Swapped(swapped) = reply.await.0 else {
            return;
        };
        app.drops.update_value(|drops| {
            for (role, _) in drops {
                *role = if *role == Role::Main {
                    Role::Baseline
                } else {
                    Role::Main
                };
            }
        });
        enter_view(app, swapped.identity, swapped.view);
        app.enter(State::Capture);
    });
}

pub fn cancel(app: App) {
    CANCELS.set(CANCELS.get() + 1);
    if untrack(|| app.has_data()) {
        drop(app.engine.call(&Request::Cancel, &JsValue::UNDEFINED));
    } else {
        close(app);
        app.show(untrack(|| app.question()));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    User,
    Address,
    Again,
}

fn load(app: App, role: Role, files: Files, cause: Cause) {
    let job = app.jobs.begin();
    if !app.engine.busy.get_untracked() || cause == Cause::Address {
        let label = files
            .sources
            .first()
            .map(|source| source.path.clone())
            .unwrap_or_default();
        app.engine.progress.set(Progress {
            label,
            ..Progress::default()
        });
    }
    let reply = app.engine.call(
        &Request::Open(role, files.sources.clone()),
        &files.blobs.iter().collect::<Array>(),
    );
    spawn_local(async move {
        match reply.await.0 {
            Reply::Opened(opened) => loaded(app, opened, (role, files), cause).await,
            Reply::Abandoned { has_data } => abandoned(app, has_data),
            Reply::Failed(reason) => app.fail(reason),
            _ => {}
        }
        drop(job);
    });
}

async fn loaded(app: App, opened: Opened, drop: (Role, Files), cause: Cause) {
    let replaces_data = opened.replaced && untrack(|| app.has_data());
    if opened.replaced && cause == Cause::User {
        leave_old_view(app, opened.identity, opened.keeps_core).await;
    } else if opened.replaced {
        app.identity.set_value(opened.identity);
        app.rewrite();
    }
    if cause == Cause::User && drop.0 == Role::Baseline && opened.refusals.is_empty() {
        untrack(|| app.follow(&report::Link::to(parameter::TAB, "compare")));
    }
    if cause != Cause::Again {
        opened.refusals.into_iter().for_each(|it| app.fail(it));
        opened.notices.into_iter().for_each(|it| app.inform(it));
        app.drops.update_value(|drops| {
            drops.retain(|_| !replaces_data);
            drops.push(drop);
        });
    }
    app.enter(app.state.get_untracked().after_load(opened.has_data));
}

/// A large capture has pushed out the old one by the time that it is given up.
fn abandoned(app: App, has_data: bool) {
    match app.state.get_untracked() {
        State::Capture if !has_data => {
            app.drops.set_value(Vec::new());
            app.enter(State::Empty);
            app.show(View::default());
        }
        state => app.enter(state),
    }
}

/// A link's view is meant for the capture that comes, and a reloaded one for its own. Another capture's view is not.
async fn leave_old_view(app: App, identity: String, keeps_core: bool) {
    let (view, awaited) = (untrack(|| app.question()), app.identity.get_value());
    let view = match app.state.get_untracked() {
        State::Report(replay) => stored::going_live(app, &replay).await,
        State::Capture if keeps_core => {
            let about_core = [
                parameter::MIDR,
                parameter::PMU_MIDR,
                parameter::SLOTS,
                parameter::SVE_BITS,
            ];
            let kept =
                view.only(|key| parameter::find(key).is_some_and(|it| about_core.contains(&it)));
            if kept != View::default() {
                app.inform("The core that you chose still applies. Change it if this dump is from another machine.");
            }
            kept
        }
        State::Capture => View::default(),
        // A core that was only looked up says nothing of the file that comes.
        _ if view.get(parameter::TAB) == Some(TAB_WITHOUT_FILE) => View::default(),
        _ if awaited.is_empty() || awaited == identity => view,
        _ => {
            let tab = view.only(|key| key == parameter::TAB.name);
            if tab != view {
                app.inform("This is not the file that the view was waiting for, so it opens with no filters.");
            }
            tab
        }
    };
    enter_view(app, identity, view);
}

/// Shows the first view of other main files.
fn enter_view(app: App, identity: String, view: View) {
    app.end_gesture();
    app.identity.set_value(identity);
    app.left_tabs.write_value().clear();
    app.state.set(State::Capture);
    app.draft.set(Draft::default());
    app.origin.set_value(View::default());
    app.show(view);
}
