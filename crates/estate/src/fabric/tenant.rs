//! From a `fabric:` name or a OneLake URL to lakehouses, and on to where a search starts.

use std::sync::Arc;

use lakewarden_store::{EntryKind, path};
use uuid::Uuid;

use super::api::{Api, ApiError, ApiResult};
use super::directory::{Capacity, Directory, Item, Workspace};
use super::{Jobs, Scheduler, contributor_needed};
use crate::filter::NamePattern;
use crate::layout::{TABLES, area, fold, lakehouse_name, managed_reason};
use crate::search::{Finding, Home, Place, Role, Start};
use crate::shortcuts::Shortcuts;
use crate::storage::{Container, OneLake, RemoteTree};
use crate::target::{FabricTarget, TablePattern};
use crate::{Remark, Target};
use lakewarden_store::parallel;

pub struct Tenant {
    pub api: Arc<Api>,
    directory: Directory,
    scheduler: Arc<Scheduler>,
    admin: bool,
}

/// A lakehouse that a target names, and the part of it that is meant.
#[derive(Clone)]
pub struct Lakehouse {
    pub workspace: Workspace,
    pub name: String,
    /// Unknown when the API is out of reach, and a URL gave only the name.
    id: Option<String>,
    onelake: OneLake,
    folder: String,
    tables: Arc<TablePattern>,
}

#[derive(Default)]
pub struct Selection {
    pub lakehouses: Vec<Lakehouse>,
    pub findings: Vec<Finding>,
}

pub struct Opened {
    pub start: Start,
    /// Why the API did not list the shortcuts, so that OneLake's markers are relied on.
    pub shortcuts_hidden: Option<String>,
}

impl Tenant {
    pub fn new(api: Arc<Api>, scheduler: Arc<Scheduler>, admin: bool) -> Self {
        Self { directory: Directory::new(api.clone()), api, scheduler, admin }
    }

    pub fn by_name(&self, target: &Target, names: &FabricTarget, onelake: &OneLake) -> Selection {
        let mut selection = Selection::default();
        let mut fail = |reason: String| {
            selection.findings.push(Finding::Failure(Remark::about(target, reason)))
        };
        let mut workspaces = match self.directory.workspaces() {
            Ok(workspaces) => workspaces.to_vec(),
            Err(error) => {
                let advice = "check that the token is current, and that the tenant lets this identity call Fabric's API";
                fail(format!("could not list workspaces: {}", advise(&error, advice)));
                return selection;
            }
        };
        match self.admin.then(|| self.directory.closed_workspaces()) {
            None => {}
            Some(Ok(closed)) => workspaces.extend(closed),
            Some(Err(error)) => {
                let advice = "the identity must be a Fabric administrator, or be allowed the read-only admin API";
                fail(format!("could not list the whole tenant: {}", advise(&error, advice)));
            }
        }
        let pattern = &names.workspace;
        let (workspaces, others): (Vec<_>, Vec<_>) =
            workspaces.into_iter().partition(|workspace| {
                (workspace.is_shared() || !pattern.is_glob()) && pattern.matches(workspace.name())
                    || workspace.id.eq_ignore_ascii_case(&pattern.text)
            });
        if workspaces.is_empty() {
            fail(format!(
                "this identity sees no such workspace{}: if it exists, {}",
                nearest(pattern, others.iter().map(Workspace::name)),
                contributor_needed(&pattern.text)
            ));
        }
        let tables = Arc::new(names.tables.clone());
        let is_meant = |item: &Item| {
            let matches =
                |pattern: &NamePattern| pattern.matches(item.name()) || item.has_id(&pattern.text);
            names.lakehouse.as_ref().is_none_or(matches)
        };
        let listings = parallel::map(&workspaces, self.api.network.max_requests, |workspace| {
            self.items(workspace)
        });
        if let ([Ok(items)], Some(lakehouse)) = (&listings[..], &names.lakehouse)
            && !pattern.is_glob()
            && !items.iter().any(is_meant)
        {
            let lakehouses = items.iter().filter(|item| item.kind() == "Lakehouse");
            let hint = nearest(lakehouse, lakehouses.map(Item::name));
            fail(format!("the workspace has no such lakehouse{hint}"));
        }
        for (workspace, items) in workspaces.iter().zip(listings) {
            match items {
                Ok(items) => {
                    for item in items.iter().filter(|item| is_meant(item)) {
                        selection.add(workspace, item, onelake, TABLES, &tables);
                    }
                }
                Err(failure) => selection.findings.push(failure),
            }
        }
        selection
    }

