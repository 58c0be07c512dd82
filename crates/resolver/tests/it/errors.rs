use lakewarden_functions::REFUSAL;
use lakewarden_resolver::Error;

use crate::resolved;

fn message(text: &str) -> String {
    resolved(text).expect_err(text).to_string()
}

#[test]
fn mistakes_name_their_cause() {
    let people = "(SELECT 1 AS Id, 2 AS name, 3 AS `net pay`) p";
    for (text, expected) in [
        (format!("SELECT nmae FROM {people}"), "no column nmae; the nearest are name, "),
        (format!("SELECT p.netpay FROM {people}"), "the nearest are p.`net pay`, "),
        (format!("SELECT id FROM {people} GROUP BY name"), "Id is neither in GROUP BY"),
        ("SELECT _metadata.row_index FROM t".to_owned(), REFUSAL),
        ("SELECT A FROM t, u".to_owned(), "A could be t.a or u.a"),
        ("SELECT a FROM t WHERE max(b) > 1".to_owned(), "max is not allowed in WHERE"),
        ("SELECT a FROM t ORDER BY 2".to_owned(), "ORDER BY 2 is not a position from 1 to 1"),
        ("SELECT a FROM t UNION TABLE u".to_owned(), "1 columns and the other has 2"),
    ] {
        assert!(message(&text).contains(expected), "{text}: {}", message(&text));
    }
}

#[test]
fn the_catalogs_error_is_passed_on() {
    let error = resolved("SELECT (SELECT 1 FROM gone)").expect_err("no such table");
    assert!(matches!(&error, Error::Catalog(cause) if cause.to_string() == "no table gone"));
}

#[test]
fn what_would_be_computed_twice_must_not_be_random() {
    for text in [
        "WITH r AS (SELECT uuid() AS id FROM t) SELECT * FROM r JOIN r USING (id)",
        "SELECT (SELECT count(*) FROM t WHERE a < r) FROM random",
    ] {
        assert!(message(text).contains(REFUSAL), "{text}");
    }
}

#[test]
fn with_tables_that_multiply_are_refused() {
    let step = |n| format!(", t{n} AS (TABLE t{0} UNION ALL TABLE t{0})", n - 1);
    let steps: String = (1..=40).map(step).collect();
    assert!(message(&format!("WITH t0 AS (SELECT 1){steps} TABLE t40")).contains(REFUSAL));
}

#[test]
fn only_a_chain_of_with_tables_is_deep() {
    let text = |source: fn(usize) -> usize| {
        let tables = (1..=300).map(|n| format!(", t{n} AS (TABLE t{})", source(n)));
        format!("WITH t0 AS (SELECT 1){} TABLE t300", tables.collect::<String>())
    };
    assert!(resolved(&text(|_| 0)).is_ok());
    assert!(message(&text(|n| n - 1)).contains(REFUSAL));
}

#[test]
fn a_correlated_limit_that_spark_gets_wrong_is_refused() {
    let query = |outer| {
        let inner = "SELECT b FROM u WHERE u.a = o.a ORDER BY b LIMIT 1";
        format!("SELECT ({inner}) FROM (SELECT {outer} AS a FROM t) o")
    };
    assert!(resolved(&query("a")).is_ok());
    assert!(message(&query("BIGINT(a)")).contains(REFUSAL));
}

#[test]
fn calls_that_repeat_their_argument_do_not_nest_without_end() {
    let nested = |call: &str| {
        let value = (0..40).fold("a".to_owned(), |inner, _| call.replace('@', &inner));
        format!("SELECT {value} FROM t")
    };
    for call in ["int(@ BETWEEN 1 AND 2)", "decode(@, 1, 2, 3, 4)", "int(@ LIKE ANY ('1', '2'))"] {
        assert!(message(&nested(call)).contains(REFUSAL), "{call}");
    }
    assert!(resolved(&nested("transform(array(1), x -> @)[0]")).is_ok());
}
