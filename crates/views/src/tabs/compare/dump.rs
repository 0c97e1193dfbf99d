//! A dump against its baseline.

use std::collections::{BTreeMap, BTreeSet};

use engine::dimension::{PID, PROCESS, THREAD, TID};
use engine::readings::{EventSet, Total, is_percent, seconds_in, tables};
use engine::{Readings, Selection, Source};
use pmu::{Basis, EventName, Table};
use report::{
    Body, Cell, Control, Fact, Panel, Role, TableBuilder, TimeUnit, Tone, format, order, parameter,
};

use crate::dump::tables::{count_cell, metric_cell, resolved, run_choice, titled};
use crate::dump::wants_more;
use crate::params::Params;
use crate::picker::picker;
use crate::sources::shown_run;
use crate::tab::Section;

pub const SECTION: Section = Section::Readings(
    |readings| readings.engine.dataset(Role::Baseline).counts.is_some(),
    |readings, params| {
        Box::pin(async {
            baseline(readings, params).map_or_else(Vec::new, |it| panels(readings, &it, params))
        })
    },
);

/// A difference of fewer standard errors than this is within noise.
const SIGNIFICANT: f64 = 2.0;
/// No machine has more kinds of core for one event to be set against.
const MOST_PARTNERS: usize = 8;

/// One run's figure.
#[derive(Clone, Default)]
struct Figure {
    cell: Cell,
    value: Option<f64>,
    error: Option<f64>,
    is_guess: bool,
}

struct Pair {
    name: String,
    unit: String,
    before: Figure,
    after: Figure,
    /// Whether more is better, where that is plain.
    wants_more: Option<bool>,
    only_in: Option<Role>,
}

fn only_in(has_before: bool, has_after: bool) -> Option<Role> {
    (has_before != has_after).then_some(if has_before {
        Role::Baseline
    } else {
        Role::Main
    })
}

impl Pair {
    /// Known only when both runs were repeated.
    fn is_noise(&self) -> Option<bool> {
        let noise = self.before.error?.hypot(self.after.error?);
        Some((self.after.value? - self.before.value?).abs() <= SIGNIFICANT * noise)
    }

    fn is_guess(&self) -> bool {
        self.before.is_guess || self.after.is_guess
    }

    fn verdict(&self) -> &'static str {
        match self.is_noise() {
            _ if self.is_guess() => "too briefly counted",
            Some(true) => "within noise",
            Some(false) => "beyond noise",
            None => "",
        }
    }

    /// Shares change by points, the rest by percent of the baseline.
    fn change(&self) -> Option<Cell> {
        let (before, after) = (self.before.value?, self.after.value?);
        let (change, unit) = match is_percent(&self.unit) {
            true => (after - before, " points"),
            false if before == after => (0.0, "%"),
            false => (100.0 * (after - before) / before.abs(), "%"),
        };
        let tone = match self.wants_more {
            _ if self.is_guess() || self.is_noise() == Some(true) || change.abs() < 0.05 => {
                Tone::Faint
            }
            Some(more) if more == (change > 0.0) => Tone::Better,
            Some(_) => Tone::Worse,
            None => Tone::Plain,
        };
        let text = format!(
            "{}{}{unit}",
            if change > 0.0 { "+" } else { "" },
            format::fixed(change, 1)
        );
        change
            .is_finite()
            .then(|| Cell::Labelled(change, text).noted(tone, self.verdict()))
    }
}

fn table(params: &Params, id: &str, noun: &str, pairs: &[Pair]) -> Body {
    let builder = TableBuilder::new(pairs.len())
        .code(noun, |row| &*pairs[row].name)
        .number("Baseline", "", |row| pairs[row].before.cell.clone())
        .number("This run", "", |row| pairs[row].after.cell.clone())
        .number("Change", "", |row| pairs[row].change())
        .text("Only in", |row| match pairs[row].only_in {
            Some(Role::Main) => "this run",
            Some(Role::Baseline) => "the baseline",
            None => "",
        })
        .only_if(pairs.iter().any(|pair| pair.only_in.is_some()))
        .text("Noise", |row| pairs[row].verdict())
        .help("Within noise: under two standard errors of the difference")
        .only_if(pairs.iter().any(|pair| !pair.verdict().is_empty()))
        .text("Unit", |row| &*pairs[row].unit)
        .searchable();
    params.table(id, &builder)
}

