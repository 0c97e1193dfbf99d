//! Finds the distinct instructions and functions among a profile's sites.
//!
//! Symbols are looked up once for each stretch of addresses that has one answer, and not for each site.

use std::ops::Range;
use std::sync::Arc;

use perfdata::Mapping;
use rustc_hash::FxHashMap;
use symbols::{Library, Symbol};

use super::instruction::{Function, Instruction, Placement, bounds, overlapping};
use super::modules::Modules;
use crate::dictionary::{Dictionary, push_id};
use crate::numbering::{Numbering, Within};
use crate::profile::{NO_PC, Profile};

/// A module, the process that owns it if it is generated code, and whether a jitdump holds that.
type Space = (u32, Option<u32>, bool);
type Symbols<'a> = &'a Arc<symbols::Module>;

/// A file without symbols is looked for in the perf maps of so many of the processes that ran it.
const MOST_MAPS: usize = 64;

pub struct Named {
    pub of_site: Vec<u32>,
    pub instructions: Vec<Instruction>,
    pub placements: Vec<Placement>,
    pub functions: Vec<Function>,
}

/// Addresses of a region that lie in one function.
#[derive(Clone, Copy, Default)]
struct Stretch {
    start: u64,
    len: u64,
    region: u32,
    function: u32,
    placement: u32,
    /// See [`Naming::scopes`].
    scope: u32,
}

impl Stretch {
    #[inline]
    fn holds(&self, site: Within) -> bool {
        self.region == site.owner && site.address.wrapping_sub(self.start) < self.len
    }
}

/// What is known of one of the profile's regions.
struct Source<'a> {
    mapping: Option<&'a Mapping>,
    /// Generated code belongs to one process, whatever the name of its mapping.
    pid: Option<u32>,
    run: Option<u32>,
    /// The perf maps of the processes that ran it, each with its pid and what it adds to the region's addresses.
    maps: Vec<(Symbols<'a>, u32, u64)>,
    /// Whether an instruction of it may have several sites.
    has_repeats: bool,
    latest: Stretch,
}

struct Naming<'a> {
    modules: &'a Modules,
    library: &'a Library,
    sources: Vec<Source<'a>>,
    spaces: Dictionary<Space>,
    /// Where one address means one instruction: a space, whether that address is the stated one or the offset, and the
    /// run if it is a runtime address.
    scopes: Dictionary<(u32, bool, Option<u32>)>,
    placements: Dictionary<Placement>,
    functions: Vec<Function>,
    /// By space and the symbol's start.
    function_ids: FxHashMap<(u32, Option<u64>), u32>,
    /// Stretches by a hash of an address in them. Its length is a power of two.
    recent: Vec<Stretch>,
}

fn sources<'a>(
    profile: &Profile,
    mappings: &'a [Mapping],
    modules: &Modules,
    library: &'a Library,
) -> Vec<Source<'a>> {
    let sites = &profile.sites;
    let map = |pid: Option<u32>, slide| Some((library.perf_map(pid?)?, pid?, slide));
    let source = |region: &crate::profile::Region| {
        let mapping = region.mapping.map(|id| &mappings[id as usize]);
        let pid = mapping.and_then(|mapping| mapping.pid).or(region.pid);
        Source {
            mapping,
            pid,
            run: region.run,
            maps: map(pid, 0).into_iter().collect(),
            has_repeats: sites.has_repeats || pid.is_some_and(|pid| modules.jits.of(pid).is_some()),
            latest: Stretch::default(),
        }
    };
    let mut sources = Vec::from_iter(sites.regions.values.iter().map(source));
    for alias in &sites.aliases {
        let maps = &mut sources[alias.region as usize].maps;
        maps.extend(
            map(mappings[alias.mapping as usize].pid, alias.slide)
                .filter(|_| maps.len() < MOST_MAPS),
        );
    }
    let bounds = bounds(
        sources.len(),
        sites.all.iter().map(|site| (site.owner, site.address)),
    );
    let offsets = sources.iter().zip(bounds).map(|(source, (first, last))| {
        let start = modules.locate(source.mapping, first);
        // Unmapped addresses may turn out to be in a module that the user placed.
        let module = source.mapping.map_or(0, |_| start.module);
        match last
            .checked_sub(first)
            .map(|len| start.offset.checked_add(len))
        {
            Some(Some(end)) => (module, start.offset, end),
            Some(None) => (module, 0, u64::MAX),
            None => (module, 1, 0),
        }
    });
    let overlaps = overlapping(offsets);
    for (source, overlaps) in sources.iter_mut().zip(overlaps) {
        source.has_repeats |= overlaps;
    }
    sources
}

