//! Accesses by global or static variable.

use engine::measure::{L1_MISS, MEAN_LATENCY};
use engine::samples::memory::{self, touches_memory};
use engine::{Count, Samples, Tally};
use report::{Body, Cell, Panel, TableBuilder, format, order};

use crate::addresses::link;
use crate::cells;
use crate::hues;
use crate::params::Params;

pub const TITLE: &str = "Data symbols";

pub async fn panel(samples: &Samples<'_>, params: &Params) -> Panel {
    let (uses, profile) = (
        samples.fold((), || memory::variable_uses(samples)).await,
        samples.profile,
    );
    let mut rows = Vec::from_iter(&uses.entries);
    order::sort_by_key(&mut rows, |row| row.0);
    let all = samples.sums().await.count(profile, touches_memory);
    let named: Tally = rows.iter().map(|row| row.1.tally).sum();
    let tally = |row: usize| &rows[row].1.tally;
    let builder = TableBuilder::new(rows.len())
        .text("Variable", |row| &*rows[row].1.name)
        .text("Module", |row| samples.code.module_name(rows[row].0.0))
        .code("Address", |row| format::address(rows[row].0.1))
        .number("Size", "bytes", |row| rows[row].1.size)
        .number("Accesses", "", |row| tally(row).records())
        .sorted()
        .number("Share", "", |row| Cell::Portion(tally(row).records(), all))
        .number("Stores", "", |row| rows[row].1.stores)
        .only_if(profile.has_classes())
        .number("Mean latency", "cycles", |row| {
            cells::of_tally(&MEAN_LATENCY, tally(row), &named)
        })
        .only_if(named[Count::WithLatency] > 0)
        .number("L1 miss", "", |row| {
            cells::of_tally(&L1_MISS, tally(row), &named)
        })
        .shaded(hues::of_rate(&L1_MISS))
        .only_if(profile.has_classes())
        .link(|row| {
            link(
                samples,
                None,
                &[(
                    rows[row].0.1,
                    rows[row].0.1.saturating_add(rows[row].1.size - 1),
                )],
            )
        })
        .searchable();
    let (body, note) = match rows.is_empty() {
        true => (Body::Text("No access falls in a global or static variable. The heap and stacks have no symbols.".to_owned()), String::new()),
        false => (params.table("variables", &builder), format!("{} of the accesses fall in global or static variables. The heap and stacks have no symbols.", format::share(named.records(), all))),
    };
    Panel::new("variables", TITLE, body).note(note)
}
