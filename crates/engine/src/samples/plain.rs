//! The fold that answers any query: some sums for each combination of groups.

use std::rc::Rc;

use model::CHUNK_ROWS;
use rustc_hash::FxHashMap;

use super::aggregate::Aggregate;
use super::keys::{Grouper, Key, translate};
use super::rows::Rows;
use super::terms::Terms;
use crate::table::{Amounts, Table, top};

/// Combinations are found in an array if there can be no more than this or than one dimension has groups, and else by hashing.
const MOST_DENSE: u64 = 1 << 20;

pub(super) struct Plain<'a> {
    pub by: Vec<Grouper<'a>>,
    pub terms: Terms,
}

#[derive(Default)]
pub(super) struct Cells {
    /// The groups of each cell, and its sums.
    keys: Vec<u64>,
    sums: Vec<u64>,
    /// One more than the cell of each combination, or 0. Empty if they are hashed.
    dense: Vec<u32>,
    hashed: FxHashMap<Box<[u64]>, u32>,
}

impl Plain<'_> {
    pub fn filler(&self) -> Filler<'_> {
        Filler {
            by: self.by.iter().map(Grouper::key).collect(),
            terms: &self.terms,
        }
    }
}

/// The part of a [`Plain`] that threads can share.
pub(super) struct Filler<'a> {
    pub by: Vec<Key<'a>>,
    terms: &'a Terms,
}

impl Filler<'_> {
    fn add(&self, cells: &mut Cells, rows: Rows) {
        let (mut key, mut numbers) = (vec![0; self.by.len()], [0; CHUNK_ROWS]);
        let numbers = &mut numbers[..rows.indexes.len()];
        let mut number_of = |cells: &mut Cells, place: usize, context: usize| {
            let row = rows.chunk.row(rows.indexes[place].into());
            (key.iter_mut().zip(&self.by)).for_each(|(group, by)| *group = by.group(row, context));
            self.number(cells, &key)
        };
        let is_by_run = self.by.iter().all(Key::is_by_context);
        // Most rows find their cell in the array, a column at a time.
        if !cells.dense.is_empty() && !is_by_run {
            let mut groups = [0; CHUNK_ROWS];
            for by in &self.by {
                let digits = numbers.iter_mut().zip(by.fill(rows, &mut groups));
                digits.for_each(|(number, group)| *number = *number * by.len as u32 + *group);
            }
            translate(numbers, &cells.dense);
        }
        for (context, run) in rows.placed_runs() {
            if is_by_run {
                numbers[run.clone()].fill(number_of(cells, run.start, context));
                continue;
            }
            for (place, number) in run.clone().zip(&mut numbers[run]) {
                *number = number
                    .checked_sub(1)
                    .unwrap_or_else(|| number_of(cells, place, context));
            }
        }
        self.terms.add_cells(&mut cells.sums, numbers, rows);
    }

    /// The number of the cell of a combination of groups.
    #[inline]
    fn number(&self, cells: &mut Cells, key: &[u64]) -> u32 {
        let width = self.terms.len();
        let known = if cells.dense.is_empty() {
            if !cells.hashed.contains_key(key) {
                cells.hashed.insert(key.into(), 0);
            }
            cells.hashed.get_mut(key).expect("it was just made")
        } else {
            let digits = self.by.iter().zip(key);
            &mut cells.dense[digits.fold(0, |at, (by, &group)| at * by.len + group as usize)]
        };
        if *known == 0 {
            cells.keys.extend(key);
            cells.sums.resize(cells.sums.len() + width, 0);
            *known = (cells.sums.len() / width) as u32;
        }
        *known - 1
    }

    /// The sums of a combination of groups.
    pub fn cell<'c>(&self, cells: &'c mut Cells, key: &[u64]) -> &'c mut [u64] {
        let (number, width) = (self.number(cells, key), self.terms.len());
        &mut cells.sums[number as usize * width..][..width]
    }
}

pub(super) fn add_to(sums: &mut [u64], more: impl IntoIterator<Item = u64>) {
    sums.iter_mut()
        .zip(more)
        .for_each(|(sum, more)| *sum = sum.saturating_add(more));
}

impl Aggregate for Plain<'_> {
    type Partial = Cells;
    type Output = Table;

    fn start(&self) -> Cells {
        let combinations = self
            .by
            .iter()
            .fold(1_u64, |all, by| all.saturating_mul(by.groups.len as u64));
        let dense = if combinations <= MOST_DENSE || self.by.len() == 1 {
            combinations
        } else {
            0
        };
        Cells {
            dense: vec![0; dense as usize],
            ..Cells::default()
        }
    }

    fn add(&self, cells: &mut Cells, rows: Rows) {
        self.filler().add(cells, rows);
    }

    fn adder(&self) -> Option<impl Fn(&mut Cells, Rows) + Sync> {
        let filler = self.filler();
        Some(move |cells: &mut Cells, rows: Rows| filler.add(cells, rows))
    }

    fn merge(&self, cells: &mut Cells, later: Cells) {
        let filler = self.filler();
        for (cell, sums) in later.sums.chunks(self.terms.len()).enumerate() {
            let key = &later.keys[cell * self.by.len()..][..self.by.len()];
            add_to(filler.cell(cells, key), sums.iter().copied());
        }
    }

    fn finish(
        &self,
        Cells {
            keys, sums, dense, ..
        }: Cells,
    ) -> Table {
        let (width, layout) = (self.terms.len(), self.terms.layout.clone());
        let key = |cell: u32| &keys[cell as usize * self.by.len()..][..self.by.len()];
        let mut order = Vec::from_iter(dense.iter().filter_map(|cell| cell.checked_sub(1)));
        if dense.is_empty() {
            order.extend(0..(sums.len() / width) as u32);
            order.sort_unstable_by_key(|&cell| key(cell));
        }
        drop(dense);
        let mut all = vec![0; width];
        sums.chunks(width)
            .for_each(|sums| add_to(&mut all, sums.iter().copied()));
        let keys = order.iter().flat_map(|&cell| key(cell)).copied().collect();
        let places = Option::from_iter((0..layout.len()).map(|measure| layout.amount(measure)));
        let sums = Rc::new(InOrder { order, sums, width });
        Table {
            groups: self.by.iter().map(|by| by.groups.clone()).collect(),
            len: sums.order.len(),
            keys,
            totals: (0..layout.len())
                .map(|measure| layout.value(measure, &all, &all))
                .collect(),
            bytes: size_of_val(&*sums.sums) + size_of_val(&*sums.order),
            quick: places.map(|places| Box::new(Placed(sums.clone(), places)) as _),
            values: Box::new(move |row, measure| layout.value(measure, sums.of(row), &all)),
        }
    }
}

/// The sums of a table's cells, and the cell of each row.
struct InOrder {
    order: Vec<u32>,
    sums: Vec<u64>,
    width: usize,
}

impl InOrder {
    fn of(&self, row: usize) -> &[u64] {
        &self.sums[self.order[row] as usize * self.width..]
    }
}

/// With the place of each measure's amount.
struct Placed(Rc<InOrder>, Vec<usize>);

impl Amounts for Placed {
    fn get(&self, row: usize, measure: usize) -> u64 {
        self.0.of(row)[self.1[measure]]
    }

    fn top(&self, measure: usize, most: usize) -> Vec<usize> {
        top(
            (0..self.0.order.len()).map(|row| self.get(row, measure)),
            most,
        )
    }
}
