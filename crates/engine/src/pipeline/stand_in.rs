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

/// Starts one partition of the operator.
pub(super) trait Run:
    Fn(Plan, usize, Arc<TaskContext>) -> Result<BatchStream> + Send + Sync
{
}

impl<F: Fn(Plan, usize, Arc<TaskContext>) -> Result<BatchStream> + Send + Sync> Run for F {}

pub(super) struct StandInExec {
    operator: Plan,
    /// What `EXPLAIN` shows before the operator.
    label: &'static str,
    run: Arc<dyn Run>,
}

impl StandInExec {
    pub fn plan(operator: &Plan, label: &'static str, run: impl Run + 'static) -> Plan {
        Arc::new(Self { operator: operator.clone(), label, run: Arc::new(run) })
    }
}

/// An input whose partitions have already been started.
pub(super) fn begun(schema: SchemaRef, streams: Vec<BatchStream>) -> Plan {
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
        let batches = self.0[partition].lock().take();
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
        let operator = with_inputs(self.operator.clone(), children)?;
        Ok(Arc::new(Self { operator, label: self.label, run: self.run.clone() }))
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

impl fmt::Debug for StandInExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.operator.fmt(f)
    }
}

impl DisplayAs for StandInExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label)?;
        self.operator.fmt_as(format, f)
    }
}
