//! The threads of several runs. An id that an earlier run had is another thread, as when the kernel reuses it.

use rustc_hash::FxHashMap;
use units::Span;

use super::slot::Slot;
use crate::profile::{Context, Schedule, StateChange, Task};
use crate::recording::Recording;

/// How many tasks had each thread id in the runs so far, and how many processes each pid.
#[derive(Default)]
pub struct Renumbering {
    tasks: FxHashMap<Option<u32>, u32>,
    processes: FxHashMap<Option<u32>, u32>,
}

impl Renumbering {
    fn moved(&self, task: &Task, run: u32, first: u32) -> Task {
        Task {
            number: task.number + self.tasks.get(&task.tid).unwrap_or(&0),
            earlier_processes: task.earlier_processes + self.processes.get(&task.pid).unwrap_or(&0),
            last: first + task.last,
            run: Some(run),
            ..task.clone()
        }
    }

    pub fn append(&self, all: &mut Vec<Task>, later: &[Task], run: u32) {
        let first = all.len() as u32;
        all.extend(later.iter().map(|it| self.moved(it, run, first)));
    }

    /// Goes on to the next run.
    pub fn pass(&mut self, run: &Recording) {
        let tasks = run
            .profiles
            .iter()
            .flat_map(|it| &it.threads)
            .chain(&run.schedule.tasks);
        for task in Vec::from_iter(tasks.map(|it| self.moved(it, 0, 0))) {
            let tasks = self.tasks.entry(task.tid).or_default();
            let processes = self.processes.entry(task.pid).or_default();
            *tasks = (task.number + 1).max(*tasks);
            *processes = (task.earlier_processes + 1).max(*processes);
        }
    }
}

pub fn mark_shared_ids(tasks: &mut [Task]) {
    let mut uses = FxHashMap::<_, u32>::default();
    tasks
        .iter()
        .for_each(|it| *uses.entry(it.tid).or_default() += 1);
    tasks
        .iter_mut()
        .for_each(|it| it.shares_tid = uses[&it.tid] > 1);
}

pub fn add_schedule(all: &mut Schedule, later: &Schedule, slot: Slot, renumbering: &Renumbering) {
    if later.is_empty() || slot.first.is_none() {
        return;
    }
    let start = if all.is_empty() {
        slot.place(later.span.0)
    } else {
        all.span.0
    };
    all.span = Span(start, slot.place(later.span.1));
    all.lacks_cpus |= later.lacks_cpus;
    renumbering.append(&mut all.tasks, &later.tasks, slot.run);
    let change = |time: u64, state| StateChange::new(time.min(StateChange::LATEST), state);
    all.changes.extend(later.changes.iter().map(|changes| {
        let moved = changes
            .iter()
            .map(|it| change(slot.place(it.time()), it.state()));
        moved.chain([change(slot.span.1, None)]).collect()
    }));
}

/// Puts its tasks in the order that [`Schedule::find`] needs.
pub fn sort_schedule(all: &mut Schedule) {
    let tasks = std::mem::take(&mut all.tasks)
        .into_iter()
        .zip(std::mem::take(&mut all.changes));
    let mut tasks = Vec::from_iter(tasks.enumerate());
    tasks.sort_unstable_by_key(|(_, (task, _))| (task.tid, task.number));
    let mut places = vec![0; tasks.len()];
    tasks
        .iter()
        .zip(0..)
        .for_each(|(it, place)| places[it.0] = place);
    for (thread, (_, (task, changes))) in (0..).zip(tasks) {
        all.tasks.push(Task {
            last: places[task.last as usize],
            ..task
        });
        all.changes.push(changes);
        all.contexts.push(Context { cpu: None, thread });
    }
    mark_shared_ids(&mut all.tasks);
}
