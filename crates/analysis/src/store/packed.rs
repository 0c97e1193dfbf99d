//! Columns of integers, each as narrow as its chunk's values allow.

use std::collections::TryReserveError;

/// Values as offsets from the least of them, in 0 to 8 bytes each.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    least: u64,
    most: u64,
    mask: u64,
    width: usize,
    /// Ends in padding, so that any value can be loaded as eight bytes.
    bytes: Box<[u8]>,
}

impl Packed {
    pub fn new(values: &[u64]) -> Result<Self, TryReserveError> {
        let first = values.first().copied().unwrap_or(0);
        let (least, most) = values.iter().fold((first, first), |(least, most), &value| {
            (least.min(value), most.max(value))
        });
        let width = (64 - (most - least).leading_zeros() as usize).div_ceil(8);
        let (mut bytes, len) = (Vec::new(), values.len() * width + 8);
        if width > 0 {
            bytes.try_reserve_exact(len)?;
            bytes.resize(len, 0);
            for (i, &value) in values.iter().enumerate() {
                bytes[i * width..][..8].copy_from_slice(&(value - least).to_le_bytes());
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

    /// `cell` gives a row's value and whether it counts.
    #[inline]
    pub fn new<T>(
        rows: &[T],
        scratch: &mut Vec<u64>,
        cell: impl Fn(&T) -> (u64, bool),
    ) -> Result<Self, TryReserveError> {
        scratch.resize(rows.len(), 0);
        let (mut present, mut len) = (Vec::with_capacity(rows.len().div_ceil(32)), 0);
        for group in rows.chunks(32) {
            let (mut bits, before) = (0, len as u32);
            for (i, row) in group.iter().enumerate() {
                let (value, has) = cell(row);
                scratch[len] = value;
                len += usize::from(has);
                bits |= u32::from(has) << i;
            }
            present.push((bits, before));
        }
        let values = Packed::new(&scratch[..len])?;
        Ok(if len == rows.len() {
            Self::dense(values)
        } else {
            Self {
                values,
                present: present.into(),
            }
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
