//! The records of a running recording, with symbols added while the JVM's files are still there.

use std::fs::{self, File};
use std::io::{BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use tenure_process::{Image, Live, Pid};
use tenure_profile::Symbolizer;
use tenure_recording::{Module, Reader, Record, Request, STOP, Settings};
use tenure_symbols::Search;

use crate::{Connection, Error, Result};

/// Batches that may wait for the caller. Past that the agent waits, and in the end drops samples.
const BACKLOG: usize = 256;
const MAX_BATCH_LENGTH: usize = 4096;

/// Dropping it ends the recording.
pub struct Stream {
    socket: UnixStream,
    batches: Receiver<Vec<Record>>,
    begun: bool,
}

impl Connection {
    pub fn record(mut self, settings: Settings, search: Search) -> Result<Stream> {
        let request = format!("{}\n", Request::Record(settings));
        let input =
            self.socket.write_all(request.as_bytes()).and_then(|()| self.socket.try_clone());
        let input = input.map_err(Error::io("talk to the agent"))?;
        let (sender, batches) = mpsc::sync_channel(BACKLOG);
        let files = Files::of(self.pid, search);
        std::thread::spawn(move || relay(input, &files, &sender));
        Ok(Stream { socket: self.socket, batches, begun: false })
    }
}

impl Stream {
    /// The records that come within `time`; none once the agent has finished or the JVM has died.
    /// The very first is a `Start`.
    pub fn poll(&mut self, time: Duration) -> Result<Option<Vec<Record>>> {
        match self.batches.recv_timeout(time) {
            Ok(records) => match records.first() {
                Some(Record::Failure(failure)) if !self.begun => {
                    Err(Error::Refused(failure.message.clone()))
                }
                first => {
                    self.begun |= first.is_some();
                    Ok(Some(records))
                }
            },
            Err(RecvTimeoutError::Timeout) => Ok(Some(Vec::new())),
            Err(RecvTimeoutError::Disconnected) => self.begun.then_some(None).ok_or(Error::Ended),
        }
    }

    /// Asks the agent to send its last records.
    pub fn stop(&mut self) {
        // If this fails the agent is gone, and the stream ends anyway.
        let _ = self.socket.write_all(STOP.as_bytes());
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
    }
}

fn relay(input: UnixStream, files: &Files, batches: &SyncSender<Vec<Record>>) {
    let Ok(mut reader) = Reader::new(BufReader::with_capacity(1 << 16, input)) else { return };
    let mut symbolizer = Symbolizer::default();
    let mut batch = Vec::new();
    while let Ok(Some(record)) = reader.read() {
        let symbols = match &record {
            Record::NativeFrame(frame) => symbolizer.symbols(frame),
            Record::Module(module) => {
                files.open(module, &mut symbolizer);
                None
            }
            _ => None,
        };
        batch.push(record);
        batch.extend(symbols.map(Record::from));
        let ready = reader.input().buffer().is_empty() || batch.len() >= MAX_BATCH_LENGTH;
        if ready && batches.send(std::mem::take(&mut batch)).is_err() {
            return;
        }
    }
    let _ = batches.send(batch);
}

/// The way to the JVM's libraries.
struct Files {
    pid: Pid,
    search: Search,
    /// The root of a JVM in a container, held so that it outlasts the JVM.
    _root: Option<File>,
}

impl Files {
    fn of(pid: Pid, mut search: Search) -> Files {
        let mounts = |process: &str| fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
        let root = format!("/proc/{pid}/root");
        let apart = mounts(&pid.to_string()) != mounts("self")
            || fs::read_link(&root).is_ok_and(|root| root != Path::new("/"));
        let root = apart.then(|| File::open(root).ok()).flatten();
        search.sysroot =
            root.as_ref().map(|root| format!("/proc/self/fd/{}", root.as_raw_fd()).into());
        Files { pid, search, _root: root }
    }

    fn open(&self, module: &Module, symbolizer: &mut Symbolizer) {
        // JNI libraries are often unpacked, loaded and deleted; the mapping still has them.
        let deleted = Live::open(self.pid).ok().and_then(|process| {
            let mapping = process.mappings().iter().find(|mapping| mapping.start == module.bias)?;
            mapping.deleted.then(|| process.locate(mapping))
        });
        match deleted {
            Some(Some(mapped)) => {
                symbolizer.add(module, &mapped, &Search { sysroot: None, ..self.search.clone() })
            }
            // What has its name now may be another build, and nothing would tell.
            Some(None) if module.build_id.is_empty() => false,
            _ => symbolizer.add(module, Path::new(&module.path), &self.search),
        };
    }
}
