//! Collects records and packs them, a chunk at a time.

use std::collections::TryReserveError;

use perfdata::{CpuMode, Sample};
use spe::{Field, Fields, InstructionAddress, Record};

use super::chunk::{CHUNK_ROWS, Chunk, Scale};
use super::dictionary::Addresses;
use super::kind::{KindKey, Mode};
use super::packed::{Packed, Sparse};
use super::{Dictionary, Frame};

/// Stands for a missing PC.
pub(super) const NO_PC: u64 = u64::MAX;
/// The kernel's default limit is 127 frames, and a record cannot hold more than this.
const DEEPEST_STACK: usize = 8192;
/// A stream's timestamps never fall, so one that stands this far out of line is damaged.
const TIMESTAMP_SLACK: u64 = 1 << 20;

const OTHERS: [Field; 13] = [
    Field::DataVirtual,
    Field::BranchTarget,
    Field::IssueLatency,
    Field::TranslationLatency,
    Field::DataPhysical,
    Field::PreviousBranchTarget,
    Field::VendorAddress6,
    Field::VendorAddress7,
    Field::AlternateLatency,
    Field::VendorCounter6,
    Field::VendorCounter7,
    Field::ContextEl1,
    Field::ContextEl2,
];

/// What the file says about who wrote a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub cpu: Option<u32>,
    pub tid: Option<u32>,
    pub pid: Option<u32>,
    /// Whether the record itself named the thread. Otherwise `tid` is its buffer's, and switches know better.
    pub exact: bool,
}

/// What an ordinary sample has beyond an SPE record's fields.
#[derive(Clone, Copy)]
struct Extra {
    mode: Mode,
    period: u64,
    /// The innermost frame plus one.
    stack: u32,
}

#[derive(Clone, Default)]
pub struct Builder {
    staged: Vec<Record>,
    /// Empty for SPE.
    extras: Vec<Extra>,
    /// The origin of the staged records from each index on.
    runs: Vec<(usize, Origin)>,
    scratch: Vec<u64>,
    last_timestamp: Option<u64>,
    chunk_bytes: usize,
    pub(super) chunks: Vec<Chunk>,
    pub(super) pcs: Addresses,
    pub(super) kinds: Dictionary<KindKey>,
    pub(super) origins: Dictionary<Origin>,
    /// Their `site` is an index in `pcs`.
    pub(super) frames: Dictionary<Frame>,
    /// Once set, records are counted in `left_out` and not stored.
    pub full: bool,
    pub left_out: u64,
    pub repaired_timestamps: u64,
}

impl Builder {
    /// Sets the origin of the records that follow.
    #[inline]
    pub fn origin(&mut self, origin: Origin) {
        if self.runs.last().is_none_or(|run| run.1 != origin) {
            self.runs.pop_if(|run| run.0 == self.staged.len());
            self.runs.push((self.staged.len(), origin));
        }
    }

    #[inline]
    pub fn push(&mut self, record: &Record) {
        self.staged.push(record.clone());
        if self.staged.len() == CHUNK_ROWS {
            self.flush();
        }
    }

    pub fn push_sample(&mut self, sample: &Sample, period: u64) {
        let mut record = Record::default();
        let values = [
            (Field::Pc, sample.ip),
            (Field::Timestamp, sample.id.time),
            (
                Field::TotalLatency,
                sample
                    .weight
                    .filter(|&weight| weight != 0)
                    .map(|weight| weight.min(u32::MAX.into())),
            ),
            (
                Field::DataVirtual,
                sample.addr.filter(|&address| address != 0),
            ),
        ];
        for (field, value) in values {
            if let Some(value) = value {
                record.set(field, value);
            }
        }
        let mut stack = None;
        if !self.full {
            for pc in sample.frames().rev().take(DEEPEST_STACK) {
                stack = Some(self.frames.id(Frame {
                    caller: stack,
                    site: self.pcs.id(pc),
                }));
            }
        }
        let mode = match sample.cpumode {
            CpuMode::Unknown => Mode::Unknown,
            CpuMode::User => Mode::User,
            CpuMode::Kernel | CpuMode::Hypervisor => Mode::Kernel,
            CpuMode::GuestKernel | CpuMode::GuestUser => Mode::Guest,
        };
        let thread = sample.id.thread;
        self.origin(Origin {
            cpu: sample.id.cpu,
            tid: thread.map(|thread| thread.tid),
            pid: thread.map(|thread| thread.pid),
            exact: true,
        });
        self.extras.push(Extra {
            mode,
            period,
            stack: stack.map_or(0, |frame| frame + 1),
        });
        self.push(&record);
    }

    pub fn records(&self) -> u64 {
        self.chunks
            .iter()
            .map(|chunk| chunk.len as u64)
            .sum::<u64>()
            + self.staged.len() as u64
    }

    pub fn heap_size(&self) -> usize {
        let tables = self.pcs.all.heap_size()
            + self.kinds.heap_size()
            + self.origins.heap_size()
            + self.frames.heap_size();
        // Resolving builds the tables a second time.
        self.chunk_bytes + 3 * tables + self.staged.capacity() * size_of::<Record>()
    }

    /// Packs the staged records.
    pub fn flush(&mut self) {
        if self.staged.is_empty() {
            return;
        }
        match (!self.full).then(|| self.pack()) {
            Some(Ok(chunk)) if self.chunks.try_reserve(1).is_ok() => {
                self.chunk_bytes += chunk.heap_size();
                self.chunks.push(chunk);
            }
            _ => {
                self.full = true;
                self.left_out += self.staged.len() as u64;
            }
        }
        self.staged.clear();
        self.extras.clear();
        let last = self.runs.pop();
        self.runs.clear();
        self.runs.extend(last.map(|(_, origin)| (0, origin)));
    }

