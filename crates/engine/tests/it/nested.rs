//! Queries that read part of a nested column, against the same on rows that no file holds.

use lakewarden_engine::CacheMode;

use crate::support::{AMPLE, World, sorted};

/// Every level is null in some rows. `late` is only in the files of the second half.
const ROWS: &str = "SELECT id,
    IF(id % 7 = 0, NULL, named_struct(
      'tags', map(string(id), named_struct('x', id, 'y', -id)),
      'inner', IF(id % 5 = 0, NULL, named_struct('a', id, 'b', string(id % 3) {late})),
      'lines', IF(id % 4 = 0, NULL, slice(array(
        named_struct('units', id, 'sku', 'first' {late}), NULL,
        named_struct('units', id + 1, 'sku', 'last' {late})), 1, int(id % 5))),
      'n', id * 2)) AS s
    FROM range({range})";

const IN_PART: [&str; 14] = [
    "SELECT id, s.n FROM {t}",
    "SELECT id, S.Inner.B, s.inner.late FROM {t}",
    "SELECT id, s.inner.late FROM {t}",
    "SELECT id, s IS NULL, s.inner IS NULL FROM {t}",
    "SELECT id, s.inner FROM {t} WHERE s.n > 9",
    "SELECT id, s.lines.SKU, s.tags[string(id)].y FROM {t}",
    "SELECT s.n, line.late FROM {t} LATERAL VIEW explode(s.lines) AS line",
    "SELECT s.n, at FROM {t} LATERAL VIEW OUTER posexplode(s.lines) AS at, line",
    "SELECT id, value.x FROM {t} LATERAL VIEW explode(s.tags) AS key, value",
    "SELECT id, units FROM {t} LATERAL VIEW inline(s.lines) AS units, sku, late",
    "SELECT a.s.n, b.s.inner.b FROM {t} a LEFT JOIN {t} b ON a.s.n = b.s.inner.a",
    "SELECT v.b FROM (SELECT s.inner AS v FROM {t} UNION ALL SELECT s.inner FROM {t}) WHERE v.a > 3",
    "SELECT s.inner.b, max(s.n), rank() OVER (ORDER BY min(s.inner.a)) FROM {t} GROUP BY 1",
    "SELECT id FROM {t} o WHERE s.n > (SELECT max(s.inner.a) FROM {t} WHERE s.n = o.s.inner.a)",
];

const WHOLE: [&str; 4] = [
    "SELECT s, s.n FROM {t}",
    "SELECT to_json(s), s.n FROM {t}",
    "SELECT first.n, first.inner FROM (SELECT first(s) AS first FROM {t} GROUP BY id)",
    "SELECT IF(id > 9, s, NULL).n FROM {t}",
];

#[test]
fn unread_fields_change_no_result() {
    let rows = |late, range| ROWS.replace("{late}", late).replace("{range}", range);
    for mapping in ["none", "name", "id"] {
        let world = World::with(CacheMode::Off, AMPLE);
        world.run(&format!(
            "CREATE TABLE stored TBLPROPERTIES ('delta.columnMapping.mode' = '{mapping}') AS {};
             ALTER TABLE stored ADD COLUMNS (s.inner.late BIGINT, s.lines.element.late BIGINT);
             INSERT INTO stored {};
             CREATE TEMP VIEW computed AS {}",
            rows("", "0, 40"),
            rows(", 'late', id", "40, 80"),
            rows(", 'late', IF(id < 40, NULL, id)", "0, 80"),
        ));
        for query in IN_PART.iter().chain(&WHOLE) {
            let run = |prefix, name| world.run(&format!("{prefix}{}", query.replace("{t}", name)));
            assert_eq!(sorted(run("", "stored")), sorted(run("", "computed")), "{query}");
            let plan = run("EXPLAIN ", "stored").concat();
            assert_eq!(plan.contains("part of s"), IN_PART.contains(query), "{query}: {plan}");
        }
    }
}
