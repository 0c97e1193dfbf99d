//! Asks the unwinder about a capture's processes.

use std::ops::RangeInclusive;

use perfdata::{Mapping, Sideband};
use rustc_hash::FxHashMap;
use symbols::{Caller, Code, End, Registers, Unwinder, strip_signature};

use crate::code::Modules;
use crate::profile::StackEnd;

/// A process at a time.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub pid: Option<u32>,
    pub time: u64,
}

/// What lies at an address.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub mapping: Option<&'a Mapping>,
    /// For a binary that is at hand, the mapping that stands for those of all processes.
    pub shared: Option<&'a Mapping>,
    module: u32,
    code: Code<'a>,
}

/// An answer, with the process, times and addresses that it holds for.
#[derive(Clone)]
struct Known<'a> {
    pid: Option<u32>,
    times: RangeInclusive<u64>,
    addresses: RangeInclusive<u64>,
    place: Place<'a>,
}

const RECENT_BITS: u32 = 10;

/// Remembers the answers, since the same mappings come in every sample.
pub(super) struct Places<'a> {
    sideband: &'a Sideband,
    modules: &'a Modules,
    /// By a hash of the process and of the address's upper bits.
    recent: Vec<Option<Known<'a>>>,
    /// The first mapping that was met of each part of a file: its id, offset and length.
    first: FxHashMap<(u32, u64, u64), &'a Mapping>,
}

impl<'a> Places<'a> {
    #[inline]
    pub fn at(&mut self, moment: Moment, address: u64) -> Place<'a> {
        let key = address >> 17 ^ u64::from(moment.pid.unwrap_or(0)) << 40;
        let slot = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize;
        match &self.recent[slot] {
            Some(it)
                if it.addresses.contains(&address)
                    && it.times.contains(&moment.time)
                    && it.pid == moment.pid =>
            {
                it.place
            }
            _ => self.ask(moment, address, slot),
        }
    }

    #[inline(never)]
    fn ask(&mut self, Moment { pid, time }: Moment, address: u64, slot: usize) -> Place<'a> {
        let found = self.sideband.mapping_at(pid, address, time);
        let located = self.modules.locate(found.mapping, address);
        let tables = (located.stated).and_then(|(symbols, stated)| {
            Some((symbols.unwind_tables()?, address.wrapping_sub(stated)))
        });
        let code = match (
            found.mapping.filter(|it| it.executable && it.pid.is_some()),
            tables,
        ) {
            (None, _) => Code::Unmapped,
            (_, Some((tables, bias))) => Code::File(tables, bias),
            (Some(mapping), None) if mapping.is_anonymous() => Code::Generated,
            (Some(_), None) => Code::Missing,
        };
        let is_binary =
            |it: &&Mapping| matches!(code, Code::File(..)) && it.is_file() && !it.is_anonymous();
        let shared = (found.mapping.filter(is_binary)).map(|it| {
            *self
                .first
                .entry((it.file.id, it.pgoff, it.end - it.start))
                .or_insert(it)
        });
        let place = Place {
            shared,
            mapping: found.mapping,
            module: located.module,
            code,
        };
        self.recent[slot] = Some(Known {
            pid,
            times: found.valid,
            addresses: found.mapping.map_or(address..=address, |_| found.extent),
            place,
        });
        place
    }

    /// A user-mode return address of AArch64, without its pointer authentication code.
    pub fn unsigned(&mut self, moment: Moment, address: u64) -> u64 {
        strip_signature(address, |at| self.at(moment, at).mapping.is_some())
    }
}

pub(super) struct Unwinding<'a> {
    pub places: Places<'a>,
    unwinder: Unwinder,
}

impl<'a> Unwinding<'a> {
    pub fn new(sideband: &'a Sideband, modules: &'a Modules) -> Self {
        Self {
            places: Places {
                sideband,
                modules,
                recent: vec![None; 1 << RECENT_BITS],
                first: FxHashMap::default(),
            },
            unwinder: Unwinder::default(),
        }
    }

    /// Replaces `frames` with those of a stack copy, innermost first.
    pub fn unwind(
        &mut self,
        moment: Moment,
        registers: Registers,
        stack: &[u8],
        frames: &mut Vec<Caller>,
    ) -> StackEnd {
        let places = &mut self.places;
        let end = self
            .unwinder
            .unwind(registers, stack, |at| places.at(moment, at).code, frames);
        let is_blamed = !matches!(end, End::Complete | End::CopyTooShort);
        let module = frames
            .last()
            .filter(|_| is_blamed)
            .map_or(0, |last| places.at(moment, last.site()).module);
        StackEnd { end, module }
    }

    /// Whether the link register holds the return address of an AArch64 thread that was interrupted at a stated address.
    pub fn is_leaf(&mut self, symbols: &symbols::Module, address: u64) -> bool {
        symbols
            .unwind_tables()
            .is_some_and(|tables| self.unwinder.is_leaf(tables, address))
    }
}
