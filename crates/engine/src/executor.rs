//! Runs plans within the session's memory.

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::runtime::{JoinSet, JoinSetTracer, SpawnedTask, set_join_set_tracer};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, displayable, execute_stream_partitioned};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryStreamExt};
use lakewarden_functions::stopping;
use lakewarden_store::parallel::CORES;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::error::is_out_of_memory;
use crate::memory::Memory;
use crate::pipeline::compact_batch;
use crate::planner::{Planner, Strategy};

/// The part of the limit that justifies each stream that runs at once, for its Parquet buffers.
const MEMORY_PER_STREAM: usize = 256 << 20;

/// Each file that a sort is merging has buffers that nothing accounts for.
const MAX_MERGED_FILES: usize = 32;

#[derive(Clone)]
pub(crate) struct Executor {
    limit: u64,
    memory: Arc<Memory>,
    planner: Arc<Planner>,
    /// One permit for each query that may run at once.
    admission: Arc<Semaphore>,
    capacity: u32,
}

impl Executor {
    pub fn new(limit: u64) -> crate::Result<Self> {
        // It fails only if an earlier session has set it.
        _ = set_join_set_tracer(&PassStop);
        let bytes = usize::try_from(limit).unwrap_or(usize::MAX);
        let memory = Arc::new(Memory::new(bytes).map_err(Error::TemporaryFolder)?);
        let folder = DiskManagerMode::Directories(vec![memory.folder().to_owned()]);
        let disk = DiskManagerBuilder::default()
            .with_mode(folder)
            .with_max_spill_merge_fan_in(MAX_MERGED_FILES);
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(memory.clone())
            .with_disk_manager_builder(disk.with_max_temp_directory_size(u64::MAX))
            .build_arc()?;
        let streams = bytes / MEMORY_PER_STREAM;
        // DataFusion plans the joins and aggregates that can spill only for two or more.
        let partitions = (*CORES).min(streams).max(2);
        let capacity = u16::try_from(streams / partitions).unwrap_or(u16::MAX).max(1);
        Ok(Self {
            planner: Arc::new(Planner::new(runtime, partitions, &memory)),
            admission: Arc::new(Semaphore::new(capacity.into())),
            capacity: capacity.into(),
            limit,
            memory,
        })
    }

    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    pub fn planner(&self) -> &Planner {
        &self.planner
    }

    /// Does `work` on the fastest plan. If memory runs out, does it again with no other query
    /// running, on plans that can spill more. So failed work must leave nothing behind.
    ///
    /// Cancellation ends the wait for a turn, and fails its functions. `work` sees to the rest.
    pub async fn attempt<T, Work: Future<Output = Result<T>>>(
        &self,
        plan: &LogicalPlan,
        cancellation: &CancellationToken,
        work: impl Fn(Job) -> Work,
    ) -> Result<T> {
        let run = |strategy, permits| {
            let work = &work;
            async move {
                let turn = cancellation.run_until_cancelled(self.admission.acquire_many(permits));
                let _turn = turn.await.ok_or(DataFusionError::External(Error::Cancelled.into()))?;
                let job = self.planner.plan(plan.clone(), strategy).await?;
                let stop = stopping::current().unwrap_or_else(|| cancellation.clone());
                stopping::until(stop, async { work(job).await }).await
            }
        };
        let reads_rows = plan.exists(|node| Ok(matches!(node, LogicalPlan::TableScan(_))))?;
        let mut outcome = run(Strategy::Fast, reads_rows.into()).await;
        for strategy in [Strategy::Bucketed, Strategy::Frugal] {
            if let Err(error) = &outcome
                && is_out_of_memory(error)
                && (strategy == Strategy::Frugal || may_join(plan)?)
            {
                tracing::debug!("running a query again with less memory: {error}");
                outcome = run(strategy, self.capacity).await;
            }
        }
        outcome
    }

    /// The error in the user's terms.
    pub fn explain(&self, error: DataFusionError) -> Error {
        if !is_out_of_memory(&error) {
            return error.into();
        }
        let cause = error.find_root().to_string();
        Error::OutOfMemory { limit: self.limit, cause }
    }
}

/// The optimiser makes joins of subqueries.
fn may_join(plan: &LogicalPlan) -> Result<bool> {
    let search = plan.apply_with_subqueries(|node| match node {
        LogicalPlan::Join(_) | LogicalPlan::Subquery(_) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    });
    Ok(search? == TreeNodeRecursion::Stop)
}

