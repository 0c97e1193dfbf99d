//! `auxscope query`: any grouping, for scripts.

use std::io::{self, BufWriter, Write};

use clap::error::ErrorKind;
use report::Diagnostic;
use views::Grouped;
use views::runs::Merged;

use crate::input::Input;
use crate::output::say;
use crate::runs;

/// Sum any measures by any dimensions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  auxscope query perf.data --by function,cpu --measure records,total_latency
  auxscope query perf.data --by line --measure l1_miss --set cpu=0,2-3 --set 'mode!=kernel' --csv
  auxscope query stat.csv --by cpu --measure ipc --json
  auxscope query captures/ --by host,function --measure records

A name that the files lack is refused with a list of those that they have.")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// What to group by, such as function, thread or cpu, or the run or host of several captures. Without it, there is one row
    #[arg(long, value_name = "DIM[,DIM]")]
    by: Vec<String>,
    /// What to sum, such as records, total_latency, instructions, or a dump's event or metric
    #[arg(long, value_name = "M[,M]")]
    measure: Vec<String>,
    /// Print only so many rows; the largest first measure comes first
    #[arg(long, value_name = "N")]
    rows: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

fn usage(why: String) -> clap::Error {
    clap::Error::raw(ErrorKind::InvalidValue, why)
}

/// With why some files are not used. Several captures are read one at a time.
fn answer(args: &Args) -> anyhow::Result<(Grouped, Vec<String>)> {
    let mut merged = Merged::new(&args.by, &args.measure);
    // What cannot be listed is reported when it is read.
    let found = runs::find(&args.input.files);
    if !merged.tells_runs_apart()
        && !found
            .as_ref()
            .is_ok_and(|it| runs::are_several_captures(it))
    {
        let loaded = args.input.load()?;
        let grouped = loaded.session.query(&loaded.view, &args.by, &args.measure);
        return Ok((grouped.map_err(usage)?, loaded.refusals));
    }
    let (found, mut refusals, mut is_empty) = (found?, Vec::new(), true);
    for run in &found {
        if let Some(loaded) = args.input.options.load_run(run)? {
            merged = loaded
                .session
                .merge(&loaded.view, &run.name, merged)
                .map_err(usage)?;
            refusals.extend(loaded.refusals);
            is_empty = false;
        }
    }
    anyhow::ensure!(!is_empty, "there is no capture or dump among these files");
    Ok((merged.finish(), refusals))
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let (mut grouped, refusals) = answer(args)?;
    grouped.truncate(args.rows.unwrap_or(usize::MAX));
    grouped.diagnostics.iter().for_each(|it| say(&it.message));
    grouped
        .diagnostics
        .extend(refusals.iter().map(Diagnostic::warning));
    let mut out = BufWriter::new(io::stdout().lock());
    if args.json {
        serde_json::to_writer_pretty(&mut out, &grouped).map_err(io::Error::from)?;
        writeln!(out)?;
    } else if args.csv {
        out.write_all(&grouped.csv())?;
    } else {
        write!(out, "{}", report::plain_text(&[grouped.panel()]))?;
    }
    Ok(out.flush()?)
}
