//! The engine's samples against a row-by-row evaluation of their CSV export, over random captures and queries.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::ops::RangeInclusive;
use std::task::{Context, Poll, Waker};

use engine::dimension::*;
use engine::{Data, Engine, Filter, Measure, Samples, Selection, Source, Table, Value, measure};
use perfdata::attr::{flag, sample};
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::strategy::ValueTree;
use report::export::Export;
use report::{Bins, Role, Span};
use synth::spe::{Format, Size, Workload, generate};

use crate::export;
use crate::support::open;

/// The naive evaluation knows these.
const DIMENSIONS: [Dimension; 14] = [
    CPU,
    TID,
    LATENCY,
    INSTRUCTION,
    DATA,
    DATA_SOURCE,
    CORE,
    COMM,
    OP,
    PREDICATE,
    MODE,
    MODULE,
    FUNCTION,
    EVENTS,
];
/// The first so many are filtered by numbers.
const NUMBERED: usize = 6;

struct Record {
    time: u64,
    period: u64,
    numbers: [Option<u64>; NUMBERED],
    /// The key of its group in each dimension.
    keys: [String; DIMENSIONS.len()],
}

fn place(dimension: Dimension) -> usize {
    DIMENSIONS
        .iter()
        .position(|it| it.id == dimension.id)
        .unwrap()
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return result;
        }
    }
}

fn engine_of(files: &[(&str, &[u8])]) -> Engine {
    let (mut dataset, mut batch) = (model::Dataset::default(), ingest::Batch::default());
    batch.memory_limit = usize::MAX;
    for (path, bytes) in files {
        let mut file = ingest::Incoming::new(path, None, 0);
        file.push(bytes, &mut batch);
        file.close(&mut batch);
    }
    assert!(ingest::take(&mut dataset, &mut batch, &mut Vec::new()));
    Engine::new(dataset, Default::default())
}

/// `core` gives a CPU's kind of core.
fn list(files: &[(&str, &[u8])], core: impl Fn(u64) -> &'static str) -> Vec<Record> {
    let bytes = export::bytes(&open(files), Export::Records, "");
    let mut reader = csv::Reader::from_reader(&bytes[..]);
    let names = reader.headers().unwrap().clone();
    let columns: BTreeMap<&str, usize> = names.iter().zip(0..).collect();
    let record = |fields: csv::StringRecord| {
        let text = |name: &str| Some(&fields[*columns.get(name)?]).filter(|it| !it.is_empty());
        let number = |name: &str| {
            let text = text(name)?;
            let hex = text.strip_prefix("0x");
            Some(
                u64::from_str_radix(hex.unwrap_or(text), if hex.is_some() { 16 } else { 10 })
                    .unwrap(),
            )
        };
        let own = |name: &str| text(name).map(str::to_owned);
        let source = |value| match text("data_source_name") {
            Some(name) => format!("{value} {name}"),
            None => format!("{value} source {value}"),
        };
        let keys = [
            own("cpu"),
            own("tid"),
            own("total_latency"),
            own("pc"),
            number("data_address").map(|it| format!("{:#x}-{:#x}", it & !63, it | 63)),
            text("data_source").map(source),
            number("cpu").map(|cpu| core(cpu).to_owned()),
            own("thread"),
            own("class"),
            own("predicate"),
            own("mode"),
            own("module"),
            own("function").or_else(|| own("module")),
            text("events").map(|it| it.replace(' ', "+")),
        ];
        Record {
            time: number("time_ns").unwrap(),
            period: number("period").unwrap_or(1),
            numbers: [
                "cpu",
                "tid",
                "total_latency",
                "pc",
                "data_address",
                "data_source",
            ]
            .map(number),
            keys: keys.map(|key| key.unwrap_or_else(|| "none".to_owned())),
        }
    };
    reader.records().map(|it| record(it.unwrap())).collect()
}

