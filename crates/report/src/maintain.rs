use bytesize::ByteSize;
use console::{Color, style};
use lakewarden_maintain::{Action, Origin, Report, Shape, Status, Step, TableReport, counted};

use crate::plain;

/// In a larger run, healthy tables are only counted.
const LISTED_IN_FULL: usize = 30;

const STATUSES: [(Status, &str, Color); 5] = [
    (Status::Maintained, "maintained", Color::Green),
    (Status::Planned, "planned", Color::Cyan),
    (Status::Healthy, "healthy", Color::Green),
    (Status::Skipped, "skipped", Color::Yellow),
    (Status::Failed, "failed", Color::Red),
];

/// Tables by status, with failures last where they are seen, then the totals.
pub fn summary(report: &Report) -> String {
    summary_up_to(report, LISTED_IN_FULL)
}

/// With a line for every table, however many are healthy.
pub fn full_summary(report: &Report) -> String {
    summary_up_to(report, usize::MAX)
}

fn summary_up_to(report: &Report, listed_in_full: usize) -> String {
    let common = common_settings(report);
    let mut lines = Vec::new();
    for (status, ..) in STATUSES {
        if status == Status::Healthy && report.tables.len() > listed_in_full {
            continue;
        }
        for table in report.tables.iter().filter(|table| table.status == status) {
            lines.push(table_line(table));
            lines.extend(table.actions.iter().map(|action| action_line(action, report.dry_run)));
            lines.extend(table.reason.iter().map(|reason| format!("  {}", plain(reason))));
            lines.extend(policy_lines(table, &common));
        }
    }
    if !lines.is_empty() {
        lines.push(String::new());
    }
    if !common.is_empty() {
        lines.push("For every table:".into());
        lines.extend(common.iter().map(|setting| aside(setting)).chain([String::new()]));
    }
    lines.extend(totals(report));
    lines.join("\n") + "\n"
}

pub fn table_line(table: &TableReport) -> String {
    let (_, word, color) =
        STATUSES.into_iter().find(|(status, ..)| *status == table.status).unwrap_or(STATUSES[0]);
    let shape = |shape: Shape| files_and_size(shape.files, shape.bytes);
    let shapes = match (table.before.map(shape), table.after.map(shape)) {
        (Some(before), Some(after)) if before != after => format!("  {before} -> {after}"),
        (Some(before), _) => format!("  {before}"),
        _ => String::new(),
    };
    format!("{:<10}  {}{shapes}", style(word).fg(color), style(plain(&table.name)).bold())
}

/// In a dry run, the settings that someone chose.
fn chosen_settings(table: &TableReport) -> impl Iterator<Item = String> {
    let chosen = table.settings.iter().filter(|setting| setting.origin != Origin::BuiltIn);
    chosen.map(|it| format!("{} = {} ({})", it.name, it.value, it.source))
}

/// Those that several tables all have, which are shown once.
fn common_settings(report: &Report) -> Vec<String> {
    let tables: Vec<_> = report.tables.iter().filter(|table| !table.settings.is_empty()).collect();
    let [first, _, ..] = tables[..] else { return Vec::new() };
    let is_common =
        |line: &String| tables.iter().all(|table| chosen_settings(table).any(|it| it == *line));
    chosen_settings(first).filter(is_common).collect()
}

fn policy_lines(table: &TableReport, common: &[String]) -> impl Iterator<Item = String> {
    let waiver =
        table.waiver.iter().map(|it| format!("waived until {}: {}", it.expires, it.reason));
    let own = chosen_settings(table).filter(|line| !common.contains(line));
    waiver.chain(own).map(|line| aside(&line))
}

fn aside(line: &str) -> String {
    format!("  {}", style(plain(line)).dim())
}

fn action_line(action: &Action, is_plan: bool) -> String {
    let touched = files_and_size(action.files, action.bytes);
    let (step, effect) = match action.action {
        Step::Optimize => {
            let about = if is_plan { "about " } else { "" };
            let place = if action.by_fabric { ", by a Fabric Spark job" } else { "" };
            ("optimize", format!("{touched} into {about}{}{place}", action.files_written))
        }
        Step::Enforce => ("enforce", "sets properties".to_owned()),
        Step::Vacuum => ("vacuum", touched),
        Step::Checkpoint => ("checkpoint", "1 new".to_owned()),
        Step::CleanLog => ("clean-log", touched),
    };
    format!("  {step:<10}  {effect}  {}", style(format!("({})", plain(&action.reason))).dim())
}

fn totals(report: &Report) -> Vec<String> {
    let counts = STATUSES.map(|(status, word, _)| (report.count(status), word));
    let counts =
        counts.into_iter().chain([(report.excluded, "excluded")]).filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    let mut lines = vec![format!("{} in {:.2} s.", counts.join(", "), report.seconds)];

    let actions = || report.tables.iter().flat_map(|table| &table.actions);
    let sum = |steps: &[Step], part: fn(&Action) -> u64| -> u64 {
        actions().filter(|action| steps.contains(&action.action)).map(part).sum()
    };
    let verbs = if report.dry_run {
        ["Would rewrite", "Would delete", "Would start"]
    } else {
        ["Rewrote", "Deleted", "Started"]
    };
    for (verb, steps) in verbs.iter().zip([&[Step::Optimize][..], &[Step::Vacuum, Step::CleanLog]])
    {
        let (files, bytes) = (sum(steps, |action| action.files), sum(steps, |action| action.bytes));
        lines.extend((files > 0).then(|| format!("{verb} {}.", files_and_size(files, bytes))));
    }
    if report.fabric_jobs > 0 {
        lines.push(format!(
            "{} {} in Fabric.",
            verbs[2],
            counted(report.fabric_jobs, "billed Spark job")
        ));
    }
    if let deferred @ 1.. = report.tables.iter().filter(|table| table.deferred.is_some()).count() {
        lines.push(format!("Work on {} is left for a later run.", counted(deferred, "table")));
    }
    lines.extend(report.stopped.then(|| "The run was stopped before its end.".to_owned()));
    lines.extend(report.dry_run.then(|| "Nothing has been changed.".to_owned()));
    lines
}

pub(crate) fn files_and_size(files: u64, bytes: u64) -> String {
    format!("{}, {}", counted(files as usize, "file"), ByteSize(bytes))
}
