//! Lines and inlined frames. addr2line parses each compilation unit when an address first falls in it.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use addr2line::gimli::{self, DwarfSections, EndianSlice, RunTimeEndian, SectionId};
use addr2line::{LookupContinuation, LookupResult};

use crate::demangle::demangle;
use crate::elf::{Contents, Elf};
use crate::frame::Frame;
use crate::split::SplitFiles;
use crate::types::{Reading, Scopes, Types};

struct Loaded {
    file: Arc<Elf>,
    sections: DwarfSections<Contents>,
    /// `.debug_loc`, `.debug_loclists` and `.debug_types`, which lines do not need.
    variables: OnceCell<[Contents; 3]>,
}

impl Loaded {
    fn new(file: Arc<Elf>) -> std::io::Result<Self> {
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
            file,
            variables: OnceCell::new(),
            sections,
        })
    }

    fn reader<'a>(&self, bytes: &'a [u8]) -> Reader<'a> {
        match self.file.little_endian {
            true => EndianSlice::new(bytes, RunTimeEndian::Little),
            false => EndianSlice::new(bytes, RunTimeEndian::Big),
        }
    }

    fn borrow(&self) -> gimli::Dwarf<Reader<'_>> {
        self.sections.borrow(|contents| self.reader(contents))
    }

    fn with_variables(&self) -> gimli::Dwarf<Reader<'_>> {
        let ids = [
            SectionId::DebugLoc,
            SectionId::DebugLocLists,
            SectionId::DebugTypes,
        ];
        let read = || ids.map(|id| self.file.contents(id.name()).unwrap_or_default());
        let [old, lists, types] = self
            .variables
            .get_or_init(read)
            .each_ref()
            .map(|it| self.reader(it));
        gimli::Dwarf {
            locations: gimli::LocationLists::new(old.into(), lists.into()),
            debug_types: types.into(),
            ..self.borrow()
        }
    }
}

/// The names, without folders, of the sources and `.dwo` files that a binary's DWARF lists. A damaged unit lists none.
pub(crate) fn listed_files(file: &Arc<Elf>) -> Vec<String> {
    let Ok(loaded) = Loaded::new(file.clone()) else {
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

/// Finishes a lookup, with the split units that it asks for.
fn with_split<'a, L: LookupContinuation<Buf = Reader<'a>>>(
    mut lookup: LookupResult<L>,
    split: &'a SplitFiles,
) -> L::Output {
    loop {
        lookup = match lookup {
            LookupResult::Output(found) => return found,
            LookupResult::Load { load, continuation } => {
                continuation.resume(split.unit(&load).map(Arc::new))
            }
        };
    }
}

type Context<'a> = addr2line::Context<Reader<'a>>;

self_cell::self_cell! {
    pub(crate) struct Dwarf {
        owner: (Loaded, Option<Loaded>, SplitFiles, RefCell<(Types, Scopes)>),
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
        let load = |file| Loaded::new(file).map_err(|error| error.to_string());
        Self::try_new(
            (
                load(file)?,
                supplement.map(load).transpose()?,
                SplitFiles::new(split),
                RefCell::default(),
            ),
            |(main, supplement, ..)| {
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

    /// Asks about the types and variables of the unit that has the code at an address.
    pub fn read<T>(
        &self,
        address: u64,
        question: impl FnOnce(&mut Reading, &mut Scopes) -> Option<T>,
    ) -> Option<T> {
        self.with_dependent(|(main, supplement, split, known), context| {
            let found = with_split(context.find_dwarf_and_unit(address), split)?;
            let mut whole = main.with_variables();
            supplement.iter().for_each(|it| whole.set_sup(it.borrow()));
            let is_split = found.dwarf.file_type == gimli::DwarfFileType::Dwo;
            let (dwarf, (types, scopes)) = (
                if is_split { found.dwarf } else { &whole },
                &mut *known.borrow_mut(),
            );
            question(
                &mut Reading::new((dwarf, found.unit), address, types),
                scopes,
            )
        })
    }

    pub fn frames(&self, address: u64) -> gimli::Result<Vec<Frame>> {
        self.with_dependent(|(_, _, split, _), context| {
            let mut frames = Vec::new();
            let mut found = with_split(context.find_frames(address), split)?;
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
