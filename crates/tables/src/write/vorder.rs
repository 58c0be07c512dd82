//! Only Fabric can write V-Order, so no write here may lose it unnoticed.

use lakewarden_store::Error as StoreError;
use lakewarden_store::parallel::CORES;

use super::{WriteOptions, threads};
use crate::scan::footer_key;
use crate::snapshot::{DataFile, Snapshot};
use crate::{Error, Result};

const VORDER_KEY: &str = "com.microsoft.parquet.vorder.enabled";
const FOOTERS_AT_ONCE: usize = 32;

/// Refuses to replace V-Ordered files with plain ones, unless V-Order has been turned off.
pub fn ensure_droppable(
    snapshot: &Snapshot,
    replaced: &[&DataFile],
    doing: &str,
    options: &WriteOptions,
) -> Result<()> {
    let snapshot = snapshot.committed();
    match (has_vorder(snapshot, replaced, options)?, options.vorder) {
        (true, None | Some(true)) => Err(Error::Unsupported(format!(
            "{doing} a V-Ordered table, which would lose V-Order (to accept that, SET \
             spark.sql.parquet.vorder.default = false),"
        ))),
        (had_it, _) => {
            warn(&snapshot.place.name, had_it, options);
            Ok(())
        }
    }
}

/// Reading every footer would slow each append, and a table's V-Order shows in its main files.
pub fn warn_of_plain_files(snapshot: &Snapshot, options: &WriteOptions) {
    let snapshot = snapshot.committed();
    let files = &snapshot.files;
    let largest = files.iter().max_by_key(|file| file.add.size);
    let sample: Vec<_> = [files.first(), largest].into_iter().flatten().collect();
    // Whether an old file can be read is no concern of an append.
    warn(&snapshot.place.name, has_vorder(snapshot, &sample, options).unwrap_or(false), options);
}

pub fn warn(table: &str, has_vorder: bool, options: &WriteOptions) {
    if !options.is_quiet && (has_vorder || options.vorder == Some(true)) {
        tracing::warn!(
            "{table}: the new files are not V-Ordered, as only Fabric's Spark can write V-Order; \
             OPTIMIZE with VORDER there adds it"
        );
    }
}

/// Only a footer may show that a file has it.
fn has_vorder(snapshot: &Snapshot, files: &[&DataFile], options: &WriteOptions) -> Result<bool> {
    let has_marked_footer = |file: &DataFile| {
        options.ensure_not_cancelled()?;
        let footer = match snapshot.footers.get(&snapshot.identity.id, file, None) {
            Err(Error::Store(StoreError::NotFound { .. })) => return Ok(false),
            other => other.map_err(|error| error.about(&file.path))?,
        };
        let mark = footer_key(footer.file_metadata(), VORDER_KEY);
        Ok(mark.is_some_and(|mark| mark.eq_ignore_ascii_case("true")))
    };
    let is_remote = files.iter().any(|it| it.store.is_remote());
    let at_once = if is_remote { FOOTERS_AT_ONCE } else { *CORES };
    Ok(snapshot.definition.wants_vorder()
        || snapshot.files.iter().any(|file| file.add.is_vordered())
        || threads::map(at_once, files.to_vec(), has_marked_footer)?.contains(&true))
}
