//! Aggregate and window functions.

mod accumulators;
mod best;
mod choice;
mod collect;
mod fold;
mod gather;
mod listed;
mod quantiles;
mod running;
mod sketch;
mod sketch_bias;
mod statistics;
mod sum;
mod summary;
pub(crate) mod window;

use std::sync::Arc;

use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction};
use datafusion::logical_expr::{
    AggregateUDF, Expr, SortExpr, WindowFrame, WindowFunctionDefinition,
};

pub use self::accumulators::OneGroup;
pub use self::fold::in_bounded_memory;
use crate::call::Call;
use crate::error::invalid;
use crate::registry::{Build, Function, begin};
use crate::{Result, Settings, Type, Typed, condition};

/// The clauses that may go with an aggregate or window function.
#[derive(Clone, Debug, Default)]
pub struct Modifiers {
    pub distinct: bool,
    pub filter: Option<Typed>,
    pub ignore_nulls: bool,
    pub within_group: Vec<SortKey>,
    pub over: Option<Over>,
    /// A `BIGINT` by which `collect_list` orders its values. SQL has no way to write it.
    pub position: Option<Typed>,
}

#[derive(Clone, Debug)]
pub struct SortKey {
    pub value: Typed,
    pub ascending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug)]
pub struct Over {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortExpr>,
    pub frame: WindowFrame,
}

pub(crate) const FAMILIES: &[(&str, &[Function])] = &[
    ("Aggregates", sum::FUNCTIONS),
    ("Aggregates", choice::FUNCTIONS),
    ("Aggregates", statistics::FUNCTIONS),
    ("Aggregates", collect::FUNCTIONS),
    ("Aggregates", sketch::FUNCTIONS),
    ("Window functions", window::FUNCTIONS),
];

/// Plans an aggregate or window function.
///
/// The result is a scalar expression over one or more aggregate nodes, or window nodes if there is
/// an `OVER` clause. Its name leaves that clause out.
pub fn aggregate(
    name: &str,
    args: Vec<Typed>,
    mut modifiers: Modifiers,
    settings: &Settings,
) -> Result<Typed> {
    let (build, call) = begin(name, args, settings)?;
    let is_one_of = |names: &str| names.split(' ').any(|name| name == call.name);
    let misuse = match () {
        _ if modifiers.distinct && modifiers.over.is_some() => Some("DISTINCT with OVER"),
        _ if modifiers.ignore_nulls && !is_one_of(IGNORE_NULLS) => Some("IGNORE NULLS"),
        _ if !modifiers.within_group.is_empty() && !is_one_of(WITHIN_GROUP) => Some("WITHIN GROUP"),
        _ if modifiers.filter.is_some() && modifiers.over.is_some() => Some("FILTER with OVER"),
        _ => None,
    };
    if let Some(clause) = misuse {
        return Err(invalid!("[INVALID_SQL_SYNTAX] {name} does not take {clause}"));
    }
    let (Build::Aggregate(build) | Build::Window(build)) = build else {
        return Err(invalid!("{name} is not an aggregate or window function"));
    };
    modifiers.filter = modifiers.filter.map(|filter| condition(filter, settings)).transpose()?;
    let mut result = build(call, &modifiers)?;
    if modifiers.distinct {
        result.name = result.name.replacen('(', "(DISTINCT ", 1);
    }
    if let Some(filter) = &modifiers.filter {
        result.name = format!("{} FILTER (WHERE {})", result.name, filter.name);
    }
    Ok(result)
}

const IGNORE_NULLS: &str = "first first_value last last_value any_value lag lead nth_value";
const WITHIN_GROUP: &str = "percentile_cont percentile_disc mode listagg string_agg";

/// Whether the result depends on the order in which rows arrive.
pub(crate) fn depends_on_order(function: &str) -> bool {
    let names = "first first_value last last_value any_value max_by min_by collect_list array_agg listagg string_agg";
    names.split(' ').any(|name| name == function)
}

impl Modifiers {
    /// Finishes a call with one of DataFusion's aggregates.
    fn apply(&self, c: Call, function: Arc<AggregateUDF>, ty: Type) -> Typed {
        self.node(c, function, ty, self.distinct)
    }

    fn node(&self, c: Call, function: Arc<AggregateUDF>, ty: Type, distinct: bool) -> Typed {
        let (title, args) = (c.title(), c.args.into_iter().map(|arg| arg.expr).collect());
        let filter = self.filter.as_ref().map(|filter| Box::new(filter.expr.clone()));
        let expr = match &self.over {
            None => Expr::AggregateFunction(AggregateFunction::new_udf(
                function,
                args,
                distinct,
                filter,
                vec![],
                None,
            )),
            Some(over) => over.apply(WindowFunctionDefinition::AggregateUDF(function), args).into(),
        };
        Typed::new(expr, ty, true, title)
    }
}

impl Over {
    fn apply(&self, function: WindowFunctionDefinition, args: Vec<Expr>) -> WindowFunction {
        let mut window = WindowFunction::new(function, args);
        window.params.partition_by.clone_from(&self.partition_by);
        window.params.order_by.clone_from(&self.order_by);
        window.params.window_frame = self.frame.clone();
        window
    }
}
