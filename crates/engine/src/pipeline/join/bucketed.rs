//! A join whose sides are partitioned by key. A partition that does not fit is joined in buckets.

use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use futures::{StreamExt, TryStreamExt, stream};

use super::INDEX_BYTES;
use crate::pipeline::buckets::{Buckets, DEEPEST};
use crate::pipeline::stand_in::{BatchStream, StandInExec, begun};
use crate::pipeline::{Plan, compact_batch, fuse, sizes};

/// Buckets lose the order of the rows, and compute their keys once more.
pub(in crate::pipeline) fn in_buckets(node: &Plan) -> Option<Plan> {
    let join = node.downcast_ref::<HashJoinExec>()?;
    let is_suited = join.mode == PartitionMode::Partitioned
        && node.output_ordering().is_none()
        && node.fetch().is_none()
        && !join.null_aware
        && !join.on.iter().any(|(build, probe)| is_volatile(build) || is_volatile(probe));
    let run = |node: Plan, partition, context: Arc<TaskContext>| {
        let [build, probe] =
            [0, 1].map(|at| node.children()[at].execute(partition, context.clone()));
        Ok(joined(node, [build?.fuse().boxed(), probe?.boxed()], 0, context))
    };
    is_suited.then(|| StandInExec::plan(node, "in memory, else in buckets: ", run))
}

fn joined(
    node: Plan,
    sides: [BatchStream; 2],
    depth: u64,
    context: Arc<TaskContext>,
) -> BatchStream {
    stream::once(start(node, sides, depth, context)).try_flatten().boxed()
}

async fn start(
    node: Plan,
    [mut build, probe]: [BatchStream; 2],
    depth: u64,
    context: Arc<TaskContext>,
) -> Result<BatchStream> {
    let join = node.downcast_ref::<HashJoinExec>();
    let join = join.ok_or_else(|| internal_datafusion_err!("{node:?} has changed"))?;
    // By the time of a later bucket, the operators above have taken most of the memory.
    let most_bytes = sizes::share(&context)? / if depth == 0 { 2 } else { 4 };
    let memory = MemoryConsumer::new("join").with_can_spill(true).register(context.memory_pool());
    let (mut held, mut fits) = (Vec::new(), true);
    while fits
        && depth < DEEPEST
        && let Some(batch) = build.try_next().await?
    {
        let batch = compact_batch(&batch)?;
        let bytes = batch.get_array_memory_size() + batch.num_rows() * INDEX_BYTES;
        fits = memory.size() + bytes <= most_bytes && memory.try_grow(bytes).is_ok();
        held.push(Ok(batch));
    }
    let build = stream::iter(held).chain(build).boxed();
    if fits {
        drop(memory);
        let sides =
            vec![begun(join.left.schema(), vec![build]), begun(join.right.schema(), vec![probe])];
        let alone = join.builder().with_partition_mode(PartitionMode::CollectLeft).reset_state();
        return Ok(fuse(alone.with_new_children(sides)?.build_exec()?)?
            .execute(0, context)?
            .boxed());
    }
    let (build_keys, probe_keys) = join.on.iter().cloned().unzip();
    let builds = Buckets::new(build_keys, depth, &context)?.finish(build).await?;
    drop(memory);
    let probes = Buckets::new(probe_keys, depth, &context)?.finish(probe).await?;
    let pairs = builds.into_iter().zip(probes).map(<[_; 2]>::from);
    let each = pairs.filter(|sides| sides.iter().any(Option::is_some)).map(move |sides| {
        let sides = sides.map(|side| side.unwrap_or_else(|| stream::empty().boxed()));
        joined(node.clone(), sides, depth + 1, context.clone())
    });
    Ok(stream::iter(each).flatten().boxed())
}
