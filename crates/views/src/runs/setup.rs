//! How a run was measured, and how runs differ in that.

use std::collections::{BTreeMap, BTreeSet};

use engine::Samples;
use model::{Dataset, Machine};
use perfdata::attr::flag;
use report::format;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Core,
    Cpus,
    Events,
    Period,
    Filters,
}

/// What is known of each aspect, in words.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setup(pub BTreeMap<Aspect, String>);

impl Setup {
    pub fn new(dataset: &Dataset, machine: &Machine, samples: Option<&Samples>) -> Self {
        let features = dataset.recording.as_ref().map(|it| &it.header.features);
        let cores = machine
            .clusters()
            .into_iter()
            .map(|it| it.0)
            .chain(machine.main_core());
        let cores = BTreeSet::from_iter(cores.map(|it| model::name_in(&dataset.catalog, it)));
        let core = match cores.is_empty() || machine.is_borrowed() {
            true => features.and_then(|it| it.cpu_description.clone().or(it.cpuid.clone())),
            false => Some(Vec::from_iter(cores).join(" and ")),
        };
        let attr = samples.and_then(|it| Some(it.recording.event(it.profile)?.attr));
        let period = attr
            .filter(|it| it.sample_period > 0)
            .map(|it| match it.has(flag::FREQ) {
                true => format!("{} Hz", format::count(it.sample_period)),
                false => format!("1 in {}", format::count(it.sample_period)),
            });
        let filters = attr.zip(samples).map(|(attr, samples)| {
            let settings = spe::Settings {
                config: attr.configs(),
            };
            let mut words = if samples.profile.is_spe {
                settings.filters()
            } else {
                Vec::new()
            };
            words.push(
                match [flag::EXCLUDE_USER, flag::EXCLUDE_KERNEL].map(|it| attr.has(it)) {
                    [false, true] => "user mode",
                    [true, false] => "kernel mode",
                    _ => "all modes",
                }
                .to_owned(),
            );
            words.join(", ")
        });
        let known = [
            (Aspect::Core, core),
            (
                Aspect::Cpus,
                features.and_then(|it| Some(it.cpus_online?.to_string())),
            ),
            (Aspect::Period, period),
            (Aspect::Filters, filters),
        ];
        Self(
            known
                .into_iter()
                .filter_map(|(aspect, text)| Some((aspect, text?)))
                .collect(),
        )
    }
}

/// With only the modifiers that narrow what is counted. SPE's is `operations`.
pub fn event_name(samples: &Samples) -> String {
    let name = &samples.profile.name;
    match name
        .rsplit_once(':')
        .filter(|it| it.1.chars().all(|it| "ukhpPGHS".contains(it)))
    {
        _ if samples.profile.is_spe => "operations".to_owned(),
        Some((event, modifiers)) => {
            format!("{event}:{}", modifiers.replace(['p', 'P', 'H', 'S'], ""))
                .trim_end_matches(':')
                .to_owned()
        }
        None => name.to_string(),
    }
}

const SUBJECTS: [(Aspect, &str); 5] = [
    (Aspect::Core, "cores"),
    (Aspect::Cpus, "numbers of CPUs"),
    (Aspect::Events, "events"),
    (Aspect::Period, "sampling periods"),
    (Aspect::Filters, "recordings' filters or modes"),
];

fn texts<'a>(setups: impl Iterator<Item = &'a Setup>, aspect: Aspect) -> BTreeSet<&'a str> {
    setups
        .filter_map(|it| Some(&**it.0.get(&aspect)?))
        .collect()
}

/// A sentence for each aspect in which the runs are not all alike. `names` are those of the sides.
pub fn differences(sides: [&[&Setup]; 2], names: [&str; 2]) -> Vec<String> {
    let sentence = |(aspect, subject): (Aspect, &str)| {
        let [old, new] = sides.map(|side| texts(side.iter().copied(), aspect));
        let are_unlike = old.union(&new).count() > 1;
        let [old, new] = [old, new].map(|texts| match texts.is_empty() {
            true => "not known".to_owned(),
            false => Vec::from_iter(texts).join(" or "),
        });
        are_unlike.then(|| {
            format!(
                "The {subject} differ: {old} in {}, and {new} in {}.",
                names[0], names[1]
            )
        })
    };
    SUBJECTS.into_iter().filter_map(sentence).collect()
}

/// What makes the samples of several captures count unequally, each with the ways that it was.
pub fn unlike(setups: &BTreeSet<Setup>) -> Vec<(&'static str, String)> {
    let ways = |(aspect, subject)| {
        let all = Vec::from_iter(texts(setups.iter(), aspect));
        (matches!(aspect, Aspect::Period | Aspect::Filters) && all.len() > 1)
            .then(|| (subject, all.join(" or ")))
    };
    SUBJECTS.into_iter().filter_map(ways).collect()
}
