//! Writes new files from Arrow batches.

use std::io::Write;
use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::Compression;
use rayon::prelude::*;

use crate::column::{Fresh, Leaf};
use crate::format::output::FileWriter;
use crate::plan::TARGET_ROWS;
use crate::{Field, Fill, Layout, Meaning, Result, Rules, Schema, Summary};

/// Less is encoded sooner than it is handed to other threads.
const PARALLEL_BYTES: usize = 256 << 10;

/// The footer entry by which Spark knows that a file's dates are Gregorian, as Arrow's are.
/// Without it, Spark refuses early dates or, if told to assume its legacy calendar, shifts them.
pub const GREGORIAN: (&str, &str) = ("org.apache.spark.version", "3.5.0");

/// The same fields twice, differing only in names and ids.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    pub in_batches: &'a [Field],
    pub in_file: &'a [Field],
}

/// Writes `batches` with Snappy, by the same rules for schemas, statistics and indexes as a merge.
/// `fills` is given the file's schema, as for [`Input::fills`](crate::Input::fills).
pub fn write_batches(
    sink: impl Write + Send,
    naming: Naming<'_>,
    fills: impl FnOnce(&Schema) -> Vec<(usize, Fill)>,
    arrow_schema: SchemaRef,
    batches: &[RecordBatch],
) -> Result<(Schema, Summary)> {
    let given = Schema::from_parquet(&ArrowSchemaConverter::new().convert(&arrow_schema)?);
    let schema = Schema::unify(naming.in_batches, &[&given], Rules::default())?;
    let layout = Layout::new(&schema, &given, Rules::default())?;
    let schema = schema.renamed(naming.in_batches, naming.in_file);
    let leaves = Leaf::all(arrow_schema.fields(), &given).map_err(|fault| fault.in_output())?;
    let fills = fills(&schema);

    let mut writer = FileWriter::new(sink, &schema, Compression::SNAPPY)?;
    let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
    let bytes: usize = batches.iter().map(RecordBatch::get_array_memory_size).sum();
    let groups = (rows / TARGET_ROWS as usize).max(rows.min(1));
    for group in 0..groups {
        let own = rows * group / groups..rows * (group + 1) / groups;
        let parts = parts_of(batches, own.clone());
        let encode = |index: usize| {
            let feed = &layout.feeds[index];
            let fresh = Fresh {
                column: &schema.columns[index],
                feed,
                leaf: feed.column().map(|column| &leaves[column]),
                fill: fills.iter().find(|fill| fill.0 == index).map(|fill| &fill.1),
            };
            fresh.encode(&parts, Compression::SNAPPY).map_err(|fault| fault.in_output())
        };
        let columns = 0..schema.columns.len();
        let chunks: Vec<_> = match bytes < PARALLEL_BYTES {
            true => columns.map(encode).collect(),
            false => columns.into_par_iter().with_max_len(1).map(encode).collect(),
        };
        writer.write_row_group(own.len() as u64, chunks.into_iter())?;
    }
    let has_dates = (schema.columns.iter())
        .any(|column| matches!(column.leaf.meaning, Meaning::Date | Meaning::Timestamp { .. }));
    let calendar = has_dates.then(|| (GREGORIAN.0.to_owned(), GREGORIAN.1.to_owned()));
    let (summary, _) = writer.finish(calendar.as_slice())?;
    Ok((schema, summary))
}

/// The batches that hold these of all their rows, each with its share.
fn parts_of(batches: &[RecordBatch], rows: Range<usize>) -> Vec<(&RecordBatch, Range<u32>)> {
    let (mut parts, mut first) = (Vec::new(), 0);
    for batch in batches {
        let within = |row: usize| row.saturating_sub(first).min(batch.num_rows()) as u32;
        parts.push((batch, within(rows.start)..within(rows.end)));
        first += batch.num_rows();
    }
    parts.retain(|(_, rows)| !rows.is_empty());
    parts
}
