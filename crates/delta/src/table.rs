//! A table at its latest known version.

use std::borrow::Cow;
use std::sync::Arc;

use lakewarden_store::{Entry, Store};
use serde::Deserialize;

use crate::actions::{Action, Add, FileRef};
use crate::checkpoint::{self, Form, Outline};
use crate::error::REDEFINED;
use crate::state::{Commit, State, read_commits};
use crate::{Checkpoint, Definition, Error, LogFiles, Result};

#[derive(Debug, Clone)]
pub struct Table {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) log: LogFiles,
    pub(crate) state: State,
    pub(crate) version: u64,
    definition: Arc<Definition>,
    /// The checkpoint that replay started from. Commits up to it have not been read.
    pub(crate) base: Option<(u64, Form)>,
    /// The newest checkpoint known to be readable.
    pub(crate) checkpointed: Option<u64>,
    /// The files of `base`, if replay read all of it.
    sound_parts: Vec<Entry>,
    /// Checkpoints that replay had to pass over.
    pub(crate) damaged: Vec<String>,
    /// The newest log file seen. If it changes, this is no longer the same table.
    witness: (u64, Entry),
    /// The version and size of each of our commits that no listing has shown yet.
    pub(crate) unlisted: Vec<(u64, u64)>,
    arrivals: Vec<FileRef<'static>>,
    /// Set if `state` lacks the table's files.
    pub(crate) outline: Option<Outline>,
}

impl Table {
    pub fn open(store: Arc<dyn Store>) -> Result<Self> {
        let log = LogFiles::list(store.as_ref())?;
        Self::load(store, log)
    }

    /// Replays `log` from its newest readable checkpoint.
    pub fn load(store: Arc<dyn Store>, log: LogFiles) -> Result<Self> {
        let (mut state, mut base, mut sound_parts) = (State::default(), None, Vec::new());
        let (mut damaged, mut first_damage) = (Vec::new(), None);
        for candidate in log.complete_checkpoints() {
            match checkpoint::read(&store, candidate) {
                Ok((read, form)) => {
                    (state, base) = (read, Some((candidate.version, form)));
                    sound_parts.clone_from(&candidate.parts);
                    break;
                }
                Err(Error::CorruptLog(_)) if log.listed_from > 0 => {
                    let whole = log.whole(store.as_ref())?.into_owned();
                    return Self::load(store, whole);
                }
                Err(damage @ Error::CorruptLog(_)) => {
                    tracing::warn!("{}: ignoring a checkpoint: {damage}", store.location());
                    damaged.extend(candidate.parts.iter().map(|part| part.path.clone()));
                    first_damage.get_or_insert(damage);
                }
                Err(other) => return Err(other),
            }
        }
        let checkpointed = base.map(|(version, _)| version);
        let commits = log
            .commits_from(checkpointed.map_or(0, |version| version + 1))
            .map_err(|gap| first_damage.unwrap_or(gap))?;
        for commit in read_commits(store.as_ref(), &commits) {
            state.apply_commit(commit?);
        }
        Ok(Self { sound_parts, ..Self::replayed(store, log, state, base, damaged)? })
    }

    pub(crate) fn replayed(
        store: Arc<dyn Store>,
        log: LogFiles,
        state: State,
        base: Option<(u64, Form)>,
        damaged: Vec<String>,
    ) -> Result<Self> {
        let no_commits = || Error::CorruptLog("it has no commits".into());
        let (version, newest) = log.latest().ok_or_else(no_commits)?;
        let checkpointed = base.map(|(version, _)| version);
        let definition = Arc::new(state.definition()?);
        let witness = (version, newest.clone());
        let arrivals = Vec::new();
        Ok(Self {
            store,
            log,
            state,
            version,
            definition,
            base,
            checkpointed,
            sound_parts: Vec::new(),
            damaged,
            witness,
            unlisted: Vec::new(),
            arrivals,
            outline: None,
        })
    }

    /// Confirms that this is still the same table, and catches up with its log.
    pub fn refresh(&mut self) -> Result<()> {
        self.refresh_from(self.witness.0)
    }

    /// As [`Table::refresh`], and lists the older part of the log again too.
    pub fn refresh_whole_log(&mut self) -> Result<()> {
        self.refresh_from(0)
    }

    fn refresh_from(&mut self, version: u64) -> Result<()> {
        let log = match LogFiles::list_from(self.store.as_ref(), version) {
            Err(Error::Store(lakewarden_store::Error::NotFound { .. })) => Err(Error::Replaced),
            other => other,
        }?;
        self.catch_up(log)
    }

