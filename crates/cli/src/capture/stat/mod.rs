//! `auxscope stat`.

mod counters;
mod passes;
mod print;

use std::path::PathBuf;
use std::time::Duration;

use ::pmu::{Metric, Plan};
use anyhow::{Context, Result, bail, ensure};

use super::event::{Event, Group, parse};
use super::host::Host;
use super::kernel::Reading;
use super::probe;
use super::problem::Problem;
use super::target::{self, Run};
use crate::output::{Output, progress, say};
use counters::{Counters, Repeats, Row};

const DEFAULT_EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults,{cycles,instructions},{branches,branch-misses}";

const EXAMPLES: &str = "\
Examples:
  auxscope stat -- ./bench
  auxscope stat -M topdown,sve -- ./bench
  auxscope stat -e cycles,L1D_CACHE_REFILL,r8006 -I 100 -p 1234 --duration 10
  auxscope stat -M topdown,cache,tlb --passes -r 5 -- ./bench
  auxscope stat -M cache -a -A --duration 5";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The dump to write, which the viewer opens; an existing one is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "counters.csv")]
    output: PathBuf,
    /// Events in perf's spelling, such as cycles:u, r11, L1D_CACHE_REFILL or {cycles,instructions}
    #[arg(short, long, value_name = "LIST")]
    event: Vec<String>,
    /// Metrics or their groups from this core's table, such as topdown, sve, cache, tlb, branch or ipc
    #[arg(short = 'M', long, value_name = "LIST")]
    metrics: Vec<String>,
    /// Read the counters every so many milliseconds
    #[arg(short = 'I', long, visible_alias = "interval-print", value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    interval: Option<u32>,
    /// A count for each CPU
    #[arg(short = 'A', long, visible_alias = "no-aggr")]
    per_cpu: bool,
    /// Run N times, and save the mean of each count with its standard error
    #[arg(short, long, value_name = "N", default_value_t = 1, conflicts_with = "interval", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Run once for each group of events, in place of multiplexing them
    #[arg(long)]
    passes: bool,
    #[command(flatten)]
    target: target::Args,
}

/// The metrics to show, each with the index of its cluster.
type Metrics<'a> = Vec<(usize, &'a Metric)>;

/// The groups to count in each pass, and the metrics that they are for. Without `-M`, any metric that the events
/// happen to give is shown.
fn plan<'a>(
    host: &'a Host,
    args: &Args,
    cpus: &[u32],
    notes: &mut Vec<String>,
) -> Result<(Vec<Vec<Group>>, Metrics<'a>)> {
    let machine = &host.machine;
    // The elapsed time is always saved.
    let listed = args
        .event
        .iter()
        .flat_map(|list| list.split(','))
        .filter(|name| name.trim() != "duration_time");
    let list = match listed.collect::<Vec<_>>() {
        names if !names.is_empty() => names.join(","),
        _ if args.metrics.is_empty() => DEFAULT_EVENTS.into(),
        _ => "task-clock".into(),
    };
    let mut groups = parse(machine, &list)?;
    let mut loose = Vec::new();
    if args.passes {
        (loose, groups) = passes::part(machine, &list)?;
    }
    let (mut metrics, mut unknown) = (Vec::new(), Vec::new());
    for (index, cluster) in machine
        .clusters
        .iter()
        .enumerate()
        .filter(|(_, cluster)| cluster.cpus.iter().any(|cpu| cpus.contains(cpu)))
    {
        let table = cluster.table();
        if args.metrics.is_empty() {
            metrics.extend(table.metrics.iter().map(|metric| (index, metric)));
            continue;
        }
        let mut chosen: Vec<&Metric> = Vec::new();
        for name in args.metrics.iter().flat_map(|list| list.split(',')) {
            match table.select(name) {
                Ok(found) => chosen.extend(found),
                Err(error) => unknown.push((name, error)),
            }
        }
        let mut names = std::collections::HashSet::new();
        chosen.retain(|metric| names.insert(&metric.name));
        let counters = passes::counters(host, index);
        let plan = Plan::new(table, &chosen, counters);
        notes.extend(plan.split.iter().map(|name| format!("{name} needs more than the {counters} counters, so its events were counted at different times")));
        groups.extend(plan.groups.iter().map(|codes| {
            codes
                .iter()
                .filter_map(|&code| Event::from_table(machine, index, code))
                .collect()
        }));
        metrics.extend(chosen.into_iter().map(|metric| (index, metric)));
    }
    // A name that only some clusters know, such as `sve` on mixed cores, is not a mistake.
    for (name, error) in unknown {
        if machine
            .clusters
            .iter()
            .all(|cluster| cluster.table().select(name).is_err())
        {
            bail!(error);
        }
        notes.push(format!("{} has no metrics for `{name}`", error.core));
    }
    let mut passes = match args.passes {
        true => passes::arrange(host, loose, groups, cpus),
        false => vec![groups],
    };
    if args.target.all_user {
        let mut events = passes.iter_mut().flatten().flatten();
        events.try_for_each(|event| event.modify("u"))?;
    }
    Ok((passes, metrics))
}

