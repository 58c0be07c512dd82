//! A table's columns, as the engine sees them.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use datafusion::arrow::datatypes::{DataType as ArrowType, Field as ArrowField, Fields};
use lakewarden_delta::Definition;
use lakewarden_delta::schema::{DataType, Field, Primitive};
use serde_json::Value;

use crate::{Error, Result};

/// Where Spark keeps the declared type of a column with CHAR or VARCHAR in it.
pub const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

pub const GENERATION: &str = "delta.generationExpression";

/// The type of an untyped NULL, which no file stores.
pub const VOID: DataType = DataType::Primitive(Primitive::Void);

const READABLE_FEATURES: [&str; 8] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantType",
];

#[derive(Debug)]
pub struct Column {
    pub field: Field,
    pub is_partition: bool,
    /// How many values an identity column has handed out since this version.
    pub drawn: Arc<AtomicU64>,
    /// A kind of value that the engine would treat differently from Spark.
    obstacle: Option<String>,
}

impl Column {
    pub fn all(definition: &Definition) -> Vec<Self> {
        let spelled: Value = match definition.metadata.schema_string.contains("\"udt\"") {
            true => serde_json::from_str(&definition.metadata.schema_string).unwrap_or_default(),
            false => Value::Null,
        };
        let describe = |(index, field): (usize, &Field)| Self {
            field: field.clone(),
            is_partition: definition.partition_fields().any(|other| other.name == field.name),
            drawn: Arc::default(),
            obstacle: match has_user_type(&spelled["fields"][index]) {
                true => Some("a user-defined type".into()),
                false => obstacle_of(field),
            },
        };
        definition.schema.fields.iter().enumerate().map(describe).collect()
    }

    pub fn to_arrow(&self) -> ArrowField {
        ArrowField::new(&self.field.name, arrow_type(&self.field.data_type), self.field.nullable)
    }

    pub fn ensure_usable(&self) -> Result<()> {
        let refuse = |what| Error::Unsupported(format!("column {}, with {what},", self.field.name));
        self.obstacle.as_ref().map_or(Ok(()), |what| Err(refuse(what)))
    }
}

pub fn ensure_readable(definition: &Definition) -> Result<()> {
    let (protocol, provider) = (&definition.protocol, &definition.metadata.format.provider);
    let is_known = |name: &str| READABLE_FEATURES.contains(&name.trim_end_matches("-preview"));
    let unknown = protocol.reader_features.iter().flatten().find(|name| !is_known(name));
    let unsupported = match (protocol.min_reader_version, unknown) {
        (version @ 4.., _) => format!("Delta's reader version {version}"),
        (_, Some(feature)) => format!("the table feature {feature}"),
        _ if !provider.eq_ignore_ascii_case("parquet") => format!("the data format {provider}"),
        _ => return Ok(()),
    };
    Err(Error::Unsupported(unsupported))
}

/// The engine tracks no nullability inside a column.
pub fn arrow_type(data_type: &DataType) -> ArrowType {
    let nullable = |name: &str, data_type| ArrowField::new(name, arrow_type(data_type), true);
    match data_type {
        DataType::Primitive(Primitive::String) => ArrowType::Utf8View,
        DataType::Primitive(primitive) => primitive.to_arrow(),
        DataType::Struct(members) => ArrowType::Struct(
            members.fields.iter().map(|field| nullable(&field.name, &field.data_type)).collect(),
        ),
        DataType::Array { element, .. } => ArrowType::List(nullable("item", element).into()),
        DataType::Map { key, value, .. } => {
            let pair = [nullable("key", key).with_nullable(false), nullable("value", value)];
            let entries = ArrowType::Struct(Fields::from_iter(pair));
            ArrowType::Map(Arc::new(ArrowField::new("entries", entries, false)), false)
        }
        // Never scanned.
        DataType::Variant | DataType::Unknown(_) => ArrowType::Binary,
    }
}

/// The first answer that `test` gives for a field or any field inside it.
pub fn find_nested<T>(field: &Field, test: &impl Fn(&Field) -> Option<T>) -> Option<T> {
    test(field).or_else(|| {
        find_in_type(&field.data_type, &|data_type| match data_type {
            DataType::Struct(members) => members.fields.iter().find_map(test),
            _ => None,
        })
    })
}

/// The first answer that `test` gives for a type or any type inside it.
pub fn find_in_type<T>(data_type: &DataType, test: &impl Fn(&DataType) -> Option<T>) -> Option<T> {
    let inside = |inner| find_in_type(inner, test);
    test(data_type).or_else(|| match data_type {
        DataType::Struct(members) => members.fields.iter().find_map(|it| inside(&it.data_type)),
        DataType::Array { element, .. } => inside(element),
        DataType::Map { key, value, .. } => inside(key).or_else(|| inside(value)),
        _ => None,
    })
}

fn obstacle_of(field: &Field) -> Option<String> {
    let by_type = find_in_type(&field.data_type, &|data_type| match data_type {
        DataType::Variant => Some("the type VARIANT".into()),
        DataType::Unknown(name) => Some(format!("the type {name}")),
        _ => None,
    });
    by_type.or_else(|| {
        find_nested(field, &|inner| {
            if inner.metadata.contains_key("__COLLATIONS") {
                return Some("a collation".into());
            }
            let declared = inner.metadata.get(DECLARED_TYPE)?.as_str()?.to_ascii_lowercase();
            let is_padded = declared.replace("varchar(", "").contains("char(");
            let is_whole = std::ptr::eq(inner, field) && padded_width(field).is_some();
            (is_padded && !is_whole).then(|| "the padded type CHAR inside it".into())
        })
    })
}

/// Of a CHAR column.
pub fn padded_width(field: &Field) -> Option<usize> {
    let declared = field.metadata.get(DECLARED_TYPE)?.as_str()?.to_ascii_lowercase();
    declared.strip_prefix("char(")?.strip_suffix(')')?.trim().parse::<u16>().ok().map(usize::from)
}

fn has_user_type(spelled: &Value) -> bool {
    match spelled {
        Value::Object(members) => members
            .iter()
            .any(|(key, value)| key == "type" && value == "udt" || has_user_type(value)),
        Value::Array(items) => items.iter().any(has_user_type),
        _ => false,
    }
}
