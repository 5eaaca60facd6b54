//! Outside tools, fetched once into the developer's cache folder.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use crate::skip;

pub(crate) fn tool_cache() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("tenure-dev"))
}

/// The folder `name` in the tool cache, filled by `fill` on first use.
///
/// Safe across threads and processes. A failed `fill` is tried afresh the next time.
pub fn prepared(name: &str, fill: impl FnOnce(&Path) -> bool) -> Option<PathBuf> {
    let tools = tool_cache()?;
    fs::create_dir_all(&tools).ok()?;
    let folder = tools.join(name);
    let done = tools.join(format!("{name}.done"));
    let lock = File::create(tools.join(format!("{name}.lock"))).ok()?;
    lock.lock().ok()?;
    if !(done.exists() && folder.exists()) {
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).ok()?;
        fill(&folder).then_some(())?;
        File::create(done).ok()?;
    }
    Some(folder)
}

/// As [`prepared`], for a download, which fails now and then.
pub fn fetched(name: &str, fetch: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    (0..3).find_map(|_| prepared(name, &fetch))
}

/// For the name of a prepared folder, which must change with what goes into it.
pub(crate) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(crate) fn succeeds(command: &mut Command) -> bool {
    let Ok(output) = command.output() else { return false };
    if !output.status.success() {
        eprintln!(
            "{command:?}: {}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
    }
    output.status.success()
}

pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

/// A program on `PATH`.
pub fn program(name: &str) -> Option<PathBuf> {
    on_path(name).or_else(|| skip(&format!("`{name}` on PATH")))
}

/// The program of a crate on crates.io; `arguments` go to `cargo install`.
pub fn cargo_tool(name: &str, arguments: &[&str]) -> Option<PathBuf> {
    fetched(&format!("{name}{}", arguments.concat()), |root| {
        succeeds(
            Command::new(env!("CARGO"))
                .args(["install", "--locked", name, "--root"])
                .arg(root)
                .args(arguments),
        )
    })
    .map(|root| root.join("bin").join(name))
    .or_else(|| skip(&format!("{name} from `cargo install`")))
}

/// An environment of packages from conda-forge, each named as `micromamba create` takes it.
pub fn conda_packages(packages: &[&str]) -> Option<PathBuf> {
    let name = packages.join("+").replace('=', "-");
    fetched(&name, |prefix| conda_create(prefix, packages))
        .or_else(|| skip(&format!("{} from conda-forge; install micromamba", packages.join(", "))))
}

/// A folder with packages from PyPI, each named as pip takes it.
pub fn pypi_packages(packages: &[&str]) -> Option<PathBuf> {
    let install = |folder: &Path| {
        let mut pip = Command::new("python3");
        succeeds(
            pip.args(["-m", "pip", "install", "--quiet", "--target"]).arg(folder).args(packages),
        )
    };
    fetched(&format!("pypi-{}", packages.join("+").replace("==", "-")), install)
        .or_else(|| skip(&format!("{} from PyPI", packages.join(", "))))
}

pub(crate) fn conda_create(prefix: &Path, arguments: &[&str]) -> bool {
    let mut create = Command::new("micromamba");
    create.args(["create", "-y", "--override-channels", "-c", "conda-forge"]).args(arguments);
    // micromamba refuses a folder that exists.
    fs::remove_dir(prefix).is_ok() && succeeds(create.arg("-p").arg(prefix))
}

/// Maven does not lock its repository.
static MAVEN: Mutex<()> = Mutex::new(());

/// These jars from Maven Central, each named `group:artifact:version`, and all that they depend on.
pub fn maven_class_path(libraries: &[&str]) -> Option<Vec<PathBuf>> {
    if libraries.is_empty() {
        return Some(Vec::new());
    }
    let named = |coordinates: &str| {
        let parts = ["groupId", "artifactId", "version"].iter().zip(coordinates.split(':'));
        parts.map(|(tag, value)| format!("<{tag}>{value}</{tag}>")).collect::<String>()
    };
    let dependency = |library: &&str| format!("<dependency>{}</dependency>", named(library));
    let project = format!(
        "<project><modelVersion>4.0.0</modelVersion>{}<dependencies>{}</dependencies></project>",
        named("test:libraries:1"),
        libraries.iter().map(dependency).collect::<String>()
    );
    let folder = fetched(&format!("libraries-{:016x}", hash_of(libraries)), |folder| {
        let _alone = MAVEN.lock();
        let arguments =
            ["-q", "--update-snapshots", "dependency:copy-dependencies", "-DoutputDirectory=jars"];
        fs::write(folder.join("pom.xml"), &project).is_ok()
            && succeeds(Command::new("mvn").current_dir(folder).args(arguments))
    });
    let jars = folder.and_then(|folder| fs::read_dir(folder.join("jars")).ok());
    let mut jars: Vec<_> = jars
        .or_else(|| skip(&format!("{libraries:?} from Maven")))?
        .flatten()
        .map(|jar| jar.path())
        .collect();
    jars.sort();
    Some(jars)
}

/// A jar from Maven Central, named `group:artifact:version`.
pub fn maven_jar(coordinates: &str) -> Option<PathBuf> {
    fetched(&coordinates.replace(':', "-"), |folder| {
        let _alone = MAVEN.lock();
        succeeds(Command::new("mvn").current_dir(folder).args([
            "-q",
            "--update-snapshots",
            "dependency:copy",
            "-DoutputDirectory=.",
            &format!("-Dartifact={coordinates}"),
        ]))
    })
    .and_then(|folder| only_file(&folder))
    .or_else(|| skip(&format!("{coordinates} from Maven")))
}

/// The unpacked files of a Debian package, which is not installed.
pub fn debian_package(name: &str) -> Option<PathBuf> {
    fetched(name, |folder| {
        succeeds(Command::new("apt-get").current_dir(folder).args(["download", name]))
            && only_file(folder).is_some_and(|archive| {
                succeeds(Command::new("dpkg").arg("-x").arg(&archive).arg(folder))
                    && fs::remove_file(archive).is_ok()
            })
    })
    .or_else(|| skip(&format!("Debian package {name}")))
}

fn only_file(folder: &Path) -> Option<PathBuf> {
    fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).find(|path| path.is_file())
}
