//! A type as it lies in memory.

use std::sync::Arc;

/// Which section an entry of DWARF is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Section {
    Info,
    Types,
    /// That of the file into which dwz moved shared entries.
    Supplement,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub section: Section,
    pub unit: usize,
    /// Within the unit.
    pub entry: usize,
}

/// A type that has not been read yet; see [`Module::type_of`](crate::Module::type_of).
#[derive(Debug, Clone, Copy)]
pub struct TypeId {
    /// An address of the code that led to it, which tells the file of split DWARF.
    pub(crate) home: u64,
    pub(super) place: Place,
}

/// Its names are as the file has them. Show what is made of them through [`Module::shown_name`](crate::Module::shown_name).
#[derive(Debug)]
pub struct Type {
    /// `node`, `node *` or `char[8]`, without qualifiers and namespaces.
    pub name: String,
    /// In bytes. It is 0 for an array of any length, and for a struct that is only declared.
    pub size: u64,
    pub(super) shape: Shape,
}

#[derive(Debug, Clone)]
pub(super) enum Shape {
    Scalar,
    Pointer(Option<TypeId>),
    Array(Arc<Type>),
    Struct(Vec<Member>),
    Union(Vec<Member>),
}

#[derive(Debug, Clone)]
pub(super) struct Member {
    /// Empty for a base class, and for an anonymous struct or union.
    pub name: String,
    pub offset: u64,
    /// For a bit field, the bytes that it reaches into.
    pub size: u64,
    pub of: Arc<Type>,
}

/// The innermost field or element at some offset of a type.
#[derive(Debug, Clone)]
pub struct Part {
    /// `.stats[2].hits`, or `.slots[]` where the index is not known. Empty for the whole.
    pub path: String,
    /// The length of `path` without a last index, and that index.
    pub element: Option<(usize, u64)>,
    /// Its type, which may be a wrapper such as `atomic<long>`.
    pub of: Arc<Type>,
    /// Its offset in the whole.
    pub start: u64,
    /// Its size in bytes.
    pub size: u64,
    /// What it points to.
    pub pointee: Option<TypeId>,
}

impl Part {
    /// Whether `later` is a later element of the same array.
    pub fn is_in_array_with(&self, later: &Self) -> bool {
        (self.element.zip(later.element)).is_some_and(|(own, other)| {
            own.1 < other.1 && self.path[..own.0] == later.path[..other.0]
        })
    }
}

impl Member {
    /// An empty base class, or the padding at the end of one, lies under other members.
    fn covers(&self, offset: u64, depth: u8) -> bool {
        let Some(inside) = offset.checked_sub(self.offset) else {
            return false;
        };
        match &self.of.shape {
            Shape::Array(_) if self.size == 0 => true,
            Shape::Struct(members) if self.size == 1 && members.is_empty() => false,
            Shape::Struct(members) if self.name.is_empty() && depth < 2 => {
                inside < self.size && members.iter().any(|it| it.covers(inside, depth + 1))
            }
            _ => inside < self.size,
        }
    }
}

impl Type {
    /// Whether it is a struct, class or union.
    pub fn is_record(&self) -> bool {
        matches!(self.shape, Shape::Struct(_) | Shape::Union(_))
    }

    /// The innermost element of an array, or else itself.
    pub fn element(&self) -> &Self {
        match &self.shape {
            Shape::Array(element) => element.element(),
            _ => self,
        }
    }

    /// What it points or refers to.
    pub fn pointee(&self) -> Option<TypeId> {
        match self.shape {
            Shape::Pointer(to) => to,
            _ => None,
        }
    }

    /// Whether an offset lies in it. An array of any length has no end, nor has a struct that ends in one.
    pub fn holds(&self, offset: u64) -> bool {
        match &self.shape {
            Shape::Array(_) if self.size == 0 => true,
            Shape::Struct(members) if offset >= self.size => {
                members.last().is_some_and(|it| it.covers(offset, 0))
            }
            _ => offset < self.size,
        }
    }

    /// What lies at an offset, to which any multiple of `spread` may add. `None` for padding, and where the
    /// spread leaves open which field it is.
    pub fn part(self: &Arc<Self>, offset: u64, spread: u64) -> Option<Part> {
        let mut part = Part {
            path: String::new(),
            element: None,
            of: self.clone(),
            start: 0,
            size: self.size,
            pointee: None,
        };
        let (mut inner, mut spread, mut is_wrapped) = (self, spread, false);
        self.holds(offset).then_some(())?;
        loop {
            let inside = offset - part.start;
            let members = match &inner.shape {
                Shape::Array(element) if element.size > 0 => {
                    let index = inside / element.size;
                    // An index of a larger step, or of a smaller one, may lead to any element.
                    part.element = (spread == 0).then_some((part.path.len(), index));
                    part.path += &part
                        .element
                        .map_or("[]".to_owned(), |_| format!("[{index}]"));
                    spread = if spread.is_multiple_of(element.size) {
                        0
                    } else {
                        spread
                    };
                    (part.start, part.size) = (part.start + index * element.size, element.size);
                    (inner, part.of, is_wrapped) = (element, element.clone(), false);
                    continue;
                }
                Shape::Union(members) if part.of.name.is_empty() => members,
                Shape::Struct(members) if !members.is_empty() => members,
                _ => {
                    part.pointee = inner.pointee();
                    return (spread == 0 || part.path.ends_with("[]")).then_some(part);
                }
            };
            let found = Vec::from_iter(members.iter().filter(|it| it.covers(inside, 0)));
            let member = *found.first()?;
            // An index may have the offset of its array folded in, so the start of a struct tells no array from another.
            let arrays = members
                .iter()
                .filter(|it| matches!(it.of.shape, Shape::Array(_)));
            if spread != 0 && inside == 0 && arrays.count() > 1 {
                return None;
            }
            is_wrapped = (is_wrapped || !part.path.is_empty())
                && member.size == inner.size
                && found.len() == 1;
            (part.start, part.size) = (part.start + member.offset, member.size);
            if !is_wrapped {
                let names =
                    Vec::from_iter(found.iter().map(|it| &*it.name).filter(|it| !it.is_empty()));
                if !names.is_empty() {
                    part.path += &format!(".{}", names.join("|"));
                }
                (part.of, part.element) = (member.of.clone(), None);
            }
            if found.len() > 1 {
                return (spread == 0).then_some(part);
            }
            inner = &member.of;
        }
    }
}
