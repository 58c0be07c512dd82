//! A run of one column's values, kept in Parquet's plain encoding.

use std::ops::Range;

use crate::error::{Parsed, ensure};

const ENDS_EARLY: &str = "a page holds fewer values than it claims";
/// The length that precedes each variable-width value.
const PREFIX: usize = 4;

/// Booleans take one byte each here, and are packed only in a page.
#[derive(Debug)]
pub struct Values {
    width: Option<usize>,
    data: Vec<u8>,
    /// Where each variable-width value starts, and then where the last one ends.
    offsets: Vec<u32>,
}

impl Default for Values {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Values {
    /// `width` is `None` for byte arrays, and otherwise not zero.
    pub fn new(width: Option<usize>) -> Self {
        let offsets = if width.is_none() { vec![0] } else { Vec::new() };
        Self { width, data: Vec::new(), offsets }
    }

    pub fn width(&self) -> Option<usize> {
        self.width
    }

    pub fn len(&self) -> usize {
        self.width.map_or_else(|| self.offsets.len() - 1, |width| self.data.len() / width)
    }

    pub fn encoded(&self) -> &[u8] {
        &self.data
    }

    pub fn clear(&mut self) {
        self.data.clear();
        self.offsets.truncate(1);
    }

    /// Empties it for another column, and keeps its memory.
    pub fn reset(&mut self, width: Option<usize>) {
        self.width = width;
        self.data.clear();
        self.offsets.clear();
        self.offsets.extend(width.is_none().then_some(0));
    }

