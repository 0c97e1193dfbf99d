//! The Main ID Register, and the ways that people and tools write it.

use std::fmt;
use std::str::FromStr;

/// The `rNpM` of a core. The variant orders first, so r1p0 is above r0p3.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision {
    /// MIDR bits 23:20, the `r`.
    pub variant: u8,
    /// MIDR bits 3:0, the `p`.
    pub revision: u8,
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "r{}p{}", self.variant, self.revision)
    }
}

impl FromStr for Revision {
    type Err = MidrError;

    fn from_str(text: &str) -> Result<Self, MidrError> {
        let field = |digits: &str| digits.parse().ok().filter(|n| *n < 16);
        let parse = || {
            let (variant, revision) = text.strip_prefix(['r', 'R'])?.split_once(['p', 'P'])?;
            Some(Self {
                variant: field(variant)?,
                revision: field(revision)?,
            })
        };
        parse().ok_or_else(|| MidrError::Revision(text.into()))
    }
}

/// Why text does not name a core.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MidrError {
    /// Neither a register value nor the short form.
    #[error(
        "`{0}` is not a MIDR: write the register in hex (0x410fd493), or implementer and part (0x41d49)"
    )]
    Syntax(String),
    /// Not `rNpM`.
    #[error("`{0}` is not a revision: write it like r0p3, each number at most 15")]
    Revision(String),
}

/// The identity of a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Midr {
    /// Bits 31:24.
    pub implementer: u8,
    /// Bits 15:4. Unique only within one implementer.
    pub part: u16,
    /// `None` when the source left it out or may have zeroed it.
    pub revision: Option<Revision>,
}

impl Midr {
    /// Decodes MIDR_EL1, whose upper half is reserved.
    pub fn from_register(value: u64) -> Self {
        Self {
            implementer: (value >> 24) as u8,
            part: (value >> 4) as u16 & 0xfff,
            revision: Some(Revision {
                variant: (value >> 20) as u8 & 0xf,
                revision: value as u8 & 0xf,
            }),
        }
    }

    /// The register's value, with an unknown revision as r0p0.
    pub fn register(self) -> u32 {
        let Revision { variant, revision } = self.revision.unwrap_or_default();
        u32::from(self.implementer) << 24
            | u32::from(variant) << 20
            | 0xf << 16
            | u32::from(self.part) << 4
            | u32::from(revision)
    }

    /// Reads the CPUID feature of a perf.data header, given its VERSION feature.
    /// `None` for another architecture's string.
    ///
    /// Before 6.6 perf cleared variant and revision, so from an older or unnamed perf r0p0 says nothing.
    pub fn from_perf_header(cpuid: &str, perf_version: Option<&str>) -> Option<Self> {
        let mut midr: Self = cpuid.parse().ok()?;
        if midr.revision == Some(Revision::default()) && !perf_version.is_some_and(keeps_revision) {
            midr.revision = None;
        }
        Some(midr)
    }

    /// Every CPU in the text of `/proc/cpuinfo`, with its number.
    ///
    /// Old 32-bit kernels list the processors first and the identity once, after them.
    pub fn from_cpuinfo(text: &str) -> Vec<(u32, Self)> {
        let mut found = Vec::new();
        let mut block = CpuinfoBlock::default();
        for (key, value) in text.lines().filter_map(|line| line.split_once(':')) {
            let value = value.trim();
            let number = match value.strip_prefix("0x") {
                Some(hex) => u32::from_str_radix(hex, 16).ok(),
                None => value.parse().ok(),
            };
            let key = key.trim();
            if matches!(key, "processor" | "CPU implementer") && block.implementer.is_some() {
                std::mem::take(&mut block).finish(&mut found);
            }
            match key {
                "processor" => block.cpus.extend(number),
                "CPU implementer" => block.implementer = number,
                "CPU variant" => block.variant = number,
                "CPU part" => block.part = number,
                "CPU revision" => block.revision = number,
                _ => {}
            }
        }
        block.finish(&mut found);
        found
    }

    /// The company behind the implementer code.
    pub fn implementer_name(self) -> Option<&'static str> {
        Some(match self.implementer {
            0x41 => "Arm",
            0x42 => "Broadcom",
            0x43 => "Cavium",
            0x46 => "Fujitsu",
            0x48 => "HiSilicon",
            0x4e => "NVIDIA",
            0x50 => "Applied Micro",
            0x51 => "Qualcomm",
            0x53 => "Samsung",
            0x61 => "Apple",
            0x6d => "Microsoft",
            0xc0 => "Ampere",
            _ => return None,
        })
    }
}

fn keeps_revision(version: &str) -> bool {
    let mut numbers = version
        .trim()
        .split(|c: char| !c.is_ascii_digit())
        .map(|n| n.parse::<u32>().ok());
    version.contains("auxscope")
        || numbers.next().flatten().zip(numbers.next().flatten()) >= Some((6, 6))
}

#[derive(Default)]
struct CpuinfoBlock {
    cpus: Vec<u32>,
    implementer: Option<u32>,
    variant: Option<u32>,
    part: Option<u32>,
    revision: Option<u32>,
}

impl CpuinfoBlock {
    fn finish(mut self, found: &mut Vec<(u32, Midr)>) {
        let (Some(implementer @ ..=0xff), Some(part @ ..=0xfff)) = (self.implementer, self.part)
        else {
            return;
        };
        let revision = match (self.variant, self.revision) {
            (Some(variant @ ..16), Some(revision @ ..16)) => Some(Revision {
                variant: variant as u8,
                revision: revision as u8,
            }),
            _ => None,
        };
        if self.cpus.is_empty() {
            self.cpus.push(found.len() as u32);
        }
        let midr = Midr {
            implementer: implementer as u8,
            part: part as u16,
            revision,
        };
        found.extend(self.cpus.into_iter().map(|cpu| (cpu, midr)));
    }
}

/// The register in hex, or the short form when the revision is unknown. Parses back to the same value.
impl fmt::Display for Midr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.revision {
            Some(_) => write!(f, "{:#010x}", self.register()),
            None => write!(f, "{:#04x}{:03x}", self.implementer, self.part),
        }
    }
}

/// Hex, with or without `0x`: the register (`0x00000000410fd493`), or implementer then part (`0x41d49`).
impl FromStr for Midr {
    type Err = MidrError;

    fn from_str(text: &str) -> Result<Self, MidrError> {
        let text = text.trim();
        let digits = text
            .strip_prefix("0x")
            .or(text.strip_prefix("0X"))
            .unwrap_or(text);
        match u64::from_str_radix(digits, 16) {
            Ok(short @ 0x1_0000..=0xf_ffff) => Ok(Self {
                implementer: (short >> 12) as u8,
                part: short as u16 & 0xfff,
                revision: None,
            }),
            // The architecture field is 0xf on everything with a PMU. This also refuses a decimal value.
            Ok(value @ 0x10_0000..=0xffff_ffff)
                if value >> 16 & 0xf == 0xf && digits.len() >= 8 =>
            {
                Ok(Self::from_register(value))
            }
            _ => Err(MidrError::Syntax(text.into())),
        }
    }
}
