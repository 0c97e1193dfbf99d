//! The Memory tab of the example, against the generator's ground truth.

mod accesses;

use report::{Body, format};
use synth::spe::{Format, Operation, SveState};

use crate::support::*;

#[test]
fn loads_are_counted_by_the_cores_own_sources() {
    let (capture, truth) = example(&Format::default());
    let session = open_with_binary(&capture);
    let expected = [
        ("L1", 0),
        ("L2", 8),
        ("peer core", 9),
        ("system cache", 11),
        ("DRAM", 14),
    ];
    let expected =
        expected.map(|(name, value)| [name.to_owned(), format::count(truth.data_source[&value])]);
    assert_eq!(
        texts(&session, "tab=memory", "sources", ["Source", "Loads"]),
        expected
    );
    // On AmpereOne, 9 is L2 and 14 means nothing.
    let ampere = texts(
        &session,
        "tab=memory&midr=0xc00fac40",
        "sources",
        ["Source", "Value"],
    );
    assert!(
        ampere.contains(&["L2", "9"].map(String::from)),
        "{ampere:?}"
    );
    assert!(
        ampere.contains(&["source 14 (LLC miss)", "14"].map(String::from)),
        "{ampere:?}"
    );
}

#[test]
fn latency_has_exact_percentiles_and_its_stages_add_up() {
    let (capture, truth) = example(&Format::default());
    let loads = truth
        .records
        .iter()
        .filter(|it| it.operation == Operation::Load);
    let mut latencies: Vec<u64> = loads.map(|it| it.latency.into()).collect();
    latencies.sort_unstable();
    let table = rows(
        &open_with_binary(&capture),
        "tab=memory",
        "load-stages",
        0,
        10,
    );
    for (title, percent) in [("Median", 50), ("90%", 90), ("99%", 99), ("Max", 100)] {
        let expected = latencies[(latencies.len() * percent).div_ceil(100) - 1];
        assert_eq!(
            column(&table, title)[0].value(),
            Some(expected as f64),
            "{title}"
        );
    }
    let means: Vec<f64> = column(&table, "Mean")
        .iter()
        .filter_map(|cell| cell.value())
        .collect();
    assert_eq!(means.len(), 4);
    assert!((means[0] - means[1..].iter().sum::<f64>()).abs() < 1e-9);
}

#[test]
fn the_heatmap_zooms_from_mappings_to_words_and_loses_nothing() {
    let (capture, truth) = example(&Format::default());
    let session = open_with_binary(&capture);
    let is_access = |it: &&synth::spe::TrueRecord| {
        matches!(it.operation, Operation::Load | Operation::Store)
            && it.sve != Some(SveState::Empty)
    };
    let (mut view, mut expected, mut notes) = (
        "tab=memory".to_owned(),
        truth.records.iter().filter(is_access).count() as u32,
        Vec::new(),
    );
    for _ in 0..6 {
        let panel = page(&session, &view)
            .panels
            .into_iter()
            .find(|it| it.id == "addresses")
            .unwrap();
        let Body::Heatmap(map) = panel.body else {
            panic!()
        };
        let count = |row: &report::Series| row.counts.iter().sum::<u32>();
        assert_eq!(map.rows.iter().map(count).sum::<u32>(), expected, "{view}");
        let busiest = map.rows.iter().max_by_key(|row| count(row)).unwrap();
        (view, expected) = (follow(&view, &busiest.link), count(busiest));
        notes.push(panel.note);
    }
    assert!(notes[0].starts_with("All accesses fall in one mapping, [anon] at 0xffff40000000."));
    assert!(notes[5].starts_with("Each row is 8 bytes"), "{notes:?}");
}

#[test]
fn only_the_counters_line_is_contended() {
    let session = open_with_binary(&example(&Format::default()).0);
    // A line is judged by all of its accesses, whatever the filters.
    for view in ["tab=memory", "tab=memory&op=load&thread=4101"] {
        let lines = texts(
            &session,
            view,
            "contended",
            ["Line", "Verdict", "Threads", "Offsets", "Mostly in"],
        );
        assert_eq!(
            lines,
            [[
                "0xffff46400000",
                "false sharing",
                "4",
                "8, 16, 24, 32",
                "count_hits+0x10"
            ]]
        );
    }
    let accesses = texts(
        &session,
        "tab=memory",
        "line-accesses",
        ["Offset", "Size", "Thread", "Assembly"],
    );
    assert_eq!(accesses.len(), 8);
    assert_eq!(accesses[1], ["8", "8", "worker-1 (4101)", "str x2, [x0]"]);
}

#[test]
fn loads_from_peers_are_absent_where_the_sources_are_unknown() {
    let (capture, truth) = example(&Format::default());
    let session = open_with_binary(&capture);
    let from_peers =
        |view| json(&session, view)["memory"]["contended_lines"][0]["from_peers"].clone();
    assert_eq!(from_peers(""), truth.data_source[&9]);
    let unknown = "tab=memory&midr=0x410ffff0";
    assert_eq!(from_peers(unknown), serde_json::Value::Null);
    for id in ["contended", "line-accesses"] {
        let table = rows(&session, unknown, id, 0, 1);
        assert_eq!(column(&table, "From peers"), [&report::Cell::Absent]);
    }
}

