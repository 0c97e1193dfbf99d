//! A JIT's `jit-PID.dump`: each piece of code that it made, with its name, bytes, lines and time.
//!
//! One runtime address holds many pieces in turn, so the stated address of code is its offset in the dump.

use std::collections::HashMap;
use std::ops::Range;

use object::{Endian, Endianness};
use units::order;

use crate::elf::Arch;
use crate::table::{Binding, Extent, Symbols};

const MAGIC: u32 = 0x4a69_5444;
const LOAD: u32 = 0;
const MOVE: u32 = 1;
const DEBUG_INFO: u32 = 2;
const PAGE_BITS: u32 = 12;

/// From `time` on, the code at `stated` lay at `start`.
#[derive(Clone)]
struct Placement {
    time: u64,
    start: u64,
    stated: Range<u64>,
}

struct Line {
    stated: u64,
    number: u32,
    /// Where the file's name lies in the dump.
    file: Range<usize>,
}

/// The code of one process; see [`Module::jitdump`](crate::Module::jitdump).
pub struct JitDump {
    bytes: Vec<u8>,
    pub(crate) pid: u32,
    pub(crate) arch: Arch,
    counts_ticks: bool,
    /// By runtime page, in order of time.
    pages: HashMap<u64, Vec<Placement>>,
    /// In order of address. Line 0 ends each piece.
    lines: Vec<Line>,
    /// Whether every record could be read.
    pub(crate) is_whole: bool,
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    order: Endianness,
}

impl Cursor<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes = *self.bytes.get(self.at..)?.first_chunk()?;
        self.at += N;
        Some(bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        Some(self.order.read_u32(self.take()?))
    }

    fn u64(&mut self) -> Option<u64> {
        Some(self.order.read_u64(self.take()?))
    }

    fn text(&mut self) -> Option<Range<usize>> {
        let start = self.at;
        self.at += self
            .bytes
            .get(start..)?
            .iter()
            .position(|&byte| byte == 0)?
            + 1;
        Some(start..self.at - 1)
    }
}

/// The pid in the name of a dump. A JIT maps its dump as if it were code, so that the capture names it.
pub fn jitdump_pid(path: &str) -> Option<u32> {
    let name = crate::file_name(path.trim_end_matches(" (deleted)"));
    name.strip_prefix("jit-")?
        .strip_suffix(".dump")?
        .parse()
        .ok()
}

pub(crate) fn byte_order(head: &[u8]) -> Option<Endianness> {
    match u32::from_le_bytes(*head.first_chunk()?) {
        MAGIC => Some(Endianness::Little),
        other => (other.swap_bytes() == MAGIC).then_some(Endianness::Big),
    }
}

#[derive(Default)]
struct Builder {
    symbols: Symbols,
    placements: Vec<Placement>,
    lines: Vec<Line>,
    /// Lines by runtime address, which come before the code that they describe.
    waiting: HashMap<u64, Vec<Line>>,
    by_index: HashMap<u64, Range<u64>>,
}

impl Builder {
    fn record(&mut self, kind: u32, mut at: Cursor) -> Option<()> {
        let time = at.u64()?;
        match kind {
            LOAD => {
                let (_thread, _vma, start, size, index) =
                    (at.u64()?, at.u64()?, at.u64()?, at.u64()?, at.u64()?);
                let name = String::from_utf8_lossy(&at.bytes[at.text()?]);
                let stated = at.at as u64
                    ..(at.at as u64)
                        .checked_add(size)
                        .filter(|&end| end <= at.bytes.len() as u64)?;
                self.symbols.functions.push(
                    &name,
                    stated.start,
                    Extent::Size(size),
                    Binding::Global,
                );
                if let Some(mut lines) = self.waiting.remove(&start) {
                    lines.retain(|line| line.stated.wrapping_sub(start) < size);
                    lines.iter_mut().for_each(|line| {
                        line.stated = stated.start + line.stated.wrapping_sub(start)
                    });
                    order::sort_by_key(&mut lines, |line| line.stated);
                    self.lines.extend(lines);
                    self.lines.push(Line {
                        stated: stated.end,
                        number: 0,
                        file: 0..0,
                    });
                }
                self.by_index.insert(index, stated.clone());
                self.placements.push(Placement {
                    time,
                    start,
                    stated,
                });
            }
            MOVE => {
                let (_thread, _vma, _old, start, _size) =
                    (at.u64()?, at.u64()?, at.u64()?, at.u64()?, at.u64()?);
                let stated = self.by_index.get(&at.u64()?)?.clone();
                self.placements.push(Placement {
                    time,
                    start,
                    stated,
                });
            }
            DEBUG_INFO => {
                let (start, count, mut file) = (at.u64()?, at.u64()?, 0..0);
                let line = |_| {
                    let (stated, number, _column, name) =
                        (at.u64()?, at.u32()?, at.u32()?, at.text()?);
                    // This name stands for the one before.
                    if at.bytes[name.clone()] != [0xff] {
                        file = name;
                    }
                    Some(Line {
                        stated,
                        number,
                        file: file.clone(),
                    })
                };
                self.waiting
                    .insert(start, (0..count).map(line).collect::<Option<_>>()?);
            }
            _ => {}
        }
        Some(())
    }
}

