//! `auxscope export`: the data behind the views, for other programs.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::bail;
use report::export::{Export, findings_markdown};
use report::{Answer, Body, Detail, Page, Query, View, parameter};
use views::{Exporter, FileKind, Piece};

use crate::input::{Input, Loaded};
use crate::output::{Output, say};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// SPE records or samples, as CSV
    Records,
    /// Intel PT calls, as CSV
    Calls,
    /// The readings of a dump, as CSV
    Counters,
    /// Calls and samples, as a JSON trace for Perfetto
    Perfetto,
    /// Calls and samples, as a profile for Firefox Profiler
    Firefox,
    /// The branches of one binary, as a pre-aggregated profile for BOLT
    Bolt,
    /// The records, calls or readings as Parquet. A folder of runs gives a partitioned data set
    Parquet,
    /// The findings, as Markdown
    Findings,
}

/// Write records, calls, counts or a table for other programs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  auxscope export perf.data --binary ./prog --set op=load -o loads.csv
  auxscope export perf.data | duckdb -c \"SELECT cpu, count(*) FROM read_csv('/dev/stdin') GROUP BY cpu\"
  auxscope export perf.data --as perfetto -o trace.json
  auxscope export captures/ --as parquet -o fleet
  auxscope export perf.data --as bolt -o profile.txt
  auxscope export perf.data --table hot --set by=thread")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// What to write [default: the records, calls or counters, whichever the file has]
    #[arg(long = "as", value_name = "KIND")]
    kind: Option<Kind>,
    /// Write this table of the viewer as CSV; a wrong ID lists them
    #[arg(long, value_name = "ID", conflicts_with = "kind")]
    table: Option<String>,
    /// Write here, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let path = args.output.as_deref().filter(|path| *path != "-");
    if let Some(Kind::Parquet) = args.kind {
        return crate::parquet::run(&args.input, path);
    }
    let loaded = args.input.load()?;
    let Some(path) = path else {
        return write(args, &loaded, &mut io::stdout().lock());
    };
    let mut output = Output::derive(path, FileKind::Other, &loaded.inputs)?;
    write(args, &loaded, &mut output.file).map_err(|error| match error.is::<io::Error>() {
        true => error.context(format!("cannot write {}", path.display())),
        false => error,
    })?;
    output.commit()
}

fn write(args: &Args, loaded: &Loaded, out: &mut dyn Write) -> anyhow::Result<()> {
    let overview = page(loaded, loaded.view.with(parameter::TAB, "overview"));
    for problem in &overview.summary.problems {
        say(&problem.message);
    }
    let offered = loaded.session.exports(&loaded.view).finish();
    let (export, lacked) = match (args.kind, &args.table) {
        (_, Some(id)) => {
            let view = view_with_table(loaded, &overview, id)?;
            return stream(loaded.session.export(Export::Table(id.clone()), &view), out);
        }
        (Some(Kind::Findings), _) => {
            let findings = overview.panels.iter().find_map(|panel| match &panel.body {
                Body::Findings(findings) if panel.id == "findings" => Some(&findings[..]),
                _ => None,
            });
            let text = findings_markdown("Findings", &overview.summary, findings.unwrap_or(&[]));
            return Ok(out.write_all(text.as_bytes())?);
        }
        (Some(Kind::Records), _) => (Export::Records, "SPE records or samples"),
        (Some(Kind::Calls), _) => (
            Export::Calls,
            "calls, which need a PT trace and its binaries",
        ),
        (Some(Kind::Counters), _) => (Export::Counters, "counts"),
        (Some(Kind::Perfetto), _) => (Export::Perfetto, "calls or samples"),
        (Some(Kind::Firefox), _) => (Export::Firefox, "calls or samples"),
        (Some(Kind::Bolt), _) => (
            Export::Bolt,
            "branches in a known binary. BOLT needs Intel PT, SPE or branch stacks, and --binary PATH",
        ),
        (None | Some(Kind::Parquet), _) => (
            offered.first().cloned().unwrap_or(Export::Records),
            "records, calls or counts",
        ),
    };
    if !offered.contains(&export) {
        bail!("these files hold no {lacked}");
    }
    stream(loaded.session.export(export, &loaded.view), out)
}

fn page(loaded: &Loaded, view: View) -> Page {
    let detail = Detail::screen(64);
    match loaded.session.ask(&Query::Page { view, detail }).finish() {
        Answer::Page(page) => page,
        _ => Page::default(),
    }
}

/// The view of the first tab that has the table.
fn view_with_table(loaded: &Loaded, overview: &Page, id: &str) -> anyhow::Result<View> {
    let tabs = overview.summary.tabs.iter().map(|tab| &*tab.id);
    let mut ids = Vec::new();
    for tab in loaded.view.get(parameter::TAB).into_iter().chain(tabs) {
        let view = loaded.view.with(parameter::TAB, tab);
        let panels = page(loaded, view.clone()).panels.into_iter();
        ids.extend(
            panels
                .filter(|it| matches!(it.body, Body::Table(_)))
                .map(|it| it.id),
        );
        if ids.iter().any(|known| known == id) {
            return Ok(view);
        }
    }
    bail!(
        "these files have no table {id}; they have {}",
        ids.join(", ")
    )
}

fn stream(mut exporter: Exporter, out: &mut dyn Write) -> anyhow::Result<()> {
    loop {
        match exporter.next(&|| true) {
            Piece::More(bytes) => out.write_all(&bytes)?,
            Piece::Last(bytes) => return Ok(out.write_all(&bytes).and_then(|()| out.flush())?),
            Piece::Refused(why) => bail!("{why}"),
        }
    }
}
