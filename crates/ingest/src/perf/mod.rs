//! A perf.data file: each record goes to the part that keeps it.

mod clockid;
mod hybrid;
mod memory;
mod readings;
mod stacks;
mod switches;

use std::collections::{BTreeMap, BTreeSet};

use crate::builder::Preview;
use perfdata::attr::flag;
use perfdata::{
    Aux, AuxtraceInfo, Header, LossKind, Reader, Record, Sample, Sideband, SidebandBuilder,
};
use units::{Diagnostic, format, order};

use crate::builder::Builder;
use crate::loader::{Loader, out_of_memory};
use crate::pt::PtStreams;
use crate::spe::SpeStreams;
use model::Recording;
use model::{Clock, Profile, UserPart};
use readings::Readings;
use stacks::Stacks;
use switches::Switches;

/// More damaged places than this are only counted.
const LISTED_DAMAGE: usize = 10;

#[derive(Default)]
pub struct PerfLoader {
    reader: Reader,
    parts: Parts,
    /// Whether the reader has bytes of a file that it has not finished.
    mid_file: bool,
    /// The latest that it was given.
    memory_limit: Option<usize>,
}

#[derive(Default)]
struct Parts {
    sideband: SidebandBuilder,
    spe: SpeStreams,
    pt: PtStreams,
    stats: counters::StatRecords,
    /// Ordinary samples by event.
    samples: BTreeMap<usize, Builder>,
    /// The PMUs of those events.
    pmus: BTreeSet<u32>,
    /// Whether any of them has memory samples.
    has_accesses: bool,
    readings: Readings,
    stacks: Stacks,
    switches: Switches,
    member_samples: u64,
    /// Whether the kernel has called the AUX buffer a ring.
    overwritten: bool,
    /// The bytes of trace that AUX records announce, and that the file holds.
    announced_bytes: u64,
    held_bytes: u64,
    undecoded_bytes: u64,
    damage: Vec<Diagnostic>,
    unlisted_damage: u64,
    full: bool,
    sideband_left_out: u64,
}

fn aux_kind(header: &Header) -> Option<u32> {
    header.auxtrace_info.as_ref().map(|info| info.kind)
}

impl perfdata::Sink for Parts {
    fn record(&mut self, header: &Header, record: Record<'_>) {
        if !self.full {
            self.sideband.add(&record);
            self.stats.add(&record);
            self.switches.add(&record);
        } else if let Record::Mmap(_) | Record::Comm(_) | Record::Fork(_) | Record::Switch(_) =
            record
        {
            self.sideband_left_out += 1;
        }
        let is_spe = aux_kind(header) == Some(AuxtraceInfo::ARM_SPE);
        let is_pt = aux_kind(header) == Some(AuxtraceInfo::INTEL_PT);
        if let Record::Auxtrace(stretch) = &record {
            self.held_bytes = self.held_bytes.saturating_add(stretch.size);
        }
        match record {
            Record::Auxtrace(stretch) if is_pt => self.pt.begin(header, &stretch),
            Record::AuxtraceData(_, bytes) if is_pt => self.pt.push(bytes),
            Record::Sample(sample) if is_pt && !sample.aux.is_empty() => {
                self.pt.fragment(&sample);
                self.sample(header, &sample);
            }
            Record::Sample(sample) => self.sample(header, &sample),
            Record::DeferredCallchain(chain) if !self.full => self.stacks.add_deferred(&chain),
            Record::Aux(aux) => {
                self.overwritten |= aux.flags & Aux::OVERWRITE != 0;
                self.announced_bytes = self.announced_bytes.saturating_add(aux.size);
                if is_spe && aux.flags & Aux::PARTIAL != 0 {
                    self.spe.expect_partial(&aux);
                }
            }
            Record::Auxtrace(stretch) if is_spe => self.spe.begin(&stretch, self.overwritten),
            Record::AuxtraceData(_, bytes) if is_spe => self.spe.push(bytes),
            Record::AuxtraceData(_, bytes) => self.undecoded_bytes += bytes.len() as u64,
            Record::Damage(damage) if self.damage.len() < LISTED_DAMAGE => {
                self.damage.push(Diagnostic::data_loss(damage.to_string()))
            }
            Record::Damage(_) => self.unlisted_damage += 1,
            _ => {}
        }
    }
}

