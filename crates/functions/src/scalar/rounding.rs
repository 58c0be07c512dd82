//! Rounding.

use datafusion::arrow::datatypes::{ArrowPrimitiveType, Decimal128Type, Float64Type};

use super::arithmetic::numeric;
use crate::call::{Call, Shortcut};
use crate::cast::float;
use crate::column::map_primitives;
use crate::decimal::{self, Rounding};
use crate::error::overflow;
use crate::registry::Function as F;
use crate::value::Value;
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("round", 1..=2, |c| to_places(c.or(1, Typed::int(0)), Rounding::HalfUp)),
    F::scalar("bround", 1..=2, |c| to_places(c.or(1, Typed::int(0)), Rounding::HalfEven)),
    F::scalar("floor", 1..=2, |c| directed(c, Rounding::Floor, f64::floor)),
    F::scalar("ceil ceiling", 1..=2, |c| directed(c, Rounding::Ceiling, f64::ceil)),
];

fn directed(c: Call, rounding: Rounding, whole: fn(f64) -> f64) -> Result<Typed> {
    if c.args.len() == 2 {
        let (precision, scale) = c.ty(0).digits();
        return to_places(c.takes_at(0, &Type::Decimal(precision, scale))?, rounding);
    }
    let c = if c.name == "ceiling" { c } else { c.in_capitals() };
    match *c.ty(0) {
        Type::Long | Type::Decimal(_, 0) => c.means(c.arg(0)),
        Type::Decimal(precision, scale) => c
            .rows(decimal::bounded(precision - scale + 1, 0), move |v| {
                Ok(decimal::shift(v[0].decimal(), -i64::from(scale), rounding).into())
            }),
        _ => c
            .takes(&[Type::Double])?
            .rows(Type::Long, move |v| Ok((whole(v[0].float()) as i64).into())),
    }
}

/// Rounds away some final digits, then puts back so many zeros.
fn rounded(digits: i128, dropped: i64, zeros: i64, rounding: Rounding) -> Option<i128> {
    decimal::shift(decimal::shift(digits, -dropped.max(0), rounding)?, zeros.max(0), rounding)
}

fn to_places(c: Call, rounding: Rounding) -> Result<Typed> {
    let c = numeric(c, 0)?.takes_at(1, &Type::Int)?;
    let (places, ty, ansi) = (c.constant(1)?.int(), c.ty(0).clone(), c.settings.ansi);
    match ty {
        Type::Decimal(precision, scale) => {
            let kept = places.clamp(0, scale.into()) as u8;
            let whole = (precision - scale + 1)
                .max((1 - places).clamp(0, decimal::MAX_PRECISION.into()) as u8);
            let ty = decimal::bounded(whole + kept, kept);
            let precision = ty.digits().0;
            let round = move |digits| {
                let digits = rounded(digits, i64::from(scale) - places, -places, rounding)?;
                decimal::fit(digits, precision)
            };
            let all = shortcut::<Decimal128Type>(ty.clone(), round);
            c.rows_after(ty, all, move |v| Ok(round(v[0].decimal()).ok_or_else(overflow)?.into()))
        }
        Type::Float | Type::Double => {
            let round = move |number| round_double(number, places, rounding);
            let all = shortcut::<Float64Type>(Type::Double, move |number| Some(round(number)));
            c.rows_after(ty, all, move |v| Ok(round(v[0].float()).into()))
        }
        _ => c.rows(ty.clone(), move |v| {
            let number =
                rounded(v[0].decimal(), -places, -places, rounding).ok_or_else(overflow)?;
            Ok(Value::Int(if ansi { ty.fit(number).ok_or_else(overflow)? } else { number as i64 }))
        }),
    }
}

fn shortcut<T: ArrowPrimitiveType>(
    ty: Type,
    round: impl Fn(T::Native) -> Option<T::Native> + Send + Sync + 'static,
) -> Option<Shortcut> {
    Some(Box::new(move |batch| {
        // A null for the number of places makes every result null.
        (batch.columns[1].null_count() == 0).then_some(())?;
        map_primitives::<T, T>(&batch.columns[0], &ty, &round)
    }))
}

/// Rounds the number as Java prints it, which may lie across a tie from its exact value.
#[inline]
fn round_double(number: f64, places: i64, rounding: Rounding) -> f64 {
    if !number.is_finite() {
        return number;
    }
    if let Ok(places) = u8::try_from(places)
        && let Some(digits) = decimal::clear_digits(number, places)
    {
        return decimal::to_double(digits.into(), places);
    }
    let (digits, exponent) = float::digits(number, false);
    let dropped = (-places - i64::from(exponent)).max(0);
    let digits = decimal::shift(digits.into(), -dropped, rounding).unwrap_or_default();
    format!("{digits}e{}", i64::from(exponent) + dropped).parse().unwrap_or(number)
}
