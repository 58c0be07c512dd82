//! A sort holds its inputs' rows in files that are boxes, whether or not it spills.

use std::sync::{Arc, Mutex};

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    UInt32Array,
};
use arrow::compute::{concat_batches, filter_record_batch, sort_to_indices, take_record_batch};
use arrow::datatypes::Int64Type;
use bytes::Bytes;
use lakewarden_parquet::{Curve, Digest, Outputs, Sort, SourceError, Summary};
use rand::prelude::*;
use roaring::RoaringTreemap;

use crate::random::{self, pick};
use crate::support::{Job, metadata, read, rows, snappy, write, write_column};

#[derive(Default)]
struct InMemory(Mutex<Vec<Bytes>>);

impl Outputs for InMemory {
    type File = Vec<u8>;

    fn start(&self) -> Result<Vec<u8>, SourceError> {
        Ok(Vec::new())
    }

    fn finish(&self, file: Vec<u8>, summary: Summary) -> Result<(), SourceError> {
        assert_eq!(summary.bytes, file.len() as u64);
        self.0.lock().unwrap().push(file.into());
        Ok(())
    }
}

/// Into files of at most this fraction of the inputs' size.
fn sort(job: &Job, columns: &[usize], curve: Curve, fraction: u64) -> Vec<Bytes> {
    let file_bytes = job.files.iter().map(|file| file.len() as u64).sum::<u64>() / fraction;
    let outputs = InMemory::default();
    job.with_merge(|merge| Sort { merge, columns, curve, file_bytes }.write(&outputs)).unwrap();
    let files = outputs.0.into_inner().unwrap();
    files.iter().for_each(crate::invariants::check);
    files
}

fn job(files: Vec<Bytes>) -> Job {
    Job { files, ..Job::default() }
}

fn digest(job: &Job) -> Digest {
    job.with_merge(|merge| merge.digest()).unwrap()
}

/// Every point of a cube with this side, shuffled, in eight files.
fn lattice(side: i64, dimensions: u32) -> Vec<Bytes> {
    let mut points: Vec<i64> = (0..side.pow(dimensions)).collect();
    points.shuffle(&mut StdRng::seed_from_u64(1));
    let file = |points: &[i64]| {
        let axis = |axis: u32| {
            // Far from even, since only ranks should matter.
            let values = points.iter().map(|point| (point / side.pow(axis) % side).pow(3) - 50);
            (format!("c{axis}"), Arc::new(Int64Array::from_iter_values(values)) as ArrayRef)
        };
        write(&RecordBatch::try_from_iter((0..dimensions).map(axis)).unwrap(), snappy())
    };
    points.chunks(points.len() / 8).map(file).collect()
}

fn points(file: &Bytes) -> Vec<Vec<i64>> {
    let batch = read(file);
    let coordinate = |column: &ArrayRef, row| {
        ((column.as_primitive::<Int64Type>().value(row) + 50) as f64).cbrt().round() as i64
    };
    (0..batch.num_rows())
        .map(|row| batch.columns().iter().map(|it| coordinate(it, row)).collect())
        .collect()
}

#[test]
fn any_rows_survive_with_or_without_spilling() {
    for seed in 0..60 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (schema, codec) = (random::schema(rng), random::compression(rng));
        let (mut inputs, mut kept, mut next) = (Job::default(), Vec::new(), 0);
        for _ in 0..rng.random_range(1..5) {
            let count = pick(rng, &[1, 33, 600, if seed < 6 { 9000 } else { 200 }]);
            let batch = random::batch(rng, &schema, count);
            let keys: Int64Array =
                (0..count).map(|_| rng.random_bool(0.9).then(|| rng.random_range(0..50))).collect();
            let numbers = UInt32Array::from_iter_values(next..next + count as u32);
            next += count as u32;
            let own =
                [("key", Arc::new(keys) as ArrayRef, true), ("number", Arc::new(numbers), false)];
            let others = schema.fields().iter().zip(batch.columns());
            let others =
                others.map(|(field, it)| (field.name().as_str(), it.clone(), field.is_nullable()));
            let batch =
                RecordBatch::try_from_iter_with_nullable(own.into_iter().chain(others)).unwrap();
            let file = write(&batch, random::properties(rng, &schema, codec));
            let share = pick(rng, &[0.0, 0.0, 0.3]);
            let deleted: RoaringTreemap =
                (1..count as u64).filter(|_| rng.random_bool(share)).collect();
            let keep: BooleanArray =
                (0..count as u64).map(|row| Some(!deleted.contains(row))).collect();
            kept.push(filter_record_batch(&read(&file), &keep).unwrap());
            inputs.files.push(file);
            inputs.deleted.push(deleted);
        }
        inputs.memory = pick(rng, &[None, Some(1), Some(60_000)]);
        let outputs =
            sort(&inputs, &[0, 1], pick(rng, &[Curve::Z, Curve::Hilbert]), pick(rng, &[1, 5]));
        let batches: Vec<_> = outputs.iter().map(read).collect();
        let all = concat_batches(&batches[0].schema(), &batches).unwrap();
        let restored =
            take_record_batch(&all, &sort_to_indices(all.column(1), None, None).unwrap()).unwrap();
        let expected = concat_batches(&kept[0].schema(), &kept).unwrap();
        assert!(restored.columns() == expected.columns(), "seed {seed}: {schema}");
        assert_eq!(digest(&job(outputs)), digest(&inputs), "seed {seed}");
    }
}

