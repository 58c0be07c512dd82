//! Pinned versions, and shallow clones that only an earlier run saw.

use lakewarden_testkit::files::{age, days_ago};

use super::*;

fn pinning(pin: &str) -> Policy {
    Policy { pins: vec![pin.parse().unwrap()], ..retaining(0, Policy::default()) }
}

#[test]
fn a_pinned_version_keeps_its_files_and_vectors_until_it_is_released() {
    let (_folder, table) = table(VECTORS, 1);
    table.delete_rows(&table.append(), [1], days_ago(0));
    table.append();
    let rows = table.rows_at(3);
    maintain(&table, &pinning("3"));
    assert_eq!((table.rows_at(3), parquet_files(&table)), (rows, 3));
    assert_healthy(&table, &pinning("3"));
    maintain(&table, &pinning("99"));
    assert_eq!(parquet_files(&table), 1);
}

#[test]
fn the_last_write_stays_readable_through_maintenance() {
    let (_folder, table) = table(Spec::default(), 3);
    let (rows, policy) = (table.rows(), pinning("last-write"));
    maintain(&table, &policy);
    age(&table.root, 60);
    assert_healthy(&table, &policy);
    assert_eq!(table.rows_at(3), rows);
    table.append();
    maintain(&table, &policy);
    assert_eq!(parquet_files(&table), 3);
}

#[test]
fn a_time_pins_the_version_that_was_then_the_latest() {
    let (_folder, table) = table(Spec::default(), 2);
    age(&table.root, 2);
    table.append();
    let time = |days| chrono::DateTime::from_timestamp_millis(days_ago(days)).unwrap().to_rfc3339();
    let rows = table.rows_at(2);
    maintain(&table, &pinning(&time(1)));
    assert_eq!((table.rows_at(2), parquet_files(&table)), (rows, 3));
    for outside in [3, -1] {
        let report =
            plan(vec![local(&table)], &pinning(&time(outside)), &Remembered::default(), true)
                .preview();
        assert_eq!(report.tables[0].actions[0].files, 2);
    }
}

#[test]
fn a_pin_that_the_log_has_lost_deletes_nothing() {
    let (_folder, table) = table(Spec::default(), 3);
    maintain(&table, &Policy::default());
    age(&table.root, 60);
    maintain(&table, &only(&[Step::CleanLog]));
    for pin in ["2", "last-write"] {
        assert_untouched(&table, &pinning(pin), Status::Failed, "cannot be kept");
    }
}

#[test]
fn a_clone_that_an_earlier_run_saw_keeps_its_files_until_it_is_gone() {
    let (folder, source) = table(Spec::default(), 1);
    let clone = source.shallow_clone(&folder.path().join("clone"), &[&source.append()]);
    let (file, policy) = (folder.path().join("state.json"), retaining(0, Policy::default()));
    let run = |table: &TestTable| {
        let remembered = Remembered::load(&file).unwrap();
        plan(vec![local(table)], &policy, &remembered, false).execute();
        remembered.save(&file).unwrap();
    };
    let rows = clone.rows();
    run(&clone);
    run(&source);
    assert_eq!((clone.rows(), parquet_files(&source)), (rows, 2));
    std::fs::remove_dir_all(&clone.root).unwrap();
    run(&source);
    assert_eq!(parquet_files(&source), 1);
}

#[test]
fn a_plan_lists_the_files_that_vacuum_would_delete() {
    let (_folder, table) = table(Spec::default(), 1);
    table.remove(&table.append_as("old.parquet"), days_ago(8));
    let (policy, remembered) = (only(&[Step::Vacuum]), Remembered::default());
    let plan = plan(vec![local(&table)], &policy, &remembered, false);
    let files: Vec<_> = plan.to_vacuum().flat_map(|(_, files)| files.to_vec()).collect();
    assert_eq!((files, parquet_files(&table)), (vec!["old.parquet".to_owned()], 2));
}
