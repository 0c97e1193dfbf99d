//! The variable, type and field behind an access.
//!
//! DWARF says which variable a register holds. Where it names none, the register is followed back through copies, sums
//! and loads to one that it does name, or to a global. Whatever is in doubt has no answer.

use std::cell::Cell;
use std::sync::Arc;

use symbols::{Location, Module, Part, Register, Sum, Type, Value};

use super::divisor::gcd;
use super::flow::{Addressing, Holder};

/// One question follows no more definitions than this.
const MOST_STEPS: u8 = 24;

/// What an access touches.
pub struct Target {
    symbols: Arc<Module>,
    /// The expression that gives `object` or, if `is_pointer`, its address.
    variable: String,
    is_pointer: bool,
    pub object: Arc<Type>,
    /// Within `object`.
    pub offset: u64,
    /// Any multiple of this may add to the offset.
    pub spread: u64,
    /// Whether `object` is one of many in a row.
    is_element: bool,
}

impl Target {
    /// `None` if the field is in doubt.
    pub fn part(&self) -> Option<Part> {
        self.object.part(self.offset, self.spread)
    }

    /// As the source may have written it: `node->next`, `x[]` or `stats[].hits`.
    pub fn expression(&self) -> String {
        self.symbols.shown_name(self.plain_expression())
    }

    fn plain_expression(&self) -> String {
        let (name, part) = (&self.variable, self.part());
        let Some(path) = part.as_ref().map(|it| &*it.path) else {
            return format!("{name}{}…", if self.is_pointer { "->" } else { "." });
        };
        match path.strip_prefix('.') {
            _ if self.is_element => format!("{name}[]{path}"),
            _ if !self.is_pointer => format!("{name}{path}"),
            Some(field) => format!("{name}->{field}"),
            None if path.is_empty() => format!("*{name}"),
            None => format!("(*{name}){path}"),
        }
    }

    /// `node.next`: the type, and the field if that is known. Elements of an array count as one.
    pub fn field(&self) -> String {
        let path = self.part().map(|it| it.path).unwrap_or_default();
        let pieces = path.split('[').enumerate().map(|(at, piece)| match at {
            0 => piece,
            _ => piece.trim_start_matches(|it: char| it.is_ascii_digit()),
        });
        let path = Vec::from_iter(pieces).join("[");
        let mut path = &*path;
        while let Some(inner) = path.strip_prefix("[]") {
            path = inner;
        }
        self.symbols
            .shown_name(format!("{}{path}", self.plain_type_name()))
    }

    /// That of the object, or of its elements.
    pub fn type_name(&self) -> String {
        self.symbols.shown_name(self.plain_type_name().to_owned())
    }

    fn plain_type_name(&self) -> &str {
        match &*self.object.element().name {
            "" => "unnamed",
            name => name,
        }
    }
}

/// What is added to a pointer: `offset`, and any multiple of `spread`.
#[derive(Clone, Copy, Default)]
struct Displacement {
    offset: i64,
    spread: u64,
}

impl Displacement {
    fn plus(self, offset: i64, spread: u64) -> Self {
        Self {
            offset: self.offset.wrapping_add(offset),
            spread: gcd(self.spread, spread),
        }
    }
}

/// One question.
struct Search<'a> {
    code: &'a Addressing,
    steps: Cell<u8>,
}

impl Addressing {
    /// For the access at a stated address.
    pub fn target(&self, address: u64) -> Option<Target> {
        let row = self
            .nest
            .graph
            .row_at(address)
            .filter(|_| self.symbols.has_lines())?;
        let steps = Cell::new(0);
        Search { code: self, steps }.operand(row, 0)
    }
}

