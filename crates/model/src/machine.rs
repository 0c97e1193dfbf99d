//! Which core each CPU is.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use pmu::{Catalog, Core, Midr};
use spe::SourceTable;
use units::order;

use crate::assumptions::Assumptions;
use crate::dataset::Dataset;
use crate::runs::Run;

/// Who named the cores.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Origin {
    /// The file, or nobody.
    #[default]
    File,
    /// The name of a PMU.
    Hint,
    /// The user; with the file's own core, if that contradicts the choice.
    Chosen(Option<Midr>),
    /// The user, among the several kinds of core that the file names.
    ChosenAmong,
    /// The main dataset, for a baseline that names none.
    Borrowed,
}

#[derive(Default)]
pub struct Machine {
    by_cpu: BTreeMap<u32, Midr>,
    /// For the CPUs that `by_cpu` lacks.
    rest: Option<Midr>,
    /// The PMUs that a dump names, where their cores are known.
    by_pmu: BTreeMap<String, Midr>,
    /// Whether there are several kinds of core that no CPU number tells apart: a dump's PMUs, or unlike hosts.
    is_mixed: bool,
    /// The CPUs of each NUMA node.
    nodes: Vec<(RangeInclusive<u32>, u32)>,
    pub origin: Origin,
    pub is_arm: bool,
    /// The id and name of each core, which may be an imported one.
    ids: BTreeMap<Midr, (String, String)>,
    pub run: Run,
    /// Where runs are joined, that of each. The rest is then what they share.
    runs: Vec<Machine>,
}

