//! What the names in one query stand for, as the resolver asks.

use std::cell::RefCell;
use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use lakewarden_functions::{Settings, Typed};
use lakewarden_resolver::{self as resolver, BoxError, Resolved, Source, TimeTravel, UserFunction};
use lakewarden_sql::{Plan, TableName};
use lakewarden_tables::{Defaults, FileRead, Travel};

use super::{Binder, Query, source_of, whole_table};
use crate::bound::{BoundView, Inputs};
use crate::python::{Evaluator, PythonCall};
use crate::references::{Held, PinnedTable};
use crate::views::{Declaration, ViewName};
use crate::{Error, PythonFunction, Result, Spool, feed_source, file_source};

/// The names of one query or view, and a record of those that were looked up.
pub(super) struct Names<'a> {
    binder: &'a Binder,
    defaults: &'a Defaults,
    settings: &'a Settings,
    depth: usize,
    /// The DataFrames that may be read from the cache.
    frames: HashSet<i64>,
    inputs: RefCell<Inputs>,
    /// Those of them that are being resolved, the innermost last, and what each reads.
    open_frames: RefCell<Vec<(i64, Inputs)>>,
    declarations: RefCell<Vec<Arc<Declaration>>>,
    named: RefCell<HashSet<ViewName>>,
    held: RefCell<Vec<Held>>,
}

impl<'a> Names<'a> {
    pub fn new(
        binder: &'a Binder,
        defaults: &'a Defaults,
        settings: &'a Settings,
        depth: usize,
        frames: HashSet<i64>,
    ) -> Self {
        let (inputs, open_frames, declarations, named, held) = Default::default();
        Self {
            binder,
            defaults,
            settings,
            depth,
            frames,
            inputs,
            open_frames,
            declarations,
            named,
            held,
        }
    }

    pub fn resolve(self, plan: &Plan) -> Result<Query> {
        let resolved = resolver::resolve(plan, &self, self.settings)?;
        Ok(Query {
            resolved: self.binder.complete(resolved, self.settings)?,
            inputs: self.inputs.into_inner(),
            declarations: self.declarations.into_inner(),
            named: self.named.into_inner(),
            held: self.held.into_inner(),
        })
    }

    fn look_up(&self, name: &TableName, travel: Option<Travel>) -> Result<Source> {
        if let Some(rows) = self.binder.given.find(name) {
            return Ok(Source::View(rows));
        }
        let view = |declaration: &Arc<Declaration>| match travel {
            None => self.declared(declaration),
            Some(_) => {
                Err(Error::Invalid(format!("{} is a view, which has no history", declaration.name)))
            }
        };
        if let [only] = name.0.as_slice() {
            if let Some(pinned) = self.referred_to::<Declaration>(only) {
                return view(&pinned);
            }
            if let Some(pinned) = self.referred_to::<PinnedTable>(only) {
                return self.stored(&pinned.name, travel, &pinned.defaults);
            }
            if let Some(rows) = self.referred_to::<Spool>(only) {
                return Ok(Source::View(rows.scan(only)?));
            }
        }
        if let Some(declaration) = self.binder.views.find(name) {
            self.named.borrow_mut().insert(declaration.name.clone());
            return view(declaration);
        }
        self.stored(name, travel, self.defaults)
    }

    fn stored(
        &self,
        name: &TableName,
        travel: Option<Travel>,
        defaults: &Defaults,
    ) -> Result<Source> {
        if ViewName::of(name).is_some_and(|name| name.is_global()) {
            let message = format!("[TABLE_OR_VIEW_NOT_FOUND] there is no view named {name}");
            return Err(Error::Invalid(message));
        }
        if let Some(read) = FileRead::of_name(&name.0).filter(|_| travel.is_none()) {
            return self.read_files(&read);
        }
        let table = match self.binder.open(name, travel, defaults, self.settings) {
            Err(Error::Table(error)) if error.is_not_found() && name.delta_path().is_some() => {
                return Err(Error::Invalid(format!("[PATH_NOT_FOUND] {error}")));
            }
            opened => opened?,
        };
        let identity = table.identity();
        let location = identity.location.to_string();
        if !identity.travelled && self.binder.views.cached_tables.contains(&location) {
            let (resolved, view) = whole_table(&table, self.settings)?;
            return self.read_view(resolved, &view).map(Source::View);
        }
        self.note_input(|inputs| inputs.add_table(identity));
        Ok(source_of(&table))
    }

