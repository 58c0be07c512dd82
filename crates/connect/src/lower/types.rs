//! Data types, in both directions.

use lakewarden_engine::{Column, Error, Result};
use lakewarden_functions::{Type, Unit};
use lakewarden_protocol as proto;
use lakewarden_protocol::data_type::{self as message, Kind};
use lakewarden_sql::{DataType, Field, IntervalUnit, parse_data_type, parse_type_or_schema};

use super::{required, unsupported};

/// The fields of each kind of interval, in the order that numbers them.
const MONTH_FIELDS: &[IntervalUnit] = &[IntervalUnit::Year, IntervalUnit::Month];
const TIME_FIELDS: &[IntervalUnit] =
    &[IntervalUnit::Day, IntervalUnit::Hour, IntervalUnit::Minute, IntervalUnit::Second];

/// A type or a list of columns, as DDL or as JSON.
pub fn schema(text: &str) -> Result<DataType> {
    Ok(parse_type_or_schema(text)?)
}

#[recursive::recursive]
pub fn data_type(sent: &proto::DataType) -> Result<DataType> {
    let inner = |ty: Option<&proto::DataType>| data_type(required(ty, "an inner type")?);
    Ok(match required(sent.kind.as_ref(), "a type")? {
        Kind::Null(_) => DataType::Void,
        Kind::Binary(_) => DataType::Binary,
        Kind::Boolean(_) => DataType::Boolean,
        Kind::Byte(_) => DataType::Byte,
        Kind::Short(_) => DataType::Short,
        Kind::Integer(_) => DataType::Int,
        Kind::Long(_) => DataType::Long,
        Kind::Float(_) => DataType::Float,
        Kind::Double(_) => DataType::Double,
        Kind::Decimal(it) => {
            parse_data_type(&format!("DECIMAL({}, {})", it.precision.unwrap_or(10), it.scale()))?
        }
        Kind::String(it) if matches!(it.collation.as_str(), "" | "UTF8_BINARY") => DataType::String,
        Kind::String(it) => return unsupported(format!("the collation {}", it.collation)),
        Kind::Char(it) => DataType::Char(it.length.unsigned_abs()),
        Kind::VarChar(it) => DataType::Varchar(it.length.unsigned_abs()),
        Kind::Date(_) => DataType::Date,
        Kind::Timestamp(_) => DataType::Timestamp,
        Kind::TimestampNtz(_) => DataType::TimestampNtz,
        Kind::YearMonthInterval(it) => interval(MONTH_FIELDS, it.start_field, it.end_field)?,
        Kind::DayTimeInterval(it) => interval(TIME_FIELDS, it.start_field, it.end_field)?,
        Kind::Array(it) => DataType::Array(Box::new(inner(it.element_type.as_deref())?)),
        Kind::Map(it) => DataType::Map(
            Box::new(inner(it.key_type.as_deref())?),
            Box::new(inner(it.value_type.as_deref())?),
        ),
        Kind::Struct(it) => {
            let field = |field: &message::StructField| {
                let (name, data_type) = (field.name.clone(), inner(field.data_type.as_ref())?);
                Ok(Field { name, data_type, nullable: field.nullable, comment: None })
            };
            DataType::Struct(it.fields.iter().map(field).collect::<Result<_>>()?)
        }
        Kind::Unparsed(it) => schema(&it.data_type_string)?,
        Kind::CalendarInterval(_) => return unsupported("the INTERVAL type without units"),
        Kind::Variant(_) => return unsupported("the VARIANT type"),
        Kind::Time(_) => return unsupported("the TIME type"),
        Kind::Geometry(_) | Kind::Geography(_) => return unsupported("a spatial type"),
        Kind::Udt(_) => return unsupported("a user-defined type"),
    })
}

fn interval(fields: &[IntervalUnit], start: Option<i32>, end: Option<i32>) -> Result<DataType> {
    let field = |number: i32| fields.get(usize::try_from(number).ok()?);
    let to = end.or(start).map_or(fields.last(), field);
    match field(start.unwrap_or(0)).zip(to) {
        Some((&from, &to)) if from <= to => Ok(DataType::Interval { from, to }),
        _ => Err(Error::Invalid("an interval type has fields that do not exist".to_owned())),
    }
}

