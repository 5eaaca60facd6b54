//! Finds or installs the supported JDKs, and compiles Java fixtures with them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::tools::{conda_create, fetched, hash_of, on_path, prepared, succeeds};
use crate::{Jvm, debian_unstable, fixture, skip};

#[derive(Clone, Debug)]
pub struct Jdk {
    /// The feature release: 8, 11, 17 and so on.
    pub version: u32,
    pub home: PathBuf,
}

impl Jdk {
    pub const VERSIONS: [u32; 7] = [8, 11, 17, 21, 25, 26, 27];
    /// The newest that conda-forge has.
    const LAST_OF_CONDA: u32 = 25;

    /// Every supported JDK that can be had.
    pub fn all() -> Vec<Jdk> {
        Self::VERSIONS.into_iter().filter_map(Self::get).collect()
    }

    /// The JDK of this version: an installed one, or else conda-forge's or Debian's.
    ///
    /// `TENURE_JDKS`, such as `17,25`, leaves the others out.
    pub fn get(version: u32) -> Option<Jdk> {
        let is_chosen = |list: String| list.split(',').any(|it| it.parse() == Ok(version));
        if !std::env::var("TENURE_JDKS").map_or(true, is_chosen) {
            return None;
        }
        installed()
            .find(|jdk| jdk.version == version)
            .or_else(|| {
                if version <= Self::LAST_OF_CONDA {
                    from_conda_forge(version)
                } else {
                    Jdk::at(debian_unstable::jdk(version)?)
                }
            })
            .or_else(|| skip(&format!("JDK {version}; install it, or micromamba")))
    }

    /// Some JDK, for work that does not depend on the version.
    pub fn any() -> Option<Jdk> {
        installed()
            .filter(|jdk| jdk.version >= 8)
            .max_by_key(|jdk| jdk.version)
            .or_else(|| Self::get(21))
    }

    /// A command for one of the JDK's programs, such as `java` or `jcmd`.
    pub fn tool(&self, name: &str) -> Command {
        // Each test that interrupts a command has a JVM, so it comes by here first.
        crate::restore_interrupt();
        let mut command = Command::new(self.home.join("bin").join(name));
        command.env_remove("JAVA_TOOL_OPTIONS");
        command
    }

    /// The folder that holds all that the JDK needs, and the path of `java` within it.
    pub fn movable(&self) -> (&Path, PathBuf) {
        // conda's JDKs link to libraries beside them.
        let conda = self.home.ancestors().find(|folder| folder.join("conda-meta").exists());
        let folder = conda.unwrap_or(&self.home);
        (folder, self.home.strip_prefix(folder).expect("an ancestor").join("bin/java"))
    }

    /// Compiles a file under `fixtures/`, and returns the class path.
    pub fn compile(&self, source: &str) -> PathBuf {
        let source = fixture(source);
        let text =
            fs::read(&source).unwrap_or_else(|error| panic!("{}: {error}", source.display()));
        prepared(&format!("classes-{}-{:016x}", self.version, hash_of(text)), |classes| {
            let options = ["-J-XX:TieredStopAtLevel=1", "-g", "-encoding", "UTF-8", "-d"];
            succeeds(self.tool("javac").args(options).arg(classes).arg(&source))
        })
        .unwrap_or_else(|| panic!("{} does not compile on JDK {}", source.display(), self.version))
    }

    /// The command that runs a fixture, whose main class is named as its file.
    pub fn java(&self, source: &str, options: &[&str], arguments: &[&str]) -> Command {
        let main_class = Path::new(source).file_stem().expect("a Java file");
        let mut command = self.tool("java");
        command.arg("-cp").arg(self.compile(source)).args(options).arg(main_class).args(arguments);
        command
    }

    /// Starts a fixture and waits until it prints `READY`.
    pub fn start(&self, source: &str, options: &[&str], arguments: &[&str]) -> Jvm {
        let mut jvm = Jvm::spawn(self, self.java(source, options, arguments));
        jvm.wait_for("READY");
        jvm
    }

    fn at(home: PathBuf) -> Option<Jdk> {
        // Debian's JDK 8 has no such file.
        let eight =
            || home.join("jre/lib/rt.jar").exists().then(|| "JAVA_VERSION=\"8\"".to_owned());
        let release = fs::read_to_string(home.join("release")).ok().or_else(eight)?;
        let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
        let version = version.strip_prefix("1.").unwrap_or(version);
        let version = version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        home.join("bin/javac").exists().then_some(Jdk { version, home })
    }
}

fn installed() -> impl Iterator<Item = Jdk> {
    let java_home = std::env::var_os("JAVA_HOME").map(PathBuf::from);
    let on_path = on_path("javac")
        .and_then(|javac| Some(javac.canonicalize().ok()?.ancestors().nth(2)?.to_owned()));
    let system =
        fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten().map(|entry| entry.path());
    java_home
        .into_iter()
        .chain(on_path)
        .chain(system)
        .filter_map(|home| Jdk::at(home.canonicalize().ok()?))
}

fn from_conda_forge(version: u32) -> Option<Jdk> {
    let prefix = fetched(&format!("jdk-{version}"), |prefix| {
        conda_create(prefix, &["--no-deps", &format!("openjdk={version}")])
    })?;
    let home = [prefix.join("lib/jvm"), prefix]
        .into_iter()
        .find(|home| home.join("bin/javac").exists())?;
    Some(Jdk { version, home })
}
