//! Patterns, pages, fields and nodes: on kernels that ran under QEMU, and on what compilers make of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use perfdata::attr::{kind, sample::*};
use perfdata::{CpuMode, Mmap, Record, Sample, Thread};
use synth::spe::emulated::{self, Program, Run};
use views::Session;

use crate::private::assert_only_what_is_ticked;
use crate::recorded::{CODE, Capture, PID, at, event, sample};
use crate::support::*;

const MEMORY: &str = "tab=memory";
const BARE: &str =
    "-g -nostdlib -static -fno-pie -no-pie -Wl,-z,max-page-size=4096,--build-id=sha1";

/// As the kernel encodes them for PEBS.
const L1: u64 = 0x102_6810_0142;
const DRAM: u64 = 0x11a_6810_1042;
const REMOTE_DRAM: u64 = 0x13a_6810_2042;
const L3_AFTER_A_WALK: u64 = 0x106_5010_0842;

fn shell(folder: &Path, script: &str) -> String {
    let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/programs");
    synth::shell(folder, programs, script)
}

/// Leaves the program in a fresh folder, as `faults`.
fn build(name: &str, command: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("accesses")
        .join(name);
    _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    shell(&folder, &format!("{command} {BARE} -o faults"));
    folder
}

static KERNELS: LazyLock<(Program, Vec<u8>)> = LazyLock::new(|| {
    let path = build("run", "aarch64-linux-gnu-gcc -O2 $SRC/memory.c").join("faults");
    (Program::open(&path), std::fs::read(path).unwrap())
});

fn run(kernel: &str) -> Run {
    KERNELS.0.run(kernel, 128).unwrap()
}

fn capture(kernel: &str, records: u64) -> Vec<u8> {
    emulated::capture_of(&KERNELS.1, &[(&run(kernel), records)], 1).unwrap()
}

fn sampled(kernel: &str, records: u64) -> Session {
    open(&[
        ("perf.data", &capture(kernel, records)),
        ("faults", &KERNELS.1),
    ])
}

fn threaded(kernel: &str) -> Session {
    let capture = emulated::threaded_capture(&KERNELS.1, &run(kernel), 2000).unwrap();
    open(&[("perf.data", &capture), ("faults", &KERNELS.1)])
}

fn sorted<const N: usize>(mut rows: Vec<[String; N]>) -> Vec<[String; N]> {
    rows.sort();
    rows
}

