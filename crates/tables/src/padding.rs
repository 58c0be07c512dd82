//! `CHAR(n)`. Its values are padded with spaces, and so is whatever Spark compares them with.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result as PlanResult, ScalarValue};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, TableScan, lit};
use lakewarden_functions::{self as functions, Settings, Type, Typed, same_name};

use crate::{Error, Result};

/// Something known of each of a plan's columns that is a table's column unchanged.
type Traits<T> = Vec<Option<T>>;

pub fn pad(text: &str, width: usize) -> String {
    format!("{text:width$}")
}

/// Another writer may have left values short.
pub fn pad_all(values: ArrayRef, width: Option<usize>) -> ArrayRef {
    let Some((texts, width)) = values.as_string_view_opt().zip(width) else { return values };
    Arc::new(texts.iter().map(|text| Some(pad(text?, width))).collect::<StringViewArray>())
}

/// Spark pads comparisons only in queries, so a change's condition seldom means what it says.
pub fn ensure_unpadded<'a>(
    condition: &lakewarden_sql::Expr,
    padded: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let names = |column: &&str| {
        condition.descendants().any(|part| {
            part.as_column()
                .and_then(|(path, _)| path.last())
                .is_some_and(|it| same_name(it, column))
        })
    };
    match padded.into_iter().find(names) {
        Some(column) => {
            Err(Error::Unsupported(format!("testing the CHAR column {column} in a change")))
        }
        None => Ok(()),
    }
}

/// Follows what `of_scan` says of scanned columns up to the plan's own.
pub fn trace<T: Clone>(plan: &LogicalPlan, of_scan: &dyn Fn(&TableScan) -> Traits<T>) -> Traits<T> {
    let mut below: Vec<Traits<T>> = Vec::new();
    // Walking up visits a node's inputs just before it.
    let _ = plan.clone().transform_up(|node| {
        let inputs = below.split_off(below.len() - node.inputs().len());
        below.push(passed_on(&node, &inputs, of_scan));
        Ok(Transformed::no(node))
    });
    below.pop().unwrap_or_default()
}

fn passed_on<T: Clone>(
    node: &LogicalPlan,
    inputs: &[Traits<T>],
    of_scan: &dyn Fn(&TableScan) -> Traits<T>,
) -> Traits<T> {
    let of = |value: &Expr| trait_of(value, node, inputs);
    let mut traits = match node {
        LogicalPlan::TableScan(scan) => of_scan(scan),
        LogicalPlan::Projection(projection) => projection.expr.iter().map(of).collect(),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.iter().map(of).collect(),
        LogicalPlan::Union(_) => inputs.first().cloned().unwrap_or_default(),
        _ => node.schema().columns().into_iter().map(|it| of(&Expr::Column(it))).collect(),
    };
    traits.resize(node.schema().fields().len(), None);
    traits
}

fn trait_of<T: Clone>(value: &Expr, node: &LogicalPlan, inputs: &[Traits<T>]) -> Option<T> {
    match value {
        Expr::Alias(alias) => trait_of(&alias.expr, node, inputs),
        Expr::Column(column) => {
            (node.inputs().into_iter().zip(inputs)).find_map(|(input, traits)| {
                traits[input.schema().maybe_index_of_column(column)?].clone()
            })
        }
        _ => None,
    }
}

/// Gives both sides one width, wherever a CHAR column meets a constant or another such column.
pub fn pad_comparisons(
    plan: LogicalPlan,
    widths: &dyn Fn(&TableScan) -> Traits<usize>,
    settings: &Settings,
) -> Result<LogicalPlan> {
    let mut below: Vec<Traits<usize>> = Vec::new();
    let padded = plan.transform_up(|node| {
        let inputs = below.split_off(below.len() - node.inputs().len());
        below.push(passed_on(&node, &inputs, widths));
        if inputs.iter().flatten().all(Option::is_none) {
            return Ok(Transformed::no(node));
        }
        let original = node.clone();
        let width_of = |value: &Expr| trait_of(value, &original, &inputs);
        node.map_expressions(|value| {
            value.transform_up(|mut value| {
                let changed = match &mut value {
                    Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => {
                        even_out(vec![left.as_mut(), right.as_mut()], &width_of, settings)?
                    }
                    Expr::InList(list) if width_of(&list.expr).is_some() => {
                        let sides = [list.expr.as_mut()].into_iter().chain(&mut list.list);
                        even_out(sides.collect(), &width_of, settings)?
                    }
                    _ => false,
                };
                Ok(Transformed::new_transformed(value, changed))
            })
        })
    });
    Ok(padded?.data)
}

fn is_comparison(operator: Operator) -> bool {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

fn even_out(
    sides: Vec<&mut Expr>,
    width_of: &dyn Fn(&Expr) -> Option<usize>,
    settings: &Settings,
) -> PlanResult<bool> {
    let as_text = |side: &Expr| Typed::new(side.clone(), Type::String, true, "");
    let constant = |side: &Expr| match as_text(side).constant() {
        Ok(Some(ScalarValue::Utf8View(text))) => Some(text),
        _ => None,
    };
    let length = |side: &Expr| {
        width_of(side).or_else(|| Some(constant(side)?.map_or(0, |text| text.chars().count())))
    };
    let lengths: Option<Vec<usize>> = sides.iter().map(|side| length(side)).collect();
    let has_column = sides.iter().any(|side| width_of(side).is_some());
    let Some(lengths) = lengths.filter(|_| has_column) else { return Ok(false) };
    let width = lengths.iter().copied().max().unwrap_or(0);
    for (side, _) in sides.into_iter().zip(lengths).filter(|(_, length)| *length < width) {
        *side = match constant(side) {
            Some(text) => lit(ScalarValue::Utf8View(text.map(|text| pad(&text, width)))),
            None => {
                let arguments = vec![as_text(side), Typed::int(width as i32)];
                let padded = functions::call("rpad", arguments, settings);
                padded.map_err(|error| DataFusionError::External(error.into()))?.expr
            }
        };
    }
    Ok(true)
}