/// Returns the exit status.
pub fn run(host: &Host, args: &Args) -> Result<u8> {
    ensure!(
        args.target.can_repeat() || args.repeat == 1 && !args.passes,
        "-r and --passes need a command or --duration, which ends each run"
    );
    let run = Run::prepare(host, &args.target)?;
    let mut notes = Vec::new();
    let (passes, metrics) = plan(host, args, &run.scope.cpus, &mut notes)?;
    let mut stat = Stat {
        host,
        args,
        run,
        metrics,
        notes,
        notes_saved: 0,
        output: None,
        code: 0,
        is_stopped: false,
    };
    for (index, groups) in passes.iter().enumerate() {
        let heading =
            (passes.len() > 1).then(|| format!("Pass {} of {}: ", index + 1, passes.len()));
        stat.pass(groups, &heading.unwrap_or_default())?;
        if stat.is_stopped {
            break;
        }
    }
    stat.notes.iter().for_each(say);
    say(format!("wrote {}", args.output.display()));
    Ok(stat.code)
}

/// The command, from its first run to its last.
struct Stat<'a> {
    host: &'a Host<'a>,
    args: &'a Args,
    run: Run<'a>,
    metrics: Metrics<'a>,
    notes: Vec<String>,
    /// How many of them the dump has.
    notes_saved: usize,
    /// From the start of the first run on.
    output: Option<Output>,
    /// The last status that was not 0.
    code: u8,
    /// Whether a signal has cut a run short.
    is_stopped: bool,
}

impl<'a> Stat<'a> {
    /// Counts some groups in as many runs as were asked for.
    fn pass(&mut self, groups: &[Group], heading: &str) -> Result<()> {
        let (machine, mut repeats) = (&self.host.machine, Repeats::default());
        let (counters, readings, intervals_saved) = loop {
            let counters = self.start(groups, repeats.count() == 0)?;
            let (elapsed, readings, saved) = self.watch(&counters)?;
            self.is_stopped = self.run.is_interrupted();
            // A run that was cut short would spoil the mean.
            if !self.is_stopped || repeats.count() == 0 {
                repeats.add(&counters.rows(&readings, &[]), elapsed);
            }
            if self.is_stopped || saved.is_err() || repeats.count() == self.args.repeat as usize {
                break (counters, readings, saved);
            }
            self.finish()?;
        };
        let mut totals = counters.rows(&readings, &[]);
        let elapsed = repeats.average(&mut totals);
        let (mut text, seconds) = (String::new(), elapsed.as_secs_f64());
        let mut title = format!("{heading}{} in {seconds:.3} s", self.run.describe());
        if repeats.count() > 1 {
            text += &print::comment("repeats", &repeats.count().to_string());
            title += &format!(", the mean of {} runs", repeats.count());
        }
        if self.args.interval.is_none() {
            text += &print::csv(&totals, None, elapsed, repeats.time_spread());
        }
        let saved = intervals_saved.and_then(|()| self.append(&text));
        print::show(machine, &title, &totals, &self.metrics, elapsed);
        let missing = counters.unsupported().next().cloned();
        for problem in missing.into_iter().chain(suspect_zeros(self.host, &totals)) {
            _ = self.append(&print::comment("note", &problem.what));
            say(problem.to_string());
        }
        self.finish()?;
        saved
    }

    /// Opens the counters and starts a run. The dump is made only once there is something to count.
    fn start(&mut self, groups: &[Group], begins_pass: bool) -> Result<Counters<'a>> {
        let (machine, args) = (&self.host.machine, self.args);
        let is_first = self.output.is_none();
        if !is_first {
            self.run.renew()?;
        }
        // Where two kinds of core share a PMU, only a row's CPU tells which of them it is from.
        let pmus: std::collections::HashSet<_> = (machine.clusters.iter())
            .map(|cluster| cluster.pmu.as_ref().map(|pmu| pmu.kind))
            .collect();
        let per_cpu = args.per_cpu || pmus.len() < machine.clusters.len();
        let scope = &self.run.scope;
        let counters = Counters::open(self.host, groups.to_vec(), scope, per_cpu, &mut self.notes)?;
        let is_useful = |event: &Event| args.metrics.is_empty() || event.cluster.is_some();
        if is_first && !counters.working().any(is_useful) {
            let none = || Problem::new("none of the chosen CPUs has these events", &[]);
            bail!(counters.unsupported().next().cloned().unwrap_or_else(none));
        }

