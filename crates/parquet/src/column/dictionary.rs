//! The distinct values of an output chunk.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;

use crate::values::{Values, word};

const VACANT: u32 = u32::MAX;
const FIRST_SLOTS: usize = 256;
/// Hash slots for each entry, at least. Collisions cost more than the space does.
const SPARSENESS: usize = 4;
/// Integers index the slots directly while their range is at most this wide...
const MAX_DIRECT_RANGE: u64 = 1 << 21;
/// ...and at most this many times the number of values.
const MAX_DIRECT_SPARSENESS: u64 = 64;
/// Marks the key of a byte string too long to be its own key.
const HASHED: u64 = 1 << 63;

/// Values in the order first seen, with a table of their indices.
pub struct Dictionary {
    pub values: Values,
    /// For each entry, the value itself if it fits, and otherwise its hash.
    keys: Vec<u64>,
    slots: Vec<u32>,
    /// The key of the first slot, while keys index the slots directly instead of by hash.
    base: Option<u64>,
}

impl Dictionary {
    pub fn new(width: Option<usize>) -> Self {
        let base = matches!(width, Some(4 | 8)).then_some(0);
        Self {
            values: Values::new(width),
            keys: Vec::new(),
            slots: vec![VACANT; FIRST_SLOTS],
            base,
        }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> usize {
        self.values.encoded().len()
    }

    /// The index of `value`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, value: &[u8]) -> u32 {
        match self.values.width() {
            Some(4 | 8) => self.intern_integer(value, 1),
            _ => self.find_or_add::<false>(bytes_key(value), value),
        }
    }

    /// Appends the index of each value in `range` to `out`.
    pub fn intern_range(&mut self, values: &Values, range: Range<usize>, out: &mut Vec<u32>) {
        match values.width() {
            Some(4) => self.intern_integers::<4>(&values.encoded().as_chunks().0[range], out),
            Some(8) => self.intern_integers::<8>(&values.encoded().as_chunks().0[range], out),
            _ => self.intern_bytes(values, range, out),
        }
    }

    /// Works in blocks. Each value's first slot is read in a loop without branches, so that the
    /// cache misses overlap.
    fn intern_bytes(&mut self, values: &Values, range: Range<usize>, out: &mut Vec<u32>) {
        const BLOCK: usize = 64;
        for start in range.clone().step_by(BLOCK) {
            let block = start..range.end.min(start + BLOCK);
            let (mut keys, mut guesses) = ([0; BLOCK], [VACANT; BLOCK]);
            for (key, index) in keys.iter_mut().zip(block.clone()) {
                *key = bytes_key(values.get(index));
            }
            for (guess, &key) in guesses.iter_mut().zip(&keys[..block.len()]) {
                let index = self.slots[self.home(key)];
                let held = self.keys.get(index as usize);
                *guess = std::hint::select_unpredictable(held == Some(&key), index, VACANT);
            }
            for ((index, key), guess) in block.zip(keys).zip(guesses) {
                let value = values.get(index);
                let is_known = guess != VACANT
                    && (key < HASHED || same(self.values.get(guess as usize), value));
                out.push(if is_known { guess } else { self.find_or_add::<false>(key, value) });
            }
        }
    }

    fn intern_integers<const WIDTH: usize>(&mut self, values: &[[u8; WIDTH]], out: &mut Vec<u32>) {
        let start = out.len();
        out.resize(start + values.len(), 0);
        let mut pairs = out[start..].iter_mut().zip(values);
        while let Some(base) = self.base {
            // Known values are looked up in a loop that leaves the table alone.
            let slots = &self.slots[..];
            let unknown = pairs.find_map(|(index, value)| {
                let slot = usize::try_from(integer_key(value).wrapping_sub(base)).ok();
                *index = slot.and_then(|slot| slots.get(slot)).copied().unwrap_or(VACANT);
                (*index == VACANT).then_some((index, value))
            });
            let Some((index, value)) = unknown else { return };
            *index = self.intern_integer(value, values.len());
        }
        for (index, value) in pairs {
            *index = self.find_or_add::<true>(integer_key(value), value);
        }
    }

    /// `coming` is how many values the caller has in hand.
    #[inline(always)]
    fn intern_integer(&mut self, value: &[u8], coming: usize) -> u32 {
        let key = integer_key(value);
        if self.base.is_some_and(|base| key.wrapping_sub(base) >= self.slots.len() as u64) {
            self.widen(key, coming);
        }
        let Some(base) = self.base else { return self.find_or_add::<true>(key, value) };
        let slot = key.wrapping_sub(base) as usize;
        if self.slots[slot] == VACANT { self.add(slot, key, value) } else { self.slots[slot] }
    }

