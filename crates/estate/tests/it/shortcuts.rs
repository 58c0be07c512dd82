//! Deleting beneath a shortcut deletes its target's data, so each way of learning of one is tried.

use lakewarden_store::EntryKind::{File, Folder, Link};
use lakewarden_store::Error;
use lakewarden_testkit::fabric::id_of;
use serde_json::json;

use crate::*;

const SOURCES: [&[&str]; 3] = [
    &["--unmarked-listings"],
    &["--forbid-shortcuts"],
    &["--forbid-shortcuts", "--unmarked-listings"],
];

/// `W/L` owns one table, and reaches `Finance` through every kind of shortcut.
fn estate() -> Folders {
    let estate = Folders::with_tables(&[LEDGER, "W/L.Lakehouse/Tables/dbo/own"]);
    estate.write(&format!("{LEDGER}/theirs"), "");
    estate.link("W/L.Lakehouse/Tables/dbo/table", LEDGER);
    estate.link("W/L.Lakehouse/Tables/schema", "Finance/Books.Lakehouse/Tables");
    estate.link("W/L.Lakehouse/Tables/dbo/own/p=1/inner", LEDGER);
    estate.link("W/L.Lakehouse/Tables/dbo/borrowed/_delta_log", &format!("{LEDGER}/_delta_log"));
    estate.link("W/L.Lakehouse/Files/export", "Finance/Books.Lakehouse/Tables");
    let target = json!({"workspaceId": id_of("Finance"), "itemId": id_of("Finance/Books.Lakehouse"), "path": "Tables/ledger"});
    let declared = json!([{"name": "declared", "path": "/Tables", "target": {"type": "OneLake", "oneLake": target}}]);
    estate.write("W/L.Lakehouse/shortcuts.metadata.json", declared.to_string());
    estate
}

#[test]
fn no_spelling_of_a_shortcut_yields_a_table() {
    let estate = estate();
    for flags in SOURCES {
        let fabric = estate.serve(flags);
        let found = discover(&fabric, &["fabric:W"]);
        assert_eq!(tables(&found), ["W/L/dbo/own"], "{flags:?}");
        for name in ["W/L/dbo/table", "W/L/schema", "W/L/declared", "W/L/dbo/borrowed"] {
            assert!(names(&found.left_alone).contains(&name), "{flags:?} {name}");
        }
        for path in ["dbo/table", "schema", "schema/ledger", "declared", "dbo/borrowed"] {
            for target in [
                format!("fabric:W/L/{path}"),
                format!("abfss://W@{ONELAKE}/L.Lakehouse/Tables/{path}"),
                format!(
                    "https://{ONELAKE}/{}/{}/Tables/{path}",
                    id_of("W"),
                    id_of("W/L.Lakehouse")
                ),
            ] {
                let found = discover(&fabric, &[&target]);
                assert!(
                    tables(&found).is_empty() && !found.left_alone.is_empty(),
                    "{flags:?} {target}"
                );
            }
        }
        for path in ["Files", "Files/export/ledger", "Tables/dbo/own/p=1/inner"] {
            let found = discover(&fabric, &[&format!("abfss://W@{ONELAKE}/L.Lakehouse/{path}")]);
            assert_eq!(tables(&found), [""; 0], "{flags:?} {path}");
        }
    }
}

#[test]
fn a_store_changes_nothing_at_or_beneath_an_inner_shortcut() {
    let estate = estate();
    for flags in SOURCES {
        let fabric = estate.serve(flags);
        let open = || discover(&fabric, &["fabric:W/L/own"]).tables.remove(0).store;
        let mut refusals = open().delete_all(&[
            ("p=1/inner/theirs", File),
            ("p=1/inner", Folder),
            ("p=1/inner", File),
        ]);
        refusals.push(open().create("p=1/inner/new", "x".into()));
        refusals.push(open().replace("p=1/inner/theirs", "x".into()));
        refusals.push(open().upload("p=1/inner/new").map(drop));
        assert!(
            refusals.iter().all(|result| matches!(result, Err(Error::NotOwned { .. }))),
            "{refusals:?}"
        );
        let requests = fabric.take_requests();
        assert_eq!(count(&requests, "PUT") + count(&requests, "DELETE"), 0);

        let walked = open().walk("_delta_log").unwrap();
        let walked: Vec<_> = walked.iter().map(|entry| (entry.path.as_str(), entry.kind)).collect();
        assert_eq!(
            walked,
            [("_delta_log", Folder), ("p=1", Folder), ("p=1/inner", Link)],
            "{flags:?}"
        );
    }
}

#[test]
fn a_shortcut_made_after_discovery_is_seen_by_the_walk() {
    let estate = estate();
    let fabric = estate.serve(&[]);
    let store = discover(&fabric, &["fabric:W"]).tables.remove(0).store;
    estate.link("W/L.Lakehouse/Tables/dbo/own/late", LEDGER);
    assert!(!store.walk("").unwrap().iter().any(|entry| entry.path.starts_with("late/")));
    assert!(matches!(
        store.delete_all(&[("late/theirs", File)])[..],
        [Err(Error::NotOwned { .. })]
    ));
}

#[test]
fn a_url_needs_only_a_storage_token_if_it_names_the_kind_of_item() {
    let estate = estate();
    let fabric = estate.serve(&["--unmarked-listings"]);
    let discover =
        |url: String| discover_with(settings(&fabric, &[("LAKEWARDEN_FABRIC_TOKEN", "")]), &[&url]);
    assert_eq!(tables(&discover(format!("abfss://W@{ONELAKE}/L.Lakehouse"))), ["W/L/dbo/own"]);
    assert_eq!(
        tables(&discover(format!("abfss://W@{ONELAKE}/L.Lakehouse/Tables/schema/ledger"))),
        [""; 0]
    );
    let by_id = discover(format!("abfss://{}@{ONELAKE}/{}", id_of("W"), id_of("W/L.Lakehouse")));
    assert_says(&only_failure(&by_id).reason, "NAME.Lakehouse");
}

#[test]
fn a_second_claim_in_a_lakehouse_asks_only_about_shortcuts() {
    let folders = Folders::sample();
    let fabric = folders.serve(&[]);
    let estate = Estate::new(settings(&fabric, &[])).unwrap();
    let found = discover(&fabric, &["fabric:Sales/Raw"]);
    let (tables, _) = found.tables[0].store.location().rsplit_once('/').unwrap();
    let claim = |name: &str| estate.claim(&format!("{tables}/{name}").parse().unwrap());
    claim("clicks").unwrap();
    fabric.take_requests();
    assert_eq!(claim("new").unwrap().location(), format!("{tables}/new"));
    assert_eq!(count(&fabric.take_requests(), "GET /v1"), 1);
    folders.link("Sales/Raw.Lakehouse/Tables/new", LEDGER);
    assert_says(&claim("new").err().unwrap().to_string(), "shortcut");
}
