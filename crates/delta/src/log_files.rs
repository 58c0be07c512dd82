//! The files of `_delta_log`, sorted by what they are.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lakewarden_store::{Entry, EntryKind, Store};
use serde_json::Value;

use crate::{Error, Result};

pub const LOG_FOLDER: &str = "_delta_log";
pub const SIDECAR_FOLDER: &str = "_delta_log/_sidecars";
/// Says which checkpoint is the newest, but may be stale or wrong.
pub(crate) const CHECKPOINT_HINT: &str = "_delta_log/_last_checkpoint";

/// Fabric leaves this in a log that it generates from an Iceberg table.
const VIRTUAL_LOG_MARKER: &str = "latest_conversion_log.txt";

#[derive(Debug, Clone, Default)]
pub struct LogFiles {
    pub commits: BTreeMap<u64, Entry>,
    /// Oldest first, incomplete ones included.
    pub checkpoints: Vec<Checkpoint>,
    pub checksums: BTreeMap<u64, Entry>,
    /// Log compaction files, by the first version that they cover. Replay does not need them.
    pub compactions: Vec<(u64, Entry)>,
    pub has_sidecars: bool,
    is_virtual: bool,
    link: Option<String>,
    /// Files of earlier versions may be left out, or be gone by now.
    pub(crate) listed_from: u64,
}

#[derive(Debug, Clone)]
pub struct Checkpoint {
    pub version: u64,
    pub parts: Vec<Entry>,
    expected_parts: usize,
}

impl Checkpoint {
    pub fn is_complete(&self) -> bool {
        self.parts.len() == self.expected_parts
    }

    /// Whether clients that predate V2 checkpoints would find it.
    pub fn is_classic_named(&self) -> bool {
        self.expected_parts > 1
            || self.parts.iter().any(|part| part.path == classic_path(self.version))
    }
}

pub(crate) fn commit_path(version: u64) -> String {
    format!("{LOG_FOLDER}/{version:020}.json")
}

pub(crate) fn classic_path(version: u64) -> String {
    format!("{LOG_FOLDER}/{version:020}.checkpoint.parquet")
}

impl LogFiles {
    pub fn list(store: &dyn Store) -> Result<Self> {
        Ok(Self::sort(store.list(LOG_FOLDER)?))
    }

    /// May leave out what comes before the newest checkpoint. Replay, time travel, the history
    /// and the change feed list that when they need it.
    pub fn list_recent(store: &dyn Store) -> Result<Self> {
        let hinted = || {
            let hint: Value = serde_json::from_slice(&store.read(CHECKPOINT_HINT).ok()?).ok()?;
            hint.get("version")?.as_u64()
        };
        let first = if store.is_remote() { None } else { hinted() };
        let log = Self::list_from(store, first.unwrap_or(0))?;
        let is_enough = log.listed_from == 0 || log.complete_checkpoints().next().is_some();
        if is_enough { Ok(log) } else { Self::list(store) }
    }

    /// A remote log is listed whole, since OneLake has left files out of listings with an offset.
    pub(crate) fn list_from(store: &dyn Store, version: u64) -> Result<Self> {
        if store.is_remote() || version == 0 {
            return Self::list(store);
        }
        let entries = store.list_from(LOG_FOLDER, &format!("{version:020}"))?;
        Ok(Self { listed_from: version, ..Self::sort(entries) })
    }

