//! The Overview of a trace: its size, where its time went, and what it still needs.

use std::cmp::Reverse;

use engine::dimension::{FUNCTION, MODULE, THREAD};
use engine::{Calls, Dimension, Selection, Value, measure};
use pt::Packet;
use report::{
    Bar, Bars, Body, Cell, Control, Fact, Input, Link, Panel, TableBuilder, Width, format, order,
    parameter,
};

use crate::filters;
use crate::params::Params;
use crate::trace::{basis, duration, needed, thread_link};

const MOST_BARS: usize = 8;

fn needs(trace: &Calls, params: &Params) -> Option<Panel> {
    let needed =
        Some(needed(trace)).filter(|needed| !needed.is_empty() && !trace.capture.lacks_tnt)?;
    let builder = TableBuilder::new(needed.len())
        .text("Code", |row| &*needed[row].name)
        .number("Share", "", |row| Cell::Portion(needed[row].time, trace.flow.whole.all.time))
        .help("Of the whole trace. A gap lasts up to the next address that the trace holds, so this is an estimate")
        .text("What to do", |row| needed[row].advice)
        .code("Path", |row| needed[row].path.as_deref())
        .code("Build id", |row| needed[row].build_id.as_deref())
        .only_if(needed.iter().any(|needed| needed.build_id.is_some()));
    let panel = Panel::new(
        "pt-needs",
        "Binaries that this trace needs",
        params.table("pt-needs", &builder),
    );
    Some(panel.note("Intel PT records only what cannot be worked out from the code. Drop these files on the page to see their calls and instructions."))
}

fn field(key: &str, label: &str, value: String, placeholder: &str) -> Control {
    let input = Input::Text {
        placeholder: placeholder.to_owned(),
        suggestions: Vec::new(),
        refused: None,
    };
    Control {
        key: key.to_owned(),
        label: label.to_owned(),
        value,
        input,
    }
}

/// Asks for the timing values that the file lacks.
fn timing(trace: &Calls, params: &Params) -> Option<Panel> {
    let given = trace.capture.settings;
    let lacks_mtc = trace.count(Packet::Mtc(0)) > 0 && !given.reads_mtc();
    if !trace.is_timed() || !lacks_mtc && given.max_nonturbo_ratio != 0 {
        return None;
    }
    let text = "The file does not hold these values. The MTC period is the one that was recorded with; perf uses 3.\n\
        The two ratios are the files tsc_art_ratio and max_nonturbo_ratio in /sys/bus/event_source/devices/intel_pt of the recording machine.";
    let mut panel = Panel::new("pt-timing", "Timing", Body::Text(text.to_owned()));
    let settings = [
        (parameter::MTC_PERIOD, "0 to 15"),
        (parameter::TSC_ART_RATIO, "N:D"),
        (parameter::MAX_NONTURBO_RATIO, "1 to 255"),
    ];
    for (setting, form) in settings {
        let value = params.view.get(setting).unwrap_or_default().to_owned();
        panel
            .controls
            .push(field(setting.name, setting.label, value, form));
    }
    Some(panel)
}

/// Asks where the binaries of a raw trace lay.
fn bases(trace: &Calls) -> Option<Panel> {
    let names = trace.names();
    let text = "A raw trace does not say where its binaries were loaded. For a library or a position-independent program, give the start of its first mapping in /proc/PID/maps; for any other program, 0.";
    let mut panel = Panel::new("pt-bases", "Load addresses", Body::Text(text.to_owned()));
    for &(module, bias) in &names.placed {
        let name = names.module_name(module);
        panel.controls.push(field(
            &parameter::BASE.of(name),
            name,
            format::address(bias),
            "0x0000555555554000",
        ));
    }
    (!panel.controls.is_empty()).then_some(panel)
}

