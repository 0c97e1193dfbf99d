//! Some of a chunk's rows, as a bit for each.

use std::ops::Range;

use model::{CHUNK_ROWS, EVERY_ROW, Marks, Packed, Unpacked};

/// Room for [`RowSet::list`], which writes eight rows at a time.
pub type RowBuffer = [u16; CHUNK_ROWS + 8];

/// The positions of each byte's set bits.
static POSITIONS: [[u16; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut left, mut found) = (byte as u8, 0);
        while left != 0 {
            table[byte][found] = left.trailing_zeros() as u16;
            (left, found) = (left & (left - 1), found + 1);
        }
        byte += 1;
    }
    table
};

#[derive(Clone)]
pub struct RowSet([u64; CHUNK_ROWS / 64]);

impl RowSet {
    pub const EMPTY: Self = Self([0; CHUNK_ROWS / 64]);

    pub fn of(rows: Range<usize>) -> Self {
        let mut set = Self::EMPTY;
        set.insert(rows);
        set
    }

    pub fn insert(&mut self, rows: Range<usize>) {
        let below = |bit: usize| if bit < 64 { (1 << bit) - 1 } else { u64::MAX };
        for word in rows.start / 64..rows.end.div_ceil(64) {
            let first = word * 64;
            self.0[word] |= below(rows.end - first) & !below(rows.start.saturating_sub(first));
        }
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    /// Keeps the rows whose value passes. `keep` also sees values of rows that are not in the set.
    ///
    /// It has no branch on the answer, which would be mispredicted at every other row.
    #[inline]
    pub fn retain_values(&mut self, values: &Unpacked, keep: impl Fn(u32) -> bool) {
        for (word, values) in self.0.iter_mut().zip(values.as_chunks::<64>().0) {
            if *word != 0 {
                let mut bits = 0;
                for &value in values.iter().rev() {
                    bits = bits * 2 + u64::from(keep(value));
                }
                *word &= bits;
            }
        }
    }

    /// Those of its rows whose number in a column of dictionary numbers is marked.
    #[must_use]
    pub fn marked(self, column: &Packed, marks: &Marks) -> Self {
        let mut marked = Self::EMPTY;
        match marks.common(column) {
            Some(true) => return self,
            Some(false) => {}
            None => marks.look_up(column, &mut marked.0),
        }
        self.intersection(&marked)
    }

    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        for (first, word) in (0..).step_by(64).zip(&mut self.0) {
            let mut left = *word;
            while left != 0 {
                let bit = left.trailing_zeros();
                *word ^= u64::from(!keep(first + bit as usize)) << bit;
                left &= left - 1;
            }
        }
    }

    /// Its rows, in order.
    pub fn list<'a>(&self, buffer: &'a mut RowBuffer) -> &'a [u16] {
        let whole_words = self.0.iter().take_while(|&&word| word == u64::MAX).count();
        if let [last, rest @ ..] = &self.0[whole_words..]
            && (last & last.wrapping_add(1) != 0 || rest.iter().any(|&word| word != 0))
        {
            let mut len = 0;
            for (first, word) in (0_u16..).step_by(64).zip(self.0).filter(|it| it.1 != 0) {
                for (i, byte) in word.to_le_bytes().into_iter().enumerate() {
                    let rows = POSITIONS[usize::from(byte)].map(|bit| first + 8 * i as u16 + bit);
                    buffer[len % CHUNK_ROWS..][..8].copy_from_slice(&rows);
                    len += byte.count_ones() as usize;
                }
            }
            return &buffer[..len];
        }
        &EVERY_ROW[..self.len()]
    }
}

impl FromIterator<Range<usize>> for RowSet {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut set = Self::EMPTY;
        ranges.into_iter().for_each(|rows| set.insert(rows));
        set
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn agrees_with_a_list(ranges in prop::collection::vec((0..CHUNK_ROWS, 0..CHUNK_ROWS), 0..4), from_start: bool, modulus in 1..5_usize) {
            let range = |&(a, b): &(usize, usize)| if from_start { 0 } else { a.min(b) }..a.max(b) + 1;
            let (mut set, mut buffer) = (RowSet::EMPTY, [0; CHUNK_ROWS + 8]);
            ranges.iter().for_each(|ends| set.insert(range(ends)));
            let mut by_value = set.clone();
            set.retain(|row| row % modulus == 0);
            by_value.retain_values(&std::array::from_fn(|row| (row % modulus) as u32), |it| it == 0);
            let is_in = |row: usize| row.is_multiple_of(modulus) && ranges.iter().any(|ends| range(ends).contains(&row));
            let rows: Vec<u16> = EVERY_ROW.into_iter().filter(|&row| is_in(row.into())).collect();
            prop_assert_eq!(set.list(&mut buffer), &rows);
            prop_assert_eq!(by_value.list(&mut buffer), &rows);
        }
    }
}
