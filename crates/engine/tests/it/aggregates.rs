//! The quick ways to aggregate many rows, against slower ways to the same answer.

use lakewarden_engine::CacheMode;

use crate::support::{AMPLE, STARVED, World, sorted};

const ROWS: &str = "SELECT id, nullif(id % 5, 3) a, string(nullif(id % 7, 0)) b, id % 3 = 0 flag,
    IF(id % 11 = 0 OR id % 35 = 1, NULL, id * 7919 % 1000) n FROM range(120000)";

fn world(memory: u64) -> World {
    let world = World::with(CacheMode::Off, memory);
    world.run(&format!("CREATE TABLE t AS {ROWS}"));
    world
}

#[test]
fn subtotals_come_from_totals() {
    let world = world(AMPLE);
    let results =
        "count(*), count(n), sum(n), avg(n), min(b), max(n / 4), sum(n) FILTER (WHERE flag),
        sum(CAST(n AS DECIMAL(9, 2))), avg(CAST(n AS DECIMAL(35, 2))), sum(a)";
    let whole = format!(
        "SELECT a, b, grouping_id(), {results} FROM t
         GROUP BY GROUPING SETS ((a, b), (a), (b), (b), ())"
    );
    let sets =
        [("a, b, 0", "a, b"), ("a, NULL, 1", "a"), ("NULL, b, 2", "b"), ("NULL, NULL, 3", "1")];
    let each = [0, 1, 2, 2, 3]
        .map(|at| format!("SELECT {}, {results} FROM t GROUP BY {}", sets[at].0, sets[at].1));
    assert_eq!(sorted(world.run(&whole)), sorted(world.run(&each.join(" UNION ALL "))));
    let groupings =
        |query: &str| world.run(&format!("EXPLAIN {query}")).concat().matches("-> group(").count();
    assert_eq!(groupings(&whole), 2);
    assert_eq!(groupings("SELECT a, median(n) FROM t GROUP BY ROLLUP (a)"), 1);
}

#[test]
fn groups_give_what_their_rows_give_alone() {
    let results = "collect_set(n), collect_set(b), collect_list(DISTINCT flag),
        collect_set(date_add(DATE'2020-01-01', int(n))) FILTER (WHERE n < 50), mode(n), median(n),
        round(stddev(n), 6), round(corr(n, id), 6), round(kurtosis(n) FILTER (WHERE flag), 6),
        listagg(b, '-') WITHIN GROUP (ORDER BY id DESC) FILTER (WHERE n < 9), length(listagg(b))";
    for memory in [AMPLE, STARVED] {
        let world = world(memory);
        let grouped =
            world.run(&format!("SELECT {results} FROM t GROUP BY id % 35 ORDER BY id % 35"));
        for group in [0, 1, 18] {
            let alone = world.run(&format!("SELECT {results} FROM t WHERE id % 35 = {group}"));
            assert_eq!(alone, [grouped[group].clone()], "{group}");
        }
    }
}

#[test]
fn a_pattern_in_a_column_matches_as_a_constant_does() {
    let world = World::with(CacheMode::Off, AMPLE);
    world.run(
        "CREATE TEMP VIEW texts AS
        SELECT explode(array('', 'a', 'aa', 'ab', 'aba', 'abab', 'éa\nb', 'ba', 'abcab')) text",
    );
    for pattern in ["", "%", "%%", "a", "a%", "%a", "a%a", "ab%ab", "%a%b%", "%b%a%b", "_a%", "é%b"]
    {
        let matches = |operand: &str| {
            sorted(world.run(&format!("SELECT text FROM texts WHERE text LIKE {operand}")))
        };
        let in_column = format!("concat('{pattern}', left(text, 0))");
        assert_eq!(matches(&in_column), matches(&format!("'{pattern}'")), "{pattern}");
    }
}

#[test]
fn a_join_tries_each_pattern_on_each_text() {
    let joined = World::with(CacheMode::Off, AMPLE).run(
        "SELECT text, pattern, text LIKE pattern FROM VALUES ('ab'), (NULL), ('') texts(text)
         JOIN VALUES ('a%'), (NULL), ('') patterns(pattern) WHERE (text LIKE pattern) IS NOT FALSE",
    );
    let unknown = ["NULL a% NULL", "NULL NULL NULL", "NULL  NULL", "ab NULL NULL", " NULL NULL"];
    let expected = unknown.into_iter().chain(["ab a% true", "  true"]).map(String::from);
    assert_eq!(sorted(joined), sorted(expected.collect()));
}

#[test]
fn a_mode_is_the_least_of_the_commonest_values() {
    // The last has so many distinct values that the first phase stops counting them.
    let values = ["n", "string(n % 40)", "IF(id % 50 = 0, id % 3, id)"];
    for memory in [AMPLE, STARVED] {
        let world = world(memory);
        world.run("CREATE TEMP VIEW more AS SELECT t.id * 3 + r.id id, n FROM t, range(3) r");
        for (value, key) in values.into_iter().zip(["id % 35", "id % 2", "id % 1499"]) {
            let rows = format!("(SELECT {key} k, {value} v FROM more)");
            let ranked = format!(
                "SELECT k, v, row_number() OVER (PARTITION BY k ORDER BY count(v) DESC, v) place,
                 count(v) OVER (PARTITION BY k) kinds FROM {rows} GROUP BY k, v"
            );
            let expected = format!("SELECT k, v, kinds FROM ({ranked}) WHERE place = 1");
            let found =
                format!("SELECT k, mode(v, true), count(DISTINCT v) FROM {rows} GROUP BY k");
            assert_eq!(sorted(world.run(&found)), sorted(world.run(&expected)), "{value}");
        }
        let ordered = "mode() WITHIN GROUP (ORDER BY a DESC)";
        assert_eq!(world.run(&format!("SELECT mode(a), {ordered} FROM t")), ["0 4"]);
        assert_eq!(world.run("SELECT mode(a), mode(b) FROM t WHERE n > 999"), ["NULL NULL"]);
    }
}
