//! Where a function keeps its variables, and the types of global ones.

use std::collections::HashMap;
use std::ops::Range;

use addr2line::gimli::{self, AttributeValue, Expression, Operation, UnitOffset};

use super::layout::TypeId;
use super::reader::{Entry, Reader, Reading};
use crate::disassembly::Register;
use crate::table::Symbol;

/// Where a variable is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Location {
    /// Its value is that of a register, plus a constant.
    Value(Register, i64),
    /// It lies in memory, at a register plus a constant.
    At(Register, i64),
    /// It lies so far from the stack pointer of the caller; see [`Module::frame_address`](crate::Module::frame_address).
    InFrame(i64),
}

/// A variable or parameter of a function, or of one that is inlined in it.
#[derive(Debug, Clone)]
pub struct Local {
    /// As the file has it; see [`Type`](crate::Type).
    pub name: String,
    /// Its type.
    pub of: TypeId,
    /// By stated addresses. Places that are not as simple as a [`Location`] are left out.
    pub locations: Vec<(Range<u64>, Location)>,
}

/// What one unit has.
#[derive(Default)]
struct Index {
    /// In order of their starts.
    functions: Vec<(Range<u64>, UnitOffset)>,
    defined: HashMap<u64, UnitOffset>,
    /// By mangled name.
    declared: HashMap<String, UnitOffset>,
}

/// The units that have been asked about, by the id of a split one and their offset.
#[derive(Default)]
pub(crate) struct Scopes(HashMap<(u64, usize), Index>);

impl Scopes {
    fn of(&mut self, reading: &mut Reading) -> &Index {
        let key = (reading.split_id(), reading.unit.header.offset().0);
        self.0.entry(key).or_insert_with(|| Index::new(reading))
    }
}

fn ranges<'data>(reading: &Reading<'_, 'data>, entry: &Entry<'data>) -> Vec<Range<u64>> {
    let all = reading.dwarf.die_ranges(reading.unit, entry).into_iter();
    all.flat_map(|it| it.map_while(Result::ok))
        .map(|it| it.begin..it.end)
        .collect()
}

/// `None` unless all of it is understood.
fn operations<'data>(
    reading: &Reading,
    code: Expression<Reader<'data>>,
) -> Option<Vec<Operation<Reader<'data>>>> {
    let all = code.operations(reading.unit.encoding()).take(3);
    all.map(Result::ok).collect()
}

impl Index {
    fn new(reading: &mut Reading) -> Self {
        let (mut index, mut entries) = (Self::default(), reading.unit.entries());
        while let Ok(Some(entry)) = entries.next_dfs() {
            let offset = entry.offset();
            match entry.tag() {
                gimli::DW_TAG_subprogram => {
                    let each = ranges(reading, entry)
                        .into_iter()
                        .filter(|it| it.start != 0);
                    index.functions.extend(each.map(|it| (it, offset)));
                }
                gimli::DW_TAG_variable if entry.has_attr(gimli::DW_AT_declaration) => {
                    let place = reading.place(offset);
                    let name = (reading.text(place, gimli::DW_AT_linkage_name))
                        .or_else(|| reading.text(place, gimli::DW_AT_name));
                    index.declared.extend(name.map(|it| (it, offset)));
                }
                gimli::DW_TAG_variable => {
                    index
                        .defined
                        .extend(fixed_address(reading, entry).map(|it| (it, offset)));
                }
                _ => {}
            }
        }
        index.functions.sort_by_key(|it| it.0.start);
        index
    }
}

fn fixed_address(reading: &Reading, entry: &Entry) -> Option<u64> {
    let code = entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?;
    match operations(reading, code)?[..] {
        [Operation::Address { address }] => Some(address),
        [Operation::AddressIndex { index }] => reading.dwarf.address(reading.unit, index).ok(),
        _ => None,
    }
}

/// The type of a global variable, if the unit defines or declares it.
pub(crate) fn global(reading: &mut Reading, scopes: &mut Scopes, symbol: Symbol) -> Option<TypeId> {
    let index = scopes.of(reading);
    let entry = (index.defined.get(&symbol.start)).or(index.declared.get(symbol.mangled))?;
    reading.type_id(reading.place(*entry))
}

/// `base` is what the function's frame is reckoned from.
fn location(
    reading: &Reading,
    code: Expression<Reader>,
    base: Option<Location>,
) -> Option<Location> {
    let number =
        |register: gimli::Register| Register::try_from(register.0).ok().filter(|&it| it < 32);
    Some(match operations(reading, code)?[..] {
        [Operation::Register { register }] => Location::Value(number(register)?, 0),
        [
            Operation::RegisterOffset {
                register, offset, ..
            },
        ] => Location::At(number(register)?, offset),
        [
            Operation::RegisterOffset {
                register, offset, ..
            },
            Operation::StackValue,
        ] => Location::Value(number(register)?, offset),
        [Operation::CallFrameCFA] => Location::InFrame(0),
        [Operation::FrameOffset { offset }] => match base? {
            Location::InFrame(_) => Location::InFrame(offset),
            Location::Value(register, more) | Location::At(register, more) => {
                Location::At(register, offset.wrapping_add(more))
            }
        },
        _ => return None,
    })
}

/// Those of the function at the reading's address, outer ones first.
pub(crate) fn locals(reading: &mut Reading, scopes: &mut Scopes) -> Option<Vec<Local>> {
    let (address, unit) = (reading.address, reading.unit);
    let functions = &scopes.of(reading).functions;
    let before = &functions[..functions.partition_point(|it| it.0.start <= address)];
    let function = before.last().filter(|it| it.0.contains(&address))?.1;
    let mut entries = unit.entries_at_offset(function).ok()?;
    let entry = entries.next_dfs().ok()??;
    let base = entry
        .attr_value(gimli::DW_AT_frame_base)
        .and_then(|it| it.exprloc_value());
    let base = base.and_then(|code| location(reading, code, None));
    // The code of each entry around the one at hand.
    let (mut around, mut all) = (vec![ranges(reading, entry)], Vec::new());
    while let Ok(Some(entry)) = entries.next_dfs()
        && entry.depth() > 0
    {
        around.truncate(entry.depth() as usize);
        if entry.has_children() {
            around.push(ranges(reading, entry));
        }
        if ![gimli::DW_TAG_variable, gimli::DW_TAG_formal_parameter].contains(&entry.tag()) {
            continue;
        }
        let locations = match entry.attr_value(gimli::DW_AT_location) {
            None => continue,
            Some(AttributeValue::Exprloc(code)) => {
                let (code, scope) = (
                    location(reading, code, base),
                    around.last().into_iter().flatten(),
                );
                scope
                    .filter_map(|range| Some((range.clone(), code?)))
                    .collect()
            }
            Some(list) => {
                let list = reading.dwarf.attr_locations(unit, list).ok().flatten();
                let each = list.into_iter().flat_map(|it| it.map_while(Result::ok));
                Vec::from_iter(each.filter_map(|it| {
                    Some((
                        it.range.begin..it.range.end,
                        location(reading, it.data, base)?,
                    ))
                }))
            }
        };
        let place = reading.place(entry.offset());
        if !locations.is_empty()
            && let Some((name, of)) = reading.name(place).zip(reading.type_id(place))
        {
            all.push(Local {
                name,
                of,
                locations,
            });
        }
    }
    Some(all)
}
