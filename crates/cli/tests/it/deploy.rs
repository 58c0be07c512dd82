//! `deploy` against a fake tenant that holds every request to Fabric's specification.
//!
//! The wheel here is only shaped like one. tests/package/test_deploy.py runs what is deployed.
#![cfg(unix)]

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use lakewarden_estate::{Estate, Program, Settings};
use lakewarden_testkit::fabric::{FakeFabric, Options, id_of, shared_specification};
use lakewarden_testkit::files::{contents, put};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Run, lakewarden};

const WHEEL: &str =
    concat!("lakewarden-", env!("CARGO_PKG_VERSION"), "-cp310-abi3-manylinux_2_28_x86_64.whl");
const FOLDER: &str = "Home.Lakehouse/Files/lakewarden/lakewarden";
const NOTEBOOK: &str = "lakewarden.Notebook/notebook-content.ipynb";
const JOB: &str = "lakewarden.SparkJobDefinition/SparkJobDefinitionV1.json";
const NIGHTLY: &str = "fabric:Sales --daily 02:00";

struct Tenant {
    machine: TempDir,
    fabric: FakeFabric,
}

fn write_wheel(path: &Path, entry: &str, content: &[u8]) {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    let (mut file, config) = archive.new_file(entry).start().unwrap();
    let mut writer = config.wrap(&mut file);
    writer.write_all(content).unwrap();
    let (_, descriptor) = writer.finish().unwrap();
    file.finish(descriptor).unwrap();
    archive.finish().unwrap();
    put(path, bytes);
}

impl Tenant {
    fn start(flags: &[&str]) -> Self {
        let machine = TempDir::new().unwrap();
        put(&machine.path().join("estate/Ops/Home.Lakehouse/Files/theirs.csv"), "1");
        let specification = shared_specification();
        let options = Options { specification, ..Options::from_flags(flags) };
        let fabric = FakeFabric::start(&machine.path().join("estate"), options).unwrap();
        let tenant = Self { machine, fabric };
        tenant.build_wheel(b"first");
        tenant
    }

    fn build_wheel(&self, content: &[u8]) {
        write_wheel(&self.local(WHEEL), "lakewarden/deployed.py", content);
    }

    fn local(&self, path: &str) -> PathBuf {
        self.machine.path().join(path)
    }

    /// In the home's workspace.
    fn path(&self, path: &str) -> PathBuf {
        self.local("estate/Ops").join(path)
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(path)).unwrap()).unwrap()
    }

    fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) {
        let mut document = self.json(path);
        change(&mut document);
        put(&self.path(path), document.to_string());
    }

    /// A `+` in an argument stands for a space.
    fn run(&self, arguments: &str) -> Run {
        let mut command = lakewarden(self.machine.path());
        command.envs(self.fabric.variables());
        command.env("LAKEWARDEN_HOME", "fabric:Ops/Home").env("LAKEWARDEN_WHEEL", WHEEL);
        let words = arguments.split_whitespace().map(|word| word.replace('+', " "));
        Run::of(command.arg("deploy").args(words))
    }

    /// Each change but what is kept, as its action and the last part of its subject.
    fn changes(&self, arguments: &str) -> Vec<String> {
        let run = self.run(&format!("--json {arguments}"));
        assert_eq!(run.code, 0, "{run:?}");
        let changes = run.json()["changes"].as_array().unwrap().clone();
        let brief = |change: &Value| {
            let subject = change["subject"].as_str().unwrap();
            let subject = subject.split(" Ops/").next().unwrap().rsplit('/').next().unwrap();
            format!("{} {}", change["action"].as_str().unwrap(), subject.replace(WHEEL, "wheel"))
        };
        changes.iter().filter(|change| change["action"] != "keep").map(brief).collect()
    }

    fn status(&self) -> Value {
        self.run("--status --json").json()["deployments"][0].take()
    }

    /// Since the last call.
    fn writes(&self) -> Vec<String> {
        let mut requests = self.fabric.take_requests();
        let reads = ["GET ", "HEAD ", "/getDefinition", "/oauth2/"];
        requests.retain(|line| !reads.iter().any(|read| line.contains(read)));
        requests
    }

    fn refuses(&self, arguments: &str, cause: &str) {
        self.writes();
        let run = self.run(arguments);
        assert!(run.code == 2 && run.stderr.contains(cause), "{arguments}: {run:?}");
        assert_eq!(self.writes(), [""; 0], "{arguments}");
    }

    /// The one item there is, as somebody in the portal has it.
    fn in_portal(&self, work: impl FnOnce(&Program)) {
        let estate =
            Estate::new(Settings::from_variables(self.fabric.variables()).unwrap()).unwrap();
        work(&estate.programs(&estate.workspaces().unwrap()[0]).unwrap()[0]);
    }
}

