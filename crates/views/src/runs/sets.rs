//! Two sets of runs, compared. Each pair has the old side first. The types here are the JSON of `auxscope compare`.

use std::collections::{BTreeMap, BTreeSet};

use engine::compare::{Change, Estimate, Noise, is_testable};
use report::{Diagnostic, format, order};
use serde::Serialize;

use super::digest::{Digest, Figure};
use super::gate::{Gate, is_name_of};
use crate::setup;

#[derive(Clone)]
pub struct Set {
    pub name: String,
    pub runs: Vec<Digest>,
}

#[derive(Serialize)]
pub(super) struct Side {
    pub name: String,
    pub runs: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Verdict {
    Worse,
    Better,
    /// In a figure that has no better direction.
    Changed,
    WithinNoise,
    TooFewSamples,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub name: String,
    pub unit: String,
    pub old: f64,
    pub new: f64,
    /// Of `old`; absent where that is 0.
    pub change_percent: Option<f64>,
    pub noise_percent: Option<f64>,
    pub noise_from: Option<&'static str>,
    pub verdict: Verdict,
}

#[derive(Serialize)]
pub(super) struct Gated {
    #[serde(flatten)]
    pub row: Row,
    pub limit_percent: f64,
    pub failed: bool,
}

#[derive(Serialize)]
pub struct Compared {
    pub(super) old: Side,
    pub(super) new: Side,
    pub passed: bool,
    /// What makes the sides unlike, or their noise unknown.
    pub(super) caveats: Vec<String>,
    pub(super) gates: Vec<Gated>,
    pub(super) figures: Vec<Row>,
    /// The figure that `functions` are compared by.
    pub(super) cost: Option<String>,
    pub(super) functions: Vec<Row>,
    pub(super) diagnostics: Vec<Diagnostic>,
}

/// One figure, in the runs that have it.
struct Matched<'a> {
    first: &'a Figure,
    sides: [Vec<&'a Figure>; 2],
}

impl<'a> Matched<'a> {
    fn new(sets: &'a [Set; 2], name: &str) -> Result<Self, String> {
        let sides = sets
            .each_ref()
            .map(|set| Vec::from_iter(set.runs.iter().filter_map(|it| it.figures.get(name))));
        if let Some(at) = sides.iter().position(Vec::is_empty) {
            return Err(format!(
                "{} has no {name}; it has {}",
                sets[at].name,
                listed(names(&sets[at..=at]))
            ));
        }
        let first = sides[0][0];
        match sides.iter().flatten().find(|it| it.basis != first.basis) {
            Some(other) => Err(format!(
                "{name} does not compare: it is of {} in one run, and of {} in another",
                first.basis, other.basis
            )),
            None => Ok(Self { first, sides }),
        }
    }

    fn estimates(&self, function: Option<&str>) -> [Vec<Estimate>; 2] {
        let nothing = self.first.functions.values().next().map(|other| Estimate {
            error: other.error.map(|_| 0.0),
            samples: other.samples.map(|_| 0),
            ..Estimate::default()
        });
        let of_run = |it: &&Figure| match function {
            Some(name) => it
                .functions
                .get(name)
                .copied()
                .or(nothing.filter(|_| it.is_sum)),
            None => it.whole,
        };
        self.sides
            .each_ref()
            .map(|side| side.iter().filter_map(of_run).collect())
    }

    fn row(&self, name: &str, (change, source): (Change, Noise), wants_more: Option<bool>) -> Row {
        let percent =
            |amount: f64| Some(100.0 * amount / change.before.abs()).filter(|it| it.is_finite());
        Row {
            name: name.to_owned(),
            unit: self.first.unit.clone(),
            old: change.before,
            new: change.after,
            change_percent: percent(change.difference())
                .or((change.difference() == 0.0).then_some(0.0)),
            noise_percent: percent(change.noise).filter(|_| source != Noise::Unknown),
            noise_from: match source {
                Noise::Runs => Some("runs"),
                Noise::Sampling => Some("sampling"),
                Noise::Unknown => None,
            },
            verdict: match wants_more {
                _ if change.noise.is_infinite() => Verdict::TooFewSamples,
                _ if change.is_noise() => Verdict::WithinNoise,
                Some(more) if more == (change.difference() > 0.0) => Verdict::Better,
                Some(_) => Verdict::Worse,
                None => Verdict::Changed,
            },
        }
    }
}

fn names(sets: &[Set]) -> BTreeSet<&str> {
    let runs = sets.iter().flat_map(|it| &it.runs);
    runs.flat_map(|it| it.figures.keys())
        .map(String::as_str)
        .collect()
}

fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    match &Vec::from_iter(names)[..] {
        [] => "no figures".to_owned(),
        names => names.join(", "),
    }
}

