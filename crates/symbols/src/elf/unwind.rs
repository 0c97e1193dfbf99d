//! The bounds of functions, from `.eh_frame`, which stripping leaves in place.

use std::ops::Range;

use addr2line::gimli::{BaseAddresses, CieOrFde, EhFrame, RunTimeEndian, UnwindSection};

use super::Elf;

/// In order of address. A damaged section gives those before the damage.
pub(super) fn read(file: &Elf) -> Option<Vec<Range<u64>>> {
    let range = file.section(".eh_frame")?.range.clone();
    let bases = BaseAddresses::default().set_eh_frame(file.address_of_offset(range.start as u64)?);
    let endian = if file.little_endian {
        RunTimeEndian::Little
    } else {
        RunTimeEndian::Big
    };
    let mut section = EhFrame::new(file.bytes.get(range)?, endian);
    section.set_address_size(if file.wide { 8 } else { 4 });
    let (mut entries, mut bounds) = (section.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
        {
            bounds.push(entry.initial_address()..entry.end_address());
        }
    }
    bounds.sort_unstable_by_key(|range| range.start);
    Some(bounds)
}
