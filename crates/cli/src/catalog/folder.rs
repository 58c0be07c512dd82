//! The folder that a catalog is written to, on disk or in storage.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use lakewarden_estate::{Estate, Settings};
use lakewarden_report::{Documents, LAKEHOUSE_PAGES, is_catalog, is_generated, read_catalog};
use lakewarden_store::{EntryKind, Error, LocalStore, Store, parallel};

use crate::options::remote_place;
use crate::output::WrongCall;

const WRITTEN_AT_ONCE: usize = 16;

pub struct Folder {
    store: Arc<dyn Store>,
    /// On disk, pages are written without a store's syncing, and through links.
    local: Option<PathBuf>,
}

impl Folder {
    pub fn open(path: &Path, settings: &Settings) -> anyhow::Result<Self> {
        let Some(url) = remote_place(path)? else {
            let wrong = || WrongCall(format!("cannot create {}", path.display()));
            let path = std::path::absolute(path).with_context(wrong)?;
            fs::create_dir_all(&path).with_context(wrong)?;
            return Ok(Self { store: Arc::new(LocalStore::new(&path)), local: Some(path) });
        };
        let store = Estate::new(settings.clone())?.claim(&url);
        Ok(Self { store: store.with_context(|| format!("cannot write to {url}"))?, local: None })
    }

    pub fn location(&self, name: &str) -> String {
        match &self.local {
            Some(folder) => folder.join(name).display().to_string(),
            None => format!("{}/{name}", self.store.location()),
        }
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        match self.store.read(name) {
            Err(Error::NotFound { .. }) => Ok(None),
            other => other.map(|content| Some(content.into())),
        }
    }

    /// An unchanged file is not touched, and none is written if one of them is someone else's.
    pub fn write(&self, documents: &Documents) -> anyhow::Result<()> {
        let threads = if self.local.is_some() { 1 } else { WRITTEN_AT_ONCE };
        let outdated = parallel::map(&documents.files, threads, |(name, content)| {
            self.is_outdated(name, content).map(|is| is.then_some((name, content)))
        });
        let outdated = outdated.into_iter().collect::<anyhow::Result<Vec<_>>>()?;
        // First, since on some disks a page renamed only in case is still the same file.
        self.remove_stale_pages(documents).context("cannot remove an outdated page")?;
        let written = parallel::map(outdated.into_iter().flatten(), threads, |(name, content)| {
            self.replace(name, content)
                .with_context(|| format!("cannot write {}", self.location(name)))
        });
        written.into_iter().collect()
    }

    fn is_outdated(&self, name: &str, content: &str) -> anyhow::Result<bool> {
        let place = self.location(name);
        let old = self.read(name).with_context(|| format!("cannot read {place}"))?;
        let Some(old) = old.filter(|old| !old.is_empty()) else { return Ok(true) };
        let problem =
            format!("{place} is not part of a catalog, and would be lost: give another --out");
        let is_ours = match name.ends_with(".json") {
            true => is_catalog(&old) || read_catalog(&old).is_ok(),
            false => is_generated(&old),
        };
        anyhow::ensure!(is_ours, WrongCall(problem));
        Ok(old != content.as_bytes())
    }

    /// A reader sees the old content or the new.
    fn replace(&self, name: &str, content: &str) -> anyhow::Result<()> {
        match &self.local {
            Some(folder) => replace_on_disk(&folder.join(name), content)?,
            None => self.store.replace(name, content.to_owned().into())?,
        }
        Ok(())
    }

    fn remove_stale_pages(&self, documents: &Documents) -> anyhow::Result<()> {
        let listed = match self.store.list(LAKEHOUSE_PAGES) {
            Err(Error::NotFound { .. }) => Vec::new(),
            other => other?,
        };
        let pages = listed.iter().map(|entry| entry.path.as_str()).chain(["changes.md"]);
        for page in pages.filter(|page| !documents.files.contains_key(*page)) {
            if self.store.read(page).is_ok_and(|content| is_generated(&content)) {
                match &self.local {
                    Some(folder) => fs::remove_file(folder.join(page))?,
                    None => self.store.delete_all(&[(page, EntryKind::File)]).remove(0)?,
                }
            }
        }
        Ok(())
    }
}

fn replace_on_disk(path: &Path, content: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // Made as any other file is, since a temporary file would be its owner's alone.
    let mut new = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    new.write_all(content.as_bytes())?;
    new.persist(path).map(drop).map_err(|failure| failure.error)
}