/// The one figure that a name as typed stands for.
fn resolve<'a>(sets: &'a [Set; 2], typed: &str) -> Result<&'a str, String> {
    let all = names(sets);
    let found = Vec::from_iter(all.iter().copied().filter(|it| is_name_of(typed, it)));
    match (all.get(typed), &found[..]) {
        (Some(name), _) | (_, [name]) => Ok(name),
        (_, []) => Err(format!(
            "neither side has {typed}; they have {}",
            listed(all)
        )),
        _ => Err(format!(
            "{typed} could be {}; name one that both sides have",
            found.join(" or ")
        )),
    }
}

/// Whatever keeps a gate from being judged is an error, so that it is never a pass.
fn judge(sets: &[Set; 2], gate: &Gate, gates: usize) -> Result<Gated, String> {
    let has_functions = sets
        .iter()
        .flat_map(|it| &it.runs)
        .any(|it| it.cost.is_some());
    let (figure, function) = match (resolve(sets, &gate.name), gate.of_function()) {
        (Err(_), Some((figure, function))) if has_functions => {
            (resolve(sets, figure)?, Some(function))
        }
        (whole, _) => (whole?, None),
    };
    let matched = Matched::new(sets, figure)?;
    for (set, side) in sets.iter().zip(&matched.sides) {
        if let Some(function) =
            function.filter(|&name| !side.iter().any(|it| it.functions.contains_key(name)))
        {
            return Err(format!(
                "{} has no {figure} in a function {function}; it did not run, was inlined, or lacks its binary",
                set.name
            ));
        }
        if side.iter().any(|it| it.is_guess) {
            return Err(format!(
                "{figure} was counted too briefly in {}; count fewer events at once",
                set.name
            ));
        }
        if let Some(run) = set
            .runs
            .iter()
            .find(|it| it.is_incomplete && matched.first.is_sum)
        {
            return Err(format!(
                "{} has lost data, so its {figure} is too low; record it again",
                run.name
            ));
        }
    }
    let name = function.map_or(figure.to_owned(), |it| format!("{figure}@{it}"));
    let wants_more = gate.wants_more.or(matched.first.wants_more).ok_or_else(|| {
        format!("{figure} has no worse direction; write {name}=+{0} to fail on a rise, or {name}=-{0} on a fall", gate.percent)
    })?;
    let [old, new] = matched.estimates(function);
    let found = Change::of_runs([&old, &new], gates);
    let found = found.ok_or_else(|| {
        format!("a side has no {figure} for the whole run; name a function, as in {figure}@main")
    })?;
    if found.0.noise.is_infinite() {
        return Err(format!(
            "{name} has too few samples to judge; record for longer"
        ));
    }
    Ok(Gated {
        row: matched.row(&name, found, Some(wants_more)),
        limit_percent: gate.percent,
        failed: gate.is_failed_by(found.0, wants_more),
    })
}

/// Tests each of some figures, or of one's functions, allowing for their number. Real changes come first.
fn rows(all: Vec<(&str, &Matched, [Vec<Estimate>; 2])>, size: fn(&Row) -> f64) -> Vec<Row> {
    let tests = all
        .iter()
        .filter(|(.., [old, new])| !old.is_empty() && is_testable([old, new]))
        .count();
    let row = |(name, matched, [old, new]): &(&str, &Matched, [Vec<Estimate>; 2])| {
        Some(matched.row(
            name,
            Change::of_runs([old, new], tests)?,
            matched.first.wants_more,
        ))
    };
    let mut rows = Vec::from_iter(all.iter().filter_map(row));
    order::sort_by(&mut rows, |a, b| {
        b.is_real()
            .cmp(&a.is_real())
            .then(size(b).total_cmp(&size(a)))
    });
    rows
}