/// How far before and after an address the symbols that have been asked give the same answers.
struct Reach(u64, u64);

impl Reach {
    fn function<'a>(&mut self, symbols: Symbols<'a>, address: u64) -> Option<Symbol<'a>> {
        let (symbol, Range { start, end }) = symbols.function_around(address);
        *self = Self(self.0.min(address - start), self.1.min(end - address));
        symbol
    }
}

impl Naming<'_> {
    /// `timed` is the site's address in a jitdump, where that depends on the time.
    #[inline(never)]
    fn look_up(&mut self, site: Within, timed: Option<u64>) -> Stretch {
        let (source, pc) = (&self.sources[site.owner as usize], site.address);
        let place = self.modules.locate(source.mapping, pc);
        let jit = source
            .pid
            .and_then(|pid| self.modules.jits.of(pid))
            .filter(|_| place.stated.is_none());
        let dumped = jit.and_then(|jit| Some((&jit.symbols, timed.or_else(|| jit.only_at(pc))?)));
        let is_placed = source.mapping.is_none() && !self.modules.placed().is_empty();
        let mut reach = if jit.is_some() || is_placed {
            Reach(0, 0)
        } else {
            Reach(pc, NO_PC - pc)
        };
        let mut covering = |symbols, address| {
            reach
                .function(symbols, address)
                .filter(|_| pc != NO_PC)
                .map(|_| (symbols, address))
        };
        let mut maps = source
            .maps
            .iter()
            .filter(|_| place.stated.is_none() && dumped.is_none());
        let map =
            maps.find_map(|&(map, pid, slide)| Some((covering(map, pc.wrapping_add(slide))?, pid)));
        // BPF programs can lie within the kernel's mapping, where kallsyms would name them after a neighbour.
        let generated = self
            .library
            .generated()
            .and_then(|symbols| covering(symbols, pc));
        let stated = generated
            .or(place.stated)
            .or(dumped)
            .or(map.map(|map| map.0));
        let symbol = stated
            .and_then(|(symbols, address)| Some((symbols, reach.function(symbols, address)?)));
        let owner = dumped.and(source.pid).or(map.map(|map| map.1));
        let space = self.spaces.id((place.module, owner, dumped.is_some()));
        // The offsets of a kernel or of generated code are runtime addresses, which hold only within a run.
        let run = source
            .run
            .filter(|_| !source.mapping.is_some_and(Mapping::is_file));
        let is_stated = dumped.is_some() || run.is_some() && place.stated.is_some();
        let scope = self
            .scopes
            .id((space, is_stated, run.filter(|_| !is_stated)));
        Stretch {
            start: pc - reach.0,
            len: reach.0 + reach.1,
            region: site.owner,
            function: self.function(space, place.module, symbol),
            placement: self.placements.id(Placement {
                region: dumped.is_none().then_some(site.owner),
                ..Placement::of(place.module, pc, place.offset, stated.map(|it| it.1))
            }),
            scope,
        }
    }

    #[inline]
    fn stretch(&mut self, site: Within, timed: impl FnOnce() -> Option<u64>) -> Stretch {
        let latest = self.sources[site.owner as usize].latest;
        if latest.holds(site) {
            return latest;
        }
        // A short function is found by the first slot, and a long one by the second.
        let slots = [8, 13].map(|shift| {
            let key = (site.address >> shift).wrapping_add(u64::from(site.owner) * 7919);
            key as usize & (self.recent.len() - 1)
        });
        if let Some(&slot) = slots.iter().find(|&&slot| self.recent[slot].holds(site)) {
            return self.recent[slot];
        }
        let found = self.look_up(site, timed());
        self.recent[slots[usize::from(found.len >= 1 << 12)]] = found;
        self.sources[site.owner as usize].latest = found;
        found
    }

    fn function(&mut self, space: u32, module: u32, symbol: Option<(Symbols, Symbol)>) -> u32 {
        let key = (space, symbol.map(|(_, symbol)| symbol.start));
        *self.function_ids.entry(key).or_insert_with(|| {
            let module_name = &self.modules.all[module as usize].name;
            let name = match symbol {
                Some((_, symbol)) => symbol.name().into_owned(),
                None if module_name.starts_with('[') => module_name.clone(),
                None => format!("[{module_name}]"),
            };
            let function = Function {
                key: name.clone(),
                name,
                module,
                symbol: symbol.map(|(symbols, symbol)| (symbols.clone(), symbol.start..symbol.end)),
            };
            push_id(&mut self.functions, function)
        })
    }

    /// What makes an instruction the same in several regions.
    fn identity(&self, address: u64, stretch: Stretch) -> Within {
        let placement = &self.placements.values[stretch.placement as usize];
        let is_stated = self.scopes.values[stretch.scope as usize].1;
        let shift = placement
            .to_stated
            .filter(|_| is_stated)
            .unwrap_or(placement.to_offset);
        Within {
            address: address.wrapping_add(shift),
            owner: stretch.scope,
        }
    }

    /// Names the next sites. It is not inlined because browsers optimize a function only for its next call.
    #[inline(never)]
    fn add(
        &mut self,
        profile: &Profile,
        sites: &[Within],
        named: &mut Named,
        repeats: &mut (Numbering<Within>, Vec<u32>),
    ) {
        for &site in sites {
            let number = named.of_site.len() as u32;
            let stretch = self.stretch(site, || profile.generated.get(&number).copied());
            let next = named.instructions.len() as u32;
            let mut id = next;
            // Without the memory to find an earlier site of the instruction, it is listed again.
            if self.sources[site.owner as usize].has_repeats
                && let Ok(known) = repeats.0.id(self.identity(site.address, stretch))
            {
                repeats.1.resize(repeats.0.values().len(), next);
                id = repeats.1[known as usize];
            }
            named.of_site.push(id);
            if id == next {
                named.instructions.push(Instruction {
                    address: site.address,
                    function: stretch.function,
                    placement: stretch.placement,
                });
            }
        }
    }
}

