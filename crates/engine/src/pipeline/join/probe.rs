//! Joins one partition of the larger side with the smaller side's table.

use std::sync::Arc;

use datafusion::arrow::array::new_null_array;
use datafusion::common::JoinType::{Full, LeftAnti, LeftSemi, Right, RightAnti, RightSemi};
use datafusion::common::Result;
use futures::TryStreamExt;

use super::alternatives::Found;
use super::index::{Finder, Index, Span, spans_between, spans_of};
use super::{Join, Table};
use crate::pipeline::ChunkStream;
use crate::pipeline::chunk::{
    Chunk, Codes, PerDictionary, Vector, flatten_all, gather, shared_codes,
};
use crate::pipeline::compute::{Evaluator, evaluate_all, start_all};
use crate::pipeline::condition::Tester;
use crate::pipeline::keys::ABSENT;
use crate::pipeline::sizes;

/// Where a column of the join comes from.
#[derive(Debug, Clone, Copy)]
pub(super) enum Output {
    Build(usize),
    Probe(usize),
}

/// Some columns of both sides.
pub(super) struct Picker {
    /// The probe side's columns that are needed. `outputs` counts within these.
    probed: Vec<usize>,
    outputs: Vec<Output>,
}

impl Picker {
    pub fn new(outputs: &[Output]) -> Self {
        let mut probed = Vec::new();
        let renumber = |output: &Output| match *output {
            Output::Probe(column) => {
                probed.push(column);
                Output::Probe(probed.len() - 1)
            }
            build => build,
        };
        let outputs = outputs.iter().map(renumber).collect();
        Self { probed, outputs }
    }

    fn pairs(&self, chunk: &Chunk, rows: &Codes, table: &Table, matches: Codes) -> Result<Chunk> {
        Ok(self.assemble(chunk.project(&self.probed).select(rows)?, table, matches))
    }

    fn assemble(&self, probed: Chunk, table: &Table, matches: Codes) -> Chunk {
        let columns = self.outputs.iter().map(|output| match *output {
            Output::Probe(column) => probed.columns[column].clone(),
            Output::Build(column) => {
                Vector { values: table.columns[column].clone(), codes: Some(matches.clone()) }
            }
        });
        Chunk { columns: columns.collect(), rows: probed.rows }
    }
}

/// Rows of a chunk, each with a position in the index.
#[derive(Default)]
struct Pairs {
    rows: Vec<u32>,
    positions: Vec<u32>,
}

impl Pairs {
    /// Takes up to `most` positions from the span.
    fn take(&mut self, row: u32, span: &mut Span, most: usize) {
        for position in span.take(most) {
            self.rows.push(row);
            self.positions.push(position);
        }
    }
}

/// A chunk whose matches, of which there may be far more than fit in memory, are being visited.
struct Walk {
    chunk: Chunk,
    /// What is left of each row's candidates, in this many spans.
    spans: Vec<Span>,
    per_row: usize,
    /// For a join on `OR`.
    found: Found,
    /// The spans before this are empty.
    next: usize,
    /// The rows before this are in the result, with or without a match.
    given: u32,
    /// Whether each row has a match, for a join that asks only that.
    matched: Vec<bool>,
    /// How many pairs make a batch, since each copies its row of the chunk.
    batch_size: usize,
}

pub(super) struct Prober {
    join: Arc<Join>,
    table: Arc<Table>,
    /// Absent once it has ended.
    input: Option<ChunkStream>,
    batch_size: usize,
    keys: Vec<Evaluator>,
    memo: PerDictionary<Vec<u32>>,
    condition: Option<Tester>,
    walk: Option<Walk>,
    /// The smaller side's rows that follow all the pairs.
    last_rows: std::vec::IntoIter<u32>,
}

impl Prober {
    pub fn new(join: Arc<Join>, table: Arc<Table>, input: ChunkStream, batch_size: usize) -> Self {
        Self {
            keys: start_all(&join.probe_keys),
            condition: join.condition.as_ref().map(|(test, _)| test.start()),
            memo: PerDictionary::default(),
            input: Some(input),
            walk: None,
            last_rows: Vec::new().into_iter(),
            join,
            table,
            batch_size,
        }
    }

