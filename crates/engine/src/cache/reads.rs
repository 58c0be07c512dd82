//! Finds and replaces the views in a plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result, internal_datafusion_err};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use lakewarden_tables::parses_text;

use crate::bound::BoundView;
use crate::planner::text_calls;

/// Positions among a view's columns.
pub(super) type Columns = BTreeSet<usize>;

/// One place where a plan reads a view.
pub(super) struct Read {
    pub view: Arc<BoundView>,
    pub columns: Columns,
    /// The reader wants only a few rows, and the view can yield them without computing the rest.
    pub is_glance: bool,
}

impl Read {
    pub fn new(view: Arc<BoundView>, columns: Columns) -> Self {
        Self { view, columns, is_glance: false }
    }

    /// The view's plan, with only the columns that are read.
    pub fn plan(&self) -> Result<LogicalPlan> {
        let plan = &self.view.plan;
        let column = |&index| Expr::Column(Column::from(plan.schema().qualified_field(index)));
        let columns = self.columns.iter().map(column).collect();
        lakewarden_resolver::project(plan.clone(), columns)
    }
}

fn view_at(node: &LogicalPlan) -> Option<&Arc<BoundView>> {
    match node {
        LogicalPlan::TableScan(scan) => BoundView::behind(scan),
        _ => None,
    }
}

pub(super) fn has_views(plan: &LogicalPlan) -> Result<bool> {
    plan.exists(|node| Ok(view_at(node).is_some()))
}

/// The reads from left to right. Views beneath those views are not included.
pub(super) fn find(plan: &LogicalPlan) -> Result<Vec<Read>> {
    let mut reads = Vec::new();
    let mut pending = vec![(plan, false)];
    while let Some((node, limited)) = pending.pop() {
        if let (LogicalPlan::TableScan(scan), Some(view)) = (node, view_at(node)) {
            let columns = match &scan.projection {
                Some(projection) => projection.iter().copied().collect(),
                None => (0..view.width()).collect(),
            };
            let is_glance = limited && !beneath(&view.plan, &needs_every_row)?;
            reads.push(Read { view: view.clone(), columns, is_glance });
        }
        let limited = match node {
            LogicalPlan::Limit(limit) => limit.fetch.is_some(),
            LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) => limited,
            _ => false,
        };
        pending.extend(node.inputs().into_iter().rev().map(|input| (input, limited)));
    }
    Ok(reads)
}

/// Puts a plan in the place of each read, in the order of [`find`].
pub(super) fn replace(plan: LogicalPlan, replacements: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    let mut replacements = replacements.into_iter();
    let replaced = plan.transform_up(|node| {
        let (LogicalPlan::TableScan(scan), Some(_)) = (&node, view_at(&node)) else {
            return Ok(Transformed::no(node));
        };
        let missing = || internal_datafusion_err!("a view has no replacement");
        let replacement = LogicalPlanBuilder::from(replacements.next().ok_or_else(missing)?);
        Ok(Transformed::yes(replacement.alias(scan.table_name.clone())?.build()?))
    });
    Ok(replaced?.data)
}

/// The plan with every view spelt out.
pub(crate) fn inline_all(plan: LogicalPlan) -> Result<LogicalPlan> {
    let replacements = find(&plan)?.into_iter().map(|read| inline_all(read.plan()?));
    replace(plan, replacements.collect::<Result<_>>()?)
}

/// Whether computing the view costs clearly more than reading its tables and held views.
pub(super) fn is_costly(view: &BoundView, is_held: &dyn Fn(&BoundView) -> bool) -> bool {
    let costs = |node: &LogicalPlan| match (node, view_at(node)) {
        (_, Some(beneath)) => !is_held(beneath) && is_costly(beneath, is_held),
        (LogicalPlan::Join(_) | LogicalPlan::Unnest(_), _) => true,
        (LogicalPlan::TableScan(scan), None) => {
            source_as_provider(&scan.source).is_ok_and(|table| parses_text(table.as_ref()))
        }
        _ => needs_every_row(node) || !text_calls(node).is_empty(),
    };
    view.plan.exists(|node| Ok(costs(node))).unwrap_or(false)
}

fn needs_every_row(node: &LogicalPlan) -> bool {
    use LogicalPlan::{Aggregate, Distinct, Sort, Window};
    matches!(node, Aggregate(_) | Distinct(_) | Sort(_) | Window(_))
}

/// Whether the plan yields a few rows without computing the rest.
pub(crate) fn is_glance(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) => is_glance(plan.inputs()[0]),
        LogicalPlan::Limit(limit) if limit.fetch.is_some() => {
            beneath(plan, &needs_every_row).is_ok_and(|is_blocked| !is_blocked)
        }
        _ => false,
    }
}

/// Whether any node of the plan, or of a view beneath it, passes the test.
fn beneath(plan: &LogicalPlan, test: &dyn Fn(&LogicalPlan) -> bool) -> Result<bool> {
    plan.exists(|node| view_at(node).map_or_else(|| Ok(test(node)), |it| beneath(&it.plan, test)))
}

/// Whether the plan's rows come in an order that its readers may see.
pub(crate) fn is_ordered(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Filter, Limit, Projection, Sort, SubqueryAlias};
    match plan {
        Sort(_) => true,
        Filter(_) | Limit(_) | Projection(_) | SubqueryAlias(_) => is_ordered(plan.inputs()[0]),
        _ => view_at(plan).is_some_and(|view| is_ordered(&view.plan)),
    }
}
