//! The sums that some measures are made of, and what each record adds to them.

use std::sync::Arc;

use model::{CHUNK_ROWS, Row, SampledOp};

use super::lanes::Lanes;
use super::rows::{Rows, values};
use super::selected::Samples;
use crate::cache::Cached;
use crate::dimension::INSTRUCTION;
use crate::measure::{Definition, Formula, MARGIN_SCALE, Measure, Term};
use crate::table::{Series, Value};
use crate::tally::{Count, Tally};

/// The size of the lanes of each site's instruction. 0 where it is unknown, or no predicate was partial.
struct ElementBits(Arc<[u16]>);

impl Cached for ElementBits {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

/// What a record adds to one sum.
#[derive(PartialEq)]
enum Addend {
    /// 0 or 1, by its operation.
    Flag(Vec<bool>),
    Latency,
    Weight,
    LaneMargin,
    /// A flag, or the latency, times the period.
    WeighedFlag(Vec<bool>),
    WeighedLatency,
}

/// Where each measure's terms are among the sums. Terms that are the same in this profile share one, and the first
/// counts the records. A weighted ratio has its first two terms again, by period.
#[derive(Clone)]
pub(super) struct Layout(Vec<(Measure, Vec<usize>, Option<[usize; 2]>)>);

impl Layout {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// `sums` are a group's, and `all` those of all groups.
    pub fn value(&self, measure: usize, sums: &[u64], all: &[u64]) -> Value {
        match (self.0[measure].0.definition(), &self.0[measure].1[..]) {
            (Some(Definition { formula, .. }), places @ [first, samples, ..]) => match self
                .weighed(measure)
            {
                Some(weighed) => {
                    formula.weighted(weighed.map(|at| sums[at]), all[weighed[0]], sums[*samples])
                }
                None => formula.value(|term| sums[places[term]], || all[*first]),
            },
            _ => Value::Absent,
        }
    }

    /// A measure in so many bins. `sums` gives each bin's sum at a place.
    pub fn series(&self, measure: usize, bins: usize, sums: impl Fn(usize) -> Vec<u64>) -> Series {
        let Some(&[sum, count]) = self.0[measure].1.first_chunk() else {
            return Series {
                sums: vec![0.0; bins],
                counts: vec![0; bins],
                guesses: Vec::new(),
            };
        };
        let counts = sums(count);
        let sums = match self.weighed(measure) {
            // Scaled so that it still gives the value when divided by the count.
            Some([sum, weight]) => (sums(sum).into_iter().zip(sums(weight)).zip(&counts))
                .map(|((sum, weight), &count)| sum as f64 / weight.max(1) as f64 * count as f64)
                .collect(),
            None if sum == count => counts.iter().map(|&sum| sum as f64).collect(),
            None => sums(sum).into_iter().map(|sum| sum as f64).collect(),
        };
        Series {
            sums,
            counts,
            guesses: Vec::new(),
        }
    }

    /// The place of the sum that is a measure's [amount](Value::amount), if one is.
    pub fn amount(&self, measure: usize) -> Option<usize> {
        let (measure, places, weighed) = &self.0[measure];
        let is_plain = weighed.is_none() && measure.definition()?.formula != Formula::LaneUse;
        places
            .first()
            .copied()
            .filter(|_| is_plain && places.len() > 1)
    }

    /// The places of a weighted ratio's sum and of what it rests on, both by period.
    fn weighed(&self, measure: usize) -> Option<[usize; 2]> {
        self.0[measure].2
    }
}

pub(super) struct Terms {
    pub layout: Layout,
    addends: Vec<Addend>,
    /// For each operation, what it adds to each sum as a flag.
    flags: Vec<u64>,
    /// For each operation with a partial predicate, its vector length; otherwise 0.
    vector_bits: Vec<u32>,
    element_bits: Option<Arc<[u16]>>,
}

/// Whether a record of this operation counts, if the term is a count.
pub(super) fn counts(term: Term, op: &SampledOp) -> Option<bool> {
    match term {
        Term::Counts(_) => Some(term.of_tally(&Tally::of(op))? > 0),
        Term::Where(test) => Some(test(op)),
        Term::Latency | Term::Weight | Term::LaneMargin => None,
    }
}

impl Terms {
    pub async fn new(samples: &Samples<'_>, measures: &[Measure]) -> Self {
        let ops = &samples.profile.ops;
        let mut addends = vec![Addend::Flag(vec![true; ops.len()])];
        let is_weighted = samples.profile.is_weighted();
        let flags = |term: Term| {
            ops.iter()
                .map(|op| counts(term, op) == Some(true))
                .collect()
        };
        let mut place = |term: Term, by_period: bool| {
            let addend = match term {
                Term::Weight if samples.profile.is_spe => return 0,
                Term::Weight => Addend::Weight,
                Term::Latency if by_period => Addend::WeighedLatency,
                Term::Latency => Addend::Latency,
                Term::LaneMargin if samples.code.has_machine_code() => Addend::LaneMargin,
                _ if by_period => Addend::WeighedFlag(flags(term)),
                _ => Addend::Flag(flags(term)),
            };
            addends
                .iter()
                .position(|known| *known == addend)
                .unwrap_or_else(|| {
                    addends.push(addend);
                    addends.len() - 1
                })
        };
        let places = |measure: &Measure| {
            let terms = measure.definition().map_or(&[][..], |it| it.terms);
            let is_ratio = measure.definition().is_some_and(|it| it.formula.is_ratio());
            let places = terms.iter().map(|&term| place(term, false)).collect();
            let weighed = terms.first_chunk().filter(|_| is_weighted && is_ratio);
            (
                measure.clone(),
                places,
                weighed.map(|terms| terms.map(|term| place(term, true))),
            )
        };
        let layout = Layout(measures.iter().map(places).collect());
        let flag = |op: usize, addend: &Addend| {
            u64::from(matches!(addend, Addend::Flag(flags) if flags[op]))
        };
        let flags = (0..ops.len())
            .flat_map(|op| addends.iter().map(move |addend| flag(op, addend)))
            .collect();
        let vector_bits = |op: &SampledOp| {
            let bits = op.operation.and_then(spe::Operation::vector_bits);
            // The largest value stands for any length over 2,048.
            bits.filter(|&bits| bits <= 2048 && op.predicate == Some(spe::Predicate::Partial))
                .unwrap_or(0)
        };
        let element_bits = match addends.contains(&Addend::LaneMargin) {
            true => Some(element_bits(samples).await),
            false => None,
        };
        Self {
            layout,
            addends,
            flags,
            vector_bits: ops.iter().map(vector_bits).collect(),
            element_bits,
        }
    }

