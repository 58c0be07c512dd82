//! Which rows of a join's smaller side have been matched, by any partition of the larger.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::index::Span;

pub(super) struct Marks {
    /// For each position in the index, how many from there on are known to be marked.
    runs: Vec<AtomicU32>,
    unfinished: AtomicUsize,
}

impl Marks {
    pub fn new(positions: usize, partitions: usize) -> Self {
        let runs = std::iter::repeat_with(AtomicU32::default).take(positions).collect();
        Self { runs, unfinished: partitions.into() }
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.runs[..])
    }

    /// Positions beyond the end are ignored.
    pub fn mark(&self, positions: &[u32]) {
        let runs = positions.iter().filter_map(|&position| self.runs.get(position as usize));
        // Reading first keeps the threads from fighting over a cache line.
        runs.filter(|run| run.load(Relaxed) == 0).for_each(|run| run.store(1, Relaxed));
    }

    /// Moves the span's start past marked rows, and remembers the jump, so that a key which is
    /// common on both sides does not visit every pair.
    pub fn skip_marked(&self, span: &mut Span) {
        let (from, mut jumps) = (span.start, 0);
        while span.start < span.end
            && let run @ 1.. = self.runs[span.start as usize].load(Relaxed)
        {
            span.start += run;
            jumps += 1;
        }
        if jumps > 1 {
            self.runs[from as usize].store(span.start - from, Relaxed);
        }
    }

    /// Ends one partition's marking. The last is given the positions that are marked.
    pub fn finish(&self) -> Option<Vec<u32>> {
        let marked = self.runs.iter().zip(0..).filter(|(run, _)| run.load(Relaxed) > 0);
        let is_last = self.unfinished.fetch_sub(1, AcqRel) == 1;
        is_last.then(|| marked.map(|(_, position)| position).collect())
    }
}
