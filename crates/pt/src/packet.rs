//! Packet encodings (Intel SDM volume 3, "Trace Packets and Data Types").

/// The bytes of a PSB.
pub(crate) const PSB: [u8; 16] =
    *b"\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";

/// What a FUP belongs to. A [`Reader`](crate::Reader) tells from the packets around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FupRole {
    /// Flow left this address asynchronously; a TIP or TIP.PGD follows.
    #[default]
    Interrupt,
    /// The same, for an aborted transaction.
    Abort,
    /// Where flow is, in a PSB+ or after an overflow.
    Status,
    /// A status although tracing is off (errata BDM70 and APL12).
    Stale,
    /// Where the event in the packet before took place.
    Event,
}

/// One packet, under the manual's name. Addresses are whole; `None` is a suppressed one.
/// `fup` says that a FUP with the event's address follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Packet {
    Pad,
    Psb,
    PsbEnd,
    /// The low `count` bits are outcomes, oldest at the top; 1 is taken.
    Tnt {
        bits: u64,
        count: u8,
    },
    Tip(Option<u64>),
    TipPge(Option<u64>),
    TipPgd(Option<u64>),
    Fup(Option<u64>, FupRole),
    /// The low 56 bits of the time stamp counter.
    Tsc(u64),
    Tma {
        ctc: u16,
        fast_counter: u16,
    },
    Mtc(u8),
    Cyc(u64),
    Cbr(u8),
    Pip {
        cr3: u64,
        guest: bool,
    },
    Vmcs(u64),
    /// The code's width: 16, 32 or 64.
    ModeExec(u8),
    ModeTsx {
        inside: bool,
        aborted: bool,
    },
    Ovf,
    TraceStop,
    Mnt(u64),
    Ptw {
        value: u64,
        fup: bool,
    },
    ExStop {
        fup: bool,
    },
    Mwait {
        hints: u32,
        extensions: u32,
    },
    /// C-states are in MWAIT's numbering: 0 is C1 and 15 is C0.
    Pwre {
        state: u8,
        sub_state: u8,
        hardware: bool,
    },
    Pwrx {
        last: u8,
        deepest: u8,
        wake: u8,
    },
    Bbp {
        kind: u8,
        item_bytes: u8,
    },
    Bip {
        id: u8,
        value: u64,
    },
    Bep {
        fup: bool,
    },
    Cfe {
        kind: u8,
        vector: u8,
        fup: bool,
    },
    Evd {
        kind: u8,
        value: u64,
    },
    Trig {
        triggers: u8,
        fup: bool,
    },
    /// No packet: bytes that are none, skipped up to the next PSB.
    Invalid,
    /// No packet: the recording lacks a stretch of trace here.
    Lost,
}

/// The little-endian number in `len` bytes from `at`.
#[inline(always)]
fn field(bytes: &[u8], at: usize, len: usize) -> Option<u64> {
    if let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        return Some(u64::from_le_bytes(*word) & (u64::MAX >> (64 - 8 * len)));
    }
    let bytes = bytes.get(at..at + len)?;
    Some(
        bytes
            .iter()
            .rfold(0, |value, &byte| value << 8 | u64::from(byte)),
    )
}

/// Why bytes are no packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Invalid,
    Cut,
}

type Parsed = Result<(Packet, usize), Fault>;

