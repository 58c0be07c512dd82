//! Opening tables, and remembering them while they stay the same.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use lakewarden_delta::schema::{DataType, Primitive};
use lakewarden_delta::{Definition, Error as DeltaError, LogFiles, Table};
use lakewarden_estate::Estate;
use lakewarden_store::{EntryKind, Error as StoreError, LocalStore, Store};

use crate::files::Remembered;
use crate::names::{Defaults, Directory, Place, local_folders};
use crate::scan::Footers;
use crate::snapshot::{self, DataFile, Snapshot};
use crate::trial::{Fork, Trial};
use crate::write::Memory;
use crate::{DeltaTable, Error, Identity, LegacyCalendar, Result, columns, lock};

/// Footers are kept in this fraction of the memory limit.
const FOOTER_SHARE: u64 = 32;

pub struct CatalogOptions {
    pub estate: Arc<Estate>,
    /// A folder, or `fabric:NAME`.
    pub workspace: String,
    /// A local folder that takes every write.
    pub write_to: Option<PathBuf>,
    /// The whole process's. Footers and writes take about a quarter of it at most.
    pub memory_limit: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Travel {
    Version(i64),
    /// Microseconds since the Unix epoch.
    Timestamp(i64),
}

#[derive(Clone)]
pub struct Catalog {
    pub(crate) shared: Arc<Shared>,
    /// In a dry run, what its statements would have done, by location.
    pub(crate) rehearsed: Option<Arc<Mutex<HashMap<String, Rehearsed>>>>,
    pub(crate) calendar: LegacyCalendar,
}

pub(crate) struct Shared {
    pub estate: Arc<Estate>,
    pub trial: Option<Trial>,
    pub memory: Memory,
    pub files: Remembered,
    directory: Directory,
    footers: Arc<Footers>,
    /// Remote names that were found, so that opening one again costs one listing of its log.
    places: Mutex<HashMap<(Defaults, Vec<String>), Place>>,
    /// By the real folder, the name, the folder named and the folder read.
    opened: Mutex<HashMap<[String; 4], Slot>>,
}

#[derive(Clone)]
pub(crate) enum Rehearsed {
    Table(Arc<DeltaTable>),
    Dropped,
    Schema,
    /// The columns of a folder of files.
    Files(Vec<(String, lakewarden_functions::Type)>),
}

/// Those who open one table together wait for one replay of its log.
type Slot = Arc<Mutex<Option<Opened>>>;

struct Opened {
    log: Table,
    /// By the version travelled to, the time zone if partition values depend on it, and the calendar.
    tables: HashMap<(Option<u64>, String, LegacyCalendar), Arc<DeltaTable>>,
}

/// Where a table's log is read from.
pub(crate) struct Reading {
    pub store: Arc<dyn Store>,
    pub real: Arc<dyn Store>,
    pub fork: Option<Fork>,
}

impl Catalog {
    /// Makes no request, and creates nothing.
    pub fn new(options: CatalogOptions) -> Result<Self> {
        let CatalogOptions { estate, workspace, write_to, memory_limit } = options;
        let shared = Shared {
            directory: Directory::new(estate.clone(), workspace),
            estate,
            trial: write_to.as_deref().map(Trial::new).transpose()?,
            memory: Memory::new(memory_limit),
            footers: Footers::new((memory_limit / FOOTER_SHARE) as usize).into(),
            files: Remembered::default(),
            places: Mutex::default(),
            opened: Mutex::default(),
        };
        Ok(Self { shared: shared.into(), rehearsed: None, calendar: Default::default() })
    }

    /// A catalog for a dry run. Its writes make their checks, and then only remember a schema.
    pub fn rehearsal(&self) -> Self {
        Self { rehearsed: Some(Arc::default()), ..self.clone() }
    }

    /// The same catalog, for a session that has said how to read files which name no calendar.
    pub fn assuming(&self, calendar: LegacyCalendar) -> Self {
        Self { calendar, ..self.clone() }
    }

