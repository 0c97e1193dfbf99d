use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Numbers distinct values in the order of their first use.
#[derive(Clone, Debug)]
pub struct Dictionary<T> {
    pub values: Vec<T>,
    ids: FxHashMap<T, u32>,
}

impl<T> Default for Dictionary<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            ids: FxHashMap::default(),
        }
    }
}

impl<T: Clone + Eq + Hash> Dictionary<T> {
    #[inline]
    pub fn id(&mut self, value: T) -> u32 {
        match self.ids.get(&value) {
            Some(&id) => id,
            None => self.add(value),
        }
    }

    #[cold]
    fn add(&mut self, value: T) -> u32 {
        let id = self.values.len() as u32;
        self.values.push(value.clone());
        self.ids.insert(value, id);
        id
    }

    pub fn heap_size(&self) -> usize {
        self.values.capacity() * size_of::<T>() + self.ids.capacity() * (size_of::<(T, u32)>() + 1)
    }
}

/// A dictionary of code addresses. Neighbours share a cache line here, which a hash table would scatter.
#[derive(Clone, Debug, Default)]
pub struct Addresses {
    pub all: Dictionary<u64>,
    /// The id last seen in each slot, which is only a guess. Its length is a power of two.
    recent: Vec<u32>,
}

impl Addresses {
    const MOST_SLOTS: usize = 1 << 20;

    #[inline]
    fn slot(&self, address: u64) -> usize {
        (address >> 2 ^ address >> 22) as usize & self.recent.len().wrapping_sub(1)
    }

    #[inline]
    pub fn id(&mut self, address: u64) -> u32 {
        match self.recent.get(self.slot(address)) {
            Some(&id) if self.all.values[id as usize] == address => id,
            _ => self.look_up(address),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, address: u64) -> u32 {
        let id = self.all.id(address);
        let slots = (2 * self.all.values.len()).clamp(64, Self::MOST_SLOTS);
        if self.recent.len() < slots {
            self.recent = vec![0; slots.next_power_of_two()];
        }
        let slot = self.slot(address);
        self.recent[slot] = id;
        id
    }
}
