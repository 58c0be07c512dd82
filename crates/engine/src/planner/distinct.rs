//! Ways to count distinct values that can spill, for when a group's values do not fit in memory.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction};
use datafusion::logical_expr::{
    Aggregate, Expr, LogicalPlan, LogicalPlanBuilder, Window, ident, lit,
};
use lakewarden_functions::is_repeatable;

use crate::pipeline::as_distinct_count;

/// Numbers the copies of each value within its group, and counts the first ones.
pub(super) fn count_by_sorting(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut names = (0..).map(|number| format!("copy of a value {number}"));
    let changed = plan.transform_up(|mut node| {
        let LogicalPlan::Aggregate(aggregate) = &mut node else { return Ok(Transformed::no(node)) };
        if let Some(count) = count_by_grouping(aggregate)? {
            return Ok(Transformed::yes(count));
        }
        // Sorting would show in the result of any other.
        if !aggregate.aggr_expr.iter().chain(&aggregate.group_expr).all(is_repeatable) {
            return Ok(Transformed::no(node));
        }
        let calls = aggregate.aggr_expr.iter_mut().filter_map(as_distinct_count);
        for (AggregateFunction { params, .. }, name) in calls.zip(&mut names) {
            let filter = params.filter.take().map(|filter| *filter);
            let mut copy = WindowFunction::new(row_number_udwf(), Vec::new());
            let keys = aggregate.group_expr.iter().chain(&params.args).chain(&filter);
            copy.params.partition_by = keys.cloned().collect();
            let numbered =
                Window::try_new(vec![Expr::from(copy).alias(&name)], aggregate.input.clone())?;
            aggregate.input = Arc::new(LogicalPlan::Window(numbered));
            let is_first = ident(name).eq(lit(1_u64));
            params.filter = Some(filter.into_iter().fold(is_first, Expr::and).into());
            params.distinct = false;
        }
        Ok(Transformed::yes(node))
    });
    Ok(changed?.data)
}

/// Groups by the value too, which is quicker than sorting, if its count is the only aggregate.
fn count_by_grouping(aggregate: &Aggregate) -> Result<Option<LogicalPlan>> {
    let [only] = &mut aggregate.aggr_expr.clone()[..] else { return Ok(None) };
    let call = as_distinct_count(only).filter(|call| call.params.filter.is_none());
    let Some([value]) = call.map(|call| &call.params.args[..]) else { return Ok(None) };
    let name = |number| format!("grouped value {number}");
    let keys = aggregate.group_expr.len();
    let values = aggregate.group_expr.iter().chain([value]).enumerate();
    let grouped = |numbers: std::ops::Range<usize>| numbers.map(name).map(ident);
    let counted = LogicalPlanBuilder::new_from_arc(aggregate.input.clone())
        .project(values.map(|(number, it)| it.clone().unalias().alias(name(number))))?
        .aggregate(grouped(0..keys + 1), [] as [Expr; 0])?
        .aggregate(grouped(0..keys), [count(ident(name(keys))).alias(name(keys))])?;
    let results = grouped(0..keys + 1).zip(aggregate.schema.iter());
    let results =
        results.map(|(it, (table, field))| it.alias_qualified(table.cloned(), field.name()));
    counted.project(results)?.build().map(Some)
}
