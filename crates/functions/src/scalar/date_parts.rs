//! Taking dates, times and intervals apart, and putting them together.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{Date32Type, Int32Type, TimestampMicrosecondType};

use super::arithmetic::numeric;
use crate::call::{Call, Shortcut};
use crate::column::map_integers;
use crate::decimal;
use crate::error::{bad_data, invalid, overflow, unsupported};
use crate::registry::Function as F;
use crate::time::calendar::{self, DAY, Date, HOUR, MINUTE, MONTHS, SECOND, WEEKDAYS};
use crate::value::Value;
use crate::{Result, Type, Typed, Unit, Zone};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("year", 1..=1, |c| of_date(c, |days| Date::of(days).year)),
    F::scalar("quarter", 1..=1, |c| of_date(c, |days| Date::of(days).quarter())),
    F::scalar("month", 1..=1, |c| of_date(c, |days| Date::of(days).month)),
    F::scalar("day dayofmonth", 1..=1, |c| of_date(c, |days| Date::of(days).day)),
    F::scalar("dayofyear", 1..=1, |c| of_date(c, |days| Date::of(days).day_of_year())),
    F::scalar("dayofweek", 1..=1, |c| of_date(c, |days| calendar::weekday(days + 1) + 1)),
    F::scalar("weekday", 1..=1, |c| of_date(c, calendar::weekday)),
    F::scalar("weekofyear", 1..=1, |c| of_date(c, |days| calendar::iso_week(days).1)),
    F::scalar("dayname", 1..=1, |c| {
        c.takes(&[Type::Date])?.rows(Type::String, |v| {
            Ok(WEEKDAYS[calendar::weekday(v[0].int()) as usize][..3].into())
        })
    }),
    F::scalar("monthname", 1..=1, |c| {
        c.takes(&[Type::Date])?
            .rows(Type::String, |v| Ok(MONTHS[Date::of(v[0].int()).month as usize - 1][..3].into()))
    }),
    F::scalar("hour", 1..=1, |c| of_time(c, |time| time / HOUR)),
    F::scalar("minute", 1..=1, |c| of_time(c, |time| time / MINUTE % 60)),
    F::scalar("second", 1..=1, |c| of_time(c, |time| time / SECOND % 60)),
    F::scalar("extract datepart", 2..=2, |c| {
        let title = format!("{}({} FROM {})", c.name, c.args[0].name, c.args[1].name);
        extract(c.titled(title))
    }),
    F::scalar("date_part", 2..=2, extract),
    F::scalar("unix_date", 1..=1, |c| since_epoch(c, Type::Date, 1)),
    F::scalar("unix_seconds", 1..=1, |c| since_epoch(c, Type::Timestamp, SECOND)),
    F::scalar("unix_millis", 1..=1, |c| since_epoch(c, Type::Timestamp, 1000)),
    F::scalar("unix_micros", 1..=1, |c| since_epoch(c, Type::Timestamp, 1)),
    F::scalar("date_from_unix_date", 1..=1, |c| {
        c.takes(&[Type::Int])?.rows(Type::Date, |v| Ok(v[0].clone()))
    }),
    F::scalar("timestamp_seconds", 1..=1, |c| from_epoch(c, SECOND)),
    F::scalar("timestamp_millis", 1..=1, |c| from_epoch(c, 1000)),
    F::scalar("timestamp_micros", 1..=1, |c| from_epoch(c, 1)),
    F::scalar("make_date", 3..=3, |c| {
        c.takes(&[Type::Int])?.or_null_unless_ansi().rows(Type::Date, |v| Ok(day(v)?.into()))
    }),
    F::scalar(
        "make_timestamp make_timestamp_ltz try_make_timestamp try_make_timestamp_ltz",
        1..=7,
        |c| make_timestamp(c, Type::Timestamp),
    ),
    F::scalar("make_timestamp_ntz try_make_timestamp_ntz", 2..=6, |c| {
        make_timestamp(c, Type::TimestampNtz)
    }),
    F::scalar("make_ym_interval", 0..=2, |c| {
        zero_filled(c, 2)
            .takes(&[Type::Int])?
            .rows(Type::MONTHS, |v| Ok(total(v, &[12, 1], &Type::Int)?.into()))
    }),
    F::scalar("make_dt_interval", 0..=4, |c| {
        with_seconds(c, 3)?
            .rows(Type::DURATION, |v| Ok(total(v, &[DAY, HOUR, MINUTE, 1], &Type::Long)?.into()))
    }),
    F::scalar("make_interval try_make_interval", 0..=7, |c| {
        with_seconds(c, 6)?.or_null_unless_ansi().rows(Type::Calendar, |v| {
            let (months, days) =
                (total(v, &[12, 1], &Type::Int)?, total(&v[2..], &[7, 1], &Type::Int)?);
            Ok(Value::Calendar(
                months as i32,
                days as i32,
                total(&v[4..], &[HOUR, MINUTE, 1], &Type::Long)?,
            ))
        })
    }),
];

