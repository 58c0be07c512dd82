use lakewarden_sql::{
    ErrorKind, Literal, Parameters, Result, Statement, inline_parameters, split_script,
};

use crate::statement;

fn parse(script: &str, variables: &[(&str, &str)]) -> Result<Vec<Statement>> {
    let parameters = Parameters::from([
        ("n".to_owned(), Literal::Int(3)),
        ("day".to_owned(), Literal::String("2024-01-31".to_owned())),
        ("table".to_owned(), Literal::String("`a b`.c".to_owned())),
        ("odd".to_owned(), Literal::String("x' OR '1'='1".to_owned())),
    ]);
    let lookup = |name: &str| {
        let found = variables.iter().find(|(key, _)| *key == name);
        found.map(|(_, value)| (*value).to_owned())
    };
    let sources = split_script(script)?;
    sources.iter().map(|source| source.parse(&parameters, &lookup)).collect()
}

#[test]
fn only_semicolons_between_tokens_end_a_statement() -> Result<()> {
    let script =
        "-- a; b\nSELECT ';', \"\\\";\", `;` /* ; /* ; */ ; */ ;;\n\n  SELECT r'\\'; -- end";
    let sources = split_script(script)?;
    let found: Vec<_> = sources.iter().map(|s| (s.text, s.line, s.column)).collect();
    assert_eq!(found, [("SELECT ';', \"\\\";\", `;`", 2, 1), ("SELECT r'\\'", 4, 3)]);
    assert_eq!(split_script(" ; -- nothing\n/* at all */")?, []);
    Ok(())
}

#[test]
fn a_byte_order_mark_and_carriage_returns_change_nothing() -> Result<()> {
    let clean = "SELECT 1 -- one\n, 2;\nSELECT 3";
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n").replace(", ", ",\u{a0}"));
    assert_eq!(parse(&saved, &[])?, parse(clean, &[])?);
    Ok(())
}

#[test]
fn errors_carry_their_place_in_the_script() {
    for (script, line, column, message) in [
        ("SELECT 1;\nSELECT é.a,\n 2", 2, 8, "in backticks"),
        ("SELECT 1;\n\nSELECT a,\n  b +\n  ) FROM t", 5, 3, "but found `)`"),
        ("SELECT 1; SELECT 'é' +;", 1, 23, "the end of the statement"),
        ("SELECT 1;\nSELECT 'never", 2, 8, "string is never closed"),
        ("SELECT 1 /* /* */", 1, 10, "comment is never closed"),
        ("SELECT\n :missing", 2, 2, "the parameters are day, n, odd, table"),
    ] {
        let error = parse(script, &[]).expect_err(script);
        assert_eq!((error.line, error.column), (line, column), "{script}");
        assert!(error.to_string().contains(message), "{script}: {error}");
    }
}

#[test]
fn a_syntax_error_does_not_repeat_a_string() {
    let error = parse("DROP 'hunter2'", &[]).expect_err("no table");
    assert!(!error.to_string().contains("hunter2"), "{error}");
}

#[test]
fn parameters_are_values_and_never_syntax() -> Result<()> {
    for (bound, written) in [
        ("SELECT :n, :N LIMIT :n", "SELECT 3, 3 LIMIT 3"),
        ("SELECT :odd, ':n'", r#"SELECT "x' OR '1'='1", ':n'"#),
        ("SELECT DATE :day + INTERVAL :n DAYS", "SELECT DATE '2024-01-31' + INTERVAL 3 DAYS"),
        ("SELECT CASE WHEN :n THEN :n ELSE :n END", "SELECT CASE WHEN 3 THEN 3 ELSE 3 END"),
        ("SELECT * FROM IDENTIFIER(:table || '_x')", "SELECT * FROM `a b`.c_x"),
        ("SELECT * FROM t VERSION AS OF :n", "SELECT * FROM t VERSION AS OF 3"),
        (
            "INSERT INTO t PARTITION (d = :day) VALUES (:n)",
            "INSERT INTO t PARTITION (d = '2024-01-31') VALUES (3)",
        ),
    ] {
        assert_eq!(parse(bound, &[])?, [statement(written)]);
    }
    assert!(parse("SELECT * FROM IDENTIFIER(:odd)", &[]).is_err());
    Ok(())
}

#[test]
fn a_table_never_keeps_a_marker() -> Result<()> {
    let parameters = Parameters::from(["n", "1"].map(|name| (name.to_owned(), Literal::Int(3))));
    for marker in [":n", ":N", ":`n`", "?"] {
        for text in [
            format!("ALTER TABLE t ADD CONSTRAINT c CHECK (a > {marker})"),
            format!("CREATE TABLE t (a INT, b INT GENERATED ALWAYS AS (a + {marker}))"),
        ] {
            let error = split_script(&text)?[0].parse(&parameters, &|_| None).expect_err(&text);
            assert!(error.to_string().contains("cannot have a parameter"), "{error}");
        }
    }
    Ok(())
}

#[test]
fn variables_are_text() -> Result<()> {
    let variables = [("t", "sales"), ("full", "gold.${t}"), ("loop", "${loop}")];
    for (script, expected) in [
        ("SELECT '${t}' FROM ${full}_${hivevar:t}", "SELECT 'sales' FROM gold.sales_sales"),
        ("SELECT 'a${unknown}b'", "SELECT 'ab'"),
        ("SELECT '${a b} ${} ${x:y} $t ${t'", "SELECT '${a b} ${} ${x:y} $t ${t'"),
    ] {
        assert_eq!(parse(script, &variables)?, [statement(expected)]);
    }
    let kind = |script| parse(script, &variables).expect_err(script).kind;
    assert!(matches!(kind("SELECT ${loop}"), ErrorKind::Syntax(_)));
    assert!(matches!(kind("SELECT '${env:HOME}'"), ErrorKind::Unsupported(_)));
    Ok(())
}

#[test]
fn a_variable_cannot_add_a_statement() {
    assert!(parse("SELECT ${x}", &[("x", "1; DROP TABLE t")]).is_err());
}

#[test]
fn inlined_parameters_mean_what_their_markers_do() -> Result<()> {
    let parameters = Parameters::from([
        ("minus".to_owned(), Literal::Int(-1)),
        ("long".to_owned(), Literal::Long(i64::MIN)),
        ("tiny".to_owned(), Literal::Double(2.5e-9)),
        ("none".to_owned(), Literal::Null),
        ("date".to_owned(), Literal::String("x' OR '\\' ${y} :minus\n".to_owned())),
    ]);
    let text = "SELECT 1-:minus, :LONG, :tiny, :date, ':date', \
                CAST(:none AS struct<a:date, b: date>) -- :date";
    let bound = split_script(text)?[0].parse(&parameters, &|_| None)?;
    let inlined = inline_parameters(text, &parameters)?;
    assert_eq!(parse(&inlined, &[])?, [bound]);
    Ok(())
}
