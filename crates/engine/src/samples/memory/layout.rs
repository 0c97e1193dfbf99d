//! A cache line as the objects that lie in it, with who reads and who writes each field.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use model::CACHE_LINE;
use symbols::{Module, Part, Type};
use units::order;

use super::access::Actor;
use super::addresses::variables;
use super::code::target;
use super::line::{Access, Counts, Line};
use crate::samples::keyed::Merge;
use crate::samples::selected::Samples;

/// Something of a known type that reaches into the line.
pub struct Object {
    /// A global variable's name, else that of a struct's type, or else what the code calls it.
    pub name: String,
    pub is_global: bool,
    /// Its runtime address.
    pub start: u64,
    of: Arc<Type>,
    symbols: Arc<Module>,
    /// The accesses that speak for it.
    votes: u64,
}

impl Object {
    pub fn size(&self) -> u64 {
        self.of.size
    }

    fn holds(&self, address: u64) -> bool {
        address
            .checked_sub(self.start)
            .is_some_and(|it| self.of.holds(it))
    }
}

pub enum Content {
    /// With the index of its object. Elements of an array that nobody used are joined, up to the given one.
    Field(usize, Part, Option<u64>),
    Padding,
    Unknown,
}

/// Some bytes of the line.
pub struct Stretch {
    pub bytes: Range<u8>,
    pub content: Content,
    pub readers: BTreeSet<Actor>,
    pub writers: BTreeSet<Actor>,
    pub counts: Counts,
}

pub struct Layout {
    pub objects: Vec<Object>,
    /// In order, and all of the line.
    pub stretches: Vec<Stretch>,
}

impl Layout {
    /// `stats.hits`, or `node.name[0…7]`.
    pub fn name(&self, stretch: &Stretch) -> Option<String> {
        let Content::Field(object, part, last) = &stretch.content else {
            return None;
        };
        let Object { name, symbols, .. } = &self.objects[*object];
        Some(symbols.shown_name(match part.element.zip(*last) {
            Some(((len, first), last)) => format!("{name}{}[{first}…{last}]", &part.path[..len]),
            None => format!("{name}{}", part.path),
        }))
    }

    /// That of its type.
    pub fn type_name(&self, stretch: &Stretch) -> Option<String> {
        match &stretch.content {
            Content::Field(object, part, _) => Some(
                self.objects[*object]
                    .symbols
                    .shown_name(part.of.name.clone()),
            ),
            _ => None,
        }
    }
}

/// What an instruction touched at an offset of the line: by the address for a global, and else by its base register.
fn object_at(samples: &Samples, line: &Line, instruction: usize, offset: u8) -> Option<Object> {
    let (code, address) = (&samples.code, line.key.address + u64::from(offset));
    let global = || {
        let when = || {
            (
                line.key.process.map(|it| it.pid),
                samples.profile.sideband_time(line.time),
            )
        };
        let (variables, at) = (variables(samples), &code.instructions[instruction]);
        let found = variables.at(&samples.recording.sideband, address, when)?;
        let (symbols, stated) = code
            .stated(at)
            .filter(|_| found.module == code.module(at))?;
        let of = symbols.global(stated, found.symbol.start)?.1;
        Some((found.symbol.name().into_owned(), true, found.start, of))
    };
    let pointed = || {
        let target = target(samples, instruction).filter(|it| it.spread == 0)?;
        let name = match target.object.is_record() {
            true => target.type_name(),
            false if target.object.element().size == target.object.size => target.expression(),
            false => return None,
        };
        Some((
            name,
            false,
            address.checked_sub(target.offset)?,
            target.object,
        ))
    };
    let (name, is_global, start, of) = global().or_else(pointed)?;
    let symbols = code
        .function(&code.instructions[instruction])
        .symbol
        .as_ref()?
        .0
        .clone();
    Some(Object {
        name,
        is_global,
        start,
        of,
        symbols,
        votes: 0,
    })
}

