//! Every operation, with each kind of fault at each of its storage requests in turn.

use std::io::ErrorKind;
use std::sync::Mutex;

use lakewarden_maintain::Verify;
use lakewarden_testkit::faults::Fault;
use lakewarden_testkit::files::DAY;
use lakewarden_testkit::model::{Features, ModelTable};
use serde_json::json;

use super::*;

const FAIL: Fault = Fault::Fail(ErrorKind::Other);
const FOR_EVER: usize = usize::MAX;
/// What befalls one request, and how many of those after it fail. A client that crashes is one
/// whose requests never arrive again.
const OUTAGES: [(Fault, usize); 5] = [
    (FAIL, 0),
    (FAIL, FOR_EVER),
    (Fault::LoseReply, 0),
    (Fault::LoseReply, 1),
    (Fault::LoseReply, FOR_EVER),
];

/// Returns the report and the requests made.
fn run(
    table: &mut ModelTable,
    policy: &Policy,
    is_remote: bool,
    fault: impl Fn(usize) -> Option<Fault> + Send + Sync + 'static,
) -> (TableReport, Vec<Verb>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let store = FaultyStore::over(table.store.clone(), move |verb, _| {
        let mut seen = seen.lock().unwrap();
        seen.push(verb);
        fault(seen.len() - 1)
    });
    let report = maintain_through(if is_remote { store.remote() } else { store }, policy);
    table.catch_up();
    (report, requests.lock().unwrap().clone())
}

fn run_soundly(table: &mut ModelTable, policy: &Policy) -> TableReport {
    run(table, policy, false, |_| None).0
}

/// What a table has come to, apart from names. Files that no version has named are left out.
fn outcome(table: &ModelTable) -> [usize; 4] {
    let (stored, disk) = (table.stored_files(), table.store.disk());
    let is_named = |file: &&String| table.versions.iter().any(|it| it.files().contains(*file));
    let mut commits = disk.under("_delta_log/0").filter(|(path, _)| path[31..] == *".json");
    let oldest_commit = commits.next().unwrap().0[11..31].parse().unwrap();
    let named = stored.iter().filter(is_named).count();
    [table.latest().files().len(), named, oldest_commit, table.definitions()]
}

/// The versions from `retained` on must survive, and the operation must take these `steps`.
fn sweep(start: &ModelTable, policy: &Policy, retained: usize, steps: &[Step]) {
    for is_remote in [false, true] {
        let mut ideal = start.fork();
        let (report, requests) = run(&mut ideal, policy, is_remote, |_| None);
        assert_eq!(report.actions.iter().map(|it| it.action).collect::<Vec<_>>(), steps);
        ideal.verify_with_kernel([retained, ideal.versions.len() - 1]);

        for (first, verb) in requests.iter().enumerate() {
            // A read whose reply is lost has simply failed.
            let outages = OUTAGES.into_iter().filter(|it| it.0 == FAIL || verb.changes_files());
            for (fault, more) in outages {
                println!("remote: {is_remote}; {fault:?} at {first}, {verb:?}; {more} more fail");
                let mut table = start.fork();
                let outage = move |request: usize| match request.checked_sub(first)? {
                    0 => Some(fault),
                    later => (later <= more).then_some(FAIL),
                };
                let (report, _) = run(&mut table, policy, is_remote, outage);
                table.verify(retained..table.versions.len());
                assert!(!format!("{report:?}").contains("internal"), "{report:?}");
                if report.status == Status::Failed {
                    let next = run_soundly(&mut table, policy);
                    assert_ne!(next.status, Status::Failed, "{next:?}");
                    table.verify(retained..table.versions.len());
                }
                assert_eq!(outcome(&table), outcome(&ideal), "after {report:?}");
                let before = table.fingerprint();
                assert_eq!(run_soundly(&mut table, policy).status, Status::Healthy);
                assert_eq!(table.fingerprint(), before);
            }
        }
    }
}

fn fragmented(features: Features) -> ModelTable {
    let mut table = ModelTable::create(Features { deletion_vectors: true, ..features }, &[]);
    table.append(6, 0);
    table.append(6, 0);
    table.change(|id| id == 3, |_| None, 0);
    table
}

fn checkpointing(steps: &[Step]) -> Policy {
    Policy { checkpoint_interval: Some(1), ..only(steps) }
}

/// Checkpointed at versions 3 and 4, which are as old as the log's retention, and with a version
/// after them.
fn with_old_log(features: Features) -> ModelTable {
    let mut table = fragmented(features);
    for days in [0, 40] {
        run_soundly(&mut table, &checkpointing(&[Step::Checkpoint]));
        table.pass(days * DAY);
        table.append(2, 0);
    }
    table.pass(DAY);
    table
}

