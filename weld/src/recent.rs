//! A map that forgets what was used least recently.

use std::hash::Hash;

use lru::LruCache;
use rustc_hash::FxBuildHasher;

pub struct Recent<K, V> {
    /// Each value with its weight.
    entries: LruCache<K, (V, usize), FxBuildHasher>,
    weight: usize,
    capacity: usize,
}

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    /// `capacity` bounds the total weight.
    pub fn new(capacity: usize) -> Recent<K, V> {
        Recent { entries: LruCache::unbounded_with_hasher(FxBuildHasher), weight: 0, capacity }
    }

    pub fn get(&mut self, key: &K) -> Option<V> {
        self.entries.get(key).map(|(value, _)| value.clone())
    }

    /// An entry that is heavier than the capacity takes all of it.
    pub fn insert(&mut self, key: K, value: V, weight: usize) {
        let weight = weight.min(self.capacity).max(1);
        self.weight += weight;
        self.weight -= self.entries.put(key, (value, weight)).map_or(0, |(_, replaced)| replaced);
        self.resize(self.capacity);
    }

    pub fn resize(&mut self, capacity: usize) {
        self.capacity = capacity;
        while self.weight > capacity
            && let Some((_, (_, weight))) = self.entries.pop_lru()
        {
            self.weight -= weight;
        }
    }
}
