//! The parts of a nested column that a query reads. A scan gives nulls for the others.

use std::collections::BTreeMap;

use datafusion::arrow::datatypes::DataType as ArrowType;
use lakewarden_delta::ColumnMapping;
use lakewarden_delta::schema::DataType;
use lakewarden_functions::same_name;

use super::conform::find_stored;

/// An array stands for its elements. Lengths, and which structs are null, are always read.
#[derive(Debug, Clone, PartialEq)]
pub enum Parts {
    All,
    Fields(BTreeMap<String, Parts>),
}

impl Default for Parts {
    fn default() -> Self {
        Self::Fields(BTreeMap::new())
    }
}

impl Parts {
    pub fn add(&mut self, more: Self) {
        match (&mut *self, more) {
            (Self::Fields(own), Self::Fields(more)) => {
                more.into_iter().for_each(|(name, parts)| own.entry(name).or_default().add(parts))
            }
            _ => *self = Self::All,
        }
    }

    /// Those within the fields that have this name, unless there are none.
    pub fn within(&self, field: &str) -> Option<Self> {
        let Self::Fields(fields) = self else { return Some(Self::All) };
        let named = fields.iter().filter(|(name, _)| same_name(name, field));
        named.map(|(_, parts)| parts.clone()).reduce(|mut all, more| {
            all.add(more);
            all
        })
    }

    /// For each of a stored column's leaves, whether it is needed. At least one is.
    pub(super) fn leaves(
        &self,
        stored: &ArrowType,
        wanted: &DataType,
        mapping: ColumnMapping,
    ) -> Vec<bool> {
        match (self, stored, wanted) {
            (_, ArrowType::List(item), DataType::Array { element, .. }) => {
                self.leaves(item.data_type(), element, mapping)
            }
            (Self::Fields(named), ArrowType::Struct(held), DataType::Struct(members))
                if named.keys().all(|it| members.fields.iter().any(|f| same_name(&f.name, it))) =>
            {
                let unread = held.iter().map(|field| vec![false; count_leaves(field.data_type())]);
                let mut each: Vec<_> = unread.collect();
                for member in &members.fields {
                    if let Some(parts) = self.within(&member.name)
                        && let Some(at) = find_stored(mapping, held, member)
                    {
                        each[at] = parts.leaves(held[at].data_type(), &member.data_type, mapping);
                    }
                }
                if !each.iter().flatten().any(|is_read| *is_read) {
                    each.iter_mut()
                        .find(|it| !it.is_empty())
                        .into_iter()
                        .for_each(|it| it.fill(true));
                }
                each.concat()
            }
            _ => vec![true; count_leaves(stored)],
        }
    }
}

fn count_leaves(stored: &ArrowType) -> usize {
    match stored {
        ArrowType::Struct(fields) => fields.iter().map(|it| count_leaves(it.data_type())).sum(),
        ArrowType::List(inner) | ArrowType::Map(inner, _) => count_leaves(inner.data_type()),
        _ => 1,
    }
}
