//! The sums that most questions about samples need, and so are made together.

use std::ops::{AddAssign, Index};

use model::{Row, SampledOp};
use spe::{Class, Field, Predicate, events};

/// Misses are those of loads, since cores leave cache events off stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Records,
    WithLatency,
    Loads,
    L1Refills,
    LlcMisses,
    TlbWalks,
    Branches,
    Mispredicts,
    Full,
    Partial,
    Empty,
    Unpredicated,
}

impl Count {
    pub const SVE: [Self; 4] = [Self::Full, Self::Partial, Self::Empty, Self::Unpredicated];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub(crate) counts: [u64; 12],
    pub latency: u64,
    /// The sum of the periods. An SPE record weighs 1.
    pub weight: u64,
    /// In a [weighted](model::Profile::is_weighted) profile: the latency and then the counts of loads, with each
    /// sample counted by its period.
    pub(crate) weighted: Weighted,
}

pub(crate) type Weighted = [u64; Count::Branches as usize];

impl Index<Count> for Tally {
    type Output = u64;

    fn index(&self, count: Count) -> &u64 {
        &self.counts[count as usize]
    }
}

impl AddAssign for Tally {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.counts = std::array::from_fn(|i| self.counts[i] + other.counts[i]);
        self.latency = self.latency.saturating_add(other.latency);
        self.weight = self.weight.saturating_add(other.weight);
        self.weighted = std::array::from_fn(|i| self.weighted[i].saturating_add(other.weighted[i]));
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut sum = Self::default();
        tallies.for_each(|tally| sum += tally);
        sum
    }
}

impl Tally {
    /// What a record of this operation adds, apart from its latency and weight.
    pub fn of(op: &SampledOp) -> Self {
        let (load, branch) = (op.is(Class::Load), op.is(Class::Branch));
        let [full, partial, empty, unpredicated] =
            Predicate::ALL.map(|state| op.predicate == Some(state));
        let counts = [
            true,
            op.fields.has(Field::TotalLatency),
            load,
            load && op.has(events::L1D_REFILL),
            load && op.has(events::LLC_MISS),
            load && op.has(events::TLB_WALK),
            branch,
            branch && op.has(events::MISPREDICTED),
            full,
            partial,
            empty,
            unpredicated,
        ];
        Self {
            counts: counts.map(u64::from),
            ..Self::default()
        }
    }

    /// What a record adds, from what [its operation](Self::of) does.
    #[inline]
    pub(crate) fn of_row(mut self, row: Row, is_weighted: bool) -> Self {
        (self.latency, self.weight) = (row.latency(), row.weight());
        if is_weighted {
            let amount = |i: usize| if i == 0 { self.latency } else { self.counts[i] };
            self.weighted = std::array::from_fn(|i| amount(i).saturating_mul(self.weight));
        }
        self
    }

    pub(crate) fn is_weighted(&self) -> bool {
        self.weighted.iter().fold(0, |any, sum| any | sum) != 0
    }

    /// A count to take a share of: by period, where samples are weighted.
    pub fn amount(&self, count: Count) -> u64 {
        match self
            .weighted
            .get(count as usize)
            .filter(|_| self.is_weighted())
        {
            Some(_) if count == Count::Records => self.weight,
            Some(&amount) => amount,
            None => self[count],
        }
    }

    /// The same for the latency.
    pub fn cycles(&self) -> u64 {
        if self.is_weighted() {
            self.weighted[0]
        } else {
            self.latency
        }
    }

    pub fn records(&self) -> u64 {
        self[Count::Records]
    }

    pub fn predicated(&self) -> u64 {
        self[Count::Full] + self[Count::Partial] + self[Count::Empty]
    }

    pub fn sve(&self) -> u64 {
        self.predicated() + self[Count::Unpredicated]
    }
}
