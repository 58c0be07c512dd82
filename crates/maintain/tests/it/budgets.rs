//! Caps, deadlines and stops.

use std::time::Instant;

use lakewarden_maintain::Progress;
use lakewarden_testkit::files::{age, put};
use serde_json::json;

use super::*;

struct Flag(Arc<AtomicBool>);

impl Progress for Flag {
    fn should_stop(&self) -> bool {
        self.0.load(SeqCst)
    }
}

fn optimize() -> Policy {
    only(&[Step::Optimize])
}

fn discovery(tables: Vec<FoundTable>) -> Discovery {
    Discovery { tables, ..Discovery::default() }
}

fn capped(bytes: u64) -> Limits {
    Limits { max_rewrite: Some(bytes), ..LIMITS }
}

/// A run that starts from, and updates, the state beside the first table.
fn run(tables: &[&TestTable], policy: &Policy, limits: Limits) -> Vec<TableReport> {
    let file = tables[0].root.with_file_name("state.json");
    let (remembered, found) =
        (Remembered::load(&file).unwrap(), tables.iter().map(|it| local(it)).collect());
    let report =
        Maintenance::plan(discovery(found), policy, limits, &remembered, &(), false).execute();
    remembered.save(&file).unwrap();
    report.tables
}

/// Adds files, and returns their size.
fn fill(table: &TestTable, files: usize, rows: usize) -> u64 {
    let version = table.version().unwrap();
    let adds: Vec<_> =
        (0..files).map(|file| table.write(&format!("{version}-{file}.parquet"), rows)).collect();
    table.commit(adds.iter().map(|add| json!({ "add": add })));
    adds.iter().map(|add| add["size"].as_u64().unwrap()).sum()
}

fn estate() -> (TempDir, TestTable, TestTable) {
    let folder = TempDir::new().unwrap();
    let [first, second] =
        ["a", "b"].map(|name| TestTable::create(folder.path().join(name), Spec::default()));
    (folder, first, second)
}

fn partitioned(partitions: usize) -> (TempDir, TestTable) {
    let (folder, table) = table(Spec { partition: Some("p"), ..Spec::default() }, 0);
    table.commit((0..partitions * 2).map(|number| {
        let mut add = table.write(&format!("p={}/{number}.parquet", number / 2), 10);
        add["partitionValues"] = json!({ "p": (number / 2).to_string() });
        json!({ "add": add })
    }));
    (folder, table)
}

/// Tells the run to stop at the first request that `when` picks.
fn stopped(
    table: &TestTable,
    policy: &Policy,
    when: impl Fn(Verb, &str) -> bool + Send + Sync + 'static,
) -> TableReport {
    let flag = Flag(Arc::default());
    let raised = flag.0.clone();
    let store = interrupted(table, when, move |_| raised.store(true, SeqCst));
    let remembered = Remembered::default();
    let mut report =
        Maintenance::plan(discovery(vec![found(store)]), policy, LIMITS, &remembered, &flag, false)
            .execute();
    assert!(
        report.stopped && report.tables[0].reason.as_ref().unwrap().contains("the run was stopped")
    );
    report.tables.remove(0)
}

#[test]
fn the_cap_goes_to_the_best_work_and_the_dry_run_agrees() {
    let (_folder, coarse, fine) = estate();
    let (coarse_bytes, _) = (fill(&coarse, 2, 400), fill(&fine, 20, 1));
    let (policy, remembered, limits) = (optimize(), Remembered::default(), capped(coarse_bytes));
    let tables = discovery(vec![local(&coarse), local(&fine)]);
    let planned =
        Maintenance::plan(tables, &policy, limits, &remembered, &(), true).preview().tables;
    let done = run(&[&coarse, &fine], &policy, limits);
    assert_eq!((planned[1].status, done[1].status), (Status::Planned, Status::Maintained));
    for report in [&planned[0], &done[0]] {
        let deferred = report.deferred.as_ref().unwrap();
        assert_eq!(
            (report.status, deferred.files, deferred.bytes),
            (Status::Skipped, 2, coarse_bytes)
        );
        assert!(report.reason.as_ref().unwrap().contains("--max-rewrite"));
    }
    assert_eq!(run(&[&coarse, &fine], &policy, limits)[0].status, Status::Maintained);
}

