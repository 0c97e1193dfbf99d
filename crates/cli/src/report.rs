//! `auxscope report`: the viewer's answers, in a terminal or as JSON.

use std::io::{self, BufWriter, Write};

use anyhow::bail;
use report::export::Export;
use report::{Answer, Body, Detail, Diagnostic, Finding, Page, Panel, Query, View, parameter};
use views::FileKind;
use views::runs::Overall;

use crate::input::{Input, Loaded};
use crate::output::say;
use crate::runs::{Run, several_captures};
use crate::share;

/// The tabs that are printed unless others are asked for.
const USUAL_TABS: [&str; 7] = [
    "overview", "hot", "sve", "calls", "compare", "counters", "doctor",
];

/// Print what a capture or dump holds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  auxscope report perf.data --binary ./prog
  auxscope report perf.data --tab memory --set function=chase
  auxscope report captures/
  auxscope report --json stat.txt --midr 0x410fd493
  auxscope report perf.data --link https://example.org/auxscope/ --html report.html")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print this tab of the viewer; may be repeated
    #[arg(long, value_name = "TAB", conflicts_with = "json")]
    tab: Vec<String>,
    /// How many rows of each table to print
    #[arg(long, value_name = "N", default_value_t = 20)]
    rows: u32,
    #[command(flatten)]
    share: share::Args,
}

fn print_json(report: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, report).map_err(io::Error::from)?;
    writeln!(out)?;
    Ok(out.flush()?)
}

fn print(panels: &[Panel]) -> anyhow::Result<()> {
    Ok(write!(
        io::stdout().lock(),
        "{}",
        report::plain_text(panels)
    )?)
}

fn detail(args: &Args) -> Detail {
    Detail {
        pixels: 80,
        rows: args.rows,
        heatmap_rows: args.rows,
        heatmap_columns: 12,
        is_lazy: false,
    }
}

/// Reads one capture at a time.
fn report_runs(args: &Args, runs: &[Run]) -> anyhow::Result<()> {
    let (options, mut overall, mut refusals) =
        (&args.input.options, Overall::new(args.json), Vec::new());
    for run in runs.iter().filter(|it| it.is_capture()) {
        if let Some(loaded) = options.load_run(run)? {
            overall = loaded.session.add_to(&loaded.view, &run.name, overall);
            refusals.extend(loaded.refusals);
        }
    }
    for run in runs.iter().filter(|it| it.kind == FileKind::Dump) {
        refusals.push(format!(
            "{} is a dump, and is left out of the captures' sums.",
            run.name
        ));
        refusals.last().into_iter().for_each(say);
    }
    if args.json {
        let mut report = overall.into_report();
        report
            .diagnostics
            .extend(refusals.iter().map(Diagnostic::warning));
        return print_json(&report);
    }
    overall.diagnostics().iter().for_each(|it| say(&it.message));
    print(&overall.panels(&options.view(), detail(args)))
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let needs_records = args.share.is_wanted()
        || !args.tab.is_empty()
        || !args.input.baseline.is_empty()
        || args.input.options.view().get(parameter::TAB).is_some();
    let mut loaded = match several_captures(&args.input.files) {
        Some(runs) if !needs_records => return report_runs(&args, &runs),
        Some(_) => args.input.load_runs()?,
        None => args.input.load()?,
    };
    if args.share.is_wanted() {
        // Refuses a tab that the files do not have.
        panels(&args, &loaded)?;
        args.tab
            .iter()
            .take(1)
            .for_each(|tab| loaded.view.set(parameter::TAB, tab));
        return args.share.run(loaded);
    }
    if args.json {
        let mut report = loaded.session.report(&loaded.view);
        report
            .diagnostics
            .extend(loaded.refusals.iter().map(Diagnostic::warning));
        return print_json(&report);
    }
    print(&panels(&args, &loaded)?)
}

fn panels(args: &Args, loaded: &Loaded) -> anyhow::Result<Vec<Panel>> {
    let detail = detail(args);
    let page = |view: View| match loaded.session.ask(&Query::Page { view, detail }).finish() {
        Answer::Page(page) => page,
        _ => Page::default(),
    };
    let summary = page(loaded.view.clone()).summary;
    let offered: Vec<&str> = summary.tabs.iter().map(|tab| &*tab.id).collect();
    let mut tabs: Vec<&str> = args
        .tab
        .iter()
        .map(String::as_str)
        .chain(loaded.view.get(parameter::TAB))
        .collect();
    if let Some(missing) = tabs.iter().find(|tab| !offered.contains(tab)) {
        bail!(
            "these files have no tab {missing}; they have {}",
            offered.join(", ")
        );
    }
    if tabs.is_empty() {
        // Without a capture, Hot spots is of the dump, whose Counters tab has the same figures by CPU.
        let is_regrouped = [parameter::BY, parameter::THEN, parameter::COLUMNS]
            .iter()
            .any(|it| loaded.view.get(it).is_some());
        let raw_data = loaded.session.exports(&loaded.view).finish();
        let repeats_counters = raw_data.first() == Some(&Export::Counters) && !is_regrouped;
        tabs = offered
            .iter()
            .copied()
            .filter(|tab| USUAL_TABS.contains(tab) && !(repeats_counters && *tab == "hot"))
            .collect();
        tabs.extend(offered.last().filter(|_| tabs.is_empty()));
    }
    let heading = summary.files.iter().take(1).chain(&summary.badges).cloned();
    let choices = summary
        .controls
        .iter()
        .filter(|control| !control.value.is_empty() && !summary.badges.contains(&control.value))
        .map(|control| format!("{}={}", control.key, control.value));
    let heading: Vec<_> = heading
        .chain(choices)
        .chain(
            summary
                .chips
                .into_iter()
                .map(|chip| format!("[{}]", chip.label)),
        )
        .collect();
    let mut panels = vec![Panel::new("heading", "", Body::Text(heading.join(" · ")))];
    if !summary.problems.is_empty() && !tabs.contains(&"capture") {
        panels.push(Panel::new(
            "problems",
            "Problems",
            Body::Findings(summary.problems.into_iter().map(Finding::from).collect()),
        ));
    }
    for panel in tabs
        .into_iter()
        .flat_map(|tab| page(loaded.view.with(parameter::TAB, tab)).panels)
    {
        // The Overview of a dump repeats some of its Counters tab.
        if !panels.contains(&panel) {
            panels.push(panel);
        }
    }
    Ok(panels)
}
