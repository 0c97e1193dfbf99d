//! From the options to the events that will be recorded.

use anyhow::{Result, bail, ensure};
use perfdata::attr::{flag, kind, sample};
use report::order;

use super::sideband::{self, identify_records};
use super::stacks;
use crate::capture::event::{Event, parse};
use crate::capture::host::Host;
use crate::capture::kernel::Place;
use crate::capture::open::settle;
use crate::capture::probe;
use crate::capture::problem::Problem;
use crate::capture::target::Scope;
use crate::capture::trace::Trace;

const FREQUENCY: u64 = 4000;
/// Of the samples that give SPE its callers. It is out of step with the usual timers.
const STACK_FREQUENCY: u64 = 99;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Operation {
    Load,
    Store,
    Branch,
}

#[derive(Default, clap::Args)]
#[group(skip)]
pub struct Args {
    /// Events in perf's spelling, such as cycles:u, r11, L1D_CACHE_REFILL or arm_spe_0/load_filter=1/
    #[arg(short, long, value_name = "LIST")]
    event: Vec<String>,
    /// Events or operations between samples [default for SPE: 65536]
    #[arg(short = 'c', long, visible_alias = "count", value_name = "N", value_parser = clap::value_parser!(u64).range(1..1 << 63))]
    period: Option<u64>,
    /// Samples a second or `max`, in place of a period; not for SPE [default: 4000]
    #[arg(short = 'F', long, value_name = "HZ", conflicts_with = "period", value_parser = frequency)]
    freq: Option<u64>,
    #[command(flatten)]
    stacks: stacks::Args,
    /// Record when each thread gets and leaves a CPU
    #[arg(long)]
    switch_events: bool,
    /// Keep only the latest trace, and save it on SIGUSR2 and at the end
    #[arg(short = 'S', long)]
    pub snapshot: bool,

    /// Keep only these kinds of operation. This drops SVE arithmetic
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        help_heading = "Arm SPE"
    )]
    ops: Vec<Operation>,
    /// Keep only operations with all these events, such as l1d_refill, tlb_walk or mispredicted; others depend on the core
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = spe_event, help_heading = "Arm SPE")]
    having: Vec<u64>,
    /// Keep only operations that took at least this many cycles
    #[arg(long, value_name = "CYCLES", help_heading = "Arm SPE")]
    min_latency: Option<u64>,
    /// Record physical addresses, which needs permission to profile the kernel
    #[arg(long, help_heading = "Arm SPE")]
    physical: bool,

    /// Cycle-accurate timing, which makes the trace larger
    #[arg(long, help_heading = "Intel PT")]
    cyc: bool,
    /// Like --cyc, with at least 2^(N-1) cycles between timing packets
    #[arg(long, value_name = "N", help_heading = "Intel PT")]
    cyc_threshold: Option<u64>,
    /// A timing packet every 2^N ticks of the crystal [default: 3]
    #[arg(long, value_name = "N", help_heading = "Intel PT")]
    mtc_period: Option<u64>,
    /// A synchronisation point every 2^(N+11) bytes [default: 3]
    #[arg(long, value_name = "N", help_heading = "Intel PT")]
    psb_period: Option<u64>,
}

/// The architecture has no filter for bit 0. The others depend on the core and the kernel.
fn filterable() -> impl Iterator<Item = spe::events::Event> {
    spe::events::ALL.into_iter().filter(|event| event.bit != 0)
}

fn spe_event(text: &str) -> Result<u64, String> {
    let found = filterable().find(|event| event.key.eq_ignore_ascii_case(&text.replace('-', "_")));
    found.map(|event| 1 << event.bit).ok_or_else(|| {
        format!(
            "use any of {}",
            filterable()
                .map(|event| event.key)
                .collect::<Vec<_>>()
                .join(", ")
        )
    })
}

/// `max` is above any limit, and is lowered to the kernel's.
fn frequency(text: &str) -> Result<u64, &'static str> {
    let rate = if text == "max" {
        Some(u32::MAX)
    } else {
        text.parse().ok()
    };
    rate.filter(|&rate| rate > 0)
        .map(u64::from)
        .ok_or("write a whole number above zero, or max")
}

impl Args {
    /// Whether a recording of this trace alone gets samples added, for their stacks.
    fn adds_stacks(&self, trace: Option<Trace>) -> bool {
        trace == Some(Trace::Spe)
            && self.stacks.wants_chains()
            && !self.stacks.needs_branch_records()
    }

