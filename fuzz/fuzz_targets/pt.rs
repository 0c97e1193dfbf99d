//! Intel PT: joining, packets, time and flow. The input is also the code, mapped at every multiple of its size.
//! The pass that caches runs of TNT bits must count what the pass that visits every block counts.
#![no_main]

use pt::*;

struct Mirror<'a>(&'a [u8]);

impl Machine for Mirror<'_> {
    fn time(&self, ticks: u64) -> u64 {
        ticks.min(1 << 56)
    }

    fn timer(&self) -> Box<Timer> {
        Box::new(|all| all.iter_mut().for_each(|it| *it = (*it).min(1 << 56)))
    }

    fn turn(&mut self, stream: usize, time: u64, _on: bool) -> Turn {
        let thread = ((time >> 12) as u32).wrapping_add(stream as u32) % 3;
        Turn {
            thread,
            context: thread,
            process: 0,
            until: (time | 0xfff).saturating_add(1),
        }
    }

    fn locate(&mut self, _process: u32, address: u64, _time: u64) -> Place {
        Place {
            image: 0,
            bias: address & !0x1ff,
            valid: 0..=u64::MAX,
        }
    }

    fn code(&mut self, _image: u32, address: u64) -> Option<&[u8]> {
        self.0
            .get(usize::try_from(address).ok()?..)
            .filter(|code| !code.is_empty())
    }

    fn function(&mut self, _image: u32, address: u64) -> Function {
        let role = match address % 32 {
            0 => [Role::Entry, Role::Part, Role::Start, Role::Unnamed][address as usize / 32 % 4],
            _ => Role::Inside,
        };
        Function {
            id: Gap::COUNT + (address / 32 % 64) as u32,
            role,
            end: (address | 31).saturating_add(1),
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    sniff(data);
    let mut joiner = Joiner::default();
    for (number, piece) in data.chunks(data.len() / 2 + 1).enumerate() {
        joiner
            .begin(number as u64 * 1000, 0, data.len() % 2 == 0)
            .unwrap();
        fuzz::pieces(piece).for_each(|bytes| joiner.push(bytes).unwrap());
    }
    let streams = &[
        Stream::of(data).unwrap(),
        joiner.finish(&[100, 1100]).unwrap(),
    ];
    let settings = Settings {
        mtc_period: Some(data.len() as u8 % 16),
        tsc_art_ratio: (308, 2),
        max_nonturbo_ratio: 37,
    };
    for stream in streams {
        let mut survey = Survey::new(stream, settings);
        assert!(survey.advance(stream, u64::MAX));
        assert_eq!(
            survey
                .list(stream, Listing::Events, 0)
                .map(|entry| entry.packet.payload())
                .count() as u64,
            survey.total().events
        );
        survey.intervals(stream, survey.ticks(), 1000, |ticks| ticks, |_, _| {});
    }
    let pace = match streams.iter().all(|stream| stream.first_tsc().is_some()) {
        true => Pace::Clock,
        false => [Pace::Bytes, Pace::Instructions][data.len() / 2 % 2],
    };
    let (code, machine) = (
        &mut Code::default(),
        &mut Mirror(&data[..data.len().min(400)]),
    );
    let trace = &mut Trace {
        streams,
        code,
        machine,
    };
    let run = |mut pass: Pass, trace: &mut Trace| {
        assert!(pass.advance(trace, u64::MAX));
        pass
    };
    let (index, whole) = run(Pass::whole(streams, settings, pace), trace).finish_whole(trace);
    let window = Window {
        time: 0..u64::MAX,
        contexts: None,
        split: None,
        blocks: true,
    };
    let visited = run(Pass::profile(&index, window), trace).finish_profile(&index);
    let ran = |profile: &Profile| {
        let blocks = trace.code.blocks().iter().zip(&profile.counts);
        let mut ran: Vec<_> = blocks
            .filter(|(_, count)| **count > 0)
            .map(|(block, count)| (block.start, block.bytes, block.width, *count))
            .collect();
        ran.sort_unstable();
        ran
    };
    assert_eq!(ran(&whole), ran(&visited));
    function_totals(&whole.tree());
    let half = index.end / 2..index.end;
    run(Pass::chart(&index, half.clone(), 0, 64), trace).finish_chart(&index);
    run(Pass::calls(&index, half, None, None), trace).finish_calls(&index);
});
