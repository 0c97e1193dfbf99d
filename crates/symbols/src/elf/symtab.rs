//! `.symtab` and `.dynsym`.

use object::elf;
use object::read::elf::{FileHeader, SectionHeader, Sym};

use super::bytes::Bytes;
use super::{Arch, plt};
use crate::table::{Binding, Extent, Symbols};

pub(super) fn read<H: FileHeader>(
    data: &Bytes,
    arch: Arch,
    is_relocatable: bool,
) -> object::Result<Symbols> {
    let header = H::parse(data)?;
    let endian = header.endian()?;
    let sections = header.sections(endian, data)?;
    for section in sections
        .iter()
        .filter(|it| it.sh_type(endian) == elf::SHT_STRTAB)
    {
        _ = section.data(endian, data);
    }
    let mut symbols = Symbols::default();
    // Names may share their bytes, but not so much that they outgrow the file many times over.
    let mut budget = data.size().saturating_mul(4);
    for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
        let Ok(table) = sections.symbols(endian, data, kind) else {
            continue;
        };
        for (index, symbol) in table.enumerate() {
            let Ok(Some(section)) = table.symbol_section(endian, symbol, index) else {
                continue;
            };
            let (Ok(section), Ok(name)) =
                (sections.section(section), table.symbol_name(endian, symbol))
            else {
                continue;
            };
            let Some(left) = budget.checked_sub(name.len() as u64) else {
                break;
            };
            budget = left;
            let name = String::from_utf8_lossy(name);
            let mut start: u64 = symbol.st_value(endian).into();
            let size: u64 = symbol.st_size(endian).into();
            symbols.note_anchor(&name, start);
            let flags = section.sh_flags(endian).0;
            // Where a module's other sections were loaded is not recorded.
            let unplaced = is_relocatable && sections.section_name(endian, section) != Ok(b".text");
            if unplaced || flags & elf::SHF_ALLOC.0 == 0 {
                continue;
            }
            let in_code = flags & elf::SHF_EXECINSTR.0 != 0;
            let into = match symbol.st_type() {
                elf::STT_FUNC | elf::STT_GNU_IFUNC => {
                    start &= !u64::from(arch == Arch::Arm); // Bit 0 marks Thumb code.
                    &mut symbols.functions
                }
                // Hand-written assembly has plain labels. `$x` and `$d` only mark code and data.
                elf::STT_NOTYPE if in_code && !name.starts_with('$') && !name.starts_with(".L") => {
                    if size == 0 && symbol.st_visibility() == elf::STV_HIDDEN {
                        continue;
                    }
                    &mut symbols.functions
                }
                elf::STT_OBJECT if size > 0 => &mut symbols.data,
                _ => continue,
            };
            let section_end = section
                .sh_addr(endian)
                .into()
                .saturating_add(section.sh_size(endian).into());
            let extent = if size > 0 {
                Extent::Size(size)
            } else {
                Extent::Until(section_end)
            };
            let binding = match symbol.st_bind() {
                elf::STB_WEAK => Binding::Weak,
                elf::STB_GLOBAL => Binding::Global,
                _ => Binding::Local,
            };
            into.push(&name, start, extent, binding);
        }
    }
    let mut symbols = symbols.finish();
    for (name, start, size) in plt::stubs(data, arch, &sections, endian, &symbols.functions) {
        symbols
            .functions
            .push(&name, start, Extent::Size(size), Binding::Weak);
    }
    Ok(symbols.finish())
}
