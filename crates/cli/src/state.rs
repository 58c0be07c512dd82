//! Where `maintain` keeps what it remembers between runs.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use lakewarden_estate::{Discovery, Estate, Target, from_home};
use lakewarden_maintain::Remembered;
use lakewarden_store::{Store, parallel, path};

use crate::options::remote_place;
use crate::output::WrongCall;

const CLONES_AT_ONCE: usize = 16;
const FORGETTING: &str = "Later runs will not know the tables and shallow clones that this one saw";

pub enum StateFile {
    Nowhere,
    Local(PathBuf),
    Remote { folder: Arc<dyn Store>, name: String },
}

impl StateFile {
    pub fn find(given: Option<PathBuf>, estate: &Estate) -> anyhow::Result<Self> {
        let Some(file) = given.as_deref().map(from_home).or_else(usual_file) else {
            return Ok(Self::Nowhere);
        };
        let Some(url) = remote_place(&file)? else { return Ok(Self::Local(file)) };
        let (folder, name) = url.split().ok_or(WrongCall(format!("{url} names no file")))?;
        let folder = estate.claim(&folder).with_context(|| format!("cannot keep {url}"))?;
        Ok(Self::Remote { folder, name })
    }

    pub fn load(&self) -> anyhow::Result<Remembered> {
        let loaded = match self {
            Self::Nowhere => Ok(Remembered::default()),
            Self::Local(file) => Remembered::load(file),
            Self::Remote { folder, name } => Remembered::load_from(folder.as_ref(), name),
        };
        loaded.map_err(|cause| {
            anyhow::anyhow!(
                "the state in {self} cannot be read: {cause}. It may name shallow clones whose \
                 files must be kept, so nothing was changed. Restore it; or give --state a new \
                 file, and include any clones in the targets"
            )
        })
    }

    pub fn save(&self, remembered: &Remembered) {
        let saved = match self {
            Self::Nowhere => return,
            Self::Local(file) => remembered.save(file),
            Self::Remote { folder, name } => remembered.save_to(folder.as_ref(), name),
        };
        if let Err(error) = saved {
            tracing::warn!("{self} cannot be written: {error}. {FORGETTING}");
        }
    }
}

impl fmt::Display for StateFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nowhere => formatter.write_str("nowhere"),
            Self::Local(file) => file.display().fmt(formatter),
            Self::Remote { folder, name } => path::join(folder.location(), name).fmt(formatter),
        }
    }
}

/// An account without a home of its own has never saved a state, and need not.
fn usual_file() -> Option<PathBuf> {
    let file = dirs::cache_dir()?.join("lakewarden").join("state.json");
    let warn = |cause: &std::io::Error| {
        tracing::warn!("{} is out of reach: {cause}. {FORGETTING}", file.display())
    };
    file.try_exists().inspect_err(warn).ok().map(|_| file)
}

/// Asks after the remote clones that this search did not find, on the hosts that it has used.
pub fn look_for_clones(
    remembered: &Remembered,
    estate: &Estate,
    targets: &[Target],
    found: &Discovery,
) {
    fn host(location: &str) -> Option<&str> {
        location.split('/').nth(2)?.rsplit('@').next()
    }
    let mut clones = remembered.remote_clones();
    if clones.is_empty() {
        return;
    }
    let stores = found.tables.iter().map(|table| &table.store).filter(|store| store.is_remote());
    let locations: HashSet<&str> = stores.map(|store| store.location()).collect();
    let hosts: HashSet<_> = locations.iter().copied().map(host).collect();
    clones.retain(|clone| !locations.contains(clone.as_str()) && hosts.contains(&host(clone)));
    let addresses = estate.addresses(targets);
    parallel::map(&clones, CLONES_AT_ONCE, |clone| {
        let is_dropped = addresses.of(clone).is_ok_and(|address| estate.is_dropped(&address));
        remembered.note_presence(clone, is_dropped);
    });
}
