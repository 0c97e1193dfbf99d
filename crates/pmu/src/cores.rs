//! The known cores, and the rule that matches a MIDR to one.

use std::sync::LazyLock;

use crate::{Midr, Revision, data};

/// One part, from one revision on. `None` and empty strings mean unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Core {
    /// A stable name such as `neoverse-n2`, shared by all revisions.
    pub id: String,
    /// The name to show.
    pub name: String,
    /// MIDR bits 31:24.
    pub implementer: u8,
    /// MIDR bits 15:4.
    pub part: u16,
    /// The first revision that this entry describes.
    pub from: Revision,
    /// Such as `armv8.2-a`.
    pub architecture: String,
    /// Such as `PMUv3p5`. Plain `PMUv3` leaves the minor version open.
    pub pmu_version: String,
    /// Programmable counters, without the cycle counter. A build or a hypervisor can offer fewer.
    pub counters: Option<u8>,
    /// Whether the design has SPE. A given chip or its firmware may still lack it.
    pub spe: Option<bool>,
    /// The SVE vector length; 0 without SVE.
    pub sve_bits: Option<u16>,
    /// Operations that can issue in one cycle, as top-down formulas count them.
    pub slots: Option<u8>,
    /// Tags of the sources of these facts, separated by spaces.
    pub sources: String,
}

/// Every built-in core. The entries of one part are adjacent, oldest revision first.
pub fn cores() -> &'static [Core] {
    static CORES: LazyLock<Vec<Core>> = LazyLock::new(|| {
        data::lines(data::text!("cores.tsv"))
            .map(|line| parse(line).expect("a test reads every row of cores.tsv"))
            .collect()
    });
    &CORES
}

fn parse(line: &str) -> Option<Core> {
    let mut cells = line.split('\t');
    let mut cell = || cells.next();
    let hex = |text: &str| u16::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    Some(Core {
        id: cell()?.into(),
        implementer: hex(cell()?)?.try_into().ok()?,
        part: hex(cell()?)?,
        from: cell()?.parse().ok()?,
        name: cell()?.into(),
        architecture: cell()?.into(),
        pmu_version: cell()?.into(),
        counters: cell()?.parse().ok(),
        spe: Some(cell()?)
            .filter(|spe| !spe.is_empty())
            .map(|spe| spe == "yes"),
        sve_bits: cell()?.parse().ok(),
        slots: cell()?.parse().ok(),
        sources: cell()?.into(),
    })
}

impl Core {
    /// The built-in entry for a MIDR. With the revision unknown this is the oldest, which will do for
    /// a name or a vector length; metrics must consider all of [`Core::candidates`].
    pub fn find(midr: Midr) -> Option<&'static Core> {
        Self::candidates(cores(), midr).into_iter().next()
    }

    /// The entries that may describe a MIDR: the one with the highest revision not above the CPU's or,
    /// when that is unknown, all of the part's.
    pub fn candidates(cores: &[Core], midr: Midr) -> Vec<&Core> {
        let part = cores
            .iter()
            .filter(|core| (core.implementer, core.part) == (midr.implementer, midr.part));
        match midr.revision {
            Some(revision) => part
                .filter(|core| core.from <= revision)
                .max_by_key(|core| core.from)
                .into_iter()
                .collect(),
            None => part.collect(),
        }
    }

    /// The built-in core that a PMU's name, such as `armv8_cortex_a53`, hints at.
    ///
    /// Only a hint: a 32-bit kernel drives several cores as `armv7_cortex_a7`.
    pub fn from_pmu_name(pmu: &str) -> Option<&'static Core> {
        let name = pmu.to_ascii_lowercase().replace('_', "-");
        let (family, name) = name.split_once('-')?;
        let id = match family {
            "apple" => {
                let cluster = name.strip_suffix("-pmu")?;
                return cores()
                    .iter()
                    .find(|core| core.implementer == 0x61 && core.id.ends_with(cluster));
            }
            "armv7" | "armv8" | "armv9" => name,
            _ => return None,
        };
        // ACPI systems number their PMUs, and some drivers put the vendor first.
        let id = id
            .rsplit_once('-')
            .filter(|(_, n)| n.parse::<u32>().is_ok())
            .map_or(id, |(id, _)| id);
        let without_vendor = id.split_once('-').map(|(_, id)| id);
        cores()
            .iter()
            .find(|core| core.id == id || Some(core.id.as_str()) == without_vendor)
    }

    /// This part, with the revision unknown.
    pub fn midr(&self) -> Midr {
        Midr {
            implementer: self.implementer,
            part: self.part,
            revision: None,
        }
    }
}
