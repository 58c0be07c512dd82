//! CREATE SCHEMA and DROP SCHEMA. A schema is a folder of tables.

use bytes::Bytes;
use lakewarden_store::EntryKind;
use uuid::Uuid;

use super::destination::{Destination, Start};
use crate::catalog::{Rehearsed, absent_as_none, list_log};
use crate::names::{NAME_RULE, Place, is_plain_name};
use crate::{Catalog, Defaults, Error, Result, unblocked};

impl Catalog {
    pub async fn create_schema(
        &self,
        defaults: &Defaults,
        name: &[String],
        if_not_exists: bool,
    ) -> Result<()> {
        let (catalog, defaults, name) = (self.clone(), defaults.clone(), name.to_vec());
        unblocked(move || {
            if if_not_exists && catalog.is_database(&defaults, &name) {
                return Ok(());
            }
            let (place, exists) = catalog.locate_schema(&defaults, &name)?;
            let outcome = match exists && !catalog.is_dropped_schema(&place)? {
                true if catalog.holds_table(&place)? => {
                    Err(Error::invalid("a table has this name"))
                }
                true if if_not_exists => Ok(()),
                true => Err(Error::invalid("[SCHEMA_ALREADY_EXISTS] the schema already exists")),
                false if name.last().is_some_and(|it| is_plain_name(it)) => {
                    catalog.make_schema(&place)
                }
                false => Err(Error::invalid(NAME_RULE)),
            };
            outcome.map_err(|error| error.about(&place.name))
        })
        .await
    }

    fn make_schema(&self, place: &Place) -> Result<()> {
        let store = self.shared.estate.claim(&place.target)?;
        match &self.shared.trial {
            _ if self.rehearsed.is_some() => self.rehearse(place, Rehearsed::Schema),
            Some(trial) => trial.make_folder(place).map(drop),
            None if !store.is_remote() => {
                Destination { folder: place.target.clone(), store }.make_folder()
            }
            None => {
                // OneLake makes a folder for its first file, and keeps it.
                let marker = format!(".{}.tmp", Uuid::new_v4().simple());
                store.create(&marker, Bytes::new())?;
                Ok(store
                    .delete_all(&[(&marker, EntryKind::File)])
                    .into_iter()
                    .collect::<Result<(), _>>()?)
            }
        }
    }

    pub async fn drop_schema(
        &self,
        defaults: &Defaults,
        name: &[String],
        if_exists: bool,
        cascade: bool,
    ) -> Result<()> {
        let (catalog, defaults, name) = (self.clone(), defaults.clone(), name.to_vec());
        unblocked(move || {
            let (place, exists) = catalog.locate_schema(&defaults, &name)?;
            if !exists || catalog.holds_table(&place)? || catalog.is_dropped_schema(&place)? {
                let absence = format!("[SCHEMA_NOT_FOUND] there is no schema {}", place.name);
                return if if_exists { Ok(()) } else { Err(Error::NotFound(absence)) };
            }
            if name.last().is_some_and(|it| it.eq_ignore_ascii_case("dbo")) {
                return Err(Error::invalid("the default schema, dbo, cannot be dropped"));
            }
            catalog.remove_schema(&place, cascade).map_err(|error| error.about(&place.name))
        })
        .await
    }

    fn remove_schema(&self, place: &Place, cascade: bool) -> Result<()> {
        let store = self.shared.estate.claim(&place.target)?;
        let tables: Vec<_> = self.tables_at(place)?.iter().map(|name| place.child(name)).collect();
        if !cascade && !tables.is_empty() {
            return Err(Error::invalid(
                "[SCHEMA_NOT_EMPTY] it holds tables: drop them, or add CASCADE",
            ));
        }
        // Whatever would stop the statement must do so before the first table goes.
        for entry in absent_as_none(store.list(""))?.unwrap_or_default() {
            let child = place.child(&entry.path);
            if entry.kind != EntryKind::Folder || list_log(self.real(&child)?.as_ref())?.is_none() {
                return Err(Error::invalid(format!(
                    "it holds {}, which is not a table of its own, so nothing was dropped",
                    entry.path
                )));
            }
        }
        tables.iter().try_for_each(|table| self.drop_at(table))?;
        match self.destination(place, Start::Nothing)? {
            Some(destination) => self.remove_folder(&destination),
            None => self.rehearse(place, Rehearsed::Dropped),
        }
    }

    /// Whether a trial or a dry run has dropped a schema whose folder is still there.
    pub(crate) fn is_dropped_schema(&self, place: &Place) -> Result<bool> {
        let real = self.real(place)?;
        if let Some(rehearsed) = self.rehearsed_at(real.location()) {
            return Ok(matches!(rehearsed, Rehearsed::Dropped));
        }
        let Some(trial) = &self.shared.trial else { return Ok(false) };
        Ok(trial.record(real.location())?.is_some_and(|record| !trial.folder_of(&record).exists()))
    }
}
