//! Reading the command line, and the variables that stand for its flags.

use std::env;
use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command, CommandFactory, FromArgMatches};

use crate::Cli;

const PREFIX: &str = "LAKEWARDEN_";
/// A shorter name is near too many others.
const SHORTEST_MISSPELT: usize = PREFIX.len() + 6;

pub fn command() -> Command {
    let command = Cli::command().mut_args(finish);
    command.mut_subcommands(|subcommand| subcommand.mut_args(finish))
}

/// What holds for every command's options.
fn finish(argument: Arg) -> Arg {
    // A variable's value may be a signed URL.
    let argument = argument.hide_env_values(true);
    if argument.get_id() == "dry_run" {
        argument.env("LAKEWARDEN_DRY_RUN").value_parser(BoolishValueParser::new())
    } else if argument.is_require_equals_set() {
        argument.hide_possible_values(true)
    } else {
        argument
    }
}

/// Also gives the command that was named.
pub fn parse(line: impl IntoIterator<Item = OsString>) -> Result<(Cli, Command), clap::Error> {
    let line: Vec<OsString> = line.into_iter().collect();
    let mut command = command();
    let matches =
        command.try_get_matches_from_mut(&line).map_err(|it| blame_variable(it, &line))?;
    let named = matches.subcommand_name().and_then(|name| command.find_subcommand(name));
    let mut named = named.unwrap_or(&command).clone();
    if let Some(problem) = misspelt_variable(&command, &named) {
        return Err(named.error(ErrorKind::UnknownArgument, problem));
    }
    Ok((Cli::from_arg_matches(&matches)?, named))
}

/// Names the variable that gave a wrong value, in place of a flag that nobody typed.
fn blame_variable(mut error: clap::Error, line: &[OsString]) -> clap::Error {
    let Some(ContextValue::String(shown)) = error.get(ContextKind::InvalidArg) else {
        return error;
    };
    let flag = shown.split([' ', '[', '=']).next().unwrap_or_default();
    let variable =
        format!("{PREFIX}{}", flag.trim_start_matches('-').replace('-', "_")).to_uppercase();
    let is_typed = line.iter().any(|word| word.to_string_lossy().split('=').next() == Some(flag));
    if !is_typed && env::var_os(&variable).is_some() {
        error.insert(ContextKind::InvalidArg, ContextValue::String(variable));
    }
    error
}

/// A misspelt retention or exclusion would otherwise be left out without a word.
fn misspelt_variable(all: &Command, named: &Command) -> Option<String> {
    fn variables(command: &Command) -> impl Iterator<Item = &str> {
        command.get_arguments().filter_map(|argument| argument.get_env()?.to_str())
    }
    let given = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let given = given.filter(|name| name.starts_with(PREFIX) && name.len() >= SHORTEST_MISSPELT);
    let is_known = |name: &String| all.get_subcommands().flat_map(variables).any(|it| it == name);
    given.filter(|name| !is_known(name)).find_map(|name| {
        let is_near = |known: &&str| strsim::damerau_levenshtein(&name.to_uppercase(), known) <= 2;
        let meant = variables(named).find(is_near)?;
        Some(format!("there is no variable {name}; did you mean {meant}?"))
    })
}
