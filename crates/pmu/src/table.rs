//! The events and metrics of one core at one revision.

use std::collections::HashMap;

use units::order;

use crate::data::{self, Definition};
use crate::formula::Operand;
use crate::{Core, Event, EventName, Formula, FormulaError, Input};

/// A figure computed from counts.
#[derive(Clone, Debug)]
pub struct Metric {
    /// Such as `frontend_bound`.
    pub name: String,
    /// Such as `Topdown_L1`.
    pub groups: Vec<String>,
    /// Such as `percent of slots`. Can be empty.
    pub unit: String,
    /// One line.
    pub description: String,
    /// The formula as written.
    pub text: String,
    /// The formula, ready to evaluate.
    pub formula: Formula,
}

/// Where a table's events come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// A list for this very core.
    Core,
    /// Every event that the Arm architecture names. The core may lack any of them.
    Architectural,
    /// perf's generic names, for x86 and others. The codes mean nothing to hardware.
    Generic,
}

/// The events and metrics of one core at one revision. [`crate::Catalog`] finds the right one.
#[derive(Clone, Debug)]
pub struct Table {
    /// For an unknown part the id is `unknown`; with no part at all, `architectural` or `generic`.
    pub core: Core,
    /// How far the events can be trusted to exist.
    pub basis: Basis,
    /// The revisions covered, such as `r0p0–r0p2` or `r0p3 and later`; `None` when the part has one table.
    pub revisions: Option<String>,
    /// Sorted by code.
    pub events: Vec<Event>,
    /// The vendor's, then ours.
    pub metrics: Vec<Metric>,
    /// The vendor's metrics whose formulas could not be used. Empty for a built-in table.
    pub rejected: Vec<(String, FormulaError)>,
    by_mnemonic: HashMap<String, usize>,
}

/// A name that selects no metric.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{core} has no metric or group `{name}`; its groups are {}", groups.join(", "))]
pub struct UnknownMetric {
    /// The name asked for.
    pub name: String,
    /// The core's display name.
    pub core: String,
    /// What could be asked for instead.
    pub groups: Vec<String>,
}

impl Table {
    /// For an Arm core of which nothing is known.
    pub fn architectural() -> Self {
        let core = Core {
            id: "architectural".into(),
            name: "Architectural events".into(),
            ..Core::default()
        };
        Self::new(core, Vec::new(), Vec::new())
    }

    /// For any CPU, through perf's generic event names.
    pub fn generic() -> Self {
        let core = Core {
            id: "generic".into(),
            name: "Generic events".into(),
            ..Core::default()
        };
        Self::new(core, Vec::new(), Vec::new())
    }

    /// Of no core, with events that are spelt as perf has them.
    pub(crate) fn plain(name: &str, events: Vec<Event>, metrics: Vec<Metric>) -> Self {
        Self {
            core: Core {
                name: name.into(),
                ..Core::default()
            },
            basis: Basis::Generic,
            revisions: None,
            events,
            metrics,
            rejected: Vec::new(),
            by_mnemonic: HashMap::new(),
        }
    }

