//! Dimensions of when and where a row ran.

use model::Task;
use rustc_hash::{FxHashMap, FxHashSet};
use units::{Span, format};

use super::definition::{Definition, Dimension, Subject, Syntax};
use crate::groups::{Facets, Field, Group, Groups, Keys};

pub const ALL: &[Dimension] = &[
    THREAD, COMM, TID, PROCESS, PID, CPU, CORE, NODE, AGGREGATE, CGROUP, RUN, HOST, TIME,
];

/// Time has at most so many groups.
const MOST_STEPS: u64 = 100;

const fn context(
    id: &'static str,
    title: &'static str,
    help: &'static str,
    groups: fn(&Facets) -> Option<Groups>,
) -> Definition {
    Definition::new(id, title, Subject::Context, help, groups)
}

pub const THREAD: Dimension = &Definition {
    column: "task",
    detail_title: "Process",
    is_offered: Some(|facets| facets.threads.iter().any(|it| it.tid.is_some())),
    ..context(
        "thread",
        "Thread",
        "A thread under the name that it had at the time. As a filter, its id or its name",
        threads,
    )
};

pub const COMM: Dimension = &Definition {
    column: "thread",
    is_offered: Some(|facets| facets.threads.iter().any(|it| it.name.is_some())),
    ..context(
        "comm",
        "Thread name",
        "The name that the thread had at the time",
        |facets| {
            facets.by_thread(|thread| {
                thread
                    .name
                    .as_ref()
                    .map_or_else(|| Group::absent("unnamed"), Group::named)
            })
        },
    )
};

pub const TID: Dimension = &Definition {
    syntax: Syntax::Numbers,
    is_offered: Some(|_| false),
    ..context(
        "tid",
        "Thread id",
        "The thread's id, whoever had it",
        |facets| {
            facets.by_id(
                |task| Some((task.tid?, 0)),
                Task::clone,
                |task| id(task.tid, "thread"),
            )
        },
    )
};

pub const PROCESS: Dimension = &Definition {
    is_offered: Some(|facets| facets.threads.iter().any(|it| it.pid.is_some())),
    ..context(
        "process",
        "Process",
        "A process. One that reuses a pid is another; as a filter, a pid picks them all",
        processes,
    )
};

pub const PID: Dimension = &Definition {
    syntax: Syntax::Numbers,
    is_offered: Some(|_| false),
    ..context(
        "pid",
        "Process id",
        "The process's id, whoever had it",
        |facets| {
            facets.by_id(
                |task| Some((task.pid?, 0)),
                Task::clone,
                |task| id(task.pid, "process"),
            )
        },
    )
};

pub const CPU: Dimension = &Definition {
    syntax: Syntax::Numbers,
    ..context("cpu", "CPU", "The CPU's number", |facets| {
        facets.by_cpu(|_, cpu| id(cpu, "CPU"))
    })
};

pub const CORE: Dimension = &context(
    "core",
    "Core type",
    "The kind of core that the CPU is, as in neoverse-n2",
    |facets| {
        facets.by_cpu(|machine, cpu| match machine.core_type(cpu) {
            Some((id, name)) => Group::named(id).label(&name).alias(name),
            None => Group::absent("unknown core"),
        })
    },
);

pub const NODE: Dimension = &Definition {
    syntax: Syntax::Numbers,
    is_offered: Some(|facets| facets.machine.has_several_nodes()),
    ..context("node", "NUMA node", "The NUMA node of the CPU", |facets| {
        facets.by_cpu(|machine, cpu| id(machine.node(cpu), "node"))
    })
};

pub const AGGREGATE: Dimension = &context(
    "aggregate",
    "Group of CPUs",
    "In a dump, the socket, die, core or node, as in S0-D0-C1",
    |facets| {
        facets.by_place(|place| {
            place
                .aggregate
                .as_ref()
                .map_or_else(|| Group::absent("all CPUs"), Group::named)
        })
    },
);

pub const CGROUP: Dimension = &context(
    "cgroup",
    "Cgroup",
    "In a dump, the control group",
    |facets| {
        facets.by_place(|place| {
            place
                .cgroup
                .as_ref()
                .map_or_else(|| Group::absent("none"), Group::named)
        })
    },
);

