//! The open files, with what has been worked out from them.

use std::cell::{Cell, OnceCell};
use std::hash::Hash;
use std::rc::Rc;

use model::{Assumptions, Code, Dataset, Listing, Machine, Modules, Profile};
use units::Role;

use crate::cache::{Cache, Cached, pause};
use crate::dimension::Dimension;
use crate::groups::{Facets, Groups};
use crate::query::Source;

/// The cache may hold this much, an eighth of what the records take, and [`BUDGET_EACH_SITE`].
const LEAST_BUDGET: usize = 32 << 20;
/// Room for the groups of one dimension of the code.
const BUDGET_EACH_SITE: usize = 4;

/// Its files never change. When the user adds one, a new engine takes over.
pub struct Engine {
    main: Dataset,
    baseline: Dataset,
    /// By role and profile; `None` inside where the binaries add nothing to it.
    completed: [Vec<OnceCell<Option<Profile>>>; 2],
    cache: Cache,
    budget: usize,
    progress: Cell<Option<f32>>,
}

impl Engine {
    pub fn new(main: Dataset, baseline: Dataset) -> Self {
        let recordings = main.recording.iter().chain(&baseline.recording);
        let sites = recordings
            .flat_map(|it| &it.profiles)
            .map(|it| it.sites.len());
        let budget = LEAST_BUDGET
            + (main.heap_size() + baseline.heap_size()) / 8
            + sites.sum::<usize>() * BUDGET_EACH_SITE;
        let cells = |dataset: &Dataset| {
            let profiles = dataset.recording.iter().flat_map(|it| &it.profiles);
            profiles.map(|_| OnceCell::new()).collect()
        };
        Self {
            completed: [cells(&main), cells(&baseline)],
            main,
            baseline,
            cache: Cache::default(),
            budget,
            progress: Cell::new(None),
        }
    }

    pub fn dataset(&self, role: Role) -> &Dataset {
        match role {
            Role::Main => &self.main,
            Role::Baseline => &self.baseline,
        }
    }

    pub(crate) fn note_progress(&self, share: f32) {
        self.progress.set(Some(share));
    }

    /// How far the last pass over the samples or a trace has come, from 0 to 1, if any has moved since this was last asked.
    pub fn take_progress(&self) -> Option<f32> {
        self.progress.take()
    }

    pub(crate) fn kept<V: Cached>(&self, key: &(impl Eq + Hash + 'static)) -> Option<Rc<V>> {
        self.cache.get(key)
    }

    pub(crate) fn keep<V: Cached>(&self, key: impl Eq + Hash + 'static, value: V) -> Rc<V> {
        self.cache.put(key, value, self.budget)
    }

    /// A value of so many bytes is about to be made. If that is much of the budget, others as large go first.
    pub(crate) fn make_room<V: Cached>(&self, bytes: usize) {
        if bytes > self.budget / 2 {
            self.cache.drop_large::<V>(bytes);
        }
    }

    /// Makes a value once. `key` must hold all that it depends on, besides the files.
    pub fn cached<V: Cached>(
        &self,
        key: impl Eq + Hash + 'static,
        make: impl FnOnce() -> V,
    ) -> Rc<V> {
        (self.cache.get(&key)).unwrap_or_else(|| self.keep(key, make()))
    }

    /// Like [`Engine::cached`], for a value that waits for others.
    pub async fn awaited<V: Cached>(
        &self,
        key: impl Eq + Hash + 'static,
        make: impl Future<Output = V>,
    ) -> Rc<V> {
        match self.cache.get(&key) {
            Some(value) => value,
            None => self.keep(key, make.await),
        }
    }

    /// Like [`Engine::cached`], for a value made in slices. `step` does one, and says whether it was the last.
    ///
    /// The state outlives a query that is given up, so that the next one goes on from there.
    pub async fn resumed<S: 'static, V: Cached>(
        &self,
        key: impl Clone + Eq + Hash + 'static,
        mut start: impl FnMut() -> S,
        mut step: impl FnMut(&mut S) -> bool,
        finish: impl FnOnce(S) -> V,
    ) -> Rc<V> {
        let mut work = None;
        loop {
            if let Some(value) = self.cache.get(&key) {
                return value;
            }
            let (_, shared) = &**work.get_or_insert_with(|| self.cache.work::<_, S, V>(&key));
            let mut state = shared.take().unwrap_or_else(&mut start);
            if step(&mut state) {
                self.cache.end_work::<_, V>(&key);
                return self.keep(key, finish(state));
            }
            shared.replace(Some(state));
            pause().await;
        }
    }

    /// `facets` are those of `source`.
    pub(crate) fn groups(
        &self,
        source: &Source,
        dimension: Dimension,
        facets: &Facets,
    ) -> Option<Rc<Groups>> {
        let divide = || Division((dimension.groups)(facets).map(Rc::new));
        self.cached((source.clone(), dimension), divide).0.clone()
    }

    /// Which core each CPU is.
    pub fn machine(&self, role: Role, assumptions: &Rc<Assumptions>) -> Rc<Machine> {
        self.cached((role, assumptions.clone()), || match role {
            Role::Main => Machine::of_main(&self.main, assumptions),
            Role::Baseline => Machine::of_baseline(&self.baseline, &self.main, assumptions),
        })
    }

    /// One of a capture's profiles, with the stacks that its binaries give.
    pub(crate) fn profile(&self, role: Role, index: usize) -> Option<&Profile> {
        let (recording, modules) = (self.dataset(role).recording.as_ref()?, self.modules(role)?);
        let recorded = recording.profiles.get(index)?;
        let cell = &self.completed[usize::from(role == Role::Baseline)][index];
        let completed = cell.get_or_init(|| model::complete(recording, recorded, &modules));
        Some(completed.as_ref().unwrap_or(recorded))
    }

    /// The modules of a capture. The baseline borrows the binaries that it lacks from the main one.
    pub fn modules(&self, role: Role) -> Option<Rc<Modules>> {
        let (dataset, spare) = (
            self.dataset(role),
            (role == Role::Baseline).then_some(&self.main.library),
        );
        let recording = dataset.recording.as_ref()?;
        Some(self.cached(role, || Modules::new(dataset, recording, spare)))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.cache = Cache::default();
        crate::spare::clear();
    }
}

/// A dimension's groups, if the source has it.
struct Division(Option<Rc<Groups>>);

impl Cached for Division {
    fn heap_size(&self) -> usize {
        self.0.as_ref().map_or(0, |groups| groups.heap_size())
    }
}

impl Cached for Machine {
    fn heap_size(&self) -> usize {
        0
    }
}

impl Cached for Modules {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        size_of_val(&*self.all)
    }
}

impl Cached for Listing {
    /// A row also holds its text.
    fn heap_size(&self) -> usize {
        2 * size_of_val(&*self.rows)
    }
}

impl Cached for Code {
    const PINNED: usize = 3;

    fn heap_size(&self) -> usize {
        size_of_val(&*self.of_site)
            + size_of_val(&*self.instructions)
            + size_of_val(&*self.functions)
    }
}
