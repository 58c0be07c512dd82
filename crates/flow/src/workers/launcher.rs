//! The Python process that starts and ends workers. Its other half is `launcher.py`.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use serde::Deserialize;
use tempfile::TempDir;
use uuid::Uuid;

use crate::lock;

const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/python.rs"));
/// Starts each reply, since Python's own start may print anything.
const REPLY: &str = "lakewarden:";
const CLIENT: &str = "pyspark-client==4.1.*";
const LAST_LINES: usize = 10;

/// The beginnings of variables that may hold the product's credentials, or another session's.
const WITHHELD: [&str; 6] = [
    "LAKEWARDEN_",
    "AZURE_",
    "IDENTITY_",
    "MSI_",
    "SPARK_REMOTE",
    "SPARK_CONNECT_AUTHENTICATE_TOKEN",
];

/// As in Fabric. The Spark client converts timestamps in the process's own time zone.
const VARIABLES: [(&str, &str); 2] = [("TZ", "UTC"), ("PYTHONUTF8", "1")];

pub struct Interpreter {
    pub python: Option<PathBuf>,
    pub workspace: Option<PathBuf>,
    pub has_host: bool,
}

/// Its calls block. When its input closes, it ends every worker and itself.
pub struct Launcher {
    orders: Mutex<ChildStdin>,
    replies: Mutex<Replies>,
    listener: TcpListener,
    spawned: SystemTime,
    /// The seconds that it took to be ready, or why it never will be.
    readiness: OnceLock<Result<f64, String>>,
    has_ended: AtomicBool,
    _sources: TempDir,
}

struct Replies {
    lines: BufReader<ChildStdout>,
    last_words: Receiver<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply {
    /// The time, in seconds since the epoch.
    Ready(f64),
    /// Where its two connections come from.
    Started([SocketAddr; 2]),
    Status(String),
    Error(String),
}

impl Launcher {
    pub fn spawn(interpreter: &Interpreter) -> Result<Self, String> {
        let failed = |cause: io::Error| format!("cannot start Python: {cause}");
        let spawned = SystemTime::now();
        let sources = write_sources().map_err(failed)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port();
        let mut child = interpreter.spawn(sources.path(), port)?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (orders, lines) = pipes.ok_or_else(|| failed(ErrorKind::BrokenPipe.into()))?;
        let (sender, last_words) = mpsc::channel();
        let watcher = std::thread::Builder::new().name("python".into());
        watcher.spawn(move || sender.send(last_words_of(child))).map_err(failed)?;
        Ok(Self {
            orders: Mutex::new(orders),
            replies: Mutex::new(Replies { lines: BufReader::new(lines), last_words }),
            listener,
            spawned,
            readiness: OnceLock::new(),
            has_ended: AtomicBool::new(false),
            _sources: sources,
        })
    }

    pub fn start_seconds(&self) -> Option<f64> {
        self.readiness.get()?.clone().ok()
    }

    /// Whether it worked once, and has ended since.
    pub fn was_lost(&self) -> bool {
        self.start_seconds().is_some() && self.has_ended.load(Ordering::Relaxed)
    }

    /// A new worker's connections: for messages, and for what it prints.
    pub fn start(&self, worker: Uuid) -> Result<[TcpStream; 2], String> {
        let mut replies = lock(&self.replies);
        let ready = || match self.reply(&mut replies)? {
            Reply::Ready(time) => {
                let spawned = self.spawned.duration_since(SystemTime::UNIX_EPOCH);
                Ok(time - spawned.unwrap_or_default().as_secs_f64())
            }
            _ => Err(unexpected()),
        };
        self.readiness.get_or_init(ready).clone()?;
        self.order("start", worker);
        let Reply::Started([control, output]) = self.reply(&mut replies)? else {
            return Err(unexpected());
        };
        Ok([self.accept(control)?, self.accept(output)?])
    }

