//! Rows whose columns may be coded.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array,
};
use datafusion::arrow::buffer::ScalarBuffer;
use datafusion::arrow::compute::{cast, concat, take};
use datafusion::arrow::datatypes::{DataType, Int32Type, Schema, SchemaRef};
use datafusion::common::Result;

pub(crate) type Codes = ScalarBuffer<u32>;
pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Where a column's codes are expected to come from. Columns of one origin share their codes.
/// It is only a forecast: each chunk is checked.
pub(crate) type Origin = Option<usize>;

#[derive(Debug, Clone)]
pub(crate) struct Vector {
    /// A value for each row, or the dictionary if there are codes. Nulls are among the values.
    pub values: ArrayRef,
    pub codes: Option<Codes>,
}

impl Vector {
    pub fn flat(values: ArrayRef) -> Self {
        Self { values, codes: None }
    }

    pub fn flatten(&self) -> Result<ArrayRef> {
        match &self.codes {
            Some(codes) => take_rows(&self.values, codes),
            None => Ok(self.values.clone()),
        }
    }
}

pub(super) fn flatten_all<'a>(
    vectors: impl IntoIterator<Item = &'a Vector>,
) -> Result<Vec<ArrayRef>> {
    vectors.into_iter().map(Vector::flatten).collect()
}

pub(super) fn take_rows(values: &dyn Array, rows: &Codes) -> Result<ArrayRef> {
    Ok(take(values, &UInt32Array::new(rows.clone(), None), None)?)
}

pub(super) fn gather(values: &[u32], rows: &[u32]) -> Vec<u32> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

/// The codes of the vectors, if they all have the same ones.
pub(super) fn shared_codes<'a>(vectors: &[&'a Vector]) -> Option<&'a Codes> {
    let codes = vectors.first()?.codes.as_ref()?;
    let same = |vector: &&Vector| vector.codes.as_ref().is_some_and(|it| it.ptr_eq(codes));
    vectors.iter().all(same).then_some(codes)
}

#[derive(Debug, Clone)]
pub(crate) struct Chunk {
    pub columns: Vec<Vector>,
    pub rows: usize,
}

impl Chunk {
    pub fn flat(batch: &RecordBatch) -> Self {
        let columns = batch.columns().iter().cloned().map(Vector::flat).collect();
        Self { columns, rows: batch.num_rows() }
    }

    pub fn to_batch(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        batch_of(schema, flatten_all(&self.columns)?, self.rows)
    }

    pub fn project(&self, columns: &[usize]) -> Self {
        let columns = columns.iter().map(|&column| self.columns[column].clone()).collect();
        Self { columns, rows: self.rows }
    }

    pub fn slice(&self, start: usize, rows: usize) -> Self {
        let part = |Vector { values, codes }: &Vector| match codes {
            Some(codes) => Vector { values: values.clone(), codes: Some(codes.slice(start, rows)) },
            None => Vector::flat(values.slice(start, rows)),
        };
        Self { columns: self.columns.iter().map(part).collect(), rows }
    }

    /// One chunk with the rows of all. A column stays coded if it has one dictionary throughout.
    pub fn merge(chunks: &[Self]) -> Result<Self> {
        let mut columns: Vec<Vector> = Vec::new();
        for column in 0..chunks.first().map_or(0, |chunk| chunk.columns.len()) {
            let parts = || chunks.iter().map(|chunk| &chunk.columns[column]);
            let values = &chunks[0].columns[column].values;
            if !parts().all(|part| part.codes.is_some() && Arc::ptr_eq(&part.values, values)) {
                let parts = flatten_all(parts())?;
                let parts: Vec<_> = parts.iter().map(AsRef::as_ref).collect();
                columns.push(Vector::flat(concat(&parts)?));
                continue;
            }
            let shares = |earlier: &usize| {
                let pairs = chunks.iter().map(|it| [&it.columns[*earlier], &it.columns[column]]);
                pairs.into_iter().all(|pair| shared_codes(&pair).is_some())
            };
            let shared = (0..column).filter(shares).find_map(|it| columns[it].codes.clone());
            let joined = || parts().flat_map(|part| &part.codes).flatten().copied().collect();
            columns.push(Vector {
                values: values.clone(),
                codes: Some(shared.unwrap_or_else(joined)),
            });
        }
        Ok(Self { columns, rows: chunks.iter().map(|chunk| chunk.rows).sum() })
    }

    /// Columns that shared their codes still do.
    pub fn select(&self, rows: &Codes) -> Result<Self> {
        let mut selected: Vec<(&Codes, Codes)> = Vec::new();
        let mut columns = Vec::with_capacity(self.columns.len());
        for Vector { values, codes } in &self.columns {
            let Some(codes) = codes else {
                columns.push(Vector::flat(take_rows(values, rows)?));
                continue;
            };
            let known = selected.iter().position(|(before, _)| before.ptr_eq(codes));
            let known = known.unwrap_or_else(|| {
                selected.push((codes, gather(codes, rows).into()));
                selected.len() - 1
            });
            columns.push(Vector { values: values.clone(), codes: Some(selected[known].1.clone()) });
        }
        Ok(Self { columns, rows: rows.len() })
    }
}

