//! Two traces, function by function.

use engine::Calls;
use engine::calls::{Ran, TraceComparison};
use engine::dimension::FUNCTION;
use pt::Packet;
use report::{Body, Cell, Diagnostic, Fact, Link, Panel, Role, TableBuilder, Tone, format};

use crate::origin::names_apart;
use crate::params::Params;
use crate::tab::Section;
use crate::tabs::code;
use crate::trace::{duration, needed};

pub const SECTION: Section = Section::Calls(
    |trace| {
        // Samples beside the trace have a section of their own.
        let baseline = trace.engine.dataset(Role::Baseline).recording.as_ref();
        baseline.is_some_and(|it| it.trace.is_some() || trace.recording.profiles.is_empty())
    },
    |trace, params| Box::pin(panels(trace, params)),
);

/// A change of time by less than one part in so many gets no colour, since runs vary.
const SLIGHT: u64 = 20;

struct Figure {
    title: &'static str,
    of: fn(&Ran) -> Option<[u64; 2]>,
    is_time: bool,
}

#[rustfmt::skip]
const FIGURES: [Figure; 4] = [
    Figure { title: "Calls", of: |it| it.calls, is_time: false },
    Figure { title: "Instructions", of: |it| it.instructions, is_time: false },
    Figure { title: "Self time", of: |it| it.self_time, is_time: true },
    Figure { title: "Total time", of: |it| it.total_time, is_time: true },
];

impl Figure {
    fn text(&self, trace: &Calls, value: u64) -> String {
        match self.is_time {
            true => duration(trace, value),
            false => format::count(value),
        }
    }

    fn both(&self, trace: &Calls, [before, after]: [u64; 2]) -> String {
        format!("{} → {}", self.text(trace, before), self.text(trace, after))
    }

    fn change(&self, trace: &Calls, [before, after]: [u64; 2]) -> Cell {
        let (sign, tone) = match after.cmp(&before) {
            std::cmp::Ordering::Less => ("−", Tone::Better),
            std::cmp::Ordering::Equal => ("", Tone::Plain),
            std::cmp::Ordering::Greater => ("+", Tone::Worse),
        };
        let is_slight = self.is_time && before.abs_diff(after) < before / SLIGHT;
        let tone = if is_slight { Tone::Plain } else { tone };
        let text = format!("{sign}{}", self.text(trace, before.abs_diff(after)));
        let tip = format!(
            "{}: {}",
            self.both(trace, [before, after]),
            relative([before, after])
        );
        Cell::Labelled(after as f64 - before as f64, text).noted(tone, tip)
    }
}

fn relative([before, after]: [u64; 2]) -> String {
    let size = format::share(before.abs_diff(after), before);
    match (before, after) {
        _ if before == after => "no change".to_owned(),
        (0, _) => "new".to_owned(),
        _ if after > before => format!("+{size}"),
        _ => format!("−{size}"),
    }
}