/// A measure's sum over some records, and the number that it rests on.
fn sums(measure: &Measure, records: &[&Record]) -> (u64, u64) {
    let [class, predicate, events, latency] = [OP, PREDICATE, EVENTS, LATENCY].map(place);
    let is = |record: &Record, at: usize, keys: &[&str]| keys.contains(&&*record.keys[at]);
    let id = measure.id();
    let terms = |record: &&Record| {
        let has = |event: &str| record.keys[events].split('+').any(|it| it == event);
        let among =
            |is_among: bool, is_part: bool| (u64::from(is_among && is_part), u64::from(is_among));
        let (load, branch) = (is(record, class, &["load"]), is(record, class, &["branch"]));
        let predicated = is(record, predicate, &["full", "partial", "empty"]);
        match id {
            "records" => (1, 1),
            "period" | "share" => (record.period, 1),
            "latency" | "latency-share" | "mean-latency" => {
                record.numbers[latency].map_or((0, 0), |it| (it, 1))
            }
            "loads" => among(true, load),
            "stores" => among(true, is(record, class, &["store"])),
            "l1-miss" => among(load, has("l1d_refill")),
            "llc-miss" => among(load, has("llc_miss")),
            "tlb-walk" => among(load, has("tlb_walk")),
            "branches" => among(true, branch),
            "mispredict" | "mispredicts" => among(branch, has("mispredicted")),
            "taken" => among(branch, !has("not_taken")),
            "sve" => among(true, !is(record, predicate, &["none"])),
            "predicated" => among(true, predicated),
            "unpredicated" => among(true, is(record, predicate, &[id])),
            "not-full" => among(true, is(record, predicate, &["partial", "empty"])),
            "full" | "partial" | "empty" => among(predicated, is(record, predicate, &[id])),
            "lane-use" => among(predicated, is(record, predicate, &["full"])),
            _ => unreachable!("{id} is not in MEASURES"),
        }
    };
    records
        .iter()
        .map(terms)
        .fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1))
}

const MEASURES: [Measure; 23] = {
    use measure::*;
    [
        RECORDS,
        PERIOD,
        SHARE,
        TOTAL_LATENCY,
        LATENCY_SHARE,
        MEAN_LATENCY,
        LOADS,
        STORES,
        L1_MISS,
        LLC_MISS,
        TLB_WALK,
        BRANCHES,
        MISPREDICTS,
        MISPREDICT,
        TAKEN,
        SVE,
        PREDICATED,
        UNPREDICATED,
        NOT_FULL,
        FULL,
        PARTIAL,
        EMPTY,
        LANE_USE,
    ]
};

/// `whole` is the measure's sum over all groups.
fn value(measure: &Measure, records: &[&Record], whole: u64) -> Value {
    let (sum, count) = sums(measure, records);
    match measure.id() {
        "records" | "period" | "loads" | "stores" | "branches" | "predicated" | "unpredicated"
        | "not-full" => Value::Count(sum),
        _ if count == 0 => Value::Absent,
        "latency" | "mispredicts" => Value::Count(sum),
        "mean-latency" => Value::Mean(sum, count),
        "share" | "latency-share" => Value::Portion(sum, whole),
        "lane-use" => Value::Bounds {
            low: sum as f64 / count as f64,
            high: (sum + sums(&measure::PARTIAL, records).0) as f64 / count as f64,
            samples: count,
        },
        _ => Value::Share(sum, count),
    }
}

/// A query before it knows its capture. Each value of a filter comes from two of the records.
#[derive(Clone, Debug)]
struct Plan {
    conditions: Vec<(Dimension, bool, Vec<[Index; 2]>)>,
    time: Option<[Index; 2]>,
    by: Vec<Dimension>,
    measures: Vec<Measure>,
    chunks_each: usize,
    zoom: Option<[Index; 2]>,
    bins: u32,
    window: Index,
}

fn plan() -> impl Strategy<Value = Plan> {
    use proptest::collection::vec;
    let (dimension, two) = (|| select(&DIMENSIONS[..]), any::<[Index; 2]>);
    let filter = (
        vec((dimension(), any::<bool>(), vec(two(), 1..3)), 0..3),
        proptest::option::of(two()),
    );
    let table = (
        vec(dimension(), 0..=3),
        subsequence(MEASURES.to_vec(), 1..4),
        1..40_usize,
    );
    let picture = (proptest::option::of(two()), 1..80_u32, any::<Index>());
    (filter, table, picture).prop_map(
        |((conditions, time), (by, measures, chunks_each), (zoom, bins, window))| Plan {
            conditions,
            time,
            by,
            measures,
            chunks_each,
            zoom,
            bins,
            window,
        },
    )
}

enum Item<'a> {
    Range(RangeInclusive<u64>),
    Key(&'a str),
}

fn span(all: &[Record], ends: [Index; 2]) -> Span {
    let [a, b] = ends.map(|it| it.get(all).time);
    Span(a.min(b), a.max(b) + 1)
}

