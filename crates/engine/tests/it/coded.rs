//! Joins and aggregation on dictionary codes, against the same work done row by row in Rust.

use std::collections::BTreeMap;

use crate::support::{World, sorted};

const FACTS: i64 = 20_000;

/// Enough files for the facts to be read in parallel. Some keys are null, some match nothing, and
/// those of `repeated` match several rows.
fn star() -> World {
    let world = World::new();
    world.run(&format!(
        "CREATE TABLE facts PARTITIONED BY (p) AS SELECT id, id % 70 p, id % 53 k,
           IF(id % 11 = 0, NULL, concat('a rather long key ', id % 53)) key FROM range({FACTS});
         CREATE TABLE once AS SELECT id k, id * 1000000007 sparse, concat('a rather long key ', id) key,
           IF(id % 5 = 0, NULL, concat('g', id % 3)) label FROM range(10, 60);
         INSERT INTO once VALUES (NULL, NULL, NULL, 'null key');
         CREATE TABLE repeated AS SELECT * FROM once UNION ALL
           SELECT k, sparse, key, 'again' FROM once WHERE k % 2 = 0"
    ));
    world
}

/// The labels that a key matches.
fn labels(k: Option<i64>, repeated: bool) -> Vec<String> {
    let Some(k) = k.filter(|k| *k >= 10) else { return Vec::new() };
    let label = if k % 5 == 0 { "NULL".to_owned() } else { format!("g{}", k % 3) };
    [label].into_iter().chain((repeated && k % 2 == 0).then(|| "again".to_owned())).collect()
}

/// `SELECT group, count(*), sum(id)`.
fn totals(rows: impl Iterator<Item = (String, i64)>) -> Vec<String> {
    let mut groups = BTreeMap::<String, (i64, i64)>::new();
    for (group, id) in rows {
        let (count, sum) = groups.entry(group).or_default();
        (*count, *sum) = (*count + 1, *sum + id);
    }
    sorted(groups.iter().map(|(group, (count, sum))| format!("{group} {count} {sum}")).collect())
}

#[track_caller]
fn runs_on_codes(world: &World, query: &str) -> Vec<String> {
    let plan = world.run(&format!("EXPLAIN {query}")).concat();
    assert!(plan.contains("-> lookup") && plan.contains("-> group"), "{query}\n{plan}");
    world.sorted(query)
}

#[test]
fn every_kind_of_join_and_key() {
    let world = star();
    let conditions = [
        ("f.key = d.key", true),
        ("f.k = d.k", false),
        ("f.k * 1000000007 = d.sparse", false),
        ("f.k = d.k AND upper(f.key) = upper(d.key)", true),
    ];
    for ((on, has_nulls), table) in
        conditions.iter().flat_map(|it| [(it, "once"), (it, "repeated")])
    {
        let matches = |id: i64| {
            labels(Some(id % 53).filter(|_| !has_nulls || id % 11 != 0), table == "repeated")
        };
        for kind in ["INNER", "LEFT"] {
            let rows = (0..FACTS).flat_map(|id| {
                let mut labels = matches(id);
                labels.extend((labels.is_empty() && kind == "LEFT").then(|| "NULL".to_owned()));
                labels.into_iter().map(move |label| (format!("{label} {}", id % 70 % 2), id))
            });
            let query = format!(
                "SELECT label, p % 2, count(*), sum(id) FROM facts f {kind} JOIN {table} d ON {on} GROUP BY 1, 2"
            );
            assert_eq!(runs_on_codes(&world, &query), totals(rows), "{query}");
        }
        for kind in ["SEMI", "ANTI"] {
            let kept = (0..FACTS).filter(|&id| matches(id).is_empty() == (kind == "ANTI"));
            let key =
                |id: i64| if id % 11 == 0 { "NULL".to_owned() } else { (id % 53).to_string() };
            let query = format!(
                "SELECT substr(key, 19), count(*), sum(id) FROM facts f {kind} JOIN {table} d ON {on} GROUP BY 1"
            );
            assert_eq!(
                runs_on_codes(&world, &query),
                totals(kept.map(|id| (key(id), id))),
                "{query}"
            );
        }
    }
}

#[test]
fn the_largest_table_is_probed_however_the_query_is_written() {
    let world = star();
    let query = "SELECT a.label, b.label, count(*), sum(id) FROM once a, repeated b, facts f
        WHERE a.k = f.k AND b.k = f.p AND (a.label = 'g1' OR id % 2 = 0) GROUP BY 1, 2";
    let rows = (0..FACTS).flat_map(|id| {
        let first = labels(Some(id % 53), false).pop().filter(|it| it == "g1" || id % 2 == 0);
        let second = labels(Some(id % 70).filter(|k| *k < 60), true);
        second.into_iter().filter_map(move |it| Some((format!("{} {it}", first.as_ref()?), id)))
    });
    assert_eq!(world.sorted(query), totals(rows));
    let plan = world.run(&format!("EXPLAIN {query}")).concat();
    assert!(plan.lines().find(|line| line.contains("files=")).unwrap().contains("facts"), "{plan}");
}

