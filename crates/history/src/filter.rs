//! Decoding only the rows of a file that a query asks for.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, Int32Type, Schema};
use arrow::error::ArrowError;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowPredicate, ArrowPredicateFn, ArrowReaderMetadata, ArrowReaderOptions,
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowFilter,
};
use parquet::errors::Result;

use crate::Query;

/// Their values repeat, so each is tested once for a batch and not for each row.
const TESTED: [&str; 4] = ["kind", "run_id", "name", "location"];
const BATCH_ROWS: usize = 65_536;

/// Applies all of the query but its times. Without `columns`, it gives them all.
pub(crate) fn matching_batches(
    content: Bytes,
    query: &Query,
    columns: Option<&[&str]>,
) -> Result<ParquetRecordBatchReader> {
    let metadata = with_dictionaries(&content)?;
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(content, metadata);
    let mask =
        |names: &[&str]| ProjectionMask::columns(reader.parquet_schema(), names.iter().copied());
    let mut tests = Vec::new();
    if let Some(runs) = query.runs.clone() {
        tests.push(any_passes(mask(&["run_id"]), move |id| runs.contains(id)));
    }
    let kinds = query.kinds.clone();
    tests.push(any_passes(mask(&["kind"]), move |text| kinds.iter().any(|it| it.name() == text)));
    if let Some(table) = &query.table {
        let ending = table.trim_matches('/').to_lowercase();
        tests.push(any_passes(mask(&["name", "location"]), move |text| {
            let text = text.to_lowercase();
            text.strip_suffix(&ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        }));
    }
    let projection = columns.map_or(ProjectionMask::all(), mask);
    let reader = reader.with_batch_size(BATCH_ROWS).with_projection(projection);
    reader.with_row_filter(RowFilter::new(tests)).build()
}

fn with_dictionaries(content: &Bytes) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::load(content, options)?;
    let field = |field: &FieldRef| match TESTED.contains(&field.name().as_str()) {
        true => {
            let codes = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
            Arc::new(Field::clone(field).with_data_type(codes))
        }
        false => field.clone(),
    };
    let schema = Schema::new(plain.schema().fields().iter().map(field).collect::<Vec<_>>());
    let options = ArrowReaderOptions::new().with_schema(schema.into());
    ArrowReaderMetadata::try_new(plain.metadata().clone(), options)
}

fn any_passes(
    columns: ProjectionMask,
    test: impl Fn(&str) -> bool + Send + 'static,
) -> Box<dyn ArrowPredicate> {
    Box::new(ArrowPredicateFn::new(columns, move |batch: RecordBatch| {
        let mut passes = BooleanBuffer::new_unset(batch.num_rows());
        for column in batch.columns() {
            let coded = column.as_dictionary_opt::<Int32Type>();
            let coded = coded.ok_or_else(|| ArrowError::CastError("a name is not text".into()))?;
            let texts = coded.values().as_string::<i32>();
            let verdicts: Vec<bool> = texts.iter().map(|text| text.is_some_and(&test)).collect();
            if verdicts.contains(&true) {
                let verdict = |code: i32| verdicts.get(code as usize) == Some(&true);
                let own = BooleanArray::from_unary(coded.keys(), verdict);
                let own = own.nulls().map_or(own.values().clone(), |it| it.inner() & own.values());
                passes = &passes | &own;
            }
        }
        Ok(passes.into())
    }))
}
