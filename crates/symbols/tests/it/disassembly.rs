//! Text compared with objdump's. `WORDS=N` sets how many random encodings are tried.

use std::collections::BTreeMap;

use symbols::{Arch, Flow, Instruction, disassemble};

use crate::{Random, Scratch, number};

fn decode(word: u32) -> Instruction {
    disassemble(Arch::Aarch64, &word.to_le_bytes(), 0x1000)
        .unwrap()
        .next()
        .unwrap()
}

/// Instructions by address, without comments and with single spaces.
fn objdump(dir: &Scratch, command: &str) -> Vec<(u64, String)> {
    let listing = dir.run(&format!("{command} -Dz -b binary --no-show-raw-insn code"));
    let row = |line: &str| {
        let (address, text) = line.split_once(":\t")?;
        let text = text
            .split("//")
            .next()?
            .split(" ; ")
            .next()?
            .split("  # ")
            .next()?;
        Some((
            number(address),
            text.split_whitespace().collect::<Vec<_>>().join(" "),
        ))
    };
    listing.lines().filter_map(row).collect()
}

#[derive(Debug, Default)]
struct Agreement {
    /// Words that objdump decodes.
    valid: usize,
    /// Of those, the ones shown as `.inst`, or as a system instruction with numbers in place of a name.
    unnamed: usize,
    /// Words that are given another text than objdump's.
    different: usize,
}

fn compare(dir: &Scratch) -> Agreement {
    let code = dir.read("code");
    let theirs = objdump(dir, "aarch64-linux-gnu-objdump -m aarch64");
    assert_eq!(theirs.len(), code.len() / 4);
    let mut agreement = Agreement::default();
    let mut examples = BTreeMap::new();
    for (ours, (_, theirs)) in disassemble(Arch::Aarch64, &code, 0).unwrap().zip(theirs) {
        let word = u32::from_le_bytes(*code[ours.address as usize..].first_chunk().unwrap());
        // objdump accepts two reserved encodings: a shifted -1 in bytes, and PSEL with bit 4 or 9 set.
        if theirs.contains(".b,") && theirs.ends_with("#-256")
            || theirs.starts_with("psel") && word & 0x210 != 0
        {
            continue;
        }
        agreement.valid += usize::from(!theirs.starts_with(".inst"));
        if ours.text != theirs {
            let unnamed = ours.text.starts_with(".inst")
                || ours.text.starts_with("sys ")
                || ours.text.contains("_c");
            *if unnamed {
                &mut agreement.unnamed
            } else {
                &mut agreement.different
            } += 1;
            let mnemonics =
                [&ours.text, &theirs].map(|text| text.split(' ').next().unwrap().to_owned());
            examples.insert(
                (unnamed, mnemonics),
                format!("{word:08x}  {}  ≠  {theirs}", ours.text),
            );
        }
    }
    examples.values().for_each(|example| println!("{example}"));
    println!("{} words: {agreement:?}", code.len() / 4);
    agreement
}

fn random_words(name: &str, shape: fn(u32) -> u32) -> Agreement {
    let dir = Scratch::new(name);
    let count = std::env::var("WORDS").map_or(20_000, |count| count.parse().unwrap());
    let mut random = Random(7);
    let mut word = |index: usize| {
        // Aliases and rare rows need fields that are all zeros, all ones or equal.
        let mut word = random.next();
        for shift in [0, 5, 10, 16]
            .into_iter()
            .filter(|_| index.is_multiple_of(2))
        {
            let field = [0, 31, word & 31, word >> 5 & 31]
                .get(random.next() as usize % 10)
                .copied();
            word = field.map_or(word, |field| word & !(31 << shift) | field << shift);
        }
        shape(word).to_le_bytes()
    };
    std::fs::write(
        dir.0.join("code"),
        (0..count).flat_map(&mut word).collect::<Vec<_>>(),
    )
    .unwrap();
    compare(&dir)
}

#[test]
fn compiled_sve_loops_read_as_in_objdump() {
    let dir = Scratch::new("loops");
    dir.run(
        "aarch64-linux-gnu-gcc -c -Ofast -march=armv8.6-a+sve2 -fvect-cost-model=unlimited $SRC/loops.c
         aarch64-linux-gnu-objcopy -O binary -j .text loops.o code",
    );
    let code = dir.read("code");
    assert!(
        disassemble(Arch::Aarch64, &code, 0)
            .unwrap()
            .filter(|one| one.element_bits.is_some())
            .count()
            > 500
    );
    let agreement = compare(&dir);
    assert_eq!((agreement.unnamed, agreement.different), (0, 0));
}