async fn tiles(trace: &Calls<'_>, threads: u64, has_samples: bool) -> Panel {
    let measures = [
        measure::SELF_TIME,
        measure::CALLS,
        measure::INSTRUCTIONS,
        measure::IPC,
    ];
    let table = trace.table(&[FUNCTION], &measures).await;
    let real = || (0..table.len()).filter(|&row| !trace.is_gap(table.key(row, 0) as u32));
    let [followed, calls] = [0, 1].map(|at| {
        real().fold(0_u64, |sum, row| {
            sum.wrapping_add(table.value(row, at).amount())
        })
    });
    let (has, time) = (
        |at: usize| table.total(at) != Value::Absent,
        table.total(0).amount(),
    );
    let branches = trace
        .surveys
        .iter()
        .map(|survey| survey.total().branches)
        .sum();
    let selected = duration(trace, trace.span().len());
    let facts = [
        has(0).then(|| {
            Fact::new("Traced time", duration(trace, time)).detail(format!(
                "in {} over {selected}",
                format::counted(threads, "thread")
            ))
        }),
        trace.has_flow().then(|| {
            let fact = Fact::new("Instructions", format::count(table.total(2).amount()));
            match followed < time {
                true => fact.detail(format!(
                    "in the {} of the time that could be followed",
                    format::share(followed, time)
                )),
                false => fact,
            }
        }),
        has(1).then(|| Fact::new("Calls", format::count(calls))),
        table
            .total(3)
            .number()
            .map(|ipc| Fact::new("IPC", format::fixed(ipc, 2)).detail("from CYC packets")),
        Some(
            Fact::new("Whole trace", format::bytes(trace.capture.size())).detail(format!(
                "{} conditional and indirect branches",
                format::count(branches)
            )),
        ),
    ];
    Panel::new(
        "pt-tiles",
        if has_samples { "Intel PT" } else { "" },
        Body::Tiles(facts.into_iter().flatten().collect()),
    )
}

/// The largest of some names with their amount and link.
fn bars(
    trace: &Calls,
    params: &Params,
    id: &str,
    title: &str,
    mut items: Vec<(String, u64, Link)>,
) -> Panel {
    let all: u64 = items.iter().map(|item| item.1).fold(0, u64::wrapping_add);
    items.retain(|item| item.1 > 0);
    order::sort_by_key(&mut items, |item| Reverse(item.1));
    let most = MOST_BARS.min(params.detail.rows as usize);
    let mut others = None;
    if items.len() > most + 1 {
        let rest = items.split_off(most);
        others = Some(most);
        items.push((
            format!("{} others", rest.len()),
            rest.iter().map(|item| item.1).fold(0, u64::wrapping_add),
            Link::default(),
        ));
    }
    let amount = |amount: u64| match trace.picks_instructions() {
        true => format::counted(amount, "instruction"),
        false => duration(trace, amount),
    };
    let bar = |(at, (label, time, link)): (usize, (String, u64, Link))| Bar {
        hue: (others == Some(at)).then_some(report::Hue::Grey),
        label,
        value: time as f64,
        text: format!("{} · {}", amount(time), format::share(time, all)),
        link,
        ..Bar::default()
    };
    let items = items.into_iter().enumerate().map(bar).collect();
    Panel::new(
        id,
        title,
        Body::Bars(Bars {
            stacked: false,
            items,
        }),
    )
    .width(Width::Half)
    .note(format!("Of the {}.", basis(trace)))
}

/// Each group with its share, and a link that narrows the view to it.
async fn shares(trace: &Calls<'_>, by: Dimension, tab: &str) -> Vec<(String, u64, Link)> {
    let table = trace.table(&[by], &[measure::SHARE]).await;
    let item = |row: usize| {
        let group = table.group(row, 0);
        let link = filters::link(by, &group).and(parameter::TAB, tab);
        (group.label, table.value(row, 0).amount(), link)
    };
    (0..table.len()).map(item).collect()
}

pub async fn panels(trace: &Calls<'_>, params: &Params) -> Vec<Panel> {
    // To part a thread by its names would take a second pass.
    let threads = match trace.picks_instructions() {
        true => shares(trace, THREAD, "overview").await,
        false => {
            let (all, times) = (trace.threads(), trace.thread_times().await.into_iter());
            times
                .map(|(thread, time)| {
                    (
                        all[thread as usize].label(),
                        time,
                        thread_link(&all[thread as usize]),
                    )
                })
                .collect()
        }
    };
    let has_samples = !trace.recording.profiles.is_empty() && !trace.recording.trace_has_own_axis();
    let mut panels = vec![tiles(trace, threads.len() as u64, has_samples).await];
    panels.extend([timing(trace, params), bases(trace)].into_iter().flatten());
    let (title, by, tab) = match trace.has_flow() {
        true => ("Functions", FUNCTION, "calls"),
        false => ("Modules", MODULE, "hot"),
    };
    panels.push(bars(
        trace,
        params,
        "pt-top",
        title,
        shares(trace, by, tab).await,
    ));
    panels.push(bars(trace, params, "pt-threads", "Threads", threads));
    panels.extend(needs(trace, params));
    panels
}
