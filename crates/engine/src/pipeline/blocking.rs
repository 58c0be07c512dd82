//! Sorts and final aggregations: in memory while they fit, and else by DataFusion, which spills.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use parking_lot::Mutex;

use super::chunk::{Batches, Chunk, batch_of};
use super::compact::compact_batch;
use super::exec::cooperative;
use super::group::Merge;
use super::keys::can_be_key;
use super::sort::Sort;
use super::{ChunkSource, ChunkStream, PipelineExec, Plan, with_inputs};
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

/// Holds the operator of DataFusion's whose work it does.
#[derive(Debug)]
pub(super) struct BlockingExec(Plan);

impl BlockingExec {
    pub fn replacing(node: &Plan) -> Result<Option<Self>> {
        Ok(start(node)?.map(|_| Self(node.clone())))
    }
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
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let mut work = start(&node)?.ok_or_else(|| internal_datafusion_err!("{node:?} has changed"))?;
    let consumer = MemoryConsumer::new(node.name()).with_can_spill(true);
    let memory = consumer.register(context.memory_pool());
    let batch_size = context.session_config().batch_size();
    while let Some(batch) = input.try_next().await? {
        work.push(batch)?;
        if work.needs().is_none_or(|bytes| memory.try_resize(bytes).is_err()) {
            let rest = resumed(work.give_back(batch_size)?, input, &context)?;
            drop(memory);
            return Ok(with_inputs(node, vec![rest])?.execute(partition, context)?.boxed());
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

/// The batches, which wait on disk, and then the rest of the input.
fn resumed(seen: Batches, rest: SendableRecordBatchStream, context: &TaskContext) -> Result<Plan> {
    let (overflow, schema) = (Overflow::new(Memory::of(context)?, Arc::default()), rest.schema());
    let write = |batch: RecordBatch| Ok((overflow.write(batch.columns())?, batch.num_rows()));
    let written = seen.map(|batch| write(batch?)).collect::<Result<Vec<_>>>()?;
    let read_as = schema.clone();
    let seen = stream::iter(written).map(move |(places, rows)| {
        let columns = places.iter().map(|place| overflow.read(place));
        batch_of(&read_as, columns.collect::<Result<_>>()?, rows)
    });
    // DataFusion counts the whole of every buffer that a batch refers to. Batches that share
    // large buffers would make it spill thousands of tiny files.
    let batches = seen.chain(rest).try_filter(|batch| future::ready(batch.num_rows() > 0));
    let chunks = cooperative(batches.map(|batch| Ok(Chunk::flat(&compact_batch(&batch?)?))));
    let origins = vec![None; schema.fields().len()];
    Ok(Arc::new(PipelineExec::reading(Arc::new(Rest(Some(chunks).into())), schema, origins)))
}

/// One partition's rows, whatever its number.
struct Rest(Mutex<Option<ChunkStream>>);

impl ChunkSource for Rest {
    fn name(&self) -> String {
        "rows beyond memory".to_owned()
    }

    fn rows(&self) -> Option<usize> {
        None
    }

    fn partitions(&self) -> usize {
        1
    }

    fn read(&self, _: usize, _: &Arc<TaskContext>) -> Result<ChunkStream> {
        self.0.lock().take().ok_or_else(|| internal_datafusion_err!("the rows were already read"))
    }
}

impl ExecutionPlan for BlockingExec {
    fn name(&self) -> &str {
        "BlockingExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.0.children()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self(with_inputs(self.0.clone(), children)?)))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let input = self.0.children()[0].execute(partition, context.clone())?;
        let batches = stream::once(run(self.0.clone(), input, partition, context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for BlockingExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BlockingExec: in memory, else ")?;
        self.0.fmt_as(format, f)
    }
}
