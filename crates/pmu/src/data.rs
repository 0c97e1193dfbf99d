//! Readers for the files in `data/`. Each file's first lines give its layout.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::{Event, Revision};

/// The text of a file of `data/`, which the build has deflated.
macro_rules! text {
    ($name:literal) => {{
        static TEXT: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
            $crate::data::inflate(include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
        });
        TEXT.as_str()
    }};
}
pub(crate) use text;

pub fn inflate(packed: &[u8]) -> String {
    std::io::read_to_string(flate2::read::DeflateDecoder::new(packed)).expect("the build wrote it")
}

const CHECKED: &str = "a test reads every line of the data files";

/// A metric as written down, before its formula is tied to a core's events.
#[derive(Clone, Debug, Default)]
pub(crate) struct Definition {
    pub name: String,
    pub groups: Vec<String>,
    pub formula: String,
    pub unit: String,
    pub description: String,
}

/// The lines that are neither blank nor comments.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The lines of the sections whose header has a name that `wanted` accepts.
fn sections(text: &str, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
    let mut inside = false;
    lines(text).filter(move |line| match line.strip_prefix('[') {
        Some(header) => {
            inside = header.trim_end_matches(']').split(' ').any(&wanted);
            false
        }
        None => inside,
    })
}

fn hex(text: &str) -> u32 {
    u32::from_str_radix(text, 16).expect(CHECKED)
}

/// Every event that the architecture names, by code.
pub(crate) fn common_events() -> &'static [Event] {
    static EVENTS: LazyLock<Vec<Event>> = LazyLock::new(|| {
        lines(text!("common-events.tsv"))
            .map(|line| {
                let cells: Vec<_> = line.split('\t').collect();
                Event {
                    code: hex(cells[0]),
                    mnemonic: cells[1].into(),
                    description: cells[2].into(),
                }
            })
            .collect()
    });
    &EVENTS
}

/// The events listed for a core's id.
pub(crate) fn events(id: &str) -> Vec<Event> {
    let common = common_events();
    let mut events = Vec::new();
    for line in sections(text!("events.txt"), |name| name == id) {
        let (first, rest) = line.split_once(' ').expect(CHECKED);
        let codes = rest.split(' ').flat_map(|range| {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            hex(low)..=hex(high)
        });
        match first {
            "common" => events.extend(codes.map(|code| {
                common[common
                    .binary_search_by_key(&code, |e| e.code)
                    .expect(CHECKED)]
                .clone()
            })),
            "unnamed" => events.extend(codes.map(|code| Event {
                code,
                ..Event::default()
            })),
            code => {
                let (mnemonic, description) = rest.split_once('\t').unwrap_or((rest, ""));
                events.push(Event {
                    code: hex(code),
                    mnemonic: mnemonic.replace('-', ""),
                    description: description.into(),
                });
            }
        }
    }
    events
}

/// The vendor's metrics for one entry of `cores.tsv`.
pub(crate) fn vendor_metrics(id: &str, from: Revision) -> Vec<Definition> {
    let exact = format!("{id}@{from}");
    definitions(text!("metrics.txt"), |name| name == id || name == exact)
}

/// Our own metrics, for any of the given section names.
pub(crate) fn common_metrics(names: &[&str]) -> Vec<Definition> {
    definitions(text!("common-metrics.txt"), |name| names.contains(&name))
}

fn definitions(text: &str, wanted: impl Fn(&str) -> bool) -> Vec<Definition> {
    static DESCRIPTIONS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        lines(text!("metric-descriptions.tsv"))
            .filter_map(|line| line.split_once('\t'))
            .collect()
    });
    sections(text, wanted)
        .map(|line| {
            let cells: Vec<_> = line.split('\t').collect();
            Definition {
                name: cells[0].into(),
                groups: cells[1].split_terminator(';').map(Into::into).collect(),
                formula: cells[2].into(),
                unit: cells.get(3).copied().unwrap_or_default().into(),
                description: DESCRIPTIONS
                    .get(cells[0])
                    .copied()
                    .unwrap_or_default()
                    .into(),
            }
        })
        .collect()
}

/// The mnemonics that a tool's name for an event can stand for on a core, best first.
pub(crate) fn aliases(name: &str, id: &str) -> impl Iterator<Item = &'static str> {
    lines(text!("aliases.tsv"))
        .find_map(|line| {
            let mut cells = line.split('\t');
            let (names, mnemonics) = (cells.next()?, cells.next()?);
            let excepted = cells
                .flat_map(|ids| ids.split(' '))
                .any(|other| other == id);
            (!excepted
                && names
                    .split(' ')
                    .any(|other| other.eq_ignore_ascii_case(name)))
            .then_some(mnemonics)
        })
        .into_iter()
        .flat_map(|mnemonics| mnemonics.split(' '))
}
