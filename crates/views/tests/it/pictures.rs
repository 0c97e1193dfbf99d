//! What the pictures are given to draw, against the generator's ground truth.

use std::io::Cursor;

use perfdata::attr::sample::*;
use perfdata::*;
use report::{Body, FEW_SAMPLES, Heatmap, Link, Role, Span};
use synth::spe::{Format, SveState, TrueRecord};
use views::Session;

use crate::support::*;

fn heatmap(session: &Session, fragment: &str) -> Heatmap {
    match body(session, &format!("tab=sve&{fragment}"), "sve-heatmap") {
        Body::Heatmap(map) => map,
        other => panic!("{other:?}"),
    }
}

fn fragment(link: &Link) -> String {
    view("").follow(link).to_fragment()
}

fn is_not_full(record: &&TrueRecord) -> bool {
    matches!(record.sve, Some(SveState::Partial | SveState::Empty))
}

#[test]
fn the_sve_heatmap_ranks_waste_and_unfolds_to_instructions() {
    let (bytes, truth) = example(&Format::default());
    let session = open_with_binary(&bytes);
    let mut map = heatmap(&session, "");
    assert!(map.rows.is_sorted_by(|a, b| a.cost >= b.cost));
    assert_eq!(
        map.cost.as_ref().unwrap().1,
        truth.records.iter().filter(is_not_full).count() as u64
    );
    for row in &map.rows {
        let own = truth
            .records
            .iter()
            .filter(is_not_full)
            .filter(|it| it.function == row.name);
        assert_eq!(
            (row.cost, row.sums.iter().sum::<f64>()),
            (own.clone().count() as u64, own.count() as f64)
        );
    }
    let cells = Vec::from_iter(
        map.rows
            .iter()
            .flat_map(|row| &row.counts)
            .filter(|&&it| it > 0),
    );
    assert!(
        4 * cells
            .iter()
            .filter(|&&&it| u64::from(it) >= FEW_SAMPLES)
            .count()
            >= 3 * cells.len()
    );

    for depth in 0..2 {
        let (is_open, link) = map.rows[depth].fold.clone().unwrap();
        assert!(!is_open);
        map = heatmap(&session, &fragment(&link));
        let under = map.rows[depth + 1..]
            .iter()
            .take_while(|row| usize::from(row.depth) > depth);
        assert_eq!(under.map(|row| row.cost).sum::<u64>(), map.rows[depth].cost);
    }
    assert!(map.rows[1].name.starts_with("kernels.c:") && map.rows[2].fold.is_none());
    assert_eq!(page(&session, &fragment(&map.rows[2].link)).tab, "code");
}

#[test]
fn tracks_say_what_ran_and_what_is_selected() {
    let (bytes, truth) = example(&Format::default());
    let timeline = timeline(&open_with_binary(&bytes), "select.function=chase", 40);
    assert!(timeline.legend.len() > 3 && timeline.idle.is_empty());
    for (cpu, track) in (0..).zip(&timeline.tracks) {
        for bin in 0..timeline.bins.len() {
            let is_in = |it: &&TrueRecord| {
                it.cpu == cpu
                    && timeline
                        .bins
                        .index(it.ns.unwrap() - truth.first_ns.unwrap())
                        == Some(bin)
            };
            let own = Vec::from_iter(truth.records.iter().filter(is_in));
            let percent = |name: &str| {
                100.0
                    * (own.iter().filter(|it| it.function == name).count() as f64
                        / own.len().max(1) as f64)
            };
            for (category, shares) in timeline.legend.iter().zip(&track.shares) {
                assert_eq!(f64::from(shares[bin]), percent(&category.name).round());
            }
            assert_eq!(f64::from(track.selected[bin]), percent("chase").ceil());
        }
    }
}

