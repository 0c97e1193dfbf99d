//! Metrics beyond the Arm core: Intel's top-down slots, the CMN mesh and memory controllers.
//!
//! No MIDR chooses these. The names of a dump's events do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use crate::formula::Operand;
use crate::{Event, EventName, Formula, Input, Metric, Node, Table, data, topdown};

const CHECKED: &str = "a test reads every line of platform.txt";
/// perf scales Intel's counts of 64-byte lines to MiB.
const LINES_PER_MIB: f64 = (1 << 20) as f64 / 64.0;

/// PMUs of one design.
struct Family {
    is_core: bool,
    /// What their names start with.
    pmus: Vec<&'static str>,
    /// Each with its spellings. An index here is the code in the formulas.
    operands: Vec<(&'static str, Vec<&'static str>)>,
    metrics: Vec<Metric>,
}

static FAMILIES: LazyLock<Vec<Family>> = LazyLock::new(|| {
    let (mut families, mut descriptions) = (Vec::new(), BTreeMap::new());
    for line in data::lines(data::text!("platform.txt")) {
        let mut words = line.trim_end_matches(']').split(' ');
        let first = words.next().expect(CHECKED);
        if first.starts_with('[') {
            families.push(Family {
                is_core: first == "[core",
                pmus: words.collect(),
                operands: Vec::new(),
                metrics: Vec::new(),
            });
            continue;
        }
        let family = families.last_mut().expect(CHECKED);
        if first == "=" {
            (family.operands).push((words.next().expect(CHECKED), words.collect()));
            continue;
        }
        let cells: Vec<_> = line.split('\t').collect();
        let operand = |name: &str| match family.operands.iter().position(|it| it.0 == name) {
            Some(code) => Some(Operand::Input(Input::Event(code as u32))),
            None => (name == "duration_time").then_some(Operand::Input(Input::Duration)),
        };
        let formula = Formula::compile(cells[1], &operand).expect(CHECKED);
        let spelt = |piece: &str| {
            let name = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
            let own = family.operands.iter().find(|it| it.0 == name);
            own.map_or(piece.into(), |own| piece.replacen(name, own.1[0], 1))
        };
        family.metrics.push(Metric {
            name: cells[0].into(),
            groups: vec![if family.is_core { "Topdown" } else { "Memory" }.into()],
            unit: cells[2].into(),
            description: (*descriptions.entry(cells[0]).or_insert_with(|| cells[3])).into(),
            text: (cells[1].split_inclusive([' ', '(']).map(spelt)).collect(),
            formula,
        });
    }
    families
});

/// One of a dump's events in the sum that makes an input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    /// The index among the events given to [`bind`].
    pub event: usize,
    /// Undoes the unit that perf printed it in.
    pub factor: f64,
}

/// A metric tied to the events of one dump.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The codes in its formula mean nothing outside this binding.
    pub metric: &'static Metric,
    /// The kind of core on a hybrid, such as `cpu_atom`, or the uncore PMU without its number.
    pub pmu: Option<String>,
    /// As in [`EventName::scope`].
    pub scope: String,
    /// For each of the formula's inputs, what to add up. Empty for the elapsed time.
    pub inputs: Vec<Vec<Term>>,
    family: usize,
}

impl Table {
    /// A table of the metrics of some bindings, in their order. They must be of one PMU.
    pub fn of_bindings(bindings: &[Binding]) -> Self {
        let family = bindings.first().map(|it| &FAMILIES[it.family]);
        let operands = family.iter().flat_map(|it| &it.operands);
        let event = |((_, spellings), code): (&(_, Vec<&str>), u32)| Event {
            code,
            mnemonic: spellings[0].into(),
            description: String::new(),
        };
        let name = match family {
            Some(family) if !family.is_core => family.pmus[0],
            _ => "Intel top-down",
        };
        Self::plain(
            name,
            operands.zip(0..).map(event).collect(),
            bindings.iter().map(|it| it.metric.clone()).collect(),
        )
    }
}

impl Binding {
    /// Whether it is about a core, and not about what the cores share.
    pub fn is_core(&self) -> bool {
        FAMILIES[self.family].is_core
    }

    /// The value over `seconds`, given each event's count in that time. `None` if any is lacking.
    pub fn evaluate(
        &self,
        count: impl Fn(usize) -> Option<f64>,
        seconds: Option<f64>,
    ) -> Option<f64> {
        let value = |terms: &Vec<Term>| match terms[..] {
            [] => seconds,
            _ => (terms.iter().map(|it| Some(count(it.event)? * it.factor))).sum(),
        };
        let values: Option<Vec<_>> = self.inputs.iter().map(value).collect();
        self.metric.formula.evaluate(&values?)
    }
}

