//! A decoded trace under a filter, and the passes over its windows.

use std::cell::{Ref, RefCell};
use std::ops::Range;
use std::rc::Rc;

use model::trace::{Capture, Instructions, Names, Timebase, Traced};
use model::{Dataset, Function, Machine, Recording, Task};
use perfdata::Sideband;
use pt::{Chart, Gap, Pace, Packet, Pass, Profile, Settings, Window};
use units::{Axis, Span, TimeUnit};

use super::flow::{Decoding, Flow, SLICE, Surveys, Totals};
use crate::cache::Cached;
use crate::dimension::{Dimension, Subject};
use crate::engine::Engine;
use crate::filter::Filter;
use crate::groups::{Facets, Groups, Keys};
use crate::query::Source;

/// The calls that a chart of one screen may hold.
const CHART_BUDGET: usize = 1 << 17;

#[derive(Clone)]
pub struct Calls<'a> {
    pub engine: &'a Engine,
    pub source: Source,
    pub filter: Filter,
    pub dataset: &'a Dataset,
    pub recording: &'a Recording,
    pub capture: &'a Capture,
    pub settings: Settings,
    pub timebase: Timebase,
    pub surveys: Rc<Surveys>,
    pub flow: Rc<Flow>,
    pub axis: Axis,
    machine: Rc<Machine>,
}

/// What passes a filter. `None` is everything.
pub(super) struct Passing {
    pub contexts: Option<Vec<bool>>,
    /// Those that hold an instruction which passes.
    pub functions: Option<Vec<bool>>,
    /// Only a filter that is finer than functions has these.
    pub instructions: Option<Vec<bool>>,
}

impl Cached for Passing {
    fn heap_size(&self) -> usize {
        [&self.contexts, &self.functions, &self.instructions]
            .into_iter()
            .flatten()
            .map(Vec::len)
            .sum()
    }
}

pub(super) fn passes(marks: &Option<Vec<bool>>, id: u32) -> bool {
    marks
        .as_ref()
        .is_none_or(|marks| marks.get(id as usize) == Some(&true))
}

/// The group of a context, or of a function or instruction, whichever the groups divide.
pub(super) fn group_of(groups: &Groups, id: u32) -> u32 {
    match &groups.keys {
        Keys::Context(numbers) | Keys::Instruction(numbers) => {
            numbers.get(id as usize).copied().unwrap_or(0)
        }
        _ => id,
    }
}

impl Cached for Profile {
    fn heap_size(&self) -> usize {
        self.heap_size()
    }
}

impl Cached for Chart {
    fn heap_size(&self) -> usize {
        size_of_val(self.slices())
    }
}

impl<'a> Calls<'a> {
    /// Decodes the whole trace, the first time. `None` if there is none.
    pub async fn new(engine: &'a Engine, source: Source, filter: Filter) -> Option<Self> {
        let dataset = engine.dataset(source.role);
        let recording = dataset.recording.as_deref()?;
        let capture = recording.trace.as_ref()?;
        let settings = capture.settings(&source.assumptions);
        let timebase = Timebase::new(capture, settings);
        let decoding = Decoding {
            dataset,
            recording,
            capture,
            settings,
            timebase,
        };
        let begun = RefCell::default();
        let flow = decoding.flow(engine, &source, &begun).await;
        let surveys = decoding.survey(engine, &source, &begun).await;
        let unit = match flow.pace {
            Pace::Clock => timebase.unit,
            Pace::Instructions => TimeUnit::Instructions,
            Pace::Bytes => TimeUnit::Bytes,
        };
        let mut calls = Self {
            machine: engine.machine(source.role, &source.assumptions),
            axis: Axis { unit, len: 0 },
            engine,
            source,
            filter,
            dataset,
            recording,
            capture,
            settings,
            timebase,
            surveys,
            flow,
        };
        let ends = calls
            .surveys
            .iter()
            .enumerate()
            .map(|(stream, it)| calls.time(stream, it.ticks().end));
        let shared = recording
            .profiles
            .first()
            .filter(|_| !recording.trace_has_own_axis());
        calls.axis.len =
            (ends.fold(calls.flow.index.end, u64::max) + 1).max(shared.map_or(0, |it| it.axis.len));
        Some(calls)
    }

    /// The same trace under another filter.
    #[must_use]
    pub fn under(&self, filter: Filter) -> Self {
        Self {
            filter,
            ..self.clone()
        }
    }

    /// The same, whatever code ran.
    #[must_use]
    pub fn in_all_code(&self) -> Self {
        self.under(self.filter.only(|it| it.subject == Subject::Context))
    }

