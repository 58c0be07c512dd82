//! A pipeline as one of DataFusion's operators.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::filter_pushdown::{
    ChildFilterDescription, FilterDescription, FilterPushdownPhase,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, StatisticsArgs,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};

use super::batching::{cut, flatten, gathered, in_parts};
use super::chunk::{Chunk, Importer, Origin};
use super::compute::{Computation, evaluate_all, start_all};
use super::condition::Condition;
use super::group::Aggregation;
use super::join::Lookup;
use super::sizes::rows_to_lengthen;

/// No chunk in it is empty.
pub(crate) type ChunkStream = BoxStream<'static, Result<Chunk>>;

/// Rows that are already in chunks.
pub(crate) trait ChunkSource: Send + Sync {
    fn name(&self) -> String;
    fn rows(&self) -> Option<usize>;
    fn partitions(&self) -> usize;
    fn read(&self, partition: usize, context: &Arc<TaskContext>) -> Result<ChunkStream>;
}

#[derive(Clone)]
pub(super) enum Source {
    /// Its dictionaries become codes wherever the schema has plain values instead.
    Plan(Arc<dyn ExecutionPlan>, SchemaRef),
    Chunks(Arc<dyn ChunkSource>),
}

#[derive(Clone)]
pub(super) enum Step {
    /// With the columns that are kept.
    Filter(Arc<Condition>, Vec<usize>),
    Project(Vec<Arc<Computation>>),
    Lookup(Lookup),
    /// Joins several chunks into one.
    Gather,
    /// Cuts chunks short for functions that make long values.
    Cut,
}

#[derive(Clone)]
pub(crate) struct PipelineExec {
    pub(super) source: Source,
    pub(super) steps: Vec<Step>,
    /// Those of the last step's columns.
    pub(super) origins: Vec<Origin>,
    pub(super) aggregation: Option<Arc<Aggregation>>,
    pub(super) properties: Arc<PlanProperties>,
}

impl PipelineExec {
    /// A pipeline that yields `input`'s rows with the types of `schema`.
    pub fn decoding(input: Arc<dyn ExecutionPlan>, schema: SchemaRef) -> Self {
        let fields = input.schema().fields().clone();
        let origins = fields.iter().enumerate().map(|(column, field)| {
            matches!(field.data_type(), DataType::Dictionary(..)).then_some(column)
        });
        let partitions = input.output_partitioning().partition_count();
        Self::new(Source::Plan(input, schema.clone()), schema, origins.collect(), partitions)
    }

    pub fn reading(source: Arc<dyn ChunkSource>, schema: SchemaRef, origins: Vec<Origin>) -> Self {
        let partitions = source.partitions();
        Self::new(Source::Chunks(source), schema, origins, partitions)
    }

    /// The plan itself if it is a pipeline that can take more steps, and else one that reads it.
    pub fn continuing(plan: &Arc<dyn ExecutionPlan>) -> Self {
        let open = plan.downcast_ref::<Self>().filter(|pipeline| pipeline.aggregation.is_none());
        open.cloned().unwrap_or_else(|| Self::decoding(plan.clone(), plan.schema()))
    }

    /// Like [`Self::continuing`], for steps that keep the rows' order and partitions.
    pub(super) fn passing(plan: &Arc<dyn ExecutionPlan>) -> Self {
        Self { properties: plan.properties().clone(), ..Self::continuing(plan) }
    }

    fn new(source: Source, schema: SchemaRef, origins: Vec<Origin>, partitions: usize) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let properties = Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative));
        Self { source, steps: Vec::new(), origins, aggregation: None, properties }
    }

    pub fn origins(&self) -> &[Origin] {
        &self.origins
    }

    /// Expressions of the last step's columns, which are those of `schema`.
    pub(super) fn computations(
        &self,
        exprs: impl IntoIterator<Item = PhysicalExprRef>,
        schema: &Schema,
    ) -> Result<Vec<Arc<Computation>>> {
        exprs.into_iter().map(|expr| Computation::new(&expr, schema, &self.origins)).collect()
    }

    /// The rows after the last step, still coded.
    pub fn chunks(&self, partition: usize, context: &Arc<TaskContext>) -> Result<ChunkStream> {
        let source = match &self.source {
            Source::Chunks(source) => source.read(partition, context)?,
            Source::Plan(plan, schema) => {
                let mut importer = Importer::new(schema);
                let batches = plan.execute(partition, context.clone())?;
                let batches = batches.try_filter(|batch| future::ready(batch.num_rows() > 0));
                batches.map(move |batch| importer.import(&batch?)).boxed()
            }
        };
        let source = cooperative(bounded(source, context));
        self.steps.iter().try_fold(source, |chunks, step| step.apply(chunks, context))
    }
}

fn bounded(chunks: ChunkStream, context: &TaskContext) -> ChunkStream {
    let batch_size = context.session_config().batch_size();
    cut(chunks, move |chunk| chunk.bounded(batch_size))
}

