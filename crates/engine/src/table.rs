//! What a query gives.

use std::cmp::Reverse;
use std::rc::Rc;

use crate::cache::Cached;
use crate::groups::{Group, Groups};

/// One measure of one group, with what it rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Value {
    /// Nothing was measured, which is not zero.
    #[default]
    Absent,
    Count(u64),
    /// So many samples of so many.
    Share(u64, u64),
    /// A sum over so many samples.
    Mean(u64, u64),
    /// A share or a mean in which each sample counts by its period.
    Weighted {
        sum: u64,
        weight: u64,
        samples: u64,
        is_share: bool,
    },
    /// A group's part of what all groups have.
    Portion(u64, u64),
    /// A share that is only known to lie between two fractions.
    Bounds {
        low: f64,
        high: f64,
        samples: u64,
    },
    /// A length of the source's axis.
    Duration(u64),
    /// A metric or a scaled count. A guess was counted for very little of the time.
    Real {
        value: f64,
        is_guess: bool,
    },
}

impl Value {
    /// Shares are percentages, and bounds give their middle.
    pub fn number(self) -> Option<f64> {
        let ratio = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
        match self {
            Self::Absent => None,
            Self::Count(count) | Self::Duration(count) => Some(count as f64),
            Self::Share(part, whole) | Self::Portion(part, whole) => {
                Some(100.0 * ratio(part, whole)?)
            }
            Self::Mean(sum, count) => ratio(sum, count),
            Self::Weighted {
                sum,
                weight,
                is_share,
                ..
            } => Some(ratio(sum, weight)? * if is_share { 100.0 } else { 1.0 }),
            Self::Bounds { low, high, .. } => Some(50.0 * (low + high)),
            Self::Real { value, .. } => Some(value),
        }
    }

    /// A share as so many samples of so many. If it is weighted, the first is the nearest whole number.
    pub fn as_counts(self) -> Option<(u64, u64)> {
        match self {
            Self::Share(part, whole) => Some((part, whole)),
            Self::Weighted {
                samples,
                is_share: true,
                ..
            } => Some((
                (self.number()? / 100.0 * samples as f64).round() as u64,
                samples,
            )),
            _ => None,
        }
    }

    /// A count, a duration, or the numerator of a ratio; otherwise 0.
    pub fn amount(self) -> u64 {
        match self {
            Self::Count(amount) | Self::Duration(amount) => amount,
            Self::Share(part, _) | Self::Mean(part, _) | Self::Portion(part, _) => part,
            Self::Weighted { sum, .. } => sum,
            Self::Absent | Self::Bounds { .. } | Self::Real { .. } => 0,
        }
    }
}

/// For each row, its group in each dimension.
pub(crate) enum RowKeys {
    Listed(Vec<u64>),
    /// In one dimension.
    Narrow(Rc<Occupied>),
}

/// The groups that have a record. `None` for all.
pub(crate) struct Occupied(pub Option<Vec<u32>>);

impl Occupied {
    #[inline]
    pub fn group(&self, row: usize) -> usize {
        self.0.as_ref().map_or(row, |groups| groups[row] as usize)
    }

    /// That of a group that has one.
    pub fn row(&self, group: usize) -> usize {
        let search = |groups: &Vec<u32>| groups.partition_point(|&it| (it as usize) < group);
        self.0.as_ref().map_or(group, search)
    }
}

impl Cached for Occupied {
    fn heap_size(&self) -> usize {
        self.0.as_deref().map_or(0, size_of_val)
    }
}

impl FromIterator<u64> for RowKeys {
    fn from_iter<I: IntoIterator<Item = u64>>(keys: I) -> Self {
        Self::Listed(keys.into_iter().collect())
    }
}

/// A quicker way to the [amounts](Value::amount) of a table that may have millions of rows.
pub(crate) trait Amounts {
    fn get(&self, row: usize, measure: usize) -> u64;

    /// See [`Table::top`].
    fn top(&self, measure: usize, most: usize) -> Vec<usize>;
}

/// A row for each combination of groups that has anything, in the order of the groups' numbers.
///
/// Dimensions and measures are addressed by their place in the query. One that the source lacks is absent throughout.
pub struct Table {
    pub(crate) groups: Vec<Rc<Groups>>,
    pub(crate) len: usize,
    pub(crate) keys: RowKeys,
    /// By row and measure. Values are made on demand from sums that other tables may share.
    pub(crate) values: Box<dyn Fn(usize, usize) -> Value>,
    pub(crate) quick: Option<Box<dyn Amounts>>,
    pub(crate) totals: Vec<Value>,
    /// What `values` holds.
    pub(crate) bytes: usize,
}

impl Table {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of a row's group.
    pub fn key(&self, row: usize, dimension: usize) -> u64 {
        match &self.keys {
            RowKeys::Listed(keys) => keys[row * self.groups.len() + dimension],
            RowKeys::Narrow(groups) => groups.group(row) as u64,
        }
    }

    pub fn group(&self, row: usize, dimension: usize) -> Group {
        self.groups[dimension].group(self.key(row, dimension))
    }

    pub fn value(&self, row: usize, measure: usize) -> Value {
        (self.values)(row, measure)
    }

    /// See [`Value::amount`].
    #[inline]
    pub fn amount(&self, row: usize, measure: usize) -> u64 {
        match &self.quick {
            Some(quick) => quick.get(row, measure),
            None => self.value(row, measure).amount(),
        }
    }

    /// A measure of all rows together.
    pub fn total(&self, measure: usize) -> Value {
        self.totals[measure]
    }

    /// The rows with the `most` largest amounts of a measure, the largest first.
    pub fn top(&self, measure: usize, most: usize) -> Vec<usize> {
        match &self.quick {
            Some(quick) => quick.top(measure, most),
            None => top((0..self.len).map(|row| self.amount(row, measure)), most),
        }
    }
}

/// The places of the `most` largest amounts, the largest first. Of equal ones, the earlier comes first.
#[inline(always)]
pub fn top(amounts: impl Iterator<Item = u64>, most: usize) -> Vec<usize> {
    /// Gives the least amount that may still be among the largest.
    #[inline(never)]
    fn offer(best: &mut Vec<(Reverse<u64>, usize)>, entry: (u64, usize), most: usize) -> u64 {
        best.push((Reverse(entry.0), entry.1));
        if best.len() / 2 <= most {
            return 0;
        }
        let least = best.select_nth_unstable(most).1.0.0;
        best.truncate(most);
        least.saturating_add(1)
    }
    let (mut best, mut least) = (Vec::new(), 0);
    for (place, amount) in amounts.enumerate() {
        if amount >= least {
            least = least.max(offer(&mut best, (amount, place), most));
        }
    }
    best.sort_unstable();
    best.into_iter()
        .take(most)
        .map(|(_, place)| place)
        .collect()
}

impl Cached for Table {
    fn heap_size(&self) -> usize {
        self.bytes
            + match &self.keys {
                RowKeys::Listed(keys) => size_of_val(&**keys),
                RowKeys::Narrow(groups) => groups.heap_size(),
            }
    }
}

/// One measure of one group in each bin of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    /// The value, or the numerator of a share or a mean.
    pub sums: Vec<f64>,
    /// What each sum rests on. Where this is 0, nothing was measured.
    pub counts: Vec<u64>,
    /// The bins, in order, whose value is a guess.
    pub guesses: Vec<u32>,
}
