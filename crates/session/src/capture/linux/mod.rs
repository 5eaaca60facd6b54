//! Running JVMs .

mod agent;
mod method;

mod signals;
mod stacks;

use anyhow::Result;
use tenure_analysis::Window;
use tenure_capture::Listed;

pub use self::agent::connect_for_recording;
pub use self::method::dump_pid;

pub use self::signals::ENDING;
pub use self::stacks::{stacks_of_copy, stacks_of_frozen};
use super::{Jvms, ListedJvm};

pub fn list_jvms(window: Window) -> Result<Jvms> {
    let jvms = window.of(tenure_capture::list()).map(|listed| {
        let Listed { pid, main, version, collector, heap_used, user, inner_pid } = listed;
        ListedJvm { pid, main, version, collector, heap_used, uid: user, container_pid: inner_pid }
    });
    Ok(Jvms { jvms: jvms.collect() })
}
