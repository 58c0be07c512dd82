//! Crediting a table with what other tasks of the run did to it: its parts, and lost attempts.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use lakewarden_delta::LOG_FOLDER;
use lakewarden_store::{Error as StoreError, Store};
use serde_json::Value;

use super::batch::rewrite;
use crate::listing::Listing;
use crate::{Action, Result, Step, counted};

/// What this product's rewrites among these commits came to, if there are any.
pub(super) fn rewrites(
    store: &dyn Store,
    versions: RangeInclusive<u64>,
    planned: &[Action],
) -> Result<Option<Action>> {
    let mut total = Action::new(Step::Optimize, String::new(), []);
    for version in versions {
        let commit = match store.read(&format!("{LOG_FOLDER}/{version:020}.json")) {
            Err(StoreError::NotFound { .. }) => continue,
            other => other?,
        };
        let first = serde_json::Deserializer::from_slice(&commit).into_iter::<Value>().next();
        let info = &first.and_then(std::result::Result::ok).unwrap_or_default()["commitInfo"];
        let is_ours = info["engineInfo"].as_str().is_some_and(|it| it.starts_with("Lakewarden/"));
        if is_ours && matches!(info["operation"].as_str(), Some("OPTIMIZE" | "REORG")) {
            let metric = |name: &str| -> u64 {
                info["operationMetrics"][name].as_str().and_then(|it| it.parse().ok()).unwrap_or(0)
            };
            total.files += metric("numRemovedFiles");
            total.bytes += metric("numRemovedBytes");
            total.files_written += metric("numAddedFiles");
            total.bytes_written += metric("numAddedBytes");
        }
    }
    total.reason = match rewrite(planned).filter(|planned| planned.files == total.files) {
        Some(planned) => planned.reason.clone(),
        None => format!("{} in several tasks", counted(total.files as usize, "file")),
    };
    Ok((total.files > 0).then_some(total))
}

/// What has become of the planned vacuum, if anything: its files that are no longer listed.
pub(super) fn vacuumed(listing: &Listing, planned: &[Action], files: &[String]) -> Option<Action> {
    let planned = planned.iter().find(|action| action.action == Step::Vacuum)?;
    let sizes: HashMap<&str, u64> = listing.entries.iter().map(|it| (&*it.path, it.size)).collect();
    let left: u64 = files.iter().filter_map(|file| sizes.get(file.as_str())).sum();
    let gone = files.iter().filter(|file| !sizes.contains_key(file.as_str()));
    let paths: Vec<String> = gone.cloned().collect();
    let (files, bytes) = (paths.len() as u64, planned.bytes.saturating_sub(left));
    (files > 0).then(|| Action { files, bytes, paths, ..planned.clone() })
}

/// Takes a count of all that the run has done in one step, unless the reported one is as high.
pub(super) fn correct(done: &mut Vec<Action>, total: Option<Action>) {
    let Some(total) = total else { return };
    if !done.iter().any(|action| action.action == total.action && action.files >= total.files) {
        done.retain(|action| action.action != total.action);
        add(done, vec![total]);
    }
}

/// The other steps leave nothing to count. Where one was done by an attempt that did not report,
/// the plan's figures stand for it.
pub(super) fn unreported(
    done: &mut Vec<Action>,
    planned: &[Action],
    is_done: impl Fn(Step) -> bool,
) {
    let is_counted = |step| matches!(step, Step::Optimize | Step::Vacuum);
    for planned in planned.iter().filter(|it| !is_counted(it.action) && is_done(it.action)) {
        correct(done, Some(planned.clone()));
    }
}

/// Keeps one action for each step.
pub(super) fn add(done: &mut Vec<Action>, later: Vec<Action>) {
    for later in later {
        match done.iter_mut().find(|action| action.action == later.action) {
            Some(action) => {
                action.reason = format!("{}, then {}", action.reason, later.reason);
                action.files += later.files;
                action.bytes += later.bytes;
                action.paths.extend(later.paths);
            }
            None => done.push(later),
        }
    }
    done.sort_by_key(|action| action.action);
}
