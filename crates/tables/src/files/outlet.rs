//! Where a change to files goes: the folder itself, a trial's, or in a dry run nowhere.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use lakewarden_delta::{Error as DeltaError, LOG_FOLDER};
use lakewarden_estate::Target;
use lakewarden_store::{Entry, EntryKind, Error as StoreError, Store, path};
use uuid::Uuid;

use super::tree::Mirror;
use crate::catalog::absent_as_none;
use crate::names::{Place, Spot, lakehouse_name};
use crate::{Catalog, Error, Result};

/// A folder that may be changed. It need not exist yet.
pub struct Outlet {
    /// What is really there, which a trial or a dry run only looks at.
    real: Arc<dyn Store>,
    mirror: Option<Mirror>,
    /// The folder to change, and its store.
    changed: Option<(Target, Arc<dyn Store>)>,
}

impl Catalog {
    /// Refuses a folder that is someone else's, in a trial or a dry run too.
    pub(super) fn outlet(&self, folder: &Spot) -> Result<Outlet> {
        let estate = &self.shared.estate;
        let refusal = |cause| Error::invalid(format!("it cannot be changed from here: {cause}"));
        let (target, mirror) = (&folder.place.target, self.mirror(folder));
        let real = estate.claim(target).map_err(refusal)?;
        let changed = match (&self.rehearsed, self.shared.trial.as_ref().zip(mirror.as_ref())) {
            (Some(_), _) => None,
            (None, None) => Some((target.clone(), real.clone())),
            (None, Some((trial, mirror))) => {
                let top = path::ancestors(&mirror.path).take(2).last().unwrap_or_default().into();
                trial.make_folder(&Place { mirror: top, ..folder.place.clone() })?;
                let target = Target::from(mirror.location());
                Some((target.clone(), estate.claim(&target).map_err(refusal)?))
            }
        };
        Ok(Outlet { real, mirror, changed })
    }

    /// Only its log may say which files a Delta table has.
    pub(super) fn ensure_outside_tables(&self, folder: &Target) -> Result<()> {
        let mut above = folder.split();
        while let Some((parent, name)) =
            above.filter(|(_, it)| !matches!(&**it, "Tables" | "Files"))
        {
            let place = Place::at(parent.join(&name));
            let is_table = match self.holds_table(&place) {
                // An identity may be allowed one folder and no listing above it.
                Err(Error::Delta(DeltaError::Store(StoreError::Denied { .. }))) => false,
                other => other?,
            };
            if is_table {
                return Err(Error::invalid(format!(
                    "{} is a Delta table, whose files only its own format may change",
                    place.name
                )));
            }
            above = parent.split();
        }
        Ok(())
    }
}

impl Outlet {
    /// Everything that deleting the folder would reach, in a trial the real files too.
    fn survey(&self) -> Result<Vec<Entry>> {
        let mut entries = match &self.mirror {
            Some(mirror) if mirror.hides() => Vec::new(),
            _ => everything_in(self.real.as_ref())?,
        };
        if let Some((_, store)) = self.changed.as_ref().filter(|_| self.mirror.is_some()) {
            entries.extend(everything_in(store.as_ref())?);
        }
        Ok(entries)
    }

    /// Fails if the folder holds a shortcut or a lakehouse. Gives the Delta tables in it.
    pub fn ensure_clearable(&self) -> Result<Vec<String>> {
        let entries = self.survey()?;
        let is_foreign = |entry: &&Entry| {
            entry.kind == EntryKind::Link
                || entry.kind == EntryKind::Folder && lakehouse_name(entry.name()).is_some()
        };
        if let Some(Entry { path, .. }) = entries.iter().find(is_foreign) {
            let why = "a shortcut, a link or a lakehouse, so nothing was changed";
            return Err(Error::invalid(format!("it holds {path}, {why}")));
        }
        let table = |entry: &Entry| {
            let mut steps = path::ancestors(&entry.path).chain([entry.path.as_str()]);
            steps.find(|it| path::name(it) == LOG_FOLDER).map(|log| path::parent(log).to_owned())
        };
        let tables: std::collections::BTreeSet<_> = entries.iter().filter_map(table).collect();
        Ok(tables.into_iter().collect())
    }

    /// What [`Self::discard`] would have to delete.
    pub fn contents(&self) -> Result<Vec<Entry>> {
        self.changed.as_ref().map_or(Ok(Vec::new()), |(_, store)| everything_in(store.as_ref()))
    }