#[test]
fn what_is_selected_keeps_its_colours() {
    let (bytes, truth) = example(&Format::default());
    let fragment = "tab=sve&select.function=patch_outliers";
    let timeline = timeline(&open_with_binary(&bytes), fragment, 10);
    let empty = timeline.legend.iter().position(|it| it.name == "empty");
    let mut most = 0;
    for (cpu, track) in (0..).zip(&timeline.tracks) {
        for (bin, &share) in track.selected_shares[empty.unwrap()].iter().enumerate() {
            let is_in = |it: &&TrueRecord| {
                let at = it.ns.unwrap() - truth.first_ns.unwrap();
                (it.cpu, &*it.function, timeline.bins.index(at))
                    == (cpu, "patch_outliers", Some(bin))
            };
            let own = truth.records.iter().filter(is_in);
            let empty = own.clone().filter(|it| it.sve == Some(SveState::Empty));
            let percent = 100.0 * empty.count() as f64 / own.count().max(1) as f64;
            assert!(
                (f64::from(share) - percent).abs() < 0.501,
                "{share} for {percent}"
            );
            most = most.max(share);
        }
    }
    assert!(most > 15);
}

#[test]
fn the_tab_suggests_the_colours() {
    let session = open_with_binary(&example(&Format::default()).0);
    let legend = |fragment| {
        Vec::from_iter(
            timeline(&session, fragment, 40)
                .legend
                .into_iter()
                .map(|it| it.name),
        )
    };
    assert_eq!(
        legend("tab=sve"),
        ["full", "partial", "empty", "unpredicated"]
    );
    assert!(legend("tab=memory").contains(&"DRAM".to_owned()));
    assert_eq!(legend("tab=sve&track-colour=none"), [""; 0]);
}

#[test]
fn load_latency_is_split_by_level_and_marks_its_percentiles() {
    let (bytes, truth) = example(&Format::default());
    let Body::Histogram(histogram) = body(
        &open(&[("perf.data", &bytes)]),
        "tab=memory",
        "load-latency",
    ) else {
        panic!("not a histogram")
    };
    assert!(
        histogram
            .bars
            .iter()
            .all(|bar| bar.parts.iter().sum::<u64>() as f64 == bar.value)
    );
    let loads = truth
        .records
        .iter()
        .filter(|it| it.operation == synth::spe::Operation::Load);
    let mut latencies = Vec::from_iter(loads.map(|it| u64::from(it.latency)));
    latencies.sort_unstable();
    for ((bar, label), percent) in histogram.marks.iter().zip([50, 99]) {
        let cycles = latencies[(latencies.len() * percent).div_ceil(100) - 1];
        let edge = |bar: u32| {
            histogram
                .bars
                .get(bar as usize)
                .map_or(u64::MAX, |it| it.label.parse().unwrap())
        };
        assert_eq!(
            *label,
            format!("p{percent}: {}", report::format::count(cycles))
        );
        assert!((edge(*bar)..edge(bar + 1)).contains(&cycles));
    }
    assert_eq!(histogram.marks.len(), 2);
}

