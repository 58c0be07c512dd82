//! CREATE [OR REPLACE] TABLE, with or without rows.

use std::sync::Arc;

use lakewarden_delta::actions::Add;
use lakewarden_delta::data::is_named_as_ours;
use lakewarden_delta::{
    Change, Definition, Error as DeltaError, LOG_FOLDER, Operation, Table, Terms,
};
use lakewarden_store::{Entry, EntryKind, Store};
use serde_json::json;
use uuid::Uuid;

use super::checks::{self, RowChecks};
use super::destination::{Start, commit};
use super::files::NewFiles;
use super::intake::Intake;
use super::{IfExists, NewTable, Rows, WriteOptions, Written, cancellable, define, vorder};
use crate::catalog::{Rehearsed, absent_as_none, list_log};
use crate::names::{Place, ambiguous};
use crate::{Catalog, Defaults, Error, Identity, Result};

impl Catalog {
    /// With rows, the table and its rows appear in one commit, and every column is nullable.
    pub async fn create(
        &self,
        defaults: &Defaults,
        name: &[String],
        table: NewTable,
        options: &WriteOptions,
        rows: Option<Rows>,
    ) -> Result<Written> {
        let (catalog, defaults, name) = (self.clone(), defaults.clone(), name.to_vec());
        let options = options.clone();
        cancellable(rows, move |rows| {
            let located = catalog.locate(&defaults, &name)?;
            let as_written = located.as_written.as_ref();
            let place = as_written.filter(|_| options.settings.case_sensitive);
            let place = place.unwrap_or(&located.place);
            if let Some(rival) = &located.rival {
                return Err(ambiguous(&name, &place.name, rival));
            }
            let create = || {
                if let Some(location) = &table.location {
                    catalog.ensure_own_folder(&defaults, &name, location)?;
                }
                catalog.create_at(place, &table, &options, rows)
            };
            create().map_err(|error: Error| error.about(&place.name))
        })
        .await
    }

    /// A name leads only to the folder of that name: nothing here could remember another.
    pub fn ensure_own_folder(
        &self,
        defaults: &Defaults,
        name: &[String],
        location: &str,
    ) -> Result<()> {
        let place = self.locate(defaults, name)?.place;
        let path = ["delta".to_owned(), format!("{}/", location.trim_end_matches('/'))];
        match self.locate(defaults, &path) {
            Ok(located) if located.place.physical() == place.physical() => Ok(()),
            _ => Err(Error::Unsupported(
                "a LOCATION other than the table's own folder in Tables/".into(),
            )),
        }
    }

    fn create_at(
        &self,
        place: &Place,
        new: &NewTable,
        options: &WriteOptions,
        rows: Option<Rows>,
    ) -> Result<Written> {
        if new.location.is_some() && new.schema.fields().is_empty() {
            // The statement only gives a name to a table that already goes by it.
            return match self.holds_table(place)? {
                true => Ok(Written::default()),
                false => Err(Error::invalid("there is no Delta table at its LOCATION")),
            };
        }
        let old = match new.if_exists {
            IfExists::Replace => self.find(place, None, &options.settings.zone.to_string())?,
            _ if !self.holds_table(place)? => None,
            IfExists::Ignore => return Ok(Written::default()),
            IfExists::Fail => {
                return Err(Error::invalid(
                    "[TABLE_OR_VIEW_ALREADY_EXISTS] the table already exists",
                ));
            }
        };
        let old = old.as_ref().map(|table| &*table.snapshot);
        let definition = define::definition(new, rows.is_some(), old.map(|old| &*old.definition))?;
        let row_checks = RowChecks::new(&definition, &options.settings)?;
        row_checks.ensure_generable(&definition, &options.settings)?;
        let intake = Intake::of_new_rows(&definition, row_checks);
        if let Some(old) = old {
            old.definition.ensure_supported()?;
            if !old.files.is_empty() {
                checks::ensure_removable(&old.definition)?;
            }
            vorder::ensure_droppable(old, &Vec::from_iter(&old.files), "replacing", options)?;
        } else {
            vorder::warn(&place.name, false, options);
            self.ensure_vacant(place)?;
        }
        let start = if old.is_some() { Start::RealRows } else { Start::Nothing };
        let Some(destination) = self.destination(place, start)? else {
            return self.rehearse_table(place, definition.into()).map(|()| Written::default());
        };

        let operation = options.describe(operation(new, &definition, rows.is_some()));
        let write = |rows: Option<Rows>| {
            let write =
                |rows| NewFiles::write(&destination.store, &intake, 0, &self.shared.memory, rows);
            rows.map_or_else(|| Ok(NewFiles::default()), write)
        };
        let Some(old) = old else {
            destination.make_folder()?;
            let written = write(rows).and_then(|files| {
                let change = change_of(operation, &files);
                files.commit(|| {
                    Table::commit_first(
                        destination.store.as_ref(),
                        &definition,
                        &change,
                        options.terms(),
                    )
                })
            });
            return match written {
                Err(Error::Delta(DeltaError::Conflict(_))) if new.if_exists == IfExists::Ignore => {
                    Ok(Written::default())
                }
                // The folder stays if anyone else has begun to use it.
                other => other.inspect_err(|_| drop(self.remove_folder(&destination))),
            };
        };
        let readings =
            rows.as_ref().map(|rows| rows.readings_of(&old.identity)).unwrap_or_default();
        let mut table =
            destination.open(&readings.iter().chain([&old.identity]).collect::<Vec<_>>())?;
        let (files, removed) = (write(rows)?, table.files().cloned().collect::<Vec<Add>>());
        let change = Change {
            prepared_under: Some(&old.definition),
            remove: removed.iter().collect(),
            ..change_of(operation, &files)
        };
        commit(
            &mut table,
            &files,
            &change,
            Terms { read: Some(&|_| true), redefine: Some(&definition), ..options.terms() },
        )
    }

