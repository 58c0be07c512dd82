//! Rows encoded into pieces in a temporary folder, and pieces joined into files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use lakewarden_delta::data::GREGORIAN;
use lakewarden_functions::Settings;
use lakewarden_functions::formats::{Columns, Encoder, Options, Syntax};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use super::charset::Charset;
use super::compression::gzip;
use super::{Format, parquet_table};
use crate::partitions::strict_cast;
use crate::scan::batch_of;
use crate::{Error, Result};

/// A file format with its options for writing.
pub enum Codec {
    Parquet { schema: SchemaRef, layout: SchemaDescriptor, properties: Arc<WriterProperties> },
    Text { encoder: Box<Encoder>, charset: Charset, is_gzip: bool },
}

impl Codec {
    /// Also gives the ending of a file's name.
    pub fn new(
        format: Format,
        columns: Columns,
        options: &Options,
        settings: &Settings,
    ) -> Result<(Self, String)> {
        let named = options.get("compression").or(options.get("codec")).map(str::to_lowercase);
        let unknown = |name: &str| Error::Unsupported(format!("the compression {name}"));
        let Format::Lines(syntax) = format else {
            let (compression, ending) = match named.as_deref().unwrap_or("snappy") {
                "snappy" => (Compression::SNAPPY, ".snappy"),
                "gzip" => (Compression::GZIP(Default::default()), ".gz"),
                "zstd" => (Compression::ZSTD(Default::default()), ".zstd"),
                "none" | "uncompressed" => (Compression::UNCOMPRESSED, ""),
                other => return Err(unknown(other)),
            };
            return Ok((Self::parquet(&columns, compression)?, format!("{ending}.parquet")));
        };
        let is_gzip = match named.as_deref() {
            None | Some("none" | "uncompressed") => false,
            Some("gzip" | "org.apache.hadoop.io.compress.gzipcodec") => true,
            Some(other) => return Err(unknown(other)),
        };
        let encoding = options.get("encoding").or(options.get("charset"));
        let charset = Charset::named(encoding.filter(|_| syntax != Syntax::Text))?;
        if !charset.has_single_byte_lines() {
            return Err(Error::Unsupported("writing UTF-16".into()));
        }
        let ending = match syntax {
            Syntax::Csv => options.get("extension").unwrap_or("csv"),
            Syntax::Json => "json",
            Syntax::Text => "txt",
        };
        if !ending.chars().all(char::is_alphabetic) {
            return Err(Error::invalid("the option extension may hold only letters"));
        }
        let encoder = Encoder::new(syntax, columns, options, settings)?.into();
        Ok((
            Self::Text { encoder, charset, is_gzip },
            format!(".{ending}{}", if is_gzip { ".gz" } else { "" }),
        ))
    }

    fn parquet(columns: &Columns, compression: Compression) -> Result<Self> {
        parquet_table::check(columns)?;
        let fields = columns.iter().map(|(name, ty)| Field::new(name, ty.to_arrow(), true));
        let schema = SchemaRef::new(Schema::new(fields.collect::<Vec<_>>()));
        let layout = ArrowSchemaConverter::new().with_coerce_types(true).convert(&schema)?;
        let calendar = KeyValue::new(GREGORIAN.0.into(), GREGORIAN.1.to_owned());
        let mut properties = (WriterProperties::builder().set_compression(compression))
            .set_key_value_metadata(Some(vec![calendar]))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_coerce_types(true);
        // A float's bounds would leave NaN out, and Spark's filters would then skip it.
        for leaf in layout.columns() {
            if matches!(leaf.physical_type(), Physical::FLOAT | Physical::DOUBLE) {
                properties = properties
                    .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
            }
        }
        Ok(Self::Parquet { schema, layout, properties: properties.build().into() })
    }

    pub fn write_piece(&self, batches: &[RecordBatch], piece: &Path) -> Result<()> {
        let failed = |error| Error::io(piece, &error);
        match self {
            Self::Parquet { schema, properties, .. } => {
                let options = ArrowWriterOptions::new()
                    .with_properties(WriterProperties::clone(properties))
                    .with_skip_arrow_metadata(true);
                let file = File::create_new(piece).map_err(failed)?;
                let mut writer = ArrowWriter::try_new_with_options(file, schema.clone(), options)?;
                for batch in batches {
                    let columns = batch.columns().iter().zip(schema.fields());
                    let columns =
                        columns.map(|(values, field)| strict_cast(values, field.data_type()));
                    writer.write(&batch_of(
                        schema.clone(),
                        columns.collect::<Result<_>>()?,
                        batch.num_rows(),
                    )?)?;
                }
                Ok(writer.close().map(drop)?)
            }
            Self::Text { encoder, charset, is_gzip } => {
                let mut text = String::new();
                batches.iter().try_for_each(|batch| encoder.encode(batch, &mut text))?;
                fs::write(piece, bytes_of(text, *charset, *is_gzip).map_err(failed)?)
                    .map_err(failed)
            }
        }
    }

    /// Writes one file from pieces, without decoding them.
    pub fn join(&self, pieces: &[PathBuf], out: &mut (dyn Write + Send)) -> Result<()> {
        let failed =
            |error: io::Error| Error::invalid(format!("a file could not be written: {error}"));
        let mut pieces = pieces.iter().map(File::open);
        match self {
            Self::Text { encoder, charset, is_gzip } => {
                let header =
                    bytes_of(encoder.header.clone(), *charset, *is_gzip).map_err(failed)?;
                out.write_all(&header).map_err(failed)?;
                let buffered = |piece| io::BufReader::with_capacity(1 << 20, piece);
                pieces
                    .try_for_each(|it| io::copy(&mut buffered(it?), out).map(drop))
                    .map_err(failed)
            }
            Self::Parquet { layout, properties, .. } => {
                let mut writer =
                    SerializedFileWriter::new(out, layout.root_schema_ptr(), properties.clone())?;
                for piece in pieces {
                    append_row_groups(&piece.map_err(failed)?, &mut writer)?;
                }
                Ok(writer.close().map(drop)?)
            }
        }
    }
}

fn append_row_groups(
    piece: &File,
    writer: &mut SerializedFileWriter<impl Write + Send>,
) -> Result<()> {
    for group in ParquetMetaDataReader::new().parse_and_finish(piece)?.row_groups() {
        let mut copy = writer.next_row_group()?;
        for chunk in group.columns() {
            let closed = ColumnCloseResult {
                bytes_written: chunk.compressed_size() as u64,
                rows_written: group.num_rows() as u64,
                metadata: chunk.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            copy.append_column(piece, closed)?;
        }
        copy.close()?;
    }
    Ok(())
}

fn bytes_of(text: String, charset: Charset, is_gzip: bool) -> io::Result<Vec<u8>> {
    let bytes = charset.encode(text);
    if is_gzip { gzip(&bytes) } else { Ok(bytes) }
}
