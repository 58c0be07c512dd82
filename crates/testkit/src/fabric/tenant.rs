//! The estate's folders, seen as workspaces, items and shortcuts.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use lakewarden_store::path;
use serde_json::{Value, json};
use uuid::Uuid;

use super::server::lock;

/// Files being written have this prefix, and are not listed.
pub const STAGING_PREFIX: &str = ".fake-fabric-";
const LONGEST_CHAIN: usize = 5;

/// The id of `WORKSPACE` or of `WORKSPACE/NAME.TYPE`, which is the same in every run.
pub fn id_of(path: &str) -> String {
    Uuid::new_v5(&Uuid::NAMESPACE_URL, path.to_lowercase().as_bytes()).to_string()
}

#[derive(Debug)]
pub struct Item {
    pub workspace: String,
    pub id: String,
    pub name: String,
    pub kind: String,
    pub folder: PathBuf,
}

/// A path in OneLake, after following any shortcuts that lead to it.
pub struct Node {
    pub disk: PathBuf,
    pub is_shortcut: bool,
    pub item: Arc<Item>,
    path: String,
}

pub struct Child {
    pub path: String,
    pub is_shortcut: bool,
    /// A broken shortcut has none.
    pub metadata: Option<Metadata>,
}

impl Child {
    pub fn is_folder(&self) -> bool {
        self.metadata.as_ref().is_none_or(Metadata::is_dir)
    }
}

pub struct Tenant {
    root: PathBuf,
    /// By `WORKSPACE/ITEM` in lower case, as two names and as two ids.
    items: Mutex<HashMap<String, Arc<Item>>>,
}

fn folder_names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut names: Vec<String> =
        folders.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

impl Tenant {
    pub fn new(estate: &Path) -> io::Result<Self> {
        Ok(Self { root: estate.canonicalize()?, items: Mutex::default() })
    }

    pub fn workspaces(&self) -> Vec<String> {
        folder_names(&self.root)
    }

    pub fn workspace(&self, name_or_id: &str) -> Option<String> {
        let wanted = name_or_id.to_lowercase();
        self.workspaces()
            .into_iter()
            .find(|name| name.to_lowercase() == wanted || id_of(name) == wanted)
    }

    pub fn folder(&self, workspace: &str) -> PathBuf {
        self.root.join(workspace)
    }

    pub fn items(&self, workspace: &str) -> Vec<Arc<Item>> {
        let item = |folder: String| {
            let (name, kind) = folder.rsplit_once('.')?;
            let names = path::join(workspace, &folder);
            let item = Arc::new(Item {
                workspace: workspace.into(),
                id: id_of(&names),
                name: name.into(),
                kind: kind.into(),
                folder: self.root.join(&names),
            });
            let keys = [names.to_lowercase(), path::join(&id_of(workspace), &item.id)];
            lock(&self.items).extend(keys.map(|key| (key, item.clone())));
            Some(item)
        };
        folder_names(&self.folder(workspace)).into_iter().filter_map(item).collect()
    }

    /// Takes two names or two ids, as OneLake does.
    pub fn item(&self, workspace: &str, item: &str) -> Option<Arc<Item>> {
        let key = path::join(workspace, item).to_lowercase();
        let known = || {
            let item = lock(&self.items).get(&key).cloned();
            item.filter(|item| item.folder.is_dir())
        };
        known().or_else(|| {
            self.items(&self.workspace(workspace)?);
            known()
        })
    }

    pub fn forget(&self, item: &Item) {
        lock(&self.items).retain(|_, known| known.id != item.id);
    }

    pub fn locate(&self, item: &Arc<Item>, inside: &str) -> Node {
        let mut node = Node {
            disk: PathBuf::new(),
            is_shortcut: false,
            item: item.clone(),
            path: inside.into(),
        };
        for _ in 0..LONGEST_CHAIN {
            let declared = declared(&node.item);
            let steps = path::ancestors(&node.path).chain([node.path.as_str()]);
            let Some((step, shortcut)) = steps.flat_map(|step| declared.get_key_value(step)).next()
            else {
                break;
            };
            node.is_shortcut |= *step == node.path;
            // One whose target is elsewhere shows whatever lies at its own place on disk.
            let Some((item, target)) = self.target_of(shortcut) else { break };
            (node.item, node.path) = (item, format!("{target}{}", &node.path[step.len()..]));
        }
        node.disk = node.item.folder.join(&node.path);
        node.is_shortcut |= node.disk.is_symlink();
        node
    }

    fn target_of(&self, shortcut: &Value) -> Option<(Arc<Item>, String)> {
        let field = |name: &str| shortcut["target"]["oneLake"][name].as_str();
        let inside = field("path")
            .map(|text| text.trim_matches('/'))
            .filter(|text| path::is_inside(text))?;
        Some((self.item(field("workspaceId")?, field("itemId")?)?, inside.into()))
    }

