//! x86 in AT&T syntax, as `perf annotate` shows it.

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Mnemonic, OpKind, Register};

use super::{Flow, Instruction};

pub(super) fn instructions(
    bitness: u32,
    code: &[u8],
    start: u64,
    is_whole: bool,
) -> impl Iterator<Item = Instruction> {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_small_hex_numbers_in_decimal(false);
    options.set_rip_relative_addresses(true);

    options.set_signed_immediate_operands(false);
    Decoder::with_ip(bitness, code, start, DecoderOptions::NONE)
        .into_iter()
        .map(move |decoded| {
            // Without an index, the option would leave a stray comma.
            let has_index = decoded.memory_index() != Register::None;
            formatter.options_mut().set_always_show_scale(has_index);
            let direct = matches!(
                decoded.op0_kind(),
                OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64
            );
            let flow = match decoded.mnemonic() {
                Mnemonic::Jmp => Flow::Jump,
                Mnemonic::Call => Flow::Call,
                Mnemonic::Ret | Mnemonic::Retf | Mnemonic::Iretd | Mnemonic::Iretq => Flow::Return,
                _ if direct => Flow::Conditional,
                _ => Flow::Next,
            };
            let mut text = String::new();
            let may_end_or_pad = matches!(
                decoded.mnemonic(),
                Mnemonic::Nop | Mnemonic::Int3 | Mnemonic::Ud2 | Mnemonic::Hlt
            );
            if is_whole || flow != Flow::Next || may_end_or_pad {
                formatter.format(&decoded, &mut text);
            }
            let target = if direct {
                Some(decoded.near_branch_target())
            } else {
                decoded
                    .is_ip_rel_memory_operand()
                    .then(|| decoded.ip_rel_memory_address())
            };
            Instruction {
                address: decoded.ip(),
                size: decoded.len() as u8,
                text,
                flow,
                target,
                element_bits: None,
                access_bytes: None,
            }
        })
}
