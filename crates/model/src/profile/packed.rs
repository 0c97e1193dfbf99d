//! Columns of integers, each as narrow as its chunk's values allow.

use std::collections::TryReserveError;

use bytes::Bytes;
use spe::{Field, Fields};

/// Small enough that a chunk's records stay in the cache while they are packed.
pub const CHUNK_ROWS: usize = 4096;

/// A column of a chunk, for a loop that reads most of it.
pub type Unpacked = [u32; CHUNK_ROWS];

/// Values as offsets from the least of them, in 0 to 8 bytes each.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    pub(super) least: u64,
    pub(super) most: u64,
    mask: u64,
    pub(super) width: usize,
    /// Ends in padding, so that any value can be loaded as eight bytes. Copies share it.
    pub(super) bytes: Bytes,
}

#[inline]
fn write<const WIDTH: usize>(bytes: &mut [u8], values: impl Iterator<Item = [u8; WIDTH]>) {
    for (place, value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
        *place = value;
    }
}

#[inline]
fn read<const WIDTH: usize>(bytes: &[u8], out: &mut [u32], value: impl Fn([u8; WIDTH]) -> u32) {
    for (out, &bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
        *out = value(bytes);
    }
}

/// The least and the greatest value. wasm has no vector instructions for those of `u64`.
#[inline]
fn bounds<T: Copy + Into<u64>>(values: &[T]) -> (u64, u64) {
    fn of<T: Copy + Ord>(first: T, all: impl Iterator<Item = T>) -> (T, T) {
        all.fold((first, first), |(least, most), it| {
            (least.min(it), most.max(it))
        })
    }
    let values = || values.iter().map(|&value| -> u64 { value.into() });
    let first = values().next().unwrap_or(0);
    match values().fold(0, |varying, value| varying | value ^ first) {
        0 => (first, first),
        1..=0xffff_ffff => {
            let (least, most) = of(first as u32, values().map(|value| value as u32));
            let high = first & !0xffff_ffff;
            (high | u64::from(least), high | u64::from(most))
        }
        _ => {
            let signed = |value: u64| (value ^ 1 << 63) as i64;
            let (least, most) = of(signed(first), values().map(signed));
            (signed(least as u64) as u64, signed(most as u64) as u64)
        }
    }
}

impl Packed {
    pub fn new<T: Copy + Into<u64>>(values: &[T]) -> Result<Self, TryReserveError> {
        let (least, most) = bounds(values);
        let width = match (64 - (most - least).leading_zeros() as usize).div_ceil(8) {
            // Vector instructions cannot unpack three bytes.
            3 if size_of::<T>() == 4 => 4,
            width => width,
        };
        let (mut bytes, len) = (Vec::new(), values.len() * width + 8);
        if width > 0 {
            bytes.try_reserve_exact(len)?;
            bytes.resize(len, 0);
        }
        let offsets = values.iter().map(|&value| value.into() - least);
        match width {
            0 => {}
            1 => write(&mut bytes, offsets.map(|it| [it as u8])),
            2 => write(&mut bytes, offsets.map(|it| (it as u16).to_le_bytes())),
            4 => write(&mut bytes, offsets.map(|it| (it as u32).to_le_bytes())),
            _ => {
                for (i, offset) in offsets.enumerate() {
                    bytes[i * width..][..8].copy_from_slice(&offset.to_le_bytes());
                }
            }
        }
        Ok(Self {
            least,
            most,
            mask: u64::MAX.checked_shr(64 - 8 * width as u32).unwrap_or(0),
            width,
            bytes: bytes.into(),
        })
    }

    /// The same with so much added to each value.
    #[must_use]
    pub fn plus(&self, more: u32) -> Self {
        Self {
            least: self.least + u64::from(more),
            most: self.most + u64::from(more),
            ..self.clone()
        }
    }

