//! A capture, read to its end.

use std::collections::BTreeMap;

use perfdata::{Header, Sideband};
use pmu::Midr;
use units::Diagnostic;

use crate::profile::{Profile, Schedule, UserParts, access_filter};

#[derive(Default)]
pub struct Recording {
    /// The file's name, without folders.
    pub name: String,
    /// As `auxscope report --json` names it.
    pub format: &'static str,
    /// The bytes read, after any gzip.
    pub size: u64,
    /// Empty for a raw stream.
    pub header: Header,
    pub sideband: Sideband,
    pub schedule: Schedule,
    /// SPE first, then each event that has samples.
    pub profiles: Vec<Profile>,
    pub user_parts: UserParts,
    /// How many of the profiles' samples are a group member's reading, and no record of the file.
    pub member_samples: u64,
    pub spe_metadata: Option<spe::Metadata>,
    /// Where SPE records were damaged or cut off: the CPU, and the timestamp before the place.
    pub spe_gaps: Vec<(Option<u32>, u64)>,
    pub trace: Option<crate::trace_capture::Capture>,
    /// What `perf stat record` counted, until the dataset takes it.
    pub stats: Option<counters::Dump>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Recording {
    /// The instruction set of the machine, if the file says.
    pub fn arch(&self) -> Option<symbols::Arch> {
        symbols::Arch::from_uname(self.header.features.arch.as_deref()?)
    }

    /// The MIDR of each CPU, in the files that have one for each.
    pub fn midrs(&self) -> BTreeMap<u32, Midr> {
        let from_spe = self
            .spe_metadata
            .iter()
            .flat_map(|metadata| &metadata.cpus)
            .map(|cpu| (cpu.cpu, u64::from(cpu.midr)));
        let all = from_spe.chain(self.header.features.midrs.iter().copied());
        all.filter(|&(_, midr)| midr != 0)
            .map(|(cpu, midr)| (cpu, Midr::from_register(midr)))
            .collect()
    }

    /// The one MIDR of the header, which on mixed cores describes only some of them.
    pub fn header_midr(&self) -> Option<Midr> {
        let features = &self.header.features;
        Midr::from_perf_header(features.cpuid.as_deref()?, features.perf_version.as_deref())
    }

    /// Whether it is several runs as one. See [`Dataset::joined`](crate::Dataset::joined).
    pub fn is_joined(&self) -> bool {
        self.profiles.iter().any(|it| it.is_joined)
    }

    /// Whether it has nothing to show but its header.
    pub fn is_empty(&self) -> bool {
        self.profiles.is_empty() && self.trace.is_none()
    }

    /// Whether it has a trace that cannot be put on one axis with its samples.
    pub fn trace_has_own_axis(&self) -> bool {
        let untimed = |profile: &Profile| profile.axis.unit != units::TimeUnit::Nanoseconds;
        let differs = |origin: Option<u64>| origin.is_none() || self.profiles.iter().any(untimed);
        self.trace
            .as_ref()
            .is_some_and(|trace| differs(trace.origin))
    }

    /// Whether `synth` wrote it.
    pub fn is_synthetic(&self) -> bool {
        self.header.features.hostname.as_deref() == Some("synthetic")
    }

    /// Whether `synth` sampled it from an emulator's log.
    pub fn is_emulated(&self) -> bool {
        self.header.features.hostname.as_deref() == Some("emulated")
    }

    /// The event that a profile's records are of.
    pub fn event(&self, profile: &Profile) -> Option<&perfdata::Event> {
        self.header.events.get(profile.event?)
    }

    /// See [`access_filter`].
    pub fn access_filter(&self, profile: &Profile) -> Option<String> {
        access_filter(self.event(profile).filter(|_| profile.has_accesses())?)
    }

    /// The shortest SPE period that every core can do, if the capture says.
    pub fn least_spe_period(&self) -> Option<u64> {
        let cpus = self.spe_metadata.iter().flat_map(|it| &it.cpus);
        cpus.filter_map(|cpu| cpu.min_interval).max()
    }

    /// What the driver makes of an SPE period: it has a minimum, and clears the low byte.
    pub fn spe_period(&self, asked: u64) -> u64 {
        asked.max(self.least_spe_period().unwrap_or(256)) & !0xff
    }
}
