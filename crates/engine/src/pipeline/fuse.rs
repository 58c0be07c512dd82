//! Replaces DataFusion's operators by the engine's own, which yield the same rows.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use lakewarden_functions::makes_long_values;

use super::condition::Condition;
use super::exec::{PipelineExec, Step};
use super::group::with_aggregation;
use super::join::{cancellable, in_buckets, with_lookup};
use super::long_rows::in_short_batches;
use super::sizes::has_offsets;
use super::window::WindowExec;
use super::{Plan, blocking, shuffle, with_inputs};
use crate::python::takes_columns;

pub(crate) fn fuse(plan: Plan) -> Result<Plan> {
    Ok(plan.transform_up(|node| replaced(node).map(Transformed::yes))?.data)
}

fn replaced(node: Plan) -> Result<Plan> {
    // Each call of Python is costly, so it gets fewer batches.
    let node = with_step(node, Step::Gather, takes_columns)?;
    let node = with_step(node, Step::Cut, makes_long_values)?;
    if let Some(pipeline) = absorb(&node)? {
        return Ok(Arc::new(PipelineExec { properties: node.properties().clone(), ..pipeline }));
    }
    if let Some(window) = WindowExec::replacing(&node) {
        return Ok(Arc::new(window));
    }
    let stand_in = blocking::replacing(&node).or_else(|| shuffle::replacing(&node));
    if let Some(stand_in) = stand_in.or_else(|| in_buckets(&node)) {
        return Ok(stand_in);
    }
    let is_join = node.children().len() == 2;
    let node = in_short_batches(cancellable(node)?);
    Ok(if is_join { Arc::new(CooperativeExec::new(node)) } else { node })
}

/// Gives the node's input one more step, if any part of its expressions calls for that.
fn with_step(node: Plan, step: Step, is_needed: fn(&PhysicalExprRef) -> bool) -> Result<Plan> {
    let [input] = node.children()[..] else { return Ok(node) };
    let search = node.apply_expressions(&mut |expr| {
        let is_found = expr.exists(|part| Ok(is_needed(part)))?;
        Ok(if is_found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    if search? != TreeNodeRecursion::Stop {
        return Ok(node);
    }
    let mut pipeline = PipelineExec::passing(input);
    pipeline.steps.push(step);
    with_inputs(node, vec![Arc::new(pipeline)])
}

/// A pipeline that ends with the node's work, if there is one worth having.
fn absorb(node: &Plan) -> Result<Option<PipelineExec>> {
    if node.fetch().is_some() {
        return Ok(None);
    }
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        return with_aggregation(aggregate);
    }
    let [input] = node.children()[..] else { return with_lookup(node) };
    let mut pipeline = PipelineExec::continuing(input);
    let is_coded = input.is::<PipelineExec>() && pipeline.origins.iter().any(Option::is_some);
    let is_cut = matches!(pipeline.steps.last(), Some(Step::Cut));
    // A footer tells little of how long lists are, so their rows are measured first.
    let reads_lists = input.is::<DataSourceExec>() && has_offsets(&input.schema());
    if !is_coded && !is_cut && !reads_lists && !node.is::<FilterExec>() {
        return Ok(None);
    }
    let schema = input.schema();
    if let Some(filter) = node.downcast_ref::<FilterExec>() {
        let predicate = Condition::new(filter.predicate(), &schema, &pipeline.origins)?;
        let all = || (0..schema.fields().len()).collect();
        let kept = filter.projection().as_deref().map_or_else(all, <[usize]>::to_vec);
        pipeline.origins = kept.iter().map(|&column| pipeline.origins[column]).collect();
        pipeline.steps.push(Step::Filter(predicate, kept));
    } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let values = projection.expr().iter().map(|it| it.expr.clone());
        let columns = pipeline.computations(values, &schema)?;
        pipeline.origins = columns.iter().map(|column| column.origin).collect();
        pipeline.steps.push(Step::Project(columns));
    } else if !node.is::<CooperativeExec>() {
        return Ok(None);
    }
    Ok(Some(pipeline))
}