/// The events found for one operand: by the rank of their spelling, then by PMU instance.
type Found<'a> = BTreeMap<usize, BTreeMap<Option<&'a str>, Term>>;

/// Every metric that events with these names and units allow.
pub fn bind<'a>(events: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Binding> {
    let events: Vec<_> = (events.into_iter())
        .map(|(name, unit)| (EventName::parse(name), unit))
        .collect();
    let mut bindings = Vec::new();
    for (index, family) in FAMILIES.iter().enumerate() {
        for ((pmu, scope), found) in family.find(&events) {
            let mut bound = BTreeSet::new();
            for metric in &family.metrics {
                if let Some(inputs) = inputs(metric, &found)
                    && bound.insert(&metric.name)
                {
                    bindings.push(Binding {
                        metric,
                        pmu: pmu.map(Into::into),
                        scope: scope.into(),
                        inputs,
                        family: index,
                    });
                }
            }
        }
    }
    bindings
}

impl Family {
    /// For each PMU and scope that is kept apart, what each operand has.
    fn find<'a>(
        &self,
        events: &'a [(EventName, &str)],
    ) -> BTreeMap<(Option<&'a str>, &'a str), Vec<Found<'a>>> {
        let mut all = BTreeMap::new();
        for (event, (name, unit)) in events.iter().enumerate() {
            let is_own = |pmu: &str| self.pmus.iter().any(|start| pmu.starts_with(start));
            let Some(term) = name.term().filter(|_| name.pmu.is_none_or(is_own)) else {
                continue;
            };
            let factor = match *unit {
                "" => 1.0,
                "MiB" => LINES_PER_MIB,
                _ => continue,
            };
            let (pmu, instance) = match self.is_core {
                true => (name.pmu.filter(|pmu| *pmu != "cpu"), None),
                false => (Some(self.pmus[0]), name.pmu),
            };
            for (code, (_, spellings)) in self.operands.iter().enumerate() {
                let rank = (spellings.iter()).position(|it| it.eq_ignore_ascii_case(term));
                if let Some(rank) = rank {
                    let found = (all.entry((pmu, name.scope.as_str())))
                        .or_insert_with(|| vec![Found::new(); self.operands.len()]);
                    let instances = found[code].entry(rank).or_default();
                    instances.entry(instance).or_insert(Term { event, factor });
                }
            }
        }
        all
    }
}

/// One spelling of each input, on the instances that all inputs have.
fn inputs(metric: &Metric, found: &[Found]) -> Option<Vec<Vec<Term>>> {
    let best = |code: u32| found[code as usize].values().next();
    let all: Vec<_> = metric.formula.events().map(best).collect::<Option<_>>()?;
    // perf has already added up the instances of a PMU that is named without a number.
    let is_total = |pmu: &Option<&str>| pmu.is_none_or(|it| !it.contains(char::is_numeric));
    let has_totals = all.iter().all(|instances| instances.keys().any(is_total));
    let terms = |input: &Input| {
        let Input::Event(code) = *input else {
            return Some(Vec::new());
        };
        let mut instances = best(code)?.iter();
        if has_totals {
            return Some(vec![*instances.find(|(pmu, _)| is_total(pmu))?.1]);
        }
        let shared = instances.filter(|(pmu, _)| all.iter().all(|it| it.contains_key(*pmu)));
        Some(Vec::from_iter(shared.map(|(_, term)| *term))).filter(|terms| !terms.is_empty())
    };
    metric.formula.inputs().iter().map(terms).collect()
}

/// Intel's first two top-down levels, whose metrics [`bind`] finds.
pub fn intel_topdown() -> Vec<Node> {
    topdown::tree(&Table::generic(), &FAMILIES[0].metrics)
}

/// The argument of `perf stat -e` for Intel's first level, from Ice Lake on, or for both levels,
/// from Golden Cove on. `pmu` is the kind of core on a hybrid. Its small cores get the first level.
pub fn intel_topdown_events(pmu: Option<&str>, both_levels: bool) -> String {
    let operands = match (pmu, both_levels) {
        (Some("cpu_atom"), _) => 1..5,
        (_, false) => 0..5,
        (_, true) => 0..9,
    };
    let names = FAMILIES[0].operands[operands].iter().map(|(_, spellings)| {
        pmu.map_or(spellings[0].into(), |pmu| {
            format!("{pmu}/{}/", spellings[0])
        })
    });
    format!("{{{}}}", names.collect::<Vec<_>>().join(","))
}
