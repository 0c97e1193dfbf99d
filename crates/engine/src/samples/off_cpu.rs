//! How long threads ran and waited, and where they left the CPU. Only the filters on time, thread and process apply.

use std::rc::Rc;

use model::{Recording, Schedule, ThreadState, is_kernel};
use perfdata::attr::kind;
use units::{Bins, Span, TimeUnit};

use super::keyed::{Keyed, Merge, adding};
use super::selected::Samples;
use crate::dimension::{COMM, Dimension, HOST, PID, PROCESS, RUN, THREAD, TID};
use crate::filter::Filter;
use crate::groups::{Facets, Keys};
use crate::query::{Data, Source};

const DIMENSIONS: [Dimension; 7] = [THREAD, COMM, TID, PROCESS, PID, RUN, HOST];

/// By [`ThreadState`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Durations {
    pub nanoseconds: [u64; 4],
    /// How many times it was in the state.
    pub times: [u64; 4],
}

impl Durations {
    fn add(&mut self, state: ThreadState, span: Span) {
        self.nanoseconds[state as usize] =
            self.nanoseconds[state as usize].saturating_add(span.len());
        self.times[state as usize] += 1;
    }

    pub fn total(&self) -> u64 {
        self.nanoseconds
            .iter()
            .fold(0, |all, it| it.saturating_add(all))
    }

    pub fn off_cpu(&self) -> u64 {
        self.total() - self.nanoseconds[ThreadState::Running as usize]
    }

    /// How many times it left a CPU.
    pub fn waits(&self) -> u64 {
        self.times[1..].iter().sum()
    }
}

impl Merge for Durations {
    fn merge(&mut self, later: Self) {
        self.nanoseconds.merge(later.nanoseconds);
        self.times.merge(later.times);
    }
}

/// A sample's own site, and its innermost frame if it has a chain.
pub type Stack = (u32, Option<u32>);

/// The stacks at which threads left a CPU, by the task and the time of the switch.
type Sampled = Keyed<(u32, u64), First>;

struct First(Stack);

impl Merge for First {
    fn merge(&mut self, _: Self) {}
}

/// The samples of context switches.
pub struct Departures<'a> {
    pub samples: Samples<'a>,
    sampled: Rc<Sampled>,
}

impl Departures<'_> {
    /// Where a task was before a state that began at a time of the sideband.
    pub fn before(&self, task: usize, time: u64) -> Option<Stack> {
        self.sampled.get(&(task as u32, time)).map(|it| it.0)
    }

    /// The innermost functions of a stack. Of the kernel's, only the one that called the scheduler says why.
    pub fn functions(&self, (site, frame): Stack) -> Vec<&str> {
        const MOST: usize = 10;
        let (profile, code) = (self.samples.profile, &self.samples.code);
        let alone = frame.is_none().then_some(site as usize);
        let sites = Vec::from_iter(profile.chain(frame.map(|it| it as usize)).chain(alone));
        let (kernel, user) = sites.split_at(
            sites
                .iter()
                .take_while(|&&it| profile.sites.pc(it).is_some_and(is_kernel))
                .count(),
        );
        let name = |&site: &usize| &*code.function(code.at(site)).key;
        let is_scheduler = |name: &&str| name.contains("schedule") || name.starts_with("perf_");
        let caller = kernel.iter().map(name).find(|it| !is_scheduler(it));
        let mut names = Vec::from_iter(
            caller
                .or(kernel.last().map(name))
                .into_iter()
                .chain(user.iter().map(name)),
        );
        names.dedup();
        names.truncate(MOST);
        names
    }
}

/// Of the events that sample context switches, the one with stacks, or else with the most samples.
fn switch_profile(recording: &Recording) -> Option<usize> {
    const CONTEXT_SWITCHES: u64 = 3;
    let profiles = recording.profiles.iter().enumerate();
    let of_switches = profiles.filter(|(_, profile)| {
        let is_switch = |event: &perfdata::Event| match event.attr.kind {
            kind::SOFTWARE => event.attr.config == CONTEXT_SWITCHES,
            kind::TRACEPOINT => event
                .name
                .split([':', '/'])
                .take(2)
                .eq(["sched", "sched_switch"]),
            _ => false,
        };
        profile.axis.unit == TimeUnit::Nanoseconds
            && recording.event(profile).is_some_and(is_switch)
    });
    of_switches
        .max_by_key(|(_, it)| (!it.frames.is_empty(), it.records))
        .map(|it| it.0)
}

/// A recording's switches, on the axis of some samples and under their filter.
pub struct OffCpu<'a> {
    samples: Samples<'a>,
    pub schedule: &'a Schedule,
}

impl<'a> OffCpu<'a> {
    /// `None` without switch records, or without times to relate them to.
    pub fn new(samples: &Samples<'a>) -> Option<Self> {
        let schedule = &samples.recording.schedule;
        (!schedule.is_empty() && samples.profile.axis.unit == TimeUnit::Nanoseconds).then(|| Self {
            samples: samples.under(Filter {
                words: Vec::new(),
                ..samples.filter.only(|it| DIMENSIONS.contains(&it))
            }),
            schedule,
        })
    }

