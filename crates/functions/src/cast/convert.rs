//! Converts one value between two types.

use super::{Mode, parse, text};
use crate::error::{bad_data, unsupported};
use crate::time::calendar::{DAY, SECOND};
use crate::time::{self, interval};
use crate::value::Value;
use crate::{Error, Result, Settings, Type, Unit, Zone, decimal};

pub(crate) type Converter = Box<dyn for<'a> Fn(&'a Value<'a>) -> Result<Value<'a>> + Send + Sync>;

/// The conversion for a pair of types that may be cast.
pub(crate) fn converter(from: &Type, to: &Type, mode: Mode, settings: &Settings) -> Converter {
    let cast = Cast { mode, settings: *settings };
    let (from, to) = (from.clone(), to.clone());
    Box::new(move |value| cast.value(value, &from, &to))
}

struct Cast {
    mode: Mode,
    settings: Settings,
}

impl Cast {
    fn value<'a>(&self, value: &'a Value<'a>, from: &Type, to: &Type) -> Result<Value<'a>> {
        let converted = match (from, to) {
            _ if value.is_null() || from == to => Some(value.clone()),
            (Type::Binary, Type::String) => {
                let refused = |_| unsupported!("a string that is not valid UTF-8");
                Some(str::from_utf8(value.bytes()).map_err(refused)?.into())
            }
            (_, Type::String) => Some(self.text(value, from).into()),
            (Type::String, _) => self.parse(value.str(), to)?,
            _ if from.is_nested() => Some(self.nested(value, from, to)?),
            _ => self.atomic(value, from, to),
        };
        // Casts with intervals have no lenient form, except from the words of a calendar interval.
        let always_fails = from.is_interval() || to.is_interval();
        match (converted, self.mode) {
            (Some(converted), _) => Ok(converted),
            (None, Mode::Try) => Ok(Value::Null),
            (None, Mode::Legacy) if !always_fails => Ok(Value::Null),
            (None, _) => Err(self.failure(value, from, to)),
        }
    }

    fn failure(&self, value: &Value, from: &Type, to: &Type) -> Error {
        let class = if *from == Type::String { "CAST_INVALID_INPUT" } else { "CAST_OVERFLOW" };
        let (text, from, to) = (self.text(value, from), from.sql(), to.sql());
        bad_data!(
            "[{class}] the {from} '{text}' cannot be cast to {to}; try_cast gives null instead"
        )
    }

    fn text(&self, value: &Value, ty: &Type) -> String {
        let mut out = String::new();
        let style = text::Style::cast(self.settings.zone);
        text::write(
            value,
            ty,
            text::Style { plain_decimals: self.mode != Mode::Legacy, ..style },
            &mut out,
        );
        out
    }

    fn nested<'a>(&self, value: &'a Value<'a>, from: &Type, to: &Type) -> Result<Value<'a>> {
        let items = value.list().iter();
        match (from, to) {
            (Type::Array(from), Type::Array(to)) => {
                items.map(|item| self.value(item, from, to)).collect()
            }
            (Type::Map(a, b), Type::Map(x, y)) => items
                .map(|entry| {
                    Ok(Value::pair(self.value(entry.at(0), a, x)?, self.value(entry.at(1), b, y)?))
                })
                .collect(),
            (Type::Struct(from), Type::Struct(to)) => {
                let fields = items.zip(from.iter().zip(to));
                fields.map(|(item, ((_, from), (_, to)))| self.value(item, from, to)).collect()
            }
            _ => Ok(Value::Null),
        }
    }

