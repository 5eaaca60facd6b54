//! The tests, built for AArch64, in an emulated machine with real JVMs.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tenure_testkit::{Guest, Jdk, json_of, workspace_root};

use crate::target::Target;
use crate::{output_of, own_binary};

const QUICK_JDKS: [u32; 1] = [25];
const QUICK: [&str; 1] = ["hotspot:quiet::jdk25_parallel_snapshot"];
const SOAK_JDKS: [u32; 6] = [8, 11, 17, 21, 25, 27];
const SOAK: [&str; 6] =
    ["hotspot:", "account:", "profile:", "join:", "capture:", "native:crash_logs"];

/// Its heap has so many objects of the class `Zoo$Node`.
const ZOO_NODES: u64 = 3000;

pub fn test(is_soak: bool, only: &[String]) -> Result<()> {
    let is_quick = !is_soak && only.is_empty();
    let jdks = if is_quick { &QUICK_JDKS[..] } else { &SOAK_JDKS };
    let usual = if is_soak { &SOAK[..] } else { &QUICK };
    let chosen =
        if only.is_empty() { usual.to_vec() } else { only.iter().map(String::as_str).collect() };
    let chosen = chosen.iter().map(|it| it.split_once(':').context("expected SUITE:FILTER"));
    let chosen = chosen.collect::<Result<Vec<_>>>()?;
    let suites = build(chosen.iter().map(|&(suite, _)| suite))?;
    let guest = Guest::aarch64(jdks);
    let guest = guest.context("the guest cannot be set up")?;

    let all = jdks.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    let mut script = format!(
        "mkdir -p /usr/local/bin; busybox --install -s /usr/local/bin; ln -s gcc /usr/bin/cc
        # A huge page has 32 MiB here, and filling one up would change a JVM's size between two readings.
        echo 0 > /sys/kernel/mm/transparent_hugepage/khugepaged/max_ptes_none

        unset JAVA_HOME; export PATH=/usr/bin:/usr/local/bin TENURE_JDKS={}\n",
        std::env::var("TENURE_JDKS").ok().filter(|_| !is_quick).unwrap_or(all)
    );
    if only.is_empty() {
        // The classes are the same on any processor, and compiling them here is ten times as fast.
        script +=
            &leave_core(&Jdk::get(25).context("JDK 25 is missing")?.compile("hotspot/Zoo.java"));
    }
    for (suite, filter) in &chosen {
        script += &format!("'{}' {filter} 2>&1\n", suites[*suite]);
    }
    let (console, out) = guest.run(&script);
    println!("{console}");
    let passed = console
        .lines()
        .filter(|line| line.starts_with("test result: ok.") && !line.contains(" 0 passed"));
    ensure!(passed.count() == chosen.len(), "tests failed on AArch64");
    if only.is_empty() { read_core(&out.path().join("core"), guest.root()) } else { Ok(()) }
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

/// Has a JVM crash, and leaves the kernel's core in `/out`.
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
        kill -SEGV $! && wait
        mv core /out; ulimit -c 0
        "#,
        source.display()
    )
}

/// A core's own processor decides how it is read, not the host's.
fn read_core(core: &Path, root: &Path) -> Result<()> {
    let binary = own_binary()?;
    let ask = |verb: &str, option: &str| {
        let mut tenure = Command::new(&binary);
        tenure.args([verb, option, "--no-cache", "--json", "--limit", "1000", "--sysroot"]);
        json_of(tenure.arg(root).arg(core))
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
    let nodes = &find(&classes["classes"], "Zoo$Node")["count"];
    ensure!(*nodes == ZOO_NODES, "the core has {nodes} nodes");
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
