//! The one DataFusion function behind every call that has no native operator.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr, create_physical_expr};

use crate::column::{Reader, conform};
use crate::value::Value;
use crate::{Result, stopping};

const ROWS_BETWEEN_CHECKS: usize = 256;

/// The arguments of one call for a number of rows. A constant is an array of one value.
pub(crate) struct Batch {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
}

impl Batch {
    /// Visits each row's arguments.
    pub fn each_row(&self, visit: &mut dyn FnMut(&[Value]) -> Result<()>) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let readers = Reader::all(&self.columns)?;
        let mut values: Vec<Value> = readers.iter().map(|reader| reader.get(0)).collect();
        let varying: Vec<usize> =
            (0..readers.len()).filter(|&i| self.columns[i].len() > 1).collect();
        visit(&values)?;
        for row in 1..self.rows {
            if row % ROWS_BETWEEN_CHECKS == 0 {
                stopping::check()?;
            }
            for &index in &varying {
                readers[index].load(row, &mut values[index]);
            }
            visit(&values)?;
        }
        Ok(())
    }

    /// One argument with a value for every row.
    pub fn full(&self, index: usize) -> Result<ArrayRef> {
        let column = &self.columns[index];
        if column.len() == self.rows {
            return Ok(Arc::clone(column));
        }
        Ok(ScalarValue::try_from_array(column, 0)?.to_array_of_size(self.rows)?)
    }

    /// The rows in which any argument is null.
    pub fn nulls(&self) -> Option<NullBuffer> {
        self.columns.iter().fold(None, |nulls, column| match column.logical_nulls() {
            Some(own) if own.len() == self.rows => NullBuffer::union(nulls.as_ref(), Some(&own)),
            Some(own) if own.null_count() > 0 => Some(NullBuffer::new_null(self.rows)),
            _ => nulls,
        })
    }

    /// Combines two primitive arguments in a tight loop, null slots included.
    #[inline]
    pub fn zip<T: ArrowPrimitiveType, O>(
        &self,
        mut combine: impl FnMut(T::Native, T::Native) -> O,
    ) -> Vec<O> {
        let side = |index: usize| &self.columns[index].as_primitive::<T>().values()[..];
        match (side(0), side(1)) {
            (left, &[right]) => left.iter().map(|&left| combine(left, right)).collect(),
            (&[left], right) => right.iter().map(|&right| combine(left, right)).collect(),
            (left, right) => left.iter().zip(right).map(|(&a, &b)| combine(a, b)).collect(),
        }
    }
}

pub(crate) type Body = Box<dyn Fn(&Batch) -> Result<ArrayRef> + Send + Sync>;

/// Code within a function's description. Comparisons pass over it, and go by the key beside it.
pub(crate) struct Code<T>(pub T);

impl<T> fmt::Debug for Code<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl<T> PartialEq for Code<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Code<T> {}

impl<T> Hash for Code<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kernel {
    pub name: String,
    /// Everything that the body depends on.
    pub key: String,
    pub output: DataType,
    pub signature: Signature,
    /// Whether ordinary data makes it fail, so that it must not run ahead of a guard.
    pub needs_guard: bool,
    pub body: Code<Body>,
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> DataFusionResult<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.output.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        stopping::check()?;
        let is_constant = self.signature.volatility != Volatility::Volatile
            && call.number_rows > 0
            && call.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let rows = if is_constant { 1 } else { call.number_rows };
        if rows == 0 {
            return Ok(ColumnarValue::Array(datafusion::arrow::array::new_empty_array(
                &self.output,
            )));
        }
        let columns = call.args.into_iter().map(|arg| conform(arg.into_array(1)?));
        let result = (self.body.0)(&Batch { columns: columns.collect::<Result<_>>()?, rows })?;
        Ok(if is_constant {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?)
        } else {
            ColumnarValue::Array(result)
        })
    }
}

/// Whether any node of the expression, subqueries aside, passes the test.
pub(crate) fn any_node(expr: &Expr, mut test: impl FnMut(&Expr) -> bool) -> bool {
    expr.exists(|node| Ok(test(node))).unwrap_or(true)
}

pub(crate) fn is_larger_than(expr: &Expr, mut nodes: usize) -> bool {
    any_node(expr, |_| nodes.checked_sub(1).map(|left| nodes = left).is_none())
}

/// Whether ordinary data can make it fail, so that it must not run ahead of a condition before it.
pub fn needs_guard(expr: &Expr) -> bool {
    any_node(expr, |node| {
        let Expr::ScalarFunction(call) = node else { return false };
        let function: &dyn std::any::Any = call.func.inner().as_ref();
        function.downcast_ref::<Kernel>().is_some_and(|kernel| kernel.needs_guard)
    })
}

/// Whether the node can make a value far longer than any in its row.
pub fn makes_long_values(node: &Arc<dyn PhysicalExpr>) -> bool {
    const SHORT: i32 = 64;
    const LONG_CONSTANT_BYTES: usize = 2 << 10;
    let Some(call) = node.downcast_ref::<ScalarFunctionExpr>() else { return false };
    let constant = |at: usize| Some(call.args().get(at)?.downcast_ref::<Literal>()?.value());
    let may_be_many = |at| !matches!(constant(at), Some(ScalarValue::Int32(Some(..=SHORT))));
    match call.name() {
        "sequence" => true,
        "space" | "randstr" => may_be_many(0),
        "repeat" | "array_repeat" | "lpad" | "rpad" => may_be_many(1),
        _ if call.return_type().is_primitive() || call.return_type() == &DataType::Boolean => false,
        _ => (0..call.args().len()).filter_map(constant).any(|it| it.size() > LONG_CONSTANT_BYTES),
    }
}

/// Whether a node computes its value from its children alone, in the same row.
pub(crate) fn is_operation(node: &Expr) -> bool {
    matches!(
        node,
        Expr::Alias(_)
            | Expr::Literal(..)
            | Expr::BinaryExpr(_)
            | Expr::Like(_)
            | Expr::Not(_)
            | Expr::IsNull(_)
            | Expr::IsNotNull(_)
            | Expr::IsNotFalse(_)
            | Expr::IsNotTrue(_)
            | Expr::Case(_)
            | Expr::Cast(_)
            | Expr::InList(_)
            | Expr::ScalarFunction(_)
    )
}

pub(crate) fn compile(expr: &Expr, schema: &DFSchema) -> Result<Arc<dyn PhysicalExpr>> {
    Ok(create_physical_expr(expr, schema, &ExecutionProps::new(), &Default::default())?)
}
