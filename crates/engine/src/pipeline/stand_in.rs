//! An operator of DataFusion's whose running the engine takes over.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};
use parking_lot::Mutex;

use super::chunk::Chunk;
use super::{ChunkSource, ChunkStream, PipelineExec, Plan, with_inputs};

pub(super) type BatchStream = BoxStream<'static, Result<RecordBatch>>;

#[derive(Debug, Clone)]
pub(super) struct StandInExec {
    pub operator: Plan,
    /// What `EXPLAIN` shows before the operator.
    pub label: &'static str,
    pub run: fn(Plan, usize, Arc<TaskContext>) -> Result<BatchStream>,
}

/// Runs the operator on inputs that have already begun, and has it make batches of `batch_size`.
///
/// An input of one stream gives it for any partition.
pub(super) fn hand_over(
    operator: Plan,
    inputs: Vec<Vec<BatchStream>>,
    partition: usize,
    context: &TaskContext,
    batch_size: usize,
) -> Result<BatchStream> {
    let schemas = operator.children().into_iter().map(|input| input.schema());
    let inputs = schemas.zip(inputs).map(|(schema, streams)| begun(schema, streams)).collect();
    let context = TaskContext::default()
        .with_runtime(context.runtime_env())
        .with_session_config(context.session_config().clone().with_batch_size(batch_size));
    Ok(with_inputs(operator, inputs)?.execute(partition, Arc::new(context))?.boxed())
}

fn begun(schema: SchemaRef, streams: Vec<BatchStream>) -> Plan {
    let origins = vec![None; schema.fields().len()];
    let streams = streams.into_iter().map(|stream| Mutex::new(Some(stream))).collect();
    Arc::new(PipelineExec::reading(Arc::new(Begun(streams)), schema, origins))
}

struct Begun(Vec<Mutex<Option<BatchStream>>>);

impl ChunkSource for Begun {
    fn name(&self) -> String {
        "rows under way".to_owned()
    }

    fn rows(&self) -> Option<usize> {
        None
    }

    fn partitions(&self) -> usize {
        self.0.len()
    }

    fn read(&self, partition: usize, _: &Arc<TaskContext>) -> Result<ChunkStream> {
        let batches = self.0[partition % self.0.len()].lock().take();
        let batches =
            batches.ok_or_else(|| internal_datafusion_err!("the rows were read twice"))?;
        let batches = batches.try_filter(|batch| future::ready(batch.num_rows() > 0));
        Ok(batches.map_ok(|batch| Chunk::flat(&batch)).boxed())
    }
}

impl ExecutionPlan for StandInExec {
    fn name(&self) -> &str {
        "StandInExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.operator.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.operator.children()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { operator: with_inputs(self.operator.clone(), children)?, ..*self }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batches = (self.run)(self.operator.clone(), partition, context)?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for StandInExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label)?;
        self.operator.fmt_as(format, f)
    }
}