    pub fn len(&self) -> usize {
        self.addends.len()
    }

    /// What so many records of an operation add, if that is all that the sums depend on.
    pub fn of_op(&self, op: usize, records: u64) -> Option<impl Iterator<Item = u64>> {
        let flags = self.flags[op * self.len()..][..self.len()].iter();
        let is_enough = self.addends.iter().all(|it| matches!(it, Addend::Flag(_)));
        is_enough.then(|| flags.map(move |flag| flag * records))
    }

    /// `None` unless all sums of a chunk of SPE records fit one word.
    pub fn lanes(&self) -> Option<Lanes> {
        let mut lanes = Lanes::new(self.vector_bits.len());
        for addend in &self.addends {
            match addend {
                Addend::Flag(flags) => lanes.push_flags(flags)?,
                Addend::Latency => lanes.push_latency()?,
                _ => return None,
            }
        }
        Some(lanes)
    }

    /// Adds each row to its cell. `sums` has all terms of each cell in turn.
    #[inline(never)]
    pub fn add_cells(&self, sums: &mut [u64], cells: &[u32], rows: Rows) {
        let (width, mut numbers) = (self.len(), [0; CHUNK_ROWS]);
        if self.addends[1..]
            .iter()
            .any(|it| matches!(it, Addend::Flag(_)))
        {
            let ops = values(&rows.chunk.op, rows.indexes, &mut numbers);
            for (&cell, &op) in cells.iter().zip(ops) {
                let flags = &self.flags[op as usize * width..][..width];
                let sums = &mut sums[cell as usize * width..][..width];
                sums.iter_mut()
                    .zip(flags)
                    .for_each(|(sum, flag)| *sum += flag);
            }
        } else {
            add_column(sums, width, cells, std::iter::repeat(1));
        }
        for (at, addend) in self.addends.iter().enumerate() {
            let (sums, each) = (&mut sums[at..], rows.iter());
            match addend {
                Addend::Flag(_) => {}
                Addend::Latency => {
                    let latencies = values(&rows.chunk.latency, rows.indexes, &mut numbers);
                    add_column(sums, width, cells, latencies.iter().map(|&it| it.into()));
                }
                Addend::Weight => add_column(sums, width, cells, each.map(Row::weight)),
                Addend::LaneMargin => {
                    add_column(sums, width, cells, each.map(|it| self.margin(it)))
                }
                Addend::WeighedFlag(flags) => {
                    let weights = each.map(|it| u64::from(flags[it.op()]) * it.weight());
                    add_column(sums, width, cells, weights);
                }
                Addend::WeighedLatency => {
                    let cycles = each.map(|it| it.latency().saturating_mul(it.weight()));
                    add_column(sums, width, cells, cycles);
                }
            }
        }
    }

    fn margin(&self, row: Row) -> u64 {
        let element = self
            .element_bits
            .as_ref()
            .map_or(0, |bits| bits[row.site()]);
        match self.vector_bits[row.op()].checked_div(element.into()) {
            Some(lanes @ 2..) => MARGIN_SCALE / u64::from(lanes),
            _ => 0,
        }
    }
}

#[inline(never)]
fn add_column(sums: &mut [u64], width: usize, cells: &[u32], amounts: impl Iterator<Item = u64>) {
    for (&cell, amount) in cells.iter().zip(amounts) {
        let sum = &mut sums[cell as usize * width];
        *sum = sum.saturating_add(amount);
    }
}

async fn element_bits(samples: &Samples<'_>) -> Arc<[u16]> {
    let make = async {
        let (tallies, code) = (
            samples.unfiltered().tallies(INSTRUCTION).await,
            &samples.code,
        );
        let bits = |&id: &u32| {
            let is_partial = tallies.get(id as usize)[Count::Partial] > 0;
            is_partial
                .then(|| code.decoded(&code.instructions[id as usize])?.element_bits)
                .flatten()
                .unwrap_or(0)
        };
        ElementBits(code.of_site.iter().map(bits).collect())
    };
    samples
        .engine
        .awaited(samples.source.clone(), make)
        .await
        .0
        .clone()
}
