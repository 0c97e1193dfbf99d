//! What sysfs and procfs say about the machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ::pmu::{Catalog, Core, Midr, Table};
use perfdata::Features;
use report::order;

use super::pmu::{Pmu, format_list, parse_list, text};

/// The CPUs that have one kind of core and one PMU.
pub struct Cluster {
    pub cpus: Vec<u32>,
    pub midr: Option<Midr>,
    pub pmu: Option<Pmu>,
    table: OnceLock<Table>,
}

impl Cluster {
    pub fn core(&self) -> Option<&'static Core> {
        Core::find(self.midr?)
    }

    /// The events and metrics of this core at this revision.
    pub fn table(&self) -> &Table {
        self.table.get_or_init(|| match self.midr {
            Some(midr) => Catalog::default().tables(midr).swap_remove(0),
            None => Table::generic(),
        })
    }

    /// Such as `Neoverse N1 r4p1`.
    pub fn title(&self) -> Option<String> {
        let revision = self.midr?.revision.map(|revision| format!(" {revision}"));
        Some(self.table().core.name.clone() + &revision.unwrap_or_default())
    }
}

pub struct Machine {
    root: PathBuf,
    pub arch: String,
    /// Those that are online.
    pub cpus: Vec<u32>,
    pub pmus: Vec<Pmu>,
    /// Never empty.
    pub clusters: Vec<Cluster>,
    cpuinfo: String,
}

/// The value of the first `key: value` line with this key.
pub fn field<'a>(lines: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = lines.lines().filter_map(|line| line.split_once(':'));
    pairs
        .find(|(name, _)| name.trim() == key)
        .map(|(_, value)| value.trim())
}

impl Machine {
    pub fn read(root: &Path, arch: String) -> Self {
        let cpuinfo = text(root.join("proc/cpuinfo")).unwrap_or_default();
        let listed: BTreeMap<_, _> = Midr::from_cpuinfo(&cpuinfo).into_iter().collect();
        let folder = root.join("sys/devices/system/cpu");
        let online = text(folder.join("online")).and_then(|list| parse_list(&list));
        let cpus = online.unwrap_or_else(|| {
            (0..std::thread::available_parallelism().map_or(1, usize::from) as u32).collect()
        });
        let pmus = Pmu::all(&root.join("sys/bus/event_source/devices"));

        let mut clusters: Vec<Cluster> = Vec::new();
        for &cpu in &cpus {
            let register = text(folder.join(format!("cpu{cpu}/regs/identification/midr_el1")));
            let midr = register
                .and_then(|hex| hex.parse().ok())
                .or(listed.get(&cpu).copied());
            let pmu = pmus.iter().find(|pmu| pmu.is_core && pmu.has_cpu(cpu));
            let kind = |pmu: Option<&Pmu>| pmu.map(|pmu| pmu.kind);
            match clusters
                .iter_mut()
                .find(|other| other.midr == midr && kind(other.pmu.as_ref()) == kind(pmu))
            {
                Some(cluster) => cluster.cpus.push(cpu),
                None => clusters.push(Cluster {
                    cpus: vec![cpu],
                    midr,
                    pmu: pmu.cloned(),
                    table: OnceLock::new(),
                }),
            }
        }
        Self {
            root: root.into(),
            arch,
            cpus,
            pmus,
            clusters,
            cpuinfo,
        }
    }

    /// Where a path such as `proc/modules` is.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// The text of such a file; empty if it cannot be read.
    pub fn text(&self, path: &str) -> String {
        text(self.path(path)).unwrap_or_default()
    }

    /// A number in `/proc/sys/kernel`.
    pub fn setting(&self, name: &str) -> Option<i64> {
        self.text(&format!("proc/sys/kernel/{name}")).parse().ok()
    }

    pub fn pmus_called(&self, name: &str) -> impl Iterator<Item = &Pmu> {
        self.pmus.iter().filter(move |pmu| pmu.is_called(name))
    }

    pub fn is_mixed(&self) -> bool {
        self.clusters.len() > 1
    }

    pub fn midr(&self, cpu: u32) -> Option<Midr> {
        self.clusters
            .iter()
            .find(|cluster| cluster.cpus.contains(&cpu))?
            .midr
    }

    /// The processor's name, where the kernel knows one.
    pub fn model(&self) -> Option<&str> {
        field(&self.cpuinfo, "model name")
    }

    pub fn is_intel(&self) -> bool {
        field(&self.cpuinfo, "vendor_id") == Some("GenuineIntel")
    }

    /// Whether this process has CAP_PERFMON or CAP_SYS_ADMIN.
    pub fn is_privileged(&self) -> bool {
        let status = self.text("proc/self/status");
        let capabilities =
            field(&status, "CapEff").and_then(|hex| u64::from_str_radix(hex, 16).ok());
        capabilities.is_some_and(|set| set & (1 << 38 | 1 << 21) != 0)
    }

    pub fn is_android(&self) -> bool {
        self.path("system/build.prop").exists()
    }

