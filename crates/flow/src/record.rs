//! What `--resume` knows of an earlier run.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use uuid::Uuid;

use crate::{ActivityReport, Status};

/// Which activities of a graph have succeeded: a digest of each one's name, and nothing else.
///
/// A line is added as each succeeds, so the record is right even if the process is killed.
#[derive(Debug)]
pub struct Record {
    file: File,
    succeeded: HashSet<String>,
}

impl Record {
    /// Where in `folder` to record the run that these words, such as paths, tell from others.
    pub fn path(folder: &Path, identity: &[&str]) -> PathBuf {
        folder.join(digest(&identity.join("\0")))
    }

    /// Replaces the last run's record.
    pub fn start(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        // Not truncated, as a run that is still going would then add to this one's record.
        match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let file = File::options().append(true).create(true).open(path)?;
        Ok(Self { file, succeeded: HashSet::new() })
    }

    /// Goes on with the last run's record.
    pub fn reopen(path: &Path) -> io::Result<Self> {
        let succeeded = fs::read_to_string(path)?.lines().map(str::to_owned).collect();
        Ok(Self { file: File::options().append(true).open(path)?, succeeded })
    }

    pub(crate) fn has_succeeded(&self, activity: &str) -> bool {
        self.succeeded.contains(&digest(activity))
    }

    pub fn note(&self, activity: &ActivityReport) -> io::Result<()> {
        if activity.status != Status::Succeeded || activity.resumed {
            return Ok(());
        }
        (&self.file).write_all(format!("{}\n", digest(&activity.name)).as_bytes())
    }
}

fn digest(text: &str) -> String {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()).simple().to_string()
}
