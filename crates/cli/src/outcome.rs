//! A command's result, before anyone has chosen how to show it.

use std::collections::BTreeMap;
use std::io::Write;

use arrow::array::RecordBatch;
use serde::Serialize;

use crate::output::Exit;
use crate::runs::Recorder;

pub struct Outcome {
    pub exit: Exit,
    view: Box<dyn View>,
    /// Kept until the result has been shown, so that a slow history does not hold it back.
    _recorder: Recorder,
}

pub trait View: Send + Sync {
    fn write(&self, as_json: bool, out: &mut dyn Write) -> anyhow::Result<()>;

    /// At least one batch, if the result is a query's.
    fn arrow(&self) -> anyhow::Result<Vec<RecordBatch>> {
        Ok(Vec::new())
    }
}

struct Plain<T, F>(T, F);

impl<T: Serialize + Send + Sync, F: Fn(&T) -> String + Send + Sync> View for Plain<T, F> {
    fn write(&self, as_json: bool, out: &mut dyn Write) -> anyhow::Result<()> {
        let Self(result, as_text) = self;
        let text = if as_json { lakewarden_report::json(result)? } else { as_text(result) };
        Ok(out.write_all(text.as_bytes())?)
    }
}

struct Nothing;

impl View for Nothing {
    fn write(&self, _: bool, _: &mut dyn Write) -> anyhow::Result<()> {
        Ok(())
    }
}

impl Outcome {
    /// A success, whose JSON is `result`'s.
    pub fn new<T: Serialize + Send + Sync + 'static>(
        result: T,
        as_text: impl Fn(&T) -> String + Send + Sync + 'static,
    ) -> Self {
        Self::of(Plain(result, as_text))
    }

    /// A success, whose JSON has `items` under `key`.
    pub fn list<T: Serialize + Send + Sync + 'static>(
        key: &'static str,
        items: Vec<T>,
        as_text: fn(&[T]) -> String,
    ) -> Self {
        let as_text = move |keyed: &BTreeMap<_, Vec<T>>| as_text(&keyed[key]);
        Self::new(BTreeMap::from([(key, items)]), as_text)
    }

    pub fn of(view: impl View + 'static) -> Self {
        Self { exit: Exit::Success, view: Box::new(view), _recorder: Recorder::default() }
    }

    pub fn failed_if(self, has_failed: bool) -> Self {
        self.with_exit(if has_failed { Exit::SomethingFailed } else { Exit::Success })
    }

    pub fn with_exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    pub(crate) fn recorded_by(self, recorder: Recorder) -> Self {
        Self { _recorder: recorder, ..self }
    }

    /// Waits until the history has the run's end.
    pub(crate) fn saved(self) -> Self {
        self.recorded_by(Recorder::default())
    }

    pub fn view(&self) -> &dyn View {
        self.view.as_ref()
    }
}

/// For a command that prints as it goes.
impl From<Exit> for Outcome {
    fn from(exit: Exit) -> Self {
        Self::of(Nothing).with_exit(exit)
    }
}
