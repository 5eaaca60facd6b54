//! Takes the one file that a command needs out of an archive.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use tenure_files::{Access, Archive, DiskReserve, Draft, Kind, Member};
use tenure_words::{bytes, printable, shell_word};

use crate::cache::{self, Cache, UNPACKED_PREFIX};
use crate::{Progress, Session, UsageError};

const MAX_LISTED: usize = 30;
const COPY_BYTES: usize = 1 << 20;

/// The copies that are not kept in the cache, by the name that they would have there.
/// They have to last as long as the process, since their paths are handed out.
static UNKEPT: Mutex<Vec<(PathBuf, Draft)>> = Mutex::new(Vec::new());

/// What a command looks for in an archive.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Wanted {
    /// A heap, or else a recording.
    Heap,
    Recording,
    Log,
}

impl Wanted {
    /// The lower the better.
    fn rank(self, kind: Kind) -> Option<u8> {
        match (self, kind) {
            (Wanted::Heap, Kind::Dump | Kind::Core) | (Wanted::Log, Kind::Log) => Some(0),
            (Wanted::Heap | Wanted::Recording, Kind::Recording | Kind::Jfr) => Some(1),
            _ => None,
        }
    }
}

/// An archive has nothing of the kind that was looked for.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NotInArchive(String);

struct Listed {
    name: String,
    size: u64,
    kind: Kind,
}

impl Session {
    /// A copy of the member that `source` means. Any source but an archive passes through.
    pub(crate) fn unpack(&self, source: &Path, wanted: Wanted) -> Result<PathBuf> {
        let Some(archive) = Archive::at(source) else { return Ok(source.to_owned()) };
        let fingerprint = cache::fingerprint(&archive.path, (&archive.within, wanted))?;
        let kept = self.work_folder()?.join(format!("{UNPACKED_PREFIX}{fingerprint:016x}"));
        let mut unkept = UNKEPT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, draft)) = unkept.iter().find(|(name, _)| *name == kept) {
            return Ok(draft.path_for_reading());
        } else if !self.no_cache && kept.is_file() {
            Cache::locate(self)?.renew(&kept);
            return Ok(kept);
        }
        let draft = self.extract(&archive, wanted, source)?;
        if self.no_cache {
            let path = draft.path_for_reading();
            unkept.push((kept, draft));
            return Ok(path);
        }
        draft.publish(&kept)?;
        Cache::locate(self)?.trim();
        Ok(kept)
    }

    /// A tar archive can only be read in order, so the best member so far is copied on the way.
    fn extract(&self, archive: &Archive, wanted: Wanted, source: &Path) -> Result<Draft> {
        let (folder, progress) = (self.work_folder()?, self.user.progress());
        let (mut members, mut best) = (Vec::new(), None::<(u8, Draft)>);
        let outcome = archive.each_member(|mut member| {
            members.push(Listed {
                name: member.name.clone(),
                size: member.size,
                kind: member.kind,
            });
            let is_better = |rank: &u8| best.as_ref().is_none_or(|(best, _)| rank < best);
            let Some(rank) = wanted.rank(member.kind).filter(is_better) else { return Ok(()) };
            let (_, draft) = best.insert((rank, Draft::create_in(&folder, Access::Private)?));
            copy(&mut member, draft, &progress)
        });
        // What an interrupted download has of a dump is read as any dump that was cut.
        let is_cut_inside = |error: &io::Error| {
            let last = members.last().and_then(|last| wanted.rank(last.kind));
            error.kind() == io::ErrorKind::UnexpectedEof && last.is_some()
        };
        if !outcome.as_ref().is_err_and(is_cut_inside) {
            outcome.with_context(|| format!("cannot unpack {}", archive.path.display()))?;
        }
        let Some((rank, draft)) = best else {
            let sought = match wanted {
                Wanted::Heap => "dump, core or recording",
                Wanted::Recording => "recording",
                Wanted::Log => "log",
            };
            let others = if members.is_empty() { "" } else { "; it has" };
            let list = list(archive, &members);
            bail!(NotInArchive(format!("{} has no {sought}{others}{list}", source.display())));
        };
        members.retain(|member| wanted.rank(member.kind) == Some(rank));
        if members.len() > 1 {
            let (source, count, list) = (source.display(), members.len(), list(archive, &members));
            bail!(UsageError(format!("{source} has {count} such files; name one of them:{list}")));
        }
        Ok(draft)
    }
}

fn copy(member: &mut Member, draft: &mut Draft, progress: &Progress) -> io::Result<()> {
    let (mut reserve, mut piece, mut done) = (DiskReserve::on(draft.folder()), Vec::new(), 0);
    loop {
        piece.clear();
        let read = member.contents.take(COPY_BYTES as u64).read_to_end(&mut piece);
        reserve.claim(piece.len() as u64)?;
        draft.file.write_all(&piece)?;
        done += piece.len() as u64;
        progress("Unpacking", done, member.size);
        if read? == 0 {
            return Ok(());
        }
    }
}

/// A line for each member, which starts with the path that names it.
fn list(archive: &Archive, members: &[Listed]) -> String {
    let lines = members.iter().take(MAX_LISTED).map(|Listed { name, size, kind }| {
        let path = archive.path.join(&*printable(name));
        format!("\n  {}    {kind}, {}", shell_word(&path.to_string_lossy()), bytes(*size))
    });
    let more =
        members.len().checked_sub(MAX_LISTED + 1).map(|more| format!("\n  and {} more", more + 1));
    lines.chain(more).collect()
}
