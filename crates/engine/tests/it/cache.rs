//! What the cache holds, and for how long.

use lakewarden_engine::CacheMode;
use tokio_util::sync::CancellationToken;

use crate::support::{AMPLE, RUNTIME, STARVED, Step, World, lines, wait_until};

const JOINED: &str = "CREATE OR REPLACE TEMP VIEW v AS
    SELECT n, name, repeat(CAST(n AS STRING), 100) AS padding FROM facts JOIN names ON n % 4 = k";
const SUM: &str = "SELECT sum(n) FROM v";
const NAMES: &str = "SELECT count(DISTINCT name) FROM v";

fn world(cache: CacheMode, memory: u64) -> World {
    let world = World::with(cache, memory);
    world.run(
        "CREATE TABLE facts AS SELECT id AS n FROM range(3000);
         CREATE TABLE names AS SELECT id AS k, concat('name ', id) AS name FROM range(4)",
    );
    world
}

fn automatic() -> World {
    world(CacheMode::Automatic, AMPLE)
}

fn two_readers(base: &str) -> [Step<'_>; 3] {
    [("base", &[], base), ("sum", &["base"], SUM), ("names", &["base"], NAMES)]
}

#[test]
fn a_costly_view_is_held_in_part_and_released_after_its_last_reader() {
    for base in [JOINED.to_owned(), format!("{JOINED}; CACHE TABLE v")] {
        let (world, graph) = (automatic(), two_readers(&base));
        assert_eq!(world.announce(&graph), []);
        world.run_step(&graph[0]);
        assert_eq!(world.run_step(&graph[1]), ["4498500"]);
        assert!(world.session.memory_in_use() > 0);
        assert_eq!(world.run_step(&graph[2]), ["4"]);
        world.holds_nothing();
        assert_eq!(world.counts("v"), (1, 2));
        // The padding alone would take a megabyte.
        assert!((1..50_000).contains(&world.view("v").bytes), "{:?}", world.view("v"));
    }
}

