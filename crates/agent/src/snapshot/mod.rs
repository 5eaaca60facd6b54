//! Forks the JVM at a safepoint, and keeps the copy for as long as the command line wants it.
//!
//! Two threads share the work. One is attached to the JVM and asks for the safepoint. The other
//! minds the copy and is never attached, so that no collection can hold it up: a collection is
//! when the copy costs the most memory.

mod child;
mod fork;
mod huge_pages;
mod safepoint;

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use tenure_recording::{Lease, SnapshotReply};

use self::fork::{Child, Terms};
pub use self::huge_pages::collapse;
use crate::{Result, lock};

const TICK: Duration = Duration::from_millis(20);
/// How long a snapshot waits for the one before it.
const TURN_TIMEOUT: Duration = Duration::from_secs(3);
/// Until the command line has the reply, and names a lease of its own.
const FIRST_LEASE: Duration = Duration::from_secs(2);
/// The longest that we hold up the JVM's exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

static BUSY: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);
/// Locked while a copy is minded.
static MINDING: Mutex<()> = Mutex::new(());

/// Returns once the copy is gone.
pub fn serve(mut client: &UnixStream, is_killed_first: bool) {
    if let Err(error) = take(client, is_killed_first) {
        let _ = client.write_all(SnapshotReply::Failed(error.to_string()).line().as_bytes());
    }
}

/// Reaps the copy, which would else be left to a container's first process.
pub fn end_before_exit() {
    EXITING.store(true, SeqCst);
    let deadline = Instant::now() + EXIT_TIMEOUT;
    while MINDING.try_lock().is_err() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn take(mut client: &UnixStream, is_killed_first: bool) -> Result<()> {
    let Some(_turn) = Turn::take() else {
        return match MINDING.try_lock().is_err() {
            true => Ok(client.write_all(SnapshotReply::Busy.line().as_bytes())?),
            false => Err("an earlier snapshot still waits for a safepoint".into()),
        };
    };
    let forked = safepoint::fork(Terms { client: client.try_clone()?, is_killed_first });
    let _minding = lock(&MINDING);
    let (mut child, pause) = forked?;
    client.write_all(SnapshotReply::Forked(pause).line().as_bytes())?;
    mind(&mut child, client)
}

/// Returns when the client or the JVM leaves, and with an error when the copy must go before that.
fn mind(child: &mut Child, mut client: &UnixStream) -> Result<()> {
    client.set_read_timeout(Some(TICK))?;
    let (mut deadline, mut leases) = (Instant::now() + FIRST_LEASE, [0; 64]);
    loop {
        match client.read(&mut leases).map_err(|error| error.kind()) {
            Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => return Ok(()),
            Ok(count) => deadline = Instant::now() + Lease(leases[count - 1]).time(),
        }
        child.check()?;
        if EXITING.load(SeqCst) {
            return Ok(());
        } else if Instant::now() > deadline {
            return Err("tenure was stopped or starved, and could not watch the memory".into());
        }
    }
}

/// The right to have the one copy.
struct Turn;

impl Turn {
    fn take() -> Option<Turn> {
        let deadline = Instant::now() + TURN_TIMEOUT;
        while BUSY.swap(true, SeqCst) {
            if Instant::now() > deadline {
                return None;
            }
            std::thread::sleep(TICK);
        }
        Some(Turn)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        BUSY.store(false, SeqCst);
    }
}
