//! `lakewarden serve`: the embedded engine as a Spark Connect endpoint.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, ensure};
use clap::Args;
use lakewarden_connect::{Guests, Server, ServerOptions};
use lakewarden_flow::Lakehouse;
use serde_json::json;

use crate::options::File;
use crate::output::{self, Exit, WrongCall};
use crate::run::{Embedded, SessionOptions, interruptible};

/// Not a flag, since anyone on the machine can read those.
const TOKEN_VARIABLE: &str = "LAKEWARDEN_SERVE_TOKEN";

#[derive(Debug, Args)]
#[command(after_help = "Clients need a token: LAKEWARDEN_SERVE_TOKEN, or else a new one.")]
pub struct Arguments {
    /// The address to listen on; port 0 takes any free one
    #[arg(
        long,
        env = "LAKEWARDEN_LISTEN",
        value_name = "IP:PORT",
        default_value = "127.0.0.1:15002",
        value_parser = address
    )]
    listen: SocketAddr,
    /// Let in anyone on this machine, to read, write and run Python as you
    #[arg(long)]
    no_token: bool,
    /// Give all clients one set of temporary views, settings and cached rows
    #[arg(long)]
    shared_session: bool,
    #[command(flatten)]
    session: SessionOptions,
}

pub fn run(arguments: Arguments, file: File, as_json: bool) -> anyhow::Result<Exit> {
    let Arguments { listen, no_token, shared_session, session: options } = arguments;
    let options = options.above(&file.front_end)?;
    let is_local = listen.ip().is_loopback();
    ensure!(is_local || !no_token, WrongCall("--no-token is only for a loopback address".into()));
    ensure!(options.arguments()?.is_empty(), WrongCall("--arg has no meaning for serve".into()));
    let given = given_token()?;
    let made = (given.is_none() && !no_token).then(ServerOptions::random_token);
    let token = given.or(made.clone()).filter(|_| !no_token);

    let (estate, workspace) = (options.estate(&file)?, options.workspace(None)?);
    let lakehouse = options.lakehouse.clone().map(Lakehouse::named);
    let engine = Embedded::start(&options, &file, estate, workspace, lakehouse)?;
    let activity = engine.activity("serve");
    let guests = if shared_session { Guests::Together(activity) } else { Guests::Apart(activity) };
    let has_given_token = token.is_some() && made.is_none();
    let options = ServerOptions { listen, token, python: engine.udfs(), guests };
    let server = engine.runtime().block_on(Server::start(engine.session().clone(), options));
    let server = server
        .with_context(|| format!("cannot listen on {listen}; choose another with --listen"))?;
    if !is_local {
        tracing::warn!("{listen} is served without TLS: let only a TLS proxy or a tunnel reach it");
    }

    interruptible(&file.front_end, async |stop| {
        announce(&url(server.address(), made.as_deref()), has_given_token, as_json)?;
        stop.cancelled().await;
        server.stop().await;
        Ok(Exit::Success)
    })?
}

/// A port alone, or after `localhost`, is on loopback.
fn address(text: &str) -> Result<SocketAddr, String> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "write a port, or IP:PORT".into()),
    }
}

fn given_token() -> Result<Option<String>, WrongCall> {
    let Some(token) = std::env::var_os(TOKEN_VARIABLE) else { return Ok(None) };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
    match token.into_string() {
        Ok(token) if !token.is_empty() && token.chars().all(is_plain) => Ok(Some(token)),
        _ => Err(WrongCall(format!("{TOKEN_VARIABLE} must be letters, digits or any of -._~"))),
    }
}

fn url(address: SocketAddr, token: Option<&str>) -> String {
    // PySpark sends a token without TLS only to a host of this name.
    let is_here = address.ip().is_loopback() || address.ip().is_unspecified();
    let server =
        if is_here { format!("localhost:{}", address.port()) } else { address.to_string() };
    format!("sc://{server}{}", token.map(|token| format!("/;token={token}")).unwrap_or_default())
}

/// The address is the command's result, and the one place where a new token appears.
fn announce(url: &str, has_given_token: bool, as_json: bool) -> anyhow::Result<()> {
    let line = if as_json { json!({ "url": url }).to_string() } else { url.to_owned() };
    output::print(&(), false, || format!("{line}\n"))?;
    let address = if has_given_token { "ADDRESS + \"/;token=\" + TOKEN" } else { "ADDRESS" };
    output::tell(&format!(
        "Serving at that address until Ctrl-C. In Python, with pyspark-client 4.1:\n  \
         spark = SparkSession.builder.remote({address}).getOrCreate()"
    ));
    Ok(())
}
