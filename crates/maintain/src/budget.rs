//! What a run may spend, and on which tables.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use lakewarden_store::parallel::CORES;
use lakewarden_store::{MemoryBudget, Reservation};
use serde::{Deserialize, Serialize};

use crate::{Deferred, Limits, Progress, counted};

/// A table that has got nothing in this many runs goes before all that have.
const PATIENCE: u32 = 2;
const MAX_CUBE_BYTES: u64 = 16 << 30;
/// Spilling a cube larger than this many times the memory makes pieces too small to be fast.
const MAX_CUBE_MEMORIES: u64 = 32;
/// A cautious guess, which keeps one sort from taking all the time before a deadline.
const SORTED_PER_SECOND: u64 = 32 << 20;
/// Before a deadline, only this much for each core is under way, so that little is abandoned.
const UNDER_WAY_PER_CORE: u64 = 128 << 20;

/// Why work was put off.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Halt {
    Stopped,
    Deadline,
    Cap,
}

impl Halt {
    /// Of the rewrites that are left, given by their files and bytes.
    pub fn defer(self, (files, bytes): (u64, u64)) -> Deferred {
        let why = match self {
            Self::Stopped => "the run was stopped",
            Self::Deadline => "the deadline came",
            Self::Cap => "it would exceed --max-rewrite",
        };
        let what = match files {
            0 => "work".into(),
            _ => format!(
                "rewriting {} ({})",
                counted(files as usize, "file"),
                bytesize::ByteSize(bytes)
            ),
        };
        Deferred { reason: format!("{what} was deferred: {why}"), files, bytes }
    }
}

/// One rewrite, as the run ranks it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Offer {
    pub bytes: u64,
    /// Its benefit for its cost.
    pub worth: f64,
}

/// How a table has fared since it last got any of its deferred work done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub runs: u32,
    /// Those of the runs that began a rewrite and met the deadline before its end.
    pub cut_short: u32,
}

impl Wait {
    /// Zero unless the table is overdue.
    pub fn priority(self) -> u32 {
        if self.runs >= PATIENCE { self.runs } else { 0 }
    }
}

/// One table's share of the budget, and what has come of it.
#[derive(Debug, Default)]
pub(crate) struct Spending {
    pub allowance: u64,
    /// Why some of its work has been put off.
    pub halt: Option<Halt>,
    /// Whether a rewrite was abandoned.
    pub was_cut_short: bool,
}

/// How large one table's rewrites may be.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stride {
    /// The run's cap, which no one rewrite can exceed.
    pub cap: u64,
    /// The most to sort together.
    pub cube: u64,
    /// How many times to halve each rewrite, since whole ones did not meet earlier deadlines.
    pub halvings: u32,
}

pub(crate) struct Budget<'a> {
    limits: Limits,
    progress: &'a dyn Progress,
    cube: u64,
    /// Bytes that no table has been allotted.
    spare: AtomicU64,
    under_way: Option<MemoryBudget>,
    halt: OnceLock<Halt>,
}

impl<'a> Budget<'a> {
    pub fn new(limits: Limits, rewrite_memory: u64, progress: &'a dyn Progress) -> Self {
        let cores = *CORES as u64;
        let seconds =
            limits.deadline.map(|end| end.saturating_duration_since(Instant::now()).as_secs());
        let in_time = seconds.map_or(u64::MAX, |it| it.max(8).saturating_mul(SORTED_PER_SECOND));
        Self {
            limits,
            progress,
            cube: MAX_CUBE_BYTES.min(rewrite_memory.saturating_mul(MAX_CUBE_MEMORIES)).min(in_time),
            spare: AtomicU64::new(limits.max_rewrite.unwrap_or(u64::MAX)),
            under_way: limits.deadline.map(|_| MemoryBudget::new(cores * UNDER_WAY_PER_CORE)),
            halt: OnceLock::new(),
        }
    }

    /// Why nothing more may be done, if so. It never changes back.
    pub fn halt(&self) -> Option<Halt> {
        let halt = match () {
            () if self.halt.get().is_some() => return self.halt.get().copied(),
            () if self.progress.should_stop() => Halt::Stopped,
            () if self.limits.deadline? <= Instant::now() => Halt::Deadline,
            () => return None,
        };
        Some(*self.halt.get_or_init(|| halt))
    }

    pub fn was_stopped(&self) -> bool {
        self.halt.get() == Some(&Halt::Stopped)
    }

    pub fn stride(&self, wait: Wait) -> Stride {
        let cap = self.limits.max_rewrite.unwrap_or(u64::MAX);
        let halvings = self.limits.deadline.map_or(0, |_| wait.cut_short.saturating_sub(1).min(32));
        Stride { cap, cube: self.cube.min(cap), halvings }
    }

    /// The bytes that each table may rewrite. Its offers come best first.
    pub fn allot(&self, tables: &[(&[Offer], Wait)]) -> Vec<u64> {
        let mut ranked = Vec::new();
        for (table, (offers, wait)) in tables.iter().enumerate() {
            let priorities = [wait.priority()].into_iter().chain(std::iter::repeat(0));
            ranked
                .extend(priorities.zip(*offers).map(|(priority, offer)| (priority, offer, table)));
        }
        ranked.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.worth.total_cmp(&a.1.worth)));
        let mut allowances = vec![0; tables.len()];
        for (_, offer, table) in ranked {
            if self.spend(&mut 0, offer.bytes) {
                allowances[table] += offer.bytes;
            }
        }
        allowances
    }

    /// Takes `bytes` from a table's allowance and then from what is spare, or else takes nothing.
    pub fn spend(&self, allowance: &mut u64, bytes: u64) -> bool {
        let lacking = bytes.saturating_sub(*allowance);
        let has_enough =
            self.spare.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(lacking)).is_ok();
        if has_enough {
            *allowance -= bytes - lacking;
        }
        has_enough
    }

    /// Waits until a rewrite of this size may start.
    pub fn turn(&self, bytes: u64) -> Option<Reservation<'_>> {
        self.under_way.as_ref().map(|under_way| under_way.reserve(bytes))
    }
}
