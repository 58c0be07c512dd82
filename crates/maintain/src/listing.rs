//! What lies under a table's root, and which of it is the table's own.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use lakewarden_delta::actions::{Add, FileRef};
use lakewarden_delta::{Definition, LOG_FOLDER, Table};
use lakewarden_store::{Entry, EntryKind, Store, path};

use crate::Result;

#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub entries: Vec<Entry>,
    /// Links, and the roots of tables nested in this one.
    foreign: HashSet<String>,
    finished: Option<Instant>,
}

impl Listing {
    pub fn take(store: &dyn Store) -> Result<Self> {
        let entries = store.walk(LOG_FOLDER)?;
        let links =
            entries.iter().filter(|entry| entry.kind == EntryKind::Link).map(|link| &*link.path);
        let nested = entries.iter().filter_map(|entry| nested_root(&entry.path));
        let foreign = links.chain(nested).map(str::to_owned).collect();
        Ok(Self { entries, foreign, finished: Some(Instant::now()) })
    }

    /// Whether it was taken a moment ago, so that another would be no nearer the truth.
    pub fn is_fresh(&self) -> bool {
        self.finished.is_some_and(|finished| finished.elapsed() < Duration::from_secs(2))
    }

    /// Whether a path is at or under a link or a nested table.
    pub fn is_foreign(&self, file: &str) -> bool {
        !self.foreign.is_empty()
            && path::ancestors(file).chain([file]).any(|step| self.foreign.contains(step))
    }

    /// Whether the table owns this file, and so may rewrite it.
    pub fn owns(&self, file: &FileRef<'_>) -> bool {
        file.inside().is_some_and(|file| !self.is_foreign(file))
    }

    /// Those of these files, committed before the listing, that are missing or have the wrong size.
    fn faults<'a>(&self, files: impl Iterator<Item = &'a Add>) -> Vec<String> {
        let sizes: HashMap<&str, u64> =
            self.entries.iter().map(|entry| (&*entry.path, entry.size)).collect();
        let mut faults = Vec::new();
        for add in files {
            // Only the data file, which comes first, has a size in the log.
            for (file, expected) in add.files().zip([Some(add.size), None]) {
                let Some(file) = file.inside().filter(|file| !self.is_foreign(file)) else {
                    continue;
                };
                match (sizes.get(file), expected) {
                    (None, Some(_)) => faults.push(format!("data file {file} is missing")),
                    (None, None) => faults.push(format!("deletion vector {file} is missing")),
                    (Some(&size), Some(expected)) if size != expected => faults.push(format!(
                        "data file {file} is truncated or damaged: it has {size} bytes, and the log says {expected}"
                    )),
                    _ => {}
                }
            }
        }
        faults
    }

    /// What is wrong with the live files of a table that was read before this listing.
    pub fn damage(&self, table: &mut Table) -> Result<Vec<String>> {
        if self.faults(table.files()).is_empty() {
            return Ok(Vec::new());
        }
        // Someone else may have removed and vacuumed the file since the log was read.
        let files: Vec<Add> = table.files().cloned().collect();
        table.refresh()?;
        Ok(self.faults(files.iter().filter(|file| table.is_unchanged(file))))
    }
}

/// The first fault, and how many more there are.
pub(crate) fn summarise(faults: &[String]) -> Option<String> {
    let first = faults.iter().min()?;
    Some(match faults.len() {
        1 => first.clone(),
        count => format!("{first} (and {} more)", count - 1),
    })
}

/// The root of the Delta, Hudi or Iceberg table, below ours, whose bookkeeping this path is.
fn nested_root(file: &str) -> Option<&str> {
    if !(file.contains(LOG_FOLDER) || file.contains(".hoodie") || file.contains("metadata")) {
        return None;
    }
    let is_marker = |step: &&str| match path::name(step) {
        LOG_FOLDER | ".hoodie" => true,
        "metadata" => file.ends_with(".metadata.json"),
        _ => false,
    };
    path::ancestors(file)
        .chain([file])
        .filter(is_marker)
        .map(path::parent)
        .find(|root| !root.is_empty())
}

/// Tells the paths that are not table data by their names alone.
#[derive(Debug)]
pub(crate) struct HiddenNames {
    partition_prefixes: Vec<String>,
}

impl HiddenNames {
    pub fn new(definition: &Definition) -> Self {
        let names = definition
            .partition_fields()
            .flat_map(|field| [&field.name, field.physical_name(definition.column_mapping)]);
        Self { partition_prefixes: names.map(|name| format!("{name}=")).collect() }
    }

    pub fn hides(&self, file: &str) -> bool {
        let is_partition =
            |name: &str| self.partition_prefixes.iter().any(|prefix| name.starts_with(prefix));
        path::parts(file).enumerate().any(|(depth, name)| match (depth, name) {
            // Fabric and UniForm keep Iceberg metadata here, without an underscore.
            (0, "metadata") => true,
            (0, "_change_data") => false,
            _ => name.starts_with(['.', '_']) && !is_partition(name),
        })
    }
}
