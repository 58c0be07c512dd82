//! Parquet files as a table. They are scanned as a Delta table's files are, from a made-up snapshot.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType as ArrowType, FieldRef, TimeUnit};
use lakewarden_delta::Definition;
use lakewarden_delta::actions::{Add, Metadata, Protocol};
use lakewarden_delta::schema::{DataType, Field, Primitive, StructType};
use lakewarden_functions::formats::{Columns, Options};
use lakewarden_functions::same_name;
use lakewarden_functions::{Settings, Type};
use lakewarden_store::parallel::CORES;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::schema::types::ColumnDescPtr;

use super::fields_in;
use super::read::{Layout, Origin};
use super::tree::{Node, threads_for};
use crate::names::Place;
use crate::scan::{Footers, footer_key};
use crate::snapshot::{DataFile, Snapshot};
use crate::{DeltaTable, Error, Identity, Result};

/// Where Spark notes types that Parquet has no name for.
const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";

pub struct Files<'a> {
    nodes: &'a [Node],
    identity: Identity,
    footers: &'a Arc<Footers>,
    merges: bool,
    case_sensitive: bool,
}

impl<'a> Files<'a> {
    pub fn new(
        nodes: &'a [Node],
        identity: &Identity,
        footers: &'a Arc<Footers>,
        options: &Options,
        settings: &Settings,
    ) -> Result<Self> {
        options.refuse(&[("datetimeRebaseMode", "CORRECTED"), ("int96RebaseMode", "CORRECTED")])?;
        let merges = options.flag("mergeSchema", false)?;
        Ok(Self {
            nodes,
            identity: identity.clone(),
            footers,
            merges,
            case_sensitive: settings.case_sensitive,
        })
    }

    fn data_file(&self, index: usize) -> DataFile {
        let Node { entry, store, .. } = &self.nodes[index];
        let mut add = Add::new(&entry.path, entry.size, Default::default());
        add.modification_time = entry.modified;
        DataFile {
            add,
            rows: None,
            store: store.clone(),
            path: entry.path.clone(),
            log_store: store.clone(),
            vector: None,
            first_address: None,
            only: None,
        }
    }

    /// The columns of the first file by name, or with `mergeSchema` of them all.
    pub fn infer(&self) -> Result<Columns> {
        let mut order: Vec<_> = (0..self.nodes.len()).collect();
        order.sort_by_key(|index| &self.nodes[*index].spot.address);
        order.truncate(if self.merges { usize::MAX } else { 1 });
        let columns = |index: usize| {
            self.columns_of(index).map_err(|it| it.about(&self.nodes[index].spot.address))
        };
        let mut each = lakewarden_store::parallel::map(order, self.threads(), columns).into_iter();
        let first = each.next().transpose()?.unwrap_or_default();
        each.try_fold(first, |merged, next| merge_fields(merged, next?))
    }

