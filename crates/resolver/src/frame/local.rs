//! Sources whose rows have an order of their own: those that a client sent, and ranges.

use std::hash::BuildHasher;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::datasource::MemTable;
use lakewarden_functions::{self as functions, Type, Typed};
use lakewarden_sql::{self as sql, LocalRows};

use crate::Result;
use crate::build::{self, col};
use crate::error::reject;
use crate::names::{Attribute, Relation};
use crate::query::Resolver;
use crate::row_order::GIVEN_ORDER;

impl Resolver<'_> {
    pub(super) fn frame_source(&mut self, source: &sql::Plan) -> Result<Relation> {
        match source {
            sql::Plan::TableFunction(call) if call.name == "range" => {
                let (range, ascends) = self.range(&call.args)?;
                let ids = range.names.visible.iter().map(|id| id.value().named(GIVEN_ORDER));
                let Relation { plan, mut names } = self.project_afresh(range.plan, ids)?;
                let keys = names.visible.iter().map(|id| col(&id.column).sort(ascends, false));
                let plan = build::sort(plan, keys.collect());
                names.visible.iter_mut().for_each(|id| id.name = "id".to_owned());
                Ok(Relation { plan, names })
            }
            _ => self.relation(source),
        }
    }

    pub fn local_rows(&mut self, rows: &LocalRows) -> Result<Relation> {
        let (sent, batches) = decode(rows).map_err(functions::Error::from)?;
        let hash = foldhash::quality::FixedState::default().hash_one(&rows.streams);
        let name = format!("rows_{hash:016x}_{}", sent.len());
        let Relation { plan, names } = self.scan(name, Arc::new(numbered(&sent, &batches)?))?;
        let Some((position, columns)) = names.visible.split_last() else {
            reject!("the rows have no schema");
        };
        let mut values = Vec::new();
        match &rows.schema {
            None => {
                values.extend(columns.iter().zip(&sent).map(|(c, it)| c.value().named(it.name())))
            }
            Some(fields) if fields.len() != columns.len() => {
                let (named, count) = (fields.len(), columns.len());
                reject!(
                    "[AXIS_LENGTH_MISMATCH] the schema has {named} columns and the rows {count}"
                )
            }
            Some(fields) => {
                for (column, field) in columns.iter().zip(fields) {
                    let ty = Type::from(&field.data_type);
                    let value = functions::coerce(column.value(), &ty, self.settings)?;
                    values.push(Typed { nullable: field.nullable, ..value.named(&field.name) });
                }
            }
        }
        values.push(position.value());
        let Relation { plan, mut names } = self.project_afresh(plan, values)?;
        let key = names.visible.pop().map(|it: Attribute| col(&it.column).sort(true, false));
        Ok(Relation { plan: build::sort(plan, key.into_iter().collect()), names })
    }
}

/// The columns that were sent, or those of the schema if nothing was.
fn decode(rows: &LocalRows) -> std::result::Result<(Fields, Vec<RecordBatch>), ArrowError> {
    let declared = rows.schema.iter().flatten();
    let declared =
        declared.map(|it| Field::new(&it.name, Type::from(&it.data_type).to_arrow(), true));
    let (mut fields, mut batches): (Fields, _) = (declared.collect(), Vec::new());
    for stream in &rows.streams {
        let reader = StreamReader::try_new(stream.as_slice(), None)?;
        fields = reader.schema().fields().clone();
        batches.extend(reader.collect::<std::result::Result<Vec<_>, _>>()?);
    }
    Ok((fields, batches))
}

/// A table with columns named by position, since names may repeat, and then each row's number.
fn numbered(fields: &Fields, batches: &[RecordBatch]) -> Result<MemTable> {
    let own = fields.iter().enumerate();
    let own =
        own.map(|(at, it)| Field::new(format!("_{at}"), it.data_type().clone(), it.is_nullable()));
    let position = Field::new(GIVEN_ORDER, DataType::Int64, false);
    let schema = Arc::new(Schema::new(own.chain([position]).collect::<Fields>()));
    let mut positions = 0_i64..;
    let mut numbered = Vec::new();
    for batch in batches {
        let own = positions.by_ref().take(batch.num_rows()).collect::<Vec<_>>();
        let own: ArrayRef = Arc::new(Int64Array::from(own));
        let batch = RecordBatch::try_new(schema.clone(), [batch.columns(), &[own]].concat());
        numbered.push(batch.map_err(functions::Error::from)?);
    }
    let order = vec![col(GIVEN_ORDER).sort(true, false)];
    Ok(MemTable::try_new(schema, vec![numbered])?.with_sort_order(vec![order]))
}
