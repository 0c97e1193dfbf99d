//! Packets in order, with their addresses expanded, their FUPs explained and the time kept.

use crate::clock::{Clock, widen_tsc};
use crate::packet::{Fault, PSB, find_psb};
use crate::{FupRole, Packet, Settings, Stream};

/// A TSC this far ahead, about a second, is believed only if the next one is no earlier.
const LEAP: u64 = 1 << 31;

/// Whether the start of a file holds a PSB and the whole header that follows one.
pub fn sniff(mut head: &[u8]) -> bool {
    while let Some(at) = find_psb(head) {
        head = &head[at + PSB.len()..];
        while let Ok((packet, len)) = Packet::parse(head, 0, 0) {
            match packet {
                Packet::PsbEnd | Packet::Ovf => return true,
                Packet::Tnt { .. } | Packet::Tip(_) => break,
                _ => head = &head[len..],
            }
        }
    }
    false
}

/// A [`Packet`] that fits in registers.
#[derive(Clone, Copy)]
pub(crate) enum Common {
    Pad,
    /// So many outcomes in the low bits; the bits above them mean nothing.
    Tnt(u64, u8),
    Cyc,
    Tip(u64),
}

/// The sums of some PADs, short TNTs and short CYCs, in fields of 12 bits.
#[derive(Clone, Copy)]
pub(crate) struct Skimmed(u64);

impl Skimmed {
    /// No field overflows in so many bytes.
    const LONGEST: u64 = 512;
    /// 0 for a byte that starts any other packet.
    const OF_BYTE: [u64; 256] = {
        let (mut table, mut byte) = ([0; 256], 0_u64);
        while byte < 256 {
            table[byte as usize] = match byte {
                0 => 1,
                4.. if byte & 1 == 0 => 1 << 12 | (byte.ilog2() as u64 - 1) << 24,
                _ if byte & 7 == 3 => 1 << 36 | byte >> 3 << 48,
                _ => 0,
            };
            byte += 1;
        }
        table
    };

    pub fn pads(self) -> u64 {
        self.0 & 0xfff
    }

    pub fn tnts(self) -> u64 {
        self.0 >> 12 & 0xfff
    }

    pub fn outcomes(self) -> u64 {
        self.0 >> 24 & 0xfff
    }

    pub fn cycs(self) -> u64 {
        self.0 >> 36 & 0xfff
    }

    fn cycles(self) -> u64 {
        self.0 >> 48
    }
}

/// A position in a [`Stream`]. A copy goes on from the same place.
#[derive(Clone, Debug)]
pub struct Reader {
    segment: usize,
    at: usize,
    /// The offset of the segment in the stream.
    base: u64,
    last_ip: u64,
    item_bytes: u8,
    in_psb: bool,
    next_fup: FupRole,
    timed: bool,
    /// Whether the stream has ended inside a packet.
    pub(crate) cut_off: bool,
    pub(crate) clock: Clock,
}

impl Reader {
    /// At the stream's first PSB.
    pub fn new(stream: &Stream, settings: Settings) -> Self {
        let mut reader = Self {
            segment: 0,
            at: 0,
            base: 0,
            last_ip: 0,
            item_bytes: 0,
            in_psb: false,
            next_fup: FupRole::Interrupt,
            cut_off: false,
            timed: stream.first_tsc().is_some(),
            clock: Clock::new(settings, stream.first_tsc().unwrap_or(0)),
        };
        reader.synchronise(stream);
        reader
    }

    /// The offset of the next packet in the stream.
    #[inline(always)]
    pub fn offset(&self) -> u64 {
        self.base + self.at as u64
    }

