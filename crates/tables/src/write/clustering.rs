//! A table's clustering columns, which its log holds by their physical names.

use lakewarden_delta::Definition;
use lakewarden_delta::schema::{DataType, Field};
use lakewarden_functions::same_name;

use crate::{Error, Result};

const MOST_COLUMNS: usize = 4;
const INDEXED_BY_DEFAULT: i64 = 32;

/// Every field that is not a struct, as the fields that lead to it, in the schema's order.
fn leaves(fields: &[Field]) -> Vec<Vec<&Field>> {
    let mut paths = Vec::new();
    for field in fields {
        let inner = match &field.data_type {
            DataType::Struct(members) => leaves(&members.fields),
            _ => vec![Vec::new()],
        };
        paths.extend(inner.into_iter().map(|rest| [vec![field], rest].concat()));
    }
    paths
}

fn physical(definition: &Definition, path: &[&Field]) -> Vec<String> {
    path.iter().map(|field| field.physical_name(definition.column_mapping).to_owned()).collect()
}

fn logical(path: &[&Field]) -> Vec<String> {
    path.iter().map(|field| field.name.clone()).collect()
}

/// Leaves out any that the schema lacks.
pub fn logical_paths(definition: &Definition) -> Vec<Vec<String>> {
    let leaves = leaves(&definition.schema.fields);
    let find = |column: &Vec<String>| leaves.iter().find(|it| physical(definition, it) == *column);
    definition.clustering_columns.iter().filter_map(find).map(|path| logical(path)).collect()
}

pub fn physical_paths(
    definition: &Definition,
    columns: &[Vec<String>],
) -> Result<Vec<Vec<String>>> {
    if columns.len() > MOST_COLUMNS {
        return Err(Error::invalid(format!("at most {MOST_COLUMNS} columns can cluster a table")));
    }
    let leaves = leaves(&definition.schema.fields);
    let indexed = definition.parsed("delta.dataSkippingNumIndexedCols", |it| it.parse().ok())?;
    let indexed = usize::try_from(indexed.unwrap_or(INDEXED_BY_DEFAULT)).unwrap_or(usize::MAX);
    let listed = definition.property("delta.dataSkippingStatsColumns");
    let mut paths = Vec::new();
    for column in columns {
        let unfit =
            |why: &str| Error::invalid(format!("cannot cluster by {}: {why}", column.join(".")));
        let is_named = |path: &Vec<&Field>| {
            path.len() == column.len()
                && path.iter().zip(column).all(|(a, b)| same_name(&a.name, b))
        };
        let position =
            leaves.iter().position(is_named).ok_or_else(|| unfit("there is no such column"))?;
        let path = &leaves[position];
        let has_bounds =
            |it: &&Field| matches!(it.data_type, DataType::Primitive(it) if it.has_bounds());
        let is_listed = |list: &str| {
            let mut names = list.split(',').map(|name| name.trim().replace('`', ""));
            names.any(|name| (1..=column.len()).any(|n| same_name(&name, &column[..n].join("."))))
        };
        if !path.last().is_some_and(has_bounds) || !listed.map_or(position < indexed, is_listed) {
            return Err(unfit("the table keeps no statistics of it"));
        }
        if paths.contains(&physical(definition, path)) {
            return Err(unfit("it is named twice"));
        }
        paths.push(physical(definition, path));
    }
    Ok(paths)
}