/// Each way that a metric comes out in a run: its label, its modifiers and its figure.
fn figures(readings: &Readings, name: &str) -> Vec<(String, String, Figure)> {
    let figure = |(label, set, metric): (&str, &EventSet, usize)| {
        let outcome = readings.outcome(set, metric);
        let figure = Figure {
            cell: metric_cell(set, metric, &outcome),
            value: outcome.value,
            error: outcome.error,
            is_guess: outcome.is_guess(),
        };
        (label.to_owned(), set.modifiers.clone(), figure)
    };
    readings.variants(name).into_iter().map(figure).collect()
}

/// Those that both have come first.
fn metrics(readings: &Readings, baseline: &Readings) -> Vec<Pair> {
    let (mut pairs, mut seen) = (Vec::new(), BTreeSet::new());
    let all = readings.metrics().into_iter().chain(baseline.metrics());
    for metric in all.filter(|it| seen.insert(&it.name)) {
        let (befores, afters) = (
            figures(baseline, &metric.name),
            figures(readings, &metric.name),
        );
        let pair = |name: String, before: Option<&Figure>, after: Option<&Figure>| Pair {
            name,
            unit: metric.unit.clone(),
            only_in: only_in(before.is_some(), after.is_some()),
            before: before.cloned().unwrap_or_default(),
            after: after.cloned().unwrap_or_default(),
            wants_more: wants_more(&metric.name),
        };
        let mut unmet = BTreeSet::from_iter(0..befores.len());
        for (label, modifiers, after) in &afters {
            let name = titled(&metric.name, label);
            pairs.extend(
                befores
                    .is_empty()
                    .then(|| pair(name.clone(), None, Some(after))),
            );
            // Where the two runs divide alike, like meets like. Otherwise every reading meets every other.
            let has_twin = befores.iter().any(|before| before.0 == *label);
            for (at, (other, other_modifiers, before)) in befores.iter().enumerate() {
                if has_twin && other != label {
                    continue;
                }
                let mut name = titled(&name, if has_twin { "" } else { other });
                if modifiers != other_modifiers {
                    name += " (counted in different modes)";
                }
                unmet.remove(&at);
                pairs.push(pair(name, Some(before), Some(after)));
            }
        }
        for (label, _, before) in unmet.into_iter().map(|at| &befores[at]) {
            pairs.push(pair(titled(&metric.name, label), Some(before), None));
        }
    }
    order::sort_by_key(&mut pairs, |pair| pair.only_in.is_some());
    pairs
}

/// One event of one run, in one mode and on one kind of core.
struct Counted {
    name: String,
    /// Every name that it goes by, in lower case. The first says best what it counts.
    names: Vec<String>,
    modifiers: String,
    /// On mixed cores, its cluster or PMU, and that core's name.
    core: (u32, Option<String>),
    core_name: String,
    /// Clocks are in `msec`, and `factor` converts them.
    unit: String,
    factor: f64,
    total: Total,
    /// Those that were counted with it.
    instructions: Option<f64>,
    /// Those of its pass.
    seconds: Option<f64>,
}

/// What an event is called however the tool spelled it, and whichever table its dump was read with.
fn names(name: &EventName, known: Option<(&EventSet, u32)>, architectural: &Table) -> Vec<String> {
    let mnemonic = |table: &Table, code| table.input_name(pmu::Input::Event(code));
    let mut names = Vec::from_iter(known.map(|(set, code)| mnemonic(&set.table, code)));
    if known.is_some_and(|(set, _)| set.table.basis == Basis::Generic) {
        names.extend((architectural.resolve(name)).map(|code| mnemonic(architectural, code)));
    }
    // A raw code means different events on different cores.
    if known.is_none() || name.code().is_none() {
        let other_pmu = name
            .pmu
            .filter(|&pmu| name.core_pmu().is_none() && pmu != "software");
        names.push(format!("{}{}", other_pmu.unwrap_or(""), name.body));
    }
    names.iter().map(|name| name.to_lowercase()).collect()
}

