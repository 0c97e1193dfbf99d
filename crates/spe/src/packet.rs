//! Packet headers (D18.2.2 onwards).

use crate::Field;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Padding,
    End,
    Value(Field),
    /// A well-formed Address, Counter or Context packet whose index has no [`Field`].
    OtherIndex,
    /// No defined packet: a later extension, or damage. Its header still gives its size.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Packet {
    pub kind: Kind,
    pub header_len: usize,
    pub payload_len: usize,
    /// Bits that the header adds to the payload.
    pub header_bits: u64,
}

/// Reads the header at the start of `bytes`; `None` when it is cut off.
pub(crate) fn header(bytes: &[u8]) -> Option<Packet> {
    let first = *bytes.first()?;
    let sized = |header: u8| {
        if header < 0x40 {
            0
        } else {
            1 << (header >> 4 & 3)
        }
    };
    let mut packet = Packet {
        kind: Kind::Unknown,
        header_len: 1,
        payload_len: sized(first),
        header_bits: 0,
    };
    packet.kind = match first {
        0x00 => Kind::Padding,
        0x01 => Kind::End,
        0x20..=0x3f => {
            let second = *bytes.get(1)?;
            packet.header_len = 2;
            packet.payload_len = sized(second);
            match (first, second) {
                // The Alignment packet: the zeros that follow it are read as Padding.
                (0x20..=0x2f, 0) => Kind::Padding,
                (0x20..=0x23, _) => indexed(second, (first & 3) << 3),
                _ => Kind::Unknown,
            }
        }
        0x42 | 0x52 | 0x62 | 0x72 => Kind::Value(Field::Events),
        0x43 | 0x53 => Kind::Value(Field::DataSource),
        0x48..=0x4b => {
            packet.header_bits = u64::from(first & 3) << 8;
            Kind::Value(Field::Operation)
        }
        0x64 => Kind::Value(Field::ContextEl1),
        0x65 => Kind::Value(Field::ContextEl2),
        0x66 | 0x67 => Kind::OtherIndex,
        0x71 => Kind::Value(Field::Timestamp),
        _ => indexed(first, 0),
    };
    Some(packet)
}

fn indexed(header: u8, high_index: u8) -> Kind {
    Kind::Value(match (header & !7, high_index | header & 7) {
        (0xb0, 0) => Field::Pc,
        (0xb0, 1) => Field::BranchTarget,
        (0xb0, 2) => Field::DataVirtual,
        (0xb0, 3) => Field::DataPhysical,
        (0xb0, 4) => Field::PreviousBranchTarget,
        (0xb0, 6) => Field::VendorAddress6,
        (0xb0, 7) => Field::VendorAddress7,
        (0x98, 0) => Field::TotalLatency,
        (0x98, 1) => Field::IssueLatency,
        (0x98, 2) => Field::TranslationLatency,
        (0x98, 4) => Field::AlternateLatency,
        (0x98, 6) => Field::VendorCounter6,
        (0x98, 7) => Field::VendorCounter7,
        (0xb0 | 0x98, _) => return Kind::OtherIndex,
        _ => return Kind::Unknown,
    })
}

pub(crate) fn little_endian(payload: &[u8]) -> u64 {
    payload
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}
