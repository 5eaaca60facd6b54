//! Finds the library that a log's frames mean, and checks that it is the build that ran.
//!
//! These logs have no build ids. A line from another build would look as good as a true one,
//! so whatever the log does tell about the library must agree with the file.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use tenure_logs::native::{Library, NativeFrame, NativeLog};
use tenure_symbols::{Address, Error, Module, Search, Unresolved};

/// Bounds the search of a sysroot by file name.
const MAX_FOLDERS: usize = 20_000;

/// The frames that lie in one library, each with its distance from the library's base.
pub struct Group<'a> {
    pub name: String,
    /// The mappings that it may be; none if the log does not say.
    pub loaded: Vec<&'a Library>,
    pub frames: Vec<(&'a NativeFrame, u64)>,
}

pub struct Finder<'a> {
    pub log: &'a NativeLog,
    pub log_folder: &'a Path,
    pub search: Search,
}

impl Finder<'_> {
    /// The error says why no file will do.
    pub fn open(&self, group: &Group<'_>) -> Result<Module, String> {
        if [".dll", ".exe", ".dylib"].iter().any(|end| group.name.to_lowercase().ends_with(end)) {
            return Err("only Linux libraries can be read".into());
        }
        let mut refusal = None;
        // A copy that was found by name is a path of this machine.
        let mut local = self.search.clone();
        local.debug_dirs.extend(local.sysroot.take());
        let mut attempt = |path: &Path, loaded: Option<&Library>, search: &Search| {
            let checked = match Module::open(path, None, search) {
                Ok(module) => self.check(module, group, loaded),
                Err(Error::Read { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => {
                    return None;
                }
                Err(error) => Err(error.to_string()),
            };
            checked.map_err(|reason| refusal = refusal.take().or(Some(reason))).ok()
        };
        let as_logged = self.logged_paths(group);
        let loaded = group.loaded.first().copied();
        let found = (as_logged
            .iter()
            .find_map(|(path, loaded)| attempt(path, *loaded, &self.search)))
        .or_else(|| self.copies(group).iter().find_map(|path| attempt(path, loaded, &local)));
        found.ok_or_else(|| {
            let problem = match loaded {
                Some(library) if library.deleted => "it was deleted or replaced while the JVM ran",
                Some(_) => "not found",
                None => "the log does not say where it was",
            };
            let problem = refusal.unwrap_or_else(|| problem.into());
            format!("{problem}; put a copy of the one that ran under --sysroot DIR")
        })
    }

    fn logged_paths<'a>(&self, group: &Group<'a>) -> Vec<(PathBuf, Option<&'a Library>)> {
        if group.loaded.is_empty() {
            let folders = self.log.library_folders.iter();
            return folders.map(|folder| (folder.join(&group.name), None)).collect();
        }
        let own_copy = self.search.sysroot.as_ref().is_some_and(|root| !root.starts_with("/proc"));
        let present = group.loaded.iter().filter(|library| own_copy || !library.deleted);
        present.map(|&library| (library.path.clone(), Some(library))).collect()
    }

    /// Files of the library's name: anywhere in the sysroot, or beside a log that has no paths.
    fn copies(&self, group: &Group<'_>) -> Vec<PathBuf> {
        let Some(name) = Path::new(&group.name).file_name() else { return Vec::new() };
        match &self.search.sysroot {
            Some(root) if !root.starts_with("/proc") => files_named(root, name),
            _ if group.loaded.is_empty() => vec![self.log_folder.join(name)],
            _ => Vec::new(),
        }
    }

    fn check(
        &self,
        module: Module,
        group: &Group<'_>,
        loaded: Option<&Library>,
    ) -> Result<Module, String> {
        let code_end = loaded.and_then(|library| library.code.end.checked_sub(library.base));
        let release = self.log.vm_release.as_ref().filter(|_| group.name == "libjvm.so");
        let lacks = |release: &&String| {
            module.has_constant(format!("{release})").as_bytes()) == Some(false)
        };
        let difference = if code_end.is_some_and(|end| !module.code_could_end_at(end)) {
            "its code has another size than the log's mapping".to_owned()
        } else if let Some(release) = release.filter(lacks) {
            format!("it is not release {release}")
        } else if let Some(frame) = misplaced(&module, group) {
            format!("it has no function where line {} of the log has one", frame.line_number)
        } else {
            return Ok(module);
        };
        Err(format!("{} is of another build: {difference}", module.path().display()))
    }
}

/// A frame whose function, by the JVM's account, starts where none does in this file.
fn misplaced<'a>(module: &Module, group: &Group<'a>) -> Option<&'a NativeFrame> {
    let disagrees = |&(frame, distance): &(&NativeFrame, u64)| {
        let address = module.address_from_base(distance);
        let start = Address(address.0.checked_sub(frame.offset_in_function?)?);
        let around = module.symbol_at(start).or_else(|| module.symbol_at(address))?;
        Some(around.address != start)
    };
    group.frames.iter().find(|frame| disagrees(frame) == Some(true)).map(|&(frame, _)| frame)
}

/// The shallowest first.
fn files_named(root: &Path, name: &OsStr) -> Vec<PathBuf> {
    let mut folders = vec![root.to_owned()];
    let mut found = Vec::new();
    for next in 0..MAX_FOLDERS {
        let Some(folder) = folders.get(next) else { break };
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else if entry.file_name() == name {
                found.push(entry.path());
            }
        }
    }
    found
}

/// The reason with its cure.
pub fn advice(reason: &Unresolved, module: &Module) -> String {
    if *reason != Unresolved::NoDebugInfo {
        return reason.to_string();
    }
    let id = module.build_id().map(|id| id.iter().map(|byte| format!("{byte:02x}")).collect());
    format!(
        "{reason} for {} (build id {}); install it, or name its place with --debug-dir or --debuginfod",
        module.path().display(),
        id.unwrap_or_else(|| "none".to_owned())
    )
}
