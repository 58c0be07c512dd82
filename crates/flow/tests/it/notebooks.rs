use lakewarden_flow::{ActivityReport, Value};
use serde_json::{Value as Json, json};

use crate::{Workspaces, assert_says, git, jupyter, run, scripts, sql};

fn outcome(file: &str, content: impl AsRef<[u8]>) -> ActivityReport {
    run(&Workspaces::with(&[(file, content)]).load(json!(["N"]))).activities.remove(0)
}

/// The same two cells of SQL in each format.
fn formats() -> Vec<(&'static str, String)> {
    let sparksql = || json!({"language": "sparksql"});
    let (first, second) = ("SELECT 'é\nb'", "SELECT 2");
    let plain =
        [("CELL", first, sparksql()), ("CELL", "", Json::Null), ("CELL", second, Json::Null)];
    let magic = [
        ("MARKDOWN", "# # A title", Json::Null),
        ("CELL", "# MAGIC %%sql\n# MAGIC SELECT 'é\n# MAGIC b'", sparksql()),
        ("CELL", "# Only a comment", json!({"language": "python"})),
        ("CELL", "# MAGIC %%sql\n# MAGIC\n# MAGIC SELECT 2", Json::Null),
    ];
    let bare = json!({"cells": [
        {"cell_type": "code", "source": ["SELECT 'é\r\n", "b'"]},
        {"cell_type": "markdown", "source": "DROP TABLE t"},
        {"cell_type": "code", "source": []},
        {"cell_type": "code", "source": second},
    ]});
    let by_cell = json!({"metadata": {"language_info": {"name": "python"}}, "cells": [
        {"cell_type": "code", "source": first, "metadata": {"microsoft": sparksql()}},
        {"cell_type": "code", "source": "\n%%sql SELECT 2"},
    ]});
    vec![
        ("N.Notebook/notebook-content.sql", git("--", json!({}), &plain)),
        ("N.Notebook/notebook-content.py", git("#", json!({}), &magic)),
        ("N.py", git("#", json!({}), &magic)),
        ("N.ipynb", format!("{bare:#}")),
        ("N.Notebook/notebook-content.ipynb", by_cell.to_string()),
    ]
}

#[test]
fn every_format_gives_the_same_sql_however_it_was_saved() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (file, text) in formats() {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let saved =
            [text.clone().into(), text.replace('\n', "\r").into(), utf16(&windows), windows.into()];
        for content in saved {
            let program = Workspaces::with(&[(file, content)]).load(json!(["N"]));
            assert_eq!(sql(&program, "N"), ["SELECT 'é\nb'", "SELECT 2"], "{file}");
        }
    }
}

#[test]
fn a_script_keeps_its_cells_number_and_lines() {
    let notebook = jupyter(&["", "# why\n%%sql\n\nSELECT 1"]);
    let script = &scripts(&Workspaces::with(&[("N.ipynb", notebook)]).load(json!(["N"])), "N")[0];
    assert_eq!((script.place.cell, script.text.as_str()), (2, "\n\n\nSELECT 1"));
}

#[test]
fn frozen_cells_do_not_run() {
    let cells =
        [("CELL", "DROP TABLE t", json!({"frozen": true})), ("CELL", "SELECT 1", json!({}))];
    let frozen = json!({"cells": [
        {"cell_type": "code", "source": "DROP TABLE t", "metadata": {"run_control": {"frozen": true}}},
        {"cell_type": "code", "source": "SELECT 1", "metadata": {"run_control": {"frozen": false}}},
    ]});
    for file in [("N.sql", git("--", json!({}), &cells)), ("N.ipynb", frozen.to_string())] {
        assert_eq!(sql(&Workspaces::with(&[file]).load(json!(["N"])), "N"), ["SELECT 1"]);
    }
}

