//! From the symptom to the cause in real applications, as in `docs/examples.md`.
#![cfg(target_os = "linux")]

#[allow(dead_code, reason = "shared with the tests of recordings")]
#[path = "../profile/support.rs"]
mod support;

use serde_json::Value;
use support::{Desk, Target, assert_near, at_in};
use tenure_testkit::{Jdk, Jvm, fixture, json_of, maven_jar, stdout_of};

const MIB: f64 = (1 << 20) as f64;

/// Compiles fixtures against jars, and starts the first.
fn start(desk: &Desk, classes: &[&str], jars: &[&str], options: &[&str]) -> Option<Target> {
    let jdk = Jdk::get(17)?;
    let jars = jars.iter().map(|jar| maven_jar(jar)).chain([Some(desk.path("classes"))]);
    let path = std::env::join_paths(jars.collect::<Option<Vec<_>>>()?).unwrap();
    let sources = classes.iter().map(|class| fixture(&format!("field/{class}.java")));
    let mut javac = jdk.tool("javac");
    javac.args(["-J-XX:TieredStopAtLevel=1", "-g", "-cp"]).arg(&path);
    stdout_of(javac.arg("-d").arg(desk.path("classes")).args(sources));
    let mut java = jdk.tool("java");
    java.args(["-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-cp"])
        .arg(path)
        .args(options)
        .arg(classes[0]);
    java.stderr(std::fs::File::create(desk.path("log")).unwrap());
    let mut target = Target(Jvm::spawn(&jdk, java));
    target.0.wait_for("READY");
    Some(target)
}

fn json(desk: &Desk, arguments: &str) -> Value {
    json_of(&mut desk.tenure(&format!("{arguments} --json")))
}

fn part(account: &Value, name: &str) -> f64 {
    let parts = account["parts"].as_array().unwrap();
    parts.iter().find(|part| part["name"] == name).unwrap()["resident"].as_f64().unwrap()
}

/// The text of the report on native memory, and the bytes of its first leak.
fn native_leak(desk: &Desk, target: &mut Target, work: &str) -> (String, f64) {
    let recorder = desk.attach(target.pid(), "-e nativemem -i 64k -o a.tenure");
    target.run(work);
    recorder.stop();
    let bytes = desk.report("a.tenure")["native"]["leaks"][0]["bytes"].as_f64().unwrap();
    (stdout_of(&mut desk.tenure("report a.tenure --limit 1")), bytes)
}

#[test]
fn tomcat_keeps_old_applications_through_an_mbean() {
    let desk = Desk::new();
    let jars = [
        "org.apache.tomcat.embed:tomcat-embed-core:11.0.29",
        "org.apache.tomcat:tomcat-annotations-api:11.0.29",
    ];
    let Some(mut target) = start(&desk, &["Redeploys", "ShopServlet"], &jars, &["-Xmx128m"]) else {
        return;
    };
    target.run("5");
    let account = json(&desk, &format!("rss {}", target.pid()));
    let metaspace = target.0.jcmd(&["VM.metaspace", "basic", "scale=1"]);
    let used = metaspace.split("Both:").nth(1).unwrap().split_whitespace().next().unwrap();
    assert_near("metaspace", part(&account, "metaspace"), used.parse().unwrap(), 0.1);
    let report = json(&desk, &format!("report {}", target.pid()));
    let leak = &report["suspects"][0];
    assert_eq!(
        (&leak["loaders"]["count"], &leak["loaders"]["duplicate"]),
        (&4.into(), &"ShopServlet".into())
    );
    assert!(leak["path"].to_string().contains("platformMBeanServer"), "{leak}");
}

#[test]
fn netty_loses_direct_buffers_in_a_handler() {
    let desk = Desk::new();
    let jars = ["common", "buffer", "transport", "resolver", "codec"]
        .map(|it| format!("io.netty:netty-{it}:4.1.141.Final"));
    let jars = jars.each_ref().map(String::as_str);
    let pooled = ["-Xmx32m", "-XX:MaxDirectMemorySize=1g"];
    let Some(mut target) = start(&desk, &["Relay"], &jars, &pooled) else { return };
    // Every fourth request loses 32 KiB.
    target.run("6144");
    assert_near(
        "buffers",
        part(&json(&desk, &format!("rss {}", target.pid())), "direct_buffers"),
        48.0 * MIB,
        0.2,
    );
    let (text, _) = native_leak(&desk, &mut target, "2048");
    assert!(text.contains("PoolArena$DirectArena.newChunk"), "{text}");

    let unpooled = [
        "-Dio.netty.allocator.type=unpooled",
        "-Dio.netty.tryReflectionSetAccessible=true",
        "--add-opens=java.base/java.nio=ALL-UNNAMED",
    ];
    let Some(mut target) = start(&desk, &["Relay"], &jars, &[&pooled[..], &unpooled].concat())
    else {
        return;
    };
    let (text, bytes) = native_leak(&desk, &mut target, "4096");
    assert_near("leak", bytes, 32.0 * MIB, 0.2);
    assert!(
        text.contains(&at_in("field", "Relay$Handler.channelRead0", "Relay.java", "payload")),
        "{text}"
    );
}

#[test]
fn rocksdb_keeps_unclosed_batches() {
    let desk = Desk::new();
    let jars = ["org.rocksdb:rocksdbjni:10.10.1:jar:linux64"];
    let unpack_here = format!("-Djava.io.tmpdir={}", desk.path("").display());
    let Some(mut target) = start(&desk, &["Profiles"], &jars, &["-Xmx32m", &unpack_here]) else {
        return;
    };
    target.run("8000");
    assert!(stdout_of(&mut desk.tenure(&format!("rss {}", target.pid()))).contains("-e nativemem"));
    let (text, bytes) = native_leak(&desk, &mut target, "6000");
    assert_near("leak", bytes, 6000.0 * 8000.0, 0.2);
    let line = at_in("field", "Profiles.save", "Profiles.java", "put");
    assert!(text.contains("rocksdb::WriteBatch::Put") && text.contains(&line), "{text}");
}

#[test]
fn h2_fills_the_heap_with_a_table() {
    let desk = Desk::new();
    let Some(mut target) = start(&desk, &["Orders"], &["com.h2database:h2:2.3.232"], &["-Xmx256m"])
    else {
        return;
    };
    let _recorder = desk.attach(target.pid(), "--live -i 64k -o a.tenure");
    target.run("15000");
    let text = stdout_of(&mut desk.tenure(&format!("report {}", target.pid())));
    let line = at_in("field", "Orders.log", "Orders.java", "request");
    assert!(text.contains("MVMap.root has 20,000 × DefaultRow") && text.contains(&line), "{text}");
}