/// The filter, and the records that it should pass.
fn filtered<'a>(all: &'a [Record], plan: &Plan) -> (Filter, Vec<&'a Record>) {
    let mut filter = Filter::default().during(plan.time.map(|ends| span(all, ends)));
    let mut items = BTreeMap::<_, Vec<Item>>::new();
    for (dimension, is_excluded, picks) in &plan.conditions {
        let at = place(dimension);
        // A source ignores a condition on what it does not record.
        let is_recorded = all.iter().any(|it| it.keys[at] != "none");
        let mut texts = Vec::new();
        for pair in picks.iter().filter(|_| is_recorded) {
            let [a, b] = pair.map(|it| it.get(all));
            let key = a.keys[at].rsplit('+').next().unwrap();
            let (text, item) = match [a, b].map(|it| *it.numbers.get(at)?) {
                [Some(a), b] => {
                    let (low, high) = (a.min(b.unwrap_or(a)), a.max(b.unwrap_or(a)));
                    (format!("{low}-{high:#x}"), Item::Range(low..=high))
                }
                _ => (key.to_owned(), Item::Key(key)),
            };
            texts.push(text);
            items.entry((at, *is_excluded)).or_default().push(item);
        }
        if is_recorded {
            filter
                .add(dimension, &texts.join(","), *is_excluded)
                .unwrap();
        }
    }
    let passes = |record: &&Record| {
        let is_met = |(&(at, is_excluded), items): (&(usize, bool), &Vec<Item>)| {
            is_excluded
                != items.iter().any(|item| match item {
                    Item::Range(range) => record.numbers[at].is_some_and(|it| range.contains(&it)),
                    Item::Key(key) => record.keys[at].split('+').any(|it| it == *key),
                })
        };
        filter
            .time
            .is_none_or(|span| (span.0..span.1).contains(&record.time))
            && items.iter().all(is_met)
    };
    let kept = all.iter().filter(passes).collect();
    (filter, kept)
}

fn grouped<'a>(
    records: &[&'a Record],
    by: &[Dimension],
) -> BTreeMap<Vec<&'a str>, Vec<&'a Record>> {
    let (mut groups, places) = (
        BTreeMap::<_, Vec<_>>::new(),
        Vec::from_iter(by.iter().map(|it| place(it))),
    );
    for &record in records {
        let keys = Vec::from_iter(places.iter().map(|&at| &*record.keys[at]));
        groups.entry(keys).or_default().push(record);
    }
    groups
}

fn check_table(table: &Table, plan: &Plan, kept: &[&Record]) {
    let groups = grouped(kept, &plan.by);
    assert_eq!(table.len(), groups.len(), "{plan:?}");
    for (at, measure) in plan.measures.iter().enumerate() {
        let whole = sums(measure, kept).0;
        assert_eq!(table.total(at), value(measure, kept, whole), "{measure:?}");
        for row in 0..table.len() {
            let keys = Vec::from_iter((0..plan.by.len()).map(|by| table.group(row, by).key));
            let records = groups.get(&Vec::from_iter(keys.iter().map(String::as_str)));
            let records = records
                .unwrap_or_else(|| panic!("{keys:?} are not like {:?}", groups.keys().next()));
            assert_eq!(table.amount(row, at), table.value(row, at).amount());
            assert_eq!(
                table.value(row, at),
                value(measure, records, whole),
                "{measure:?} of {keys:?}"
            );
        }
    }
}

fn check_series(samples: &Samples, plan: &Plan, kept: &[&Record], bins: Bins) {
    let by = &plan.by[..plan.by.len().min(1)];
    let (table, groups) = (
        block_on(samples.table(by, &[measure::RECORDS])),
        grouped(kept, by),
    );
    let rows = table.top(0, 3);
    let keys = Vec::from_iter(
        rows.iter()
            .map(|&row| by.first().map_or(0, |_| table.key(row, 0))),
    );
    let all = block_on(samples.over_time(by.first().copied(), &keys, bins, &plan.measures));
    assert_eq!(all.len(), rows.len());
    for (row, of_group) in rows.into_iter().zip(all) {
        let key = by.first().map(|_| table.group(row, 0).key);
        let mut binned = vec![Vec::new(); bins.len()];
        for &record in &groups[&Vec::from_iter(key.as_deref())] {
            if let Some(bin) = bins.index(record.time) {
                binned[bin].push(record);
            }
        }
        for (measure, series) in plan.measures.iter().zip(of_group) {
            let found = series.sums.iter().map(|&sum| sum as u64).zip(series.counts);
            let expected = binned.iter().map(|records| sums(measure, records));
            assert_eq!(
                Vec::from_iter(found),
                Vec::from_iter(expected),
                "{measure:?} of {key:?}"
            );
        }
    }
}

