//! What a capture says about its file, its machine and how it was recorded.

use model::{Machine, Profile, Recording, core_name, cpu_list};
use perfdata::attr::{flag, sample};
use perfdata::{Attr, ByteOrder};
use report::{Body, Fact, Panel, Private, TableBuilder, Width, format};
use spe::Settings;

use crate::params::Params;
use crate::sources::Sources;

pub fn facts(sources: &Sources) -> Vec<Panel> {
    let Some(recording) = &sources.main.recording else {
        return Vec::new();
    };
    if recording.is_joined() {
        let text =
            "Each run has its own file, machine and settings. Choose a run above to see them.";
        return vec![Panel::new("file", "File", Body::Text(text.to_owned()))];
    }
    let spe = recording.profiles.iter().find(|profile| profile.is_spe);
    let spe = spe.map(|profile| spe_settings(recording, profile));
    let mut all = vec![
        ("file", "File", file(recording)),
        ("machine", "Machine", machine(recording, &sources.machine)),
        ("spe", "Arm SPE", spe.unwrap_or_default()),
    ];
    all.retain(|(_, _, facts)| !facts.is_empty());
    let width = [Width::Full, Width::Half, Width::Third][all.len() - 1];
    let panel = |(id, title, facts)| Panel::new(id, title, Body::Facts(facts)).width(width);
    all.into_iter().map(panel).collect()
}

fn fact(label: &str, value: Option<impl Into<String>>) -> Option<Fact> {
    value.map(|value| Fact::new(label, value))
}

fn file(recording: &Recording) -> Vec<Fact> {
    let (header, mut format) = (&recording.header, recording.format.to_owned());
    for (applies, words) in [
        (header.pipe, ", pipe mode"),
        (header.byte_order != ByteOrder::default(), ", big-endian"),
        (header.features.directory, ", a directory"),
    ] {
        format.push_str(if applies { words } else { "" });
    }
    let command =
        Some(header.features.command_line.join(" ")).filter(|command| !command.is_empty());
    let facts = [
        fact("Name", Some(&recording.name)),
        fact("Format", Some(format)),
        fact("Size", Some(format::bytes(recording.size))),
        fact("Recorder", header.features.perf_version.as_ref()),
        fact("Command", command).map(|fact| fact.private(Private::Command)),
    ];
    facts.into_iter().flatten().collect()
}

fn machine(recording: &Recording, machine: &Machine) -> Vec<Fact> {
    let features = &recording.header.features;
    let core = |(midr, cpus): (pmu::Midr, Vec<u32>)| {
        let label = if cpus.is_empty() {
            "Core".to_owned()
        } else {
            format!("CPUs {}", cpu_list(&cpus))
        };
        Some(Fact::new(label, core_name(midr)).detail(format!(
            "MIDR {midr}{}",
            if midr.revision.is_none() {
                ", revision not recorded"
            } else {
                ""
            }
        )))
    };
    let cores: Vec<_> = machine.clusters().into_iter().map(core).collect();
    let facts = [
        fact(
            "CPU id",
            features.cpuid.as_ref().filter(|_| cores.is_empty()),
        ),
        fact("Processor", features.cpu_description.as_ref()),
        fact("Architecture", features.arch.as_ref()),
        fact(
            "CPUs online",
            features.cpus_online.map(|count| count.to_string()),
        ),
        fact(
            "Memory",
            features
                .memory_kib
                .map(|kib| format::bytes(kib.saturating_mul(1024))),
        ),
        fact("Kernel", features.os_release.as_ref()),
        fact("Host", features.hostname.as_ref()).map(|fact| fact.private(Private::Host)),
    ];
    cores.into_iter().chain(facts).flatten().collect()
}

fn modes(attr: &Attr) -> &'static str {
    match (attr.has(flag::EXCLUDE_USER), attr.has(flag::EXCLUDE_KERNEL)) {
        (false, false) => "user and kernel",
        (false, true) => "user only",
        (true, false) => "kernel only",
        (true, true) => "neither user nor kernel",
    }
}

fn spe_settings(recording: &Recording, profile: &Profile) -> Vec<Fact> {
    let mut facts = Vec::new();
    if let Some(event) = recording.event(profile) {
        let attr = &event.attr;
        let settings = Settings {
            config: attr.configs(),
        };
        let or = |words: String, otherwise: &str| {
            if words.is_empty() {
                otherwise.to_owned()
            } else {
                words
            }
        };
        let period = Fact::new(
            "Period",
            format!("one operation in {}", format::count(attr.sample_period)),
        );
        let (least, effective) = (
            recording.least_spe_period(),
            recording.spe_period(attr.sample_period),
        );
        facts.extend([
            match least {
                _ if effective == attr.sample_period => period,
                Some(_) => period.detail(format!("as asked for; the driver makes it {}", format::count(effective))),
                None => period.detail("as asked for; the driver raises it to the core's minimum and rounds it down to a multiple of 256"),
            },
            Fact::new("Filters", or(settings.filters().join("; "), "none: every sampled operation is kept")),
            Fact::new("Options", or(settings.options().join(", "), "none")),
            Fact::new("Modes", modes(attr)),
        ]);
    }
    let has_context = profile.has(spe::Field::ContextEl1) || profile.has(spe::Field::ContextEl2);
    let has_switches = recording.sideband.cpus().next().is_some()
        && profile.axis.unit == report::TimeUnit::Nanoseconds;
    facts.push(match (has_context, has_switches) {
        (true, _) => Fact::new("Threads", "from context packets"),
        (false, true) => Fact::new("Threads", "from context switches")
            .detail("records next to a switch may go to the wrong thread"),
        _ if profile.threads.iter().any(|thread| thread.tid.is_some()) => {
            Fact::new("Threads", "from the buffer that holds each record")
        }
        _ => Fact::new("Threads", "not recorded"),
    });
    facts.extend(fact(
        "Metadata",
        recording
            .spe_metadata
            .as_ref()
            .map(|metadata| format!("version {}", metadata.version)),
    ));
    facts
}

pub fn events(sources: &Sources, params: &Params) -> Option<Panel> {
    let recording = sources.main.recording.as_ref()?;
    let events = Some(&recording.header.events).filter(|all| !all.is_empty())?;
    let rate = |attr: &Attr| match attr.sample_period {
        _ if attr.is_dummy() => "only carries sideband".to_owned(),
        0 => "not sampled".to_owned(),
        rate if attr.has(flag::FREQ) => format!("{} a second", format::count(rate)),
        period => format!("one in {}", format::count(period)),
    };
    let records = |row: usize| {
        recording
            .profiles
            .iter()
            .find(|profile| profile.event == Some(row) && !profile.is_combined)
            .map(|profile| profile.records)
    };
    let builder = TableBuilder::new(events.len())
        .code("Event", |row| &*events[row].name)
        .text("Sampling", |row| rate(&events[row].attr))
        .text("Modes", |row| modes(&events[row].attr))
        .text("Call chains", |row| {
            if events[row].attr.samples(sample::CALLCHAIN) {
                "yes"
            } else {
                "no"
            }
        })
        .number("Records", "", records);
    let table = params.table("recorded-events", &builder);
    Some(Panel::new("recorded-events", "Recorded events", table))
}
