//! The files a user supplied, and which of them describe a mapped object.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::elf::{Arch, Elf};
use crate::embedded::Embedded;
use crate::jitdump::{self, JitDump};
use crate::module::{KERNEL, Module};
use crate::placement::{KernelPlace, is_module_at};
use crate::redaction::Redaction;
use crate::sources::{self, Source, Sources, shared_suffix};
use crate::table::Symbols;
use crate::{Error, Kind, file_name, hex, lists};

/// Recognises a file by its first 4 KiB. Only source code is known by its name.
pub fn recognise(path: &str, head: &[u8]) -> Option<Kind> {
    match head {
        [0x7f, b'E', b'L', b'F', ..] => Some(Kind::Elf),
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] => Some(Kind::Foreign("Mach-O")),
        [b'M', b'Z', _, 0, ..] => Some(Kind::Foreign("Windows PE")),
        _ if head.starts_with(b"Microsoft C/C++ MSF") => Some(Kind::Foreign("Windows PDB")),
        _ if jitdump::byte_order(head).is_some() => Some(Kind::JitDump),
        _ if lists::perf_map_pid(path).is_some() => Some(Kind::PerfMap),
        _ if sources::is_source(path) && !head.iter().take(4096).any(|&byte| byte == 0) => {
            Some(Kind::Source)
        }
        _ => lists::recognise(head),
    }
}

/// A mapped object, as a capture describes it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wanted<'a> {
    /// The path in its MMAP record.
    pub path: &'a str,
    /// Its recorded build id.
    pub build_id: Option<&'a [u8]>,
    /// The recording machine's instruction set.
    pub arch: Option<Arch>,
    /// Where it was mapped, if it is a kernel module.
    pub start: Option<u64>,
    /// Where the kernel lay, unless that was hidden from the recorder.
    pub kernel: Option<KernelPlace<'a>>,
}

/// What ties a file to a mapped object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Match {
    /// Equal build ids.
    BuildId,
    /// Only the name, or the kind of file.
    Name,
    /// The capture itself holds the symbols.
    Embedded,
}

/// The outcome of [`Library::find`].
#[derive(Default)]
pub struct Found {
    /// `None` if no file fits.
    pub module: Option<Arc<Module>>,
    /// How it was matched.
    pub matched: Option<Match>,
    /// The paths of the files in use.
    pub files: Vec<String>,
    /// The paths of the files that have the right name and the wrong build.
    pub refused: Vec<String>,
    /// Sentences for the user: files refused, matched by name alone, or stripped.
    pub warnings: Vec<String>,
}

type Named = (String, Arc<Elf>);

/// Dropped files. The order of adding does not matter, except that the later of two equal candidates wins.
#[derive(Clone, Default)]
pub struct Library {
    /// What the capture carries. Dropped files take precedence.
    pub embedded: Embedded,
    elves: Vec<Named>,
    kallsyms: Vec<(String, BTreeMap<String, Arc<Symbols>>)>,
    perf_maps: BTreeMap<u32, Arc<Module>>,
    jitdumps: BTreeMap<u32, Arc<Module>>,
    sources: Arc<Sources>,
    warnings: Vec<(String, String)>,
    redaction: Arc<Redaction>,
}

/// perf.data keeps at most 20 bytes of a build id, and older versions pad shorter ones with zeros.
fn same_id(a: &[u8], b: &[u8]) -> bool {
    (0..20).all(|index| a.get(index).unwrap_or(&0) == b.get(index).unwrap_or(&0))
}

/// The name by which kallsyms knows the kernel module at `path`.
fn kernel_module(path: &str) -> Option<String> {
    let name = file_name(path);
    let stem = [".ko", ".ko.xz", ".ko.gz", ".ko.zst", ".ko.debug"]
        .iter()
        .find_map(|end| name.strip_suffix(end));
    Some(
        stem.or_else(|| name.strip_prefix('[')?.strip_suffix(']'))?
            .replace('-', "_"),
    )
}

/// The kernel itself has the empty name.
fn kallsyms_owner(mapped: &str) -> Option<String> {
    match mapped.starts_with(KERNEL) {
        true => Some(String::new()),
        false => kernel_module(mapped),
    }
}