    /// The options for one kind of trace, as its PMU's terms.
    fn terms(&self, trace: Trace) -> Vec<(&'static str, u64)> {
        let on = |set: bool| set.then_some(1);
        let terms = match trace {
            Trace::Spe => vec![
                ("load_filter", on(self.ops.contains(&Operation::Load))),
                ("store_filter", on(self.ops.contains(&Operation::Store))),
                ("branch_filter", on(self.ops.contains(&Operation::Branch))),
                (
                    "event_filter",
                    self.having.iter().copied().reduce(|all, bit| all | bit),
                ),
                ("min_latency", self.min_latency),
                ("pa_enable", on(self.physical)),
            ],
            Trace::Pt => vec![
                ("cyc", on(self.cyc || self.cyc_threshold.is_some())),
                ("cyc_thresh", self.cyc_threshold),
                ("mtc", on(self.mtc_period.is_some())),
                ("mtc_period", self.mtc_period),
                ("psb_period", self.psb_period),
            ],
        };
        terms
            .into_iter()
            .filter_map(|(term, value)| Some((term, value?)))
            .collect()
    }

    /// Why some option would do nothing in a recording of this trace, with or without samples.
    fn misfit(&self, trace: Option<Trace>, samples: bool) -> Option<String> {
        let foreign = Trace::ALL
            .into_iter()
            .find(|&other| Some(other) != trace && !self.terms(other).is_empty());
        Some(match foreign {
            Some(other) => format!("the options for {} need that event", other.title()),
            None if self.snapshot && trace.is_none() => {
                "--snapshot needs Arm SPE or Intel PT".into()
            }
            None if !samples && self.stacks.needs_branch_records() => {
                "-b, -j and --call-graph lbr need an ordinary event such as cycles".into()
            }
            None if !samples
                && !self.adds_stacks(trace)
                && (self.stacks.wants_chains() || self.freq.is_some()) =>
            {
                "-g and -F need an ordinary event such as cycles".into()
            }
            None if !samples && self.period.is_some() && trace == Some(Trace::Pt) => {
                "Intel PT has no period".into()
            }
            None => return None,
        })
    }
}

/// An error that ends the program with status 2.
fn usage(message: impl std::fmt::Display) -> anyhow::Error {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, message).into()
}

pub struct Choice {
    /// Any trace comes first, and the event that carries the sideband last.
    pub events: Vec<Event>,
    pub title: String,
    pub notes: Vec<String>,
}

/// The events of `-e`, or else the best that work.
pub fn choose(host: &Host, args: &Args, all_user: bool, scope: &Scope) -> Result<Choice> {
    if args.stacks.conflict() {
        return Err(usage(
            "--call-graph lbr takes the branch records for itself; leave out -b and -j",
        ));
    }
    if !args.event.is_empty() {
        return prepare(host, args, &args.event.join(","), all_user, scope);
    }
    let candidates = [
        ("arm_spe//", Some(Trace::Spe)),
        ("intel_pt//u", Some(Trace::Pt)),
        ("cycles", None),
        ("cpu-clock", None),
    ];
    let mut fitting: Vec<_> = candidates
        .into_iter()
        .filter(|(_, trace)| args.misfit(*trace, trace.is_none()).is_none())
        // Callers alone are better served by ordinary samples.
        .filter(|(_, trace)| !args.adds_stacks(*trace) || args.misfit(None, true).is_some())
        .filter(|(list, _)| *list != "cpu-clock" || !args.stacks.needs_branch_records())
        .collect();
    let plausible =
        |trace: &Option<Trace>| trace.is_none_or(|trace| trace.is_plausible(&host.machine));
    if fitting.iter().any(|(_, trace)| plausible(trace)) {
        fitting.retain(|(_, trace)| plausible(trace));
    }
    let Some(((last, _), better)) = fitting.split_last() else {
        return Err(usage(
            "no event takes all of these options; -g and -F are for sampling, and SPE and PT each have their own",
        ));
    };
    let mut passed = Vec::new();
    let mut attempt = |&(list, _): &(&str, _)| {
        let tested = if list == "cycles" {
            cycles_work(host, scope)
        } else {
            Ok(())
        };
        match tested
            .map_err(Into::into)
            .and_then(|()| prepare(host, args, list, all_user, scope))
        {
            Ok(choice) => Some(Ok(choice)),
            // Only the system's refusal moves on; a mistake in the options is the user's to correct.
            Err(error) => match error.downcast_ref::<Problem>() {
                Some(problem) => {
                    passed.push(problem.what.clone());
                    None
                }
                None => Some(Err(error)),
            },
        }
    };
    let mut choice = better
        .iter()
        .find_map(&mut attempt)
        .unwrap_or_else(|| prepare(host, args, last, all_user, scope))?;
    if !passed.is_empty() {
        choice.notes.insert(
            0,
            format!(
                "{}; `auxscope doctor` has causes and remedies",
                passed.join("; ")
            ),
        );
    }
    Ok(choice)
}

