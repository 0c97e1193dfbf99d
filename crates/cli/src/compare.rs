//! `auxscope compare`: two sets of runs, and a gate for CI.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::error::ErrorKind;
use views::runs::{Compared, Gate, Set};

use crate::input::Options;
use crate::{runs, share};

/// The exit status when a gate fails.
const FAILED: u8 = 3;

/// Compare two sets of runs, and fail if a figure got worse
#[derive(clap::Args)]
#[command(after_help = "Examples:
  auxscope compare old.data new.data
  auxscope compare old/ new/ --fail-over task-clock=5 --fail-over ipc=3
  auxscope compare old/ new/ --fail-over cycles@parse=10 --markdown --link https://example.org/auxscope/

Exits with 3 if a gate fails, and with 1 or 2 if one cannot be judged.")]
pub struct Args {
    /// A capture, dump or bundle, or a folder of such runs with their binaries
    old: PathBuf,
    /// The same, after the change
    new: PathBuf,
    /// Fail if an event, metric or measure got worse by more than PERCENT and more than the noise. NAME@FUNCTION is that of one function
    #[arg(long, value_name = "NAME=PERCENT")]
    fail_over: Vec<Gate>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Add a report link to the viewer at this address
    #[arg(long, value_name = "BASE_URL", conflicts_with = "json", value_parser = share::base_url)]
    link: Option<String>,
    /// How many rows of each table to print
    #[arg(long, value_name = "N", default_value_t = 20)]
    rows: usize,
    /// Also list the changes that are within noise
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    options: Options,
}

fn set(args: &Args, path: &Path) -> Result<Set> {
    let (name, mut digests) = (path.display().to_string(), Vec::new());
    for run in runs::find(&[path.to_owned()])? {
        if let Some(loaded) = args.options.load_run(&run)? {
            digests.extend(loaded.session.digests(
                &loaded.view,
                &run.path.to_string_lossy(),
                &args.fail_over,
            ));
        }
    }
    ensure!(!digests.is_empty(), "there is no capture or dump in {name}");
    Ok(Set {
        name,
        runs: digests,
    })
}

fn text(args: &Args, compared: &Compared) -> Result<String> {
    if args.json {
        return Ok(serde_json::to_string_pretty(compared)? + "\n");
    }
    let panels = compared.panels(args.rows, args.all);
    let link = args
        .link
        .as_ref()
        .map(|base| compared.link(base))
        .transpose()?;
    Ok(match args.markdown {
        true => {
            report::export::markdown(&panels)
                + &link.map_or(String::new(), |it| format!("[Open the report](<{it}>)\n"))
        }
        false => report::plain_text(&panels) + &link.map_or(String::new(), |it| format!("{it}\n")),
    })
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let sets = [set(args, &args.old)?, set(args, &args.new)?];
    let compared = Compared::new(sets, &args.fail_over).map_err(|why| {
        clap::Error::raw(ErrorKind::InvalidValue, why.replace(char::is_control, " "))
    })?;
    match io::stdout().write_all(text(args, &compared)?.as_bytes()) {
        // A reader that stops early must not turn a failure into a pass.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ if compared.passed => Ok(ExitCode::SUCCESS),
        _ => Ok(FAILED.into()),
    }
}
