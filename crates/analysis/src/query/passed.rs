//! Which records pass a filter. One page makes several passes, and only the first has to test them.

use std::cell::OnceCell;
use std::ops::Range;

use super::Rows;
use super::filter::Filter;
use crate::store::{CHUNK_ROWS, Chunk};

type Bits = [u64; CHUNK_ROWS / 64];

pub struct Passed {
    pub filter: Filter,
    /// A bit for each row of the chunks that were tested and did not pass whole.
    chunks: Vec<OnceCell<Box<Bits>>>,
}

impl Passed {
    pub fn new(filter: Filter, chunks: usize) -> Self {
        Self {
            filter,
            chunks: vec![OnceCell::new(); chunks],
        }
    }

    /// Visits the rows that pass in the chunks with these numbers.
    pub fn visit<'a>(
        &self,
        chunks: &'a [Chunk],
        numbers: Range<usize>,
        visit: &mut dyn FnMut(Rows<'a, '_>),
    ) {
        let mut buffer = [0; CHUNK_ROWS];
        for number in numbers {
            let (chunk, known) = (&chunks[number], &self.chunks[number]);
            let indexes = match known.get() {
                Some(bits) => expand(bits, &mut buffer),
                None => {
                    let indexes = self.filter.select(chunk, None, &mut buffer);
                    if indexes.len() < chunk.len() {
                        known.get_or_init(|| compress(indexes));
                    }
                    indexes
                }
            };
            if !indexes.is_empty() {
                visit(Rows { chunk, indexes });
            }
        }
    }
}

/// `indexes` must ascend.
fn compress(indexes: &[u16]) -> Box<Bits> {
    let (mut bits, mut word, mut at) = (Box::new([0; CHUNK_ROWS / 64]), 0, 0);
    for &index in indexes {
        let here = usize::from(index) % CHUNK_ROWS / 64;
        word = if here == at { word } else { 0 } | 1 << (index % 64);
        (bits[here], at) = (word, here);
    }
    bits
}

fn expand<'a>(bits: &Bits, buffer: &'a mut [u16; CHUNK_ROWS]) -> &'a [u16] {
    let mut len = 0;
    for (first, mut word) in (0_u16..).step_by(64).zip(bits.iter().copied()) {
        while word != 0 {
            buffer[len % CHUNK_ROWS] = first + word.trailing_zeros() as u16;
            (len, word) = (len + 1, word & (word - 1));
        }
    }
    &buffer[..len]
}