#[test]
fn some_views_are_not_worth_holding() {
    let cheap = "CREATE TEMP VIEW v AS SELECT n + 1 AS n, n AS name FROM facts WHERE n > 5";
    let random = "CREATE TEMP VIEW v AS SELECT n, rand() AS name FROM facts JOIN names ON n = k";
    let glance = format!("{JOINED}; SELECT * FROM v LIMIT 3");
    let graphs: [&[Step<'_>]; 4] = [
        &two_readers(cheap),
        &two_readers(random),
        &two_readers(JOINED)[..2],
        &two_readers(&glance)[..2],
    ];
    for graph in graphs {
        let world = automatic();
        world.run_graph(graph);
        let view = world.view("v");
        assert_eq!((view.bytes, view.computed), (0, view.reads), "{graph:?}");
    }
}

#[test]
fn readers_that_skip_most_files_are_not_made_to_read_them_all() {
    let world = automatic();
    world.run("CREATE TABLE parts PARTITIONED BY (p) AS SELECT n, n % 8 AS p FROM facts");
    let rows = world.run_graph(&[
        ("base", &[], "CREATE TEMP VIEW v AS SELECT p FROM parts JOIN names ON n % 4 = k"),
        ("one", &["base"], "SELECT sum(p) FROM v WHERE p = 1"),
        ("two", &["base"], "SELECT sum(p) FROM v WHERE p = 2"),
    ]);
    assert_eq!(rows[1..], [["375"], ["750"]]);
    assert_eq!((world.counts("v"), world.view("v").bytes), ((2, 2), 0));
}

#[test]
fn off_holds_nothing_that_is_repeatable() {
    let world = world(CacheMode::Off, AMPLE);
    world.run_graph(&two_readers(&format!("{JOINED}; CACHE TABLE v")));
    assert_eq!((world.counts("v"), world.view("v").bytes), ((2, 2), 0));
}

#[test]
fn only_the_outer_of_two_views_is_held() {
    let world = automatic();
    let base = format!("{}; CREATE TEMP VIEW v AS SELECT * FROM w", JOINED.replace(" v ", " w "));
    world.run_graph(&two_readers(&base));
    assert_eq!((world.counts("v"), world.counts("w"), world.view("w").bytes), ((1, 2), (1, 1), 0));
}

#[test]
fn rows_survive_an_identical_declaration_but_not_a_change() {
    let world = automatic();
    world.run(&format!("{JOINED}; CACHE TABLE v; {SUM}; {}", JOINED.to_lowercase()));
    assert_eq!((world.run(SUM), world.counts("v")), (vec!["4498500".into()], (1, 2)));

    world.other(CacheMode::Off, AMPLE).run("INSERT INTO facts VALUES (1500)");
    assert_eq!(world.run(&format!("{SUM}; {SUM}")), ["4500000"]);
    assert_eq!(world.counts("v"), (2, 4));

    world.run("DROP TABLE facts; CREATE TABLE facts (n BIGINT); INSERT INTO facts VALUES (7)");
    assert_eq!(world.run(SUM), ["7"]);

    assert_eq!(world.run(&format!("{JOINED} WHERE n < 0; {SUM}")), ["NULL"]);
    world.holds_nothing();
}

#[test]
fn a_setting_that_changes_the_rows_is_part_of_the_key() {
    let world = automatic();
    let script =
        "CREATE OR REPLACE TEMP VIEW v AS SELECT hour(timestamp_seconds(max(n))) h FROM facts;
        CACHE TABLE v; SELECT * FROM v";
    assert_eq!(world.run(script), ["0"]);
    assert_eq!(world.run(&format!("SET TIME ZONE '+02:00'; {script}")), ["2"]);
}

#[test]
fn a_reader_that_needs_more_columns_gets_a_new_fill() {
    let (world, graph) = (automatic(), two_readers(JOINED));
    world.announce(&graph);
    world.run(&format!("{JOINED}; CACHE TABLE v"));
    assert_eq!(world.run("SELECT name, length(padding) FROM v WHERE n = 13"), ["name 1 200"]);
    assert_eq!(world.run_step(&graph[1]), ["4498500"]);
    assert_eq!(world.counts("v"), (2, 2));
}

#[test]
fn without_an_announcement_the_second_read_fills() {
    let world = automatic();
    world.run(&format!("{JOINED}; {SUM}; {NAMES}; {SUM}; {NAMES}"));
    assert_eq!(world.counts("v"), (2, 4));
}

#[test]
fn statements_fill_and_empty_the_cache() {
    for (name, emptying) in
        [("v", "UNCACHE TABLE v"), ("v", "DROP VIEW v"), ("facts", "CLEAR CACHE")]
    {
        let world = automatic();
        world.run(&format!("{JOINED}; CACHE LAZY TABLE {name}"));
        world.holds_nothing();
        assert_eq!(world.run(&format!("SELECT sum({name}.n) FROM {name}")), ["4498500"]);
        assert!(world.session.memory_in_use() > 0);
        world.run(emptying);
        world.holds_nothing();
    }
}

#[test]
fn another_readers_fault_does_not_fail_this_one() {
    let world = automatic();
    let base = "CREATE TEMP VIEW v AS
        SELECT n, IF(n = 9, raise_error('bad row'), name) AS name FROM facts JOIN names ON n % 4 = k";
    let graph = two_readers(base);
    world.announce(&graph);
    world.run_step(&graph[0]);
    assert_eq!(world.run_step(&graph[1]), ["4498500"]);
    world.fails(NAMES, "bad row");
}

#[test]
fn asking_freezes_a_view_that_is_not_repeatable() {
    for (mode, memory) in
        [(CacheMode::Automatic, AMPLE), (CacheMode::Off, AMPLE), (CacheMode::Off, STARVED)]
    {
        let world = world(mode, memory);
        let declare =
            "CREATE OR REPLACE TEMP VIEW v AS SELECT n, current_timestamp() AS at FROM facts";
        let read = || world.run("SELECT DISTINCT at FROM v");
        world.run(&format!("{declare}; CACHE TABLE v"));
        assert_eq!(read(), read());
        world.run(declare);
        assert_ne!(read(), read());
        world.run("CACHE LAZY TABLE v");
        let frozen = read();
        assert_eq!(frozen, read());
        assert_eq!(frozen, world.run("SELECT DISTINCT at FROM v WHERE rand(1) < 2"));
        world.run("INSERT INTO facts VALUES (1)");
        assert_ne!(frozen, read());
        assert_eq!(read(), read());
        world.run("UNCACHE TABLE v");
        assert_ne!(read(), read());
    }
}

#[test]
fn a_sorted_view_stays_sorted() {
    let world = automatic();
    world.run("CACHE TABLE v AS SELECT id FROM range(40000) ORDER BY id DESC");
    let expected: Vec<_> =
        (0..40000).rev().filter(|id| id % 3 == 0).map(|it| it.to_string()).collect();
    assert_eq!(world.run("SELECT id FROM v WHERE id % 3 = 0"), expected);
}

#[test]
fn every_type_comes_back_from_memory_and_from_disk() {
    let view =
        "SELECT n, -n * 3000000000 big, 2147483647 + n edge, CAST(-n / 7 AS DECIMAL(9, 2)) small,
        CAST(n * 1e12 AS DECIMAL(18, 1)) middle, CAST(n * -1e30 AS DECIMAL(38, 0)) huge,
        nullif(name, 'name 1') name, IF(n % 3 = 0, NULL, array(name, repeat(name, 4))) list,
        map(n, name) pairs, named_struct('a', repeat(name, 5)) record, CAST(name AS BINARY) bytes,
        n % 2 = 0 even, date_add(DATE '2024-01-01', CAST(n AS INT)) day, NULL nothing
        FROM facts LEFT JOIN names ON n % 5 = k";
    for memory in [AMPLE, STARVED] {
        let world = world(CacheMode::Automatic, memory);
        assert_eq!(
            world.sorted(&format!("CACHE TABLE v AS {view}; SELECT * FROM v")),
            world.sorted(view)
        );
        assert_eq!(world.view("v").spilled > 0, memory == STARVED);
    }
}

#[test]
fn concurrent_readers_share_a_fill_that_outlives_the_first() {
    let world = World::new();
    world.run("CACHE LAZY TABLE v AS SELECT count(DISTINCT sha2(CAST(id AS STRING), 256)) n FROM range(60000)");
    let first = CancellationToken::new();
    let cancelled = world.start("first", SUM, &first);
    wait_until(|| world.view("v").reads == 1);
    let others = ["second", "third"].map(|name| world.start(name, SUM, &CancellationToken::new()));
    wait_until(|| world.view("v").reads == 3);
    first.cancel();
    drop(RUNTIME.block_on(cancelled));
    for reader in others {
        assert_eq!(lines(&RUNTIME.block_on(reader).unwrap().unwrap()), ["60000"]);
    }
    assert_eq!(world.counts("v"), (1, 3));
}

#[test]
fn python_is_taken_to_read_the_views_and_columns_that_it_names() {
    let world = automatic();
    let problems = world.announce(&[
        ("base", &[], "# facts.join(names).select('n', 'name', 'padding').createTempView('v')"),
        ("sum", &["base"], "# spark.table('V').agg(sum('n'))"),
        ("names", &["base"], NAMES),
    ]);
    assert_eq!(problems, []);
    world.run_step(&("base", &[], JOINED));
    assert_eq!(world.run_step(&("sum", &[], SUM)), ["4498500"]);
    assert_eq!(world.run_step(&("names", &[], NAMES)), ["4"]);
    world.holds_nothing();
    assert_eq!(world.counts("v"), (1, 2));
    assert!((1..50_000).contains(&world.view("v").bytes), "{:?}", world.view("v"));
}

#[test]
fn a_view_from_before_a_graph_outlives_it() {
    let world = automatic();
    world.run(&format!("{JOINED}; CACHE TABLE v"));
    world.run_graph(&[("sum", &[], SUM)]);
    world.run_graph(&[("names", &[], NAMES)]);
    assert_eq!(world.counts("v"), (1, 2));
}
