//! What `notebookutils.fs` does with files. Every call blocks.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use bytes::Bytes;
use lakewarden_delta::LOG_FOLDER;
use lakewarden_store::{Entry, EntryKind, path};
use tokio_util::sync::CancellationToken;

use super::outlet::Outlet;
use super::tree::{Node, threads_for};
use crate::names::Spot;
use crate::{Catalog, Defaults, Error, Result, lock};

const COPY_BYTES: u64 = 8 << 20;

/// Whether to remove the file at a path within a folder.
type MayGo<'a> = &'a dyn Fn(&str) -> bool;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileInfo {
    pub name: String,
    /// Whole, in a form that every call here and every read takes back.
    pub path: String,
    pub size: u64,
    pub is_folder: bool,
    /// Milliseconds since the Unix epoch.
    pub modified: i64,
}

impl From<Node> for FileInfo {
    fn from(node: Node) -> Self {
        let (is_folder, name) = (node.is_folder(), node.spot.name().into());
        let (size, modified) = (if is_folder { 0 } else { node.entry.size }, node.entry.modified);
        Self { name, path: node.spot.address, size, is_folder, modified }
    }
}

#[derive(Clone)]
pub struct Fs {
    catalog: Catalog,
    defaults: Defaults,
    cancellation: CancellationToken,
}

impl Catalog {
    pub fn fs(&self, defaults: &Defaults) -> Fs {
        Fs { catalog: self.clone(), defaults: defaults.clone(), cancellation: Default::default() }
    }
}

impl Fs {
    /// Lets a copy, or a move that has to copy, be stopped part of the way.
    pub fn until(self, cancellation: CancellationToken) -> Self {
        Self { cancellation, ..self }
    }

