//! Nodes over many columns. DataFusion searches a whole schema for each column that a node reads,
//! which takes quadratic time.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::common::{DFSchema, DFSchemaRef, Result};
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, LogicalPlan, Projection};

const WIDEST_SEARCHED: usize = 64;

/// No two of the input's columns may have one name.
pub fn project(input: LogicalPlan, values: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(match schema_if_wide(input.schema(), values.iter())? {
        Some(schema) => Projection::try_new_with_schema(values, Arc::new(input), schema)?,
        None => Projection::try_new(values, Arc::new(input))?,
    }))
}

pub(crate) fn aggregate(
    input: LogicalPlan,
    keys: Vec<Expr>,
    aggregates: Vec<Expr>,
) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Aggregate(
        match schema_if_wide(input.schema(), keys.iter().chain(&aggregates))? {
            Some(schema) => Aggregate::try_new_with_schema(input.into(), keys, aggregates, schema)?,
            None => Aggregate::try_new(input.into(), keys, aggregates)?,
        },
    ))
}

/// Describes a few values at a time, over only the columns that they read.
fn schema_if_wide<'a>(
    input: &DFSchema,
    values: impl Iterator<Item = &'a Expr>,
) -> Result<Option<DFSchemaRef>> {
    if input.fields().len() <= WIDEST_SEARCHED {
        return Ok(None);
    }
    let positions: HashMap<_, _> = input.fields().iter().map(|it| it.name()).zip(0..).collect();
    let mut fields = Vec::new();
    for chunk in Vec::from_iter(values).chunks(WIDEST_SEARCHED / 4) {
        let columns = chunk.iter().flat_map(|value| value.column_refs());
        let read: BTreeSet<usize> =
            columns.filter_map(|it| positions.get(&it.name).copied()).collect();
        let read = read.into_iter().map(|position| input.qualified_field(position));
        let read = read.map(|(table, field)| (table.cloned(), Arc::clone(field))).collect();
        let narrow = DFSchema::new_with_metadata(read, HashMap::new())?;
        for value in chunk {
            fields.push(value.to_field(&narrow)?);
        }
    }
    Ok(Some(Arc::new(DFSchema::new_with_metadata(fields, input.metadata().clone())?)))
}
