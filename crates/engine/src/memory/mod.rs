//! One budget for running queries and the cache. Queries come first: the cache gives way to them.

mod overflow;

use std::fmt;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Weak};

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{
    FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use parking_lot::Mutex;
use tempfile::TempDir;

pub(crate) use overflow::{Overflow, Place};

const MIB: usize = 1 << 20;
/// The program's own code, stacks and bookkeeping.
const FIXED_COST: usize = 64 * MIB;
/// Queries get this much however low the limit is, since nothing could run in less.
const SMALLEST_POOL: usize = 24 * MIB;

/// Something that can move its rows from memory to disk.
pub(crate) trait Evictable: Send + Sync {
    /// Tries to release `bytes`, and returns how many it did.
    fn evict(&self, bytes: usize) -> Result<usize>;
}

pub(crate) struct Memory {
    pool: Arc<dyn MemoryPool>,
    pool_size: usize,
    cached: Arc<MemoryReservation>,
    cache_share: usize,
    evictable: Mutex<Vec<Weak<dyn Evictable>>>,
    folder: TempDir,
}

impl Memory {
    /// Only half of the limit is handed out. The rest is for what no operator accounts for:
    /// Parquet pages being read and written, batches in flight, and the allocator's slack.
    pub fn new(limit: usize) -> std::io::Result<Self> {
        let accounted = limit.saturating_sub(FIXED_COST) / 2;
        let pool_size = accounted.max(SMALLEST_POOL);
        let pool: Arc<dyn MemoryPool> = Arc::new(FairSpillPool::new(pool_size));
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        Ok(Self {
            cached: Arc::new(MemoryConsumer::new("cache").register(&pool)),
            cache_share: accounted / 8 * 7,
            evictable: Mutex::default(),
            folder: folder.prefix("lakewarden-").tempdir()?,
            pool,
            pool_size,
        })
    }

    /// That of the session which runs the task.
    pub fn of(context: &TaskContext) -> Result<Arc<Self>> {
        let memory = context.session_config().get_extension();
        memory.ok_or_else(|| internal_datafusion_err!("a query has no memory"))
    }

    pub fn in_use(&self) -> usize {
        self.pool.reserved()
    }

    pub fn pool_size(&self) -> usize {
        self.pool_size
    }

    pub fn cache_share(&self) -> usize {
        self.cache_share
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A file without a name, which vanishes however the process ends.
    pub fn temporary_file(&self) -> std::io::Result<File> {
        tempfile::tempfile_in(self.folder())
    }

    /// Room for the cache, if there is some to spare.
    pub fn hold(&self, bytes: usize) -> Option<Hold> {
        let fits = self.cached.size() + bytes <= self.cache_share;
        (fits && self.cached.try_grow(bytes).is_ok())
            .then(|| Hold { cached: self.cached.clone(), bytes })
    }

    pub fn may_evict(&self, rows: Weak<dyn Evictable>) {
        let mut evictable = self.evictable.lock();
        evictable.retain(|rows| rows.strong_count() > 0);
        evictable.push(rows);
    }

    /// Sorts that are merging take all the memory they can get. The operators beside them still
    /// need a few batches' worth to make progress.
    fn may_overdraw(&self, reservation: &MemoryReservation, additional: usize) -> bool {
        reservation.size().saturating_add(additional) <= self.pool_size / 8
            && self.in_use() + additional <= self.pool_size / 2 * 3
    }

    /// The oldest rows go first. Returns whether any did.
    fn evict(&self, bytes: usize) -> Result<bool> {
        let candidates: Vec<_> = self.evictable.lock().iter().filter_map(Weak::upgrade).collect();
        let mut released = 0;
        for candidate in candidates {
            if released < bytes {
                released += candidate.evict(bytes - released)?;
            }
        }
        Ok(released > 0)
    }
}

/// Memory that the cache has until this is dropped.
pub(crate) struct Hold {
    cached: Arc<MemoryReservation>,
    bytes: usize,
}

impl Hold {
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.cached.shrink(self.bytes);
    }
}

impl MemoryPool for Memory {
    fn name(&self) -> &str {
        "session"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.pool.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.pool.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.pool.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.pool.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        loop {
            match self.pool.try_grow(reservation, additional) {
                Err(_) if additional <= self.pool_size && self.evict(additional)? => {}
                Err(_) if self.may_overdraw(reservation, additional) => {
                    self.pool.grow(reservation, additional);
                    return Ok(());
                }
                outcome => return outcome,
            }
        }
    }

    fn reserved(&self) -> usize {
        self.pool.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.pool.memory_limit()
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} bytes", self.in_use(), self.pool_size)
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
