//! Written files come back, whole or damaged.

use std::io::Cursor;

use perfdata::attr::{flag, sample};
use perfdata::*;
use proptest::prelude::*;

use crate::{Outcome, read, read_in_chunks};

const TRACE: [u8; 40] = [0x5a; 40];
const CHAIN: [[u8; 8]; 2] = [[0, 0, 0, 1, 1, 0, 0, 0], [0, 0, 0, 2, 2, 0, 0, 0]];

fn header(byte_order: ByteOrder, pipe: bool) -> Header {
    use sample::*;
    let attr = Attr {
        kind: 1,
        sample_period: 1000,
        sample_type: IDENTIFIER | IP | TID | TIME | CPU,
        flags: flag::SAMPLE_ID_ALL | flag::EXCLUDE_KERNEL | flag::BUILD_ID,
        ..Attr::default()
    };
    let sample_type = attr.sample_type | ADDR | ID | PERIOD | CALLCHAIN | WEIGHT | DATA_SRC | AUX;
    let rich = Event {
        name: "loads".into(),
        unit: Some("MiB".into()),
        scale: Some(0.5),
        cpus: Some(vec![2, 3]),
        ..Event::new(
            Attr {
                kind: 9,
                config3: 7,
                sample_type,
                ..attr
            },
            vec![21, 22],
        )
    };
    let id = BuildId::new(&[7; 16]).unwrap();
    Header {
        byte_order,
        pipe,
        events: vec![Event::new(attr, vec![11]), rich],
        features: Features {
            arch: Some("aarch64".into()),
            hostname: Some("bench".into()),
            cpus_available: Some(8),
            cpus_online: Some(4),
            memory_kib: Some(1 << 33),
            command_line: vec!["perf".into(), "record".into()],
            build_ids: vec![FileBuildId {
                path: "/bin/app".into(),
                id,
                kernel: false,
            }],
            pmu_mappings: vec![(9, "arm_spe_0".into())],
            socket_cpus: vec!["0-3".into()],
            core_cpus: vec!["0-1".into(), "2-3".into()],
            hybrid_topology: vec![("big".into(), "2-3".into())],
            pmu_caps: vec![("arm_spe_0".into(), "min_interval".into(), "256".into())],
            midrs: vec![(0, 0x410f_d0c1), (3, 0x411f_d401)],
            ..Features::default()
        },
        time_conv: Some(TimeConv {
            shift: 21,
            mult: 83_886_080,
            zero: 5,
            short: Some((9, 0xffff)),
        }),
        auxtrace_info: Some(AuxtraceInfo {
            kind: 4,
            words: vec![9, 1],
        }),
    }
}

fn records(order: ByteOrder) -> Vec<Record<'static>> {
    let (thread, parent) = (Thread { pid: 10, tid: 11 }, Thread { pid: 1, tid: 2 });
    let id = SampleId {
        event: 0,
        thread: Some(thread),
        time: Some(1 << 60),
        cpu: Some(3),
    };
    let second = SampleId { event: 1, ..id };
    let plain = Sample {
        id,
        cpumode: CpuMode::User,
        ip: Some(0x1234),
        period: 1000,
        ..Sample::default()
    };
    let auxtrace = Auxtrace {
        size: 40,
        offset: 64,
        reference: 1,
        index: 2,
        tid: None,
        cpu: Some(2),
    };
    let mmap = Mmap {
        id,
        thread,
        start: 4096,
        length: 8192,
        pgoff: 12,
        path: "/bin/app".into(),
        ..Mmap::default()
    };
    vec![
        Record::Comm(Comm {
            id: second,
            thread,
            name: "wörker".into(),
            exec: true,
        }),
        Record::Mmap(Mmap {
            build_id: BuildId::new(&[3; 20]),
            executable: true,
            ..mmap.clone()
        }),
        Record::Mmap(Mmap {
            cpumode: CpuMode::Kernel,
            ..mmap
        }),
        Record::Fork(Task {
            id,
            thread,
            parent,
            synthesized: false,
        }),
        Record::Sample(plain),
        Record::Sample(Sample {
            id: second,
            period: 7,
            addr: Some(99),
            weight: Some(300),
            data_src: Some(5),
            callchain: Words::new(&CHAIN, order),
            aux: &TRACE,
            ..plain
        }),
        Record::Switch(Switch {
            id,
            out: true,
            preempted: true,
            other: Some(parent),
        }),
        Record::Switch(Switch {
            id,
            ..Switch::default()
        }),
        Record::Aux(Aux {
            id,
            offset: 1,
            size: 2,
            flags: Aux::TRUNCATED,
        }),
        Record::Auxtrace(auxtrace),
        Record::AuxtraceData(auxtrace, &TRACE),
        Record::Lost(id, 4),
        Record::LostSamples(id, 5),
        Record::ItraceStart(id, thread),
        Record::Ksymbol(Ksymbol {
            id,
            address: 8,
            length: 9,
            kind: 1,
            unregister: true,
            name: "bpf".into(),
        }),
        Record::TextPoke(TextPoke {
            id,
            address: 8,
            old: vec![1].into(),
            new: vec![2, 3].into(),
        }),
        Record::ThreadMap(vec![(-1, String::new()), (4, "sh".into())]),
        Record::CpuMap(vec![-1, 5]),
        Record::StatConfig(StatConfig {
            aggregation: 1,
            interval_ms: 100,
            scale: true,
        }),
        Record::Stat(Stat {
            event: 1,
            cpu_index: 1,
            thread_index: 0,
            value: 3,
            enabled_ns: 5,
            running_ns: 4,
        }),
        Record::StatRound(StatRound {
            last: true,
            time_ns: 77,
        }),
        Record::Exit(Task {
            id,
            thread,
            parent,
            synthesized: false,
        }),
    ]
}

