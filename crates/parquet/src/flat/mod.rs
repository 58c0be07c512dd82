//! Reads a top-level column of fixed-width values into Arrow arrays.
//!
//! Arrow's own reader takes fresh memory for every page, and converts decimals and timestamps one
//! by one even where they come from a dictionary. This keeps one buffer, converts a dictionary
//! once, and leaves it compressed until a page needs it.

mod pages;
mod plain;

use std::ops::Range;

use arrow::array::{ArrayData, ArrayRef, BooleanBufferBuilder, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, TimeUnit};
use arrow::util::bit_chunk_iterator::UnalignedBitChunk;
use parquet::basic::{Encoding, Type as Physical};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;

pub use self::pages::Fetch;
use self::pages::{DataPage, PageStream};
use self::plain::Load;
use crate::encoding::bitpack::unpacker;
use crate::encoding::hybrid::{OUT_OF_RANGE, Run, Runs};
use crate::error::{Parsed, ensure};

/// Dictionary indices are unpacked this many at a time, which is the usual length of a run.
const BLOCK: usize = 512;
const SKIPPED_AT_ONCE: usize = 8192;

/// One column chunk, from front to back.
pub struct FlatReader {
    typed: Box<dyn Read>,
    data_type: DataType,
}

impl FlatReader {
    /// `None` for a type or an encoding that is left to Arrow's reader.
    pub fn new(chunk: &ColumnChunkMetaData, data_type: &DataType, fetch: Fetch) -> Option<Self> {
        use DataType::{Date32, Decimal128, Float32, Float64, Int32, Int64, Timestamp};
        use Encoding::{PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
        use Physical::{DOUBLE, FIXED_LEN_BYTE_ARRAY, FLOAT, INT32, INT64, INT96};
        let column = chunk.column_descr();
        // Old writers name this encoding for the levels that a flat column does not have.
        #[expect(deprecated)]
        let known = [PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY, Encoding::BIT_PACKED];
        let is_known = chunk.encodings().all(|encoding| known.contains(&encoding))
            && (column.max_def_level() == 0 || chunk.encodings().any(|it| it == RLE));
        let pages = is_known.then(|| PageStream::new(chunk, fetch))?;
        let typed = match (column.physical_type(), data_type, column.type_length()) {
            (INT32, Int32 | Date32, _) | (FLOAT, Float32, _) => {
                Typed::boxed(pages, 4, plain::narrow::<i32>)
            }
            (INT64, Int64 | Timestamp(..), _) | (DOUBLE, Float64, _) => {
                Typed::boxed(pages, 8, plain::wide::<i64>)
            }
            (INT96, Timestamp(TimeUnit::Microsecond, _), _) => {
                Typed::boxed(pages, 12, plain::int96)
            }
            (INT32, Decimal128(..), _) => Typed::boxed(pages, 4, plain::narrow::<i128>),
            (INT64, Decimal128(..), _) => Typed::boxed(pages, 8, plain::wide::<i128>),
            (FIXED_LEN_BYTE_ARRAY, Decimal128(..), width @ 1..=16) => {
                Typed::boxed(pages, width as usize, plain::big_endian)
            }
            _ => return None,
        };
        Some(Self { typed, data_type: data_type.clone() })
    }

    pub fn skip(&mut self, rows: usize) -> ParquetResult<()> {
        Ok(self.typed.skip(rows)?)
    }

    pub fn read(&mut self, rows: usize) -> ParquetResult<ArrayRef> {
        let (values, nulls) = self.typed.read(rows)?;
        let data = ArrayData::builder(self.data_type.clone()).len(rows).add_buffer(values);
        Ok(make_array(data.nulls(nulls).build()?))
    }
}

trait Read: Send {
    fn skip(&mut self, rows: usize) -> Parsed<()>;
    fn read(&mut self, rows: usize) -> Parsed<(Buffer, Option<NullBuffer>)>;
}

struct Typed<T> {
    pages: PageStream,
    /// Of a stored value.
    width: usize,
    load: Load<T>,
    dictionary: Vec<T>,
    /// What is left of the current page.
    rows: usize,
    levels: Option<Runs>,
    values: Values,
}

enum Values {
    Plain(Range<usize>),
    Indexed(Runs),
}

impl<T: ArrowNativeType> Typed<T> {
    fn boxed(pages: PageStream, width: usize, load: Load<T>) -> Box<dyn Read> {
        let (dictionary, values) = (Vec::new(), Values::Plain(0..0));
        Box::new(Self { pages, width, load, dictionary, rows: 0, levels: None, values })
    }

