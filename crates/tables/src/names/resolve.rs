//! Names of one to four parts, and paths.
//!
//! Two parts may be `schema.table` or `lakehouse.table`, and three may be `lakehouse.schema.table`
//! or `workspace.lakehouse.table`. Whichever exists is meant; if both do, the name is refused.

use std::path::Path;

use lakewarden_functions::same_name;
use lakewarden_store::path;
use serde_json::Value;

use super::directory::{Lakehouse, TABLES, Workspace, absolute_target, is_location};
use super::{Defaults, Place, nearest};
use crate::{Catalog, Error, Result};

const DEFAULT_SCHEMA: &str = "dbo";
pub const MOUNT: &str = "/lakehouse/default/";
const LONGEST_SHORTCUT_CHAIN: usize = 5;

/// Where a name points, whether or not anything is there.
pub struct Located {
    pub place: Place,
    /// What to say if nothing is.
    pub absence: String,
    pub is_path: bool,
    /// Another place that a new table of this name could be meant for.
    pub rival: Option<String>,
    /// If there is no folder yet, one that has the name's own case.
    pub as_written: Option<Place>,
}

pub(super) struct Namespace {
    pub lakehouse: Lakehouse,
    schema: Option<String>,
    pub folder: Place,
    /// For `dbo`, the folder above it, where older tables may lie.
    pub fallback: Option<Place>,
}

/// What a folder holds.
pub(super) struct Contents {
    pub names: Vec<String>,
    child: Option<Place>,
}

impl Catalog {
    pub(crate) fn locate(&self, defaults: &Defaults, name: &[String]) -> Result<Located> {
        let (table, qualifier) = match without_catalog(name) {
            [format, path] if format.eq_ignore_ascii_case("delta") && is_location(path) => {
                return self.locate_path(defaults, path);
            }
            [format, path] if is_location(path) => {
                return Err(Error::Unsupported(format!("using {format} files by path as a table")));
            }
            [qualifier @ .., table] => (table, qualifier),
            [] => return Err(Error::invalid("a table's name is empty")),
        };
        let namespaces = self.namespaces(defaults, qualifier).map_err(|error| match error {
            Error::NotFound(why) => {
                Error::NotFound(format!("cannot find `{}`: {why}", name.join(".")))
            }
            other => other,
        })?;
        let mut readings = namespaces.iter().map(|namespace| self.locate_in(namespace, table));
        let first = readings.next().ok_or_else(|| Error::invalid("a name has no reading"))??;
        let Some(second) = readings.next().transpose()? else { return Ok(first) };
        match (self.holds_table(&first.place)?, self.holds_table(&second.place)?) {
            (true, true) => Err(ambiguous(name, &first.place.name, &second.place.name)),
            (true, false) => Ok(first),
            (false, true) => Ok(second),
            (false, false) => Ok(Located { rival: Some(second.place.name), ..first }),
        }
    }

    /// The defaults after `USE`.
    pub fn use_namespace(&self, defaults: &Defaults, name: &[String]) -> Result<Defaults> {
        match &self.namespaces(defaults, without_catalog(name))?[..] {
            [first, second] => Err(ambiguous(name, &first.folder.name, &second.folder.name)),
            found => Ok(found.iter().fold(defaults.clone(), |defaults, namespace| {
                let target = &namespace.lakehouse.root.target;
                let current = self.directory().default_lakehouse(&defaults);
                let lakehouse = match current {
                    Ok(current) if current.root.target == *target => defaults.lakehouse,
                    _ => Some(target.to_string()),
                };
                Defaults { lakehouse, schema: namespace.schema.clone(), ..defaults }
            })),
        }
    }

    /// Whether the name is a lakehouse's, and the default lakehouse has no schemas. Fabric then
    /// takes each lakehouse for a database.
    pub(crate) fn is_database(&self, defaults: &Defaults, name: &[String]) -> bool {
        let [name] = without_catalog(name) else { return false };
        let default = self.directory().default_lakehouse(defaults);
        let default = default.and_then(|lakehouse| self.namespace(lakehouse, None));
        default.is_ok_and(|it| it.fallback.is_none())
            && self.lakehouse(defaults, None, name).is_ok()
    }

    /// A schema's folder, and whether it exists.
    pub(crate) fn locate_schema(
        &self,
        defaults: &Defaults,
        name: &[String],
    ) -> Result<(Place, bool)> {
        let directory = self.directory();
        let (lakehouse, schema) = match without_catalog(name) {
            [schema] => (directory.default_lakehouse(defaults)?, schema),
            [lakehouse, schema] => (self.lakehouse(defaults, None, lakehouse)?, schema),
            [workspace, lakehouse, schema] => {
                (self.lakehouse(defaults, Some(workspace), lakehouse)?, schema)
            }
            _ => return Err(Error::invalid("a schema's name has one to three parts")),
        };
        let tables = lakehouse.tables();
        let Contents { names, child } = self.look_in(&lakehouse, &tables, schema, 0)?;
        if child.is_none()
            && tables.target.is_remote()
            && !names.iter().any(|it| it == DEFAULT_SCHEMA)
        {
            return Err(Error::invalid(format!("the lakehouse {} has no schemas", tables.name)));
        }
        Ok(child.map_or_else(|| (tables.child(&schema.to_lowercase()), false), |it| (it, true)))
    }

