//! The real binary against a fake tenant.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use lakewarden_testkit::fabric::{FakeFabric, Options, Say, ScriptedServer, id_of};
use lakewarden_testkit::files::{age, contents, put};
use lakewarden_testkit::table::{Spec, TestTable};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Run, lakewarden};

const SWEEP: &str = "maintain --json --yes --retain 0 --allow-short-retention";
const VORDER: Spec = Spec {
    features: &[],
    properties: &[("delta.parquet.vorder.enabled", "true")],
    partition: None,
};

struct Tenant {
    home: TempDir,
    fabric: FakeFabric,
}

impl Tenant {
    fn start(flags: &[&str]) -> Self {
        let home = TempDir::new().unwrap();
        fs::create_dir(home.path().join("estate")).unwrap();
        let fabric =
            FakeFabric::start(&home.path().join("estate"), Options::from_flags(flags)).unwrap();
        Self { home, fabric }
    }

    /// The folder of `WORKSPACE/LAKEHOUSE/[SCHEMA/]TABLE`.
    fn folder(&self, name: &str) -> PathBuf {
        let [workspace, lakehouse, table] = name.splitn(3, '/').collect::<Vec<_>>()[..] else {
            panic!("{name}")
        };
        self.home.path().join(format!("estate/{workspace}/{lakehouse}.Lakehouse/Tables/{table}"))
    }

