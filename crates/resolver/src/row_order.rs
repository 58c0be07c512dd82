//! Lets `first`, `collect_list` and unordered windows follow the `ORDER BY` of a subquery below.
//!
//! Spark promises no order there, but keeps that sort and usually shows it, and notebooks rely on
//! that. DataFusion would drop the sort, so the rows are numbered and the functions read the
//! numbers.
//!
//! Local rows and ranges have an order that nobody asked for. It is a sort too, on a column with
//! a name that marks it, and it costs nothing because their sources are known to be in that order.

use datafusion::arrow::datatypes::DataType;
use datafusion::functions_nested::expr_fn::{array_length, range};
use datafusion::logical_expr::{Expr, LogicalPlan, Sort, SortExpr, cast, lit};
use lakewarden_functions::{Modifiers, SortKey, Type, Typed};

use crate::Result;
use crate::build::{self, col};
use crate::query::Resolver;

/// Starts the name of an integer column that holds the order in which rows were given.
pub(crate) const GIVEN_ORDER: &str = "given_row_order";

fn is_given(key: &SortExpr) -> bool {
    let name = key.expr.try_as_col().and_then(|column| column.name.split_once('#'));
    name.is_some_and(|(hint, _)| hint == GIVEN_ORDER)
}

/// The keys by which a further sort leaves tied rows in the order that they were given.
pub(crate) fn given_order(plan: &LogicalPlan) -> Vec<SortExpr> {
    let keys = sort_of(plan).into_iter().flat_map(|sort| &sort.expr);
    let is_present =
        |key: &SortExpr| key.expr.try_as_col().is_some_and(|c| plan.schema().has_column(c));
    keys.filter(|key| is_given(key) && is_present(key)).cloned().collect()
}

/// The sort whose order a plan's rows are still in.
pub(crate) fn sort_of(mut plan: &LogicalPlan) -> Option<&Sort> {
    loop {
        plan = match plan {
            LogicalPlan::Sort(sort) => return Some(sort),
            LogicalPlan::Projection(projection) => &projection.input,
            LogicalPlan::Filter(filter) => &filter.input,
            LogicalPlan::Limit(limit) => &limit.input,
            _ => return None,
        }
    }
}

/// The plan with the keys of its [`sort_of`] among its columns, and those keys.
#[recursive::recursive]
pub(crate) fn with_sort_keys(plan: &LogicalPlan) -> Result<(LogicalPlan, Vec<SortExpr>)> {
    let Some(sort) = sort_of(plan) else { return Ok((plan.clone(), Vec::new())) };
    let mut missing: Vec<Expr> = Vec::new();
    for SortExpr { expr, .. } in &sort.expr {
        if !expr.try_as_col().is_some_and(|it| plan.schema().has_column(it))
            && !missing.contains(expr)
        {
            missing.push(expr.clone());
        }
    }
    let wider = match plan {
        _ if missing.is_empty() => plan.clone(),
        LogicalPlan::Projection(it) => {
            build::project(with_sort_keys(&it.input)?.0, [it.expr.clone(), missing].concat())?
        }
        _ => plan.with_new_exprs(plan.expressions(), vec![with_sort_keys(plan.inputs()[0])?.0])?,
    };
    Ok((wider, sort.expr.clone()))
}

