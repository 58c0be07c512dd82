//! Checks of access, each with the grant or step that would fix it.

mod fabric;
mod write_test;

use std::collections::HashSet;

use lakewarden_store::parallel;
use serde::Serialize;

use crate::estate::{Resolved, Resolver, TARGETS_AT_ONCE};
use crate::search::{self, Finding, Start};
use crate::{Discovery, Filter, Remark, Target};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Warning,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Check {
    pub subject: String,
    pub outcome: Outcome,
    pub message: String,
    pub fix: Option<String>,
}

impl Check {
    fn new(outcome: Outcome, subject: impl Into<String>, message: impl Into<String>) -> Self {
        Self { subject: subject.into(), outcome, message: message.into(), fix: None }
    }

    fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// A reason ends with its advice, after a semicolon.
    fn from_failure(failure: Remark) -> Self {
        match failure.reason.rsplit_once("; ") {
            Some((cause, advice)) => Self::new(Outcome::Failed, failure.name, cause).fix(advice),
            None => Self::new(Outcome::Failed, failure.name, failure.reason),
        }
    }
}

pub(crate) fn examine(
    resolver: &Resolver<'_>,
    targets: &[Target],
    write_test: bool,
    threads: usize,
) -> Vec<Check> {
    let each = |target| check_target(resolver, target, write_test, threads);
    let mut checks = parallel::map(targets, threads.min(TARGETS_AT_ONCE), each).concat();
    let mut seen = HashSet::new();
    checks.retain(|check| seen.insert(check.clone()));
    checks
}

fn check_target(
    resolver: &Resolver<'_>,
    target: &Target,
    write_test: bool,
    threads: usize,
) -> Vec<Check> {
    let mut checks = Vec::new();
    let starts = match resolver.resolve(target) {
        Resolved::Folder(start) => {
            if let (Ok(place), true) = (&start, write_test) {
                checks.push(write_test::run(&target.to_string(), place));
            }
            Some(vec![start])
        }
        Resolved::Fabric(tenant, selection) => {
            fabric::examine(tenant, selection, write_test, &mut checks)
        }
    };
    checks.extend(starts.into_iter().flat_map(|starts| check_search(target, starts, threads)));
    checks
}

fn check_search(target: &Target, starts: Vec<Start>, threads: usize) -> Vec<Check> {
    let found: Vec<Vec<Finding>> = search::search(vec![starts], threads, &|_| false);
    let Discovery { tables, left_alone, failures } =
        Discovery::gather(std::slice::from_ref(target), found, &Filter::default());
    let mut checks: Vec<Check> = failures.into_iter().map(Check::from_failure).collect();
    if !tables.is_empty() || !left_alone.is_empty() {
        let outcome = if tables.is_empty() { Outcome::Warning } else { Outcome::Passed };
        let message = format!("tables found: {}; left alone: {}", tables.len(), left_alone.len());
        checks.push(Check::new(outcome, target.to_string(), message));
    }
    checks
}
