//! The objects that a capture mapped, each with the files that describe it.

use std::sync::Arc;

use perfdata::{BuildId, Mapping, Sideband};
use symbols::{Embedded, Found, KernelPlace, Library, Match, TextStart, Wanted, file_name};

use super::jits::Jits;
use crate::dataset::Dataset;
use crate::dictionary::{Dictionary, push_id};
use crate::recording::Recording;

#[derive(Default)]
pub struct Module {
    /// The file's name without folders, with a number if another module has the same.
    pub name: String,
    /// As it may be shown.
    pub path: String,
    /// As the capture or the drop has it. It is for matching, and is never shown.
    pub full_path: String,
    pub build_id: Option<BuildId>,
    pub found: Found,
}

/// Where an address lies.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    /// The index in [`Modules::all`].
    pub module: u32,
    /// The position in the module's file, which is the same in every process. Without a file, the runtime address.
    pub offset: u64,
    /// The symbols that cover it, and its address in their terms.
    pub stated: Option<(&'a Arc<symbols::Module>, u64)>,
}

/// Module 0 stands for addresses that nothing maps.
pub struct Modules {
    pub all: Vec<Module>,
    pub jits: Jits,
    /// The module of each of the sideband's files.
    of_file: Vec<u32>,
    /// The modules of a capture without mappings, with their load bias.
    placed: Vec<(u32, u64)>,
}

/// A path whose directories are left out still looks like a file's.
fn shown_path(library: &Library, path: &str) -> String {
    match library.redaction().path(path) {
        name if name != path => format!("/…/{name}"),
        whole => whole.to_owned(),
    }
}

/// The symbols that a capture carries.
pub fn embedded(recording: &Recording) -> Embedded {
    let (mut embedded, features) = (Embedded::default(), &recording.header.features);
    for file in &features.symbol_files {
        let text = TextStart {
            address: file.min_vaddr,
            offset: file.min_vaddr_offset,
        };
        let functions = file
            .symbols
            .iter()
            .map(|(start, size, name)| (*start, *size, &**name));
        embedded.add_file(&file.path, text, functions);
    }
    if let Some(text) = &features.kallsyms {
        embedded.add_kallsyms(text);
    }
    let generated = recording
        .sideband
        .ksymbols()
        .iter()
        .filter(|it| !it.unregister);
    embedded.set_generated(generated.map(|it| (it.address, it.length.into(), &*it.name)));
    embedded
}

/// Where the kernel lay, if the recorder could see its addresses.
pub fn kernel_place(mappings: &[Mapping]) -> Option<KernelPlace<'_>> {
    /// No kernel is larger. Older recorders map it up to the next module, or to the end of memory.
    const LARGEST: u64 = 128 << 20;
    let of_kernel = || mappings.iter().filter(|it| it.pid.is_none());
    let (kernel, anchor) =
        of_kernel().find_map(|it| Some((it, it.path.strip_prefix("[kernel.kallsyms]")?)))?;
    let meets_module = of_kernel().any(|it| it.start.wrapping_sub(kernel.end) <= 1);
    let is_sized = !meets_module && kernel.end.wrapping_sub(kernel.pgoff) < LARGEST;
    (kernel.pgoff != 0 && !anchor.is_empty()).then_some(KernelPlace {
        anchor,
        start: kernel.pgoff,
        end: is_sized.then_some(kernel.end),
    })
}

/// Whether another capture's file may describe this one's module. A symbol list has the addresses of one boot.
fn can_borrow(found: &Found) -> bool {
    found.matched != Some(Match::Embedded)
        && found
            .module
            .as_ref()
            .is_some_and(|module| !module.is_list())
}

/// The binaries that the user placed, with their load bias. Without mappings, the others lie where they say.
fn unmapped(dataset: &Dataset, lacks_mappings: bool) -> impl Iterator<Item = (Module, u64)> {
    let files = dataset.library.elves().filter(|(_, file)| file.has_code());
    files.filter_map(move |(path, file)| {
        let bias = (dataset.biases.get(path).copied()).or(lacks_mappings.then_some(0))?;
        let module = Module {
            name: file_name(path).to_owned(),
            path: shown_path(&dataset.library, path),
            full_path: path.to_owned(),
            build_id: file.build_id().and_then(BuildId::new),
            found: Found {
                module: Some(dataset.library.module_of(path, file)),
                files: vec![path.to_owned()],
                ..Found::default()
            },
        };
        Some((module, bias))
    })
}

fn number_namesakes(modules: &mut [Module]) {
    let mut uses = rustc_hash::FxHashMap::<String, u32>::default();
    for module in modules {
        let uses = uses.entry(module.name.clone()).or_default();
        *uses += 1;
        if *uses > 1 {
            module.name = format!("{} #{uses}", module.name);
        }
    }
}

