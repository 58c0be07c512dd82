//! Window functions over sorted rows, within the memory limit.
//!
//! DataFusion's own operators hold their whole input, or all of its strings, without counting it,
//! and pay a fixed cost for each partition.

mod cumulative;
mod function;
mod general;
mod nearby;
mod reducer;

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::{concat, partition};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, InputOrderMode, PlanProperties,
};
use futures::{TryStreamExt, stream};

use super::backlog::Backlog;
use super::chunk::batch_of;
use crate::memory::Memory;
use function::Running;

#[derive(Debug, Clone)]
pub(super) struct WindowExec {
    input: Arc<dyn ExecutionPlan>,
    /// They share their partitioning.
    functions: Vec<Arc<dyn WindowExpr>>,
    properties: Arc<PlanProperties>,
}

impl WindowExec {
    pub fn replacing(node: &Arc<dyn ExecutionPlan>) -> Option<Self> {
        let streaming = node.downcast_ref::<BoundedWindowAggExec>();
        let (input, functions) = match streaming {
            Some(it) if it.input_order_mode == InputOrderMode::Sorted => {
                (it.input(), it.window_expr())
            }
            _ => node.downcast_ref::<WindowAggExec>().map(|it| (it.input(), it.window_expr()))?,
        };
        let (input, functions) = (input.clone(), functions.to_vec());
        Some(Self { input, functions, properties: node.properties().clone() })
    }
}

/// Finds the rows whose keys differ from those of the row before.
struct Changes {
    keys: Vec<PhysicalExprRef>,
    last: Option<Vec<ArrayRef>>,
}

impl Changes {
    fn new(keys: Vec<PhysicalExprRef>) -> Self {
        Self { keys, last: None }
    }

    /// The batch is not empty. The very first row is a change.
    fn find(&mut self, batch: &RecordBatch) -> Result<Vec<usize>> {
        let rows = batch.num_rows();
        let keys = self.keys.iter().map(|key| key.evaluate(batch)?.into_array(rows));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let last = self.last.replace(keys.iter().map(|key| key.slice(rows - 1, 1)).collect());
        if keys.is_empty() {
            return Ok(if last.is_none() { vec![0] } else { Vec::new() });
        }
        let mut continues = false;
        if let Some(last) = last {
            let pairs = last.iter().zip(&keys).map(|(last, key)| concat(&[last, &key.slice(0, 1)]));
            continues = partition(&pairs.collect::<Result<Vec<_>, _>>()?)?.len() == 1;
        }
        let runs = partition(&keys)?.ranges().into_iter().skip(continues.into());
        Ok(runs.map(|run| run.start).collect())
    }
}

struct Windowing {
    /// Absent once it has ended.
    input: Option<SendableRecordBatchStream>,
    partitions: Changes,
    functions: Vec<Running>,
    backlog: Backlog,
    memory: MemoryReservation,
    schema: SchemaRef,
}

impl Windowing {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        loop {
            tokio::task::coop::consume_budget().await;
            let ready = self.functions.iter().map(Running::ready).min().unwrap_or(0);
            if let Some((mut columns, rows)) = self.backlog.pop_within(ready)? {
                for function in &mut self.functions {
                    columns.push(function.take(rows)?);
                }
                return Ok(Some((batch_of(&self.schema, columns, rows)?, self)));
            }
            let Some(input) = &mut self.input else { return Ok(None) };
            match input.try_next().await? {
                Some(batch) if batch.num_rows() == 0 => {}
                Some(batch) => self.push(batch)?,
                None => {
                    self.input = None;
                    self.functions.iter_mut().try_for_each(Running::end)?;
                }
            }
        }
    }

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let starts = self.partitions.find(&batch)?;
        self.functions.iter_mut().try_for_each(|function| function.push(&batch, &starts))?;
        self.backlog.push(batch)?;
        self.memory.try_resize(self.functions.iter().map(Running::size).sum())
    }
}

impl ExecutionPlan for WindowExec {
    fn name(&self) -> &str {
        "WindowExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: children.swap_remove(0), ..Self::clone(&self) }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let keys = self.functions.first().map(|it| it.partition_by().to_vec()).unwrap_or_default();
        let start = |function| Running::new(function, &self.input.schema());
        let reservation = MemoryConsumer::new("window").register(context.memory_pool());
        let windowing = Windowing {
            partitions: Changes::new(keys),
            functions: self.functions.iter().map(start).collect(),
            backlog: Backlog::new(Memory::of(&context)?, reservation.new_empty(), 1),
            memory: reservation,
            schema: self.schema(),
            input: Some(self.input.execute(partition, context)?),
        };
        let batches = stream::try_unfold(windowing, Windowing::next);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for WindowExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.functions.iter().map(|function| function.name()).collect();
        write!(f, "WindowExec: {}", names.join(", "))
    }
}
