//! Where and when SVE operations wasted lanes, from functions down to instructions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use engine::dimension::{
    FILE, FUNCTION, INLINED, INSTRUCTION, LINE, MODULE, PREDICATE, Subject, TIME,
};
use engine::measure::{self, EMPTY, FULL, NOT_FULL, PARTIAL, PREDICATED, UNPREDICATED};
use engine::{Count, Dimension, Samples, Selection, Tally};
use report::{
    Bins, Body, FEW_SAMPLES, Folds, Heatmap, Link, Measure, Panel, Ramp, Reading, Series, format,
    parameter, row_hash,
};
use spe::Predicate;

use crate::params::Params;
use crate::{cells, idle, series};

const ID: &str = "sve-heatmap";
/// The most rows at each level of a ranking, and in a list that keeps its order.
const MOST_RANKED: u32 = 24;
const MOST_ORDERED: u32 = 1024;
const FEWEST_COLUMNS: usize = 6;

/// The predicates' states come first, in their order.
const MEASURES: [engine::Measure; 5] = [FULL, PARTIAL, EMPTY, UNPREDICATED, measure::SVE];

struct Colour {
    id: &'static str,
    title: &'static str,
    ramp: Ramp,
    /// The places in [`MEASURES`] of what it adds up.
    terms: &'static [usize],
}

#[rustfmt::skip]
const COLOURS: [Colour; 5] = [
    Colour { id: "not-full", title: "Predicates not full", ramp: Ramp::Waste, terms: &[1, 2] },
    Colour { id: "full", title: "Full predicates", ramp: Ramp::Use, terms: &[0] },
    Colour { id: "partial", title: "Partial predicates", ramp: Ramp::Waste, terms: &[1] },
    Colour { id: "empty", title: "Empty predicates", ramp: Ramp::Waste, terms: &[2] },
    Colour { id: "sve", title: "SVE operations", ramp: Ramp::Amount, terms: &[4] },
];

/// The SVE operations among the records, so that a pass can skip the rest.
pub fn only_sve<'a>(samples: &Samples<'a>) -> Samples<'a> {
    let mut filter = samples.filter.clone();
    let condition = filter.conditions.entry(PREDICATE).or_default();
    condition.excluded.push(engine::NONE.to_owned());
    samples.under(filter)
}

/// What a row unfolds into.
fn finer(samples: &Samples, by: Dimension) -> Option<Dimension> {
    match by {
        _ if by == MODULE && samples.code.has_names() => Some(FUNCTION),
        _ if [FUNCTION, INLINED, FILE].contains(&by) && samples.code.has_lines() => Some(LINE),
        _ => [MODULE, FUNCTION, LINE]
            .contains(&by)
            .then_some(INSTRUCTION),
    }
}

struct Rows {
    colour: &'static Colour,
    /// What makes a row worth showing, and what it is ranked by.
    size_and_cost: [engine::Measure; 2],
    bins: Bins,
    folds: Folds,
    most: u32,
}

/// The row that others lie under.
#[derive(Default)]
struct Parent {
    hash: u32,
    depth: u8,
    link: Link,
}

impl Rows {
    /// Adds the rows of a dimension, each followed by those under it. Returns how many of its own were left out.
    async fn add(
        &self,
        all: &mut Vec<Series>,
        samples: &Samples<'_>,
        by: Dimension,
        parent: &Parent,
    ) -> usize {
        let counted = match self.colour.ramp {
            Ramp::Amount => samples.clone(),
            _ => only_sve(samples),
        };
        let table = counted.table(&[by], &self.size_and_cost).await;
        let (is_ordered, amount) = (by.subject == Subject::Context, |row, at| {
            table.amount(row, at)
        });
        let most = self.most.min(if is_ordered {
            MOST_ORDERED
        } else {
            MOST_RANKED
        }) as usize;
        let (mut best, mut candidates) = (BinaryHeap::new(), 0);
        for row in (0..table.len()).filter(|&row| is_ordered || amount(row, 0) > 0) {
            let rank = (Reverse((amount(row, 1), amount(row, 0))), row);
            candidates += 1;
            if best.len() < most {
                best.push(rank);
            } else if let Some(mut last) = best.peek_mut().filter(|last| rank < **last) {
                *last = rank;
            }
        }
        let mut rows = Vec::from_iter(best.into_sorted_vec().into_iter().map(|it| it.1));
        if is_ordered {
            rows.sort_unstable();
        }
        let groups = Vec::from_iter(rows.iter().map(|&row| table.key(row, 0)));
        let grid = counted
            .over_time(Some(by), &groups, self.bins, &MEASURES)
            .await;
        for (&row, own) in rows.iter().zip(grid) {
            let (mut group, finer) = (table.group(row, 0), finer(samples, by));
            let (hash, key) = (row_hash(parent.hash, &group.key), group.key.clone());
            if parent.depth > 0 {
                let instruction = (by == INSTRUCTION)
                    .then(|| &samples.code.instructions[table.key(row, 0) as usize]);
                group.detail = instruction
                    .and_then(|it| samples.code.decoded(it))
                    .map(|it| it.text)
                    .unwrap_or_default();
            }
            let mut link = parent.link.subject();
            link.0
                .extend(cells::row_link(samples, &table, row, &[by]).0);
            let is_open = finer.is_some() && !self.folds.has(hash);
            let part = |it: &engine::Series| it.sums.iter().map(|&sum| sum as u32).collect();
            all.push(Series {
                link: link.clone(),
                parts: own[..Predicate::ALL.len()].iter().map(part).collect(),
                depth: parent.depth,
                fold: finer.map(|_| (is_open, self.folds.clone().toggled(hash).link(ID))),
                cost: amount(row, 1),
                ..series::named(by, group, self.coloured(&own))
            });
            if let Some(finer) = finer.filter(|_| is_open) {
                let (part, depth) = (
                    samples.under(samples.filter.with(by, key)),
                    parent.depth + 1,
                );
                Box::pin(self.add(all, &part, finer, &Parent { hash, depth, link })).await;
            }
        }
        candidates - rows.len()
    }

