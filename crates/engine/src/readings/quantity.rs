//! A dump's events and metrics, as measures.

use std::collections::{BTreeMap, BTreeSet};

use model::name_in;
use pmu::Metric;
use units::{Role, order};

use super::event_set::EventSet;
use super::selected::Readings;
use super::sums::Sums;
use crate::measure::Measure;
use crate::table::Value;

/// Orders metrics: the general ones, the first top-down level, then the rest by group.
pub fn rank(metric: &Metric) -> (usize, &str) {
    let known = |first: &&str| metric.groups.iter().any(|group| group == first);
    let mut groups = metric
        .groups
        .iter()
        .filter(|group| !matches!(&***group, "MPKI" | "Miss_Ratio"));
    match ["General", "Topdown_L1"]
        .into_iter()
        .enumerate()
        .find(|(_, group)| known(group))
    {
        Some(found) => found,
        None => (
            2,
            groups
                .next()
                .or(metric.groups.first())
                .map_or("", String::as_str),
        ),
    }
}

pub fn is_percent(unit: &str) -> bool {
    unit.starts_with("percent") || unit == "%"
}

/// Fractions of a large rate are noise.
pub fn round_rate(rate: f64) -> f64 {
    if rate >= 1000.0 { rate.round() } else { rate }
}

/// A name for an event that no metric can have.
pub fn event_id(name: &str) -> String {
    format!("event:{name}")
}

/// One way in which a quantity comes out.
#[derive(Clone, Copy)]
pub enum Variant<'s> {
    Metric(&'s EventSet, usize),
    /// With its cluster.
    Counter(u32, u32),
}

/// A metric or an event. It has a variant, with a label, for each cluster, mode and revision that it differs by.
#[derive(Clone)]
pub struct Quantity<'s> {
    /// A metric's name, or an [`event_id`].
    pub id: String,
    pub name: String,
    /// An event's is that of its rate.
    pub unit: String,
    pub help: String,
    pub variants: Vec<(String, Variant<'s>)>,
}

impl Quantity<'_> {
    pub fn is_event(&self) -> bool {
        matches!(self.variants[0].1, Variant::Counter(..))
    }

    /// What follows the name in a variant's measure, as in `ipc@cortex-a53+user`. It has no comma or space.
    fn qualifier(&self, variant: usize) -> String {
        match &*self.variants[variant].0 {
            "" if self.variants.len() == 1 => String::new(),
            "" => "@other".to_owned(),
            label => format!(
                "@{}",
                label
                    .to_lowercase()
                    .replace(", ", "+")
                    .replace([' ', '–'], "-")
            ),
        }
    }

    /// The measure of one variant alone.
    pub fn measure(&self, variant: usize) -> Measure {
        Measure::Named(format!("{}{}", self.id, self.qualifier(variant)).into())
    }
}

/// What a measure's name stands for.
#[derive(Clone, Default)]
pub(super) struct Meaning<'s> {
    pub variants: Vec<Variant<'s>>,
    /// A plain name stands for all variants of its quantity.
    is_plain: bool,
}

