//! What stands out in a run. docs/counters.md lists the rules.

use engine::Readings;
use engine::readings::{EventSet, is_percent};
use pmu::Input;
use report::{Basis, Worth};
use report::{Finding, Link, Severity, format, parameter};

use crate::dump::topdown;

/// A finding needs an event that was counted at least so often: start-up dominates shorter runs.
const LEAST_COUNT: f64 = 1e7;
/// Predicates matter only when at least this percentage of all operations has one.
const LEAST_PREDICATED: f64 = 2.0;

/// What a rule's metric says of the cost.
#[derive(Clone, Copy)]
enum Cost {
    /// It is the percentage lost.
    Slots,
    Cycles,
    /// It counts events in each thousand instructions, and one stalls the core for at most so many cycles.
    /// Such stalls are part of this top-down share.
    Stall(f64, &'static [&'static str]),
    /// It is a percentage of the predicated operations.
    Predicates,
}

struct Rule {
    /// The first that has a value decides.
    metrics: &'static [&'static str],
    threshold: f64,
    cost: Cost,
    /// With `{}` for the value.
    text: &'static str,
    /// Earlier rules of the same topic take precedence, even when they find nothing.
    topic: &'static str,
}

const fn rule(
    topic: &'static str,
    metrics: &'static [&'static str],
    threshold: f64,
    cost: Cost,
    text: &'static str,
) -> Rule {
    Rule {
        metrics,
        threshold,
        cost,
        text,
        topic,
    }
}

const RULES: [Rule; 12] = [
    rule(
        "back end",
        topdown::SLOTS[3].1,
        50.0,
        Cost::Slots,
        "This run is back-end bound: {} of the slots wait for data or for an execution unit.",
    ),
    rule(
        "back end",
        &["backend_stalled_cycles"],
        50.0,
        Cost::Cycles,
        "This run is back-end bound: {} of the cycles wait for data or for an execution unit.",
    ),
    rule(
        "front end",
        topdown::SLOTS[2].1,
        30.0,
        Cost::Slots,
        "This run is front-end bound: {} of the slots wait for instructions to be fetched and decoded.",
    ),
    rule(
        "front end",
        &["frontend_stalled_cycles"],
        30.0,
        Cost::Cycles,
        "This run is front-end bound: {} of the cycles wait for instructions to be fetched and decoded.",
    ),
    rule(
        "branches",
        topdown::SLOTS[1].1,
        15.0,
        Cost::Slots,
        "Speculation often goes wrong: {} of the slots are spent on work that is thrown away.",
    ),
    rule(
        "branches",
        &["branch_mpki", "branch_miss_mpki"],
        10.0,
        Cost::Stall(25.0, &[]),
        "Branches are hard to predict: {} go wrong in each thousand instructions.",
    ),
    rule(
        "memory",
        &["ll_cache_read_mpki"],
        5.0,
        Cost::Stall(400.0, topdown::SLOTS[3].1),
        "Reads often miss the last-level cache: {} times in each thousand instructions.",
    ),
    rule(
        "memory",
        &["l2_cache_mpki"],
        10.0,
        Cost::Stall(400.0, topdown::SLOTS[3].1),
        "The L2 cache often misses: {} times in each thousand instructions.",
    ),
    rule(
        "code",
        &["l1i_cache_mpki"],
        20.0,
        Cost::Stall(100.0, topdown::SLOTS[2].1),
        "The code does not fit the instruction cache: {} misses in each thousand instructions.",
    ),
    rule(
        "pages",
        &["dtlb_mpki"],
        5.0,
        Cost::Stall(200.0, topdown::SLOTS[3].1),
        "The data spans too many pages: {} table walks in each thousand instructions. Huge pages may help.",
    ),
    rule(
        "partial",
        &["sve_predicate_partial_percentage"],
        25.0,
        Cost::Predicates,
        "Many SVE operations use only some lanes: {} of the predicates are partial, as in short loops.",
    ),
    rule(
        "empty",
        &["sve_predicate_empty_percentage"],
        25.0,
        Cost::Predicates,
        "Many SVE operations do nothing: {} of the predicates are empty.",
    ),
];

