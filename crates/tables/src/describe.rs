//! What `DESCRIBE` and `SHOW` say of a table.

use std::collections::{BTreeMap, HashSet};

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::compute::take;
use lakewarden_delta::schema::Field;
use lakewarden_resolver::Metadata;
use serde_json::{Map, Value, json};

use crate::catalog::list_log;
use crate::columns::padded_width;
use crate::write::{clustering, is_reserved, protocol, size_of};
use crate::{Catalog, DeltaTable, Result, partitions};

impl DeltaTable {
    /// By column, what a query sees of its metadata.
    pub fn column_metadata(&self) -> Vec<Option<Metadata>> {
        let of = |field: &Field| {
            let own = field.metadata.iter().filter(|(key, _)| !is_reserved(key));
            let own: Map<_, _> = own.map(|(key, value)| (key.clone(), value.clone())).collect();
            (!own.is_empty()).then(|| Value::from(own).to_string().into())
        };
        self.snapshot.columns.iter().map(|column| of(&column.field)).collect()
    }

    /// By column, the width of one that is CHAR.
    pub fn padded_widths(&self) -> Vec<Option<usize>> {
        self.snapshot.columns.iter().map(|column| padded_width(&column.field)).collect()
    }

    /// The names of its CHAR columns.
    pub fn padded_columns(&self) -> Vec<String> {
        let fields = self.snapshot.columns.iter().map(|column| &column.field);
        fields
            .filter(|field| padded_width(field).is_some())
            .map(|field| field.name.clone())
            .collect()
    }

    pub fn comment(&self) -> Option<&str> {
        self.snapshot.definition.metadata.description.as_deref()
    }

    pub fn clustering_columns(&self) -> Vec<String> {
        clustering::logical_paths(&self.snapshot.definition).iter().map(|it| it.join(".")).collect()
    }

    /// As Spark spells it.
    pub fn location(&self) -> String {
        let scheme = if self.snapshot.place.target.is_remote() { "" } else { "file:" };
        format!("{scheme}{}", self.identity().location)
    }

    /// With those that stand for its protocol and its clustering.
    pub fn properties(&self) -> BTreeMap<String, String> {
        let definition = &self.snapshot.definition;
        let mut all = BTreeMap::new();
        let mut set = |key: &str, value: String| all.insert(key.to_owned(), value);
        for (key, value) in definition.metadata.configuration.iter() {
            set(key, value.unwrap_or_default().to_owned());
        }
        set("delta.minReaderVersion", definition.protocol.min_reader_version.to_string());
        set("delta.minWriterVersion", definition.protocol.min_writer_version.to_string());
        for feature in definition.features() {
            set(&format!("delta.feature.{feature}"), "supported".into());
        }
        if definition.supports("clustering") {
            set("clusteringColumns", json!(clustering::logical_paths(definition)).to_string());
        }
        all
    }

    /// Each partition's values, once. `None` if the table has no partition columns.
    pub fn partitions(&self) -> Result<Option<RecordBatch>> {
        let snapshot = &self.snapshot;
        let columns = self.partition_columns().into_iter().filter_map(|index| {
            Some((&snapshot.columns[index].field.name, snapshot.partition_values[index].as_ref()?))
        });
        let columns: Vec<_> = columns.collect();
        if columns.is_empty() {
            return Ok(None);
        }
        let (mut seen, mut firsts) = (HashSet::new(), Vec::new());
        for file in 0..snapshot.files.len() {
            let key = columns.iter().map(|(_, values)| partitions::text(values, file));
            firsts.extend(seen.insert(key.collect::<Result<Vec<_>>>()?).then_some(file as u64));
        }
        let firsts = UInt64Array::from(firsts);
        let distinct =
            columns.iter().map(|(name, values)| Ok((name, take(values, &firsts, None)?)));
        Ok(Some(RecordBatch::try_from_iter(distinct.collect::<Result<Vec<_>>>()?)?))
    }
}

impl Catalog {
    /// The rows of `DESCRIBE HISTORY`, newest first. Times are in milliseconds.
    pub fn history(&self, table: &DeltaTable, limit: usize) -> Result<Vec<Map<String, Value>>> {
        let reading = self.reading(&table.snapshot.place)?;
        let latest = table.identity().version;
        // Up to its fork, a trial's history is the real table's.
        let fork = reading.fork.map(|fork| fork.version);
        let own = (
            &reading.store,
            latest,
            fork.map_or(usize::MAX, |it| latest.saturating_sub(it) as usize),
        );
        let mut history = Vec::new();
        for (store, last, most) in
            [own].into_iter().chain(fork.map(|it| (&reading.real, it, limit)))
        {
            let Some(log) = list_log(store.as_ref())? else { continue };
            let wanted = most.min(limit - history.len());
            history.extend(log.history(store.as_ref(), last, wanted)?);
        }
        Ok(history)
    }

    /// The row of `DESCRIBE DETAIL`, less the table's name. Times are in milliseconds.
    pub fn detail(&self, table: &DeltaTable) -> Result<Value> {
        let (definition, files) = (&table.snapshot.definition, &table.snapshot.files);
        let (metadata, protocol) = (&definition.metadata, &definition.protocol);
        let last_commit = self.history(table, 1)?.pop();
        Ok(json!({
            "format": "delta",
            "id": metadata.id,
            "description": metadata.description,
            "location": table.location(),
            "createdAt": metadata.created_time,
            "lastModified": last_commit.and_then(|mut commit| commit.remove("timestamp")),
            "partitionColumns": metadata.partition_columns,
            "clusteringColumns": table.clustering_columns(),
            "numFiles": files.len(),
            "sizeInBytes": size_of(files.iter().map(|file| &file.add)),
            "properties": metadata.configuration,
            "minReaderVersion": protocol.min_reader_version,
            "minWriterVersion": protocol.min_writer_version,
            "tableFeatures": protocol::features_of(protocol),
        }))
    }
}
