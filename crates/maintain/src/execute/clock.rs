//! Ages are judged by this machine's clock. One that runs ahead would delete too much.

use lakewarden_delta::{LOG_FOLDER, Table};
use lakewarden_store::{EntryKind, Error as StoreError};
use uuid::Uuid;

use super::delete;
use crate::policy::spell;
use crate::{Error, Result};

const HOUR: i64 = 3_600_000;

/// Fails if the clock is over an hour ahead of the storage's. A recent commit shows that it is
/// not; otherwise a file is written to learn the storage's time.
pub(super) fn ensure_not_ahead(table: &Table) -> Result<()> {
    let (store, now) = (table.store().as_ref(), table.now());
    if table.log().latest().is_some_and(|(_, newest)| now - newest.modified <= HOUR) {
        return Ok(());
    }
    let name = format!("_clock.{}.tmp", Uuid::new_v4().simple());
    let path = format!("{LOG_FOLDER}/{name}");
    let written = store.replace(&path, "clock".into());
    let listed = written.and_then(|()| store.list_from(LOG_FOLDER, &name));
    let (_, deleted) = delete(store, &[&path], EntryKind::File);
    let probe = listed?.into_iter().find(|entry| entry.path == path);
    match now - probe.ok_or(StoreError::NotFound { path })?.modified {
        ..=HOUR => deleted,
        ahead => Err(Error::ClockAhead(spell((ahead + HOUR / 2) / HOUR * HOUR))),
    }
}
