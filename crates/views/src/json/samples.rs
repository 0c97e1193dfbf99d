//! The `samples`, `spe` and `functions` sections.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use engine::dimension::{CPU, FUNCTION, TID};
use engine::{Count, Data, Dimension, Samples, Selection, Source, Tally, measure};
use model::{Clock, SampledOp};
use report::{Role, TimeUnit, format, order};
use serde::Serialize;
use spe::{Class, Field, Predicate, events};

use super::sum::{Sum, add_by};
use crate::origin::function_identity;
use crate::params::Params;
use crate::sources::Sources;

const TOP_PCS: usize = 100;

type Counts = BTreeMap<&'static str, u64>;

#[derive(Serialize)]
pub struct Ordinary {
    records: u64,
    by_event: Vec<Event>,
}

#[derive(Serialize)]
struct Event {
    event: String,
    samples: u64,
    period: u64,
}

#[derive(Serialize)]
pub struct Spe {
    records: u64,
    by_cpu: BTreeMap<u64, u64>,
    by_tid: BTreeMap<u64, u64>,
    operations: Counts,
    events: Counts,
    data_source: BTreeMap<u16, u64>,
    total_latency: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top_pcs: Option<Vec<Pc>>,
    sve: Counts,
    #[serde(flatten)]
    ends: Option<Ends>,
}

#[derive(Serialize)]
struct Pc {
    pc: String,
    records: u64,
}

/// Of the whole capture, whatever the filter.
#[derive(Serialize)]
#[serde(untagged)]
enum Ends {
    Nanoseconds {
        first_ns: Option<u64>,
        last_ns: Option<u64>,
    },
    Ticks {
        first_ticks: Option<u64>,
        last_ticks: Option<u64>,
    },
}

#[derive(Serialize)]
pub struct Function {
    #[serde(skip)]
    pub identity: String,
    name: String,
    module: String,
    records: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_records: Option<u64>,
    sve: Counts,
    #[serde(flatten)]
    cost: Cost,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Cost {
    Spe { total_latency: Option<u64> },
    Ordinary { event: String, period: u64 },
}

impl Sum for Ordinary {
    fn add(&mut self, more: Self) {
        self.records.add(more.records);
        add_by(&mut self.by_event, more.by_event, |it| &it.event);
    }
}

impl Sum for Event {
    fn add(&mut self, more: Self) {
        self.samples.add(more.samples);
        self.period.add(more.period);
    }
}

impl Spe {
    /// Addresses and times hold only within a run.
    pub fn without_places(self) -> Self {
        Self {
            top_pcs: None,
            ends: None,
            ..self
        }
    }
}

impl Sum for Spe {
    fn add(&mut self, more: Self) {
        self.records.add(more.records);
        self.by_cpu.add(more.by_cpu);
        self.by_tid.add(more.by_tid);
        self.operations.add(more.operations);
        self.events.add(more.events);
        self.data_source.add(more.data_source);
        self.total_latency.add(more.total_latency);
        self.sve.add(more.sve);
    }
}

impl Function {
    /// What the list is ordered by.
    pub fn weight(&self) -> u64 {
        match self.cost {
            Cost::Spe { .. } => self.records,
            Cost::Ordinary { period, .. } => period,
        }
    }
}

impl Sum for Function {
    fn add(&mut self, more: Self) {
        self.records.add(more.records);
        self.total_records.add(more.total_records);
        self.sve.add(more.sve);
        match (&mut self.cost, more.cost) {
            (
                Cost::Spe { total_latency },
                Cost::Spe {
                    total_latency: more,
                },
            ) => total_latency.add(more),
            (Cost::Ordinary { period, .. }, Cost::Ordinary { period: more, .. }) => {
                period.add(more)
            }
            _ => unreachable!("runs of one cost have one kind of sample"),
        }
    }
}

/// Each event's own samples, under the view's filter.
fn events_of<'a>(sources: &Sources<'a>, params: &Params, is_spe: bool) -> Vec<Samples<'a>> {
    let profiles = sources.main.recording.iter().flat_map(|it| &it.profiles);
    let select = |(index, _)| {
        let source = Source {
            role: Role::Main,
            data: Data::Samples(index),
            assumptions: params.assumptions.clone(),
        };
        Samples::new(sources.engine, source, params.filter.clone())
    };
    let own = profiles
        .enumerate()
        .filter(|(_, it)| !it.is_combined && it.is_spe == is_spe);
    own.filter_map(select).collect()
}

