//! Deleting the expired part of the log.

use std::collections::HashSet;

use lakewarden_delta::{SIDECAR_FOLDER, Table, sidecars_of, write_classic_named_copy};
use lakewarden_store::{Entry, EntryKind};

use super::{Execution, clock, delete, delete_batch};
use crate::plan::log::{DAY, ExpiredLog};
use crate::policy::Rules;
use crate::{Action, Error, Result};

impl Execution<'_> {
    pub(super) fn clean_log(&mut self) -> Result<()> {
        match self.delete_expired_log() {
            // Another cleaner may just have deleted a listed checkpoint. Real damage shows again.
            Err(Error::Delta(lakewarden_delta::Error::CorruptLog(_))) => self.delete_expired_log(),
            other => other,
        }
    }

    fn delete_expired_log(&mut self) -> Result<()> {
        let table = &mut self.inspection.table;
        table.refresh_whole_log()?;
        table.ensure_writable()?;
        let (rules, definition) =
            (Rules::new(self.rules.policy, table)?, table.definition().clone());
        let expired = ExpiredLog::find(table, table.log(), &rules, None, table.now())?;
        let Some(action) = expired.action(&rules) else { return Ok(()) };
        clock::ensure_not_ahead(table)?;
        let sidecars = unused_sidecars(table, expired.anchor)?;
        let survivors: Vec<_> =
            table.log().complete_checkpoints().filter(|it| it.version >= expired.anchor).collect();
        if !survivors.iter().any(|checkpoint| checkpoint.is_classic_named())
            && let Some(anchor) = survivors.last()
        {
            write_classic_named_copy(table.store().as_ref(), anchor)?;
        }

        // Checkpoints go last: protected history needs that, and while one is left, a run that
        // was killed here will be repeated.
        let paths =
            |files: &[&Entry]| files.iter().map(|file| file.path.clone()).collect::<Vec<_>>();
        let stages = [
            paths(&expired.commits),
            paths(&sidecars.iter().collect::<Vec<_>>()),
            paths(&expired.checkpoints),
        ];
        let batch_length = delete_batch(table);
        for batch in stages.iter().flat_map(|stage| stage.chunks(batch_length)) {
            // The next run finds what is left, as it would after a kill.
            if let halt @ Some(_) = self.budget.halt() {
                self.spending.halt = halt;
                return Ok(());
            }
            table.refresh()?;
            table.ensure_defined_as(&definition)?;
            let batch: Vec<&str> = batch.iter().map(String::as_str).collect();
            delete(table.store().as_ref(), &batch, EntryKind::File).1?;
        }
        let files = action.files + sidecars.len() as u64;
        let bytes = action.bytes + sidecars.iter().map(|sidecar| sidecar.size).sum::<u64>();
        self.done.push(Action { files, bytes, ..action });
        Ok(())
    }
}

/// A young sidecar may belong to a checkpoint that is still being written.
fn unused_sidecars(table: &Table, anchor: u64) -> Result<Vec<Entry>> {
    let (store, log) = (table.store().as_ref(), table.log());
    if !log.has_sidecars {
        return Ok(Vec::new());
    }
    let mut used = HashSet::new();
    for survivor in log.complete_checkpoints().filter(|checkpoint| checkpoint.version >= anchor) {
        used.extend(sidecars_of(store, survivor)?);
    }
    let mut sidecars = store.list(SIDECAR_FOLDER)?;
    sidecars.retain(|file| {
        file.kind == EntryKind::File
            && file.modified < table.now() - DAY
            && !used.contains(&file.path)
    });
    Ok(sidecars)
}
