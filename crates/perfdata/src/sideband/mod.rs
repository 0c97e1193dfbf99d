//! What ran where and when: threads, context switches, mappings and losses.

mod huge_pages;
mod join;
mod mapping;
mod spaces;
mod threads;

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use units::order;

use crate::*;
pub use join::SidebandJoiner;
use mapping::KERNEL_PID;
pub use mapping::{MappedFile, Mapping};
pub use spaces::MappingAt;
use spaces::Spaces;
pub use threads::Identity;
use threads::Threads;

/// A moment at which the recording missed something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    /// Time, CPU and thread.
    pub id: SampleId,
    pub kind: LossKind,
}

/// What a [`Loss`] cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossKind {
    /// This many records of any kind.
    Records(u64),
    /// This many samples.
    Samples(u64),
    /// Trace after an AUX stretch, because the ring was full.
    AuxTruncated,
    /// Trace that the hardware failed to write; see [`Aux::PARTIAL`].
    AuxPartial,
    /// At least one SPE sample during an AUX stretch.
    AuxCollision,
}

enum Change {
    Name(Thread, Arc<str>, bool),
    Fork(Task),
    Exit(Thread),
}

/// A thread that runs from this time on, and the one before it, as far as the record says.
struct Turn {
    time: u64,
    before: Option<Thread>,
    after: Option<Thread>,
}

/// Collects records in any order. Records without a time count as time zero, in the file's order.
#[derive(Default)]
pub struct SidebandBuilder {
    /// Each with its time, and how many mappings came before it in the file.
    changes: Vec<((u64, u32), Change)>,
    turns: BTreeMap<u32, Vec<Turn>>,
    texts: FxHashSet<Arc<str>>,
    /// By path, build id and whether it is executable. A path is interned, so its address stands for it.
    file_ids: FxHashMap<(usize, Option<BuildId>, bool), u32>,
    /// How many records there was no memory for.
    left_out: u64,
    last_seen: Option<Thread>,
    /// Of the texts and turns, which take too long to add up on demand.
    counted_bytes: usize,
    sideband: Sideband,
}

/// Answers by time, in nanoseconds. Without timestamps, ask with `u64::MAX` for the final state.
#[derive(Default)]
pub struct Sideband {
    threads: Threads,
    has_switches: bool,
    timelines: BTreeMap<u32, Vec<(u64, Option<Thread>)>>,
    spaces: Spaces,
    files: Vec<Arc<MappedFile>>,
    aux: Vec<Aux>,
    losses: Vec<Loss>,
    ksymbols: Vec<Ksymbol<'static>>,
    text_pokes: Vec<TextPoke<'static>>,
}

/// Once one record is left out, so are all that follow.
fn push<T>(list: &mut Vec<T>, item: T, left_out: &mut u64) {
    match *left_out == 0 && list.try_reserve(1).is_ok() {
        true => list.push(item),
        false => *left_out += 1,
    }
}

impl SidebandBuilder {
    /// Takes any record, and keeps what it needs.
    pub fn add(&mut self, record: &Record<'_>) {
        match record {
            Record::Sample(sample) => self.saw(sample.id.thread),
            Record::Mmap(mmap) => {
                self.saw(Some(mmap.thread).filter(|thread| thread.pid != KERNEL_PID));
                let id = self.sideband.spaces.mappings.len() as u32;
                if let Some(mapping) = Mapping::new(id, mmap, || self.file(mmap)) {
                    push(
                        &mut self.sideband.spaces.mappings,
                        mapping,
                        &mut self.left_out,
                    );
                }
            }
            Record::Comm(comm) => {
                let name = self.intern(&comm.name);
                self.change(&comm.id, Change::Name(comm.thread, name, comm.exec));
            }
            Record::Fork(task) => self.change(&task.id, Change::Fork(*task)),
            Record::Exit(task) => {
                self.saw(Some(task.thread));
                self.change(&task.id, Change::Exit(task.thread));
            }
            Record::Switch(switch) => {
                let (own, other) = (switch.id.thread, switch.other.and_then(Thread::known));
                let (before, after) = if switch.out {
                    (own, other)
                } else {
                    (other, own)
                };
                self.sideband.has_switches = true;
                self.turn(&switch.id, before, after);
            }
            Record::ItraceStart(id, thread) => self.turn(id, None, thread.known()),
            Record::Aux(aux) => push(&mut self.sideband.aux, *aux, &mut self.left_out),
            &Record::Lost(id, count @ 1..) => self.sideband.losses.push(Loss {
                id,
                kind: LossKind::Records(count),
            }),
            &Record::LostSamples(id, count @ 1..) => self.sideband.losses.push(Loss {
                id,
                kind: LossKind::Samples(count),
            }),
            Record::Ksymbol(symbol) => {
                self.counted_bytes += symbol.name.len();
                self.sideband.ksymbols.push(Ksymbol {
                    name: symbol.name.to_string().into(),
                    ..*symbol
                });
            }
            Record::TextPoke(poke) => {
                self.counted_bytes += poke.old.len() + poke.new.len();
                let (old, new) = (poke.old.to_vec().into(), poke.new.to_vec().into());
                self.sideband
                    .text_pokes
                    .push(TextPoke { old, new, ..*poke });
            }
            _ => {}
        }
    }