fn node_ranges(lists: &[(u32, String)]) -> Vec<(RangeInclusive<u32>, u32)> {
    let range = |item: &str| {
        let (first, last) = item
            .trim()
            .split_once('-')
            .unwrap_or((item.trim(), item.trim()));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    let ranges = lists
        .iter()
        .flat_map(|(node, cpus)| cpus.split(',').filter_map(range).map(|it| (it, *node)));
    let mut ranges = Vec::from_iter(ranges);
    order::sort_by_key(&mut ranges, |it| *it.0.start());
    ranges
}

fn is_same_part(a: Midr, b: Midr) -> bool {
    (a.implementer, a.part) == (b.implementer, b.part)
}

impl Machine {
    pub fn of_main(main: &Dataset, assumptions: &Assumptions) -> Self {
        Self::of(main, None, assumptions)
    }

    /// A baseline's dump that names no core is taken to be from that of `main`.
    pub fn of_baseline(baseline: &Dataset, main: &Dataset, assumptions: &Assumptions) -> Self {
        Self::of(baseline, Some(main), assumptions)
    }

    /// The user's choice overrides the file, which overrides the names of its PMUs.
    fn of(dataset: &Dataset, main: Option<&Dataset>, assumptions: &Assumptions) -> Self {
        if dataset.recording.as_ref().is_some_and(|it| it.is_joined()) {
            let alone = |run: &(String, _)| Dataset {
                recording: Some(Rc::clone(&run.1)),
                ..dataset.clone()
            };
            return Self::joined(
                dataset
                    .runs
                    .iter()
                    .map(|run| Self::of(&alone(run), main, assumptions))
                    .collect(),
            );
        }
        let (is_main, main) = (main.is_none(), main.unwrap_or(dataset));
        let catalog = &main.catalog;
        let mut machine = Self::stated(dataset, catalog);
        if let Some(text) = if is_main {
            &assumptions.core
        } else {
            &assumptions.baseline_core
        } {
            machine.choose(text, catalog);
        }
        if !is_main && machine.clusters().is_empty() && dataset.recording.is_none() {
            let (other, pmus) = (Self::of_main(main, assumptions), |dataset: &Dataset| {
                dataset.counts.as_ref().map(|counts| counts.pmus.clone())
            });
            if !other.clusters().is_empty()
                && pmus(dataset).is_none_or(|own| own.is_empty() || Some(own) == pmus(main))
            {
                machine = Self {
                    origin: Origin::Borrowed,
                    ..other
                };
            }
        }
        if let Some(counts) = &dataset.counts {
            let known: Vec<Midr> = machine
                .clusters()
                .into_iter()
                .map(|(midr, _)| midr)
                .collect();
            machine.is_mixed = counts.pmus.len() > 1;
            for pmu in &counts.pmus {
                let chosen = assumptions
                    .pmu_cores
                    .get(pmu)
                    .and_then(|text| catalog.identify(text));
                let stated = counts
                    .dump
                    .pmus
                    .iter()
                    .find(|known| known.0 == *pmu)
                    .map(|known| known.1);
                let hint = Core::from_pmu_name(pmu).map(Core::midr);
                let refined = hint.and_then(|hint| {
                    known
                        .iter()
                        .copied()
                        .find(|&known| is_same_part(known, hint))
                });
                if chosen.or(stated).is_none() && hint.is_some() && known.is_empty() {
                    machine.origin = Origin::Hint;
                }
                machine.by_pmu.extend(
                    chosen
                        .or(stated)
                        .or(refined)
                        .or(hint)
                        .map(|midr| (pmu.clone(), midr)),
                );
            }
        }
        let midrs: Vec<_> = machine
            .clusters()
            .into_iter()
            .map(|(midr, _)| midr)
            .chain(machine.rest)
            .collect();
        machine.is_arm |= !midrs.is_empty();
        machine.ids = midrs
            .into_iter()
            .filter_map(|midr| catalog.find(midr).map(|core| (midr, (core.id, core.name))))
            .collect();
        machine.run = dataset.run();
        machine
    }

    fn joined(runs: Vec<Self>) -> Self {
        let (first, mut all) = (&runs[0], Self::default());
        if runs
            .iter()
            .all(|it| (&it.by_cpu, it.rest) == (&first.by_cpu, first.rest))
        {
            (all.by_cpu, all.rest, all.origin) = (first.by_cpu.clone(), first.rest, first.origin);
        } else {
            all.is_mixed = true;
        }
        if runs.iter().all(|it| it.nodes == first.nodes) {
            all.nodes.clone_from(&first.nodes);
        }
        all.is_arm = runs.iter().any(|it| it.is_arm);
        all.ids = runs.iter().flat_map(|it| it.ids.clone()).collect();
        Self { runs, ..all }
    }

    /// The one that a [task](crate::Task::run) of this run ran on.
    pub fn of_run(&self, run: Option<u32>) -> &Self {
        run.and_then(|it| self.runs.get(it as usize))
            .unwrap_or(self)
    }

    /// Those of the runs, where they are joined.
    pub fn runs(&self) -> &[Self] {
        &self.runs
    }

    /// What the files say.
    fn stated(dataset: &Dataset, catalog: &Catalog) -> Self {
        let (recording, dump) = (
            dataset.recording.as_ref(),
            dataset.counts.as_ref().map(|counts| &counts.dump),
        );
        let lists = [
            recording
                .map(|recording| recording.midrs())
                .unwrap_or_default(),
            dataset.cpuinfo.iter().copied().collect(),
            dump.iter().flat_map(|dump| &dump.midrs).copied().collect(),
        ];
        let of_dump = |dump: &counters::Dump| {
            let cpuid = dump
                .cpuid
                .as_ref()
                .and_then(|cpuid| Midr::from_perf_header(cpuid, None));
            cpuid.or_else(|| catalog.identify(dump.product.as_ref()?))
        };
        let arch = recording.and_then(|recording| recording.header.features.arch.as_deref());
        Self {
            by_cpu: lists
                .into_iter()
                .find(|list| !list.is_empty())
                .unwrap_or_default(),
            rest: recording
                .and_then(|recording| recording.header_midr())
                .or_else(|| of_dump(dump?)),
            nodes: recording.map_or(Vec::new(), |it| node_ranges(&it.header.features.node_cpus)),
            is_arm: arch.is_some_and(|arch| arch.starts_with("arm") || arch == "aarch64"),
            ..Self::default()
        }
    }

    /// Text that names no core changes nothing.
    fn choose(&mut self, text: &str, catalog: &Catalog) {
        let (own, by_cpu) = (
            self.midr(None),
            BTreeMap::from_iter(Midr::from_cpuinfo(text)),
        );
        let mut chosen = catalog.identify(text);
        if chosen.is_none() && by_cpu.is_empty() {
            return;
        }
        let agrees = |own: Midr, chosen: Midr| {
            is_same_part(own, chosen)
                && own
                    .revision
                    .zip(chosen.revision)
                    .is_none_or(|(a, b)| a == b)
        };
        let kinds = order::distinct(self.by_cpu.values().copied());
        if let Some(chosen) = chosen.filter(|_| kinds.len() > 1) {
            // The CPUs stay apart. The choice can name the one kind that has no table.
            let same = kinds.iter().copied().find(|&own| agrees(own, chosen));
            let unknown = kinds.iter().filter(|&&own| catalog.find(own).is_none());
            if let (None, [unknown]) = (same, &Vec::from_iter(unknown)[..]) {
                let own = self.by_cpu.values_mut().filter(|own| *own == *unknown);
                own.for_each(|own| *own = chosen);
            }
            (self.rest, self.origin) = (same.or(Some(chosen)), Origin::ChosenAmong);
            return;
        }
        let contradicted = own.filter(|&own| chosen.is_some_and(|chosen| !agrees(own, chosen)));
        if let (Some(chosen), Some(own), None) = (&mut chosen, own, contradicted) {
            chosen.revision = chosen.revision.or(own.revision);
        }
        (self.by_cpu, self.rest, self.origin) = (by_cpu, chosen, Origin::Chosen(contradicted));
    }

    pub fn is_borrowed(&self) -> bool {
        self.origin == Origin::Borrowed
    }

    pub fn of_pmu(&self, pmu: &str) -> Option<Midr> {
        self.by_pmu.get(pmu).copied()
    }

    /// The core of counts that name no CPU and no PMU. On mixed cores, only the user knows where they ran.
    pub fn unplaced(&self) -> Option<Midr> {
        match self.origin {
            Origin::ChosenAmong => self.rest,
            _ => self.midr(None),
        }
    }

    /// The core of one CPU or, without one, of all.
    pub fn midr(&self, cpu: Option<u32>) -> Option<Midr> {
        let common = || match &self.clusters()[..] {
            [(only, _)] if !self.is_mixed => Some(*only),
            _ => None,
        };
        cpu.and_then(|cpu| self.by_cpu.get(&cpu).copied())
            .or_else(common)
    }

    /// The NUMA node of a CPU.
    pub fn node(&self, cpu: Option<u32>) -> Option<u32> {
        let cpu = cpu?;
        let before = &self.nodes[..self.nodes.partition_point(|it| *it.0.start() <= cpu)];
        before
            .last()
            .filter(|it| it.0.contains(&cpu))
            .map(|it| it.1)
    }

    pub fn has_several_nodes(&self) -> bool {
        self.nodes.iter().any(|it| it.1 != self.nodes[0].1)
            || self.runs.iter().any(Self::has_several_nodes)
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
        order::sort_by_key(&mut clusters, |(_, cpus)| cpus[0]);
        if clusters.is_empty() {
            // On mixed cores, one MIDR describes only one of the PMUs.
            let rest = self
                .rest
                .filter(|_| !self.is_mixed || self.by_pmu.is_empty());
            let of_runs = self.runs.iter().flat_map(Self::clusters).map(|it| it.0);
            let kinds: BTreeSet<Midr> = rest.map_or_else(
                || self.by_pmu.values().copied().chain(of_runs).collect(),
                |midr| [midr].into(),
            );
            clusters.extend(kinds.into_iter().map(|midr| (midr, Vec::new())));
        }
        clusters
    }

    /// The core that stands for the whole machine: the only kind, or else the one that the file's header names.
    pub fn main_core(&self) -> Option<Midr> {
        self.midr(None).or(self.rest)
    }

    /// `neoverse-n2`
    pub fn core_id(&self, midr: Midr) -> Option<&str> {
        self.ids.get(&midr).map(|(id, _)| &**id)
    }

    /// The id and name of a CPU's kind of core, whatever its revision.
    pub fn core_type(&self, cpu: Option<u32>) -> Option<(String, String)> {
        let midr = self.midr(cpu)?;
        Some(
            self.ids
                .get(&midr)
                .cloned()
                .unwrap_or_else(|| (midr.to_string(), core_name(midr))),
        )
    }
}

/// `Neoverse V1 r1p1`
pub fn core_name(midr: Midr) -> String {
    name_in(&Catalog::default(), midr)
}

/// The same, also for a core that was imported.
pub fn name_in(catalog: &Catalog, midr: Midr) -> String {
    match (catalog.find(midr), midr.revision) {
        (Some(core), Some(revision)) => format!("{} {revision}", core.name),
        (Some(core), None) => core.name,
        (None, _) => format!("Unknown core {midr}"),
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
