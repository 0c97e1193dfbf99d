//! What a loop's instructions do, read from their assembly.

use symbols::{Flow, Instruction};

use super::assembly::{mnemonic, operands, register};

/// The widest registers that some code computes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arithmetic {
    Scalar,
    Neon,
    Sve,
    Sse,
    Avx,
    Avx512,
}

impl Arithmetic {
    pub fn of<'a>(body: impl Iterator<Item = &'a Instruction>) -> Self {
        body.map(Self::of_one).max().unwrap_or(Self::Scalar)
    }

    /// Scalar code also uses vector registers, whole, to copy a number and to change its sign.
    fn of_one(instruction: &Instruction) -> Self {
        let (name, text) = (mnemonic(instruction), &instruction.text);
        let has = |bank| operands(instruction).any(|it| register(it, &[bank]).is_some());
        let is_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let is_copy = is_any(&["mov"]) && !text.contains('(');
        let is_packed = || {
            let is_whole = name.trim_start_matches('v').starts_with('p')
                || ["ps", "pd"].iter().any(|end| name.ends_with(end))
                || is_any(&["movdq"]);
            is_whole && !is_any(&["xor", "and", "orp"])
        };
        match () {
            _ if is_copy => Self::Scalar,
            _ if has('z') => Self::Sve,
            _ if has('q') || has('v') && !is_any(&["bit", "bif", "bsl"]) => Self::Neon,
            _ if text.contains("%zmm") => Self::Avx512,
            _ if text.contains("%ymm") => Self::Avx,
            _ if text.contains("%xmm") && is_packed() => Self::Sse,
            _ => Self::Scalar,
        }
    }

    pub fn name(self) -> &'static str {
        ["scalar", "NEON", "SVE", "SSE", "AVX", "AVX-512"][self as usize]
    }
}

/// What set an SVE predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Governor {
    /// A `while`, which counts a loop.
    Counter,
    /// A comparison of data.
    Condition,
}

/// The predicate register that says which of an instruction's lanes are on.
pub fn governing(instruction: &Instruction) -> Option<u8> {
    let mut bare = operands(instruction).skip(1).filter(|it| !it.contains('.'));
    bare.find_map(|it| register(it, &['p']))
}

/// The predicate register that an instruction writes.
pub fn predicate_set(instruction: &Instruction) -> Option<u8> {
    register(operands(instruction).next()?, &['p'])
        .filter(|_| !matches!(mnemonic(instruction), "ptest" | "str"))
}

/// What set an instruction's predicate. `earlier` has those that ran before it, the latest first.
pub(super) fn governor<'a>(
    of: &Instruction,
    earlier: impl Iterator<Item = &'a Instruction>,
) -> Option<Governor> {
    let mut wanted = governing(of)?;
    for it in earlier {
        match mnemonic(it) {
            _ if predicate_set(it) != Some(wanted) => {}
            "mov" => wanted = register(operands(it).last()?, &['p'])?,
            name if name.starts_with("while") => return Some(Governor::Counter),
            name if name.contains("cm") || name.starts_with("fac") => {
                return Some(Governor::Condition);
            }
            _ => return None,
        }
    }
    None
}

/// The size of the narrowest element that an A64 loop loads as it steps through memory. `None` if it steps through
/// none, or if it calls, synchronises or follows the pointers that it loads.
pub fn streamed_bytes<'a>(body: impl Iterator<Item = &'a Instruction> + Clone) -> Option<u8> {
    let general = |operand: &str| register(operand, &['x', 'w']).map_or(0, |it| 1u64 << (it % 64));
    let is_load = |it: &&Instruction| mnemonic(it).starts_with("ld");
    let before_address = |it| operands(it).take_while(|it| !it.starts_with('['));
    let address = |it| operands(it).skip_while(|it| !it.starts_with('['));
    let (mut stepped, mut loaded) = (0, 0);
    for it in body.clone() {
        let name = mnemonic(it);
        let synchronises = ["lda", "ldx", "stl", "stx", "cas", "swp", "dmb"];
        if it.flow == Flow::Call || synchronises.iter().any(|it| name.starts_with(it)) {
            return None;
        }
        if is_load(&it) {
            loaded = before_address(it).fold(loaded, |all, it| all | general(it));
        }
        if it.text.ends_with("]!") || it.text.contains("], ") {
            stepped |= address(it).next().map_or(0, general);
        } else if matches!(name, "add" | "sub" | "adds" | "subs") {
            stepped |= operands(it)
                .take(2)
                .fold(u64::MAX, |all, it| all & general(it));
        }
    }
    let base = |it| address(it).next().map_or(0, general);
    let loads = body.filter(is_load);
    if loads.clone().any(|it| base(it) & loaded != 0) {
        return None;
    }
    let steps = |it: &&'a Instruction| address(it).any(|it| general(it) & stepped != 0);
    let bytes = |it: &Instruction| Some(it.access_bytes? / registers_loaded(it));
    loads.filter(steps).filter_map(bytes).min()
}

fn registers_loaded(load: &Instruction) -> u8 {
    1 + u8::from(mnemonic(load).starts_with("ldp"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(lines: &str) -> Vec<Instruction> {
        let one = |text: &str| Instruction {
            address: 0,
            size: 4,
            text: text.to_owned(),
            flow: Flow::Next,
            target: None,
            element_bits: None,
            access_bytes: Some(4),
        };
        lines.split("; ").map(one).collect()
    }

    #[test]
    fn only_work_on_several_lanes_is_vector_arithmetic() {
        for (lines, expected) in [
            ("mov v0.16b, v1.16b; fadd d0, d0, d1", "scalar"),
            ("ldr q0, [x0]; fadd v0.4s, v0.4s, v1.4s", "NEON"),
            ("ld1w {z0.s}, p0/z, [x0]", "SVE"),
            (
                "pxor %xmm0,%xmm0; movaps %xmm0,%xmm1; addsd (%rax),%xmm0",
                "scalar",
            ),
            ("paddd %xmm1,%xmm0", "SSE"),
            ("vaddps %ymm1,%ymm0,%ymm0", "AVX"),
        ] {
            assert_eq!(
                Arithmetic::of(code(lines).iter()).name(),
                expected,
                "{lines}"
            );
        }
    }

    #[test]
    fn a_stream_steps_through_memory() {
        for (lines, expected) in [
            ("ldr w1, [x0], #4", Some(4)),
            ("ldr s1, [x0, x3, lsl #2]; add x3, x3, #0x1", Some(4)),
            ("ldr w1, [x0]; add x3, x3, #0x1", None),
            ("ldr w1, [x0], #4; ldr x2, [x2]", None),
            ("ldr w1, [x0], #4; ldaxr w2, [x5]", None),
        ] {
            assert_eq!(streamed_bytes(code(lines).iter()), expected, "{lines}");
        }
    }
}
