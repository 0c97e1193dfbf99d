//! Split DWARF: the units that `-gsplit-dwarf` leaves in `.dwo` files, or that `dwp` gathers in a package.

use std::cell::OnceCell;
use std::sync::Arc;

use addr2line::SplitDwarfLoad;
use addr2line::gimli::{self, Dwarf, DwarfPackage, EndianSlice, RunTimeEndian, SectionId};

use crate::elf::{Contents, Elf};
use crate::file_name;

type Reader<'a> = EndianSlice<'a, RunTimeEndian>;

struct File {
    path: String,
    elf: Arc<Elf>,
    /// Inflated when a unit is first sought here.
    sections: OnceCell<Vec<(SectionId, Contents)>>,
}

pub(crate) struct SplitFiles(Vec<File>);

impl SplitFiles {
    pub fn new(files: &[(String, Arc<Elf>)]) -> Self {
        let file = |(path, elf): &(String, Arc<Elf>)| File {
            path: path.clone(),
            elf: elf.clone(),
            sections: OnceCell::new(),
        };
        Self(files.iter().map(file).collect())
    }

    /// The unit with the skeleton's id, from a package or from a file of the name that the skeleton gives.
    pub fn unit<'a>(&'a self, wanted: &SplitDwarfLoad<Reader<'a>>) -> Option<Dwarf<Reader<'a>>> {
        let path = wanted
            .path
            .map(|path| path.to_string_lossy())
            .unwrap_or_default();
        self.0.iter().find_map(|file| {
            if file.elf.is_dwarf_package() {
                let package = DwarfPackage::load(|id| file.section(id), file.reader(&[])).ok()?;
                return package.find_cu(wanted.dwo_id, &wanted.parent).ok()?;
            }
            (file_name(&file.path) == file_name(&path)).then_some(())?;
            let mut dwarf = Dwarf::load(|id| file.section(id)).ok()?;
            dwarf.make_dwo(&wanted.parent);
            let mut headers = dwarf.units();
            let mut units = std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok());
            units
                .any(|unit| unit.dwo_id == Some(wanted.dwo_id))
                .then_some(dwarf)
        })
    }
}

impl File {
    fn reader<'a>(&self, bytes: &'a [u8]) -> Reader<'a> {
        match self.elf.little_endian {
            true => EndianSlice::new(bytes, RunTimeEndian::Little),
            false => EndianSlice::new(bytes, RunTimeEndian::Big),
        }
    }

    fn section(&self, id: SectionId) -> gimli::Result<Reader<'_>> {
        use SectionId::*;
        let sections = self.sections.get_or_init(|| {
            // A package's index is checked against the sizes of all of these.
            let ids = [
                DebugAbbrev,
                DebugCuIndex,
                DebugInfo,
                DebugLine,
                DebugLoc,
                DebugLocLists,
                DebugMacinfo,
                DebugMacro,
                DebugRngLists,
                DebugStr,
                DebugStrOffsets,
            ];
            let read = |id: SectionId| Some((id, self.elf.contents(id.dwo_name()?).ok()?));
            ids.into_iter().filter_map(read).collect()
        });
        let found = sections.iter().find(|section| section.0 == id);
        Ok(self.reader(found.map_or(&[], |section| &section.1)))
    }
}
