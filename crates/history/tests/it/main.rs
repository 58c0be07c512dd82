//! The history, written here and read back by the Delta kernel too.
#![allow(clippy::unwrap_used)]

use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::{DateTime, TimeDelta, Utc};
use lakewarden_delta::Table;
use lakewarden_history::{Error, History, Kind, Query, Row, Run, status};
use lakewarden_store::{LocalStore, Store};
use lakewarden_testkit::faults::{Fault, FaultyStore};
use lakewarden_testkit::files::{age, contents, put};
use lakewarden_testkit::reader::read_rows;
use lakewarden_testkit::table::{Spec, TestTable};
use tempfile::TempDir;

fn redact(text: &str) -> Cow<'_, str> {
    text.replace("hush", "[redacted]").into()
}

fn store(folder: &Path) -> Arc<dyn Store> {
    Arc::new(LocalStore::new(folder))
}

fn open(folder: &TempDir) -> History {
    History::open_or_create(store(folder.path()), redact).unwrap()
}

fn run_of(tables: &[&str]) -> Run {
    let row = |name: &&str| Row { files_after: Some(7), ..Row::new(Kind::Table, name) };
    Run { rows: tables.iter().map(row).collect(), ..Run::begin("maintain", "estate") }
}

fn ended(mut run: Run) -> Run {
    run.head.status = Some(status::SUCCEEDED.into());
    run
}

fn statuses(history: &History) -> Vec<String> {
    history.recent(usize::MAX).unwrap().into_iter().map(|head| head.status.unwrap()).collect()
}

fn stored_rows(folder: &TempDir) -> Vec<String> {
    read_rows(folder.path(), None).unwrap()
}

