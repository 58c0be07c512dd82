//! Where rows are, so that one query can find rows and others read or remove just those.

use std::collections::BTreeMap;
use std::sync::Arc;

use lakewarden_delta::Definition;
use lakewarden_delta::schema::{DataType, Field, Primitive};
use roaring::RoaringTreemap;

use crate::snapshot::DataFile;
use crate::{DeltaTable, Result};

/// The column that holds a row's file, as its place in the snapshot, and its position there.
pub const ADDRESS: &str = "__lakewarden_address";
const POSITION_BITS: u32 = 40;

/// Some rows of one snapshot.
#[derive(Debug, Clone, Default)]
pub struct RowSet {
    /// Positions, by file.
    pub(crate) files: BTreeMap<usize, Arc<RoaringTreemap>>,
}

/// The file and the position.
pub fn split_address(address: i64) -> (usize, u64) {
    ((address >> POSITION_BITS) as usize, address as u64 & ((1 << POSITION_BITS) - 1))
}

impl RowSet {
    /// Returns whether every address was new.
    pub fn extend(&mut self, addresses: &[i64]) -> bool {
        let mut all_new = true;
        for run in addresses.chunk_by(|a, b| split_address(*a).0 == split_address(*b).0) {
            let positions = Arc::make_mut(self.files.entry(split_address(run[0]).0).or_default());
            for neighbours in run.chunk_by(|a, b| a + 1 == *b) {
                let first = split_address(neighbours[0]).1;
                all_new &= match neighbours.len() as u64 {
                    1 => positions.insert(first),
                    count => positions.insert_range(first..first + count) == count,
                };
            }
        }
        all_new
    }

    pub fn add(&mut self, other: &Self) {
        for (file, positions) in &other.files {
            *Arc::make_mut(self.files.entry(*file).or_default()) |= positions.as_ref();
        }
    }

    pub fn len(&self) -> u64 {
        self.files.values().map(|positions| positions.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

impl DeltaTable {
    /// The table, or `only` some of its rows, with further columns that say which row each is:
    /// its [`ADDRESS`], and if the table preserves row ids, the id that its file stores.
    pub fn addressed(&self, only: Option<&RowSet>) -> Result<Arc<Self>> {
        let mut definition = Definition::clone(&self.snapshot.definition);
        let hidden = [ADDRESS].into_iter().chain(row_id_column(&self.snapshot.definition)?);
        definition.schema.fields.extend(hidden.map(|name| extra_field(name, Primitive::Long)));
        let files = self.snapshot.files.iter().enumerate().filter_map(|(index, file)| {
            let only = match only {
                Some(rows) => Some(rows.files.get(&index)?.clone()),
                None => None,
            };
            let first_address = Some((index as i64) << POSITION_BITS);
            Some(DataFile { first_address, only, ..file.clone() })
        });
        let snapshot = self.snapshot.with(definition.into(), files.collect())?;
        let has_every_file = snapshot.files.len() == self.snapshot.files.len();
        Ok(Self::new(if has_every_file {
            snapshot.with_bounds_of(&self.snapshot)
        } else {
            snapshot
        }))
    }
}

/// Where a row that has moved to another file keeps its id.
pub fn row_id_column(definition: &Definition) -> Result<Option<&str>> {
    const KEY: &str = "delta.rowTracking.materializedRowIdColumnName";
    let unset = || lakewarden_delta::Error::InvalidDefinition(format!("{KEY} is not set"));
    let name = definition.preserves_row_ids().then(|| definition.property(KEY).ok_or_else(unset));
    Ok(name.transpose()?)
}

/// A column that files may have and the table's schema does not.
pub fn extra_field(name: &str, primitive: Primitive) -> Field {
    let data_type = DataType::Primitive(primitive);
    Field { name: name.into(), data_type, nullable: true, metadata: Default::default() }
}
