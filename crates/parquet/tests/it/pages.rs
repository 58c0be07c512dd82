//! Which pages are copied, which are gathered, and what is said of them.

use arrow::array::{Array, AsArray, Float64Array, Int32Array, Int64Array, StringArray};
use arrow::datatypes::Int64Type;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, PageType};
use parquet::bloom_filter::Sbbf;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::WriterProperties;

use crate::support::{Job, merge, metadata, read, rows, snappy, write_column};

/// The first chunk's data pages: how many use its dictionary, and how many do not.
fn page_counts(file: &Bytes) -> (i32, i32) {
    let metadata = metadata(file);
    let stats = metadata.row_group(0).column(0).page_encoding_stats().unwrap().iter();
    let data = stats.filter(|pages| pages.page_type != PageType::DICTIONARY_PAGE);
    let (indexed, plain): (Vec<_>, Vec<_>) =
        data.partition(|pages| pages.encoding == Encoding::RLE_DICTIONARY);
    (indexed.iter().map(|pages| pages.count).sum(), plain.iter().map(|pages| pages.count).sum())
}

fn scrambled(range: std::ops::Range<i64>) -> Int64Array {
    range.map(|n| n.wrapping_mul(0x5851_f42d_4c95_7f2d)).collect()
}

fn contains(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|window| window == part)
}

#[test]
fn tiny_pages_are_gathered_under_one_dictionary() {
    let file = |n: i32| {
        let values: Int32Array = (0..100).map(|row| (row * 7 + n) % 150).collect();
        write_column(values, snappy().set_dictionary_enabled(n % 2 == 0))
    };
    assert_eq!(page_counts(&merge(&(0..40).map(file).collect::<Vec<_>>())), (1, 0));
}

#[test]
fn large_plain_pages_of_unique_values_are_copied() {
    let plain = || snappy().set_dictionary_enabled(false).set_encoding(Encoding::BYTE_STREAM_SPLIT);
    let file = |n: i64| write_column(scrambled(n * 5000..(n + 1) * 5000), plain());
    let output = merge(&(0..8).map(file).collect::<Vec<_>>());
    assert_eq!(page_counts(&output), (0, 8));
    let mut encodings = metadata(&output).row_group(0).column(0).encodings().collect::<Vec<_>>();
    encodings.retain(|encoding| *encoding != Encoding::RLE);
    assert_eq!(encodings, [Encoding::BYTE_STREAM_SPLIT]);
}

#[test]
fn only_the_pages_that_lose_a_row_are_rewritten() {
    let split = snappy().set_dictionary_enabled(false).set_encoding(Encoding::BYTE_STREAM_SPLIT);
    let split = split.set_write_batch_size(5000).set_data_page_row_count_limit(5000);
    let (file, gone) = (write_column(scrambled(0..25_000), split), [4999, 15_000]);
    let job = Job { files: vec![file], deleted: vec![gone.into()], ..Job::default() };
    let output = job.run().unwrap();
    let metadata = metadata(&output);
    let stats = metadata.row_group(0).column(0).page_encoding_stats().unwrap().iter();
    let copied = stats.filter(|pages| pages.encoding == Encoding::BYTE_STREAM_SPLIT);
    assert_eq!(copied.map(|pages| pages.count).sum::<i32>(), 3);
    let mut expected = scrambled(0..25_000).values().to_vec();
    gone.iter().rev().for_each(|row| _ = expected.remove(*row as usize));
    assert_eq!(read(&output).column(0).as_primitive::<Int64Type>().values()[..], expected[..]);
}

#[test]
fn a_dictionary_is_copied_unless_its_pages_lose_a_row() {
    let small =
        snappy().set_compression(Compression::UNCOMPRESSED).set_dictionary_page_size_limit(30_000);
    let small = small.set_write_batch_size(20_000).set_data_page_row_count_limit(20_000);
    let values = scrambled(0..80_000);
    let file = write_column(values.clone(), small);
    for (row, indexed_pages) in [(50_000, 1), (7, 0)] {
        let job = Job { files: vec![file.clone()], deleted: vec![[row].into()], ..Job::default() };
        let (output, mut expected) = (job.run().unwrap(), values.values().to_vec());
        crate::invariants::check(&output);
        assert_eq!(page_counts(&output).0, indexed_pages);
        assert!(!contains(&output, &expected.remove(row as usize).to_le_bytes()));
        assert_eq!(read(&output).column(0).as_primitive::<Int64Type>().values()[..], expected[..]);
    }
}

#[test]
fn values_that_repeat_only_between_files_still_get_a_dictionary() {
    let file = write_column(scrambled(0..5000), snappy().set_dictionary_enabled(false));
    let output = merge(&vec![file.clone(); 10]);
    assert_eq!(page_counts(&output), (1, 0));
    assert!(output.len() < file.len() * 4);
}

#[test]
fn dictionaries_of_nearly_unique_values_become_pages_without_being_gathered() {
    let file = |n: usize| {
        let kind = |row: usize| n * 3000 + if n > 0 && row % 400 == 399 { row / 2 } else { row };
        let value = |row| (row % 7 != 0).then(|| format!("order number {}", kind(row) * 7919));
        write_column((0..3000).map(value).collect::<StringArray>(), snappy())
    };
    let files: Vec<_> = (0..5).map(file).collect();
    let output = merge(&files);
    assert_eq!(page_counts(&output), (0, 5));
    assert!(rows(&output) == files.iter().flat_map(rows).collect::<Vec<_>>());
}

