//! Results and unfinished work, kept between queries.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// What an entry's key and bookkeeping are taken to cost.
const ENTRY_BYTES: usize = 1024;
/// So many pieces of abandoned work wait for a query that takes them up again.
const MOST_ABANDONED: usize = 3;

/// A result that is worth keeping. Its type is part of its key, so each kind of result has a type of its own.
pub trait Cached: 'static {
    /// So many of the newest stay outside the budget. This is for what nearly every query needs, and is slow to make.
    const PINNED: usize = 0;

    /// About how many bytes it holds.
    fn heap_size(&self) -> usize;
}

/// Ends a slice of work.
pub async fn pause() {
    futures_lite::future::yield_now().await;
}

struct Entry {
    key: Box<dyn Any>,
    value: Rc<dyn Any>,
    value_type: TypeId,
    bytes: usize,
    pinned: usize,
    last_use: u64,
}

/// The key of a piece of work, and its state until it is finished.
type Unfinished<K, S> = (K, RefCell<Option<S>>);

#[derive(Default)]
pub(crate) struct Cache {
    /// By the hash of the key and the value's type. Of two keys with one hash, the later replaces the earlier.
    entries: RefCell<FxHashMap<u64, Entry>>,
    /// With the same hashes, the oldest first.
    unfinished: RefCell<Vec<(u64, Rc<dyn Any>)>>,
    clock: Cell<u64>,
}

fn slot<V: 'static>(key: &(impl Hash + 'static)) -> u64 {
    FxBuildHasher.hash_one((TypeId::of::<V>(), key))
}

impl Cache {
    fn tick(&self) -> u64 {
        self.clock.replace(self.clock.get() + 1)
    }

    pub fn get<K: Eq + Hash + 'static, V: Cached>(&self, key: &K) -> Option<Rc<V>> {
        let mut entries = self.entries.borrow_mut();
        let entry = entries.get_mut(&slot::<V>(key))?;
        entry.last_use = self.tick();
        let value = (entry.key.downcast_ref() == Some(key)).then(|| entry.value.clone());
        value?.downcast().ok()
    }

    /// Then drops the least recently used entries until the rest fit `budget`. One that is too large by itself
    /// pushes out no others, and stays until the next comes.
    pub fn put<K: Eq + Hash + 'static, V: Cached>(&self, key: K, value: V, budget: usize) -> Rc<V> {
        let (slot, value) = (slot::<V>(&key), Rc::new(value));
        let entry = Entry {
            key: Box::new(key),
            value: value.clone(),
            value_type: TypeId::of::<V>(),
            bytes: value.heap_size() + ENTRY_BYTES,
            pinned: V::PINNED,
            last_use: self.tick(),
        };
        self.insert(slot, entry, budget);
        value
    }

    fn insert(&self, slot: u64, entry: Entry, budget: usize) {
        let mut entries = self.entries.borrow_mut();
        entries.insert(slot, entry);
        if entries.values().map(|entry| entry.bytes).sum::<usize>() <= budget {
            return;
        }
        let mut newest_first: Vec<_> = entries.iter().collect();
        newest_first.sort_unstable_by_key(|(_, entry)| std::cmp::Reverse(entry.last_use));
        let (mut seen, mut bytes, mut evicted) = (FxHashMap::default(), 0, Vec::new());
        for (&other, entry) in newest_first {
            let rank = seen.entry(entry.value_type).or_insert(0);
            *rank += 1;
            match bytes + entry.bytes {
                _ if *rank <= entry.pinned => {}
                more if more <= budget => bytes = more,
                _ if other == slot => {}
                _ => evicted.push(other),
            }
        }
        evicted.iter().for_each(|slot| drop(entries.remove(slot)));
    }

    /// Drops the entries of at least so many bytes, except those that are pinned and not of type `V`.
    pub fn drop_large<V: Cached>(&self, bytes: usize) {
        let is_spared = |it: &Entry| it.pinned > 0 && it.value_type != TypeId::of::<V>();
        (self.entries.borrow_mut()).retain(|_, it| it.bytes < bytes || is_spared(it));
    }

    /// The state of the work for a result of type `V`. All queries that want that result advance the same state.
    pub fn work<K: Clone + Eq + Hash + 'static, S: 'static, V: Cached>(
        &self,
        key: &K,
    ) -> Rc<Unfinished<K, S>> {
        let (slot, mut all) = (slot::<V>(key), self.unfinished.borrow_mut());
        let same_slot = all.iter().filter(|work| work.0 == slot);
        let known = same_slot.filter_map(|work| work.1.clone().downcast::<Unfinished<K, S>>().ok());
        if let Some(work) = known.into_iter().find(|work| work.0 == *key) {
            return work;
        }
        let is_abandoned = |work: &(u64, Rc<dyn Any>)| Rc::strong_count(&work.1) == 1;
        if all.iter().filter(|work| is_abandoned(work)).count() >= MOST_ABANDONED
            && let Some(oldest) = all.iter().position(is_abandoned)
        {
            all.remove(oldest);
        }
        let work = Rc::new((key.clone(), RefCell::new(None)));
        all.push((slot, work.clone()));
        work
    }

    pub fn end_work<K: Hash + 'static, V: Cached>(&self, key: &K) {
        let slot = slot::<V>(key);
        self.unfinished.borrow_mut().retain(|work| work.0 != slot);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Bytes<const PINNED: usize>(usize);

    impl<const PINNED: usize> Cached for Bytes<PINNED> {
        const PINNED: usize = PINNED;

        fn heap_size(&self) -> usize {
            self.0 - ENTRY_BYTES
        }
    }

    #[test]
    fn the_budget_is_in_bytes_and_spares_what_is_pinned() {
        let (cache, budget) = (Cache::default(), 1 << 20);
        let has = |key: u32| cache.get::<_, Bytes<0>>(&key).is_some();
        cache.put(0_u32, Bytes::<1>(8 << 20), budget);
        (0..200_u32).for_each(|key| drop(cache.put(key, Bytes::<0>(4096), budget)));
        assert!((0..200).all(has) && has(7));
        cache.put(200_u32, Bytes::<0>(budget - 4096), budget);
        assert_eq!(Vec::from_iter((0..=200).filter(|&key| has(key))), [7, 200]);
        cache.put(201_u32, Bytes::<0>(2 * budget), budget);
        assert!([7, 200, 201].into_iter().all(has));
        assert!(cache.get::<_, Bytes<1>>(&0_u32).is_some());
        cache.put(1_u32, Bytes::<1>(8 << 20), budget);
        assert!(cache.get::<_, Bytes<1>>(&0_u32).is_none());
    }
}
