//! Names for a profile's addresses. They are worked out again whenever files are added.

mod access;
mod field_labels;
mod instruction;
mod jits;
mod labels;
mod lines;
mod listing;
mod loop_labels;
pub mod loops;
mod modules;
mod naming;
mod variables;

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use symbols::Library;
use units::format;

use crate::profile::Profile;
use crate::recording::Recording;
pub use access::{Addressing, Target, Walk, gcd};
pub(crate) use instruction::Placement;
pub use instruction::{Function, Instruction};
pub use jits::{Jit, Jits};
pub use labels::{Fields, Labels, Lines, NO_LINE, NO_TYPE, short_names};
pub use listing::{LONGEST_FUNCTION, Listing, decode};
pub use loop_labels::NO_LOOP;
pub(crate) use modules::objects;
pub use modules::{Located, Module, Modules, embedded, kernel_place};
pub(crate) use naming::make_keys_unique;
pub use variables::{Variables, is_kernel};

/// Further runtime addresses of instructions, where processes map a module at different places.
enum OtherAddresses {
    Listed(Vec<(u64, u32)>),
    /// There can be as many as records, so they are read from those of the profile with this index.
    Recorded(Rc<Recording>, usize),
}

pub struct Code {
    pub modules: Rc<Modules>,
    /// The index in `instructions` of each site.
    pub of_site: Vec<u32>,
    pub instructions: Vec<Instruction>,
    pub functions: Vec<Function>,
    placements: Vec<Placement>,
    other_addresses: OtherAddresses,
    /// The runtime addresses that several instructions have, in order.
    ambiguous: OnceCell<Vec<u64>>,
    lines: OnceCell<Lines>,
    inlined: OnceCell<Labels>,
    fields: OnceCell<Fields>,
    loops: OnceCell<Labels>,
}

impl Code {
    /// `profile` is one of the recording's, or that one completed.
    pub fn new(
        recording: &Rc<Recording>,
        profile: &Profile,
        modules: Rc<Modules>,
        library: &Library,
    ) -> Self {
        let named = naming::name(profile, recording.sideband.mappings(), &modules, library);
        let index = recording
            .profiles
            .iter()
            .position(|it| it.name == profile.name);
        Self {
            modules,
            of_site: named.of_site,
            instructions: named.instructions,
            functions: named.functions,
            placements: named.placements,
            other_addresses: OtherAddresses::Recorded(
                recording.clone(),
                index.expect("it is the recording's"),
            ),
            ambiguous: OnceCell::new(),
            lines: OnceCell::new(),
            inlined: OnceCell::new(),
            fields: OnceCell::new(),
            loops: OnceCell::new(),
        }
    }

    /// Code that a trace's decoder has already found and named.
    pub(crate) fn of_trace(
        modules: Rc<Modules>,
        functions: Vec<Function>,
        instructions: Vec<Instruction>,
        placements: Vec<Placement>,
        other_addresses: Vec<(u64, u32)>,
    ) -> Self {
        Self {
            modules,
            of_site: Vec::new(),
            instructions,
            functions,
            placements,
            other_addresses: OtherAddresses::Listed(other_addresses),
            ambiguous: OnceCell::new(),
            lines: OnceCell::new(),
            inlined: OnceCell::new(),
            fields: OnceCell::new(),
            loops: OnceCell::new(),
        }
    }

    pub fn at(&self, site: usize) -> &Instruction {
        &self.instructions[self.of_site[site] as usize]
    }

    /// Visits every runtime address at which an instruction ran, with the instruction's index. One may come again.
    pub fn visit_addresses(&self, mut visit: impl FnMut(Option<u64>, usize)) {
        (self.instructions.iter().zip(0..)).for_each(|(it, id)| visit(it.pc(), id));
        match &self.other_addresses {
            OtherAddresses::Listed(all) => all
                .iter()
                .for_each(|&(pc, id)| visit(Some(pc), id as usize)),
            OtherAddresses::Recorded(recording, index) => {
                let (profile, id) = (&recording.profiles[*index], |site: usize| {
                    self.of_site[site] as usize
                });
                (0..profile.sites.len()).for_each(|site| visit(profile.sites.pc(site), id(site)));
                for chunk in profile.chunks.iter().filter(|chunk| chunk.alias.most() > 0) {
                    let rows = (0..chunk.len).map(|row| chunk.row(row));
                    rows.for_each(|row| visit(profile.pc(row), id(row.site())));
                }
            }
        }
    }

