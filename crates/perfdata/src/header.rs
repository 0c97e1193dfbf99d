//! What a file says about its events and its machine.

use std::fmt;

use crate::{Attr, ByteOrder};

/// Everything but the records. It fills in during reading: in file mode the features, and with them
/// most event names, are known only after [`Reader::finish`](crate::Reader::finish).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    pub byte_order: ByteOrder,
    /// Whether the file was written to a pipe, with its header spread over records.
    pub pipe: bool,
    /// Records name their event by its index here.
    pub events: Vec<Event>,
    pub features: Features,
    pub time_conv: Option<TimeConv>,
    pub auxtrace_info: Option<AuxtraceInfo>,
}

/// One event of `-e`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub attr: Attr,
    /// The kernel's id of each instance (CPU or thread).
    pub ids: Vec<u64>,
    /// As recorded, else [`Attr::generic_name`].
    pub name: String,
    /// The unit of a count, once multiplied by `scale`.
    pub unit: Option<String>,
    pub scale: Option<f64>,
    /// The CPUs that this event is confined to, if it has its own; -1 is "any".
    pub cpus: Option<Vec<i32>>,
}

impl Event {
    /// An event under its generic name.
    pub fn new(attr: Attr, ids: Vec<u64>) -> Self {
        Self {
            name: attr.generic_name(),
            attr,
            ids,
            ..Self::default()
        }
    }
}

/// The optional sections of the header.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Features {
    /// As `uname -m` prints it.
    pub arch: Option<String>,
    /// The MIDR in hex on Arm; vendor, family, model and stepping on x86.
    pub cpuid: Option<String>,
    pub cpu_description: Option<String>,
    pub hostname: Option<String>,
    pub os_release: Option<String>,
    pub perf_version: Option<String>,
    pub command_line: Vec<String>,
    pub cpus_available: Option<u32>,
    pub cpus_online: Option<u32>,
    pub memory_kib: Option<u64>,
    pub build_ids: Vec<FileBuildId>,
    /// Each PMU's type and name.
    pub pmu_mappings: Vec<(u32, String)>,
    /// The CPU list of each socket, such as `0-3,8`.
    pub socket_cpus: Vec<String>,
    /// The CPU list of each core.
    pub core_cpus: Vec<String>,
    /// Each NUMA node's number and CPU list.
    pub node_cpus: Vec<(u32, String)>,
    /// Ranges of physical addresses in order, each with its NUMA node.
    pub node_memory: Vec<(std::ops::Range<u64>, u32)>,
    /// On mixed cores, each core PMU's name and CPU list.
    pub hybrid_topology: Vec<(String, String)>,
    /// PMU, capability and value.
    pub pmu_caps: Vec<(String, String, String)>,
    /// Each CPU's number and MIDR, in files from `auxscope record`.
    pub midrs: Vec<(u32, u64)>,
    /// Whether `perf stat record` wrote the file.
    pub stat: bool,
    /// Whether most records are in `data.N` files beside this one (`perf record --threads`).
    pub directory: bool,
    /// simpleperf's keys and values; empty in perf's files.
    pub meta_info: Vec<(String, String)>,
    /// The symbols that simpleperf saved.
    pub symbol_files: Vec<SymbolFile>,
    /// The text of `/proc/kallsyms`, if simpleperf saved it.
    pub kallsyms: Option<String>,
}

/// An ELF build id of up to 20 bytes. `Display` gives hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BuildId {
    bytes: [u8; 20],
    length: u8,
}

impl BuildId {
    /// Keeps the first 20 bytes. An empty or all-zero id is no id.
    pub fn new(id: &[u8]) -> Option<Self> {
        let (mut bytes, length) = ([0; 20], id.len().min(20));
        bytes[..length].copy_from_slice(&id[..length]);
        (bytes != [0; 20]).then_some(Self {
            bytes,
            length: length as u8,
        })
    }

    /// The id as recorded.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.length)]
    }

    /// Whether a binary's note is this id. Older recorders pad short ids with zeros.
    pub fn matches(&self, note: &[u8]) -> bool {
        Self::new(note).is_some_and(|other| other.bytes == self.bytes)
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_bytes()
            .iter()
            .try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// An entry of the build id feature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileBuildId {
    pub path: String,
    pub id: BuildId,
    /// Whether the file is the kernel or a module.
    pub kernel: bool,
}

/// The symbols of one file, as simpleperf saves them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SymbolFile {
    pub path: String,
    /// The stated address of the first executable segment.
    pub min_vaddr: u64,
    /// The file offset of that segment.
    pub min_vaddr_offset: Option<u64>,
    /// Stated address, size and name.
    pub symbols: Vec<(u64, u64, String)>,
}

/// TIME_CONV: from the hardware's ticks to the nanoseconds of the records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeConv {
    pub shift: u64,
    pub mult: u64,
    pub zero: u64,
    /// For a counter narrower than 64 bits, a recent reading and the counter's mask.
    pub short: Option<(u64, u64)>,
}

impl TimeConv {
    /// Converts a timestamp. The arithmetic wraps, since `zero` can stand for a negative number.
    #[inline]
    pub fn to_ns(self, ticks: u64) -> u64 {
        let ticks = match self.short {
            Some((cycles, mask)) => cycles.wrapping_add(ticks.wrapping_sub(cycles) & mask),
            None => ticks,
        };
        let shift = self.shift.min(63);
        let whole = (ticks >> shift).wrapping_mul(self.mult);
        let part = (ticks & ((1 << shift) - 1)).wrapping_mul(self.mult) >> shift;
        self.zero.wrapping_add(whole).wrapping_add(part)
    }
}

/// AUXTRACE_INFO: which hardware wrote the AUX data, and its decoder's settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuxtraceInfo {
    pub kind: u32,
    pub words: Vec<u64>,
}

impl AuxtraceInfo {
    /// The `kind` of Intel PT.
    pub const INTEL_PT: u32 = 1;
    /// The `kind` of Arm SPE.
    pub const ARM_SPE: u32 = 4;

    /// The hardware's name.
    pub fn name(&self) -> Option<&'static str> {
        let names = [
            "Intel PT",
            "Intel BTS",
            "Arm CoreSight",
            "Arm SPE",
            "s390 CPU-measurement sampling",
            "HiSilicon PCIe trace",
            "PowerPC dispatch trace",
        ];
        names.get((self.kind as usize).checked_sub(1)?).copied()
    }
}