/// Each sample's CPU, time and functions, outermost first. Function 0 is `main`, 1 `middle` and 2 `leaf`.
fn capture(
    samples: impl IntoIterator<Item = (u32, u64, &'static [u64])>,
    nodes: &[&str],
) -> Vec<u8> {
    let attr = Attr {
        sample_type: IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN,
        ..Attr::default()
    };
    let mut header = Header {
        events: vec![Event::new(attr, vec![1])],
        ..Header::default()
    };
    header.features.node_cpus = (0..).zip(nodes.iter().map(|it| it.to_string())).collect();
    let mut writer = Writer::file(Cursor::new(Vec::new()), header).unwrap();
    for (cpu, time, functions) in samples {
        let chain = Vec::from_iter(
            functions
                .iter()
                .rev()
                .map(|it| (0x40_0004 + 16 * it).to_le_bytes()),
        );
        let sample = Sample {
            id: SampleId {
                thread: Some(Thread { pid: 7, tid: 7 }),
                time: Some(time + 1),
                cpu: Some(cpu),
                event: 0,
            },
            cpumode: CpuMode::User,
            ip: Some(u64::from_le_bytes(chain[0])),
            period: 1,
            callchain: Words::new(&chain, ByteOrder::Little),
            ..Sample::default()
        };
        writer.record(&Record::Sample(sample)).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

const MAP: (&str, &[u8]) = (
    "perf-7.map",
    b"400000 10 main\n400010 10 middle\n400020 10 leaf\n",
);

#[test]
fn idle_time_is_found_and_cpus_go_by_node() {
    let times = (0..400).chain(99_600..100_000);
    let bytes = capture(
        times.map(|at| (at as u32 % 4, at * 1000, &[0][..])),
        &["0,2", "1,3"],
    );
    let session = open(&[("perf.data", &bytes)]);
    let (folded, kept) = (
        timeline(&session, "", 200),
        timeline(&session, "idle=keep", 200),
    );
    assert!(
        matches!(
            folded.idle[..],
            [Span(400_000..1_000_000, 99_000_000..=99_600_000)]
        ),
        "{:?}",
        folded.idle
    );
    assert!(kept.idle.is_empty() && folded.bins.step * 16 <= kept.bins.step);
    let names = Vec::from_iter(
        folded
            .tracks
            .iter()
            .map(|it| format!("{} {}", it.group, it.series.name)),
    );
    assert_eq!(
        names,
        [
            "node 0 CPU 0",
            "node 0 CPU 2",
            "node 1 CPU 1",
            "node 1 CPU 3"
        ]
    );
}

#[test]
fn stacks_make_trees_sums_and_differences() {
    let made = |counts: [u64; 3]| {
        let chains: [&[u64]; 3] = [&[0, 1, 2], &[0, 2], &[0, 1, 1]];
        let samples = chains
            .into_iter()
            .zip(counts)
            .flat_map(|(chain, count)| (0..count).map(move |_| chain));
        capture(samples.zip(0..).map(|(chain, time)| (0, time, chain)), &[])
    };
    let mut session = open(&[("perf.data", &made([500, 300, 200])), MAP]);
    let tree = |id| {
        let table = rows(&session, "tab=calls", id, 0, 99);
        let row = |row: &report::Row| {
            format!(
                "{} {} {}",
                row.depth,
                row.cells[0].text(),
                row.cells[2].text()
            )
        };
        Vec::from_iter(table.rows.iter().map(row)).join(", ")
    };
    assert_eq!(
        tree("stacks-tree"),
        "0 main 1,000, 1 middle 700, 2 leaf 500, 2 middle 200, 1 leaf 300"
    );
    assert_eq!(
        tree("stacks-inverted"),
        "0 leaf 800, 1 middle 500, 2 main 500, 1 main 300, 0 middle 200, 1 middle 200, 2 main 200"
    );

    drop_files(
        &mut session,
        Role::Baseline,
        &[("old.data", &made([250, 550, 200])), MAP],
    );
    let Body::Flame(flame) = body(&session, "tab=calls&q=MID", "stacks-flame") else {
        panic!("not a flame graph")
    };
    assert_eq!(flame.found, "Frames that match: 70.0% · 700 samples");
    let changes = Vec::from_iter(
        flame.tracks[0]
            .frames
            .iter()
            .map(|it| (&*it.name, it.change.unwrap())),
    );
    assert_eq!(
        changes,
        [
            ("main", 0),
            ("middle", 36),
            ("leaf", -45),
            ("leaf", 50),
            ("middle", 0)
        ]
    );
}

#[test]
fn the_next_hot_spot_goes_down_the_costs() {
    let session = open_with_binary(&example(&Format::default()).0);
    let (mut at, mut costs) = (String::new(), Vec::new());
    for _ in 0..2 {
        let panels = page(&session, &format!("tab=code&function=chase&{at}")).panels;
        let mut inputs = panels
            .iter()
            .flat_map(|it| &it.controls)
            .map(|it| &it.input);
        let link = inputs.find_map(|it| {
            if let report::Input::Button(link) = it {
                Some(link)
            } else {
                None
            }
        });
        at = fragment(link.unwrap());
        let table = rows(
            &session,
            &format!("tab=code&{at}&function=chase"),
            "assembly",
            0,
            999,
        );
        costs.extend(
            table
                .heat
                .iter()
                .filter(|it| table.rows[it.0 as usize].marked)
                .map(|it| it.1),
        );
    }
    assert!(costs.len() == 2 && costs[0] == 100, "{costs:?}");
}
