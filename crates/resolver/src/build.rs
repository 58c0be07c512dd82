//! Builds DataFusion's plan nodes over columns that have unique, unqualified names.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, NullEquality, ScalarValue, UnnestOptions};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{
    BinaryExpr, Case, EmptyRelation, Expr, ExprSchemable, Filter, Join, JoinConstraint, JoinType,
    LogicalPlan, LogicalPlanBuilder, Operator, Sort, SortExpr, Union, Window, WindowFrame,
    binary_expr, lit,
};

use crate::{Result, wide};

/// Hands out column names that no other column of the query has.
#[derive(Default)]
pub(crate) struct Namer {
    count: usize,
}

impl Namer {
    /// The hint only makes plans readable. DataFusion would split a name at its dots.
    pub fn fresh(&mut self, hint: &str) -> String {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
        let word: String = hint.chars().take_while(is_plain).take(32).collect();
        self.count += 1;
        format!("{}#{}", word.to_ascii_lowercase(), self.count)
    }
}

pub(crate) fn col(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

/// `value AS name`, without an alias that would change nothing.
pub(crate) fn named(value: Expr, name: &str) -> Expr {
    match &value {
        Expr::Column(column) if column.relation.is_none() && column.name == name => value,
        _ => value.alias(name),
    }
}

pub(crate) fn has_column(plan: &LogicalPlan, name: &str) -> bool {
    plan.schema().has_column_with_unqualified_name(name)
}

pub(crate) fn column_names(plan: &LogicalPlan) -> HashSet<&str> {
    plan.schema().fields().iter().map(|field| field.name().as_str()).collect()
}

pub(crate) fn all_columns(plan: &LogicalPlan) -> Vec<Expr> {
    let columns = plan.schema().columns();
    columns.into_iter().map(Expr::Column).collect()
}

/// The names of the columns that an expression reads, in order of appearance.
pub(crate) fn columns_of(value: &Expr) -> Vec<String> {
    collect(value, |node| Some(node.try_as_col()?.name.clone()))
}

/// Whatever `pick` finds among an expression's nodes, once each.
pub(crate) fn collect<T: Clone + Eq + Hash>(
    value: &Expr,
    pick: impl Fn(&Expr) -> Option<T>,
) -> Vec<T> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut pending = vec![value];
    while let Some(node) = pending.pop() {
        found.extend(pick(node).filter(|item| seen.insert(item.clone())));
        let siblings = pending.len();
        // The visitor cannot fail.
        let _ = node.apply_children(|child| {
            pending.push(child);
            Ok(TreeNodeRecursion::Continue)
        });
        pending[siblings..].reverse();
    }
    found
}

/// Replaces the outermost nodes for which `replacement` has something.
pub(crate) fn substitute(
    value: Expr,
    mut replacement: impl FnMut(&Expr) -> Option<Expr>,
) -> Result<Expr> {
    let result = value.transform_down(|node| {
        Ok(match replacement(&node) {
            Some(other) => Transformed::new(other, true, TreeNodeRecursion::Jump),
            None => Transformed::no(node),
        })
    });
    Ok(result?.data)
}

