//! What travels to another machine, and what comes back.

use std::collections::HashSet;

use lakewarden_estate::NameParts;
use serde::{Deserialize, Serialize};

use crate::budget::Wait;
use crate::remembered::Record;
use crate::{Action, Status, Step, TableReport};

#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    /// No two have the same table.
    pub(super) assignments: Vec<Assignment>,
    /// Names of files that some table refers to by absolute path.
    pub(super) shared: HashSet<String>,
    /// In milliseconds since the epoch.
    pub(super) deadline: Option<i64>,
    pub(super) max_rewrite: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub location: String,
    pub name: String,
    pub parts: NameParts,
    /// The version that was planned for, and the plan.
    pub version: Option<u64>,
    pub planned: Vec<Action>,
    /// The files that the plan's vacuum deletes, which the history has heard of.
    pub to_vacuum: Vec<String>,
    pub allowance: u64,
    pub wait: Wait,
    /// For a part of a table: the files to rewrite, which is all that is to be done.
    pub files: Option<HashSet<String>>,
    /// How many files had been rewritten when it last came back.
    pub rewritten: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Returned {
    /// One for each assignment, in order.
    pub(super) tables: Vec<Finished>,
    /// Whether it was told to stop, or could no longer sign in, so that another try may do more.
    pub was_cut_short: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Finished {
    pub report: TableReport,
    /// For each of the report's actions, the paths that its JSON leaves out.
    pub vacuumed: Vec<Vec<String>>,
    pub record: Option<Record>,
    /// Present if only Fabric can compact the table: the files whose footers showed V-Order.
    pub vordered: Option<Vec<String>>,
    /// Whether a rewrite was abandoned.
    pub was_cut_short: bool,
}

impl Batch {
    pub fn locations(&self) -> impl ExactSizeIterator<Item = &str> {
        self.assignments.iter().map(|assignment| assignment.location.as_str())
    }
}

impl Assignment {
    pub fn has_advanced(&self, report: &TableReport) -> bool {
        report.actions.iter().any(|it| it.action != Step::Optimize || it.files != self.rewritten)
    }
}

impl Finished {
    pub fn is_whole(&self) -> bool {
        self.report.status != Status::Failed && self.report.deferred.is_none()
    }

    pub fn rewritten(&self) -> u64 {
        rewrite(&self.report.actions).map_or(0, |action| action.files)
    }
}

pub(super) fn rewrite(actions: &[Action]) -> Option<&Action> {
    actions.iter().find(|action| action.action == Step::Optimize && !action.by_fabric)
}