#[test]
fn compaction() {
    let mut table = fragmented(Features { partitioned: true, ..Features::default() });
    table.append(3, 1);
    table.append(3, 1);
    sweep(&table, &only(&[Step::Optimize]), 0, &[Step::Optimize]);
}

#[test]
fn zorder_with_full_verification() {
    let zorder = vec!["c0".into(), "c2".into()];
    let policy = Policy { zorder, verify: Verify::Full, ..only(&[Step::Optimize]) };
    sweep(&fragmented(Features::default()), &policy, 0, &[Step::Optimize]);
}

#[test]
fn liquid_clustering() {
    let table = fragmented(Features { clustered: true, ..Features::default() });
    sweep(&table, &only(&[Step::Optimize]), 0, &[Step::Optimize]);
}

#[test]
fn purging() {
    let mut table = fragmented(Features { column_mapping: true, ..Features::default() });
    table.add_column();
    table.append(3, 0);
    table.drop_column();
    let policy = Policy { purge: true, min_small_files: 9, ..only(&[Step::Optimize]) };
    sweep(&table, &policy, 0, &[Step::Optimize]);
}

#[test]
fn a_rewrite_that_is_committed_in_steps() {
    let mut table = fragmented(Features::default());
    table.change(|id| id == 9, |_| None, 0);
    let policy = Policy { target_size: Some(16), min_row_group: 0, ..only(&[Step::Optimize]) };
    sweep(&table, &policy, 0, &[Step::Optimize]);
    run_soundly(&mut table, &policy);
    assert_eq!(table.versions.len(), 5 + 2);
}

#[test]
fn vacuum() {
    let mut table = fragmented(Features::default());
    table.change(|id| id == 4 || id > 5, |_| None, 0);
    table.stage(1, 0);
    table.pass(8 * DAY);
    // The checkpoint forgets the expired removals, and keeps the one that follows them.
    table.change(|id| id == 5, |_| None, 0);
    run_soundly(&mut table, &checkpointing(&[Step::Checkpoint]));
    sweep(&table, &only(&[Step::Vacuum]), 4, &[Step::Vacuum]);
}

#[test]
fn vacuum_with_a_pin() {
    let mut table = fragmented(Features::default());
    table.change(|id| id < 6, |_| None, 0);
    table.change(|_| true, |_| None, 0);
    let policy = Policy { pins: vec!["4".parse().unwrap()], ..retaining(0, only(&[Step::Vacuum])) };
    sweep(&table, &policy, 4, &[Step::Vacuum]);
}

#[test]
fn checkpoints() {
    for v2_checkpoints in [false, true] {
        let table = with_old_log(Features { v2_checkpoints, ..Features::default() });
        sweep(&table, &checkpointing(&[Step::Checkpoint]), 0, &[Step::Checkpoint]);
    }
}

#[test]
fn a_checkpoint_of_a_log_too_large_to_hold() {
    let mut table = ModelTable::create(Features::default(), &[]);
    table.append(2, 0);
    let padded = json!({ "commitInfo": { "userMetadata": "x".repeat(4 << 20) } });
    table.commit(vec![padded], table.latest().rows.clone());
    sweep(&table, &checkpointing(&[Step::Checkpoint]), 0, &[Step::Checkpoint]);
}

#[test]
fn log_clean_up() {
    for v2_checkpoints in [false, true] {
        let table = with_old_log(Features { v2_checkpoints, ..Features::default() });
        sweep(&table, &only(&[Step::CleanLog]), 4, &[Step::CleanLog]);
    }
}

#[test]
fn enforcing_properties() {
    let mut policy = Policy { enforce: true, ..checkpointing(&[Step::Optimize, Step::Checkpoint]) };
    policy.standards.properties.insert("owner".into(), "finance".into());
    policy.standards.min_retention = Duration::from_secs(30 * 86_400);
    let table = fragmented(Features::default());
    sweep(&table, &policy, 0, &[Step::Enforce, Step::Optimize, Step::Checkpoint]);
}

#[test]
fn every_step_in_one_run() {
    let steps = [Step::Optimize, Step::Vacuum, Step::Checkpoint, Step::CleanLog];
    let mut table = fragmented(Features::default());
    table.change(|id| id == 4, |_| None, 0);
    run_soundly(&mut table, &checkpointing(&[Step::Checkpoint]));
    table.pass(40 * DAY);
    table.append(2, 0);
    sweep(&table, &checkpointing(&steps), 4, &steps);
}