#[test]
fn the_c_library_reads_as_in_objdump() {
    let dir = Scratch::new("libc");
    dir.run("aarch64-linux-gnu-objcopy -O binary -j .text $(aarch64-linux-gnu-gcc -print-file-name=libc.so.6) code");
    let agreement = compare(&dir);
    assert!(agreement.valid > 100_000);
    assert_eq!((agreement.unnamed, agreement.different), (0, 0));
}

#[test]
fn random_sve_encodings_read_as_in_objdump() {
    let agreement = random_words("sve", |word| word & !(0xf << 25) | 0b0010 << 25);
    assert_eq!((agreement.unnamed, agreement.different), (0, 0));
}

#[test]
fn other_random_encodings_are_right_or_unnamed() {
    // Bit 27 or 28 is set in everything but SVE, SME and the reserved space.
    let agreement = random_words("other", |word| {
        if word >> 27 & 3 == 0 {
            word | 0b111 << 25
        } else {
            word
        }
    });
    assert_eq!(agreement.different, 0);
    assert!(agreement.unnamed * 200 < agreement.valid);
}

#[test]
fn gives_targets_and_lane_sizes() {
    let branch = decode(0x54ff_ff41);
    assert_eq!(
        (branch.text.as_str(), branch.flow, branch.target),
        ("b.ne 0xfe8", Flow::Conditional, Some(0xfe8))
    );
    for (word, text, bits) in [
        (0xa540_a000, "ld1w {z0.s}, p0/z, [x0]", Some(32)),
        (0xa460_a000, "ld1b {z0.d}, p0/z, [x0]", Some(64)),
        (0x65ca_a000, "fcvt z0.s, p0/m, z0.d", Some(64)),
        (0x2400_2000, "cmpeq p0.b, p0/z, z0.b, z0.d", Some(8)),
        (0x04a0_e3e4, "cntw x4", None),
        (0x4ea0_8400, "add v0.4s, v0.4s, v0.4s", None),
    ] {
        assert_eq!(
            (decode(word).text.as_str(), decode(word).element_bits),
            (text, bits)
        );
    }
}

#[test]
fn gives_the_size_of_accesses() {
    let cases = [
        ("ldrb w0, [x1]", 1),
        ("ldrsh x0, [x1, x2]", 2),
        ("str w0, [x1], #4", 4),
        ("ldr q0, [x1]", 16),
        ("stp w0, w1, [x2]", 8),
        ("ldp x0, x1, [x2]", 16),
        ("ldpsw x0, x1, [x2]", 8),
        ("ldp q0, q1, [x2]", 32),
        ("ldaxr w0, [x1]", 4),
        ("ldxp x0, x1, [x2]", 16),
        ("cas x0, x1, [x2]", 8),
        ("ldaddh w0, w1, [x2]", 2),
        ("add x0, x1, x2", 0),
    ];
    let dir = Scratch::new("accesses");
    std::fs::write(
        dir.0.join("a.s"),
        cases.map(|(text, _)| format!("{text}\n")).concat(),
    )
    .unwrap();
    dir.run(
        "aarch64-linux-gnu-as -march=armv8.1-a a.s; aarch64-linux-gnu-objcopy -O binary a.out code",
    );
    let code = dir.read("code");
    let sizes = disassemble(Arch::Aarch64, &code, 0)
        .unwrap()
        .map(|one| one.access_bytes.unwrap_or(0));
    assert_eq!(sizes.collect::<Vec<_>>(), cases.map(|(_, bytes)| bytes));
}

#[test]
fn x86_boundaries_addressing_and_targets_equal_objdumps() {
    let dir = Scratch::new("x86");
    dir.run("gcc -c -O3 -mavx2 $SRC/loops.c; objcopy -O binary -j .text loops.o code");
    let (code, theirs) = (dir.read("code"), objdump(&dir, "objdump -m i386:x86-64"));
    let ours: Vec<_> = disassemble(Arch::X86_64, &code, 0).unwrap().collect();
    assert_eq!(ours.len(), theirs.len());
    for (ours, (address, theirs)) in ours.iter().zip(&theirs) {
        assert_eq!(ours.address, *address);
        let registers = |text: &str| Some(text.split_once('(')?.1.split_once(')')?.0.to_owned());
        assert_eq!(registers(&ours.text), registers(theirs), "{theirs}");
        if theirs.starts_with('j') && !theirs.contains('*') {
            assert_eq!(&ours.text, theirs);
            assert!(
                ours.flow != Flow::Next
                    && theirs.ends_with(&format!(" {:#x}", ours.target.unwrap()))
            );
        }
    }
}
