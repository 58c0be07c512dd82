//! Arithmetic on dates, timestamps and intervals.

use super::arithmetic::{Operation, numeric};
use crate::call::Call;
use crate::decimal::{self, Rounding};
use crate::error::{bad_data, division_by_zero, overflow};
use crate::time::calendar::{self, DAY};
use crate::value::Value;
use crate::{Result, Type, Typed, Unit, coerce};

fn is_span(ty: &Type) -> bool {
    ty.is_interval() || *ty == Type::Calendar
}

pub(super) fn binary(c: Call, operation: Operation) -> Result<Typed> {
    match operation {
        Operation::Add if is_span(c.ty(0)) && !is_span(c.ty(1)) || c.ty(0).is_integral() => {
            sum(swapped(c), 1)
        }
        Operation::Add => sum(c, 1),
        Operation::Subtract => sum(c, -1),
        Operation::Multiply if is_span(c.ty(1)) => scaled(swapped(c).infix("*"), false),
        Operation::Multiply => scaled(c, false),
        Operation::Divide => scaled(c, true),
        _ => Err(c.mismatch("two numbers")),
    }
}

fn swapped(c: Call) -> Call {
    let args = vec![c.arg(1), c.arg(0)];
    c.with_args(args)
}

/// Gives the column the name of what Spark rewrites the operator to.
fn rewritten(c: Call, title: String) -> Call {
    if c.name.starts_with("try_") { c } else { c.titled(title) }
}

fn sum(c: Call, sign: i64) -> Result<Typed> {
    let (left, right) = (c.args[0].name.clone(), c.args[1].name.clone());
    let bare = format!("{left} {} {right}", if sign > 0 { '+' } else { '-' });
    match (c.ty(0).clone(), c.ty(1).clone()) {
        (a, b)
            if is_span(&a) && (is_span(&b) || b == Type::Null)
                || a == Type::Null && b.is_interval() =>
        {
            intervals(c.unify_all()?.0, sign)
        }
        (Type::Date, Type::DayTime(Unit::Day, Unit::Day)) => {
            let days = format!("extractansiintervaldays({right})");
            let days = if sign > 0 { days } else { format!("(- {days})") };
            shifted(rewritten(c, format!("date_add({left}, {days})")), sign)
        }
        (Type::Date, Type::DayTime(..)) => {
            shifted(rewritten(c, bare).cast_at(0, &Type::Timestamp)?, sign)
        }
        (a, b) if a.is_datetime() && is_span(&b) => shifted(rewritten(c, bare), sign),
        (Type::String, Type::DayTime(..) | Type::Calendar) => {
            let settings = c.settings;
            let moved = shifted(rewritten(c, bare).cast_at(0, &Type::Timestamp)?, sign)?;
            coerce(moved, &Type::String, &settings)
        }
        (a, Type::Null) if a.is_datetime() && sign > 0 => sum(c.cast_at(1, &Type::DURATION)?, sign),
        (Type::Date, b) if b.is_integral() => {
            let moved =
                c.call(if sign > 0 { "date_add" } else { "date_sub" }, [c.arg(0), c.arg(1)])?;
            rewritten(c, moved.name.clone()).means(moved)
        }
        (Type::Null, b) if b.is_datetime() && sign > 0 => sum(swapped(c), sign),
        (_, Type::String) | (Type::String, Type::Timestamp | Type::TimestampNtz)
            if !c.settings.ansi =>
        {
            Err(c.mismatch("a date or timestamp rather than a string"))
        }
        (a, b) if sign < 0 && (a.is_datetime() || b.is_datetime()) => difference(c),
        _ => Err(c.mismatch("a date or timestamp with an interval, or two intervals")),
    }
}

fn intervals(c: Call, sign: i64) -> Result<Typed> {
    let ty = c.ty(0).clone();
    c.rows(ty.clone(), move |v| {
        let add =
            |a: i128, b: i128, ty: &Type| ty.fit(a + i128::from(sign) * b).ok_or_else(overflow);
        Ok(match (&v[0], &v[1]) {
            (&Value::Calendar(a, b, c), &Value::Calendar(x, y, z)) => Value::Calendar(
                add(a.into(), x.into(), &Type::Int)? as i32,
                add(b.into(), y.into(), &Type::Int)? as i32,
                add(c.into(), z.into(), &Type::Long)?,
            ),
            (a, b) => add(a.decimal(), b.decimal(), &ty)?.into(),
        })
    })
}