#[test]
fn a_deployment_is_planned_made_repeated_and_removed() {
    let troubles = ["--long-running", "--throttle-every=7", "--token-uses=9", "--forbid-shortcuts"];
    for (kind, item, flags) in [
        ("notebook", "notebook", &troubles[..]),
        ("spark-job", "Spark Job Definition", &["--page-size=1"]),
    ] {
        let tenant = Tenant::start(flags);
        put(&tenant.local("lakewarden.toml"), "[defaults]\nretain = '30d'\n");
        let before = contents(&tenant.path(""));
        let call = format!("fabric:Sales --as {kind} --weekly sun,Wed --at 14:30,2:00");
        let schedule = "schedule every Wednesday, Sunday at 02:00, 14:30 (UTC)";
        let made = ["wheel", "lakewarden.toml", item, schedule].map(|it| format!("create {it}"));

        assert_eq!(tenant.changes(&format!("{call} --dry-run --run")), made);
        assert_eq!(tenant.writes(), [""; 0]);
        assert_eq!(tenant.changes(&call), made);
        for file in [WHEEL, "lakewarden.toml"] {
            let uploaded = fs::read(tenant.path(FOLDER).join(file)).unwrap();
            assert_eq!(uploaded, fs::read(tenant.local(file)).unwrap());
        }
        assert_eq!(tenant.status()["runs"], json!([]), "the schedule must not fire at once");

        tenant.writes();
        for repeat in [&call, "fabric:Sales"] {
            assert!(tenant.run(repeat).stdout.ends_with("Nothing needs to change.\n"));
        }
        let removed = [schedule, item, "wheel", "lakewarden.toml"].map(|it| format!("delete {it}"));
        assert_eq!(tenant.changes("--remove --dry-run"), removed);
        assert_eq!(tenant.writes(), [""; 0]);
        assert_eq!(tenant.changes("--remove"), removed);
        assert!(contents(&tenant.path("")) == before);
        assert_eq!(tenant.changes("--remove"), [""; 0]);
        assert_eq!(tenant.run("--status").code, 1);
    }
}

#[test]
fn only_what_differs_is_updated() {
    let tenant = Tenant::start(&["--long-running"]);
    tenant.changes(NIGHTLY);
    assert_eq!(Run::of(lakewarden(tenant.machine.path()).arg("init")).code, 0);
    assert_eq!(tenant.changes(NIGHTLY), ["update lakewarden.toml"]);
    // Large enough to go in blocks, which cannot replace a file.
    tenant.build_wheel(&vec![7; 17 << 20]);
    assert_eq!(tenant.changes(NIGHTLY), ["update wheel", "update notebook"]);
    assert!(
        fs::read(tenant.path(FOLDER).join(WHEEL)).unwrap()
            == fs::read(tenant.local(WHEEL)).unwrap()
    );

    let renamed = WHEEL.replace("2_28", "2_17");
    write_wheel(&tenant.local(&renamed), "lakewarden/deployed.py", b"");
    let changes = tenant.changes(&format!("{NIGHTLY} --wheel {renamed}"));
    assert_eq!(changes, [&format!("create {renamed}"), "update notebook", "delete wheel"]);
}

#[test]
fn no_protection_is_left_behind_unasked() {
    let tenant = Tenant::start(&[]);
    put(&tenant.local("policy.toml"), "[defaults]\nretain = '30d'");
    tenant.changes(&format!("{NIGHTLY} --config policy.toml"));
    tenant.writes();
    tenant.refuses(NIGHTLY, "the deployment has a policy");
    put(&tenant.local("policy.toml"), "");
    assert_eq!(
        tenant.changes(&format!("{NIGHTLY} --config policy.toml")),
        ["update lakewarden.toml"]
    );

    let mut bundling = lakewarden(tenant.machine.path());
    bundling.args(["deploy", "fabric:Sales", "--bundle=bundle", "--wheel", WHEEL]);
    let run = Run::of(bundling.env("LAKEWARDEN_RETAIN", "30d"));
    assert!(run.code == 2 && run.stderr.contains("LAKEWARDEN_RETAIN would not reach"), "{run:?}");
}

