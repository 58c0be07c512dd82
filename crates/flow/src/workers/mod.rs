//! The Python processes that run cells and user-defined functions.
//!
//! One launcher imports the Spark client, which takes a second, and forks each worker from itself.

mod launcher;
mod worker;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::launcher::{Interpreter, Launcher};
pub use self::worker::Message;
pub(crate) use self::worker::{Print, Worker};
use crate::lock;

/// Clones share their processes. None is started until one is needed.
#[derive(Clone)]
pub struct Workers(Arc<Pool>);

struct Pool {
    interpreter: Interpreter,
    launcher: Mutex<Option<Result<Arc<Launcher>, String>>>,
    /// Workers start one at a time, so the rest need hold no thread while they wait.
    turn: Arc<Semaphore>,
    /// Those that no notebook has changed.
    idle: Mutex<Vec<Worker>>,
    /// Those that have run functions, which may have changed anything.
    evaluators: Mutex<Vec<Worker>>,
}

impl Workers {
    /// Without `python`, it is looked for on the path. `workspace` is its folder, if it has one.
    /// With `has_host`, workers ask for the calls of `notebookutils` that only Fabric can answer.
    pub fn new(python: Option<PathBuf>, workspace: Option<PathBuf>, has_host: bool) -> Self {
        Self(Arc::new(Pool {
            interpreter: Interpreter { python, workspace, has_host },
            launcher: Mutex::default(),
            turn: Arc::new(Semaphore::new(1)),
            idle: Mutex::default(),
            evaluators: Mutex::default(),
        }))
    }

    /// Starts Python without waiting for it. A failure goes to whoever asks for a worker.
    pub fn warm(&self) {
        _ = self.0.launcher();
    }

    /// Runs a batch of a user-defined function. `utility` answers its calls about files.
    pub async fn evaluate(
        &self,
        request: Bytes,
        cancellation: &CancellationToken,
        print: Print<'_>,
        utility: impl AsyncFn(Message) -> Result<Message, String>,
    ) -> Result<Bytes, String> {
        let work = async {
            let mut worker = match living(&self.0.evaluators) {
                Some(worker) => worker,
                None => self.idle_or_new().await?,
            };
            let order = Message { json: json!({"order": "evaluate"}), bytes: request };
            let mut reply = worker.ask(order, print).await?;
            while let Some(number) = reply.call() {
                reply = worker.ask(Message::answer(number, utility(reply).await), print).await?;
            }
            lock(&self.0.evaluators).push(worker);
            Ok(reply.bytes)
        };
        let outcome = cancellation.run_until_cancelled(work).await;
        outcome.unwrap_or_else(|| Err("the function was cancelled".into()))
    }

    /// A worker for a notebook. The next one is started meanwhile.
    pub(crate) async fn take(&self) -> Result<Worker, String> {
        let worker = self.idle_or_new().await?;
        if lock(&self.0.idle).is_empty()
            && let Ok(turn) = self.0.turn.clone().try_acquire_owned()
        {
            let pool = self.0.clone();
            tokio::task::spawn_blocking(move || {
                let spare = pool.start();
                lock(&pool.idle).extend(spare);
                drop(turn);
            });
        }
        Ok(worker)
    }

    pub(crate) fn put_back(&self, worker: Worker) {
        lock(&self.0.idle).push(worker);
    }

    pub(crate) fn start_seconds(&self) -> Option<f64> {
        lock(&self.0.launcher).as_ref()?.as_ref().ok()?.start_seconds()
    }

    async fn idle_or_new(&self) -> Result<Worker, String> {
        if let Some(worker) = living(&self.0.idle) {
            return Ok(worker);
        }
        let _turn = self.0.turn.acquire().await;
        if let Some(worker) = living(&self.0.idle) {
            return Ok(worker);
        }
        let pool = self.0.clone();
        let started = tokio::task::spawn_blocking(move || pool.start()).await;
        started.map_err(|cause| format!("cannot start a Python worker: {cause}"))?
    }
}

fn living(workers: &Mutex<Vec<Worker>>) -> Option<Worker> {
    let mut workers = lock(workers);
    std::iter::from_fn(|| workers.pop()).find(Worker::is_alive)
}

impl Pool {
    /// One that was killed, as when memory runs out, is replaced.
    fn launcher(&self) -> Result<Arc<Launcher>, String> {
        let mut current = lock(&self.launcher);
        current.take_if(|launcher| launcher.as_ref().is_ok_and(|it| it.was_lost()));
        current.get_or_insert_with(|| Launcher::spawn(&self.interpreter).map(Arc::new)).clone()
    }

    fn start(&self) -> Result<Worker, String> {
        let launcher = self.launcher()?;
        Worker::start(&launcher).or_else(|why| match launcher.was_lost() {
            true => Worker::start(&self.launcher()?),
            false => Err(why),
        })
    }
}
