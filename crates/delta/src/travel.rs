//! Past versions, by number and by time. Times are in milliseconds.

use std::ops::RangeInclusive;
use std::sync::Arc;

use chrono::DateTime;
use lakewarden_store::{Entry, Read, Store};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::state::Commit;
use crate::{Error, LogFiles, Result, Table};

impl LogFiles {
    /// The versions whose commits, with the checkpoint before them, are all still there.
    fn replayable(&self) -> Option<RangeInclusive<u64>> {
        let (latest, _) = self.latest()?;
        let newest_first = self.commits.keys().rev().zip((0..=latest).rev());
        let unbroken = newest_first.take_while(|(version, expected)| *version == expected).count();
        let first_commit = latest + 1 - unbroken as u64;
        let checkpoints = self.complete_checkpoints().map(|checkpoint| checkpoint.version);
        let earliest = match first_commit {
            0 => 0,
            _ => checkpoints.filter(|version| version + 1 >= first_commit).min()?,
        };
        Some(earliest..=latest)
    }

    /// A file's time can run backwards, so each is made later than the one before.
    fn timed_commits(&self, versions: RangeInclusive<u64>) -> Vec<(u64, &Entry, i64)> {
        let mut previous = i64::MIN;
        let timed = self.commits.range(versions).map(|(version, file)| {
            previous = file.modified.max(previous + 1);
            (*version, file, previous)
        });
        timed.collect()
    }

    /// What the commits up to `last` say of themselves, newest first. Each has its `version`, and
    /// as its `timestamp` the time that leads back to it.
    pub fn history(
        &self,
        store: &dyn Store,
        last: u64,
        limit: usize,
    ) -> Result<Vec<Map<String, Value>>> {
        const COMMITS_AT_ONCE: usize = 64;
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Line {
            commit_info: Option<Map<String, Value>>,
        }
        let log = self.whole(store)?;
        let commits: Vec<_> = log.timed_commits(0..=last).into_iter().rev().take(limit).collect();
        let mut history = Vec::with_capacity(commits.len());
        for commits in commits.chunks(COMMITS_AT_ONCE) {
            let requests: Vec<_> = commits.iter().map(|it| Read::whole(&it.1.path)).collect();
            for ((version, file, time), content) in commits.iter().zip(store.read_all(&requests)) {
                let content = content?;
                let mut lines = serde_json::Deserializer::from_slice(&content).into_iter::<Line>();
                let info = lines.find_map(|line| line.map(|it| it.commit_info).transpose());
                let info = info.transpose().map_err(|cause| Error::corrupt(&file.path, cause))?;
                let mut info = info.unwrap_or_default();
                let stamp = info.get("inCommitTimestamp").and_then(Value::as_i64);
                info.insert("timestamp".into(), stamp.unwrap_or(*time).into());
                info.insert("version".into(), (*version).into());
                history.push(info);
            }
        }
        Ok(history)
    }
}

impl Table {
    /// The table as it was at `version`.
    pub fn load_version(store: Arc<dyn Store>, mut log: LogFiles, version: u64) -> Result<Self> {
        // Far more than the usual distance between checkpoints.
        const NEARBY_VERSIONS: u64 = 1000;
        let reaches = |log: &LogFiles| log.replayable().is_some_and(|it| it.contains(&version));
        for first in [version.saturating_sub(NEARBY_VERSIONS), 0] {
            if !reaches(&log) {
                log = log.back_to(store.as_ref(), first)?.into_owned();
            }
        }
        let versions = replayable(&log)?;
        if !versions.contains(&version) {
            let (first, last) = versions.into_inner();
            return Err(Error::Unsupported(format!(
                "there is no version {version}: the log has versions {first} to {last}"
            )));
        }
        Self::load(store, log.up_to(version))
    }

    /// The newest version committed at or before `time`. As in Spark, a time after the latest
    /// commit is an error, since its answer could yet change.
    pub fn version_at(&self, time: i64) -> Result<u64> {
        let log = self.whole_log()?;
        let versions = replayable(&log)?;
        let definition = self.definition();
        let first_stamped = match definition.has_in_commit_timestamps() {
            true => definition
                .parsed("delta.inCommitTimestampEnablementVersion", |text| text.parse().ok())?
                .unwrap_or(0),
            false => u64::MAX,
        };
        let commits = log.timed_commits(versions);
        let time_of = |&(version, file, modified): &(u64, &Entry, i64)| -> Result<i64> {
            if version < first_stamped {
                return Ok(modified);
            }
            let commit = Commit::parse(&file.path, 0, &self.store.read(&file.path)?)?;
            let unstamped = || Error::corrupt(&file.path, "it has no in-commit timestamp");
            commit.in_commit_timestamp.ok_or_else(unstamped)
        };

        // A copied table's file times may be later than its stamps, so the two are searched apart.
        let (plain, stamped) = commits.split_at(commits.partition_point(|it| it.0 < first_stamped));
        let searched = match stamped.first() {
            Some(first) if plain.is_empty() || time_of(first)? <= time => stamped,
            _ => plain,
        };
        let (mut low, mut high) = (0, searched.len());
        while low < high {
            let middle = low.midpoint(high);
            if time_of(&searched[middle])? <= time { low = middle + 1 } else { high = middle }
        }
        let outside = |side: &str, bound: i64| {
            let (time, bound) = (spell(time), spell(bound));
            Err(Error::Unsupported(format!("{time} is {side} version, committed at {bound}")))
        };
        match (searched[..low].last(), searched.first()) {
            (Some(found), _) if found.0 == self.version && time_of(found)? < time => {
                outside("after the latest", time_of(found)?)
            }
            (Some(found), _) => Ok(found.0),
            (None, Some(first)) => outside("before the earliest available", time_of(first)?),
            (None, None) => Err(Error::CorruptLog("it has no commits".into())),
        }
    }
}

fn replayable(log: &LogFiles) -> Result<RangeInclusive<u64>> {
    log.replayable().ok_or_else(|| Error::CorruptLog("no version of it can be replayed".into()))
}

fn spell(time: i64) -> String {
    DateTime::from_timestamp_millis(time).map_or_else(|| time.to_string(), |time| time.to_string())
}
