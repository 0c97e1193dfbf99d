//! The pane beside the main one. It explains the selection, and otherwise holds the tab's headline figures.

use leptos::html::Div;
use leptos::prelude::*;
use leptos::task::spawn_local;
use report::parameter::{self, FOLD, PANEL, SEARCH, SORT, TAB, ZOOM};
use report::{Action, Answer, Body, Details, Link, Panel, Query, Verb, View};

use super::panes::Panes;
use crate::app::App;
use crate::{panel, picture};

/// In a narrower window the pane opens only once a row is selected, since tables need the width.
const WIDE_WINDOW: f64 = 1600.0;
const HISTOGRAM: f64 = 148.0;

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Asides,
    Details,
}

#[derive(Clone, Copy)]
pub struct DetailsPane {
    app: App,
    panes: Panes,
    /// With the view that it is about.
    answer: RwSignal<Option<(View, Details)>>,
    /// What the user chose, until the next selection.
    is_wanted: RwSignal<Option<bool>>,
    /// `None` hides the pane.
    content: Memo<Option<Content>>,
    /// A key that was pressed before the answer came.
    pending: StoredValue<Option<Verb>>,
}

/// Whether a click in a panel selects.
fn has_subjects(panel: &Panel) -> bool {
    let selects = |link: &Link| !link.subject().is_empty();
    match &panel.body {
        Body::Table(table) => table.rows.iter().any(|it| selects(&it.link)),
        Body::Heatmap(_) => true,
        Body::Flame(flame) => flame
            .tracks
            .iter()
            .flat_map(|it| &it.frames)
            .any(|it| selects(&it.link)),
        _ => false,
    }
}

fn question(app: App) -> View {
    app.question().only(|key| {
        !matches!(
            parameter::find(key),
            Some(TAB | PANEL | ZOOM | SEARCH | SORT | FOLD)
        )
    })
}

impl DetailsPane {
    pub fn new(app: App, panes: Panes) -> Self {
        let is_wanted = RwSignal::new(None);
        let content = Memo::new(move |_| {
            let (is_live, wanted) = (app.has_data() && !app.is_summary(), is_wanted.get());
            // A picture must not change its width between the two clicks of a double click.
            let has_room =
                |it: &Panel| app.width.get() >= WIDE_WINDOW || !matches!(it.body, Body::Table(_));
            let is_expected = || {
                !app.is_narrow()
                    && panes
                        .main
                        .read()
                        .iter()
                        .any(|it| has_room(it) && has_subjects(it))
            };
            match wanted {
                Some(false) => None,
                _ if is_live && !app.subject.read().is_empty() => Some(Content::Details),
                _ if !panes.asides.read().is_empty() => Some(Content::Asides),
                _ => (is_live && wanted.unwrap_or_else(is_expected)).then_some(Content::Details),
            }
        });
        let pane = Self {
            app,
            panes,
            answer: RwSignal::new(None),
            is_wanted,
            content,
            pending: StoredValue::new(None),
        };
        Effect::new(move || {
            if !app.subject.read().is_empty() && is_wanted.get_untracked() == Some(false) {
                is_wanted.set(None);
            }
        });
        pane.keep_answered();
        pane
    }

    fn keep_answered(self) {
        let app = self.app;
        let wanted = Memo::new(move |_| {
            let is_needed = self.content.get() == Some(Content::Details)
                || !app.subject.read().is_empty() && app.has_data();
            is_needed.then(|| (app.edition.get(), question(app)))
        });
        Effect::new(move || {
            let Some((_, view)) = wanted.get() else {
                return self.answer.set(None);
            };
            spawn_local(async move {
                if let Some(Answer::Details(details)) =
                    app.ask(Query::Details { view: view.clone() }).await
                {
                    self.answer.set(Some((view, details)));
                    let pending = self.pending.write_value().take();
                    pending.into_iter().for_each(|verb| self.act(verb));
                }
            });
        });
    }

    pub fn is_open(self) -> bool {
        self.content.read().is_some()
    }

    pub fn is_offered(self) -> bool {
        self.app.has_data() && !self.app.is_summary() || !self.panes.asides.read().is_empty()
    }

