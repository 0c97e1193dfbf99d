//! Two profiles of one event, row by row.

use std::collections::BTreeSet;

use engine::compare::Comparison;
use engine::dimension::FUNCTION;
use engine::{Dimension, Samples, measure};
use report::{Body, Cell, Diagnostic, Link, Panel, Role, TableBuilder, Tone, format, parameter};

use super::figures::FIGURES;
use crate::origin::names_apart;
use crate::params::Params;
use crate::setup::{self, Setup};
use crate::tabs::code;

pub async fn panels(main: &Samples<'_>, params: &Params) -> Vec<Panel> {
    // Sets have a section of their own. The listings are of what the other tabs show.
    if super::sets::apply(main.engine) {
        return match main.baseline() {
            Some(baseline) => listings([&baseline, main], params).await,
            None => Vec::new(),
        };
    }
    let Some(baseline) = main.baseline() else {
        return vec![Panel::new("compare-none", "", Body::Text(why_not(main)))];
    };
    let (choice, by) = params.dimension(parameter::COMPARE_BY, main, &[], |it| it.names_code());
    let by = by.unwrap_or(FUNCTION);
    let comparison = main.compared_with(&baseline, by).await;
    let caveats = caveats([&baseline, main]).into_iter();
    let caveats: Vec<_> = caveats
        .map(|text| Diagnostic::warning(text).into())
        .collect();
    let mut panels = Vec::from_iter(
        (!caveats.is_empty()).then(|| Panel::new("compare-caveats", "", Body::Findings(caveats))),
    );
    let tiles = (FIGURES.iter().filter(|it| it.measure != measure::SHARE))
        .filter_map(|it| Some(it.tile(comparison.overall(&it.measure)?)));
    panels.push(Panel::new(
        "compare-figures",
        "",
        Body::Tiles(tiles.collect()),
    ));
    let (noun, [before, after]) = (
        main.profile.noun(),
        comparison.all.map(|it| it.tally.records()),
    );
    let [old, new] = names_apart([baseline.dataset, main.dataset]).map(Option::unwrap_or_default);
    let note = format!(
        "From {} ({}) to {} ({}). pp is percentage points. Differences in brackets are within sampling noise; runs vary for other reasons too.",
        old,
        format::counted(before, noun),
        new,
        format::count(after),
    );
    panels.extend(listings([&baseline, main], params).await);
    let (all, changed) = (comparison.rows.len(), comparison.changed);
    let table = |id: &str, len: usize| params.table(id, &changes(&comparison, len, by, noun));
    let within = format!(
        "Within sampling noise, allowing for their number: {} of {}.",
        format::count((all - changed) as u64),
        format::counted(all as u64, "row")
    );
    let real = match changed {
        0 => Panel::new(
            "compare-changed",
            "",
            Body::Text(format!("No change stands out. {within}")),
        ),
        _ => Panel::new(
            "compare-changed",
            "Real changes",
            table("compare-changed", changed),
        )
        .note(format!("The costliest first. {within}"))
        .control(choice.clone()),
    };
    panels.push(real);
    panels.push(
        Panel::new(
            "compare-rows",
            "Changes from the baseline",
            table("compare-rows", all),
        )
        .note(note)
        .control(choice),
    );
    panels
}

async fn listings(sides: [&Samples<'_>; 2], params: &Params) -> Vec<Panel> {
    super::listings::panels(sides, async |side, extent| {
        code::of_samples(side, params, extent).await
    })
    .await
}

fn why_not(main: &Samples) -> String {
    let profiles =
        (main.engine.dataset(Role::Baseline).recording.iter()).flat_map(|it| &it.profiles);
    let names: Vec<&str> = profiles.map(|it| &*it.name).collect();
    let has = if names.is_empty() {
        "no samples"
    } else {
        &names.join(", ")
    };
    format!(
        "The samples cannot be compared: this capture's are of {}, and the baseline has {has}. Record both with the same event.",
        main.profile.name
    )
}

/// What makes the two captures unlike, in sentences.
fn caveats([baseline, main]: [&Samples; 2]) -> Vec<String> {
    let has_symbols = |samples: &Samples, name: &str| {
        let functions = samples
            .code
            .functions
            .iter()
            .filter(|it| samples.code.module_name(it.module) == name);
        functions.map(|it| it.symbol.is_some()).max()
    };
    let names: BTreeSet<&str> = main
        .code
        .functions
        .iter()
        .map(|it| main.code.module_name(it.module))
        .collect();
    let lopsided = names.into_iter().find(|name| {
        has_symbols(baseline, name)
            .zip(has_symbols(main, name))
            .is_some_and(|(a, b)| a != b)
    });
    let caveats = [
        lopsided.map(|name| format!("Only one side has symbols for {name}, so its functions cannot match. Drop each capture together with its own binaries.")),
        (baseline.filter != main.filter).then(|| "Filters on time, CPU, process, thread and addresses apply to this capture alone, not to the baseline.".to_owned()),
    ];
    let [old, new] = [baseline, main].map(|it| Setup::new(it.dataset, &it.machine, Some(it)));
    let unlike = setup::differences([&[&old], &[&new]], ["the baseline", "this capture"]);
    unlike
        .into_iter()
        .chain(caveats.into_iter().flatten())
        .collect()
}

/// The first `len` rows.
fn changes<'a>(
    comparison: &'a Comparison,
    len: usize,
    by: Dimension,
    noun: &'a str,
) -> TableBuilder<'a> {
    let rows = &comparison.rows[..len];
    let share = |at: usize| {
        move |row: usize| {
            let tally = &rows[row].sums[at].tally;
            Cell::Portion(tally.weight, comparison.all[at].tally.weight)
                .noted(Tone::Plain, format::counted(tally.records(), noun))
        }
    };
    let mut builder = TableBuilder::new(rows.len())
        .text(by.title, |row| &*rows[row].name)
        .number("Baseline", "", share(0))
        .number("Now", "", share(1))
        .link(|row| Link::to(by.key, &rows[row].name))
        .searchable();
    for figure in FIGURES {
        let change = |row: usize| comparison.change(&figure.measure, &rows[row].sums);
        builder = builder
            .number(&format!("Δ {}", figure.title), "", move |row| {
                change(row).map(|change| figure.cell(change))
            })
            .help(figure.help)
            .only_if(comparison.overall(&figure.measure).is_some());
    }
    builder
        .number("Rank", "", |row| row as u64 + 1)
        .help("Those that changed beyond noise first, and then by the size of the change in events or share")
        .sorted_ascending()
}
