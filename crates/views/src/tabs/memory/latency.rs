//! How long loads took, and in which stage.

use engine::dimension::OP;
use engine::samples::memory::Distribution;
use engine::{Samples, Value};
use report::{Body, Cell, Link, Panel, TableBuilder, TimeUnit, Tone, Width, parameter};
use spe::Class;

use crate::cells;
use crate::histogram::{ByLevel, split_latency_panel};
use crate::params::Params;

/// In the order of [`engine::samples::memory::stages`].
const STAGES: [(&str, &str, &str); 5] = [
    ("total", "Total", "From dispatch to completion"),
    (
        "issue",
        "Issue",
        "From dispatch to issue: waiting for operands or a free unit",
    ),
    ("translation", "Translation", "Waiting for the MMU"),
    (
        "execution",
        "Execution",
        "The total less issue and translation: mostly waiting for the data",
    ),
    (
        "instruction",
        "Instruction",
        "The whole instruction, of which the access is a part",
    ),
];

fn percentile(stage: &Distribution, thousandths: u64) -> Cell {
    let cycles = stage.percentile(thousandths);
    match cycles {
        0xfff | 0xffff => {
            Cell::Labelled(cycles as f64, format!("≥{}", report::format::count(cycles)))
                .noted(Tone::Plain, "The counter stops here")
        }
        _ if thousandths < 1000 && stage.samples * (1000 - thousandths) < 5000 => {
            Cell::Count(cycles).noted(Tone::Faint, "Too few loads lie above it to be sure")
        }
        _ => Cell::Count(cycles),
    }
}

pub async fn panels(samples: &Samples<'_>, params: &Params) -> Vec<Panel> {
    let (has_classes, is_weighted) = (samples.profile.has_classes(), samples.profile.is_weighted());
    let named = STAGES
        .iter()
        .position(|it| Some(it.0) == params.view.get(parameter::STAGE));
    let stages = &ByLevel::new(samples, named.unwrap_or(0)).await.stages.all;
    let known: Vec<usize> = (0..STAGES.len())
        .filter(|&stage| stages[stage].samples > 0)
        .collect();
    if known.is_empty() {
        return Vec::new();
    }
    let (stage, nouns) = (
        |row: usize| &stages[known[row]],
        match (has_classes, is_weighted) {
            (_, true) => "loads by period",
            (true, _) => "loads",
            _ => "samples",
        },
    );
    let choice = params.choice(
        parameter::STAGE,
        known
            .iter()
            .map(|&stage| (STAGES[stage].0, STAGES[stage].1)),
    );
    let shown = STAGES
        .iter()
        .position(|stage| stage.0 == choice.value)
        .unwrap_or(0);
    let mut builder = TableBuilder::new(known.len())
        .text("Stage", |row| {
            Cell::from(STAGES[known[row]].1).noted(Tone::Plain, STAGES[known[row]].2)
        })
        .number("Share", "", |row| {
            Cell::Portion(stage(row).sum, stages[0].sum)
        })
        .help("Of the total latency")
        .only_if(stages[4].samples == 0)
        .number("Mean", "", |row| {
            let Distribution {
                sum,
                weight,
                samples,
                ..
            } = *stage(row);
            match is_weighted {
                true => cells::cell(
                    Value::Weighted {
                        sum,
                        weight,
                        samples,
                        is_share: false,
                    },
                    TimeUnit::Records,
                ),
                false => Cell::Mean(sum, samples),
            }
        })
        .link(|row| Link::to(parameter::STAGE, STAGES[known[row]].0))
        .marked(|row| known[row] == shown);
    for (title, thousandths) in [
        ("Median", 500),
        ("90%", 900),
        ("99%", 990),
        ("99.9%", 999),
        ("Max", 1000),
    ] {
        builder = builder.number(title, "", move |row| percentile(stage(row), thousandths));
    }
    let table = Panel::new(
        "load-stages",
        "Load latency by stage",
        params.table("load-stages", &builder),
    )
    .note("In cycles. Percentiles do not add up across stages.");
    let by_level = ByLevel::new(samples, shown).await;
    let mut histogram = split_latency_panel(
        "load-latency",
        "Load latency",
        &stages[shown].counts,
        &by_level.parts(),
        nouns,
    )
    .control(choice);
    if let Body::Histogram(histogram) = &mut histogram.body {
        for bar in &mut histogram.bars {
            // The `latency` filter knows the total alone.
            bar.link = match (shown, has_classes) {
                (0, true) => bar.link.clone().and(OP.key, Class::Load.name()),
                (0, false) => bar.link.clone(),
                _ => Link::default(),
            };
        }
    }
    vec![table.width(Width::Half), histogram.width(Width::Half)]
}
