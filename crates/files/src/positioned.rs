//! Reads and writes at an offset, from any thread. On Windows they move the file's cursor.

use std::fs::File;
use std::io;

pub trait Positioned {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize>;

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<usize>;

    fn read_exact_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        io::Read::read_exact(&mut At(self, offset), into)
    }

    fn write_all_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        io::Write::write_all(&mut At(self, offset), bytes)
    }
}

#[cfg(unix)]
impl Positioned for File {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize> {
        std::os::unix::fs::FileExt::read_at(self, into, offset)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<usize> {
        std::os::unix::fs::FileExt::write_at(self, bytes, offset)
    }
}

#[cfg(windows)]
impl Positioned for File {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize> {
        std::os::windows::fs::FileExt::seek_read(self, into, offset)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<usize> {
        std::os::windows::fs::FileExt::seek_write(self, bytes, offset)
    }
}

/// A cursor of its own.
struct At<'a, F: ?Sized>(&'a F, u64);

impl<F: Positioned + ?Sized> io::Read for At<'_, F> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(self.1, into).inspect(|&len| self.1 += len as u64)
    }
}

impl<F: Positioned + ?Sized> io::Write for At<'_, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_at(self.1, bytes).inspect(|&len| self.1 += len as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
