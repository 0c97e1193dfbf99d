//! The effect of an A64 instruction, read from its text.

use super::effect::{Effect, Register, RegisterSet, Sum, Value};
use super::{Flow, Instruction};

/// Their first operand is a register that they only read.
const READERS: [&str; 12] = [
    "cmp", "cmn", "tst", "ccmp", "ccmn", "ctermeq", "ctermne", "rmif", "setf8", "setf16", "wfet",
    "wfit",
];
const ATOMICS: [&str; 9] = [
    "ldadd", "ldclr", "ldeor", "ldset", "ldsmax", "ldsmin", "ldumax", "ldumin", "swp",
];

fn register(operand: &str) -> Option<Register> {
    match operand {
        "sp" | "wsp" => Some(31),
        _ => operand
            .strip_prefix(['x', 'w'])?
            .parse()
            .ok()
            .filter(|&it| it < 31),
    }
}

fn immediate(operand: &str) -> Option<i64> {
    if matches!(operand, "xzr" | "wzr") {
        return Some(0);
    }
    number(operand.strip_prefix('#')?.split(' ').next()?)
}

fn number(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|it| it as i64),
        None => text.parse().ok(),
    }
}

fn registers(operands: &[&str]) -> RegisterSet {
    let each = operands.iter().filter_map(|it| register(it));
    each.fold(0, |all, it| all | 1 << it)
}

/// The factor of `lsl #3` or `sxtw #2`. `None` for a shift to the right.
fn scale(modifier: Option<&&str>) -> Option<i64> {
    let Some(modifier) = modifier else {
        return Some(1);
    };
    let (kind, amount) = modifier.split_once(' ').unwrap_or((modifier, "#0"));
    matches!(kind, "lsl" | "sxtw" | "uxtw" | "sxtx" | "uxtx").then_some(())?;
    1_i64.checked_shl(immediate(amount)?.try_into().ok()?)
}

/// A register or a constant.
fn term(operand: &str) -> Option<Sum> {
    (register(operand).map(|it| Sum::plus(it, 0))).or_else(|| immediate(operand).map(Sum::constant))
}

/// `x1, #8`, or `x1, w2, sxtw #2`. All but the first operand count `sign` times.
fn sum(operands: &[&str], sign: i64) -> Option<Sum> {
    let first = term(operands.first()?)?;
    let Some(second) = operands.get(1) else {
        return Some(first);
    };
    let factor = scale(operands.get(2))?.wrapping_mul(sign);
    Some(match register(second) {
        Some(index) => Sum {
            index: Some((index, factor)),
            ..first
        },
        None => Sum {
            offset: immediate(second)?.wrapping_mul(factor),
            ..first
        },
    })
}

pub(super) fn effect(instruction: &Instruction) -> Effect {
    let (mnemonic, operands) = instruction
        .text
        .split_once(' ')
        .unwrap_or((&instruction.text, ""));
    // The bracket of a lane's number follows no blank.
    let memory = operands
        .split_once(" [")
        .or(operands.strip_prefix('[').map(|it| ("", it)));
    let operands = Vec::from_iter(memory.map_or(operands, |it| it.0).split(',').map(str::trim));
    let mut effect = Effect::default();
    match (instruction.flow, memory) {
        (Flow::Call, _) => return Effect::call((0..=18).chain([30])),
        (Flow::Next, Some((_, address))) => {
            transfer(mnemonic, &operands, &mut effect);
            addressing(address, &mut effect);
        }
        (Flow::Next, None) if mnemonic.starts_with("ldr") => {
            transfer(mnemonic, &operands, &mut effect);
            effect.address = instruction.target.map(|it| Sum::constant(it as i64));
        }
        (Flow::Next, None) if mnemonic == ".inst" => return Effect::call(0..29),
        (Flow::Next, None) if !READERS.contains(&mnemonic) => {
            let value = || computed(mnemonic, &operands);
            effect
                .writes
                .extend(register(operands[0]).map(|it| (it, value())));
        }
        _ => {}
    }
    effect
}

