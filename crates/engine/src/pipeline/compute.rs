//! Evaluates expressions on dictionaries where it can, and on rows where it must.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, NullArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::expressions::{Column, LambdaExpr};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef};
use datafusion::physical_expr_common::physical_expr::is_volatile;

use super::chunk::{Chunk, Origin, PerDictionary, Vector, batch_of, flatten_all, shared_codes};

/// An expression that is given only the columns that it reads.
#[derive(Debug)]
struct Formula {
    expr: PhysicalExprRef,
    inputs: Vec<usize>,
    /// Where the expression finds each input. Any other column has no values.
    places: Vec<usize>,
    schema: SchemaRef,
}

impl Formula {
    /// `added` are the types of further columns, after those of the schema.
    fn new(expr: PhysicalExprRef, schema: &Schema, added: &[DataType]) -> Result<Self> {
        let mut inputs: Vec<_> = collect_columns(&expr).iter().map(Column::index).collect();
        inputs.sort_unstable();
        inputs.dedup();
        let known = schema.fields().len();
        let (expr, places, width) = match has_lambda(&expr)? {
            true => (expr, inputs.clone(), known),
            false => (renumbered(expr, &inputs)?, (0..inputs.len()).collect(), inputs.len()),
        };
        let mut types = vec![&DataType::Null; width];
        for (&input, &place) in inputs.iter().zip(&places) {
            let field = schema.fields().get(input);
            types[place] = field.map_or_else(|| &added[input - known], |it| it.data_type());
        }
        let field =
            |(place, it): (usize, &DataType)| Field::new(place.to_string(), it.clone(), true);
        let fields: Vec<_> = types.into_iter().enumerate().map(field).collect();
        Ok(Self { expr, inputs, places, schema: Arc::new(Schema::new(fields)) })
    }

    fn on_arrays(&self, inputs: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let absent: ArrayRef = Arc::new(NullArray::new(rows));
        let mut columns = vec![absent; self.schema.fields().len()];
        self.places.iter().zip(inputs).for_each(|(&place, input)| columns[place] = input.clone());
        self.expr.evaluate(&batch_of(&self.schema, columns, rows)?)?.into_array(rows)
    }

    /// `added` are further columns, after the chunk's.
    fn on_rows(&self, chunk: &Chunk, added: &[Vector]) -> Result<Vector> {
        let known = chunk.columns.len();
        let input = |&it: &usize| chunk.columns.get(it).unwrap_or_else(|| &added[it - known]);
        if as_column(&self.expr).is_some() {
            return Ok(input(&self.inputs[0]).clone());
        }
        self.on_arrays(&flatten_all(self.inputs.iter().map(input))?, chunk.rows).map(Vector::flat)
    }

    fn on_dictionary(&self, chunk: &Chunk, memo: &mut PerDictionary<ArrayRef>) -> Result<Vector> {
        let inputs: Vec<_> = self.inputs.iter().map(|&index| &chunk.columns[index]).collect();
        let Some(codes) = shared_codes(&inputs) else { return self.on_rows(chunk, &[]) };
        let entries = inputs[0].values.len();
        match memo.get(&inputs, chunk.rows, |inputs| self.on_arrays(inputs, entries))? {
            Some(values) => Ok(Vector { values: values.clone(), codes: Some(codes.clone()) }),
            None => self.on_rows(chunk, &[]),
        }
    }
}

/// An expression, divided into the parts that read one dictionary each and the rest.
#[derive(Debug)]
pub(super) struct Computation {
    written: PhysicalExprRef,
    whole: Formula,
    parts: Vec<Formula>,
    /// Reads the parts' results as further columns.
    rest: Formula,
    pub origin: Origin,
}

impl Computation {
    pub fn new(expr: &PhysicalExprRef, schema: &Schema, origins: &[Origin]) -> Result<Arc<Self>> {
        let whole = Formula::new(expr.clone(), schema, &[])?;
        let origin_of = |expr: &PhysicalExprRef| {
            let columns = collect_columns(expr);
            let mut origins = columns.iter().map(|column| origins[column.index()]);
            let first = origins.next()?.filter(|_| !is_volatile(expr));
            first.filter(|_| origins.all(|origin| origin == first))
        };
        let (has_lambda, mut parts, mut types) = (has_lambda(expr)?, Vec::new(), Vec::new());
        let rest = expr.clone().transform_down(|part| {
            if has_lambda || as_column(&part).is_some() || origin_of(&part).is_none() {
                return Ok(Transformed::no(part));
            }
            let column = column_at(origins.len() + parts.len());
            types.push(part.data_type(schema)?);
            parts.push(Formula::new(part, schema, &[])?);
            Ok(Transformed::new(column, true, TreeNodeRecursion::Jump))
        })?;
        let origin = origin_of(expr).filter(|_| !has_lambda);
        let rest = Formula::new(rest.data, schema, &types)?;
        Ok(Arc::new(Self { written: expr.clone(), whole, parts, rest, origin }))
    }

    pub fn start(self: &Arc<Self>) -> Evaluator {
        let memos = self.parts.iter().map(|_| PerDictionary::default()).collect();
        Evaluator { computation: self.clone(), memos: Some(memos) }
    }

    pub fn expr(&self) -> &dyn PhysicalExpr {
        self.written.as_ref()
    }
}

/// A lambda's variables are numbered after the columns, so none of those may be added or moved.
fn has_lambda(expr: &PhysicalExprRef) -> Result<bool> {
    expr.exists(|expr| Ok(expr.downcast_ref::<LambdaExpr>().is_some()))
}

/// Numbers the columns by their positions in the sorted list.
fn renumbered(expr: PhysicalExprRef, columns: &[usize]) -> Result<PhysicalExprRef> {
    let renumbered = expr.transform_up(|part| {
        Ok(match as_column(&part).and_then(|column| columns.binary_search(&column).ok()) {
            Some(place) => Transformed::yes(column_at(place)),
            None => Transformed::no(part),
        })
    });
    Ok(renumbered?.data)
}

fn column_at(index: usize) -> PhysicalExprRef {
    Arc::new(Column::new(&index.to_string(), index))
}

pub(super) fn as_column(expr: &PhysicalExprRef) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

/// A computation as one stream runs it.
pub(super) struct Evaluator {
    computation: Arc<Computation>,
    memos: Option<Vec<PerDictionary<ArrayRef>>>,
}

impl Evaluator {
    pub fn evaluate(&mut self, chunk: &Chunk) -> Result<Vector> {
        let Computation { whole, parts, rest, .. } = self.computation.as_ref();
        if let Some(memos) = &mut self.memos {
            let results = parts.iter().zip(memos).map(|(it, memo)| it.on_dictionary(chunk, memo));
            match results.collect::<Result<Vec<_>>>() {
                Ok(results) => return rest.on_rows(chunk, &results),
                // The value at fault may be one that no row has, or that a CASE guards against.
                Err(_) => self.memos = None,
            }
        }
        whole.on_rows(chunk, &[])
    }

    /// The columns that it reads.
    pub fn inputs(&self) -> &[usize] {
        &self.computation.whole.inputs
    }
}

pub(super) fn evaluate_all(evaluators: &mut [Evaluator], chunk: &Chunk) -> Result<Vec<Vector>> {
    evaluators.iter_mut().map(|evaluator| evaluator.evaluate(chunk)).collect()
}

pub(super) fn start_all(computations: &[Arc<Computation>]) -> Vec<Evaluator> {
    computations.iter().map(Computation::start).collect()
}
