//! Cores as systemd-coredump and people store them: zstd, lz4, xz or gzip.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use std::path::Path;

use tenure_files::{Compression, DiskReserve, Positioned};

use super::PAGE;

const CHUNK: usize = 1 << 20;

/// The contents of a compressed file, or `None` for any other.
pub fn decoder(file: &File) -> io::Result<Option<Box<dyn Read + '_>>> {
    let mut input = BufReader::with_capacity(CHUNK / 8, file);
    Compression::of(input.fill_buf()?).map(|compression| compression.decoder(input)).transpose()
}

/// Copies into a sparse file without a name. Damaged input ends the copy, and is returned beside it.
pub fn inflate(mut input: impl Read, folder: &Path) -> io::Result<(File, Option<io::Error>)> {
    let file = tempfile::tempfile_in(folder)?;
    let mut chunk = Vec::with_capacity(CHUNK);
    let (mut length, mut reserve) = (0, DiskReserve::on(folder));
    loop {
        chunk.clear();
        let damage = input.by_ref().take(CHUNK as u64).read_to_end(&mut chunk).err();
        for piece in chunk.chunks(16 * PAGE) {
            if piece != &[0; 16 * PAGE][..piece.len()] {
                reserve.claim(piece.len() as u64)?;
                file.write_all_at(length, piece)?;
            }
            length += piece.len() as u64;
        }
        if damage.is_some() || chunk.len() < CHUNK {
            file.set_len(length)?;
            return Ok((file, damage));
        }
    }
}