/// Moves a date or timestamp. Whole days move on the calendar, and the rest on the clock.
fn shifted(c: Call, sign: i64) -> Result<Typed> {
    let (ty, zone, ansi) = (c.ty(0).clone(), c.zone_of(0), c.settings.ansi);
    let (is_date, is_months) = (ty == Type::Date, matches!(c.ty(1), Type::YearMonth(..)));
    c.rows(ty, move |v| {
        let (months, days, micros) = match v[1] {
            Value::Calendar(months, days, micros) => (months.into(), days.into(), micros),
            _ if is_months => (v[1].int(), 0, 0),
            _ => (0, v[1].int() / DAY, v[1].int() % DAY),
        };
        let (months, days, micros) = (months * sign, days * sign, micros * sign);
        if is_date {
            if micros != 0 && ansi {
                return Err(bad_data!("cannot add hours, minutes or seconds to a date"));
            }
            let moved = calendar::add_months(v[0].int(), months) + days + micros.div_euclid(DAY);
            return Ok(Type::Date.fit(moved.into()).ok_or_else(overflow)?.into());
        }
        let moved = zone.add_to_date(v[0].int(), months, days);
        Ok(moved.and_then(|moved| moved.checked_add(micros)).ok_or_else(overflow)?.into())
    })
}

fn difference(c: Call) -> Result<Typed> {
    let has = |ty| c.types().contains(&ty);
    let Some(ty) = [Type::TimestampNtz, Type::Timestamp].into_iter().find(|ty| has(ty.clone()))
    else {
        let days = Type::DayTime(Unit::Day, Unit::Day);
        let c = c.takes(&[Type::Date])?;
        return c.rows(days, |v| {
            Ok((v[0].int() - v[1].int()).checked_mul(DAY).ok_or_else(overflow)?.into())
        });
    };
    let c = c.takes(&[ty])?;
    let zone = c.zone_of(0);
    c.rows(Type::DURATION, move |v| {
        Ok(zone
            .to_local(v[0].int())
            .checked_sub(zone.to_local(v[1].int()))
            .ok_or_else(overflow)?
            .into())
    })
}

/// A fraction of a day becomes time, and a fraction of a month is lost.
fn scaled_by_field(c: Call, divides: bool) -> Result<Typed> {
    let title =
        format!("{}_interval({})", if divides { "divide" } else { "multiply" }, c.arg_names());
    let is_checked = c.is_checked();
    let c = rewritten(c, title).takes_at(1, &Type::Double)?.or_null_unless_ansi();
    c.rows(Type::Calendar, move |v| {
        let (&Value::Calendar(months, days, micros), factor) = (&v[0], v[1].float()) else {
            return Ok(Value::Null);
        };
        if divides && factor == 0.0 {
            return Err(division_by_zero());
        }
        let [months, days, micros] = [months.into(), days.into(), micros as f64]
            .map(|field| if divides { field / factor } else { field * factor });
        if is_checked && [months, days].iter().any(|it| i32::try_from(*it as i64).is_err()) {
            return Err(overflow());
        }
        let micros = micros + DAY as f64 * (days - f64::from(days as i32));
        Ok(Value::Calendar(months as i32, days as i32, (micros + 0.5).floor() as i64))
    })
}

fn scaled(c: Call, divides: bool) -> Result<Typed> {
    let ty = match c.ty(0) {
        Type::YearMonth(..) => Type::MONTHS,
        Type::DayTime(..) => Type::DURATION,
        Type::Calendar => return scaled_by_field(c, divides),
        _ => return Err(c.mismatch("an interval and a number")),
    };
    let c = numeric(c, 1)?;
    let scale = c.ty(1).digits().1;
    c.rows(ty.clone(), move |v| {
        if divides && v[1].decimal() == 0 && v[1].float() == 0.0 {
            return Err(division_by_zero());
        }
        let amount = match v[1] {
            Value::Float(factor) => {
                let amount =
                    if divides { v[0].int() as f64 / factor } else { v[0].int() as f64 * factor };
                amount.is_finite().then(|| amount.round() as i128)
            }
            _ if divides => decimal::quotient(v[0].decimal(), scale, v[1].decimal()),
            _ => match v[0].decimal().checked_mul(v[1].decimal()) {
                Some(product) => decimal::shift(product, -i64::from(scale), Rounding::HalfUp),
                None => decimal::divide_big(
                    &(decimal::big(v[1].decimal(), 0) * v[0].int()),
                    &decimal::big(1, scale),
                ),
            },
        };
        Ok(amount.and_then(|amount| ty.fit(amount)).ok_or_else(overflow)?.into())
    })
}