    /// Paths are from the item. A recursive listing goes on into shortcuts.
    pub fn list(&self, item: &Arc<Item>, folder: &str, recursive: bool) -> io::Result<Vec<Child>> {
        let mut all = Vec::new();
        let mut pending = vec![(folder.to_owned(), 0)];
        while let Some((next, chain)) = pending.pop() {
            let children = match self.children(item, &next) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && next != folder => continue,
                other => other?,
            };
            let folders = children.iter().filter(|child| recursive && child.is_folder());
            let folders =
                folders.map(|child| (child.path.clone(), chain + usize::from(child.is_shortcut)));
            pending.extend(folders.filter(|(_, chain)| *chain <= LONGEST_CHAIN));
            all.extend(children);
        }
        all.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(all)
    }

    fn children(&self, item: &Arc<Item>, folder: &str) -> io::Result<Vec<Child>> {
        let node = self.locate(item, folder);
        let prefix = path::join(&node.path, "");
        let mut children = BTreeMap::new();
        for shortcut in declared(&node.item).keys().filter_map(|path| path.strip_prefix(&prefix)) {
            let name = path::ancestors(shortcut).next().unwrap_or(shortcut);
            children.insert(name.to_owned(), (name == shortcut, None));
        }
        let always_exists = !children.is_empty() || matches!(folder, "Tables" | "Files");
        let entries = match fs::read_dir(&node.disk) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && always_exists => None,
            other => Some(other?),
        };
        for entry in entries.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            // A file that has just been deleted has no metadata.
            if let (Ok(own), false) = (entry.metadata(), name.starts_with(STAGING_PREFIX)) {
                let (is_shortcut, metadata) = children.entry(name).or_default();
                *is_shortcut |= own.is_symlink();
                *metadata =
                    if own.is_symlink() { fs::metadata(entry.path()).ok() } else { Some(own) };
            }
        }
        let child = |(name, (is_shortcut, metadata)): (String, _)| Child {
            path: path::join(folder, &name),
            is_shortcut,
            metadata,
        };
        Ok(children.into_iter().map(child).collect())
    }

    /// As the shortcuts API describes them.
    pub fn shortcuts(&self, item: &Item) -> io::Result<Vec<Value>> {
        let mut shortcuts = declared(item);
        let mut pending = folder_names(&item.folder);
        while let Some(folder) = pending.pop() {
            // Tables are being changed meanwhile, so a folder may be gone.
            for entry in fs::read_dir(item.folder.join(&folder)).into_iter().flatten() {
                let entry = entry?;
                let (kind, name) =
                    (entry.file_type()?, entry.file_name().to_string_lossy().into_owned());
                if kind.is_dir() {
                    pending.push(path::join(&folder, &name));
                } else if kind.is_symlink() {
                    let target = self.link_target(&entry.path());
                    shortcuts.insert(
                        path::join(&folder, &name),
                        json!({"path": folder, "name": name, "target": target}),
                    );
                }
            }
        }
        Ok(shortcuts.into_values().collect())
    }

    fn link_target(&self, link: &Path) -> Value {
        let in_estate = || {
            // One step only, so that chains, cycles and deleted targets show as they do in Fabric.
            let mut real = link.parent()?.to_owned();
            for step in fs::read_link(link).ok()?.components() {
                match step {
                    Component::ParentDir => drop(real.pop()),
                    Component::CurDir => {}
                    other => real.push(other),
                }
            }
            let real =
                if real.starts_with(&self.root) { real } else { link.canonicalize().ok()? };
            let (workspace, rest) =
                real.strip_prefix(&self.root).ok()?.to_str()?.split_once('/')?;
            let (item, inside) = rest.split_once('/')?;
            let item = id_of(&path::join(workspace, item));
            Some(
                json!({"type": "OneLake", "oneLake": {"workspaceId": id_of(workspace), "itemId": item, "path": inside}}),
            )
        };
        in_estate().unwrap_or_else(|| json!({"type": "AdlsGen2"}))
    }
}

/// The entries of `shortcuts.metadata.json`, by their own path.
fn declared(item: &Item) -> BTreeMap<String, Value> {
    let text = fs::read_to_string(item.folder.join("shortcuts.metadata.json")).unwrap_or_default();
    let shortcuts: Vec<Value> =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let keyed = |mut shortcut: Value| {
        if let Some(target) = shortcut.pointer_mut("/target/oneLake") {
            spell_with_ids(target, item);
        }
        Some((
            path::join(shortcut["path"].as_str()?.trim_matches('/'), shortcut["name"].as_str()?),
            shortcut,
        ))
    };
    shortcuts.into_iter().filter_map(keyed).collect()
}

/// A file may give folders' names, or Git's zeros for its own. The API gives only real ids.
fn spell_with_ids(target: &mut Value, own: &Item) {
    let (Some(workspace), Some(item)) = (target["workspaceId"].as_str(), target["itemId"].as_str())
    else {
        return;
    };
    let workspace = match Uuid::try_parse(workspace) {
        Ok(id) if id.is_nil() => own.workspace.clone(),
        Ok(_) => return,
        Err(_) => workspace.to_owned(),
    };
    target["itemId"] = match Uuid::try_parse(item) {
        Ok(id) if id.is_nil() => own.id.clone(),
        Ok(_) => item.to_owned(),
        Err(_) if item.contains('.') => id_of(&path::join(&workspace, item)),
        Err(_) => id_of(&format!("{workspace}/{item}.Lakehouse")),
    }
    .into();
    target["workspaceId"] = id_of(&workspace).into();
}
