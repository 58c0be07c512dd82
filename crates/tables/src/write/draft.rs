//! A table's definition while a statement changes it.
//!
//! The schema is edited as the log's JSON, so that whatever this engine does not know survives.

use std::sync::Arc;

use lakewarden_delta::actions::Metadata;
use lakewarden_delta::{ColumnMapping, Definition};
use lakewarden_functions::same_name;
use serde_json::Value;

use super::define::{self, HIGHEST_ID, Properties};
use super::spelling::Speller;
use super::{clustering, protocol};
use crate::{DeltaTable, Error, Result};

pub struct Draft<'a> {
    pub old: &'a Definition,
    pub metadata: Metadata,
    pub schema: Value,
    pub properties: Properties,
    pub speller: Speller,
    /// Logical paths, if the clustering columns change.
    pub cluster_by: Option<&'a [Vec<String>]>,
}

impl<'a> Draft<'a> {
    pub fn of(old: &'a Definition) -> Result<Self> {
        old.ensure_supported()?;
        let schema = serde_json::from_str(&old.metadata.schema_string).map_err(Error::invalid)?;
        let properties = old.metadata.configuration.iter();
        let properties = properties.filter_map(|(key, value)| Some((key.into(), value?.into())));
        let stated = old.property(HIGHEST_ID).and_then(|id| id.parse().ok()).unwrap_or(0);
        let is_mapped = old.column_mapping != ColumnMapping::None;
        Ok(Self {
            old,
            metadata: old.metadata.clone(),
            speller: Speller::new(is_mapped.then(|| highest_id(&schema).max(stated))),
            schema,
            properties: properties.collect(),
            cluster_by: None,
        })
    }

    pub fn finish(mut self) -> Result<Definition> {
        let old = self.old;
        let has_ntz = old.supports("timestampNtz") || self.properties.contains_key(NTZ_FEATURE);
        if self.speller.has_ntz && !has_ntz {
            return Err(Error::invalid(
                "[DELTA_FEATURES_REQUIRE_MANUAL_ENABLEMENT] a TIMESTAMP_NTZ column needs the \
                 table property 'delta.feature.timestampNtz' = 'supported' first",
            ));
        }
        self.properties.extend(self.speller.last_id.map(|id| (HIGHEST_ID.into(), id.to_string())));
        let features = Vec::from_iter(self.cluster_by.map(|_| "clustering"));
        let protocol = protocol::needed(&mut self.properties, &features, Some(&old.protocol))?;
        let mut metadata = self.metadata;
        metadata.configuration = self.properties.into_iter().collect();
        if serde_json::from_str::<Value>(&metadata.schema_string).ok().as_ref()
            != Some(&self.schema)
        {
            metadata.schema_string = self.schema.to_string();
        }
        let mut definition = Definition::new(protocol, metadata, None)?;
        definition.clustering_columns = match self.cluster_by {
            Some(columns) => clustering::physical_paths(&definition, columns)?,
            None => old.clustering_columns.clone(),
        };
        if clustering::logical_paths(&definition).len() < definition.clustering_columns.len() {
            return Err(Error::invalid("a clustering column cannot go: change CLUSTER BY first"));
        }
        define::ensure_valid(&definition)?;
        Ok(definition)
    }

    /// The fields of the struct at `path`, in which `element`, `key` and `value` enter collections.
    pub fn members(&mut self, path: &[String]) -> Result<&mut Vec<Value>> {
        let absent = || Error::invalid(format!("there is no struct column {}", path.join(".")));
        let mut data_type = &mut self.schema;
        for step in path {
            let inner = match (data_type["type"].as_str(), step.to_lowercase().as_str()) {
                (Some("array"), "element") => "elementType",
                (Some("map"), "key") => "keyType",
                (Some("map"), "value") => "valueType",
                _ => "fields",
            };
            data_type = match data_type.get_mut(inner).ok_or_else(absent)? {
                Value::Array(fields) => {
                    let found = fields.iter_mut().find(|field| is_named(field, step));
                    &mut found.ok_or_else(absent)?["type"]
                }
                part => part,
            };
        }
        data_type.get_mut("fields").and_then(Value::as_array_mut).ok_or_else(absent)
    }
}

const NTZ_FEATURE: &str = "delta.feature.timestampntz";

pub fn is_named(field: &Value, name: &str) -> bool {
    field["name"].as_str().is_some_and(|own| same_name(own, name))
}

fn highest_id(spelled: &Value) -> i64 {
    match spelled {
        Value::Object(members) => {
            let own = members.get("delta.columnMapping.id").and_then(Value::as_i64);
            members.values().map(highest_id).chain(own).max().unwrap_or(0)
        }
        Value::Array(items) => items.iter().map(highest_id).max().unwrap_or(0),
        _ => 0,
    }
}

impl DeltaTable {
    /// The table as it will be once a write has committed this definition.
    pub(super) fn redefined(&self, definition: Definition, keeps_rows: bool) -> Result<Arc<Self>> {
        if definition == *self.snapshot.definition {
            return Ok(Arc::new(self.clone()));
        }
        let files = if keeps_rows { self.snapshot.files.clone() } else { Vec::new() };
        let mut snapshot = self.snapshot.with(definition.into(), files)?;
        snapshot.base = Some(self.snapshot.base.as_ref().unwrap_or(&self.snapshot).clone());
        Ok(Self::new(snapshot))
    }

    /// Whether a write to it would change the table's definition.
    pub fn is_redefined(&self) -> bool {
        self.snapshot.is_redefined()
    }
}
