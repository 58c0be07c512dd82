//! Records a run, without holding its work back unless files are about to be deleted.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use lakewarden_estate::{Settings, Target};
use lakewarden_history::{Row, Run, status};
use lakewarden_maintain::{Audit, Severity, Status, TableReport};
use lakewarden_report::Webhook;

use super::place::HistoryOptions;
use super::recorded::{self, Ending, Recorded};
use super::scribe::{News, Receipt, Saving, Scribe};
use crate::options::File;
use crate::output::WrongCall;

/// Dropping it waits until the run's end is saved.
#[derive(Default)]
pub struct Recorder(Option<Active>);

struct Active {
    news: Sender<News>,
    /// Gives the history's location once it is open, and closes after the run's first save.
    location: Mutex<Receiver<String>>,
    /// By location, until each table has finished.
    announced: Mutex<HashMap<String, Announced>>,
    thread: JoinHandle<()>,
}

#[derive(Clone)]
struct Announced {
    name: String,
    paths: Arc<[String]>,
    saving: Saving,
}

impl Active {
    fn announced(&self) -> MutexGuard<'_, HashMap<String, Announced>> {
        self.announced.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a run was on, so that it means the same from any folder.
pub fn subject_of(targets: &[Target]) -> String {
    let whole = |target: &Target| match target.as_folder().map(std::path::absolute) {
        Some(Ok(folder)) => folder.components().collect::<PathBuf>().display().to_string(),
        _ => target.to_string(),
    };
    targets.iter().map(whole).collect::<Vec<_>>().join(", ")
}

impl HistoryOptions {
    pub fn start(
        &self,
        file: &File,
        settings: &Settings,
        command: &str,
        subject: &str,
    ) -> anyhow::Result<Recorder> {
        let (place, webhook) =
            (self.place(file, settings)?, Webhook::from_env().map_err(WrongCall)?);
        if place.is_none() && webhook.is_none() {
            return Ok(Recorder::default());
        }
        let scribe = Scribe::new(Run::begin(command, subject), place, webhook);
        let ((news, inbox), (opened, location)) = (channel(), channel());
        let thread = thread::Builder::new().spawn(move || scribe.work(opened, &inbox))?;
        let (location, announced) = (Mutex::new(location), Mutex::default());
        Ok(Recorder(Some(Active { news, location, announced, thread })))
    }
}

impl Recorder {
    /// Waits until the history is open, or has failed to open. Call it only once.
    pub fn history_location(&self) -> Option<String> {
        self.0.as_ref()?.location.lock().unwrap_or_else(PoisonError::into_inner).recv().ok()
    }

    /// After this, the run is in the history even if it is killed.
    pub fn wait_until_saved(&self) {
        while self.history_location().is_some() {}
    }

    /// Starts to save the files that a plan deletes, since undeleting one takes its name.
    pub fn announce<'a>(
        &self,
        tables: impl Iterator<Item = (&'a TableReport, &'a Arc<[String]>)>,
    ) -> Saving {
        let (saving, mut rows) = (Saving::default(), Vec::new());
        if let Some(active) = &self.0 {
            for (table, paths) in tables {
                let (name, paths, saving) = (table.name.clone(), paths.clone(), saving.clone());
                rows.extend(recorded::to_vacuum(&name, &table.location, paths.clone()));
                active
                    .announced()
                    .insert(table.location.clone(), Announced { name, paths, saving });
            }
        }
        self.save_at_once(rows, saving)
    }

    /// Returns once the history has all these paths, of which the plan has usually told it.
    pub fn ensure_announced<'a>(&self, location: &str, paths: impl Iterator<Item = &'a str>) {
        let Some(active) = &self.0 else { return };
        let planned = active.announced().get(location).cloned();
        let known: HashSet<&str> =
            planned.iter().flat_map(|it| it.paths.iter()).map(String::as_str).collect();
        let others = paths.filter(|path| !known.contains(path)).map(str::to_owned).collect();
        let name = planned.as_ref().map_or(location, |it| &it.name);
        let rows = Vec::from_iter(recorded::to_vacuum(name, location, others));
        self.save_at_once(rows, Saving::default()).wait();
        if let Some(planned) = &planned {
            planned.saving.wait();
        }
    }

    fn save_at_once(&self, rows: Vec<Row>, saving: Saving) -> Saving {
        let receipt = Receipt(saving.clone());
        if !rows.is_empty() {
            self.tell(|| News::ToVacuum(rows, receipt));
        }
        saving
    }

    pub fn table_finished(&self, table: &TableReport) {
        let Some(active) = &self.0 else { return };
        let was_announced = active.announced().remove(&table.location).is_some();
        let has_news = matches!(table.status, Status::Maintained | Status::Failed);
        if has_news {
            self.tell(|| News::Part(table.location.clone(), recorded::table_rows(table)));
        }
        let is_unknown = table.status == Status::Failed && table.after.is_none();
        if (was_announced || has_news) && !is_unknown {
            self.tell(|| News::Settled(table.location.clone()));
        }
    }

    #[cfg(feature = "engine")]
    pub fn activity_finished(&self, activity: &lakewarden_flow::ActivityReport) {
        self.tell(|| News::Part(activity.name.clone(), recorded::graph::activity_rows(activity)));
    }

    /// Does not wait, so that a slow history never holds back the result.
    pub fn finish(&self, result: &anyhow::Result<impl Recorded>) {
        self.end(result, Recorded::ending);
    }

    pub fn finish_audit(&self, result: &anyhow::Result<Audit>, fail_on: Severity) {
        self.end(result, |audit| recorded::audit_ending(audit, fail_on));
    }

    pub fn declined(&self) {
        let summary = "Nothing was changed".into();
        self.tell(|| {
            News::End(Ending::Result { status: status::DECLINED, summary, rows: Vec::new() })
        });
    }

    fn end<T>(&self, result: &anyhow::Result<T>, ending: impl FnOnce(&T) -> Ending) {
        let failed = |error| Ending::Error(format!("{error:#}"));
        self.tell(|| News::End(result.as_ref().map_or_else(failed, ending)));
    }

    fn tell(&self, news: impl FnOnce() -> News) {
        if let Some(active) = &self.0 {
            let _ = active.news.send(news());
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let Some(Active { news, thread, .. }) = self.0.take() else { return };
        drop(news);
        if thread.join().is_err() {
            tracing::warn!("this run may be missing from the history, after an internal error");
        }
    }
}
