//! The words of perf's AUXTRACE_INFO record for SPE.

const CPU_MAGIC: u64 = 0x1010_1010_1010_1010;

/// One CPU's entry in version 2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpuMetadata {
    pub cpu: u32,
    pub midr: u32,
    /// `None` on a CPU without SPE.
    pub pmu_type: Option<u32>,
    pub min_interval: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    pub version: u64,
    /// The `attr.type` of the SPE event.
    pub pmu_type: u32,
    /// Empty in version 1, which leaves the MIDR to the CPUID feature.
    pub cpus: Vec<CpuMetadata>,
    /// False when the list of CPUs is cut short or malformed.
    pub complete: bool,
}

impl Metadata {
    /// Version 1 has no version word: it is the only form of exactly two words.
    pub fn parse(words: &[u64]) -> Option<Self> {
        let (version, header_len, pmu_type, cpu_count) = match *words {
            [pmu_type, _per_cpu] => (1, 2, pmu_type, 0),
            [version, header_len, pmu_type, cpu_count, ..] => {
                (version, header_len, pmu_type, cpu_count)
            }
            _ => return None,
        };
        let mut rest = words.get(usize::try_from(header_len).ok()?..)?;
        let mut cpus = Vec::new();
        while let [CPU_MAGIC, cpu, count, tail @ ..] = rest {
            let Some((own, next)) = usize::try_from(*count)
                .ok()
                .and_then(|count| tail.split_at_checked(count))
            else {
                break;
            };
            let Some(&midr) = own.first() else { break };
            let pmu_type = own
                .get(1)
                .and_then(|&pmu_type| u32::try_from(pmu_type).ok());
            cpus.push(CpuMetadata {
                cpu: *cpu as u32,
                midr: midr as u32,
                pmu_type,
                min_interval: own.get(2).copied(),
            });
            rest = next;
        }
        Some(Self {
            version,
            pmu_type: pmu_type as u32,
            complete: cpus.len() as u64 == cpu_count,
            cpus,
        })
    }
}
