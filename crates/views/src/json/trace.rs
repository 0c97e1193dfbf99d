//! The `pt` section, and a trace's `functions`.

use std::collections::BTreeMap;

use engine::calls::MatchedFunction;
use engine::dimension::FUNCTION;
use engine::{Calls, Selection, Value, measure};
use pt::{Packet, Survey};
use report::TimeUnit;
use serde::Serialize;

use super::sum::Sum;
use crate::origin::function_identity;
use crate::trace::needed;

#[derive(Serialize)]
pub struct Trace {
    instructions: u64,
    streams: Vec<Stream>,
    gaps: Gaps,
    needs: Vec<Need>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function_changes: Option<Vec<FunctionChange>>,
}

#[derive(Serialize)]
struct Change {
    baseline: u64,
    value: u64,
}

#[derive(Serialize)]
struct FunctionChange {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    self_ns: Option<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_ns: Option<Change>,
}

#[derive(Serialize)]
struct Stream {
    cpu: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tid: Option<u32>,
    bytes: u64,
    /// By kind.
    packets: BTreeMap<String, u64>,
    tnt_bits: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_tsc: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_tsc: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_ns: Option<u64>,
}

#[derive(Serialize)]
struct Gaps {
    missing_code: u64,
    unknown_returns: u64,
    mismatches: u64,
}

#[derive(Serialize)]
struct Need {
    name: String,
    path: Option<String>,
    build_id: Option<String>,
}

/// Under a filter that is finer than functions, only `instructions` is known.
#[derive(Serialize)]
pub struct Function {
    #[serde(skip)]
    pub identity: String,
    name: String,
    module: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<u64>,
    pub instructions: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_instructions: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    self_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    self_ticks: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_ticks: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cycles: Option<u64>,
}

fn stream(trace: &Calls, stream: usize, survey: &Survey) -> Stream {
    let key = |name: &str| name.to_lowercase().replace('.', "_");
    let (owner, bytes) = (trace.capture.owners[stream], &trace.capture.streams[stream]);
    let (first_tsc, last_tsc) = bytes.first_tsc().zip(Some(survey.ticks().end)).unzip();
    let in_ns = |ticks: Option<u64>| Some(trace.capture.conv?.to_ns(ticks?));
    Stream {
        cpu: owner.cpu,
        tid: owner.tid.filter(|_| owner.cpu.is_none()),
        bytes: bytes.size(),
        packets: Packet::NAMES
            .into_iter()
            .map(key)
            .zip(survey.counts)
            .collect(),
        tnt_bits: survey.tnt_bits,
        first_tsc,
        last_tsc,
        first_ns: in_ns(first_tsc),
        last_ns: in_ns(last_tsc),
    }
}

/// `None` unless the code of both traces could be followed.
async fn function_changes(trace: &Calls<'_>) -> Option<Vec<FunctionChange>> {
    let baseline = trace
        .baseline()
        .await
        .filter(|it| it.has_flow() && trace.has_flow())?;
    let change = |pair: Option<[u64; 2]>| pair.map(|[baseline, value]| Change { baseline, value });
    let in_ns = |pair| change(pair).filter(|_| trace.axis.unit == TimeUnit::Nanoseconds);
    let entry = |MatchedFunction { name, ran }| FunctionChange {
        name,
        calls: change(ran.calls),
        instructions: change(ran.instructions),
        self_ns: in_ns(ran.self_time),
        total_ns: in_ns(ran.total_time),
    };
    Some(
        trace
            .compared_with(&baseline)
            .await
            .rows
            .into_iter()
            .map(entry)
            .collect(),
    )
}

pub async fn of(trace: Option<&Calls<'_>>) -> Option<Trace> {
    let trace = trace?;
    let (gaps, streams) = (trace.flow.index.gaps, trace.surveys.iter().enumerate());
    let needs = needed(trace).into_iter();
    Some(Trace {
        function_changes: function_changes(trace).await,
        instructions: trace
            .table(&[], &[measure::INSTRUCTIONS])
            .await
            .total(0)
            .amount(),
        streams: streams
            .map(|(number, survey)| stream(trace, number, survey))
            .collect(),
        gaps: Gaps {
            missing_code: gaps.missing_code,
            unknown_returns: gaps.unknown_returns,
            mismatches: gaps.mismatches,
        },
        needs: needs
            .map(|it| Need {
                name: it.name,
                path: it.path,
                build_id: it.build_id,
            })
            .collect(),
    })
}

/// Those with instructions of their own, the most first.
pub async fn functions(trace: Option<&Calls<'_>>) -> Option<Vec<Function>> {
    use measure::{CALLS, CYCLES, INSTRUCTIONS, SELF_TIME, TOTAL_INSTRUCTIONS, TOTAL_TIME};
    let trace = trace.filter(|it| it.has_flow())?;
    let measures = [
        INSTRUCTIONS,
        CALLS,
        TOTAL_INSTRUCTIONS,
        SELF_TIME,
        TOTAL_TIME,
        CYCLES,
    ];
    let table = trace.table(&[FUNCTION], &measures).await;
    let function = |row: usize| {
        let value = |at: usize| {
            Some(table.value(row, at))
                .filter(|it| *it != Value::Absent)
                .map(Value::amount)
        };
        let time = |at: usize, unit: TimeUnit| value(at).filter(|_| trace.axis.unit == unit);
        let id = table.key(row, 0) as u32;
        Some(Function {
            identity: function_identity(&trace.flow.outline, trace.function(id)),
            name: trace.function(id).name.clone(),
            module: trace.module_of(id).to_owned(),
            calls: value(1),
            instructions: value(0).filter(|&count| count > 0)?,
            total_instructions: value(2),
            self_ns: time(3, TimeUnit::Nanoseconds),
            total_ns: time(4, TimeUnit::Nanoseconds),
            self_ticks: time(3, TimeUnit::Ticks),
            total_ticks: time(4, TimeUnit::Ticks),
            cycles: value(5),
        })
    };
    Some(
        table
            .top(0, usize::MAX)
            .into_iter()
            .filter_map(function)
            .collect(),
    )
}

impl Sum for Trace {
    fn add(&mut self, more: Self) {
        self.instructions.add(more.instructions);
        self.streams.extend(more.streams);
        self.gaps.missing_code.add(more.gaps.missing_code);
        self.gaps.unknown_returns.add(more.gaps.unknown_returns);
        self.gaps.mismatches.add(more.gaps.mismatches);
        let is_new = |need: &Need| {
            self.needs
                .iter()
                .all(|it| (&it.path, &it.build_id) != (&need.path, &need.build_id))
        };
        let new = Vec::from_iter(more.needs.into_iter().filter(is_new));
        self.needs.extend(new);
    }
}

impl Sum for Function {
    fn add(&mut self, more: Self) {
        self.calls.add(more.calls);
        self.instructions.add(more.instructions);
        self.total_instructions.add(more.total_instructions);
        self.self_ns.add(more.self_ns);
        self.total_ns.add(more.total_ns);
        self.self_ticks.add(more.self_ticks);
        self.total_ticks.add(more.total_ticks);
        self.cycles.add(more.cycles);
    }
}
