//! Recording runs, `lakewarden runs` and the webhook.

use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lakewarden_testkit::fabric::{FakeFabric, Options, Say, ScriptedServer};
use lakewarden_testkit::files::{contents, put};
use lakewarden_testkit::reader::read_rows;
use lakewarden_testkit::table::{Spec, TestTable};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Run, lakewarden};

const SWEEP: &str = "maintain estate --retain 0 --allow-short-retention";
const TABLES: &str = "estate/Sales EU/Gold.Lakehouse/Tables";

struct Home(TempDir);

impl Home {
    /// With one table to compact, `orders`.
    fn new() -> Self {
        let home = Self(TempDir::new().unwrap());
        home.table("orders");
        home
    }

    fn table(&self, name: &str) -> TestTable {
        TestTable::fragmented(self.0.path().join(TABLES).join(name), Spec::default(), 3)
    }

    fn damaged_table(&self, name: &str) {
        put(&self.table(name).commit_file(1), "not a commit");
    }

    /// The history is in its default place, under this home.
    fn command(&self, arguments: &str) -> Command {
        let mut command = lakewarden(self.0.path());
        command.env_remove("LAKEWARDEN_HISTORY").args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    fn runs(&self) -> Vec<String> {
        let listed = self.run("runs --json").json();
        let line = |run: &Value| format!("{} {}", run["command"], run["status"]).replace('"', "");
        listed["runs"].as_array().unwrap().iter().map(line).collect()
    }

    fn rows(&self, kind: &str) -> Vec<Value> {
        let last = self.run("runs last --json").json();
        last["rows"].as_array().unwrap().iter().filter(|row| row["kind"] == kind).cloned().collect()
    }

    fn tenant(&self, flags: &[&str]) -> FakeFabric {
        FakeFabric::start(&self.0.path().join("estate"), Options::from_flags(flags)).unwrap()
    }
}

fn wait_until(child: &mut Child, condition: impl Fn() -> bool) {
    while !condition() {
        assert!(child.try_wait().unwrap().is_none(), "the run ended too soon");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn maintenance_and_audits_are_recorded_and_dry_runs_are_not() {
    let home = Home::new();
    assert!(home.run("runs").stdout.contains("No runs"));
    home.run("maintain estate --dry-run");
    assert_eq!((home.runs(), home.run("runs last").code), (vec![], 1));

    home.run("audit estate --fail-on warning");
    assert_eq!(home.rows("finding")[0]["rule"], "small-files");
    let before = contents(&home.0.path().join(TABLES).join("orders"));
    assert_eq!(home.run(SWEEP).stderr, "");
    assert_eq!(home.runs(), ["maintain succeeded", "audit failed"]);
    let table = &home.rows("table")[0];
    assert_eq!([&table["files_before"], &table["files_after"]], [3, 1]);
    assert!(table["seconds"].as_f64() > Some(0.0) && table["bytes_after"].as_u64() > Some(0));
    let actions: Vec<Value> = home.rows("action").iter().map(|row| row["action"].clone()).collect();
    assert_eq!(actions, ["optimize", "vacuum", "checkpoint"]);

    let listed = home.run("runs last --vacuumed").stdout;
    let mut listed: Vec<_> =
        listed.lines().map(|path| path.rsplit_once("/orders/").unwrap().1).collect();
    listed.sort_unstable();
    let data = before.keys().filter_map(|path| path.to_str()).filter(|it| it.ends_with(".parquet"));
    assert_eq!(listed, data.collect::<Vec<_>>());

    let id = table["run_id"].as_str().unwrap();
    assert!(home.run(&format!("runs {}", &id[id.len() - 6..])).stdout.contains("1 maintained"));
    let trend = home.run("runs --table gold/orders").stdout;
    assert!(trend.lines().count() == 4 && trend.contains("3 -> 1"), "{trend}");
    assert_eq!(home.run("runs -n 1").stdout.lines().count(), 2);
}

#[test]
fn an_unknown_or_ambiguous_name_says_so() {
    let home = Home::new();
    home.table("eu/orders");
    home.run(SWEEP);
    home.run(SWEEP);
    for (arguments, code, message) in [
        (
            "runs --table orders",
            2,
            "could be 2 tables: Sales EU/Gold/eu/orders, Sales EU/Gold/orders",
        ),
        ("runs --table ders", 1, "no table `ders`"),
        ("runs 20", 2, "could be 2 runs"),
        ("runs nothing", 1, "no run `nothing`"),
        ("runs --history off", 2, "the history is off"),
        ("maintain estate --history s3://a/b", 2, "not supported"),
        ("maintain estate --history fabric:Sales/Gold", 2, "name one table"),
    ] {
        let run = home.run(arguments);
        assert!(run.code == code && run.stderr.contains(message), "{arguments}: {run:?}");
    }
}

#[test]
fn a_history_that_cannot_be_written_changes_neither_the_work_nor_its_result() {
    let home = Home::new();
    put(&home.0.path().join("notes/mine.txt"), "text");
    let notes = contents(&home.0.path().join("notes"));
    for (table, history) in [("a", "notes"), ("b", "notes/mine.txt")] {
        let table = home.table(table);
        let run = home.run(&format!("{SWEEP} --json --history {history}"));
        assert_eq!((run.code, &run.json()["tables"][0]["name"]), (0, &json!("Sales EU/Gold/a")));
        assert!(table.operations().contains(&"OPTIMIZE".into()));
        assert_eq!(run.stderr.matches("cannot be written").count(), 1, "{run:?}");
    }
    assert!(contents(&home.0.path().join("notes")) == notes);
}

#[test]
fn a_history_in_a_lakehouse_is_shared_by_runs_at_once_and_left_to_itself() {
    let home = Home::new();
    let tenant = home.tenant(&[]);
    let command = |arguments: &str| {
        let mut command = home.command(arguments);
        command.envs(tenant.variables()).env("LAKEWARDEN_HISTORY", "fabric:Sales EU/Gold/ops/runs");
        command
    };
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                assert_eq!(Run::of(&mut command("audit fabric:*/Gold/orders")).stderr, "")
            });
        }
    });
    let report = Run::of(&mut command("maintain fabric:* --yes --json")).json();
    assert_eq!((report["tables"].as_array().unwrap().len(), &report["excluded"]), (1, &json!(1)));
    assert_eq!(Run::of(&mut command("runs --json")).json()["runs"].as_array().unwrap().len(), 4);
    let rows = read_rows(&home.0.path().join(TABLES).join("ops/runs"), None).unwrap();
    assert_eq!(
        rows.iter().filter(|row| row.contains("|run|") && row.contains("|succeeded|")).count(),
        4
    );

    // A run that is recorded elsewhere holds it to no standard either.
    let policy = "[standards]\nmin-retention = '30d'";
    std::fs::write(home.0.path().join("lakewarden.toml"), policy).unwrap();
    let run = |line: &str| Run::of(&mut command(&format!("{line} fabric:* --history=off --json")));
    let report = run("maintain --only=enforce").json();
    assert_eq!(report["tables"].to_string().matches("\"maintained\"").count(), 1);
    let audit = run("audit");
    assert_eq!((audit.code, &audit.json()["excluded"]), (0, &json!(1)));
}