/// A module's path and build id.
pub(crate) type Object<'a> = (&'a str, Option<BuildId>);

/// What is mapped, in order of time, and the number among those of each of the sideband's files.
pub(crate) fn objects(sideband: &Sideband) -> (Vec<Object<'_>>, Vec<u32>) {
    let (mut objects, mut of_file) = (Dictionary::default(), vec![0; sideband.files().len()]);
    objects.id(("[unknown]", None));
    for mapping in sideband.mappings() {
        if let id @ 0 = &mut of_file[mapping.file.id as usize] {
            *id = objects.id((mapping.file(), mapping.build_id));
        }
    }
    (objects.values, of_file)
}

impl Modules {
    /// `spare` is searched for the binaries that the dataset's own files lack.
    pub fn new(dataset: &Dataset, recording: &Recording, spare: Option<&Library>) -> Self {
        let arch = recording.arch();
        let (mappings, (objects, of_file)) =
            (recording.sideband.mappings(), objects(&recording.sideband));
        let kernel = kernel_place(mappings);
        let starts: rustc_hash::FxHashMap<&str, u64> = (mappings.iter())
            .filter(|mapping| mapping.pid.is_none())
            .map(|mapping| (mapping.file(), mapping.start))
            .collect();
        let module = |&(path, build_id): &Object| {
            let wanted = Wanted {
                path,
                build_id: build_id.as_ref().map(BuildId::as_bytes),
                arch,
                start: starts.get(path).copied(),
                kernel,
            };
            let mut found = dataset.library.find(wanted);
            if found.module.is_none() {
                found = spare
                    .map(|spare| spare.find(wanted))
                    .filter(can_borrow)
                    .unwrap_or(found);
            }
            let name = if path.starts_with("//anon") {
                "[anon]"
            } else {
                file_name(path)
            };
            Module {
                name: name.to_owned(),
                path: shown_path(&dataset.library, path),
                full_path: path.to_owned(),
                build_id,
                found,
            }
        };
        let mut all: Vec<Module> = objects.iter().map(module).collect();
        let mut placed = Vec::new();
        for (module, bias) in unmapped(dataset, mappings.is_empty()) {
            placed.push((push_id(&mut all, module), bias));
        }
        number_namesakes(&mut all);
        Self {
            all,
            jits: Jits::new(recording, &dataset.library),
            of_file,
            placed,
        }
    }

    /// The same modules with their symbols, and after them some that have only a name.
    pub(crate) fn with_stand_ins<'n>(&self, names: impl Iterator<Item = &'n str>) -> Self {
        let copy = |module: &Module| Module {
            name: module.name.clone(),
            path: module.path.clone(),
            full_path: module.full_path.clone(),
            build_id: module.build_id,
            found: Found {
                module: module.found.module.clone(),
                ..Found::default()
            },
        };
        let stand_in = |name: &str| Module {
            name: name.to_owned(),
            ..Module::default()
        };
        Self {
            all: self
                .all
                .iter()
                .map(copy)
                .chain(names.map(stand_in))
                .collect(),
            jits: self.jits.clone(),
            of_file: self.of_file.clone(),
            placed: self.placed.clone(),
        }
    }

    /// The modules of a capture without mappings, with their load bias.
    pub fn placed(&self) -> &[(u32, u64)] {
        &self.placed
    }

    pub fn locate(&self, mapping: Option<&Mapping>, address: u64) -> Located<'_> {
        let symbols = |module: u32| self.all[module as usize].found.module.as_ref();
        let Some(mapping) = mapping else {
            let covers = |&(module, bias): &(u32, u64)| {
                let stated = symbols(module).zip(Some(address.wrapping_sub(bias)));
                let holds = |(symbols, at): &(&Arc<symbols::Module>, u64)| {
                    symbols.code(*at).is_some() || symbols.variable(*at).is_some()
                };
                Some(Located {
                    module,
                    offset: address,
                    stated: Some(stated.filter(holds)?),
                })
            };
            return self.placed.iter().find_map(covers).unwrap_or(Located {
                module: 0,
                offset: address,
                stated: None,
            });
        };
        let (module, len) = (
            self.of_file[mapping.file.id as usize],
            mapping.end - mapping.start,
        );
        let bias = symbols(module)
            .and_then(|it| it.bias(&mapping.path, mapping.start, len, mapping.pgoff));
        Located {
            module,
            offset: if mapping.is_file() {
                address
                    .wrapping_sub(mapping.start)
                    .wrapping_add(mapping.pgoff)
            } else {
                address
            },
            stated: symbols(module).zip(bias.map(|bias| address.wrapping_sub(bias))),
        }
    }
}
