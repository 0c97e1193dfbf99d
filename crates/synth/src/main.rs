//! The command line of the capture generator.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use synth::spe;

/// Writes a synthetic capture, and its ground truth as OUT.truth.json.
#[derive(Parser)]
#[command(name = "synth")]
enum Command {
    /// A small SPE capture of SVE kernels on four CPUs, with its symbols in OUT.map
    SpeExample {
        #[command(flatten)]
        format: spe::Format,
        out: PathBuf,
    },
    /// An SPE capture of any size, with many threads and scattered code and data; symbols in OUT.map
    Spe {
        #[command(flatten)]
        size: spe::Size,
        #[command(flatten)]
        format: spe::Format,
        out: PathBuf,
    },
}

fn run(command: Command) -> io::Result<()> {
    match command {
        Command::SpeExample { format, out } => {
            spe::save(&spe::Workload::example(), &format, &out).map(drop)
        }
        Command::Spe { size, format, out } => {
            spe::save(&spe::Workload::scattered(&size), &format, &out).map(drop)
        }
    }
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("synth: {error}");
            ExitCode::FAILURE
        }
    }
}
