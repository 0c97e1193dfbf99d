//! A tally for each of many things, in little memory.

use std::ops::Range;

use model::Profile;
use rustc_hash::FxHashMap;
use wide::u32x4;

use super::plain::add_to;
use super::rows::{Columns, Rows};
use crate::cache::Cached;
use crate::measure::Term;
use crate::spare;
use crate::table::top;
use crate::tally::{Count, Tally, Weighted};

/// The tally of at most 255 records: a byte for each count, then 32 bits of latency.
#[derive(Clone, Copy, Default)]
pub(super) struct Narrow(u32x4);

impl Narrow {
    /// The counts must fit.
    pub fn of(tally: &Tally) -> Self {
        let word =
            |i: usize| u32::from_le_bytes(std::array::from_fn(|j| tally.counts[4 * i + j] as u8));
        Self(u32x4::from_array([word(0), word(1), word(2), 0]))
    }

    fn records(self) -> u8 {
        self.0.to_array()[0] as u8
    }

    #[inline(always)]
    fn widen(self) -> Tally {
        let words = self.0.to_array();
        Tally {
            counts: std::array::from_fn(|i| words[i / 4].to_le_bytes()[i % 4].into()),
            latency: words[3].into(),
            weight: self.records().into(),
            weighted: Weighted::default(),
        }
    }
}

/// Reads one term of a tally without widening the rest.
#[derive(Clone, Copy)]
pub(super) struct Reader {
    term: Term,
    /// The bytes of its counts.
    mask: u32x4,
}

impl Reader {
    pub fn new(term: Term) -> Self {
        let mut all = Tally::default();
        match term {
            Term::Counts(counts) => counts.iter().for_each(|&it| all.counts[it as usize] = 0xff),
            Term::Weight => all.counts[0] = 0xff,
            _ => {}
        }
        let latency = if matches!(term, Term::Latency) {
            u32::MAX
        } else {
            0
        };
        let mask = Narrow::of(&all).0 | u32x4::from_array([0, 0, 0, latency]);
        Self { term, mask }
    }

    #[inline(always)]
    fn of(&self, tally: Narrow) -> u64 {
        // A term's counts do not overlap, so their sum fits a byte.
        let [a, b, c, latency] = (tally.0 & self.mask).to_array();
        u64::from(((a + b + c).wrapping_mul(0x0101_0101) >> 24) + latency)
    }
}

/// A table of more entries than this is not in the cache.
pub(super) const LARGE: usize = 1 << 19;

fn zeroed(len: usize) -> Vec<Narrow> {
    let spare = (len > LARGE).then(spare::take::<Vec<Narrow>>).flatten();
    let mut table = spare.filter(|it| it.len() == len).unwrap_or_default();
    table.clear();
    table.resize(len, Narrow::default());
    table
}

impl Drop for Tallies {
    fn drop(&mut self) {
        if self.len() > LARGE {
            spare::keep(std::mem::take(&mut self.narrow));
        }
    }
}

/// What no longer fits a [`Narrow`].
#[derive(Clone, Default)]
struct Spilled {
    tallies: FxHashMap<u32, Tally>,
    /// A bit for each of their indexes, which spares the others a lookup.
    bits: Vec<u64>,
}

impl Spilled {
    #[inline]
    fn get(&self, index: usize) -> Option<&Tally> {
        let has = self.bits.get(index / 64)? >> (index % 64) & 1 == 1;
        has.then(|| &self.tallies[&(index as u32)])
    }

    fn entry(&mut self, index: u32) -> &mut Tally {
        let word = index as usize / 64;
        self.bits.resize(self.bits.len().max(word + 1), 0);
        self.bits[word] |= 1 << (index % 64);
        self.tallies.entry(index).or_default()
    }

    fn indexes(&self) -> impl Iterator<Item = usize> {
        self.tallies.keys().map(|&index| index as usize)
    }
}

/// With many sites a pass waits on memory. Most have few records, so each has 16 bytes, and only a busy one spills.
#[derive(Clone)]
pub struct Tallies {
    narrow: Vec<Narrow>,
    spilled: Spilled,
    /// The weight and latency of ordinary samples, which have no bound. Empty for SPE, whose counters have at most 16 bits.
    amounts: Vec<[u64; 2]>,
    /// Empty unless the profile is weighted.
    weighted: Vec<Weighted>,
}

impl Tallies {
    pub(super) fn new(len: usize, profile: &Profile) -> Self {
        Self::empty(len, profile.is_spe, profile.is_weighted())
    }

    fn empty(len: usize, is_spe: bool, is_weighted: bool) -> Self {
        Self {
            narrow: zeroed(len),
            spilled: Spilled::default(),
            amounts: vec![[0; 2]; if is_spe { 0 } else { len }],
            weighted: vec![Weighted::default(); if is_weighted { len } else { 0 }],
        }
    }

