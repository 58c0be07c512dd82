//! Lets the joins that are left to DataFusion be stopped.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{
    HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{TryStreamExt, stream};
use lakewarden_functions::stopping;

use crate::pipeline::{Plan, with_inputs};

const MOMENT: Duration = Duration::from_millis(50);
const FIRST_SLICE: usize = 16;

/// A join can go on for hours without reading a row, or without yielding one.
pub(in crate::pipeline) fn cancellable(node: Plan) -> Result<Plan> {
    let [build, probe] = node.children()[..] else { return Ok(node) };
    let (build, paced) = (build.clone(), Arc::new(PacedExec(probe.clone())));
    if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
        let builder = NestedLoopJoinExecBuilder::new(build, paced, *join.join_type())
            .with_filter(join.filter().map(stoppable).transpose()?)
            .with_projection_ref(join.projection().clone());
        Ok(Arc::new(builder.build()?))
    } else if node.downcast_ref::<HashJoinExec>().is_some_and(|join| join.filter.is_some()) {
        with_inputs(node, vec![build, paced])
    } else {
        Ok(node)
    }
}

/// Even one slice meets every row of the other side, so the filter itself looks out for a stop.
fn stoppable(filter: &JoinFilter) -> Result<JoinFilter> {
    let check = Arc::new(|verdicts: &[ColumnarValue]| {
        stopping::check()?;
        Ok(verdicts[0].clone())
    });
    let verdict = DataType::Boolean;
    let check =
        create_udf("stoppable", vec![verdict.clone()], verdict, Volatility::Volatile, check);
    let (test, schema) = (filter.expression().clone(), filter.schema().clone());
    let test = ScalarFunctionExpr::try_new(check.into(), vec![test], &schema, Arc::default())?;
    Ok(JoinFilter::new(Arc::new(test), filter.column_indices().to_vec(), schema))
}

/// A join that compares pairs of rows may work on one batch for minutes and yield nothing. Timers
/// and other queries need the thread back, so it gets slices that take a moment each.
#[derive(Debug)]
struct PacedExec(Plan);

struct Pacer {
    input: SendableRecordBatchStream,
    remainder: Option<RecordBatch>,
    rows: usize,
    handed_over: Instant,
}

impl Pacer {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        self.rows = match self.handed_over.elapsed() {
            taken if taken > 2 * MOMENT => self.rows.div_ceil(2),
            taken if taken < MOMENT => (self.rows * 2).min(1 << 16),
            _ => self.rows,
        };
        tokio::task::yield_now().await;
        let batch = match self.remainder.take() {
            Some(batch) => Some(batch),
            None => self.input.try_next().await?,
        };
        let Some(batch) = batch else { return Ok(None) };
        let (all, now) = (batch.num_rows(), self.rows.min(batch.num_rows()));
        self.remainder = (now < all).then(|| batch.slice(now, all - now));
        self.handed_over = Instant::now();
        Ok(Some((batch.slice(0, now), self)))
    }
}

impl ExecutionPlan for PacedExec {
    fn name(&self) -> &str {
        "PacedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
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
        Ok(Arc::new(Self(children.swap_remove(0))))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let input = self.0.execute(partition, context)?;
        let pacer =
            Pacer { input, remainder: None, rows: FIRST_SLICE, handed_over: Instant::now() };
        let slices = stream::try_unfold(pacer, Pacer::next);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), slices)))
    }
}

impl DisplayAs for PacedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PacedExec")
    }
}
