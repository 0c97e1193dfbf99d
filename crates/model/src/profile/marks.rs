//! Which rows of a column have one of some numbers.

use wide::u8x16;

use super::packed::{CHUNK_ROWS, Packed};

/// Where `wide` must emulate one, a lookup for each row is faster.
const HAS_SHUFFLE: bool = cfg!(any(
    target_feature = "simd128",
    target_feature = "ssse3",
    target_arch = "aarch64"
));

/// A yes or no for each number of a dictionary.
pub struct Marks(Vec<u8>);

impl Marks {
    /// With it, no offset of two bytes needs a bounds check.
    const PADDING: usize = 1 << 16;

    pub fn new(marks: impl Iterator<Item = bool>) -> Self {
        let mut bytes: Vec<u8> = marks.map(u8::from).collect();
        bytes.resize(bytes.len() + Self::PADDING, 0);
        Self(bytes)
    }

    pub fn heap_size(&self) -> usize {
        self.0.len()
    }

    pub fn has_all(&self) -> bool {
        !self.0[..self.0.len() - Self::PADDING].contains(&0)
    }

    /// The mark of all numbers that a column can hold, if they share one and that is quick to tell.
    pub fn common(&self, column: &Packed) -> Option<bool> {
        let marks = &self.0[column.least as usize..=column.most as usize];
        (marks.len() <= CHUNK_ROWS / 4 && marks.iter().all(|&mark| mark == marks[0]))
            .then_some(marks[0] == 1)
    }

    /// Sets a bit for each row whose value is marked. Bits past the last row mean nothing.
    pub fn look_up(&self, column: &Packed, out: &mut [u64; CHUNK_ROWS / 64]) {
        #[inline(always)]
        fn words<const WIDTH: usize>(
            bytes: &[u8],
            out: &mut [u64],
            mark: impl Fn([u8; WIDTH]) -> u8,
        ) {
            let bits = |values: &[[u8; WIDTH]]| {
                (values.iter().rev()).fold(0, |bits, &value| bits * 2 + u64::from(mark(value)))
            };
            let (whole, rest) = bytes.as_chunks().0.as_chunks::<64>();
            let all = whole.iter().map(|values| bits(values));
            for (out, word) in out.iter_mut().zip(all.chain([bits(rest)])) {
                *out = word;
            }
        }
        let (bytes, table) = (&column.bytes[..], &self.0[column.least as usize..]);
        match (column.width, table.first_chunk::<{ Self::PADDING }>()) {
            (1, Some(table)) if HAS_SHUFFLE => look_up_bytes(bytes, table, out),
            (1, Some(table)) => words(bytes, out, |[offset]| table[usize::from(offset)]),
            (2, Some(table)) => words(bytes, out, |it| table[usize::from(u16::from_le_bytes(it))]),
            (4, _) => words(bytes, out, |it| table[u32::from_le_bytes(it) as usize]),
            (0, _) => out.fill(u64::from(table[0]) * u64::MAX),
            _ => unreachable!("a column of 32-bit numbers has no other width"),
        }
    }
}

/// Sixteen rows at a time, in a table of 256 bits that fits two vectors.
fn look_up_bytes(offsets: &[u8], table: &[u8], out: &mut [u64]) {
    let byte = |at: usize| (0..8).fold(0, |bits, bit| bits | table[8 * at + bit] << bit);
    let [low, high] =
        [0, 16].map(|first| u8x16::from_array(std::array::from_fn(|at| byte(first + at))));
    let bits = u8x16::from_array(std::array::from_fn(|at| 1 << (at % 8)));
    let sixteen = |offsets: [u8; 16]| {
        let offsets = u8x16::from_array(offsets);
        let (at, bit) = (offsets >> 3_u32, bits.shuffle(offsets & u8x16::splat(7)));
        let byte = low.shuffle_zeroing(at) | high.shuffle_zeroing(at - u8x16::splat(16));
        u64::from((byte & bit).simd_eq(bit).to_bitmask())
    };
    let (whole, rest) = offsets.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (out, offsets) in out.iter_mut().zip(whole.iter().chain([&last])) {
        let quarters = offsets.as_chunks().0.iter();
        *out = quarters.rfold(0, |word, &it| word << 16 | sixteen(it));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn vectors_agree_with_the_table() {
        let scatter = |at: u32| (at.wrapping_mul(0x9e37_79b9) >> 24) as u8;
        let table = Vec::from_iter((0..256).map(|at| scatter(at) % 2));
        let (offsets, mut out) = (Vec::from_iter((0..1000).map(scatter)), [0; 16]);
        super::look_up_bytes(&offsets, &table, &mut out);
        for (row, &offset) in offsets.iter().enumerate() {
            let mark = table[usize::from(offset)];
            assert_eq!(out[row / 64] >> (row % 64) & 1, u64::from(mark), "{row}");
        }
    }
}
