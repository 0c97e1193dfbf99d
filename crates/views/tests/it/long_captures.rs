//! Captures with many chunks: filters and tracks against a list of the plain decoder's records, threads, and long tables.

use std::collections::{BTreeMap, BTreeSet};

use engine::samples::memory;
use report::{Answer, Body, Detail, Page, Query, Span};
use serde_json::json;
use spe::{Class, Field, InstructionAddress, Operation, events};
use synth::spe::{Format, Scale, Shape, Size, Workload, generate};

use crate::queries::block_on;
use crate::support::{all_samples, engine_of, json, open, page, rows, texts, timeline, view};

struct Listed {
    cpu: u32,
    time: u64,
    pc: u64,
    class: Class,
    is_refill: bool,
    latency: u64,
}

fn list(bytes: &[u8]) -> Vec<Listed> {
    let (mut all, mut decoders) = (Vec::new(), BTreeMap::new());
    let mut sink = |header: &perfdata::Header, record: perfdata::Record<'_>| {
        let perfdata::Record::AuxtraceData(stretch, bytes) = record else {
            return;
        };
        let decoder = decoders
            .entry(stretch.index)
            .or_insert_with(spe::Decoder::plain);
        decoder.push(bytes, &mut |record: &spe::Record| {
            all.push(Listed {
                cpu: stretch.cpu.unwrap(),
                time: header
                    .time_conv
                    .unwrap()
                    .to_ns(record.or_zero(Field::Timestamp)),
                pc: InstructionAddress(record.or_zero(Field::Pc)).address(),
                class: Operation(record.or_zero(Field::Operation) as u16).class(),
                is_refill: record.or_zero(Field::Events) & events::L1D_REFILL != 0,
                latency: record.or_zero(Field::TotalLatency),
            })
        });
    };
    perfdata::Reader::new().push(bytes, &mut sink).unwrap();
    let zero = all.iter().map(|it| it.time).min().unwrap();
    all.iter_mut().for_each(|it| it.time -= zero);
    all
}

#[test]
fn sums_are_exact_whichever_share_of_each_stretch_passes() {
    let size = Size {
        records: 400_000,
        cpus: 3,
        threads: 7,
        pcs: 300,
    };
    let format = Format {
        switches: true,
        packed: true,
        ..Format::default()
    };
    let (bytes, _) = generate(&Workload::scattered(&size), &format).unwrap();
    let (session, all) = (open(&[("perf.data", &bytes)]), list(&bytes));
    assert_eq!(all.len(), 400_000);
    let len = all.iter().map(|it| it.time).max().unwrap();
    let check = |fragment: &str, keep: &dyn Fn(&Listed) -> bool| {
        let kept = || all.iter().filter(|it| keep(it));
        let (mut by_cpu, mut by_pc) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
        for record in kept() {
            *by_cpu.entry(record.cpu.to_string()).or_default() += 1;
            *by_pc.entry(format!("{:#x}", record.pc)).or_default() += 1;
        }
        let spe = &json(&session, fragment)["spe"];
        assert_eq!(spe["by_cpu"], json!(by_cpu), "{fragment}");
        assert_eq!(
            spe["total_latency"],
            kept().map(|it| it.latency).sum::<u64>(),
            "{fragment}"
        );
        assert_eq!(
            spe["events"]["l1d_refill"],
            kept().filter(|it| it.is_refill).count(),
            "{fragment}"
        );
        let top = &spe["top_pcs"][0];
        assert_eq!(top["records"], by_pc[top["pc"].as_str().unwrap()]);
        assert_eq!(top["records"], *by_pc.values().max().unwrap());
        let hot = texts(
            &session,
            &format!("{fragment}&tab=hot&by=instruction"),
            "hot",
            ["Address", "Records"],
        );
        let shown: BTreeMap<_, _> = hot
            .into_iter()
            .map(|[pc, records]| (pc, records.replace(',', "").parse::<u64>().unwrap()))
            .collect();
        assert_eq!(shown, by_pc, "{fragment}");
    };
    check("", &|_| true);
    check("mode=user", &|_| true);
    check("op=load", &|it| it.class == Class::Load);
    check("with=l1d_refill", &|it| it.is_refill);
    check("latency=3-", &|it| it.latency >= 3);
    check("cpu=1-2", &|it| it.cpu > 0);
    for Span(from, until) in [
        Span(len / 50, len - len / 3),
        Span(len / 5, len - 999),
        Span(len / 2, len / 2 + len / 9),
    ] {
        let is_inside = |it: &Listed| (from..until).contains(&it.time);
        check(&format!("time={from}-{until}"), &is_inside);
        check(&format!("time={from}-{until}&cpu=0-1"), &|it| {
            is_inside(it) && it.cpu < 2
        });
    }

    // Each level of summary, and then a scan.
    for zoom in [
        Span(0, len),
        Span(len / 3, len / 2),
        Span(len / 3, len / 3 + len / 200),
    ] {
        let timeline = timeline(&session, &format!("zoom={zoom}&op=load"), 500);
        assert_eq!(timeline.tracks.len(), 3);
        for (cpu, track) in (0..).zip(&timeline.tracks) {
            let mut counts = vec![0; timeline.bins.len()];
            let loads = all
                .iter()
                .filter(|it| it.cpu == cpu && it.class == Class::Load);
            loads
                .filter_map(|it| timeline.bins.index(it.time))
                .for_each(|bin| counts[bin] += 1);
            assert_eq!(track.series.counts, counts, "CPU {cpu} in {zoom}");
        }
    }
}

