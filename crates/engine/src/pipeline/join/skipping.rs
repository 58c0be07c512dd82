//! Tells a join's larger side which keys the smaller one has, so that its scan can skip data.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::{Accumulator, Operator};
use datafusion::physical_expr::expressions::{BinaryExpr, DynamicFilterPhysicalExpr, lit};
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef, conjunction};

use super::key_set::KeySet;

/// Narrows the filter to the range of each integer or date key, and to the keys themselves.
pub(super) fn publish_keys(filter: &PhysicalExprRef, keys: &[ArrayRef]) -> Result<()> {
    let Some(filter) = filter.downcast_ref::<DynamicFilterPhysicalExpr>() else { return Ok(()) };
    let mut bounds = Vec::new();
    for (probe_key, values) in filter.children().into_iter().zip(keys) {
        let data_type = values.data_type();
        if !data_type.is_integer() && data_type != &DataType::Date32 {
            continue;
        }
        let extremes: [(Box<dyn Accumulator>, _); 2] = [
            (Box::new(MinAccumulator::try_new(data_type)?), Operator::GtEq),
            (Box::new(MaxAccumulator::try_new(data_type)?), Operator::LtEq),
        ];
        for (mut extreme, operator) in extremes {
            extreme.update_batch(std::slice::from_ref(values))?;
            let bound = BinaryExpr::new(probe_key.clone(), operator, lit(extreme.evaluate()?));
            bounds.push(Arc::new(bound) as PhysicalExprRef);
        }
        bounds.extend(KeySet::new(probe_key, values)?.map(|it| Arc::new(it) as PhysicalExprRef));
    }
    filter.update(conjunction(bounds))?;
    filter.mark_complete();
    Ok(())
}
