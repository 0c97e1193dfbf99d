//! Several runs of one program, together, and the one that is unlike the rest.

use std::collections::{BTreeMap, BTreeSet};

use engine::dimension::FUNCTION;
use model::Dataset;
use report::{Body, Cell, Diagnostic, Link, Panel, TableBuilder, Tone, format, parameter};

use super::digest::{Digest, Figure};
use super::setup::{self, Aspect};
use crate::origin::shown_run;
use crate::params::Params;

/// A run is odd if it lies so many times as far from the median as the others do, and as sampling would put it.
const TIMES_USUAL: f64 = 4.0;
/// It must also differ by this share of its profile, or by this part of a rate.
const LEAST_SHIFT: f64 = 0.05;
const LEAST_CHANGE: f64 = 0.2;
const RATES: [(&str, &str); 5] = [
    ("mean_latency", "Mean latency"),
    ("l1_miss", "L1 miss"),
    ("llc_miss", "LLC miss"),
    ("mispredict", "Mispredict"),
    ("ipc", "IPC"),
];

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => 0.0,
        len => values[(len - 1) / 2].midpoint(values[len / 2]),
    }
}

/// Whether one of some distances from a median stands out. Two runs cannot say which of them is odd.
fn stands_out(distance: f64, all: &[f64], noise: f64, least: f64) -> bool {
    all.len() >= 3
        && distance >= least
        && distance > TIMES_USUAL * median(all.iter().copied()).max(noise)
}

/// The runs that have one cost, by their places among all.
struct Profiles<'a> {
    cost: &'a str,
    runs: BTreeMap<usize, &'a Figure>,
    /// Each function's median share.
    usual: BTreeMap<&'a str, f64>,
}

/// How a run's profile differs from the usual one.
struct Shift<'a> {
    /// The share of it that would have to move, and what sampling alone would move.
    distance: f64,
    noise: f64,
    /// The function whose share differs most.
    function: &'a str,
}

fn share(run: &Figure, function: &str) -> f64 {
    run.functions
        .get(function)
        .zip(run.whole)
        .map_or(0.0, |(own, all)| own.value / all.value)
}

impl<'a> Profiles<'a> {
    fn new(all: &'a [Digest]) -> Option<Self> {
        let cost = all.iter().find_map(|it| it.cost.as_deref())?;
        let figure = |run: &'a Digest| {
            run.figures.get(cost).filter(|it| {
                run.cost.as_deref() == Some(cost) && it.whole.is_some_and(|it| it.value > 0.0)
            })
        };
        let runs = BTreeMap::from_iter(
            all.iter()
                .enumerate()
                .filter_map(|(at, run)| Some((at, figure(run)?))),
        );
        let names = BTreeSet::from_iter(runs.values().flat_map(|it| it.functions.keys()));
        let usual = names
            .into_iter()
            .map(|name| (&**name, median(runs.values().map(|run| share(run, name)))))
            .collect();
        Some(Self { cost, runs, usual })
    }

    fn shift(&self, run: &Figure) -> Shift<'a> {
        let samples = run
            .whole
            .and_then(|it| it.samples)
            .map_or(f64::INFINITY, |it| it as f64);
        let gaps = || {
            self.usual
                .iter()
                .map(|(&name, usual)| (name, (share(run, name) - usual).abs()))
        };
        let error = |(name, usual): (&&str, &f64)| (usual.max(share(run, name)) / samples).sqrt();
        Shift {
            distance: gaps().map(|it| it.1).sum::<f64>() / 2.0,
            noise: self.usual.iter().map(error).sum::<f64>() / 2.0,
            function: gaps()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map_or("", |it| it.0),
        }
    }
}

