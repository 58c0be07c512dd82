//! A join that adds the smaller side's columns as codes, and copies none of its values.

mod alternatives;
mod bucketed;
mod index;
mod key_set;
mod marks;
mod pacing;
mod packing;
mod plan;
mod probe;
mod skipping;

use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, JoinType, Result, resources_err};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::{ExecutionPlan, execute_stream_partitioned};
use futures::{StreamExt, TryStreamExt, stream};

use super::ChunkStream;
use super::chunk::{merge_batches, with_null};
use super::compact::compact_batch;
use super::compute::Computation;
use super::condition::Condition;
use super::keys::ABSENT;
use crate::executor::{SharedTask, in_parallel, share};
use index::{Index, Search};
use marks::Marks;
use probe::{Picker, Prober};
use skipping::publish_keys;

pub(super) use bucketed::in_buckets;
pub(super) use pacing::cancellable;
pub(super) use plan::with_lookup;

/// About what an index takes for each row while it is built.
const INDEX_BYTES: usize = 32;

/// The smaller side is the left one.
pub(super) struct Join {
    pub build: Arc<dyn ExecutionPlan>,
    build_keys: Vec<PhysicalExprRef>,
    pub probe_keys: Vec<Arc<Computation>>,
    probe_schema: SchemaRef,
    probe_partitions: usize,
    search: Search,
    pub kind: JoinType,
    /// What a pair of rows must also meet, and the columns that it is given.
    condition: Option<(Arc<Condition>, Picker)>,
    outputs: Picker,
    /// A filter in the probe side's scan, to be narrowed once the keys are known.
    skipping: Option<PhysicalExprRef>,
}

impl Join {
    /// How many positions in the index each row of the smaller side has.
    fn spans_per_row(&self) -> usize {
        if matches!(self.search, Search::AnyEqual) { self.build_keys.len() } else { 1 }
    }
}

#[derive(Clone)]
pub(super) struct Lookup {
    pub join: Arc<Join>,
    /// Built once for all partitions.
    table: Arc<OnceLock<SharedTask<Arc<Table>>>>,
}

struct Table {
    /// If unmatched rows of the probe side are kept, these end with a row of nulls.
    columns: Vec<ArrayRef>,
    null_row: u32,
    index: Index,
    /// For a join whose result depends on which of these rows were ever matched.
    marks: Option<Marks>,
    _memory: [Arc<MemoryReservation>; 2],
}

impl Lookup {
    /// The table starts to be built at once, so that a pipeline's tables are built side by side.
    pub fn apply(&self, input: ChunkStream, context: &Arc<TaskContext>) -> ChunkStream {
        let join = self.join.clone();
        let table = self.table.get_or_init(|| share(build(join.clone(), context.clone()))).clone();
        let batch_size = context.session_config().batch_size();
        let probing = async move {
            let table = table.await.map_err(DataFusionError::Shared)?;
            let prober = Prober::new(join, table, input, batch_size);
            Ok::<_, DataFusionError>(stream::try_unfold(Box::new(prober), Prober::next))
        };
        stream::once(probing).try_flatten().boxed()
    }
}

async fn build(join: Arc<Join>, context: Arc<TaskContext>) -> Result<Arc<Table>> {
    use JoinType::{Full, Left, LeftAnti, LeftSemi, Right};
    let schema = join.build.schema();
    let memory = Arc::new(MemoryConsumer::new("join").register(context.memory_pool()));
    let partitions = execute_stream_partitioned(join.build.clone(), context)?;
    let partitions = partitions.into_iter().map(|batches| {
        let memory = memory.clone();
        let held = batches.map(move |batch| {
            let batch = compact_batch(&batch?)?;
            memory.try_grow(batch.get_array_memory_size())?;
            Ok(batch)
        });
        held.try_collect::<Vec<_>>()
    });
    let batches: Vec<_> = in_parallel(partitions).await?.into_iter().flatten().collect();
    let rows: usize = batches.iter().map(|batch| batch.num_rows()).sum();
    let (positions, null_row) = (rows * join.spans_per_row(), rows as u32);
    if positions >= ABSENT as usize {
        return resources_err!("a join's smaller side has {rows} rows");
    }
    // A column is held twice while it is joined up, which takes less than the index will.
    let indexed = memory.new_empty();
    indexed.try_grow(positions * INDEX_BYTES)?;
    let whole = merge_batches(&schema, batches)?;
    let keys = join.build_keys.iter().map(|key| key.evaluate(&whole)?.into_array(rows));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let index = Index::new(&join.search, &keys, rows)?;
    let marks = matches!(join.kind, Left | Full | LeftSemi | LeftAnti)
        .then(|| Marks::new(positions, join.probe_partitions));
    indexed.try_resize(index.size() + marks.as_ref().map_or(0, Marks::size))?;
    if let Some(filter) = &join.skipping {
        publish_keys(filter, &keys)?;
    }
    let columns = whole.columns().iter().map(|column| match join.kind {
        Right | Full => with_null(column),
        _ => Ok(column.clone()),
    });
    let columns = columns.collect::<Result<_>>()?;
    Ok(Arc::new(Table { columns, null_row, index, marks, _memory: [memory, indexed.into()] }))
}