    /// Deletes entries, sparing folders that hold anything else. A trial also stops seeing what is
    /// really at the paths `hidden`, of which `""` is the folder itself.
    pub fn discard(&self, mut entries: Vec<Entry>, hidden: &[&str]) -> Result<()> {
        let Some((_, store)) = &self.changed else { return Ok(()) };
        for (mirror, path) in
            self.mirror.iter().flat_map(|it| hidden.iter().map(move |path| (it, path)))
        {
            if path.is_empty() { mirror.hide() } else { mirror.child(path).hide() }?;
        }
        entries.sort_by_key(|it| {
            (it.kind == EntryKind::Folder, Reverse(path::ancestors(&it.path).count()))
        });
        let targets: Vec<_> =
            entries.iter().map(|entry| (entry.path.as_str(), entry.kind)).collect();
        let mut failures = store.delete_all(&targets).into_iter().filter_map(Result::err);
        Ok(failures.find(|it| !matches!(it, StoreError::NotEmpty { .. })).map_or(Ok(()), Err)?)
    }

    /// Remote folders come into being with their first file.
    fn ready(&self) -> Result<Option<&dyn Store>> {
        let Some((folder, store)) = &self.changed else { return Ok(None) };
        if let Some(local) = folder.as_folder() {
            fs::create_dir_all(local).map_err(|error| Error::io(local, &error))?;
        }
        Ok(Some(store.as_ref()))
    }

    pub fn make_folder(&self, inside: &str) -> Result<()> {
        let Some(store) = self.ready()? else { return Ok(()) };
        // OneLake makes a folder for its first file, and keeps it.
        let marker = path::join(inside, &format!(".{}.tmp", Uuid::new_v4().simple()));
        store.create(&marker, Bytes::new())?;
        self.remove(&marker)
    }

    pub fn remove(&self, file: &str) -> Result<()> {
        let Some((_, store)) = &self.changed else { return Ok(()) };
        Ok(store.delete_all(&[(file, EntryKind::File)]).into_iter().collect::<Result<(), _>>()?)
    }

    /// Writes a small file at once.
    pub fn replace(&self, file: &str, content: Bytes) -> Result<()> {
        self.ready()?.map_or(Ok(()), |store| Ok(store.replace(file, content)?))
    }

    /// Adds new files, `threads` at a time: all of them, or after a failure none.
    ///
    /// A local file is visible while it is written, so it has a hidden name until all are whole.
    pub fn add<T: Sync>(
        &self,
        files: &[(String, T)],
        threads: usize,
        fill: impl Fn(&T, &mut (dyn Write + Send)) -> Result<()> + Sync,
    ) -> Result<()> {
        let (Some(store), Some((folder, _))) = (self.ready()?, &self.changed) else {
            return Ok(());
        };
        let (local, id) = (folder.as_folder(), Uuid::new_v4().simple());
        let draft = |index: usize| match (&files[index].0, local) {
            (file, Some(_)) => path::join(path::parent(file), &format!(".{id}-{index}.tmp")),
            (file, None) => file.clone(),
        };
        let write = |index: usize| {
            let mut upload = store.upload(&draft(index))?;
            fill(&files[index].1, &mut upload)?;
            Ok(upload.finish()?)
        };
        let reveal = |local: &std::path::Path| {
            let rename = |index| fs::rename(local.join(draft(index)), local.join(&files[index].0));
            (0..files.len()).try_for_each(rename).map_err(|it: io::Error| Error::io(local, &it))?;
            // The new names must be as durable as the deletions that may follow.
            let folders: std::collections::BTreeSet<_> =
                files.iter().map(|it| path::parent(&it.0)).collect();
            let sync = |inside| fs::File::open(local.join(inside))?.sync_all();
            let mut folders = folders.into_iter().filter(|_| cfg!(unix));
            folders.try_for_each(sync).map_err(|error| Error::io(local, &error))
        };
        let written = crate::write::threads::map(threads, (0..files.len()).collect(), write);
        written.and_then(|_| local.map_or(Ok(()), reveal)).inspect_err(|_| {
            let names: Vec<_> =
                (0..files.len()).flat_map(|it| [draft(it), files[it].0.clone()]).collect();
            let targets: Vec<_> =
                names.iter().map(|name| (name.as_str(), EntryKind::File)).collect();
            if let Some(Err(error)) = store.delete_all(&targets).into_iter().find(Result::is_err) {
                tracing::warn!("{}: a file of a failed write is left: {error}", store.location());
            }
        })
    }
}

/// No folder is named `/`, so nothing is left out.
fn everything_in(store: &dyn Store) -> Result<Vec<Entry>> {
    Ok(absent_as_none(store.walk("/"))?.unwrap_or_default())
}
