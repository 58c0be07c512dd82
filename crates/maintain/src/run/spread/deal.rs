//! Dividing the planned work into batches of about equal cost.

use std::cmp::Reverse;
use std::collections::HashSet;

use lakewarden_store::parallel;

use super::batch::{Assignment, rewrite};
use crate::error::contain;
use crate::plan::bins::{by_partition, bytes_of};
use crate::policy::Rules;
use crate::run::context::Context;
use crate::run::job::Job;
use crate::{Result, Step};

/// More batches than workers, so that those who finish early take another.
const BATCHES_PER_WORKER: u64 = 2;
/// Costs are in bytes rewritten. These are the waits for a table's requests, and for a file's.
const TABLE_COST: u64 = 8 << 20;
const FILE_COST: u64 = 64 << 10;
/// Keeps what a lost task wastes, and the wait for the last task, to minutes.
const MOST_PER_BATCH: u64 = 16 << 30;

type Round = Vec<Vec<Assignment>>;

/// Two rounds of batches. The second vacuums and checkpoints the tables that the first split.
pub(super) fn rounds(context: &Context<'_>, jobs: &mut [&mut Job], workers: usize) -> [Round; 2] {
    let total: u64 = jobs.iter().map(|job| cost(job)).sum();
    let share = total.div_ceil(workers.max(1) as u64 * BATCHES_PER_WORKER).min(MOST_PER_BATCH);
    // Neighbours share a lakehouse, which is opened once for each batch. A deadline has its order.
    if context.limits.deadline.is_none() {
        jobs.sort_by(|a, b| a.found.name.cmp(&b.found.name));
    }
    let divided = parallel::map(jobs.iter_mut(), context.limits.tables_at_once, |job| {
        // The fault will show again when the whole table has its turn.
        let parts = contain(|| parts(context, job, share)).unwrap_or_default();
        if let Some(inspection) = job.inspection.take() {
            job.insight = inspection.insight;
        }
        (cost(job), assignment(job), parts)
    });
    let (mut first, mut whole, mut split) = (Vec::new(), Vec::new(), Vec::new());
    for (cost, assignment, parts) in divided {
        if parts.len() < 2 {
            whole.push((cost, assignment));
            continue;
        }
        let rewrite = Assignment { to_vacuum: Vec::new(), ..assignment.clone() };
        let part = |(cost, files)| (cost, vec![Assignment { files, ..rewrite.clone() }]);
        first.extend(parts.into_iter().map(|(cost, files)| part((cost, Some(files)))));
        split.push(vec![assignment]);
    }
    first.extend(fill(whole, share));
    if context.limits.deadline.is_none() {
        first.sort_by_key(|(cost, _)| Reverse(*cost));
    }
    [first.into_iter().map(|(_, batch)| batch).collect(), split]
}

fn cost(job: &Job) -> u64 {
    let files: u64 = job.plan.actions.iter().map(|action| action.files).sum();
    TABLE_COST + files * FILE_COST + job.bytes_to_rewrite()
}

fn assignment(job: &Job) -> Assignment {
    Assignment {
        location: job.report.location.clone(),
        name: job.found.name.clone(),
        parts: job.found.parts.clone(),
        version: job.report.before.map(|shape| shape.version),
        planned: job.plan.actions.clone(),
        to_vacuum: job.plan.to_vacuum.to_vec(),
        allowance: job.spending.allowance,
        wait: job.wait,
        files: None,
        rewritten: 0,
    }
}

/// The files to rewrite in a table that costs more than a share, in groups of whole partitions.
fn parts(context: &Context<'_>, job: &mut Job, share: u64) -> Result<Vec<(u64, HashSet<String>)>> {
    let bytes = rewrite(&job.plan.actions).map_or(0, |action| action.bytes);
    // A change of properties must come first, and would overturn the other parts' work.
    if cost(job) <= share || bytes > job.spending.allowance || job.plan.includes(Step::Enforce) {
        return Ok(Vec::new());
    }
    let (inspection, _reservation) = context.reopen(job)?;
    let rules = Rules::new(&job.policy, &inspection.table)?;
    let tasks = inspection.compaction(&rules, &context.shared, None)?.tasks;
    let files = tasks.into_iter().flat_map(|task| task.files).collect();
    let partitions = by_partition(inspection.table.definition(), files).into_iter().map(|files| {
        let paths: Vec<String> = files.iter().map(|file| file.path.clone()).collect();
        (bytes_of(&files) + files.len() as u64 * FILE_COST, paths)
    });
    // Each part reads the whole log and makes a commit, so none is less than a file's worth.
    let parts = fill(partitions.collect(), share.max(rules.target_size));
    job.insight = inspection.insight;
    Ok(parts
        .into_iter()
        .map(|(cost, paths)| (cost, paths.concat().into_iter().collect()))
        .collect())
}

/// Groups items in their order, about a share to each group, and gives each group's cost.
fn fill<T>(items: Vec<(u64, T)>, share: u64) -> Vec<(u64, Vec<T>)> {
    let mut groups: Vec<(u64, Vec<T>)> = Vec::new();
    let total: u64 = items.iter().map(|(cost, _)| cost).sum();
    // Even groups, in place of full ones and a remnant.
    let even = total.div_ceil(total.div_ceil(share.max(1)).max(1));
    for (cost, item) in items {
        match groups.last_mut() {
            Some((filled, group)) if *filled + cost / 2 <= even && cost <= share => {
                *filled += cost;
                group.push(item);
            }
            _ => groups.push((cost, vec![item])),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::fill;

    #[test]
    fn groups_are_even_and_a_large_item_stands_alone() {
        let sizes = |costs: &[u64], share| -> Vec<u64> {
            let groups = fill(costs.iter().map(|cost| (*cost, ())).collect(), share);
            groups.into_iter().map(|(cost, _)| cost).collect()
        };
        assert_eq!(sizes(&[10; 12], 50), [40, 40, 40]);
        assert_eq!(sizes(&[10, 200, 10, 10], 50), [10, 200, 20]);
        assert!(sizes(&[], 50).is_empty());
    }
}