impl JitDump {
    /// `None` if the header is cut off. A dump that ends early gives the code before its end.
    pub(crate) fn parse(bytes: Vec<u8>) -> Option<(Self, Symbols)> {
        let mut at = Cursor {
            bytes: &bytes,
            at: 8,
            order: byte_order(&bytes)?,
        };
        let (header_size, machine, _, pid) = (at.u32()?, at.u32()?, at.u32()?, at.u32()?);
        let (_time, flags) = (at.u64()?, at.u64()?);
        at.at = at.at.max(header_size as usize);
        let (mut builder, mut is_whole) = (Builder::default(), true);
        while at.at < bytes.len() {
            let start = at.at;
            let head = at.u32().zip(at.u32()).filter(|&(_, size)| size >= 16);
            let record = head.and_then(|(kind, size)| {
                Some((kind, bytes.get(..start.checked_add(size as usize)?)?))
            });
            let Some((kind, bytes)) = record else {
                // Some runtimes grow the file ahead of their records.
                is_whole &= bytes[start..].iter().all(|&byte| byte == 0);
                break;
            };
            is_whole &= builder.record(kind, Cursor { bytes, ..at }).is_some();
            at.at = bytes.len();
        }
        order::sort_by_key(&mut builder.placements, |placement| placement.time);
        // Moves cost the file little, so they may not cost memory without bound.
        let (mut pages, mut budget) = (HashMap::<_, Vec<_>>::new(), bytes.len() as u64 / 8);
        for placement in builder.placements.iter().filter(|it| !it.stated.is_empty()) {
            let last = placement
                .start
                .saturating_add(placement.stated.end - placement.stated.start - 1);
            let (first, last) = (placement.start >> PAGE_BITS, last >> PAGE_BITS);
            let Some(left) = budget.checked_sub(last - first + 1) else {
                is_whole = false;
                break;
            };
            budget = left;
            (first..=last).for_each(|page| pages.entry(page).or_default().push(placement.clone()));
        }
        let dump = Self {
            bytes,
            pid,
            arch: Arch::from_machine(machine as u16),
            counts_ticks: flags & 1 != 0,
            pages,
            lines: builder.lines,
            is_whole,
        };
        Some((dump, builder.symbols.finish()))
    }

    /// Whether its times are the hardware's ticks. Otherwise they are `CLOCK_MONOTONIC`, as with `perf record -k mono`.
    pub fn counts_ticks(&self) -> bool {
        self.counts_ticks
    }

    /// The stated address of the code that lay at a runtime address at `time`, on the dump's clock.
    pub fn address_at(&self, runtime: u64, time: u64) -> Option<u64> {
        let page = self.pages.get(&(runtime >> PAGE_BITS))?;
        let before = &page[..page.partition_point(|placement| placement.time <= time)];
        before.iter().rev().find_map(|placement| {
            let stated = placement
                .stated
                .start
                .checked_add(runtime.checked_sub(placement.start)?)?;
            placement.stated.contains(&stated).then_some(stated)
        })
    }

    /// Whether more than one piece of code has lain at a runtime address.
    pub fn is_reused(&self, runtime: u64) -> bool {
        let page = self
            .pages
            .get(&(runtime >> PAGE_BITS))
            .into_iter()
            .flatten();
        let holds =
            |it: &&Placement| runtime.wrapping_sub(it.start) < it.stated.end - it.stated.start;
        page.filter(holds).nth(1).is_some()
    }

    pub(crate) fn code(&self, stated: Range<u64>) -> Option<&[u8]> {
        self.bytes.get(stated.start as usize..stated.end as usize)
    }

    pub(crate) fn has_lines(&self) -> bool {
        !self.lines.is_empty()
    }

    pub(crate) fn line(&self, address: u64) -> Option<(String, u32)> {
        let before = &self.lines[..self.lines.partition_point(|line| line.stated <= address)];
        let line = before.last().filter(|line| line.number > 0)?;
        Some((
            String::from_utf8_lossy(&self.bytes[line.file.clone()]).into_owned(),
            line.number,
        ))
    }
}
