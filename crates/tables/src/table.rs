//! A snapshot as DataFusion's table.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::columns::{Column, GENERATION, padded_width};
use crate::scan::{self, Parts, Scan};
use crate::snapshot::Snapshot;
use crate::{Error, Identity, Result};

#[derive(Clone)]
pub struct DeltaTable {
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) schema: SchemaRef,
    /// Without dictionaries.
    pub(crate) plain_schema: SchemaRef,
    /// The columns that are read only in part.
    pub(crate) parts: Arc<[(usize, Parts)]>,
}

impl DeltaTable {
    pub(crate) fn new(snapshot: Snapshot) -> Arc<Self> {
        let fields: Vec<_> = snapshot.columns.iter().map(Column::to_arrow).collect();
        let schema = SchemaRef::new(Schema::new(fields));
        let (snapshot, parts) = (snapshot.into(), Arc::default());
        Arc::new(Self { plain_schema: schema.clone(), schema, snapshot, parts })
    }

    /// `workspace/lakehouse/[schema/]table` where known, else a location.
    pub fn name(&self) -> &str {
        &self.snapshot.place.name
    }

    pub fn identity(&self) -> &Identity {
        &self.snapshot.identity
    }

    /// In partition order.
    pub fn partition_columns(&self) -> Vec<usize> {
        let fields = self.snapshot.definition.partition_fields();
        fields.filter_map(|field| self.schema.index_of(&field.name).ok()).collect()
    }

    /// The same table, with those of `columns` that hold strings as `Dictionary(Int32, Utf8View)`.
    ///
    /// Batches from one column chunk share its dictionary. Where a file has none, each row is its
    /// own entry, so entries may repeat. A scan's filters are still written for plain strings.
    pub fn with_dictionaries(&self, columns: &[usize]) -> Arc<Self> {
        let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8View.into());
        let fields = self.schema.fields().iter().enumerate().map(|(index, field)| {
            let is_padded = padded_width(&self.snapshot.columns[index].field).is_some();
            match columns.contains(&index) && field.data_type() == &DataType::Utf8View && !is_padded
            {
                true => Arc::new(field.as_ref().clone().with_data_type(dictionary.clone())),
                false => field.clone(),
            }
        });
        let schema = Schema::new(fields.collect::<Vec<_>>()).into();
        Arc::new(Self { schema, ..self.clone() })
    }

    /// The same table, for a query that reads only these parts of these columns.
    pub fn with_parts(&self, parts: Vec<(usize, Parts)>) -> Arc<Self> {
        Arc::new(Self { parts: parts.into(), ..self.clone() })
    }

    /// What a column holds in a row that is written without it, unless that is null.
    pub fn value_if_omitted(&self, column: usize) -> Result<Option<lakewarden_sql::Expr>> {
        let field = &self.snapshot.columns[column].field;
        let stated = [GENERATION, "CURRENT_DEFAULT"]
            .iter()
            .find_map(|key| field.metadata.get(*key)?.as_str());
        let value = match stated {
            Some(text) => lakewarden_sql::parse_expr(text).map(Some).map_err(Error::invalid),
            None if field.nullable => Ok(None),
            None => {
                Err(Error::invalid(format!("column {} is NOT NULL, and needs a value", field.name)))
            }
        };
        value.map_err(|error| error.about(self.name()))
    }

    pub fn is_generated(&self, column: usize) -> bool {
        self.snapshot.columns[column].field.metadata.contains_key(GENERATION)
    }

    /// Whether each file's partition values settle a filter for all its rows.
    fn is_settled_by_partitions(&self, filter: &Expr) -> bool {
        let is_partition = |name: &str| {
            self.schema.index_of(name).is_ok_and(|index| self.snapshot.columns[index].is_partition)
        };
        filter.column_refs().iter().all(|column| is_partition(&column.name))
    }
}

#[async_trait]
impl TableProvider for DeltaTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> PlanResult<Vec<TableProviderFilterPushDown>> {
        let is_subquery = |expr: &Expr| {
            Ok(matches!(expr, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_)))
        };
        let support = |filter: &&Expr| {
            Ok(match () {
                () if filter.is_volatile() || filter.contains_outer() => {
                    TableProviderFilterPushDown::Unsupported
                }
                () if filter.exists(is_subquery)? => TableProviderFilterPushDown::Unsupported,
                () if self.is_settled_by_partitions(filter) => TableProviderFilterPushDown::Exact,
                () => TableProviderFilterPushDown::Inexact,
            })
        };
        filters.iter().map(support).collect()
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let all = || (0..self.schema.fields().len()).collect();
        let projection = projection.cloned().unwrap_or_else(all);
        let (on_partitions, on_rows): (Vec<_>, Vec<_>) =
            filters.iter().cloned().partition(|filter| self.is_settled_by_partitions(filter));
        let scan = Scan::plan(self, state, projection, on_partitions, on_rows);
        Ok(DataSourceExec::from_data_source(scan.map_err(|error| error.about(self.name()))?))
    }

    fn statistics(&self) -> Option<Statistics> {
        let files: Vec<_> = (0..self.snapshot.files.len()).collect();
        let columns: Vec<_> = (0..self.schema.fields().len()).collect();
        Some(scan::estimate(self, &files, &columns))
    }
}

impl fmt::Debug for DeltaTable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}@{}", self.name(), self.identity().version)
    }
}