    pub fn is_container(&self) -> bool {
        let cgroups = self.text("proc/1/cgroup");
        [
            ".dockerenv",
            "run/.containerenv",
            "run/systemd/container",
            "run/secrets/kubernetes.io",
        ]
        .iter()
        .any(|mark| self.path(mark).exists())
            || ["docker", "kubepods", "lxc"]
                .iter()
                .any(|name| cgroups.contains(name))
    }

    pub fn is_virtual(&self) -> bool {
        let product = self.text("sys/class/dmi/id/sys_vendor")
            + " "
            + &self.text("sys/class/dmi/id/product_name");
        let makers = [
            "QEMU",
            "KVM",
            "VMware",
            "Virtual",
            "Amazon EC2",
            "Google Compute Engine",
            "Parallels",
        ];
        field(&self.cpuinfo, "flags")
            .is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor"))
            || self.path("sys/hypervisor/type").exists()
            || self.is_compatible("linux,dummy-virt")
            || (makers.iter().any(|maker| product.contains(maker)) && !product.contains("metal"))
    }

    /// Whether an entry of the device tree's `compatible` starts like this.
    pub fn is_compatible(&self, start: &str) -> bool {
        self.text("proc/device-tree/compatible")
            .split('\0')
            .any(|entry| entry.starts_with(start))
    }

    pub fn is_imx6(&self) -> bool {
        self.is_compatible("fsl,imx6")
            || field(&self.cpuinfo, "Hardware")
                .is_some_and(|name| name.contains("i.MX6") || name.contains("i.MX 6"))
    }

    /// Whether sampling a hardware event could hang the board.
    pub fn shares_pmu_interrupt(&self) -> bool {
        self.is_imx6() && self.cpus.len() > 1
    }

    /// Each NUMA node with its folder.
    fn nodes(&self) -> impl Iterator<Item = (u32, String)> {
        let online = parse_list(&self.text("sys/devices/system/node/online"));
        let each = online.into_iter().flatten();
        each.map(|node| (node, format!("sys/devices/system/node/node{node}")))
    }

    /// The blocks of physical memory, each with its node.
    fn node_memory(&self) -> Option<Vec<(std::ops::Range<u64>, u32)>> {
        let size =
            u64::from_str_radix(&self.text("sys/devices/system/memory/block_size_bytes"), 16)
                .ok()?;
        let mut blocks = Vec::new();
        for (node, folder) in self.nodes() {
            let names = self
                .path(&folder)
                .read_dir()
                .ok()?
                .flatten()
                .map(|it| it.file_name());
            let indexes =
                names.filter_map(|it| it.to_str()?.strip_prefix("memory")?.parse::<u64>().ok());
            blocks.extend(indexes.map(|index| (index * size..(index + 1) * size, node)));
        }
        order::sort_by_key(&mut blocks, |it| it.0.start);
        Some(blocks)
    }

    /// The machine's part of a perf.data header.
    pub fn features(&self) -> Features {
        let known = |path| Some(self.text(path)).filter(|text| !text.is_empty());
        let midrs: Vec<_> = self
            .cpus
            .iter()
            .filter_map(|&cpu| Some((cpu, u64::from(self.midr(cpu)?.register()))))
            .collect();
        let x86: Option<Vec<_>> = ["vendor_id", "cpu family", "model", "stepping"]
            .iter()
            .map(|key| field(&self.cpuinfo, key))
            .collect();
        let present = parse_list(&self.text("sys/devices/system/cpu/present")).unwrap_or_default();
        let cores = self.pmus.iter().filter(|pmu| pmu.is_core);
        let cpu_lists: Vec<_> = cores
            .filter_map(|pmu| Some((pmu.name.clone(), format_list(pmu.cpus.as_ref()?))))
            .collect();
        Features {
            arch: Some(self.arch.clone()),
            cpuid: midrs
                .first()
                .map(|(_, midr)| format!("{midr:#018x}"))
                .or(x86.map(|parts| parts.join(","))),
            cpu_description: self.model().map(Into::into),
            hostname: known("proc/sys/kernel/hostname"),
            os_release: known("proc/sys/kernel/osrelease"),
            perf_version: Some(format!("auxscope {}", env!("CARGO_PKG_VERSION"))),
            cpus_available: present.iter().chain(&self.cpus).max().map(|last| last + 1),
            cpus_online: Some(self.cpus.len() as u32),
            memory_kib: field(&self.text("proc/meminfo"), "MemTotal")
                .and_then(|size| size.strip_suffix(" kB")?.parse().ok()),
            pmu_mappings: self
                .pmus
                .iter()
                .map(|pmu| (pmu.kind, pmu.name.clone()))
                .collect(),
            hybrid_topology: if cpu_lists.len() > 1 {
                cpu_lists
            } else {
                Vec::new()
            },
            midrs,
            node_cpus: Vec::from_iter(
                self.nodes()
                    .map(|(node, folder)| (node, self.text(&format!("{folder}/cpulist")))),
            ),
            node_memory: self.node_memory().unwrap_or_default(),
            ..Features::default()
        }
    }
}