#[cfg(unix)]
#[test]
fn a_killed_or_stopped_run_shows_as_interrupted() {
    for signal in ["-KILL", "-TERM"] {
        let home = Home::new();
        let tenant = home.tenant(&["--latency=100ms"]);
        let mut command = home.command("maintain fabric:* --yes");
        let mut child = command
            .envs(tenant.variables())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let is_writing = |line: &String| line.starts_with("PUT");
        wait_until(&mut child, || tenant.take_requests().iter().any(is_writing));
        let send = |signal: &str| {
            let line = format!("kill {signal} {}", child.id());
            assert!(Command::new("/bin/sh").args(["-c", &line]).status().unwrap().success());
        };
        send("-STOP");
        assert_eq!(home.runs(), ["maintain running"]);
        send(signal);
        send("-CONT");
        assert_eq!(child.wait().unwrap().code(), (signal == "-TERM").then_some(1));
        assert_eq!(home.runs(), ["maintain interrupted"]);
    }
}

#[test]
fn a_run_that_is_killed_while_it_deletes_has_recorded_the_files() {
    let home = Home::new();
    let folder = home.0.path().join(TABLES).join("orders");
    let names = std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name());
    let names: Vec<_> = names.filter(|name| name != "_delta_log").collect();
    let tenant = home.tenant(&["--latency=50ms"]);
    let mut command = home.command("maintain fabric:* --yes --retain 0 --allow-short-retention");
    let mut child = command.envs(tenant.variables()).stdout(Stdio::null()).spawn().unwrap();
    wait_until(&mut child, || tenant.take_requests().iter().any(|it| it.starts_with("DELETE")));
    child.kill().unwrap();
    child.wait().unwrap();
    let listed = home.run("runs last --vacuumed").stdout;
    assert_eq!((names.len(), listed.lines().count()), (3, 3), "{listed}");
    assert!(names.iter().all(|name| listed.contains(name.to_str().unwrap())), "{listed}");

    home.table("returns");
    assert_eq!(home.run(SWEEP).code, 0);
    assert!(home.rows("to-vacuum").is_empty() && home.rows("vacuumed").len() >= 3);
}