fn events(readings: &Readings) -> Vec<Counted> {
    let (totals, resolved, topology) = (readings.totals(), resolved(readings), &readings.topology);
    let architectural = tables(readings.engine, None);
    let (mut all, mut seen) = (Vec::<Counted>::new(), BTreeMap::new());
    for (key @ &(counter, cluster), total) in &*totals {
        let (event, known) = (readings.event(counter), resolved.get(key).copied());
        let name = EventName::parse(&event.name);
        let pmu = name
            .core_pmu()
            .filter(|_| topology.splits_by_pmu && cluster == 0);
        let midr = pmu.map_or(topology.cluster_midr(cluster), |pmu| {
            topology.machine.of_pmu(pmu)
        });
        let core = midr.and_then(|midr| readings.engine.dataset(Role::Main).catalog.find(midr));
        let core_name = core.map_or(pmu.unwrap_or("").to_owned(), |core| core.name);
        let seconds =
            seconds_in(&event.unit, total.amount.fract() == 0.0).filter(|_| name.is_clock());
        let family = known.map_or(&*core_name, |(set, _)| &set.family);
        let counted = Counted {
            name: titled(&event.name, if cluster > 0 { family } else { "" }),
            names: names(&name, known, &architectural[0]),
            modifiers: name.scope,
            core: (cluster, pmu.map(str::to_owned)),
            core_name,
            unit: seconds.map_or(&*event.unit, |_| "msec").to_owned(),
            factor: seconds.map_or(1.0, |seconds| seconds * 1e3),
            total: *total,
            instructions: known.and_then(|(set, _)| instructions_beside(readings, set, counter)),
            seconds: readings.seconds_of_pass(readings.pass_of(counter)),
        };
        let id = (
            counted.names[0].clone(),
            counted.modifiers.clone(),
            counted.core.clone(),
        );
        let at = *seen.entry(id).or_insert(all.len());
        match all.get_mut(at) {
            None => all.push(counted),
            Some(first) if first.total.counted == 0 && total.counted > 0 => *first = counted,
            Some(_) => {}
        }
    }
    all
}

/// The instructions of a counter's own group or, failing that, of its execution.
fn instructions_beside(readings: &Readings, set: &EventSet, counter: u32) -> Option<f64> {
    let code = set.table.resolve(&EventName::parse("instructions"))?;
    let (own, totals) = (readings.run.counters[counter as usize], readings.totals());
    let counted = set.counters.get(&code)?.iter().filter_map(|&(other, _)| {
        let count = totals.get(&(other, set.cluster))?.value()?;
        (count > 0.0).then_some((readings.run.counters[other as usize], count))
    });
    let best = counted.min_by_key(|(other, _)| {
        (
            other.pass != own.pass,
            other.group != own.group,
            other.enabled.distance(own.enabled),
        )
    });
    best.map(|(_, count)| count)
}

/// Each event of this run, with each of the baseline's that it is set against, and then the rest of the baseline's.
///
/// Like meets like. An event that has no twin in its mode and on its core meets those that have none either.
fn matched<'c>(
    afters: &'c [Counted],
    befores: &'c [Counted],
) -> Vec<(Option<&'c Counted>, Option<&'c Counted>)> {
    let mut by_name = BTreeMap::<_, Vec<usize>>::new();
    for (at, before) in befores.iter().enumerate() {
        for name in order::distinct(&before.names) {
            by_name.entry((name, &before.unit)).or_default().push(at);
        }
    }
    let same = |after: &'c Counted| {
        let mut lists = after
            .names
            .iter()
            .filter_map(|name| by_name.get(&(name, &after.unit)));
        lists.next().into_iter().flatten().copied()
    };
    let twin = |after: &'c Counted| {
        same(after)
            .filter(|&at| {
                befores[at].modifiers == after.modifiers && befores[at].core_name == after.core_name
            })
            .min_by_key(|&at| befores[at].core != after.core)
    };
    let taken: BTreeSet<_> = afters.iter().filter_map(twin).collect();
    let (mut pairs, mut unmet) = (Vec::new(), BTreeSet::from_iter(0..befores.len()));
    for after in afters {
        let mut others: Vec<_> = match twin(after) {
            Some(at) => vec![at],
            None => same(after)
                .filter(|at| !taken.contains(at))
                .take(MOST_PARTNERS)
                .collect(),
        };
        if others
            .iter()
            .any(|&at| befores[at].modifiers == after.modifiers)
        {
            others.retain(|&at| befores[at].modifiers == after.modifiers);
        }
        pairs.extend(others.is_empty().then_some((Some(after), None)));
        for at in others {
            unmet.remove(&at);
            pairs.push((Some(after), Some(&befores[at])));
        }
    }
    pairs.extend(unmet.into_iter().map(|at| (None, Some(&befores[at]))));
    pairs
}

