//! Which casts are allowed, and the expressions that perform them.

mod convert;
pub(crate) mod float;
mod parse;
pub(crate) mod text;

use datafusion::arrow::datatypes::{Decimal128Type, Float64Type};
use datafusion::logical_expr::{Expr, lit};

pub(crate) use self::convert::converter;
pub(crate) use self::parse::{java_float, trim_blanks, with_ascii_digits};
use crate::call::{Call, Shortcut};
use crate::column::{map_integers, map_primitives};
use crate::error::{bad_data, invalid};
use crate::value::Value;
use crate::{Error, Result, Settings, Type, Typed, Zone, decimal, is_repeatable};

/// What happens to a value that does not fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    /// Numbers wrap round, and anything else becomes null.
    Legacy,
    Ansi,
    /// The checks of ANSI mode, giving null.
    Try,
}

impl Mode {
    pub fn of(settings: &Settings) -> Self {
        if settings.ansi { Self::Ansi } else { Self::Legacy }
    }
}

/// `CAST(value AS ty)`
pub fn cast(value: Typed, ty: &Type, settings: &Settings) -> Result<Typed> {
    written("CAST", value, ty, Mode::of(settings), settings)
}

/// `TRY_CAST(value AS ty)`
pub fn try_cast(value: Typed, ty: &Type, settings: &Settings) -> Result<Typed> {
    written("TRY_CAST", value, ty, Mode::Try, settings)
}

fn written(
    keyword: &str,
    value: Typed,
    ty: &Type,
    mode: Mode,
    settings: &Settings,
) -> Result<Typed> {
    let name = format!("{keyword}({} AS {})", value.name, ty.sql());
    let converted = build(value, ty, mode, settings)?.computed();
    // Spark leaves a cast to a nested type out of the column's name.
    Ok(if ty.is_nested() { converted } else { converted.named(name) })
}

/// A cast that the user did not write, and that does not show in the column's name.
pub fn coerce(value: Typed, ty: &Type, settings: &Settings) -> Result<Typed> {
    if value.ty == *ty {
        return Ok(value);
    }
    Ok(folded(build(value, ty, Mode::of(settings), settings)?))
}

/// Converts a value for a table's column. Whatever the mode, it fails rather than lose a value.
pub fn assign(value: Typed, ty: &Type, column: &str, settings: &Settings) -> Result<Typed> {
    if !is_assignable(&value.ty, ty) {
        let (from, to) = (value.ty.sql(), ty.sql());
        return Err(invalid!(
            "[INCOMPATIBLE_DATA_FOR_TABLE] cannot safely cast {from} to {to} for the column `{column}`"
        ));
    }
    if value.ty == *ty || value.ty == Type::Null || is_native(&value.ty, ty) || *ty == Type::String
    {
        return build(value, ty, Mode::Ansi, settings);
    }
    let (convert, column) = (converter(&value.ty, ty, Mode::Ansi, settings), column.to_owned());
    let name = value.name.clone();
    let call = Call::new("assign", vec![value], settings).titled(name).depending_on(&column);
    call.rows(ty.clone(), move |v| match convert(&v[0]) {
        Err(Error::Data(cause)) => Err(bad_data!("cannot write the column `{column}`: {cause}")),
        result => result,
    })
}

/// Replaces a constant by its value, unless computing that fails or reads the clock.
pub(crate) fn folded(value: Typed) -> Typed {
    match value.constant() {
        Ok(Some(constant)) if is_repeatable(&value.expr) => {
            Typed { nullable: constant.is_null(), expr: lit(constant), ..value }
        }
        _ => value,
    }
}

pub(crate) fn build(value: Typed, to: &Type, mode: Mode, settings: &Settings) -> Result<Typed> {
    let from = value.ty.clone();
    if from == *to {
        return Ok(value);
    }
    if !is_allowed(&from, to, mode) {
        let (name, from, to) = (value.name, from.sql(), to.sql());
        return Err(invalid!("[DATATYPE_MISMATCH] cannot cast {name} from {from} to {to}"));
    }
    if from == Type::Null && matches!(value.expr, Expr::Literal(..)) {
        return Ok(Typed::of(&Value::Null, to.clone())?.named(value.name));
    }
    if is_native(&from, to) {
        let expr = datafusion::logical_expr::cast(value.expr, to.to_arrow());
        return Ok(Typed { expr, ty: to.clone(), ..value });
    }
    if from == Type::String
        && to.is_datetime()
        && let Ok(Some(text)) = value.value()
        && let Some(special) = special_time(text.str(), to, settings)?
    {
        return Ok(special.named(value.name));
    }
    let name = value.name.clone();
    let call =
        Call::new(&format!("as_{to}"), vec![value], settings).titled(name).depending_on(mode);
    if *to == Type::String && from != Type::Binary {
        let style = text::Style {
            plain_decimals: mode != Mode::Legacy,
            ..text::Style::cast(settings.zone)
        };
        return call.text(move |v, out| {
            text::write(&v[0], &from, style, out);
            Ok(())
        });
    }
    let call = if mode == Mode::Ansi && settings.ansi { call.or_null_unless_ansi() } else { call };
    let convert = converter(&from, to, mode, settings);
    call.rows_after(to.clone(), shortcut(&from, to, settings.zone), move |v| convert(&v[0]))
}

