//! Workspaces and lakehouses, on disk and in Fabric.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use lakewarden_estate::{Estate, Listed, Target, folder_id, folder_with_id};
use lakewarden_functions::same_name;
use serde_json::Value;
use uuid::Uuid;

use super::place::{LAKEHOUSE_ENDING, Place, lakehouse_name, real_path};
use super::{Defaults, nearest};
use crate::{Error, Result, lock};

pub const TABLES: &str = "Tables";
const FABRIC: &str = "fabric:";

#[derive(Debug, Clone)]
pub enum Workspace {
    Local(PathBuf),
    Fabric(Listed),
}

#[derive(Debug, Clone)]
pub struct Lakehouse {
    /// Unknown for a URL that Fabric's API does not explain.
    pub workspace: Option<Workspace>,
    pub root: Place,
}

pub struct Directory {
    estate: Arc<Estate>,
    home: String,
    /// What Fabric last listed: a workspace's lakehouses by its id, and workspaces under `""`.
    listed: Mutex<HashMap<String, Vec<Listed>>>,
}

impl Directory {
    pub fn new(estate: Arc<Estate>, home: String) -> Self {
        Self { estate, home, listed: Mutex::default() }
    }

    pub fn default_workspace(&self, defaults: &Defaults) -> Result<Workspace> {
        match defaults.workspace.as_deref() {
            None => self.workspace_at(&self.home),
            Some(location) if is_location(location) => self.workspace_at(location),
            Some(name) => self.workspace_beside(&self.workspace_at(&self.home)?, name),
        }
    }

    fn workspace_at(&self, location: &str) -> Result<Workspace> {
        match strip_fabric(location) {
            Some(name) => self.in_fabric(None, name.trim_end_matches('/')).map(Workspace::Fabric),
            None => Ok(Workspace::Local(absolute(Path::new(location))?)),
        }
    }

    /// Another workspace of the same tenant or folder.
    pub fn workspace_beside(&self, known: &Workspace, name: &str) -> Result<Workspace> {
        let Workspace::Local(folder) = known else {
            return self.in_fabric(None, name).map(Workspace::Fabric);
        };
        if let Some(found) = folder_with_id(folder, name) {
            return Ok(Workspace::Local(found));
        }
        let folder = real_path(folder);
        let estate = folder.parent().unwrap_or(&folder);
        let names = local_folders(estate)?;
        match nearest::choose("workspace", name, &estate.display().to_string(), &names) {
            // A folder records no id, so it stands for the workspace that its notebooks name by one.
            Err(_) if Uuid::try_parse(name).is_ok() => Ok(known.clone()),
            chosen => Ok(Workspace::Local(estate.join(&names[chosen?]))),
        }
    }

    pub fn default_lakehouse(&self, defaults: &Defaults) -> Result<Lakehouse> {
        let Some(name) = defaults.lakehouse.as_deref() else {
            return Err(Error::NotFound(
                "there is no default lakehouse (--lakehouse gives one)".into(),
            ));
        };
        if is_location(name) {
            return self.lakehouse_at(name);
        }
        match self.lakehouse(&self.default_workspace(defaults)?, name) {
            Err(Error::NotFound(_)) if Path::new(name).is_dir() => self.lakehouse_at(name),
            other => other,
        }
    }

    pub fn lakehouse(&self, workspace: &Workspace, name: &str) -> Result<Lakehouse> {
        let name = lakehouse_name(name).unwrap_or(name);
        match workspace {
            Workspace::Local(folder) => {
                let mut folders = local_folders(folder)?;
                folders.retain(|it| {
                    lakehouse_name(it).is_some()
                        || same_name(it, name) && folder.join(it).join(TABLES).is_dir()
                });
                let names: Vec<_> =
                    folders.iter().map(|it| lakehouse_name(it).unwrap_or(it)).collect();
                let by_id = || folders.iter().position(|it| has_id(&folder.join(it), name));
                let chosen =
                    nearest::choose("lakehouse", name, &folder.display().to_string(), &names);
                let chosen = chosen.or_else(|error| by_id().ok_or(error))?;
                Ok(local_lakehouse(folder.join(&folders[chosen])))
            }
            Workspace::Fabric(listed) => {
                let item = self.in_fabric(Some(listed), name)?;
                let target = Target::onelake(&listed.id)?.join(&item.id.to_lowercase());
                let root = Place::lakehouse(target, &listed.name, &item.name);
                Ok(Lakehouse { workspace: Some(workspace.clone()), root })
            }
        }
    }

    fn lakehouse_at(&self, location: &str) -> Result<Lakehouse> {
        if let Some(names) = strip_fabric(location) {
            let malformed =
                || Error::invalid(format!("{location} is not fabric:WORKSPACE/LAKEHOUSE"));
            let (workspace, name) =
                names.trim_end_matches('/').split_once('/').ok_or_else(malformed)?;
            return self.lakehouse(&Workspace::Fabric(self.in_fabric(None, workspace)?), name);
        }
        let mut target = absolute_target(location)?;
        if let Some((parent, _)) = target.split().filter(|(_, last)| last == TABLES) {
            target = parent;
        }
        match (target.as_folder(), self.holding(&target)) {
            (_, Some((lakehouse, inside))) if inside.is_empty() => Ok(lakehouse),
            (Some(folder), _) if folder.is_dir() => Ok(local_lakehouse(folder.to_owned())),
            (Some(_), _) => Err(Error::NotFound(format!("there is no lakehouse at {target}"))),
            (None, _) => Ok(Lakehouse { workspace: None, root: Place::at(target) }),
        }
    }

