//! Answers the page's questions about one set of files.

use std::ops::Range;
use std::rc::Rc;

use engine::{Cached, Engine};
use model::Dataset;
use report::{Answer, Detail, Diagnostic, Query, Role, View, parameter};

use crate::params::{Orders, Params};
use crate::sources::Sources;
use crate::task::Task;
use crate::{details, page, search, timeline};

/// Copies share their results.
#[derive(Clone)]
pub struct Viewer {
    pub engine: Rc<Engine>,
    orders: Rc<Orders>,
}

struct OtherRun(Rc<Engine>);

impl Cached for OtherRun {
    const PINNED: usize = 1;

    /// More than any budget, so that only the last is kept.
    fn heap_size(&self) -> usize {
        1 << 30
    }
}

fn range(first: u32, count: u32) -> Range<usize> {
    first as usize..(first as usize).saturating_add(count as usize)
}

impl Viewer {
    pub fn new(main: Dataset, baseline: Dataset) -> Self {
        let baseline = baseline.joined(Some(&main.library)).unwrap_or(baseline);
        let main = main.joined(None).unwrap_or(main);
        Self {
            engine: Rc::new(Engine::new(main, baseline)),
            orders: Rc::default(),
        }
    }

    pub fn params(&self, view: &View, detail: Detail) -> Params {
        Params::new(view.clone(), detail, self.orders.clone())
    }

    /// A run that is shown alone has results of its own.
    fn engine_of(&self, view: &View) -> Rc<Engine> {
        let [main, baseline] = [Role::Main, Role::Baseline].map(|role| self.engine.dataset(role));
        match view
            .parse::<usize>(parameter::CAPTURE)
            .filter(|run| *run < main.runs.len() && Some(*run) != main.shown_run())
        {
            Some(run) => {
                let open = || {
                    OtherRun(Rc::new(Engine::new(
                        main.of_run(run).expect("it is a run"),
                        baseline.clone(),
                    )))
                };
                self.engine.cached(run, open).0.clone()
            }
            None => self.engine.clone(),
        }
    }

    /// Work on the sources that some parameters are about.
    pub fn task<T>(
        &self,
        params: Params,
        work: impl AsyncFnOnce(&Sources, &Params) -> T + 'static,
    ) -> Task<T> {
        let engine = self.engine_of(&params.view);
        let watched = engine.clone();
        Task::new(async move { work(&Sources::open(&engine, &params).await, &params).await })
            .on(watched)
    }

    /// A page from a part of the samples.
    fn sketch(&self, view: &View, detail: Detail) -> Task<Option<Answer>> {
        self.task(self.params(view, detail), async |sources, params| {
            let only_samples = sources.samples.as_ref().filter(|_| sources.all().len() == 1);
            let mut params = params.clone();
            params.filter = only_samples?.thinned_filter()?;
            let sources = Sources::open(sources.engine, &params).await;
            let mut page = page::page(&sources, &params).await;
            let text = format!(
                "Approximate: from about 1 in {} of the {}. Counts are of those alone. The exact figures follow.",
                params.filter.one_in?,
                sources.samples.as_ref()?.profile.nouns()
            );
            page.summary.problems.insert(0, Diagnostic::warning(text));
            Some(Answer::Page(page))
        })
    }

    pub fn ask(&self, query: &Query) -> Task<Answer> {
        match *query {
            Query::Page { ref view, detail } => self
                .task(self.params(view, detail), async |sources, params| {
                    Answer::Page(page::page(sources, params).await)
                })
                .sketched_by(self.sketch(view, detail)),
            Query::Rows {
                ref view,
                detail,
                ref panel,
                first,
                count,
            } => {
                let params = self
                    .params(view, detail)
                    .with_window(panel, range(first, count));
                self.task(params, async |sources, params| {
                    Answer::Rows(page::rows(sources, params).await)
                })
            }
            Query::Details { ref view } => self.task(
                self.params(view, Detail::screen(0)),
                async |sources, params| Answer::Details(details::details(sources, params).await),
            ),
            Query::Search { ref view, ref text } => {
                let text = text.to_lowercase();
                self.task(
                    self.params(view, Detail::screen(0)),
                    async move |sources, _| Answer::Search(search::search(sources, &text).await),
                )
            }
            Query::Timeline {
                ref view,
                bins,
                first_track,
                tracks,
            } => self.task(
                self.params(view, Detail::screen(bins)),
                async move |sources, params| {
                    Answer::Timeline(
                        timeline::timeline(sources, params, bins, range(first_track, tracks)).await,
                    )
                },
            ),
        }
    }
}