    /// Whether these samples' filter has conditions that do not apply.
    pub fn ignores_part_of(&self, filter: &Filter) -> bool {
        self.samples.filter != *filter
    }

    /// In the sideband's time. Without a selection, it also has the switches before the first sample.
    fn span(&self) -> Span {
        let (profile, recorded) = (self.samples.profile, self.schedule.span);
        let whole = Span(
            recorded.0.min(profile.origin),
            recorded.1.max(profile.sideband_time(profile.axis.len)),
        );
        let selected = self.samples.filter.time.map(|span| self.in_sideband(span));
        selected
            .map_or(Some(whole), |span| span.within(whole))
            .unwrap_or_default()
    }

    fn in_sideband(&self, span: Span) -> Span {
        let profile = self.samples.profile;
        Span(profile.sideband_time(span.0), profile.sideband_time(span.1))
    }

    /// The schedule's tasks that pass the filter.
    pub fn tasks(&self) -> Vec<usize> {
        let facets = Facets {
            contexts: &self.schedule.contexts,
            threads: &self.schedule.tasks,
            ..self.samples.own_facets()
        };
        let mut tasks = Vec::from_iter(0..self.schedule.tasks.len());
        for (dimension, condition) in &self.samples.filter.conditions {
            if let Some(groups) = (dimension.groups)(&facets)
                && let Keys::Context(of_task) = &groups.keys
            {
                let passing = condition.passing(&groups);
                tasks.retain(|&task| passing[of_task[task] as usize]);
            }
        }
        tasks
    }

    /// Sums each state of each task under the key that it is given, if any.
    fn sum<K: Copy + Eq + std::hash::Hash>(
        &self,
        key: impl Fn(usize, Span, ThreadState) -> Option<K>,
    ) -> Keyed<K, Durations> {
        let (mut sums, selected) = (Keyed::default(), self.span());
        for task in self.tasks() {
            for (span, state) in self.schedule.states(task, selected) {
                if let Some((part, key)) = span.within(selected).zip(key(task, span, state)) {
                    sums.entry(key, Durations::default).add(state, part);
                }
            }
        }
        sums
    }

    pub fn by_task(&self) -> Rc<Keyed<usize, Durations>> {
        self.samples
            .engine
            .cached(self.samples.key(()), || self.sum(|task, _, _| Some(task)))
    }

    /// The time off CPU. That after a switch without a sample has no stack.
    pub fn by_stack(&self, departures: &Departures) -> Rc<Keyed<Option<Stack>, Durations>> {
        let stack = |task, span: Span, state| {
            (state != ThreadState::Running).then(|| departures.before(task, span.0))
        };
        self.samples
            .engine
            .cached(self.samples.key(()), || self.sum(stack))
    }

    /// A task's states in a part of the axis: the piece of each that lies there, and all of it in the sideband's time.
    pub fn states(
        &self,
        task: usize,
        span: Span,
    ) -> impl Iterator<Item = (Span, Span, ThreadState)> + Clone {
        let (origin, axis) = (self.samples.profile.origin, self.samples.profile.axis);
        let wanted = self.in_sideband(span.within(axis.whole()).unwrap_or_default());
        self.schedule
            .states(task, wanted)
            .filter_map(move |(whole, state)| {
                let part = whole.within(wanted)?;
                Some((Span(part.0 - origin, part.1 - origin), whole, state))
            })
    }

    /// A task's time in each state, in each bin.
    pub fn binned(&self, task: usize, bins: Bins) -> Vec<Durations> {
        let mut all = vec![Durations::default(); bins.len()];
        for (span, _, state) in self.states(task, bins.span()) {
            let reached = bins
                .index(span.0)
                .into_iter()
                .flat_map(|first| first..bins.len());
            for (bin, part) in reached.map_while(|bin| Some((bin, bins.span_of(bin).within(span)?)))
            {
                all[bin].add(state, part);
            }
        }
        all
    }

    /// `None` unless an event sampled the context switches.
    pub async fn departures(&self) -> Option<Departures<'a>> {
        let source = Source {
            data: Data::Samples(switch_profile(self.samples.recording)?),
            ..self.samples.source.clone()
        };
        let samples = Samples::new(self.samples.engine, source, Filter::default())?;
        let (profile, schedule) = (samples.profile, self.schedule);
        let pass = adding(|sampled: &mut Sampled, rows| {
            for (context, run) in rows.runs() {
                let Some(task) =
                    schedule.find(&profile.threads[profile.contexts[context].thread as usize])
                else {
                    continue;
                };
                let changes = &schedule.changes[task];
                for row in run.iter() {
                    // The kernel takes the sample just before it reports the switch.
                    let time = profile.sideband_time(row.time());
                    if let Some(next) = changes.get(changes.partition_point(|it| it.time() < time))
                    {
                        let stack = (row.site() as u32, row.stack().map(|frame| frame as u32));
                        sampled.add((task as u32, next.time()), First(stack));
                    }
                }
            }
        });
        let sampled = samples.fold((), || pass).await;
        Some(Departures { samples, sampled })
    }
}
