//! The embedded engine, as the session that a graph runs on.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use lakewarden_connect::{Attachment, Python, Server, ServerOptions};
use lakewarden_engine as engine;
use lakewarden_engine::{Announced, CacheMode, Defaults, Rows};
use lakewarden_estate::Estate;
use lakewarden_flow::{
    Caller, CellError, Connection, Lakehouse, Message, Parameters, Program, Script, ScriptError,
    Session, ViewUse, Workers,
};
use lakewarden_sql::split_script;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::host::{self, Host};
use super::options::{Cache, SessionOptions};
use super::utilities::Utilities;
use crate::options::File;

/// Each holds one of the runtime's 512 blocking threads, and needs others to finish.
const MOST_SCRIPTS_AT_ONCE: usize = 128;

pub struct Embedded {
    session: engine::Session,
    defaults: Defaults,
    turns: Semaphore,
    /// By worker.
    attachments: Mutex<HashMap<Uuid, Attachment>>,
    /// Nothing listens until a notebook runs Python.
    server: OnceCell<Server>,
    host: Host,
}

impl Embedded {
    pub fn start(
        options: &SessionOptions,
        file: &File,
        estate: Arc<Estate>,
        workspace: String,
        lakehouse: Option<Lakehouse>,
    ) -> anyhow::Result<Self> {
        let host = Host::start(options, file, estate, workspace)?;
        let cache = match options.cache {
            Cache::Auto => CacheMode::Automatic,
            Cache::Off => CacheMode::Off,
        };
        let (catalog, memory_limit) = (host.catalog.clone(), host.memory_limit);
        Ok(Self {
            session: engine::Session::new(engine::Options { catalog, memory_limit, cache })?,
            defaults: host::defaults(lakehouse),
            turns: Semaphore::new(MOST_SCRIPTS_AT_ONCE),
            attachments: Mutex::default(),
            server: OnceCell::new(),
            host,
        })
    }

    pub fn session(&self) -> &engine::Session {
        &self.session
    }

    pub fn runtime(&self) -> &Handle {
        &self.host.runtime
    }

    /// Runs user-defined functions. It starts no process until one is called.
    pub fn udfs(&self) -> Arc<dyn Python> {
        let (workers, utilities) = (self.host.workers.clone(), self.host.utilities.clone());
        Arc::new(Functions { workers, utilities, runtime: self.runtime().clone() })
    }

    pub fn activity(&self, name: &str) -> engine::Activity {
        engine::Activity { name: name.into(), defaults: self.defaults.clone() }
    }

    /// Runs a script that is the whole of the session's work, and gives its last result.
    pub async fn query(
        &self,
        text: &str,
        parameters: &Parameters,
        cancellation: &CancellationToken,
    ) -> Result<Rows, CellError> {
        let activity = self.activity("sql");
        let script = engine::Script { text: text.into(), parameters: host::literals(parameters) };
        // One statement has no views to share, so it need not be planned twice.
        let is_single = split_script(text).is_ok_and(|statements| statements.len() < 2);
        self.drive(cancellation, async move |session, cancellation| {
            if !is_single {
                let (activity, scripts) = (activity.clone(), vec![script.clone()]);
                session.announce(&[Announced { activity, scripts, ..Announced::default() }]).await;
            }
            session.query(&activity, &script, cancellation).await
        })
        .await
    }

    /// The work has a thread of its own, so that it hears of a cancellation even when queries keep
    /// every other busy. A panic fails only the work that met it.
    async fn drive<T: Send + 'static>(
        &self,
        cancellation: &CancellationToken,
        work: impl AsyncFnOnce(&engine::Session, &CancellationToken) -> Result<T, engine::ScriptError>
        + Send
        + 'static,
    ) -> Result<T, CellError> {
        // Cancelled work ends at once, so it needs no turn.
        let _turn = cancellation.run_until_cancelled(self.turns.acquire()).await;
        let (session, runtime) = (self.session.clone(), self.runtime().clone());
        let cancellation = cancellation.clone();
        let work = move || runtime.block_on(work(&session, &cancellation));
        match self.runtime().spawn_blocking(work).await {
            Ok(outcome) => outcome.map_err(|error| CellError::at(error.line, error.to_string())),
            Err(panic) => Err(engine::Error::from(panic).to_string().into()),
        }
    }
}