/// Runs one of DataFusion's plans, so that tests can compare the engine's operators with its own.
/// Gives the operators as `EXPLAIN` shows them, and the rows.
#[doc(hidden)]
pub async fn execute(plan: &LogicalPlan, limit: u64) -> crate::Result<(String, Vec<RecordBatch>)> {
    let work = |job: Job| async {
        let operators = displayable(job.plan.as_ref()).indent(false).to_string();
        Ok((operators, job.collect(true).await?))
    };
    let executor = Executor::new(limit)?;
    let outcome = executor.attempt(plan, &CancellationToken::new(), work).await;
    outcome.map_err(|error| executor.explain(error))
}

/// A plan that is ready to run, once.
pub(crate) struct Job {
    pub plan: Arc<dyn ExecutionPlan>,
    pub context: Arc<TaskContext>,
}

impl Job {
    pub fn streams(self) -> Result<Vec<SendableRecordBatchStream>> {
        let stop = stopping::current().unwrap_or_default();
        // A write polls them on threads of its own.
        let stoppable = |mut stream: SendableRecordBatchStream| -> SendableRecordBatchStream {
            let (schema, stop) = (stream.schema(), stop.clone());
            let polled = futures::stream::poll_fn(move |context| {
                stopping::during(stop.clone(), || stream.poll_next_unpin(context))
            });
            Box::pin(RecordBatchStreamAdapter::new(schema, polled))
        };
        Ok(execute_stream_partitioned(self.plan, self.context)?
            .into_iter()
            .map(stoppable)
            .collect())
    }

    /// Runs the plan to its end, and returns its rows if they are to be kept.
    pub async fn collect(self, keep: bool) -> Result<Vec<RecordBatch>> {
        let kept = Arc::new(MemoryConsumer::new("result").register(self.context.memory_pool()));
        let partitions = self.streams()?.into_iter().map(|mut stream| {
            let kept = kept.clone();
            async move {
                let mut batches = Vec::new();
                while let Some(batch) = stream.try_next().await? {
                    if keep {
                        let batch = compact_batch(&batch)?;
                        kept.try_grow(batch.get_array_memory_size())?;
                        batches.push(batch);
                    }
                    tokio::task::coop::consume_budget().await;
                }
                Ok(batches)
            }
        });
        Ok(in_parallel(partitions).await?.concat())
    }
}

/// Runs each future as a task, and gives their results in order. The first error stops them all,
/// as does dropping the call.
pub(crate) async fn in_parallel<T: Send + 'static>(
    work: impl IntoIterator<Item = impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    let mut tasks = JoinSet::new();
    for (position, work) in work.into_iter().enumerate() {
        tasks.spawn(async move { work.await.map(|result| (position, result)) });
    }
    let mut results = Vec::new();
    while let Some(ended) = tasks.join_next().await {
        results.push(ended.map_err(|error| exec_datafusion_err!("the engine failed: {error}"))??);
    }
    results.sort_by_key(|(position, _)| *position);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Gives each task that a query starts the token that stops the query.
struct PassStop;

type Outcome = Box<dyn Any + Send>;

impl JoinSetTracer for PassStop {
    fn trace_future(&self, task: BoxFuture<'static, Outcome>) -> BoxFuture<'static, Outcome> {
        match stopping::current() {
            Some(stop) => stopping::until(stop, task).boxed(),
            None => task,
        }
    }

    fn trace_block(
        &self,
        task: Box<dyn FnOnce() -> Outcome + Send>,
    ) -> Box<dyn FnOnce() -> Outcome + Send> {
        task
    }
}

pub(crate) type Task<T> = BoxFuture<'static, Result<T, Arc<DataFusionError>>>;

/// Work that goes on while any clone is alive, and stops when the last is dropped.
pub(crate) type SharedTask<T> = Shared<Task<T>>;

pub(crate) fn share<T: Clone + Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> SharedTask<T> {
    let stop = CancellationToken::new();
    let task = SpawnedTask::spawn(stopping::until(stop.clone(), work));
    let guard = stop.drop_guard();
    let joined = async move {
        let _guard = guard;
        let ended = task.await.map_err(|error| exec_datafusion_err!("the engine failed: {error}"));
        ended.flatten().map_err(Arc::new)
    };
    joined.boxed().shared()
}
