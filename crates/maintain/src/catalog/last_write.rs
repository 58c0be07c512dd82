//! When a table's rows last changed. Maintenance commits too, and must not make a table look fresh.

use lakewarden_delta::{Error as DeltaError, Table};
use lakewarden_store::Error as StoreError;

use crate::{Error, Result, commits};

/// Nothing, if no row was ever written. If the commit is gone, the latest that it can have been.
pub(super) fn last_write(table: &Table) -> Result<Option<i64>> {
    let mut oldest = i64::MAX;
    let log = table.whole_log()?;
    for commit in commits::newest_first(table, &log, i64::MIN) {
        match commit {
            Ok(commit) if commit.changes_rows => return Ok(Some(commit.time)),
            Ok(commit) => oldest = commit.time,
            // The table was read without it, so it lies before a checkpoint.
            Err(
                Error::Store(StoreError::NotFound { .. }) | Error::Delta(DeltaError::CorruptLog(_)),
            ) => break,
            Err(error) => return Err(error),
        }
    }
    let newest_file = table.files().map(|file| file.modification_time).max();
    Ok(newest_file.map(|time| time.min(oldest)))
}
