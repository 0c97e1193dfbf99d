//! Captures of a whole system: the kernel's code, events, losses and fragments in samples. One real, the rest synthetic.

use std::io::Cursor;

use perfdata::attr::{flag, sample};
use perfdata::*;

use super::*;
use crate::support::{column, diagnostics, json, rows};

const TEXT: u64 = 0xffff_ffff_8100_0000;

/// `schedule: nopl 0(%rax,%rax); jmp *%rax` and `probe: ret`. A patch makes the NOP a call of `probe`.
const CODE: &[u8] = b"\x0f\x1f\x44\x00\x00\xff\xe0\xcc\xc3";
const CALL_PROBE: &[u8] = b"\xe8\x03\x00\x00\x00";
const KALLSYMS: &[u8] = b"ffffffff81000000 T _text\nffffffff81000000 T schedule\nffffffff81000008 T probe\nffffffff81000010 T _etext\n";

/// An ELF core file with one segment.
fn kcore() -> Vec<u8> {
    let words = |words: &[u64]| {
        words
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect::<Vec<_>>()
    };
    let header = words(&[
        0x0001_0102_464c_457f,
        0,
        0x1_003e_0004,
        0,
        64,
        0,
        0x0038_0040_0000_0000,
        1,
    ]);
    let size = CODE.len() as u64;
    [
        header,
        words(&[0x7_0000_0001, 120, TEXT, 0, size, size, 1]),
        CODE.to_vec(),
    ]
    .concat()
}

fn psb(tsc: u64) -> Vec<u8> {
    [
        &b"\x02\x82".repeat(8)[..],
        &(tsc << 8 | 0x19).to_le_bytes(),
        b"\x99\x01\x02\x23",
    ]
    .concat()
}

/// One run of `schedule`, with these packets in it.
fn turn(tsc: u64, packets: &[u8]) -> Vec<u8> {
    [
        &psb(tsc)[..],
        b"\xd1",
        &TEXT.to_le_bytes(),
        packets,
        b"\x01",
    ]
    .concat()
}

fn id(time: u64) -> SampleId {
    SampleId {
        event: 0,
        thread: Some(Thread { pid: 7, tid: 7 }),
        time: Some(time),
        cpu: Some(0),
    }
}

fn capture(records: &[Record], trace: &[u8]) -> Vec<u8> {
    capture_on(1, 7, "", records, trace)
}

