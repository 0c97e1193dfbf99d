//! What a stream says without the code. One scan leaves running totals every few kilobytes; the rest is read again.

use std::ops::Range;

use crate::reader::Common;
use crate::{FupRole, Packet, Reader, Settings, Stream};

/// Bytes between two marks.
const STRIDE: u64 = 4096;

/// Running totals, or the difference of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Packets other than PAD.
    pub packets: u64,
    /// Those that [`Listing::Events`] shows.
    pub events: u64,
    /// TNT bits and TIPs.
    pub branches: u64,
    /// Overflows, invalid bytes and lost trace.
    pub losses: u64,
    /// Ticks during which tracing was on.
    pub on_ticks: u64,
    /// Ticks during which the recording has no data.
    pub lost_ticks: u64,
    /// The core:bus ratio in force at the end, or 0.
    pub cbr: u8,
}

impl Tally {
    fn since(self, earlier: Self) -> Self {
        Self {
            packets: self.packets - earlier.packets,
            events: self.events - earlier.events,
            branches: self.branches - earlier.branches,
            losses: self.losses - earlier.losses,
            on_ticks: self.on_ticks - earlier.on_ticks,
            lost_ticks: self.lost_ticks - earlier.lost_ticks,
            cbr: self.cbr,
        }
    }
}

/// Which packets to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// All but PAD.
    Packets,
    /// Changes of frequency, power events, PTWRITE values, aborts, Event Trace, triggers and losses.
    Events,
}

impl Listing {
    /// How many of its packets a tally holds.
    pub fn count(self, tally: &Tally) -> u64 {
        match self {
            Self::Packets => tally.packets,
            Self::Events => tally.events,
        }
    }
}

/// A packet in a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Where it starts in the stream.
    pub offset: u64,
    /// The ticks once it is read.
    pub ticks: u64,
    /// The packet.
    pub packet: Packet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Off,
    On,
    Lost,
}

#[derive(Clone, Debug)]
struct Scanner {
    reader: Reader,
    /// Its ticks are counted up to `since`.
    tally: Tally,
    phase: Phase,
    since: u64,
}

impl Scanner {
    fn tally(&self) -> Tally {
        let (mut tally, ticks) = (self.tally, self.reader.ticks() - self.since);
        match self.phase {
            Phase::On => tally.on_ticks += ticks,
            Phase::Lost => tally.lost_ticks += ticks,
            Phase::Off => {}
        }
        tally
    }

    fn enter(&mut self, phase: Phase) {
        (self.tally, self.phase, self.since) = (self.tally(), phase, self.reader.ticks());
    }

    #[inline(always)]
    fn next(&mut self, stream: &Stream) -> Option<Packet> {
        let packet = self.reader.next(stream)?;
        self.count(packet);
        Some(packet)
    }

    #[inline(always)]
    fn count(&mut self, packet: Packet) {
        self.tally.packets += 1;
        match packet {
            Packet::Pad => self.tally.packets -= 1,
            Packet::Tnt { count, .. } => self.tally.branches += u64::from(count),
            Packet::Tip(_) if self.phase == Phase::On => self.tally.branches += 1,
            Packet::Cyc(_) | Packet::Mtc(_) => {}
            _ => self.note(packet),
        }
    }

    fn note(&mut self, packet: Packet) {
        use Packet::*;
        match packet {
            Tip(_) => {
                self.tally.branches += 1;
                self.enter(Phase::On);
            }
            TipPge(_) | Fup(_, FupRole::Status) => self.enter(Phase::On),
            TipPgd(_) => self.enter(Phase::Off),
            PsbEnd if self.phase == Phase::Lost => self.enter(Phase::Off),
            Ovf | Invalid | Lost => {
                self.tally.losses += 1;
                self.tally.events += 1;
                self.enter(Phase::Lost);
            }
            Cbr(ratio) if ratio != self.tally.cbr => {
                (self.tally.cbr, self.tally.events) = (ratio, self.tally.events + 1)
            }
            Ptw { .. }
            | ExStop { .. }
            | Mwait { .. }
            | Pwre { .. }
            | Pwrx { .. }
            | Cfe { .. }
            | Evd { .. }
            | Trig { .. }
            | TraceStop
            | ModeTsx { aborted: true, .. } => self.tally.events += 1,
            _ => {}
        }
    }
}

/// The packets of a stream, counted from its first PSB.
#[derive(Debug)]
pub struct Survey {
    /// How many there are of each [`Packet::kind`].
    pub counts: [u64; Packet::NAMES.len()],
    /// Conditional branches and compressed returns.
    pub tnt_bits: u64,
    /// The offset of the first bytes that are no packet.
    pub first_invalid: Option<u64>,
    /// TSC packets that lie well before the time that had been reached.
    pub steps_back: u64,
    /// The last is the position reached.
    marks: Vec<Scanner>,
    done: bool,
}

impl Survey {
    /// A survey that has read nothing yet.
    pub fn new(stream: &Stream, settings: Settings) -> Self {
        let reader = Reader::new(stream, settings);
        let start = Scanner {
            since: reader.ticks(),
            reader,
            tally: Tally::default(),
            phase: Phase::Off,
        };
        Self {
            counts: [0; _],
            tnt_bits: 0,
            first_invalid: None,
            steps_back: 0,
            marks: vec![start],
            done: false,
        }
    }

    fn last(&self) -> &Scanner {
        &self.marks[self.marks.len() - 1]
    }

