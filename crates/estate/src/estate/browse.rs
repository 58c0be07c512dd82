//! Single folders and names, for a caller that knows which table it wants.

use std::path::Path;
use std::sync::{Arc, PoisonError};
use std::{fmt, fs};

use lakewarden_store::{EntryKind, LocalStore, Store};
use serde::Deserialize;
use url::Url;
use uuid::Uuid;

use super::{Estate, Resolved, Resolver};
use crate::layout::LOG;
use crate::net::Auth;
use crate::search::{Finding, Start, Tree};
use crate::storage::{Address, Container, OneLake, RemoteTree, Service};
use crate::target::Kind;
use crate::{Audience, Error, Result, Target, local};

/// A workspace, or an item in one, as Fabric's API lists it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Listed {
    pub id: String,
    #[serde(rename = "displayName")]
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub description: Option<String>,
}

impl Target {
    /// A workspace in OneLake, by id or name.
    pub fn onelake(workspace: &str) -> Result<Self> {
        OneLake::location(workspace).parse()
    }

    pub fn as_folder(&self) -> Option<&Path> {
        match &self.0 {
            Kind::Local(folder) => Some(folder),
            _ => None,
        }
    }

    /// What lies at this plain, `/`-separated path inside a folder or URL.
    pub fn join(&self, path: &str) -> Self {
        let parts = path.split('/').filter(|part| !part.is_empty());
        let mut joined = self.clone();
        match &mut joined.0 {
            Kind::Local(folder) => folder.extend(parts),
            Kind::Url(url) => drop(url.path_segments_mut().map(|mut path| {
                path.pop_if_empty().extend(parts);
            })),
            Kind::Fabric(_) => {}
        }
        joined
    }

    /// The folder that holds a folder or URL, and its name there.
    pub fn split(&self) -> Option<(Self, String)> {
        match &self.0 {
            Kind::Local(folder) => {
                Some((folder.parent()?.to_owned().into(), folder.file_name()?.to_str()?.into()))
            }
            Kind::Url(url) => {
                let name = url.path_segments()?.rfind(|part| !part.is_empty())?;
                let name = percent_encoding::percent_decode_str(name).decode_utf8().ok()?.into();
                let mut parent = url.clone();
                parent.path_segments_mut().ok()?.pop_if_empty().pop();
                Some((Self(Kind::Url(parent)), name))
            }
            Kind::Fabric(_) => None,
        }
    }

    /// As it was given, so never for a log or a report.
    pub fn with_signature(&self) -> String {
        match &self.0 {
            Kind::Url(url) => url.to_string(),
            _ => self.to_string(),
        }
    }

    /// An absolute folder or a URL as a URI, without any signature.
    pub fn uri(&self) -> Option<String> {
        match &self.0 {
            Kind::Local(folder) => Url::from_file_path(folder).ok().map(String::from),
            Kind::Url(_) => Some(self.to_string()),
            Kind::Fabric(_) => None,
        }
    }
}

impl Estate {
    /// The workspaces in which the identity has a role.
    pub fn workspaces(&self) -> Result<Vec<Listed>> {
        self.list("workspaces")
    }

    pub fn items(&self, workspace: &Listed) -> Result<Vec<Listed>> {
        self.list(&format!("workspaces/{}/items", workspace.id))
    }

    fn list(&self, path: &str) -> Result<Vec<Listed>> {
        self.remote().map_err(failed)?.api.list(path, &[], "value").map_err(failed)
    }

    /// The workspace and the path within it, if the target is a URL in OneLake.
    pub fn in_onelake(&self, target: &Target) -> Option<(String, String)> {
        let Kind::Url(url) = &target.0 else { return None };
        let Address { service, container, path } = Address::resolve(url, &self.settings).ok()?;
        matches!(service, Service::OneLake(_)).then_some((container, path))
    }

    /// The tokens that work on a folder or URL may need.
    pub fn audiences(&self, target: &Target) -> Vec<Audience> {
        let Kind::Url(url) = &target.0 else { return Vec::new() };
        match Address::resolve(url, &self.settings).map(|address| address.service) {
            Ok(Service::OneLake(_)) => vec![Audience::Fabric, Audience::Storage],
            Ok(Service::Azure { auth: Auth::Bearer(audience), .. }) => vec![audience],
            _ => Vec::new(),
        }
    }