impl Resolver<'_> {
    pub fn number_rows_if_read(
        &mut self,
        plan: LogicalPlan,
        position: Option<&str>,
        needed: &[String],
    ) -> Result<LogicalPlan> {
        let Some(position) = position else {
            return Ok(plan);
        };
        let inputs = self.steps.needs(needed, Some(&plan))?.inputs;
        if inputs.iter().any(|input| input == position) {
            self.number_rows(&plan, position)
        } else {
            Ok(plan)
        }
    }

    /// The plan with a new column that grows with each row: in sorted order, or as they arrive.
    pub fn numbered(&mut self, plan: LogicalPlan) -> Result<(LogicalPlan, String)> {
        let column = self.namer.fresh(GIVEN_ORDER);
        let plan = match sort_of(&plan) {
            Some(_) => self.number_rows(&plan, &column)?,
            None => self.count_rows(plan, Vec::new(), &column)?,
        };
        Ok((plan, column))
    }

    /// Gives a row for each element of a list, in a new column. DataFusion drops a sort below that,
    /// so it is restored, unless it is only the order in which the source gives its rows anyway.
    pub fn unnest_in_order(
        &mut self,
        plan: LogicalPlan,
        list: Expr,
        name: &str,
        keep_empty: bool,
    ) -> Result<LogicalPlan> {
        let is_asked_for = |sort: &Sort| !matches!(sort.expr.as_slice(), [key] if is_given(key));
        let is_sorted = self.enclosing.is_empty() && sort_of(&plan).is_some_and(is_asked_for);
        let plan = build::extend(plan, vec![list.alias(name)])?;
        if !is_sorted {
            return build::unnest(plan, &[name], keep_empty);
        }
        let ((plan, position), index) = (self.numbered(plan)?, self.namer.fresh(GIVEN_ORDER));
        let indices = range(lit(0_i64), cast(array_length(col(name)), DataType::Int64), lit(1_i64));
        let plan = build::extend(plan, vec![indices.alias(&index)])?;
        let keys = [&position, &index].map(|key| col(key).sort(true, false));
        Ok(build::sort(build::unnest(plan, &[name, &index], keep_empty)?, keys.into()))
    }

    fn count_rows(
        &mut self,
        plan: LogicalPlan,
        order: Vec<SortExpr>,
        column: &str,
    ) -> Result<LogicalPlan> {
        let unsigned = self.namer.fresh("row");
        let plan =
            build::window(plan, vec![build::row_number(Vec::new(), order).alias(&unsigned)])?;
        build::extend(plan, vec![cast(col(&unsigned), DataType::Int64).alias(column)])
    }

    /// Adds a column that grows with each row to a plan that has a [`sort_of`].
    #[recursive::recursive]
    fn number_rows(&mut self, plan: &LogicalPlan, column: &str) -> Result<LogicalPlan> {
        let input = match plan {
            LogicalPlan::Projection(projection) => {
                let values = projection.expr.iter().cloned().chain([col(column)]).collect();
                return build::project(self.number_rows(&projection.input, column)?, values);
            }
            LogicalPlan::Sort(sort) => {
                let input = sort.input.as_ref().clone();
                match sort.expr.as_slice() {
                    [key] if key.asc && is_given(key) => {
                        build::extend(input, vec![key.expr.clone().alias(column)])?
                    }
                    keys => self.count_rows(input, keys.to_vec(), column)?,
                }
            }
            LogicalPlan::Filter(filter) => self.number_rows(&filter.input, column)?,
            LogicalPlan::Limit(limit) => self.number_rows(&limit.input, column)?,
            _ => return Ok(plan.clone()),
        };
        Ok(plan.with_new_exprs(plan.expressions(), vec![input])?)
    }

    /// Calls an aggregate as if the rows arrived in order of `position`.
    pub fn aggregate_in_order(
        &mut self,
        name: &str,
        args: Vec<Typed>,
        mut modifiers: Modifiers,
        position: &str,
    ) -> Result<Typed> {
        let position = Typed::new(col(position), Type::Long, false, "position");
        let plain = self.lifted_call(name, args.clone(), modifiers.clone())?;
        let Some(value) = args.first().filter(|_| !modifiers.distinct).cloned() else {
            return Ok(plain);
        };
        let is_present = self.function("isnotnull", vec![value.clone()])?;
        let ordered = match name {
            "first" | "first_value" | "any_value" | "last" | "last_value" => {
                let flag = args.get(1).map(Typed::constant).transpose()?.flatten();
                let skips_nulls =
                    std::mem::take(&mut modifiers.ignore_nulls) || flag == Some(true.into());
                let position = if skips_nulls {
                    self.function("when", vec![is_present, position])?
                } else {
                    position
                };
                let extreme = if name.starts_with("last") { "max_by" } else { "min_by" };
                self.lifted_call(extreme, vec![value, position], modifiers)?
            }
            "collect_list" | "array_agg" => {
                self.lifted_call(name, args, Modifiers { position: Some(position), ..modifiers })?
            }
            "listagg" | "string_agg" if modifiers.within_group.is_empty() => {
                modifiers.within_group =
                    vec![SortKey { value: position, ascending: true, nulls_first: true }];
                self.lifted_call(name, args, modifiers)?
            }
            _ => return Ok(plain),
        };
        Ok(Typed { expr: ordered.expr, ..plain })
    }
}
