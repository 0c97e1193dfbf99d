//! A PMU as `/sys/bus/event_source/devices` describes it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use perfdata::Attr;

/// The trimmed text of a file.
pub fn text(path: impl AsRef<Path>) -> Option<String> {
    Some(
        String::from_utf8_lossy(&fs::read(path).ok()?)
            .trim()
            .to_owned(),
    )
}

/// The names in a folder, sorted; none if it cannot be read.
pub fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort_unstable();
    names
}

/// A decimal number, or a hexadecimal one after `0x`.
pub fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The members of a list such as `0-3,8`, in the order given.
pub fn parse_list(text: &str) -> Option<Vec<u32>> {
    let mut members = Vec::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let [first, last] =
            [first, last].map(|bound| bound.trim().parse::<u16>().ok().map(u32::from));
        members.extend(first?..=last.filter(|&last| Some(last) >= first)?);
    }
    Some(members)
}

/// The inverse of [`parse_list`].
pub fn format_list(members: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    members
        .chunk_by(|a, b| a + 1 == *b)
        .map(range)
        .collect::<Vec<_>>()
        .join(",")
}

#[derive(Clone, Debug)]
pub struct Pmu {
    pub name: String,
    /// The attr's `type`.
    pub kind: u32,
    /// The CPUs on which it can be opened, if not all.
    pub cpus: Option<Vec<u32>>,
    /// Whether it is that of a kind of core.
    pub is_core: bool,
    path: PathBuf,
}

/// The bits of an attr that one term sets, lowest first.
pub struct Field {
    word: usize,
    bits: Vec<u32>,
}

fn words(attr: &mut Attr) -> [&mut u64; 5] {
    [
        &mut attr.config,
        &mut attr.config1,
        &mut attr.config2,
        &mut attr.config3,
        &mut attr.config4,
    ]
}

impl Field {
    /// Reads `config1:0-7,32`; a word's name alone is all of it.
    fn parse(text: &str) -> Option<Self> {
        let (word, bits) = text.split_once(':').unwrap_or((text, "0-63"));
        Some(Self {
            word: ["config", "config1", "config2", "config3", "config4"]
                .iter()
                .position(|name| *name == word)?,
            bits: parse_list(bits)
                .filter(|bits| bits.len() <= 64 && bits.iter().all(|&bit| bit < 64))?,
        })
    }

    pub fn mask(&self) -> u64 {
        self.bits.iter().fold(0, |mask, bit| mask | 1 << bit)
    }

    pub fn get(&self, mut attr: Attr) -> u64 {
        let word = *words(&mut attr)[self.word];
        self.bits
            .iter()
            .rfold(0, |value, bit| value << 1 | word >> bit & 1)
    }
}

impl Pmu {
    /// Every PMU in a folder.
    pub fn all(devices: &Path) -> Vec<Self> {
        let read = |name: String| {
            let path = devices.join(&name);
            let (cpus, cpumask) = (text(path.join("cpus")), text(path.join("cpumask")));
            Some(Self {
                kind: text(path.join("type"))?.parse().ok()?,
                is_core: cpus.is_some()
                    || name == "cpu"
                    || ["armv", "ARMv"].iter().any(|start| name.starts_with(start)),
                cpus: cpus
                    .or(cpumask)
                    .map(|list| parse_list(&list).unwrap_or_default()),
                name,
                path,
            })
        };
        names(devices).into_iter().filter_map(read).collect()
    }

    /// Whether `name` is this PMU's, with or without its instance number.
    pub fn is_called(&self, name: &str) -> bool {
        let stem = self
            .name
            .rsplit_once('_')
            .filter(|(_, instance)| instance.parse::<u32>().is_ok());
        self.name == name || stem.is_some_and(|(stem, _)| stem == name)
    }

    pub fn has_cpu(&self, cpu: u32) -> bool {
        self.cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu))
    }

    /// A file of the PMU's, such as `caps/min_interval`.
    pub fn file(&self, name: &str) -> Option<String> {
        text(self.path.join(name))
    }

    /// The files of a folder such as `caps` or `format`.
    pub fn folder(&self, folder: &str) -> BTreeMap<String, String> {
        let read = |name: String| Some((name.clone(), self.file(&format!("{folder}/{name}"))?));
        names(self.path.join(folder))
            .into_iter()
            .filter_map(read)
            .collect()
    }

    pub fn field(&self, term: &str) -> Option<Field> {
        Field::parse(
            self.file(&format!("format/{term}"))
                .as_deref()
                .unwrap_or(term),
        )
    }

    pub fn set(&self, attr: &mut Attr, term: &str, value: u64) -> Result<()> {
        let field = self.field(term).with_context(|| {
            let known: Vec<_> = self
                .folder("format")
                .into_keys()
                .chain(["config".into(), "period".into()])
                .collect();
            format!(
                "{} has no term or event `{term}`; its terms are {}",
                self.name,
                known.join(", ")
            )
        })?;
        let most = u64::MAX >> (64 - field.bits.len());
        ensure!(value <= most, "{term} is at most {most} on {}", self.name);
        let word = &mut *words(attr)[field.word];
        for (index, bit) in field.bits.iter().enumerate() {
            *word = *word & !(1 << bit) | (value >> index & 1) << bit;
        }
        Ok(())
    }
}