/// A file and what it should read as.
fn written(order: ByteOrder, pipe: bool) -> (Vec<u8>, Outcome) {
    let mut expected = Outcome {
        header: header(order, pipe),
        ..Outcome::default()
    };
    let start = if pipe { Writer::pipe } else { Writer::file };
    let mut writer = start(Cursor::new(Vec::new()), expected.header.clone()).unwrap();
    for record in records(order) {
        writer.record(&record).unwrap();
        expected.record(&Header::default(), record);
    }
    (writer.finish().unwrap().into_inner(), expected)
}

fn word(bytes: &[u8], at: usize) -> usize {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize
}

fn set_word(bytes: &mut [u8], at: usize, value: usize) {
    bytes[at..at + 8].copy_from_slice(&(value as u64).to_le_bytes());
}

fn data_section(file: &[u8]) -> std::ops::Range<usize> {
    word(file, 40)..word(file, 40) + word(file, 48)
}

fn record_bytes(kind: u32, body: &[u8]) -> Vec<u8> {
    [
        &kind.to_le_bytes()[..],
        &[0, 0],
        &(body.len() as u16 + 8).to_le_bytes(),
        body,
    ]
    .concat()
}

#[test]
fn every_record_comes_back_in_each_mode_and_byte_order() {
    for order in [ByteOrder::Little, ByteOrder::Big] {
        for pipe in [false, true] {
            let (bytes, expected) = written(order, pipe);
            assert!(sniff(&bytes));
            assert_eq!(read(&bytes).unwrap(), expected);
        }
    }
}

#[test]
fn a_cut_anywhere_is_reported_and_keeps_the_records_before_it() {
    let (bytes, whole) = written(ByteOrder::Little, false);
    let data = data_section(&bytes);
    for length in 0..bytes.len() {
        let Ok(cut) = read(&bytes[..length]) else {
            assert!(length < data.start);
            continue;
        };
        let kind = if length < data.end {
            DamageKind::CutOff
        } else {
            DamageKind::CutFeatures
        };
        assert_eq!(
            cut.damage,
            [Damage {
                offset: length as u64,
                kind
            }]
        );
        assert!(whole.records.starts_with(&cut.records));
        assert_eq!(cut.records == whole.records, length >= data.end);
    }
}

#[test]
fn a_killed_recorder_loses_only_its_features() {
    let (mut bytes, whole) = written(ByteOrder::Little, false);
    bytes.truncate(data_section(&bytes).end);
    set_word(&mut bytes, 48, 0);
    let killed = read(&bytes).unwrap();
    assert_eq!(killed.records, whole.records);
    assert!(matches!(
        killed.damage[..],
        [Damage {
            kind: DamageKind::Unfinished,
            ..
        }]
    ));
}

#[test]
fn a_file_without_records_is_not_damaged() {
    let header = Header {
        events: vec![Event::new(Attr::default(), vec![])],
        ..Header::default()
    };
    let file = Writer::file(Cursor::new(Vec::new()), header.clone())
        .unwrap()
        .finish()
        .unwrap();
    assert_eq!(
        read(file.get_ref()).unwrap(),
        Outcome {
            header,
            ..Outcome::default()
        }
    );
}

#[test]
fn reading_resumes_after_a_damaged_record() {
    let (mut bytes, mut whole) = written(ByteOrder::Little, false);
    let offset = bytes
        .windows(3)
        .position(|text| text == "wö".as_bytes())
        .unwrap()
        - 16;
    bytes[offset..offset + 8].fill(0xee);
    whole.records.remove(0);
    whole.damage.push(Damage {
        offset: offset as u64,
        kind: DamageKind::Corrupt(64),
    });
    assert_eq!(read(&bytes).unwrap(), whole);
}

#[test]
fn attrs_may_follow_the_data() {
    let (mut bytes, mut whole) = written(ByteOrder::Little, false);
    let (attrs, end) = (word(&bytes, 24)..word(&bytes, 40), bytes.len());
    bytes.extend_from_within(attrs.clone());
    bytes[attrs].fill(0);
    set_word(&mut bytes, 24, end);
    let mut moved = read(&bytes).unwrap();
    moved.records.sort();
    whole.records.sort();
    assert_eq!(moved, whole);
}