fn is_namesake(mapped: &str, (path, file): &Named) -> bool {
    let name = file_name(path);
    if mapped.starts_with(KERNEL) {
        name.starts_with("vmlinux") && !file.is_relocatable()
    } else if file.is_relocatable() {
        kernel_module(mapped).is_some_and(|module| Some(module) == kernel_module(path))
    } else {
        let mapped = file_name(mapped.trim_end_matches(" (deleted)"));
        name.strip_prefix(mapped)
            .is_some_and(|rest| matches!(rest, "" | ".debug" | ".dbg"))
            || mapped == "[vdso]" && name.starts_with("vdso")
    }
}

impl Library {
    /// Adds a file. `path` is its name, with any folders it was dropped in.
    pub fn add(&mut self, path: &str, bytes: Vec<u8>) -> Result<Kind, Error> {
        self.add_dated(path, bytes, None)
    }

    /// The same for a file that was last `modified` at a time in seconds since 1970.
    pub fn add_dated(
        &mut self,
        path: &str,
        bytes: Vec<u8>,
        modified: Option<u64>,
    ) -> Result<Kind, Error> {
        let kind = recognise(path, &bytes).ok_or(Error::Unrecognised)?;
        self.warnings.retain(|(file, _)| file != path);
        let mut unreadable = 0;
        match kind {
            Kind::Foreign(format) => return Err(Error::Foreign(format)),
            Kind::Source => Arc::make_mut(&mut self.sources).add(path, &bytes, modified),
            Kind::Elf => self.add_elf(path, Elf::parse(bytes)?, modified),
            Kind::Kallsyms => {
                let owners;
                (owners, unreadable) = lists::kallsyms(&String::from_utf8_lossy(&bytes))?;
                self.kallsyms.push((path.to_owned(), owners));
            }
            Kind::JitDump => {
                let (dump, symbols) = JitDump::parse(bytes).ok_or(Error::CutJitDump)?;
                if !dump.is_whole {
                    let warning = "it is cut off or damaged, so some code has no name";
                    self.warnings.push((path.to_owned(), warning.to_owned()));
                }
                let (pid, mut module) = (dump.pid, Module::default());
                (module.list, module.jit) = (Some(Arc::new(symbols)), Some(Arc::new(dump)));
                self.jitdumps.insert(pid, Arc::new(module));
            }
            Kind::PerfMap => {
                let pid = lists::perf_map_pid(path).ok_or(Error::UnnamedPerfMap)?;
                let symbols;
                (symbols, unreadable) = lists::perf_map(&String::from_utf8_lossy(&bytes));
                if symbols.functions.is_empty() {
                    self.warnings
                        .push((path.to_owned(), "it names no functions".to_owned()));
                }
                let mut module = Module::default();
                module.list = Some(Arc::new(symbols));
                self.perf_maps.insert(pid, Arc::new(module));
            }
        }
        if unreadable > 0 {
            self.warnings.push((
                path.to_owned(),
                format!("unreadable lines were skipped: {unreadable}"),
            ));
        }
        Ok(kind)
    }

    /// Adds an ELF file that was last `modified` at a time in seconds since 1970.
    pub fn add_elf(&mut self, path: &str, mut file: Elf, modified: Option<u64>) {
        file.modified = modified;
        self.warnings.retain(|(file, _)| file != path);
        let damage = file.damage().map(|it| (path.to_owned(), it.to_owned()));
        self.warnings.extend(damage);
        // Two builds may bear one name, as when captures are compared, so only a true copy is replaced.
        self.elves
            .retain(|(name, known)| name != path || !file.is_copy_of(known));
        self.elves.push((path.to_owned(), Arc::new(file)));
    }