impl Packet {
    /// The packet at the start of `bytes`, and its length. `item_bytes` is not 0 inside a PEBS block.
    #[inline(always)]
    pub(crate) fn parse(bytes: &[u8], last_ip: u64, item_bytes: u8) -> Parsed {
        let field = |at, len| field(bytes, at, len).ok_or(Fault::Cut);
        let &first = bytes.first().ok_or(Fault::Cut)?;
        if first & 1 == 0 {
            return match first {
                0 => Ok((Self::Pad, 1)),
                2 => Self::extended(bytes),
                _ if item_bytes != 0 && first & 7 == 4 => {
                    let (id, len) = (first >> 3, usize::from(item_bytes));
                    Ok((
                        Self::Bip {
                            id,
                            value: field(1, len)?,
                        },
                        1 + len,
                    ))
                }
                _ => Ok((Self::tnt(u64::from(first >> 1)), 1)),
            };
        }
        if first & 3 == 3 {
            return Self::cyc(bytes);
        }
        let address = || {
            let replace = |len: usize| {
                Ok((
                    Some(last_ip >> (8 * len) << (8 * len) | field(1, len)?),
                    1 + len,
                ))
            };
            match first >> 5 {
                0 => Ok((None, 1)),
                1 => replace(2),
                2 => replace(4),
                3 => Ok((Some(((field(1, 6)? << 16) as i64 >> 16) as u64), 7)),
                4 => replace(6),
                6 => Ok((Some(field(1, 8)?), 9)),
                _ => Err(Fault::Invalid),
            }
        };
        match (first & 0x1f, first) {
            (0x0d, _) => address().map(|(ip, len)| (Self::Tip(ip), len)),
            (0x11, _) => address().map(|(ip, len)| (Self::TipPge(ip), len)),
            (0x01, _) => address().map(|(ip, len)| (Self::TipPgd(ip), len)),
            (0x1d, _) => address().map(|(ip, len)| (Self::Fup(ip, FupRole::Interrupt), len)),
            (_, 0x19) => Ok((Self::Tsc(field(1, 7)?), 8)),
            (_, 0x59) => Ok((Self::Mtc(field(1, 1)? as u8), 2)),
            (_, 0x99) => Ok((Self::mode(field(1, 1)? as u8)?, 2)),
            (_, 0xd9) => {
                let (flags, triggers) = (field(1, 1)?, field(2, 1)? as u8);
                let len = if flags & 0x40 == 0 { 3 } else { 5 };
                field(len - 1, 1)?;
                Ok((
                    Self::Trig {
                        triggers,
                        fup: flags & 0x80 != 0,
                    },
                    len,
                ))
            }
            _ => Err(Fault::Invalid),
        }
    }

    /// The outcomes under the stop bit of `field`, which is not 0.
    #[inline(always)]
    fn tnt(field: u64) -> Self {
        let count = (field | 1).ilog2();
        Self::Tnt {
            bits: field ^ 1 << count,
            count: count as u8,
        }
    }

    fn mode(byte: u8) -> Result<Self, Fault> {
        match (byte >> 5, byte & 3) {
            (0, width @ 0..3) => Ok(Self::ModeExec([16, 64, 32][usize::from(width)])),
            (1, state @ 0..3) => Ok(Self::ModeTsx {
                inside: state == 1,
                aborted: state == 2,
            }),
            _ => Err(Fault::Invalid),
        }
    }

    #[inline(always)]
    fn cyc(bytes: &[u8]) -> Parsed {
        let (mut cycles, mut more, mut len) = (u64::from(bytes[0] >> 3), bytes[0] & 4 != 0, 1);
        // SKD007: an OVF can take the place of the tail. Read as a tail, it would make two CYCs in a row.
        if more && bytes[1..].starts_with(&[0x02, 0xf3]) {
            return Ok((Self::Cyc(0), 1));
        }
        while more {
            let &byte = bytes.get(len).ok_or(Fault::Cut)?;
            let (part, shift) = (u64::from(byte >> 1), 7 * len as u32 - 2);
            if shift > 63 || part.leading_zeros() < shift {
                return Err(Fault::Invalid);
            }
            (cycles, more, len) = (cycles | part << shift, byte & 1 != 0, len + 1);
        }
        Ok((Self::Cyc(cycles), len))
    }

