//! Opening files as a table.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::catalog::TableProvider;
use lakewarden_functions::formats::{Columns, Options, TextFormat};
use lakewarden_functions::{Settings, Type, Zone};

use super::blocks::TextFiles;
use super::discovery::{PartitionColumn, discover};
use super::listing::Found;
use super::text_table::TextTable;
use super::tree::Node;
use super::{Format, ensure_distinct, parquet_table};
use crate::catalog::Rehearsed;
use crate::names::{digest, is_location};
use crate::{Catalog, Defaults, Error, Identity, Result, lock};

const DAY: i64 = 86_400_000_000;

#[derive(Debug, Clone)]
pub struct FileRead {
    pub format: String,
    pub paths: Vec<String>,
    pub options: Vec<(String, String)>,
    pub schema: Option<Vec<(String, Type)>>,
}

impl FileRead {
    /// The read that a name such as ``csv.`Files/a.csv` `` stands for.
    pub fn of_name(name: &[String]) -> Option<Self> {
        let [format, path] = name else { return None };
        (is_location(path) && !format.eq_ignore_ascii_case("delta")).then(|| Self {
            format: format.clone(),
            paths: vec![path.clone()],
            options: Vec::new(),
            schema: None,
        })
    }
}

pub struct FileTable {
    identity: Identity,
    provider: Arc<dyn TableProvider>,
    is_repeatable: bool,
}

impl FileTable {
    /// Its location names the read, and its id changes with any of the files.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn provider(&self) -> Arc<dyn TableProvider> {
        self.provider.clone()
    }

    /// False if its rows depend on which of its columns are read, as with DROPMALFORMED.
    pub fn is_repeatable(&self) -> bool {
        self.is_repeatable
    }
}

/// A table's columns: those that its files hold, and where each of the others comes from.
pub struct Layout {
    pub stored: Columns,
    pub columns: Vec<(String, Type, Origin)>,
}

#[derive(Clone)]
pub enum Origin {
    Stored(usize),
    /// One value for each file.
    Constant(ArrayRef),
}

impl Layout {
    /// Partition columns come last, unless the files have a column of that name too.
    fn new(stored: Columns, mut partitions: Vec<PartitionColumn>, settings: &Settings) -> Self {
        let constant = |it: PartitionColumn| (it.name, it.ty, Origin::Constant(it.values));
        let mut columns = Vec::new();
        for (index, (name, ty)) in stored.iter().enumerate() {
            let key = settings.name_key(name);
            columns.push(
                match partitions.iter().position(|it| settings.name_key(&it.name) == key) {
                    Some(position) => constant(partitions.remove(position)),
                    None => (name.clone(), ty.clone(), Origin::Stored(index)),
                },
            );
        }
        columns.extend(partitions.into_iter().map(constant));
        Self { stored, columns }
    }
}

