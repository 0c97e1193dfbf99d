//! From a record to its group.

use std::rc::Rc;

use model::{CHUNK_ROWS, Row, SampledOp, Unpacked};

use super::rows::{Rows, values};
use super::selected::Samples;
use crate::dimension::Dimension;
use crate::groups::{Groups, Keys, NO_FIELD};

/// One dimension of a pass.
pub(super) struct Grouper<'a> {
    samples: &'a Samples<'a>,
    pub groups: Rc<Groups>,
    table_of_context: Vec<u8>,
}

impl<'a> Grouper<'a> {
    /// Without a dimension, or with one that the samples lack, every record is in group 0.
    pub fn new(samples: &'a Samples, by: Option<Dimension>) -> Self {
        let facets = samples.own_facets();
        let groups = by.and_then(|by| samples.own_groups(by));
        let groups = groups.unwrap_or_else(|| Rc::new(Groups::absent(&facets, "not recorded")));
        let table_of_context = match groups.keys {
            Keys::Op(_) => facets.source_tables().1,
            _ => Vec::new(),
        };
        Self {
            samples,
            groups,
            table_of_context,
        }
    }

    pub fn key(&self) -> Key<'_> {
        Key {
            keys: &self.groups.keys,
            len: self.groups.len,
            only: self.groups.only,
            has_own_sites: self.samples.code.of_site.len() == self.samples.code.instructions.len(),
            of_site: &self.samples.code.of_site,
            ops: &self.samples.profile.ops,
            table_of_context: &self.table_of_context,
        }
    }
}

/// The part of a [`Grouper`] that a pass reads, which threads can share.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    keys: &'a Keys,
    /// See [`Groups::len`].
    pub len: usize,
    only: Option<u32>,
    /// Whether each instruction has one site, and so its number.
    has_own_sites: bool,
    of_site: &'a [u32],
    ops: &'a [SampledOp],
    table_of_context: &'a [u8],
}

impl Key<'_> {
    /// Whether all records of a run share a group.
    pub fn is_by_context(&self) -> bool {
        matches!(self.keys, Keys::Context(_))
    }

    /// The group of each row, a column at a time. The groups must be listed.
    pub fn fill<'o>(&self, rows: Rows, out: &'o mut Unpacked) -> &'o mut [u32] {
        let (out, mut numbers) = (&mut out[..rows.indexes.len()], [0; CHUNK_ROWS]);
        match (self.keys, self.only) {
            (_, Some(only)) => out.fill(only),
            (Keys::Context(groups), _) => {
                (rows.placed_runs()).for_each(|(context, run)| out[run].fill(groups[context]));
            }
            (Keys::Op(tables), _) => {
                out.copy_from_slice(values(&rows.chunk.op, rows.indexes, &mut numbers));
                for (context, run) in rows.placed_runs() {
                    let table = usize::from(self.table_of_context[context]);
                    translate(&mut out[run], &tables[table]);
                }
            }
            (keys, _) => {
                out.copy_from_slice(values(&rows.chunk.site, rows.indexes, &mut numbers));
                if !self.has_own_sites {
                    translate(out, self.of_site);
                }
                if let Keys::Instruction(groups) = keys {
                    translate(out, groups);
                }
            }
        }
        out
    }

    #[inline(always)]
    pub fn group(&self, row: Row, context: usize) -> u64 {
        let instruction = || self.of_site[row.site()];
        match self.keys {
            Keys::Context(groups) => groups[context].into(),
            Keys::Instruction(groups) => groups[instruction() as usize].into(),
            Keys::EachInstruction => instruction().into(),
            Keys::Op(tables) => {
                tables[usize::from(self.table_of_context[context])][row.op()].into()
            }
            Keys::Field(field, step) => {
                (field.of(row, self.ops)).map_or(NO_FIELD, |value| value - value % step)
            }
        }
    }
}

/// Replaces each number by its entry in a table.
#[inline(never)]
pub(super) fn translate(numbers: &mut [u32], table: &[u32]) {
    // Browsers do not unroll loops.
    let (fours, rest) = numbers.as_chunks_mut::<4>();
    (fours.iter_mut()).for_each(|four| *four = four.map(|it| table[it as usize]));
    rest.iter_mut().for_each(|it| *it = table[*it as usize]);
}
