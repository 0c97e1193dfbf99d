//! The selection's measures beside those of all that passes the filters.

use engine::measure::{self, Measure};
use engine::{Data, Selection, Value};
use report::{Body, Cell, Fact, Panel, TableBuilder, View, format};

use crate::cells::{self, metric_of, value_cell};

/// The engine has these for samples without another pass.
const OF_SAMPLES: &[Measure] = &[
    measure::RECORDS,
    measure::PERIOD,
    measure::TOTAL_LATENCY,
    measure::MEAN_LATENCY,
    measure::L1_MISS,
    measure::LLC_MISS,
    measure::TLB_WALK,
    measure::MISPREDICT,
    measure::SVE,
    measure::FULL,
    measure::PARTIAL,
    measure::EMPTY,
];
/// Each of these becomes a headline, as a share of the whole.
const SHARED: &[Measure] = &[
    measure::PERIOD,
    measure::TOTAL_LATENCY,
    measure::INSTRUCTIONS,
    measure::SELF_TIME,
];
const MOST: usize = 40;

fn measures(selection: &dyn Selection) -> Vec<Measure> {
    let mut measures = selection.measures();
    match selection.source().data {
        Data::Samples(_) => measures.retain(|it| OF_SAMPLES.contains(it)),
        _ => measures.retain(|it| ![measure::SHARE, measure::BRANCH_DENSITY].contains(it)),
    }
    measures.truncate(MOST);
    measures
}

/// Without a `part`, those of the whole alone. `total` is its share with its callees.
pub async fn panels(
    whole: &dyn Selection,
    part: Option<&dyn Selection>,
    total: Option<Fact>,
) -> Vec<Panel> {
    let (measures, unit) = (
        measures(whole),
        whole.facets().axis.unwrap_or_default().unit,
    );
    let (all, own) = (
        whole.table(&[], &measures).await,
        part.unwrap_or(whole).table(&[], &measures).await,
    );
    let is_shared =
        |at: &usize| SHARED.contains(&measures[*at]) || *at == 0 && measures[0] == measure::RECORDS;
    let share = |at: usize| {
        let (own, all) = (own.total(at).amount(), all.total(at).amount());
        let title = cells::title(whole, &measures[at]).to_lowercase();
        (all > 0).then(|| Fact {
            detail: total.as_ref().map_or("", |_| "in its own code").to_owned(),
            ..Fact::new(format!("Of {title}"), format::share(own, all))
        })
    };
    let shares = (0..measures.len()).filter(is_shared).filter_map(share);
    let shares = Vec::from_iter(total.iter().cloned().chain(shares));
    let is_news = |&at: &usize| match (own.total(at), all.total(at)) {
        (_, Value::Share(0, _)) => measures[at] != measure::SVE,
        (own, _) => own != Value::Absent,
    };
    let rows = Vec::from_iter((0..measures.len()).filter(is_news));
    let metrics = Vec::from_iter(rows.iter().map(|&at| metric_of(whole, &measures[at])));
    let name = |row: usize| {
        let measure = &measures[rows[row]];
        let (unit, help) = measure
            .definition()
            .map_or(("", ""), |it| (it.unit, it.help));
        let title = [cells::title(whole, measure), unit].join(", ");
        Cell::from(title.trim_end_matches(", ")).noted(report::Tone::Plain, help)
    };
    let table = TableBuilder::new(rows.len())
        .text("Figure", name)
        .number("Selected", "", |row| {
            value_cell(metrics[row].as_ref(), own.total(rows[row]), unit)
        })
        .only_if(part.is_some())
        .number("All", "", |row| {
            value_cell(metrics[row].as_ref(), all.total(rows[row]), unit)
        })
        .help("All that passes the filters")
        .window("", &View::default(), None, 0..rows.len());
    let shares = Some(shares).filter(|it| part.is_some() && !it.is_empty());
    let shares = shares.map(|it| Panel::new("shares", "", Body::Tiles(it)));
    shares
        .into_iter()
        .chain([Panel::new("figures", "", Body::Table(table))])
        .collect()
}