    /// With a tally for only one index.
    pub(super) fn of_one(len: usize, index: u32, mut tally: Tally, profile: &Profile) -> Self {
        let (mut all, at) = (Self::new(len, profile), index as usize);
        if tally.records() > 0 {
            (all.amounts.get_mut(at).into_iter())
                .for_each(|it| *it = [tally.weight, tally.latency]);
            (all.weighted.get_mut(at).into_iter()).for_each(|it| *it = tally.weighted);
            all.narrow[at] = Narrow(u32x4::from_array([1, 0, 0, 0]));
            (tally.counts[0], tally.weight) = (tally.records() - 1, tally.weight.saturating_sub(1));
            *all.spilled.entry(index) = tally;
        }
        all
    }

    /// Of SPE records, with no other count and no latency.
    pub(super) fn of_records(counts: impl ExactSizeIterator<Item = u64>) -> Self {
        let mut all = Self::empty(counts.len(), true, false);
        for (index, records) in (0..).zip(counts) {
            let fitting = records.min(u8::MAX.into());
            all.narrow[index as usize] = Narrow(u32x4::from_array([fitting as u32, 0, 0, 0]));
            if records > fitting {
                let rest = all.spilled.entry(index);
                (rest.counts[0], rest.weight) = (records - fitting, records - fitting);
            }
        }
        all
    }

    pub fn len(&self) -> usize {
        self.narrow.len()
    }

