use std::sync::Arc;

use symbols::{Arch, Elf, Error, Library, Match, Module, Wanted};

use crate::{Random, Scratch, number};

fn by_name(library: &Library, path: &str) -> Arc<Module> {
    library
        .find(Wanted {
            path,
            ..Wanted::default()
        })
        .module
        .unwrap()
}

fn start_of(module: &Module, name: &str) -> u64 {
    module
        .functions()
        .find(|symbol| symbol.name() == name)
        .unwrap_or_else(|| panic!("no {name}"))
        .start
}

fn assert_inlined(module: &Module) {
    let line = |mark| {
        include_str!("programs/sample.cpp")
            .lines()
            .position(|line| line.ends_with(mark))
            .map(|at| at as u32 + 1)
    };
    let frames = module.frames(start_of(module, "shapes::measure"));
    let seen: Vec<_> = frames
        .iter()
        .map(|frame| (frame.function.as_deref().unwrap(), frame.line))
        .collect();
    assert_eq!(
        seen,
        [
            ("shapes::Box<long>::area", line("line: area")),
            ("shapes::measure", line("line: measure"))
        ]
    );
    assert!(frames[0].file.as_ref().unwrap().ends_with("sample.cpp"));
}

#[test]
fn names_aliases_sizeless_symbols_and_variables() {
    let dir = Scratch::new("names");
    dir.run("g++ -O2 -g $SRC/sample.cpp -o app");
    let module = by_name(&dir.library(&["app"]), "/opt/app (deleted)");
    let address = |name: &str| number(&dir.run(&format!("nm app | grep ' {name}$' | cut -c1-16")));
    assert_eq!(module.function(address("__plain")).unwrap().name(), "plain");
    assert_eq!(
        module.function(address("sizeless") + 2).unwrap().name(),
        "sizeless"
    );
    assert_eq!(
        module.variable(address("totals") + 127).unwrap().name(),
        "totals"
    );
    assert_eq!(module.variable(address("totals") + 128), None);
    let measure = module
        .function(start_of(&module, "shapes::measure"))
        .unwrap();
    assert_eq!(measure.signature(), "shapes::measure(shapes::Box<long>)");
    assert_inlined(&module);
}

#[test]
fn plt_stubs_are_named_as_objdump_names_them() {
    let dir = Scratch::new("plt");
    dir.run("echo 'int puts(), atol(); int main(int c, char **v) { return puts(*v) + atol(*v); }' > a.c");
    for (prefix, flags) in [
        ("", ""),
        ("", "-fcf-protection -Wl,-z,ibtplt,-z,now"),
        ("", "-no-pie"),
        ("aarch64-linux-gnu-", ""),
        ("aarch64-linux-gnu-", "-no-pie -Wl,-z,force-bti,-z,pac-plt"),
    ] {
        let listing = dir.run(&format!(
            "{prefix}gcc -w {flags} a.c -o app; {prefix}objdump -d app | grep '^0.* <[a-z_]*@plt>:'"
        ));
        let module = by_name(&dir.library(&["app"]), "app");
        for (address, name) in listing.lines().map(|line| line.split_once(' ').unwrap()) {
            assert_eq!(
                format!(
                    "<{}>:",
                    module.function(number(address) + 4).unwrap().name()
                ),
                name,
                "{prefix} {flags}"
            );
        }
    }
}

#[test]
fn a_stripped_binary_pairs_with_its_debug_file() {
    let dir = Scratch::new("pairs");
    for (id, packing) in [("sha1", "zlib"), ("none", "zlib-gnu"), ("md5", "zstd")] {
        dir.run(&format!(
            "g++ -O2 -g -Wl,--build-id={id} $SRC/sample.cpp -o app
             objcopy --only-keep-debug --compress-debug-sections={packing} app other.dbg
             objcopy --strip-all --add-gnu-debuglink=other.dbg app"
        ));
        let alone = dir.library(&["app"]).find(Wanted {
            path: "/bin/app",
            ..Wanted::default()
        });
        assert!(
            alone
                .warnings
                .iter()
                .any(|warning| warning.contains("is stripped"))
        );
        for order in [["app", "other.dbg"], ["other.dbg", "app"]] {
            let module = by_name(&dir.library(&order), "/bin/app");
            assert_inlined(&module);
            assert!(module.code(start_of(&module, "puts@plt")).is_some());
        }
    }
}