#[test]
fn a_selective_semi_join_comes_before_the_other_joins() {
    let world = star();
    let query = "SELECT count(*), sum(id) FROM facts f JOIN once d ON f.k = d.k
        WHERE id IN (SELECT k FROM once WHERE label = 'g1')";
    let ids: Vec<_> = (10..53).filter(|&id| labels(Some(id), false) == ["g1"]).collect();
    assert_eq!(world.run(query), [format!("{} {}", ids.len(), ids.iter().sum::<i64>())]);
    let plan = world.run(&format!("EXPLAIN {query}")).concat();
    assert!(plan.find("lookup(RightSemi").unwrap() < plan.find("lookup(Inner").unwrap(), "{plan}");
}

#[test]
fn many_groups_leave_the_grid_for_a_hash_table() {
    let world = star();
    let query = "SELECT d.key, id % 19000, count(*), sum(id) FROM facts f JOIN once d ON f.k = d.k GROUP BY 1, 2";
    let kept = (0..FACTS).filter(|id| id % 53 >= 10);
    let rows = kept.map(|id| (format!("a rather long key {} {}", id % 53, id % 19000), id));
    assert_eq!(runs_on_codes(&world, query), totals(rows));
}

#[test]
fn a_dictionary_entry_that_no_row_uses_cannot_fail_the_query() {
    let world = star();
    let query = |condition: &str| {
        format!(
            "SELECT IF(d.k = 52, raise_error('reached'), 'fine'), count(*), sum(id)
             FROM facts f JOIN once d ON f.k = d.k WHERE {condition} GROUP BY 1"
        )
    };
    let rows = (0..FACTS).filter(|id| (10..52).contains(&(id % 53))).map(|id| ("fine".into(), id));
    assert_eq!(world.sorted(&query("id % 53 < 52")), totals(rows));
    world.fails(&query("true"), "reached");
}

#[test]
fn a_cached_join_holds_codes_and_not_text() {
    let world = star();
    world.run("CACHE TABLE v AS SELECT f.key, repeat(label, 50) label FROM facts f JOIN once d ON f.key = d.key");
    assert_eq!(world.run("SELECT count(DISTINCT key), count(DISTINCT label) FROM v"), ["43 3"]);
    assert!(world.view("v").bytes < 10 * FACTS as u64, "{:?}", world.view("v"));
}

#[test]
fn a_join_skips_the_files_that_cannot_match() {
    let world = World::new();
    world.run(
        "CREATE TABLE facts PARTITIONED BY (p) AS SELECT 'text' s, id % 4 p FROM range(400);
         CREATE TABLE wanted AS SELECT id p FROM range(1, 3)",
    );
    std::fs::remove_dir_all(world.root().join("Gold.Lakehouse/Tables/facts/p=3")).unwrap();
    assert_eq!(world.run("SELECT count(s) FROM facts JOIN wanted USING (p)"), ["200"]);
    world.fails("SELECT count(s) FROM facts LEFT JOIN wanted USING (p)", "p=3");
}

#[test]
fn extremes_and_distinct_counts_of_coded_text() {
    let world = star();
    // The padded keys differ only beyond the bytes that are compared first.
    let query = "SELECT label, min(d.key), max(concat(d.k % 2, '-padding-', d.k)), max(nullif(label, 'g1')),
        count(DISTINCT d.key), count(DISTINCT d.k % 4) FROM facts f JOIN once d ON f.k = d.k GROUP BY 1";
    let expected = ["NULL", "g0", "g1", "g2"].map(|label| {
        let keys: Vec<_> = (10..53).filter(|&k| labels(Some(k), false) == [label]).collect();
        let odd = keys.iter().rfind(|&k| k % 2 == 1).unwrap();
        let most = if label == "g1" { "NULL" } else { label };
        format!("{label} a rather long key {} 1-padding-{odd} {most} {} 4", keys[0], keys.len())
    });
    assert_eq!(runs_on_codes(&world, query), expected);
}

/// The scan beneath the aggregation is given the join's keys, and drops the other rows.
#[test]
fn an_aggregate_joined_to_a_few_keys_has_all_of_their_rows() {
    let world = star();
    world.run("CREATE TABLE few AS SELECT * FROM VALUES (3L), (40L), (NULL), (900L) AS few(k)");
    let wanted = (0..FACTS).filter(|id| [3, 40].contains(&(id % 53)));
    let matched = totals(wanted.map(|id| ((id % 53).to_string(), id)));
    let query = |kind| {
        world.sorted(&format!(
            "SELECT few.k, n, total FROM few {kind} JOIN
               (SELECT k, count(*) n, sum(id) total FROM facts GROUP BY k) sums ON few.k = sums.k"
        ))
    };
    assert_eq!(query("INNER"), matched);
    let unmatched = ["900 NULL NULL".to_owned(), "NULL NULL NULL".to_owned()];
    assert_eq!(query("LEFT"), [matched.as_slice(), &unmatched].concat());
    assert_eq!(query("RIGHT").len(), 53);
}
