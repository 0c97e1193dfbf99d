//! Names from jitdump, MiniDebugInfo and split DWARF, and the sections that are dropped.

use symbols::{Kind, Library, Wanted};

use crate::{Scratch, number};

fn program() -> Wanted<'static> {
    Wanted {
        path: "stacks",
        ..Wanted::default()
    }
}

fn leaf(scratch: &Scratch) -> u64 {
    number(&scratch.run("nm stacks | grep ' leaf$' | cut -d' ' -f1"))
}

#[test]
fn mini_debug_info_names_local_functions() {
    let scratch = Scratch::new("mini");
    scratch.run("cc -O2 -pthread $SRC/stacks.c -o stacks");
    let address = leaf(&scratch);
    scratch.run("objcopy --only-keep-debug stacks mini; xz -f mini; strip stacks; objcopy --add-section .gnu_debugdata=mini.xz stacks");
    let module = scratch.library(&["stacks"]).find(program()).module.unwrap();
    assert_eq!(module.function(address).unwrap().name(), "leaf");
    assert!(!module.is_stripped());
}

#[test]
fn split_dwarf_gives_the_frames_of_whole_dwarf() {
    let scratch = Scratch::new("split");
    let frames = |files: &[&str]| {
        let (module, start) = (
            scratch.library(files).find(program()).module.unwrap(),
            leaf(&scratch),
        );
        (start..start + 40)
            .map(|address| module.frames(address))
            .collect::<Vec<_>>()
    };
    let build = |flags: &str| {
        scratch.run(&format!(
            "cc -O2 {flags} -c $SRC/stacks.c; cc -pthread stacks.o -o stacks"
        ))
    };
    build("-g3");
    let whole = frames(&["stacks"]);
    assert!(whole.iter().any(|frames| frames.len() == 2));
    let kept = symbols::Elf::parse(scratch.read("stacks"))
        .unwrap()
        .heap_size();
    assert!(kept * 10 < scratch.read("stacks").len() * 9);

    build("-gdwarf-5 -gsplit-dwarf");
    assert_ne!(frames(&["stacks"]), whole);
    assert_eq!(frames(&["stacks", "stacks.dwo"]), whole);
    scratch.run("mkdir other; mv stacks.dwo other");
    build("-gdwarf-4 -gsplit-dwarf");
    assert_ne!(frames(&["stacks", "other/stacks.dwo"]), whole);
    scratch.run("dwp -e stacks");
    assert_eq!(frames(&["stacks.dwp", "stacks"]), whole);
}

#[test]
fn a_jitdump_answers_by_time() {
    let words = |words: &[u64]| {
        words
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect::<Vec<_>>()
    };
    let record = |kind: u64, time, fields: &[u64], rest: &[u8]| {
        let size = (16 + 8 * fields.len() + rest.len()) as u64;
        [&words(&[kind | size << 32, time]), &words(fields), rest].concat()
    };
    let dump = [
        words(&[0x1_4a69_5444, 62 << 32 | 40, 900 << 32, 0, 0]),
        record(2, 9, &[0x1000, 1, 0x1001, 7], b"/srv/app.js\0"),
        record(0, 10, &[0, 0x1000, 0x1000, 3, 1], b"first\0\x90\x90\xc3"),
        record(1, 20, &[0, 0x5000, 0x1000, 0x5000, 3, 1], b""),
        record(0, 30, &[0, 0x1000, 0x1000, 2, 2], b"second\0\x50\xc3"),
    ]
    .concat();
    let mut library = Library::default();
    assert_eq!(library.add("jit-900.dump", dump.clone()), Ok(Kind::JitDump));
    assert_eq!(library.warnings().count(), 0);
    let module = library.jitdump(900).unwrap();
    let at = |address, time| module.jitdump().unwrap().address_at(address, time);
    let (first, second) = (at(0x1001, 29).unwrap(), at(0x1001, 30).unwrap());
    assert_eq!(
        [at(0x1001, 9), at(0x5001, 19), at(0x5001, 20)],
        [None, None, Some(first)]
    );
    assert_eq!(
        [first, second].map(|it| module.function(it).unwrap().name()),
        ["first", "second"]
    );
    assert_eq!(module.code(first), Some(&[0x90, 0xc3][..]));
    assert_eq!(
        [first, second].map(|it| module.line(it)),
        [Some(("/srv/app.js".into(), 7)), None]
    );

    library
        .add("jit-900.dump", dump[..dump.len() - 1].into())
        .unwrap();
    assert_eq!(
        (
            library.warnings().count(),
            library.jitdump(900).unwrap().functions().count()
        ),
        (1, 1)
    );
}