#[test]
fn the_one_schedule_follows_the_call() {
    let tenant = Tenant::start(&[]);
    tenant.changes(NIGHTLY);
    let id = tenant.status()["schedules"][0]["id"].take();
    for (options, when) in [
        ("--every 90m", "every 90m"),
        ("--every 6h --until 2099-12-31", "every 6h"),
        (
            "--daily 02:00 --time-zone W.+Europe+Standard+Time",
            "daily at 02:00 (W. Europe Standard Time)",
        ),
    ] {
        let call = format!("fabric:Sales {options}");
        assert_eq!(tenant.changes(&call), [format!("update schedule {when}")]);
        assert_eq!(tenant.changes(&call), [""; 0]);
        let status = tenant.status();
        let schedule = &status["schedules"][0];
        assert_eq!(
            (&schedule["id"], &schedule["when"], &status["runs"]),
            (&id, &json!(when), &json!([]))
        );
        assert_eq!(schedule["expires"] == "2099-12-31T23:59:59Z", options.contains("--until"));
    }
    let when = "schedule daily at 02:00 (W. Europe Standard Time)";
    assert_eq!(
        tenant.changes("fabric:Sales --as spark-job"),
        [
            "create Spark Job Definition",
            &format!("create {when}"),
            &format!("delete {when}"),
            "delete notebook"
        ]
    );
    assert_eq!(tenant.changes("fabric:Sales --no-schedule"), [format!("delete {when}")]);
    assert_eq!(tenant.run("--status").code, 0);
}

#[test]
fn what_people_add_in_the_portal_stays() {
    let tenant = Tenant::start(&[]);
    tenant.changes(NIGHTLY);
    tenant.edit(NOTEBOOK, |it| {
        it["metadata"]["dependencies"]["environment"] = json!({"environmentId": "e"})
    });
    tenant
        .edit("lakewarden.Notebook/.platform", |it| it["metadata"]["description"] = "Ours".into());
    tenant.in_portal(|notebook| {
        let mut timing = notebook.schedules().unwrap().remove(0).timing;
        timing.times = Some(vec!["12:00".into()]);
        notebook.add_schedule(&timing).unwrap();
    });
    assert_eq!(tenant.changes(NIGHTLY), [""; 0]);
    tenant.edit(NOTEBOOK, |it| it["cells"][1]["source"] = json!(["steps = 'audit'"]));
    let changes = tenant.changes("fabric:Sales --no-schedule");
    assert_eq!(changes, ["update notebook", "delete schedule daily at 02:00 (UTC)"]);
    assert_eq!(
        tenant.json(NOTEBOOK)["metadata"]["dependencies"]["environment"]["environmentId"],
        "e"
    );
    assert!(tenant.run("--status").stdout.contains("added by hand"));

    tenant.changes("--as spark-job");
    let library = tenant.path("lakewarden.SparkJobDefinition/Libs/ours.py");
    put(&library, "x = 1");
    tenant.edit(JOB, |it| it["additionalLakehouseIds"] = json!([id_of("Ops/Gold.Lakehouse")]));
    let linked = tenant.json(JOB);
    assert_eq!(tenant.changes(""), [""; 0]);
    assert_eq!(tenant.changes("--scale-out"), ["update Spark Job Definition"]);
    assert!(tenant.json(JOB) == linked && library.exists());
}

#[test]
fn what_others_made_is_neither_replaced_nor_removed() {
    let tenant = Tenant::start(&[]);
    put(&tenant.path("LakeWarden.Notebook/notebook-content.py"), "theirs");
    put(&tenant.path("Home.Lakehouse/Files/lakewarden/hand/lakewarden.toml"), "# theirs");
    let before = contents(&tenant.path(""));
    tenant.refuses(NIGHTLY, "notebook Ops/LakeWarden is not this deployment's");
    tenant.refuses("fabric:Sales --name hand", "lakewarden.toml was not put there by deploy");
    for name in ["lakewarden", "hand"] {
        assert_eq!(tenant.changes(&format!("--remove --name {name}")), [""; 0]);
    }
    assert!(contents(&tenant.path("")) == before);

    tenant.changes("fabric:Sales --name a");
    let folder = |name: &str| tenant.path("Home.Lakehouse/Files/lakewarden").join(name);
    put(&folder("copy/deployment.json"), fs::read(folder("a/deployment.json")).unwrap());
    assert_eq!(tenant.changes("--remove --name copy"), [""; 0]);
    let kept = ["a/reports/index.html", "a/notes.txt", "state.json"].map(folder);
    kept.iter().for_each(|file| put(file, "kept"));
    let removed = ["delete notebook", "delete wheel", "delete lakewarden.toml"];
    assert_eq!(tenant.changes("--remove --name a"), removed);
    assert!(kept.iter().all(|file| file.exists()));

    std::os::unix::fs::symlink(folder("hand"), folder("linked")).unwrap();
    tenant.writes();
    let run = tenant.run("fabric:Sales --name linked");
    assert!(
        run.code == 1 && run.stderr.contains("shortcut") && tenant.writes().is_empty(),
        "{run:?}"
    );
}