    /// With every version up to its latest. That takes another listing if some were left out.
    pub(crate) fn whole(&self, store: &dyn Store) -> Result<Cow<'_, Self>> {
        self.back_to(store, 0)
    }

    /// As [`LogFiles::whole`], but versions before `first` may be left out.
    pub(crate) fn back_to(&self, store: &dyn Store, first: u64) -> Result<Cow<'_, Self>> {
        if self.listed_from <= first {
            return Ok(Cow::Borrowed(self));
        }
        let log = Self::list_from(store, first)?;
        match self.latest() {
            Some((version, file)) if log.contains(version, file) => {
                Ok(Cow::Owned(log.up_to(version)))
            }
            _ => Err(Error::Replaced),
        }
    }

    /// Takes a newer listing's word for the versions that it covers.
    pub(crate) fn update(&mut self, newer: Self) {
        fn join(mut all: BTreeMap<u64, Entry>, first: u64, newer: &mut BTreeMap<u64, Entry>) {
            all.split_off(&first);
            all.extend(std::mem::take(newer));
            *newer = all;
        }
        let (older, first) = (std::mem::replace(self, newer), self.listed_from);
        join(older.commits, first, &mut self.commits);
        join(older.checksums, first, &mut self.checksums);
        self.checkpoints.splice(..0, older.checkpoints.into_iter().filter(|it| it.version < first));
        self.compactions.extend(older.compactions.into_iter().filter(|it| it.0 < first));
    }

    fn sort(entries: Vec<Entry>) -> Self {
        let (mut log, mut commits, mut checksums) = (Self::default(), Vec::new(), Vec::new());
        let mut multi_part: BTreeMap<(u64, usize), Vec<Entry>> = BTreeMap::new();
        for entry in entries {
            let name = entry.name();
            log.is_virtual |= name == VIRTUAL_LOG_MARKER;
            log.has_sidecars |= entry.path == SIDECAR_FOLDER;
            if entry.kind == EntryKind::Link {
                log.link = Some(entry.path.clone());
            }
            let Some((digits, ending)) = name.split_once('.') else { continue };
            let Some(version) = number(digits, 20).filter(|_| entry.kind == EntryKind::File) else {
                continue;
            };
            match ending.split('.').collect::<Vec<_>>()[..] {
                ["json"] => commits.push((version, entry)),
                ["crc"] => checksums.push((version, entry)),
                [_, "compacted", "json"] => log.compactions.push((version, entry)),
                ["checkpoint", "parquet"] | ["checkpoint", _, "json" | "parquet"] => {
                    log.checkpoints.push(Checkpoint {
                        version,
                        parts: vec![entry],
                        expected_parts: 1,
                    });
                }
                ["checkpoint", part, parts, "parquet"] => {
                    if let (Some(part), Some(parts)) = (number(part, 10), number(parts, 10))
                        && (1..=parts).contains(&part)
                    {
                        multi_part.entry((version, parts as usize)).or_default().push(entry);
                    }
                }
                _ => {}
            }
        }
        for (mut numbered, map) in [(commits, &mut log.commits), (checksums, &mut log.checksums)] {
            numbered.sort_by_cached_key(|(version, _)| *version);
            *map = numbered.into_iter().collect();
        }
        for ((version, expected_parts), parts) in multi_part {
            log.checkpoints.push(Checkpoint { version, parts, expected_parts });
        }
        log.checkpoints
            .sort_by_key(|checkpoint| (checkpoint.version, !checkpoint.is_classic_named()));
        log
    }

    /// Complete checkpoints, newest first.
    pub fn complete_checkpoints(&self) -> impl Iterator<Item = &Checkpoint> {
        self.checkpoints.iter().rev().filter(|checkpoint| checkpoint.is_complete())
    }

    /// The newest version, with a file whose tag identifies it.
    pub fn latest(&self) -> Option<(u64, &Entry)> {
        let checkpoint = self.complete_checkpoints().next().map(|it| (it.version, &it.parts[0]));
        let commit = self.commits.last_key_value().map(|(version, entry)| (*version, entry));
        checkpoint.into_iter().chain(commit).max_by_key(|(version, _)| *version)
    }

    /// The log as it was when `version` was its latest. It must be listed that far back.
    pub(crate) fn up_to(mut self, version: u64) -> Self {
        self.commits.retain(|commit, _| *commit <= version);
        self.checkpoints.retain(|checkpoint| checkpoint.version <= version);
        self
    }

    pub(crate) fn contains(&self, version: u64, file: &Entry) -> bool {
        let checkpoints = self.checkpoints.iter().flat_map(|checkpoint| &checkpoint.parts);
        let mut candidates = self.commits.get(&version).into_iter().chain(checkpoints);
        candidates.any(|entry| entry.path == file.path && entry.tag == file.tag)
    }

    /// The commits from `first` to the latest, none missing.
    pub(crate) fn commits_from(&self, first: u64) -> Result<Vec<(u64, &Entry)>> {
        let commits: Vec<_> =
            self.commits.range(first..).map(|(version, entry)| (*version, entry)).collect();
        let unbroken =
            commits.iter().zip(first..).take_while(|((version, _), next)| version == next);
        let next = first + unbroken.count() as u64;
        // Even part of a later checkpoint shows that later commits once existed.
        let newest_checkpoint = self.checkpoints.last().map(|checkpoint| checkpoint.version);
        if self.latest().map(|(version, _)| version).max(newest_checkpoint) >= Some(next) {
            return Err(Error::corrupt(&commit_path(next), "this commit is missing"));
        }
        Ok(commits)
    }

    /// Whether every commit since the table's creation is still there.
    pub fn is_whole(&self) -> bool {
        self.commits_from(0).is_ok()
    }

    /// Fails if the log is someone else's to write.
    pub fn ensure_owned(&self) -> Result<()> {
        let reason = match &self.link {
            _ if self.is_virtual => {
                "its log is virtual: Fabric generates it from an Iceberg table".into()
            }
            Some(link) => format!("its log is not its own: {link} is a link or shortcut"),
            None => return Ok(()),
        };
        Err(Error::Unsupported(reason))
    }

    /// A generous guess at the memory that replaying this log takes.
    pub fn replay_memory(&self, store: &dyn Store) -> Result<u64> {
        let size = |files: &[Entry]| files.iter().map(|file| file.size).sum::<u64>();
        let checkpoint = self.complete_checkpoints().next();
        let mut compressed = checkpoint.map_or(0, |checkpoint| size(&checkpoint.parts));
        if self.has_sidecars {
            // A growing table's newest sidecars are about twice the average.
            compressed +=
                2 * size(&store.list(SIDECAR_FOLDER)?) / self.checkpoints.len().max(2) as u64;
        }
        let first = checkpoint.map_or(0, |checkpoint| checkpoint.version + 1);
        let json: u64 = self.commits.range(first..).map(|(_, commit)| commit.size).sum();
        Ok(compressed * 24 + json * 4 + self.commits.len() as u64 * 1024)
    }
}

