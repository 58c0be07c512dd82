//! Keeps DataFusion's operators, which count only rows, from making huge batches of long ones.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec,
};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::unnest::UnnestExec;
use futures::{StreamExt, TryStreamExt, stream};

use super::sizes::{self, may_be_long};
use super::stand_in::{BatchStream, StandInExec, begun};
use super::{PipelineExec, Plan, with_inputs};
use crate::executor::in_parallel;

/// The operator, with whatever it needs to yield batches of a bounded size.
pub(super) fn in_short_batches(node: Plan) -> Plan {
    if !may_be_long(&node.schema()) {
        return node;
    }
    let repeats_rows = node.is::<UnnestExec>()
        || node.is::<SortMergeJoinExec>()
        || node.is::<HashJoinExec>()
        || node.is::<NestedLoopJoinExec>()
        || node.is::<CrossJoinExec>();
    let node = if gathers_rows(&node) { StandInExec::plan(&node, "", run) } else { node };
    if repeats_rows { Arc::new(PipelineExec::passing(&node)) } else { node }
}

fn gathers_rows(node: &Plan) -> bool {
    let has_groups = |aggregate: &AggregateExec| !aggregate.group_expr().expr().is_empty();
    node.is::<SortPreservingMergeExec>()
        || node.is::<SortMergeJoinExec>()
        || node.is::<UnnestExec>()
        || (node.is::<SortExec>() && node.fetch().is_none())
        || node.downcast_ref().is_some_and(has_groups)
}

/// Sets the length of the operator's batches by the first rows of its inputs.
fn run(node: Plan, partition: usize, context: Arc<TaskContext>) -> Result<BatchStream> {
    let each = match node.is::<SortPreservingMergeExec>() {
        true => 0..node.children()[0].output_partitioning().partition_count(),
        false => partition..partition + 1,
    };
    let mut firsts = Vec::new();
    for input in node.children() {
        for partition in each.clone() {
            let mut rest = input.execute(partition, context.clone())?.fuse();
            firsts.push(async move { Ok((rest.try_next().await?, rest)) });
        }
    }
    let running = async move {
        let (started, usual) = (in_parallel(firsts).await?, context.session_config().batch_size());
        let firsts = started.iter().filter_map(|(first, _)| first.as_ref());
        let fitting = firsts.map(|first| rows_that_fit(&node, first, usual)).min().unwrap_or(usual);
        let mut streams = started
            .into_iter()
            .map(|(first, rest)| stream::iter(first).map(Ok).chain(rest).boxed());
        let input = |of: &Plan| begun(of.schema(), streams.by_ref().take(each.len()).collect());
        let inputs = node.children().into_iter().map(input).collect();
        let context = TaskContext::default()
            .with_runtime(context.runtime_env())
            .with_session_config(context.session_config().clone().with_batch_size(fitting));
        with_inputs(node, inputs)?.execute(0, Arc::new(context))
    };
    Ok(stream::once(running).try_flatten().boxed())
}

/// A list that is being taken apart makes no row long.
fn rows_that_fit(node: &Plan, like: &RecordBatch, batch_size: usize) -> usize {
    let lists = node.downcast_ref().map_or(&[][..], UnnestExec::list_column_indices);
    let stays = |at: &usize| lists.iter().all(|list| list.index_in_input_schema != *at);
    let bytes = sizes::total((0..like.num_columns()).filter(stays).map(|at| like.column(at)));
    sizes::rows_to_merge(bytes, like.num_rows(), batch_size)
}