/// `text` follows the opening bracket.
fn addressing(text: &str, effect: &mut Effect) {
    let (inside, after) = text.split_once(']').unwrap_or((text, ""));
    let mut parts = Vec::from_iter(inside.split(", "));
    effect.is_gather = parts.iter().any(|it| it.starts_with('z'));
    effect.is_displaced = effect.is_gather || parts.last() == Some(&"mul vl");
    if effect.is_displaced {
        parts.truncate(1);
    }
    effect.address = Some(sum(&parts, 1).unwrap_or_default());
    let moved = match after.strip_prefix(", ") {
        Some(step) => sum(&[parts[0], step], 1),
        None => effect.address.filter(|_| after == "!"),
    };
    effect
        .writes
        .extend(register(parts[0]).zip(moved.map(Value::Sum)));
}

/// What a load, store or atomic does with the registers before its address.
fn transfer(mnemonic: &str, operands: &[&str], effect: &mut Effect) {
    let width = if operands[0].starts_with('x') && mnemonic != "ldpsw" {
        8
    } else {
        4
    };
    let each = operands
        .iter()
        .filter(|it| !it.is_empty())
        .zip((0..).step_by(width));
    let (first, second) = (
        register(operands[0]),
        operands.get(1).and_then(|it| register(it)),
    );
    if ATOMICS.iter().any(|it| mnemonic.starts_with(it)) {
        effect
            .writes
            .extend(second.map(|it| (it, Value::Loaded(0, 0))));
    } else if mnemonic.starts_with("cas") {
        effect
            .writes
            .extend(first.map(|it| (it, Value::Loaded(0, 0))));
    } else if mnemonic.starts_with("stx") || mnemonic.starts_with("stlx") {
        effect.writes.extend(first.map(|it| (it, Value::Unknown)));
    } else if mnemonic.starts_with("ld") {
        let loaded = each.filter_map(|(it, at)| Some((register(it)?, Value::Loaded(at, 0))));
        effect.writes.extend(loaded);
    } else if mnemonic.starts_with("st") {
        let is_plain = matches!(mnemonic, "str" | "stur" | "stp" | "stlr");
        let value = |it| {
            term(it)
                .filter(|_| is_plain)
                .map_or(Value::Unknown, Value::Sum)
        };
        effect.stores.extend(each.map(|(it, at)| (at, value(it))));
    }
}

/// The value of the first operand.
fn computed(mnemonic: &str, operands: &[&str]) -> Value {
    let sources = &operands[1..];
    let shifted = || {
        let factor = 1_i64.checked_shl(immediate(sources.get(1)?)?.try_into().ok()?)?;
        Some(Sum::times(register(sources[0])?, factor))
    };
    let exact = match mnemonic {
        "mov" | "sxtw" | "add" | "adds" => sum(sources, 1),
        "sub" | "subs" => sum(sources, -1),
        "adr" | "adrp" => sources.first().and_then(|it| number(it)).map(Sum::constant),
        "lsl" | "sbfiz" | "ubfiz" => shifted(),
        _ => None,
    };
    let counts = ["inc", "dec", "uqinc", "sqinc", "uqdec", "sqdec"];
    match (exact, mnemonic) {
        (Some(sum), _) => Value::Sum(sum),
        (
            _,
            "mul" | "madd" | "msub" | "smull" | "umull" | "smaddl" | "umaddl" | "addvl" | "neg",
        ) => Value::Linear(registers(sources)),
        _ if counts.iter().any(|it| mnemonic.starts_with(it)) => Value::Linear(registers(operands)),
        (_, "movk" | "bfi" | "bfxil") => Value::Other(registers(operands), false),
        (_, "cntb" | "cnth" | "cntw" | "cntd" | "rdvl") => Value::Linear(0),
        // Its sources are flags, vectors or system registers.
        _ if registers(sources) == 0 => Value::Unknown,
        _ => Value::Other(registers(sources), false),
    }
}