/// The instructions of the whole run, unless clusters or modes divide them.
fn instructions(readings: &Readings) -> Option<f64> {
    let sets = readings.event_sets().iter().filter(|set| set.leads);
    let mut totals = sets.filter_map(|set| {
        readings
            .total_of(set, set.table.resolve(&EventName::parse("instructions"))?)?
            .value()
    });
    totals
        .next()
        .filter(|&count| count > 0.0 && totals.next().is_none())
}

/// The whole of the baseline's run, since it has its own clock and thread ids.
fn baseline<'a>(readings: &Readings<'a>, params: &Params) -> Option<Readings<'a>> {
    let filter = readings
        .filter
        .during(None)
        .only(|it| ![THREAD, TID, PROCESS, PID].contains(&it));
    let source = Source {
        role: Role::Baseline,
        ..readings.source.clone()
    };
    let named = params.view.parse(parameter::BASELINE_RUN);
    shown_run(readings.engine, source, &filter, named)
}

/// A figure of the baseline and of this run, if both have it.
fn both(
    readings: &Readings,
    baseline: &Readings,
    figure: &dyn Fn(&Readings) -> Option<f64>,
) -> Option<(f64, f64)> {
    figure(baseline)
        .zip(figure(readings))
        .filter(|&(a, b)| a > 0.0 && b > 0.0)
}

/// With the choice of what they are divided by.
fn counts(readings: &Readings, baseline: &Readings, params: &Params) -> (Control, Vec<Pair>) {
    let both = |figure: &dyn Fn(&Readings) -> Option<f64>| both(readings, baseline, figure);
    let mut scales = [
        ("run", "Run", Some((1.0, 1.0))),
        ("second", "Second", both(&|readings| readings.seconds())),
        (
            "instructions",
            "1,000 instructions",
            both(&|readings| Some(instructions(readings)? / 1000.0)),
        ),
    ];
    // A part of one run is no match for all of another.
    if readings.intervals.len() < readings.run.intervals.len() {
        scales.rotate_left(1);
    }
    let per = params.choice(
        parameter::PER,
        scales
            .iter()
            .filter(|scale| scale.2.is_some())
            .map(|scale| (scale.0, scale.1)),
    );
    let (scale, divisors) = scales
        .iter()
        .find_map(|scale| Some((scale.1, scale.2.filter(|_| scale.0 == per.value)?)))
        .unwrap_or(("Run", (1.0, 1.0)));
    let figure = |counted: &Counted, divisor: f64| {
        let own = match &*per.value {
            "instructions" => counted.instructions.map(|count| count / 1000.0),
            "second" => counted.seconds,
            _ => None,
        };
        let divisor = own.unwrap_or(divisor) / counted.factor;
        let total = &counted.total;
        let value = total.value().map(|amount| amount / divisor);
        let cell = match value {
            Some(value) if divisor != 1.0 => Cell::number(value).noted(
                count_cell(total).tone(),
                format!("{} in all", format::number(total.amount * counted.factor)),
            ),
            _ => count_cell(total),
        };
        Figure {
            cell,
            value,
            error: total.error().map(|error| error / divisor),
            is_guess: total.is_guess(),
        }
    };
    let pair = |(after, before): (Option<&Counted>, Option<&Counted>)| {
        let first = after.or(before)?;
        let mut name = first.name.clone();
        if let Some(before) = before.filter(|before| before.core_name != first.core_name) {
            let core = Some(&*before.core_name).filter(|core| !core.is_empty());
            name += &format!(" (against {})", core.unwrap_or("all cores"));
        }
        if before.is_some_and(|before| before.modifiers != first.modifiers) {
            name += " (counted in different modes)";
        }
        Some(Pair {
            name,
            unit: format!("{} per {}", first.unit, scale.to_lowercase())
                .trim()
                .to_owned(),
            only_in: only_in(before.is_some(), after.is_some()),
            before: before.map(|it| figure(it, divisors.0)).unwrap_or_default(),
            after: after.map(|it| figure(it, divisors.1)).unwrap_or_default(),
            wants_more: None,
        })
    };
    let (afters, befores) = (events(readings), events(baseline));
    let mut pairs = Vec::from_iter(matched(&afters, &befores).into_iter().filter_map(pair));
    order::sort_by_key(&mut pairs, |pair| pair.only_in.is_some());
    (per, pairs)
}