    /// Makes the direct table cover `key`, with room on both sides, or else turns to hashing.
    #[cold]
    fn widen(&mut self, key: u64, coming: usize) {
        let most = MAX_DIRECT_RANGE.min((self.len() + coming) as u64 * MAX_DIRECT_SPARSENESS);
        let slot = key.wrapping_sub(self.base.unwrap_or(0));
        if slot < most.min(2 * self.slots.len() as u64) {
            return self.extend_past(slot as usize);
        }
        let keys = self.keys.iter().map(|&key| key as i64);
        let (min, max) =
            keys.fold((key as i64, key as i64), |(a, b), key| (a.min(key), b.max(key)));
        let range = max.abs_diff(min);
        if range > most {
            self.base = None;
            return self.rehash((self.len() * SPARSENESS * 2).max(FIRST_SLOTS).next_power_of_two());
        }
        let margin = range / 2 + FIRST_SLOTS as u64;
        let base = (min as u64).wrapping_sub(margin);
        (self.base, self.slots) = (Some(base), vec![VACANT; (range + 2 * margin) as usize]);
        for (index, key) in (0..).zip(&self.keys) {
            self.slots[key.wrapping_sub(base) as usize] = index;
        }
    }

    /// Rising keys, such as ids, keep their slots. Room that is reserved but unused costs nothing.
    fn extend_past(&mut self, slot: usize) {
        const LARGE: usize = 1 << 16;
        if slot > LARGE {
            self.slots.reserve_exact((MAX_DIRECT_RANGE as usize).saturating_sub(self.slots.len()));
        }
        self.slots.resize((slot + slot / 8 + 1).min(MAX_DIRECT_RANGE as usize), VACANT);
    }

    #[inline(always)]
    fn find_or_add<const KEY_IS_VALUE: bool>(&mut self, key: u64, value: &[u8]) -> u32 {
        let mut slot = self.home(key);
        loop {
            let index = self.slots[slot];
            let Some(&held) = self.keys.get(index as usize) else {
                let index = self.add(slot, key, value);
                if self.len() * SPARSENESS > self.slots.len() {
                    self.rehash(self.slots.len() * if self.slots.len() < 1 << 18 { 4 } else { 2 });
                }
                return index;
            };
            if held == key && (KEY_IS_VALUE || same(self.values.get(index as usize), value)) {
                return index;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    /// Multiplying by the golden ratio spreads consecutive keys with almost no collisions.
    #[inline]
    fn home(&self, key: u64) -> usize {
        let mixed = (key ^ key >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    #[inline(always)]
    fn add(&mut self, slot: usize, key: u64, value: &[u8]) -> u32 {
        let index = self.keys.len() as u32;
        self.slots[slot] = index;
        self.keys.push(key);
        self.values.push(value);
        index
    }

    #[cold]
    fn rehash(&mut self, slots: usize) {
        self.slots = vec![VACANT; slots];
        for (index, &key) in (0..).zip(&self.keys) {
            let mut slot = self.home(key);
            while self.slots[slot] != VACANT {
                slot = (slot + 1) & (slots - 1);
            }
            self.slots[slot] = index;
        }
    }
}

/// Sign-extended, so that small negative numbers are near small positive ones.
#[inline(always)]
fn integer_key(value: &[u8]) -> u64 {
    if value.len() == 4 { i64::from(word(value) as i32) as u64 } else { word(value) }
}

#[inline(always)]
fn bytes_key(value: &[u8]) -> u64 {
    match value.len() {
        length @ ..8 => word(value) | (length as u64) << 56,
        _ => FixedState::default().hash_one(value) | HASHED,
    }
}

/// Compares short values without a call.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_keep_their_indices_as_the_table_grows_either_way_and_turns_to_hashing() {
        let keys = (0..70_000).map(|n| n * 31).chain((1..500).map(|n| -n)).chain([i64::MIN]);
        let mut dictionary = Dictionary::new(Some(8));
        for _ in 0..2 {
            for (index, key) in (0..).zip(keys.clone()) {
                assert_eq!(dictionary.intern(&key.to_le_bytes()), index);
            }
        }
    }
}