impl Parts {
    /// The bytes of all but an Intel PT trace.
    fn records_size(&self) -> usize {
        // On mixed cores, samples end up in two profiles. So do loads and stores.
        let copies =
            self.pmus.len().clamp(1, 2) + usize::from(self.has_accesses && self.samples.len() > 1);
        let samples = self
            .samples
            .values()
            .map(|it| it.heap_size().saturating_mul(copies));
        let others = [
            self.spe.builder.heap_size(),
            3 * size_of_val(&*self.spe.ends),
            self.readings.heap_size(),
            self.stacks.heap_size(),
            self.switches.heap_size(),
        ];
        (samples.chain(others)).fold(self.sideband.heap_size(), usize::saturating_add)
    }

    fn builder(&mut self, header: &Header, event: usize) -> &mut Builder {
        let builder = self.samples.entry(event).or_insert_with(|| {
            let pmu = header
                .events
                .get(event)
                .and_then(|it| hybrid::pmu_type(&it.attr));
            self.pmus.extend(pmu);
            Builder::default()
        });
        builder.full |= self.full;
        builder
    }

    /// A group that is sampled by its leader (`:S`) gives each member a sample, worth what it counted since the last.
    fn sample(&mut self, header: &Header, sample: &Sample) {
        let user_part = match self.full {
            true => UserPart::None,
            false => self.stacks.of_sample(header, sample),
        };
        self.has_accesses |= model::Access::of(sample).is_some();
        self.builder(header, sample.id.event)
            .push_sample(sample, sample.period, user_part);
        for (event, gain) in self.readings.gains(header, sample) {
            self.builder(header, event)
                .push_sample(sample, gain, user_part);
            self.member_samples += 1;
        }
    }

    /// The loss, if the kernel announced more trace than the file holds. A ring is not meant to be saved whole.
    fn missing_trace(&self) -> Option<Diagnostic> {
        let missing = self.announced_bytes.saturating_sub(self.held_bytes);
        (missing > 0 && !self.overwritten).then(|| {
            Diagnostic::data_loss(format!(
                "The kernel reported {} of trace, and the file lacks {}. The recorder was stopped before it saved that, or a tool removed it; use the original file, or record again.",
                format::bytes(self.announced_bytes),
                match self.held_bytes {
                    0 => "all of it".to_owned(),
                    _ => format::bytes(missing),
                },
            ))
        })
    }
}

/// The clock of SPE's timestamps, which is the sideband's wherever the two can be tied together.
fn spe_clock(
    header: &Header,
    spe: &SpeStreams,
    sideband: &Sideband,
    found: &mut Vec<Diagnostic>,
) -> Clock {
    let has_clockid = header
        .events
        .iter()
        .any(|it| it.attr.has(flag::USE_CLOCKID));
    match Clock::of_trace(header) {
        Clock::Converted(conv) if has_clockid && spe.builder.has_timestamps() => {
            let conv = clockid::retimed(conv, &spe.ends, sideband.aux());
            found.extend(conv.is_none().then(|| Diagnostic::warning(
                "The file was recorded with -k, and no AUX record ties that clock to SPE's. Threads and mappings are taken as they were at the end. Record without -k.",
            )));
            conv.map_or(Clock::Ticks, Clock::Converted)
        }
        clock => clock,
    }
}

/// Adds a profile for each event that has samples. Those of one event on several kinds of core, and those of loads and
/// of stores, follow one that combines them. Returns how many samples were left out.
fn add_samples(
    mut samples: BTreeMap<usize, Builder>,
    header: &Header,
    sideband: &Sideband,
    profiles: &mut Vec<Profile>,
    spare: &mut usize,
) -> u64 {
    let mut all = Vec::new();
    let accesses = memory::loads_and_stores(&header.events, &mut samples);
    for set in accesses.into_iter().chain(hybrid::combined(&header.events)) {
        let mut builder = Builder::default();
        for event in &set.events {
            if let Some(part) = samples.get_mut(event) {
                builder.append(part);
            }
        }
        all.push((set.events[0], Some(set.name), builder));
    }
    all.extend(
        samples
            .into_iter()
            .map(|(index, builder)| (index, None, builder)),
    );
    let is_auxiliary = |index: usize| header.events.get(index).is_some_and(memory::is_auxiliary);
    order::sort_by_key(&mut all, |&(index, ..)| (is_auxiliary(index), index));
    let mut left_out = 0;
    for (index, combined, mut builder) in all {
        let is_combined = combined.is_some();
        let own = header
            .events
            .get(index)
            .map_or("unknown event", |event| &event.name);
        let mut name = combined.unwrap_or_else(|| own.to_owned());
        while profiles.iter().any(|profile| profile.name == name) {
            name = format!("{name} #{}", index + 1);
        }
        profiles.push(Profile {
            is_combined,
            ..builder.finish(
                name,
                Some(index),
                false,
                Clock::Nanoseconds,
                sideband,
                spare,
            )
        });
        left_out += builder.left_out;
    }
    left_out
}

