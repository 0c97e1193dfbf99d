//! Collects records, and keeps them a chunk at a time.

use std::collections::TryReserveError;
use std::sync::{Arc, RwLock};

use model::{CHUNK_ROWS, Chunk, Mode, Numbering, Packed, SampledOp, UserPart};
use perfdata::{CpuMode, Sample};
use spe::{Batch, Field, Record, Sink};

use super::branches::BranchStage;
use super::chain::{RawFrame, Recent};
use super::op_key::OpKey;
use super::pack::{Extra, Packer, Parcel};
use super::stage::Origin;
use super::threads::Threads;

/// A capture with no more chunks than this starts no threads.
const FEW_CHUNKS: usize = 16;

#[derive(Default)]
pub struct Builder {
    packer: Packer,
    /// If there are any, they have the records of the chunk in the making, and `packer` has none.
    threads: Option<Threads>,
    /// How many records that chunk has, and their origin from each index on.
    staged: usize,
    runs: Vec<(usize, Origin)>,
    /// All that it has been given.
    given: u64,
    ids: Vec<u32>,
    last_timestamp: Option<u64>,
    chunk_bytes: usize,
    /// Their `site` column holds runtime addresses, and their `context` column indexes `origins`.
    pub(super) chunks: Vec<Chunk>,
    ops: Arc<RwLock<Numbering<OpKey>>>,
    pub(super) origins: Numbering<Origin>,
    pub(super) frames: Numbering<RawFrame>,
    pub(super) recent: Recent,
    pub(super) branches: BranchStage,
    /// Once set, records are counted in `left_out` and not stored.
    pub full: bool,
    pub left_out: u64,
    pub repaired_timestamps: u64,
}

impl Sink for Builder {
    fn record(&mut self, record: &Record) {
        match &mut self.threads {
            Some(threads) => threads.saved.record(record),
            None => self.packer.staged.record(record),
        }
        self.count(1);
    }

    fn batch(&mut self, mut rest: Batch) {
        while !rest.is_empty() {
            let fitting;
            (fitting, rest) = rest.split(CHUNK_ROWS - self.staged);
            match &mut self.threads {
                Some(threads) => threads.saved.batch(fitting),
                None => self.packer.staged.batch(fitting),
            }
            self.count(fitting.len());
        }
    }
}

impl Builder {
    /// Sets the origin of the records that follow.
    #[inline]
    pub fn origin(&mut self, origin: Origin) {
        if self.runs.last().is_none_or(|run| run.1 != origin) {
            self.runs.pop_if(|run| run.0 == self.staged);
            self.runs.push((self.staged, origin));
        }
    }

    #[inline]
    fn count(&mut self, records: usize) {
        self.staged += records;
        self.given += records as u64;
        if self.staged == CHUNK_ROWS {
            self.end_chunk();
        }
    }

    /// Keeps a sample's branches and call chain, and gives the innermost frame plus one.
    fn stack(&mut self, sample: &Sample) -> Result<u32, TryReserveError> {
        self.branches.push(self.staged, &sample.branches)?;
        self.recent.stack(&mut self.frames, sample)
    }

