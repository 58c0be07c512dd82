//! Shares rows out among partitions, in place of DataFusion's `RepartitionExec`.
//!
//! That one gathers rows without regard to their length, and can deadlock once two of its inputs
//! spill at the same moment.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result, exec_err, internal_datafusion_err};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::metrics::Time;
use datafusion::physical_plan::repartition::{BatchPartitioner, RepartitionExec};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::backlog::Backlog;
use super::chunk::batch_of;
use super::stand_in::{BatchStream, StandInExec};
use super::{PipelineExec, Plan};
use crate::memory::Memory;

/// The inputs pause while every reader has this many batches waiting.
const ENOUGH_BATCHES: usize = 2;

/// The pipeline gathers the shares into full batches again.
pub(super) fn replacing(node: &Plan) -> Option<Plan> {
    let outputs = node.downcast_ref::<RepartitionExec>().filter(|it| !it.preserve_order())?;
    let outputs = outputs.partitioning().partition_count();
    // A join that runs short of memory reads its input again, so there may be several rounds.
    let unread = Mutex::new(Vec::from_iter((0..outputs).map(|_| VecDeque::new())));
    let run = move |node: Plan, partition: usize, context: Arc<TaskContext>| {
        let mut unread = unread.lock();
        if unread[partition].is_empty() {
            unread.iter_mut().zip(start(&node, &context)?).for_each(|(all, it)| all.push_back(it));
        }
        unread[partition]
            .pop_front()
            .ok_or_else(|| internal_datafusion_err!("{node:?} has no rows"))
    };
    Some(Arc::new(PipelineExec::passing(&StandInExec::plan(node, "", run))))
}

enum News {
    /// One more is in the backlog.
    Batch,
    Ended(Result<(), Arc<DataFusionError>>),
}

/// The rows for one partition. A slow reader holds up no other, since its rows can wait on disk.
struct Queue {
    backlog: Mutex<Backlog>,
    length: AtomicUsize,
    news: UnboundedSender<News>,
}

/// The tasks start at the first read, when a join has had its chance to narrow the scans beneath.
type Feeders = LazyLock<Vec<SpawnedTask<()>>, Box<dyn FnOnce() -> Vec<SpawnedTask<()>> + Send>>;

fn start(node: &Plan, context: &Arc<TaskContext>) -> Result<Vec<BatchStream>> {
    let (input, partitioning) = (node.children()[0], node.output_partitioning());
    let (inputs, outputs) =
        (input.output_partitioning().partition_count(), partitioning.partition_count());
    let (memory, wanted) = (Memory::of(context)?, Arc::new(Notify::new()));
    let held = MemoryConsumer::new("shuffle").register(context.memory_pool());
    let queue = |_| {
        let backlog = Backlog::new(memory.clone(), held.new_empty(), outputs).into();
        let (news, receiver) = unbounded_channel();
        (Arc::new(Queue { backlog, length: 0.into(), news }), receiver)
    };
    let (queues, receivers): (Vec<_>, Vec<_>) = (0..outputs).map(queue).unzip();
    let feeder = |partition| {
        let partitioner =
            BatchPartitioner::try_new(partitioning.clone(), Time::new(), partition, inputs)?;
        let feeder = Feeder { queues: queues.clone(), wanted: wanted.clone(), partitioner };
        Ok(feeder.run(input.execute(partition, context.clone())?))
    };
    let feeders = (0..inputs).map(feeder).collect::<Result<Vec<_>>>()?;
    let spawn = move || feeders.into_iter().map(SpawnedTask::spawn).collect();
    let feeders = Arc::new(Feeders::new(Box::new(spawn)));
    let readers = queues.into_iter().zip(receivers).map(|(queue, news)| {
        let (feeders, wanted, schema) = (feeders.clone(), wanted.clone(), node.schema());
        let reader = Reader { queue, news, open_inputs: inputs, feeders, wanted, schema };
        stream::try_unfold(reader, Reader::next).boxed()
    });
    Ok(readers.collect())
}

struct Feeder {
    queues: Vec<Arc<Queue>>,
    wanted: Arc<Notify>,
    partitioner: BatchPartitioner,
}

