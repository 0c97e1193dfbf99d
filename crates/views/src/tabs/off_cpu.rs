//! The Off CPU tab: how long threads waited, and where they were when they left the CPU.

use std::collections::BTreeMap;

use engine::Samples;
use engine::dimension::THREAD;
use engine::samples::Merge;
use engine::samples::off_cpu::{Durations, OffCpu};
use model::ThreadState;
use report::{Body, Cell, Link, Panel, TableBuilder, TimeUnit, Tone, format, order, parameter};

use crate::params::Params;
use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "off-cpu",
    title: "Off CPU",
    sections: &[Section::Samples(
        |samples| OffCpu::new(samples).is_some(),
        |samples, params| Box::pin(panels(samples, params)),
    )],
};

async fn panels(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let Some(off_cpu) = OffCpu::new(samples).filter(|it| !it.by_task().entries.is_empty()) else {
        let text = Body::Text("No thread with a context switch passes the filters.".to_owned());
        return vec![Panel::new("no-switches", "", text)];
    };
    vec![
        threads(samples, params, &off_cpu),
        stacks(params, &off_cpu).await,
    ]
}

fn duration(nanoseconds: u64) -> Cell {
    Cell::Labelled(
        nanoseconds as f64,
        format::duration(nanoseconds, TimeUnit::Nanoseconds),
    )
}

/// A column for each state that any row has.
fn with_states<'a, K>(builder: TableBuilder<'a>, rows: &'a [(K, Durations)]) -> TableBuilder<'a> {
    const HELP: [&str; 4] = [
        "On a CPU",
        "Able to run, and waiting for a CPU",
        "From giving up the CPU until it ran again",
        "Preempted or sleeping, which kernels before 4.17 do not tell apart",
    ];
    let builder = ThreadState::ALL
        .into_iter()
        .fold(builder, |builder, state| {
            let at = state as usize;
            let cell = move |row: usize| {
                duration(rows[row].1.nanoseconds[at])
                    .noted(Tone::Plain, format::counted(rows[row].1.times[at], "time"))
            };
            builder
                .number(state.name(), "", cell)
                .help(HELP[at])
                .only_if(rows.iter().any(|row| row.1.times[at] > 0))
        });
    builder
        .number("Waits", "", |row| rows[row].1.waits())
        .help("The times that it was without a CPU")
}

fn threads(samples: &Samples, params: &Params, off_cpu: &OffCpu) -> Panel {
    let by_task = off_cpu.by_task();
    let mut rows = by_task.entries.clone();
    order::sort_by_key(&mut rows, |row| {
        std::cmp::Reverse(row.1.nanoseconds[ThreadState::Running as usize])
    });
    let task = |row: usize| &off_cpu.schedule.tasks[rows[row].0];
    let builder = TableBuilder::new(rows.len())
        .text("Thread", |row| task(row).label())
        .number("Waiting", "", |row| {
            Cell::Portion(rows[row].1.off_cpu(), rows[row].1.total())
        })
        .help("The share of its time that it had no CPU")
        .number("Time", "", |row| duration(rows[row].1.total()))
        .help("While it existed and its state is known")
        .sorted()
        .link(|row| Link::to(THREAD.key, task(row).key()).and(parameter::TRACKS, THREAD.id))
        .searchable();
    let notes = [
        (
            true,
            "A double click shows the thread's states on the timeline.",
        ),
        (
            off_cpu.ignores_part_of(&samples.filter),
            "Only the filters on time, thread and process apply here.",
        ),
        (
            off_cpu.schedule.lacks_cpus,
            "Some CPUs have no switch records, and time on those counts as waiting.",
        ),
    ];
    let note = Vec::from_iter(notes.into_iter().filter(|it| it.0).map(|it| it.1)).join(" ");
    Panel::new(
        "thread-states",
        "Threads",
        params.table("thread-states", &with_states(builder, &rows)),
    )
    .note(note)
}

async fn stacks(params: &Params, off_cpu: &OffCpu<'_>) -> Panel {
    const TITLE: &str = "Where threads left the CPU";
    let Some(departures) = off_cpu.departures().await else {
        let text = "Switches were not sampled. For their stacks, add -g -e context-switches/period=1/ to the recording.";
        return Panel::new("waits", TITLE, Body::Text(text.to_owned()));
    };
    let (mut sums, mut all) = (BTreeMap::<_, Durations>::new(), Durations::default());
    for &(stack, durations) in &off_cpu.by_stack(&departures).entries {
        sums.entry(stack.map(|it| departures.functions(it)))
            .or_default()
            .merge(durations);
        all.merge(durations);
    }
    let rows = Vec::from_iter(sums);
    let stack = |row: usize| match &rows[row].0 {
        Some(functions) => Cell::from(functions.join(" ← ")),
        None => Cell::from("not sampled").noted(
            Tone::Faint,
            "The switch has no sample, or the thread had not run yet",
        ),
    };
    let builder = TableBuilder::new(rows.len())
        .text("Stack", stack)
        .number("Share", "", |row| {
            Cell::Portion(rows[row].1.off_cpu(), all.off_cpu())
        })
        .help("Of all time without a CPU")
        .sorted()
        .searchable();
    let note = format!(
        "From the samples of {}, innermost function first.",
        departures.samples.profile.name
    );
    Panel::new(
        "waits",
        TITLE,
        params.table("waits", &with_states(builder, &rows)),
    )
    .note(note)
}
