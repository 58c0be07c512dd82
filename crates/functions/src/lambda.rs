//! Lambda functions, which are compiled apart and applied to many sets of arguments at once.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_empty_array};
use datafusion::arrow::compute::take;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::{self, LambdaVariable};
use datafusion::logical_expr::{Expr, Volatility, ident};
use datafusion::physical_expr::PhysicalExpr;
use sha2::{Digest, Sha256};

use crate::call::Call;
use crate::column::{Reader, Writer, conform};
use crate::kernel::{Batch, compile, is_operation};
use crate::value::Value;
use crate::{Result, Type, Typed, is_repeatable};

/// What Spark calls every variable of a lambda function in a column's name.
pub(crate) const VARIABLE: &str = "namedlambdavariable()";

impl Typed {
    /// A lambda function, from the result of [`crate::lambda_variables`] and a body that uses it.
    pub fn lambda(variables: &[Self], body: Self) -> Self {
        let name = |variable: &Self| match &variable.expr {
            Expr::LambdaVariable(variable) => variable.name.clone(),
            other => other.to_string(),
        };
        let title = format!(
            "lambdafunction({}{})",
            body.name,
            format!(", {VARIABLE}").repeat(variables.len())
        );
        let expr = Expr::Lambda(expr::Lambda::new(variables.iter().map(name).collect(), body.expr));
        Self::new(expr, body.ty, body.nullable, title)
    }
}

pub(crate) fn variable(name: &str, ty: Type) -> Typed {
    let field = ty.to_arrow();
    let field = Arc::new(datafusion::arrow::datatypes::Field::new(name, field, true));
    Typed::new(
        Expr::LambdaVariable(LambdaVariable::new(name.to_owned(), Some(field))),
        ty,
        true,
        VARIABLE,
    )
}

pub(crate) fn is_lambda(value: &Typed) -> bool {
    matches!(value.expr, Expr::Lambda(_))
}

pub(crate) struct Lambda {
    /// Reads columns named by position: the variables, then the captured values.
    body: Expr,
    variables: Vec<Type>,
    result: Type,
    /// Which of the call's arguments hold what the body reads from outside.
    captures: std::ops::Range<usize>,
    compiled: OnceLock<Arc<dyn PhysicalExpr>>,
}

impl Lambda {
    /// Takes a lambda argument out of a call, which gains what it captures as further arguments.
    /// The body's result is cast to `result`.
    pub fn take(
        c: Call,
        index: usize,
        variables: Vec<Type>,
        result: &Type,
    ) -> Result<(Call, Self)> {
        let (title, argument) = (c.title(), c.arg(index));
        let Expr::Lambda(lambda) = argument.expr else {
            return Err(c.mismatch(&format!("a lambda function as argument {}", index + 1)));
        };
        let may_omit_index = matches!(c.name.as_str(), "transform" | "filter");
        let is_complete = lambda.params.len() == variables.len() || may_omit_index;
        let expected = format!("a lambda function of {} variables", variables.len());
        let mut c = c.titled(title).require(is_complete, &expected)?;
        c.args[index] = Typed::null();
        let body =
            crate::coerce(Typed { expr: *lambda.body, ..argument }, result, &c.settings)?.expr;
        let first_capture = c.args.len();
        let body = body.transform_down(|node| {
            let own = match &node {
                Expr::LambdaVariable(used) => {
                    lambda.params.iter().position(|name| *name == used.name)
                }
                node if is_operation(node) => return Ok(Transformed::no(node.clone())),
                _ => None,
            };
            let position = own.unwrap_or_else(|| {
                c.args.push(Typed { expr: node, ..Typed::null() });
                variables.len() + c.args.len() - first_capture - 1
            });
            Ok(Transformed::new(ident(position.to_string()), true, TreeNodeRecursion::Jump))
        })?;
        let (body, captures) = (body.data, first_capture..c.args.len());
        let c = match (body.is_volatile(), is_repeatable(&body)) {
            (true, _) => c.with_volatility(Volatility::Volatile),
            (_, false) => c.with_volatility(Volatility::Stable),
            _ => c,
        };
        // The text itself would double with each lambda around this one, which quotes it.
        let digest = hex::encode(Sha256::digest(format!("{body:?}")));
        let (result, compiled) = (result.clone(), OnceLock::new());
        Ok((c.depending_on(digest), Self { body, variables, result, captures, compiled }))
    }

    /// Applies the function to sets of arguments, each with the row of the batch that it came from.
    pub fn apply(
        &self,
        batch: &Batch,
        calls: &[(usize, Vec<Value>)],
    ) -> Result<Vec<Value<'static>>> {
        let mut columns = Vec::new();
        for (index, ty) in self.variables.iter().enumerate() {
            let mut writer = Writer::new(ty, calls.len());
            calls.iter().try_for_each(|(_, args)| writer.push(&args[index]))?;
            columns.push(writer.finish()?);
        }
        let results =
            self.apply_to_columns(batch, columns, || calls.iter().map(|(row, _)| *row))?;
        let reader = Reader::new(&results)?;
        Ok((0..calls.len()).map(|index| reader.get(index).owned()).collect())
    }

    /// The same, given a column for each variable. `rows` says where each of its values came from.
    pub fn apply_to_columns<R: Iterator<Item = usize>>(
        &self,
        batch: &Batch,
        mut columns: Vec<ArrayRef>,
        rows: impl Fn() -> R,
    ) -> Result<ArrayRef> {
        let count = columns[0].len();
        if count == 0 {
            return Ok(new_empty_array(&self.result.to_arrow()));
        }
        for captured in &batch.columns[self.captures.clone()] {
            let rows = rows().map(|row| row.min(captured.len() - 1) as u32);
            columns.push(take(captured, &UInt32Array::from_iter_values(rows), None)?);
        }
        let named =
            columns.into_iter().enumerate().map(|(index, array)| (index.to_string(), array, true));
        let input = RecordBatch::try_from_iter_with_nullable(named)?;
        let compiled = match self.compiled.get() {
            Some(compiled) => compiled,
            None => {
                let compiled = compile(&self.body, &DFSchema::try_from(input.schema())?)?;
                self.compiled.get_or_init(|| compiled)
            }
        };
        conform(compiled.evaluate(&input)?.into_array(count)?)
    }
}
