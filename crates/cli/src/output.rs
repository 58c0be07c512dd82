//! Results go to standard output. Logs and errors go to standard error, redacted like the rest.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use lakewarden_report::{plain, redact};
use serde::Serialize;
use tracing::Level;
use tracing::subscriber::Interest;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::prelude::*;

use crate::options::NoTarget;
use crate::outcome::View;

static REDIRECTION: OnceLock<fn(Stream, &str)> = OnceLock::new();
static IS_VERBOSE: AtomicBool = AtomicBool::new(false);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    SomethingFailed = 1,
    WrongCall = 2,
}

/// Marks an error as one in the call or the configuration.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(pub String);

/// Why a command has no result. The message is redacted.
#[derive(Debug)]
pub struct Problem {
    pub exit: Exit,
    pub message: String,
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        Self::of(&error)
    }
}

/// Without the advice on usage that follows the message.
impl From<clap::Error> for Problem {
    fn from(error: clap::Error) -> Self {
        let text = error.to_string();
        let paragraphs = text.trim_start_matches("error: ").split("\n\n");
        let is_message = |it: &&str| !it.starts_with("Usage:") && !it.starts_with("For more");
        let message = paragraphs.take_while(is_message).collect::<Vec<_>>().join("\n");
        Self::of(&WrongCall(message).into())
    }
}

impl Problem {
    fn of(error: &anyhow::Error) -> Self {
        let lines: Vec<_> = format!("{error:#}").lines().map(plain).collect();
        let is_wrong_call = error.downcast_ref().is_some_and(lakewarden_estate::Error::is_usage)
            || error.is::<WrongCall>()
            || error.is::<NoTarget>();
        let exit = if is_wrong_call { Exit::WrongCall } else { Exit::SomethingFailed };
        Self { exit, message: lines.join("\n") }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Stream {
    Output,
    Error,
}

/// Sends all text to `write` from now on, for a program whose own streams are not the process's.
pub fn redirect(write: fn(Stream, &str)) {
    REDIRECTION.get_or_init(|| write);
}

/// Each write is whole text.
impl Write for Stream {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let written = match (REDIRECTION.get(), *self) {
            (Some(write), stream) => {
                write(stream, &String::from_utf8_lossy(text));
                Ok(())
            }
            (None, Self::Output) => io::stdout().write_all(text),
            (None, Self::Error) => io::stderr().write_all(text),
        };
        match written {
            // The reader, such as `head`, has what it wants, and the exit code must still be true.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(text.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn show(view: &dyn View, as_json: bool) -> anyhow::Result<()> {
    view.write(as_json, &mut Stream::Output)
}

/// For a command that prints as it goes.
pub fn print(
    result: &impl Serialize,
    as_json: bool,
    as_text: impl FnOnce() -> String,
) -> anyhow::Result<()> {
    let text = if as_json { lakewarden_report::json(result)? } else { as_text() };
    Ok(Stream::Output.write_all(text.as_bytes())?)
}

/// Writes a line for people. A closed standard error is no reason to stop work.
pub fn tell(line: &str) {
    let _ = Stream::Error.write_all(format!("{line}\n").as_bytes());
}

pub fn show_error(error: &anyhow::Error) -> Exit {
    let Problem { exit, message } = Problem::of(error);
    tell(&format!("error: {message}"));
    exit
}

/// Shows the help or version that was asked for, or what is wrong with a command line.
pub fn show_help(message: &clap::Error) -> Exit {
    let (mut stream, exit) = match message.use_stderr() {
        true => (Stream::Error, Exit::WrongCall),
        false => (Stream::Output, Exit::Success),
    };
    // An error quotes the call, which may hold a signed URL.
    let text = message.to_string();
    let shown = if message.use_stderr() { redact(&text) } else { text.as_str().into() };
    let _ = match REDIRECTION.get().is_some() || shown != text {
        true => stream.write_all(shown.as_bytes()),
        false => message.print(),
    };
    exit
}

/// The process has one log, so the latest call decides how much goes into it.
pub fn start_logging(verbose: bool) {
    static START: Once = Once::new();
    IS_VERBOSE.store(verbose, Relaxed);
    START.call_once(|| {
        // Libraries' own logs may hold requests, so they are never shown.
        let is_ours = |it: &tracing::Metadata<'_>| it.target().starts_with("lakewarden");
        let most = || if IS_VERBOSE.load(Relaxed) { Level::DEBUG } else { Level::WARN };
        let ours = dynamic_filter_fn(move |event, _| is_ours(event) && *event.level() <= most())
            .with_callsite_filter(move |place| match is_ours(place) {
                true => Interest::sometimes(),
                false => Interest::never(),
            })
            .with_max_level_hint(Level::DEBUG);
        let format = tracing_subscriber::fmt::layer().without_time().with_target(false);
        let format = format.with_ansi(false).with_writer(|| LogLine);
        tracing_subscriber::registry().with(format).with(ours).init();
        // A panic fails one table, whose report gives the message.
        let default_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match std::thread::current().name() {
            Some("main") => default_hook(panic),
            _ => tracing::debug!("{panic}"),
        }));
    });
}

/// Receives one whole event for each write.
struct LogLine;

impl Write for LogLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        tell(&plain(String::from_utf8_lossy(event).trim()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
