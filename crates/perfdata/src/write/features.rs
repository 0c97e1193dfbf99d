//! The feature sections. simpleperf's are read only.

use std::collections::BTreeMap;

use crate::attr::{branch, sample};
use crate::bytes::Encoder;
use crate::wire::{MIDR_PMU, feature, misc};
use crate::{ByteOrder, CpuMode, FileBuildId, Header};

/// All attrs of a file have one size.
pub fn attr_size(header: &Header) -> usize {
    header
        .events
        .iter()
        .map(|event| event.attr.size())
        .max()
        .unwrap_or(64)
}

/// An entry of the feature or, with a type, a record.
pub fn build_id(kind: u32, file: &FileBuildId, order: ByteOrder) -> Vec<u8> {
    let mode = if file.kernel {
        CpuMode::Kernel
    } else {
        CpuMode::User
    };
    let (id, path_size) = (
        file.id.as_bytes(),
        (file.path.len() + 1).next_multiple_of(8) + 4,
    );
    let mut out = Encoder::new(order);
    out.u32(kind)
        .u16(mode as u16 | misc::BUILD_ID_SIZE)
        .u16(36 + path_size as u16);
    out.u32(u32::MAX).fixed(id, 20).fixed(&[id.len() as u8], 4);
    out.fixed(file.path.as_bytes(), path_size);
    out.bytes
}

/// Each feature that `header` has, by number.
pub fn sections(header: &Header) -> BTreeMap<u64, Vec<u8>> {
    let (features, order) = (&header.features, header.byte_order);
    let mut sections = BTreeMap::new();
    let mut add = |number, present: bool, fill: &dyn Fn(&mut Encoder) -> &mut Encoder| {
        if present {
            sections.insert(
                number,
                std::mem::take(&mut fill(&mut Encoder::new(order)).bytes),
            );
        }
    };
    // With this mark, `perf report` shows branches by default.
    let has_branches = header.events.iter().any(|event| {
        event.attr.samples(sample::BRANCH_STACK)
            && event.attr.branch_sample_type & branch::CALL_STACK == 0
    });
    add(feature::BRANCH_STACK, has_branches, &|out| out);
    for (number, text) in [
        (feature::HOSTNAME, &features.hostname),
        (feature::OSRELEASE, &features.os_release),
        (feature::VERSION, &features.perf_version),
        (feature::ARCH, &features.arch),
        (feature::CPUDESC, &features.cpu_description),
        (feature::CPUID, &features.cpuid),
    ] {
        add(number, text.is_some(), &|out| {
            out.string(text.as_deref().unwrap_or_default())
        });
    }
    add(feature::BUILD_ID, !features.build_ids.is_empty(), &|out| {
        features
            .build_ids
            .iter()
            .fold(out, |out, file| out.raw(&build_id(0, file, order)))
    });
    if let Some(available) = features.cpus_available {
        add(feature::NRCPUS, true, &|out| {
            out.u32(available)
                .u32(features.cpus_online.unwrap_or(available))
        });
    }
    add(feature::TOTAL_MEM, features.memory_kib.is_some(), &|out| {
        out.words(features.memory_kib)
    });
    add(
        feature::CMDLINE,
        !features.command_line.is_empty(),
        &|out| strings(out, &features.command_line),
    );
    add(feature::EVENT_DESC, true, &|out| {
        let size = attr_size(header);
        out.u32(header.events.len() as u32).u32(size as u32);
        header.events.iter().fold(out, |out, event| {
            out.raw(&event.attr.to_bytes(size, order))
                .u32(event.ids.len() as u32);
            out.string(&event.name).words(event.ids.iter().copied())
        })
    });
    add(
        feature::CPU_TOPOLOGY,
        !features.socket_cpus.is_empty(),
        &|out| strings(strings(out, &features.socket_cpus), &features.core_cpus),
    );
    add(
        feature::NUMA_TOPOLOGY,
        !features.node_cpus.is_empty(),
        &|out| {
            out.list(&features.node_cpus, |out, (node, cpus)| {
                _ = out.u32(*node).words([0, 0]).string(cpus)
            })
        },
    );
    add(
        feature::PMU_MAPPINGS,
        !features.pmu_mappings.is_empty(),
        &|out| {
            out.list(&features.pmu_mappings, |out, (kind, name)| {
                _ = out.u32(*kind).string(name)
            })
        },
    );
    add(
        feature::MEM_TOPOLOGY,
        !features.node_memory.is_empty(),
        &|out| node_memory(out, &features.node_memory),
    );
    add(feature::STAT, features.stat, &|out| out);
    add(
        feature::HYBRID_TOPOLOGY,
        !features.hybrid_topology.is_empty(),
        &|out| pairs(out, &features.hybrid_topology),
    );

    let mut caps = BTreeMap::<&str, Vec<_>>::new();
    for (pmu, name, value) in &features.pmu_caps {
        caps.entry(pmu)
            .or_default()
            .push((name.clone(), value.clone()));
    }
    for (cpu, midr) in &features.midrs {
        caps.entry(MIDR_PMU)
            .or_default()
            .push((cpu.to_string(), format!("{midr:#x}")));
    }
    add(feature::PMU_CAPS, !caps.is_empty(), &|out| {
        caps.iter()
            .fold(out.u32(caps.len() as u32), |out, (pmu, caps)| {
                pairs(out, caps).string(pmu)
            })
    });
    sections
}

fn strings<'a>(out: &'a mut Encoder, strings: &[String]) -> &'a mut Encoder {
    out.list(strings, |out, text| _ = out.string(text))
}

fn pairs<'a>(out: &'a mut Encoder, pairs: &[(String, String)]) -> &'a mut Encoder {
    out.list(pairs, |out, (first, second)| {
        _ = out.string(first).string(second)
    })
}

/// In the largest blocks that divide all of the ranges.
fn node_memory<'a>(
    out: &'a mut Encoder,
    ranges: &[(std::ops::Range<u64>, u32)],
) -> &'a mut Encoder {
    let block = 1
        << ranges
            .iter()
            .fold(1 << 40, |all, it| all | it.0.start | it.0.end)
            .trailing_zeros();
    let mut nodes = std::collections::BTreeMap::<u32, Vec<u64>>::new();
    for (range, node) in ranges {
        let bitmap = nodes.entry(*node).or_default();
        for index in range.start / block..range.end / block {
            bitmap.resize(bitmap.len().max(index as usize / 64 + 1), 0);
            bitmap[index as usize / 64] |= 1 << (index % 64);
        }
    }
    out.words([1, block, nodes.len() as u64]);
    nodes.into_iter().fold(out, |out, (node, bitmap)| {
        let bits = 64 * bitmap.len() as u64;
        out.words([node.into(), bits, bits]).words(bitmap)
    })
}
