//! What stays on this machine, whichever engine runs the graph.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lakewarden_engine as engine;
use lakewarden_engine::{Announced, Catalog, CatalogOptions, Defaults};
use lakewarden_estate::Estate;
use lakewarden_flow::{
    Caller, Coming, Lakehouse, Parameters, Program, Script, Value, ViewUse, Workers,
};
use lakewarden_sql::Literal;
use tokio::runtime::{Builder, Handle, Runtime};

use super::options::SessionOptions;
use super::utilities::Utilities;
use crate::maintain::limits;
use crate::options::File;
use crate::output::WrongCall;

/// Plans are walked recursively.
const STACK_BYTES: usize = 16 << 20;

/// How long the end of a run waits for a stopped query that is deep in one computation.
const LAST_WORK: Duration = Duration::from_secs(2);

struct Threads(Option<Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_timeout(LAST_WORK);
        }
    }
}

pub struct Host {
    pub workers: Workers,
    /// Queries have their own threads, so that a busy one delays no timeout.
    pub runtime: Handle,
    _threads: Threads,
    pub catalog: Catalog,
    pub memory_limit: u64,
    /// Dropped last, as its estate owns a runtime, which may not be dropped inside another.
    pub utilities: Arc<Utilities>,
}

impl Host {
    pub fn start(
        options: &SessionOptions,
        file: &File,
        estate: Arc<Estate>,
        workspace: String,
    ) -> anyhow::Result<Self> {
        let folder = Path::new(&workspace).is_dir().then(|| PathBuf::from(&workspace));
        let forward = file.front_end.utilities.clone();
        let workers = Workers::new(options.python.clone(), folder, forward.is_some());
        let memory_limit = limits(options.memory_limit.or(file.memory_limit))?.memory;
        let write_to = options.write_to.clone();
        let catalog = CatalogOptions { estate: estate.clone(), workspace, write_to, memory_limit };
        let catalog = Catalog::new(catalog).map_err(|cause| WrongCall(cause.to_string()))?;
        let mut runtime = Builder::new_multi_thread();
        let runtime = runtime.enable_all().thread_name("query").thread_stack_size(STACK_BYTES);
        let utilities = Utilities::new(catalog.clone(), estate, forward).into();
        let threads = runtime.build()?;
        let (runtime, _threads) = (threads.handle().clone(), Threads(Some(threads)));
        Ok(Self { workers, runtime, _threads, catalog, memory_limit, utilities })
    }
}

pub fn defaults(lakehouse: Option<Lakehouse>) -> Defaults {
    lakehouse.map_or_else(Defaults::default, |lakehouse| Defaults {
        workspace: lakehouse.workspace,
        lakehouse: lakehouse.id.or(Some(lakehouse.name)),
        ..Defaults::default()
    })
}

pub fn activity(Caller { name, lakehouse }: &Caller) -> engine::Activity {
    engine::Activity { name: name.clone(), defaults: defaults(lakehouse.clone()) }
}

pub fn announced(program: &Program) -> Vec<Announced> {
    let convert = |Coming { caller, dependencies, scripts, code }| Announced {
        activity: activity(&caller),
        scripts: scripts.iter().map(script).collect(),
        code,
        dependencies,
    };
    program.coming().map(convert).collect()
}

pub fn script(Script { text, parameters, .. }: &Script) -> engine::Script {
    engine::Script { text: text.clone(), parameters: literals(parameters) }
}

/// With the types that PySpark gives Python's values.
pub fn literals(parameters: &Parameters) -> lakewarden_sql::Parameters {
    let literal = |value: &Value| match *value {
        Value::Null => Literal::Null,
        Value::Boolean(flag) => Literal::Boolean(flag),
        Value::Integer(number) => number.try_into().map_or(Literal::Long(number), Literal::Int),
        Value::Float(number) => Literal::Double(number),
        Value::Text(ref text) => Literal::String(text.clone()),
    };
    parameters.iter().map(|(name, value)| (name.clone(), literal(value))).collect()
}

pub fn view_use(view: engine::ViewUse) -> ViewUse {
    let engine::ViewUse { name, computed, reads, read_by, bytes, spilled } = view;
    ViewUse { name, computed, reads, read_by, bytes, spilled }
}
