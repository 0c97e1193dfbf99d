//! The tables of several runs: each with what is odd about it, and their functions together.

use engine::dimension::FUNCTION;
use report::{Body, Cell, Diagnostic, Link, Panel, TableBuilder, Tone, format, order, parameter};

use super::digest::Digest;
use super::odd::{RATES, Runs, Spread, rate_text};
use crate::params::Params;
use crate::setup::Aspect;

fn percent(share: f64) -> Cell {
    Cell::Labelled(100.0 * share, format::percent(share))
}

/// `shown` is the run that the other tabs show, if they show one.
pub fn of_digests(all: &[Digest], shown: Option<usize>, params: &Params) -> Vec<Panel> {
    let mut runs = Runs::default();
    all.iter().for_each(|it| runs.add(it.clone()));
    let mut panels = panels(&runs, shown, params);
    for panel in panels.iter_mut().filter(|it| it.id == "runs") {
        panel.note += " A double click shows a run alone. Filters on time, CPU, thread, run and addresses do not apply here.";
    }
    panels
}

pub fn panels(runs: &Runs, shown: Option<usize>, params: &Params) -> Vec<Panel> {
    let Some(cost) = &runs.cost else {
        let text = Body::Text("These captures have no samples or calls.".to_owned());
        return vec![Panel::new("no-runs", "", text)];
    };
    let spread = runs.spread();
    let tables = [
        each(runs, cost, &spread, shown, params),
        together(runs, cost, &spread, params),
    ];
    caveats(runs, cost, &spread)
        .into_iter()
        .chain(tables)
        .collect()
}

fn each(runs: &Runs, cost: &str, spread: &Spread, shown: Option<usize>, params: &Params) -> Panel {
    let (all, odd) = (&runs.all, &spread.oddities);
    let mut order = Vec::from_iter(0..all.len());
    order::sort_by_key(&mut order, |&run| odd[run].is_empty());
    let figure =
        |row: usize, name: &str| all[order[row]].figures.get(name)?.whole.map(|it| it.value);
    let core = |row: usize| {
        all[order[row]]
            .setup
            .0
            .get(&Aspect::Core)
            .map_or("", String::as_str)
    };
    let mut builder = TableBuilder::new(all.len())
        .text("Run", |row| &*all[order[row]].name)
        .text("Host", |row| all[order[row]].host.clone())
        .text("Core", core)
        .only_if((1..all.len()).any(|row| core(row) != core(0)))
        .number(cost, "", |row| figure(row, cost).map(Cell::number))
        .number("Shift", "", |row| spread.shifts[order[row]].map(percent))
        .help("The share of its profile that lies in other functions than the median's");
    for (name, title) in RATES {
        let unit = all.iter().find_map(|it| Some(&*it.figures.get(name)?.unit));
        let cell = move |row: usize| {
            figure(row, name).map(|it| Cell::Labelled(it, rate_text(it, unit.unwrap_or(""))))
        };
        builder = builder
            .number(title, unit.filter(|&it| it != "%").unwrap_or(""), cell)
            .only_if(unit.is_some());
    }
    let builder = builder
        .text("Odd", |row| {
            let all = &odd[order[row]];
            Cell::Text(all.first().cloned().unwrap_or_default()).noted(Tone::Worse, all.join("\n"))
        })
        .only_if(odd.iter().any(|it| !it.is_empty()))
        .marked(|row| Some(order[row]) == shown)
        .link(|row| {
            let link = Link::to(parameter::TAB, "overview")
                .and(parameter::CAPTURE, order[row].to_string());
            link.and(parameter::TIME, "").and(parameter::ZOOM, "")
        });
    let verdict = match odd.iter().filter(|it| !it.is_empty()).count() {
        0 if runs.profiles.len() < 3 => "It takes three runs to tell an odd one.".to_owned(),
        0 => "No run stands out.".to_owned(),
        1 => format!(
            "Run {} is the odd one: {}.",
            all[order[0]].name,
            odd[order[0]].join("; ")
        ),
        count => format!("{count} runs stand out, and are listed first."),
    };
    Panel::new("runs", "Runs", params.table("runs", &builder)).note(verdict)
}

fn caveats(runs: &Runs, cost: &str, spread: &Spread) -> Option<Panel> {
    let mut all = runs.caveats();
    for (run, shift) in runs.all.iter().zip(&spread.shifts) {
        let texts = [
            shift
                .is_none()
                .then(|| format!("Run {} has no {cost}, and is left out.", run.name)),
            run.is_incomplete
                .then(|| format!("Run {} has lost data.", run.name)),
        ];
        all.extend(texts.into_iter().flatten().map(Diagnostic::warning));
    }
    let findings = Vec::from_iter(all.into_iter().map(Into::into));
    (!findings.is_empty()).then(|| Panel::new("run-caveats", "", Body::Findings(findings)))
}

fn together(runs: &Runs, cost: &str, spread: &Spread, params: &Params) -> Panel {
    let names = &runs.functions.values;
    let sum = |function: usize| {
        runs.profiles
            .iter()
            .map(|it| it.cost(function))
            .sum::<f64>() as u64
    };
    let sums = Vec::from_iter((0..names.len()).map(sum));
    let whole = sums.iter().copied().fold(0, u64::saturating_add);
    let shares = |row: usize| runs.profiles.iter().map(move |it| (it.share(row), it.run));
    let most = |row: usize| {
        shares(row)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or_default()
    };
    let builder = TableBuilder::new(names.len())
        .code("Function", |row| &*names[row])
        .number("Share", "", |row| Cell::Portion(sums[row], whole))
        .sorted()
        .number(cost, "", |row| sums[row])
        .number("Least", "", |row| {
            percent(shares(row).map(|it| it.0).fold(1.0, f64::min))
        })
        .help("Its share of the run where that is least")
        .number("Median", "", |row| percent(spread.usual[row]))
        .number("Most", "", |row| percent(most(row).0))
        .text("Most in run", |row| &*runs.all[most(row).1].name)
        .link(|row| Link::to(FUNCTION.key, &names[row]))
        .searchable();
    Panel::new(
        "all-runs",
        "Functions over the runs",
        params.table("all-runs", &builder),
    )
    .note("Functions match by name.")
}