pub const RUN: Dimension = &Definition {
    key: "runs",
    detail_title: "Host",
    syntax: Syntax::Numbers,
    is_offered: Some(|facets| !facets.machine.runs().is_empty()),
    ..context(
        "run",
        "Run",
        "Of several captures that were opened together, the number, from 0",
        |facets| {
            facets.by_cpu(|machine, _| match (&machine.run.name, &machine.run.host) {
                (Some((number, name)), host) => {
                    Group::numbered(*number, name).detail(host.as_ref().map_or("", |it| &it.1))
                }
                (None, _) => Group::absent("the only run"),
            })
        },
    )
};

pub const HOST: Dimension = &Definition {
    is_offered: Some(|facets| {
        !facets
            .machine
            .runs()
            .windows(2)
            .all(|it| it[0].run.host == it[1].run.host)
    }),
    ..context(
        "host",
        "Host",
        "The machine that recorded it. As a filter, its name or the number of its first run",
        |facets| {
            facets.by_cpu(|machine, _| match &machine.run.host {
                Some((first, name)) => Group::numbered(*first, name).alias(name),
                None => Group::absent("unknown host"),
            })
        },
    )
};

pub const TIME: Dimension = &Definition {
    syntax: Syntax::Numbers,
    ..context(
        "time",
        "Time",
        "Round steps of the axis, at most 100. As a filter, one START-END, without its end",
        |facets| {
            let axis = facets.axis?;
            let steps = (0..20).flat_map(|power| {
                [1, 2, 5].map(|first| 10_u64.saturating_pow(power).saturating_mul(first))
            });
            let step = steps
                .into_iter()
                .find(|&step| axis.len / step < MOST_STEPS)?;
            Some(Groups::new(
                Keys::Field(Field::Time, step),
                0,
                move |start| {
                    let span = Span(start, start.saturating_add(step));
                    Group {
                        key: span.to_string(),
                        ..Group::numbered(start, format::span(span, axis.unit))
                    }
                },
            ))
        },
    )
};

fn id(id: Option<u32>, noun: &str) -> Group {
    id.map_or_else(
        || Group::absent(&format!("unknown {noun}")),
        |id| Group::numbered(id, format!("{noun} {id}")),
    )
}

/// An id that several tasks had is told apart by a number after it, from 1: `4102.2`.
fn threads(facets: &Facets) -> Option<Groups> {
    let group = |task: &Task| match task.tid {
        Some(tid) => Group {
            key: task.key(),
            aliases: task
                .name
                .iter()
                .cloned()
                .chain([format!("{tid}.{}", task.number + 1)])
                .collect(),
            detail: task
                .process_label()
                .map(|pid| format!("pid {pid}"))
                .unwrap_or_default(),
            ..Group::numbered(tid, task.label())
        },
        None => Group::absent("unknown thread"),
    };
    let place = |task: &Task| Some((task.tid?, if task.shares_tid { task.number } else { 0 }));
    facets.by_id(place, Task::clone, group)
}

fn processes(facets: &Facets) -> Option<Groups> {
    let identity = |task: &Task| Some((task.pid?, task.earlier_processes));
    let (mut names, mut reused) = (FxHashMap::default(), FxHashSet::default());
    for task in facets.threads {
        reused.extend(task.pid.filter(|_| task.earlier_processes > 0));
        // A process goes by the last name of its first thread.
        if task.tid == task.pid {
            names.insert(
                identity(task),
                facets.threads[task.last as usize].name.as_deref(),
            );
        }
    }
    let renamed = |task: &Task| Task {
        name: names
            .get(&identity(task))
            .copied()
            .flatten()
            .map(str::to_owned),
        ..*task
    };
    facets.by_id(identity, renamed, move |task| {
        let Some((pid, earlier)) = identity(task) else {
            return Group::absent("unknown process");
        };
        let (numbered, name) = (format!("{pid}.{}", earlier + 1), task.name.as_deref());
        let key = if reused.contains(&pid) {
            numbered.clone()
        } else {
            pid.to_string()
        };
        let label = name.map_or_else(
            || format!("process {key}"),
            |name| format!("{name} (pid {key})"),
        );
        Group {
            key,
            aliases: name
                .map(str::to_owned)
                .into_iter()
                .chain([numbered])
                .collect(),
            ..Group::numbered(pid, label)
        }
    })
}