#[test]
fn data_files_of_a_directory_follow_the_header_file() {
    let (bytes, whole) = written(ByteOrder::Little, false);
    let (mut reader, mut outcome) = (Reader::new(), Outcome::default());
    for file in [&bytes[..], &bytes[data_section(&bytes)], &[]] {
        reader.push(file, &mut outcome).unwrap();
        reader.finish(&mut outcome).unwrap();
    }
    assert_eq!(outcome.records, [&whole.records[..]; 2].concat());
    assert_eq!(outcome.damage, []);
}

#[test]
fn tracing_data_is_skipped_and_split_records_are_joined() {
    let (mut bytes, mut whole) = written(ByteOrder::Little, true);
    bytes.extend(record_bytes(66, &[16, 0, 0, 0]));
    bytes.extend([0xee; 16]);
    let symbols = record_bytes(32769, b"\x07\0\0\0ff T f\0");
    symbols
        .chunks(5)
        .for_each(|piece| bytes.extend(record_bytes(32772, piece)));
    bytes.extend(record_bytes(32773, &[]));
    whole.header.features.kallsyms = Some("ff T f".into());
    assert_eq!(read(&bytes).unwrap(), whole);
}

fn compressed(piece: usize, second_type: bool) -> (Vec<u8>, Outcome) {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};
    let (file, _) = written(ByteOrder::Little, false);
    let mut bytes = Writer::pipe(Vec::new(), header(ByteOrder::Little, true))
        .unwrap()
        .finish()
        .unwrap();
    for piece in
        compress_to_vec(&file[data_section(&file)], CompressionLevel::Fastest).chunks(piece)
    {
        bytes.extend(match second_type {
            false => record_bytes(81, piece),
            true => record_bytes(
                83,
                &[&(piece.len() as u64).to_le_bytes(), piece, &[0; 3]].concat(),
            ),
        });
    }
    (bytes, written(ByteOrder::Little, true).1)
}

#[test]
fn compressed_records_that_inflate_without_end_are_refused_at_once() {
    let (mut bytes, expected) = compressed(100, false);
    // A frame of run-length blocks, each of which gives 128 KiB.
    bytes.extend(record_bytes(81, &[0x28, 0xb5, 0x2f, 0xfd, 0, 0x38]));
    bytes.extend(record_bytes(81, &[2, 0, 0x10, 0].repeat(64)).repeat(4000));
    let outcome = read(&bytes).unwrap();
    assert_eq!(outcome.records, expected.records);
    assert_eq!(outcome.damage.last().unwrap().kind, DamageKind::Inflation);
}

#[test]
fn a_second_file_at_the_end_is_reported() {
    let (bytes, whole) = written(ByteOrder::Little, false);
    let outcome = read(&bytes.repeat(2)).unwrap();
    let (offset, kind) = (bytes.len() as u64, DamageKind::Appended);
    assert_eq!(
        (outcome.records, &*outcome.damage),
        (whole.records, &[Damage { offset, kind }][..])
    );
}

#[test]
fn events_past_the_limit_are_reported_once() {
    let events = (1..=17_000).map(|id| Event::new(Attr::default(), vec![id]));
    let header = Header {
        events: events.collect(),
        ..Header::default()
    };
    let file = Writer::file(Cursor::new(Vec::new()), header).unwrap();
    let outcome = read(file.finish().unwrap().get_ref()).unwrap();
    let kinds: Vec<_> = outcome.damage.iter().map(|damage| damage.kind).collect();
    assert_eq!(
        (outcome.header.events.len(), &*kinds),
        (16_384, &[DamageKind::TooManyEvents][..])
    );
}

proptest! {
    #[test]
    fn compressed_records_may_be_cut_anywhere(piece in 1..600usize, second_type: bool) {
        let (bytes, expected) = compressed(piece, second_type);
        prop_assert_eq!(read(&bytes).unwrap(), expected);
    }

    #[test]
    fn chunks_do_not_matter_even_in_a_damaged_file(
        variant in 0..4,
        sizes in prop::collection::vec(1..200usize, 1..6),
        faults in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..12),
    ) {
        let (mut bytes, _) = match variant {
            0 => compressed(100, true),
            1 => written(ByteOrder::Big, false),
            _ => written(ByteOrder::Little, variant == 2),
        };
        for (index, byte) in faults {
            *index.get_mut(&mut bytes) = byte;
        }
        prop_assert_eq!(read_in_chunks(&bytes, &sizes), read(&bytes));
    }
}

#[test]
fn ticks_convert_with_a_short_counter_and_a_negative_zero() {
    let conv = TimeConv {
        shift: 4,
        mult: 640,
        zero: 100u64.wrapping_neg(),
        short: Some((0x1_fff0, 0xffff)),
    };
    assert_eq!(conv.to_ns(0x0003), 0x2_0003 * 40 - 100);
}
