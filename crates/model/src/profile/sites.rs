//! The places in the code at which a profile has records or frames.
//!
//! Processes that map the same part of a file share its sites, wherever they have put it. So the table grows with the
//! code that ran, and not with the number of processes.

use crate::dictionary::Dictionary;
use crate::numbering::Within;

/// Stands for a missing PC.
pub const NO_PC: u64 = u64::MAX;

/// An address together with what was mapped there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// Its runtime address under `mapping`. A record's own is [`Profile::pc`](super::Profile::pc).
    pub pc: Option<u64>,
    /// The index in the sideband's mappings.
    pub mapping: Option<u32>,
    /// The process, where no mapping tells it.
    pub pid: Option<u32>,
}

/// What many sites have in common: a [`Site`] without its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    pub mapping: Option<u32>,
    pub pid: Option<u32>,
    /// Where runs are joined, the one whose addresses these are.
    pub run: Option<u32>,
}

/// A further mapping of the same part of a file as a region's.
#[derive(Clone, Copy, Debug)]
pub struct Alias {
    pub mapping: u32,
    pub region: u32,
    /// What it adds to the region's addresses, with wrapping.
    pub slide: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Sites {
    /// Each is an address in a region.
    pub(crate) all: Vec<Within>,
    pub(crate) regions: Dictionary<Region>,
    pub(crate) aliases: Vec<Alias>,
    /// Whether two of them may be equal.
    pub(crate) has_repeats: bool,
}

impl Sites {
    /// No two of `all` are equal.
    pub fn new(all: Vec<Within>, regions: Dictionary<Region>, aliases: Vec<Alias>) -> Self {
        Self {
            all,
            regions,
            aliases,
            has_repeats: false,
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// [`Site::pc`].
    #[inline]
    pub fn pc(&self, site: usize) -> Option<u64> {
        Some(self.all[site].address).filter(|&address| address != NO_PC)
    }

    #[inline]
    pub fn get(&self, site: usize) -> Site {
        let Region { mapping, pid, .. } = self.regions.values[self.all[site].owner as usize];
        Site {
            pc: self.pc(site),
            mapping,
            pid,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Site> {
        (0..self.len()).map(|site| self.get(site))
    }

    /// Whether any record's PC may differ from its site's.
    pub fn has_slides(&self) -> bool {
        self.aliases.iter().any(|alias| alias.slide != 0)
    }

    /// The mappings in which they lie. Of a process's anonymous ones, one stands for all.
    pub fn mappings(&self) -> impl Iterator<Item = u32> {
        let first = self
            .regions
            .values
            .iter()
            .filter_map(|region| region.mapping);
        first.chain(self.aliases.iter().map(|alias| alias.mapping))
    }

    /// Adds a site, whether or not it is there already, and returns its number.
    pub(crate) fn push(&mut self, Site { pc, mapping, pid }: Site) -> u32 {
        let owner = self.regions.id(Region {
            mapping,
            pid,
            run: None,
        });
        self.all.push(Within {
            address: pc.unwrap_or(NO_PC),
            owner,
        });
        self.has_repeats = true;
        self.all.len() as u32 - 1
    }

    /// Adds those of a run, whose mappings are now numbered from `first_mapping`.
    pub(crate) fn append(&mut self, later: &Self, run: u32, first_mapping: u32) {
        let first_region = self.regions.values.len() as u32;
        for region in &later.regions.values {
            let (mapping, run) = (region.mapping.map(|id| first_mapping + id), Some(run));
            self.regions.id(Region {
                mapping,
                run,
                ..*region
            });
        }
        self.all.extend(later.all.iter().map(|&it| Within {
            owner: first_region + it.owner,
            ..it
        }));
        self.aliases.extend(later.aliases.iter().map(|&it| Alias {
            mapping: first_mapping + it.mapping,
            region: first_region + it.region,
            ..it
        }));
        self.has_repeats = true;
    }

    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.all) + self.regions.heap_size() + size_of_val(&*self.aliases)
    }
}
