//! Plans `count(DISTINCT …)`, `collect_set` and `mode` with one table for all groups.
//!
//! DataFusion keeps a set for each group, at a cost of kilobytes, and counts a struct as large as
//! the batch that it came from.

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, ExprSchemable, GroupsAccumulator,
    LogicalPlan, Signature, Volatility,
};
use lakewarden_functions::OneGroup;

use super::seen::{Gives, Seen, element};
use crate::pipeline::keys::can_be_key;
use crate::pipeline::lanes;

pub(crate) fn as_call(expr: &mut Expr) -> Option<&mut AggregateFunction> {
    match expr {
        Expr::Alias(alias) => as_call(&mut alias.expr),
        Expr::AggregateFunction(call) => Some(call),
        _ => None,
    }
}

fn counts_distinct(call: &AggregateFunction) -> bool {
    call.params.distinct && call.func.name() == "count"
}

pub(crate) fn as_distinct_count(expr: &mut Expr) -> Option<&mut AggregateFunction> {
    as_call(expr).filter(|call| counts_distinct(call))
}

/// Changes the function that the plan's distinct counts call, and with `all` its sets and modes.
pub(crate) fn count_in_tables(plan: LogicalPlan, all: bool) -> Result<LogicalPlan> {
    let changed = plan.transform_up(|mut node| {
        let LogicalPlan::Aggregate(aggregate) = &mut node else { return Ok(Transformed::no(node)) };
        let (mut has_changed, has_groups) = (false, !aggregate.group_expr.is_empty());
        for call in aggregate.aggr_expr.iter_mut().filter_map(as_call) {
            let gives = match call.func.name() {
                "collect_set" => Gives::Set,
                "mode" => Gives::Mode,
                _ if counts_distinct(call) => Gives::Count,
                _ => continue,
            };
            let [value] = &call.params.args[..] else { continue };
            let value = value.get_type(aggregate.input.schema())?;
            let is_suited = match gives {
                Gives::Set => all && has_groups && is_plainly_ordered(&value),
                Gives::Mode => all && is_plainly_ordered(&value),
                // One set of numbers is what DataFusion does well.
                Gives::Count => has_groups || !value.is_primitive(),
            };
            if is_suited && can_be_key(&value) {
                let signature = Signature::any(1, Volatility::Immutable);
                call.func = AggregateUDF::new_from_impl(Distinct { signature, gives }).into();
                (call.params.distinct, has_changed) = (gives != Gives::Mode, true);
            }
        }
        Ok(Transformed::new_transformed(node, has_changed))
    });
    Ok(changed?.data)
}

/// Whether Arrow's order and equality are Spark's.
fn is_plainly_ordered(data_type: &DataType) -> bool {
    data_type == &DataType::Utf8View
        || lanes::count(data_type).is_some() && !data_type.is_floating()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Distinct {
    signature: Signature,
    gives: Gives,
}

impl AggregateUDFImpl for Distinct {
    fn name(&self) -> &str {
        match self.gives {
            Gives::Count => "count",
            Gives::Set => "collect_set",
            Gives::Mode => "mode",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        Ok(match self.gives {
            Gives::Count => DataType::Int64,
            Gives::Set => DataType::List(element(&given[0])),
            Gives::Mode => given[0].clone(),
        })
    }

    fn is_nullable(&self) -> bool {
        self.gives == Gives::Mode
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let values = ("values", args.input_fields[0].data_type());
        let repeats = (self.gives == Gives::Mode).then_some(("repeats", &DataType::Int64));
        let list = |(name, of)| {
            Field::new(format!("{}[{name}]", args.name), DataType::LargeList(element(of)), true)
        };
        Ok(std::iter::once(values).chain(repeats).map(list).map(Into::into).collect())
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let value = args.expr_fields[0].data_type();
        Ok(match self.gives {
            Gives::Count => Box::new(Seen::alone(value)?),
            gives => Box::new(OneGroup(Seen::in_groups(value, gives)?.with_one_group())),
        })
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Seen::in_groups(args.expr_fields[0].data_type(), self.gives)?))
    }
}
