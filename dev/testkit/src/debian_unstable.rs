//! Packages of Debian's unstable suite, which alone has the newest JDKs and has them for each processor.
//!
//! They are unpacked into a folder. The machine's own sources and packages are left as they are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::tools::{hash_of, succeeds};
use crate::{fetched, skip};

const FETCH: &str = r#"
    set -eu
    architecture=$1 dependencies=$2
    shift 2
    lists=$(dirname "$PWD")/unstable-lists-$architecture
    mkdir -p "$lists/partial" "$lists/none" archives/partial root/usr/bin root/usr/lib root/usr/sbin
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Created-By: Packages' | grep -v security | head -n 1)
    # Debian's keys of the day are in the suite itself, so the mirror is trusted as the machine trusts it.
    echo "deb [trusted=yes] $mirror sid main" > sources.list
    : > status
    apt="apt-get -qq -o APT::Architecture=$architecture -o APT::Architectures=$architecture
        -o Dir::Etc::SourceList=$PWD/sources.list -o Dir::Etc::SourceParts=$lists/none
        -o Dir::State::Lists=$lists -o Dir::State::status=$PWD/status -o Dir::Cache=$PWD
        -o Dir::Cache::Archives=$PWD/archives -o Acquire::Languages=none -o APT::Sandbox::User=root"
    find "$lists" -name '*Packages*' -cmin -60 | grep -q . || flock "$lists/none" $apt update
    if [ "$dependencies" = true ]; then
        $apt install --download-only --no-install-recommends -y "$@"
    else
        (cd archives && $apt download "$@")
    fi
    ln -s usr/bin usr/lib usr/sbin root
    for archive in archives/*.deb; do
        dpkg-deb --fsys-tarfile "$archive" | tar -x --keep-directory-symlink -C root
    done
    rm -r archives
"#;

/// Debian's name for a processor.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Architecture {
    Amd64,
    Arm64,
}

/// A root folder with these packages and, if asked, all that they depend on.
pub fn unstable_packages(
    architecture: Architecture,
    packages: &[&str],
    with_dependencies: bool,
) -> Option<PathBuf> {
    let architecture = format!("{architecture:?}").to_lowercase();
    let name = format!("unstable-{architecture}-{:016x}", hash_of((packages, with_dependencies)));
    let fetch = |folder: &Path| {
        let mut shell = Command::new("sh");
        shell.current_dir(folder).args(["-c", FETCH, "sh", &architecture]);
        succeeds(shell.arg(with_dependencies.to_string()).args(packages))
    };
    let folder = fetched(&name, fetch).map(|folder| folder.join("root"));
    folder.or_else(|| skip(&format!("{} from Debian unstable", packages.join(", "))))
}

/// A JDK that runs on this machine, with the suite's C library beside it.
pub(crate) fn jdk(version: u32) -> Option<PathBuf> {
    const ADAPT: &str = r#"
        set -eu
        root=$1 home=$2 patchelf=$3
        libraries=$root/usr/lib/x86_64-linux-gnu
        find "$home" -type l -lname '/*' | while read -r link; do
            ln -sfn "$root$(readlink "$link")" "$link"
        done
        # A run path of the old kind also holds for the libraries that a program loads later.
        for program in "$home"/bin/* "$home/lib/jspawnhelper"; do
            "$patchelf" --set-interpreter "$libraries/ld-linux-x86-64.so.2" --force-rpath \
                --set-rpath "$home/lib:$libraries" "$program"
        done
    "#;
    let packages = ["jre", "jdk"].map(|part| format!("openjdk-{version}-{part}-headless"));
    let packages = [&packages[0], &packages[1], "libc6", "libstdc++6", "libgcc-s1", "zlib1g"];
    let root = unstable_packages(Architecture::Amd64, &packages, false)?;
    let home = root.join(format!("usr/lib/jvm/java-{version}-openjdk-amd64"));
    let patchelf = crate::debian_package("patchelf")?.join("usr/bin/patchelf");
    let created = fs::metadata(&root).and_then(|root| root.created()).ok();
    crate::prepared(&format!("jdk-{version}-adapted-{:016x}", hash_of(created)), |_| {
        succeeds(Command::new("sh").args(["-c", ADAPT, "sh"]).args([&root, &home, &patchelf]))
    })?;
    Some(home)
}
