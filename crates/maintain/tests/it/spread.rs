//! Runs whose batches go through JSON to other threads, which lose, repeat and interrupt them.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use lakewarden_maintain::{Batch, Crew, Progress, Returned};
use lakewarden_testkit::files::days_ago;
use serde_json::{Value, json};

use super::*;

/// Is given a way to make one attempt, which takes its progress and whether it may be a repeat.
type Habit<'a> = &'a (dyn Fn(Attempt<'_>) -> Result<Returned, String> + Sync);
type Attempt<'a> = &'a (dyn Fn(&dyn Progress, bool) -> Returned + Sync);

struct Threads<'a> {
    policy: &'a Policy,
    habit: Habit<'a>,
    batch_sizes: Mutex<Vec<usize>>,
}

impl Crew for Threads<'_> {
    fn size(&self) -> usize {
        2
    }

    fn carry_out(&self, batch: &Batch) -> Result<Returned, String> {
        self.batch_sizes.lock().unwrap().push(batch.locations().len());
        let order = serde_json::to_string(batch).unwrap();
        (self.habit)(&|progress, may_be_repeat| {
            let batch: Batch = serde_json::from_str(&order).unwrap();
            let tables = batch.locations().map(|it| found(LocalStore::new(it))).collect();
            let discovery = Discovery { tables, ..Discovery::default() };
            let returned = batch.carry_out(discovery, self.policy, LIMITS, progress, may_be_repeat);
            serde_json::from_str(&serde_json::to_string(&returned).unwrap()).unwrap()
        })
    }
}

fn policy() -> Policy {
    Policy { target_size: Some(16 << 10), ..retaining(0, Policy::default()) }
}

/// Three small tables, and one of eight partitions that is more than a share of the work.
fn estate(folder: &TempDir) -> Vec<TestTable> {
    let small = |name| TestTable::fragmented(folder.path().join(name), Spec::default(), 3);
    let spec = Spec { partition: Some("day"), ..Spec::default() };
    let large = TestTable::create(folder.path().join("large"), spec);
    large.commit((0..8 * 12).map(|file| {
        let mut add = large.write(&format!("day={}/{file}.parquet", file % 8), 10);
        add["partitionValues"] = json!({ "day": (file % 8).to_string() });
        json!({ "add": add })
    }));
    vec![small("a"), small("b"), small("c"), large]
}

fn spread(tables: &[TestTable], limits: Limits, habit: Habit<'_>) -> (Report, Vec<usize>) {
    spread_under(tables, &policy(), limits, &(), habit)
}

fn spread_under(
    tables: &[TestTable],
    policy: &Policy,
    limits: Limits,
    progress: &dyn Progress,
    habit: Habit<'_>,
) -> (Report, Vec<usize>) {
    let remembered = &Remembered::default();
    let discovery = Discovery { tables: tables.iter().map(local).collect(), ..Default::default() };
    let crew = Threads { policy, habit, batch_sizes: Mutex::default() };
    let planned = Maintenance::plan(discovery, policy, limits, remembered, progress, false);
    (planned.execute_with(Some(&crew), None), crew.batch_sizes.into_inner().unwrap())
}

/// Without what depends on the random rows, or on how many commits the work took.
fn essence(report: &Report) -> Vec<Value> {
    let table = |table: &TableReport| {
        let actions = table.actions.iter().map(|it| match it.action {
            Step::Checkpoint => json!([it.action]),
            _ => json!([it.action, it.files, it.files_written, it.paths.len()]),
        });
        let files = [table.before, table.after].map(|shape| shape.map(|it| it.files));
        json!([table.status, table.reason, files, actions.collect::<Vec<_>>()])
    };
    report.tables.iter().map(table).collect()
}

#[track_caller]
fn assert_as_one_machine(habit: Habit<'_>) -> (Report, Vec<usize>) {
    let (here, there) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let expected = maintain_all(estate(&here).iter().map(local).collect(), &policy());
    let tables = estate(&there);
    let rows: Vec<_> = tables.iter().map(TestTable::rows).collect();
    let (report, batch_sizes) = spread(&tables, LIMITS, habit);
    assert_eq!(essence(&report), essence(&expected));
    assert_eq!(tables.iter().map(TestTable::rows).collect::<Vec<_>>(), rows);
    tables.iter().for_each(|table| assert_healthy(table, &policy()));
    (report, batch_sizes)
}

#[test]
fn a_spread_run_does_and_reports_what_one_machine_would() {
    let (report, batch_sizes) = assert_as_one_machine(&|attempt| Ok(attempt(&(), false)));
    let large = &report.tables[3];
    assert!(large.after.unwrap().version > 2, "its parts commit apart: {batch_sizes:?}");
    assert_eq!(large.actions[1].paths.len(), 96);
}

#[test]
fn work_whose_report_was_lost_is_still_reported() {
    assert_as_one_machine(&|attempt| {
        attempt(&(), false);
        Ok(attempt(&(), true))
    });
}

