//! The commands. Each is a function from options to a plain result, which a front end shows.

mod allocator;
mod audit;
mod catalog;
mod command_line;
mod demo;
#[cfg(feature = "engine")]
mod deploy;
mod doctor;
mod front_end;
mod init;
mod list;
mod maintain;
mod options;
mod outcome;
mod output;
mod process;
mod progress;
#[cfg(feature = "engine")]
mod run;
mod runs;
#[cfg(feature = "engine")]
mod serve;
mod spark;
#[cfg(feature = "engine")]
mod sql;
mod state;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

pub use crate::front_end::{Forward, FrontEnd};
use crate::options::NoTarget;
pub use crate::outcome::{Outcome, View};
pub use crate::output::{Exit, Problem, Stream, redirect};
pub use crate::spark::{Spark, carry_out};

/// Maintains every Delta table in every lakehouse, without Spark.
#[derive(Debug, Parser)]
#[command(name = "lakewarden", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The configuration file [default: lakewarden.toml, if it exists]
    #[arg(
        long,
        global = true,
        env = "LAKEWARDEN_CONFIG",
        value_name = "FILE",
        help_heading = "General"
    )]
    config: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
    /// Log each table as it finishes, and details that help to find a fault
    #[arg(long, short, global = true, help_heading = "General")]
    verbose: bool,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Compact, vacuum, checkpoint and clean logs where needed
    Maintain(Box<maintain::Arguments>),
    /// Check table health, shortcuts and standards, and change nothing
    Audit(Box<audit::Arguments>),
    /// Document the estate as HTML, Markdown and JSON
    Catalog(Box<catalog::Arguments>),
    /// List tables or lakehouses
    List(Box<list::Arguments>),
    /// List recent runs, one run's detail or one table's trend
    Runs(Box<runs::Arguments>),
    /// Run a graph of notebooks, or one, in a shared Spark session
    #[cfg(feature = "engine")]
    Run(Box<run::Arguments>),
    /// Run one Spark SQL script, and print its last result
    #[cfg(feature = "engine")]
    Sql(Box<sql::Arguments>),
    /// Serve the embedded engine to Spark Connect clients
    #[cfg(feature = "engine")]
    Serve(Box<serve::Arguments>),
    /// Write a commented lakewarden.toml
    Init(init::Arguments),
    /// Check access, and say what to grant
    Doctor(doctor::Arguments),
    /// Install and schedule a job in Fabric
    #[cfg(feature = "engine")]
    Deploy(Box<deploy::Arguments>),
    /// Build a sample estate and maintain it
    Demo(demo::Arguments),
    /// Print the script that lets a shell complete commands and options
    Completions { shell: clap_complete::Shell },
}

/// Runs a command line, which starts with the program's name, and prints its result.
pub fn main(line: impl IntoIterator<Item = OsString>, front_end: FrontEnd) -> Exit {
    let (cli, mut named) = match command_line::parse(line) {
        Ok(parsed) => parsed,
        Err(message) => return output::show_help(&message),
    };
    let as_json = cli.json;
    let shown = cli.run(front_end).and_then(|outcome| {
        output::show(outcome.view(), as_json)?;
        Ok(outcome.exit)
    });
    match shown {
        Ok(exit) => exit,
        Err(error) if error.is::<NoTarget>() => {
            output::show_help(&named.error(ErrorKind::MissingRequiredArgument, error))
        }
        Err(error) => output::show_error(&error),
    }
}

/// As [`main`], but gives the result in place of printing it.
pub fn call(
    line: impl IntoIterator<Item = OsString>,
    front_end: FrontEnd,
) -> Result<Outcome, Problem> {
    let (cli, _) = command_line::parse(line)?;
    Ok(cli.run(front_end)?.saved())
}

impl Cli {
    fn run(self, front_end: FrontEnd) -> anyhow::Result<Outcome> {
        let Self { command, config, json, verbose } = self;
        let _process = prepare_process(verbose);
        let file = || options::File::load(config.as_deref()).map(|it| it.above(front_end.clone()));
        match command {
            Command::Maintain(arguments) => maintain::run(*arguments, file()?),
            Command::Audit(arguments) => audit::run(*arguments, file()?),
            Command::Catalog(arguments) => catalog::run(*arguments, file()?),
            Command::List(arguments) => list::run(*arguments, file()?),
            Command::Runs(arguments) => runs::run(*arguments, file()?),
            #[cfg(feature = "engine")]
            Command::Run(arguments) => run::run(*arguments, file()?),
            #[cfg(feature = "engine")]
            Command::Sql(arguments) => sql::run(*arguments, file()?),
            #[cfg(feature = "engine")]
            Command::Serve(arguments) => serve::run(*arguments, file()?, json).map(Into::into),
            Command::Init(arguments) => init::run(arguments, config.as_deref()).map(Into::into),
            Command::Doctor(arguments) => doctor::run(arguments, file()?),
            #[cfg(feature = "engine")]
            Command::Deploy(arguments) => deploy::run(*arguments, file()?),
            Command::Demo(arguments) => demo::run(arguments, &front_end, json).map(Into::into),
            Command::Completions { shell } => completions(shell),
        }
    }
}

fn prepare_process(verbose: bool) -> process::SmallPages {
    process::survive_file_size_limit();
    output::start_logging(verbose);
    process::SmallPages::use_for_now()
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command_line::command(), "lakewarden", &mut script);
    Ok(Outcome::new(String::from_utf8(script)?, String::clone))
}
