//! The programs that are "recorded", and which thread runs what where.

use std::fmt::Write;
use std::rc::Rc;

use perfdata::Thread;

use super::program::{Access::*, Function, Instruction, Instruction::*, Vector, Vector::*};
use crate::Rng;

/// The program of [`Workload::example`], which is mapped as `kernels`.
pub const EXAMPLE_BINARY: &[u8] = include_bytes!("../../example/kernels");
/// Its source, `kernels.c`.
pub const EXAMPLE_SOURCE: &str = include_str!("../../example/kernels.c");
const EXAMPLE_PATH: &str = "/opt/example/kernels";

pub(super) const PROGRAM: u64 = 0xaaaa_c123_0000;
pub(super) const LIBC: u64 = 0xffff_9a40_0000;
const KERNEL: u64 = 0xffff_8000_8001_0000;
const HEAP: u64 = 0xffff_4000_0000;
pub(super) const MIB: u64 = 1 << 20;
pub(super) const PID: u32 = 4100;

/// The size of [`Workload::scattered`].
#[derive(Clone, Debug, clap::Args)]
pub struct Size {
    /// Records to write; each is 64 bytes unless packed
    #[arg(long)]
    pub records: u64,
    /// CPUs that record
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=4096))]
    pub cpus: u32,
    /// Threads that take turns on them; at least one for each CPU
    #[arg(long, default_value_t = 48)]
    pub threads: u32,
    /// Distinct instructions, rounded up to whole functions of 50
    #[arg(long, default_value_t = 100_000)]
    pub pcs: u32,
}

impl Size {
    /// The command line's defaults.
    pub fn new(records: u64) -> Self {
        Self {
            records,
            cpus: 16,
            threads: 48,
            pcs: 100_000,
        }
    }
}

/// A mapping of the process, or of the kernel.
pub(super) struct Module {
    pub path: &'static str,
    pub start: u64,
    pub size: u64,
    pub executable: bool,
}

/// How the threads other than the first begin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Births {
    /// In the first one's process, before the recording.
    Threads,
    /// As a forked process that lives for one slice.
    Fork,
    /// The same, and it starts the program anew, at other addresses.
    Exec,
}

/// A program and its behaviour over time, in slices during which a CPU runs one thread.
pub struct Workload {
    /// The host's name, by which the viewer labels the capture.
    pub(super) host: &'static str,
    /// The file of the first module, where there is one.
    pub(super) binary: Option<&'static [u8]>,
    pub(super) modules: Vec<Module>,
    pub(super) functions: Vec<Function>,
    /// The main thread comes first.
    pub(super) threads: Vec<(Thread, String)>,
    pub(super) births: Births,
    pub(super) cpus: u32,
    /// Operations, and mean ticks, between samples.
    pub(super) period: u64,
    pub(super) interval: u64,
    pub(super) slice_ticks: u64,
    /// The capture ends at whichever limit comes first.
    pub(super) slices: u64,
    pub(super) records: u64,
    /// The thread of a slice and CPU, unless it idles.
    pub(super) thread: fn(&Self, u64, u32) -> Option<usize>,
    /// The function of a sample, by slice and thread.
    pub(super) function: fn(&Self, u64, usize, &mut Rng) -> usize,
}

fn threads(names: impl Iterator<Item = String>) -> Vec<(Thread, String)> {
    (PID..)
        .map(|tid| Thread { pid: PID, tid })
        .zip(names)
        .collect()
}

fn predicated(partial: u8, empty: u8) -> Vector {
    Predicated { partial, empty }
}

impl Workload {
    /// About 40,000 records of a solver on four CPUs. It loads its data, runs SVE kernels with
    /// full, partial and empty predicates and a gather, chases pointers through DRAM, and ends with
    /// threads that count in one cache line.
    pub fn example() -> Self {
        let module = |path, start, size, executable| Module {
            path,
            start,
            size,
            executable,
        };
        let names = [
            "kernels",
            "worker-1",
            "worker-2",
            "worker-3",
            "worker-4",
            "graph-walk",
        ];
        Self {
            host: "synthetic",
            binary: Some(EXAMPLE_BINARY),
            modules: vec![
                module(EXAMPLE_PATH, PROGRAM, 0x1000, true),
                module("/opt/example/libc.so.6", LIBC, 0x19_0000, true),
                module("[kernel.kallsyms]_text", KERNEL, 16 * MIB, true),
                module("//anon", HEAP, 1024 * MIB, false),
            ],
            functions: example_functions(),
            threads: threads(names.into_iter().map(String::from)),
            births: Births::Threads,
            cpus: 4,
            period: 65_536,
            interval: 360,
            slice_ticks: 50_000,
            slices: 100,
            records: u64::MAX,
            thread: |_, slice, cpu| match (slice, cpu) {
                (..8 | 96.., 0) => Some(0),
                (..4 | 96.., _) => None,
                (4..8, _) => (slice > 3 + u64::from(cpu)).then_some(cpu as usize + 1),
                // Workers finish a phase at different times.
                (37..40, 1 | 2) | (39, 3) | (79..82, 0) | (81, 2) => None,
                (46..74, 3) => Some(5),
                (60.., 0 | 1) => Some(2 - cpu as usize),
                _ => Some(cpu as usize + 1),
            },
            function: example_function,
        }
    }

