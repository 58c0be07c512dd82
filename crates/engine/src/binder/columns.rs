//! Gives a resolved query other columns.

use std::collections::HashMap;

use datafusion::logical_expr::Expr;
use lakewarden_functions::{Settings, Type, Typed, coerce, same_name};
use lakewarden_resolver::{self as resolver, Resolved};

use crate::views::Declaration;
use crate::{Error, Result};

/// The columns of a resolved query, as expressions over its plan.
pub(crate) fn outputs(query: &Resolved) -> Vec<Typed> {
    let fields = query.plan.schema().columns().into_iter().map(Expr::Column);
    let typed = fields.zip(&query.columns).map(|(field, column)| {
        Typed::new(field, column.data_type.clone(), column.nullable, column.name.clone())
    });
    typed.collect()
}

/// The query with other columns, computed from its [`outputs`].
pub(crate) fn select(query: Resolved, values: Vec<Typed>) -> Result<Resolved> {
    let fields = query.plan.schema().fields().iter().map(|field| field.name());
    let sources: HashMap<_, _> = fields.zip(&query.columns).collect();
    let column = |value: &Typed| resolver::Column {
        metadata: value.expr.try_as_col().and_then(|it| sources.get(&it.name)?.metadata.clone()),
        ..resolver::Column::new(&value.name, value.ty.clone(), value.nullable)
    };
    let columns = values.iter().map(column).collect();
    let values = values.into_iter().enumerate().map(|(at, it)| it.expr.alias(format!("_{at}")));
    let plan = resolver::project(query.plan, values.collect())?;
    Ok(Resolved { plan, columns, repeatable: query.repeatable })
}

/// A view keeps the columns that it was declared with, though its sources have since changed.
pub(super) fn as_declared(
    query: Resolved,
    view: &Declaration,
    settings: &Settings,
) -> Result<Resolved> {
    let shape = |columns: &[resolver::Column]| -> Vec<_> {
        columns.iter().map(|column| (column.name.clone(), column.data_type.clone())).collect()
    };
    if shape(&query.columns) == shape(&view.columns) {
        return Ok(query);
    }
    let offered = outputs(&query);
    let values = view.columns.iter().map(|column| {
        let changed = |how: &str| {
            let (view, column) = (&view.name, &column.name);
            Error::Invalid(format!("column {column} of view {view} {how}; declare the view again"))
        };
        let mut found = offered.iter().filter(|it| same_name(&it.name, &column.name));
        match (found.next(), found.next()) {
            (Some(value), None) if widens(&value.ty, &column.data_type) => {
                Ok(coerce(value.clone(), &column.data_type, settings)?.named(&column.name))
            }
            (Some(value), None) => Err(changed(&format!("has become {}", value.ty))),
            _ => Err(changed("no longer matches one column of its query")),
        }
    });
    let values = values.collect::<Result<_>>()?;
    select(query, values)
}

/// Whether Spark converts `from` to `to` without being asked, because nothing can be lost.
fn widens(from: &Type, to: &Type) -> bool {
    const NUMBERS: [Type; 6] =
        [Type::Byte, Type::Short, Type::Int, Type::Long, Type::Float, Type::Double];
    let rank = |ty: &Type| NUMBERS.iter().position(|number| number == ty);
    match (from, to) {
        _ if from == to => true,
        (Type::Null, _) | (Type::Date, Type::Timestamp | Type::TimestampNtz) => true,
        (Type::Array(_) | Type::Map(..) | Type::Struct(_), _) => false,
        (_, Type::String) => true,
        (Type::Decimal(precision, scale), Type::Decimal(to_precision, to_scale)) => {
            to_scale >= scale && to_precision - to_scale >= precision - scale
        }
        _ => rank(from).zip(rank(to)).is_some_and(|(from, to)| from < to),
    }
}
