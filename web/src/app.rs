//! What all parts of the page share, and how the view in the URL becomes queries.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;
use report::message::{Reply, Request};
use report::parameter::{PANEL, SEARCH, SELECT, TAB, ZOOM};
use report::share::Replay;
use report::{Answer, Axis, Body, Detail, Link, Page, Query, Role, Span, View, parameter};
use wasm_bindgen::JsValue;

use crate::engine::Engine;
use crate::files::Files;
use crate::state::{Draft, Jobs, State, TAB_WITHOUT_FILE, is_origin};
use crate::theme::Theme;
use crate::{browser, history};

pub const NEEDS_CAPTURE: &str = "That view is not in this summary: it needs the capture.";

const AT_START: &str =
    "There is no other step for this capture, and it stays open. To close it, click auxscope.";

fn belongs_to_tab(key: &str) -> bool {
    [SEARCH.name, PANEL.name].contains(&key)
}

/// A line under the header, until it is dismissed or the next file opens.
#[derive(Clone, PartialEq)]
pub struct Message {
    pub is_error: bool,
    pub text: String,
}

/// A page with what was asked to get it.
#[derive(PartialEq)]
pub struct Shown {
    pub view: View,
    pub detail: Detail,
    pub page: Page,
}

/// A tooltip beside a point of the window.
#[derive(Clone, PartialEq)]
pub struct Tip {
    pub x: f64,
    pub y: f64,
    pub text: String,
}

#[derive(Clone, Copy)]
pub struct App {
    pub engine: Engine,
    pub state: RwSignal<State>,
    pub jobs: Jobs,
    /// The parameters that what is open came from.
    pub origin: StoredValue<View>,
    /// That of the capture which the view is about, be it open or not. Empty if the view is for any.
    pub identity: StoredValue<String>,
    /// Whether Back has gone past the capture's first step, so that the next may leave the page.
    is_at_start: StoredValue<bool>,
    /// The drops that the worker has read, to read again if a later file kills it.
    pub drops: StoredValue<Vec<(Role, Files)>, LocalStorage>,
    pub draft: RwSignal<Draft>,
    pub view: RwSignal<View>,
    /// What is selected; see [`View::subject`].
    pub subject: Memo<Link>,
    /// The search and the panel that each other tab was left with.
    pub left_tabs: StoredValue<BTreeMap<String, View>>,
    /// `None` is the empty page.
    pub shown: RwSignal<Option<Arc<Shown>>>,
    /// Counts the changes to what is open, after each of which everything is asked again.
    pub edition: RwSignal<u32>,
    pub messages: RwSignal<Vec<Message>>,
    pub tip: RwSignal<Option<Tip>>,
    pub theme: RwSignal<Arc<Theme>>,
    /// The window's width.
    pub width: RwSignal<f64>,
    /// The selection while it is being dragged.
    pub dragged: RwSignal<Option<Span>>,
    /// The stretches that the timeline draws narrow, as other pictures on its axis then do.
    pub idle: RwSignal<Vec<Span>>,
    /// The source line under the pointer, which both listings light up.
    pub line: RwSignal<Option<u32>>,
    /// The time under the pointer, which zooming by key keeps in place.
    pub pointer: StoredValue<Option<u64>>,
    unrecorded: StoredValue<Option<TimeoutHandle>>,
}

impl App {
    pub fn new() -> Self {
        let view = RwSignal::<View>::default();
        let app = Self {
            engine: Engine::new(),
            state: RwSignal::default(),
            jobs: Jobs::default(),
            origin: StoredValue::default(),
            identity: StoredValue::default(),
            is_at_start: StoredValue::default(),
            drops: StoredValue::new_local(Vec::new()),
            draft: RwSignal::default(),
            view,
            subject: Memo::new(move |_| view.read().subject()),
            left_tabs: StoredValue::default(),
            shown: RwSignal::default(),
            edition: RwSignal::default(),
            messages: RwSignal::default(),
            tip: RwSignal::default(),
            theme: Theme::watch(),
            width: RwSignal::new(browser::body().client_width().into()),
            dragged: RwSignal::default(),
            idle: RwSignal::default(),
            line: RwSignal::default(),
            pointer: StoredValue::default(),
            unrecorded: StoredValue::default(),
        };
        app.read_address();
        window_event_listener(leptos::ev::resize, move |_| {
            app.width.set(browser::body().client_width().into())
        });
        window_event_listener(leptos::ev::popstate, move |_| app.read_address());
        window_event_listener(leptos::ev::beforeunload, move |event| {
            if app.is_at_start.get_value() {
                event.prevent_default();
            }
        });
        app
    }

