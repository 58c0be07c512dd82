//! What the API lists, asked for once however many targets need it.
//!
//! Fields can be missing and enumerations can grow, so little is required and types stay text.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::api::{Api, ApiResult};
use crate::memo::Memo;
use crate::shortcuts::Declared;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workspace {
    pub id: String,
    display_name: Option<String>,
    /// The admin API's word for the same.
    name: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    pub capacity_id: Option<String>,
    /// Only the admin API shows it: the identity has no role there.
    #[serde(skip)]
    pub closed: bool,
}

impl Workspace {
    /// One that the API does not list, known by the name or id that a target gave.
    pub fn unlisted(spelling: &str) -> Self {
        Self { id: spelling.to_owned(), ..Self::default() }
    }

    pub fn name(&self) -> &str {
        self.display_name.as_ref().or(self.name.as_ref()).unwrap_or(&self.id)
    }

    pub fn is_shared(&self) -> bool {
        self.kind
            .as_deref()
            .is_none_or(|kind| !kind.starts_with("Personal") && kind != "AdminWorkspace")
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub id: Option<String>,
    pub display_name: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

impl Item {
    pub fn name(&self) -> &str {
        self.display_name.as_deref().or(self.id.as_deref()).unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("unknown")
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.id.as_deref().is_some_and(|own| own.eq_ignore_ascii_case(id))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    pub id: String,
    pub display_name: Option<String>,
    pub state: Option<String>,
    pub sku: Option<String>,
}

impl Capacity {
    pub fn runs(&self, workspace: &Workspace) -> bool {
        workspace.capacity_id.as_ref().is_some_and(|id| id.eq_ignore_ascii_case(&self.id))
    }
}

pub type Listing<T> = ApiResult<Arc<[T]>>;

pub struct Directory {
    api: Arc<Api>,
    workspaces: Memo<Listing<Workspace>>,
    writable: Memo<Listing<Workspace>>,
    items: Memo<Listing<Item>>,
    shortcuts: Memo<Listing<Declared>>,
    capacities: Memo<Listing<Capacity>>,
}

impl Directory {
    pub fn new(api: Arc<Api>) -> Self {
        Self {
            api,
            workspaces: Memo::default(),
            writable: Memo::default(),
            items: Memo::default(),
            shortcuts: Memo::default(),
            capacities: Memo::default(),
        }
    }

    fn list<T: DeserializeOwned>(
        &self,
        memo: &Memo<Listing<T>>,
        path: &str,
        query: &[(&str, &str)],
        key: &str,
    ) -> Listing<T> {
        memo.get(path, || self.api.list(path, query, key).map(Arc::from))
    }

    /// Those that the identity administers or may assign workspaces to.
    pub fn capacities(&self) -> Listing<Capacity> {
        self.list(&self.capacities, "capacities", &[], "value")
    }

    /// Those in which the identity has a role.
    pub fn workspaces(&self) -> Listing<Workspace> {
        self.list(&self.workspaces, "workspaces", &[], "value")
    }

    pub fn writable_workspaces(&self) -> Listing<Workspace> {
        self.list(&self.writable, "workspaces", &[("roles", "Admin,Member,Contributor")], "value")
    }

    /// The rest of the tenant.
    pub fn closed_workspaces(&self) -> ApiResult<Vec<Workspace>> {
        let open: HashSet<String> =
            self.workspaces()?.iter().map(|workspace| workspace.id.to_lowercase()).collect();
        let all =
            self.list(&self.workspaces, "admin/workspaces", &[("state", "Active")], "workspaces")?;
        let closed = all.iter().filter(|workspace| !open.contains(&workspace.id.to_lowercase()));
        Ok(closed.map(|workspace| Workspace { closed: true, ..workspace.clone() }).collect())
    }

    pub fn items(&self, workspace: &Workspace) -> Listing<Item> {
        self.list(&self.items, &format!("workspaces/{}/items", workspace.id), &[], "value")
    }

    pub fn shortcuts(&self, workspace: &Workspace, item: &str) -> Listing<Declared> {
        let path = format!("workspaces/{}/items/{item}/shortcuts", workspace.id);
        self.list(&self.shortcuts, &path, &[], "value")
    }
}
