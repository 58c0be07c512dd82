//! A share of one file, and its rows.

use std::iter;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{BooleanArray, Int64Array, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::assemble::Assembler;
use super::bounds::Pruner;
use super::file::OpenFile;
use super::piece::{Addresses, Batches, Piece, blank};
use super::preview::Preview;
use super::source::Scan;
use crate::{ADDRESS, Error, Result, lock};

pub struct Morsel {
    /// Among the snapshot's files.
    pub file: usize,
    pub part: usize,
    pub parts: usize,
    /// Shared by the parts of a file, so that it is opened once.
    pub opened: Arc<Mutex<Option<Arc<OpenFile>>>>,
}

impl Morsel {
    /// Makes every remote request now, and leaves decoding to the iterator.
    pub fn read(
        &self,
        scan: &Arc<Scan>,
        pruner: Option<&Pruner>,
        preview: Option<&Preview>,
        batch_rows: usize,
    ) -> Result<Batches> {
        let snapshot = &scan.table.snapshot;
        let file = &snapshot.files[self.file];
        let needs_no_data =
            scan.projection.iter().all(|index| snapshot.columns[*index].is_partition);
        if let Some(rows) = file.live_rows().filter(|_| needs_no_data) {
            let rows = share(rows as usize, self.part, self.parts).len();
            let assembler = Assembler::new(scan, self.file, |_| None, rows.min(batch_rows))?;
            return Ok(Box::new(blank(rows, batch_rows).map(move |it| assembler.run(&it?))));
        }

        let open = self.open(scan)?;
        let mut pieces = self.pieces(&open, !file.store.is_remote());
        if let Some(pruner) = pruner.filter(|_| !pieces.is_empty()) {
            let keep = open.groups_passing(pruner, &snapshot.columns);
            pieces.retain(|piece| keep[piece.group]);
            for Piece { group, rows, .. } in &mut pieces {
                let span = open.rows_passing(file, *group, pruner, &snapshot.columns);
                *rows = rows.start.max(span.start)..rows.end.min(span.end);
            }
            pieces.retain(|piece| !piece.rows.is_empty());
        }
        let batch_rows = rows_that_fit(&open, &pieces, batch_rows);
        match (&open.live, preview) {
            (Some(chosen), _) if file.only.is_some() => {
                pieces.iter_mut().for_each(|piece| piece.chosen = Some(piece.within(chosen)));
            }
            (_, Some(preview)) => preview.narrow(self.file, &open, &mut pieces, batch_rows),
            _ => {}
        }
        pieces.retain(|piece| piece.chosen.as_ref().is_none_or(|it| it.count_set_bits() > 0));
        let is_address = |column: usize| snapshot.columns[column].field.name == ADDRESS;
        let first_address =
            file.first_address.filter(|_| scan.projection.iter().any(|it| is_address(*it)));
        let pages = open.pages(file, &pieces)?;
        let longest = pieces.iter().map(|piece| piece.rows.len()).max().unwrap_or(0);
        let position = |column| match first_address.is_some() && is_address(column) {
            true => Some((open.wanted.fields.len(), open.conventions)),
            false => open.position_of(column),
        };
        let assembler =
            Arc::new(Assembler::new(scan, self.file, position, longest.min(batch_rows))?);
        let read_piece = move |piece: Piece| -> Batches {
            let decoded = piece.decode(&open, &pages, batch_rows);
            let mut addresses = first_address.map(|first| piece.addresses(first, &open));
            let (open, assembler) = (open.clone(), assembler.clone());
            let mut next_row = piece.first_row + piece.rows.start;
            Box::new(decoded.unwrap_or_else(|error| Box::new(iter::once(Err(error)))).map(
                move |batch| {
                    let batch = match piece.chosen {
                        Some(_) => batch?,
                        None => without_deleted(batch?, &open, &mut next_row)?,
                    };
                    match &mut addresses {
                        Some(addresses) => assembler.run(&with_addresses(&batch, addresses)?),
                        None => assembler.run(&batch),
                    }
                },
            ))
        };
        Ok(Box::new(pieces.into_iter().flat_map(read_piece)))
    }

    fn open(&self, scan: &Scan) -> Result<Arc<OpenFile>> {
        let mut opened = lock(&self.opened);
        if let Some(open) = &*opened {
            return Ok(open.clone());
        }
        let open = OpenFile::open(scan, &scan.table.snapshot.files[self.file])?;
        Ok(opened.insert(open.into()).clone())
    }

    /// Row groups are cut only when there are too few to go round.
    fn pieces(&self, open: &OpenFile, may_cut: bool) -> Vec<Piece> {
        let groups = open.footer.row_groups();
        let cuts = if may_cut { self.parts.div_ceil(groups.len().max(1)) } else { 1 };
        let (mut all, mut first_row) = (Vec::new(), 0);
        for (group, metadata) in groups.iter().enumerate() {
            let rows = metadata.num_rows() as usize;
            let cuts = if cuts > 1 { cuts.min(worthwhile_cuts(open, metadata)) } else { 1 };
            all.extend((0..cuts).map(|cut| Piece {
                group,
                first_row,
                rows: share(rows, cut, cuts),
                chosen: None,
            }));
            first_row += rows;
        }
        let own = all[share(all.len(), self.part, self.parts)].iter();
        let mut own: Vec<_> = own.filter(|piece| !piece.rows.is_empty()).cloned().collect();
        own.dedup_by(|next, last| {
            let joins = next.group == last.group;
            if joins {
                last.rows.end = next.rows.end;
            }
            joins
        });
        own
    }
}

fn with_addresses(batch: &RecordBatch, addresses: &mut Addresses) -> Result<RecordBatch> {
    let addresses: Vec<i64> = addresses.take(batch.num_rows()).collect();
    let columns =
        batch.columns().iter().cloned().chain([Arc::new(Int64Array::from(addresses)) as _]);
    Ok(RecordBatch::try_from_iter(columns.map(|column| ("", column)))?)
}

fn without_deleted(
    batch: RecordBatch,
    open: &OpenFile,
    next_row: &mut usize,
) -> Result<RecordBatch> {
    let Some(live) = &open.live else { return Ok(batch) };
    let (first, rows) = (*next_row, batch.num_rows());
    *next_row += rows;
    if *next_row > live.len() {
        return Err(Error::invalid("it has more rows than its footer says"));
    }
    Ok(filter_record_batch(&batch, &BooleanArray::new(live.slice(first, rows), None))?)
}

/// Every piece of a row group decodes its dictionaries again.
fn worthwhile_cuts(open: &OpenFile, group: &RowGroupMetaData) -> usize {
    let (mut all, mut repeated) = (0_i64, 0_i64);
    for chunk in open.leaves().map(|leaf| group.column(leaf)) {
        let start = chunk.dictionary_page_offset().filter(|start| *start > 0);
        let dictionary = start.map_or(0, |start| chunk.data_page_offset().saturating_sub(start));
        all = all.saturating_add(chunk.compressed_size());
        repeated = repeated.saturating_add(dictionary.max(0));
    }
    all.checked_div(repeated).map_or(usize::MAX, |cuts| cuts.max(1) as usize)
}

/// Fewer rows to a batch where they are long, going by the footer.
fn rows_that_fit(open: &OpenFile, pieces: &[Piece], batch_rows: usize) -> usize {
    const USUAL_ROW_BYTES: usize = 2 << 10;
    let row_bytes = |piece: &Piece| {
        let group = open.footer.row_group(piece.group);
        let sizes = open.leaves().map(|leaf| decoded_bytes(group.column(leaf)));
        sizes.fold(0, i64::saturating_add) / group.num_rows().max(1)
    };
    let longest = pieces.iter().map(row_bytes).max().unwrap_or(0).max(1) as usize;
    (batch_rows * USUAL_ROW_BYTES / longest).clamp(1, batch_rows)
}

/// A dictionary hides how long its rows are, unless the writer says.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> i64 {
    let width = match chunk.column_type() {
        Physical::BOOLEAN => 1,
        Physical::INT32 | Physical::FLOAT => 4,
        Physical::INT64 | Physical::INT96 | Physical::DOUBLE => 8,
        Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => 16,
    };
    let text = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
    chunk.num_values().saturating_mul(width).saturating_add(text).max(chunk.uncompressed_size())
}

/// One of `parts` nearly equal ranges that cover `total`.
fn share(total: usize, part: usize, parts: usize) -> Range<usize> {
    total * part / parts..total * (part + 1) / parts
}
