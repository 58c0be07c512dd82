//! Changes to a plan that ran out of memory, after which more of it can spill.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use lakewarden_functions::in_bounded_memory;

use crate::pipeline::as_call;

/// Approximate percentiles keep a summary in place of every value.
pub(super) fn summarize(plan: LogicalPlan) -> Result<LogicalPlan> {
    let changed = plan.transform_up(|mut node| {
        let LogicalPlan::Aggregate(aggregate) = &mut node else { return Ok(Transformed::no(node)) };
        for call in aggregate.aggr_expr.iter_mut().filter_map(as_call) {
            if let Some(bounded) = in_bounded_memory(&call.func) {
                call.func = bounded.into();
            }
        }
        Ok(Transformed::yes(node))
    });
    Ok(changed?.data)
}

/// DataFusion's way of keeping only the first rows of a sort cannot spill.
pub(super) fn sort_all_rows(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let changed = plan.transform_up(|node| {
        let (Some(sort), Some(rows)) = (node.downcast_ref::<SortExec>(), node.fetch()) else {
            return Ok(Transformed::no(node));
        };
        let all = SortExec::new(sort.expr().clone(), sort.input().clone())
            .with_preserve_partitioning(sort.preserve_partitioning());
        Ok(Transformed::yes(Arc::new(LocalLimitExec::new(Arc::new(all), rows))))
    });
    Ok(changed?.data)
}
