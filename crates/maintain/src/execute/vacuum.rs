//! VACUUM: prove afresh what is unneeded, then delete it while watching the log.

use std::collections::HashSet;
use std::sync::Arc;

use lakewarden_delta::actions::FileRef;
use lakewarden_delta::{Change, Definition, Operation, Table};
use lakewarden_store::{Entry, EntryKind};
use serde_json::json;

use super::{DELETE_BATCH, Execution, clock, delete, delete_batch};
use crate::budget::{Budget, Halt};
use crate::listing::Listing;
use crate::plan::garbage::{Garbage, depth};
use crate::policy::Rules;
use crate::{Action, Error, Result};

impl Execution<'_> {
    pub(super) fn vacuum(&mut self) -> Result<()> {
        // Listing first means that every listed file which is committed is known to be.
        if !(self.done.is_empty() && self.inspection.listing.is_fresh()) {
            self.inspection.listing = Listing::take(self.inspection.table.store().as_ref())?;
        }
        let table = &mut self.inspection.table;
        table.refresh()?;
        table.ensure_writable()?;
        table.take_arrivals();
        let rules = Rules::new(self.rules.policy, table)?;
        let garbage = Garbage::find(self.inspection.situation(&rules, self.shared), &[])?;
        let Some(planned) = garbage.action(&rules) else { return Ok(()) };
        let mut files: Vec<Entry> = interleave(&garbage.files().collect::<Vec<_>>());
        self.progress.vacuuming(self.inspection.table.store().location(), &mut files);
        if files.is_empty() && garbage.folders.is_empty() {
            return Ok(());
        }
        let folders: Vec<String> =
            garbage.folders.iter().map(|folder| folder.to_string()).collect();

        let table = &mut self.inspection.table;
        let mut sweep = Sweep::new(table);
        let operation = start(&rules, &planned);
        sweep.table.commit(&Change {
            operation,
            prepared_under: Some(&sweep.definition.clone()),
            ..Change::default()
        })?;
        let outcome = sweep.run(&files, &folders, self.budget);
        let is_complete = matches!(outcome, Ok(None));
        let outcome = outcome.map(|halt| self.spending.halt = halt.or(self.spending.halt));
        let ended =
            sweep.table.commit(&Change { operation: sweep.end(is_complete), ..Change::default() });
        if !sweep.deleted.is_empty() || sweep.folders > 0 {
            let bytes = sweep.deleted.iter().map(|file| file.size).sum();
            let paths = sweep.deleted.iter().map(|file| file.path.clone()).collect();
            self.done.push(Action { files: sweep.deleted.len() as u64, bytes, paths, ..planned });
        }
        // The END commit caught up with the log after the last delete, unless it failed.
        let caught_up = ended.map(drop).or_else(|error| sweep.table.refresh().and(Err(error)));
        sweep.notice_arrivals()?;
        outcome.and(caught_up.map_err(Error::from))
    }
}

/// Gives each batch runs of files from all over the listing. Deletes in one folder wait for each
/// other, and those in different folders do not.
fn interleave(files: &[&Entry]) -> Vec<Entry> {
    const STRIPES: usize = 8;
    let runs: Vec<_> = files.chunks(DELETE_BATCH / STRIPES).collect();
    let stride = runs.len().div_ceil(STRIPES);
    let dealt = (0..stride).flat_map(|first| runs[first..].iter().step_by(stride));
    dealt.flat_map(|run| run.iter().copied().cloned()).collect()
}

struct Sweep<'a> {
    table: &'a mut Table,
    definition: Arc<Definition>,
    deleted: Vec<&'a Entry>,
    folders: u64,
    /// What other writers have added since the proof, as a restore does.
    revived: HashSet<FileRef<'static>>,
}

impl<'a> Sweep<'a> {
    fn new(table: &'a mut Table) -> Self {
        let definition = table.definition().clone();
        Self { table, definition, deleted: Vec::new(), folders: 0, revived: HashSet::new() }
    }

    /// Returns why it ended early, if it did.
    fn run(
        &mut self,
        files: &'a [Entry],
        folders: &[String],
        budget: &Budget<'_>,
    ) -> Result<Option<Halt>> {
        let (store, batch_length) = (self.table.store().clone(), delete_batch(self.table));
        for (number, batch) in files.chunks(batch_length).enumerate() {
            if let halt @ Some(_) = budget.halt() {
                return Ok(halt);
            }
            self.confirm()?;
            if number == 0 {
                clock::ensure_not_ahead(self.table)?;
            }
            let batch: Vec<&Entry> = batch.iter().filter(|file| !self.is_revived(file)).collect();
            let paths: Vec<&str> = batch.iter().map(|file| file.path.as_str()).collect();
            let (is_gone, outcome) = delete(store.as_ref(), &paths, EntryKind::File);
            self.deleted.extend(
                batch.into_iter().zip(is_gone).filter_map(|(file, gone)| gone.then_some(file)),
            );
            outcome?;
        }
        let levels = folders.chunk_by(|left, right| depth(left) == depth(right));
        for batch in levels.flat_map(|level| level.chunks(batch_length)) {
            if let halt @ Some(_) = budget.halt() {
                return Ok(halt);
            }
            self.confirm()?;
            let paths: Vec<&str> = batch.iter().map(String::as_str).collect();
            let (is_gone, outcome) = delete(store.as_ref(), &paths, EntryKind::Folder);
            self.folders += is_gone.into_iter().filter(|gone| *gone).count() as u64;
            outcome?;
        }
        Ok(None)
    }

    /// Fails unless the proof still stands.
    fn confirm(&mut self) -> Result<()> {
        self.table.refresh()?;
        self.notice_arrivals()?;
        self.table.ensure_defined_as(&self.definition)?;
        Ok(self.table.ensure_writable()?)
    }

    fn notice_arrivals(&mut self) -> Result<()> {
        let arrivals = self.table.take_arrivals();
        if arrivals.is_empty() {
            return Ok(());
        }
        self.revived.extend(arrivals);
        let lost: Vec<_> = self.deleted.iter().filter(|file| self.is_revived(file)).collect();
        match lost.first() {
            Some(file) => {
                Err(Error::RestoredDuringVacuum { count: lost.len(), example: file.path.clone() })
            }
            None => Ok(()),
        }
    }

    fn is_revived(&self, file: &Entry) -> bool {
        !self.revived.is_empty()
            && (self.revived.contains(&FileRef::Inside(file.path.clone().into()))
                || self.revived.contains(&FileRef::Elsewhere(file.name().into())))
    }

    fn end(&self, is_complete: bool) -> Operation {
        Operation {
            name: "VACUUM END",
            parameters: vec![("status", json!(if is_complete { "COMPLETED" } else { "FAILED" }))],
            metrics: vec![
                ("numDeletedFiles", self.deleted.len() as u64),
                ("numVacuumedDirectories", self.folders),
            ],
        }
    }
}

fn start(rules: &Rules<'_>, planned: &Action) -> Operation {
    let mut parameters = vec![
        ("retentionCheckEnabled", json!(!rules.policy.allow_short_retention)),
        ("defaultRetentionMillis", json!(rules.own_retention)),
    ];
    parameters
        .extend(rules.policy.retain.map(|_| ("specifiedRetentionMillis", json!(rules.retention))));
    let metrics = vec![("numFilesToDelete", planned.files), ("sizeOfDataToDelete", planned.bytes)];
    Operation { name: "VACUUM START", parameters, metrics }
}