/// A PMU that opens and counts zero would give an empty file.
fn cycles_work(host: &Host, scope: &Scope) -> Result<(), Problem> {
    let machine = &host.machine;
    if machine.shares_pmu_interrupt() {
        return Err(Problem::new(
            "sampling cycles can hang a multi-core i.MX6",
            &["imx6-shared-interrupt"],
        ));
    }
    let cluster = machine
        .clusters
        .iter()
        .position(|cluster| cluster.cpus.contains(&scope.cpus[0]))
        .unwrap_or(0);
    probe::count(host, &mut probe::core_event(host, cluster, "cycles")).map(drop)
}

fn prepare(host: &Host, args: &Args, list: &str, all_user: bool, scope: &Scope) -> Result<Choice> {
    let mut events: Vec<_> = parse(&host.machine, list)?.into_iter().flatten().collect();
    events.retain(|event| scope.first_place(event).is_some());
    order::sort_by_key(&mut events, |event| event.trace.is_none());
    let Some(first) = events.first() else {
        bail!(Problem::new(
            format!("none of the chosen CPUs has {list}"),
            &[]
        ));
    };
    let trace = first.trace.as_ref().map(|(trace, _)| *trace);
    if let Some(misfit) = args.misfit(trace, events.iter().any(|event| event.trace.is_none())) {
        return Err(usage(misfit));
    }
    if args.adds_stacks(trace) && events.iter().all(|event| event.trace.is_some()) {
        events.push(stack_samples(args, &events[0])?);
    }
    let traces_on = |&cpu: &u32| {
        events
            .iter()
            .filter(|event| event.trace.is_some() && event.has_cpu(cpu))
            .count()
    };
    ensure!(
        scope.cpus.iter().all(|cpu| traces_on(cpu) <= 1),
        "a CPU can record only one trace at a time"
    );
    let untraced: Vec<_> = scope
        .cpus
        .iter()
        .copied()
        .filter(|cpu| trace.is_some() && traces_on(cpu) == 0)
        .collect();

    let mut notes = Vec::new();
    for event in &mut events {
        if all_user {
            event.modify("u")?;
        }
        notes.extend(configure(host, args, event)?);
        let place = scope.first_place(event).expect("the others were removed");
        let remark = settle(host, event, place).map_err(|problem| {
            let cause =
                refused_filter(host, event, place).or_else(|| refused_branches(host, event, place));
            cause.unwrap_or(problem)
        })?;
        notes.extend(remark.map(String::from));
    }
    notes.dedup();
    if !untraced.is_empty() {
        notes.push(format!(
            "nothing is traced on CPU {}",
            crate::capture::pmu::format_list(&untraced)
        ));
    }
    let describe = |event: &Event| match (&event.trace, event.attr.sample_period) {
        (Some((Trace::Pt, _)), _) => format!("Intel PT ({})", event.label()),
        (Some(_), period) => format!("Arm SPE ({}) every {period} operations", event.label()),
        (None, rate) if event.attr.has(flag::FREQ) => format!("{} at {rate} Hz", event.label()),
        (None, period) => format!("{} every {period}", event.label()),
    };
    let title = events.iter().map(describe).collect::<Vec<_>>().join(", ");
    events.extend(sideband::events(host, &events, args.switch_events, scope)?);
    Ok(Choice {
        events,
        title,
        notes,
    })
}

