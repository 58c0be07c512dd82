//! Finds the rows that meet a condition, one part of its `AND` at a time.
//!
//! DataFusion copies out the rows that are left after any part that keeps few. That costs more
//! than comparing numbers in every row, so here it is done only for the parts that are costly.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, BooleanBufferBuilder};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::physical_expr::expressions::{BinaryExpr, IsNotNullExpr, Literal};
use datafusion::physical_expr::{PhysicalExprRef, split_conjunction};

use super::chunk::{Chunk, Codes, Origin};
use super::compute::{Computation, Evaluator, as_column, start_all};

/// A costly part sees only the rows that are left, once they are at most one in this many.
const FEW_LEFT: usize = 3;

pub(super) struct Condition {
    pub written: PhysicalExprRef,
    cheap: Vec<Arc<Computation>>,
    costly: Vec<Arc<Computation>>,
}

impl Condition {
    /// Any part may see any row: the planner has guarded those that can fail.
    pub fn new(expr: &PhysicalExprRef, schema: &Schema, origins: &[Origin]) -> Result<Arc<Self>> {
        let (mut cheap, mut costly) = (Vec::new(), Vec::new());
        for part in split_conjunction(expr) {
            let parts = if is_cheap(part, schema) { &mut cheap } else { &mut costly };
            parts.push(Computation::new(part, schema, origins)?);
        }
        Ok(Arc::new(Self { written: expr.clone(), cheap, costly }))
    }

    pub fn start(&self) -> Tester {
        Tester { cheap: start_all(&self.cheap), costly: start_all(&self.costly) }
    }
}

fn is_cheap(part: &PhysicalExprRef, schema: &Schema) -> bool {
    let is_plain_number = |operand: &PhysicalExprRef| {
        (as_column(operand).is_some() || operand.downcast_ref::<Literal>().is_some())
            && operand.data_type(schema).is_ok_and(|it| it.is_primitive())
    };
    (part.downcast_ref::<BinaryExpr>().is_some() || part.downcast_ref::<IsNotNullExpr>().is_some())
        && part.children().into_iter().all(is_plain_number)
}

/// A condition as one stream runs it.
pub(super) struct Tester {
    cheap: Vec<Evaluator>,
    costly: Vec<Evaluator>,
}

impl Tester {
    /// The rows for which the condition is true, unless it is for all.
    pub fn rows_that_pass(&mut self, chunk: &Chunk) -> Result<Option<Codes>> {
        let mut passed = BooleanBuffer::new_set(chunk.rows);
        for part in &mut self.cheap {
            passed = &passed & &verdicts(part, chunk)?;
        }
        for part in &mut self.costly {
            passed = match passed.count_set_bits() {
                0 => break,
                left if left * FEW_LEFT > chunk.rows => &passed & &verdicts(part, chunk)?,
                _ => verdicts_among(part, chunk, &passed.set_indices_u32().collect())?,
            };
        }
        Ok((passed.count_set_bits() < chunk.rows).then(|| passed.set_indices_u32().collect()))
    }
}

fn verdicts(part: &mut Evaluator, chunk: &Chunk) -> Result<BooleanBuffer> {
    let verdicts = part.evaluate(chunk)?.flatten()?;
    Ok(match verdicts.nulls() {
        Some(nulls) => verdicts.as_boolean().values() & nulls.inner(),
        None => verdicts.as_boolean().values().clone(),
    })
}

/// Every other row fails.
fn verdicts_among(part: &mut Evaluator, chunk: &Chunk, rows: &Codes) -> Result<BooleanBuffer> {
    // The columns that the part does not read only keep their places.
    let mut few = Chunk { columns: chunk.columns.clone(), rows: rows.len() };
    let read = chunk.project(part.inputs()).select(rows)?;
    for (&column, values) in part.inputs().iter().zip(read.columns) {
        few.columns[column] = values;
    }
    let mut passed = BooleanBufferBuilder::new(chunk.rows);
    passed.append_n(chunk.rows, false);
    verdicts(part, &few)?.set_indices().for_each(|it| passed.set_bit(rows[it] as usize, true));
    Ok(passed.finish())
}
