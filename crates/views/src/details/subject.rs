//! What is selected.

use engine::dimension::{self, FUNCTION, TIME};
use engine::{Dimension, Filter, Selection};
use report::{Link, format, order};

use crate::chips;
use crate::params::Params;
use crate::sources::Sources;

pub struct Subject {
    /// In the order in which dimensions are offered, but with time last. None for all that passes the filters.
    pub parts: Vec<(Dimension, String)>,
    /// The place in [`Sources::all`] of the first source that has each of its dimensions.
    pub source: usize,
    /// The view's filter, narrowed to it. `None` if the two have nothing in common.
    pub filter: Option<Filter>,
}

impl Subject {
    /// `None` if no source has its dimensions.
    pub fn of(sources: &Sources, params: &Params) -> Option<Self> {
        let part = |(key, value): (String, String)| Some((dimension::by_key(&key)?, value));
        let mut parts: Vec<_> = params
            .view
            .subject()
            .0
            .into_iter()
            .map(part)
            .collect::<Option<_>>()?;
        order::sort_by_key(&mut parts, |part| {
            (part.0 == TIME, dimension::all().position(|it| it == part.0))
        });
        let all = sources.all();
        let has_all = |it: &&dyn Selection| parts.iter().all(|part| it.groups(part.0).is_some());
        let source = all.iter().position(has_all)?;
        let filter = parts
            .iter()
            .try_fold(params.filter.clone(), |filter, (dimension, value)| {
                filter.narrowed(dimension, &*all[source].groups(dimension)?, value)
            });
        Some(Self {
            parts,
            source,
            filter,
        })
    }

    pub fn is_everything(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn value(&self, dimension: Dimension) -> Option<&str> {
        let part = self.parts.iter().find(|part| part.0 == dimension);
        part.map(|part| &*part.1)
    }

    /// Its function's index in the code of a source, if it names one.
    pub fn function(&self, selection: &dyn Selection) -> Option<u32> {
        let (key, code) = (self.value(FUNCTION)?, selection.facets().code?);
        code.functions
            .iter()
            .position(|it| it.key == key)
            .map(|at| at as u32)
    }

    /// Selects its parts that pass `keep`.
    pub fn link(&self, keep: impl Fn(Dimension) -> bool) -> Link {
        let kept = self.parts.iter().filter(|part| keep(part.0));
        kept.fold(Link::default(), |link, (dimension, value)| {
            link.and(dimension.key, value)
        })
    }

    pub fn title(&self, sources: &Sources, params: &Params) -> String {
        let words = |(dimension, value): &(Dimension, String)| match value.parse() {
            Ok(span) if *dimension == TIME => {
                format::span(span, sources.axis().unwrap_or_default().unit)
            }
            _ => chips::words(dimension, value, sources),
        };
        match (self.is_everything(), params.filter.is_empty()) {
            (true, true) => "Everything".to_owned(),
            (true, false) => "All that passes the filters".to_owned(),
            _ => Vec::from_iter(self.parts.iter().map(words)).join(" · "),
        }
    }

    pub fn kinds(&self) -> String {
        Vec::from_iter(self.parts.iter().map(|part| part.0.title)).join(" · ")
    }
}
