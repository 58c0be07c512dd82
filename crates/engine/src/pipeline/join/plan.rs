//! Decides which of DataFusion's joins become lookups.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{JoinSide, JoinType, NullEquality, Result};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::{PhysicalExprRef, split_conjunction};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::index::{Bound, Search};
use super::probe::{Output, Picker};
use super::{Join, Lookup};
use crate::pipeline::compute::as_column;
use crate::pipeline::condition::Condition;
use crate::pipeline::exec::{PipelineExec, Step};
use crate::pipeline::keys::can_be_key;
use crate::pipeline::sizes::has_offsets;
use crate::pipeline::{Plan, lanes};

/// The smaller side's, and the larger side's.
type Key = (PhysicalExprRef, PhysicalExprRef);

/// What DataFusion's kinds of join have in common.
struct Described<'a> {
    build: &'a Plan,
    probe: &'a Plan,
    kind: JoinType,
    search: Search,
    keys: Vec<Key>,
    filter: Option<&'a JoinFilter>,
    projection: Option<&'a [usize]>,
}

/// The pipeline of the join's larger side with the join added, if an index can find its matches.
pub(in crate::pipeline) fn with_lookup(node: &Plan) -> Result<Option<PipelineExec>> {
    let join = node.downcast_ref().and_then(by_equality);
    let join = join.or_else(|| node.downcast_ref().and_then(by_filter));
    let join = join.or_else(|| node.downcast_ref().and_then(every_pair));
    let is_mark = |kind| matches!(kind, JoinType::LeftMark | JoinType::RightMark);
    let Some(join) = join.filter(|join| !is_mark(join.kind)) else { return Ok(None) };

    let mut pipeline = PipelineExec::continuing(join.probe);
    let (build_keys, probe_keys): (Vec<_>, Vec<_>) = join.keys.iter().cloned().unzip();
    let probe_keys = pipeline.computations(probe_keys, &join.probe.schema())?;
    let added = pipeline.origins.iter().flatten().max().map_or(0, |last| last + 1);
    let origins = |outputs: &[Output]| -> Vec<_> {
        let origin = |output: &Output| match *output {
            Output::Build(_) => Some(added),
            Output::Probe(column) => pipeline.origins[column],
        };
        outputs.iter().map(origin).collect()
    };
    let condition = join.filter.map(|filter| {
        let tested = filter.column_indices().iter().map(|it| join.output(it.side, it.index));
        let tested: Vec<_> = tested.collect();
        Condition::new(filter.expression(), filter.schema(), &origins(&tested))
            .map(|test| (test, Picker::new(&tested)))
    });
    let outputs = join.outputs();
    pipeline.origins = origins(&outputs);
    let merged = join.build.downcast_ref::<CoalescePartitionsExec>();
    let merged = merged.filter(|it| it.fetch().is_none());
    let join = Arc::new(Join {
        build: merged.map_or(join.build, |merged| merged.input()).clone(),
        build_keys,
        probe_keys,
        probe_schema: join.probe.schema(),
        probe_partitions: join.probe.output_partitioning().partition_count(),
        search: join.search,
        kind: join.kind,
        condition: condition.transpose()?,
        outputs: Picker::new(&outputs),
        skipping: node.dynamic_expressions_produced().pop(),
    });
    pipeline.steps.push(Step::Lookup(Lookup { join, table: Arc::default() }));
    Ok(Some(pipeline))
}

fn by_equality(join: &HashJoinExec) -> Option<Described<'_>> {
    let is_indexable = |(build, probe): &Key| {
        let build = build.data_type(&join.left.schema()).ok();
        build == probe.data_type(&join.right.schema()).ok()
            && build.is_some_and(|it| is_plain_key(&it))
    };
    let is_lookup = join.mode == PartitionMode::CollectLeft
        && join.null_equality == NullEquality::NullEqualsNothing
        && !join.null_aware
        && join.on.iter().all(is_indexable);
    is_lookup.then(|| Described {
        build: &join.left,
        probe: &join.right,
        kind: join.join_type,
        search: Search::Equal,
        keys: join.on.clone(),
        filter: join.filter.as_ref(),
        projection: join.projection.as_deref(),
    })
}

fn is_plain_key(data_type: &DataType) -> bool {
    !data_type.is_nested() && can_be_key(data_type)
}

