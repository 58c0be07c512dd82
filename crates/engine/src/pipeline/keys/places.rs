//! The two ways from a key to its number. Both store the number plus one, so that zero is empty.

use super::ABSENT;

const PAGE_BITS: u32 = 12;
const PAGE: usize = 1 << PAGE_BITS;

/// A place for every integer of a range, in pages that exist once they are used.
#[derive(Default)]
pub(super) struct Dense {
    pages: Vec<Option<Box<[u32; PAGE]>>>,
    first_page: i64,
    used_pages: usize,
    null: u32,
}

impl Dense {
    pub fn cover(&mut self, least: i64, most: i64) {
        let (first, last) = (least >> PAGE_BITS, most >> PAGE_BITS);
        if self.pages.is_empty() {
            self.first_page = first;
        }
        if first < self.first_page {
            self.pages.splice(..0, (first..self.first_page).map(|_| None));
            self.first_page = first;
        }
        self.pages.resize(self.pages.len().max((last - self.first_page) as usize + 1), None);
    }

    #[inline]
    pub fn get(&self, key: i64) -> u32 {
        match self.pages.get(((key >> PAGE_BITS) - self.first_page) as usize) {
            Some(Some(page)) => page[key as usize % PAGE].wrapping_sub(1),
            _ => ABSENT,
        }
    }

    /// The key's number, which becomes `next` if it has none. The key is covered, or null.
    #[inline]
    pub fn get_or_set(&mut self, key: Option<i64>, next: u32) -> u32 {
        let place = match key {
            None => &mut self.null,
            Some(key) => {
                let page = &mut self.pages[((key >> PAGE_BITS) - self.first_page) as usize];
                let page = page.get_or_insert_with(|| {
                    self.used_pages += 1;
                    Box::new([0; PAGE])
                });
                &mut page[key as usize % PAGE]
            }
        };
        if *place == 0 {
            *place = next + 1;
        }
        *place - 1
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.pages[..]) + self.used_pages * size_of::<[u32; PAGE]>()
    }
}

/// Open addressing. A slot holds the upper half of a key's hash, which also gives its position,
/// so the table grows in one sweep without looking at a key.
#[derive(Default)]
pub(super) struct Hashed {
    slots: Vec<u64>,
}

const UPPER_HALF: u64 = (u32::MAX as u64) << 32;

impl Hashed {
    pub fn has_room(&self, keys: usize) -> bool {
        keys * 2 < self.slots.len()
    }

    pub fn make_room(&mut self, keys: usize) {
        if !self.has_room(keys) {
            let slots = vec![0; (keys * 2 + 2).next_power_of_two()];
            for slot in std::mem::replace(&mut self.slots, slots) {
                if slot != 0 {
                    let position = self.position(slot, |_| false);
                    self.slots[position] = slot;
                }
            }
        }
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((hash & UPPER_HALF) >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }

    /// That of the first key with this hash that is accepted, or else of the next empty slot.
    #[inline]
    pub fn position(&self, hash: u64, accept: impl Fn(usize) -> bool) -> usize {
        let mut position = self.home(hash);
        loop {
            let slot = self.slots[position];
            if slot == 0 || ((slot ^ hash) & UPPER_HALF == 0 && accept(slot as u32 as usize - 1)) {
                return position;
            }
            position = (position + 1) & (self.slots.len() - 1);
        }
    }

    #[inline]
    pub fn get(&self, position: usize) -> u32 {
        (self.slots[position] as u32).wrapping_sub(1)
    }

    #[inline]
    pub fn set(&mut self, position: usize, hash: u64, number: u32) {
        self.slots[position] = (hash & UPPER_HALF) | u64::from(number + 1);
    }

    /// For each hash, the first key that may have it. The first pass only loads, so that its
    /// cache misses overlap.
    pub fn candidates(&self, hashes: &[u64], found: &mut [u32]) {
        let first: Vec<_> = hashes.iter().map(|&hash| self.slots[self.home(hash)]).collect();
        for ((found, &hash), slot) in found.iter_mut().zip(hashes).zip(first) {
            *found = match (slot == 0) | ((slot ^ hash) & UPPER_HALF == 0) {
                true => (slot as u32).wrapping_sub(1),
                false => self.get(self.position(hash, |_| true)),
            };
        }
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.slots[..])
    }
}