    fn parse<'a>(&self, text: &'a str, to: &Type) -> Result<Option<Value<'a>>> {
        Ok(match to {
            Type::Binary => Some(text.as_bytes().into()),
            Type::Boolean => parse::boolean(text).map(Value::from),
            Type::Float | Type::Double => {
                parse::floating(text, *to == Type::Float)?.map(Value::from)
            }
            Type::Decimal(precision, scale) => {
                let text = parse::with_ascii_digits(parse::trim_like_java(text));
                decimal::parse(&text, *precision, *scale).map(Value::from)
            }
            Type::Date => time::parse::date(text).map(Value::from),
            Type::Timestamp => time::parse::timestamp(text, &self.settings).map(Value::from),
            Type::TimestampNtz => time::parse::local_timestamp(text).map(Value::from),
            Type::YearMonth(first, last) | Type::DayTime(first, last) => {
                interval::parse_cast(text, *first, *last).map(Value::from)
            }
            Type::Calendar => Some(interval::parse_calendar(text).into()),
            _ => {
                let number = parse::integer(text, self.mode == Mode::Legacy);
                number.and_then(|number| to.fit(number.into())).map(Value::from)
            }
        })
    }

    fn atomic(&self, value: &Value, from: &Type, to: &Type) -> Option<Value<'static>> {
        match (from, to) {
            _ if from.is_datetime() && to.is_datetime() => {
                between_datetimes(value.int(), from, to, self.settings.zone).map(Value::from)
            }
            (Type::Date, _) => None,
            (_, Type::Boolean) => Some((value.decimal() != 0 || value.float() != 0.0).into()),
            (_, Type::Binary) => {
                let bytes = from.to_arrow().primitive_width()?;
                Some(value.int().to_be_bytes()[8 - bytes..].to_vec().into())
            }
            (Type::Boolean, Type::Timestamp) => Some(i64::from(value.bool()).into()),
            (Type::Boolean, _) => self.exact(value.bool().into(), 0, to),
            (Type::Timestamp, _) if to.is_integral() => {
                to.fit(value.int().div_euclid(SECOND).into()).map(Value::from)
            }
            (Type::Timestamp, _) => self.floating(value.int() as f64 / SECOND as f64, to),
            (Type::YearMonth(_, last) | Type::DayTime(_, last), _) => {
                from_interval(value.int(), *last, to)
            }
            (Type::Float | Type::Double, _) => self.floating(value.float(), to),
            (Type::Decimal(_, scale), _) => self.exact(value.decimal(), *scale, to),
            (_, Type::Timestamp) => Some(value.int().saturating_mul(SECOND).into()),
            _ => self.exact(value.decimal(), 0, to),
        }
    }

    fn exact(&self, digits: i128, scale: u8, to: &Type) -> Option<Value<'static>> {
        Some(match to {
            Type::Double => decimal::to_double(digits, scale).into(),
            Type::Float => f64::from(format!("{digits}e-{scale}").parse::<f32>().ok()?).into(),
            Type::Decimal(precision, places) => {
                decimal::rescale(digits, scale, *precision, *places)?.into()
            }
            Type::Timestamp if scale > 6 => ((digits / decimal::power(scale - 6)) as i64).into(),
            Type::Timestamp => (digits.wrapping_mul(decimal::power(6 - scale)) as i64).into(),
            Type::YearMonth(_, last) | Type::DayTime(_, last) => {
                let amount = digits.checked_mul(last.size().into())?;
                to.fit(decimal::rescale(amount, scale, decimal::MAX_PRECISION, 0)?)?.into()
            }
            _ => {
                let whole = if scale == 0 { digits } else { digits / decimal::power(scale) };
                if self.mode == Mode::Legacy { to.wrap(whole as i64) } else { to.fit(whole)? }
                    .into()
            }
        })
    }

    fn floating(&self, number: f64, to: &Type) -> Option<Value<'static>> {
        let is_legacy = self.mode == Mode::Legacy;
        // 2^63 passes Spark's check, which compares as doubles.
        let long =
            |number: f64| (is_legacy || number.abs() <= i64::MAX as f64).then_some(number as i64);
        Some(match to {
            Type::Double => number.into(),
            Type::Float => f64::from(number as f32).into(),
            Type::Decimal(..) if !number.is_finite() => Value::Null,
            Type::Decimal(precision, scale) => {
                decimal::from_double(number, *precision, *scale)?.into()
            }
            Type::Timestamp if !number.is_finite() => return None,
            Type::Timestamp => long(number * SECOND as f64)?.into(),
            Type::Long => long(number)?.into(),
            _ if is_legacy => to.wrap((number as i32).into()).into(),
            _ => to.fit(long(number)?.into())?.into(),
        })
    }
}

#[inline]
pub(super) fn between_datetimes(time: i64, from: &Type, to: &Type, zone: Zone) -> Option<i64> {
    let local = match from {
        Type::Date => time.checked_mul(DAY)?,
        Type::Timestamp => zone.to_local(time),
        _ => time,
    };
    Some(match to {
        Type::Date => local.div_euclid(DAY),
        Type::Timestamp => zone.to_utc(local),
        _ => local,
    })
}

fn from_interval(amount: i64, last: Unit, to: &Type) -> Option<Value<'static>> {
    Some(match to {
        Type::YearMonth(_, last) | Type::DayTime(_, last) => {
            interval::truncate(amount, *last).into()
        }
        Type::Decimal(precision, scale) if last == Unit::Second => {
            decimal::rescale(amount.into(), 6, *precision, *scale)?.into()
        }
        Type::Decimal(precision, scale) => {
            decimal::rescale((amount / last.size()).into(), 0, *precision, *scale)?.into()
        }
        _ => to.fit((amount / last.size()).into())?.into(),
    })
}