/// For each run, what is odd about it.
fn oddities(
    all: &[Digest],
    profiles: &Profiles,
    shifts: &BTreeMap<usize, Shift>,
) -> Vec<Vec<String>> {
    let mut found = vec![Vec::new(); all.len()];
    let distances = Vec::from_iter(shifts.values().map(|it| it.distance));
    for (&run, it) in shifts
        .iter()
        .filter(|it| stands_out(it.1.distance, &distances, it.1.noise, LEAST_SHIFT))
    {
        let [own, usual] = [
            share(profiles.runs[&run], it.function),
            profiles.usual[it.function],
        ]
        .map(format::percent);
        found[run].push(format!("{} has {own}, against {usual}", it.function));
    }
    for (name, title) in RATES {
        let values = Vec::from_iter(
            shifts
                .keys()
                .filter_map(|&run| Some((run, all[run].figures.get(name)?.whole?))),
        );
        let usual = median(values.iter().map(|it| it.1.value));
        let distances = Vec::from_iter(values.iter().map(|it| (it.1.value - usual).abs()));
        for ((run, it), &distance) in values.iter().zip(&distances) {
            if stands_out(
                distance,
                &distances,
                it.error.unwrap_or(0.0),
                LEAST_CHANGE * usual,
            ) {
                let unit = if all[*run].figures[name].unit == "%" {
                    "%"
                } else {
                    ""
                };
                found[*run].push(format!(
                    "{title} is {}{unit}, against {}{unit}",
                    format::number(it.value),
                    format::number(usual)
                ));
            }
        }
    }
    found
}

/// A report has numbers in place of the hosts' names.
fn hosts(dataset: &Dataset) -> Vec<String> {
    let names = Vec::from_iter(
        dataset
            .runs
            .iter()
            .map(|it| it.1.header.features.hostname.clone().unwrap_or_default()),
    );
    let stand_in = |name: &String| {
        format!(
            "host {}",
            names.iter().position(|it| it == name).unwrap_or(0)
        )
    };
    if dataset.hides_quotes {
        names.iter().map(stand_in).collect()
    } else {
        names
    }
}

/// `all` has a digest for each of the dataset's runs.
pub fn panels(dataset: &Dataset, all: &[Digest], params: &Params) -> Vec<Panel> {
    let Some(profiles) = Profiles::new(all) else {
        return vec![Panel::new(
            "runs",
            "",
            Body::Text("These captures have no samples or calls.".to_owned()),
        )];
    };
    let shifts = BTreeMap::from_iter(
        profiles
            .runs
            .iter()
            .map(|(&run, it)| (run, profiles.shift(it))),
    );
    let (odd, hosts) = (oddities(all, &profiles, &shifts), hosts(dataset));
    let mut order = Vec::from_iter(0..all.len());
    order.sort_by_key(|&run| odd[run].is_empty());
    let figure = |row: usize, name: &str| {
        all[order[row]]
            .figures
            .get(name)?
            .whole
            .map(|it| Cell::number(it.value))
    };
    let core = |row: usize| {
        all[order[row]]
            .setup
            .0
            .get(&Aspect::Core)
            .map_or("", String::as_str)
    };
    let mut builder = TableBuilder::new(all.len())
        .text("Run", |row| &*all[order[row]].name)
        .text("Host", |row| &*hosts[order[row]])
        .text("Core", core)
        .only_if((1..all.len()).any(|row| core(row) != core(0)))
        .number(profiles.cost, "", |row| figure(row, profiles.cost))
        .number("Shift", "", |row| {
            shifts
                .get(&order[row])
                .map(|it| Cell::Labelled(100.0 * it.distance, format::percent(it.distance)))
        })
        .help("The share of its profile that lies in other functions than the median's");
    for (name, title) in RATES {
        let unit = all.iter().find_map(|it| Some(&*it.figures.get(name)?.unit));
        builder = builder
            .number(title, unit.unwrap_or(""), move |row| figure(row, name))
            .only_if(unit.is_some());
    }
    let builder = builder
        .text("Odd", |row| {
            Cell::Text(odd[order[row]].first().cloned().unwrap_or_default())
                .noted(Tone::Worse, odd[order[row]].join("\n"))
        })
        .only_if(odd.iter().any(|it| !it.is_empty()))
        .marked(|row| Some(order[row]) == shown_run(dataset))
        .link(|row| {
            Link::to(parameter::TAB, "overview").and(parameter::CAPTURE, order[row].to_string())
        });
    let verdict = match odd.iter().filter(|it| !it.is_empty()).count() {
        0 if shifts.len() < 3 => "It takes three runs to tell an odd one.".to_owned(),
        0 => "No run stands out.".to_owned(),
        1 => format!(
            "Run {} is the odd one: {}.",
            order[0],
            odd[order[0]].join("; ")
        ),
        count => format!("{count} runs stand out, and are listed first."),
    };
    let note = format!(
        "{verdict} The other tabs show the marked run. Filters on time, CPU, thread and addresses do not apply here."
    );
    let choice = params.choice(
        parameter::CAPTURE,
        all.iter()
            .enumerate()
            .map(|(run, it)| (run.to_string(), &it.name)),
    );
    let mut panels = Vec::from_iter(caveats(all, &profiles));
    panels.push(
        Panel::new("runs", "Runs", params.table("runs", &builder))
            .note(note)
            .control(choice),
    );
    panels.push(together(&profiles, params));
    panels
}

