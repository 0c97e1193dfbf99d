//! ELF files and jitdumps: names, lines, types, instructions and unwinding. The input's end also serves as the stack.
#![no_main]

use std::sync::Arc;

use symbols::{Code, Elf, Library, Registers, Storage, Unwinder, Wanted};

struct Stored(Vec<u8>);

impl Storage for Stored {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), String> {
        into.copy_from_slice(&self.0[offset as usize..][..into.len()]);
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut library = Library::default();
    // Half of the inputs are read a section at a time.
    match Elf::open(Arc::new(Stored(data.into()))) {
        Ok(file) if data.len() % 16 < 8 => library.add_elf("program", file, None),
        _ => _ = library.add("program", data.into()),
    }
    let word = |at: usize| {
        data.get(at..)?
            .first_chunk()
            .copied()
            .map(u32::from_le_bytes)
    };
    let dump = word(20).and_then(|pid| library.jitdump(pid).cloned());
    let wanted = Wanted {
        path: "program",
        ..Wanted::default()
    };
    let Some(module) = dump.or(library.find(wanted).module) else {
        return;
    };
    let (mut unwinder, mut frames) = (Unwinder::default(), Vec::new());
    let stack = &data[data.len().saturating_sub(256)..];
    for function in module.functions().take(32) {
        let pc = function.start + (function.end - function.start) / 2;
        module.code(pc);
        module.frames(pc);
        module.effect(pc);
        module.frame_address(pc);
        for local in module.locals(pc) {
            let own = module.type_of(local.of);
            let pointee = own.as_ref().and_then(|it| module.type_of(it.pointee()?));
            for (offset, spread) in [(0, 0), (9, 0), (24, 8)] {
                own.iter()
                    .chain(&pointee)
                    .for_each(|it| _ = it.part(offset, spread));
            }
        }
        module
            .variable_range()
            .and_then(|it| module.global(pc, it.start));
        if let Some(dump) = module.jitdump() {
            dump.address_at(word(72).unwrap_or(0).into(), u64::MAX);
        }
        if let (Some(tables), Some(arch)) = (module.unwind_tables(), module.arch()) {
            let (sp, fp, lr) = (0x7000, 0x7020, function.end);
            let registers = Registers {
                arch,
                pc,
                sp,
                fp,
                lr,
            };
            unwinder.unwind(registers, stack, |_| Code::File(tables, 0), &mut frames);
            assert_eq!(frames[0].address, pc);
        }
    }
});
