//! Copies values out of the larger buffers that they would keep alive.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use lakewarden_functions::with_own_text;

use super::chunk::{batch_of, take_rows};

pub(crate) fn compact(array: &ArrayRef) -> Result<ArrayRef> {
    if !is_loose(array)? {
        return with_own_text(array.clone());
    }
    let mut copy = take_rows(array, &(0..array.len() as u32).collect())?;
    // A slice of lists is given room for the elements of its whole.
    copy.shrink_to_fit();
    with_own_text(copy)
}

pub(crate) fn compact_batch(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(compact).collect::<Result<_>>()?;
    batch_of(batch.schema_ref(), columns, batch.num_rows())
}

/// Whether any of its buffers, text aside, is mostly unused.
fn is_loose(array: &dyn Array) -> Result<bool> {
    let has_loose_items = |offsets: &[i32], items: &dyn Array| -> Result<bool> {
        let used = (offsets[offsets.len() - 1] - offsets[0]) as usize;
        Ok(items.len() > 2 * used || is_loose(items)?)
    };
    let is_slice = |buffer: &Buffer| buffer.capacity() > 2 * buffer.len();
    match array.data_type() {
        DataType::Utf8View => Ok(is_slice(array.as_string_view().views().inner())),
        DataType::Struct(_) => {
            let mut members = array.as_struct().columns().iter();
            members.try_fold(false, |any, member| Ok(any || is_loose(member)?))
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            let offsets = lists.offsets();
            Ok(is_slice(offsets.inner().inner()) || has_loose_items(offsets, lists.values())?)
        }
        DataType::Map(..) => {
            let (offsets, entries) = (array.as_map().offsets(), array.as_map().entries());
            Ok(is_slice(offsets.inner().inner()) || has_loose_items(offsets, entries)?)
        }
        other if other.is_nested() => Ok(true),
        _ => Ok(array.get_buffer_memory_size() > 2 * array.to_data().get_slice_memory_size()?),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::arrow::array::{Int64Array, ListArray, StringViewArray, StructArray};
    use datafusion::arrow::buffer::OffsetBuffer;
    use datafusion::arrow::datatypes::Field;

    use super::*;

    #[test]
    fn a_slice_is_copied_and_a_whole_is_not() {
        const ROWS: usize = 1 << 12;
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..2 * ROWS as i64));
        let text = (0..2 * ROWS).map(|row| format!("{row:0300}"));
        let text: ArrayRef = Arc::new(StringViewArray::from_iter_values(text).gc());
        let items = Arc::new(StructArray::try_from(vec![("n", numbers), ("t", text)]).unwrap());
        let item = Field::new_list_field(items.data_type().clone(), true).into();
        let lists: ArrayRef =
            Arc::new(ListArray::new(item, OffsetBuffer::from_lengths([2; ROWS]), items, None));
        assert!(compact(&lists).unwrap().to_data().ptr_eq(&lists.to_data()));
        let few = lists.slice(100, 40);
        let copy = compact(&few).unwrap();
        assert_eq!(&copy, &few);
        assert!(copy.get_buffer_memory_size() < lists.get_buffer_memory_size() / 50);
    }
}
