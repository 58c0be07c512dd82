//! `CREATE TABLE ... LIKE`.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Fields, Schema};
use datafusion::catalog::TableProvider;
use lakewarden_functions::Type;
use serde_json::Value;

use super::define::{HIGHEST_ID, STAMP_HISTORY};
use super::{IfExists, NewTable, annotated_field, is_reserved};
use crate::{DeltaTable, Error, Result};

/// How a type's JSON shows a part that has a comment, a length or no nulls.
const NESTED_RULES: [&str; 4] = ["ullable\":false", "Null\":false", "\"comment\":", "\"__CHAR"];

impl DeltaTable {
    /// An empty table with the same columns, partitioning, comment and properties.
    pub fn empty_copy(&self, if_exists: IfExists) -> Result<NewTable> {
        if let Some(feature) = self.uncopied_feature() {
            return Err(Error::Unsupported(format!(
                "CREATE TABLE ... LIKE a table with {feature}"
            )));
        }
        let schema = self.schema();
        let fields = schema.fields().iter().zip(self.column_metadata()).map(|(field, metadata)| {
            let data_type = Type::from_arrow(field.data_type())?;
            let copy = annotated_field(field.name(), &data_type, metadata.as_deref());
            Ok(copy.with_nullable(field.is_nullable()))
        });
        let is_history = |key: &str| {
            key == HIGHEST_ID
                || STAMP_HISTORY.contains(&key)
                || key.starts_with("delta.rowTracking.")
        };
        Ok(NewTable {
            schema: Arc::new(Schema::new(fields.collect::<Result<Fields>>()?)),
            partition_by: self.snapshot.definition.metadata.partition_columns.clone(),
            cluster_by: Vec::new(),
            properties: self.properties().into_iter().filter(|(key, _)| !is_history(key)).collect(),
            comment: self.comment().map(str::to_owned),
            location: None,
            if_exists,
        })
    }

    fn uncopied_feature(&self) -> Option<&'static str> {
        let definition = &self.snapshot.definition;
        let mut keys = definition.schema.fields.iter().flat_map(|field| field.metadata.keys());
        let schema: Value = serde_json::from_str(&definition.metadata.schema_string).ok()?;
        let mut types = schema["fields"].as_array()?.iter().map(|it| it["type"].to_string());
        if definition.supports("clustering") {
            Some("clustering")
        } else if self.properties().keys().any(|key| key.starts_with("delta.constraints.")) {
            Some("constraints")
        } else if keys.any(|key| is_reserved(key) && !key.starts_with("delta.columnMapping.")) {
            Some("generated, identity, default or widened columns")
        } else if types.any(|json| NESTED_RULES.iter().any(|rule| json.contains(rule))) {
            Some("NOT NULL, COMMENT, CHAR or VARCHAR inside a type")
        } else {
            None
        }
    }
}