    /// With no events given, falls back to the architecture's or, where those do not hold, to perf's.
    pub(crate) fn new(core: Core, events: Vec<Event>, vendor: Vec<Definition>) -> Self {
        const APPLE: u8 = 0x61;
        let (basis, mut events) = if !events.is_empty() {
            (Basis::Core, events)
        } else if core.id == "generic" || core.implementer == APPLE {
            (Basis::Generic, data::events("generic"))
        } else {
            (Basis::Architectural, data::common_events().to_vec())
        };
        order::sort_by_key(&mut events, |event| event.code);
        events.dedup_by_key(|event| event.code);
        let named = events
            .iter()
            .enumerate()
            .filter(|(_, event)| !event.mnemonic.is_empty());
        let by_mnemonic = named
            .map(|(index, event)| (event.mnemonic.clone(), index))
            .collect();
        let own = data::common_metrics(&if basis == Basis::Generic {
            vec!["generic"]
        } else {
            vec!["*", &core.id]
        });
        let mut table = Self {
            core,
            basis,
            revisions: None,
            events,
            metrics: Vec::new(),
            rejected: Vec::new(),
            by_mnemonic,
        };

        let texts: HashMap<_, _> = own
            .iter()
            .chain(&vendor)
            .map(|d| (d.name.as_str(), d.formula.as_str()))
            .collect();
        for (index, definition) in vendor.iter().chain(&own).enumerate() {
            let ours = index >= vendor.len();
            if ours && table.metric(&definition.name).is_some() {
                continue;
            }
            match Formula::compile(&definition.formula, &|name| table.operand(name, &texts)) {
                Ok(formula) => {
                    let Definition {
                        name,
                        groups,
                        formula: text,
                        unit,
                        description,
                    } = definition.clone();
                    table.metrics.push(Metric {
                        name,
                        groups,
                        unit,
                        description,
                        text,
                        formula,
                    });
                }
                Err(_) if ours => {}
                Err(error) => table.rejected.push((definition.name.clone(), error)),
            }
        }
        table
    }

