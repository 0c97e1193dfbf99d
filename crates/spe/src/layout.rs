//! The fast path. A core writes a handful of record layouts over and over, so a record whose header and
//! padding bytes equal those of one already decoded is read by offset, without walking its packets.

use crate::packet::{self, Kind};
use crate::{Field, Fields, Record};

const WORDS: usize = 10;
/// The longest record that gets a layout.
const LONGEST: usize = WORDS * 8;
/// Any payload is loaded as eight bytes from an offset below 128.
pub(crate) const WINDOW: usize = 128 + 8;
const KEPT: usize = 12;

#[derive(Clone, Debug)]
struct Slot {
    field: Field,
    offset: u8,
    mask: u64,
    header_bits: u64,
}

#[derive(Clone, Debug)]
struct Layout {
    /// Ones over every byte that is not payload.
    mask: [u64; WORDS],
    expected: [u64; WORDS],
    slots: Vec<Slot>,
    fields: Fields,
    len: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Layouts {
    known: Vec<Layout>,
    oldest: usize,
}

#[inline]
fn word(window: &[u8; WINDOW], offset: usize) -> u64 {
    window[offset..]
        .first_chunk()
        .map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

impl Layouts {
    /// Fills `record` and returns its length, if it has a known layout.
    #[inline]
    pub fn read(&self, window: &[u8; WINDOW], record: &mut Record) -> Option<usize> {
        let words: [u64; WORDS] = std::array::from_fn(|i| word(window, i * 8));
        let fits = |layout: &&Layout| {
            (0..WORDS).fold(0, |differ, i| {
                differ | (words[i] & layout.mask[i] ^ layout.expected[i])
            }) == 0
        };
        let layout = self.known.iter().find(fits)?;
        record.fields = layout.fields;
        for slot in &layout.slots {
            record.values[slot.field as usize] =
                word(window, usize::from(slot.offset & 127)) & slot.mask | slot.header_bits;
        }
        Some(layout.len)
    }

    /// Remembers the layout of `bytes`: one whole record, which the plain decoder accepted without remark.
    pub fn learn(&mut self, bytes: &[u8]) {
        if bytes.len() > LONGEST {
            return;
        }
        let mut layout = Layout {
            mask: [0; WORDS],
            expected: [0; WORDS],
            slots: Vec::new(),
            fields: Fields::default(),
            len: bytes.len(),
        };
        let mut at = 0;
        while let Some(packet) = bytes.get(at..).and_then(packet::header) {
            for (i, &byte) in bytes.iter().enumerate().skip(at).take(packet.header_len) {
                layout.mask[i / 8] |= 0xff << (i % 8 * 8);
                layout.expected[i / 8] |= u64::from(byte) << (i % 8 * 8);
            }
            at += packet.header_len;
            if let Kind::Value(field) = packet.kind {
                let mask = u64::MAX >> (64 - 8 * packet.payload_len);
                layout.slots.push(Slot {
                    field,
                    offset: at as u8,
                    mask,
                    header_bits: packet.header_bits,
                });
                layout.fields = layout.fields.union(Fields::of(&[field]));
            }
            at += packet.payload_len;
        }
        if self.known.len() < KEPT {
            self.known.push(layout);
        } else {
            self.known[self.oldest] = layout;
            self.oldest = (self.oldest + 1) % KEPT;
        }
    }
}
