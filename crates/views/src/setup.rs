//! How a run was measured, and how runs differ in that.

use std::collections::{BTreeMap, BTreeSet};

use engine::Samples;
use model::{Dataset, Machine, Profile, Recording};
use perfdata::attr::flag;
use report::{Diagnostic, format, order};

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
        let cores = order::distinct(cores.map(|it| model::name_in(&dataset.catalog, it)));
        let core = match cores.is_empty() || machine.is_borrowed() {
            true => features.and_then(|it| it.cpu_description.clone().or(it.cpuid.clone())),
            false => Some(Vec::from_iter(cores).join(" and ")),
        };
        let cpus = features.and_then(|it| Some(it.cpus_online?.to_string()));
        let mut setup = samples
            .map(|it| Self::of_sampling(it.recording, Some(it.profile)))
            .unwrap_or_default();
        setup.0.extend(core.map(|it| (Aspect::Core, it)));
        setup.0.extend(cpus.map(|it| (Aspect::Cpus, it)));
        setup
    }

    /// Only the period and the filters.
    pub fn of_sampling(recording: &Recording, profile: Option<&Profile>) -> Self {
        let attr = profile.and_then(|it| Some(recording.event(it)?.attr));
        let period = attr
            .filter(|it| it.sample_period > 0)
            .map(|it| match it.has(flag::FREQ) {
                true => format!("{} Hz", format::count(it.sample_period)),
                false => format!("1 in {}", format::count(it.sample_period)),
            });
        let filters = attr.zip(profile).map(|(attr, profile)| {
            let settings = spe::Settings {
                config: attr.configs(),
            };
            let mut words = if profile.is_spe {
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
        let known = [(Aspect::Period, period), (Aspect::Filters, filters)];
        Self(
            known
                .into_iter()
                .filter_map(|(aspect, text)| Some((aspect, text?)))
                .collect(),
        )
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

/// What makes the samples of several captures count unequally.
pub fn caveats(setups: &BTreeSet<Setup>) -> Vec<Diagnostic> {
    let caveat = |(aspect, subject): (Aspect, &str)| {
        let ways = Vec::from_iter(texts(setups.iter(), aspect));
        let text = format!(
            "The {subject} differ, and each sample still counts once: {}.",
            ways.join(" or ")
        );
        (matches!(aspect, Aspect::Period | Aspect::Filters) && ways.len() > 1)
            .then(|| Diagnostic::warning(text))
    };
    SUBJECTS.into_iter().filter_map(caveat).collect()
}