/// Instructions and functions are numbered in the order of their first site.
pub fn name(
    profile: &Profile,
    mappings: &[Mapping],
    modules: &Modules,
    library: &Library,
) -> Named {
    let sites = &profile.sites.all;
    let mut naming = Naming {
        modules,
        library,
        sources: sources(profile, mappings, modules, library),
        spaces: Dictionary::default(),
        scopes: Dictionary::default(),
        placements: Dictionary::default(),
        functions: Vec::new(),
        function_ids: FxHashMap::default(),
        recent: vec![Stretch::default(); (sites.len() / 16).next_power_of_two()],
    };
    let mut named = Named {
        of_site: Vec::with_capacity(sites.len()),
        instructions: Vec::with_capacity(sites.len()),
        placements: Vec::new(),
        functions: Vec::new(),
    };
    let mut repeats = Default::default();
    for sites in sites.chunks(4096) {
        naming.add(profile, sites, &mut named, &mut repeats);
    }
    named.instructions.shrink_to_fit();
    make_keys_unique(&mut naming.functions, modules);
    Named {
        placements: naming.placements.values,
        functions: naming.functions,
        ..named
    }
}

/// Tells namesakes apart by their parameters, then their module, then their number.
pub(crate) fn make_keys_unique(functions: &mut [Function], modules: &Modules) {
    let signature = |_: usize, function: &Function| {
        let symbol = function
            .symbol
            .as_ref()
            .and_then(|(symbols, range)| symbols.function(range.start));
        symbol.map_or_else(
            || function.key.clone(),
            |symbol| symbol.signature().into_owned(),
        )
    };
    let with_module = |_: usize, function: &Function| {
        format!(
            "{} in {}",
            function.key, modules.all[function.module as usize].name
        )
    };
    let with_number = |id: usize, function: &Function| format!("{} #{id}", function.key);
    let steps = [
        &signature as &dyn Fn(usize, &Function) -> String,
        &with_module,
        &with_number,
    ];
    for longer_key in steps {
        let mut uses = FxHashMap::<&str, u32>::default();
        functions
            .iter()
            .for_each(|function| *uses.entry(&function.key).or_default() += 1);
        let clashing: Vec<usize> = (0..functions.len())
            .filter(|&id| uses[&*functions[id].key] > 1)
            .collect();
        if clashing.is_empty() {
            break;
        }
        for id in clashing {
            functions[id].key = longer_key(id, &functions[id]);
        }
    }
}
