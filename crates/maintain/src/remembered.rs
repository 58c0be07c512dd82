//! What earlier runs found: unchanged remote tables, shallow clones, and deferred work.
//!
//! None of it makes a run do more. It skips tables, keeps files and orders the work.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use lakewarden_delta::{LOG_FOLDER, LogFiles, Table, now};
use lakewarden_store::{Error as StoreError, LocalStore, Store};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::budget::Wait;
use crate::plan::log::DAY;
use crate::policy::{Rules, milliseconds};
use crate::{Policy, Setting};

/// A table that no run has selected for this long loses its place in the queue.
const LONGEST_WAIT: i64 = 400 * DAY;
/// OneLake can undelete a dropped clone for this long, and a missing disk may come back.
const CLONE_GRACE: i64 = 7 * DAY;

#[derive(Debug, Default)]
pub struct Remembered(Mutex<State>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct State {
    /// By location and policy.
    tables: BTreeMap<Uuid, Record>,
    /// By location, as `waiting` is.
    clones: BTreeMap<String, Borrowed>,
    /// Each with the time of its last run.
    waiting: BTreeMap<String, (Wait, i64)>,
    /// The keys of the records that were loaded, by their `place`.
    #[serde(skip)]
    places: HashMap<Uuid, Vec<Uuid>>,
    /// The newest version and its tag, as this run's search has just seen them, by `place`.
    #[serde(skip)]
    recognised: HashMap<Uuid, (u64, String)>,
    /// The clones that this run has looked for and not found.
    #[serde(skip)]
    missing: HashSet<String>,
    #[serde(skip)]
    has_new_records: bool,
    /// The keys of `clones` and `waiting` that this run has set or removed.
    #[serde(skip)]
    changed: [BTreeSet<String>; 2],
}

impl State {
    /// An absent or empty file is a new state. Any other that is not one is an error: it may have
    /// named clones whose files a vacuum would delete, or it may be another program's.
    fn read(folder: &dyn Store, name: &str) -> io::Result<Self> {
        match folder.read(name) {
            Err(StoreError::NotFound { .. }) => Ok(Self::default()),
            Err(error) => Err(io::Error::other(error)),
            Ok(content) if content.is_empty() => Ok(Self::default()),
            Ok(content) => serde_json::from_slice(&content).map_err(|cause| {
                io::Error::other(format!("it is damaged, or is not a state file ({cause})"))
            }),
        }
    }

    fn note_presence(&mut self, location: &str, is_missing: bool) {
        let Some(clone) = self.clones.get_mut(location) else { return };
        if clone.missing_since.is_some() != is_missing {
            clone.missing_since = is_missing.then(now);
            self.changed[0].insert(location.into());
        }
        self.missing.extend(is_missing.then(|| location.to_owned()));
    }

    fn clones_where(&self, is_remote: bool) -> Vec<String> {
        let clones = self.clones.iter().filter(|(_, clone)| clone.is_remote == is_remote);
        clones.map(|(location, _)| location.clone()).collect()
    }

    fn has_news(&self) -> bool {
        self.has_new_records || self.changed.iter().any(|keys| !keys.is_empty())
    }
}

/// The files elsewhere that a shallow clone needs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Borrowed {
    is_remote: bool,
    names: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    missing_since: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Stands for the table's location.
    #[serde(default)]
    place: Uuid,
    version: u64,
    tag: String,
    due: i64,
    pub left_undone: Vec<String>,
    /// The settings that the table decides, for a dry run to show.
    #[serde(default)]
    pub own: Vec<Setting>,
}

impl Record {
    fn holds_at(&self, version: u64, tag: &str) -> bool {
        (self.version, self.tag.as_str()) == (version, tag) && self.due > now()
    }
}

fn place_of(table: &dyn Store) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_URL, table.location().as_bytes())
}

/// Everything besides the table itself that a verdict depends on.
pub(crate) fn key(location: &str, policy: &Policy, is_excluded: bool, is_on_fabric: bool) -> Uuid {
    let text =
        serde_json::json!([env!("CARGO_PKG_VERSION"), location, policy, is_excluded, is_on_fabric]);
    Uuid::new_v5(&Uuid::NAMESPACE_URL, text.to_string().as_bytes())
}

impl Remembered {
    pub fn load(file: &Path) -> io::Result<Self> {
        let (folder, name) = locate(file)?;
        Self::load_from(&LocalStore::new(folder), &name)
    }

    pub fn load_from(folder: &dyn Store, name: &str) -> io::Result<Self> {
        let mut state = State::read(folder, name)?;
        for (key, record) in state.tables.iter().filter(|(_, record)| record.due > now()) {
            state.places.entry(record.place).or_default().push(*key);
        }
        Ok(Self(Mutex::new(state)))
    }

    /// Does nothing if there is nothing new to remember.
    pub fn save(&self, file: &Path) -> io::Result<()> {
        if !self.lock().has_news() {
            return Ok(());
        }
        let (folder, name) = locate(file)?;
        std::fs::create_dir_all(&folder)?;
        self.save_to(&LocalStore::new(folder), &name)
    }

    pub fn save_to(&self, folder: &dyn Store, name: &str) -> io::Result<()> {
        let ours = self.lock();
        if !ours.has_news() {
            return Ok(());
        }
        // Another run may have saved what it found of other tables meanwhile.
        let mut merged = State::read(folder, name)?;
        merged.tables.extend(ours.tables.clone());
        merged.tables.retain(|_, record| record.due > now());
        for location in &ours.changed[0] {
            assign(&mut merged.clones, location, ours.clones.get(location).cloned());
        }
        for location in &ours.changed[1] {
            assign(&mut merged.waiting, location, ours.waiting.get(location).copied());
        }
        merged.waiting.retain(|_, (_, at)| now() - LONGEST_WAIT < *at);
        folder.replace(name, serde_json::to_vec(&merged)?.into()).map_err(io::Error::other)
    }

