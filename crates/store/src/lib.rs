//! A folder of files, on local disk or elsewhere.
//!
//! [`Store`] is blocking, and takes batches where a remote store can overlap requests. Unlike a
//! general object store it knows about folders and links, because vacuum must remove the first and
//! never pass through the second.

mod error;
mod local;
mod memory;
pub mod parallel;
pub mod path;

use std::fmt::Debug;
use std::io::Write;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;

pub use error::{Error, Result};
pub use local::LocalStore;
pub use memory::{MemoryBudget, Reservation};

/// Milliseconds since the Unix epoch.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Folder,
    /// A symbolic link, a shortcut, or anything else that is not plainly ours.
    Link,
}

/// One result of a listing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// Relative to the store's root, separated by `/`, and not percent-encoded.
    pub path: String,
    pub kind: EntryKind,
    pub size: u64,
    /// Milliseconds since the Unix epoch.
    pub modified: i64,
    /// Differs whenever the file at this path is another one: an ETag or its local equivalent.
    pub tag: String,
}

impl Entry {
    pub fn name(&self) -> &str {
        path::name(&self.path)
    }
}

/// A whole file, or a range of its bytes.
#[derive(Debug, Clone)]
pub struct Read<'a> {
    pub path: &'a str,
    pub range: Option<Range<u64>>,
}

impl<'a> Read<'a> {
    pub fn whole(path: &'a str) -> Self {
        Self { path, range: None }
    }
}

/// A new file being written. Dropping it unfinished discards what was written.
pub trait Upload: Write + Send {
    /// Makes the file durable.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// The files under one root. Paths are relative to it, and `""` is the root itself.
///
/// No implementation writes or deletes outside its root, or at or beneath a link.
pub trait Store: Send + Sync + Debug {
    /// The root, for people to read. Holds no secret.
    fn location(&self) -> &str;

    /// Whether each request crosses a network, so that fewer and larger ones pay.
    fn is_remote(&self) -> bool;

    /// A folder's direct children, in no particular order. A missing folder is an error.
    fn list(&self, folder: &str) -> Result<Vec<Entry>>;

    /// As [`Store::list`], without the files whose names sort before `first`.
    fn list_from(&self, folder: &str, first: &str) -> Result<Vec<Entry>> {
        let mut entries = self.list(folder)?;
        entries.retain(|entry| entry.kind != EntryKind::File || entry.name() >= first);
        Ok(entries)
    }

    /// Everything under the root, completely or not at all, in no particular order.
    ///
    /// Links are reported and never entered. The contents of the top-level folder `except` are
    /// left out. A store without real folders reports none.
    fn walk(&self, except: &str) -> Result<Vec<Entry>>;

    /// One result for each request, in order. A range past the end of its file is an error.
    fn read_all(&self, requests: &[Read<'_>]) -> Vec<Result<Bytes>>;

    /// Publishes a whole file atomically and durably, or fails with [`Error::AlreadyExists`].
    ///
    /// After any error, `AlreadyExists` included, the file may be ours: a reply can be lost and
    /// the request repeated. Callers that care read it back.
    fn create(&self, path: &str, content: Bytes) -> Result<()>;

    /// Publishes a whole file atomically, in place of any other.
    fn replace(&self, path: &str, content: Bytes) -> Result<()>;

    /// Starts a file too large to hold in memory, under a name that nobody else uses.
    fn upload(&self, path: &str) -> Result<Box<dyn Upload>>;

    /// Deletes files and empty folders; one result for each, in order. Never recursive.
    ///
    /// A path that is already gone succeeds. A folder with contents gives [`Error::NotEmpty`].
    fn delete_all(&self, targets: &[(&str, EntryKind)]) -> Vec<Result<()>>;

    /// This client's clock, by which the ages of files are judged. Storage has its own.
    fn now(&self) -> i64 {
        now()
    }

    fn read(&self, path: &str) -> Result<Bytes> {
        let mut results = self.read_all(&[Read::whole(path)]);
        results.pop().unwrap_or_else(|| Err(Error::NotFound { path: path.to_owned() }))
    }
}
