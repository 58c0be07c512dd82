//! The log's statistics as bounds. Writers cut and round them, so each is loosened until it is true.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use datafusion::arrow::array::{
    ArrayRef, Date32Array, Decimal128Array, StringArray, StringViewArray,
    TimestampMicrosecondArray, UInt64Array,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::cast_utils::parse_decimal;
use datafusion::arrow::datatypes::Decimal128Type;
use lakewarden_delta::schema::{DataType, Primitive};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::bounds::{Bounds, ColumnBounds};
use crate::columns::padded_width;
use crate::snapshot::{DataFile, Snapshot};

const DAY: i64 = 86_400_000_000;
/// 1973-01-01. Before it some zones' offsets had seconds, which writers have dropped.
const WHOLE_MINUTE_OFFSETS: i64 = 1096 * DAY;

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

type Section<'a> = HashMap<Name<'a>, &'a RawValue, foldhash::fast::RandomState>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Logged<'a> {
    #[serde(borrow)]
    min_values: Section<'a>,
    #[serde(borrow)]
    max_values: Section<'a>,
    #[serde(borrow)]
    null_count: Section<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Min = -1,
    Max = 1,
}

impl Bounds {
    pub fn from_log(snapshot: &Snapshot) -> Self {
        let files = &snapshot.files;
        let logged: Vec<Logged<'_>> = (files.iter())
            .map(|file| serde_json::from_str(file.add.stats.as_deref()?).ok())
            .map(Option::unwrap_or_default)
            .collect();
        let mut columns = HashMap::new();
        for (column, values) in snapshot.columns.iter().zip(&snapshot.partition_values) {
            let name = Name(column.field.physical_name(snapshot.definition.column_mapping).into());
            let bounds = match (values, &column.field.data_type) {
                (Some(values), _) => of_partition(values, files),
                // A value may be stored shorter than it is read.
                (None, _) if padded_width(&column.field).is_some() => continue,
                (None, &DataType::Primitive(primitive)) => {
                    let min = logged.iter().map(|file| text(&file.min_values, &name));
                    let max = logged.iter().map(|file| text(&file.max_values, &name));
                    let nulls = (logged.iter().zip(files))
                        .map(|(logged, file)| null_count(text(&logged.null_count, &name)?, file));
                    let bounds = ColumnBounds {
                        min: bound(min, primitive, Side::Min),
                        max: bound(max, primitive, Side::Max),
                        nulls: Some(Arc::new(nulls.collect::<UInt64Array>())),
                    };
                    bounds.safe_for_floats()
                }
                _ => continue,
            };
            columns.insert(column.field.name.clone(), bounds);
        }
        Self {
            rows: Arc::new(files.iter().map(|file| file.rows).collect::<UInt64Array>()),
            columns,
        }
    }
}

fn text<'a>(section: &Section<'a>, name: &Name<'a>) -> Option<&'a str> {
    section.get(name).map(|raw| raw.get())
}

fn of_partition(values: &ArrayRef, files: &[DataFile]) -> ColumnBounds {
    let count = |(index, file): (usize, &DataFile)| match values.is_null(index) {
        true => file.rows,
        false => Some(0),
    };
    let nulls: UInt64Array = files.iter().enumerate().map(count).collect();
    ColumnBounds {
        min: Some(values.clone()),
        max: Some(values.clone()),
        nulls: Some(Arc::new(nulls)),
    }
}

/// With deleted rows, a count says something only when it is none or all.
fn null_count(json: &str, file: &DataFile) -> Option<u64> {
    let count = json.parse().ok()?;
    (file.add.deletion_vector.is_none() || count == 0 || Some(count) == file.rows).then_some(count)
}

fn bound<'a>(
    json: impl Iterator<Item = Option<&'a str>>,
    primitive: Primitive,
    side: Side,
) -> Option<ArrayRef> {
    let unquoted = |json: Option<&str>| serde_json::from_str::<String>(json?).ok();
    Some(match primitive {
        _ if !primitive.has_bounds() => return None,
        Primitive::String => {
            let texts = json.map(|json| Some(string(unquoted(json)?, side)));
            Arc::new(texts.collect::<StringViewArray>())
        }
        Primitive::Date => {
            let dates = json.map(|json| unquoted(json)?.parse::<NaiveDate>().ok());
            Arc::new(dates.map(|date| Some(date?.to_epoch_days())).collect::<Date32Array>())
        }
        Primitive::Timestamp | Primitive::TimestampNtz => {
            let times = json.map(|json| timestamp(&unquoted(json)?, primitive, side));
            let times: TimestampMicrosecondArray = times.collect();
            Arc::new(times.with_data_type(primitive.to_arrow()))
        }
        Primitive::Decimal { precision, scale } => {
            let values = json.map(|json| decimal(json?, precision, scale, side));
            Arc::new(values.collect::<Decimal128Array>().with_data_type(primitive.to_arrow()))
        }
        _ => cast(&json.collect::<StringArray>(), &primitive.to_arrow()).ok()?,
    })
}

/// Any maximum may be a prefix, and old writers ended one with a character that others exceed.
fn string(mut text: String, side: Side) -> String {
    if side == Side::Max {
        text.truncate(text.trim_end_matches(char::REPLACEMENT_CHARACTER).len());
        text.extend([char::MAX; 2]);
    }
    text
}

/// Times are cut to milliseconds. A column that was once a date has dates.
fn timestamp(text: &str, primitive: Primitive, side: Side) -> Option<i64> {
    let time = match primitive {
        Primitive::Timestamp => DateTime::parse_from_rfc3339(text).ok()?.naive_utc(),
        _ => (text.replacen(' ', "T", 1).parse::<NaiveDateTime>().ok())
            .or_else(|| Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN)))?,
    };
    let micros = time.and_utc().timestamp_micros();
    Some(match side {
        _ if micros < WHOLE_MINUTE_OFFSETS => micros + side as i64 * DAY,
        Side::Min => micros,
        Side::Max => micros + 1000,
    })
}

/// Some writers pass a decimal through a double, which keeps about fifteen digits.
fn decimal(json: &str, precision: u8, scale: i8, side: Side) -> Option<i128> {
    let value = parse_decimal::<Decimal128Type>(json, precision, scale).ok()?;
    let loosened = value + side as i128 * (value.abs() >> 49);
    (loosened.abs() < 10i128.pow(precision.into())).then_some(loosened)
}