#[test]
fn two_attempts_at_once_duplicate_no_row() {
    assert_as_one_machine(&|attempt| {
        Ok(std::thread::scope(|scope| {
            scope.spawn(|| attempt(&(), true));
            attempt(&(), true)
        }))
    });
}

/// Says to stop once it has been asked this often.
struct Patience(AtomicUsize);

impl Progress for Patience {
    fn should_stop(&self) -> bool {
        self.0.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_err()
    }
}

#[test]
fn what_an_ending_token_cuts_short_is_sent_again() {
    let asked = AtomicUsize::new(0);
    let (_, batch_sizes) = assert_as_one_machine(&|attempt| {
        Ok(attempt(&Patience((asked.fetch_add(1, SeqCst) * 6).into()), false))
    });
    let (_, undisturbed) = assert_as_one_machine(&|attempt| Ok(attempt(&(), false)));
    assert!(batch_sizes.len() > undisturbed.len());
}

#[test]
fn a_batch_that_never_finishes_fails_its_tables() {
    let folder = TempDir::new().unwrap();
    let tables = estate(&folder);
    let (report, _) = spread(&tables, LIMITS, &|_| Err("no executor".into()));
    report.tables.iter().for_each(|table| assert_failed(table, "no executor"));
    let (report, _) = spread(&tables, LIMITS, &|attempt| Ok(attempt(&Patience(0.into()), false)));
    report.tables.iter().for_each(|table| assert_failed(table, "ran out"));
}

struct Switch(AtomicBool);

impl Progress for Switch {
    fn should_stop(&self) -> bool {
        self.0.load(SeqCst)
    }
}

#[test]
fn a_stop_that_loses_the_replies_reports_what_was_committed() {
    let folder = TempDir::new().unwrap();
    let (tables, stop) = (estate(&folder), Switch(false.into()));
    let is_data = |path: &std::path::PathBuf| !path.starts_with("_delta_log");
    let files = |table: &TestTable| contents(&table.root).into_keys().filter(is_data);
    // The small tables' batch holds whole tables, and the large table's batches hold parts.
    for (tables, is_whole) in [(&tables[..1], true), (&tables[3..], false)] {
        let before: Vec<_> = files(&tables[0]).collect();
        stop.0.store(false, SeqCst);
        let (report, _) = spread_under(tables, &policy(), LIMITS, &stop, &|attempt| {
            attempt(&(), false);
            stop.0.store(true, SeqCst);
            Err("cancelled".into())
        });
        let table = &report.tables[0];
        assert_eq!((table.status, table.deferred.is_none()), (Status::Maintained, is_whole));
        let (rewrite, after) = (&table.actions[0], table.after.unwrap());
        assert_eq!(
            after.files + rewrite.files,
            table.before.unwrap().files + rewrite.files_written
        );
        let left: Vec<_> = files(&tables[0]).collect();
        let gone = before.iter().filter(|file| !left.contains(file));
        let gone: Vec<_> = gone.map(|file| file.display().to_string()).collect();
        let mut told: Vec<_> = table.actions.iter().flat_map(|it| it.paths.clone()).collect();
        told.sort();
        assert_eq!((gone.len(), told), (if is_whole { 3 } else { 0 }, gone));
    }
}

#[test]
fn a_task_deletes_only_the_files_that_the_plan_named() {
    let (_folder, table) = table(Spec::default(), 1);
    table.remove(&table.append_as("planned.parquet"), days_ago(8));
    let (tables, policy) = ([table.clone()], only(&[Step::Vacuum]));
    let (report, _) = spread_under(&tables, &policy, LIMITS, &(), &|attempt| {
        table.remove(&table.append_as("later.parquet"), days_ago(8));
        Ok(attempt(&(), false))
    });
    assert_eq!(report.tables[0].actions[0].paths, ["planned.parquet"]);
    assert_eq!(maintain(&table, &policy).actions[0].paths, ["later.parquet"]);
}

#[test]
fn the_cap_holds_over_all_machines() {
    let folder = TempDir::new().unwrap();
    let limits = Limits { max_rewrite: Some(40 << 10), ..LIMITS };
    let (report, _) = spread(&estate(&folder), limits, &|attempt| Ok(attempt(&(), false)));
    let actions = report.tables.iter().flat_map(|table| &table.actions);
    let bytes: u64 = actions.filter(|it| it.action == Step::Optimize).map(|it| it.bytes).sum();
    assert!((20 << 10..=40 << 10).contains(&bytes), "{bytes}");
    assert!(report.tables.iter().any(|table| table.deferred.is_some()));
}

#[test]
fn a_clone_that_only_the_driver_saw_keeps_its_files() {
    let (folder, source) = table(Spec::default(), 3);
    let borrowed = source.append();
    let clone = source.shallow_clone(&folder.path().join("clone"), &[&borrowed]);
    let rows = clone.rows();
    let (report, _) = spread(&[source, clone.clone()], LIMITS, &|attempt| Ok(attempt(&(), false)));
    let vacuum = report.tables[1].actions.iter().find(|it| it.action == Step::Vacuum);
    assert_eq!((vacuum.unwrap().files, clone.rows()), (3, rows));
}
