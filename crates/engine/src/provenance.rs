//! Gives `input_file_name`, `_metadata` and `monotonically_increasing_id` their values.
//!
//! Each call becomes a column that starts where the rows do, and is carried up to it. Rows are
//! numbered the same way in every query, since notebooks make keys of the numbers.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, Statistics, internal_datafusion_err};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::SessionState;
use datafusion::functions_nested::expr_fn::{array_length, range};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::builder::unnest_with_options;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, Sort, SortExpr, TableScan, TableType, Union, Window,
    WindowFunctionDefinition, cast, lit,
};
use datafusion::physical_plan::ExecutionPlan;
use lakewarden_functions::{Error, FileFact, Provenance, Type, Typed};
use lakewarden_resolver::{Resolved, project};
use lakewarden_tables::with_file_fact;

use crate::bound::BoundView;

/// Starts the name of every column that is added here.
const PREFIX: &str = "origin##";
/// Leaves room for the rows of each input of a union.
const UNION_STRIDE: i64 = 1 << 40;

/// The query without such calls, wherever they can be answered. Any other is refused when it runs.
pub(crate) fn trace(query: Resolved) -> Result<Resolved> {
    Ok(Resolved { plan: query.plan.transform_up(answer)?.data, ..query })
}

fn answer(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let mut asked = None;
    node.apply_expressions(|value| {
        value.apply(|it| {
            asked = asked.or(Provenance::of(it));
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    let (Some(wanted), &[input]) = (asked, &node.inputs()[..]) else {
        return Ok(Transformed::no(node));
    };
    let is_call = |expr: &Expr| Provenance::of(expr) == Some(wanted);
    let name = fresh_name();
    let input = match wanted {
        Provenance::File(fact) => file_facts(input, &name, fact)?,
        Provenance::Position => positions(input, &name)?,
    };
    let column = column_of(&input, &name)?;
    let replace = |value: Expr| {
        let swap = |it| {
            Ok(if is_call(&it) { Transformed::yes(column.clone()) } else { Transformed::no(it) })
        };
        Ok(value.transform_up(swap)?.data)
    };
    let values = node.expressions().into_iter().map(replace).collect::<Result<_>>()?;
    let answered = answer(node.with_new_exprs(values, vec![input])?)?.data;
    Ok(Transformed::yes(match answered.schema().fields().len() == node.schema().fields().len() {
        true => answered,
        false => project(answered, columns(&node))?,
    }))
}

fn fresh_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("{PREFIX}{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

fn columns(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

fn column_of(plan: &LogicalPlan, name: &str) -> Result<Expr> {
    Ok(Expr::Column(plan.schema().qualified_field_with_unqualified_name(name)?.into()))
}

/// The columns that `like` has, and one more.
fn extended(
    input: LogicalPlan,
    like: &LogicalPlan,
    value: Expr,
    name: &str,
) -> Result<LogicalPlan> {
    project(input, columns(like).into_iter().chain([value.alias(name)]).collect())
}

type Carry<'a> = &'a dyn Fn(&LogicalPlan, &str) -> Result<LogicalPlan>;

/// Passes a column up through a step that keeps its rows' origins and order, if this is one.
fn carried(plan: &LogicalPlan, name: &str, below: Carry) -> Result<Option<LogicalPlan>> {
    let is_own =
        |window: &Window| window.window_expr[0].schema_name().to_string().starts_with(PREFIX);
    Ok(Some(match plan {
        LogicalPlan::Projection(projection) => {
            let input = below(&projection.input, name)?;
            let column = column_of(&input, name)?;
            project(input, projection.expr.iter().cloned().chain([column]).collect())?
        }
        LogicalPlan::Window(window) if !is_own(window) => return Ok(None),
        LogicalPlan::Filter(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Window(_)
        | LogicalPlan::SubqueryAlias(_) => {
            plan.with_new_exprs(plan.expressions(), vec![below(plan.inputs()[0], name)?])?
        }
        LogicalPlan::TableScan(scan) if let Some(view) = BoundView::behind(scan) => {
            LogicalPlanBuilder::from(below(&view.plan, name)?)
                .alias(scan.table_name.clone())?
                .build()?
        }
        _ => return Ok(None),
    }))
}

/// `value` gives the new column for each input, from its number and the column that it has.
fn united(
    union: &Union,
    name: &str,
    below: Carry,
    value: fn(usize, Expr) -> Expr,
) -> Result<LogicalPlan> {
    let input = |(number, input): (usize, &Arc<LogicalPlan>)| {
        let inner = fresh_name();
        let carried = below(input, &inner)?;
        let value = value(number, column_of(&carried, &inner)?);
        extended(carried, input, value, name).map(Arc::new)
    };
    let inputs = union.inputs.iter().enumerate().map(input).collect::<Result<_>>()?;
    Union::try_new_with_loose_types(inputs).map(LogicalPlan::Union)
}

fn rescan(scan: &TableScan, provider: Arc<dyn TableProvider>) -> Result<LogicalPlan> {
    LogicalPlanBuilder::scan(scan.table_name.clone(), provider_as_source(provider), None)?.build()
}

fn file_facts(plan: &LogicalPlan, name: &str, fact: FileFact) -> Result<LogicalPlan> {
    let below: Carry = &|plan, name| file_facts(plan, name, fact);
    if let Some(carried) = carried(plan, name, below)? {
        return Ok(carried);
    }
    let none = || match fact {
        FileFact::Uri => extended(plan.clone(), plan, Typed::string("").expr, name),
        _ => Err(Error::Invalid("[UNRESOLVED_COLUMN] only files have _metadata".into()).into()),
    };
    match plan {
        LogicalPlan::Union(union) => united(union, name, below, |_, file| file),
        LogicalPlan::Unnest(it) => unnest_with_options(
            below(&it.input, name)?,
            it.exec_columns.clone(),
            it.options.clone(),
        ),
        LogicalPlan::TableScan(scan) => {
            let provider = source_as_provider(&scan.source)?;
            let ordered = (provider.as_ref() as &dyn Any).downcast_ref::<InOrder>();
            let Some(mut named) =
                with_file_fact(ordered.map_or(&provider, |it| &it.0).as_ref(), fact)?
            else {
                return none();
            };
            if ordered.is_some() {
                named = Arc::new(InOrder(named));
            }
            let named = rescan(scan, named)?;
            let file =
                columns(&named).pop().ok_or_else(|| internal_datafusion_err!("no column"))?;
            extended(named, plan, file, name)
        }
        LogicalPlan::Values(_) | LogicalPlan::EmptyRelation(_) => none(),
        _ => Err(Error::Unsupported(
            "input_file_name or _metadata after a join, a sort, a window or a grouping".into(),
        )
        .into()),
    }
}

/// Adds each row's number from zero.
fn positions(plan: &LogicalPlan, name: &str) -> Result<LogicalPlan> {
    let rank = fresh_name();
    let ranked = ranks(plan, &rank)?;
    let (column, has_gaps) = (column_of(&ranked, &rank)?, has_gaps(plan));
    match has_gaps {
        true => numbered(ranked, plan, vec![column.sort(true, true)], name),
        false => extended(ranked, plan, column, name),
    }
}

fn has_gaps(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Filter(_) | LogicalPlan::Limit(_) | LogicalPlan::Union(_) => true,
        LogicalPlan::TableScan(scan) => {
            BoundView::behind(scan).is_some_and(|it| has_gaps(&it.plan))
        }
        _ => matches!(plan.inputs()[..], [input] if has_gaps(input)),
    }
}

/// Adds numbers that rise with the rows' order: that of their source, else that of their values.
fn ranks(plan: &LogicalPlan, name: &str) -> Result<LogicalPlan> {
    if matches!(plan, LogicalPlan::TableScan(scan) if BoundView::is_frozen(scan)) {
        return numbered(plan.clone(), plan, by_values(plan), name);
    }
    if let Some(carried) = carried(plan, name, &ranks)? {
        return Ok(carried);
    }
    match plan {
        LogicalPlan::Union(union) => united(union, name, &positions, |input, position| {
            position + lit(input as i64 * UNION_STRIDE)
        }),
        LogicalPlan::Sort(Sort { expr, input, fetch }) => {
            let input = numbered(
                input.as_ref().clone(),
                input,
                [expr.clone(), by_values(input)].concat(),
                name,
            )?;
            let expr = vec![column_of(&input, name)?.sort(true, true)];
            Ok(LogicalPlan::Sort(Sort { expr, input: input.into(), fetch: *fetch }))
        }
        LogicalPlan::TableScan(scan) => {
            let provider = source_as_provider(&scan.source)?;
            let is_ordered = (provider.as_ref() as &dyn Any).is::<InOrder>();
            let ordered =
                if is_ordered { plan.clone() } else { rescan(scan, Arc::new(InOrder(provider)))? };
            numbered(ordered, plan, Vec::new(), name)
        }
        // Spark sorts by a window's keys, and leaves the rows so.
        LogicalPlan::Window(window)
            if let Expr::WindowFunction(function) = window.window_expr[0].clone().unalias() =>
        {
            let earlier = fresh_name();
            let input = ranks(&window.input, &earlier)?;
            let mut order = ascending(function.params.partition_by);
            order.extend(function.params.order_by);
            order.extend(ascending([column_of(&input, &earlier)?]));
            numbered(plan.with_new_exprs(plan.expressions(), vec![input])?, plan, order, name)
        }
        LogicalPlan::Unnest(unnest) => {
            let (row, element) = (fresh_name(), fresh_name());
            let input = ranks(&unnest.input, &row)?;
            let length = array_length(Expr::Column(unnest.exec_columns[0].clone()));
            let indices = range(lit(0_i64), cast(length, DataType::Int64), lit(1_i64));
            let input = extended(input.clone(), &input, indices, &element)?;
            let lists = [unnest.exec_columns.clone(), vec![Column::new_unqualified(&element)]];
            let rows = unnest_with_options(input, lists.concat(), unnest.options.clone())?;
            let order = ascending([column_of(&rows, &row)?, column_of(&rows, &element)?]);
            numbered(rows, plan, order, name)
        }
        LogicalPlan::Values(_) => numbered(plan.clone(), plan, Vec::new(), name),
        _ => numbered(plan.clone(), plan, by_values(plan), name),
    }
}

fn by_values(plan: &LogicalPlan) -> Vec<SortExpr> {
    let is_orderable =
        |ty: &DataType| Type::from_arrow(ty).is_ok_and(|ty| ty.is_orderable() && ty != Type::Null);
    let fields = columns(plan).into_iter().zip(plan.schema().fields());
    ascending(fields.filter(|(_, field)| is_orderable(field.data_type())).map(|(it, _)| it))
}

fn ascending(keys: impl IntoIterator<Item = Expr>) -> Vec<SortExpr> {
    keys.into_iter().map(|key| key.sort(true, true)).collect()
}

fn numbered(
    input: LogicalPlan,
    like: &LogicalPlan,
    order: Vec<SortExpr>,
    name: &str,
) -> Result<LogicalPlan> {
    let mut number =
        WindowFunction::new(WindowFunctionDefinition::WindowUDF(row_number_udwf()), Vec::new());
    number.params.window_frame = datafusion::logical_expr::WindowFrame::new(Some(true));
    number.params.order_by = order;
    let unsigned = fresh_name();
    let window = LogicalPlan::Window(Window::try_new(
        vec![Expr::from(number).alias(&unsigned)],
        input.into(),
    )?);
    let position = cast(column_of(&window, &unsigned)?, DataType::Int64) - lit(1_i64);
    extended(window, like, position, name)
}

/// A table that is read as one stream, so that its rows always come in the same order.
#[derive(Debug)]
struct InOrder(Arc<dyn TableProvider>);

#[async_trait]
impl TableProvider for InOrder {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        self.0.table_type()
    }

    fn statistics(&self) -> Option<Statistics> {
        self.0.statistics()
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let state = state.as_any().downcast_ref::<SessionState>();
        let mut alone =
            state.ok_or_else(|| internal_datafusion_err!("an unknown session"))?.clone();
        alone.config_mut().options_mut().execution.target_partitions = 1;
        self.0.scan(&alone, projection, &[], None).await
    }
}
