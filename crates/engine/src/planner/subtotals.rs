//! Makes the subtotals of `ROLLUP`, `CUBE` and `GROUPING SETS` from the totals by all the keys.
//!
//! The resolver repeats each row once for each set, and blanks the keys that the set leaves out.
//! Here the rows are grouped before they are repeated.

use std::collections::BTreeSet;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::{
    Aggregate, Case, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Projection, Unnest,
};

use super::effort::Effort;
use super::prune_fenced;

/// Fewer gain nothing, and adding doubles in their own order gives Spark's last digit.
const MANY_ROWS: f64 = 100_000.0;

/// The projection that blanks keys, and those of common expressions. Each may double a value's size.
const MOST_INLINED: usize = 3;

/// The aggregates whose result for some groups is their result for those groups' results.
const SELF_MERGING: [&str; 7] =
    ["sum", "double_sum", "decimal_sum", "min", "max", "ordered_min", "ordered_max"];

pub(super) fn from_totals(plan: LogicalPlan) -> Result<LogicalPlan> {
    let changed = plan.transform_up(|node| match Sets::of(&node) {
        Some(sets) => sets.regrouped().map(Transformed::yes),
        None => Ok(Transformed::no(node)),
    })?;
    if changed.transformed { prune_fenced(changed.data) } else { Ok(changed.data) }
}

struct Sets<'a> {
    aggregate: &'a Aggregate,
    repeating: &'a Unnest,
    /// The constant list of the sets' tags.
    tags: &'a Expr,
    /// The aggregate's keys, in terms of the tag and of `keys`.
    blanked: Vec<Expr>,
    keys: BTreeSet<Column>,
    /// The aggregate's calls, in terms of the rows before they are repeated.
    calls: Vec<Expr>,
    merges: Vec<Expr>,
}

impl<'a> Sets<'a> {
    fn of(node: &'a LogicalPlan) -> Option<Self> {
        let LogicalPlan::Aggregate(aggregate) = node else { return None };
        let (mut between, mut input) = (Vec::new(), aggregate.input.as_ref());
        while let LogicalPlan::Projection(projection) = input {
            between.push(projection);
            input = &projection.input;
        }
        let LogicalPlan::Unnest(repeating) = input else { return None };
        let LogicalPlan::Projection(rows) = repeating.input.as_ref() else { return None };
        let [tag] = &repeating.exec_columns[..] else { return None };
        let tags = definition(rows, tag).filter(|it| matches!(bare(it), Expr::Literal(..)))?;
        if between.len() > MOST_INLINED || Effort::of(&repeating.input).rows < MANY_ROWS {
            return None;
        }

        let inlined =
            |value: &Expr| between.iter().try_fold(value.clone(), |it, by| inline(it, by));
        let blank = |key: &Expr| Some(inlined(key)?.alias(&key.try_as_col()?.name));
        let blanked: Vec<_> = aggregate.group_expr.iter().map(blank).collect::<Option<_>>()?;
        let keys = blanked.iter().map(|key| source(bare(key), tag).cloned());
        let mut keys: BTreeSet<_> = keys.collect::<Option<_>>()?;
        keys.remove(tag);
        let call = |it| inlined(it).filter(|it: &Expr| !it.column_refs().contains(tag));
        let calls: Vec<_> = aggregate.aggr_expr.iter().map(call).collect::<Option<_>>()?;
        let merges = calls.iter().map(merge).collect::<Option<_>>()?;
        (!keys.is_empty()).then_some(Self {
            aggregate,
            repeating,
            tags,
            blanked,
            keys,
            calls,
            merges,
        })
    }

    fn regrouped(self) -> Result<LogicalPlan> {
        let Self { aggregate, repeating, tags, blanked, keys, calls, merges } = self;
        let keys = keys.iter().cloned().map(Expr::Column);
        let totals =
            LogicalPlanBuilder::from(repeating.input.clone()).aggregate(keys.clone(), calls)?;
        let results = totals.schema().columns().into_iter().skip(keys.len()).map(Expr::Column);
        let subtotals = totals
            .project(keys.chain(results.clone()).chain([tags.clone()]))?
            .unnest_columns_with_options(repeating.exec_columns.clone(), repeating.options.clone())?
            .project(blanked.into_iter().chain(results))?
            .aggregate(aggregate.group_expr.clone(), merges)?;
        // A sum of decimals has gained digits twice.
        let columns = aggregate.schema.iter().map(|(table, field)| {
            let value =
                Expr::from((table, field)).cast_to(field.data_type(), subtotals.schema())?;
            Ok(value.alias_qualified(table.cloned(), field.name()))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        subtotals.project(columns)?.build()
    }
}

fn definition<'a>(projection: &'a Projection, column: &Column) -> Option<&'a Expr> {
    projection.expr.get(projection.schema.maybe_index_of_column(column)?)
}

/// The value in terms of the projection's input.
fn inline(value: Expr, projection: &Projection) -> Option<Expr> {
    let inlined = value.transform_up(|part| {
        Ok(match part.try_as_col().and_then(|column| definition(projection, column)) {
            Some(definition) => Transformed::yes(bare(definition).clone()),
            None => Transformed::no(part),
        })
    });
    Some(inlined.ok()?.data)
}

fn bare(value: &Expr) -> &Expr {
    if let Expr::Alias(alias) = value { bare(&alias.expr) } else { value }
}

/// The column that a key is, except where the tag makes it null.
fn source<'a>(key: &'a Expr, tag: &Column) -> Option<&'a Column> {
    match key {
        Expr::Case(Case { expr: None, when_then_expr, else_expr: None })
            if let [(is_kept, value)] = &when_then_expr[..] =>
        {
            let is_by_tag = is_kept.column_refs().iter().all(|it| *it == tag);
            value.try_as_col().filter(|_| is_by_tag && !is_kept.is_volatile())
        }
        _ => key.try_as_col(),
    }
}

/// The aggregate of this one's results, under the same name.
fn merge(named: &Expr) -> Option<Expr> {
    let (Expr::Alias(alias), Expr::AggregateFunction(call)) = (named, bare(named)) else {
        return None;
    };
    let function = match call.func.name() {
        _ if call.params.distinct || named.is_volatile() => return None,
        "count" => sum_udaf(),
        name => SELF_MERGING.contains(&name).then(|| call.func.clone())?,
    };
    Some(function.call(vec![Column::new_unqualified(&alias.name).into()]).alias(&alias.name))
}