/// Each CPU has the same trace of this thread. A tick is a nanosecond.
fn capture_on(cpus: u32, tid: u32, filter: &str, records: &[Record], trace: &[u8]) -> Vec<u8> {
    let sample_type = sample::IP | sample::TID | sample::TIME | sample::CPU | sample::AUX;
    let attr = Attr {
        kind: 8,
        sample_type,
        flags: flag::SAMPLE_ID_ALL,
        ..Attr::default()
    };
    let mut words = vec![8, 0, 1, 0, 1];
    words.resize(16, 0);
    words.push(filter.len() as u64);
    let word = |bytes: &[u8]| {
        bytes
            .iter()
            .rfold(0, |word, &byte| word << 8 | u64::from(byte))
    };
    words.extend(filter.as_bytes().chunks(8).map(word));
    let header = Header {
        events: vec![Event::new(attr, vec![1])],
        auxtrace_info: Some(AuxtraceInfo {
            kind: AuxtraceInfo::INTEL_PT,
            words,
        }),
        ..Header::default()
    };
    let mut writer = Writer::file(Cursor::new(Vec::new()), header).unwrap();
    let kernel = Mmap {
        id: id(0),
        cpumode: CpuMode::Kernel,
        thread: Thread {
            pid: u32::MAX,
            tid: 0,
        },
        start: TEXT,
        length: 4096,
        pgoff: TEXT,
        executable: true,
        path: "[kernel.kallsyms]_text".into(),
        ..Mmap::default()
    };
    writer.record(&Record::Mmap(kernel)).unwrap();
    for cpu in (0..cpus).map(Some) {
        let start = Record::ItraceStart(SampleId { cpu, ..id(1) }, Thread { pid: tid, tid });
        writer.record(&start).unwrap();
    }
    for record in records {
        writer.record(record).unwrap();
    }
    for index in 0..cpus {
        let stretch = Auxtrace {
            cpu: Some(index),
            index,
            ..Auxtrace::default()
        };
        writer.auxtrace(stretch, &[trace]).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn open_folder(data: &[u8]) -> Session {
    support::open(&[
        ("perf.data/data", data),
        ("perf.data/kcore_dir/kallsyms", KALLSYMS),
        ("perf.data/kcore_dir/kcore", &kcore()),
    ])
}

/// Two CPUs whose idle tasks run `schedule` at the same time.
pub fn idle_cpus() -> Session {
    let trace = [turn(1000, b""), turn(2000, b""), psb(3000)].concat();
    open_folder(&capture_on(2, 0, "", &[], &trace))
}

/// Process 7 is `sh`, `cc` and `sh` again. Then it ends, and its pid goes to another `sh`.
#[test]
fn code_has_the_thread_name_and_process_of_its_moment() {
    let [init, thread] = [1, 7].map(|tid| Thread { pid: tid, tid });
    let name = |time, thread, name: &'static str| {
        Record::Comm(Comm {
            id: id(time),
            thread,
            name: name.into(),
            exec: false,
        })
    };
    let task = |time| Task {
        id: id(time),
        thread,
        parent: init,
        synthesized: false,
    };
    let records = [
        name(0, init, "sh"),
        Record::Fork(task(1)),
        name(1500, thread, "cc"),
        name(2500, thread, "sh"),
        Record::Exit(task(3500)),
        Record::Fork(task(3600)),
    ];
    // A turn runs two instructions.
    let turns = [1000, 2000, 2100, 2200, 3000, 4000, 4100, 4200, 4300].map(|it| turn(it, b""));
    let session = open_folder(&capture(&records, &[turns.concat(), psb(5000)].concat()));
    let by_thread = "tab=hot&by=thread&columns=instructions";
    assert_eq!(
        support::texts(
            &session,
            by_thread,
            "hot",
            ["Thread", "Process", "Instructions"]
        ),
        [
            ["sh (7)", "pid 7.2", "8"],
            ["cc (7)", "pid 7", "6"],
            ["sh (7)", "pid 7", "4"],
        ]
    );
    let instructions = |fragment: &str| json(&session, fragment)["pt"]["instructions"].clone();
    let table = rows(&session, by_thread, "hot", 0, 9);
    let links = table
        .rows
        .iter()
        .map(|it| support::follow(by_thread, &it.link));
    assert_eq!(Vec::from_iter(links.map(|it| instructions(&it))), [8, 6, 4]);
    let filters = ["thread=7", "process=7", "process=7.1", "process=7.2"];
    assert_eq!(filters.map(instructions), [18, 18, 10, 8]);
}

#[test]
fn the_kernel_is_followed_through_its_patches() {
    let poke = TextPoke {
        id: id(1500),
        address: TEXT,
        old: CODE[..5].into(),
        new: CALL_PROBE.into(),
    };
    let data = capture(
        &[Record::TextPoke(poke)],
        &[turn(1000, b""), turn(2000, b"\x06")].concat(),
    );
    let locations: Vec<_> = listed(&open_folder(&data), "")
        .into_iter()
        .map(|row| row.location)
        .collect();
    assert_eq!(
        locations,
        [
            "schedule",
            "schedule+0x5",
            "schedule",
            "probe",
            "schedule+0x5"
        ]
    );

    // Names alone still name the targets.
    let session = support::open(&[("perf.data", &data), ("kallsyms", KALLSYMS)]);
    assert_eq!(json(&session, "")["pt"]["needs"][0]["name"], "the kernel");
    let targets = rows(&session, "tab=hot", "pt-targets", 0, 9);
    assert_eq!(
        (
            column(&targets, "Target")[0].text(),
            column(&targets, "Reached")[0].text()
        ),
        ("schedule".into(), "2".into())
    );
}

/// SKL014: the TIP.PGD of the call has no target.
#[test]
fn a_direct_call_out_of_a_filter_ends_the_flow() {
    let poke = Record::TextPoke(TextPoke {
        id: id(500),
        address: TEXT,
        old: CODE[..5].into(),
        new: CALL_PROBE.into(),
    });
    for (filter, instructions) in [
        ("", 2),
        ("filter 0xffffffff81000000/0x8", 1),
        (
            "filter 0xffffffff81000000/0x8,filter 0xffffffff81000008/0x1",
            2,
        ),
        ("stop 0xffffffff81000008/0x1", 1),
        ("filter 0x0/0x8@/bin/other", 2),
    ] {
        let data = capture_on(1, 7, filter, std::slice::from_ref(&poke), &turn(1000, b""));
        assert_eq!(
            json(&open_folder(&data), "")["pt"]["instructions"],
            instructions,
            "{filter}"
        );
    }
}

#[test]
fn events_are_listed_and_marked() {
    let session = open_folder(&capture(
        &[],
        &turn(1000, b"\x02\x12\x2a\0\0\0\x02\x22\0\x50\x02\x03\x1c\0"),
    ));
    assert_eq!(crate::support::page(&session, "tab=events").panels.len(), 1);
    let events = rows(&session, "tab=events", "pt-events", 0, 9);
    let payloads: Vec<_> = column(&events, "Payload")
        .iter()
        .map(|cell| cell.text())
        .collect();
    assert_eq!(
        payloads,
        ["0x2a (42)", "entering C6.0", "ratio 28, about 2800 MHz"]
    );
    assert_eq!(
        support::timeline(&session, "", 50).tracks[0].marks[0].tip,
        "PTW: 0x2a (42)"
    );
}

#[test]
fn a_full_buffer_is_a_gap() {
    let first = turn(1000, b"");
    let full = Aux {
        id: id(1200),
        offset: 0,
        size: first.len() as u64,
        flags: Aux::TRUNCATED,
    };
    let session = open_folder(&capture(
        &[Record::Aux(full)],
        &[first, b"\x06".to_vec(), turn(2000, b"")].concat(),
    ));
    let report = json(&session, "");
    assert_eq!(
        (
            &report["pt"]["instructions"],
            &report["pt"]["gaps"]["mismatches"]
        ),
        (&4.into(), &0.into())
    );
    assert!(!diagnostics(&report, "data-loss").is_empty());
    assert!(
        support::timeline(&session, "", 50).tracks[0]
            .bands
            .iter()
            .any(|band| band.lost && band.span.len() >= 1000)
    );
}

#[test]
fn fragments_in_samples_are_decoded() {
    let fragments = [1000, 2000].map(|tsc| [&b"\x82\x06"[..], &turn(tsc, b"")].concat());
    let sample = |aux| {
        Record::Sample(Sample {
            id: id(2500),
            ip: Some(TEXT),
            aux,
            ..Sample::default()
        })
    };
    let report = json(
        &open_folder(&capture(
            &[sample(&fragments[0]), sample(&fragments[1])],
            b"",
        )),
        "",
    );
    assert_eq!(
        (&report["pt"]["instructions"], &report["samples"]["records"]),
        (&4.into(), &2.into())
    );
    assert_eq!(diagnostics(&report, "data-loss"), [""; 0]);
}

#[test]
fn a_raw_stream_that_is_cut_or_none_says_so() {
    let trace = turn(1000, b"");
    let report = json(&support::open(&[("cut.pt", &trace[..trace.len() - 3])]), "");
    assert!(diagnostics(&report, "data-loss")[0].contains("cut off"));
    let mut session = Session::default();
    session.begin(report::Role::Main);
    session.force_format("pt-raw");
    session.open("noise", None);
    session.push(&trace[1..]);
    assert!(session.finish().refusals[0].contains("no PSB"));
}

/// perf gives a FUP the time of the packet that completes it: its TIP, or the end of its PSB+. We list each packet at its own.
#[test]
#[ignore = "needs ../shared"]
fn a_real_traces_timed_addresses_are_those_of_perf() {
    let folder = support::corpus().join("pt");
    let session = support::open(&[(
        "perf.data",
        &std::fs::read(folder.join("skylake.perf.data")).unwrap(),
    )]);
    let mut ours = Vec::new();
    // CPU 3 ran first.
    for stream in [1, 0] {
        let table = rows(
            &session,
            &format!("tab=records&stream={stream}"),
            "pt-packets",
            0,
            u32::MAX,
        );
        let [times, names, payloads] =
            ["Time", "Packet", "Payload"].map(|title| column(&table, title));
        let names: Vec<String> = names.iter().map(|cell| cell.text()).collect();
        for row in
            (0..names.len()).filter(|&row| names[row] == "FUP" || names[row].starts_with("TIP"))
        {
            let completed = (row..names.len())
                .find(|&row| names[row] == "PSBEND" || names[row].starts_with("TIP"))
                .unwrap();
            let payload = payloads[row].text();
            let address = payload
                .strip_prefix("0x")
                .and_then(|rest| rest.split(',').next());
            ours.extend(address.map(|address| {
                (
                    address.to_owned(),
                    [row, completed].map(|row| times[row].value().unwrap() as u64),
                )
            }));
        }
    }
    let origin = json(&session, "")["pt"]["streams"][1]["first_ns"]
        .as_u64()
        .unwrap()
        - ours[0].1[1];
    let theirs = std::fs::read_to_string(folder.join("skylake.timed-addresses.tsv")).unwrap();
    assert_eq!(theirs.lines().count(), ours.len());
    let mut later = 0;
    for (line, (address, [own, completed])) in theirs.lines().zip(ours) {
        let reads = |time: u64| line == format!("{}\t{address}", origin + time);
        assert!(
            reads(own) || reads(completed),
            "{line}: {address} at {}",
            origin + own
        );
        later += u32::from(!reads(own));
    }
    assert_eq!(later, 16);
    flow::ask_everything(&session);
}
