//! Following maintenance: progress bars, which draw only on a terminal, and Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use lakewarden_maintain::{Progress, Status, TableReport};
use lakewarden_report::table_line;
use lakewarden_store::Entry;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tokio_util::sync::CancellationToken;

use crate::output;
use crate::runs::Recorder;

pub struct Bars {
    screen: MultiProgress,
    tables: ProgressBar,
    bytes: ProgressBar,
    stop: Option<CancellationToken>,
}

pub fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ")
}

impl Bars {
    /// Starts with a spinner, for work of unknown size.
    pub fn new(activity: &'static str, stop: Option<CancellationToken>) -> Self {
        let screen = MultiProgress::new();
        let tables = screen.add(
            ProgressBar::no_length().with_style(style("{spinner} {msg}")).with_message(activity),
        );
        let bytes = screen.add(ProgressBar::no_length().with_style(style("")));
        let bars = Self { screen, tables, bytes, stop };
        bars.animate();
        bars
    }

    fn animate(&self) {
        if !self.screen.is_hidden() {
            self.tables.enable_steady_tick(Duration::from_millis(100));
        }
    }

    /// For a message, which the bars would otherwise overwrite.
    pub fn suspend(&self, write: impl FnOnce()) {
        self.screen.suspend(write);
    }

    pub fn clear(&self) {
        self.tables.disable_steady_tick();
        self.tables.finish_and_clear();
        self.bytes.finish_and_clear();
    }
}

impl Progress for Bars {
    fn begin(&self, stage: &'static str, tables: usize, bytes: u64) {
        let bytes_template = "  Rewriting          [{bar:30}] {bytes}/{total_bytes}, {eta} left";
        self.tables.set_style(style("{spinner} {msg:18} [{bar:30}] {pos}/{len} tables, {elapsed}"));
        self.bytes.set_style(style(if bytes == 0 { "" } else { bytes_template }));
        self.tables.set_message(stage);
        for (bar, length) in [(&self.tables, tables as u64), (&self.bytes, bytes)] {
            bar.set_length(length);
            bar.reset();
        }
        self.animate();
    }

    fn rewrote(&self, bytes: u64) {
        self.bytes.inc(bytes);
    }

    fn should_stop(&self) -> bool {
        self.stop.as_ref().is_some_and(CancellationToken::is_cancelled)
    }

    fn finished(&self, table: &TableReport) {
        self.tables.inc(1);
        if table.status != Status::Planned && tracing::enabled!(tracing::Level::INFO) {
            self.suspend(|| tracing::info!("{}", console::strip_ansi_codes(&table_line(table))));
        }
    }
}

/// Shows a run's progress, records each table as it finishes, and passes on a request to stop.
pub struct Supervisor<'a> {
    bars: &'a Bars,
    recorder: &'a Recorder,
    is_stopping: Arc<AtomicBool>,
    announcement: Once,
    is_executing: AtomicBool,
}

impl<'a> Supervisor<'a> {
    pub fn new(bars: &'a Bars, recorder: &'a Recorder) -> Self {
        Self {
            bars,
            recorder,
            is_stopping: Arc::default(),
            announcement: Once::new(),
            is_executing: false.into(),
        }
    }

    /// From now on Ctrl-C or SIGTERM ends the run in good order, and a second one ends it at once.
    pub fn start_executing(&self) -> std::io::Result<()> {
        self.is_executing.store(true, Ordering::Relaxed);
        for signal in [SIGINT, SIGTERM].into_iter().filter(|_| self.bars.stop.is_none()) {
            flag::register_conditional_default(signal, self.is_stopping.clone())?;
            flag::register(signal, self.is_stopping.clone())?;
        }
        Ok(())
    }
}

impl Progress for Supervisor<'_> {
    fn begin(&self, stage: &'static str, tables: usize, bytes: u64) {
        // No table is changed by a run that the history might never hear of.
        if self.is_executing.load(Ordering::Relaxed) {
            self.recorder.wait_until_saved();
        }
        self.bars.begin(stage, tables, bytes);
    }

    fn rewrote(&self, bytes: u64) {
        self.bars.rewrote(bytes);
    }

    fn vacuuming(&self, table: &str, files: &mut Vec<Entry>) {
        self.recorder.ensure_announced(table, files.iter().map(|file| file.path.as_str()));
    }

    fn finished(&self, table: &TableReport) {
        self.bars.finished(table);
        if table.status != Status::Planned {
            self.recorder.table_finished(table);
        }
    }

    fn should_stop(&self) -> bool {
        let is_stopping = self.is_stopping.load(Ordering::Relaxed);
        if is_stopping {
            let notice = "Stopping, and keeping what has finished. Ctrl-C again ends it at once.";
            self.announcement.call_once(|| self.bars.suspend(|| output::tell(notice)));
        }
        is_stopping || self.bars.should_stop()
    }
}