    /// One or two.
    pub(super) fn namespaces(
        &self,
        defaults: &Defaults,
        qualifier: &[String],
    ) -> Result<Vec<Namespace>> {
        let default = || self.directory().default_lakehouse(defaults);
        let named = |workspace, name| self.lakehouse(defaults, workspace, name);
        let at = |lakehouse: Result<Lakehouse>, schema: Option<&String>| {
            self.namespace(lakehouse?, schema)
        };
        let readings = match qualifier {
            [] => return Ok(vec![at(default(), defaults.schema.as_ref())?]),
            [a] => (at(default(), Some(a)), at(named(None, a), None)),
            [a, b] => (at(named(None, a), Some(b)), at(named(Some(a), b), None)),
            [a, b, c] => return Ok(vec![at(named(Some(a), b), Some(c))?]),
            _ => return Err(Error::invalid("a table's name has at most four parts")),
        };
        match readings {
            (Ok(first), Ok(second)) if first.folder.target != second.folder.target => {
                Ok(vec![first, second])
            }
            (Ok(only), _) | (Err(Error::NotFound(_)), Ok(only)) => Ok(vec![only]),
            (Err(Error::NotFound(first)), Err(Error::NotFound(second))) => {
                Err(Error::NotFound(format!("{first}, and {second}")))
            }
            (Err(Error::NotFound(_)), Err(error)) | (Err(error), _) => Err(error),
        }
    }

    /// Other lakehouses and workspaces are found from the default lakehouse, if there is one.
    pub(super) fn lakehouse(
        &self,
        defaults: &Defaults,
        workspace: Option<&String>,
        name: &str,
    ) -> Result<Lakehouse> {
        let directory = self.directory();
        let current = directory.default_lakehouse(defaults).ok().and_then(|it| it.workspace);
        let mut found: Workspace =
            current.map_or_else(|| directory.default_workspace(defaults), Ok)?;
        if let Some(workspace) = workspace {
            found = directory.workspace_beside(&found, workspace)?;
        }
        directory.lakehouse(&found, name)
    }

    fn namespace(&self, lakehouse: Lakehouse, schema: Option<&String>) -> Result<Namespace> {
        let (tables, wanted) = (lakehouse.tables(), schema.map_or(DEFAULT_SCHEMA, String::as_str));
        let is_default = same_name(wanted, DEFAULT_SCHEMA);
        let Contents { names, child } = self.look_in(&lakehouse, &tables, wanted, 0)?;
        let (folder, fallback) = match child {
            Some(folder) if !self.holds_table(&folder)? => (folder, is_default.then_some(tables)),
            _ if is_default => (tables, None),
            // Spark's own name for the default schema.
            _ if same_name(wanted, "default") => return self.namespace(lakehouse, None),
            _ => {
                return Err(Error::NotFound(nearest::absence(
                    "schema",
                    wanted,
                    &tables.name,
                    &names,
                )));
            }
        };
        Ok(Namespace { lakehouse, schema: schema.cloned(), folder, fallback })
    }

    pub(super) fn locate_in(&self, namespace: &Namespace, table: &str) -> Result<Located> {
        let Namespace { lakehouse, folder, fallback, .. } = namespace;
        let Contents { mut names, mut child } = self.look_in(lakehouse, folder, table, 0)?;
        if let (None, Some(above)) = (&child, fallback) {
            let contents = self.look_in(lakehouse, above, table, 0)?;
            names.extend(contents.names);
            if let Some(older) = contents.child {
                child = self.holds_table(&older)?.then_some(older);
            }
        }
        let absence = nearest::absence("table", table, &folder.name, &names);
        let as_written = child.is_none().then(|| folder.child(table));
        let place = match child {
            Some(place) => place,
            // Spark gives a new table's folder its name in lower case.
            None if is_plain_name(table) => folder.child(&table.to_lowercase()),
            None => return Err(Error::NotFound(format!("{absence}, and {NAME_RULE}"))),
        };
        Ok(Located { place, absence, is_path: false, rival: None, as_written })
    }

    fn locate_path(&self, defaults: &Defaults, location: &str) -> Result<Located> {
        let location = location.strip_prefix(MOUNT).unwrap_or(location);
        let is_absolute = location.contains(":/") || Path::new(location).is_absolute();
        let (lakehouse, inside) = if is_absolute {
            let target = absolute_target(location)?;
            let Some(found) = self.directory().holding(&target) else {
                let absence = format!("there is no Delta table at {target}");
                return Ok(Located {
                    place: Place::at(target),
                    absence,
                    is_path: true,
                    rival: None,
                    as_written: None,
                });
            };
            found
        } else {
            (self.directory().default_lakehouse(defaults)?, location.into())
        };
        let (place, absence) = self.descend(&lakehouse, &inside, 0)?;
        let absence =
            absence.unwrap_or_else(|| format!("there is no Delta table at {}", place.name));
        Ok(Located { place, absence, is_path: true, rival: None, as_written: None })
    }

