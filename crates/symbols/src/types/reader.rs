//! From entries of DWARF to [`Type`]s. Whatever is damaged or unusual has no type.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use addr2line::gimli::{
    self, AttributeValue, DebugInfoOffset, DebuggingInformationEntry, DwAt, Dwarf, EndianSlice,
    Operation, RunTimeEndian, Unit, UnitOffset, UnitType,
};

use super::layout::{Member, Place, Section, Shape, Type, TypeId};

pub(super) type Reader<'a> = EndianSlice<'a, RunTimeEndian>;
pub(super) type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

/// Types nest no deeper, and no more entries lead from a variable to its name.
const DEEPEST: u8 = 48;
const LONGEST_NAME: usize = 200;

/// The units of one file.
#[derive(Default)]
struct Units {
    /// Where those of the main file and of the supplement start.
    starts: [Vec<usize>; 2],
    by_signature: HashMap<u64, Place>,
}

/// What has been read of one module. Each key has the id of a split unit, or 0.
#[derive(Default)]
pub(crate) struct Types {
    known: HashMap<(u64, Place), Option<Arc<Type>>>,
    units: HashMap<u64, Units>,
}

/// The state of one question.
pub(crate) struct Reading<'a, 'data> {
    pub(super) dwarf: &'a Dwarf<Reader<'data>>,
    /// The unit that has the code at `address`.
    pub(super) unit: &'a Unit<Reader<'data>>,
    pub(super) address: u64,
    types: &'a mut Types,
    open: HashMap<(Section, usize), Rc<Unit<Reader<'data>>>>,
}

impl Units {
    fn new(dwarf: &Dwarf<Reader>) -> Self {
        let mut units = Self::default();
        let mut note = |section, header: gimli::UnitHeader<Reader>| {
            let unit = header.offset().0;
            if let UnitType::Type {
                type_signature,
                type_offset,
            }
            | UnitType::SplitType {
                type_signature,
                type_offset,
            } = header.type_()
            {
                let entry = type_offset.0;
                units.by_signature.insert(
                    type_signature.0,
                    Place {
                        section,
                        unit,
                        entry,
                    },
                );
            }
            if section != Section::Types {
                units.starts[usize::from(section == Section::Supplement)].push(unit);
            }
        };
        for (section, file) in [
            (Section::Info, Some(dwarf)),
            (Section::Supplement, dwarf.sup()),
        ] {
            let headers = file
                .into_iter()
                .flat_map(|it| it.units().map_while(Result::ok));
            headers.for_each(|it| note(section, it));
        }
        (dwarf.type_units().map_while(Result::ok)).for_each(|it| note(Section::Types, it));
        units
    }
}

impl<'a, 'data> Reading<'a, 'data> {
    pub fn new(
        (dwarf, unit): (&'a Dwarf<Reader<'data>>, &'a Unit<Reader<'data>>),
        address: u64,
        types: &'a mut Types,
    ) -> Self {
        let open = HashMap::new();
        Self {
            dwarf,
            unit,
            address,
            types,
            open,
        }
    }

    pub(super) fn split_id(&self) -> u64 {
        let is_split = self.dwarf.file_type == gimli::DwarfFileType::Dwo;
        self.unit.dwo_id.filter(|_| is_split).map_or(0, |it| it.0)
    }

    /// That of an entry of [`Self::unit`].
    pub(super) fn place(&self, entry: UnitOffset) -> Place {
        Place {
            section: Section::Info,
            unit: self.unit.header.offset().0,
            entry: entry.0,
        }
    }

    fn file(&self, section: Section) -> Option<&'a Dwarf<Reader<'data>>> {
        match section {
            Section::Supplement => self.dwarf.sup(),
            _ => Some(self.dwarf),
        }
    }

    /// Runs `read` on the unit of an entry.
    fn in_unit<T>(
        &mut self,
        place: Place,
        read: impl FnOnce(&Unit<Reader<'data>>) -> Option<T>,
    ) -> Option<T> {
        let Place { section, unit, .. } = place;
        if (section, unit) == (Section::Info, self.unit.header.offset().0) {
            return read(self.unit);
        }
        if !self.open.contains_key(&(section, unit)) {
            let file = self.file(section)?;
            let header = match section {
                Section::Types => file
                    .type_units()
                    .map_while(Result::ok)
                    .find(|it| it.offset().0 == unit),
                _ => file.unit_header(DebugInfoOffset(unit)).ok(),
            };
            self.open
                .insert((section, unit), Rc::new(file.unit(header?).ok()?));
        }
        read(&self.open[&(section, unit)])
    }

    fn entry(&mut self, place: Place) -> Option<Entry<'data>> {
        self.in_unit(place, |unit| unit.entry(UnitOffset(place.entry)).ok())
    }