    fn placement(&self, instruction: &Instruction) -> &Placement {
        &self.placements[instruction.placement as usize]
    }

    /// The index in [`Modules::all`].
    pub fn module(&self, instruction: &Instruction) -> u32 {
        self.placement(instruction).module
    }

    /// See [`Located::offset`].
    pub fn offset(&self, instruction: &Instruction) -> u64 {
        instruction
            .address
            .wrapping_add(self.placement(instruction).to_offset)
    }

    /// An instruction's address in the terms of its function's symbols.
    pub fn stated_address(&self, instruction: &Instruction) -> Option<u64> {
        Some(
            instruction
                .address
                .wrapping_add(self.placement(instruction).to_stated?),
        )
    }

    /// The address at which a listing shows an instruction.
    pub fn listed_address(&self, instruction: &Instruction) -> u64 {
        self.stated_address(instruction)
            .unwrap_or_else(|| self.offset(instruction))
    }

    pub fn function(&self, instruction: &Instruction) -> &Function {
        &self.functions[instruction.function as usize]
    }

    pub fn module_name(&self, module: u32) -> &str {
        &self.modules.all[module as usize].name
    }

    pub fn has_names(&self) -> bool {
        self.functions
            .iter()
            .any(|function| function.symbol.is_some())
    }

    /// Whether any instruction's binary is at hand.
    pub fn has_machine_code(&self) -> bool {
        self.functions.iter().any(|function| {
            self.symbols(function)
                .is_some_and(symbols::Module::has_code)
        })
    }

    fn symbols<'a>(&'a self, function: &'a Function) -> Option<&'a symbols::Module> {
        let own = function.symbol.as_ref().map(|(symbols, _)| symbols);
        own.or(self.modules.all[function.module as usize]
            .found
            .module
            .as_ref())
            .map(Arc::as_ref)
    }

    /// The files that describe an instruction, and its address in their terms.
    pub fn stated(&self, instruction: &Instruction) -> Option<(&symbols::Module, u64)> {
        self.symbols(self.function(instruction))
            .zip(self.stated_address(instruction))
    }

    pub fn decoded(&self, instruction: &Instruction) -> Option<symbols::Instruction> {
        let (symbols, address) = self.stated(instruction)?;
        listing::decode_one(symbols, address)
    }

    /// `saxpy+0x1c`, or without symbols `kernels+0x81c`.
    pub fn location(&self, instruction: &Instruction) -> String {
        let function = self.function(instruction);
        match (&function.symbol, self.stated_address(instruction)) {
            (Some((_, range)), Some(stated)) => {
                format!("{}+{:#x}", function.name, stated - range.start)
            }
            _ if instruction
                .pc()
                .is_none_or(|pc| pc == self.offset(instruction)) =>
            {
                self.module_name(self.module(instruction)).to_owned()
            }
            _ => format!(
                "{}+{:#x}",
                self.module_name(self.module(instruction)),
                self.offset(instruction)
            ),
        }
    }

    /// Like [`Code::location`], for a place that shows no address beside it.
    pub fn location_or_address(&self, instruction: &Instruction) -> String {
        match instruction.pc() {
            Some(pc)
                if pc == self.offset(instruction)
                    && self.function(instruction).symbol.is_none() =>
            {
                format::address(pc)
            }
            _ => self.location(instruction),
        }
    }

    /// The value of the view's `pc` that picks this instruction alone.
    pub fn instruction_key(&self, id: usize) -> String {
        let instruction = &self.instructions[id];
        let address = instruction.pc().map_or("none".to_owned(), format::address);
        let ambiguous = self
            .ambiguous
            .get_or_init(|| instruction::ambiguous(&self.instructions, &self.placements));
        match ambiguous.binary_search(&instruction.address).is_ok() {
            true => format!("{address} in {}", self.location(instruction)),
            false => address,
        }
    }
}
