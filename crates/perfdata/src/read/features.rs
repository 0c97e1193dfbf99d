//! The feature sections, from the end of a file or from records in pipe mode.

use std::ops::Range;

use units::order;

use super::region::{Region, section};
use super::simpleperf;
use crate::bytes::Cursor;
use crate::wire::{MIDR_PMU, feature, misc, sniff};
use crate::{BuildId, CpuMode, Damage, DamageKind, Event, FileBuildId, Header};

/// Reads the sections that the table at the start of `trailer` points to.
pub fn read_table(numbers: &[u64], trailer: Region, header: &mut Header, faults: &mut Vec<Damage>) {
    let (mut table, mut cut) = (trailer.bytes, false);
    for &number in numbers {
        match section(&mut table).and_then(|range| Some((range.start, trailer.get(&range)?))) {
            // perf leaves a section empty when it has nothing to put there.
            Some((offset, at)) if parse(number, at, header).is_none() && !at.rest.is_empty() => {
                faults.push(Damage {
                    offset,
                    kind: DamageKind::BadFeature(number),
                });
            }
            Some(_) => {}
            None => cut = true,
        }
    }
    let mut entries = trailer.bytes;
    let ends = numbers
        .iter()
        .filter_map(|_| Some(section(&mut entries)?.end));
    let end = ends.max().unwrap_or(trailer.offset);
    let follows = |&at: &u64| {
        let magic = trailer.get(&(at..at.saturating_add(8)));
        magic.is_some_and(|magic| sniff(magic.rest))
    };
    if let Some(offset) = Some(end).filter(follows) {
        let kind = DamageKind::Appended;
        faults.push(Damage { offset, kind });
    }
    if cut {
        let offset = trailer.offset + trailer.bytes.rest.len() as u64;
        faults.push(Damage {
            offset,
            kind: DamageKind::CutFeatures,
        });
    }
}

pub fn parse(number: u64, mut at: Cursor, header: &mut Header) -> Option<()> {
    let features = &mut header.features;
    let text = |mut at: Cursor| match at.rest {
        [] => Some(None),
        _ => at
            .string()
            .map(|text| Some(text).filter(|text| !text.is_empty())),
    };
    match number {
        feature::HOSTNAME => features.hostname = text(at)?,
        feature::OSRELEASE => features.os_release = text(at)?,
        feature::VERSION => features.perf_version = text(at)?,
        feature::ARCH => features.arch = text(at)?,
        feature::CPUDESC => features.cpu_description = text(at)?,
        feature::CPUID => features.cpuid = text(at)?,
        feature::STAT => features.stat = true,
        feature::DIR_FORMAT => features.directory = !header.pipe,
        _ if at.rest.is_empty() => {}
        feature::NRCPUS => (features.cpus_available, features.cpus_online) = (at.u32(), at.u32()),
        feature::TOTAL_MEM => features.memory_kib = Some(at.u64()?),
        feature::CMDLINE => features.command_line = at.list(Cursor::string)?,
        feature::PMU_MAPPINGS => features.pmu_mappings = at.list(|at| at.u32().zip(at.string()))?,
        feature::HYBRID_TOPOLOGY => {
            features.hybrid_topology = at.list(|at| at.string().zip(at.string()))?
        }
        feature::CPU_TOPOLOGY => {
            features.socket_cpus = at.list(Cursor::string)?;
            features.core_cpus = at.list(Cursor::string)?;
        }
        feature::NUMA_TOPOLOGY => {
            features.node_cpus = at.list(|at| {
                let (node, _total_memory, _free_memory) = (at.u32()?, at.u64()?, at.u64()?);
                Some((node, at.string()?))
            })?
        }
        feature::MEM_TOPOLOGY => features.node_memory = node_memory(&mut at).unwrap_or_default(),
        feature::BUILD_ID => {
            while !at.rest.is_empty() {
                let (_, misc, size) = (at.u32()?, at.u16()?, at.u16()?);
                features
                    .build_ids
                    .extend(build_id(misc, at.section(size.checked_sub(8)?)?)?);
            }
        }
        feature::PMU_CAPS => {
            for _ in 0..at.u32()? {
                let (caps, pmu) = (at.list(|at| at.string().zip(at.string()))?, at.string()?);
                for (name, value) in caps {
                    if pmu == MIDR_PMU {
                        let midr = u64::from_str_radix(value.strip_prefix("0x")?, 16).ok()?;
                        features.midrs.push((name.parse().ok()?, midr));
                    } else if pmu.len() < 256 {
                        features.pmu_caps.push((pmu.clone(), name, value));
                    }
                }
            }
        }
        feature::EVENT_DESC => {
            // The descriptions are in the order of the attrs.
            let (count, attr_size) = (at.u32()?, at.u32()?);
            for index in 0..count as usize {
                let (ids, name) = (at.take(attr_size).and(at.u32())?, at.string()?);
                at.words(ids.into())?;
                if let Some(event) = header.events.get_mut(index).filter(|_| !name.is_empty()) {
                    event.name = name;
                }
            }
        }
        feature::SIMPLEPERF_META_INFO => simpleperf::meta_info(at, header),
        feature::SIMPLEPERF_FILE | feature::SIMPLEPERF_FILE2 => {
            let file = if number == feature::SIMPLEPERF_FILE {
                simpleperf::file
            } else {
                simpleperf::file2
            };
            while let Some(size) = at.u32() {
                features.symbol_files.push(file(at.section(size)?)?);
            }
        }
        _ => {}
    }
    Some(())
}

