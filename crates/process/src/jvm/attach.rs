//! HotSpot's attach protocol.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{Signal, kill_process, pidfd_send_signal};

use super::folder::Folder;
use super::{Jvm, system_pid};
use crate::error::Doing;
use crate::procfs::Status;
use crate::{Error, Result};

/// How long the listener may take to start.
const START_PATIENCE: Duration = Duration::from_secs(10);
/// How long an ordinary command may take.
const REPLY_PATIENCE: Duration = Duration::from_secs(60);
/// A JVM that cannot tell its version in this time is hung.
const GREETING_PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(10);
const MAX_ARGUMENT: usize = 1024;
const MAX_REPLY: usize = 256 << 20;

impl Jvm {
    /// Runs a command such as `jcmd` or `dumpheap`, with up to three arguments, and gives its output.
    fn command(&self, name: &str, arguments: &[&str]) -> Result<String> {
        self.command_while(name, arguments, &mut |waited| waited < REPLY_PATIENCE)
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
        let mut socket = self.connect(patient)?;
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
        let patient = &mut |waited| waited < GREETING_PATIENCE && wanted();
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
        socket.set_read_timeout(Some(5 * POLL)).doing(reading)?;
        let (start, mut reply) = (Instant::now(), Vec::new());
        loop {
            let room = (MAX_REPLY - reply.len()) as u64;
            match (&mut socket).take(room).read_to_end(&mut reply) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) if error.kind() != ErrorKind::ConnectionReset => {
                    return Err(error).doing(reading);
                }
                _ => return Ok(String::from_utf8_lossy(&reply).into_owned()),
            }
            if !patient(start.elapsed()) {
                return Err(self.no_answer("it took a command and did not finish it"));
            }
        }
    }

    fn connect(&self, patient: &mut dyn FnMut(Duration) -> bool) -> Result<UnixStream> {
        if self.is_stopped() {
            return Err(self.no_answer("it is stopped"));
        }
        let temp = Folder::open(self, Path::new("/tmp")).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => Error::Denied(self.pid),
            _ => self.no_answer("it has no /tmp to put the socket in"),
        })?;
        if let Some(socket) = self.try_connect(&temp)? {
            return Ok(socket);
        }
        if self.forbids_attach() {
            return Err(self.no_answer("it runs with -XX:+DisableAttachMechanism"));
        }
        // Without this file, SIGQUIT asks for a thread dump.
        let name = format!(".attach_pid{}", self.inner_pid);
        let current = Folder::current(self).ok();
        let trigger = ([&temp].into_iter().chain(&current).map(|it| it.path().join(&name)))
            .find(|path| self.owner.act(|| create_trigger(path)).is_ok())
            .ok_or(self.no_answer("it can write neither to its /tmp nor to its working folder"))?;
        let socket = self.start_listener(&temp, patient);
        let _ = fs::remove_file(trigger);
        socket
    }

    fn start_listener(
        &self,
        temp: &Folder,
        patient: &mut dyn FnMut(Duration) -> bool,
    ) -> Result<UnixStream> {
        let (start, mut signals) = (Instant::now(), 0);
        while start.elapsed() < START_PATIENCE && patient(Duration::ZERO) {
            let status = Status::of(self.pid).ok().filter(|status| !status.has_ended());
            // Uncaught, the signal would end it. A starting JVM may drop it, so it is sent twice.
            if status.ok_or(Error::Ended(self.pid))?.catches(libc::SIGQUIT)
                && start.elapsed() >= START_PATIENCE / 2 * signals
            {
                self.send_quit()?;
                signals += 1;
            }
            std::thread::sleep(POLL);
            if let Some(socket) = self.try_connect(temp)? {
                return Ok(socket);
            }
        }
        Err(self.no_answer(if signals == 0 {
            "it does not catch SIGQUIT, as under -Xrs, and has no socket"
        } else {
            "it is hung, or its socket was removed from /tmp"
        }))
    }

    fn send_quit(&self) -> Result<()> {
        match (&self.handle, system_pid(self.pid)) {
            (Some(handle), _) => pidfd_send_signal(handle, Signal::QUIT),
            (None, Some(pid)) => kill_process(pid, Signal::QUIT),
            (None, None) => Err(Errno::SRCH),
        }
        .map_err(|error| self.pid.explain("status", error.into()))
    }

    /// `None` while this JVM does not listen. The socket may be a dead JVM's, or another namespace's.
    fn try_connect(&self, temp: &Folder) -> Result<Option<UnixStream>> {
        let path = temp.path().join(format!(".java_pid{}", self.inner_pid));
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

    fn forbids_attach(&self) -> bool {
        let options = ["environ", "cmdline"].map(|name| self.pid.read(name).unwrap_or_default());
        let options = options.concat();
        memchr::memmem::rfind(&options, b"DisableAttachMechanism")
            .is_some_and(|position| options[..position].ends_with(b"-XX:+"))
    }

    fn no_answer(&self, reason: &'static str) -> Error {
        Error::NoAnswer { pid: self.pid, reason }
    }
}

fn create_trigger(path: &Path) -> io::Result<()> {
    let _ = fs::remove_file(path);
    File::create_new(path).map(drop)
}
