//! What the binary tells about one load or store.

use model::{Addressing, Target, Walk};

use crate::cache::Cached;
use crate::samples::selected::Samples;

struct OfFunction(Option<Addressing>);

impl Cached for OfFunction {
    fn heap_size(&self) -> usize {
        self.0.as_ref().map_or(0, Addressing::heap_size)
    }
}

fn ask<T>(
    samples: &Samples,
    instruction: usize,
    question: fn(&Addressing, u64) -> Option<T>,
) -> Option<T> {
    let (code, instruction) = (&samples.code, &samples.code.instructions[instruction]);
    let function = samples.derived(instruction.function, || {
        OfFunction(Addressing::of(code.function(instruction)))
    });
    question(function.0.as_ref()?, code.stated_address(instruction)?)
}

/// How the code moves an instruction's address.
pub fn walk(samples: &Samples, instruction: usize) -> Option<Walk> {
    ask(samples, instruction, Addressing::walk)
}

/// What an instruction accesses, by DWARF.
pub fn target(samples: &Samples, instruction: usize) -> Option<Target> {
    ask(samples, instruction, Addressing::target)
}