    /// `path` starts with the item, unless the URL names a whole workspace.
    pub fn by_url(
        &self,
        target: &Target,
        onelake: &OneLake,
        workspace: &str,
        path: &str,
    ) -> Selection {
        let (item, inside) = path.split_once('/').unwrap_or((path, ""));
        let folder = &folder_at(inside);

        let is_workspace = |known: &&Workspace| {
            known.id.eq_ignore_ascii_case(workspace) || same(known.name(), workspace)
        };
        let listed =
            self.directory.workspaces().ok().and_then(|all| all.iter().find(is_workspace).cloned());
        let is_id = Uuid::try_parse(workspace).is_ok();
        let is_addressable = listed.is_some() || is_id;
        let resolved = listed.unwrap_or_else(|| Workspace::unlisted(workspace));
        let items = is_addressable.then(|| self.items(&resolved));

        let mut selection = Selection::default();
        let tables = Arc::default();
        match (items, item.rsplit_once('.')) {
            (Some(Ok(items)), _) => {
                let is_meant = |known: &&Item| {
                    item.is_empty()
                        || known.has_id(item)
                        || same(&format!("{}.{}", known.name(), known.kind()), item)
                };
                for known in items.iter().filter(is_meant) {
                    selection.add(&resolved, known, onelake, folder, &tables);
                }
            }
            // Without the API, only a name's ending tells a lakehouse from a warehouse.
            (_, Some((name, kind))) if !is_id => {
                let kind = if lakehouse_name(item).is_some() { "Lakehouse" } else { kind };
                let item =
                    Item { id: None, display_name: Some(name.into()), kind: Some(kind.into()) };
                selection.add(&Workspace::unlisted(workspace), &item, onelake, folder, &tables);
            }
            (failure, _) => {
                let cause = match failure {
                    Some(Err(Finding::Failure(remark))) => remark.reason,
                    _ => contributor_needed(workspace),
                };
                let reason = format!(
                    "Fabric's API does not say which items are lakehouses ({cause}); without it, \
                     name the workspace and NAME.Lakehouse in the URL"
                );
                selection.findings.push(Finding::Failure(Remark::about(target, reason)));
            }
        }
        selection
    }

    fn items(&self, workspace: &Workspace) -> Result<Arc<[Item]>, Finding> {
        let advice = contributor_needed(workspace.name());
        let items = if workspace.closed {
            Err(format!("only the admin API shows it; {advice}"))
        } else {
            self.directory.items(workspace).map_err(|error| advise(&error, &advice))
        };
        items.map_err(|cause| {
            Finding::Failure(Remark {
                name: workspace.name().into(),
                location: OneLake::location(&workspace.id),
                reason: format!("could not open the workspace: {cause}"),
            })
        })
    }

    /// Learns the lakehouse's shortcuts, and follows the target's path through them.
    pub fn open(&self, lakehouse: &Lakehouse) -> Opened {
        let Lakehouse { workspace, id, .. } = lakehouse;
        let mut shortcuts = Shortcuts::default();
        let listed = match id.as_ref().map(|id| self.directory.shortcuts(workspace, id)) {
            Some(Ok(listed)) => shortcuts.add_all("", &listed).map(|()| None),
            Some(Err(ApiError::Denied(cause))) => Ok(Some(cause)),
            Some(Err(error)) => Err(error.to_string()),
            None => Ok(Some("Fabric's API does not show the workspace".into())),
        };
        let shortcuts_hidden = listed.clone().unwrap_or_default();
        let tree = Arc::new(self.tree(lakehouse, shortcuts_hidden.is_some()));
        let known = listed.and_then(|_| mark_ancestors(&tree, &lakehouse.folder, &mut shortcuts));
        let home = Home {
            path: String::new(),
            workspace: workspace.name().into(),
            name: lakehouse.name.clone(),
            fabric: Some(lakehouse.clone()),
            shortcuts_hidden: shortcuts_hidden.clone(),
        };
        let root = Place {
            name: lakehouse.full_name(),
            role: Role::Lakehouse,
            lakehouse: Some(Arc::new(home)),
            shortcuts: Arc::new(shortcuts),
            wanted: lakehouse.tables.clone(),
            ..Place::root(tree)
        };
        let start = match known {
            Ok(()) => root.descend(&lakehouse.folder),
            Err(cause) => Err(Finding::Failure(root.remark(format!(
                "its tables are unchanged, because its shortcuts are unknown: {cause}"
            )))),
        };
        Opened { start, shortcuts_hidden }
    }