    pub async fn next(mut self: Box<Self>) -> Result<Option<(Chunk, Box<Self>)>> {
        loop {
            let joined = if let Some(walk) = self.walk.take() {
                tokio::task::coop::consume_budget().await;
                match self.join.kind {
                    RightSemi | RightAnti => self.seek_any(walk)?,
                    _ => self.visit_pairs(walk)?,
                }
            } else if let Some(input) = &mut self.input {
                match input.try_next().await? {
                    Some(chunk) => self.begin(chunk)?,
                    None => self.end(),
                }
            } else {
                return Ok(self.next_last_rows().map(|chunk| (chunk, self)));
            };
            if let Some(chunk) = joined.filter(|chunk| chunk.rows > 0) {
                return Ok(Some((chunk, self)));
            }
        }
    }

    /// Joins the chunk at once if a row's first match settles it, and else starts a walk.
    fn begin(&mut self, chunk: Chunk) -> Result<Option<Chunk>> {
        let keys = evaluate_all(&mut self.keys, &chunk)?;
        let asks_whether = matches!(self.join.kind, RightSemi | RightAnti);
        let mut found = Found::new();
        let spans = match &self.table.index.finder {
            Finder::AnyEqual(alternatives) => {
                found = alternatives.find(&flatten_all(&keys)?)?;
                alternatives.spans(&found)
            }
            Finder::All(span) => vec![span.clone(); chunk.rows],
            Finder::Between(limits) => spans_between(limits, &flatten_all(&keys)?),
            Finder::Equal(table, starts) => {
                let coded: Vec<_> = keys.iter().collect();
                let numbers = if let Some(codes) = shared_codes(&coded)
                    && let Some(found) = self.memo.get(&coded, chunk.rows, |it| table.find(it))?
                {
                    gather(found, codes)
                } else {
                    table.find(&flatten_all(&keys)?)?
                };
                if self.condition.is_none() && (starts.is_none() || asks_whether) {
                    return self.join_once(&chunk, numbers);
                }
                spans_of(&numbers, starts.as_deref())
            }
        };
        let matched = vec![false; if asks_whether { chunk.rows } else { 0 }];
        let per_row = self.join.spans_per_row();
        let batch_size = sizes::rows_that_fit(chunk.bytes(), chunk.rows, self.batch_size);
        self.walk =
            Some(Walk { chunk, spans, per_row, found, next: 0, given: 0, matched, batch_size });
        Ok(None)
    }

    fn join_once(&self, chunk: &Chunk, mut found: Vec<u32>) -> Result<Option<Chunk>> {
        let (Join { kind, outputs, .. }, table) = (self.join.as_ref(), self.table.as_ref());
        table.marks.iter().for_each(|marks| marks.mark(&found));
        let passes = |found: u32| (found != ABSENT) != (*kind == RightAnti);
        let keeps_all = match kind {
            LeftSemi | LeftAnti => return Ok(None),
            Right | Full => {
                found.iter_mut().for_each(|row| *row = (*row).min(table.null_row));
                true
            }
            _ => found.iter().fold(true, |all, &found| all & passes(found)),
        };
        if keeps_all {
            return Ok(Some(outputs.assemble(chunk.project(&outputs.probed), table, found.into())));
        }
        // Without a branch, since whether a row matches is hard to predict.
        let (mut rows, mut count) = (vec![0; found.len()], 0);
        for (row, &found) in (0..).zip(&found) {
            rows[count] = row;
            count += usize::from(passes(found));
        }
        rows.truncate(count);
        let matches = gather(&found, &rows).into();
        outputs.pairs(chunk, &rows.into(), table, matches).map(Some)
    }

    /// Visits the next batch of pairs, in the order of the chunk's rows.
    fn visit_pairs(&mut self, mut walk: Walk) -> Result<Option<Chunk>> {
        let only_marks = matches!(self.join.kind, LeftSemi | LeftAnti);
        let mut pairs = Pairs::default();
        while let room @ 1.. = walk.batch_size - pairs.rows.len()
            && let Some(span) = walk.spans.get_mut(walk.next)
        {
            if only_marks && let Some(marks) = &self.table.marks {
                marks.skip_marked(span);
            }
            pairs.take(walk.next as u32, span, room);
            walk.next += usize::from(span.start >= span.end);
        }
        if let Index { finder: Finder::AnyEqual(alternatives), rows: Some(held) } =
            &self.table.index
        {
            let rows = pairs.rows.iter().map(|span| span / walk.per_row as u32);
            let is_new =
                |&(row, position): &_| !alternatives.repeats(&walk.found, row, position, held);
            let (rows, positions) = rows.zip(pairs.positions).filter(is_new).unzip();
            pairs = Pairs { rows, positions };
        }
        let Pairs { mut rows, positions } = self.test(&walk.chunk, pairs)?;
        self.table.marks.iter().for_each(|marks| marks.mark(&positions));
        let mut joined = None;
        if !only_marks {
            let mut matches = self.rows_at(positions);
            if matches!(self.join.kind, Right | Full) {
                (rows, matches) = walk.with_unmatched(&rows, &matches, self.table.null_row);
            }
            let outputs = &self.join.outputs;
            joined = Some(outputs.pairs(&walk.chunk, &rows.into(), &self.table, matches.into())?);
        }
        self.walk = (walk.next < walk.spans.len()).then_some(walk);
        Ok(joined)
    }