    /// Makes room for this many values, or bytes if their width varies, provided there is room.
    pub fn try_reserve(&mut self, count: usize, bytes: usize) {
        let bytes = self.width.map_or(bytes, |width| count.saturating_mul(width.min(16)));
        try_reserve(&mut self.data, bytes);
        try_reserve(&mut self.offsets, if self.width.is_none() { count } else { 0 });
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &[u8] {
        let prefix = if self.width.is_none() { PREFIX } else { 0 };
        &self.data[self.start(index) + prefix..self.start(index + 1)]
    }

    /// Where a value starts among the encoded bytes. One past the last gives their length.
    #[inline]
    pub fn start(&self, index: usize) -> usize {
        self.width.map_or_else(|| self.offsets[index] as usize, |width| index * width)
    }

    /// The values of a variable-width column, faster than [`Self::iter`] gives them.
    pub fn byte_arrays(&self) -> impl Iterator<Item = &[u8]> {
        self.offsets
            .array_windows()
            .map(|&[start, end]| &self.data[start as usize + PREFIX..end as usize])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The encoded size of the longest value.
    pub fn longest(&self) -> usize {
        let lengths = self.offsets.windows(2).map(|ends| ends[1] - ends[0]);
        self.width.unwrap_or_else(|| lengths.max().unwrap_or(0) as usize)
    }

    #[inline(always)]
    pub fn push(&mut self, value: &[u8]) {
        if self.width.is_none() {
            self.data.extend_from_slice(&(value.len() as u32).to_le_bytes());
            self.offsets.push((self.data.len() + value.len()) as u32);
        }
        self.data.extend_from_slice(value);
    }

    /// Appends values of this column's width.
    #[inline]
    pub fn extend_fixed<const WIDTH: usize>(
        &mut self,
        values: impl ExactSizeIterator<Item = [u8; WIDTH]>,
    ) {
        let start = self.data.len();
        self.data.resize(start + values.len() * WIDTH, 0);
        let places = self.data[start..].as_chunks_mut().0.iter_mut();
        places.zip(values).for_each(|(place, value)| *place = value);
    }

    /// Replaces the contents with the first `count` values of a plain page.
    pub fn load(&mut self, page: &[u8], count: usize) -> Parsed<()> {
        self.clear();
        let mut end = count.saturating_mul(self.width.unwrap_or(PREFIX));
        ensure(end <= page.len(), ENDS_EARLY)?;
        if self.width.is_none() {
            self.offsets.resize(count + 1, 0);
            end = 0;
            for offset in &mut self.offsets[1..] {
                let length = page.get(end..).and_then(<[u8]>::first_chunk).ok_or(ENDS_EARLY)?;
                end += PREFIX + u32::from_le_bytes(*length) as usize;
                *offset = end as u32;
            }
        }
        self.data.extend_from_slice(page.get(..end).ok_or(ENDS_EARLY)?);
        Ok(())
    }

    /// Replaces the contents with a BYTE_STREAM_SPLIT page: every first byte, every second...
    pub fn load_split(&mut self, page: &[u8], count: usize) -> Parsed<()> {
        let width = self.width.filter(|width| width.checked_mul(count) == Some(page.len()));
        let width = width.ok_or(ENDS_EARLY)?;
        self.data.resize(page.len(), 0);
        for (position, stream) in page.chunks(count.max(1)).enumerate() {
            for (value, byte) in self.data.chunks_exact_mut(width).zip(stream) {
                value[position] = *byte;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn extend_from_range(&mut self, other: &Self, range: Range<usize>) {
        let bytes = other.start(range.start)..other.start(range.end);
        if self.width.is_none() {
            let shift = (self.data.len() as u32).wrapping_sub(bytes.start as u32);
            let ends = &other.offsets[range.start + 1..range.end + 1];
            self.offsets.extend(ends.iter().map(|end| end.wrapping_add(shift)));
        }
        self.data.extend_from_slice(&other.data[bytes]);
    }

    /// Appends the values of `other` at these positions.
    pub fn extend_from_indices(&mut self, other: &Self, indices: &[u32]) {
        match self.width {
            Some(4) => self.gather::<4>(other, indices),
            Some(8) => self.gather::<8>(other, indices),
            // A dictionary of mostly unique values is read in order, in long runs.
            _ => {
                for run in indices.chunk_by(|a, b| a + 1 == *b) {
                    self.extend_from_range(other, run[0] as usize..run[0] as usize + run.len());
                }
            }
        }
    }

    /// As [`Self::extend_from_indices`], for positions in no order. A block's values are touched
    /// in short loops before they are copied, so that the cache misses overlap.
    pub fn extend_from_scattered(&mut self, other: &Self, indices: &[u32]) {
        const BLOCK: usize = 64;
        // A decimal may have any of these widths.
        macro_rules! by_width {
            ($($width:literal)*) => {
                match self.width {
                    $(Some($width) => return self.gather::<$width>(other, indices),)*
                    Some(_) => return self.extend_from_indices(other, indices),
                    None => {}
                }
            };
        }
        by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        for block in indices.chunks(BLOCK) {
            let mut spans = [(0, 0); BLOCK];
            let spans = &mut spans[..block.len()];
            for (span, index) in spans.iter_mut().zip(block.iter().map(|&index| index as usize)) {
                *span = (other.offsets[index] as usize, other.offsets[index + 1] as usize);
            }
            let ends = |&(start, end): &(usize, usize)| other.data[start] ^ other.data[end - 1];
            std::hint::black_box(spans.iter().map(ends).fold(0, |all, byte| all ^ byte));
            for &mut (start, end) in spans {
                self.data.extend_from_slice(&other.data[start..end]);
                self.offsets.push(self.data.len() as u32);
            }
        }
    }

    fn gather<const WIDTH: usize>(&mut self, other: &Self, indices: &[u32]) {
        let (start, entries) = (self.data.len(), other.data.as_chunks::<WIDTH>().0);
        self.data.resize(start + indices.len() * WIDTH, 0);
        for (value, &index) in self.data[start..].as_chunks_mut().0.iter_mut().zip(indices) {
            *value = entries[index as usize];
        }
    }
}

/// Moves only the contents. The allocator would copy all the old room, and a page that is read
/// before it is written faults twice.
pub fn try_reserve<T: Copy>(values: &mut Vec<T>, more: usize) {
    let (mut larger, wanted) = (Vec::new(), values.len().saturating_add(more));
    if wanted > values.capacity() && larger.try_reserve(wanted).is_ok() {
        larger.extend_from_slice(values);
        *values = larger;
    }
}

/// Up to eight bytes as a little-endian number.
#[inline(always)]
pub fn word(bytes: &[u8]) -> u64 {
    if let Some(long) = bytes.first_chunk() {
        return u64::from_le_bytes(*long);
    }
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(low), Some(high)) => {
            let high = u64::from(u32::from_le_bytes(*high)) << (8 * (bytes.len() - 4));
            u64::from(u32::from_le_bytes(*low)) | high
        }
        _ => bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}