fn number(text: &str, digits: usize) -> Option<u64> {
    let is_number = text.len() == digits && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse::<i64>().ok().filter(|_| is_number).map(i64::cast_unsigned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(files: &[(u64, &str)]) -> LogFiles {
        let entry = |(version, ending): &(u64, &str)| Entry {
            path: format!("{LOG_FOLDER}/{version:020}.{ending}"),
            kind: EntryKind::File,
            size: 1,
            modified: 0,
            tag: String::new(),
        };
        LogFiles::sort(files.iter().map(entry).collect())
    }

    #[test]
    fn a_checkpoint_with_a_missing_part_is_not_used() {
        let log = log(&[
            (1, "checkpoint.parquet"),
            (2, "checkpoint.0000000001.0000000002.parquet"),
            (2, "checkpoint.0000000002.0000000003.parquet"),
        ]);
        assert_eq!(log.complete_checkpoints().map(|it| it.version).collect::<Vec<_>>(), [1]);
    }

    #[test]
    fn a_newer_listing_replaces_only_what_it_covers() {
        let mut known = log(&[(1, "json"), (1, "checkpoint.parquet"), (2, "json"), (2, "crc")]);
        let tail = log(&[(2, "json"), (3, "json"), (3, "checkpoint.parquet")]);
        known.update(LogFiles { listed_from: 2, ..tail });
        assert!(known.commits.keys().eq(&[1, 2, 3]) && known.checksums.is_empty());
        assert!(known.checkpoints.iter().map(|it| it.version).eq([1, 3]));
        known.update(log(&[(3, "json")]));
        assert!(known.commits.keys().eq(&[3]) && known.checkpoints.is_empty());
    }

    #[test]
    fn a_gap_names_the_missing_commit() {
        let log = log(&[(0, "json"), (1, "json"), (3, "json"), (3, "json.tmp"), (9, "crc")]);
        assert!(log.commits_from(0).unwrap_err().to_string().contains("00002.json"));
        assert_eq!(log.commits_from(3).unwrap().len(), 1);
        assert!(log.commits_from(4).unwrap().is_empty());
    }
}
