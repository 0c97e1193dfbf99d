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
