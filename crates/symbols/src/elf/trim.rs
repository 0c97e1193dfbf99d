//! Drops the sections that nothing here reads. They are about macros and lookup by name.

use std::ops::Range;

use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, pod};

/// Without `.`, `.z` or a final `.dwo`.
const UNUSED: [&str; 10] = [
    "debug_macro",
    "debug_macinfo",
    "debug_names",
    "debug_pubnames",
    "debug_pubtypes",
    "debug_gnu_pubnames",
    "debug_gnu_pubtypes",
    "gdb_index",
    "BTF",
    "ctf",
];

fn is_unused(name: &[u8]) -> bool {
    let name = name
        .strip_prefix(b".z")
        .or(name.strip_prefix(b"."))
        .unwrap_or(name);
    // A package's index holds offsets into its `.dwo` sections, so those stay.
    UNUSED.iter().any(|unused| unused.as_bytes() == name) || name.starts_with(b"rela.debug_")
}

/// Closes the gaps in place, and corrects the section table. Segments keep their offsets.
/// Gives the CRC-32 of the file as it was, or `None` if it is unchanged.
pub(super) fn trim(bytes: &mut Vec<u8>) -> Option<u32> {
    let data = &bytes[..];
    let header = FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let programs = header.program_headers(endian, data).ok()?;
    let ends = programs
        .iter()
        .map(|it| it.file_range(endian))
        .map(|(offset, size)| offset.saturating_add(size));
    let floor = ends.fold(
        header
            .e_phoff(endian)
            .saturating_add(size_of_val(programs) as u64)
            .max(64),
        u64::max,
    );
    let table = header.sections(endian, data).ok()?;
    let is_whole = |section: &SectionHeader64<_>| section.data(endian, data).is_ok();
    table.iter().all(is_whole).then_some(())?;
    let (table_at, count) = (header.e_shoff(endian), table.len());
    let table_end = table_at + (count * size_of::<SectionHeader64<Endianness>>()) as u64;
    let mut cuts: Vec<(Range<u64>, usize)> = Vec::new();
    for (index, section) in table.iter().enumerate() {
        if let Some((offset, size @ 1..)) = section.file_range(endian)
            && table.section_name(endian, section).is_ok_and(is_unused)
            && offset >= cuts.last().map_or(floor, |cut| cut.0.end)
            && (offset + size <= table_at || offset >= table_end)
            // A real file has each name once.
            && cuts.len() < 64
        {
            cuts.push((offset..offset + size, index));
        }
    }
    let mut end = cuts.first()?.0.start as usize;
    let crc = crc32fast::hash(data);
    let moved = |offset: u64| {
        let before = cuts.iter().filter(|cut| cut.0.end <= offset);
        offset - before.map(|cut| cut.0.end - cut.0.start).sum::<u64>()
    };
    let (sections, _) = pod::slice_from_bytes_mut::<SectionHeader64<Endianness>>(
        &mut bytes[table_at as usize..],
        count,
    )
    .ok()?;
    for section in &mut *sections {
        section
            .sh_offset
            .set(endian, moved(section.sh_offset.get(endian)));
    }
    for (_, index) in &cuts {
        sections[*index].sh_size.set(endian, 0);
    }
    let (header, _) = pod::from_bytes_mut::<FileHeader64<Endianness>>(bytes).ok()?;
    header.e_shoff.set(endian, moved(table_at));
    for (index, (cut, _)) in cuts.iter().enumerate() {
        let kept = cut.end as usize
            ..cuts
                .get(index + 1)
                .map_or(bytes.len(), |next| next.0.start as usize);
        bytes.copy_within(kept.clone(), end);
        end += kept.len();
    }
    bytes.truncate(end);
    Some(crc)
}