#[test]
fn what_cannot_run_is_refused_by_name_before_any_cell_does() {
    let warehouse = json!({"kernel_info": {"name": "sqldatawarehouse"}});
    let after_sql = |cell| jupyter(&["%%sql\nSELECT 1", cell]);
    let cases = [
        ("N.sql", git("--", warehouse, &[("CELL", "SELECT 1", Json::Null)]), "N: T-SQL is not"),
        ("N.scala", git("//", json!({}), &[("CELL", "val a = 1", Json::Null)]), "Scala is not"),
        ("N.R", "a <- 1".into(), "line 1: R is not"),
        ("N.ipynb", after_sql("%%tsql\nSELECT 1"), "cell 2, line 2: T-SQL"),
        ("N.ipynb", after_sql("%%spark\nval a = 1"), "Scala"),
        ("N.ipynb", after_sql("%%sh\nls"), "the magic command %%sh"),
        ("N.ipynb", after_sql("%run -b helpers.py"), "%run with an option"),
        ("N.ipynb", after_sql(r#"%%configure {"defaultLakehouse": {"name": {}}}"#), "--lakehouse"),
        ("N.ipynb", "{}".into(), "not a Jupyter notebook"),
        ("N.sql", "-- Databricks notebook source\nSELECT 1".into(), "Databricks"),
        ("N.sql", git("--", json!({}), &[]) + "SELECT 1", "no CELL line"),
    ];
    for (file, content, words) in cases {
        let outcome = outcome(file, content);
        assert_says(&outcome.exception, words);
        assert_eq!(outcome.attempts, 0);
    }
    assert_says(&outcome("N.sql", b"SELECT '\xe9'").exception, "not UTF-8");
}

#[test]
fn exit_values_are_written_as_python_writes_them() {
    let cases = [
        ("'it\\'s\\n\\u00e9\\d'", "it's\né\\d"),
        ("r'a\\n'", "a\\n"),
        ("\"\"\"two # \"\nlines\"\"\"", "two # \"\nlines"),
        ("''", ""),
        ("-1_000", "-1000"),
        ("2.50", "2.5"),
        ("1e3", "1000.0"),
        ("1e-5", "1e-05"),
        ("1e16", "1e+16"),
        ("True", "True"),
        ("None", "None"),
        ("\n  str( rate )  # as text\n", "7"),
    ];
    for (value, expected) in cases {
        let code =
            format!("import notebookutils\nrate: int = 7; mssparkutils.notebook.exit({value})");
        let outcome = outcome("N.py", code);
        assert_eq!((outcome.exception, outcome.exit_value.as_str()), (None, expected));
    }
}

#[test]
fn python_that_computes_is_never_half_read() {
    let cases = [
        "a = 1 + 1",
        "a = 'x' 'y'",
        "a = f'{b}'",
        "a = b'x'",
        "a = 0x10",
        "a = [1]",
        "a == 1",
        "a = 'x",
        "a = 1, 2",
        "a = 'x'.upper()",
        "a.b = 1",
        "a = '\\101'",
        "a = 99999999999999999999",
        "import notebookutils.fs",
        "notebookutils.notebook.exit(a + 1)",
        "if a:\n  b = 1",
    ];
    for code in cases {
        assert_says(&outcome("N.py", code).exception, "python3 -m pip install \"pyspark-client");
    }
    assert_says(&outcome("N.py", "day = 1\nb = dya").exception, "line 2: the parameter `dya`");
}

#[test]
fn arguments_replace_the_parameters_cell_and_exit_ends_the_notebook() {
    let exit = "notebookutils.notebook.exit(day)";
    let cells = ["day = 1\nrate = 0.5", "%%sql\none", "rate = 2", "%%sql\ntwo", exit, "print(1)"];
    let program = Workspaces::with(&[("N.ipynb", jupyter(&cells))]).load(json!([
        {"name": "b", "path": "N", "args": {"day": "@activity('a').exitValue()!"}, "dependencies": ["a"]},
        {"name": "a", "path": "N", "args": {"day": "$1", "rate": 9}},
    ]));
    let rates = |name| scripts(&program, name).into_iter().map(|s| s.parameters["rate"].clone());
    assert!(rates("a").eq([Value::Integer(9), Value::Integer(2)]));
    assert!(rates("b").eq([Value::Float(0.5), Value::Integer(2)]));
    assert!(run(&program).activities.iter().map(|one| &one.exit_value).eq(["$1!", "$1"]));
}

#[test]
fn run_shares_the_callers_parameters() {
    let workspace = Workspaces::with(&[
        ("N.sql", "-- first\n%run \"Set up\" {\n \"n\": 2\n}\n%run Other\nlast".into()),
        ("Set up.ipynb", jupyter(&["n = 1\nm = 3", "%%sql\nfirst"])),
        ("Other.sql", "second".into()),
    ]);
    let program = workspace.load(json!(["N"]));
    assert_eq!(sql(&program, "N"), ["first", "second", "last"]);
    let scripts = scripts(&program, "N");
    assert_eq!((scripts[0].place.notebook.as_str(), scripts[0].place.cell), ("Set up", 2));
    assert_eq!(scripts[2].text, "\n\n\n\n\nlast");
    assert!(scripts[2].parameters.values().eq(&[Value::Integer(3), Value::Integer(2)]));
}

#[test]
fn run_has_limits() {
    assert_says(&outcome("N.sql", "%run N").exception, "nested more than 5 deep");
    assert_says(&outcome("N.sql", "\n%run Nn").exception, "line 2: there is no notebook `Nn`");
    let files = [("N.sql", "%run M\n".repeat(1001)), ("M.sql", String::new())];
    let report = run(&Workspaces::with(&files).load(json!(["N"])));
    assert_says(&report.activities[0].exception, "more than 1000 cells");
}

#[test]
fn pip_and_configure_are_reported_and_need_no_python() {
    let settings =
        json!({"vCores": 8, "conf": {"spark.driver.cores": 2, "spark.sql.ansi.enabled": true}});
    let configure = format!("%%configure -f\n{settings}");
    let cells =
        ["a = 1", &configure, "%%capture\n%pip install x \\\n y\n!pip install z", "%%sql\nlast"];
    let program = Workspaces::with(&[("N.ipynb", jupyter(&cells))]).load(json!(["N"]));
    assert_eq!(sql(&program, "N"), ["SET spark.sql.ansi.enabled=true", "last"]);
    let report = run(&program);
    assert!(report.is_success() && report.python_start.is_none());
    let places: Vec<_> =
        report.notes.iter().map(|it| it.failure.cell.zip(it.failure.line)).collect();
    assert_eq!(places, [Some((2, 1)), Some((3, 2)), Some((3, 4))]);
    assert!(report.notes[2].failure.message.starts_with("!pip install z was not run"));
}

#[test]
fn configure_gives_a_notebook_without_one_its_lakehouse() {
    let named = json!({"name": {"defaultValue": "Gold"}, "workspaceId": "w"});
    let configure = format!("%%configure\n{}", json!({"defaultLakehouse": named}));
    let program = Workspaces::with(&[("N.ipynb", jupyter(&[&configure]))]).load(json!(["N"]));
    assert!(run(&program).is_success());
    assert_eq!(program.lakehouse.unwrap().name, "Gold");
}

#[test]
fn the_session_is_told_of_python_and_of_sql_that_waits_for_it() {
    let workspace = Workspaces::with(&[
        ("P.ipynb", jupyter(&["print(1)", "%%sql\nconstant", "%%sql\nSELECT :day"])),
        ("S.sql", "SELECT * FROM ${table}".into()),
    ]);
    let args = json!({"table": "@activity('P').exitValue()"});
    let program = workspace
        .load(json!(["P", {"name": "S", "path": "S", "dependencies": ["P"], "args": args}]));
    let [python, waiting] = &program.coming().collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!(sql(&program, "P"), ["constant"]);
    assert_eq!(python.code, ["print(1)", "\nSELECT :day"]);
    assert_eq!((waiting.scripts.len(), waiting.code[0].as_str()), (0, "SELECT * FROM ${table}"));
    assert_eq!(waiting.dependencies, ["P"]);
}
