//! Planning: a function of a table's state, its policy and the time. Nothing here writes.

pub mod bins;
pub mod clustering;
pub mod compaction;
pub mod garbage;
pub mod log;
pub mod pins;
pub mod selection;
pub mod tally;

use std::collections::HashSet;
use std::sync::Arc;

use lakewarden_delta::Table;

use self::compaction::{Compaction, Insight};
use self::garbage::Garbage;
use self::log::ExpiredLog;
use crate::budget::{Halt, Offer};
use crate::enforce::Enforcement;
use crate::listing::Listing;
use crate::outcome::counted;
use crate::policy::Rules;
use crate::{Action, Result, Step};

/// Everything that a plan depends on.
#[derive(Clone, Copy)]
pub(crate) struct Situation<'a> {
    pub table: &'a Table,
    pub listing: &'a Listing,
    pub rules: &'a Rules<'a>,
    /// Names of files that some table refers to by absolute path.
    pub shared: &'a HashSet<String>,
    pub is_on_fabric: bool,
    pub now: i64,
}

impl Situation<'_> {
    /// Another writer may have turned V-Order on since the rules were drawn up.
    pub fn wants_vorder(&self) -> bool {
        self.rules.wants_vorder || self.table.definition().wants_vorder()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub actions: Vec<Action>,
    pub left_undone: Vec<String>,
    /// The rewrites, best first.
    pub offers: Vec<Offer>,
    /// Why some files are left for a later run, and their count and bytes.
    pub postponed: Option<(Halt, (u64, u64))>,
    /// The count and bytes of all the files that need rewriting, those included.
    pub outstanding: (u64, u64),
    /// The files that vacuum is expected to delete.
    pub to_vacuum: Arc<[String]>,
    /// When, with no new commit, there may next be something to do.
    pub due: i64,
    /// The only files to rewrite, where other machines have the rest.
    pub scope: Option<HashSet<String>>,
}

impl Plan {
    pub fn new(
        situation: Situation<'_>,
        compaction: Compaction<'_>,
        insight: &Insight,
    ) -> Result<Self> {
        let Situation { table, rules, now, .. } = situation;
        // A stray file written from now on cannot be deleted before this.
        let mut plan = Self { due: now + rules.orphan_age, ..Self::default() };
        let enforcement = Enforcement::plan(table.definition(), rules.policy)?;
        plan.actions.extend(enforcement.action());
        plan.left_undone = enforcement.left_undone;
        plan.actions.extend(compaction.action(rules, insight));
        plan.offers = compaction.offers().collect();
        plan.postponed =
            compaction.postponed.as_ref().map(|it| (it.0, compaction.outstanding(false)));
        plan.outstanding = compaction.outstanding(true);
        plan.left_undone.extend(compaction.left_undone);
        let rewritten: Vec<_> = compaction.tasks.into_iter().flat_map(|task| task.files).collect();
        if rules.runs(Step::Vacuum) {
            let garbage = Garbage::find(situation, &rewritten)?;
            plan.due = plan.due.min(garbage.due);
            plan.actions.extend(garbage.action(rules));
            plan.to_vacuum = garbage.files().map(|file| file.path.clone()).collect();
        }
        let will_commit = !plan.actions.is_empty();
        let checkpoint = checkpoint_action(table, rules, will_commit);
        let new_checkpoint = (checkpoint.is_some() && !will_commit).then(|| table.version());
        plan.actions.extend(checkpoint);
        if rules.runs(Step::CleanLog) {
            let log = table.whole_log()?;
            let expired = ExpiredLog::find(table, &log, rules, new_checkpoint, now)?;
            plan.due = plan.due.min(expired.due);
            plan.actions.extend(expired.action(rules));
        }
        Ok(plan)
    }

    pub fn includes(&self, step: Step) -> bool {
        self.actions.iter().any(|action| action.action == step)
    }
}

pub(crate) fn checkpoint_action(
    table: &Table,
    rules: &Rules<'_>,
    is_changed: bool,
) -> Option<Action> {
    let commits = table.commits_since_checkpoint();
    let reason = match () {
        () if !rules.runs(Step::Checkpoint) => return None,
        () if table.has_damaged_checkpoint() => "the newest checkpoint is damaged".into(),
        () if commits >= rules.checkpoint_interval => {
            format!("{} without a checkpoint", counted(commits as usize, "commit"))
        }
        () if is_changed => "spares readers the replay of maintenance's commits".into(),
        () => return None,
    };
    let replayed = table.log().commits.range(table.version() + 1 - commits..);
    let action = Action::new(Step::Checkpoint, reason, replayed.map(|(_, commit)| commit.size));
    Some(Action { files_written: 1, ..action })
}
