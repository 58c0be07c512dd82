//! The least that reads a model table: quick, because it decodes each file once.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use arrow::json::LineDelimitedWriter;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use roaring::RoaringTreemap;
use serde_json::Value;
use uuid::Uuid;

use super::{COLUMNS, PARTITION, Row, commit_path};
use crate::memory::{Disk, File};

/// The error names the file that is missing.
type Result<T> = std::result::Result<T, String>;

#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    /// By path and deletion vector.
    pub adds: BTreeMap<String, Arc<Value>>,
    pub protocol: Value,
    pub metadata: Arc<Value>,
    pub columns: Vec<usize>,
}

/// A column's name, logical or physical, ends in its number.
fn column_number(name: &str) -> usize {
    name[name.len() - 1..].parse().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Snapshot {
    pub fn apply(&mut self, actions: &[Value]) {
        let key = |file: &Value| {
            [text(&file["path"]), text(&file["deletionVector"]["pathOrInlineDv"])].join(" ")
        };
        for action in actions {
            if let Some(add) = action.get("add") {
                self.adds.insert(key(add), add.clone().into());
            } else if let Some(remove) = action.get("remove") {
                self.adds.remove(&key(remove));
            } else if let Some(protocol) = action.get("protocol") {
                self.protocol = protocol.clone();
            } else if let Some(metadata) = action.get("metaData") {
                let schema: Value = text(&metadata["schemaString"]).parse().unwrap();
                let fields = schema["fields"].as_array().unwrap();
                self.columns = fields.iter().map(|it| column_number(text(&it["name"]))).collect();
                self.metadata = metadata.clone().into();
            }
        }
    }

    /// Without the values of columns that the table lacks.
    pub fn project(&self, row: &Row) -> Row {
        let mut projected = [None; COLUMNS];
        self.columns.iter().for_each(|&column| projected[column] = row[column]);
        projected
    }
}

fn vector_file(add: &Value) -> Option<String> {
    let id = z85::decode(add["deletionVector"]["pathOrInlineDv"].as_str()?).unwrap();
    Some(format!("deletion_vector_{}.bin", Uuid::from_slice(&id).unwrap()))
}

pub fn files_of(add: &Value) -> impl Iterator<Item = String> + use<> {
    [text(&add["path"]).to_owned()].into_iter().chain(vector_file(add))
}

fn open<'a>(disk: &'a Disk, path: &str) -> Result<&'a File> {
    disk.files.get(path).ok_or_else(|| format!("{path} is missing"))
}

fn batches(file: &File, is_wanted: impl Fn(&str) -> bool) -> Vec<RecordBatch> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file.content.clone()).unwrap();
    let leaves = builder.parquet_schema();
    let wanted =
        (0..leaves.num_columns()).filter(|&it| is_wanted(&leaves.column(it).path().string()));
    let mask = ProjectionMask::leaves(leaves, wanted);
    builder.with_projection(mask).build().unwrap().map(|batch| batch.unwrap()).collect()
}

fn checkpoint_as_json(file: &File) -> Vec<u8> {
    const WANTED: [&str; 5] = [
        "add.path",
        "add.partitionValues.",
        "add.deletionVector.pathOrInlineDv",
        "metaData.schemaString",
        "sidecar.path",
    ];
    let mut writer = LineDelimitedWriter::new(Vec::new());
    for batch in batches(file, |leaf| WANTED.iter().any(|it| leaf.starts_with(it))) {
        writer.write(&batch).unwrap();
    }
    writer.into_inner()
}

fn decode_rows(file: &File) -> Vec<Row> {
    let mut all = Vec::new();
    for batch in batches(file, |_| true) {
        let mut rows = vec![[None; COLUMNS]; batch.num_rows()];
        for (field, values) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let (column, values) =
                (column_number(field.name()), values.as_primitive::<Int64Type>());
            rows.iter_mut().zip(values).for_each(|(row, value)| row[column] = value);
        }
        all.extend(rows);
    }
    all
}

/// What each file held, by its serial number.
#[derive(Debug, Clone, Default)]
pub struct Reader {
    actions: HashMap<u64, Arc<[Value]>>,
    rows: HashMap<u64, Arc<[Row]>>,
}

impl Reader {
    pub fn actions(&mut self, disk: &Disk, path: &str) -> Result<Arc<[Value]>> {
        let file = open(disk, path)?;
        let parse = || {
            let is_json = path.ends_with(".json");
            let json = if is_json { file.content.to_vec() } else { checkpoint_as_json(file) };
            serde_json::Deserializer::from_slice(&json).into_iter().map(|it| it.unwrap()).collect()
        };
        Ok(self.actions.entry(file.serial).or_insert_with(parse).clone())
    }

    /// The rows of an `add` that are not deleted, each with its position in the file.
    pub fn live_rows(&mut self, disk: &Disk, add: &Value) -> Result<Vec<(u64, Row)>> {
        let file = open(disk, text(&add["path"]))?;
        let rows = self.rows.entry(file.serial).or_insert_with(|| decode_rows(file).into());
        let deleted = match vector_file(add) {
            // After the file's version, the bitmap's length and its magic number.
            Some(path) => {
                RoaringTreemap::deserialize_from(&open(disk, &path)?.content[9..]).unwrap()
            }
            None => RoaringTreemap::new(),
        };
        let partition = add["partitionValues"].as_object().and_then(|it| it.values().next());
        let partition = partition.map(|value| text(value).parse().unwrap());
        let mut rows: Vec<_> = (0..).zip(rows.iter().copied()).collect();
        rows.retain(|(position, _)| !deleted.contains(*position));
        rows.iter_mut().for_each(|(_, row)| row[PARTITION] = partition.or(row[PARTITION]));
        Ok(rows)
    }

    /// Replays from the newest checkpoint, or from `last` if a reader would pass through that.
    pub fn rows(
        &mut self,
        disk: &Disk,
        version: usize,
        last: &mut Option<(usize, Snapshot)>,
    ) -> Result<Vec<Row>> {
        let checkpoints =
            disk.under("_delta_log/0").filter(|(path, _)| path.contains("checkpoint"));
        let numbered = checkpoints.map(|(path, _)| (path[11..31].parse().unwrap(), path));
        let newest: Option<(usize, _)> = numbered.filter(|(own, _)| *own <= version).last();
        let is_on_the_way = |(own, _): &(usize, _)| {
            *own <= version && newest.is_none_or(|(checkpoint, _)| checkpoint <= *own)
        };
        let (next, mut snapshot) = match (last.take().filter(is_on_the_way), newest) {
            (Some((own, snapshot)), _) => (own + 1, snapshot),
            (None, Some((own, path))) => (own + 1, self.checkpoint(disk, path)?),
            (None, None) => (0, Snapshot::default()),
        };
        for commit in next..=version {
            snapshot.apply(&self.actions(disk, &commit_path(commit))?);
        }
        let mut rows = Vec::new();
        for add in snapshot.adds.values() {
            rows.extend(self.live_rows(disk, add)?.iter().map(|(_, row)| snapshot.project(row)));
        }
        rows.sort_unstable();
        *last = Some((version, snapshot));
        Ok(rows)
    }

    fn checkpoint(&mut self, disk: &Disk, path: &str) -> Result<Snapshot> {
        let (mut snapshot, actions) = (Snapshot::default(), self.actions(disk, path)?);
        snapshot.apply(&actions);
        for sidecar in actions.iter().filter_map(|action| action["sidecar"]["path"].as_str()) {
            snapshot.apply(&self.actions(disk, &format!("_delta_log/_sidecars/{sidecar}"))?);
        }
        Ok(snapshot)
    }
}