    /// About the most bytes that it takes from now until [`finish`](Self::finish) returns, if nothing
    /// more is added.
    pub fn heap_size(&self) -> usize {
        /// A change is sorted, and then becomes a thread with its history, or an address space.
        const CHANGE: usize = 400;
        /// A growing list is moved to one of twice its size.
        fn grown<T>(list: &[T]) -> usize {
            3 * size_of_val(list)
        }
        let kept = &self.sideband;
        let parts = [
            self.changes.len() * CHANGE,
            kept.threads.pids.capacity() * 3 * size_of::<(u32, u32)>(),
            // That leaves room for their index.
            grown(&kept.spaces.mappings),
            grown(&kept.aux),
            grown(&kept.losses),
            // Most stretches that are flagged have one loss.
            kept.aux.len() * size_of::<Loss>(),
            grown(&kept.ksymbols),
            grown(&kept.text_pokes),
        ];
        parts
            .into_iter()
            .fold(self.counted_bytes, usize::saturating_add)
    }

    /// How many records were left out because their list could not grow.
    pub fn left_out(&self) -> u64 {
        self.left_out
    }

    fn change(&mut self, id: &SampleId, change: Change) {
        let place = (
            id.time.unwrap_or(0),
            self.sideband.spaces.mappings.len() as u32,
        );
        push(&mut self.changes, (place, change), &mut self.left_out);
    }

    fn file(&mut self, mmap: &Mmap) -> Arc<MappedFile> {
        let (path, build_id, executable) =
            (self.intern(&mmap.path), mmap.build_id, mmap.executable);
        let (key, files) = (
            (path.as_ptr().addr(), build_id, executable),
            &mut self.sideband.files,
        );
        let id = *self.file_ids.entry(key).or_insert(files.len() as u32);
        if id as usize == files.len() {
            // It becomes a module too.
            self.counted_bytes += 512 + 3 * path.len();
            files.push(Arc::new(MappedFile {
                id,
                path,
                build_id,
                executable,
            }));
        }
        files[id as usize].clone()
    }

    fn intern(&mut self, text: &str) -> Arc<str> {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            self.counted_bytes += text.len() + 64;
            let text = Arc::<str>::from(text);
            self.texts.insert(text.clone());
            text
        })
    }

    fn saw(&mut self, thread: Option<Thread>) {
        if let Some(Thread { pid, tid }) = thread.filter(|_| thread != self.last_seen) {
            self.sideband.threads.pids.insert(tid, pid);
            self.last_seen = thread;
        }
    }

    fn turn(&mut self, id: &SampleId, before: Option<Thread>, after: Option<Thread>) {
        self.saw(before);
        self.saw(after);
        if let (Some(cpu), Some(time)) = (id.cpu, id.time) {
            let turns = self.turns.entry(cpu).or_default();
            self.counted_bytes += size_of::<Turn>() * if turns.is_empty() { 8 } else { 3 };
            push(
                turns,
                Turn {
                    time,
                    before,
                    after,
                },
                &mut self.left_out,
            );
        }
    }

    /// Puts everything in order of time. `header` must be final, since it holds the build ids.
    pub fn finish(mut self, header: &Header) -> Sideband {
        let mut sideband = self.sideband;
        sideband.add_build_ids(header);
        sideband.spaces.sort();
        self.changes.sort_by_key(|change| change.0);
        for (place @ (time, _), change) in self.changes {
            sideband.spaces.map_before(place);
            match change {
                Change::Name(thread, name, exec) => {
                    if exec {
                        sideband.spaces.begin(thread.pid, time, None);
                    }
                    sideband.threads.rename(thread, name, time);
                }
                // A made-up fork only introduces a thread, and may follow its name and mappings.
                Change::Fork(task) if task.synthesized || time == 0 => {
                    if !sideband.threads.has_history(task.thread.tid) {
                        sideband.threads.introduce(task.thread, task.parent, time);
                    }
                }
                Change::Fork(Task { thread, parent, .. }) => {
                    if thread.pid != parent.pid {
                        sideband.spaces.begin(thread.pid, time, Some(parent.pid));
                    }
                    sideband.threads.fork(thread, parent, time);
                }
                Change::Exit(thread) => sideband.threads.exit(thread),
            }
        }
        sideband.threads.index();
        sideband.spaces.index();
        sideband.spaces.restore_moved_text();

        for (cpu, mut turns) in self.turns {
            turns.sort_by_key(|turn| turn.time);
            let first = turns
                .first()
                .and_then(|turn| turn.before)
                .map(|thread| (0, Some(thread)));
            let mut timeline: Vec<_> = first
                .into_iter()
                .chain(turns.iter().map(|turn| (turn.time, turn.after)))
                .collect();
            timeline.dedup_by_key(|turn| turn.1);
            sideband.timelines.insert(cpu, timeline);
        }
        let info = header.auxtrace_info.as_ref();
        let is_spe = info.is_some_and(|info| info.kind == AuxtraceInfo::ARM_SPE);
        for aux in &sideband.aux {
            let kinds = [
                (aux.found_ring_full(is_spe), LossKind::AuxTruncated),
                (aux.flags & Aux::PARTIAL != 0, LossKind::AuxPartial),
                (aux.flags & Aux::COLLISION != 0, LossKind::AuxCollision),
            ];
            let found = kinds.into_iter().filter(|(applies, _)| *applies);
            sideband
                .losses
                .extend(found.map(|(_, kind)| Loss { id: aux.id, kind }));
        }
        order::sort_by_key(&mut sideband.aux, |aux| aux.id.time);
        order::sort_by_key(&mut sideband.losses, |loss| loss.id.time);
        order::sort_by_key(&mut sideband.ksymbols, |symbol| symbol.id.time);
        order::sort_by_key(&mut sideband.text_pokes, |poke| poke.id.time);
        sideband
    }
}

