//! Sign-in, roles, capacities and the sight of shortcuts.

use std::collections::{BTreeMap, HashSet};

use super::Outcome::{Failed, Passed, Warning};
use super::{Check, write_test};
use crate::Audience;
use crate::fabric::{Capacity, Selection, Tenant, Workspace, contributor_needed};
use crate::layout::FILES;
use crate::search::{Place, Start};
use lakewarden_store::parallel;

/// Adds its checks, and returns where to search. Nothing, if every search would fail to sign in.
pub fn examine(
    tenant: &Tenant,
    selection: Selection,
    write_test: bool,
    checks: &mut Vec<Check>,
) -> Option<Vec<Start>> {
    let Selection { lakehouses, findings } = selection;
    let [mut api, storage] =
        [Audience::Fabric, Audience::Storage].map(|audience| check_sign_in(tenant, audience));
    let (has_api, has_storage) = (api.outcome == Passed, storage.outcome == Passed);
    if !has_api && !lakehouses.is_empty() {
        // A OneLake URL works without the API.
        api.outcome = Warning;
    }
    checks.extend([api, storage]);
    if !has_storage || !has_api && lakehouses.is_empty() {
        return None;
    }
    let workspaces: BTreeMap<_, _> = lakehouses
        .iter()
        .map(|lakehouse| (lakehouse.workspace.name(), &lakehouse.workspace))
        .collect();
    let workspaces: Vec<&Workspace> = workspaces.into_values().collect();
    if has_api && !workspaces.is_empty() {
        checks.extend(check_roles(tenant, &workspaces));
        checks.extend(check_capacities(tenant, &workspaces));
    }

    let threads = tenant.api.network.max_requests;
    let opened = parallel::map(&lakehouses, threads, |lakehouse| tenant.open(lakehouse));
    let mut tested = HashSet::new();
    let mut scratch_places = Vec::new();
    for (lakehouse, opened) in lakehouses.iter().zip(&opened) {
        let Ok(place) = &opened.start else { continue };
        checks.push(check_shortcuts(lakehouse.full_name(), opened.shortcuts_hidden.as_deref()));
        if write_test && tested.insert(&lakehouse.workspace.id) {
            // Under Tables, Fabric would register the scratch table.
            scratch_places
                .push((lakehouse.full_name(), Place { path: FILES.into(), ..place.clone() }));
        }
    }
    checks.extend(parallel::map(&scratch_places, threads, |(name, place)| {
        write_test::run(name, place)
    }));
    Some(
        opened
            .into_iter()
            .map(|opened| opened.start)
            .chain(findings.into_iter().map(Err))
            .collect(),
    )
}

fn check_sign_in(tenant: &Tenant, audience: Audience) -> Check {
    let network = &tenant.api.network;
    let subject = match audience {
        Audience::Fabric => "sign-in to Fabric's API",
        Audience::Storage => "sign-in to OneLake",
    };
    match network.block_on(network.tokens.get(audience, None)) {
        Ok(_) => Check::new(Passed, subject, format!("signed in with {}", network.tokens.method())),
        Err(cause) => Check::new(Failed, subject, cause).fix("see \"Sign in\" in docs/fabric.md"),
    }
}

fn check_roles(tenant: &Tenant, workspaces: &[&Workspace]) -> Vec<Check> {
    let writable = match tenant.writable_workspaces() {
        Ok(writable) => writable,
        Err(error) => {
            return vec![Check::new(Warning, "roles", format!("they cannot be read: {error}"))];
        }
    };
    let writable: HashSet<&str> = writable.iter().map(|workspace| workspace.id.as_str()).collect();
    let check = |workspace: &&Workspace| {
        if writable.contains(workspace.id.as_str()) {
            return Check::new(Passed, workspace.name(), "the identity's role allows maintenance");
        }
        let message = "the identity has no role that allows writing, and being a Fabric administrator grants none";
        Check::new(Failed, workspace.name(), message).fix(contributor_needed(workspace.name()))
    };
    workspaces.iter().map(check).collect()
}

/// Only a capacity's administrators see it. For others, a paused one shows when OneLake refuses.
fn check_capacities(tenant: &Tenant, workspaces: &[&Workspace]) -> Vec<Check> {
    let capacities = tenant.capacities();
    let check = |capacity: &Capacity| {
        let names: Vec<&str> = workspaces
            .iter()
            .filter(|it| capacity.runs(it))
            .map(|workspace| workspace.name())
            .collect();
        let subject =
            format!("capacity {}", capacity.display_name.as_ref().unwrap_or(&capacity.id));
        (!names.is_empty()).then(|| match capacity.state.as_deref().unwrap_or("unknown") {
            "Active" => Check::new(Passed, subject, "it is running"),
            "Inactive" => Check::new(
                Failed,
                subject,
                format!("it is paused, which closes {}", names.join(", ")),
            )
            .fix("resume the capacity in the Azure portal"),
            other => Check::new(Warning, subject, format!("its state is {other}")),
        })
    };
    capacities.iter().filter_map(check).collect()
}

fn check_shortcuts(lakehouse: String, hidden: Option<&str>) -> Check {
    match hidden {
        None => Check::new(Passed, lakehouse, "its shortcuts can be listed"),
        Some(cause) => {
            let message = format!(
                "its shortcuts cannot be listed ({cause}), so OneLake is asked about each folder, which is slower"
            );
            Check::new(Warning, lakehouse, message)
                .fix("sign in with the OneLake.Read.All scope and a role in the workspace")
        }
    }
}