    pub fn has_data(self) -> bool {
        self.state.read().has_data()
    }

    /// The shared report on show.
    pub fn report(self) -> Option<Arc<Replay>> {
        self.state.read().report()
    }

    pub fn is_summary(self) -> bool {
        self.report().is_some()
    }

    /// Goes to `state`, and asks everything again.
    pub fn enter(self, state: State) {
        self.state.set(state);
        self.edition.update(|edition| *edition += 1);
    }

    /// Takes the view from the entry of the history that has just become the current one.
    fn read_address(self) {
        self.forget_unrecorded();
        let fragment = location().hash().unwrap_or_default();
        let view = match View::from_fragment(fragment.trim_start_matches('#')) {
            Ok(view) => view,
            Err(message) => return self.fail(message),
        };
        let is_live = matches!(*self.state.read_untracked(), State::Capture);
        match history::owner() {
            // Its filters are another capture's, and its origin would close this one.
            Some(owner) if is_live && owner != self.identity.get_value() => {
                self.is_at_start.set_value(true);
                self.inform(AT_START);
            }
            Some(_) if is_live => self
                .view
                .set(self.with_origin(&view.only(|key| !is_origin(key)))),
            None if is_live && view.only(is_origin) == self.origin.get_value() => {
                self.view.set(view)
            }
            owner => {
                self.identity.set_value(owner.unwrap_or_default());
                self.view.set(view);
                return history::replace(&browser::address(), &self.identity.get_value());
            }
        }
        self.rewrite();
    }

    fn forget_unrecorded(self) -> bool {
        self.unrecorded
            .write_value()
            .take()
            .map(|timer| timer.clear())
            .is_some()
    }

    /// The address that shows the current view.
    pub fn address(self) -> String {
        let (address, fragment) = (browser::address(), self.view.read_untracked().to_fragment());
        let base = address.split('#').next().unwrap_or_default();
        if fragment.is_empty() {
            base.to_owned()
        } else {
            format!("{base}#{fragment}")
        }
    }

    fn record(self) {
        if self.is_at_start.try_update_value(std::mem::take) == Some(true) {
            self.messages.write().retain(|it| it.text != AT_START);
        }
        history::push(&self.address(), &self.identity.get_value());
    }

    /// Makes the current entry of the history that of this view and capture.
    pub fn rewrite(self) {
        history::replace(&self.address(), &self.identity.get_value());
    }

    /// Ends a gesture's step at once.
    pub fn end_gesture(self) {
        if self.forget_unrecorded() {
            self.record();
        }
    }

    /// `question` with the parameters that say where the capture comes from.
    fn with_origin(self, question: &View) -> View {
        let origin = self.view.read_untracked().only(is_origin);
        origin.follow(&View::default().link_to(question))
    }

    /// Changes the view without a step for Back to undo.
    pub fn replace_question(self, question: &View) {
        self.end_gesture();
        self.view.set(self.with_origin(question));
        self.rewrite();
    }

    /// Where a step to `view` ends. `None`, with a message, when a summary does not hold it.
    fn step(self, view: View) -> Option<View> {
        let Some(replay) = untrack(|| self.report()) else {
            return Some(view);
        };
        let wanted = view.only(|key| !is_origin(key));
        let Some(reached) = replay.step(&untrack(|| self.question()), &wanted) else {
            self.inform(NEEDS_CAPTURE);
            return None;
        };
        self.messages
            .update(|messages| messages.retain(|it| it.text != NEEDS_CAPTURE));
        Some(self.with_origin(&reached))
    }

