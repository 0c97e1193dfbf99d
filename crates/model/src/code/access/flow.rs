//! Where the values in a function's registers come from.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use symbols::{Effect, Local, Module, Register, RegisterSet, Sum, Value};

use crate::code::instruction::Function;
use crate::code::loops::{Loop, Nest};

/// A search for definitions gives up after so many instructions.
const LONGEST_SEARCH: usize = 1024;
/// A frame pointer is set up within so many instructions of the start.
const LONGEST_PROLOGUE: usize = 12;

/// What can hold a value. Unoptimized code keeps its variables on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Holder {
    Register(Register),
    Slot(Register, i64),
}

/// The instructions that may have written a holder last.
pub(super) struct Definitions {
    /// Each row with what it wrote.
    pub found: Vec<(usize, Value)>,
    /// Whether the value may also come from outside the code that was searched.
    pub is_open: bool,
}

/// One function. Its instructions are known by their rows in the nest's graph.
pub struct Addressing {
    pub(super) symbols: Arc<Module>,
    pub(super) nest: Nest,
    effects: Vec<OnceCell<Effect>>,
    /// Those that point into its frame.
    frame_registers: RegisterSet,
    locals: OnceCell<Vec<Local>>,
}

impl Addressing {
    /// `None` unless its code is at hand, and is for AArch64 or x86-64.
    pub fn of(function: &Function) -> Option<Self> {
        let symbols = function.symbol.as_ref()?.0.clone();
        let ([sp, fp], nest) = (
            symbols.arch()?.stack_registers()?,
            Nest::in_outline(function)?,
        );
        let len = Some(nest.graph.instructions.len()).filter(|&it| it > 0)?;
        let mut all = Self {
            symbols,
            nest,
            effects: vec![OnceCell::new(); len],
            frame_registers: 1 << sp,
            locals: OnceCell::new(),
        };
        let sets_frame = |row: usize| matches!(all.written(row, Holder::Register(fp)), Some(Value::Sum(sum)) if sum.registers() == 1 << sp);
        all.frame_registers |=
            RegisterSet::from((0..len.min(LONGEST_PROLOGUE)).any(sets_frame)) << fp;
        Some(all)
    }

    /// About how many bytes it takes.
    pub fn heap_size(&self) -> usize {
        2 * (size_of_val(&*self.effects) + size_of_val(&*self.nest.graph.instructions))
    }

    pub(super) fn address(&self, row: usize) -> u64 {
        self.nest.graph.instructions[row].address
    }

    pub(super) fn effect(&self, row: usize) -> &Effect {
        self.effects[row].get_or_init(|| self.symbols.effect(self.address(row)).unwrap_or_default())
    }

    pub(super) fn locals(&self) -> &[Local] {
        self.locals
            .get_or_init(|| self.symbols.locals(self.address(0)))
    }

    /// The slot of the frame that lies so many bytes past an instruction's address.
    pub(super) fn slot(&self, row: usize, past: i64) -> Option<Holder> {
        let effect = self.effect(row);
        match effect.address.filter(|_| !effect.is_displaced)? {
            Sum {
                base: Some(base),
                index: None,
                offset,
            } if self.frame_registers >> base & 1 == 1 => {
                Some(Holder::Slot(base, offset.wrapping_add(past)))
            }
            _ => None,
        }
    }

    fn written(&self, row: usize, holder: Holder) -> Option<Value> {
        let effect = self.effect(row);
        match holder {
            Holder::Register(own) => effect.writes.iter().find(|it| it.0 == own).map(|it| it.1),
            _ => (effect
                .stores
                .iter()
                .find(|it| self.slot(row, it.0) == Some(holder)))
            .map(|it| it.1),
        }
    }

    /// Those that reach a row, from within a loop or else from the whole function. `None` if they lie too far away.
    pub(super) fn definitions(
        &self,
        row: usize,
        holder: Holder,
        within: Option<&Loop>,
    ) -> Option<Definitions> {
        let graph = &self.nest.graph;
        let block = graph.block_of(row);
        let (mut open, mut seen) = (vec![(block, row)], FxHashSet::default());
        let (mut found, mut is_open, mut searched) = (Vec::new(), false, 0);
        while let Some((block, end)) = open.pop() {
            let mut rows = (graph.blocks[block].start..end)
                .rev()
                .inspect(|_| searched += 1);
            let last = rows.find_map(|row| Some((row, self.written(row, holder)?)));
            (searched < LONGEST_SEARCH).then_some(())?;
            if let Some(last) = last {
                found.extend((!found.contains(&last)).then_some(last));
                continue;
            }
            is_open |= block == 0 || graph.incoming[block].is_empty();
            for source in graph.sources(block) {
                match within.is_none_or(|it| it.holds(source)) {
                    true if seen.insert(source) => open.push((source, graph.blocks[source].end)),
                    is_inside => is_open |= !is_inside,
                }
            }
        }
        Some(Definitions { found, is_open })
    }

    /// The holder whose value plus a constant is what a row wrote, if that is all.
    pub(super) fn copied(&self, row: usize, value: Value) -> Option<(Holder, i64)> {
        match value {
            Value::Sum(Sum {
                base,
                index: None,
                offset,
            }) => Some((Holder::Register(base?), offset)),
            Value::Loaded(past, added) => Some((self.slot(row, past)?, added)),
            _ => None,
        }
    }
}

/// Each register of a set.
pub(super) fn holders(set: RegisterSet) -> impl Iterator<Item = Holder> {
    (0..32)
        .filter(move |it| set >> it & 1 == 1)
        .map(Holder::Register)
}