    fn fragmented(&self, name: &str) -> TestTable {
        TestTable::fragmented(self.folder(name), Spec::default(), 3)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = lakewarden(self.home.path());
        command.envs(self.fabric.variables()).args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    fn submissions(&self) -> usize {
        self.fabric.take_requests().iter().filter(|line| line.starts_with("POST /v1")).count()
    }
}

fn having(run: &Run, status: &str) -> Vec<Value> {
    let report = run.json();
    report["tables"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|table| table["status"] == status)
        .cloned()
        .collect()
}

fn names(run: &Run, status: &str) -> Vec<String> {
    having(run, status).iter().map(|table| table["name"].as_str().unwrap().into()).collect()
}

fn compactions(table: &TestTable) -> usize {
    table.operations().iter().filter(|operation| *operation == "OPTIMIZE").count()
}

fn data_files(table: &TestTable) -> usize {
    let names = fs::read_dir(&table.root).unwrap().map(|entry| entry.unwrap().path());
    names.filter(|path| path.extension().is_some_and(|extension| extension == "parquet")).count()
}

#[test]
fn a_troubled_tenant_has_each_owned_table_maintained_once() {
    for shortcuts in [&[][..], &["--forbid-shortcuts", "--unmarked-listings"]] {
        let other = ScriptedServer::start(|_| Say::status(404)).unwrap();
        let troubles = [
            "--forbid=HR",
            "--throttle-every=9",
            "--token-uses=40",
            "--page-size=2",
            "--long-running",
        ];
        let tenant = Tenant::start(
            &[&troubles, shortcuts, &["--personal=Mine", "--other-host", other.url()]].concat(),
        );
        let owned =
            ["Ops/Raw/clicks", "Sales/Gold/dbo/orders", "Sales/Gold/eu/orders", "Sales/Raw/leads"];
        let tables = owned.map(|name| tenant.fragmented(name));
        let rows = tables.each_ref().map(TestTable::rows);
        // Old files that no log names are what a vacuum through a shortcut would delete.
        let outside =
            ["HR/People/staff", "Mine/Own/notes"].map(|name| tenant.fragmented(name).root);
        for root in &outside {
            put(&root.join("stray.parquet"), "old");
            age(root, 30);
        }
        for (link, destination) in [
            ("Sales/Gold/dbo/clicks", tables[0].root.as_path()),
            ("Sales/Gold/dbo/notes", &outside[1]),
            ("Sales/Gold/hr", outside[0].parent().unwrap()),
            ("Ops/Raw/clicks/archive", &outside[1]),
        ] {
            symlink(destination, tenant.folder(link)).unwrap();
        }
        let before = outside.each_ref().map(|root| contents(root));

        let by_id = format!(
            "https://onelake.dfs.fabric.microsoft.com/{}/{}",
            id_of("Ops"),
            id_of("Ops/Raw.Lakehouse")
        );
        let beneath =
            "abfss://Sales@onelake.dfs.fabric.microsoft.com/Gold.Lakehouse/Tables/hr/staff";
        let run = tenant.run(&format!("{SWEEP} --max-requests 8 fabric:* {by_id} {beneath}"));

        assert_eq!(
            (run.code, names(&run, "maintained")),
            (1, owned.map(String::from).into()),
            "{run:?}"
        );
        for (table, rows) in tables.iter().zip(rows) {
            assert_eq!((compactions(table), data_files(table), table.rows()), (1, 1, rows));
        }
        assert!(outside.each_ref().map(|root| contents(root)) == before);
        for shortcut in ["Sales/Gold/dbo/clicks", "Sales/Gold/dbo/notes", "Sales/Gold/hr"] {
            assert!(names(&run, "skipped").contains(&shortcut.into()), "{shortcut}");
        }
        assert_eq!(names(&run, "failed"), ["HR"]);
        assert!(having(&run, "failed")[0]["reason"].as_str().unwrap().contains("Contributor role"));

        let requests = tenant.fabric.take_requests();
        assert!(
            [" 401", " 429"]
                .iter()
                .all(|status| requests.iter().any(|line| line.ends_with(status)))
        );
        assert!(tenant.fabric.most_requests_at_once() <= 8 && other.heard().is_empty());
    }
}

#[test]
fn secrets_are_never_printed_or_stored() {
    let tenant = Tenant::start(&["--token-uses=20", "--throttle-every=5", "--viewer=HR"]);
    tenant.fragmented("Ops/Raw/clicks");
    tenant.fragmented("HR/People/staff");
    let runs = [
        "maintain -v --max-requests 4 fabric:*",
        "doctor -v --write-test --max-requests 4 fabric:*",
    ]
    .map(|call| tenant.run(call));
    assert!(runs.iter().all(|run| run.code == 1 && run.stdout.contains("Contributor")), "{runs:?}");
    let files: Vec<u8> = contents(tenant.home.path()).into_values().flatten().flatten().collect();
    let everything = format!("{runs:?} {}", String::from_utf8_lossy(&files));
    for secret in
        tenant.fabric.tokens().iter().chain([&tenant.fabric.variables()["AZURE_CLIENT_SECRET"]])
    {
        assert!(!everything.contains(secret), "{secret}");
    }
}

#[test]
fn a_commit_whose_reply_is_lost_is_made_once() {
    for conflict in ["--conflict-status=409", "--conflict-status=412"] {
        let tenant = Tenant::start(&[
            conflict,
            "--lose-reply=PUT 00004.json",
            "--lose-reply=PUT 00005.json",
        ]);
        let table = tenant.fragmented("W/L/t");
        let rows = table.rows();
        let run = tenant.run(&format!("{SWEEP} fabric:W"));
        assert_eq!((run.code, table.rows()), (0, rows), "{run:?}");
        assert_eq!(table.operations(), ["OPTIMIZE", "VACUUM START", "VACUUM END"]);
        assert_eq!(
            tenant.fabric.take_requests().iter().filter(|line| line.ends_with(" lost")).count(),
            2
        );
    }
}

#[test]
fn vordered_data_is_compacted_by_fabric_and_only_when_it_pays() {
    let tenant = Tenant::start(&["--lose-reply=POST tableMaintenance"]);
    let table = TestTable::fragmented(tenant.folder("W/L/dbo/busy"), VORDER, 3);
    TestTable::fragmented(tenant.folder("W/L/dbo/calm"), VORDER, 1);
    let rows = table.rows();

    let plan = tenant.run("maintain --json --dry-run fabric:W");
    assert_eq!((&plan.json()["fabric_jobs"], tenant.submissions()), (&1.into(), 0));
    let run = tenant.run(&format!("{SWEEP} fabric:W"));
    assert_eq!(
        (run.code, names(&run, "maintained"), tenant.submissions()),
        (0, vec!["W/L/dbo/busy".into()], 1),
        "{run:?}"
    );
    assert_eq!(table.actions(4, "add")[0]["tags"]["VORDER"], "true");
    assert_eq!((compactions(&table), data_files(&table), table.rows()), (1, 1, rows));
    assert_eq!((tenant.run(&format!("{SWEEP} fabric:W")).code, tenant.submissions()), (0, 0));
}

#[test]
fn a_job_that_fails_or_does_nothing_fails_its_table() {
    for (flag, cause) in [("--job=nothing", "no rewrite"), ("--job=fail", "could not start")] {
        let tenant = Tenant::start(&[flag]);
        let table = TestTable::fragmented(tenant.folder("W/L/t"), VORDER, 3);
        let before = contents(&table.root);
        let run = tenant.run("maintain --json fabric:W");
        assert!(
            run.code == 1 && having(&run, "failed")[0]["reason"].as_str().unwrap().contains(cause),
            "{run:?}"
        );
        assert!(contents(&table.root) == before);
    }
}

#[test]
fn a_table_with_a_virtual_log_is_never_changed() {
    let tenant = Tenant::start(&[]);
    let table = tenant.fragmented("W/L/iceberg");
    put(&table.path("_delta_log/latest_conversion_log.txt"), "");
    let before = contents(&table.root);
    assert_eq!(names(&tenant.run(&format!("{SWEEP} fabric:W")), "skipped"), ["W/L/iceberg"]);
    assert!(contents(&table.root) == before);
}

#[test]
fn an_unchanged_table_costs_one_storage_request_or_two_without_the_shortcuts_api() {
    for (flags, each) in [(&[][..], 1), (&["--forbid-shortcuts", "--unmarked-listings"], 2)] {
        let tenant = Tenant::start(flags);
        let names: Vec<String> =
            (0..6).flat_map(|n| [format!("A/L/t{n}"), format!("B/L/dbo/t{n}")]).collect();
        names.iter().for_each(|name| drop(tenant.fragmented(name)));
        let run = |status: &str| {
            let run = tenant.run("maintain --json fabric:*");
            assert_eq!((run.code, having(&run, status).len()), (0, names.len()), "{run:?}");
            tenant.fabric.take_requests().iter().filter(|line| line.contains(" /onelake")).count()
        };
        run("maintained");
        // Three folders are listed, and without that API one of them is a schema to ask about.
        assert_eq!(run("healthy"), each * names.len() + 2 + each);
    }
}

#[test]
fn a_remembered_table_that_has_become_something_else_is_found_for_what_it_is() {
    let tenant = Tenant::start(&["--forbid-shortcuts", "--unmarked-listings"]);
    let [linked, logged, split] =
        ["linked", "logged", "split"].map(|it| tenant.fragmented(&format!("W/L/{it}")).root);
    assert_eq!(names(&tenant.run("maintain --json fabric:W"), "maintained").len(), 3);

    // Moved, so that even its commits' tags are the same.
    let moved = tenant.folder("Other/L/moved");
    let theirs = tenant.fragmented("Other/L/theirs").root;
    fs::rename(&linked, &moved).unwrap();
    symlink(&moved, &linked).unwrap();
    fs::remove_dir_all(logged.join("_delta_log")).unwrap();
    symlink(theirs.join("_delta_log"), logged.join("_delta_log")).unwrap();
    fs::remove_dir_all(&split).unwrap();
    tenant.fragmented("W/L/split/inner");
    let before = contents(&tenant.folder("Other/L/"));

    let run = tenant.run(&format!("{SWEEP} fabric:W"));
    assert_eq!(names(&run, "skipped"), ["W/L/linked", "W/L/logged"], "{run:?}");
    assert_eq!(names(&run, "maintained"), ["W/L/split/inner"]);
    assert!(contents(&tenant.folder("Other/L/")) == before);
}

#[test]
fn a_dropped_clone_frees_its_sources_files() {
    // Each with the files that are left without `--admin`.
    for (dropped, left) in [("X/C.Lakehouse/Tables/clone", 1), ("X/C.Lakehouse", 1), ("X", 2)] {
        let tenant = Tenant::start(&[]);
        let source = tenant.fragmented("W/L/t");
        source.shallow_clone(&tenant.folder("X/C/clone"), &[&source.append()]);
        let files_after = |target: &str| {
            let run = tenant.run(&format!("{SWEEP} {target}"));
            assert_eq!(run.code, 0, "{run:?}");
            data_files(&source)
        };
        assert_eq!([files_after("fabric:* --include L"), files_after("fabric:W/L")], [2, 2]);
        fs::remove_dir_all(tenant.home.path().join("estate").join(dropped)).unwrap();
        let files = [files_after("fabric:W/L"), files_after("fabric:W/L --admin")];
        assert_eq!(files, [left, 1], "{dropped}");
    }
}

#[test]
fn a_misspelt_name_gets_the_nearest() {
    let tenant = Tenant::start(&[]);
    tenant.fragmented("Sales/Gold/orders");
    for (target, hint) in [
        ("Slaes", "did you mean Sales?"),
        ("Sales/Gld", "no such lakehouse (did you mean Gold?)"),
        ("Sales/Gold/order", "lakewarden list 'fabric:Sales/Gold'"),
    ] {
        let run = tenant.run(&format!("list fabric:{target}"));
        assert!(run.code == 1 && run.stdout.contains(hint), "{run:?}");
    }
}

#[test]
fn the_state_and_the_catalog_can_be_kept_in_a_lakehouse() {
    let tenant = Tenant::start(&[]);
    tenant.fragmented("W/L/t");
    tenant.fragmented("W/Old/t");
    let (url, files) =
        ("abfss://W@onelake.dfs.fabric.microsoft.com/L.Lakehouse/Files", tenant.folder("W/L/"));
    let files = files.with_file_name("Files");
    let maintain = format!("maintain fabric:W --state {url}/kept/state.json");
    assert_eq!(tenant.run(&maintain).code, 0);
    tenant.fabric.take_requests();
    assert_eq!(tenant.run(&maintain).code, 0);
    let reads = tenant.fabric.take_requests();
    assert!(!reads.iter().any(|line| line.contains("_delta_log/")), "{reads:?}");
    assert!(files.join("kept/state.json").is_file());

    let pages = |target: &str| {
        let run = tenant.run(&format!("catalog {target} --out {url}/report"));
        assert_eq!(run.code, 0, "{run:?}");
        fs::read_dir(files.join("report/lakehouses")).unwrap().count()
    };
    assert_eq!([pages("fabric:W"), pages("fabric:W/L")], [2, 1]);
    assert!(files.join("report/index.html").is_file());

    symlink(tenant.folder("W/Old/t"), files.join("theirs")).unwrap();
    for call in ["maintain fabric:W --state URL/state.json", "catalog fabric:W --out URL"] {
        let run = tenant.run(&call.replace("URL", &format!("{url}/theirs")));
        assert!(run.code == 1 && run.stderr.contains("shortcut"), "{run:?}");
    }
}

#[test]
fn the_azure_cli_signs_in_when_nothing_else_is_set() {
    let tenant = Tenant::start(&[]);
    tenant.fragmented("W/L/t");
    let variables = tenant.fabric.variables();
    let [fabric, storage] = ["LAKEWARDEN_FABRIC_TOKEN", "LAKEWARDEN_STORAGE_TOKEN"];
    let doctor = || {
        let mut command = tenant.command("doctor fabric:W");
        command.env_remove("LAKEWARDEN_SIGN_IN").env_remove(fabric).env_remove(storage);
        Run::of(command.env("PATH", tenant.home.path()))
    };
    let run = doctor();
    assert!(run.code == 1 && run.stdout.contains("az login"), "{run:?}");

    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *storage.azure.com*) t={};; *) t={};; esac\n\
         echo \"{{\\\"accessToken\\\": \\\"$t\\\", \\\"expires_on\\\": 9999999999}}\"\n",
        variables[storage], variables[fabric]
    );
    let az = tenant.home.path().join("az");
    put(&az, script);
    fs::set_permissions(&az, fs::Permissions::from_mode(0o755)).unwrap();
    let run = doctor();
    assert!(run.code == 0 && run.stdout.contains("Azure CLI"), "{run:?}");
}

#[test]
fn a_shell_inside_a_shortcut_maintains_nothing() {
    let tenant = Tenant::start(&[]);
    let theirs = tenant.fragmented("Other/L/theirs");
    tenant.fragmented("W/L/own");
    let link = tenant.folder("W/L/link");
    symlink(&theirs.root, &link).unwrap();
    for target in [".", ".."] {
        let run = Run::of(
            tenant.command("maintain --json").arg(target).current_dir(&link).env("PWD", &link),
        );
        assert_eq!((names(&run, "skipped").len(), compactions(&theirs)), (1, 0), "{run:?}");
    }
}
