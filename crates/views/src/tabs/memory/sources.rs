//! Where loads were served.

use engine::dimension::{DATA_SOURCE, OP};
use engine::measure::{MEAN_LATENCY, TLB_WALK};
use engine::samples::memory::loads_by_source;
use engine::{Count, Samples, Tally};
use report::{Cell, Link, Panel, TableBuilder};
use spe::Class;

use crate::cells;
use crate::hues;
use crate::params::Params;

pub async fn panel(samples: &Samples<'_>, params: &Params) -> Panel {
    let rows = loads_by_source(samples).await;
    let (all, tally) = (rows.iter().map(|row| row.1).sum::<Tally>(), |row: usize| {
        &rows[row].1
    });
    let is_spe = samples.profile.is_spe;
    let value = |row: usize| match &rows[row].0 {
        source if source.is_named => source.name.clone(),
        source => source.value.map_or("none".to_owned(), |it| it.to_string()),
    };
    let has_latency = all[Count::WithLatency] > 0;
    let builder = TableBuilder::new(rows.len())
        .text("Source", |row| &*rows[row].0.name)
        .number("Value", "", |row| rows[row].0.value.map(u64::from))
        .help("As the Data Source packet has it")
        .only_if(is_spe)
        .number("Loads", "", |row| tally(row).records())
        .number("Share", "", |row| {
            Cell::Portion(tally(row).amount(Count::Loads), all.amount(Count::Loads))
        })
        .number("Latency", "", |row| {
            Cell::Portion(tally(row).cycles(), all.cycles())
        })
        .help("Share of the total latency of loads")
        .only_if(has_latency)
        .number("Mean latency", "cycles", |row| {
            cells::of_tally(&MEAN_LATENCY, tally(row), &all)
        })
        .only_if(has_latency)
        .number("TLB walk", "", |row| {
            cells::of_tally(&TLB_WALK, tally(row), &all)
        })
        .shaded(hues::of_rate(&TLB_WALK))
        .link(|row| Link::to(OP.key, Class::Load.name()).and(DATA_SOURCE.key, value(row)));
    let note = match rows.iter().any(|row| row.0.is_unknown) {
        _ if samples.profile.is_weighted() => "Shares and means weigh each sample by its period.",
        true if is_spe => {
            "Where the core's meaning of a value is not known, or a load has none, the brackets say what its event bits suggest."
        }
        _ => "",
    };
    Panel::new(
        "sources",
        "Loads by data source",
        params.table("sources", &builder),
    )
    .note(note)
}