    pub fn sideband(&self) -> &'a Sideband {
        &self.recording.sideband
    }

    /// The place on the axis of a survey's ticks.
    pub fn time(&self, stream: usize, ticks: u64) -> u64 {
        match self.flow.pace {
            Pace::Clock => self.timebase.time(ticks),
            Pace::Instructions => self.flow.index.instructions_before(stream, ticks),
            Pace::Bytes => ticks,
        }
    }

    pub fn is_timed(&self) -> bool {
        self.flow.pace == Pace::Clock
    }

    /// Whether any instruction could be followed.
    pub fn has_flow(&self) -> bool {
        self.flow.whole.all.instructions > 0
    }

    /// Whether CYC packets give each branch its time.
    pub fn has_cycles(&self) -> bool {
        self.is_timed() && self.settings.max_nonturbo_ratio != 0 && self.count(Packet::Cyc(0)) > 0
    }

    /// How many packets in all streams are of the same kind as this one.
    pub fn count(&self, like: Packet) -> u64 {
        self.surveys.iter().map(|survey| survey.count(like)).sum()
    }

    pub fn names(&self) -> Ref<'_, Names> {
        self.flow.names.borrow()
    }

    /// Damage can lead a later pass to a function that the first did not meet. That counts as a mismatch.
    pub fn function(&self, id: u32) -> &Function {
        let functions = &self.flow.outline.functions;
        functions
            .get(id as usize)
            .unwrap_or(&functions[Gap::Mismatch as usize])
    }

    /// Whether a function stands for flow that could not be followed.
    pub fn is_gap(&self, function: u32) -> bool {
        self.names().is_gap[function as usize]
    }

    /// The name of a function's module; none for a [`Gap`].
    pub fn module_of(&self, function: u32) -> &str {
        match function < Gap::COUNT {
            true => "",
            false => self
                .flow
                .outline
                .module_name(self.function(function).module),
        }
    }

    pub fn blocks(&self) -> Ref<'_, [pt::Block]> {
        Ref::map(self.flow.blocks.borrow(), pt::Code::blocks)
    }

    /// Each of the decoder's threads under its last name. One that a CPU has for itself has that CPU after its name.
    pub fn threads(&self) -> Rc<Vec<Task>> {
        self.engine.cached(self.source.clone(), || {
            let (tasks, names, mut threads) = (&self.flow.tasks, self.names(), Vec::new());
            // A thread is numbered with its first stay.
            for stay in &self.flow.stays {
                if stay.thread as usize == threads.len() {
                    let mut task = tasks[tasks[stay.task as usize].last as usize].clone();
                    let cpu = names
                        .threads
                        .only_stream(stay.thread)
                        .and_then(|it| self.capture.owners[it].cpu);
                    if let (Some(name), Some(cpu)) = (&mut task.name, cpu) {
                        *name += &format!("/{cpu}");
                    }
                    threads.push(task);
                }
            }
            threads
        })
    }

    fn decoding(&self) -> Decoding<'a> {
        let Self {
            dataset,
            recording,
            capture,
            settings,
            timebase,
            ..
        } = *self;
        Decoding {
            dataset,
            recording,
            capture,
            settings,
            timebase,
        }
    }

    /// Asks the machine. [`Self::names`] must not be held meanwhile.
    pub fn ask<T>(&self, question: impl FnOnce(&mut Traced) -> T) -> T {
        question(&mut self.decoding().machine(&mut self.flow.names.borrow_mut()))
    }

    pub(super) fn advance(&self, pass: &mut Pass, bytes: u64) -> bool {
        let is_done = self.advance_quietly(pass, bytes);
        self.engine
            .note_progress(pass.progress(&self.capture.streams));
        is_done
    }

    /// For a pass that is only a part of the work, and so cannot tell its progress.
    pub(super) fn advance_quietly(&self, pass: &mut Pass, bytes: u64) -> bool {
        let (code, names) = (
            &mut *self.flow.blocks.borrow_mut(),
            &mut *self.flow.names.borrow_mut(),
        );
        self.decoding()
            .with_trace(code, names, |trace| pass.advance(trace, bytes))
    }

    /// They are made when a dimension that is finer than the function first needs them.
    pub(super) fn instructions(&self) -> &Instructions {
        let Flow {
            outline,
            whole,
            instructions,
            ..
        } = &*self.flow;
        instructions.get_or_init(|| {
            self.ask(|it| Instructions::new(it, outline, &self.blocks(), &whole.profile.counts))
        })
    }

    pub(super) fn own_facets(&self) -> Facets<'_> {
        Facets {
            contexts: &self.flow.contexts,
            threads: &self.flow.tasks,
            places: &[],
            code: Some(&self.flow.outline),
            profile: None,
            machine: &self.machine,
            axis: Some(self.axis),
        }
    }

    pub(super) fn own_groups(&self, dimension: Dimension) -> Option<Rc<Groups>> {
        let mut facets = self.own_facets();
        if dimension.subject == Subject::CodePart {
            facets.code = self.has_flow().then(|| &self.instructions().code);
        }
        self.engine.groups(&self.source, dimension, &facets)
    }

    pub(super) fn passing(&self) -> Rc<Passing> {
        let marks = |subject: Subject, len: &dyn Fn() -> usize| {
            let conditions = self
                .filter
                .conditions
                .iter()
                .filter(|(it, _)| it.subject == subject);
            let each = conditions.filter_map(|(&dimension, condition)| {
                let groups = self
                    .own_groups(dimension)
                    .filter(|it| !matches!(it.keys, Keys::Field(..)))?;
                let passing = condition.passing(&groups);
                Some(Vec::from_iter(
                    (0..len() as u32).map(|id| passing[group_of(&groups, id) as usize]),
                ))
            });
            each.reduce(|all, more| all.into_iter().zip(more).map(|(a, b)| a && b).collect())
        };
        self.engine
            .cached((self.source.clone(), self.filter.during(None)), || {
                let count = self.flow.outline.functions.len();
                let mut functions = marks(Subject::Code, &|| count);
                let mut instructions = marks(Subject::CodePart, &|| {
                    self.instructions().code.instructions.len()
                });
                if let Some(instructions) = &mut instructions {
                    let mut holding = vec![false; count];
                    for (is_passing, it) in instructions
                        .iter_mut()
                        .zip(&self.instructions().code.instructions)
                    {
                        *is_passing &= passes(&functions, it.function);
                        holding[it.function as usize] |= *is_passing;
                    }
                    functions = Some(holding);
                }
                Passing {
                    contexts: marks(Subject::Context, &|| self.flow.contexts.len())
                        .filter(|it| it.contains(&false)),
                    functions,
                    instructions,
                }
            })
    }

    /// Whether each function has anything that passes, if the filter picks code.
    pub fn passing_functions(&self) -> Option<Vec<bool>> {
        self.passing().functions.clone()
    }

    /// Whether the filter picks pieces of functions, of which only the instructions can be counted.
    pub fn picks_instructions(&self) -> bool {
        self.passing().instructions.is_some()
    }

    /// The contexts that pass, each with its number.
    pub(super) fn stays(&self) -> impl Iterator<Item = (u32, &model::trace::Stay)> {
        let passing = self.passing();
        (0..)
            .zip(&self.flow.stays)
            .filter(move |(context, _)| passes(&passing.contexts, *context))
    }

    /// The streams that have anything which passes, in order.
    pub fn streams(&self) -> Vec<usize> {
        Vec::from_iter(std::collections::BTreeSet::from_iter(
            self.stays().map(|it| it.1.stream),
        ))
    }

    /// Whether each of [`Self::threads`] has anything that passes, apart from its code and time.
    pub fn passing_threads(&self) -> Vec<bool> {
        let mut threads = vec![false; self.threads().len()];
        self.stays()
            .for_each(|(_, stay)| threads[stay.thread as usize] = true);
        threads
    }

    /// The selected part of the axis.
    pub fn span(&self) -> Span {
        let Span(start, end) = self.filter.time.unwrap_or(self.axis.whole());
        Span(start.min(self.axis.len), end.min(self.axis.len))
    }

    /// The filter's time and contexts.
    pub fn window(&self, blocks: bool) -> Window {
        Window {
            time: self.span().0..self.span().1,
            contexts: self.passing().contexts.clone(),
            blocks,
            split: None,
        }
    }

    /// All that one thread ran in some time, whatever the filter.
    pub fn window_of_thread(&self, thread: u32, time: Range<u64>) -> Window {
        Window {
            time,
            contexts: Some(
                self.flow
                    .stays
                    .iter()
                    .map(|it| it.thread == thread)
                    .collect(),
            ),
            blocks: true,
            split: None,
        }
    }

    /// What ran in the filter's time and contexts, in any code.
    pub async fn totals(&self) -> Rc<Totals> {
        self.totals_of(self.window(false)).await
    }

    pub(super) async fn totals_of(&self, window: Window) -> Rc<Totals> {
        let index = &self.flow.index;
        if window.time == (0..self.axis.len) && window.contexts.is_none() && window.split.is_none()
        {
            return self.flow.whole.clone();
        }
        let (start, step) = (
            || Pass::profile(index, window.clone()),
            |pass: &mut Pass| self.advance(pass, SLICE / 4),
        );
        let key = (self.source.clone(), window.clone());
        self.engine
            .resumed(key, start, step, |pass| pass.finish_profile(index).into())
            .await
    }

    /// A window's first blocks, in [`Profile::visits`].
    pub async fn visits(&self, window: Window) -> Rc<Profile> {
        let (key, index) = ((self.source.clone(), window.clone()), &self.flow.index);
        let step = |pass: &mut Pass| self.advance(pass, SLICE / 16) || pass.is_full();
        self.engine
            .resumed(
                key,
                || Pass::profile(index, window.clone()),
                step,
                |pass| pass.finish_profile(index),
            )
            .await
    }

    /// The calls that touch a span. Those shorter than `resolution` may be merged.
    pub async fn chart(&self, span: Span, resolution: u64) -> Rc<Chart> {
        let index = &self.flow.index;
        if resolution >= index.chart.resolution() {
            return Rc::new(index.chart.view(span.0..span.1, resolution));
        }
        let start = || Pass::chart(index, span.0..span.1, resolution, CHART_BUDGET);
        let key = (self.source.clone(), span, resolution);
        self.engine
            .resumed(
                key,
                start,
                |pass| self.advance(pass, SLICE),
                |pass| pass.finish_chart(index),
            )
            .await
    }
}

impl Cached for Vec<Task> {
    fn heap_size(&self) -> usize {
        size_of_val(&**self)
    }
}
