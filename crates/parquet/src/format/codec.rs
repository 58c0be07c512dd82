//! Page compression.

use std::mem::swap;

use parquet::basic::{Compression, ZstdLevel};
use parquet::compression::{self, CodecOptions};

use super::thrift::Cursor;
use crate::error::{Fault, Parsed, ensure};

const WRONG_SIZE: &str = "a page does not decompress to its stated size";
/// Spark's level.
const ZSTD_LEVEL: i32 = 3;
/// No Snappy or LZ4 stream expands further, so a larger claim is refused before it is allocated.
pub const MAX_LZ_RATIO: usize = 256;

pub fn read_compression(cursor: &mut Cursor<'_>) -> Parsed<Compression> {
    Ok(match cursor.int()? {
        0 => Compression::UNCOMPRESSED,
        1 => Compression::SNAPPY,
        2 => Compression::GZIP(Default::default()),
        4 => Compression::BROTLI(Default::default()),
        5 => Compression::LZ4,
        6 => Compression::ZSTD(ZstdLevel::try_new(ZSTD_LEVEL)?),
        7 => Compression::LZ4_RAW,
        other => return Err(format!("compression codec {other} is not supported").into()),
    })
}

/// One codec's working state, made when first needed and kept between pages.
pub struct Codec {
    pub compression: Compression,
    general: Option<Box<dyn compression::Codec>>,
    snappy: Option<Box<snap::raw::Encoder>>,
    buffer: Vec<u8>,
}

impl Codec {
    pub fn new(compression: Compression) -> Self {
        Self { compression, general: None, snappy: None, buffer: Vec::new() }
    }

    pub fn compress<'a>(&'a mut self, input: &'a [u8]) -> Parsed<&'a [u8]> {
        if self.compression == Compression::SNAPPY {
            let room = grown(&mut self.buffer, snap::raw::max_compress_len(input.len()));
            let encoder = self.snappy.get_or_insert_with(|| Box::new(snap::raw::Encoder::new()));
            let length = encoder.compress(input, room).map_err(snappy_fault)?;
            return Ok(&room[..length]);
        }
        self.prepare()?;
        let Some(codec) = &mut self.general else { return Ok(input) };
        codec.compress(input, &mut self.buffer)?;
        Ok(&self.buffer)
    }

    pub fn decompress<'a>(&'a mut self, input: &'a [u8], size: usize) -> Parsed<&'a [u8]> {
        use Compression::{LZ4, LZ4_RAW, SNAPPY};
        if size == 0 {
            return Ok(&[]);
        }
        if matches!(self.compression, SNAPPY | LZ4 | LZ4_RAW) {
            ensure(size / MAX_LZ_RATIO <= input.len(), WRONG_SIZE)?;
        }
        let output = if self.compression == SNAPPY {
            let room = grown(&mut self.buffer, size);
            let length = snap::raw::Decoder::new().decompress(input, room).map_err(snappy_fault)?;
            &room[..length]
        } else {
            self.prepare()?;
            match &mut self.general {
                Some(codec) => {
                    codec.decompress(input, &mut self.buffer, Some(size))?;
                    &self.buffer
                }
                None => input,
            }
        };
        ensure(output.len() == size, WRONG_SIZE)?;
        Ok(output)
    }

    /// Leaves the output at the front of `out`, whose memory it uses.
    pub fn decompress_into(&mut self, input: &[u8], size: usize, out: &mut Vec<u8>) -> Parsed<()> {
        if self.compression == Compression::UNCOMPRESSED {
            self.decompress(input, size)?.clone_into(out);
            return Ok(());
        }
        swap(&mut self.buffer, out);
        let outcome = self.decompress(input, size).map(drop);
        swap(&mut self.buffer, out);
        outcome
    }

    fn prepare(&mut self) -> Parsed<()> {
        self.buffer.clear();
        if self.general.is_none() {
            self.general = compression::create_codec(self.compression, &CodecOptions::default())?;
        }
        Ok(())
    }
}

/// The first `length` bytes, without clearing what an earlier page left there.
fn grown(buffer: &mut Vec<u8>, length: usize) -> &mut [u8] {
    if buffer.len() < length {
        buffer.resize(length, 0);
    }
    &mut buffer[..length]
}

fn snappy_fault(error: snap::Error) -> Fault {
    error.to_string().into()
}