#[test]
fn a_debug_file_alone_places_code_as_its_binary_does() {
    let dir = Scratch::new("alone");
    for flags in [
        "",
        "-no-pie",
        "-fuse-ld=gold",
        "-Wl,-z,noseparate-code",
        "-Wl,-z,max-page-size=0x200000",
    ] {
        dir.run(&format!(
            "g++ -O2 -g {flags} $SRC/sample.cpp -o app; objcopy --only-keep-debug app app.debug"
        ));
        let (binary, debug) = (
            by_name(&dir.library(&["app"]), "app"),
            by_name(&dir.library(&["app.debug"]), "app"),
        );
        let code = *binary
            .elf()
            .unwrap()
            .segments()
            .iter()
            .find(|segment| segment.executable)
            .unwrap();
        let bias = |module: &Module| {
            module.bias(
                "app",
                0x7000_0000 + (code.address & !0xfff),
                0x1000,
                code.offset & !0xfff,
            )
        };
        assert_eq!(
            (bias(&binary), bias(&debug)),
            (Some(0x7000_0000), Some(0x7000_0000)),
            "{flags}"
        );
        assert_eq!(
            debug.address_of_offset(code.offset + 8),
            Some(code.address + 8)
        );
        assert_eq!(
            binary.code(code.address).unwrap()[..8],
            dir.read("app")[code.offset as usize..][..8]
        );
        assert_eq!(debug.code(code.address), None);
    }
}

#[test]
fn build_ids_decide_and_wrong_files_are_refused_by_name() {
    let dir = Scratch::new("ids");
    dir.run("g++ -Wl,--build-id=0x1122334455667788 $SRC/sample.cpp -o app");
    let library = dir.library(&["app"]);
    let mut padded = [0; 20];
    padded[..8].copy_from_slice(&0x1122_3344_5566_7788_u64.to_be_bytes());
    let renamed = library.find(Wanted {
        path: "/bin/renamed",
        build_id: Some(&padded),
        arch: None,
        ..Wanted::default()
    });
    assert_eq!(
        (renamed.matched, renamed.warnings.len()),
        (Some(Match::BuildId), 0)
    );

    let wrong = library.find(Wanted {
        path: "/bin/app",
        build_id: Some(&[0xab; 20]),
        arch: None,
        ..Wanted::default()
    });
    assert!(wrong.module.is_none());
    assert!(wrong.warnings[0].starts_with("app is not used: it has build id 1122334455667788"));

    let unchecked = library.find(Wanted {
        path: "/bin/app",
        ..Wanted::default()
    });
    assert!(unchecked.warnings[0].contains("by name only"));

    let foreign = library.find(Wanted {
        path: "/bin/app",
        build_id: None,
        arch: Some(Arch::Other(243)),
        ..Wanted::default()
    });
    assert!(foreign.module.is_none() && foreign.warnings[0].contains("is built for"));
    assert_eq!(
        Library::default().add("a.exe", b"MZ\x90\0\x03".to_vec()),
        Err(Error::Foreign("Windows PE"))
    );
}

#[test]
fn vmlinux_follows_kaslr_and_a_module_starts_at_its_text() {
    let dir = Scratch::new("kernel");
    dir.run(
        "echo 'asm(\".globl _text; _text:\"); void first(void) {} void schedule(void) {}' > k.c
         aarch64-linux-gnu-gcc -c k.c -o my-driver.ko
         aarch64-linux-gnu-ld -Ttext=0xffff800008000000 -e first my-driver.ko -o vmlinux",
    );
    let library = dir.library(&["vmlinux", "my-driver.ko"]);
    let at = 0xffff_a123_4560_0000;
    for path in [
        "[kernel.kallsyms]_text",
        "/lib/modules/6.1/my-driver.ko.xz",
        "[my_driver]",
    ] {
        let module = by_name(&library, path);
        let bias = module.bias(path, at, 0x1000, at).unwrap();
        assert_eq!(
            module.function((at + 8).wrapping_sub(bias)).unwrap().name(),
            "schedule",
            "{path}"
        );
    }
}

