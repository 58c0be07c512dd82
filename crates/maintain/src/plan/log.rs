//! Which files of the log have expired.

use lakewarden_delta::{LogFiles, Table};
use lakewarden_store::Entry;

use super::pins;
use crate::outcome::counted;
use crate::policy::{Rules, spell};
use crate::{Action, Result, Step};

pub(crate) const DAY: i64 = 86_400_000;

#[derive(Debug, Default)]
pub(crate) struct ExpiredLog<'a> {
    /// The checkpointed version that becomes the oldest one readable.
    pub anchor: u64,
    /// Commits, then checksums and log compaction files.
    pub commits: Vec<&'a Entry>,
    pub checkpoints: Vec<&'a Entry>,
    /// When more of the log may expire.
    pub due: i64,
}

impl<'a> ExpiredLog<'a> {
    /// `new_checkpoint` is one that will have been written by the time the log is cleaned.
    pub fn find(
        table: &Table,
        log: &'a LogFiles,
        rules: &Rules<'_>,
        new_checkpoint: Option<u64>,
        now: i64,
    ) -> Result<Self> {
        let mut expired = Self { due: i64::MAX, ..Self::default() };
        let Some(retention) = rules.log_retention else { return Ok(expired) };
        let cutoff = (now - retention).div_euclid(DAY) * DAY;
        // A commit counts as no older than any before it, whatever its clock said.
        let first_retained = log.commits.iter().find(|(_, commit)| commit.modified > cutoff);
        if let Some((_, commit)) = first_retained {
            expired.due = commit.modified.div_euclid(DAY) * DAY + DAY + retention;
        }
        let protected_before = table.definition().protected_before()?;
        let oldest_pinned = pins::versions(table, &rules.policy.pins)?.first().copied();
        // Without its own commit, a checkpoint has no time to travel to.
        let can_anchor = |version: &u64| {
            first_retained.is_none_or(|(retained, _)| version < retained)
                && log.commits.contains_key(version)
                && *version >= protected_before
                && oldest_pinned.is_none_or(|pinned| *version <= pinned)
        };
        let oldest_checkpoint = log.checkpoints.first().map(|checkpoint| checkpoint.version);
        let oldest = log.commits.keys().next().copied().into_iter().chain(oldest_checkpoint).min();
        let mut anchor = new_checkpoint.filter(can_anchor);
        for candidate in log.complete_checkpoints().filter(|it| can_anchor(&it.version)) {
            if anchor.is_some() || Some(candidate.version) == oldest {
                break;
            }
            // What comes before a damaged checkpoint is the only way to read its version.
            anchor = table.is_readable(candidate)?.then_some(candidate.version);
        }
        let Some(anchor) = anchor else { return Ok(expired) };
        expired.anchor = anchor;
        let compactions =
            log.compactions.iter().filter(|(first, _)| *first <= anchor).map(|(_, file)| file);
        let numbered = log.commits.range(..anchor).chain(log.checksums.range(..anchor));
        expired.commits = numbered.map(|(_, file)| file).chain(compactions).collect();
        let older = log.checkpoints.iter().filter(|checkpoint| checkpoint.version < anchor);
        expired.checkpoints = older.flat_map(|checkpoint| &checkpoint.parts).collect();
        Ok(expired)
    }

    pub fn action(&self, rules: &Rules<'_>) -> Option<Action> {
        let count = self.commits.len() + self.checkpoints.len();
        let retention = spell(rules.log_retention.filter(|_| count > 0)?);
        let reason = format!(
            "{} before version {} and older than {retention}",
            counted(count, "log file"),
            self.anchor
        );
        let sizes = self.commits.iter().chain(&self.checkpoints).map(|file| file.size);
        Some(Action::new(Step::CleanLog, reason, sizes))
    }
}
