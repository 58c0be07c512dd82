//! A DataFrame written to a Delta table. Its columns are matched by name, except in `insertInto`.

use datafusion::catalog::TableProvider;
use lakewarden_functions::same_name;
use lakewarden_sql::{
    CreateTable, Expr, Insert, InsertColumns, Literal, Plan, Save, SaveMethod, SaveMode, TableName,
};
use lakewarden_tables::{DeltaTable, InsertMode, Mismatch};

use super::Runner;
use super::convert::Matching;
use super::insert::Filling;
use super::table::fields_of;
use super::target::Target;
use super::writer::Writer;
use crate::binder::outputs;
use crate::{Error, Result};

impl Runner<'_> {
    pub(super) async fn save(&self, save: Save) -> Result<()> {
        let mut writer = self.writer()?.with_options(&save.options)?;
        let Save { query, table, method, partition_by, cluster_by, properties, .. } = save;
        let mode = match &method {
            SaveMethod::Path(mode) | SaveMethod::Table(mode) => *mode,
            SaveMethod::InsertInto { overwrite } => {
                let replace_where = writer.replace_where.take().filter(|_| *overwrite);
                let (partitions, columns) = (Vec::new(), InsertColumns::ByPosition);
                let insert = Insert {
                    table,
                    overwrite: *overwrite,
                    partitions,
                    replace_where,
                    columns,
                    query,
                };
                return self.insert(insert, writer).await;
            }
            SaveMethod::Create => SaveMode::ErrorIfExists,
            SaveMethod::Append => SaveMode::Append,
            SaveMethod::Replace { .. }
            | SaveMethod::Overwrite(_)
            | SaveMethod::OverwritePartitions => SaveMode::Overwrite,
        };
        let creates = match &method {
            SaveMethod::Path(_) | SaveMethod::Table(_) => {
                matches!(mode, SaveMode::ErrorIfExists | SaveMode::Ignore)
                    || !self.exists(&table).await?
            }
            method => matches!(method, SaveMethod::Create | SaveMethod::Replace { .. }),
        };
        match &method {
            SaveMethod::Path(_) => {
                writer.location = None;
                writer.options.operation = Some("WRITE");
                writer.options.parameters.push(("mode", format!("{mode:?}")));
            }
            SaveMethod::Table(SaveMode::Overwrite) if creates || writer.replace_where.is_none() => {
                writer.options.operation = Some("CREATE OR REPLACE TABLE AS SELECT");
            }
            SaveMethod::Overwrite(condition) => {
                let is_all = *condition == Expr::Literal(Literal::Boolean(true));
                writer.replace_where =
                    (!is_all).then(|| condition.clone()).or(writer.replace_where);
                writer.overwrites_dynamically = false;
            }
            SaveMethod::OverwritePartitions => writer.overwrites_dynamically = true,
            _ => {}
        }
        if !creates {
            if let Some(location) = &writer.location {
                let (catalog, defaults) = (self.catalog().clone(), self.defaults());
                let (name, location) = (table.0.clone(), location.clone());
                self.blocking(move || Ok(catalog.ensure_own_folder(&defaults, &name, &location)?))
                    .await?;
            }
            // Spark casts what is written through its catalog, but not what replaces a table.
            let converts =
                !matches!(method, SaveMethod::Path(_) | SaveMethod::Table(SaveMode::Overwrite));
            let layout = (partition_by, cluster_by);
            return self
                .save_into(table, query, mode == SaveMode::Overwrite, converts, layout, writer)
                .await;
        }
        let table = CreateTable {
            replace: matches!(method, SaveMethod::Replace { .. }),
            must_exist: method == SaveMethod::Replace { or_create: false },
            if_not_exists: mode == SaveMode::Ignore,
            partitioned_by: partition_by,
            cluster_by: cluster_by
                .iter()
                .map(|name| name.split('.').map(String::from).collect())
                .collect(),
            properties,
            location: writer.location.take(),
            query: Some(query),
            ..CreateTable::named(table)
        };
        self.create_table(table, writer).await
    }

    /// The layout is the partition and the clustering columns that the writer names.
    async fn save_into(
        &self,
        name: TableName,
        query: Plan,
        overwrites: bool,
        converts: bool,
        (partition_by, cluster_by): (Vec<String>, Vec<String>),
        writer: Writer,
    ) -> Result<()> {
        let settings = writer.options.settings;
        let (table, query) = self
            .bind(&settings, move |binder| Ok((binder.table(&name)?, binder.query(&query)?)))
            .await?;
        let replace_where = writer.replace_where.filter(|_| overwrites);
        let offered = fields_of(&query.resolved);
        let replaces_schema = overwrites && writer.overwrites_schema && replace_where.is_none();
        let written = if replaces_schema {
            table.with_schema(&offered, &partition_by)?
        } else {
            let mismatch = match (converts, writer.merges_schema) {
                (false, _) => Mismatch::Fail,
                (true, false) => Mismatch::Convert,
                (true, true) => Mismatch::ConvertOrWiden,
            };
            let written = table.with_columns_of(&offered, mismatch)?;
            ensure_same_partitions(&table, &partition_by)?;
            if written.is_redefined() && !writer.merges_schema {
                return Err(schema_mismatch(&table, &written, overwrites));
            }
            written
        };
        if !cluster_by.is_empty() && !same_names(&cluster_by, &written.clustering_columns()) {
            return Err(Error::Unsupported("clusterBy with other columns than the table's".into()));
        }
        let is_dynamic = writer.overwrites_dynamically && !written.partition_columns().is_empty();
        if is_dynamic && replaces_schema {
            return Err(Error::Invalid(
                "overwriteSchema cannot go with a dynamic overwrite".into(),
            ));
        }

        let target = Target::new(&written, &settings)?;
        let mut values = vec![None; target.columns.len()];
        for value in outputs(&query.resolved) {
            let position = target.position(&value.name)?;
            values[position] = Some(target.convert(position, value, Matching::ByNameOrAbsent)?);
        }
        let rows = target.new_rows(query.resolved, values, Vec::new())?;
        let filling = Filling { table, written, rows, read: query.inputs.tables };
        let mode = match replace_where {
            Some(condition) => return self.replace_where(filling, condition, writer.options).await,
            None if !overwrites => InsertMode::Append,
            None if is_dynamic => InsertMode::OverwriteDynamic,
            None => InsertMode::Overwrite { partitions: Vec::new() },
        };
        self.fill(filling, mode, &writer.options).await
    }
}