fn capture(shape: Shape, records: u64) -> Vec<u8> {
    let scale = Scale {
        records,
        ..Scale::default()
    };
    generate(&Workload::shaped(shape, &scale), &Format::default())
        .unwrap()
        .0
}

#[test]
fn any_number_of_threads_gives_the_same() {
    let bytes = capture(Shape::Contended, 800_000);
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        pool.build().unwrap().install(|| {
            let session = open(&[("perf.data", &bytes)]);
            let views = ["tab=memory", "cpu=0-99", "tab=hot&by=cpu&then=op&op=load"];
            assert_eq!(rows(&session, "tab=memory", "contended", 0, 1).total, 64);
            views.map(|fragment| page(&session, fragment))
        })
    });
    assert!(one == three);
}

#[test]
fn the_first_windows_of_a_long_table_are_those_of_its_whole_order() {
    let bytes = capture(Shape::Plain, 60_000);
    let [whole, windowed] = [(); 2].map(|()| open(&[("perf.data", &bytes)]));
    for sort in [
        "",
        "&sort.hot=Records",
        "&sort.hot=-Mean latency",
        "&sort.hot=Mispredict",
    ] {
        let fragment = format!("tab=hot&by=instruction{sort}");
        let all = rows(&whole, &fragment, "hot", 0, 4000);
        assert!((10_000..4 * 8 * 4000).contains(&all.total));
        for first in [0, 200, 990, 3000, 0] {
            let window = rows(&windowed, &fragment, "hot", first, 40);
            assert_eq!(window.total, all.total);
            assert!(
                window.rows == all.rows[first as usize..][..40],
                "{sort} {first}"
            );
        }
    }
}

#[test]
fn a_long_query_tells_its_progress_and_has_a_sketch() {
    let session = open(&[("perf.data", &capture(Shape::FewPcs, 1_100_000))]);
    let (view, detail) = (view("op=load"), Detail::screen(1200));
    let mut task = session.ask(&Query::Page { view, detail });
    let sketch = task.take_sketch().unwrap();
    let mut stages = Vec::new();
    let exact = loop {
        match task.advance(&|| false) {
            Some(answer) => break answer,
            None => stages.extend(task.stage().map(|it| (it.pass, it.percent))),
        }
    };
    assert!(stages.len() > 1 && stages.is_sorted(), "{stages:?}");
    let (Some(Answer::Page(sketch)), Answer::Page(exact)) = (sketch.finish(), exact) else {
        panic!("both are pages");
    };
    let records = |page: &Page| {
        let figures = page.panels.iter().find(|it| it.id == "figures");
        let Body::Tiles(tiles) = &figures.unwrap().body else {
            panic!("figures are tiles");
        };
        tiles[0].value.replace(',', "").parse::<u64>().unwrap()
    };
    assert!(
        sketch.summary.problems[0]
            .message
            .starts_with("Approximate")
    );
    assert_eq!(sketch.summary.problems[1..], exact.summary.problems);
    assert!((4 * records(&sketch)).abs_diff(records(&exact)) < records(&exact) / 10);
    assert_eq!(json(&session, "op=load")["spe"]["records"], records(&exact));
}

#[test]
fn of_very_many_branches_the_targets_are_those_of_the_most_sampled() {
    let scale = Scale {
        records: 600_000,
        threads: None,
        pcs: Some(2_000_000),
    };
    let bytes = generate(&Workload::shaped(Shape::Jit, &scale), &Format::default())
        .unwrap()
        .0;
    let page = crate::support::page(&open(&[("perf.data", &bytes)]), "tab=branches");
    let table = |id: &str| {
        let panel = page.panels.iter().find(|it| it.id == id).unwrap();
        let report::Body::Table(table) = &panel.body else {
            panic!("{id} is no table")
        };
        (table.total, &panel.note)
    };
    let (branches, (targets, note)) = (table("branches").0, table("targets"));
    let words = format!(
        "65,536 most sampled of {} branches",
        report::format::count(branches.into())
    );
    assert!(note.contains(&words) && targets <= 1 << 16, "{note}");
}

#[test]
fn contended_lines_of_a_large_part_are_those_of_a_search_in_it() {
    let bytes = capture(Shape::Contended, 200_000);
    let engine = engine_of(&bytes);
    let all = all_samples(&engine);
    let len = all.profile.axis.len;
    // The first takes the whole capture's lines, and the second is small enough for a search of its own.
    for span in [Span(len / 4, len), Span(len / 2, len / 2 + len / 10)] {
        let part = all.under(all.filter.during(Some(span)));
        let mut lines = BTreeMap::<u64, (u64, BTreeSet<u32>)>::new();
        part.scan(span, |rows| {
            for row in rows
                .iter()
                .filter(|row| memory::touches_memory(&all.profile.ops[row.op()]))
            {
                let line = lines.entry(row.data_address().unwrap() & !63).or_default();
                line.0 += 1;
                line.1.insert(all.profile.contexts[row.context()].thread);
            }
        });
        let found = block_on(memory::contended(&part));
        assert_eq!(found.0.len(), 64);
        for line in &found.0 {
            let (accesses, threads) = &lines[&line.key.address];
            assert_eq!(
                (line.counts.accesses(), line.actors),
                (*accesses, threads.len())
            );
        }
    }
}
