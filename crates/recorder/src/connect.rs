//! Reaches the agent: in a JVM that runs, or in one that we start.

use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::net::sockopt::socket_peercred;
use tempfile::TempDir;
use tenure_process::{Jvm, Need, Pid};
use tenure_recording::{Request, TOO_EARLY_TO_ATTACH, socket_path};

use crate::{Agent, Error, Result};

const LIBRARY: &str = "libtenure.so";
const START_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_millis(250);

/// An agent that waits for a request.
pub struct Connection {
    pub(crate) socket: UnixStream,
    pub(crate) pid: Pid,
}

impl Connection {
    fn new(socket: UnixStream) -> Option<Connection> {
        let pid = Pid(socket_peercred(&socket).ok()?.pid.as_raw_nonzero().get() as u32);
        Some(Connection { socket, pid })
    }

    /// To an agent that the JVM has already. Nothing is loaded.
    pub fn existing(jvm: &Jvm) -> Option<Connection> {
        let socket = UnixStream::connect(jvm.outside(socket_path(jvm.inner_pid()))).ok()?;
        // Anybody can put a socket in /tmp.
        Connection::new(socket).filter(|it| it.pid == jvm.pid())
    }

    /// Has a running recording bring what it keeps in the heap up to date, for a dump to carry.
    pub fn publish(mut self, timeout: Duration) -> Result<()> {
        self.send(&Request::Publish, timeout)?;
        self.socket.read(&mut [0]).map(drop).map_err(Error::io("wait for the agent"))
    }

    /// From here on, a read waits for no longer than `timeout`.
    pub(crate) fn send(&mut self, request: &Request, timeout: Duration) -> Result<()> {
        (self.socket.set_read_timeout(Some(timeout)))
            .and_then(|()| self.socket.write_all(format!("{request}\n").as_bytes()))
            .map_err(Error::io("talk to the agent"))
    }
}

/// Connects to the JVM's agent, and loads one first if it has none. It stays until the JVM ends.
///
/// To load one, the JVM's attach listener must be running.
pub fn attach(pid: Pid, agent: &Agent) -> Result<Connection> {
    let jvm = Jvm::find(pid)?;
    if let Some(connection) = Connection::existing(&jvm) {
        return Ok(connection);
    }
    agent.check_libc(pid)?;
    let folder = jvm.scratch(Need::Executable).map_err(explain)?;
    load_once_live(&jvm, &folder.place(LIBRARY, agent.bytes())?).map_err(explain)?;
    let path = socket_path(jvm.inner_pid());
    let reason = format!("the agent is loaded, but does not answer on the JVM's {path}");
    Connection::existing(&jvm).ok_or(Error::CannotLoad { reason })
}

/// A JVM without performance counters does not show from outside when it has finished starting.
fn load_once_live(jvm: &Jvm, library: &Path) -> tenure_process::Result<()> {
    use tenure_process::Error::{AgentFailed, Refused};
    let deadline = Instant::now() + START_TIMEOUT;
    loop {
        let outcome = jvm.load_agent(library, "");
        let is_early = match &outcome {
            Err(AgentFailed { code }) => *code == TOO_EARLY_TO_ATTACH,
            // Newer JVMs refuse by themselves, in words and without a code.
            Err(Refused { reply, .. }) => reply.contains("live phase"),
            _ => false,
        };
        if !is_early || Instant::now() > deadline {
            return outcome;
        }
        std::thread::sleep(RETRY_DELAY);
    }
}

fn explain(error: tenure_process::Error) -> Error {
    use tenure_process::Error::{AgentFailed, NoAnswer, NoFolder, Refused};
    let reason = match &error {
        Refused { reply, .. } if reply.contains("EnableDynamicAgentLoading") => {
            "the JVM loads no agents while it runs; -XX:+EnableDynamicAgentLoading allows that"
                .to_owned()
        }
        AgentFailed { .. } => format!("{error}; the JVM's standard error may say why"),
        Refused { .. } | NoAnswer { .. } | NoFolder { .. } => error.to_string(),
        _ => return error.into(),
    };
    Error::CannotLoad { reason }
}

/// A program that we started with the agent.
pub struct Launch {
    pub child: Child,
    /// Gone once the first JVM has connected.
    listener: Option<UnixListener>,
    _folder: TempDir,
}

impl Launch {
    /// `java` gets the agent as an argument; any other program, through `JAVA_TOOL_OPTIONS`.
    pub fn start(program: &OsStr, arguments: &[OsString], agent: &Agent) -> Result<Launch> {
        let prepare = || {
            let folder = tempfile::Builder::new().prefix("tenure-").tempdir()?;
            std::fs::write(folder.path().join(LIBRARY), agent.bytes())?;
            let listener = UnixListener::bind(folder.path().join("socket"))?;
            listener.set_nonblocking(true)?;
            Ok((folder, listener))
        };
        let (mut folder, listener) = prepare().map_err(Error::io("put the agent in $TMPDIR"))?;
        let option =
            format!("-agentpath:{0}/{LIBRARY}=connect={0}/socket", folder.path().display());
        let mut command = Command::new(program);
        if Path::new(program).file_name() == Some(OsStr::new("java")) {
            command.arg(option);
        } else {
            let mut options = std::env::var_os("JAVA_TOOL_OPTIONS").unwrap_or_default();
            options.push(format!(" \"{option}\""));
            command.env("JAVA_TOOL_OPTIONS", options);
            // The option outlives us in the program's descendants, and no JVM starts without its agent.
            folder.disable_cleanup(true);
        }
        let child = command.args(arguments).spawn();
        let child = child.map_err(Error::io(format!("start {}", program.display())))?;
        Ok(Launch { child, listener: Some(listener), _folder: folder })
    }

    /// The agent of the first JVM, once that has started. It waits for our request before `main`.
    pub fn try_connect(&mut self) -> Result<Option<Connection>> {
        match self.listener.as_ref().map(UnixListener::accept) {
            Some(Ok((socket, _))) => {
                self.listener = None;
                Ok(Connection::new(socket))
            }
            Some(Err(error)) if error.kind() != ErrorKind::WouldBlock => {
                Err(Error::io("wait for the agent")(error))
            }
            _ => Ok(None),
        }
    }
}
