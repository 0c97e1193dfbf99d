//! The samples of one function, by instruction. The view's `function` picks it, or else the other filters do.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use engine::dimension::{FUNCTION, INSTRUCTION, Subject};
use engine::stacks::Amount;
use engine::{Count, Measure, Samples, Selection, Tally, Value, measure};
use model::{Code, Function, LONGEST_FUNCTION, Listing};
use report::{Body, Cell, FEW_SAMPLES, Panel, Tone, format, order};

use super::annotated::{Annotated, Cost, Extent, Figure, function_choice};
use super::flow::{self, Flowed};
use crate::cells;
use crate::params::Params;

/// What was sampled on a row.
#[derive(Clone, Copy, Default)]
struct Sampled {
    tally: Tally,
    /// The bounds of the share of active lanes, each summed over the predicated operations.
    lanes: [f64; 2],
    /// Whether it passes the filters on parts of a function.
    is_picked: bool,
    /// What was sampled in the calls that it makes.
    callees: Amount,
    flowed: Flowed,
}

impl AsRef<Flowed> for Sampled {
    fn as_ref(&self) -> &Flowed {
        &self.flowed
    }
}

impl Cost for Sampled {
    fn add(&mut self, other: &Self) {
        self.tally += other.tally;
        self.lanes = [0, 1].map(|at| self.lanes[at] + other.lanes[at]);
        self.is_picked |= other.is_picked;
        self.flowed.add(&other.flowed);
        self.callees += other.callees;
    }

    fn is_picked(&self) -> bool {
        self.is_picked
    }

    fn amount(&self) -> u64 {
        match self.tally.cycles() {
            0 => self.tally.weight.saturating_add(self.callees.weight),
            cycles => cycles,
        }
    }

    fn heat(&self) -> impl Ord {
        (self.is_picked, self.amount(), self.tally.weight)
    }
}

pub fn has_code(samples: &Samples) -> bool {
    samples.code.has_names() || samples.code.has_machine_code()
}

/// The heaviest that passes the filters, or else the one that they name.
async fn shown_function(samples: &Samples<'_>) -> Option<usize> {
    let (functions, tallies) = (&samples.code.functions, samples.tallies(FUNCTION).await);
    let rank = |&id: &usize| {
        (
            functions[id].symbol.is_some(),
            tallies.get(id).weight,
            Reverse(id),
        )
    };
    tallies.occupied().max_by_key(rank).or_else(|| {
        let names = &samples.filter.conditions.get(FUNCTION)?.included;
        functions.iter().position(|it| names.contains(&it.key))
    })
}

/// Those of a function's instructions that were sampled in `whole`. They are picked if they were in `part` too.
async fn sampled(
    whole: &Samples<'_>,
    part: &Samples<'_>,
    function: &Function,
    members: &[usize],
) -> BTreeMap<usize, Sampled> {
    let (tallies, picked) = (
        whole.tallies(INSTRUCTION).await,
        part.tallies(INSTRUCTION).await,
    );
    let is_narrower = whole.filter != part.filter;
    let cost = |&id: &usize| {
        let (tally, is_picked) = (tallies.get(id), is_narrower && picked.get(id).records() > 0);
        (tally.records() > 0).then_some((
            id,
            Sampled {
                tally,
                is_picked,
                ..Sampled::default()
            },
        ))
    };
    let mut costs: BTreeMap<_, _> = members.iter().filter_map(cost).collect();
    if costs.values().any(|cost| cost.tally.predicated() > 0) {
        let own = whole.under(whole.filter.with(FUNCTION, &function.key));
        let table = own.table(&[INSTRUCTION], &[measure::LANE_USE]).await;
        for row in 0..table.len() {
            if let Value::Bounds { low, high, samples } = table.value(row, 0)
                && let Some(cost) = costs.get_mut(&(table.key(row, 0) as usize))
            {
                cost.lanes = [low, high].map(|bound| bound * samples as f64);
            }
        }
    }
    costs
}

