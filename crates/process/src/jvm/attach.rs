//! HotSpot's attach protocol.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use super::folder::Folder;
use super::{Jvm, system_pid};
use crate::error::Doing;
use crate::{Error, Result, frozen};

/// How long an ordinary command may take.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// A JVM that cannot tell its version in this time is hung.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);
const MAX_ARGUMENT: usize = 1024;
const MAX_REPLY: usize = 256 << 20;

impl Jvm {
    /// Runs a command such as `jcmd` or `dumpheap`, with up to three arguments, and gives its output.
    pub fn command(&self, name: &str, arguments: &[&str]) -> Result<String> {
        self.command_while(name, arguments, &mut |waited| waited < REPLY_TIMEOUT)
    }

    /// As `command`, for as long as `patient` says, given the time since the JVM was asked.
    pub fn command_while(
        &self,
        name: &str,
        arguments: &[&str],
        patient: &mut dyn FnMut(Duration) -> bool,
    ) -> Result<String> {
        let refused = |reply: &str| Error::Refused { command: name.into(), reply: reply.into() };
        let fits = |argument: &&str| argument.len() <= MAX_ARGUMENT && !argument.contains('\0');
        if arguments.len() > 3 || !arguments.iter().all(fits) {
            return Err(refused("it takes at most three arguments of 1,024 bytes"));
        }
        let words = ["1", name].into_iter().chain(arguments.iter().copied()).chain([""; 3]);
        let request: String = words.take(5).flat_map(|word| [word, "\0"]).collect();
        let mut socket = self.connect()?;
        socket.write_all(request.as_bytes()).doing(|| format!("write to JVM {}", self.pid))?;
        let reply = self.read_reply(socket, patient)?;
        match reply.split_once('\n') {
            Some(("0", output)) => Ok(output.to_owned()),
            Some((code, "")) => Err(refused(&format!("error {code}"))),
            Some((_, reason)) => Err(refused(reason.trim())),
            None if self.is_alive() => Err(refused("it closed the connection")),
            None => Err(Error::Ended(self.pid)),
        }
    }

    /// Fails unless the JVM answers soon, and while it is still `wanted`.
    pub fn greet(&self, wanted: &dyn Fn() -> bool) -> Result<()> {
        let patient = &mut |waited| waited < GREETING_TIMEOUT && wanted();
        self.command_while("jcmd", &["VM.version"], patient).map(drop)
    }

    /// Loads a JVMTI library, named as the JVM sees it, and runs its `Agent_OnAttach`.
    pub fn load_agent(&self, library: &Path, options: &str) -> Result<()> {
        let reply = self.command("load", &[&library.to_string_lossy(), "true", options])?;
        // A refusal has status 0 too, with words in place of the agent's code.
        match reply.trim().trim_start_matches("return code: ").parse() {
            Ok(0) => Ok(()),
            Ok(code) => Err(Error::AgentFailed { code }),
            Err(_) => Err(Error::Refused { command: "load".into(), reply: reply.trim().into() }),
        }
    }

    fn read_reply(
        &self,
        mut socket: UnixStream,
        patient: &mut dyn FnMut(Duration) -> bool,
    ) -> Result<String> {
        let reading = || format!("read the reply of JVM {}", self.pid);
        socket.set_nonblocking(false).doing(reading)?;
        socket.set_read_timeout(Some(POLL)).doing(reading)?;
        let (mut start, mut reply) = (Instant::now(), Vec::new());
        loop {
            let room = (MAX_REPLY - reply.len()) as u64;
            match (&mut socket).take(room).read_to_end(&mut reply) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) if error.kind() != ErrorKind::ConnectionReset => {
                    return Err(error).doing(reading);
                }
                _ => return Ok(String::from_utf8_lossy(&reply).into_owned()),
            }
            start += frozen::await_release(self.pid);
            if !patient(start.elapsed()) {
                return Err(self.no_answer("it took a command and did not finish it"));
            }
        }
    }

    /// Never starts the listener: see `start_listener`.
    fn connect(&self) -> Result<UnixStream> {
        if self.is_stopped() {
            return Err(self.no_answer("it is stopped"));
        }
        self.try_connect(&self.temp_folder()?)?.ok_or(Error::NoListener(self.pid))
    }

    pub(super) fn temp_folder(&self) -> Result<Folder> {
        Folder::open(self, Path::new("/tmp")).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => Error::Denied(self.pid),
            _ => self.no_answer("it has no /tmp to put the socket in"),
        })
    }

    pub(super) fn socket_in(&self, temp: &Folder) -> PathBuf {
        temp.path().join(format!(".java_pid{}", self.inner_pid))
    }

    /// `None` while this JVM does not listen. The socket may be a dead JVM's, or another namespace's.
    pub(super) fn try_connect(&self, temp: &Folder) -> Result<Option<UnixStream>> {
        let path = self.socket_in(temp);
        let connected = self.owner.act(|| {
            // Not blocking, since a hung JVM's queue fills up.
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
            Ok(net::connect(&socket, &SocketAddrUnix::new(&path)?).map(|()| socket))
        });
        match connected.map_err(|_| Error::Denied(self.pid))? {
            Ok(socket) => {
                let peer = net::sockopt::socket_peercred(&socket).ok().map(|peer| peer.pid);
                Ok((peer == system_pid(self.pid)).then(|| socket.into()))
            }
            Err(Errno::AGAIN) => Err(self.no_answer("earlier commands are still waiting")),
            Err(_) => Ok(None),
        }
    }

    pub(super) fn no_answer(&self, reason: &'static str) -> Error {
        Error::NoAnswer { pid: self.pid, reason }
    }
}