impl Row {
    pub(super) fn is_real(&self) -> bool {
        !matches!(self.verdict, Verdict::WithinNoise | Verdict::TooFewSamples)
    }
}

/// Each message once, with the first run that has it.
fn diagnostics(sets: &[Set; 2]) -> Vec<Diagnostic> {
    let mut runs = BTreeMap::<&str, (&Diagnostic, Vec<&str>)>::new();
    for run in sets.iter().flat_map(|it| &it.runs) {
        for it in &run.diagnostics {
            runs.entry(&it.message)
                .or_insert((it, Vec::new()))
                .1
                .push(&run.name);
        }
    }
    let one = |(it, mut names): (&Diagnostic, Vec<&str>)| {
        names.dedup();
        let more = match names.len() as u64 - 1 {
            0 => String::new(),
            others => format!(" and {}", format::counted(others, "other")),
        };
        Diagnostic {
            message: format!("{}{more}: {}", names[0], it.message),
            ..it.clone()
        }
    };
    runs.into_values().map(one).collect()
}

impl Compared {
    /// The error says why a gate cannot be judged, or that the sides have nothing in common.
    pub fn new(sets: [Set; 2], gates: &[Gate]) -> Result<Self, String> {
        let gates = gates
            .iter()
            .map(|it| judge(&sets, it, gates.len()))
            .collect::<Result<Vec<_>, _>>()?;
        let matched = BTreeMap::from_iter(
            names(&sets)
                .into_iter()
                .filter_map(|it| Some((it, Matched::new(&sets, it).ok()?))),
        );
        if matched.is_empty() {
            let [old, new] = sets.each_ref().map(|it| {
                order::distinct(
                    it.runs
                        .iter()
                        .flat_map(|run| run.setup.0.get(&setup::Aspect::Events))
                        .map(String::as_str),
                )
            });
            return Err(format!(
                "the sides have nothing in common: {} has {}, and {} has {}",
                sets[0].name,
                listed(old),
                sets[1].name,
                listed(new)
            ));
        }
        // A guess is not compared, and an event's count is the same as its `period`.
        let shown = matched.iter().filter(|(name, it)| {
            **name != "period" && !it.sides.iter().flatten().any(|it| it.is_guess)
        });
        let whole = shown.map(|(&name, it)| (name, it, it.estimates(None)));
        let figures = rows(whole.collect(), |it| {
            it.change_percent.map_or(f64::INFINITY, f64::abs)
        });
        let mut costs = sets
            .iter()
            .flat_map(|it| &it.runs)
            .filter_map(|it| it.cost.as_deref());
        let cost = costs.next().filter(|&first| costs.all(|it| it == first));
        let functions = cost
            .and_then(|it| matched.get(it))
            .map_or(Vec::new(), |cost| {
                let names = order::distinct(
                    cost.sides
                        .iter()
                        .flatten()
                        .flat_map(|it| it.functions.keys()),
                );
                let each = names
                    .into_iter()
                    .map(|name| (&**name, cost, cost.estimates(Some(name))));
                rows(each.collect(), |it| (it.new - it.old).abs())
            });
        let setups = sets
            .each_ref()
            .map(|set| Vec::from_iter(set.runs.iter().map(|it| &it.setup)));
        let mut caveats = setup::differences([&setups[0], &setups[1]], ["the old runs", "the new"]);
        let judged = || {
            gates
                .iter()
                .map(|it| &it.row)
                .chain(figures.iter().filter(|_| gates.is_empty()))
        };
        if judged().any(|it| it.noise_from.is_none()) {
            caveats.push("Single runs do not show their noise, so any change counts. Give each side a folder of five runs or more.".to_owned());
        } else if judged().any(|it| it.noise_from == Some("sampling")) {
            caveats.push("Single runs show only their sampling noise, and runs vary for other reasons too. Give each side a folder of five runs or more.".to_owned());
        }
        let [old, new] = sets.each_ref().map(|set| Side {
            name: set.name.clone(),
            runs: set.runs.iter().map(|it| it.name.clone()).collect(),
        });
        Ok(Self {
            old,
            new,
            passed: !gates.iter().any(|it| it.failed),
            caveats,
            cost: cost.filter(|_| !functions.is_empty()).map(str::to_owned),
            diagnostics: diagnostics(&sets),
            gates,
            figures,
            functions,
        })
    }
}
