//! Plain threads for work that waits on storage. Work that computes goes to rayon's pool.

use std::panic::resume_unwind;
use std::sync::{LazyLock, Mutex, PoisonError};

/// Asked once, since the answer takes reading several files.
pub static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Applies `work` to each item on up to `threads` threads, and keeps the order.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items: Vec<T> = items.into_iter().collect();
    let helpers = threads.min(items.len()).saturating_sub(1);
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain =
        || std::iter::from_fn(next).map(|(index, item)| (index, work(item))).collect::<Vec<_>>();
    let mut results = std::thread::scope(|scope| {
        // If the system refuses more threads, the ones that exist do all the work.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, drain).ok();
        let helpers: Vec<_> = (0..helpers).map_while(spawn).collect();
        let mut results = drain();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
