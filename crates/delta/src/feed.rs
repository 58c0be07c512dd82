//! The files whose rows a commit's change feed consists of.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use lakewarden_store::Store;

use crate::actions::{Action, Add, Metadata};
use crate::log_files::commit_path;
use crate::state::read_commits;
use crate::{Error, LogFiles, Result};

/// What one commit did to a table's rows.
#[derive(Debug, Default)]
pub struct Fed {
    /// If the commit set it.
    pub metadata: Option<Metadata>,
    /// If there are any, they say it all, and `files` is empty.
    pub change_files: Vec<Add>,
    /// Each as it was before the commit and as it is after, where it was and is in the table.
    pub files: Vec<(Option<Add>, Option<Add>)>,
}

impl LogFiles {
    /// One for each of the versions.
    pub fn feed(&self, store: &dyn Store, versions: RangeInclusive<u64>) -> Result<Vec<Fed>> {
        let log = self.whole(store)?;
        let mut commits = log.commits_from(*versions.start())?;
        commits.retain(|(version, _)| versions.contains(version));
        let read = read_commits(store, &commits).zip(versions);
        read.map(|(commit, version)| Fed::of(commit?.actions, version)).collect()
    }
}

impl Fed {
    fn of(mut actions: Vec<Action>, version: u64) -> Result<Self> {
        let file = |path: String, values: Option<_>, size: Option<u64>| {
            let lack = format!("it does not give the size and partition of {path}");
            let (partition_values, size) =
                values.zip(size).ok_or_else(|| Error::corrupt(&commit_path(version), lack))?;
            Ok::<_, Error>(Add { path, partition_values, size, ..Add::default() })
        };
        let mut fed = Self::default();
        for action in &mut actions {
            fed.metadata = action.meta_data.take().map(|it| *it).or(fed.metadata);
            if let Some(cdc) = action.cdc.take() {
                let values = cdc.partition_values.unwrap_or_default();
                fed.change_files.push(file(cdc.path, Some(values), cdc.size)?);
            }
        }
        if !fed.change_files.is_empty() {
            return Ok(fed);
        }
        let mut by_path = HashMap::<_, (Option<Add>, Option<Add>)>::new();
        for action in actions {
            if let Some(remove) = action.remove.filter(|it| it.data_change) {
                let mut before = file(remove.path, remove.partition_values, remove.size)?;
                before.deletion_vector = remove.deletion_vector;
                by_path.entry(before.file().into_owned()).or_default().0.replace(before);
            }
            if let Some(after) = action.add.filter(|it| it.data_change) {
                by_path.entry(after.file().into_owned()).or_default().1.replace(*after);
            }
        }
        fed.files = by_path.into_values().collect();
        Ok(fed)
    }
}
