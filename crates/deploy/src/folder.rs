//! One deployment's folder, and the record in it of what the deployment made.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Arc;

use lakewarden_estate::{Error, Result};
use lakewarden_store::{Entry, EntryKind, Error as StoreError, Store, path};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::home::SHARED_FOLDER;
use crate::{Action, Asset, Changes, Home, Name};

const RECORD: &str = "deployment.json";
/// Anything larger goes in blocks, since one long request would time out on a slow line.
const LARGEST_REQUEST: usize = 16 << 20;

/// Nothing that it leaves out is ever replaced or deleted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Tells the record from a copy of another deployment's.
    pub mark: String,
    pub version: String,
    pub files: BTreeSet<String>,
    pub item: Option<String>,
    pub schedule: Option<Uuid>,
    pub parameters: Vec<String>,
}

pub struct Folder<'a> {
    home: &'a Home<'a>,
    path: String,
    store: Arc<dyn Store>,
    entries: Vec<Entry>,
    pub record: Option<Record>,
}

impl<'a> Folder<'a> {
    pub fn open(home: &'a Home<'a>, name: &Name, mark: &str) -> Result<Self> {
        let path = name.folder();
        let store = home.estate.claim(&home.at(&path)?).map_err(|it| home.trouble(&path, it))?;
        let entries = match store.list("") {
            Err(StoreError::NotFound { .. }) => Vec::new(),
            other => other.map_err(|cause| home.trouble(&path, cause))?,
        };
        let mut folder = Self { home, path, store, entries, record: None };
        if folder.entry(RECORD).is_some() {
            let content = folder.store.read(RECORD).map_err(|cause| folder.trouble(cause))?;
            let record: Record = serde_json::from_slice(&content).map_err(|cause| {
                folder.trouble(format!("{RECORD} is damaged ({cause}): delete it and deploy again"))
            })?;
            folder.record = Some(record).filter(|record| record.mark == mark);
        }
        Ok(folder)
    }

    pub fn url(&self) -> Result<String> {
        Ok(self.home.at(&self.path)?.to_string())
    }

    pub fn shown(&self, name: &str) -> String {
        format!("{}/{}/{name}", self.home.name(), self.path)
    }

    pub fn has(&self, name: &str) -> bool {
        self.entry(name).is_some()
    }

    /// Whether the deployment made this file, and it is not empty.
    pub fn has_content(&self, name: &str) -> bool {
        self.record.as_ref().is_some_and(|record| record.files.contains(name))
            && self.entry(name).is_some_and(|entry| entry.size > 0)
    }

    /// What would put the file in place. Refuses to replace one that somebody else put there.
    pub fn compare(&self, file: &Asset) -> Result<Action> {
        let Some(entry) = self.entry(&file.name) else { return Ok(Action::Create) };
        let is_same = entry.kind == EntryKind::File
            && entry.size == file.content.len() as u64
            && self.store.read(&file.name).map_err(|cause| self.trouble(cause))? == file.content;
        let is_ours = self.record.as_ref().is_some_and(|record| record.files.contains(&file.name));
        if is_same || is_ours {
            return Ok(Action::needed(Some(is_same)));
        }
        Err(Error::Usage(format!(
            "{} was not put there by deploy, so it is not replaced: delete it, or choose another --name",
            self.shown(&file.name)
        )))
    }

    pub fn write(&self, Asset { name, content }: &Asset) -> Result<()> {
        if content.len() <= LARGEST_REQUEST {
            return self.store.replace(name, content.clone()).map_err(|cause| self.trouble(cause));
        }
        // OneLake refuses blocks over an existing file.
        self.delete(name)?;
        let mut upload = self.store.upload(name).map_err(|cause| self.trouble(cause))?;
        upload.write_all(content).map_err(|cause| self.trouble(cause))?;
        upload.finish().map_err(|cause| self.trouble(cause))
    }

    pub fn save(&mut self, record: Record, changes: &Changes) -> Result<()> {
        if self.record.as_ref() != Some(&record) {
            let content = serde_json::to_vec_pretty(&record).map_err(|it| self.trouble(it))?.into();
            changes.make_quietly(|| self.write(&Asset { name: RECORD.into(), content }))?;
            self.record = Some(record);
        }
        Ok(())
    }

    /// Deletes the recorded files that are not `needed`.
    pub fn prune(&self, needed: &[Asset], changes: &mut Changes) -> Result<()> {
        for name in self.record.iter().flat_map(|record| &record.files) {
            if self.has(name) && needed.iter().all(|file| file.name != *name) {
                changes.make(Action::Delete, self.shown(name), || self.delete(name))?;
            }
        }
        Ok(())
    }

    /// Deletes the record last, so that an interrupted removal can be repeated.
    pub fn remove(&self, changes: &mut Changes) -> Result<()> {
        self.prune(&[], changes)?;
        let Some(record) = &self.record else { return Ok(()) };
        changes.make_quietly(|| {
            self.delete(RECORD)?;
            let files = self.home.estate.claim(&self.home.at(path::parent(SHARED_FOLDER))?)?;
            let shared = path::name(SHARED_FOLDER);
            let own = path::join(shared, path::name(&self.path));
            // Each goes only if it is empty.
            drop(files.delete_all(&[(&own, EntryKind::Folder), (shared, EntryKind::Folder)]));
            Ok(())
        })?;
        let names = self.entries.iter().map(Entry::name);
        for name in names.filter(|name| *name != RECORD && !record.files.contains(*name)) {
            changes.keep(self.shown(name));
        }
        Ok(())
    }

    fn delete(&self, name: &str) -> Result<()> {
        let mut results = self.store.delete_all(&[(name, EntryKind::File)]).into_iter();
        results.try_for_each(|result| result.map_err(|cause| self.trouble(cause)))
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name() == name)
    }

    fn trouble(&self, cause: impl std::fmt::Display) -> Error {
        self.home.trouble(&self.path, cause)
    }
}
