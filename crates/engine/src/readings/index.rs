//! The places of one run, and which of them a filter keeps.

use std::collections::BTreeSet;

use counters::Place;
use model::{Assumptions, Context, Counts, Machine, Task};
use rustc_hash::FxHashMap;
use units::{Axis, order};

use super::binding;
use super::event_set::EventSet;
use super::sums::Sums;
use super::topology::Topology;
use crate::cache::Cached;
use crate::dimension::CGROUP;
use crate::engine::Engine;
use crate::filter::Filter;
use crate::groups::{Facets, Keys};

/// About what an event set or a place takes.
const SET_BYTES: usize = 16 << 10;
const PLACE_BYTES: usize = 300;

/// What does not depend on the filter. Each place of the run is a context with a task of its own.
pub(super) struct RunIndex {
    pub event_sets: Vec<EventSet>,
    /// The length of each pass, and the mean of those that are known.
    pub pass_seconds: Vec<Option<f64>>,
    pub seconds: Option<f64>,
    /// By CPU, and else in order of appearance.
    pub places: Vec<Place>,
    pub cgroups: Vec<Option<String>>,
    contexts: Vec<Context>,
    threads: Vec<Task>,
    /// By the place's index in the dump.
    context_of: FxHashMap<u32, usize>,
}

impl RunIndex {
    pub fn new(
        engine: &Engine,
        assumptions: &Assumptions,
        topology: &Topology,
        counts: &Counts,
        number: usize,
    ) -> Self {
        let (run, cells) = counts.run(number).expect("the dump has this run");
        let (mut sums, rows) = (Sums::default(), counts.dump.rows(run));
        for &cell in &cells.all {
            sums.add(cells, cell, topology.cluster_of[cell.place as usize], rows);
        }
        let totals = sums.by_counter(cells);
        let used =
            (cells.all.iter().map(|cell| cell.place)).chain(run.printed.iter().map(|it| it.place));
        let mut used = Vec::from_iter(BTreeSet::from_iter(used));
        let place = |at: &u32| &counts.dump.places[*at as usize];
        let mut seen = BTreeSet::new();
        let cgroups = used.iter().map(|at| &place(at).cgroup);
        let cgroups = cgroups.filter(|it| seen.insert(*it)).cloned().collect();
        order::sort_by_key(&mut used, |at| place(at).cpu);
        let numbered = || used.iter().map(place).zip(0..);
        let task = |(place, index): (&Place, u32)| {
            let (name, tid) = place.thread.clone().unzip();
            Task::plain(index, tid, None, name)
        };
        let pass_seconds = binding::seconds(counts, number, &totals);
        let known = Vec::from_iter(pass_seconds.iter().flatten().copied());
        Self {
            event_sets: binding::event_sets(
                engine,
                assumptions,
                topology,
                counts,
                (number, run),
                &totals,
            ),
            seconds: (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64),
            pass_seconds,
            places: used.iter().map(place).cloned().collect(),
            cgroups,
            contexts: numbered()
                .map(|(place, thread)| Context {
                    cpu: place.cpu,
                    thread,
                })
                .collect(),
            threads: numbered().map(task).collect(),
            context_of: used.iter().copied().zip(0..).collect(),
        }
    }

    /// `place` is the index in the dump of one that the run has.
    pub fn context(&self, place: u32) -> usize {
        self.context_of[&place]
    }

    pub fn facets<'a>(&'a self, machine: &'a Machine, axis: Option<Axis>) -> Facets<'a> {
        Facets {
            contexts: &self.contexts,
            threads: &self.threads,
            places: &self.places,
            code: None,
            profile: None,
            machine,
            axis,
        }
    }
}

impl Cached for RunIndex {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        self.event_sets.len() * SET_BYTES + self.places.len() * PLACE_BYTES
    }
}

/// What a filter makes of each context.
pub(super) struct Passing {
    pub passes: Vec<bool>,
    /// Whether it passes, and is in one of `cgroups`.
    pub is_summed: Vec<bool>,
    /// Cgroups can nest, so this is only the first that passes, unless the filter names several.
    pub cgroups: Vec<Option<String>>,
    pub is_narrowed: bool,
}

/// A reading without a cgroup covers all of them, and so does the root.
fn contains(outer: Option<&str>, inner: Option<&str>) -> bool {
    let parts = |path| {
        str::split(path, '/')
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
    };
    outer.is_none_or(|outer| inner.is_some_and(|inner| parts(inner).starts_with(&parts(outer))))
}

impl Passing {
    pub fn new(index: &RunIndex, machine: &Machine, filter: &Filter) -> Self {
        let has_words = |place: &Place| {
            let text = || {
                format!(
                    "{} {}",
                    model::place_name(place),
                    place.cgroup.as_deref().unwrap_or("")
                )
                .to_lowercase()
            };
            filter.words.iter().all(|word| text().contains(word))
        };
        let mut passes: Vec<bool> = index.places.iter().map(has_words).collect();
        let (facets, mut is_narrowed) = (index.facets(machine, None), !filter.words.is_empty());
        for (dimension, condition) in &filter.conditions {
            if let Some(groups) = (dimension.groups)(&facets)
                && let Keys::Context(of_context) = &groups.keys
            {
                let passing = condition.passing(&groups);
                for (passes, &group) in passes.iter_mut().zip(of_context) {
                    *passes &= passing[group as usize];
                }
                is_narrowed = true;
            }
        }
        let places = || index.places.iter().zip(&passes);
        let left: BTreeSet<_> = places().filter(|it| *it.1).map(|it| &it.0.cgroup).collect();
        let are_named = filter
            .conditions
            .get(CGROUP)
            .is_some_and(|it| !it.included.is_empty());
        let mut cgroups: Vec<Option<String>> = Vec::new();
        let candidates = index.cgroups.iter().filter(|it| left.contains(it));
        for cgroup in candidates.take(if are_named { usize::MAX } else { 1 }) {
            if !cgroups
                .iter()
                .any(|outer| contains(outer.as_deref(), cgroup.as_deref()))
            {
                cgroups.retain(|inner| !contains(cgroup.as_deref(), inner.as_deref()));
                cgroups.push(cgroup.clone());
            }
        }
        Self {
            is_summed: places()
                .map(|(place, &passes)| passes && cgroups.contains(&place.cgroup))
                .collect(),
            passes,
            cgroups,
            is_narrowed,
        }
    }
}

impl Cached for Passing {
    fn heap_size(&self) -> usize {
        2 * self.passes.len()
    }
}