#[test]
fn a_column_that_is_made_in_segments_keeps_its_order() {
    let file = |n: usize| {
        let value = |row| (row != 3).then(|| format!("{n} {row} ").repeat(20_000));
        write_column((0..20).map(value).collect::<StringArray>(), snappy())
    };
    let files: Vec<_> = (0..8).map(file).collect();
    let output = merge(&files);
    assert_eq!(page_counts(&output).0, 0);
    assert!(rows(&output) == files.iter().flat_map(rows).collect::<Vec<_>>());
}

#[test]
fn a_full_dictionary_is_given_up_for_good() {
    let long = |n: usize| format!("{n:04000}");
    let file = |first: usize, kinds: usize| {
        let values =
            StringArray::from_iter_values((0..750).map(|row| long(first + row / 3 % kinds)));
        write_column(values, snappy())
    };
    let mut files: Vec<_> = (0..6).map(|n| file(n * 1000, 250)).collect();
    files.push(file(0, 2));
    let output = merge(&files);
    let (indexed, plain) = page_counts(&output);
    assert!(indexed > 0 && plain > 0, "{indexed} and {plain}");
    assert!(rows(&output) == files.iter().flat_map(rows).collect::<Vec<_>>());
}

#[test]
fn nan_removes_bounds_even_when_the_inputs_state_some() {
    let file = |last: f64| {
        let values: Float64Array = (0..4000).map(f64::from).chain([last]).collect();
        write_column(values, snappy().set_dictionary_enabled(false))
    };
    let clean = merge(&[file(1.0)]);
    assert!(
        metadata(&clean).row_group(0).column(0).statistics().unwrap().max_bytes_opt().is_some()
    );
    for inputs in [vec![file(f64::NAN)], vec![clean, file(f64::NAN)]] {
        let metadata = metadata(&merge(&inputs));
        let statistics = metadata.row_group(0).column(0).statistics().unwrap();
        assert_eq!((statistics.min_bytes_opt(), statistics.max_bytes_opt()), (None, None));
        assert!(metadata.column_index().is_none_or(|all| all[0][0] == ColumnIndexMetaData::NONE));
    }
}

#[test]
fn a_bloom_filter_is_rebuilt_over_every_input() {
    let with = write_column(scrambled(0..500), snappy().set_bloom_filter_enabled(true));
    let output = merge(&[write_column(scrambled(500..900), snappy()), with]);
    let filter = Sbbf::read_from_column_chunk(metadata(&output).row_group(0).column(0), &output);
    let filter = filter.unwrap().unwrap();
    assert!(scrambled(0..900).values().iter().all(|value| filter.check(value)));
    assert!(scrambled(900..1900).values().iter().filter(|value| filter.check(*value)).count() < 50);
}

#[test]
fn a_deleted_value_leaves_no_trace() {
    let values = (0..300).map(|row| if row == 7 { "zz-secret" } else { "public" });
    let file = write_column(StringArray::from_iter_values(values), WriterProperties::builder());
    assert!(contains(&file, b"zz-secret"));
    let job = Job { files: vec![file], deleted: vec![[7].into()], ..Job::default() };
    let output = job.run().unwrap();
    assert!(contains(&output, b"public") && !contains(&output, b"zz-secret"));
}

#[test]
fn the_commonest_codec_is_kept_and_stale_keys_are_not() {
    let zstd = || snappy().set_compression(Compression::ZSTD(Default::default()));
    let files = [write_column(scrambled(0..5), snappy()), write_column(scrambled(0..50), zstd())];
    assert!(metadata(&files[0]).file_metadata().key_value_metadata().is_some());
    let metadata = metadata(&merge(&files));
    assert!(matches!(metadata.row_group(0).column(0).compression(), Compression::ZSTD(_)));
    assert_eq!(metadata.file_metadata().key_value_metadata(), None);
}

#[test]
fn little_memory_gives_smaller_row_groups_in_the_same_order() {
    let plain = || WriterProperties::builder().set_dictionary_enabled(false);
    let file = |n: i64| write_column(scrambled(n * 100_000..(n + 1) * 100_000), plain());
    let job = Job { files: (0..12).map(file).collect(), memory: Some(1), ..Job::default() };
    let output = job.run().unwrap();
    let sizes: Vec<_> = metadata(&output).row_groups().iter().map(|g| g.num_rows()).collect();
    assert_eq!(sizes, [600_000, 600_000]);
    let column = read(&output).column(0).as_primitive::<Int64Type>().clone();
    assert!(column.null_count() == 0 && column == scrambled(0..1_200_000));
}

#[test]
fn raw_lz4_becomes_snappy() {
    let lz4 = || snappy().set_compression(Compression::LZ4_RAW);
    let inputs = [0..9, 9..18].map(|range| write_column(scrambled(range), lz4()));
    let output = merge(&inputs);
    assert_eq!(metadata(&output).row_group(0).column(0).compression(), Compression::SNAPPY);
    assert_eq!(rows(&output), [rows(&inputs[0]), rows(&inputs[1])].concat());
}