    /// Shows `view`, as one step that Back undoes.
    pub fn show(self, view: View) {
        let Some(view) = self.step(view) else {
            return;
        };
        self.end_gesture();
        self.tip.set(None);
        self.view.set(view);
        self.record();
    }

    /// Where a link leads. The search and the panel stay behind with their tab, and a new filter ends the selection.
    fn destination(self, link: &Link) -> View {
        let mut view = self.view.get_untracked();
        let is_leaving = |(key, tab): &(String, String)| key == TAB.name && *tab != self.tab();
        if link.0.iter().any(is_leaving) {
            view = view.only(|key| !belongs_to_tab(key));
        }
        if !link.subject().is_empty() {
            view = view.selecting(&Link::default());
        }
        view.follow(link)
    }

    fn tab(self) -> String {
        let shown = self.shown.read_untracked();
        shown
            .as_ref()
            .map(|it| it.page.tab.clone())
            .unwrap_or_default()
    }

    pub fn follow(self, link: &Link) {
        if !link.is_empty() {
            self.show(self.destination(link));
        }
    }

    /// Goes to a tab as it was left.
    pub fn open_tab(self, id: &str) {
        let own = self.view.read_untracked().only(belongs_to_tab);
        self.left_tabs.write_value().insert(self.tab(), own);
        let left = self.left_tabs.read_value().get(id).cloned();
        self.follow(
            &View::default()
                .link_to(&left.unwrap_or_default())
                .and(TAB, id),
        );
    }

    /// What a click on a row, cell, bar, frame or track does with its link: it selects the link's subject, or else follows it.
    ///
    /// A report cannot explain a selection, so there it always follows.
    pub fn choose(self, link: &Link) {
        if !self.can_select(link) {
            return self.follow(link);
        }
        // What else it sets on this tab goes with the selection, as the call that a frame is.
        let stays = link.0.iter().all(|(key, _)| key != TAB.name);
        let others = link
            .0
            .iter()
            .filter(|(key, _)| stays && !parameter::is_filter(key));
        let view = self.view.get_untracked();
        match view.follow(&Link(others.cloned().collect())) {
            changed if changed != view => self.show(changed.selecting(link)),
            _ => self.select(link),
        }
    }

    pub fn can_select(self, link: &Link) -> bool {
        !link.subject().is_empty() && !untrack(|| self.is_summary())
    }

    /// Selects a link's subject, or nothing. It is no step for Back to undo.
    pub fn select(self, link: &Link) {
        self.replace_question(&untrack(|| self.question()).selecting(link));
    }

    pub fn is_selected(self, link: &Link) -> bool {
        let subject = self.subject.read();
        !subject.is_empty() && *subject == link.subject()
    }

    /// Follows a link as part of a gesture, such as zooming or typing, all of which becomes one step.
    pub fn drift(self, link: &Link) {
        let Some(view) = self.step(self.view.get_untracked().follow(link)) else {
            return;
        };
        self.forget_unrecorded();
        self.view.set(view);
        let record = move || {
            self.forget_unrecorded();
            self.record();
        };
        self.unrecorded
            .set_value(set_timeout_with_handle(record, Duration::from_millis(300)).ok());
    }

    fn say(self, is_error: bool, text: String) {
        let message = Message { is_error, text };
        self.messages.update(|messages| {
            messages.retain(|old| *old != message);
            messages.push(message);
        });
    }

    pub fn fail(self, text: impl Into<String>) {
        self.say(true, text.into());
    }

    pub fn inform(self, text: impl Into<String>) {
        self.say(false, text.into());
    }

