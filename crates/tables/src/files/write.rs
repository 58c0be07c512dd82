//! Writing a query's rows as a folder of files.
//!
//! The whole result is encoded into a temporary folder first. Then the new files are added, and
//! only then are any old ones deleted, so a failure at any point loses nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SendableRecordBatchStream;
use futures::StreamExt;
use lakewarden_functions::Settings;
use lakewarden_functions::formats::{Columns, Options, Syntax};
use lakewarden_sql::SaveMode;
use lakewarden_store::parallel::CORES;
use lakewarden_store::path;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::outlet::Outlet;
use super::pieces::Codec;
use super::tree::threads_for;
use super::{Format, ensure_distinct};
use crate::catalog::Rehearsed;
use crate::names::Spot;
use crate::write::cancellable;
use crate::write::split::Splitter;
use crate::write::threads::map;
use crate::{Catalog, Defaults, Error, Result, Rows, Written, lock, partitions};

/// What Spark leaves in a folder that it has finished.
const SUCCESS: &str = "_SUCCESS";
/// Marks a folder from the first new file of an overwrite until the last old one is gone.
pub const OVERWRITING: &str = "_OVERWRITING";
const MIB: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub struct FileWrite {
    pub format: String,
    pub path: String,
    pub options: Vec<(String, String)>,
    pub mode: SaveMode,
    /// The columns to store. In the rows they are followed by the partition columns, as strings.
    pub columns: Columns,
    pub partition_by: Columns,
    /// Whether the session overwrites only the partitions that are written to.
    pub overwrites_dynamically: bool,
}

/// Some of one partition's rows, encoded.
struct Piece {
    /// Its stream, and its place there.
    order: (usize, usize),
    folder: String,
    rows: usize,
    file: PathBuf,
}

struct Staging<'a> {
    write: &'a FileWrite,
    codec: &'a Codec,
    folder: &'a Path,
    rows_per_file: usize,
    buffer_bytes: usize,
    cancel: CancellationToken,
}

impl Catalog {
    /// A dry run has no rows.
    pub async fn write_files(
        &self,
        defaults: &Defaults,
        write: FileWrite,
        settings: Settings,
        rows: Option<Rows>,
    ) -> Result<Written> {
        let (catalog, defaults) = (self.clone(), defaults.clone());
        cancellable(rows, move |rows| {
            let spot = catalog.spot(&defaults, &write.path)?;
            catalog.write_at(&spot, &write, &settings, rows).map_err(|it| it.about(&spot.address))
        })
        .await
    }