/// A run that fills every column. The fixture holds it.
fn full_run() -> Run {
    let started_at: DateTime<Utc> = "2026-03-04T05:06:07.089Z".parse().unwrap();
    let text = |text: &str| Some(text.to_owned());
    let part = |kind, name| Row {
        started_at,
        run_id: "20260304-050607-0a1b2c3d".into(),
        command: "maintain".into(),
        ..Row::new(kind, name)
    };
    let table = |kind| Row { location: text("/estate/orders"), ..part(kind, "Sales/Gold/orders") };
    let head = Row {
        status: text("failed"),
        summary: text("1 failed"),
        seconds: Some(1.5),
        updated_at: Some(started_at + TimeDelta::milliseconds(1500)),
        host: text("scheduler"),
        process_id: Some(42),
        ..part(Kind::Run, "fabric:*")
    };
    let rows = vec![
        Row {
            files_before: Some(9),
            bytes_before: Some(900),
            files_after: Some(1),
            bytes_after: Some(5 << 40),
            message: text("déjà vu\n<b>"),
            ..table(Kind::Table)
        },
        Row {
            action: text("optimize"),
            files: Some(9),
            bytes: Some(900),
            files_written: Some(1),
            bytes_written: Some(500),
            ..table(Kind::Action)
        },
        Row { path: text("day=1/old.parquet"), ..table(Kind::Vacuumed) },
        Row { rule: text("freshness"), status: text("error"), ..part(Kind::Finding, "orders") },
        Row {
            start_seconds: Some(0.25),
            depends_on: text(r#"["Load"]"#),
            attempts: Some(2),
            exit_value: text("done"),
            ..part(Kind::Activity, "Publish")
        },
        Row {
            computed: Some(1),
            reads: Some(3),
            read_by: text(r#"["Publish"]"#),
            ..part(Kind::View, "sales")
        },
    ];
    Run { head, rows }
}

#[test]
fn a_history_of_format_1_is_read_and_added_to() {
    let folder = TempDir::new().unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    for (path, content) in contents(&fixture) {
        content.into_iter().for_each(|content| put(&folder.path().join(&path), content));
    }
    let mut history = History::open(store(folder.path()), redact).unwrap().unwrap();
    assert_eq!(history.run(history.recent(1).unwrap().remove(0)).unwrap(), full_run());

    history.save(&ended(run_of(&["new"]))).unwrap();
    assert_eq!(statuses(&history), ["succeeded", "failed"]);
    assert_eq!(stored_rows(&folder).len(), 7 + 2);
}

#[test]
fn every_column_comes_back_as_it_was_saved() {
    let folder = TempDir::new().unwrap();
    open(&folder).save(&full_run()).unwrap();
    let history = open(&folder);
    assert_eq!(history.run(history.recent(5).unwrap().remove(0)).unwrap(), full_run());
    let rows = stored_rows(&folder);
    assert!(rows.iter().all(|row| row.starts_with("2026-03-04T05:06:07.089")), "{rows:?}");
    assert!(rows.iter().any(|row| row.contains("|vacuumed|") && row.contains("day=1/old.parquet")));
}

#[test]
fn each_save_takes_the_place_of_the_last() {
    let folder = TempDir::new().unwrap();
    let (mut history, mut run) = (open(&folder), run_of(&[]));
    history.save(&run).unwrap();
    run.rows = run_of(&["a"]).rows;
    history.save(&run).unwrap();
    history.tidy().unwrap();
    assert_eq!((statuses(&history), stored_rows(&folder).len()), (vec!["running".into()], 2));
    run.rows = run_of(&["a", "b"]).rows;
    history.save(&ended(run)).unwrap();
    assert_eq!((statuses(&history), stored_rows(&folder).len()), (vec!["succeeded".into()], 3));
}

#[test]
fn a_silent_run_is_interrupted_until_it_wakes() {
    let folder = TempDir::new().unwrap();
    let (mut sleeper, mut run) = (open(&folder), run_of(&["a"]));
    (run.head.host, run.head.process_id) = (Some("elsewhere".into()), Some(u32::MAX.into()));
    sleeper.save(&run).unwrap();
    assert_eq!(statuses(&open(&folder)), ["running"]);

    run.head.updated_at = Some(Utc::now() - TimeDelta::hours(1));
    sleeper.save(&run).unwrap();
    assert_eq!(statuses(&open(&folder)), ["interrupted"]);
    open(&folder).tidy().unwrap();
    let rows = stored_rows(&folder);
    assert!(rows.len() == 2 && rows[0].contains("|run|estate|interrupted|"), "{rows:?}");

    sleeper.save(&ended(run)).unwrap();
    assert_eq!(
        (statuses(&open(&folder)), stored_rows(&folder).len()),
        (vec!["succeeded".into()], 2)
    );
}

#[test]
fn runs_at_once_are_all_kept_while_the_table_is_created_and_maintained() {
    let folder = TempDir::new().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..6 {
                    let (mut history, run) = (open(&folder), run_of(&["a", "b"]));
                    history.save(&run).unwrap();
                    // One tidying may lose to another.
                    let _ = history.tidy();
                    history.save(&ended(run)).unwrap();
                }
            });
        }
    });
    assert_eq!(statuses(&open(&folder)), ["succeeded"; 24]);
    assert_eq!(stored_rows(&folder).len(), 24 * 3);
}

#[test]
fn the_table_stays_small_and_finds_old_and_new_runs() {
    let folder = TempDir::new().unwrap();
    let mut history = open(&folder);
    put(&folder.path().join("notes.txt"), "someone's own");
    age(&folder.path().join("notes.txt"), 400);
    let start = full_run().head.started_at;
    for day in 0..45 {
        let mut run = ended(run_of(&["Sales/Gold/orders", "Sales/Gold/old_orders"]));
        run.head.started_at = start + TimeDelta::days(day);
        history.save(&run).unwrap();
        history = open(&folder);
        history.tidy().unwrap();
    }
    let table = Table::open(store(folder.path())).unwrap();
    assert!(table.files().len() < 20 && table.commits_since_checkpoint() < 20);
    assert!(folder.path().join("notes.txt").exists());
    assert_eq!(stored_rows(&folder).len(), 45 * 3);

    let history = open(&folder);
    let days = |rows: Vec<Row>| {
        rows.iter().map(|it| (it.started_at - start).num_days()).collect::<Vec<_>>()
    };
    assert_eq!(days(history.recent(3).unwrap()), [44, 43, 42]);
    let started = start..=start + TimeDelta::days(1);
    let query = Query { started, table: Some("gold/ORDERS".into()), ..Query::of(&[Kind::Table]) };
    let mut rows = Vec::new();
    history.scan(&query, |row| rows.push(row)).unwrap();
    rows.sort_by_key(|row| row.started_at);
    assert_eq!(days(rows), [0, 1]);
}

