//! Looks up the tables and views of one statement. Opening a table blocks.

mod columns;
mod names;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use lakewarden_functions::Settings;
use lakewarden_resolver::{self as resolver, Resolved, Source};
use lakewarden_sql::{Plan, TableName};
use lakewarden_tables::{Catalog, Defaults, DeltaTable, Travel};
use tokio_util::sync::CancellationToken;

use self::columns::as_declared;
pub(crate) use self::columns::{outputs, select};
use self::names::Names;
use crate::bound::{BoundView, Inputs};
use crate::cache::{self, Cache};
use crate::given::Given;
use crate::references::Held;
use crate::statement::{Runner, Shared};
use crate::views::{Declaration, ViewName, Views};
use crate::{Config, Error, Result, provenance};

/// Spark's own limit.
const MAX_VIEW_DEPTH: usize = 100;

/// A resolved query in which each view is a placeholder.
#[derive(Clone)]
pub(crate) struct Query {
    pub resolved: Resolved,
    pub inputs: Inputs,
    /// Every view beneath the query, however deep.
    pub declarations: Vec<Arc<Declaration>>,
    /// Those of them that are looked up by name, so that another could take their place.
    pub named: HashSet<ViewName>,
    /// What the query itself refers to by a made-up name.
    pub held: Vec<Held>,
}

impl Query {
    pub fn into_view(self, name: ViewName, serial: u64) -> Arc<BoundView> {
        let serials = self.declarations.iter().map(|view| view.serial).chain([serial]).collect();
        Arc::new(BoundView::new(name, &self.resolved, self.inputs, serials))
    }
}

pub(crate) struct Binder {
    pub given: Given,
    catalog: Catalog,
    views: Arc<Views>,
    shared: Arc<Shared>,
    config: Config,
    cache: Arc<Cache>,
    activity: String,
    cancellation: CancellationToken,
    defaults: Defaults,
    settings: Settings,
    /// One statement sees one version of a table, by whatever name.
    latest: RefCell<HashMap<String, Arc<DeltaTable>>>,
    bound: RefCell<HashMap<u64, (Query, Arc<BoundView>)>>,
}

impl Binder {
    pub fn new(runner: &Runner<'_>, settings: Settings) -> Self {
        let state = runner.state;
        let views = state.views.lock().clone();
        let config = state.config.lock().clone();
        Self {
            catalog: state.catalog.assuming(config.legacy_calendar()),
            views,
            shared: state.shared.clone(),
            config,
            cache: runner.cache.clone(),
            activity: runner.activity.name.clone(),
            cancellation: runner.cancellation.clone(),
            defaults: runner.defaults(),
            settings,
            given: Given::default(),
            latest: RefCell::default(),
            bound: RefCell::default(),
        }
    }

    /// A query that is about to run, which counts as a use of its DataFrames.
    pub fn query(&self, plan: &Plan) -> Result<Query> {
        let uses = plan.frames();
        let frames = self.cache.frames().wanted_among(&uses);
        let query = Names::new(self, &self.defaults, &self.settings, 0, frames).resolve(plan)?;
        if !cache::is_glance(&query.resolved.plan) {
            self.cache.frames().used(&uses, &self.activity);
        }
        Ok(query)
    }

    /// A query whose rows are not wanted yet.
    pub fn outline(&self, plan: &Plan) -> Result<Query> {
        self.resolve(plan, &self.defaults, &self.settings, 0)
    }

    pub fn table(&self, name: &TableName) -> Result<Arc<DeltaTable>> {
        self.open(name, None, &self.defaults, &self.settings)
    }

    /// The view of that name, or else a view of the whole table, with the table's location.
    pub fn cacheable(&self, name: &TableName) -> Result<(Arc<BoundView>, Option<String>)> {
        if let Some(declaration) = self.views.find(name) {
            return Ok((self.view(declaration, 0)?.1, None));
        }
        let table = self.table(name)?;
        let view = whole_table(&table, &self.settings)?.1;
        Ok((view, Some(table.identity().location.to_string())))
    }

    /// Whether this is a view in SQL with random values. Spark seeds those anew at each read, and
    /// so never finds the view in its cache.
    pub fn draws_afresh(&self, name: &TableName) -> Result<bool> {
        let is_sql = |view: &&Arc<Declaration>| view.query.frame_id().is_none();
        let Some(view) = self.views.find(name).filter(is_sql) else { return Ok(false) };
        let beneath = self.view(view, 0)?.0.declarations;
        Ok(beneath.iter().chain([view]).filter(is_sql).any(|it| it.query.lacks_seed()))
    }

    /// Reads from the cache only the DataFrames that were persisted.
    fn resolve(
        &self,
        plan: &Plan,
        defaults: &Defaults,
        settings: &Settings,
        depth: usize,
    ) -> Result<Query> {
        let frames = self.cache.frames().persisted_among(&plan.frames());
        Names::new(self, defaults, settings, depth, frames).resolve(plan)
    }

    /// What the resolver leaves to the engine, for a query or a held DataFrame alike.
    fn complete(&self, resolved: Resolved, settings: &Settings) -> Result<Resolved> {
        Ok(provenance::trace(self.given.padded(resolved, settings)?)?)
    }

    fn open(
        &self,
        name: &TableName,
        travel: Option<Travel>,
        defaults: &Defaults,
        settings: &Settings,
    ) -> Result<Arc<DeltaTable>> {
        let table = self.catalog.open(defaults, &name.0, travel, &settings.zone.to_string())?;
        self.given.notice(&table);
        if table.identity().travelled {
            return Ok(table);
        }
        let location = table.identity().location.to_string();
        Ok(self.latest.borrow_mut().entry(location).or_insert(table).clone())
    }

    fn view(&self, view: &Declaration, depth: usize) -> Result<(Query, Arc<BoundView>)> {
        if let Some(bound) = self.bound.borrow().get(&view.serial) {
            return Ok(bound.clone());
        }
        if depth >= MAX_VIEW_DEPTH {
            return Err(Error::Invalid(format!("views are nested over {MAX_VIEW_DEPTH} deep")));
        }
        let settings = Settings { now: self.settings.now, ..view.settings };
        let mut query = self.resolve(&view.query, &view.defaults, &settings, depth + 1)?;
        query.resolved = as_declared(query.resolved, view, &settings)?;
        let bound = (query.clone(), query.into_view(view.name.clone(), view.serial));
        self.bound.borrow_mut().insert(view.serial, bound.clone());
        Ok(bound)
    }
}

/// The name leaves out the latest version, so that a plan keeps its lineage across writes.
fn source_of(table: &Arc<DeltaTable>) -> Source {
    let identity = table.identity();
    let name = match identity.travelled {
        true => format!("{}@{}", identity.location, identity.version),
        false => identity.location.to_string(),
    };
    Source::Table { name, provider: table.clone(), metadata: table.column_metadata() }
}

fn whole_table(table: &Arc<DeltaTable>, settings: &Settings) -> Result<(Resolved, Arc<BoundView>)> {
    let name = table.name().to_string();
    let resolved = resolver::read_all(source_of(table), settings)?;
    let mut inputs = Inputs::default();
    inputs.add_table(table.identity());
    let view = BoundView::new(ViewName::new(&name, false), &resolved, inputs, Vec::new());
    Ok((resolved, Arc::new(view)))
}