    fn write_at(
        &self,
        spot: &Spot,
        write: &FileWrite,
        settings: &Settings,
        rows: Option<Rows>,
    ) -> Result<Written> {
        let (options, all) =
            (Options::new(&write.options), [&write.columns[..], &write.partition_by].concat());
        let format = Format::named(&write.format)?;
        if format != Format::Lines(Syntax::Csv) {
            ensure_distinct(&all, settings)?;
        }
        if write.columns.is_empty() {
            return Err(Error::invalid(
                "there is no column to store besides the partition columns",
            ));
        }
        let (codec, ending) = Codec::new(format, write.columns.clone(), &options, settings)?;
        let rows_per_file = options.limit("maxRecordsPerFile")?.unwrap_or(usize::MAX);
        let is_dynamic =
            options.get("partitionOverwriteMode").map(|it| it.eq_ignore_ascii_case("dynamic"));
        let is_dynamic =
            is_dynamic.unwrap_or(write.overwrites_dynamically) && !write.partition_by.is_empty();
        if self.open_for(spot, write.mode)?.is_none() {
            return Ok(Written::default());
        }
        let Some(Rows { streams, cancel, .. }) = rows else {
            let rehearsed = Rehearsed::Files(all);
            self.rehearsed
                .iter()
                .for_each(|it| drop(lock(it).insert(spot.address.clone(), rehearsed.clone())));
            return Ok(Written::default());
        };

        let folder = tempfile::Builder::new().prefix("lakewarden-write-").tempdir();
        let folder = folder.map_err(|error| Error::io(Path::new("a temporary folder"), &error))?;
        let share = self.shared.memory.limit / 24 / streams.len().max(1) as u64;
        let staging = Staging {
            write,
            codec: &codec,
            folder: folder.path(),
            rows_per_file,
            buffer_bytes: share.clamp(MIB, 64 * MIB) as usize,
            cancel: cancel.child_token(),
        };
        let pieces = staging.encode(streams)?;
        let rows = pieces.iter().map(|piece| piece.rows as u64).sum();
        let files = staging.files_of(pieces, &ending);

        let _alone = lock(&self.shared.files.publishing);
        // The folder may have changed while the query ran.
        let Some(outlet) = self.open_for(spot, write.mode)? else { return Ok(Written::default()) };
        let replaced: Vec<&str> = match (write.mode, is_dynamic) {
            (SaveMode::Overwrite, true) => {
                files.iter().map(|(file, _)| path::parent(file)).collect()
            }
            (SaveMode::Overwrite, false) => vec![""],
            _ => Vec::new(),
        };
        let mut old = if replaced.is_empty() { Vec::new() } else { outlet.contents()? };
        let was_interrupted = old.extract_if(.., |it| it.path == OVERWRITING).count() > 0;
        old.retain(|it| {
            !is_dynamic || path::ancestors(&it.path).any(|folder| replaced.contains(&folder))
        });
        let marks = !old.is_empty() && !was_interrupted;
        if marks {
            outlet.replace(OVERWRITING, Bytes::new())?;
        }
        let added =
            outlet.add(&files, threads_for(spot).max(2 * *CORES), |pieces, out| {
                match cancel.is_cancelled() {
                    true => Err(Error::Cancelled),
                    false => codec.join(pieces, out),
                }
            });
        if added.is_err() && marks {
            outlet.remove(OVERWRITING)?;
        }
        added?;
        outlet.discard(old, &replaced).map_err(|error| {
            Error::invalid(format!("the new files are written, but some old ones remain: {error}"))
        })?;
        if marks || was_interrupted && !is_dynamic {
            outlet.remove(OVERWRITING)?;
        }
        if !(is_dynamic && write.mode == SaveMode::Overwrite) {
            outlet.replace(SUCCESS, Bytes::new())?;
        }
        Ok(Written { rows })
    }

    /// Makes every check on the folder. `None` if the mode says to leave it alone.
    fn open_for(&self, spot: &Spot, mode: SaveMode) -> Result<Option<Outlet>> {
        match (self.node(spot)?, mode) {
            (Some(_), SaveMode::Ignore) => return Ok(None),
            (Some(_), SaveMode::ErrorIfExists) => {
                return Err(Error::invalid(
                    "[PATH_ALREADY_EXISTS] it already exists: set the mode to overwrite or append",
                ));
            }
            (Some(node), _) if !node.is_folder() => {
                return Err(Error::invalid(
                    "it is a file, and the rows need a folder: remove it first",
                ));
            }
            _ => {}
        }
        self.ensure_outside_tables(&spot.place.target)?;
        let outlet = self.outlet(spot)?;
        if mode == SaveMode::Overwrite {
            if spot.is_root() {
                return Err(Error::invalid(
                    "overwriting it would delete all it holds: name a folder in it",
                ));
            }
            if let Some(table) = outlet.ensure_clearable()?.first() {
                return Err(Error::invalid(format!(
                    "overwriting it would delete the Delta table {table}"
                )));
            }
        }
        Ok(Some(outlet))
    }
}

