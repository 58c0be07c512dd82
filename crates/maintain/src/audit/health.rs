//! A table's health, judged as maintenance judges it.

use std::collections::HashSet;

use bytesize::ByteSize;
use lakewarden_delta::actions::Add;
use lakewarden_store::EntryKind;

use super::finding::Findings;
use super::footers::Footers;
use crate::listing::summarise;
use crate::plan::bins::{by_partition, bytes_of, is_small, needs_purge, pack};
use crate::plan::garbage::Garbage;
use crate::plan::log::ExpiredLog;
use crate::plan::{Situation, checkpoint_action};
use crate::policy::percent;
use crate::{Result, Rule, TableEntry, VOrder, counted};

/// Also completes the entry's health. Returns the files that compaction would leave as they are.
pub(super) fn check<'a>(
    situation: Situation<'a>,
    damage: &[String],
    entry: &mut TableEntry,
    findings: &mut Findings<'_>,
) -> Result<Vec<&'a Add>> {
    let Situation { table, rules, .. } = situation;
    entry.health.target_size = rules.target_size;
    entry.health.missing_files = damage.len() as u64;
    entry.health.stored_bytes = stored_bytes(situation);
    if let Some(damage) = summarise(damage) {
        let fix = "undelete the files (OneLake keeps them for seven days), or reload the table";
        findings.add(Rule::MissingFiles, damage, fix);
    }
    check_partitions(situation, entry, findings);
    // What may be deleted from a table with an unknown feature is unknown too.
    if table.ensure_writable().is_ok() {
        check_log(situation, findings)?;
        let garbage = Garbage::find(situation, &[])?;
        if let Some(action) = garbage.action(rules).filter(|action| action.bytes > 0) {
            entry.health.reclaimable_bytes = action.bytes;
            let message = format!("{} can be deleted: {}", ByteSize(action.bytes), action.reason);
            findings.add(
                Rule::ReclaimableSpace,
                message,
                "run `lakewarden maintain --only vacuum`",
            );
        }
    }

    let bins = pack(situation, table.files());
    let merged = bins.iter().filter(|bin| bin.len() > 1);
    let small = merged.clone().flatten().filter(|file| is_small(file, rules)).count();
    entry.health.small_files = small as u64;
    if small > 0 {
        let message = format!(
            "{small} of its {} are under half the {} target, and would merge into {}",
            counted(table.files().len(), "file"),
            ByteSize(rules.target_size),
            merged.count()
        );
        findings.add(Rule::SmallFiles, message, rewrite_advice(situation));
    }
    let to_purge = table.files().filter(|file| needs_purge(file, rules)).count();
    if to_purge > 0 {
        let deleted = entry.health.deleted_rows;
        let share = entry.rows.map(|live| 100.0 * deleted as f64 / (live as f64 + deleted as f64));
        let message = format!(
            "{} with over {} of rows deleted; vectors hide {}{}",
            counted(to_purge, "file"),
            percent(rules.policy.max_deleted_share),
            counted(deleted as usize, "row"),
            share.map(|share| format!(", {share:.1}% of the table")).unwrap_or_default()
        );
        findings.add(Rule::DeletedRows, message, rewrite_advice(situation));
    }
    let rewritten: HashSet<&str> = bins.iter().flatten().map(|file| file.path.as_str()).collect();
    Ok(table.files().filter(|file| !rewritten.contains(file.path.as_str())).collect())
}

pub(super) fn check_row_groups<'a>(
    situation: Situation<'a>,
    files: &[&'a Add],
    footers: &mut Footers<'a>,
    findings: &mut Findings<'_>,
) -> Result<()> {
    let wanted = situation.rules.policy.min_row_group;
    if wanted == 0 || !findings.wants(Rule::SmallRowGroups) {
        return Ok(());
    }
    let files = footers.large(files.iter().copied());
    let mut sample = footers.sample(&files)?;
    let sampled = sample.len();
    sample.retain(|file| file.has_small_row_groups);
    let groups: u64 = sample.iter().map(|file| file.row_groups as u64).sum();
    let rows = sample.iter().map(|file| file.rows).fold(0, u64::saturating_add);
    if let Some(average) = rows.checked_div(groups) {
        let message = format!(
            "row groups average {average} rows, where {wanted} are wanted, in {} of {}{}",
            sample.len(),
            counted(sampled, "file"),
            if sampled < files.len() { " sampled" } else { "" }
        );
        let is_vordered = situation.wants_vorder() || sample.iter().any(|file| file.is_vordered);
        let rewrite =
            if is_vordered { "write the table again in Fabric" } else { rewrite_advice(situation) };
        let fix = format!("{rewrite}, and raise the writer's row-group size");
        findings.add(Rule::SmallRowGroups, message, fix);
    }
    Ok(())
}

