//! Making structs, and reaching into nested values.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, StructArray};
use datafusion::arrow::compute::{is_null, nullif};
use datafusion::logical_expr::Expr;

use crate::call::Call;
use crate::error::{bad_data, invalid};
use crate::generator::ELEMENT;
use crate::registry::{Function as F, MANY};
use crate::types::struct_fields;
use crate::value::Value;
use crate::{Result, Settings, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("struct", 0..=MANY, |c| {
        let name = |(index, arg): (usize, &Typed)| {
            field_name(arg).unwrap_or_else(|| format!("col{}", index + 1))
        };
        let names = c.args.iter().enumerate().map(name).collect();
        build(c, names)
    }),
    F::scalar("named_struct", 0..=MANY, |c| {
        let is_paired = c.args.len() % 2 == 0;
        let c = c.require(is_paired, "pairs of name and value")?;
        let name = |index| match c.constant(index)? {
            Value::Str(name) => Ok(name.into_owned()),
            _ => Err(c.mismatch("strings as the names")),
        };
        let names = (0..c.args.len()).step_by(2).map(name).collect::<Result<_>>()?;
        let values = c.args.iter().skip(1).step_by(2).cloned().collect();
        build(c.with_args(values), names)
    }),
];

/// The name that a column, or a field of one, lends to a field made from it.
pub(super) fn field_name(value: &Typed) -> Option<String> {
    match &value.expr {
        Expr::Column(_)
        | Expr::Alias(_)
        | Expr::OuterReferenceColumn(..)
        | Expr::LambdaVariable(_) => Some(value.name.clone()),
        Expr::ScalarFunction(call) => call.name().strip_prefix(FIELD).map(str::to_owned),
        _ => None,
    }
}

const FIELD: &str = "field_";

/// How an expression's value is made of its one argument, with arrays seen as their elements.
pub enum Access<'a> {
    /// The argument's field of this name.
    Field(&'a str),
    /// A struct that has the argument as its field of this name.
    Within(&'a str),
}

/// Also gives the argument.
pub fn access(value: &Expr) -> Option<(Access<'_>, &Expr)> {
    let Expr::ScalarFunction(call) = value else { return None };
    let [argument] = call.args.as_slice() else { return None };
    let access = match call.name() {
        "explode" | "explode_outer" | "posexplode" | "posexplode_outer" => Access::Within(ELEMENT),
        name => Access::Field(name.strip_prefix(FIELD)?),
    };
    Some((access, argument))
}

pub(crate) fn build(c: Call, names: Vec<String>) -> Result<Typed> {
    let fields: Vec<_> = names.into_iter().zip(c.types()).collect();
    let arrow = struct_fields(&fields);
    let built = c.arrays(Type::Struct(fields), move |batch| {
        let columns = (0..arrow.len()).map(|index| batch.full(index)).collect::<Result<_>>()?;
        Ok(Arc::new(StructArray::try_new_with_length(arrow.clone(), columns, None, batch.rows)?))
    });
    Ok(built?.with_nullable(false))
}

/// A struct's fields, each under its own name.
pub fn fields(base: &Typed) -> Result<Vec<Typed>> {
    let Type::Struct(fields) = &base.ty else {
        let (name, ty) = (&base.name, base.ty.sql());
        return Err(invalid!("[DATATYPE_MISMATCH] {name} is {ty}, which has no fields"));
    };
    let named = fields.iter().enumerate();
    named.map(|(index, (name, _))| Ok(field_at(base, index)?.named(name))).collect()
}

/// A struct's field by position.
pub fn field(base: Typed, index: usize) -> Result<Typed> {
    field_at(&base, index)
}

fn field_at(base: &Typed, index: usize) -> Result<Typed> {
    let found = if let Type::Struct(fields) = &base.ty { fields.get(index).cloned() } else { None };
    let (name, ty) =
        found.ok_or_else(|| invalid!("{} has no field {}", base.ty.sql(), index + 1))?;
    let title = format!("{}.{name}", base.name);
    // The other fields do not matter, and a copy of them for each would take quadratic time.
    let base = Typed::new(base.expr.clone(), Type::Null, true, "");
    let call = Call::plain(&format!("{FIELD}{name}"), vec![base]).titled(title).depending_on(index);
    call.arrays(ty, move |batch| {
        let parent = batch.columns[0].as_struct();
        let child = parent.column(index);
        if parent.null_count() == 0 || child.data_type().is_null() {
            return Ok(Arc::clone(child));
        }
        Ok(nullif(child, &is_null(parent)?)?)
    })
}

/// `base.name`, `base[index]` or `base[key]`.
pub fn extract_value(base: Typed, key: Typed, settings: &Settings) -> Result<Typed> {
    let title = format!("{}[{}]", base.name, key.name);
    let c = Call::new("extract_value", vec![base, key], settings).titled(title);
    match c.ty(0).clone() {
        Type::Struct(fields) => field(c.arg(0), position(&c, &fields)?),
        Type::Array(element) => match *element {
            Type::Struct(fields)
                if *c.ty(1) == Type::String && matches!(c.args[1].expr, Expr::Literal(..)) =>
            {
                let index = position(&c, &fields)?;
                let title = format!("{}.{}", c.args[0].name, c.args[1].name);
                let name = format!("{FIELD}{}", c.constant(1)?.str());
                let c = Call::plain(&name, vec![c.arg(0)]).titled(title);
                c.rows(Type::array(fields[index].1.clone()), move |v| {
                    Ok(v[0].list().iter().map(|item| item.at(index).clone()).collect())
                })
            }
            element => {
                let is_index = c.ty(1).is_integral() || *c.ty(1) == Type::Null;
                let c = c.require(is_index, "an integer as the index")?.or_null_unless_ansi();
                c.rows(element, |v| element_at(&v[0], v[1].int()))
            }
        },
        Type::Map(key, value) => {
            c.takes_at(1, &key)?.rows(*value, |v| Ok(super::maps::look_up(&v[0], &v[1])))
        }
        _ => Err(c.mismatch("a struct, an array or a map")),
    }
}

/// The element at a position that counts from zero.
pub(super) fn element_at<'a>(array: &Value<'a>, index: i64) -> Result<Value<'a>> {
    let found = usize::try_from(index).ok().and_then(|index| array.list().get(index));
    found.cloned().ok_or_else(|| {
        bad_data!("[INVALID_ARRAY_INDEX] the index is outside an array of {}", array.list().len())
    })
}

fn position(c: &Call, fields: &[(String, Type)]) -> Result<usize> {
    let folded = |name: &str| c.settings.name_key(name);
    let wanted = folded(c.constant(1)?.str());
    let mut matches = (0..fields.len()).filter(|&index| folded(&fields[index].0) == wanted);
    let (base, name) = (&c.args[0].name, &c.args[1].name);
    match (matches.next(), matches.next()) {
        (Some(index), None) => Ok(index),
        (Some(_), Some(_)) => {
            Err(invalid!("[AMBIGUOUS_REFERENCE_TO_FIELDS] {base} has several fields `{name}`"))
        }
        (None, _) => {
            let names: Vec<_> = fields.iter().map(|(name, _)| name.as_str()).collect();
            Err(invalid!(
                "[FIELD_NOT_FOUND] {base} has no field `{name}`, only {}",
                names.join(", ")
            ))
        }
    }
}
