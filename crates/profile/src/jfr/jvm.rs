//! Which JVM was recorded.

use std::time::Duration;

use tenure_jfr::Value;
use tenure_recording::Start;

/// async-profiler works the JVM's start out from its uptime, so that time can vary by a little.
const START_TOLERANCE: Duration = Duration::from_secs(1);

/// Reads a `jdk.JVMInformation` event, and returns when the JVM started.
pub(super) fn describe(event: Value, start: &mut Start) -> Option<Duration> {
    let text = event.text("jvmVersion").unwrap_or_default();
    let version = release(&text);
    let feature =
        version.strip_prefix("1.").unwrap_or(version).split(|c: char| !c.is_ascii_digit());
    start.java = feature.into_iter().next().and_then(|it| it.parse().ok()).unwrap_or(0);
    // JDK 8's HotSpot calls itself 25.462-b08, and async-profiler records no other version.
    if version.split(['.', '-']).nth(1).is_some_and(|it| it.len() > 1) && version.starts_with("25.")
    {
        start.java = 8;
    }
    start.vm = format!("{} {version}", event.text("jvmName").unwrap_or_default());
    start.pid = event.number("pid").unwrap_or(0) as u32;
    event.number("jvmStartTime").map(Duration::from_millis)
}

pub(super) fn are_different(one: Option<Duration>, other: Option<Duration>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one.abs_diff(other) > START_TOLERANCE)
}

/// The last version in brackets of `… VM (25.472-b08) for linux-amd64 JRE (1.8.0_472-b08), built on …`.
fn release(description: &str) -> &str {
    let mut versions = description.split(", built").next().unwrap_or_default().split(['(', ')']);
    versions.rfind(|it| it.starts_with(|c: char| c.is_ascii_digit())).unwrap_or(description)
}