pub fn schema_message(columns: &[Column]) -> proto::DataType {
    struct_message(columns.iter().map(|it| message::StructField {
        metadata: it.metadata.as_deref().map(str::to_owned),
        ..field_message(&it.name, type_message(&it.data_type), it.nullable)
    }))
}

/// Keeps the lengths of strings, and which fields may be null.
pub fn written_type_message(ty: &DataType) -> proto::DataType {
    let length = |length: &u32| i32::try_from(*length).unwrap_or(i32::MAX);
    of_kind(match ty {
        DataType::Char(n) => Kind::Char(message::Char { length: length(n), ..Default::default() }),
        DataType::Varchar(n) => {
            Kind::VarChar(message::VarChar { length: length(n), ..Default::default() })
        }
        DataType::Array(element) => array(written_type_message(element)),
        DataType::Map(key, value) => map(written_type_message(key), written_type_message(value)),
        DataType::Struct(fields) => {
            return struct_message(fields.iter().map(|it| message::StructField {
                metadata: it.metadata(),
                ..field_message(&it.name, written_type_message(&it.data_type), it.nullable)
            }));
        }
        other => return type_message(&other.into()),
    })
}

/// Whatever is inside an array, a map or a struct may be null.
pub fn type_message(ty: &Type) -> proto::DataType {
    let number = |unit: &Unit, first: Unit| Some(*unit as i32 - first as i32);
    of_kind(match ty {
        Type::Null => Kind::Null(Default::default()),
        Type::Boolean => Kind::Boolean(Default::default()),
        Type::Byte => Kind::Byte(Default::default()),
        Type::Short => Kind::Short(Default::default()),
        Type::Int => Kind::Integer(Default::default()),
        Type::Long => Kind::Long(Default::default()),
        Type::Float => Kind::Float(Default::default()),
        Type::Double => Kind::Double(Default::default()),
        Type::Decimal(precision, scale) => Kind::Decimal(message::Decimal {
            precision: Some((*precision).into()),
            scale: Some((*scale).into()),
            ..Default::default()
        }),
        Type::String => Kind::String(message::String {
            collation: "UTF8_BINARY".to_owned(),
            ..Default::default()
        }),
        Type::Binary => Kind::Binary(Default::default()),
        Type::Date => Kind::Date(Default::default()),
        Type::Timestamp => Kind::Timestamp(Default::default()),
        Type::TimestampNtz => Kind::TimestampNtz(Default::default()),
        Type::Calendar => Kind::CalendarInterval(Default::default()),
        Type::YearMonth(from, to) => Kind::YearMonthInterval(message::YearMonthInterval {
            start_field: number(from, Unit::Year),
            end_field: number(to, Unit::Year),
            ..Default::default()
        }),
        Type::DayTime(from, to) => Kind::DayTimeInterval(message::DayTimeInterval {
            start_field: number(from, Unit::Day),
            end_field: number(to, Unit::Day),
            ..Default::default()
        }),
        Type::Array(element) => array(type_message(element)),
        Type::Map(key, value) => map(type_message(key), type_message(value)),
        Type::Struct(fields) => {
            let fields =
                fields.iter().map(|(name, ty)| field_message(name, type_message(ty), true));
            return struct_message(fields);
        }
    })
}

fn of_kind(kind: Kind) -> proto::DataType {
    proto::DataType { kind: Some(kind) }
}

fn array(element: proto::DataType) -> Kind {
    let element_type = Some(Box::new(element));
    Kind::Array(Box::new(message::Array {
        element_type,
        contains_null: true,
        ..Default::default()
    }))
}

fn map(key: proto::DataType, value: proto::DataType) -> Kind {
    Kind::Map(Box::new(message::Map {
        key_type: Some(Box::new(key)),
        value_type: Some(Box::new(value)),
        value_contains_null: true,
        ..Default::default()
    }))
}

fn field_message(name: &str, ty: proto::DataType, nullable: bool) -> message::StructField {
    message::StructField { name: name.to_owned(), data_type: Some(ty), nullable, metadata: None }
}

fn struct_message(fields: impl Iterator<Item = message::StructField>) -> proto::DataType {
    of_kind(Kind::Struct(message::Struct { fields: fields.collect(), ..Default::default() }))
}