    /// The lakehouse that a location is in, if that can be told, and the path from it.
    pub fn holding(&self, target: &Target) -> Option<(Lakehouse, String)> {
        if let Some(folder) = target.as_folder() {
            let is_lakehouse = |it: &&Path| lakehouse_name(&last_name(it)).is_some() && it.is_dir();
            let root = folder.ancestors().find(is_lakehouse)?;
            let inside = folder.strip_prefix(root).ok()?.to_str()?;
            let inside = inside.replace(std::path::MAIN_SEPARATOR, "/");
            return Some((local_lakehouse(root.to_owned()), inside));
        }
        let (workspace, path) = self.estate.in_onelake(target)?;
        let (item, inside) = path.split_once('/').unwrap_or((&path, ""));
        if lakehouse_name(item).is_none() && Uuid::try_parse(item).is_err() {
            return None;
        }
        let home = strip_fabric(&self.home).is_none().then(|| Path::new(&self.home));
        let workspace = match home.and_then(|home| folder_with_id(home, &workspace)) {
            Some(folder) => Workspace::Local(folder),
            None => Workspace::Fabric(self.in_fabric(None, &workspace).ok()?),
        };
        Some((self.lakehouse(&workspace, item).ok()?, inside.into()))
    }

    /// A lakehouse of the workspace, or with none a workspace. A miss is confirmed by a new listing.
    fn in_fabric(&self, workspace: Option<&Listed>, wanted: &str) -> Result<Listed> {
        let (key, kind, within) = match workspace {
            Some(workspace) => (workspace.id.as_str(), "lakehouse", workspace.name.as_str()),
            None => ("", "workspace", "what this identity can see"),
        };
        let choose = |all: &[Listed]| -> Result<Listed> {
            let names: Vec<_> = all.iter().map(|it| it.name.as_str()).collect();
            let by_id = all.iter().position(|it| it.id.eq_ignore_ascii_case(wanted));
            Ok(all[by_id.map_or_else(|| nearest::choose(kind, wanted, within, &names), Ok)?]
                .clone())
        };
        if let Some(Ok(known)) = lock(&self.listed).get(key).map(|all| choose(all)) {
            return Ok(known);
        }
        let all = match workspace {
            Some(workspace) => {
                let mut items = self.estate.items(workspace)?;
                items.retain(|item| item.kind.eq_ignore_ascii_case(&LAKEHOUSE_ENDING[1..]));
                items
            }
            None => self.estate.workspaces()?,
        };
        let chosen = choose(&all);
        lock(&self.listed).insert(key.into(), all);
        chosen
    }
}

impl Lakehouse {
    /// A plain folder of tables stands for a lakehouse's `Tables`.
    pub fn tables(&self) -> Place {
        let is_plain_folder = self.root.target.as_folder().is_some_and(|folder| {
            lakehouse_name(&last_name(folder)).is_none() && !folder.join(TABLES).is_dir()
        });
        match is_plain_folder {
            true => self.root.clone(),
            false => Place { name: self.root.name.clone(), ..self.root.child(TABLES) },
        }
    }

    /// The entries of a local lakehouse's `shortcuts.metadata.json`.
    pub fn declared_shortcuts(&self) -> Vec<Value> {
        let file = self.root.target.as_folder().map(|it| it.join("shortcuts.metadata.json"));
        match file.and_then(|file| read_json(&file)) {
            Some(Value::Array(shortcuts)) => shortcuts,
            _ => Vec::new(),
        }
    }
}

fn local_lakehouse(folder: PathBuf) -> Lakehouse {
    let real = real_path(&folder);
    let (workspace, name) = (real.parent().unwrap_or(&real), last_name(&real));
    let name = lakehouse_name(&name).unwrap_or(&name);
    let root = Place::lakehouse(folder.into(), &last_name(workspace), name);
    Lakehouse { workspace: Some(Workspace::Local(workspace.to_owned())), root }
}

fn has_id(item: &Path, id: &str) -> bool {
    recorded_id(item).into_iter().chain([folder_id(item)]).any(|own| own.eq_ignore_ascii_case(id))
}

/// Fabric's Git format gives an item its id in `.platform`. An export has only zeros there.
pub fn recorded_id(item: &Path) -> Option<String> {
    let platform = read_json(&item.join(".platform"))?;
    let id = platform["config"]["logicalId"].as_str()?;
    (!Uuid::try_parse(id).is_ok_and(|id| id.is_nil())).then(|| id.to_owned())
}

fn read_json(file: &Path) -> Option<Value> {
    serde_json::from_str(fs::read_to_string(file).ok()?.trim_start_matches('\u{feff}')).ok()
}

/// Links count as folders. Only names are read, since every open of a table comes this way.
pub fn local_folders(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.map_err(|error| Error::io(folder, &error))?.flatten(),
    };
    let is_folder = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| !kind.is_file());
    Ok(entries.filter(is_folder).filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

fn last_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn is_location(text: &str) -> bool {
    text.contains(['/', '\\', ':']) || matches!(text, "." | "..")
}

fn strip_fabric(location: &str) -> Option<&str> {
    let (scheme, names) = location.split_at_checked(FABRIC.len())?;
    scheme.eq_ignore_ascii_case(FABRIC).then_some(names)
}

fn absolute(folder: &Path) -> Result<PathBuf> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    std::path::absolute(folder).map_err(|error| Error::io(folder, &error))
}

pub fn absolute_target(location: &str) -> Result<Target> {
    let target: Target = location.parse()?;
    Ok(target.as_folder().map(absolute).transpose()?.map_or(target, Target::from))
}
