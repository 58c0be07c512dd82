//! Counts distinct values by sorting, for when a group's values do not fit in memory.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction};
use datafusion::logical_expr::{Expr, LogicalPlan, Window, ident, lit};
use lakewarden_functions::is_repeatable;

use crate::pipeline::as_distinct_count;

/// Numbers the copies of each value within its group, and counts the first ones.
pub(super) fn count_by_sorting(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut names = (0..).map(|number| format!("copy of a value {number}"));
    let changed = plan.transform_up(|mut node| {
        let LogicalPlan::Aggregate(aggregate) = &mut node else { return Ok(Transformed::no(node)) };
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
