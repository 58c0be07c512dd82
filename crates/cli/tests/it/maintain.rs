//! The command line's contract for `maintain` and `demo`.

use lakewarden_testkit::files::{contents, put};
use lakewarden_testkit::table::{Spec, TestTable};
use tempfile::TempDir;

use crate::{Run, lakewarden};

/// `orders` and `dbo/items` need compaction, `calm` does not.
fn estate() -> (TempDir, TestTable) {
    let folder = TempDir::new().unwrap();
    let table =
        |path, commits| TestTable::fragmented(folder.path().join(path), Spec::default(), commits);
    table("Sales/Gold.Lakehouse/Tables/dbo/items", 2);
    table("Ops/Raw.Lakehouse/Tables/calm", 1);
    let orders = table("Ops/Raw.Lakehouse/Tables/orders", 3);
    (folder, orders)
}

fn run(folder: &TempDir, arguments: &str) -> Run {
    Run::of(lakewarden(folder.path()).args(arguments.split_whitespace()))
}

fn statuses(run: &Run) -> Vec<String> {
    let report = run.json();
    let line = |table: &serde_json::Value| {
        format!("{} {}", table["name"].as_str().unwrap(), table["status"].as_str().unwrap())
    };
    report["tables"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn an_estate_is_planned_then_maintained_then_healthy() {
    let (folder, orders) = estate();
    put(&orders.root.with_file_name("csv").join("a.csv"), "a");
    let (before, rows) = (contents(folder.path()), orders.rows());
    for (flags, status) in [("--dry-run", "planned"), ("", "maintained"), ("", "healthy")] {
        let run = run(&folder, &format!("maintain . --json {flags}"));
        let expected = [
            "Ops/Raw/calm healthy".into(),
            "Ops/Raw/csv skipped".into(),
            format!("Ops/Raw/orders {status}"),
            format!("Sales/Gold/dbo/items {status}"),
        ];
        assert_eq!((run.code, statuses(&run), run.stderr.as_str()), (0, expected.to_vec(), ""));
        assert_eq!(contents(folder.path()) == before, status == "planned");
    }
    assert_eq!(orders.rows(), rows);
}

#[test]
fn the_summary_gives_files_bytes_and_reasons() {
    let (folder, _) = estate();
    let text = run(&folder, "maintain . --dry-run --include orders").stdout;
    for part in [
        "planned     Ops/Raw/orders  3 files, ",
        "KiB into about 1",
        "under half the 128.0 MiB target",
        "1 planned, 2 excluded",
        "Nothing has been changed",
    ] {
        assert!(text.contains(part), "{part:?} is not in {text}");
    }
}

#[test]
fn a_failed_table_or_an_empty_target_gives_exit_1() {
    let (folder, orders) = estate();
    put(&orders.commit_file(2), "{");
    let failed = run(&folder, "maintain . --json");
    assert_eq!(
        (failed.code, &statuses(&failed)[1..]),
        (1, &["Ops/Raw/orders failed".to_owned(), "Sales/Gold/dbo/items maintained".into()][..])
    );
    std::fs::create_dir(folder.path().join("empty")).unwrap();
    for arguments in ["maintain empty", "maintain missing", "maintain Sales --include nothing"] {
        assert_eq!(run(&folder, arguments).code, 1, "{arguments}");
    }
}

#[test]
fn a_wrong_call_gives_exit_2_and_changes_nothing() {
    let (folder, _) = estate();
    put(&folder.path().join("typo.toml"), "targets = ['.']\n[defaults]\nretian = '30d'");
    put(&folder.path().join("windows.toml"), r#"targets = ["C:\Users\me"]"#);
    put(&folder.path().join("utf-16.toml"), b"\xff\xfe#\0");
    let before = contents(folder.path());
    let calls = [
        ("maintain", "Usage"),
        ("maintain . --retain 7", "needs a unit"),
        ("maintain . --retain 0", "--allow-short-retention"),
        ("maintain . --only vacum", "`vacuum`"),
        ("maintain . --target-size big", "128MiB"),
        ("maintain . --memory-limit 1MiB", "at least 64MiB"),
        ("maintain . --config absent.toml", "absent.toml"),
        ("maintain --config typo.toml", "line 3: unknown field `retian`"),
        ("maintain . --retain 0 --allow-short-retention false", "--enforce=false"),
        ("maintain . --retain https://a/b?sig=hush-hush", "sig=[redacted]"),
        ("maintain --config windows.toml", "single quotes"),
        ("maintain --config utf-16.toml", "must be saved as UTF-8"),
        ("audit . --zorder id", "`maintain` only"),
        ("list . --retain 7d", "unexpected argument"),
        ("runs --fabric-jobs 2", "unexpected argument"),
        ("demo .", "not empty"),
    ];
    for (arguments, message) in calls {
        let run = run(&folder, arguments);
        let output = run.stdout + &run.stderr;
        assert!(run.code == 2 && output.contains(message), "{arguments}: {} {output}", run.code);
    }
    assert!(contents(folder.path()) == before);
}

#[test]
fn a_setting_that_would_go_unread_changes_nothing() {
    let (folder, _) = estate();
    put(&folder.path().join("notes.txt"), "mine");
    let before = contents(folder.path());
    for (name, value, code, message) in [
        ("DRY_RUN", "1", 0, "Nothing has been changed"),
        ("RETIAN", "30d", 2, "did you mean LAKEWARDEN_RETAIN?"),
        ("RETAIN", "30", 2, "for 'LAKEWARDEN_RETAIN'"),
        ("STATE", "notes.txt", 1, "is not a state file"),
    ] {
        let mut command = lakewarden(folder.path());
        let run = Run::of(command.args(["maintain", "."]).env(format!("LAKEWARDEN_{name}"), value));
        let output = run.stdout + &run.stderr;
        assert!(run.code == code && output.contains(message), "{name}: {} {output}", run.code);
    }
    assert!(contents(folder.path()) == before);
    assert!(run(&folder, "list . --exclude nothing").stderr.contains("leaves out no table"));
    assert_eq!(run(&folder, "list ~/").stdout, run(&folder, "list .").stdout);
    put(&folder.path().join("lakewarden.toml.txt"), "");
    assert!(run(&folder, "maintain .").stderr.contains("rename it"));
}

#[test]
fn flags_override_variables_which_override_the_file() {
    let (folder, _) = estate();
    let file = "\u{feff}targets = ['../Ops']\r\nexclude = ['calm']\r\n[defaults]\r\ntarget-size = '3MiB'\r\n";
    put(&folder.path().join("conf/lakewarden.toml"), file);
    let variable = [("LAKEWARDEN_TARGET_SIZE", "5MiB")];
    for (variables, flags, size) in [
        (&[][..], &[][..], "3.0"),
        (&variable, &[], "5.0"),
        (&variable, &["--target-size=7MiB"], "7.0"),
    ] {
        let mut command = lakewarden(folder.path());
        command
            .args(["maintain", "--dry-run", "--config", "conf/lakewarden.toml"])
            .args(flags)
            .envs(variables.iter().copied());
        let text = Run::of(&mut command).stdout;
        assert!(
            text.contains(&format!("the {size} MiB target"))
                && text.contains("1 planned, 1 excluded"),
            "{text}"
        );
    }
}

#[cfg(unix)]
#[test]
fn a_name_cannot_drive_the_terminal() {
    let folder = TempDir::new().unwrap();
    TestTable::fragmented(folder.path().join("a\u{1b}[2Jb"), Spec::default(), 2);
    let run = run(&folder, "maintain . --verbose");
    assert!(run.stdout.contains("a\\u{1b}[2Jb") && !(run.stdout + &run.stderr).contains('\u{1b}'));
}

#[test]
fn the_demo_shows_before_and_after() {
    let folder = TempDir::new().unwrap();
    let demo = run(&folder, "demo sample");
    assert_eq!(demo.code, 0, "{}", demo.stderr);
    for part in [
        "Sales/Bronze/orders  144 files",
        "-> 3 files",
        "V-Order",
        "shortcut",
        "\nbefore",
        "\nafter",
        "found 0 tables",
    ] {
        assert!(demo.stdout.contains(part), "{part:?} is not in {}", demo.stdout);
    }
    let orders =
        TestTable { root: folder.path().join("sample/Sales/Bronze.Lakehouse/Tables/orders") };
    assert_eq!(orders.rows().len(), 144 * 400);
}

#[cfg(unix)]
#[test]
fn a_table_whose_output_the_system_refuses_fails_alone() {
    let (folder, orders) = estate();
    for file in ["1.parquet", "2.parquet"] {
        orders.add(&orders.write(file, 5000));
    }
    let before = contents(&orders.root);
    let mut limited = std::process::Command::new("/bin/sh");
    limited
        .current_dir(folder.path())
        .env_clear()
        .env("HOME", folder.path())
        .args(["-c", r#"ulimit -f 100; "$0" maintain . --json"#]);
    let run = Run::of(limited.arg(env!("CARGO_BIN_EXE_lakewarden")));
    assert_eq!(statuses(&run)[1..], ["Ops/Raw/orders failed", "Sales/Gold/dbo/items maintained"]);
    assert!(run.code == 1 && run.stdout.contains("File too large"), "{run:?}");
    assert!(contents(&orders.root) == before);
}
