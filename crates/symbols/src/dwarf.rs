//! Lines and inlined frames. addr2line parses each compilation unit when an address first falls in it.

use std::sync::Arc;

use addr2line::LookupContinuation;
use addr2line::LookupResult;
use addr2line::gimli::{self, DwarfSections, EndianSlice, RunTimeEndian, SectionId};

use crate::demangle::demangle;
use crate::elf::{Contents, Elf};
use crate::frame::Frame;
use crate::split::SplitFiles;

struct Loaded {
    little_endian: bool,
    sections: DwarfSections<Contents>,
}

impl Loaded {
    fn new(file: &Elf) -> std::io::Result<Self> {
        let sections = DwarfSections::load(|id| match id {
            // Large, and about variables and macros.
            SectionId::DebugLoc | SectionId::DebugLocLists | SectionId::DebugTypes => {
                Ok(Contents::default())
            }
            SectionId::DebugMacro | SectionId::DebugMacinfo | SectionId::DebugNames => {
                Ok(Contents::default())
            }
            _ => file.contents(id.name()),
        })?;
        Ok(Self {
            little_endian: file.little_endian,
            sections,
        })
    }

    fn borrow(&self) -> gimli::Dwarf<Reader<'_>> {
        let endian = if self.little_endian {
            RunTimeEndian::Little
        } else {
            RunTimeEndian::Big
        };
        self.sections
            .borrow(|contents| EndianSlice::new(contents, endian))
    }
}

/// The names, without folders, of the sources and `.dwo` files that a binary's DWARF lists. A damaged unit lists none.
pub(crate) fn listed_files(file: &Arc<Elf>) -> Vec<String> {
    let Ok(loaded) = Loaded::new(file) else {
        return Vec::new();
    };
    let (dwarf, mut names) = (loaded.borrow(), Vec::new());
    let mut headers = dwarf.units();
    while let Ok(Some(header)) = headers.next() {
        let Ok(unit) = dwarf.unit(header) else {
            continue;
        };
        let sources = unit
            .line_program
            .iter()
            .flat_map(|it| it.header().file_names());
        let paths = sources
            .map(|source| source.path_name())
            .chain(unit.dwo_name().ok().flatten());
        let paths = paths
            .filter_map(|path| dwarf.attr_string(&unit, path).ok())
            .chain(unit.name);
        names.extend(paths.map(|path| crate::file_name(&path.to_string_lossy()).to_owned()));
    }
    names
}

type Reader<'a> = EndianSlice<'a, RunTimeEndian>;
type Context<'a> = addr2line::Context<Reader<'a>>;

self_cell::self_cell! {
    pub(crate) struct Dwarf {
        owner: (Loaded, Option<Loaded>, SplitFiles),
        #[not_covariant]
        dependent: Context,
    }
}

impl Dwarf {
    pub fn load(
        file: Arc<Elf>,
        supplement: Option<Arc<Elf>>,
        split: &[(String, Arc<Elf>)],
    ) -> Result<Self, String> {
        let load = |file: Arc<Elf>| Loaded::new(&file).map_err(|error| error.to_string());
        Self::try_new(
            (
                load(file)?,
                supplement.map(load).transpose()?,
                SplitFiles::new(split),
            ),
            |(main, supplement, _)| {
                let mut dwarf = main.borrow();
                if let Some(supplement) = supplement {
                    dwarf.set_sup(supplement.borrow());
                }
                Context::from_dwarf(dwarf).map_err(|error| error.to_string())
            },
        )
    }

    pub fn line(&self, address: u64) -> gimli::Result<Option<(String, u32)>> {
        self.with_dependent(|_, context| {
            let location = context.find_location(address)?;
            Ok(location.and_then(|location| {
                Some((
                    location.file?.to_owned(),
                    location.line.filter(|&line| line > 0)?,
                ))
            }))
        })
    }

    /// The file names and MD5 checksums in the line table that covers an address. Only DWARF 5 can have them.
    pub fn checksums(&self, address: u64) -> gimli::Result<Vec<(String, [u8; 16])>> {
        self.with_dependent(|_, context| {
            let unit = context.find_dwarf_and_unit(address).skip_all_loads();
            let header = unit.and_then(|unit| Some(unit.unit.line_program.as_ref()?.header()));
            let Some((unit, header)) = unit.zip(header.filter(|it| it.file_has_md5())) else {
                return Ok(Vec::new());
            };
            let entry = |file: &gimli::FileEntry<_>| {
                let path = unit.attr_string(file.path_name())?.to_string_lossy();
                Ok((crate::file_name(&path).to_owned(), *file.md5()))
            };
            header.file_names().iter().map(entry).collect()
        })
    }

    pub fn frames(&self, address: u64) -> gimli::Result<Vec<Frame>> {
        self.with_dependent(|(_, _, split), context| {
            let mut frames = Vec::new();
            let mut lookup = context.find_frames(address);
            let mut found = loop {
                lookup = match lookup {
                    LookupResult::Output(found) => break found?,
                    LookupResult::Load { load, continuation } => {
                        continuation.resume(split.unit(&load).map(Arc::new))
                    }
                };
            };
            while let Some(frame) = found.next()? {
                let location = frame.location.as_ref();
                frames.push(Frame {
                    function: frame
                        .function
                        .and_then(|name| Some(demangle(&name.raw_name().ok()?).into_owned())),
                    file: location
                        .and_then(|location| location.file)
                        .map(str::to_owned),
                    line: location
                        .and_then(|location| location.line)
                        .filter(|&line| line > 0),
                });
            }
            Ok(frames)
        })
    }
}