#[test]
fn a_table_that_always_ranks_last_gets_its_turn() {
    let (_folder, coarse, busy) = estate();
    let limits = capped(fill(&coarse, 2, 400));
    let statuses = [(); 3].map(|()| {
        fill(&busy, 10, 1);
        run(&[&coarse, &busy], &optimize(), limits)[0].status
    });
    assert_eq!(statuses, [Status::Skipped, Status::Skipped, Status::Maintained]);
}

#[test]
fn work_larger_than_the_cap_is_done_in_parts() {
    for zorder in [Vec::new(), vec!["id".to_owned()]] {
        let (_folder, table) = table(Spec::default(), 0);
        let (cap, policy) = (fill(&table, 30, 2) / 2, Policy { zorder, ..optimize() });
        let rows = table.rows();
        let is_unfinished = |_: &usize| {
            let report = run(&[&table], &policy, capped(cap)).remove(0);
            assert!(report.actions[0].bytes <= cap, "{report:?}");
            report.deferred.is_some()
        };
        assert!((1..4).contains(&(0..9).take_while(is_unfinished).count()));
        assert_eq!(table.rows(), rows);
        assert_healthy(&table, &policy);
    }
}

#[test]
fn a_cap_below_every_rewrite_defers_them_and_allows_the_other_steps() {
    let (_folder, table) = table(Spec::default(), 12);
    let report = run(&[&table], &Policy::default(), capped(1024)).remove(0);
    assert_eq!((report.actions.len(), report.actions[0].action), (1, Step::Checkpoint));
    assert_eq!(report.deferred.unwrap().files, 12);
}

#[test]
fn a_deadline_that_has_passed_changes_nothing() {
    let (_folder, table) = table(Spec::default(), 12);
    let before = contents(&table.root);
    let report =
        run(&[&table], &Policy::default(), Limits { deadline: Some(Instant::now()), ..LIMITS })
            .remove(0);
    assert!(
        report.status == Status::Skipped && report.reason.unwrap().contains("the deadline came")
    );
    assert!(contents(&table.root) == before);
    let deadline = Some(Instant::now() + Duration::from_secs(3600));
    assert_eq!(run(&[&table], &Policy::default(), Limits { deadline, ..LIMITS })[0].deferred, None);
}

#[test]
fn a_large_table_is_committed_in_steps_and_a_stop_keeps_them() {
    let (_folder, table) = partitioned(100);
    let (rows, policy) = (table.rows(), Policy { target_size: Some(4 << 10), ..Policy::default() });
    let first = stopped(&table, &policy, is_commit);
    assert_eq!(first.actions.len(), 1);
    assert_eq!(first.actions[0].files + first.deferred.unwrap().files, 200);
    assert_eq!(parquet_files(&table) as u64, 200 + first.actions[0].files_written);
    let second = maintain(&table, &policy);
    assert_eq!(
        (second.after.unwrap().files, second.actions[0].files + first.actions[0].files),
        (100, 200)
    );
    assert!(table.operations().len() > 1 && table.rows() == rows);
}

#[test]
fn a_stop_during_a_rewrite_leaves_no_file_behind() {
    for zorder in [Vec::new(), vec!["id".to_owned()]] {
        let (_folder, table) = table(Spec::default(), 3);
        let before = contents(&table.root);
        let policy = Policy { zorder, ..Policy::default() };
        let report =
            stopped(&table, &policy, |verb, path| verb == Verb::Read && path.ends_with(".parquet"));
        assert_eq!((report.status, report.deferred.unwrap().files), (Status::Skipped, 3));
        assert!(contents(&table.root) == before);
    }
}

#[test]
fn a_stopped_vacuum_ends_its_commits_and_the_next_one_finishes() {
    let (_folder, table) = table(Spec::default(), 1);
    (0..1500).for_each(|number| put(&table.path(&format!("{number}.parquet")), ""));
    age(&table.root, 10);
    let policy = only(&[Step::Vacuum]);
    let report = stopped(&table, &policy, |verb, _| verb == Verb::Delete);
    assert_eq!(table.operations(), ["VACUUM START", "VACUUM END"]);
    assert_eq!((report.actions[0].files, maintain(&table, &policy).actions[0].files), (1000, 500));
}
