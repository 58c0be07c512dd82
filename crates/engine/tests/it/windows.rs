//! Window functions over partitions of every length, with ample memory and with the least.

use lakewarden_engine::CacheMode;

use crate::support::{AMPLE, STARVED, World};

/// Each function, and its value in terms of a row's position `i` among its partition's `n`.
const CASES: [(&str, &str); 19] = [
    ("row_number() OVER w", "i + 1"),
    ("rank() OVER (PARTITION BY p ORDER BY i DIV 3)", "i DIV 3 * 3 + 1"),
    ("dense_rank() OVER (PARTITION BY p ORDER BY i DIV 3)", "i DIV 3 + 1"),
    ("sum(i) OVER (PARTITION BY p)", "n * (n - 1) DIV 2"),
    ("max(s) OVER (PARTITION BY p)", "concat('a long enough label ', 100000 + n - 1)"),
    ("sum(i) OVER w", "i * (i + 1) DIV 2"),
    ("lag(s, 2) OVER w", "IF(i < 2, NULL, concat('a long enough label ', 100000 + i - 2))"),
    ("lead(i, 5) OVER w", "IF(i + 5 < n, i + 5, NULL)"),
    (
        "count(*) OVER (PARTITION BY p ORDER BY i RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING)",
        "least(i, 2) + 1 + least(n - 1 - i, 1)",
    ),
    ("first(i) OVER w", "0"),
    ("sum(i / 2) OVER w", "i * (i + 1) / 4"),
    ("sum(CAST(i AS DECIMAL(9, 2))) OVER w", "i * (i + 1) DIV 2"),
    ("avg(i) OVER (PARTITION BY p ORDER BY i ROWS 4 PRECEDING)", "(i + greatest(i - 4, 0)) / 2"),
    ("last(IF(i % 2000 = 3, i, NULL), true) OVER w", "IF(i < 3, NULL, i - (i - 3) % 2000)"),
    (
        "first(IF(i % 2000 = 0, i, NULL), true)
           OVER (PARTITION BY p ORDER BY i ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
        "IF(i + pmod(-i, 2000) < n, i + pmod(-i, 2000), NULL)",
    ),
    ("max(-i) OVER (PARTITION BY p ORDER BY i ROWS 9000 PRECEDING)", "-greatest(i - 9000, 0)"),
    (
        "min(IF(i % 700 = 3, i, NULL))
           OVER (PARTITION BY p ORDER BY i ROWS BETWEEN 2 FOLLOWING AND 600 FOLLOWING)",
        "IF(pmod(1 - i, 700) <= least(598, n - 3 - i), i + 2 + pmod(1 - i, 700), NULL)",
    ),
    ("median(i) OVER (PARTITION BY p)", "(n - 1) / 2"),
    ("cume_dist() OVER w", "(i + 1) / n"),
];

#[test]
fn results_hold_across_batches() {
    for (memory, n, rows) in [(AMPLE, 7, 14_000), (STARVED, 1500, 6000), (STARVED, 36_000, 36_000)]
    {
        let world = World::with(CacheMode::Off, memory);
        let numbered = CASES.iter().enumerate();
        let (calls, checks): (Vec<_>, Vec<_>) = numbered
            .map(|(at, (call, value))| {
                (format!("{call} c{at}"), format!("count_if(c{at} <=> {value})"))
            })
            .unzip();
        let counts = world.run(&format!(
            "SELECT {} FROM (SELECT *, {} FROM (
               SELECT concat('partition number ', id DIV {n}) p, id % {n} i, {n}L n,
                 concat('a long enough label ', 100000 + id % {n}) s FROM range({rows}))
             WINDOW w AS (PARTITION BY p ORDER BY i))",
            checks.join(", "),
            calls.join(", "),
        ));
        assert_eq!(counts, [vec![rows.to_string(); CASES.len()].join(" ")], "{n}");
    }
}

#[test]
fn a_partition_larger_than_memory_spills_or_names_the_limit() {
    let world = World::with(CacheMode::Off, STARVED);
    world.run("CREATE TEMP VIEW v AS SELECT id, concat(id, repeat('x', 1000)) s FROM range(60000)");
    let total = "SELECT count_if(s = concat(id, repeat('x', 1000))), min(t), max(t)
        FROM (SELECT *, sum(id) OVER () t FROM v)";
    assert_eq!(world.run(total), ["60000 1799970000 1799970000"]);
    let to_the_end = "ORDER BY id ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING";
    let last = format!("SELECT max(t) FROM (SELECT nth_value(s, 2) OVER ({to_the_end}) t FROM v)");
    world.fails(&last, "--memory-limit");
    world.holds_nothing();
}