#[test]
fn lost_replies_and_a_lost_record_make_nothing_twice() {
    let lost = [
        "POST /notebooks",
        "POST /schedules",
        "POST /instances",
        "DELETE /schedules",
        "DELETE /notebooks",
    ];
    let flags = lost.map(|words| format!("--lose-reply={words}"));
    let tenant = Tenant::start(&flags.each_ref().map(String::as_str));
    assert_eq!(tenant.changes(&format!("{NIGHTLY} --run")).len(), 4);
    // As an interruption before the last step leaves it.
    tenant.edit(&format!("{FOLDER}/deployment.json"), |record| {
        (record["item"], record["schedule"], record["version"]) =
            (json!(null), json!(null), json!(""));
    });
    assert_eq!(tenant.status()["problems"], json!(["the deployment did not finish"]));
    assert_eq!(tenant.changes(NIGHTLY), [""; 0]);
    let status = tenant.status();
    let count = |key: &str| status[key].as_array().unwrap().len();
    assert_eq!([count("schedules"), count("runs"), count("problems")], [1, 1, 0]);
    assert_eq!(tenant.changes("--remove").len(), 4);
    assert_eq!(tenant.writes().iter().filter(|line| line.ends_with(" lost")).count(), lost.len());
}

#[test]
fn a_run_is_awaited_and_the_status_tells_of_it() {
    for (flag, code, ending) in
        [("--job=nothing", 0, "completed"), ("--job=fail", 1, "could not start")]
    {
        for kind in ["notebook", "spark-job"] {
            let tenant = Tenant::start(&[flag]);
            let first = tenant.run(&format!("{NIGHTLY} --as {kind} --run --set dry_run=true"));
            let second = tenant.run("--run-only --set retain=30d --set deadline=2");
            let status = tenant.run("--status");
            for run in [&first, &second, &status] {
                assert!(run.code == code && run.stdout.contains(ending), "{run:?}");
            }
            assert_eq!(status.stdout.matches(ending).count(), 2);
            for fact in ["daily at 02:00 (UTC): enabled, expires 20", &id_of("/caller"), "90 days"]
            {
                assert!(status.stdout.contains(fact), "{status:?}");
            }
        }
    }
    let tenant = Tenant::start(&["--job=hang"]);
    let run = tenant.run("fabric:Sales --run --job-timeout 200ms");
    assert!(run.code == 1 && run.stderr.contains("still running"), "{run:?}");
    assert!(run.stderr.contains("create  notebook Ops/lakewarden"), "{run:?}");
}

#[test]
fn the_status_notices_damage_and_a_deployment_repairs_it() {
    let tenant = Tenant::start(&[]);
    tenant.changes(NIGHTLY);
    fs::remove_file(tenant.path(FOLDER).join(WHEEL)).unwrap();
    tenant.in_portal(|notebook| notebook.delete().unwrap());
    let run = tenant.run("--status");
    assert!(run.code == 1 && run.stdout.matches("is gone").count() == 2, "{run:?}");
    assert_eq!(tenant.run("--run-only").code, 1);
    assert_eq!(tenant.changes(NIGHTLY).len(), 3);
    assert_eq!(tenant.run("--status").code, 0);
}

#[test]
fn a_viewer_is_told_what_to_ask_for() {
    let run = Tenant::start(&["--viewer=Ops"]).run(NIGHTLY);
    assert!(run.code == 1 && run.stderr.contains("Contributor role"), "{run:?}");
}