impl Loader for PerfLoader {
    fn push(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.mid_file = true;
        self.reader
            .push(bytes, &mut self.parts)
            .map_err(|error| error.to_string())
    }

    fn end_file(&mut self) -> Result<(), String> {
        self.mid_file = false;
        self.reader
            .finish(&mut self.parts)
            .map_err(|error| error.to_string())
    }

    fn takes_more_files(&self) -> bool {
        !self.mid_file && self.reader.header().features.directory
    }

    fn heap_size(&self) -> usize {
        self.parts.records_size().saturating_add(self.parts.pt.held)
    }

    fn limit_memory(&mut self, bytes: usize) {
        self.memory_limit = Some(bytes);
        let (used, parts) = (self.parts.records_size(), &mut self.parts);
        parts.pt.limit_memory(bytes.saturating_sub(used));
        parts.full |= used > bytes || parts.sideband.left_out() > 0;
        parts.spe.builder.full |= parts.full;
    }

    fn preview(&self, bins: u32) -> Option<Preview> {
        let (parts, clock) = (&self.parts, Clock::of_trace(self.reader.header()));
        parts
            .spe
            .builder
            .preview(clock, "record", bins)
            .or_else(|| {
                let busiest = parts.samples.values().max_by_key(|event| event.records());
                busiest?.preview(Clock::Nanoseconds, "sample", bins)
            })
    }

    fn finish(self: Box<Self>, recording: &mut Recording) {
        let mut spare = self
            .memory_limit
            .unwrap_or(usize::MAX)
            .saturating_sub(self.heap_size());
        let (header, mut parts) = (self.reader.into_header(), self.parts);
        parts.sideband_left_out += parts.sideband.left_out();
        recording.format = "perf.data";
        recording.member_samples = parts.member_samples;
        recording.diagnostics.append(&mut parts.damage);
        if let count @ 1.. = parts.unlisted_damage {
            recording.diagnostics.push(Diagnostic::data_loss(format!(
                "The file is damaged in {} more.",
                format::counted(count, "place")
            )));
        }
        recording.diagnostics.extend(parts.missing_trace());
        parts.spe.finish(recording);
        recording.stats = parts.stats.finish(&header);
        let sideband = parts.sideband.finish(&header);
        let mut left_out = 0;
        if let Some(info) = header
            .auxtrace_info
            .as_ref()
            .filter(|info| info.kind == AuxtraceInfo::ARM_SPE)
        {
            recording.spe_metadata = spe::Metadata::parse(&info.words);
            let pmu_type = recording
                .spe_metadata
                .as_ref()
                .map(|metadata| metadata.pmu_type);
            let by_type = header
                .events
                .iter()
                .position(|event| Some(event.attr.kind) == pmu_type);
            let event = by_type.or_else(|| {
                header
                    .events
                    .iter()
                    .position(|event| event.name.starts_with("arm_spe"))
            });
            let attr = event.map(|event| &header.events[event].attr);
            recording.diagnostics.extend(attr.and_then(outcome_filters));
            let clock = spe_clock(&header, &parts.spe, &sideband, &mut recording.diagnostics);
            recording.profiles.push(parts.spe.builder.finish(
                "Arm SPE".to_owned(),
                event,
                true,
                clock,
                &sideband,
                &mut spare,
            ));
            left_out += parts.spe.builder.left_out;
        }
        left_out += add_samples(
            parts.samples,
            &header,
            &sideband,
            &mut recording.profiles,
            &mut spare,
        );
        recording.profiles.retain(|profile| profile.records > 0);
        parts.pt.finish(&header, &sideband, recording);
        let start = recording.trace.as_ref().and_then(|trace| trace.origin);
        let origin = Profile::align(&mut recording.profiles, start);
        if let Some(trace) = &mut recording.trace {
            trace.origin = start.and(Some(origin));
        }
        recording.diagnostics.extend(out_of_memory(left_out));
        if let count @ 1.. = parts.sideband_left_out {
            recording.diagnostics.push(Diagnostic::data_loss(format!(
                "Memory ran short, so the file's last {} of mappings, threads and context switches are left out. What lies just before them may have the wrong thread or function.",
                format::counted(count, "record"),
            )));
        }
        recording.diagnostics.extend(losses(&header, &sideband));
        if parts.undecoded_bytes > 0 {
            let name = header
                .auxtrace_info
                .as_ref()
                .and_then(AuxtraceInfo::name)
                .unwrap_or("unidentified");
            recording.diagnostics.push(Diagnostic::warning(format!(
                "The file holds {} of {name} trace, which auxscope does not decode. Read that part with the tool that recorded it.",
                format::bytes(parts.undecoded_bytes),
            )));
        }
        (recording.header, recording.sideband) = (header, sideband);
        parts.stacks.finish(recording);
        parts.switches.finish(recording);
        recording.diagnostics.extend(memory::filtered(recording));
    }
}