    /// A scan finds a column by its name in any case, which is wrong if case is to matter.
    pub fn ensure_spelt_alike(&self, wanted: &Columns) -> Result<()> {
        fn clash<'c>(wanted: &'c Columns, stored: &Columns) -> Option<&'c String> {
            wanted.iter().find_map(|(name, ty)| match stored.iter().find(|it| it.0 == *name) {
                Some((_, held)) => clash(fields_in(ty)?, fields_in(held)?),
                None => stored.iter().any(|it| same_name(&it.0, name)).then_some(name),
            })
        }
        let checked = if self.case_sensitive { 0..self.nodes.len() } else { 0..0 };
        let check = |index| match clash(wanted, &self.columns_of(index)?) {
            Some(name) => Err(Error::Unsupported(format!(
                "under spark.sql.caseSensitive, a Parquet file that has {name} in another case"
            ))),
            None => Ok(()),
        };
        lakewarden_store::parallel::map(checked, self.threads(), check).into_iter().collect()
    }

    fn threads(&self) -> usize {
        self.nodes.first().map_or(1, |node| threads_for(&node.spot)).max(*CORES)
    }

    fn columns_of(&self, index: usize) -> Result<Columns> {
        let footer = self.footers.get(&self.identity.id, &self.data_file(index), None)?;
        let noted = footer_key(footer.file_metadata(), SPARK_SCHEMA).unwrap_or_default();
        let special = [":\"udt\"", ":\"variant\"", "ype\":\"interval", "\"__COLLATIONS\""];
        if special.iter().any(|mark| noted.contains(mark)) {
            let what = "a Parquet file with intervals, collations, VARIANT or user-defined types";
            return Err(Error::Unsupported(what.into()));
        }
        let descriptor = footer.file_metadata().schema_descr();
        let mut leaves = descriptor.columns().iter();
        let stored = parquet_to_arrow_schema(descriptor, None)?;
        stored.fields().iter().map(|field| column_of(field, &mut leaves)).collect()
    }

    pub fn table(&self, place: Place, layout: Layout) -> Result<Arc<DeltaTable>> {
        let metadata = Metadata { schema_string: r#"{"fields":[]}"#.into(), ..Metadata::default() };
        let protocol = Protocol {
            min_reader_version: 1,
            min_writer_version: 2,
            reader_features: None,
            writer_features: None,
        };
        let (mut definition, mut values) = (Definition::new(protocol, metadata, None)?, Vec::new());
        for (name, ty, origin) in layout.columns {
            definition.schema.fields.push(field_of(&name, &ty)?);
            values.push(match origin {
                Origin::Stored(_) => None,
                Origin::Constant(values) => {
                    definition.metadata.partition_columns.push(name);
                    Some(values)
                }
            });
        }
        let (identity, footers) = (self.identity.clone(), self.footers.clone());
        let mut snapshot =
            Snapshot::new(place, identity, definition.into(), Vec::new(), footers, "UTC")?;
        // Set afterwards, since a new snapshot would sort them.
        snapshot.files = (0..self.nodes.len()).map(|index| self.data_file(index)).collect();
        snapshot.partition_values = values;
        Ok(DeltaTable::new(snapshot))
    }
}

/// A table with one more column, which has a value for each file.
pub fn with_constant(
    table: &Snapshot,
    (name, ty): (&str, &Type),
    values: ArrayRef,
) -> Result<Arc<DeltaTable>> {
    let mut definition = Definition::clone(&table.definition);
    definition.schema.fields.push(field_of(name, ty)?);
    definition.metadata.partition_columns.push(name.into());
    let (place, identity, footers) =
        (table.place.clone(), table.identity.clone(), table.footers.clone());
    let mut snapshot =
        Snapshot::new(place, identity, definition.into(), Vec::new(), footers, "UTC")?;
    snapshot.files = table.files.clone();
    snapshot.partition_values = [&table.partition_values[..], &[Some(values)]].concat();
    Ok(DeltaTable::new(snapshot))
}

fn column_of<'a>(
    field: &FieldRef,
    leaves: &mut impl Iterator<Item = &'a ColumnDescPtr>,
) -> Result<(String, Type)> {
    let name = field.name();
    let ty = match field.data_type() {
        ArrowType::Struct(members) => {
            Type::Struct(members.iter().map(|it| column_of(it, leaves)).collect::<Result<_>>()?)
        }
        ArrowType::List(item) => Type::Array(column_of(item, leaves)?.1.into()),
        ArrowType::Map(entry, _) if let ArrowType::Struct(pair) = entry.data_type() => {
            let key = column_of(&pair[0], leaves)?.1;
            Type::Map(key.into(), column_of(&pair[1], leaves)?.1.into())
        }
        leaf => {
            let stored = leaves.next();
            let is_annotated = stored.is_some_and(|it| it.logical_type_ref().is_some());
            match (leaf, stored.map(|it| (it.physical_type(), it.converted_type()))) {
                (_, Some((Physical::INT96, _))) => Type::Timestamp,
                (_, Some((_, ConvertedType::ENUM))) => Type::String,
                (ArrowType::Timestamp(TimeUnit::Nanosecond, _), _) => {
                    return Err(Error::invalid(format!(
                        "[PARQUET_TYPE_ILLEGAL] column {name} is in nanoseconds, which Spark does \
                         not read: write it in microseconds"
                    )));
                }
                (ArrowType::UInt8, _) => Type::Short,
                (ArrowType::UInt16 | ArrowType::Null, _) => Type::Int,
                (ArrowType::UInt32, _) => Type::Long,
                (ArrowType::UInt64, _) => Type::Decimal(20, 0),
                (ArrowType::FixedSizeBinary(_), _) if !is_annotated => Type::Binary,
                _ => {
                    Type::from_arrow(leaf).ok().filter(|ty| !ty.is_interval()).ok_or_else(|| {
                        Error::Unsupported(format!("column {name}, of the Parquet type {leaf},"))
                    })?
                }
            }
        }
    };
    Ok((name.clone(), ty))
}

