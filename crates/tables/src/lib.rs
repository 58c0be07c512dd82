//! Lakehouse tables for the engine: names, scans and writes.
//!
//! A [`Catalog`] turns a name into a [`DeltaTable`], which DataFusion can scan, and carries out the
//! statements that change tables. Its plain methods block, so they must not be called on an
//! asynchronous runtime's own threads.

mod addresses;
mod catalog;
mod columns;
mod describe;
mod error;
mod feed;
mod files;
mod formula;
mod names;
mod padding;
mod partitions;
mod scan;
mod snapshot;
mod table;
mod trial;
mod write;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use addresses::{ADDRESS, RowSet};
pub use catalog::{Catalog, CatalogOptions, Travel};
pub use columns::DECLARED_TYPE;
pub use error::{Error, Result};
pub use files::{FileInfo, FileRead, FileTable, FileWrite, Fs, parses_text, with_file_fact};
pub use formula::Partitions;
pub use names::{Defaults, LakehouseInfo, WorkspaceInfo};
pub use padding::{ensure_unpadded, pad_comparisons, trace};
pub use scan::Parts;
pub use scan::calendar::LegacyCalendar;
pub use snapshot::Identity;
pub use table::DeltaTable;
pub use write::{
    Edit, EditKind, Edited, IfExists, InsertMode, Mismatch, NewTable, Optimize, Removal, RowChange,
    Rows, Vacuum, WriteOptions, Written, annotated_field, declared_field, generated_field,
};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs work that waits for storage where it holds up no query.
fn unblocked<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let started = tokio::task::spawn_blocking(work);
    async { started.await.map_err(Error::invalid)? }
}
