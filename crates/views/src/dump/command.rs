//! The events that a command must count to give some metrics.

use engine::readings::tables;
use engine::{Engine, Readings};
use model::Machine;
use pmu::{Metric, Midr, Plan, Table};
use report::{Role, order};

/// Every PMU of an unknown Armv8 or x86 core has at least so many.
const ASSUMED_COUNTERS: usize = 4;

pub fn counters_of(table: &Table) -> usize {
    table.core.counters.map_or(ASSUMED_COUNTERS, usize::from)
}

/// The argument of `-e`, for perf and for the companion.
pub struct Events {
    pub list: String,
    /// Whether it names a PMU that no file does.
    is_guessed: bool,
}

impl Events {
    /// On mixed cores each cluster counts those of the metrics that it has, on its own PMU.
    pub fn new(
        engine: &Engine,
        machine: &Machine,
        readings: Option<&Readings>,
        (table, metrics): (&Table, &[&Metric]),
        counters: Option<usize>,
    ) -> Self {
        let plan = |own: &Table| {
            let wanted = Vec::from_iter(metrics.iter().filter_map(|it| own.metric(&it.name)));
            Plan::new(own, &wanted, counters.unwrap_or(counters_of(own)))
        };
        let (pmus, is_guessed) = pmus(engine, machine);
        if pmus.is_empty() {
            return Self {
                list: plan(table).perf_events(table),
                is_guessed: false,
            };
        }
        let table_of = |&(_, midr): &(String, Option<Midr>)| match (midr, readings) {
            (None, Some(readings)) => readings.topology.fallback[0].clone(),
            _ => tables(engine, midr)[0].clone(),
        };
        let tables = Vec::from_iter(pmus.iter().map(table_of));
        let plans = Vec::from_iter(tables.iter().map(|it| plan(it)));
        let clusters = (0..pmus.len()).map(|at| (&*pmus[at].0, &*tables[at], &plans[at]));
        Self {
            list: Plan::perf_events_by_cluster(&Vec::from_iter(clusters)),
            is_guessed,
        }
    }

    pub fn exactly(list: String) -> Self {
        Self {
            list,
            is_guessed: false,
        }
    }

    /// The same in one mode. Each event gets the modifiers, since perf does not print those of a group.
    #[must_use]
    pub fn in_mode(mut self, modifiers: &str) -> Self {
        let modified = |item: &str| {
            let name = item.trim_end_matches('}');
            let colon = if name.ends_with('/') { "" } else { ":" };
            format!("{name}{colon}{modifiers}{}", &item[name.len()..])
        };
        if !modifiers.is_empty() {
            self.list = Vec::from_iter(self.list.split(',').map(modified)).join(",");
        }
        self
    }

    /// A sentence that begins with a space, or nothing.
    pub fn caveat(&self) -> &'static str {
        match self.is_guessed {
            true => {
                " The PMUs have their usual names; `ls /sys/bus/event_source/devices` shows this machine's."
            }
            false => "",
        }
    }
}

/// Whether a name from a file can stand in a command as it is.
pub fn is_plain(name: &str) -> bool {
    name.bytes()
        .all(|it| it.is_ascii_alphanumeric() || it == b'_')
}

/// On mixed cores, each PMU with its core, and whether any name is a guess. Empty where all cores are alike.
fn pmus(engine: &Engine, machine: &Machine) -> (Vec<(String, Option<Midr>)>, bool) {
    let (main, mut all) = (engine.dataset(Role::Main), Vec::<(String, _)>::new());
    if let Some(counts) = &main.counts {
        let counted = (counts.pmus.iter()).map(|pmu| (pmu.clone(), machine.of_pmu(pmu)));
        let stated = (counts.dump.pmus.iter()).map(|(pmu, midr)| (pmu.clone(), Some(*midr)));
        all.extend(counted.chain(stated).filter(|it| is_plain(&it.0)));
        order::sort_by(&mut all, |a, b| a.0.cmp(&b.0));
        all.dedup_by(|a, b| a.0 == b.0);
    }
    let (named, clusters) = (all.len(), machine.clusters());
    let are_all_known = all.iter().all(|it| it.1.is_some());
    for (midr, _) in clusters
        .iter()
        .filter(|_| clusters.len() > 1 && are_all_known)
    {
        let is_named = all.iter().any(|it| it.1 == Some(*midr));
        let core = main.catalog.find(*midr).filter(|_| !is_named);
        // As Linux names it from a device tree.
        let usual = core.and_then(|core| {
            let version = core.architecture.get(.."armv8".len())?;
            Some(format!("{version}_{}", core.id.replace('-', "_")))
        });
        let usual = usual.filter(|name| is_plain(name) && all.iter().all(|it| it.0 != *name));
        all.extend(usual.map(|name| (name, Some(*midr))));
    }
    let is_guessed = all.len() > named;
    (if all.len() > 1 { all } else { Vec::new() }, is_guessed)
}