    /// Something of the page on show, which notifies only when it changes.
    pub fn part<T: Default + PartialEq + Send + Sync + 'static>(
        self,
        part: fn(&Page) -> T,
    ) -> Memo<T> {
        Memo::new(move |_| {
            self.shown
                .read()
                .as_ref()
                .map(|shown| part(&shown.page))
                .unwrap_or_default()
        })
    }

    /// Whether the panes lie under each other, in a page that scrolls. The style sheet has the same limit.
    pub fn is_narrow(self) -> bool {
        self.width.get() < 700.0
    }

    pub fn axis(self) -> Axis {
        self.shown
            .read_untracked()
            .as_ref()
            .and_then(|shown| shown.page.summary.axis)
            .unwrap_or_default()
    }

    pub fn zoom(self) -> Span {
        self.view.read().zoom(self.axis().whole())
    }

    pub fn selection(self) -> Option<Span> {
        self.dragged.get().or(self.view.read().selection())
    }

    /// The view without the parameters that say where the capture comes from.
    pub fn question(self) -> View {
        self.view.read().only(|key| !is_origin(key))
    }

    /// `None` when a newer query took this one's place, or the answer is about files that are no longer open.
    pub async fn ask(self, query: Query) -> Option<Answer> {
        if let Some(replay) = untrack(|| self.report()) {
            return replay.answer(&query);
        }
        let edition = self.edition.get_untracked();
        match self
            .engine
            .call(&Request::Ask(query), &JsValue::UNDEFINED)
            .await
            .0
        {
            Reply::Answer(answer) => {
                return (edition == self.edition.get_untracked()).then_some(answer);
            }
            Reply::Failed(reason) => self.fail(reason),
            _ => {}
        }
        None
    }

    /// The name of a download.
    pub fn file_name(self, part: &str, extension: &str) -> String {
        let shown = self.shown.read_untracked();
        let capture = shown
            .as_ref()
            .and_then(|shown| shown.page.summary.files.first()?.rsplit('/').next());
        format!("{}-{part}.{extension}", capture.unwrap_or("auxscope"))
    }

    pub fn keep_page_current(self) {
        let follows_zoom = self.part(|page| {
            page.panels
                .iter()
                .any(|panel| matches!(&panel.body, Body::Flame(flame) if flame.timed))
        });
        // In steps, so that resizing the window asks little.
        let pixels = Memo::new(move |_| self.width.get().max(320.0) as u32 / 64 * 64);
        let wanted = Memo::new(move |_| {
            let view = self.question().only(|key| match parameter::find(key) {
                Some(ZOOM) => follows_zoom.get(),
                Some(PANEL) => !self.is_summary(),
                found => !matches!(found, Some(SELECT | parameter::PIN | parameter::FLAME_ZOOM)),
            });
            (
                self.edition.get(),
                self.has_data() || view.get(parameter::TAB) == Some(TAB_WITHOUT_FILE),
                view,
                pixels.get(),
            )
        });
        let asked = StoredValue::new(None::<(View, Detail)>);
        Effect::new(move || {
            // While a capture opens, its preview is the first picture.
            if let Some((page, (view, detail))) = self.engine.sketch.get().zip(asked.get_value())
                && self.shown.read_untracked().is_some()
                && self.engine.preview.read_untracked().is_none()
            {
                self.shown.set(Some(Arc::new(Shown { view, detail, page })));
            }
        });
        Effect::new(move || {
            let (_, has_page, _, pixels) = wanted.get();
            if !has_page {
                self.engine.preview.set(None);
                return self.shown.set(None);
            }
            let (view, detail) = (
                untrack(|| self.question()).selecting(&Link::default()),
                Detail {
                    is_lazy: true,
                    ..Detail::screen(pixels)
                },
            );
            self.engine.sketch.set(None);
            asked.set_value(Some((view.clone(), detail)));
            spawn_local(async move {
                if let Some(Answer::Page(page)) = self
                    .ask(Query::Page {
                        view: view.clone(),
                        detail,
                    })
                    .await
                    && wanted.read_untracked().1
                {
                    self.engine.preview.set(None);
                    self.shown.set(Some(Arc::new(Shown { view, detail, page })));
                }
            });
        });
    }
}
