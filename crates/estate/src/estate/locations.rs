//! From a table's location, as a search gave it, back to the table.

use std::path::PathBuf;

use lakewarden_store::Error as StoreError;

use super::Estate;
use super::browse::{Listed, are_ids};
use crate::fabric::ApiError;
use crate::layout::{LOG, TABLES};
use crate::{Result, Target};

/// Each URL among some targets, with its location.
pub struct Addresses<'a>(Vec<(String, &'a Target)>);

impl Addresses<'_> {
    /// By way of the target that holds it, whose host and signature the location lacks.
    pub fn of(&self, location: &str) -> Result<Target> {
        for (root, target) in &self.0 {
            let rest = location.strip_prefix(root.as_str());
            if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                return Ok(target.join(rest));
            }
        }
        // A location's path is plain text, which a URL would have to encode.
        let Some((scheme, rest)) = location.split_once("://") else {
            return Ok(PathBuf::from(location).into());
        };
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        Ok(format!("{scheme}://{host}").parse::<Target>()?.join(path))
    }
}

impl Estate {
    pub fn addresses<'a>(&self, targets: &'a [Target]) -> Addresses<'a> {
        let root = |it: &'a Target| Some((self.browse(it).ok()?.location().to_owned(), it));
        Addresses(targets.iter().filter(|it| it.is_remote()).filter_map(root).collect())
    }

    /// Whether the table at a URL is known to be gone. One that cannot be reached is not.
    pub fn is_dropped(&self, table: &Target) -> bool {
        let list = |folder: &Target| self.browse(folder).map(|store| store.list(""));
        let lacks_log = match list(&table.join(LOG)) {
            Ok(Ok(entries)) if !entries.is_empty() => return false,
            listed => matches!(listed, Ok(Ok(_) | Err(StoreError::NotFound { .. }))),
        };
        let Some((workspace, path)) = self.in_onelake(table) else { return lacks_log };
        let item = path.split('/').next().unwrap_or_default();
        // OneLake answers for a lakehouse that it hides as for one that is gone.
        let tables = Target::onelake(&workspace).map(|it| it.join(item).join(TABLES));
        lacks_log && matches!(tables.and_then(|it| list(&it)), Ok(Ok(_)))
            || self.lacks_item(&workspace, item)
    }

    fn lacks_item(&self, workspace: &str, item: &str) -> bool {
        let (true, Ok(remote)) = (are_ids(workspace, item), self.remote()) else { return false };
        let lacks =
            |listed: Vec<Listed>, id| !listed.iter().any(|it| it.id.eq_ignore_ascii_case(id));
        match remote.api.list(&format!("workspaces/{workspace}/items"), &[], "value") {
            Ok(items) => lacks(items, item),
            // A workspace that is hidden from the identity gives the same answer.
            Err(ApiError::NoWorkspace(_)) if self.settings.admin => {
                let all = remote.api.list("admin/workspaces", &[("state", "Active")], "workspaces");
                all.is_ok_and(|all| lacks(all, workspace))
            }
            Err(_) => false,
        }
    }
}
