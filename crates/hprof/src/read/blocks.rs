//! Random access to a gzip of small members, as the JVM writes it.

use std::fs::File;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use flate2::bufread::GzDecoder;
use tenure_files::Positioned;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::kept::Kept;
use super::{Damage, LossKind, Progress};

pub(super) const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
/// The JVM's members hold 1 MiB. Larger ones than this make random access too slow.
const MAX_MEMBER: usize = 4 << 20;
/// A thread searches this much of the file for members at a time.
const SEARCH_WINDOW: u64 = 16 << 20;
const HEAD: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Member {
    packed_at: u64,
    packed_len: u64,
    at: u64,
    len: usize,
    /// The JVM starts a segment with each member, so its header can be read without inflating.
    head: [u8; HEAD],
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum State {
    Whole,
    Cut,
    /// Reads as zeros, which no record starts with.
    Corrupt,
    TooLarge,
}

pub(super) struct Blocks {
    file: File,
    members: Vec<Member>,
    kept: Option<Kept>,
    recent: Mutex<Vec<(usize, Arc<Vec<u8>>)>>,
}

impl Blocks {
    pub fn new(file: File, members: Vec<Member>, kept: Option<Kept>) -> Blocks {
        Blocks { file, members, kept, recent: Mutex::default() }
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn len(&self) -> u64 {
        self.members.last().map_or(0, |last| last.at + last.len as u64)
    }

    pub fn damage(&self) -> impl Iterator<Item = Damage> {
        self.members.iter().filter_map(|member| {
            let (offset, what) = match member.state {
                State::Whole | State::TooLarge => return None,
                State::Cut => (member.at + member.len as u64, "is cut short"),
                State::Corrupt => (member.at, "is corrupt"),
            };
            Some(Damage {
                offset,
                kind: LossKind::References,
                what: format!("the gzip member at byte {} of the file {what}", member.packed_at),
            })
        })
    }

    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        let number = self.members.partition_point(|member| member.at + member.len as u64 <= offset);
        let Some(member) = self.members.get(number) else { return Ok(0) };
        let skip = (offset - member.at) as usize;
        let len = out.len().min(member.len - skip);
        if member.state == State::Corrupt {
            out[..len].fill(0);
        } else if let Some(head) = member.head.get(skip..skip + len) {
            out[..len].copy_from_slice(head);
        } else if let Some(read) =
            self.kept.as_ref().and_then(|it| it.read(member.packed_at, skip, &mut out[..len]))
        {
            read?;
        } else {
            let block = self.inflated(number)?;
            out[..len].copy_from_slice(
                block.get(skip..skip + len).ok_or_else(|| io::Error::other("the file changed"))?,
            );
        }
        Ok(len)
    }

    fn inflated(&self, number: usize) -> io::Result<Arc<Vec<u8>>> {
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, block)) = recent().iter().find(|(cached, _)| *cached == number) {
            return Ok(block.clone());
        }
        let member = &self.members[number];
        let mut packed = vec![0; member.packed_len as usize];
        self.file.read_exact_at(member.packed_at, &mut packed)?;
        let mut block = Vec::with_capacity(member.len + 1);
        inflate(&packed, member.packed_at, &mut block);
        let block = Arc::new(block);
        let mut recent = recent();
        recent.insert(0, (number, block.clone()));
        recent.truncate(8 + 2 * rayon::current_num_threads());
        Ok(block)
    }
}

/// Finds the members by their headers and confirms each by its checksum. `None` if one is too large.
pub(super) fn find_members(
    file: &File,
    kept: Option<&Kept>,
    progress: Progress,
) -> io::Result<Option<Vec<Member>>> {
    let file_len = file.metadata()?.len();
    if inflate(&read_window(file, 0, 0, file_len)?, 0, &mut Vec::new()).state == State::TooLarge {
        return Ok(None);
    }
    let done = AtomicU64::new(0);
    let windows = (0..file_len.div_ceil(SEARCH_WINDOW)).into_par_iter().map(|window| {
        progress("Inflating", done.fetch_add(SEARCH_WINDOW, Ordering::Relaxed), file_len);
        search(file, window * SEARCH_WINDOW, file_len, kept)
    });
    let found: Vec<Member> = windows.collect::<io::Result<Vec<_>>>()?.concat();
    chain(file, &found, file_len)
}

