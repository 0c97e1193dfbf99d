use symbols::{Error, Kind, Library, Wanted, demangle, recognise};

const KALLSYMS: &str = "\
ffffffff81000000 T _text
ffffffff81000000 T startup_64
ffffffff81000100 T exported_alias
ffffffff81000100 t helper
ffffffff81000200 T _etext
ffffffff82000000 D jiffies
ffffffffc0001000 t nf_hook\t[nf_tables]
";

#[test]
fn kallsyms_names_the_kernel_and_its_modules() {
    for text in [
        KALLSYMS.to_owned(),
        format!("\u{feff}{}", KALLSYMS.replace('\n', "\r\n")),
    ] {
        let mut library = Library::default();
        assert_eq!(library.add("saved.txt", text.into()), Ok(Kind::Kallsyms));
        let find = |path| {
            library
                .find(Wanted {
                    path,
                    ..Wanted::default()
                })
                .module
                .unwrap()
        };
        let kernel = find("[kernel.kallsyms]_text");
        assert_eq!(
            kernel.function(0xffff_ffff_8100_0010).unwrap().name(),
            "startup_64"
        );
        assert_eq!(
            kernel.function(0xffff_ffff_8100_01ff).unwrap().name(),
            "helper"
        );
        assert_eq!(kernel.function(0xffff_ffff_81f0_0000), None);
        assert_eq!(
            kernel.variable(0xffff_ffff_8200_0000).unwrap().name(),
            "jiffies"
        );
        assert_eq!(
            kernel.bias("[kernel.kallsyms]_text", 0, 0, 0xffff_ffff_8120_0000),
            Some(0x20_0000)
        );
        assert_eq!(
            find("/lib/modules/nf_tables.ko")
                .function(0xffff_ffff_c000_1004)
                .unwrap()
                .name(),
            "nf_hook"
        );
    }
    let hidden = b"0000000000000000 T _text\n0000000000000000 t helper\n".to_vec();
    assert_eq!(
        Library::default().add("kallsyms", hidden),
        Err(Error::HiddenAddresses)
    );
}

#[test]
fn perf_maps_belong_to_the_process_in_their_name() {
    let text = b"7f0000001000 b old\n0x7f0000001000 0x20 LazyCompile:*run app.js:3\n7f00000020";
    let mut library = Library::default();
    assert_eq!(
        library.add("tmp/perf-42.map", text.to_vec()),
        Ok(Kind::PerfMap)
    );
    let map = library.perf_map(42).unwrap();
    assert_eq!(
        map.function(0x7f00_0000_101f).unwrap().name(),
        "LazyCompile:*run app.js:3"
    );
    assert_eq!(map.function(0x7f00_0000_1020), None);
    assert_eq!(library.warnings().count(), 1);
    assert_eq!(
        library.add("jit.txt", text.to_vec()),
        Err(Error::UnnamedPerfMap)
    );
    assert_eq!(
        recognise(
            "stat.txt",
            b"  1234567 cycles:u # 1.0 GHz\n  7654321 instructions\n\n"
        ),
        None
    );
}

#[test]
fn sources_match_by_the_longest_ending() {
    let mut library = Library::default();
    for path in ["tree/net/util.c", "tree/fs/util.c"] {
        library.add(path, path.into()).unwrap();
    }
    assert_eq!(
        library.sources("/build/obj/../fs/./util.c")[0].text,
        "tree/fs/util.c"
    );
    assert_eq!(library.sources("/build/util.c").len(), 2);
    assert!(library.sources("/build/fs/other.c").is_empty());
}

#[test]
fn demangles_both_rust_schemes_and_cpp() {
    assert_eq!(
        demangle("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123"),
        "core::fmt::write"
    );
    assert_eq!(demangle("_RNvCs1234_7mycrate3foo"), "mycrate::foo");
    assert_eq!(demangle("_ZN1a1bEi.cold"), "a::b");
    assert_eq!(demangle("_Znwm@plt"), "operator new@plt");
    assert_eq!(demangle("_Zbroken"), "_Zbroken");
}
