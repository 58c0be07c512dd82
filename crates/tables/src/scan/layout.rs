//! What a scan works out from a file's schema. Most of a table's files share one.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use lakewarden_delta::ColumnMapping;
use parquet::arrow::{
    FieldLevels, PARQUET_FIELD_ID_META_KEY, ProjectionMask, parquet_to_arrow_field_levels,
    parquet_to_arrow_schema,
};
use parquet::basic::Type as Physical;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};

use super::conform::{INT96_ZONE, find_stored};
use crate::{DeltaTable, Error, Result, lock};

#[derive(Debug)]
pub struct Layout {
    pub descriptor: SchemaDescPtr,
    /// With the Arrow types to decode to, unless as dictionaries.
    pub fields: Fields,
    /// By top-level field, its leaf columns.
    pub leaves: Vec<Range<usize>>,
    /// By leaf column, whether the query needs it if it reads its field.
    is_needed: Vec<bool>,
    /// By the table's column, the top-level field that holds it.
    pub sources: Vec<Option<usize>>,
    last_decoding: Mutex<Option<(Wanted, Arc<Decoding>)>>,
}

/// Top-level fields.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Wanted {
    /// Ascending.
    pub fields: Vec<usize>,
    pub as_dictionaries: Vec<usize>,
    /// Those that Arrow's reader is to leave out, ascending.
    pub read_apart: Vec<usize>,
}

#[derive(Debug)]
pub struct Decoding {
    pub schema: SchemaRef,
    pub levels: FieldLevels,
}

impl Layout {
    pub fn new(table: &DeltaTable, descriptor: SchemaDescPtr) -> Result<Self> {
        let snapshot = &table.snapshot;
        // The Arrow schema that a writer may have embedded means nothing to Spark.
        let stored = parquet_to_arrow_schema(&descriptor, None)?.fields;
        let mapping = snapshot.definition.column_mapping;
        let has_id = |field: &FieldRef| field.metadata().contains_key(PARQUET_FIELD_ID_META_KEY);
        if mapping == ColumnMapping::Id && !stored.iter().any(has_id) {
            return Err(Error::invalid("the table maps columns by id, and the file has none"));
        }
        let (mut fields, mut leaves, mut next_leaf) = (Vec::new(), Vec::new(), 0);
        for field in &stored {
            let first = next_leaf;
            fields.push(decoded_as(field, descriptor.columns(), &mut next_leaf));
            leaves.push(first..next_leaf);
        }
        let by_name: HashMap<_, _> =
            stored.iter().enumerate().rev().map(|(at, it)| (it.name().as_str(), at)).collect();
        let sources = snapshot.columns.iter().map(|column| {
            let named = by_name.get(column.field.physical_name(mapping)).copied();
            let named = named.filter(|_| mapping != ColumnMapping::Id);
            named
                .or_else(|| find_stored(mapping, &stored, &column.field))
                .filter(|_| !column.is_partition)
        });
        let (sources, mut is_needed) = (Vec::from_iter(sources), vec![true; next_leaf]);
        for (column, parts) in table.parts.iter() {
            let Some(field) = sources[*column] else { continue };
            let wanted = &snapshot.columns[*column].field.data_type;
            let needed = parts.leaves(fields[field].data_type(), wanted, mapping);
            is_needed[leaves[field].clone()].copy_from_slice(&needed);
        }
        let (fields, last_decoding) = (fields.into(), Mutex::default());
        Ok(Self { descriptor, fields, leaves, is_needed, sources, last_decoding })
    }

    /// The leaf columns that are read for a top-level field.
    pub fn needed_leaves(&self, field: usize) -> impl Iterator<Item = usize> + Clone {
        self.leaves[field].clone().filter(|leaf| self.is_needed[*leaf])
    }

    pub fn decoding(&self, wanted: Wanted) -> Result<Arc<Decoding>> {
        let mut last = lock(&self.last_decoding);
        if let Some((_, decoding)) = last.as_ref().filter(|(known, _)| *known == wanted) {
            return Ok(decoding.clone());
        }
        let mut fields = self.fields.to_vec();
        for index in &wanted.as_dictionaries {
            // The reader has no dictionaries of views.
            let form = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
            fields[*index] = retyped(&fields[*index], form);
        }
        let schema = Schema::new(fields);
        let read = wanted.fields.iter().filter(|it| wanted.read_apart.binary_search(it).is_err());
        let leaves = read.flat_map(|field| self.needed_leaves(*field));
        let mask = ProjectionMask::leaves(&self.descriptor, leaves);
        let levels = parquet_to_arrow_field_levels(&self.descriptor, mask, Some(schema.fields()))?;
        let decoded = |&field: &usize| {
            let (whole, leaves) = (schema.fields()[field].clone(), self.leaves[field].clone());
            match self.is_needed[leaves.clone()].contains(&false) {
                true => Fields::from([whole])
                    .filter_leaves(|at, _| self.is_needed[leaves.start + at])[0]
                    .clone(),
                false => whole,
            }
        };
        let schema = Schema::new(wanted.fields.iter().map(decoded).collect::<Fields>()).into();
        let decoding = Decoding { schema, levels };
        Ok(last.insert((wanted, decoding.into())).1.clone())
    }
}

/// Strings become views. INT96 becomes microseconds, as far dates overflow nanoseconds.
fn decoded_as(field: &FieldRef, leaves: &[ColumnDescPtr], next_leaf: &mut usize) -> FieldRef {
    let mut inner = |field| decoded_as(field, leaves, next_leaf);
    let data_type = match field.data_type() {
        DataType::Struct(members) => DataType::Struct(members.iter().map(inner).collect()),
        DataType::List(item) => DataType::List(inner(item)),
        DataType::Map(entry, sorted) => DataType::Map(inner(entry), *sorted),
        leaf => {
            let physical = leaves.get(*next_leaf).map(|leaf| leaf.physical_type());
            *next_leaf += 1;
            match (leaf, physical) {
                (_, Some(Physical::INT96)) => {
                    DataType::Timestamp(TimeUnit::Microsecond, Some(INT96_ZONE.into()))
                }
                (DataType::Utf8, _) => DataType::Utf8View,
                _ => return field.clone(),
            }
        }
    };
    retyped(field, data_type)
}

fn retyped(field: &FieldRef, data_type: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
