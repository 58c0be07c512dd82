//! Reads a filter's columns ahead of the others, whose pages are then skipped where no row passes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use datafusion::arrow::array::{Array, AsArray, BooleanBufferBuilder};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::prep_null_mask_filter;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Column, InListExpr, Literal};
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr::{PhysicalExprRef, conjunction_opt};

use super::assemble::Assembler;
use super::file::OpenFile;
use super::layout::Wanted;
use super::piece::Piece;
use super::source::Scan;
use crate::{ADDRESS, DeltaTable};

/// If more rows than one in so many pass, few pages are without one.
const RARITY: usize = 8192;
/// The other columns must be this large, and this many times as large as the filter's.
const LEAST_SPARED_BYTES: u64 = 256 << 10;
const LEAST_SPARED_RATIO: u64 = 2;

pub struct Preview {
    /// Of the filter's columns alone.
    scan: Arc<Scan>,
    filter: PhysicalExprRef,
    is_given_up: AtomicBool,
}

impl Preview {
    pub fn of(scan: &Scan) -> Option<Self> {
        let schema = &scan.table.plain_schema;
        let filter = conjunction_opt(scan.filters.iter().filter(|it| is_cheap(it)).cloned())?;
        let mut projection = Vec::from_iter(collect_columns(&filter).iter().map(Column::index));
        projection.sort_unstable();
        let is_ordinary = |column: &usize| {
            scan.projection.contains(column) && schema.field(*column).name() != ADDRESS
        };
        (projection.len() < scan.projection.len() && projection.iter().all(is_ordinary))
            .then_some(())?;
        let table = DeltaTable { schema: schema.clone(), ..scan.table.clone() };
        let mut scan = scan.clone();
        (scan.schema, scan.table) = (schema.project(&projection).ok()?.into(), table);
        scan.projection = projection;
        let filter = reassign_expr_columns(filter, &scan.schema).ok()?;
        Some(Self { scan: scan.into(), filter, is_given_up: AtomicBool::new(false) })
    }

    /// Chooses each piece's passing rows, for as long as they are rare.
    pub fn narrow(&self, file: usize, open: &OpenFile, pieces: &mut [Piece], batch_rows: usize) {
        if self.is_given_up.load(Relaxed) {
            return;
        }
        let stored = self.scan.projection.iter().filter_map(|it| open.layout.sources[*it]);
        let mut fields = Vec::from_iter(stored);
        fields.sort_unstable();
        fields.dedup();
        let ahead = OpenFile { wanted: Wanted { fields, ..Wanted::default() }, ..open.clone() };
        let size = |open: &OpenFile| {
            open.chunks(pieces).iter().map(|chunk| chunk.end - chunk.start).sum::<u64>()
        };
        let own = size(&ahead);
        let spared = size(open) - own;
        if spared < LEAST_SPARED_BYTES.max(own.saturating_mul(LEAST_SPARED_RATIO)) {
            return;
        }
        for piece in pieces {
            // An error is left to the full read, or may come of a row that is deleted or guarded.
            let Some(passing) = self.passing(file, &ahead, piece, batch_rows) else {
                return self.is_given_up.store(true, Relaxed);
            };
            piece.chosen = Some(match &open.live {
                Some(live) => &passing & &piece.within(live),
                None => passing,
            });
        }
    }

    fn passing(
        &self,
        file: usize,
        ahead: &OpenFile,
        piece: &Piece,
        batch_rows: usize,
    ) -> Option<BooleanBuffer> {
        let (rows, mut found) = (piece.rows.len(), 0);
        let data_file = &self.scan.table.snapshot.files[file];
        let pages = ahead.pages(data_file, std::slice::from_ref(piece)).ok()?;
        let position = |column| ahead.position_of(column);
        let assembler = Assembler::new(&self.scan, file, position, rows.min(batch_rows)).ok()?;
        let mut passing = BooleanBufferBuilder::new(rows);
        for batch in piece.decode(ahead, &pages, batch_rows).ok()? {
            let batch = assembler.run(&batch.ok()?).ok()?;
            let verdicts = self.filter.evaluate(&batch).ok()?.into_array(batch.num_rows()).ok()?;
            let verdicts = verdicts.as_boolean_opt()?;
            found += verdicts.true_count();
            (found <= rows / RARITY + 8).then_some(())?;
            match verdicts.null_count() {
                0 => passing.append_buffer(verdicts.values()),
                _ => passing.append_buffer(prep_null_mask_filter(verdicts).values()),
            }
        }
        (passing.len() == rows).then(|| passing.finish())
    }
}

/// Whether it costs little to test twice. A function may be slow, or be the user's own.
fn is_cheap(filter: &PhysicalExprRef) -> bool {
    let is_other = |node: &PhysicalExprRef| {
        let is_operand = node.is::<Column>() || node.is::<Literal>() || node.is::<CastExpr>();
        Ok(!is_operand && !node.is::<BinaryExpr>() && !node.is::<InListExpr>())
    };
    !filter.exists(is_other).unwrap_or(true)
}