impl Catalog {
    pub fn open_files(
        &self,
        defaults: &Defaults,
        read: &FileRead,
        settings: &Settings,
    ) -> Result<Arc<FileTable>> {
        let (format, options) = (Format::named(&read.format)?, Options::new(&read.options));
        options.refuse(&[("ignoreCorruptFiles", "false")])?;
        let paths: Vec<_> =
            read.paths.iter().cloned().chain(options.get("path").map(String::from)).collect();
        let first = paths.first().ok_or_else(|| Error::invalid("there is no path to read"))?;
        let first = self.spot(defaults, first)?;
        let rehearsed =
            match self.rehearsed.as_ref().and_then(|it| lock(it).get(&first.address).cloned()) {
                Some(Rehearsed::Files(columns)) => Some(columns),
                _ => None,
            };
        let stated = read.schema.clone().or(rehearsed.clone());
        let (files, partitions) = match rehearsed {
            Some(_) => Default::default(),
            None => {
                let zone = options.get("timeZone").map_or(Ok(settings.zone), Zone::parse)?;
                let settings = Settings { zone, ..*settings };
                let mut found = self.find_files(defaults, &paths, &options, &settings)?;
                found.retain(|file| format != Format::Parquet || file.node.entry.size > 0);
                self.partitioned(defaults, found, &options, stated.as_deref(), &settings)?
            }
        };

        let rules = (settings.zone, settings.legacy_time_parser, settings.case_sensitive);
        let recipe =
            digest(&format!("{format:?} {paths:?} {options:?} {:?} {rules:?}", read.schema));
        let versions: Vec<_> = files.iter().map(|it| (&it.spot.address, &it.entry.tag)).collect();
        let identity = Identity {
            location: format!("{} {}", first.address, &recipe[..16]),
            // A time without a date is read as today's.
            id: digest(&format!("{versions:?} {}", settings.now / DAY)),
            version: 0,
            travelled: false,
            calendar: self.calendar,
        };
        let layout = |infer: &dyn Fn() -> Result<Columns>| {
            let mut stored = match stated.clone() {
                Some(stated) => stated,
                None if files.is_empty() => {
                    return Err(Error::invalid(format!(
                        "[UNABLE_TO_INFER_SCHEMA] {} holds no file to take a schema from. Subfolders \
                         are read only with the option recursiveFileLookup",
                        paths.join(", ")
                    )));
                }
                None => self.inferred(&identity, infer)?,
            };
            ensure_distinct(&stored, settings)?;
            if stated.is_some() {
                stored.retain(|(name, _)| {
                    !partitions.iter().any(|it: &PartitionColumn| it.name == *name)
                });
            }
            Ok(Layout::new(stored, partitions, settings))
        };
        let (provider, is_repeatable): (Arc<dyn TableProvider>, _) = match format {
            Format::Parquet => {
                let footers = &self.shared.files.footers;
                let parquet =
                    parquet_table::Files::new(&files, &identity, footers, &options, settings)?;
                let layout = layout(&|| parquet.infer())?;
                parquet.ensure_spelt_alike(&layout.stored)?;
                (parquet.table(first.place, layout)?, true)
            }
            Format::Lines(syntax) => {
                let format = TextFormat::new(syntax, &options, settings)?;
                let limit = self.shared.memory.limit;
                let text = TextFiles::new(files.clone(), format.framing.clone(), limit)?;
                let layout = layout(&|| Ok(format.infer(&text)?))?;
                format.check(&layout.stored)?;
                let is_repeatable = format.is_repeatable(&layout.stored);
                (Arc::new(TextTable::new(text, format, layout)), is_repeatable)
            }
        };
        Ok(Arc::new(FileTable { identity, provider, is_repeatable }))
    }

    fn partitioned(
        &self,
        defaults: &Defaults,
        mut found: Vec<Found>,
        options: &Options,
        stated: Option<&[(String, Type)]>,
        settings: &Settings,
    ) -> Result<(Vec<Node>, Vec<PartitionColumn>)> {
        // Spark reads the largest first.
        found.sort_by_key(|file| std::cmp::Reverse(file.node.entry.size));
        if options.flag("recursiveFileLookup", false)? {
            return Ok((found.into_iter().map(|file| file.node).collect(), Vec::new()));
        }
        let base = options.get("basePath").map(|base| self.spot(defaults, base)).transpose()?;
        let base = base.as_ref().map(|base| base.address.as_str());
        discover(&found, base, stated.unwrap_or_default(), settings)
    }

    /// Those who open the same files together wait for one pass over them.
    fn inferred(
        &self,
        identity: &Identity,
        infer: &dyn Fn() -> Result<Columns>,
    ) -> Result<Columns> {
        let slot =
            lock(&self.shared.files.inferred).entry(identity.location.clone()).or_default().clone();
        let mut known = lock(&slot);
        match &*known {
            Some((id, columns)) if *id == identity.id => Ok(columns.clone()),
            _ => Ok(known.insert((identity.id.clone(), infer()?)).1.clone()),
        }
    }
}

/// Whether every scan of the table parses text, which costs far more than decoding columns.
pub fn parses_text(table: &dyn TableProvider) -> bool {
    (table as &dyn std::any::Any).is::<TextTable>()
}