    /// Reads about `bytes` more, and says whether that was the end.
    pub fn advance(&mut self, stream: &Stream, bytes: u64) -> bool {
        let mut scanner = self.last().clone();
        let goal = scanner.reader.offset().saturating_add(bytes);
        while !self.done && scanner.reader.offset() < goal {
            let mark = scanner.reader.offset() + STRIDE;
            while scanner.reader.offset() < mark {
                let row = scanner.reader.skim(stream, mark - scanner.reader.offset());
                self.counts[Packet::Pad.kind()] += row.pads();
                self.counts[Packet::Tnt { bits: 0, count: 0 }.kind()] += row.tnts();
                self.counts[Packet::Cyc(0).kind()] += row.cycs();
                scanner.tally.packets += row.tnts() + row.cycs();
                scanner.tally.branches += row.outcomes();
                if let Some(common) = scanner.reader.common(scanner.reader.segment(stream)) {
                    let mut count = |packet: Packet| {
                        scanner.count(packet);
                        self.counts[packet.kind()] += 1;
                    };
                    match common {
                        Common::Pad => count(Packet::Pad),
                        Common::Tnt(bits, len) => count(Packet::Tnt { bits, count: len }),
                        Common::Cyc => count(Packet::Cyc(0)),
                        Common::Tip(target) => count(Packet::Tip(Some(target))),
                    }
                    continue;
                }
                let offset = scanner.reader.offset();
                let Some(packet) = scanner.next(stream) else {
                    self.done = true;
                    break;
                };
                self.counts[packet.kind()] += 1;
                match packet {
                    Packet::Tsc(tsc) => {
                        self.steps_back += u64::from(
                            (scanner.reader.ticks() << 8 >> 8).saturating_sub(tsc) > 1 << 16,
                        )
                    }
                    Packet::Invalid => _ = self.first_invalid.get_or_insert(offset),
                    _ => {}
                }
            }
            self.marks.push(scanner.clone());
        }
        self.tnt_bits = scanner.tally.branches - self.count(Packet::Tip(None));
        self.done
    }

    /// How far it has read.
    pub fn offset(&self) -> u64 {
        self.last().reader.offset()
    }

    /// How many packets are of the same kind as this one.
    pub fn count(&self, like: Packet) -> u64 {
        self.counts[like.kind()]
    }

    /// The bytes before the first PSB, which cannot be decoded.
    pub fn skipped(&self) -> u64 {
        self.marks[0].reader.offset()
    }

    /// Whether the stream ends inside a packet.
    pub fn is_cut_off(&self) -> bool {
        self.last().reader.cut_off
    }

    /// The ticks at the start and at the last timing packet.
    pub fn ticks(&self) -> Range<u64> {
        self.marks[0].reader.ticks()..self.last().reader.ticks()
    }

    /// The totals of the whole stream.
    pub fn total(&self) -> Tally {
        self.last().tally()
    }

    /// The index of the last mark for which `before` holds, else of the first.
    fn mark(&self, before: impl Fn(&Scanner) -> bool) -> usize {
        self.marks.partition_point(before).saturating_sub(1)
    }

    /// The totals of the packets before the first whose ticks fail `before`.
    pub fn tally_before(&self, stream: &Stream, before: impl Fn(u64) -> bool) -> Tally {
        let mut scanner = self.marks[self.mark(|mark| before(mark.reader.ticks()))].clone();
        loop {
            let tally = scanner.tally();
            if scanner.next(stream).is_none() || !before(scanner.reader.ticks()) {
                return tally;
            }
        }
    }

    /// The packets of a listing, from number `first` on.
    pub fn list(
        &self,
        stream: &Stream,
        listing: Listing,
        first: u64,
    ) -> impl Iterator<Item = Entry> {
        let mut scanner = self.marks[0].clone();
        (first..listing.count(&self.total())).map_while(move |number| {
            let mark = &self.marks[self.mark(|mark| listing.count(&mark.tally) <= number)];
            if mark.reader.offset() > scanner.reader.offset() {
                scanner = mark.clone();
            }
            loop {
                let (offset, packet) = (scanner.reader.offset(), scanner.next(stream)?);
                if listing.count(&scanner.tally) > number {
                    return Some(Entry {
                        offset,
                        ticks: scanner.reader.ticks(),
                        packet,
                    });
                }
            }
        })
    }

    /// About how many bytes it holds.
    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.marks)
    }

    /// Cuts the part of the stream that touches `window` into intervals, and says what each holds. An interval is no
    /// longer than `grain`, or else lies between two timing packets. `time` turns ticks into the window's unit.
    pub fn intervals(
        &self,
        stream: &Stream,
        window: Range<u64>,
        grain: u64,
        time: impl Fn(u64) -> u64,
        mut each: impl FnMut(Range<u64>, Tally),
    ) {
        let time_of = |scanner: &Scanner| time(scanner.reader.ticks());
        let mut rest = &self.marks[self.mark(|mark| time_of(mark) < window.start)..];
        while let [first, later @ ..] = rest
            && !later.is_empty()
        {
            let limit = time_of(first).saturating_add(grain);
            rest = &later[later
                .partition_point(|mark| time_of(mark) <= limit)
                .saturating_sub(1)..];
            let pair = [first, &rest[0]];
            let (mut from, end) = (time_of(pair[0]), time_of(pair[1]));
            if from >= window.end {
                return;
            }
            let (mut scanner, mut counted) = (pair[0].clone(), pair[0].tally());
            while end.saturating_sub(from) > grain
                && scanner.reader.offset() < pair[1].reader.offset()
            {
                let ticks = scanner.reader.ticks();
                if scanner.next(stream).is_none() {
                    break;
                }
                if scanner.reader.ticks() != ticks && time_of(&scanner) > from {
                    each(from..time_of(&scanner), scanner.tally().since(counted));
                    (from, counted) = (time_of(&scanner), scanner.tally());
                }
            }
            each(from..end.max(from), pair[1].tally().since(counted));
        }
    }
}