    fn go_on(&self) -> Result<()> {
        if self.cancellation.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    fn spot(&self, path: &str) -> Result<Spot> {
        self.catalog.spot(&self.defaults, path)
    }

    pub fn stat(&self, path: &str) -> Result<Option<FileInfo>> {
        Ok(self.catalog.node(&self.spot(path)?)?.map(FileInfo::from))
    }

    /// A folder's contents, or a file alone.
    pub fn list(&self, path: &str) -> Result<Vec<FileInfo>> {
        let node = self.catalog.existing(&self.spot(path)?)?;
        let nodes = if node.is_folder() { self.catalog.children(&node.spot)? } else { vec![node] };
        Ok(nodes.into_iter().map(FileInfo::from).collect())
    }

    /// A file's first bytes, or all of them.
    pub fn read(&self, path: &str, limit: Option<u64>) -> Result<Bytes> {
        let node = self.catalog.existing(&self.spot(path)?)?;
        if node.is_folder() {
            return Err(Error::invalid(format!("{} is a folder", node.spot.address)));
        }
        node.read(0..node.entry.size.min(limit.unwrap_or(u64::MAX)))
    }

    /// The folder or file on this machine that a path names, if there is one. In a trial or a dry
    /// run there is none, since changes to it would be real.
    pub fn local_path(&self, path: &str) -> Result<Option<PathBuf>> {
        let is_real = self.catalog.shared.trial.is_none() && self.catalog.rehearsed.is_none();
        Ok(self.spot(path)?.place.source.as_folder().filter(|_| is_real).map(PathBuf::from))
    }

    pub fn write(&self, path: &str, content: Bytes, overwrite: bool) -> Result<()> {
        let spot = self.spot(path)?;
        let _alone = lock(&self.catalog.shared.files.publishing);
        if self.catalog.node(&spot)?.is_some_and(|node| !overwrite || node.is_folder()) {
            return Err(Error::invalid(format!("{} already exists", spot.address)));
        }
        self.outlet_above(&spot)?.replace(spot.name(), content)
    }

    pub fn append(&self, path: &str, content: Bytes, create: bool) -> Result<()> {
        let spot = self.spot(path)?;
        let _alone = lock(&self.catalog.shared.files.publishing);
        let before = match self.read(path, None) {
            Err(Error::NotFound(_)) if create => Bytes::new(),
            other => other?,
        };
        self.outlet_above(&spot)?.replace(spot.name(), [before, content].concat().into())
    }

    pub fn make_folder(&self, path: &str) -> Result<()> {
        let spot = self.spot(path)?;
        match self.catalog.node(&spot)? {
            Some(node) if node.is_folder() => Ok(()),
            Some(_) => Err(Error::invalid(format!("{} is a file", spot.address))),
            None => self.outlet_at(&spot)?.make_folder(""),
        }
    }

    /// Says whether anything was there. A Delta table goes whole or not at all.
    pub fn remove(&self, path: &str, recurse: bool) -> Result<bool> {
        let Some(node) = self.catalog.node(&self.spot(path)?)? else { return Ok(false) };
        if node.is_folder() && !recurse && !self.catalog.children(&node.spot)?.is_empty() {
            let folder = &node.spot.address;
            return Err(Error::invalid(format!(
                "{folder} is not empty: removing it needs recurse"
            )));
        }
        self.removal(&node)?(&|_| true).map(|()| true)
    }

    /// Makes the checks now, and gives the removal to carry out.
    fn removal(&self, node: &Node) -> Result<impl FnOnce(MayGo<'_>) -> Result<()>> {
        let (catalog, spot) = (self.catalog.clone(), node.spot.clone());
        if spot.is_root() {
            return Err(Error::invalid(format!(
                "{} is a root, and cannot be removed",
                spot.address
            )));
        }
        let above = self.outlet_above(&spot)?;
        let mut inside = None;
        if node.is_folder() {
            let outlet = catalog.outlet(&spot).map_err(|error| error.about(&spot.address))?;
            let tables = outlet.ensure_clearable().map_err(|error| error.about(&spot.address))?;
            inside = Some((outlet, tables));
        }
        let entry = Entry { path: spot.name().into(), ..node.entry.clone() };
        Ok(move |may_go: MayGo<'_>| {
            if let Some((outlet, tables)) = inside {
                for table in tables.iter().rev() {
                    let steps = table.split('/').filter(|step| !step.is_empty());
                    let place = steps.fold(spot.place.clone(), |place, step| place.child(step));
                    if catalog.holds_table(&place)? {
                        catalog.drop_at(&place)?;
                    }
                }
                let mut contents = outlet.contents()?;
                contents.retain(|it| it.kind == EntryKind::Folder || may_go(&it.path));
                outlet.discard(contents, &[])?;
            }
            above.discard(vec![entry], &[spot.name()])
        })
    }

    /// Into `to` if that is a folder already. Files that are in the way are replaced.
    pub fn copy(&self, from: &str, to: &str, recurse: bool) -> Result<()> {
        let source = self.catalog.existing(&self.spot(from)?)?;
        if source.is_folder() && !recurse {
            let folder = &source.spot.address;
            return Err(Error::invalid(format!("{folder} is a folder: copying it needs recurse")));
        }
        self.copy_to(&source, &self.destination(&source, to)?)
    }

