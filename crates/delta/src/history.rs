//! Files that only past versions need.

use std::collections::HashSet;

use lakewarden_store::{Entry, Store};

use crate::actions::{Action, FileRef, Remove};
use crate::state::{map_files, next_batch, read_commits};
use crate::{LogFiles, Result, Table, checkpoint};

/// A file, and when a version last needed it. One file may be retired many times, or be live too.
#[derive(Debug)]
pub struct Retired<'a> {
    pub file: FileRef<'a>,
    pub at: i64,
}

fn retired_by(remove: &Remove) -> impl Iterator<Item = Retired<'_>> {
    remove.files().map(|file| Retired { file, at: remove.deletion_timestamp.unwrap_or(0) })
}

impl Table {
    /// Removed files, their deletion vectors and change files, as far as replay saw them.
    pub fn retired(&self) -> impl Iterator<Item = Retired<'_>> {
        let changes = self.state.change_files.iter();
        let changes = changes.map(|(path, at)| Retired { file: FileRef::parse(path), at: *at });
        self.state.tombstones.values().flat_map(retired_by).chain(changes)
    }

    /// What the commits before the checkpoint retired, which the checkpoint may have forgotten.
    pub fn visit_forgotten(&self, mut visit: impl FnMut(Retired<'_>)) -> Result<()> {
        let Some((base, _)) = self.base else { return Ok(()) };
        let log = self.whole_log()?;
        let files: Vec<_> =
            log.commits.range(..=base).map(|(version, file)| (*version, file)).collect();
        for commit in read_commits(self.store.as_ref(), &files) {
            let commit = commit?;
            for action in &commit.actions {
                action.remove.iter().flat_map(|remove| retired_by(remove)).for_each(&mut visit);
                if let Some(change) = &action.cdc {
                    visit(Retired { file: FileRef::parse(&change.path), at: commit.time });
                }
            }
        }
        Ok(())
    }
}

/// The names of files elsewhere that a log mentions, from every part of it that can be read.
///
/// A shallow clone that cannot be opened today may be repaired tomorrow, and need its source.
pub fn salvage_references(store: &dyn Store, log: &LogFiles) -> HashSet<String> {
    let mut names = HashSet::new();
    let mut collect = |action: Action| {
        for file in action.add.iter().flat_map(|add| add.files()) {
            if let FileRef::Elsewhere(name) = file {
                names.insert(name);
            }
        }
    };
    let readable_lines = |_: &Entry, content: &[u8]| {
        let lines = content.split(|byte| *byte == b'\n');
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect::<Vec<Action>>())
    };
    let commits: Vec<_> = log.commits.iter().map(|(version, file)| (*version, file)).collect();
    let mut unread = &commits[..];
    while let Some(batch) = next_batch(&mut unread) {
        let readable = map_files(store, batch, readable_lines).into_iter().flatten();
        readable.flatten().for_each(&mut collect);
    }
    for candidate in &log.checkpoints {
        if let Err(damage) = checkpoint::visit(store, candidate, &mut collect) {
            tracing::debug!("{}: {damage}", store.location());
        }
    }
    names
}
