//! Where a dump goes.

mod framing;
mod gzip;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tenure_files::{Access, Content, Destination, DiskReserve, Draft};

pub(crate) use self::framing::SEGMENT_TAG;
use self::gzip::BlockGzip;
use crate::{Error, Result};

/// A file that appears only when `finish` is called, or a stream.
pub struct Output {
    sink: Sink,
    bytes: u64,
    limit: Option<u64>,
    /// The most that a file in memory may take.
    spare_memory: Option<u64>,
    /// It is `None` for a pipe or a device.
    reserve: Option<DiskReserve>,
}

enum Sink {
    File { draft: Draft, destination: Destination },
    Stream(Box<dyn Write + Send>),
}

impl Output {
    /// For a file whose name we chose. One that exists is replaced only with `force`.
    pub fn file(path: &Path, force: bool) -> Result<Output> {
        Output::to(Destination::check(path, Content::Dump { force }, &[])?)
    }

    /// A private file, or the pipe or the device that `destination` names.
    pub fn to(destination: Destination) -> Result<Output> {
        let Some(draft) = destination.draft(Access::Private)? else {
            return Ok(Output::stream(destination.append()?));
        };
        let reserve = Some(DiskReserve::on(draft.folder()));
        let sink = Sink::File { draft, destination };
        Ok(Output { sink, bytes: 0, limit: None, spare_memory: None, reserve })
    }

    pub fn stream(out: impl Write + Send + 'static) -> Output {
        let sink = Sink::Stream(Box::new(out));
        Output { sink, bytes: 0, limit: None, spare_memory: None, reserve: None }
    }

    /// A file without a name in `folder`.
    pub fn nameless(file: File, folder: &Path) -> Output {
        Output { reserve: Some(DiskReserve::on(folder)), ..Output::stream(file) }
    }

    /// Standard output, without the standard library's search for line ends.
    pub fn standard() -> Result<Output> {
        #[cfg(unix)]
        let out = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map(File::from);
        #[cfg(not(unix))]
        let out = Ok(io::stdout());
        let redirected = Some(Path::new("/dev/stdout")).filter(|path| path.is_file());
        let reserve = redirected.map(DiskReserve::on);
        Ok(Output { reserve, ..Output::stream(out.map_err(Error::writing)?) })
    }

    /// A dump that would pass `bytes` fails with `Error::OverLimit`.
    pub fn at_most(self, bytes: u64) -> Output {
        Output { limit: Some(bytes), ..self }
    }

    /// Gives a file its name, and tells the bytes written.
    pub fn finish(mut self) -> Result<u64> {
        self.flush().map_err(Error::writing)?;
        if let Sink::File { draft, destination } = self.sink {
            destination.publish(draft)?;
        }
        Ok(self.bytes)
    }

    /// Where the JVM may write its own file, which knows no limit.
    #[cfg(target_os = "linux")]
    pub(crate) fn folder(&self) -> Option<&Path> {
        match &self.sink {
            Sink::File { draft, .. } if self.limit.is_none() => Some(draft.folder()),
            _ => None,
        }
    }

    /// Bounds a file on tmpfs, and gives that bound.
    #[cfg(target_os = "linux")]
    pub(crate) fn bound_in_memory(&mut self, spare: impl FnOnce() -> Option<u64>) -> Option<u64> {
        let Sink::File { draft, .. } = &self.sink else { return None };
        self.spare_memory = tenure_process::is_in_memory(&draft.file).then(spare)?;
        self.spare_memory
    }

    /// The disk space that the dump may take.
    #[cfg(target_os = "linux")]
    pub(crate) fn spare_disk(&self) -> u64 {
        self.reserve.as_ref().map_or(u64::MAX, DiskReserve::spare_bytes)
    }

    /// Forgets what was written. `false` if a stream has passed some of it on.
    #[cfg(target_os = "linux")]
    pub(crate) fn start_over(&mut self) -> bool {
        if let Sink::File { draft, .. } = &mut self.sink
            && draft.file.set_len(0).and_then(|()| io::Seek::rewind(&mut draft.file)).is_ok()
        {
            self.bytes = 0;
        }
        self.bytes == 0
    }

    /// Takes a finished file as the contents, if `move_to` can move it to the path it is given.
    #[cfg(target_os = "linux")]
    pub(crate) fn adopt(&mut self, file: &File, move_to: impl FnOnce(&Path) -> bool) -> bool {
        let (Sink::File { draft, .. }, Ok(metadata)) = (&mut self.sink, file.metadata()) else {
            return false;
        };
        let fits = self.limit.is_none_or(|limit| metadata.len() <= limit);
        let adopted = fits && draft.replace_with(file, move_to);
        if adopted {
            self.bytes = metadata.len();
        }
        adopted
    }

    /// Lets `fill` write the contents, compressed at a level or not at all.
    pub(crate) fn fill<T>(
        &mut self,
        gzip: Option<u32>,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>,
    ) -> Result<T> {
        let Some(level) = gzip else { return fill(self) };
        let mut encoder = BlockGzip::new(self, level);
        let value = fill(&mut encoder)?;
        encoder.finish().map_err(Error::writing)?;
        Ok(value)
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.sink {
            Sink::File { draft, .. } => &mut draft.file,
            Sink::Stream(out) => out,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_passed = |bound: &u64| self.bytes + bytes.len() as u64 > *bound;
        if let Some(spare) = self.spare_memory.filter(is_passed) {
            return Err(io::Error::other(Error::InMemory(spare)));
        } else if self.limit.filter(is_passed).is_some() {
            return Err(io::Error::other(Error::OverLimit));
        }
        if let Some(reserve) = &mut self.reserve {
            reserve.claim(bytes.len() as u64)?;
        }
        self.writer().write(bytes).inspect(|&written| self.bytes += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
