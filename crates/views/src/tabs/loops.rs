//! The Loops tab: the loops that ran most, how long they are and how they use vectors.

use std::ops::RangeInclusive;

use engine::dimension::FUNCTION;
use engine::loops::{self, HotLoop, Lanes, Loops, Trips};
use engine::{Calls, Samples};
use report::{Body, Cell, Link, Panel, TableBuilder, Tone, format, parameter};

use crate::params::Params;
use crate::tab::{Section, Tab};

pub const TAB: Tab = Tab {
    id: "loops",
    title: "Loops",
    sections: &[
        Section::Calls(
            |trace| trace.has_flow(),
            |trace, params| Box::pin(of_trace(trace, params)),
        ),
        Section::Samples(
            |samples| samples.code.has_machine_code(),
            |samples, params| Box::pin(of_samples(samples, params)),
        ),
    ],
};

async fn of_trace(trace: &Calls<'_>, params: &Params) -> Vec<Panel> {
    let loops = loops::of_trace(trace, loops::LISTED_SHARE).await;
    let note = "Shares are of the instructions, without callees. Trips are counted. Filters within a function do not apply.";
    let evidence = |it: &Trips| {
        let bound = if it.mean.is_some() { "" } else { "at most " };
        let iterations = format::counted(it.iterations, "iteration");
        format!(
            "{iterations} in {bound}{}",
            format::counted(it.exits.max(1), "run")
        )
    };
    vec![panel("traced-loops", &loops, params, note, evidence)]
}

async fn of_samples(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let loops = loops::of_samples(samples, loops::LISTED_SHARE).await;
    let note = match loops::has_rates(samples) {
        true => {
            "Shares are of the samples, without callees. Ranges allow three standard errors, and a figure with too few samples is left out. Trips and lanes ignore filters within a function."
        }
        false => {
            "Shares are of the samples, without callees. Trip counts take Intel PT, branch stacks, or SPE with no filter on events or latency."
        }
    };
    let evidence = |it: &Trips| {
        let (exits, all) = (format::count(it.exits), format::count(it.iterations));
        format!("{exits} of {all} sampled branches that end an iteration left the loop")
    };
    vec![panel("loops", &loops, params, note, evidence)]
}

/// Rounded outwards, so that it stays a bound.
fn percentages(range: &RangeInclusive<f64>, tip: String) -> Cell {
    let (low, high) = (100.0 * range.start(), 100.0 * range.end());
    let text = format!(
        "{:.1}–{:.1}%",
        (10.0 * low).floor() / 10.0,
        (10.0 * high).ceil() / 10.0
    );
    Cell::Labelled((low + high) / 2.0, text).noted(Tone::Plain, tip)
}

fn waste(lanes: &Lanes) -> Cell {
    let counts = [lanes.in_tails, lanes.under_conditions];
    let text = match counts.map(|it| lanes.is_notable(it)) {
        [true, true] => "tails and a condition",
        [true, false] => "tails",
        [false, true] => "a condition",
        [false, false] => return Cell::Absent,
    };
    let [all, tails, conditions] = [lanes.samples, counts[0], counts[1]].map(format::count);
    let tip = format!(
        "Of {all} sampled operations, about {tails} were not full because of tails, and {conditions} because of a comparison"
    );
    Cell::Text(text.to_owned()).noted(Tone::Plain, tip)
}

fn panel(
    id: &str,
    loops: &Loops,
    params: &Params,
    note: &str,
    evidence: fn(&Trips) -> String,
) -> Panel {
    let all = &loops.all;
    if all.is_empty() {
        let text = "No loop has 0.5% of what passes the filters, or none has enough samples. Loops are found in the named functions whose binaries are open.";
        return Panel::new(id, "Loops", Body::Text(text.to_owned()));
    }
    let trips = |row: usize| {
        let it = all[row].trips?;
        let cell = match it.mean {
            Some(mean) => Cell::Labelled(mean, format::fixed(mean, 1)),
            None => Cell::Labelled(it.low, format!("≥ {}", format::count(it.low as u64))),
        };
        Some(cell.noted(Tone::Plain, evidence(&it)))
    };
    let range = |row: usize| {
        let it = all[row].trips?;
        let high = it.high.filter(|&high| high > it.low)?;
        let [from, to] =
            [(it.low * 10.0).floor(), (high * 10.0).ceil()].map(|it| format::fixed(it / 10.0, 1));
        Some(Cell::Labelled(it.low, format!("{from}–{to}")))
    };
    let lanes = |row: usize| {
        let it = all[row].lanes.as_ref()?;
        Some(percentages(
            &it.used,
            format!("from {}", format::counted(it.samples, "sampled operation")),
        ))
    };
    let line = |row: usize| {
        all[row]
            .line()
            .map(|(path, line)| format!("{}:{line}", symbols::file_name(&path)))
    };
    let has = |cell: &dyn Fn(usize) -> Option<Cell>| (0..all.len()).any(|row| cell(row).is_some());
    let mut builder = TableBuilder::new(all.len())
        .code("Loop", |row| all[row].name())
        .code("Line", |row| line(row).unwrap_or_default())
        .only_if((0..all.len()).any(|row| line(row).is_some()))
        .number("Share", "", |row| Cell::Portion(all[row].amount, loops.whole))
        .help("With the loops inside it")
        .text("Arithmetic", |row| all[row].arithmetic().name())
        .help("The widest that its code has")
        .number("Trips", "", trips)
        .help("The mean number of iterations each time that it is entered. A vectorised or unrolled one covers several of the source's")
        .only_if(has(&trips))
        .number("Trip range", "", range)
        .help("Where the mean lies")
        .only_if(has(&range))
        .number("Useful lanes", "", lanes)
        .help("The bounds of the mean share of active lanes, under the predicates that the loop sets")
        .only_if(has(&lanes))
        .text("Wasted by", |row| all[row].lanes.as_ref().map(waste))
        .only_if(has(&lanes));
    for bits in loops::VECTOR_LENGTHS {
        let projected = move |row: usize| {
            let from = all[row]
                .lanes
                .as_ref()?
                .scales_from
                .filter(|&it| it != bits)?;
            let tip = format!("from its trips and lanes at {from} bits");
            Some(percentages(&all[row].lanes_at(bits)?, tip))
        };
        builder = builder
            .number(&format!("At {bits} bits"), "", projected)
            .help("The useful lanes of the same code and data at this vector length")
            .only_if(has(&projected));
    }
    let builder =
        (builder.depth(|row| all[row].shape().depth).without_folds()).link(|row| link(&all[row]));
    Panel::new(id, "Loops", params.table(id, &builder)).note(note)
}

fn link(to: &HotLoop) -> Link {
    Link::to(parameter::TAB, "code")
        .and(FUNCTION.key, &to.function.key)
        .and(parameter::AT, format::address(to.address()))
        .and(parameter::SOURCE_FILE, "")
}
