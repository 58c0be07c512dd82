//! What is remembered from earlier runs can only skip work.

use std::io::ErrorKind;
use std::sync::atomic::AtomicUsize;

use lakewarden_testkit::faults::Fault;
use lakewarden_testkit::files::{DAY, days_ago, put};
use serde_json::Value;

use super::*;

/// A run that starts from, and updates, the state beside the table. Returns its requests too.
fn run(table: &TestTable, policy: &Policy) -> (Status, usize) {
    let file = table.root.with_file_name("state.json");
    let remembered = Remembered::load(&file).unwrap();
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let store = FaultyStore::new(&table.root, move |_, _| {
        counter.fetch_add(1, SeqCst);
        None
    });
    let report = plan(vec![found(store.remote())], policy, &remembered, false).execute();
    remembered.save(&file).unwrap();
    (report.tables[0].status, requests.load(SeqCst))
}

#[test]
fn an_unchanged_table_costs_one_request_until_it_or_the_policy_changes() {
    let (_folder, table) = table(Spec::default(), 3);
    let policy = Policy::default();
    assert_eq!(run(&table, &policy).0, Status::Maintained);
    assert_eq!(run(&table, &policy), (Status::Healthy, 1));
    assert_eq!(run(&table, &retaining(0, Policy::default())).0, Status::Maintained);
    table.append();
    assert_eq!(run(&table, &policy).0, Status::Maintained);
}

#[test]
fn a_table_created_again_at_the_same_version_is_inspected() {
    let (_folder, table) = table(Spec::default(), 1);
    table.set_property("a", "b");
    assert_eq!(run(&table, &Policy::default()).0, Status::Healthy);
    std::fs::remove_dir_all(&table.root).unwrap();
    TestTable::fragmented(&table.root, Spec::default(), 2);
    assert_eq!(run(&table, &Policy::default()).0, Status::Maintained);
}

#[test]
fn a_record_lapses_when_something_falls_due() {
    let (_folder, table) = table(Spec::default(), 1);
    let expiry = days_ago(0) + 1500;
    table.remove(&table.append(), expiry - 7 * DAY);
    run(&table, &Policy::default());
    std::thread::sleep(Duration::from_millis((expiry + 1 - days_ago(0)).max(0) as u64));
    run(&table, &Policy::default());
    assert_eq!(parquet_files(&table), 1);
}

#[test]
fn a_lost_record_costs_only_time() {
    let (_folder, table) = table(Spec::default(), 1);
    let (_, full_cost) = run(&table, &Policy::default());
    put(&table.root.with_file_name("state.json"), "");
    assert_eq!(run(&table, &Policy::default()), (Status::Healthy, full_cost));
    assert_eq!(run(&table, &Policy::default()), (Status::Healthy, 1));
}

#[test]
fn no_footer_is_read_to_learn_that_a_rewritten_file_is_sound() {
    let (_folder, table) = table(Spec::default(), 3);
    maintain(&table, &Policy::default());
    let store = FaultyStore::new(&table.root, |_, path| {
        path.starts_with("part-").then_some(Fault::Fail(ErrorKind::Other))
    });
    let surveying = Policy { target_size: Some(1024), ..Policy::default() };
    assert_eq!(maintain_through(store, &surveying).status, Status::Healthy);
}

#[test]
fn a_file_that_is_not_a_state_is_neither_taken_for_none_nor_replaced() {
    let (_folder, table) = table(Spec::default(), 1);
    let (file, remembered) = (table.root.with_file_name("state.json"), Remembered::default());
    let store = FaultyStore::new(&table.root, |_, _| None).remote();
    plan(vec![found(store)], &Policy::default(), &remembered, false).execute();
    for content in ["{\"tables\":", "retain = '30d'", "{\"format\": 1}"] {
        put(&file, content);
        assert!(Remembered::load(&file).is_err() && remembered.save(&file).is_err());
        assert_eq!(std::fs::read_to_string(&file).unwrap(), content);
    }
}

#[test]
fn a_missing_clone_keeps_its_files_for_a_week() {
    let (folder, source) = table(Spec::default(), 0);
    let borrowed = source.append();
    let clone = source.shallow_clone(&folder.path().join("clone"), &[&borrowed]);
    source.remove(&borrowed, days_ago(30));
    let (file, policy) = (folder.path().join("state.json"), only(&[Step::Vacuum]));
    let files_after = |table: &TestTable| {
        let remembered = Remembered::load(&file).unwrap();
        plan(vec![local(table)], &policy, &remembered, false).execute();
        remembered.save(&file).unwrap();
        parquet_files(&source)
    };
    let missing_for = |days| {
        let mut state: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let clone = state["clones"].as_object_mut().unwrap().values_mut().next().unwrap();
        assert!(clone["missing_since"].is_i64());
        clone["missing_since"] = days_ago(days).into();
        put(&file, state.to_string());
    };
    let away = folder.path().join("away");
    assert_eq!(files_after(&clone), 1);
    std::fs::rename(&clone.root, &away).unwrap();
    assert_eq!(files_after(&source), 1);
    missing_for(8);
    std::fs::rename(&away, &clone.root).unwrap();
    assert_eq!(files_after(&source), 1, "it came back");
    std::fs::remove_dir_all(&clone.root).unwrap();
    assert_eq!(files_after(&source), 1);
    missing_for(6);
    assert_eq!(files_after(&source), 1);
    missing_for(8);
    assert_eq!(files_after(&source), 0);
}

#[test]
fn a_shallow_clone_is_read_on_every_run() {
    let (folder, source) = table(Spec::default(), 0);
    let clone = source.shallow_clone(&folder.path().join("clone"), &[&source.append()]);
    let first = run(&clone, &Policy::default());
    assert!(first.1 > 1 && run(&clone, &Policy::default()) == first);
}

#[test]
fn state_whose_storage_fails_is_not_taken_for_none() {
    let folder = tempfile::tempdir().unwrap();
    let sound = FaultyStore::new(folder.path(), |_, _| None).remote();
    assert!(Remembered::load_from(&sound, "state.json").is_ok());
    let failing =
        FaultyStore::new(folder.path(), |_, _| Some(Fault::Fail(ErrorKind::TimedOut))).remote();
    assert!(Remembered::load_from(&failing, "state.json").is_err());
}
