//! Creates data files and describes them for the log.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema as ArrowSchema;
use lakewarden_parquet::{Naming, Schema, Summary, write_batches};
use lakewarden_store::{Store, Upload, path};
use uuid::Uuid;

use super::fields::{self, FileFields};
use super::stats;
use crate::actions::Add;
use crate::{ColumnMapping, Definition, Error, Result, StringMap};

/// Dropping it unfinished discards the file.
pub struct NewFile {
    pub path: String,
    pub upload: Box<dyn Upload>,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.upload.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.upload.flush()
    }
}

/// Other writers put a task's number or a codec in the name.
pub fn is_named_as_ours(file: &str) -> bool {
    let id = path::name(file).strip_prefix("part-").and_then(|it| it.strip_suffix(".parquet"));
    id.is_some_and(|id| Uuid::try_parse(id).is_ok())
}

impl NewFile {
    pub fn start(store: &dyn Store, folder: &str) -> Result<Self> {
        let path = path::join(folder, &format!("part-{}.parquet", Uuid::new_v4()));
        Ok(Self { upload: store.upload(&path)?, path })
    }

    /// `is_julian` says that the file's footer declares Spark's legacy calendar.
    pub fn finish(
        self,
        definition: &Definition,
        partition_values: StringMap,
        schema: &Schema,
        summary: &Summary,
        is_julian: bool,
    ) -> Result<Add> {
        let stats = stats::to_json(definition, schema, summary, is_julian)?;
        self.upload.finish()?;
        let mut add = Add::new(&self.path, summary.bytes, partition_values);
        add.stats = Some(stats);
        if let Some(version @ 2..) = fields::iceberg_version(definition) {
            add.tags.insert("ICEBERG_COMPAT_VERSION".into(), Some(version.to_string()));
        }
        Ok(add)
    }
}

/// Writes new rows to one durable file in `folder`.
///
/// The batches use logical names and have no partition columns. A column that they lack is null.
/// Must be called from outside rayon's pool.
pub fn write_file(
    store: &dyn Store,
    definition: &Definition,
    folder: &str,
    partition_values: StringMap,
    batches: &[RecordBatch],
) -> Result<Add> {
    let physical = FileFields::new(definition, false)?;
    let unmapped = Definition { column_mapping: ColumnMapping::None, ..definition.clone() };
    let logical = FileFields::new(&unmapped, false)?;
    let arrow_schema = batches.first().map_or_else(|| ArrowSchema::empty().into(), |b| b.schema());
    for column in arrow_schema.fields() {
        if !definition.data_fields().any(|field| field.name.eq_ignore_ascii_case(column.name())) {
            return Err(Error::Unsupported(format!("the table has no column {}", column.name())));
        }
    }
    let template = Add::new("", 0, partition_values);
    let fills = physical.fills(&template, None).map_err(Error::Unsupported)?;

    let mut file = NewFile::start(store, folder)?;
    let naming = Naming { in_batches: &logical.wanted, in_file: &physical.wanted };
    let fills = |schema: &Schema| fills.in_schema(schema);
    let (schema, summary) = write_batches(&mut file.upload, naming, fills, arrow_schema, batches)?;
    file.finish(definition, template.partition_values, &schema, &summary, false)
}
