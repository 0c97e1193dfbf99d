//! Binaries that stay on the disk.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use symbols::{Elf, Library, Module, Storage, Wanted};

use crate::{Random, Scratch, number};

#[derive(Default)]
struct Watched {
    bytes: Vec<u8>,
    reads: Mutex<Vec<Range<u64>>>,
    has_changed: AtomicBool,
}

impl Storage for Watched {
    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), String> {
        if self.has_changed.load(Ordering::Relaxed) {
            return Err("it has changed".to_owned());
        }
        into.copy_from_slice(&self.bytes[offset as usize..][..into.len()]);
        let mut reads = self.reads.lock().unwrap();
        reads.push(offset..offset + into.len() as u64);
        Ok(())
    }
}

fn open(bytes: Vec<u8>) -> Option<(Arc<Watched>, Library, Arc<Module>)> {
    let storage = Arc::new(Watched {
        bytes,
        ..Watched::default()
    });
    let mut library = Library::default();
    library.add_elf("big", Elf::open(storage.clone()).ok()?, None);
    let module = library.find(BIG).module?;
    Some((storage, library, module))
}

const BIG: Wanted = Wanted {
    path: "big",
    build_id: None,
    arch: None,
    start: None,
    kernel: None,
};

/// Its code, its DWARF and a section that nothing reads are each larger than a read's rounding.
fn build(name: &str, flags: &str) -> (Scratch, u64) {
    let scratch = Scratch::new(name);
    scratch.run(&format!(
        "for i in $(seq 2500); do echo \"struct s$i {{ long a, b; }}; long f$i(struct s$i *p) {{ return p->a * $i + p->b; }}\"; done >big.c
        echo 'int main(void) {{ return 0; }}' >>big.c; cc -g {flags} big.c -o big
        head -c 1000000 /dev/zero >zeros; objcopy --add-section .debug_macro=zeros big"
    ));
    let address = number(&scratch.run("nm big | grep ' f1200$' | cut -d' ' -f1"));
    (scratch, address)
}

#[test]
fn a_section_is_read_when_it_is_first_needed() {
    let (scratch, address) = build("stored", "");
    let (storage, library, module) = open(scratch.read("big")).unwrap();
    let is_read = |section: &str| {
        let line = scratch.run(&format!("objdump -h big | grep ' {section} '"));
        let fields = Vec::from_iter(line.split_whitespace());
        let middle = number(fields[5]) + number(fields[2]) / 2;
        let reads = storage.reads.lock().unwrap();
        reads.iter().any(|read| read.contains(&middle))
    };
    let read = || [".text", ".debug_info", ".debug_macro"].map(is_read);

    assert_eq!(module.function(address).unwrap().name(), "f1200");
    assert!(module.has_lines() && module.has_code());
    assert_eq!(read(), [false; 3]);
    // The symbol table is not kept either.
    assert_eq!(library.elves().next().unwrap().1.heap_size(), 0);
    assert!(module.code(address).is_some());
    assert_eq!(read(), [true, false, false]);
    assert_eq!(module.line(address).unwrap().1, 1200);
    assert_eq!(read(), [true, true, false]);
}

#[test]
fn it_answers_as_a_file_that_was_read_whole() {
    for flags in ["", "-gz"] {
        let (scratch, address) = build("stored-same", flags);
        let whole = scratch.library(&["big"]).find(BIG).module.unwrap();
        let stored = open(scratch.read("big")).unwrap().2;
        assert!(stored.functions().eq(whole.functions()));
        assert_eq!(stored.code(address), whole.code(address));
        assert_eq!(stored.frames(address), whole.frames(address));
        assert_eq!(stored.frames(address).len(), 1);
    }
}

#[test]
fn a_file_that_changes_keeps_what_was_read_and_says_so() {
    let (scratch, address) = build("stored-changed", "");
    let (storage, library, module) = open(scratch.read("big")).unwrap();
    assert!(module.function(address).is_some());
    assert_eq!(library.warnings().count(), 0);
    storage.has_changed.store(true, Ordering::Relaxed);
    assert_eq!((module.code(address), module.line(address)), (None, None));
    assert!(module.function(address).is_some());
    assert_eq!(module.dwarf_error(), None);
    let warnings = Vec::from_iter(library.warnings());
    assert!(matches!(&warnings[..], [only] if only.starts_with("big: it has changed, so")));
}

#[test]
fn damaged_headers_cost_no_more_than_a_few_times_the_file() {
    let (scratch, address) = build("stored-damaged", "");
    let (sound, mut random) = (scratch.read("big"), Random(5));
    for _ in 0..60 {
        let mut bytes = sound.clone();
        for _ in 0..40 {
            let at = bytes.len() - 1 - random.next() as usize % 2400;
            bytes[at] = random.next() as u8 % 16;
        }
        let (storage, _, module) = open(bytes).unwrap();
        _ = (module.function(address), module.frames(address));
        assert!(module.elf().unwrap().heap_size() as u64 <= 4 * storage.size());
    }
}