impl Feeder {
    async fn run(mut self, input: SendableRecordBatchStream) {
        let outcome = AssertUnwindSafe(self.feed(input)).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|_| exec_err!("the engine failed: a task panicked"));
        let outcome = outcome.map_err(Arc::new);
        self.queues.iter().for_each(|queue| _ = queue.news.send(News::Ended(outcome.clone())));
    }

    async fn feed(&mut self, mut input: SendableRecordBatchStream) -> Result<()> {
        let is_short = |queue: &Arc<Queue>| {
            !queue.news.is_closed() && queue.length.load(Ordering::SeqCst) < ENOUGH_BATCHES
        };
        loop {
            let wanted = self.wanted.notified();
            if !self.queues.iter().any(is_short) {
                wanted.await;
                continue;
            }
            let Some(batch) = input.try_next().await? else { return Ok(()) };
            self.partitioner.partition(batch, |output, share| self.queues[output].push(share))?;
            tokio::task::coop::consume_budget().await;
        }
    }
}

impl Queue {
    fn push(&self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() > 0 && !self.news.is_closed() {
            self.backlog.lock().push(batch)?;
            self.length.fetch_add(1, Ordering::SeqCst);
            _ = self.news.send(News::Batch);
        }
        Ok(())
    }
}

struct Reader {
    queue: Arc<Queue>,
    news: UnboundedReceiver<News>,
    open_inputs: usize,
    /// They stop when the last reader is dropped.
    feeders: Arc<Feeders>,
    wanted: Arc<Notify>,
    schema: SchemaRef,
}

impl Reader {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        LazyLock::force(&self.feeders);
        while self.open_inputs > 0 {
            if let Some(News::Ended(outcome)) = self.news.recv().await {
                outcome.map_err(DataFusionError::Shared)?;
                self.open_inputs -= 1;
                continue;
            }
            let next = self.queue.backlog.lock().pop_within(usize::MAX)?;
            let (columns, rows) =
                next.ok_or_else(|| internal_datafusion_err!("a batch is lost"))?;
            if self.queue.length.fetch_sub(1, Ordering::SeqCst) <= ENOUGH_BATCHES {
                self.wanted.notify_waiters();
            }
            return Ok(Some((batch_of(&self.schema, columns, rows)?, self)));
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
    use datafusion::arrow::datatypes::Int64Type;
    use datafusion::datasource::memory::MemorySourceConfig;
    use datafusion::physical_expr::expressions::col;
    use datafusion::physical_plan::Partitioning;
    use datafusion::prelude::SessionConfig;

    use super::*;

    /// The second reader's rows are several times what may wait in memory.
    #[tokio::test(flavor = "multi_thread")]
    async fn a_reader_that_starts_late_gets_all_its_rows_in_every_round() -> Result<()> {
        const ROWS: i64 = 2_000_000;
        let batch = |first| {
            let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(first..first + 5000));
            RecordBatch::try_from_iter([("n", numbers)])
        };
        let batches = (0..ROWS).step_by(5000).map(batch).collect::<Result<Vec<_>, _>>()?;
        let (schema, inputs) =
            (batches[0].schema(), Vec::from_iter(batches.chunks(100).map(Vec::from)));
        let input = MemorySourceConfig::try_new_exec(&inputs, schema.clone(), None)?;
        let by_key = Partitioning::Hash(vec![col("n", &schema)?], 2);
        let shuffle =
            replacing(&(Arc::new(RepartitionExec::try_new(input, by_key)?) as Plan)).unwrap();
        let config = SessionConfig::new().with_extension(Arc::new(Memory::new(1)?));
        let context = Arc::new(TaskContext::default().with_session_config(config));
        for _ in 0..2 {
            let mut all = Vec::<i64>::new();
            for partition in 0..2 {
                let mut rows = shuffle.execute(partition, context.clone())?;
                while let Some(batch) = rows.try_next().await? {
                    all.extend(batch.column(0).as_primitive::<Int64Type>().values());
                }
            }
            all.sort_unstable();
            assert!(all.into_iter().eq(0..ROWS));
        }
        Ok(())
    }
}
