//! The runs of one command, seen as one run.
//!
//! Runs of the same events are repeats, and make one pass. Each pass keeps its own counters, and each run its own
//! shapes, so that sums can tell both apart. No row is copied.

use std::collections::BTreeMap;

use counters::{Counter, Dump, Printed, Run};
use units::order;

use super::cells::{Cell, Cells, Shape};

/// The runs that count one list of events.
pub struct Pass {
    /// Their places in the dump.
    pub runs: Vec<usize>,
}

pub struct Combined {
    /// It has no intervals, since each run has a time of its own. Its rows are those of the whole dump.
    pub run: Run,
    pub cells: Cells,
    pub passes: Vec<Pass>,
}

impl Combined {
    /// Takes the runs that name the same command as the first to name one, or none. `None` unless there are two.
    pub(super) fn new(dump: &Dump, cells: &[Cells]) -> Option<Self> {
        let title = dump.runs.iter().find_map(Run::measured);
        let is_member = |run: &Run| run.measured().is_none_or(|own| Some(own) == title);
        let members = || dump.runs.iter().enumerate().filter(|it| is_member(it.1));
        members().nth(1)?;
        let mut all = Self {
            run: dump.empty_run(),
            cells: Cells::default(),
            passes: Vec::new(),
        };
        title.unwrap_or_default().clone_into(&mut all.run.title);
        let mut known = BTreeMap::<Vec<u32>, (usize, Vec<u32>)>::new();
        for (number, run) in members() {
            let mut order = Vec::from_iter(0..run.counters.len());
            order::sort_by_key(&mut order, |&at| run.counters[at].event);
            let events = order.iter().map(|&at| run.counters[at].event).collect();
            let (pass, sorted) = known.entry(events).or_insert_with(|| {
                let first = all.run.counters.len();
                let sorted = order.iter().map(|&at| (first + at) as u32).collect();
                (all.add_pass(run), sorted)
            });
            let mut counters = vec![0; order.len()];
            (order.iter().zip(&*sorted)).for_each(|(&at, &counter)| counters[at] = counter);
            all.passes[*pass].runs.push(number);
            all.add_run(run, number, &cells[number], &counters);
        }
        Some(all)
    }

    fn add_pass(&mut self, run: &Run) -> usize {
        let (pass, mut groups) = (self.passes.len(), BTreeMap::new());
        for counter in &run.counters {
            let next = self.run.counters.len() as u32;
            self.run.counters.push(Counter {
                group: *groups.entry(counter.group).or_insert(next),
                pass: pass as u32,
                ..*counter
            });
        }
        self.passes.push(Pass { runs: Vec::new() });
        pass
    }

    /// `counters` says what each of the run's has become.
    fn add_run(&mut self, run: &Run, number: usize, cells: &Cells, counters: &[u32]) {
        let first_shape = self.cells.shapes.len() as u32;
        self.cells.shapes.extend(cells.shapes.iter().map(|shape| {
            let rows = shape.rows.iter().map(|it| (counters[it.0 as usize], it.1));
            Shape::new(rows.collect(), shape.omits_zeros, number as u32)
        }));
        self.cells.all.extend(cells.all.iter().map(|cell| Cell {
            interval: 0,
            place: cell.place,
            shape: first_shape + cell.shape,
            start: run.first_row() as u32 + cell.start,
        }));
        let untimed = |it: &Printed| Printed { interval: 0, ..*it };
        self.run.printed.extend(run.printed.iter().map(untimed));
    }

    /// The places in the dump of all its runs, in order.
    pub fn runs(&self) -> Vec<usize> {
        let mut runs = Vec::from_iter(self.passes.iter().flat_map(|it| &it.runs).copied());
        runs.sort_unstable();
        runs
    }
}
