//! How much memory rows take once their values are copied out, and how many make a batch.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use lakewarden_functions::list_values;

use super::chunk::{Chunk, Vector};
use crate::memory::Memory;

/// A batch of longer rows is cut short, to the bytes of a full one of these.
const BYTES_PER_ROW: usize = 512;

/// Whether one value could be of any size.
fn varies(data_type: &DataType) -> bool {
    !data_type.is_primitive() && !matches!(data_type, DataType::Boolean | DataType::Null)
}

/// Numbers count for less than they take, since each column adds to the cost of a batch.
fn fixed_bytes(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(fields) => fields.iter().map(|it| fixed_bytes(it.data_type())).sum(),
        other => slot_bytes(other) / 4,
    }
}

fn slot_bytes(data_type: &DataType) -> usize {
    data_type.primitive_width().unwrap_or(size_of::<u128>())
}

pub(super) fn may_be_long(schema: &Schema) -> bool {
    let types = || schema.fields().iter().map(|field| field.data_type());
    types().any(varies) || types().map(fixed_bytes).sum::<usize>() > BYTES_PER_ROW
}

/// Whether it has lists or binary values. Unlike text, they are copied whenever a row is repeated.
pub(super) fn has_offsets(schema: &Schema) -> bool {
    let is_copied = |it: &DataType| it.is_nested() || it == &DataType::Binary;
    schema.fields().iter().any(|field| is_copied(field.data_type()))
}

/// Buffers are no guide: a slice has those of its whole, and many rows may share one text.
fn varying_bytes(array: &dyn Array) -> usize {
    let of_items =
        |items: &dyn Array| varying_bytes(items) + items.len() * slot_bytes(items.data_type());
    match array.data_type() {
        other if !varies(other) => 0,
        DataType::Utf8View if array.as_string_view().data_buffers().is_empty() => 0,
        DataType::Utf8View => array.as_string_view().lengths().map(|it| it as usize).sum(),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|it| varying_bytes(it)).sum(),
        DataType::List(_) => of_items(&list_values(array.as_list::<i32>())),
        DataType::LargeList(_) => of_items(&list_values(array.as_list::<i64>())),
        DataType::Map(..) => {
            let (offsets, entries) = (array.as_map().offsets(), array.as_map().entries());
            let (first, end) = (offsets[0] as usize, offsets[array.len()] as usize);
            of_items(&entries.slice(first, end - first))
        }
        _ => array.to_data().get_slice_memory_size().unwrap_or(0),
    }
}

pub(super) fn total<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>) -> usize {
    columns.into_iter().map(|it| varying_bytes(it) + it.len() * fixed_bytes(it.data_type())).sum()
}

/// The most bytes for a batch of at most so many rows.
pub(crate) fn batch_bytes(batch_size: usize) -> usize {
    const SMALLEST: usize = 1 << 20;
    (batch_size * BYTES_PER_ROW).max(SMALLEST)
}

/// The length of a batch of rows like some that have been seen.
pub(super) fn rows_that_fit(bytes: usize, rows: usize, batch_size: usize) -> usize {
    (batch_bytes(batch_size) / (bytes / rows.max(1)).max(1)).clamp(1, batch_size)
}

/// Like [`rows_that_fit`], for an operator that may hold a batch of each of many files.
pub(super) fn rows_to_merge(bytes: usize, rows: usize, batch_size: usize) -> usize {
    const SHORTER: usize = 4;
    rows_that_fit(bytes.saturating_mul(SHORTER), rows, batch_size)
}

/// How many rows a function that makes long values may be given at once.
pub(super) fn rows_to_lengthen(context: &TaskContext) -> Result<usize> {
    const LONG_VALUE_BYTES: usize = 128 << 10;
    Ok((share(context)? / 16 / LONG_VALUE_BYTES).max(1))
}

/// Each partition's part of the memory for queries.
pub(super) fn share(context: &TaskContext) -> Result<usize> {
    Ok(Memory::of(context)?.pool_size() / context.session_config().target_partitions())
}

impl Chunk {
    /// A coded value is taken to be as long as its dictionary's mean.
    pub fn bytes(&self) -> usize {
        let of = |Vector { values, codes }: &Vector| {
            let mean = |bytes: usize| bytes / values.len().max(1);
            match codes {
                Some(_) if !varies(values.data_type()) => 0,
                // Visiting a large dictionary for each chunk would take too long.
                Some(_) if values.len() > self.rows => {
                    mean(values.get_buffer_memory_size()) * self.rows
                }
                Some(_) => mean(varying_bytes(values)) * self.rows,
                None => varying_bytes(values),
            }
        };
        self.columns.iter().map(|it| of(it) + self.rows * fixed_bytes(it.values.data_type())).sum()
    }

    /// The same rows, in parts that are each within the bytes of a batch or have only one row.
    pub fn bounded(self, batch_size: usize) -> impl Iterator<Item = Self> + Send {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let mut next = pending.pop()?;
            while next.rows > 1 && next.bytes() > batch_bytes(batch_size) {
                let half = next.rows / 2;
                pending.push(next.slice(half, next.rows - half));
                next = next.slice(0, half);
            }
            Some(next)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::arrow::array::{Int64Array, ListArray, StringViewArray};
    use datafusion::arrow::buffer::OffsetBuffer;
    use datafusion::arrow::datatypes::Field;

    use super::*;

    #[test]
    fn only_the_long_rows_make_short_parts() {
        let lengths = || (0..64).map(|row| if row < 32 { 1 } else { 120_000 });
        let text = StringViewArray::from_iter_values(lengths().map(|it| "x".repeat(it)));
        let offsets = OffsetBuffer::from_lengths(lengths().map(|it| it / 8));
        let items = Arc::new(Int64Array::from_value(7, offsets[64] as usize));
        let item = Field::new_list_field(DataType::Int64, true).into();
        let lists = ListArray::new(item, offsets, items, None);
        for column in [Arc::new(text) as ArrayRef, Arc::new(lists)] {
            let chunk = Chunk { columns: vec![Vector::flat(column)], rows: 64 };
            let rows: Vec<_> = chunk.bounded(64).map(|part| part.rows).collect();
            assert_eq!(rows, [32, 8, 8, 8, 8]);
        }
    }
}
