//! A few sums in one word, so that the records of a cell add up before the grid is touched.

use model::CHUNK_ROWS;

use super::rows::{Rows, values};
use super::split::Split;

/// Enough for a chunk's count, and for the sum of its SPE latencies.
const COUNT_BITS: u32 = CHUNK_ROWS.ilog2() + 1;
const LATENCY_BITS: u32 = COUNT_BITS + u16::BITS;

pub(super) struct Lanes {
    /// Where each sum begins, and where the last ends.
    bounds: Vec<u32>,
    /// What a record of each operation adds, apart from its latency.
    of_op: Vec<u64>,
    latency: Option<u32>,
}

impl Lanes {
    pub fn new(ops: usize) -> Self {
        Self {
            bounds: vec![0],
            of_op: vec![0; ops],
            latency: None,
        }
    }

    /// Gives the first bit of a new lane, if there is room.
    fn push(&mut self, bits: u32) -> Option<u32> {
        let first = self
            .bounds
            .last()
            .copied()
            .filter(|it| it + bits <= u64::BITS)?;
        self.bounds.push(first + bits);
        Some(first)
    }

    pub fn push_flags(&mut self, flags: &[bool]) -> Option<()> {
        let shift = self.push(COUNT_BITS)?;
        for (word, &flag) in self.of_op.iter_mut().zip(flags) {
            *word |= u64::from(flag) << shift;
        }
        Some(())
    }

    pub fn push_latency(&mut self) -> Option<()> {
        self.latency = Some(self.push(LATENCY_BITS)?);
        Some(())
    }

    /// What each row adds.
    #[inline(never)]
    pub fn words(&self, rows: Rows) -> Vec<u64> {
        let mut numbers = [0; CHUNK_ROWS];
        let ops = values(&rows.chunk.op, rows.indexes, &mut numbers);
        let mut words = Vec::from_iter(ops.iter().map(|&op| self.of_op[op as usize]));
        if let Some(shift) = self.latency {
            let latencies = values(&rows.chunk.latency, rows.indexes, &mut numbers);
            for (word, &cycles) in words.iter_mut().zip(latencies) {
                *word |= u64::from(cycles as u16) << shift;
            }
        }
        words
    }

    /// Adds a sum of words to the sums of a cell.
    #[inline]
    pub fn add(&self, sums: &mut [u64], word: u64) {
        for (sum, lane) in sums.iter_mut().zip(self.bounds.windows(2)) {
            *sum += word >> lane[0] & ((1 << (lane[1] - lane[0])) - 1);
        }
    }

    /// Adds each word to the cell of its part. The cells follow each other.
    #[inline(never)]
    pub fn add_parts(&self, sums: &mut [u64], words: &[u64], parts: &[u8]) {
        let mut own = [0; Split::MOST + 1];
        for (&word, &part) in words.iter().zip(parts) {
            own[usize::from(part) % (Split::MOST + 1)] += word;
        }
        for (part, word) in own.into_iter().enumerate().filter(|it| it.1 != 0) {
            self.add(&mut sums[part * (self.bounds.len() - 1)..], word);
        }
    }
}