/// The whole filter is still tested, on the few pairs that its comparisons allow.
fn by_filter(join: &NestedLoopJoinExec) -> Option<Described<'_>> {
    let filter = join.filter()?;
    let conditions = split_conjunction(filter.expression());
    let (search, keys) = match conditions.iter().find_map(|it| alternatives(it, filter)) {
        Some(keys) => (Search::AnyEqual, keys),
        None => {
            let mut bounds: Vec<_> = conditions.iter().filter_map(|it| bound(it, filter)).collect();
            bounds.sort_by_key(|(bound, _)| *bound);
            let (bounds, keys) = bounds.into_iter().unzip();
            (Search::Between(bounds), keys)
        }
    };
    (!keys.is_empty() || has_lists(join)).then(|| Described {
        build: join.left(),
        probe: join.right(),
        kind: *join.join_type(),
        search,
        keys,
        filter: Some(filter),
        projection: join.projection().as_deref(),
    })
}

/// DataFusion is quicker at visiting every pair, but copies a row's lists for each.
fn has_lists(join: &dyn ExecutionPlan) -> bool {
    join.children().iter().any(|side| has_offsets(&side.schema()))
}

fn every_pair(join: &CrossJoinExec) -> Option<Described<'_>> {
    has_lists(join).then(|| Described {
        build: &join.left,
        probe: &join.right,
        kind: JoinType::Inner,
        search: Search::Between(Vec::new()),
        keys: Vec::new(),
        filter: None,
        projection: None,
    })
}

/// Keys of which at least one is equal wherever the condition holds.
#[recursive::recursive]
fn alternatives(condition: &PhysicalExprRef, filter: &JoinFilter) -> Option<Vec<Key>> {
    let binary = condition.downcast_ref::<BinaryExpr>()?;
    let [left, right] = [binary.left(), binary.right()].map(|it| move || alternatives(it, filter));
    match binary.op() {
        Operator::Or => Some([left()?, right()?].concat()),
        Operator::And => left().or_else(right),
        _ => match comparison(condition, filter)? {
            (Operator::Eq, key, data_type) if is_plain_key(data_type) => Some(vec![key]),
            _ => None,
        },
    }
}

fn bound(condition: &PhysicalExprRef, filter: &JoinFilter) -> Option<(Bound, Key)> {
    let (operator, key, data_type) = comparison(condition, filter)?;
    lanes::count(data_type)?;
    match operator {
        Operator::Lt | Operator::LtEq => Some((Bound::AtMost, key)),
        Operator::Gt | Operator::GtEq => Some((Bound::AtLeast, key)),
        _ => None,
    }
}

/// Of a column of the smaller side with one of the larger that has the same type. DataFusion has
/// already computed what it compares.
fn comparison<'a>(
    condition: &PhysicalExprRef,
    filter: &'a JoinFilter,
) -> Option<(Operator, Key, &'a DataType)> {
    let comparison = condition.downcast_ref::<BinaryExpr>()?;
    let (left, right) = (as_column(comparison.left())?, as_column(comparison.right())?);
    let side = |column: usize| filter.column_indices()[column].side;
    let (build, operator, probe) = match (side(left), side(right)) {
        (JoinSide::Left, JoinSide::Right) => (left, *comparison.op(), right),
        (JoinSide::Right, JoinSide::Left) => (right, comparison.op().swap()?, left),
        _ => return None,
    };
    let field = |column: usize| filter.schema().field(column);
    let key = |column: usize| -> PhysicalExprRef {
        Arc::new(Column::new(field(column).name(), filter.column_indices()[column].index))
    };
    let data_type = field(build).data_type();
    (data_type == field(probe).data_type()).then(|| (operator, (key(build), key(probe)), data_type))
}

impl Described<'_> {
    fn output(&self, side: JoinSide, column: usize) -> Output {
        if side == JoinSide::Left {
            return Output::Build(column);
        }
        // A text key is equal on both sides, and the smaller side's copy costs only its codes.
        let is_shared = matches!((self.kind, &self.search), (JoinType::Inner, Search::Equal))
            && self.probe.schema().field(column).data_type() == &DataType::Utf8View;
        let key = self.keys.iter().find(|(_, probe)| is_shared && as_column(probe) == Some(column));
        key.and_then(|(build, _)| as_column(build)).map_or(Output::Probe(column), Output::Build)
    }

    fn outputs(&self) -> Vec<Output> {
        let (build, probe) = ((JoinSide::Left, self.build), (JoinSide::Right, self.probe));
        let sides = match self.kind {
            JoinType::LeftSemi | JoinType::LeftAnti => vec![build],
            JoinType::RightSemi | JoinType::RightAnti => vec![probe],
            _ => vec![build, probe],
        };
        let all = sides.into_iter().flat_map(|(side, plan)| {
            (0..plan.schema().fields().len()).map(move |column| self.output(side, column))
        });
        let all: Vec<_> = all.collect();
        match self.projection {
            Some(kept) => kept.iter().map(|&column| all[column]).collect(),
            None => all,
        }
    }
}
