//! A dictionary for values that are looked up for every record.

use std::collections::TryReserveError;

/// A value that is cheap to fold into one word.
pub trait Word: Copy + Eq {
    fn word(self) -> u64;

    /// The number that it most likely has. If it has that one, it needs no place in the hash table.
    #[inline]
    fn likely_id(self) -> Option<u32> {
        None
    }
}

/// So many lookups are made together, so that their cache misses overlap.
const TOGETHER: usize = 256;
/// A table of up to this many slots is kept nearly empty, so that the first slot tried is the right one.
const SMALL: usize = 1 << 16;

/// Numbers distinct values in the order of their first use, in 8 to 16 bytes besides each.
#[derive(Clone, Debug)]
pub struct Numbering<T> {
    values: Vec<T>,
    /// Open addressing. A slot has 0, or a number plus one in the bits of `id_mask` and some of the hash in the others.
    slots: Vec<u32>,
    id_mask: u32,
    shift: u32,
    /// How many slots are taken.
    taken: usize,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            slots: vec![0; 2],
            id_mask: 1,
            shift: 63,
            taken: 0,
        }
    }
}

impl<T: Word> Numbering<T> {
    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn into_values(mut self) -> Vec<T> {
        self.slots = Vec::new();
        self.values.shrink_to_fit();
        self.values
    }

    /// A value's first slot, and its bits outside `id_mask`.
    #[inline(always)]
    fn home(&self, value: T) -> (usize, u32) {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = value.word().wrapping_mul(ODD);
        let hash = (mixed ^ mixed >> 32).wrapping_mul(ODD);
        ((hash >> self.shift) as usize, hash as u32 & !self.id_mask)
    }