#[test]
fn each_file_is_one_cell_of_the_grid() {
    for (curve, memory) in [(Curve::Z, None), (Curve::Hilbert, None), (Curve::Z, Some(500_000))] {
        let files = sort(&Job { memory, ..job(lattice(128, 2)) }, &[0, 1], curve, 16);
        assert_eq!(files.len(), 16, "{curve:?} in {memory:?}");
        for points in files.iter().map(points) {
            let cell = |point: &Vec<i64>| (point[0] / 32, point[1] / 32);
            assert!(points.len() == 1024 && points.iter().all(|it| cell(it) == cell(&points[0])));
        }
    }
}

#[test]
fn the_z_curve_interleaves_bits_and_the_hilbert_curve_never_jumps() {
    let z = points(&sort(&job(lattice(4, 2)), &[0, 1], Curve::Z, 1)[0]);
    assert_eq!(z[..6], [[0, 0], [0, 1], [1, 0], [1, 1], [0, 2], [0, 3]]);
    for dimensions in 2..=4 {
        let columns: Vec<_> = (0..dimensions as usize).collect();
        let path = points(&sort(&job(lattice(8, dimensions)), &columns, Curve::Hilbert, 1)[0]);
        let step = |pair: &[Vec<i64>]| {
            pair[0].iter().zip(&pair[1]).map(|(a, b)| (a - b).abs()).sum::<i64>()
        };
        assert!(
            path.len() == 8usize.pow(dimensions) && path.windows(2).all(|pair| step(pair) == 1)
        );
    }
}

#[test]
fn one_column_sorts_as_spark_orders_it() {
    let sorted = |file| rows(&sort(&job(vec![file]), &[0], Curve::Hilbert, 1)[0]);
    let floats =
        [Some(f64::NAN), Some(2.5), None, Some(f64::NEG_INFINITY), Some(-1.0), Some(f64::INFINITY)];
    let floats = write_column(Float64Array::from(floats.to_vec()), snappy());
    assert_eq!(sorted(floats), ["null", "-inf", "-1.0", "2.5", "inf", "NaN"]);
    let names =
        ["é", "b", "", "a"].map(|name| format!("https://example.com/a/long/way/down/{name}"));
    let texts = sorted(write_column(StringArray::from_iter_values(&names), snappy()));
    assert_eq!(texts, [2, 3, 1, 0].map(|index| names[index].clone()));
}

#[test]
fn equal_keys_still_make_files_of_the_target_size() {
    let file = |start: i64| {
        let columns: [(_, ArrayRef); 2] = [
            ("key", Arc::new(Int64Array::from(vec![7; 2000]))),
            ("other", Arc::new(Int64Array::from_iter_values(start..start + 2000))),
        ];
        write(&RecordBatch::try_from_iter(columns).unwrap(), snappy())
    };
    for memory in [None, Some(200_000)] {
        let inputs = Job { memory, ..job((0..8).map(|number| file(number * 2000)).collect()) };
        let counts: Vec<_> =
            sort(&inputs, &[0], Curve::Z, 4).iter().map(|it| read(it).num_rows()).collect();
        assert!(
            counts.iter().sum::<usize>() == 16_000 && (3..=5).contains(&counts.len()),
            "{counts:?}"
        );
    }
}

#[test]
fn values_too_many_for_a_dictionary_and_bloom_filters_survive() {
    let text = |number: u64| {
        format!("{:0width$}", number * 7919 % 30_000, width = 5 + number as usize % 400)
    };
    let file = write_column(
        StringArray::from_iter_values((0..30_000).map(text)),
        snappy().set_bloom_filter_enabled(true),
    );
    let outputs = sort(&job(vec![file.clone()]), &[0], Curve::Z, 1);
    assert!(metadata(&outputs[0]).row_group(0).column(0).bloom_filter_offset().is_some());
    let (mut found, mut expected) =
        (outputs.iter().flat_map(rows).collect::<Vec<_>>(), rows(&file));
    found.sort();
    expected.sort();
    assert!(found == expected);
}

#[test]
fn a_digest_sees_values_change_rows_but_not_rows_change_places() {
    let of = |left: [Option<i64>; 3], right: [Option<i64>; 3]| {
        let column = |name, values: [Option<i64>; 3]| {
            (name, Arc::new(Int64Array::from(values.to_vec())) as ArrayRef, true)
        };
        let batch =
            RecordBatch::try_from_iter_with_nullable([column("a", left), column("b", right)]);
        digest(&job(vec![write(&batch.unwrap(), snappy())]))
    };
    let (zero, one, two) = (Some(0), Some(1), Some(2));
    let original = of([one, two, None], [two, one, one]);
    assert_eq!(original, of([None, two, one], [one, one, two]));
    assert_ne!(original, of([one, two, None], [one, two, one]));
    assert_ne!(original, of([one, two, zero], [two, one, one]));
    assert_ne!(of([one, one, two], [one, one, two]), of([zero, zero, two], [zero, zero, two]));
}

#[test]
fn long_values_are_sorted_across_segments() {
    let text = |number: usize| format!("{number:03} ").repeat(25_000);
    let file = |n: usize| {
        let values = (0..30).map(|row| Some(text((n * 30 + row) * 7 % 120)));
        write_column(values.collect::<StringArray>(), snappy())
    };
    let sorted = sort(&job((0..4).map(file).collect()), &[0], Curve::Z, 1);
    let batches: Vec<_> = sorted.iter().map(read).collect();
    let values = batches.iter().flat_map(|batch| batch.column(0).as_string::<i32>());
    assert!(values.map(Option::unwrap).eq((0..120).map(text)));
}