#[cfg(feature = "engine")]
#[test]
fn a_killed_graph_keeps_what_it_finished_and_sql_reads_it() {
    let home = Home::new();
    let endless = "SELECT max(md5(CAST(id AS STRING))) AS m FROM range(1000000000000)";
    put(&home.0.path().join("Quick.sql"), "SELECT 1 AS one");
    put(&home.0.path().join("Slow.sql"), endless);
    let slow = json!({ "name": "Slow", "path": "Slow", "dependencies": ["Quick"] });
    let graph = json!({ "activities": [{ "name": "Quick", "path": "Quick" }, slow] });
    put(&home.0.path().join("dag.json"), graph.to_string());
    put(&home.0.path().join("lakewarden.toml"), "history = 'past'");
    let mut child = home.command("run dag.json").stderr(Stdio::null()).spawn().unwrap();
    wait_until(&mut child, || home.run("runs last").stdout.contains("Quick"));
    child.kill().unwrap();
    child.wait().unwrap();

    home.run("run Quick.sql");
    let past = home.0.path().join("past");
    let query =
        format!("SELECT kind, status FROM delta.`{}` ORDER BY started_at, kind", past.display());
    let expected = [
        ("activity", "succeeded"),
        ("run", "interrupted"),
        ("activity", "succeeded"),
        ("run", "succeeded"),
    ];
    let expected = expected.map(|(kind, status)| json!({ "kind": kind, "status": status }));
    assert_eq!(Run::of(home.command("sql --json").arg(query)).json(), json!(expected));
}

#[test]
fn only_a_failure_is_posted_to_the_webhook_and_as_text() {
    let home = Home::new();
    let is_busy = AtomicBool::new(true);
    let answer =
        move |_: &_| Say::status(if is_busy.swap(false, Ordering::Relaxed) { 429 } else { 202 });
    let teams = ScriptedServer::start(answer).unwrap();
    let address = format!("{}/flows/private-path?sig=hush", teams.url().trim_end_matches('/'));
    let run = || Run::of(home.command(SWEEP).arg("-v").env("LAKEWARDEN_WEBHOOK_URL", &address));
    assert_eq!((run().code, teams.heard().len()), (0, 0));

    home.damaged_table("[a](b) *c*\u{1b} sig=hush");
    let failed = run();
    let heard = teams.heard();
    assert_eq!((failed.code, heard.len()), (1, 2));
    assert_eq!(heard[1].line, "POST /flows/private-path?sig=hush");
    assert!(heard[1].text.contains("content-type: application/json"));
    let message: Value = serde_json::from_str(heard[1].text.lines().last().unwrap()).unwrap();
    let card = &message["attachments"][0];
    assert_eq!(message["type"], "message");
    assert_eq!(card["contentType"], "application/vnd.microsoft.card.adaptive");
    let body = &card["content"]["body"];
    assert_eq!(body[1]["inlines"][1]["text"], " 1 failed, 1 healthy");
    let name = json!({ "type": "TextRun", "text": "Sales EU/Gold/[a](b) *c*\\u{1b} sig=[redacted]", "weight": "Bolder" });
    assert_eq!(body[2]["inlines"][0], name);
    let shown = [
        failed.stdout,
        failed.stderr,
        home.run("runs last").stdout,
        home.run("runs last --json").stdout,
    ];
    for text in shown {
        assert!(
            !text.contains("hush") && !text.contains("private-path") && !text.contains('\u{1b}'),
            "{text}"
        );
    }
}

#[test]
fn a_webhook_that_fails_is_a_warning_without_its_address() {
    let home = Home::new();
    home.damaged_table("broken");
    let teams = ScriptedServer::start(|_| Say::status(404)).unwrap();
    let refusing = format!("{}/private-path", teams.url().trim_end_matches('/'));
    let plain_ftp = refusing.replace("http:", "ftp:");
    for (address, code, message) in
        [(refusing, 1, "answered 404"), (plain_ftp, 2, "must be an https://")]
    {
        let run = Run::of(home.command(SWEEP).arg("-v").env("LAKEWARDEN_WEBHOOK_URL", address));
        assert!(run.code == code && run.stderr.contains(message), "{run:?}");
        assert!(!run.stderr.contains("private-path") && !run.stderr.contains("127.0.0.1"));
    }
}
