//! Plain threads, for work that waits on storage, on a query or on rayon's pool.

use std::sync::Mutex;
use std::thread;

use tokio_util::sync::CancellationToken;

use crate::{Error, Result, lock};

/// A query's operators run on the thread that polls them.
const STACK_BYTES: usize = 16 << 20;
const PANICKED: &str = "a writing thread panicked";

/// Does `here` on this thread and `there` on another. The first to fail cancels `stop`, and its
/// error is the one returned.
pub fn join<A, B: Send>(
    stop: &CancellationToken,
    here: impl FnOnce() -> Result<A>,
    there: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    let cause = Mutex::new(None);
    let fail = |error: Error| {
        lock(&cause).get_or_insert(error);
        stop.cancel();
    };
    let both = thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, || there().map_err(fail).ok());
        let thread = thread.map_err(|error| fail(Error::invalid(error))).ok()?;
        let first = here().map_err(fail).ok();
        first.zip(thread.join().ok()?)
    });
    both.ok_or_else(|| lock(&cause).take().unwrap_or_else(|| Error::invalid(PANICKED)))
}

/// Results come in no particular order. After a failure, no more work is begun.
pub fn map<T: Send, R: Send>(
    threads: usize,
    items: Vec<T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let threads = threads.min(items.len());
    let queue = Mutex::new(items.into_iter());
    let drain = || {
        let results = std::iter::from_fn(|| lock(&queue).next()).map(&work);
        results.collect::<Result<Vec<R>>>().inspect_err(|_| lock(&queue).by_ref().for_each(drop))
    };
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, drain);
        let started: Vec<_> = (0..threads).map(start).collect();
        let (mut all, mut failure) = (Vec::new(), None);
        for thread in started {
            let joined = thread
                .map_err(Error::invalid)
                .and_then(|thread| thread.join().unwrap_or_else(|_| Err(Error::invalid(PANICKED))));
            match joined {
                Ok(results) => all.extend(results),
                // One thread's failure is what cancelled the others.
                Err(error) if matches!(failure, None | Some(Error::Cancelled)) => {
                    failure = Some(error)
                }
                Err(_) => {}
            }
        }
        failure.map_or(Ok(all), Err)
    })
}