    /// Only the process around the records of a program that is linked at a fixed address.
    pub(super) fn emulated(binary: &'static [u8], period: u64, cpus: u32) -> Self {
        let module = |path, start, size, executable| Module {
            path,
            start,
            size,
            executable,
        };
        Self {
            host: "emulated",
            binary: Some(binary),
            modules: vec![
                module("/opt/example/faults", 0x40_0000, 0x1000, true),
                module("//anon", 0x40_1000, MIB, false),
            ],
            functions: Vec::new(),
            threads: threads((0..cpus).map(|cpu| match cpu {
                0 => "faults".to_owned(),
                _ => format!("worker-{cpu}"),
            })),
            cpus,
            period,
            slices: 0,
            ..Self::example()
        }
    }

    /// The program's one note is its build id.
    pub(super) fn build_id(&self) -> Option<perfdata::FileBuildId> {
        let note = (self.binary?.windows(24)).find_map(|note| note.strip_prefix(b"GNU\0"));
        Some(perfdata::FileBuildId {
            path: self.modules[0].path.into(),
            id: perfdata::BuildId::new(note?)?,
            kernel: false,
        })
    }

    /// Threads that rotate over many CPUs, in code whose heat falls off steeply, with data all over
    /// 64 GiB. Every fourth function uses SVE.
    pub fn scattered(size: &Size) -> Self {
        Self::scattered_over(0xfff0_0000_0000, size)
    }

    pub(super) fn scattered_over(heap: u64, size: &Size) -> Self {
        const LENGTH: u32 = 50;
        /// Further functions repeat the bodies of these.
        const BODIES: u32 = 20_000;
        let (rng, count) = (&mut Rng(7), size.pcs.div_ceil(LENGTH).max(1));
        let body = |index: u32| {
            let vector = match index % 8 {
                0 => predicated(rng.below(60) as u8, rng.below(30) as u8),
                4 => predicated(5, 0),
                _ => Scalar,
            };
            let access = Random(
                heap + rng.below(63 << 10) * MIB,
                MIB << rng.below(11),
                rng.below(25) as u8,
            );
            let instruction = |_| match rng.below(20) {
                0..5 => Load(vector, access),
                5 => Gather(vector, access),
                6..8 => Store(vector, access),
                8..11 => Branch(30, rng.below(8) as u8),
                11..14 => Float(vector),
                14 if index.is_multiple_of(4) => Integer(Unpredicated),
                _ => Integer(Scalar),
            };
            (0..LENGTH).map(instruction).collect()
        };
        let bodies: Vec<Rc<[Instruction]>> = (0..count.min(BODIES)).map(body).collect();
        let function = |index: u32| Function {
            name: format!("function_{index:04}"),
            address: PROGRAM + u64::from(index) * 256,
            size: 256,
            loop_offset: 0,
            body: bodies[(index % BODIES) as usize].clone(),
            stride: 4,
            pace: 100,
        };
        let functions: Vec<_> = (0..count).map(function).collect();
        let (cpus, interval) = (size.cpus.max(1), 40);
        let text = (functions.len() as u64 * 256).next_multiple_of(4096);
        Self {
            host: "synthetic",
            binary: None,
            modules: vec![
                Module {
                    path: "/opt/example/server",
                    start: PROGRAM,
                    size: text,
                    executable: true,
                },
                Module {
                    path: "//anon",
                    start: heap,
                    size: 64 << 30,
                    executable: false,
                },
            ],
            functions,
            threads: threads((0..size.threads.max(cpus)).map(|index| format!("worker-{index}"))),
            births: Births::Threads,
            cpus,
            period: 4096,
            interval,
            slice_ticks: interval * (size.records / u64::from(cpus) / 16).clamp(8, 8192),
            slices: u64::MAX,
            records: size.records,
            thread: |this, slice, cpu| {
                Some(((slice * 5 + u64::from(cpu)) % this.threads.len() as u64) as usize)
            },
            function: |this, _, _, rng| {
                let count = this.functions.len() as u64;
                let hottest = if rng.percent(30) {
                    count
                } else {
                    (count >> rng.below(10)).max(1)
                };
                rng.below(hottest) as usize
            },
        }
    }

    /// Where a thread's process has what the first process has at `address`. The program, the libraries and the heap
    /// each move by up to 4 GiB.
    pub(super) fn moved(&self, thread: usize, address: u64) -> u64 {
        if self.births != Births::Exec || thread == 0 || address == 0 {
            return address;
        }
        address - 4096 * Rng((thread as u64) << 32 | address >> 36).below(1 << 20)
    }

    /// The functions of the first process in the format of `/tmp/perf-PID.map`.
    pub fn symbol_map(&self) -> String {
        self.functions
            .iter()
            .fold(String::new(), |mut map, function| {
                _ = writeln!(
                    map,
                    "{:x} {:x} {}",
                    function.address, function.size, function.name
                );
                map
            })
    }
}