/// Lets the task be cancelled between chunks.
fn cooperative(chunks: ChunkStream) -> ChunkStream {
    let yielding = chunks.then(|chunk| async move {
        tokio::task::coop::consume_budget().await;
        chunk
    });
    yielding.boxed()
}

impl Step {
    fn apply(&self, chunks: ChunkStream, context: &Arc<TaskContext>) -> Result<ChunkStream> {
        Ok(match self {
            Self::Lookup(lookup) => bounded(lookup.apply(chunks, context), context),
            Self::Cut => {
                let rows = rows_to_lengthen(context)?;
                cooperative(cut(chunks, move |chunk| in_parts(chunk, rows)))
            }
            Self::Gather => gathered(chunks, context.session_config().batch_size()),
            Self::Project(columns) => {
                let mut columns = start_all(columns);
                let mut project = move |chunk: Chunk| {
                    Ok(Chunk { columns: evaluate_all(&mut columns, &chunk)?, rows: chunk.rows })
                };
                chunks.map(move |chunk| project(chunk?)).boxed()
            }
            Self::Filter(predicate, kept) => {
                let (mut predicate, kept) = (predicate.start(), kept.clone());
                let mut filter = move |chunk: Chunk| {
                    Ok(match predicate.rows_that_pass(&chunk)? {
                        None => Some(chunk.project(&kept)),
                        Some(rows) if rows.is_empty() => None,
                        Some(rows) => Some(chunk.project(&kept).select(&rows)?),
                    })
                };
                chunks.try_filter_map(move |chunk| future::ready(filter(chunk))).boxed()
            }
        })
    }
}

impl ExecutionPlan for PipelineExec {
    fn name(&self) -> &str {
        "PipelineExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    /// The source comes first, and then each join's smaller side.
    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        let source = match &self.source {
            Source::Plan(plan, _) => Some(plan),
            Source::Chunks(_) => None,
        };
        let builds = self.steps.iter().filter_map(|step| match step {
            Step::Lookup(lookup) => Some(&lookup.join.build),
            _ => None,
        });
        source.into_iter().chain(builds).collect()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.children().len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    /// Steps are added only after DataFusion has finished rewriting the plan.
    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match children.as_slice() {
            [] => Ok(self),
            [input] if self.steps.is_empty() && self.aggregation.is_none() => {
                Ok(Arc::new(Self::decoding(input.clone(), self.schema())))
            }
            _ => Err(internal_datafusion_err!("a finished pipeline cannot be given new inputs")),
        }
    }

    /// Lets the filters that joins fill in reach the scan, for the columns that are not decoded.
    fn gather_filters_for_pushdown(
        &self,
        phase: FilterPushdownPhase,
        filters: Vec<PhysicalExprRef>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        let (Source::Plan(input, _), FilterPushdownPhase::Post) = (&self.source, phase) else {
            return Ok(FilterDescription::all_unsupported(&filters, &self.children()));
        };
        let plain = (0..self.origins.len()).filter(|&it| self.origins[it].is_none()).collect();
        let input =
            ChildFilterDescription::from_child_with_allowed_indices(&filters, plain, input)?;
        Ok(FilterDescription::new().with_child(input))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        self.children().iter().map(|_| ChildStats::At(partition)).collect()
    }

    /// Only enough to tell whether the rows are worth spreading over threads.
    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let num_rows = match &self.source {
            Source::Chunks(source) => source.rows().map_or(Precision::Absent, Precision::Inexact),
            Source::Plan(..) => {
                inputs.first().map_or(Precision::Absent, |it| it.num_rows.to_inexact())
            }
        };
        Ok(Arc::new(Statistics { num_rows, ..Statistics::new_unknown(&self.schema()) }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let chunks = self.chunks(partition, &context)?;
        let batches = match &self.aggregation {
            Some(aggregation) => aggregation.apply(chunks, &context),
            None if matches!(self.steps.last(), Some(Step::Cut)) => {
                let schema = self.schema();
                chunks.map(move |chunk| chunk?.to_batch(&schema)).boxed()
            }
            None => flatten(chunks, self.schema(), context.session_config().batch_size()),
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for PipelineExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |items: &[Arc<Computation>]| {
            items.iter().map(|item| item.expr().to_string()).collect::<Vec<_>>().join(", ")
        };
        match &self.source {
            Source::Plan(..) => write!(f, "PipelineExec: input")?,
            Source::Chunks(source) => write!(f, "PipelineExec: {}", source.name())?,
        }
        for step in &self.steps {
            match step {
                Step::Filter(predicate, _) => write!(f, " -> filter({})", predicate.written)?,
                Step::Gather => write!(f, " -> gather")?,
                Step::Cut => write!(f, " -> cut")?,
                Step::Project(_) => write!(f, " -> project")?,
                Step::Lookup(Lookup { join, .. }) => {
                    write!(f, " -> lookup({}, {})", join.kind, list(&join.probe_keys))?
                }
            }
        }
        self.aggregation.iter().try_for_each(|it| write!(f, " -> group({})", list(&it.keys)))
    }
}

impl fmt::Debug for PipelineExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
