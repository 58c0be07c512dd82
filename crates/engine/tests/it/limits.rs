//! Cancellation and the memory limit.

use std::time::Duration;

use lakewarden_engine::{CacheMode, Error};
use tokio_util::sync::CancellationToken;

use crate::support::{AMPLE, RUNTIME, STARVED, World, wait_until};

#[test]
fn cancellation_stops_work_that_would_never_end() {
    let sides = "range(100000) a JOIN range(100000000000) b";
    for script in [
        format!("SELECT sum(a.id * b.id % 7) FROM {sides}"),
        format!("CACHE TABLE v AS SELECT count(*) n FROM {sides} ON a.id + b.id < 0"),
        format!("CREATE TABLE t AS SELECT max(a.id + b.id) n FROM {sides} ON a.id % 2 = b.id % 2"),
    ] {
        let (world, cancellation) = (World::new(), CancellationToken::new());
        let running = world.start("main", &script, &cancellation);
        // The joins hold their smaller sides for as long as they run.
        wait_until(|| world.session.memory_in_use() > 0);
        RUNTIME.block_on(async { tokio::time::sleep(Duration::from_millis(100)).await });
        cancellation.cancel();
        let error = RUNTIME.block_on(running).unwrap().unwrap_err().error;
        assert!(matches!(error, Error::Cancelled), "{error}");
        world.holds_nothing();
        assert!(world.try_as("main", "SELECT * FROM t").is_err());
    }
}

/// Each would hold its thread for hours on a single batch or partition.
#[test]
fn cancellation_stops_a_step_midway() {
    let rest = "ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING";
    for script in [
        format!("SELECT max(t) FROM (SELECT sum(id / 2) OVER ({rest}) t FROM range(200000))"),
        "SELECT count(*) FROM range(3000000) a JOIN range(9000000) b ON a.id * b.id % 7 = 8".into(),
    ] {
        let (world, cancellation) = (World::new(), CancellationToken::new());
        let running = world.start("main", &script, &cancellation);
        wait_until(|| world.session.memory_in_use() > 0);
        std::thread::sleep(Duration::from_secs(2));
        cancellation.cancel();
        let error = RUNTIME.block_on(running).unwrap().unwrap_err().error;
        assert!(matches!(error, Error::Cancelled), "{error}");
        world.holds_nothing();
    }
}

#[test]
fn joins_sorts_and_groups_larger_than_memory_complete() {
    let world = World::with(CacheMode::Off, STARVED);
    world.run("CREATE TEMP VIEW v AS SELECT id, concat(id, repeat('x', 300)) s FROM range(120000)");
    let joined = "SELECT count(*), sum(length(a.s) - length(b.s)) FROM v a JOIN v b ON a.id = b.id";
    assert_eq!(world.run(joined), ["120000 0"]);
    assert_eq!(
        world.run("SELECT count(*), max(n) FROM (SELECT count(*) n FROM v GROUP BY s)"),
        ["120000 1"]
    );
    let ranked = "SELECT max(r) FROM (SELECT rank() OVER (ORDER BY s) r FROM v)";
    assert_eq!(world.run(ranked), ["120000"]);
    world.fails("SELECT * FROM v", "--memory-limit");
    world.holds_nothing();
}

#[test]
fn distinct_counts_take_memory_by_the_value() {
    let world = World::with(CacheMode::Off, STARVED);
    world.run(
        "CREATE TEMP VIEW v AS SELECT id, concat('a long label ', id % 3) s FROM range(40000)",
    );
    assert_eq!(world.run("SELECT count(DISTINCT id DIV 6, s) FROM v"), ["20001"]);
    let each = "SELECT count(DISTINCT s) n FROM v GROUP BY id DIV 4";
    assert_eq!(world.run(&format!("SELECT count(*), sum(n) FROM ({each})")), ["10000 30000"]);
    let long = "DISTINCT concat(id DIV 4, repeat('x', 2000))";
    let beyond_memory = format!(
        "SELECT id % 2, count({long}), count({long}) FILTER (WHERE id % 8 = 2), count(*) FROM v GROUP BY 1"
    );
    assert_eq!(world.sorted(&beyond_memory), ["0 10000 5000 20000", "1 10000 0 20000"]);
}

/// Each has ten billion pairs, which no run of the tests would wait for.
#[test]
fn joins_do_not_visit_pairs_that_cannot_matter() {
    let world = World::new();
    for (join, rows) in [
        ("SEMI JOIN range(100001) b ON a.id % 2 = b.id % 2", 100_000),
        ("SEMI JOIN range(100001) b ON a.id % 2 = b.id % 2 AND a.id <> b.id", 100_000),
        ("ANTI JOIN range(99999) b ON a.id % 2 = b.id % 2 AND a.id <> b.id", 0),
        ("JOIN range(100000) b ON a.id BETWEEN b.id * 2 AND b.id * 2 + 1", 100_000),
        ("LEFT JOIN range(50000) b ON b.id >= a.id AND b.id < a.id + 2", 149_999),
    ] {
        let count = world.run(&format!("SELECT count(*) FROM range(100000) a {join}"));
        assert_eq!(count, [rows.to_string()], "{join}");
    }
}