fn panels(readings: &Readings, baseline: &Readings, params: &Params) -> Vec<Panel> {
    let both = |figure: &dyn Fn(&Readings) -> Option<f64>| both(readings, baseline, figure);
    let ((per, counts), metrics) = (
        counts(readings, baseline, params),
        metrics(readings, baseline),
    );
    let mut tiles = vec![
        Fact::new("Baseline", &baseline.counts.name).detail("all of its run, whatever is selected"),
    ];
    let change =
        |(before, after): (f64, f64)| format!("{:+.1}% against", 100.0 * (after - before) / before);
    if let Some(pair) = both(&|readings| readings.seconds()) {
        let length = |seconds: f64| format::duration((seconds * 1e9) as u64, TimeUnit::Nanoseconds);
        tiles.push(Fact::new("Counted for", length(pair.1)).detail(format!(
            "{} {}",
            change(pair),
            length(pair.0)
        )));
    }
    if let Some(pair) = both(&instructions) {
        tiles.push(
            Fact::new("Instructions", format::number(pair.1)).detail(format!(
                "{} {}",
                change(pair),
                format::number(pair.0)
            )),
        );
    }
    let mut head = Panel::new(
        "dump-baseline",
        "Counters against the baseline",
        Body::Tiles(tiles),
    );
    head.controls.push(picker(
        &readings.engine.dataset(Role::Main).catalog,
        &params.view,
        parameter::BASELINE_MIDR.name,
        parameter::BASELINE_MIDR.label,
        baseline.topology.machine.unplaced(),
    ));
    head.controls
        .extend(run_choice(baseline, params, parameter::BASELINE_RUN));
    let is_one_sided = |it: &&engine::Dimension| {
        readings.groups(it).is_some() != (baseline.filter.has(it) && baseline.groups(it).is_some())
    };
    let keys: Vec<_> = readings
        .filter
        .conditions
        .keys()
        .filter(is_one_sided)
        .map(|it| it.key)
        .collect();
    let one_sided = format!(
        "The filter on {} narrows only one of the two.",
        keys.join(" and ")
    );
    let mut notes = Vec::from_iter((!keys.is_empty()).then_some(&*one_sided));
    if baseline.topology.machine.is_borrowed() {
        notes.push("The baseline does not name its core, and is taken to be from the same one.");
    }
    if counts
        .iter()
        .chain(&metrics)
        .all(|pair| pair.is_noise().is_none())
    {
        notes.push("Single runs do not show their noise. Count both with perf stat -r 5 to see which changes exceed it.");
    }
    let mut panels = vec![head.note(notes.join(" "))];
    panels.extend((!metrics.is_empty()).then(|| {
        Panel::new(
            "metric-changes",
            "Metrics",
            table(params, "metric-changes", "Metric", &metrics),
        )
    }));
    panels.push(
        Panel::new(
            "count-changes",
            "Counts",
            table(params, "count-changes", "Event", &counts),
        )
        .control(per),
    );
    panels
}
