//! How requests reach the agent: its socket.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc;
use std::time::Duration;

use tenure_recording::{Failure, Record, Request, socket_path, write_header};

use crate::entry::complain;
use crate::options::Options;
use crate::recorder::{self, Client, Ending};
use crate::{Result, guarded, snapshot};

/// A command line that is silent for this long, or takes nothing that we send, counts as dead.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REQUEST_LENGTH: usize = 4096;

/// Starts to listen, and returns once the recording that the options ask for is running.
pub fn open(options: &Options) -> Result<()> {
    let listening = listen();
    // Nothing is sent: dropping the sender ends the wait.
    let (started, wait) = mpsc::channel::<()>();
    if let Some(path) = &options.file {
        let (file, _) = tenure_recording::create(path.as_ref())
            .map_err(|error| format!("cannot create {path}: {error}"))?;
        let settings = options.settings.clone();
        spawn(move || {
            let outcome = recorder::record(settings, &mut Unattended(file), || drop(started));
            outcome.unwrap_or_else(|error| complain(&error));
        })?;
    } else if let Some(socket) = &options.connect {
        // A JVM that the launched one started inherits the option, and finds nobody there.
        let Ok(stream) = UnixStream::connect(socket) else { return Ok(()) };
        spawn(move || serve(stream, || drop(started)))?;
    } else {
        return listening;
    }
    let _ = wait.recv_timeout(CLIENT_TIMEOUT);
    Ok(())
}

pub fn close() {
    let _ = fs::remove_file(socket_path(std::process::id()));
    snapshot::end_before_exit();
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().name("tenure".to_owned()).spawn(|| guarded(work)).map(drop)
}

fn listen() -> Result<()> {
    let path = socket_path(std::process::id());
    let listener =
        bind_privately(&path).map_err(|error| format!("cannot create {path}: {error}"))?;
    Ok(spawn(move || {
        for stream in listener.incoming() {
            if stream.and_then(|stream| spawn(|| serve(stream, || ()))).is_err() {
                // Out of descriptors or threads: do not spin.
                std::thread::sleep(Duration::from_secs(1));
            }
        }
    })?)
}

fn bind_privately(path: &str) -> io::Result<UnixListener> {
    let _ = fs::remove_file(path);
    let listener = UnixListener::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    // Turn away whoever came in before the mode was set.
    listener.set_nonblocking(true)?;
    while listener.accept().is_ok() {}
    listener.set_nonblocking(false)?;
    Ok(listener)
}

fn serve(stream: UnixStream, started: impl FnOnce()) {
    let mut client = Connected(stream);
    let outcome = client.request().and_then(|request| match request {
        Request::Record(settings) => recorder::record(settings, &mut client, started),
        Request::Publish => {
            recorder::ACTIVE.with(|recorder| recorder.join.publish_and_wait());
            Ok(())
        }
        Request::Snapshot { is_killed_first } => {
            snapshot::serve(&client.0, is_killed_first);
            Ok(())
        }
        Request::Collapse => {
            snapshot::collapse(&client.0);
            Ok(())
        }
    });
    if let Err(error) = outcome {
        let mut refusal = Vec::new();
        write_header(&mut refusal);
        Record::from(Failure { message: error.to_string() }).write(&mut refusal);
        let _ = client.send(&refusal);
    }
}

struct Connected(UnixStream);

impl Connected {
    fn request(&mut self) -> Result<Request> {
        self.0.set_read_timeout(Some(CLIENT_TIMEOUT))?;
        self.0.set_write_timeout(Some(CLIENT_TIMEOUT))?;
        // A byte at a time, to leave a `stop` that follows at once in the socket.
        let (mut line, mut byte) = (Vec::new(), [0]);
        while byte != *b"\n" && line.len() < MAX_REQUEST_LENGTH {
            self.0.read_exact(&mut byte)?;
            line.extend(byte);
        }
        str::from_utf8(&line)?.parse().map_err(|error| {
            let version = env!("CARGO_PKG_VERSION");
            format!("{error}: it is from tenure {version}, and stays until the JVM restarts").into()
        })
    }
}

impl Client for Connected {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn wait(&mut self, time: Duration) -> Option<Ending> {
        let heard = self.0.set_read_timeout(Some(time)).and_then(|()| self.0.read(&mut [0; 64]));
        match heard.map_err(|error| error.kind()) {
            Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => None,
            Ok(0) | Err(_) => Some(Ending::Deserted),
            Ok(_) => Some(Ending::Asked),
        }
    }
}

struct Unattended(File);

impl Client for Unattended {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).inspect_err(|error| complain(&format!("recording stops: {error}")))
    }

    fn wait(&mut self, time: Duration) -> Option<Ending> {
        std::thread::sleep(time);
        None
    }
}