/// Reads enough past `len` for a member that starts within it.
fn read_window(file: &File, start: u64, len: u64, file_len: u64) -> io::Result<Vec<u8>> {
    let mut window =
        vec![0; (len + (MAX_MEMBER + MAX_MEMBER / 4) as u64).min(file_len - start) as usize];
    file.read_exact_at(start, &mut window)?;
    Ok(window)
}

/// What looks like a member in one window. A gzip stored inside the heap looks like one too.
fn search(file: &File, start: u64, file_len: u64, kept: Option<&Kept>) -> io::Result<Vec<Member>> {
    let window = read_window(file, start, SEARCH_WINDOW, file_len)?;
    let (mut found, mut block, mut position) = (Vec::new(), Vec::new(), 0);
    while let Some(distance) = memchr::memmem::find(&window[position..], GZIP_MAGIC) {
        position += distance;
        if position as u64 >= SEARCH_WINDOW {
            break;
        }
        let member = inflate(&window[position..], start + position as u64, &mut block);
        position += if member.state == State::Whole { member.packed_len as usize } else { 1 };
        kept.filter(|_| member.state == State::Whole)
            .inspect(|kept| kept.add(member.packed_at, &block));
        found.push(member);
    }
    Ok(found)
}

/// Keeps the members that follow one another from the start of the file, stepping over corrupt ones.
fn chain(file: &File, found: &[Member], file_len: u64) -> io::Result<Option<Vec<Member>>> {
    let (mut members, mut packed_at, mut at) = (Vec::new(), 0, 0);
    while packed_at < file_len {
        let later = &found[found.partition_point(|member| member.packed_at < packed_at)..];
        let next_whole = || later.iter().find(|member| member.state == State::Whole);
        let member = match later.first().filter(|member| member.packed_at == packed_at) {
            Some(member) if member.state == State::TooLarge => return Ok(None),
            Some(member) if member.state == State::Whole => member.clone(),
            Some(member)
                if member.state == State::Cut
                    && member.packed_at + member.packed_len == file_len =>
            {
                member.clone()
            }
            // Padding after the last member, which gzip ignores too.
            None if next_whole().is_none() => break,
            _ => {
                let end = next_whole().map_or(file_len, |member| member.packed_at);
                // The trailer gives the lost length, which keeps later offsets true.
                let mut trailer = [0; 4];
                file.read_exact_at(end.saturating_sub(4), &mut trailer)?;
                let len = (u32::from_le_bytes(trailer) as usize).min(MAX_MEMBER);
                Member {
                    packed_at,
                    packed_len: end - packed_at,
                    at,
                    len,
                    head: [0; HEAD],
                    state: State::Corrupt,
                }
            }
        };
        let member = Member { at, ..member };
        packed_at += member.packed_len;
        at += member.len as u64;
        members.push(member);
    }
    Ok(Some(members))
}

fn inflate(packed: &[u8], packed_at: u64, block: &mut Vec<u8>) -> Member {
    block.clear();
    let mut decoder = GzDecoder::new(packed);
    let state = match (&mut decoder).take(MAX_MEMBER as u64 + 1).read_to_end(block) {
        Ok(len) if len > MAX_MEMBER => State::TooLarge,
        Ok(_) => State::Whole,
        Err(_) if decoder.get_ref().is_empty() => State::Cut,
        Err(_) => State::Corrupt,
    };
    let head = std::array::from_fn(|position| block.get(position).copied().unwrap_or(0));
    Member {
        packed_at,
        packed_len: (packed.len() - decoder.get_ref().len()) as u64,
        at: 0,
        len: block.len(),
        head,
        state,
    }
}
