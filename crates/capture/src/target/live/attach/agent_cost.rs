//! What a JVM pays for good once any agent is loaded.
//!
//! From JDK 21 on, HotSpot begins to report each mount and unmount of a virtual thread to JVMTI as
//! soon as an agent asks for an environment (`JvmtiExport::get_jvmti_interface`). No capability or
//! event has a part in that, and nothing but a testing interface turns it off again.

use tenure_process::{Jvm, mappings};

use crate::Result;

const FIRST_RELEASE_WITH_VIRTUAL_THREADS: u32 = 19;
/// The JVM loads this class for its first virtual thread. `VirtualThread` itself is always there.
const CONTINUATION_CLASS: &str = "java.lang.VirtualThread$VThreadContinuation";
/// With one of these the JVM pays already: they serve `-javaagent` and debuggers.
const OTHER_AGENTS: [&str; 2] = ["libinstrument.so", "libjdwp.so"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentCost {
    Nothing,
    /// The JVM could use virtual threads, but has not so far.
    SlowsFutureVirtualThreads,
    /// With the JDK's feature release.
    SlowsVirtualThreads {
        release: u32,
    },
}

/// Asks the attach listener, which must be running.
pub fn agent_cost(jvm: &Jvm) -> Result<AgentCost> {
    let version = jvm.command("jcmd", &["VM.version"])?;
    let release = feature_release(&version).unwrap_or(u32::MAX);
    let has_other_agent = mappings(jvm.pid())?.iter().any(|mapping| {
        mapping.path.as_ref().is_some_and(|path| OTHER_AGENTS.iter().any(|it| path.ends_with(it)))
    });
    if release < FIRST_RELEASE_WITH_VIRTUAL_THREADS || has_other_agent {
        return Ok(AgentCost::Nothing);
    }
    let hierarchy = jvm.command("jcmd", &[&format!("VM.class_hierarchy {CONTINUATION_CLASS}")])?;
    Ok(match hierarchy.contains(CONTINUATION_CLASS) {
        true => AgentCost::SlowsVirtualThreads { release },
        false => AgentCost::SlowsFutureVirtualThreads,
    })
}

/// The reply to `VM.version` has a line such as `JDK 21.0.4` or `JDK 8.0_472`.
fn feature_release(reply: &str) -> Option<u32> {
    let version = reply.lines().find_map(|line| line.strip_prefix("JDK "))?;
    version.split('.').next()?.parse().ok()
}
