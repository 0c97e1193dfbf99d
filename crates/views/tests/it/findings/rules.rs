//! The rules that no emulated kernel reaches, each just past its threshold and short of it.

use perfdata::attr::kind;
use perfdata::attr::sample::{ADDR, DATA_SRC, WEIGHT_STRUCT};
use perfdata::{Record, Sample};
use serde_json::Value;

use crate::dumps::dump;
use crate::recorded::{Capture, PID, event, sample};
use crate::support::*;

fn found<'a>(report: &'a Value, words: &str) -> Option<&'a Value> {
    let mut all = report["findings"].as_array().unwrap().iter();
    all.find(|it| it["text"].as_str().unwrap().contains(words))
}

/// A run on a Neoverse V2 of 1,000 million instructions in 2,000 million cycles. `counts` are in millions.
fn counted(core: &str, counts: &[(&str, u64)]) -> Value {
    let all = [("instructions", 1000), ("cycles", 2000)]
        .iter()
        .chain(counts);
    let text =
        String::from_iter(all.map(|(event, count)| format!("{count}000000,,{event},4,100.00,,\n")));
    json(&dump(&text), core)
}

#[test]
fn each_rule_on_one_count_holds_from_its_threshold() {
    const V2: &str = "midr=v2";
    for (core, event, threshold, words, worth, of) in [
        (
            "",
            "stalled-cycles-backend",
            1000,
            "back-end bound",
            50.0,
            "cycles",
        ),
        (
            "",
            "stalled-cycles-frontend",
            600,
            "front-end bound",
            30.0,
            "cycles",
        ),
        ("", "branch-misses", 10, "hard to predict", 12.5, "cycles"),
        (
            "",
            "LLC-load-misses",
            5,
            "last-level cache",
            100.0,
            "cycles",
        ),
        (V2, "l2d_cache_refill", 10, "L2 cache", 100.0, "cycles"),
        (
            V2,
            "l1i_cache_refill",
            20,
            "instruction cache",
            100.0,
            "cycles",
        ),
        (V2, "dtlb_walk", 5, "too many pages", 50.0, "cycles"),
    ] {
        let report = counted(core, &[(event, threshold)]);
        let stated = &found(&report, words).expect(event)["worth"];
        assert_eq!(
            (stated["at_most_percent"].as_f64(), stated["of"].as_str()),
            (Some(worth), Some(of)),
            "{event}"
        );
        assert_eq!(
            found(&counted(core, &[(event, threshold - 1)]), words),
            None
        );
    }
}

#[test]
fn a_top_down_share_is_a_finding_only_when_it_is_large() {
    let words = ["back-end bound", "front-end bound", "Speculation"];
    // Of 16,000 million slots.
    for (back, front, retired, expected) in [
        (10_000, 1000, 4900, [true, false, false]),
        (1000, 6000, 8900, [false, true, false]),
        (1000, 1000, 7000, [false, false, true]),
    ] {
        let counts = [
            ("stall_slot_backend", back),
            ("stall_slot_frontend", front),
            ("stall_slot", back + front),
            ("op_spec", 16_000 - back - front),
            ("op_retired", retired),
            ("br_mis_pred", 1),
        ];
        let report = counted("midr=v2", &counts);
        assert_eq!(words.map(|it| found(&report, it).is_some()), expected);
        assert_eq!(report["findings"][0]["worth"]["of"], "slots");
    }
}

#[test]
fn counted_predicates_are_a_finding_when_many_are_not_full() {
    for (event, words) in [
        ("sve_pred_partial_spec", "only some lanes"),
        ("sve_pred_empty_spec", "do nothing"),
    ] {
        let holds = |all, some| {
            let counts = [("inst_spec", 10_000), ("sve_pred_spec", all), (event, some)];
            found(&counted("midr=v2", &counts), words).is_some()
        };
        assert_eq!(
            [holds(1000, 250), holds(1000, 249), holds(100, 100)],
            [true, false, false]
        );
    }
}

