//! Statements about views and the cache.

use std::sync::Arc;

use lakewarden_resolver::Column;
use lakewarden_sql::{CreateView, Plan, TableName};

use super::Runner;
use crate::bound::BoundView;
use crate::views::{Declaration, ViewName};
use crate::{Error, Result};

impl Runner<'_> {
    pub(super) async fn create_view(&self, view: CreateView) -> Result<()> {
        let CreateView { name, global, replace, query: plan } = view;
        let name = ViewName::new(&name, global);
        let settings = self.settings()?;
        let (query, plan) =
            self.bind(&settings, |binder| Ok((binder.outline(&plan)?, plan))).await?;
        // Only SQL insists on this. A DataFrame's view fails when such a column is named.
        if plan.frame_id().is_none() && !settings.case_sensitive {
            ensure_distinct(&query.resolved.columns)?;
        }
        let declaration = Arc::new(Declaration {
            serial: self.state.next_serial(),
            name: name.clone(),
            query: plan,
            columns: query.resolved.columns.clone(),
            defaults: self.defaults(),
            settings,
            _held: query.held.clone(),
        });
        let serial = declaration.serial;
        self.state.change_view(&name, |views| {
            let known = views.declared.get(&name).map(|known| known.name.written());
            if settings.case_sensitive && known.is_some_and(|known| known != name.written()) {
                return Err(Error::Unsupported(
                    "having views whose names differ only in case".into(),
                ));
            }
            if !replace && views.declared.contains_key(&name) {
                return Err(Error::Invalid(format!(
                    "[TEMP_TABLE_OR_VIEW_ALREADY_EXISTS] the temporary view {name} already exists; \
                     use CREATE OR REPLACE"
                )));
            }
            if query.named.contains(&name) {
                let message = format!("[RECURSIVE_VIEW] the view {name} would be recursive");
                return Err(Error::Invalid(message));
            }
            views.declared.insert(name.clone(), declaration.clone());
            Ok(())
        })?;
        if !self.rehearsing() {
            self.cache.ledger().declared(&query.into_view(name, serial), &self.activity.name);
        }
        Ok(())
    }

    pub(super) fn drop_view(&self, name: &TableName, if_exists: bool) -> Result<()> {
        if self.remove_view(name) || if_exists {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "[TABLE_OR_VIEW_NOT_FOUND] there is no temporary view named {name}"
        )))
    }

    /// Returns whether there was such a view.
    pub fn remove_view(&self, name: &TableName) -> bool {
        let Some(name) = ViewName::of(name) else { return false };
        let existed = self.state.change_view(&name, |views| views.declared.remove(&name)).is_some();
        if existed && !self.rehearsing() {
            self.cache.ledger().dropped(&name);
        }
        existed
    }

    pub(super) async fn cache(
        &self,
        name: TableName,
        lazy: bool,
        query: Option<Plan>,
    ) -> Result<()> {
        if let Some(query) = query {
            let [name] = name.0.as_slice() else {
                return Err(Error::Invalid(format!("a view's name has one part, unlike {name}")));
            };
            let view = CreateView { name: name.clone(), global: false, replace: false, query };
            self.create_view(view).await?;
        }
        let bound = self
            .bind(&self.settings()?, move |binder| {
                (!binder.draws_afresh(&name)?).then(|| binder.cacheable(&name)).transpose()
            })
            .await?;
        let Some((view, table)) = bound else { return Ok(()) };
        self.state.change_views(|views| views.cached_tables.extend(table));
        if self.rehearsing() {
            self.cache.ledger().demand.foresee(view.lineage);
            return Ok(());
        }
        self.cache.ledger().request(&view);
        if lazy {
            return Ok(());
        }
        self.execute(self.cache.fill(&view, &self.activity.name)).await
    }

    pub(super) async fn uncache(&self, name: TableName, if_exists: bool) -> Result<()> {
        let (view, table) = match self.cacheable(name).await {
            Err(Error::Table(error)) if if_exists && error.is_not_found() => return Ok(()),
            found => found?,
        };
        if let Some(location) = table {
            self.state.change_views(|views| views.cached_tables.remove(&location));
        }
        if !self.rehearsing() {
            self.cache.ledger().uncache(&view);
        }
        Ok(())
    }

    pub(super) fn clear_cache(&self) {
        self.state.change_views(|views| views.cached_tables.clear());
        if !self.rehearsing() {
            self.cache.frames().clear();
            self.cache.ledger().clear();
        }
    }

    pub(super) async fn refresh(&self, name: TableName) -> Result<()> {
        let (view, table) = self.cacheable(name).await?;
        if !self.rehearsing() {
            self.cache.ledger().refresh(&view, table.is_some());
        }
        Ok(())
    }

    pub async fn is_cached(&self, name: TableName) -> Result<bool> {
        let view = self.cacheable(name).await?.0;
        Ok(self.cache.ledger().was_requested(&view))
    }

    async fn cacheable(&self, name: TableName) -> Result<(Arc<BoundView>, Option<String>)> {
        self.bind(&self.settings()?, move |binder| binder.cacheable(&name)).await
    }
}

fn ensure_distinct(columns: &[Column]) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match columns.iter().map(|column| &column.name).find(|name| !seen.insert(name.to_lowercase())) {
        Some(name) => {
            Err(Error::Invalid(format!("[COLUMN_ALREADY_EXISTS] the column {name} appears twice")))
        }
        None => Ok(()),
    }
}