fn of_date(c: Call, part: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Result<Typed> {
    c.takes(&[Type::Date])?.arrays(Type::Int, move |batch| {
        let days = batch.columns[0].as_primitive::<Date32Type>();
        Ok(Arc::new(days.unary::<_, Int32Type>(|days| part(days.into()) as i32)))
    })
}

fn timestamp(c: Call) -> Result<Call> {
    if *c.ty(0) == Type::TimestampNtz { Ok(c) } else { c.takes(&[Type::Timestamp]) }
}

fn of_time(c: Call, part: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Result<Typed> {
    let c = timestamp(c)?;
    let zone = c.zone_of(0);
    c.arrays(Type::Int, move |batch| {
        let times = batch.columns[0].as_primitive::<TimestampMicrosecondType>();
        Ok(Arc::new(
            times.unary::<_, Int32Type>(|utc| part(zone.to_local(utc).rem_euclid(DAY)) as i32),
        ))
    })
}

const SECONDS: Type = Type::Decimal(8, 6);

fn extract(c: Call) -> Result<Typed> {
    let field = c.constant(0)?;
    if field.is_null() {
        return c.means(Typed::of(&field, Type::Double)?);
    }
    let field = field.str().to_ascii_lowercase();
    let field = match field.as_str() {
        "y" | "years" | "yr" | "yrs" => "year",
        "qtr" => "quarter",
        "mon" | "mons" | "months" => "month",
        "w" | "week" | "weeks" => "weekofyear",
        "d" | "days" => "day",
        "dow" => "dayofweek",
        "dow_iso" => "dayofweek_iso",
        "h" | "hours" | "hr" | "hrs" => "hour",
        "m" | "min" | "mins" | "minutes" => "minute",
        "s" | "sec" | "secs" | "seconds" => "second",
        other => other,
    };
    let unknown =
        invalid!("[INVALID_EXTRACT_FIELD] {} has no field {}", c.args[1].name, c.args[0].name);
    let source = c.arg(1);
    let c = c.with_args(vec![source]).depending_on(field);
    if c.ty(0).is_interval() || *c.ty(0) == Type::Calendar {
        let has = |unit: &Unit| match c.ty(0) {
            Type::YearMonth(first, last) | Type::DayTime(first, last) => {
                (first..=last).contains(&unit)
            }
            _ => true,
        };
        let unit = Unit::named(field).filter(has).ok_or(unknown)?;
        return of_interval(c, unit);
    }
    match field {
        "year" | "quarter" | "month" | "weekofyear" | "day" | "dayofweek" | "hour" | "minute" => {
            c.means(c.call(field, [c.arg(0)])?)
        }
        "doy" => c.means(c.call("dayofyear", [c.arg(0)])?),
        "yearofweek" => of_date(c, |days| calendar::iso_week(days).0),
        "dayofweek_iso" => of_date(c, |days| calendar::weekday(days) + 1),
        "second" => {
            let c = timestamp(c)?;
            let zone = c.zone_of(0);
            c.rows(SECONDS, move |v| Ok(zone.to_local(v[0].int()).rem_euclid(MINUTE).into()))
        }
        _ => Err(unknown),
    }
}

fn of_interval(c: Call, unit: Unit) -> Result<Typed> {
    let ty = match unit {
        Unit::Year | Unit::Day => Type::Int,
        Unit::Second => SECONDS,
        _ => Type::Byte,
    };
    c.rows(ty, move |v| {
        let (months, days, micros) = match v[0] {
            Value::Calendar(months, days, micros) => (months.into(), days.into(), micros),
            _ => (v[0].int(), 0, v[0].int()),
        };
        Ok(Value::Int(match unit {
            Unit::Year => months / 12,
            Unit::Month => months % 12,
            Unit::Day => days + micros / DAY,
            Unit::Hour => micros % DAY / HOUR,
            Unit::Minute => micros % HOUR / MINUTE,
            Unit::Second => micros % MINUTE,
        }))
    })
}

fn since_epoch(c: Call, ty: Type, unit: i64) -> Result<Typed> {
    let result = if ty == Type::Date { Type::Int } else { Type::Long };
    let is_exact = *c.ty(0) == ty || *c.ty(0) == Type::Null;
    c.require(is_exact, &ty.sql())?.rows(result, move |v| Ok(v[0].int().div_euclid(unit).into()))
}

fn from_epoch(c: Call, unit: i64) -> Result<Typed> {
    let is_allowed =
        c.ty(0).is_integral() || *c.ty(0) == Type::Null || (unit == SECOND && c.ty(0).is_numeric());
    let c = numeric(c.require(is_allowed, "a number")?, 0)?;
    let divisor = if c.ty(0).is_decimal() { decimal::power(c.ty(0).digits().1) } else { 1 };
    let of_integers: Shortcut = Box::new(move |batch| {
        map_integers(&batch.columns[0], &Type::Timestamp, |count| count.checked_mul(unit))
    });
    c.rows_after(Type::Timestamp, Some(of_integers), move |v| {
        if let Value::Float(seconds) = v[0] {
            return Ok(seconds.is_finite().then_some((seconds * SECOND as f64) as i64).into());
        }
        let micros = v[0].decimal().checked_mul(unit.into()).ok_or_else(overflow)?;
        if micros % divisor != 0 {
            return Err(bad_data!("a timestamp cannot hold a fraction of a microsecond"));
        }
        Ok(Type::Long.fit(micros / divisor).ok_or_else(overflow)?.into())
    })
}

fn day(v: &[Value]) -> Result<i64> {
    let (year, month, day) = (v[0].int(), v[1].int(), v[2].int());
    let days = Date { year, month, day }.checked_days();
    days.ok_or_else(|| {
        bad_data!("[DATETIME_FIELD_OUT_OF_BOUNDS] there is no date {year}-{month}-{day}")
    })
}

fn make_timestamp(mut c: Call, ty: Type) -> Result<Typed> {
    if c.args.len() < 6 {
        return Err(unsupported!("{} of a date and a time", c.name));
    }
    if c.name == "try_make_timestamp" {
        let title = Call::plain(&c.name, c.args[..6].to_vec()).title();
        c = c.titled(title);
    }
    let mut types = vec![Type::Int; 5];
    types.extend([Type::Decimal(16, 6), Type::String]);
    c = c.takes(&types)?.or_null_unless_ansi();
    let session = if ty == Type::Timestamp { c.settings.zone } else { Zone::UTC };
    c.rows(ty, move |v| {
        let zone = v.get(6).map_or(Ok(session), |name| {
            Zone::parse(name.str()).map_err(|error| bad_data!("{error}"))
        })?;
        let (days, micros) = (day(v)?, v[5].decimal() as i64);
        let time = calendar::time_of_day(v[3].int(), v[4].int(), 0)
            .filter(|_| (0..=MINUTE).contains(&micros));
        let time = time.ok_or_else(|| {
            bad_data!("[DATETIME_FIELD_OUT_OF_BOUNDS] there is no such time of day")
        })?;
        Ok(zone.to_utc(calendar::at(days, time + micros).ok_or_else(overflow)?).into())
    })
}

fn zero_filled(c: Call, count: usize) -> Call {
    (0..count).fold(c, |c, index| c.or(index, Typed::int(0)))
}

/// Takes so many integers and then seconds, all zero if they are left out.
fn with_seconds(c: Call, integers: usize) -> Result<Call> {
    let mut types = vec![Type::Int; integers];
    types.push(Type::Decimal(18, 6));
    zero_filled(c, integers)
        .or(integers, Typed::of(&Value::Decimal(0), Type::Decimal(18, 6))?)
        .takes(&types)
}

fn total(counts: &[Value], sizes: &[i64], ty: &Type) -> Result<i64> {
    ty.fit(counts.iter().zip(sizes).map(|(count, &size)| count.decimal() * i128::from(size)).sum())
        .ok_or_else(overflow)
}
