//! Reads footers and commits for what a table's state does not show of its files.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use lakewarden_delta::ColumnMapping;
use lakewarden_delta::actions::Add;
use lakewarden_delta::data::{self, Obstacle, Options};
use lakewarden_store::parallel;

use crate::plan::Situation;
use crate::plan::clustering::Clustering;
use crate::plan::compaction::{BINS_AT_ONCE, Compaction, Flaw, Insight};
use crate::plan::log::DAY;
use crate::plan::selection::select;
use crate::policy::Rules;
use crate::{Error, Result, VOrder, commits};

/// However a smaller file is divided, it is read at once.
const MIN_SURVEYED_BYTES: u64 = 256 << 10;
/// The footers read in search of small row groups. Once one is found, all are read.
const LOCAL_SAMPLE: usize = 2048;
const REMOTE_SAMPLE: usize = 32;
const MAX_COMMITS_SEARCHED: usize = 1000;

pub(crate) fn is_worth_surveying(file: &Add, rules: &Rules<'_>) -> bool {
    file.size >= MIN_SURVEYED_BYTES.min(rules.target_size / 2)
}

/// Spark tags no file that it Z-orders, but its commit names the columns.
pub(crate) fn zordered(situation: Situation<'_>) -> Result<HashMap<String, String>> {
    let Situation { table, rules, .. } = situation;
    let mut found = HashMap::new();
    let zorder = Clustering::new(table.definition(), rules)?;
    let Some(zorder) = zorder.filter(|it| !it.is_liquid && !rules.policy.recluster) else {
        return Ok(found);
    };
    let untagged =
        table.files().filter(|file| zorder.is_unsorted(file, &Insight::default(), rules));
    let Some(oldest) = untagged.map(|file| file.modification_time).min() else { return Ok(found) };
    // The writer's clock and the store's may differ.
    let (log, since) = (table.whole_log()?, oldest.saturating_sub(DAY / 24));
    for commit in commits::newest_first(table, &log, since).take(MAX_COMMITS_SEARCHED) {
        let commit = commit?;
        if zorder.is_by(&commit.zorder_by) {
            found.extend(commit.added.into_iter().map(|path| (path, commit.version.to_string())));
        }
    }
    Ok(found)
}

/// Notes the flaws of files that `compaction` would leave as they are.
pub(crate) fn find_flaws(
    situation: Situation<'_>,
    compaction: &Compaction<'_>,
) -> Result<Vec<(String, Flaw)>> {
    let Situation { table, listing, rules, now, .. } = situation;
    let (policy, store, definition) = (rules.policy, table.store().as_ref(), table.definition());
    let seeks_columns = policy.purge && definition.column_mapping != ColumnMapping::None;
    let keeps_vorder = policy.vorder != VOrder::Drop;
    let may_regroup = |file: &Add| {
        let stays = keeps_vorder && (situation.wants_vorder() || file.is_vordered());
        let is_ours = data::is_named_as_ours(&file.path);
        policy.min_row_group > 0 && is_worth_surveying(file, rules) && !stays && !is_ours
    };
    let taken = compaction.tasks.iter().chain(&compaction.for_fabric).flat_map(|task| &task.files);
    let taken: HashSet<&str> = taken.map(|file| &*file.path).collect();
    let mut files = select(table, policy.partitions.as_ref())?;
    files.retain(|it| {
        (seeks_columns || may_regroup(it)) && !taken.contains(&*it.path) && listing.owns(&it.file())
    });
    // Another sample each day.
    files.sort_by_cached_key(|file| {
        BuildHasherDefault::<DefaultHasher>::new().hash_one((now / DAY, &file.path))
    });

    let sample = if store.is_remote() { REMOTE_SAMPLE } else { LOCAL_SAMPLE };
    let mut flaws = Vec::new();
    for (number, files) in files.chunks(sample).enumerate() {
        if number > 0 && flaws.is_empty() && !seeks_columns {
            break;
        }
        let surveyed = match data::survey(store, definition, files, policy.min_row_group) {
            // A file that nothing else would read is no reason to leave its table unmaintained.
            Err(error) if !seeks_columns && data::is_unreadable(&error) => {
                tracing::warn!("{}: row groups were not checked: {error}", store.location());
                continue;
            }
            other => other?,
        };
        for (file, traits) in files.iter().zip(surveyed) {
            let regroups = traits.has_small_row_groups
                && may_regroup(file)
                && !(keeps_vorder && traits.is_vordered);
            let dropped =
                (seeks_columns && traits.has_dropped_columns).then_some(Flaw::DroppedColumns);
            let flaw = dropped.or(regroups.then_some(Flaw::SmallRowGroups));
            flaws.extend(flaw.map(|flaw| (file.path.clone(), flaw)));
        }
    }
    Ok(flaws)
}

/// What the footers of the files to be rewritten have against it.
pub(crate) fn find_obstacles(
    situation: Situation<'_>,
    compaction: &Compaction<'_>,
) -> Result<Vec<(String, Obstacle)>> {
    let Situation { table, rules, .. } = situation;
    let found = parallel::map(&compaction.tasks, BINS_AT_ONCE, |task| {
        let files: Vec<Add> = task.files.iter().copied().cloned().collect();
        let keeps_vorder = rules.policy.vorder != VOrder::Drop;
        let options =
            Options { keeps_vorder, rewrites_lone_files: task.sorts, ..Options::default() };
        let found = data::obstacles(table.store().as_ref(), table.definition(), &files, options)?;
        Ok::<Vec<_>, Error>(
            found.into_iter().map(|(index, why)| (files[index].path.clone(), why)).collect(),
        )
    });
    Ok(found.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
