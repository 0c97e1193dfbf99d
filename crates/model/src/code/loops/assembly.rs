//! The parts of an instruction's text.

use symbols::{Flow, Instruction};

pub(super) fn mnemonic(instruction: &Instruction) -> &str {
    instruction.text.split(' ').next().unwrap_or_default()
}

/// Commas divide an address too: `[x0, x1]` is `[x0` and `x1]`.
pub(super) fn operands(instruction: &Instruction) -> impl Iterator<Item = &str> {
    let words = instruction.text.split([' ', ',', '{', '}']).skip(1);
    words.filter(|it| !it.is_empty())
}

/// The number of an A64 register such as `p3/z`, if it is of one of these banks.
pub(super) fn register(operand: &str, banks: &[char]) -> Option<u8> {
    let number = operand.trim_start_matches('[').strip_prefix(banks)?;
    number.split(['/', '.', ']']).next()?.parse().ok()
}

/// What compilers put before code to align it.
pub(super) fn is_padding(instruction: &Instruction) -> bool {
    let text = &instruction.text;
    text.contains("nop") || text == "xchg %ax,%ax" || is_trap(instruction)
}

pub(super) fn is_trap(instruction: &Instruction) -> bool {
    matches!(mnemonic(instruction), "ud2" | "int3" | "brk" | "udf")
}

pub(super) fn is_indirect_jump(instruction: &Instruction) -> bool {
    instruction.flow == Flow::Jump && instruction.target.is_none()
}
