//! Divides a run's counters into event sets.

use std::collections::BTreeMap;

use counters::Run;
use model::{Assumptions, Counts, State};
use pmu::{EventName, Metric, Midr};
use units::order;

use super::event_set::{EventSet, Part, seconds_in};
use super::operands::{Binder, Extras};
use super::platform;
use super::sums::Totals;
use super::topology::{Topology, tables};
use crate::engine::Engine;

/// No machine has so many kinds of core, even counted in every mode.
const MOST_FAMILIES: usize = 24;
const DURATION: &str = "duration_time";

/// The length of each of a run's passes, where the dump tells. `totals` are those of the whole run.
pub(super) fn seconds(counts: &Counts, number: usize, totals: &Totals) -> Vec<Option<f64>> {
    let stated = |number: &usize| {
        let run = &counts.dump.runs[*number];
        let end = run.intervals.last().map(|&end| end as f64 / 1e9);
        end.or(run.elapsed)
    };
    let mean = |runs: &[usize]| {
        let known = Vec::from_iter(runs.iter().filter_map(stated));
        (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
    };
    let (run, mut all) = match &counts.combined {
        Some(it) if number == Counts::COMBINED => {
            (&it.run, it.passes.iter().map(|it| mean(&it.runs)).collect())
        }
        _ => (&counts.dump.runs[number], vec![stated(&number)]),
    };
    for (&(counter, _), total) in totals {
        let counter = run.counters[counter as usize];
        let name = EventName::parse(&counts.dump.events[counter.event as usize].name);
        if let Some(sum) = total.value().filter(|_| name.body == DURATION) {
            // Every CPU that reports it reports the same.
            all[counter.pass as usize].get_or_insert(sum / f64::from(total.counted) / 1e9);
        }
    }
    all
}

fn core_of(
    topology: &Topology,
    pmu: Option<&str>,
    cluster: u32,
    is_unplaced: bool,
) -> Option<Midr> {
    match pmu {
        Some(pmu) => topology.machine.of_pmu(pmu),
        None if is_unplaced => topology.machine.unplaced(),
        None if topology.splits_by_pmu => topology.cluster_midr(cluster),
        None => topology.machine.midr(None),
    }
}

/// `totals` are those of the whole run.
pub(super) fn event_sets(
    engine: &Engine,
    assumptions: &Assumptions,
    topology: &Topology,
    counts: &Counts,
    (number, run): (usize, &Run),
    totals: &Totals,
) -> Vec<EventSet> {
    let event = |counter: u32| &counts.dump.events[run.counters[counter as usize].event as usize];
    let mut families = BTreeMap::<_, Vec<(u32, State)>>::new();
    let mut clocks = Vec::new();
    for (&(counter, cluster), total) in totals {
        let name = EventName::parse(&event(counter).name);
        if name.is_clock() {
            let is_whole = total.amount.fract() == 0.0;
            let unit = total
                .value()
                .and_then(|_| seconds_in(&event(counter).unit, is_whole));
            clocks.extend(unit.map(|unit| (counter, unit)));
        } else if name.pmu == name.core_pmu() && name.body != DURATION {
            let pmu = name.pmu.filter(|_| topology.splits_by_pmu && cluster == 0);
            families
                .entry((cluster, pmu, name.scope))
                .or_default()
                .push((counter, total.state()));
        }
    }
    let mut extras = Extras {
        clocks: Vec::new(),
        seconds: seconds(counts, number, totals),
        is_combined: number == Counts::COMBINED,
        slots: assumptions.slots.map(f64::from),
        sve_bits: assumptions.sve_bits.map(f64::from),
    };

    let mut sets: Vec<EventSet> = Vec::new();
    let bare = [((0, None, String::new()), Vec::new())];
    for ((cluster, pmu, modifiers), members) in families.into_iter().take(MOST_FAMILIES).chain(bare)
    {
        let is_unplaced = cluster == 0 && !members.is_empty() && counts.pmus.len() < 2;
        let midr = core_of(topology, pmu, cluster, is_unplaced);
        let tables = midr.map_or_else(
            || topology.fallback.clone(),
            |midr| tables(engine, Some(midr)),
        );
        // Metrics without events, such as CPUs utilized, belong to no PMU or mode, and are given once.
        let has_clock =
            |set: &EventSet| set.pmu.is_none() && (set.cluster == cluster || members.is_empty());
        let owns_clock = pmu.is_none() && !sets.iter().any(has_clock);
        // The clock covers all clusters, unless each CPU has its own row.
        let fits = pmu.is_none() || counts.dump.places.iter().all(|place| place.cpu.is_some());
        extras.clocks = if fits { clocks.clone() } else { Vec::new() };
        for (index, table) in tables.iter().enumerate() {
            let mut counters = BTreeMap::<u32, Vec<_>>::new();
            for &(counter, state) in &members {
                let event = event(counter);
                if let Some(code) = event
                    .code
                    .or_else(|| table.resolve(&EventName::parse(&event.name)))
                {
                    counters.entry(code).or_default().push((counter, state));
                }
            }
            if counters.is_empty() && !(members.is_empty() && owns_clock) {
                break;
            }
            let binder = Binder {
                run,
                table,
                counters: &counters,
                extras: &extras,
            };
            let operands = |metric: &Metric| match metric.formula.events().next() {
                None if !owns_clock => Err(Vec::new()),
                _ => binder.bind(metric),
            };
            sets.push(EventSet {
                label: String::new(),
                family: String::new(),
                leads: index == 0,
                part: Part::Core,
                midr,
                operands: table.metrics.iter().map(operands).collect(),
                table: table.clone(),
                cluster,
                pmu: pmu.map(str::to_owned),
                modifiers: modifiers.clone(),
                counters,
            });
        }
    }
    extras.clocks = clocks;
    let others = platform::event_sets(topology, counts, run, totals, &extras);
    sets.extend(others.into_iter().take(MOST_FAMILIES));
    label(sets)
}

/// Puts the uncore sets last. They have a label only if two give the same metric.
fn label(sets: Vec<EventSet>) -> Vec<EventSet> {
    let (mut uncore, mut sets): (Vec<_>, Vec<_>) =
        sets.into_iter().partition(|set| set.part == Part::Uncore);
    label_cores(&mut sets);
    let mut names = Vec::from_iter(uncore.iter().flat_map(|set| &set.table.metrics));
    let count = names.len();
    order::sort_by_key(&mut names, |metric| &metric.name);
    names.dedup_by_key(|metric| &metric.name);
    if names.len() < count {
        for set in &mut uncore {
            let mut parts = vec![set.table.core.name.clone()];
            parts.extend((!set.modifiers.is_empty()).then(|| format!(":{}", set.modifiers)));
            parts.extend((set.cluster > 0).then(|| format!("cluster {}", set.cluster)));
            set.label = parts.join(", ");
            set.family.clone_from(&set.label);
        }
    }
    sets.append(&mut uncore);
    sets
}

fn label_cores(sets: &mut [EventSet]) {
    let differ = |differs: fn(&EventSet, &EventSet) -> bool| {
        let counts = |set: &&EventSet| !set.counters.is_empty() || set.part == Part::Slots;
        let counting: Vec<_> = sets.iter().filter(counts).collect();
        counting.windows(2).any(|pair| differs(pair[0], pair[1]))
    };
    let by_core = differ(|a, b| (a.cluster, &a.pmu) != (b.cluster, &b.pmu))
        || sets.iter().any(|set| set.pmu.is_some());
    let by_mode = differ(|a, b| a.modifiers != b.modifiers);
    let names: Vec<_> = sets
        .iter()
        .filter(|set| set.leads)
        .map(|set| (set.table.core.name.clone(), set.cluster, set.pmu.clone()))
        .collect();
    for set in sets {
        let name = &set.table.core.name;
        let is_shared = names
            .iter()
            .any(|other| other.0 == *name && (other.1, &other.2) != (set.cluster, &set.pmu));
        let core = match (set.midr, &set.pmu) {
            (Some(_), _) if !is_shared => name.clone(),
            (_, Some(pmu)) => pmu.clone(),
            (Some(midr), None) => format!("{name} {}", midr.revision.unwrap_or_default()),
            (None, None) => "all cores".to_owned(),
        };
        let mode = match &*set.modifiers {
            "" => "all modes".to_owned(),
            "u" => "user".to_owned(),
            "k" => "kernel".to_owned(),
            other => format!(":{other}"),
        };
        let revisions = set
            .table
            .revisions
            .clone()
            .filter(|_| set.midr.is_some_and(|midr| midr.revision.is_none()));
        let mut parts: Vec<_> = [by_core.then_some(core), by_mode.then_some(mode)]
            .into_iter()
            .flatten()
            .collect();
        set.family = parts.join(", ");
        parts.extend(revisions);
        set.label = parts.join(", ");
    }
}