/// Bare SPE records of threads that each load and store at an offset in one line, with the loads from one data source.
fn accesses(offsets: &[u64], source: u8, events: u16) -> Value {
    let mut bytes = Vec::new();
    for index in 0..4000 {
        let (thread, is_store) = (index / 2 % offsets.len(), index % 2 == 1);
        let mut packet = |header: u8, payload: &[u8]| bytes.extend([header].iter().chain(payload));
        packet(
            0xb0,
            &(1 << 63 | 0x40_0000 | u64::from(is_store) << 2).to_le_bytes(),
        );
        packet(0x49, &[u8::from(is_store)]);
        packet(0x52, &(if is_store { 2 } else { events }).to_le_bytes());
        packet(0x98, &(if is_store { 4u16 } else { 100 }).to_le_bytes());
        packet(0xb2, &(0x80_0000 + offsets[thread]).to_le_bytes());
        if !is_store {
            packet(0x43, &[source]);
        }
        packet(0x65, &(100 + thread as u32).to_le_bytes());
        packet(0x71, &(1000 + index as u64).to_le_bytes());
    }
    json(&open(&[("trace.spe", &bytes)]), "midr=v1")
}

#[test]
fn a_load_is_blamed_for_where_its_data_came_from() {
    const HIT: u16 = 0x6;
    const REFILL: u16 = 0x10e;
    const MISS: u16 = 0x30e;
    for (offsets, source, events, expected) in [
        (&[0][..], 0, HIT, &[][..]),
        (
            &[0],
            13,
            MISS,
            &["A load in the code at 0x400000 waits on another socket."],
        ),
        (
            &[0],
            14,
            MISS,
            &["A load in the code at 0x400000 waits on DRAM."],
        ),
        (
            &[0],
            1,
            MISS,
            &["A load in the code at 0x400000 misses the last-level cache."],
        ),
        (&[0], 1, REFILL, &[]),
        (&[0, 8], 0, HIT, &[]),
        (&[0, 8], 9, REFILL, &["False sharing"]),
        (&[0, 0], 9, REFILL, &["True sharing"]),
        (&[0, 0, 8], 9, REFILL, &["True and false sharing"]),
    ] {
        let report = accesses(offsets, source, events);
        let all = report["findings"].as_array().unwrap();
        assert_eq!(all.len(), expected.len(), "{offsets:?} {source}: {all:#?}");
        for words in expected {
            let worth = &found(&report, words).unwrap_or_else(|| panic!("{all:#?}"))["worth"];
            assert_eq!(worth["at_most_percent"], 96.2);
            assert_eq!(worth["of"], "latency");
            assert!(worth["reasoning"].as_str().unwrap().contains("not time"));
        }
    }
}

#[test]
fn untimed_walks_are_a_finding_from_a_quarter_of_the_loads() {
    // Loads that L3 served, as the kernel encodes them for PEBS.
    const AFTER_A_WALK: u64 = 0x106_5010_0842;
    const AFTER_A_HIT: u64 = 0x106_6810_0842;
    let holds = |walks: u64| {
        let fields = ADDR | DATA_SRC | WEIGHT_STRUCT;
        let loads = event("cpu/mem-loads/P", fields, |it| {
            (it.kind, it.config) = (kind::RAW, 0x1cd)
        });
        let mut capture = Capture::new(vec![loads]);
        for time in 0..200 {
            capture.add(Record::Sample(Sample {
                data_src: Some(if time < walks {
                    AFTER_A_WALK
                } else {
                    AFTER_A_HIT
                }),
                addr: Some(time << 12),
                weight: Some(90),
                ..sample(0, time, PID, 0x10)
            }));
        }
        found(&json(&capture.open(), ""), "misses the TLB").is_some()
    };
    assert_eq!([holds(50), holds(49)], [true, false]);
}
