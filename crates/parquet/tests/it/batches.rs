//! A new file holds the rows of its batches, and describes them truthfully.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::compute::concat_batches;
use bytes::Bytes;
use lakewarden_parquet::{Field, Footer, InputFile, Naming, write_batches};
use rand::prelude::*;

use crate::random::{self, pick};
use crate::support::{metadata, read, snappy, write};

fn fields_of(batch: &RecordBatch) -> Vec<Field> {
    let source = vec![write(batch, snappy())];
    let file = InputFile { id: 0, name: "like".into(), size: source[0].len() as u64 };
    Footer::read_all(&[file], &source).unwrap()[0].schema.fields().to_vec()
}

fn written(fields: &[Field], batches: &[RecordBatch]) -> Bytes {
    let (naming, mut output) = (Naming { in_batches: fields, in_file: fields }, Vec::new());
    write_batches(&mut output, naming, |_| Vec::new(), batches[0].schema(), batches).unwrap();
    output.into()
}

#[test]
fn any_slices_of_any_schema_are_written_as_arrow_writes_them() {
    for seed in 0..160 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let schema = random::schema(rng);
        let sizes: &[usize] = if seed < 150 { &[1, 2, 33, 600] } else { &[7, 6000] };
        let slice = |_| {
            let rows = pick(rng, sizes);
            let skipped = rng.random_range(0..=rows.min(9));
            random::batch(rng, &schema, rows).slice(skipped, rows - skipped)
        };
        let batches: Vec<_> = (0..3).map(slice).collect();
        let all = concat_batches(&schema, &batches).unwrap();
        let output = written(&fields_of(&all), &batches);
        crate::invariants::check(&output);
        assert!(read(&output).columns() == read(&write(&all, snappy())).columns(), "seed {seed}");
    }
}

fn numbers(rows: i64, value: impl Fn(i64) -> i64) -> Vec<RecordBatch> {
    let values: ArrayRef = Arc::new(Int64Array::from_iter_values((0..rows).map(value)));
    let all = RecordBatch::try_from_iter([("x", values)]).unwrap();
    let part = |first: usize| all.slice(first, 7001.min(all.num_rows() - first));
    (0..all.num_rows()).step_by(7001).map(part).collect()
}

#[test]
fn only_values_that_repeat_get_a_dictionary() {
    for (cycle, has_dictionary) in [(5, true), (10_007, true), (i64::MAX, false)] {
        let batches = numbers(100_000, |row| row % cycle * 1_000_003);
        let footer = metadata(&written(&fields_of(&batches[0]), &batches));
        let dictionary = footer.row_group(0).column(0).dictionary_page_offset();
        assert_eq!(dictionary.is_some(), has_dictionary, "a cycle of {cycle}");
    }
}

#[test]
fn many_rows_make_even_row_groups() {
    let batches = numbers(2_000_002, |row| row / 1000);
    let output = written(&fields_of(&batches[0]), &batches);
    let groups: Vec<_> = metadata(&output).row_groups().iter().map(|it| it.num_rows()).collect();
    assert_eq!(groups, [1_000_001; 2]);
    assert!(read(&output) == concat_batches(&batches[0].schema(), &batches).unwrap());
}
