//! SPE records and ordinary samples, row by row. Programs read these columns by name: add, and never rename.

use engine::Samples;
use engine::samples::Cursor;
use model::{Context, Profile, Row, SampledOp};
use report::TimeUnit;
use rustc_hash::FxHashMap;
use spe::{Field, InstructionAddress, events};

use super::line::Type::{CodeAddress, DataAddress, Id, Integer, Text, Timestamp};
use super::line::{Line, Origin, Type};
use super::sink::Sink;

type Headings = &'static [(Type, &'static str)];

const COMMON: Headings = &[
    (Timestamp, "timestamp"),
    (Id, "cpu pid tid"),
    (Text, "thread"),
    (CodeAddress, "pc"),
    (Text, "module"),
    (CodeAddress, "offset"),
    (Text, "function mode"),
];
const SAMPLE: Headings = &[
    (Integer, "period"),
    (DataAddress, "data_address"),
    (Text, "stack"),
];
/// After those, for memory samples.
const ACCESS: Headings = &[
    (Text, "class operation events"),
    (Integer, "total_latency"),
    (Text, "data_source_name"),
];
/// Last, where runs are joined.
const RUN: Headings = &[(Id, "run"), (Text, "host")];
const SPE: Headings = &[
    (Text, "class operation predicate"),
    (Id, "vector_bits"),
    (Text, "events"),
    (Id, "total_latency issue_latency translation_latency"),
    (DataAddress, "data_address physical_address"),
    (CodeAddress, "branch_target"),
    (Id, "data_source"),
    (Text, "data_source_name"),
];

/// The class, operation, predicate and events.
fn describe(op: &SampledOp) -> [String; 4] {
    let set = events::ALL.iter().filter(|event| op.has(1 << event.bit));
    [
        op.class.map(|class| class.name().to_owned()),
        op.describe(),
        op.predicate.map(|state| state.name().to_owned()),
        Some(set.map(|event| event.key).collect::<Vec<_>>().join(" ")),
    ]
    .map(Option::unwrap_or_default)
}

pub async fn write(
    samples: Option<&Samples<'_>>,
    line: &mut impl Line,
    out: &Sink,
) -> Result<(), String> {
    let samples = samples.ok_or("there are no SPE records or samples")?;
    let (profile, code) = (samples.profile, &samples.code);
    let ops: Vec<_> = profile.ops.iter().map(describe).collect();
    let time = match profile.axis.unit {
        TimeUnit::Nanoseconds => "time_ns",
        TimeUnit::Ticks => "time_ticks",
        _ => "number",
    };
    let has_accesses = profile.has_accesses();
    let own = [
        if profile.is_spe { SPE } else { SAMPLE },
        if has_accesses { ACCESS } else { &[] },
        if profile.is_joined { RUN } else { &[] },
    ];
    line.headings(&[&[(Integer, time)], COMMON, own[0], own[1], own[2]].concat());
    line.end_headings();
    out.send(line.take()).await;
    let spe_period = samples.events_each().map(|it| it as u64);
    let (mut cursor, mut sources) = (Cursor::default(), FxHashMap::default());
    while let Some(rows) = cursor.next(samples).await {
        for row in rows {
            common(line, samples, row);
            let (op, [class, operation, predicate, events]) =
                (&profile.ops[row.op()], &ops[row.op()]);
            let Context { cpu, thread } = profile.contexts[row.context()];
            let run = profile.threads[thread as usize].run;
            let machine = samples.machine.of_run(run);
            if profile.is_spe {
                [class, operation, predicate]
                    .iter()
                    .for_each(|it| line.text_of(row.op(), it));
                line.integer(op.operation.and_then(|it| Some(it.vector_bits()?.into())));
                line.text_of(row.op(), events);
                payloads(line, op, row);
                let count = sources.len();
                let (id, name) = *sources
                    .entry((op.source, op.source.and(Some((run, cpu)))))
                    .or_insert_with(|| {
                        let found = op
                            .source
                            .and_then(|value| machine.source_table(cpu)?.lookup(value));
                        (count, found.map_or("", |(name, _)| name))
                    });
                line.text_of(id, name);
            } else {
                line.integer(Some(row.weight()));
                line.address(row.data_address());
                let mut names: Vec<_> = stack(profile, row)
                    .map(|site| &*code.function(code.at(site)).name)
                    .collect();
                names.reverse();
                line.text(&names.join(";"));
            }
            if has_accesses {
                [class, operation, events]
                    .iter()
                    .for_each(|it| line.text_of(row.op(), it));
                line.integer(op.fields.has(Field::TotalLatency).then(|| row.latency()));
                line.text(&op.describe_source(None).unwrap_or_default());
            }
            if let Some(run) = run {
                line.integer(Some(run.into()));
                line.text(machine.run.host.as_ref().map_or("", |it| &it.1));
            }
            let module = code.module(code.at(row.site()));
            line.end_row(Origin {
                cpu,
                module: Some((module, &code.modules.all[module as usize])),
                period: if profile.is_spe {
                    spe_period
                } else {
                    Some(row.weight())
                },
            });
        }
        out.send(line.take()).await;
    }
    Ok(())
}

/// The sites of a record's call chain, innermost first.
pub fn stack<'a>(profile: &'a Profile, row: Row) -> impl Iterator<Item = usize> + use<'a> {
    let alone = row.stack().is_none().then(|| row.site());
    profile.chain(row.stack()).chain(alone)
}

fn common(line: &mut impl Line, samples: &Samples, row: Row) {
    let (profile, code) = (samples.profile, &samples.code);
    let (op, context) = (&profile.ops[row.op()], profile.contexts[row.context()]);
    let (thread, instruction) = (
        &profile.threads[context.thread as usize],
        code.at(row.site()),
    );
    let is_stamped = op.fields.has(Field::Timestamp);
    line.integer((is_stamped || profile.axis.unit == TimeUnit::Records).then(|| row.time()));
    line.integer(is_stamped.then(|| row.ticks()));
    for number in [context.cpu, thread.pid, thread.tid] {
        line.integer(number.map(Into::into));
    }
    line.text_of(
        context.thread as usize,
        thread.name.as_deref().unwrap_or_default(),
    );
    let (pc, function) = (profile.pc(row), code.function(instruction));
    line.address(pc);
    let module = code.module(instruction);
    line.text_of(module as usize, code.module_name(module));
    line.address(pc.map(|_| code.offset(instruction)));
    line.text_of(
        instruction.function as usize,
        function.symbol.as_ref().map_or("", |_| &function.name),
    );
    line.text_of(row.op(), op.mode.name());
}

fn payloads(line: &mut impl Line, op: &SampledOp, row: Row) {
    line.integer(op.fields.has(Field::TotalLatency).then(|| row.latency()));
    line.integer(row.payload(Field::IssueLatency));
    line.integer(row.payload(Field::TranslationLatency));
    line.address(row.data_address());
    line.address(row.payload(Field::DataPhysical).map(spe::physical_address));
    line.address(
        row.payload(Field::BranchTarget)
            .map(|it| InstructionAddress(it).address()),
    );
    line.integer(op.source.map(Into::into));
}
