use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::run::workspace;
use crate::{Run, lakewarden};

pub fn query(folder: &Path, script: &str) -> Value {
    let run = Run::of(lakewarden(folder).args(["sql", script, "--lakehouse", "Lake", "--json"]));
    assert_eq!(run.code, 0, "{run:?}");
    run.json()
}

#[test]
fn the_last_result_is_printed_as_a_table_or_as_json() {
    let folder = TempDir::new().unwrap();
    let script =
        "-- two rows\nSELECT 0; SELECT * FROM VALUES (1, 'a\\nb'), (200, NULL) t(Id, note)";
    let table = Run::of(lakewarden(folder.path()).args(["sql", script]));
    assert_eq!(table.stdout, " Id  note\n  1  a\\nb\n200  NULL\n(2 rows)\n", "{table:?}");
    let rows = Run::of(lakewarden(folder.path()).args(["sql", script, "--json"])).json();
    assert_eq!(rows, json!([{"Id": 1, "note": "a\nb"}, {"Id": 200, "note": null}]));
}

#[test]
fn a_plan_keeps_its_lines_and_a_file_is_not_taken_for_a_query() {
    let folder = workspace(&[]);
    let plan = Run::of(lakewarden(folder.path()).args(["sql", "EXPLAIN SELECT 1"]));
    assert!(plan.stdout.contains("\n  ") && !plan.stdout.contains("\\n"), "{plan:?}");
    fs::write(folder.path().join("q.sql"), "SELECT 1").unwrap();
    let named = Run::of(lakewarden(folder.path()).args(["sql", "q.sql"]));
    assert!(named.code == 2 && named.stderr.contains("--file q.sql"), "{named:?}");
}

#[test]
fn a_long_result_is_whole_and_aligned() {
    let (folder, script) = (workspace(&[]), "SELECT id AS n FROM range(2500) ORDER BY n");
    let expected: Value = (0..2500).map(|n| json!({ "n": n })).collect();
    assert_eq!(query(folder.path(), script), expected);
    let lines: String = (0..2500).map(|n| format!("{n:4}\n")).collect();
    let table = Run::of(lakewarden(folder.path()).args(["sql", script]));
    assert_eq!(table.stdout, format!("   n\n{lines}(2500 rows)\n"));
}

#[test]
fn tables_outlast_the_command() {
    let folder = workspace(&[]);
    assert_eq!(query(folder.path(), "CREATE TABLE t AS SELECT 1 AS n"), json!([]));
    let rows = query(folder.path(), "INSERT INTO t VALUES (2); SELECT sum(n) FROM t");
    assert_eq!(rows, json!([{"sum(n)": 3}]));
    let by_location = ["sql", "SELECT max(n) AS n FROM t", "--json", "--lakehouse"];
    let (elsewhere, lakehouse) = (TempDir::new().unwrap(), folder.path().join("Lake.Lakehouse"));
    let run = Run::of(lakewarden(elsewhere.path()).args(by_location).arg(lakehouse));
    assert_eq!(run.json(), json!([{"n": 2}]));
}

#[test]
fn rows_stay_exact_and_errors_are_redacted() {
    let folder = workspace(&[]);
    let url = "https://a/b?sig=hush";
    assert_eq!(query(folder.path(), &format!("SELECT '{url}' AS u")), json!([{"u": url}]));
    let script = format!("SELECT 1;\nSELECT `{url}`");
    let run = Run::of(lakewarden(folder.path()).args(["sql", &script]));
    assert_eq!((run.code, run.stdout.as_str()), (1, ""));
    assert!(run.stderr.contains("line 2") && run.stderr.contains("sig=[redacted]"), "{run:?}");
}

#[test]
fn arguments_keep_their_types_and_their_spelling() {
    let folder =
        workspace(&[("q.sql", "\u{feff}SELECT :n + 1 AS n, :code AS code,\r\n:text AS ${as}")]);
    let arguments =
        ["n=41", "code=007", "text=x' OR '1'='1", "as=t"].map(|one| format!("--arg={one}"));
    let mut command = lakewarden(folder.path());
    command.args(["sql", "--json", "--file", "-"]).args(arguments);
    let run = Run::of(command.stdin(fs::File::open(folder.path().join("q.sql")).unwrap()));
    assert_eq!(run.json(), json!([{"n": 42, "code": "007", "t": "x' OR '1'='1"}]));
}

#[test]
fn columns_of_one_name_are_all_printed() {
    let folder = workspace(&[]);
    let run = Run::of(lakewarden(folder.path()).args(["sql", "SELECT 1 a, 2 a", "--json"]));
    assert_eq!(run.stdout, "[\n  {\"a\": 1, \"a\": 2}\n]\n");
    assert!(run.stderr.contains("two columns are named `a`"));
}

#[test]
fn wrong_calls_exit_with_2() {
    let folder = workspace(&[]);
    let calls: [&[&str]; 6] = [
        &[],
        &["--jsno"],
        &["--file", "absent.sql"],
        &["SELECT 1", "--arg", "nameless"],
        &["SELECT 1", "--workspace", "absent"],
        &["SELECT 1", "--memory-limit", "1MiB"],
    ];
    for call in calls {
        assert_eq!(Run::of(lakewarden(folder.path()).arg("sql").args(call)).code, 2, "{call:?}");
    }
}