impl Readings<'_> {
    /// Each metric that some event set gives, once.
    pub fn metrics(&self) -> Vec<&Metric> {
        let mut seen = BTreeSet::new();
        let all = self
            .useful_sets()
            .flat_map(|set| set.available().map(|metric| &set.table.metrics[metric]));
        let mut metrics: Vec<_> = all.filter(|metric| seen.insert(&metric.name)).collect();
        order::sort_by_key(&mut metrics, |metric| rank(metric));
        metrics
    }

    /// One event set for each way that a metric comes out, with what to call it. Revisions that agree on the formula are one.
    pub fn variants<'s>(&'s self, name: &str) -> Vec<(&'s str, &'s EventSet, usize)> {
        let mut found: Vec<(&str, &EventSet, usize)> = Vec::new();
        for family in self.event_sets().chunk_by(|_, next| !next.leads) {
            let all: Vec<_> = family
                .iter()
                .filter_map(|set| Some((&*set.label, set, set.find(name)?)))
                .collect();
            let formula = |&(_, set, metric): &(&str, &'s EventSet, usize)| {
                &set.table.metrics[metric].formula
            };
            match all.first() {
                Some(first)
                    if all.len() == family.len()
                        && all.iter().all(|other| formula(other) == formula(first)) =>
                {
                    found.push((&first.1.family, first.1, first.2))
                }
                _ => found.extend(all),
            }
        }
        found
    }

    /// `None` if the run lacks the metric's inputs.
    pub fn metric(&self, name: &str) -> Option<Quantity<'_>> {
        let variants = self.variants(name);
        let metric = variants
            .first()
            .map(|&(_, set, metric)| &set.table.metrics[metric])?;
        let variant =
            |(label, set, metric): (&str, _, _)| (label.to_owned(), Variant::Metric(set, metric));
        Some(Quantity {
            id: name.to_owned(),
            name: name.to_owned(),
            unit: if is_percent(&metric.unit) {
                "%"
            } else {
                &metric.unit
            }
            .to_owned(),
            help: metric.description.clone(),
            variants: variants.into_iter().map(variant).collect(),
        })
    }

    /// The name of a cluster's core. `None` where all cores are alike.
    pub fn cluster_name(&self, cluster: u32) -> Option<String> {
        let midr = self.topology.cluster_midr(cluster)?;
        Some(name_in(&self.engine.dataset(Role::Main).catalog, midr))
    }

    /// Each event that was counted at some time. One that has several counters goes by its first.
    pub fn events(&self) -> Vec<Quantity<'_>> {
        let totals = self.unselected().totals();
        let counted: Vec<_> = totals
            .iter()
            .filter(|it| it.1.counted > 0)
            .map(|it| *it.0)
            .collect();
        let variant = |&(counter, cluster): &(u32, u32)| {
            (
                self.cluster_name(cluster).unwrap_or_default(),
                Variant::Counter(counter, cluster),
            )
        };
        let mut seen = BTreeSet::new();
        let quantity = |clusters: &[(u32, u32)]| {
            let event = self.event(clusters[0].0);
            seen.insert(&event.name).then(|| Quantity {
                id: event_id(&event.name),
                name: event.name.clone(),
                unit: format!("{}/s", event.unit),
                help: event.unit.clone(),
                variants: clusters.iter().map(variant).collect(),
            })
        };
        counted
            .chunk_by(|a, b| a.0 == b.0)
            .filter_map(quantity)
            .collect()
    }

    /// The event that says best how much was done.
    pub fn main_event(&self) -> Option<Quantity<'_>> {
        let events = self.events();
        let named = |word: &str| {
            events
                .iter()
                .find(|it| it.name.to_lowercase().contains(word))
        };
        ["inst", "cycle", "clock"]
            .into_iter()
            .find_map(named)
            .or(events.first())
            .cloned()
    }

    fn quantities(&self) -> impl Iterator<Item = Quantity<'_>> {
        let metrics = self
            .metrics()
            .into_iter()
            .filter_map(|it| self.metric(&it.name));
        metrics.chain(self.events())
    }

    /// The main event, the other plain names, then the qualified ones.
    pub(super) fn offered(&self) -> Vec<Measure> {
        let all: Vec<_> = self
            .main_event()
            .into_iter()
            .chain(self.quantities())
            .collect();
        let name = |it: &Quantity| match it.is_event() && self.variants(&it.name).is_empty() {
            true => it.name.clone(),
            false => it.id.clone(),
        };
        let qualified = all
            .iter()
            .flat_map(|it| (0..it.variants.len()).map(|at| name(it) + &it.qualifier(at)));
        let mut seen = BTreeSet::new();
        let names = all
            .iter()
            .map(name)
            .chain(qualified)
            .filter(|name| seen.insert(name.clone()));
        names.map(|name| Measure::Named(name.into())).collect()
    }

    /// An event goes by its id, and by its name unless a metric has that.
    pub(super) fn names(&self) -> BTreeMap<String, Meaning<'_>> {
        let mut names = BTreeMap::new();
        for quantity in self.quantities() {
            for name in [&quantity.id, &quantity.name] {
                let all = || Meaning {
                    variants: quantity.variants.iter().map(|it| it.1).collect(),
                    is_plain: true,
                };
                names.entry(name.clone()).or_insert_with(all);
                for (at, (_, variant)) in quantity.variants.iter().enumerate() {
                    names
                        .entry(format!("{name}{}", quantity.qualifier(at)))
                        .or_insert(Meaning {
                            variants: vec![*variant],
                            is_plain: false,
                        });
                }
            }
        }
        names
    }

    /// `None` where nothing of it was read.
    fn value_of(&self, variant: Variant, sums: &Sums, seconds: Option<f64>) -> Option<Value> {
        let real = |value, is_guess| Value::Real { value, is_guess };
        match variant {
            Variant::Metric(set, metric) => {
                let outcome = self.evaluate(set, metric, sums, seconds);
                let value = outcome.value.map(|value| real(value, outcome.is_guess()));
                (!outcome.inputs.is_empty()).then(|| value.unwrap_or_default())
            }
            Variant::Counter(counter, cluster) => {
                let total = self.total(sums, counter, cluster);
                let amount = total.value()?;
                let is_whole = amount.fract() == 0.0 && (0.0..u64::MAX as f64).contains(&amount);
                Some(match is_whole && !total.is_guess() {
                    true => Value::Count(amount as u64),
                    false => real(amount, total.is_guess()),
                })
            }
        }
    }

    /// Whether some sums hold counts of another kind of core than that of a metric.
    fn has_other_cores(&self, variant: Variant, sums: &Sums) -> bool {
        let Variant::Metric(own, _) = variant else {
            return false;
        };
        let has_counts = |set: &EventSet| {
            (set.counters.values().flatten())
                .any(|&(counter, _)| self.total(sums, counter, set.cluster).counted > 0)
        };
        let is_other = |set: &&EventSet| (set.cluster, &set.pmu) != (own.cluster, &own.pmu);
        // A set without counters holds what needs only clocks, which cover all cores.
        !own.counters.is_empty() && self.event_sets().iter().filter(is_other).any(has_counts)
    }

    /// A measure's value. Under a plain name it is absent where it is not one number, as over unlike cores or modes.
    pub(super) fn value(&self, meaning: &Meaning, sums: &Sums, seconds: Option<f64>) -> Value {
        let mut found = meaning
            .variants
            .iter()
            .filter_map(|&it| Some((it, self.value_of(it, sums, seconds)?)));
        match (found.next(), found.next()) {
            (Some((variant, value)), None)
                if !(meaning.is_plain && self.has_other_cores(variant, sums)) =>
            {
                value
            }
            _ => Value::Absent,
        }
    }
}