    /// Tries a few more candidates of every row that has no match yet, since the first often does.
    fn seek_any(&mut self, mut walk: Walk) -> Result<Option<Chunk>> {
        let open = walk.spans.iter().filter(|span| span.start < span.end).count();
        if open == 0 {
            let wanted = self.join.kind == RightSemi;
            let rows = (0..).zip(&walk.matched).filter(|(_, matched)| **matched == wanted);
            let (rows, none) = (rows.map(|(row, _)| row).collect(), Vec::new().into());
            return self.join.outputs.pairs(&walk.chunk, &rows, &self.table, none).map(Some);
        }
        let (mut pairs, each) = (Pairs::default(), walk.batch_size.div_ceil(open));
        for (row, spans) in (0..).zip(walk.spans.chunks_mut(walk.per_row)) {
            spans.iter_mut().for_each(|span| pairs.take(row, span, each));
        }
        for row in self.test(&walk.chunk, pairs)?.rows {
            walk.matched[row as usize] = true;
            walk.spans[row as usize * walk.per_row..][..walk.per_row].fill(0..0);
        }
        self.walk = Some(walk);
        Ok(None)
    }

    /// The pairs that meet the join's condition.
    fn test(&mut self, chunk: &Chunk, pairs: Pairs) -> Result<Pairs> {
        let Some((_, tested)) = self.join.condition.as_ref().filter(|_| !pairs.rows.is_empty())
        else {
            return Ok(pairs);
        };
        let (matches, rows) = (self.rows_at(pairs.positions.clone()), pairs.rows.into());
        let tested = tested.pairs(chunk, &rows, &self.table, matches.into())?;
        let passed = self.condition.as_mut().map(|it| it.rows_that_pass(&tested)).transpose()?;
        Ok(match passed.flatten() {
            Some(passed) => {
                Pairs { rows: gather(&rows, &passed), positions: gather(&pairs.positions, &passed) }
            }
            None => Pairs { rows: rows.to_vec(), positions: pairs.positions },
        })
    }

    fn rows_at(&self, positions: Vec<u32>) -> Vec<u32> {
        match &self.table.index.rows {
            Some(rows) => gather(rows, &positions),
            None => positions,
        }
    }

    fn end(&mut self) -> Option<Chunk> {
        self.input = None;
        let marked = self.rows_at(self.table.marks.as_ref()?.finish()?);
        let mut is_matched = vec![false; self.table.null_row as usize];
        marked.into_iter().for_each(|row| is_matched[row as usize] = true);
        let is_wanted = |row: &u32| is_matched[*row as usize] == (self.join.kind == LeftSemi);
        self.last_rows = Vec::from_iter((0..self.table.null_row).filter(is_wanted)).into_iter();
        None
    }

    fn next_last_rows(&mut self) -> Option<Chunk> {
        let matches: Codes = self.last_rows.by_ref().take(self.batch_size).collect();
        let (Join { outputs, probe_schema, .. }, rows) = (self.join.as_ref(), matches.len());
        let nulls = |&column: &usize| {
            Vector::flat(new_null_array(probe_schema.field(column).data_type(), rows))
        };
        let probed = || Chunk { columns: outputs.probed.iter().map(nulls).collect(), rows };
        (rows > 0).then(|| outputs.assemble(probed(), &self.table, matches))
    }
}

impl Walk {
    /// Puts the rows that turned out to have no match in their places among the pairs.
    fn with_unmatched(&mut self, rows: &[u32], matches: &[u32], null: u32) -> (Vec<u32>, Vec<u32>) {
        let mut all = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        let mut add = |row, found| {
            all.0.push(row);
            all.1.push(found);
        };
        for (&row, &found) in rows.iter().zip(matches) {
            (self.given..row).for_each(|row| add(row, null));
            add(row, found);
            self.given = row + 1;
        }
        let finished = (self.next / self.per_row) as u32;
        (self.given..finished).for_each(|row| add(row, null));
        self.given = self.given.max(finished);
        all
    }
}
