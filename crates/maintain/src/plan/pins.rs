//! The versions that pins name, and their files.

use lakewarden_delta::actions::{Add, FileRef};
use lakewarden_delta::{Error as DeltaError, Table};

use crate::{Error, Pin, Result, commits};

/// Oldest first. A version that the table has yet to reach, or a time before it began, is none.
pub(crate) fn versions(table: &Table, pins: &[Pin]) -> Result<Vec<u64>> {
    let mut versions = Vec::new();
    for pin in pins {
        versions.extend(version(table, *pin).map_err(|error| lost(pin, error))?);
    }
    versions.sort_unstable();
    versions.dedup();
    Ok(versions)
}

/// Every data file and deletion vector of the pinned versions.
pub(crate) fn visit_files(
    table: &Table,
    pins: &[Pin],
    mut visit: impl FnMut(FileRef<'_>),
) -> Result<()> {
    for version in versions(table, pins)? {
        if version == table.version() {
            table.files().flat_map(Add::files).for_each(&mut visit);
        } else {
            let past = Table::load_version(table.store().clone(), table.log().clone(), version);
            let past = past.map_err(|error| lost(&Pin::Version(version), error.into()))?;
            past.files().flat_map(Add::files).for_each(&mut visit);
        }
    }
    Ok(())
}

fn version(table: &Table, pin: Pin) -> Result<Option<u64>> {
    let log = table.whole_log()?;
    Ok(match pin {
        Pin::Version(version) => Some(version).filter(|version| *version <= table.version()),
        Pin::Time(time) => {
            let time = time.timestamp_millis();
            let is_before = |commit: Option<&lakewarden_store::Entry>| {
                commit.is_some_and(|it| time < it.modified)
            };
            match table.version_at(time) {
                Ok(version) => Some(version),
                Err(DeltaError::Unsupported(_))
                    if log.is_whole() && is_before(log.commits.get(&0)) =>
                {
                    None
                }
                Err(DeltaError::Unsupported(_)) if !is_before(log.commits.values().next_back()) => {
                    Some(table.version())
                }
                Err(error) => return Err(error.into()),
            }
        }
        Pin::LastWrite => {
            for commit in commits::newest_first(table, &log, i64::MIN) {
                let commit = commit?;
                if commit.changes_rows {
                    return Ok(Some(commit.version));
                }
            }
            if !log.is_whole() {
                return Err(DeltaError::Unsupported("the log no longer has a write".into()).into());
            }
            None
        }
    })
}

/// Nothing then shows which files the pin's reader needs, so none may be deleted.
fn lost(pin: &Pin, error: Error) -> Error {
    match error {
        Error::Delta(DeltaError::Unsupported(why)) => {
            Error::Policy(format!("the pin {pin} cannot be kept, so nothing is deleted: {why}"))
        }
        other => other,
    }
}
