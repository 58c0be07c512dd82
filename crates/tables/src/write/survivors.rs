//! What becomes of the other rows of a file that loses some.
//!
//! Where the table allows it, they stay put behind a deletion vector. Otherwise the page merger
//! copies them to a new file as it would in a purge, so no value passes through a query.

use lakewarden_delta::actions::{Add, DeletionVector};
use lakewarden_delta::data::{self, Obstacle, Rewrite};
use lakewarden_delta::{Definition, StringMap};
use lakewarden_store::parallel::CORES;
use roaring::RoaringTreemap;

use super::files::Memory;
use super::staging::Staging;
use super::threads;
use crate::snapshot::{DataFile, Snapshot};
use crate::{Error, Result, RowSet, partitions};

const REMOTE_FILES_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Survivors {
    /// New files.
    pub copies: Vec<Add>,
    /// The same files, with new deletion vectors.
    pub masked: Vec<Add>,
}

/// A file that keeps some rows.
struct Thinned<'a> {
    file: &'a DataFile,
    logged: &'a Add,
    rows: u64,
    /// Now or before.
    deleted: RoaringTreemap,
}

impl Survivors {
    pub fn are_masked(definition: &Definition) -> bool {
        definition.supports("deletionVectors")
            && definition.flag("delta.enableDeletionVectors") == Some(true)
    }

    /// `logged` has the files of `removed`, in order.
    pub fn write(
        snapshot: &Snapshot,
        removed: &RowSet,
        logged: &[Add],
        staging: &Staging,
        memory: &Memory,
    ) -> Result<Self> {
        let is_remote = snapshot.files.iter().any(|file| file.store.is_remote());
        // While some wait for the disk, others keep the cores busy.
        let at_once = if is_remote { REMOTE_FILES_AT_ONCE } else { 2 * *CORES };
        let touched: Vec<_> = removed.files.iter().zip(logged).collect();
        let thinned = threads::map(at_once, touched, |((index, positions), logged)| {
            staging.ensure_not_cancelled()?;
            let file = &snapshot.files[*index];
            let rows = count_rows(snapshot, file)?;
            let deleted = file.deleted(rows)?.unwrap_or_default() | positions.as_ref();
            Ok((deleted.len() < rows).then_some(Thinned { file, logged, rows, deleted }))
        })?;
        let mut thinned: Vec<_> = thinned.into_iter().flatten().collect();
        if Self::are_masked(&snapshot.definition) {
            let bitmaps: Vec<_> = thinned.iter().map(|it| &it.deleted).collect();
            let vectors = DeletionVector::write_all(staging, &bitmaps)?;
            let masked = thinned
                .iter()
                .zip(vectors)
                .map(|(it, vector)| it.logged.with_vector(vector, it.rows));
            return Ok(Self { masked: masked.collect::<Result<_, _>>()?, copies: Vec::new() });
        }
        // The largest start first, so that the threads finish together.
        thinned.sort_by_key(|it| std::cmp::Reverse(it.file.add.size));
        let copies =
            threads::map(at_once, thinned, |it| it.copy(&snapshot.definition, staging, memory));
        Ok(Self { copies: copies?.concat(), masked: Vec::new() })
    }
}

impl Thinned<'_> {
    fn copy(
        &self,
        definition: &Definition,
        staging: &Staging,
        memory: &Memory,
    ) -> Result<Vec<Add>> {
        let mut input = self.file.add.clone();
        let borrowed = staging.borrow(&self.file.store, &self.file.path);
        input.path = Add::new(&borrowed, 0, StringMap::default()).path;
        input.deletion_vector = Some(DeletionVector::inline(&self.deleted)?.into());
        let folder = partitions::folder(definition.partition_fields().map(|field| {
            let name = field.physical_name(definition.column_mapping);
            (name, input.partition_values.get_ignoring_case(name).filter(|it| !it.is_empty()))
        }));
        let job = Rewrite {
            store: staging,
            definition,
            inputs: std::slice::from_ref(&input),
            folder: &folder,
            memory: &memory.merging,
            progress: &drop,
        };
        let rewritten = data::rewrite(&job, Default::default())?;
        let refuse =
            |why: &str| Error::Unsupported(format!("rewriting {} ({why})", self.file.path));
        match rewritten.obstacles.first() {
            Some((_, Obstacle::Other(reason))) => Err(refuse(reason)),
            _ if rewritten.replaced.is_empty() => Err(refuse("its pages cannot be copied")),
            _ => Ok(rewritten.added),
        }
    }
}

/// Deleted ones included.
pub fn count_rows(snapshot: &Snapshot, file: &DataFile) -> Result<u64> {
    if let Some(rows) = file.rows {
        return Ok(rows);
    }
    let footer = snapshot.footers.get(&snapshot.identity.id, file, None)?;
    Ok(footer.row_groups().iter().map(|group| group.num_rows().max(0) as u64).sum())
}