pub async fn ordinary(sources: &Sources<'_>, params: &Params) -> Option<Ordinary> {
    let (all, mut by_event) = (events_of(sources, params, false), Vec::new());
    // A group's members have a sample each in the record of their leader.
    let members = all.first()?.recording.member_samples;
    for samples in &all {
        let tally = samples.sums().await.all;
        by_event.push(Event {
            event: samples.profile.name.clone(),
            samples: tally.records(),
            period: tally.weight,
        });
    }
    let samples: u64 = by_event.iter().map(|it| it.samples).sum();
    let records = samples.saturating_sub(if params.filter.is_empty() { members } else { 0 });
    Some(Ordinary { records, by_event })
}

fn predicates(tally: &Tally) -> Counts {
    let counts = Count::SVE.map(|count| tally[count]);
    Predicate::ALL
        .map(Predicate::name)
        .into_iter()
        .zip(counts)
        .collect()
}

async fn by_number(samples: &Samples<'_>, by: Dimension) -> BTreeMap<u64, u64> {
    let table = samples.table(&[by], &[measure::RECORDS]).await;
    let entry = |row| Some((table.group(row, 0).number?, table.value(row, 0).amount()));
    (0..table.len()).filter_map(entry).collect()
}

pub async fn spe(sources: &Sources<'_>, params: &Params) -> Option<Spe> {
    let samples = events_of(sources, params, true).pop()?;
    let (profile, sums) = (samples.profile, samples.sums().await);
    let count = |test: &dyn Fn(&SampledOp) -> bool| sums.count(profile, test);
    let pcs = samples.busiest_pcs(TOP_PCS).await;
    let pc = |&(pc, records): &(u64, u64)| Pc {
        pc: format::address(pc),
        records,
    };
    let spans = || profile.chunks.iter().map(|chunk| chunk.span());
    let first = spans().map(|span| profile.origin + span.0).min();
    let last = spans().map(|span| profile.origin + (span.1 - 1)).max();
    Some(Spe {
        records: sums.all.records(),
        by_cpu: by_number(&samples, CPU).await,
        by_tid: by_number(&samples, TID).await,
        operations: Class::ALL
            .map(|class| (class.name(), count(&|op| op.is(class))))
            .into(),
        events: events::ALL
            .map(|it| (it.key, count(&|op| op.has(1 << it.bit))))
            .into(),
        data_source: sums.counts_by(profile, |op| op.source),
        total_latency: profile.has(Field::TotalLatency).then_some(sums.all.latency),
        top_pcs: Some(pcs.iter().map(pc).collect()),
        sve: predicates(&sums.all),
        ends: (profile.clock != Clock::Order && !profile.is_joined).then_some(
            match profile.axis.unit {
                TimeUnit::Nanoseconds => Ends::Nanoseconds {
                    first_ns: first,
                    last_ns: last,
                },
                _ => Ends::Ticks {
                    first_ticks: first,
                    last_ticks: last,
                },
            },
        ),
    })
}

/// The heaviest first, and last those that are only callers. `None` if no code has a name.
pub async fn functions(sources: &Sources<'_>) -> Option<Vec<Function>> {
    let samples = sources.samples.as_ref().filter(|it| it.code.has_names())?;
    let (tallies, code) = (samples.tallies(FUNCTION).await, &samples.code);
    let calls = match samples.profile.has_stacks() {
        true => Some(samples.call_tree(FUNCTION).await),
        false => None,
    };
    let totals = calls.iter().flat_map(|calls| {
        calls
            .frames
            .iter()
            .map(|it| (calls.name(it.label), it.total.samples))
    });
    let totals: BTreeMap<&str, u64> = totals.collect();
    let total = |function: &model::Function| totals.get(&*function.key).copied();
    let all = code
        .functions
        .iter()
        .enumerate()
        .map(|(id, function)| (function, tallies.get(id)));
    let mut rows = Vec::from_iter(
        all.filter(|(function, tally)| tally.records() > 0 || total(function).is_some()),
    );
    order::sort_by_key(&mut rows, |(function, tally)| {
        (Reverse(tally.weight), &function.key)
    });
    let entry = |(function, tally): (&model::Function, Tally)| Function {
        identity: function_identity(code, function),
        name: function.name.clone(),
        module: code.module_name(function.module).to_owned(),
        records: tally.records(),
        total_records: total(function),
        sve: predicates(&tally),
        cost: match samples.profile.is_spe {
            true => Cost::Spe {
                total_latency: (tally[Count::WithLatency] > 0).then_some(tally.latency),
            },
            false => Cost::Ordinary {
                event: samples.profile.name.clone(),
                period: tally.weight,
            },
        },
    };
    Some(rows.into_iter().map(entry).collect())
}
