//! The files that `catalog` writes. The page itself is tested in a browser.

use std::fs;

use lakewarden_testkit::files::{contents, put};
use lakewarden_testkit::table::{Spec, TestTable};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Run, lakewarden};

fn table(home: &TempDir, lakehouse: &str, name: &str) -> TestTable {
    let root = home.path().join(format!("estate/Sales/{lakehouse}.Lakehouse/Tables/{name}"));
    TestTable::fragmented(root, Spec::default(), 2)
}

fn run(home: &TempDir, arguments: &str) -> Run {
    let mut command = lakewarden(home.path());
    Run::of(command.env("LAKEWARDEN_HISTORY", "past").args(arguments.split_whitespace()))
}

fn read(home: &TempDir, path: &str) -> String {
    fs::read_to_string(home.path().join(path)).unwrap()
}

fn page_data(home: &TempDir) -> Value {
    let page = read(home, "catalog/index.html");
    let data = page.split_once("id=\"data\">").unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str(data).unwrap()
}

#[test]
fn an_unchanged_estate_gives_the_same_json_and_markdown() {
    let home = TempDir::new().unwrap();
    for (lakehouse, name) in [("Gold", "b_2"), ("Gold", "a"), ("Raw é", "c"), ("Raw è", "d")] {
        table(&home, lakehouse, name);
    }
    let estate = contents(&home.path().join("estate"));
    let [first, second] = ["one", "two"].map(|out| {
        assert_eq!(run(&home, &format!("catalog estate --out {out}")).code, 0);
        fs::remove_file(home.path().join(out).join("index.html")).unwrap();
        contents(&home.path().join(out))
    });
    assert!(first == second && contents(&home.path().join("estate")) == estate);
    assert_eq!(fs::read_dir(home.path().join("one/lakehouses")).unwrap().count(), 3);
    assert!(
        read(&home, "one/catalog.md")
            .contains("| [Sales/Gold](lakehouses/Sales--Gold.md) | 2 | 0 |")
    );
    let page = read(&home, "one/lakehouses/Sales--Gold.md");
    assert!(page.find("## a\n").unwrap() < page.find("## b_2\n").unwrap());
    assert!(page.contains("| id | bigint |  |\n| name | string |  |\n"), "{page}");
}

#[test]
fn changes_are_told_from_the_earlier_catalog() {
    let home = TempDir::new().unwrap();
    let [altered, written, replaced, damaged, _] =
        ["altered", "written", "replaced", "damaged", "same"]
            .map(|name| table(&home, "Gold", name));
    table(&home, "Old", "gone");
    assert_eq!(run(&home, "catalog estate --json").json()["changes"], Value::Null);
    put(&home.path().join("catalog/lakehouses/notes.md"), "someone's own");
    let utf16 = format!("\u{feff}{}", read(&home, "catalog/catalog.json").replace('\n', "\r\n"));
    put(
        &home.path().join("saved.json"),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );

    let mut metadata = altered.actions(0, "metaData").remove(0);
    let schema = metadata["schemaString"]
        .as_str()
        .unwrap()
        .replace("\"name\":\"name\"", "\"name\":\"title\"");
    metadata["schemaString"] = schema.replace("long", "double").into();
    metadata["configuration"] = json!({ "owner": "finance" });
    altered.commit([json!({ "metaData": metadata })]);
    written.append();
    fs::remove_dir_all(&replaced.root).unwrap();
    table(&home, "Gold", "replaced");
    put(&damaged.commit_file(1), "not a commit");
    fs::remove_dir_all(home.path().join("estate/Sales/Old.Lakehouse")).unwrap();
    table(&home, "Gold", "fresh");

    let second = run(&home, "catalog estate --json");
    let changes = &second.json()["changes"];
    let line =
        |it: &Value| format!("{} {} {}", it["change"], it["kind"], it["name"]).replace('"', "");
    assert_eq!(
        changes.as_array().unwrap().iter().map(line).collect::<Vec<_>>(),
        [
            "removed lakehouse Sales/Old",
            "changed table Sales/Gold/altered",
            "unreadable table Sales/Gold/damaged",
            "added table Sales/Gold/fresh",
            "replaced table Sales/Gold/replaced",
            "resized table Sales/Gold/written",
            "removed table Sales/Old/gone",
        ]
    );
    let details = [
        "column id: bigint → double",
        "column name removed",
        "column title added (string)",
        "owner: none → finance",
    ];
    assert_eq!((second.code, &changes[1]["details"]), (1, &json!(details)));
    let exists = |page| home.path().join("catalog").join(page).exists();
    assert_eq!(
        ["lakehouses/Sales--Old.md", "lakehouses/notes.md", "changes.md"].map(exists),
        [false, true, false]
    );

    assert_eq!(run(&home, "catalog estate --json").json()["changes"], json!([]));
    assert_eq!(&run(&home, "catalog estate --json --since saved.json").json()["changes"], changes);
    assert!(read(&home, "catalog/changes.md").contains("| added | table | Sales/Gold/fresh |"));
}

#[test]
fn a_wrong_call_or_an_unreadable_estate_replaces_nothing() {
    let home = TempDir::new().unwrap();
    table(&home, "Gold", "orders");
    run(&home, "catalog estate");
    put(&home.path().join("dbt/catalog.json"), r#"{"nodes": {}}"#);
    put(&home.path().join("newer.json"), r#"{"format": 2}"#);
    put(&home.path().join("site/index.html"), "<h1>Ours</h1>");
    let before = contents(home.path());
    for (arguments, code, message) in [
        ("catalog absent", 1, "nothing was written"),
        ("catalog estate --out dbt", 2, "it is not a catalog"),
        ("catalog estate --since newer.json", 2, "its format, 2, is not 1"),
        ("catalog estate --since absent.json", 2, "absent.json"),
        ("catalog estate --out dbt --since catalog", 2, "would be lost"),
        ("catalog estate --out site", 2, "index.html is not part of a catalog"),
        ("catalog", 2, "Usage"),
    ] {
        let run = run(&home, arguments);
        assert!(run.code == code && run.stderr.contains(message), "{arguments}: {run:?}");
    }
    assert!(contents(home.path()) == before);
}

#[test]
fn the_page_has_this_estates_runs_and_trends() {
    let home = TempDir::new().unwrap();
    let orders = table(&home, "Gold", "orders");
    table(&home, "Gold", "items");
    TestTable::fragmented(home.path().join("elsewhere/private"), Spec::default(), 2);
    run(&home, "maintain estate --include orders");
    run(&home, "maintain elsewhere");
    run(&home, "maintain estate/Unreachable");
    (0..4).for_each(|_| drop(orders.append()));
    run(&home, "catalog estate");

    let history = &page_data(&home)["history"];
    let files = |points: &Value| -> Vec<Value> {
        points.as_array().unwrap().iter().map(|it| it[1].clone()).collect()
    };
    assert_eq!(files(&history["trends"]["tables"][1]), [2, 1, 5]);
    assert_eq!(files(&history["trends"]["estate"]), [4, 3, 7]);
    let statuses: Vec<_> =
        history["runs"].as_array().unwrap().iter().map(|run| &run["status"]).collect();
    assert_eq!(statuses, ["failed", "succeeded"]);
    assert!(!history.to_string().contains("private"));

    put(&home.path().join("past/_delta_log/00000000000000000001.json"), "not a commit");
    let damaged = run(&home, "catalog estate");
    assert!(damaged.code == 0 && damaged.stderr.contains("cannot be read"), "{damaged:?}");
    assert!(page_data(&home)["history"]["problem"].is_string());
}