    /// Follows a path from a lakehouse's root. Also says which step is missing, if one is.
    fn descend(
        &self,
        lakehouse: &Lakehouse,
        inside: &str,
        chain: usize,
    ) -> Result<(Place, Option<String>)> {
        let mut steps = inside.split('/').filter(|step| !matches!(*step, "" | "."));
        if steps.clone().any(|step| step == ".." || step.contains('\\')) {
            return Err(Error::invalid(format!("the path {inside} may not hold `..` or `\\`")));
        }
        let mut place = match steps.next() {
            Some(area) if area.eq_ignore_ascii_case(TABLES) => lakehouse.tables(),
            Some(area) if area.eq_ignore_ascii_case("Files") => lakehouse.root.child("Files"),
            _ => {
                return Err(Error::invalid(format!(
                    "the path {inside} in a lakehouse must start with Tables/ or Files/"
                )));
            }
        };
        let mut absence = None;
        for step in steps {
            // An identity may be allowed one table and no listing above it.
            let contents = match self.look_in(lakehouse, &place, step, chain) {
                Err(Error::Store(lakewarden_store::Error::Denied { .. })) => None,
                other => Some(other?),
            };
            if let Some(Contents { names, child: None }) = &contents {
                absence.get_or_insert_with(|| nearest::absence("folder", step, &place.name, names));
            }
            place = contents.and_then(|it| it.child).unwrap_or_else(|| place.child(step));
        }
        Ok((place, absence))
    }

    /// `chain` counts the declared shortcuts followed so far.
    pub(super) fn look_in(
        &self,
        lakehouse: &Lakehouse,
        folder: &Place,
        wanted: &str,
        chain: usize,
    ) -> Result<Contents> {
        let inside = folder.mirror.strip_prefix(&lakehouse.root.mirror).unwrap_or_default();
        let mut shortcuts = lakehouse.declared_shortcuts();
        shortcuts
            .retain(|it| same_name(text(it, "path").trim_matches('/'), inside.trim_matches('/')));
        let mut names = self.folders_in(folder)?;
        names.extend(shortcuts.iter().map(|shortcut| text(shortcut, "name").to_owned()));
        names.retain(|name| path::is_inside(name) && !name.contains('/'));
        names.sort_unstable();
        names.dedup();
        let child = nearest::position(&names, wanted)?.map(|index| {
            let child = folder.child(&names[index]);
            let shortcut = shortcuts.iter().find(|it| text(it, "name") == names[index]);
            match shortcut.and_then(|shortcut| self.follow(lakehouse, shortcut, chain)) {
                Some(target) => Place { source: target.source, ..child },
                None => child,
            }
        });
        Ok(Contents { names, child })
    }

    /// A declared shortcut's target, if it is in this local estate.
    fn follow(&self, from: &Lakehouse, shortcut: &Value, chain: usize) -> Option<Place> {
        let (lakehouse, inside) = self.shortcut_target(from, shortcut, chain)?;
        Some(self.descend(&lakehouse, inside, chain + 1).ok()?.0)
    }

    pub(super) fn shortcut_target<'a>(
        &self,
        from: &Lakehouse,
        shortcut: &'a Value,
        chain: usize,
    ) -> Option<(Lakehouse, &'a str)> {
        let target = &shortcut["target"]["oneLake"];
        let (directory, own) = (self.directory(), from.workspace.as_ref());
        let own = own.filter(|_| chain < LONGEST_SHORTCUT_CHAIN)?;
        let workspace = directory.workspace_beside(own, text(target, "workspaceId")).ok()?;
        let lakehouse = directory.lakehouse(&workspace, text(target, "itemId")).ok()?;
        Some((lakehouse, text(target, "path")))
    }
}

pub const NAME_RULE: &str = "a new name may hold only letters, digits and underscores";

pub fn is_plain_name(name: &str) -> bool {
    let is_plain = name.chars().all(|character| character.is_alphanumeric() || character == '_');
    is_plain && !name.is_empty() && !name.eq_ignore_ascii_case(lakewarden_delta::LOG_FOLDER)
}

pub(super) fn without_catalog(name: &[String]) -> &[String] {
    match name {
        [catalog, rest @ ..]
            if !rest.is_empty() && catalog.eq_ignore_ascii_case("spark_catalog") =>
        {
            rest
        }
        _ => name,
    }
}

pub fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

pub fn ambiguous(name: &[String], first: &str, second: &str) -> Error {
    let name = name.join(".");
    Error::invalid(format!("`{name}` could mean {first} or {second}: give all its parts"))
}
