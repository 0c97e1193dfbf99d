//! What may mislead in a dump: how it was read, what is not known of its core, and the symptoms of known quirks.

use std::collections::BTreeSet;

use engine::Readings;
use engine::readings::{EventSet, LOW_RUNNING_PERCENT, Total, Totals};
use model::State;
use pmu::{Basis, EventName};
use report::{Diagnostic, Finding, Severity, format};

use crate::dump::tables::resolved;
use crate::dump::{passes, printed, topdown};
use crate::sources::Sources;

const HOW_TO_CHOOSE: &str =
    "Choose the core, or paste /proc/cpuinfo. On the command line, give `--midr`.";
/// So many names are listed in a sentence.
const LISTED: usize = 4;

pub fn all(sources: &Sources) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (dataset, prefix) in [(sources.main, ""), (sources.baseline, "Baseline: ")] {
        found.extend(dataset.dump_notes().into_iter().map(|note| Diagnostic {
            severity: match note.severity {
                counters::Severity::Info => Severity::Info,
                counters::Severity::Warning => Severity::Warning,
                counters::Severity::DataLoss => Severity::DataLoss,
            },
            message: format!("{prefix}{}", note.message),
        }));
    }
    let Some(readings) = sources.readings.as_ref().map(Readings::unselected) else {
        return found;
    };
    if readings.counts.dump.is_synthetic {
        found.push(Diagnostic::info(
            "This dump is synthetic: a program wrote it, not a processor.",
        ));
    }
    found.extend(one_cgroup(&readings).map(Diagnostic::info));
    found.extend(about_cores(&readings));
    found.extend(passes::diagnostics(&readings));
    found.extend(printed::diagnostic(&readings));
    found.extend(symptoms(&readings));
    if readings.is_crowded_out() && !readings.run.intervals.is_empty() {
        found.push(Diagnostic::warning("The dump cannot share this capture's axis, so it is shown as a whole, whatever is selected. Open it alone to see its intervals."));
    }
    if readings.axis().is_some() && sources.samples.is_some() {
        found.push(Diagnostic::warning("The dump's time starts at its own zero, which need not be the capture's. Their tracks may be shifted against each other."));
    }
    found
}

fn list<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    let mut seen = BTreeSet::new();
    let names: Vec<_> = names
        .into_iter()
        .filter(|name| seen.insert(*name))
        .collect();
    match names.split_at_checked(LISTED) {
        Some((first, rest @ [_, ..])) => format!(
            "{} and {} more",
            first.join(", "),
            format::count(rest.len() as u64)
        ),
        _ => names.join(", "),
    }
}

/// What the user can settle by choosing a core.
fn about_cores(readings: &Readings) -> Vec<Diagnostic> {
    let (mut found, sets) = (Vec::new(), readings.event_sets());
    let (totals, resolved) = (readings.unselected().totals(), resolved(readings));
    let is_raw = |&(&key, total): &(&(u32, u32), &Total)| {
        let name = EventName::parse(&readings.event(key.0).name);
        total.counted > 0
            && name.code().is_some()
            && name.pmu.is_none_or(|pmu| pmu.starts_with("armv"))
            && !resolved.contains_key(&key)
    };
    let raw = list(
        totals
            .iter()
            .filter(is_raw)
            .map(|(key, _)| &*readings.event(key.0).name),
    );
    if !raw.is_empty() && sets.iter().all(|set| set.midr.is_none()) {
        found.push(Diagnostic::warning(format!(
            "The dump does not say which core it is from, so the raw codes {raw} have no meaning yet. If it is an Arm core: {HOW_TO_CHOOSE}"
        )));
    }
    for family in sets
        .chunk_by(|_, next| !next.leads)
        .filter(|family| !family[0].counters.is_empty())
    {
        let (set, table) = (&family[0], &family[0].table);
        let differ = || {
            let names = set.available().map(|metric| &*table.metrics[metric].name);
            list(names.filter(|name| {
                readings
                    .variants(name)
                    .iter()
                    .any(|(_, other, _)| !other.leads && other.family == set.family)
            }))
        };
        let message = match (set.midr, &set.pmu) {
            (None, _) if table.basis == Basis::Generic => continue,
            (None, Some(pmu)) => format!("The dump does not say which core {pmu} is, so only the architectural events and metrics apply to it. Choose its core."),
            (None, None) if readings.topology.splits_by_pmu => "Some counts are sums over different kinds of core, so only the architectural events and metrics apply to them. Count with -A to tell the cores apart.".to_owned(),
            (None, None) => format!("The dump does not say which core it is from, so only the architectural events and metrics apply; top-down needs the exact core. {HOW_TO_CHOOSE}"),
            (Some(_), _) if table.basis == Basis::Architectural => format!(
                "There is no event table for {}, so only the architectural events and metrics apply. Drop Arm's telemetry JSON or perf's pmu-events JSON to add one.",
                table.core.name
            ),
            (Some(_), _) if family.len() > 1 && !differ().is_empty() => {
                let cause = pmu::quirk("n2-stall-slots").filter(|quirk| quirk.concerns(&table.core)).map(|quirk| format!(" {}.", quirk.title));
                format!(
                    "The revision of this {} is not known, and it changes {}.{} The results are shown side by side. Give the revision, as in “{} {}”, or paste /proc/cpuinfo.",
                    table.core.name, differ(), cause.unwrap_or_default(), table.core.name, family[1].table.core.from
                )
            }
            _ => continue,
        };
        let diagnostic = Diagnostic::warning(message);
        if !found.contains(&diagnostic) {
            found.push(diagnostic);
        }
    }
    found
}

