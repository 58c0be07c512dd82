//! Tables that are only to be checkpointed, and so need not hold their files.
//!
//! Such a table knows everything but its adds and removes. Those are read again when they are
//! needed, newest first, so that the first action for each file is the one that counts.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashSet;
use lakewarden_store::{Entry, Read, Store};
use rayon::prelude::*;

use super::read::{self, Wanted};
use crate::actions::{Action, Keyed};
use crate::state::{Commit, State, next_batch};
use crate::{Checkpoint, Error, LogFiles, Result, Table};

/// A larger commit is read in parts of about this size.
const PART_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Outline {
    /// The checkpoint that replay started from.
    base: Option<Checkpoint>,
    /// The count and bytes of the live files, once they have been read.
    pub totals: Option<(u64, u64)>,
}

impl Table {
    /// As [`Table::load`], for a table that will be checkpointed and nothing else: it has no
    /// [`Table::files`], and takes no commit. A log with any flaw is loaded in full instead.
    pub fn outline(store: Arc<dyn Store>, log: LogFiles) -> Result<Self> {
        let replay = || {
            let base = log.complete_checkpoints().next();
            let (mut state, mut start) = (State::default(), None);
            if let Some(base) = base {
                let (read, form) = read::read_some(&store, base, Wanted::AllButFiles)?;
                (state, start) = (read, Some((base.version, form)));
            }
            let mut commits = Vec::new();
            let files = log.commits_from(base.map_or(0, |base| base.version + 1))?;
            visit_newest_first(store.as_ref(), files, |parts| {
                let parts = parts.par_iter().map(|(file, part)| (file, without_files(part)));
                let parts = parts.filter(|(_, lines)| !lines.is_empty());
                let parsed =
                    parts.map(|(file, lines)| Commit::parse(&file.path, file.modified, &lines));
                parsed.collect::<Result<Vec<_>>>().map(|parsed| commits.extend(parsed))
            })?;
            commits.into_iter().rev().for_each(|commit| state.apply_commit(commit));
            let mut table = Self::replayed(store.clone(), log.clone(), state, start, Vec::new())?;
            table.outline = Some(Outline { base: base.cloned(), totals: None });
            Ok(table)
        };
        match replay() {
            Err(Error::CorruptLog(_)) => Self::load(store, log),
            other => other,
        }
    }

    /// The count and bytes of the live files. An outline knows them only once it has read them.
    pub fn totals(&self) -> Option<(u64, u64)> {
        let count = || {
            let bytes = self.files().map(|file| file.size).fold(0, u64::saturating_add);
            Some((self.files().len() as u64, bytes))
        };
        self.outline.as_ref().map_or_else(count, |outline| outline.totals)
    }

    /// Makes [`Table::totals`] known, and finds any damage that an outline passed over.
    pub fn count_files(&mut self) -> Result<()> {
        if self.outline.is_none() {
            return Ok(());
        }
        let totals = self.or_in_full(|table| {
            let mut totals = (0, 0u64);
            table.visit_files(&mut |action| {
                totals = action
                    .add
                    .map_or(totals, |add| (totals.0 + 1, totals.1.saturating_add(add.size)));
                Ok(())
            })?;
            Ok(totals)
        })?;
        self.note_totals(totals)
    }

    pub(super) fn note_totals(&mut self, totals: (u64, u64)) -> Result<()> {
        let Some(outline) = &mut self.outline else { return Ok(()) };
        outline.totals = Some(totals);
        self.verify_checksum()
    }

    /// If `work` finds an outline's log flawed, does it again on the whole table, which can fall
    /// back on older checkpoints.
    pub(super) fn or_in_full<T>(&mut self, work: impl Fn(&Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(Error::CorruptLog(_)) if self.outline.is_some() => {
                *self = Self::load(self.store.clone(), self.log.clone())?;
                self.verify_checksum()?;
                work(self)
            }
            other => other,
        }
    }

