//! Each command's result as rows of the history.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytesize::ByteSize;
use lakewarden_history::{Kind, Row, Run, status};
use lakewarden_maintain::{
    Action, Audit, Finding, Report, Severity, Step, TableEntry, TableReport,
};
use lakewarden_report::word;

pub trait Recorded {
    fn ending(&self) -> Ending;
}

pub enum Ending {
    Result { status: &'static str, summary: String, rows: Vec<Row> },
    Error(String),
}

impl Ending {
    /// After an error, the rows of what had finished stay.
    pub fn apply_to(self, run: &mut Run) {
        match self {
            Self::Result { status, summary, rows } => {
                (run.head.status, run.head.summary) = (Some(status.into()), Some(summary));
                run.rows = rows;
            }
            Self::Error(message) => {
                (run.head.status, run.head.message) = (Some(status::FAILED.into()), Some(message));
            }
        }
        let total = |part: fn(&Row) -> Option<u64>| {
            run.of_kind(Kind::Table).filter_map(part).reduce(u64::saturating_add)
        };
        let before = (total(|row| row.files_before), total(|row| row.bytes_before));
        let after = (total(|row| row.files_after), total(|row| row.bytes_after));
        (run.head.files_before, run.head.bytes_before) = before;
        (run.head.files_after, run.head.bytes_after) = after;
    }
}

fn status_of(has_failed: bool) -> &'static str {
    if has_failed { status::FAILED } else { status::SUCCEEDED }
}

/// `2 failed, 5 maintained`
fn tally(words: impl Iterator<Item = String>) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    words.for_each(|word| *counts.entry(word).or_default() += 1);
    let counts: Vec<_> = counts.iter().map(|(word, count)| format!("{count} {word}")).collect();
    counts.join(", ")
}

impl Recorded for Report {
    fn ending(&self) -> Ending {
        let mut summary = tally(self.tables.iter().map(|table| word(&table.status)));
        let actions = self.tables.iter().flat_map(|table| &table.actions);
        let deletions = actions.filter(|it| matches!(it.action, Step::Vacuum | Step::CleanLog));
        if let freed @ 1.. = deletions.map(|action| action.bytes).sum::<u64>() {
            summary += &format!("; freed {}", ByteSize(freed));
        }
        Ending::Result {
            status: if self.stopped { status::INTERRUPTED } else { status_of(self.has_failed()) },
            summary,
            rows: self.tables.iter().flat_map(table_rows).collect(),
        }
    }
}

pub fn audit_ending(audit: &Audit, fail_on: Severity) -> Ending {
    let table = |table: &TableEntry| Row {
        status: Some("inspected".into()),
        location: Some(table.location.clone()),
        files_before: Some(table.files),
        bytes_before: Some(table.bytes),
        files_after: Some(table.files),
        bytes_after: Some(table.bytes),
        ..Row::new(Kind::Table, &table.name)
    };
    let finding = |finding: &Finding| Row {
        status: Some(finding.waiver.as_ref().map_or(word(&finding.severity), |_| "waived".into())),
        rule: Some(finding.rule.to_string()),
        message: Some(finding.message.clone()),
        ..Row::new(Kind::Finding, &finding.subject)
    };
    let tables = audit.catalog.tables.iter().map(table);
    Ending::Result {
        status: status_of(audit.has_violations(fail_on)),
        summary: lakewarden_report::AuditSummary::of(audit).counts(),
        rows: tables.chain(audit.findings.iter().map(finding)).collect(),
    }
}

pub fn table_rows(table: &TableReport) -> Vec<Row> {
    let part = |kind| Row { location: Some(table.location.clone()), ..Row::new(kind, &table.name) };
    let action = |action: &Action| Row {
        action: Some(word(&action.action)),
        message: Some(action.reason.clone()),
        files: Some(action.files),
        bytes: Some(action.bytes),
        files_written: Some(action.files_written),
        bytes_written: Some(action.bytes_written),
        ..part(Kind::Action)
    };
    let after = table.after.or(table.before);
    let mut rows = vec![Row {
        status: Some(word(&table.status)),
        message: table.reason.clone(),
        seconds: Some(table.seconds),
        files_before: table.before.map(|shape| shape.files),
        bytes_before: table.before.map(|shape| shape.bytes),
        files_after: after.map(|shape| shape.files),
        bytes_after: after.map(|shape| shape.bytes),
        ..part(Kind::Table)
    }];
    rows.extend(table.actions.iter().map(action));
    let paths = table.actions.iter().flat_map(|action| &action.paths);
    rows.extend(part(Kind::Vacuumed).for_each_path(paths.cloned().collect()));
    rows
}

pub fn to_vacuum(name: &str, location: &str, paths: Arc<[String]>) -> Option<Row> {
    Row { location: Some(location.into()), ..Row::new(Kind::ToVacuum, name) }.for_each_path(paths)
}

#[cfg(feature = "engine")]
pub mod graph {
    use lakewarden_flow::{ActivityReport, Report, ViewUse};

    use super::{Ending, Kind, Recorded, Row, status_of, tally, word};

    impl Recorded for Report {
        fn ending(&self) -> Ending {
            let view = |view: &ViewUse| Row {
                computed: Some(view.computed),
                reads: Some(view.reads),
                read_by: Some(serde_json::json!(view.read_by).to_string()),
                bytes: Some(view.bytes),
                bytes_written: Some(view.spilled),
                ..Row::new(Kind::View, &view.name)
            };
            let activities = self.activities.iter().flat_map(activity_rows);
            Ending::Result {
                status: status_of(!self.is_success()),
                summary: tally(self.activities.iter().map(|activity| word(&activity.status))),
                rows: activities.chain(self.views.iter().map(view)).collect(),
            }
        }
    }

    pub fn activity_rows(activity: &ActivityReport) -> Vec<Row> {
        rows_within(None, activity)
    }

    /// What a notebook runs is named `PARENT/CHILD`, and follows its parent in the graph.
    fn rows_within(parent: Option<&str>, activity: &ActivityReport) -> Vec<Row> {
        let whole =
            |name: &String| parent.map_or(name.clone(), |parent| format!("{parent}/{name}"));
        let name = whole(&activity.name);
        let dependencies: Vec<String> = match &activity.dependencies[..] {
            [] => parent.map(Into::into).into_iter().collect(),
            names => names.iter().map(whole).collect(),
        };
        let row = Row {
            status: Some(word(&activity.status)),
            message: activity.exception.clone().or(activity.reason.clone()),
            start_seconds: Some(activity.started),
            seconds: Some(activity.seconds),
            depends_on: Some(serde_json::Value::from(dependencies).to_string()),
            attempts: Some(activity.attempts),
            exit_value: Some(activity.exit_value.clone()).filter(|value| !value.is_empty()),
            ..Row::new(Kind::Activity, &name)
        };
        let children = activity.children.iter().flat_map(|child| rows_within(Some(&name), child));
        [row].into_iter().chain(children).collect()
    }
}