/// SPE records have no callers, so a timer takes stacks in the same modes.
fn stack_samples(args: &Args, spe: &Event) -> Result<Event> {
    let mut event = Event::software("cpu-clock");
    event.attr.sample_period = args.freq.unwrap_or(STACK_FREQUENCY);
    event.attr.flags |= flag::FREQ;
    match (
        spe.attr.has(flag::EXCLUDE_USER),
        spe.attr.has(flag::EXCLUDE_KERNEL),
    ) {
        (false, true) => event.modify("u")?,
        (true, false) => event.modify("k")?,
        _ => {}
    }
    Ok(event)
}

/// Blames the branch records if the event opens without them.
fn refused_branches(host: &Host, event: &Event, place: Place) -> Option<Problem> {
    let mut plain = event
        .attr
        .samples(sample::BRANCH_STACK)
        .then(|| event.clone())?;
    plain.attr.sample_type &= !sample::BRANCH_STACK;
    plain.attr.branch_sample_type = 0;
    settle(host, &mut plain, place).ok()?;
    let what = format!(
        "{} gives no such branch records here. They need a hardware event on a core with LBR or BRBE, which virtual machines often hide. For callers, use --call-graph dwarf",
        event.label()
    );
    Some(Problem::new(what, &[]))
}

/// Names the events of an SPE filter that the driver refuses, and those that it takes. Linux 6.12
/// has no list of them in sysfs, so each is tried.
fn refused_filter(host: &Host, event: &Event, place: Place) -> Option<Problem> {
    const TERMS: [&str; 2] = ["event_filter", "inv_event_filter"];
    let Some((Trace::Spe, pmu)) = &event.trace else {
        return None;
    };
    let mut plain = event.clone();
    TERMS
        .iter()
        .for_each(|term| _ = pmu.set(&mut plain.attr, term, 0));
    settle(host, &mut plain, place).ok()?;
    TERMS.into_iter().find_map(|term| {
        let asked = pmu.field(term)?.get(event.attr);
        let opens = |bit: u8| {
            let mut event = plain.clone();
            pmu.set(&mut event.attr, term, 1 << bit).is_ok() && settle(host, &mut event, place).is_ok()
        };
        let key = |bit: u8| {
            let known = spe::events::ALL.into_iter().find(|event| event.bit == bit);
            known.map_or(format!("bit {bit}"), |event| event.key.into())
        };
        let refused: Vec<_> = (0..64).filter(|&bit| asked >> bit & 1 == 1 && !opens(bit)).map(key).collect();
        (!refused.is_empty()).then(|| {
            let taken: Vec<_> = filterable().filter(|event| opens(event.bit)).map(|event| event.key).collect();
            let choice = match taken.is_empty() {
                true => "it filters by no event".to_owned(),
                false => format!("it filters by {}", taken.join(", ")),
            };
            let what = format!(
                "on this core and kernel SPE cannot filter by {}; {choice}. Record without the filter, and choose the events in the viewer",
                refused.join(" or ")
            );
            Problem::new(what, &[])
        })
    })
}

/// Applies the options. What an event's own terms say about its rate comes first.
pub fn configure(host: &Host, args: &Args, event: &mut Event) -> Result<Option<String>> {
    ensure!(
        event.attr.kind != kind::TRACEPOINT,
        "tracepoints can be counted with `auxscope stat`, but not recorded"
    );
    identify_records(event);
    let attr = &mut event.attr;
    if attr.sample_period == 0 {
        attr.sample_period = args.period.unwrap_or(0);
    }
    if let Some((trace, pmu)) = &event.trace {
        args.terms(*trace)
            .into_iter()
            .try_for_each(|(term, value)| pmu.set(attr, term, value))?;
        return event.finish_trace();
    }
    attr.sample_type |= sample::PERIOD * u64::from(attr.sample_period == 0 || attr.has(flag::FREQ));
    args.stacks.apply(attr, &host.machine.arch)?;
    if attr.sample_period == 0 {
        (attr.sample_period, attr.flags) =
            (args.freq.unwrap_or(FREQUENCY), attr.flags | flag::FREQ);
    }
    let most = host
        .machine
        .setting("perf_event_max_sample_rate")
        .map_or(u64::MAX, |rate| rate as u64);
    let too_fast = attr.has(flag::FREQ) && attr.sample_period > most;
    Ok(too_fast.then(|| {
        attr.sample_period = most;
        format!("kernel.perf_event_max_sample_rate limits the frequency to {most} Hz")
    }))
}
