//! Applies one row of an unwind table. This is for the rows that framehop would replace with a guess:
//! those of functions that sign their return address or realign their stack. It also serves a stack's innermost frame.

use addr2line::gimli::{
    CfaRule, Encoding, EndianSlice, EvaluationResult, Expression, Format, LittleEndian, Location,
    RegisterRule, UnwindExpression, Value,
};

use super::registers::{End, Registers, Stack};
use crate::elf::Arch;

/// How to get from one instruction to the caller's frame. A register without a rule is unchanged.
#[derive(Clone)]
pub(super) struct Row {
    pub cfa: CfaRule<usize>,
    pub return_address: Option<RegisterRule<usize>>,
    pub fp: Option<RegisterRule<usize>>,
}

impl Row {
    pub fn keeps_link_register(&self) -> bool {
        matches!(self.return_address, None | Some(RegisterRule::SameValue))
    }

    /// `section` holds the row's expressions.
    pub fn apply(&self, section: &[u8], now: &Registers, stack: Stack) -> Result<Registers, End> {
        let value = |register| now.by_dwarf_number(register).ok_or(End::BadTables);
        let cfa = match self.cfa {
            CfaRule::RegisterAndOffset { register, offset } => {
                value(register)?.wrapping_add_signed(offset)
            }
            CfaRule::Expression(code) => evaluate(section, code, None, now, stack)?,
        };
        let restore = |rule: &Option<RegisterRule<usize>>, same: Result<u64, End>| {
            let place = match *rule {
                None | Some(RegisterRule::SameValue | RegisterRule::Undefined) => return same,
                Some(RegisterRule::Register(other)) => return value(other),
                Some(RegisterRule::Offset(offset)) => cfa.wrapping_add_signed(offset),
                Some(RegisterRule::Expression(code)) => {
                    evaluate(section, code, Some(cfa), now, stack)?
                }
                Some(_) => return Err(End::BadTables),
            };
            // An epilogue has already popped what lies below the stack pointer.
            if place < now.sp {
                same
            } else {
                stack.read(place, 0)
            }
        };
        let link = (now.arch == Arch::Aarch64 && now.lr != 0).then_some(now.lr);
        Ok(Registers {
            pc: restore(&self.return_address, link.ok_or(End::BadTables))?,
            fp: restore(&self.fp, Ok(now.fp))?,
            sp: cfa,
            ..*now
        })
    }
}

fn evaluate(
    section: &[u8],
    code: UnwindExpression<usize>,
    cfa: Option<u64>,
    now: &Registers,
    stack: Stack,
) -> Result<u64, End> {
    let code = section
        .get(code.offset..)
        .and_then(|rest| rest.get(..code.length));
    let encoding = Encoding {
        address_size: 8,
        format: Format::Dwarf32,
        version: 4,
    };
    let mut machine = Expression(EndianSlice::new(code.ok_or(End::BadTables)?, LittleEndian))
        .evaluation(encoding);
    machine.set_max_iterations(64);
    cfa.into_iter()
        .for_each(|cfa| machine.set_initial_value(cfa));
    let mut state = machine.evaluate();
    loop {
        state = match state {
            Ok(EvaluationResult::RequiresRegister { register, .. }) => {
                let value = now.by_dwarf_number(register).ok_or(End::BadTables)?;
                machine.resume_with_register(Value::Generic(value))
            }
            Ok(EvaluationResult::RequiresMemory {
                address, size: 8, ..
            }) => machine.resume_with_memory(Value::Generic(stack.read(address, 0)?)),
            Ok(EvaluationResult::Complete) => {
                return match machine.as_result().last().map(|piece| &piece.location) {
                    Some(Location::Address { address }) => Ok(*address),
                    _ => Err(End::BadTables),
                };
            }
            _ => return Err(End::BadTables),
        };
    }
}
