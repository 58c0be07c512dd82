//! Orders joins so that intermediate results are small, with the smaller side of each on the
//! left, which is the side that is held in memory.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchemaRef, NullEquality, Result, internal_datafusion_err};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, Join, JoinConstraint, JoinType, LogicalPlan, Operator,
    Projection,
};

use super::estimate::{Estimate, selectivity};

/// The search is cubic in the number of relations.
const MAX_RELATIONS: usize = 32;

/// Holding the side that a semi join filters means marking its rows, and one thread yields them.
const FILTERED_SIDE_COST: f64 = 1.5;

/// The reordered plan, and the most rows that any of its joins is expected to hold.
pub(super) fn choose(plan: LogicalPlan) -> Result<(LogicalPlan, f64)> {
    let mut search = Search { largest_build: 0.0 };
    let plan = search.visit(plan)?.plan;
    Ok((plan, search.largest_build))
}

struct Relation {
    plan: LogicalPlan,
    estimate: Estimate,
}

impl Relation {
    fn covers(&self, expr: &Expr) -> bool {
        expr.column_refs().iter().all(|column| self.plan.schema().has_column(column))
    }

    fn domain(&self, expr: &Expr) -> f64 {
        self.estimate.domain(expr, self.plan.schema())
    }

    /// Once joined on, a key is known to be drawn from the smaller of the two domains.
    fn narrow(&mut self, key: &Expr, domain: f64) {
        let schema = self.plan.schema();
        if let Some(index) = key.try_as_col().and_then(|key| schema.maybe_index_of_column(key)) {
            self.estimate.domains[index] = domain;
        }
    }

    fn with_columns(self, schema: &DFSchemaRef) -> Result<Self> {
        let columns = schema.columns().into_iter().map(Expr::Column).collect();
        let plan = LogicalPlan::Projection(Projection::try_new(columns, Arc::new(self.plan))?);
        Ok(Self { estimate: Estimate::of(&plan, &[self.estimate]), plan })
    }
}

struct Search {
    largest_build: f64,
}

impl Search {
    fn visit(&mut self, plan: LogicalPlan) -> Result<Relation> {
        if let Some((inputs, conditions)) = inner_joins(&plan) {
            let relations = self.visit_all(inputs)?;
            return self.join_greedily(relations, conditions)?.with_columns(plan.schema());
        }
        if let LogicalPlan::Join(join) = &plan
            && join.join_type == JoinType::LeftSemi
            && is_movable(join)
            && let Some((inputs, conditions)) = inner_joins(&join.left)
        {
            let relations = self.visit_all(inputs)?;
            return self.semi_join(join, relations, conditions)?.with_columns(plan.schema());
        }
        let mut inputs = Vec::new();
        let plan = plan.map_children(|input| {
            let Relation { plan, estimate } = self.visit(input)?;
            inputs.push(estimate);
            Ok(Transformed::yes(plan))
        })?;
        self.smaller_side_first(plan.data, &inputs)
    }

    fn visit_all(&mut self, plans: Vec<LogicalPlan>) -> Result<Vec<Relation>> {
        plans.into_iter().map(|plan| self.visit(plan)).collect()
    }

    fn smaller_side_first(&mut self, plan: LogicalPlan, inputs: &[Estimate]) -> Result<Relation> {
        let estimate = Estimate::of(&plan, inputs);
        let plan = match (plan, inputs) {
            (LogicalPlan::Join(join), [left, right]) => {
                self.largest_build = self.largest_build.max(left.rows.min(right.rows));
                let is_filtered = matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti);
                let cost = left.rows * if is_filtered { FILTERED_SIDE_COST } else { 1.0 };
                if cost > right.rows { swapped(join)? } else { LogicalPlan::Join(join) }
            }
            (plan, _) => plan,
        };
        Ok(Relation { plan, estimate })
    }

    /// Joins the relations of a semi join's left side. One that the semi join alone would halve
    /// is filtered first.
    fn semi_join(
        &mut self,
        join: &Join,
        mut relations: Vec<Relation>,
        conditions: Vec<Expr>,
    ) -> Result<Relation> {
        let right = self.visit(join.right.as_ref().clone())?;
        let with_left = |left: &Relation| {
            let (schema, sides) = (left.plan.schema().clone(), [left, &right]);
            let estimates = sides.map(|side| side.estimate.clone());
            let [left, right] = sides.map(|side| Arc::new(side.plan.clone()));
            (LogicalPlan::Join(Join { left, right, schema, ..join.clone() }), estimates)
        };
        // A key that is computed could fail on a row that the other joins remove.
        let has_keys = |relation: &&mut Relation| {
            let is_own = |key: &Expr| key.try_as_col().is_some() && relation.covers(key);
            join.filter.is_none() && join.on.iter().all(|(key, _)| is_own(key))
        };
        if let Some(relation) = relations.iter_mut().find(has_keys) {
            let (plan, inputs) = with_left(relation);
            if Estimate::of(&plan, &inputs).rows * 2.0 <= relation.estimate.rows {
                *relation = self.smaller_side_first(plan, &inputs)?;
                return self.join_greedily(relations, conditions);
            }
        }
        let (plan, inputs) = with_left(&self.join_greedily(relations, conditions)?);
        self.smaller_side_first(plan, &inputs)
    }

    /// Repeatedly joins the two relations whose result is smallest.
    fn join_greedily(
        &mut self,
        mut relations: Vec<Relation>,
        mut conditions: Vec<Expr>,
    ) -> Result<Relation> {
        while let Some((first, second)) = best_pair(&relations, &conditions) {
            let (second, first) = (relations.remove(second), relations.remove(first));
            let (build, probe) = match first.estimate.rows <= second.estimate.rows {
                true => (first, second),
                false => (second, first),
            };
            self.largest_build = self.largest_build.max(build.estimate.rows);
            relations.push(join(build, probe, &mut conditions)?);
        }
        let joined = relations.pop().filter(|_| conditions.is_empty());
        joined.ok_or_else(|| internal_datafusion_err!("a join condition fits no join"))
    }
}