    /// The record of a table that has not changed and has nothing due.
    pub(crate) fn recall(&self, key: Uuid, log: &LogFiles) -> Option<Record> {
        let (version, newest) = log.latest()?;
        self.get(key).filter(|record| record.holds_at(version, &newest.tag))
    }

    /// Whether a folder's newest commit is still the one that an earlier run recorded. The one
    /// listing then serves both the search for tables and the plan.
    pub fn recognises(&self, table: &dyn Store) -> bool {
        let place = place_of(table);
        let Some(keys) = self.lock().places.remove(&place) else { return false };
        let log = LogFiles::list(table).unwrap_or_default();
        let Some((version, newest)) = log.latest() else { return false };
        let is_known = keys.into_iter().any(|key| self.recall(key, &log).is_some());
        if is_known {
            self.lock().recognised.insert(place, (version, newest.tag.clone()));
        }
        is_known
    }

    /// As [`Remembered::recall`], by the listing that recognised the table.
    pub(crate) fn recall_recognised(&self, key: Uuid, table: &dyn Store) -> Option<Record> {
        let (version, tag) = self.lock().recognised.remove(&place_of(table))?;
        self.get(key).filter(|record| record.holds_at(version, &tag))
    }

    pub(crate) fn get(&self, key: Uuid) -> Option<Record> {
        self.lock().tables.get(&key).cloned()
    }

    pub(crate) fn keep(&self, key: Uuid, record: Record) {
        let mut state = self.lock();
        state.has_new_records = true;
        state.tables.insert(key, record);
    }

    /// Local tables are not recorded: inspecting them costs less than trusting a record saves.
    pub(crate) fn record(
        &self,
        key: Uuid,
        table: &Table,
        policy: &Policy,
        due: i64,
        left_undone: &[String],
    ) {
        let (version, tag) = table.witness();
        if table.store().is_remote() && version == table.version() && !tag.is_empty() {
            let own = Rules::new(policy, table).map(|rules| rules.own).unwrap_or_default();
            let (place, left_undone) = (place_of(table.store().as_ref()), left_undone.to_vec());
            self.keep(key, Record { place, version, tag: tag.into(), due, left_undone, own });
        }
    }

    /// Notes the files elsewhere that a table needs. Unless `is_complete`, it may also need those
    /// noted before.
    pub(crate) fn note_references(
        &self,
        store: &dyn Store,
        names: HashSet<String>,
        is_complete: bool,
    ) {
        let (mut state, location) = (self.lock(), store.location());
        let earlier =
            state.clones.get(location).filter(|_| !is_complete).map(|it| it.names.clone());
        let names: BTreeSet<_> = earlier.into_iter().flatten().chain(names).collect();
        let borrowed = Borrowed { is_remote: store.is_remote(), names, missing_since: None };
        let borrowed = (!borrowed.names.is_empty()).then_some(borrowed);
        if assign(&mut state.clones, location, borrowed) {
            state.changed[0].insert(location.into());
        }
    }

    /// Their locations. Only the caller can look for them, and [`Self::note_presence`].
    pub fn remote_clones(&self) -> Vec<String> {
        self.lock().clones_where(true)
    }

    pub fn note_presence(&self, clone: &str, is_missing: bool) {
        self.lock().note_presence(clone, is_missing);
    }

    /// The names of the files that any known clone needs. One that is still missing after a week is
    /// forgotten, or sooner if all the `policies` consent to a shorter retention.
    pub(crate) fn shared_files<'a>(
        &self,
        policies: impl Iterator<Item = &'a Policy>,
    ) -> HashSet<String> {
        let grace = |policy: &Policy| {
            let short = policy.retain.filter(|_| policy.allow_short_retention);
            short.map_or(CLONE_GRACE, milliseconds).min(CLONE_GRACE)
        };
        let grace = policies.map(grace).max().unwrap_or(CLONE_GRACE);
        let mut state = self.lock();
        for location in state.clones_where(false) {
            let exists = Path::new(&location).join(LOG_FOLDER).try_exists();
            state.note_presence(&location, matches!(exists, Ok(false)));
        }
        let State { clones, changed, missing, .. } = &mut *state;
        let is_gone = |location: &String, clone: &mut Borrowed| {
            missing.contains(location) && clone.missing_since.is_some_and(|at| at + grace <= now())
        };
        changed[0].extend(clones.extract_if(.., is_gone).map(|(location, _)| location));
        clones.values().flat_map(|clone| &clone.names).cloned().collect()
    }

    pub(crate) fn wait(&self, location: &str) -> Wait {
        self.lock().waiting.get(location).map(|(wait, _)| *wait).unwrap_or_default()
    }

    pub(crate) fn note_wait(&self, location: &str, wait: Wait) {
        let mut state = self.lock();
        if assign(&mut state.waiting, location, (wait != Wait::default()).then(|| (wait, now()))) {
            state.changed[1].insert(location.into());
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A file's folder and name.
fn locate(file: &Path) -> io::Result<(PathBuf, String)> {
    let file = std::path::absolute(file)?;
    let (folder, name) = file.parent().zip(file.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    Ok((folder.into(), name.to_string_lossy().into()))
}

/// Sets or removes an entry, and says whether that changed it.
fn assign<T: PartialEq>(map: &mut BTreeMap<String, T>, key: &str, value: Option<T>) -> bool {
    let is_change = map.get(key) != value.as_ref();
    match value {
        Some(value) => map.insert(key.into(), value),
        None => map.remove(key),
    };
    is_change
}
