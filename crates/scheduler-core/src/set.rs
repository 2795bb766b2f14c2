//! Targets as numbers, and sets of them as bits.

use std::fmt;

/// The targets that one word of a set, and one block of a column, stand for.
pub(crate) const BLOCK: usize = u64::BITS as usize;

/// A target's row in the fleet. It is stable, but depends on the order of arrival, so it never breaks a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);

impl Slot {
    #[inline]
    pub(crate) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// The row number. Rows are dense, from 0.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A set of targets, combined a word at a time. The empty set allocates nothing.
#[derive(Clone, Default)]
pub struct TargetSet {
    /// Words past the end are zero.
    words: Vec<u64>,
}

impl TargetSet {
    pub(crate) const EMPTY: &Self = &Self { words: Vec::new() };

    /// Whether it holds this target.
    #[inline]
    pub fn contains(&self, slot: Slot) -> bool {
        self.word(slot.index() / BLOCK) >> (slot.index() % BLOCK) & 1 == 1
    }

    /// Adds a target.
    #[inline]
    pub fn insert(&mut self, slot: Slot) {
        let index = slot.index() / BLOCK;
        if index >= self.words.len() {
            self.words.resize(index + 1, 0);
        }
        self.words[index] |= 1 << (slot.index() % BLOCK);
    }

    /// Takes a target out.
    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        if let Some(word) = self.words.get_mut(slot.index() / BLOCK) {
            *word &= !(1 << (slot.index() % BLOCK));
        }
    }

    /// Takes out a target and all before it.
    pub(crate) fn remove_through(&mut self, slot: Slot) {
        let (whole, bit) = (slot.index() / BLOCK, slot.index() % BLOCK);
        for (index, word) in self.words.iter_mut().enumerate().take(whole + 1) {
            *word &= if index < whole { 0 } else { u64::MAX << bit << 1 };
        }
    }

    /// Adds a target, or takes it out.
    #[inline]
    pub fn set(&mut self, slot: Slot, member: bool) {
        if member { self.insert(slot) } else { self.remove(slot) }
    }

    /// Whether it holds no target.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    /// How many targets it holds.
    pub fn len(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The lesser of its length and `most`, which is quicker to find.
    pub(crate) fn len_up_to(&self, most: usize) -> usize {
        let mut count = 0;
        for word in &self.words {
            if count >= most {
                break;
            }
            count += word.count_ones() as usize;
        }
        count.min(most)
    }

    /// Its targets, in the order of their slots.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Slot> {
        self.words.iter().enumerate().flat_map(|(index, &word)| slots_of(index, word))
    }

    /// Adds the targets of `other`.
    pub fn union_with(&mut self, other: &Self) {
        self.combine(other, |mine, theirs| mine | theirs);
        self.words.extend_from_slice(other.words.get(self.words.len()..).unwrap_or_default());
    }

    /// Keeps only the targets that `other` holds too.
    pub fn intersect_with(&mut self, other: &Self) {
        self.words.truncate(other.words.len());
        self.combine(other, |mine, theirs| mine & theirs);
    }

    /// Takes out the targets of `other`.
    #[inline]
    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, |mine, theirs| mine & !theirs);
    }

    /// The targets that both hold.
    pub fn and(&self, other: &Self) -> Self {
        Self { words: self.words.iter().zip(&other.words).map(|(a, b)| a & b).collect() }
    }

    /// The targets that `other` does not hold.
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.subtract(other);
        rest
    }

    /// Whether some target is in both.
    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        self.words.iter().zip(&other.words).any(|(a, b)| a & b != 0)
    }

    /// Whether `other` holds all its targets.
    pub fn is_subset(&self, other: &Self) -> bool {
        let (shared, rest) = self.words.split_at(self.words.len().min(other.words.len()));
        let outside = shared.iter().zip(&other.words).fold(0, |outside, (a, b)| outside | (a & !b));
        outside == 0 && rest.iter().all(|&word| word == 0)
    }

    /// Keeps only the targets that pass a test.
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(Slot) -> bool) {
        for (index, word) in self.words.iter_mut().enumerate() {
            for slot in slots_of(index, *word) {
                *word &= !(u64::from(!keep(slot)) << (slot.index() % BLOCK));
            }
        }
    }

    #[inline]
    pub(crate) fn word(&self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }

    #[inline]
    pub(crate) fn words(&self) -> &[u64] {
        &self.words
    }

    #[inline]
    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }

    #[inline]
    fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) {
        combine(&mut self.words, &other.words, operation);
    }
}

/// As parameters the slices are known not to overlap, and by eights the loop costs little beside its work.
#[inline]
fn combine(mine: &mut [u64], theirs: &[u64], operation: impl Fn(u64, u64) -> u64) {
    let shared = mine.len().min(theirs.len());
    let (mine, my_rest) = mine[..shared].as_chunks_mut::<8>();
    let (theirs, their_rest) = theirs[..shared].as_chunks::<8>();
    for (mine, theirs) in mine.iter_mut().zip(theirs) {
        *mine = std::array::from_fn(|at| operation(mine[at], theirs[at]));
    }
    my_rest.iter_mut().zip(their_rest).for_each(|(mine, &theirs)| *mine = operation(*mine, theirs));
}

/// The word of the rows of a block that pass a test.
#[inline]
pub(crate) fn bits_where<T: Copy>(block: &[T; BLOCK], test: impl Fn(T) -> bool) -> u64 {
    // The tests vectorise into bytes, and a multiplication gathers eight bytes into eight bits.
    let passed: [u8; BLOCK] = std::array::from_fn(|row| test(block[row]).into());
    passed.as_chunks().0.iter().rev().fold(0, |bits, &eight| {
        bits << 8 | u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

/// The targets whose bits are set in the word with this index.
#[inline]
pub(crate) fn slots_of(index: usize, mut word: u64) -> impl Iterator<Item = Slot> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(Slot::new(index * BLOCK + bit))
    })
}

impl PartialEq for TargetSet {
    fn eq(&self, other: &Self) -> bool {
        (0..self.words.len().max(other.words.len())).all(|i| self.word(i) == other.word(i))
    }
}

impl Eq for TargetSet {}

impl Extend<Slot> for TargetSet {
    fn extend<I: IntoIterator<Item = Slot>>(&mut self, slots: I) {
        for slot in slots {
            self.insert(slot);
        }
    }
}

impl FromIterator<Slot> for TargetSet {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        set.extend(slots);
        set
    }
}

impl fmt::Debug for TargetSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(Slot::index)).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(indexes: &[usize]) -> TargetSet {
        indexes.iter().copied().map(Slot::new).collect()
    }

    #[test]
    fn each_row_of_a_block_is_its_own_bit() {
        let rows: [usize; BLOCK] = std::array::from_fn(|row| row);
        assert!(rows.iter().all(|&only| bits_where(&rows, |row| row == only) == 1 << only));
        assert_eq!(bits_where(&rows, |_| true), u64::MAX);
    }

    #[test]
    fn sets_of_different_lengths_combine() {
        let (short, long) = (set(&[1, 2]), set(&[2, 200]));
        assert_eq!(long.and(&short), set(&[2]));
        assert_eq!(long.without(&short), set(&[200]));
        assert_eq!(short.without(&long), set(&[1]));
        let (mut all, mut common) = (short.clone(), long.clone());
        all.union_with(&long);
        common.intersect_with(&short);
        assert_eq!((all.len(), all.len_up_to(2), common), (3, 2, set(&[2])));
    }
}
