//! A profile: its chunks, and the tables that their numbers index.

use perfdata::Identity;
use rustc_hash::FxHashMap;
use units::{Axis, TimeUnit};

use super::chunk::{Chunk, Row};
use super::clock::Clock;
use super::op::SampledOp;
use super::sites::Sites;
use super::user_part::StackEnd;
use crate::numbering::Word;

/// The records of one event: all of a capture's SPE records, or the ordinary samples of another.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The event's name, unique in its recording.
    pub name: String,
    pub is_spe: bool,
    /// The index in the header's events.
    pub event: Option<usize>,
    /// Whether it joins one event's profiles on several kinds of core, which the recording has too.
    pub is_combined: bool,
    /// Whether it is those of several runs, one after another on the axis.
    pub is_joined: bool,
    pub records: u64,
    pub axis: Axis,
    pub clock: Clock,
    /// The clock's reading at the axis' zero.
    pub origin: u64,
    pub chunks: Vec<Chunk>,
    pub ops: Vec<SampledOp>,
    pub sites: Sites,
    pub contexts: Vec<Context>,
    pub threads: Vec<Task>,
    /// The call chains as a tree. A frame comes after its caller.
    pub frames: Vec<Frame>,
    /// By the number of a stack copy. Like `generated`, it is filled by [`complete`](crate::complete).
    pub stack_ends: Vec<Option<StackEnd>>,
    /// The address in a jitdump of each site at which that depends on the time.
    pub generated: FxHashMap<u32, u64>,
}

impl Profile {
    /// What one of its rows is called.
    pub fn noun(&self) -> &'static str {
        if self.is_spe { "record" } else { "sample" }
    }

    /// The same in the plural.
    pub fn nouns(&self) -> &'static str {
        if self.is_spe { "records" } else { "samples" }
    }

    /// Its event, with only the modifiers that narrow what is counted. SPE's is `operations`.
    pub fn event_name(&self) -> String {
        let are_modifiers = |text: &str| text.chars().all(|it| "ukhpPGHS".contains(it));
        match self.name.rsplit_once(':').filter(|it| are_modifiers(it.1)) {
            _ if self.is_spe => "operations".to_owned(),
            Some((event, modifiers)) => {
                let name = format!("{event}:{}", modifiers.replace(['p', 'P', 'H', 'S'], ""));
                name.trim_end_matches(':').to_owned()
            }
            None => self.name.clone(),
        }
    }

    /// The runtime address of a record's instruction.
    #[inline]
    pub fn pc(&self, row: Row) -> Option<u64> {
        let slide = row
            .alias()
            .map_or(0, |alias| self.sites.aliases[alias].slide);
        Some(self.sites.pc(row.site())?.wrapping_add(slide))
    }

    /// The bytes that its records and their tables take.
    pub fn heap_size(&self) -> usize {
        let tables = self.sites.heap_size() + size_of_val(&*self.frames);
        tables + self.chunks.iter().map(Chunk::heap_size).sum::<usize>()
    }

    /// Whether it has call chains, or stack copies that give some.
    pub fn has_stacks(&self) -> bool {
        !self.frames.is_empty() || self.chunks.iter().any(|it| it.user_part.most() > 0)
    }

    /// The sites of a frame and its callers, innermost first.
    pub fn chain(&self, frame: Option<usize>) -> impl Iterator<Item = usize> {
        let frames =
            std::iter::successors(frame, |&at| self.frames[at].caller.map(|it| it as usize));
        frames.map(|at| self.frames[at].site as usize)
    }

    /// Whether any record has this field.
    pub fn has(&self, field: spe::Field) -> bool {
        self.ops.iter().any(|op| op.fields.has(field))
    }

    pub fn has_sve(&self) -> bool {
        self.ops.iter().any(|op| op.predicate.is_some())
    }

    /// The place on the axis of a time from the sideband.
    pub fn place(&self, nanoseconds: u64) -> Option<u64> {
        (self.axis.unit == units::TimeUnit::Nanoseconds)
            .then(|| nanoseconds.saturating_sub(self.origin).min(self.axis.len))
    }

    /// The time at which to ask the sideband about a place on the axis.
    pub fn sideband_time(&self, place: u64) -> u64 {
        match self.axis.unit {
            units::TimeUnit::Nanoseconds => self.origin.saturating_add(place),
            _ if self.is_joined => place,
            _ => u64::MAX,
        }
    }
}

/// A thread on a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context {
    pub cpu: Option<u32>,
    /// The index in [`Profile::threads`].
    pub thread: u32,
}

