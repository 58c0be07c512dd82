//! A scan as a node of DataFusion's plan.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::datasource::source::{DataSource, OpenArgs};
use datafusion::error::Result as PlanResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_expr::{
    DynamicFilterTracking, EquivalenceProperties, Partitioning, PhysicalExprRef,
    create_physical_expr,
};
use datafusion::physical_plan::DisplayFormatType;
use datafusion::physical_plan::execution_plan::{SchedulingType, apply_expression_roots};
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};

use super::bounds::Pruner;
use super::estimate;
use super::layout::Layout;
use super::run::Run;
use crate::snapshot::DataFile;
use crate::{DeltaTable, Result, lock};

/// Less than this is not worth handing to another core.
pub const WORTHWHILE_WORK: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub struct Scan {
    pub(super) table: DeltaTable,
    pub(super) projection: Vec<usize>,
    pub(super) schema: SchemaRef,
    /// Among the snapshot's.
    pub(super) files: Arc<[usize]>,
    /// Over the table's plain schema. They only spare reading: the plan above applies them.
    pub(super) filters: Vec<PhysicalExprRef>,
    pub(super) partitions: usize,
    pub(super) last_layout: Arc<Mutex<Option<Arc<Layout>>>>,
    statistics: OnceLock<Arc<Statistics>>,
}

/// The executions of one plan. A join that runs short of memory executes its input again.
struct Runs {
    /// How often each partition has been opened.
    opened: Vec<usize>,
    all: Vec<Arc<Run>>,
}

/// The cost of reading a file, as a number of bytes.
pub fn work_in(file: &DataFile) -> u64 {
    const OPENING: u64 = 32 << 10;
    const LEAST_PER_ROW: u64 = 4;
    file.add.size.max(file.rows.unwrap_or(0).saturating_mul(LEAST_PER_ROW)).saturating_add(OPENING)
}

impl Scan {
    pub fn plan(
        table: &DeltaTable,
        state: &dyn Session,
        projection: Vec<usize>,
        on_partitions: Vec<Expr>,
        on_rows: Vec<Expr>,
    ) -> Result<Self> {
        let snapshot = &table.snapshot;
        let filtered = on_partitions.iter().flat_map(Expr::column_refs);
        let filtered = filtered.filter_map(|column| table.schema.index_of(&column.name).ok());
        for index in projection.iter().copied().chain(filtered) {
            snapshot.columns[index].ensure_usable()?;
        }
        let mut files: Vec<_> = (0..snapshot.files.len()).collect();
        if let Some(filter) = conjunction(on_partitions) {
            let keep = matching_partitions(table, state, filter)?;
            files.retain(|index| keep[*index]);
        }
        let filters =
            on_rows.into_iter().map(|filter| physical(state, filter, &table.plain_schema));
        let filters = filters.collect::<Result<Vec<_>>>()?;
        if let Some(pruner) = Pruner::new(&filters, &table.plain_schema) {
            let keep = pruner.keep(snapshot.bounds());
            files.retain(|index| keep[*index]);
        }
        let work = files.iter().map(|index| work_in(&snapshot.files[*index]));
        let worthwhile = (work.fold(0, u64::saturating_add) / WORTHWHILE_WORK) as usize;
        Ok(Self {
            table: table.clone(),
            schema: table.schema.project(&projection)?.into(),
            projection,
            files: files.into(),
            filters,
            partitions: worthwhile.min(state.config().target_partitions()).max(1),
            last_layout: Arc::default(),
            statistics: OnceLock::new(),
        })
    }
}

pub fn physical(state: &dyn Session, filter: Expr, schema: &SchemaRef) -> Result<PhysicalExprRef> {
    // The session's own method would coerce types by DataFusion's rules.
    let (filter, schema) = (unnormalize_col(filter), DFSchema::try_from(schema.clone())?);
    Ok(create_physical_expr(&filter, &schema, state.execution_props(), &Default::default())?)
}