/// Each part of a split has what a filter on its value leaves.
fn check_split(samples: &Samples, plan: &Plan, bins: Bins) {
    let [by, within] = plan.by[..] else { return };
    let (table, parts) = (
        block_on(samples.table(&[by], &[measure::RECORDS])),
        block_on(samples.table(&[within], &[measure::RECORDS])),
    );
    if [TIME, LATENCY, DATA].contains(&within) {
        return;
    }
    let groups = Vec::from_iter(table.top(0, 3).into_iter().map(|row| table.key(row, 0)));
    let values = Vec::from_iter(
        parts
            .top(0, 7)
            .into_iter()
            .map(|row| parts.group(row, 0).key),
    );
    let split = engine::samples::Split { by: within, values };
    for measures in [&plan.measures[..], &[measure::RECORDS]] {
        let all =
            block_on(samples.split_over_time(Some(by), &groups, bins, measures, Some(&split)));
        let own = samples.groups_or_absent(within);
        for (part, value) in split
            .values
            .iter()
            .enumerate()
            .filter(|_| samples.groups(within).is_some())
        {
            // Sets of events overlap, and a record is in the first part that picks it.
            let mut filter = samples.filter.narrowed(within, &own, value).unwrap();
            let condition = filter.conditions.entry(within).or_default();
            condition.excluded.extend_from_slice(&split.values[..part]);
            let expected = block_on(samples.under(filter).over_time(
                Some(by),
                &groups,
                bins,
                measures,
            ));
            assert_eq!(
                Vec::from_iter(all.iter().map(|it| it[part].clone())),
                expected,
                "{value}"
            );
        }
    }
}

fn check_orders(samples: &Samples, plan: &Plan, kept: &[&Record]) {
    let first = plan.window.index(kept.len() + 1);
    let (wanted, at) = (first..first + 700, place(DATA));
    let check = |(rows, total): (Vec<model::Row>, u64), sorted: &[&Record]| {
        let found = rows.iter().map(|it| (it.time(), it.data_address()));
        let expected = sorted
            .iter()
            .skip(first)
            .take(700)
            .map(|it| (it.time, it.numbers[at]));
        assert_eq!(
            (total as usize, Vec::from_iter(found)),
            (kept.len(), Vec::from_iter(expected))
        );
    };
    assert!(kept.is_sorted_by_key(|it| it.time));
    check(block_on(samples.earliest_first(wanted.clone())), kept);
    let (mut sorted, is_descending) = (kept.to_vec(), plan.bins.is_multiple_of(2));
    let key = |it: &&Record| {
        it.numbers[at].map_or(i128::MAX, |it| {
            if is_descending {
                -i128::from(it)
            } else {
                it.into()
            }
        })
    };
    sorted.sort_by_key(key);
    check(
        block_on(samples.sorted_by((), |row| row.data_address(), is_descending, wanted)),
        &sorted,
    );
}

fn check(engine: &Engine, all: &[Record], plan: &Plan) {
    let source = Source {
        role: Role::Main,
        data: Data::Samples(0),
        assumptions: Default::default(),
    };
    let (filter, kept) = filtered(all, plan);
    let samples = Samples::new(engine, source, filter).unwrap();
    assert_eq!(samples.profile.records, all.len() as u64);
    check_table(
        &block_on(samples.table(&plan.by, &plan.measures)),
        plan,
        &kept,
    );
    check_table(
        &block_on(samples.plain_table(&plan.by, &plan.measures, plan.chunks_each)),
        plan,
        &kept,
    );
    let zoom = plan
        .zoom
        .map_or(samples.profile.axis.whole(), |ends| span(all, ends));
    check_series(&samples, plan, &kept, Bins::aligned(zoom, plan.bins));
    check_series(&samples, plan, &kept, Bins::over(zoom, plan.bins));
    check_split(&samples, plan, Bins::aligned(zoom, plan.bins));
    check_orders(&samples, plan, &kept);
}