/// What the counts show, with the ids of the quirks that may be its cause.
struct Symptom {
    severity: Severity,
    text: String,
    causes: Vec<&'static str>,
}

impl Symptom {
    fn new(severity: Severity, text: &str, causes: &[&'static str]) -> Self {
        Self {
            severity,
            text: text.to_owned(),
            causes: causes.to_vec(),
        }
    }

    fn diagnostic(self) -> Diagnostic {
        let message = format!("{} {}", self.text, pmu::explain(&self.causes));
        Diagnostic {
            severity: self.severity,
            message,
        }
    }
}

/// If no event of the core counted anything: what went wrong, and each possible cause with its remedy.
pub fn diagnosis(readings: &Readings) -> Vec<Finding> {
    let readings = readings.unselected();
    let totals = readings.totals();
    let hardware = hardware(&readings, &totals);
    if readings.is_narrowed() || hardware.iter().any(|event| event.2.amount > 0.0) {
        return Vec::new();
    }
    let symptoms = failures(&hardware)
        .into_iter()
        .chain(partial_counts(&hardware));
    let cause = |quirk: &pmu::Quirk| Finding {
        text: format!("{}.", quirk.title),
        evidence: format!("{} {}", quirk.cause, quirk.remedy),
        ..Finding::default()
    };
    let findings = |it: Symptom| {
        let causes = it.causes.into_iter().filter_map(pmu::quirk).map(cause);
        [Diagnostic::warning(it.text).into()]
            .into_iter()
            .chain(causes)
    };
    symptoms
        .filter(|it| it.severity > Severity::Info)
        .flat_map(findings)
        .collect()
}

/// An event of the core: its set, its code, its total and its name.
type Hardware<'s> = (&'s EventSet, u32, &'s Total, &'s str);

/// The names of the events that pass a test, if any do.
fn names(hardware: &[Hardware], test: &dyn Fn(&EventSet, u32, &Total) -> bool) -> Option<String> {
    let matching = hardware
        .iter()
        .filter(|&&(set, code, total, _)| test(set, code, total));
    Some(list(matching.map(|event| event.3))).filter(|names| !names.is_empty())
}

fn concerns(set: &EventSet, id: &str) -> bool {
    pmu::quirk(id).is_some_and(|quirk| quirk.concerns(&set.table.core))
}

fn hardware<'s>(readings: &'s Readings, totals: &'s Totals) -> Vec<Hardware<'s>> {
    let event = |(key, (set, code)): ((u32, u32), _)| {
        Some((set, code, totals.get(&key)?, &*readings.event(key.0).name))
    };
    resolved(readings).into_iter().filter_map(event).collect()
}

fn symptoms(readings: &Readings) -> Vec<Diagnostic> {
    let totals = readings.totals();
    let hardware = hardware(readings, &totals);
    let symptoms = failures(&hardware)
        .into_iter()
        .chain(partial_counts(&hardware));
    symptoms
        .map(Symptom::diagnostic)
        .chain(wrong_core(readings, &hardware))
        .collect()
}