    fn operand<'a>(&self, name: &str, metrics: &HashMap<&str, &'a str>) -> Option<Operand<'a>> {
        let constant =
            |value: Option<f64>, input| value.map_or(Operand::Input(input), Operand::Constant);
        Some(match name {
            "duration_time" => Operand::Input(Input::Duration),
            "cpu_time" => Operand::Input(Input::CpuTime),
            "#slots" => constant(self.core.slots.map(f64::from), Input::Slots),
            "#sve_bits" => constant(self.core.sve_bits.map(f64::from), Input::SveBits),
            _ => match metrics.get(name) {
                Some(text) => Operand::Text(text),
                None => {
                    let code = self.event_named(name).map(|event| event.code);
                    Operand::Input(Input::Event(
                        code.or_else(|| EventName::parse(name).code())?,
                    ))
                }
            },
        })
    }

    /// The core's name, and the revisions if they matter: `Neoverse N2 r0p0–r0p2`.
    pub fn title(&self) -> String {
        match &self.revisions {
            Some(revisions) => format!("{} {revisions}", self.core.name),
            None => self.core.name.clone(),
        }
    }

    /// The event with this code.
    pub fn event(&self, code: u32) -> Option<&Event> {
        self.events
            .binary_search_by_key(&code, |event| event.code)
            .ok()
            .map(|index| &self.events[index])
    }

    /// The event with this mnemonic, in any case and with dashes for underscores.
    pub fn event_named(&self, mnemonic: &str) -> Option<&Event> {
        self.by_mnemonic
            .get(&mnemonic.to_ascii_uppercase().replace('-', "_"))
            .map(|index| &self.events[*index])
    }

    /// The code that the cycle counter serves. It takes no programmable counter.
    pub fn cycles(&self) -> Option<u32> {
        self.resolve(&EventName::parse("cycles"))
    }

    /// What an input is called: the mnemonic, else the raw code, else what perf or a formula calls it.
    pub fn input_name(&self, input: Input) -> String {
        match input {
            Input::Event(code) => match self.event(code).map(|event| &event.mnemonic) {
                Some(name)
                    if self.basis == Basis::Generic && !name.contains(char::is_lowercase) =>
                {
                    let name = name.to_ascii_lowercase().replace('_', "-");
                    name.replace("l1-", "L1-")
                        .replace("llc", "LLC")
                        .replace("tlb", "TLB")
                }
                Some(name) if !name.is_empty() => name.clone(),
                _ => format!("r{code:x}"),
            },
            Input::Duration => "duration_time".into(),
            Input::CpuTime => "task-clock".into(),
            Input::Slots => "#slots".into(),
            Input::SveBits => "#sve_bits".into(),
        }
    }

    /// The code that a name from a dump or a command line stands for on this core.
    /// A raw code is returned even if the table does not list it.
    pub fn resolve(&self, name: &EventName) -> Option<u32> {
        if name.pmu.is_some() && name.core_pmu().is_none() {
            return None;
        }
        if let Some(code) = name.code() {
            return (self.basis != Basis::Generic).then_some(code);
        }
        let term = name.term()?;
        // simpleperf writes `raw-stall-backend` and `raw-cortex-a55-stall-backend-ilock`.
        let bare = term.strip_prefix("raw-").map_or(term, |raw| {
            raw.strip_prefix(&self.core.id)
                .and_then(|rest| rest.strip_prefix('-'))
                .unwrap_or(raw)
        });
        let aliased =
            data::aliases(bare, &self.core.id).find_map(|mnemonic| self.event_named(mnemonic));
        aliased
            .or_else(|| self.event_named(bare))
            .map(|event| event.code)
    }

    /// The events that a search finds. First comes the one that `query` spells as a tool would
    /// (`r11`, `0x11`, `branch-misses`), then those with all its words in their mnemonic or description.
    pub fn search(&self, query: &str) -> Vec<&Event> {
        let query = query.trim().to_ascii_lowercase();
        let spelt = match query.strip_prefix("0x") {
            Some(hex) => format!("r{hex}"),
            None => query.clone(),
        };
        let exact = self.resolve(&EventName::parse(&spelt));
        let words = query.replace(['-', '_'], " ");
        let has_words = |event: &&Event| {
            let text = format!("{} {}", event.mnemonic, event.description).to_ascii_lowercase();
            Some(event.code) != exact && words.split_whitespace().all(|word| text.contains(word))
        };
        let first = exact.and_then(|code| self.event(code));
        (first
            .into_iter()
            .chain(self.events.iter().filter(has_words)))
        .collect()
    }

    /// The metric with this name.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics
            .iter()
            .find(|metric| metric.name.eq_ignore_ascii_case(name))
    }

    /// The metrics named by a comma-separated list of metrics, groups, or parts of a group's name such as
    /// `sve`, `cache`, `tlb` and `branch`. `topdown` is the first level, or stalled cycles on a core without slots.
    pub fn select(&self, list: &str) -> Result<Vec<&Metric>, UnknownMetric> {
        let in_group = |test: &dyn Fn(&str) -> bool| -> Vec<&Metric> {
            self.metrics
                .iter()
                .filter(|m| {
                    m.groups
                        .iter()
                        .any(|group| test(&group.to_ascii_lowercase()))
                })
                .collect()
        };
        let mut selected: Vec<&Metric> = Vec::new();
        for name in list
            .split(',')
            .map(|name| name.trim().to_ascii_lowercase())
            .filter(|name| !name.is_empty())
        {
            let choices = match name.as_str() {
                "topdown" | "topdownl1" => vec![
                    in_group(&|g| g == "topdown_l1"),
                    in_group(&|g| g == "cycle_accounting"),
                ],
                _ => vec![
                    self.metric(&name).into_iter().collect(),
                    in_group(&|g| g.split('_').any(|word| word.ends_with(&name)) || g == name),
                ],
            };
            let usable = |m: &&Metric| {
                !m.formula
                    .inputs()
                    .iter()
                    .any(|input| matches!(input, Input::Slots | Input::SveBits))
            };
            let mut choices = choices
                .into_iter()
                .map(|found| found.into_iter().filter(usable).collect::<Vec<_>>());
            let Some(found) = choices.find(|found| !found.is_empty()) else {
                return Err(UnknownMetric {
                    name,
                    core: self.core.name.clone(),
                    groups: self.groups(),
                });
            };
            for metric in found {
                if !selected.iter().any(|other| other.name == metric.name) {
                    selected.push(metric);
                }
            }
        }
        Ok(selected)
    }

    /// The names of the metric groups, sorted.
    pub fn groups(&self) -> Vec<String> {
        let groups: std::collections::BTreeSet<_> = self
            .metrics
            .iter()
            .flat_map(|metric| &metric.groups)
            .collect();
        groups.into_iter().cloned().collect()
    }
}
