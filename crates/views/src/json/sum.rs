//! The parts of a report that add up over several captures.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub trait Sum {
    fn add(&mut self, more: Self);
}

impl Sum for u64 {
    fn add(&mut self, more: Self) {
        *self = self.saturating_add(more);
    }
}

impl<T: Sum> Sum for Option<T> {
    fn add(&mut self, more: Self) {
        match (self.as_mut(), more) {
            (Some(sum), Some(more)) => sum.add(more),
            (None, more) => *self = more,
            (_, None) => {}
        }
    }
}

impl<K: Ord> Sum for BTreeMap<K, u64> {
    fn add(&mut self, more: Self) {
        more.into_iter()
            .for_each(|(key, count)| self.entry(key).or_default().add(count));
    }
}

/// Adds each entry to the one with its key, or else lists it.
pub fn add_by<T: Sum>(all: &mut Vec<T>, more: Vec<T>, key: impl Fn(&T) -> &String) {
    let places: FxHashMap<&String, usize> = all.iter().map(&key).zip(0..).collect();
    let places = Vec::from_iter(more.iter().map(|it| places.get(key(it)).copied()));
    for (entry, place) in more.into_iter().zip(places) {
        match place {
            Some(place) => all[place].add(entry),
            None => all.push(entry),
        }
    }
}
