//! Tells the decoder what ran where, from the sideband and the binaries.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use perfdata::Sideband;
use pt::{Gap, Place, Role, Turn};
use rustc_hash::FxHashMap;
use symbols::{Arch, Wanted};
use units::format;

use super::filters::AddressFilters;
use super::kernel::KernelCode;
use super::threads::Threads;
use crate::code::{Function, Modules};
use crate::dataset::Dataset;
use crate::dictionary::Dictionary;
use crate::trace_capture::{Capture, Timebase};

const KERNEL: &str = "[kernel.kallsyms]";
/// How many later states of an address space are tried for an address that has no code yet.
const LOOKAHEAD: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Image {
    /// The kernel with its modules, by runtime address, after so many patches.
    Kernel(usize),
    /// A module, in the terms of its files.
    Known(u32),
    /// A module without files, by offset. Generated code has its runtime address and its process.
    Unknown(u32, Option<u32>),
}

/// The numbers that the decoder has been given.
pub struct Names {
    /// The recording's, then one for each [`Gap`], then [`Names::unmapped_kernel`].
    pub modules: Rc<Modules>,
    /// Also what stands for one: a module's unnamed or missing code, or a [`Gap`]. Their keys are not yet unique.
    pub functions: Vec<Function>,
    /// For each function, whether it stands for flow that could not be followed.
    pub is_gap: Vec<bool>,
    pub threads: Threads,
    /// Each image with each load bias that it was found at.
    pub(super) biases: Dictionary<(u32, u64)>,
    function_ids: FxHashMap<(u32, Option<u64>, bool), u32>,
    processes: Dictionary<Option<u32>>,
    images: Dictionary<Image>,
    /// The process, if the file knows only one.
    only_pid: Option<u32>,
    /// In a capture without mappings, each binary's module and load bias.
    pub placed: Vec<(u32, u64)>,
    kernel: KernelCode,
    filters: AddressFilters,
    /// For a capture that does not map the kernel.
    kallsyms: Option<Arc<symbols::Module>>,
}

fn gap_name(gap: Gap) -> &'static str {
    match gap {
        Gap::Off => "[not traced]",
        Gap::Overflow => "[overflow]",
        Gap::Lost => "[lost trace]",
        Gap::Mismatch => "[code and trace disagree]",
        Gap::UnknownReturn => "[return to an unknown caller]",
        Gap::TreeFull => "[further callers]",
    }
}

impl Names {
    pub fn new(
        dataset: &Dataset,
        sideband: &Sideband,
        modules: &Modules,
        bases: &BTreeMap<String, u64>,
    ) -> Self {
        let gap = |gap| Function {
            name: gap_name(gap).to_owned(),
            key: gap_name(gap).to_owned(),
            module: modules.all.len() as u32 + gap as u32,
            symbol: None,
        };
        let stand_ins = Gap::ALL.map(gap_name).into_iter().chain(["[kernel]"]);
        let mut pids = sideband.mappings().iter().filter_map(|mapping| mapping.pid);
        let only_pid = pids.next().filter(|&first| pids.all(|pid| pid == first));
        let place = |id: u32| {
            let module = &modules.all[id as usize];
            module.found.module.as_ref()?.elf().filter(|file| {
                dataset
                    .library
                    .kcore()
                    .is_none_or(|kcore| !Arc::ptr_eq(kcore, file))
            })?;
            let given = bases
                .get(&module.name)
                .copied()
                .or(dataset.biases.get(&module.full_path).copied());
            Some((id, given.unwrap_or(0))).filter(|_| sideband.mappings().is_empty())
        };
        Self {
            functions: Gap::ALL.map(gap).into(),
            is_gap: vec![true; Gap::ALL.len()],
            threads: Threads::default(),
            biases: Dictionary::default(),
            function_ids: FxHashMap::default(),
            processes: Dictionary::default(),
            images: Dictionary::default(),
            only_pid,
            placed: (0..modules.all.len() as u32).filter_map(place).collect(),
            kernel: KernelCode::new(dataset.library.kcore().cloned(), sideband.text_pokes()),
            filters: (dataset.recording.as_ref())
                .map_or_else(Default::default, |it| AddressFilters::new(&it.header)),
            kallsyms: dataset
                .library
                .find(Wanted {
                    path: KERNEL,
                    kernel: crate::code::kernel_place(sideband.mappings()),
                    ..Wanted::default()
                })
                .module,
            modules: Rc::new(modules.with_stand_ins(stand_ins)),
        }
    }

    /// The module of kernel code that the capture does not map.
    pub fn unmapped_kernel(&self) -> u32 {
        self.modules.all.len() as u32 - 1
    }

