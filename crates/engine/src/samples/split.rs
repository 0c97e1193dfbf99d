//! A few parts of the records, which one pass tells apart.

use std::rc::Rc;

use model::{CHUNK_ROWS, Unpacked};

use super::rows::{Rows, values};
use super::selected::Samples;
use crate::cache::Cached;
use crate::dimension::Dimension;
use crate::filter::Condition;
use crate::groups::Keys;

/// A part for each of some values of a dimension, and a last one for the rest.
///
/// A record is in the first part whose value picks it. A dimension that reads a field of the row picks none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Split {
    pub by: Dimension,
    /// As a filter has them. Those past [`Split::MOST`] pick nothing.
    pub values: Vec<String>,
}

impl Split {
    pub const MOST: usize = 7;

    pub(super) fn parts(&self) -> usize {
        self.values.len() + 1
    }
}

/// A [`Split`], compiled to a byte for each entry of one dictionary.
pub(super) enum Parts {
    Same(u8),
    Contexts(Vec<u8>),
    Sites(Vec<u8>),
    /// For each table of data sources, and the table of each context.
    Ops(Vec<Vec<u8>>, Vec<u8>),
}

impl Cached for Parts {
    fn heap_size(&self) -> usize {
        match self {
            Self::Same(_) => 0,
            Self::Contexts(parts) | Self::Sites(parts) => parts.len(),
            Self::Ops(tables, of_context) => {
                tables.iter().map(Vec::len).sum::<usize>() + of_context.len()
            }
        }
    }
}

impl Parts {
    pub fn of(samples: &Samples, split: &Split) -> Rc<Self> {
        samples.derived(split.clone(), || Self::new(samples, split))
    }

    pub fn new(samples: &Samples, split: &Split) -> Self {
        let rest = split.values.len().min(Split::MOST) as u8;
        let Some(groups) = samples.own_groups(split.by) else {
            return Self::Same(rest);
        };
        let mut of_group = vec![rest; groups.len];
        for (part, value) in (0..rest).zip(&split.values) {
            let condition = Condition {
                included: vec![value.clone()],
                excluded: Vec::new(),
            };
            for (own, is_picked) in of_group.iter_mut().zip(condition.passing(&groups)) {
                *own = if is_picked { part.min(*own) } else { *own };
            }
        }
        let parts = |groups: &Vec<u32>| groups.iter().map(|&it| of_group[it as usize]).collect();
        match (&groups.keys, groups.only) {
            (_, Some(only)) => Self::Same(of_group[only as usize]),
            (Keys::Field(..), _) => Self::Same(rest),
            (Keys::Context(groups), _) => Self::Contexts(parts(groups)),
            (Keys::Op(tables), _) => Self::Ops(
                tables.iter().map(parts).collect(),
                samples.own_facets().source_tables().1,
            ),
            _ => {
                let instructions = samples.code.of_site.iter();
                Self::Sites(
                    instructions
                        .map(|&id| of_group[groups.of_instruction(id) as usize])
                        .collect(),
                )
            }
        }
    }

    /// That of all records of a context, if they share one.
    #[inline]
    pub fn of_context(&self, context: usize) -> Option<u8> {
        match self {
            Self::Same(part) => Some(*part),
            Self::Contexts(parts) => Some(parts[context]),
            Self::Sites(_) | Self::Ops(..) => None,
        }
    }

    /// The part of each row.
    pub fn fill<'o>(&self, rows: Rows, out: &'o mut [u8; CHUNK_ROWS]) -> &'o [u8] {
        let (out, mut numbers): (_, Unpacked) = (&mut out[..rows.indexes.len()], [0; CHUNK_ROWS]);
        match self {
            Self::Same(part) => out.fill(*part),
            Self::Contexts(parts) => {
                (rows.placed_runs()).for_each(|(context, run)| out[run].fill(parts[context]))
            }
            Self::Sites(parts) => look_up(
                values(&rows.chunk.site, rows.indexes, &mut numbers),
                parts,
                out,
            ),
            Self::Ops(tables, of_context) => {
                let ops = values(&rows.chunk.op, rows.indexes, &mut numbers);
                for (context, run) in rows.placed_runs() {
                    look_up(
                        &ops[run.clone()],
                        &tables[usize::from(of_context[context])],
                        &mut out[run],
                    );
                }
            }
        }
        out
    }
}

#[inline(never)]
fn look_up(numbers: &[u32], table: &[u8], out: &mut [u8]) {
    // Browsers do not unroll loops.
    let ((eights, rest), (outs, last)) = (numbers.as_chunks::<8>(), out.as_chunks_mut::<8>());
    (outs.iter_mut().zip(eights))
        .for_each(|(out, eight)| *out = eight.map(|it| table[it as usize]));
    (last.iter_mut().zip(rest)).for_each(|(out, &it)| *out = table[it as usize]);
}

/// Adds to each part's count how often it occurs.
#[inline]
pub(super) fn count(counts: &mut [u64], parts: &[u8]) {
    // A byte of one word counts each part, so no count waits for memory.
    for parts in parts.chunks(252) {
        let (fours, rest) = parts.as_chunks::<4>();
        let add = |all: u64, &part: &u8| all + 1_u64.wrapping_shl(8 * u32::from(part));
        let all = fours.iter().fold(rest.iter().fold(0, add), |all, four| {
            four.iter().fold(all, add)
        });
        counts
            .iter_mut()
            .zip(all.to_le_bytes())
            .for_each(|(count, more)| *count += u64::from(more));
    }
}
