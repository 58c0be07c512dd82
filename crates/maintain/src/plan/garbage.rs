//! The proof that files are unneeded. Every file is kept unless a rule here condemns it.

use foldhash::{HashMap, HashMapExt, HashSet};
use lakewarden_delta::Retired;
use lakewarden_delta::actions::{Add, FileRef};
use lakewarden_store::{Entry, EntryKind, path};

use super::{Situation, pins};
use crate::listing::HiddenNames;
use crate::outcome::counted;
use crate::policy::{Rules, spell};
use crate::{Action, Result, Step};

/// A writer makes a folder a moment before its first file.
const EMPTY_FOLDER_AGE: i64 = 3_600_000;
const LIVE: i64 = i64::MAX;

#[derive(Debug)]
pub(crate) struct Garbage<'a> {
    /// Files that the log retired before the cutoff.
    pub expired: Vec<&'a Entry>,
    /// Old files that the log does not name.
    pub orphans: Vec<&'a Entry>,
    /// Folders that are or will be empty, each before its parent.
    pub folders: Vec<&'a str>,
    /// When a file that is kept now may first be deleted.
    pub due: i64,
}

/// When each file that vacuum might delete was last needed.
struct Ledger<'a> {
    accounts: HashMap<&'a str, usize>,
    /// Each listed file's account. A listing may give one path twice.
    listed: Vec<usize>,
    /// By account. `None` if the log does not name the file.
    last_needed: Vec<Option<i64>>,
    /// Names that this table refers to by absolute path, which may lead back into it.
    absolute: HashMap<String, i64>,
}