#[test]
fn the_filter_on_addresses_takes_lists_and_exclusions() {
    let session = open_with_binary(&example(&Format::default()).0);
    let panels = |filter: &str| page(&session, &format!("tab=memory&{filter}")).panels;
    let lines = |filter| json(&session, filter)["memory"]["contended_lines"].clone();
    // Part of a line, whether kept or left out, leaves it judged whole.
    let words = "data=0xffff46400008-0xffff4640000f,0xffff46400018-0xffff4640001f";
    assert_eq!(lines("")[0]["threads"], 4);
    assert_eq!(lines(words), lines(""));
    assert_eq!(lines("data!=0xffff46400008-0xffff4640003f"), lines(""));
    assert_eq!(
        lines("data!=0xffff46400000-0xffff4640003f"),
        serde_json::json!([])
    );
    assert_eq!(panels(words)[1].id, "contended");

    let two = "data=0xffff46400008-0xffff4640000f,0xffff46400018-0xffff4640001f,0xffff40000000-0xffff40ffffff";
    assert_eq!(panels(two)[1].id, "sources");
    let accesses = |view: &str| match body(&session, view, "addresses") {
        Body::Heatmap(map) => Vec::from_iter(
            map.rows
                .into_iter()
                .map(|row| (row.counts.iter().sum::<u32>(), row.link)),
        ),
        other => panic!("{other:?}"),
    };
    let view = format!("tab=memory&{two}");
    let rows = accesses(&view);
    assert!(rows.len() > 1);
    for (count, link) in rows {
        assert_eq!(
            accesses(&follow(&view, &link))
                .iter()
                .map(|it| it.0)
                .sum::<u32>(),
            count
        );
    }
}

/// A synthetic raw stream. In each turn of a thread, 3 accesses in 10 fall on 64 lines: on even ones all threads use
/// one word, and on odd ones only the first eight threads come, each to a word of its own.
fn contended_server(records: u64, threads: u64) -> (Vec<u8>, [u64; 64]) {
    let (mut bytes, mut accesses) = (Vec::new(), [0; 64]);
    for index in 0..records {
        let random = (index ^ index >> 7).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
        let (thread, is_store) = (index / 200 % threads, random >> 30 & 1);
        let line = (random >> 12 & 63) & !u64::from(thread >= 8);
        let address = match index % 10 {
            ..3 => {
                accesses[line as usize] += 1;
                0x10_0000 + line * 64 + line % 2 * thread * 8
            }
            _ => 0x1000_0000 + index * 64,
        };
        let packets = [
            (0xb0, (0x40_0000 + random % 2000 * 4) | 1 << 63, 8),
            (0x65, 1000 + thread, 4),
            (0x49, is_store, 1),
            (0x52, 0x1e, 2),
            (0x98, 100, 2),
            (0xb2, address, 8),
            (0x71, 1000 + index, 8),
        ];
        for (header, payload, len) in packets {
            bytes.push(header);
            bytes.extend(&payload.to_le_bytes()[..len]);
        }
    }
    (bytes, accesses)
}

#[test]
fn lines_that_many_threads_share_are_counted_exactly() {
    let (capture, accesses) = contended_server(300_000, 200);
    let session = open(&[("spe.bin", &capture)]);
    let table = rows(&session, "tab=memory", "contended", 0, 100);
    assert_eq!(table.rows.len(), 64);
    for row in 0..64 {
        let cell = |title| column(&table, title)[row];
        let address = u64::from_str_radix(&cell("Line").text()[2..], 16).unwrap();
        let line = (address - 0x10_0000) as usize / 64;
        let sum = cell("Loads").value().unwrap() + cell("Stores").value().unwrap();
        assert_eq!(sum, accesses[line] as f64);
        assert_eq!(
            cell("Verdict").text(),
            ["true sharing", "false sharing"][line % 2]
        );
    }
}

#[test]
fn the_passes_give_the_same_however_they_are_cut() {
    use engine::samples::{Aggregate, branches, memory};

    fn both<A: Aggregate>(samples: &engine::Samples, pass: A) -> [A::Output; 2] {
        let chunks = samples.profile.chunks.len();
        assert!(chunks > 2);
        let parts = |len: usize| (0..chunks).step_by(len).map(move |at| at..at + len);
        [chunks, 1].map(|len| samples.fold_in_parts(&pass, parts(len)))
    }
    macro_rules! assert_same {
        ($samples:expr, $pass:expr $(, $($field:tt).+)?) => {
            let [whole, merged] = both($samples, $pass);
            assert_eq!(whole$($(.$field)+)?, merged$($(.$field)+)?);
        };
    }
    let engine = engine_of(&example(&Format::default()).0);
    let samples = &all_samples(&engine);
    let sites = samples.profile.sites.len();
    assert_same!(samples, engine::compare::Squaring { sites });
    assert_same!(samples, engine::stacks::ByLeaf);
    let bins = report::Bins::over(samples.profile.axis.whole(), 16);
    let instructions = Vec::from_iter(0..samples.code.instructions.len());
    assert_same!(samples, branches::by_distance(samples, None), entries);
    let levels = engine::samples::Split {
        by: engine::dimension::DATA_SOURCE,
        values: vec!["L1".into(), "DRAM".into()],
    };
    assert_same!(samples, memory::stages(samples, 1, &levels));
    assert_same!(samples, memory::extent(samples));
    assert_same!(samples, memory::waits(samples, &instructions), entries);
    for size in [None, Some(1 << 20)] {
        assert_same!(
            samples,
            memory::heat_grid(samples, memory::Heat::Latency, size, bins),
            0.entries
        );
    }
}