/// The words that stand for a time, such as `today`, which Spark knows only in constants.
pub(crate) fn special_time(text: &str, ty: &Type, settings: &Settings) -> Result<Option<Typed>> {
    let call = |name, args| crate::call(name, args, settings);
    let from_today = |days| call("date_add", vec![call("current_date", vec![])?, Typed::int(days)]);
    let time = match text.trim().to_ascii_lowercase().as_str() {
        "epoch" => return Typed::of(&Value::Int(0), ty.clone()).map(Some),
        "now" => call("now", vec![])?,
        "today" => from_today(0)?,
        "tomorrow" => from_today(1)?,
        "yesterday" => from_today(-1)?,
        _ => return Ok(None),
    };
    coerce(time, ty, settings).map(Some)
}

/// Whether Arrow's cast is the same as Spark's and cannot fail. Filters see through such casts.
fn is_native(from: &Type, to: &Type) -> bool {
    let ((p1, s1), (p2, s2)) = (from.digits(), to.digits());
    let is_exact = |ty: &Type| ty.is_integral() || ty.is_decimal();
    match to {
        Type::Double => from.is_integral() || *from == Type::Float,
        Type::Float => from.is_integral(),
        Type::Decimal(..) => is_exact(from) && s2 >= s1 && p2 - s2 >= p1 - s1,
        _ => from.is_integral() && to.is_integral() && p2 >= p1,
    }
}

/// The commonest casts that are not Arrow's, a whole array at a time.
fn shortcut(from: &Type, to: &Type, zone: Zone) -> Option<Shortcut> {
    let (from, to) = (from.clone(), to.clone());
    Some(match (&from, &to) {
        (&Type::Decimal(_, scale), Type::Double) => Box::new(move |batch| {
            let convert = |digits| Some(decimal::to_double(digits, scale));
            map_primitives::<Decimal128Type, Float64Type>(&batch.columns[0], &to, convert)
        }),
        (Type::Double, &Type::Decimal(precision, scale)) => Box::new(move |batch| {
            let convert = |number: f64| {
                number.is_finite().then(|| decimal::from_double(number, precision, scale))?
            };
            map_primitives::<Float64Type, Decimal128Type>(&batch.columns[0], &to, convert)
        }),
        (&Type::Decimal(_, scale), &Type::Decimal(precision, places)) => Box::new(move |batch| {
            let convert = |digits| decimal::rescale(digits, scale, precision, places);
            map_primitives::<Decimal128Type, Decimal128Type>(&batch.columns[0], &to, convert)
        }),
        _ if from.is_datetime() && to.is_datetime() => Box::new(move |batch| {
            let convert = |time| convert::between_datetimes(time, &from, &to, zone);
            map_integers(&batch.columns[0], &to, convert)
        }),
        _ if from.is_integral() && to.is_integral() => Box::new(move |batch| {
            map_integers(&batch.columns[0], &to, |number| to.fit(number.into()))
        }),
        _ => return None,
    })
}

fn is_allowed(from: &Type, to: &Type, mode: Mode) -> bool {
    let is_legacy = mode == Mode::Legacy;
    let is_exact = |ty: &Type| ty.is_integral() || ty.is_decimal();
    let is_number = |ty: &Type| ty.is_numeric() || *ty == Type::Boolean;
    match (from, to) {
        _ if from == to => true,
        (Type::Null, _) | (_, Type::String) => true,
        (Type::String, _) => !to.is_nested() && *to != Type::Null,
        (_, Type::Binary) => from.is_integral() && is_legacy,
        (Type::Date, _) if is_number(to) => is_legacy,
        (Type::Timestamp, other) | (other, Type::Timestamp) if is_number(other) => {
            is_legacy || other.is_numeric()
        }
        (Type::YearMonth(..), Type::YearMonth(..)) | (Type::DayTime(..), Type::DayTime(..)) => true,
        _ if from.is_interval() || to.is_interval() => is_exact(from) || is_exact(to),
        // A key that becomes null has no place in a map.
        (Type::Map(a, _), Type::Map(b, _)) if mode != Mode::Ansi && may_become_null(a, b) => false,
        _ if from.is_nested() => each_part(from, to, &|from, to| is_allowed(from, to, mode)),
        _ => (is_number(from) && is_number(to)) || (from.is_datetime() && to.is_datetime()),
    }
}

fn may_become_null(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to || is_native(from, to) => false,
        (Type::Null, _) | (_, Type::String | Type::Binary) => false,
        (Type::String, _) | (_, Type::Decimal(..)) => true,
        (Type::Date, _) | (_, Type::Date) => !(from.is_datetime() && to.is_datetime()),
        _ => from.is_numeric() && !from.is_integral() && (to.is_integral() || to.is_datetime()),
    }
}

fn is_assignable(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::String, _) => *to == Type::String,
        _ if from.is_nested() => each_part(from, to, &is_assignable),
        _ => crate::coercion::casts_implicitly(from, to, false),
    }
}

fn each_part(from: &Type, to: &Type, test: &dyn Fn(&Type, &Type) -> bool) -> bool {
    match (from, to) {
        (Type::Array(from), Type::Array(to)) => test(from, to),
        (Type::Map(a, b), Type::Map(x, y)) => test(a, x) && test(b, y),
        (Type::Struct(from), Type::Struct(to)) => {
            from.len() == to.len() && from.iter().zip(to).all(|((_, from), (_, to))| test(from, to))
        }
        _ => false,
    }
}
