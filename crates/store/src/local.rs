//! A folder on local disk. Writes are synced, and links are never followed to change anything.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read as _, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};
use std::thread::{self, JoinHandle};
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use uuid::Uuid;

use crate::parallel::CORES;
use crate::{Entry, EntryKind, Error, Read, Result, Store, Upload, parallel, path};

/// Less than this is done sooner than a thread starts.
const ENTRIES_PER_TASK: usize = 128;
const FOLDERS_PER_TASK: usize = 8;
const LISTED_AT_ONCE: usize = 1 << 15;

#[derive(Debug)]
pub struct LocalStore {
    root: PathBuf,
    location: String,
    /// Folders that look ordinary but belong to someone else, as shortcuts do on a mount.
    shortcuts: HashSet<String>,
    /// Large folders that had no links and no Hadoop checksums when they were last listed.
    plain_folders: RwLock<HashSet<String>>,
}

impl LocalStore {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        Self {
            location: root.display().to_string(),
            root,
            shortcuts: HashSet::new(),
            plain_folders: RwLock::default(),
        }
    }

    /// Treats these paths as links, whatever they are on disk.
    pub fn with_shortcuts(mut self, shortcuts: impl IntoIterator<Item = String>) -> Self {
        self.shortcuts.extend(shortcuts);
        self
    }

    fn children(
        &self,
        folder: &str,
        is_wanted: impl Fn(&fs::DirEntry) -> bool,
    ) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let children = fs::read_dir(self.root.join(folder))?;
        let mut children = children.filter(|child| child.as_ref().map_or(true, &is_wanted));
        loop {
            let batch = children.by_ref().take(LISTED_AT_ONCE).collect::<io::Result<Vec<_>>>()?;
            let describe = |child: &fs::DirEntry| self.describe_child(folder, child);
            for entry in in_parallel(&batch, 16 * ENTRIES_PER_TASK, describe) {
                entries.extend(entry?);
            }
            if batch.len() < LISTED_AT_ONCE {
                return Ok(entries);
            }
        }
    }

    fn list_folder(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let mut entries = self.children(folder, |_| true)?;
        let has_checksums = hide_checksums(&mut entries);
        let mut plain = self.plain_folders.write().unwrap_or_else(PoisonError::into_inner);
        let has_links = entries.iter().any(|entry| entry.kind == EntryKind::Link);
        match has_checksums || has_links || entries.len() < ENTRIES_PER_TASK {
            true => plain.remove(folder),
            false => plain.insert(folder.to_owned()),
        };
        Ok(entries)
    }

    /// `None` if it has just been removed.
    fn describe_child(&self, folder: &str, child: &fs::DirEntry) -> io::Result<Option<Entry>> {
        let metadata = match child.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        let name = child.file_name();
        let path = path::join(folder, &name.to_string_lossy());
        let kind = match () {
            () if name.to_str().is_none() || self.shortcuts.contains(&path) => EntryKind::Link,
            () if metadata.is_file() => EntryKind::File,
            () if metadata.is_dir() => EntryKind::Folder,
            () => EntryKind::Link,
        };
        describe(path, kind, &metadata).map(Some)
    }

    fn read_one(&self, request: &Read<'_>) -> io::Result<Vec<u8>> {
        let file = self.root.join(request.path);
        let Some(range) = &request.range else { return fs::read(file) };
        let mut file = File::open(file)?;
        if range.end > file.metadata()?.len() {
            return Err(io::Error::other("the file is shorter than expected"));
        }
        let length = range.end.saturating_sub(range.start);
        let mut content = Vec::with_capacity(length as usize);
        file.seek(SeekFrom::Start(range.start))?;
        if (file.take(length).read_to_end(&mut content)? as u64) < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(content)
    }

    /// The file for `path`, provided that changing it changes nothing of anyone else's.
    fn owned(&self, path: &str) -> Result<PathBuf> {
        path::ensure_inside(path)?;
        for step in path::ancestors(path).chain([path]) {
            if self.shortcuts.contains(step) || self.root.join(step).is_symlink() {
                let reason = format!("{step} is a link or shortcut");
                return Err(Error::NotOwned { path: path.to_owned(), reason });
            }
        }
        Ok(self.root.join(path))
    }

    /// Creates the file and its folders, but never the root: a dropped table must stay dropped.
    fn start(&self, path: &str, file: PathBuf) -> io::Result<NewFile> {
        let handle = match File::create_new(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                for folder in path::ancestors(path).map(|folder| self.root.join(folder)) {
                    match fs::create_dir(&folder) {
                        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                        created => created.and_then(|()| sync_parent(&folder))?,
                    }
                }
                File::create_new(&file)?
            }
            other => other?,
        };
        Ok(NewFile { path: path.to_owned(), file, handle, unsynced: 0, syncing: None, keep: false })
    }

    /// Writes `content` to a hidden file beside `target`, ready to be given its real name.
    fn stage(&self, path: &str, target: &Path, content: &[u8]) -> io::Result<NewFile> {
        let name = format!(".{}.{}.tmp", path::name(path), Uuid::new_v4().simple());
        let mut staged = self.start(path, target.with_file_name(name))?;
        staged.handle.write_all(content)?;
        staged.handle.sync_data()?;
        Ok(staged)
    }

    /// The targets share a parent. If that is plain, it is checked for links only once.
    fn delete_in_folder(&self, targets: &[(&str, EntryKind)]) -> Vec<Result<()>> {
        let folder = targets.first().map_or("", |(path, _)| path::parent(path));
        let is_plain =
            self.plain_folders.read().unwrap_or_else(PoisonError::into_inner).contains(folder);
        let mut is_checked = false;
        let delete = |&(path, kind): &(&str, EntryKind)| {
            let target = match is_checked && path::is_inside(path) {
                true => self.root.join(path),
                false => self.owned(path)?,
            };
            is_checked = is_plain;
            let deleted = match kind {
                EntryKind::Folder => fs::remove_dir(target),
                _ if is_plain => fs::remove_file(target),
                _ => ignore_missing(fs::remove_file(checksum_of(&target)))
                    .and_then(|()| fs::remove_file(target)),
            };
            ignore_missing(deleted).map_err(|error| Error::from_io("delete", path, &error))
        };
        targets.iter().map(delete).collect()
    }
}