    /// The source is removed only once its copy is whole. A file that arrives in it meanwhile, or
    /// changes, stays there.
    pub fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let source = self.catalog.existing(&self.spot(from)?)?;
        let target = self.destination(&source, to)?;
        if !overwrite && self.catalog.node(&target)?.is_some() {
            return Err(Error::invalid(format!("{} already exists", target.address)));
        }
        if is_within(&source.spot, &target) {
            let (source, target) = (&source.spot.address, &target.address);
            return Err(Error::invalid(format!(
                "{source} cannot replace {target}, which holds it"
            )));
        }
        let remove = self.removal(&source)?;
        let before = self.versions(&source)?;
        self.copy_to(&source, &target)?;
        let after = self.versions(&self.catalog.existing(&source.spot)?)?;
        let is_logged = |(file, _): &(String, String)| file.split('/').any(|it| it == LOG_FOLDER);
        if before != after && (!source.is_folder() || after.iter().any(is_logged)) {
            return Err(Error::invalid(format!(
                "{} changed while it was copied to {}, so it was not removed",
                source.spot.address, target.address
            )));
        }
        let copied: HashSet<_> = before.intersection(&after).map(|it| it.0.as_str()).collect();
        remove(&|file| copied.contains(file))
    }

    /// The path and tag of each file in a folder, or of a file itself.
    fn versions(&self, node: &Node) -> Result<HashSet<(String, String)>> {
        let nodes = match node.is_folder() {
            true => self.catalog.descendants(&node.spot, |_| true)?,
            false => vec![(String::new(), node.clone())],
        };
        let files = nodes.into_iter().filter(|(_, node)| !node.is_folder());
        Ok(files.map(|(path, node)| (path, node.entry.tag)).collect())
    }

    fn destination(&self, source: &Node, to: &str) -> Result<Spot> {
        let mut target = self.spot(to)?;
        if self.catalog.node(&target)?.map_or(to.ends_with('/'), |node| node.is_folder()) {
            target = self.catalog.spot_in(&target, source.spot.name());
        }
        match is_within(&target, &source.spot) {
            true => Err(Error::invalid(format!("{} cannot go into itself", source.spot.address))),
            false => Ok(target),
        }
    }

    fn copy_to(&self, source: &Node, target: &Spot) -> Result<()> {
        let (outlet, nodes, taken) = if source.is_folder() {
            let nodes = self.catalog.descendants(&source.spot, |_| true)?;
            (self.outlet_at(target)?, nodes, self.catalog.descendants(target, |_| true)?)
        } else {
            let named = |node: Node| (target.name().to_owned(), node);
            let taken = Vec::from_iter(self.catalog.node(target)?.map(named));
            (self.outlet_above(target)?, vec![named(source.clone())], taken)
        };
        let has_log =
            |nodes: &[(String, Node)]| nodes.iter().any(|it| path::name(&it.0) == LOG_FOLDER);
        if has_log(&taken) {
            return Err(Error::invalid(format!("{} holds a Delta table", target.address)));
        }
        if has_log(&nodes) && self.catalog.shared.trial.is_some() {
            return Err(Error::Unsupported("copying a Delta table's files in a trial".into()));
        }
        let taken: HashSet<_> = taken.into_iter().map(|(path, _)| path).collect();
        let (folders, files): (Vec<_>, Vec<_>) = nodes.into_iter().partition(|it| it.1.is_folder());
        let (replacing, new): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|it| taken.contains(&it.0));
        let threads = threads_for(target).max(threads_for(&source.spot));
        outlet.add(&new, threads, |file, out| copy_content(self, file, out))?;
        for (file, node) in replacing {
            self.go_on()?;
            outlet.replace(&file, node.read(0..node.entry.size)?)?;
        }
        let filled: HashSet<_> = new.iter().map(|(file, _)| path::parent(file)).collect();
        let folders =
            folders.iter().map(|it| it.0.as_str()).chain(source.is_folder().then_some(""));
        folders.filter(|it| !filled.contains(it)).try_for_each(|folder| outlet.make_folder(folder))
    }

    fn outlet_at(&self, folder: &Spot) -> Result<Outlet> {
        let outlet = self.catalog.ensure_outside_tables(&folder.place.target);
        outlet.and_then(|()| self.catalog.outlet(folder)).map_err(|it| it.about(&folder.address))
    }

    fn outlet_above(&self, spot: &Spot) -> Result<Outlet> {
        self.outlet_at(&self.catalog.spot_above(spot)?)
    }
}

fn is_within(inner: &Spot, outer: &Spot) -> bool {
    let as_folder = |spot: &Spot| format!("{}/", spot.place.physical());
    as_folder(inner).starts_with(&as_folder(outer))
}

fn copy_content(fs: &Fs, file: &Node, out: &mut (dyn Write + Send)) -> Result<()> {
    let size = file.entry.size;
    (0..size.div_ceil(COPY_BYTES)).try_for_each(|part| {
        fs.go_on()?;
        let bytes = file.read(part * COPY_BYTES..size.min((part + 1) * COPY_BYTES))?;
        out.write_all(&bytes).map_err(|error| Error::invalid(format!("a copy failed: {error}")))
    })
}