/// Weights in the order of [`example_functions`], which shift as a phase goes on.
fn example_function(_: &Workload, slice: u64, thread: usize, rng: &mut Rng) -> usize {
    let weights = match (slice, thread) {
        (_, 5) => [0, 0, 0, 0, 97, 0, 0, 2, 1],
        (..8, _) => [0, 0, 0, 0, 0, 0, 60, 8 + 4 * slice, 36 - 4 * slice],
        (8..24, _) => [90, slice - 6, 0, 0, 0, 0, 0, 4, 1],
        (24..40, 3 | 4) => [10, 88, 0, 0, 0, 0, 0, 1, 0],
        (24..40, _) => [
            80 - 4 * (slice - 24),
            20 + 4 * (slice - 24),
            0,
            0,
            0,
            0,
            0,
            2,
            0,
        ],
        (40..58, _) => [8, 3, 88, 0, 0, 0, 0, 1, 0],
        (58..82, _) => [2 * (slice - 54), 4, 82 - slice, 70, 0, 0, 0, 1, 1],
        (82..96, _) => [20, 0, 0, 0, 0, 78, 0, 2, 0],
        _ => [0, 0, 0, 0, 0, 0, 40, 50, 10],
    };
    let mut draw = rng.below(weights.iter().sum());
    weights
        .iter()
        .take_while(|&&weight| {
            draw.checked_sub(weight)
                .inspect(|&rest| draw = rest)
                .is_some()
        })
        .count()
}

/// The first six are the loops that GCC makes of the kernels with these names.
fn example_functions() -> Vec<Function> {
    let array = |index: u64| Stream(HEAP + index * 32 * MIB, 24 * MIB);
    let (x, y, z) = (array(0), array(1), array(2));
    let (table, graph) = (
        Random(HEAP + 128 * MIB, 96 * MIB, 55),
        Random(HEAP + 256 * MIB, 768 * MIB, 88),
    );
    let (slot, stack) = (
        SharedLine(HEAP + 100 * MIB),
        Random(HEAP + 104 * MIB, 8192, 1),
    );
    let (long, short, rare, all) = (
        predicated(3, 0),
        predicated(68, 0),
        predicated(17, 81),
        predicated(0, 0),
    );
    let step = Integer(Scalar);
    let function = |name: &str, address, size, loop_offset, pace, body: &[Instruction]| Function {
        name: name.into(),
        address,
        size,
        loop_offset,
        body: body.into(),
        stride: 4,
        pace,
    };
    vec![
        function(
            "saxpy",
            PROGRAM + 0x8e0,
            0x40,
            0x20,
            70,
            &[
                Load(long, y),
                Load(long, x),
                Float(all),
                Store(long, y),
                step,
                step,
                Branch(3, 0),
            ],
        ),
        function(
            "scale_short_rows",
            PROGRAM + 0x920,
            0x40,
            0x20,
            100,
            &[
                Load(short, y),
                Load(short, x),
                Float(all),
                Store(short, y),
                step,
                step,
                Branch(68, 9),
            ],
        ),
        function(
            "patch_outliers",
            PROGRAM + 0x960,
            0x4c,
            0x28,
            85,
            &[
                Load(long, x),
                Integer(long),
                Load(rare, z),
                Integer(Unpredicated),
                Store(rare, y),
                step,
                step,
                Branch(3, 0),
            ],
        ),
        function(
            "gather",
            PROGRAM + 0x9b0,
            0x3c,
            0x18,
            150,
            &[
                Load(long, y),
                Load(long, z),
                Gather(long, table),
                Float(Unpredicated),
                Store(long, y),
                step,
                step,
                Branch(3, 0),
            ],
        ),
        function(
            "chase",
            PROGRAM + 0x9f0,
            0x20,
            0x10,
            260,
            &[Load(Scalar, graph), step, Branch(2, 2)],
        ),
        function(
            "count_hits",
            PROGRAM + 0xa10,
            0x2c,
            0x10,
            170,
            &[
                Load(Scalar, slot),
                step,
                step,
                Store(Scalar, slot),
                step,
                Branch(0, 0),
            ],
        ),
        function(
            "strtod",
            LIBC + 0x4_2a80,
            0x200,
            0x60,
            110,
            &[
                Load(Scalar, z),
                step,
                Branch(45, 22),
                step,
                Load(Scalar, stack),
                step,
                Store(Scalar, stack),
                Branch(15, 11),
            ],
        ),
        function(
            "memcpy",
            LIBC + 0x9_d340,
            0x100,
            0x80,
            90,
            &[
                Load(Scalar, z),
                Store(Scalar, x),
                Load(Scalar, z),
                Store(Scalar, x),
                step,
                Branch(4, 1),
            ],
        ),
        function(
            "clear_page",
            KERNEL + 0x8a_1200,
            0x60,
            0x20,
            120,
            &[Store(Scalar, y), step, step, Branch(2, 1)],
        ),
    ]
}
