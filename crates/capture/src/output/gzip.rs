//! Gzip in the JVM's own format: members of at most one block, which readers can seek to.
//! Each heap segment starts a member.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};

use flate2::{Compression, GzBuilder};

use super::framing::Framing;

const BLOCK: usize = 1 << 20;
/// One at work and one waiting, so that no worker idles while the output is written.
const BLOCKS_PER_WORKER: usize = 2;

/// Compresses on every core. Its threads are its own, since the caller may occupy rayon's.
pub struct BlockGzip<W: Write> {
    out: W,
    block: Vec<u8>,
    framing: Framing,
    /// Block `n` goes to worker `n % workers.len()`, which keeps the order.
    workers: Vec<Worker>,
    sent: usize,
    written: usize,
}

struct Worker {
    blocks: Sender<Vec<u8>>,
    members: Receiver<io::Result<Vec<u8>>>,
}

impl Worker {
    fn start(level: Compression) -> Worker {
        let (blocks, inbox) = mpsc::channel::<Vec<u8>>();
        let (outbox, members) = mpsc::channel();
        std::thread::spawn(move || {
            inbox.iter().try_for_each(|block| outbox.send(member(&block, level)))
        });
        Worker { blocks, members }
    }
}

fn member(block: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let header = GzBuilder::new().comment(format!("HPROF BLOCKSIZE={BLOCK}"));
    let mut encoder = header.write(Vec::with_capacity(block.len() / 2), level);
    encoder.write_all(block)?;
    encoder.finish()
}

impl<W: Write> BlockGzip<W> {
    pub fn new(out: W, level: u32) -> Self {
        let start = |_| Worker::start(Compression::new(level.min(9)));
        let workers = (0..rayon::current_num_threads().min(16)).map(start).collect();
        BlockGzip { out, block: Vec::new(), framing: Framing::new(), workers, sent: 0, written: 0 }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.send()?;
        self.drain_to(0)?;
        self.out.flush()
    }

    fn send(&mut self) -> io::Result<()> {
        let block = std::mem::replace(&mut self.block, Vec::with_capacity(BLOCK));
        let worker = &self.workers[self.sent % self.workers.len()];
        worker.blocks.send(block).map_err(io::Error::other)?;
        self.sent += 1;
        self.drain_to(self.workers.len() * BLOCKS_PER_WORKER)
    }

    fn drain_to(&mut self, in_flight: usize) -> io::Result<()> {
        while self.sent - self.written > in_flight {
            let worker = &self.workers[self.written % self.workers.len()];
            self.written += 1;
            self.out.write_all(&worker.members.recv().map_err(io::Error::other)??)?;
        }
        Ok(())
    }
}

impl<W: Write> Write for BlockGzip<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK || self.framing.segment_starts(bytes) {
            self.send()?;
        }
        let taken = self.framing.advance(&bytes[..bytes.len().min(BLOCK - self.block.len())]);
        self.block.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    /// Only `finish` ends a block early.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
