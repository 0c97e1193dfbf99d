//! Which jitdump describes each process, and how its clock relates to the capture's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use perfdata::attr::flag;
use perfdata::{Header, TimeConv};
use symbols::{JitDump, Library, jitdump_pid};

use crate::recording::Recording;

const CLOCK_MONOTONIC: u32 = 1;

/// From the sideband's time to a dump's.
#[derive(Clone, Copy)]
enum Tie {
    Same,
    Ticks(TimeConv),
}

#[derive(Clone)]
pub struct Jit {
    pub symbols: Arc<symbols::Module>,
    /// The pid that the process knew itself by.
    pub own_pid: u32,
    tie: Option<Tie>,
}

impl Jit {
    fn new(own_pid: u32, symbols: &Arc<symbols::Module>, header: &Header) -> Self {
        let mut attrs = header.events.iter().map(|event| &event.attr);
        let clock = attrs
            .find(|it| it.has(flag::USE_CLOCKID))
            .map(|it| it.clockid);
        let tie = match (symbols.jitdump().is_some_and(JitDump::counts_ticks), clock) {
            (false, Some(CLOCK_MONOTONIC)) => Some(Tie::Same),
            (true, None) => header.time_conv.filter(|it| it.mult != 0).map(Tie::Ticks),
            _ => None,
        };
        Self {
            symbols: symbols.clone(),
            own_pid,
            tie,
        }
    }

    /// Whether the capture's times can tell which of the methods at one address ran.
    pub fn is_timed(&self) -> bool {
        self.tie.is_some()
    }

    /// Whether a runtime address has held more than one piece of code.
    pub fn is_reused(&self, pc: u64) -> bool {
        self.symbols
            .jitdump()
            .is_some_and(|dump| dump.is_reused(pc))
    }

    /// The stated address of the only code that ever lay at `pc`. No clock is needed for that.
    pub(crate) fn only_at(&self, pc: u64) -> Option<u64> {
        self.symbols
            .jitdump()?
            .address_at(pc, u64::MAX)
            .filter(|_| !self.is_reused(pc))
    }

    /// The stated address of the code that lay at a reused address at a time of the sideband.
    pub(crate) fn reused_at(&self, pc: u64, time: u64) -> Option<u64> {
        let time = match self
            .tie
            .filter(|_| time != u64::MAX && self.is_reused(pc))?
        {
            Tie::Same => time,
            Tie::Ticks(conv) => {
                let scaled = u128::from(time.wrapping_sub(conv.zero)) << conv.shift.min(63);
                (scaled / u128::from(conv.mult)) as u64
            }
        };
        self.symbols.jitdump()?.address_at(pc, time)
    }
}

/// By the pid that the capture has.
#[derive(Clone, Default)]
pub struct Jits(BTreeMap<u32, Jit>);

impl Jits {
    pub(super) fn new(recording: &Recording, library: &Library) -> Self {
        // A process maps its dump, whose name has the pid that it knows itself by. In a container that is another.
        let mut owners = BTreeMap::<u32, BTreeSet<u32>>::new();
        let pids = Vec::from_iter(
            recording
                .sideband
                .files()
                .iter()
                .map(|it| jitdump_pid(&it.path)),
        );
        for mapping in recording.sideband.mappings() {
            if let Some((own, pid)) = pids[mapping.file.id as usize].zip(mapping.pid) {
                owners.entry(own).or_default().insert(pid);
            }
        }
        let jit = |own: u32| {
            let pid = match owners.get(&own) {
                Some(pids) if pids.len() == 1 => *pids.first()?,
                // Of several containers with one pid, any may have written it.
                Some(_) => return None,
                None => recording.sideband.threads().find(|it| it.pid == own)?.pid,
            };
            Some((pid, Jit::new(own, library.jitdump(own)?, &recording.header)))
        };
        Self(library.jitdump_pids().filter_map(jit).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, pid: u32) -> Option<&Jit> {
        self.0.get(&pid)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Jit> {
        self.0.values()
    }
}
