//! Where loads were served, and how long they waited.

use std::collections::BTreeMap;

use model::DataSource;
use spe::{Class, Field, Level, events};

use super::access::BySource;
use crate::samples::aggregate::Aggregate;
use crate::samples::keyed::{Keyed, Merge, adding_ops};
use crate::samples::plain::add_to;
use crate::samples::selected::Samples;
use crate::tally::Tally;

/// For each operation with each table of sources: its records, their latency, and both by period.
#[derive(Default)]
struct OpSums(Vec<u64>);

impl Merge for OpSums {
    fn merge(&mut self, later: Self) {
        self.0.resize(self.0.len().max(later.0.len()), 0);
        add_to(&mut self.0, later.0);
    }

    fn heap_size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

impl Samples<'_> {
    /// The sources that served any load of the profile, whatever the filter. One may come again.
    pub async fn load_sources(&self) -> Vec<DataSource> {
        match &BySource::new(self, |source, op| op.is(Class::Load).then_some(source)).tables[..] {
            // Every operation occurs, so with one kind of core this takes no pass.
            [only] => only.iter().flatten().cloned().collect(),
            _ => Vec::from_iter(
                loads_by_source(&self.unfiltered())
                    .await
                    .into_iter()
                    .map(|it| it.0),
            ),
        }
    }
}

/// The nearest source first.
pub async fn loads_by_source(samples: &Samples<'_>) -> Vec<(DataSource, Tally)> {
    let (sources, ops) = (
        BySource::new(samples, |source, _| source),
        &samples.profile.ops,
    );
    let is_weighted = samples.profile.is_weighted();
    let loads = ops.iter().map(|op| op.is(Class::Load)).collect();
    let pass = adding_ops(loads, |OpSums(sums), rows| {
        sums.resize(4 * sources.tables.len() * ops.len(), 0);
        for (context, run) in rows.runs() {
            let first = usize::from(sources.table_of_context[context]) * ops.len();
            for row in run.iter() {
                let sums = &mut sums[4 * (first + row.op())..];
                add_to(sums, [1, row.latency()]);
                if is_weighted {
                    add_to(
                        &mut sums[2..],
                        [row.weight(), row.latency().saturating_mul(row.weight())],
                    );
                }
            }
        }
    });
    let (sums, mut merged) = (samples.fold((), || pass).await, BTreeMap::<_, Tally>::new());
    let entries = sources
        .tables
        .iter()
        .flat_map(|table| table.iter().zip(ops));
    for ((source, op), &[records, latency, weight, cycles]) in entries.zip(sums.0.as_chunks().0) {
        if op.is(Class::Load) && records > 0 {
            let flags = Tally::of(op).counts;
            *merged.entry(source.clone()).or_default() += Tally {
                counts: flags.map(|flag| flag * records),
                latency,
                weight: if is_weighted { weight } else { records },
                weighted: std::array::from_fn(|i| if i == 0 { cycles } else { flags[i] * weight }),
            };
        }
    }
    merged.into_iter().collect()
}

/// Why a load was slow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    Memory,
    OtherSocket,
    /// A last-level miss, on a core whose data sources are not known.
    LastLevel,
    /// Its cycles are those of translation alone.
    Walk,
}

/// For each cause at each of some instructions: the loads, their cycles, and the same as [`Tally::cycles`] counts them.
pub fn waits(
    samples: &Samples,
    instructions: &[usize],
) -> impl Aggregate<Output = Keyed<(usize, Cause), [u64; 3]>> {
    let (of_site, mut is_wanted) = (
        &samples.code.of_site[..],
        vec![false; samples.code.instructions.len()],
    );
    instructions.iter().for_each(|&id| is_wanted[id] = true);
    let causes = BySource::new(samples, |source, op| {
        let cause = match source.level {
            _ if source.is_memory() => Some(Cause::Memory),
            Some(Level::Remote) => Some(Cause::OtherSocket),
            None if op.has(events::LLC_MISS) => Some(Cause::LastLevel),
            _ => None,
        };
        let walked = op.has(events::TLB_WALK);
        (op.is(Class::Load) && (walked || cause.is_some())).then_some((cause, walked))
    });
    let is_weighted = samples.profile.is_weighted();
    adding_ops(
        causes.on_any_core(Option::is_some),
        move |waits: &mut Keyed<_, _>, rows| {
            for (context, run) in rows.runs() {
                let causes = causes.of(context);
                for (row, (cause, walked)) in
                    run.iter().filter_map(|row| Some((row, causes[row.op()]?)))
                {
                    let id = of_site[row.site()] as usize;
                    let weight = if is_weighted { row.weight() } else { 1 };
                    let one = |cycles: u64| [1, cycles, cycles.saturating_mul(weight)];
                    if let Some(cause) = cause.filter(|_| is_wanted[id]) {
                        waits.add((id, cause), one(row.latency()));
                    }
                    if walked && is_wanted[id] {
                        waits.add(
                            (id, Cause::Walk),
                            one(row.payload(Field::TranslationLatency).unwrap_or(0)),
                        );
                    }
                }
            }
        },
    )
}