pub fn all(readings: &Readings) -> Vec<Finding> {
    let mut found = Vec::new();
    for family in readings.event_sets().chunk_by(|_, next| !next.leads) {
        let mut settled = Vec::new();
        for rule in &RULES {
            let values: Option<Vec<_>> =
                family.iter().map(|set| read(readings, set, rule)).collect();
            let Some(all) = values.filter(|_| !settled.contains(&rule.topic)) else {
                continue;
            };
            settled.push(rule.topic);
            // With the revision unknown, every table must agree.
            let values = || all.iter().map(|it| it.value);
            let (low, high) = (
                values().fold(f64::MAX, f64::min),
                values().fold(f64::MIN, f64::max),
            );
            if low < rule.threshold {
                continue;
            }
            let (first, set) = (&all[0], &family[0]);
            let words = |value: f64| {
                if first.is_percent {
                    format::percent(value / 100.0)
                } else {
                    format::fixed(value, 1)
                }
            };
            let value = if words(low) == words(high) {
                words(low)
            } else {
                format!("{} to {}", words(low), words(high))
            };
            let place = if set.family.is_empty() {
                String::new()
            } else {
                format!("{}: ", set.family)
            };
            let is_sve = first.name.starts_with("sve");
            let finding = Finding {
                severity: Severity::Info,
                text: place + &rule.text.replace("{}", &value),
                evidence: format!("{} from {}", first.name, first.inputs),
                worth: Some(worth(readings, set, rule.cost, high)),
                link: if is_sve {
                    Link::to(parameter::TAB, "sve").and(parameter::COLOUR, rule.topic)
                } else {
                    Link::to(parameter::TAB, "counters").and(parameter::PLOT, first.name)
                },
            };
            found.push(finding);
        }
    }
    found
}

fn worth(readings: &Readings, set: &EventSet, cost: Cost, value: f64) -> Worth {
    /// The instructions that a core is taken to run in a cycle at best.
    const WIDTH: f64 = 4.0;
    /// The operations that a loop is taken to run for each predicated one at most, with that one.
    const LOOP: f64 = 4.0;
    let metric = |name| readings.named(set, name).map(|it| it.0);
    let lost = |of| {
        Worth::new(
            value / 100.0,
            of,
            "That is all that the core counted as lost in this way. No program loses none.",
        )
    };
    match cost {
        Cost::Slots => lost(Basis::Slots),
        Cost::Cycles => lost(Basis::Cycles),
        Cost::Stall(cycles, within) => {
            let stalled = value / 1000.0 * cycles;
            let (share, pace) = match metric("ipc") {
                Some(ipc) => (
                    stalled * ipc,
                    format!("The run's IPC is {}.", format::fixed(ipc, 2)),
                ),
                None => (
                    stalled / (stalled + 1.0 / WIDTH),
                    format!(
                        "Cycles were not counted, so the rest is taken to run at an IPC of {WIDTH}."
                    ),
                ),
            };
            let reasoning = format!(
                "Each is taken to stall the core for {cycles} cycles, and none to overlap, though most do. {pace}"
            );
            let within = topdown::percent(readings, set, within)
                .filter(|_| !topdown::is_implausible(readings, set));
            match within.filter(|it| it.1 < 100.0 * share) {
                Some((name, percent, _)) => Worth::new(
                    percent / 100.0,
                    Basis::Slots,
                    format!(
                        "These stalls are part of {name}, and cannot cost more than all of it."
                    ),
                ),
                None => Worth::new(share, Basis::Cycles, reasoning),
            }
        }
        Cost::Predicates => {
            let in_loops = metric("sve_predicate_percentage").map_or(1.0, |it| LOOP * it / 100.0);
            let reasoning = format!(
                "All of these operations are taken to go, each with up to {} others of its loop.",
                LOOP - 1.0
            );
            Worth::new(
                value / 100.0 * in_loops.min(1.0),
                Basis::Operations,
                reasoning,
            )
        }
    }
}

struct Evidence {
    name: &'static str,
    value: f64,
    is_percent: bool,
    inputs: String,
}

/// `None` unless the value can be trusted.
fn read(readings: &Readings, set: &EventSet, rule: &Rule) -> Option<Evidence> {
    let is_slots = topdown::SLOTS.iter().any(|share| share.1 == rule.metrics);
    let (name, value, outcome) = match is_slots {
        true => topdown::percent(readings, set, rule.metrics)
            .filter(|_| !topdown::is_implausible(readings, set))?,
        false => rule.metrics.iter().find_map(|&name| {
            readings
                .named(set, name)
                .map(|(value, outcome)| (name, value, outcome))
        })?,
    };
    let metric = set.table.metric(name)?;
    let is_percent = is_slots || is_percent(&metric.unit);
    let is_rare = name.starts_with("sve")
        && readings
            .named(set, "sve_predicate_percentage")
            .is_some_and(|(share, _)| share < LEAST_PREDICATED);
    if outcome.is_guess()
        || is_rare
        || is_percent && value > 105.0
        || outcome.inputs.iter().all(|&input| input < LEAST_COUNT)
    {
        return None;
    }
    let input = |(&input, &value): (&Input, &f64)| {
        format!("{} {}", set.table.input_name(input), format::number(value))
    };
    let inputs: Vec<_> = metric
        .formula
        .inputs()
        .iter()
        .zip(&outcome.inputs)
        .map(input)
        .collect();
    Some(Evidence {
        name,
        value,
        is_percent,
        inputs: inputs.join(", "),
    })
}
