//! What a file says of the values in its row groups and pages.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, UInt64Array};
use datafusion::arrow::datatypes::Field;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::Type as Physical;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader,
    RowGroupMetaData,
};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::bounds::{Bounds, ColumnBounds, Pruner};
use super::file::OpenFile;
use super::pages::Pages;
use crate::columns::{Column, arrow_type, padded_width};
use crate::snapshot::DataFile;

/// A smaller row group is decoded about as soon as its page index is read.
const INDEXED_ROWS: usize = 1 << 15;

/// A column whose stated bounds can be relied on.
struct Bounded<'a> {
    column: &'a Column,
    field: &'a Field,
    leaf: usize,
}

impl OpenFile {
    /// Whether each row group may hold a wanted row. `columns` are the table's.
    pub fn groups_passing(&self, pruner: &Pruner, columns: &[Column]) -> Vec<bool> {
        let groups = self.footer.row_groups();
        let named = |it: Bounded<'_>| {
            let converter =
                StatisticsConverter::from_column_index(it.leaf, it.field, &self.layout.descriptor);
            let converter = converter.ok()?.with_missing_null_counts_as_zero(false);
            let (min, max) = (converter.row_group_mins(groups), converter.row_group_maxes(groups));
            let nulls = Some(Arc::new(converter.row_group_null_counts(groups).ok()?) as _);
            Some((
                it.column.field.name.clone(),
                ColumnBounds { nulls, ..self.conformed(&it, min, max) },
            ))
        };
        let rows: UInt64Array = groups.iter().map(|group| Some(group.num_rows() as u64)).collect();
        let columns = self.bounded(pruner, columns).filter_map(named).collect();
        pruner.keep(&Bounds { rows: Arc::new(rows), columns })
    }

    /// A row group's rows from the first page that may hold a wanted one to the last. Only for a
    /// local file, since each column's index takes a read.
    pub fn rows_passing(
        &self,
        file: &DataFile,
        group: usize,
        pruner: &Pruner,
        columns: &[Column],
    ) -> Range<usize> {
        let group = self.footer.row_group(group);
        let all = 0..group.num_rows() as usize;
        if file.store.is_remote() || all.len() < INDEXED_ROWS {
            return all;
        }
        let spans =
            self.bounded(pruner, columns).filter_map(|it| self.span(file, group, pruner, &it));
        spans.fold(all, |rows, span| rows.start.max(span.start)..rows.end.min(span.end))
    }

    /// `None` if the column has no sound index.
    fn span(
        &self,
        file: &DataFile,
        group: &RowGroupMetaData,
        pruner: &Pruner,
        bounded: &Bounded<'_>,
    ) -> Option<Range<usize>> {
        let alone = page_index(file, group, bounded.leaf)?;
        let (values, offsets) = (alone.column_index()?, alone.offset_index()?);
        let pages = offsets.first()?.first()?.page_locations().iter();
        let starts: Vec<_> = pages.map(|it| it.first_row_index).chain([group.num_rows()]).collect();
        (starts[0] == 0 && starts.is_sorted_by(|a, b| a < b)).then_some(())?;
        let rows: UInt64Array = starts.windows(2).map(|it| Some((it[1] - it[0]) as u64)).collect();

        let descriptor = alone.file_metadata().schema_descr();
        let converter =
            StatisticsConverter::from_column_index(0, bounded.field, descriptor).ok()?;
        let min = converter.data_page_mins(values, offsets, &[0]);
        let max = converter.data_page_maxes(values, offsets, &[0]);
        (min.as_ref().ok()?.len() == rows.len()).then_some(())?;
        // Writers have stated wrong counts of nulls here.
        let own = (bounded.column.field.name.clone(), self.conformed(bounded, min, max));
        let keep = pruner.keep(&Bounds { rows: Arc::new(rows), columns: HashMap::from([own]) });
        let kept = keep.iter().position(|it| *it).zip(keep.iter().rposition(|it| *it));
        Some(kept.map_or(0..0, |(first, last)| starts[first] as usize..starts[last + 1] as usize))
    }

    fn bounded<'a>(
        &'a self,
        pruner: &'a Pruner,
        columns: &'a [Column],
    ) -> impl Iterator<Item = Bounded<'a>> {
        // Old writers ordered bytes as signed numbers.
        let is_misordered = |chunk: &ColumnChunkMetaData| match chunk.column_type() {
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => {
                chunk.statistics().is_some_and(|it| it.is_min_max_deprecated())
            }
            physical => physical == Physical::INT96,
        };
        pruner.columns.iter().filter_map(move |index| {
            let (column, source) = (&columns[*index], self.layout.sources[*index]?);
            let (field, leaf) = (&*self.layout.fields[source], self.layout.leaves[source].start);
            let is_unsafe = padded_width(&column.field).is_some()
                || field.data_type().is_nested()
                || field.data_type().is_temporal() && self.conventions.calendar.legacy_dates
                || self.footer.row_groups().iter().any(|group| is_misordered(group.column(leaf)));
            (!is_unsafe).then_some(Bounded { column, field, leaf })
        })
    }

    fn conformed(
        &self,
        bounded: &Bounded<'_>,
        min: ParquetResult<ArrayRef>,
        max: ParquetResult<ArrayRef>,
    ) -> ColumnBounds {
        let wanted = &bounded.column.field.data_type;
        let conformed = |stored: ParquetResult<ArrayRef>| {
            self.conventions.conform(&stored.ok()?, wanted, &arrow_type(wanted)).ok()
        };
        ColumnBounds { min: conformed(min), max: conformed(max), nulls: None }.safe_for_floats()
    }
}

/// As the footer of a file with only this chunk, since the reader parses every index or none.
fn page_index(file: &DataFile, group: &RowGroupMetaData, leaf: usize) -> Option<ParquetMetaData> {
    let chunk = group.column(leaf);
    let first = chunk.column_index_offset()?.min(chunk.offset_index_offset()?);
    let tail = first.try_into().ok()?..file.add.size;
    let tail = Pages::chunks(file, vec![tail], 1).ok()?;
    let root = Type::group_type_builder("").with_fields(vec![chunk.column_descr().self_type_ptr()]);
    let schema = Arc::new(SchemaDescriptor::new(root.build().ok()?.into()));
    let alone = RowGroupMetaData::builder(schema.clone()).set_column_metadata(vec![chunk.clone()]);
    let footer = FileMetaData::new(1, group.num_rows(), None, None, schema, None);
    let mut reader = ParquetMetaDataReader::new_with_metadata(ParquetMetaData::new(
        footer,
        vec![alone.build().ok()?],
    ))
    .with_page_index_policy(PageIndexPolicy::Required);
    reader.read_page_indexes(&tail).and_then(|()| reader.finish()).ok()
}
