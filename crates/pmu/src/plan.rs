//! Packs the events of metrics into groups that fit a core's counters.

use units::order;

use crate::{Basis, Input, Metric, Table};

/// Groups of events to open together. Groups take turns on the PMU; within one, all counts cover the same time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Event codes, the leader first. An event can be in several groups.
    pub groups: Vec<Vec<u32>>,
    /// Metrics with more events than there are counters, which therefore span groups.
    pub split: Vec<String>,
    /// Whether a metric needs task-clock.
    pub cpu_time: bool,
    /// Whether a metric needs the elapsed time.
    pub duration: bool,
}

impl Plan {
    /// `counters` leaves out the cycle counter, like [`crate::Core::counters`].
    pub fn new(table: &Table, metrics: &[&Metric], counters: usize) -> Self {
        let (cycles, counters) = (table.cycles(), counters.max(1));
        let cost = |events: &[u32]| events.iter().filter(|code| Some(**code) != cycles).count();
        let uses = |input| {
            metrics
                .iter()
                .any(|metric| metric.formula.inputs().contains(&input))
        };
        let mut plan = Self {
            cpu_time: uses(Input::CpuTime),
            duration: uses(Input::Duration),
            ..Self::default()
        };

        // The shares of the first top-down level add up to 100 only if they were counted together.
        let mut topdown = Vec::new();
        let mut needs = Vec::new();
        for metric in metrics {
            let events: Vec<_> = metric.formula.events().collect();
            if metric.groups.iter().any(|group| group == "Topdown_L1") {
                topdown = union(&topdown, &events);
            }
            if cost(&events) > counters {
                plan.split.push(metric.name.clone());
                needs.extend(events.chunks(counters).map(<[u32]>::to_vec));
            } else {
                needs.push(events);
            }
        }
        needs.push(topdown);
        needs.retain(|events| !events.is_empty() && cost(events) <= counters);

        // Largest first, each into the group to which it adds least.
        order::sort_by_key(&mut needs, |events| std::cmp::Reverse(cost(events)));
        for events in needs {
            let merged = plan
                .groups
                .iter()
                .map(|group| union(group, &events))
                .enumerate();
            let fitting = merged.filter(|(_, merged)| cost(merged) <= counters);
            match fitting.min_by_key(|(index, merged)| merged.len() - plan.groups[*index].len()) {
                Some((index, merged)) => plan.groups[index] = merged,
                None => plan.groups.push(events),
            }
        }
        for group in &mut plan.groups {
            order::sort_by_key(group, |code| (Some(*code) != cycles, *code));
        }
        plan
    }

    /// The argument of `perf stat -e`. Codes are raw, since they need no table in perf or the kernel.
    pub fn perf_events(&self, table: &Table) -> String {
        let name = |code: &u32| match table.basis {
            _ if Some(*code) == table.cycles() => "cycles".into(),
            Basis::Generic => table.input_name(Input::Event(*code)),
            _ => format!("r{code:x}"),
        };
        join(self.spelt(name).collect(), &[self])
    }

    /// The argument of `perf stat -e` on mixed cores, given each cluster's PMU, table and plan.
    /// perf opens an event that names no PMU on every cluster, and adds the counts up.
    pub fn perf_events_by_cluster(clusters: &[(&str, &Table, &Plan)]) -> String {
        let groups = clusters.iter().flat_map(|&(pmu, table, plan)| {
            plan.spelt(move |code| match table.basis {
                Basis::Generic => format!("{pmu}/{}/", table.input_name(Input::Event(*code))),
                _ => format!("{pmu}/event={code:#x}/"),
            })
        });
        let plans: Vec<_> = clusters.iter().map(|(.., plan)| *plan).collect();
        join(groups.collect(), &plans)
    }

    fn spelt(&self, name: impl Fn(&u32) -> String) -> impl Iterator<Item = String> {
        self.groups.iter().map(move |codes| {
            let names: Vec<_> = codes.iter().map(&name).collect();
            format!("{{{}}}", names.join(","))
        })
    }
}

/// Adds the clocks that any of the plans needs.
fn join(mut events: Vec<String>, plans: &[&Plan]) -> String {
    events.extend((plans.iter().any(|plan| plan.cpu_time)).then(|| "task-clock".into()));
    events.extend((plans.iter().any(|plan| plan.duration)).then(|| "duration_time".into()));
    events.join(",")
}

fn union(first: &[u32], second: &[u32]) -> Vec<u32> {
    first
        .iter()
        .chain(second.iter().filter(|code| !first.contains(code)))
        .copied()
        .collect()
}
