//! The pages that a program touches, and what their translation costs.

use std::rc::Rc;

use model::{SampledOp, is_kernel};
use spe::{Class, Field, events};
use units::FEW_SAMPLES;

use super::access::{Process, touches_memory};
use crate::cache::Cached;
use crate::samples::aggregate::Aggregate;
use crate::samples::keyed::{Keyed, Merge, adding};
use crate::samples::selected::Samples;

/// Every core with SPE or PEBS has pages of this size, whatever its base page.
pub const HUGE_PAGE: u64 = 2 << 20;
const LEAST_PAGE: u64 = 4096;
/// Accesses to further huge pages are only counted. These cover 256 GiB.
const MOST_BLOCKS: usize = 1 << 17;
/// A region ends where so many huge pages in a row have no sample.
const GAP: u64 = 16;
/// The largest second-level TLBs hold about so many entries.
pub const TLB_ENTRIES: u64 = 2048;
/// Walks matter from this share of the sampled latency or, where they are not timed, of the loads.
pub const LEAST_WALK_SHARE: f64 = 0.02;

#[derive(Clone, Copy, Debug, Default)]
pub struct Translations {
    pub accesses: u64,
    pub loads: u64,
    /// Of loads.
    pub walks: u64,
    /// Those with a translation latency, and its sum.
    pub timed_walks: u64,
    pub walk_cycles: u64,
    /// Accesses with a physical address, and those whose offset in a huge page it shares.
    pub physical: u64,
    pub congruent: u64,
}

impl Merge for Translations {
    fn merge(&mut self, later: Self) {
        self.accesses += later.accesses;
        self.loads += later.loads;
        self.walks += later.walks;
        self.timed_walks += later.timed_walks;
        self.walk_cycles += later.walk_cycles;
        self.physical += later.physical;
        self.congruent += later.congruent;
    }
}

/// As much as a huge page holds.
#[derive(Default)]
struct Block {
    /// A bit for each 4 KiB.
    touched: [u64; 8],
    counts: Translations,
    /// Of its first access.
    time: u64,
}

impl Merge for Block {
    fn merge(&mut self, later: Self) {
        (self.touched.iter_mut().zip(later.touched)).for_each(|(own, more)| *own |= more);
        self.counts.merge(later.counts);
    }
}

/// By process and first address, with the number of accesses that were left out.
type Blocks = (Keyed<(Option<Process>, u64), Block>, [u64; 1]);

/// One thread does it: a block that one part had no room for would be left with too few accesses.
fn blocks(samples: &Samples) -> impl Aggregate<Output = Blocks> {
    let profile = samples.profile;
    let wanted = Vec::from_iter(profile.ops.iter().map(touches_memory));
    let kind = |op: &SampledOp| {
        (
            op.is(Class::Load),
            op.is(Class::Load) && op.has(events::TLB_WALK),
        )
    };
    let kinds = Vec::from_iter(profile.ops.iter().map(kind));
    adding(move |(blocks, [left_out]): &mut Blocks, rows| {
        rows.of_ops(&wanted, |rows| {
            let [virtuals, physicals, latencies] = [
                Field::DataVirtual,
                Field::DataPhysical,
                Field::TranslationLatency,
            ]
            .map(|it| rows.payloads(it));
            for (context, run) in rows.runs() {
                let process = Process::of(profile, context);
                for (row, &index) in run.iter().zip(run.indexes) {
                    let Some(address) = virtuals(index)
                        .map(spe::data_address)
                        .filter(|&it| !is_kernel(it))
                    else {
                        continue;
                    };
                    let start = || Block {
                        time: row.time(),
                        ..Block::default()
                    };
                    let Some(block) = blocks.entry_among(
                        MOST_BLOCKS,
                        (process, address & !(HUGE_PAGE - 1)),
                        start,
                    ) else {
                        *left_out += 1;
                        continue;
                    };
                    let (page, (is_load, walked)) =
                        (address % HUGE_PAGE / LEAST_PAGE, kinds[row.op()]);
                    let (physical, cycles) =
                        (physicals(index), latencies(index).filter(|_| walked));
                    block.touched[page as usize / 64] |= 1 << (page % 64);
                    block.counts.merge(Translations {
                        accesses: 1,
                        loads: is_load.into(),
                        walks: walked.into(),
                        timed_walks: cycles.is_some().into(),
                        walk_cycles: cycles.unwrap_or(0),
                        physical: physical.is_some().into(),
                        congruent: physical
                            .is_some_and(|it| (it ^ address).is_multiple_of(HUGE_PAGE))
                            .into(),
                    });
                }
            }
        });
    })
}

/// What huge pages would do for a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gain {
    /// The TLB would hold them all.
    Helps,
    /// They would be more than the TLB holds, but each walk would be a level shorter.
    Shortens,
    /// It would need as many of them as it has pages now.
    Sparse,
    AlreadyHuge,
    FewWalks,
}

