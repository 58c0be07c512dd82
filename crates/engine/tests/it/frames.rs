//! Which DataFrames the cache holds.

use lakewarden_engine::{CacheMode, Caller};
use lakewarden_sql::{CreateView, Expr, Plan, Statement, Transform};
use tokio_util::sync::CancellationToken;

use crate::support::{AMPLE, RUNTIME, World, activity, lines, sorted};

const JOINED: &str = "SELECT n, name FROM facts JOIN names ON n % 4 = k WHERE n < 8";
const DRAWN: &str = "SELECT n, uuid() AS drawn FROM facts WHERE n < 3";

struct Notebook {
    world: World,
    caller: Caller,
}

impl Notebook {
    fn new(cache: CacheMode) -> Self {
        let world = World::with(cache, AMPLE);
        world.run(
            "CREATE TABLE facts AS SELECT id AS n FROM range(3000);
             CREATE TABLE names AS SELECT id AS k, concat('name ', id) AS name FROM range(4)",
        );
        let caller = world.session.caller(activity("notebook"), CancellationToken::new());
        Self { world, caller }
    }

    fn frame(&self, id: i64, query: &str) -> Plan {
        let Statement::Query(plan) = self.caller.parse(&query.into()).unwrap() else { panic!() };
        plan.then(Transform::Boundary(id))
    }

    fn run(&self, statement: Statement) -> Vec<String> {
        let caller = self.caller.clone();
        let rows = RUNTIME.block_on(RUNTIME.spawn(async move { caller.run(statement).await }));
        sorted(lines(&rows.unwrap().unwrap()))
    }

    fn collect(&self, frame: &Plan) -> Vec<String> {
        self.run(Statement::Query(frame.clone()))
    }
}

fn select(frame: &Plan, id: i64, column: &str) -> Plan {
    let column = Expr::Column(vec![column.into()]);
    frame.clone().then(Transform::Select(vec![column])).then(Transform::Boundary(id))
}

#[test]
fn a_costly_frame_is_held_from_its_second_use_until_its_notebook_ends() {
    let notebook = Notebook::new(CacheMode::Automatic);
    let joined = notebook.frame(1, JOINED);
    let rows = notebook.collect(&joined);
    assert_eq!(rows.len(), 8);
    assert_eq!(notebook.world.session.views(), []);
    for _ in 0..3 {
        assert_eq!(notebook.collect(&joined), rows);
    }
    assert_eq!(notebook.collect(&select(&joined, 2, "n")).len(), 8);
    assert_eq!(notebook.world.counts("DataFrame 1"), (2, 5));
    notebook.world.session.finished("notebook");
    notebook.world.holds_nothing();
}

#[test]
fn a_held_frame_sees_a_write_to_its_table() {
    for is_persisted in [false, true] {
        let notebook = Notebook::new(CacheMode::Automatic);
        let joined = notebook.frame(1, JOINED);
        if is_persisted {
            notebook.caller.persist(1);
        }
        (0..3).for_each(|_| assert_eq!(notebook.collect(&joined).len(), 8));
        notebook.world.run("INSERT INTO facts VALUES (1)");
        assert_eq!(notebook.collect(&joined).len(), 9);
    }
}

#[test]
fn glances_and_cheap_frames_are_not_held() {
    let notebook = Notebook::new(CacheMode::Automatic);
    let (joined, cheap) = (notebook.frame(1, JOINED), notebook.frame(2, "SELECT n FROM facts"));
    notebook.collect(&joined.clone().then(Transform::Limit(2)).then(Transform::Boundary(3)));
    notebook.collect(&joined);
    (0..3).for_each(|_| assert_eq!(notebook.collect(&cheap).len(), 3000));
    assert_eq!(notebook.world.session.views(), []);
}

#[test]
fn a_frame_keeps_its_random_values_and_no_other_has_them() {
    for mode in [CacheMode::Automatic, CacheMode::Off] {
        let notebook = Notebook::new(mode);
        let drawn = notebook.frame(1, DRAWN);
        let frozen = notebook.collect(&drawn);
        assert_eq!(notebook.collect(&drawn), frozen);
        assert_ne!(notebook.collect(&notebook.frame(2, DRAWN)), frozen);
        assert_ne!(Notebook::new(mode).collect(&drawn), frozen);

        notebook.caller.persist(1);
        assert_eq!(notebook.collect(&drawn), frozen);
        let view =
            CreateView { name: "v".into(), global: false, replace: false, query: drawn.clone() };
        notebook.run(Statement::CreateView(view));
        assert_eq!(notebook.world.sorted("SELECT * FROM v"), frozen);

        notebook.caller.unpersist(1);
        assert!(!notebook.caller.is_persisted(1));
        assert_eq!(notebook.collect(&drawn), frozen);
    }
}