impl Store for LocalStore {
    fn location(&self) -> &str {
        &self.location
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        self.list_folder(folder).map_err(|error| Error::from_io("list", folder, &error))
    }

    /// Asks only for the names of the other files, which is several times quicker.
    fn list_from(&self, folder: &str, first: &str) -> Result<Vec<Entry>> {
        let is_wanted = |child: &fs::DirEntry| {
            let name = child.file_name();
            name.as_encoded_bytes() >= first.as_bytes()
                || !child.file_type().is_ok_and(|kind| kind.is_file())
                || !self.shortcuts.is_empty()
                    && self.shortcuts.contains(&path::join(folder, &name.to_string_lossy()))
        };
        self.children(folder, is_wanted).map_err(|error| Error::from_io("list", folder, &error))
    }

    fn walk(&self, except: &str) -> Result<Vec<Entry>> {
        let (mut entries, mut next) = (self.list("")?, 0);
        while next < entries.len() {
            let is_entered = |it: &&Entry| it.kind == EntryKind::Folder && it.path != except;
            let folders: Vec<_> = entries[next..].iter().filter(is_entered).collect();
            let listed = in_parallel(&folders, FOLDERS_PER_TASK, |folder| self.list(&folder.path));
            next = entries.len();
            entries.reserve(listed.iter().flatten().map(Vec::len).sum());
            for children in listed {
                match children {
                    // Writers remove their own temporary folders.
                    Err(Error::NotFound { .. }) => {}
                    children => entries.extend(children?),
                }
            }
        }
        Ok(entries)
    }

    fn read_all(&self, requests: &[Read<'_>]) -> Vec<Result<Bytes>> {
        let read = |request: &Read<'_>| {
            let content = self.read_one(request);
            content.map(Bytes::from).map_err(|error| Error::from_io("read", request.path, &error))
        };
        requests.iter().map(read).collect()
    }

    fn create(&self, path: &str, content: Bytes) -> Result<()> {
        let target = self.owned(path)?;
        self.stage(path, &target, &content)
            .and_then(|staged| fs::hard_link(&staged.file, &target))
            .and_then(|()| sync_parent(&target))
            .map_err(|error| Error::from_io("write", path, &error))
    }