    fn read_files(&self, read: &FileRead) -> Result<Source> {
        let table = self.binder.catalog.open_files(self.defaults, read, self.settings)?;
        self.note_input(|inputs| inputs.add_table(table.identity()));
        file_source::source_of(&table, self.settings)
    }

    fn referred_to<T: Send + Sync + 'static>(&self, name: &str) -> Option<Arc<T>> {
        let found = self.binder.shared.references.find::<T>(name)?;
        self.held.borrow_mut().push(found.clone());
        Some(found)
    }

    fn declared(&self, declaration: &Arc<Declaration>) -> Result<Source> {
        let (query, view) = self.binder.view(declaration, self.depth)?;
        let mut declarations = self.declarations.borrow_mut();
        for used in query.declarations.iter().chain([declaration]) {
            if !declarations.iter().any(|known| known.serial == used.serial) {
                declarations.push(used.clone());
            }
        }
        self.named.borrow_mut().extend(query.named);
        self.read_view(query.resolved, &view).map(Source::View)
    }

    fn read_view(&self, resolved: Resolved, view: &Arc<BoundView>) -> Result<Resolved> {
        self.note_input(|inputs| inputs.add_view(view));
        let is_frozen = !view.repeatable && self.binder.cache.ledger().was_requested(view);
        Ok(Resolved { plan: view.placeholder(is_frozen)?, ..resolved })
    }

    fn note_input(&self, add: impl Fn(&mut Inputs)) {
        add(&mut self.inputs.borrow_mut());
        self.open_frames.borrow_mut().iter_mut().for_each(|(_, inputs)| add(inputs));
    }
}

impl resolver::Catalog for Names<'_> {
    fn relation(&self, name: &TableName, travel: Option<TimeTravel>) -> Result<Source, BoxError> {
        Ok(self.look_up(name, travel.map(travel_of).transpose()?)?)
    }

    fn changes(
        &self,
        name: &TableName,
        first: TimeTravel,
        last: Option<TimeTravel>,
    ) -> Result<Source, BoxError> {
        let (first, last) = (travel_of(first)?, last.map(travel_of).transpose()?);
        let table = self.binder.open(name, None, self.defaults, self.settings)?;
        self.note_input(|inputs| inputs.add_table(table.identity()));
        let name = format!("{} {first:?} {last:?}", table.identity().location);
        let parts = self.binder.catalog.changes(&table, first, last)?;
        Ok(feed_source::source_of(&name, parts)?)
    }

    fn files(&self, files: &lakewarden_sql::Files) -> Result<Source, BoxError> {
        Ok(self.read_files(&file_source::read_of(files))?)
    }

    fn seed(&self, frame: i64) -> Option<u64> {
        Some(self.binder.shared.seeds.hash_one(frame))
    }

    fn holds_frame(&self, id: i64) -> bool {
        let holds = self.frames.contains(&id);
        self.open_frames.borrow_mut().extend(holds.then(|| (id, Inputs::default())));
        holds
    }

    fn frame(&self, id: i64, frame: Resolved) -> Result<Resolved, BoxError> {
        let opened = self.open_frames.borrow_mut().pop_if(|(open, _)| *open == id);
        let Some((_, inputs)) = opened else { return Ok(frame) };
        let Binder { cache, activity, .. } = self.binder;
        let traced = self.binder.complete(frame.clone(), self.settings)?;
        let view = cache.frames().view(id, activity, (&traced, &inputs), &mut cache.ledger());
        Ok(view.map_or(Ok(frame), |view| self.read_view(traced, &Arc::new(view)))?)
    }

    fn current_schema(&self) -> Result<String, BoxError> {
        Ok(self.binder.catalog.tables_in(self.defaults, &[])?.0)
    }

    fn variable(&self, name: &str) -> Option<Typed> {
        self.binder.views.variables.get(name).cloned()
    }

    fn function(&self, name: &str) -> Option<Arc<dyn UserFunction>> {
        let Binder { views, shared, config, cancellation, .. } = self.binder;
        let registered = views.functions.get(name).cloned();
        let function = registered.or_else(|| self.referred_to::<PythonFunction>(name))?;
        let evaluator = Evaluator {
            python: shared.python.lock().clone()?,
            settings: config.for_python().collect(),
            defaults: self.defaults.clone(),
            cancellation: cancellation.clone(),
        };
        Some(Arc::new(PythonCall { function, evaluator }))
    }
}

fn travel_of(travel: TimeTravel) -> Result<Travel, BoxError> {
    Ok(match travel {
        TimeTravel::Version(version) => Travel::Version(version.try_into()?),
        TimeTravel::Timestamp(micros) => Travel::Timestamp(micros),
    })
}