/// Each with its evidence.
fn findings(session: &Session) -> Vec<String> {
    let text = |it: &serde_json::Value| format!("{} {}", it["text"], it["evidence"]);
    json(session, "")["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(text)
        .collect()
}

/// The table has no column that would hold only dashes.
fn patterns<const N: usize>(session: &Session, titles: [&str; N]) -> Vec<[String; N]> {
    let table = rows(session, MEMORY, "patterns", 0, 100);
    let places = titles.map(|title| table.columns.iter().position(|it| it.title == title));
    let cells =
        |row: &report::Row| places.map(|at| at.map_or("–".to_owned(), |at| row.cells[at].text()));
    table.rows.iter().map(cells).collect()
}

#[test]
fn each_access_has_its_pattern_and_its_true_range() {
    let expected: [(&str, &[[&str; 4]]); 6] = [
        (
            "list_sum",
            &[
                ["node->next", "chasing pointers", "–", "–"],
                ["node->value", "chasing pointers", "–", "–"],
            ],
        ),
        ("array_sum", &[["values[]", "stride", "8", "8"]]),
        (
            "lookup_sum",
            &[
                ["keys[]", "stride", "8", "8"],
                ["table[].value", "scattered", "–", "–"],
            ],
        ),
        ("joined_sum", &[["pairs[].count", "stride", "16", "16"]]),
        ("column_sum", &[["matrix[][3]", "stride", "4,096", "4,096"]]),
        ("row_sum", &[["matrix[][]", "stride", "8", "8"]]),
    ];
    for (kernel, accesses) in expected {
        let session = sampled(kernel, 5000);
        let titles = ["Access", "Pattern", "Divisor", "Loop adds"];
        let found = sorted(patterns(&session, titles));
        assert_eq!(found.len(), accesses.len(), "{kernel}: {found:?}");
        for (found, expected) in found.iter().zip(accesses) {
            assert_eq!(found, expected, "{kernel}");
        }
        let (all, number) = (Vec::from_iter(run(kernel).accesses()), |hex: &str| {
            u64::from_str_radix(&hex[2..], 16).unwrap()
        });
        for [place, range] in texts(&session, MEMORY, "patterns", ["Instruction", "Range"]) {
            let offset = number(place.split_once('+').unwrap().1);
            let own = || all.iter().filter(|it| it.0 == offset).map(|it| it.1);
            let (low, high) = (own().min().unwrap(), own().max().unwrap());
            let (first, last) = range
                .split_once('–')
                .map(|it| (number(it.0), number(it.1)))
                .unwrap();
            assert!(
                low <= first && last <= high && (last - first) * 10 >= (high - low) * 9,
                "{place}"
            );
        }
    }
}

#[test]
fn without_the_binary_no_more_is_claimed_than_samples_show() {
    let of_kernel = |kernel| {
        let session = open(&[("perf.data", &capture(kernel, 5000))]);
        patterns(&session, ["Pattern", "Divisor"])
    };
    assert_eq!(
        of_kernel("list_sum"),
        [["scattered", "–"], ["scattered", "–"]]
    );
    assert_eq!(of_kernel("column_sum"), [["stride", "4,096"]]);
}

#[test]
fn a_few_samples_say_nothing() {
    let session = sampled("column_sum", 30);
    for id in ["patterns", "pages"] {
        assert!(
            matches!(body(&session, MEMORY, id), report::Body::Text(_)),
            "{id}"
        );
    }
}

#[test]
fn a_finding_names_the_field_and_the_pattern_and_its_twin_has_none() {
    for (fault, twin, words) in [
        (
            "list_sum",
            "array_sum",
            &["waits on DRAM", "node->value", "chasing pointers"],
        ),
        (
            "lookup_sum",
            "joined_sum",
            &["waits on DRAM", "table[].value", "another load"],
        ),
        (
            "column_sum",
            "row_sum",
            &["page table walks", "4,096 bytes", "huge pages"],
        ),
    ] {
        let found = findings(&sampled(fault, 5000));
        assert!(words.iter().all(|it| found[0].contains(it)), "{found:#?}");
        assert_eq!(
            findings(&sampled(twin, 5000))
                .iter()
                .find(|it| it.contains("A load")),
            None
        );
    }
}

#[test]
fn huge_pages_help_a_column_and_not_a_row() {
    let pages = |kernel| {
        texts(
            &sampled(kernel, 5000),
            MEMORY,
            "pages",
            ["Huge pages", "Pages", "As huge"],
        )
    };
    assert_eq!(pages("column_sum"), [["would help", "96", "1"]]);
    assert_eq!(pages("row_sum"), [["little to gain", "1", "1"]]);
}

#[test]
fn a_contended_line_is_drawn_as_its_struct() {
    let (session, titles) = (
        threaded("packed_queue"),
        ["Offset", "Field", "Type", "Writers", "Readers"],
    );
    let (consumer, producer) = ("faults (4100)", "worker-1 (4101)");
    assert_eq!(
        texts(&session, MEMORY, "line-fields", titles),
        [
            ["0", "queue.head", "long int", producer, producer],
            ["8", "queue.tail", "long int", consumer, consumer],
            [
                "16",
                "queue.SYMBOLMARK_capacity",
                "int",
                "–",
                &format!("{consumer}, {producer}")
            ],
            ["20", "queue.label[0…7]", "char", "–", "–"],
            ["28", "(padding)", "–", "–", "–"],
            ["32", "queue.spare", "long int", "–", "–"],
            ["40", "(type unknown)", "–", "–", "–"],
        ]
    );
    let found = findings(&session);
    assert!(
        found[0].contains("False sharing in packed_queue") && found[0].contains("queue->head"),
        "{found:#?}"
    );
    let patterns = texts(&session, MEMORY, "patterns", ["Pattern"]);
    assert!(patterns.len() >= 5 && patterns.iter().all(|it| it == &["one address"]));
    assert_eq!(findings(&threaded("spaced_queue")), [""; 0]);
}

#[test]
fn a_global_is_drawn_by_its_address() {
    let session = threaded("shared_totals");
    let rows = texts(&session, MEMORY, "line-fields", ["Field", "Writers"]);
    assert_eq!(rows.len(), 8);
    assert_eq!(
        rows[4..6],
        [
            ["totals[2].hits", "–"],
            ["totals[2].misses", "worker-2 (4102)"]
        ]
    );
    assert!(findings(&session)[0].contains("False sharing"));
    assert_eq!(findings(&threaded("own_totals")), [""; 0]);
}

#[test]
fn fields_are_dimensions_and_their_names_are_shared_as_symbols() {
    let mut session = threaded("packed_queue");
    let groups = |fragment, title| sorted(texts(&session, fragment, "hot", [title]));
    assert_eq!(
        groups("tab=hot&by=data-type", "Data type"),
        [["[no type]"], ["queue"]]
    );
    assert_eq!(
        groups("tab=hot&by=field&op=store", "Field"),
        [["queue.head"], ["queue.tail"]]
    );
    assert_eq!(
        groups("tab=hot&by=thread&field=queue.head", "Thread"),
        [["worker-1 (4101)"]]
    );
    let views = [
        "tab=memory&field=queue.SYMBOLMARK_capacity",
        "tab=hot&by=field",
    ];
    assert_only_what_is_ticked(&mut session, &views, &["SYMBOLMARK"]);
    let views = ["tab=hot&by=field&data-type=SYMBOLMARK_node", "tab=memory"];
    assert_only_what_is_ticked(&mut sampled("list_sum", 2000), &views, &["SYMBOLMARK"]);
}

fn memory_capture() -> Capture {
    let fields = ADDR | DATA_SRC | WEIGHT | PHYS_ADDR;
    Capture::new(vec![event("cpu/mem-loads/P", fields, |it| {
        it.kind = kind::RAW
    })])
}

fn load(sample: Sample, data_src: u64, address: u64, physical: u64) -> Record {
    Record::Sample(Sample {
        data_src: Some(data_src),
        addr: Some(address),
        phys_addr: Some(physical),
        weight: Some(if data_src == REMOTE_DRAM { 500 } else { 200 }),
        ..sample
    })
}

/// Made-up samples at every memory operand of a program, with addresses in no order.
fn at_every_access(folder: &Path, objdump: &str) -> Session {
    let mut capture = memory_capture();
    capture.add(Record::Mmap(Mmap {
        id: at(0, PID),
        cpumode: CpuMode::User,
        thread: Thread { pid: PID, tid: PID },
        start: CODE,
        length: 0x4000,
        pgoff: 0,
        executable: true,
        build_id: None,
        path: "/faults".into(),
    }));
    let script = format!(
        "{objdump} -d --no-show-raw-insn faults | grep -E '^ .*[[(]' | grep -vE 'lea|nop' | cut -d: -f1"
    );
    for pc in shell(folder, &script).split_whitespace() {
        let offset = u64::from_str_radix(pc, 16).unwrap() - CODE;
        (1..25).for_each(|time| {
            capture.add(load(
                sample(0, time, PID, offset),
                L1,
                0x9000 + time * 17 % 31 * 8,
                0,
            ))
        });
    }
    let names = shell(folder, "ls | grep -E '^faults$|dwo$'");
    let files = Vec::from_iter(
        names
            .lines()
            .map(|it| (it, std::fs::read(folder.join(it)).unwrap())),
    );
    let (capture, files) = (
        capture.bytes(),
        files.iter().map(|(name, bytes)| (*name, &bytes[..])),
    );
    open(&Vec::from_iter(files.chain([("perf.data", &capture[..])])))
}

/// For both instruction sets.
fn each_build(name: &str, source: &str, flags: &[&str], check: impl Fn(&Session, &str)) {
    for target in ["aarch64", "x86_64"] {
        for flags in flags {
            let command = format!("{target}-linux-gnu-gcc {flags} $SRC/{source}");
            let folder = build(
                &format!("{name}-{target}{}", flags.replace(' ', "")),
                &command,
            );
            check(
                &at_every_access(&folder, &format!("{target}-linux-gnu-objdump")),
                &command,
            );
        }
    }
}

#[test]
fn the_code_tells_patterns_and_fields_however_it_was_compiled() {
    let flags = [
        "-O0",
        "-O1 -gdwarf-4 -gz",
        "-O2 -gsplit-dwarf",
        "-O2 -flto -u search -u skip_items",
        "-Os -fdebug-types-section",
    ];
    each_build("c", "memory.c", &flags, |session, command| {
        let table = rows(session, MEMORY, "patterns", 0, u32::MAX);
        let [place, access, pattern] =
            ["Instruction", "Access", "Pattern"].map(|it| column(&table, it));
        let row = |at: usize| {
            let function = place[at].text().split('+').next().unwrap().to_owned();
            format!("{function}: {}, {}", access[at].tip(), pattern[at].text())
        };
        let found = BTreeSet::from_iter((0..place.len()).map(row));
        for expected in [
            "list_sum: SYMBOLMARK_node.value, chasing pointers",
            "list_sum: SYMBOLMARK_node.next, chasing pointers",
            "array_sum: long int, stride",
            "lookup_sum: SYMBOLMARK_node.value, scattered",
            "joined_sum: pair.count, stride",
            "skip_items: unsigned char, scattered",
            "search: pair.count, scattered",
            "shared_totals: unnamed.misses, scattered",
        ] {
            assert!(
                found.contains(expected),
                "{command}: no {expected} in {found:#?}"
            );
        }
        // Which field that is depends on how the loads are paired.
        assert!(
            found
                .iter()
                .any(|it| it.starts_with("search: tree.") && it.ends_with("chasing pointers")),
            "{command}"
        );
        let mut chasers = found.iter().filter(|it| it.ends_with("chasing pointers"));
        assert!(
            chasers.all(|it| it.starts_with("list_sum") || it.starts_with("search")),
            "{command}: {found:#?}"
        );
    });
}

#[test]
fn members_of_classes_are_named_and_doubtful_ones_are_not() {
    let folder = build("cpp", "c++ -O2 $SRC/members.cpp -fno-exceptions");
    let found = texts(
        &at_every_access(&folder, "objdump"),
        MEMORY,
        "patterns",
        ["Instruction", "Access"],
    );
    let of = |function: &str| {
        let own = found
            .iter()
            .filter(|it| it[0].split('+').next() == Some(function));
        BTreeSet::from_iter(own.map(|it| &*it[1]))
            .into_iter()
            .collect::<Vec<_>>()
    };
    assert_eq!(of("base"), ["item->id"]);
    assert_eq!(of("wrapper"), ["item->uses"]);
    assert_eq!(of("either"), ["item->whole|real"]);
    assert_eq!(of("owned"), ["item->owner", "item->owner->id"]);
    assert_eq!(of("indexed"), ["item->slots[]"]);
    assert_eq!(of("bits"), ["item->high"]);
    assert_eq!(of("global"), ["first.slots[2]"]);
    assert_eq!(of("around"), ["–"]);
    assert_eq!(of("reflected"), ["outer->…"]);
}

#[test]
fn remote_loads_are_counted_by_the_node_of_the_cpu_and_of_the_memory() {
    let mut capture = memory_capture();
    capture.features().node_cpus = vec![(0, "0".to_owned()), (1, "1-3".to_owned())];
    capture.features().node_memory = vec![(0..1 << 30, 0), (1 << 30..3 << 30, 1)];
    for time in 0..50 {
        capture.add(load(sample(0, time, PID, 0), DRAM, 0x9000, 0x5000));
        capture.add(load(sample(0, time, PID + 1, 0), L1, 0x9000, 0x5000));
        capture.add(load(
            sample(0, time, PID + 2, 0),
            REMOTE_DRAM,
            0x9000,
            0x5000,
        ));
        capture.add(load(sample(0, time, PID + 3, 0), DRAM, 0x9000, 2 << 30));
    }
    let (session, titles) = (
        capture.open(),
        [
            "CPUs of",
            "Loads",
            "Remote",
            "Remote share",
            "Mean remote",
            "To node 0",
            "To node 1",
        ],
    );
    assert_eq!(
        texts(&session, MEMORY, "nodes", titles),
        [
            ["node 0", "50", "0", "0.0%", "–", "50", "0"],
            ["node 1", "150", "50", "50.0%", "500.0", "50", "50"]
        ]
    );
    assert_eq!(json(&session, "node=1")["samples"]["records"], 150);
    assert!(
        page(&sampled("array_sum", 100), MEMORY)
            .panels
            .iter()
            .all(|it| it.id != "nodes")
    );
}

#[test]
fn huge_pages_are_not_advised_where_they_are_in_use_or_too_far_apart() {
    let verdict = |address: fn(u64) -> u64, physical: fn(u64) -> u64| {
        let mut capture = memory_capture();
        for time in 0..3000 {
            let address = 0x7000_0000 + address(time);
            capture.add(load(
                sample(0, time, PID, 0),
                L3_AFTER_A_WALK,
                address,
                physical(address),
            ));
        }
        texts(&capture.open(), MEMORY, "pages", ["Huge pages"]).concat()
    };
    assert_eq!(verdict(|at| at << 12, |it| it + 4096), ["would help"]);
    assert_eq!(
        verdict(|at| at << 12, |it| it + (4 << 20)),
        ["already in use"]
    );
    assert_eq!(verdict(|at| (at % 100) << 21, |_| 0), ["would not help"]);
    assert_eq!(verdict(|at| at << 21, |_| 0), ["would shorten walks"]);
}
