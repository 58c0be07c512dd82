//! Columns and types as the log spells them.

use std::collections::{HashMap, HashSet};

use datafusion::arrow::datatypes::{DataType, Field, Fields};
use lakewarden_functions::Type;
use lakewarden_sql as sql;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::define::MAPPING;
use crate::columns::{DECLARED_TYPE, GENERATION};
use crate::{Error, Result};

/// The key under which an Arrow field carries its column's metadata.
const METADATA: &str = "spark.metadata";
const ID: &str = "delta.columnMapping.id";
const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";

pub struct Speller {
    /// The last column id given out, if columns are mapped.
    pub last_id: Option<i64>,
    pub has_ntz: bool,
}

impl Speller {
    pub fn new(last_id: Option<i64>) -> Self {
        Self { last_id, has_ntz: false }
    }

    /// A column that replaces one of the same name and type, and keeps its mapping.
    pub fn respell(old: &Value, field: &Field) -> Value {
        let mut metadata = metadata_of(field);
        metadata
            .extend([ID, PHYSICAL_NAME].map(|key| (key.to_owned(), old["metadata"][key].clone())));
        json!({ "name": field.name(), "type": old["type"], "nullable": true, "metadata": metadata })
    }

    pub fn members(&mut self, fields: &Fields, all_nullable: bool) -> Result<Value> {
        ensure_distinct(fields)?;
        let fields = fields.iter().map(|field| self.field(field, all_nullable));
        Ok(json!({ "type": "struct", "fields": fields.collect::<Result<Vec<_>>>()? }))
    }

    pub fn field(&mut self, field: &Field, all_nullable: bool) -> Result<Value> {
        let name = field.name();
        let mut metadata = metadata_of(field);
        if let Some(id) = &mut self.last_id {
            *id += 1;
            metadata.insert(ID.into(), json!(id));
            let physical = format!("col-{}", Uuid::new_v4());
            metadata.insert(PHYSICAL_NAME.into(), physical.into());
        } else if name.contains([' ', ',', ';', '{', '}', '(', ')', '\n', '\t', '=']) {
            return Err(Error::invalid(format!(
                "[DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES] the column name `{name}` holds one of \" ,;{{}}()=\": give it an alias, or set {MAPPING} to name"
            )));
        }
        let (data_type, nullable) = (self.data_type(field.data_type(), name)?, field.is_nullable());
        Ok(
            json!({ "name": name, "type": data_type, "nullable": nullable || all_nullable, "metadata": metadata }),
        )
    }

    pub fn data_type(&mut self, data_type: &DataType, column: &str) -> Result<Value> {
        Ok(match data_type {
            DataType::Boolean => json!("boolean"),
            DataType::Int8 => json!("byte"),
            DataType::Int16 => json!("short"),
            DataType::Int32 => json!("integer"),
            DataType::Int64 => json!("long"),
            DataType::Float32 => json!("float"),
            DataType::Float64 => json!("double"),
            DataType::Decimal128(precision, scale) => {
                json!(format!("decimal({precision},{scale})"))
            }
            DataType::Utf8 | DataType::Utf8View => json!("string"),
            DataType::Binary => json!("binary"),
            DataType::Date32 => json!("date"),
            DataType::Timestamp(_, Some(_)) => json!("timestamp"),
            DataType::Timestamp(_, None) => {
                self.has_ntz = true;
                json!("timestamp_ntz")
            }
            DataType::Dictionary(_, values) => self.data_type(values, column)?,
            DataType::Struct(members) if !members.is_empty() => self.members(members, false)?,
            DataType::List(item) => {
                let element = self.data_type(item.data_type(), column)?;
                json!({ "type": "array", "elementType": element, "containsNull": true })
            }
            DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => {
                let key = self.data_type(pair[0].data_type(), column)?;
                let value = self.data_type(pair[1].data_type(), column)?;
                json!({ "type": "map", "keyType": key, "valueType": value, "valueContainsNull": true })
            }
            DataType::Null => json!("void"),
            _ => {
                return Err(Error::invalid(format!(
                    "Delta cannot store the type of column {column}"
                )));
            }
        })
    }
}

