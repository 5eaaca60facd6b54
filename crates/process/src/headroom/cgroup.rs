//! From a process's list of cgroups and our own mounts to a folder.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Component, Path, PathBuf};

use super::read;
use crate::Pid;

/// What a cgroup limits. Under version 1, each controller has a hierarchy of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    Cpu,
    Memory,
    Pids,
}

impl Controller {
    /// Whether a comma-separated list of controllers or of mount options names this one.
    fn is_in(self, list: &str) -> bool {
        let own_name = match self {
            Controller::Cpu => "cpu",
            Controller::Memory => "memory",
            Controller::Pids => "pids",
        };
        list.split(',').any(|name| name == own_name)
    }
}

pub struct CgroupPlace {
    pub version: u8,
    /// As `/proc/PID/cgroup` has it.
    pub name: String,
    pub folder: PathBuf,
    mount_point: PathBuf,
}

impl CgroupPlace {
    pub fn of(pid: Pid, controller: Controller) -> Option<CgroupPlace> {
        let memberships = read(&pid.entry("cgroup"));
        let among = |mounts: &Path| CgroupPlace::find(&memberships, &read(mounts), controller);
        // From another container, the way there leads through the process's own mounts.
        among(Path::new("/proc/self/mountinfo"))
            .or_else(|| Some(among(&pid.entry("mountinfo"))?.seen_through(pid)))
    }

    /// Takes the text of `/proc/PID/cgroup` and of `/proc/self/mountinfo`.
    pub fn find(memberships: &str, mounts: &str, controller: Controller) -> Option<CgroupPlace> {
        let (version, name) = membership(memberships, controller)?;
        mounts.lines().rev().find_map(|mount| {
            let (place, filesystem) = mount.split_once(" - ")?;
            let is_ours = match filesystem.split(' ').collect::<Vec<_>>()[..] {
                ["cgroup", _, options] => version == 1 && controller.is_in(options),
                ["cgroup2", ..] => version == 2,
                _ => false,
            };
            let mut paths = place.split(' ').skip(3).map(unescape);
            let (root, mount_point) = (paths.next()?, paths.next()?);
            let below = Path::new(name).strip_prefix(root).ok()?;
            // A cgroup outside our namespace is named through "..".
            let is_visible = below.components().all(|part| matches!(part, Component::Normal(_)));
            let (name, folder) = (name.to_owned(), mount_point.join(below));
            (is_ours && is_visible).then_some(CgroupPlace { version, name, folder, mount_point })
        })
    }

    /// For a place that was found among the mounts of that process.
    fn seen_through(self, pid: Pid) -> CgroupPlace {
        let (folder, mount_point) = (pid.outside(&self.folder), pid.outside(&self.mount_point));
        CgroupPlace { folder, mount_point, ..self }
    }

    /// Makes the paths lead through an open folder, which the caller must keep.
    pub(super) fn hold_open(&mut self) -> Option<File> {
        let mount = File::open(&self.mount_point).ok()?;
        let way = PathBuf::from(format!("/proc/self/fd/{}", mount.as_raw_fd()));
        self.folder = way.join(self.folder.strip_prefix(&self.mount_point).ok()?);
        self.mount_point = way;
        Some(mount)
    }

    /// The folder, then those of its ancestors that we can see.
    pub fn lineage(&self) -> impl Iterator<Item = &Path> {
        self.folder.ancestors().take_while(|folder| folder.starts_with(&self.mount_point))
    }
}

/// The version and the name of the controller's cgroup.
pub(super) fn membership(memberships: &str, controller: Controller) -> Option<(u8, &str)> {
    let lines = || memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    // On a host with both, the controller is in version 1 if it is named there.
    match lines().find(|(controllers, _)| controller.is_in(controllers)) {
        Some((_, name)) => Some((1, name)),
        None => Some((2, lines().find(|(controllers, _)| controllers.is_empty())?.1)),
    }
}

fn unescape(path: &str) -> PathBuf {
    let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    escapes.iter().fold(path.to_owned(), |path, (code, plain)| path.replace(code, plain)).into()
}