pub async fn panels(samples: &Samples<'_>, params: &Params, extent: Extent<'_>) -> Vec<Panel> {
    let Some(id) = shown_function(samples).await else {
        let text = format!("No {} passes the filters.", samples.profile.noun());
        return vec![Panel::new("no-code", "", Body::Text(text))];
    };
    // A listing shows all of a function, and marks the part that the filters pick.
    let whole = samples.under(samples.filter.only(|it| it.subject != Subject::CodePart));
    let (code, function) = (&samples.code, &samples.code.functions[id]);
    let members: Vec<usize> = (0..code.instructions.len())
        .filter(|&at| code.instructions[at].function as usize == id)
        .collect();
    let listing = samples.derived(id, || listing(code, function, &members));

    let has_every_instruction = function
        .symbol
        .as_ref()
        .is_some_and(|(symbols, _)| symbols.has_code());
    let (mut costs, mut all, mut astray) =
        (BTreeMap::<usize, Sampled>::new(), Sampled::default(), 0);
    for (at, cost) in sampled(&whole, samples, function, &members).await {
        let address = code.listed_address(&code.instructions[at]);
        let row = listing.row_at(address);
        if row.is_none_or(|row| listing.rows[row].instruction.address != address) {
            astray += cost.tally.records();
        }
        if let Some(row) = row {
            costs.entry(row).or_default().add(&cost);
        }
        all.add(&cost);
    }
    if all.tally[Count::Branches] > 0 || !samples.profile.branches().is_empty() {
        let own = whole.under(whole.filter.with(FUNCTION, &function.key));
        for (row, flowed) in flow::by_row(&own, id, &listing).await {
            costs.entry(row).or_default().flowed = flowed;
            all.flowed.add(&flowed);
        }
    }
    let mut note = note(samples, function, &listing, all.tally.records(), astray);
    if all.is_picked {
        note += " The whole function is counted, and the part that the filters pick is marked.";
    }

    let mut others = whole.filter.clone();
    others.conditions.retain(|&dimension, condition| {
        if dimension == FUNCTION {
            condition.included.clear();
        }
        dimension != FUNCTION || !condition.excluded.is_empty()
    });
    // A callee's samples lie in other code, so no filter on the code applies to them.
    let anywhere = whole.under(whole.filter.only(|it| it.subject != Subject::Code));
    if samples.profile.has_stacks() {
        for (after, callees) in anywhere.under_calls(id as u32).await {
            let call = code
                .listed_address(&code.instructions[after as usize])
                .saturating_sub(1);
            if let Some(row) = listing.row_at(call).filter(|_| has_every_instruction) {
                costs.entry(row).or_default().callees += callees;
                all.callees += callees;
            }
        }
    }
    let tallies = samples.under(others).tallies(FUNCTION).await;
    let weights = tallies.occupied().map(|id| (id, tallies.get(id).weight));
    let choice = function_choice(params, weights.collect(), id, |id| &code.functions[id].key);
    let (library, figures) = (&samples.dataset.library, figures(samples, &all));
    Annotated::new(params, library, &function.name, &listing, costs, figures)
        .panels(extent, choice, note)
}

fn listing(code: &Code, function: &Function, members: &[usize]) -> Listing {
    let whole = function.symbol.as_ref();
    let whole = whole.map(|(symbols, range)| Listing::new(symbols, range.clone()));
    whole
        .filter(|listing| !listing.rows.is_empty())
        .unwrap_or_else(|| {
            let members = || members.iter().map(|&at| &code.instructions[at]);
            let addresses = order::distinct(members().map(|it| code.listed_address(it)));
            let symbols = members()
                .map(|it| code.stated(it))
                .collect::<Option<Vec<_>>>();
            let symbols = symbols.and_then(|all| Some(all.first()?.0));
            Listing::of_addresses(symbols, addresses.into_iter())
        })
}

/// `astray` of the `records` are not at the start of a listed instruction.
fn note(
    samples: &Samples,
    function: &Function,
    listing: &Listing,
    records: u64,
    astray: u64,
) -> String {
    let (profile, module) = (samples.profile, samples.code.module_name(function.module));
    let has_text = listing
        .rows
        .iter()
        .any(|row| !row.instruction.text.is_empty());
    let limit = match &function.symbol {
        _ if !has_text => {
            " Only sampled addresses are listed: drop the binary to disassemble AArch64 or x86 code."
        }
        None => " No symbol covers this code, so only sampled instructions are listed.",
        Some((_, range)) if range.end - range.start > LONGEST_FUNCTION => &format!(
            " Only the first {} are listed, which leaves out {}.",
            format::bytes(LONGEST_FUNCTION),
            format::counted(astray, profile.noun())
        ),
        _ if astray > 0 => &format!(
            " {} of them are not at the start of an instruction: is this the build that ran?",
            format::count(astray)
        ),
        _ if listing.paths().next().is_none() => {
            " For source lines, build with -g or drop the debug file."
        }
        _ => "",
    };
    let skid = if profile.has_classes() {
        ""
    } else {
        " A sample may land just after its cause."
    };
    format!(
        "{} in {module}.{limit}{skid}",
        format::counted(records, profile.noun())
    )
}

