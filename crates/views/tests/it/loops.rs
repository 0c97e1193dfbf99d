//! Loop recovery on what GCC makes of `programs/loops.c`, against the marks that objdump finds in it.

use model::Function;
use model::loops::Nest;

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/programs");

fn nests(binary: Vec<u8>) -> Vec<(String, Nest)> {
    let mut library = symbols::Library::default();
    library.add("program", binary).unwrap();
    let module = library.module_of("program", library.elves().next().unwrap().1);
    let nest = |it: symbols::Symbol| {
        let function = Function {
            name: it.name().into_owned(),
            key: String::new(),
            module: 0,
            symbol: Some((module.clone(), it.start..it.end)),
        };
        (function.name.clone(), Nest::of(&function).unwrap())
    };
    module.functions().map(nest).collect()
}

fn check(prefix: &str, options: &str) {
    let folder = tempfile::tempdir().unwrap();
    // A copy of a loop's start would carry marks out of the loop, or make a second loop of it.
    let script = format!(
        "{prefix}gcc {options} -fno-tree-ch -fno-thread-jumps --param max-grow-copy-bb-insns=0 $SRC/loops.c -o program; {prefix}objdump -d --no-show-raw-insn program"
    );
    let listing = synth::shell(folder.path(), PROGRAMS, &script);
    let nests = nests(std::fs::read(folder.path().join("program")).unwrap());
    let mut marks = 0;
    for line in listing
        .lines()
        .filter(|it| it.contains("x15, #0x770") || it.contains("$0x770"))
    {
        let address = u64::from_str_radix(line.split(':').next().unwrap().trim(), 16).unwrap();
        let expected: u16 = line.split_once("0x770").unwrap().1[..1].parse().unwrap();
        let (name, nest) = nests
            .iter()
            .find(|it| it.1.graph.row_at(address).is_some())
            .unwrap();
        if !name.contains("cold]") && !name.contains(".cold") {
            let depth = nest.loop_at(address).map_or(0, |it| it.depth + 1);
            assert_eq!(depth, expected, "{prefix}gcc {options}, {name}: {line}");
            marks += 1;
        }
    }
    assert!(marks > 80, "{marks}");
    let outermost = |name: &str| {
        let nest = &nests.iter().find(|it| it.0 == name).unwrap().1;
        nest.loops.iter().filter(|it| it.depth == 0).count()
    };
    let counts = [
        "jump_tables",
        "cold_parts",
        "calls_that_never_return",
        "two_entries",
    ]
    .map(outermost);
    assert_eq!(counts, [2, 1, 2, 1], "{prefix}gcc {options}");
}

#[test]
fn compiled_loops_have_the_depth_of_their_source() {
    for prefix in ["", "aarch64-linux-gnu-"] {
        for options in [
            "-O2",
            "-O3",
            "-Os",
            "-O2 -fno-pie -no-pie",
            "-O2 -freorder-blocks-and-partition",
        ] {
            check(prefix, options);
        }
    }
}