    pub fn module_name(&self, module: u32) -> &str {
        &self.modules.all[module as usize].name
    }
}

/// The traced machine.
pub struct Traced<'a> {
    pub names: &'a mut Names,
    pub dataset: &'a Dataset,
    pub sideband: &'a Sideband,
    pub capture: &'a Capture,
    pub timebase: Timebase,
}

impl Traced<'_> {
    /// The module at a stated address of an image, and the symbols that cover it with its address in their terms.
    pub fn symbols(&self, image: u32, address: u64) -> (u32, Option<(Arc<symbols::Module>, u64)>) {
        let modules = &self.names.modules;
        let (module, symbols) = match self.names.images.values[image as usize] {
            Image::Known(module) => (
                module,
                modules.all[module as usize]
                    .found
                    .module
                    .as_ref()
                    .zip(Some(address)),
            ),
            Image::Unknown(module, pid) => (
                module,
                pid.and_then(|pid| self.dataset.library.perf_map(pid))
                    .zip(Some(address)),
            ),
            Image::Kernel(_) => match self.sideband.mapping_at(None, address, u64::MAX).mapping {
                None => (
                    self.names.unmapped_kernel(),
                    self.names.kallsyms.as_ref().zip(Some(address)),
                ),
                mapping => {
                    let located = modules.locate(mapping, address);
                    (located.module, located.stated)
                }
            },
        };
        (
            module,
            symbols.map(|(symbols, address)| (symbols.clone(), address)),
        )
    }

    /// `parse+0x1c`, or without a symbol `libc.so.6+0x81c`. Also names what lies in missing code, if a list of symbols does.
    pub fn location(&self, image: u32, address: u64) -> String {
        let (module, symbols) = self.symbols(image, address);
        let named = symbols
            .as_ref()
            .and_then(|(symbols, at)| Some((symbols.function(*at)?, at)));
        let name = self.names.module_name(module);
        match (named, self.names.images.values[image as usize]) {
            (Some((symbol, at)), _) if symbol.start == *at => symbol.name().into_owned(),
            (Some((symbol, at)), _) => format!("{}+{:#x}", symbol.name(), at - symbol.start),
            (None, Image::Kernel(_) | Image::Unknown(_, Some(_)) | Image::Unknown(0, _)) => {
                format::address(address)
            }
            (None, _) => format!("{name}+{address:#x}"),
        }
    }

    /// The image at a runtime address, and the stated address.
    fn image(
        &self,
        pid: Option<u32>,
        mapping: Option<&perfdata::Mapping>,
        address: u64,
    ) -> (Image, u64) {
        let modules = &self.names.modules;
        let covers = |&&(module, bias): &&(u32, u64)| {
            let symbols = modules.all[module as usize].found.module.as_ref();
            symbols.is_some_and(|symbols| symbols.code(address.wrapping_sub(bias)).is_some())
        };
        if let Some(&(module, bias)) = self.names.placed.iter().rfind(covers) {
            return (Image::Known(module), address.wrapping_sub(bias));
        }
        if mapping.map_or(address >> 63 == 1, |mapping| mapping.pid.is_none()) {
            return (Image::Kernel(0), address);
        }
        if self.sideband.mappings().is_empty() {
            return (Image::Unknown(0, None), address);
        }
        let located = modules.locate(mapping, address);
        match located.stated {
            Some((_, stated)) => (Image::Known(located.module), stated),
            None => (
                Image::Unknown(located.module, pid.filter(|_| located.offset == address)),
                located.offset,
            ),
        }
    }
}