    /// How a worker that fell silent has ended.
    pub fn status(&self, worker: Uuid) -> Option<String> {
        let mut replies = lock(&self.replies);
        self.order("status", worker);
        match self.reply(&mut replies) {
            Ok(Reply::Status(status)) => Some(status),
            _ => None,
        }
    }

    /// Kills a worker and the processes that it started. It does not wait.
    pub fn end(&self, worker: Uuid) {
        self.order("end", worker);
    }

    fn order(&self, verb: &str, worker: Uuid) {
        // If the launcher has ended, its next reply says so.
        _ = lock(&self.orders).write_all(format!("{verb} {worker}\n").as_bytes());
    }

    fn reply(&self, replies: &mut Replies) -> Result<Reply, String> {
        for line in (&mut replies.lines).split(b'\n').map_while(Result::ok) {
            if let Some((_, reply)) = String::from_utf8_lossy(&line).split_once(REPLY) {
                return match serde_json::from_str(reply).map_err(|_| unexpected())? {
                    Reply::Error(why) => Err(why),
                    reply => Ok(reply),
                };
            }
        }
        self.has_ended.store(true, Ordering::Relaxed);
        let words = replies.last_words.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
        Err(format!("Python ended before it could start a worker{words}"))
    }

    /// Anyone on the machine may connect, but only the launcher from the address that it gave.
    fn accept(&self, from: SocketAddr) -> Result<TcpStream, String> {
        loop {
            match self.listener.accept() {
                Ok((stream, peer)) if peer == from => return Ok(stream),
                Ok(_) => {}
                Err(cause) => return Err(format!("cannot start a Python worker: {cause}")),
            }
        }
    }
}

fn unexpected() -> String {
    "the program given as Python answered in a way that Python does not".into()
}

impl Interpreter {
    fn spawn(&self, sources: &Path, port: u16) -> Result<Child, String> {
        let in_environment = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
        let candidates = match &self.python {
            Some(folder) if folder.is_dir() => vec![folder.join(in_environment)],
            Some(python) => vec![python.clone()],
            None if cfg!(windows) => vec!["python".into()],
            None => vec!["python3".into(), "python".into()],
        };
        let mut failure = String::new();
        for python in candidates.iter() {
            let mut command = command(python);
            command.arg(sources).arg(CLIENT).arg(port.to_string());
            command.arg(self.has_host.to_string()).args(&self.workspace);
            match command.spawn() {
                Ok(child) => return Ok(child),
                Err(cause) if failure.is_empty() => {
                    failure = format!("{} cannot be started: {cause}", python.display());
                }
                Err(_) => {}
            }
        }
        Err(format!(
            "this needs Python, and {failure}. Install Python 3.10 or later, then run: \
             python3 -m pip install \"{CLIENT}\". To choose another Python, give --python PATH"
        ))
    }
}

fn command(python: &Path) -> Command {
    let mut command = Command::new(python);
    for (name, _) in env::vars_os() {
        let capitals = name.to_string_lossy().to_uppercase();
        if WITHHELD.iter().any(|start| capitals.starts_with(start)) {
            command.env_remove(name);
        }
    }
    command.envs(VARIABLES).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Ctrl-C is for this process, which then stops its workers in good order.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

/// In a private folder, so that no name is ever installed where it could hide Fabric's own.
fn write_sources() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("lakewarden-python-").tempdir()?;
    for (path, text) in SOURCES {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        fs::write(path, text)?;
    }
    Ok(folder)
}

/// Waits for the process, and gives its status and the end of its standard error.
fn last_words_of(mut child: Child) -> String {
    let mut last = VecDeque::new();
    let lines = child.stderr.take().map(|errors| BufReader::new(errors).split(b'\n'));
    for line in lines.into_iter().flatten().map_while(Result::ok) {
        last.push_back(format!("\n{}", String::from_utf8_lossy(&line)));
        if last.len() > LAST_LINES {
            last.pop_front();
        }
    }
    let status = child.wait().map(|status| format!(" ({status})")).unwrap_or_default();
    status + &last.into_iter().collect::<String>()
}