    /// Any folder, through links and shortcuts too. Never write to it: see [`Estate::claim`].
    pub fn browse(&self, target: &Target) -> Result<Arc<dyn Store>> {
        let url = match &target.0 {
            Kind::Local(folder) => return Ok(Arc::new(LocalStore::new(folder))),
            Kind::Url(url) => url,
            Kind::Fabric(_) => return Err(not_a_folder(target)),
        };
        let Address { service, container, path } =
            Address::resolve(url, &self.settings).map_err(failed)?;
        let network = self.remote().map_err(failed)?.api.network.clone();
        let (container, location) = match service {
            Service::OneLake(onelake) => {
                let advice = format!("the identity needs to read the workspace {container}");
                let location = OneLake::location(&container);
                (Container::onelake(network, &onelake, &container, advice), location)
            }
            Service::Azure { endpoint, auth, location } => {
                (Container::azure(network, &endpoint, &container, auth), location)
            }
        };
        let (container, root) = (Arc::new(container), String::new());
        let tree = RemoteTree { container, root, location, asks_for_markers: false, jobs: None };
        Ok(tree.open(&path, Vec::new()))
    }

    /// A folder that may be changed, by the rules that a search for tables follows. It need not
    /// exist, and is not created.
    pub fn claim(&self, target: &Target) -> Result<Arc<dyn Store>> {
        let start = match &target.0 {
            Kind::Local(folder) => start_anywhere(folder),
            _ => self.start_remotely(target)?,
        };
        let place = start.map_err(|finding| match finding {
            Finding::Foreign(remark) | Finding::Shortcut(remark, _) => {
                failed(format!("it is reached through {}", remark.reason))
            }
            Finding::NotDelta(remark) | Finding::Failure(remark) => failed(remark.reason),
            Finding::Table(_) | Finding::Lakehouse(_) => not_a_folder(target),
        })?;
        let shortcuts = place.shortcuts.beneath(&place.path);
        if place.tree.log_kind(&place.path).map_err(failed)? == Some(EntryKind::Link)
            || shortcuts.iter().any(|shortcut| shortcut == LOG)
        {
            return Err(failed("its log is a link or shortcut, so the table is someone else's"));
        }
        Ok(place.tree.open(&place.path, shortcuts))
    }

    /// A lakehouse's shortcuts are listed afresh each time.
    fn start_remotely(&self, target: &Target) -> Result<Start> {
        let resolver = Resolver::new(self);
        let claimed = || self.claimed.lock().unwrap_or_else(PoisonError::into_inner);
        let (workspace, path) = self.in_onelake(target).unwrap_or_default();
        let (item, inside) = path.split_once('/').unwrap_or((&path, ""));
        let ids = are_ids(&workspace, item).then(|| format!("{workspace}/{item}"));
        let known = ids.as_ref().and_then(|ids| claimed().get(ids).map(|it| it.at(inside)));
        if let Some(lakehouse) = known {
            return Ok(resolver.tenant().map_err(failed)?.open(&lakehouse).start);
        }
        Ok(match resolver.resolve(target) {
            Resolved::Folder(start) => start,
            Resolved::Fabric(tenant, mut found) => match &found.lakehouses[..] {
                [lakehouse] => {
                    claimed().extend(ids.map(|ids| (ids, lakehouse.clone())));
                    tenant.open(lakehouse).start
                }
                _ => Err(found.findings.pop().ok_or_else(|| not_a_folder(target))?),
            },
        })
    }
}

/// Starts from the nearest folder that exists.
fn start_anywhere(folder: &Path) -> Start {
    let existing = folder.ancestors().find(|step| fs::symlink_metadata(step).is_ok());
    let existing = existing.unwrap_or(folder);
    let rest = folder.strip_prefix(existing).unwrap_or(folder).to_string_lossy();
    local::start(existing)?.descend(&rest.replace(std::path::MAIN_SEPARATOR, "/"))
}

pub(super) fn are_ids(workspace: &str, item: &str) -> bool {
    [workspace, item].iter().all(|it| Uuid::try_parse(it).is_ok())
}

pub(super) fn failed(cause: impl fmt::Display) -> Error {
    Error::Failed(cause.to_string())
}

fn not_a_folder(target: &Target) -> Error {
    failed(format!("{target} is not a folder of a lakehouse"))
}