    /// As [`Table::refresh`], with a listing that has just been taken.
    pub fn catch_up(&mut self, log: LogFiles) -> Result<()> {
        let (latest, newest) = log.latest().ok_or(Error::Replaced)?;
        if latest < self.version || !log.contains(self.witness.0, &self.witness.1) {
            return Err(Error::Replaced);
        }
        // Spark commits to a local disk by looking and then renaming, which can overwrite ours.
        let is_overwritten = |(version, size): &(u64, u64)| {
            log.commits.get(version).is_some_and(|it| it.size != *size)
        };
        if self.unlisted.iter().any(is_overwritten) {
            return Err(Error::Replaced);
        }
        self.unlisted.clear();
        let store = self.store.clone();
        for commit in read_commits(store.as_ref(), &log.commits_from(self.version + 1)?) {
            let commit = commit?;
            for action in &commit.actions {
                let added = action.add.iter().flat_map(|add| add.files());
                let changes = action.cdc.iter().map(|file| FileRef::parse(&file.path));
                self.arrivals.extend(added.chain(changes).map(FileRef::into_owned));
            }
            self.advance(commit)?;
        }
        self.witness = (latest, newest.clone());
        self.log.update(log);
        Ok(())
    }

    /// Gives a table that was replayed from one commit that commit's real version.
    pub(crate) fn renumber(&mut self, version: u64) {
        (self.version, self.witness.0) = (version, version);
    }

    pub(crate) fn advance(&mut self, commit: Commit) -> Result<()> {
        let may_redefine = |action: &Action| {
            action.meta_data.is_some()
                || action.protocol.is_some()
                || action.domain_metadata.is_some()
        };
        let is_redefined = commit.actions.iter().any(may_redefine);
        self.state.apply_commit(commit);
        self.version += 1;
        if is_redefined {
            self.definition = Arc::new(self.state.definition()?);
        }
        Ok(())
    }

    /// The files that other writers' commits have added since the last call.
    pub fn take_arrivals(&mut self) -> Vec<FileRef<'static>> {
        std::mem::take(&mut self.arrivals)
    }

    /// Fails unless this table may be changed.
    pub fn ensure_writable(&self) -> Result<()> {
        self.log.ensure_owned()?;
        self.definition.ensure_supported()
    }

    /// Fails if the definition that some work was prepared under is no longer the table's.
    pub fn ensure_defined_as(&self, expected: &Definition) -> Result<()> {
        if *self.definition != *expected {
            return Err(Error::Conflict(REDEFINED));
        }
        Ok(())
    }

    /// Compares the live files with the newest version checksum, if the latest version has one.
    /// Nothing else reveals a commit that has lost whole lines.
    pub fn verify_checksum(&self) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Checksum {
            num_files: u64,
        }
        let Some(file) = self.log.checksums.get(&self.version) else { return Ok(()) };
        let Some((found, _)) = self.totals() else { return Ok(()) };
        match serde_json::from_slice::<Checksum>(&self.store.read(&file.path)?) {
            Ok(Checksum { num_files }) if num_files != found => Err(Error::corrupt(
                &file.path,
                format!("it records {num_files} live files, but the commits give {found}"),
            )),
            // A checksum is optional, so an unreadable one proves nothing either way.
            _ => Ok(()),
        }
    }

    /// A copy that uses another handle on the same folder, such as one that may write.
    pub fn through(&self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self.clone() }
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// By the clock of this table's client.
    pub fn now(&self) -> i64 {
        self.store.now()
    }

    /// As last listed, so without this table's own latest writes. For what comes before the
    /// newest checkpoint, use [`Table::whole_log`].
    pub fn log(&self) -> &LogFiles {
        &self.log
    }

    /// As [`Table::log`], with every earlier version. That may take another listing.
    pub fn whole_log(&self) -> Result<Cow<'_, LogFiles>> {
        self.log.whole(self.store.as_ref())
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn definition(&self) -> &Arc<Definition> {
        &self.definition
    }

    /// Live files, in no particular order.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &Add> {
        self.state.files.values()
    }

    /// The newest version listed, and the tag of the file that proves it.
    pub fn witness(&self) -> (u64, &str) {
        (self.witness.0, &self.witness.1.tag)
    }

    /// Reads the whole of a checkpoint to see whether it is sound, unless replay just has.
    pub fn is_readable(&self, candidate: &Checkpoint) -> Result<bool> {
        // A sidecar could have changed without a trace in the listing.
        if candidate.parts == self.sound_parts && !self.log.has_sidecars {
            return Ok(true);
        }
        match checkpoint::read(&self.store, candidate) {
            Err(Error::CorruptLog(_)) => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// The commits that a reader must replay.
    pub fn commits_since_checkpoint(&self) -> u64 {
        self.checkpointed.map_or(self.version + 1, |checkpoint| self.version - checkpoint)
    }

    /// Whether a checkpoint newer than the last readable one is damaged.
    pub fn has_damaged_checkpoint(&self) -> bool {
        !self.damaged.is_empty()
    }
}