impl Search<'_> {
    fn target(
        &self,
        variable: String,
        is_pointer: bool,
        object: Arc<Type>,
        at: Displacement,
    ) -> Option<Target> {
        let size = i64::try_from(object.size).ok()?;
        let holds = u64::try_from(at.offset).is_ok_and(|it| object.holds(it));
        let is_row = at.spread != 0 && at.spread.is_multiple_of(object.size);
        // Beyond a struct may lie the next one, or a larger one around it, as with `container_of`.
        let is_element =
            is_pointer && size > 0 && (is_row || !object.is_record() && (!holds || at.spread != 0));
        let offset = if is_element {
            at.offset.rem_euclid(size)
        } else {
            at.offset
        };
        // Within a row of arrays, the index may move along an array too.
        let is_settled = is_element && (is_row || object.element().size == object.size);
        (is_element || holds).then(|| Target {
            symbols: self.code.symbols.clone(),
            variable,
            is_pointer,
            object,
            offset: offset as u64,
            spread: if is_settled { 0 } else { at.spread },
            is_element,
        })
    }

    fn operand(&self, row: usize, past: i64) -> Option<Target> {
        let effect = self.code.effect(row);
        let sum = effect
            .address
            .filter(|it| it.registers() != 0 || !effect.is_displaced)?;
        self.sum(
            row,
            sum,
            Displacement::default().plus(past, effect.is_displaced.into()),
        )
    }

    fn sum(&self, row: usize, sum: Sum, at: Displacement) -> Option<Target> {
        // An offset that is too large for an instruction comes in a register.
        let (sum, fixed) = match sum
            .index
            .and_then(|(it, scale)| self.constant(row, it)?.checked_mul(scale))
        {
            Some(fixed) => (Sum { index: None, ..sum }, fixed),
            None => (sum, 0),
        };
        let at = at.plus(sum.offset.wrapping_add(fixed), 0);
        let spread = |(register, scale): (Register, i64)| {
            let known = self.divisor(row, Holder::Register(register), 0);
            known.checked_mul(scale.unsigned_abs()).unwrap_or(1)
        };
        let through = |pointer, other: Option<_>| {
            self.pointer(
                row,
                Holder::Register(pointer),
                at.plus(0, other.map_or(0, spread)),
            )
        };
        match (sum.base, sum.index) {
            (None, index) => self.global(row, at.plus(0, index.map_or(0, spread))),
            (Some(base), Some((index, 1))) => {
                through(base, sum.index).or_else(|| through(index, Some((base, 1))))
            }
            (Some(base), index) => through(base, index),
        }
    }

    fn global(&self, row: usize, at: Displacement) -> Option<Target> {
        let symbols = &self.code.symbols;
        let (symbol, object) = symbols.global(self.code.address(row), at.offset as u64)?;
        let inside = at.plus((symbol.start as i64).wrapping_neg(), 0);
        // With an index, a constant further in may stand for a neighbour, as in `a[i - 1]`.
        (at.spread == 0 || (inside.offset as u64) < object.element().size).then_some(())?;
        self.target(symbol.name().into_owned(), false, object, inside)
    }

    fn constant(&self, row: usize, register: Register) -> Option<i64> {
        let definitions = self
            .code
            .definitions(row, Holder::Register(register), None)?;
        match definitions.found[..] {
            [(_, Value::Sum(sum))] if !definitions.is_open && sum.registers() == 0 => {
                Some(sum.offset)
            }
            _ => None,
        }
    }

    /// A number that the value of a holder is a multiple of.
    fn divisor(&self, row: usize, holder: Holder, depth: u8) -> u64 {
        let definitions = self.code.definitions(row, holder, None);
        let Some(definitions) =
            definitions.filter(|it| !it.is_open && depth < 3 && it.found.len() < 4)
        else {
            return 1;
        };
        let one = |(row, value)| match (self.code.copied(row, value), value) {
            (Some((from, added)), _) if from == holder && self.is_step(row, holder) => {
                added.unsigned_abs()
            }
            (
                _,
                Value::Sum(Sum {
                    base,
                    index,
                    offset,
                }),
            ) => {
                let terms = match (base, index) {
                    (Some(base), Some((index, scale))) if base == index => {
                        [Some((base, scale.wrapping_add(1))), None]
                    }
                    _ => [base.map(|it| (it, 1)), index],
                };
                terms
                    .into_iter()
                    .flatten()
                    .fold(offset.unsigned_abs(), |all, (register, scale)| {
                        let known = self.divisor(row, Holder::Register(register), depth + 1);
                        gcd(all, known.checked_mul(scale.unsigned_abs()).unwrap_or(1))
                    })
            }
            _ => 1,
        };
        definitions.found.into_iter().map(one).fold(0, gcd)
    }

    /// Whether a row adds to what it wrote on the trip before.
    fn is_step(&self, row: usize, holder: Holder) -> bool {
        let before = self.code.definitions(row, holder, None);
        before.is_some_and(|it| it.found.iter().any(|it| it.0 == row))
    }

    /// What lies at the value that a holder has before a row, plus `at`.
    fn pointer(&self, row: usize, holder: Holder, at: Displacement) -> Option<Target> {
        self.steps
            .set(Some(self.steps.get() + 1).filter(|&it| it < MOST_STEPS)?);
        if let Holder::Register(register) = holder
            && let Some(named) = self.named(row, register, at)
        {
            return Some(named);
        }
        let definitions = self.code.definitions(row, holder, None)?;
        let (mut at, mut sources) = (at, Vec::new());
        for (row, value) in definitions.found {
            match self.code.copied(row, value) {
                Some((from, step)) if from == holder && self.is_step(row, holder) => {
                    at = at.plus(0, step.unsigned_abs());
                }
                _ => sources.push((row, value)),
            }
        }
        // With a step as the only definition, the pointer has been moved already.
        if let (true, false, 1..) = (sources.is_empty(), definitions.is_open, at.spread) {
            let step = self.code.definitions(row, holder, None)?.found.first()?.0;
            return self.pointer(step, holder, at);
        }
        let entry = definitions.is_open.then(|| match holder {
            Holder::Register(register) if row > 0 => self.named(0, register, at),
            _ => None,
        });
        let each = sources
            .into_iter()
            .map(|(row, value)| self.value(row, value, at));
        let mut each = entry.into_iter().chain(each);
        let first = each.next()??;
        let agrees = |other: Option<Target>| {
            other.is_some_and(|it| {
                (&it.object.name, it.offset) == (&first.object.name, first.offset)
            })
        };
        each.all(agrees).then_some(first)
    }

    fn value(&self, row: usize, value: Value, at: Displacement) -> Option<Target> {
        match value {
            Value::Sum(sum) => self.sum(row, sum, at),
            Value::Loaded(past, 0) => {
                let typed = self.operand(row, past).and_then(|holder| {
                    let object = self.code.symbols.type_of(holder.part()?.pointee?)?;
                    self.target(holder.plain_expression(), true, object, at)
                });
                typed.or_else(|| self.pointer(row, self.code.slot(row, past)?, at))
            }
            _ => None,
        }
    }

    /// By the variables that DWARF ties to a register. A struct says more than a `char *` to the same place.
    fn named(&self, row: usize, register: Register, at: Displacement) -> Option<Target> {
        let (address, symbols) = (self.code.address(row), &self.code.symbols);
        let frame = std::cell::LazyCell::new(|| symbols.frame_address(address));
        let each = self.code.locals().iter().filter_map(|local| {
            let (is_pointer, offset) =
                match local.locations.iter().find(|it| it.0.contains(&address))?.1 {
                    Location::Value(own, offset) if own == register => (true, offset),
                    Location::At(own, offset) if own == register => (false, offset),
                    Location::InFrame(offset) => {
                        let (_, base) = frame.filter(|it| it.0 == register)?;
                        (false, base.wrapping_add(offset))
                    }
                    _ => return None,
                };
            let mut object = symbols.type_of(local.of)?;
            if is_pointer {
                object = symbols.type_of(object.pointee()?)?;
            }
            self.target(
                local.name.clone(),
                is_pointer,
                object,
                at.plus(offset.wrapping_neg(), 0),
            )
        });
        each.rev()
            .max_by_key(|it| (it.object.element().is_record(), it.object.size))
    }
}