    /// The packets whose first byte is 02.
    fn extended(bytes: &[u8]) -> Parsed {
        let field = |at, len| field(bytes, at, len).ok_or(Fault::Cut);
        let byte = |at: usize| bytes.get(at).copied().ok_or(Fault::Cut);
        let opcode = byte(1)?;
        let fup = opcode & 0x80 != 0;
        let (packet, len) = match opcode {
            0x82 if bytes.starts_with(&PSB) => (Self::Psb, 16),
            0x82 if PSB.starts_with(bytes) => return Err(Fault::Cut),
            0x23 => (Self::PsbEnd, 2),
            0xa3 if field(2, 6)? != 0 => (Self::tnt(field(2, 6)?), 8),
            0x43 => (
                Self::Pip {
                    cr3: field(2, 6)? >> 1 << 5,
                    guest: byte(2)? & 1 != 0,
                },
                8,
            ),
            0x03 => (Self::Cbr(byte(2)?), 4),
            0x73 => (
                Self::Tma {
                    ctc: field(2, 2)? as u16,
                    fast_counter: field(5, 2)? as u16 & 0x1ff,
                },
                7,
            ),
            0xf3 => (Self::Ovf, 2),
            0x83 => (Self::TraceStop, 2),
            0xc8 => (Self::Vmcs(field(2, 5)? << 12), 7),
            0xc3 if byte(2)? == 0x88 => (Self::Mnt(field(3, 8)?), 11),
            0x12 | 0x92 => (
                Self::Ptw {
                    value: field(2, 4)?,
                    fup,
                },
                6,
            ),
            0x32 | 0xb2 => (
                Self::Ptw {
                    value: field(2, 8)?,
                    fup,
                },
                10,
            ),
            0x62 | 0xe2 => (Self::ExStop { fup }, 2),
            0xc2 => (
                Self::Mwait {
                    hints: field(2, 4)? as u32,
                    extensions: field(6, 4)? as u32,
                },
                10,
            ),
            // perf finds the hardware flag in bit 7, libipt in bit 3.
            0x22 => (
                Self::Pwre {
                    state: byte(3)? >> 4,
                    sub_state: byte(3)? & 15,
                    hardware: byte(2)? & 0x88 != 0,
                },
                4,
            ),
            0xa2 => (
                Self::Pwrx {
                    last: byte(2)? >> 4,
                    deepest: byte(2)? & 15,
                    wake: byte(3)? & 15,
                },
                7,
            ),
            0x63 => (
                Self::Bbp {
                    kind: byte(2)? & 31,
                    item_bytes: 8 >> (byte(2)? >> 7),
                },
                3,
            ),
            0x33 | 0xb3 => (Self::Bep { fup }, 2),
            0x13 => (
                Self::Cfe {
                    kind: byte(2)? & 31,
                    vector: byte(3)?,
                    fup: byte(2)? & 0x80 != 0,
                },
                4,
            ),
            0x53 => (
                Self::Evd {
                    kind: byte(2)? & 63,
                    value: field(3, 8)?,
                },
                11,
            ),
            _ => return Err(Fault::Invalid),
        };
        byte(len - 1).map(|_| (packet, len))
    }

    /// The address of a TIP, TIP.PGE, TIP.PGD or FUP.
    pub fn address(self) -> Option<u64> {
        match self {
            Self::Tip(ip) | Self::TipPge(ip) | Self::TipPgd(ip) | Self::Fup(ip, _) => ip,
            _ => None,
        }
    }

    /// Whether a PEBS block stays open across this packet.
    pub(crate) fn keeps_block(self) -> bool {
        use Packet::*;
        matches!(
            self,
            Pad | Tsc(_)
                | Tma { .. }
                | Mtc(_)
                | Cyc(_)
                | Cbr(_)
                | Fup(..)
                | Mnt(_)
                | ExStop { .. }
                | Pwre { .. }
                | Pwrx { .. }
                | Bbp { .. }
                | Bip { .. }
        )
    }
}

/// The offset of the first PSB. A payload before it may end in its pattern, so it is the end of the run.
pub(crate) fn find_psb(bytes: &[u8]) -> Option<usize> {
    let mut at = memchr::memmem::find(bytes, &PSB)?;
    while bytes[at + 16..].starts_with(&PSB[..2]) {
        at += 2;
    }
    Some(at)
}
