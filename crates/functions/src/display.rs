//! Results as text and as JSON.

use datafusion::arrow::array::{Array, make_array};
use serde_json::Value as Json;

use crate::cast::text::{self, Style};
use crate::column::{Reader, conform};
use crate::value::Value;
use crate::{Result, Settings, Type};

/// Each value as Spark's `show()` prints it.
pub fn to_text(array: &dyn Array, ty: &Type, settings: &Settings) -> Result<Vec<Option<String>>> {
    each_value(array, |value| (!value.is_null()).then(|| shown(value, ty, settings)))
}

/// Each value as JSON. A number that a double cannot hold is given as text, and binary in hex.
pub fn to_json(array: &dyn Array, ty: &Type, settings: &Settings) -> Result<Vec<Json>> {
    each_value(array, |value| json(value, ty, settings))
}

fn each_value<T>(array: &dyn Array, convert: impl Fn(&Value) -> T) -> Result<Vec<T>> {
    let array = conform(make_array(array.to_data()))?;
    let reader = Reader::new(&array)?;
    Ok((0..array.len()).map(|row| convert(&reader.get(row))).collect())
}

fn shown(value: &Value, ty: &Type, settings: &Settings) -> String {
    let mut out = String::new();
    text::write(value, ty, Style { is_shown: true, ..Style::cast(settings.zone) }, &mut out);
    out
}

fn json(value: &Value, ty: &Type, settings: &Settings) -> Json {
    let text = || shown(value, ty, settings);
    let items = value.list().iter();
    match (value, ty) {
        (Value::Null, _) => Json::Null,
        (Value::Bool(flag), _) => (*flag).into(),
        (Value::Int(number), _) if ty.is_integral() => (*number).into(),
        (Value::Bytes(bytes), _) => hex::encode_upper(bytes).into(),
        (Value::Decimal(digits), Type::Decimal(_, 0)) => {
            i64::try_from(*digits).map_or_else(|_| text().into(), Json::from)
        }
        (Value::Decimal(digits), _) => {
            let significant = digits.unsigned_abs().to_string().trim_end_matches('0').len();
            if significant > f64::DIGITS as usize {
                return text().into();
            }
            crate::decimal::to_double(*digits, ty.digits().1).into()
        }
        (Value::Float(number), Type::Double) if number.is_finite() => (*number).into(),
        (Value::Float(number), _) if number.is_finite() => text().parse().unwrap_or(*number).into(),
        (_, Type::Array(element)) => items.map(|item| json(item, element, settings)).collect(),
        (_, Type::Map(key, inner)) => items
            .map(|entry| (shown(entry.at(0), key, settings), json(entry.at(1), inner, settings)))
            .collect(),
        (_, Type::Struct(fields)) => {
            items.zip(fields).map(|(item, (name, ty))| (name, json(item, ty, settings))).collect()
        }
        _ => text().into(),
    }
}
