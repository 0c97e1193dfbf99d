//! Encodings, synchronisation and time.

use pt::FupRole;
use pt::Packet::*;

use super::*;

/// The packets after an empty PSB+.
fn packets(text: &str) -> Vec<Packet> {
    let stream = Stream::of(&bytes(&format!("PSB PSBEND {text}"))).unwrap();
    read(&stream, Settings::default())
        .into_iter()
        .skip(2)
        .map(|(packet, _)| packet)
        .collect()
}

#[test]
#[rustfmt::skip]
fn every_packet_is_read() {
    for (text, packet) in [
        ("ee", Tnt { bits: 0b110111, count: 6 }),
        ("02 a3 05 00 00 00 00 80", Tnt { bits: 5, count: 47 }),
        ("19 01 02 03 04 05 06 07", Tsc(0x07_0605_0403_0201)),
        ("02 73 35 3f 00 21 01", Tma { ctc: 0x3f35, fast_counter: 0x121 }),
        ("59 e7", Mtc(0xe7)),
        ("fb", Cyc(31)),
        ("0f 03 02", Cyc(1 | 1 << 5 | 1 << 12)),
        ("02 03 0c 00", Cbr(12)),
        ("02 43 01 01 00 00 00 00", Pip { cr3: 0x1000, guest: true }),
        ("02 c8 01 02 00 00 00", Vmcs(0x20_1000)),
        ("99 00", ModeExec(16)),
        ("99 05", ModeExec(64)),
        ("99 02", ModeExec(32)),
        ("99 21", ModeTsx { inside: true, aborted: false }),
        ("02 f3", Ovf),
        ("02 83", TraceStop),
        ("02 c3 88 01 00 00 00 00 00 00 80", Mnt(1 << 63 | 1)),
        ("02 12 78 56 34 12", Ptw { value: 0x1234_5678, fup: false }),
        ("02 b2 01 00 00 00 00 00 00 80", Ptw { value: 1 << 63 | 1, fup: true }),
        ("02 e2", ExStop { fup: true }),
        ("02 c2 20 00 00 00 01 00 00 00", Mwait { hints: 0x20, extensions: 1 }),
        ("02 22 80 51", Pwre { state: 5, sub_state: 1, hardware: true }),
        ("02 22 08 51", Pwre { state: 5, sub_state: 1, hardware: true }),
        ("02 a2 05 01 00 00 00", Pwrx { last: 0, deepest: 5, wake: 1 }),
        ("02 63 84", Bbp { kind: 4, item_bytes: 4 }),
        ("02 b3", Bep { fup: true }),
        ("02 13 81 0e", Cfe { kind: 1, vector: 14, fup: true }),
        ("02 53 00 00 10 00 00 00 00 00 00", Evd { kind: 0, value: 0x1000 }),
        ("d9 00 03", Trig { triggers: 3, fup: false }),
        ("d9 c0 01 07 00", Trig { triggers: 1, fup: true }),
    ] {
        // The MTC shows that the length was right.
        assert_eq!(packets(&format!("{text} 59 01")), [packet, Mtc(1)], "{text}");
    }
}

#[test]
fn addresses_are_expanded_from_the_last_until_a_psb() {
    let text = "6d 00 10 00 81 ff ff  2d 34 12  01  51 78 56 34 12  8d 01 00 00 00 00 7f  PSB PSBEND 2d 34 12";
    let addresses: Vec<u64> = packets(text)
        .into_iter()
        .filter_map(Packet::address)
        .collect();
    assert_eq!(
        addresses,
        [
            0xffff_ffff_8100_1000,
            0xffff_ffff_8100_1234,
            0xffff_ffff_1234_5678,
            0xffff_7f00_0000_0001,
            0x1234
        ]
    );
}

#[test]
fn a_pebs_item_is_no_tnt() {
    let found = packets("02 63 84  59 01  0c 01 00 00 00  02 33  0c");
    assert_eq!(
        (found[2], found[4]),
        (Bip { id: 1, value: 1 }, Tnt { bits: 2, count: 2 })
    );
}

#[test]
fn damage_is_skipped_to_the_end_of_the_next_psbs_pattern() {
    assert_eq!(
        packets("ad 06 06 02 82 PSB PSBEND 06"),
        [Invalid, Psb, PsbEnd, Tnt { bits: 1, count: 1 }]
    );
    assert!(pt::sniff(&bytes("ff 82 PSB TSC:1 PSBEND")) && !pt::sniff(&bytes("PSB 06 PSBEND")));
}

#[test]
fn errata_bdm70_and_skd007() {
    assert_eq!(
        packets("PSB 99 01 FUP:10 PSBEND PGE:20")[2],
        Fup(Some(0x10), FupRole::Stale)
    );
    assert_eq!(
        packets("PSB 99 01 FUP:10 PSBEND 06 PGE:20")[2],
        Fup(Some(0x10), FupRole::Status)
    );
    assert_eq!(
        packets("0f OVF FUP:10")[1..],
        [Ovf, Fup(Some(0x10), FupRole::Status)]
    );
}

fn ticks(text: &str, settings: Settings) -> Vec<u64> {
    let stream = Stream::of(&bytes(&format!("PSB TSC:100000 {text}"))).unwrap();
    let mut ticks: Vec<u64> = read(&stream, settings)
        .into_iter()
        .map(|(_, ticks)| ticks - 100_000)
        .collect();
    ticks.dedup();
    ticks
}

#[test]
fn time_follows_tma_mtc_and_cyc() {
    let skylake = Settings {
        mtc_period: Some(3),
        tsc_art_ratio: (308, 2),
        max_nonturbo_ratio: 37,
    };
    // Five crystal ticks and ten fast ones into period 0xfe; then 120 cycles at ratio 12, and two periods at once.
    let text = "02 73 f5 07 00 0a 00  02 03 0c 00 PSBEND  59 ff  c7 06  59 01";
    let first = 3 * 154 - 10;
    let found = ticks(text, skylake);
    assert_eq!((found[1], found[3]), (first, first + 2 * 1232));
    assert!(found[2].abs_diff(first + 120 * 37 / 12) <= 1);
    assert_eq!(
        ticks(
            text,
            Settings {
                mtc_period: Some(3),
                ..Settings::default()
            }
        ),
        [0]
    );

    // With a period of 9, the TMA lacks the top bit of the MTC.
    let slow = Settings {
        mtc_period: Some(9),
        tsc_art_ratio: (3, 2),
        ..skylake
    };
    assert_eq!(
        ticks("02 73 00 fe 00 00 00 PSBEND 59 80 59 81", slow),
        [0, 768, 1536]
    );
    assert_eq!(
        ticks("PSBEND TSC:100500 TSC:100400 TSC:100600", skylake),
        [0, 500, 600]
    );
}

#[test]
fn settings_come_from_old_and_new_files() {
    let words = [
        8,
        31,
        581_029_126,
        0,
        1,
        0x400,
        0x800,
        3,
        0,
        1,
        0x200,
        0x3c000,
        308,
        2,
        2,
        36,
    ];
    let settings = |count| Settings::from_auxtrace_info(&words[..count], Some(0x300_e601));
    assert_eq!(
        settings(16),
        Settings {
            mtc_period: Some(3),
            tsc_art_ratio: (308, 2),
            max_nonturbo_ratio: 36
        }
    );
    assert_eq!(
        settings(10),
        Settings {
            max_nonturbo_ratio: 37,
            ..Settings::default()
        }
    );
}