impl Staging<'_> {
    fn encode(&self, streams: Vec<SendableRecordBatchStream>) -> Result<Vec<Piece>> {
        let runtime = Handle::current();
        // A query's partitions wait for one another, so each needs its own thread.
        let pieces =
            map(streams.len(), streams.into_iter().enumerate().collect(), |(number, stream)| {
                let stop_the_others = self.cancel.clone().drop_guard();
                let pieces = self.drain(number, stream, &runtime)?;
                stop_the_others.disarm();
                Ok(pieces)
            });
        Ok(pieces?.into_iter().flatten().collect())
    }

    fn drain(
        &self,
        number: usize,
        mut stream: SendableRecordBatchStream,
        runtime: &Handle,
    ) -> Result<Vec<Piece>> {
        let (mut pieces, mut buffer, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some(batch) = runtime
            .block_on(self.cancel.run_until_cancelled(stream.next()))
            .ok_or(Error::Cancelled)?
        {
            let batch = batch?;
            bytes += batch.get_array_memory_size();
            buffer.extend((batch.num_rows() > 0).then_some(batch));
            if bytes >= self.buffer_bytes {
                self.stage(number, &std::mem::take(&mut buffer), &mut pieces)?;
                bytes = 0;
            }
        }
        self.stage(number, &buffer, &mut pieces)?;
        Ok(pieces)
    }

    fn stage(&self, number: usize, batches: &[RecordBatch], pieces: &mut Vec<Piece>) -> Result<()> {
        let FileWrite { columns, partition_by, .. } = self.write;
        let splitter = Splitter {
            stored_columns: (0..columns.len()).collect(),
            partition_columns: (columns.len()..columns.len() + partition_by.len()).collect(),
        };
        splitter.split(batches, |key, batches| {
            let names = partition_by.iter().map(|(name, _)| name.as_str());
            let folder = partitions::folder(names.zip(key.iter().map(Option::as_deref)));
            for batches in cut(batches, self.rows_per_file) {
                let (order, rows) =
                    ((number, pieces.len()), batches.iter().map(RecordBatch::num_rows).sum());
                let file = self.folder.join(format!("{}-{}", order.0, order.1));
                self.codec.write_piece(&batches, &file)?;
                pieces.push(Piece { order, folder: folder.clone(), rows, file });
            }
            Ok(())
        })
    }

    /// One file for each partition, in the order of the rows, unless that would hold too many.
    fn files_of(&self, mut pieces: Vec<Piece>, ending: &str) -> Vec<(String, Vec<PathBuf>)> {
        pieces.sort_by_key(|piece| piece.order);
        let mut folders = BTreeMap::<String, Vec<(usize, Vec<PathBuf>)>>::new();
        for Piece { folder, rows, file, .. } in pieces {
            let files = folders.entry(folder).or_default();
            match files.last_mut().filter(|(held, _)| held + rows <= self.rows_per_file) {
                Some((held, pieces)) => {
                    *held += rows;
                    pieces.push(file);
                }
                None => files.push((rows, vec![file])),
            }
        }
        // A file without rows still tells a reader the columns.
        if folders.is_empty() && self.write.partition_by.is_empty() {
            folders.insert(String::new(), vec![Default::default()]);
        }
        let (id, mut named) = (Uuid::new_v4(), Vec::new());
        for (folder, files) in folders {
            let name = |index| path::join(&folder, &format!("part-00000-{id}-c{index:03}{ending}"));
            named.extend(files.into_iter().enumerate().map(|(index, it)| (name(index), it.1)));
        }
        named
    }
}

/// Runs of batches with at most so many rows.
fn cut(batches: &[RecordBatch], most: usize) -> Vec<Vec<RecordBatch>> {
    let (mut runs, mut room) = (Vec::<Vec<RecordBatch>>::new(), 0);
    for batch in batches {
        let mut start = 0;
        while start < batch.num_rows() {
            if room == 0 {
                runs.push(Vec::new());
                room = most;
            }
            let rows = room.min(batch.num_rows() - start);
            runs.last_mut().into_iter().for_each(|run| run.push(batch.slice(start, rows)));
            (start, room) = (start + rows, room - rows);
        }
    }
    runs
}
