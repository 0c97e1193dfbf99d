//! The Code tab of a trace: how often each instruction of a function ran.

use std::collections::BTreeMap;

use engine::dimension::{FUNCTION, Subject};
use engine::{Calls, Selection, measure};
use model::Listing;
use report::{Body, Cell, Panel, format, parameter};

use super::annotated::{Annotated, Cost, Extent, Figure, function_choice};
use crate::params::Params;

#[derive(Clone, Copy, Default)]
struct Executed {
    /// For a source line, that of its most frequent instruction.
    times: u64,
    instructions: u64,
}

impl Cost for Executed {
    fn add(&mut self, other: &Self) {
        self.times = self.times.max(other.times);
        self.instructions += other.instructions;
    }

    fn amount(&self) -> u64 {
        self.instructions
    }

    fn heat(&self) -> impl Ord {
        self.times
    }
}

/// The function's listing, and the counts of its rows.
async fn counted(trace: &Calls<'_>, function: u32) -> (Listing, BTreeMap<usize, Executed>) {
    let (symbols, counts) = trace.executed(function).await;
    let whole = trace
        .function(function)
        .symbol
        .as_ref()
        .map(|(symbols, range)| Listing::new(symbols, range.clone()));
    // A patched kernel, or a jump into the middle of an instruction, runs what a straight listing lacks.
    let lists_all = |listing: &Listing| {
        let starts_row = |&address: &u64| {
            listing
                .row_at(address)
                .is_some_and(|row| listing.rows[row].instruction.address == address)
        };
        counts.keys().all(starts_row)
    };
    let listing = whole
        .filter(lists_all)
        .unwrap_or_else(|| Listing::of_addresses(symbols.as_deref(), counts.keys().copied()));
    let cost = |(&address, &times): (&u64, &u64)| {
        Some((
            listing.row_at(address)?,
            Executed {
                times,
                instructions: times,
            },
        ))
    };
    let costs = counts.iter().filter_map(cost).collect();
    (listing, costs)
}

/// Whether the view wants the counts of the samples that the capture also has.
pub fn shows_samples(params: &Params) -> bool {
    params.view.get(parameter::COUNTS) == Some("samples")
}

pub async fn panels(trace: &Calls<'_>, params: &Params, has_samples: bool) -> Vec<Panel> {
    let shown = params.declared_choice(parameter::COUNTS, |_| true);
    if has_samples && shows_samples(params) {
        let text = "The trace also says how often each instruction ran.".to_owned();
        return vec![Panel::new("pt-source", "", Body::Text(text)).control(shown)];
    }
    let mut panels = annotate(trace, params, Extent::Whole).await;
    panels[0].controls.extend(has_samples.then_some(shown));
    panels
}

/// Of the function with the most instructions that pass.
pub async fn annotate(trace: &Calls<'_>, params: &Params, extent: Extent<'_>) -> Vec<Panel> {
    let measures = [measure::INSTRUCTIONS, measure::CALLS];
    let passing = trace.table(&[FUNCTION], &measures).await;
    let Some(row) = passing
        .top(0, 1)
        .pop()
        .filter(|&row| passing.value(row, 0).amount() > 0)
    else {
        let text = "No instruction that passes the filters could be followed.".to_owned();
        return vec![Panel::new("pt-no-code", "", Body::Text(text))];
    };
    // A listing shows all of a function, and the choice offers the others.
    let (id, others) = (
        passing.key(row, 0) as u32,
        trace.under(
            trace
                .filter
                .only(|it| it != FUNCTION && it.subject != Subject::CodePart),
        ),
    );
    let table = others.table(&[FUNCTION], &measures).await;
    let row = (0..table.len()).find(|&row| table.key(row, 0) == u64::from(id));
    let [all, calls] = [0, 1].map(|at| row.map_or(0, |row| table.value(row, at).amount()));
    let (listing, costs) = counted(trace, id).await;
    let figures = vec![
        Figure {
            title: "Executed",
            help: "Exactly how often it ran; for a line, its most frequent instruction",
            hue: None,
            cell: Box::new(|cost: &Executed| cost.times.into()),
        },
        Figure {
            title: "Share",
            help: "Of the function's own instructions",
            hue: None,
            cell: Box::new(move |cost: &Executed| Cell::Portion(cost.instructions, all)),
        },
    ];
    let note = format!(
        "{} in {} in {}.{}",
        format::counted(all, "instruction"),
        format::counted(calls, "call"),
        trace.module_of(id),
        if trace.picks_instructions() {
            " All of the function is counted here."
        } else {
            ""
        }
    );
    let amounts = (0..table.len())
        .map(|row| (table.key(row, 0) as usize, table.value(row, 0).amount()))
        .filter(|it| it.1 > 0);
    let choice = function_choice(params, amounts.collect(), id as usize, |id| {
        &trace.function(id as u32).key
    });
    let (library, name) = (&trace.dataset.library, &trace.function(id).name);
    Annotated::new(params, library, name, &listing, costs, figures).panels(extent, choice, note)
}
