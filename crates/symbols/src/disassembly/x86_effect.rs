//! The effect of an x86-64 instruction.

use iced_x86::{
    Decoder, DecoderOptions, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register as Named,
};

use super::effect::{Effect, Register, Sum, Value};

/// DWARF's number for each register, in the order of the encoding.
const NUMBERS: [Register; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

fn number(register: Named) -> Option<Register> {
    register
        .is_gpr()
        .then(|| NUMBERS[register.full_register().number()])
}

fn is_written(access: OpAccess) -> bool {
    !matches!(
        access,
        OpAccess::None | OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess
    )
}

fn address(decoded: &Instruction) -> Sum {
    let index = number(decoded.memory_index());
    Sum {
        base: number(decoded.memory_base()),
        index: index.map(|it| (it, decoded.memory_index_scale().into())),
        offset: decoded.memory_displacement64() as i64,
    }
}

/// The value of the first operand, if it is a simple one.
fn simple(decoded: &Instruction) -> Option<Value> {
    let register = |operand| number(decoded.op_register(operand));
    let is_memory = |operand| decoded.op_kind(operand) == OpKind::Memory;
    let last = decoded.op_count().checked_sub(1)?;
    let constant = decoded.try_immediate(last).ok().map(|it| it as i64);
    let added = |sign: i64, constant: Option<i64>| {
        let constant = constant.map(|it| it.wrapping_mul(sign));
        Some(match (register(0), constant) {
            (Some(own), Some(constant)) => Value::Sum(Sum::plus(own, constant)),
            (Some(own), None) => Value::Sum(Sum {
                base: Some(own),
                ..Sum::times(register(1)?, sign)
            }),
            (None, Some(constant)) => Value::Loaded(0, constant),
            (None, None) => Value::Accumulated(register(1)?),
        })
    };
    Some(Value::Sum(match decoded.mnemonic() {
        Mnemonic::Mov | Mnemonic::Movsxd | Mnemonic::Movzx | Mnemonic::Movsx if is_memory(1) => {
            return Some(Value::Loaded(0, 0));
        }
        Mnemonic::Mov | Mnemonic::Movsxd => {
            (register(1).map(|it| Sum::plus(it, 0))).or(constant.map(Sum::constant))?
        }
        Mnemonic::Lea => address(decoded),
        Mnemonic::Add => return added(1, constant),
        Mnemonic::Sub => return added(-1, constant),
        Mnemonic::Inc => return added(1, Some(1)),
        Mnemonic::Dec => return added(-1, Some(1)),
        Mnemonic::Shl => Sum::times(register(0)?, 1_i64.checked_shl(constant? as u32)?),
        Mnemonic::Imul if last == 2 => Sum::times(register(1)?, constant?),
        Mnemonic::Imul if last == 1 => {
            return Some(Value::Linear(1 << register(0)? | 1 << register(1)?));
        }
        Mnemonic::Xor if register(0).is_some() && register(0) == register(1) => Sum::default(),
        _ => return None,
    }))
}

pub(super) fn effect(code: &[u8], start: u64) -> Effect {
    let decoded = Decoder::with_ip(64, code, start, DecoderOptions::NONE).decode();
    match decoded.mnemonic() {
        Mnemonic::INVALID => return Effect::call(0..16),
        Mnemonic::Cdqe => return Effect::default(),
        _ => {}
    }
    let mut effect = match decoded.mnemonic() {
        Mnemonic::Call | Mnemonic::Syscall => {
            Effect::call([0, 1, 2, 4, 5, 8, 9, 10, 11].into_iter())
        }
        _ => Effect::default(),
    };
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(&decoded);
    let operand = (0..decoded.op_count())
        .find(|&it| decoded.op_kind(it) == OpKind::Memory)
        .filter(|&it| !matches!(info.op_access(it), OpAccess::None | OpAccess::NoMemAccess));
    if operand.is_some() {
        effect.address = Some(address(&decoded));
        effect.is_gather = decoded.is_vsib();
        // A segment's base makes an address the thread's own.
        effect.is_displaced =
            effect.is_gather || matches!(decoded.memory_segment(), Named::FS | Named::GS);
    }
    if !effect.writes.is_empty() {
        return effect;
    }
    let used = || {
        info.used_registers()
            .iter()
            .filter_map(|it| Some((number(it.register())?, it.access())))
    };
    let reads = used()
        .filter(|it| it.1 != OpAccess::Write)
        .fold(0, |all, it| all | 1 << it.0);
    let other = match (reads, operand) {
        (0, None) => Value::Unknown,
        _ if decoded.mnemonic() == Mnemonic::Pop => Value::Unknown,
        _ => Value::Other(reads, operand.is_some()),
    };
    let first = simple(&decoded).unwrap_or(other);
    for (register, _) in used().filter(|it| is_written(it.1)) {
        let is_first = number(decoded.op0_register()) == Some(register);
        effect
            .writes
            .push((register, if is_first { first } else { other }));
    }
    if let Some(operand) = operand.filter(|&it| is_written(info.op_access(it))) {
        effect
            .stores
            .push((0, if operand == 0 { first } else { other }));
    }
    effect
}
