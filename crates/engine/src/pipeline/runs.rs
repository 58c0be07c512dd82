//! The sorted parts of a sort that does not fit in memory. They wait on disk, and are then merged.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, UnboundedMemoryPool};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion::physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};

use super::batching::compacted;
use super::sizes;
use super::stand_in::BatchStream;
use crate::memory::{Memory, Overflow, Place};

/// How much of the memory a merge has, beside other sorts and whatever reads it.
const PART_OF_SHARE: usize = 2;
/// For each run, a merge holds its keys, its batch, and the one before.
const COPIES: usize = 3;

pub(super) struct Runs {
    keys: LexOrdering,
    schema: SchemaRef,
    file: Arc<Overflow>,
    /// In the order of their rows' arrival, which settles ties.
    runs: Vec<Vec<Place>>,
    /// The bytes of the largest batch.
    largest: usize,
    /// The length that suits the longest rows.
    batch_size: usize,
    /// Bytes and rows.
    written: (usize, usize),
    context: Arc<TaskContext>,
}

impl Runs {
    pub fn new(keys: LexOrdering, schema: SchemaRef, context: &Arc<TaskContext>) -> Result<Self> {
        Ok(Self {
            keys,
            schema,
            file: Arc::new(Overflow::new(Memory::of(context)?, Arc::default())),
            runs: Vec::new(),
            largest: 1,
            written: (0, 0),
            batch_size: context.session_config().batch_size(),
            context: context.clone(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub async fn add(&mut self, sorted: BatchStream) -> Result<()> {
        let run = self.write(sorted).await?;
        self.runs.push(run);
        Ok(())
    }

    async fn write(&mut self, mut sorted: BatchStream) -> Result<Vec<Place>> {
        let (mut run, usual) = (Vec::new(), self.context.session_config().batch_size());
        while let Some(batch) = sorted.try_next().await? {
            let bytes = sizes::total(batch.columns());
            let rows = sizes::rows_to_merge(bytes, batch.num_rows(), usual);
            self.written = (self.written.0 + bytes, self.written.1 + batch.num_rows());
            // One huge value must not make every batch short.
            if batch.num_rows() > 3 {
                self.batch_size = self.batch_size.min(rows);
            }
            for part in compacted(batch, rows) {
                let place = self.file.write_batch(&part?)?;
                self.largest = self.largest.max((place.end - place.start) as usize);
                run.push(place);
            }
        }
        Ok(run)
    }

    pub async fn finish(mut self) -> Result<BatchStream> {
        let usual = self.context.session_config().batch_size();
        let for_mean = sizes::rows_to_merge(self.written.0, self.written.1, usual);
        self.batch_size = self.batch_size.min(for_mean);
        let room = sizes::share(&self.context)? / PART_OF_SHARE;
        let at_once = (room / COPIES / self.largest).max(2);
        while self.runs.len() > at_once {
            for some in std::mem::take(&mut self.runs).chunks(at_once) {
                self.add(self.merge(some)?).await?;
            }
        }
        self.merge(&self.runs)
    }

    /// Its memory is set aside as a whole, so that it cannot run short midway.
    fn merge(&self, runs: &[Vec<Place>]) -> Result<BatchStream> {
        let memory = MemoryConsumer::new("merge").register(self.context.memory_pool());
        memory.grow(runs.len() * COPIES * self.largest);
        let read = |run: &Vec<Place>| {
            let batches = self.file.read_all(run.clone());
            Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches)) as _
        };
        let uncounted: Arc<dyn MemoryPool> = Arc::new(UnboundedMemoryPool::default());
        let merged = StreamingMergeBuilder::new()
            .with_streams(runs.iter().map(read).collect())
            .with_schema(self.schema.clone())
            .with_expressions(&self.keys)
            .with_round_robin_tie_breaker(false)
            .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
            .with_batch_size(self.batch_size)
            .with_reservation(MemoryConsumer::new("merge").register(&uncounted))
            .build()?;
        // A merged batch would keep alive the whole of every batch that it draws on.
        let size = self.batch_size;
        let unshared = merged.map_ok(move |batch| {
            let _until_the_end = &memory;
            stream::iter(compacted(batch, size))
        });
        Ok(unshared.try_flatten().boxed())
    }
}
