//! Arrow data in the form that Spark exchanges with Python: plain strings and no dictionaries.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options, concat_batches};
use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use lakewarden_functions::Type;
use lakewarden_resolver::Column;
use lakewarden_store::parallel;

pub(crate) fn schema(columns: &[Column]) -> SchemaRef {
    let fields = columns.iter().map(|column| field(&column.name, &column.data_type));
    Arc::new(Schema::new(fields.collect::<Fields>()))
}

pub(crate) fn field(name: &str, ty: &Type) -> Field {
    let data_type = match ty {
        Type::String => DataType::Utf8,
        Type::Array(element) => DataType::List(field("element", element).into()),
        Type::Map(key, value) => {
            let pair = vec![field("key", key).with_nullable(false), field("value", value)];
            DataType::Map(Field::new_struct("entries", pair, false).into(), false)
        }
        Type::Struct(fields) => DataType::Struct(numbered_where_repeated(fields)),
        other => other.to_arrow(),
    };
    Field::new(name, data_type, true)
}

/// The client expects two fields called `a` as `a_0` and `a_1`.
fn numbered_where_repeated(fields: &[(String, Type)]) -> Fields {
    let numbered = |(position, (name, ty)): (usize, &(String, Type))| {
        let count = |among: &[(String, Type)]| among.iter().filter(|it| it.0 == *name).count();
        match count(fields) {
            1 => field(name, ty),
            _ => field(&format!("{name}_{}", count(&fields[..position])), ty),
        }
    };
    fields.iter().enumerate().map(numbered).collect()
}

/// The same values in another schema's flavours of their types.
pub(crate) fn convert(
    arrays: &[ArrayRef],
    rows: usize,
    schema: &SchemaRef,
) -> Result<RecordBatch, ArrowError> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let arrays = arrays.iter().zip(schema.fields());
    let arrays = arrays.map(|(array, field)| cast_with_options(array, field.data_type(), &strict));
    let size = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_, _>>()?, &size)
}

/// Appends an IPC stream of one batch.
pub(crate) fn encode(batch: &RecordBatch, out: Vec<u8>) -> Result<Vec<u8>, ArrowError> {
    let mut writer = StreamWriter::try_new(out, batch.schema_ref())?;
    writer.write(batch)?;
    writer.into_inner()
}

impl crate::Rows {
    /// At least one batch. Most columns are the rows' own memory, but text is copied.
    pub fn to_arrow(&self) -> Result<Vec<RecordBatch>, ArrowError> {
        let schema = schema(&self.columns);
        if self.batches.is_empty() {
            return Ok(vec![RecordBatch::new_empty(schema)]);
        }
        let plain = |batch: &RecordBatch| convert(batch.columns(), batch.num_rows(), &schema);
        parallel::map(&self.batches, *parallel::CORES, plain).into_iter().collect()
    }
}

pub(crate) fn decode(stream: &[u8], schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let batches = StreamReader::try_new(stream, None)?
        .map(|batch| batch.and_then(|batch| convert(batch.columns(), batch.num_rows(), schema)));
    concat_batches(schema, &batches.collect::<Result<Vec<_>, _>>()?)
}