    /// The table as it is now, or was. `zone` is the session's, for partition values without one.
    pub fn open(
        &self,
        defaults: &Defaults,
        name: &[String],
        travel: Option<Travel>,
        zone: &str,
    ) -> Result<Arc<DeltaTable>> {
        let key = (defaults.clone(), name.to_vec());
        let known = lock(&self.shared.places).get(&key).cloned();
        if let Some(table) =
            known.map(|place| self.find(&place, travel, zone)).transpose()?.flatten()
        {
            return Ok(table);
        }
        let located = self.locate(defaults, name)?;
        let table =
            self.find(&located.place, travel, zone)?.ok_or(Error::NotFound(located.absence))?;
        if located.place.target.is_remote() {
            lock(&self.shared.places).insert(key, located.place);
        }
        Ok(table)
    }

    pub(crate) fn find(
        &self,
        place: &Place,
        travel: Option<Travel>,
        zone: &str,
    ) -> Result<Option<Arc<DeltaTable>>> {
        let attempt = || {
            let Reading { store, real, fork } = self.reading(place)?;
            let location = real.location();
            match self.rehearsed_at(location) {
                Some(Rehearsed::Table(table)) => return Ok(Some(table)),
                Some(_) => return Ok(None),
                None => {}
            }
            let is_before = |fork: &Fork| match travel {
                Some(Travel::Version(version)) => version < fork.version as i64,
                Some(Travel::Timestamp(micros)) => micros / 1000 < fork.time,
                None => false,
            };
            let store = if fork.as_ref().is_some_and(is_before) { &real } else { &store };
            let Some(log) = list_log(store.as_ref())? else { return Ok(None) };
            let key = [location, &place.name, &place.target.to_string(), store.location()]
                .map(String::from);
            let slot = lock(&self.shared.opened).entry(key).or_default().clone();
            let mut slot = lock(&slot);
            let opened = Opened::up_to_date(slot.take(), store, log)?;
            self.version_of(slot.insert(opened), place, location, travel, zone).map(Some)
        };
        attempt().map_err(|error: Error| error.about(&place.name))
    }

    fn version_of(
        &self,
        Opened { log, tables }: &mut Opened,
        place: &Place,
        location: &str,
        travel: Option<Travel>,
        zone: &str,
    ) -> Result<Arc<DeltaTable>> {
        // An unknown feature may change what the log means, in the past too.
        columns::ensure_readable(log.definition())?;
        let negative = |version| Error::invalid(format!("there is no version {version}"));
        let version = match travel {
            None => None,
            Some(Travel::Version(it)) => Some(u64::try_from(it).map_err(|_| negative(it))?),
            Some(Travel::Timestamp(micros)) => Some(log.version_at(micros.div_euclid(1000))?),
        };
        let has_zone = version.is_some() || has_timestamp_partitions(log.definition());
        let key = (version, if has_zone { zone } else { "" }.to_owned(), self.calendar);
        if let Some(table) = tables.get(&key) {
            return Ok(table.clone());
        }
        let load = |version| Table::load_version(log.store().clone(), log.log().clone(), version);
        let past = version.map(load).transpose()?;
        let log = past.as_ref().unwrap_or(log);
        let identity = Identity {
            location: location.into(),
            id: log.definition().metadata.id.clone(),
            version: log.version(),
            travelled: travel.is_some(),
            calendar: self.calendar,
        };
        let files = snapshot::data_files(log.store(), log.files(), &self.shared.estate)?;
        let table = self.table_of(place, identity, log.definition().clone(), files, zone)?;
        tables.retain(|(version, ..), _| version.is_none());
        Ok(tables.entry(key).or_insert(table).clone())
    }

    pub(crate) fn table_of(
        &self,
        place: &Place,
        identity: Identity,
        definition: Arc<Definition>,
        files: Vec<DataFile>,
        zone: &str,
    ) -> Result<Arc<DeltaTable>> {
        let footers = self.shared.footers.clone();
        Snapshot::new(place.clone(), identity, definition, files, footers, zone)
            .map(DeltaTable::new)
    }

    /// Whether a table is there, readable or not.
    pub(crate) fn holds_table(&self, place: &Place) -> Result<bool> {
        let reading = self.reading(place)?;
        Ok(match self.rehearsed_at(reading.real.location()) {
            Some(rehearsed) => matches!(rehearsed, Rehearsed::Table(_)),
            None => list_log(reading.store.as_ref())?.is_some(),
        })
    }

