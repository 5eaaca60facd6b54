//! The builds that run on this machine with some help: for Windows, and without a C library.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tenure_testkit::{Jdk, PROGRAM_UNDER_TEST, json_of, program};

use crate::target::Target;
use crate::{cargo, own_binary, run};

/// The tests of what only Unix has: modes of files, its shell's quotes, a process's memory, and
/// replacing a file that is mapped.
const NOT_ON_WINDOWS: [&str; 4] = [
    "the_cache_is_private",
    "names_from_the_heap_cannot_steer",
    "a_long_chain_with_many_roots",
    "a_damaged_index_is_rebuilt_under",
];

pub fn under_wine() -> Result<()> {
    let wine = program("wine").context("install wine")?;
    run(Target::Windows.cargo("build")?.args(["--package", "tenure"]))?;
    let folder = Target::Windows.built("debug");

    // Wine 8 lacks the library from which Rust takes random numbers.
    let source = folder.join("random.c");
    let code = "int SystemFunction036(void *, unsigned);\n__declspec(dllexport) \
                int ProcessPrng(void *to, unsigned long long size) { return SystemFunction036(to, size); }";
    fs::write(&source, code)?;
    let mut zig = crate::target::zig()?;
    zig.args(["cc", "-target", "x86_64-windows-gnu", "-shared", "-ladvapi32", "-o"]);
    run(zig.arg(folder.join("bcryptprimitives.dll")).arg(source))?;

    let (launcher, prefix) = (folder.join("tenure"), folder.join("wine"));
    let [wine, exe, prefix] =
        [wine, folder.join("tenure.exe"), prefix].map(|it| it.display().to_string());
    let settings = format!("WINEDEBUG=-all WINEPREFIX='{prefix}' LC_ALL=C.UTF-8");
    // The tests make their inputs from running JVMs, which takes the Linux build.
    let script = format!(
        r#"#!/bin/sh
        case "$1:$2" in record:*) ;; *: | *:*[!0-9]*) {settings} exec '{wine}' '{exe}' "$@" ;; esac
        exec '{}' "$@""#,
        own_binary()?.display()
    );
    fs::write(&launcher, script)?;
    run(Command::new("chmod").arg("+x").arg(&launcher))?;
    // A server that stays makes each start quick, and keeps no test's pipe open.
    let server = |arguments: &str| {
        run(Command::new("sh").args(["-c", &format!("export {settings}; {arguments}")]))
    };
    fs::create_dir_all(&prefix)?;
    server("wineserver -p; wineboot >/dev/null 2>&1")?;

    let mut tests = cargo(
        "test --workspace --locked --no-fail-fast --test heap --test native --test explore  --",
    );
    tests.args(NOT_ON_WINDOWS.iter().flat_map(|name| ["--skip", name]));
    let mut stored = cargo("test --workspace --locked --test release stored_files");
    let outcomes = [&mut tests, &mut stored].map(|it| run(it.env(PROGRAM_UNDER_TEST, &launcher)));
    server("wineserver -k")?;
    outcomes.into_iter().collect()
}

/// The root folder has the binary, `/proc` and `/tmp`, as in a container built from scratch.
pub fn without_c_library() -> Result<()> {
    run(Target::StaticX86.cargo("build")?.args(["--package", "tenure"]))?;
    let root = Target::StaticX86.built("root");
    ["proc", "tmp"].iter().try_for_each(|folder| fs::create_dir_all(root.join(folder)))?;
    fs::copy(Target::StaticX86.built("debug/tenure"), root.join("tenure"))?;
    let jdk = Jdk::any().context("a JDK is missing")?;
    let jvm = jdk.start("heap/Leaks.java", &["-Xmx256m"], &["cache"]);
    let inside = |arguments: &[&str]| {
        let enter = r#"mount --rbind /proc "$0/proc" && exec chroot "$0" /tenure "$@""#;
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", enter]).arg(&root).args(arguments);
        json_of(command.args([&jvm.pid().to_string(), "--json", "--no-cache"]))
    };
    for method in ["freeze", "jvm", "snapshot"] {
        let report = inside(&["report", "--method", method]);
        let owner = report["suspects"][0]["owner"].as_str().unwrap_or_default();
        ensure!(
            owner.starts_with("Leaks"),
            "by {method}, the first suspect is {}",
            report["suspects"][0]
        );
    }
    ensure!(inside(&["rss"])["rss"].as_u64() > Some(0), "rss found no memory");
    println!("The static binary examines a JVM without a C library.");
    Ok(())
}