#[test]
fn the_cache_gives_way_to_a_query() {
    let world = World::with(CacheMode::Automatic, 192 << 20);
    world.run("CACHE TABLE v AS SELECT id, concat(id, repeat('x', 1000)) s FROM range(45000)");
    assert_eq!(world.view("v").spilled, 0);
    assert_eq!(
        world.run("SELECT repeat('y', 1000 + CAST(id % 2 AS INT)) FROM range(40000)").len(),
        40000
    );
    assert!(world.view("v").spilled > 0);
    assert_eq!(
        world.run("SELECT count(*) FROM v WHERE s = concat(id, repeat('x', 1000))"),
        ["45000"]
    );
    assert_eq!(world.counts("v"), (1, 1));
}

#[test]
fn a_view_is_kept_on_disk_only_if_that_beats_computing_it() {
    let quick = "SELECT repeat(CAST(1000000 + id AS STRING), 200) s FROM range(50000)";
    let slow = "SELECT repeat(substring(md5(md5(md5(md5(md5(md5(md5(md5(k)))))))), 1, 7), 200) s
        FROM (SELECT CAST(id AS STRING) k FROM range(50000))";
    for (view, is_held) in [(quick, false), (slow, true)] {
        let world = World::with(CacheMode::Automatic, 96 << 20);
        world.run(&format!("CACHE TABLE v AS {view}"));
        for _ in 0..2 {
            assert_eq!(world.run("SELECT sum(octet_length(s)) FROM v"), ["70000000"]);
        }
        assert_eq!(world.counts("v"), (if is_held { 1 } else { 2 }, 2));
    }
}

/// No hash can split such rows, so the join has to sort them.
#[test]
fn a_join_completes_when_one_key_has_more_rows_than_fit() {
    let side =
        |keys| format!("(SELECT {keys} k, concat(id, repeat('x', 4000)) s FROM range(12000))");
    let (hot, even) = (side("IF(id < 9, id, 0)"), side("id"));
    let world = World::with(CacheMode::Off, STARVED);
    for (left, right) in [(&hot, &even), (&even, &hot)] {
        let query =
            format!("SELECT count(*), count_if(a.s = b.s) FROM {left} a JOIN {right} b USING (k)");
        assert_eq!(world.run(&query), ["12000 9"]);
    }
}

#[test]
fn a_distinct_count_larger_than_memory_leaves_out_nulls() {
    let world = World::with(CacheMode::Off, STARVED);
    let rows =
        "(SELECT nullif(id % 3, 0) k, IF(id % 10 = 0, NULL, concat(id DIV 2, repeat('x', 2000))) s
        FROM range(30000))";
    assert_eq!(world.run(&format!("SELECT count(DISTINCT s) FROM {rows}")), ["15000"]);
    let grouped = format!("SELECT k, count(DISTINCT s) FROM {rows} GROUP BY k ORDER BY k");
    assert_eq!(world.run(&grouped), ["NULL 9000", "1 9000", "2 9000"]);
}

#[test]
fn more_first_rows_than_fit_in_memory_are_sorted_on_disk() {
    let first =
        "SELECT id, concat(id, repeat('x', 1000)) s FROM range(90000) ORDER BY -id LIMIT 60000";
    let found = World::with(CacheMode::Off, STARVED)
        .run(&format!("SELECT count(*), min(id), max(length(s)) FROM ({first})"));
    assert_eq!(found, ["60000 30000 1005"]);
}

#[test]
fn percentiles_of_more_values_than_fit_in_memory_are_estimated() {
    let world = World::with(CacheMode::Off, STARVED);
    let rows = "FROM (SELECT id * 7919 % 1500007 n FROM range(1500007))";
    let found = world.run(&format!("SELECT percentile_approx(n, array(0, 0.3, 1)) p {rows}"));
    let found: Vec<i64> =
        found[0].trim_matches(['[', ']']).split(", ").map(|it| it.parse().unwrap()).collect();
    assert_eq!((found[0], found[2]), (0, 1_500_006));
    assert!(found[1].abs_diff(450_002) <= 150, "{found:?}");
    assert!(world.try_as("main", &format!("SELECT median(n) {rows}")).is_err());
}

/// Together, the columns are too large for each to have its usual buffer.
#[test]
fn many_large_columns_are_read_in_small_windows() {
    let world = World::with(CacheMode::Off, AMPLE);
    let columns: Vec<_> = (0..200).map(|at| format!("id * {at} * 99991 c{at}")).collect();
    let rows = format!("SELECT string(id) s, {} FROM range(24000)", columns.join(", "));
    world.run(&format!("CREATE TABLE t AS {rows}"));
    let digest = |from: &str| world.run(&format!("SELECT count(*), sum(hash(*)) FROM {from}"));
    assert_eq!(digest("t"), digest(&format!("({rows})")));
}

/// A write that did not count it would buffer all of it, and make one file.
#[test]
fn text_inside_a_column_counts_towards_a_writes_buffers() {
    let world = World::with(CacheMode::Off, STARVED);
    for column in ["text", "named_struct('a', array(text))", "map(id, text)"] {
        world.run(&format!(
            "CREATE OR REPLACE TABLE t TBLPROPERTIES (delta.targetFileSize = '1mb') AS
             SELECT {column} AS c FROM (
               SELECT id, concat(sha2(string(id), 512), sha2(string(-id), 512)) text FROM range(30000))"
        ));
        let files = world.run("SELECT count(DISTINCT input_file_name()) > 3 FROM t");
        assert_eq!(files, ["true"], "{column}");
    }
}
