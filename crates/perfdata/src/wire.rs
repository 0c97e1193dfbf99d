//! The numbers that the format gives to records, flags and features.

pub const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
pub const FILE_HEADER_SIZE: u64 = 104;
pub const PIPE_HEADER_SIZE: u64 = 16;
pub const AUXTRACE_SIZE: usize = 48;

/// Whether these first bytes (eight are needed) start a perf.data file.
pub fn sniff(prefix: &[u8]) -> bool {
    matches!(
        prefix.first_chunk(),
        Some(b"PERFILE2" | b"2ELIFREP" | b"PERFFILE")
    )
}

/// The pseudo PMU whose capabilities list each CPU's MIDR; perf has no place of its own for them.
pub const MIDR_PMU: &str = "cpu_midr";

pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const AUX: u32 = 11;
    pub const ITRACE_START: u32 = 12;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
    pub const KSYMBOL: u32 = 17;
    pub const TEXT_POKE: u32 = 20;
    pub const CALLCHAIN_DEFERRED: u32 = 22;
    /// The first type that tools write; those below come from the kernel.
    pub const ATTR: u32 = 64;
    pub const EVENT_TYPE: u32 = 65;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE_INFO: u32 = 70;
    pub const AUXTRACE: u32 = 71;
    pub const THREAD_MAP: u32 = 73;
    pub const CPU_MAP: u32 = 74;
    pub const STAT_CONFIG: u32 = 75;
    pub const STAT: u32 = 76;
    pub const STAT_ROUND: u32 = 77;
    pub const EVENT_UPDATE: u32 = 78;
    pub const TIME_CONV: u32 = 79;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
    pub const SIMPLEPERF_KERNEL_SYMBOL: u32 = 32769;
    pub const SIMPLEPERF_SPLIT: u32 = 32772;
    pub const SIMPLEPERF_SPLIT_END: u32 = 32773;
    pub const SIMPLEPERF_EVENT_ID: u32 = 32774;
}

pub mod misc {
    pub const MMAP_DATA: u16 = 1 << 13;
    pub const COMM_EXEC: u16 = 1 << 13;
    pub const FORK_EXEC: u16 = 1 << 13;
    pub const SWITCH_OUT: u16 = 1 << 13;
    pub const SWITCH_PREEMPT: u16 = 1 << 14;
    pub const MMAP_BUILD_ID: u16 = 1 << 14;
    pub const BUILD_ID_SIZE: u16 = 1 << 15;
}

pub mod update {
    pub const UNIT: u64 = 0;
    pub const SCALE: u64 = 1;
    pub const NAME: u64 = 2;
    pub const CPUS: u64 = 3;
}

pub mod feature {
    pub const BUILD_ID: u64 = 2;
    pub const HOSTNAME: u64 = 3;
    pub const OSRELEASE: u64 = 4;
    pub const VERSION: u64 = 5;
    pub const ARCH: u64 = 6;
    pub const NRCPUS: u64 = 7;
    pub const CPUDESC: u64 = 8;
    pub const CPUID: u64 = 9;
    pub const TOTAL_MEM: u64 = 10;
    pub const CMDLINE: u64 = 11;
    pub const EVENT_DESC: u64 = 12;
    pub const CPU_TOPOLOGY: u64 = 13;
    pub const NUMA_TOPOLOGY: u64 = 14;
    pub const BRANCH_STACK: u64 = 15;
    pub const PMU_MAPPINGS: u64 = 16;
    pub const AUXTRACE: u64 = 18;
    pub const STAT: u64 = 19;
    pub const MEM_TOPOLOGY: u64 = 22;
    pub const DIR_FORMAT: u64 = 24;
    pub const HYBRID_TOPOLOGY: u64 = 30;
    pub const PMU_CAPS: u64 = 31;
    pub const SIMPLEPERF_FILE: u64 = 128;
    pub const SIMPLEPERF_META_INFO: u64 = 129;
    pub const SIMPLEPERF_FILE2: u64 = 132;
}