/// Says what shares are of, if SPE kept only the operations with some outcome.
fn outcome_filters(attr: &perfdata::Attr) -> Option<Diagnostic> {
    let settings = spe::Settings {
        config: attr.configs(),
    };
    settings.selects_outcomes().then(|| {
        Diagnostic::info(format!(
            "The hardware filtered this capture: {}. Shares and rates are of the records that it kept, not of the program.",
            settings.filters().join("; "),
        ))
    })
}

/// What the kernel says that the recording missed.
fn losses(header: &Header, sideband: &Sideband) -> Vec<Diagnostic> {
    let (mut records, mut samples, mut truncated, mut partial, mut collided) =
        (0_u64, 0_u64, 0, 0, 0);
    for loss in sideband.losses() {
        match loss.kind {
            LossKind::Records(count) => records = records.saturating_add(count),
            LossKind::Samples(count) => samples = samples.saturating_add(count),
            LossKind::AuxTruncated => truncated += 1,
            LossKind::AuxPartial => partial += 1,
            LossKind::AuxCollision => collided += 1,
        }
    }
    let of_stretches = |count: u64| {
        format!(
            "{} of {} stretches of trace",
            format::count(count),
            format::count(sideband.aux().len() as u64)
        )
    };
    // A ring that is overwritten is never full, but PT with a single output region stops at its end.
    let stop = Aux::TRUNCATED | Aux::OVERWRITE;
    let stops = sideband
        .aux()
        .iter()
        .filter(|aux| aux.flags & (stop | Aux::PARTIAL) == stop)
        .count() as u64;
    let found = [
        (stops > 0).then(|| Diagnostic::data_loss(format!(
            "Data was lost after {}, where the hardware stopped to wait for the kernel.",
            of_stretches(stops),
        ))),
        (records > 0).then(|| Diagnostic::data_loss(format!(
            "The kernel dropped {} because the recorder fell behind. Record with a larger buffer (-m PAGES) or a longer period.",
            format::counted(records, "record"),
        ))),
        // perf repeats the dropped records as each event's lost samples.
        (samples > records).then(|| Diagnostic::data_loss(format!(
            "The kernel dropped {}. Record with a larger buffer (-m PAGES) or a longer period.",
            format::counted(samples, "sample"),
        ))),
        (truncated > 0).then(|| Diagnostic::data_loss(format!(
            "Data was lost after {}, where the AUX buffer was full. Record with a larger one (-m ,PAGES) or at a lower rate.",
            of_stretches(truncated),
        ))),
        (partial > 0).then(|| Diagnostic::data_loss(match aux_kind(header) {
            Some(AuxtraceInfo::ARM_SPE) => format!(
                "The hardware could not finish the last record of {}, and sampling stopped until the recorder restarted it. If this is frequent, look for SPE buffer faults in the kernel's log.",
                of_stretches(partial),
            ),
            Some(AuxtraceInfo::INTEL_PT) => format!(
                "Tracing was off during all or part of {}: this processor cannot trace while virtualization (VMX) is on. Stop the virtual machines and unload kvm_intel, then record again.",
                of_stretches(partial),
            ),
            _ => format!("The kernel reports gaps in {}.", of_stretches(partial)),
        })),
        (collided > 0).then(|| Diagnostic::warning(format!(
            "In {}, samples were skipped while another was in flight. That hides what follows slow operations; record with a longer period (-c).",
            of_stretches(collided),
        ))),
    ];
    found.into_iter().flatten().collect()
}
