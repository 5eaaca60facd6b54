//! A copy of the JVM, which the agent forks and keeps for us.

use std::fs::File;
use std::io::{IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, retry_on_intr};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendFlags, recvmsg, send};
use tenure_recording::{Lease, Request, SnapshotReply};

use crate::{Connection, Error, Result};

const MAX_LINE_LENGTH: usize = 4096;
const CHECK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
const NO_SAFEPOINT: &str = "the JVM did not come to a safepoint";

/// The copy dies when this is dropped, and when our process ends in any way.
pub struct Snapshot {
    socket: UnixStream,
    pub memory: File,
    pub maps: File,
    discards: File,
    /// From the agent's request for a safepoint to the end of the fork.
    pub pause: Duration,
}

impl Connection {
    /// A JVM that comes to its safepoint after `timeout`, or after `obstacle` gave one, does not fork.
    pub fn snapshot(
        mut self,
        timeout: Duration,
        is_killed_first: bool,
        obstacle: &dyn Fn() -> Option<String>,
    ) -> Result<Snapshot> {
        let check = || obstacle().map_or(Ok(()), |reason| Err(Error::Refused(reason)));
        check()?;
        self.send(&Request::Snapshot { is_killed_first }, timeout)?;
        let deadline = Instant::now() + timeout;
        while poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], Some(&CHECK_INTERVAL)) == Ok(0)
        {
            check()?;
            if Instant::now() > deadline {
                return Err(refused(NO_SAFEPOINT));
            }
        }
        let (mut files, mut pause) = (Vec::new(), None);
        loop {
            match SnapshotReply::parse(&read_line(&self.socket, &mut files)?) {
                Some(SnapshotReply::Forked(time)) => pause = Some(time),
                Some(SnapshotReply::Memory) => {}
                Some(SnapshotReply::Busy) => return Err(Error::Busy),
                Some(SnapshotReply::Failed(reason)) => return Err(Error::Refused(reason)),
                None => return Err(refused("the JVM has an older agent, until it restarts")),
            }
            if let Some(pause) = pause
                && let (Some(discards), Some(maps), Some(memory)) =
                    (files.pop(), files.pop(), files.pop())
            {
                ioctl_fionbio(&discards, true).map_err(|_| refused("the copy sent no pipe"))?;
                // Room for as many ranges as a process may have mappings.
                let _ = rustix::pipe::fcntl_setpipe_size(&discards, 1 << 20);
                return Ok(Snapshot { socket: self.socket, memory, maps, discards, pause });
            }
        }
    }

    /// Has the agent make one huge page of each range, and waits for that.
    pub fn collapse(mut self, ranges: &[Range<u64>], timeout: Duration) -> Result<()> {
        self.send(&Request::Collapse, timeout)?;
        let bytes: Vec<u8> = ranges.iter().flat_map(encode).collect();
        (self.socket.set_write_timeout(Some(timeout)))
            .and_then(|()| self.socket.write_all(&bytes))
            .and_then(|()| self.socket.shutdown(Shutdown::Write))
            .and_then(|()| self.socket.read(&mut [0]).map(drop))
            .map_err(Error::io("talk to the agent"))
    }
}

fn encode(range: &Range<u64>) -> Vec<u8> {
    [range.start, range.end - range.start].map(u64::to_ne_bytes).concat()
}

impl Snapshot {
    /// Keeps the copy for this much longer, and no more.
    pub fn keep_for(&self, time: Duration) {
        // The socket fills up while the JVM is stopped, and closes when the copy is gone.
        let _ = send(&self.socket, &[Lease::of(time).0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }

    /// Has the copy unmap these whole pages, unless it is too busy to listen.
    pub fn discard(&self, range: Range<u64>) {
        let _ = (&self.discards).write(&encode(&range));
    }

    /// Waits until the copy is gone. If it went before it was asked to, the agent says why.
    pub fn end(&self) -> Option<String> {
        let _ = self.socket.shutdown(Shutdown::Write);
        let mut rest = String::new();
        let _ = (&self.socket).take(MAX_LINE_LENGTH as u64).read_to_string(&mut rest);
        match SnapshotReply::parse(rest.trim_end())? {
            SnapshotReply::Failed(reason) => Some(reason),
            _ => None,
        }
    }
}

/// A byte at a time, to leave later lines in the socket.
fn read_line(socket: &UnixStream, files: &mut Vec<File>) -> Result<String> {
    let mut line = Vec::new();
    while line.len() < MAX_LINE_LENGTH {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let (mut byte, mut control) = ([0], RecvAncillaryBuffer::new(&mut space));
        let flags = RecvFlags::CMSG_CLOEXEC;
        let receive = || recvmsg(socket, &mut [IoSliceMut::new(&mut byte)], &mut control, flags);
        match retry_on_intr(receive).map(|message| message.bytes) {
            Err(Errno::AGAIN) => return Err(refused(NO_SAFEPOINT)),
            Ok(0) | Err(_) => return Err(refused("the agent closed the connection")),
            Ok(_) => {}
        }
        if let Some(RecvAncillaryMessage::ScmRights(sent)) = control.drain().next() {
            files.extend(sent.map(File::from));
        }
        if byte == *b"\n" {
            break;
        }
        line.extend(byte);
    }
    Ok(String::from_utf8_lossy(&line).into_owned())
}

fn refused(reason: &str) -> Error {
    Error::Refused(reason.to_owned())
}