/// Events that could not be opened, or that counted what they cannot have.
fn failures(hardware: &[Hardware]) -> Vec<Symptom> {
    let named = |test: &dyn Fn(&EventSet, u32, &Total) -> bool| names(hardware, test);
    let counted = || hardware.iter().filter(|event| event.2.counted > 0);
    let is_unsupported = |total: &Total| total.state() == State::NotSupported;
    let mut found = Vec::new();
    let mut add = |severity, symptom: &str, ids: &[&'static str]| {
        found.push(Symptom::new(severity, symptom, ids))
    };

    let cannot_filter = |set: &EventSet, code: u32, total: &Total| {
        let counts_unfiltered = || {
            counted().any(|other| {
                other.0.modifiers.is_empty() && other.0.pmu == set.pmu && other.1 == code
            })
        };
        !set.modifiers.is_empty()
            && is_unsupported(total)
            && (concerns(set, "no-mode-filter") || counts_unfiltered())
    };
    // With no core or unfiltered count to tell by, the modifier is still the first suspect.
    let filters = |event: &Hardware| EventName::parse(event.3).filters_modes();
    let only_filtered_fail = hardware
        .iter()
        .all(|event| filters(event) == is_unsupported(event.2));
    let causes = |others: &[&'static str]| {
        let first = only_filtered_fail.then_some("no-mode-filter");
        Vec::from_iter(first.into_iter().chain(others.iter().copied()))
    };
    if let Some(names) = named(&cannot_filter) {
        add(
            Severity::Warning,
            &format!("Not supported: {names}."),
            &["no-mode-filter"],
        );
    } else if !hardware.is_empty() && hardware.iter().all(|event| is_unsupported(event.2)) {
        add(
            Severity::Warning,
            "No hardware event could be opened.",
            &causes(&["vm-no-pmu", "no-pmu-driver"]),
        );
    } else if let Some(names) = named(&|_, _, total| only_filtered_fail && is_unsupported(total)) {
        add(
            Severity::Warning,
            &format!("Not supported: {names}."),
            &causes(&["vm-partial-pmu"]),
        );
    } else if let Some(names) = named(&|_, _, total| is_unsupported(total)) {
        add(
            Severity::Info,
            &format!(
                "Not supported: {names}. The core may lack them, or the kernel a name for them. Or:"
            ),
            &["vm-partial-pmu"],
        );
    }
    // Any other event may rightly be zero.
    let must_count = |&&(set, code, ..): &&Hardware| {
        ["cycles", "instructions"]
            .iter()
            .any(|name| set.table.resolve(&EventName::parse(name)) == Some(code))
    };
    if let Some(&(set, ..)) = counted()
        .find(must_count)
        .filter(|_| counted().all(|event| event.2.amount == 0.0))
    {
        let ids = ["imx6-debug-clock", "secure-reg-access"]
            .into_iter()
            .filter(|id| set.midr.is_none() || concerns(set, id));
        let ids: Vec<_> = ids
            .chain((!concerns(set, "secure-reg-access")).then_some("vm-partial-pmu"))
            .collect();
        add(Severity::Warning, "Every hardware event counted 0.", &ids);
    }
    if let Some(names) = named(&|set, code, total| {
        code == 0x74 && total.amount > 0.0 && concerns(set, "imx6-miscounts")
    }) {
        add(
            Severity::Info,
            &format!("If this is an i.MX6, distrust {names}."),
            &["imx6-miscounts"],
        );
    }
    found
}

/// Events that were counted for only some of the time, or in only one mode.
fn partial_counts(hardware: &[Hardware]) -> Vec<Symptom> {
    let named = |test: &dyn Fn(&EventSet, u32, &Total) -> bool| names(hardware, test);
    let counted = || hardware.iter().filter(|event| event.2.counted > 0);
    let mut found = Vec::new();
    let mut add = |severity, symptom: &str, ids: &[&'static str]| {
        found.push(Symptom::new(severity, symptom, ids))
    };
    let by_pmu = hardware.iter().any(|event| event.0.pmu.is_some());
    let cause = if by_pmu { "clusters" } else { "multiplexing" };
    if let Some(names) = named(&|_, _, total| total.is_guess()) {
        add(
            Severity::Warning,
            &format!(
                "Counted for under {LOW_RUNNING_PERCENT}% of the time, so little more than guesses: {names}."
            ),
            &[cause],
        );
    } else if let Some(names) = named(&|_, _, total| total.state() == State::NotCounted) {
        add(
            if by_pmu {
                Severity::Info
            } else {
                Severity::Warning
            },
            &format!("Never counted: {names}."),
            &[cause],
        );
    } else if named(&|_, _, total| {
        total
            .running_percent()
            .is_some_and(|percent| percent < 100.0)
    })
    .is_some()
    {
        add(
            Severity::Info,
            "Some events did not run all the time.",
            &[cause],
        );
    }
    if counted().next().is_some() && hardware.iter().all(|event| event.0.modifiers == "u") {
        add(
            Severity::Info,
            "Only user mode was counted. If that was not asked for:",
            &["paranoid"],
        );
    }
    found
}

/// Signs that the table is not that of the core.
fn wrong_core(readings: &Readings, hardware: &[Hardware]) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    if let Some(set) = readings
        .useful_sets()
        .find(|set| topdown::is_implausible(readings, set))
    {
        found.push(Diagnostic::warning(format!(
            "With the formulas of {}, the top-down shares are impossible. Check the core and its revision, and count the events in one group.",
            set.table.title()
        )));
    }
    let unknown = hardware.iter().filter(|(set, code, ..)| {
        set.table.basis == Basis::Core && set.table.event(*code).is_none()
    });
    if let Some(set) = unknown.clone().next().map(|event| event.0) {
        found.push(Diagnostic::warning(format!(
            "{} has no documented event {}. Check the core.",
            set.table.core.name,
            list(unknown.map(|event| event.3))
        )));
    }
    found
}

/// Says whose the sums are, if they are those of one cgroup among several.
pub fn one_cgroup(readings: &Readings) -> Option<String> {
    let ([cgroup], [_, _, ..]) = (readings.summed_cgroups(), readings.cgroups()) else {
        return None;
    };
    let cgroup = cgroup.as_deref().unwrap_or("the readings without one");
    Some(format!(
        "Cgroups can nest, so they are not added up. Figures that are not by cgroup are those of {cgroup}."
    ))
}
