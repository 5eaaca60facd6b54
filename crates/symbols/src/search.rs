//! Finds a module, its debug file and that file's dwz supplement; refuses those of another build.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use tenure_files::{Access, Draft};

use crate::bytes::Bytes;
use crate::elf::Elf;
use crate::{Error, debuginfod, hex};

const SYSTEM_DEBUG_DIR: &str = "/usr/lib/debug";

/// Where to look, besides the usual places.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub debug_dirs: Vec<PathBuf>,
    /// Stands for `/` in the paths of modules, which are then never looked for outside it.
    pub sysroot: Option<PathBuf>,
    /// URLs of debuginfod servers. Without any, the network is never used.
    pub debuginfod: Vec<String>,
    /// An existing folder for indexes and downloads.
    pub cache: Option<PathBuf>,
}

type Verify<'a> = &'a dyn Fn(Elf) -> Result<Elf, Error>;

impl Search {
    /// With a build id, the module's debug file can stand in for it.
    pub(crate) fn module(&self, path: &Path, build_id: Option<&[u8]>) -> Result<Elf, Error> {
        let local = match &self.sysroot {
            Some(root) => (tails(path).map(|tail| root.join(tail)).find(|path| path.is_file()))
                .unwrap_or_else(|| root.join(relative(path))),
            None => path.to_owned(),
        };
        let Some(id) = build_id.filter(|id| !id.is_empty()) else { return Elf::open(&local) };
        let verify = |file: Elf| same_build(file.build_id.clone(), id, file);
        Elf::open(&local).and_then(verify).or_else(|error| {
            self.first(self.by_name(&local, None), Some(id), &verify, &mut Vec::new()).ok_or(error)
        })
    }

    /// What was found but refused is added to `notes`, unless something better turns up.
    pub(crate) fn debug_file(&self, module: &Elf, notes: &mut Vec<String>) -> Option<Elf> {
        if module.has_dwarf() {
            return Some(module.clone());
        }
        let link = module.debug_link.as_ref().map(|(name, _)| name.as_path());
        let paths = self.by_name(&module.path, link);
        self.first(paths, module.build_id.as_deref(), &|file| belongs_to(module, file), notes)
    }

    pub(crate) fn supplement(&self, debug_file: &Elf, notes: &mut Vec<String>) -> Option<Elf> {
        let (link, id) = debug_file.supplement_link.as_ref()?;
        let mut paths = vec![folder_of(&debug_file.path).join(link)];
        let roots = self.debug_dirs.iter().chain(&self.sysroot).map(PathBuf::as_path);
        // An unpacked package has the link's absolute path below one of the file's ancestors.
        for root in roots.chain(debug_file.path.ancestors().skip(1)) {
            paths.extend(tails(link).map(|tail| root.join(tail)));
        }
        self.first(paths, Some(id), &|file| same_build(file.supplement_id(), id, file), notes)
    }

    fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.debug_dirs.iter().chain(&self.sysroot);
        let unpacked = named.map(|root| root.join(relative(Path::new(SYSTEM_DEBUG_DIR))));
        self.debug_dirs.iter().cloned().chain(unpacked).chain([SYSTEM_DEBUG_DIR.into()])
    }

    fn by_build_id(&self, id: &[u8]) -> Vec<PathBuf> {
        let Some((first, rest)) = id.split_first() else { return Vec::new() };
        let name = format!(".build-id/{first:02x}/{}.debug", hex(rest));
        self.roots().map(|root| root.join(&name)).chain(self.download_path(id)).collect()
    }

    fn by_name(&self, module: &Path, link: Option<&Path>) -> Vec<PathBuf> {
        let file = Path::new(module.file_name().unwrap_or_default());
        let mut names: Vec<_> =
            link.and_then(Path::file_name).map(PathBuf::from).into_iter().collect();
        names.push(file.with_extension("debuginfo"));
        names.push(format!("{}.debug", file.display()).into());
        let home = folder_of(module);
        let mut folders = vec![home.clone(), home.join(".debug")];
        // A JDK's debug image repeats only the end of the path, as in lib/server.
        for root in self.roots() {
            folders.extend(tails(&home).map(|tail| root.join(tail)));
            folders.push(root);
        }
        let beside = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        beside.chain(self.debug_dirs.iter().map(|root| root.join(file))).collect()
    }

    fn download_path(&self, id: &[u8]) -> Option<PathBuf> {
        Some(self.cache.as_ref()?.join(format!("{}.debug", hex(id))))
    }

    /// The first good file with DWARF: by build id, among `paths`, or from a server.
    /// Failing that, a good one without, for the sake of its symbols.
    fn first(
        &self,
        paths: Vec<PathBuf>,
        id: Option<&[u8]>,
        verify: Verify<'_>,
        notes: &mut Vec<String>,
    ) -> Option<Elf> {
        let mut refusals = Vec::new();
        let mut fallback = None;
        for path in id.map(|id| self.by_build_id(id)).into_iter().flatten().chain(paths) {
            match Elf::open(&path).and_then(verify) {
                Ok(file) if file.has_dwarf() => return Some(file),
                Ok(file) => fallback = fallback.or(Some(file)),
                Err(Error::Read { cause, .. }) if is_absent(cause.kind()) => {}
                Err(error) => refusals.push(format!("refused a debug file: {error}")),
            }
        }
        for (server, id) in self.debuginfod.iter().filter_map(|server| Some((server, id?))) {
            match self.download(server, id, verify) {
                Ok(file) => return Some(file),
                Err(error) => {
                    refusals.push(format!("{server} gave no debug file for {}: {error}", hex(id)));
                }
            }
        }
        notes.extend(refusals);
        fallback
    }

    fn download(
        &self,
        server: &str,
        id: &[u8],
        verify: Verify<'_>,
    ) -> Result<Elf, Box<dyn std::error::Error>> {
        let folder = self.cache.clone().unwrap_or_else(std::env::temp_dir);
        let mut draft = Draft::create_in(&folder, Access::Private)?;
        debuginfod::download(server, id, &mut draft.file)?;
        let kept_as = self.download_path(id);
        let name = kept_as.clone().unwrap_or_else(|| folder.join(hex(id)));
        // Not every system renames a file that is mapped, so it is checked, named, and mapped again.
        verify(Elf::parse(&name, Bytes::map_file(&draft.file)?)?)?;
        kept_as.map_or(Ok(()), |path| draft.publish_and_keep_open(&path))?;
        Ok(verify(Elf::parse(&name, Bytes::map_file(&draft.file)?)?)?)
    }
}

fn is_absent(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn same_build(found: Option<Vec<u8>>, wanted: &[u8], file: Elf) -> Result<Elf, Error> {
    if found.as_deref() == Some(wanted) {
        return Ok(file);
    }
    let found = found.map_or("none".into(), |id| hex(&id));
    Err(Error::OtherBuild { path: file.path, found, wanted: hex(wanted) })
}

fn belongs_to(module: &Elf, file: Elf) -> Result<Elf, Error> {
    let reason = match (&module.build_id, &module.debug_link) {
        (Some(id), _) => return same_build(file.build_id.clone(), id, file),
        (None, Some((_, wanted))) => {
            let mut crc = flate2::Crc::new();
            crc.update(&file.bytes);
            if crc.sum() == *wanted {
                return Ok(file);
            }
            "it is of another build (its checksum is not the one in .gnu_debuglink)"
        }
        (None, None) => "the module has no build id or .gnu_debuglink to check it by",
    };
    Err(Error::Format { path: file.path, reason: reason.into() })
}

/// Follows a link to the file, but no link above it: `/proc/PID/root` must stay as it is.
fn folder_of(file: &Path) -> PathBuf {
    let real = file.is_symlink().then(|| file.canonicalize().ok()).flatten();
    let real = real.or_else(|| std::path::absolute(file).ok()).unwrap_or_default();
    real.parent().map(Path::to_owned).unwrap_or_default()
}

fn relative(path: &Path) -> PathBuf {
    path.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

/// `a/b/c`, `b/c`, `c`.
fn tails(path: &Path) -> impl Iterator<Item = PathBuf> {
    let path = relative(path);
    (0..path.iter().count()).map(move |skipped| path.iter().skip(skipped).collect())
}
