//! What statements leave behind for later ones.

use std::hash::RandomState;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use lakewarden_sql::{Source, Statement};
use lakewarden_tables::{Catalog, Defaults};
use parking_lot::Mutex;

use crate::config::Config;
use crate::references::References;
use crate::views::{ViewName, Views};
use crate::{Python, Result, Script};

pub(crate) struct State {
    pub catalog: Catalog,
    pub config: Mutex<Config>,
    /// Copied on write, so that a statement binds against views that do not change under it.
    pub views: Mutex<Arc<Views>>,
    /// `USE` holds for every activity that starts from the same lakehouse.
    redirections: Mutex<Vec<(Defaults, Defaults)>>,
    pub shared: Arc<Shared>,
    /// The sessions that see the same global views, this one included.
    family: Arc<Mutex<Vec<Weak<State>>>>,
}

/// What a session has in common with its siblings and rehearsals.
#[derive(Default)]
pub(crate) struct Shared {
    pub references: References,
    pub python: Mutex<Option<Arc<dyn Python>>>,
    /// Gives each DataFrame a seed that it would not have in another session.
    pub seeds: RandomState,
    serials: AtomicU64,
}

impl State {
    pub fn new(catalog: Catalog) -> Arc<Self> {
        let (config, views, redirections, shared, family) = Default::default();
        let state = Arc::new(Self { catalog, config, views, redirections, shared, family });
        state.family.lock().push(Arc::downgrade(&state));
        state
    }

    pub fn sibling(&self) -> Arc<Self> {
        let mut family = self.family.lock();
        let mut views = Views::default();
        views.declared.clone_from(&self.views.lock().declared);
        views.declared.retain(|name, _| name.is_global());
        let sibling = Arc::new(Self {
            catalog: self.catalog.clone(),
            config: Mutex::default(),
            views: Arc::new(views).into(),
            redirections: Mutex::default(),
            shared: self.shared.clone(),
            family: self.family.clone(),
        });
        family.retain(|member| member.strong_count() > 0);
        family.push(Arc::downgrade(&sibling));
        sibling
    }

    /// A copy whose changes reach neither this state nor any table.
    pub fn rehearsal(&self) -> Self {
        Self {
            catalog: self.catalog.rehearsal(),
            config: self.config.lock().clone().into(),
            views: self.views.lock().clone().into(),
            redirections: self.redirections.lock().clone().into(),
            shared: self.shared.clone(),
            family: Arc::default(),
        }
    }

    /// In `${name}`, a script's parameters come before the session's settings.
    pub fn parse(&self, source: &Source<'_>, script: &Script) -> Result<Statement> {
        let variable = |name: &str| {
            script.variable(name).or_else(|| self.config.lock().get(name).map(str::to_owned))
        };
        Ok(source.parse(&script.parameters, &variable)?)
    }

    pub fn defaults(&self, initial: &Defaults) -> Defaults {
        let redirections = self.redirections.lock();
        let redirected = redirections.iter().find(|(from, _)| from == initial);
        redirected.map_or(initial, |(_, to)| to).clone()
    }

    pub fn redirect(&self, initial: &Defaults, to: Defaults) {
        let mut redirections = self.redirections.lock();
        redirections.retain(|(from, _)| from != initial);
        redirections.push((initial.clone(), to));
    }

    pub fn next_serial(&self) -> u64 {
        self.shared.serials.fetch_add(1, Ordering::Relaxed)
    }

    pub fn change_views<T>(&self, change: impl FnOnce(&mut Views) -> T) -> T {
        change(Arc::make_mut(&mut self.views.lock()))
    }

    /// Changes one view, in every session that sees it.
    pub fn change_view<T>(&self, name: &ViewName, change: impl Fn(&mut Views) -> T) -> T {
        let family = self.family.lock();
        let members = family.iter().filter(|_| name.is_global()).filter_map(Weak::upgrade);
        for sibling in members.filter(|member| !std::ptr::eq(member.as_ref(), self)) {
            sibling.change_views(&change);
        }
        self.change_views(change)
    }
}
