//! One statement's change to a table that exists, from its checks to its commit.

use lakewarden_delta::actions::Add;
use lakewarden_delta::{Change, Operation, Table, Terms};

use super::destination::{Destination, Start, commit};
use super::files::NewFiles;
use super::{WriteOptions, Written, identity};
use crate::snapshot::{DataFile, Snapshot};
use crate::{Catalog, Error, Identity, Result};

pub struct Transaction<'a> {
    snapshot: &'a Snapshot,
    options: &'a WriteOptions,
    pub destination: Destination,
    /// At the version that the statement relied on.
    pub table: Table,
    /// In a trial, the URI under which the log names the real table's files.
    real_root: Option<String>,
}

/// What a commit does, besides giving the table its snapshot's definition.
#[derive(Default)]
pub struct Outcome<'a> {
    pub operation: Operation,
    pub added: Vec<&'a Add>,
    pub removed: Vec<&'a Add>,
    /// Picks the files that another writer must not have changed.
    pub read: Option<&'a dyn Fn(&Add) -> bool>,
}

impl Catalog {
    /// `None` in a dry run, or if this write has been made before. `relied_on` holds the versions
    /// of the table whose rows matter to the statement.
    pub(super) fn begin<'a>(
        &self,
        snapshot: &'a Snapshot,
        options: &'a WriteOptions,
        relied_on: &[&Identity],
    ) -> Result<Option<Transaction<'a>>> {
        if snapshot.identity.travelled {
            return Err(Error::invalid("a past version cannot be written to"));
        }
        let Some(destination) = self.destination(&snapshot.place, Start::RealRows)? else {
            if snapshot.is_redefined() {
                self.rehearse_table(&snapshot.place, snapshot.definition.clone())?;
            }
            return Ok(None);
        };
        // The commit catches up with the log anyway, but only the latest shows a write to be done.
        let is_current = self.shared.trial.is_none()
            && options.transaction.is_none()
            && relied_on.iter().all(|it| **it == snapshot.identity);
        let replayed = is_current.then(|| self.replayed(&snapshot.identity, &destination.store));
        let table = replayed.flatten().map_or_else(|| destination.open(relied_on), Ok)?;
        table.ensure_writable()?;
        let is_done = |(app, number): &(String, i64)| table.last_write_of(app) >= Some(*number);
        if options.transaction.as_ref().is_some_and(is_done) {
            return Ok(None);
        }
        let real_root = self.shared.trial.as_ref().and_then(|_| snapshot.place.physical().uri());
        Ok(Some(Transaction { snapshot, options, destination, table, real_root }))
    }
}

impl Transaction<'_> {
    /// The file as the destination's log names it.
    pub fn logged(&self, file: &DataFile) -> Add {
        match &self.real_root {
            Some(root) if file.log_store.location() == self.snapshot.identity.location => {
                file.add.rooted_at(root)
            }
            _ => file.add.clone(),
        }
    }

    /// Whether the outcome is worth no commit.
    pub fn is_idle(&self, outcome: &Outcome<'_>) -> bool {
        let replaces = self.options.operation.is_some_and(|name| name.contains("REPLACE"));
        let is_recorded =
            replaces || self.snapshot.is_redefined() || self.options.transaction.is_some();
        outcome.added.is_empty() && outcome.removed.is_empty() && !is_recorded
    }

    pub fn commit(mut self, files: &NewFiles, outcome: Outcome<'_>) -> Result<Written> {
        self.options.ensure_not_cancelled()?;
        let Outcome { operation, added, removed, read } = outcome;
        let change = Change {
            operation: self.options.describe(operation),
            prepared_under: Some(&self.snapshot.committed().definition),
            remove: removed,
            add: added,
            data_change: true,
        };
        let advanced = identity::advanced(self.snapshot)?;
        let terms = Terms {
            read,
            redefine: advanced
                .as_ref()
                .or(self.snapshot.is_redefined().then_some(&*self.snapshot.definition)),
            change_files: &files.changes,
            ..self.options.terms()
        };
        commit(&mut self.table, files, &change, terms)
    }
}
