//! The passes over the whole trace: the survey of its packets, and the flow through its code.

use std::cell::{OnceCell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use model::trace::{Capture, Instructions, Names, Stay, Timebase, Traced};
use model::{Code, Context, Dataset, Recording, Task};
use pt::{Branch, Cost, Index, Pace, Pass, Profile, Settings, Survey};

use crate::cache::Cached;
use crate::engine::Engine;
use crate::query::Source;

/// Bytes of trace between two pauses.
pub(super) const SLICE: u64 = 256 << 10;

/// What ran in the whole trace or in a window.
pub struct Totals {
    pub profile: Profile,
    /// Parents before their children.
    pub tree: Vec<Branch>,
    pub all: Cost,
}

impl From<Profile> for Totals {
    fn from(profile: Profile) -> Self {
        let (tree, mut all) = (profile.tree(), Cost::default());
        tree.iter().for_each(|branch| all += branch.node.own);
        Self { profile, tree, all }
    }
}

impl Totals {
    /// Whether each of so many functions was on a stack more than once.
    pub fn recursive(&self, functions: usize) -> Vec<bool> {
        let (mut found, mut open) = (vec![false; functions], vec![0_u32; functions]);
        let mut path = Vec::<Option<usize>>::new();
        for Branch { node, depth, .. } in &self.tree {
            path.drain(*depth as usize..)
                .flatten()
                .for_each(|left| open[left] -= 1);
            let function = node
                .function
                .map(|it| it as usize)
                .filter(|&it| it < functions);
            if let Some(function) = function {
                found[function] |= node.recurses || open[function] > 0;
                open[function] += 1;
            }
            path.push(function);
        }
        found
    }
}

impl Cached for Totals {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        self.profile.heap_size() + size_of_val(&*self.tree)
    }
}

/// The outcome of the pass over the whole trace.
pub struct Flow {
    pub pace: Pace,
    pub index: Index,
    pub whole: Rc<Totals>,
    /// Only as fine as its functions.
    pub outline: Rc<Code>,
    pub tasks: Vec<Task>,
    /// These two are by context.
    pub stays: Vec<Stay>,
    pub(super) contexts: Vec<Context>,
    /// The decoder met so many of them, which come first.
    pub(super) decoded_contexts: usize,
    pub(super) instructions: OnceCell<Instructions>,
    pub(super) blocks: RefCell<pt::Code>,
    pub(super) names: RefCell<Names>,
}

impl Cached for Flow {
    /// A trace without timing may be followed at two paces.
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        self.whole.heap_size()
            + size_of_val(self.index.chart.slices())
            + size_of_val(self.blocks.borrow().blocks())
    }
}

/// One for each stream.
pub struct Surveys(Vec<Survey>);

impl Deref for Surveys {
    type Target = [Survey];

    fn deref(&self) -> &[Survey] {
        &self.0
    }
}

impl Cached for Surveys {
    const PINNED: usize = 2;

    fn heap_size(&self) -> usize {
        self.iter().map(Survey::heap_size).sum()
    }
}

/// A trace with the settings that it is read by.
#[derive(Clone, Copy)]
pub(super) struct Decoding<'a> {
    pub dataset: &'a Dataset,
    pub recording: &'a Recording,
    pub capture: &'a Capture,
    pub settings: Settings,
    pub timebase: Timebase,
}

impl Decoding<'_> {
    pub fn machine<'m>(&'m self, names: &'m mut Names) -> Traced<'m> {
        Traced {
            names,
            dataset: self.dataset,
            sideband: &self.recording.sideband,
            capture: self.capture,
            timebase: self.timebase,
        }
    }

    pub fn with_trace<T>(
        &self,
        code: &mut pt::Code,
        names: &mut Names,
        work: impl FnOnce(&mut pt::Trace) -> T,
    ) -> T {
        let (streams, machine) = (&self.capture.streams[..], &mut self.machine(names));
        work(&mut pt::Trace {
            streams,
            code,
            machine,
        })
    }

    fn new_surveys(&self) -> Vec<Survey> {
        let streams = self.capture.streams.iter();
        streams.map(|it| Survey::new(it, self.settings)).collect()
    }

    /// It goes on from the surveys that were `begun` beside the flow.
    pub async fn survey(
        &self,
        engine: &Engine,
        source: &Source,
        begun: &RefCell<Vec<Survey>>,
    ) -> Rc<Surveys> {
        let streams = &self.capture.streams;
        let start = || match begun.take() {
            none if none.is_empty() => (self.new_surveys(), 0),
            begun => (begun, 0),
        };
        let step = |(surveys, at): &mut (Vec<Survey>, usize)| {
            *at += usize::from(surveys[*at].advance(&streams[*at], 4 * SLICE));
            let read: u64 = surveys.iter().map(Survey::offset).sum();
            engine.note_progress(read as f32 / self.capture.size().max(1) as f32);
            *at == surveys.len()
        };
        engine
            .resumed((source.role, self.settings), start, step, |done| {
                Surveys(done.0)
            })
            .await
    }

    /// Without timing, the axis counts instructions if any can be followed, and else bytes.
    pub async fn flow(
        &self,
        engine: &Engine,
        source: &Source,
        begun: &RefCell<Vec<Survey>>,
    ) -> Rc<Flow> {
        let follow = async |pace| self.follow(engine, source, pace, begun).await;
        match self.capture.first_tsc() {
            Some(_) => follow(Pace::Clock).await,
            None if self.dataset.library.elves().next().is_none() => follow(Pace::Bytes).await,
            None => match follow(Pace::Instructions).await {
                flow if flow.whole.all.instructions > 0 => flow,
                _ => follow(Pace::Bytes).await,
            },
        }
    }

    async fn follow(
        &self,
        engine: &Engine,
        source: &Source,
        pace: Pace,
        begun: &RefCell<Vec<Survey>>,
    ) -> Rc<Flow> {
        type State = (Pass, pt::Code, Names, Vec<Survey>);
        let (sideband, bases) = (&self.recording.sideband, &source.assumptions.bases);
        let start = || {
            let modules = engine
                .modules(source.role)
                .expect("a trace lies in a recording");
            let names = Names::new(self.dataset, sideband, &modules, bases);
            (
                Pass::whole(&self.capture.streams, self.settings, pace),
                pt::Code::default(),
                names,
                self.new_surveys(),
            )
        };
        let step = |(pass, code, names, surveys): &mut State| {
            let is_done = self.with_trace(code, names, |trace| {
                pass.advance_beside(surveys, trace, SLICE)
            });
            engine.note_progress(pass.progress(&self.capture.streams));
            is_done
        };
        let finish = |(pass, mut code, mut names, surveys): State| {
            begun.replace(surveys);
            let (index, profile) =
                self.with_trace(&mut code, &mut names, |trace| pass.finish_whole(trace));
            let decoded_contexts = names.threads.stays.values.len();
            names.threads.complete(self.capture, sideband);
            let stays = names.threads.stays.values.clone();
            let context = |stay: &Stay| Context {
                cpu: self.capture.owners[stay.stream].cpu,
                thread: stay.task,
            };
            Flow {
                pace,
                index,
                whole: Rc::new(profile.into()),
                outline: Rc::new(names.outline()),
                tasks: names.threads.tasks(sideband),
                contexts: stays.iter().map(context).collect(),
                stays,
                decoded_contexts,
                instructions: OnceCell::new(),
                blocks: code.into(),
                names: names.into(),
            }
        };
        engine
            .resumed(
                (source.role, self.settings, bases.clone(), pace),
                start,
                step,
                finish,
            )
            .await
    }
}