    /// An outline's live adds and its tombstones, each in an action of its own.
    pub(super) fn visit_files(&self, visit: &mut dyn FnMut(Action) -> Result<()>) -> Result<()> {
        let Some(Outline { base, .. }) = &self.outline else { return Ok(()) };
        let mut seen = HashSet::default();
        let files = self.log.commits_from(base.as_ref().map_or(0, |base| base.version + 1))?;
        visit_newest_first(self.store.as_ref(), files, |parts| {
            let parse =
                |(file, part): &(&Entry, Bytes)| Commit::parse(&file.path, file.modified, part);
            for commit in parts.par_iter().map(parse).collect::<Result<Vec<_>>>()? {
                for Action { add, remove, .. } in commit.actions.into_iter().rev() {
                    if remove.as_ref().is_some_and(|it| seen.insert(it.key().into_owned())) {
                        visit(Action { remove, ..Action::default() })?;
                    }
                    if add.as_ref().is_some_and(|it| seen.insert(it.key().into_owned())) {
                        visit(Action { add, ..Action::default() })?;
                    }
                }
            }
            Ok(())
        })?;
        let Some(base) = base else { return Ok(()) };
        let mut outcome = Ok(());
        read::visit_some(&self.store, base, Wanted::All, &mut |Action { add, remove, .. }| {
            if outcome.is_ok() && remove.as_ref().is_some_and(|it| !seen.contains(&it.key())) {
                outcome = visit(Action { remove, ..Action::default() });
            }
            if outcome.is_ok() && add.as_ref().is_some_and(|it| !seen.contains(&it.key())) {
                outcome = visit(Action { add, ..Action::default() });
            }
        })?;
        outcome
    }
}

/// Gives `visit` a few commits at a time, or one part of a large commit that ends with a line.
fn visit_newest_first<'a>(
    store: &dyn Store,
    mut files: Vec<(u64, &'a Entry)>,
    mut visit: impl FnMut(&[(&'a Entry, Bytes)]) -> Result<()>,
) -> Result<()> {
    files.reverse();
    for mut alike in files.chunk_by(|a, b| a.1.size.max(b.1.size) <= PART_BYTES) {
        if let [(_, large)] = *alike
            && large.size > PART_BYTES
        {
            let mut end = large.size;
            while end > 0 {
                let part = last_lines(store, large, end)?;
                end -= part.len() as u64;
                visit(&[(large, part)])?;
            }
            continue;
        }
        while let Some(batch) = next_batch(&mut alike) {
            let requests: Vec<_> = batch.iter().map(|(_, file)| Read::whole(&file.path)).collect();
            let contents = batch.iter().zip(store.read_all(&requests));
            let parts = contents.map(|((_, file), content)| Ok((*file, content?)));
            visit(&parts.collect::<Result<Vec<_>>>()?)?;
        }
    }
    Ok(())
}

/// The whole lines within a part's length before `end`.
fn last_lines(store: &dyn Store, file: &Entry, end: u64) -> Result<Bytes> {
    let start = end.saturating_sub(PART_BYTES);
    let too_long = || Error::corrupt(&file.path, "a line is too long to read in parts");
    let request = Read { path: &file.path, range: Some(start..end) };
    let part = store.read_all(&[request]).pop().ok_or_else(too_long)??;
    match memchr::memchr(b'\n', &part).filter(|position| position + 1 < part.len()) {
        _ if start == 0 && !part.is_empty() => Ok(part),
        Some(position) => Ok(part.slice(position + 1..)),
        None => Err(too_long()),
    }
}

/// Leaves out the lines that plainly are adds and removes. It does no harm to keep others.
fn without_files(content: &[u8]) -> Vec<u8> {
    let (mut kept, mut start) = (Vec::new(), 0);
    for end in memchr::memchr2_iter(b'\n', b'\r', content).map(|end| end + 1).chain([content.len()])
    {
        let line = &content[std::mem::replace(&mut start, end)..end];
        let is_file = [&b"{\"add\":"[..], b"{\"remove\":"].iter().any(|it| line.starts_with(it));
        if !is_file && !line.trim_ascii().is_empty() {
            kept.extend_from_slice(line);
        }
    }
    kept
}
