//! Carrying out one table's plan. Each step looks at the table afresh before it changes anything.

mod clean_log;
mod clock;
mod fabric_job;
mod operation;
mod optimize;
mod vacuum;

use std::collections::HashSet;

use lakewarden_delta::{CheckpointOptions, Table};
use lakewarden_store::{EntryKind, Error as StoreError, MemoryBudget, Store};

use crate::budget::{Budget, Halt, Spending};
use crate::enforce::{Enforcement, enforce};
use crate::inspect::Inspection;
use crate::plan::{Plan, checkpoint_action};
use crate::policy::Rules;
use crate::{Action, Deferred, Progress, Result, Step};

/// The table's identity and the log's tail are checked again after this many deletes.
const DELETE_BATCH: usize = 1000;
/// A local check passes over the name of every log file, about this many in the time of a delete.
const NAMES_PER_DELETE: usize = 10;

pub(crate) struct Execution<'a> {
    pub inspection: &'a mut Inspection,
    pub rules: &'a Rules<'a>,
    pub shared: &'a HashSet<String>,
    pub memory: &'a MemoryBudget,
    pub progress: &'a dyn Progress,
    pub budget: &'a Budget<'a>,
    pub spending: &'a mut Spending,
    /// The actions finished so far, which outlast a failure.
    pub done: &'a mut Vec<Action>,
}

/// What a table still needs after its steps have run.
#[derive(Debug, Default)]
pub(crate) struct Remainder {
    pub left_undone: Vec<String>,
    pub deferred: Option<Deferred>,
    pub needs_fabric: bool,
    /// When there may next be something to do, if there is nothing now.
    pub due: Option<i64>,
}

impl Execution<'_> {
    pub fn run(&mut self, plan: &Plan) -> Result<Remainder> {
        self.spending.halt = plan.postponed.map(|(halt, _)| halt);
        if plan.includes(Step::Enforce) {
            self.done.extend(enforce(&mut self.inspection.table, self.rules.policy)?);
        }
        if plan.includes(Step::Optimize) {
            self.optimize(plan.scope.clone())?;
        }
        let vacuumed_at = self.inspection.table.now();
        let is_compacted = !self.done.is_empty();
        let has_made_garbage =
            is_compacted && self.rules.runs(Step::Vacuum) && self.rules.retention == 0;
        if (plan.includes(Step::Vacuum) || has_made_garbage) && self.may_go_on() {
            self.vacuum()?;
        }
        self.checkpoint()?;
        if plan.includes(Step::CleanLog) && self.may_go_on() {
            self.clean_log()?;
        }
        let mut remainder = self.remainder(plan.due, vacuumed_at)?;
        let unenforced = Enforcement::plan(self.inspection.table.definition(), self.rules.policy)?;
        remainder.due = remainder.due.filter(|_| unenforced.action().is_none());
        remainder.left_undone.extend(unenforced.left_undone);
        Ok(remainder)
    }

    /// Asked before each piece of work, which is deferred if the answer is no.
    pub fn may_go_on(&mut self) -> bool {
        let halt = self.budget.halt();
        self.spending.halt = halt.or(self.spending.halt);
        halt.is_none()
    }

    fn checkpoint(&mut self) -> Result<()> {
        let action = checkpoint_action(&self.inspection.table, self.rules, !self.done.is_empty());
        if let Some(action) = action.filter(|_| self.may_go_on()) {
            let (table, retention) = (&mut self.inspection.table, self.rules.retention);
            let bytes_written =
                table.checkpoint(CheckpointOptions { now: table.now(), retention })?;
            self.done.push(Action { bytes_written, ..action });
        }
        Ok(())
    }

    fn remainder(&self, planned_due: i64, vacuumed_at: i64) -> Result<Remainder> {
        let situation = self.inspection.situation(self.rules, self.shared);
        let (table, rules) = (situation.table, self.rules);
        let compaction = self.inspection.compaction(rules, self.shared, None)?;
        let outstanding = compaction.outstanding(true);
        let halt = self.spending.halt.filter(|halt| *halt != Halt::Cap || outstanding.0 > 0);
        let expiries = table.retired().map(|retired| retired.at.saturating_add(rules.retention));
        let log_expiry = rules.log_retention.map(|retention| situation.now + retention);
        let due = expiries
            .filter(|expiry| *expiry > vacuumed_at)
            .chain(log_expiry)
            .fold(planned_due, i64::min);
        // Other writers may have made more work meanwhile.
        let is_settled = halt.is_none()
            && outstanding.0 == 0
            && checkpoint_action(table, rules, false).is_none();
        Ok(Remainder {
            deferred: halt.map(|halt| halt.defer(outstanding)),
            needs_fabric: compaction.for_fabric.is_some(),
            left_undone: compaction.left_undone,
            due: is_settled.then_some(due),
        })
    }
}

/// Grows with a long local log, so that the checks take no longer than the deletes.
fn delete_batch(table: &Table) -> usize {
    let names = if table.store().is_remote() { 0 } else { table.log().commits.len() };
    DELETE_BATCH.max(names / NAMES_PER_DELETE)
}

/// Deletes what it can. Returns which targets are gone, and the first failure.
fn delete(store: &dyn Store, paths: &[&str], kind: EntryKind) -> (Vec<bool>, Result<()>) {
    let targets: Vec<_> = paths.iter().map(|path| (*path, kind)).collect();
    let results = store.delete_all(&targets);
    let is_gone = results.iter().map(std::result::Result::is_ok).collect();
    // A writer may have begun to use a folder again.
    let failure = results
        .into_iter()
        .filter_map(std::result::Result::err)
        .find(|error| !matches!(error, StoreError::NotEmpty { .. }));
    (is_gone, failure.map_or(Ok(()), |error| Err(error.into())))
}
