//! The features that only Android's simpleperf writes.

use crate::bytes::Cursor;
use crate::{Header, SymbolFile};

const ELF_FILE: u32 = 2;

pub fn meta_info(mut at: Cursor, header: &mut Header) {
    while !at.rest.is_empty() {
        let (key, value) = (at.text().into_owned(), at.text().into_owned());
        if key == "event_type_info" {
            // One line of "name,type,config" for each event.
            for (line, event) in value.lines().zip(&mut header.events) {
                let suffix = format!(",{},{}", event.attr.kind, event.attr.config);
                if let Some(name) = line.strip_suffix(&suffix) {
                    event.name = name.to_owned();
                }
            }
        }
        if !key.is_empty() {
            header.features.meta_info.push((key, value));
        }
    }
}

/// An entry of the FILE feature.
pub fn file(mut at: Cursor) -> Option<SymbolFile> {
    let (path, kind, min_vaddr) = (at.text().into_owned(), at.u32()?, at.u64()?);
    let symbols = at.list(|at| Some((at.u64()?, at.u32()?.into(), at.text().into_owned())))?;
    let min_vaddr_offset = at.u64().filter(|_| kind == ELF_FILE);
    Some(SymbolFile {
        path,
        min_vaddr,
        min_vaddr_offset,
        symbols,
    })
}

/// An entry of the FILE2 feature, which is a protocol buffer.
pub fn file2(at: Cursor) -> Option<SymbolFile> {
    let mut file = SymbolFile::default();
    fields(at, |field, number, mut inner| {
        match field {
            1 => file.path = inner.text().into_owned(),
            3 => file.min_vaddr = number,
            4 => {
                let mut symbol = (0, 0, String::new());
                fields(inner, |field, number, mut inner| {
                    match field {
                        1 => symbol.0 = number,
                        2 => symbol.1 = number,
                        3 => symbol.2 = inner.text().into_owned(),
                        _ => {}
                    }
                    Some(())
                })?;
                file.symbols.push(symbol);
            }
            // The ELF details hold one number, which is left out when it is zero.
            6 => file.min_vaddr_offset = Some(inner.u8().and(varint(&mut inner)).unwrap_or(0)),
            _ => {}
        }
        Some(())
    })?;
    Some(file)
}

/// Visits each field's number with its integer or its bytes.
fn fields(mut at: Cursor, mut visit: impl FnMut(u64, u64, Cursor) -> Option<()>) -> Option<()> {
    while !at.rest.is_empty() {
        let (tag, number) = (varint(&mut at)?, varint(&mut at)?);
        let size = match tag & 7 {
            0 => 0,
            2 => number,
            _ => return None,
        };
        visit(tag >> 3, number, at.section(size)?)?;
    }
    Some(())
}

fn varint(at: &mut Cursor) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = at.u8()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