    fn replace(&self, path: &str, content: Bytes) -> Result<()> {
        let target = self.owned(path)?;
        let publish = |staged: NewFile| {
            // Spark refuses to read a file whose Hadoop checksum is stale.
            ignore_missing(fs::remove_file(checksum_of(&target)))?;
            fs::rename(&staged.file, &target)
        };
        self.stage(path, &target, &content)
            .and_then(publish)
            .map_err(|error| Error::from_io("write", path, &error))
    }

    fn upload(&self, path: &str) -> Result<Box<dyn Upload>> {
        let started = self.start(path, self.owned(path)?);
        Ok(Box::new(started.map_err(|error| Error::from_io("write", path, &error))?))
    }

    fn delete_all(&self, targets: &[(&str, EntryKind)]) -> Vec<Result<()>> {
        let runs = targets.chunk_by(|a, b| path::parent(a.0) == path::parent(b.0));
        let runs: Vec<_> = runs.flat_map(|run| run.chunks(ENTRIES_PER_TASK)).collect();
        // A folder must go after what is in it.
        let are_files = targets.iter().all(|(_, kind)| *kind != EntryKind::Folder);
        let threads = if are_files && targets.len() > ENTRIES_PER_TASK { *CORES } else { 1 };
        parallel::map(runs, threads, |run| self.delete_in_folder(run))
            .into_iter()
            .flatten()
            .collect()
    }
}

fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    per_task: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let threads = if items.len() > per_task { *CORES } else { 1 };
    parallel::map(items.chunks(per_task), threads, |task| {
        task.iter().map(&work).collect::<Vec<_>>()
    })
    .into_iter()
    .flatten()
    .collect::<Vec<_>>()
}

struct NewFile {
    path: String,
    file: PathBuf,
    handle: File,
    unsynced: usize,
    syncing: Option<JoinHandle<io::Result<()>>>,
    keep: bool,
}

impl NewFile {
    /// The system reports a failed write to only one sync, so no sync's result may be dropped.
    fn await_sync(&mut self) -> io::Result<()> {
        let panicked = |_| Err(io::Error::other("a sync was interrupted"));
        self.syncing.take().map_or(Ok(()), |sync| sync.join().unwrap_or_else(panicked))
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.handle.write(bytes).inspect(|written| self.unsynced += written)
    }

    /// Starts the disk on what has been written, so that little is left to wait for at the end.
    fn flush(&mut self) -> io::Result<()> {
        const WORTH_A_SYNC: usize = 4 << 20;
        if self.unsynced >= WORTH_A_SYNC
            && self.syncing.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.await_sync()?;
            let handle = self.handle.try_clone()?;
            self.syncing = Some(thread::Builder::new().spawn(move || handle.sync_data())?);
            self.unsynced = 0;
        }
        Ok(())
    }
}

impl Upload for NewFile {
    fn finish(mut self: Box<Self>) -> Result<()> {
        let synced =
            self.handle.sync_data().and(self.await_sync()).and_then(|()| sync_parent(&self.file));
        self.keep = synced.is_ok();
        synced.map_err(|error| Error::from_io("write", &self.path, &error))
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if !self.keep {
            // Nothing refers to the file, so failing to remove it only wastes space.
            let _ = fs::remove_file(&self.file);
        }
    }
}

fn describe(path: String, kind: EntryKind, metadata: &Metadata) -> io::Result<Entry> {
    let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let size = metadata.len();
    let tag = format!("{:x}-{size:x}", modified.as_nanos());
    Ok(Entry { path, kind, size, modified: modified.as_millis() as i64, tag })
}

/// Hadoop keeps a checksum beside each local file that Spark writes, and treats the two as one.
fn checksum_of(file: &Path) -> PathBuf {
    file.with_file_name(format!(".{}.crc", file.file_name().unwrap_or_default().display()))
}

/// Says whether there were any.
fn hide_checksums(entries: &mut Vec<Entry>) -> bool {
    fn owner(entry: &Entry) -> Option<&str> {
        entry.name().strip_prefix('.')?.strip_suffix(".crc")
    }
    let has_checksums = entries.iter().any(|entry| owner(entry).is_some());
    if has_checksums {
        let names: HashSet<String> = entries.iter().map(|entry| entry.name().to_owned()).collect();
        entries.retain(|entry| !owner(entry).is_some_and(|owner| names.contains(owner)));
    }
    has_checksums
}

fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Makes a new name durable. Windows cannot open a folder, and journals names itself.
fn sync_parent(file: &Path) -> io::Result<()> {
    match file.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
