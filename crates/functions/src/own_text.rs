//! Copies text, at any depth, out of the larger buffers that it would keep alive.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray, make_array};
use datafusion::arrow::buffer::Buffer;
use datafusion::common::Result;

/// Less text than this may be a slice of a larger read, which its buffers do not show.
const MUCH_TEXT: usize = 1 << 20;

pub fn with_own_text(array: ArrayRef) -> Result<ArrayRef> {
    if let Some(text) = array.as_string_view_opt().filter(|text| !fills_its_buffers(text)) {
        return Ok(Arc::new(text.gc()));
    }
    if !array.data_type().is_nested() {
        return Ok(array);
    }
    let data = array.to_data();
    let children = data.child_data().iter().cloned().map(make_array).map(with_own_text);
    let children = children.map(|child| Ok(child?.to_data())).collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().child_data(children).build()?))
}

fn fills_its_buffers(text: &StringViewArray) -> bool {
    let held: usize = text.data_buffers().iter().map(Buffer::capacity).sum();
    held >= MUCH_TEXT && text.total_buffer_bytes_used() >= held - held / 8
}