#[test]
fn a_question_about_recent_runs_reads_no_old_file() {
    let folder = TempDir::new().unwrap();
    let mut history = open(&folder);
    let save = |history: &mut History, run: &Run| history.save(&ended(run.clone())).unwrap();
    let mut old = run_of(&["orders"]);
    old.head.started_at -= TimeDelta::days(1);
    old.head.run_id = "old".into();
    // Text that does not compress, so that the file is too large to be read in passing.
    let noise = |_| Row::new(Kind::Finding, &uuid::Uuid::new_v4().to_string());
    old.rows.extend((0..20_000).map(noise));
    save(&mut history, &old);
    let mut files = std::fs::read_dir(folder.path().join("segment=finished")).unwrap();
    let old_file = files.next().unwrap().unwrap().path();
    let new = run_of(&["orders"]);
    save(&mut history, &new);
    let trend = Query { table: Some("orders".into()), ..Query::of(&[Kind::Table]) };
    assert_eq!(history.latest(&trend, 2).unwrap().len(), 2);

    put(&old_file, "");
    let id = &new.head.run_id;
    for found in [history.recent(1), history.latest(&trend, 1), history.called(&id[..18])] {
        assert_eq!(Vec::from_iter(found.unwrap().iter().map(|row| &row.run_id)), [id]);
    }
    assert!(history.recent(2).is_err());
}

#[test]
fn files_that_were_replaced_are_vacuumed() {
    let folder = TempDir::new().unwrap();
    let mut history = open(&folder);
    for _ in 0..10 {
        let run = run_of(&["a"]);
        history.save(&run).unwrap();
        history.save(&ended(run)).unwrap();
    }
    let table = TestTable { root: folder.path().into() };
    table.set_property("delta.deletedFileRetentionDuration", "interval 0 seconds");
    open(&folder).tidy().unwrap();
    let mut files = contents(folder.path());
    files.retain(|path, _| path.to_string_lossy().starts_with("segment="));
    assert_eq!((files.into_values().flatten().count(), stored_rows(&folder).len()), (1, 20));
}

#[test]
fn a_failure_at_any_request_leaves_the_run_once() {
    for fault in [Fault::Fail(ErrorKind::Other), Fault::LoseReply] {
        for failing in 0.. {
            let folder = TempDir::new().unwrap();
            let run = run_of(&["a"]);
            open(&folder).save(&run).unwrap();
            let requests = Arc::new(AtomicUsize::new(0));
            let counter = requests.clone();
            let hook = move |_, _: &str| {
                (counter.fetch_add(1, Ordering::Relaxed) == failing).then_some(fault)
            };
            let saved =
                History::open_or_create(Arc::new(FaultyStore::new(folder.path(), hook)), redact)
                    .and_then(|mut history| history.save(&ended(run)));
            let expected = if saved.is_ok() { "succeeded" } else { "running" };
            assert_eq!(statuses(&open(&folder)), [expected], "{fault:?} at {failing}");
            if requests.load(Ordering::Relaxed) <= failing {
                break;
            }
        }
    }
}

#[test]
fn text_is_redacted_and_kept_short_enough_for_power_bi() {
    let folder = TempDir::new().unwrap();
    let mut run = ended(run_of(&["hush"]));
    run.head.message = Some("hush é".repeat(20_000));
    open(&folder).save(&run).unwrap();
    assert!(!stored_rows(&folder).concat().contains("hush"));
    let message = open(&folder).recent(1).unwrap().remove(0).message.unwrap();
    assert!(message.starts_with("[redacted] é") && message.len() < 32_764);
}

#[test]
fn other_folders_tables_and_formats_are_refused_unchanged() {
    let folder = TempDir::new().unwrap();
    let [files, table, newer] = ["files", "table", "newer"].map(|name| folder.path().join(name));
    put(&files.join("notes.txt"), "mine");
    TestTable::fragmented(&table, Spec::default(), 1);
    let properties = &[("lakewarden.history.version", "2")];
    TestTable::create(&newer, Spec { properties, ..Spec::default() });
    let before = contents(folder.path());
    let refusal = |path: &Path| History::open_or_create(store(path), redact).unwrap_err();
    assert!(matches!(refusal(&files), Error::Occupied(name) if name == "notes.txt"));
    assert!(matches!(refusal(&table), Error::OtherTable));
    assert!(matches!(refusal(&newer), Error::UnknownFormat(version) if version == "2"));
    assert!(contents(folder.path()) == before);
}