/// The body of a build id entry or record; the inner `None` is an entry without an id.
pub fn build_id(misc: u16, mut at: Cursor) -> Option<Option<FileBuildId>> {
    let field = at.take(4).and(at.take(24))?;
    let size = if misc & misc::BUILD_ID_SIZE != 0 {
        usize::from(field[20]).min(20)
    } else {
        20
    };
    let (path, kernel) = (
        at.text().into_owned(),
        CpuMode::from_misc(misc) == CpuMode::Kernel,
    );
    Some(BuildId::new(&field[..size]).map(|id| FileBuildId { path, id, kernel }))
}

/// An entry of the oldest naming scheme, which knows an event by its config alone.
pub fn name_by_config(mut at: Cursor, events: &mut [Event]) -> Option<()> {
    let (config, name) = (at.u64()?, at.text());
    let mut matching = events
        .iter_mut()
        .take(4096)
        .filter(|event| event.attr.config == config);
    if let (Some(event), None, false) = (matching.next(), matching.next(), name.is_empty()) {
        event.name = name.into_owned();
    }
    Some(())
}

/// Each node has a bitmap of the blocks of memory that it holds.
fn node_memory(at: &mut Cursor) -> Option<Vec<(Range<u64>, u32)>> {
    /// A machine has a few for each node. Without them all, no address has a node.
    const MOST_RANGES: usize = 4096;
    let (version, block, count) = (at.u64()?, at.u64()?, at.u64()?);
    let mut ranges = Vec::<(Range<u64>, u32)>::new();
    for _ in 0..if version == 1 { count } else { 0 } {
        let (node, _, bits) = (at.u64()?.try_into().ok()?, at.u64()?, at.u64()?);
        let words = at.words(bits.div_ceil(64))?;
        let held = words.iter().zip(0..).flat_map(|(word, at): (u64, u64)| {
            (0..64)
                .filter(move |bit| word >> bit & 1 == 1)
                .map(move |bit| 64 * at + bit)
        });
        for index in held {
            let range = index.checked_mul(block)?..(index + 1).checked_mul(block)?;
            match ranges.last_mut() {
                Some((last, own)) if (last.end, *own) == (range.start, node) => {
                    last.end = range.end
                }
                _ => ranges.push((range, node)),
            }
            if ranges.len() > MOST_RANGES {
                return Some(Vec::new());
            }
        }
    }
    order::sort_by_key(&mut ranges, |it| it.0.start);
    Some(ranges)
}
