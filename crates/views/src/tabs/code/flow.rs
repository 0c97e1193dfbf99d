//! What branch records say about each row of a listing.

use std::collections::BTreeMap;

use engine::Samples;
use engine::measure;
use engine::samples::Merge;
use engine::samples::branches::{self, Counts};
use model::Listing;
use report::{Cell, FEW_SAMPLES, Tone, format};
use symbols::Flow;

use super::annotated::Figure;
use crate::hues;

#[derive(Clone, Copy, Default)]
pub struct Flowed {
    /// The fall-throughs that hold it. Those of a source line are its busiest instruction's.
    runs: u64,
    /// Of a conditional branch: how often it was taken, and how often it ran.
    taken: [u64; 2],
    /// Its entries in branch stacks.
    entries: Counts,
}

impl Flowed {
    pub fn add(&mut self, other: &Self) {
        self.runs = self.runs.max(other.runs);
        self.taken.merge(other.taken);
        self.entries.merge(other.entries);
    }
}

/// The rows of a function's listing that have anything.
pub async fn by_row(
    samples: &Samples<'_>,
    function: usize,
    listing: &Listing,
) -> BTreeMap<usize, Flowed> {
    let (flow, code, mut rows) = (
        branches::flow(samples).await,
        &samples.code,
        BTreeMap::<usize, Flowed>::new(),
    );
    let row_of = |id: u32| {
        let instruction = &code.instructions[id as usize];
        let row = listing.row_at(code.listed_address(instruction));
        row.filter(|_| instruction.function as usize == function)
    };
    let is = |row: usize, flow: Flow| listing.rows[row].instruction.flow == flow;
    // The runs that begin at each row, and those that end there.
    let mut ends = vec![[0; 2]; listing.rows.len()];
    let exits =
        Vec::from_iter((0..ends.len()).filter(|&row| is(row, Flow::Jump) || is(row, Flow::Return)));
    for range in &flow.fall_throughs {
        let Some((first, last)) = row_of(range.first).zip(row_of(range.last)) else {
            continue;
        };
        // Nothing falls through a jump or a return, so the stack lacks an entry there.
        let next_exit = exits.get(exits.partition_point(|&row| row < first));
        if first <= last && next_exit.is_none_or(|&exit| exit >= last) {
            ends[first][0] += range.counts.records;
            ends[last][1] += range.counts.records;
        }
    }
    let mut runs = 0;
    for (row, [begun, ended]) in ends.into_iter().enumerate() {
        runs += begun;
        let is_undecoded = listing.rows[row].instruction.text.is_empty();
        let may_fall_through = is(row, Flow::Conditional) || is_undecoded && ended > 0;
        if runs > 0 {
            let taken = if may_fall_through {
                [ended, runs]
            } else {
                [0; 2]
            };
            rows.insert(
                row,
                Flowed {
                    runs,
                    taken,
                    ..Flowed::default()
                },
            );
        }
        runs -= ended;
    }
    for (edge, row) in flow
        .edges
        .iter()
        .filter_map(|edge| Some((edge, row_of(edge.from)?)))
    {
        let operation = edge.op.map(|op| samples.profile.ops[op as usize].operation);
        match operation {
            None => rows.entry(row).or_default().entries.merge(edge.counts),
            Some(Some(it)) if it.is_conditional_branch() => {
                rows.entry(row).or_default().taken = flow.taken[&edge.from]
            }
            Some(_) => {}
        }
    }
    rows
}

/// The columns in which a function with these sums has anything to show.
pub fn figures<C: AsRef<Flowed>>(all: Flowed) -> impl Iterator<Item = Figure<C>> {
    let executed = move |it: &Flowed| match it.runs {
        0 => Cell::Absent,
        runs => Cell::Portion(runs, all.runs).noted(
            if runs < FEW_SAMPLES {
                Tone::Faint
            } else {
                Tone::Plain
            },
            format!("{} in the branch stacks", format::counted(runs, "run")),
        ),
    };
    fn figure<C: AsRef<Flowed>>(
        title: &'static str,
        help: &'static str,
        cell: impl Fn(&Flowed) -> Cell + 'static,
    ) -> Figure<C> {
        Figure {
            title,
            help,
            hue: None,
            cell: Box::new(move |cost| cell(cost.as_ref())),
        }
    }
    let columns = [
        (
            all.runs,
            figure(
                "Executed",
                "How often its block ran, as a share of the function's busiest block",
                executed,
            ),
        ),
        (
            all.taken[1],
            Figure {
                hue: hues::of_rate(&measure::TAKEN),
                ..figure(
                    "Taken",
                    "Of the times that the conditional branch ran",
                    |it| Cell::Share(it.taken[0], it.taken[1]),
                )
            },
        ),
        (
            all.entries.mispredicts,
            Figure {
                hue: hues::of_rate(&measure::MISPREDICT),
                ..figure(
                    "Mispredict",
                    "Of the times that the branch was taken",
                    |it| Cell::Share(it.entries.mispredicts, it.entries.judged),
                )
            },
        ),
        (
            all.entries.timed,
            figure(
                "Cycles",
                "The mean time from the recorded branch before this one",
                |it| Cell::Mean(it.entries.cycles, it.entries.timed),
            ),
        ),
    ];
    columns.into_iter().filter(|it| it.0 > 0).map(|it| it.1)
}