    /// The root of any item that a shortcut of `from` points into, only to be read.
    pub fn reach(&self, from: &Lakehouse, workspace: &str, item: &str) -> ApiResult<Option<Place>> {
        let known = self.directory.workspaces().unwrap_or_default();
        let known = known.iter().find(|known| known.id.eq_ignore_ascii_case(workspace));
        let workspace = known.cloned().unwrap_or_else(|| Workspace::unlisted(workspace));
        let items = self.directory.items(&workspace)?;
        let Some(found) = items.iter().find(|known| known.has_id(item)) else { return Ok(None) };
        let mut shortcuts = Shortcuts::default();
        // Without its shortcuts a chain goes unnoticed, but OneLake still follows it.
        if found.kind() == "Lakehouse"
            && let Some(Ok(listed)) =
                found.id.as_ref().map(|id| self.directory.shortcuts(&workspace, id))
        {
            shortcuts.add_all("", &listed).map_err(ApiError::Failed)?;
        }
        let item = Lakehouse {
            workspace,
            name: found.name().into(),
            id: found.id.clone(),
            ..from.clone()
        };
        let root = Place::root(Arc::new(self.tree(&item, false)));
        Ok(Some(Place { name: item.full_name(), shortcuts: Arc::new(shortcuts), ..root }))
    }

    pub fn writable_workspaces(&self) -> ApiResult<Arc<[Workspace]>> {
        self.directory.writable_workspaces()
    }

    /// None, if they cannot be listed.
    pub fn capacities(&self) -> Arc<[Capacity]> {
        self.directory.capacities().unwrap_or_default()
    }

    fn tree(&self, lakehouse: &Lakehouse, asks_for_markers: bool) -> RemoteTree {
        let Lakehouse { workspace, name, id, onelake, .. } = lakehouse;
        // OneLake takes two ids or two names, never one of each.
        let (container, root) = match id {
            Some(id) => (workspace.id.as_str(), id.clone()),
            None => (workspace.name(), format!("{name}.Lakehouse")),
        };
        let advice = contributor_needed(workspace.name());
        RemoteTree {
            container: Arc::new(Container::onelake(
                self.api.network.clone(),
                onelake,
                container,
                advice,
            )),
            location: path::join(&OneLake::location(container), &root.to_lowercase()),
            root,
            asks_for_markers,
            jobs: id
                .as_ref()
                .map(|id| Arc::new(Jobs::new(self.scheduler.clone(), &workspace.id, id))),
        }
    }
}

/// A search asks about the folders that it lists. These are the ones that it starts beneath.
fn mark_ancestors(
    tree: &RemoteTree,
    folder: &str,
    shortcuts: &mut Shortcuts,
) -> Result<(), String> {
    if tree.asks_for_markers {
        for step in path::ancestors(folder).chain([folder]).skip(1) {
            if tree.kind(step).map_err(|error| error.to_string())? == Some(EntryKind::Link) {
                shortcuts.insert(step.to_owned());
                break;
            }
        }
    }
    Ok(())
}

/// Spelt as OneLake does. The whole lakehouse stands for its tables.
fn folder_at(inside: &str) -> String {
    let (first, rest) = inside.split_once('/').unwrap_or((inside, ""));
    let first = if first.is_empty() { TABLES } else { area(first).unwrap_or(first) };
    path::join(first, rest).trim_end_matches('/').to_owned()
}

impl Lakehouse {
    /// Another part of it.
    pub fn at(&self, inside: &str) -> Self {
        Self { folder: folder_at(inside), ..self.clone() }
    }

    pub fn full_name(&self) -> String {
        path::join(self.workspace.name(), &self.name)
    }
}

impl Selection {
    /// Items that hold no tables, such as reports, are passed over.
    fn add(
        &mut self,
        workspace: &Workspace,
        item: &Item,
        onelake: &OneLake,
        folder: &str,
        tables: &Arc<TablePattern>,
    ) {
        if let Some(reason) = managed_reason(item.name(), item.kind()) {
            self.findings.push(Finding::Foreign(Remark {
                name: path::join(workspace.name(), item.name()),
                location: path::join(
                    &OneLake::location(&workspace.id),
                    item.id.as_deref().unwrap_or(item.name()),
                ),
                reason,
            }));
        } else if item.kind() == "Lakehouse" {
            self.lakehouses.push(Lakehouse {
                workspace: workspace.clone(),
                name: item.name().into(),
                id: item.id.clone(),
                onelake: onelake.clone(),
                folder: folder.into(),
                tables: tables.clone(),
            });
        }
    }
}

/// A guess at what a name that matched nothing was meant to be, or nothing.
fn nearest<'a>(wanted: &NamePattern, names: impl Iterator<Item = &'a str>) -> String {
    const LEAST_SIMILARITY: f64 = 0.8;
    let scored = names.map(|name| (strsim::jaro_winkler(&fold(&wanted.text), &fold(name)), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((LEAST_SIMILARITY.., name)) => format!(" (did you mean {name}?)"),
        _ => String::new(),
    }
}

fn same(a: &str, b: &str) -> bool {
    fold(a) == fold(b)
}

fn advise(error: &ApiError, advice: &str) -> String {
    match error {
        ApiError::Denied(cause) => format!("{cause}; {advice}"),
        other => other.to_string(),
    }
}