/// They do not overlap. One that holds others takes their place, and otherwise the one with more accesses stays.
fn objects(samples: &Samples, line: &Line, accesses: &[Access]) -> Vec<Object> {
    let mut uses = std::collections::BTreeMap::<_, u64>::new();
    for it in accesses {
        *uses.entry((it.instruction, it.offset)).or_default() += it.counts.accesses();
    }
    let mut seen = Vec::<Object>::new();
    for ((instruction, offset), votes) in uses {
        let Some(new) = object_at(samples, line, instruction as usize, offset) else {
            continue;
        };
        match seen
            .iter_mut()
            .find(|it| (it.start, &it.name) == (new.start, &new.name))
        {
            Some(known) => known.votes += votes,
            None => seen.push(Object { votes, ..new }),
        }
    }
    order::sort_by_key(&mut seen, |it| Reverse((it.is_global, it.votes)));
    let mut kept = Vec::<Object>::new();
    for new in seen {
        let overlaps = |it: &Object| it.holds(new.start) || new.holds(it.start);
        let is_inside =
            |it: &Object| !it.is_global && new.holds(it.start) && new.of.size > it.of.size;
        if kept.iter().all(|it| !overlaps(it) || is_inside(it)) {
            kept.retain(|it| !overlaps(it));
            kept.push(new);
        }
    }
    order::sort_by_key(&mut kept, |it| it.start);
    kept
}

/// What starts at an offset, and the offset at which it ends.
fn content(objects: &[Object], line: &Line, offset: u8) -> (Content, u8) {
    let address = line.key.address + u64::from(offset);
    let Some((index, object)) = objects.iter().enumerate().find(|it| it.1.holds(address)) else {
        return (Content::Unknown, offset + 1);
    };
    match object.of.part(address - object.start, 0) {
        Some(part) => {
            let left = part
                .size
                .saturating_sub(address - object.start - part.start);
            let end = u64::from(offset)
                .saturating_add(left.max(1))
                .min(CACHE_LINE);
            (Content::Field(index, part, None), end as u8)
        }
        None => (Content::Padding, offset + 1),
    }
}

/// `None` if no access has a known type.
pub fn layout(samples: &Samples, line: &Line, accesses: &[Access]) -> Option<Layout> {
    let objects = Some(objects(samples, line, accesses)).filter(|it| !it.is_empty())?;
    let bytes = |it: &Access| it.offset..it.offset.saturating_add(it.size.unwrap_or(1));
    let overlap = |a: &Range<u8>, b: &Range<u8>| a.start < b.end && b.start < a.end;
    let is_idle = |range: &Range<u8>| !accesses.iter().any(|it| overlap(&bytes(it), range));
    let (mut parts, mut offset) = (Vec::<(Range<u8>, Content)>::new(), 0);
    while u64::from(offset) < CACHE_LINE {
        let (content, end) = content(&objects, line, offset);
        let is_boundary = accesses
            .iter()
            .map(bytes)
            .any(|it| it.start == offset || it.end == offset);
        match (parts.last_mut(), &content) {
            (Some((range, Content::Padding)), Content::Padding) => range.end = end,
            (Some((range, Content::Unknown)), Content::Unknown) if !is_boundary => range.end = end,
            (Some((range, Content::Field(_, first, last))), Content::Field(_, next, _))
                if is_idle(&(range.start..end)) && first.is_in_array_with(next) =>
            {
                (range.end, *last) = (end, next.element.map(|it| it.1));
            }
            _ => parts.push((offset..end, content)),
        }
        offset = end;
    }
    let stretch = |(range, content)| {
        let users = || accesses.iter().filter(|it| overlap(&bytes(it), &range));
        let actors = |test: fn(&Counts) -> bool| {
            users()
                .filter(|it| test(&it.counts))
                .map(|it| it.actor)
                .collect()
        };
        let mut counts = Counts::default();
        users().for_each(|it| counts.merge(it.counts));
        let (readers, writers) = (actors(|it| it.loads > 0), actors(|it| it.writes > 0));
        Stretch {
            bytes: range,
            content,
            readers,
            writers,
            counts,
        }
    };
    let stretches = parts.into_iter().map(stretch).collect();
    Some(Layout { objects, stretches })
}
