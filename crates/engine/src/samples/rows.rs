//! What a pass is given: the records of one chunk that pass the filter.

use std::cell::RefCell;
use std::ops::Range;

use super::row_set::{RowBuffer, RowSet};
use model::{CHUNK_ROWS, Chunk, Packed, Profile, Row, Unpacked};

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

    /// The same rows in [runs](Chunk::runs), each with its context.
    pub fn runs(self) -> impl Iterator<Item = (usize, Self)> {
        let mut rest = self.indexes;
        self.chunk.runs().filter_map(move |run| {
            let reach = &rest[..run.len().min(rest.len())];
            let indexes;
            (indexes, rest) =
                rest.split_at(reach.partition_point(|&row| usize::from(row) < run.end));
            let context = self.chunk.row((*indexes.first()?).into()).context();
            Some((context, Self { indexes, ..self }))
        })
    }

    /// The same, each with its places among these rows.
    pub(super) fn placed_runs(self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.runs().scan(0, |start, (context, run)| {
            let end = *start + run.indexes.len();
            Some((context, std::mem::replace(start, end)..end))
        })
    }

    /// Visits those whose operation is `wanted`, if there are any. A branch on each row would often be mispredicted.
    pub(super) fn of_ops(self, wanted: &[bool], visit: impl FnOnce(Rows<'a, '_>)) {
        let (mut ops, mut kept) = ([0; CHUNK_ROWS], [0; CHUNK_ROWS]);
        let ops = values(&self.chunk.op, self.indexes, &mut ops);
        let indexes = keep_wanted(self.indexes, ops, wanted, &mut kept);
        if !indexes.is_empty() {
            let chunk = self.chunk;
            visit(Rows { chunk, indexes });
        }
    }

    /// [`Row::payload`] by index, for a loop.
    #[inline(always)]
    pub(super) fn payloads(
        self,
        field: spe::Field,
    ) -> impl Fn(u16) -> Option<u64> + Copy + use<'a> {
        let column = self.chunk.others.iter().find(|other| other.0 == field);
        move |index| column?.1.get(index.into())
    }

    /// Those that have a data address, each with it.
    #[inline(always)]
    pub(super) fn accesses(self) -> impl Iterator<Item = (Row<'a>, u64)> {
        let payload = self.payloads(spe::Field::DataVirtual);
        self.indexes.iter().filter_map(move |&index| {
            let address = spe::data_address(payload(index)?);
            Some((self.chunk.row(index.into()), address))
        })
    }

    /// The fastest way through many rows.
    pub(super) fn with_columns(self, visit: impl FnOnce(Columns)) {
        thread_local! {
            static SCRATCH: RefCell<[Unpacked; 3]> = const { RefCell::new([[0; CHUNK_ROWS]; 3]) };
        }
        SCRATCH.with_borrow_mut(|[sites, ops, latencies]| {
            visit(Columns {
                sites: values(&self.chunk.site, self.indexes, sites),
                ops: values(&self.chunk.op, self.indexes, ops),
                latencies: values(&self.chunk.latency, self.indexes, latencies),
            });
        });
    }
}

/// `chunk` is one of the profile's.
pub(super) fn chunk_number(profile: &Profile, chunk: &Chunk) -> u32 {
    let offset = std::ptr::from_ref(chunk).addr() - profile.chunks.as_ptr().addr();
    (offset / size_of::<Chunk>()) as u32
}

/// The low 32 bits of a column's values in some ascending rows.
pub(super) fn values<'a>(column: &Packed, rows: &[u16], out: &'a mut Unpacked) -> &'a [u32] {
    let len = rows.len();
    if len >= CHUNK_ROWS / 8 && usize::from(rows[len - 1] - rows[0]) == len - 1 {
        column.unpack(out);
        return &out[rows[0].into()..][..len];
    }
    column.gather(rows, out);
    &out[..len]
}

#[inline(never)]
pub(super) fn keep_wanted<'a>(
    rows: &[u16],
    ops: &[u32],
    wanted: &[bool],
    out: &'a mut [u16; CHUNK_ROWS],
) -> &'a [u16] {
    let mut len = 0;
    for (&row, &op) in rows.iter().zip(ops) {
        out[len % CHUNK_ROWS] = row;
        len += usize::from(wanted[op as usize]);
    }
    &out[..len]
}

/// A value for each of some rows. Give each table a loop of its own, with no call in it: a browser's compiler
/// otherwise runs out of registers.
#[derive(Clone, Copy)]
pub(super) struct Columns<'a> {
    pub sites: &'a [u32],
    pub ops: &'a [u32],
    pub latencies: &'a [u32],
}

impl Columns<'_> {
    pub fn skip(self, rows: usize) -> Self {
        Self {
            sites: &self.sites[rows..],
            ops: &self.ops[rows..],
            latencies: &self.latencies[rows..],
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn picks_values_of_any_width(bits in 0..40_u32, least: u32, ends in [0..CHUNK_ROWS, 0..CHUNK_ROWS], step in 1..40_usize, is_whole: bool) {
            let value = |row: usize| u64::from(least) + (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) % (1 << bits);
            let (first, last) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
            let column = Packed::new(&Vec::from_iter((0..=last).map(value))).unwrap();
            let rows = (first..=last).step_by(if is_whole { 1 } else { step });
            let (indexes, mut out) = (Vec::from_iter(rows.clone().map(|row| row as u16)), [0; CHUNK_ROWS]);
            prop_assert_eq!(values(&column, &indexes, &mut out), Vec::from_iter(rows.map(|row| value(row) as u32)));
        }
    }
}
