//! What a pass is given: the records of one chunk that pass the filter.

use super::row_set::{RowBuffer, RowSet};
use crate::store::{CHUNK_ROWS, Chunk, Row, Unpacked};

#[derive(Clone, Copy)]
pub struct Rows<'a, 'b> {
    pub chunk: &'a Chunk,
    /// They ascend.
    pub indexes: &'b [u16],
}

impl<'a, 'b> Rows<'a, 'b> {
    /// `None` if the set is empty.
    pub(super) fn of(chunk: &'a Chunk, set: &RowSet, buffer: &'b mut RowBuffer) -> Option<Self> {
        let indexes = set.list(buffer);
        (!indexes.is_empty()).then_some(Self { chunk, indexes })
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Row<'a>> {
        self.indexes
            .iter()
            .map(|&index| self.chunk.row(index.into()))
    }

    /// The same rows in [runs](Chunk::runs), each with its lane.
    pub fn runs(self) -> impl Iterator<Item = (usize, Self)> {
        let mut rest = self.indexes;
        self.chunk.runs().filter_map(move |run| {
            let reach = &rest[..run.len().min(rest.len())];
            let indexes;
            (indexes, rest) =
                rest.split_at(reach.partition_point(|&row| usize::from(row) < run.end));
            let lane = self.chunk.row((*indexes.first()?).into()).lane();
            Some((lane, Self { indexes, ..self }))
        })
    }

    /// Gives `visit` each row's site, kind and latency. It is the fastest way through many rows.
    #[inline(always)]
    pub fn for_each(self, scratch: &mut [Unpacked; 3], mut visit: impl FnMut([u32; 3])) {
        let columns = [&self.chunk.site, &self.chunk.kind, &self.chunk.latency];
        let indexes = self
            .indexes
            .iter()
            .map(|&row| usize::from(row) % CHUNK_ROWS);
        if self.indexes.len() < CHUNK_ROWS / 16 {
            return indexes
                .for_each(|row| visit(std::array::from_fn(|i| columns[i].get(row) as u32)));
        }
        for (column, out) in columns.iter().zip(&mut *scratch) {
            column.unpack(out);
        }
        indexes.for_each(|row| visit(std::array::from_fn(|i| scratch[i][row])));
    }
}
