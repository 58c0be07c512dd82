//! The keys of a join's smaller side, as a test that the other side's scan can apply.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type, Schema};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef};

/// A wider range would not stay in the processor's cache.
const MAX_WIDTH: u64 = 1 << 26;

#[derive(Clone)]
pub(super) struct KeySet {
    column: PhysicalExprRef,
    least: i64,
    /// For each number from the least on.
    present: BooleanBuffer,
}

impl KeySet {
    /// Nothing unless `column` is a plain one, and the keys are few within a narrow range.
    pub fn new(column: &PhysicalExprRef, keys: &dyn Array) -> Result<Option<Self>> {
        let keys = cast(keys, &DataType::Int64)?;
        let keys = || keys.as_primitive::<Int64Type>().iter().flatten();
        let Some((least, most)) = keys().min().zip(keys().max()) else { return Ok(None) };
        if column.downcast_ref::<Column>().is_none() || most.abs_diff(least) >= MAX_WIDTH {
            return Ok(None);
        }
        let width = most.abs_diff(least) as usize + 1;
        let mut present = BooleanBufferBuilder::new(width);
        present.append_n(width, false);
        keys().for_each(|key| present.set_bit(key.abs_diff(least) as usize, true));
        let present = present.finish();
        let is_sparse = present.count_set_bits() * 4 <= width;
        Ok(is_sparse.then(|| Self { column: column.clone(), least, present }))
    }

    fn test(&self, keys: &dyn Array) -> Result<BooleanArray> {
        let keys = cast(keys, &DataType::Int64)?;
        Ok(BooleanArray::from_unary(keys.as_primitive::<Int64Type>(), |key| {
            let offset = key.wrapping_sub(self.least) as u64;
            offset < self.present.len() as u64 && self.present.value(offset as usize)
        }))
    }
}

impl PhysicalExpr for KeySet {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, schema: &Schema) -> Result<bool> {
        self.column.nullable(schema)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let keys = self.column.evaluate(batch)?.into_array(batch.num_rows())?;
        Ok(ColumnarValue::Array(Arc::new(self.test(&keys)?)))
    }

    fn children(&self) -> Vec<&PhysicalExprRef> {
        vec![&self.column]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut new: Vec<PhysicalExprRef>,
    ) -> Result<PhysicalExprRef> {
        Ok(Arc::new(Self { column: new.swap_remove(0), ..self.as_ref().clone() }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for KeySet {
    fn eq(&self, other: &Self) -> bool {
        self.column.eq(&other.column) && self.present.ptr_eq(&other.present)
    }
}

impl Eq for KeySet {}

impl Hash for KeySet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.column.hash(state);
    }
}

impl fmt::Display for KeySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is a key of the join", self.column)
    }
}

impl fmt::Debug for KeySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
