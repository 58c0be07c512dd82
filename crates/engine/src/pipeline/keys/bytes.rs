//! Keys of varying length, held as Arrow's views: the length, and then a short value itself or
//! the start and place of a long one.

use std::hash::{BuildHasher, Hasher};
use std::ops::Deref;

use datafusion::arrow::array::{BinaryViewArray, ByteView, MAX_INLINE_VIEW_LEN};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::common::Result;
use foldhash::quality::RandomState;

const LARGEST_BLOCK: usize = 1 << 20;

/// More keys than this do not stay in the processor's cache.
const FEW_KEYS: usize = 8192;

/// Views, and the buffers that they point into.
pub(super) struct Views<Buffers> {
    views: Vec<u128>,
    buffers: Vec<Buffers>,
}

#[inline]
fn is_short(view: u128) -> bool {
    view as u32 <= MAX_INLINE_VIEW_LEN
}

impl<Buffers: Deref<Target = [u8]>> Views<Buffers> {
    #[inline]
    fn long(&self, view: u128) -> &[u8] {
        let ByteView { length, buffer_index, offset, .. } = view.into();
        &self.buffers[buffer_index as usize][offset as usize..][..length as usize]
    }

    #[inline]
    pub fn equals(&self, at: usize, other: &Views<Buffer>, row: usize) -> bool {
        let (ours, theirs) = (self.views[at], other.views[row]);
        match is_short(ours) {
            true => ours == theirs,
            false => ours as u64 == theirs as u64 && self.long(ours) == other.long(theirs),
        }
    }
}

impl Views<Buffer> {
    /// A null is read as empty.
    pub fn of(values: &BinaryViewArray, nulls: Option<&NullBuffer>) -> Self {
        let mut views = values.views().to_vec();
        if let Some(nulls) = nulls {
            (!nulls.inner()).set_indices().for_each(|row| views[row] = 0);
        }
        Self { views, buffers: values.data_buffers().to_vec() }
    }

    #[inline]
    pub fn hash(&self, row: usize, earlier: u64, seed: &RandomState) -> u64 {
        let (view, mut hasher) = (self.views[row], seed.build_hasher());
        hasher.write_u64(earlier);
        match is_short(view) {
            true => hasher.write_u128(view),
            false => hasher.write(self.long(view)),
        }
        hasher.finish()
    }
}

impl Views<Vec<u8>> {
    pub fn new() -> Self {
        Self { views: Vec::new(), buffers: Vec::new() }
    }

    pub fn push(&mut self, from: &Views<Buffer>, row: usize) {
        let view = from.views[row];
        if is_short(view) {
            return self.views.push(view);
        }
        let value = from.long(view);
        let last = self.buffers.last();
        if last.is_none_or(|block| block.capacity() - block.len() < value.len()) {
            let size = last.map_or(1024, |block| (2 * block.capacity()).min(LARGEST_BLOCK));
            self.buffers.push(Vec::with_capacity(size.max(value.len())));
        }
        let index = self.buffers.len() - 1;
        let (buffer_index, offset) = (index as u32, self.buffers[index].len() as u32);
        self.views.push(ByteView { buffer_index, offset, ..view.into() }.into());
        self.buffers[index].extend_from_slice(value);
    }

    /// Touches both ends of the long values that are about to be compared.
    pub fn warm(&self, keys: impl Iterator<Item = usize>) {
        if self.views.len() > FEW_KEYS {
            let views: Vec<_> = keys.map(|key| self.views[key]).collect();
            let values = views.into_iter().filter(|&it| !is_short(it)).map(|it| self.long(it));
            std::hint::black_box(values.fold(0, |all, it| all ^ it[0] ^ it[it.len() - 1]));
        }
    }

    pub fn size(&self) -> usize {
        self.views.capacity() * size_of::<u128>()
            + self.buffers.iter().map(Vec::capacity).sum::<usize>()
    }

    pub fn into_array(self, nulls: Option<NullBuffer>) -> Result<BinaryViewArray> {
        let buffers: Vec<_> = self.buffers.into_iter().map(Buffer::from_vec).collect();
        Ok(BinaryViewArray::try_new(self.views.into(), buffers, nulls)?)
    }
}
