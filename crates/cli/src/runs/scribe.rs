//! The thread that saves a run. Whatever goes wrong there is only a warning.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use lakewarden_history::{HEARTBEAT, History, Result as HistoryResult, Row, Run, status};
use lakewarden_report::Webhook;

use super::place::Place;
use super::recorded::Ending;

/// The least time between two saves of what has finished.
const LEAST_PAUSE: Duration = Duration::from_secs(1);

pub enum News {
    /// One table's or activity's rows, in place of any that it had.
    Part(String, Vec<Row>),
    /// Files that are about to be deleted, which are saved at once.
    ToVacuum(Vec<Row>, Receipt),
    /// It is known which of them the table at this location has lost.
    Settled(String),
    End(Ending),
}

/// Set once a save has been made, or never will be.
pub type Saving = Arc<OnceLock<()>>;

pub struct Receipt(pub Saving);

impl Drop for Receipt {
    fn drop(&mut self) {
        self.0.get_or_init(|| ());
    }
}

pub struct Scribe {
    place: Option<Place>,
    history: Option<History>,
    run: Run,
    webhook: Option<Webhook>,
    /// By location. They stay in the history unless they are settled.
    to_vacuum: BTreeMap<Option<String>, Vec<Row>>,
    last_warning: String,
}

impl Scribe {
    pub fn new(run: Run, place: Option<Place>, webhook: Option<Webhook>) -> Self {
        let (to_vacuum, last_warning) = Default::default();
        Self { place, history: None, run, webhook, to_vacuum, last_warning }
    }

    pub fn work(mut self, opened: Sender<String>, inbox: &Receiver<News>) {
        self.with_history(|history, _| {
            let _ = opened.send(history.location().to_owned());
            Ok(())
        });
        // A history that would not open is not waited for again before the work begins.
        let mut opened = self.history.is_some().then_some(opened);
        self.follow(inbox, &mut opened).apply_to(&mut self.run);
        self.save();
        self.tidy_once(&mut opened);
        let went_wrong = self.run.head.is(status::FAILED) || self.run.head.is(status::INTERRUPTED);
        if let Some(webhook) = self.webhook.filter(|_| went_wrong)
            && let Err(cause) = webhook.send(&self.run)
        {
            tracing::warn!("the webhook was not told of this failure: {cause}");
        }
    }

    /// Saves the start and what finishes, until the run ends. A very short run has ended already.
    fn follow(&mut self, inbox: &Receiver<News>, opened: &mut Option<Sender<String>>) -> Ending {
        let mut parts = BTreeMap::new();
        let mut receipts = Vec::new();
        let (mut due, mut pause) = (Instant::now(), Duration::ZERO);
        let ending = loop {
            match inbox.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(News::Part(key, rows)) => {
                    parts.insert(key, rows);
                    due = due.min(Instant::now() + pause);
                }
                Ok(News::ToVacuum(rows, receipt)) => {
                    for row in rows {
                        self.to_vacuum.entry(row.location.clone()).or_default().push(row);
                    }
                    // No work waits for a history that has failed.
                    if self.history.is_some() {
                        receipts.push(receipt);
                        due = Instant::now();
                    }
                }
                Ok(News::Settled(location)) => drop(self.to_vacuum.remove(&Some(location))),
                Ok(News::End(ending)) => break ending,
                Err(RecvTimeoutError::Disconnected) => {
                    break Ending::Error("it stopped early".into());
                }
                Err(RecvTimeoutError::Timeout) => {
                    let began = Instant::now();
                    self.run.rows = parts.values().flatten().cloned().collect();
                    self.save();
                    receipts.clear();
                    self.tidy_once(opened);
                    // Each save writes every row again, so a long run saves less and less often.
                    let age = Duration::from_secs_f64(self.run.head.seconds.unwrap_or(0.0));
                    pause = LEAST_PAUSE.max(began.elapsed() * 20).max(age / 20);
                    due = Instant::now() + HEARTBEAT;
                }
            }
        };
        self.run.rows = parts.into_values().flatten().collect();
        ending
    }

    fn save(&mut self) {
        self.run.touch();
        self.run.rows.extend(self.to_vacuum.values().flatten().cloned());
        self.with_history(History::save);
    }

    fn tidy_once(&mut self, opened: &mut Option<Sender<String>>) {
        let is_first = opened.take().is_some();
        // Another run may be tidying too, and a later one will.
        if is_first && let Some(Err(error)) = self.history.as_mut().map(History::tidy) {
            tracing::debug!("the history was not tidied: {error}");
        }
    }

    fn with_history(&mut self, work: impl FnOnce(&mut History, &Run) -> HistoryResult<()>) {
        let Some(place) = &self.place else { return };
        // After a failure the table is opened afresh, as it may have been replaced.
        let history = self.history.take().map_or_else(|| place.open(), Ok);
        match history.and_then(|mut history| Ok(work(&mut history, &self.run).map(|()| history)?)) {
            Ok(history) => self.history = Some(history),
            Err(error) => {
                let warning = format!("the history in {place} cannot be written: {error:#}");
                if warning != self.last_warning {
                    tracing::warn!("{warning}. The run itself is unaffected");
                    self.last_warning = warning;
                }
            }
        }
    }
}
