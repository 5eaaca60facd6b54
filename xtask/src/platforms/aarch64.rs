//! Real JVMs in an emulated AArch64 machine.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tenure_testkit::{Guest, Jdk, json_of, workspace_root};

use crate::target::Target;
use crate::{output_of, own_binary};

const JDKS: [u32; 6] = [8, 11, 17, 21, 25, 27];
const SUITES: [&str; 6] =
    ["hotspot:", "account:", "profile:", "join:", "capture:", "native:crash_logs"];

/// Debian makes the link `cc` when it installs the compiler. A huge page has 32 MiB here, and
/// filling one up would change a JVM's size between two readings.
const SETUP: &str = "
    mkdir -p /usr/local/bin; busybox --install -s /usr/local/bin; ln -s gcc /usr/bin/cc
    echo 0 > /sys/kernel/mm/transparent_hugepage/khugepaged/max_ptes_none
    unset JAVA_HOME; export PATH=/usr/bin:/usr/local/bin
";

/// Has a JVM in the guest leave a core, and reads that here. Nothing is built for AArch64.
pub fn test_core() -> Result<()> {
    let guest = Guest::aarch64(&[25]).context("the guest cannot be set up")?;
    // The classes are the same on any processor, and compiling them here is ten times as fast.
    let classes = Jdk::get(25).context("JDK 25 is missing")?.compile("hotspot/Zoo.java");
    let (console, out) = guest.run(&format!("{SETUP}{}", leave_core(&classes)));
    read_core(out.path(), guest.root()).with_context(|| format!("the guest said:\n{console}"))
}

/// Runs the tests that `only` names, or else all that need a JVM.
pub fn test(only: &[String]) -> Result<()> {
    let chosen =
        if only.is_empty() { SUITES.to_vec() } else { only.iter().map(String::as_str).collect() };
    let chosen = chosen.iter().map(|it| it.split_once(':').context("expected SUITE:FILTER"));
    let chosen = chosen.collect::<Result<Vec<_>>>()?;
    let suites = build(chosen.iter().map(|&(suite, _)| suite))?;
    let guest = Guest::aarch64(&JDKS).context("the guest cannot be set up")?;
    let jdks = std::env::var("TENURE_JDKS").unwrap_or(JDKS.map(|it| it.to_string()).join(","));
    let mut script = format!("{SETUP}export TENURE_JDKS={jdks}\n");
    for (suite, filter) in &chosen {
        script += &format!("'{}' {filter} 2>&1\n", suites[*suite]);
    }
    let (console, _) = guest.run(&script);
    println!("{console}");
    let passed = console
        .lines()
        .filter(|line| line.starts_with("test result: ok.") && !line.contains(" 0 passed"));
    ensure!(passed.count() == chosen.len(), "tests failed on AArch64");
    Ok(())
}

/// The program of each suite, by its name.
fn build<'a>(suites: impl Iterator<Item = &'a str>) -> Result<HashMap<String, String>> {
    let mut command = Target::LinuxArm.cargo("test")?;
    command.args([
        "--no-run",
        "--package",
        "tenure",
        "--message-format",
        "json-render-diagnostics",
    ]);
    let messages = output_of(command.args(suites.flat_map(|suite| ["--test", suite])))?;
    let program = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        let [name, path] = [&message["target"]["name"], &message["executable"]].map(Value::as_str);
        Some((name?.to_owned(), path?.to_owned()))
    };
    Ok(messages.lines().filter_map(program).collect())
}

/// Has a JVM crash, and leaves its class histogram and the kernel's core in `/out`.
fn leave_core(classes: &Path) -> String {
    let (classes, source) = (classes.display(), workspace_root().join("fixtures/hotspot/zoo.c"));
    format!(
        r#"
        cd /tmp && home=/usr/lib/jvm/java-25-openjdk-arm64
        cc -shared -fPIC -I$home/include -I$home/include/linux -o libzoo.so '{}'
        echo core > /proc/sys/kernel/core_pattern && ulimit -c unlimited && mkfifo input
        $home/bin/java -Xmx64m -XX:+UseSerialGC -XX:UseBranchProtection=pac-ret -Xlog:disable \
            -XX:ReservedCodeCacheSize=16m -XX:CompressedClassSpaceSize=16m -Xss512k \
            --enable-native-access=ALL-UNNAMED -cp '{classes}' Zoo /tmp/libzoo.so 0<>input >log 2>&1 &
        while kill -0 $! && ! grep -q READY log; do sleep 1; done
        $home/bin/jcmd -J-Xint $! GC.class_histogram > /out/histogram
        kill -SEGV $! && wait
        mv core /out; ulimit -c 0
        "#,
        source.display()
    )
}

/// A core's own processor decides how it is read, not the host's.
fn read_core(out: &Path, root: &Path) -> Result<()> {
    let binary = own_binary()?;
    let ask = |verb: &str, option: &str| {
        let mut tenure = Command::new(&binary);
        tenure.args([verb, option, "--no-cache", "--json", "--limit", "1000", "--sysroot"]);
        json_of(tenure.arg(root).arg(out.join("core")))
    };
    let (classes, threads) = (ask("histo", "--live"), ask("threads", "--stacks-only"));
    let find = |list: &Value, name: &str| {
        list.as_array()
            .into_iter()
            .flatten()
            .find(|it| it["name"] == name)
            .cloned()
            .unwrap_or_default()
    };
    ensure!(classes["partial"] == false, "the core was read in part: {}", classes["warnings"]);
    let mut compared = 0;
    for line in std::fs::read_to_string(out.join("histogram"))?.lines() {
        if let [_, count, bytes, name] = line.split_whitespace().collect::<Vec<_>>()[..]
            && name.starts_with("Zoo$")
            && !name.contains("Lambda")
        {
            let ours = find(&classes["classes"], name);
            let figures = ["count", "shallow"].map(|key| ours[key].to_string());
            ensure!(figures == [count, bytes], "jcmd has `{line}`, and the core {ours}");
            compared += 1;
        }
    }
    ensure!(compared > 3, "jcmd listed {compared} classes of the program");
    let stack = find(&threads["threads"], "zoo running in native").to_string();
    ensure!(stack.matches("Zoo.recurse").count() == 31, "a stack of the core is {stack}");
    ensure!(
        threads["crash"]["signal"] == "SIGSEGV, then SIGABRT",
        "it died of {}",
        threads["crash"]
    );
    println!("The AArch64 core is read right on this machine.");
    Ok(())
}