/// The inputs and conditions of a tree of inner joins, if they can be joined in any order.
fn inner_joins(plan: &LogicalPlan) -> Option<(Vec<LogicalPlan>, Vec<Expr>)> {
    let (mut inputs, mut conditions) = (Vec::new(), Vec::new());
    as_inner_join(plan)?;
    let mut pending = vec![plan];
    while let Some(next) = pending.pop() {
        match as_inner_join(next).filter(|_| inputs.len() + pending.len() < MAX_RELATIONS) {
            Some(join) => {
                conditions.extend(join.on.iter().cloned().map(|(left, right)| left.eq(right)));
                conditions.extend(join.filter.iter().cloned().flat_map(split_conjunction_owned));
                pending.extend([join.right.as_ref(), &join.left]);
            }
            None => inputs.push(next.clone()),
        }
    }
    // A projection that was skipped may have hidden a column whose name is used again.
    let mut names = HashSet::new();
    let mut fields = inputs.iter().flat_map(|input| input.schema().fields());
    fields.all(|field| names.insert(field.name().clone())).then_some((inputs, conditions))
}

/// Looks through projections that only drop columns.
fn as_inner_join(plan: &LogicalPlan) -> Option<&Join> {
    match plan {
        LogicalPlan::Projection(it) if it.expr.iter().all(|it| matches!(it, Expr::Column(_))) => {
            as_inner_join(&it.input)
        }
        LogicalPlan::Join(it) if it.join_type == JoinType::Inner && is_movable(it) => Some(it),
        _ => None,
    }
}

fn is_movable(join: &Join) -> bool {
    let keys = join.on.iter().flat_map(|(left, right)| [left, right]);
    join.null_equality == NullEquality::NullEqualsNothing
        && !keys.chain(&join.filter).any(Expr::is_volatile)
}

/// The two sides of an equality between the relations, in their order.
fn keys<'a>(
    condition: &'a Expr,
    left: &Relation,
    right: &Relation,
) -> Option<(&'a Expr, &'a Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left: a, op: Operator::Eq, right: b }) = condition else {
        return None;
    };
    let from = |relation: &Relation, key: &Expr| key.any_column_refs() && relation.covers(key);
    let mut orders = [(a.as_ref(), b.as_ref()), (b, a)].into_iter();
    orders.find(|(a, b)| from(left, a) && from(right, b))
}

fn best_pair(relations: &[Relation], conditions: &[Expr]) -> Option<(usize, usize)> {
    let cost = |&(first, second): &(usize, usize)| {
        let (left, right) = (&relations[first], &relations[second]);
        let domains = conditions.iter().filter_map(|condition| keys(condition, left, right));
        let domain = domains.map(|(a, b)| left.domain(a).min(right.domain(b))).reduce(f64::max);
        let (left, right) = (left.estimate.rows, right.estimate.rows);
        // A cross join is the last resort. Among equals, the smallest table is probed first.
        (domain.is_none(), (left * right / domain.unwrap_or(1.0)) as u128, left.min(right) as u128)
    };
    let pairs = (0..relations.len()).flat_map(|second| (0..second).map(move |it| (it, second)));
    pairs.min_by_key(cost)
}

/// Joins on every condition that needs no other relation, and removes those from the list.
fn join(mut build: Relation, mut probe: Relation, conditions: &mut Vec<Expr>) -> Result<Relation> {
    let schema = build.plan.schema().join(probe.plan.schema())?;
    let is_ready = |it: &mut Expr| it.column_refs().iter().all(|column| schema.has_column(column));
    let (mut on, mut residual) = (Vec::new(), Vec::new());
    for condition in conditions.extract_if(.., is_ready) {
        match keys(&condition, &build, &probe) {
            Some((left, right)) if can_hash(left, right, &schema)? => {
                let domain = build.domain(left).min(probe.domain(right));
                build.narrow(left, domain);
                probe.narrow(right, domain);
                on.push((left.clone(), right.clone()));
            }
            _ => residual.push(condition),
        }
    }
    let kept: f64 = residual.iter().map(selectivity).product();
    let plan = LogicalPlan::Join(Join::try_new(
        Arc::new(build.plan),
        Arc::new(probe.plan),
        on,
        conjunction(residual),
        JoinType::Inner,
        JoinConstraint::On,
        NullEquality::NullEqualsNothing,
        false,
    )?);
    let mut estimate = Estimate::of(&plan, &[build.estimate, probe.estimate]);
    estimate.rows = (estimate.rows * kept).max(1.0);
    Ok(Relation { plan, estimate })
}

fn can_hash(left: &Expr, right: &Expr, schema: &datafusion::common::DFSchema) -> Result<bool> {
    let data_type = left.get_type(schema)?;
    Ok(data_type == right.get_type(schema)?
        && datafusion::logical_expr::utils::can_hash(&data_type))
}

fn swapped(join: Join) -> Result<LogicalPlan> {
    if join.null_aware || matches!(join.join_type, JoinType::LeftMark | JoinType::RightMark) {
        return Ok(LogicalPlan::Join(join));
    }
    let columns = join.schema.columns().into_iter().map(Expr::Column).collect();
    let swapped = Join::try_new(
        join.right,
        join.left,
        join.on.into_iter().map(|(left, right)| (right, left)).collect(),
        join.filter,
        join.join_type.swap(),
        JoinConstraint::On,
        join.null_equality,
        false,
    )?;
    Ok(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(LogicalPlan::Join(swapped)))?))
}