#[test]
fn cut_off_and_damaged_files_never_panic() {
    let dir = Scratch::new("damage");
    dir.run("g++ -O2 -g $SRC/sample.cpp -o app");
    let whole = dir.read("app");
    let cut = Elf::parse(whole[..whole.len() / 2].to_vec()).unwrap();
    assert!(cut.damage().unwrap().contains("cut off") && cut.build_id().is_some());
    assert!(matches!(
        Elf::parse(whole[..40].to_vec()),
        Err(Error::Damaged(_))
    ));

    let mut random = Random(1);
    let starts: Vec<_> = by_name(&dir.library(&["app"]), "app")
        .functions()
        .map(|symbol| symbol.start)
        .collect();
    let mut with_lines = 0;
    for round in 0..1500 {
        let mut bytes = whole.clone();
        for _ in 0..12 {
            // Headers are at the front; DWARF, symbols and the section table at the back.
            let at = random.next() as usize % 11_000;
            let at = if at < 1000 {
                at
            } else {
                bytes.len() - at + 992
            };
            bytes[at..at + 1 + round % 8].fill([0xff, 0, random.next() as u8][round % 3]);
        }
        let mut library = Library::default();
        let _ = library.add("app", bytes);
        let Some(module) = library
            .find(Wanted {
                path: "app",
                ..Wanted::default()
            })
            .module
        else {
            continue;
        };
        module.bias("app", 0x1000, 0x1000, 0x1000);
        for &address in starts.iter().chain(&[0, u64::MAX]) {
            let _ = (
                module.function(address).map(|symbol| symbol.name()),
                module.code(address),
                module.line(address),
            );
            with_lines += module.frames(address).len();
        }
    }
    assert!(with_lines > 0, "the damage must leave some DWARF to read");
}

#[test]
fn a_source_is_judged_by_its_checksum_and_else_by_its_date() {
    use symbols::Version::{Accepted, Newer, Other};
    let scratch = Scratch::new("versions");
    let text = "void twice(void) {\n}\n";
    std::fs::write(scratch.0.join("twice.c"), text).unwrap();
    // GCC records no checksums, so these are the directives that clang writes.
    scratch.run(
        r#"sum=$(md5sum twice.c | cut -c-32)
        code='.globl twice; .type twice, %function; twice: .loc 1 1; nop; .size twice, .-twice'
        echo ".file 0 \".\" \"twice.c\" md5 0x$sum; .file 1 \"twice.c\" md5 0x$sum; $code" > 5.s
        echo ".file 1 \"twice.c\"; $code" > 4.s
        for version in 4 5; do cc -shared -nostdlib -Wa,--gdwarf-$version $version.s -o $version.so; done"#,
    );
    let (edited, windows) = (format!("\n{text}"), text.replace('\n', "\r\n"));
    for (dwarf, text, modified, version) in [
        (5, text, 2000, Accepted),
        (5, &windows, 2000, Accepted),
        (5, &edited, 500, Other),
        (4, text, 1001, Accepted),
        (4, &edited, 2000, Newer),
    ] {
        let (mut library, binary) = (Library::default(), scratch.read(&format!("{dwarf}.so")));
        library.add_dated("twice.so", binary, Some(1000)).unwrap();
        library
            .add_dated("twice.c", text.into(), Some(modified))
            .unwrap();
        let module = by_name(&library, "twice.so");
        let address = start_of(&module, "twice");
        let path = module.line(address).unwrap().0;
        let compiled = module.compiled(address, &path);
        assert_eq!(
            library.sources(&path)[0].version(&compiled),
            version,
            "{dwarf} {text:?}"
        );
    }
}