impl Word for Context {
    #[inline]
    fn word(self) -> u64 {
        u64::from(self.cpu.unwrap_or(0)) << 32 | u64::from(self.thread)
    }
}

/// One thread of one process under one name. A thread that is renamed, or an id that is reused, makes another.
#[derive(Clone, Debug)]
pub struct Task {
    pub tid: Option<u32>,
    pub pid: Option<u32>,
    pub name: Option<String>,
    /// Its place among the tasks of its `tid`, from 0, which is the same in all profiles of a recording.
    pub number: u32,
    /// How many processes had its `pid` before. The two together identify a process.
    pub earlier_processes: u32,
    /// Whether the profile has other tasks with its `tid`.
    pub shares_tid: bool,
    /// The index of this thread's task under its last name, which identifies the thread under all of them.
    pub last: u32,
    /// In a [joined](Profile::is_joined) profile, the number of its run.
    pub run: Option<u32>,
}

impl Task {
    /// One for each thread id under an identity.
    pub fn all(identities: &[(Option<u32>, Identity)]) -> Vec<Self> {
        let (mut uses, mut last) = (FxHashMap::default(), FxHashMap::default());
        for (index, &(tid, identity)) in (0..).zip(identities) {
            *uses.entry(tid).or_insert(0) += 1;
            let last = last
                .entry((tid, identity.earlier_threads))
                .or_insert((0, index));
            *last = (identity.number, index).max(*last);
        }
        let task = |&(tid, identity): &(Option<u32>, Identity)| Self {
            tid,
            pid: identity.pid,
            name: identity.name.map(str::to_owned),
            number: identity.number,
            earlier_processes: identity.earlier_processes,
            shares_tid: uses[&tid] > 1,
            last: last[&(tid, identity.earlier_threads)].1,
            run: None,
        };
        identities.iter().map(task).collect()
    }

    /// `worker-2 (4102)`, or `worker-2 (4102) in run 3`
    pub fn label(&self) -> String {
        let run = self
            .run
            .map(|run| format!(" in run {run}"))
            .unwrap_or_default();
        match (&self.name, self.tid) {
            (Some(name), Some(tid)) => format!("{name} ({tid}){run}"),
            (None, Some(tid)) => format!("thread {tid}{run}"),
            (_, None) => "unknown thread".to_owned(),
        }
    }

    /// The value of the view's `thread` that picks this task alone: `4102`, or `4102.2` for the second of several.
    pub fn key(&self) -> String {
        match self.tid {
            Some(tid) if self.shares_tid => format!("{tid}.{}", self.number + 1),
            Some(tid) => tid.to_string(),
            None => "none".to_owned(),
        }
    }

    /// The only task of a thread whose history is not known.
    pub fn plain(index: u32, tid: Option<u32>, pid: Option<u32>, name: Option<String>) -> Self {
        Self {
            tid,
            pid,
            name,
            number: 0,
            earlier_processes: 0,
            shares_tid: false,
            last: index,
            run: None,
        }
    }

    /// `4100`, or `4100.2` for the second process with that pid.
    pub fn process_label(&self) -> Option<String> {
        Some(match self.earlier_processes {
            0 => self.pid?.to_string(),
            earlier => format!("{}.{}", self.pid?, earlier + 1),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub caller: Option<u32>,
    pub site: u32,
}

impl Word for Frame {
    #[inline]
    fn word(self) -> u64 {
        u64::from(self.caller.unwrap_or(0)) << 32 | u64::from(self.site)
    }

    /// The new frames of a chain are numbered one after another.
    #[inline]
    fn likely_id(self) -> Option<u32> {
        self.caller.map(|caller| caller + 1)
    }
}

impl Profile {
    /// Gives the profiles that count nanoseconds one axis, so that a selection means the same in each.
    /// It begins no later than `start`; its origin is returned.
    pub fn align(profiles: &mut [Self], start: Option<u64>) -> u64 {
        let is_timed = |profile: &Self| profile.axis.unit == TimeUnit::Nanoseconds;
        let timed = || profiles.iter().filter(|profile| is_timed(profile));
        let origin = timed()
            .map(|profile| profile.origin)
            .chain(start)
            .min()
            .unwrap_or(0);
        let len = timed()
            .map(|profile| (profile.origin - origin).saturating_add(profile.axis.len))
            .max()
            .unwrap_or(0);
        for profile in profiles.iter_mut().filter(|profile| is_timed(profile)) {
            let later = profile.origin - origin;
            profile
                .chunks
                .iter_mut()
                .for_each(|chunk| chunk.scale.start += later);
            (profile.origin, profile.axis.len) = (origin, len);
        }
        origin
    }
}