    fn coloured(&self, own: &[engine::Series]) -> engine::Series {
        let terms = self.colour.terms;
        let sum = |bin: usize| terms.iter().map(|&term| own[term].sums[bin]).sum();
        engine::Series {
            sums: (0..self.bins.len()).map(sum).collect(),
            ..own[terms[0]].clone()
        }
    }
}

/// Joins neighbouring columns until three in four of the top rows' occupied cells rest on enough samples.
fn widen(map: &mut Heatmap) {
    let columns = map.bins.len();
    let is_enough = |&width: &usize| {
        let rows = map.rows.iter().filter(|row| row.depth == 0);
        let cells = rows.flat_map(|row| row.counts.chunks(width));
        let counts = cells.map(|cell| cell.iter().map(|&count| u64::from(count)).sum::<u64>());
        let (sure, unsure): (Vec<_>, Vec<_>) = counts
            .filter(|&it| it > 0)
            .partition(|&it| it >= FEW_SAMPLES);
        sure.len() >= 3 * unsure.len()
    };
    let widths = (1..=columns / FEWEST_COLUMNS).filter(|&width| columns.is_multiple_of(width));
    let width = widths.clone().find(is_enough).or(widths.max()).unwrap_or(1);
    map.bins.step = map.bins.step.saturating_mul(width as u64);
    map.bins.count /= width as u32;
    for row in &mut map.rows {
        row.sums = row
            .sums
            .chunks(width)
            .map(|cell| cell.iter().sum())
            .collect();
        for counts in row.parts.iter_mut().chain([&mut row.counts]) {
            *counts = counts
                .chunks(width)
                .map(|cell| cell.iter().copied().fold(0, u32::saturating_add))
                .collect();
        }
    }
}

pub async fn heatmap(samples: &Samples<'_>, params: &Params, all: &Tally) -> Panel {
    let (by_choice, by) =
        params.dimension(parameter::ROWS, samples, &[FUNCTION, INSTRUCTION], |it| {
            it != TIME
        });
    let by = by.unwrap_or(INSTRUCTION);
    let colours = COLOURS
        .iter()
        .filter(|it| all.predicated() > 0 || it.ramp == Ramp::Amount);
    let (colour_choice, colour) = params.choose(
        parameter::COLOUR,
        colours.map(|it| (it, it.id.to_owned(), it.title.to_owned())),
    );
    let colour = colour.unwrap_or(&COLOURS[0]);
    let (size_and_cost, cost, nouns) = match colour.ramp {
        Ramp::Amount => (
            [measure::SVE, measure::SVE],
            ("SVE", all.sve()),
            "operations",
        ),
        _ => (
            [PREDICATED, NOT_FULL],
            (NOT_FULL.title(), all[Count::Partial] + all[Count::Empty]),
            "predicated operations",
        ),
    };
    // Twelve has many divisors, so the columns can widen in small steps.
    let columns = match params.detail.heatmap_columns.clamp(1, 1024) {
        few @ ..12 => few,
        many => many / 12 * 12,
    };
    let (span, span_note) = idle::heatmap_span(samples, params).await;
    let rows = Rows {
        colour,
        size_and_cost,
        bins: Bins::over(span, columns),
        folds: match params.view.get(parameter::FOLD.of(ID)) {
            Some(_) => Folds::of(&params.view, ID),
            None => Folds::every(true),
        },
        most: params.detail.heatmap_rows,
    };
    let mut map = Heatmap {
        measure: Measure {
            parts: Predicate::ALL.map(|state| state.name().to_owned()).into(),
            ..Measure::new(colour.title, Reading::Share, "", nouns)
        },
        bins: rows.bins,
        ramp: colour.ramp,
        is_ordered: by.subject == Subject::Context,
        cost: Some((cost.0.to_owned(), cost.1)),
        ..Heatmap::default()
    };
    let left_out = rows
        .add(&mut map.rows, samples, by, &Parent::default())
        .await;
    widen(&mut map);
    let mut note = format!("Each cell is a share of the {nouns} sampled there.{span_note}");
    if left_out > 0 {
        note += &format!(
            " Left out: {} of less cost.",
            format::counted(left_out as u64, "row")
        );
    }
    let panel = Panel::new(ID, "SVE utilization", Body::Heatmap(map));
    panel.note(note).control(by_choice).control(colour_choice)
}
