//! Cuts sorted rows into row groups and files.

use std::io::Write;
use std::panic::resume_unwind;

use parquet::basic::Compression;

use super::run::Ordered;
use crate::format::output::{Chunk, FileWriter};
use crate::plan::{TARGET_BYTES, TARGET_ROWS};
use crate::{Error, Merge, Result, SourceError, Summary};

/// A stretch of the curve stays one file up to this multiple of the target. Only rows with equal
/// keys make one much larger than the target.
const TOLERANCE: f64 = 1.5;
const FILES_AT_ONCE: usize = 4;

/// Where a sort's files go.
pub trait Outputs: Sync {
    type File: Write + Send;

    fn start(&self) -> std::result::Result<Self::File, SourceError>;
    fn finish(&self, file: Self::File, summary: Summary) -> std::result::Result<(), SourceError>;
}

pub struct Files<'a, O: Outputs> {
    merge: &'a Merge<'a>,
    outputs: &'a O,
    compression: Compression,
    /// The first key of each file.
    pub starts: Vec<u32>,
    row_bytes: f64,
    file_rows: f64,
    /// The last one, which the next run may continue.
    open: Option<File<'a, O::File>>,
}

struct File<'a, W: Write> {
    stretch: usize,
    rows: u64,
    writer: Option<FileWriter<'a, W>>,
    pending: Vec<(u64, Vec<Chunk>)>,
}

/// An encoded row group, with the stretch of the curve that it lies in and its row count.
pub type Encoded = (usize, u64, Vec<Chunk>);

impl<'a, O: Outputs> Files<'a, O> {
    pub fn new(
        merge: &'a Merge<'a>,
        outputs: &'a O,
        compression: Compression,
        starts: Vec<u32>,
        (row_bytes, file_bytes): (f64, u64),
    ) -> Self {
        let file_rows = (file_bytes as f64 / row_bytes).max(1.0);
        Self { merge, outputs, compression, starts, row_bytes, file_rows, open: None }
    }

    /// Even row groups, each with its stretch.
    pub fn row_groups<'r>(&'r self, ordered: &'r Ordered) -> (Vec<usize>, Vec<&'r [u32]>) {
        let cut = |(stretch, rows): (usize, &'r [u32])| {
            let count = rows.len() as f64;
            let files = Some(count / self.file_rows).filter(|files| *files > TOLERANCE);
            let groups = ((count / TARGET_ROWS as f64 + 0.05).floor())
                .max((count * self.row_bytes / TARGET_BYTES as f64).ceil())
                .max(files.map_or(1.0, f64::ceil));
            rows.chunks(rows.len().div_ceil(groups as usize)).map(move |rows| (stretch, rows))
        };
        ordered.stretches().flat_map(cut).unzip()
    }

    /// Writes a run's row groups. `is_last` also ends the last file.
    pub fn write(&mut self, row_groups: Vec<Encoded>, is_last: bool) -> Result<()> {
        let mut files = Vec::from_iter(self.open.take());
        for (stretch, rows, chunks) in row_groups {
            let has_room = |file: &&mut File<'a, O::File>| {
                file.stretch == stretch && (file.rows + rows) as f64 <= self.file_rows * TOLERANCE
            };
            match files.last_mut().filter(has_room) {
                Some(file) => {
                    file.rows += rows;
                    file.pending.push((rows, chunks));
                }
                None => {
                    files.push(File { stretch, rows, writer: None, pending: vec![(rows, chunks)] })
                }
            }
        }
        let mut open = files.pop_if(|_| !is_last);
        let (merge, outputs, compression) = (self.merge, self.outputs, self.compression);
        let extend = |file: &mut File<'a, O::File>| -> Result<FileWriter<'a, O::File>> {
            let start = || {
                FileWriter::new(outputs.start().map_err(Error::Source)?, merge.schema, compression)
            };
            let mut writer = file.writer.take().map_or_else(start, Ok)?;
            for (rows, chunks) in file.pending.drain(..) {
                writer.write_row_group(rows, chunks.into_iter().map(Ok))?;
            }
            Ok(writer)
        };
        let finish = |file: &mut File<'a, O::File>| {
            let (summary, sink) = extend(file)?.finish(merge.keys)?;
            outputs.finish(sink, summary).map_err(Error::Source)
        };
        let share = files.len().div_ceil(FILES_AT_ONCE).max(1);
        let mut shares = files.chunks_mut(share);
        let own = shares.next().unwrap_or_default();
        std::thread::scope(|scope| {
            let others: Vec<_> = shares
                .map(|share| scope.spawn(move || share.iter_mut().try_for_each(finish)))
                .collect();
            own.iter_mut().try_for_each(finish)?;
            if let Some(file) = &mut open {
                file.writer = Some(extend(file)?);
            }
            others
                .into_iter()
                .try_for_each(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })?;
        self.open = open;
        Ok(())
    }
}
