//! The adds or removes of a table, one for each logical file.

use std::hash::{Hash, Hasher};

use indexmap::{Equivalent, IndexSet};

use crate::actions::{FileKey, Keyed};

/// Keeps no copy of the keys. It stays close to the order of the log, which is the order in
/// memory, so a pass over a million files does not miss the cache at each.
#[derive(Debug, Clone)]
pub(crate) struct FileSet<T>(IndexSet<Member<T>, foldhash::fast::RandomState>);

#[derive(Debug, Clone)]
struct Member<T>(Box<T>);

impl<T> Default for FileSet<T> {
    fn default() -> Self {
        Self(IndexSet::default())
    }
}

impl<T: Keyed> FileSet<T> {
    /// Replaces any other with its key.
    pub fn insert(&mut self, action: Box<T>) {
        self.0.replace(Member(action));
    }

    pub fn remove(&mut self, key: &FileKey<'_>) {
        self.0.swap_remove(key);
    }

    pub fn get(&self, key: &FileKey<'_>) -> Option<&T> {
        self.0.get(key).map(|member| &*member.0)
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &T> {
        self.0.iter().map(|member| &*member.0)
    }
}

impl<T: Keyed> Hash for Member<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.key().hash(hasher);
    }
}

impl<T: Keyed> PartialEq for Member<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0.key() == other.0.key()
    }
}

impl<T: Keyed> Eq for Member<T> {}

impl<T: Keyed> Equivalent<Member<T>> for FileKey<'_> {
    fn equivalent(&self, member: &Member<T>) -> bool {
        *self == member.0.key()
    }
}