    fn children(&mut self, place: Place) -> Vec<Entry<'data>> {
        let wanted = [
            gimli::DW_TAG_member,
            gimli::DW_TAG_inheritance,
            gimli::DW_TAG_subrange_type,
        ];
        let read = |unit: &Unit<Reader<'data>>| {
            let mut tree = unit.entries_tree(Some(UnitOffset(place.entry))).ok()?;
            let (mut children, mut all) = (tree.root().ok()?.children(), Vec::new());
            while let Some(child) = children.next().ok()? {
                all.extend(
                    wanted
                        .contains(&child.entry().tag())
                        .then(|| child.entry().clone()),
                );
            }
            Some(all)
        };
        self.in_unit(place, read).unwrap_or_default()
    }

    /// The entry that an attribute of the entry at `from` refers to.
    fn follow(&mut self, from: Place, value: AttributeValue<Reader>) -> Option<Place> {
        let (section, offset) = match value {
            AttributeValue::UnitRef(entry) => {
                return Some(Place {
                    entry: entry.0,
                    ..from
                });
            }
            AttributeValue::DebugTypesRef(signature) => {
                return self.units().by_signature.get(&signature.0).copied();
            }
            AttributeValue::DebugInfoRef(at) if from.section != Section::Supplement => {
                (Section::Info, at.0)
            }
            AttributeValue::DebugInfoRef(at) | AttributeValue::DebugInfoRefSup(at) => {
                (Section::Supplement, at.0)
            }
            _ => return None,
        };
        let starts = &self.units().starts[usize::from(section == Section::Supplement)];
        let unit = *starts[..starts.partition_point(|&it| it <= offset)].last()?;
        Some(Place {
            section,
            unit,
            entry: offset - unit,
        })
    }

    fn units(&mut self) -> &Units {
        let (id, dwarf) = (self.split_id(), self.dwarf);
        self.types
            .units
            .entry(id)
            .or_insert_with(|| Units::new(dwarf))
    }

    /// An attribute of an entry, or of the one that it completes, with the entry that has it.
    fn inherited(
        &mut self,
        mut place: Place,
        name: DwAt,
    ) -> Option<(Place, AttributeValue<Reader<'data>>)> {
        for _ in 0..4 {
            let entry = self.entry(place)?;
            if let Some(value) = entry.attr_value(name) {
                return Some((place, value));
            }
            let links = [
                gimli::DW_AT_abstract_origin,
                gimli::DW_AT_specification,
                gimli::DW_AT_signature,
            ];
            place = self.follow(
                place,
                links.into_iter().find_map(|it| entry.attr_value(it))?,
            )?;
        }
        None
    }

    pub(super) fn text(&mut self, place: Place, name: DwAt) -> Option<String> {
        let (place, value) = self.inherited(place, name)?;
        let file = self.file(place.section)?;
        let text = self.in_unit(place, |unit| file.attr_string(unit, value).ok())?;
        Some(text.to_string_lossy().into_owned())
    }

    /// An entry's name, cut short if it is a long one.
    pub(super) fn name(&mut self, place: Place) -> Option<String> {
        let name = self.text(place, gimli::DW_AT_name)?;
        Some(match name.char_indices().nth(LONGEST_NAME) {
            Some((end, _)) => format!("{}…", &name[..end]),
            None => name,
        })
    }

    /// The type of a variable or member, or that which a type is made from.
    pub(super) fn type_id(&mut self, place: Place) -> Option<TypeId> {
        let (place, value) = self.inherited(place, gimli::DW_AT_type)?;
        Some(TypeId {
            home: self.address,
            place: self.follow(place, value)?,
        })
    }

    pub fn type_of(&mut self, id: TypeId) -> Option<Arc<Type>> {
        self.read(id.place, 0)
    }

    fn read(&mut self, place: Place, depth: u8) -> Option<Arc<Type>> {
        let key = (self.split_id(), place);
        if let Some(known) = self.types.known.get(&key) {
            return known.clone();
        }
        // A type that holds itself meets this entry.
        self.types.known.insert(key, None);
        let found = self.parse(place, Some(depth + 1).filter(|&it| it < DEEPEST)?);
        self.types.known.insert(key, found.clone());
        found
    }

    fn inner(&mut self, place: Place, depth: u8) -> Option<Arc<Type>> {
        let id = self.type_id(place)?;
        self.read(id.place, depth)
    }

    fn parse(&mut self, place: Place, depth: u8) -> Option<Arc<Type>> {
        let entry = self.entry(place)?;
        if let Some(signature) = entry.attr_value(gimli::DW_AT_signature) {
            let place = self.follow(place, signature)?;
            return self.read(place, depth);
        }
        let stated = number(&entry, gimli::DW_AT_byte_size);
        let (name, size, shape) = match entry.tag() {
            tag if is_qualifier(tag) => return self.inner(place, depth),
            gimli::DW_TAG_typedef => {
                let inner = self.inner(place, depth)?;
                // A struct goes by one name, whichever of its aliases a variable has.
                if inner.is_record() && !inner.name.is_empty() {
                    return Some(inner);
                }
                (self.name(place)?, inner.size, inner.shape.clone())
            }
            gimli::DW_TAG_array_type => return self.array(place, depth),
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => {
                let size = stated.unwrap_or(self.unit.encoding().address_size.into());
                (
                    self.spelling(Some(place), 0),
                    size,
                    Shape::Pointer(self.type_id(place)),
                )
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                let members = self.children(place).into_iter();
                let members = members
                    .filter_map(|it| self.member(place, &it, depth))
                    .collect();
                let shape = match entry.tag() {
                    gimli::DW_TAG_union_type => Shape::Union(members),
                    _ => Shape::Struct(members),
                };
                (
                    self.name(place).unwrap_or_default(),
                    stated.unwrap_or(0),
                    shape,
                )
            }
            _ => (self.spelling(Some(place), 0), stated?, Shape::Scalar),
        };
        Some(Arc::new(Type { name, size, shape }))
    }

    /// The name of a type, without reading what it holds.
    fn spelling(&mut self, place: Option<Place>, depth: u8) -> String {
        let Some((place, entry)) = place
            .filter(|_| depth < 8)
            .and_then(|it| Some((it, self.entry(it)?)))
        else {
            return "void".to_owned();
        };
        let suffix = match entry.tag() {
            gimli::DW_TAG_pointer_type => " *",
            gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => " &",
            gimli::DW_TAG_array_type => "[]",
            gimli::DW_TAG_subroutine_type => return "function".to_owned(),
            gimli::DW_TAG_base_type => {
                return self.text(place, gimli::DW_AT_name).unwrap_or_default();
            }
            tag if is_qualifier(tag) => "",
            _ => return self.name(place).unwrap_or_else(|| "unnamed".to_owned()),
        };
        let inner = self.type_id(place).map(|it| it.place);
        (self.spelling(inner, depth + 1) + suffix).replace("* *", "**")
    }

    fn array(&mut self, place: Place, depth: u8) -> Option<Arc<Type>> {
        let mut array = self.inner(place, depth)?;
        let (element, mut bounds) = (array.name.clone(), String::new());
        for range in self.children(place).iter().take(8).rev() {
            // Fortran's arrays start at 1, and their first index changes fastest.
            (!range.has_attr(gimli::DW_AT_lower_bound)
                || number(range, gimli::DW_AT_lower_bound) == Some(0))
            .then_some(())?;
            let last = number(range, gimli::DW_AT_upper_bound);
            let count = number(range, gimli::DW_AT_count).or(last.and_then(|it| it.checked_add(1)));
            bounds.insert_str(0, &count.map_or("[]".to_owned(), |it| format!("[{it}]")));
            array = Arc::new(Type {
                name: format!("{element}{bounds}"),
                size: array.size.checked_mul(count.unwrap_or(0))?,
                shape: Shape::Array(array),
            });
        }
        Some(array)
    }

    /// `None` for a static member, and for a virtual base, whose offset is not fixed.
    fn member(&mut self, parent: Place, entry: &Entry<'data>, depth: u8) -> Option<Member> {
        let place = Place {
            entry: entry.offset().0,
            ..parent
        };
        let of =
            (!entry.has_attr(gimli::DW_AT_declaration)).then(|| self.inner(place, depth))??;
        let offset = match entry.attr_value(gimli::DW_AT_data_member_location) {
            None => 0,
            Some(AttributeValue::Exprloc(code)) => {
                match code.operations(self.unit.encoding()).next() {
                    Ok(Some(Operation::PlusConstant { value })) => value,
                    _ => return None,
                }
            }
            Some(value) => value.udata_value()?,
        };
        let (offset, size) = match number(entry, gimli::DW_AT_data_bit_offset)
            .zip(number(entry, gimli::DW_AT_bit_size))
        {
            Some((first, bits)) => (first / 8, (first % 8).checked_add(bits)?.div_ceil(8)),
            None => (offset, of.size),
        };
        let name = self.name(place).unwrap_or_default();
        Some(Member {
            name,
            offset,
            size,
            of,
        })
    }
}

fn number(entry: &Entry, name: DwAt) -> Option<u64> {
    entry.attr_value(name)?.udata_value()
}

fn is_qualifier(tag: gimli::DwTag) -> bool {
    [
        gimli::DW_TAG_const_type,
        gimli::DW_TAG_volatile_type,
        gimli::DW_TAG_restrict_type,
        gimli::DW_TAG_atomic_type,
    ]
    .contains(&tag)
}
