//! SPE captures of compiled code that really ran, under QEMU.
//!
//! Instructions, branches, predicates and addresses come from QEMU's log. Latencies, events and times come from a model.

mod listing;
mod qemu;
mod run;
mod threads;
mod timing;

use std::fs;
use std::io::{self, Cursor};
use std::path::{Path, PathBuf};

use super::clock::START_TICKS;
use super::container::{Container, Stream};
use super::{Format, Workload};
use crate::Rng;
pub use run::{Executed, Run, TrueLoop};
pub use threads::threaded_capture;

/// The program, which is mapped as `faults`.
pub const BINARY: &[u8] = include_bytes!("../../../emulated/faults");
/// Its source, `faults.c`.
pub const SOURCE: &str = include_str!("../../../emulated/faults.c");

/// Each kernel with a fault, and its fixed twin.
pub const TWINS: [(&str, &str); 7] = [
    ("short_rows", "joined_rows"),
    ("rare_condition", "skipped_condition"),
    ("mixed_condition", "grouped_condition"),
    ("scalar_loop", "vector_loop"),
    ("random_branch", "no_branch"),
    ("pointer_chase", "array_sum"),
    ("page_stride", "unit_stride"),
];

/// The least number of operations between two samples. Up to 255 more are added at random, as SPE's jitter does.
const PERIOD: u64 = 4096;
/// A core of 2.5 GHz, and the timer of 25 MHz.
const SLOTS_PER_TICK: u64 = 100 * timing::WIDTH;
const RECORDS_PER_STRETCH: u64 = 1024;

/// The options of `synth emulate`. The defaults give the page's example.
#[derive(Clone, Debug, clap::Parser)]
pub struct Options {
    /// The vector length: 128, 256 or 512
    #[arg(long, default_value_t = 256)]
    pub bits: u32,
    /// The functions of faults.c that run, one after the other
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "vector_loop,short_rows,rare_condition,mixed_condition,scalar_loop"
    )]
    pub kernels: Vec<String>,
    /// Each kernel's run is repeated until it has so many records
    #[arg(long, default_value_t = 8000)]
    pub records: u64,
}

impl Default for Options {
    fn default() -> Self {
        clap::Parser::parse_from(["synth"])
    }
}

/// The program as a file that QEMU can run.
pub struct Program {
    path: PathBuf,
    disassembly: String,
}

impl Program {
    /// Writes `faults` and `faults.c` to a folder.
    pub fn install(folder: &Path) -> io::Result<Self> {
        let path = folder.join("faults");
        fs::create_dir_all(folder)?;
        fs::write(&path, BINARY)?;
        fs::write(folder.join("faults.c"), SOURCE)?;
        Ok(Self::open(&path))
    }

    /// Another static program named `faults`, whose code lies in the page at 0x400000.
    pub fn open(path: &Path) -> Self {
        let script = "chmod +x faults; aarch64-linux-gnu-objdump -d --no-show-raw-insn faults";
        let disassembly = crate::shell(&path.with_file_name(""), "", script);
        Self {
            path: path.to_owned(),
            disassembly,
        }
    }

    /// Runs it, and logs one kernel.
    pub fn run(&self, kernel: &str, vector_bits: u32) -> io::Result<Run> {
        if ![128, 256, 512].contains(&vector_bits) {
            return Err(io::Error::other("a vector has 128, 256 or 512 bits"));
        }
        let listing = listing::function(&self.disassembly, kernel);
        Run::new(&self.path, kernel, &listing, vector_bits)
    }
}

/// A capture of one thread that repeats each run until it has so many records. The core is a Neoverse V1, whatever
/// the vector length.
pub fn capture(runs: &[(&Run, u64)], seed: u64) -> io::Result<Vec<u8>> {
    capture_of(BINARY, runs, seed)
}

/// The same for runs of another [`Program`].
pub fn capture_of(binary: &'static [u8], runs: &[(&Run, u64)], seed: u64) -> io::Result<Vec<u8>> {
    let (workload, mut out) = (
        Workload::emulated(binary, PERIOD, 1),
        Cursor::new(Vec::new()),
    );
    let mut container = Container::new(&mut out, &workload, &Format::default())?;
    let (thread, mut stream) = (workload.threads[0].0, Stream::default());
    let (mut rng, mut ticks) = (Rng(seed), START_TICKS);
    for &(run, records) in runs {
        let (start, len, mut executed) = (ticks, run.ops.len(), 0);
        for record in 1..=records {
            executed += PERIOD + rng.below(256);
            let (repeats, index) = (executed / len as u64, (executed % len as u64) as usize);
            ticks = start + (repeats * run.slots[len] + run.slots[index]) / SLOTS_PER_TICK;
            run.ops[index].encode(Some(thread.tid), Some(ticks), true, &mut stream.bytes);
            if record % RECORDS_PER_STRETCH == 0 || record == records {
                container.flush(&mut stream, thread, 0, ticks, 0)?;
                container.finish_round()?;
            }
        }
    }
    container.finish()?;
    Ok(out.into_inner())
}

/// Writes `path`, with `PATH.truth.json`, the program and its source beside it.
pub fn save(options: &Options, path: &Path) -> io::Result<()> {
    let program = Program::install(&std::path::absolute(path)?.with_file_name(""))?;
    let runs = (options.kernels.iter()).map(|kernel| program.run(kernel, options.bits));
    let runs = runs.collect::<io::Result<Vec<_>>>()?;
    let sized = Vec::from_iter(runs.iter().map(|run| (run, options.records)));
    fs::write(path, capture(&sized, 1)?)?;
    crate::write_truth(path, &Vec::from_iter(runs.iter().map(|run| &run.truth)))
}