async fn panels(main: &Calls<'_>, params: &Params) -> Vec<Panel> {
    let refuse = |text: &str| {
        vec![Panel::new(
            "compare-no-trace",
            "",
            Body::Text(text.to_owned()),
        )]
    };
    let baseline = main.baseline().await;
    let mut listings = Vec::new();
    if let Some(baseline) = baseline
        .as_ref()
        .filter(|it| it.has_flow() && main.has_flow())
    {
        let list = async |side: &Calls<'_>, extent: code::Extent<'_>| {
            code::of_trace(side, params, extent).await
        };
        listings = super::listings::panels([baseline, main], list).await;
    }
    // Sets have a section of their own.
    if super::sets::apply(main.engine) {
        return listings;
    }
    let Some(baseline) = baseline else {
        return refuse(
            "This capture is an Intel PT trace, and the baseline has none. Record both with intel_pt.",
        );
    };
    if !main.has_flow() || !baseline.has_flow() {
        let side = if main.has_flow() {
            "the baseline"
        } else {
            "this capture"
        };
        return refuse(&format!(
            "No code of {side} could be followed. Drop each trace together with its own binaries."
        ));
    }
    let comparison = main.compared_with(&baseline).await;
    let caveats = caveats([&baseline, main]).into_iter();
    let caveats = Vec::from_iter(caveats.map(|text| Diagnostic::warning(text).into()));
    let mut panels = Vec::from_iter(
        (!caveats.is_empty())
            .then(|| Panel::new("compare-trace-caveats", "", Body::Findings(caveats))),
    );
    let tile = |(figure, label): (&Figure, &str)| {
        let pair = (figure.of)(&comparison.all)?;
        Some(Fact::new(label, relative(pair)).detail(figure.both(main, pair)))
    };
    let tiles = FIGURES
        .iter()
        .zip(["Calls", "Instructions", "Traced time"])
        .filter_map(tile);
    panels.push(Panel::new(
        "compare-trace-figures",
        "",
        Body::Tiles(tiles.collect()),
    ));
    let note = format!(
        "The baseline is {}. Figures are totals, so both should have done the same work. Calls and instructions are exact. Time is that of one run, while tracing was on, and varies between runs.",
        names_apart([baseline.dataset, main.dataset])[0]
            .as_deref()
            .unwrap_or_default(),
    );
    panels.extend(listings);
    let table = params.table("compare-functions", &changes(main, &comparison));
    panels
        .push(Panel::new("compare-functions", "Functions against the baseline", table).note(note));
    panels
}

/// What makes the two traces unlike, in sentences.
fn caveats(pair @ [baseline, main]: [&Calls; 2]) -> Vec<String> {
    let lacked = pair.map(|it| Vec::from_iter(needed(it).into_iter().map(|need| need.name)));
    let runs = |trace: &Calls, module: &str| {
        let mut functions = 0..trace.flow.outline.functions.len() as u32;
        functions.any(|it| !trace.is_gap(it) && trace.module_of(it) == module)
    };
    let lopsided = [0, 1]
        .into_iter()
        .find_map(|side| lacked[side].iter().find(|it| runs(pair[1 - side], it)));
    let has_holes = |trace: &Calls| {
        let losses = [Packet::Ovf, Packet::Lost, Packet::Invalid].map(|it| trace.count(it));
        trace.capture.is_sampled || losses != [0; 3] || trace.flow.index.gaps.mismatches > 0
    };
    let holed = match pair.map(has_holes) {
        [true, true] => Some("Both traces have"),
        [true, false] => Some("The baseline has"),
        [false, true] => Some("This trace has"),
        [false, false] => None,
    };
    let has_time = pair.iter().all(|it| it.is_timed()) && baseline.axis.unit == main.axis.unit;
    let caveats = [
        lopsided.map(|name| format!("Only one side has the code of {name}, so its functions cannot match. Drop each trace together with its own binaries.")),
        holed.map(|who| format!("{who} gaps from lost trace, snapshots or code that does not fit. What ran in them is not counted.")),
        (!has_time).then(|| "Time is left out, since the two do not both have it in one unit.".to_owned()),
        (baseline.filter != main.filter).then(|| "Filters on time, CPU, process, thread and addresses apply to this capture alone, not to the baseline.".to_owned()),
    ];
    caveats.into_iter().flatten().collect()
}

fn changes<'a>(trace: &'a Calls, comparison: &'a TraceComparison) -> TableBuilder<'a> {
    let rows = &comparison.rows;
    let mut builder = TableBuilder::new(rows.len())
        .text("Function", |row| &*rows[row].name)
        .link(|row| Link::to(FUNCTION.key, &rows[row].name))
        .searchable();
    for figure in FIGURES
        .iter()
        .filter(|it| (it.of)(&comparison.all).is_some())
    {
        let pair = move |row: usize| (figure.of)(&rows[row].ran);
        builder = builder
            .number(figure.title, "", move |row| {
                pair(row).map(|[_, now]| Cell::Labelled(now as f64, figure.text(trace, now)))
            })
            .help("In this capture")
            .number(&format!("Δ {}", figure.title), "", move |row| {
                pair(row).map(|it| figure.change(trace, it))
            })
            .help("From the baseline's, which shows on hover");
    }
    builder
        .number("Rank", "", |row| row as u64 + 1)
        .help("By the size of the change in self time, and then in instructions")
        .sorted_ascending()
}