/// Whether any expression anywhere in the plan passes the test.
pub(crate) fn any_expression(plan: &LogicalPlan, test: impl Fn(&Expr) -> bool) -> Result<bool> {
    Ok(plan.exists(|node| {
        let walk = node.apply_expressions(|value| {
            Ok(if test(value) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
        });
        Ok(walk? == TreeNodeRecursion::Stop)
    })?)
}

pub(crate) fn case(branches: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Expr {
    let boxed = |(condition, value)| (Box::new(condition), Box::new(value));
    let branches = branches.into_iter().map(boxed).collect();
    Expr::Case(Case::new(None, branches, otherwise.map(Box::new)))
}

pub(crate) fn not_distinct(left: Expr, right: Expr) -> Expr {
    binary_expr(left, Operator::IsNotDistinctFrom, right)
}

pub(crate) fn one_row() -> LogicalPlan {
    LogicalPlan::EmptyRelation(EmptyRelation {
        produce_one_row: true,
        schema: Arc::new(DFSchema::empty()),
    })
}

pub(crate) fn project(input: LogicalPlan, values: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(wide::project(input, values)?)
}

/// Adds columns to those that the input has.
pub(crate) fn extend(input: LogicalPlan, values: Vec<Expr>) -> Result<LogicalPlan> {
    if values.is_empty() {
        return Ok(input);
    }
    let mut all = all_columns(&input);
    all.extend(values);
    project(input, all)
}

pub(crate) fn filter(input: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(match conjunction(conditions, input.schema())? {
        Some(condition) => LogicalPlan::Filter(Filter::try_new(condition, Arc::new(input))?),
        None => input,
    })
}

pub(crate) fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    conditions: Vec<Expr>,
) -> Result<LogicalPlan> {
    let condition = conjunction(conditions, &left.schema().join(right.schema())?)?;
    Ok(LogicalPlan::Join(Join::try_new(
        Arc::new(left),
        Arc::new(right),
        Vec::new(),
        condition.or_else(|| (kind != JoinType::Inner).then(|| lit(true))),
        kind,
        JoinConstraint::On,
        NullEquality::NullEqualsNothing,
        false,
    )?))
}

/// Spells `<=>` between columns with `=`. DataFusion marks a whole join as matching nulls, and
/// its optimiser then moves keys between joins that do and joins that do not.
fn conjunction(conditions: Vec<Expr>, schema: &DFSchema) -> Result<Option<Expr>> {
    let Some(condition) = conditions.into_iter().reduce(Expr::and) else {
        return Ok(None);
    };
    let rewritten = condition.transform_up(|node| match node {
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if op == Operator::IsNotDistinctFrom
                && left.any_column_refs()
                && right.any_column_refs() =>
        {
            let filler = ScalarValue::new_default(&left.get_type(schema)?)?;
            let both_null = left.clone().is_null().eq(right.clone().is_null());
            if filler.is_null() {
                return Ok(Transformed::yes(both_null));
            }
            let filled = |value: Expr| {
                let when_null = (value.clone().is_null(), lit(filler.clone()));
                case(vec![when_null], Some(value))
            };
            Ok(Transformed::yes(filled(*left).eq(filled(*right)).and(both_null)))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(Some(rewritten?.data))
}

pub(crate) fn sort(input: LogicalPlan, keys: Vec<SortExpr>) -> LogicalPlan {
    LogicalPlan::Sort(Sort { expr: keys, input: input.into(), fetch: None })
}

pub(crate) fn limit(input: LogicalPlan, skip: usize, count: Option<usize>) -> Result<LogicalPlan> {
    Ok(LogicalPlanBuilder::new(input).limit(skip, count)?.build()?)
}

pub(crate) fn aggregate(
    input: LogicalPlan,
    keys: Vec<Expr>,
    aggregates: Vec<Expr>,
) -> Result<LogicalPlan> {
    if keys.is_empty() && aggregates.is_empty() {
        return Ok(one_row());
    }
    Ok(wide::aggregate(input, keys, aggregates)?)
}

/// The functions must share their partitioning and order.
pub(crate) fn window(input: LogicalPlan, functions: Vec<Expr>) -> Result<LogicalPlan> {
    let window = Window::try_new(functions, Arc::new(input))?;
    Ok(LogicalPlan::Window(window))
}

/// Numbers the rows of each partition from one, as an unsigned 64-bit integer.
pub(crate) fn row_number(partition_by: Vec<Expr>, order_by: Vec<SortExpr>) -> Expr {
    let mut function = WindowFunction::new(row_number_udwf(), Vec::new());
    function.params.partition_by = partition_by;
    function.params.order_by = order_by;
    function.params.window_frame = WindowFrame::new(Some(true));
    function.into()
}

/// Gives a row for each element of these columns, which hold lists of one length.
pub(crate) fn unnest(input: LogicalPlan, lists: &[&str], keep_empty: bool) -> Result<LogicalPlan> {
    let options = UnnestOptions::new().with_preserve_nulls(keep_empty);
    let columns = lists.iter().map(|name| Column::new_unqualified(*name)).collect();
    Ok(LogicalPlanBuilder::new(input).unnest_columns_with_options(columns, options)?.build()?)
}

pub(crate) fn list_of(numbers: &[i64]) -> Expr {
    let numbers: Vec<ScalarValue> = numbers.iter().map(|&number| number.into()).collect();
    let element = datafusion::arrow::datatypes::DataType::Int64;
    lit(ScalarValue::List(ScalarValue::new_list_nullable(&numbers, &element)))
}

/// Repeats each row once for each tag, which a new column holds.
pub(crate) fn replicate(input: LogicalPlan, tags: &[i64], name: &str) -> Result<LogicalPlan> {
    unnest(extend(input, vec![list_of(tags).alias(name)])?, &[name], false)
}

/// The inputs must have the same names and types.
pub(crate) fn union(inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    match <[LogicalPlan; 1]>::try_from(inputs) {
        Ok([only]) => Ok(only),
        Err(inputs) => {
            let union = Union::try_new(inputs.into_iter().map(Arc::new).collect())?;
            Ok(LogicalPlan::Union(union))
        }
    }
}