    #[inline(always)]
    pub fn view(&self) -> Column<'_> {
        Column {
            least: self.least,
            mask: self.mask,
            width: self.width,
            bytes: &self.bytes,
        }
    }

    #[inline(always)]
    pub fn offset(&self, row: usize) -> u64 {
        self.view().offset(row)
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> u64 {
        self.view().get(row)
    }

    /// Writes the low 32 bits of each value. What follows them in `out` means nothing.
    pub fn unpack(&self, out: &mut Unpacked) {
        let (bytes, value) = (&self.bytes[..], |offset: u32| {
            offset.wrapping_add(self.least as u32)
        });
        match self.width {
            0 => out.fill(value(0)),
            1 => read(bytes, out, |it| value(u8::from_le_bytes(it).into())),
            2 => read(bytes, out, |it| value(u16::from_le_bytes(it).into())),
            4 => read(bytes, out, |it| value(u32::from_le_bytes(it))),
            _ => *out = std::array::from_fn(|row| self.get(row) as u32),
        }
    }

    /// Like [`Packed::unpack`], for only these rows.
    pub fn gather(&self, rows: &[u16], out: &mut Unpacked) {
        #[inline(always)]
        fn pick<const WIDTH: usize>(column: &Packed, rows: &[u16], out: &mut [u32]) {
            let (offsets, least) = (column.bytes.as_chunks::<WIDTH>().0, column.least as u32);
            for (out, &row) in out.iter_mut().zip(rows) {
                let mut offset = [0; 4];
                offset[..WIDTH].copy_from_slice(&offsets[usize::from(row)]);
                *out = least.wrapping_add(u32::from_le_bytes(offset));
            }
        }
        if rows.len() >= CHUNK_ROWS / 16 {
            self.prefetch();
        }
        match self.width {
            1 => pick::<1>(self, rows, out),
            2 => pick::<2>(self, rows, out),
            4 => pick::<4>(self, rows, out),
            _ => (out.iter_mut().zip(rows))
                .for_each(|(out, &row)| *out = self.get(row.into()) as u32),
        }
    }

    /// Reads a byte of each cache line, since wasm has no instruction for this.
    pub fn prefetch(&self) {
        let lines = self.bytes.as_chunks::<64>().0;
        std::hint::black_box(lines.iter().fold(0, |all, line| all | line[0]));
    }

    pub fn least(&self) -> u64 {
        self.least
    }

    pub fn most(&self) -> u64 {
        self.most
    }

    pub fn heap_size(&self) -> usize {
        self.bytes.len()
    }
}

/// A [`Packed`] by value, which a loop can keep in registers.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    least: u64,
    mask: u64,
    width: usize,
    bytes: &'a [u8],
}

impl Column<'_> {
    /// A value less [`Packed::least`].
    #[inline(always)]
    pub fn offset(self, row: usize) -> u64 {
        let at = row * self.width;
        match self.bytes.get(at..at + 8) {
            Some(&[a, b, c, d, e, f, g, h]) => {
                u64::from_le_bytes([a, b, c, d, e, f, g, h]) & self.mask
            }
            _ => 0,
        }
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> u64 {
        self.least + self.offset(row)
    }
}

/// A column in which rows may have no value. Those take one bit.
#[derive(Clone, Debug)]
pub struct Sparse {
    values: Packed,
    /// For every 32 rows, which have a value and how many rows before them do. Empty when all do.
    present: Box<[(u32, u32)]>,
}

impl Sparse {
    pub fn dense(values: Packed) -> Self {
        Self {
            values,
            present: Box::default(),
        }
    }

    /// The values of the rows that have `field`.
    pub fn new(
        values: &[u64],
        fields: &[Fields],
        field: Field,
        scratch: &mut Vec<u64>,
    ) -> Result<Self, TryReserveError> {
        scratch.resize(values.len(), 0);
        let (mut present, mut len) = (Vec::new(), 0);
        present.try_reserve_exact(values.len().div_ceil(32))?;
        let kept = &mut scratch[..];
        for (values, fields) in values.chunks(32).zip(fields.chunks(32)) {
            let (mut bits, before) = (0, len as u32);
            for (i, (&value, fields)) in values.iter().zip(fields).enumerate() {
                let has = fields.has(field);
                kept[len] = value;
                len += usize::from(has);
                bits |= u32::from(has) << i;
            }
            present.push((bits, before));
        }
        Ok(Self {
            values: Packed::new(&kept[..len])?,
            present: present.into(),
        })
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<u64> {
        let Some(&(bits, before)) = self.present.get(row / 32) else {
            return Some(self.values.get(row));
        };
        let bit = 1_u32 << (row % 32);
        (bits & bit != 0).then(|| {
            self.values
                .get((before + (bits & (bit - 1)).count_ones()) as usize)
        })
    }

    pub fn heap_size(&self) -> usize {
        self.values.heap_size() + size_of_val(&*self.present)
    }
}