#[test]
fn a_wrong_call_is_refused_before_anything_is_written() {
    let tenant = Tenant::start(&[]);
    let windows = WHEEL.replace("manylinux_2_28_x86_64", "win_amd64");
    let arm = WHEEL.replace("x86_64", "aarch64");
    for name in [&windows, &arm, &format!("empty/{WHEEL}")] {
        write_wheel(&tenant.local(name), "other.py", b"");
    }
    put(&tenant.local(&format!("cut/{WHEEL}")), &fs::read(tenant.local(WHEEL)).unwrap()[..90]);
    put(&tenant.local("local.toml"), "targets = ['lake']");
    put(&tenant.local("signed.toml"), "targets = ['https://a.blob.core.windows.net/c?sig=hush']");
    put(&tenant.local("typo.toml"), "target = ['fabric:*']");
    put(&tenant.local("dag.json"), r#"["Load", "Lost"]"#);
    put(&tenant.local("broken.json"), "[");
    put(&tenant.local("Load.ipynb"), "{}");
    put(&tenant.path("Load.Notebook/notebook-content.py"), "");
    for (arguments, cause) in [
        ("", "name what to look after"),
        ("lake", "folder on this machine"),
        ("--config local.toml", "folder on this machine"),
        ("--config signed.toml", "secret"),
        ("--config typo.toml", "did you mean `targets`"),
        ("https://a.blob.core.windows.net/c?sig=hush", "secret"),
        ("fabric:S --history runs", "folder on this machine"),
        ("fabric:S --home fabric:Ops", "name one lakehouse"),
        ("fabric:S --home fabric:Ops/*", "name one lakehouse"),
        ("fabric:S --home fabric:Oops/Home", "no workspace `Oops`"),
        ("fabric:S --home fabric:Ops/Away", "no lakehouse `Away`"),
        ("fabric:S --name ../x", "ASCII letters"),
        (&format!("fabric:S --wheel {windows}"), "Fabric runs on Linux"),
        (&format!("fabric:S --wheel {arm}"), "Fabric runs on Linux"),
        ("fabric:S --wheel empty", "has no lakewarden/deployed.py"),
        ("fabric:S --wheel cut", "not a whole wheel"),
        ("fabric:S --wheel estate", "holds no such wheel"),
        ("fabric:S --daily 25:00", "write a time"),
        ("fabric:S --daily 2:00 --every 1h", "cannot be used with"),
        ("fabric:S --daily 2:00 --at 3:00", "cannot be used with"),
        ("fabric:S --weekly mon", "--at"),
        ("fabric:S --every 90s", "whole minutes"),
        ("fabric:S --every 30", "needs a unit"),
        ("fabric:S --daily 2:00 --time-zone Europe/Paris", "Windows' names"),
        ("fabric:S --daily 2:00 --until 2020-01-01", "end before its first run"),
        ("fabric:S --scale-out", "needs --as spark-job"),
        ("fabric:S --as spark-job --cores 8", "is for a notebook"),
        ("fabric:S --run --set dryrun=true", "no parameter `dryrun`"),
        ("--as spark-job --run --set targets=fabric:A+B", "cannot hold spaces"),
        ("fabric:S --remove", "cannot be used with"),
        ("--graph dag.json", "no notebook `Lost`"),
        ("--graph broken.json", "cut short"),
        ("--graph Load.ipynb", "is not uploaded"),
        ("--graph Load --workspace .", "name one workspace"),
        ("--graph Load --arg class=1", "keywords"),
        ("--graph Load --arg day --arg Day", "another has that name"),
        ("--graph Load --arg password=hunter2", "secret"),
        (&format!("--graph Load --library {windows}"), "Linux on x86_64"),
    ] {
        tenant.refuses(arguments, cause);
    }
    let mut without_a_wheel = lakewarden(tenant.machine.path());
    without_a_wheel.envs(tenant.fabric.variables()).args(["deploy", "--bundle", "out"]);
    let run = Run::of(&mut without_a_wheel);
    assert!(run.code == 2 && run.stderr.contains("give it with --wheel"), "{run:?}");
}

#[test]
fn a_bundle_needs_no_tenant_and_replaces_only_a_bundle() {
    let tenant = Tenant::start(&[]);
    let made = ["main.py", "lakewarden.ipynb", "wheel", "lakewarden.toml"]
        .map(|it| format!("create {it}"));
    assert_eq!(tenant.changes("--bundle out --dry-run"), made);
    assert!(!tenant.local("out").exists());
    assert_eq!(tenant.changes("--bundle out"), made);
    assert_eq!(tenant.changes("--bundle out"), [""; 0]);
    assert_eq!(tenant.changes("--bundle out --cores 8"), ["update lakewarden.ipynb"]);
    assert_eq!(tenant.fabric.take_requests(), [""; 0]);

    put(&tenant.local("code/main.py"), "theirs");
    tenant.refuses("--bundle code", "would be replaced");
    assert_eq!(fs::read_dir(tenant.local("code")).unwrap().count(), 1);
}
