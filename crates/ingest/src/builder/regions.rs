//! From a runtime address of a process at a time to its place in a region, which is the same in every process.

use std::ops::RangeInclusive;

use model::{Alias, Dictionary, NO_PC, Region, Within, is_kernel};
use perfdata::{Mapping, Sideband};
use rustc_hash::FxHashMap;

/// So many answers of the sideband are kept. The newest few are searched before it is asked again.
const KEPT: usize = 1 << 12;
const SEARCHED: usize = 16;
const HINT_BITS: u32 = 14;
const UNSEEN: u32 = u32::MAX;

/// A pid, or one of two values that no process has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Process(pub u32);

impl Process {
    pub const UNKNOWN: Self = Self(u32::MAX);
    pub const GUEST: Self = Self(u32::MAX - 1);
}

/// For whom and when an answer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Validity {
    pub process: Process,
    pub from: u64,
    pub until: u64,
}

impl Validity {
    pub const NEVER: Self = Self {
        process: Process::GUEST,
        from: 1,
        until: 0,
    };

    pub fn at(process: Process, time: u64) -> Self {
        Self {
            process,
            from: time,
            until: time,
        }
    }

    #[inline(always)]
    pub fn covers(&self, other: Self) -> bool {
        (self.process == other.process) & (self.from <= other.from) & (other.until <= self.until)
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            from: self.from.max(other.from),
            until: self.until.min(other.until),
            ..self
        }
    }
}

/// Addresses of a process that lie in one region for a while.
#[derive(Clone, Copy)]
pub struct Window {
    pub valid: Validity,
    first: u64,
    /// The last address less the first.
    reach: u64,
    slide: u64,
    region: u32,
    /// See [`Chunk::alias`](model::Chunk::alias).
    pub alias: u32,
}

impl Window {
    #[inline(always)]
    fn holds(&self, address: u64, when: Validity) -> bool {
        self.valid.covers(when) & (address.wrapping_sub(self.first) <= self.reach)
    }

    #[inline(always)]
    pub fn site(&self, address: u64) -> Within {
        Within {
            address: address.wrapping_sub(self.slide),
            owner: self.region,
        }
    }
}

/// What makes mappings one region.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Content {
    /// A file's number, and the offset and length of a part of it.
    Shared(u32, u64, u64),
    /// A process's memory of one name, which a JIT maps again whenever it changes the protection.
    Anonymous(u32, Option<u32>),
}

pub struct Regions<'a> {
    sideband: &'a Sideband,
    pub regions: Dictionary<Region>,
    pub aliases: Vec<Alias>,
    by_content: FxHashMap<Content, u32>,
    /// For each mapping that has been seen, 0 or else its alias plus one.
    alias_of: Vec<u32>,
    /// A ring, which ends before `next`.
    windows: Box<[Window; KEPT]>,
    next: usize,
    /// By a hash of process and address, the window that last held it.
    hints: Box<[u16; 1 << HINT_BITS]>,
}

impl<'a> Regions<'a> {
    pub fn new(sideband: &'a Sideband) -> Self {
        let never = Window {
            valid: Validity::NEVER,
            first: 0,
            reach: 0,
            slide: 0,
            region: 0,
            alias: 0,
        };
        let windows = vec![never; KEPT].try_into().ok();
        Self {
            sideband,
            regions: Dictionary::default(),
            aliases: Vec::new(),
            by_content: FxHashMap::default(),
            alias_of: vec![UNSEEN; sideband.mappings().len()],
            windows: windows.expect("it has that length"),
            next: 0,
            hints: Box::new([0; _]),
        }
    }

    /// The window that holds an address at `time`, which lies within `during`.
    #[inline(always)]
    pub fn window(
        &mut self,
        address: u64,
        during: Validity,
        time: impl FnOnce() -> u64,
    ) -> &Window {
        let key = (address >> 14) as u32 ^ (address >> 46) as u32 ^ during.process.0 << 12;
        let hint = (key.wrapping_mul(0x9e37_79b9) >> (32 - HINT_BITS)) as usize;
        let mut at = usize::from(self.hints[hint]) % KEPT;
        if !self.windows[at].holds(address, during) {
            at = self.search(at, address, Validity::at(during.process, time()));
            self.hints[hint] = at as u16;
        }
        &self.windows[at % KEPT]
    }