fn same_names(left: &[String], right: &[String]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same_name(left, right))
}

fn ensure_same_partitions(table: &DeltaTable, asked: &[String]) -> Result<()> {
    let schema = table.schema();
    let own: Vec<_> =
        table.partition_columns().iter().map(|it| schema.field(*it).name().clone()).collect();
    if asked.is_empty() || same_names(asked, &own) {
        return Ok(());
    }
    let (table, own, asked) = (table.name(), own.join(", "), asked.join(", "));
    Err(Error::Invalid(format!(
        "[DELTA_METADATA_MISMATCH] {table} is partitioned by ({own}), not ({asked}); an overwrite \
         with the option overwriteSchema changes that"
    )))
}

fn schema_mismatch(table: &DeltaTable, needed: &DeltaTable, overwrites: bool) -> Error {
    let (old, new) = (table.schema(), needed.schema());
    let changed = new.fields().iter().filter(|field| !old.fields().iter().any(|own| own == *field));
    let changed: Vec<_> = changed.map(|field| field.name().as_str()).collect();
    let remedy = if overwrites { "mergeSchema or overwriteSchema" } else { "mergeSchema" };
    Error::Invalid(format!(
        "[DELTA_METADATA_MISMATCH] A schema mismatch detected when writing to {}: it has no room \
         for {}; the option {remedy} allows that",
        table.name(),
        changed.join(", ")
    ))
}
