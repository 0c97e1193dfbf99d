//! The log of stack copies. The input is cut into copies, each after 8 bytes that place it.
#![no_main]

use model::Copies;
use symbols::{Arch, Registers};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (mut copies, mut written, mut rest) = (Copies::default(), Vec::new(), data);
    while let Some((&head, after)) = rest.split_first_chunk::<8>() {
        let stack;
        (stack, rest) = after.split_at(after.len().min(4 * usize::from(head[1])));
        let sp = u64::from_le_bytes(head).rotate_right(16);
        let registers = Registers {
            arch: Arch::X86_64,
            pc: 1,
            sp,
            fp: 2,
            lr: 0,
        };
        copies.push(u32::from(head[0] % 4), registers, stack);
        written.push((registers, stack));
    }
    copies.finish();
    copies.for_each(|number, registers, stack| {
        assert_eq!(registers, written[number].0);
        let words = |bytes: &[u8]| {
            let aligned = bytes
                .get((registers.sp.wrapping_neg() % 8) as usize..)
                .unwrap_or_default();
            Vec::from_iter(
                aligned
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&it| u64::from_le_bytes(it)),
            )
        };
        let (read, own) = (words(stack), words(written[number].1));
        assert_eq!(read.len(), own.len());
        let is_address = |word: u64| word == 0 || (0x1000..1 << 56).contains(&word);
        for (read, own) in read.into_iter().zip(own) {
            assert!(read == own || !is_address(read) && !is_address(own));
        }
    });
});