/// On four CPUs of two kinds, whose data sources differ.
fn spe(workload: &Workload, seed: u64, switches: bool) -> (Engine, Vec<Record>) {
    let format = Format {
        seed,
        switches,
        metadata: 2,
        midr: vec![0x411f_d401, 0xc00f_ac40],
        ..Format::default()
    };
    let map = workload.symbol_map();
    let (bytes, truth) = generate(workload, &format).unwrap();
    let files = [("perf.data", &bytes[..]), ("perf-4100.map", map.as_bytes())];
    let engine = engine_of(&files);
    let all = list(
        &files,
        |cpu| if cpu < 2 { "neoverse-v1" } else { "ampereonex" },
    );
    assert_eq!(all.len() as u64, truth.totals.records);
    (engine, all)
}

fn scattered(records: u64) -> Workload {
    Workload::scattered(&Size {
        records,
        cpus: 4,
        threads: 7,
        pcs: 120,
    })
}

/// Each number decides one sample. Their times are not in order.
fn ordinary(numbers: &[u64]) -> (Engine, Vec<Record>) {
    use perfdata::{Attr, CpuMode, Event, Header, Sample, SampleId, Thread, Writer};
    let attr = Attr {
        sample_type: sample::IDENTIFIER
            | sample::IP
            | sample::TID
            | sample::TIME
            | sample::CPU
            | sample::PERIOD,
        flags: flag::SAMPLE_ID_ALL,
        ..Attr::default()
    };
    let header = Header {
        events: vec![Event::new(attr, vec![1])],
        ..Header::default()
    };
    let mut writer = Writer::file(Cursor::new(Vec::new()), header).unwrap();
    for (at, number) in (0..).zip(numbers) {
        let [cpu, tid, pc, delay, shift, ..] = number.to_le_bytes().map(u32::from);
        let id = SampleId {
            event: 0,
            thread: Some(Thread {
                pid: 7,
                tid: 7 + tid % 5,
            }),
            time: Some((1000 + at * 20 + delay % 8 * 20).into()),
            cpu: Some(cpu % 3),
        };
        let (ip, period) = (
            Some(0x1000 + u64::from(pc) * 4),
            1 + (number >> (24 + shift % 40)),
        );
        let sample = Sample {
            id,
            cpumode: CpuMode::User,
            ip,
            period,
            ..Sample::default()
        };
        writer.record(&perfdata::Record::Sample(sample)).unwrap();
    }
    let bytes = writer.finish().unwrap().into_inner();
    let files = [
        ("perf.data", &bytes[..]),
        ("perf-7.map", b"1000 100 a\n1100 80 b\n1180 280 c\n"),
    ];
    let engine = engine_of(&files);
    let all = list(&files, |_| "none");
    let periods = numbers
        .iter()
        .map(|it| 1 + (it >> (24 + (it >> 32 & 255) % 40)));
    assert_eq!(
        all.iter().map(|it| it.period).sum::<u64>(),
        periods.sum::<u64>()
    );
    (engine, all)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, max_shrink_iters: 0, ..Default::default() })]

    #[test]
    fn spe_on_mixed_cores(seed: u64, switches: bool, records in proptest::option::of(8000..20_000_u64), plans in prop::collection::vec(plan(), 16)) {
        let (engine, all) = spe(&records.map_or_else(Workload::example, scattered), seed, switches);
        plans.iter().for_each(|plan| check(&engine, &all, plan));
    }

    #[test]
    fn weighted_samples(seed: u64, len in 1..14_000_usize, plans in prop::collection::vec(plan(), 16)) {
        let number = |at: u64| seed.wrapping_add(at).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(32);
        let (engine, all) = ordinary(&Vec::from_iter((0..len as u64).map(number)));
        plans.iter().for_each(|plan| check(&engine, &all, plan));
    }
}

#[test]
fn a_capture_long_enough_for_segments_and_summaries() {
    let (engine, all) = spe(&scattered(600_000), 1, true);
    let mut runner = proptest::test_runner::TestRunner::default();
    // These are rolled up from the segments' sums.
    for (by, measure) in [
        (FUNCTION, measure::MEAN_LATENCY),
        (CPU, measure::RECORDS),
        (OP, measure::L1_MISS),
    ] {
        let random = plan().new_tree(&mut runner).unwrap().current();
        let conditions = if by == OP {
            random.conditions.clone()
        } else {
            Vec::new()
        };
        let (time, zoom) = (
            random.time.filter(|_| by != FUNCTION),
            random.zoom.filter(|_| by != CPU),
        );
        check(
            &engine,
            &all,
            &Plan {
                by: vec![by],
                measures: vec![measure],
                conditions,
                time,
                zoom,
                ..random
            },
        );
    }
}