    /// Vacuum would delete whatever else a table's folder holds, and another table's files too.
    pub(super) fn ensure_vacant(&self, place: &Place) -> Result<()> {
        let real = self.real(place)?;
        let is_left_by_a_write = |entry: &Entry| match entry.kind {
            EntryKind::File => is_named_as_ours(&entry.path),
            EntryKind::Folder => entry.path == LOG_FOLDER || entry.name().contains('='),
            EntryKind::Link => false,
        };
        // A trial or a dry run has dropped any table that is really there.
        if list_log(real.as_ref())?.is_none() {
            let entries = absent_as_none(real.walk(LOG_FOLDER))?.unwrap_or_default();
            if let Some(entry) = entries.iter().find(|entry| !is_left_by_a_write(entry)) {
                let held = &entry.path;
                return Err(Error::invalid(format!(
                    "its folder is not a Delta table, and holds {held}"
                )));
            }
        }
        let mut above = place.physical().split();
        while let Some((folder, _)) =
            above.filter(|(_, name)| !matches!(&**name, "Tables" | "Files"))
        {
            let store: Arc<dyn Store> = self.shared.estate.browse(&folder)?;
            if list_log(store.as_ref()).is_ok_and(|log| log.is_some()) {
                return Err(Error::invalid(format!("it would lie inside the table at {folder}")));
            }
            above = folder.split();
        }
        Ok(())
    }

    pub(super) fn rehearse_table(&self, place: &Place, definition: Arc<Definition>) -> Result<()> {
        let (location, id) = (self.real(place)?.location().into(), Uuid::new_v4().to_string());
        let identity =
            Identity { location, id, version: 0, travelled: false, calendar: self.calendar };
        let table = self.table_of(place, identity, definition, Vec::new(), "UTC")?;
        self.rehearse(place, Rehearsed::Table(table))
    }
}

fn operation(new: &NewTable, definition: &Definition, has_rows: bool) -> Operation {
    let name = match (new.if_exists == IfExists::Replace, has_rows) {
        (false, false) => "CREATE TABLE",
        (false, true) => "CREATE TABLE AS SELECT",
        (true, false) => "CREATE OR REPLACE TABLE",
        (true, true) => "CREATE OR REPLACE TABLE AS SELECT",
    };
    let metadata = &definition.metadata;
    let parameters = vec![
        ("description", json!(metadata.description)),
        ("partitionBy", json!(json!(metadata.partition_columns).to_string())),
        ("properties", json!(json!(metadata.configuration).to_string())),
    ];
    Operation { name, parameters, metrics: Vec::new() }
}

fn change_of(operation: Operation, files: &NewFiles) -> Change<'_> {
    let operation = Operation { metrics: files.metrics(), ..operation };
    Change { operation, add: files.adds.iter().collect(), data_change: true, ..Change::default() }
}
