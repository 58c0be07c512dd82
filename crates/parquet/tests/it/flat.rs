//! The reader of fixed-width columns gives back what Arrow's writer was given.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use bytes::Bytes;
use lakewarden_parquet::FlatReader;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use parquet::file::reader::ChunkReader;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const ROWS: usize = 6000;

/// Repeats, then few values, then so many that the dictionary overflows.
fn values(data_type: &DataType, has_nulls: bool) -> ArrayRef {
    let value = |row: i32| {
        let is_null = has_nulls && (row % 7 == 3 && row < 4000 || (900..2100).contains(&row));
        let value = match row {
            ..700 => row / 100,
            700..3000 => row * 31 % 37 - 18,
            _ => (row - 4500) * 601,
        };
        (!is_null).then_some(value)
    };
    let integers = Int32Array::from_iter((0..ROWS as i32).map(value));
    match data_type {
        DataType::Timestamp(..) => cast(&cast(&integers, &DataType::Int64).unwrap(), data_type),
        _ => cast(&integers, data_type),
    }
    .unwrap()
}

fn layout(version: WriterVersion, compression: Compression) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_writer_version(version)
        .set_compression(compression)
        .set_encoding(Encoding::PLAIN)
        .set_dictionary_page_size_limit(2048)
        .set_write_batch_size(100)
        .set_data_page_row_count_limit(700)
}

fn write(values: &ArrayRef, layout: WriterPropertiesBuilder) -> (Bytes, ColumnChunkMetaData) {
    let batch = RecordBatch::try_from_iter([("value", Arc::clone(values))]).unwrap();
    let mut writer = ArrowWriter::try_new(vec![], batch.schema(), Some(layout.build())).unwrap();
    writer.write(&batch).unwrap();
    let file = Bytes::from(writer.into_inner().unwrap());
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    (file, footer.row_group(0).column(0).clone())
}

fn open(file: Bytes, chunk: &ColumnChunkMetaData, data_type: &DataType) -> Option<FlatReader> {
    FlatReader::new(chunk, data_type, Box::new(move |start, length| file.get_bytes(start, length)))
}

#[test]
fn every_type_and_layout_is_read_from_any_row_in_any_steps() {
    use DataType::{Date32, Decimal128, Float32, Float64, Int32, Int64, Timestamp};
    let types = [Int32, Int64, Float32, Float64, Date32, Timestamp(TimeUnit::Microsecond, None)];
    let decimals = [9, 18, 19, 38].map(|precision| Decimal128(precision, 2));
    let codecs = [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4_RAW];
    let mut random = StdRng::seed_from_u64(1);
    for data_type in types.iter().chain(&decimals) {
        for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
            for (codec, has_nulls) in codecs.iter().flat_map(|it| [(*it, false), (*it, true)]) {
                let expected = values(data_type, has_nulls);
                let (file, chunk) = write(&expected, layout(version, codec));
                for mut row in [0, 700, random.random_range(0..ROWS)] {
                    let mut reader = open(file.clone(), &chunk, data_type).unwrap();
                    reader.skip(row).unwrap();
                    while row < ROWS {
                        let step = random.random_range(1..1500).min(ROWS - row);
                        let (read, expected) = (reader.read(step), expected.slice(row, step));
                        assert_eq!(&read.unwrap(), &expected, "{version:?} {codec} at {row}");
                        row += step;
                    }
                    assert!(reader.read(1).unwrap_err().to_string().contains("fewer rows"));
                }
            }
        }
    }
}

#[test]
fn other_encodings_are_left_to_arrow() {
    let layout = layout(WriterVersion::PARQUET_2_0, Compression::SNAPPY);
    let layout = layout.set_encoding(Encoding::DELTA_BINARY_PACKED);
    let (file, chunk) = write(&values(&DataType::Int64, false), layout);
    assert!(open(file, &chunk, &DataType::Int64).is_none());
}

#[test]
fn damage_gives_an_error_or_rows_but_no_panic() {
    let mut random = StdRng::seed_from_u64(2);
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let written = values(&DataType::Int32, true);
        let (file, chunk) = write(&written, layout(version, Compression::UNCOMPRESSED));
        let mut refused = 0;
        for _ in 0..1500 {
            let mut damaged = file.to_vec();
            damaged[random.random_range(4..chunk.compressed_size() as usize)] = random.random();
            match open(damaged.into(), &chunk, &DataType::Int32).unwrap().read(ROWS) {
                Ok(read) => assert_eq!(read.len(), ROWS),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0);
    }
}