    /// The ticks at the last timing packet; they never decrease.
    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        if self.timed {
            self.clock.now
        } else {
            self.offset()
        }
    }

    fn enter(&mut self, stream: &Stream, segment: usize) {
        (self.segment, self.at) = (segment, 0);
        self.base = stream
            .segments
            .get(segment)
            .map_or(stream.size(), |segment| segment.offset);
    }

    /// Moves to the next PSB, or the end.
    fn synchronise(&mut self, stream: &Stream) {
        self.clock.forget();
        self.item_bytes = 0;
        while let Some(segment) = stream.segments.get(self.segment) {
            match find_psb(&segment.bytes[self.at..]) {
                Some(skipped) => return self.at += skipped,
                None => self.enter(stream, self.segment + 1),
            }
        }
    }

    /// The next packet.
    #[inline(always)]
    pub fn next(&mut self, stream: &Stream) -> Option<Packet> {
        let (packet, len) = loop {
            let bytes = &stream.segments.get(self.segment)?.bytes[self.at..];
            match Packet::parse(bytes, self.last_ip, self.item_bytes) {
                Ok(parsed) => break parsed,
                Err(fault) => {
                    if let Some(trouble) = self.recover(stream, fault, bytes.is_empty()) {
                        return Some(trouble);
                    }
                }
            }
        };
        self.at += len;
        if self.item_bytes != 0 && !packet.keeps_block() {
            self.item_bytes = 0;
        }
        match packet {
            Packet::Pad => {}
            Packet::Tnt { .. } => self.next_fup = FupRole::Interrupt,
            Packet::Cyc(cycles) => self.clock.cyc(cycles),
            Packet::Mtc(ctc) => self.clock.mtc(ctc),
            Packet::Tip(ip) | Packet::TipPge(ip) | Packet::TipPgd(ip) => {
                self.last_ip = ip.unwrap_or(self.last_ip);
                self.next_fup = FupRole::Interrupt;
            }
            _ => return Some(self.follow(stream, packet)),
        }
        Some(packet)
    }

    /// What [`Self::common`] reads from, until [`Self::next`] is called again.
    #[inline(always)]
    pub(crate) fn segment<'a>(&self, stream: &'a Stream) -> &'a [u8] {
        // In a PEBS block, an item looks like a TNT.
        let segment = stream
            .segments
            .get(self.segment)
            .filter(|_| self.item_bytes == 0);
        segment.map_or(&[], |segment| &segment.bytes)
    }

    /// [`Self::next`] for the packets that make up most of a trace. It reads nothing if the next is another.
    #[inline(always)]
    pub(crate) fn common(&mut self, segment: &[u8]) -> Option<Common> {
        let word = u64::from_le_bytes(*segment.get(self.at..)?.first_chunk()?);
        let first = word as u8;
        if first & 1 == 0 && first > 2 {
            (self.at, self.next_fup) = (self.at + 1, FupRole::Interrupt);
            Some(Common::Tnt(u64::from(first >> 1), first.ilog2() as u8 - 1))
        } else if first & 3 == 3 && (word & 0x104 != 0x104) & (word & 0xff_ff04 != 0xf3_0204) {
            // A CYC of one or two bytes that is not followed by an OVF (SKD007).
            let long = word >> 2 & 1;
            self.at += 1 + long as usize;
            self.clock
                .cyc(u64::from(first >> 3) | (((word >> 9 & 0x7f) << 5) * long));
            Some(Common::Cyc)
        } else if first == 0x2d || first == 0x4d {
            let bits = 16 * (first >> 5);
            self.last_ip = self.last_ip >> bits << bits | word >> 8 & ((1 << bits) - 1);
            (self.at, self.next_fup) = (self.at + 1 + usize::from(bits / 8), FupRole::Interrupt);
            Some(Common::Tip(self.last_ip))
        } else {
            self.at += usize::from(first == 0);
            (first == 0).then_some(Common::Pad)
        }
    }

    /// Passes over a row of packets that are a single byte, ending before `limit` bytes. It does not branch on their kind.
    #[inline(always)]
    pub(crate) fn skim(&mut self, stream: &Stream, limit: u64) -> Skimmed {
        let bytes = self.segment(stream).get(self.at..).unwrap_or_default();
        let (mut sums, mut len) = (0, 0);
        for &byte in &bytes[..bytes.len().min(limit.min(Skimmed::LONGEST) as usize)] {
            match Skimmed::OF_BYTE[usize::from(byte)] {
                0 => break,
                sum => (sums, len) = (sums + sum, len + 1),
            }
        }
        let skimmed = Skimmed(sums);
        self.at += len;
        self.clock.cyc(skimmed.cycles());
        self.next_fup =
            std::hint::select_unpredictable(skimmed.tnts() > 0, FupRole::Interrupt, self.next_fup);
        skimmed
    }

    /// Moves on from the end of a segment or from bytes that are no packet, and says if anything was lost.
    #[cold]
    fn recover(&mut self, stream: &Stream, fault: Fault, at_end: bool) -> Option<Packet> {
        if fault == Fault::Invalid {
            self.at += 1;
            self.synchronise(stream);
            return Some(Packet::Invalid);
        }
        self.enter(stream, self.segment + 1);
        self.cut_off = !at_end && self.segment == stream.segments.len();
        if stream.segments.get(self.segment)?.after_loss {
            self.synchronise(stream);
            return Some(Packet::Lost);
        }
        (!at_end).then_some(Packet::Invalid)
    }

    /// Keeps up with the rarer packets.
    fn follow(&mut self, stream: &Stream, packet: Packet) -> Packet {
        match packet {
            Packet::Psb => (self.last_ip, self.in_psb, self.next_fup) = (0, true, FupRole::Status),
            Packet::PsbEnd => (self.in_psb, self.next_fup) = (false, FupRole::Interrupt),
            Packet::Ovf => (self.in_psb, self.next_fup) = (false, FupRole::Status),
            Packet::Tsc(low) => {
                let tsc = widen_tsc(low, stream.reference);
                match tsc.saturating_sub(self.clock.now) > LEAP
                    && self.next_stamp(stream).is_some_and(|next| next.1 < tsc)
                {
                    true => self.clock.forget(),
                    false => self.clock.tsc(tsc),
                }
            }
            Packet::Tma { ctc, fast_counter } => self.clock.tma(ctc, fast_counter),
            Packet::Cbr(ratio) => self.clock.cbr(ratio),
            Packet::Bbp { item_bytes, .. } => self.item_bytes = item_bytes,
            Packet::Fup(ip, _) => {
                self.last_ip = ip.unwrap_or(self.last_ip);
                let role = std::mem::take(&mut self.next_fup);
                let stale = role == FupRole::Status && self.enable_follows(stream);
                return Packet::Fup(ip, if stale { FupRole::Stale } else { role });
            }
            _ if self.in_psb || self.next_fup == FupRole::Status => {}
            Packet::ModeTsx { aborted: true, .. } => self.next_fup = FupRole::Abort,
            // These events share the FUP of their transfer.
            Packet::Cfe {
                kind: 1 | 3 | 5 | 6 | 8 | 9 | 10 | 12,
                ..
            } => self.next_fup = FupRole::Interrupt,
            Packet::ModeTsx { .. }
            | Packet::ModeExec(_)
            | Packet::Ptw { fup: true, .. }
            | Packet::ExStop { fup: true }
            | Packet::Bep { fup: true }
            | Packet::Cfe { fup: true, .. }
            | Packet::Trig { fup: true, .. } => self.next_fup = FupRole::Event,
            _ => {}
        }
        packet
    }

    /// The offset and TSC of the next PSB+ that has one.
    pub(crate) fn next_stamp(&self, stream: &Stream) -> Option<(u64, u64)> {
        let (segment, at, tsc) = stream.stamps(self.segment, self.at).next()?;
        Some((stream.segments[segment].offset + at as u64, tsc))
    }

    /// Whether the next packet about flow is a TIP.PGE.
    fn enable_follows(&self, stream: &Stream) -> bool {
        let mut bytes = &stream.segments[self.segment].bytes[self.at..];
        while let Ok((packet, len)) = Packet::parse(bytes, 0, 0) {
            match packet {
                Packet::TipPge(_) => return true,
                Packet::Tnt { .. }
                | Packet::Tip(_)
                | Packet::TipPgd(_)
                | Packet::Fup(..)
                | Packet::Psb
                | Packet::Ovf => break,
                _ => bytes = &bytes[len..],
            }
        }
        false
    }
}
