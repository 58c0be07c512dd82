//! Types in the JSON form of `DataType.json()`.

use serde_json::Value;

use crate::{DataType, Error, ErrorKind, Field, Result, parse_data_type, parse_schema};

pub fn parse_json_type(text: &str) -> Result<DataType> {
    let json = serde_json::from_str(text);
    data_type(&json.map_err(|error| invalid(format!("the schema is not JSON: {error}")))?)
}

/// The names of the columns that have metadata, each with it, in a schema as JSON or as DDL.
pub fn column_metadata(schema: &str) -> Vec<(String, String)> {
    let Ok(json) = serde_json::from_str::<Value>(schema) else {
        let fields = parse_schema(schema).into_iter().flatten();
        return fields.filter_map(|it| Some((it.name.clone(), it.metadata()?))).collect();
    };
    let of = |field: &Value| {
        field["metadata"].as_object().filter(|entries| !entries.is_empty())?;
        Some((field["name"].as_str()?.to_owned(), field["metadata"].to_string()))
    };
    json["fields"].as_array().into_iter().flatten().filter_map(of).collect()
}

fn data_type(json: &Value) -> Result<DataType> {
    if let Value::String(name) = json {
        return parse_data_type(name);
    }
    let inner = |key: &str| data_type(&json[key]).map(Box::new);
    match (json["type"].as_str(), json["fields"].as_array()) {
        (Some("array"), _) => Ok(DataType::Array(inner("elementType")?)),
        (Some("map"), _) => Ok(DataType::Map(inner("keyType")?, inner("valueType")?)),
        (Some("struct"), Some(fields)) => {
            fields.iter().map(field).collect::<Result<_>>().map(DataType::Struct)
        }
        (Some("udt"), _) => Err(unsupported("a user-defined type")),
        _ => Err(invalid(format!("{:.60} is not a type", json.to_string()))),
    }
}

fn field(json: &Value) -> Result<Field> {
    let name = json["name"].as_str().ok_or_else(|| invalid("a field has no name".to_owned()))?;
    if !json["metadata"]["__COLLATIONS"].is_null() {
        return Err(unsupported("a string with a collation"));
    }
    Ok(Field {
        name: name.to_owned(),
        data_type: data_type(&json["type"])?,
        nullable: json["nullable"].as_bool().unwrap_or(true),
        comment: json["metadata"]["comment"].as_str().map(str::to_owned),
    })
}

fn invalid(cause: String) -> Error {
    Error::at("", 0, ErrorKind::Syntax(cause))
}

fn unsupported(what: &str) -> Error {
    Error::at("", 0, ErrorKind::Unsupported(what.to_owned()))
}
