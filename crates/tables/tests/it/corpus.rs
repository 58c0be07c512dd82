//! Real tables, against the Delta kernel and the corpus's own counts.

use std::path::Path;
use std::process::Command;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::prelude::{Column, Expr, lit};
use lakewarden_tables::{InsertMode, Travel};
use lakewarden_testkit::reader::read_rows;
use serde_json::{Map, Value};

use crate::support::*;

/// The corpus's tables in the default lakehouse, with their index.
fn corpus() -> Option<(World, Map<String, Value>)> {
    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus");
    let Ok(index) = std::fs::read(shared.join("index.json")) else {
        println!("skipped: there is no corpus at {}", shared.display());
        return None;
    };
    let world = World::new();
    let mut tar = Command::new("tar");
    tar.arg("xzf").arg(shared.join("delta-tables.tar.gz")).arg("-C").arg(world.path(""));
    assert!(tar.status().unwrap().success());
    Some((world, serde_json::from_slice(&index).unwrap()))
}

/// The kernel's rows. It reads INT96 as nanoseconds, which overflow in the year 9999.
fn expected_rows(world: &World, name: &str) -> Vec<String> {
    let repair = |row: String| {
        row.replace("1816-03-28T05:56:08.066278Z", "9999-12-30T00:00:00Z")
            .replace("1816-03-29T05:56:08.066278Z", "9999-12-31T00:00:00Z")
    };
    let mut rows: Vec<_> =
        read_rows(&world.path(name), None).unwrap().into_iter().map(repair).collect();
    rows.sort();
    rows
}

fn path_of(name: &str) -> String {
    format!("delta.Tables/{name}")
}

#[test]
fn every_table_has_the_kernels_rows() {
    let Some((world, index)) = corpus() else { return };
    let (mut compared, mut refused) = (0, Vec::new());
    for (name, facts) in &index {
        let table = world.open(&path_of(name));
        let live_rows = facts["live_rows"].as_u64().unwrap() as usize;
        assert_eq!(RUNTIME.block_on(frame(table.clone()).count()).unwrap(), live_rows, "{name}");
        match try_lines(frame(table)) {
            Ok(rows) => {
                assert_eq!(rows.len(), live_rows, "{name}");
                assert_eq!(rows, expected_rows(&world, name), "{name}");
                compared += 1;
            }
            Err(error) => {
                assert!(error.to_string().contains("VARIANT, is not supported"), "{name}: {error}");
                refused.push(name.as_str());
            }
        }
    }
    assert_eq!(refused, ["unshredded-variant", "variant-stats-nested-no-checkpoint"]);
    assert_eq!(compared, 43);
}

#[test]
fn past_versions_have_the_kernels_rows() {
    let Some((world, index)) = corpus() else { return };
    let mut compared = 0;
    for (name, facts) in index.iter().filter(|(name, _)| !name.contains("variant")) {
        let latest = facts["version"].as_u64().unwrap();
        for version in [0, latest / 2].into_iter().filter(|version| *version < latest) {
            let Ok(expected) = read_rows(&world.path(name), Some(version)) else { continue };
            let table = world.open_at(&path_of(name), Some(Travel::Version(version as i64)));
            assert_eq!(lines(frame(table.unwrap())), expected, "{name} at {version}");
            compared += 1;
        }
    }
    assert!(compared > 40, "{compared}");
}

#[test]
fn no_filter_on_a_value_that_is_there_loses_it() {
    let Some((world, index)) = corpus() else { return };
    for name in index.keys().filter(|name| !name.contains("variant")) {
        let table = world.open(&path_of(name));
        let all = RUNTIME.block_on(frame(table.clone()).collect()).unwrap();
        let plain = context().read_batches(all.clone()).unwrap();
        for (index, field) in table.schema().fields().iter().enumerate() {
            if field.data_type().is_nested() || field.data_type().is_null() {
                continue;
            }
            let column = || Expr::Column(Column::new_unqualified(field.name()));
            let last = all.last().unwrap().column(index);
            let value = ScalarValue::try_from_array(last, last.len() - 1).unwrap();
            let filter = if value.is_null() { column().is_null() } else { column().eq(lit(value)) };
            let expected = lines(plain.clone().filter(filter.clone()).unwrap());
            assert_eq!(
                lines(frame(table.clone()).filter(filter).unwrap()),
                expected,
                "{name}.{field}"
            );
        }
    }
}

#[test]
fn every_table_takes_its_own_rows_again_or_refuses_by_name() {
    let Some((world, index)) = corpus() else { return };
    let mut refused = Vec::new();
    for name in index.keys().filter(|name| !name.contains("variant")) {
        let table = world.open(&path_of(name));
        let all = RUNTIME.block_on(frame(table.clone()).collect()).unwrap();
        let again = rows_from(&all[0], [futures::stream::iter(all.clone().into_iter().map(Ok))]);
        match world.insert_into(&table, InsertMode::Append, again) {
            Ok(_) => {
                let expected = spell(&[all.clone(), all].concat());
                assert_eq!(expected_rows(&world, name), expected, "{name}");
                assert_eq!(world.read(&path_of(name)), expected, "{name}");
            }
            Err(error) => refused.push(format!("{name}: {error}")),
        }
    }
    let reasons = ["breaks the generated column", "feature: liquid"];
    assert_eq!(refused.len(), reasons.len(), "{refused:#?}");
    refused
        .iter()
        .zip(reasons)
        .for_each(|(error, reason)| assert!(error.contains(reason), "{error}"));
}