fn rewrite_advice(situation: Situation<'_>) -> &'static str {
    let Situation { table, listing, rules, is_on_fabric, .. } = situation;
    let has_vorder = rules.wants_vorder || table.files().any(Add::is_vordered);
    match rules.policy.vorder {
        _ if table.ensure_writable().is_err() => {
            "run OPTIMIZE in the engine that writes this table"
        }
        _ if !table.files().any(|file| listing.owns(&file.file())) => {
            "run OPTIMIZE in Spark, since the files belong to another table"
        }
        VOrder::Preserve | VOrder::Add if has_vorder && !is_on_fabric => {
            "run `lakewarden maintain` on its fabric: name, which keeps V-Order"
        }
        VOrder::Skip if has_vorder => "run `lakewarden maintain --vorder preserve`",
        _ => "run `lakewarden maintain`",
    }
}

fn check_log(situation: Situation<'_>, findings: &mut Findings<'_>) -> Result<()> {
    let Situation { table, rules, now, .. } = situation;
    let mut reasons = Vec::new();
    if table.has_damaged_checkpoint() {
        let message = "the newest checkpoint cannot be read, which stops some readers";
        findings.add(
            Rule::DamagedCheckpoint,
            message,
            "run `lakewarden maintain --only checkpoint`",
        );
    } else {
        reasons.extend(checkpoint_action(table, rules, false).map(|action| action.reason));
    }
    if findings.wants(Rule::LongLog) {
        let log = table.whole_log()?;
        let expired = ExpiredLog::find(table, &log, rules, None, now)?;
        reasons.extend(expired.action(rules).map(|action| action.reason));
    }
    if !reasons.is_empty() {
        let fix = "run `lakewarden maintain --only checkpoint,clean-log`";
        findings.add(Rule::LongLog, format!("its log has {}", reasons.join(", and ")), fix);
    }
    Ok(())
}

/// A partition under half the target keeps a small file however often it is compacted.
fn check_partitions(situation: Situation<'_>, entry: &mut TableEntry, findings: &mut Findings<'_>) {
    let Situation { table, rules, .. } = situation;
    if entry.partition_columns.is_empty() {
        return;
    }
    let partitions = by_partition(table.definition(), table.files().collect());
    let all = partitions.len() as u64;
    entry.health.partitions = all;
    let small =
        partitions.iter().filter(|files| bytes_of(files) < rules.target_size / 2).count() as u64;
    if small > findings.standards.max_small_partitions && 2 * small > all {
        let message = format!(
            "{small} of its {all} partitions by {} hold under {}, and the average is {}",
            entry.partition_columns.join(", "),
            ByteSize(rules.target_size / 2),
            ByteSize(entry.bytes / all)
        );
        let fix =
            "write the table again with coarser partitions, or with clustering in their place";
        findings.add(Rule::OverPartitioned, message, fix);
    }
}

fn stored_bytes(situation: Situation<'_>) -> u64 {
    let Situation { table, listing, .. } = situation;
    let log = table.log();
    let data = listing
        .entries
        .iter()
        .filter(|it| it.kind == EntryKind::File && !listing.is_foreign(&it.path));
    let checkpoints = log.checkpoints.iter().flat_map(|checkpoint| &checkpoint.parts);
    let files = data.chain(log.commits.values()).chain(log.checksums.values()).chain(checkpoints);
    files.map(|file| file.size).fold(0, u64::saturating_add)
}
