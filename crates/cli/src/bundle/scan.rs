//! Reads a capture once, to learn which code it touched.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use perfdata::attr::flag;
use perfdata::{AuxtraceInfo, Features, Header, Mapping, Reader, Record, SidebandBuilder};

use crate::output::progress;

const PAGE_BITS: u32 = 12;

pub struct Capture {
    /// The name and place of each file that makes it up, the main one first.
    pub parts: Vec<(String, PathBuf)>,
    pub features: Features,
    /// The mappings of code that it has addresses in, or may have: a trace of control flow can only
    /// be followed with all of them.
    pub touched: Vec<Mapping>,
    /// The kernel's own mapping, touched or not.
    pub kernel: Option<Mapping>,
    pub written: SystemTime,
}

/// A file, or the folder that `perf record --threads` or `--kcore` writes.
fn parts(path: &Path) -> Result<Vec<(String, PathBuf)>> {
    if !path.is_dir() {
        return Ok(vec![(
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            path.into(),
        )]);
    }
    let numbered = (0..)
        .map(|number| format!("data.{number}"))
        .take_while(|name| path.join(name).is_file());
    let kernel = ["kcore_dir/kallsyms", "kcore_dir/kcore"]
        .into_iter()
        .filter(|name| path.join(name).is_file());
    anyhow::ensure!(
        path.join("data").is_file(),
        "it is a folder, and not one that perf record wrote; --sources and --symfs take other folders"
    );
    let names = ["data".to_owned()]
        .into_iter()
        .chain(numbered)
        .chain(kernel.map(String::from));
    Ok(names.map(|name| (name.clone(), path.join(name))).collect())
}

impl Capture {
    /// `None` if this is no perf.data, plain or gzipped.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        Self::scan(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn scan(path: &Path) -> Result<Option<Self>> {
        let parts = parts(path)?;
        let (mut reader, mut sideband) = (Reader::new(), SidebandBuilder::default());
        let (mut pages, mut decoders) = (HashSet::new(), HashMap::new());
        // Most addresses fall in a page that was seen a moment ago.
        let mut recent = [u64::MAX; 1024];
        let mut touch = |address: u64| {
            let page = address >> PAGE_BITS;
            if std::mem::replace(&mut recent[page as usize % 1024], page) != page {
                pages.insert(page);
            }
        };
        let mut sink = |header: &Header, record: Record<'_>| match record {
            Record::Sample(sample) => sample
                .ip
                .into_iter()
                .chain(sample.frames())
                .for_each(&mut touch),
            Record::AuxtraceData(stretch, bytes) if is_spe(header) => {
                decoders
                    .entry(stretch.index)
                    .or_insert_with(spe::Decoder::new)
                    .push(bytes, &mut |record: &spe::Record| {
                        let code = [spe::Field::Pc, spe::Field::BranchTarget]
                            .into_iter()
                            .filter_map(|field| record.get(field));
                        code.for_each(|payload| touch(spe::InstructionAddress(payload).address()));
                    });
            }
            Record::Mmap(_) => sideband.add(&record),
            _ => {}
        };
        for (index, (_, path)) in parts
            .iter()
            .enumerate()
            .filter(|(_, (name, _))| !name.starts_with("kcore_dir/"))
        {
            let file = File::open(path)?;
            let bar = progress(
                format!("Reading {}", path.display()),
                Some(file.metadata()?.len()),
            );
            let mut source: Box<dyn BufRead> =
                Box::new(BufReader::with_capacity(1 << 20, bar.wrap_read(file)));
            if index == 0 && source.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
                source = Box::new(BufReader::with_capacity(
                    1 << 20,
                    flate2::bufread::MultiGzDecoder::new(source),
                ));
            }
            if index == 0 && !source.fill_buf().is_ok_and(perfdata::sniff) {
                return Ok(None);
            }
            // What can be read of a damaged file is packed; the viewer reports the damage.
            while let Ok(chunk @ [_, ..]) = source.fill_buf() {
                let length = chunk.len();
                reader.push(chunk, &mut sink)?;
                source.consume(length);
            }
            reader.finish(&mut sink)?;
        }

        let header = reader.into_header();
        let (sideband, pages) = (sideband.finish(&header), BTreeSet::from_iter(pages));
        let flow = header.auxtrace_info.as_ref().filter(|_| !is_spe(&header));
        let traces = |event: &&perfdata::Event| {
            flow.is_some_and(|info| {
                info.kind != AuxtraceInfo::INTEL_PT
                    || info.words.first() == Some(&event.attr.kind.into())
            })
        };
        let follows = |mode| {
            header
                .events
                .iter()
                .filter(traces)
                .any(|event| !event.attr.has(mode))
        };
        let is_touched = |mapping: &&Mapping| {
            follows(if mapping.pid.is_some() {
                flag::EXCLUDE_USER
            } else {
                flag::EXCLUDE_KERNEL
            }) || pages
                .range(mapping.start >> PAGE_BITS..=(mapping.end - 1) >> PAGE_BITS)
                .next()
                .is_some()
        };
        Ok(Some(Self {
            touched: sideband
                .mappings()
                .iter()
                .filter(|mapping| mapping.executable)
                .filter(is_touched)
                .cloned()
                .collect(),
            kernel: sideband
                .mappings()
                .iter()
                .find(|mapping| mapping.file() == "[kernel.kallsyms]")
                .cloned(),
            written: parts[0].1.metadata()?.modified()?,
            features: header.features,
            parts,
        }))
    }
}

fn is_spe(header: &Header) -> bool {
    header
        .auxtrace_info
        .as_ref()
        .is_some_and(|info| info.kind == AuxtraceInfo::ARM_SPE)
}