    #[inline(never)]
    fn search(&mut self, hinted: usize, address: u64, when: Validity) -> usize {
        let newest = (1..=SEARCHED).map(|back| self.next.wrapping_sub(back) % KEPT);
        let known = [hinted]
            .into_iter()
            .chain(newest)
            .find(|&at| self.windows[at].holds(address, when));
        known.unwrap_or_else(|| {
            let at = self.next;
            (self.windows[at], self.next) = (self.ask(address, when), (at + 1) % KEPT);
            at
        })
    }

    fn ask(
        &mut self,
        address: u64,
        Validity {
            process,
            from: time,
            ..
        }: Validity,
    ) -> Window {
        let pid = (process.0 < Process::GUEST.0).then_some(process.0);
        let (mut mapping, mut times, mut extent) = (None, 0..=u64::MAX, 0..=u64::MAX);
        if process != Process::GUEST {
            let found = self.sideband.mapping_at(pid, address, time);
            (mapping, times, extent) = (found.mapping, found.valid, found.extent);
        }
        let (region, alias) = match mapping {
            Some(mapping) => self.place(mapping),
            None => {
                // The kernel is one for all processes, even where nothing maps it.
                let half = address & 1 << 63;
                extent = half.max(*extent.start())..=(half | u64::MAX >> 1).min(*extent.end());
                let pid = pid.filter(|_| !is_kernel(address));
                (
                    self.regions.id(Region {
                        mapping: None,
                        pid,
                        run: None,
                    }),
                    None,
                )
            }
        };
        debug_assert!(address != NO_PC || mapping.is_none());
        let slide = alias.map_or(0, |alias| self.aliases[alias as usize].slide);
        let ((first, last), (from, until)) =
            (RangeInclusive::into_inner(extent), times.into_inner());
        Window {
            valid: Validity {
                process,
                from,
                until,
            },
            first,
            reach: last - first,
            slide,
            region,
            alias: alias.filter(|_| slide != 0).map_or(0, |alias| alias + 1),
        }
    }

    /// A mapping's region, and its alias if it is one.
    fn place(&mut self, mapping: &Mapping) -> (u32, Option<u32>) {
        let own = Region {
            run: None,
            mapping: Some(mapping.id),
            pid: None,
        };
        let content = match mapping.pid {
            None => None,
            pid if mapping.path.starts_with("//anon") || mapping.path.starts_with("[anon") => {
                Some(Content::Anonymous(mapping.file.id, pid))
            }
            _ if mapping.is_file() && !mapping.is_anonymous() => Some(Content::Shared(
                mapping.file.id,
                mapping.pgoff,
                mapping.end - mapping.start,
            )),
            _ => None,
        };
        let Some(content) = content else {
            return (self.regions.id(own), None);
        };
        let region = *self
            .by_content
            .entry(content)
            .or_insert_with(|| self.regions.id(own));
        let alias = &mut self.alias_of[mapping.id as usize];
        if *alias == UNSEEN {
            let first = self.regions.values[region as usize]
                .mapping
                .filter(|&first| first != mapping.id && matches!(content, Content::Shared(..)));
            self.aliases.extend(first.map(|first| {
                Alias {
                    mapping: mapping.id,
                    region,
                    slide: mapping
                        .start
                        .wrapping_sub(self.sideband.mappings()[first as usize].start),
                }
            }));
            *alias = first.map_or(0, |_| self.aliases.len() as u32);
        }
        (region, alias.checked_sub(1))
    }

    pub fn heap_size(&self) -> usize {
        // Naming has a few words for each region too.
        4 * self.regions.heap_size() + self.aliases.capacity() * size_of::<Alias>()
    }
}