pub(super) fn batch_of(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// One batch of all the rows. Each column's parts are freed before the next is copied.
pub(super) fn merge_batches(schema: &SchemaRef, batches: Vec<RecordBatch>) -> Result<RecordBatch> {
    if batches.is_empty() {
        return Ok(RecordBatch::new_empty(schema.clone()));
    }
    let rows = batches.iter().map(RecordBatch::num_rows).sum();
    let mut batches: Vec<_> = batches.into_iter().map(|it| it.into_parts().1.into_iter()).collect();
    let columns = schema.fields().iter().map(|_| {
        let parts: Vec<_> = batches.iter_mut().filter_map(Iterator::next).collect();
        Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    });
    batch_of(schema, columns.collect::<Result<_>>()?, rows)
}

/// Something worked out for each entry of some dictionaries, and kept while they are in use.
pub(super) struct PerDictionary<T> {
    dictionaries: Vec<ArrayRef>,
    rows_seen: usize,
    result: Option<T>,
}

impl<T> Default for PerDictionary<T> {
    fn default() -> Self {
        Self { dictionaries: Vec::new(), rows_seen: 0, result: None }
    }
}

impl<T> PerDictionary<T> {
    /// Gives nothing until enough rows have used the dictionaries to justify visiting all of their
    /// entries, since a filter may have left only a few.
    pub fn get(
        &mut self,
        vectors: &[&Vector],
        rows: usize,
        work: impl FnOnce(&[ArrayRef]) -> Result<T>,
    ) -> Result<Option<&mut T>> {
        const ENTRIES_PER_ROW: usize = 8;
        let same = |(known, vector): (_, &&Vector)| Arc::ptr_eq(known, &vector.values);
        if self.dictionaries.is_empty() || !self.dictionaries.iter().zip(vectors).all(same) {
            let dictionaries = vectors.iter().map(|vector| vector.values.clone()).collect();
            *self = Self { dictionaries, ..Self::default() };
        }
        self.rows_seen += rows;
        let entries = self.dictionaries.first().map_or(0, |dictionary| dictionary.len());
        if self.result.is_none() && entries <= self.rows_seen.saturating_mul(ENTRIES_PER_ROW) {
            self.result = Some(work(&self.dictionaries)?);
        }
        Ok(self.result.as_mut())
    }

    pub fn peek(&self) -> Option<&T> {
        self.result.as_ref()
    }
}

/// Turns a scan's Arrow dictionaries into coded vectors.
pub(super) struct Importer {
    /// For each column, its wanted type, and its last dictionary as it came and as it is used.
    columns: Vec<(DataType, Option<(ArrayRef, ArrayRef)>)>,
}

impl Importer {
    pub fn new(schema: &Schema) -> Self {
        Self { columns: schema.fields().iter().map(|it| (it.data_type().clone(), None)).collect() }
    }

    pub fn import(&mut self, batch: &RecordBatch) -> Result<Chunk> {
        let mut chunk = Chunk::flat(batch);
        for (vector, (wanted, last)) in chunk.columns.iter_mut().zip(&mut self.columns) {
            let array = vector.values.as_dictionary_opt::<Int32Type>();
            let Some(array) = array.filter(|array| array.data_type() != wanted) else { continue };
            let (keys, entries) = (array.keys(), array.values());
            let codes = Codes::new(keys.values().inner().clone(), 0, keys.len());
            let is_identity = codes.len() == entries.len()
                && keys.logical_null_count() <= entries.logical_null_count()
                && keys.nulls().is_none_or(|nulls| entries.nulls() == Some(nulls))
                && codes.iter().zip(0..).fold(true, |all, (&code, row)| all & (code == row));
            if is_identity {
                *vector = Vector::flat(cast(entries, wanted)?);
                continue;
            }
            let known =
                last.take().filter(|(before, _)| before.to_data().ptr_eq(&entries.to_data()));
            let values = match known {
                Some((_, values)) => values,
                None => with_null(&cast(entries, wanted)?)?,
            };
            *last = Some((entries.clone(), values.clone()));
            let null = entries.len() as u32;
            let codes = match keys.nulls().filter(|nulls| nulls.null_count() > 0) {
                Some(nulls) => (codes.iter().zip(nulls))
                    .map(|(&code, valid)| if valid { code } else { null })
                    .collect(),
                None => codes,
            };
            *vector = Vector { values, codes: Some(codes) };
        }
        Ok(chunk)
    }
}

/// The values with one null after them.
pub(super) fn with_null(values: &dyn Array) -> Result<ArrayRef> {
    Ok(concat(&[values, &new_null_array(values.data_type(), 1)])?)
}
