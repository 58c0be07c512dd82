//! One version of a table: its columns, and its files and where they are.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::ArrayRef;
use lakewarden_delta::Definition;
use lakewarden_delta::actions::{Add, FileRef};
use lakewarden_delta::data::deleted_rows;
use lakewarden_estate::{Estate, Target};
use lakewarden_store::Store;
use roaring::RoaringTreemap;

use crate::columns::{self, Column};
use crate::names::Place;
use crate::scan::{Bounds, Footers};
use crate::{Error, LegacyCalendar, Result, partitions};

/// Tables with equal identities have equal rows.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    pub location: String,
    pub id: String,
    pub version: u64,
    /// Whether the query chose this version, rather than taking the latest.
    pub travelled: bool,
    pub calendar: LegacyCalendar,
}

#[derive(Debug)]
pub struct Snapshot {
    pub place: Place,
    pub identity: Identity,
    pub definition: Arc<Definition>,
    pub columns: Vec<Column>,
    /// Oldest first.
    pub files: Vec<DataFile>,
    /// By column: for a partition column, its value in each file.
    pub partition_values: Vec<Option<ArrayRef>>,
    pub footers: Arc<Footers>,
    /// If the definition is one that a write is about to commit, the table as it is until then.
    pub base: Option<Arc<Snapshot>>,
    zone: String,
    bounds: Arc<OnceLock<Bounds>>,
}

#[derive(Debug, Clone)]
pub struct DataFile {
    pub add: Add,
    /// Deleted ones included.
    pub rows: Option<u64>,
    pub store: Arc<dyn Store>,
    pub path: String,
    /// The folder of the log that names it.
    pub log_store: Arc<dyn Store>,
    /// The folder and name of a deletion vector that lies outside that one.
    pub vector: Option<(Arc<dyn Store>, String)>,
    /// Set if a scan is to say where each row is.
    pub first_address: Option<i64>,
    /// The positions of the live rows that a scan is to read, unless it reads them all.
    pub only: Option<Arc<RoaringTreemap>>,
}

impl DataFile {
    pub fn live_rows(&self) -> Option<u64> {
        let chosen = self.only.as_ref().map(|positions| positions.len());
        chosen.or_else(|| Some(self.rows?.saturating_sub(self.add.deleted_rows())))
    }

    /// The positions in its deletion vector, if it has one. `rows` is how many the file has.
    pub fn deleted(&self, rows: u64) -> Result<Option<RoaringTreemap>> {
        let (mut add, mut store) = (Cow::Borrowed(&self.add), &self.log_store);
        if let Some((folder, name)) = &self.vector
            && let Some(vector) = &mut add.to_mut().deletion_vector
        {
            vector.path_or_inline_dv = Add::new(name, 0, Default::default()).path;
            store = folder;
        }
        Ok(deleted_rows(store.as_ref(), &[(&add, rows)])?.pop().flatten())
    }
}

impl Snapshot {
    pub fn new(
        place: Place,
        identity: Identity,
        definition: Arc<Definition>,
        mut files: Vec<DataFile>,
        footers: Arc<Footers>,
        zone: &str,
    ) -> Result<Self> {
        columns::ensure_readable(&definition)?;
        files.sort_by(|left, right| {
            let (left, right) = (&left.add, &right.add);
            (left.modification_time, &left.path).cmp(&(right.modification_time, &right.path))
        });
        let columns = Column::all(&definition);
        let values = |column: &Column| {
            let adds = files.iter().map(|file| &file.add);
            column.is_partition.then(|| partitions::values(&definition, &column.field, adds, zone))
        };
        let partition_values =
            columns.iter().map(|column| values(column).transpose()).collect::<Result<_>>()?;
        let (base, zone, bounds) = (None, zone.to_owned(), Arc::default());
        Ok(Self {
            place,
            identity,
            definition,
            columns,
            files,
            partition_values,
            footers,
            base,
            zone,
            bounds,
        })
    }

    /// The same version, seen another way.
    pub fn with(&self, definition: Arc<Definition>, files: Vec<DataFile>) -> Result<Self> {
        let (place, identity) = (self.place.clone(), self.identity.clone());
        Self::new(place, identity, definition, files, self.footers.clone(), &self.zone)
    }

    /// For a snapshot of the same files, whose other columns have no statistics.
    pub fn with_bounds_of(self, other: &Self) -> Self {
        Self { bounds: other.bounds.clone(), ..self }
    }

    /// The table as its log has it.
    pub fn committed(&self) -> &Self {
        self.base.as_deref().unwrap_or(self)
    }

    pub fn is_redefined(&self) -> bool {
        self.base.is_some()
    }

    /// What the log says of each file's values.
    pub fn bounds(&self) -> &Bounds {
        self.bounds.get_or_init(|| Bounds::from_log(self))
    }
}

/// Finds the files that the log in `own` names, those of a shallow clone's source included.
pub fn data_files<'a>(
    own: &Arc<dyn Store>,
    files: impl Iterator<Item = &'a Add>,
    estate: &Estate,
) -> Result<Vec<DataFile>> {
    let mut folders = HashMap::new();
    let mut elsewhere = |uri: &str| -> Result<(Arc<dyn Store>, String)> {
        let (folder, name) = absolute(uri, own.as_ref())?;
        let store = match folders.get(&folder.to_string()) {
            Some(store) => store,
            None => &*folders.entry(folder.to_string()).or_insert(estate.browse(&folder)?),
        };
        Ok((Arc::clone(store), name))
    };
    let describe = |add: &Add| {
        let (store, path) = match add.file() {
            FileRef::Inside(path) => (own.clone(), path.into_owned()),
            FileRef::Elsewhere(_) => elsewhere(&add.path)?,
        };
        let outside = (add.deletion_vector.as_ref())
            .filter(|vector| matches!(vector.file(), Some(FileRef::Elsewhere(_))));
        Ok(DataFile {
            vector: outside.map(|vector| elsewhere(&vector.path_or_inline_dv)).transpose()?,
            add: add.clone(),
            rows: add.num_records(),
            store,
            path,
            log_store: own.clone(),
            first_address: None,
            only: None,
        })
    };
    files.map(describe).collect()
}

/// The folder and name of a file that a log names by its whole address.
fn absolute(uri: &str, table: &dyn Store) -> Result<(Target, String)> {
    let whole = if uri.starts_with('/') { format!("file://{uri}") } else { uri.to_owned() };
    let is_reachable = |file: &Target| match file.as_folder() {
        // A log from elsewhere has no business with this machine's files.
        Some(path) => path.is_absolute() && !table.is_remote(),
        None => true,
    };
    let file = whole.parse().ok().filter(is_reachable).and_then(|file| file.split());
    let address = uri.split('?').next().unwrap_or_default();
    file.ok_or_else(|| Error::Unsupported(format!("a data file at {address}")))
}