/// Whether each of the snapshot's files passes a filter on partition columns.
fn matching_partitions(table: &DeltaTable, state: &dyn Session, filter: Expr) -> Result<Vec<bool>> {
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (field, values) in table.plain_schema.fields().iter().zip(&table.snapshot.partition_values)
    {
        if let Some(values) = values {
            columns.push(values.clone());
            fields.push(field.as_ref().clone().with_nullable(true));
        }
    }
    let (schema, files) = (SchemaRef::new(Schema::new(fields)), table.snapshot.files.len());
    let options = RecordBatchOptions::new().with_row_count(Some(files));
    let values = RecordBatch::try_new_with_options(schema.clone(), columns, &options)?;
    let verdicts = physical(state, filter, &schema)?.evaluate(&values)?.into_array(files)?;
    Ok(match verdicts.as_boolean_opt() {
        Some(verdicts) => verdicts.iter().map(|verdict| verdict == Some(true)).collect(),
        // An untyped NULL.
        None => vec![false; files],
    })
}

impl DataSource for Scan {
    fn open(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<SendableRecordBatchStream> {
        let run = Run::new(self.clone().into());
        run.keep_share_of(partition);
        Ok(Arc::new(run).stream(context.session_config().batch_size()))
    }

    fn create_sibling_state(&self, _: &ConfigOptions) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(Arc::new(Mutex::new(Runs { opened: vec![0; self.partitions], all: Vec::new() })))
    }

    fn open_with_args(&self, args: OpenArgs) -> PlanResult<SendableRecordBatchStream> {
        let shared = args.sibling_state.as_ref().and_then(|it| it.downcast_ref::<Mutex<Runs>>());
        let Some(runs) = shared.filter(|_| args.partition < self.partitions) else {
            return self.open(args.partition, args.context);
        };
        let Runs { opened, all } = &mut *lock(runs);
        let turn = opened[args.partition];
        opened[args.partition] += 1;
        if turn == all.len() {
            all.push(Run::new(self.clone().into()).into());
        }
        Ok(all[turn].clone().stream(args.context.session_config().batch_size()))
    }

    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (table, files) = (&self.table, self.files.len());
        let columns: Vec<_> = self.schema.fields().iter().map(|it| it.name().as_str()).collect();
        let (all, columns) = (table.snapshot.files.len(), columns.join(", "));
        write!(formatter, "{table:?}, files={files}/{all}, columns=[{columns}]")?;
        for (column, _) in table.parts.iter() {
            write!(formatter, ", part of {}", table.schema.field(*column).name())?;
        }
        self.filters.iter().try_for_each(|filter| write!(formatter, ", skipping on {filter}"))
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.partitions)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.schema.clone())
    }

    fn scheduling_type(&self) -> SchedulingType {
        SchedulingType::Cooperative
    }

    fn partition_statistics(&self, partition: Option<usize>) -> PlanResult<Arc<Statistics>> {
        let whole = self.statistics.get_or_init(|| {
            let statistics = estimate(&self.table, &self.files, &self.projection);
            Arc::new(if self.filters.is_empty() { statistics } else { statistics.to_inexact() })
        });
        if partition.is_none() || self.partitions == 1 {
            return Ok(whole.clone());
        }
        let mut share = Statistics::new_unknown(&self.schema);
        share.num_rows = whole.num_rows.map(|rows| rows / self.partitions).to_inexact();
        share.total_byte_size = whole.total_byte_size.map(|bytes| bytes / self.partitions);
        Ok(share.into())
    }

    fn with_fetch(&self, _: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> PlanResult<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    /// Takes the filters that joins and sorts fill in as they run. The others came with the plan.
    fn try_pushdown_filters(
        &self,
        offered: Vec<PhysicalExprRef>,
        _: &ConfigOptions,
    ) -> PlanResult<FilterPushdownPropagation<Arc<dyn DataSource>>> {
        let still_needed = vec![PushedDown::No; offered.len()];
        let result = FilterPushdownPropagation::with_parent_pushdown_result(still_needed);
        let is_dynamic = |filter: &PhysicalExprRef| {
            DynamicFilterTracking::classify(filter).contains_dynamic_filter()
        };
        let mut scan = Self { statistics: OnceLock::new(), ..self.clone() };
        for filter in offered.into_iter().filter(is_dynamic) {
            scan.filters.push(reassign_expr_columns(filter, &self.table.plain_schema)?);
        }
        Ok(match scan.filters.len() == self.filters.len() {
            true => result,
            false => result.with_updated_node(Arc::new(scan)),
        })
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&PhysicalExprRef) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        apply_expression_roots(&self.filters, visit)
    }
}