impl<'a> Ledger<'a> {
    fn new(files: &[&'a Entry]) -> Self {
        let mut accounts = HashMap::with_capacity(files.len());
        let open = |(new, file): (usize, &&'a Entry)| *accounts.entry(&*file.path).or_insert(new);
        let listed = files.iter().enumerate().map(open).collect();
        Self { accounts, listed, last_needed: vec![None; files.len()], absolute: HashMap::new() }
    }

    /// For each listed file, in order.
    fn times(&self) -> impl Iterator<Item = Option<i64>> {
        self.listed.iter().map(|&account| self.last_needed[account])
    }

    fn record(&mut self, Retired { file, at }: Retired<'_>) {
        match file {
            FileRef::Inside(file) => {
                if let Some(&account) = self.accounts.get(file.as_ref()) {
                    let last = &mut self.last_needed[account];
                    *last = Some(at).max(*last);
                }
            }
            FileRef::Elsewhere(name) => {
                let last = self.absolute.entry(name).or_insert(at);
                *last = at.max(*last);
            }
        }
    }
}

impl<'a> Garbage<'a> {
    /// `rewritten` are live files that will have been removed by the time vacuum runs.
    ///
    /// The table's version must be at least as new as the listing before anything is deleted.
    pub fn find(situation: Situation<'a>, rewritten: &[&Add]) -> Result<Self> {
        let Situation { table, listing, rules, shared, now, .. } = situation;
        let cutoff = now - rules.retention;
        let hidden = HiddenNames::new(table.definition());
        let is_ours =
            |entry: &&Entry| !hidden.hides(&entry.path) && !listing.is_foreign(&entry.path);
        let (ours, mut kept): (Vec<_>, Vec<_>) = listing.entries.iter().partition(is_ours);
        let (folders, files): (Vec<_>, Vec<_>) =
            ours.into_iter().partition(|entry| entry.kind == EntryKind::Folder);
        let ledger = read_ledger(situation, &files, rewritten)?;

        // A lost commit could have removed a file after the cutoff, leaving no trace of it.
        let may_delete_orphans =
            rules.retention <= rules.own_retention || table.whole_log()?.is_whole();
        let mut garbage =
            Self { expired: Vec::new(), orphans: Vec::new(), folders: Vec::new(), due: i64::MAX };
        for (file, named) in files.into_iter().zip(ledger.times()) {
            let named_absolutely =
                ledger.absolute.get(file.name()).copied().filter(|at| *at > cutoff);
            let (free_from, verdict) = match named.max(named_absolutely) {
                Some(at) => (at.saturating_add(rules.retention), &mut garbage.expired),
                None if may_delete_orphans => {
                    (file.modified + rules.orphan_age, &mut garbage.orphans)
                }
                None => {
                    kept.push(file);
                    continue;
                }
            };
            if free_from <= now && !shared.contains(file.name()) {
                verdict.push(file);
            } else {
                kept.push(file);
                // Older commits may yet show that a young unnamed file is a retired one.
                let reconsidered =
                    Some(file.modified + rules.retention).filter(|at| named.is_none() && *at > now);
                garbage.due = garbage.due.min(reconsidered.unwrap_or(free_from));
            }
        }
        garbage.find_empty_folders(situation, &folders, &kept);
        Ok(garbage)
    }

    /// `kept` is everything else in the listing that is not garbage.
    fn find_empty_folders(
        &mut self,
        situation: Situation<'a>,
        candidates: &[&'a Entry],
        kept: &[&'a Entry],
    ) {
        if candidates.is_empty() {
            return;
        }
        let age = situation.rules.retention.min(EMPTY_FOLDER_AGE);
        let emptied = folders_above(self.files());
        let free_from = |folder: &Entry| {
            if emptied.contains(&*folder.path) { 0 } else { folder.modified + age }
        };
        let removable: HashMap<&str, i64> =
            candidates.iter().map(|it| (&*it.path, free_from(it))).collect();

        let occupied = folders_above(kept.iter().copied());
        let empty = removable.into_iter().filter(|(folder, _)| !occupied.contains(folder));
        let (ripe, young): (Vec<_>, Vec<_>) =
            empty.partition(|(_, free_from)| *free_from <= situation.now);
        let waiting: HashSet<&str> =
            young.iter().flat_map(|(folder, _)| path::ancestors(folder)).collect();
        self.due = young.iter().map(|(_, free_from)| *free_from).fold(self.due, i64::min);
        self.folders =
            ripe.into_iter().map(|(folder, _)| folder).filter(|it| !waiting.contains(it)).collect();
        self.folders.sort_unstable_by_key(|folder| std::cmp::Reverse(depth(folder)));
    }

    pub fn files(&self) -> impl Iterator<Item = &'a Entry> {
        self.expired.iter().chain(&self.orphans).copied()
    }

    pub fn action(&self, rules: &Rules<'_>) -> Option<Action> {
        let reasons = [
            (
                self.expired.len(),
                "file",
                format!("past the retention of {}", spell(rules.retention)),
            ),
            (self.orphans.len(), "orphan", format!("older than {}", spell(rules.orphan_age))),
            (self.folders.len(), "folder", "left empty".into()),
        ];
        let reasons = reasons.iter().filter(|(count, ..)| *count > 0);
        let reasons: Vec<_> =
            reasons.map(|(count, noun, why)| format!("{} {why}", counted(*count, noun))).collect();
        let sizes = self.files().map(|file| file.size);
        (!reasons.is_empty()).then(|| Action::new(Step::Vacuum, reasons.join(", "), sizes))
    }
}

pub(crate) fn depth(folder: &str) -> usize {
    path::ancestors(folder).count()
}

fn folders_above<'a>(entries: impl Iterator<Item = &'a Entry>) -> HashSet<&'a str> {
    let (mut folders, mut last_parent) = (HashSet::default(), "");
    for entry in entries {
        let parent = path::parent(&entry.path);
        if std::mem::replace(&mut last_parent, parent) != parent {
            folders.extend(path::ancestors(&entry.path));
        }
    }
    folders
}

fn read_ledger<'a>(
    situation: Situation<'a>,
    files: &[&'a Entry],
    rewritten: &[&Add],
) -> Result<Ledger<'a>> {
    let Situation { table, rules, now, .. } = situation;
    let mut ledger = Ledger::new(files);
    let rewritten: HashSet<&str> = rewritten.iter().map(|file| file.path.as_str()).collect();
    for add in table.files() {
        let at = if rewritten.contains(add.path.as_str()) { now } else { LIVE };
        add.files().for_each(|file| ledger.record(Retired { file, at }));
    }
    table.retired().for_each(|retired| ledger.record(retired));
    pins::visit_files(table, &rules.policy.pins, |file| ledger.record(Retired { file, at: LIVE }))?;

    // The checkpoint may have been written under a shorter retention than today's, and it never
    // names change files, so older commits are read whenever they could change a verdict.
    let cutoff = now - rules.retention;
    let is_in_doubt = |(file, at): (&&Entry, Option<i64>)| at.is_none() && file.modified <= cutoff;
    if files.iter().zip(ledger.times()).any(is_in_doubt) {
        table.visit_forgotten(|retired| ledger.record(retired))?;
    }
    Ok(ledger)
}