    pub fn push_sample(&mut self, sample: &Sample, period: u64, user_part: UserPart) {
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
            (
                Field::DataPhysical,
                sample.phys_addr.filter(|&address| address != 0),
            ),
        ];
        for (field, value) in values {
            if let Some(value) = value {
                record.set(field, value);
            }
        }
        if let Some(access) = model::Access::of(sample) {
            record.set(Field::DataSource, access.0.0);
            if let cycles @ 1.. = sample.more_weights[0] {
                record.set(model::INSTRUCTION_LATENCY, cycles.into());
            }
        }
        let stack = if self.full { Ok(0) } else { self.stack(sample) };
        self.full |= stack.is_err();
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
            context: None,
        });
        self.packer.extras.push(Extra {
            mode,
            period,
            stack: stack.unwrap_or(0),
            user_part: user_part.pack(),
        });
        self.record(&record);
    }

    /// Adds a copy of another builder's samples.
    pub fn append(&mut self, other: &mut Self) {
        self.flush();
        other.flush();
        let before = self.chunks.len();
        self.full |= self.copy(other).is_err();
        let lost = &other.chunks[self.chunks.len() - before..];
        self.given += other.records();
        self.left_out += lost.iter().map(|chunk| chunk.len as u64).sum::<u64>();
    }

    fn copy(&mut self, other: &Self) -> Result<(), TryReserveError> {
        let keys = other.ops.read().expect("no thread panics");
        let (mut ops, mut origins) = (
            vec![0; keys.values().len()],
            vec![0; other.origins.values().len()],
        );
        self.ops
            .write()
            .expect("no thread panics")
            .ids(keys.values(), &mut ops)?;
        self.origins.ids(other.origins.values(), &mut origins)?;
        // A stack is its innermost frame plus one, and a frame comes after its caller.
        let mut stacks = vec![0];
        stacks.try_reserve(other.frames.values().len())?;
        for frame in other.frames.values() {
            let caller = frame
                .caller()
                .map_or(0, |caller| stacks[caller as usize + 1]);
            stacks.push(self.frames.id(RawFrame::new(caller, frame.address()))? + 1);
        }
        for chunk in &other.chunks {
            let mut renumbered = |column: &Packed, ids: &[u32]| {
                self.ids.clear();
                self.ids
                    .extend((0..chunk.len).map(|row| ids[column.get(row) as usize]));
                Packed::new(&self.ids)
            };
            let mut copy = Chunk {
                op: renumbered(&chunk.op, &ops)?,
                context: renumbered(&chunk.context, &origins)?,
                stack: renumbered(&chunk.stack, &stacks)?,
                ..chunk.clone()
            };
            self.branches.adopt(&mut copy, &other.branches)?;
            self.chunks.push(copy);
        }
        Ok(())
    }

    /// The distinct operations of the stored records, by number.
    pub(super) fn ops(&mut self) -> Vec<SampledOp> {
        self.flush();
        let keys = self.ops.read().expect("no thread panics");
        keys.values().iter().map(|key| key.op()).collect()
    }

    /// The class of its operations, if all that have one have the same.
    pub fn only_class(&mut self) -> Option<spe::Class> {
        let mut classes = self.ops().into_iter().filter_map(|it| it.class);
        classes
            .next()
            .filter(|&first| classes.all(|it| it == first))
    }

    /// Whether any stored record has one.
    pub fn has_timestamps(&self) -> bool {
        self.last_timestamp.is_some()
    }

    pub fn records(&self) -> u64 {
        self.given - self.left_out
    }

    /// Sites are not known before the end, so [`Builder::finish`] has to make room for them.
    pub fn heap_size(&self) -> usize {
        let ops = self.ops.read().expect("no thread panics").heap_size();
        // Resolving holds a table and its answers at once.
        let tables = 3 * ops + 2 * (self.origins.heap_size() + self.frames.heap_size());
        self.chunk_bytes
            + tables
            + self.recent.heap_size()
            + self.branches.heap_size()
            + self.packer.staged.heap_size()
    }

    /// Stores all that it has been given.
    pub fn flush(&mut self) {
        self.end_chunk();
        while let Some((len, outcome)) = self.threads.as_mut().and_then(Threads::wait) {
            self.keep(len, outcome);
        }
        self.threads = None;
    }

    /// Packs the staged records, or has them packed.
    fn end_chunk(&mut self) {
        let len = std::mem::take(&mut self.staged);
        if len == 0 {
            return;
        }
        let is_spe = self.packer.extras.is_empty();
        match &mut self.threads {
            Some(threads) => {
                threads.start(self.runs.clone(), self.ops.clone());
                if let Some((len, outcome)) = threads.is_busy().then(|| threads.wait()).flatten() {
                    self.keep(len, outcome);
                }
            }
            None if self.full => self.left_out += len as u64,
            None => {
                let outcome = self.packer.pack(&self.runs, &self.ops);
                self.keep(len, outcome);
                if is_spe && self.chunks.len() == FEW_CHUNKS {
                    self.threads = Threads::new();
                }
            }
        }
        self.packer.clear();
        self.branches.clear();
        let last = self.runs.pop();
        self.runs.clear();
        self.runs.extend(last.map(|(_, origin)| (0, origin)));
    }

    fn keep(&mut self, len: usize, outcome: Result<Parcel, TryReserveError>) {
        self.full = self.full || outcome.and_then(|parcel| self.number(parcel)).is_err();
        self.left_out += if self.full { len as u64 } else { 0 };
    }

    fn number(&mut self, mut parcel: Parcel) -> Result<(), TryReserveError> {
        self.chunks.try_reserve(1)?;
        let chunk = &mut parcel.chunk;
        chunk.branches = self.branches.pack(chunk.len)?;
        if !parcel.ops.is_empty() {
            self.ids.resize(chunk.len, 0);
            self.ops
                .write()
                .expect("no thread panics")
                .ids(&parcel.ops, &mut self.ids)?;
            chunk.op = Packed::new(&self.ids)?;
        }
        self.ids.clear();
        for (end, origin) in parcel.origins {
            self.ids.resize(end, self.origins.id(origin)?);
        }
        chunk.context = Packed::new(&self.ids)?;
        if let (None, Some(last)) = (parcel.last_timestamp, self.last_timestamp) {
            chunk.time = Packed::new(&[last])?;
        }
        self.last_timestamp = parcel.last_timestamp.or(self.last_timestamp);
        self.repaired_timestamps += parcel.repaired_timestamps;
        self.chunk_bytes += chunk.heap_size();
        self.chunks.push(parcel.chunk);
        Ok(())
    }
}
