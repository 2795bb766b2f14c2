//! A map for what mostly has one entry. A `BTreeMap` has room for eleven from the start.

#[derive(Debug)]
pub(crate) struct SortedMap<K, V>(Vec<(K, V)>);

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Ord, V> SortedMap<K, V> {
    fn find(&self, key: &K) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.cmp(key))
    }

    pub(crate) fn get(&self, key: &K) -> Option<&V> {
        self.find(key).ok().map(|at| &self.0[at].1)
    }

    pub(crate) fn contains_key(&self, key: &K) -> bool {
        self.find(key).is_ok()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.iter().map(|(key, _)| key)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Of two with the same key, the later counts.
impl<K: Ord, V> FromIterator<(K, V)> for SortedMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let sorted = std::collections::BTreeMap::from_iter(entries);
        let mut exact = Vec::with_capacity(sorted.len());
        exact.extend(sorted);
        Self(exact)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_stay_in_order_and_single() {
        let map: SortedMap<_, _> = [(5, 1), (1, 1), (5, 2)].into_iter().collect();
        assert_eq!([1, 2, 5].map(|key| map.get(&key)), [Some(&1), None, Some(&2)]);
        assert_eq!(map.0, [(1, 1), (5, 2)]);
    }

    #[test]
    fn one_entry_takes_the_room_of_one() {
        assert_eq!(SortedMap::from_iter([(1, 1)]).0.capacity(), 1);
    }
}
