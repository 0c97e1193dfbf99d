//! From the records of context switches to each thread's states.

use std::collections::{BTreeMap, BTreeSet};

use model::ThreadState::{self, OffCpu, Preempted, Running, Sleeping};
use model::{Context, Recording, Schedule, StateChange, Task};
use perfdata::{Header, Identity, Record, SampleId, Sideband, Thread};
use rustc_hash::FxHashMap;
use units::{Span, TimeUnit};

#[derive(Default)]
pub struct Switches {
    by_tid: FxHashMap<u32, Vec<StateChange>>,
    count: usize,
    /// A thread begins by waiting for a CPU, and ends without a state.
    lives: Vec<(u32, StateChange)>,
    /// Those whose every switch is recorded.
    cpus: BTreeSet<u32>,
    has_preemptions: bool,
}

/// Thread 0 is each CPU's idle task.
fn change(
    thread: Option<Thread>,
    id: &SampleId,
    state: Option<ThreadState>,
) -> Option<(u32, StateChange)> {
    let time = id
        .time
        .filter(|time| (1..=StateChange::LATEST).contains(time))?;
    Some((
        thread.filter(|it| it.tid != 0)?.tid,
        StateChange::new(time, state),
    ))
}

fn flags_preemption(header: &Header) -> bool {
    let release = header.features.os_release.as_deref().unwrap_or_default();
    let mut numbers = release.split(['.', '-']).map(|it| it.parse::<u32>().ok());
    numbers
        .next()
        .flatten()
        .zip(numbers.next().flatten())
        .is_none_or(|version| version >= (4, 17))
}

/// One thread id's states. `switches` and `lives` are in order of time.
fn states(
    switches: Vec<StateChange>,
    lives: &[(u32, StateChange)],
    asleep: ThreadState,
) -> Vec<StateChange> {
    let (mut all, mut has_ended) = (Vec::<StateChange>::with_capacity(switches.len() + 2), false);
    let mut lives = lives.iter().map(|it| it.1).peekable();
    for switch in switches.into_iter().map(Some).chain([None]) {
        while let Some(life) =
            lives.next_if(|life| switch.is_none_or(|it| life.time() <= it.time()))
        {
            has_ended = life.state().is_none();
            all.push(life);
        }
        // An exit is reported before the thread's last switch.
        let Some(switch) = switch.filter(|_| !has_ended) else {
            continue;
        };
        let is_in = switch.state() == Some(Running);
        match all.last_mut() {
            None if !is_in => all.push(StateChange::new(0, Some(Running))),
            // The switch between the two was lost.
            Some(last) if (last.state() == Some(Running)) == is_in => {
                *last = StateChange::new(last.time(), None)
            }
            _ => {}
        }
        all.push(match switch.state() {
            Some(Sleeping) => StateChange::new(switch.time(), Some(asleep)),
            _ => switch,
        });
    }
    all
}

/// Divides a thread id's states where it gets another name or owner.
fn by_identity(
    sideband: &Sideband,
    tid: u32,
    states: Vec<StateChange>,
) -> Vec<(Identity<'_>, Vec<StateChange>)> {
    let (mut all, mut rest, mut state, mut from) = (BTreeMap::new(), &states[..], None, 0);
    loop {
        let (identity, valid) = sideband.identity(tid, from);
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|it| it.time() <= *valid.end()));
        let (_, changes) = all.entry(identity.number).or_insert((identity, Vec::new()));
        changes.extend(state.map(|_| StateChange::new(from, state)));
        changes.extend_from_slice(own);
        state = own.last().map_or(state, |it| it.state());
        if *valid.end() >= StateChange::LATEST {
            return all.into_values().filter(|it| !it.1.is_empty()).collect();
        }
        from = valid.end() + 1;
        changes.extend(state.map(|_| StateChange::new(from, None)));
    }
}

impl Switches {
    #[inline]
    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Switch(switch) => {
                let state = match (switch.out, switch.preempted) {
                    (false, _) => Running,
                    (true, true) => Preempted,
                    (true, false) => Sleeping,
                };
                self.has_preemptions |= state == Preempted;
                self.cpus.extend(switch.other.and(switch.id.cpu));
                if let Some((tid, change)) = change(switch.id.thread, &switch.id, Some(state)) {
                    self.by_tid.entry(tid).or_default().push(change);
                    self.count += 1;
                }
            }
            Record::Fork(task) if !task.synthesized => {
                self.lives
                    .extend(change(Some(task.thread), &task.id, Some(Preempted)))
            }
            Record::Exit(task) => self.lives.extend(change(Some(task.thread), &task.id, None)),
            _ => {}
        }
    }

    pub fn heap_size(&self) -> usize {
        /// A thread's entry, and its task in the schedule.
        const THREAD: usize = 256;
        // A growing list is moved to one of twice its size.
        3 * (self.count * size_of::<StateChange>() + size_of_val(&*self.lives))
            + self.by_tid.len() * THREAD
    }

    /// The recording has its header, its sideband and its profiles.
    pub fn finish(mut self, recording: &mut Recording) {
        let times = || self.by_tid.values().flatten().map(|it| it.time());
        let Some((first, last)) = times().min().zip(times().max()) else {
            return;
        };
        let asleep = if self.has_preemptions || flags_preemption(&recording.header) {
            Sleeping
        } else {
            OffCpu
        };
        units::order::sort_by_key(&mut self.lives, |(tid, life)| (*tid, life.time()));
        let (mut identities, mut changes) = (Vec::new(), Vec::new());
        for (tid, mut switches) in BTreeMap::from_iter(self.by_tid) {
            switches.sort_by_key(|it| it.time());
            let lives = &self.lives[self.lives.partition_point(|it| it.0 < tid)..];
            let lives = &lives[..lives.partition_point(|it| it.0 == tid)];
            for (identity, own) in
                by_identity(&recording.sideband, tid, states(switches, lives, asleep))
            {
                identities.push((Some(tid), identity));
                changes.push(own);
            }
        }
        let online = recording.header.features.cpus_online.unwrap_or(0) as usize;
        recording.schedule = Schedule {
            tasks: Task::all(&identities),
            contexts: (0..changes.len() as u32)
                .map(|thread| Context { cpu: None, thread })
                .collect(),
            changes,
            span: Span(first, last + 1),
            lacks_cpus: (1..online).contains(&self.cpus.len()),
        };
        // A sleep after the last sample belongs on the axis. A hardware trace sets its own.
        if recording.trace.is_none() && !recording.profiles.iter().any(|it| it.is_spe) {
            for profile in recording
                .profiles
                .iter_mut()
                .filter(|it| it.axis.unit == TimeUnit::Nanoseconds)
            {
                profile.axis.len = profile
                    .axis
                    .len
                    .max((last + 1).saturating_sub(profile.origin));
            }
        }
    }
}
