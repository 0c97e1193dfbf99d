//! Profiles for BOLT, against single-stepped runs and through BOLT itself.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[expect(dead_code, reason = "no process is left running here")]
#[path = "../cli/folder.rs"]
mod folder;

use std::collections::BTreeMap;
use std::fs;

use perfdata::attr::{branch, flag, sample};
use perfdata::{
    Attr, Branch, Branches, CpuMode, Event, Header, Mmap, Record, Sample, SampleId, Thread, Writer,
};
use synth::pt::{Format, Kind, PID, Recording, Worker};
use synth::spe::emulated;

use crate::folder::Folder;

/// BOLT's programs tell what they are by their names, so Debian's links with a version will not do.
const BOLT: &str = "PATH=$PATH:/usr/lib/llvm-19/bin";

type Counts = BTreeMap<[u64; 2], u64>;

/// A position-independent program with the C library, and its run.
struct Traced {
    folder: Folder,
    recording: Recording,
    /// The program's instructions, as objdump lists them.
    listed: Vec<u64>,
}

impl Traced {
    fn new() -> Self {
        let folder = Folder::new();
        fs::write(folder.path("program.c"), include_str!("program.c")).unwrap();
        // BOLT does not disassemble the stubs of lazy binding, and would count them as mismatches.
        let listing = folder.ok(
            "cc -O2 -g -fPIE -pie -Wl,--emit-relocs,--build-id,-z,now program.c -o program &&
            objdump -d --no-show-raw-insn program",
        );
        let address = |line: &str| u64::from_str_radix(line.split_once(":\t")?.0.trim(), 16).ok();
        Self {
            recording: synth::pt::record(&folder.path("program"), &["traced"]).unwrap(),
            listed: listing.lines().filter_map(address).collect(),
            folder,
        }
    }

    /// As the program states it, or 0 outside it.
    fn stated(&self, address: u64) -> u64 {
        let mut mappings = self.recording.mappings.iter();
        let own =
            mappings.find(|it| it.path.ends_with("/program") && it.addresses.contains(&address));
        own.map_or(0, |it| address - it.addresses.start + it.offset)
    }

    fn after(&self, stated: u64) -> Option<u64> {
        self.listed
            .get(self.listed.binary_search(&stated).ok()? + 1)
            .copied()
    }

    /// The runtime addresses of the branches that were taken from or into the program.
    fn taken(&self) -> impl Iterator<Item = [u64; 2]> {
        let is_taken = |pair: &&[synth::pt::Step]| {
            let [from, to] = [0, 1].map(|at| self.stated(pair[at].address));
            [from, to] != [0; 2]
                && (self.after(from) != Some(to) || pair[0].kind == Kind::IndirectJump)
        };
        let pairs = self.recording.steps.windows(2).filter(is_taken);
        pairs.map(|pair| [pair[0].address, pair[1].address])
    }

    fn true_branches(&self) -> Counts {
        let mut counts = Counts::new();
        self.taken()
            .for_each(|ends| *counts.entry(ends.map(|it| self.stated(it))).or_default() += 1);
        counts
    }

    /// BOLT takes the profile, and what it makes of the program prints the same.
    fn rewrite(&self) {
        let folder = &self.folder;
        let log = folder.ok(&format!(
            "{BOLT}; perf2bolt -pa -p profile.txt -o program.fdata program 2>&1"
        ));
        assert!(
            log.contains("mismatching disassembled function contents: 0 "),
            "{log}"
        );
        let data = fs::read_to_string(folder.path("program.fdata")).unwrap();
        let calls_step = |line: &&str| line.starts_with("1 main ") && line.contains(" 1 step/");
        assert!(
            data.lines()
                .find(calls_step)
                .is_some_and(|it| it.ends_with(" 0 0 600")),
            "{data}"
        );
        let log = folder.ok(&format!(
            "{BOLT}; llvm-bolt program -data program.fdata -o program.bolt -dyno-stats \
                -reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions 2>&1"
        ));
        assert!(
            log.contains("basic block reordering modified layout")
                && !log.contains("invalid (possibly stale)"),
            "{log}"
        );
        let before = folder.ok("./program");
        assert_eq!(
            (before.lines().count(), &folder.ok("./program.bolt")),
            (20, &before)
        );
    }
}

/// The lines of one kind.
fn lines(folder: &Folder, kind: &str) -> Counts {
    let text = fs::read_to_string(folder.path("profile.txt")).unwrap();
    let entry = |line: &str| {
        let fields = Vec::from_iter(line.strip_prefix(kind)?.split_whitespace());
        let ends = [0, 1].map(|at| u64::from_str_radix(fields[at], 16).unwrap());
        Some((ends, fields[2].parse().unwrap()))
    };
    text.lines().filter_map(entry).collect()
}