    fn turn_page(&mut self) -> Parsed<()> {
        let stored = self.pages.next()?;
        if stored.header.uses_dictionary()
            && let Some((entries, count)) = self.pages.take_dictionary()?
        {
            self.dictionary.clear();
            (self.load)(
                plain::first(entries, count, self.width)?,
                self.width,
                &mut self.dictionary,
            );
        }
        let DataPage { levels, values } = self.pages.open(&stored)?;
        self.values = match self.pages.content()[values.clone()].first() {
            Some(&width) if stored.header.uses_dictionary() => {
                ensure(width <= 32, "a bit width is out of range")?;
                Values::Indexed(Runs::new(width.into(), values.start + 1..values.end))
            }
            Some(_) if stored.header.encoding != Encoding::PLAIN => {
                return Err("a page has an encoding that the footer does not list".into());
            }
            _ => Values::Plain(values),
        };
        (self.rows, self.levels) = (stored.header.count, levels.map(|it| Runs::new(1, it)));
        Ok(())
    }

    /// Appends which of the next rows have a value, and says how many do.
    fn read_levels(&mut self, rows: usize, valid: &mut BooleanBufferBuilder) -> Parsed<usize> {
        let Some(levels) = &mut self.levels else {
            valid.append_n(rows, true);
            return Ok(rows);
        };
        let start = valid.len();
        while let missing @ 1.. = start + rows - valid.len() {
            match levels.next(self.pages.content(), missing)? {
                Run::Repeated { value, count } => {
                    ensure(value <= 1, OUT_OF_RANGE)?;
                    valid.append_n(count, value == 1);
                }
                Run::Packed { bytes, values } => valid.append_packed_range(values, bytes),
            }
        }
        Ok(UnalignedBitChunk::new(valid.as_slice(), start, rows).count_ones())
    }

    fn read_values(&mut self, count: usize, into: &mut Vec<T>) -> Parsed<()> {
        let content = self.pages.content();
        match &mut self.values {
            Values::Plain(rest) => {
                let bytes = plain::first(&content[rest.clone()], count, self.width)?;
                rest.start += bytes.len();
                (self.load)(bytes, self.width, into);
                Ok(())
            }
            Values::Indexed(runs) => look_up(runs, content, &self.dictionary, count, into),
        }
    }
}

impl<T: ArrowNativeType> Read for Typed<T> {
    fn skip(&mut self, mut rows: usize) -> Parsed<()> {
        while rows > 0 {
            if self.rows == 0 {
                rows -= self.pages.skip_within(rows)?;
            }
            let some = rows.min(SKIPPED_AT_ONCE);
            self.read(some)?;
            rows -= some;
        }
        Ok(())
    }

    fn read(&mut self, rows: usize) -> Parsed<(Buffer, Option<NullBuffer>)> {
        let (mut values, mut valid) = (Vec::with_capacity(rows), BooleanBufferBuilder::new(rows));
        while let missing @ 1.. = rows - valid.len() {
            if self.rows == 0 {
                self.turn_page()?;
            }
            let count = self.rows.min(missing);
            let present = self.read_levels(count, &mut valid)?;
            self.read_values(present, &mut values)?;
            self.rows -= count;
        }
        if values.len() == rows {
            return Ok((Buffer::from_vec(values), None));
        }
        let valid = valid.finish();
        Ok((Buffer::from_vec(spread(&values, &valid)), Some(NullBuffer::new(valid))))
    }
}

fn look_up<T: Copy + Default>(
    indices: &mut Runs,
    content: &[u8],
    dictionary: &[T],
    count: usize,
    into: &mut Vec<T>,
) -> Parsed<()> {
    let (unpack, end) = (unpacker::<u32>(indices.width()), into.len() + count);
    let (mut room, mut in_range) = ([[0; 8]; BLOCK / 8 + 1], true);
    let mut entry = |index: u32| match dictionary.get(index as usize) {
        Some(value) => *value,
        None => {
            std::hint::cold_path();
            in_range = false;
            T::default()
        }
    };
    while let missing @ 1.. = end - into.len() {
        match indices.next(content, missing.min(BLOCK))? {
            Run::Repeated { value, count } => into.resize(into.len() + count, entry(value)),
            Run::Packed { bytes, values } => {
                unpack(bytes, &mut room[..values.end.div_ceil(8)]);
                into.extend(room.as_flattened()[values].iter().map(|index| entry(*index)));
            }
        }
    }
    ensure(in_range, OUT_OF_RANGE)
}

/// Puts each value in its row.
fn spread<T: Copy + Default>(values: &[T], valid: &BooleanBuffer) -> Vec<T> {
    let mut all = vec![T::default(); valid.len()];
    valid.set_indices().zip(values).for_each(|(row, value)| all[row] = *value);
    all
}