/// Addresses of one process that lie close together.
pub struct PageRegion {
    pub process: Option<Process>,
    /// The start of its first sampled page, and the end of its last.
    pub first: u64,
    pub last: u64,
    /// The index of the module that maps all of it.
    pub module: Option<u32>,
    /// So many have a sample. The program may touch more.
    pub pages: u64,
    pub huge_pages: u64,
    pub counts: Translations,
    is_hugetlb: bool,
    time: u64,
}

impl PageRegion {
    /// `latency` is that of all records, and `loads` their number.
    pub fn gain(&self, latency: u64, loads: u64) -> Gain {
        let counts = self.counts;
        let (part, whole) = match counts.timed_walks {
            0 => (counts.walks, loads),
            _ => (counts.walk_cycles, latency),
        };
        // One small page in 512 has such an address by chance.
        let is_congruent = counts.physical >= FEW_SAMPLES
            && self.pages > 1
            && counts.congruent * 10 >= counts.physical * 9;
        // Unless samples come back to the same pages, there may be any number between them.
        let is_saturated = counts.accesses >= 4 * self.pages;
        match () {
            () if self.is_hugetlb || is_congruent => Gain::AlreadyHuge,
            () if counts.walks < FEW_SAMPLES || (part as f64) < LEAST_WALK_SHARE * whole as f64 => {
                Gain::FewWalks
            }
            () if is_saturated && self.pages < 2 * self.huge_pages => Gain::Sparse,
            () if self.huge_pages > TLB_ENTRIES => Gain::Shortens,
            () => Gain::Helps,
        }
    }
}

pub struct Pages {
    /// Those with enough accesses, in order of process and address.
    pub regions: Vec<PageRegion>,
    /// The base page's size, as the alignment of the capture's mappings shows it.
    pub page_size: u64,
    pub left_out: u64,
}

impl Cached for Pages {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.regions)
    }
}

/// A program has several mappings, and where pages are small, some are bound to have an odd length.
fn page_size(samples: &Samples) -> u64 {
    let mappings = samples.recording.sideband.mappings().iter();
    let of_processes = mappings.filter(|it| it.pid.is_some());
    let (count, bits) = of_processes.fold((0, 0), |(count, bits), it| {
        (count + 1, bits | it.start | it.end)
    });
    match bits.trailing_zeros() {
        _ if count < 4 || !samples.machine.is_arm => LEAST_PAGE,
        16.. => 64 << 10,
        14.. => 16 << 10,
        _ => LEAST_PAGE,
    }
}

fn region(
    samples: &Samples,
    blocks: &[&((Option<Process>, u64), Block)],
    page_size: u64,
) -> PageRegion {
    let ((process, start), first) = blocks[0];
    let mut region = PageRegion {
        process: *process,
        first: u64::MAX,
        last: *start,
        module: None,
        pages: 0,
        huge_pages: blocks.len() as u64,
        counts: Translations::default(),
        is_hugetlb: false,
        time: samples.profile.sideband_time(first.time),
    };
    let width = page_size / LEAST_PAGE;
    for ((_, start), block) in blocks {
        region.counts.merge(block.counts);
        for (mut bits, word) in block.touched.into_iter().zip(0..) {
            while bits != 0 {
                let bit = u64::from(bits.trailing_zeros()) / width * width;
                let page = start + (64 * word + bit) * LEAST_PAGE;
                (region.first, region.last) = (region.first.min(page), page + (page_size - 1));
                region.pages += 1;
                bits &= !(((1 << width) - 1) << bit);
            }
        }
    }
    let mapping = samples
        .recording
        .sideband
        .mapping_at(process.map(|it| it.pid), region.first, region.time)
        .mapping;
    if let Some(mapping) = mapping.filter(|it| it.end > region.last) {
        region.module = Some(
            samples
                .code
                .modules
                .locate(Some(mapping), region.first)
                .module,
        );
        region.is_hugetlb = mapping.path.starts_with("/anon_hugepage")
            || mapping.path.starts_with("/dev/hugepages/");
    }
    region
}

pub async fn pages(samples: &Samples<'_>) -> Rc<Pages> {
    let make = async {
        let (found, page_size) = (
            samples.fold((), || blocks(samples)).await,
            page_size(samples),
        );
        let mut blocks = Vec::from_iter(&found.0.entries);
        blocks.sort_unstable_by_key(|it| it.0);
        let runs = blocks.chunk_by(|(a, _), (b, _)| a.0 == b.0 && b.1 - a.1 <= GAP * HUGE_PAGE);
        let runs = runs
            .filter(|run| run.iter().map(|it| it.1.counts.accesses).sum::<u64>() >= FEW_SAMPLES);
        Pages {
            regions: runs.map(|run| region(samples, run, page_size)).collect(),
            page_size,
            left_out: found.1[0],
        }
    };
    samples.engine.awaited(samples.key(()), make).await
}