    /// One message for each file that could be read only in part.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let faults = self.elves.iter().filter_map(|(path, file)| {
            let advice = "so some of its names, lines, stacks or code may be missing. Add the build that ran again.";
            Some((path.clone(), format!("{}, {advice}", file.fault()?)))
        });
        (self.warnings.iter().cloned().chain(faults))
            .map(|(path, warning)| format!("{}: {warning}", self.redaction.path(&path)))
    }

    /// The same files, whose names, lines, sources and messages come through `redaction`.
    #[must_use]
    pub fn redacted(&self, redaction: &Arc<Redaction>) -> Self {
        let mut embedded = self.embedded.clone();
        embedded.generated = embedded.generated.map(|it| it.redacted(redaction));
        let perf_maps = self.perf_maps.iter();
        Self {
            embedded,
            elves: self.elves.clone(),
            kallsyms: self.kallsyms.clone(),
            perf_maps: perf_maps
                .map(|(&pid, map)| (pid, map.redacted(redaction)))
                .collect(),
            jitdumps: (self.jitdumps.iter())
                .map(|(&pid, dump)| (pid, dump.redacted(redaction)))
                .collect(),
            sources: Arc::new(self.sources.redacted(redaction)),
            warnings: self.warnings.clone(),
            redaction: redaction.clone(),
        }
    }

    /// What a path from anywhere else passes through before it is shown.
    pub fn redaction(&self) -> &Redaction {
        &self.redaction
    }

    /// Every ELF file with its path, in the order added.
    pub fn elves(&self) -> impl Iterator<Item = (&str, &Arc<Elf>)> {
        self.elves.iter().map(|(path, file)| (path.as_str(), file))
    }

    /// The names, without folders, of the sources and `.dwo` files that the binaries were built from.
    pub fn files_in_dwarf(&self) -> std::collections::HashSet<String> {
        let described = self.elves.iter().filter(|(_, file)| file.has_dwarf());
        described
            .flat_map(|(_, file)| crate::dwarf::listed_files(file))
            .collect()
    }

    /// A copy of the running kernel's code, by runtime address. Unlike vmlinux, it has the kernel's own patches.
    pub fn kcore(&self) -> Option<&Arc<Elf>> {
        let is_kcore = |(path, file): &&Named| file.is_core() && file_name(path).contains("kcore");
        self.elves.iter().rfind(is_kcore).map(|(_, file)| file)
    }

    /// The JIT symbols of a process, by runtime address. They apply to its anonymous mappings.
    pub fn perf_map(&self, pid: u32) -> Option<&Arc<Module>> {
        self.perf_maps.get(&pid)
    }

    /// The code of a JIT, by the pid that the process knew itself by, which is also in the name of the
    /// `jit-PID.dump` that it mapped. [`Module::jitdump`] gives its stated addresses.
    pub fn jitdump(&self, pid: u32) -> Option<&Arc<Module>> {
        self.jitdumps.get(&pid)
    }

    /// The processes that have a [`Self::jitdump`].
    pub fn jitdump_pids(&self) -> impl Iterator<Item = u32> {
        self.jitdumps.keys().copied()
    }

    /// What another capture can use: the files with a build id that it has, and the sources and split DWARF of those.
    #[must_use]
    pub fn for_builds(&self, ids: &[&[u8]]) -> Self {
        let is_wanted = |file: &Elf| {
            file.build_id()
                .is_some_and(|own| ids.iter().any(|id| same_id(own, id)))
        };
        let wanted = || self.elves.iter().filter(|(_, file)| is_wanted(file));
        if wanted().next().is_none() {
            return Self::default();
        }
        let is_supplement = |file: &Elf| {
            wanted().any(|(_, it)| {
                it.supplement_id()
                    .is_some_and(|id| Some(id) == file.build_id())
            })
        };
        let is_kept =
            |(_, file): &&Named| is_wanted(file) || file.is_split_dwarf() || is_supplement(file);
        let elves: Vec<_> = self.elves.iter().filter(is_kept).cloned().collect();
        let warnings = self
            .warnings
            .iter()
            .filter(|it| elves.iter().any(|(path, _)| *path == it.0));
        // The sources may be those of a program that has been rebuilt since.
        let keeps_sources = self
            .elves
            .iter()
            .filter(|(_, file)| file.has_dwarf())
            .all(|it| is_kept(&it));
        Self {
            warnings: warnings.cloned().collect(),
            elves,
            sources: if keeps_sources {
                self.sources.clone()
            } else {
                Arc::default()
            },
            ..Self::default()
        }
    }

    /// The same files, for another capture.
    #[must_use]
    pub fn with_embedded(&self, mut embedded: Embedded) -> Self {
        embedded.generated = embedded.generated.map(|it| it.redacted(&self.redaction));
        Self {
            embedded,
            ..self.clone()
        }
    }

    /// Adds another library's ELF files of these builds. Its own keep their precedence.
    pub fn borrow(&mut self, other: &Self, ids: &[&[u8]]) {
        self.elves.splice(..0, other.for_builds(ids).elves);
    }

    /// Drops the names that hold for one boot or process, and says whether there were any.
    pub fn forget_lists(&mut self) -> bool {
        let count = self.kallsyms.len() + self.perf_maps.len() + self.jitdumps.len();
        (self.kallsyms, self.perf_maps, self.jitdumps) = Default::default();
        count > 0
    }

    /// The processes that have a [`Self::perf_map`].
    pub fn perf_map_pids(&self) -> impl Iterator<Item = u32> {
        self.perf_maps.keys().copied()
    }

    /// The code that the kernel generated, by runtime address.
    pub fn generated(&self) -> Option<&Arc<Module>> {
        self.embedded.generated.as_ref()
    }

    /// The sources whose paths share the longest ending with `path`. More than one means that it is ambiguous.
    pub fn sources(&self, path: &str) -> Vec<&Source> {
        self.sources.find(path)
    }

    /// One of [`Self::elves`] with its debug file, for a raw trace, which names no modules.
    pub fn module_of(&self, path: &str, file: &Arc<Elf>) -> Arc<Module> {
        self.assemble(&(path.to_owned(), file.clone()), &mut Vec::new())
            .redacted(&self.redaction)
    }

    /// Picks the files for a mapped object: by build id if the capture has one, else by name.
    pub fn find(&self, wanted: Wanted) -> Found {
        let mut found = Found::default();
        let shown = if wanted.path.starts_with(KERNEL) {
            "the kernel"
        } else {
            self.redaction.path(wanted.path)
        };
        let id = wanted
            .build_id
            .filter(|id| id.iter().any(|&byte| byte != 0));
        let files = || self.elves.iter().filter(|(_, file)| !file.is_core());
        let namesakes = || files().filter(|named| is_namesake(wanted.path, named));
        let runs = |file: &Elf| wanted.arch.is_none_or(|arch| arch.runs(file.arch()));
        let best = match id {
            Some(id) => {
                files().rfind(|(_, file)| file.build_id().is_some_and(|own| same_id(own, id)))
            }
            None => namesakes()
                .filter(|(_, file)| runs(file))
                .max_by_key(|(path, file)| (file.has_code(), shared_suffix(path, wanted.path))),
        };
        let mut module = None;
        if let Some(best) = best {
            module = Some(self.assemble(best, &mut found.files));
            found.matched = Some(if id.is_some() {
                Match::BuildId
            } else {
                Match::Name
            });
        } else {
            for (path, file) in namesakes() {
                found.refused.push(path.clone());
                let path = self.redaction.path(path);
                found.warnings.push(match (id, wanted.arch) {
                    (_, Some(arch)) if !runs(file) => {
                        format!("{path} is not used: it is built for {}, and the capture is from {arch}.", file.arch())
                    }
                    _ => format!(
                        "{path} is not used: it has {}, and {shown} was recorded with {}. Add the build that ran.",
                        file.build_id().map_or("no build id".to_owned(), |own| format!("build id {}", hex(own))),
                        hex(id.unwrap_or_default()),
                    ),
                });
            }
        }
        if module.as_ref().is_none_or(Module::is_stripped)
            && let Some((path, list)) = self.kallsyms_for(wanted, id, &mut found.warnings)
        {
            let module = module.insert(Module::default());
            module.list = Some(list.clone());
            module.binary = self.kcore().cloned();
            found.files = vec![path.clone()];
            found.matched = Some(Match::Name);
        } else if module
            .as_ref()
            .is_none_or(|module| module.is_stripped() && id.is_some())
            && let Some((list, text)) = self.embedded_for(wanted.path)
        {
            // A stripped binary still has the code, at the same stated addresses unless it is the kernel.
            let binary = module
                .take()
                .and_then(|module| module.binary)
                .filter(|_| text.is_some());
            let module = module.insert(Module::default());
            (module.list, module.text, module.binary) = (Some(list), text, binary);
            if found.files.is_empty() {
                found.matched = Some(Match::Embedded);
            }
        } else if let (Some(module), Some((path, file))) = (&module, best) {
            let path = self.redaction.path(path);
            if id.is_none() {
                found.warnings.push(format!(
                    "{path} is matched by name only, as the capture has no build id for {shown}. If it was rebuilt since, names and lines are wrong."
                ));
            }
            if module.is_stripped() && file.damage().is_none() && !wanted.path.starts_with("[vdso")
            {
                found.warnings.push(format!("{path} is stripped, so only exported functions have names. Add its debug file or an unstripped copy."));
            }
        }
        found.module = module.map(|module| module.redacted(&self.redaction));
        found
    }

    fn embedded_for(&self, mapped: &str) -> Option<(Arc<Symbols>, Option<crate::TextStart>)> {
        let whole = kallsyms_owner(mapped).and_then(|owner| self.embedded.kallsyms.get(&owner));
        whole
            .map(|list| (list.clone(), None))
            .or_else(|| self.embedded.file(mapped))
    }

    /// The last list that fits. If none does, `warnings` learns why.
    fn kallsyms_for(
        &self,
        wanted: Wanted,
        id: Option<&[u8]>,
        warnings: &mut Vec<String>,
    ) -> Option<(&String, &Arc<Symbols>)> {
        let owner = kallsyms_owner(wanted.path)?;
        // perf's build-id cache keeps each kernel's copy in a folder named for its build id.
        let is_other_kernel = |path: &str| {
            let folder = path.rsplit('/').nth(1).filter(|name| {
                name.len() == 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
            });
            owner.is_empty() && folder.zip(id).is_some_and(|(folder, id)| folder != hex(id))
        };
        let mut misfits = Vec::new();
        for (path, owners) in self.kallsyms.iter().rev() {
            let Some(list) = owners.get(&owner).filter(|_| !is_other_kernel(path)) else {
                continue;
            };
            let kernel = wanted.kernel.zip(owners.get(""));
            match kernel.and_then(|(place, kernel)| place.misfit(kernel)) {
                Some(why) if owner.is_empty() => misfits.push(format!(
                    "{} is not used: it is from another kernel, since {why}. Add /proc/kallsyms from the machine that was recorded.",
                    self.redaction.path(path),
                )),
                None if owner.is_empty() || wanted.start.is_none_or(|at| is_module_at(list, at)) => {
                    return Some((path, list));
                }
                // A machine has a hundred modules, and those with samples are listed as lacking symbols.
                _ => {}
            }
        }
        warnings.append(&mut misfits);
        None
    }

    /// Gathers the files of the same build as `seed`, and takes the best code and the best symbols among them.
    fn assemble(&self, seed: &Named, paths: &mut Vec<String>) -> Module {
        let same_build = |(path, file): &&Named| match (seed.1.build_id(), file.build_id()) {
            _ if Arc::ptr_eq(file, &seed.1) => true,
            (Some(a), Some(b)) => a == b,
            _ => seed.1.debug_link().is_some_and(|(name, crc)| {
                (name == file_name(path).as_bytes() || !file.has_code()) && Some(crc) == file.crc()
            }),
        };
        let family: Vec<_> = self.elves.iter().filter(same_build).collect();
        let binary = family
            .iter()
            .filter(|(_, file)| file.has_code())
            .max_by_key(|(_, file)| (file.damage().is_none(), file.has_dwarf(), file.has_symtab()));
        let richness = |named: &&&Named| {
            (
                named.1.has_dwarf(),
                named.1.has_symtab(),
                Some(*named)
                    .zip(binary)
                    .is_some_and(|(a, b)| Arc::ptr_eq(&a.1, &b.1)),
            )
        };
        let debug = family
            .iter()
            .max_by_key(richness)
            .filter(|named| !richness(named).2);
        paths.extend(
            binary
                .into_iter()
                .chain(debug)
                .map(|(path, _)| path.clone()),
        );
        let supplement = debug.or(binary).and_then(|(_, file)| file.supplement_id());
        let mut module = Module::default();
        module.binary = binary.map(|(_, file)| file.clone());
        module.debug = debug.map(|(_, file)| file.clone());
        if module.has_lines() {
            let split = self.elves.iter().filter(|(_, file)| file.is_split_dwarf());
            module.split = split.cloned().collect();
        }
        module.supplement = supplement
            .and_then(|id| {
                self.elves
                    .iter()
                    .find(|(_, file)| file.build_id() == Some(id))
            })
            .map(|(_, file)| file.clone());
        module
    }
}
