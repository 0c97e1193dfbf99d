//! Names for PLT stubs. Linkers order them differently, so each is named by the GOT slot that it jumps through.

use std::collections::HashMap;

use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable};

use super::Arch;
use super::bytes::Bytes;
use crate::table::Table;

const LONGEST_NAME: usize = 4096;

struct Stub {
    start: u64,
    size: u64,
    slot: u64,
}

/// The name, address and size of each stub.
pub(super) fn stubs<'a, H: FileHeader>(
    data: &'a Bytes,
    arch: Arch,
    sections: &SectionTable<'a, H, &'a Bytes>,
    endian: H::Endian,
    functions: &Table,
) -> Vec<(String, u64, u64)> {
    let mut by_slot = HashMap::new();
    for name in [".plt", ".plt.sec", ".plt.got", ".iplt"] {
        let Some((_, section)) = sections.section_by_name(endian, name.as_bytes()) else {
            continue;
        };
        let (address, code) = (
            section.sh_addr(endian).into(),
            section.data(endian, data).unwrap_or_default(),
        );
        let found = match arch {
            // Stubs that start with the jump itself and have no lazy-binding tail are half as long.
            Arch::X86_64 => x86_64(
                address,
                code,
                if matches!(code, [0xff, 0x25, _, _, _, _, 0x66, 0x90, ..]) {
                    8
                } else {
                    16
                },
            ),
            Arch::Aarch64 => aarch64(address, code),
            _ => Vec::new(),
        };
        by_slot.extend(found.into_iter().map(|stub| (stub.slot, stub)));
    }
    let mut named = Vec::new();
    for name in [".rela.plt", ".rela.dyn", ".rela.iplt"] {
        let Some((_, section)) = sections.section_by_name(endian, name.as_bytes()) else {
            continue;
        };
        let Ok(Some((relocations, link))) = section.rela(endian, data) else {
            continue;
        };
        let table = sections
            .symbol_table_by_index(endian, data, link)
            .unwrap_or_default();
        for relocation in relocations {
            let Some(stub) = by_slot.remove(&relocation.r_offset(endian).into()) else {
                continue;
            };
            let target = match relocation.symbol(endian, false) {
                Some(index) => table
                    .symbol(index)
                    .and_then(|symbol| table.symbol_name(endian, symbol))
                    .ok(),
                // IRELATIVE: the addend is the resolver, which bears the function's name.
                None => {
                    let resolver = relocation.r_addend(endian).into() as u64;
                    functions
                        .at(resolver)
                        .filter(|symbol| symbol.start == resolver)
                        .map(|symbol| symbol.mangled.as_bytes())
                }
            };
            if let Some(target) = target.filter(|name| name.len() <= LONGEST_NAME) {
                named.push((
                    format!("{}@plt", String::from_utf8_lossy(target)),
                    stub.start,
                    stub.size,
                ));
            }
        }
    }
    named
}

/// `[endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip)`
fn x86_64(address: u64, code: &[u8], size: usize) -> Vec<Stub> {
    let stub = |(index, entry): (usize, &[u8])| {
        let mut rest = entry
            .strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa])
            .unwrap_or(entry);
        if rest.starts_with(&[0x41, 0xbb]) {
            rest = rest.get(6..)?;
        }
        rest = rest.strip_prefix(&[0xf2]).unwrap_or(rest);
        let (displacement, rest) = rest.strip_prefix(&[0xff, 0x25])?.split_first_chunk()?;
        let start = address.wrapping_add((index * size) as u64);
        let next = start.wrapping_add((size - rest.len()) as u64);
        Some(Stub {
            start,
            size: size as u64,
            slot: next.wrapping_add_signed(i32::from_le_bytes(*displacement).into()),
        })
    };
    code.chunks_exact(size)
        .enumerate()
        .filter_map(stub)
        .collect()
}

/// `[bti c] adrp x16, page; ldr x17, [x16, #offset]; … br x17`
fn aarch64(address: u64, code: &[u8]) -> Vec<Stub> {
    const BTI_C: u32 = 0xd503_245f;
    const BR_X17: u32 = 0xd61f_0220;
    let words: Vec<u32> = code
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    let at = |index: usize| address.wrapping_add(4 * index as u64);
    let stub = |index: usize| {
        let &[adrp, ldr] = words[index..].first_chunk()?;
        if adrp & 0x9f00_001f != 0x9000_0010 || ldr & 0xffc0_03ff != 0xf940_0211 {
            return None;
        }
        let pages = (((adrp >> 5 & 0x7ffff) << 2 | adrp >> 29 & 3) << 11) as i32 >> 11;
        let slot = (at(index) & !0xfff).wrapping_add_signed(i64::from(pages) << 12)
            | u64::from(ldr >> 10 & 0xfff) << 3 & 0xfff;
        let first = index - usize::from(index > 0 && words[index - 1] == BTI_C);
        let last = index
            + words[index..]
                .iter()
                .take(6)
                .position(|&word| word == BR_X17)?;
        Some(Stub {
            start: at(first),
            size: 4 * (last + 1 - first) as u64,
            slot,
        })
    };
    (0..words.len()).filter_map(stub).collect()
}