    fn pack(&mut self) -> Result<Chunk, TryReserveError> {
        let (time, lane) = (self.pack_times()?, self.pack_origins()?);
        let Self {
            staged,
            extras,
            scratch,
            pcs,
            kinds,
            ..
        } = self;
        let mut column = |values: &mut dyn FnMut(&mut Vec<u64>)| {
            scratch.clear();
            values(scratch);
            Packed::new(scratch)
        };
        let (site, kind, weight, stack);
        if extras.is_empty() {
            let pc = |record: &Record| record.get(Field::Pc).map(InstructionAddress);
            let key = |record: &Record| {
                let mode = pc(record).map_or(Mode::Unknown, |pc| {
                    if pc.exception_level() == 0 {
                        Mode::User
                    } else {
                        Mode::Kernel
                    }
                });
                KindKey::new(record, (record.or_zero(Field::Pc) >> 56) as u8, mode)
            };
            site = column(&mut |out| {
                out.extend(staged.iter().map(|record| {
                    u64::from(pcs.id(pc(record).map_or(NO_PC, InstructionAddress::address)))
                }))
            })?;
            kind = column(&mut |out| {
                out.extend(staged.iter().map(|record| u64::from(kinds.id(key(record)))))
            })?;
            (weight, stack) = (Packed::new(&[1])?, Packed::default());
        } else {
            let keys = || {
                staged
                    .iter()
                    .zip(&*extras)
                    .map(|(record, extra)| KindKey::new(record, 0, extra.mode))
            };
            site = column(&mut |out| {
                out.extend(
                    staged
                        .iter()
                        .map(|record| u64::from(pcs.id(record.get(Field::Pc).unwrap_or(NO_PC)))),
                )
            })?;
            kind = column(&mut |out| out.extend(keys().map(|key| u64::from(kinds.id(key)))))?;
            weight = column(&mut |out| out.extend(extras.iter().map(|extra| extra.period)))?;
            stack =
                column(&mut |out| out.extend(extras.iter().map(|extra| u64::from(extra.stack))))?;
        }
        let latency = column(&mut |out| {
            out.extend(
                staged
                    .iter()
                    .map(|record| record.or_zero(Field::TotalLatency)),
            )
        })?;
        let any = staged
            .iter()
            .fold(Fields::default(), |any, record| any.union(record.fields()));
        let mut others = Vec::new();
        for field in OTHERS.into_iter().filter(|&field| any.has(field)) {
            let cell = |record: &Record| (record.or_zero(field), record.fields().has(field));
            others.push((field, Sparse::new(staged, scratch, cell)?));
        }
        others.shrink_to_fit();
        Ok(Chunk {
            len: staged.len(),
            time,
            scale: Scale::from(0),
            site,
            kind,
            lane,
            latency,
            weight,
            stack,
            others,
        })
    }

    /// The staged runs, as ranges.
    fn runs(
        runs: &[(usize, Origin)],
        len: usize,
    ) -> impl Iterator<Item = (std::ops::Range<usize>, Origin)> {
        let ends = runs.iter().skip(1).map(|run| run.0).chain([len]);
        runs.iter()
            .zip(ends)
            .map(|(&(start, origin), end)| (start..end, origin))
    }

    fn pack_times(&mut self) -> Result<Packed, TryReserveError> {
        let first = self
            .staged
            .iter()
            .find_map(|record| record.get(Field::Timestamp));
        let Some(mut last) = first.or(self.last_timestamp) else {
            return Ok(Packed::default());
        };
        let times = &mut self.scratch;
        times.clear();
        times.extend(self.staged.iter().map(|record| {
            last = record.get(Field::Timestamp).unwrap_or(last);
            last
        }));
        self.last_timestamp = Some(last);
        // One damaged timestamp would stretch the axis until the capture is a single pixel.
        for (run, _) in Self::runs(&self.runs, times.len()).filter(|_| self.extras.is_empty()) {
            let times = &mut times[run];
            if !times.is_sorted() {
                for i in 2..times.len() {
                    let (before, after) = (times[i - 2], times[i]);
                    let plausible = before.saturating_sub(TIMESTAMP_SLACK)
                        ..=after.saturating_add(TIMESTAMP_SLACK);
                    if before <= after && !plausible.contains(&times[i - 1]) {
                        times[i - 1] = before;
                        self.repaired_timestamps += 1;
                    }
                }
            }
        }
        Packed::new(times)
    }

    fn pack_origins(&mut self) -> Result<Packed, TryReserveError> {
        self.scratch.clear();
        for (run, origin) in Self::runs(&self.runs, self.staged.len()) {
            let mut known = None;
            self.scratch.extend(self.staged[run].iter().map(|record| {
                // A host with VHE keeps its thread id in the EL2 register.
                let context = record
                    .get(Field::ContextEl2)
                    .or(record.get(Field::ContextEl1));
                match known {
                    Some((same, id)) if same == context => id,
                    _ => {
                        let named = context.map(|tid| Origin {
                            tid: Some(tid as u32),
                            exact: true,
                            ..origin
                        });
                        known
                            .insert((context, u64::from(self.origins.id(named.unwrap_or(origin)))))
                            .1
                    }
                }
            }));
        }
        Packed::new(&self.scratch)
    }
}