impl pt::Machine for Traced<'_> {
    fn time(&self, ticks: u64) -> u64 {
        self.timebase.time(ticks)
    }

    fn timer(&self) -> Box<pt::Timer> {
        let timebase = self.timebase;
        Box::new(move |all| all.iter_mut().for_each(|it| *it = timebase.time(*it)))
    }

    fn turn(&mut self, stream: usize, time: u64, on: bool) -> Turn {
        let (tid, until) = self.capture.thread_at(self.sideband, stream, time, on);
        let asked = self
            .capture
            .identity_time(self.sideband, stream, time, on, until);
        let (threads, only_pid) = (&mut self.names.threads, self.names.only_pid);
        let (context, pid, renamed) =
            threads.context(self.capture, self.sideband, stream, tid, asked);
        Turn {
            thread: threads.stays.values[context as usize].thread,
            context,
            process: self.names.processes.id(pid.or(only_pid)),
            until: until.min(renamed),
        }
    }

    fn locate(&mut self, process: u32, address: u64, time: u64) -> Place {
        let (pid, time) = (
            self.names.processes.values[process as usize],
            self.capture.sideband_time(time),
        );
        let mut found = self.sideband.mapping_at(pid, address, time);
        let mut from = *found.valid.start();
        // The trace's time is that of its last timing packet, which may lie before the code was mapped.
        for _ in 0..LOOKAHEAD {
            match found.valid.end().checked_add(1) {
                Some(next) if found.mapping.is_none_or(|mapping| !mapping.executable) => {
                    found = self.sideband.mapping_at(pid, address, next);
                }
                _ => break,
            }
        }
        let (mut until, (mut image, stated)) =
            (*found.valid.end(), self.image(pid, found.mapping, address));
        if let (Image::Kernel(epoch), true) = (&mut image, self.names.kernel.is_present()) {
            let pokes = self.sideband.text_pokes();
            *epoch = pokes.partition_point(|poke| poke.id.time <= Some(time));
            from = from.max(
                pokes[..*epoch]
                    .last()
                    .and_then(|poke| poke.id.time)
                    .unwrap_or(0),
            );
            until = until.min(
                pokes
                    .get(*epoch)
                    .and_then(|poke| poke.id.time)
                    .map_or(u64::MAX, |time| time - 1),
            );
        }
        let (image, bias) = (self.names.images.id(image), address.wrapping_sub(stated));
        self.names.biases.id((image, bias));
        Place {
            image,
            bias,
            valid: self
                .capture
                .origin
                .map_or(0, |origin| from.saturating_sub(origin))
                ..=self.capture.place(until),
        }
    }

    fn leaves_filter(&mut self, process: u32, from: u64, to: u64, time: u64) -> bool {
        let (filters, pid) = (
            &self.names.filters,
            self.names.processes.values[process as usize],
        );
        let passes = |address| {
            let found = self
                .sideband
                .mapping_at(pid, address, self.capture.sideband_time(time));
            filters.pass(found.mapping, address)
        };
        !filters.is_empty() && passes(from) && !passes(to)
    }

    fn code(&mut self, image: u32, address: u64) -> Option<&[u8]> {
        let code = match self.names.images.values[image as usize] {
            _ if self.capture.lacks_tnt => None,
            Image::Kernel(epoch) => {
                self.names
                    .kernel
                    .at(self.sideband.text_pokes(), epoch, address)
            }
            Image::Known(module) => {
                let symbols = self.names.modules.all[module as usize]
                    .found
                    .module
                    .as_ref()?;
                symbols
                    .code(address)
                    .filter(|_| matches!(symbols.arch(), Some(Arch::X86_64 | Arch::X86)))
            }
            Image::Unknown(..) => None,
        };
        code.filter(|code| !code.is_empty())
    }

    fn function(&mut self, image: u32, address: u64) -> pt::Function {
        let is_gap = self.code(image, address).is_none();
        let (module, symbols) = self.symbols(image, address);
        let symbols = symbols.filter(|_| !is_gap);
        let symbol = symbols
            .as_ref()
            .and_then(|(symbols, at)| symbols.function(*at));
        let unwound = || {
            symbols
                .as_ref()
                .and_then(|(symbols, at)| symbols.elf()?.function_bounds(*at))
        };
        let bounds = symbol
            .map(|symbol| symbol.start..symbol.end)
            .or_else(unwound);
        let key = (module, bounds.as_ref().map(|bounds| bounds.start), is_gap);
        let id = self
            .names
            .function_ids
            .get(&key)
            .copied()
            .unwrap_or_else(|| {
                let bare = self.names.module_name(module).trim_matches(['[', ']']);
                let name = match (symbol, &bounds) {
                    (Some(symbol), _) => symbol.name().into_owned(),
                    (None, Some(bounds)) => format!("{bare}+{:#x}", bounds.start),
                    (None, None) if is_gap => format!("[no code: {bare}]"),
                    (None, None) => format!("[{bare}]"),
                };
                let (id, symbols) = (self.names.functions.len() as u32, symbols.clone());
                self.names.functions.push(Function {
                    key: name.clone(),
                    name,
                    module,
                    symbol: symbols.map(|found| found.0).zip(bounds.clone()),
                });
                self.names.is_gap.push(is_gap);
                self.names.function_ids.insert(key, id);
                id
            });
        let Some((bounds, &(_, at))) = bounds.zip(symbols.as_ref()) else {
            return pt::Function {
                id,
                role: Role::Unnamed,
                end: u64::MAX,
            };
        };
        let role = match symbol.map_or("", |symbol| symbol.mangled) {
            name if name.contains(".cold") => Role::Part,
            _ if at != bounds.start => Role::Inside,
            "_start" => Role::Start,
            _ => Role::Entry,
        };
        pt::Function {
            id,
            role,
            end: address.saturating_add(bounds.end - at),
        }
    }
}