fn merge_fields(mut merged: Columns, next: Columns) -> Result<Columns> {
    for (name, ty) in next {
        match merged.iter_mut().find(|(known, _)| same_name(known, &name)) {
            Some((_, known)) => *known = merge_types(&name, known.clone(), ty)?,
            None => merged.push((name, ty)),
        }
    }
    Ok(merged)
}

fn merge_types(name: &str, left: Type, right: Type) -> Result<Type> {
    let inner = |left: Box<Type>, right: Box<Type>| merge_types(name, *left, *right).map(Box::new);
    Ok(match (left, right) {
        (Type::Struct(left), Type::Struct(right)) => Type::Struct(merge_fields(left, right)?),
        (Type::Array(left), Type::Array(right)) => Type::Array(inner(left, right)?),
        (Type::Map(a, b), Type::Map(x, y)) => Type::Map(inner(a, x)?, inner(b, y)?),
        (Type::Decimal(left, scale), Type::Decimal(right, other)) if scale == other => {
            Type::Decimal(left.max(right), scale)
        }
        (left, right) if left == right => left,
        (left, right) => {
            return Err(Error::invalid(format!(
                "[CANNOT_MERGE_SCHEMAS] column {name} is {left} in one file and {right} in another"
            )));
        }
    })
}

fn field_of(name: &str, ty: &Type) -> Result<Field> {
    let inner = |ty| field_of(name, ty).map(|field| Box::new(field.data_type));
    let data_type = match ty {
        Type::Array(element) => DataType::Array { element: inner(element)?, contains_null: true },
        Type::Map(key, value) => {
            DataType::Map { key: inner(key)?, value: inner(value)?, value_contains_null: true }
        }
        Type::Struct(members) => {
            let fields = members.iter().map(|(name, ty)| field_of(name, ty));
            DataType::Struct(StructType { fields: fields.collect::<Result<_>>()? })
        }
        _ => DataType::Primitive(match *ty {
            Type::Null => Primitive::Void,
            Type::Boolean => Primitive::Boolean,
            Type::Byte => Primitive::Byte,
            Type::Short => Primitive::Short,
            Type::Int => Primitive::Integer,
            Type::Long => Primitive::Long,
            Type::Float => Primitive::Float,
            Type::Double => Primitive::Double,
            Type::Decimal(precision, scale) => Primitive::Decimal { precision, scale: scale as i8 },
            Type::String => Primitive::String,
            Type::Binary => Primitive::Binary,
            Type::Date => Primitive::Date,
            Type::Timestamp => Primitive::Timestamp,
            Type::TimestampNtz => Primitive::TimestampNtz,
            _ => {
                return Err(Error::Unsupported(format!("column {name}, of type {ty}, in Parquet")));
            }
        }),
    };
    Ok(Field { name: name.into(), data_type, nullable: true, metadata: Default::default() })
}

/// Fails unless Parquet can hold these columns.
pub fn check(columns: &[(String, Type)]) -> Result<()> {
    columns.iter().try_for_each(|(name, ty)| {
        let is_empty = |it: &DataType| match it {
            DataType::Struct(members) => members.fields.is_empty().then_some(()),
            _ => (*it == crate::columns::VOID).then_some(()),
        };
        match crate::columns::find_in_type(&field_of(name, ty)?.data_type, &is_empty) {
            Some(()) => Err(Error::Unsupported(format!("column {name}, of type {ty}, in Parquet"))),
            None => Ok(()),
        }
    })
}