    pub fn is_empty(&self) -> bool {
        self.narrow.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Tally {
        let mut tally = self.narrow[index].widen();
        if let Some(&spilled) = self.spilled.get(index) {
            tally += spilled;
        }
        if let Some(&[weight, latency]) = self.amounts.get(index) {
            (tally.weight, tally.latency) = (weight, latency);
            tally.weighted = self.weighted.get(index).copied().unwrap_or_default();
        }
        tally
    }

    #[inline]
    pub(super) fn read(&self, index: usize, reader: Reader) -> u64 {
        if !self.amounts.is_empty() {
            return self.read_wide(index, reader.term);
        }
        let spilled = self
            .spilled
            .get(index)
            .and_then(|it| reader.term.of_tally(it));
        reader.of(self.narrow[index]) + spilled.unwrap_or(0)
    }

    #[inline(never)]
    fn read_wide(&self, index: usize, term: Term) -> u64 {
        term.of_tally(&self.get(index)).unwrap_or(0)
    }

    /// The sum of some counts that do not overlap, by index. It is quicker than [`Self::get`].
    pub fn counts(&self, counts: &'static [Count]) -> impl Fn(usize) -> u64 {
        let reader = Reader::new(Term::Counts(counts));
        move |index| self.read(index, reader)
    }

    /// [`Self::occupied`], if that is not all.
    pub(super) fn some_occupied(&self) -> Option<Vec<u32>> {
        let bit = |bits: u64, it: &Narrow| bits * 2 + u64::from(it.records() > 0);
        let words = Vec::from_iter(self.narrow.chunks(64).map(|it| it.iter().rfold(0, bit)));
        let len: usize = words.iter().map(|it| it.count_ones() as usize).sum();
        let mut all = Vec::with_capacity((len < self.len()).then_some(len)?);
        for (first, mut word) in (0..).step_by(64).zip(words) {
            while word != 0 {
                all.push(first + word.trailing_zeros());
                word &= word - 1;
            }
        }
        Some(all)
    }

    /// The occupied indexes with the `most` largest amounts, the largest first.
    pub(super) fn top(&self, reader: Reader, most: usize) -> Vec<usize> {
        let mut found = match self.amounts.is_empty() {
            // One that has spilled has more than it shows here, and is looked at anyway.
            true => {
                let occupied = |it: &Narrow| u64::from(it.records() > 0);
                top(
                    self.narrow.iter().map(|it| reader.of(*it) + occupied(it)),
                    most,
                )
            }
            false => Vec::from_iter(self.occupied()),
        };
        found.retain(|&index| self.narrow[index].records() > 0);
        found.extend(self.spilled.indexes());
        found.sort_unstable();
        found.dedup();
        let places = top(found.iter().map(|&index| self.read(index, reader)), most);
        places.into_iter().map(|at| found[at]).collect()
    }

    /// The indexes that have a record, in order.
    pub fn occupied(&self) -> impl Iterator<Item = usize> {
        // A tally that has spilled keeps at least one record.
        (0..self.len()).filter(|&index| self.narrow[index].records() > 0)
    }

    /// The indexes that have at least so many records, in order.
    pub fn with_records(&self, least: u8) -> Vec<usize> {
        let mut all =
            Vec::from_iter((0..self.len()).filter(|&index| self.narrow[index].records() >= least));
        all.extend(self.spilled.indexes().filter(|&it| {
            self.narrow[it].records() < least && self.get(it).records() >= least.into()
        }));
        all.sort_unstable();
        all
    }

    pub fn total(&self) -> Tally {
        let mut all = Self::empty(1, self.amounts.is_empty(), !self.weighted.is_empty());
        all.add_all(self, |_| 0);
        all.get(0)
    }

    #[cold]
    fn spill(&mut self, index: u32) {
        let full = std::mem::take(&mut self.narrow[index as usize]);
        *self.spilled.entry(index) += full.widen();
    }

    /// Adds records until one meets a full tally, and says how many it added.
    #[inline(never)]
    fn add_until_full(narrow: &mut [Narrow], columns: Columns, ops: &[Narrow], mask: u32) -> usize {
        let records = columns.sites.iter().zip(columns.ops).zip(columns.latencies);
        for (done, ((&site, &op), &latency)) in records.enumerate() {
            let sum = &mut narrow[site as usize];
            if sum.records() == u8::MAX {
                return done;
            }
            sum.0 += ops[op as usize].0 | u32x4::from_array([0, 0, 0, latency & mask]);
        }
        columns.sites.len()
    }

    /// Adds records by their site. `ops` has what each operation adds.
    pub(super) fn add_rows(&mut self, rows: Rows, mut columns: Columns, ops: &[Narrow]) {
        let mask = u32::from(u16::MAX) * u32::from(self.amounts.is_empty());
        if self.len() > LARGE {
            // With no branch on what they load, the cache misses overlap.
            let narrow = &self.narrow[..];
            let ahead = (columns.sites.iter()).map(|&site| narrow[site as usize].records());
            std::hint::black_box(ahead.fold(0, |all, records| all | records));
        }
        loop {
            columns = columns.skip(Self::add_until_full(&mut self.narrow, columns, ops, mask));
            match columns.sites.first() {
                Some(&full) => self.spill(full),
                None => break,
            }
        }
        if !self.amounts.is_empty() {
            rows.iter()
                .for_each(|row| self.add_amounts(row.site(), [row.weight(), row.latency()]));
        }
        if !self.weighted.is_empty() {
            for row in rows.iter() {
                let one = ops[row.op()].widen().of_row(row, true);
                add_to(&mut self.weighted[row.site()], one.weighted);
            }
        }
    }

    fn add_amounts(&mut self, index: usize, more: [u64; 2]) {
        let sums = &mut self.amounts[index];
        *sums = [0, 1].map(|at| sums[at].saturating_add(more[at]));
    }

    /// Adds each of `other`'s tallies to the one that `target` names.
    #[inline]
    pub(super) fn add_all(&mut self, other: &Self, target: impl Fn(usize) -> u32) {
        self.add_some(other, 0..other.len(), target);
    }

    /// The same for some of them.
    #[inline]
    pub(super) fn add_some(
        &mut self,
        other: &Self,
        indexes: Range<usize>,
        target: impl Fn(usize) -> u32,
    ) {
        for (index, &more) in indexes.clone().zip(&other.narrow[indexes.clone()]) {
            let target = target(index);
            if self.narrow[target as usize].records() > u8::MAX - more.records() {
                self.spill(target);
            }
            self.narrow[target as usize].0 += more.0;
        }
        for (&index, &more) in other
            .spilled
            .tallies
            .iter()
            .filter(|it| indexes.contains(&(*it.0 as usize)))
        {
            *self.spilled.entry(target(index as usize)) += more;
        }
        for (index, &more) in other
            .amounts
            .iter()
            .enumerate()
            .take(indexes.end)
            .skip(indexes.start)
        {
            self.add_amounts(target(index) as usize, more);
        }
        for (index, &more) in other
            .weighted
            .iter()
            .enumerate()
            .take(indexes.end)
            .skip(indexes.start)
        {
            add_to(&mut self.weighted[target(index) as usize], more);
        }
    }
}

impl Cached for Tallies {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.narrow)
            + size_of_val(&*self.amounts)
            + size_of_val(&*self.weighted)
            + self.spilled.tallies.capacity() * size_of::<(u32, Tally)>()
            + size_of_val(&*self.spilled.bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_pass_two_to_the_32() {
        let mut tallies = Tallies::empty(1, true, false);
        tallies.narrow[0] = Narrow(u32x4::from_array([1, 0, 0, 0xffff]));
        for _ in 0..40 {
            tallies.add_all(&tallies.clone(), |_| 0);
        }
        let tally = tallies.get(0);
        assert_eq!(
            (tally.records(), tally.weight, tally.latency),
            (1 << 40, 1 << 40, 0xffff << 40)
        );
    }
}