    /// The real folder's, and those that a trial or a dry run has added.
    pub(crate) fn folders_in(&self, place: &Place) -> Result<Vec<String>> {
        let real = self.real(place)?;
        let mut names = match place.source.as_folder() {
            Some(folder) => local_folders(folder)?,
            None => {
                let entries = absent_as_none(real.list(""))?.unwrap_or_default().into_iter();
                entries.filter(|it| it.kind != EntryKind::File).map(|it| it.path).collect()
            }
        };
        if let Some(trial) = &self.shared.trial {
            names.extend(local_folders(&trial.mirror_of(place))?);
        }
        if let Some(rehearsed) = &self.rehearsed {
            let inside = |location: &String| {
                let rest = location.strip_prefix(real.location())?.strip_prefix(['/', '\\'])?;
                rest.split(['/', '\\']).next().map(str::to_owned)
            };
            names.extend(lock(rehearsed).keys().filter_map(inside));
        }
        Ok(names)
    }

    /// For reading only. Its location is the table's one spelling.
    pub(crate) fn real(&self, place: &Place) -> Result<Arc<dyn Store>> {
        Ok(self.shared.estate.browse(&place.physical())?)
    }

    /// The log as it was replayed for this version, if it still is, to be changed through `store`.
    pub(crate) fn replayed(&self, identity: &Identity, store: &Arc<dyn Store>) -> Option<Table> {
        let opened = lock(&self.shared.opened);
        let is_real = |[real, .., read]: &[String; 4]| *real == identity.location && real == read;
        let slots: Vec<_> =
            opened.iter().filter(|it| is_real(it.0)).map(|it| it.1.clone()).collect();
        drop(opened);
        slots.iter().find_map(|slot| {
            let slot = lock(slot);
            let log = &slot.as_ref()?.log;
            (log.version() == identity.version && log.definition().metadata.id == identity.id)
                .then(|| log.through(store.clone()))
        })
    }

    /// A table that is dropped and created again at once may have a log of the same size and time.
    pub(crate) fn forget(&self, location: &str) {
        lock(&self.shared.opened).retain(|[real, ..], _| real != location);
    }

    pub(crate) fn directory(&self) -> &Directory {
        &self.shared.directory
    }

    pub(crate) fn reading(&self, place: &Place) -> Result<Reading> {
        let real = self.real(place)?;
        if let Some(trial) = &self.shared.trial
            && let Some(record) = trial.record(real.location())?
        {
            let store = Arc::new(LocalStore::new(trial.folder_of(&record)));
            return Ok(Reading { store, real, fork: record.fork });
        }
        Ok(Reading { store: real.clone(), real, fork: None })
    }

    pub(crate) fn rehearsed_at(&self, location: &str) -> Option<Rehearsed> {
        lock(self.rehearsed.as_ref()?).get(location).cloned()
    }
}

impl Opened {
    fn up_to_date(known: Option<Self>, store: &Arc<dyn Store>, listed: LogFiles) -> Result<Self> {
        if let Some(mut known) = known {
            if listed.latest().map(|(version, it)| (version, &*it.tag)) == Some(known.log.witness())
            {
                return Ok(known);
            }
            // A write takes this replay over, and must know when the last checkpoint was.
            let checkpoint =
                |log: &LogFiles| log.complete_checkpoints().next().map(|it| it.version);
            // Catching up fails if it is another table by now, or its log has been cleaned.
            if checkpoint(&listed) == checkpoint(known.log.log())
                && known.log.catch_up(listed.clone()).is_ok()
            {
                known.log.take_arrivals();
                return Ok(Self { log: known.log, tables: HashMap::new() });
            }
        }
        Ok(Self { log: Table::load(store.clone(), listed)?, tables: HashMap::new() })
    }
}

/// `None` unless it has a commit or a checkpoint.
pub fn list_log(store: &dyn Store) -> Result<Option<LogFiles>> {
    match LogFiles::list_recent(store) {
        Err(DeltaError::Store(StoreError::NotFound { .. })) => Ok(None),
        other => Ok(Some(other?).filter(|log| log.latest().is_some())),
    }
}

pub fn absent_as_none<T>(result: lakewarden_store::Result<T>) -> Result<Option<T>> {
    match result {
        Err(StoreError::NotFound { .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}

fn has_timestamp_partitions(definition: &Definition) -> bool {
    definition
        .partition_fields()
        .any(|it| it.data_type == DataType::Primitive(Primitive::Timestamp))
}