#[test]
fn a_trace_gives_every_branch_and_bolt_rewrites_the_program() {
    let traced = Traced::new();
    let Traced {
        folder, recording, ..
    } = &traced;
    let worker = Worker {
        name: "program",
        recording,
        instructions: 0,
    };
    // Interrupts and migrations fall inside blocks and between them.
    let format = Format {
        cpus: 2,
        quantum: 300,
        ..Format::default()
    };
    synth::pt::save(
        &[worker],
        format,
        &folder.path("perf.data"),
        &str::to_owned,
        |_, _, _| {},
    )
    .unwrap();
    folder.ok("auxscope export perf.data --as bolt -o profile.txt");
    assert_eq!(lines(folder, "B"), traced.true_branches());

    // How often flow went from each instruction to the next, through a call or not.
    let (mut truth, mut found) = (BTreeMap::<u64, u64>::new(), BTreeMap::new());
    for pair in recording.steps.windows(2) {
        let [from, to] = [0, 1].map(|at| traced.stated(pair[at].address));
        let falls = traced.after(from) == Some(to) && pair[0].kind != Kind::IndirectJump;
        if to != 0 && (falls || pair[0].kind == Kind::Return) {
            *truth.entry(to).or_default() += 1;
        }
    }
    for ([first, last], count) in lines(folder, "F") {
        for &reached in traced.listed.iter().filter(|&&it| first < it && it <= last) {
            *found.entry(reached).or_default() += count;
        }
    }
    assert_eq!(found, truth);
    traced.rewrite();

    let of_program = lines(folder, "B");
    folder.ok("auxscope export perf.data --as bolt --set module=libc.so.6 -o profile.txt");
    let entries = |all: &Counts, end: usize| {
        all.iter()
            .filter(|it| it.0[end] == 0)
            .map(|it| it.1)
            .sum::<u64>()
    };
    assert!(
        lines(folder, "B") != of_program
            && entries(&lines(folder, "B"), 1) >= entries(&of_program, 0)
    );
    folder.ok("auxscope export perf.data --as bolt --set function=rare -o profile.txt");
    assert_eq!(lines(folder, "B").len(), 1);
    let ran = folder.run("rm program; auxscope export perf.data --as bolt -o other.txt");
    assert!(
        ran.status == Some(1) && ran.err.contains("the binary of program is not open"),
        "{}",
        ran.err
    );
    assert!(!folder.path("other.txt").exists());
}

#[test]
fn branch_stacks_give_a_profile_that_bolt_takes() {
    let traced = Traced::new();
    let attr = Attr {
        sample_type: sample::IP | sample::TID | sample::TIME | sample::BRANCH_STACK,
        branch_sample_type: branch::ANY,
        sample_period: 1000,
        flags: flag::SAMPLE_ID_ALL,
        ..Attr::default()
    };
    let header = Header {
        events: vec![Event::new(attr, vec![1])],
        ..Header::default()
    };
    let mut writer = Writer::file(
        fs::File::create(traced.folder.path("perf.data")).unwrap(),
        header,
    )
    .unwrap();
    let thread = Thread { pid: PID, tid: PID };
    let id = SampleId {
        thread: Some(thread),
        time: Some(1),
        ..SampleId::default()
    };
    for it in &traced.recording.mappings {
        let mapping = Mmap {
            id,
            cpumode: CpuMode::User,
            thread,
            start: it.addresses.start,
            length: it.addresses.end - it.addresses.start,
            pgoff: it.offset,
            executable: true,
            path: it.path.as_str().into(),
            ..Mmap::default()
        };
        writer.record(&Record::Mmap(mapping)).unwrap();
    }
    let taken = Vec::from_iter(traced.taken().map(|[from, to]| Branch {
        from,
        to,
        ..Branch::default()
    }));
    for (time, oldest_first) in (2..).zip(taken.chunks(32)) {
        let (stack, mut buffer) = (
            Vec::from_iter(oldest_first.iter().rev().copied()),
            Vec::new(),
        );
        let sample = Sample {
            id: SampleId {
                time: Some(time),
                ..id
            },
            cpumode: CpuMode::User,
            ip: Some(stack[0].to),
            branches: Branches::new(&stack, 0, branch::ANY, &mut buffer),
            ..Sample::default()
        };
        writer.record(&Record::Sample(sample)).unwrap();
    }
    writer.finish().unwrap();
    traced
        .folder
        .ok("auxscope export perf.data --binary program --as bolt -o profile.txt");
    assert_eq!(lines(&traced.folder, "B"), traced.true_branches());
    assert!(lines(&traced.folder, "F").len() > 10);
    traced.rewrite();
}

#[test]
fn spe_gives_both_sides_of_a_branch_and_bolt_takes_them() {
    let folder = Folder::new();
    let options = emulated::Options {
        kernels: vec!["random_branch".to_owned()],
        ..Default::default()
    };
    emulated::save(&options, &folder.path("perf.data")).unwrap();
    folder.ok("auxscope export perf.data --binary faults --as bolt -o profile.txt");
    let records = folder.ok("auxscope export perf.data --binary faults --set op=branch");
    let (mut taken, mut untaken) = (Counts::new(), Counts::new());
    for row in csv::Reader::from_reader(records.as_bytes()).deserialize() {
        let row: BTreeMap<String, String> = row.unwrap();
        let address = |column: &str| u64::from_str_radix(&row[column][2..], 16).unwrap();
        *match row["events"].contains("not_taken") {
            true => untaken.entry([address("pc"), address("pc") + 4]),
            false => taken.entry([address("pc"), address("branch_target")]),
        }
        .or_default() += 1;
    }
    assert!(taken.len() > 1 && !untaken.is_empty());
    assert_eq!((lines(&folder, "B"), lines(&folder, "F")), (taken, untaken));
    let log = folder.ok(&format!(
        "{BOLT}; perf2bolt -pa -p profile.txt -o faults.fdata faults 2>&1 &&
        llvm-bolt faults -data faults.fdata -o faults.bolt -reorder-blocks=ext-tsp 2>&1"
    ));
    assert!(
        log.contains("mismatching disassembled function contents: 0 "),
        "{log}"
    );
    assert!(
        log.contains("have non-empty execution profile")
            && !log.contains("invalid (possibly stale)"),
        "{log}"
    );
    assert!(folder.ok("cat faults.fdata").contains(" random_branch"));
}
