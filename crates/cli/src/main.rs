//! The companion. Each command is a module with its `Args` and a `run`.

mod bundle;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod capture;
mod compare;
mod elf;
mod export;
mod input;
mod kcore;
mod output;
mod pack;
mod parquet;
mod query;
mod report;
mod runs;
mod share;
mod site;
mod storage;
mod view;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

const EXAMPLES: &str = "\
Examples:
  auxscope doctor
  auxscope record -- ./bench && auxscope view perf.data
  auxscope stat -M topdown -- ./bench
  auxscope pack perf.data";

/// Records, diagnoses and opens Arm SPE captures, Intel PT captures and counter dumps.
#[derive(Parser)]
#[command(name = "auxscope", version, after_help = EXAMPLES)]
enum Command {
    /// Record Arm SPE, Intel PT or samples into a perf.data file
    #[cfg(any(target_os = "linux", target_os = "android"))]
    Record(capture::record::Args),
    /// Count events, and work out this core's metrics
    #[cfg(any(target_os = "linux", target_os = "android"))]
    Stat(capture::stat::Args),
    /// Test this machine's PMUs, and explain what fails
    #[cfg(any(target_os = "linux", target_os = "android"))]
    Doctor(capture::doctor::Args),
    Report(report::Args),
    Query(query::Args),
    Compare(compare::Args),
    Export(export::Args),
    /// Bundle a capture with its binaries into one archive for the viewer
    Pack(pack::Args),
    /// Serve the viewer with some files and their binaries, to this machine only
    View(view::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(auxscope completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        Command::Record(args) => {
            return capture::record::run(&capture::Host::local(), &args).map(Into::into);
        }
        #[cfg(any(target_os = "linux", target_os = "android"))]
        Command::Stat(args) => {
            return capture::stat::run(&capture::Host::local(), &args).map(Into::into);
        }
        #[cfg(any(target_os = "linux", target_os = "android"))]
        Command::Doctor(args) => capture::doctor::run(&capture::Host::local(), &args)?,
        Command::Report(args) => report::run(args)?,
        Command::Query(args) => query::run(&args)?,
        Command::Compare(args) => return compare::run(&args),
        Command::Export(args) => export::run(&args)?,
        Command::Pack(args) => pack::run(&args)?,
        Command::View(args) => view::run(&args)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "auxscope", &mut script);
            io::Write::write_all(&mut io::stdout(), &script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Exits with 1 after a failure and with 2 after wrong usage, which a command reports by returning
/// a [`clap::Error`].
fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        let kind = error.downcast_ref().map(io::Error::kind);
        if kind == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        match error.downcast_ref::<clap::Error>() {
            Some(usage) => {
                eprintln!("{usage}");
                ExitCode::from(2)
            }
            None => {
                output::say(format!("{error:#}"));
                ExitCode::FAILURE
            }
        }
    })
}