fn caveats(all: &[Digest], profiles: &Profiles) -> Option<Panel> {
    let periods = setup::unlike(&all.iter().map(|it| it.setup.clone()).collect());
    let mut texts = Vec::from_iter(
        periods
            .into_iter()
            .map(|(subject, values)| format!("The {subject} differ: {values}.")),
    );
    for (run, it) in all.iter().enumerate() {
        texts.extend(
            (!profiles.runs.contains_key(&run))
                .then(|| format!("Run {} has no {}, and is left out.", it.name, profiles.cost)),
        );
        texts.extend(
            it.is_incomplete
                .then(|| format!("Run {} has lost data.", it.name)),
        );
    }
    let findings = Vec::from_iter(texts.into_iter().map(|it| Diagnostic::warning(it).into()));
    (!findings.is_empty()).then(|| Panel::new("run-caveats", "", Body::Findings(findings)))
}

fn together(profiles: &Profiles, params: &Params) -> Panel {
    let sum = |name: &str| {
        profiles
            .runs
            .values()
            .filter_map(|it| it.functions.get(name))
            .map(|it| it.value)
            .sum::<f64>() as u64
    };
    let rows = Vec::from_iter(profiles.usual.keys().map(|&name| (name, sum(name))));
    let (rows, whole) = (
        &rows,
        rows.iter().map(|it| it.1).fold(0, u64::saturating_add),
    );
    let shares = |row: usize| {
        profiles
            .runs
            .iter()
            .map(move |(&run, it)| (share(it, rows[row].0), run))
    };
    let most = |row: usize| {
        shares(row)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or_default()
    };
    let percent = |share: f64| Cell::Labelled(100.0 * share, format::percent(share));
    let builder = TableBuilder::new(rows.len())
        .code("Function", |row| rows[row].0)
        .number("Share", "", |row| Cell::Portion(rows[row].1, whole))
        .sorted()
        .number(profiles.cost, "", |row| rows[row].1)
        .number("Least", "", |row| {
            percent(shares(row).map(|it| it.0).fold(1.0, f64::min))
        })
        .help("Its share of the run where that is least")
        .number("Median", "", |row| percent(profiles.usual[rows[row].0]))
        .number("Most", "", |row| percent(most(row).0))
        .number("Most in run", "", |row| most(row).1 as u64)
        .link(|row| Link::to(FUNCTION.key, rows[row].0))
        .searchable();
    Panel::new(
        "all-runs",
        "All runs together",
        params.table("all-runs", &builder),
    )
    .note("Functions match by name.")
}
