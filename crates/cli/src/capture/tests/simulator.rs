//! A kernel whose events are temporary files, so that the real code maps and drains their rings.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use libc::{EACCES, EINVAL, ENOENT};
use perfdata::attr::{flag, kind};
use perfdata::{Attr, Aux, TimeConv};

use super::boards::{Board, PID, PT, SPE};
use crate::capture::event::MODE_FILTER;
use crate::capture::kernel::{Kernel, Place, Reading, page_size};
use crate::capture::pmu::Pmu;
use crate::capture::ring::page;

pub const CLOCK: TimeConv = TimeConv {
    shift: 20,
    mult: 1 << 19,
    zero: 1_000_000,
    short: None,
};
const MILLISECOND: u64 = 1_000_000;

/// What happens during one sleep of the recorder.
pub enum Step {
    /// The hardware of a CPU writes trace.
    Trace(u32, Vec<u8>),
    Signal(i32),
}

pub struct Opened {
    pub attr: Attr,
    pub place: Place,
    /// The descriptor that was handed out, and a copy.
    fd: i32,
    file: File,
    enabled: bool,
    members: usize,
    data_head: u64,
    aux_head: u64,
}

pub struct Simulator {
    pub board: Board,
    pub can_filter: bool,
    /// Whether the core's events count at all.
    pub counts: bool,
    pub counters: usize,
    /// The core's events get a counter one part in this many.
    pub multiplexing: u64,
    /// The milliseconds that the process spends on each CPU.
    pub residency: Vec<u64>,
    /// Events in a millisecond, by config.
    pub rates: Vec<(u64, u64)>,
    pub highest_leaf: u32,
    /// The attr's flags that this kernel is too old for.
    pub unknown_flags: u64,
    /// The process ends after the last.
    pub script: RefCell<VecDeque<Step>>,
    pub opened: RefCell<Vec<Opened>>,
}

impl Simulator {
    pub fn new(board: Board) -> Self {
        Self {
            board,
            can_filter: true,
            counts: true,
            counters: 6,
            multiplexing: 1,
            residency: vec![600, 400],
            rates: Vec::new(),
            highest_leaf: 0x16,
            unknown_flags: 0,
            script: RefCell::default(),
            opened: RefCell::default(),
        }
    }

    pub fn playing(self, steps: impl IntoIterator<Item = Step>) -> Self {
        Self {
            script: RefCell::new(steps.into_iter().collect()),
            ..self
        }
    }

    /// Descriptors get reused, so the latest holder is the one that is meant.
    fn with<T>(&self, file: &File, action: impl FnOnce(u64, &mut Opened) -> T) -> T {
        let mut opened = self.opened.borrow_mut();
        let index = opened
            .iter()
            .rposition(|event| event.fd == file.as_raw_fd())
            .unwrap();
        action(index as u64 + 1, &mut opened[index])
    }

    /// Acts on each event that is enabled on a CPU.
    fn on(&self, cpu: u32, mut action: impl FnMut(u64, &mut Opened)) {
        for (id, event) in (1..).zip(self.opened.borrow_mut().iter_mut()) {
            if event.enabled && event.place.cpu == Some(cpu) {
                action(id, event);
            }
        }
    }
}

impl Opened {
    fn is_trace(&self) -> bool {
        [SPE, PT].contains(&self.attr.kind)
    }

    fn word(&self, offset: usize) -> u64 {
        let mut bytes = [0; 8];
        self.file.read_exact_at(&mut bytes, offset as u64).unwrap();
        u64::from_ne_bytes(bytes)
    }

    fn set(&self, offset: usize, word: u64) {
        self.file
            .write_all_at(&word.to_ne_bytes(), offset as u64)
            .unwrap();
    }

    fn write_ring(&self, base: u64, size: u64, mut position: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let piece = bytes
                .split_off(..bytes.len().min((size - position % size) as usize))
                .unwrap();
            self.file
                .write_all_at(piece, base + position % size)
                .unwrap();
            position += piece.len() as u64;
        }
    }

    fn record(&mut self, kind: u64, words: &[u64]) {
        let header = kind | (8 + 8 * words.len() as u64) << 48;
        let bytes: Vec<_> = [header]
            .iter()
            .chain(words)
            .flat_map(|word| word.to_ne_bytes())
            .collect();
        // Only a ring with an AUX area tells its size; the others never get near their end.
        let size = self
            .word(page::AUX_OFFSET)
            .checked_sub(page_size() as u64)
            .unwrap_or(1 << 16);
        self.write_ring(page_size() as u64, size, self.data_head, &bytes);
        self.data_head += bytes.len() as u64;
        self.set(page::DATA_HEAD, self.data_head);
    }

    /// As the drivers do: a full ring cuts the trace short and disables the event, and a ring that is
    /// overwritten, which has no watermark, reports its head as a mere offset.
    fn trace(&mut self, id: u64, bytes: &[u8]) {
        let thread = u64::from(PID) << 32 | u64::from(PID);
        let sample_id = [thread, CLOCK.zero + 1, self.place.cpu.unwrap().into(), id];
        if self.aux_head == 0 {
            self.record(12, &[&[thread][..], &sample_id].concat());
        }
        let (size, start, overwrite) = (
            self.word(page::AUX_SIZE),
            self.aux_head,
            self.attr.aux_watermark == 0,
        );
        let room = if overwrite {
            u64::MAX
        } else {
            size - (start - self.word(page::AUX_HEAD + 8))
        };
        let length = room.min(bytes.len() as u64);
        self.write_ring(
            self.word(page::AUX_OFFSET),
            size,
            start,
            &bytes[..length as usize],
        );
        self.aux_head += length;
        self.set(
            page::AUX_HEAD,
            if overwrite {
                self.aux_head % size
            } else {
                self.aux_head
            },
        );
        if !overwrite {
            self.enabled = length == bytes.len() as u64;
            self.record(
                11,
                &[
                    &[start, length, u64::from(!self.enabled) * Aux::TRUNCATED][..],
                    &sample_id,
                ]
                .concat(),
            );
        }
    }
}