    /// The number of a value, or else the vacant slot at which the search ended.
    #[inline(always)]
    fn find(&self, value: T) -> Result<u32, (usize, u32)> {
        if let Some(id) = value
            .likely_id()
            .filter(|&id| self.values.get(id as usize) == Some(&value))
        {
            return Ok(id);
        }
        let (mut at, tag) = self.home(value);
        while let slot @ 1.. = self.slots[at] {
            // With another tag, this is no number that is in use.
            let id = (slot ^ tag).wrapping_sub(1);
            if self.values.get(id as usize) == Some(&value) {
                return Ok(id);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
        Err((at, tag))
    }

    #[inline(always)]
    pub fn get(&self, value: T) -> Option<u32> {
        self.find(value).ok()
    }

    #[inline]
    pub fn id(&mut self, value: T) -> Result<u32, TryReserveError> {
        match self.find(value) {
            Ok(id) => Ok(id),
            Err(vacant) => self.add(value, vacant),
        }
    }

    #[inline]
    fn add(&mut self, value: T, (at, tag): (usize, u32)) -> Result<u32, TryReserveError> {
        let id = self.values.len() as u32;
        let room = self.slots.len() / if self.slots.len() <= SMALL { 8 } else { 2 };
        if self.taken >= room || id == self.id_mask {
            self.grow((self.slots.len() << u32::from(self.taken >= room)).max(64))?;
            return self.id(value);
        }
        self.values.try_reserve(1)?;
        self.values.push(value);
        if value.likely_id() != Some(id) {
            self.slots[at] = tag | (id + 1);
            self.taken += 1;
        }
        Ok(id)
    }

    /// Whether so many more values fit without moving the rest.
    pub fn has_room(&self, more: usize) -> bool {
        self.values.len() + more <= self.values.capacity()
    }

    /// Makes room for so many values in all, if there is the memory.
    pub fn reserve(&mut self, len: usize) {
        let slots = (2 * len).next_power_of_two();
        if self
            .values
            .try_reserve_exact(len.saturating_sub(self.values.len()))
            .is_ok()
            && slots > self.slots.len()
        {
            _ = self.grow(slots);
        }
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result<(), TryReserveError> {
        // Numbers have 32 bits, so no more can be had.
        let len = if self.values.len() >= u32::MAX as usize {
            usize::MAX
        } else {
            len
        };
        self.slots.try_reserve_exact(len - self.slots.len())?;
        self.slots.clear();
        self.slots.resize(len, 0);
        self.shift = 64 - len.ilog2();
        self.id_mask = ((len.max(2 * self.values.len()) as u64).next_power_of_two() - 1)
            .min(u32::MAX.into()) as u32;
        for start in (0..self.values.len()).step_by(TOGETHER) {
            let ids = start..self.values.len().min(start + TOGETHER);
            let ahead = self.values[ids.clone()]
                .iter()
                .map(|&value| self.slots[self.home(value).0]);
            std::hint::black_box(ahead.fold(0, |all, slot| all | slot));
            for id in ids {
                let value = self.values[id];
                let (mut at, tag) = self.home(value);
                if value.likely_id() != Some(id as u32) {
                    while self.slots[at] != 0 {
                        at = (at + 1) & (len - 1);
                    }
                    self.slots[at] = tag | (id as u32 + 1);
                }
            }
        }
        Ok(())
    }

    /// The [`id`](Self::id) of each value. In a large table this is several times as fast as asking one by one.
    #[inline(never)]
    pub fn ids(&mut self, values: &[T], ids: &mut [u32]) -> Result<(), TryReserveError> {
        let mut missed = [0_u8; TOGETHER];
        for (values, ids) in values.chunks(TOGETHER).zip(ids.chunks_mut(TOGETHER)) {
            let last = self.values.len().checked_sub(1);
            let Some(last) = last else {
                for (id, &value) in ids.iter_mut().zip(values) {
                    *id = self.id(value)?;
                }
                continue;
            };
            // Neither of these two loops branches on what it loads.
            for (id, &value) in ids.iter_mut().zip(values) {
                let (at, tag) = self.home(value);
                *id = (self.slots[at] ^ tag).wrapping_sub(1).min(last as u32);
            }
            let mut misses = 0;
            for (index, (&id, value)) in ids.iter().zip(values).enumerate() {
                missed[misses % TOGETHER] = index as u8;
                misses += usize::from(self.values[id as usize] != *value);
            }
            for index in missed[..misses].iter().map(|&index| usize::from(index)) {
                ids[index] = self.id(values[index])?;
            }
        }
        Ok(())
    }

    pub fn heap_size(&self) -> usize {
        self.values.capacity() * size_of::<T>() + size_of_val(&*self.slots)
    }
}

/// An address within something that has a number, in 12 bytes.
#[derive(Clone, Copy, Debug, Default, Eq)]
#[repr(C, packed(4))]
pub struct Within {
    pub address: u64,
    pub owner: u32,
}

impl PartialEq for Within {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (self.address ^ other.address) | u64::from(self.owner ^ other.owner) == 0
    }
}

impl Word for Within {
    #[inline(always)]
    fn word(self) -> u64 {
        self.address ^ u64::from(self.owner.rotate_left(8)) << 32
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dictionary::Dictionary;

    /// Values with few words collide, and each is likely to have the number of its second half.
    impl Word for (u8, u16) {
        fn word(self) -> u64 {
            u64::from(self.1 / 4)
        }

        fn likely_id(self) -> Option<u32> {
            (self.0 > 0).then_some(self.1.into())
        }
    }

    proptest! {
        #[test]
        fn it_numbers_like_a_plain_dictionary(
            counted in 0..300_u16,
            values in prop::collection::vec((0..3_u8, 0..400_u16), 0..900),
            cut in 0..900_usize,
        ) {
            let values = Vec::from_iter((0..counted).map(|id| (1, id)).chain(values));
            let (mut plain, mut fast) = (Dictionary::default(), Numbering::default());
            let expected = Vec::from_iter(values.iter().map(|&value| plain.id(value)));
            let (singly, together) = values.split_at(cut.min(values.len()));
            let mut ids = Vec::from_iter(singly.iter().map(|&value| fast.id(value).unwrap()));
            ids.resize(values.len(), 0);
            fast.ids(together, &mut ids[singly.len()..]).unwrap();
            prop_assert_eq!(ids, expected);
            prop_assert_eq!(fast.into_values(), plain.values);
        }
    }
}
