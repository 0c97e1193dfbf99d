//! The innermost loop of each instruction. Functions are disassembled when a view first asks for it.

use rustc_hash::FxHashMap;

use super::Code;
use super::instruction::Function;
use super::labels::Labels;
use super::loops::Nest;

/// What code outside any known loop is listed as.
pub const NO_LOOP: &str = "[no loop]";

impl Code {
    pub fn loops(&self) -> &Labels {
        self.loops.get_or_init(|| {
            let mut members = vec![Vec::new(); self.functions.len()];
            let has_code =
                |function: &Function| function.symbol.as_ref().is_some_and(|it| it.0.has_code());
            for (instruction, id) in self.instructions.iter().zip(0u32..) {
                if has_code(self.function(instruction)) {
                    members[instruction.function as usize].push(id);
                }
            }
            let mut labels = Labels {
                names: vec![NO_LOOP.into()],
                of_instruction: vec![0; self.instructions.len()],
                examples: vec![0],
                spread: vec![true],
            };
            for (function, ids) in self
                .functions
                .iter()
                .zip(members)
                .filter(|it| !it.1.is_empty())
            {
                let Some(nest) = Nest::in_outline(function) else {
                    continue;
                };
                let mut by_header = FxHashMap::default();
                for id in ids {
                    let address = self.stated_address(&self.instructions[id as usize]);
                    if let Some(around) = address.and_then(|it| nest.loop_at(it)) {
                        labels.of_instruction[id as usize] =
                            *by_header.entry(around.header).or_insert_with(|| {
                                labels.names.push(nest.name(function, around).into());
                                labels.examples.push(id);
                                labels.spread.push(false);
                                labels.names.len() as u32 - 1
                            });
                    }
                }
            }
            labels
        })
    }
}