impl Sideband {
    fn add_build_ids(&mut self, header: &Header) {
        let listed = header.features.build_ids.iter();
        let listed: HashMap<&str, BuildId> = listed.map(|it| (it.path.as_str(), it.id)).collect();
        for file in self.files.iter_mut().filter(|it| it.build_id.is_none()) {
            if let Some(&id) = listed.get(file.file()) {
                Arc::make_mut(file).build_id = Some(id);
            }
        }
        for mapping in &mut self.spaces.mappings {
            let file = &self.files[mapping.file.id as usize];
            if !Arc::ptr_eq(file, &mapping.file) {
                mapping.file = file.clone();
            }
        }
    }

    /// Who had a thread id at a time, and the times at which the answer is the same.
    pub fn identity(&self, tid: u32, time: u64) -> (Identity<'_>, RangeInclusive<u64>) {
        self.threads.at(tid, time)
    }

    /// A thread's name at a time. Thread 0 is the idle task.
    pub fn thread_name(&self, tid: u32, time: u64) -> Option<&str> {
        self.identity(tid, time).0.name
    }

    /// A thread's process at a time.
    pub fn pid_of(&self, tid: u32, time: u64) -> Option<u32> {
        self.identity(tid, time).0.pid
    }

    /// Every thread that a record mentions, in no order.
    pub fn threads(&self) -> impl Iterator<Item = Thread> {
        (self.threads.pids.iter()).map(|(&tid, &pid)| Thread { pid, tid })
    }

    /// Whether context switches were recorded. Otherwise a timeline only says who ran when tracing began.
    pub fn has_switches(&self) -> bool {
        self.has_switches
    }

    /// The CPUs that have a [`timeline`](Self::timeline), in order.
    pub fn cpus(&self) -> impl Iterator<Item = u32> {
        self.timelines.keys().copied()
    }

    /// Who ran on a CPU from each time on, in order of time; `None` is a thread that was not recorded.
    pub fn timeline(&self, cpu: u32) -> &[(u64, Option<Thread>)] {
        self.timelines.get(&cpu).map_or(&[], Vec::as_slice)
    }

    /// Who ran on a CPU at a time.
    pub fn running(&self, cpu: u32, time: u64) -> Option<Thread> {
        let timeline = self.timeline(cpu);
        timeline[..timeline.partition_point(|turn| turn.0 <= time)]
            .last()?
            .1
    }

    /// What lay at an address of a process, or else of the kernel. Without a pid, only the kernel
    /// is searched.
    pub fn mapping_at(&self, pid: Option<u32>, address: u64, time: u64) -> MappingAt<'_> {
        self.spaces.find(pid, address, time)
    }

    /// Every mapping, in order of time; [`Mapping::id`] is the index here.
    pub fn mappings(&self) -> &[Mapping] {
        &self.spaces.mappings
    }

    /// What the mappings are of, in the order of the file.
    pub fn files(&self) -> &[Arc<MappedFile>] {
        &self.files
    }

    /// The AUX records, in order of time.
    pub fn aux(&self) -> &[Aux] {
        &self.aux
    }

    /// Lost records and flagged AUX stretches, in order of time.
    pub fn losses(&self) -> &[Loss] {
        &self.losses
    }

    /// The kernel's generated code, in order of time.
    pub fn ksymbols(&self) -> &[Ksymbol<'static>] {
        &self.ksymbols
    }

    /// The kernel's patches, in order of time.
    pub fn text_pokes(&self) -> &[TextPoke<'static>] {
        &self.text_pokes
    }
}
