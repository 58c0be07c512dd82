//! Turns a resolved plan into one that can run.

mod dictionaries;
mod distinct;
mod effort;
mod estimate;
mod fences;
mod frugal;
mod guards;
mod join_order;
mod nested;
mod order;
mod recursion;
mod subtotals;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::{Optimizer, OptimizerContext};
use datafusion::physical_plan::{StatisticsArgs, StatisticsContext};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;

use crate::executor::Job;
use crate::memory::Memory;
use crate::pipeline;

pub(crate) use effort::{Effort, text_calls};

/// With more partitions than this, a large hash table is worth building in parallel.
const FEW_PARTITIONS: usize = 4;
const LARGE_BUILD_ROWS: f64 = 4e6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strategy {
    /// Joins hold their smaller side in memory.
    Fast,
    /// The same, but a join's sides may be split by key and wait on disk.
    Bucketed,
    /// Joins and distinct counts sort, so that everything can spill.
    Frugal,
}

pub(crate) struct Planner {
    fast: (SessionState, Arc<TaskContext>),
    frugal: (SessionState, Arc<TaskContext>),
    optimizer: Optimizer,
}

impl Planner {
    pub fn new(runtime: Arc<RuntimeEnv>, partitions: usize, memory: &Arc<Memory>) -> Self {
        let share = memory.pool_size() / partitions;
        let prepare = |strategy| {
            // Every operator holds a few batches, so they must be small beside the memory.
            let rows = match strategy {
                Strategy::Fast | Strategy::Bucketed => (share >> 14).clamp(1024, 8192),
                Strategy::Frugal => (share >> 17).clamp(128, 8192),
            };
            let mut config = SessionConfig::new()
                .with_create_default_catalog_and_schema(false)
                .with_target_partitions(partitions)
                .with_extension(memory.clone())
                .with_batch_size(rows);
            let options = config.options_mut();
            // The resolver tracks nullability by Spark's rules, which differ from DataFusion's.
            options.execution.skip_physical_aggregate_schema_check = true;
            let for_merging = &mut options.execution.sort_spill_reservation_bytes;
            *for_merging = (share / 16).min(*for_merging);
            options.optimizer.join_reordering = false;
            // It fails with an internal error where the distinct rows turn out to be sorted.
            options.optimizer.enable_distinct_aggregation_soft_limit = false;
            options.optimizer.prefer_hash_join = strategy != Strategy::Frugal;
            let state = SessionStateBuilder::new().with_config(config);
            let state = state.with_runtime_env(runtime.clone()).build();
            let context = state.task_ctx();
            (state, context)
        };
        let (fast, frugal) = (prepare(Strategy::Fast), prepare(Strategy::Frugal));
        Self { fast, frugal, optimizer: fences::optimizer() }
    }

    fn optimize(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        self.optimizer.optimize(fences::add(plan)?, &self.fast.0, |_, _| {})
    }

    /// How many rows the plan's scans would read, once files have been skipped.
    pub async fn rows_scanned(&self, plan: LogicalPlan) -> Result<usize> {
        let plan = guards::restore(self.optimize(plan)?)?;
        let mut scans = Vec::new();
        plan.apply(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                scans.push(scan.clone());
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        let mut rows = 0;
        for scan in scans {
            let (table, filters) =
                (source_as_provider(&scan.source)?, unnormalize_cols(scan.filters));
            let scan = table.scan(&self.fast.0, scan.projection.as_ref(), &filters, None).await?;
            let statistics =
                StatisticsContext::new().compute(scan.as_ref(), &StatisticsArgs::new())?;
            rows = statistics.num_rows.get_value().map_or(rows, |more| more.saturating_add(rows));
        }
        Ok(rows)
    }

    pub fn effort(&self, plan: LogicalPlan) -> Result<Effort> {
        Ok(Effort::of(&join_order::choose(self.optimize(plan)?)?.0))
    }

    pub async fn plan(&self, plan: LogicalPlan, strategy: Strategy) -> Result<Job> {
        let mut plan = self.optimize(recursion::unroll(self, plan, strategy).await?)?;
        let (mut state, context) = match strategy {
            Strategy::Fast | Strategy::Bucketed => self.fast.clone(),
            Strategy::Frugal => self.frugal.clone(),
        };
        let partitions = state.config().target_partitions();
        let options = &mut state.config_mut().options_mut().optimizer;
        if strategy == Strategy::Bucketed {
            // The sizes that DataFusion goes by have just been proved wrong.
            options.hash_join_single_partition_threshold = 0;
            options.hash_join_single_partition_threshold_rows = 0;
        }
        if plan.exists(|node| Ok(matches!(node, LogicalPlan::Join(_))))? {
            let (ordered, largest_build) = join_order::choose(plan)?;
            plan = prune_fenced(ordered)?;
            options.repartition_joins = strategy != Strategy::Fast
                || (partitions > FEW_PARTITIONS && largest_build > LARGE_BUILD_ROWS);
        }
        plan = subtotals::from_totals(plan)?;
        if strategy == Strategy::Frugal {
            plan = frugal::summarize(distinct::count_by_sorting(plan)?)?;
        }
        let plan = pipeline::count_in_tables(guards::restore(plan)?, strategy != Strategy::Frugal)?;
        let reads_in_order = crate::cache::reads_in_order(&plan);
        let plan = order::keep_sorts(dictionaries::read_coded(nested::read_in_part(plan)?)?)?;
        options.enable_round_robin_repartition = !reads_in_order && !plan.transformed;
        let mut plan =
            DefaultPhysicalPlanner::default().create_physical_plan(&plan.data, &state).await?;
        if strategy == Strategy::Frugal {
            plan = frugal::sort_all_rows(plan)?;
        }
        Ok(Job { plan: pipeline::fuse(plan)?, context })
    }
}

/// Narrows every node, scans included, to the columns that the plan's result depends on.
pub(crate) fn prune_columns(plan: LogicalPlan) -> Result<LogicalPlan> {
    prune_fenced(fences::add(plan)?)
}

fn prune_fenced(plan: LogicalPlan) -> Result<LogicalPlan> {
    let optimizer = Optimizer::with_rules(vec![Arc::new(OptimizeProjections::new())]);
    optimizer.optimize(plan, &OptimizerContext::new().with_max_passes(1), |_, _| {})
}