    pub fn toggle(self) {
        self.is_wanted.set(Some(!untrack(|| self.is_open())));
    }

    pub fn act(self, verb: Verb) {
        let answer = self.answer.get_untracked();
        let Some((_, details)) = answer.filter(|it| it.0 == untrack(|| question(self.app))) else {
            return self.pending.set_value(Some(verb));
        };
        match details.actions.iter().find(|it| it.verb == verb) {
            Some(action) => self.app.follow(&action.link),
            None if verb == Verb::Code => self
                .app
                .inform("There is no code to show for it. Open the binary that ran."),
            None => {}
        }
    }

    fn actions(self, actions: Vec<Action>) -> AnyView {
        let button = |(at, action): (usize, &Action)| {
            let (name, key) = match action.verb {
                Verb::Filter => ("Filter to", "T"),
                Verb::Exclude => ("Exclude", "X"),
                Verb::Code => ("Code", "C"),
            };
            let key = actions[..at]
                .iter()
                .all(|it| it.verb != action.verb)
                .then_some(key);
            let (name, action) = (
                format!("{name} {}", action.object).trim_end().to_owned(),
                action.clone(),
            );
            view! { <button aria-keyshortcuts=key on:click=move |_| self.app.follow(&action.link)><span>{name}</span>{key.map(|key| view! { <kbd aria-hidden="true">{key}</kbd> })}</button> }
        };
        actions
            .iter()
            .enumerate()
            .map(button)
            .collect_view()
            .into_any()
    }

    fn details(self) -> AnyView {
        let app = self.app;
        let part = move |of: fn(&Details) -> &String| {
            move || self.answer.read().as_ref().map(|it| of(&it.1).clone())
        };
        let actions = Memo::new(move |_| {
            self.answer
                .read()
                .as_ref()
                .map(|it| it.1.actions.clone())
                .unwrap_or_default()
        });
        let panels = Memo::new(move |_| {
            self.answer
                .read()
                .as_ref()
                .map(|it| it.1.panels.clone())
                .unwrap_or_default()
        });
        let has_subject = move || !app.subject.read().is_empty();
        view! {
            <header class="subject">
                <div>
                    <h2 hidden=move || self.answer.read().is_none()>{part(|it| &it.title)}</h2>
                    <p class="note">{part(|it| &it.subtitle)} {move || (!has_subject()).then_some("Click a row, cell or frame to explain it.")}</p>
                </div>
                <button class="quiet" aria-label="Select nothing" data-tip="Select nothing (Esc)" hidden=move || !has_subject() on:click=move |_| app.select(&Link::default())>"×"</button>
                <div class="actions">{move || self.actions(actions.get())}</div>
            </header>
            {move || panels.get().into_iter().map(|it| section(app, it)).collect_view()}
        }
        .into_any()
    }

    pub fn view(self) -> AnyView {
        let node = NodeRef::<Div>::new();
        let content = move || {
            self.content.get().map(|content| match content {
                Content::Asides => panel::panels(self.app, self.panes.asides, node),
                Content::Details => self.details(),
            })
        };
        view! { <div class="side" role="region" aria-label="Details" tabindex="0" hidden=move || !self.is_open() node_ref=node>{content}</div> }.into_any()
    }
}

/// Going from one selection to a part of it is a step, so that Back returns.
fn descend(app: App, link: &Link) {
    app.show(app.view.get_untracked().selecting(link));
}

fn section(
    app: App,
    Panel {
        id,
        title,
        note,
        body,
        ..
    }: Panel,
) -> AnyView {
    let body = match body {
        Body::Table(table) => panel::plain_table(&table),
        Body::Bars(bars) => panel::bars(app, bars, descend),
        Body::Histogram(histogram) => {
            picture::canvas(
                app,
                title.clone(),
                picture::live(move || histogram.clone()),
                HISTOGRAM.into(),
            )
            .0
        }
        body => panel::body(app, body),
    };
    view! {
        <section class="detail-part" data-detail=id>
            {(!title.is_empty()).then(|| view! { <h3>{title}</h3> })}
            {body}
            {(!note.is_empty()).then(|| view! { <p class="note">{note}</p> })}
        </section>
    }
    .into_any()
}
