//! Sorts and final aggregations: in memory while they fit, and else by DataFusion, which spills.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use futures::{StreamExt, TryStreamExt, stream};

use super::batching::compacted;
use super::chunk::{Batches, batch_of};
use super::group::Merge;
use super::keys::can_be_key;
use super::sort::Sort;
use super::stand_in::{BatchStream, StandInExec, hand_over};
use super::{Plan, sizes};
use crate::memory::{Memory, Overflow};

/// A result, and the memory that it takes until it has been read.
pub(super) struct Held {
    pub batches: Batches,
    pub bytes: usize,
}

/// Work that yields nothing until it has seen all of its input.
pub(super) trait Blocking: Send {
    fn push(&mut self, batch: RecordBatch) -> Result<()>;
    /// The memory that finishing now would take, unless no amount would do.
    fn needs(&self) -> Option<usize>;
    fn finish(self: Box<Self>, batch_size: usize) -> Result<Held>;
    /// Input that has the same effect as all that was pushed.
    fn give_back(self: Box<Self>, batch_size: usize) -> Result<Batches>;
}

pub(super) fn replacing(node: &Plan) -> Result<Option<StandInExec>> {
    let run = |node: Plan, partition, context: Arc<TaskContext>| {
        let input = node.children()[0].execute(partition, context.clone())?;
        Ok(stream::once(run(node, input, partition, context)).try_flatten().boxed())
    };
    let label = "BlockingExec: in memory, else ";
    Ok(start(node)?.map(|_| StandInExec { operator: node.clone(), label, run }))
}

fn start(node: &Plan) -> Result<Option<Box<dyn Blocking>>> {
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        return Ok(Merge::new(aggregate)?.map(|merge| Box::new(merge) as _));
    }
    let Some(sort) = node.downcast_ref::<SortExec>().filter(|it| it.fetch().is_none()) else {
        return Ok(None);
    };
    let schema = sort.input().schema();
    let mut types = sort.expr().iter().map(|key| key.expr.data_type(&schema));
    let is_sortable = types.all(|it| it.is_ok_and(|it| can_be_key(&it)));
    Ok(is_sortable.then(|| Box::new(Sort::new(sort.expr().clone(), schema)) as _))
}

async fn run(
    node: Plan,
    mut input: SendableRecordBatchStream,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<BatchStream> {
    let mut work = start(&node)?.ok_or_else(|| internal_datafusion_err!("{node:?} has changed"))?;
    let consumer = MemoryConsumer::new(node.name()).with_can_spill(true);
    let memory = consumer.register(context.memory_pool());
    let batch_size = context.session_config().batch_size();
    while let Some(batch) = input.try_next().await? {
        work.push(batch)?;
        if work.needs().is_none_or(|bytes| memory.try_resize(bytes).is_err()) {
            let (seen, fitting) = set_aside(work.give_back(batch_size)?, &context)?;
            drop(memory);
            // A sort would cut its input to that length itself, into parts that share buffers.
            let given = if node.is::<SortExec>() { fitting } else { batch_size };
            let all = vec![unshared(seen.chain(input).boxed(), given)];
            let result = hand_over(node, vec![all], partition, &context, fitting)?;
            return Ok(unshared(result, batch_size));
        }
    }
    drop(input);
    let Held { batches, bytes } = work.finish(batch_size)?;
    memory.resize(bytes);
    let next = stream::unfold((batches, memory), |(mut batches, memory)| async move {
        tokio::task::coop::consume_budget().await;
        batches.next().map(|batch| (batch, (batches, memory)))
    });
    Ok(next.boxed())
}

/// DataFusion counts the whole of every buffer that a batch refers to. Batches that share large
/// buffers would make it spill thousands of tiny files, or run out of memory.
fn unshared(batches: BatchStream, size: usize) -> BatchStream {
    batches.map_ok(move |batch| stream::iter(compacted(batch, size))).try_flatten().boxed()
}

/// The batches, which wait on disk, and how many rows like theirs make a batch.
fn set_aside(seen: Batches, context: &TaskContext) -> Result<(BatchStream, usize)> {
    let overflow = Overflow::new(Memory::of(context)?, Arc::default());
    let (mut written, mut bytes, mut rows) = (Vec::new(), 0, 0);
    for batch in seen {
        let (schema, columns, length) = batch?.into_parts();
        (bytes, rows) = (bytes + sizes::total(&columns), rows + length);
        written.push((schema, overflow.write(&columns)?, length));
    }
    let batches = stream::iter(written).map(move |(schema, places, rows)| {
        let columns = places.iter().map(|place| overflow.read(place));
        batch_of(&schema, columns.collect::<Result<_>>()?, rows)
    });
    Ok((batches.boxed(), sizes::rows_to_merge(bytes, rows, context.session_config().batch_size())))
}
