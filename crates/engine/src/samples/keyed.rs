//! The aggregate that keeps a value for each key that occurs.

use std::hash::Hash;
use std::marker::PhantomData;

use rustc_hash::FxHashMap;

use super::aggregate::Aggregate;
use super::rows::Rows;

/// A sum of records.
pub trait Merge: Send + 'static {
    /// `later` is that of records that follow in the file.
    fn merge(&mut self, later: Self);

    /// The bytes that it holds outside itself.
    fn heap_size(&self) -> usize {
        0
    }
}

impl<const N: usize> Merge for [u64; N] {
    fn merge(&mut self, later: Self) {
        super::plain::add_to(self, later);
    }
}

/// Values in the order in which their keys first occur in the file.
pub struct Keyed<K, V> {
    places: FxHashMap<K, u32>,
    pub entries: Vec<(K, V)>,
}

impl<K, V> Default for Keyed<K, V> {
    fn default() -> Self {
        Self {
            places: FxHashMap::default(),
            entries: Vec::new(),
        }
    }
}

impl<K: Copy + Eq + Hash, V: Merge> Keyed<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        Some(&self.entries[*self.places.get(key)? as usize].1)
    }

    #[inline]
    pub(super) fn entry(&mut self, key: K, start: impl FnOnce() -> V) -> &mut V {
        let place = *self.places.entry(key).or_insert_with(|| {
            self.entries.push((key, start()));
            self.entries.len() as u32 - 1
        });
        &mut self.entries[place as usize].1
    }

    /// Like [`Self::entry`], but `None` for a new key once there are so many.
    #[inline(always)]
    pub(super) fn entry_among(
        &mut self,
        most: usize,
        key: K,
        start: impl FnOnce() -> V,
    ) -> Option<&mut V> {
        match self.places.get(&key) {
            Some(&place) => Some(&mut self.entries[place as usize].1),
            None => (self.entries.len() < most).then(|| self.entry(key, start)),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, key: K, value: V) {
        let next = self.entries.len();
        match self
            .entries
            .get_mut(*self.places.entry(key).or_insert(next as u32) as usize)
        {
            Some((_, known)) => known.merge(value),
            None => self.entries.push((key, value)),
        }
    }
}

impl<K: Copy + Eq + Hash + Send + 'static, V: Merge> Merge for Keyed<K, V> {
    fn merge(&mut self, later: Self) {
        for (key, value) in later.entries {
            self.add(key, value);
        }
    }

    fn heap_size(&self) -> usize {
        let values: usize = self.entries.iter().map(|it| it.1.heap_size()).sum();
        values + size_of_val(&*self.entries) + self.places.capacity() * size_of::<(K, u32)>()
    }
}

impl<A: Merge, B: Merge> Merge for (A, B) {
    fn merge(&mut self, later: Self) {
        self.0.merge(later.0);
        self.1.merge(later.1);
    }

    fn heap_size(&self) -> usize {
        self.0.heap_size() + self.1.heap_size()
    }
}

impl<T: Merge> crate::cache::Cached for T {
    fn heap_size(&self) -> usize {
        Merge::heap_size(self)
    }
}

struct Adding<P, F>(F, PhantomData<fn() -> P>);

/// The aggregate whose result is what `add` makes of an empty sum.
pub(super) fn adding<P: Merge + Default>(add: impl Fn(&mut P, Rows)) -> impl Aggregate<Output = P> {
    Adding(add, PhantomData)
}

impl<P: Merge + Default, F: Fn(&mut P, Rows)> Aggregate for Adding<P, F> {
    type Partial = P;
    type Output = P;

    fn start(&self) -> P {
        P::default()
    }

    fn add(&self, partial: &mut P, rows: Rows) {
        self.0(partial, rows);
    }

    fn merge(&self, partial: &mut P, later: P) {
        partial.merge(later);
    }

    fn finish(&self, partial: P) -> P {
        partial
    }
}

struct Shared<A>(A);

/// Like [`adding`], on all threads.
pub(super) fn adding_on_threads<P: Merge + Default>(
    add: impl Fn(&mut P, Rows) + Sync,
) -> impl Aggregate<Output = P> {
    Shared(Adding(add, PhantomData))
}

/// The same, where `add` is given only the rows whose operation is `wanted`.
pub(super) fn adding_ops<P: Merge + Default>(
    wanted: Vec<bool>,
    add: impl Fn(&mut P, Rows) + Sync,
) -> impl Aggregate<Output = P> {
    adding_on_threads(move |sums: &mut P, rows: Rows| rows.of_ops(&wanted, |rows| add(sums, rows)))
}

impl<A: Aggregate + Sync> Aggregate for Shared<A> {
    type Partial = A::Partial;
    type Output = A::Output;

    fn start(&self) -> A::Partial {
        self.0.start()
    }

    fn add(&self, partial: &mut A::Partial, rows: Rows) {
        self.0.add(partial, rows);
    }

    fn adder(&self) -> Option<impl Fn(&mut A::Partial, Rows) + Sync> {
        Some(|partial: &mut A::Partial, rows: Rows| self.add(partial, rows))
    }

    fn merge(&self, partial: &mut A::Partial, later: A::Partial) {
        self.0.merge(partial, later);
    }

    fn finish(&self, partial: A::Partial) -> A::Output {
        self.0.finish(partial)
    }
}
