//! A new table's definition: its schema, properties and clustering.

use std::collections::BTreeMap;

use datafusion::arrow::datatypes::Fields;
use lakewarden_delta::actions::Metadata;
use lakewarden_delta::schema::DataType as DeltaType;
use lakewarden_delta::{Definition, now};
use lakewarden_functions::same_name;
use uuid::Uuid;

use super::spelling::Speller;
use super::{NewTable, clustering, protocol};
use crate::columns::{GENERATION, VOID};
use crate::{Error, Result, feed};

pub type Properties = BTreeMap<String, String>;

pub const MAPPING: &str = "delta.columnMapping.mode";
pub const HIGHEST_ID: &str = "delta.columnMapping.maxColumnId";
pub const STAMPS: &str = "delta.enableInCommitTimestamps";
pub const STAMP_HISTORY: [&str; 2] =
    ["delta.inCommitTimestampEnablementVersion", "delta.inCommitTimestampEnablementTimestamp"];

const FLAGS: [&str; 15] = [
    "appendOnly",
    "autoOptimize.autoCompact",
    "autoOptimize.optimizeWrite",
    "checkpoint.writeStatsAsJson",
    "checkpoint.writeStatsAsStruct",
    "enableChangeDataFeed",
    "enableDeletionVectors",
    "enableExpiredLogCleanup",
    "enableInCommitTimestamps",
    "enableRowTracking",
    "enableTypeWidening",
    "parquet.vorder.default",
    "parquet.vorder.enabled",
    "randomizeFilePrefixes",
    "targetFileSize.adaptive.enabled",
];
const SETTINGS: [&str; 12] = [
    "checkpointInterval",
    "checkpointPolicy",
    "columnMapping.mode",
    "dataSkippingNumIndexedCols",
    "dataSkippingStatsColumns",
    "dataSkippingStringPrefixLength",
    "deletedFileRetentionDuration",
    "logRetentionDuration",
    "minReaderVersion",
    "minWriterVersion",
    "randomPrefixLength",
    "targetFileSize",
];

/// `old` is the table being replaced, whose id and protocol the new one keeps.
pub fn definition(
    new: &NewTable,
    is_from_query: bool,
    old: Option<&Definition>,
) -> Result<Definition> {
    let mut properties = properties(&new.properties)?;
    let description = new.comment.clone().or(properties.remove("comment"));
    if let Some(old) = old {
        keep_stamps(old, &mut properties)?;
    }
    let is_mapped = properties.get(MAPPING).is_some_and(|mode| mode != "none");
    let used_ids = old.and_then(|old| old.property(HIGHEST_ID)?.parse().ok()).unwrap_or(0);
    let mut speller = Speller::new(is_mapped.then_some(used_ids));
    let schema = speller.members(new.schema.fields(), is_from_query)?;
    properties.extend(speller.last_id.map(|id| (HIGHEST_ID.into(), id.to_string())));
    if is_on(&properties, "delta.enableRowTracking") {
        name_row_tracking_columns(&mut properties);
    }
    let is_generated = new.schema.fields().iter().any(|it| it.metadata().contains_key(GENERATION));
    let features = [
        speller.has_ntz.then_some("timestampNtz"),
        is_generated.then_some("generatedColumns"),
        (!new.cluster_by.is_empty()).then_some("clustering"),
    ];
    let features: Vec<_> = features.into_iter().flatten().collect();
    let protocol = protocol::needed(&mut properties, &features, old.map(|old| &old.protocol))?;
    let metadata = Metadata {
        id: old.map_or_else(|| Uuid::new_v4().to_string(), |old| old.metadata.id.clone()),
        description,
        schema_string: schema.to_string(),
        partition_columns: partition_columns(new.schema.fields(), &new.partition_by)?,
        configuration: properties.into_iter().collect(),
        created_time: Some(now()),
        ..Metadata::default()
    };
    let mut definition = Definition::new(protocol, metadata, None)?;
    definition.clustering_columns = clustering::physical_paths(&definition, &new.cluster_by)?;
    ensure_valid(&definition)?;
    if definition.wants_vorder() {
        return Err(Error::Unsupported("writing V-Order".into()));
    }
    Ok(definition)
}

pub fn name_row_tracking_columns(properties: &mut Properties) {
    for (key, stem) in [("RowId", "row-id"), ("RowCommitVersion", "row-commit-version")] {
        let key = format!("delta.rowTracking.materialized{key}ColumnName");
        properties.entry(key).or_insert_with(|| format!("_{stem}-col-{}", Uuid::new_v4()));
    }
}