pub fn ensure_distinct(fields: &Fields) -> Result<()> {
    let mut seen = HashSet::new();
    match fields.iter().find(|field| !seen.insert(field.name().to_lowercase())) {
        Some(field) => Err(Error::invalid(format!(
            "[COLUMN_ALREADY_EXISTS] there is more than one column named {}",
            field.name()
        ))),
        None => Ok(()),
    }
}

/// Turns on column mapping for files that have been written without it.
pub fn map_to_own_names(data_type: &mut Value, last_id: &mut i64) {
    for part in ["elementType", "keyType", "valueType"] {
        data_type.get_mut(part).into_iter().for_each(|part| map_to_own_names(part, last_id));
    }
    for field in data_type.get_mut("fields").and_then(Value::as_array_mut).into_iter().flatten() {
        *last_id += 1;
        field["metadata"][ID] = (*last_id).into();
        field["metadata"][PHYSICAL_NAME] = field["name"].clone();
        map_to_own_names(&mut field["type"], last_id);
    }
}

/// Whether a key of a column's metadata changes how its table is stored or written.
pub fn is_reserved(key: &str) -> bool {
    key.starts_with("delta.")
        || key.starts_with("parquet.field.")
        || matches!(key, "CURRENT_DEFAULT" | "EXISTS_DEFAULT" | "__COLLATIONS")
}

fn metadata_of(field: &Field) -> Map<String, Value> {
    let given = field.metadata().get(METADATA).and_then(|json| serde_json::from_str(json).ok());
    let mut entries: Map<String, Value> = given.unwrap_or_default();
    entries.retain(|key, _| !is_reserved(key));
    entries.extend(field.metadata().get(GENERATION).map(|it| (GENERATION.to_owned(), json!(it))));
    entries
}

/// A column of a new table. Its metadata is a JSON object.
pub fn annotated_field(name: &str, data_type: &Type, metadata: Option<&str>) -> Field {
    let entry = metadata.map(|json| (METADATA.to_owned(), json.to_owned()));
    Field::new(name, data_type.to_arrow(), true).with_metadata(HashMap::from_iter(entry))
}

/// How a column's metadata spells a string type that has a length.
pub fn bounded_type(data_type: &sql::DataType) -> Option<String> {
    match data_type {
        sql::DataType::Char(length) => Some(format!("char({length})")),
        sql::DataType::Varchar(length) => Some(format!("varchar({length})")),
        _ => None,
    }
}

/// A column that a statement declares.
pub fn declared_field(column: &sql::Field) -> Result<Field> {
    let declared_type = bounded_type(&column.data_type);
    if declared_type.is_none() && constrains_within(&column.data_type) {
        let name = &column.name;
        return Err(Error::Unsupported(format!(
            "NOT NULL, COMMENT, CHAR or VARCHAR inside the type of column {name}"
        )));
    }
    let entries = [("comment", column.comment.clone()), (DECLARED_TYPE, declared_type)].into_iter();
    let metadata: Value = entries.filter_map(|(key, value)| Some((key, value?))).collect();
    let metadata = metadata.to_string();
    let field = annotated_field(&column.name, &Type::from(&column.data_type), Some(&metadata));
    Ok(field.with_nullable(column.nullable))
}

/// The column, with its values given by an expression over the others.
pub fn generated_field(field: Field, expression: &str) -> Field {
    let mut metadata = field.metadata().clone();
    metadata.insert(GENERATION.into(), expression.into());
    field.with_metadata(metadata)
}

/// Whether a type says something about its parts that a value's type cannot carry.
fn constrains_within(data_type: &sql::DataType) -> bool {
    match data_type {
        sql::DataType::Char(_) | sql::DataType::Varchar(_) => true,
        sql::DataType::Array(element) => constrains_within(element),
        sql::DataType::Map(key, value) => constrains_within(key) || constrains_within(value),
        sql::DataType::Struct(fields) => fields.iter().any(|field| {
            !field.nullable || field.comment.is_some() || constrains_within(&field.data_type)
        }),
        _ => false,
    }
}
