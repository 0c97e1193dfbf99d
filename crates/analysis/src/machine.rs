//! Which core each CPU is.

use std::collections::BTreeMap;

use pmu::{Core, Midr};
use report::View;
use serde_json::{Map, Value, json};
use spe::SourceTable;

use crate::recording::Recording;

pub struct Machine {
    by_cpu: BTreeMap<u32, Midr>,
    /// For the CPUs that `by_cpu` lacks.
    rest: Option<Midr>,
}

impl Machine {
    /// The view's `midr` overrides the file.
    pub fn new(recording: &Recording, view: &View) -> Self {
        match view.parse("midr") {
            Some(chosen) => Self {
                by_cpu: BTreeMap::new(),
                rest: Some(chosen),
            },
            None => Self {
                by_cpu: recording.midrs(),
                rest: recording.header_midr(),
            },
        }
    }

    pub fn midr(&self, cpu: Option<u32>) -> Option<Midr> {
        let common = || match &self.clusters()[..] {
            [(only, _)] => Some(*only),
            _ => None,
        };
        cpu.and_then(|cpu| self.by_cpu.get(&cpu).copied())
            .or_else(common)
    }

    /// The meanings of the data sources that a CPU wrote.
    pub fn source_table(&self, cpu: Option<u32>) -> Option<SourceTable> {
        SourceTable::for_midr(self.midr(cpu)?.register())
    }

    /// Each kind of core with its CPUs, which are none when the file has one MIDR for all.
    pub fn clusters(&self) -> Vec<(Midr, Vec<u32>)> {
        let mut clusters = BTreeMap::<Midr, Vec<u32>>::new();
        for (&cpu, &midr) in &self.by_cpu {
            clusters.entry(midr).or_default().push(cpu);
        }
        let mut clusters: Vec<_> = clusters.into_iter().collect();
        clusters.sort_by_key(|(_, cpus)| cpus[0]);
        clusters.extend(
            self.rest
                .filter(|_| self.by_cpu.is_empty())
                .map(|midr| (midr, Vec::new())),
        );
        clusters
    }

    /// Adds `core` and `revision`, and `clusters` on mixed cores.
    pub fn json(&self, machine: &mut Map<String, Value>) {
        let identity = |midr: Midr| {
            (
                Core::find(midr).map(|core| core.id.clone()),
                midr.revision.map(|revision| revision.to_string()),
            )
        };
        let clusters = self.clusters();
        if let Some(midr) = self.midr(None).or(self.rest) {
            let (core, revision) = identity(midr);
            machine.extend([
                ("core".into(), json!(core)),
                ("revision".into(), json!(revision)),
            ]);
        }
        if clusters.len() > 1 {
            let cluster = |(midr, cpus): (Midr, Vec<u32>)| {
                let (core, revision) = identity(midr);
                json!({"cpus": cpus, "cpuid": format!("{:#018x}", midr.register()), "core": core, "revision": revision})
            };
            machine.insert(
                "clusters".into(),
                clusters.into_iter().map(cluster).collect(),
            );
        }
    }
}

/// `Neoverse V1 r1p1`
pub fn core_name(midr: Midr) -> String {
    let name =
        Core::find(midr).map_or_else(|| format!("Unknown core {midr}"), |core| core.name.clone());
    match midr.revision {
        Some(revision) => format!("{name} {revision}"),
        None => name,
    }
}

/// `0-3,8`, from CPUs in order.
pub fn cpu_list(cpus: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    cpus.chunk_by(|a, b| b.checked_sub(*a) == Some(1))
        .map(range)
        .collect::<Vec<_>>()
        .join(",")
}
