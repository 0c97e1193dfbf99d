//! A profile under a filter, and the passes over it.

use std::hash::Hash;
use std::ops::Range;
use std::rc::Rc;

use model::{CHUNK_ROWS, Code, Dataset, Machine, Profile, Recording};
use units::Span;

use super::aggregate::Aggregate;
use super::pass::{Input, Pass, part_len};
use super::row_filter::RowFilter;
use super::rows::Rows;
use crate::cache::Cached;
use crate::dimension::{Dimension, Subject};
use crate::engine::Engine;
use crate::filter::Filter;
use crate::groups::{Facets, Groups};
use crate::query::{Data, Source};

#[derive(Clone)]
pub struct Samples<'a> {
    pub engine: &'a Engine,
    pub source: Source,
    pub filter: Filter,
    pub dataset: &'a Dataset,
    pub recording: &'a Recording,
    pub profile: &'a Profile,
    pub code: Rc<Code>,
    pub machine: Rc<Machine>,
}

impl<'a> Samples<'a> {
    /// `None` if there is no such profile.
    pub fn new(engine: &'a Engine, source: Source, filter: Filter) -> Option<Self> {
        let (dataset, Data::Samples(index)) = (engine.dataset(source.role), source.data) else {
            return None;
        };
        let (recording, modules) = (dataset.recording.as_ref()?, engine.modules(source.role)?);
        let profile = engine.profile(source.role, index)?;
        let code = || Code::new(recording, profile, modules, &dataset.library);
        Some(Self {
            code: engine.cached((source.role, source.data), code),
            machine: engine.machine(source.role, &source.assumptions),
            engine,
            source,
            filter,
            dataset,
            recording,
            profile,
        })
    }

    /// The same profile under another filter.
    #[must_use]
    pub fn under(&self, filter: Filter) -> Self {
        Self {
            filter,
            ..self.clone()
        }
    }

    #[must_use]
    pub fn unfiltered(&self) -> Self {
        self.under(Filter::default())
    }

    /// With no filter if every record passes, so that it finds what is kept for that.
    pub(super) fn simplified(&self) -> Self {
        match self.row_filter().passes_all() {
            true => self.unfiltered(),
            false => self.clone(),
        }
    }

    /// The filter for a quick first look, if the profile is long enough to gain by one.
    pub fn thinned_filter(&self) -> Option<Filter> {
        const CHUNKS: usize = 64;
        let (one_in, sites) = (self.profile.chunks.len() / CHUNKS, self.profile.sites.len());
        // Where most records have a site to themselves, it is the sites that take the time.
        (one_in >= 4 && sites as u64 * 8 < self.profile.records).then(|| Filter {
            one_in: Some(one_in as u32),
            ..self.filter.clone()
        })
    }

    /// Whether the filter picks records by what the operation was or did.
    pub fn picks_outcomes(&self) -> bool {
        self.filter
            .conditions
            .keys()
            .any(|it| it.subject == Subject::Outcome)
    }

    pub(super) fn own_facets(&self) -> Facets<'_> {
        Facets {
            contexts: &self.profile.contexts,
            threads: &self.profile.threads,
            places: &[],
            code: Some(&self.code),
            profile: Some(self.profile),
            machine: &self.machine,
            axis: Some(self.profile.axis),
        }
    }

    pub(super) fn own_groups(&self, dimension: Dimension) -> Option<Rc<Groups>> {
        self.engine
            .groups(&self.source, dimension, &self.own_facets())
    }

    /// A key for the engine's cache: the profile, the filter, and whatever else the result depends on.
    pub fn key<P>(&self, parameters: P) -> (Source, Filter, P) {
        (self.source.clone(), self.filter.clone(), parameters)
    }

    /// Makes a value once for this profile, whatever the filter.
    pub fn derived<V: Cached>(
        &self,
        parameters: impl Eq + Hash + 'static,
        make: impl FnOnce() -> V,
    ) -> Rc<V> {
        self.engine.cached((self.source.clone(), parameters), make)
    }

    pub(super) fn row_filter(&self) -> Rc<RowFilter> {
        let compile = || RowFilter::new(&self.filter, &self.own_facets(), |it| self.own_groups(it));
        self.engine.cached(self.key(()), compile)
    }

    /// Adds the rows that pass in some chunks.
    pub(super) fn add_chunks<A: Aggregate>(
        &self,
        aggregate: &A,
        partial: &mut A::Partial,
        chunks: Range<usize>,
    ) {
        let input = Input {
            profile: self.profile,
            filter: &self.row_filter(),
            span: aggregate.span(),
        };
        input.each(chunks, &mut |rows| aggregate.add(partial, rows));
    }

    /// Does a slice of a pass. See [`Pass::step`].
    pub(super) fn step<A: Aggregate>(
        &self,
        pass: &mut Pass<A::Partial>,
        aggregate: &A,
        take: impl FnMut(A::Partial),
    ) -> bool {
        let input = Input {
            profile: self.profile,
            filter: &self.row_filter(),
            span: aggregate.span(),
        };
        let is_done = pass.step(input, aggregate, take);
        self.engine.note_progress(pass.progress());
        is_done
    }

    /// Folds the records that pass, once for each `parameters`, which must hold all that the aggregate is made from
    /// besides the profile and the filter.
    pub async fn fold<A: Aggregate>(
        &self,
        parameters: impl Clone + Eq + Hash + 'static,
        aggregate: impl FnOnce() -> A,
    ) -> Rc<A::Output> {
        self.fold_as(self.key(parameters), aggregate).await
    }

    pub(super) async fn fold_as<A: Aggregate>(
        &self,
        key: impl Clone + Eq + Hash + 'static,
        aggregate: impl FnOnce() -> A,
    ) -> Rc<A::Output> {
        let (aggregate, profile) = (std::cell::LazyCell::new(aggregate), self.profile);
        let start = || (Pass::new(profile, part_len(profile, &*aggregate)), None);
        let step = |(pass, all): &mut (Pass<A::Partial>, Option<A::Partial>)| {
            self.step(pass, &*aggregate, |later| match all {
                Some(all) => aggregate.merge(all, later),
                None => *all = Some(later),
            })
        };
        let finish = |(_, all): (_, Option<A::Partial>)| {
            aggregate.finish(all.unwrap_or_else(|| aggregate.start()))
        };
        self.engine.resumed(key, start, step, finish).await
    }

    /// Folds each range of chunks apart and merges the results, at once. However they are cut, the result is that of [`Self::fold`].
    pub fn fold_in_parts<A: Aggregate>(
        &self,
        aggregate: &A,
        parts: impl IntoIterator<Item = Range<usize>>,
    ) -> A::Output {
        let mut all = aggregate.start();
        for chunks in parts {
            let mut partial = aggregate.start();
            self.add_chunks(aggregate, &mut partial, chunks);
            aggregate.merge(&mut all, partial);
        }
        aggregate.finish(all)
    }

    /// Visits the records that pass and lie in a span, with no pause and keeping nothing: for a short span.
    pub fn scan(&self, span: Span, mut visit: impl FnMut(Rows<'a, '_>)) {
        let (filter, mut buffer) = (self.row_filter(), [0; CHUNK_ROWS + 8]);
        for chunk in self
            .profile
            .chunks
            .iter()
            .filter(|chunk| chunk.span().within(span).is_some())
        {
            if let Some(rows) = Rows::of(
                chunk,
                &filter.select(self.profile, chunk, Some(span)),
                &mut buffer,
            ) {
                visit(rows);
            }
        }
    }
}