impl Kernel for Simulator {
    fn open(&self, attr: &Attr, place: Place, leader: Option<&File>) -> io::Result<File> {
        let root = self.board.root.path();
        let paranoid: i32 = fs::read_to_string(root.join("proc/sys/kernel/perf_event_paranoid"))?
            .trim()
            .parse()
            .unwrap();
        let pmus = Pmu::all(&root.join("sys/bus/event_source/devices"));
        let generic = [kind::HARDWARE, kind::HW_CACHE, kind::RAW].contains(&attr.kind);
        let pmu = pmus.iter().find(|pmu| {
            (pmu.kind == attr.kind || (generic && pmu.is_core))
                && place.cpu.is_none_or(|cpu| pmu.has_cpu(cpu))
        });
        let is_cycles =
            [(kind::HARDWARE, 0), (8, 0x11), (9, 0x11)].contains(&(attr.kind, attr.config));
        let cost = usize::from(pmu.is_some_and(|pmu| pmu.is_core) && !is_cycles);
        let refusals = [
            (attr.has(self.unknown_flags), EINVAL),
            (
                paranoid > 2
                    || (paranoid > 1 && !attr.has(flag::EXCLUDE_KERNEL))
                    || (paranoid > 0 && place.tid.is_none()),
                EACCES,
            ),
            (pmu.is_none(), ENOENT),
            (
                pmu.is_some_and(|pmu| pmu.is_core)
                    && !self.can_filter
                    && attr.has(MODE_FILTER | flag::EXCLUDE_GUEST),
                EINVAL,
            ),
            (
                leader.is_some_and(|leader| {
                    self.with(leader, |_, leader| leader.members + cost > self.counters)
                }),
                EINVAL,
            ),
        ];
        if let Some(&(_, errno)) = refusals.iter().find(|(applies, _)| *applies) {
            return Err(io::Error::from_raw_os_error(errno));
        }
        leader
            .into_iter()
            .for_each(|leader| self.with(leader, |_, leader| leader.members += cost));

        let file = tempfile::tempfile()?;
        file.set_len(8 << 20)?;
        let event = Opened {
            attr: *attr,
            place,
            fd: file.as_raw_fd(),
            file: file.try_clone()?,
            enabled: false,
            members: cost,
            data_head: 0,
            aux_head: 0,
        };
        event.set(page::CAPABILITIES, page::CAP_USER_TIME_ZERO);
        event.set(page::TIME_SCALE, CLOCK.mult << 32 | CLOCK.shift << 16);
        event.set(page::TIME_ZERO, CLOCK.zero);
        self.opened.borrow_mut().push(event);
        Ok(file)
    }

    fn enable(&self, event: &File, enabled: bool) -> io::Result<()> {
        self.with(event, |_, event| event.enabled = enabled);
        Ok(())
    }

    fn redirect(&self, event: &File, owner: &File) -> io::Result<()> {
        assert_eq!(
            self.with(event, |_, event| event.place.cpu),
            self.with(owner, |_, owner| owner.place.cpu)
        );
        Ok(())
    }

    /// Like Linux, counts an event as enabled while its thread is on other CPUs.
    fn read(&self, event: &File) -> io::Result<Reading> {
        Ok(self.with(event, |id, event| {
            let total = self.residency.iter().sum();
            let present = event
                .place
                .cpu
                .map_or(total, |cpu| self.residency[cpu as usize]);
            let rate = self
                .rates
                .iter()
                .find(|(config, _)| *config == event.attr.config)
                .map_or(1000, |(_, rate)| *rate);
            let (running, rate) = match event.attr.kind {
                kind::SOFTWARE => (present, MILLISECOND),
                _ => (present / self.multiplexing, rate * u64::from(self.counts)),
            };
            Reading {
                value: running * rate,
                enabled: total * MILLISECOND,
                running: running * MILLISECOND,
                id,
            }
        }))
    }

    fn poll(&self, _: &mut [libc::pollfd], _: Duration) -> io::Result<()> {
        match self.script.borrow_mut().pop_front() {
            Some(Step::Trace(cpu, bytes)) => self.on(cpu, |id, event| {
                if event.is_trace() {
                    event.trace(id, &bytes);
                }
            }),
            Some(Step::Signal(signal)) => signal_hook::low_level::raise(signal)?,
            None => fs::remove_dir_all(self.board.root.path().join("proc/4100"))?,
        }
        Ok(())
    }

    fn spin(&self, cpu: u32, _: Duration) -> io::Result<()> {
        self.on(cpu, |id, event| match event.is_trace() {
            true => event.trace(id, &[1; 64]),
            false => event.record(9, &[]),
        });
        Ok(())
    }

    /// Above the highest leaf, the answer is another leaf's.
    fn cpuid(&self, leaf: u32) -> Option<(u32, u32)> {
        Some(match leaf {
            0 => (self.highest_leaf, 0),
            0x15 if self.highest_leaf >= 0x15 => (2, 176),
            _ => (7, 7),
        })
    }

    fn tsc(&self) -> Option<u64> {
        Some(1 << 32)
    }
}
