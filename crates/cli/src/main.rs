//! The companion. Each command is a module with its `Args` and a `run`.

mod input;
mod report;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Records, diagnoses and opens Arm SPE captures, Intel PT captures and counter dumps.
#[derive(Parser)]
#[command(name = "auxscope", version)]
enum Command {
    Report(report::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(auxscope completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Report(args) => report::run(args)?,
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
                eprintln!("auxscope: {error:#}");
                ExitCode::FAILURE
            }
        }
    })
}