        let mut text = String::new();
        if is_first {
            self.output = Some(Output::create(&args.output, views::FileKind::Dump)?);
            text += &print::midrs(machine);
        }
        if begins_pass {
            text += &print::comment("command", &self.run.describe());
        }
        let notes = &self.notes[std::mem::replace(&mut self.notes_saved, self.notes.len())..];
        text.extend(notes.iter().map(|note| print::comment("note", note)));
        let saved = (self.output.iter_mut()).try_for_each(|output| output.append(&text));
        saved.with_context(|| format!("cannot write {}", args.output.display()))?;
        if !self.run.scope.on_exec {
            counters.enable(true)?;
        }
        self.run.start()?;
        if let Some(output) = self.output.as_mut().filter(|_| is_first) {
            output.commit()?;
        }
        Ok(counters)
    }

    /// Waits for the end of a run, and saves and shows its intervals. Returns its length, its last readings
    /// and whether the intervals were saved.
    fn watch(&mut self, counters: &Counters) -> Result<(Duration, Vec<Reading>, Result<()>)> {
        let interval = (self.args.interval).map(|length| Duration::from_millis(length.into()));
        let is_open_ended = interval.is_none() && !self.run.has_command();
        let status = is_open_ended.then(|| progress("Ctrl-C ends the count", None));
        let (mut due, mut before) = (interval, (Duration::ZERO, Vec::new()));
        loop {
            let going = self.run.wait(&mut Vec::new(), due)?;
            let now = self.run.elapsed();
            if going && due.is_none_or(|due| now < due) {
                status.iter().for_each(indicatif::ProgressBar::tick);
                continue;
            }
            if !going {
                counters.enable(false)?;
            }
            let readings = counters.read()?;
            if let Some(interval) = interval {
                let (span, rows) = (now - before.0, counters.rows(&readings, &before.1));
                let title = format!("Until {:.3} s", now.as_secs_f64());
                print::show(&self.host.machine, &title, &rows, &self.metrics, span);
                if let Err(error) = self.append(&print::csv(&rows, Some(now), span, None)) {
                    return Ok((now, readings, Err(error)));
                }
                // After a late reading, the next is still due on the original beat.
                due = Some(interval * (now.as_nanos() / interval.as_nanos() + 1) as u32);
            }
            if !going {
                return Ok((now, readings, Ok(())));
            }
            before = (now, readings);
        }
    }

    fn append(&mut self, text: &str) -> Result<()> {
        let name = self.args.output.display();
        let saved = (self.output.iter_mut()).try_for_each(|output| output.append(text));
        saved.with_context(|| format!("{name} lacks the last reading, and is readable up to there"))
    }

    fn finish(&mut self) -> Result<()> {
        self.code = match self.run.finish()? {
            0 => self.code,
            code => code,
        };
        Ok(())
    }
}

/// A zero can be a dead PMU's, or that of an event which a hypervisor leaves out.
fn suspect_zeros(host: &Host, totals: &[Row]) -> Option<Problem> {
    let same = |a: &Row, b: &Row| std::ptr::eq(a.event, b.event);
    let is_zero = |rows: &&[Row]| {
        rows.iter().all(|row| row.count.value == 0) && rows.iter().any(|row| row.count.running > 0)
    };
    let zeros: Vec<_> = totals
        .chunk_by(same)
        .filter(is_zero)
        .map(|rows| rows[0].event)
        .filter(|event| event.cluster.is_some())
        .collect();
    let cluster = zeros.first()?.cluster?;
    let mut names: Vec<_> = zeros.iter().map(|event| event.label()).collect();
    names.sort_unstable();
    names.dedup();
    let hidden = || {
        Problem::new(
            format!(
                "{} stayed 0, which in a virtual machine can mean absent",
                names.join(", ")
            ),
            &["vm-partial-pmu"],
        )
    };
    let dead = probe::count(host, &mut probe::core_event(host, cluster, "cycles")).err();
    dead.or_else(|| host.machine.is_virtual().then(hidden))
}