pub fn is_on(properties: &Properties, key: &str) -> bool {
    properties.get(key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

/// Delta's own keys get their usual spelling, and those that are not understood are refused.
pub fn properties(given: &[(String, String)]) -> Result<Properties> {
    let mut properties = Properties::new();
    for (key, value) in given {
        let (lower, word) = (key.to_ascii_lowercase(), value.trim().to_ascii_lowercase());
        let known = |names: &[&str], name: &str| {
            names
                .iter()
                .find(|known| known.eq_ignore_ascii_case(name))
                .map(|it| format!("delta.{it}"))
        };
        let (key, value) = match lower.strip_prefix("delta.") {
            None if matches!(&*lower, "location" | "owner" | "path" | "provider") => {
                return Err(Error::invalid(format!("the table property {key} is reserved")));
            }
            None => (key.clone(), value.clone()),
            Some(name) if name.starts_with("constraints.") => {
                return Err(Error::invalid(format!("{key} can be set only by ADD CONSTRAINT")));
            }
            Some(name) if name.starts_with("feature.") => (lower.clone(), word),
            Some(name) => match (known(&FLAGS, name), known(&SETTINGS, name)) {
                (Some(key), _) if word.parse::<bool>().is_ok() => (key, word),
                (Some(key), _) => {
                    return Err(Error::invalid(format!("{key} must be true or false")));
                }
                (_, Some(key)) if matches!(name, "columnmapping.mode" | "checkpointpolicy") => {
                    (key, word)
                }
                (_, Some(key)) => (key, value.clone()),
                _ => return Err(Error::Unsupported(format!("the table property {key}"))),
            },
        };
        properties.insert(key, value);
    }
    Ok(properties)
}

/// A table's history keeps one kind of time.
fn keep_stamps(old: &Definition, properties: &mut Properties) -> Result<()> {
    let were_on = old.flag(STAMPS) == Some(true);
    if properties.contains_key(STAMPS) && is_on(properties, STAMPS) != were_on {
        return Err(Error::Unsupported(format!("changing {STAMPS} while replacing a table")));
    }
    for key in STAMP_HISTORY.into_iter().chain([STAMPS]).filter(|_| were_on) {
        properties.extend(old.property(key).map(|value| (key.into(), value.to_ascii_lowercase())));
    }
    Ok(())
}

pub fn partition_columns(fields: &Fields, names: &[String]) -> Result<Vec<String>> {
    let mut columns: Vec<String> = Vec::new();
    for name in names {
        let field = fields.iter().find(|field| same_name(field.name(), name));
        let field = field
            .ok_or_else(|| Error::invalid(format!("there is no column {name} to partition by")))?;
        if columns.contains(field.name()) {
            return Err(Error::invalid(format!("partition column {name} is named twice")));
        }
        columns.push(field.name().clone());
    }
    Ok(columns)
}

pub fn ensure_valid(definition: &Definition) -> Result<()> {
    let is_unfit =
        |data_type: &DeltaType| *data_type == VOID || !matches!(data_type, DeltaType::Primitive(_));
    if let Some(field) = definition.partition_fields().find(|field| is_unfit(&field.data_type)) {
        return Err(Error::invalid(format!(
            "column {} is of a type that cannot partition",
            field.name
        )));
    }
    if definition.data_fields().all(|field| field.data_type == VOID) {
        return Err(Error::invalid(
            "a table needs a column that has a type and is not a partition column",
        ));
    }
    if definition.supports("clustering") && definition.partition_fields().next().is_some() {
        return Err(Error::invalid("a table cannot be both partitioned and clustered"));
    }
    let is_reserved =
        |name: &&str| definition.schema.fields.iter().any(|it| same_name(&it.name, name));
    if definition.flag(feed::ENABLED) == Some(true)
        && let Some(name) = feed::COLUMNS.into_iter().map(|(name, _)| name).find(is_reserved)
    {
        return Err(Error::invalid(format!("the change feed needs the column name {name}")));
    }
    definition.deleted_file_retention()?;
    definition.log_retention()?;
    definition.checkpoint_interval()?;
    definition.target_file_size()?;
    definition
        .parsed("delta.checkpointPolicy", |it| matches!(it, "classic" | "v2").then_some(()))?;
    definition.parsed("delta.dataSkippingNumIndexedCols", |it| it.parse::<i32>().ok())?;
    for key in ["delta.dataSkippingStringPrefixLength", "delta.randomPrefixLength"] {
        definition.parsed(key, |it| it.parse::<u16>().ok())?;
    }
    Ok(())
}
