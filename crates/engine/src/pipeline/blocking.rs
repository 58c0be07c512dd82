//! Sorts and final aggregations, which yield nothing until they have seen all of their input.
//!
//! Beyond memory, a sort merges sorted runs, and an aggregation splits its groups into buckets.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use futures::{StreamExt, TryStreamExt, stream};

use super::Plan;
use super::buckets::{Buckets, DEEPEST};
use super::chunk::Batches;
use super::group::Merge;
use super::keys::can_be_key;
use super::runs::Runs;
use super::sort::Sort;
use super::stand_in::{BatchStream, StandInExec};

const LABEL: &str = "in memory, else on disk: ";

/// A result, and the memory that it takes until it has been read.
pub(super) struct Held {
    pub batches: Batches,
    pub bytes: usize,
}

impl Held {
    fn into_stream(self, memory: MemoryReservation) -> BatchStream {
        memory.resize(self.bytes);
        let next = stream::unfold((self.batches, memory), |(mut batches, memory)| async move {
            tokio::task::coop::consume_budget().await;
            batches.next().map(|batch| (batch, (batches, memory)))
        });
        next.boxed()
    }
}

pub(super) fn replacing(node: &Plan) -> Option<Plan> {
    let input = |node: &Plan, partition, context: &Arc<TaskContext>| {
        node.children()[0].execute(partition, context.clone()).map(StreamExt::boxed)
    };
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let aggregate = Arc::new(aggregate.clone());
        let is_suited = Merge::suits(&aggregate);
        let run = move |node: Plan, partition, context: Arc<TaskContext>| {
            Ok(grouped(aggregate.clone(), input(&node, partition, &context)?, 0, context))
        };
        return is_suited.then(|| StandInExec::plan(node, LABEL, run));
    }
    let sort = node.downcast_ref::<SortExec>().filter(|it| it.fetch().is_none())?;
    let (keys, schema) = (sort.expr().clone(), sort.schema());
    let is_suited =
        keys.iter().all(|key| key.expr.data_type(&schema).is_ok_and(|it| can_be_key(&it)));
    let run = move |node: Plan, partition, context: Arc<TaskContext>| {
        let (input, keys) = (input(&node, partition, &context)?, keys.clone());
        Ok(stream::once(sorted(keys, node.schema(), input, context)).try_flatten().boxed())
    };
    is_suited.then(|| StandInExec::plan(node, LABEL, run))
}

fn reservation(name: &str, context: &TaskContext) -> MemoryReservation {
    MemoryConsumer::new(name).with_can_spill(true).register(context.memory_pool())
}

async fn sorted(
    keys: LexOrdering,
    schema: SchemaRef,
    mut input: BatchStream,
    context: Arc<TaskContext>,
) -> Result<BatchStream> {
    let (memory, batch_size) =
        (reservation("sort", &context), context.session_config().batch_size());
    let fresh = || Sort::new(keys.clone(), schema.clone());
    let (mut sort, mut runs) = (fresh(), Runs::new(keys.clone(), schema.clone(), &context)?);
    while let Some(batch) = input.try_next().await? {
        sort.push(&batch)?;
        if sort.needs().is_none_or(|bytes| memory.try_resize(bytes).is_err()) {
            let run = std::mem::replace(&mut sort, fresh()).finish(batch_size)?;
            runs.add(run.into_stream(memory.split(memory.size()))).await?;
        }
    }
    drop(input);
    let last = sort.finish(batch_size)?.into_stream(memory);
    if runs.is_empty() {
        return Ok(last);
    }
    runs.add(last).await?;
    runs.finish().await
}

/// `depth` is how often the input has been split.
fn grouped(
    aggregate: Arc<AggregateExec>,
    mut input: BatchStream,
    depth: u64,
    context: Arc<TaskContext>,
) -> BatchStream {
    let groups = async move {
        let (memory, mut merge) = (reservation("aggregation", &context), Merge::new(&aggregate)?);
        let batch_size = context.session_config().batch_size();
        while let Some(batch) = input.try_next().await? {
            merge.push(&batch)?;
            // Where it can, it leaves room for the tables to double, or for the result.
            if depth == DEEPEST {
                memory.try_resize(merge.size())?;
            } else if memory.try_resize(2 * merge.size()).is_err() {
                let mut buckets =
                    Buckets::new(aggregate.group_expr().input_exprs(), depth, &context)?;
                merge.into_states(batch_size)?.try_for_each(|states| buckets.push(states?))?;
                drop(memory);
                let each = buckets.finish(input).await?.into_iter().flatten();
                let each =
                    each.map(move |it| grouped(aggregate.clone(), it, depth + 1, context.clone()));
                return Ok(stream::iter(each).flatten().boxed());
            }
        }
        drop(input);
        Result::<_>::Ok(merge.finish(batch_size)?.into_stream(memory))
    };
    stream::once(groups).try_flatten().boxed()
}
