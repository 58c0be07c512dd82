//! Filters that few rows pass, whose columns are read first, against the same on computed rows.

use lakewarden_engine::CacheMode;

use crate::support::{AMPLE, World};

/// `pad` and `list` are large enough to be worth sparing. `late` is in the second file alone.
const ROWS: &str = "SELECT id, IF(id % 9 = 0, NULL, id * 7919 % 30011) AS k,
    concat('n', id * 7919 % 20011) AS name, sha2(string(id), 256) AS pad,
    IF(id % 5 = 0, NULL, array(xxhash64(id), NULL)) AS list, int(id >= 30000) AS p {late}
    FROM range({range})";

const FILTERS: [&str; 10] = [
    "k = 777",
    "k IN (1, 30010, NULL)",
    "name = 'n5'",
    "k = 12 OR name = 'n6'",
    "k = 12 OR p = 7",
    "k < 4 AND length(pad) = 64",
    "late = 30001 OR k = 5",
    "late <=> NULL AND k = 15",
    "k = 0 AND name = 'n1'",
    "k < 20000",
];

#[test]
fn rare_rows_are_found_and_changed() {
    let rows = |late, range| ROWS.replace("{late}", late).replace("{range}", range);
    for has_vectors in [true, false] {
        let world = World::with(CacheMode::Off, AMPLE);
        world.run(&format!(
            "CREATE TABLE stored PARTITIONED BY (p)
             TBLPROPERTIES (delta.enableDeletionVectors = {has_vectors}) AS {};
             ALTER TABLE stored ADD COLUMN late BIGINT;
             INSERT INTO stored {};
             DELETE FROM stored WHERE k = 777 AND id < 30000 OR k = 3;
             UPDATE stored SET pad = 'changed' WHERE k = 12;
             CREATE TEMP VIEW computed AS
             SELECT id, k, name, IF(k = 12, 'changed', pad) AS pad, list, p, late FROM ({})
             WHERE (k = 777 AND id < 30000 OR k = 3) IS NOT TRUE",
            rows("", "0, 30000"),
            rows(", id AS late", "30000, 60000"),
            rows(", IF(id < 30000, NULL, id) AS late", "0, 60000"),
        ));
        for filter in FILTERS {
            let digest = "count(*), sum(hash(id, k, name, pad, list, p, late))";
            let run = |table| world.run(&format!("SELECT {digest} FROM {table} WHERE {filter}"));
            assert_eq!(run("stored"), run("computed"), "{filter}");
        }
    }
}