/// Each column's measure, title and help. Lane use is the one that a tally lacks.
#[rustfmt::skip]
const COLUMNS: [(Measure, &str, &str); 10] = [
    (measure::SHARE, "Share", "Of the function, with samples weighted by their period"),
    (measure::LATENCY_SHARE, "Latency", "Share of the function's total latency"),
    (measure::MEAN_LATENCY, "Mean", "Mean total latency, in cycles"),
    (measure::PARTIAL, "Partial", "Of the predicated SVE operations"),
    (measure::EMPTY, "Empty", "Of the predicated SVE operations"),
    (measure::LANE_USE, "Lane use", "The bounds of the mean share of active lanes, given the element size"),
    (measure::L1_MISS, "L1 miss", "Loads that refilled the L1 data cache"),
    (measure::LLC_MISS, "LLC miss", "Loads that missed the last-level cache"),
    (measure::TLB_WALK, "TLB walk", "Loads that walked the page tables"),
    (measure::MISPREDICT, "Mispredict", "Of the branches"),
];

fn value(measure: &Measure, cost: &Sampled, all: &Tally) -> Value {
    match cost.tally.predicated() {
        samples @ 1.. if *measure == measure::LANE_USE => {
            let [low, high] = cost.lanes.map(|sum| sum / samples as f64);
            Value::Bounds { low, high, samples }
        }
        _ => measure.of_tally(&cost.tally, all),
    }
}

/// The columns in which a function with these sums has anything to show.
fn figures(samples: &Samples, whole: &Sampled) -> Vec<Figure<Sampled>> {
    let (all, profile) = (whole.tally, samples.profile);
    let mut columns = COLUMNS.to_vec();
    columns.retain(|(measure, ..)| match value(measure, whole, &all) {
        _ if *measure == measure::SHARE => !profile.is_spe,
        Value::Absent | Value::Share(0, _) | Value::Weighted { sum: 0, .. } => false,
        _ => true,
    });
    // Few columns fit beside the code, so the function's worst rate comes first.
    let rate = |&at: &usize| match value(&columns[at].0, whole, &all).as_counts() {
        Some((part, whole @ FEW_SAMPLES..)) => 100 * part / whole,
        _ => 0,
    };
    if let Some(worst) = (0..columns.len())
        .filter(|at| rate(at) >= 10)
        .max_by_key(rate)
    {
        columns[..=worst].rotate_right(1);
    }
    let count = if profile.is_spe { "Records" } else { "Samples" };
    columns.insert(0, (measure::RECORDS, count, ""));
    let unit = profile.axis.unit;
    let figure = |(measure, title, help)| Figure {
        title,
        help,
        hue: crate::hues::of_rate(&measure),
        cell: Box::new(move |cost: &Sampled| match cost.tally.records() {
            0 => Cell::Absent,
            _ => cells::cell(value(&measure, cost, &all), unit),
        }),
    };
    let (mut figures, total) = (
        Vec::from_iter(
            columns
                .into_iter()
                .map(figure)
                .chain(flow::figures(whole.flowed)),
        ),
        all.weight.saturating_add(whole.callees.weight),
    );
    if whole.callees.samples > 0 {
        let cell = move |cost: &Sampled| match cost.callees {
            Amount { samples: 0, .. } => Cell::Absent,
            Amount { samples, weight } => {
                Cell::Portion(weight, total).noted(Tone::Plain, format::counted(samples, "sample"))
            }
        };
        let help = "What was sampled in the calls made here, of the function with all its callees";
        figures.insert(
            1,
            Figure {
                title: "Callees",
                help,
                hue: None,
                cell: Box::new(cell),
            },
        );
    }
    figures
}