impl Session for Embedded {
    async fn announce(&self, program: &Program) -> Vec<ScriptError> {
        let graph = host::announced(program);
        if let Some(reader) = graph.iter().find(|it| reads_fabrics_settings(it)) {
            let caller = self.session.caller(reader.activity.clone(), CancellationToken::new());
            for (key, value) in self.host.utilities.settings(&reader.activity.defaults).await {
                _ = caller.config(|config| config.set(key, &value));
            }
        }
        let session = self.session.clone();
        match self.runtime().spawn(async move { session.announce(&graph).await }).await {
            Ok(problems) => problems.into_iter().map(problem).collect(),
            Err(panic) => {
                let error = CellError::from(engine::Error::from(panic).to_string());
                let blame = program.scripts().filter(|(_, scripts)| !scripts.is_empty());
                let blame = blame.map(|(activity, _)| activity.name.clone());
                blame
                    .map(|activity| ScriptError { activity, script: 0, error: error.clone() })
                    .collect()
            }
        }
    }

    async fn execute(
        &self,
        caller: &Caller,
        script: &Script,
        cancellation: &CancellationToken,
    ) -> Result<(), CellError> {
        let (activity, script) = (host::activity(caller), host::script(script));
        self.drive(cancellation, async move |session, cancellation| {
            session.execute(&activity, &script, cancellation).await
        })
        .await
    }

    async fn finished(&self, activity: &str) {
        self.session.finished(activity);
    }

    fn views(&self) -> Vec<ViewUse> {
        self.session.views().into_iter().map(host::view_use).collect()
    }

    fn workers(&self) -> &Workers {
        &self.host.workers
    }

    async fn attach(
        &self,
        worker: Uuid,
        caller: &Caller,
        cancellation: &CancellationToken,
    ) -> Result<Connection, String> {
        let start = async || {
            let started = Server::start(self.session.clone(), ServerOptions::private(self.udfs()));
            self.runtime().spawn(started).await?
        };
        let server = self.server.get_or_try_init(start).await;
        let server = server.map_err(|cause| format!("cannot listen on loopback: {cause}"))?;
        let attachment = server.attach(worker, host::activity(caller), cancellation.clone());
        self.attachments.lock().await.insert(worker, attachment);
        Ok(Connection { address: server.url(worker), tag: None })
    }

    async fn detach(&self, worker: Uuid, _: &Caller) {
        let attachment = self.attachments.lock().await.remove(&worker);
        if let Some(attachment) = attachment {
            attachment.finish().await;
        }
    }

    async fn utility(
        &self,
        caller: &Caller,
        call: Message,
        cancellation: &CancellationToken,
    ) -> Result<Message, String> {
        self.host.utilities.answer(&host::activity(caller).defaults, call, cancellation).await
    }
}

fn reads_fabrics_settings(Announced { scripts, code, .. }: &Announced) -> bool {
    scripts.iter().map(|it| &it.text).chain(code).any(|text| text.contains("trident."))
}

fn problem(engine::Problem { activity, script, line, message }: engine::Problem) -> ScriptError {
    ScriptError { activity, script, error: CellError::at(line, message) }
}

struct Functions {
    workers: Workers,
    utilities: Arc<Utilities>,
    runtime: Handle,
}

impl Python for Functions {
    fn evaluate(
        &self,
        request: Bytes,
        defaults: &Defaults,
        cancellation: &CancellationToken,
    ) -> Result<Bytes, String> {
        let print =
            |line: &str| crate::output::tell(&super::progress::printed_line("function", line));
        let utility = async |call| self.utilities.answer(defaults, call, cancellation).await;
        let reply = self.workers.evaluate(request, cancellation, &print, utility);
        self.runtime.block_on(reply)
    }
}
